//! The caches and the overlap of work: each right sequence passes, and draws a report once a packet
//! is taken out of it.

use super::*;

const SHADERS: u64 = SECOND;
const GLC: u32 = 1 << 16;
const DLC: u32 = 1 << 12;

/// Each reaches the address in `s[0:1]`, and writes the value in `s2`.
#[derive(Clone, Copy)]
enum Shader {
    Store,
    StoreByte,
    Load,
    LoadByte,
    CoherentLoad,
    Atomic,
    /// Loads the dword, and then stores to it.
    Update,
    /// Loads two dwords, and branches on the first.
    ScalarLoad,
}

use Shader::*;

impl Shader {
    fn code(self) -> Vec<u32> {
        // v_mov_b32 v0, 0; v_mov_b32 v1, s2
        let operands = [0x7e00_0280, 0x7e02_0202];
        let access: &[u32] = match self {
            Store => &[0xdc70_8000, 0x100],
            StoreByte => &[0xdc60_8000, 0x100],
            Load => &[0xdc30_8000, 0x0100_0000],
            LoadByte => &[0xdc20_8000, 0x0100_0000],
            CoherentLoad => &[0xdc30_8000 | GLC | DLC, 0x0100_0000],
            Update => &[0xdc30_8000, 0x0200_0000, 0xdc70_8000, 0x100],
            Atomic => &[0xdcc8_8000, 0x100],
            // s_load_dwordx2 s[4:5], s[0:1]; s_waitcnt 0; s_cmp_eq_u32 s4, 0; s_cbranch_scc1 0
            ScalarLoad => &[0xf404_0100, 0xfa00_0000, 0xbf8c_0000, 0xbf06_8004, 0xbf85_0000],
        };
        [&operands, access, &[END_PROGRAM]].concat()
    }

    fn address(self) -> u64 {
        SHADERS + 256 * self as u64
    }

    /// Dispatches one thread at byte `offset` of the data.
    fn at(self, offset: u64, value: u32) -> Vec<u32> {
        let initiator = COMPUTE_DISPATCH_INITIATOR::ZERO.with_compute_shader_en(true);
        [
            set(COMPUTE_PGM_LO(self.address() as u32 >> 8)),
            set(COMPUTE_PGM_RSRC2::ZERO.with_user_sgpr(3)),
            set_registers(Space::Sh, COMPUTE_NUM_THREAD_X::ADDRESS, 3).to_vec(),
            vec![1; 3],
            set_registers(Space::Sh, COMPUTE_USER_DATA::ADDRESS, 3).to_vec(),
            vec![(DATA + offset) as u32, 0, value],
            DispatchDirect { x: 1, y: 1, z: 1, initiator }.encode().to_vec(),
        ]
        .concat()
    }
}

fn bench() -> Bench {
    let bench = Bench::new(RingKind::Graphics);
    for shader in [Store, StoreByte, Load, LoadByte, CoherentLoad, Atomic, Update, ScalarLoad] {
        bench.put(shader.address(), &[&shader.code()]);
    }
    bench
}

fn run(packets: &[Vec<u32>]) -> Result<(), Fault> {
    let bench = bench();
    bench.submit(bench.put(MAIN, &[&packets.concat()]))
}

#[track_caller]
fn passes(packets: &[Vec<u32>]) {
    run(packets).unwrap_or_else(|fault| panic!("{fault}"));
}

/// Gives the report for `packets` with `mutant` in the place of one of them.
#[track_caller]
fn mutate(packets: &[Vec<u32>], index: usize, mutant: Vec<u32>, rule: &'static str) -> String {
    passes(packets);
    let mut packets = packets.to_vec();
    packets[index] = mutant;
    let fault = run(&packets).expect_err("the mutant passes");
    assert_eq!(fault.kind(), FaultKind::Strict(rule), "{fault}");
    fault.to_string()
}

#[track_caller]
fn needs(packets: &[Vec<u32>], index: usize) -> String {
    mutate(packets, index, Vec::new(), "missing-barrier")
}

fn event(event: Event) -> Vec<u32> {
    EventWrite { event: EventControl::new(event) }.encode().to_vec()
}

fn wait() -> Vec<u32> {
    event(Event::CS_PARTIAL_FLUSH)
}

fn acquire(gcr: GcrControl) -> Vec<u32> {
    AcquireMem::all_memory(gcr).encode().to_vec()
}

fn dma(source: Option<u64>, destination: u64, control: DmaControl) -> Vec<u32> {
    let control =
        control.with_src_sel(source.map_or(DmaSource::DATA, |_| DmaSource::ADDRESS_TC_L2));
    let (source, destination) = (DATA + source.unwrap_or(0), DATA + destination);
    let command = DmaCommand::ZERO.with_byte_count(4);
    DmaData { control, source, destination, command }.encode().to_vec()
}

const ASYNC: DmaControl = DmaControl::ZERO;
const SYNC: DmaControl = DmaControl::ZERO.with_cp_sync(true);

#[test]
fn dispatches_overlap_until_they_are_waited_for() {
    needs(&[Store.at(0, 1), wait(), Load.at(0, 0)], 1);
    needs(&[Store.at(0, 1), wait(), Store.at(0, 2)], 1);
    needs(&[Load.at(0, 0), wait(), Store.at(0, 1)], 1);
    needs(&[Store.at(0, 1), wait(), Atomic.at(0, 1)], 1);
    let packets = [Store.at(0, 1), wait(), Load.at(0, 0)];
    mutate(&packets, 1, event(Event::PS_PARTIAL_FLUSH), "missing-barrier");
}

#[test]
fn harmless_neighbours_and_races_are_not_reported() {
    passes(&[StoreByte.at(0, 1), LoadByte.at(1, 0), StoreByte.at(2, 1), Store.at(4, 1)]);
    passes(&[Atomic.at(0, 1), Atomic.at(0, 1), CoherentLoad.at(0, 0), Atomic.at(0, 1)]);
    passes(&[Store.at(0, 1), Store.at(0, 1)]);
    mutate(&[Store.at(4, 1), ScalarLoad.at(0, 0)], 0, Store.at(0, 1), "missing-barrier");
}

#[test]
fn a_loaded_line_is_stale_until_each_of_its_caches_is_invalidated() {
    let outer = GcrControl::ZERO.with_gl1_inv(true);
    for (load, both) in [(Load, outer.with_glv_inv(true)), (ScalarLoad, outer.with_glk_inv(true))] {
        let packets = [load.at(32, 0), Store.at(0, 1), wait(), acquire(both), load.at(0, 0)];
        for mutant in [outer, both.with_gl1_inv(false)] {
            mutate(&packets, 3, acquire(mutant), "stale-cache");
        }
        let too_early = [load.at(32, 0), Store.at(0, 1), acquire(both), wait(), load.at(0, 0)];
        assert_eq!(run(&too_early).unwrap_err().kind(), FaultKind::Strict("stale-cache"));
        passes(&[load.at(64, 0), Store.at(0, 1), wait(), load.at(0, 0)]);
    }
    passes(&[1, 2, 3].map(|value| [Update.at(0, value), wait()].concat()));
    passes(&[Load.at(32, 0), Store.at(0, 1), wait(), CoherentLoad.at(0, 0)]);
}

#[test]
fn changed_code_needs_the_instruction_cache_invalidated() {
    let control = WriteDataControl::ZERO.with_dst_sel(Destination::MEM);
    let patch = [&write_data(control, Load.address() + 4, 1)[..], &[0x7e02_0280]].concat();
    let invalidate = acquire(GcrControl::ZERO.with_gli_inv(1));
    mutate(
        &[Load.at(0, 0), wait(), patch, invalidate, Load.at(0, 0)],
        3,
        Vec::new(),
        "stale-cache",
    );
}

#[test]
fn a_job_invalidates_gl2_before_its_first_work() {
    let run = |gcr| {
        let bench = Bench { sync_memory: false, ..bench() };
        bench.run(&[&acquire(gcr), &Load.at(0, 0)])
    };
    assert_eq!(run(GcrControl::ZERO.with_gl2_inv(true)), Ok(()));
    assert_eq!(run(GcrControl::ZERO.with_gl2_wb(true)), Err(FaultKind::Strict("stale-cache")));
}

#[test]
fn the_metadata_cache_cannot_only_write_back() {
    let write_back = GcrControl::ZERO.with_glm_wb(true);
    mutate(&[acquire(write_back.with_glm_inv(true))], 0, acquire(write_back), "cache-control");
}

#[test]
fn dma_goes_on_until_a_transfer_carries_the_sync_bit() {
    let last = dma(None, 64, SYNC);
    needs(&[dma(None, 0, ASYNC), last.clone(), Load.at(0, 0)], 1);
    needs(&[dma(None, 0, ASYNC), last.clone(), dma(Some(0), 8, SYNC)], 1);
    mutate(&[dma(None, 0, ASYNC), last], 1, wait(), "dma-in-flight");
}

#[test]
fn the_prefetch_parser_runs_ahead_of_the_micro_engine() {
    let condition = CondExec { address: DATA, cache_policy: 0, dwords: 0 }.encode().to_vec();
    let packets = [Store.at(0, 1), wait(), PfpSyncMe::default().encode().to_vec(), condition];
    assert!(needs(&packets, 2).contains("PFP_SYNC_ME"));
    assert!(needs(&packets, 1).contains("CS_PARTIAL_FLUSH"));
}

#[test]
fn generated_commands_are_fetched_by_the_prefetch_parser() {
    let generate = Store.at(0, Header::new(Opcode::NOP, 7).0);
    let sync = PfpSyncMe::default().encode().to_vec();
    let packets = [generate, wait(), sync, call(DATA, 8, false).to_vec()];
    assert!(needs(&packets, 2).contains("PFP_SYNC_ME"));
    assert!(needs(&packets, 1).contains("CS_PARTIAL_FLUSH"));
}

#[test]
fn an_end_of_pipe_event_counts_once_its_own_write_is_waited_for() {
    let (event, address) = (ReleaseEvent::new(Event::BOTTOM_OF_PIPE_TS), DATA + 64);
    let select = ReleaseSelect::ZERO.with_data_sel(ReleaseData::VALUE_32);
    let control = WaitControl::ZERO.with_function(WaitFunction::EQUAL).with_mem_space(true);
    let packets = [
        write(16, 0),
        Store.at(0, 1),
        ReleaseMem { event, select, address, data: 1, interrupt_context: 0 }.encode().to_vec(),
        WaitRegMem { control, address, reference: 1, mask: !0, poll_interval: 4 }.encode().to_vec(),
        Load.at(0, 0),
    ];
    needs(&packets, 3);
    mutate(&packets, 0, write(16, 1), "missing-barrier");
}

#[test]
fn a_report_shows_both_accesses_with_the_names_that_markers_gave() {
    let packets = [
        Marker::Name { address: MAIN, size: 0x4000, text: "the heap" }.encode(),
        Marker::Name { address: DATA, size: 64, text: "the counters" }.encode(),
        Marker::Command("the first command").encode(),
        Store.at(8, 1),
        wait(),
        Marker::Command("the second command").encode(),
        Load.at(8, 0),
    ];
    expect_test::expect![[r#"
        strict [missing-barrier]: a read races with an earlier write
          at byte 8 of the counters
          the earlier write, by a compute shader:
            in the first command
          the later read, by a compute shader:
            in invocation (0, 0, 0) of workgroup (0, 0, 0)
            in the second command
          fix: put a barrier between them, with
            srcStageMask = VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,
            srcAccessMask = VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT,
            dstStageMask = VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,
            dstAccessMask = VK_ACCESS_2_MEMORY_READ_BIT
          on the chip, missing between them: a wait for compute shaders (CS_PARTIAL_FLUSH)
          on the chip, the earlier write, by a compute shader:
            in `global_store_dword v0, v1, s[0:1]` at 0x101008 (byte 0x8)
                    0  v_mov_b32_e32 v0, 0
                    4  v_mov_b32_e32 v1, s2
              >     8  global_store_dword v0, v1, s[0:1]
                   10  s_endpgm
            in the wave64 shader at 0x101000
            in packet DISPATCH_DIRECT at 0x1000a0
          on the chip, the later read, by a compute shader:
            in `global_load_dword v1, v0, s[0:1]` at 0x101208 (byte 0x8)
                    0  v_mov_b32_e32 v0, 0
                    4  v_mov_b32_e32 v1, s2
              >     8  global_load_dword v1, v0, s[0:1]
                   10  s_endpgm
            in the wave64 shader at 0x101200
            in packet DISPATCH_DIRECT at 0x100110
            the device is lost"#]]
    .assert_eq(&needs(&packets, 4));
}

#[test]
fn a_page_fault_names_the_buffer_that_it_is_near() {
    let name = Marker::Name { address: DATA, size: 0x1000, text: "the table" }.encode();
    let report = run(&[name, Load.at(0x1010, 0)]).unwrap_err().to_string();
    assert!(report.contains("16 bytes past the end of the table"), "{report}");
}

#[test]
fn registers_start_a_job_as_garbage() {
    let bench = Bench { zeroes_registers: false, ..bench() };
    let control = CopyControl::ZERO.with_dst_sel(Destination::MEM).with_count_sel(true);
    let source = (COMPUTE_USER_DATA::ADDRESS / 4).into();
    bench.run(&[&CopyData { control, source, destination: DATA }.encode()]).unwrap();
    assert!(!bench.data::<2>().contains(&0));
}
