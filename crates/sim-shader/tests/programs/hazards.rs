//! Each of RDNA 3's hazards is reported, and the nearest sequence that is safe is not.

use super::*;

const NAVI31: Stage = Stage { card: Card::NAVI31, size: WaveSize::Wave64, kind: Kind::Compute };
const STRIX1: Stage = Stage { card: Card::STRIX1, ..NAVI31 };
const WAVE32: Stage = Stage { size: WaveSize::Wave32, ..NAVI31 };
const RESULTS: &str = "s_waitcnt_depctr 0x0fff;";

fn others(count: usize) -> String {
    "v_mov_b32 v15, 0;".repeat(count)
}

#[test]
fn a_permlane_keeps_away_from_a_cmpx() {
    for stage in [NAVI31, STRIX1] {
        let source = "v_cmpx_eq_u32 v0, v0; s_nop 9; v_nop; v_permlane64_b32 v1, v0";
        let report = stage.mutate(source, ("v_nop", "s_nop 0"), "cmpx-before-permlane");
        assert!(report.contains("missing before it: `v_nop`"), "{report}");
        stage.mutate(
            &source.replace("v_nop", "").replace("cmpx_eq_u32", "cmp_eq_u32 vcc,"),
            ("cmp_eq_u32 vcc,", "cmpx_eq_u32"),
            "cmpx-before-permlane",
        );
    }
}

#[test]
fn a_parameter_load_waits_for_the_last_use_of_its_register() {
    let rule = "alu-before-parameter-load";
    let source = |between: &str, count| {
        format!("v_mov_b32 v2, v1; {between} lds_param_load v1, attr0.x wait_vdst:{count}")
    };
    STRIX1.mutate(&source(&others(2), 2), ("vdst:2", "vdst:3"), rule);
    NAVI31.mutate(&source(&others(15), 15), (&others(1), ""), rule);
    NAVI31.mutate(&source("ds_load_u8 v3, v0;", 15), ("ds_load_u8 v3, v0", "s_nop 0"), rule);
    NAVI31.mutate(&source("", 15).replace("v2, v1", "v2, v0"), ("v2, v0", "v1, v0"), rule);
    // A transcendental instruction may end before earlier ones, and so spoils the count.
    NAVI31.mutate(&source(&others(2), 2), ("v_mov_b32 v15", "v_rcp_f32 v14"), rule);
}

#[test]
fn a_parameter_load_waits_until_memory_has_read_its_register() {
    for (access, cure) in [
        ("global_store_b8 v0, v1, s[0:1]", "s_waitcnt_depctr 0xffe3"),
        ("global_store_b8 v0, v1, s[0:1]", "s_waitcnt_vscnt null, 0"),
        ("global_load_u8 v2, v1, s[0:1]", "s_waitcnt vmcnt(0)"),
        ("ds_store_b8 v0, v1", "v_nop"),
    ] {
        let source = format!("{access}; {cure}; lds_param_load v1, attr0.x");
        NAVI31.mutate(&source, (cure, "s_waitcnt expcnt(0)"), "memory-before-parameter-load");
    }
}

#[test]
fn a_transcendental_result_takes_its_time() {
    let source = |between: &str| format!("v_rcp_f32 v1, v0; {between} v_fmac_f32 v1, v0, v0");
    let exp = "v_exp_f32 v2, v0;";
    for (between, dropped) in
        [(&*others(6), &*others(1)), (&exp.repeat(2), exp), (RESULTS, RESULTS)]
    {
        NAVI31.mutate(&source(between), (dropped, ""), "transcendental-use");
    }
    WAVE32.mutate(
        "v_rcp_f32 v3, v0; v_dual_mov_b32 v1, v0 :: v_dual_mov_b32 v2, v5",
        ("v5", "v3"),
        "transcendental-use",
    );
    STRIX1.passes(&source(""));
}

#[test]
fn results_from_both_sides_of_a_write_to_exec_do_not_meet() {
    let source = |[a, b, c]: [usize; 3], wait: &str| {
        let [a, b, c] = [a, b, c].map(others);
        format!(
            "v_mov_b32 v1, 0; {a} s_mov_b32 exec_lo, 1; {b} v_mov_b32 v2, 0; {c} {wait} v_or_b32 v3, v1, v2"
        )
    };
    let worst = source([1, 1, 4], "");
    for safe in [[2, 1, 4], [1, 2, 4], [1, 1, 5]].map(|between| source(between, "")) {
        STRIX1.mutate(&safe, (&safe, &worst), "partial-forwarding");
    }
    NAVI31.mutate(&source([0; 3], RESULTS), (RESULTS, ""), "partial-forwarding");
    NAVI31.mutate(&worst.replace("v1, v2", "v2, v2"), ("v2, v2", "v1, v2"), "partial-forwarding");
    WAVE32.passes(&worst);
}

#[test]
fn a_rewritten_lane_mask_is_waited_for() {
    let rule = "mask-write";
    let scalar = "v_cndmask_b32 v1, 0, 1, s[4:5]; s_mov_b64 s[4:5], 0; s_waitcnt_depctr 0xfffe; s_mov_b32 s6, s5";
    STRIX1.mutate(scalar, ("0xfffe", "0xfffd"), rule);
    let unwaited = scalar.replace("0xfffe", "0xffff");
    // Any vector instruction that reads an SGPR ends the first one's hold on its mask.
    NAVI31.mutate(
        &unwaited.replace("s_mov_b64", "v_mov_b32 v2, s9; s_mov_b64"),
        ("s9", "v9"),
        rule,
    );
    WAVE32.passes(&unwaited.replace("1, s[4:5]", "1, s5"));
    for (mask, wait, other) in [("vcc", "0xfffd", "0xf1ff"), ("s[4:5]", "0xf1ff", "0xfffd")] {
        let select = format!("v_cndmask_b32 v1, 0, v0, {mask}");
        let source =
            format!("{select}; v_cmp_eq_u32 {mask}, 0, v0; s_waitcnt_depctr {wait}; {select}");
        NAVI31.mutate(&source, (wait, other), rule);
    }
    NAVI31.mutate(&format!("s_mov_b64 exec, 1; {unwaited}"), ("exec, 1", "exec, -1"), rule);
}

#[test]
fn a_nop_comes_before_the_vgprs_are_freed() {
    let source = "s_nop 0; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)";
    NAVI31.mutate(source, ("s_nop 0", "s_nop 0; v_nop"), "nop-before-dealloc");
}

#[test]
fn exports_have_their_priorities() {
    let pixel = |stage| Stage { kind: Kind::Pixel, ..stage };
    let source = "s_setprio 2; exp mrt0 v0, v0, v0, v0; exp mrt1 v0, v0, v0, v0
                  s_setprio 0; s_waitcnt_expcnt null, 0; s_nop 0; s_nop 0; s_setprio 3
                  v_mov_b32 v1, 0; exp mrt2 v1, v1, v1, v1 done; s_setprio 0; s_nop 1; s_nop 2";
    for step in [
        "s_setprio 2",
        "s_setprio 0",
        "s_waitcnt_expcnt null, 0",
        "s_nop 0",
        "s_setprio 3",
        "s_nop 2",
    ] {
        pixel(STRIX1).mutate(source, (step, ""), "export-priority");
        pixel(NAVI31).passes(&source.replacen(step, "", 1));
    }
    STRIX1.passes("v_mov_b32 v1, 0");
}

#[test]
fn only_the_path_that_a_wave_takes_counts() {
    let source =
        "s_cmp_eq_u32 0, 0; s_cbranch_scc1 joined; v_rcp_f32 v1, v0; joined: v_mov_b32 v2, v1";
    NAVI31.mutate(source, ("scc1", "scc0"), "transcendental-use");
    let looped = "s_mov_b32 s4, 0; again: v_mov_b32 v2, v1; v_rcp_f32 v1, v0
                  s_add_u32 s4, s4, 1; s_cmp_lt_u32 s4, 1; s_cbranch_scc1 again";
    NAVI31.mutate(looped, ("lt_u32 s4, 1", "lt_u32 s4, 2"), "transcendental-use");
}

#[test]
fn a_hazard_follows_a_wave_into_another_program() {
    let jump = format!("s_mov_b64 s[8:9], {}; s_setpc_b64 s[8:9]; .p2align 8;", CODE + 256);
    let source = format!("v_rcp_f32 v1, v0; {RESULTS} {jump} v_mov_b32 v2, v1");
    NAVI31.mutate(&source, (RESULTS, ""), "transcendental-use");
    let source = format!("v_mov_b32 v1, 0; {jump} lds_param_load v1, attr0.x wait_vdst:0");
    NAVI31.mutate(&source, ("vdst:0", "vdst:1"), "alu-before-parameter-load");
}

#[test]
fn a_matrix_product_is_not_the_next_ones_factor() {
    let product = |result, factor| {
        format!("v_wmma_f16_16x16x16_f16 v[{result}], v[0:7], v[{factor}], v[8:11];")
    };
    let source = format!("{} s_nop 9; v_nop; {}", product("8:11", "0:7"), product("12:15", "4:11"));
    for stage in [NAVI31, STRIX1] {
        stage.mutate(&source, ("v_nop", "s_nop 0"), "matrix-factor");
        stage.passes(&source.replace("v_nop", "").replace("4:11", "0:7"));
    }
}
