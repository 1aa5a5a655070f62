//! Vertex fetch, at each alignment that takes a different path through the compiler.

use ash::vk;
use scoria_tests::{Gpu, GraphicsState, Image, fragment_shader, on_both_drivers, vertex_shader};

/// Fetches `bytes` as the second element of a buffer. With `beside_float`, the binding also has a
/// float attribute, which proves the element to be aligned; without, it is as misaligned as the
/// format allows.
fn fetch(
    gpu: &Gpu,
    format: vk::Format,
    ty: &str,
    bytes: &[u8],
    channel_bytes: u32,
    beside_float: bool,
) -> [f32; 4] {
    let (offset, stride) = if beside_float { (4, 20) } else { (0, 16 + channel_bytes) };
    let mut contents = vec![0x55u8; 64];
    contents[(stride + offset) as usize..][..bytes.len()].copy_from_slice(bytes);
    let buffer = gpu.buffer(&contents);
    let attributes =
        [(0, format, offset), (1, vk::Format::R32_SFLOAT, 0)].map(|(location, format, offset)| {
            vk::VertexInputAttributeDescription { location, binding: 0, format, offset }
        });
    let mut state = GraphicsState {
        vertex_bindings: &[vk::VertexInputBindingDescription::default().stride(stride)],
        vertex_attributes: &attributes[..1 + usize::from(beside_float)],
        ..Default::default()
    };
    state.input_assembly.topology = vk::PrimitiveTopology::POINT_LIST;
    let vertex = vertex_shader(&format!(
        "layout(location = 0) in {ty} fetched;
         layout(location = 0) flat out vec4 value;
         void main() {{ value = vec4(fetched); gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; }}"
    ));
    let fragment = fragment_shader(
        "layout(location = 0) flat in vec4 value; layout(location = 0) out vec4 color; void main() { color = value; }",
    );
    let target = gpu.image(&Image::describe(
        vk::Format::R32G32B32A32_SFLOAT,
        [1, 1],
        vk::ImageUsageFlags::COLOR_ATTACHMENT,
    ));
    let pass = gpu.pass(&[&target], None);
    let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
    gpu.run(|commands| {
        commands.bind(&pipeline);
        // SAFETY: the buffer holds the second vertex, and the pipeline is bound.
        commands.in_pass(&pass, || unsafe {
            gpu.device.cmd_bind_vertex_buffers(commands.handle, 0, &[buffer.handle], &[0]);
            gpu.device.cmd_draw(commands.handle, 1, 1, 1, 0);
        });
    });
    gpu.download(&target, 0)[0]
}

#[test]
fn formats_convert_alike_at_every_alignment() {
    use vk::Format as F;
    // The format, its GLSL type, its bytes, the size of a channel, and what the shader sees.
    type Case = (F, &'static str, &'static [u8], u32, [f32; 4]);
    let cases: [Case; 10] = [
        (F::R8G8B8A8_UNORM, "vec4", &[0, 51, 102, 255], 1, [0.0, 0.2, 0.4, 1.0]),
        (F::B8G8R8A8_SNORM, "vec4", &[0x80, 0x81, 0, 0x7f], 1, [0.0, -1.0, -1.0, 1.0]),
        (F::R8G8B8_SINT, "ivec4", &[1, 0xfe, 3], 1, [1.0, -2.0, 3.0, 1.0]),
        (F::R8G8_USCALED, "vec4", &[7, 200], 1, [7.0, 200.0, 0.0, 1.0]),
        (
            F::R16G16B16A16_SFLOAT,
            "vec4",
            &[0, 0x3c, 0, 0xc0, 0, 0x38, 0, 0x44],
            2,
            [1.0, -2.0, 0.5, 4.0],
        ),
        (F::R16G16B16_SSCALED, "vec4", &[1, 0, 0xff, 0xff, 0, 1], 2, [1.0, -1.0, 256.0, 1.0]),
        (F::A2B10G10R10_SINT_PACK32, "ivec4", &[1, 0xf8, 0x3f, 0x80], 4, [1.0, -2.0, 3.0, -2.0]),
        (F::A2R10G10B10_UNORM_PACK32, "vec4", &[0xff, 3, 0, 0xc0], 4, [0.0, 0.0, 1.0, 1.0]),
        (F::B10G11R11_UFLOAT_PACK32, "vec4", &[0xc0, 3, 0x20, 0x70], 4, [1.0, 2.0, 0.5, 1.0]),
        (F::R32G32_UINT, "uvec4", &[5, 0, 0, 0, 0, 1, 0, 0], 4, [5.0, 256.0, 0.0, 1.0]),
    ];
    on_both_drivers(|gpu| {
        for (format, ty, bytes, channel_bytes, expected) in cases {
            for beside_float in [false, true] {
                let found = fetch(gpu, format, ty, bytes, channel_bytes, beside_float);
                let is_close = found
                    .iter()
                    .zip(expected)
                    .all(|(found, expected)| (found - expected).abs() < 1e-6);
                assert!(is_close, "{format:?}, beside a float: {beside_float}, gave {found:?}");
            }
        }
    });
}
