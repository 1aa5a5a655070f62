//! What silicon would still have in flight, and so what `s_waitcnt` must cover.
//!
//! The rules are those that ACO's `aco_insert_waitcnt.cpp` relies on. An operation is known to be
//! complete once its counter has been waited down to no more than the operations issued after it
//! that cannot overtake it. VGPRs are tracked with their lanes, since one side of a divergent
//! branch may reuse a register that a load on the other side has yet to fill, on the chips that allow it.

use scoria_isa::{
    Dependencies, ExportTarget, Fields, Footprint, Format, Instruction, Isa, Opcode, Operand,
    RegisterSet, WaitCounts,
};

/// A kind of operation. Those of one queue share a counter and, if it is ordered, end in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Queue {
    VectorLoad,
    Lds,
    Gds,
    Scalar,
    /// A FLAT load may come from memory or from LDS, so it is in both of these.
    FlatMemory,
    FlatLds,
    PixelExport,
    PositionExport,
    ParameterExport,
    DualSourceExport,
    /// `lds_param_load` and `lds_direct_load`.
    DirectLoad,
    Answer,
    GdsOperands,
}

const QUEUES: usize = Queue::GdsOperands as usize + 1;

impl Queue {
    fn counter(self, counts: WaitCounts) -> (&'static str, u8) {
        match self {
            Queue::VectorLoad | Queue::FlatMemory => ("vmcnt", counts.vm),
            Queue::Lds | Queue::Gds | Queue::Scalar | Queue::FlatLds | Queue::Answer => {
                ("lgkmcnt", counts.lgkm)
            }
            _ => ("expcnt", counts.exp),
        }
    }

    fn is_ordered(self) -> bool {
        !matches!(self, Queue::Scalar | Queue::FlatMemory | Queue::FlatLds)
    }

    /// Whether its operations have yet to read their registers, rather than to write them.
    fn reads_late(self) -> bool {
        use Queue::*;
        matches!(
            self,
            PixelExport | PositionExport | ParameterExport | DualSourceExport | GdsOperands
        )
    }
}

/// The way that a load takes through the texture unit. Only two that take the same one write a register in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Path {
    Plain,
    Sampler,
    Ray,
    Either,
}

impl Path {
    fn of(isa: Isa, instruction: &Instruction) -> Path {
        use Opcode::*;
        match instruction.opcode {
            ImageSample | ImageSampleL | ImageSampleLz if isa.features().samples_may_overtake => {
                Path::Either
            }
            ImageBvhIntersectRay | ImageBvh64IntersectRay => Path::Ray,
            ImageMsaaLoad => Path::Sampler,
            opcode if opcode.format() == Format::Mimg && !instruction.src[3].is_none() => {
                Path::Sampler
            }
            _ => Path::Plain,
        }
    }
}

/// One operation that an instruction leaves in flight.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Issue {
    queue: Queue,
    path: Path,
    /// Its VGPRs are of no use to others even in the lanes that it leaves alone.
    holds_every_lane: bool,
    registers: RegisterSet,
}

impl Issue {
    pub fn of(isa: Isa, instruction: &Instruction, footprint: &Footprint) -> Vec<Issue> {
        let path = Path::of(isa, instruction);
        let result = |queue| {
            let holds_every_lane =
                isa.features().loads_hold_every_lane && queue != Queue::DirectLoad;
            Issue { queue, path, holds_every_lane, registers: footprint.writes }
        };
        let operands = |queue| {
            let mut registers = footprint.reads;
            registers.insert(Operand::EXEC, 2);
            Issue { queue, path, holds_every_lane: false, registers }
        };
        match (instruction.opcode.format(), instruction.fields) {
            (_, Fields::Export(export)) => vec![operands(match export.target {
                ExportTarget::Position(0..4) => Queue::PositionExport,
                ExportTarget::Color(_) | ExportTarget::Depth | ExportTarget::Null => {
                    Queue::PixelExport
                }
                ExportTarget::DualSource(_) => Queue::DualSourceExport,
                _ => Queue::ParameterExport,
            })],
            (_, Fields::Ds(ds)) if ds.gds => vec![result(Queue::Gds), operands(Queue::GdsOperands)],
            (Format::Ds, _) => vec![result(Queue::Lds)],
            _ if instruction.dst[0].is_none() => Vec::new(),
            (Format::Ldsdir, _) => vec![result(Queue::DirectLoad)],
            (Format::Smem, _) => vec![result(Queue::Scalar)],
            (Format::Flat, _) => vec![result(Queue::FlatMemory), result(Queue::FlatLds)],
            (format, _) if format.is_vector_memory() => vec![result(Queue::VectorLoad)],
            _ if matches!(instruction.opcode, Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64) => {
                vec![result(Queue::Answer)]
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Pending {
    issue: Issue,
    /// How many operations its queue had taken, itself included.
    ticket: u32,
    lanes: u64,
    va: u64,
}

/// An instruction that uses registers too early.
pub(crate) struct Conflict {
    /// The rule broken, up to the words that name the operation in flight.
    pub description: String,
    /// The address of the instruction that is still in flight.
    pub va: u64,
}

#[derive(Default)]
pub(crate) struct Outstanding {
    pending: Vec<Pending>,
    issued: [u32; QUEUES],
    /// The last LDS operation that is known to have ended.
    ended_lds: u32,
    /// The last that is known to have read its operands, and so to have reached the LDS.
    sent_lds: u32,
    /// What the pending operations have yet to write.
    unreadable: RegisterSet,
    /// That, and what they have yet to read.
    unwritable: RegisterSet,
}

impl Outstanding {
    pub fn clear(&mut self) {
        self.pending.clear();
        self.sent_lds = self.last_lds();
        self.ended_lds = self.last_lds();
        (self.unreadable, self.unwritable) = Default::default();
    }

    #[inline]
    pub fn issue(&mut self, issue: &Issue, lanes: u64, va: u64) {
        let issued = &mut self.issued[issue.queue as usize];
        *issued = issued.wrapping_add(1);
        if issue.registers.is_empty() {
            return;
        }
        let ticket = *issued;
        // A counter cannot pass its limit, since the wave stalls there. That bounds the list.
        if self.pending.len() >= 256 {
            self.wait(WaitCounts::NONE);
        }
        self.pending.push(Pending { issue: *issue, ticket, lanes, va });
        self.unwritable.add(&issue.registers);
        if !issue.queue.reads_late() {
            self.unreadable.add(&issue.registers);
        }
    }

    /// The number of the last LDS operation.
    pub fn last_lds(&self) -> u32 {
        self.issued[Queue::Lds as usize]
    }

    pub fn is_in_lds_queue(&self, ticket: u32) -> bool {
        ticket.wrapping_sub(self.ended_lds) as i32 > 0
    }

    pub fn is_sent_to_lds(&self, ticket: u32) -> bool {
        ticket.wrapping_sub(self.sent_lds) as i32 <= 0
    }

    /// `s_waitcnt_depctr`. Of its fields only `vm_vsrc` orders anything that we follow.
    pub fn wait_for_operands(&mut self, counts: Dependencies) {
        if counts.vm_vsrc == 0 {
            self.sent_lds = self.last_lds();
        }
    }

    pub fn wait(&mut self, counts: WaitCounts) {
        let ended = self.last_lds().wrapping_sub(counts.lgkm.into());
        if self.is_in_lds_queue(ended) {
            self.ended_lds = ended;
        }
        let (mut unreadable, mut unwritable) = <(RegisterSet, RegisterSet)>::default();
        self.pending.retain(|Pending { issue, ticket, .. }| {
            let later = self.issued[issue.queue as usize].wrapping_sub(*ticket);
            let safely_behind = if issue.queue.is_ordered() { later } else { 0 };
            let stays = u32::from(issue.queue.counter(counts).1) > safely_behind;
            if stays {
                unwritable.add(&issue.registers);
                if !issue.queue.reads_late() {
                    unreadable.add(&issue.registers);
                }
            }
            stays
        });
        (self.unreadable, self.unwritable) = (unreadable, unwritable);
    }

    /// A quick test that errs towards `true`.
    #[inline]
    pub fn may_conflict(&self, footprint: &Footprint) -> bool {
        !(self.pending.is_empty()
            || footprint.reads.intersection(&self.unreadable).is_empty()
                && footprint.writes.intersection(&self.unwritable).is_empty())
    }

    /// What stands in the way of an instruction that runs in `lanes` and would issue `own`.
    pub fn conflict(&self, footprint: &Footprint, own: &[Issue], lanes: u64) -> Option<Conflict> {
        self.pending.iter().find_map(|pending| {
            let Issue { queue, path, holds_every_lane, mut registers } = pending.issue;
            let (counter, limit) = queue.counter(WaitCounts::NONE);
            let later = self.issued[queue as usize].wrapping_sub(pending.ticket);
            if queue.is_ordered() && later >= limit.into() {
                return None;
            }
            let is_in_other_lanes = pending.lanes & lanes == 0;
            if is_in_other_lanes && !holds_every_lane {
                registers = registers.without_vectors();
            }
            let read = registers.intersection(&footprint.reads);
            let written = registers.intersection(&footprint.writes);
            let follows = |next: &Issue| {
                next.queue == queue
                    && (is_in_other_lanes || next.path == path && path != Path::Either)
            };
            let (registers, action) = if !queue.reads_late() && !read.is_empty() {
                (read, "read")
            } else if written.is_empty() || queue.is_ordered() && own.iter().any(follows) {
                return None;
            } else {
                (written, "overwritten")
            };
            let description = format!("{registers} {action} before a wait on {counter} covers");
            Some(Conflict { description, va: pending.va })
        })
    }
}
