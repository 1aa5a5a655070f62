//! The command processor, fed packets directly: what it does, and what it refuses.

use std::sync::atomic::AtomicBool;

use scoria_hw::chip::Card;
use scoria_hw::pm4::*;
use scoria_hw::regs::{DB_DEPTH_CLEAR, Event, Register, Space};
use scoria_sim_gpu::{Gpu, Ib, Job, Options, RingKind};
use scoria_sim_mem::{Fault, FaultKind, Memory};

const MAIN: u64 = 0x10_0000;
const SECOND: u64 = MAIN + 0x1000;
const THIRD: u64 = MAIN + 0x2000;
const DATA: u64 = MAIN + 0x3000;

struct Bench {
    memory: Memory,
    kind: RingKind,
    cancel: AtomicBool,
}

impl Bench {
    fn new(kind: RingKind) -> Bench {
        Bench { memory: Memory::with_buffer(MAIN, 0x4000).unwrap(), kind, cancel: false.into() }
    }

    /// Stores packets as a padded buffer, and returns its length.
    fn put(&self, va: u64, packets: &[&[u32]]) -> u32 {
        let mut dwords = packets.concat();
        dwords.resize(dwords.len().next_multiple_of(IB_ALIGN_DWORDS), NOP_PAD);
        self.memory.port().write(va, bytemuck::cast_slice(&dwords)).unwrap();
        dwords.len() as u32
    }

    fn submit(&self, dwords: u32) -> Result<(), Fault> {
        let ibs = [Ib { va: MAIN, dwords, sync_memory: false }];
        let gpu = Gpu::new(Card::NAVI21, Options { strict: true, stats: false });
        gpu.ring(self.kind).run(&Job {
            memory: self.memory.clone(),
            ibs: &ibs,
            cancel: &self.cancel,
        })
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
fn a_call_returns_and_a_chain_does_not() {
    let bench = Bench::new(RingKind::Graphics);
    let third = bench.put(THIRD, &[&write(0, 1)]);
    let second = bench.put(SECOND, &[&call(THIRD, third, true), &write(1, 2)]);
    bench.run(&[&call(SECOND, second, false), &write(2, 3)]).unwrap();
    assert_eq!(bench.data(), [1, 0, 3]);
}

#[test]
fn a_called_buffer_cannot_call() {
    let bench = Bench::new(RingKind::Graphics);
    let second = bench.put(SECOND, &[&call(SECOND, 8, false)]);
    assert_eq!(bench.run(&[&call(SECOND, second, false)]), Err(FaultKind::Illegal));
}

#[test]
fn a_chain_that_loops_is_a_hang() {
    assert_eq!(Bench::new(RingKind::Graphics).run(&[&call(MAIN, 8, true)]), Err(FaultKind::Hang));
}

#[test]
fn a_buffer_that_is_not_padded_is_reported() {
    let bench = Bench::new(RingKind::Graphics);
    bench.put(MAIN, &[&write(0, 1)]);
    assert_eq!(bench.submit(5).unwrap_err().kind(), FaultKind::Strict("ib-padding"));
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
    let dma = |control, source, index: u64, bytes| {
        let command = DmaCommand::ZERO.with_byte_count(bytes);
        DmaData { control, source, destination: DATA + 4 * index, command }.encode()
    };
    let bench = Bench::new(RingKind::Compute);
    let fill = dma(DmaControl::ZERO.with_src_sel(DmaSource::DATA), 0x0102_0304, 0, 8);
    let prefetch = dma(DmaControl::ZERO.with_dst_sel(DmaDestination::NOWHERE), DATA, 3, 4);
    bench.run(&[&fill, &dma(DmaControl::ZERO, DATA, 2, 3), &prefetch]).unwrap();
    assert_eq!(bench.data(), [0x0102_0304, 0x0102_0304, 0x02_0304, 0]);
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
