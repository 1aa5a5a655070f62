//! Fills the cycles in which a wave would wait for a result with later arithmetic that is ready.
//!
//! A vector instruction's result takes five cycles, and source code comes as one dependent chain after
//! another. This pass follows a block with a clock. Where the next instruction would stall, the first
//! of the next few that can run goes ahead, if its result costs no wave of occupancy. It runs before
//! allocation, where no reuse of a register stands in the way. Only vector arithmetic changes its order.

use scoria_isa::{Flags as IsaFlags, Format, Operation};

use super::liveness::{Demand, End, Liveness};
use super::mir::{Flags, Inst, Kind, Marks, Op, Program};
use super::schedule::MARGIN;

/// How many instructions ahead are considered.
const WINDOW: usize = 32;
/// A shorter block has too little to reorder.
const SHORTEST_BLOCK: usize = 12;
/// The time of a value whose instruction is still to come.
const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Stays,
    /// It stays, and nothing passes it.
    Wall,
    /// It stays next to a load before it, with which it may form a clause.
    Load,
    MayRise,
    Risen,
}

#[derive(Clone, Copy)]
struct Slot {
    inst: Inst,
    role: Role,
    /// Of one that may rise, as indices into `ready`.
    sources: [u32; 3],
    /// The VGPRs that are live after it in the old order.
    live: u32,
    /// Once it has risen, how many more are live until the place that it came from.
    added: u32,
}

struct Interleaver {
    slots: Vec<Slot>,
    /// For each temporary, when it can be read. The last entry stands for any other source.
    ready: Vec<u32>,
    /// For each, how many reads in this block are still to come.
    reads: Vec<u32>,
    now: u32,
    /// The cycles of one vector instruction.
    issue: u32,
    limit: u32,
}

/// Keeps the demand for VGPRs under `limit` wherever it raises it.
pub fn interleave(program: &mut Program, liveness: &mut Liveness, limit: Demand) {
    let blocks = 0..program.blocks.len();
    let long: Vec<usize> =
        blocks.filter(|&it| program.block_insts(it).len() >= SHORTEST_BLOCK).collect();
    if long.is_empty() {
        return;
    }
    let mut interleaver = Interleaver {
        slots: Vec::new(),
        ready: vec![0; program.temp_count + 1],
        reads: vec![0; program.temp_count],
        now: 0,
        issue: program.mask_dwords,
        limit: limit.vgprs.saturating_sub(MARGIN),
    };
    let mut has_changed = false;
    for block in long {
        interleaver.describe(program, block, liveness.sets.demand(block, End::Entry));
        has_changed |= interleaver.reorder(program, block);
    }
    if has_changed {
        liveness.mark_last_uses(program);
    }
}

impl Interleaver {
    fn describe(&mut self, program: &Program, block: usize, mut live: Demand) {
        self.slots.clear();
        for &inst in program.block_insts(block) {
            let mut sources = [program.temp_count as u32; 3];
            let mut is_plain = inst.sources().len() <= sources.len();
            for (slot, source) in program.sources(&inst).iter().enumerate() {
                is_plain &= source.kind != Kind::Fixed;
                let Some(temp) = source.temp() else { continue };
                sources[slot.min(2)] = temp.index() as u32;
                self.reads[temp.index()] += 1;
                if source.has(Marks::LAST) {
                    live.remove(temp);
                }
            }
            for result in program.results(&inst).iter().filter(|_| inst.op != Op::Feed) {
                is_plain &=
                    result.kind != Kind::Fixed && (result.is_vgpr() || inst.op == Op::Split);
                let Some(temp) = result.temp() else { continue };
                self.ready[temp.index()] = NEVER;
                if !result.has(Marks::LAST) {
                    live.insert(temp);
                }
            }
            let role = match inst.format() {
                _ if program.changes_context(&inst) => Role::Wall,
                // Splitting its ray any sooner would copy it.
                _ if matches!(inst.operation(), Operation::Intersect(_)) => Role::Wall,
                None if is_plain && inst.op == Op::Split => Role::MayRise,
                Some(format) if format.is_vector_memory() => Role::Load,
                Some(format)
                    if format.is_vector_alu()
                        && is_plain
                        && !inst.has(Flags::VOLATILE | Flags::EARLY_CLOBBER) =>
                {
                    Role::MayRise
                }
                _ => Role::Stays,
            };
            self.slots.push(Slot { inst, role, sources, live: live.vgprs, added: 0 });
        }
    }

    /// Gives whether anything has moved.
    fn reorder(&mut self, program: &mut Program, block: usize) -> bool {
        let mut place = program.blocks[block].insts.start;
        let (mut added, mut has_changed, mut follows_load) = (0, false, false);
        for head in 0..self.slots.len() {
            let slot = self.slots[head];
            if slot.role == Role::Risen {
                added -= slot.added;
                continue;
            }
            let start =
                program.used(&slot.inst).map(|temp| self.ready[temp.index()]).max().unwrap_or(0);
            let is_free = matches!(slot.inst.op, Op::Split | Op::Feed);
            let may_fill =
                !is_free && slot.role != Role::Wall && !(follows_load && slot.role == Role::Load);
            while may_fill
                && self.now + self.issue <= start
                && let Some((filler, more)) = self.find_filler(program, head, added)
            {
                (self.slots[filler].role, self.slots[filler].added) = (Role::Risen, more);
                (added, has_changed) = (added + more, true);
                self.write(program, self.slots[filler].inst, self.now, &mut place);
            }
            self.write(program, slot.inst, start, &mut place);
            follows_load = slot.role == Role::Load || follows_load && slot.inst.format().is_none();
        }
        has_changed
    }

    /// An instruction after `head` that can run now, and the VGPRs that this would take besides.
    fn find_filler(&self, program: &Program, head: usize, added: u32) -> Option<(usize, u32)> {
        let mut peak = self.slots[head.saturating_sub(1)].live.max(self.slots[head].live);
        for (index, slot) in (head + 1..).zip(self.slots[head + 1..].iter().take(WINDOW)) {
            if slot.role == Role::Wall {
                return None;
            }
            if slot.role == Role::MayRise
                && slot.sources.iter().all(|&it| self.ready[it as usize] <= self.now)
            {
                let Demand { sgprs, vgprs } = self.growth(program, &slot.inst);
                if sgprs == 0 && (vgprs == 0 || peak + added + vgprs <= self.limit) {
                    return Some((index, vgprs));
                }
            }
            peak = peak.max(slot.live);
        }
        None
    }

    /// How many more registers are live if `inst` runs now.
    fn growth(&self, program: &Program, inst: &Inst) -> Demand {
        let (mut born, mut dying) = (Demand::default(), Demand::default());
        program.defined(inst).for_each(|temp| born.insert(temp));
        let last_reads = program.sources(inst).iter().filter(|source| source.has(Marks::LAST));
        let temps = last_reads.filter_map(|source| source.temp());
        temps.filter(|temp| self.reads[temp.index()] == 1).for_each(|temp| dying.insert(temp));
        born.max(dying) - dying
    }

    /// Puts `inst` next. Its sources are ready at `start`.
    fn write(&mut self, program: &mut Program, inst: Inst, start: u32, place: &mut usize) {
        let (cycles, latency) = self.timing(&inst);
        let start = start.max(self.now);
        if cycles > 0 {
            self.now = start + cycles;
        }
        program.used(&inst).for_each(|temp| self.reads[temp.index()] -= 1);
        if inst.op != Op::Feed {
            program.defined(&inst).for_each(|temp| self.ready[temp.index()] = start + latency);
        }
        program.insts[*place] = inst;
        *place += 1;
    }

    /// The cycles until the next instruction can start and until the result is ready, roughly as in ACO's
    /// `aco_statistics.cpp`.
    fn timing(&self, inst: &Inst) -> (u32, u32) {
        let Some(opcode) = inst.opcode() else {
            return if inst.op == Op::Interpolate { (5 + self.issue, 10) } else { (0, 0) };
        };
        match opcode.format() {
            Format::Smem | Format::Ds | Format::Ldsdir => (self.issue, 24),
            format if format.is_vector_memory() => (self.issue, 160),
            format if !format.is_vector_alu() => (1, 1),
            _ if opcode.has(IsaFlags::TRANSCENDENTAL) => (self.issue, 10),
            _ => (self.issue, 5),
        }
    }
}
