//! Attachments of shading rates, and conservative rasterisation.

use ash::vk::{self, FragmentShadingRateCombinerOpKHR as Combiner, ImageUsageFlags as Usage};
use scoria_tests::{
    Commands, Driver, Gpu, GraphicsState, Image, Setup, fragment_shader, on, on_each_generation,
    on_new_radv_and_scoria, vertex_shader,
};

use crate::rasterizer::{adding, at_pixels, draw, picture, shading};

/// It is more than one block of HTILE wide.
const SIZE: [u32; 2] = [1040, 16];
const TILE: u32 = 8;

fn on_scoria(body: impl FnOnce(&Gpu)) {
    let setups = [
        Setup(Driver::Scoria, &[("SCORIA_DEBUG", "checks")]),
        Setup(Driver::Scoria, &[("SCORIA_SIM", "vangogh,strict")]),
        Setup(Driver::Scoria, &[("SCORIA_SIM", "navi31,strict")]),
    ];
    on(&setups, |_| body(&Gpu::open_extended(&[], &[])));
}

/// As an attachment has it, and as a shader is told.
fn rate_of_tile(x: u32, y: u32) -> u8 {
    [0, 1, 4, 5][((x + x / 7 + y) % 4) as usize]
}

/// A view of the last level and layer of an image, which has [`rate_of_tile`].
fn rates(gpu: &Gpu, levels: u32, layers: u32) -> vk::ImageView {
    let ([width, height], level) = (SIZE.map(|side| side / TILE), levels - 1);
    let usage = Usage::FRAGMENT_SHADING_RATE_ATTACHMENT_KHR | Usage::SAMPLED;
    let info = Image::describe(vk::Format::R8_UINT, [width << level, height << level], usage);
    let image = gpu.image(&info.mip_levels(levels).array_layers(layers));
    let mut texels = vec![0; (width * height * (layers - 1)) as usize];
    texels.extend((0..width * height).map(|index| rate_of_tile(index % width, index / width)));
    gpu.upload(&image, level, &texels);
    let range = image
        .range
        .base_mip_level(level)
        .level_count(1)
        .base_array_layer(layers - 1)
        .layer_count(1);
    let view = vk::ImageViewCreateInfo::default().image(image.handle).format(image.format);
    let view = view.view_type(vk::ImageViewType::TYPE_2D).subresource_range(range);
    // SAFETY: the image has the level and the layer.
    gpu.own(unsafe { gpu.device.create_image_view(&view, None) }, ash::Device::destroy_image_view)
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Scene {
    pub rates: vk::ImageView,
    pub depth: Option<vk::Format>,
    pub is_secondary: bool,
    pub samples: u32,
    /// What the draw asks for. Without it, the attachment's rate replaces one of 2 by 2.
    pub size: Option<[u32; 2]>,
}

/// The rate with which each pixel was shaded. It is drawn at a depth of 0.5, and then behind that.
pub fn shade(gpu: &Gpu, scene: Scene) -> Vec<u8> {
    let samples = vk::SampleCountFlags::from_raw(scene.samples.max(1));
    let color = Image::describe(vk::Format::R8_UINT, SIZE, Usage::COLOR_ATTACHMENT);
    let (target, resolved) = (gpu.image(&color.samples(samples)), gpu.image(&color));
    let depth = scene
        .depth
        .map(|it| gpu.image(&Image::describe(it, SIZE, Usage::DEPTH_STENCIL_ATTACHMENT)));
    let (pass, formats) = (gpu.pass(&[&target], depth.as_ref()), [target.format]);
    let depth_format = scene.depth.unwrap_or_default();
    let state = GraphicsState {
        rendering: Some(
            vk::PipelineRenderingCreateInfo::default()
                .color_attachment_formats(&formats)
                .depth_attachment_format(depth_format),
        ),
        depth_stencil: (vk::PipelineDepthStencilStateCreateInfo::default().depth_test_enable(true))
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::LESS),
        dynamic: &[vk::DynamicState::FRAGMENT_SHADING_RATE_KHR],
        flags: vk::PipelineCreateFlags::RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT_KHR,
        ..Default::default()
    };
    let vertex = vertex_shader(
        "layout(location = 0) flat out uint hidden;
         void main() {
             int i = gl_VertexIndex % 3;
             hidden = gl_VertexIndex / 3;
             gl_Position = vec4(vec2(i & 1, i >> 1) * 4 - 1, 0.5 + 0.25 * hidden, 1);
         }",
    );
    let fragment = fragment_shader(
        "#extension GL_EXT_fragment_shading_rate : require
         layout(location = 0) flat in uint hidden;
         layout(location = 0) out uint rate;
         void main() { rate = gl_ShadingRateEXT + 16 * hidden; }",
    );
    let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
    let set_rate = ash::khr::fragment_shading_rate::Device::new(&gpu.instance, &gpu.device)
        .fp()
        .cmd_set_fragment_shading_rate_khr;
    let record = |commands: &Commands| {
        let [width, height] = scene.size.unwrap_or([2, 2]);
        let combiners =
            [Combiner::KEEP, if scene.size.is_some() { Combiner::KEEP } else { Combiner::REPLACE }];
        // SAFETY: the device has the features.
        unsafe { set_rate(commands.handle, &vk::Extent2D { width, height }, &combiners) };
        commands.draw(&pipeline, if depth.is_some() { 6 } else { 3 });
    };

    let attach = |image: &Image| {
        vk::RenderingAttachmentInfo::default()
            .image_view(image.view)
            .image_layout(vk::ImageLayout::GENERAL)
            .load_op(vk::AttachmentLoadOp::CLEAR)
    };
    let resolve =
        if scene.samples > 1 { vk::ResolveModeFlags::SAMPLE_ZERO } else { Default::default() };
    let colors = [attach(&target)
        .resolve_mode(resolve)
        .resolve_image_view(resolved.view)
        .resolve_image_layout(vk::ImageLayout::GENERAL)];
    let depth_attachment =
        attach(&depth.unwrap_or_default()).clear_value(*pass.clear_values.last().unwrap());
    let mut attachment = vk::RenderingFragmentShadingRateAttachmentInfoKHR::default()
        .image_view(scene.rates)
        .image_layout(vk::ImageLayout::GENERAL)
        .shading_rate_attachment_texel_size(vk::Extent2D { width: TILE, height: TILE });
    let flags = if scene.is_secondary {
        vk::RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS
    } else {
        Default::default()
    };
    let info = (vk::RenderingInfo::default().flags(flags).render_area(pass.area).layer_count(1))
        .color_attachments(&colors)
        .depth_attachment(&depth_attachment)
        .push_next(&mut attachment);
    let mut inherited = (vk::CommandBufferInheritanceRenderingInfo::default()
        .color_attachment_formats(&formats))
    .depth_attachment_format(depth_format)
    .rasterization_samples(samples);
    let inheritance = vk::CommandBufferInheritanceInfo::default().push_next(&mut inherited);
    let begin = vk::CommandBufferBeginInfo::default()
        .flags(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
    let secondary = gpu.record_at(
        vk::CommandBufferLevel::SECONDARY,
        0,
        &begin.inheritance_info(&inheritance),
        record,
    );
    let rendering = ash::khr::dynamic_rendering::Device::new(&gpu.instance, &gpu.device);
    // SAFETY: the attachments are as the pipeline has them.
    gpu.run(|commands| unsafe {
        rendering.cmd_begin_rendering(commands.handle, &info);
        match scene.is_secondary {
            true => gpu.device.cmd_execute_commands(commands.handle, &[secondary]),
            false => record(commands),
        }
        rendering.cmd_end_rendering(commands.handle);
    });
    gpu.download(if scene.samples > 1 { &resolved } else { &target }, 0)
}

fn follows_the_tiles(pixels: Vec<u8>) -> bool {
    let tiles = (0..SIZE[0] * SIZE[1])
        .map(|index| rate_of_tile(index % SIZE[0] / TILE, index / SIZE[0] / TILE));
    pixels.into_iter().eq(tiles)
}

/// Under `checks` even a small depth image has HTILE, and otherwise it has none.
#[test]
fn an_attachment_gives_each_tile_its_rate_whatever_the_depth_target() {
    on_scoria(|gpu| {
        let rates = rates(gpu, 1, 1);
        for depth in [None, Some(vk::Format::D16_UNORM), Some(vk::Format::D32_SFLOAT_S8_UINT)] {
            assert!(
                follows_the_tiles(shade(gpu, Scene { rates, depth, ..Default::default() })),
                "{depth:?}"
            );
        }
    });
}

#[test]
fn the_pixels_beyond_an_attachment_are_shaded_one_by_one() {
    on_scoria(|gpu| {
        let usage = Usage::FRAGMENT_SHADING_RATE_ATTACHMENT_KHR | Usage::SAMPLED;
        let image = gpu.image(&Image::describe(vk::Format::R8_UINT, [1, 1], usage));
        gpu.upload(&image, 0, &[5u8]);
        let rate = |index| if index % SIZE[0] < TILE && index / SIZE[0] < TILE { 5 } else { 0 };
        let pixels = shade(gpu, Scene { rates: image.view, ..Default::default() });
        assert!(pixels.into_iter().eq((0..SIZE[0] * SIZE[1]).map(rate)));
    });
}

#[test]
fn an_attachment_may_be_any_level_and_layer() {
    on_scoria(|gpu| {
        for (levels, layers) in [(3, 1), (1, 2)] {
            let rates = rates(gpu, levels, layers);
            assert!(
                follows_the_tiles(shade(gpu, Scene { rates, ..Default::default() })),
                "{levels} {layers}"
            );
        }
    });
}

#[test]
fn a_secondary_command_buffer_finds_out_whether_there_is_an_attachment() {
    on_scoria(|gpu| {
        let scene = Scene { is_secondary: true, ..Default::default() };
        assert!(follows_the_tiles(shade(gpu, Scene { rates: rates(gpu, 1, 1), ..scene })));
        assert!(shade(gpu, scene).iter().all(|&rate| rate == 0));
    });
}

#[test]
fn a_triangle_between_the_samples_covers_its_pixel_when_overestimated_and_none_is_inside_it() {
    use vk::ConservativeRasterizationModeEXT as Mode;
    on_each_generation(|gpu| {
        let covered = |mode, corners: [[f32; 2]; 3]| {
            let mut conservative =
                vk::PipelineRasterizationConservativeStateCreateInfoEXT::default()
                    .conservative_rasterization_mode(mode);
            let mut state = adding(vk::PrimitiveTopology::TRIANGLE_LIST);
            state.rasterization = state.rasterization.push_next(&mut conservative);
            draw(gpu, &[&at_pixels(&corners, ""), &shading("1")], &state, 3)
        };
        let speck = [[2.1, 3.1], [2.3, 3.1], [2.1, 3.3]];
        assert_eq!(covered(Mode::DISABLED, speck), picture(|_, _| 0.0));
        assert_eq!(covered(Mode::OVERESTIMATE, speck), picture(|x, y| f32::from((x, y) == (2, 3))));
        let corner = [[-1.0, -1.0], [5.5, -1.0], [-1.0, 5.5]];
        assert_eq!(covered(Mode::UNDERESTIMATE, corner), picture(|x, y| f32::from(x + y <= 2)));
    });
}

#[test]
fn a_coarse_fragment_is_fully_covered_only_if_all_its_pixels_are() {
    on_new_radv_and_scoria(|gpu| {
        let mut conservative = vk::PipelineRasterizationConservativeStateCreateInfoEXT::default()
            .conservative_rasterization_mode(vk::ConservativeRasterizationModeEXT::UNDERESTIMATE);
        let dynamic = &[vk::DynamicState::FRAGMENT_SHADING_RATE_KHR];
        let mut state = GraphicsState { dynamic, ..Default::default() };
        state.rasterization = state.rasterization.push_next(&mut conservative);
        let fragment = fragment_shader(
            "#extension GL_NV_conservative_raster_underestimation : require
             layout(location = 0) out uint color;
             void main() { color = gl_FragFullyCoveredNV ? 2 : 1; }",
        );
        let target =
            gpu.image(&Image::describe(vk::Format::R8_UINT, [8, 8], Usage::COLOR_ATTACHMENT));
        let (pass, vertex) =
            (gpu.pass(&[&target], None), at_pixels(&[[-1.0, -1.0], [5.5, -1.0], [-1.0, 5.5]], ""));
        let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
        let api = ash::khr::fragment_shading_rate::Device::new(&gpu.instance, &gpu.device);
        gpu.run(|commands| {
            let size = vk::Extent2D { width: 2, height: 2 };
            // SAFETY: the device has this rate, and the pipeline leaves it dynamic.
            unsafe {
                (api.fp().cmd_set_fragment_shading_rate_khr)(
                    commands.handle,
                    &size,
                    &[Combiner::KEEP; 2],
                )
            };
            commands.in_pass(&pass, || commands.draw(&pipeline, 3));
        });
        let expected = picture(|x, y| u8::from(x + y <= 2) + u8::from(x < 2 && y < 2));
        assert_eq!(gpu.download::<u8>(&target, 0), expected);
    });
}
