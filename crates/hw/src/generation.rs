//! The generations of the graphics core, and what each one's pipeline has.

use crate::descriptor::SwizzleMode;

/// A graphics core generation. Tables that differ between generations are keyed by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Generation {
    /// RDNA 2.
    Gfx10_3,
    /// RDNA 3.
    Gfx11,
    /// RDNA 3.5.
    Gfx11_5,
}

/// What differs between generations, besides instructions and the places of registers and fields.
/// Other code asks this, never which generation it has. The facts are from Mesa's `ac_gpu_info.c`.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// There are a VS stage and a ring behind the GS stage besides NGG, and with them a block that
    /// does transform feedback. Without them, NGG shaders do it.
    pub legacy_geometry: bool,
    /// Shaders store varyings to a ring in memory, instead of exporting them to a cache.
    pub attribute_ring: bool,
    /// Colour targets may have FMASK and CMASK, and the colour block can resolve.
    pub fmask: bool,
    /// Drivers start from the context that `CLEAR_STATE` leaves.
    pub clear_state: bool,
    /// The graphics ring can count events and hold a stage until one has passed, with no fence in
    /// memory. AMD calls this PWS.
    pub pixel_wait_sync: bool,
    /// Registers hold the address of the scratch ring. Without them, each shader sets it.
    pub scratch_base_registers: bool,
    /// The unit of a wave's scratch size, in bytes.
    pub scratch_granule: u32,
    /// The sizes of the scratch and tessellation rings are given for one shader engine, not for all.
    pub ring_sizes_per_engine: bool,
    /// The three local ids of a compute shader come in one VGPR, ten bits each.
    pub packed_local_ids: bool,
    /// A hull wave is told its index in the group, and its lanes are not told their vertices' places.
    pub hull_wave_ids: bool,
    /// The unit of a pixel shader's LDS, in bytes.
    pub pixel_lds_granule: u32,
    /// The statistic of geometry shader primitives counts those of NGG too.
    pub counts_ngg_primitives: bool,
    /// How many 64-bit counters `SAMPLE_PIPELINESTAT` writes.
    pub pipeline_statistics: usize,
    /// `ZPASS_DONE` writes the occlusion counters. Without it `PIXEL_PIPE_STAT_DUMP` does, as the
    /// last `PIXEL_PIPE_STAT_CONTROL` has set it up.
    pub zpass_done_event: bool,
    /// The fewest vertices that an NGG subgroup may be limited to.
    pub min_subgroup_vertices: u32,
    /// An NGG group whose primitives pass through need not ask for room for them. Some chips of the
    /// generation before need not either, but may.
    pub passthrough_needs_no_request: bool,
    /// The two colours of dual-source blending go to targets of their own, with odd and even lanes exchanged.
    pub dual_source_targets: bool,
    /// Whenever MRTZ is exported, the alpha that becomes coverage is taken from there.
    pub alpha_follows_depth_export: bool,
    /// DCC's clear keys stand for patterns of bits, and there are no registers for a clear colour.
    pub dcc_keys_are_patterns: bool,
    /// `DB_Z_INFO.NUM_SAMPLES` limits the samples that are counted even with no depth target.
    pub null_depth_limits_samples: bool,
    /// A sampler's `TRUNC_COORD` can be held to point filters, and away from gathers and layers. The
    /// simulated cards are set so; of a real one the kernel tells (`CONFORMANT_TRUNC_COORD`).
    pub conformant_truncation: bool,
    /// The work in isolines, triangles and quads after which patches go to the next shader engine,
    /// as Mesa's `ac_cmdbuf.c` tunes it.
    pub tess_accumulators: [u32; 3],
    /// `TILE_VERSION` in a DRM format modifier (`drm_fourcc.h`).
    pub tile_version: u64,
    /// The most bytes that one `DMA_DATA` moves (RADV's `radv_cp_dma.c`).
    pub longest_dma: u32,
    /// A depth target always has `ITERATE_256` (Mesa's `ac_descriptors.c`).
    pub depth_iterates_256: bool,
    /// The swizzle that does not depend on the chip's pipes and that Mesa offers to other devices,
    /// and its `TILE_VERSION`.
    pub portable_tiling: (SwizzleMode, u64),
    /// Mesh workgroups are launched as a grid, with their ids in SGPRs and their threads' in a VGPR
    /// (`GS_FAST_LAUNCH` 2). Without it, each is one vertex of a draw (`GS_FAST_LAUNCH` 1).
    pub mesh_grids: bool,
    /// The swizzle of an image of shading rates, which the scan converter reads. Without one, the
    /// rates are bits of the depth target's HTILE.
    pub rate_image: Option<SwizzleMode>,
    /// An ordered pixel shader waits for an event and leaves with its last export. Without that, it
    /// polls the id of the wave that is leaving, and sends a message.
    pub ordered_pixels_wait_for_event: bool,
}

const GFX10_3: Features = Features {
    legacy_geometry: true,
    attribute_ring: false,
    fmask: true,
    clear_state: true,
    pixel_wait_sync: false,
    scratch_base_registers: false,
    scratch_granule: 1024,
    ring_sizes_per_engine: false,
    packed_local_ids: false,
    hull_wave_ids: false,
    pixel_lds_granule: 512,
    counts_ngg_primitives: false,
    pipeline_statistics: 11,
    zpass_done_event: true,
    min_subgroup_vertices: 29,
    passthrough_needs_no_request: false,
    dual_source_targets: false,
    alpha_follows_depth_export: false,
    dcc_keys_are_patterns: false,
    null_depth_limits_samples: false,
    conformant_truncation: false,
    tess_accumulators: [12, 30, 24],
    tile_version: 3,
    longest_dma: (1 << 26) - 1,
    depth_iterates_256: false,
    portable_tiling: (SwizzleMode::S64K, 1),
    mesh_grids: false,
    rate_image: None,
    ordered_pixels_wait_for_event: false,
};

const GFX11: Features = Features {
    legacy_geometry: false,
    attribute_ring: true,
    fmask: false,
    clear_state: false,
    pixel_wait_sync: true,
    scratch_base_registers: true,
    scratch_granule: 256,
    ring_sizes_per_engine: true,
    packed_local_ids: true,
    hull_wave_ids: true,
    pixel_lds_granule: 1024,
    counts_ngg_primitives: true,
    pipeline_statistics: 14,
    zpass_done_event: false,
    min_subgroup_vertices: 0,
    passthrough_needs_no_request: true,
    dual_source_targets: true,
    alpha_follows_depth_export: true,
    dcc_keys_are_patterns: true,
    null_depth_limits_samples: true,
    conformant_truncation: true,
    tess_accumulators: [128; 3],
    tile_version: 4,
    longest_dma: 32767,
    depth_iterates_256: true,
    portable_tiling: (SwizzleMode::D64K, 4),
    mesh_grids: true,
    rate_image: Some(SwizzleMode::R64KX),
    ordered_pixels_wait_for_event: true,
};

static FEATURES: Keyed<Features> = [GFX10_3, GFX11, GFX11];

impl Generation {
    /// Every generation, the oldest first.
    pub const ALL: [Generation; 3] = [Generation::Gfx10_3, Generation::Gfx11, Generation::Gfx11_5];

    #[inline]
    pub const fn features(self) -> &'static Features {
        &FEATURES[self as usize]
    }
}

/// One value for each generation.
pub type Keyed<T> = [T; Generation::ALL.len()];

/// A table from the generations at which a value changes, the oldest first.
pub const fn keyed<T: Copy>(before: T, changes: &[(Generation, T)]) -> Keyed<T> {
    let mut table = [before; _];
    let mut change = 0;
    while change < changes.len() {
        let (from, value) = changes[change];
        let mut generation = from as usize;
        while generation < table.len() {
            table[generation] = value;
            generation += 1;
        }
        change += 1;
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_holds_until_it_changes() {
        assert_eq!(keyed(0, &[(Generation::Gfx11, 7)]), [0, 7, 7]);
        assert_eq!(keyed(0, &[(Generation::Gfx10_3, 1), (Generation::Gfx11_5, 2)]), [1, 1, 2]);
    }
}
