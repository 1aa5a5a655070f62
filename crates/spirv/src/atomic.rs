//! Atomics and barriers. The memory order of an atomic becomes barriers around it.

use scoria_ir::{Access, AtomicOp, Barrier, Image, Memory, Op as Ir, Scope, Stage, Value};
use spirv::{MemorySemantics, Op};

use crate::error::{Category, MISMATCH, Problem, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::Reader;
use crate::types::TypeRef;
use crate::words::{Id, Instruction};

fn atomic_op(op: Op) -> AtomicOp {
    match op {
        Op::AtomicIAdd | Op::AtomicIIncrement | Op::AtomicLoad => AtomicOp::Add,
        Op::AtomicISub | Op::AtomicIDecrement => AtomicOp::Sub,
        Op::AtomicSMin => AtomicOp::IMin,
        Op::AtomicUMin => AtomicOp::UMin,
        Op::AtomicSMax => AtomicOp::IMax,
        Op::AtomicUMax => AtomicOp::UMax,
        Op::AtomicAnd => AtomicOp::And,
        Op::AtomicOr => AtomicOp::Or,
        Op::AtomicXor => AtomicOp::Xor,
        Op::AtomicFAddEXT => AtomicOp::FAdd,
        Op::AtomicFMinEXT => AtomicOp::FMin,
        Op::AtomicFMaxEXT => AtomicOp::FMax,
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => AtomicOp::CompareExchange,
        _ => AtomicOp::Exchange,
    }
}

impl Reader<'_> {
    fn scope(&self, id: Id) -> Result<Scope> {
        let scope = self.constant(id)?;
        Ok(match spirv::Scope::from_u32(scope) {
            // A shader and those that it calls run in one lane.
            Some(spirv::Scope::Invocation | spirv::Scope::ShaderCallKHR) => Scope::None,
            Some(spirv::Scope::Subgroup) => Scope::Subgroup,
            Some(spirv::Scope::Workgroup) => Scope::Workgroup,
            Some(spirv::Scope::Device | spirv::Scope::QueueFamily | spirv::Scope::CrossDevice) => {
                Scope::Device
            }
            _ => return Err(Problem::Missing(Category::Scope, scope)),
        })
    }

    /// The memory half of a barrier; empty if it orders nothing.
    fn memory_order(&self, scope: Id, semantics: Id) -> Result<Barrier> {
        use MemorySemantics as S;
        let semantics = S::from_bits_truncate(self.constant(semantics)?);
        let both = S::ACQUIRE_RELEASE | S::SEQUENTIALLY_CONSISTENT;
        let order = Barrier {
            execution: Scope::None,
            memory: self.scope(scope)?,
            acquire: semantics.intersects(S::ACQUIRE | both),
            release: semantics.intersects(S::RELEASE | both),
            buffers: semantics.intersects(S::UNIFORM_MEMORY | S::CROSS_WORKGROUP_MEMORY),
            images: semantics.contains(S::IMAGE_MEMORY),
            shared: semantics.contains(S::WORKGROUP_MEMORY) && self.shader.stage.has_workgroups(),
            outputs: semantics.contains(S::OUTPUT_MEMORY)
                && matches!(self.shader.stage, Stage::TessControl | Stage::Mesh),
            is_of_access: false,
        };
        let orders_something = (order.acquire || order.release) && order.memory != Scope::None;
        Ok(if orders_something { order } else { Barrier::default() })
    }

    pub fn barrier(&mut self, inst: Instruction<'_>) -> Result<()> {
        let first = usize::from(inst.op == Op::ControlBarrier);
        let mut barrier = self.memory_order(inst.word(first)?, inst.word(first + 1)?)?;
        if inst.op == Op::ControlBarrier {
            let stage = self.shader.stage;
            let has_workgroups = stage.has_workgroups() || stage == Stage::TessControl;
            let execution = self.scope(inst.word(0)?)?;
            // Early versions of glslang wrote barrier() with a wider scope and no memory order.
            let is_bare = barrier.memory == Scope::None && execution > Scope::Subgroup;
            if has_workgroups && is_bare {
                barrier = Barrier { shared: stage.has_workgroups(), ..Barrier::workgroup() };
            }
            // Kernels often name the wrong fence, or none, and on most chips get away with it.
            if self.is_kernel && execution > Scope::Subgroup {
                let (buffers, images) = (barrier.buffers, barrier.images);
                let memory = barrier.memory.max(Scope::Workgroup);
                barrier = Barrier { memory, buffers, images, ..Barrier::workgroup() };
            }
            barrier.execution =
                execution.min(if has_workgroups { Scope::Workgroup } else { Scope::Subgroup });
            if stage == Stage::TessControl {
                let memory = barrier.memory.max(barrier.execution);
                barrier =
                    Barrier { memory, acquire: true, release: true, outputs: true, ..barrier };
            }
        }
        self.emit_barrier(barrier);
        Ok(())
    }

    fn emit_barrier(&mut self, barrier: Barrier) {
        let has_memory = barrier.buffers || barrier.images || barrier.shared || barrier.outputs;
        if barrier.execution != Scope::None || (has_memory && (barrier.acquire || barrier.release))
        {
            self.b.barrier(barrier);
        }
    }

    /// Tells a checker that an access orders some classes of memory. With no scope, the barrier has no code.
    pub fn note_order(&mut self, classes: Barrier) {
        if self.shader.sources.has_checks() {
            let memory = Scope::None;
            self.b.barrier(Barrier { memory, acquire: true, is_of_access: true, ..classes });
        }
    }

    pub fn atomic(&mut self, inst: Instruction<'_>) -> Result<()> {
        let has_result = !matches!(inst.op, Op::AtomicStore | Op::AtomicFlagClear);
        let first = if has_result { 2 } else { 0 };
        let target = inst.word(first)?;
        let pointee = if self.is_kernel {
            self.address_of(target)?.pointee
        } else {
            match self.pointer(target)? {
                pointer if !pointer.is_untyped => pointer.ty,
                _ if has_result => self.ty(inst.word(0)?)?,
                _ => self.typed(inst.word(3)?)?.0,
            }
        };
        let order = self.memory_order(inst.word(first + 1)?, inst.word(first + 2)?)?;
        let shape = self.shape(pointee)?;
        let (ty, op) = (shape.scalar, atomic_op(inst.op));
        ensure(shape.len == 1 && ty.bits() >= 32, MISMATCH)?;
        let operand = |index| self.scalar(inst.word(first + index)?, ty);
        let operands = match inst.op {
            Op::AtomicLoad | Op::AtomicFlagClear => [self.b.constant(ty, 0), Value::NONE],
            Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicFlagTestAndSet => {
                [self.b.constant(ty, 1), Value::NONE]
            }
            _ if op == AtomicOp::CompareExchange => [operand(4)?, operand(5)?],
            _ => [operand(3)?, Value::NONE],
        };
        if order.acquire || order.release {
            // llvm-spirv may name no class of memory, although OpenCL's atomics order some.
            let is_any = self.is_kernel && !(order.buffers || order.shared);
            let (buffers, shared) = (order.buffers || is_any, order.shared || is_any);
            self.note_order(Barrier { buffers, shared, ..order });
        }
        self.emit_barrier(Barrier { acquire: false, ..order });
        let mut old = match self.is_kernel {
            true => self.atomic_at(self.address_of(target)?, inst.op, op, operands),
            false => self.atomic_through(target, pointee, inst.op, op, operands)?,
        };
        self.emit_barrier(Barrier { release: false, ..order });
        if inst.op == Op::AtomicFlagTestAndSet {
            old = self.b.ine_imm(old, 0);
        }
        if has_result { self.set_result(inst, &[old]) } else { Ok(()) }
    }

    fn atomic_through(
        &mut self,
        pointer: Id,
        pointee: TypeRef,
        op: Op,
        atomic: AtomicOp,
        [value, expected]: [Value; 2],
    ) -> Result<Value> {
        let (mut pointer, ty) = (self.pointer(pointer)?, self.b.ty(value));
        self.settle_type(&mut pointer, pointee)?;
        pointer.access = (pointer.access - Access::READ_ONLY) | Access::COHERENT | Access::VOLATILE;
        Ok(match (op, pointer.base) {
            (_, Base::Texel(index)) => {
                self.image_atomic(&pointer, index, atomic, [value, expected])
            }
            (Op::AtomicLoad, _) => self.load(pointer)?[0],
            (Op::AtomicStore, _) => self.store(pointer, &[value]).map(|()| Value::NONE)?,
            _ => {
                let memory = Memory { atomic, ..self.writable_memory(&pointer, ty)? };
                let [element, offset] = self.address(&pointer);
                self.b.op(Ir::Atomic, ty, &[element, offset, value, expected], memory)
            }
        })
    }

    /// An atomic load of a texel adds zero, and a store exchanges.
    fn image_atomic(
        &mut self,
        pointer: &Pointer,
        texel: u32,
        atomic: AtomicOp,
        [value, expected]: [Value; 2],
    ) -> Value {
        let mut texel = self.handles[texel as usize];
        (texel.operands.data, texel.operands.compare) = (value, expected);
        texel.image = Image { atomic, access: texel.image.access | pointer.access, ..texel.image };
        self.access_image(Ir::ImageAtomic, self.b.ty(value), &texel)
    }
}
