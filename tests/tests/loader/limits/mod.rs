//! Every limit that the driver reports, at its extreme.
//!
//! A test names its limits as parameters, and gets the values that the device reports. `reported`
//! fails if a limit has neither a test nor a reason to have none.

use ash::vk;
use scoria_tests::{Binding, Commands, Gpu, GraphicsState, Image, Shader, compute_shader};

/// Declares a module's tests, and the list of their limits.
macro_rules! limit_tests {
    ($($(#[$about:meta])* fn $name:ident($gpu:ident: &Gpu, $($limit:ident: $type:ty),+ $(,)?) $body:block)*) => {
        pub const LIMITS: &[&str] = &[$($(stringify!($limit),)+)*];
        $(
            $(#[$about])*
            #[test]
            fn $name() {
                scoria_tests::on(&[scoria_tests::Setup(scoria_tests::Driver::Scoria, &[])], |$gpu| {
                    let reported = super::reported::Reported::by($gpu);
                    $(let $limit: $type = reported.get(stringify!($limit));)+
                    $body
                });
            }
        )*
    };
}

mod addresses;
mod descriptor_heaps;
mod descriptors;
mod images;
mod indirect;
mod locations;
mod memory;
mod meshes;
mod raster;
mod rays;
mod reported;
mod sampling;
mod stages;
mod structures;
mod vertices;

/// Binding 0 of the shaders that [`compute`] and [`draw`] run.
const OUT: &str = "layout(binding = 0) buffer Out { uint results[]; };";

/// Runs a shader that has `count` results, which start as zeros, and then `others` as its bindings.
fn compute(
    gpu: &Gpu,
    source: &str,
    others: &[Binding],
    groups: [u32; 3],
    count: usize,
) -> Vec<u32> {
    let out = gpu.buffer(&vec![0u32; count]);
    let bindings = [&[Binding::Storage(&out)], others].concat();
    let pipeline = gpu.compute_pipeline(&compute_shader(&format!("{OUT}\n{source}")), &bindings);
    gpu.run(|commands| commands.dispatch(&pipeline, groups));
    out.read()
}

/// The same for the draws that `record` makes to a target of one pixel. If `state` names parts, the
/// pipeline is linked from a library of those and one of the rest.
fn draw(
    gpu: &Gpu,
    shaders: &[&Shader],
    state: &GraphicsState,
    count: usize,
    record: impl FnOnce(&Commands),
) -> Vec<u32> {
    let out = gpu.buffer(&vec![0u32; count]);
    let pass = gpu.pass(&[&target(gpu, vk::Format::R8_UINT, [1, 1])], None);
    let create = |shaders: &[&Shader], state: &GraphicsState| {
        gpu.graphics_pipeline(&pass, shaders, &[Binding::Storage(&out)], state)
    };
    let pipeline = if state.parts.is_empty() {
        create(shaders, state)
    } else {
        let (fragment, geometry): (Vec<_>, Vec<_>) =
            shaders.iter().copied().partition(|it| it.stage == vk::ShaderStageFlags::FRAGMENT);
        let rest = GraphicsState {
            parts: vk::GraphicsPipelineLibraryFlagsEXT::from_raw(0b1111) & !state.parts,
            ..state.clone()
        };
        let libraries = &[create(&geometry, state).handle, create(&fragment, &rest).handle];
        create(&[], &GraphicsState { libraries, ..Default::default() })
    };
    gpu.run(|commands| {
        commands.bind(&pipeline);
        commands.in_pass(&pass, || record(commands));
    });
    out.read()
}

fn target(gpu: &Gpu, format: vk::Format, size: [u32; 2]) -> Image {
    gpu.image(&Image::describe(format, size, vk::ImageUsageFlags::COLOR_ATTACHMENT))
}

fn points() -> GraphicsState<'static> {
    let mut state = GraphicsState::default();
    state.input_assembly.topology = vk::PrimitiveTopology::POINT_LIST;
    state
}

/// Three vertices of this make a triangle that covers the viewport.
const COVER: &str = "vec4 cover(int i) { return vec4(vec2(i & 1, i >> 1) * 4 - 1, 0.5, 1); }";

/// `line` for each number below `count`, which takes the place of `@`.
fn repeat(count: u32, line: &str) -> String {
    (0..count).map(|number| line.replace('@', &number.to_string()) + "\n").collect()
}
