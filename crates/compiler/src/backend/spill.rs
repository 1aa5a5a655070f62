//! Brings register demand under a limit by keeping some temporaries in memory.
//!
//! A *spilled* temporary is stored once, right after its definition, and is never in a register
//! across a block boundary. Within a block it is reloaded under a new name and stays for as long as
//! there is room. That keeps SSA form with no new phis, at the price of more reloads than a global
//! scheme (Braun and Hack) would place. A spilled phi lives in its slot, which its feeds store to.
//!
//! Two sweeps run the same eviction rule, Belady's: the temporary whose next use is farthest goes.
//! The first only finds out which temporaries are spilled; the second rewrites. Slots are then
//! packed by a linear scan. Each eviction looks at every register once. One run deals with one file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::lists::Lists;
use super::liveness::{End, LiveSets, Liveness, Walk};
use super::mir::{Flags, Inst, Marks, Op, Operand, Program, Temp};
use super::spans::{Span, find_spans, loop_ends};
use crate::abi::File;

/// Gives the size of the slot area, in dwords. The exiles of `liveness` are among what is spilled.
pub fn spill(program: &mut Program, liveness: &Liveness, file: File, limit: u32) -> u32 {
    let mut spiller = Spiller::new(program, liveness, file, limit);
    for block in 0..program.blocks.len() {
        spiller.choose(program, block);
    }
    let slots = spiller.assign_slots(program);
    spiller.restart();
    program.rebuild(|program, block, insts| spiller.rewrite(program, block, insts));
    slots
}

#[derive(Clone, Copy, Default)]
struct State {
    spilled: bool,
    /// The name under which the temporary is in a register now.
    name: Option<Temp>,
    /// While it has a name, its index in [`Spiller::resident`].
    residence: u32,
    slot: u32,
    /// The slot that a spilled phi's feeds store to.
    feed_slot: u32,
    /// A phi that is fed to a phi of its own loop, so that it is read while it is being overwritten.
    needs_transit: bool,
}

/// Slots with the positions at which they come free, the earliest on top.
type SlotHeap = BinaryHeap<Reverse<(u32, u32)>>;

struct Spiller<'a> {
    sets: &'a LiveSets,
    walk: Walk<'a>,
    states: Vec<State>,
    /// For each temporary, the positions of the instructions that read it.
    uses: Lists<u32>,
    /// For each block, the position at which its innermost loop ends.
    loop_ends: Vec<u32>,
    resident: Vec<Temp>,
    /// For each resident, one past its next use, or 0 if it must stay. They are apart so that finding the
    /// farthest is a loop over plain numbers.
    distances: Vec<u32>,
    /// The temporaries whose distances are out of date.
    stale: Vec<Temp>,
    /// The end of the loop whose next iteration the distances reckon with.
    assumed_loop_end: u32,
    /// What has been admitted, released or fed to a phi in this block.
    touched: Vec<Temp>,
    file: File,
    pressure: u32,
    limit: u32,
    block: usize,
    position: u32,
}

impl<'a> Spiller<'a> {
    fn new(program: &Program, liveness: &'a Liveness, file: File, limit: u32) -> Self {
        let mut uses = Vec::new();
        let mut states = vec![State::default(); program.temp_count];
        // For each phi that has been met, where the phis of its block start.
        let mut phi_groups = vec![None; program.temp_count];
        let mut group = 0;
        for (position, inst) in program.insts.iter().enumerate() {
            for temp in program.used(inst).filter(|temp| temp.file() == file) {
                uses.push((temp.index() as u32, position as u32));
                states[temp.index()].spilled = liveness.exiles.contains(temp);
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
        Spiller {
            sets: &liveness.sets,
            walk: liveness.sets.walk(),
            touched: Vec::new(),
            assumed_loop_end: 0,
            states,
            uses: Lists::group(program.temp_count, &uses),
            loop_ends: loop_ends(program),
            resident: Vec::new(),
            distances: Vec::new(),
            stale: Vec::new(),
            file,
            pressure: 0,
            limit,
            block: 0,
            position: 0,
        }
    }

    /// The temporary, if it is in the file at hand.
    fn own(&self, operand: &Operand) -> Option<Temp> {
        operand.temp().filter(|temp| temp.file() == self.file)
    }

    /// Room for moving one phi's value from slot to slot, at either end of a block.
    fn feed_room(&self) -> u32 {
        if self.file == File::Sgpr { 2 } else { 1 }
    }

    /// Readies the second sweep.
    fn restart(&mut self) {
        while let Some(&temp) = self.resident.last() {
            self.release(temp);
        }
        self.touched.clear();
        self.walk = self.sets.walk();
    }

    /// Leaves in registers just what is live into `block` and is not spilled.
    fn enter(&mut self, program: &Program, block: usize) {
        (self.block, self.position) = (block, program.blocks[block].insts.start as u32);
        let mut doubtful = std::mem::take(&mut self.touched);
        doubtful.extend(self.walk.changes(block));
        let file = self.file;
        for &temp in doubtful.iter().filter(|temp| temp.file() == file) {
            let State { spilled, name, .. } = self.states[temp.index()];
            if spilled || !self.sets.is_live(temp, block, End::Entry) {
                self.release(temp);
            } else if name.is_none() {
                self.admit(temp, temp);
            } else {
                self.stale.push(temp);
            }
        }
        doubtful.clear();
        self.touched = doubtful;
    }

    fn touch_sources(&mut self, program: &Program, feeds: &[Inst]) {
        self.touched.extend(feeds.iter().flat_map(|feed| program.used(feed)));
    }

    fn admit(&mut self, temp: Temp, name: Temp) {
        let state = &mut self.states[temp.index()];
        (state.name, state.residence) = (Some(name), self.resident.len() as u32);
        self.resident.push(temp);
        self.distances.push(0);
        self.stale.push(temp);
        self.touched.push(temp);
        self.pressure += temp.dwords();
    }

    fn release(&mut self, temp: Temp) {
        if self.states[temp.index()].name.take().is_some() {
            let at = self.states[temp.index()].residence;
            self.resident.swap_remove(at as usize);
            self.distances.swap_remove(at as usize);
            if let Some(moved) = self.resident.get(at as usize) {
                self.states[moved.index()].residence = at;
            }
            self.touched.push(temp);
            self.pressure -= temp.dwords();
        }
    }

    /// The position of the next read. With none ahead, it comes in the next iteration of a loop.
    fn next_use(&self, temp: Temp) -> u32 {
        let uses = self.uses.get(temp.index());
        let next = uses.get(uses.partition_point(|&position| position < self.position));
        next.copied().unwrap_or(self.loop_ends[self.block])
    }

    /// Evicts until `extra` more registers fit, or only what `pinned` names is left.
    fn make_room(&mut self, extra: u32, pinned: &[Operand], may_spill_more: bool) {
        let pinned = || pinned.iter().filter_map(|operand| operand.temp());
        if self.pressure + extra > self.limit {
            let loop_end = self.loop_ends[self.block];
            if std::mem::replace(&mut self.assumed_loop_end, loop_end) != loop_end {
                self.stale.clone_from(&self.resident);
            }
            while let Some(temp) = self.stale.pop() {
                let may_go = may_spill_more || self.states[temp.index()].spilled;
                self.set_distance(temp, if may_go { self.next_use(temp) + 1 } else { 0 });
            }
            pinned().for_each(|temp| self.set_distance(temp, 0));
        }
        self.stale.extend(pinned());
        while self.pressure + extra > self.limit {
            let farthest = self.distances.iter().copied().fold(1, u32::max);
            let Some(at) = self.distances.iter().position(|&distance| distance == farthest) else {
                return;
            };
            let victim = self.resident[at];
            self.states[victim.index()].spilled = true;
            self.release(victim);
        }
    }

    fn set_distance(&mut self, temp: Temp, distance: u32) {
        if let State { name: Some(_), residence, .. } = self.states[temp.index()] {
            self.distances[residence as usize] = distance;
        }
    }

    /// Makes room for the sources of `inst` that are not in registers, and for its results.
    fn make_room_for(&mut self, program: &Program, inst: &Inst, may_spill_more: bool) {
        let sources = program.sources(inst);
        let (mut needed, mut dying) = (0, 0);
        for source in sources {
            let Some(temp) = self.own(source) else { continue };
            if self.states[temp.index()].name.is_none() {
                needed += temp.dwords();
            }
            if source.has(Marks::LAST) {
                dying += temp.dwords();
            }
        }
        let results = program.defined(inst).filter(|temp| temp.file() == self.file);
        let mut written: u32 = results.map(Temp::dwords).sum();
        if !inst.has(Flags::EARLY_CLOBBER) && !sources.iter().any(|source| source.has(Marks::TIED))
        {
            written = written.saturating_sub(dying);
        }
        self.make_room(needed + written, sources, may_spill_more);
    }

    /// Releases what dies at `inst`, and admits the results that live on.
    fn retire(&mut self, program: &Program, inst: &Inst) {
        for source in program.sources(inst).iter().filter(|source| source.has(Marks::LAST)) {
            source.temp().into_iter().for_each(|temp| self.release(temp));
        }
        for result in program.results(inst).iter().filter(|result| !result.has(Marks::LAST)) {
            self.own(result).into_iter().for_each(|temp| self.admit(temp, temp));
        }
    }

    /// The first sweep. A phi that stays in a register brings the room for its own feeds.
    fn choose(&mut self, program: &Program, block: usize) {
        self.enter(program, block);
        self.make_room(0, &[], true);
        let insts = program.block_insts(block);
        for (index, inst) in insts.iter().enumerate() {
            if inst.op == Op::Feed {
                self.touch_sources(program, &insts[index..]);
                return self.make_room(self.feed_room(), &[], true);
            }
            self.make_room_for(program, inst, true);
            for temp in program.used(inst) {
                if temp.file() == self.file && self.states[temp.index()].name.is_none() {
                    self.admit(temp, temp);
                }
            }
            self.retire(program, inst);
            if inst.op == Op::Phi {
                self.make_room(self.feed_room(), &[], true);
            }
            self.position += 1;
        }
    }

    /// Gives each spilled temporary a slot for the span of positions over which it is live.
    fn assign_slots(&mut self, program: &Program) -> u32 {
        let mut spans: Vec<Span> =
            find_spans(program).filter(|span| self.states[span.temp.index()].spilled).collect();
        spans.sort_unstable();
        let mut slots = 0;
        // By width.
        let mut taken: [SlotHeap; 32] = Default::default();
        for Span { start, end, temp, .. } in spans {
            let heap = &mut taken[temp.dwords() as usize];
            let mut take = || {
                let slot = match heap.peek() {
                    Some(&Reverse((free_after, slot))) if free_after < start => {
                        heap.pop();
                        slot
                    }
                    _ => {
                        slots += temp.dwords();
                        slots - temp.dwords()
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
    fn rewrite(&mut self, program: &mut Program, block: usize, old: &[Inst]) {
        self.enter(program, block);
        let (phis, rest) = old.split_at(old.partition_point(|inst| inst.op == Op::Phi));
        let (body, feeds) = rest.split_at(rest.partition_point(|inst| inst.op != Op::Feed));
        self.rewrite_phis(program, phis);
        let mut dying = Vec::new();
        for inst in body {
            self.make_room_for(program, inst, false);
            for index in inst.sources() {
                let source = program.operands[index];
                let Some(temp) = self.own(&source) else { continue };
                self.reload(program, temp);
                dying.extend(source.has(Marks::LAST).then_some(temp));
            }
            self.rename_sources(program, inst);
            dying.drain(..).for_each(|temp| self.release(temp));
            program.insts.push(*inst);
            for index in inst.results() {
                let result = program.operands[index];
                let Some(temp) = self.own(&result).filter(|_| !result.has(Marks::LAST)) else {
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
                if phi.file() == self.file && !program.results(inst)[0].has(Marks::LAST) {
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
        self.touch_sources(program, feeds);
        let (to_slots, to_registers): (Vec<Inst>, Vec<Inst>) =
            feeds.iter().partition(|feed| self.phi_state(program, feed).1.spilled);
        for feed in &to_slots {
            let (phi, state) = self.phi_state(program, feed);
            let source = program.sources(feed)[0];
            self.make_room(self.feed_room(), &[source], false);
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
            if let Some(temp) = self.own(&program.sources(feed)[0]) {
                self.reload(program, temp);
            }
            self.rename_sources(program, feed);
        }
        program.insts.extend(to_registers);
    }
}
