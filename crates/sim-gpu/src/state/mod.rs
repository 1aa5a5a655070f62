//! The registers of the dispatcher and the geometry engine, decoded into plain structs.
//!
//! Those blocks read no register themselves. So this module is where they meet the differences
//! between generations, and where state that cannot run becomes a fault.

mod barriers;
mod compute;
mod geometry;
mod legacy;
mod mesh;
mod outputs;
mod shader;

use scoria_hw::chip::Card;

pub use barriers::{Metadata, units_that_heed_waits, written_targets};
pub use compute::Dispatch;
pub use geometry::{Geometry, IndexFormat, Limits, Merged, Ngg, Path, Tessellation};
pub use legacy::{Legacy, LegacyGeometry, Streams};
pub use mesh::Mesh;
pub use outputs::{Input, Outputs, Payload, Pipeline};
pub use shader::{Scratch, Shader};

/// Places of one size in a ring in memory, which the chip hands to waves or groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slots {
    first: u64,
    pub bytes: u32,
    pub count: u32,
}

impl Slots {
    /// `ring_bytes` is the size that the registers give. Where that is one shader engine's part,
    /// the slots are in the last engine's, so that a ring too small for all of them shows.
    fn new(card: &Card, ring_bytes: u64, bytes: u32) -> Slots {
        let is_divided = card.generation().features().ring_sizes_per_engine;
        let parts = if is_divided { card.topology.shader_engines } else { 1 };
        let count = ring_bytes.checked_div(bytes.into()).unwrap_or(0) as u32;
        Slots { first: u64::from(parts - 1) * ring_bytes, bytes, count }
    }

    /// In bytes from the start of the ring.
    #[inline]
    pub fn offset(&self, slot: usize) -> u64 {
        self.first + slot as u64 * u64::from(self.bytes)
    }

    /// The offset of the slot that the `number`th user gets, going round and round.
    pub fn offset_in_turn(&self, number: u32) -> u32 {
        self.offset((number % self.count) as usize) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_that_is_sized_per_engine_is_used_in_its_last_part() {
        let offsets = |card| [0, 1, 2].map(|turn| Slots::new(card, 1000, 400).offset_in_turn(turn));
        assert_eq!(offsets(&Card::NAVI21), [0, 400, 0]);
        assert_eq!(offsets(&Card::NAVI31), [5000, 5400, 5000]);
    }
}
