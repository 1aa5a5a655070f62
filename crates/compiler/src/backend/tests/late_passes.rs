//! The passes after register allocation.

use expect_test::expect;
use scoria_isa::Isa;

use super::super::branches::tidy_branches;
use super::super::clauses::mark_clauses;
use super::super::lower::{Frame, lower_pseudo_instructions};
use super::super::mir::Reg;
use super::super::waits::{Policy, insert_waits};
use super::{Program, check, check_on};

fn lower(program: &mut Program) {
    let frame = Frame {
        lane_slots: Reg::V0,
        work_vgprs: Reg::V0.plus(9),
        scratch_slots: 0,
        scratch: None,
        stack: None,
    };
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
        insert_waits(program, Policy::default());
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
        |program| insert_waits(program, Policy::default()),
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
fn parameters_are_loaded_again_only_if_they_have_moved() {
    let input = "block0:
        %0:v1@v2 = lds_param_load s0& #0x1
        %1:v1@v3 = lds_param_load s0& #0x2
        %1:v1@v4 = copy %1:v1@v3
        v5 = interpolate %0:v1@v2, v0, v1, s0& #0x1
        v6 = interpolate %1:v1@v4, v0, v1, s0& #0x2
        v7 = interpolate _, s0& #0x20003
        -> end";
    check_on(
        Isa::Gfx11,
        input,
        lower,
        expect![[r#"
        block0:
          m0 = s_mov_b32 s0
          %0:v1@v2 = lds_param_load m0& #0x1
          %1:v1@v3 = lds_param_load m0& #0x2
          v4 = v_mov_b32 v3
          v5 = v_interp_p10_f32 %0:v1@v2, v0, %0:v1@v2 #0x7
          v5 = v_interp_p2_f32_inreg %0:v1@v2, v1, v5 #0x7
          %1:v1@v4 = lds_param_load m0& #0x2
          v6 = v_interp_p10_f32 %1:v1@v4, v0, %1:v1@v4 #0x7
          v6 = v_interp_p2_f32_inreg %1:v1@v4, v1, v6 #0x7
          v9 = lds_param_load m0& #0x20003
          v7 = v_mov_b32 v9 [DPP]
          -> end
    "#]],
    );
}

#[test]
fn an_interpolation_carries_its_own_wait_and_flat_inputs_share_one() {
    let input = "block0:
        v2 = lds_param_load m0&
        v3 = lds_param_load m0&
        v4 = lds_param_load m0&
        v5 = v_interp_p10_f32 v2, v0, v2 #7
        v5 = v_interp_p2_f32_inreg v2, v1, v5 #7
        v6 = v_mov_b32 v3
        v7 = v_mov_b32 v4
        -> end";
    check_on(
        Isa::Gfx11,
        input,
        |program| insert_waits(program, Policy::default()),
        expect![[r#"
            block0:
              v2 = lds_param_load m0&
              v3 = lds_param_load m0&
              v4 = lds_param_load m0&
              v5 = v_interp_p10_f32 v2, v0, v2 #0x2
              v5 = v_interp_p2_f32_inreg v2, v1, v5 #0x7
              s_waitcnt #0xfff0
              v6 = v_mov_b32 v3
              v7 = v_mov_b32 v4
              -> end
        "#]],
    );
}

#[test]
fn a_wave_frees_its_vgprs_only_if_it_ends_with_stores_and_no_export() {
    let frees = |isa, before: &str| {
        let text = format!("block0:\n{before}\ns_endpgm\n-> end");
        let mut program = Program { isa, ..Program::parse(&text) };
        insert_waits(&mut program, Policy { frees_vgprs: true, always: false });
        program.to_string().contains("s_sendmsg #0x3\n  s_endpgm")
    };
    let store = "global_store_dword v0, v1, s0:2";
    assert!(frees(Isa::Gfx11, store));
    assert!(!frees(Isa::Gfx10_3, store));
    assert!(!frees(Isa::Gfx11, "ds_write_b32 v0, v1"));
    assert!(!frees(Isa::Gfx11, &format!("{store}\nexp v0 #0x100")));
}
