//! AMD's own extensions.

use ash::vk;
use scoria_tests::{
    Binding, Gpu, GraphicsState, Image, compute_shader, fragment_shader, on_new_radv_and_scoria,
    vertex_shader,
};

use super::{offers, open, run};
use crate::rasterizer::{SIZE, at_pixels, draw, picture};

#[test]
fn swizzles_give_zero_for_a_lane_that_is_not_active() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(amd::shader_ballot;);
        let shader = compute_shader(
            "#extension GL_AMD_shader_ballot : require
            #extension GL_ARB_gpu_shader_int64 : require
            layout(local_size_x = 64) in;
            layout(binding = 0) buffer B { uint results[64][8]; };
            void main() {
                uint lane = gl_LocalInvocationIndex, x = results[lane][0];
                if (lane % 5 == 4) return;
                results[lane] = uint[](
                    swizzleInvocationsAMD(x, uvec4(2, 0, 3, 3)),
                    swizzleInvocationsMaskedAMD(x, uvec3(31, 0, 17)),
                    swizzleInvocationsMaskedAMD(x, uvec3(12, 1, 18)),
                    writeInvocationAMD(x, 7, 41),
                    mbcntAMD(0xff000000000000f0ul),
                    addInvocationsNonUniformAMD(x),
                    maxInvocationsInclusiveScanNonUniformAMD(x),
                    addInvocationsExclusiveScanNonUniformAMD(x));
            }",
        );
        let value = |lane: u32| if lane % 5 == 4 { 0 } else { 100 + lane };
        let found = run(&gpu, &shader, &Vec::from_iter((0..64).map(|lane| [100 + lane; 8])));
        for lane in (0..64u32).filter(|&lane| value(lane) != 0) {
            let expected = [
                value(lane & !3 | [2, 0, 3, 3][lane as usize % 4]),
                value(lane ^ 17),
                value((lane & 44 | 1) ^ 18),
                if lane == 41 { 7 } else { value(lane) },
                (0xff00_0000_0000_00f0u64 & ((1 << lane) - 1)).count_ones(),
                (0..64).map(value).sum(),
                value(lane),
                (0..lane).map(value).sum(),
            ];
            assert_eq!(found[lane as usize], expected, "lane {lane}");
        }
    });
}

#[test]
fn a_direction_has_a_face_and_a_place_on_it_and_three_numbers_a_median() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(amd::gcn_shader, amd::shader_trinary_minmax;);
        let shader = compute_shader(
            "#extension GL_AMD_gcn_shader : require
            #extension GL_AMD_shader_trinary_minmax : require
            layout(local_size_x = 8) in;
            layout(binding = 0) buffer B { vec4 all[]; };
            void main() {
                vec3 p = all[gl_LocalInvocationIndex].xyz;
                all[gl_LocalInvocationIndex] =
                    vec4(cubeFaceIndexAMD(p), cubeFaceCoordAMD(p) * 8, mid3(p.x, p.y, p.z));
            }",
        );
        let cases: [([f32; 4], [f32; 4]); 8] = [
            ([4., 1., 2., 0.], [0., 2., 3., 2.]),
            ([-4., 1., 2., 0.], [1., 2., 5., 1.]),
            ([1., 4., 2., 0.], [2., 5., 6., 2.]),
            ([1., -4., 2., 0.], [3., 3., 6., 1.]),
            ([1., 2., 4., 0.], [4., 5., 2., 2.]),
            ([1., 2., -4., 0.], [5., 5., 6., 1.]),
            ([2., 2., 1., 0.], [2., 8., 6., 2.]),
            ([2., 2., 2., 0.], [4., 8., 0., 2.]),
        ];
        assert_eq!(run(&gpu, &shader, &cases.map(|case| case.0)), cases.map(|case| case.1));
    });
}

#[test]
fn vertices_and_their_weights_give_what_interpolation_does() {
    on_new_radv_and_scoria(|_| {
        let gpu = open!(amd::shader_explicit_vertex_parameter;);
        let header = "#extension GL_AMD_shader_explicit_vertex_parameter : require\n";
        let vertex = vertex_shader(&format!(
            "{header}layout(location = 0) out float usual;
            layout(location = 1) noperspective out float level;
            layout(location = 2) __explicitInterpAMD out float raw;
            void main() {{
                int i = gl_VertexIndex;
                gl_Position = vec4(vec2(i & 1, i >> 1) * 4 - 1, 0.5, 1) * (1 + i);
                usual = level = raw = float[](3, 20, 7)[i];
            }}"
        ));
        let fragment = fragment_shader(&format!(
            "{header}layout(location = 0) in float usual;
            layout(location = 1) noperspective in float level;
            layout(location = 2) __explicitInterpAMD in float raw;
            layout(location = 0) out float color;
            float at(vec2 ij) {{
                return interpolateAtVertexAMD(raw, 0) * (1 - ij.x - ij.y)
                    + interpolateAtVertexAMD(raw, 1) * ij.x + interpolateAtVertexAMD(raw, 2) * ij.y;
            }}
            void main() {{
                vec3 pulled = gl_BaryCoordPullModelAMD;
                vec3 found = vec3(at(gl_BaryCoordSmoothAMD), at(gl_BaryCoordNoPerspCentroidAMD),
                    at(pulled.xy / pulled.z));
                color = dot(step(abs(found - vec3(usual, level, usual)), vec3(1e-3)), vec3(1, 2, 4));
            }}"
        ));
        let found = draw(&gpu, &[&vertex, &fragment], &GraphicsState::default(), 3);
        assert_eq!(found, picture(|_, _| 7.0));
    });
}

fn sampler(gpu: &Gpu) -> vk::Sampler {
    let info = vk::SamplerCreateInfo::default().max_lod(vk::LOD_CLAMP_NONE);
    // SAFETY: nothing in it needs a feature.
    gpu.own(unsafe { gpu.device.create_sampler(&info, None) }, ash::Device::destroy_sampler)
}

#[test]
fn a_gather_takes_a_level_or_a_bias() {
    on_new_radv_and_scoria(|plain| {
        let is_rdna2 =
            plain.properties.device_name_as_c_str().unwrap().to_bytes().ends_with(b"21)");
        assert_eq!(offers(plain, ash::amd::texture_gather_bias_lod::NAME), is_rdna2);
        if !is_rdna2 {
            return;
        }
        let gpu = open!(amd::texture_gather_bias_lod;);
        let describe = |size, usage| Image::describe(vk::Format::R32_SFLOAT, [size; 2], usage);
        let image = gpu.image(&describe(2 * SIZE, vk::ImageUsageFlags::SAMPLED).mip_levels(4));
        for level in 0..4 {
            gpu.upload(&image, level, &vec![level as f32; ((2 * SIZE as usize) >> level).pow(2)]);
        }
        let vertex = at_pixels(&[[0., 0.], [16., 0.], [0., 16.]], "");
        let fragment = fragment_shader(&format!(
            "#extension GL_AMD_texture_gather_bias_lod : require
            layout(binding = 0) uniform sampler2D levels;
            layout(location = 0) out float color;
            void main() {{
                vec2 at = gl_FragCoord.xy / {SIZE};
                color = textureGather(levels, at, 0, 2.0).x * 10
                    + textureGatherLodOffsetAMD(levels, at, 2, ivec2(1, 0)).y;
            }}"
        ));
        let target = gpu.image(&describe(SIZE, vk::ImageUsageFlags::COLOR_ATTACHMENT));
        let (pass, bindings) =
            (gpu.pass(&[&target], None), [Binding::Texture(&image, sampler(&gpu))]);
        let pipeline =
            gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &bindings, &Default::default());
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));
        assert_eq!(gpu.download::<f32>(&target, 0), picture(|_, _| 32.0));
    });
}

#[test]
fn the_cores_are_described_as_radv_describes_them() {
    on_new_radv_and_scoria(|gpu| {
        let mut core = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
        let mut more = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
        let mut reply =
            vk::PhysicalDeviceProperties2::default().push_next(&mut core).push_next(&mut more);
        // SAFETY: both drivers have both extensions.
        unsafe { gpu.instance.get_physical_device_properties2(gpu.physical_device, &mut reply) };
        let found = [
            more.active_compute_unit_count,
            core.shader_engine_count * core.shader_arrays_per_engine_count,
            core.compute_units_per_shader_array,
            core.simd_per_compute_unit * core.wavefronts_per_simd,
            core.sgprs_per_simd / core.sgpr_allocation_granularity,
            core.vgprs_per_simd,
            core.vgpr_allocation_granularity,
        ];
        let bounds = [core.wavefront_size, core.min_sgpr_allocation, core.max_sgpr_allocation];
        assert_eq!((bounds, core.max_vgpr_allocation), ([64, 108, 108], 256));
        assert_eq!(core.min_vgpr_allocation, core.vgpr_allocation_granularity);
        assert!(
            [[60, 8, 10, 32, 16, 512, 8], [96, 12, 8, 32, 16, 768, 12]].contains(&found),
            "{found:?}"
        );
    });
}

#[test]
fn the_fragment_that_a_mask_names_is_the_sample() {
    on_new_radv_and_scoria(|plain| {
        // RADV has it only on RDNA 2.
        if !offers(plain, ash::amd::shader_fragment_mask::NAME) {
            return assert!(
                !plain.properties.device_name_as_c_str().unwrap().to_bytes().ends_with(b"21)")
            );
        }
        let gpu = open!(amd::shader_fragment_mask;);
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::SAMPLED;
        let samples = vk::SampleCountFlags::TYPE_4;
        let image =
            gpu.image(&Image::describe(vk::Format::R32_UINT, [SIZE; 2], usage).samples(samples));
        let vertex = at_pixels(&[[0., 0.], [16., 0.], [0., 16.]], "");
        let fragment = fragment_shader(
            "layout(location = 0) out uint color; void main() { color = 10 + gl_SampleID; }",
        );
        let (pass, mut state) = (gpu.pass(&[&image], None), GraphicsState::default());
        state.multisample.rasterization_samples = samples;
        let fill = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
        let shader = compute_shader(
            "#extension GL_AMD_shader_fragment_mask : require
            layout(local_size_x = 4) in;
            layout(binding = 0) uniform usampler2DMS image;
            layout(binding = 1) buffer B { uint results[]; };
            void main() {
                uint mask = fragmentMaskFetchAMD(image, ivec2(3)), lane = gl_LocalInvocationIndex;
                results[lane] = fragmentFetchAMD(image, ivec2(3), mask >> 4 * lane & 15).x;
            }",
        );
        let out = gpu.buffer(&[0u32; 4]);
        let bindings = [Binding::Texture(&image, sampler(&gpu)), Binding::Storage(&out)];
        let read = gpu.compute_pipeline(&shader, &bindings);
        gpu.run(|commands| {
            commands.in_pass(&pass, || commands.draw(&fill, 3));
            commands.barrier();
            commands.dispatch(&read, [1, 1, 1]);
        });
        assert_eq!(out.read::<u32>(), [10, 11, 12, 13]);
    });
}
