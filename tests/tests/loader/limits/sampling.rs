//! Samplers, and the range and precision of sampling.

use ash::vk::{self, Format};
use scoria_tests::{Binding, Gpu, Image};

use super::compute;

/// A square whose texels `texel` gives, from their level and their number.
fn texture(gpu: &Gpu, side: u32, texel: impl Fn(u32, u32) -> f32) -> Image {
    let levels = side.ilog2() + 1;
    let image = gpu.image(
        &Image::describe(Format::R32_SFLOAT, [side; 2], vk::ImageUsageFlags::SAMPLED)
            .mip_levels(levels),
    );
    for level in 0..levels {
        gpu.upload(
            &image,
            level,
            &Vec::from_iter((0..(side >> level).pow(2)).map(|at| texel(level, at))),
        );
    }
    image
}

/// The value of each expression, in which `t` is the texture.
fn sample<const N: usize>(
    gpu: &Gpu,
    image: &Image,
    sampler: vk::Sampler,
    reads: [String; N],
) -> [f32; N] {
    let statements: String = (0..)
        .zip(reads)
        .map(|(at, read)| format!("results[{at}] = floatBitsToUint({read});"))
        .collect();
    let source = format!("layout(binding = 1) uniform sampler2D t; void main() {{ {statements} }}");
    let found = compute(gpu, &source, &[Binding::Texture(image, sampler)], [1; 3], N);
    std::array::from_fn(|at| f32::from_bits(found[at]))
}

fn trilinear() -> vk::SamplerCreateInfo<'static> {
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR);
    info.mipmap_mode(vk::SamplerMipmapMode::LINEAR).max_lod(vk::LOD_CLAMP_NONE)
}

limit_tests!(
    fn the_last_sampler_has_the_last_custom_border(
        gpu: &Gpu,
        max_sampler_allocation_count: u32,
        max_custom_border_color_samplers: u32,
    ) {
        for _ in max_custom_border_color_samplers..max_sampler_allocation_count {
            gpu.sampler(&Default::default());
        }
        let samplers = Vec::from_iter((1..=max_custom_border_color_samplers).map(|number| {
            let color = vk::ClearColorValue { float32: [number as f32; 4] };
            let mut custom =
                vk::SamplerCustomBorderColorCreateInfoEXT::default().custom_border_color(color);
            let info = vk::SamplerCreateInfo::default()
                .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_BORDER);
            gpu.sampler(
                &info.border_color(vk::BorderColor::FLOAT_CUSTOM_EXT).push_next(&mut custom),
            )
        }));
        let image = texture(gpu, 1, |_, _| 0.0);
        let border =
            |sampler| sample(gpu, &image, sampler, ["textureLod(t, vec2(-5), 0).x".into()])[0];
        assert_eq!(
            [samplers[0], samplers[samplers.len() - 1]].map(border),
            [1.0, samplers.len() as f32]
        );
    }

    fn offsets_reach_both_ends_of_their_range(
        gpu: &Gpu,
        min_texel_offset: i32,
        max_texel_offset: i32,
        min_texel_gather_offset: i32,
        max_texel_gather_offset: i32,
    ) {
        let image = texture(gpu, 128, |_, at| at as f32);
        let texel = |x: i32, y: i32| (128 * (64 + y) + 64 + x) as f32;
        let sampler = gpu.sampler(&Default::default());
        for (low, high, read) in [
            (
                min_texel_offset,
                max_texel_offset,
                "textureLodOffset(t, vec2(64.5 / 128), 0, OFFSET).x",
            ),
            (min_texel_offset, max_texel_offset, "texelFetchOffset(t, ivec2(64), 0, OFFSET).x"),
            (
                min_texel_gather_offset,
                max_texel_gather_offset,
                "textureGatherOffset(t, vec2(65.0 / 128), OFFSET).w",
            ),
        ] {
            let reads = [(low, high), (high, low)]
                .map(|offset| read.replace("OFFSET", &format!("ivec2{offset:?}")));
            assert_eq!(
                sample(gpu, &image, sampler, reads),
                [texel(low, high), texel(high, low)],
                "{read}"
            );
        }
    }

    fn filters_weigh_by_their_least_step(
        gpu: &Gpu,
        sub_texel_precision_bits: u32,
        mipmap_precision_bits: u32,
    ) {
        let image = texture(gpu, 2, |level, at| (level + at % 2) as f32);
        let [texel, level] =
            [sub_texel_precision_bits, mipmap_precision_bits].map(|bits| 0.5f32.powi(bits as i32));
        let reads = [
            format!("textureLod(t, vec2(0.25 + {texel} / 2), 0).x"),
            format!("textureLod(t, vec2(0.25), {level}).x"),
        ];
        assert_eq!(sample(gpu, &image, gpu.sampler(&trilinear()), reads), [texel, level]);
    }

    fn the_greatest_bias_moves_the_level_either_way(gpu: &Gpu, max_sampler_lod_bias: f32) {
        let image = texture(gpu, 4, |level, _| level as f32);
        for bias in [max_sampler_lod_bias, -max_sampler_lod_bias] {
            let read =
                format!("textureGrad(t, vec2(0), vec2(exp2({:?}) / 4, 0), vec2(0)).x", 1.0 - bias);
            assert_eq!(
                sample(gpu, &image, gpu.sampler(&trilinear().mip_lod_bias(bias)), [read]),
                [1.0],
                "{bias}"
            );
        }
    }

    fn the_greatest_anisotropy_keeps_a_long_footprint_on_level_0(
        gpu: &Gpu,
        max_sampler_anisotropy: f32,
    ) {
        let image = texture(gpu, 64, |level, _| level as f32);
        let sampler = gpu
            .sampler(&trilinear().anisotropy_enable(true).max_anisotropy(max_sampler_anisotropy));
        let read = |length: f32| {
            format!("textureGrad(t, vec2(0), vec2({length:?} / 64, 0), vec2(0, 1.0 / 64)).x")
        };
        assert_eq!(
            sample(
                gpu,
                &image,
                sampler,
                [1.0, 2.0].map(|times| read(times * max_sampler_anisotropy))
            ),
            [0.0, 1.0]
        );
    }
);
