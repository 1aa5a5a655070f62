//! Arithmetic, against values worked out from AMD's description of each instruction.

use scoria_isa::{Flags, Instruction, Message, Opcode, Operand};

use super::*;

const ONE: u32 = 0x3f80_0000;
const NAN: u32 = 0x7fc0_0000;
const MINUS: u32 = 1 << 31;
/// What a result register holds beforehand.
const OLD: u32 = 0xaaaa_bbbb;

fn f(value: f32) -> u32 {
    value.to_bits()
}

/// Runs each case with its inputs in `v1`-`v3` and `s4`-`s6`, and checks `v4` in the active lanes.
fn check(cases: &[(&str, &[u32], u32)]) {
    check_on(Card::NAVI21, cases);
}

fn check_on(card: Card, cases: &[(&str, &[u32], u32)]) {
    const ACTIVE: u64 = 0x8000_0001_0000_7ffe;
    let source: String =
        cases.iter().map(|(code, ..)| format!(".p2align 8\n{code}\ns_endpgm\n")).collect();
    let mut bench = Bench::on(card, WaveSize::Wave64, &source);
    for (&(code, inputs, expected), va) in cases.iter().zip((CODE..).step_by(256)) {
        bench.launch.program = bench.cores.program(&mut bench.port, va, WaveSize::Wave64).unwrap();
        bench.begin(1);
        let wave = bench.group.wave_mut(0);
        wave.set_exec(ACTIVE);
        *wave.vgpr_mut(4) = splat(OLD);
        for (index, &input) in inputs.iter().enumerate() {
            (*wave.vgpr_mut(1 + index), wave.sgprs_mut()[4 + index]) = (splat(input), input);
        }
        bench = bench.run();
        let wanted = lanes(|lane| if ACTIVE >> lane & 1 != 0 { expected } else { OLD });
        assert!(bench.vgpr(4) == wanted, "{code} on {inputs:x?} gives {:x?}", &bench.vgpr(4)[..2]);
    }
}

#[test]
fn every_alu_opcode_runs() {
    for card in [Card::NAVI21, Card::NAVI31, Card::STRIX1] {
        run_every_alu_opcode(card);
    }
}

fn run_every_alu_opcode(card: Card) {
    let isa = Isa::from(card.generation());
    let is_alu = |opcode: &Opcode| match opcode.format() {
        scoria_isa::Format::Sopp | scoria_isa::Format::Sopk => false,
        format => (format.is_vector_alu() || format.is_scalar_alu()) && !opcode.has(Flags::BRANCH),
    };
    let mut code = Vec::new();
    let opcodes: Vec<_> = isa.opcodes().filter(is_alu).collect();
    for &opcode in &opcodes {
        let info = opcode.info();
        let register = |ty, is_scalar| match ty {
            scoria_isa::Type::None => Operand::NONE,
            scoria_isa::Type::Mask => Operand::VCC,
            _ if is_scalar || info.format.is_scalar_alu() => Operand::sgpr(4),
            _ => Operand::vgpr(2),
        };
        let results = info.dst.map(|ty| register(ty, opcode.has_scalar_result()));
        let mut instruction =
            Instruction::new(opcode, &results, &info.src.map(|ty| register(ty, false)));
        if matches!(opcode, Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64) {
            instruction.src[0] = Operand::from_code(Message::RealTime.immediate(isa).into());
        }
        instruction.encode(isa, &mut code);
        code.extend(opcode.has(Flags::LITERAL).then_some(0));
        let restore =
            Instruction::new(Opcode::SMovB64, &[Operand::EXEC], &[Operand::int(-1).unwrap()]);
        // These leave no hazard open.
        let waits =
            [Opcode::SWaitcnt, Opcode::SWaitcntDepctr].map(|opcode| Instruction::sopp(opcode, 0));
        for each in [restore, Instruction::new(Opcode::VNop, &[], &[])].iter().chain(&waits) {
            each.encode(isa, &mut code);
        }
    }
    let source: String = code.iter().map(|word| format!(".long {word}\n")).collect();
    for size in SIZES {
        assert_eq!(Bench::on(card, size, &source).try_run(), Ok(5 * opcodes.len() as u64 + 1));
    }
}

#[test]
fn integers() {
    check(&[
        ("v_subrev_nc_u32 v4, s4, v2", &[3, 10], 7),
        ("v_sub_nc_u32 v4, v1, v2 clamp", &[3, 10], 0),
        ("v_add_nc_i32 v4, v1, v2 clamp", &[0x7fff_ffff, 10], 0x7fff_ffff),
        ("v_add_co_u32 v4, vcc, v1, v2 clamp", &[u32::MAX, 2], u32::MAX),
        ("v_add_co_u32 v5, vcc, v1, v2; v_add_co_ci_u32 v4, vcc, 4, v2, vcc", &[u32::MAX, 2], 7),
        ("v_sub_co_u32 v5, s[8:9], v1, v2; v_subrev_co_ci_u32 v4, vcc, 1, v2, s[8:9]", &[1, 9], 7),
        ("v_mad_i32_i24 v4, v1, v2, v3", &[0x55ff_ffff, 5, 1], -4i32 as u32),
        ("v_mul_hi_i32 v4, v1, v2", &[MINUS, 4], -2i32 as u32),
        ("v_mad_u64_u32 v[6:7], null, v1, v1, v[2:3]; v_mov_b32 v4, v7", &[1 << 20, 0, 1], 0x101),
        ("v_bfe_i32 v4, v1, 4, 8", &[0xf80], -8i32 as u32),
        ("v_bfe_u32 v4, v1, 4, 32", &[0xf80], 0),
        ("v_alignbit_b32 v4, v1, v2, 8", &[0x1122_3344, 0x5566_7788], 0x4455_6677),
        ("v_alignbyte_b32 v4, v1, v2, 4", &[1, 2], 2),
        ("v_perm_b32 v4, v1, v2, 0x0d0c0804", &[0x11, 0x8000], 0xff00_ff11),
        ("v_ffbh_i32 v4, v1", &[0xffff_0000], 16),
        ("v_ffbl_b32 v4, v1", &[0], u32::MAX),
        ("v_med3_i32 v4, v1, v2, v3", &[5, u32::MAX, 9], 5),
        ("v_sad_u32 v4, v1, 0, 0", &[-5i32 as u32], -5i32 as u32),
        ("v_dot4_i32_i8 v4, v1, v2, v3", &[0xff02_0304, 0x0201_0101, 1], 8),
        ("v_ashrrev_i64 v[6:7], 36, v[1:2]; v_mov_b32 v4, v6", &[0, MINUS], 0xf800_0000),
    ]);
}

#[test]
fn single_floats_and_their_modes() {
    check(&[
        ("v_fma_f32 v4, -v1, |s5|, 0.5 mul:2", &[f(2.0), f(-3.0)], f(-11.0)),
        ("v_add_f32 v4, v1, v2 clamp", &[NAN, ONE], 0),
        ("v_mul_f32 v4, 1.0, v1", &[MINUS | 5], MINUS),
        ("s_denorm_mode 15; v_mul_f32 v4, 2.0, v1", &[5], 10),
        ("s_denorm_mode 15; v_mul_f32 v4, 1.0, v1 mul:4", &[ONE], ONE),
        ("s_round_mode 3; v_sub_f32 v4, 1.0, v1", &[f(1e-20)], ONE - 1),
        ("s_round_mode 1; v_cvt_f32_u32 v4, v1", &[0x100_0001], f(16777218.0)),
        ("s_round_mode 3; v_mul_f32 v4, v1, v1", &[f(1e30)], f(f32::MAX)),
        ("v_mul_legacy_f32 v4, 0, v1", &[f(f32::INFINITY)], 0),
        ("v_min_f32 v4, v1, v2", &[0, MINUS], MINUS),
        ("v_max_f32 v4, v1, v2", &[NAN, ONE], ONE),
        ("v_med3_f32 v4, v1, 2.0, 1.0", &[NAN], ONE),
        ("v_fract_f32 v4, v1", &[f(-1e-20)], ONE - 1),
        ("v_sin_f32 v4, v1", &[f(100.75)], f(-1.0)),
        ("v_ldexp_f32 v4, v1, -2", &[f(12.0)], f(3.0)),
        ("s_denorm_mode 15; v_ldexp_f32 v4, v1, v2", &[f(1.5), -149i32 as u32], 2),
        ("v_ldexp_f32 v4, v1, v2", &[ONE, 0x7fff_ffff], f(f32::INFINITY)),
        ("v_cvt_pkrtz_f16_f32 v4, v1, v2", &[0x7f80_0001, f(f32::NEG_INFINITY)], 0xfc00_7e00),
        ("v_frexp_exp_i32_f32 v4, v1", &[f(8.0)], 4),
        ("v_cubeid_f32 v4, v1, v2, v3", &[ONE, f(-2.0), ONE], f(3.0)),
        ("v_cubetc_f32 v4, v1, v2, v3", &[ONE, f(-2.0), f(0.5)], f(-0.5)),
        ("v_cvt_pknorm_i16_f32 v4, v1, v2", &[f(-7.0), f(0.5)], 0x4000_8001),
        ("v_cmp_nlt_f32 vcc, v1, v2; v_cndmask_b32 v4, 1, -v2, vcc", &[NAN, ONE], f(-1.0)),
    ]);
}

#[test]
fn halves_and_parts_of_dwords() {
    check(&[
        ("v_add_f16 v4, 1.0, v1", &[0x1234_3c00], 0xaaaa_4000),
        ("v_fma_f16 v4, v1, v2, v3 op_sel:[1,0,0,1]", &[0x4000_0000, 0x4200, 0xbc00], 0x4500_bbbb),
        // Rounding to 32 bits first would land on a tie, and so on the even neighbour.
        ("v_fma_f16 v4, v1, v2, v3", &[0x3c01, 0x4200, 0x8001], 0xaaaa_4201),
        ("s_denorm_mode 0; v_mul_f16 v4, 0.5, v1", &[0x0400], 0xaaaa_0000),
        ("s_round_mode 12; v_cvt_f16_f32 v4, v1", &[f(1e9)], 0xaaaa_7bff),
        ("v_cvt_pkrtz_f16_f32 v4, v1, v2", &[f(1.0009), f(-1e9)], 0xfbff_3c00),
        (
            "v_fma_mixhi_f16 v4, v1, -v2, 0 op_sel:[1,0,0] op_sel_hi:[1,0,0]",
            &[0x4000_0000, ONE],
            0xc000_bbbb,
        ),
        (
            "v_pk_fma_f16 v4, v1, 2.0, v2 op_sel_hi:[1,0,1] neg_hi:[0,0,1]",
            &[0x4000_3c00, 0x3c00_3c00],
            0x4200_4200,
        ),
        ("v_pk_sub_u16 v4, v1, v2 clamp", &[0x0005_0001, 0x0002_0002], 0x0003_0000),
        ("v_pk_ashrrev_i16 v4, 17, v1 op_sel_hi:[0,1]", &[0x8000_4000], 0xc000_2000),
        ("v_add_nc_i16 v4, v1, v2 clamp", &[0x8001, 0xfff0], 0xaaaa_8000),
        ("v_cvt_i16_f16 v4, v1", &[0x7bff], 0xaaaa_7fff),
        ("v_cmp_class_f16 vcc, v1, 0x80; v_cndmask_b32 v4, 0, 1, vcc", &[0xffff_0001], 1),
        ("v_cmp_lt_i16 vcc, v1, v2; v_cndmask_b32 v4, 0, 1, vcc", &[0x0000_ffff, 0xffff_0001], 1),
        (
            "v_add_nc_u32_sdwa v4, sext(v1), s5 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3 src1_sel:WORD_0",
            &[0xff00_0000, 0x1_0010],
            0xaaaa_0fbb,
        ),
        (
            "v_mov_b32_sdwa v4, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:DWORD",
            &[0x180],
            0xffff_8000,
        ),
    ]);
}

#[test]
fn the_inline_constant_of_a_short_packed_fma_serves_both_halves_on_rdna_3() {
    // `llvm-mc` agrees: on each chip it makes the first of these inline, and the second a literal.
    let low = "v_mov_b32 v4, 0; v_pk_fmac_f16 v4, 0x4000, v1";
    let both = "v_mov_b32 v4, 0; v_pk_fmac_f16 v4, 0x40004000, v1";
    let ones: &[u32] = &[0x3c00_3c00];
    check(&[(low, ones, 0x4000), (both, ones, 0x4000_4000)]);
    check_on(Card::NAVI31, &[(both, ones, 0x4000_4000), (low, ones, 0x4000)]);
}

#[test]
fn halves_of_registers_are_named_in_every_encoding() {
    check_on(
        Card::NAVI31,
        &[
            ("v_add_f16_e32 v4.h, v1.h, v2.l", &[0x3c00_1234, 0x1234_4000], 0x4200_bbbb),
            ("v_sub_f16_e64 v4.l, -v1.l, v2.h", &[0x1234_3c00, 0x4000_1234], 0xaaaa_c200),
            (
                "v_mov_b32 v4, v3; v_fmac_f16_e32 v4.h, v1.l, v2.l",
                &[0x4000, 0x4000, 0x3c00_1234],
                0x4500_1234,
            ),
            ("v_mov_b16_dpp v4.h, v1.h quad_perm:[0,1,2,3]", &[0x1234_5678], 0x1234_bbbb),
            (
                "v_cmp_gt_u16_e32 vcc, v1.h, v2.l; v_cndmask_b16 v4.h, v1.l, v2.h, vcc",
                &[0x9_0000, 0x7_0008],
                0x7_bbbb,
            ),
            ("v_swap_b16 v4.h, v1.l; v_xor_b16 v4.l, v1.l, v1.h", &[0x000f_1234], 0x1234_aaa5),
            ("v_swap_b16 v4.h, v4.l", &[], 0xbbbb_aaaa),
            ("v_not_b16 v4.l, v1.h", &[0x00ff_0000], 0xaaaa_ff00),
            ("v_cvt_i32_i16 v4, v1.h", &[0x8000_0001], 0xffff_8000),
            ("v_cvt_u32_u16 v4, v1.h", &[0x8000_0001], 0x8000),
        ],
    );
}

#[test]
fn chained_extremes_and_dot_products_of_either_sign() {
    check_on(
        Card::NAVI31,
        &[
            ("v_minmax_f32 v4, v1, v2, v3", &[f(5.0), f(3.0), f(4.0)], f(4.0)),
            ("v_maxmin_f32 v4, v1, v2, -v3", &[NAN, f(3.0), f(-4.0)], f(3.0)),
            ("v_minmax_i32 v4, v1, v2, v3", &[u32::MAX, 3, -2i32 as u32], u32::MAX),
            ("v_maxmin_u32 v4, v1, v2, v3", &[u32::MAX, 3, 7], 7),
            ("v_maxmin_f16 v4.h, v1.l, v2.h, 4.0", &[0x3c00, 0x4000_0000], 0x4000_bbbb),
            ("v_dot4_i32_iu8 v4, v1, v2, v3 neg_lo:[1,0,0]", &[0xff02, 0xff03, 1], -248i32 as u32),
            ("v_dot4_i32_iu8 v4, v1, v2, v3 neg_lo:[1,1,0]", &[0xff02, 0xff03, 1], 8),
            ("v_dot8_i32_iu4 v4, v1, v2, v3 clamp", &[0xf, 0xf, 0x7fff_ff80], 0x7fff_ffff),
            (
                "v_dot2_f32_f16 v4, v1, v2, v3 neg_hi:[1,0,0]",
                &[0x4000_3c00, 0x4200_3c00, ONE],
                f(-4.0),
            ),
            ("v_dot2_f16_f16 v4.h, v1, v2, v3.l", &[0x4000_3c00, 0x4200_3c00, 0x3c00], 0x4800_bbbb),
            ("v_cvt_pk_i16_f32 v4, v1, v2", &[f(-1e9), f(7.9)], 0x0007_8000),
            ("v_cvt_pk_u16_f32 v4, v1, v2", &[f(-1.0), f(1e9)], 0xffff_0000),
            (
                "s_pack_hl_b32_b16 s8, s4, s5; v_mov_b32 v4, s8",
                &[0x1111_2222, 0x3333_4444],
                0x4444_1111,
            ),
        ],
    );
}

#[test]
fn scalar_floats_follow_the_mode_and_not_exec() {
    let with_no_lanes = |code| {
        format!(
            "s_mov_b64 s[10:11], exec; s_mov_b64 exec, 0; {code}; s_mov_b64 exec, s[10:11]; v_mov_b32 v4, s6"
        )
    };
    let cases: &[(&str, &[u32], u32)] = &[
        ("s_sub_f32 s6, s4, s5", &[ONE, f(3.0)], f(-2.0)),
        ("s_mul_f32 s6, s4, 1.0", &[MINUS | 5], MINUS),
        ("s_round_mode 3; s_sub_f32 s6, 1.0, s4", &[f(1e-20)], ONE - 1),
        ("s_fmac_f32 s6, s4, s5", &[f(2.0), f(3.0), ONE], f(7.0)),
        ("s_fmamk_f32 s6, s4, 0x40400000, s5", &[f(2.0), ONE], f(7.0)),
        ("s_fmac_f16 s6, s4, s5", &[0x1_4000, 0x4200, 0x1234_3c00], 0x4700),
        ("s_floor_f16 s6, s4", &[0xb800], 0xbc00),
        ("s_cvt_hi_f32_f16 s6, s4", &[0x4000_3c00], f(2.0)),
        ("s_cvt_i32_f32 s6, s4", &[f(-2.9)], -2i32 as u32),
        ("s_cvt_pk_rtz_f16_f32 s6, s4, s5", &[f(1.0009), f(-1e9)], 0xfbff_3c00),
        ("s_cmp_lt_f32 s4, s5; s_cselect_b32 s6, 1, 2", &[f(-1.0), ONE], 1),
        ("s_cmp_lt_f32 s4, s5; s_cselect_b32 s6, 1, 2", &[NAN, ONE], 2),
        ("s_cmp_nge_f16 s4, s5; s_add_f32 s6, s4, s4; s_cselect_b32 s6, 1, 2", &[0x7e00, 0], 1),
    ];
    let sources: Vec<_> = cases.iter().map(|case| with_no_lanes(case.0)).collect();
    let cases: Vec<_> =
        cases.iter().zip(&sources).map(|(case, source)| (&**source, case.1, case.2)).collect();
    check_on(Card::STRIX1, &cases);
}

#[test]
fn doubles() {
    check(&[
        ("v_fma_f64 v[6:7], -v[1:2], 2.0, 0.5; v_mov_b32 v4, v7", &[0, 0x3ff0_0000], 0xbff8_0000),
        ("v_add_f64 v[6:7], 0x40080000, v[1:2] clamp; v_mov_b32 v4, v7", &[0, 0], 0x3ff0_0000),
        ("s_round_mode 3; v_cvt_f32_f64 v4, v[1:2]", &[u32::MAX, 0x3fef_ffff], ONE - 1),
        ("v_cvt_i32_f64 v4, s[4:5]", &[0, 0xc020_0000], -8i32 as u32),
        ("v_cmp_class_f64 vcc, v[1:2], 16; v_cndmask_b32 v4, 0, 1, vcc", &[1, MINUS], 1),
    ]);
}

#[test]
fn scalars() {
    check(&[
        ("s_add_u32 s8, s4, s5; s_addc_u32 s8, 1, 1; v_mov_b32 v4, s8", &[u32::MAX, 1], 3),
        ("s_sub_i32 s8, s4, 1; v_mov_b32 v4, src_scc", &[MINUS], 1),
        ("s_bfe_i32 s8, s4, 0x80004; v_mov_b32 v4, s8", &[0xf80], -8i32 as u32),
        ("s_bfe_u64 s[8:9], -1, 0x400000; v_mov_b32 v4, s9", &[], u32::MAX),
        ("s_nor_b32 s8, -1, 0; s_cselect_b32 s8, 1, 2; v_mov_b32 v4, s8", &[], 2),
        ("s_cmpk_lt_i32 s4, 0xffff; v_mov_b32 v4, src_scc", &[-2i32 as u32], 1),
        ("s_cmpk_lt_u32 s4, 0xffff; v_mov_b32 v4, src_scc", &[0x1_0000], 0),
        ("s_flbit_i32 s8, s4; v_mov_b32 v4, s8", &[0xffff_0000], 16),
        ("s_wqm_b32 s8, s4; v_mov_b32 v4, s8", &[0x0280_0010], 0x0ff0_00f0),
        ("s_quadmask_b32 s8, s4; v_mov_b32 v4, s8", &[0x0280_0010], 0x62),
        ("s_mov_b64 s[8:9], 0x80000000; v_mov_b32 v4, s9", &[], 0),
        ("s_ashr_i64 s[8:9], 0x80000000, 0; v_mov_b32 v4, s9", &[], u32::MAX),
        ("s_mov_b32 m0, 2; s_movrels_b32 s8, s4; v_mov_b32 v4, s8", &[1, 2, 3], 3),
        ("s_bitset0_b32 s4, 33; v_mov_b32 v4, s4", &[7], 5),
    ]);
}

/// The sequence that LLVM emits for a correctly rounded `v1 / v2`.
#[test]
fn scaled_division_is_correctly_rounded() {
    let mut bench = Bench::wave64(
        "s_denorm_mode 15
         v_div_scale_f32 v3, null, v2, v2, v1
         v_div_scale_f32 v6, vcc, v1, v2, v1
         v_rcp_f32 v4, v3
         v_fma_f32 v5, -v3, v4, 1.0
         v_fmac_f32 v4, v5, v4
         v_mul_f32 v5, v6, v4
         v_fma_f32 v7, -v3, v5, v6
         v_fmac_f32 v5, v7, v4
         v_fma_f32 v3, -v3, v5, v6
         v_div_fmas_f32 v3, v3, v4, v5
         v_div_fixup_f32 v3, v3, v2, v1",
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        bench.begin(1);
        let [a, b]: [Lanes; 2] = [(); 2].map(|()| each(|_| random.u32(..)));
        (*bench.group.wave_mut(0).vgpr_mut(1), *bench.group.wave_mut(0).vgpr_mut(2)) = (a, b);
        bench = bench.run();
        for lane in 0..64 {
            let [a, b, ours] = [a, b, bench.vgpr(3)].map(|row| f32::from_bits(row[lane]));
            assert!(
                f(ours) == f(a / b) || ours.is_nan() && (a / b).is_nan(),
                "{a:e} / {b:e}: {ours:e}"
            );
        }
    }
}

/// The sequence that clang emits for `v[0:1] / v[2:3]`.
#[test]
fn scaled_division_of_doubles_is_correctly_rounded() {
    let mut bench = Bench::wave64(
        "v_div_scale_f64 v[4:5], null, v[2:3], v[2:3], v[0:1]
         v_div_scale_f64 v[10:11], vcc, v[0:1], v[2:3], v[0:1]
         v_rcp_f64 v[6:7], v[4:5]
         .rept 2
         v_fma_f64 v[8:9], -v[4:5], v[6:7], 1.0
         v_fma_f64 v[6:7], v[6:7], v[8:9], v[6:7]
         .endr
         v_mul_f64 v[8:9], v[10:11], v[6:7]
         v_fma_f64 v[4:5], -v[4:5], v[8:9], v[10:11]
         v_div_fmas_f64 v[4:5], v[4:5], v[6:7], v[8:9]
         v_div_fixup_f64 v[4:5], v[4:5], v[2:3], v[0:1]",
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        bench.begin(1);
        (0..4)
            .for_each(|index| bench.group.wave_mut(0).vgpr_mut(index).fill_with(|| random.u32(..)));
        bench = bench.run();
        for lane in 0..64 {
            let pair = |first| [bench.vgpr(first)[lane], bench.vgpr(first + 1)[lane]];
            let [a, b, ours]: [f64; 3] = bytemuck::cast([0, 2, 4].map(pair));
            assert!(
                ours.to_bits() == (a / b).to_bits() || ours.is_nan() && (a / b).is_nan(),
                "{a:e} / {b:e}: {ours:e}"
            );
        }
    }
}

#[test]
fn four_masked_sums_slide_over_their_source_and_skip_zero_bytes() {
    let mut bench = Bench::wave64(
        "v_mov_b32 v2, 0x04030201; v_mov_b32 v3, 0x08070605; v_mov_b32 v4, 0x01000003
         v_mov_b32 v8, 100; v_mov_b32 v9, 200; v_mov_b32 v10, 300; v_mov_b32 v11, -1
         v_mqsad_u32_u8 v[12:15], v[2:3], v4, v[8:11] clamp",
    )
    .run();
    let wave = bench.group.wave_mut(0);
    assert_eq!([12, 13, 14, 15].map(|vgpr| wave.vgpr_mut(vgpr)[5]), [105, 205, 305, u32::MAX]);
}
