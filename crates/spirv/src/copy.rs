//! Copies of large aggregates, between any two storage classes and layouts, as loops.
//!
//! The arrays that lead to a part of the type are walked by one counter, however they nest. That counter is
//! also the index of the part's locals, which is what lets the optimiser see through a copy into a variable.

use scoria_ir::{Access, Flags, Space, Type, Value, Values};
use smallvec::SmallVec;

use crate::aliasing::Aliasing;
use crate::error::{MISMATCH, Result, ensure};
use crate::memory::MAX_ACCESS_BYTES;
use crate::pointer::{Base, Index, Pointer};
use crate::reader::Reader;
use crate::types::{Kind, TypeRef};

/// How many scalars are loaded before they are stored, unless source and target may overlap.
const BATCH_SCALARS: usize = 32;

/// What has been loaded, and where each part is to go.
#[derive(Default)]
struct Batch {
    parts: Vec<(Pointer, Values)>,
    scalars: usize,
    may_overlap: bool,
}

#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    /// Into each of so many elements or columns.
    Each(u32),
}

/// Parts of a type that one loop copies, or that need none.
struct Sweep {
    path: SmallVec<[Step; 4]>,
    /// The type at the end of the path, and which of its members are meant; none means all of it.
    ty: TypeRef,
    members: Vec<u32>,
}

impl Sweep {
    fn lens(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.path
            .iter()
            .filter_map(|step| if let Step::Each(len) = *step { Some(len) } else { None })
    }
}

impl Reader<'_> {
    /// Copies between places that are the same or apart. No source means zeros.
    pub fn copy(&mut self, target: Pointer, source: Option<Pointer>) -> Result<()> {
        let sweeps = self.plan(target.ty)?;
        self.run_sweeps(&sweeps, target, source, Value::NONE)
    }

    /// Copies, unless the two may overlap in a way that no order of copying survives.
    pub fn copy_if_safe(&mut self, target: Pointer, source: Pointer) -> Result<bool> {
        if matches!(target.base, Base::Local(_)) && target.is_same(&source) {
            return Ok(true);
        }
        let sweeps = self.plan(target.ty)?;
        let mut backward = Value::NONE;
        if self.may_straddle(&target, &source) {
            let is_linear = sweeps.iter().map(|sweep| sweep.lens().count()).sum::<usize>() <= 1;
            let are_comparable = target.base == source.base
                && (!matches!(target.base, Base::Memory(Space::Buffer, _))
                    || target.element == source.element);
            if !(is_linear && are_comparable && target.ty == source.ty) {
                return Ok(false);
            }
            let (to, from) = (self.total_offset(&target), self.total_offset(&source));
            backward = self.b.ult(from, to);
        }
        self.run_sweeps(&sweeps, target, Some(source), backward).map(|()| true)
    }

    /// Whether two objects of one shape may share some bytes but not all. In one variable they cannot, unless it is untyped.
    fn may_straddle(&self, a: &Pointer, b: &Pointer) -> bool {
        match (a.base, b.base) {
            (Base::Memory(Space::Shared, _), Base::Memory(Space::Shared, _)) => {
                self.shared.is_explicit
            }
            (Base::Memory(Space::Shared, _), _) | (_, Base::Memory(Space::Shared, _)) => false,
            (Base::Memory(..), Base::Memory(..)) => {
                let is_punned = (a.is_untyped || b.is_untyped) && a.base == b.base;
                let [a, b] = [a, b].map(|pointer| pointer.reference());
                is_punned
                    || (a.aliasing == Aliasing::Declared && b.aliasing == Aliasing::Declared)
                    || self.accesses.share_binding(a, b)
            }
            _ => false,
        }
    }

    fn plan(&mut self, ty: TypeRef) -> Result<Vec<Sweep>> {
        let (mut sweeps, mut work) = (Vec::new(), vec![(ty, SmallVec::new(), false)]);
        while let Some((ty, path, in_array)) = work.pop() {
            self.spend(1 + path.len() + self.types.members(ty).len())?;
            let info = self.types[ty];
            let is_whole =
                |ty: TypeRef| !(self.types[ty].is_large() || in_array && self.types[ty].is_indexed);
            let longer = |step| path.iter().copied().chain([step]).collect();
            match info.kind {
                _ if info.scalars == 0 => {}
                _ if is_whole(ty) => sweeps.push(Sweep { path, ty, members: Vec::new() }),
                Kind::Array { element, len } | Kind::Matrix { column: element, len } => {
                    work.push((element, longer(Step::Each(len)), true))
                }
                _ => {
                    let mut members = Vec::new();
                    for (index, member) in (0..).zip(self.types.members(ty)) {
                        if is_whole(member.ty) {
                            members.push(index);
                        } else {
                            work.push((member.ty, longer(Step::Member(index)), in_array));
                        }
                    }
                    sweeps.extend((!members.is_empty()).then_some(Sweep { path, ty, members }));
                }
            }
        }
        Ok(sweeps)
    }

    /// What needs no loop is loaded first and stored last, so that it may overlap what does.
    fn run_sweeps(
        &mut self,
        sweeps: &[Sweep],
        target: Pointer,
        source: Option<Pointer>,
        backward: Value,
    ) -> Result<()> {
        let (single, looped): (Vec<_>, Vec<_>) =
            sweeps.iter().partition(|sweep| sweep.lens().next().is_none());
        let mut loaded = Batch { may_overlap: backward.is_some(), ..Batch::default() };
        for sweep in single {
            self.load_parts(sweep, target, source, (Value::NONE, 0), &mut loaded)?;
        }
        for sweep in looped.into_iter().rev() {
            self.copy_in_loop(sweep, target, source, backward)?;
        }
        self.store_batch(&mut loaded)
    }

    fn store_batch(&mut self, batch: &mut Batch) -> Result<()> {
        batch.scalars = 0;
        batch.parts.drain(..).try_for_each(|(part, scalars)| self.store(part, &scalars))
    }

    fn copy_in_loop(
        &mut self,
        sweep: &Sweep,
        target: Pointer,
        source: Option<Pointer>,
        backward: Value,
    ) -> Result<()> {
        let count = sweep.lens().fold(1, u32::saturating_mul);
        // Neighbouring elements go in one turn, so that their accesses can merge.
        let most = match sweep.path.last() {
            Some(Step::Each(_)) => MAX_ACCESS_BYTES / self.types[sweep.ty].size.max(1),
            _ => 1,
        };
        let innermost = sweep.lens().next_back().unwrap_or(1);
        let width = (1..=most).rfind(|&width| innermost.is_multiple_of(width)).unwrap_or(1);
        // Between memories the counter counts turns, which shows how the offsets are aligned.
        let is_local = |it: &Pointer| matches!(it.base, Base::Local(_));
        let scale = if source.iter().chain([&target]).any(is_local) { 1 } else { width };
        let (count, step) = (count / scale, width / scale);
        let (counter, zero) = (self.b.local(Type::B32, 1), self.b.u32(0));
        self.b.set(counter, zero);
        self.b.begin_loop_with(Flags::COPY);
        let now = self.b.get(counter);
        let done = self.b.uge_imm(now, count.into());
        self.b.break_if(done);
        let mut index = now;
        if backward.is_some() {
            let last = self.b.u32(count - step);
            let mirrored = self.b.isub(last, now);
            index = self.b.select(backward, mirrored, now);
        }
        let mut loaded = Batch { may_overlap: backward.is_some(), ..Batch::default() };
        let index = self.b.imul_imm(index, scale.into());
        for neighbour in 0..width {
            self.load_parts(sweep, target, source, (index, neighbour), &mut loaded)?;
        }
        self.store_batch(&mut loaded)?;
        let next = self.b.iadd_imm(now, step.into());
        self.b.set(counter, next);
        self.b.end_loop();
        Ok(())
    }

    /// Loads the parts of a sweep at one index, and lists each with where it is to go.
    fn load_parts(
        &mut self,
        sweep: &Sweep,
        target: Pointer,
        source: Option<Pointer>,
        index: (Value, u32),
        loaded: &mut Batch,
    ) -> Result<()> {
        let target = self.follow(target, &sweep.path, index)?;
        let source = source.map(|source| self.follow(source, &sweep.path, index)).transpose()?;
        let members = sweep.members.iter().copied().map(Some);
        for member in members.chain(sweep.members.is_empty().then_some(None)) {
            let (mut target, mut source) = (target, source);
            if let Some(member) = member {
                for pointer in source.iter_mut().chain([&mut target]) {
                    self.take_step(pointer, Step::Member(member), Index::Known(0))?;
                }
            }
            let item = match source {
                Some(source) => self.load_item(source)?,
                None => self.filled(target.ty, false)?,
            };
            loaded.parts.push((target, self.scalars_as(item, target.ty)?));
            loaded.scalars += self.types[target.ty].scalars as usize;
            if loaded.scalars >= BATCH_SCALARS && !loaded.may_overlap {
                self.store_batch(loaded)?;
            }
        }
        Ok(())
    }

    fn take_step(&mut self, pointer: &mut Pointer, step: Step, index: Index) -> Result<()> {
        self.spend(1)?;
        match (step, self.types[pointer.ty].kind) {
            (Step::Member(member), Kind::Struct { .. }) => self.step(pointer, Index::Known(member)),
            (Step::Each(count), Kind::Array { len, .. } | Kind::Matrix { len, .. }) => {
                ensure(len == count, MISMATCH)?;
                self.step(pointer, index)
            }
            _ => Err(MISMATCH),
        }
    }

    /// Follows a path to the part that a counter names, or to a neighbour of it in the innermost array.
    fn follow(
        &mut self,
        mut pointer: Pointer,
        path: &[Step],
        (counter, neighbour): (Value, u32),
    ) -> Result<Pointer> {
        if matches!(pointer.base, Base::Resource(_)) {
            pointer.access |= Access::NON_UNIFORM;
        }
        // For each array: its place on the path, its length, and its stride if it is in memory.
        let mut levels = SmallVec::<[(usize, u32, Option<u32>); 4]>::new();
        let mut probe = pointer;
        for (position, &step) in path.iter().enumerate() {
            let is_memory = matches!(probe.base, Base::Memory(..));
            self.take_step(&mut probe, step, Index::Known(0))?;
            if let Step::Each(len) = step {
                levels.push((position, len, is_memory.then_some(probe.stride)));
            }
        }
        // Where an array has no gaps between its inner arrays, the inner index just runs on.
        let mut indices = SmallVec::<[Index; 4]>::from_elem(Index::Known(0), path.len());
        let (mut rest, mut neighbour) = (counter, neighbour);
        while let Some((position, mut len, stride)) = levels.pop() {
            while let Some(&(_, outer_len, outer_stride)) = levels.last()
                && (matches!(pointer.base, Base::Local(_))
                    || stride.is_some()
                        && outer_stride == stride.and_then(|it| it.checked_mul(len)))
            {
                len = len.saturating_mul(outer_len);
                levels.pop();
            }
            let mut index = rest;
            if !levels.is_empty() {
                let len = self.b.u32(len);
                (index, rest) = (self.b.umod(rest, len), self.b.udiv(rest, len));
            }
            let index = self.b.iadd_imm(index, std::mem::take(&mut neighbour).into());
            indices[position] = Index::Dynamic(index);
        }
        for (&step, index) in path.iter().zip(indices) {
            self.take_step(&mut pointer, step, index)?;
        }
        Ok(pointer)
    }
}
