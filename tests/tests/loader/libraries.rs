//! Pipelines linked from libraries, whose vertex fetch and colour export are parts compiled apart.

use ash::vk::{self, Format, GraphicsPipelineLibraryFlagsEXT as Parts};
use scoria_tests::{
    Buffer, Driver, Gpu, GraphicsState, Image, Pass, Pipeline, Setup, fragment_shader, on,
    vertex_shader,
};

const VERTEX_FORMATS: [Format; 10] = [
    Format::R8_UNORM,
    Format::R8G8B8_SNORM,
    Format::B8G8R8A8_UNORM,
    Format::R8G8B8A8_SNORM,
    Format::R16G16_UNORM,
    Format::R16G16B16A16_SFLOAT,
    Format::A2B10G10R10_SNORM_PACK32,
    Format::B10G11R11_UFLOAT_PACK32,
    Format::R32_SFLOAT,
    Format::R32G32B32_SFLOAT,
];
/// Each has 32 bits.
const TARGET_FORMATS: [Format; 5] = [
    Format::R8G8B8A8_UNORM,
    Format::R16G16_UNORM,
    Format::R16G16_SNORM,
    Format::R32_SFLOAT,
    Format::A2B10G10R10_UNORM_PACK32,
];

/// Gives what the driver logged while `body` ran.
fn log_of(body: impl FnOnce()) -> String {
    let (file, original) =
        (tempfile::NamedTempFile::new().unwrap(), nix::unistd::dup(std::io::stderr()).unwrap());
    nix::unistd::dup2_stderr(&file).unwrap();
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
    nix::unistd::dup2_stderr(original).unwrap();
    let log = std::fs::read_to_string(file.path()).unwrap();
    assert!(outcome.is_ok(), "{log}");
    log
}

/// Draws the second vertex of the second instance, as a point.
fn draw(
    gpu: &Gpu,
    (target, pass): &(Image, Pass),
    pipeline: &Pipeline,
    vertices: &Buffer<'_>,
) -> u32 {
    gpu.run(|commands| {
        commands.bind(pipeline);
        // SAFETY: the buffer holds two elements of every layout, and the pipeline is bound.
        commands.in_pass(pass, || unsafe {
            gpu.device.cmd_bind_vertex_buffers(commands.handle, 0, &[vertices.handle], &[0]);
            gpu.device.cmd_draw(commands.handle, 1, 1, 1, 0);
        });
    });
    gpu.download(target, 0)[0]
}

#[test]
fn a_hundred_vertex_layouts_and_twenty_colour_states_share_one_pair_of_shaders() {
    on(
        &[Setup(
            Driver::Scoria,
            &[("SCORIA_LOG", "scoria_pipeline=debug"), ("SCORIA_DEBUG", "nocache")],
        )],
        |gpu| {
            let vertex = vertex_shader(
            "layout(location = 3) in vec4 fetched; layout(location = 1) out float unread; layout(location = 5) out vec4 value;
             void main() { value = fetched; unread = fetched.x; gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; }",
        );
            let fragment = fragment_shader(
                "layout(location = 5) in vec4 value; layout(location = 0) out vec4 color; void main() { color = value * 0.5 + 0.25; }",
            );
            let vertices = gpu
                .buffer(&std::array::from_fn::<u8, 64, _>(|index| 0x30 + (index * 7 % 15) as u8));
            let targets = TARGET_FORMATS.map(|format| {
                let image = gpu.image(&Image::describe(
                    format,
                    [1, 1],
                    vk::ImageUsageFlags::COLOR_ATTACHMENT,
                ));
                let pass = gpu.pass(&[&image], None);
                (image, pass)
            });
            let bindings = [0, 1].map(|rate| {
                [vk::VertexInputBindingDescription {
                    binding: 0,
                    stride: 32,
                    input_rate: vk::VertexInputRate::from_raw(rate),
                }]
            });
            let attributes: Vec<_> = (0..100)
                .map(|index| {
                    [vk::VertexInputAttributeDescription {
                        location: 3,
                        binding: 0,
                        format: VERTEX_FORMATS[index % 10],
                        offset: index as u32 / 20 * 4,
                    }]
                })
                .collect();
            let state = |index: usize| {
                let mut state = GraphicsState {
                    vertex_bindings: &bindings[index / 10 % 2],
                    vertex_attributes: &attributes[index],
                    ..Default::default()
                };
                state.input_assembly.topology = vk::PrimitiveTopology::POINT_LIST;
                state.blend = state
                    .blend
                    .blend_enable(index / 5 % 2 == 1)
                    .src_color_blend_factor(vk::BlendFactor::SRC_ALPHA);
                state.multisample.alpha_to_one_enable = (index / 10 % 2) as u32;
                state
            };
            let target = |index: usize| &targets[index % 5];
            let whole = |index| {
                gpu.graphics_pipeline(&target(index).1, &[&vertex, &fragment], &[], &state(index))
            };
            let mut expected = Vec::new();
            log_of(|| {
                expected.extend(
                    (0..100).map(|index| draw(gpu, target(index), &whole(index), &vertices)),
                )
            });
            assert!(
                expected.iter().collect::<std::collections::HashSet<_>>().len() > 50,
                "the states give different pixels"
            );

            let library = |index, parts, shaders: &[_]| {
                gpu.graphics_pipeline(
                    &target(index).1,
                    shaders,
                    &[],
                    &GraphicsState { parts, ..state(index) },
                )
                .handle
            };
            let mut halves = Vec::new();
            let log = log_of(|| {
                halves.extend([
                    library(0, Parts::PRE_RASTERIZATION_SHADERS, &[&vertex]),
                    library(0, Parts::FRAGMENT_SHADER, &[&fragment]),
                ])
            });
            assert_eq!(log.matches("compiling [").count(), 2, "{log}");
            let link_all = || {
                for (index, &expected) in expected.iter().enumerate() {
                    let ends = library(
                        index,
                        Parts::VERTEX_INPUT_INTERFACE | Parts::FRAGMENT_OUTPUT_INTERFACE,
                        &[],
                    );
                    let state = GraphicsState {
                        libraries: &[halves[0], halves[1], ends],
                        ..Default::default()
                    };
                    let linked = gpu.graphics_pipeline(&target(index).1, &[], &[], &state);
                    assert_eq!(
                        draw(gpu, target(index), &linked, &vertices),
                        expected,
                        "state {index}"
                    );
                }
            };
            let log = log_of(link_all);
            let [shaders, prologs, epilogs] =
                ["compiling [", "a prolog", "an epilog"].map(|what| log.matches(what).count());
            assert!(
                shaders == 0 && prologs == 100 && (2..20).contains(&epilogs),
                "{shaders}, {prologs}, {epilogs}"
            );
            assert_eq!(log_of(link_all), "");
        },
    );
}
