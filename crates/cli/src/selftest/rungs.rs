//! The rungs. Each needs one thing of the card that those before it did not, and has an exact result.

use ash::vk::{self, ImageUsageFlags as Usage};
use scoria_harness::{Binding, Gpu, GraphicsState, Image, Shader};

use super::shaders::{self, WORKGROUP};

pub struct Rung {
    pub name: &'static str,
    pub run: fn(&Gpu) -> Outcome,
}

pub struct Outcome {
    pub expected: Vec<u32>,
    pub actual: Vec<u32>,
}

pub const LADDER: &[Rung] = &[
    Rung { name: "a small buffer copy", run: |gpu| copy(gpu, 64) },
    Rung { name: "a large buffer copy", run: |gpu| copy(gpu, 1 << 16) },
    Rung { name: "a compute shader", run: |gpu| scale(gpu, GRAPHICS_FAMILY, 1) },
    Rung { name: "dispatches between barriers", run: |gpu| scale(gpu, GRAPHICS_FAMILY, 4) },
    Rung { name: "the compute queue", run: |gpu| scale(gpu, COMPUTE_FAMILY, 2) },
    Rung { name: "memory shared by a workgroup", run: reverse },
    Rung { name: "copies to and from a tiled image", run: copy_image },
    Rung { name: "clearing a render target", run: clear },
    Rung { name: "a triangle", run: triangle },
    Rung { name: "the depth test", run: depth_test },
    Rung { name: "a textured draw", run: textured },
];

const GRAPHICS_FAMILY: u32 = 0;
const COMPUTE_FAMILY: u32 = 1;
const GROUPS: u32 = 16;
/// The width and height of every image.
const SIDE: u32 = 64;
const RGBA8: vk::Format = vk::Format::R8G8B8A8_UNORM;

/// Values that all differ, so that one in the wrong place shows.
fn pattern(count: u32) -> Vec<u32> {
    (1..=count).map(|index| index.wrapping_mul(0x9e37_79b1)).collect()
}

fn copy(gpu: &Gpu, dwords: u32) -> Outcome {
    let expected = pattern(dwords);
    let (source, target) = (gpu.buffer(&expected), gpu.buffer(&vec![0u32; expected.len()]));
    let region = vk::BufferCopy::default().size(source.size as u64);
    // SAFETY: both buffers hold the region.
    gpu.run(|commands| unsafe {
        gpu.device.cmd_copy_buffer(commands.handle, source.handle, target.handle, &[region]);
    });
    Outcome { expected, actual: target.read() }
}

fn scale(gpu: &Gpu, family: u32, times: u32) -> Outcome {
    let input = pattern(GROUPS * WORKGROUP);
    let data = gpu.buffer(&input);
    let pipeline = gpu.compute_pipeline(&shaders::scale(), &[Binding::Storage(&data)]);
    let recorded = gpu.record(family, |commands| {
        for _ in 0..times {
            commands.dispatch(&pipeline, [GROUPS, 1, 1]);
            commands.barrier();
        }
    });
    gpu.submit(family, &[recorded]);
    let scaled = |(index, first): (u32, u32)| {
        (0..times).fold(first, |value, _| value.wrapping_mul(3).wrapping_add(index))
    };
    Outcome { expected: (0..).zip(input).map(scaled).collect(), actual: data.read() }
}

fn reverse(gpu: &Gpu) -> Outcome {
    let mut values = pattern(GROUPS * WORKGROUP);
    let data = gpu.buffer(&values);
    let pipeline = gpu.compute_pipeline(&shaders::reverse(), &[Binding::Storage(&data)]);
    gpu.run(|commands| commands.dispatch(&pipeline, [GROUPS, 1, 1]));
    values.chunks_mut(WORKGROUP as usize).for_each(<[u32]>::reverse);
    Outcome { expected: values, actual: data.read() }
}

fn image(gpu: &Gpu, format: vk::Format, usage: Usage) -> Image {
    gpu.image(&Image::describe(format, [SIDE; 2], usage))
}

fn picture(pixel: impl Fn(u32, u32) -> u32) -> Vec<u32> {
    (0..SIDE * SIDE).map(|at| pixel(at % SIDE, at / SIDE)).collect()
}

fn copy_image(gpu: &Gpu) -> Outcome {
    let (texture, expected) = (image(gpu, RGBA8, Usage::SAMPLED), pattern(SIDE * SIDE));
    gpu.upload(&texture, 0, &expected);
    Outcome { expected, actual: gpu.download(&texture, 0) }
}

fn channels(color: u32) -> [f32; 4] {
    color.to_le_bytes().map(|byte| f32::from(byte) / 255.0)
}

const BACKGROUND: u32 = 0xff40_2010;
const NEAR: u32 = 0xff00_80ff;
const FAR: u32 = 0xffff_c000;

fn clear(gpu: &Gpu) -> Outcome {
    let target = image(gpu, RGBA8, Usage::COLOR_ATTACHMENT);
    let mut pass = gpu.pass(&[&target], None);
    pass.clear_values[0].color = vk::ClearColorValue { float32: channels(BACKGROUND) };
    gpu.run(|commands| commands.in_pass(&pass, || {}));
    Outcome { expected: picture(|_, _| BACKGROUND), actual: gpu.download(&target, 0) }
}

/// A position, and a value for the fragment shader.
type Vertex = [[f32; 4]; 2];

/// A triangle in the top left corner, whose long edge meets no pixel's centre.
fn corner(color: u32) -> [Vertex; 3] {
    [[-1.0, -1.0], [1.0, -1.0], [-1.0, 0.0]].map(|[x, y]| [[x, y, 0.25, 1.0], channels(color)])
}

fn is_in_corner(x: u32, y: u32) -> bool {
    x + 2 * y + 1 < SIDE
}

/// A triangle that covers the target.
fn backdrop(value: impl Fn(f32, f32) -> [f32; 4]) -> [Vertex; 3] {
    [[-1.0, -1.0], [3.0, -1.0], [-1.0, 3.0]].map(|[x, y]| [[x, y, 0.75, 1.0], value(x, y)])
}

fn draw(
    gpu: &Gpu,
    vertices: &[Vertex],
    fragment: &Shader,
    bindings: &[Binding<'_>],
    depth: Option<&Image>,
) -> Vec<u32> {
    let target = image(gpu, RGBA8, Usage::COLOR_ATTACHMENT);
    let mut pass = gpu.pass(&[&target], depth);
    pass.clear_values[0].color = vk::ClearColorValue { float32: channels(BACKGROUND) };
    let attribute = |location| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format: vk::Format::R32G32B32A32_SFLOAT,
        offset: 16 * location,
    };
    let state = GraphicsState {
        vertex_bindings: &[
            vk::VertexInputBindingDescription::default().stride(size_of::<Vertex>() as u32)
        ],
        vertex_attributes: &[attribute(0), attribute(1)],
        depth_stencil: vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(depth.is_some())
            .depth_write_enable(depth.is_some())
            .depth_compare_op(vk::CompareOp::LESS),
        ..Default::default()
    };
    let pipeline = gpu.graphics_pipeline(&pass, &[&shaders::vertex(), fragment], bindings, &state);
    let buffer = gpu.buffer(vertices);
    gpu.run(|commands| {
        // SAFETY: the buffer may be put to any use.
        unsafe { gpu.device.cmd_bind_vertex_buffers(commands.handle, 0, &[buffer.handle], &[0]) };
        commands.in_pass(&pass, || commands.draw(&pipeline, vertices.len() as u32));
    });
    gpu.download(&target, 0)
}

fn triangle(gpu: &Gpu) -> Outcome {
    Outcome {
        expected: picture(|x, y| if is_in_corner(x, y) { NEAR } else { BACKGROUND }),
        actual: draw(gpu, &corner(NEAR), &shaders::color(), &[], None),
    }
}

fn depth_test(gpu: &Gpu) -> Outcome {
    let depth = image(gpu, vk::Format::D32_SFLOAT, Usage::DEPTH_STENCIL_ATTACHMENT);
    let vertices = [corner(NEAR), backdrop(|_, _| channels(FAR))].concat();
    Outcome {
        expected: picture(|x, y| if is_in_corner(x, y) { NEAR } else { FAR }),
        actual: draw(gpu, &vertices, &shaders::color(), &[], Some(&depth)),
    }
}

/// The texture is drawn transposed, so that an error in the tiling cannot undo itself.
fn textured(gpu: &Gpu) -> Outcome {
    let (texture, texels) = (image(gpu, RGBA8, Usage::SAMPLED), pattern(SIDE * SIDE));
    gpu.upload(&texture, 0, &texels);
    let bindings = [Binding::Texture(&texture, gpu.sampler(&Default::default()))];
    let vertices = backdrop(|x, y| [(y + 1.0) / 2.0, (x + 1.0) / 2.0, 0.0, 0.0]);
    Outcome {
        expected: picture(|x, y| texels[(x * SIDE + y) as usize]),
        actual: draw(gpu, &vertices, &shaders::texture(), &bindings, None),
    }
}
