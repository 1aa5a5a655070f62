//! Register allocation on SSA form.
//!
//! Demand is already within the limit, so one sweep in block order colours everything (Hack, "Register
//! Allocation for Programs in SSA Form"). Tuples can find the file fragmented; then live values move
//! aside by a parallel copy. A moved value keeps its name: `history` records the moves, and `edges`
//! reconciles the two ends of each edge afterwards, together with the phis.
//!
//! Coalescing is by preference only (`hints`). A value that only lives through a block costs nothing there.

mod check;
mod edges;
mod evict;
mod file;
mod hints;
mod history;

pub use check::check_allocation;
use file::RegSet;
use hints::Hint;
use history::History;
use smallvec::SmallVec;

use super::Error;
use super::lists::Lists;
use super::liveness::{Demand, End, LiveSets, Liveness, Walk, clobbers_early};
use super::mir::{BlockId, Inst, Marks, Op, Operand, Program, Reg, Temp};
use crate::abi::File;

/// SGPRs that must stay unclaimed so that aligned tuples always fit after a repacking.
pub const ALIGNMENT_ROOM: u32 = 8;

/// Gives every temporary operand a register below `limit`, and returns how many are used. The
/// first `kept_sgprs` hold only the arguments that start there.
///
/// Among the first `spread` VGPRs, one that has just come free is taken last. Reusing it would tie two
/// instructions to their order, and a later pass may want to change that.
pub fn allocate_registers(
    program: &mut Program,
    liveness: &Liveness,
    limit: Demand,
    kept_sgprs: u32,
    spread: u32,
) -> Result<Demand, Error> {
    let mut usable = RegSet::range(Reg(0).plus(kept_sgprs), limit.sgprs - kept_sgprs);
    usable.insert(Reg::V0, limit.vgprs);
    let mut allocator = Allocator {
        hints: hints::find_hints(program),
        places: vec![Reg::UNASSIGNED; program.temp_count],
        owners: [None; Reg::COUNT],
        free: usable,
        planned: RegSet::default(),
        homes: RegSet::default(),
        vcc_owner: None,
        spread: spread.min(limit.vgprs),
        just_freed: [Reg::NULL; _],
        limit,
        kept_sgprs,
        used: Demand::default(),
        sets: &liveness.sets,
        walk: liveness.sets.walk(),
        predecessors: File::ALL.map(|file| program.predecessors(file)),
        history: History::default(),
    };
    program.rebuild(|program, block, insts| allocator.block(program, block, insts));
    edges::resolve_edges(program, &liveness.sets, &allocator.history, &allocator.places)?;
    Ok(allocator.used)
}

/// The values that move just before the current instruction, each with where it was.
type Moves = SmallVec<[(Temp, Reg); 4]>;

struct Allocator<'a> {
    hints: Vec<Hint>,
    /// Where each temporary is, or was last.
    places: Vec<Reg>,
    /// For the first register of each live temporary, that temporary.
    owners: [Option<Temp>; Reg::COUNT],
    free: RegSet,
    /// Registers that a tuple under construction hopes for. Others take them last.
    planned: RegSet,
    /// The same for the homes of groups that have members to come.
    homes: RegSet,
    /// VCC is never `free`: only a lane mask that asks for it gets it.
    vcc_owner: Option<Temp>,
    spread: u32,
    /// The VGPRs that came free last, the latest first.
    just_freed: [Reg; 6],
    limit: Demand,
    kept_sgprs: u32,
    used: Demand,
    sets: &'a LiveSets,
    walk: Walk<'a>,
    /// In the linear and the logical graph, indexed by [`File`].
    predecessors: [Lists<BlockId>; 2],
    history: History,
}

fn base(file: File) -> Reg {
    Reg::new(file, 0)
}

impl Allocator<'_> {
    fn occupy(&mut self, temp: Temp, reg: Reg) {
        let last = std::mem::replace(&mut self.places[temp.index()], reg);
        // Edges must find where a phi was on entry, even if only its own block reads it.
        let is_on_edges = || self.sets.leaves_block(temp) || self.hints[temp.index()].is_phi;
        if last != Reg::UNASSIGNED && last != reg && is_on_edges() {
            self.history.note_move(temp, last);
        }
        self.owners[reg.index()] = Some(temp);
        if reg == Reg::VCC {
            self.vcc_owner = Some(temp);
        } else {
            self.free.remove(reg, temp.dwords());
            let used = &mut self.used[temp.file()];
            *used = (*used).max(reg.number() + temp.dwords());
        }
    }

    fn vacate(&mut self, temp: Temp) {
        let reg = self.places[temp.index()];
        self.owners[reg.index()] = None;
        if reg == Reg::VCC {
            self.vcc_owner = None;
        } else if reg.index() >= self.kept_sgprs as usize {
            self.free.insert(reg, temp.dwords());
        }
    }

    fn is_placed(&self, temp: Temp) -> bool {
        self.owners.get(self.places[temp.index()].index()) == Some(&Some(temp))
    }

    fn fits(&self, temp: Temp, reg: Reg) -> bool {
        if reg == Reg::VCC {
            return temp.file() == File::Sgpr && temp.dwords() <= 2 && self.vcc_owner.is_none();
        }
        reg.file() == temp.file()
            && reg.number().is_multiple_of(temp.alignment())
            && self.free.contains(reg, temp.dwords())
    }

    /// The live temporaries of one file, in register order, apart from the one in VCC.
    fn residents(&self, file: File) -> impl Iterator<Item = Temp> {
        self.owners[base(file).index()..][..self.used[file] as usize].iter().flatten().copied()
    }

    fn block(&mut self, program: &mut Program, block: usize, insts: &[Inst]) {
        let (phis, rest) = insts.split_at(insts.partition_point(|inst| inst.op == Op::Phi));
        let (body, feeds) = rest.split_at(rest.partition_point(|inst| inst.op != Op::Feed));
        self.enter(program, block, phis);
        self.history.note_end();
        body.iter().for_each(|inst| self.instruction(program, inst));
        for feed in feeds {
            self.read_sources(program, feed);
            let source = program.sources(feed)[0];
            source
                .temp()
                .filter(|_| source.has(Marks::LAST))
                .into_iter()
                .for_each(|temp| self.vacate(temp));
        }
        program.insts.extend_from_slice(feeds);
        self.history.note_end();
    }

    /// The earlier blocks that lead to `block` in the graph of `file`. The first has its way, since
    /// the edge that skips a branch has no room for copies.
    fn earlier(&self, file: File, block: usize) -> [Option<usize>; 2] {
        let predecessors = self.predecessors[file as usize].get(block);
        [0, 1].map(|rank| {
            predecessors.get(rank).map(|&each| each as usize).filter(|&each| each < block)
        })
    }

    /// Where `temp` was when `block` ended, if it was live then.
    fn place_after(&self, temp: Temp, block: usize) -> Option<Reg> {
        let time = self.history.time(block, End::Exit);
        self.sets
            .is_live(temp, block, End::Exit)
            .then(|| self.history.place(temp, time, &self.places))
    }

    /// Goes from the registers as the block before left them to those of a predecessor, and gives the
    /// live temporaries that have no place then.
    fn inherit(&mut self, block: usize) -> SmallVec<[Temp; 8]> {
        let mut homeless: SmallVec<[Temp; 8]> = self.walk.changes(block).collect();
        homeless.retain(|&mut temp| {
            let is_leaving = self.is_placed(temp);
            if is_leaving {
                self.vacate(temp);
            }
            !is_leaving
        });
        let earlier = File::ALL.map(|file| self.earlier(file, block));
        for file in File::ALL {
            let Some(first) = earlier[file as usize][0] else { continue };
            let suspects: SmallVec<[Temp; 8]> = match self
                .history
                .few_moves(self.history.time(first, End::Exit), self.history.now())
            {
                Some(moved) => moved.into(),
                None => self.walk.live(block, End::Entry).collect(),
            };
            for temp in suspects.into_iter().filter(|temp| temp.file() == file) {
                let is_elsewhere = |reg| reg != self.places[temp.index()];
                if self.is_placed(temp) && self.place_after(temp, first).is_some_and(is_elsewhere) {
                    self.vacate(temp);
                    homeless.push(temp);
                }
            }
        }
        for rank in [0, 1] {
            homeless.retain(|&mut temp| {
                let left = earlier[temp.file() as usize][rank]
                    .and_then(|from| self.place_after(temp, from));
                left.filter(|&reg| self.fits(temp, reg)).map(|reg| self.occupy(temp, reg)).is_none()
            });
        }
        homeless
    }

    /// Lays out the registers on entry: as a predecessor left them, as far as that is possible.
    fn enter(&mut self, program: &mut Program, block: usize, phis: &[Inst]) {
        self.planned = RegSet::default();
        let mut homeless = self.inherit(block);
        let live_phis = || phis.iter().filter(|phi| !program.results(phi)[0].has(Marks::LAST));
        for temp in live_phis().flat_map(|phi| program.defined(phi)) {
            if self.fits(temp, self.home(temp)) {
                self.define(temp, self.home(temp), true);
            } else {
                homeless.push(temp);
            }
        }
        for (index, &temp) in homeless.iter().enumerate() {
            match self.choose(temp) {
                Some(reg) => self.define(temp, reg, true),
                None => {
                    // Whatever moves here is put right on the incoming edges.
                    self.repack(temp.file(), &[], &homeless[index..=index], &mut Moves::new());
                }
            }
        }
        for phi in phis {
            let result = &mut program.operands[phi.results().start];
            if let Some(temp) = result.temp().filter(|_| !result.has(Marks::LAST)) {
                result.reg = self.places[temp.index()];
                program.insts.push(*phi);
            }
        }
    }

    fn read_sources(&self, program: &mut Program, inst: &Inst) {
        for source in &mut program.operands[inst.sources()] {
            if let Some(temp) = source.temp() {
                source.reg = self.places[temp.index()];
            }
        }
    }

    /// Occupies `reg` with a new value. The first of a group sets its home, and a phi may move it.
    fn define(&mut self, temp: Temp, reg: Reg, moves_home: bool) {
        self.occupy(temp, reg);
        let leader = self.hints[temp.index()].leader as usize;
        let group = &mut self.hints[leader];
        group.to_come = group.to_come.saturating_sub(1);
        if group.reg != Reg::UNASSIGNED {
            self.homes.remove(group.reg, temp.dwords());
        }
        if group.reg == Reg::UNASSIGNED || moves_home {
            group.reg = reg;
        }
        if group.to_come > 0 {
            self.homes.insert(group.reg, temp.dwords());
        }
    }

    fn home(&self, temp: Temp) -> Reg {
        self.hints[self.hints[temp.index()].leader as usize].reg
    }

    fn instruction(&mut self, program: &mut Program, inst: &Inst) {
        let last_uses = program.sources(inst).iter().filter(|source| source.has(Marks::LAST));
        let dying: SmallVec<[Temp; 8]> = last_uses.filter_map(|source| source.temp()).collect();
        let early = clobbers_early(program, inst);
        let vacated: &[Temp] = if early { &[] } else { &dying };
        vacated.iter().for_each(|&temp| self.vacate(temp));

        self.read_sources(program, inst);
        let mut moves = Moves::new();
        self.place_results(program, inst, vacated, &mut moves);
        if !moves.is_empty() {
            let moved =
                |&(temp, _): &(Temp, Reg)| Operand::from(temp).at(self.places[temp.index()]);
            let to: Vec<Operand> = moves.iter().map(moved).collect();
            let from: Vec<Operand> =
                moves.iter().map(|&(t, reg)| Operand::from(t).at(reg)).collect();
            program.push(Op::Copy, &to, &from);
            self.read_sources(program, inst);
        }
        for result in &mut program.operands[inst.results()] {
            if let Some(temp) = result.temp() {
                result.reg = self.places[temp.index()];
            }
        }
        copy_tied_source(program, inst);
        if inst.op == Op::Call {
            self.push_call(program, inst);
        } else {
            program.insts.push(*inst);
        }

        if early {
            dying.iter().for_each(|&temp| self.vacate(temp));
        }
        if self.spread > 0 {
            for temp in dying.iter().filter(|temp| temp.file() == File::Vgpr) {
                if self.owners[self.places[temp.index()].index()].is_none() {
                    self.just_freed.rotate_right(1);
                    self.just_freed[0] = self.places[temp.index()];
                }
            }
        }
        for result in program.results(inst).iter().filter(|result| result.has(Marks::LAST)) {
            result.temp().into_iter().for_each(|temp| self.vacate(temp));
        }
    }

    /// Lists the registers that live across a call after its arguments.
    fn push_call(&self, program: &mut Program, call: &Inst) {
        let (results, mut sources) =
            (program.results(call).to_vec(), program.sources(call).to_vec());
        let residents = File::ALL.into_iter().flat_map(|file| self.residents(file));
        let older = residents
            .chain(self.vcc_owner)
            .filter(|&it| program.defined(call).all(|new| new != it));
        let places = older.map(|temp| Operand::fixed(self.places[temp.index()], temp.dwords()));
        sources.extend(places.filter(|place| place.reg.index() >= self.kept_sgprs as usize));
        program.follow(Some(call));
        program.push(Op::Call, &results, &sources).set(call.flags, call.imm);
        program.follow(None);
    }

    fn place_results(&mut self, program: &Program, inst: &Inst, dying: &[Temp], moves: &mut Moves) {
        let mut offset = 0;
        for result in program.results(inst) {
            offset += result.dwords();
            let Some(temp) = result.temp().filter(|&temp| !self.is_placed(temp)) else { continue };
            let reg = self
                .natural_place(program, inst, *result, offset - result.dwords())
                .or_else(|| self.choose(temp))
                .or_else(|| self.evict_for(temp, program, inst, dying, moves));
            if let Some(reg) = reg {
                self.define(temp, reg, false);
            } else {
                let results: Vec<Temp> = program.defined(inst).collect();
                self.repack(temp.file(), dying, &results, moves);
            }
        }
    }

    /// The place that the instruction itself dictates or favours for one of its results.
    fn natural_place(
        &mut self,
        program: &Program,
        inst: &Inst,
        result: Operand,
        offset: u32,
    ) -> Option<Reg> {
        let temp = result.temp()?;
        let sources = program.sources(inst);
        let favoured = match inst.op {
            Op::Start => return Some(result.reg),
            Op::Split => sources[0].reg.plus(offset),
            Op::Copy => sources[0].reg,
            Op::Collect => return self.place_tuple(temp, sources),
            _ if result.has(Marks::PREFER_VCC) && !self.has_wish(temp) => Reg::VCC,
            _ => match sources.iter().find(|source| source.has(Marks::TIED)) {
                Some(tied) if offset == 0 => tied.reg,
                _ if inst.has_accumulating_form() && !self.has_wish(temp) => sources[2].reg,
                _ => return None,
            },
        };
        self.fits(temp, favoured).then_some(favoured)
    }

    fn has_wish(&self, temp: Temp) -> bool {
        let hint = self.hints[temp.index()];
        hint.membership.is_some() || self.home(temp) != Reg::UNASSIGNED
    }

    /// The free place for a tuple at which most of its parts already are.
    fn place_tuple(&mut self, tuple: Temp, parts: &[Operand]) -> Option<Reg> {
        let plan = self.hints[tuple.index()].reg;
        if plan != Reg::UNASSIGNED {
            self.planned.remove(plan, tuple.dwords());
        }
        let mut offset = 0;
        let mut starts = SmallVec::<[Reg; 16]>::new();
        for part in parts {
            if part.has(Marks::LAST) && part.reg.number() >= offset {
                starts.push(Reg(part.reg.0 - offset as u16));
            }
            offset += part.dwords();
        }
        let votes = |start: &Reg| starts.iter().filter(|other| *other == start).count();
        starts.iter().copied().filter(|&start| self.fits(tuple, start)).max_by_key(votes)
    }

    /// A free place for `temp`, by its hints if they can be met.
    fn choose(&mut self, temp: Temp) -> Option<Reg> {
        let hint = self.hints[temp.index()];
        let shared = self.home(temp);
        if self.fits(temp, shared) {
            return Some(shared);
        }
        if let Some((part, offset)) = hint.first_part
            && let Some(start) = self.home(part).0.checked_sub(offset as u16)
            && self.home(part) != Reg::UNASSIGNED
            && self.fits(temp, Reg(start))
        {
            return Some(Reg(start));
        }
        let first = base(temp.file());
        let unplanned = self.free.without(&self.planned).without(&self.homes);
        if let Some(member) = hint.membership {
            let tuple = member.tuple;
            let plan = &mut self.hints[tuple.index()].reg;
            if *plan == Reg::UNASSIGNED
                && let Some(start) = unplanned.find(first, tuple.dwords(), tuple.alignment())
            {
                *plan = start;
                self.planned.insert(start, tuple.dwords());
            }
            let plan = *plan;
            if plan != Reg::UNASSIGNED && self.fits(temp, plan.plus(member.offset)) {
                return Some(plan.plus(member.offset));
            }
        }
        let find = |set: &RegSet| set.find(first, temp.dwords(), temp.alignment());
        if self.spread > 0 && (temp.file(), temp.dwords()) == (File::Vgpr, 1) {
            let mut rested = unplanned;
            self.just_freed.iter().for_each(|&reg| rested.remove(reg, 1));
            if let Some(reg) = find(&rested).filter(|reg| reg.number() < self.spread) {
                return Some(reg);
            }
        }
        find(&unplanned).or_else(|| find(&self.free))
    }
}

/// Where a tied source is not in its result's registers, copies it there.
fn copy_tied_source(program: &mut Program, inst: &Inst) {
    let Some(index) = inst.sources().find(|&index| program.operands[index].has(Marks::TIED)) else {
        return;
    };
    let (source, reg) = (program.operands[index], program.results(inst)[0].reg);
    if source.reg != reg {
        program.push(Op::Copy, &[source.plain().at(reg)], &[source.plain()]);
        program.operands[index].reg = reg;
    }
}
