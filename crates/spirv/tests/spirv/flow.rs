//! Control flow in the shapes that are hardest to reduce to ifs and single-level breaks.

use scoria_ir::{Op, Stage};

use crate::{assembly, compute, run, translate};

#[test]
fn a_return_leaves_two_loops_and_a_switch() {
    let module = compute(
        "uint find(uint wanted) {
            for (uint i = 0; i < data[4]; i++)
                for (uint j = 0; j < data[4]; j++)
                    switch (j) {
                        case 0: continue;
                        default: if (i + j == wanted) return 10 * i + j;
                    }
            return 99;
        }
        void main() { data[lane] = find(lane); }",
    );
    assert_eq!(run(&module, &[0, 0, 0, 0, 3]), [99, 1, 2, 12, 3]);
}

#[test]
fn cases_fall_through_the_default() {
    let module = compute(
        "void main() {
            uint x = 0;
            switch (lane) { case 2: x += 1; default: x += 10; case 0: x += 100; break; case 3: x += 1000; }
            data[lane] = x;
        }",
    );
    assert_eq!(run(&module, &[0; 4]), [100, 110, 111, 1000]);
}

#[test]
fn a_case_falls_through_to_an_earlier_block() {
    let blocks = "OpSelectionMerge %merge None
        OpSwitch %lane %merge 1 %first 2 %second
        %second = OpLabel
        %x = OpPhi %uint %c2 %entry %c5 %first
        OpBranch %merge
        %first = OpLabel
        OpBranch %second
        %merge = OpLabel
        %y = OpPhi %uint %c9 %entry %x %second
        OpStore %out %y
        OpReturn";
    assert_eq!(run(&assembly("", blocks), &[0; 4]), [9, 5, 2, 9]);
}

#[test]
fn phis_of_a_single_block_loop_swap() {
    let blocks = "OpBranch %loop
        %loop = OpLabel
        %a = OpPhi %uint %c3 %entry %b %loop
        %b = OpPhi %uint %c7 %entry %a %loop
        %i = OpPhi %uint %c0 %entry %next %loop
        %next = OpIAdd %uint %i %c1
        %again = OpULessThan %bool %i %lane
        OpLoopMerge %merge %loop None
        OpBranchConditional %again %loop %merge
        %merge = OpLabel
        OpStore %out %a
        OpReturn";
    assert_eq!(run(&assembly("", blocks), &[0; 4]), [3, 7, 3, 7]);
}

#[test]
fn a_value_outlives_its_arm_when_the_other_returns() {
    let blocks = "%small = OpULessThan %bool %lane %c3
        OpSelectionMerge %merge None
        OpBranchConditional %small %inside %leave
        %inside = OpLabel
        %old = OpLoad %uint %out
        %zero = OpIEqual %bool %lane %c0
        OpBranchConditional %zero %merge %more
        %more = OpLabel
        OpStore %out %c9
        OpBranch %merge
        %leave = OpLabel
        OpReturn
        %merge = OpLabel
        %now = OpLoad %uint %out
        %sum = OpIAdd %uint %old %now
        OpStore %out %sum
        OpReturn";
    assert_eq!(run(&assembly("", blocks), &[1, 2, 3, 4]), [2, 11, 12, 4]);
}

#[test]
fn an_early_return_costs_one_if_and_no_flag() {
    let shader = translate(
        &compute("void main() { if (lane > 1) return; data[lane] = 1; }"),
        Stage::Compute,
    );
    let count = |op| shader.body.insts().iter().filter(|inst| inst.op == op).count();
    assert_eq!((count(Op::If), count(Op::Phi)), (1, 0), "{shader}");
}

#[test]
fn lanes_meet_again_after_a_continue() {
    let module = compute(
        "void main() {
            for (uint i = 0; i < data[4]; i += subgroupBallot(true).x) { if (lane < 2) continue; data[lane]++; }
        }",
    );
    assert_eq!(run(&module, &[0, 0, 0, 0, 30]), [0, 0, 2, 2, 30]);
}

#[test]
fn a_merge_is_not_read_when_the_lanes_that_fall_through_all_return() {
    let blocks = "OpSelectionMerge %merge None
        OpSwitch %lane %default 0 %first 1 %second
        %first = OpLabel
        OpBranch %second
        %second = OpLabel
        OpStore %out %c7
        OpReturn
        %default = OpLabel
        OpSelectionMerge %dead None
        OpBranchConditional %leaves %leave %dead
        %leave = OpLabel
        OpReturn
        %dead = OpLabel
        %x = OpIAdd %uint %lane %c1
        OpBranch %merge
        %merge = OpLabel
        OpStore %out %x
        OpReturn";
    assert_eq!(run(&assembly("%leaves = OpSpecConstantTrue %bool", blocks), &[0; 4]), [7, 7, 0, 0]);
}

#[test]
fn arms_that_meet_before_their_merge_read_the_shared_block_once() {
    let blocks = "%small = OpULessThan %bool %lane %c2
        OpSelectionMerge %merge None
        OpBranchConditional %small %then %else
        %then = OpLabel
        OpBranch %join
        %else = OpLabel
        OpBranch %join
        %join = OpLabel
        %x = OpPhi %uint %c3 %then %c5 %else
        %count = OpAtomicIAdd %uint %out %c1 %c0 %x
        %sum = OpIAdd %uint %count %x
        OpBranch %merge
        %merge = OpLabel
        %twice = OpIMul %uint %sum %c2
        OpStore %out %twice
        OpReturn";
    let module = assembly("", blocks);
    assert_eq!(run(&module, &[1, 2, 3, 4]), [8, 10, 16, 18]);
    let body = translate(&module, Stage::Compute).body;
    assert_eq!(body.insts().iter().filter(|inst| inst.op == Op::Atomic).count(), 1);
}

#[test]
fn a_default_that_every_case_falls_into_dominates_the_merge() {
    let blocks = "OpSelectionMerge %merge None
        OpSwitch %lane %default 1 %case
        %default = OpLabel
        %x = OpPhi %uint %c2 %entry %c5 %case
        %sum = OpIAdd %uint %x %lane
        OpBranch %merge
        %case = OpLabel
        OpBranch %default
        %merge = OpLabel
        OpStore %out %sum
        OpReturn";
    assert_eq!(run(&assembly("", blocks), &[0; 4]), [2, 6, 4, 5]);
}
