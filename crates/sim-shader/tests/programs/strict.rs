//! Each strict check lets a correct program pass, and reports its mutant.

use std::sync::mpsc::{Sender, channel};

use scoria_sim_events::{Event, Observer};

use super::*;

fn mutate(kind: Kind, source: &str, change: (&str, &str), rule: &'static str) -> String {
    Stage { kind, ..Stage::compute(Card::NAVI21) }.mutate(source, change, rule)
}

fn wait(source: &str, from: &str, to: &str) -> String {
    mutate(Kind::Compute, source, (from, to), "missing-wait")
}

#[test]
fn vector_loads_return_in_order() {
    let source = "global_load_ubyte v1, v0, s[0:1]; global_load_ubyte v2, v0, s[0:1]
                  global_store_byte v0, v0, s[0:1]; s_waitcnt vmcnt(1); v_mov_b32 v3, v1";
    assert_eq!(
        wait(source, "vmcnt(1)", "vmcnt(2)"),
        "strict [missing-wait]: v1 read before a wait on vmcnt covers \
         `global_load_ubyte v1, v0, s[0:1]` at 0x10000 (byte 0x0)\n    \
         in `v_mov_b32_e32 v3, v1` at 0x1001c (byte 0x1c)\n            \
         8  global_load_ubyte v2, v0, s[0:1]\n           \
         10  global_store_byte v0, v0, s[0:1]\n           \
         18  s_waitcnt vmcnt(2)\n      \
         >    1c  v_mov_b32_e32 v3, v1\n           \
         20  s_endpgm\n    \
         in the wave64 shader at 0x10000"
    );
    wait(source, "v3, v1", "v2, 0");
}

#[test]
fn scalar_loads_return_in_any_order() {
    let source =
        "s_load_dword s4, s[0:1]; s_load_dword s5, s[0:1]; s_waitcnt lgkmcnt(0); s_mov_b32 s6, s4";
    wait(source, "lgkmcnt(0)", "lgkmcnt(1)");
}

#[test]
fn kinds_that_share_a_counter_overtake_each_other() {
    let source = "ds_read_u8 v1, v0; ds_write_b8 v0, v0; s_waitcnt lgkmcnt(1); v_mov_b32 v2, v1";
    wait(source, "ds_write_b8 v0, v0", "s_load_dword s4, s[0:1]");
}

#[test]
fn only_loads_of_one_kind_may_queue_for_a_register() {
    let source = "global_load_ubyte v1, v0, s[0:1]; buffer_load_ubyte v1, off, s[8:11], 0";
    let sample = "image_sample v1, v0, s[8:15], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D";
    wait(source, "buffer_load_ubyte v1, off, s[8:11], 0", sample);
}

#[test]
fn a_load_holds_only_its_own_lanes() {
    let source = "s_mov_b64 exec, 1; ds_read_u8 v1, v0; s_mov_b64 exec, 2; v_mov_b32 v1, 0";
    wait(source, "exec, 2", "exec, 3");
}

#[test]
fn a_barrier_is_not_a_wait() {
    wait(
        "ds_read_u8 v1, v0; s_waitcnt lgkmcnt(0); v_mov_b32 v2, v1",
        "s_waitcnt lgkmcnt(0)",
        "s_barrier",
    );
}

#[test]
fn a_write_to_lds_ends_before_the_barrier_that_hands_it_over() {
    let source = "v_lshl_add_u32 v1, s2, 6, v0; ds_write_b8 v1, v0; s_waitcnt lgkmcnt(0); s_barrier
                  v_xor_b32 v1, 64, v1; ds_read_u8 v2, v1";
    wait(source, "s_waitcnt lgkmcnt(0)", "");
    // Each wave may read its own bytes with no wait.
    wait(&source.replace("s_waitcnt lgkmcnt(0)", "").replace("64", "1"), "v1, 1,", "v1, 64,");
}

#[test]
fn only_in_cu_mode_is_it_enough_that_a_write_to_lds_has_been_sent() {
    let source = "v_lshl_add_u32 v1, s2, 6, v0; ds_write_b8 v1, v0; s_waitcnt_depctr 0xffe3
                  s_barrier; v_xor_b32 v1, 64, v1; ds_read_u8 v2, v1";
    wait(source, "0xffe3", "0xfffe");
    let mut bench = Bench::wave64(&source.replace(';', "\n"));
    bench.launch.wgp_mode = true;
    bench.begin(2);
    assert_eq!(bench.try_run().unwrap_err().kind(), FaultKind::Strict("missing-wait"));
}

#[test]
fn a_geometry_shader_with_no_input_ring_may_read_it() {
    for (kind, lds_bytes, is_allowed) in [
        (Kind::LegacyGeometry, 0, true),
        (Kind::LegacyGeometry, 512, false),
        (Kind::Compute, 0, false),
    ] {
        let mut bench = Bench::wave64("ds_read_u8 v1, v0 offset:512\ns_waitcnt lgkmcnt(0)");
        (bench.launch.kind, bench.launch.lds_bytes) = (kind, lds_bytes);
        bench.begin(1);
        let is_reported =
            bench.try_run().is_err_and(|fault| fault.kind() == FaultKind::Strict("lds-size"));
        assert_eq!(is_reported, !is_allowed, "{kind:?} with {lds_bytes} bytes");
    }
}

#[test]
fn lds_reads_as_zero_at_a_negative_address() {
    let source = "v_mov_b32 v1, -8\nds_read_b32 v1, v1\ns_waitcnt lgkmcnt(0)";
    assert_eq!(Bench::wave64(source).run().vgpr(1), Lanes::ZERO);
}

#[test]
fn with_no_parameters_stores_end_before_the_position_export() {
    let (store, position) = ("global_store_byte v0, v0, s[0:1]", "exp pos0 v0, v0, v0, v0 done");
    for needed in ["s_waitcnt_vscnt null, 0", "exp param0 v0, v0, v0, v0"] {
        let source = format!("{store}; {needed}; {position}");
        mutate(Kind::LegacyVertex, &source, (needed, ""), "missing-wait");
    }
}

#[test]
fn typed_loads_are_aligned_to_their_channels() {
    let source = "s_mov_b64 s[8:9], s[0:1]; s_mov_b32 s10, 64; s_mov_b32 s11, 0x31016fac
                  tbuffer_load_format_xy v[1:2], off, s[8:11], 0 format:[BUF_FMT_16_16_UINT] offset:2";
    mutate(Kind::Compute, source, ("offset:2", "offset:3"), "fetch-alignment");
}

#[test]
fn a_seed_leaves_garbage_shuffles_waves_and_roughens_approximations() {
    let source = "v_mov_b32 v1, 0x400
                  v_mov_b32 v2, 1
                  global_atomic_add v3, v1, v2, s[0:1] glc
                  v_cvt_f32_u32 v4, v0
                  v_rcp_f32 v4, v4";
    let run = |group| {
        let mut bench = Bench { group, ..Bench::wave64(source) };
        bench.begin(16);
        let bench = bench.run();
        let tickets: Vec<_> = (0..16).map(|wave| bench.group.wave(wave).vgpr(3)[0]).collect();
        let is_clean =
            [bench.sgpr(50) == 0, bench.vgpr(15) == splat(0), bench.group.lds()[..8] == [0; 8]];
        (tickets, is_clean, bench.vgpr(4) == lanes(|lane| (1.0 / lane as f32).to_bits()))
    };
    let (plain, seeded) = (run(Group::default()), run(Group::with_seed(1)));
    assert_eq!((plain.0.is_sorted(), plain.1, plain.2), (true, [true; 3], true));
    assert_eq!((seeded.0.is_sorted(), seeded.1, seeded.2), (false, [false; 3], false));
    assert_eq!(seeded, run(Group::with_seed(1)));
    assert_ne!(seeded, run(Group::with_seed(2)));
}

#[test]
fn a_seed_leaves_the_reciprocal_of_a_double_only_the_precision_of_a_single() {
    let error = |group| {
        let mut bench =
            Bench { group, ..Bench::wave64("v_cvt_f64_u32 v[2:3], 3\n v_rcp_f64 v[2:3], v[2:3]") };
        bench.begin(1);
        let bench = bench.run();
        let third: f64 = bytemuck::cast([2, 3].map(|index| bench.vgpr(index)[0]));
        third.to_bits().abs_diff((1f64 / 3.0).to_bits())
    };
    assert_eq!(error(Group::default()), 0);
    assert!((1 << 20..1 << 29).contains(&error(Group::with_seed(1))));
}

#[test]
fn exports_read_their_registers_and_exec_late() {
    for change in ["v_mov_b32 v1, 0", "s_mov_b64 exec, 0"] {
        let source = format!(
            "exp mrt0 v1, off, off, off done vm; v_mov_b32 v2, v1; s_waitcnt expcnt(0); {change}"
        );
        mutate(Kind::Pixel, &source, ("expcnt(0)", "expcnt(1)"), "missing-wait");
    }
}

#[test]
fn registers_and_lds_stay_within_what_is_declared() {
    mutate(Kind::Compute, "ds_read_b64 v[14:15], v0", ("14:15", "15:16"), "vgpr-count");
    mutate(Kind::Compute, "ds_read_b32 v1, v0 offset:957", ("957", "958"), "lds-size");
}

#[test]
fn exports_end_with_done() {
    let pixel = "exp mrt0 v0, v0, v0, v0; exp mrt1 v0, v0, v0, v0 done vm";
    for mutation in [(" done", ""), (" vm", ""), ("v0;", "v0 done;")] {
        mutate(Kind::Pixel, pixel, mutation, "export-done");
    }
    mutate(Kind::Pixel, pixel, ("mrt0", "param0"), "export-target");
    let vertex = "exp pos0 v0, v0, v0, v0 done; exp param0 v0, v0, v0, v0";
    mutate(Kind::LegacyVertex, vertex, (" done", ""), "export-done");
}

/// RADV 26.2.6 does so when nothing else in the shader needs exact mode.
#[test]
fn a_pixel_export_may_have_helpers_in_exec() {
    let mut bench = Bench::wave64("s_wqm_b64 exec, exec\nexp mrt0 v0, v0, v0, v0 done vm");
    bench.launch.kind = Kind::Pixel;
    bench.begin(1);
    bench.group.wave_mut(0).set_exec(0b1111_0110);
    assert_eq!(bench.try_run().map(drop), Ok(()));
}

#[test]
fn a_long_image_instruction_does_not_follow_the_return_of_lanes() {
    let sample = |address: &str, form: &str| {
        format!("image_sample_{form} v1, [{address}], s[8:15], s[8:11] dmask:1 dim:SQ_RSRC_IMG_2D")
    };
    let (long, short) = (sample("v0, v2, v4, v6, v8, v10", "d"), sample("v0, v2, v4", "l"));
    let source = |between: &str, image: &str| {
        format!("s_mov_b64 exec, 0; s_or_saveexec_b64 s[4:5], 15; {between}; {image}")
    };
    let check =
        |source: String, mutation| mutate(Kind::Compute, &source, mutation, "exec-before-nsa");
    check(source("s_nop 0", &long), ("s_nop 0", ""));
    check(source("", &short), (&short, &long));
    check(source("", &long).replace("exec, 0", "exec, 1"), ("exec, 1", "exec, 0"));
}

#[test]
fn the_denormal_mode_does_not_change_right_after_a_float_atomic() {
    let source = |between: &str| {
        format!("v_mov_b32 v1, 0; global_atomic_fmax v1, v0, s[0:1]; {between}; s_denorm_mode 3")
    };
    let mutants = [
        ("s_nop 2", ("s_nop 2", "s_nop 1")),
        ("s_nop 1; s_branch next; next:", ("s_nop 1", "s_nop 0")),
        ("v_mov_b32 v2, 0", ("v_mov_b32 v2", "s_mov_b32 s4")),
        ("s_waitcnt_vscnt null, 0", ("s_waitcnt_vscnt null, 0", "")),
    ];
    for (between, mutation) in mutants {
        mutate(Kind::Compute, &source(between), mutation, "atomic-before-denorm-mode");
    }
    mutate(
        Kind::Compute,
        &source("").replace("fmax", "umax"),
        ("umax", "fmin"),
        "atomic-before-denorm-mode",
    );
}

/// The bytes, of four dwords that a program loads into `s4` to `s7`, at which it races with a write.
fn racing_bytes(card: Card, size: WaveSize, rest: &str) -> Vec<u64> {
    let source = format!("s_load_dwordx4 s[4:7], s[0:1]; s_waitcnt lgkmcnt(0); {rest}");
    let mut bench = Bench::on(card, size, &source);
    struct Reads(Sender<std::ops::Range<u64>>);
    impl Observer for Reads {
        fn observe(&mut self, event: Event<'_>) {
            if let Event::Span(_, span) = event {
                self.0.send(span.address..span.address + span.length as u64).unwrap();
            }
        }
    }
    let (sender, reads) = channel();
    bench.port.inspect(Box::new(Reads(sender)), true);
    bench.begin(1);
    *bench.group.wave_mut(0).vgpr_mut(1) = splat(0);
    bench.try_run().unwrap();
    let reads: Vec<_> = reads.try_iter().collect();
    (0..16).filter(|byte| reads.iter().any(|read| read.contains(&(DATA + byte)))).collect()
}

#[test]
fn a_scalar_load_counts_only_for_the_bytes_that_the_wave_uses() {
    let keep = "ds_write_b32 v0, v1";
    let cases = [
        (format!("v_mov_b32 v1, s5; {keep}"), 4..8),
        ("v_mov_b32 v1, s5; ds_write_b16 v0, v1".into(), 4..6),
        (format!("s_add_u32 s8, s6, 1; s_and_b32 s8, s8, 0xff; v_mov_b32 v1, s8; {keep}"), 8..9),
        ("s_add_u32 s8, s6, 1; s_cbranch_scc1 end; end:".into(), 8..12),
        (format!("s_bfe_u32 s8, s4, 0x80008; v_mov_b32 v1, s8; {keep}"), 1..2),
        (format!("v_cvt_f32_f16_sdwa v1, s7 src0_sel:WORD_1; {keep}"), 14..16),
        (format!("s_addk_i32 s4, 1; v_mov_b32 v1, s4; {keep}"), 0..4),
        (
            format!(
                "v_cvt_f32_u32 v2, s5; v_cmp_eq_u32 vcc, s4, v1; v_cndmask_b32 v1, v2, v0, vcc; {keep}"
            ),
            0..4,
        ),
        (
            format!(
                "v_cvt_f32_u32 v2, s5; v_cmp_eq_u32 vcc, s4, v0; v_cndmask_b32 v1, v2, v0, vcc; {keep}"
            ),
            0..8,
        ),
        (
            format!(
                "s_mul_i32 s8, s6, 3; s_cmp_eq_u32 s5, 0; s_cselect_b32 s8, s4, s8; v_mov_b32 v1, s8; {keep}"
            ),
            0..8,
        ),
        // The lanes that an arm leaves alone keep what they were given.
        (
            format!(
                "v_mov_b32 v1, s4; s_mov_b64 exec, 1; v_mov_b32 v1, 0; s_mov_b64 exec, -1; {keep}"
            ),
            0..4,
        ),
        (format!("s_cmp_eq_u32 s4, 0; s_cbranch_scc1 end; v_mov_b32 v1, s5; end: {keep}"), 0..4),
        (format!("s_mov_b64 exec, 0; v_mov_b32 v1, s5; s_mov_b64 exec, -1; {keep}"), 0..0),
    ];
    for (rest, bytes) in cases {
        assert_eq!(
            racing_bytes(Card::NAVI21, WaveSize::Wave64, &rest),
            Vec::from_iter(bytes),
            "{rest}"
        );
    }
}

#[test]
fn each_operation_of_a_pair_has_its_own_use_for_scalars() {
    for (pair, bytes) in [
        ("v_dual_mov_b32 v2, s4 :: v_dual_mov_b32 v1, s5", 4..8),
        ("v_mov_b32 v3, s6; v_dual_mov_b32 v2, s4 :: v_dual_and_b32 v1, 0xff00, v3", 9..10),
        ("v_mov_b32 v2, s7; v_dual_mov_b32 v2, v1 :: v_dual_mov_b32 v1, v2", 12..16),
        (
            "v_mov_b32 v3, s6; s_mov_b32 vcc_lo, 0; v_dual_mov_b32 v2, 0 :: v_dual_cndmask_b32 v1, s4, v3",
            0..4,
        ),
    ] {
        let rest = format!("{pair}; ds_store_b32 v0, v1");
        assert_eq!(
            racing_bytes(Card::NAVI31, WaveSize::Wave32, &rest),
            Vec::from_iter(bytes),
            "{pair}"
        );
    }
}

#[test]
fn ngg_asks_for_space_before_it_exports() {
    let (request, primitive) =
        ("s_sendmsg sendmsg(MSG_GS_ALLOC_REQ);", "exp prim v0, off, off, off done;");
    let source = format!("{request}{primitive} exp pos0 v0, v0, v0, v0 done");
    mutate(Kind::Ngg, &source, (request, ""), "alloc-request");
    let (early, late) = (format!("{request}{primitive}"), format!("{primitive}{request}"));
    mutate(Kind::Ngg, &source, (&early, &late), "alloc-request");
    mutate(Kind::Ngg, &source, ("off done", "off"), "export-done");
    mutate(Kind::Ngg, &source, ("v0 done", "v0"), "export-done");
}

#[test]
fn vangogh_loads_no_image_whose_writes_compress() {
    use scoria_hw::descriptor::ImageDescriptor;
    let run = |card, compresses_writes| {
        let mut bench = Bench::wave64("image_load v1, v0, s[8:15] dmask:1 dim:SQ_RSRC_IMG_1D");
        bench.cores = Cores::new(card, Options { strict: true, ..Options::default() });
        let image = ImageDescriptor([0; 8]).with_compression_en(true);
        let image = image.with_write_compress_enable(compresses_writes);
        bench.group.wave_mut(0).sgprs_mut()[8..16].copy_from_slice(&image.0);
        bench.try_run().map(drop).map_err(|fault| fault.kind())
    };
    assert_eq!([run(Card::NAVI21, true), run(Card::VANGOGH, false)], [Ok(()), Ok(())]);
    assert_eq!(run(Card::VANGOGH, true), Err(FaultKind::Strict("dcc-load")));
}

#[test]
fn stores_do_not_set_dlc() {
    mutate(
        Kind::Compute,
        "global_store_byte v0, v0, s[0:1] glc",
        ("glc", "glc dlc"),
        "dlc-on-store",
    );
}

#[test]
fn scratch_is_set_up_before_use() {
    let source = "s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s0; scratch_load_dword v1, off, s1";
    mutate(
        Kind::Compute,
        source,
        ("s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s0", ""),
        "scratch-setup",
    );
}

#[test]
fn code_is_followed_by_room_for_the_prefetcher() {
    let mut bench = Bench::wave64("");
    let end = assemble(Isa::Gfx10_3, "", WaveSize::Wave64);
    let mut place = |va| {
        bench.port.write(va, &end).unwrap();
        bench
            .cores
            .program(&mut bench.port, va, WaveSize::Wave64)
            .map(drop)
            .map_err(|fault| fault.kind())
    };
    assert_eq!(place(END - 196), Ok(()));
    assert_eq!(place(END - 192), Err(FaultKind::Strict("prefetch")));
}

#[test]
fn a_third_scalar_source_is_illegal() {
    // `v_fma_f32 v0, s0, s1, s2`, which the assembler refuses.
    let fault = Bench::wave64(".long 0xd54b0000, 0x00080200").try_run().unwrap_err();
    assert_eq!(fault.kind(), FaultKind::Illegal);
}
