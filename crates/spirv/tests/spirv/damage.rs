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

#[test]
fn branches_may_not_leave_any_number_of_constructs() {
    let each = |line: fn(u32) -> String| (0..20).map(line).collect::<String>();
    let opening = each(|n| {
        format!(
            "OpSelectionMerge %merge{n} None OpBranchConditional %test %in{n} %merge{n} %in{n} = OpLabel "
        )
    });
    let exits = each(|n| format!("OpBranchConditional %test %merge{n} %on{n} %on{n} = OpLabel "));
    let closing = each(|n| format!("OpBranch %merge{0} %merge{0} = OpLabel ", 19 - n));
    let blocks =
        format!("%test = OpULessThan %bool %lane %c2 {opening} {exits} {closing} OpReturn");
    let expected = Problem::Invalid("branches leave too many constructs at once");
    assert_eq!(problem(&assembly("", &blocks)), expected);
}

#[test]
fn only_some_built_ins_are_outputs() {
    let declarations = "OpDecorate %facing BuiltIn FrontFacing
        %flag_pointer = OpTypePointer Output %bool
        %facing = OpVariable %flag_pointer Output";
    let module = assembly(declarations, "%flag = OpLoad %bool %facing\nOpReturn");
    assert_eq!(problem(&module), Problem::Invalid("that built-in is not an output"));
}
