//! The command processor: walks indirect buffers and carries out their packets.

mod draw;
mod event;
mod memory;
mod mesh;
mod query;
mod set;
mod sync;
mod task;
mod touch;

use parking_lot::Mutex;
use scoria_hw::pm4::{self, Body, Marker, Opcode, Packet, PredicateOp};
use scoria_hw::regs::Space;
use scoria_sim_events::{self as events, Event, Feed, Wait};
use scoria_sim_mem::{Fault, Port};
use scoria_sim_shader::Group;

use crate::engine::Engine;
use crate::geometry::Streamout;
use crate::pixel::SurfaceCache;
use crate::registers::Registers;
use crate::rules::Rules;
use crate::usage::Usage;
use crate::{Job, RingKind, Shared, Stats};
use draw::DrawState;
use query::{OcclusionLayout, Queries};
use task::Reuse;

/// No command buffer has this many links; a chain that does is a loop.
const MAX_CHAIN_LINKS: u32 = 1 << 22;

/// What a ring keeps from one job to the next.
pub struct RingState {
    pub kind: RingKind,
    registers: Registers,
    queries: Queries,
    streamout: Mutex<Streamout>,
    surfaces: SurfaceCache,
    scenes: crate::geometry::Scenes,
    task_reuse: Reuse,
    pub usage: Option<Usage>,
    pub feed: Option<Feed>,
}

impl RingState {
    pub fn new(kind: RingKind, gpu: &Shared) -> RingState {
        RingState {
            kind,
            registers: Registers::new(gpu.card.generation()),
            queries: Queries::default(),
            streamout: Mutex::default(),
            surfaces: SurfaceCache::new(gpu.card, gpu.cores.ledger().cloned()),
            scenes: Vec::new(),
            task_reuse: Reuse::default(),
            usage: None,
            feed: None,
        }
    }

    pub fn record_usage(&mut self) {
        self.usage = Some(Usage::new(self.registers.generation, self.kind));
    }
}

pub fn run(
    gpu: &Shared,
    ring: &mut RingState,
    groups: &mut [Group],
    job: &Job,
) -> Result<(), Fault> {
    ring.registers.forget(gpu.options.strict.then_some(gpu.options.seed));
    let syncs_memory = job.ibs.iter().any(|ib| ib.sync_memory);
    let mut processor = Processor {
        gpu,
        ring,
        job,
        port: job.memory.port(),
        stats: Stats { jobs: 1, ..Stats::default() },
        predicate: true,
        draws: DrawState::default(),
        occlusion_layout: None,
        task_control: None,
        has_touched: false,
        engine: Engine::new(gpu, groups, job),
        packet: events::Packet::Pm4(Opcode::NOP, 0),
        rules: gpu
            .options
            .strict
            .then(|| Rules::new(gpu.card.chip, job.has_ordered_append, syncs_memory)),
    };
    processor.port.observe(processor.ring.feed.clone());
    processor.engine.first().port.observe(processor.ring.feed.clone());
    processor.port.inspect(job.inspector.observer(), gpu.options.strict);
    for worker in processor.engine.workers.iter_mut().filter(|_| gpu.options.strict) {
        worker.port.inspect(job.inspector.observer(), true);
    }
    let result = job.ibs.iter().try_for_each(|ib| processor.run_chain(ib.va, ib.dwords, false));
    if gpu.options.stats {
        *gpu.stats.lock() += processor.stats;
    }
    result.and_then(|()| processor.rules.as_ref().map_or(Ok(()), Rules::end_job))
}

/// The command processor while it runs one job.
struct Processor<'a> {
    gpu: &'a Shared,
    ring: &'a mut RingState,
    job: &'a Job<'a>,
    port: Port,
    stats: Stats,
    /// Whether predicated packets run.
    predicate: bool,
    draws: DrawState,
    /// `None` until the job has set it.
    occlusion_layout: Option<OcclusionLayout>,
    /// The address of the control block of the task rings. `None` until the job has set it.
    task_control: Option<u64>,
    /// The present operation has accesses that the inspector has been given already.
    has_touched: bool,
    engine: Engine<'a>,
    /// The packet that is running.
    packet: events::Packet,
    /// `None` unless `strict` is on.
    rules: Option<Rules>,
}

/// Where to go after a packet.
enum Flow {
    Next,
    Skip { dwords: usize },
    Call { va: u64, dwords: u32 },
    Chain { va: u64, dwords: u32 },
}

fn body<B: Body>(packet: &Packet) -> Result<B, Fault> {
    packet.decode().ok_or_else(|| wrong_length(packet))
}

fn wrong_length(packet: &Packet) -> Fault {
    Fault::illegal(format!("a body of {} dwords does not suit this packet", packet.body.len()))
}

impl Processor<'_> {
    /// Runs a buffer and those that it chains to. A `called` one may not call another.
    fn run_chain(&mut self, mut va: u64, mut dwords: u32, called: bool) -> Result<(), Fault> {
        let mut buffer = Vec::new();
        for link in 0..MAX_CHAIN_LINKS {
            self.job.check_cancel()?;
            let alignment = pm4::IB_ALIGN_DWORDS as u64;
            if self.gpu.options.strict && !((va / 4) | u64::from(dwords)).is_multiple_of(alignment)
            {
                let message = format!(
                    "the buffer at {va:#x}, of {dwords} dwords, does not start and end on {alignment} dwords"
                );
                return Err(Fault::strict("ib-padding", message));
            }
            buffer.resize(dwords as usize, 0u32);
            // A shader of this job may have made any buffer but those that the kernel was given.
            if called || link != 0 {
                self.note_packets(va, size_of_val(&buffer[..]));
            }
            self.port.read(va, bytemuck::cast_slice_mut(&mut buffer))?;
            match self.run_buffer(va, &buffer, called)? {
                Some(next) => (va, dwords) = next,
                None => return Ok(()),
            }
        }
        Err(Fault::hang(format!("the chain of buffers through {va:#x} does not end")))
    }

    /// Returns the buffer that this one chains to.
    fn run_buffer(
        &mut self,
        va: u64,
        buffer: &[u32],
        called: bool,
    ) -> Result<Option<(u64, u32)>, Fault> {
        let mut position = 0;
        while let Some(packet) = buffer.get(position..).and_then(Packet::first) {
            let address = va + 4 * position as u64;
            let packet =
                packet.map_err(|error| Fault::illegal(format!("at {address:#x}, {error}")))?;
            position += packet.dwords();
            self.stats.packets += 1;
            // A driver leaves markers only when it is asked to, and they must not change what it is judged by.
            if self.port.is_observed() && Marker::decode(&packet).is_none() {
                self.port.emit(|| Event::Packet { dwords: packet.dwords() });
            }
            if packet.header.predicate() && !self.predicate {
                continue;
            }
            self.packet = events::Packet::Pm4(packet.header.opcode(), address);
            let flow = self.execute(&packet, called).map_err(|fault| fault.within(self.packet))?;
            self.end_operation();
            if let Some(usage) = &mut self.ring.usage {
                usage.packet(&packet, &self.ring.registers);
            }
            match flow {
                Flow::Next => {}
                Flow::Call { va, dwords } => self.run_chain(va, dwords, true).map_err(|fault| {
                    fault.within(format_args!("the buffer that is called at {address:#x}"))
                })?,
                Flow::Skip { dwords } => position += dwords,
                Flow::Chain { .. } if self.gpu.options.strict && position != buffer.len() => {
                    let fault =
                        Fault::strict("ib-padding", "a chain is not its buffer's last packet");
                    return Err(fault.within(self.packet));
                }
                Flow::Chain { va, dwords } => return Ok(Some((va, dwords))),
            }
        }
        Ok(None)
    }

    fn execute(&mut self, packet: &Packet, called: bool) -> Result<Flow, Fault> {
        if let Some(run) = packet.register_run() {
            self.set_run(packet.header, run)?;
            return Ok(Flow::Next);
        }
        match packet.header.opcode() {
            Opcode::NOP => {
                if let Some(marker) = Marker::decode(packet) {
                    self.port.announce(|| Event::Marker(marker));
                }
            }
            Opcode::INDIRECT_BUFFER => return self.indirect_buffer(body(packet)?, called),
            Opcode::COND_EXEC => {
                let pm4::CondExec { address, dwords, .. } = body(packet)?;
                if self.prefetch::<u32>(address)? == 0 {
                    return Ok(Flow::Skip { dwords: dwords as usize });
                }
            }
            Opcode::LOAD_SH_REG_INDEX => {
                let pm4::LoadShRegIndex { address, offset, count } = body(packet)?;
                self.load_registers(Space::Sh, address, offset, count)?;
            }
            Opcode::DISPATCH_DIRECT | Opcode::DISPATCH_INDIRECT => self.dispatch(packet)?,
            Opcode::DISPATCH_TASK_STATE_INIT => self.set_task_control(body(packet)?)?,
            Opcode::DISPATCH_TASKMESH_DIRECT_ACE => self.dispatch_tasks(body(packet)?)?,
            Opcode::DISPATCH_TASKMESH_INDIRECT_MULTI_ACE => {
                self.dispatch_tasks_indirect(body(packet)?)?
            }
            Opcode::WRITE_DATA => self.write_data(packet)?,
            Opcode::COPY_DATA => self.copy_data(body(packet)?)?,
            Opcode::DMA_DATA => self.dma_data(body(packet)?)?,
            Opcode::ATOMIC_MEM => self.atomic(body(packet)?)?,
            Opcode::WAIT_REG_MEM => self.wait(body(packet)?)?,
            Opcode::EVENT_WRITE => self.event_write(packet)?,
            Opcode::RELEASE_MEM => self.release_mem(body(packet)?)?,
            Opcode::ACQUIRE_MEM => self.acquire_mem(body(packet)?)?,
            _ if self.ring.kind == RingKind::Graphics => self.execute_graphics(packet)?,
            _ => return Err(Fault::illegal("a compute ring does not have this packet")),
        }
        Ok(Flow::Next)
    }

    fn execute_graphics(&mut self, packet: &Packet) -> Result<(), Fault> {
        match packet.header.opcode() {
            Opcode::CLEAR_STATE => {
                self.ring.registers.clear_state();
                if let Some(rules) = &mut self.rules {
                    rules.has_clear_state = true;
                }
            }
            Opcode::CONTEXT_CONTROL => {
                let pm4::ContextControl { load, shadow } = body(packet)?;
                if load.with_update(false).0 | shadow.with_update(false).0 != 0 {
                    return Err(Fault::unmodelled("register shadowing"));
                }
                if let Some(rules) = &mut self.rules {
                    rules.has_context_control = true;
                }
            }
            Opcode::SET_CONTEXT_REG_PAIRS_PACKED => self.set_pairs(packet)?,
            Opcode::EVENT_WRITE_ZPASS => self.event_write_zpass(body(packet)?)?,
            Opcode::CONTEXT_REG_RMW => {
                let pm4::ContextRegRmw { offset, mask, data } = body(packet)?;
                let address = Space::Context.address(offset.offset());
                let old = self.ring.registers.read(address)?;
                self.port.emit(|| Event::ContextWrite);
                self.ring.registers.write(address, old & !mask | data & mask)?;
            }
            Opcode::LOAD_CONTEXT_REG_INDEX => {
                let pm4::LoadContextRegIndex { address, offset, count } = body(packet)?;
                self.load_registers(Space::Context, address, offset, count)?;
            }
            Opcode::DISPATCH_MESH_DIRECT => self.draw_meshes(body(packet)?)?,
            Opcode::DISPATCH_MESH_INDIRECT_MULTI => self.draw_meshes_indirect(body(packet)?)?,
            Opcode::DISPATCH_TASKMESH_GFX => self.draw_meshes_of_tasks(body(packet)?)?,
            Opcode::SET_PREDICATION => self.set_predication(body(packet)?)?,
            Opcode::PFP_SYNC_ME => {
                self.stats.pipeline_stalls += 1;
                self.port.emit(|| Event::Wait(Wait::Prefetcher));
                self.sync_prefetcher();
            }
            _ => self.execute_draw(packet)?,
        }
        Ok(())
    }

    fn indirect_buffer(&mut self, ib: pm4::IndirectBuffer, called: bool) -> Result<Flow, Fault> {
        let (va, dwords) = (ib.address, ib.control.ib_size());
        if ib.control.chain() {
            return Ok(Flow::Chain { va, dwords });
        }
        if called {
            return Err(Fault::illegal("a called buffer calls another"));
        }
        Ok(Flow::Call { va, dwords })
    }

    /// Reads what a packet needs before it can be passed on, which the prefetch parser does.
    fn prefetch<T: bytemuck::Pod>(&mut self, va: u64) -> Result<T, Fault> {
        self.note_read(self.unit_of(pm4::Engine::PFP), va, size_of::<T>());
        self.port.load(va)
    }

    fn set_predication(&mut self, packet: pm4::SetPredication) -> Result<(), Fault> {
        let pm4::SetPredication { control, address } = packet;
        let visible = match control.op() {
            PredicateOp::CLEAR => {
                self.predicate = true;
                return Ok(());
            }
            PredicateOp::BOOL32 => self.prefetch::<u32>(address)? != 0,
            PredicateOp::BOOL64 => self.prefetch::<u64>(address)? != 0,
            op => return Err(Fault::unmodelled(format!("predication on {op:?}"))),
        };
        self.predicate = visible == control.draw_visible();
        Ok(())
    }

    /// For the packets and events of the block that does stream output.
    fn require_legacy_geometry(&self) -> Result<(), Fault> {
        match self.gpu.card.generation().features().legacy_geometry {
            true => Ok(()),
            false => Err(Fault::illegal("on this chip only shaders do stream output")),
        }
    }
}
