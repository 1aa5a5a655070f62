//! Viewports, clipping, rasterisation and multisampling.

use ash::vk;
use scoria_gpu::state::{DepthBias, Stipple};
use scoria_runtime::{Count, In, Raw, entry_points, newer};

use crate::command::CommandBuffer;
use crate::graphics_state::{Translate, clamp_range, shading_rate, translate_into};

setters! {
    set_culled(Raw(mode) => mode.translate(), Raw<vk::CullModeFlags>),
    set_coverage(Raw(mode) => mode.translate(), Raw<vk::ConservativeRasterizationModeEXT>),
    set_custom_locations(on => on, bool),
    set_depth_bias_enable(on => on, bool),
    set_depth_clamp(on => on, bool),
    set_discard_enable(on => on, bool),
    set_discards_inside(Raw(mode) => mode == vk::DiscardRectangleModeEXT::EXCLUSIVE, Raw<vk::DiscardRectangleModeEXT>),
    set_front_clockwise(Raw(face) => face == vk::FrontFace::CLOCKWISE, Raw<vk::FrontFace>),
    set_line_mode(Raw(mode) => mode.translate(), Raw<vk::LineRasterizationModeKHR>),
    set_negative_one_to_one(on => on, bool),
    set_polygon_mode(Raw(mode) => mode.translate(), Raw<vk::PolygonMode>),
    set_rasterizer_discard(on => on, bool),
    set_stipple_enable(on => on, bool),
}

fn set_viewports(buffer: &mut CommandBuffer, first: u32, _: Count, new: &[vk::Viewport]) {
    let mut viewports = buffer.recorder.state.viewports;
    translate_into(&mut viewports[first as usize..], new);
    buffer.recorder.state.set_viewports(viewports);
}

fn set_scissors(buffer: &mut CommandBuffer, first: u32, _: Count, new: &[vk::Rect2D]) {
    let mut scissors = buffer.recorder.state.scissors;
    translate_into(&mut scissors[first as usize..], new);
    buffer.recorder.state.set_scissors(scissors);
}

fn set_all_viewports(buffer: &mut CommandBuffer, count: Count, viewports: &[vk::Viewport]) {
    buffer.recorder.state.set_viewport_count(viewports.len() as u32);
    set_viewports(buffer, 0, count, viewports);
}

/// A draw needs as many scissors as viewports, so their number is not kept.
fn set_all_scissors(buffer: &mut CommandBuffer, count: Count, scissors: &[vk::Rect2D]) {
    set_scissors(buffer, 0, count, scissors);
}

fn set_discard_rects(buffer: &mut CommandBuffer, first: u32, _: Count, new: &[vk::Rect2D]) {
    let mut rects = buffer.recorder.state.discard_rects;
    translate_into(&mut rects[first as usize..], new);
    buffer.recorder.state.set_discard_rects(rects);
}

fn set_clamp_range(
    buffer: &mut CommandBuffer,
    Raw(mode): Raw<newer::DepthClampModeEXT>,
    Raw(range): Raw<*const newer::DepthClampRangeEXT>,
) {
    // SAFETY: VUID-vkCmdSetDepthClampRangeEXT-pDepthClampRange-09647.
    buffer.recorder.state.set_clamp_range(unsafe { clamp_range(mode, range) });
}

fn set_stipple(buffer: &mut CommandBuffer, factor: u32, Raw(pattern): Raw<u16>) {
    buffer.recorder.state.set_stipple(Stipple { pattern, pixels_per_bit: factor as u16 });
}

fn set_depth_clip(buffer: &mut CommandBuffer, on: bool) {
    buffer.recorder.state.set_depth_clip(Some(on));
}

fn set_provoking_vertex(buffer: &mut CommandBuffer, Raw(mode): Raw<vk::ProvokingVertexModeEXT>) {
    buffer.recorder.state.set_provoking_last(mode == vk::ProvokingVertexModeEXT::LAST_VERTEX);
}

fn set_line_width(buffer: &mut CommandBuffer, width: f32) {
    buffer.recorder.state.set_line_width(width);
}

fn set_depth_bias(buffer: &mut CommandBuffer, constant: f32, clamp: f32, slope: f32) {
    buffer.recorder.state.set_depth_bias(DepthBias {
        constant,
        clamp,
        slope,
        ..Default::default()
    });
}

fn set_depth_bias2(buffer: &mut CommandBuffer, info: &In<vk::DepthBiasInfoEXT>) {
    let unit = info.find::<vk::DepthBiasRepresentationInfoEXT>();
    buffer.recorder.state.set_depth_bias(DepthBias {
        constant: info.depth_bias_constant_factor,
        clamp: info.depth_bias_clamp,
        slope: info.depth_bias_slope_factor,
        unit: unit.map(|unit| unit.depth_bias_representation.translate()).unwrap_or_default(),
    });
}

fn set_samples(buffer: &mut CommandBuffer, samples: vk::SampleCountFlags) {
    buffer.recorder.state.set_samples(samples.as_raw());
}

fn set_sample_mask(buffer: &mut CommandBuffer, _: vk::SampleCountFlags, mask: Option<&In<u32>>) {
    buffer.recorder.state.set_sample_mask(mask.map_or(u16::MAX, |mask| **mask as u16));
}

fn set_shading_rate(
    buffer: &mut CommandBuffer,
    size: &In<vk::Extent2D>,
    combiners: &In<[vk::FragmentShadingRateCombinerOpKHR; 2]>,
) {
    buffer.recorder.state.set_shading_rate(shading_rate(**size, **combiners));
}

fn set_sample_locations(buffer: &mut CommandBuffer, info: &In<vk::SampleLocationsInfoEXT>) {
    buffer.recorder.state.set_sample_locations(info.translate());
}

entry_points! {
    extension("VK_EXT_sample_locations") {
        PFN_vkCmdSetSampleLocationsEXT => set_sample_locations,
    }
    extension("VK_KHR_fragment_shading_rate") {
        PFN_vkCmdSetFragmentShadingRateKHR => set_shading_rate,
    }
    core(1, 0) {
        PFN_vkCmdSetDepthBias => set_depth_bias,
        PFN_vkCmdSetLineWidth => set_line_width,
        PFN_vkCmdSetScissor => set_scissors,
        PFN_vkCmdSetViewport => set_viewports,
    }
    promoted(1, 3, "VK_EXT_extended_dynamic_state") {
        PFN_vkCmdSetCullMode => set_culled,
        PFN_vkCmdSetFrontFace => set_front_clockwise,
        PFN_vkCmdSetScissorWithCount => set_all_scissors,
        PFN_vkCmdSetViewportWithCount => set_all_viewports,
    }
    promoted(1, 3, "VK_EXT_extended_dynamic_state2") {
        PFN_vkCmdSetDepthBiasEnable => set_depth_bias_enable,
        PFN_vkCmdSetRasterizerDiscardEnable => set_rasterizer_discard,
    }
    promoted(1, 4, "VK_KHR_line_rasterization") {
        PFN_vkCmdSetLineStippleKHR => set_stipple,
    }
    extension("VK_EXT_depth_clamp_control") {
        PFN_vkCmdSetDepthClampRangeEXT => set_clamp_range,
    }
    extension("VK_EXT_discard_rectangles") {
        PFN_vkCmdSetDiscardRectangleEXT => set_discard_rects,
        PFN_vkCmdSetDiscardRectangleEnableEXT => set_discard_enable,
        PFN_vkCmdSetDiscardRectangleModeEXT => set_discards_inside,
    }
    extension("VK_EXT_depth_bias_control") {
        PFN_vkCmdSetDepthBias2EXT => set_depth_bias2,
    }
    extension("VK_EXT_extended_dynamic_state3") {
        PFN_vkCmdSetConservativeRasterizationModeEXT => set_coverage,
        PFN_vkCmdSetDepthClampEnableEXT => set_depth_clamp,
        PFN_vkCmdSetDepthClipEnableEXT => set_depth_clip,
        PFN_vkCmdSetDepthClipNegativeOneToOneEXT => set_negative_one_to_one,
        PFN_vkCmdSetLineRasterizationModeEXT => set_line_mode,
        PFN_vkCmdSetLineStippleEnableEXT => set_stipple_enable,
        PFN_vkCmdSetPolygonModeEXT => set_polygon_mode,
        PFN_vkCmdSetProvokingVertexModeEXT => set_provoking_vertex,
        PFN_vkCmdSetRasterizationSamplesEXT => set_samples,
        PFN_vkCmdSetSampleLocationsEnableEXT => set_custom_locations,
        PFN_vkCmdSetSampleMaskEXT => set_sample_mask,
    }
}
