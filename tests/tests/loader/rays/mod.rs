//! Ray queries and ray-tracing pipelines.

mod pipelines;
mod queries;

use ash::vk::{self, ShaderStageFlags as Stage};
use scoria_tests::{Driver, Geometry, Gpu, Instance, Setup, Shader, Structure, glsl, on};

const VALIDATED: (&str, &str) = ("SCORIA_DEBUG", "validate,nocache");
const NAVI31: (&str, &str) = ("SCORIA_SIM", "navi31,strict");
const SCORIA: [Setup; 2] =
    [Setup(Driver::Scoria, &[VALIDATED]), Setup(Driver::Scoria, &[VALIDATED, NAVI31])];

/// RADV vouches for what the test expects.
fn on_both_chips(body: impl FnOnce(&Gpu)) {
    on(&[SCORIA[0], SCORIA[1], Setup(Driver::NewRadv, &[])], body);
}

/// The shader finds a structure at binding 0, and an array for its results at binding 1.
fn shader(stage: Stage, source: &str) -> Shader {
    let is_in_pipeline = stage.as_raw() >= Stage::RAYGEN_KHR.as_raw();
    let tracing = if is_in_pipeline { "#extension GL_EXT_ray_tracing : require" } else { "" };
    let (extensions, rest): (Vec<_>, Vec<_>) =
        source.lines().partition(|line| line.trim().starts_with("#extension"));
    let text = format!(
        "#extension GL_EXT_ray_query : require\n{tracing}\n{}
        layout(binding = 0) uniform accelerationStructureEXT scene;
        layout(binding = 1) buffer Results {{ uint results[]; }};
        const vec3 AHEAD = vec3(0, 0, 1);\n{}",
        extensions.join("\n"),
        rest.join("\n")
    );
    glsl(stage, &text)
}

/// Triangles at z = 1, 2 and so on, each of which covers x and y from 0 to 100.
fn sheets(gpu: &Gpu, count: u32) -> Geometry {
    let sheet = |z| [[-1.0, -1.0, z], [300.0, -1.0, z], [-1.0, 300.0, z]];
    gpu.triangles(&Vec::from_iter((1..=count).flat_map(|z| sheet(z as f32))), None)
}

fn translucent(mut geometry: Geometry) -> Geometry {
    geometry.info.flags = vk::GeometryFlagsKHR::NO_DUPLICATE_ANY_HIT_INVOCATION;
    geometry
}

/// An instance of each geometry, whose hit group has the same number as it has.
fn scene<'gpu>(gpu: &'gpu Gpu, parts: &[(Geometry, [f32; 3])]) -> Structure<'gpu> {
    let place = |(table_offset_and_flags, &(geometry, at))| Instance {
        table_offset_and_flags,
        ..Instance::at(gpu.build(&[geometry]).address, at)
    };
    gpu.build(&[gpu.instances(&Vec::from_iter((0..).zip(parts).map(place)))])
}
