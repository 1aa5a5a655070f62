//! Viewports, scissors, clipping and primitive set-up.

use scoria_binary::{HwStage, OutputPrimitive};
use scoria_hw::regs::*;

use super::OutputFormats;
use super::draw::output_primitive;
use super::state::{
    DepthBiasUnit as Unit, GraphicsState, LineMode, MAX_DISCARD_RECTS, PolygonMode, Topology,
    Viewport,
};
use crate::Program;
use crate::stream::Emit;

/// The largest coordinate of a scissor.
const MAX_PIXEL: i64 = 16384;
/// How far from the origin the rasteriser's 16.8 fixed-point positions reach.
const MAX_POSITION: f32 = 32767.0;
const MAX_POINT_SIZE: f32 = 8191.875;

fn viewports(state: &GraphicsState) -> &[Viewport] {
    &state.viewports[..state.viewport_count as usize]
}

/// The scale and offset of x, then of y.
fn transform(viewport: &Viewport) -> [[f32; 2]; 2] {
    [(viewport.x, viewport.width), (viewport.y, viewport.height)]
        .map(|(start, size)| [size / 2.0, start + size / 2.0])
}

pub(super) fn emit_viewports(
    stream: &mut impl Emit,
    state: &GraphicsState,
    has_unrestricted_depth: bool,
) {
    if has_unrestricted_depth {
        stream.set(DB_RENDER_OVERRIDE::ZERO.with_disable_viewport_clamp(!state.depth_clamp));
    }
    for (index, viewport) in viewports(state).iter().enumerate() {
        let [[x_scale, x_offset], [y_scale, y_offset]] = transform(viewport);
        let (near, far) = (viewport.min_depth, viewport.max_depth);
        let [z_scale, z_offset] = if state.negative_one_to_one {
            [(far - near) / 2.0, (far + near) / 2.0]
        } else {
            [far - near, near]
        };
        let values = [x_scale, x_offset, y_scale, y_offset, z_scale, z_offset];
        stream.set_from::<PA_CL_VPORT_XSCALE>(index, &values.map(f32::to_bits));
        let own = [near.min(far), near.max(far)];
        let range = match state.depth_clamp {
            true => state.clamp_range.unwrap_or(own),
            false if has_unrestricted_depth => own,
            // The depth block is quicker while it clamps.
            false => [0.0, 1.0],
        };
        stream.set_from::<PA_SC_VPORT_ZMIN>(index, &range.map(f32::to_bits));
    }
}

/// The scissor also cuts at the viewport's edge, since primitives are clipped only at the guard band.
pub(super) fn emit_scissors(stream: &mut impl Emit, state: &GraphicsState) {
    for (index, (viewport, scissor)) in viewports(state).iter().zip(&state.scissors).enumerate() {
        let span = |[scale, centre]: [f32; 2], start: i32, size: u32| {
            let low = ((centre - scale.abs()).floor() as i64).max(start.into());
            let high =
                ((centre + scale.abs()).ceil() as i64).min(i64::from(start) + i64::from(size));
            [low, high].map(|edge| edge.clamp(0, MAX_PIXEL) as u32)
        };
        let [x, y] = transform(viewport);
        let [left, right] = span(x, scissor.x, scissor.width);
        let [top, bottom] = span(y, scissor.y, scissor.height);
        let top_left = PA_SC_VPORT_SCISSOR_TL::ZERO
            .with_tl_x(left)
            .with_tl_y(top)
            .with_window_offset_disable(true);
        let bottom_right = PA_SC_VPORT_SCISSOR_BR::ZERO.with_br_x(right).with_br_y(bottom);
        stream.set_from::<PA_SC_VPORT_SCISSOR_TL>(index, &[top_left.0, bottom_right.0]);
    }
}

/// The rule has a bit for each set of rectangles, which says whether a pixel that is in just those is kept.
pub(super) fn emit_discard_rects(stream: &mut impl Emit, state: &GraphicsState) {
    if !state.discard_enable {
        return stream.set(PA_SC_CLIPRECT_RULE::ZERO.with_clip_rule(u16::MAX.into()));
    }
    let count = state.discard_rect_count.map_or(MAX_DISCARD_RECTS, usize::from);
    let is_kept = |set: &u32| set.is_multiple_of(1 << count) == state.discards_inside;
    let rule = (0..1 << MAX_DISCARD_RECTS).filter(is_kept).map(|set| 1 << set).sum();
    stream.set(PA_SC_CLIPRECT_RULE::ZERO.with_clip_rule(rule));
    let corners = state.discard_rects.map(|rect| {
        let edge =
            |start: i32, size: u32| (i64::from(start) + i64::from(size)).clamp(0, MAX_PIXEL) as u32;
        let (top_left, bottom_right) = (PA_SC_CLIPRECT_TL::ZERO, PA_SC_CLIPRECT_BR::ZERO);
        [
            top_left.with_tl_x(edge(rect.x, 0)).with_tl_y(edge(rect.y, 0)).0,
            bottom_right.with_br_x(edge(rect.x, rect.width)).with_br_y(edge(rect.y, rect.height)).0,
        ]
    });
    stream.set_from::<PA_SC_CLIPRECT_TL>(0, corners[..count].as_flattened());
}

/// Primitives are clipped only where positions would overflow, and dropped only once no pixel of
/// them can reach a viewport. Both bounds are in units of half a viewport.
pub(super) fn emit_guard_band(
    stream: &mut impl Emit,
    state: &GraphicsState,
    primitive: OutputPrimitive,
) {
    let width = match (primitive, state.polygon_mode) {
        (OutputPrimitive::Points, _) | (_, PolygonMode::Point) => MAX_POINT_SIZE,
        (OutputPrimitive::Lines, _) | (_, PolygonMode::Line) => state.line_width,
        _ => 0.0,
    };
    let [x, y] = [0, 1].map(|axis| {
        let (mut clip, mut discard) = (2.0 * MAX_POSITION, 1f32);
        for viewport in viewports(state) {
            let [scale, centre] = transform(viewport)[axis];
            let scale = scale.abs().max(0.5);
            clip = clip.min((MAX_POSITION - centre.abs()) / scale);
            discard = discard.max(1.0 + width / 2.0 / scale);
        }
        [clip, discard.min(clip)].map(f32::to_bits)
    });
    stream.set_from::<PA_CL_GB_VERT_CLIP_ADJ>(0, [y, x].as_flattened());
}

/// The mode applies only when what reaches the rasteriser is lines.
pub(super) fn line_mode(state: &GraphicsState, program: &Program) -> LineMode {
    match (output_primitive(state, program), state.polygon_mode) {
        (OutputPrimitive::Lines, _) | (OutputPrimitive::Triangles, PolygonMode::Line) => {
            state.line_mode
        }
        _ => LineMode::default(),
    }
}

pub(super) fn emit_stipple(stream: &mut impl Emit, state: &GraphicsState, program: &Program) {
    /// When the pattern starts again.
    const EACH_LINE: u32 = 1;
    const EACH_STRIP: u32 = 2;
    let are_apart = match program.output_primitive {
        Some(_) => program.stage == HwStage::Mesh,
        None => matches!(state.topology, Topology::Lines | Topology::LinesWithAdjacency),
    };
    stream.set(
        PA_SC_LINE_STIPPLE::ZERO
            .with_line_pattern(state.stipple.pattern.into())
            .with_repeat_count(u32::from(state.stipple.pixels_per_bit.clamp(1, 256)) - 1)
            .with_auto_reset_cntl(if are_apart { EACH_LINE } else { EACH_STRIP }),
    );
}

/// While the clipper `counts_primitives`, discarded ones must still reach it, so an empty scissor
/// drops them instead.
pub(super) fn emit_setup(
    stream: &mut impl Emit,
    state: &GraphicsState,
    line_mode: LineMode,
    counts_primitives: bool,
) {
    let reach = if state.rasterizer_discard { 0 } else { MAX_PIXEL as u32 };
    stream.set(PA_SC_GENERIC_SCISSOR_BR::ZERO.with_br_x(reach).with_br_y(reach));
    let clips_depth = state.depth_clip.unwrap_or(!state.depth_clamp);
    let clip = PA_CL_CLIP_CNTL::ZERO
        .with_dx_clip_space_def(!state.negative_one_to_one)
        .with_dx_linear_attr_clip_ena(true)
        .with_dx_rasterization_kill(state.rasterizer_discard && !counts_primitives)
        .with_zclip_near_disable(!clips_depth)
        .with_zclip_far_disable(!clips_depth);
    let fill = match state.polygon_mode {
        PolygonMode::Point => PolyModeType::POINTS,
        PolygonMode::Line => PolyModeType::LINES,
        PolygonMode::Fill => PolyModeType::TRIANGLES,
    };
    let is_outline = fill != PolyModeType::TRIANGLES;
    let mode = PA_SU_SC_MODE_CNTL::ZERO
        .with_cull_front(state.culled[0])
        .with_cull_back(state.culled[1])
        .with_face(state.front_clockwise)
        .with_provoking_vtx_last(state.provoking_last)
        .with_poly_mode(is_outline.into())
        .with_polymode_front_ptype(fill)
        .with_polymode_back_ptype(fill)
        // The pieces of one primitive must reach the scan converter in order.
        .with_keep_together_enable(is_outline || line_mode == LineMode::Rectangular)
        .with_poly_offset_front_enable(state.depth_bias_enable)
        .with_poly_offset_back_enable(state.depth_bias_enable)
        .with_poly_offset_para_enable(state.depth_bias_enable);
    stream.set_from::<PA_CL_CLIP_CNTL>(0, &[clip.0, mode.0]);
    stream.set(PA_SU_LINE_CNTL::ZERO.with_width(((state.line_width * 8.0) as u16).into()));
}

pub(super) fn emit_depth_bias(
    stream: &mut impl Emit,
    state: &GraphicsState,
    formats: &OutputFormats,
) {
    let (is_float, precision_bits): (_, i32) = match (state.depth_bias.unit, formats.depth) {
        (Unit::One, _) => (false, 0),
        (Unit::UnormStep, ZFormat::Z_32_FLOAT) => (false, 24),
        (_, ZFormat::Z_32_FLOAT) => (true, 23),
        _ => (false, 16),
    };
    let format = PA_SU_POLY_OFFSET_DB_FMT_CNTL::ZERO
        .with_poly_offset_neg_num_db_bits(-precision_bits as u32)
        .with_poly_offset_db_is_float_fmt(is_float);
    // Slopes are measured in sixteenths of a pixel.
    let bias = state.depth_bias;
    let [clamp, scale, offset] = [bias.clamp, bias.slope * 16.0, bias.constant].map(f32::to_bits);
    stream.set_from::<PA_SU_POLY_OFFSET_DB_FMT_CNTL>(
        0,
        &[format.0, clamp, scale, offset, scale, offset],
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scissor_is_cut_to_a_flipped_viewport() {
        let mut state = GraphicsState { viewport_count: 1, ..Default::default() };
        state.viewports[0] =
            Viewport { x: -8.0, y: 40.5, width: 32.0, height: -30.0, ..Default::default() };
        (state.scissors[0].width, state.scissors[0].height) = (i32::MAX as u32, 100);
        let mut stream = (scoria_hw::chip::Generation::Gfx10_3, Vec::new());
        emit_scissors(&mut stream, &state);
        let packets = stream.1;
        let (start, end) = (PA_SC_VPORT_SCISSOR_TL(packets[2]), PA_SC_VPORT_SCISSOR_BR(packets[3]));
        assert_eq!([start.tl_x(), start.tl_y(), end.br_x(), end.br_y()], [0, 10, 24, 41]);
    }
}
