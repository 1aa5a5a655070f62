//! The packets and launches that came with GFX11.

use scoria_hw::chip::Generation::Gfx11;

use super::*;

const END: u32 = 0xbfb0_0000;
/// Each reaches the address in `s[0:1]`. `v_mov_b32 v0, 0; v_mov_b32 v1, s2; global_store_b32`
const STORE: &[u32] = &[0x7e00_0280, 0x7e02_0202, 0xdc6a_0000, 0x100, END];
/// `v_mov_b32 v0, 0; global_load_b32`
const LOAD: &[u32] = &[0x7e00_0280, 0xdc52_0000, 0x0100_0000, END];
/// Each lane stores its v0 to a dword of its own.
const STORE_IDS: &[u32] = &[0xd71f_0001, 0x1_00c1, 0x3002_0282, 0xdc6a_0000, 1, END];
/// `v_mov_b32 v1, s2; scratch_store_b32 off, v1, off`
const STORE_SCRATCH: &[u32] = &[0x7e02_0202, 0xdc69_0000, 0x7c_0100, END];

const USER_DATA: COMPUTE_PGM_RSRC2 = COMPUTE_PGM_RSRC2::ZERO.with_user_sgpr(3);

fn navi31() -> Bench {
    Bench { card: Card::NAVI31, ..Bench::new(RingKind::Graphics) }
}

fn strict(rule: &'static str) -> Result<(), FaultKind> {
    Err(FaultKind::Strict(rule))
}

/// Puts `code` in the `slot`th place for a shader, and gives that as a register holds it.
fn put_shader(bench: &Bench, slot: u64, code: &[u32]) -> u32 {
    let address = SECOND + 256 * slot;
    bench.put(address, &[code]);
    address as u32 >> 8
}

/// One group of `size` threads, with the address of the data and a 7 for user data.
fn dispatch(program: u32, rsrc2: COMPUTE_PGM_RSRC2, size: [u32; 3]) -> Vec<u32> {
    let initiator = COMPUTE_DISPATCH_INITIATOR::ZERO.with_compute_shader_en(true);
    [
        &set(COMPUTE_PGM_LO(program))[..],
        &set(rsrc2),
        &set_registers(Space::Sh, COMPUTE_NUM_THREAD_X::ADDRESS, 3),
        &size,
        &set_registers(Space::Sh, COMPUTE_USER_DATA::ADDRESS, 3),
        &[DATA as u32, 0, 7],
        &DispatchDirect { x: 1, y: 1, z: 1, initiator }.encode(),
    ]
    .concat()
}

fn copy_register(address: u32, index: u64) -> [u32; 6] {
    let control = CopyControl::ZERO.with_dst_sel(Destination::MEM);
    CopyData { control, source: (address / 4).into(), destination: DATA + 4 * index }.encode()
}

fn release(event: ReleaseEvent) -> Vec<u32> {
    ReleaseMem { event, ..ReleaseMem::default() }.encode().to_vec()
}

fn counted(event: Event) -> Vec<u32> {
    release(ReleaseEvent::new(event).with_pws_enable(Gfx11, true))
}

fn wait_at(stage: PwsStage, counter: PwsCounter, later: u32) -> AcquireMem {
    let control = AcquireControl::ZERO
        .with_pws_ena2(Gfx11, true)
        .with_pws_stage_sel(Gfx11, stage)
        .with_pws_counter_sel(Gfx11, counter)
        .with_pws_count(Gfx11, later);
    let poll = AcquirePoll::ZERO.with_pws_ena(Gfx11, true);
    AcquireMem { control, poll, ..AcquireMem::all_memory(GcrControl::ZERO) }
}

/// Runs a store, `barrier`, and a load of what was stored.
fn store_and_load(barrier: &[&[u32]]) -> Result<(), FaultKind> {
    let bench = navi31();
    let [store, load] = [(0, STORE), (1, LOAD)]
        .map(|(slot, code)| dispatch(put_shader(&bench, slot, code), USER_DATA, [1; 3]));
    bench.run(&[&store, &barrier.concat(), &load])
}

#[test]
fn a_pws_wait_is_for_one_event_of_one_counter() {
    let (end, done) = (counted(Event::BOTTOM_OF_PIPE_TS), counted(Event::CS_DONE));
    let wait = |counter, later| wait_at(PwsStage::ME, counter, later).encode();
    assert_eq!(store_and_load(&[&end, &wait(PwsCounter::TS, 0)]), Ok(()));
    assert_eq!(store_and_load(&[&done, &wait(PwsCounter::CS, 0)]), Ok(()));
    assert_eq!(store_and_load(&[&end, &done, &end, &wait(PwsCounter::TS, 1)]), Ok(()));
    let uncounted = release(ReleaseEvent::new(Event::BOTTOM_OF_PIPE_TS));
    let mutants: [&[&[u32]]; _] = [
        &[&end],
        &[&uncounted, &wait(PwsCounter::TS, 0)],
        &[&end, &wait(PwsCounter::TS, 1)],
        &[&end, &wait(PwsCounter::CS, 0)],
        &[&counted(Event::PS_DONE), &wait(PwsCounter::PS, 0)],
    ];
    for mutant in mutants {
        assert_eq!(store_and_load(mutant), strict("missing-barrier"));
    }
}

#[test]
fn a_late_wait_holds_only_its_stage_and_only_shaders_that_heed_it() {
    let run = |stage, heeds| {
        let rsrc3 = set(COMPUTE_PGM_RSRC3::ZERO.with_image_op(Gfx11, heeds));
        let wait = wait_at(stage, PwsCounter::TS, 0).encode();
        store_and_load(&[&counted(Event::BOTTOM_OF_PIPE_TS), &wait, &rsrc3])
    };
    assert_eq!(run(PwsStage::PRE_SHADER, true), Ok(()));
    assert_eq!(run(PwsStage::PRE_SHADER, false), strict("missing-barrier"));
    assert_eq!(run(PwsStage::PRE_PIX_SHADER, true), strict("missing-barrier"));
    assert_eq!(run(PwsStage::PRE_DEPTH, true), strict("missing-barrier"));
}

#[test]
fn a_wait_at_the_micro_engine_lets_the_prefetch_parser_run_on() {
    let condition = CondExec { address: DATA, cache_policy: 0, dwords: 0 }.encode();
    let run = |stage| {
        let wait = wait_at(stage, PwsCounter::TS, 0).encode();
        store_and_load(&[&counted(Event::BOTTOM_OF_PIPE_TS), &wait, &condition])
    };
    assert_eq!(run(PwsStage::PFP), Ok(()));
    assert_eq!(run(PwsStage::ME), strict("missing-barrier"));
}

#[test]
fn pws_is_not_misused() {
    let run = |wait: AcquireMem| navi31().run(&[&wait.encode()]);
    let at = |stage| wait_at(stage, PwsCounter::TS, 0);
    let gcr = GcrControl::ZERO.with_glv_inv(true);
    assert_eq!(run(AcquireMem { gcr, ..at(PwsStage::ME) }), Ok(()));
    assert_eq!(run(AcquireMem { gcr, ..at(PwsStage::PRE_DEPTH) }), strict("pws"));
    assert_eq!(run(AcquireMem { poll: AcquirePoll::ZERO, ..at(PwsStage::ME) }), strict("pws"));
    assert_eq!(run(at(PwsStage::PRE_COLOR)), strict("pws"));
    let done = release(ReleaseEvent::new(Event::PS_DONE).with_glv_inv(true));
    assert_eq!(navi31().run(&[&done]), strict("cache-control"));
    let compute = Bench { kind: RingKind::Compute, ..navi31() };
    assert_eq!(compute.run(&[&at(PwsStage::ME).encode()]), Err(FaultKind::Illegal));
    assert_eq!(compute.run(&[&counted(Event::CS_DONE)]), Err(FaultKind::Illegal));
}

#[test]
fn pairs_set_registers_where_the_firmware_has_them() {
    let addresses = [DB_DEPTH_CLEAR::ADDRESS, CB_TARGET_MASK::ADDRESS];
    let pair = |addresses: [u32; 2]| {
        let [first, second] = addresses.map(|address| Space::Context.offset(address));
        [&set_context_pairs(1)[..], &[first | second << 16, 5, 6]].concat()
    };
    let bench = navi31();
    let copies = [copy_register(addresses[0], 0), copy_register(addresses[1], 1)].concat();
    bench.run(&[&pair(addresses), &copies]).unwrap();
    assert_eq!(bench.data(), [5, 6]);
    assert_eq!(bench.run(&[&pair([addresses[0]; 2])]), strict("register-filter"));
    let mut filtered = pair(addresses);
    filtered[0] = Header(filtered[0]).with_reset_filter_cam(false).0;
    assert_eq!(bench.run(&[&filtered]), strict("register-filter"));
    let integrated = Bench { card: Card::STRIX1, ..navi31() };
    assert_eq!(integrated.run(&[&pair(addresses)]), Err(FaultKind::Illegal));
}

#[test]
fn a_counter_of_stream_output_is_set_past_the_filter() {
    let (bench, address) = (navi31(), GDS_STRMOUT_DWORDS_WRITTEN::ADDRESS + 8);
    let [header, offset] = set_registers(Space::Uconfig, address, 1);
    assert_eq!(bench.run(&[&[header, offset, 9]]), strict("register-filter"));
    let header = Header(header).with_reset_filter_cam(true).0;
    bench.run(&[&[header, offset, 9], &copy_register(address, 0)]).unwrap();
    assert_eq!(bench.data(), [9]);
}

#[test]
fn occlusion_counters_are_written_as_the_job_has_laid_them_out() {
    let event = |event, address| EventWriteTo { event: EventControl::new(event), address }.encode();
    // Every 8 bytes, from the first and the third back end.
    let control = event(Event::PIXEL_PIPE_STAT_CONTROL, 1 << 9 | 0b101 << 11);
    let dump = event(Event::PIXEL_PIPE_STAT_DUMP, DATA);
    let packet = EventWriteZpass { address: DATA }.encode();
    for write in [&dump[..], &packet] {
        let bench = Bench { firmware: 1458, ..navi31() };
        assert_eq!(bench.run(&[write]), strict("occlusion-layout"));
        bench.run(&[&control, write]).unwrap();
        assert_eq!(bench.data(), [0, 1 << 31, 0, 0, 0, 1 << 31, 0, 0]);
    }
    assert_eq!(navi31().run(&[&control, &packet]), Err(FaultKind::Illegal));
    assert_eq!(navi31().run(&[&event(Event::ZPASS_DONE, DATA)]), Err(FaultKind::Illegal));
}

#[test]
fn local_ids_share_one_register() {
    let bench = navi31();
    let program = put_shader(&bench, 0, STORE_IDS);
    bench.run(&[&dispatch(program, USER_DATA.with_tidig_comp_cnt(2), [2, 1, 2])]).unwrap();
    assert_eq!(bench.data(), [0, 1, 1 << 20, 1 << 20 | 1]);
}

#[test]
fn scratch_is_found_by_its_base_register_and_sized_for_one_engine() {
    let bench = navi31();
    let ring = [
        set(COMPUTE_DISPATCH_SCRATCH_BASE_LO(DATA as u32 >> 8)),
        set(COMPUTE_TMPRING_SIZE::ZERO.with_waves(2).with_wavesize(Gfx11, 1)),
    ];
    let program = put_shader(&bench, 0, STORE_SCRATCH);
    bench
        .run(&[&ring.concat(), &dispatch(program, USER_DATA.with_scratch_en(true), [1; 3])])
        .unwrap();
    let last_engine = DATA + 5 * 2 * 256;
    assert_eq!(bench.memory.port().load::<u32>(last_engine).unwrap(), 7);
}

/// Draws one point or patch with an NGG shader that only exports, and rasterises nothing.
fn draw(bench: &Bench, stages: VGT_SHADER_STAGES_EN, changes: &[&[u32]]) -> Result<(), FaultKind> {
    let program = put_shader(bench, 0, &[&POINT_EXPORTS[..], &[END]].concat());
    let output = VGT_GS_OUT_PRIM_TYPE::address_in(Gfx11).unwrap();
    let uconfig =
        [GE_STEREO_CNTL::ADDRESS, GE_USER_VGPR_EN::ADDRESS, VGT_NUM_INSTANCES::ADDRESS, output];
    let state = [
        ContextControl::default().encode().to_vec(),
        ClearState::default().encode().to_vec(),
        uconfig
            .map(|address| [&set_registers(Space::Uconfig, address, 1)[..], &[0]].concat())
            .concat(),
        set(GE_CNTL::ZERO.with_verts_per_subgrp(Gfx11, 3).with_prims_per_subgrp(Gfx11, 1)),
        set(SPI_SHADER_PGM_LO_ES(program)),
        set(SPI_SHADER_PGM_RSRC1_GS::ZERO.with_vgprs(2)),
        set(stages),
        set(VGT_PRIMITIVE_TYPE::ZERO.with_prim_type(PrimitiveType::POINTLIST)),
        set(SPI_SHADER_IDX_FORMAT::ZERO.with_idx0_export_format(PositionFormat::SPI_SHADER_1COMP)),
        set(SPI_VS_OUT_CONFIG::ZERO.with_no_pc_export(true)),
        set(PA_CL_CLIP_CNTL::ZERO.with_dx_rasterization_kill(true)),
    ];
    let draw = DrawIndexAuto { count: 1, initiator: AUTO_INDEX }.encode();
    let start = EventWrite { event: EventControl::new(Event::PIPELINESTAT_START) }.encode();
    bench.run(&[&state.concat(), &changes.concat(), &start, &draw, &sample_statistics()])
}

const PASSTHROUGH: VGT_SHADER_STAGES_EN = VGT_SHADER_STAGES_EN::ZERO
    .with_primgen_en(true)
    .with_primgen_passthru_en(true)
    .with_primgen_passthru_no_msg(true);

#[test]
fn only_ngg_draws_and_passthrough_may_ask_for_no_space() {
    assert_eq!(draw(&navi31(), PASSTHROUGH, &[]), Ok(()));
    let asking = PASSTHROUGH.with_primgen_passthru_no_msg(false);
    assert_eq!(draw(&navi31(), asking, &[]), strict("alloc-request"));
    assert_eq!(draw(&navi31(), VGT_SHADER_STAGES_EN::ZERO, &[]), Err(FaultKind::Hang));
}

#[test]
fn a_hull_group_may_announce_its_levels_instead_of_storing_them() {
    const DOMAIN_INVOCATIONS: usize = 9;
    let points_at = |level: u32| {
        let bench = navi31();
        // s_mov_b32 m0, level; s_sendmsg sendmsg(MSG_HS_TESSFACTOR)
        let hull = put_shader(&bench, 1, &[0xbefd_0080 + level, 0xbfb6_0002, END]);
        let event = |event| EventWrite { event: EventControl::new(event) }.encode();
        let config = VGT_LS_HS_CONFIG::ZERO.with_num_patches(1);
        let state: [&[u32]; _] = [
            &event(Event::VS_PARTIAL_FLUSH),
            &event(Event::VGT_FLUSH),
            &set(VGT_TF_RING_SIZE(64)),
            &set(SPI_SHADER_PGM_LO_LS(hull)),
            &set(VGT_PRIMITIVE_TYPE::ZERO.with_prim_type(PrimitiveType::PATCH)),
            &set(config.with_hs_num_input_cp(1).with_hs_num_output_cp(1)),
            &set(VGT_TF_PARAM::ZERO.with_kind(TessType::QUAD)),
            &set(VGT_HOS_MAX_TESS_LEVEL::from_f32(64.0)),
        ];
        draw(&bench, PASSTHROUGH.with_hs_en(true), &state).unwrap();
        bench.data::<22>()[2 * DOMAIN_INVOCATIONS]
    };
    assert_eq!([0, 1].map(points_at), [0, 4]);
}

#[test]
fn a_store_that_an_atomic_announces_may_meet_a_coherent_load() {
    // s_waitcnt_vscnt null, 0; global_atomic_add_u32 v0, v1, s[0:1] offset:4
    const WAIT: u32 = 0xbc7c_0000;
    const ANNOUNCE: &[u32] = &[0xdcd6_0004, 0x100, END];
    const GLC: u32 = 1 << 14;
    let run = |wait: &[u32], glc: u32| {
        let bench = navi31();
        let store = put_shader(&bench, 0, &[&STORE[..4], wait, ANNOUNCE].concat());
        let load = put_shader(&bench, 1, &[LOAD[0], LOAD[1] | glc, LOAD[2], END]);
        bench.run(&[&dispatch(store, USER_DATA, [1; 3]), &dispatch(load, USER_DATA, [1; 3])])
    };
    assert_eq!(run(&[WAIT], GLC), Ok(()));
    assert_eq!(run(&[WAIT], 0), strict("missing-barrier"));
    assert_eq!(run(&[], GLC), strict("missing-barrier"));
}
