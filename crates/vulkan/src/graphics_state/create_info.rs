//! Graphics state from a `VkGraphicsPipelineCreateInfo`.

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts};
use scoria_gpu::state::*;
use scoria_runtime::rendering::AttachmentFormats;
use scoria_runtime::{In, newer, slice};

use super::{Translate, equation, translate_into};

/// # Safety
/// `pointer` is a field of a valid create info, and the specification does not say to ignore it.
unsafe fn part<'a, T>(pointer: *const T) -> Option<&'a In<T>> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_ref().map(|part| In::new(part)) }
}

/// The items that belong to some parts of a pipeline.
pub fn items_of_parts(parts: Parts) -> Items {
    use Items as I;
    let input = I::VERTEX_ATTRIBUTES | I::VERTEX_STRIDES | I::TOPOLOGY | I::PRIMITIVE_RESTART;
    let depth =
        I::DEPTH_TEST | I::DEPTH_WRITE | I::DEPTH_COMPARE | I::DEPTH_BOUNDS_TEST | I::DEPTH_BOUNDS;
    let stencil = I::STENCIL_TEST
        | I::STENCIL_OPS
        | I::STENCIL_COMPARE_MASK
        | I::STENCIL_WRITE_MASK
        | I::STENCIL_REFERENCE;
    let samples = I::SAMPLES
        | I::MIN_SAMPLE_SHADING
        | I::SAMPLE_MASK
        | I::CUSTOM_LOCATIONS
        | I::SAMPLE_LOCATIONS
        | I::ALPHA_TO_COVERAGE
        | I::ALPHA_TO_ONE;
    let blend = I::LOGIC_OP | I::LOGIC_OP_ENABLE | I::BLEND | I::BLEND_CONSTANTS;
    let writes = I::COLOR_WRITE_MASKS | I::COLOR_WRITES_OFF | I::COLOR_LOCATIONS;
    let (tests, output) = (depth | stencil, samples | blend | writes);
    let groups = [
        (Parts::VERTEX_INPUT_INTERFACE, input),
        (Parts::PRE_RASTERIZATION_SHADERS, !(input | tests | output)),
        (Parts::FRAGMENT_SHADER, tests),
        (Parts::FRAGMENT_OUTPUT_INTERFACE, output),
    ];
    groups.into_iter().filter(|&(part, _)| parts.contains(part)).map(|(_, items)| items).collect()
}

fn dynamic_items(info: &In<vk::GraphicsPipelineCreateInfo>) -> Items {
    let states = info.dynamic_state().map_or(&[][..], |dynamic| dynamic.states());
    states.iter().map(|&state| state.translate()).collect()
}

/// Whether one of its `parts` turns the rasteriser off for good.
pub fn discards_all(info: &In<vk::GraphicsPipelineCreateInfo>, parts: Parts) -> bool {
    parts.contains(Parts::PRE_RASTERIZATION_SHADERS)
            && !dynamic_items(info).contains(Items::RASTERIZER_DISCARD)
            // SAFETY: that part requires the pointer to be valid or null.
            && unsafe { part(info.p_rasterization_state) }
                .is_some_and(|rasterization| rasterization.rasterizer_discard_enable != 0)
}

/// The state of some parts of a pipeline, and the items that it leaves dynamic. A pipeline that
/// discards all has no part after the rasteriser.
pub fn from_create_info(
    info: &In<vk::GraphicsPipelineCreateInfo>,
    formats: &AttachmentFormats,
    parts: Parts,
) -> (GraphicsState, Items) {
    let dynamic = dynamic_items(info);
    let has_output = parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE);
    let has_color = formats.colors.iter().any(|&format| format != vk::Format::UNDEFINED);
    let knows_formats = has_output || info.render_pass != vk::RenderPass::null();
    let has_depth_stencil =
        !knows_formats || [formats.depth, formats.stencil] != [vk::Format::UNDEFINED; 2];

    let mut state = GraphicsState { samples: 1, sample_mask: u16::MAX, ..GraphicsState::default() };
    // SAFETY: each part is read only under the conditions on which the section "Valid
    // Combinations of Stages for Graphics Pipelines" and the valid-usage rules require it.
    unsafe {
        let has_stage = |wanted| {
            parts.contains(Parts::PRE_RASTERIZATION_SHADERS)
                && info.stages().iter().any(|it| it.stage == wanted)
        };
        if parts.contains(Parts::VERTEX_INPUT_INTERFACE)
            && !has_stage(vk::ShaderStageFlags::MESH_EXT)
        {
            if !dynamic.contains(Items::VERTEX_ATTRIBUTES) {
                part(info.p_vertex_input_state).inspect(|part| read_vertex_input(&mut state, part));
            }
            part(info.p_input_assembly_state).inspect(|part| read_input_assembly(&mut state, part));
        }
        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
            part(info.p_rasterization_state).inspect(|part| read_rasterization(&mut state, part));
            if has_stage(vk::ShaderStageFlags::TESSELLATION_CONTROL) {
                part(info.p_tessellation_state).inspect(|part| read_tessellation(&mut state, part));
            }
            state.rasterizer_discard &= !dynamic.contains(Items::RASTERIZER_DISCARD);
            if !state.rasterizer_discard {
                part(info.p_viewport_state)
                    .inspect(|part| read_viewports(&mut state, part, dynamic));
                info.find().inspect(|part| read_discard_rects(&mut state, part, dynamic));
            }
        }
        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS)
            && let Some(rate) = info.find::<vk::PipelineFragmentShadingRateStateCreateInfoKHR>()
        {
            state.shading_rate = super::shading_rate(rate.fragment_size, rate.combiner_ops);
        }
        if parts.intersects(Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE) {
            part(info.p_multisample_state)
                .inspect(|part| read_multisample(&mut state, part, dynamic));
        }
        if parts.contains(Parts::FRAGMENT_SHADER) && has_depth_stencil {
            part(info.p_depth_stencil_state).inspect(|part| read_depth_stencil(&mut state, part));
        }
        if has_output && has_color {
            part(info.p_color_blend_state).inspect(|part| read_blend(&mut state, part, dynamic));
        }
    }
    if let Some(locations) =
        info.find::<vk::RenderingAttachmentLocationInfoKHR>().filter(|_| has_output)
    {
        state.color_locations = locations.translate();
    }
    (state, dynamic)
}

fn read_vertex_input(state: &mut GraphicsState, info: &In<vk::PipelineVertexInputStateCreateInfo>) {
    let mut divisors = [None; MAX_VERTEX_BINDINGS];
    for binding in info.bindings() {
        state.vertex_strides[binding.binding as usize] = binding.stride as u16;
        divisors[binding.binding as usize] =
            (binding.input_rate == vk::VertexInputRate::INSTANCE).then_some(1);
    }
    let given = info.find::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>();
    for given in given.map_or(&[][..], |list| list.divisors()) {
        let divisor = &mut divisors[given.binding as usize];
        *divisor = divisor.and(Some(given.divisor));
    }
    for attribute in info.attributes() {
        state.vertex_attributes[attribute.location as usize] = VertexAttribute::new(
            attribute.format.as_raw() as u32,
            attribute.offset,
            attribute.binding,
            divisors[attribute.binding as usize],
        );
    }
}

fn read_input_assembly(state: &mut GraphicsState, info: &vk::PipelineInputAssemblyStateCreateInfo) {
    state.topology = info.topology.translate();
    state.primitive_restart = info.primitive_restart_enable != 0;
}

fn read_tessellation(
    state: &mut GraphicsState,
    info: &In<vk::PipelineTessellationStateCreateInfo>,
) {
    state.patch_control_points = info.patch_control_points;
    if let Some(origin) = info.find::<vk::PipelineTessellationDomainOriginStateCreateInfo>() {
        state.lower_left_domain = origin.domain_origin == vk::TessellationDomainOrigin::LOWER_LEFT;
    }
}

fn read_viewports(
    state: &mut GraphicsState,
    info: &In<vk::PipelineViewportStateCreateInfo>,
    dynamic: Items,
) {
    let clipping = info.find::<vk::PipelineViewportDepthClipControlCreateInfoEXT>();
    state.negative_one_to_one = clipping.is_some_and(|clipping| clipping.negative_one_to_one != 0);
    if !dynamic.contains(Items::CLAMP_RANGE)
        && let Some(clamp) = info.find::<newer::PipelineViewportDepthClampControlCreateInfoEXT>()
    {
        // SAFETY: VUID-VkPipelineViewportDepthClampControlCreateInfoEXT-pDepthClampRange-09646.
        state.clamp_range =
            unsafe { super::clamp_range(clamp.depth_clamp_mode, clamp.p_depth_clamp_range) };
    }
    state.viewport_count = info.viewport_count;
    let count = info.viewport_count as usize;
    if !dynamic.contains(Items::VIEWPORTS) {
        // SAFETY: VUID-VkGraphicsPipelineCreateInfo-pDynamicStates-04130.
        let viewports = unsafe { slice(info.p_viewports, count) };
        translate_into(&mut state.viewports, viewports);
    }
    if !dynamic.contains(Items::SCISSORS) {
        // SAFETY: VUID-VkGraphicsPipelineCreateInfo-pDynamicStates-04131.
        let scissors = unsafe { slice(info.p_scissors, info.scissor_count as usize) };
        translate_into(&mut state.scissors, scissors);
    }
}

fn read_discard_rects(
    state: &mut GraphicsState,
    info: &In<vk::PipelineDiscardRectangleStateCreateInfoEXT>,
    dynamic: Items,
) {
    let count = MAX_DISCARD_RECTS.min(info.discard_rectangle_count as usize);
    state.discard_enable = count > 0;
    state.discard_rect_count = (count > 0).then_some(count as u8);
    state.discards_inside = info.discard_rectangle_mode == vk::DiscardRectangleModeEXT::EXCLUSIVE;
    if !dynamic.contains(Items::DISCARD_RECTS) {
        // SAFETY: VUID-VkGraphicsPipelineCreateInfo-pDynamicStates-04058.
        translate_into(&mut state.discard_rects, unsafe {
            slice(info.p_discard_rectangles, count)
        });
    }
}

fn read_rasterization(
    state: &mut GraphicsState,
    info: &In<vk::PipelineRasterizationStateCreateInfo>,
) {
    let clip = info.find::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>();
    state.depth_clip = clip.map(|clip| clip.depth_clip_enable != 0);
    let provoking = info.find::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>();
    state.provoking_last = provoking
        .is_some_and(|it| it.provoking_vertex_mode == vk::ProvokingVertexModeEXT::LAST_VERTEX);
    if let Some(lines) = info.find::<vk::PipelineRasterizationLineStateCreateInfoKHR>() {
        state.line_mode = lines.line_rasterization_mode.translate();
        state.stipple_enable = lines.stippled_line_enable != 0;
        state.stipple = Stipple {
            pattern: lines.line_stipple_pattern,
            pixels_per_bit: lines.line_stipple_factor as u16,
        };
    }
    let conservative = info.find::<vk::PipelineRasterizationConservativeStateCreateInfoEXT>();
    state.coverage =
        conservative.map(|it| it.conservative_rasterization_mode.translate()).unwrap_or_default();
    let bias = info.find::<vk::DepthBiasRepresentationInfoEXT>();
    state.rasterizer_discard = info.rasterizer_discard_enable != 0;
    state.depth_clamp = info.depth_clamp_enable != 0;
    state.polygon_mode = info.polygon_mode.translate();
    state.culled = info.cull_mode.translate();
    state.front_clockwise = info.front_face == vk::FrontFace::CLOCKWISE;
    state.depth_bias_enable = info.depth_bias_enable != 0;
    state.depth_bias = DepthBias {
        constant: info.depth_bias_constant_factor,
        clamp: info.depth_bias_clamp,
        slope: info.depth_bias_slope_factor,
        unit: bias.map(|bias| bias.depth_bias_representation.translate()).unwrap_or_default(),
    };
    state.line_width = info.line_width;
}

fn read_multisample(
    state: &mut GraphicsState,
    info: &In<vk::PipelineMultisampleStateCreateInfo>,
    dynamic: Items,
) {
    state.samples = info.rasterization_samples.as_raw();
    if info.sample_shading_enable != 0 {
        // Even a fraction of 0 rules coarse fragments out.
        state.min_sample_shading = info.min_sample_shading.max(f32::MIN_POSITIVE);
    }
    if !dynamic.contains(Items::SAMPLE_MASK) {
        // SAFETY: the mask is null or has a word for every 32 samples.
        let mask = unsafe { info.p_sample_mask.as_ref() };
        state.sample_mask = mask.map_or(u16::MAX, |&mask| mask as u16);
    }
    if let Some(custom) = info.find::<vk::PipelineSampleLocationsStateCreateInfoEXT>() {
        state.custom_locations = custom.sample_locations_enable != 0;
        let may_be_used = state.custom_locations || dynamic.contains(Items::CUSTOM_LOCATIONS);
        if may_be_used && !dynamic.contains(Items::SAMPLE_LOCATIONS) {
            state.sample_locations = custom.field(|it| &it.sample_locations_info).translate();
        }
    }
    state.alpha_to_coverage = info.alpha_to_coverage_enable != 0;
    state.alpha_to_one = info.alpha_to_one_enable != 0;
}

fn read_depth_stencil(state: &mut GraphicsState, info: &vk::PipelineDepthStencilStateCreateInfo) {
    state.depth_test = info.depth_test_enable != 0;
    state.depth_write = info.depth_write_enable != 0;
    state.depth_compare = info.depth_compare_op.translate();
    state.depth_bounds_test = info.depth_bounds_test_enable != 0;
    state.depth_bounds = [info.min_depth_bounds, info.max_depth_bounds];
    state.stencil_test = info.stencil_test_enable != 0;
    let faces = [info.front, info.back];
    state.stencil_ops = faces.map(|face| StencilOps {
        fail: face.fail_op.translate(),
        pass: face.pass_op.translate(),
        depth_fail: face.depth_fail_op.translate(),
        compare: face.compare_op.translate(),
    });
    state.stencil_compare_mask = faces.map(|face| face.compare_mask as u8);
    state.stencil_write_mask = faces.map(|face| face.write_mask as u8);
    state.stencil_reference = faces.map(|face| face.reference as u8);
}

fn read_blend(
    state: &mut GraphicsState,
    info: &In<vk::PipelineColorBlendStateCreateInfo>,
    dynamic: Items,
) {
    (state.logic_op_enable, state.logic_op) =
        (info.logic_op_enable != 0, info.logic_op.translate());
    if let Some(writes) = info.find::<vk::PipelineColorWriteCreateInfoEXT>() {
        state.color_writes_off = super::writes_off(writes.enables());
    }
    state.blend_constants = info.blend_constants;
    if dynamic.contains(Items::BLEND | Items::COLOR_WRITE_MASKS) {
        return;
    }
    for (slot, attachment) in info.attachments().iter().enumerate() {
        state.color_write_masks[slot] = attachment.color_write_mask.as_raw() as u8 & 0xf;
        state.blend_enables[slot] = attachment.blend_enable != 0;
        state.blend_equations[slot] = Blend {
            color: equation(
                attachment.src_color_blend_factor,
                attachment.dst_color_blend_factor,
                attachment.color_blend_op,
            ),
            alpha: equation(
                attachment.src_alpha_blend_factor,
                attachment.dst_alpha_blend_factor,
                attachment.alpha_blend_op,
            ),
        };
    }
}
