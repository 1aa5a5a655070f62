//! The memory that generated commands lie in.
//!
//! The data of all sequences comes first: their push constants and vertex descriptors. Then each ring has
//! three short buffers, of which the *head* jumps to the commands of the sequences. The last sequence
//! that runs jumps to the *trailer*. The *gate* is for a [`Call`] under a condition.

use scoria_hw::pm4::{IB_ALIGN_DWORDS, IndirectBuffer};

use super::set::{SET_COMMAND_DWORDS, SET_DATA_DWORDS};
use super::{Action, SequenceLayout, Sequences};
use crate::state::MAX_VERTEX_ATTRIBUTES;
use crate::stream::Call;

/// Each indirect buffer starts on a multiple of this, as RADV's do.
pub const GENERATED_ALIGNMENT: u64 = 256;

/// The room at the end of a sequence, for a jump.
pub(super) const LINK_DWORDS: usize = IndirectBuffer::DWORDS;

/// The addresses that one ring's commands have.
#[derive(Clone, Copy)]
pub(super) struct Area {
    pub data: u64,
    pub head: u64,
    pub trailer: u64,
    gate: u64,
    pub commands: u64,
}

impl SequenceLayout {
    /// The dwords of a sequence's copy of the push constants, which shaders read in blocks.
    pub(super) fn push_copy_dwords(&self) -> u32 {
        if self.push_constants.is_empty() { 0 } else { self.push_dwords.next_multiple_of(4) }
    }

    /// The most dwords of data in a sequence, and of commands for each ring, whatever the program.
    fn bounds(&self) -> [u32; 3] {
        const WRITE_DWORDS: u32 = 3;
        const INDEX_BUFFER_DWORDS: u32 = 8;
        /// With the packets that go before the work itself.
        const ACTION_DWORDS: u32 = 20;
        if self.program.is_some() {
            return [SET_DATA_DWORDS, SET_COMMAND_DWORDS, 0];
        }
        let (stages, tasks) = match self.action.0 {
            Action::Draw { .. } => (4, 0),
            Action::Meshes { .. } => (2, 1),
            _ => (1, 0),
        };
        let has_vertices = u32::from(!self.vertex_buffers.is_empty());
        // A stage may have the pushed dwords in registers, and the addresses of the two tables.
        let writes = self.push_constants.len().min(32) as u32
            + self.push_copy_dwords().min(1)
            + has_vertices;
        let commands = |stages| {
            let work = ACTION_DWORDS + self.index_buffer.map_or(0, |_| INDEX_BUFFER_DWORDS);
            padded(stages * writes * WRITE_DWORDS + work)
        };
        let data = self.push_copy_dwords() + has_vertices * 4 * MAX_VERTEX_ATTRIBUTES as u32;
        [data, commands(stages), tasks * commands(1)]
    }

    /// Where each of the parts that [`bounds`](Self::bounds) lists ends.
    fn ends(&self, count: u32) -> [u64; 3] {
        let mut end = 0;
        std::array::from_fn(|part| {
            let bytes = 4 * u64::from(self.bounds()[part]) * u64::from(count);
            let links = if part == 0 { 0 } else { 3 * GENERATED_ALIGNMENT };
            end += bytes.next_multiple_of(GENERATED_ALIGNMENT) + links;
            end
        })
    }

    /// The memory that the commands of so many sequences need.
    pub fn bytes_for(&self, count: u32) -> u64 {
        self.ends(count)[2]
    }
}

/// The dwords that a sequence takes, given those of its packets. Any sequence can end a buffer.
pub(super) fn padded(dwords: u32) -> u32 {
    (dwords + LINK_DWORDS as u32).next_multiple_of(IB_ALIGN_DWORDS as u32)
}

impl Area {
    pub fn of(sequences: &Sequences, ring: usize) -> Area {
        let start = sequences.memory + sequences.layout.ends(sequences.count)[ring];
        let [head, trailer, gate, commands] =
            [0, 1, 2, 3].map(|it| start + it * GENERATED_ALIGNMENT);
        Area { data: sequences.memory, head, trailer, gate, commands }
    }

    pub fn call(self, condition: Option<u64>) -> Call {
        Call { head: self.head, trailer: self.trailer, gate: self.gate, condition }
    }
}
