//! Sampling, gathering and storing, through image views, buffer views and samplers.

use ash::vk::{self, Format};
use scoria_tests::{Binding, Gpu, Image, compute_shader, on_both_drivers};

const STORAGE: vk::ImageUsageFlags = vk::ImageUsageFlags::STORAGE;

fn describe(format: Format, extent: [u32; 2]) -> vk::ImageCreateInfo<'static> {
    Image::describe(format, extent, vk::ImageUsageFlags::SAMPLED)
}

fn linear() -> vk::SamplerCreateInfo<'static> {
    vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR)
        .max_lod(vk::LOD_CLAMP_NONE)
}

/// The value of a `vec4` expression, in which `it` is the binding.
fn evaluate(gpu: &Gpu, binding: Binding<'_>, glsl_type: &str, expression: &str) -> [f32; 4] {
    let out = gpu.buffer(&[[f32::NAN; 4]]);
    let shader = compute_shader(&format!(
        "layout(binding = 0) buffer Out {{ vec4 value; }};
         layout(binding = 1) uniform {glsl_type} it;
         void main() {{ value = vec4({expression}); }}"
    ));
    let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&out), binding]);
    gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
    out.read()[0]
}

#[test]
fn levels_layers_offsets_and_borders_are_sampled() {
    on_both_drivers(|gpu| {
        let image = gpu.image(&describe(Format::R32_SFLOAT, [2, 2]).mip_levels(2).array_layers(2));
        gpu.upload(&image, 0, &[0.0f32, 0.0, 0.0, 0.0, 2.0, 4.0, 6.0, 8.0]);
        gpu.upload(&image, 1, &[0.0f32, 16.0]);
        let sampler = linear()
            .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_BORDER)
            .border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE);
        let binding = Binding::Texture(&image, gpu.sampler(&sampler));
        let evaluate = |expression| evaluate(gpu, binding, "sampler2DArray", expression);
        let samples =
            "textureLod(it, vec3(0.5, 0.5, 1), 0.5).r, textureLod(it, vec3(1, 0.25, 0.6), 0).r,
                       textureLodOffset(it, vec3(0.25, 0.25, 1), 0, ivec2(1, -1)).r,
                       textureGrad(it, vec3(0.5, 0.5, 7), vec2(1, 0), vec2(0)).r";
        assert_eq!(evaluate(samples), [10.5, 2.5, 8.0, 16.0]);
        assert_eq!(evaluate("textureGather(it, vec3(0.5, 0.5, 1))"), [6.0, 8.0, 4.0, 2.0]);
        assert_eq!(evaluate("textureSize(it, 1), textureQueryLevels(it)"), [1.0, 1.0, 2.0, 2.0]);
    });
}

#[test]
fn each_sampler_has_its_own_border_colour_and_reduction() {
    on_both_drivers(|gpu| {
        let image = gpu.image(&describe(Format::B8G8R8A8_UNORM, [1, 1]));
        gpu.upload(&image, 0, &[[0u8, 255, 0, 255]]);
        let cases = [
            ([0.25, 0.5, 0.75, 0.0], vk::SamplerReductionMode::MAX, [0.25, 1.0, 0.75, 1.0]),
            ([1.0, 0.25, 0.5, 0.75], vk::SamplerReductionMode::MIN, [0.0, 0.25, 0.0, 0.75]),
        ];
        let samplers = cases.map(|(float32, mode, _)| {
            let mut border = vk::SamplerCustomBorderColorCreateInfoEXT::default()
                .custom_border_color(vk::ClearColorValue { float32 })
                .format(image.format);
            let mut reduction = vk::SamplerReductionModeCreateInfo::default().reduction_mode(mode);
            let info = linear()
                .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_BORDER)
                .border_color(vk::BorderColor::FLOAT_CUSTOM_EXT);
            gpu.sampler(&info.push_next(&mut border).push_next(&mut reduction))
        });
        for (sampler, (.., expected)) in samplers.into_iter().zip(cases) {
            let binding = Binding::Texture(&image, sampler);
            assert_eq!(
                evaluate(gpu, binding, "sampler2D", "textureLod(it, vec2(1, 0.5), 0)"),
                expected
            );
        }
    });
}

#[test]
fn a_cube_blends_the_faces_at_its_edges() {
    on_both_drivers(|gpu| {
        let info = describe(Format::R32_SFLOAT, [1, 1]).array_layers(6);
        let image = gpu.image(&info.flags(vk::ImageCreateFlags::CUBE_COMPATIBLE));
        gpu.upload(&image, 0, &[1.0f32, 2.0, 4.0, 8.0, 16.0, 32.0]);
        let samples = ["-1, 0, 0", "0, 0, -3", "1, 1, 0", "0, -1, 1"]
            .map(|at| format!("textureLod(it, vec3({at}), 0).r"));
        let binding = Binding::Texture(&image, gpu.sampler(&linear()));
        assert_eq!(
            evaluate(gpu, binding, "samplerCube", &samples.join(",")),
            [2.0, 32.0, 2.5, 12.0]
        );
    });
}

#[test]
fn depths_are_compared_and_then_filtered() {
    on_both_drivers(|gpu| {
        let image = gpu.image(&describe(Format::D16_UNORM, [2, 2]));
        gpu.upload(&image, 0, &[0u16, 0x4000, 0xc000, 0xffff]);
        let sampler =
            gpu.sampler(&linear().compare_enable(true).compare_op(vk::CompareOp::LESS_OR_EQUAL));
        let samples =
            [0.1, 0.5, 0.9, 7.0].map(|depth| format!("textureLod(it, vec3(0.5, 0.5, {depth}), 0)"));
        let shares =
            evaluate(gpu, Binding::Texture(&image, sampler), "sampler2DShadow", &samples.join(","));
        assert_eq!(shares, [0.75, 0.5, 0.25, 0.25]);
    });
}

#[test]
fn bc1_is_transparent_only_in_the_format_with_alpha() {
    on_both_drivers(|gpu| {
        for (format, alpha) in
            [(Format::BC1_RGB_UNORM_BLOCK, 1.0), (Format::BC1_RGBA_UNORM_BLOCK, 0.0)]
        {
            let image = gpu.image(&describe(format, [4, 4]));
            // Blue and red; the first texel takes red, and the second the transparent entry.
            gpu.upload(&image, 0, &[0x001f_u16, 0xf800, 0b11_01, 0]);
            let texels = "texelFetch(it, ivec2(0), 0).rgb, texelFetch(it, ivec2(1, 0), 0).a";
            let binding = Binding::Texture(&image, gpu.sampler(&linear()));
            assert_eq!(evaluate(gpu, binding, "sampler2D", texels), [1.0, 0.0, 0.0, alpha]);
        }
    });
}

#[test]
fn a_buffer_view_converts_its_own_range() {
    on_both_drivers(|gpu| {
        let buffer = gpu.buffer(&[[9u8; 4], [9; 4], [255, 0, 0, 255], [9; 4]]);
        let info = vk::BufferViewCreateInfo::default()
            .buffer(buffer.handle)
            .format(Format::B8G8R8A8_UNORM)
            .offset(4)
            .range(vk::WHOLE_SIZE);
        // SAFETY: the range lies in the buffer.
        let view = gpu.own(
            unsafe { gpu.device.create_buffer_view(&info, None) },
            ash::Device::destroy_buffer_view,
        );
        let texel = evaluate(
            gpu,
            Binding::UniformTexels(view),
            "samplerBuffer",
            "texelFetch(it, 1).rgb, textureSize(it)",
        );
        assert_eq!(texel, [0.0, 0.0, 1.0, 3.0]);
    });
}

#[test]
fn stores_convert_and_atomics_meet_in_one_texel() {
    on_both_drivers(|gpu| {
        let colors = gpu.image(&Image::describe(Format::R8G8B8A8_SNORM, [8, 1], STORAGE));
        let sums = gpu.image(&Image::describe(Format::R32_UINT, [2, 1], STORAGE));
        gpu.upload(&sums, 0, &[100u32, 200]);
        let shader = compute_shader(
            "layout(local_size_x = 8) in;
             layout(binding = 0, rgba8_snorm) uniform image2D colors;
             layout(binding = 1, r32ui) uniform uimage2D sums;
             void main() {
                 int x = int(gl_LocalInvocationIndex);
                 imageStore(colors, ivec2(x, 0), vec4(x / 127.0, -2, 2, 0));
                 imageAtomicAdd(sums, ivec2(x & 1, 0), x);
             }",
        );
        let pipeline = gpu.compute_pipeline(
            &shader,
            &[Binding::StorageImage(&colors), Binding::StorageImage(&sums)],
        );
        gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
        let expected: Vec<_> = (0..8).map(|x| [x, -127, 127, 0]).collect();
        assert_eq!(gpu.download::<[i8; 4]>(&colors, 0), expected);
        assert_eq!(gpu.download::<u32>(&sums, 0), [112, 216]);
    });
}

/// `VK_KHR_maintenance8` allows this.
#[test]
fn depth_is_copied_to_and_from_colour() {
    on_both_drivers(|gpu| {
        let formats = [Format::R32_SFLOAT, Format::D32_SFLOAT, Format::R32_SFLOAT];
        let images = formats.map(|format| gpu.image(&describe(format, [16, 16])));
        let texels: Vec<f32> = (0..256).map(|at| at as f32 / 256.0).collect();
        gpu.upload(&images[0], 0, &texels);
        for pair in images.windows(2) {
            let [from, to] = [0, 1].map(|side| pair[side].level_copy(0));
            let region = vk::ImageCopy::default()
                .src_subresource(from.image_subresource)
                .dst_subresource(to.image_subresource)
                .extent(from.image_extent);
            let (from, to, layout) = (pair[0].handle, pair[1].handle, vk::ImageLayout::GENERAL);
            // SAFETY: the images are of one size, and their texels too.
            gpu.run(|commands| unsafe {
                gpu.device.cmd_copy_image(commands.handle, from, layout, to, layout, &[region]);
            });
            assert_eq!(gpu.download::<f32>(&pair[1], 0), texels);
        }
    });
}

#[test]
fn a_texture_that_asks_for_small_alignment_gets_it_and_keeps_its_texels() {
    /// `VkImageAlignmentControlCreateInfoMESA`, which `ash` lacks.
    #[repr(C)]
    struct Control(vk::StructureType, usize, u32);

    on_both_drivers(|gpu| {
        for alignment in [4 << 10, 64 << 10] {
            let control = Control(vk::StructureType::from_raw(1_000_575_002), 0, alignment);
            let mut info = describe(Format::R32_UINT, [256, 256]);
            info.p_next = (&raw const control).cast();
            let image = gpu.image(&info);
            // SAFETY: the image is this device's.
            let needs = unsafe { gpu.device.get_image_memory_requirements(image.handle) };
            assert_eq!((needs.alignment, needs.size), (alignment.into(), 256 << 10));
            let texels: Vec<u32> = (0..256 * 256).collect();
            gpu.upload(&image, 0, &texels);
            assert_eq!(gpu.download::<u32>(&image, 0), texels);
        }
    });
}
