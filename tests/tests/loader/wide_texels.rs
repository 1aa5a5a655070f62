//! Images of 64-bit integers.

use ash::vk;
use scoria_tests::{Binding, Image, compute_shader, on_each_generation};

/// This is how a software rasteriser keeps the nearest triangle: its depth above, its number below.
#[test]
fn an_atomic_takes_both_halves_of_a_texel_at_once() {
    on_each_generation(|gpu| {
        let usage = vk::ImageUsageFlags::STORAGE;
        let image = gpu.image(&Image::describe(vk::Format::R64_UINT, [4, 1], usage));
        gpu.upload(&image, 0, &[0, 0, 5, u64::MAX - 1]);
        let last = gpu.buffer(&[[0u64; 4]]);
        let shader = compute_shader(
            "#extension GL_EXT_shader_image_int64 : require
             #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
             layout(local_size_x = 100) in;
             layout(binding = 0, r64ui) uniform u64image2D image;
             layout(binding = 1) buffer B { u64vec4 last; };
             void main() {
                 uint own = gl_LocalInvocationIndex;
                 imageAtomicMax(image, ivec2(0), uint64_t(own * 37 % 100) << 32 | own);
                 imageAtomicAdd(image, ivec2(1, 0), 0xffffffffUL);
                 imageAtomicCompSwap(image, ivec2(2, 0), 5UL, 7UL << 40);
                 if (own == 0) last = imageLoad(image, ivec2(3, 0));
             }",
        );
        let bindings = [Binding::StorageImage(&image), Binding::Storage(&last)];
        let pipeline = gpu.compute_pipeline(&shader, &bindings);
        gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
        let expected = [99 << 32 | 27, 100 * 0xffff_ffff, 7 << 40, u64::MAX - 1];
        assert_eq!(gpu.download::<u64>(&image, 0), expected);
        assert_eq!(last.read::<u64>(), [u64::MAX - 1, 0, 0, 1]);
    });
}

#[test]
fn a_null_image_of_no_stated_format_has_no_alpha() {
    on_each_generation(|gpu| {
        let usage = vk::ImageUsageFlags::STORAGE;
        let mut image = gpu.image(&Image::describe(vk::Format::R64_UINT, [1, 1], usage));
        image.view = vk::ImageView::null();
        let texel = gpu.buffer(&[9u64; 4]);
        let shader = compute_shader(
            "#extension GL_EXT_shader_image_int64 : require
             #extension GL_EXT_shader_image_load_formatted : require
             #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
             layout(binding = 0) readonly uniform u64image2D image;
             layout(binding = 1) buffer B { u64vec4 texel; };
             void main() { texel = imageLoad(image, ivec2(0)); }",
        );
        let bindings = [Binding::StorageImage(&image), Binding::Storage(&texel)];
        let pipeline = gpu.compute_pipeline(&shader, &bindings);
        gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
        assert_eq!(texel.read::<u64>(), [0; 4]);
    });
}
