//! `OpAbortKHR`. The first invocation to get there leaves its message where the driver looks for one.
//!
//! The place has a fixed address, so it takes no user data and the code is the same in every process. The
//! invocation then just ends. The driver calls the device lost, and the GPU needs no reset.

use scoria_ir::{Access, AtomicOp, Barrier, Memory, Op, Scope, Space, Stage, Type, Value};

use crate::aliasing::Aliasing;
use crate::error::{Problem, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::Reader;
use crate::words::Instruction;

/// The memory that takes the message. It starts as zeros.
pub struct AbortRecord;

impl AbortRecord {
    /// The end of the 32-bit window. The dword here is set by whoever writes the rest.
    pub const ADDRESS: u64 = 0xffff_8000_fffe_0000;
    /// The offset of a dword that is one more than the size of the message, once that is whole.
    pub const SIZE: usize = 4;
    pub const MESSAGE: usize = 16;
    pub const MAX_MESSAGE_BYTES: usize = 1 << 16;
}

impl Reader<'_> {
    pub fn abort(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (ty, message) = (self.ty(inst.word(0)?)?, self.operand(inst.word(1)?)?);
        let (size, most) = (self.types[ty].explicit_size, AbortRecord::MAX_MESSAGE_BYTES);
        ensure(size as usize <= most, Problem::Limit("bytes in an abort's message", most))?;
        let (access, object) = (Access::COHERENT, Memory::INTERNAL);
        let memory = Memory { access, object, ..Memory::new(Space::Global) };
        let [claim, size_at, start] = [0, AbortRecord::SIZE, AbortRecord::MESSAGE]
            .map(|offset| self.b.u64(AbortRecord::ADDRESS + offset as u64));
        let (one, exchange) = (self.b.u32(1), Memory { atomic: AtomicOp::Exchange, ..memory });
        let taken =
            self.b.op(Op::Atomic, Type::B32, &[Value::NONE, claim, one, Value::NONE], exchange);
        // A helper lane may find any value, but it stores nothing.
        let is_first = self.b.ieq_imm(taken, 0);
        self.b.begin_if(is_first);
        let place = Pointer::new(ty, Base::Memory(Space::Global, 0));
        let aliasing = Aliasing::Excluded;
        self.store_item(Pointer { element: start, access, object, aliasing, ..place }, message)?;
        let order = Barrier { memory: Scope::Device, release: true, ..Barrier::default() };
        self.b.barrier(Barrier { buffers: true, ..order });
        let is_whole = self.b.u32(size + 1);
        self.b.store(memory, Value::NONE, size_at, is_whole);
        self.b.begin_else();
        self.b.end_if();
        if self.shader.stage == Stage::Fragment {
            let always = self.b.bool(true);
            self.b.op(Op::Terminate, Type::VOID, &[always], false);
        }
        Ok(())
    }
}
