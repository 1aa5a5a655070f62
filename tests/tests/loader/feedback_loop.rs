//! A fragment shader that reads its own target sees it as it was before its own fragment.

use ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage, TaggedStructure};
use scoria_runtime::newer;
use scoria_tests::{
    Binding, Driver, Gpu, GraphicsState, Image, Pass, Setup, fragment_shader, on, on_both_drivers,
    vertex_shader,
};

use crate::generated::new;

/// A pass that keeps the depth target's contents, and may also have it as an input attachment.
fn reading_pass(gpu: &Gpu, images: [&Image; 2], layout: Layout, is_input: bool) -> Pass {
    let attachments = images.map(|image| {
        (vk::AttachmentDescription::default().format(image.format).samples(image.samples))
            .initial_layout(Layout::GENERAL)
            .final_layout(Layout::GENERAL)
    });
    let color = [vk::AttachmentReference { attachment: 0, layout: Layout::GENERAL }];
    let depth = [vk::AttachmentReference { attachment: 1, layout }];
    let subpass = [vk::SubpassDescription::default()
        .color_attachments(&color)
        .input_attachments(&depth[..usize::from(is_input)])
        .depth_stencil_attachment(&depth[0])];
    let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpass);
    let (mut pass, views) = (gpu.pass(&images[..1], Some(images[1])), images.map(|it| it.view));
    let frame = vk::FramebufferCreateInfo::default().attachments(&views).width(1).height(1);
    // SAFETY: the framebuffer has the attachments that the pass was described from.
    unsafe {
        let made = gpu.device.create_render_pass(&info, None);
        pass.handle = gpu.own(made, ash::Device::destroy_render_pass);
        let made = gpu.device.create_framebuffer(&frame.layers(1).render_pass(pass.handle), None);
        pass.framebuffer = gpu.own(made, ash::Device::destroy_framebuffer);
    }
    pass
}

/// How the driver learns that the shader reads the depth target.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Declared {
    InputAttachment,
    PipelineFlag,
    DynamicState,
}

/// Draws at a depth of 0.25 over one of 0.75. Returns what the shader read, and what was left.
fn read_while_writing(gpu: &Gpu, declared: Declared) -> [f32; 2] {
    let is_input = declared == Declared::InputAttachment;
    let usage = Usage::DEPTH_STENCIL_ATTACHMENT | Usage::INPUT_ATTACHMENT | Usage::SAMPLED;
    let usage = usage | Usage::ATTACHMENT_FEEDBACK_LOOP_EXT;
    let depth = gpu.image(&Image::describe(vk::Format::D32_SFLOAT, [1, 1], usage));
    let color =
        gpu.image(&Image::describe(vk::Format::R32_SFLOAT, [1, 1], Usage::COLOR_ATTACHMENT));
    gpu.upload(&depth, 0, &[0.75f32]);

    let (mut state, sampler) = (GraphicsState::default(), gpu.sampler(&Default::default()));
    state.depth_stencil = (state.depth_stencil.depth_test_enable(true).depth_write_enable(true))
        .depth_compare_op(vk::CompareOp::ALWAYS);
    let (layout, binding, source) = if is_input {
        let source = "layout(binding = 0, input_attachment_index = 0) uniform subpassInput depth;
                      float old() { return subpassLoad(depth).x; }";
        (Layout::GENERAL, Binding::InputAttachment(&depth), source)
    } else {
        if declared == Declared::DynamicState {
            state.dynamic = &[vk::DynamicState::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT];
        } else {
            state.flags = vk::PipelineCreateFlags::DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_EXT;
        }
        let source = "layout(binding = 0) uniform sampler2D depth;
                      float old() { return texelFetch(depth, ivec2(gl_FragCoord.xy), 0).x; }";
        (Layout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT, Binding::Texture(&depth, sampler), source)
    };
    let vertex = vertex_shader(
        "void main() { gl_Position = vec4(gl_VertexIndex % 2 * 4 - 1, gl_VertexIndex / 2 * 4 - 1, 0.25, 1); }",
    );
    let fragment = fragment_shader(&format!(
        "{source} layout(location = 0) out float seen; void main() {{ seen = old(); }}"
    ));
    let pass = reading_pass(gpu, [&color, &depth], layout, is_input);
    let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[binding], &state);
    if !is_input {
        let image =
            [vk::DescriptorImageInfo { sampler, image_view: depth.view, image_layout: layout }];
        let write = (vk::WriteDescriptorSet::default().dst_set(pipeline.set).image_info(&image))
            .descriptor_type(vk::DescriptorType::COMBINED_IMAGE_SAMPLER);
        // SAFETY: the binding has this type, and the set is not in use yet.
        unsafe { gpu.device.update_descriptor_sets(&[write], &[]) };
    }
    let api =
        ash::ext::attachment_feedback_loop_dynamic_state::Device::new(&gpu.instance, &gpu.device);
    gpu.run(|commands| {
        if declared == Declared::DynamicState {
            let enable = api.fp().cmd_set_attachment_feedback_loop_enable_ext;
            // SAFETY: the device has the extension, and the command buffer is recording.
            unsafe { enable(commands.handle, vk::ImageAspectFlags::DEPTH) };
        }
        commands.in_pass(&pass, || commands.draw(&pipeline, 3));
    });
    [&color, &depth].map(|image| gpu.download::<f32>(image, 0)[0])
}

#[test]
fn the_depth_test_waits_for_a_shader_that_reads_its_target() {
    on_both_drivers(|gpu| {
        for declared in [Declared::InputAttachment, Declared::PipelineFlag, Declared::DynamicState]
        {
            assert_eq!(read_while_writing(gpu, declared), [0.75, 0.25], "{declared:?}");
        }
    });
}

#[test]
fn with_unified_layouts_a_rendering_declares_its_loop() {
    on(
        &[Driver::NewRadv, Driver::Scoria].map(|it| Setup(it, &[("SCORIA_SIM", "navi31,strict")])),
        |_| {
            let gpu = &Gpu::open_extended(
                &[newer::unified_image_layouts::NAME],
                &[newer::PhysicalDeviceUnifiedImageLayoutsFeaturesKHR::STRUCTURE_TYPE],
            );
            let usage =
                Usage::COLOR_ATTACHMENT | Usage::SAMPLED | Usage::ATTACHMENT_FEEDBACK_LOOP_EXT;
            let color = gpu.image(&Image::describe(vk::Format::R8G8B8A8_UNORM, [600, 440], usage));
            let (mut pass, formats) = (gpu.pass(&[&color], None), [color.format]);
            pass.clear_values[0].color.float32 = [0.2; 4];
            gpu.run(|commands| commands.in_pass(&pass, || {}));

            let state = GraphicsState {
                flags: vk::PipelineCreateFlags::COLOR_ATTACHMENT_FEEDBACK_LOOP_EXT,
                rendering: Some(
                    vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats),
                ),
                ..Default::default()
            };
            let vertex = vertex_shader(
                "void main() { gl_Position = vec4(gl_VertexIndex % 2 * 4 - 1, gl_VertexIndex / 2 * 4 - 1, 0, 1); }",
            );
            let fragment = fragment_shader(
                "layout(binding = 0) uniform sampler2D old; layout(location = 0) out vec4 color;
             void main() { color = 2 * texelFetch(old, ivec2(gl_FragCoord.xy), 0); }",
            );
            let bindings = [Binding::Texture(&color, gpu.sampler(&Default::default()))];
            let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &bindings, &state);
            let declared = new!(AttachmentFeedbackLoopInfoEXT { feedback_loop_enable: vk::TRUE });
            let mut colors = [vk::RenderingAttachmentInfo::default()
                .image_view(color.view)
                .image_layout(Layout::GENERAL)];
            colors[0].p_next = (&raw const declared).cast();
            let info = vk::RenderingInfo::default()
                .render_area(pass.area)
                .layer_count(1)
                .color_attachments(&colors);
            let api = ash::khr::dynamic_rendering::Device::new(&gpu.instance, &gpu.device);
            // SAFETY: the pipeline was made for such a rendering, and each pixel reads only itself.
            gpu.run(|commands| unsafe {
                api.cmd_begin_rendering(commands.handle, &info);
                commands.draw(&pipeline, 3);
                api.cmd_end_rendering(commands.handle);
            });
            assert!(gpu.download::<[u8; 4]>(&color, 0).iter().all(|&texel| texel == [102; 4]));
        },
    );
}
