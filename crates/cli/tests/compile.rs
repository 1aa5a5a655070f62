//! `scoria compile`, as a user runs it.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

const VERTEX: &str = "#version 450
layout(location = 0) in vec4 position;
layout(location = 0) out vec2 place;
void main() { gl_Position = position; place = position.xy * 0.5; }";
const FRAGMENT: &str = "#version 450
layout(binding = 3) uniform sampler2D picture;
layout(location = 0) in vec2 place;
layout(location = 0) out vec4 color;
void main() { color = texture(picture, place); }";
const COMPUTE: &str = "#version 450
layout(constant_id = 5) const uint VALUE = 1;
layout(binding = 0) buffer Data { uint data[]; };
void main() { data[gl_GlobalInvocationID.x] = VALUE; }";
const MESH: &str = "#version 450
#extension GL_NV_mesh_shader : require
layout(points, max_vertices = 1, max_primitives = 1) out;
void main() {}";
const THREE_ENTRY_POINTS: &str = r#"OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %main "draw"
OpEntryPoint Fragment %main "draw"
OpEntryPoint GLCompute %main "work"
%void = OpTypeVoid
%signature = OpTypeFunction %void
%main = OpFunction %void None %signature
%start = OpLabel
OpReturn
OpFunctionEnd"#;

fn spirv(folder: &Path, name: &str, source: &str) -> PathBuf {
    let (text, binary) = (folder.join(name), folder.join(format!("{name}.spv")));
    std::fs::write(&text, source).unwrap();
    let output = Command::new("glslangValidator")
        .arg("-V")
        .arg(text)
        .arg("-o")
        .arg(&binary)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    binary
}

/// What the tool printed, or its complaint.
fn compile(options: &[&str], files: &[&Path]) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_scoria"))
        .arg("compile")
        .args(options)
        .args(files)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn a_lone_graphics_shader_keeps_its_varyings() {
    let folder = tempdir().unwrap();
    let vertex = compile(&[], &[&spirv(folder.path(), "a.vert", VERTEX)]).unwrap();
    assert!(vertex.contains("exp param0") && !vertex.contains("Pixel"), "{vertex}");
    let fragment = compile(&[], &[&spirv(folder.path(), "a.frag", FRAGMENT)]).unwrap();
    assert!(
        fragment.contains("attr0.y")
            && fragment.contains("image_sample")
            && !fragment.contains("Ngg"),
        "{fragment}"
    );
}

#[test]
fn it_prints_what_is_asked_for() {
    let folder = tempdir().unwrap();
    let shader = spirv(folder.path(), "a.comp", COMPUTE);
    let statistics = compile(&["--emit", "stats"], &[&shader]).unwrap();
    assert!(
        statistics.contains("Instructions: ") && !statistics.contains("s_endpgm"),
        "{statistics}"
    );
    let both = compile(&["--emit", "IR,asm", "--spec", "5=0xabcdef"], &[&shader]).unwrap();
    assert!(
        both.contains("load_input") && both.contains("s_endpgm") && both.contains("0xabcdef"),
        "{both}"
    );
}

#[test]
fn a_module_may_hold_a_whole_pipeline() {
    let folder = tempdir().unwrap();
    let (text, module) = (folder.path().join("stages.txt"), folder.path().join("stages.spv"));
    std::fs::write(&text, THREE_ENTRY_POINTS).unwrap();
    assert!(Command::new("spirv-as").arg(text).arg("-o").arg(&module).status().unwrap().success());
    let code = compile(&["--entry", " draw"], &[&module]).unwrap();
    assert!(code.contains("; Vertex in") && code.contains("; Fragment in"), "{code}");
    assert!(compile(&[], &[&module]).unwrap_err().contains("choose from: draw, work"));
}

#[test]
fn an_attribute_of_doubles_is_fetched_whole() {
    let folder = tempdir().unwrap();
    let source = "#version 450
        layout(location = 0) in dvec4 position; void main() { gl_Position = vec4(position); }";
    let code = compile(&[], &[&spirv(folder.path(), "a.vert", source)]).unwrap();
    assert_eq!(code.matches("v_cvt_f32_f64").count(), 4, "{code}");
    assert!(code.contains("offset:16"), "{code}");
}

#[test]
fn mistakes_are_named() {
    let folder = tempdir().unwrap();
    let shader = spirv(folder.path(), "a.comp", COMPUTE);
    let (cut, bytes) = (folder.path().join("cut.spv"), std::fs::read(&shader).unwrap());
    std::fs::write(&cut, &bytes[..30 * 4 + 2]).unwrap();
    let graphics = |name, from, to| {
        let source = if name == "a.vert" { VERTEX } else { FRAGMENT };
        spirv(folder.path(), name, &source.replace(from, to))
    };
    let far = graphics("far.frag", "0) out", "8) out");
    let sampling = graphics("a.frag", "3", "0");
    let uniform = graphics(
        "a.vert",
        "location = 0) in vec4 position",
        "binding = 0) uniform U { vec4 position; }",
    );
    let mesh = spirv(folder.path(), "a.mesh", MESH);
    let cases: &[(&[&str], &[&Path], &str)] = &[
        (&["--spec", "4=1"], &[&shader], "no shader has a specialization constant with the id 4"),
        (&["--spec", "5=0.5"], &[&shader], "constant 5 is an integer of 32 bits"),
        (&["--entry", "main,other"], &[&shader], "no entry point is named `other`"),
        (&[], &[&far], "only 8 colour targets"),
        (&[], &[&uniform, &sampling], "binding 0 is a UniformBuffer in one shader"),
        (&[], &[&saved(folder.path(), "a.txt", COMPUTE)], "name a source by its language"),
        (&["-DX"], &[&shader], "build options are for sources"),
        (&["--wave-size", "16"], &[&shader], "32 or 64 lanes"),
        (&[], &[&folder.path().join("absent.spv")], "cannot read"),
        (&[], &[&cut], "cut short"),
        (&[], &[&mesh], "execution model MeshNV is not supported; it belongs to the capability"),
        (&["--entry", "other"], &[&shader], "the module has: main"),
        (&[], &[&shader, &shader], "two Compute shaders"),
    ];
    for (options, files, cause) in cases {
        let complaint = compile(options, files).unwrap_err();
        assert!(complaint.contains(cause), "{complaint}");
    }
}

#[test]
fn the_validators_accept_a_condition_that_is_computed_after_an_endless_loop() {
    let folder = tempdir().unwrap();
    let source = "#version 450
        layout(local_size_x = 64) in; layout(binding = 0) buffer Data { uint data[]; };
        void main() {
            uint lane = gl_LocalInvocationIndex;
            bool is_small = false;
            if (data[lane] > 5) { while (!is_small) data[lane]++; is_small = data[lane + 1] < 3; }
            data[lane] = is_small ? lane : 9;
        }";
    let code = compile(&["--validate"], &[&spirv(folder.path(), "a.comp", source)]).unwrap();
    assert!(code.contains("v_cndmask_b32"), "{code}");
}

fn saved(folder: &Path, name: &str, text: &str) -> PathBuf {
    std::fs::write(folder.join(name), text).unwrap();
    folder.join(name)
}

#[test]
fn opencl_sources_are_built_with_their_options_and_linked() {
    let folder = tempdir().unwrap();
    saved(folder.path(), "beside.h", "uint twice(uint);");
    let library = saved(folder.path(), "library.cl", "uint twice(uint x) { return 2 * x; }");
    let source = "\u{feff}#include \"beside.h\"\r\n\
        kernel void fill(char c, global uint *out) { *out = twice(A + B); printf(TEXT); }\r\n\
        kernel void other(read_only image2d_t picture) {}";
    let source = saved(folder.path(), "my kernels.CL", source);
    let options = ["-D", "A=0x1000 + 0x200", "--options", "-DB=0x34 -w", "-DTEXT=\"a\\n\""];
    let all = compile(&options, &[&source, &library]).unwrap();
    for phrase in ["; kernel fill", "out: 8 bytes at 8", "0x2468", "picture: resource 0"] {
        assert!(all.contains(phrase), "no {phrase:?} in:\n{all}");
    }
    // A literal string needs no address.
    assert!(all.contains("hidden PrintfBuffer") && !all.contains("hidden Data"), "{all}");

    let with = |more: &[&str]| compile(&[&options, more].concat(), &[&source, &library]);
    assert!(!with(&["--kernel", "other"]).unwrap().contains("fill"));
    assert!(with(&["--kernel", "Fill"]).unwrap_err().contains("the program has: fill, other"));
    assert!(with(&["--options", "-load x"]).unwrap_err().contains("`-load` is not"));
    assert!(compile(&options, &[&source]).unwrap_err().contains("twice"));
    let complaint = compile(&[], &[&source]).unwrap_err();
    assert!(complaint.contains("my kernels.CL:2:") && complaint.contains("'A'"), "{complaint}");
}

#[test]
fn kernel_spirv_takes_specialization_constants() {
    let assembly = r#"OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main "store"
        OpDecorate %value SpecId 3
        %void = OpTypeVoid
        %float = OpTypeFloat 32
        %pointer = OpTypePointer CrossWorkgroup %float
        %signature = OpTypeFunction %void %pointer
        %value = OpSpecConstant %float 1
        %main = OpFunction %void None %signature
        %out = OpFunctionParameter %pointer
        %start = OpLabel
        OpStore %out %value
        OpReturn
        OpFunctionEnd"#;
    let folder = tempdir().unwrap();
    let (text, module) = (saved(folder.path(), "a.spvasm", assembly), folder.path().join("a.spv"));
    assert!(Command::new("spirv-as").arg(text).arg("-o").arg(&module).status().unwrap().success());
    let printed = compile(&["--spec", "3=10"], &[&module]).unwrap();
    assert!(printed.contains("; kernel store") && printed.contains("0x41200000"), "{printed}");
    assert!(compile(&["--spec", "4=1"], &[&module]).unwrap_err().contains("the id 4"));
}

const SUM: &str = "#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint count; float values[]; };
shared float staged[SIZE];
void main() {
  float sum = 0;
  for (uint i = gl_LocalInvocationIndex; i < count; i += 64)
    sum += values[i];
  staged[count] = sum;
  values[gl_LocalInvocationIndex] = staged[3 * count];
}";
const SCENE: &str = "Texture2D picture : register(t0);
SamplerState bilinear : register(s0);
cbuffer Look : register(b0) { float4 tint; };
float4 vs(float4 place : POSITION) : SV_Position { return place; }
float4 ps(float4 place : SV_Position) : SV_Target {
  return picture.Sample(bilinear, place.xy) * tint;
}";

fn json(options: &[&str], file: &Path) -> Value {
    serde_json::from_str(&compile(&[&["--json"], options].concat(), &[file]).unwrap()).unwrap()
}

fn first_stage(options: &[&str], file: &Path) -> Value {
    json(options, file)["pipelines"][0]["stages"][0].take()
}

/// The source of the first instruction that starts so.
fn source_of<'a>(stage: &'a Value, start: &str) -> &'a Value {
    let mut instructions = stage["instructions"].as_array().unwrap().iter();
    &instructions.find(|it| it["text"].as_str().unwrap().starts_with(start)).unwrap()["source"]
}

#[test]
fn a_listing_has_labels_and_lines_and_still_assembles() {
    let folder = tempdir().unwrap();
    let source =
        saved(folder.path(), "my sum.COMP", &format!("\u{feff}{}", SUM.replace('\n', "\r\n")));
    let listing =
        compile(&["-DSIZE=64", "--emit", "live,stats", "--wave-size", "64"], &[&source]).unwrap();
    for phrase in
        ["\nBB1:\n", "s_branch BB1 ", "my sum.COMP:8: sum += values[i];\n", "; Most live VGPRs: "]
    {
        assert!(listing.contains(phrase), "no {phrase:?} in:\n{listing}");
    }
    let assembled = Command::new("llvm-mc")
        .args(["-triple=amdgcn", "-mcpu=gfx1030", "-mattr=+wavefrontsize64", "-filetype=null"])
        .arg(saved(folder.path(), "sum.s", &listing))
        .output()
        .unwrap();
    assert!(assembled.status.success(), "{}", String::from_utf8_lossy(&assembled.stderr));
}

#[test]
fn json_has_branches_lines_and_live_registers() {
    let folder = tempdir().unwrap();
    let source = saved(folder.path(), "sum.comp.glsl", SUM);
    let stage = first_stage(&["-DSIZE=64"], &source);
    let instructions = stage["instructions"].as_array().unwrap();
    assert_eq!(stage["statistics"]["instructions"], instructions.len());
    let place = |key| instructions.iter().position(|it| it[key] == "BB1").unwrap();
    let live = |index: usize| instructions[index]["live"]["vgprs"].as_u64().unwrap();
    // The loop carries the sum, the counter and the invocation's index.
    assert!(place("label") < place("target"));
    assert_eq!([live(0), live(place("label")), live(instructions.len() - 1)], [1, 3, 0]);
    assert_eq!(source_of(&stage, "ds_write")["text"], "staged[count] = sum;");

    let only = first_stage(&["-DSIZE=64", "--emit", "stats"], &source);
    assert!(only["instructions"].is_null() && only["statistics"] == stage["statistics"]);
}

#[test]
fn the_advice_on_occupancy_gains_a_wave() {
    let folder = tempdir().unwrap();
    let source = saved(folder.path(), "sum.comp", SUM);
    let occupancy =
        |bytes: u64| first_stage(&[&format!("-DSIZE={}", bytes / 4)], &source)["occupancy"].take();
    assert_eq!(occupancy(256), json!({ "waves": 16, "slots": 16, "limits": [] }));
    let tight = occupancy(8000);
    let (limit, waves) = (&tight["limits"][0], tight["waves"].as_u64());
    assert!(limit["resource"] == "lds" && limit["used"] == 8000, "{tight}");
    let advised = limit["for_more"].as_u64().unwrap();
    assert!(occupancy(advised)["waves"].as_u64() > waves);
    assert_eq!(occupancy(advised + 4)["waves"].as_u64(), waves);

    let hungry = "#version 450
        layout(local_size_x = 64) in; layout(binding = 0) buffer Data { vec4 data[]; };
        void main() {
            vec4 held[16];
            for (int i = 0; i < 16; i++) held[i] = data[64 * i + gl_LocalInvocationIndex];
            for (int i = 0; i < 16; i++) data[64 * i + gl_LocalInvocationIndex] = held[15 - i];
        }";
    let tight =
        first_stage(&["--wave-size", "64"], &saved(folder.path(), "a.comp", hungry))["occupancy"]
            .take();
    let (limit, waves) = (&tight["limits"][0], tight["waves"].as_u64().unwrap());
    assert_eq!(limit["resource"], "vgprs");
    // A SIMD has 512 registers of 64 lanes.
    assert_eq!(512 / limit["for_more"].as_u64().unwrap(), waves + 1);
}

#[test]
fn the_wave_size_can_be_chosen() {
    let folder = tempdir().unwrap();
    let kernel = "kernel void fill(global int *out) { out[get_global_id(0)] = 1; }";
    for (name, text) in
        [("a.comp", COMPUTE), ("a.vert", VERTEX), ("a.frag", FRAGMENT), ("a.cl", kernel)]
    {
        for lanes in [32, 64] {
            let stage = first_stage(
                &["--validate", "--wave-size", &lanes.to_string()],
                &saved(folder.path(), name, text),
            );
            assert_eq!(stage["wave_size"], lanes, "{name}");
        }
    }
}

#[test]
fn a_kernels_lines_name_its_file() {
    let folder = tempdir().unwrap();
    let source =
        saved(folder.path(), "a \"b\".cl", "kernel void fill(global int *out) {\n  *out = 1;\n}");
    let pipeline = &json(&[], &source)["pipelines"][0];
    assert_eq!(pipeline["arguments"], json!([{ "name": "out", "offset": 0, "size": 8 }]));
    assert_eq!(
        *source_of(&pipeline["stages"][0], "global_store"),
        json!({ "file": source, "line": 2, "text": "*out = 1;" })
    );
}

#[test]
fn hlsl_goes_through_either_compiler() {
    let folder = tempdir().unwrap();
    let source = saved(folder.path(), "scene.hlsl", SCENE);
    for compiler in ["slangc", "glslangValidator"] {
        let options = ["--compiler", compiler, "--entry", "vs,ps", "--stage", "vertex,PS"];
        let stages = &json(&options, &source)["pipelines"][0]["stages"];
        assert_eq!([&stages[0]["shaders"][0], &stages[1]["shaders"][0]], ["Vertex", "Fragment"]);
        let place = source_of(&stages[1], "image_sample");
        assert_eq!(place["line"], 6, "{compiler}");
        assert_eq!(place["text"], "return picture.Sample(bilinear, place.xy) * tint;");
    }
}

#[test]
fn trouble_with_a_source_is_named() {
    let folder = tempdir().unwrap();
    let (sum, bare) =
        (saved(folder.path(), "sum.comp", SUM), saved(folder.path(), "a.glsl", COMPUTE));
    let cases: &[(&[&str], &Path, &str)] = &[
        (&[], &sum, "sum.comp:4: 'SIZE' : undeclared identifier"),
        (&[], &bare, "say --stage"),
        (&["--stage", "comp,frag"], &bare, "there are 1, and it has 2"),
        (&["--compiler", "dxc"], &sum, "GLSL is compiled by glslang"),
        (&["--compiler", "absent/glslang"], &sum, "needs absent/glslang, which is not installed"),
    ];
    for (options, file, cause) in cases {
        let complaint = compile(options, &[file]).unwrap_err();
        assert!(complaint.contains(cause), "{complaint}");
    }
    assert!(compile(&["--stage", "compute"], &[&bare]).unwrap().contains("s_endpgm"));
    assert!(compile(&["-X", "-DSIZE=4"], &[&sum]).unwrap().contains("s_endpgm"));
}

#[test]
fn each_shader_of_a_ray_tracing_pipeline_is_compiled() {
    let folder = tempfile::tempdir().unwrap();
    let source = |name, storage, body| {
        let text = format!(
            "#version 460\n#extension GL_EXT_ray_tracing : require
            layout(binding = 0) uniform accelerationStructureEXT scene;
            {storage} float value; void main() {{ {body}; }}"
        );
        saved(folder.path(), name, &text)
    };
    let (incoming, trace) =
        ("rayPayloadInEXT", "traceRayEXT(scene, 0, 1, 0, 0, 0, vec3(0), 0, vec3(1), 9, 0)");
    let files = [
        source("a.rgen", "layout(location = 0) rayPayloadEXT", trace),
        source("a.rint", "hitAttributeEXT", "value = 1; reportIntersectionEXT(2, 0)"),
        source("a.rahit", incoming, "if (value > 0) ignoreIntersectionEXT"),
        source("a.rchit", incoming, "value = gl_HitTEXT"),
        source("a.rmiss", incoming, "value = 0"),
        source("b.rmiss", incoming, "value = 1"),
        source("a.rcall", "callableDataInEXT", "value *= 2"),
    ];
    let text = compile(&["--validate"], &files.each_ref().map(PathBuf::as_path)).unwrap();
    assert_eq!(text.matches(" stage, wave32").count(), files.len(), "{text}");
    assert!(text.contains("s_swappc_b64") && text.contains("value *= 2"), "{text}");
    let other = saved(folder.path(), "a.comp", "#version 450\nvoid main() {}");
    assert!(compile(&[], &[&files[0], &other]).unwrap_err().contains("only with each other"));
}
