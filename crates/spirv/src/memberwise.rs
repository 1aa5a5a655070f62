//! Copies of large aggregates that are spelled out part by part.
//!
//! Before `OpCopyLogical`, a value could change its layout only by being taken apart. glslang then stores
//! each part in turn, and other compilers put the parts together again. Both are recognised here from the
//! instructions alone, and read as the one copy that they mean. The parts are still extracted, in case
//! something else uses them.

use std::mem::discriminant;
use std::ops::Range;

use rustc_hash::FxHashMap;
use scoria_ir::Access;
use spirv::{MemoryAccess, Op};

use crate::error::Result;
use crate::pointer::Pointer;
use crate::reader::{Item, Reader};
use crate::types::TypeRef;
use crate::words::{Id, Instruction};

#[derive(Default)]
pub struct Memberwise {
    /// For each id that is a part of a large aggregate, at any depth: what it is part of, and which.
    parts: FxHashMap<Id, (Id, u32)>,
    /// The positions of the stores that have been done as one.
    done: Range<usize>,
}

impl Memberwise {
    /// Whether the store at a position is one of those.
    #[inline]
    pub fn skips_store(&mut self, position: usize) -> bool {
        let is_done = self.done.contains(&position);
        if position + 1 == self.done.end {
            self.done = 0..0;
        }
        is_done
    }
}

/// A composite whose parts are being stored, and the pointer that they go through.
struct Open {
    value: (Id, TypeRef),
    target: (Id, TypeRef),
    next: u32,
}

impl<'a> Reader<'a> {
    /// Takes an `OpCompositeExtract`. If it starts a memberwise store, stores the whole.
    #[inline]
    pub fn note_extract(&mut self, inst: Instruction<'_>, item: Item) -> Result<()> {
        let (is_large, parts) = (matches!(item, Item::Aggregate(_)), &mut self.memberwise.parts);
        let &[_, id, whole, index] = inst.operands else { return Ok(()) };
        if is_large || (!parts.is_empty() && parts.contains_key(&whole)) {
            parts.insert(id, (whole, index));
        }
        if is_large
            && index == 0
            && self.memberwise.done.is_empty()
            && let Some((target, last)) = self.find_stores(whole)
        {
            self.store_item(target, item)?;
            self.memberwise.done = self.position..last + 1;
        }
        Ok(())
    }

    /// Takes an `OpCompositeConstruct`, and gives the large aggregate that it puts together again.
    pub fn reassembled(&mut self, ty: TypeRef, id: Id, parts: &[Id]) -> Option<Item> {
        let known = &self.memberwise.parts;
        let &(whole, _) = known.get(parts.first()?)?;
        let is_in_place = |(index, part)| known.get(part) == Some(&(whole, index));
        let is_same = (0..).zip(parts).all(is_in_place)
            && parts.len() == self.types.part_count(ty) as usize
            && self.are_alike(ty, self.type_of(whole)?);
        is_same.then_some(())?;
        if let Some(&place) = known.get(&whole) {
            self.memberwise.parts.insert(id, place);
        }
        Some(self.item(whole)).filter(|item| matches!(item, Item::Aggregate(_)))
    }

    fn type_of(&self, id: Id) -> Option<TypeRef> {
        match self.item(id) {
            Item::Value(ty, _) => Some(ty),
            Item::Aggregate(index) => Some(self.aggregates.ty(index)),
            _ => None,
        }
    }

    /// Whether two types are composites of one kind, with as many parts.
    fn are_alike(&self, a: TypeRef, b: TypeRef) -> bool {
        let shape = |ty| (discriminant(&self.types[ty].kind), self.types.part_count(ty));
        shape(a) == shape(b) && shape(a).1 != 0
    }

    /// The next instruction that means something, and its position.
    fn look_ahead(&mut self, position: &mut usize) -> Option<(Instruction<'a>, usize)> {
        loop {
            self.spend(1).ok()?;
            let (inst, start) = (Instruction::at(self.words, *position).ok()?, *position);
            *position += inst.word_count();
            let is_note = inst.op == Op::ExtInst
                && matches!(self.item(inst.word(2).ok()?), Item::NonSemantic);
            if !is_note && !matches!(inst.op, Op::Line | Op::NoLine) {
                return Some((inst, start));
            }
        }
    }

    /// If the instructions from this one on only store every part of `whole` in its place behind one
    /// pointer, gives that pointer and the position of the last store.
    fn find_stores(&mut self, whole: Id) -> Option<(Pointer, usize)> {
        let mut position = self.position;
        let first_part = self.look_ahead(&mut position)?.0.word(1).ok()?;
        let chain = self.look_ahead(&mut position).filter(|it| it.0.op == Op::AccessChain)?.0;
        let [_, first_place, root] = chain.words().ok().filter(|words| words[2] != first_part)?;
        let mut pointer = self.pointer(root).ok()?;
        pointer.access |= self.decorations.of(first_place).access & Access::NON_UNIFORM;
        let target = (root, pointer.ty);
        let mut open = vec![Open { value: (whole, self.type_of(whole)?), target, next: 0 }];
        let (mut position, mut last) = (self.position, 0);
        while let Some(top) = open.last_mut() {
            let Open { value, target, next } = *top;
            top.next += 1;
            self.are_alike(value.1, target.1).then_some(())?;
            if next == self.types.part_count(value.1) {
                open.pop();
                continue;
            }
            let (extract, chain) =
                (self.look_ahead(&mut position)?.0, self.look_ahead(&mut position)?.0);
            let (&[_, part, from, index], &[_, place, base, step]) =
                (extract.operands, chain.operands)
            else {
                return None;
            };
            let is_next = (extract.op, from, index) == (Op::CompositeExtract, value.0, next)
                && (chain.op, base, self.constant(step)) == (Op::AccessChain, target.0, Ok(next));
            is_next.then_some(())?;
            let mut after = position;
            let (store, start) = self.look_ahead(&mut after)?;
            let is_plain = store.word(2).unwrap_or(0) & !MemoryAccess::ALIGNED.bits() == 0;
            if store.op == Op::Store && store.words() == Ok([place, part]) && is_plain {
                (position, last) = (after, start);
            } else {
                let inner = |ty| self.types.part(ty, next).ok().map(|part| part.0);
                open.push(Open {
                    value: (part, inner(value.1)?),
                    target: (place, inner(target.1)?),
                    next: 0,
                });
            }
        }
        Some((pointer, last))
    }
}
