//! Render passes of one subpass, and the pipelines that draw in them.

use ash::vk;

use crate::{Binding, Gpu, Image, Pipeline, Shader};

/// A render pass with its framebuffer. It clears every attachment, and stores it.
pub struct Pass {
    pub handle: vk::RenderPass,
    pub framebuffer: vk::Framebuffer,
    pub area: vk::Rect2D,
    /// Colours start as zeros, depth as 1 and stencil as 0. A test may change them.
    pub clear_values: Vec<vk::ClearValue>,
    color_count: usize,
    pub samples: vk::SampleCountFlags,
}

/// The fixed-function state. By default, triangles cover the whole target with no tests or blending.
#[derive(Clone)]
pub struct GraphicsState<'a> {
    pub vertex_bindings: &'a [vk::VertexInputBindingDescription],
    pub vertex_attributes: &'a [vk::VertexInputAttributeDescription],
    pub input_assembly: vk::PipelineInputAssemblyStateCreateInfo<'a>,
    pub tessellation: vk::PipelineTessellationStateCreateInfo<'a>,
    pub rasterization: vk::PipelineRasterizationStateCreateInfo<'a>,
    /// If any, these replace the one that covers the target.
    pub viewports: &'a [vk::Viewport],
    /// The sample count is taken from the pass.
    pub multisample: vk::PipelineMultisampleStateCreateInfo<'a>,
    pub depth_stencil: vk::PipelineDepthStencilStateCreateInfo<'a>,
    /// For every colour attachment.
    pub blend: vk::PipelineColorBlendAttachmentState,
    pub dynamic: &'a [vk::DynamicState],
    pub flags: vk::PipelineCreateFlags,
    /// Unless it is null, it replaces the layout that the bindings make.
    pub layout: vk::PipelineLayout,
    /// If any, the pipeline is a library of these parts.
    pub parts: vk::GraphicsPipelineLibraryFlagsEXT,
    /// If any, the pipeline is linked from these, and the rest of the state is not used.
    pub libraries: &'a [vk::Pipeline],
    /// If given, the pipeline is for dynamic rendering, to attachments like those of the pass.
    pub rendering: Option<vk::PipelineRenderingCreateInfo<'a>>,
}

impl Default for GraphicsState<'_> {
    fn default() -> Self {
        GraphicsState {
            vertex_bindings: &[],
            vertex_attributes: &[],
            input_assembly: vk::PipelineInputAssemblyStateCreateInfo::default()
                .topology(vk::PrimitiveTopology::TRIANGLE_LIST),
            tessellation: Default::default(),
            rasterization: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
            multisample: Default::default(),
            depth_stencil: Default::default(),
            blend: vk::PipelineColorBlendAttachmentState::default()
                .color_write_mask(vk::ColorComponentFlags::RGBA),
            dynamic: &[],
            viewports: &[],
            layout: vk::PipelineLayout::null(),
            flags: vk::PipelineCreateFlags::empty(),
            parts: Default::default(),
            libraries: &[],
            rendering: None,
        }
    }
}

impl GraphicsState<'_> {
    /// Adds up the colours that are drawn, so that a pixel that is drawn twice shows.
    pub fn adding(mut self) -> Self {
        self.blend = (self.blend.blend_enable(true))
            .src_color_blend_factor(vk::BlendFactor::ONE)
            .dst_color_blend_factor(vk::BlendFactor::ONE);
        self
    }
}

impl Gpu {
    pub fn pass(&self, colors: &[&Image], depth: Option<&Image>) -> Pass {
        let images: Vec<&Image> = colors.iter().copied().chain(depth).collect();
        let describe = |image: &&Image| {
            vk::AttachmentDescription::default()
                .format(image.format)
                .samples(image.samples)
                .load_op(vk::AttachmentLoadOp::CLEAR)
                .stencil_load_op(vk::AttachmentLoadOp::CLEAR)
                .final_layout(vk::ImageLayout::GENERAL)
        };
        let attachments: Vec<_> = images.iter().map(describe).collect();
        let color = |attachment| vk::AttachmentReference {
            attachment,
            layout: vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL,
        };
        let color_references: Vec<_> = (0..colors.len() as u32).map(color).collect();
        let depth_reference = vk::AttachmentReference {
            attachment: depth.map_or(vk::ATTACHMENT_UNUSED, |_| colors.len() as u32),
            layout: vk::ImageLayout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
        };
        let subpasses = [vk::SubpassDescription::default()
            .color_attachments(&color_references)
            .depth_stencil_attachment(&depth_reference)];
        let info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        let mut pass = self.pass_from(&info, &images);
        if depth.is_some() {
            pass.clear_values[colors.len()].depth_stencil =
                vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 };
        }
        pass
    }

    /// A pass as `info` describes it, whose clear values are zeros. With no image it has one pixel.
    pub fn pass_from(&self, info: &vk::RenderPassCreateInfo<'_>, images: &[&Image]) -> Pass {
        let ((width, height), layers, samples) = match images.first() {
            Some(first) => {
                ((first.extent.width, first.extent.height), first.range.layer_count, first.samples)
            }
            None => ((1, 1), 1, vk::SampleCountFlags::TYPE_1),
        };
        let views: Vec<_> = images.iter().map(|image| image.view).collect();

        let framebuffer = vk::FramebufferCreateInfo::default()
            .attachments(&views)
            .width(width)
            .height(height)
            .layers(layers);
        // SAFETY: the framebuffer has the attachments that the pass was described from.
        let (handle, framebuffer) = unsafe {
            let handle = self
                .own(self.device.create_render_pass(info, None), ash::Device::destroy_render_pass);
            (
                handle,
                self.own(
                    self.device.create_framebuffer(&framebuffer.render_pass(handle), None),
                    ash::Device::destroy_framebuffer,
                ),
            )
        };
        // SAFETY: a render pass has a subpass.
        let color_count = unsafe { (*info.p_subpasses).color_attachment_count } as usize;
        let clear_values = vec![vk::ClearValue::default(); images.len()];
        let area = vk::Extent2D { width, height }.into();
        Pass { handle, framebuffer, area, clear_values, color_count, samples }
    }

    pub fn graphics_pipeline(
        &self,
        pass: &Pass,
        shaders: &[&Shader],
        bindings: &[Binding<'_>],
        state: &GraphicsState<'_>,
    ) -> Pipeline {
        let vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(state.vertex_bindings)
            .vertex_attribute_descriptions(state.vertex_attributes);
        let vk::Extent2D { width, height } = pass.area.extent;
        let whole =
            [vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0)];
        let viewports = if state.viewports.is_empty() { &whole[..] } else { state.viewports };
        let scissors = vec![pass.area; viewports.len()];
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewports(viewports).scissors(&scissors);
        let multisample = state.multisample.rasterization_samples(pass.samples);
        let blends = vec![state.blend; pass.color_count];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(state.dynamic);
        self.pipeline(vk::PipelineBindPoint::GRAPHICS, shaders, bindings, |stages, layout| {
            let mut parts = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(state.parts);
            let mut libraries =
                vk::PipelineLibraryCreateInfoKHR::default().libraries(state.libraries);
            let mut rendering = state.rendering;
            let mut info = vk::GraphicsPipelineCreateInfo::default()
                .flags(state.flags)
                .stages(stages)
                .vertex_input_state(&vertex_input)
                .input_assembly_state(&state.input_assembly)
                .tessellation_state(&state.tessellation)
                .viewport_state(&viewport)
                .rasterization_state(&state.rasterization)
                .multisample_state(&multisample)
                .depth_stencil_state(&state.depth_stencil)
                .color_blend_state(&blend)
                .dynamic_state(&dynamic)
                .layout(if state.layout == vk::PipelineLayout::null() {
                    layout
                } else {
                    state.layout
                })
                .render_pass(pass.handle);
            if let Some(rendering) = &mut rendering {
                info = info.render_pass(vk::RenderPass::null()).push_next(rendering);
            }
            if !state.parts.is_empty() {
                info = info
                    .flags(state.flags | vk::PipelineCreateFlags::LIBRARY_KHR)
                    .push_next(&mut parts);
            }
            if !state.libraries.is_empty() {
                info = info.push_next(&mut libraries);
            }
            // SAFETY: the test's shaders match its bindings, its state and the pass.
            unsafe {
                self.device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
            }
        })
    }
}
