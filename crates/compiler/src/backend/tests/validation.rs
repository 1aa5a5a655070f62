//! The validator and the allocation checker reject what they should.

use super::super::regalloc::check_allocation;
use super::super::validate::validate_ssa;
use super::Program;

#[test]
fn the_validator_names_each_broken_rule() {
    let cases = [
        ("%3:v1 = v_mov_b32 %4:v1", "read before it is defined"),
        ("%2:v1 = v_mov_b32 0", "defined twice"),
        ("%3:v1 = phi", "not at the start"),
        ("%3:s1 = s_cselect_b32 1, 0", "nothing has set SCC"),
        ("%3:s1 = s_mov_b32 %2:v1", "cannot reach a VGPR"),
        ("%3:s1 = copy %2:v1", "cannot be copied"),
        ("%3:v1 = v_fma_f32 %0:s1, %1:s1, 0x12345", "too many scalar sources"),
        ("%3:v1 = v_fma_f32 %2:v1, 0x12345, 0x54321", "two literals"),
        ("%3:v1 = v_add_nc_u32 -%2:v1, 1", "only a float"),
        ("%3:s1 = v_cmp_eq_u32 %2:v1, 1", "wrong width"),
        ("%3:v2 = collect %2:v1", "do not make up"),
        ("ds_write_b32 %0:s1, %2:v1", "wrong file"),
        ("%2:v1 = feed 0", "not in the one successor"),
    ];
    let verdict = |line| {
        validate_ssa(&Program::parse(&format!(
            "block0:\n%0:s1, %1:s1, %2:v1 = start\n{line}\n-> end"
        )))
    };
    assert!(verdict("%3:v1 = v_fma_f32 %0:s1, %1:s1, %2:v1").is_ok());
    for (line, complaint) in cases {
        let violation = verdict(line).expect_err(line);
        assert!(violation.message.contains(complaint), "{line}: {}", violation.message);
        assert_eq!(violation.inst, 1);
    }
}

fn branch_that_writes(register: &str) -> Program {
    Program::parse(&format!(
        "block0:
           %0:s1@s0, %1:v1@v0 = start
           -> branch NoLanes 2 1; lanes 1 2
         block1:
           %2:{register} = copy 7
           -> jump 2; lanes 3
         block2:
           %3:v1@v1 = v_add_nc_u32 %0:s1@s0, %1:v1@v0
           -> jump 3; lanes 3
         block3:
           -> end"
    ))
}

#[test]
fn one_arm_may_overwrite_the_other_arms_vgpr_but_not_its_sgpr() {
    assert!(check_allocation(&branch_that_writes("v1@v0")).is_ok());
    let violation = check_allocation(&branch_that_writes("s1@s0")).unwrap_err();
    assert_eq!(violation.message, "%0:s1 is not in s0");
}

#[test]
fn the_checker_follows_back_edges_and_alignment() {
    let looping = "block0:\n%0:v1@v0 = start\n-> jump 1; lanes 1\nblock1:\n%1:v1@v0 = v_mov_b32 %0:v1@v0\n-> jump 1; lanes 1";
    assert!(check_allocation(&Program::parse(looping)).is_err());
    assert!(check_allocation(&Program::parse("block0:\n%0:s2@s1 = copy 0\n-> end")).is_err());
}
