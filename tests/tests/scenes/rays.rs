//! Rays in a scene of 100,000 triangles. `docs/ray-tracing.md` has the figures.

use ash::vk::ShaderStageFlags as Stage;
use scoria_tests::{Binding, Commands, Geometry, Gpu, Instance, Shader, Structure, glsl};

use crate::cost::{NEW_RADV, beside};

const SCREEN: [u32; 2] = [512, 256];
/// Each has a name and ray flags, and says whether a hit sends more rays.
const WORKLOADS: [(&str, &str, bool); 3] = [
    ("The nearest hit", "gl_RayFlagsOpaqueEXT", false),
    ("With a shadow and a bounce", "gl_RayFlagsOpaqueEXT", true),
    ("With an alpha test", "0", false),
];

fn shader(stage: Stage, source: &str) -> Shader {
    let extension = if stage == Stage::COMPUTE { "query" } else { "tracing" };
    let head = "layout(binding = 0) uniform accelerationStructureEXT scene;
        layout(binding = 1) buffer Results { uint results[]; };";
    glsl(
        stage,
        &format!(
            "#extension GL_EXT_ray_{extension} : require
{head}
{source}"
        ),
    )
}

/// Two triangles for each square of a grid, whose coordinates go from 0 to 1.
fn surface(gpu: &Gpu, side: u32, point: impl Fn(f32, f32) -> [f32; 3]) -> Geometry {
    let (row, scale) = (side + 1, side as f32);
    let vertices =
        (0..row * row).map(|at| point((at % row) as f32 / scale, (at / row) as f32 / scale));
    let corners = (0..side * side).map(|square| square + square / side);
    let indices = corners.flat_map(|at| [[at, at + 1, at + row], [at + row, at + 1, at + row + 1]]);
    let mut surface = gpu.triangles(&Vec::from_iter(vertices), Some(&Vec::from_iter(indices)));
    surface.info.flags = Default::default();
    surface
}

/// Hills of 80,000 triangles, with 25 instances of a bumpy ball of 20,000.
fn landscape(gpu: &Gpu) -> Structure<'_> {
    use std::f32::consts::{PI, TAU};
    let hills = surface(gpu, 200, |u, v| {
        let height = 2.0 * (u * 17.0).sin() * (v * 13.0).cos() + 0.3 * (u * 91.0 + v * 67.0).sin();
        [100.0 * u - 50.0, height, 100.0 * v]
    });
    let ball = surface(gpu, 100, |u, v| {
        let (around, down) = (u * TAU, v * PI);
        let radius = 3.0 + 0.4 * (7.0 * around).sin() * (9.0 * down).sin();
        [around.cos() * down.sin(), down.cos(), around.sin() * down.sin()].map(|it| it * radius)
    });
    let [hills, ball] = [hills, ball].map(|geometry| gpu.build(&[geometry]).address);
    let place = |at: u32| [at % 5 * 14, 4 + at * 7 % 5, 25 + at / 5 * 13].map(|it| it as f32);
    let balls = (0..25).map(place).map(|[x, y, z]| Instance::at(ball, [x - 28.0, y, z]));
    gpu.build(&[gpu.instances(&Vec::from_iter(balls.chain([Instance::at(hills, [0.0; 3])])))])
}

const COMMON: &str = "
    const vec3 EYE = vec3(0, 22, 0), SUN = vec3(0.6, 0.7, -0.39);
    const uint SHADOW = gl_RayFlagsOpaqueEXT | gl_RayFlagsTerminateOnFirstHitEXT | 8 /* no closest-hit shader */;
    vec3 sight(uvec2 pixel) { return normalize(vec3((pixel.x - 255.5) / 400, -0.15 - pixel.y / 400.0, 1)); }
    vec3 scatter(uvec2 pixel) {
        uint hash = (pixel.y * 512 + pixel.x) * 2654435761u;
        hash = (hash ^ hash >> 15) * 2246822519u;
        return normalize(unpackSnorm4x8(hash).yzw + vec3(0.001, 1, 0.001));
    }
    bool is_hole(vec2 weights) { return weights.x > 0.3; }
";

fn query(flags: &str, goes_on: bool) -> Shader {
    let source = format!(
        "{COMMON} layout(local_size_x = 8, local_size_y = 8) in;
        uint follow(uint flags, vec3 from, vec3 along, out float t) {{
            rayQueryEXT query;
            rayQueryInitializeEXT(query, scene, flags, 0xff, from, 0.01, along, 1000);
            while (rayQueryProceedEXT(query))
                if (!is_hole(rayQueryGetIntersectionBarycentricsEXT(query, false))) rayQueryConfirmIntersectionEXT(query);
            t = rayQueryGetIntersectionTEXT(query, true);
            if (rayQueryGetIntersectionTypeEXT(query, true) == 0) return 0;
            return 1 + rayQueryGetIntersectionPrimitiveIndexEXT(query, true);
        }}
        void main() {{
            uvec2 pixel = gl_GlobalInvocationID.xy;
            float t;
            uint value = follow({flags}, EYE, sight(pixel), t);
            if ({goes_on} && value != 0) {{
                vec3 point = EYE + t * sight(pixel);
                if (follow(SHADOW, point, SUN, t) == 0) value += 50000;
                value += follow({flags}, point, scatter(pixel), t);
            }}
            results[pixel.y * 512 + pixel.x] = value;
        }}"
    );
    shader(Stage::COMPUTE, &source)
}

/// The shaders that generate rays, miss, miss for shadows, shade a hit and test it.
fn pipeline(flags: &str, goes_on: bool) -> [Shader; 5] {
    let payload = "struct Path { uint value; float t; };";
    let first = format!(
        "{COMMON} {payload} layout(location = 0) rayPayloadEXT Path path;
        layout(location = 1) rayPayloadEXT uint light;
        void main() {{
            uvec2 pixel = gl_LaunchIDEXT.xy;
            traceRayEXT(scene, {flags}, 0xff, 0, 0, 0, EYE, 0.01, sight(pixel), 1000, 0);
            uint value = path.value;
            if ({goes_on} && value != 0) {{
                vec3 point = EYE + path.t * sight(pixel);
                light = 0;
                traceRayEXT(scene, SHADOW, 0xff, 0, 0, 1, point, 0.01, SUN, 1000, 1);
                value += light;
                traceRayEXT(scene, {flags}, 0xff, 0, 0, 0, point, 0.01, scatter(pixel), 1000, 0);
                value += path.value;
            }}
            results[pixel.y * 512 + pixel.x] = value;
        }}"
    );
    let incoming = format!("{payload} layout(location = 0) rayPayloadInEXT Path path;");
    let test = "hitAttributeEXT vec2 weights; void main() { if (is_hole(weights)) ignoreIntersectionEXT; }";
    [
        (Stage::RAYGEN_KHR, first),
        (Stage::MISS_KHR, format!("{incoming} void main() {{ path.value = 0; }}")),
        (
            Stage::MISS_KHR,
            "layout(location = 1) rayPayloadInEXT uint light; void main() { light = 50000; }"
                .into(),
        ),
        (
            Stage::CLOSEST_HIT_KHR,
            format!("{incoming} void main() {{ path = Path(1 + gl_PrimitiveID, gl_HitTEXT); }}"),
        ),
        (Stage::ANY_HIT_KHR, format!("{COMMON} {test}")),
    ]
    .map(|(stage, source)| shader(stage, &source))
}

#[test]
#[ignore = "it is a benchmark, which takes minutes"]
fn tracing_a_landscape() {
    beside(NEW_RADV, |gpu, meter| {
        let [width, height] = SCREEN;
        let (scene, results) = (landscape(gpu), gpu.ray_buffer(4 * (width * height) as usize));
        let bindings = [Binding::Structure(scene.handle), Binding::Storage(&results)];
        let measure = |name: String, record: &dyn Fn(&Commands<'_>)| {
            meter.measure(&name, || gpu.run(record));
            let picture = results.read::<[u8; 4]>();
            assert!(picture.iter().filter(|&&it| it != [0; 4]).count() > picture.len() / 2);
            meter.show(&picture);
        };
        for (name, flags, goes_on) in WORKLOADS {
            let compute = gpu.compute_pipeline(&query(flags, goes_on), &bindings);
            let groups = [width / 8, height / 8, 1];
            measure(format!("{name}, by query"), &|commands| commands.dispatch(&compute, groups));
            let [first, miss, light, hit, test] = &pipeline(flags, goes_on);
            let hit = if flags == "0" { vec![hit, test] } else { vec![hit] };
            let groups: [&[&Shader]; 4] = [&[first], &[miss], &[light], &hit];
            let rays = gpu.ray_pipeline(&groups, &bindings, Default::default());
            measure(format!("{name}, by pipeline"), &|it| it.trace(&rays, [width, height, 1]));
        }
    });
}
