//! Depth costs no stack.

use scoria_ir::Stage;

use crate::{assembly, translate};

const DEPTH: usize = 1000;

fn translate_on_a_small_stack(module: Vec<u32>) -> usize {
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    thread
        .spawn(move || translate(&module, Stage::Compute).body.value_count())
        .unwrap()
        .join()
        .unwrap()
}

#[test]
fn deeply_nested_ifs() {
    let open = |level| {
        format!(
            "%x{level} = OpLoad %uint %out
            %test{level} = OpULessThan %bool %x{level} %lane
            OpSelectionMerge %merge{level} None
            OpBranchConditional %test{level} %then{level} %merge{level}
            %then{level} = OpLabel\n"
        )
    };
    let close = |level| format!("OpBranch %merge{level}\n%merge{level} = OpLabel\n");
    let (opening, closing): (String, String) =
        ((0..DEPTH).map(open).collect(), (0..DEPTH).rev().map(close).collect());
    let size = translate_on_a_small_stack(assembly(
        "",
        &format!("{opening}OpStore %out %c1\n{closing}OpReturn"),
    ));
    assert!((5 * DEPTH..6 * DEPTH).contains(&size), "{size}");
}

#[test]
fn a_long_chain_of_calls() {
    let function = |level: usize| {
        let body = match level.checked_sub(1) {
            Some(inner) => format!("%call{level} = OpFunctionCall %void %f{inner}"),
            None => "%first = OpAccessChain %word_pointer %data %c0 %c0\nOpStore %first %c1".into(),
        };
        format!(
            "%f{level} = OpFunction %void None %procedure\n%start{level} = OpLabel\n{body}\nOpReturn\nOpFunctionEnd\n"
        )
    };
    let functions: String = (0..=DEPTH).map(function).collect();
    let size = translate_on_a_small_stack(assembly(
        &functions,
        &format!("%call = OpFunctionCall %void %f{DEPTH}\nOpReturn"),
    ));
    assert_eq!(size, 4, "one store and its operands");
}
