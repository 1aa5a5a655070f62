//! A damaged module is an error or a valid shader, never a panic.
//!
//! `SCORIA_TEST_DAMAGED` sets how many modules are tried.

use scoria_ir::{Stage, validate};
use scoria_spirv::{Options, Problem};

use crate::{assembly, compute, glsl};

fn samples() -> Vec<(Stage, Vec<u32>)> {
    let compute = compute(
        "struct Item { mat2 m; int16_t n[3]; };
        shared Item items[4];
        layout(constant_id = 0) const int count = 2;
        float f(Item item, out int e) { if (item.n[lane] > 0) return frexp(item.m[1].x, e); return determinant(item.m); }
        void main() {
            int e;
            for (int i = 0; i < count + 1; i++) switch (data[i]) { case 1: continue; case 2: e++; default: e += int(f(items[i], e)); }
            barrier();
            atomicMax(data[e], subgroupBallot(e < 0).y + uint(uint64_t(e) >> 7) + bitfieldExtract(e, 1, e));
        }",
    );
    let fragment = "layout(binding = 0) uniform sampler2DArrayShadow shadows[2];
        layout(binding = 1, r32ui) uniform uimage2D counts;
        layout(push_constant) uniform Push { layout(row_major) mat3 m; int i; };
        layout(location = 0) in vec4 at[2];
        layout(location = 0) out vec4 color;
        void main() {
            if (fwidth(at[i].x) > 1) discard;
            color = textureGatherOffset(shadows[i], m * at[0].xyz, 0.5, ivec2(i)) + interpolateAtSample(at[1], i);
            color[i] = imageAtomicAdd(counts, imageSize(counts), packUnorm4x8(color)) + texture(shadows[0], normalize(color));
            imageStore(counts, ivec2(gl_FragCoord), uvec4(color));
        }";
    let geometry = "layout(triangles) in;
        layout(points, max_vertices = 3) out;
        layout(location = 0, xfb_offset = 0) out dvec2 wide;
        void main() { for (int i = 0; i < 3; i++) { gl_Position = gl_in[i].gl_Position; wide = gl_Position.xy; EmitVertex(); } }";
    vec![
        (Stage::Compute, compute),
        (Stage::Fragment, glsl("frag", fragment)),
        (Stage::Geometry, glsl("geom", geometry)),
    ]
}

fn damage(words: &mut Vec<u32>, random: &mut fastrand::Rng) {
    let (at, bound) = (random.usize(..words.len()), words[3]);
    let starts_instruction = words[at] >> 16 != 0;
    match random.u32(..12) {
        0 => words.truncate(at.max(5)),
        1 => words[at] ^= 1 << random.u32(..32),
        2 => words[at] = [0, u32::MAX, 1 << 31, 1 << 20][random.usize(..4)],
        3 | 4 => words[at] = words[at].wrapping_add_signed(random.i32(-3..=3)),
        _ if starts_instruction => words[at] = words[at] & !0xffff | random.u32(..370),
        _ => words[at] = random.u32(..=bound),
    }
}

#[test]
fn damaged_modules_are_refused_or_valid() {
    let count = std::env::var("SCORIA_TEST_DAMAGED").map_or(3000, |count| count.parse().unwrap());
    let samples = samples();
    let mut panicked = Vec::new();
    for seed in 0..count {
        let mut random = fastrand::Rng::with_seed(seed);
        let (stage, mut words) = samples[random.usize(..samples.len())].clone();
        (0..random.u32(1..3)).for_each(|_| damage(&mut words, &mut random));
        let check = || {
            scoria_spirv::translate(&words, &Options::main(stage))
                .map(|shader| validate(&shader).unwrap())
        };
        panicked.extend(std::panic::catch_unwind(check).is_err().then_some(seed));
    }
    assert_eq!(panicked, []);
}

fn problem(words: &[u32]) -> Problem {
    scoria_spirv::translate(words, &Options::main(Stage::Compute)).unwrap_err().problem
}

#[test]
fn each_refusal_names_its_cause() {
    let sound = assembly("", "OpReturn");
    assert_eq!(problem(&sound[1..]), Problem::NotSpirv);
    assert_eq!(problem(&sound[..6]), Problem::Truncated);
    assert_eq!(problem(&glsl("vert", "void main() {}")), Problem::NoEntryPoint);
    assert!(matches!(
        problem(&assembly("", "OpStore %out %void\nOpReturn")),
        Problem::BadId(_, "a value")
    ));
    let recursion = assembly("", "%again = OpFunctionCall %void %main\nOpReturn");
    assert!(matches!(problem(&recursion), Problem::Limit("nested constructs and calls", _)));
    let cycle = assembly("", "OpBranch %entry");
    assert_eq!(problem(&cycle), Problem::Invalid("blocks form a cycle that is no loop"));
}
