//! What each IR value has become, and what is known of it.
//!
//! A value has one operand for each of its dwords. One of 8 or 16 bits has a register to itself, whose
//! upper bits are garbage, and a boolean is a lane mask.

use scoria_ir::{Body, Op as IrOp, Value};

use super::divergence::{self, Class};
use super::usage::{self, Usage};
use crate::abi::File;
use crate::backend::Error;
use crate::backend::Options;
use crate::backend::emit::{Dwords, Emitter, Pair, wide};
use crate::backend::mir::{Marks, Operand};
use rustc_hash::FxHashMap;

/// How many earlier results are searched.
const REMEMBERED: usize = 32;

/// Work that several divisions share: the dividend, which is absent for a reciprocal, the divisor, and
/// whether they are signed.
pub type Division = (Value, Value, bool);

pub struct Values<'a> {
    pub body: &'a Body,
    pub classes: Vec<Class>,
    pub usage: Usage,
    /// The dwords of each scalar. For a vector, a constant: where it starts in `components`.
    pairs: Vec<Pair>,
    components: Vec<Operand>,
    /// The pointers and descriptors that were put together in SGPRs.
    tuples: FxHashMap<Value, Operand>,
    /// The divisions that are in scope, each with the value that it was selected for.
    divisions: Vec<(Value, Division, [Pair; 2])>,
}

impl<'a> Values<'a> {
    pub fn new(body: &'a Body, options: &Options<'_>) -> Values<'a> {
        Values {
            body,
            classes: divergence::classify(body, options.wave_size.lanes()),
            usage: usage::find_usage(body, options.whole_quads),
            pairs: body.insts().iter().map(constant).collect(),
            components: Vec::new(),
            tuples: FxHashMap::default(),
            divisions: Vec::new(),
        }
    }

    pub fn pair_mut(&mut self, value: Value) -> &mut Pair {
        &mut self.pairs[value.index()]
    }

    /// Gives a value back the operands that it had before it was selected a second time.
    pub fn restore(&mut self, value: Value, operands: Pair) {
        self.pairs[value.index()] = operands;
        self.tuples.remove(&value);
    }

    /// Shares work between divisions by one divisor, and between a quotient and its remainder.
    pub fn shared_division(
        &mut self,
        user: Value,
        key: Division,
        compute: impl FnOnce() -> [Pair; 2],
    ) -> [Pair; 2] {
        let mut recent = self.divisions.iter().rev().take(REMEMBERED);
        recent.find(|known| known.1 == key).map(|known| known.2).unwrap_or_else(|| {
            let results = compute();
            self.divisions.push((user, key, results));
            results
        })
    }

    /// The same for results of one dword.
    pub fn narrow_division(
        &mut self,
        user: Value,
        key: Division,
        compute: impl FnOnce() -> Pair,
    ) -> Pair {
        self.shared_division(user, key, || [compute(); 2])[0]
    }

    /// Forgets what was computed since the marker that opened an arm or a loop, which is ending.
    pub fn leave_scope(&mut self, opened: Value) {
        while self.divisions.pop_if(|known| known.0 > opened).is_some() {}
    }

    pub fn unsupported(&self, value: Value) -> Error {
        let inst = &self.body[value];
        Error::Unsupported(format!("{} {}", self.body.info(inst).name, inst.ty))
    }

    pub fn bits(&self, value: Value) -> u32 {
        self.body.ty(value).bits()
    }

    pub fn is_divergent(&self, value: Value) -> bool {
        self.classes[value.index()] == Class::Divergent
    }

    /// The operands of `value` if it is an `op` that nothing else reads.
    pub fn sole_use(&self, value: Value, op: IrOp) -> Option<&'a [Value]> {
        (self.body[value].op == op && self.usage.uses[value.index()].count == 1)
            .then(|| self.body.args(value))
    }

    /// A scalar of at most 32 bits, or the low half of a wider one.
    pub fn get(&self, value: Value) -> Operand {
        self.pairs[value.index()][0]
    }

    pub fn pair(&self, value: Value) -> Pair {
        self.pairs[value.index()]
    }

    pub fn set(&mut self, value: Value, operand: Operand) {
        self.pairs[value.index()][0] = operand;
    }

    /// How many registers one component of `value` takes.
    pub fn component_dwords(&self, value: Value) -> usize {
        if self.bits(value) == 64 { 2 } else { 1 }
    }

    /// The operands of all of a value's components, in order.
    pub fn dwords(&self, value: Value) -> &[Operand] {
        let ty = self.body.ty(value);
        let count = ty.components() as usize * self.component_dwords(value);
        match self.get(value).as_constant() {
            Some(start) if ty.components() > 1 => &self.components[start as usize..][..count],
            _ => &self.pairs[value.index()][..count],
        }
    }

    pub fn set_dwords(&mut self, value: Value, dwords: &[Operand]) {
        if self.body.ty(value).components() > 1 {
            self.set(value, Operand::constant(self.components.len() as u32));
            self.components.extend_from_slice(dwords);
        } else {
            self.pairs[value.index()][..dwords.len()].copy_from_slice(dwords);
        }
    }

    pub fn component(&self, vector: Value, index: u32) -> Pair {
        let width = self.component_dwords(vector);
        let dwords = &self.dwords(vector)[index as usize * width..][..width];
        [dwords[0], dwords[width - 1]]
    }

    /// Defines `value` by doing the same to each dword of `source`.
    pub fn map_dwords(
        &mut self,
        e: &mut Emitter,
        value: Value,
        source: Value,
        mut map: impl FnMut(&mut Emitter, Operand) -> Operand,
    ) {
        let mut dwords = Dwords::from_slice(self.dwords(source));
        dwords.iter_mut().for_each(|dword| *dword = map(e, *dword));
        self.set_dwords(value, &dwords);
    }

    pub fn vector(&mut self, e: &mut Emitter, value: Value, parts: &[Value]) {
        let dwords: Dwords = parts.iter().flat_map(|&part| self.dwords(part)).copied().collect();
        if self.usage.uses[value.index()].is_factor {
            // Each product would otherwise collect a copy of its own.
            let tuple = e.tuple(File::Vgpr, &dwords);
            return self.set_split(e, value, tuple);
        }
        self.set_dwords(value, &dwords);
        self.prepare_tuple(e, value);
    }

    /// Collects a possible pointer or descriptor once, where it is defined, for all its users.
    pub fn prepare_tuple(&mut self, e: &mut Emitter, value: Value) {
        let dwords = Dwords::from_slice(self.dwords(value));
        if matches!(dwords.len(), 2 | 4 | 8) && !dwords.iter().any(|dword| dword.is_vgpr()) {
            let tuple = e.tuple(File::Sgpr, &dwords);
            self.tuples.insert(value, tuple);
        }
    }

    /// A value that is the same in all lanes, in consecutive SGPRs.
    pub fn scalar_tuple(&self, e: &mut Emitter, value: Value) -> Operand {
        if let Some(&tuple) = self.tuples.get(&value) {
            return tuple;
        }
        let mut dwords = Dwords::from_slice(self.dwords(value));
        dwords.iter_mut().for_each(|dword| *dword = e.in_sgpr(*dword));
        e.tuple(File::Sgpr, &dwords)
    }

    /// A boolean without the negations that cost an instruction, and whether it is now the opposite.
    pub fn condition(&self, value: Value) -> (Operand, bool) {
        match self.body.args(value) {
            &[inner] if self.body[value].op == IrOp::Not && !self.inverts_freely(inner) => {
                (self.get(inner), true)
            }
            _ => (self.get(value), false),
        }
    }

    pub fn inverts_freely(&self, value: Value) -> bool {
        let op = self.body[value].op;
        (op.class() == scoria_ir::Class::Comparison
            || matches!(op, IrOp::And | IrOp::Or | IrOp::Xor))
            && self.usage.uses[value.index()].count == 1
    }

    /// The value under any negations and magnitudes, and the modifiers that stand for them.
    pub fn strip_modifiers(&self, mut value: Value) -> (Value, Marks) {
        let mut marks = Marks::empty();
        loop {
            match self.body[value].op {
                IrOp::FNeg if marks.contains(Marks::ABSOLUTE) => {}
                IrOp::FNeg => marks ^= Marks::NEGATE,
                IrOp::FAbs => marks |= Marks::ABSOLUTE,
                _ => return (value, marks),
            }
            value = self.body.args(value)[0];
        }
    }

    /// `value` as the source of an instruction that takes modifiers.
    pub fn float_source(&self, e: &mut Emitter, value: Value) -> Operand {
        let (value, marks) = self.strip_modifiers(value);
        let source =
            if self.bits(value) == 64 { e.double(self.pair(value)) } else { self.get(value) };
        source.with(marks)
    }

    /// Defines `value` as a result that may be a tuple.
    pub fn set_split(&mut self, e: &mut Emitter, value: Value, result: Operand) {
        if result.dwords() == 1 {
            return self.set(value, result);
        }
        let dwords = e.split(result);
        self.set_dwords(value, &dwords);
    }

    pub fn extended(&self, e: &mut Emitter, value: Value, signed: bool) -> Operand {
        e.extend(self.get(value), self.bits(value), signed)
    }
}

/// What a value starts as. Constants have no place in the body, so they are known before the sweep.
fn constant(inst: &scoria_ir::Inst) -> Pair {
    match inst.ty {
        _ if inst.op != IrOp::Const => wide::ZERO,
        scoria_ir::Type::BOOL => [Operand::constant((inst.imm as u32).wrapping_neg()); 2],
        _ => wide::constant(inst.imm),
    }
}
