//! What the invocations of a workgroup or a subgroup do together: copies, votes, broadcasts and reductions.

use scoria_ir::{
    Barrier, Builder, Home, Memory, Op as Ir, ReduceOp, Reduction, Slot, Space, Type, Value,
    Values, Variable,
};
use spirv::{GroupOperation, Op, Scope, StorageClass};

use super::Symbol;
use crate::error::{Category, MISMATCH, Problem, Result, ensure};
use crate::reader::Reader;
use crate::subgroup::{non_uniform, reduce_op};
use crate::words::Instruction;

const SLOT_BYTES: u32 = 8;
/// No device has more in a workgroup.
const MAX_SUBGROUPS: u32 = 32;

/// The variable [`Symbol::EXCHANGE`], which has a slot for each subgroup.
pub fn exchange_variable() -> Variable {
    Variable {
        home: Home::Shared,
        size: MAX_SUBGROUPS * SLOT_BYTES,
        align: SLOT_BYTES,
        ..Variable::default()
    }
}

/// That variable, as scalars of one type.
struct Slots {
    start: Value,
    ty: Type,
}

impl Slots {
    fn memory() -> Memory {
        Memory { align: SLOT_BYTES as u8, object: Memory::INTERNAL, ..Memory::new(Space::Shared) }
    }

    fn offset(&self, b: &mut Builder, slot: Value) -> Value {
        let within = b.imul_imm(slot, SLOT_BYTES.into());
        b.iadd(self.start, within)
    }

    fn load(&self, b: &mut Builder, slot: Value) -> Value {
        let offset = self.offset(b, slot);
        b.load(self.ty, Slots::memory(), Value::NONE, offset)
    }
}

impl Reader<'_> {
    pub(super) fn group_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        use Op::*;
        let op = match inst.op {
            GroupAsyncCopy => return self.group_copy(inst),
            // A copy is complete in each invocation at once, so it is enough for them to meet.
            GroupWaitEvents => {
                self.b.barrier(Barrier { buffers: true, ..Barrier::workgroup() });
                return Ok(());
            }
            op => non_uniform(op).ok_or(inst.unsupported())?,
        };
        let inner = Instruction { op, ..inst };
        match self.constant(inst.word(2)?)? {
            scope if scope == Scope::Subgroup as u32 => self.subgroup_instruction(inner),
            scope if scope == Scope::Workgroup as u32 && op == GroupNonUniformBroadcast => {
                self.workgroup_broadcast(inst)
            }
            scope if scope == Scope::Workgroup as u32 => self.workgroup_reduction(inner),
            scope => Err(Problem::Missing(Category::Scope, scope)),
        }
    }

    /// Some lanes write a value to a slot of shared memory, and then all may read the slots.
    fn exchange(
        &mut self,
        writes: Value,
        slot: Value,
        value: Value,
        read: impl FnOnce(&mut Builder, &Slots) -> Value,
    ) -> Value {
        let b = &mut self.b;
        let slots =
            Slots { start: b.op(Ir::Address, Type::B32, &[], Symbol::EXCHANGE.0), ty: b.ty(value) };
        b.if_then(writes, |b| {
            let offset = slots.offset(b, slot);
            b.store(Slots::memory(), Value::NONE, offset, value);
        });
        b.barrier(Barrier::workgroup());
        let result = read(b, &slots);
        // The next exchange uses the same slots.
        b.barrier(Barrier::workgroup());
        result
    }

    fn workgroup_broadcast(&mut self, inst: Instruction<'_>) -> Result<()> {
        let ((shape, values), ids) =
            (self.integers(inst.word(3)?)?, self.integers(inst.word(4)?)?.1);
        let (mut is_source, first) = (self.b.bool(true), self.b.u32(0));
        for axis in 0..3 {
            let named = ids
                .get(usize::from(axis))
                .map_or(first, |&id| self.b.resize_unsigned(Type::B32, id));
            let own = self.b.built_in(Slot::LocalInvocationId, axis);
            let matches = self.b.ieq(own, named);
            is_source = self.b.and(is_source, matches);
        }
        let share = |index: usize| {
            self.exchange(is_source, first, values[index], |b, slots| slots.load(b, first))
        };
        let results: Values = (0..shape.len).map(share).collect();
        self.set_result(inst, &results)
    }

    /// Each subgroup reduces its own, and every lane then adds up those of the subgroups that count for it.
    fn workgroup_reduction(&mut self, inst: Instruction<'_>) -> Result<()> {
        self.subgroup_instruction(inst)?;
        let (shape, within) = self.numbers(inst.word(1)?)?;
        let is_vote = matches!(inst.op, Op::GroupNonUniformAll | Op::GroupNonUniformAny);
        let vote = if inst.op == Op::GroupNonUniformAll { ReduceOp::And } else { ReduceOp::Or };
        let op = reduce_op(inst.op).unwrap_or(vote);
        ensure(is_vote || shape.scalar != Type::BOOL, MISMATCH)?;
        let is_scan = !is_vote && inst.word(3)? != GroupOperation::Reduce as u32;
        let operands = if is_scan { self.numbers(inst.word(4)?)?.1 } else { within.clone() };
        let (own, zero) = (self.b.built_in(Slot::SubgroupId, 0), self.b.u32(0));
        let end = if is_scan { own } else { self.b.built_in(Slot::NumSubgroups, 0) };
        self.set_float_flags(inst.word(1)?, shape.scalar);
        let mut results = Values::new();
        for (within, operand) in within.into_iter().zip(operands) {
            let total = match (is_vote, is_scan) {
                (true, _) => self.b.bool_to_int(Type::B32, within),
                (_, true) => {
                    self.b.op(Ir::Reduce, shape.scalar, &[operand], Reduction { op, cluster: 0 })
                }
                _ => within,
            };
            let (ty, is_first) = (self.b.ty(total), self.b.op(Ir::Elect, Type::BOOL, &[], 0u64));
            let start = if is_scan { within } else { self.b.constant(ty, op.identity(ty)) };
            let sum = self.exchange(is_first, own, total, |b, slots| {
                b.for_range(zero, end, &[start], |b, slot, sum| {
                    let part = slots.load(b, slot);
                    [b.alu(op.operation(), &[sum[0], part])]
                })[0]
            });
            results.push(if is_vote { self.b.ine_imm(sum, 0) } else { sum });
        }
        self.set_result(inst, &results)
    }

    /// The invocations take the elements in turn. The stride is that of the end in global memory.
    fn group_copy(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [_, _, _, target, source, count, stride, event] = inst.words()?;
        let ends = [self.address_of(target)?, self.address_of(source)?];
        let (count, stride, element) =
            (self.index(count)?, self.integer(stride)?, self.types[ends[0].pointee]);
        let (first, step) =
            (self.b.built_in(Slot::LocalInvocationIndex, 0), self.workgroup_invocations());
        let (stride, size) =
            (self.b.resize_unsigned(Type::B64, stride), self.b.u64(element.size.into()));
        self.b.begin_loop();
        let index = self.b.loop_phi(first);
        let is_done = self.b.uge(index, count);
        self.b.break_if(is_done);
        let packed = self.b.resize_unsigned(Type::B64, index);
        let strided = self.b.imul(packed, stride);
        let elements = ends.map(|end| {
            self.indexed(
                end,
                if end.class == StorageClass::Workgroup { packed } else { strided },
                element.size,
            )
        });
        self.copy_aligned(elements, size, element.align)?;
        let next = self.b.iadd(index, step);
        self.b.set_next(index, next);
        self.b.end_loop();
        self.copy_object(inst.word(1)?, event)
    }
}
