//! A depth pre-pass and an `EQUAL` pass, whose vertex shaders share only the position's arithmetic.

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts};
use scoria_tests::{
    Driver, Gpu, GraphicsState, Image, Pass, Pipeline, Setup, Shader, fragment_shader, on,
    on_both_drivers, vertex_shader,
};

const POINTS: u32 = 256;

/// Each computes the depth `z` from `p`. `ALSO(x)` makes a varying of `x` in the second pass.
const FUSED: [&str; 3] = [
    "float scaled = p.x * p.y; ALSO(scaled) z = scaled + p.z;",
    "float a = p.x * p.y, b = p.y * p.z; ALSO(a + p.x) ALSO(b) z = a + b;",
    "float flat_part = dot(p.xy, p.yz); ALSO(flat_part) z = flat_part + p.x;",
];
/// The second pass has too much in the loop to unroll it.
const UNROLLED: [&str; 2] = [
    "z = p.x; for (int i = 0; i < 20; i++) { z += 0.013; MUCH(z) }",
    "z = p.x; for (int i = 1; i < 20; i++) { z = z * 0.5 + abs(sin(i * 7.7)) * 0.3; MUCH(z) }",
];

/// A precise variable makes glslang mark the arithmetic behind it, but only in the second pass.
const REASSOCIATED: [&str; 4] = [
    "z = (p.x + p.y) * 0.3 * 1.1; PRECISE(z)",
    "float half_way = p.x + 0.1; if (p.y > 0.3) half_way += 0.07; z = half_way + 0.13; PRECISE(z)",
    "float part = p.x * 0.7; z = p.y > 0.3 ? part * 1.3 : 1 / (1 / part); PRECISE(z)",
    "z = mix(p.x, p.y, p.z) * 0.9 * 0.7; PRECISE(z)",
];
/// Only the first pass can see the constants, as the second also writes the array at an unknown index.
const FOLDED: [&str; 2] = [
    "float k[2] = {7.7, 0}; SCATTER(k) z = p.x * abs(sin(k[0])) / k[0];",
    "float k[2] = {1e-20, 0}; SCATTER(k) z = p.x + k[0] * k[0] * 1e38;",
];

fn vertex(declaration: &str, depth: &str, has_varying: bool) -> Shader {
    let [also, precise, scatter] = [
        "extra = extra * 0.5 + fract(x);",
        "precise float copy = x; extra = copy;",
        "x[min(gl_VertexIndex + 1, 1)] = p.y; extra = x[1];",
    ]
    .map(|statement| if has_varying { statement } else { "" });
    let much = "ALSO(extra * x) ".repeat(20);
    vertex_shader(&format!(
        "#define ALSO(x) {also}
        #define PRECISE(x) {precise}
        #define SCATTER(x) {scatter}
        #define MUCH(x) {much}
        {declaration}
        layout(location = 0) out float extra;
        void main() {{
            vec3 p = uintBitsToFloat(gl_VertexIndex * uvec3(0x3779b1, 0x6bca6b, 0x32ae35) & 0x7fffff | 0x3e800000);
            float z;
            extra = 1;
            {depth}
            gl_Position = vec4((gl_VertexIndex + 0.5) / 128 - 1, 0, z, 1);
            gl_PointSize = 1;
        }}"
    ))
}

fn pipeline(
    gpu: &Gpu,
    pass: &Pass,
    [vertex, fragment]: [&Shader; 2],
    test: vk::CompareOp,
    in_parts: bool,
) -> Pipeline {
    let create = |shaders: &[&Shader], parts, libraries: &[vk::Pipeline]| {
        let mut state = GraphicsState { parts, libraries, ..Default::default() };
        state.input_assembly.topology = vk::PrimitiveTopology::POINT_LIST;
        state.depth_stencil = (state.depth_stencil.depth_test_enable(true))
            .depth_write_enable(test != vk::CompareOp::EQUAL)
            .depth_compare_op(test);
        gpu.graphics_pipeline(pass, shaders, &[], &state)
    };
    if !in_parts {
        return create(&[vertex, fragment], Parts::empty(), &[]);
    }
    let halves = [
        (vertex, Parts::VERTEX_INPUT_INTERFACE | Parts::PRE_RASTERIZATION_SHADERS),
        (fragment, Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE),
    ];
    create(&[], Parts::empty(), &halves.map(|(shader, parts)| create(&[shader], parts, &[]).handle))
}

fn assert_every_point_passes(gpu: &Gpu, declaration: &str, depths: &[&str]) {
    let image = |format, usage| gpu.image(&Image::describe(format, [POINTS, 1], usage));
    let color = image(vk::Format::R32_SFLOAT, vk::ImageUsageFlags::COLOR_ATTACHMENT);
    let depth = image(vk::Format::D32_SFLOAT, vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT);
    let pass = gpu.pass(&[&color], Some(&depth));
    let [dark, lit] = ["0", "1 + abs(extra)"].map(|color| {
        fragment_shader(&format!(
            "layout(location = 0) in float extra; layout(location = 0) out float color;
             void main() {{ color = {color}; }}"
        ))
    });
    for arithmetic in depths {
        let [bare, full] = [false, true].map(|varying| vertex(declaration, arithmetic, varying));
        // Linked to a fragment shader that reads nothing, the full shader loses its varying too.
        for (first, in_parts) in
            [(&bare, [false, true]), (&bare, [true, false]), (&full, [false; 2])]
        {
            let passes = [
                pipeline(gpu, &pass, [first, &dark], vk::CompareOp::LESS, in_parts[0]),
                pipeline(gpu, &pass, [&full, &lit], vk::CompareOp::EQUAL, in_parts[1]),
            ];
            gpu.run(|commands| {
                commands.in_pass(&pass, || passes.iter().for_each(|p| commands.draw(p, POINTS)))
            });
            let failed = gpu.download::<f32>(&color, 0).into_iter().filter(|&value| value < 1.0);
            assert_eq!(failed.count(), 0, "{arithmetic} in parts: {in_parts:?}");
        }
    }
}

const INVARIANT: &str = "invariant gl_Position;";

#[test]
fn an_invariant_position_is_the_same_whatever_shares_its_arithmetic() {
    on_both_drivers(|gpu| assert_every_point_passes(gpu, INVARIANT, &FUSED));
}

#[test]
fn an_invariant_position_is_the_same_whether_or_not_its_loop_is_unrolled() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| assert_every_point_passes(gpu, INVARIANT, &UNROLLED));
}

#[test]
fn an_invariant_position_is_never_reassociated_or_folded_differently() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        assert_every_point_passes(gpu, INVARIANT, &[&REASSOCIATED[..], &FOLDED].concat());
    });
}

/// Vulkan does not promise this, but programs count on it.
#[test]
fn any_position_is_fused_the_same_way_whatever_shares_its_arithmetic() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| assert_every_point_passes(gpu, "", &FUSED));
}
