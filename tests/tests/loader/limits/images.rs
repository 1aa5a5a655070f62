//! The sizes and sample counts of images and of framebuffers. Only a far corner of each is touched.

use ash::vk::{self, Format, ImageUsageFlags as Usage};
use scoria_tests::{Binding, Gpu, GraphicsState, Image, fragment_shader, glsl, vertex_shader};

use super::{COVER, OUT, compute, repeat, target};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// The last texel of the last layer.
fn far_corner(image: &Image) -> vk::BufferImageCopy {
    let vk::Extent3D { width, height, depth } = image.extent;
    let [x, y, z] = [width, height, depth].map(|size| size as i32 - 1);
    let mut region = image.level_copy(0).image_offset(vk::Offset3D { x, y, z });
    region.image_subresource.base_array_layer = image.range.layer_count - 1;
    region.image_subresource.layer_count = 1;
    region.image_extent(vk::Extent3D { width: 1, height: 1, depth: 1 })
}

fn read_far_corner(gpu: &Gpu, image: &Image) -> u32 {
    let out = gpu.buffer(&[0u32; 4]);
    // SAFETY: the buffer has room for any texel.
    gpu.run(|it| unsafe {
        gpu.device.cmd_copy_image_to_buffer(
            it.handle,
            image.handle,
            GENERAL,
            out.handle,
            &[far_corner(image)],
        )
    });
    out.read()[0]
}

/// Copies 77 to the far corner, and has a shader find it by `read` and a copy by itself.
fn reach_corner(gpu: &Gpu, info: vk::ImageCreateInfo, sampler: &str, read: &str) {
    let (image, source) = (gpu.image(&info), gpu.buffer(&[77u32; 4]));
    // SAFETY: the buffer holds any texel.
    gpu.run(|it| unsafe {
        gpu.device.cmd_copy_buffer_to_image(
            it.handle,
            source.handle,
            image.handle,
            GENERAL,
            &[far_corner(&image)],
        )
    });
    let source = format!(
        "layout(binding = 1) uniform {sampler} t; void main() {{ results[0] = {read}.x; }}"
    );
    let found = compute(
        gpu,
        &source,
        &[Binding::Texture(&image, gpu.sampler(&Default::default()))],
        [1; 3],
        1,
    );
    assert_eq!([found[0], read_far_corner(gpu, &image)], [77; 2], "{info:?}");
}

const FETCH_LAST: &str = "texelFetch(t, textureSize(t, 0) - 1, 0)";

fn bytes(size: [u32; 2]) -> vk::ImageCreateInfo<'static> {
    Image::describe(Format::R8_UINT, size, Usage::SAMPLED)
}

fn covering(statements: &str) -> scoria_tests::Shader {
    vertex_shader(&format!(
        "#extension GL_ARB_shader_viewport_layer_array : require
         {COVER} void main() {{ gl_Position = cover(gl_VertexIndex); {statements} }}"
    ))
}

fn writes_depth() -> GraphicsState<'static> {
    let depth_stencil = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::ALWAYS);
    GraphicsState { depth_stencil, ..Default::default() }
}

/// Draws to the far corner of a colour and a depth image, through views of their last `layers`.
fn draw_to_corner(gpu: &Gpu, size: [u32; 2], image_layers: u32, layers: u32) {
    let images = [
        (Format::R8_UINT, Usage::COLOR_ATTACHMENT),
        (Format::D16_UNORM, Usage::DEPTH_STENCIL_ATTACHMENT),
    ]
    .map(|(format, usage)| {
        gpu.image(&Image::describe(format, size, usage).array_layers(image_layers))
    });
    let [color, depth] = images.map(|image| {
        let range = image.range.base_array_layer(image_layers - layers).layer_count(layers);
        let info = vk::ImageViewCreateInfo::default()
            .image(image.handle)
            .format(image.format)
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY);
        // SAFETY: the image has these layers.
        let view = unsafe { gpu.device.create_image_view(&info.subresource_range(range), None) };
        Image { view: gpu.own(view, ash::Device::destroy_image_view), range, ..image }
    });
    let mut pass = gpu.pass(&[&color], Some(&depth));
    let shaders = [
        &covering(&format!("gl_Layer = {};", layers - 1)),
        &fragment_shader("layout(location = 0) out uint c; void main() { c = 77; }"),
    ];
    let state = GraphicsState { dynamic: &[vk::DynamicState::SCISSOR], ..writes_depth() };
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &state);
    let [x, y] = size.map(|size| size as i32 - 1);
    pass.area =
        vk::Rect2D { offset: vk::Offset2D { x, y }, extent: vk::Extent2D { width: 1, height: 1 } };
    gpu.run(|commands| {
        // SAFETY: the scissor is dynamic.
        unsafe { gpu.device.cmd_set_scissor(commands.handle, 0, &[pass.area]) };
        commands.in_pass(&pass, || commands.draw(&pipeline, 3));
    });
    let [color, depth] = images.map(|image| read_far_corner(gpu, &image));
    assert!(
        color == 77 && depth.abs_diff(0x8000) <= 1,
        "{color} and {depth} at {size:?}, layer {image_layers}"
    );
}

/// Draws each sample's number to it, and returns what a shader then finds in the last.
fn last_sample(gpu: &Gpu, format: Format, count: u32) -> u32 {
    let (prefix, statement, scale) = match format {
        Format::R32_SFLOAT => {
            ("", "layout(location = 0) out float c; void main() { c = gl_SampleID; }", 1)
        }
        Format::R32_UINT => {
            ("u", "layout(location = 0) out uint c; void main() { c = gl_SampleID; }", 1)
        }
        Format::D32_SFLOAT => ("", "void main() { gl_FragDepth = gl_SampleID / 64.0; }", 64),
        _ => (
            "u",
            "#extension GL_ARB_shader_stencil_export : require\nvoid main() { gl_FragStencilRefARB = gl_SampleID; }",
            1,
        ),
    };
    let is_color = statement.starts_with("layout");
    let usage = Usage::SAMPLED
        | if is_color { Usage::COLOR_ATTACHMENT } else { Usage::DEPTH_STENCIL_ATTACHMENT };
    let image = gpu.image(
        &Image::describe(format, [1, 1], usage).samples(vk::SampleCountFlags::from_raw(count)),
    );
    let pass = if is_color { gpu.pass(&[&image], None) } else { gpu.pass(&[], Some(&image)) };
    let replace = vk::StencilOpState::default()
        .compare_op(vk::CompareOp::ALWAYS)
        .pass_op(vk::StencilOp::REPLACE)
        .write_mask(255);
    let mut state = writes_depth();
    state.depth_stencil =
        state.depth_stencil.stencil_test_enable(true).front(replace).back(replace);
    let pipeline =
        gpu.graphics_pipeline(&pass, &[&covering(""), &fragment_shader(statement)], &[], &state);
    gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));
    let source = format!(
        "layout(binding = 1) uniform {prefix}sampler2DMS t;
         void main() {{ results[0] = uint({scale} * texelFetch(t, ivec2(0), {}).x); }}",
        count - 1
    );
    compute(gpu, &source, &[Binding::Texture(&image, gpu.sampler(&Default::default()))], [1; 3], 1)
        [0]
}

limit_tests!(
    fn each_kind_of_image_has_its_far_corner(
        gpu: &Gpu,
        max_image_dimension1_d: u32,
        max_image_dimension2_d: u32,
        max_image_dimension3_d: u32,
        max_image_dimension_cube: u32,
        max_image_array_layers: u32,
    ) {
        let line = bytes([max_image_dimension1_d, 1]).image_type(vk::ImageType::TYPE_1D);
        reach_corner(gpu, line.array_layers(max_image_array_layers), "usampler1DArray", FETCH_LAST);
        reach_corner(gpu, bytes([max_image_dimension2_d; 2]), "usampler2D", FETCH_LAST);
        reach_corner(
            gpu,
            bytes([2, 2]).array_layers(max_image_array_layers),
            "usampler2DArray",
            FETCH_LAST,
        );
        for axis in 0..3 {
            let [width, height, depth] =
                std::array::from_fn(|at| if at == axis { max_image_dimension3_d } else { 2 });
            let volume = bytes([1, 1]).image_type(vk::ImageType::TYPE_3D).extent(vk::Extent3D {
                width,
                height,
                depth,
            });
            reach_corner(gpu, volume, "usampler3D", FETCH_LAST);
        }
        let cube = bytes([max_image_dimension_cube; 2])
            .array_layers(6)
            .flags(vk::ImageCreateFlags::CUBE_COMPATIBLE);
        reach_corner(
            gpu,
            cube,
            "usamplerCube",
            "textureLod(t, vec3(vec2(1.0 / textureSize(t, 0).x - 1), -1), 0)",
        );
    }

    fn an_image_nearly_as_large_as_an_allocation_has_its_far_corner(
        gpu: &Gpu,
        max_image_dimension2_d: u32,
        max_memory_allocation_size: u64,
    ) {
        let rows = (max_memory_allocation_size / 16 / u64::from(max_image_dimension2_d)) as u32
            / 256
            * 256;
        let size = [max_image_dimension2_d, rows.min(max_image_dimension2_d)];
        reach_corner(gpu, bytes(size).format(Format::R32G32B32A32_UINT), "usampler2D", FETCH_LAST);
    }

    fn a_draw_reaches_the_last_pixel_and_the_last_layer(
        gpu: &Gpu,
        max_framebuffer_width: u32,
        max_framebuffer_height: u32,
        max_framebuffer_layers: u32,
        max_viewport_dimensions: [u32; 2],
        max_image_array_layers: u32,
    ) {
        // The viewport is the whole framebuffer.
        assert_eq!(max_viewport_dimensions, [max_framebuffer_width, max_framebuffer_height]);
        draw_to_corner(gpu, max_viewport_dimensions, 1, 1);
        draw_to_corner(gpu, [2, 2], max_image_array_layers, max_framebuffer_layers);
    }

    fn each_kind_of_attachment_has_its_last_sample(
        gpu: &Gpu,
        framebuffer_color_sample_counts: u32,
        framebuffer_integer_color_sample_counts: u32,
        framebuffer_depth_sample_counts: u32,
        framebuffer_stencil_sample_counts: u32,
        sampled_image_color_sample_counts: u32,
        sampled_image_integer_sample_counts: u32,
        sampled_image_depth_sample_counts: u32,
        sampled_image_stencil_sample_counts: u32,
    ) {
        for (format, count) in [
            (
                Format::R32_SFLOAT,
                framebuffer_color_sample_counts.max(sampled_image_color_sample_counts),
            ),
            (
                Format::R32_UINT,
                framebuffer_integer_color_sample_counts.max(sampled_image_integer_sample_counts),
            ),
            (
                Format::D32_SFLOAT,
                framebuffer_depth_sample_counts.max(sampled_image_depth_sample_counts),
            ),
            (
                Format::S8_UINT,
                framebuffer_stencil_sample_counts.max(sampled_image_stencil_sample_counts),
            ),
        ] {
            assert_eq!(last_sample(gpu, format, count), count - 1, "{format:?}");
        }
    }

    fn a_storage_image_has_its_last_sample(gpu: &Gpu, storage_image_sample_counts: u32) {
        let samples = vk::SampleCountFlags::from_raw(storage_image_sample_counts);
        let image =
            gpu.image(&Image::describe(Format::R32_UINT, [1, 1], Usage::STORAGE).samples(samples));
        let source = "layout(binding = 1, r32ui) uniform coherent uimage2DMS t;
            void main() {
                for (int i = 0; i < imageSamples(t); i++) imageStore(t, ivec2(0), i, uvec4(i));
                for (int i = 0; i < imageSamples(t); i++) results[i] = imageLoad(t, ivec2(0), i).x;
            }";
        let found = compute(
            gpu,
            source,
            &[Binding::StorageImage(&image)],
            [1; 3],
            storage_image_sample_counts as usize,
        );
        assert_eq!(found, Vec::from_iter(0..storage_image_sample_counts));
    }

    fn with_no_attachment_every_sample_is_covered(
        gpu: &Gpu,
        framebuffer_no_attachments_sample_counts: u32,
        max_sample_mask_words: u32,
    ) {
        let (count, out) = (framebuffer_no_attachments_sample_counts, gpu.buffer(&[0u32; 2]));
        let subpasses = [vk::SubpassDescription::default()];
        let mut pass =
            gpu.pass_from(&vk::RenderPassCreateInfo::default().subpasses(&subpasses), &[]);
        pass.samples = vk::SampleCountFlags::from_raw(count);
        let fragment = fragment_shader(&format!(
            "{OUT} void main() {{ results[0] = gl_SampleMaskIn[{}]; }}",
            max_sample_mask_words - 1
        ));
        let pipeline = gpu.graphics_pipeline(
            &pass,
            &[&covering(""), &fragment],
            &[Binding::Storage(&out)],
            &Default::default(),
        );
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));
        assert_eq!(out.read::<u32>()[0], (1 << count) - 1);
    }

    fn every_colour_attachment_gets_its_own_output(
        gpu: &Gpu,
        max_color_attachments: u32,
        max_fragment_output_attachments: u32,
    ) {
        let count = max_color_attachments.max(max_fragment_output_attachments);
        let targets =
            Vec::from_iter((0..count).map(|_| target(gpu, Format::R32G32B32A32_UINT, [1, 1])));
        let pass = gpu.pass(&Vec::from_iter(&targets), None);
        let source = format!(
            "{} void main() {{ {} }}",
            repeat(count, "layout(location = @) out uvec4 c@;"),
            repeat(count, "c@ = uvec4(1, 2, 3, @);")
        );
        let pipeline = gpu.graphics_pipeline(
            &pass,
            &[&covering(""), &fragment_shader(&source)],
            &[],
            &Default::default(),
        );
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));
        (0..).zip(&targets).for_each(|(number, it)| {
            assert_eq!(gpu.download::<[u32; 4]>(it, 0), [[1, 2, 3, number]])
        });
    }

    fn each_attachment_that_may_blends_with_a_second_source(
        gpu: &Gpu,
        max_fragment_dual_src_attachments: u32,
    ) {
        let count = max_fragment_dual_src_attachments;
        let targets = Vec::from_iter((0..count).map(|_| target(gpu, Format::R32_SFLOAT, [1, 1])));
        let pass = gpu.pass(&Vec::from_iter(&targets), None);
        let outputs = repeat(
            count,
            "layout(location = @) out vec4 a@; layout(location = @, index = 1) out vec4 b@;",
        );
        let source = format!(
            "{outputs} void main() {{ {} }}",
            repeat(count, "a@ = vec4(3); b@ = vec4(0.5);")
        );
        let mut state = GraphicsState::default().adding();
        state.blend.src_color_blend_factor = vk::BlendFactor::SRC1_COLOR;
        let pipeline =
            gpu.graphics_pipeline(&pass, &[&covering(""), &fragment_shader(&source)], &[], &state);
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));
        targets.iter().for_each(|it| assert_eq!(gpu.download::<f32>(it, 0), [1.5]));
    }

    fn every_view_gets_the_last_instance(
        gpu: &Gpu,
        max_multiview_view_count: u32,
        max_multiview_instance_index: u32,
    ) {
        let count = max_multiview_view_count;
        let image = gpu.image(
            &Image::describe(Format::R32G32_UINT, [1, 1], Usage::COLOR_ATTACHMENT)
                .array_layers(count),
        );
        let attachments = [vk::AttachmentDescription::default()
            .format(image.format)
            .samples(image.samples)
            .initial_layout(GENERAL)
            .final_layout(GENERAL)];
        let (colors, masks) = (
            [vk::AttachmentReference { attachment: 0, layout: GENERAL }],
            [u32::MAX >> (32 - count)],
        );
        let subpasses = [vk::SubpassDescription::default().color_attachments(&colors)];
        let mut views = vk::RenderPassMultiviewCreateInfo::default().view_masks(&masks);
        let info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        let pass = gpu.pass_from(
            &info.push_next(&mut views),
            &[&Image { range: image.range.layer_count(1), ..image }],
        );
        let vertex = glsl(vk::ShaderStageFlags::VERTEX, &format!(
            "#extension GL_EXT_multiview : require
             {COVER} layout(location = 0) flat out uvec2 v;
             void main() {{ gl_Position = cover(gl_VertexIndex); v = uvec2(gl_ViewIndex, gl_InstanceIndex); }}"
        ));
        let fragment = fragment_shader(
            "layout(location = 0) flat in uvec2 v; layout(location = 0) out uvec2 c; void main() { c = v; }",
        );
        let pipeline =
            gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &Default::default());
        gpu.run(|commands| {
            commands.bind(&pipeline);
            // SAFETY: the pipeline is bound.
            commands.in_pass(&pass, || unsafe {
                gpu.device.cmd_draw(commands.handle, 3, 1, 0, max_multiview_instance_index)
            });
        });
        let expected = Vec::from_iter((0..count).map(|view| [view, max_multiview_instance_index]));
        assert_eq!(gpu.download::<[u32; 2]>(&image, 0), expected);
    }
);
