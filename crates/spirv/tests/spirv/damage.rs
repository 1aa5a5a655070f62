//! What is refused, and why. `tests/fuzz` tries modules that are damaged at random.

use scoria_ir::Stage;
use scoria_spirv::{Options, Problem};

use crate::{assembly, glsl};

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
