//! Bodies whose code differs between generations, from selection to the end.

use expect_test::{Expect, expect};
use scoria_hw::chip::Chip;
use scoria_ir::{Builder, Op, Value};
use scoria_isa::{Entry, Export, ExportTarget, WaveSize};

use super::super::{Debug, Options, compile};
use crate::abi::{ArgumentLayout, File};
use crate::amd;

/// Compiles a pixel shader of two SGPRs and two VGPRs.
fn check(chip: Chip, build: impl FnOnce(&mut Builder, [Value; 2], [Value; 2]), expected: Expect) {
    let mut layout = ArgumentLayout::new();
    let mut b = Builder::with_intrinsics(amd::INTRINSICS);
    let [scalars, vectors] = File::ALL.map(|file| {
        [(); 2].map(|()| {
            let argument = layout.add(file, 1);
            amd::argument(&mut b, &layout, argument)
        })
    });
    build(&mut b, scalars, vectors);
    let debug =
        Debug { disassemble: true, validate: true, no_delay_hints: true, ..Debug::default() };
    let options = Options {
        pixel_inputs: Some(1),
        entry: Entry::LaunchToExport,
        debug,
        ..Options::new(chip, WaveSize::Wave64)
    };
    let listing = compile(&b.finish(), &layout, &options).unwrap().disassembly.unwrap();
    let lines =
        listing.lines().map(|line| line.split(';').next().unwrap().trim_end().to_owned() + "\n");
    expected.assert_eq(&lines.collect::<String>());
}

const COLOR: Export = Export {
    target: ExportTarget::Color(0),
    enable: 1,
    compressed: false,
    done: true,
    valid_mask: true,
};

fn export(b: &mut Builder, fields: Export, value: Value) {
    amd::export(b, fields, [value, Value::NONE, Value::NONE, Value::NONE]);
}

#[test]
fn where_other_lanes_wait_an_input_comes_from_before_or_through_a_work_register() {
    let build = |b: &mut Builder, [mask, _]: [Value; 2], weights: [Value; 2]| {
        let is_less = b.alu(Op::FLt, &weights);
        let inside = |b: &mut Builder| {
            let first = amd::interpolate(b, weights, mask, 0, 0);
            vec![amd::interpolate(b, [first; 2], mask, 0, 1)]
        };
        let result = b.if_else(is_less, inside, |_| vec![weights[0]])[0];
        export(b, Export { enable: 3, compressed: true, ..COLOR }, result);
    };
    check(
        Chip::Navi31,
        build,
        expect![[r#"
            s_mov_b32 m0, s0
            lds_param_load v2, attr0.x wait_vdst:15
            v_cmp_lt_f32_e32 vcc, v0, v1
            v_interp_p10_f32 v3, v2, v0, v2 wait_exp:0
            v_interp_p2_f32 v3, v2, v1, v3 wait_exp:7
            s_and_saveexec_b64 s[2:3], vcc
            s_cbranch_execz BB1
            lds_param_load v4, attr0.y wait_vdst:15
            v_interp_p10_f32 v0, v4, v3, v4 wait_exp:0
            s_waitcnt_depctr 0xfff
            v_interp_p2_f32 v0, v4, v3, v0 wait_exp:7
            BB1:
            s_mov_b64 exec, s[2:3]
            exp mrt0 v0, off, off, off done
            s_endpgm
        "#]],
    );
}

#[test]
fn two_sources_change_lanes_in_whole_quads() {
    let build = |b: &mut Builder, _, colors: [Value; 2]| {
        let colors = colors.map(|color| [color, Value::NONE, Value::NONE, Value::NONE]);
        amd::export_dual_source(b, COLOR, colors);
    };
    check(
        Chip::Navi31,
        build,
        expect![[r#"
        s_mov_b32 s0, 0x55555555
        s_mov_b32 s1, 0x55555555
        s_mov_b32 s2, 0xaaaaaaaa
        s_mov_b32 s3, 0xaaaaaaaa
        s_mov_b64 s[104:105], exec
        s_wqm_b64 exec, exec
        v_cndmask_b32_e64_dpp v2, v1, v0, s[0:1] row_xmask:1 row_mask:0xf bank_mask:0xf bound_ctrl:1 fi:1
        v_cndmask_b32_e64_dpp v3, v0, v1, s[2:3] row_xmask:1 row_mask:0xf bank_mask:0xf bound_ctrl:1 fi:1
        s_mov_b64 exec, s[104:105]
        exp dual_src_blend0 v2, off, off, off
        exp dual_src_blend1 v3, off, off, off done
        s_endpgm
    "#]],
    );
}

#[test]
fn a_wave_with_no_pixels_exports_to_a_target_that_it_has() {
    let build = |b: &mut Builder, _, [x, y]: [Value; 2]| {
        let is_less = b.alu(Op::FLt, &[x, y]);
        b.op(Op::Terminate, scoria_ir::Type::VOID, &[is_less], 0u64);
        export(b, Export { target: ExportTarget::Depth, ..COLOR }, x);
    };
    check(
        Chip::Navi31,
        build,
        expect![[r#"
            v_cmpx_nlt_f32_e32 v0, v1
            s_cbranch_execz BB1
            exp mrtz v0, off, off, off done
            s_endpgm
            BB1:
            exp mrtz off, off, off, off done
            s_endpgm
        "#]],
    );
}

#[test]
fn uniform_floats_stay_scalar_unless_they_need_a_magnitude() {
    let build = |b: &mut Builder, [s, t]: [Value; 2], _| {
        let difference = b.fsub(s, t);
        let square = b.alu(Op::FFma, &[difference, difference, t]);
        let magnitude = b.alu(Op::FAbs, &[square]);
        let result = b.alu(Op::FMul, &[magnitude, s]);
        export(b, COLOR, result);
    };
    check(
        Chip::Strix1,
        build,
        expect![[r#"
        s_setprio 2
        s_sub_f32 s2, s0, s1
        s_fmac_f32 s1, s2, s2
        v_mul_f32_e64 v0, s0, |s1|
        exp mrt0 v0, off, off, off done
        s_setprio 0
        s_nop 0
        s_nop 0
        s_endpgm
    "#]],
    );
}

#[test]
fn the_gds_has_answered_before_a_group_gives_up_its_turn() {
    let build = |b: &mut Builder, [id, count]: [Value; 2], _| {
        amd::ordered_count(b, id, false);
        let old = amd::add_to_gs_register(b, 1, count);
        amd::ordered_count(b, id, true);
        export(b, COLOR, old);
    };
    check(
        Chip::Navi31,
        build,
        expect![[r#"
        v_mov_b32_e32 v0, 0
        s_mov_b32 m0, s0
        ds_ordered_count v1, v0 gds
        s_waitcnt lgkmcnt(0)
        v_mov_b32_e32 v1, s1
        ds_add_gs_reg_rtn v[1:2], v1 offset:4 gds
        s_waitcnt lgkmcnt(0)
        s_waitcnt expcnt(0)
        ds_ordered_count v0, v0 offset:768 gds
        s_waitcnt lgkmcnt(0)
        exp mrt0 v1, off, off, off done
        s_endpgm
    "#]],
    );
}

#[test]
fn a_saturating_dot_product_is_one_instruction_where_the_chip_has_it() {
    let build = |b: &mut Builder, [start, _]: [Value; 2], [x, y]: [Value; 2]| {
        let dots = [Op::IDot4x8Sat, Op::IUDot4x8Sat, Op::UDot2x16Sat];
        let sum = dots.into_iter().fold(start, |sum, op| b.alu(op, &[x, y, sum]));
        export(b, COLOR, sum);
    };
    check(
        Chip::Navi21,
        build,
        expect![[r#"
        v_dot4_i32_i8 v2, v0, v1, s0 clamp
        v_xor_b32_e32 v3, 0x80808080, v1
        v_dot4_i32_i8 v3, v0, v3, 0
        v_dot4_i32_i8 v4, v0, 0x80808080, 0
        v_sub_nc_u32_e32 v3, v3, v4
        v_add_nc_i32 v2, v3, v2 clamp
        v_dot2_u32_u16 v0, v0, v1, v2 clamp
        exp mrt0 v0, off, off, off done vm
        s_endpgm
    "#]],
    );
    check(
        Chip::Navi31,
        build,
        expect![[r#"
        v_dot4_i32_iu8 v2, v0, v1, s0 neg_lo:[1,1,0] clamp
        v_bfe_u32 v3, v0, 0, 16
        v_dot4_i32_iu8 v2, v0, v1, v2 neg_lo:[1,0,0] clamp
        v_bfe_u32 v4, v1, 0, 16
        v_bfe_u32 v0, v0, 16, 16
        v_mad_u32_u24 v3, v3, v4, 0
        v_bfe_u32 v1, v1, 16, 16
        v_mad_u32_u24 v0, v0, v1, v3
        v_add_nc_u32_e64 v0, v0, v2 clamp
        exp mrt0 v0, off, off, off done
        s_endpgm
    "#]],
    );
}
