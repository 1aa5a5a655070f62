//! Brings register demand under a limit by keeping some temporaries in memory.
//!
//! A *spilled* temporary is stored once, right after its definition, and is never in a register
//! across a block boundary. Within a block it is reloaded under a new name and stays for as long as
//! there is room. That keeps SSA form with no new phis, at the price of more reloads than a global
//! scheme (Braun and Hack) would place. A spilled phi lives in its slot, which its feeds store to.
//!
//! Two sweeps run the same eviction rule, Belady's: the temporary whose next use is farthest goes.
//! The first only finds out which temporaries are spilled; the second rewrites. Slots are then
//! packed by a linear scan. Each eviction looks at every register once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::lists::Lists;
use super::liveness::{Demand, Liveness};
use super::mir::{Flags, Inst, Marks, Op, Operand, Program, Temp};
use crate::abi::File;

/// Room for moving one phi's value from slot to slot, at either end of a block.
const FEED_ROOM: Demand = Demand { sgprs: 2, vgprs: 1 };

/// Gives the size of each file's slot area, in dwords.
pub fn spill(program: &mut Program, liveness: &Liveness, limit: Demand) -> Demand {
    let mut spiller = Spiller::new(program, limit);
    for block in 0..program.blocks.len() {
        spiller.choose(program, liveness, block);
    }
    let slots = spiller.assign_slots(program, liveness);
    program.rebuild(|program, block, insts| spiller.rewrite(program, liveness, block, insts));
    slots
}

#[derive(Clone, Copy, Default)]
struct State {
    spilled: bool,
    /// The name under which the temporary is in a register now.
    name: Option<Temp>,
    slot: u32,
    /// The slot that a spilled phi's feeds store to.
    feed_slot: u32,
    /// A phi that is fed to a phi of its own loop, so that it is read while it is being overwritten.
    needs_transit: bool,
}

/// Slots with the positions at which they come free, the earliest on top.
type SlotHeap = BinaryHeap<Reverse<(usize, u32)>>;

struct Spiller {
    states: Vec<State>,
    /// For each temporary, the positions of the instructions that read it.
    uses: Lists<u32>,
    /// For each block, the position at which its innermost loop ends.
    loop_ends: Vec<u32>,
    resident: Vec<Temp>,
    pressure: Demand,
    limit: Demand,
    block: usize,
    position: u32,
}

impl Spiller {
    fn new(program: &Program, limit: Demand) -> Spiller {
        let mut uses = Vec::new();
        let mut states = vec![State::default(); program.temp_count];
        // For each phi that has been met, where the phis of its block start.
        let mut phi_groups = vec![None; program.temp_count];
        let mut group = 0;
        for (position, inst) in program.insts.iter().enumerate() {
            for temp in program.used(inst) {
                uses.push((temp.index() as u32, position as u32));
                let group_of = |temp: Temp| phi_groups[temp.index()];
                let fed = program.results(inst).first().filter(|_| inst.op == Op::Feed);
                let fed_group = fed.and_then(|phi| phi.temp()).and_then(group_of);
                states[temp.index()].needs_transit |=
                    fed_group.is_some() && fed_group == group_of(temp);
            }
            if inst.op == Op::Phi {
                program.defined(inst).for_each(|phi| phi_groups[phi.index()] = Some(group));
            } else {
                group = position;
            }
        }
        let mut open_loops = Vec::new();
        let mut loop_ends = vec![0; program.blocks.len()];
        for (index, block) in program.blocks.iter().enumerate().rev() {
            open_loops.resize(block.loop_depth as usize + 1, block.insts.end as u32);
            loop_ends[index] = open_loops[block.loop_depth as usize];
        }
        Spiller {
            states,
            uses: Lists::group(program.temp_count, &uses),
            loop_ends,
            resident: Vec::new(),
            pressure: Demand::default(),
            limit,
            block: 0,
            position: 0,
        }
    }

    fn enter(&mut self, program: &Program, liveness: &Liveness, block: usize) {
        while let Some(&temp) = self.resident.last() {
            self.release(temp);
        }
        self.block = block;
        self.position = program.blocks[block].insts.start as u32;
        for &temp in liveness.live_in(block) {
            if !self.states[temp.index()].spilled {
                self.admit(temp, temp);
            }
        }
    }

    fn admit(&mut self, temp: Temp, name: Temp) {
        self.states[temp.index()].name = Some(name);
        self.resident.push(temp);
        self.pressure.insert(temp);
    }

    fn release(&mut self, temp: Temp) {
        if self.states[temp.index()].name.take().is_some() {
            let at = self.resident.iter().rposition(|&other| other == temp);
            self.resident.swap_remove(at.expect("a temporary with a name is resident"));
            self.pressure.remove(temp);
        }
    }

    /// The position of the next read. With none ahead, it comes in the next iteration of a loop.
    fn next_use(&self, temp: Temp) -> u32 {
        let uses = self.uses.get(temp.index());
        let next = uses.get(uses.partition_point(|&position| position < self.position));
        next.copied().unwrap_or(self.loop_ends[self.block])
    }

    /// Evicts until `extra` more registers fit, or only what `pinned` names is left.
    fn make_room(&mut self, extra: Demand, pinned: &[Operand], may_spill_more: bool) {
        for file in File::ALL {
            while self.pressure[file] + extra[file] > self.limit[file] {
                let candidates = self.resident.iter().copied().filter(|&temp| {
                    temp.file() == file
                        && (may_spill_more || self.states[temp.index()].spilled)
                        && pinned.iter().all(|operand| operand.temp() != Some(temp))
                });
                let Some(victim) = candidates.max_by_key(|&temp| self.next_use(temp)) else {
                    break;
                };
                self.states[victim.index()].spilled = true;
                self.release(victim);
            }
        }
    }

    /// Makes room for the sources of `inst` that are not in registers, and for its results.
    fn make_room_for(&mut self, program: &Program, inst: &Inst, may_spill_more: bool) {
        let sources = program.sources(inst);
        let mut needed = Demand::default();
        let mut dying = Demand::default();
        let mut written = Demand::default();
        for source in sources {
            let Some(temp) = source.temp() else { continue };
            if self.states[temp.index()].name.is_none() {
                needed.insert(temp);
            }
            if source.has(Marks::LAST) {
                dying.insert(temp);
            }
        }
        program.defined(inst).for_each(|temp| written.insert(temp));
        if !inst.has(Flags::EARLY_CLOBBER) && !sources.iter().any(|source| source.has(Marks::TIED))
        {
            for file in File::ALL {
                written[file] = written[file].saturating_sub(dying[file]);
            }
        }
        self.make_room(needed + written, sources, may_spill_more);
    }

    /// Releases what dies at `inst`, and admits the results that live on.
    fn retire(&mut self, program: &Program, inst: &Inst) {
        for source in program.sources(inst).iter().filter(|source| source.has(Marks::LAST)) {
            source.temp().into_iter().for_each(|temp| self.release(temp));
        }
        for result in program.results(inst).iter().filter(|result| !result.has(Marks::LAST)) {
            result.temp().into_iter().for_each(|temp| self.admit(temp, temp));
        }
    }

    /// The first sweep. A phi that stays in a register brings the room for its own feeds.
    fn choose(&mut self, program: &Program, liveness: &Liveness, block: usize) {
        self.enter(program, liveness, block);
        self.make_room(Demand::default(), &[], true);
        for inst in program.block_insts(block) {
            if inst.op == Op::Feed {
                return self.make_room(FEED_ROOM, &[], true);
            }
            self.make_room_for(program, inst, true);
            for temp in program.used(inst) {
                if self.states[temp.index()].name.is_none() {
                    self.admit(temp, temp);
                }
            }
            self.retire(program, inst);
            if inst.op == Op::Phi {
                self.make_room(FEED_ROOM, &[], true);
            }
            self.position += 1;
        }
    }

    /// Gives each spilled temporary a slot for the span of positions over which it is live.
    fn assign_slots(&mut self, program: &Program, liveness: &Liveness) -> Demand {
        let mut spans: Vec<Option<(usize, usize, Temp)>> = vec![None; program.temp_count];
        let mut cover = |temp: Temp, position: usize| {
            let span = spans[temp.index()].get_or_insert((position, position, temp));
            *span = (span.0.min(position), span.1.max(position), temp);
        };
        for (index, block) in program.blocks.iter().enumerate() {
            liveness.live_in(index).iter().for_each(|&temp| cover(temp, block.insts.start));
            liveness.for_each_live_out(program, index, |temp| cover(temp, block.insts.end));
            let insts = program.block_insts(index);
            let first_feed = block.insts.start + insts.partition_point(|inst| inst.op != Op::Feed);
            for (inst, position) in insts.iter().zip(block.insts.clone()) {
                for temp in program.operands[inst.operands()].iter().filter_map(|o| o.temp()) {
                    // Feeds happen all at once, and so do phis.
                    let (from, to) = match inst.op {
                        Op::Feed => (first_feed, block.insts.end),
                        Op::Phi => (block.insts.start, position),
                        _ => (position, position),
                    };
                    cover(temp, from);
                    cover(temp, to);
                }
            }
        }
        let mut spans: Vec<_> = spans
            .into_iter()
            .flatten()
            .filter(|span| self.states[span.2.index()].spilled)
            .collect();
        spans.sort_unstable();

        let mut slots = Demand::default();
        // By file and width.
        let mut taken: [[SlotHeap; 32]; 2] = Default::default();
        for (start, end, temp) in spans {
            let heap = &mut taken[temp.file() as usize][temp.dwords() as usize];
            let mut take = || {
                let slot = match heap.peek() {
                    Some(&Reverse((free_after, slot))) if free_after < start => {
                        heap.pop();
                        slot
                    }
                    _ => {
                        slots.insert(temp);
                        slots[temp.file()] - temp.dwords()
                    }
                };
                heap.push(Reverse((end, slot)));
                slot
            };
            let state = &mut self.states[temp.index()];
            state.slot = take();
            state.feed_slot = if state.needs_transit { take() } else { state.slot };
        }
        slots
    }

    /// The name of `temp` in a register, reloading it if need be.
    fn reload(&mut self, program: &mut Program, temp: Temp) -> Temp {
        let state = self.states[temp.index()];
        state.name.unwrap_or_else(|| {
            let name = program.temp(temp.file(), temp.dwords());
            program.push(Op::Reload, &[name.into()], &[]).imm = state.slot;
            self.admit(temp, name);
            name
        })
    }

    fn rename_sources(&mut self, program: &mut Program, inst: &Inst) {
        for index in inst.sources() {
            let source = program.operands[index];
            if let Some(name) = source.temp().and_then(|temp| self.states[temp.index()].name) {
                program.operands[index] = Operand::from(name).with(source.marks);
            }
        }
    }

    /// The second sweep.
    fn rewrite(&mut self, program: &mut Program, liveness: &Liveness, block: usize, old: &[Inst]) {
        self.enter(program, liveness, block);
        let (phis, rest) = old.split_at(old.partition_point(|inst| inst.op == Op::Phi));
        let (body, feeds) = rest.split_at(rest.partition_point(|inst| inst.op != Op::Feed));
        self.rewrite_phis(program, phis);
        let mut dying = Vec::new();
        for inst in body {
            self.make_room_for(program, inst, false);
            for index in inst.sources() {
                let source = program.operands[index];
                let Some(temp) = source.temp() else { continue };
                self.reload(program, temp);
                dying.extend(source.has(Marks::LAST).then_some(temp));
            }
            self.rename_sources(program, inst);
            dying.drain(..).for_each(|temp| self.release(temp));
            program.insts.push(*inst);
            for index in inst.results() {
                let result = program.operands[index];
                let Some(temp) = result.temp().filter(|_| !result.has(Marks::LAST)) else {
                    continue;
                };
                self.admit(temp, temp);
                if self.states[temp.index()].spilled {
                    program.push(Op::Spill, &[], &[temp.into()]).imm =
                        self.states[temp.index()].slot;
                }
            }
            self.position += 1;
        }
        self.rewrite_feeds(program, feeds);
    }

    fn phi_state(&self, program: &Program, inst: &Inst) -> (Temp, State) {
        let phi = program.results(inst)[0].temp().expect("a phi is a temporary");
        (phi, self.states[phi.index()])
    }

    fn rewrite_phis(&mut self, program: &mut Program, phis: &[Inst]) {
        for inst in phis {
            let (phi, state) = self.phi_state(program, inst);
            if !state.spilled {
                program.insts.push(*inst);
                if !program.results(inst)[0].has(Marks::LAST) {
                    self.admit(phi, phi);
                }
            }
        }
        for inst in phis {
            let (phi, state) = self.phi_state(program, inst);
            if state.spilled && state.needs_transit {
                let value = program.temp(phi.file(), phi.dwords()).into();
                program.push(Op::Reload, &[value], &[]).imm = state.feed_slot;
                program.push(Op::Spill, &[], &[value]).imm = state.slot;
            }
        }
        self.position += phis.len() as u32;
    }

    fn rewrite_feeds(&mut self, program: &mut Program, feeds: &[Inst]) {
        let (to_slots, to_registers): (Vec<Inst>, Vec<Inst>) =
            feeds.iter().partition(|feed| self.phi_state(program, feed).1.spilled);
        for feed in &to_slots {
            let (phi, state) = self.phi_state(program, feed);
            let source = program.sources(feed)[0];
            self.make_room(FEED_ROOM, &[source], false);
            let value = match source.temp() {
                Some(temp) => self.reload(program, temp),
                None => {
                    let value = program.temp(phi.file(), phi.dwords());
                    program.push(Op::Copy, &[value.into()], &[source]);
                    value
                }
            };
            program.push(Op::Spill, &[], &[value.into()]).imm = state.feed_slot;
        }
        for feed in &to_registers {
            if let Some(temp) = program.sources(feed)[0].temp() {
                self.reload(program, temp);
            }
            self.rename_sources(program, feed);
        }
        program.insts.extend(to_registers);
    }
}
