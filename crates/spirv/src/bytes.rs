//! Copies of so many bytes, whatever they hold.

use scoria_ir::{Type, Value};

use crate::error::Result;
use crate::memory::MAX_ACCESS_BYTES;
use crate::reader::Reader;

/// A longer copy is a loop. A shorter one leaves a kernel's variables at its ends free to go to registers.
const MAX_UNROLLED_COPY: u64 = 1024;

/// What one load and one store move. It is `start + offset` bytes from the beginning.
#[derive(Clone, Copy)]
pub struct Piece {
    /// 64 bits wide, or absent for 0.
    pub start: Value,
    pub offset: u32,
    /// The sum of the two is a multiple of whatever power of two divides this.
    pub granule: u32,
    pub ty: Type,
}

impl Reader<'_> {
    /// Calls `copy` with the pieces that make up `size` bytes, whose two ends are aligned to `align`.
    pub fn copy_in_pieces(
        &mut self,
        size: Value,
        align: u32,
        mut copy: impl FnMut(&mut Self, Piece),
    ) -> Result<()> {
        let mut straight = |reader: &mut Self, start: Value, granule: u32, size: u32| {
            let mut offset = 0;
            while offset < size {
                let width = align.min(4).min(1 << (size - offset).ilog2());
                let ty = Type::vector(8 * width, (size - offset).min(MAX_ACCESS_BYTES) / width);
                copy(reader, Piece { start, offset, granule: granule | offset, ty });
                offset += ty.bytes();
            }
        };
        let size = self.b.resize_unsigned(Type::B64, size);
        let known = self.b.as_const(size);
        if let Some(size) = known.filter(|&size| size <= MAX_UNROLLED_COPY) {
            straight(self, Value::NONE, 0, size as u32);
            return self.spend(size as usize / 4);
        }
        // With a constant size the loop takes whole accesses, and the rest follows it.
        let step = if known.is_some() {
            MAX_ACCESS_BYTES
        } else {
            align.min(1 << self.b.known_zeros(size).min(4))
        };
        let whole = self.b.and_imm(size, !u64::from(step - 1));
        let zero = self.b.u64(0);
        self.b.begin_loop();
        let done = self.b.loop_phi(zero);
        let is_done = self.b.uge(done, whole);
        self.b.break_if(is_done);
        straight(self, done, step, step);
        let next = self.b.iadd_imm(done, step.into());
        self.b.set_next(done, next);
        self.b.end_loop();
        straight(self, whole, step, known.map_or(0, |size| (size % u64::from(step)) as u32));
        Ok(())
    }
}
