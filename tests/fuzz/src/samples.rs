//! The pipelines that every target's seeds are made from.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use scoria_pipeline::Pipeline;

/// The files in `shaders/` that make up each.
const FILES: [&[&str]; 9] = [
    &["flow.comp"],
    &["memory.comp"],
    &["numbers.comp"],
    &["subgroup.comp"],
    &["skin.vert"],
    &["shadow.frag"],
    &["skin.vert", "texture.frag"],
    &["skin.vert", "points.geom"],
    &["skin.vert", "patch.tesc", "patch.tese"],
];

fn run_tool(tool: &mut Command, input: &Path, output: &Path) -> Vec<u8> {
    let ran = tool.arg("-o").args([output, input]).output().expect("the tool is on the PATH");
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));
    std::fs::read(output).expect("the tool wrote its output")
}

/// A shader as glslang writes it, and with the phis and merged returns of `spirv-opt`.
fn forms(name: &str) -> [Vec<u8>; 2] {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders").join(name);
    let folder = tempfile::tempdir().expect("a temporary folder can be made");
    let [plain, optimized] = ["plain", "optimized"].map(|name| folder.path().join(name));
    let options = ["-V", "-g0", "--target-env", "vulkan1.2"];
    [
        run_tool(Command::new("glslangValidator").args(options), &source, &plain),
        run_tool(Command::new("spirv-opt").arg("-O"), &plain, &optimized),
    ]
}

/// The modules of each pipeline, end to end.
pub static MODULES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let in_both_forms = |names: &[&str]| {
        let forms: Vec<_> = names.iter().map(|name| forms(name)).collect();
        [0, 1].map(|form| forms.iter().flat_map(|forms| &forms[form]).copied().collect())
    };
    FILES.into_iter().flat_map(in_both_forms).collect()
});

pub static PIPELINES: LazyLock<Vec<Pipeline>> = LazyLock::new(|| {
    let compile = |input: &Vec<u8>| crate::spirv::compile(input).expect("a sample compiles");
    MODULES.iter().step_by(2).map(compile).collect()
});
