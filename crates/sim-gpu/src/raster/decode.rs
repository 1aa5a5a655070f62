//! Reads the state of the clipper, of set-up and of the scan converter from the registers.

use std::array::from_fn;

use scoria_hw::regs::*;
use scoria_sim_lanes::lanes_of;
use scoria_sim_mem::Fault;

use super::bias::DepthBias;
use super::clip::{Clipper, EYE, FAR, FIRST_DISTANCE, NEAR};
use super::scan::ScanState;
use super::setup::{EdgeRules, Fill, Setup, Side};
use super::shape::{Estimate, Rect, SUBPIXELS};
use super::stipple::Pattern;
use super::viewport::Viewport;
use crate::registers::Registers;

/// The value of `AUTO_RESET_CNTL` that starts a stipple again with each line.
const RESET_EACH_LINE: u32 = 1;

impl Setup {
    pub fn decode(registers: &Registers) -> Result<Setup, Fault> {
        check_modelled(registers)?;
        let mode = registers.get::<PA_SU_SC_MODE_CNTL>();
        let outputs = registers.get::<PA_CL_VS_OUT_CNTL>();
        let has_payload = registers.get::<VGT_DRAW_PAYLOAD_CNTL>().en_prim_payload();
        let estimate = estimate(registers);
        let viewports = if outputs.use_vtx_viewport_indx() || has_payload { 16 } else { 1 };
        let size = registers.get::<PA_SU_POINT_SIZE>();
        let limits = registers.get::<PA_SU_POINT_MINMAX>();
        let rules = registers.get::<PA_SC_EDGERULE>();
        let side = |is_culled, is_biased, drawn_as| {
            let fill = match drawn_as {
                PolyModeType::POINTS if mode.poly_mode() != 0 => Fill::Points,
                PolyModeType::LINES if mode.poly_mode() != 0 => Fill::Lines,
                _ => Fill::Solid,
            };
            Side { is_culled, is_biased, fill }
        };
        Ok(Setup {
            clipper: clipper(registers),
            front_is_clockwise: mode.face(),
            sides: [
                side(
                    mode.cull_front(),
                    mode.poly_offset_front_enable(),
                    mode.polymode_front_ptype(),
                ),
                side(mode.cull_back(), mode.poly_offset_back_enable(), mode.polymode_back_ptype()),
            ],
            biases_points_and_lines: mode.poly_offset_para_enable(),
            last_vertex_provokes: mode.provoking_vtx_last(),
            takes_layers: outputs.use_vtx_render_target_indx() || has_payload,
            viewports: (0..viewports).map(|index| viewport(registers, index)).collect(),
            point_radius: [size.width(), size.height()].map(radius),
            point_radius_limits: outputs
                .use_vtx_point_size()
                .then(|| [limits.min_size(), limits.max_size()].map(|size| radius(size) as f32)),
            line_radius: radius(registers.get::<PA_SU_LINE_CNTL>().width()),
            sample_range: match estimate {
                Some(Estimate::Over) => [0, SUBPIXELS],
                None if is_multisampled(registers) => [0, SUBPIXELS - 1],
                _ => [SUBPIXELS / 2; 2],
            },
            estimate,
            draws_degenerates: estimate == Some(Estimate::Over)
                && !registers.get::<PA_SU_OVER_RASTERIZATION_CNTL>().discard_0_area_triangles(),
            perpendicular_ends: registers.get::<PA_SC_LINE_CNTL>().perpendicular_endcap_ena(),
            edge_rules: EdgeRules {
                triangle: rules.er_tri(),
                point: rules.er_point(),
                rectangle: rules.er_rect(),
            },
            stipple: stipple(registers),
            bias: depth_bias(registers),
        })
    }
}

impl ScanState {
    pub fn decode(registers: &Registers) -> ScanState {
        let pixels = [
            registers.array::<PA_SC_AA_SAMPLE_LOCS_PIXEL_X0Y0>(),
            registers.array::<PA_SC_AA_SAMPLE_LOCS_PIXEL_X1Y0>(),
            registers.array::<PA_SC_AA_SAMPLE_LOCS_PIXEL_X0Y1>(),
            registers.array::<PA_SC_AA_SAMPLE_LOCS_PIXEL_X1Y1>(),
        ];
        // A location is a byte, with x in its low half.
        let location = |pixel: &[u32], sample: usize| {
            let byte = pixel[sample / 4].to_le_bytes()[sample % 4] as i8;
            [byte << 4 >> 4, byte >> 4]
        };
        let top = registers.get::<PA_SC_AA_MASK_X0Y0_X1Y0>();
        let bottom = registers.get::<PA_SC_AA_MASK_X0Y1_X1Y1>();
        ScanState {
            samples: 1 << registers.get::<PA_SC_AA_CONFIG>().msaa_num_samples(),
            locations: match is_multisampled(registers) {
                true => from_fn(|sample| pixels.map(|pixel| location(pixel, sample))),
                false => Default::default(),
            },
            masks: [
                top.aa_mask_x0y0(),
                top.aa_mask_x1y0(),
                bottom.aa_mask_x0y1(),
                bottom.aa_mask_x1y1(),
            ],
            estimate: estimate(registers),
            over_rasterises: registers.get::<DB_EQAA>().overrasterization_amount() != 0
                && estimate(registers).is_none(),
            clip_rule: registers.get::<PA_SC_CLIPRECT_RULE>().clip_rule(),
            clip_rects: from_fn(|at| rect::<PA_SC_CLIPRECT_TL, PA_SC_CLIPRECT_BR>(registers, at)),
        }
    }
}

fn check_modelled(registers: &Registers) -> Result<(), Fault> {
    let vertex = registers.get::<PA_SU_VTX_CNTL>();
    let has_edge_flags = registers.get::<PA_CL_NGG_CNTL>().index_buf_edge_flag_ena();
    let conservative = registers.get::<PA_SC_CONSERVATIVE_RASTERIZATION_CNTL>();
    crate::refuse(&[
        (!vertex.pix_center(), "pixel centres at whole coordinates"),
        (
            vertex.round_mode() != RoundMode::ROUND_TO_EVEN
                || vertex.quant_mode().0 < QuantMode::X_16_8_FIXED_POINT_1_256TH.0,
            "this rounding in PA_SU_VTX_CNTL",
        ),
        (registers.get::<PA_CL_NANINF_CNTL>().0 != 0, "other handling of infinities and NaN"),
        (registers.get::<PA_SC_WINDOW_OFFSET>().0 != 0, "a window offset"),
        (has_edge_flags && registers.get::<PA_SU_SC_MODE_CNTL>().poly_mode() != 0, "edge flags"),
        (
            estimate(registers).is_none()
                && (conservative.over_rast_enable() || conservative.under_rast_enable()),
            "conservative coverage in another sample than the first",
        ),
        (
            estimate(registers).is_some() && !is_as_drivers_have_it(registers),
            "this kind of conservative rasterisation",
        ),
        (registers.get::<PA_SU_SC_MODE_CNTL>().persp_corr_dis(), "PERSP_CORR_DIS"),
    ])
}

/// Each test has its result in a sample of its own, and that in the first is the pixel's coverage.
fn estimate(registers: &Registers) -> Option<Estimate> {
    let control = registers.get::<PA_SC_CONSERVATIVE_RASTERIZATION_CNTL>();
    if control.over_rast_enable() && control.over_rast_sample_select() == 0 {
        return Some(Estimate::Over);
    }
    (control.under_rast_enable() && control.under_rast_sample_select() == 0)
        .then_some(Estimate::Under)
}

/// RADV and PAL both let the sample mask act on all samples of a covered pixel, and take its centre
/// as its centroid.
fn is_as_drivers_have_it(registers: &Registers) -> bool {
    let control = registers.get::<PA_SC_CONSERVATIVE_RASTERIZATION_CNTL>();
    control.prez_aa_mask_enable()
        && control.postz_aa_mask_enable()
        && control.centroid_sample_override()
        && !control.null_squad_aa_mask_enable()
        && control.uncertainty_region_mode() | control.uncertainty_region_mult() == 0
        && registers.get::<DB_EQAA>().overrasterization_amount() == 4
}

/// Whether samples lie anywhere but at the centres of pixels. A single one can too (RADV's
/// `enable_1x_user_sample_locs`).
fn is_multisampled(registers: &Registers) -> bool {
    let config = registers.get::<PA_SC_AA_CONFIG>();
    (config.msaa_num_samples() != 0 || config.msaa_exposed_samples() == 0)
        && registers.get::<PA_SC_MODE_CNTL_0>().msaa_enable()
}

/// Sizes are radii with four fractional bits.
fn radius(field: u32) -> i64 {
    i64::from(field) * SUBPIXELS / 16
}

/// The rectangle in a pair of registers, all of which are laid out like the window scissor's.
fn rect<TopLeft: Register, BottomRight: Register>(registers: &Registers, index: usize) -> Rect {
    let start = PA_SC_WINDOW_SCISSOR_TL(registers.at::<TopLeft>(index).into());
    let end = PA_SC_WINDOW_SCISSOR_BR(registers.at::<BottomRight>(index).into());
    Rect { left: start.tl_x(), top: start.tl_y(), right: end.br_x(), bottom: end.br_y() }
}

fn clipper(registers: &Registers) -> Clipper {
    let control = registers.get::<PA_CL_CLIP_CNTL>();
    let user_enables = control.0 & 0x3f;
    let user_plane = |index| {
        let plane = [
            registers.at::<PA_CL_UCP_X>(index).to_f32(),
            registers.at::<PA_CL_UCP_Y>(index).to_f32(),
            registers.at::<PA_CL_UCP_Z>(index).to_f32(),
            registers.at::<PA_CL_UCP_W>(index).to_f32(),
        ];
        (index, plane)
    };
    let [clip_distances, cull_distances, ..] =
        registers.get::<PA_CL_VS_OUT_CNTL>().0.to_le_bytes().map(u32::from);
    let clip_planes = 0xf
        | u32::from(!control.zclip_near_disable()) << NEAR
        | u32::from(!control.zclip_far_disable()) << FAR
        | 1 << EYE
        | (clip_distances | user_enables) << FIRST_DISTANCE;
    let enabled = if control.clip_disable() { 0 } else { u32::MAX };
    Clipper {
        clip_planes: clip_planes & enabled,
        cull_planes: (clip_planes | cull_distances << FIRST_DISTANCE) & enabled,
        guard_band: [
            registers.get::<PA_CL_GB_HORZ_CLIP_ADJ>().to_f32().into(),
            registers.get::<PA_CL_GB_VERT_CLIP_ADJ>().to_f32().into(),
        ],
        discard_band: [
            registers.get::<PA_CL_GB_HORZ_DISC_ADJ>().to_f32().into(),
            registers.get::<PA_CL_GB_VERT_DISC_ADJ>().to_f32().into(),
        ],
        near: if control.dx_clip_space_def() { 0.0 } else { -1.0 },
        user_planes: lanes_of(user_enables.into()).map(user_plane).collect(),
    }
}

fn viewport(registers: &Registers, index: usize) -> Viewport {
    let transform = registers.get::<PA_CL_VTE_CNTL>();
    let scale = [
        registers.at::<PA_CL_VPORT_XSCALE>(index).to_f32(),
        registers.at::<PA_CL_VPORT_YSCALE>(index).to_f32(),
        registers.at::<PA_CL_VPORT_ZSCALE>(index).to_f32(),
    ];
    let offset = [
        registers.at::<PA_CL_VPORT_XOFFSET>(index).to_f32(),
        registers.at::<PA_CL_VPORT_YOFFSET>(index).to_f32(),
        registers.at::<PA_CL_VPORT_ZOFFSET>(index).to_f32(),
    ];
    let mut scissor = rect::<PA_SC_SCREEN_SCISSOR_TL, PA_SC_SCREEN_SCISSOR_BR>(registers, 0)
        .intersect(rect::<PA_SC_WINDOW_SCISSOR_TL, PA_SC_WINDOW_SCISSOR_BR>(registers, 0))
        .intersect(rect::<PA_SC_GENERIC_SCISSOR_TL, PA_SC_GENERIC_SCISSOR_BR>(registers, 0));
    if registers.get::<PA_SC_MODE_CNTL_0>().vport_scissor_enable() {
        scissor = scissor
            .intersect(rect::<PA_SC_VPORT_SCISSOR_TL, PA_SC_VPORT_SCISSOR_BR>(registers, index));
    }
    // The enables go in pairs of scale and offset.
    let is_on = |bit: usize| transform.0 >> bit & 1 != 0;
    Viewport {
        is_recorded: scoria_sim_shader::has_recorded_arithmetic(registers.generation.into()),
        xy_are_divided: transform.vtx_xy_fmt(),
        z_is_divided: transform.vtx_z_fmt(),
        w_is_inverted: !transform.vtx_w0_fmt(),
        scale: from_fn(|axis| if is_on(2 * axis) { scale[axis] } else { 1.0 }),
        offset: from_fn(|axis| if is_on(2 * axis + 1) { offset[axis] } else { 0.0 }),
        scissor,
    }
}

fn stipple(registers: &Registers) -> Option<Pattern> {
    let stipple = registers.get::<PA_SC_LINE_STIPPLE>();
    let bits = stipple.line_pattern() as u16;
    registers.get::<PA_SC_MODE_CNTL_0>().line_stipple_enable().then(|| Pattern {
        bits: if stipple.pattern_bit_order() { bits.reverse_bits() } else { bits },
        pixels_per_bit: stipple.repeat_count() + 1,
        restarts_with_each_line: stipple.auto_reset_cntl() == RESET_EACH_LINE,
    })
}

fn depth_bias(registers: &Registers) -> DepthBias {
    let format = registers.get::<PA_SU_POLY_OFFSET_DB_FMT_CNTL>();
    DepthBias {
        unit_exponent: (format.poly_offset_neg_num_db_bits() as i8).into(),
        is_float: format.poly_offset_db_is_float_fmt(),
        clamp: registers.get::<PA_SU_POLY_OFFSET_CLAMP>().to_f32().into(),
        factors: [
            [
                registers.get::<PA_SU_POLY_OFFSET_FRONT_SCALE>().to_f32(),
                registers.get::<PA_SU_POLY_OFFSET_FRONT_OFFSET>().to_f32(),
            ],
            [
                registers.get::<PA_SU_POLY_OFFSET_BACK_SCALE>().to_f32(),
                registers.get::<PA_SU_POLY_OFFSET_BACK_OFFSET>().to_f32(),
            ],
        ],
    }
}
