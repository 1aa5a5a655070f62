//! The memory through which a compute ring's task shaders hand draws to the graphics ring.
//!
//! Each task workgroup has one entry of the draw ring, to which it stores three dimensions and then
//! a ready bit. The layouts are those of Mesa's `ac_gpu_info.h` and `radv_queue.c`. Where payloads
//! lie is between the two shaders.

/// What the control block and the draw ring are aligned to.
pub const ALIGNMENT: u64 = 256;
pub const DRAW_ENTRY_BYTES: u64 = 16;
/// The place in an entry of the byte whose lowest bit is the ready bit.
pub const READY_OFFSET: u64 = 12;

/// The firmware's state. Each pointer counts entries and never wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Control {
    /// The next entry to give to a task workgroup.
    pub write: u64,
    /// The next entry to draw.
    pub read: u64,
    /// The first entry that is still in use.
    pub free: u64,
    /// A power of two.
    pub entries: u32,
    pub draw_ring: u64,
}

impl Control {
    pub const DWORDS: usize = 9;
    pub const WRITE_OFFSET: u64 = 0;
    pub const READ_OFFSET: u64 = 8;
    pub const FREE_OFFSET: u64 = 16;

    /// For a draw ring full of zeros. It starts on its second lap, where a ready bit is 1.
    pub const fn new(entries: u32, draw_ring: u64) -> Control {
        let start = entries as u64;
        Control { write: start, read: start, free: start, entries, draw_ring }
    }

    pub fn encode(self) -> [u32; Self::DWORDS] {
        let halves = |value: u64| [value as u32, (value >> 32) as u32];
        let [[a, b], [c, d], [e, f], [g, h]] =
            [self.write, self.read, self.free, self.draw_ring].map(halves);
        [a, b, c, d, e, f, self.entries, g, h]
    }

    pub fn decode(dwords: [u32; Self::DWORDS]) -> Control {
        let wide = |at: usize| u64::from(dwords[at]) | u64::from(dwords[at + 1]) << 32;
        let (write, read, free) = (wide(0), wide(2), wide(4));
        Control { write, read, free, entries: dwords[6], draw_ring: wide(7) }
    }

    pub const fn entry_address(self, entry: u64) -> u64 {
        self.draw_ring + entry % self.entries as u64 * DRAW_ENTRY_BYTES
    }

    /// What an entry's ready bit is once it is written. It flips on each lap.
    pub const fn ready_bit(self, entry: u64) -> bool {
        entry & self.entries as u64 != 0
    }
}
