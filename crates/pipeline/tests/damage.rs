//! A damaged module is an error or machine code: never a panic, and on a small stack.
//!
//! `SCORIA_TEST_DAMAGED=0..10000` picks the seeds.

use std::process::Command;
use std::sync::Arc;

use scoria_hw::chip::Card;
use scoria_hw::format::Format;
use scoria_pipeline::{
    BindingDesc, Capture, ColorTarget, Compiler, DescriptorKind, Error, PsEpilogKey, SetLayout,
    Stage, StageKey, StateKey,
};

type Module = (Stage, Vec<u32>);

fn module(stage: Stage, source: &str) -> Module {
    let directory = tempfile::tempdir().unwrap();
    let name = ["comp", "vert", "tesc", "tese", "geom", "frag"][stage as usize];
    let (input, output) =
        (directory.path().join(format!("a.{name}")), directory.path().join("a.spv"));
    std::fs::write(&input, format!("#version 450\n{source}")).unwrap();
    let mut glslang = Command::new("glslangValidator");
    let ran = glslang
        .args(["-V", "-g0", "--target-env", "vulkan1.1", "-o"])
        .args([&output, &input])
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));
    (stage, bytemuck::pod_collect_to_vec(&std::fs::read(output).unwrap()))
}

/// The shaders of some pipelines.
fn samples() -> Vec<Vec<Module>> {
    let compute = "#extension GL_EXT_shader_explicit_arithmetic_types : require
         #extension GL_KHR_shader_subgroup_ballot : require
         #define lane gl_LocalInvocationIndex
         layout(local_size_x = 4) in;
         layout(binding = 0) buffer Data { uint data[]; };
         struct Item { mat2 m; int16_t n[3]; };
        shared Item items[4];
        layout(constant_id = 0) const int count = 2;
        float f(Item item, out int e) { if (item.n[lane] > 0) return frexp(item.m[1].x, e); return determinant(item.m); }
        void main() {
            int e;
            for (int i = 0; i < count + 1; i++) switch (data[i]) { case 1: continue; case 2: e++; default: e += int(f(items[i], e)); }
            barrier();
            atomicMax(data[e], subgroupBallot(e < 0).y + uint(uint64_t(e) >> 7) + bitfieldExtract(e, 1, e));
        }";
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
    let vertex = "layout(binding = 2) uniform Bones { mat4 bones[8]; };
                  layout(location = 0) in vec4 position;
                  layout(location = 1) in ivec2 pair;
                  out gl_PerVertex { vec4 gl_Position; float gl_ClipDistance[2]; };
                  void main() {
                      float weights[20];
                      for (int i = 0; i < pair.y; i++) weights[i] = sin(i);
                      gl_Position = inverse(bones[pair.x]) * position * weights[gl_VertexIndex];
                      gl_ClipDistance[gl_InstanceIndex] = position.w;
                  }";
    let control = "layout(vertices = 3) out;
                   layout(location = 0) patch out vec2 middle;
                   void main() {
                       gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
                       barrier();
                       middle = gl_out[1].gl_Position.xy;
                       gl_TessLevelOuter[gl_InvocationID] = gl_TessLevelInner[0] = middle.x;
                   }";
    let evaluation = "layout(triangles) in;
                      layout(location = 0) patch in vec2 middle;
                      void main() { gl_Position = gl_in[gl_PrimitiveID].gl_Position * gl_TessCoord.z + middle.xyxy; }";
    let vertex = module(Stage::Vertex, vertex);
    vec![
        vec![module(Stage::Compute, compute)],
        vec![vertex.clone(), module(Stage::Fragment, fragment)],
        vec![vertex.clone(), module(Stage::Geometry, geometry)],
        vec![vertex, module(Stage::TessControl, control), module(Stage::TessEval, evaluation)],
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

fn compile(modules: &[Module]) -> Result<(), Error> {
    use DescriptorKind::*;
    let first = if modules[0].0 == Stage::Compute { StorageBuffer } else { CombinedImageSampler };
    let bindings = (0..)
        .zip([first, StorageImage, UniformBuffer])
        .map(|(binding, kind)| BindingDesc::new(binding, kind, 2));
    let targets = [Some(ColorTarget::new(Format::F8_8_8_8_UNORM))];
    let ps_epilog = PsEpilogKey::new(&targets, Default::default());
    let mut state = StateKey { ps_epilog, patch_control_points: 3, ..StateKey::default() };
    state.layout.sets = vec![Some(Arc::new(SetLayout::new(bindings.collect()).unwrap()))];
    state.layout.push_constant_bytes = 128;

    let translate = |(stage, words): &Module| {
        StageKey::new(*stage, words.as_slice().into(), "main").translate(false)
    };
    let shaders = modules.iter().map(translate).collect::<Result<_, _>>()?;
    let capture = Capture { validate: true, ..Capture::default() };
    Compiler::new(Card::NAVI21).compile_ir(shaders, &state, capture).map(drop)
}

fn try_seeds(seeds: std::ops::Range<u64>) {
    let samples = samples();
    samples.iter().for_each(|modules| compile(modules).unwrap());
    let (mut panicked, mut compiled) = (Vec::new(), 0);
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut modules = samples[random.usize(..samples.len())].clone();
        let victim = modules.len() - 1 - random.usize(..modules.len()) * random.usize(..2);
        (0..random.u32(1..3)).for_each(|_| damage(&mut modules[victim].1, &mut random));
        match std::panic::catch_unwind(|| compile(&modules)) {
            Ok(outcome) => compiled += usize::from(outcome.is_ok()),
            Err(_) => panicked.push(seed),
        }
    }
    println!("{compiled} modules reached machine code");
    assert_eq!(panicked, []);
    assert!(compiled > 0, "the back end was never tried");
}

#[test]
fn damaged_modules_are_refused_or_compiled() {
    let seeds = std::env::var("SCORIA_TEST_DAMAGED").unwrap_or("0..2000".into());
    let (first, end) = seeds.split_once("..").expect("seeds are written FIRST..END");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    thread.spawn(|| try_seeds(seeds)).unwrap().join().unwrap();
}
