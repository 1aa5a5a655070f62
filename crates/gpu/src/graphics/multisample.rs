//! Sample counts, positions and masks.

use scoria_hw::regs::*;

use super::raster::line_mode;
use super::state::{Coverage, GraphicsState, LineMode};
use crate::stream::Emit;
use crate::{Gpu, Program};

/// The standard sample locations, in sixteenths of a pixel from its centre.
fn locations(samples: u32) -> &'static [[i8; 2]] {
    match samples {
        2 => &[[4, 4], [-4, -4]],
        4 => &[[-2, -6], [6, -2], [-6, 2], [2, 6]],
        8 => &[[1, -3], [-1, 3], [5, 1], [-3, -5], [-5, 5], [-7, -1], [3, 7], [7, -7]],
        _ => &[[0, 0]],
    }
}

impl GraphicsState {
    /// How many samples measure the coverage of a smooth line.
    fn smoothing_samples(&self) -> u32 {
        self.samples.max(4)
    }

    /// As [a shader takes it](scoria_binary::UserData::SmoothingWeight).
    pub(crate) fn smoothing_weight(&self, program: &Program) -> f32 {
        match line_mode(self, program) {
            LineMode::Smooth => 1.0 / self.smoothing_samples() as f32,
            _ => 0.0,
        }
    }

    /// Those of one pixel of a quad.
    fn locations(&self, pixel: usize) -> &[[i8; 2]] {
        let standard = locations(self.samples);
        if self.custom_locations {
            &self.sample_locations[pixel][..standard.len()]
        } else {
            standard
        }
    }

    /// As [a shader takes them](scoria_binary::UserData::SampleLocations).
    pub(crate) fn sample_table(&self) -> [u32; 8] {
        std::array::from_fn(|index| {
            let locations = self.locations(index / 2).iter();
            pack_nibbles(locations.map(|location| (location[index % 2] + 8) as u8))[0]
        })
    }
}

fn pack_nibbles(nibbles: impl Iterator<Item = u8>) -> [u32; 2] {
    let packed = nibbles
        .take(16)
        .zip((0..).step_by(4))
        .fold(0, |all, (nibble, shift)| all | u64::from(nibble & 0xf) << shift);
    [packed as u32, (packed >> 32) as u32]
}

/// Shading part of a pixel's samples together is allowed but never done: it is all or one.
pub(super) fn emit_samples(
    stream: &mut impl Emit,
    state: &GraphicsState,
    (gpu, program): (&Gpu, &Program),
    line_mode: LineMode,
) {
    stream.set(
        PA_SC_LINE_CNTL::ZERO.with_perpendicular_endcap_ena(line_mode == LineMode::Rectangular),
    );
    let (is_whole, is_smooth) = (line_mode == LineMode::Bresenham, line_mode == LineMode::Smooth);
    let locations = match line_mode {
        // It covers whole pixels.
        LineMode::Bresenham => locations(1),
        LineMode::Smooth => locations(state.smoothing_samples()),
        _ => state.locations(0),
    };
    let log_samples = locations.len().ilog2();
    let is_multisampled = log_samples > 0;
    let per_sample =
        is_multisampled && !is_smooth && (program.sample_shading || state.shades_samples());

    let mut reach = 0;
    let mut pack = |locations: &[[i8; 2]]| {
        let offsets = locations.as_flattened().iter();
        reach = offsets.clone().fold(reach, |most, offset| offset.unsigned_abs().max(most));
        let [low, high] = pack_nibbles(offsets.map(|&offset| offset as u8));
        [low, high, 0, 0]
    };
    let is_custom = state.custom_locations && !is_whole && !is_smooth;
    let each_pixel_of_a_quad = match is_custom {
        true => std::array::from_fn(|pixel| pack(state.locations(pixel))),
        false => [pack(locations); 4],
    };
    stream.set_from::<PA_SC_AA_SAMPLE_LOCS_PIXEL_X0Y0>(0, each_pixel_of_a_quad.as_flattened());
    // The centroid is the covered sample nearest the centre. The standard ones are in that order.
    let mut nearest = [0, 1, 2, 3, 4, 5, 6, 7];
    let nearest = &mut nearest[..locations.len()];
    if is_custom {
        nearest.sort_by_key(|&it| {
            locations[usize::from(it)].map(|it| it.unsigned_abs().pow(2)).iter().sum::<u8>()
        });
    }
    stream.set_from::<PA_SC_CENTROID_PRIORITY_0>(0, &pack_nibbles(nearest.iter().copied().cycle()));

    let is_conservative = state.coverage != Coverage::Samples;
    stream.set(
        PA_SC_AA_CONFIG::ZERO
            .with_msaa_num_samples(if state.coverage == Coverage::Underestimate {
                0
            } else {
                log_samples
            })
            .with_aa_mask_centroid_dtmn(is_conservative)
            .with_coverage_to_shader_select(CoverageToShader(
                (is_conservative && program.pixel_needs.fully_covered).into(),
            ))
            .with_msaa_exposed_samples(log_samples)
            .with_max_sample_dist(reach.into())
            .with_covered_centroid_is_center(is_multisampled),
    );
    stream.set(
        DB_EQAA::ZERO
            .with_max_anchor_samples(log_samples)
            .with_ps_iter_samples(if per_sample { log_samples } else { 0 })
            .with_mask_export_num_samples(log_samples)
            .with_alpha_to_mask_num_samples(log_samples)
            .with_overrasterization_amount(match is_conservative {
                true => 16u32.ilog2(),
                false if is_smooth => log_samples,
                false => 0,
            })
            .with_high_quality_intersections(true)
            .with_incoherent_eqaa_reads(true)
            .with_static_anchor_associations(true),
    );
    const AT_SAMPLE: u32 = 2;
    stream.set(SPI_BARYC_CNTL::ZERO.with_pos_float_location(if per_sample {
        AT_SAMPLE
    } else {
        0
    }));
    let mode = PA_SC_MODE_CNTL_0::ZERO
        .with_msaa_enable(is_multisampled || is_custom)
        .with_vport_scissor_enable(true)
        .with_line_stipple_enable(state.stipple_enable)
        .with_alternate_rbs_per_tile(true);
    // With an attachment of rates, this shortcut can hang (RADV's `radv_emit_rast_samples_state`).
    let walk = WALK_ORDER.with_walk_align8_prim_fits_st(!gpu.has_rate_attachments);
    stream.set_from::<PA_SC_MODE_CNTL_0>(0, &[mode.0, walk.with_ps_iter_sample(per_sample).0]);
}

/// Most of the settings are those of RADV's `radv_emit_msaa_state`.
pub(super) fn emit_conservative(stream: &mut impl Emit, state: &GraphicsState, program: &Program) {
    let off = PA_SC_CONSERVATIVE_RASTERIZATION_CNTL::ZERO;
    let on = off
        .with_prez_aa_mask_enable(true)
        .with_postz_aa_mask_enable(true)
        .with_centroid_sample_override(true);
    stream.set(match state.coverage {
        Coverage::Samples => off.with_null_squad_aa_mask_enable(true),
        Coverage::Overestimate => on
            // The shader is told of inner coverage by the underestimate.
            .with_under_rast_enable(program.pixel_needs.fully_covered)
            .with_over_rast_enable(true)
            .with_under_rast_sample_select(1)
            .with_pbb_uncertainty_region_enable(true)
            .with_zmm_tri_extent(true),
        Coverage::Underestimate => on.with_under_rast_enable(true).with_over_rast_sample_select(1),
    });
}

/// The order in which tiles are scanned. It changes speed only; these are the values RADV uses.
const WALK_ORDER: PA_SC_MODE_CNTL_1 = PA_SC_MODE_CNTL_1::ZERO
    .with_walk_fence_enable(true)
    .with_walk_fence_size(3)
    .with_supertile_walk_order_enable(true)
    .with_tile_walk_order_enable(true)
    .with_multi_shader_engine_prim_discard_enable(true)
    .with_force_eov_cntdwn_enable(true)
    .with_force_eov_rez_enable(true)
    .with_out_of_order_water_mark(7);

pub(super) fn emit_coverage(stream: &mut impl Emit, state: &GraphicsState, line_mode: LineMode) {
    let mut mask = u32::from(state.sample_mask);
    if line_mode == LineMode::Smooth {
        // It may be measured by more samples than the targets have, so their mask repeats.
        let own = (1 << state.samples.max(1)) - 1;
        mask = (mask & own) * (u32::from(u16::MAX) / own);
    }
    let two_pixels = PA_SC_AA_MASK_X0Y0_X1Y0::ZERO.with_aa_mask_x0y0(mask).with_aa_mask_x1y0(mask);
    stream.set_from::<PA_SC_AA_MASK_X0Y0_X1Y0>(0, &[two_pixels.0; 2]);
    // The offsets dither the coverage across a quad.
    stream.set(
        DB_ALPHA_TO_MASK::ZERO
            .with_alpha_to_mask_enable(state.alpha_to_coverage)
            .with_alpha_to_mask_offset0(3)
            .with_alpha_to_mask_offset1(1)
            .with_alpha_to_mask_offset2(0)
            .with_alpha_to_mask_offset3(2)
            .with_offset_round(true),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_listed_from_the_centre_outwards() {
        for samples in [1, 2, 4, 8] {
            assert_eq!(locations(samples).len(), samples as usize);
            assert!(locations(samples).is_sorted_by_key(|[x, y]| x * x + y * y));
        }
    }
}
