//! The instructions that belong to some stages alone.

use scoria_ir::{Barrier, Io, Op, Scope, Slot, Space, Stage, Type};

use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::interface::MAX_STREAMS;
use crate::pointer::{Base, Pointer};
use crate::reader::Reader;
use crate::types::TypeRef;
use crate::words::Instruction;

/// Vulkan's least `maxTaskPayloadSize`, which is all that a device is asked for.
const MAX_PAYLOAD_BYTES: usize = 1 << 14;
pub const WRONG_STAGE: Problem = Problem::Invalid("the instruction is not allowed in this stage");

impl Reader<'_> {
    pub fn geometry_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        use spirv::Op::*;
        self.require_stage(Stage::Geometry)?;
        let stream = match inst.op {
            EmitStreamVertex | EndStreamPrimitive => self.constant(inst.word(0)?)?,
            _ => 0,
        };
        ensure(stream < MAX_STREAMS, Problem::Unsupported("stream", stream))?;
        let op = match inst.op {
            EmitVertex | EmitStreamVertex => {
                self.flush_outputs(stream as u8).map(|()| Op::EmitVertex)?
            }
            _ => Op::EndPrimitive,
        };
        self.b.op(op, Type::VOID, &[], stream);
        Ok(())
    }

    pub fn fragment_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        use spirv::Op::*;
        self.require_stage(Stage::Fragment)?;
        let order =
            Barrier { memory: Scope::Device, buffers: true, images: true, ..Barrier::default() };
        match inst.op {
            DemoteToHelperInvocation => {
                let always = self.b.bool(true);
                self.b.op(Op::Demote, Type::VOID, &[always], 0u64);
            }
            IsHelperInvocationEXT => {
                let is_helper = self.b.op(Op::IsHelper, Type::BOOL, &[], 0u64);
                self.set_result(inst, &[is_helper])?;
            }
            _ if self.shader.fragment.interlock.is_none() => {
                return Err(Problem::Invalid("a critical section needs an interlock mode"));
            }
            BeginInvocationInterlockEXT => {
                self.b.op(Op::BeginInterlock, Type::VOID, &[], 0u64);
                self.b.barrier(Barrier { acquire: true, ..order });
            }
            _ => {
                self.b.barrier(Barrier { release: true, ..order });
                self.b.op(Op::EndInterlock, Type::VOID, &[], 0u64);
            }
        }
        Ok(())
    }

    /// One clock serves every scope. Its result is 64 bits, whole or in halves.
    pub fn read_clock(&mut self, inst: Instruction<'_>) -> Result<()> {
        let ty = self.result_shape(inst)?.scalar;
        ensure(ty.bits() >= 32, MISMATCH)?;
        let time = self.b.op(Op::Clock, Type::B64, &[], 0u64);
        let parts = self.b.regroup(&[time], ty);
        self.set_result(inst, &parts)
    }

    /// Declares the [`Slot::OutputCount`] of a task or mesh shader, which is zero until it is set.
    pub fn start_output_count(&mut self) {
        let components = match self.shader.stage {
            Stage::Task => 3,
            Stage::Mesh => 2,
            _ => 0,
        };
        for _ in 0..components {
            let (local, zero) = (self.b.local(Type::B32, 1), self.b.u32(0));
            self.b.set(local, zero);
            self.interface.output_count.push(local);
        }
    }

    /// `OpSetMeshOutputsEXT`, or what `OpEmitMeshTasksEXT` does before it ends the shader.
    pub fn set_output_count(&mut self, inst: Instruction<'_>) -> Result<()> {
        let is_mesh = inst.op == spirv::Op::SetMeshOutputsEXT;
        self.require_stage(if is_mesh { Stage::Mesh } else { Stage::Task })?;
        for index in 0..self.interface.output_count.len() {
            let count = self.scalar(inst.word(index)?, Type::B32)?;
            self.b.set(self.interface.output_count[index], count);
        }
        Ok(())
    }

    pub fn finish_outputs(&mut self) -> Result<()> {
        for (component, &local) in (0..).zip(&self.interface.output_count) {
            let count = self.b.get(local);
            self.b.output(Io::built_in(Slot::OutputCount, component), count);
        }
        if self.shader.stage == Stage::Geometry { Ok(()) } else { self.flush_outputs(0) }
    }

    /// An entry point has at most one, so the two stages find it in the same place.
    pub fn payload_variable(&mut self, ty: TypeRef) -> Result<Pointer> {
        ensure(matches!(self.shader.stage, Stage::Task | Stage::Mesh), WRONG_STAGE)?;
        let size = self.types[ty].size;
        let limit = Problem::Limit("bytes of task payload", MAX_PAYLOAD_BYTES);
        ensure(size as usize <= MAX_PAYLOAD_BYTES, limit)?;
        self.shader.payload_size = self.shader.payload_size.max(size);
        Ok(Pointer::new(ty, Base::Memory(Space::Payload, 0)))
    }

    pub fn require_stage(&self, stage: Stage) -> Result<()> {
        ensure(self.shader.stage == stage, WRONG_STAGE)
    }

    pub fn require_workgroups(&self) -> Result<()> {
        let problem = Problem::Invalid("only a stage with workgroups has shared memory");
        ensure(self.shader.stage.has_workgroups(), problem)
    }

    /// For derivatives.
    pub fn require_quads(&self) -> Result<()> {
        let has_quads = self.shader.stage.has_workgroups() && self.shader.quad_shape.is_some();
        ensure(has_quads || self.shader.stage == Stage::Fragment, WRONG_STAGE)
    }
}
