//! The memory between a compute ring's task shaders and the graphics ring. Here one ring runs after the other.

use scoria_hw::pm4::task::{Control, READY_OFFSET};

use super::*;

const CONTROL: Control = Control::new(8, DATA + 256);
const GROUPS: u32 = 3;

fn start() -> [u32; 3] {
    DispatchTaskStateInit { address: DATA }.encode()
}

/// Runs workgroups that do nothing, and writes `ready` to their entries in their stead.
fn run_tasks(start: &[u32], ready: u32) -> Result<Bench, FaultKind> {
    let bench = Bench::new(RingKind::Compute);
    bench.memory.port().store(DATA, CONTROL.encode()).unwrap();
    for entry in 0..GROUPS {
        let address = CONTROL.entry_address(entry.into()) + READY_OFFSET;
        bench.memory.port().store(address, ready).unwrap();
    }
    bench.put(SECOND, &[&[END_PROGRAM]]);
    let program = [
        set(COMPUTE_PGM_LO(SECOND as u32 >> 8)),
        set(COMPUTE_NUM_THREAD_X(1)),
        set(COMPUTE_NUM_THREAD_Y(1)),
        set(COMPUTE_NUM_THREAD_Z(1)),
    ];
    let dispatch = DispatchTaskMeshDirectAce {
        x: GROUPS,
        y: 1,
        z: 1,
        initiator: COMPUTE_DISPATCH_INITIATOR::ZERO.with_compute_shader_en(true),
        ring_entry_location: Space::Sh.offset(COMPUTE_USER_DATA::ADDRESS),
    };
    bench.run(&[start, &program.concat(), &dispatch.encode()])?;
    Ok(Bench { kind: RingKind::Graphics, ..bench })
}

fn draw(bench: &Bench, start: &[u32]) -> Result<(), FaultKind> {
    let entry = Space::Sh.offset(SPI_SHADER_USER_DATA_GS::ADDRESS);
    let packet = DispatchTaskMeshGfx {
        locations: TaskMeshLocations::ZERO.with_ring_entry(entry),
        control: TaskMeshControl::ZERO,
        initiator: AUTO_INDEX,
    };
    bench.run(&[start, &packet.encode()])
}

#[test]
fn each_workgroup_takes_an_entry_and_one_more_ends_the_packet() {
    let bench = run_tasks(&start(), 1).unwrap();
    let end = CONTROL.write + u64::from(GROUPS) + 1;
    assert_eq!(Control::decode(bench.data()), Control { write: end, ..CONTROL });
    draw(&bench, &start()).unwrap();
    assert_eq!(
        Control::decode(bench.data()),
        Control { write: end, read: end, free: end, ..CONTROL }
    );
}

#[test]
fn an_entry_that_never_becomes_ready_is_a_hang() {
    assert_eq!(draw(&run_tasks(&start(), 0).unwrap(), &start()), Err(FaultKind::Hang));
}

#[test]
fn both_rings_must_be_told_where_the_control_block_is() {
    assert_eq!(run_tasks(&[], 1).err(), Some(FaultKind::Hang));
    assert_eq!(draw(&run_tasks(&start(), 1).unwrap(), &[]), Err(FaultKind::Hang));
}

#[test]
fn old_firmware_hangs_on_a_count_of_zero() {
    let packet = DispatchTaskMeshIndirectMultiAce {
        control: TaskDrawControl::ZERO.with_count_indirect_enable(true),
        count: 1,
        count_address: THIRD,
        ..Default::default()
    };
    for (firmware, outcome) in [(99, Err(FaultKind::Hang)), (100, Ok(()))] {
        let bench = Bench { firmware, ..Bench::new(RingKind::Compute) };
        bench.memory.port().store(DATA, CONTROL.encode()).unwrap();
        assert_eq!(bench.run(&[&start(), &packet.encode()]), outcome);
    }
}
