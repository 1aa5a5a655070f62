//! The generations of the instruction set, and what each can do.

use std::ops::RangeInclusive;

use scoria_hw::chip::Generation;

use crate::Opcode;
use crate::layout::{self, Layout};

/// The instruction set of one graphics core generation. These are the columns of the opcode table, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Isa {
    /// RDNA 2.
    #[default]
    Gfx10_3,
    /// RDNA 3.
    Gfx11,
    /// RDNA 3.5.
    Gfx11_5,
}

/// What differs between generations, besides their opcodes. Other code asks this, never which generation it has.
#[derive(Clone, Debug)]
pub struct Features {
    /// LLVM's name for one chip of the generation.
    pub llvm_name: &'static str,
    pub sdwa: bool,
    /// Each 16-bit operand names a half of a VGPR. The short encodings reach only the first 128 then.
    pub true16: bool,
    /// Comparisons take DPP, and so do the long encodings.
    pub long_dpp: bool,
    /// Two operations may share one instruction of a wave32.
    pub dual_issue: bool,
    /// The cycles that a SIMD takes for 32 lanes of an operation on doubles.
    pub double_cycles: u32,
    /// A pair of 16-bit channels is exported with a bit that says so. Without that, the target's format tells.
    pub compressed_exports: bool,
    /// Exports go to the parameter cache, and one may go nowhere. Without that, attributes are stored to memory.
    pub parameter_exports: bool,
    /// An access to scratch memory may have a scalar and a vector address at once.
    pub scratch_with_both_addresses: bool,
    /// The immediate offsets of global and scratch accesses.
    pub global_offsets: RangeInclusive<i32>,
    /// How many registers of an image address can be anywhere. Any more follow the last of those.
    pub scattered_image_addresses: u32,
    /// A ray's node, extent, origin, direction and inverse direction can each be anywhere, but the registers of
    /// each adjoin. The node's pointer may have flags then, and boxes may be sorted in other orders.
    pub ray_address_groups: bool,
    /// The most instructions of an `s_clause`. LLVM knows of bugs past 32 where the manual allows 63.
    pub longest_clause: usize,
    /// A line of the instruction cache.
    pub instruction_line_dwords: usize,
    /// A wave that exports has to set its priority before and after: see [`Cure::Priority`](crate::Cure::Priority).
    pub exports_need_priority: bool,
    /// Until a load from memory or LDS has ended, no ALU instruction may use its result's VGPRs, even in other
    /// lanes (ACO's `README-ISA.md`).
    pub loads_hold_every_lane: bool,
    /// A sample that takes one texel may end before an earlier sample (LLVM's `PointSampleAcceleration`).
    pub samples_may_overtake: bool,
    /// `glc` alone takes a load past both caches before GL2, `dlc` is a hint for the Infinity Cache, and every store
    /// reaches GL2 (`ac_get_hw_cache_flags` in Mesa).
    pub glc_is_device_scope: bool,
    /// A buffer access is in range only if its last byte is. Without that, only its first is checked.
    pub bounds_cover_last_byte: bool,
    /// An access to GDS is made by the first active lane alone.
    pub gds_takes_one_lane: bool,
    /// An export has a bit that makes EXEC the mask of living pixels. Without that, `done` does so.
    pub valid_mask_bit: bool,
    /// A pixel shader must export depth first, and then its colours in order (ACO's `aco_scheduler.cpp`).
    pub ordered_pixel_exports: bool,
}

const GFX10_3: Features = Features {
    llvm_name: "gfx1030",
    sdwa: true,
    true16: false,
    long_dpp: false,
    dual_issue: false,
    double_cycles: 16,
    compressed_exports: true,
    parameter_exports: true,
    scratch_with_both_addresses: false,
    global_offsets: -2048..=2047,
    scattered_image_addresses: 13,
    ray_address_groups: false,
    longest_clause: 63,
    instruction_line_dwords: 16,
    exports_need_priority: false,
    loads_hold_every_lane: false,
    samples_may_overtake: false,
    glc_is_device_scope: false,
    bounds_cover_last_byte: false,
    gds_takes_one_lane: false,
    valid_mask_bit: true,
    ordered_pixel_exports: false,
};

const GFX11: Features = Features {
    llvm_name: "gfx1100",
    sdwa: false,
    true16: true,
    long_dpp: true,
    dual_issue: true,
    double_cycles: 32,
    compressed_exports: false,
    parameter_exports: false,
    scratch_with_both_addresses: true,
    global_offsets: -4096..=4095,
    scattered_image_addresses: 5,
    ray_address_groups: true,
    longest_clause: 32,
    instruction_line_dwords: 32,
    exports_need_priority: false,
    loads_hold_every_lane: true,
    samples_may_overtake: false,
    glc_is_device_scope: true,
    bounds_cover_last_byte: true,
    gds_takes_one_lane: true,
    valid_mask_bit: false,
    ordered_pixel_exports: true,
};

const GFX11_5: Features = Features {
    llvm_name: "gfx1150",
    exports_need_priority: true,
    samples_may_overtake: true,
    ..GFX11
};

static GENERATIONS: [(Features, &Layout); Isa::ALL.len()] =
    [(GFX10_3, &layout::GFX10), (GFX11, &layout::GFX11), (GFX11_5, &layout::GFX11)];

impl From<Generation> for Isa {
    fn from(generation: Generation) -> Isa {
        match generation {
            Generation::Gfx10_3 => Isa::Gfx10_3,
            Generation::Gfx11 => Isa::Gfx11,
            Generation::Gfx11_5 => Isa::Gfx11_5,
        }
    }
}

impl Isa {
    pub const ALL: [Isa; 3] = [Isa::Gfx10_3, Isa::Gfx11, Isa::Gfx11_5];

    #[inline]
    pub fn features(self) -> &'static Features {
        &GENERATIONS[self as usize].0
    }

    #[inline]
    pub(crate) fn layout(self) -> &'static Layout {
        GENERATIONS[self as usize].1
    }

    pub fn opcodes(self) -> impl Iterator<Item = Opcode> {
        Opcode::all().iter().copied().filter(move |opcode| opcode.exists_in(self))
    }
}
