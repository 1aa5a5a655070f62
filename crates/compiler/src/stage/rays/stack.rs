//! The short ring of nodes that a ray has yet to visit.

use scoria_ir::{Access, Builder, Type, Value};

use crate::amd::{self, Address, Target, Transfer};

/// With so many, a SIMD that is full of waves of 32 has LDS for them all.
pub const STACK_ENTRIES: u32 = 16;
/// For each lane.
pub const STACK_BYTES: u32 = 4 * STACK_ENTRIES;
/// The lanes whose entries alternate in LDS, so that each has a bank to itself.
pub const INTERLEAVED_LANES: u32 = 32;

/// Where a lane's stack is.
#[derive(Clone, Copy)]
pub struct Stack {
    target: Target,
    /// The offset of the first entry is the sum of these. In LDS, the first has none of the bits that tell entries apart.
    own: Value,
    start: u32,
    pub stride: u32,
}

impl Stack {
    pub fn in_lds(b: &mut Builder, start: u32, lane: Value) -> Stack {
        let (within, before) = (INTERLEAVED_LANES - 1, !(INTERLEAVED_LANES - 1));
        let [column, block] = [(within, 4), (before, STACK_BYTES)].map(|(bits, bytes)| {
            let part = b.and_imm(lane, bits.into());
            b.imul_imm(part, bytes.into())
        });
        let own = b.or(block, column);
        Stack { target: Target::Shared, own, start, stride: 4 * INTERLEAVED_LANES }
    }

    pub fn in_scratch(frame: Value, start: u32) -> Stack {
        Stack { target: Target::Scratch, own: frame, start, stride: 4 }
    }

    pub fn is_in_lds(self) -> bool {
        self.target == Target::Shared
    }

    pub fn load(self, b: &mut Builder, position: Value) -> Value {
        let (transfer, at) = self.entry(b, position);
        amd::load(b, Type::B32, transfer, at)
    }

    pub fn store(self, b: &mut Builder, position: Value, node: Value) {
        let (transfer, at) = self.entry(b, position);
        amd::store(b, transfer, at, node);
    }

    fn entry(self, b: &mut Builder, position: Value) -> (Transfer, Address) {
        let (ring, start) = (b.u32((STACK_ENTRIES - 1) * self.stride), b.u32(self.start));
        let offset = if self.is_in_lds() {
            b.bit_select(ring, position, self.own)
        } else {
            let within = b.and(position, ring);
            b.iadd_no_wrap(within, self.own)
        };
        let at = Address::new(Value::NONE, b.iadd_no_wrap(offset, start));
        (Transfer::new(self.target, Access::empty()), at)
    }
}
