//! Builder methods for inputs, outputs, memory, images and locals.

use super::{Builder, Values};
use crate::{
    Barrier, Image, ImageOperands, Io, Local, LocalArray, Locals, Memory, Op, Slot, Space, Type,
    Value,
};

impl Builder {
    /// Reads an input that is not an array over vertices.
    pub fn input(&mut self, ty: Type, io: Io) -> Value {
        self.op(Op::LoadInput, ty, &[Value::NONE], io)
    }

    pub fn built_in(&mut self, slot: Slot, component: u8) -> Value {
        let ty = if matches!(slot, Slot::FrontFacing | Slot::FullyCovered) {
            Type::BOOL
        } else {
            Type::B32
        };
        self.input(ty, Io::built_in(slot, component))
    }

    /// The extent of a workgroup, given [`Shader::workgroup_size`](crate::Shader::workgroup_size).
    pub fn workgroup_size(&mut self, fixed: Option<[u32; 3]>, axis: u8) -> Value {
        match fixed {
            Some(size) => self.u32(size[axis as usize]),
            None => self.built_in(Slot::WorkgroupSize, axis),
        }
    }

    pub fn global_invocation_id(&mut self, fixed: impl Into<Option<[u32; 3]>>, axis: u8) -> Value {
        let group = self.built_in(Slot::WorkgroupId, axis);
        let size = self.workgroup_size(fixed.into(), axis);
        let first = self.imul(group, size);
        if self.as_const(size) == Some(1) {
            return first;
        }
        let local = self.built_in(Slot::LocalInvocationId, axis);
        self.iadd(first, local)
    }

    /// Writes an output that is not an array over vertices.
    pub fn output(&mut self, io: Io, value: Value) {
        self.op(Op::StoreOutput, Type::VOID, &[Value::NONE, value], io);
    }

    pub fn load(&mut self, ty: Type, memory: Memory, element: Value, offset: Value) -> Value {
        self.op(Op::Load, ty, &[element, offset], memory)
    }

    pub fn store(&mut self, memory: Memory, element: Value, offset: Value, value: Value) {
        self.op(Op::Store, Type::VOID, &[element, offset, value], memory);
    }

    /// `count` dwords of the push constants, from a byte offset.
    pub fn push_constants(&mut self, offset: u32, count: u32) -> Values {
        let load = |index| {
            let offset = self.u32(offset + 4 * index);
            self.load(Type::B32, Memory::new(Space::PushConstant), Value::NONE, offset)
        };
        (0..count).map(load).collect()
    }

    /// Names an element of a resource. [`Value::NONE`] is the only element of one that is no array.
    pub fn handle(&mut self, resource: u16, element: Value) -> Value {
        self.op(Op::Handle, Type::B64, &[element], resource)
    }

    pub fn image(&mut self, op: Op, ty: Type, image: Image, operands: ImageOperands) -> Value {
        self.op(op, ty, &operands.to_array(), image)
    }

    pub fn barrier(&mut self, barrier: Barrier) {
        self.op(Op::Barrier, Type::VOID, &[], barrier);
    }

    /// Declares an array of scalars, whose elements start undefined. [`optimize`](crate::optimize) removes it.
    pub fn local(&mut self, ty: Type, len: u32) -> Local {
        self.body.locals.push(LocalArray { ty, len });
        Local(self.body.locals.len() as u32 - 1)
    }

    /// Lets a variable share its memory with those whose lives are over. Without this, a local keeps its
    /// contents from one turn of a loop to the next.
    pub fn begin_locals(&mut self, locals: Locals) {
        self.op(Op::BeginLocals, Type::VOID, &[], locals);
    }

    pub fn load_local(&mut self, local: Local, index: Value) -> Value {
        self.op(Op::LoadLocal, self.locals[local.0 as usize].ty, &[index], local.0)
    }

    pub fn store_local(&mut self, local: Local, index: Value, value: Value) {
        self.op(Op::StoreLocal, Type::VOID, &[index, value], local.0);
    }

    /// Reads a local of length 1.
    pub fn get(&mut self, local: Local) -> Value {
        let first = self.u32(0);
        self.load_local(local, first)
    }

    /// Writes a local of length 1.
    pub fn set(&mut self, local: Local, value: Value) {
        let first = self.u32(0);
        self.store_local(local, first, value);
    }
}
