//! Resolves with modes, resolves by the application's own draws, and attachments that differ in samples.

use ash::vk::{
    self, ImageLayout as Layout, ImageUsageFlags as Usage, SampleCountFlags as Samples,
    TaggedStructure,
};
use scoria_runtime::newer;
use scoria_tests::{
    Binding, Gpu, GraphicsState, Image, fragment_shader, on_new_radv_and_scoria, vertex_shader,
};

use crate::generated::{command, new};

const COVER: &str = "void main() { gl_Position = vec4(ivec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0.5, 1); }";

fn pixel(gpu: &Gpu, format: vk::Format, usage: Usage, samples: Samples) -> Image {
    gpu.image(&Image::describe(format, [1, 1], usage).samples(samples))
}

fn writing_depth() -> GraphicsState<'static> {
    let mut state = GraphicsState::default();
    state.depth_stencil = (state.depth_stencil.depth_test_enable(true).depth_write_enable(true))
        .depth_compare_op(vk::CompareOp::ALWAYS);
    state
}

#[test]
fn a_resolve_command_takes_a_mode_and_may_skip_the_transfer_function() {
    on_new_radv_and_scoria(|_| {
        let gpu = &Gpu::open_extended(
            &[newer::maintenance10::NAME, ash::khr::copy_commands2::NAME],
            &[newer::PhysicalDeviceMaintenance10FeaturesKHR::STRUCTURE_TYPE],
        );
        let [colors, depths] = [
            (vk::Format::R8G8B8A8_SRGB, Usage::COLOR_ATTACHMENT),
            (vk::Format::D32_SFLOAT, Usage::DEPTH_STENCIL_ATTACHMENT),
        ]
        .map(|(format, usage)| {
            [Samples::TYPE_4, Samples::TYPE_1].map(|it| pixel(gpu, format, usage, it))
        });
        let pass = gpu.pass(&[&colors[0]], Some(&depths[0]));
        let fragment = fragment_shader(
            "layout(location = 0) out vec4 color;
             void main() { color = vec4(gl_SampleID == 0); gl_FragDepth = (gl_SampleID ^ 1) / 4.0; }",
        );
        let pipeline = gpu.graphics_pipeline(
            &pass,
            &[&vertex_shader(COVER), &fragment],
            &[],
            &writing_depth(),
        );
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));

        let api = ash::khr::copy_commands2::Device::new(&gpu.instance, &gpu.device);
        let resolve = |[from, to]: [Image; 2], resolve_mode, flags| {
            let modes = new!(ResolveImageModeInfoKHR { resolve_mode: resolve_mode, flags: flags });
            let layers = to.level_copy(0).image_subresource;
            let regions = [vk::ImageResolve2::default()
                .src_subresource(layers)
                .dst_subresource(layers)
                .extent(to.extent)];
            let mut info = (vk::ResolveImageInfo2::default().regions(&regions))
                .src_image(from.handle)
                .src_image_layout(Layout::GENERAL)
                .dst_image(to.handle)
                .dst_image_layout(Layout::GENERAL);
            info.p_next = (&raw const modes).cast();
            // SAFETY: the images have one format and size, and only the source is multisampled.
            gpu.run(|commands| unsafe { api.cmd_resolve_image2(commands.handle, &info) });
            gpu.download::<[u8; 4]>(&to, 0)[0]
        };
        use newer::ResolveImageFlagsKHR as Flags;
        use vk::ResolveModeFlags as Mode;
        assert_eq!(resolve(colors, Mode::AVERAGE, Flags::default()), [137, 137, 137, 64]);
        assert_eq!(resolve(colors, Mode::AVERAGE, Flags::SKIP_TRANSFER_FUNCTION), [64; 4]);
        for (mode, depth) in [(Mode::SAMPLE_ZERO, 0.25), (Mode::MIN, 0.0), (Mode::MAX, 0.75)] {
            assert_eq!(
                f32::from_ne_bytes(resolve(depths, mode, Flags::default())),
                depth,
                "{mode:?}"
            );
        }
    });
}

#[test]
fn a_custom_resolve_draws_to_the_resolve_attachment_in_its_own_format() {
    on_new_radv_and_scoria(|_| {
        let gpu = &Gpu::open_extended(
            &[newer::custom_resolve::NAME],
            &[newer::PhysicalDeviceCustomResolveFeaturesEXT::STRUCTURE_TYPE],
        );
        let usage = Usage::COLOR_ATTACHMENT | Usage::INPUT_ATTACHMENT;
        let samples = pixel(gpu, vk::Format::R8_UNORM, usage, Samples::TYPE_4);
        let resolved = pixel(gpu, vk::Format::R32_UINT, usage, Samples::TYPE_1);
        let pipeline = |target: &Image, source: &str| {
            let custom = new!(CustomResolveCreateInfoEXT {
                custom_resolve: u32::from(target.handle == resolved.handle),
                color_attachment_count: 1,
                p_color_attachment_formats: &resolved.format,
            });
            let formats = [samples.format];
            let mut rendering =
                vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats);
            rendering.p_next = (&raw const custom).cast();
            let state = GraphicsState { rendering: Some(rendering), ..Default::default() };
            let shaders = [&vertex_shader(COVER), &fragment_shader(source)];
            gpu.graphics_pipeline(
                &gpu.pass(&[target], None),
                &shaders,
                &[Binding::InputAttachment(&samples)],
                &state,
            )
        };
        let draw = pipeline(
            &samples,
            "layout(location = 0) out float level; void main() { level = (1 + gl_SampleID) / 255.0; }",
        );
        let resolve = pipeline(
            &resolved,
            "layout(binding = 0, input_attachment_index = 0) uniform subpassInputMS levels;
             layout(location = 0) out uint digits;
             void main() {
                 digits = 0;
                 for (int i = 0; i < 4; i++) digits = 100 * digits + uint(round(255 * subpassLoad(levels, i).x));
             }",
        );
        let colors = [(vk::RenderingAttachmentInfo::default().image_view(samples.view))
            .image_layout(Layout::GENERAL)
            .resolve_mode(newer::RESOLVE_MODE_CUSTOM_BIT_EXT)
            .resolve_image_view(resolved.view)
            .resolve_image_layout(Layout::GENERAL)];
        let info = (vk::RenderingInfo::default().flags(newer::RENDERING_CUSTOM_RESOLVE_BIT_EXT))
            .render_area(vk::Extent2D { width: 1, height: 1 }.into())
            .layer_count(1)
            .color_attachments(&colors);
        let barrier = (vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::COLOR_ATTACHMENT_WRITE))
        .dst_access_mask(vk::AccessFlags::INPUT_ATTACHMENT_READ);
        let api = ash::khr::dynamic_rendering::Device::new(&gpu.instance, &gpu.device);
        // SAFETY: the device has the extension, and each pipeline was made for its part of the rendering.
        gpu.run(|commands| unsafe {
            let begin_resolve: newer::PFN_vkCmdBeginCustomResolveEXT =
                command(gpu, c"vkCmdBeginCustomResolveEXT");
            api.cmd_begin_rendering(commands.handle, &info);
            commands.draw(&draw, 3);
            let (written, read) = (
                vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT,
                vk::PipelineStageFlags::FRAGMENT_SHADER,
            );
            gpu.device.cmd_pipeline_barrier(
                commands.handle,
                written,
                read,
                vk::DependencyFlags::BY_REGION,
                &[barrier],
                &[],
                &[],
            );
            begin_resolve(commands.handle, std::ptr::null());
            commands.draw(&resolve, 3);
            api.cmd_end_rendering(commands.handle);
        });
        assert_eq!(gpu.download::<u32>(&resolved, 0), [1_02_03_04]);
    });
}

#[test]
fn a_shader_sees_what_the_tests_leave_of_more_samples_than_its_colour_has() {
    on_new_radv_and_scoria(|_| {
        let extensions =
            [ash::amd::mixed_attachment_samples::NAME, ash::ext::post_depth_coverage::NAME];
        let gpu = &Gpu::open_extended(&extensions, &[]);
        let color = pixel(gpu, vk::Format::R32_UINT, Usage::COLOR_ATTACHMENT, Samples::TYPE_1);
        let depth =
            pixel(gpu, vk::Format::D32_SFLOAT, Usage::DEPTH_STENCIL_ATTACHMENT, Samples::TYPE_4);
        let mut pass = gpu.pass(&[&color], Some(&depth));
        pass.samples = depth.samples;
        pass.clear_values[1].depth_stencil = vk::ClearDepthStencilValue { depth: 0.25, stencil: 0 };
        // Depth rises from 0 to 0.5 across the pixel, whose samples 0 and 2 are on the left.
        let vertex = vertex_shader(&COVER.replace("0.5, 1);", "gl_VertexIndex % 2, 1);"));
        let fragment = fragment_shader(
            "#extension GL_ARB_post_depth_coverage : require
             layout(early_fragment_tests, post_depth_coverage) in;
             layout(location = 0) out uint mask;
             void main() { mask = gl_SampleMaskIn[0]; }",
        );
        let mut state = writing_depth();
        state.depth_stencil.depth_compare_op = vk::CompareOp::LESS;
        let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));
        assert_eq!(gpu.download::<u32>(&color, 0), [0b0101]);
    });
}
