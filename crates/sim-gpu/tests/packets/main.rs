//! The command processor, fed packets directly: what it does, and what it refuses.

mod hazards;
mod rdna3;
mod sdma;
mod tasks;

use std::sync::atomic::AtomicBool;

use scoria_hw::chip::Card;
use scoria_hw::pm4::*;
use scoria_hw::regs::*;
use scoria_sim_check::{Checker, Entry, Policy, Rule};
use scoria_sim_gpu::{Gpu, Ib, Job, Options, Ring, RingKind};
use scoria_sim_mem::{Fault, FaultKind, Memory};

const MAIN: u64 = 0x10_0000;
const SECOND: u64 = MAIN + 0x1000;
const THIRD: u64 = MAIN + 0x2000;
const DATA: u64 = MAIN + 0x3000;
const PREAMBLE: u64 = MAIN - 0x2000;

struct Bench {
    card: Card,
    firmware: u32,
    memory: Memory,
    kind: RingKind,
    cancel: AtomicBool,
    sync_memory: bool,
    /// Spares a test from setting the registers that it does not care about.
    zeroes_registers: bool,
}

/// Runs one job. A fault, or else the checker's finding, comes with the text of its report.
fn run_checked(
    mut ring: Ring,
    memory: &Memory,
    ibs: &[Ib],
    cancel: &AtomicBool,
) -> Result<(), Fault> {
    let (sender, entries) = std::sync::mpsc::channel();
    let checker =
        Checker::new(Policy::default(), None, move |entry| sender.send(entry.clone()).unwrap());
    let checked = checker.add_queue("the queue".into(), Default::default());
    let inspector = checked.begin(memory.clone(), std::iter::empty());
    let job = Job {
        memory: memory.clone(),
        ibs,
        has_ordered_append: true,
        cancel,
        gang: &scoria_sim_gpu::Gang::new(1),
        inspector: &inspector,
    };
    let fault = ring.run(&job).inspect_err(|fault| inspector.fail(fault)).err();
    inspector.end(1);
    let Some(Entry::Report(report)) = entries.try_iter().find(|entry| *entry != Entry::Work) else {
        return Ok(());
    };
    let found = Rule::named(&report.rule).map(|rule| FaultKind::Strict(rule.name()));
    let text = report.to_string().replacen(&report.headline(), &report.message, 1);
    Err(Fault::new(found.or(fault.map(|fault| fault.kind())).unwrap(), text))
}

impl Bench {
    fn new(kind: RingKind) -> Bench {
        let memory = Memory::with_buffer(PREAMBLE, DATA + 0x1000 - PREAMBLE).unwrap();
        Bench {
            card: Card::NAVI21,
            firmware: 0,
            memory,
            kind,
            cancel: false.into(),
            sync_memory: true,
            zeroes_registers: true,
        }
    }

    /// Stores packets as a padded buffer, and returns its length.
    fn put(&self, va: u64, packets: &[&[u32]]) -> u32 {
        let mut dwords = packets.concat();
        dwords.resize(dwords.len().next_multiple_of(IB_ALIGN_DWORDS), NOP_PAD);
        self.memory.port().write(va, bytemuck::cast_slice(&dwords)).unwrap();
        dwords.len() as u32
    }

    fn submit(&self, dwords: u32) -> Result<(), Fault> {
        let is_garbage =
            |&address: &u32| self.zeroes_registers && Space::of(address) == Some(Space::Sh);
        let zero = |address| [&set_registers(Space::Sh, address, 1)[..], &[0]].concat();
        let addresses = all().flat_map(|register| register.addresses(self.card.generation()));
        let zeros: Vec<_> = addresses.filter(is_garbage).flat_map(zero).collect();
        let preamble = self.put(PREAMBLE, &[&zeros, &[NOP_PAD]]);
        let ibs = [(PREAMBLE, preamble), (MAIN, dwords)].map(|(va, dwords)| Ib {
            va,
            dwords,
            sync_memory: self.sync_memory,
        });
        let options = Options {
            strict: true,
            prefetcher_firmware: self.firmware,
            compute_firmware: self.firmware,
            ..Options::default()
        };
        let ring = Gpu::new(self.card, options).ring(self.kind);
        run_checked(ring, &self.memory, &ibs, &self.cancel)
    }

    fn run(&self, packets: &[&[u32]]) -> Result<(), FaultKind> {
        self.submit(self.put(MAIN, packets)).map_err(|fault| fault.kind())
    }

    fn data<const N: usize>(&self) -> [u32; N] {
        self.memory.port().load(DATA).unwrap()
    }
}

/// Writes the `index`th dword of the data.
fn write(index: u64, value: u32) -> Vec<u32> {
    let control = WriteDataControl::ZERO.with_dst_sel(Destination::MEM);
    [&write_data(control, DATA + 4 * index, 1)[..], &[value]].concat()
}

fn call(address: u64, dwords: u32, chain: bool) -> [u32; 4] {
    IndirectBuffer { address, control: IbControl::ZERO.with_ib_size(dwords).with_chain(chain) }
        .encode()
}

#[test]
fn a_call_returns_and_a_chain_ends_its_buffer() {
    let bench = Bench::new(RingKind::Graphics);
    let third = bench.put(THIRD, &[&write(0, 1)]);
    let second = bench.put(SECOND, &[&[NOP_PAD; 4], &call(THIRD, third, true)]);
    bench.run(&[&call(SECOND, second, false), &write(2, 3)]).unwrap();
    assert_eq!(bench.data(), [1, 0, 3]);
    let early = bench.run(&[&call(THIRD, third, true), &write(1, 2)]);
    assert_eq!(early, Err(FaultKind::Strict("ib-padding")));
}

#[test]
fn a_called_buffer_cannot_call() {
    let bench = Bench::new(RingKind::Graphics);
    let second = bench.put(SECOND, &[&call(SECOND, 8, false)]);
    assert_eq!(bench.run(&[&call(SECOND, second, false)]), Err(FaultKind::Illegal));
}

#[test]
fn a_chain_that_loops_is_a_hang() {
    assert_eq!(
        Bench::new(RingKind::Graphics).run(&[&[NOP_PAD; 4], &call(MAIN, 8, true)]),
        Err(FaultKind::Hang)
    );
}

#[test]
fn a_buffer_that_is_not_padded_is_reported() {
    let bench = Bench::new(RingKind::Graphics);
    bench.put(MAIN, &[&write(0, 1)]);
    assert_eq!(bench.submit(5).unwrap_err().kind(), FaultKind::Strict("ib-padding"));
    bench.put(SECOND, &[&[NOP_PAD; 16]]);
    assert_eq!(bench.run(&[&call(SECOND + 32, 8, false)]), Ok(()));
    assert_eq!(bench.run(&[&call(SECOND + 16, 8, false)]), Err(FaultKind::Strict("ib-padding")));
}

#[test]
fn conditions_and_predicates_skip_only_their_packets() {
    let bench = Bench::new(RingKind::Graphics);
    let skip = CondExec { address: DATA, cache_policy: 0, dwords: 5 }.encode();
    let control = PredicateControl::ZERO.with_op(PredicateOp::BOOL32).with_draw_visible(true);
    let mut predicated = write(2, 2);
    predicated[0] = Header(predicated[0]).with_predicate(true).0;
    let predicate = SetPredication { control, address: DATA }.encode();
    bench.run(&[&skip, &write(1, 1), &predicate, &predicated, &write(3, 3)]).unwrap();
    assert_eq!(bench.data(), [0, 0, 0, 3]);
}

#[test]
fn dma_fills_and_copies_and_a_prefetch_writes_nothing() {
    const SYNC: DmaControl = DmaControl::ZERO.with_cp_sync(true);
    let dma = |control, source, index: u64, bytes| {
        let command = DmaCommand::ZERO.with_byte_count(bytes);
        DmaData { control, source, destination: DATA + 4 * index, command }.encode()
    };
    let bench = Bench::new(RingKind::Compute);
    let fill = dma(SYNC.with_src_sel(DmaSource::DATA), 0x0102_0304, 0, 8);
    let prefetch = dma(DmaControl::ZERO.with_dst_sel(DmaDestination::NOWHERE), DATA, 3, 4);
    bench.run(&[&fill, &dma(SYNC, DATA, 2, 3), &prefetch]).unwrap();
    assert_eq!(bench.data(), [0x0102_0304, 0x0102_0304, 0x02_0304, 0]);
}

#[test]
fn only_a_graphics_ring_can_leave_a_dma_in_flight() {
    let control = DmaControl::ZERO.with_src_sel(DmaSource::DATA);
    let command = DmaCommand::ZERO.with_byte_count(4);
    let fill = DmaData { control, source: 7, destination: DATA, command }.encode();
    assert_eq!(Bench::new(RingKind::Compute).run(&[&fill]), Ok(()));
    assert_eq!(
        Bench::new(RingKind::Graphics).run(&[&fill]),
        Err(FaultKind::Strict("dma-in-flight"))
    );
}

#[test]
fn a_wait_holds_the_ring_until_the_host_writes() {
    let bench = Bench::new(RingKind::Graphics);
    let control = WaitControl::ZERO.with_function(WaitFunction::EQUAL).with_mem_space(true);
    let wait = WaitRegMem { control, address: DATA, reference: 7, mask: !0, poll_interval: 4 };
    std::thread::scope(|scope| {
        let ring = scope.spawn(|| bench.run(&[&write(1, 1), &wait.encode(), &write(2, 2)]));
        while bench.data() == [0, 0] {
            std::thread::yield_now();
        }
        assert_eq!(bench.data(), [0, 1, 0]);
        bench.memory.port().store(DATA, 7u32).unwrap();
        ring.join().unwrap().unwrap();
    });
    assert_eq!(bench.data(), [7, 1, 2]);
}

#[test]
fn harvested_render_backends_write_no_occlusion_count() {
    let bench = Bench::new(RingKind::Graphics);
    let event = EventControl::new(Event::ZPASS_DONE);
    bench.run(&[&EventWriteTo { event, address: DATA }.encode()]).unwrap();
    let counters = bench.data::<64>();
    let written: u32 = (0..16).map(|backend| counters[4 * backend + 1] >> 31 << backend).sum();
    assert_eq!(written, Card::NAVI21.topology.render_backend_mask);
}

fn set<R: Register>(value: R) -> Vec<u32> {
    [&set_registers(R::SPACE, R::ADDRESS, 1)[..], &[value.into()]].concat()
}

fn sample_statistics() -> [u32; 4] {
    EventWriteTo { event: EventControl::new(Event::SAMPLE_PIPELINESTAT), address: DATA }.encode()
}

const END_PROGRAM: u32 = 0xbf81_0000;

#[test]
fn a_compute_ring_counts_and_writes_only_its_invocations() {
    let bench = Bench::new(RingKind::Compute);
    bench.put(SECOND, &[&[END_PROGRAM]]);
    let initiator = COMPUTE_DISPATCH_INITIATOR::ZERO.with_compute_shader_en(true);
    let dispatch = DispatchDirect { x: 5, y: 1, z: 1, initiator }.encode();
    let program = [
        set(COMPUTE_PGM_LO(SECOND as u32 >> 8)),
        set(COMPUTE_NUM_THREAD_X(2)),
        set(COMPUTE_NUM_THREAD_Y(3)),
        set(COMPUTE_NUM_THREAD_Z(1)),
    ];
    let start = set(COMPUTE_PIPELINESTAT_ENABLE(1));
    bench
        .run(&[&write(2, 7), &program.concat(), &dispatch, &start, &dispatch, &sample_statistics()])
        .unwrap();
    assert_eq!(bench.data(), [30, 0, 7]);
}

/// Runs `packets` with an NGG shader that asks for one point and then runs `exports`.
fn with_one_point_shader(
    bench: &Bench,
    exports: &[u32],
    packets: &[&[u32]],
) -> Result<(), FaultKind> {
    // s_mov_b32 m0, 0x1001; s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)
    bench.put(SECOND, &[&[0xbefc_03ff, 0x1001, 0xbf90_0009], exports, &[END_PROGRAM]]);
    let state = [
        ContextControl::default().encode().to_vec(),
        ClearState::default().encode().to_vec(),
        set(VGT_GS_ONCHIP_CNTL::ZERO.with_es_verts_per_subgrp(29).with_gs_prims_per_subgrp(1)),
        [
            GE_STEREO_CNTL::ADDRESS,
            GE_VRS_RATE::ADDRESS,
            GE_USER_VGPR_EN::ADDRESS,
            VGT_NUM_INSTANCES::ADDRESS,
        ]
        .map(|address| [&set_registers(Space::Uconfig, address, 1)[..], &[0]].concat())
        .concat(),
        set(SPI_SHADER_PGM_LO_ES(SECOND as u32 >> 8)),
        set(SPI_SHADER_PGM_RSRC1_GS::ZERO.with_vgprs(2)),
        set(VGT_SHADER_STAGES_EN::ZERO.with_primgen_en(true).with_primgen_passthru_en(true)),
        set(VGT_PRIMITIVE_TYPE::ZERO.with_prim_type(PrimitiveType::POINTLIST)),
        set(GE_MAX_OUTPUT_PER_SUBGROUP(1)),
        set(SPI_SHADER_IDX_FORMAT::ZERO.with_idx0_export_format(PositionFormat::SPI_SHADER_1COMP)),
        set(SPI_SHADER_POS_FORMAT::ZERO.with_pos0_export_format(PositionFormat::SPI_SHADER_4COMP)),
        set(PA_SU_VTX_CNTL(5).with_quant_mode(QuantMode::X_16_8_FIXED_POINT_1_256TH)),
    ];
    bench.run(&[&state.concat(), &packets.concat()])
}

/// `exp prim v0 done; exp pos0 v0, v0, v0, v0 done`
const POINT_EXPORTS: [u32; 4] = [0xf800_0941, 0, 0xf800_08cf, 0];
const AUTO_INDEX: VGT_DRAW_INITIATOR =
    VGT_DRAW_INITIATOR::ZERO.with_source_select(IndexSource::AUTO_INDEX);

#[test]
fn an_ngg_group_must_export_what_it_asks_for_and_stay_within_its_limit() {
    let bench = Bench::new(RingKind::Graphics);
    let draw = DrawIndexAuto { count: 1, initiator: AUTO_INDEX }.encode();
    let run =
        |exports: &[u32], change: &[u32]| with_one_point_shader(&bench, exports, &[change, &draw]);
    assert_eq!(run(&POINT_EXPORTS, &[]), Ok(()));
    assert_eq!(run(&POINT_EXPORTS[..2], &[]), Err(FaultKind::Hang));
    assert_eq!(run(&POINT_EXPORTS[2..], &[]), Err(FaultKind::Hang));
    assert_eq!(run(&POINT_EXPORTS, &set(SPI_SHADER_POS_FORMAT(0))), Err(FaultKind::Hang));
    assert_eq!(
        run(&POINT_EXPORTS, &set(GE_MAX_OUTPUT_PER_SUBGROUP(0))),
        Err(FaultKind::Strict("ngg-allocation"))
    );
}

#[test]
fn the_rules_about_state_see_packets_and_draws() {
    let bench = Bench::new(RingKind::Graphics);
    let draw = DrawIndexAuto { count: 1, initiator: AUTO_INDEX }.encode();
    let restart = |on| set(GE_MULTI_PRIM_IB_RESET_EN::ZERO.with_reset_en(on));
    let run = |between: &[u32]| {
        let packets: [&[u32]; _] = [&restart(false), &draw, between, &restart(true), &draw];
        with_one_point_shader(&bench, &POINT_EXPORTS, &packets)
    };
    assert_eq!(run(&EventWrite { event: EventControl::new(Event::SQ_NON_EVENT) }.encode()), Ok(()));
    assert_eq!(run(&set(DB_DEPTH_CLEAR(0))), Ok(()));
    assert_eq!(run(&[]), Err(FaultKind::Strict("primitive-restart")));
    assert_eq!(bench.run(&[&draw]), Err(FaultKind::Strict("clear-state")));
}

#[test]
fn an_opaque_draw_divides_bytes_by_bytes() {
    let bench = Bench::new(RingKind::Graphics);
    let packets: [&[u32]; _] = [
        &set(VGT_STRMOUT_DRAW_OPAQUE_BUFFER_FILLED_SIZE(100)),
        &set(VGT_STRMOUT_DRAW_OPAQUE_OFFSET(20)),
        &set(VGT_STRMOUT_DRAW_OPAQUE_VERTEX_STRIDE(16)),
        &EventWrite { event: EventControl::new(Event::PIPELINESTAT_START) }.encode(),
        &DrawIndexAuto { count: 0, initiator: AUTO_INDEX.with_use_opaque(true) }.encode(),
        &sample_statistics(),
    ];
    with_one_point_shader(&bench, &POINT_EXPORTS, &packets).unwrap();
    let [.., input_vertices, _] = bench.data::<16>();
    assert_eq!(input_vertices, 5);
}

#[test]
fn nothing_unknown_is_skipped() {
    let bench = Bench::new(RingKind::Graphics);
    let register = set_registers(Space::Context, 0x28ffc, 1);
    assert_eq!(bench.run(&[&register, &[0]]), Err(FaultKind::Unmodelled));
    assert_eq!(bench.run(&[&[Header::new(Opcode(0xee), 1).0, 0]]), Err(FaultKind::Unmodelled));
    assert_eq!(bench.run(&[&[Header::new(Opcode::NOP, 100).0]]), Err(FaultKind::Illegal));
}

#[test]
fn a_compute_ring_has_no_graphics_packets() {
    let bench = Bench::new(RingKind::Compute);
    let register = set_registers(Space::Context, DB_DEPTH_CLEAR::ADDRESS, 1);
    assert_eq!(bench.run(&[&register, &[0]]), Err(FaultKind::Illegal));
    assert_eq!(bench.run(&[&PfpSyncMe::default().encode()]), Err(FaultKind::Illegal));
}
