"""A wgpu application: `webgpu_program.py compute` or `webgpu_program.py render FILE.png`."""

import sys

import numpy as np
import wgpu
from PIL import Image
from wgpu.backends.wgpu_native.extras import set_instance_extras

SIDE = 64
COMPUTE = """
const N = 64u;
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> square: array<f32>;
@group(0) @binding(2) var<storage, read_write> histogram: array<atomic<u32>>;
var<workgroup> left: array<array<f32, 16>, 16>;
var<workgroup> right: array<array<f32, 16>, 16>;

@compute @workgroup_size(16, 16)
fn multiply(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_id) l: vec3u) {
    var sum = 0.0;
    for (var tile = 0u; tile < N; tile += 16u) {
        left[l.y][l.x] = a[g.y * N + tile + l.x];
        right[l.y][l.x] = a[(tile + l.y) * N + g.x];
        workgroupBarrier();
        for (var k = 0u; k < 16u; k++) { sum += left[l.y][k] * right[k][l.x]; }
        workgroupBarrier();
    }
    square[g.y * N + g.x] = sum;
}

@compute @workgroup_size(16, 16)
fn count(@builtin(global_invocation_id) g: vec3u) {
    atomicAdd(&histogram[u32(square[g.y * N + g.x]) % 32u], 1u);
}
"""
RENDER = """
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var filtering: sampler;
struct Vertex { @builtin(position) position: vec4f, @location(0) place: vec2f, @location(1) tint: vec4f }

@vertex
fn vertex(@location(0) corner: vec2f, @builtin(instance_index) instance: u32) -> Vertex {
    let i = f32(instance);
    let turn = vec2f(1.0 - i * i / 8.0, i / 2.0 - 0.75);
    let p = vec2f(corner.x * turn.x - corner.y * turn.y, dot(corner, turn.yx)) * 0.625;
    let tint = vec4f(1.0 - i / 4.0, 0.5 + i / 8.0, 1.0, 0.75);
    return Vertex(vec4f(p, fract(i * 0.375 + 0.5), 1.0), corner * 0.5 + 0.5, tint);
}

@fragment
fn fragment(v: Vertex) -> @location(0) vec4f {
    return textureSample(picture, filtering, v.place) * v.tint;
}
"""
Usage = wgpu.BufferUsage


def compute(device: wgpu.GPUDevice) -> None:
    """Squares a matrix of small integers, then counts the results with atomics."""
    a = np.random.default_rng(1).integers(0, 9, (SIDE, SIDE)).astype(np.float32)
    usage = Usage.STORAGE | Usage.COPY_SRC
    arrays = (a, np.zeros_like(a), np.zeros(32, np.uint32))
    buffers = [device.create_buffer_with_data(data=x, usage=usage) for x in arrays]
    groups = np.array([SIDE // 16, SIDE // 16, 1], np.uint32)
    indirect = device.create_buffer_with_data(data=groups, usage=Usage.INDIRECT)
    module = device.create_shader_module(code=COMPUTE)
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()
    for entry, used in (("multiply", (0, 1)), ("count", (1, 2))):
        stage = {"module": module, "entry_point": entry}
        pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
        entries = [{"binding": i, "resource": {"buffer": buffers[i]}} for i in used]
        layout = pipeline.get_bind_group_layout(0)
        work.set_pipeline(pipeline)
        work.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))
        work.dispatch_workgroups_indirect(indirect, 0)
    work.end()
    device.queue.submit([encoder.finish()])

    square = (a @ a).ravel()
    histogram = np.bincount(square.astype(int) % 32, minlength=32).astype(np.uint32)
    for buffer, expected in zip(buffers[1:], (square, histogram), strict=True):
        actual = np.frombuffer(device.queue.read_buffer(buffer), expected.dtype)
        np.testing.assert_array_equal(actual, expected)


def render_pipeline(device: wgpu.GPUDevice) -> wgpu.GPURenderPipeline:
    module = device.create_shader_module(code=RENDER)
    corner = {"format": "float32x2", "offset": 0, "shader_location": 0}
    over = {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha"}
    target = {"format": "rgba8unorm", "blend": {"color": over, "alpha": over}}
    buffers = [{"array_stride": 8, "attributes": [corner]}]
    return device.create_render_pipeline(
        layout="auto",
        vertex={"module": module, "buffers": buffers},
        fragment={"module": module, "targets": [target]},
        multisample={"count": 4},
        depth_stencil={
            "format": "depth32float",
            "depth_write_enabled": True,
            "depth_compare": "less",
        },
    )


def render(device: wgpu.GPUDevice, path: str) -> None:
    """Textured triangles that overlap, with depth, blending and four samples."""

    def texture(side: int, format: str, usage: str, samples: int) -> wgpu.GPUTexture:
        return device.create_texture(
            size=(side, side, 1), format=format, usage=usage, sample_count=samples
        )

    side = 4 * SIDE
    color = texture(side, "rgba8unorm", "RENDER_ATTACHMENT", 4)
    depth = texture(side, "depth32float", "RENDER_ATTACHMENT", 4)
    resolved = texture(side, "rgba8unorm", "RENDER_ATTACHMENT|COPY_SRC", 1)
    picture = texture(8, "rgba8unorm", "TEXTURE_BINDING|COPY_DST", 1)
    texels = np.random.default_rng(2).integers(64, 256, (8, 8, 4), np.uint8)
    rows = {"bytes_per_row": 32}
    device.queue.write_texture({"texture": picture}, texels, rows, picture.size)
    corners = np.array([[-1, -0.75], [1, -0.25], [-0.25, 1]], np.float32)
    vertices = device.create_buffer_with_data(data=corners, usage=Usage.VERTEX)
    pipeline = render_pipeline(device)
    resources = (picture.create_view(), device.create_sampler(mag_filter="linear"))
    group = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0),
        entries=[{"binding": i, "resource": x} for i, x in enumerate(resources)],
    )

    encoder = device.create_command_encoder()
    work = encoder.begin_render_pass(
        color_attachments=[
            {
                "view": color.create_view(),
                "resolve_target": resolved.create_view(),
                "clear_value": (0.125, 0.0, 0.25, 1.0),
                "load_op": "clear",
                "store_op": "discard",
            }
        ],
        depth_stencil_attachment={
            "view": depth.create_view(),
            "depth_clear_value": 1.0,
            "depth_load_op": "clear",
            "depth_store_op": "discard",
        },
    )
    work.set_pipeline(pipeline)
    work.set_bind_group(0, group)
    work.set_vertex_buffer(0, vertices)
    work.draw(3, 5)
    work.end()
    device.queue.submit([encoder.finish()])
    rows = {"bytes_per_row": 4 * side}
    pixels = device.queue.read_texture({"texture": resolved}, rows, resolved.size)
    Image.frombytes("RGBA", (side, side), bytes(pixels)).save(path)


def main() -> None:
    # Scoria is not certified, and wgpu hides such a driver unless it is told not to.
    set_instance_extras(["Vulkan"], ["Default", "AllowUnderlyingNoncompliantAdapter"])
    adapter = wgpu.gpu.request_adapter_sync()
    print(adapter.summary)
    device = adapter.request_device_sync()
    match sys.argv[1:]:
        case ["compute"]:
            compute(device)
        case ["render", path]:
            render(device, path)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
