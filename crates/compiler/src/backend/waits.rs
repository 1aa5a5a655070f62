//! Inserts the weakest `s_waitcnt` that makes each instruction safe.
//!
//! Operations in flight are kept in queues. Each register remembers, for each queue, the number of
//! the operation that has yet to write it (or, for an export, to read it). A queue that completes in
//! order allows a wait for exactly as many operations as came later; any other needs a wait for
//! zero. A block's entry state is the join of its predecessors' exits, and only blocks whose entry
//! has grown are walked again. Carrying many loads through many blocks would be quadratic, and they
//! have long arrived, so past a share of the program's size such a block starts by waiting for them.

use scoria_isa::{Format, Message, Opcode, Operation, WaitCounts};

use super::mir::{Fence, Flags, Inst, Op, Operand, Program, Reg, unpack};
use crate::abi::File;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Queue {
    VectorLoad,
    VectorStore,
    Lds,
    /// Scalar memory, answers to messages and the GDS, which share a counter with LDS but complete in any order.
    Unordered,
    /// Exports, and the reading of a GDS instruction's sources.
    Export,
    /// Loads of parameters, which share the counter of exports.
    Parameter,
}

const QUEUES: [Queue; 6] = [
    Queue::VectorLoad,
    Queue::VectorStore,
    Queue::Lds,
    Queue::Unordered,
    Queue::Export,
    Queue::Parameter,
];

/// The queues whose operations hold registers.
const HOLDERS: &[Queue] =
    &[Queue::VectorLoad, Queue::Lds, Queue::Unordered, Queue::Export, Queue::Parameter];

/// Two register numbers that name no register stand for the latest operation of each queue, and
/// for the latest that a fence must order.
const LATEST: usize = 128;
const LATEST_ORDERED: usize = 129;
/// The most that a wait can allow, short of allowing anything.
const MAX_COUNT: u32 = 62;

/// How many registers in flight cost no more than a block's own instructions.
const FEW_IN_FLIGHT: usize = 8;

/// For each queue, how many operations may stay in flight.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Wait([u8; QUEUES.len()]);

impl Wait {
    const NONE: Wait = Wait([u8::MAX; QUEUES.len()]);
}

/// A register that waits on a queue, and how many operations came later. Lists of these are sorted.
type InFlight = (u16, Queue, u8);

#[derive(Clone, Copy, Default)]
pub struct Policy {
    /// Wait for every operation as soon as it is issued.
    pub always: bool,
    /// A wave that ends with only stores in flight hands its VGPRs on at once, if the chip can. That frees its
    /// scratch too, so it must have none.
    pub frees_vgprs: bool,
}

struct Scoreboard {
    stamps: [[u32; QUEUES.len()]; Reg::COUNT],
    issued: [u32; QUEUES.len()],
    completed: [u32; QUEUES.len()],
    /// The registers that have been stamped in this block.
    touched: Vec<u16>,
    wait_always: bool,
}

pub fn insert_waits(program: &mut Program, policy: Policy) {
    let count = program.blocks.len();
    let mut board = Scoreboard {
        stamps: [[0; QUEUES.len()]; Reg::COUNT],
        issued: [0; QUEUES.len()],
        completed: [0; QUEUES.len()],
        touched: Vec::new(),
        wait_always: policy.always,
    };
    let mut waits = vec![Wait::NONE; program.insts.len()];
    let mut entries: Vec<Vec<InFlight>> = vec![Vec::new(); count];
    let mut is_stale = vec![true; count];
    let mut leaving = Vec::new();
    let mut allowance = 4096 + FEW_IN_FLIGHT * program.insts.len().min(count * 4);
    let frees_vgprs = policy.frees_vgprs && Message::FreeVgprs.exists_in(program.isa);
    let mut storing_blocks = Vec::new();
    let mut block = 0;
    while block < count {
        let current = block;
        block += 1;
        if !std::mem::take(&mut is_stale[current]) {
            continue;
        }
        board.enter(&entries[current]);
        allowance = allowance.saturating_sub(entries[current].len());
        let mut drains = allowance == 0 && entries[current].len() > FEW_IN_FLIGHT;
        for index in program.blocks[current].insts.clone() {
            let ahead = &program.insts[index..program.blocks[current].insts.end];
            waits[index] = board.step(program, ahead, std::mem::take(&mut drains));
        }
        if program.blocks[current].successors(File::Sgpr).next().is_some() {
            board.leave(&mut leaving);
        } else if frees_vgprs && board.is_only_storing() {
            storing_blocks.push(current);
        }
        for next in program.blocks[current].successors(File::Sgpr) {
            if join(&mut entries[next], &leaving) {
                is_stale[next] = true;
                block = block.min(next);
            }
        }
    }
    program.rebuild(|program, block, insts| {
        for (inst, index) in insts.iter().zip(program.blocks[block].insts.clone()) {
            let mut inst = *inst;
            if waits[index] != Wait::NONE {
                emit_wait(program, waits[index], &mut inst);
            }
            if inst.op != Op::Fence {
                program.insts.push(inst);
            }
        }
        if storing_blocks.contains(&block)
            && let Some(end) = program.insts.pop_if(|last| last.opcode() == Some(Opcode::SEndpgm))
        {
            let message = Message::FreeVgprs.immediate(program.isa);
            program.emit(Opcode::SSendmsg, &[], &[]).imm = message.into();
            program.insts.push(end);
        }
    });
}

/// Adds `more` to `known`, and says whether that changed anything.
fn join(known: &mut Vec<InFlight>, more: &[InFlight]) -> bool {
    let is_covered = |&(reg, queue, later): &InFlight| {
        let found = known.binary_search_by_key(&(reg, queue), |entry| (entry.0, entry.1));
        found.is_ok_and(|index| known[index].2 <= later)
    };
    if more.iter().all(is_covered) {
        return false;
    }
    known.extend_from_slice(more);
    known.sort_unstable();
    known.dedup_by_key(|entry| (entry.0, entry.1));
    true
}

fn emit_wait(program: &mut Program, wait: Wait, before: &mut Inst) {
    let (Wait([loads, stores, lds, unordered, exports, parameters]), none) =
        (wait, WaitCounts::NONE);
    let mut counts = WaitCounts {
        vm: loads.min(none.vm),
        exp: exports.min(parameters).min(none.exp),
        lgkm: lds.min(unordered).min(none.lgkm),
    };
    if before.format() == Some(Format::Vinterp) {
        before.imm = std::mem::replace(&mut counts.exp, none.exp).into();
    }
    if counts != none {
        let immediate = counts.immediate(program.isa);
        program.emit(Opcode::SWaitcnt, &[], &[]).imm = immediate.into();
    }
    if stores != u8::MAX {
        program.emit(Opcode::SWaitcntVscnt, &[], &[Operand::fixed(Reg::NULL, 1)]).imm =
            stores.into();
    }
}

fn queue_of(inst: &Inst) -> Option<Queue> {
    Some(match inst.format()? {
        Format::Smem => Queue::Unordered,
        Format::Sop1 if inst.opcode() == Some(Opcode::SSendmsgRtnB64) => Queue::Unordered,
        Format::Ds if inst.has(Flags::GDS) => Queue::Unordered,
        Format::Ds => Queue::Lds,
        Format::Ldsdir => Queue::Parameter,
        Format::Exp => Queue::Export,
        format if !format.is_vector_memory() || inst.operation() == Operation::Other => {
            return None;
        }
        _ if inst.results().is_empty() => Queue::VectorStore,
        _ => Queue::VectorLoad,
    })
}

impl Scoreboard {
    fn enter(&mut self, in_flight: &[InFlight]) {
        self.touched.clear();
        self.completed = self.issued;
        self.issued = self.issued.map(|issued| issued + MAX_COUNT + 1);
        for &(reg, queue, later) in in_flight {
            self.stamps[usize::from(reg)][queue as usize] =
                self.issued[queue as usize] - u32::from(later);
            self.touched.push(reg);
        }
    }

    fn leave(&mut self, in_flight: &mut Vec<InFlight>) {
        in_flight.clear();
        self.touched.sort_unstable();
        self.touched.dedup();
        for &reg in &self.touched {
            in_flight.extend(
                QUEUES
                    .iter()
                    .filter_map(|&queue| Some((reg, queue, self.allowance(reg.into(), queue)?))),
            );
        }
    }

    /// How many operations of `queue` may stay in flight if `reg` is to be free of it.
    fn allowance(&self, reg: usize, queue: Queue) -> Option<u8> {
        let stamp = self.stamps[reg][queue as usize];
        (stamp > self.completed[queue as usize]).then(|| match queue {
            Queue::Unordered | Queue::Export => 0,
            Queue::Parameter => {
                (self.issued[queue as usize] - stamp).min(u32::from(WaitCounts::NONE.exp) - 1) as u8
            }
            _ => (self.issued[queue as usize] - stamp).min(MAX_COUNT) as u8,
        })
    }

    fn is_only_storing(&self) -> bool {
        self.allowance(LATEST, Queue::VectorStore).is_some()
            && self.allowance(LATEST, Queue::Export).is_none()
    }

    fn require(&self, wait: &mut Wait, reg: usize, queues: &[Queue]) {
        if self.stamps[reg].iter().zip(&self.completed).all(|(stamp, completed)| stamp <= completed)
        {
            return;
        }
        for &queue in queues {
            let allowed = &mut wait.0[queue as usize];
            *allowed = self.allowance(reg, queue).map_or(*allowed, |count| count.min(*allowed));
        }
    }

    fn wait_for(&self, program: &Program, inst: &Inst) -> Wait {
        const WRITERS: &[Queue] =
            &[Queue::VectorLoad, Queue::Lds, Queue::Unordered, Queue::Parameter];
        let mut wait = Wait::NONE;
        for source in program.sources(inst) {
            source.registers().for_each(|reg| self.require(&mut wait, reg, WRITERS));
        }
        // LDS writes its results in order. Vector loads only count down in order.
        let overtaken: &[Queue] = match queue_of(inst) {
            Some(Queue::Lds) => {
                &[Queue::VectorLoad, Queue::Unordered, Queue::Export, Queue::Parameter]
            }
            _ => &QUEUES,
        };
        for result in program.results(inst) {
            result.registers().for_each(|reg| self.require(&mut wait, reg, overtaken));
        }
        if inst.opcode().is_some_and(|opcode| opcode.has(scoria_isa::Flags::WRITES_EXEC)) {
            self.require(&mut wait, Reg::EXEC.index(), &[Queue::Export]);
        }
        if inst.op == Op::Fence {
            let Fence { vector_loads, vector_stores, shared, registers } = unpack(inst.imm);
            let ordered = [vector_loads, vector_stores, shared, shared];
            for (&queue, _) in QUEUES.iter().zip(ordered).filter(|pair| pair.1) {
                self.require(&mut wait, LATEST_ORDERED, &[queue]);
            }
            if registers {
                self.require(&mut wait, LATEST, HOLDERS);
            }
        }
        if self.wait_always {
            self.require(&mut wait, LATEST, &QUEUES);
        }
        wait
    }

    /// Parameters arrive in quick succession, so one `s_waitcnt` serves the next few vector instructions.
    fn wait_for_next_parameters(&self, program: &Program, ahead: &[Inst], wait: &mut Wait) {
        let is_vector = |inst: &&Inst| inst.format().is_some_and(Format::is_vector_alu);
        for inst in ahead.iter().take(WaitCounts::NONE.exp.into()).take_while(is_vector) {
            let read = program.sources(inst).iter().flat_map(|source| source.registers());
            read.for_each(|reg| self.require(wait, reg, &[Queue::Parameter]));
        }
    }

    /// Gives the wait that the first of the instructions `ahead` needs, or that `drains` every register, and
    /// takes account of both.
    fn step(&mut self, program: &Program, ahead: &[Inst], drains: bool) -> Wait {
        let inst = &ahead[0];
        let mut wait = self.wait_for(program, inst);
        if drains {
            self.require(&mut wait, LATEST, HOLDERS);
        }
        if wait != Wait::NONE {
            if wait.0[Queue::Parameter as usize] != u8::MAX
                && inst.format() != Some(Format::Vinterp)
            {
                self.wait_for_next_parameters(program, ahead, &mut wait);
            }
            let shared = wait.0[Queue::Lds as usize].min(wait.0[Queue::Unordered as usize]);
            wait.0[Queue::Lds as usize] = shared;
            if shared == 0 {
                wait.0[Queue::Unordered as usize] = 0;
            }
            for (queue, &allowed) in wait.0.iter().enumerate().filter(|pair| *pair.1 != u8::MAX) {
                self.completed[queue] =
                    self.completed[queue].max(self.issued[queue] - u32::from(allowed));
            }
        }
        if let Some(queue) = queue_of(inst) {
            self.issue(program, inst, queue);
            if inst.has(Flags::GDS) {
                self.issue(program, inst, Queue::Export);
            }
        }
        wait
    }

    fn issue(&mut self, program: &Program, inst: &Inst, queue: Queue) {
        self.issued[queue as usize] += 1;
        let reads_late = queue == Queue::Export;
        let operands = if reads_late { program.sources(inst) } else { program.results(inst) };
        let is_ordered = !inst.has(Flags::REORDER) && inst.format() != Some(Format::Scratch);
        let extra = [
            Some(LATEST),
            is_ordered.then_some(LATEST_ORDERED),
            reads_late.then_some(Reg::EXEC.index()),
        ];
        let registers = operands.iter().flat_map(|operand| operand.registers());
        for reg in registers.chain(extra.into_iter().flatten()) {
            self.stamps[reg][queue as usize] = self.issued[queue as usize];
            self.touched.push(reg as u16);
        }
    }
}
