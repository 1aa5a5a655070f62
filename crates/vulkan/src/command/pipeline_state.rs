//! The commands that set the last of a pipeline's state: vertex input, rasterisation and blending.

use ash::vk;
use scoria_runtime::graphics_state::{MAX_VERTEX_BINDINGS, VertexAttribute, VertexAttributes};
use scoria_runtime::{Count, In, Raw, entry_points};

use super::CommandBuffer;
use super::dynamic_state::setters;

fn set_vertex_input(
    buffer: &mut CommandBuffer,
    _: Count,
    bindings: &[In<vk::VertexInputBindingDescription2EXT>],
    _: Count,
    attributes: &[In<vk::VertexInputAttributeDescription2EXT>],
) {
    let state = &mut buffer.recorder.state;
    let (mut strides, mut divisors) = (state.vertex_strides, [None; MAX_VERTEX_BINDINGS]);
    for binding in bindings {
        strides[binding.binding as usize] = binding.stride as u16;
        divisors[binding.binding as usize] =
            (binding.input_rate == vk::VertexInputRate::INSTANCE).then_some(binding.divisor);
    }
    let mut by_location = VertexAttributes::default();
    for attribute in attributes {
        by_location[attribute.location as usize] = VertexAttribute::new(
            attribute.format,
            attribute.offset,
            attribute.binding,
            divisors[attribute.binding as usize],
        );
    }
    state.set_vertex_strides(strides);
    state.set_vertex_attributes(by_location);
}

setters! {
    set_alpha_to_coverage(on => on: bool),
    set_alpha_to_one(on => on: bool),
    set_depth_clamp(on => on: bool),
    set_domain_origin(Raw(origin) => origin: Raw<vk::TessellationDomainOrigin>),
    set_line_mode(Raw(mode) => mode: Raw<vk::LineRasterizationModeKHR>),
    set_logic_op_enable(on => on: bool),
    set_negative_one_to_one(on => on: bool),
    set_polygon_mode(Raw(mode) => mode: Raw<vk::PolygonMode>),
}

fn set_depth_clip(buffer: &mut CommandBuffer, on: bool) {
    buffer.recorder.state.set_depth_clip(Some(on));
}

fn set_provoking_vertex(buffer: &mut CommandBuffer, Raw(mode): Raw<vk::ProvokingVertexModeEXT>) {
    buffer.recorder.state.set_provoking_last(mode == vk::ProvokingVertexModeEXT::LAST_VERTEX);
}

/// The extension has a command for every state, also those that belong to features which we lack.
/// Valid usage lets these be set to nothing but their defaults, if it lets them be set at all.
fn keep_default<T: Copy>(_: &mut CommandBuffer, _: Raw<T>) {}

fn keep_default_table(_: &mut CommandBuffer, _: u32, _: Raw<*const f32>) {}

fn keep_default_slots<T: Copy>(_: &mut CommandBuffer, _: u32, _: u32, _: Raw<*const T>) {}

fn set_samples(buffer: &mut CommandBuffer, samples: vk::SampleCountFlags) {
    buffer.recorder.state.set_samples(samples.as_raw());
}

fn set_sample_mask(buffer: &mut CommandBuffer, _: vk::SampleCountFlags, mask: &In<u32>) {
    buffer.recorder.state.set_sample_mask(**mask as u16);
}

/// `slots`, with those from `first` on replaced.
fn replaced<T, const N: usize>(
    mut slots: [T; N],
    first: u32,
    new: impl Iterator<Item = T>,
) -> [T; N] {
    slots[first as usize..].iter_mut().zip(new).for_each(|(slot, new)| *slot = new);
    slots
}

fn set_blend_enables(buffer: &mut CommandBuffer, first: u32, _: Count, new: &[u32]) {
    let state = &mut buffer.recorder.state;
    state.set_blend_enables(replaced(state.blend_enables, first, new.iter().map(|&on| on != 0)));
}

fn set_blend_equations(
    buffer: &mut CommandBuffer,
    first: u32,
    _: Count,
    new: &[vk::ColorBlendEquationEXT],
) {
    let state = &mut buffer.recorder.state;
    state.set_blend_equations(replaced(
        state.blend_equations,
        first,
        new.iter().map(|&new| new.into()),
    ));
}

fn set_write_masks(
    buffer: &mut CommandBuffer,
    first: u32,
    _: Count,
    new: &[vk::ColorComponentFlags],
) {
    let (state, masks) =
        (&mut buffer.recorder.state, new.iter().map(|mask| mask.as_raw() as u8 & 0xf));
    state.set_color_write_masks(replaced(state.color_write_masks, first, masks));
}

entry_points! {
    extension("VK_EXT_vertex_input_dynamic_state") {
        PFN_vkCmdSetVertexInputEXT => set_vertex_input,
    }
    extension("VK_EXT_extended_dynamic_state3") {
        PFN_vkCmdSetAlphaToCoverageEnableEXT => set_alpha_to_coverage,
        PFN_vkCmdSetAlphaToOneEnableEXT => set_alpha_to_one,
        PFN_vkCmdSetColorBlendEnableEXT => set_blend_enables,
        PFN_vkCmdSetColorBlendEquationEXT => set_blend_equations,
        PFN_vkCmdSetColorWriteMaskEXT => set_write_masks,
        PFN_vkCmdSetDepthClampEnableEXT => set_depth_clamp,
        PFN_vkCmdSetDepthClipEnableEXT => set_depth_clip,
        PFN_vkCmdSetDepthClipNegativeOneToOneEXT => set_negative_one_to_one,
        PFN_vkCmdSetLineRasterizationModeEXT => set_line_mode,
        PFN_vkCmdSetLineStippleEnableEXT => keep_default::<u32>,
        PFN_vkCmdSetProvokingVertexModeEXT => set_provoking_vertex,
        PFN_vkCmdSetRasterizationStreamEXT => keep_default::<u32>,
        PFN_vkCmdSetLogicOpEnableEXT => set_logic_op_enable,
        PFN_vkCmdSetPolygonModeEXT => set_polygon_mode,
        PFN_vkCmdSetRasterizationSamplesEXT => set_samples,
        PFN_vkCmdSetSampleMaskEXT => set_sample_mask,
        PFN_vkCmdSetTessellationDomainOriginEXT => set_domain_origin,
        PFN_vkCmdSetColorBlendAdvancedEXT => keep_default_slots::<vk::ColorBlendAdvancedEXT>,
        PFN_vkCmdSetConservativeRasterizationModeEXT => keep_default::<vk::ConservativeRasterizationModeEXT>,
        PFN_vkCmdSetCoverageModulationModeNV => keep_default::<vk::CoverageModulationModeNV>,
        PFN_vkCmdSetCoverageModulationTableEnableNV => keep_default::<u32>,
        PFN_vkCmdSetCoverageModulationTableNV => keep_default_table,
        PFN_vkCmdSetCoverageReductionModeNV => keep_default::<vk::CoverageReductionModeNV>,
        PFN_vkCmdSetCoverageToColorEnableNV => keep_default::<u32>,
        PFN_vkCmdSetCoverageToColorLocationNV => keep_default::<u32>,
        PFN_vkCmdSetExtraPrimitiveOverestimationSizeEXT => keep_default::<f32>,
        PFN_vkCmdSetRepresentativeFragmentTestEnableNV => keep_default::<u32>,
        PFN_vkCmdSetSampleLocationsEnableEXT => keep_default::<u32>,
        PFN_vkCmdSetShadingRateImageEnableNV => keep_default::<u32>,
        PFN_vkCmdSetViewportSwizzleNV => keep_default_slots::<vk::ViewportSwizzleNV>,
        PFN_vkCmdSetViewportWScalingEnableNV => keep_default::<u32>,
    }
}
