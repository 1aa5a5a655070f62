//! Draws: vertex fetch, rasterising, interpolation, textures, depth and blending.

use ash::vk;
use scoria_tests::{
    Binding, Gpu, GraphicsState, Image, Shader, fragment_shader, on_both_drivers, vertex_shader,
};

const SIZE: u32 = 16;

/// A triangle that covers the target, at the depth in the first push constant. `uv` runs from 0 to 1.
fn covering_triangle() -> Shader {
    vertex_shader(
        "layout(push_constant) uniform Push { float depth; };
         layout(location = 0) out vec2 uv;
         void main() {
             uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2;
             gl_Position = vec4(uv * 2 - 1, depth, 1);
         }",
    )
}

fn target(gpu: &Gpu, format: vk::Format) -> Image {
    gpu.image(&Image::describe(format, [SIZE, SIZE], vk::ImageUsageFlags::COLOR_ATTACHMENT))
}

fn picture<T>(pixel: impl Fn(u32, u32) -> T) -> Vec<T> {
    (0..SIZE * SIZE).map(|index| pixel(index % SIZE, index / SIZE)).collect()
}

/// Covers a new target with one fragment shader.
fn shade<T: bytemuck::Pod>(
    gpu: &Gpu,
    format: vk::Format,
    bindings: &[Binding<'_>],
    source: &str,
) -> Vec<T> {
    let target = target(gpu, format);
    let pass = gpu.pass(&[&target], None);
    let pipeline = gpu.graphics_pipeline(
        &pass,
        &[&covering_triangle(), &fragment_shader(source)],
        bindings,
        &Default::default(),
    );
    gpu.run(|commands| {
        commands.push(&pipeline, &[0.0f32]);
        commands.in_pass(&pass, || commands.draw(&pipeline, 3));
    });
    gpu.download(&target, 0)
}

#[test]
fn varyings_and_their_derivatives_are_taken_at_pixel_centres() {
    on_both_drivers(|gpu| {
        let source = "layout(location = 0) in vec2 uv;
                      layout(location = 0) out vec4 color;
                      void main() { color = round(32 * vec4(uv, dFdx(uv.x), dFdyFine(uv.y * gl_FragCoord.x) * 2)); }";
        let pixels: Vec<[f32; 4]> = shade(gpu, vk::Format::R32G32B32A32_SFLOAT, &[], source);
        assert_eq!(
            pixels,
            picture(|x, y| [2 * x + 1, 2 * y + 1, 2, 4 * x + 2].map(|value| value as f32))
        );
    });
}

#[test]
fn a_uniform_value_has_no_slope_even_where_part_of_a_quad_has_left() {
    on_both_drivers(|gpu| {
        let source = "layout(push_constant) uniform Constants { float zero; };
                      layout(location = 0) out float slope;
                      void main() {
                          slope = 7;
                          if (int(gl_FragCoord.x) % 2 == 1) slope = dFdx(zero + 5) + dFdxFine(zero - 3);
                      }";
        let pixels: Vec<f32> = shade(gpu, vk::Format::R32_SFLOAT, &[], source);
        assert_eq!(pixels, picture(|x, _| [7.0, 0.0][x as usize % 2]));
    });
}

#[test]
fn a_discarded_pixel_keeps_the_clear_colour() {
    on_both_drivers(|gpu| {
        let source = "layout(location = 0) out uint color;
                      void main() {
                          uvec2 at = uvec2(gl_FragCoord.xy);
                          if ((at.x + at.y) % 3 == 0) discard;
                          color = at.x + 1;
                      }";
        let pixels: Vec<u32> = shade(gpu, vk::Format::R32_UINT, &[], source);
        assert_eq!(pixels, picture(|x, y| if (x + y) % 3 == 0 { 0 } else { x + 1 }));
    });
}

#[test]
fn derivatives_choose_the_mip_level() {
    on_both_drivers(|gpu| {
        let usage = vk::ImageUsageFlags::SAMPLED;
        let texture =
            gpu.image(&Image::describe(vk::Format::R8G8B8A8_UNORM, [64, 64], usage).mip_levels(4));
        let texel = |level: u32, x: u32, y: u32| [x as u8, y as u8, level as u8, 255];
        for (level, size) in (0..).zip([64, 32, 16, 8]) {
            let texels: Vec<_> =
                (0..size * size).map(|index| texel(level, index % size, index / size)).collect();
            gpu.upload(&texture, level, &texels);
        }
        let sampler = gpu.sampler(&vk::SamplerCreateInfo::default().max_lod(vk::LOD_CLAMP_NONE));
        let source = "layout(binding = 0) uniform sampler2D image;
                      layout(location = 0) in vec2 uv;
                      layout(location = 0) out vec4 color;
                      void main() { color = texture(image, uv); }";
        let pixels: Vec<[u8; 4]> =
            shade(gpu, vk::Format::R8G8B8A8_UNORM, &[Binding::Texture(&texture, sampler)], source);
        assert_eq!(pixels, picture(|x, y| texel(2, x, y)));
    });
}

#[test]
fn only_nearer_triangles_pass_the_depth_test_and_blend() {
    on_both_drivers(|gpu| {
        let color = target(gpu, vk::Format::R8G8B8A8_UNORM);
        let usage = vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
        let depth = gpu.image(&Image::describe(vk::Format::D32_SFLOAT, [SIZE, SIZE], usage));
        let pass = gpu.pass(&[&color], Some(&depth));
        let mut state = GraphicsState::default().adding();
        state.depth_stencil = state
            .depth_stencil
            .depth_test_enable(true)
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::LESS);
        let fragment = fragment_shader(
            "layout(push_constant) uniform Push { float depth, red; };
             layout(location = 0) out vec4 color;
             void main() { color = vec4(red / 255, 0, 0, 0); }",
        );
        let pipeline =
            gpu.graphics_pipeline(&pass, &[&covering_triangle(), &fragment], &[], &state);
        gpu.run(|commands| {
            commands.in_pass(&pass, || {
                for depth_and_red in [[0.5f32, 1.0], [0.75, 2.0], [0.25, 4.0], [0.25, 8.0]] {
                    commands.push(&pipeline, &depth_and_red);
                    commands.draw(&pipeline, 3);
                }
            });
        });
        assert_eq!(gpu.download::<[u8; 4]>(&color, 0), picture(|_, _| [5, 0, 0, 0]));
        assert_eq!(gpu.download::<f32>(&depth, 0), picture(|_, _| 0.25));
    });
}

#[test]
fn indexed_instanced_quads_share_their_edges_exactly() {
    on_both_drivers(|gpu| {
        let corners = gpu.buffer(&[[9i16, 9], [0, 0], [8, 0], [0, 8], [8, 8]]);
        let instances = gpu.buffer(&[[9u8; 4], [0, 0, 1, 0], [8, 0, 2, 0], [8, 8, 3, 0]]);
        let indices = gpu.buffer(&[7u16, 0, 1, 2, 2, 1, 3, 7]);
        let binding = |binding, input_rate| vk::VertexInputBindingDescription {
            binding,
            stride: 4,
            input_rate,
        };
        let attribute = |location, format| vk::VertexInputAttributeDescription {
            location,
            binding: location,
            format,
            offset: 0,
        };
        let state = GraphicsState {
            vertex_bindings: &[
                binding(0, vk::VertexInputRate::VERTEX),
                binding(1, vk::VertexInputRate::INSTANCE),
            ],
            vertex_attributes: &[
                attribute(0, vk::Format::R16G16_SINT),
                attribute(1, vk::Format::R8G8B8A8_UINT),
            ],
            ..GraphicsState::default().adding()
        };
        let vertex = vertex_shader(
            "layout(location = 0) in ivec2 corner;
             layout(location = 1) in uvec4 instance;
             layout(location = 0) flat out uint label;
             void main() { label = instance.z; gl_Position = vec4(vec2(corner + ivec2(instance.xy)) / 8 - 1, 0, 1); }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) flat in uint label; layout(location = 0) out float color; void main() { color = label; }",
        );
        let color = target(gpu, vk::Format::R32_SFLOAT);
        let pass = gpu.pass(&[&color], None);
        let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
        gpu.run(|commands| {
            commands.bind(&pipeline);
            // SAFETY: every index and instance that the draw uses lies in its buffer.
            commands.in_pass(&pass, || unsafe {
                gpu.device.cmd_bind_vertex_buffers(
                    commands.handle,
                    0,
                    &[corners.handle, instances.handle],
                    &[0, 0],
                );
                gpu.device.cmd_bind_index_buffer(
                    commands.handle,
                    indices.handle,
                    0,
                    vk::IndexType::UINT16,
                );
                gpu.device.cmd_draw_indexed(commands.handle, 6, 3, 1, 1, 1);
            });
        });
        assert_eq!(
            gpu.download::<f32>(&color, 0),
            picture(|x, y| [[1.0, 2.0], [0.0, 3.0]][y as usize / 8][x as usize / 8])
        );
    });
}

#[test]
fn a_discarded_pixel_still_serves_the_derivatives_of_its_quad() {
    on_both_drivers(|gpu| {
        let source = "layout(location = 0) in vec2 uv;
                      layout(location = 0) out float slope;
                      void main() {
                          if (int(gl_FragCoord.x) % 2 == 0) discard;
                          slope = round(dFdx(uv.x * 48));
                      }";
        let pixels: Vec<f32> = shade(gpu, vk::Format::R32_SFLOAT, &[], source);
        assert_eq!(pixels, picture(|x, _| (x % 2 * 3) as f32));
    });
}
