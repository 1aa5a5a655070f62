//! The passes after register allocation.

use expect_test::expect;
use scoria_isa::{Isa, Opcode};

use super::super::branches::tidy_branches;
use super::super::clauses::mark_clauses;
use super::super::encode::assemble;
use super::super::hazards::pad_hazards;
use super::super::lower::{Frame, lower_pseudo_instructions};
use super::super::mir::{ImageControl, Reg, pack};
use super::super::waits::insert_waits;
use super::{Program, check};

fn lower(program: &mut Program) {
    let frame = Frame { lane_slots: Reg::V0, scan_vgprs: Reg::V0, scratch_slots: 0, scratch: None };
    lower_pseudo_instructions(program, &frame);
}

#[test]
fn a_parallel_copy_reads_every_source_first() {
    let input = "block0:
        v0, v1, v2, v3 = copy v1, v2, v0, v0
        s0, s1, s2:2, s4:2 = copy s1, s0, s4:2, 0xffffffff
        -> end";
    check(
        input,
        lower,
        expect![[r#"
            block0:
              v3 = v_mov_b32 v0
              v2, v0 = v_swap_b32 v0, v2
              v0, v1 = v_swap_b32 v1, v0
              s2:2 = s_mov_b64 s4:2
              s4:2 = s_mov_b64 0xffffffff
              spare = s_mov_b32 s1
              s1 = s_mov_b32 s0
              s0 = s_mov_b32 spare
              -> end
        "#]],
    );
}

#[test]
fn loads_in_order_are_waited_for_one_by_one_and_scalar_loads_all_at_once() {
    let input = "block0:
        v1 = buffer_load_dword _, _, s0:4, 0
        v2 = buffer_load_dword _, _, s0:4, 0 #4
        s4 = s_load_dword s0:2, _
        s5 = s_load_dword s0:2, _ #4
        v3 = v_add_f32 s4, v1
        v3 = v_add_f32 s5, v2
        exp v3 #0x100
        v4 = v_mov_b32 v3
        v3 = v_mov_b32 0
        -> end";
    let pass = |program: &mut Program| {
        insert_waits(program, false);
        mark_clauses(program);
    };
    check(
        input,
        pass,
        expect![[r#"
        block0:
          s_clause #0x1
          v1 = buffer_load_dword _, _, s0:4, 0
          v2 = buffer_load_dword _, _, s0:4, 0 #0x4
          s_clause #0x1
          s4 = s_load_dword s0:2, _
          s5 = s_load_dword s0:2, _ #0x4
          s_waitcnt #0x71
          v3 = v_add_f32 s4, v1
          s_waitcnt #0x3f70
          v3 = v_add_f32 s5, v2
          exp v3 #0x100
          v4 = v_mov_b32 v3
          s_waitcnt #0xff0f
          v3 = v_mov_b32 0
          -> end
    "#]],
    );
}

#[test]
fn a_load_is_waited_for_round_a_back_edge() {
    let input = "block0:
        -> jump 1
      block1:
        v0 = v_not_b32 v1
        v1 = ds_read_b32 v0
        v2 = ds_read_b32 v3
        -> jump 1";
    check(
        input,
        |program| insert_waits(program, false),
        expect![[r#"
            block0:
              -> jump 1
            block1:
              s_waitcnt #0xc17f
              v0 = v_not_b32 v1
              v1 = ds_read_b32 v0
              v2 = ds_read_b32 v3
              -> jump 1
        "#]],
    );
}

fn divergent_if(then: &str) -> String {
    format!(
        "block0:
           s0:2 = s_and_saveexec_b64 vcc:2
           -> branch NoLanes 2 1
         block1:
           {then}
           -> jump 2
         block2:
           exec:2 = s_andn2_b64 s0:2, exec:2
           -> branch NoLanes 4 3
         block3:
           -> jump 4
         block4:
           exec:2 = s_mov_b64 s0:2
           v1 = v_mov_b32 v0
           -> end"
    )
}

#[test]
fn a_short_arm_is_not_skipped_but_a_memory_access_is() {
    check(
        &divergent_if("v0 = v_mov_b32 1"),
        tidy_branches,
        expect![[r#"
        block0:
          s0:2 = s_and_saveexec_b64 vcc:2
          v0 = v_mov_b32 1
          exec:2 = s_mov_b64 s0:2
          v1 = v_mov_b32 v0
          -> end
    "#]],
    );
    check(
        &divergent_if("ds_write_b32 v0, v0"),
        tidy_branches,
        expect![[r#"
        block0:
          s0:2 = s_and_saveexec_b64 vcc:2
          -> branch NoLanes 2 1
        block1:
          ds_write_b32 v0, v0
          -> jump 2
        block2:
          exec:2 = s_mov_b64 s0:2
          v1 = v_mov_b32 v0
          -> end
    "#]],
    );
}

#[test]
fn a_branch_beyond_sixteen_bits_computes_its_target() {
    let jump_over = |dwords: usize| {
        let text = format!(
            "block0:\n-> jump 2\nblock1:\n{}-> jump 2\nblock2:\ns_endpgm\n-> end",
            "s_nop\n".repeat(dwords)
        );
        assemble(&Program::parse(&text), Isa::Gfx10_3, &[]).code
    };
    // The encoder leaves a margin for the branches on the way, whose lengths it does not know yet.
    assert_eq!(jump_over(0x7fc0)[0] & 0xffff, 0x7fc0);
    // The literal counts from the end of `s_getpc`, so it also spans the four dwords after that.
    assert_eq!(jump_over(0x8000)[2], (0x8000 + 4) * 4);
}

/// The `s_nop`s that padding adds, as their immediates with the opcodes that follow them.
fn padding(input: &str) -> Vec<(u32, &'static str)> {
    let mut program = Program::parse(input);
    pad_hazards(&mut program, Isa::Gfx10_3);
    let pairs = program.insts.windows(2).filter(|pair| pair[0].opcode() == Some(Opcode::SNop));
    pairs.map(|pair| (pair[0].imm, pair[1].opcode().unwrap().name())).collect()
}

#[test]
fn a_long_image_instruction_keeps_away_from_a_write_of_exec() {
    let pad = |between: &str, first: &str| {
        let mut program = Program::parse(&format!(
            "block0:
               exec:2 = s_mov_b64 s0:2
               {between}
               v0 = image_sample_d {first}, _, s8:8, s4:4, v2, v3, v4, v5, v6
               -> end"
        ));
        let control = ImageControl { dim: 1, dmask: 1, d16: false };
        program.insts.last_mut().unwrap().imm = pack(control);
        padding(&program.to_string())
    };
    assert_eq!(pad("", "v9"), [(0, "image_sample_d")]);
    assert_eq!(pad("-> jump 1\nblock1:", "v9"), [(0, "image_sample_d")]);
    assert_eq!(pad("-> branch NoLanes 1 1\nblock1:", "v9"), []);
    assert_eq!(pad("s2 = s_mov_b32 0", "v9"), []);
    assert_eq!(pad("", "v1"), []);
}

#[test]
fn the_denormal_mode_changes_three_wait_states_after_a_float_atomic() {
    let pad =
        |rest: &str| padding(&format!("block0:\nglobal_atomic_fmax v0, v1, s0:2\n{rest}\n-> end"));
    assert_eq!(pad("s_denorm_mode"), [(2, "s_denorm_mode")]);
    assert_eq!(
        pad("s_round_mode\n-> branch NoLanes 1 1\nblock1:\ns_denorm_mode"),
        [(0, "s_denorm_mode")]
    );
    assert_eq!(pad("v0 = v_mov_b32 0\ns_denorm_mode"), []);
    assert_eq!(pad("s_setpc_b64 s0:2"), [(1, "s_setpc_b64")]);
}
