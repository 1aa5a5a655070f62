//! Follows the events of one ring, and counts what its operations do.

use std::sync::Arc;

use scoria_hw::pm4::Marker;
use scoria_sim_events::{Access, Client, Coarse, Event, Observer, Operation, Transfer};

use crate::constants::RASTER_QUADS;
use crate::memory::{Level, Memory, Route, lines_of};
use crate::timeline::{Finished, Step};
use crate::wave::Cores;
use crate::work::{Latency, Work};
use crate::{Hardware, Report};

/// An attribute has four channels at each of three vertices.
const ATTRIBUTE_BYTES: usize = 48;

pub struct Model {
    hardware: Hardware,
    memory: Memory,
    cores: Cores,
    steps: Vec<Step>,
    operation: Option<Operation>,
    work: Work,
    /// What is settled about the block that is being drawn.
    coarse: Coarse,
    is_testing: bool,
    command: Option<Arc<str>>,
    label: Option<Arc<str>>,
}

impl Model {
    pub fn new(hardware: Hardware) -> Model {
        Model {
            hardware,
            memory: Memory::new(&hardware),
            cores: Cores::new(hardware),
            steps: Vec::new(),
            operation: None,
            work: Work::default(),
            coarse: Coarse::Nothing,
            is_testing: false,
            command: None,
            label: None,
        }
    }

    /// The estimate for all that has been observed since the last call, which is one job.
    pub fn end_job(&mut self) -> Report {
        self.memory.end_job();
        (self.command, self.label) = (None, None);
        Report::of(&self.hardware, &std::mem::take(&mut self.steps), &self.memory.take_traffic())
    }

    fn access(&mut self, access: &Access) {
        let block = match (access.client, access.transfer, self.coarse) {
            (Client::Wave, ..) => {
                return self.cores.access(access, &mut self.memory, &mut self.work);
            }
            (Client::Depth, Transfer::Read, Coarse::Passes | Coarse::All)
            | (Client::Stencil, Transfer::Read, Coarse::All)
                if self.is_testing =>
            {
                return;
            }
            (Client::Color, ..) => 0,
            (Client::Depth | Client::Stencil, ..) => 1,
            (Client::Processor | Client::Stream, ..) => return self.access_l2(access),
        };
        for line in lines_of(access) {
            self.memory.through_block(block, access.transfer, line);
        }
    }

    fn access_l2(&mut self, access: &Access) {
        let (mut level, mut bytes) = (Level::L2, 0);
        for line in lines_of(access) {
            match access.transfer {
                Transfer::Read => level = level.max(self.memory.read(Route::DIRECT, line)),
                Transfer::Write(form) => self.memory.write(line, form),
            }
            bytes += line.bytes;
        }
        match (access.client, access.transfer) {
            (Client::Processor, Transfer::Read) => {
                let mut latency = Latency::default();
                latency.total = level.latency().into();
                level.assumed().into_iter().for_each(|it| latency.blame(it, level.latency()));
                self.steps.push(Step::Read(latency));
            }
            (Client::Stream, transfer) if self.operation == Some(Operation::Transfer) => {
                self.work.dma_bytes[usize::from(transfer != Transfer::Read)] += bytes;
            }
            _ => {}
        }
    }
}

impl Observer for Model {
    fn observe(&mut self, event: Event<'_>) {
        let Model { memory, cores, steps, work, .. } = self;
        let text = |text: &str| (!text.is_empty()).then(|| text.into());
        match event {
            Event::Packet { dwords: more } => match steps.last_mut() {
                Some(Step::Packets { count, dwords, .. }) => {
                    (*count, *dwords) = (*count + 1, *dwords + more);
                }
                _ => steps.push(Step::Packets { count: 1, dwords: more, write_context: false }),
            },
            Event::ContextWrite => match steps.last_mut() {
                Some(Step::Packets { write_context, .. }) => *write_context = true,
                _ => steps.push(Step::Packets { count: 0, dwords: 0, write_context: true }),
            },
            Event::Marker(Marker::Command(command)) => self.command = text(command),
            Event::Marker(Marker::Label(label)) => self.label = text(label),
            Event::Signal(signal) if signal.is_release() || signal.flushes() != [false; 2] => {
                memory.flush_blocks(signal.flushes());
                memory.act(signal.caches);
                steps.push(Step::Signal(signal));
            }
            Event::Wait(wait) => steps.push(Step::Wait(wait)),
            Event::Acquire(actions) => {
                memory.act(actions);
                steps.push(Step::Acquire(actions));
            }

            Event::Begin(operation) => self.operation = Some(operation),
            Event::End => {
                let Some(operation) = self.operation.take() else { return };
                let work = Work { traffic: memory.take_traffic(), ..std::mem::take(work) };
                let (command, label) = (self.command.clone(), self.label.clone());
                steps.push(Step::Operation(Box::new(Finished { operation, work, command, label })));
            }

            Event::TaskEntry => work.task_entries += 1,
            Event::Geometry { vertices, primitives } => {
                work.assembled += vertices.max(primitives.div_ceil(2)) as u64;
            }
            Event::Primitives(count) => work.primitives += count as u64,
            Event::Block(block) => {
                (self.coarse, self.is_testing) = (block.coarse, block.tested_samples != 0);
                let quads = if block.coarse == Coarse::All { 0 } else { block.quads };
                work.raster_cycles += u64::from(quads.div_ceil(RASTER_QUADS).max(1));
                work.depth_quads += u64::from(quads * block.tested_samples);
            }
            Event::Pixels { corner, attributes } => {
                cores.place_pixels(corner);
                work.attribute_bytes += (attributes * ATTRIBUTE_BYTES) as u64;
            }
            // A back end takes a quad of up to 8 bytes a pixel in a cycle, and under RB+ two of up to 4.
            Event::Blend { quads, element_bytes, is_dual_quad } => {
                let least = if is_dual_quad { 4 } else { 8 };
                work.color_half_cycles += u64::from(quads) * element_bytes.max(least) as u64 / 4;
            }

            Event::Group(group) => cores.begin(group, work),
            Event::Run { wave, code, lines, exec } => {
                cores.run((wave, exec), (code, lines), memory, work);
            }
            Event::Barrier => cores.pass_barrier(),
            Event::GroupEnd => cores.end(work),
            Event::Texels { lanes, texel_bytes } => cores.filter(lanes, texel_bytes, work),
            Event::Access(access) => self.access(&access),
            _ => {}
        }
    }
}
