//! What feeds an invariant output stays as it was written, by whatever way it gets there.

use scoria_ir::{Flags, Op, Stage};

use crate::{glsl, translate};

/// Each shader has two products of products: `KEPT` feeds an invariant output, and `FREE` another.
const PRODUCTS: &str = "#define KEPT(x) ((x) * 0.25 * 3.0)\n#define FREE(x) ((x) * 5.0 * 7.0)\n";

/// The constant factors of a shader's exact products, and those of the others.
fn factors(stage: Stage, source: &str) -> [Vec<f32>; 2] {
    let name = match stage {
        Stage::Vertex => "vert",
        Stage::TessControl => "tesc",
        Stage::TessEval => "tese",
        Stage::Geometry => "geom",
        _ => "frag",
    };
    let body = translate(&glsl(name, &format!("{PRODUCTS}{source}")), stage).body;
    [true, false].map(|is_exact| {
        let products = body.values().filter(|&value| {
            body[value].op == Op::FMul && body[value].flags().contains(Flags::EXACT) == is_exact
        });
        let constants = products.filter_map(|product| body.as_const(body.args(product)[1]));
        constants.map(|bits| f32::from_bits(bits as u32)).collect()
    })
}

#[test]
fn only_what_feeds_the_output_is_held_back() {
    let vertex = |declarations, body| {
        format!(
            "layout(location = 0) in float x; layout(location = 1) out float other; {declarations}
            void main() {{ other = FREE(x); {body} }}"
        )
    };
    let variable = "layout(location = 0) invariant out float result;";
    let member = "layout(location = 2) out B { float loose; invariant float result; };";
    let call = format!("{variable} void put(float y) {{ if (y < 0) return; result = KEPT(y); }}");
    let buffer = format!("{variable} layout(binding = 0) buffer M {{ uint m[]; }};");
    for source in [
        vertex(variable, "result = KEPT(x);"),
        vertex(member, "result = KEPT(x); loose = other;"),
        vertex("invariant gl_Position;", "gl_Position.z = KEPT(x);"),
        vertex(&call, "put(x);"),
        vertex(variable, "result = x; while (KEPT(result) < 9) result++;"),
        vertex(variable, "float a[40]; a[gl_VertexIndex] = KEPT(x); result = a[gl_InstanceIndex];"),
        vertex(&buffer, "atomicAdd(m[0], uint(KEPT(x))); result = m[0];"),
    ] {
        assert_eq!(factors(Stage::Vertex, &source), [vec![0.25, 3.0], vec![35.0]], "{source}");
    }
}

#[test]
fn every_stage_has_invariant_outputs() {
    let control = "layout(vertices = 2) out; layout(location = 0) in float x[];
        layout(location = 0) invariant out float result[]; layout(location = 1) out float other[];
        void main() { other[gl_InvocationID] = KEPT(x[0]); barrier(); result[gl_InvocationID] = other[0]; }";
    let evaluation = "layout(quads) in; layout(location = 0) invariant out float result;
        void main() { result = KEPT(gl_TessCoord.x); }";
    let geometry = "layout(points) in; layout(points, max_vertices = 1) out; invariant gl_Position;
        void main() { gl_Position.z = KEPT(gl_in[0].gl_Position.x); EmitVertex(); }";
    let fragment = "invariant gl_FragDepth; void main() { gl_FragDepth = KEPT(gl_FragCoord.x); }";
    for (stage, source) in [
        (Stage::TessControl, control),
        (Stage::TessEval, evaluation),
        (Stage::Geometry, geometry),
        (Stage::Fragment, fragment),
    ] {
        assert_eq!(factors(stage, source), [vec![0.25, 3.0], vec![]], "{source}");
    }
}
