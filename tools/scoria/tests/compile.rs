//! `scoria compile`, as a user runs it.

use std::path::{Path, PathBuf};
use std::process::Command;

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
fn mistakes_are_named() {
    let folder = tempdir().unwrap();
    let shader = spirv(folder.path(), "a.comp", COMPUTE);
    let (cut, bytes) = (folder.path().join("cut.spv"), std::fs::read(&shader).unwrap());
    std::fs::write(&cut, &bytes[..30 * 4 + 2]).unwrap();
    let cases: [(&[&str], &[&Path], &str); 5] = [
        (&[], &[&folder.path().join("a.comp")], "glslangValidator"),
        (&[], &[&folder.path().join("absent.spv")], "cannot read"),
        (&[], &[&cut], "cut short"),
        (&["--entry", "other"], &[&shader], "the module has: main"),
        (&[], &[&shader, &shader], "two Compute shaders"),
    ];
    for (options, files, cause) in cases {
        let complaint = compile(options, files).unwrap_err();
        assert!(complaint.contains(cause), "{complaint}");
    }
}
