//! Graphics shaders from Slang. `crates/spirv/tests/spirv/tools.rs` has compute shaders from every tool.

use std::process::Command;

use ash::vk::{self, ShaderStageFlags as Stages};
use scoria_tests::{
    Gpu, GraphicsState, Image, Shader, fragment_shader, on_both_drivers, run_to_end, vertex_shader,
};

const SLANG: &str = "
    struct Push { float2x2 turn; };
    [[vk::push_constant]] Push push;
    struct Varyings { float4 position : SV_Position; float2 at; nointerpolation uint tag; };
    [shader(\"vertex\")] Varyings place(uint index : SV_VertexID) {
        float2 corner = float2(index & 1, index >> 1) * 4 - 1;
        return { float4(corner, 0, 1), mul(push.turn, corner), index + 7 };
    }
    [shader(\"fragment\")] float4 shade(Varyings in) : SV_Target {
        float slope = ddx(in.at.y);
        if (in.position.x > 6) discard;
        return float4(in.at, slope, in.tag);
    }";

const VERTEX: &str = "
    layout(push_constant) uniform Push { layout(row_major) mat2 turn; };
    layout(location = 0) out vec2 at; layout(location = 1) out uint tag;
    void main() {
        vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1;
        gl_Position = vec4(corner, 0, 1); at = turn * corner; tag = gl_VertexIndex + 7;
    }";

const FRAGMENT: &str = "
    layout(location = 0) in vec2 at; layout(location = 1) flat in uint tag;
    layout(location = 0) out vec4 color;
    void main() { color = vec4(at, dFdx(at.y), tag); if (gl_FragCoord.x > 6) discard; }";

pub fn slang(stage: Stages, text: &str, options: &[&str]) -> Shader {
    let folder = tempfile::tempdir().unwrap();
    let [source, module] = ["shader.slang", "shader.spv"].map(|name| folder.path().join(name));
    std::fs::write(&source, text).unwrap();
    let mut slangc = Command::new("slangc");
    slangc.env_remove("LD_PRELOAD").arg(source).args(options).arg("-O0");
    run_to_end(slangc.args(["-matrix-layout-row-major", "-o"]).arg(&module)).unwrap();
    let words = bytemuck::pod_collect_to_vec(&std::fs::read(module).unwrap());
    Shader { stage, words, constants: Vec::new() }
}

fn picture(gpu: &Gpu, vertex: Shader, fragment: Shader) -> Vec<[f32; 4]> {
    let (format, usage) = (vk::Format::R32G32B32A32_SFLOAT, vk::ImageUsageFlags::COLOR_ATTACHMENT);
    let image = gpu.image(&Image::describe(format, [8, 8], usage));
    let pass = gpu.pass(&[&image], None);
    let pipeline =
        gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &GraphicsState::default());
    gpu.run(|commands| {
        commands.in_pass(&pass, || {
            commands.push(&pipeline, &[1f32, 2.0, 4.0, 8.0]);
            commands.draw(&pipeline, 3);
        })
    });
    gpu.download(&image, 0)
}

#[test]
fn slang_draws_what_glsl_draws() {
    on_both_drivers(|gpu| {
        let expected = picture(gpu, vertex_shader(VERTEX), fragment_shader(FRAGMENT));
        assert_eq!([expected[0], expected[7]], [[-2.625, -10.5, 1.0, 7.0], [0.0; 4]]);
        for debug in ["-g0", "-g2"] {
            let vertex = slang(Stages::VERTEX, SLANG, &["-entry", "place", debug]);
            let fragment = slang(Stages::FRAGMENT, SLANG, &["-entry", "shade", debug]);
            assert_eq!(picture(gpu, vertex, fragment), expected, "{debug}");
        }
    });
}
