//! Large aggregates. A value with many scalars is not split into scalars: it stays a description of
//! where its parts are, and only the parts that are asked for are read.
//!
//! Loading one copies it into a variable of its own, so that it keeps its value whatever is written later.
//! That copy is nearly always dead: a use goes straight to the origin if that is known to be unchanged, and
//! the optimiser does the same in loops, whose writes it can see in full.

use rustc_hash::FxHashMap;
use scoria_ir::{Access, Locals, Space, Value, Values};

use crate::error::{MISMATCH, Result, ensure};
use crate::history::{History, Moment};
use crate::pointer::{Base, Index, Pointer};
use crate::reader::{Item, Reader};
use crate::types::{Kind, TypeRef};
use crate::words::Id;

/// Where a copy came from, and when.
type Origin = (Pointer, Moment);

#[derive(Clone, Copy)]
enum Form {
    /// Behind a pointer to what never changes. If that is a copy, it has an origin.
    Stored {
        place: Pointer,
        origin: Option<Origin>,
    },
    /// Its members or elements are in [`Aggregates::parts`] from here on.
    Parts {
        first: u32,
        is_constant: bool,
    },
    /// Another aggregate, with one part replaced.
    Changed {
        before: u32,
        index: u32,
        part: Item,
    },
    Zero,
    Undefined,
}

#[derive(Clone, Copy)]
struct Aggregate {
    ty: TypeRef,
    form: Form,
}

#[derive(Default)]
pub struct Aggregates {
    all: Vec<Aggregate>,
    parts: Vec<Item>,
    /// Where the arrays of constants are in the constant data: by aggregate, and by contents.
    tables: FxHashMap<u32, Pointer>,
    table_offsets: FxHashMap<Vec<u8>, u32>,
    /// By its first local, the latest copy from memory into each variable: where to, and its origin.
    copies: FxHashMap<u32, (Pointer, Origin)>,
    history: History,
}

impl Aggregates {
    pub fn ty(&self, aggregate: u32) -> TypeRef {
        self.all[aggregate as usize].ty
    }
}

impl Reader<'_> {
    fn aggregate(&mut self, ty: TypeRef, form: Form) -> Item {
        self.aggregates.all.push(Aggregate { ty, form });
        Item::Aggregate(self.aggregates.all.len() as u32 - 1)
    }

    /// A null constant, or an undefined value.
    pub fn filled(&mut self, ty: TypeRef, is_undefined: bool) -> Result<Item> {
        if self.types[ty].is_large() {
            return Ok(self.aggregate(ty, if is_undefined { Form::Undefined } else { Form::Zero }));
        }
        self.spend(self.types[ty].scalars as usize)?;
        let types = self.scalar_types(ty)?;
        let fill = |ty| if is_undefined { self.b.undef(ty) } else { self.b.constant(ty, 0) };
        let scalars: Values = types.into_iter().map(fill).collect();
        self.value(ty, &scalars)
    }

    /// A large aggregate from its members or elements.
    pub fn assemble(&mut self, ty: TypeRef, parts: &[Id]) -> Result<Item> {
        ensure(parts.len() == self.types.part_count(ty) as usize, MISMATCH)?;
        self.spend(parts.len())?;
        let first = self.aggregates.parts.len() as u32;
        let mut is_constant = !self.types[ty].holds_references;
        for &id in parts {
            let part = self.operand(id)?;
            is_constant = is_constant && self.is_constant(part);
            self.aggregates.parts.push(part);
        }
        Ok(self.aggregate(ty, Form::Parts { first, is_constant }))
    }

    /// An array of constant scalars, large or not.
    pub fn array_of(&mut self, ty: TypeRef, scalars: &[Value]) -> Result<Item> {
        if !self.types[ty].is_large() {
            return self.value(ty, scalars);
        }
        let (element, first) = (self.types.part(ty, 0)?.0, self.aggregates.parts.len() as u32);
        for &scalar in scalars {
            let part = self.value(element, &[scalar])?;
            self.aggregates.parts.push(part);
        }
        Ok(self.aggregate(ty, Form::Parts { first, is_constant: true }))
    }

    fn is_constant(&self, item: Item) -> bool {
        match item {
            Item::Value(ty, start) => {
                self.scalars_at(ty, start).iter().all(|&value| self.b[value].op.is_placeless())
            }
            Item::Aggregate(index) => matches!(
                self.aggregates.all[index as usize].form,
                Form::Parts { is_constant: true, .. } | Form::Zero | Form::Undefined
            ),
            _ => false,
        }
    }

    /// Loads a value of any type.
    pub fn load_item(&mut self, mut pointer: Pointer) -> Result<Item> {
        self.leave_heap(&mut pointer)?;
        let info = self.types[pointer.ty];
        if let (Base::Resource(_), Kind::Image(_) | Kind::Sampler | Kind::SampledImage(_)) =
            (pointer.base, info.kind)
        {
            return self.load_handles(&pointer).map(|handles| self.handles_item(handles));
        }
        if !info.is_large() || matches!(pointer.base, Base::Interface { .. }) {
            let scalars = self.load(pointer)?;
            return self.value(pointer.ty, &scalars);
        }
        let never_changes = match pointer.base {
            Base::Memory(..) => self.memory(&pointer, scoria_ir::Type::B8)?.access,
            Base::Resource(_) if info.holds_references => Access::READ_ONLY,
            _ => Access::empty(),
        }
        .contains(Access::READ_ONLY);
        if never_changes {
            return Ok(self.aggregate(pointer.ty, Form::Stored { place: pointer, origin: None }));
        }
        let source = self.copied_from(&pointer)?.unwrap_or(pointer);
        let place = self.temporary(pointer.ty)?;
        self.copy(place, Some(pointer))?;
        let may_read_again = !pointer.access.contains(Access::VOLATILE);
        let origin = may_read_again.then_some((source, self.aggregates.history.now(&self.b)));
        Ok(self.aggregate(pointer.ty, Form::Stored { place, origin }))
    }

    /// The memory that a variable has just been copied from. Only here is it known that a copy from there
    /// to other memory needs no room in between.
    fn copied_from(&mut self, variable: &Pointer) -> Result<Option<Pointer>> {
        let Base::Local(first) = variable.base else { return Ok(None) };
        let Some(&(target, (source, since))) = self.aggregates.copies.get(&first) else {
            return Ok(None);
        };
        let holds_it = target.is_same(variable)
            && self.aggregates.history.has_passed(&self.b, since)
            && self.unchanged(Some((target, since)))?.is_some();
        self.unchanged(holds_it.then_some((source, since)))
    }

    /// The origin of a copy, if it surely still holds the same.
    fn unchanged(&mut self, origin: Option<Origin>) -> Result<Option<Pointer>> {
        let Some((pointer, since)) = origin else { return Ok(None) };
        let count = self.types[pointer.ty].leaves;
        self.spend(count as usize / 16)?;
        let history = &mut self.aggregates.history;
        let is_unchanged = match pointer.base {
            Base::Local(first) => {
                history.locals_are_unchanged(&self.b, Locals { first, count }.range(), since)
            }
            Base::Memory(space, _) => history.memory_is_unchanged(&self.b, space, since),
            _ => history.memory_is_unchanged(&self.b, Space::Buffer, since),
        };
        Ok(is_unchanged.then_some(pointer))
    }

    /// The part of a composite that literal indices lead to.
    pub fn extract(&mut self, mut item: Item, mut indices: &[u32]) -> Result<Item> {
        while let (Item::Aggregate(whole), Some((&index, rest))) = (item, indices.split_first()) {
            self.spend(1)?;
            let Aggregate { ty, form } = self.aggregates.all[whole as usize];
            let part_type = self.types.part(ty, index)?.0;
            (item, indices) = match form {
                Form::Stored { place, origin } => {
                    return self.extract_stored(place, origin, indices);
                }
                Form::Parts { first, .. } => {
                    (self.aggregates.parts[(first + index) as usize], rest)
                }
                Form::Changed { index: changed, part, .. } if changed == index => (part, rest),
                Form::Changed { before, .. } => (Item::Aggregate(before), indices),
                Form::Zero => (self.filled(part_type, false)?, rest),
                Form::Undefined => (self.filled(part_type, true)?, rest),
            };
        }
        match item {
            Item::Value(ty, start) => {
                let (part, first) = self.types.locate(ty, indices)?;
                Ok(Item::Value(part, start + first as u32))
            }
            _ => ensure(indices.is_empty(), MISMATCH).map(|()| item),
        }
    }

    fn extract_stored(
        &mut self,
        mut place: Pointer,
        mut origin: Option<Origin>,
        indices: &[u32],
    ) -> Result<Item> {
        self.types.locate(place.ty, indices)?;
        for &index in indices {
            self.step(&mut place, Index::Known(index))?;
            if let Some((pointer, _)) = &mut origin {
                self.step(pointer, Index::Known(index))?;
            }
        }
        if self.types[place.ty].is_large() {
            return Ok(self.aggregate(place.ty, Form::Stored { place, origin }));
        }
        let source = self.unchanged(origin)?.unwrap_or(place);
        self.load_item(source)
    }

    /// A composite with the part that literal indices lead to replaced.
    pub fn insert(&mut self, mut item: Item, mut indices: &[u32], mut part: Item) -> Result<Item> {
        let mut outer = Vec::new();
        while let (Item::Aggregate(whole), Some((&index, rest))) = (item, indices.split_first()) {
            self.types.part(self.aggregates.all[whole as usize].ty, index)?;
            outer.push((whole, index));
            (item, indices) =
                (if rest.is_empty() { part } else { self.extract(item, &[index])? }, rest);
        }
        if !indices.is_empty() {
            let Item::Value(ty, _) = item else { return Err(MISMATCH) };
            let (part_type, start) = self.types.locate(ty, indices)?;
            let (new, mut whole) = (self.scalars_as(part, part_type)?, self.scalars_of(item)?);
            whole[start..][..new.len()].copy_from_slice(&new);
            part = self.value(ty, &whole)?;
        }
        let wrap = |part, (before, index): (u32, u32)| {
            let ty = self.aggregates.all[before as usize].ty;
            self.aggregate(ty, Form::Changed { before, index, part })
        };
        Ok(outer.into_iter().rev().fold(part, wrap))
    }

    /// Every scalar of an aggregate, for the few places that need them all.
    pub fn explode(&mut self, aggregate: u32) -> Result<Values> {
        let (mut scalars, mut work) = (Values::new(), vec![Item::Aggregate(aggregate)]);
        while let Some(item) = work.pop() {
            let Item::Aggregate(index) = item else {
                scalars.extend(self.scalars_of(item)?);
                continue;
            };
            for part in (0..self.types.part_count(self.aggregates.all[index as usize].ty)).rev() {
                work.push(self.extract(item, &[part])?);
            }
        }
        Ok(scalars)
    }

    /// Stores a value of any type.
    pub fn store_item(&mut self, target: Pointer, item: Item) -> Result<()> {
        if !matches!(item, Item::Aggregate(_)) || matches!(target.base, Base::Interface { .. }) {
            let scalars = self.scalars_as(item, target.ty)?;
            return self.store(target, &scalars);
        }
        let mut work = vec![(target, item)];
        while let Some((target, item)) = work.pop() {
            let Item::Aggregate(index) = item else {
                self.store_item(target, item)?;
                continue;
            };
            let Aggregate { ty, form } = self.aggregates.all[index as usize];
            ensure(self.types[ty].scalars == self.types[target.ty].scalars, MISMATCH)?;
            let mut store_part = |reader: &mut Self, index: u32, part: Item| {
                let mut target = target;
                reader.spend(1)?;
                reader.types.part(target.ty, index)?;
                reader.step(&mut target, Index::Known(index)).map(|()| work.push((target, part)))
            };
            match form {
                Form::Undefined => {}
                Form::Zero => self.copy(target, None)?,
                Form::Stored { place, origin } => {
                    let origin = self.unchanged(origin)?;
                    if !origin.map_or(Ok(false), |origin| self.copy_if_safe(target, origin))? {
                        self.copy(target, Some(place))?;
                    }
                    if let (Base::Local(first), Some(source)) = (target.base, origin)
                        && matches!(source.base, Base::Memory(..))
                        && self.b.is_reachable()
                    {
                        let origin = (source, self.aggregates.history.now(&self.b));
                        self.aggregates.copies.insert(first, (target, origin));
                    }
                }
                Form::Parts { is_constant: true, .. }
                    if matches!(self.types[ty].kind, Kind::Array { .. }) =>
                {
                    let table = self.table(index)?;
                    self.copy(target, Some(table))?;
                }
                Form::Parts { first, .. } => {
                    for part in (0..self.types.part_count(ty)).rev() {
                        store_part(self, part, self.aggregates.parts[(first + part) as usize])?;
                    }
                }
                Form::Changed { before, index, part } => {
                    store_part(self, index, part)?;
                    work.push((target, Item::Aggregate(before)));
                }
            }
        }
        Ok(())
    }

    /// Puts an array of constants in the constant data, once.
    fn table(&mut self, aggregate: u32) -> Result<Pointer> {
        if let Some(&table) = self.aggregates.tables.get(&aggregate) {
            return Ok(table);
        }
        let ty = self.aggregates.all[aggregate as usize].ty;
        let scalars = self.explode(aggregate)?;
        self.check_scalars(ty, &scalars)?;
        let mut table = Pointer::new(ty, Base::Memory(Space::Constant, 0));
        let (mut bytes, mut scalars) = (vec![0; self.types[ty].size as usize], scalars.iter());
        self.for_each_leaf(table, |reader, leaf| {
            let info = &reader.types[leaf.ty];
            let place = &mut bytes[leaf.offset as usize..][..info.size as usize];
            let places = place.chunks_mut((info.size / info.scalars.max(1)).max(1) as usize);
            for (place, &value) in places.zip(&mut scalars) {
                place.copy_from_slice(&reader.b[value].imm.to_le_bytes()[..place.len()]);
            }
            Ok(())
        })?;
        let add = |bytes: &Vec<u8>| self.shader.add_constant_data(bytes.iter().copied());
        table.offset = *self.aggregates.table_offsets.entry(bytes).or_insert_with_key(add);
        self.aggregates.tables.insert(aggregate, table);
        Ok(table)
    }

    /// One of two large aggregates.
    pub fn select_aggregate(&mut self, ty: TypeRef, test: Value, arms: [Item; 2]) -> Result<Item> {
        let place = self.temporary(ty)?;
        self.b.begin_if(test);
        self.store_item(place, arms[0])?;
        self.b.begin_else();
        self.store_item(place, arms[1])?;
        self.b.end_if();
        Ok(self.aggregate(ty, Form::Stored { place, origin: None }))
    }
}
