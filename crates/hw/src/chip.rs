//! The chips we know, their bugs, and the shape of one particular card.

use std::ops::Range;

pub use crate::generation::Generation;

/// All about a card that the places of an image's elements depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Swizzling {
    pub generation: Generation,
    pub gb_addr_config: u32,
}

/// A row of the table of chips.
struct Die {
    name: &'static str,
    generation: Generation,
    /// The kernel's family, and the external revisions within it (addrlib's `amdgpu_asic_addr.h`).
    family: u32,
    revisions: &'static [Range<u32>],
    memory: Memory,
    /// In one channel of GL2. `None` where the kernel reports the size.
    l2_kib: Option<u32>,
    parameter_cache_lines: u32,
    vgprs: u32,
}

#[derive(Clone, Copy)]
enum Memory {
    /// VRAM, behind an Infinity Cache.
    Own,
    /// The processor's.
    Shared,
    /// The processor's, behind an Infinity Cache.
    SharedCached,
}

macro_rules! chips {
    ($($chip:ident $name:literal $generation:ident $family:literal $revisions:expr, $memory:ident,
        $l2_kib:expr, $lines:literal, $vgprs:literal;)*) => {
        /// A die. Cards with one die may still differ in their [`Topology`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Chip { $($chip),* }

        impl Chip {
            pub const ALL: &[Chip] = &[$(Chip::$chip),*];
        }

        #[allow(clippy::single_range_in_vec_init)] // They are lists of ranges.
        static DIES: [Die; Chip::ALL.len()] = [$(Die {
            name: $name,
            generation: Generation::$generation,
            family: $family,
            revisions: &$revisions,
            memory: Memory::$memory,
            l2_kib: $l2_kib,
            parameter_cache_lines: $lines,
            vgprs: $vgprs,
        }),*];
    };
}

// The sizes are from Mesa's `ac_gpu_info.c`.
chips! {
    Navi21    "navi21"     Gfx10_3 143 [40..50],              Own,          Some(256), 1024, 1024;
    Navi22    "navi22"     Gfx10_3 143 [50..60],              Own,          Some(256), 1024, 1024;
    Navi23    "navi23"     Gfx10_3 143 [60..70],              Own,          Some(256), 1024, 1024;
    Navi24    "navi24"     Gfx10_3 143 [70..80],              Own,          Some(256),  512, 1024;
    VanGogh   "vangogh"    Gfx10_3 144 [0..256],              Shared,       Some(256),  256, 1024;
    Rembrandt "rembrandt"  Gfx10_3 146 [0..256],              Shared,       Some(512),  256, 1024;
    Raphael   "raphael"    Gfx10_3 149 [0..256],              Shared,       Some(128),  256, 1024;
    Mendocino "mendocino"  Gfx10_3 151 [0..256],              Shared,       Some(128),  256, 1024;
    Navi31    "navi31"     Gfx11   145 [1..16],               Own,          None,      1024, 1536;
    Navi32    "navi32"     Gfx11   145 [32..255],             Own,          None,      1024, 1536;
    Navi33    "navi33"     Gfx11   145 [16..32],              Own,          Some(256), 1024, 1024;
    Phoenix   "phoenix"    Gfx11   148 [1..128, 192..240],    Shared,       None,      1024, 1024;
    Phoenix2  "phoenix2"   Gfx11   148 [128..192, 240..255],  Shared,       None,      1024, 1024;
    Strix1    "strix1"     Gfx11_5 150 [1..64],               Shared,       None,      1024, 1024;
    StrixHalo "strix_halo" Gfx11_5 150 [192..255],            SharedCached, None,      1024, 1536;
    Krackan1  "krackan1"   Gfx11_5 150 [64..80],              Shared,       None,      1024, 1024;
    Gfx1153   "gfx1153"    Gfx11_5 150 [80..192],             Shared,       None,      1024, 1024;
}

impl Chip {
    /// Recognises a chip by the family and external revision that the kernel reports.
    pub fn identify(family: u32, external_revision: u32) -> Option<Chip> {
        Chip::ALL.iter().copied().find(|chip| {
            chip.die().family == family
                && chip.die().revisions.iter().any(|range| range.contains(&external_revision))
        })
    }

    #[inline]
    const fn die(self) -> &'static Die {
        &DIES[self as usize]
    }

    /// The code name, in lower case.
    pub const fn name(self) -> &'static str {
        self.die().name
    }

    #[inline]
    pub const fn generation(self) -> Generation {
        self.die().generation
    }

    /// Whether the chip shares the processor's memory, having no VRAM of its own.
    pub const fn is_integrated(self) -> bool {
        !matches!(self.die().memory, Memory::Own)
    }

    pub const fn has_infinity_cache(self) -> bool {
        !matches!(self.die().memory, Memory::Shared)
    }

    /// Whether the firmware takes `SET_CONTEXT_REG_PAIRS_PACKED` (Mesa's `sid.h`).
    pub const fn has_packed_register_pairs(self) -> bool {
        matches!(self.generation(), Generation::Gfx11) && !self.is_integrated()
    }

    /// The most tiles of a depth target with this many samples that may share a pixel wave, where
    /// that [must be limited](Bugs::waves_need_tile_limit) (RADV's `radv_gfx11_set_db_render_control`).
    pub const fn max_tiles_in_wave(self, samples: u32) -> Option<u32> {
        match (samples, self.is_integrated()) {
            _ if !self.bugs().waves_need_tile_limit => None,
            (4, false) => Some(13),
            (8, false) => Some(6),
            (4, true) => Some(15),
            (8, true) => Some(7),
            _ => None,
        }
    }

    /// Whether an NGG shader that passes its primitives through may leave out `GS_ALLOC_REQ`.
    pub const fn passes_through_without_message(self) -> bool {
        !matches!(self, Chip::Navi21 | Chip::Navi22 | Chip::VanGogh)
    }

    /// The size of the cache that holds vertex parameters until pixel shaders have read them.
    pub const fn parameter_cache_lines(self) -> u32 {
        self.die().parameter_cache_lines
    }

    /// The vector registers of one SIMD, each of 32 lanes.
    pub const fn vgprs_per_simd(self) -> u32 {
        self.die().vgprs
    }

    /// The size of GL2, given its working channels and the size that the kernel reports. Kernels
    /// before amdgpu 3.52 report none, and then the smallest channels of these chips are assumed.
    pub const fn l2_bytes(self, channels: u32, reported_kib: u32) -> u32 {
        let kib = match self.die().l2_kib {
            Some(channel) => channels * channel,
            None if reported_kib == 0 => channels * 256,
            None => reported_kib,
        };
        kib << 10
    }

    pub const fn bugs(self) -> Bugs {
        use Generation::*;
        let generation = self.generation();
        let is_early_rdna2 = matches!(self, Chip::Navi21 | Chip::Navi22 | Chip::VanGogh);
        Bugs {
            restart_toggle_needs_delay: matches!(generation, Gfx10_3),
            packed_instances_miscount_adjacency: matches!(generation, Gfx10_3),
            ngg_to_legacy_needs_flush: matches!(self, Chip::Navi21),
            loads_need_no_write_compression: matches!(
                self,
                Chip::Navi23 | Chip::VanGogh | Chip::Rembrandt
            ),
            attribute_stores_need_wait: matches!(generation, Gfx11 | Gfx11_5),
            blending_needs_rate_override: matches!(generation, Gfx11),
            depth_flush_needs_timestamp: matches!(generation, Gfx11),
            waves_need_tile_limit: matches!(generation, Gfx11 | Gfx11_5),
            dcc_fragments_need_limit: matches!(generation, Gfx11_5)
                || matches!(self, Chip::Phoenix2),
            decompression_needs_export: matches!(generation, Gfx11 | Gfx11_5),
            pixel_lds_needs_an_input: matches!(generation, Gfx11),
            first_pixel_dcc_is_broken: matches!(generation, Gfx11) || matches!(self, Chip::Strix1),
            coarse_pixels_cannot_export_depth: is_early_rdna2,
            coarse_underestimates_miss_tests: is_early_rdna2,
            coarse_depth_is_misplaced: is_early_rdna2,
            no_task_draws_can_hang: matches!(generation, Gfx10_3),
            coarse_pixels_hang_with_8_samples: matches!(generation, Gfx11 | Gfx11_5),
        }
    }
}

/// Hardware bugs. Other code tests these flags, never the chip. All are known from Mesa,
/// from `ac_gpu_info.c` unless they say otherwise, and not from AMD's manuals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bugs {
    /// A change to primitive restart can be missed when no context register is written between two
    /// draws, so an `SQ_NON_EVENT` goes first.
    pub restart_toggle_needs_delay: bool,
    /// Pipeline statistics are wrong for several instances of primitives with adjacency, unless the
    /// draw has `DISABLE_INSTANCE_PACKING` (RADV's `radv_emit_draw_registers`).
    pub packed_instances_miscount_adjacency: bool,
    /// Going from NGG to the legacy geometry stages needs a `VGT_FLUSH`.
    pub ngg_to_legacy_needs_flush: bool,
    /// An image with DCC is misread through a descriptor that has `WRITE_COMPRESS_ENABLE`.
    pub loads_need_no_write_compression: bool,
    /// A wave's part of the attribute ring may go to another group at its last export, so its stores
    /// to the ring must be complete by then.
    pub attribute_stores_need_wait: bool,
    /// Blending into a target of one sample can hang, unless `DB_SHADER_CONTROL` overrides the
    /// intrinsic rate (`has_export_conflict_bug`).
    pub blending_needs_rate_override: bool,
    /// A pixel shader that has LDS and no inputs needs `PARAM_GEN` (RADV's `radv_shader.c`).
    pub pixel_lds_needs_an_input: bool,
    /// The colour block must not choose the DCC key that repeats a block's first pixel (RADV's
    /// `radv_queue.c`).
    pub first_pixel_dcc_is_broken: bool,
    /// The events that flush only the depth block can hang, so `CACHE_FLUSH_AND_INV_TS_EVENT` stands
    /// in for them (RADV's `radv_cs.c`, PAL's `waReplaceEventsWithTsEvents`).
    pub depth_flush_needs_timestamp: bool,
    /// A depth target of 4 or 8 samples hangs unless `MAX_ALLOWED_TILES_IN_WAVE` is set (PAL's
    /// `waIncorrectMaxAllowedTilesInWave`).
    pub waves_need_tile_limit: bool,
    /// A multisampled target with DCC must limit its compressed fragments (`ac_descriptors.c`).
    pub dcc_fragments_need_limit: bool,
    /// A draw that decompresses a colour target needs a pixel shader that exports (RADV's
    /// `radv_meta_fast_clear.c`).
    pub decompression_needs_export: bool,
    /// A shader of coarse pixels must not export depth or stencil (`has_vrs_ds_export_bug`).
    pub coarse_pixels_cannot_export_depth: bool,
    /// With coarse pixels and underestimated coverage, the coverage that a shader is told of after the
    /// tests is wrong (RADV's `conservativeRasterizationPostDepthCoverage`).
    pub coarse_underestimates_miss_tests: bool,
    /// The Z of a pixel that is two wide needs a sixteenth of its slope in X added
    /// (`has_vrs_frag_pos_z_bug`).
    pub coarse_depth_is_misplaced: bool,
    /// Firmware before version 100 hangs on indirect task draws whose count in memory is zero
    /// (`has_taskmesh_indirect0_bug`).
    pub no_task_draws_can_hang: bool,
    /// Coarse pixels of eight samples can hang (RADV's `radv_should_force_vrs1x1`).
    pub coarse_pixels_hang_with_8_samples: bool,
}

/// What is left of a die after harvesting, and how it spreads memory over its pipes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Topology {
    /// Shader engines on the die, harvested ones included.
    pub shader_engines: u32,
    pub shader_arrays_per_engine: u32,
    /// Compute units that work, in all.
    pub compute_units: u32,
    /// The fewest working compute units in any shader array that has some.
    pub min_compute_units_per_array: u32,
    /// Render back ends on the die, harvested ones included.
    pub render_backends: u32,
    /// One bit for each render back end that works.
    pub render_backend_mask: u32,
    /// The channels of GL2 that work.
    pub l2_channels: u32,
    pub l2_bytes: u32,
    /// The `GB_ADDR_CONFIG` register, which the swizzle equations depend on.
    pub gb_addr_config: u32,
}

impl Topology {
    /// Whether the colour and depth blocks keep an address in another channel of GL2 than shaders
    /// do, as on Navi 22 and on cards with part of their memory bus harvested (`tcc_rb_non_coherent`
    /// in Mesa's `ac_gpu_info.c`).
    pub const fn render_targets_are_incoherent_in_l2(&self) -> bool {
        self.l2_channels.count_ones() > 1
            && self.l2_channels != self.render_backend_mask.count_ones()
    }
}

/// One card: a chip and its topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Card {
    pub chip: Chip,
    pub topology: Topology,
}

impl Card {
    pub const fn swizzling(&self) -> Swizzling {
        Swizzling {
            generation: self.chip.generation(),
            gb_addr_config: self.topology.gb_addr_config,
        }
    }

    #[inline]
    pub const fn generation(&self) -> Generation {
        self.chip.generation()
    }

    /// The cards that the simulator can be, and that the tools compile for. The first is the default.
    pub const SIMULATED: [Card; 4] = [Card::NAVI21, Card::VANGOGH, Card::NAVI31, Card::STRIX1];

    /// One shader engine's part of the attribute ring, which is a multiple of 64 KiB. It is sized to
    /// stay in the largest cache (Mesa's `ac_gpu_info.c`).
    pub const fn attribute_ring_bytes_per_engine(&self) -> u32 {
        let bytes: u32 = match self.topology.l2_bytes {
            _ if self.chip.has_infinity_cache() => 1400 << 10,
            l2 if l2 >= 2 << 20 => 768 << 10,
            l2 => l2 / 2,
        };
        bytes.next_multiple_of(64 << 10)
    }

    /// A Radeon RX 6800, whose second shader engine is harvested.
    pub const NAVI21: Card = Card {
        chip: Chip::Navi21,
        topology: Topology {
            shader_engines: 4,
            shader_arrays_per_engine: 2,
            compute_units: 60,
            min_compute_units_per_array: 10,
            render_backends: 16,
            render_backend_mask: 0xff0f,
            l2_channels: 16,
            l2_bytes: 4 << 20,
            gb_addr_config: 0x444,
        },
    };

    /// A Steam Deck.
    pub const VANGOGH: Card = Card {
        chip: Chip::VanGogh,
        topology: Topology {
            shader_engines: 1,
            shader_arrays_per_engine: 1,
            compute_units: 8,
            min_compute_units_per_array: 8,
            render_backends: 2,
            render_backend_mask: 0x3,
            l2_channels: 4,
            l2_bytes: 1 << 20,
            gb_addr_config: 0x142,
        },
    };

    /// A Radeon RX 7900 XTX.
    pub const NAVI31: Card = Card {
        chip: Chip::Navi31,
        topology: Topology {
            shader_engines: 6,
            shader_arrays_per_engine: 2,
            compute_units: 96,
            min_compute_units_per_array: 8,
            render_backends: 24,
            render_backend_mask: 0xff_ffff,
            l2_channels: 24,
            l2_bytes: 6 << 20,
            gb_addr_config: 0x545,
        },
    };

    /// A Radeon 890M.
    pub const STRIX1: Card = Card {
        chip: Chip::Strix1,
        topology: Topology {
            shader_engines: 1,
            shader_arrays_per_engine: 2,
            compute_units: 16,
            min_compute_units_per_array: 8,
            render_backends: 4,
            render_backend_mask: 0xf,
            l2_channels: 4,
            l2_bytes: 2 << 20,
            gb_addr_config: 0x242,
        },
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_revision_of_a_chip_is_that_chip_alone() {
        for &chip in Chip::ALL {
            for revision in chip.die().revisions.iter().cloned().flatten() {
                assert_eq!(Chip::identify(chip.die().family, revision), Some(chip));
            }
        }
        // Navi 10 shares its family with Navi 21, and is a generation older.
        assert_eq!(Chip::identify(143, 1), None);
    }
}
