//! Live ranges and register demand.
//!
//! Live-in sets come from walking up from each use to its definition, one temporary at a time
//! (Brandner et al., "Computing Liveness Sets for SSA-Form Programs"), which costs the total size of
//! the sets and needs no iteration. Unlike the paper, the walk also stops at blocks that come before
//! the definition, because an SGPR's definition may be skipped. One backward sweep over each block
//! then marks last uses and measures demand.

use std::ops::{Add, Index, IndexMut, Sub};

use super::Error;
use super::lists::Lists;
use super::mir::{BlockId, Flags, Inst, Marks, Op, Program, Temp};
use super::spans::Exiles;
use crate::abi::File;

/// The most that the live-in sets hold together. Spilling and allocation walk them several times.
const MAX_LIVE_IN: usize = 1 << 22;

/// A number of registers in each file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    pub sgprs: u32,
    pub vgprs: u32,
}

impl Demand {
    pub fn max(self, other: Demand) -> Demand {
        Demand { sgprs: self.sgprs.max(other.sgprs), vgprs: self.vgprs.max(other.vgprs) }
    }

    pub fn exceeds(self, limit: Demand) -> bool {
        self.sgprs > limit.sgprs || self.vgprs > limit.vgprs
    }

    pub fn insert(&mut self, temp: Temp) {
        self[temp.file()] += temp.dwords();
    }

    pub fn remove(&mut self, temp: Temp) {
        self[temp.file()] -= temp.dwords();
    }
}

impl Add for Demand {
    type Output = Demand;

    fn add(self, other: Demand) -> Demand {
        Demand { sgprs: self.sgprs + other.sgprs, vgprs: self.vgprs + other.vgprs }
    }
}

impl Sub for Demand {
    type Output = Demand;

    fn sub(self, other: Demand) -> Demand {
        Demand { sgprs: self.sgprs - other.sgprs, vgprs: self.vgprs - other.vgprs }
    }
}

impl Index<File> for Demand {
    type Output = u32;

    fn index(&self, file: File) -> &u32 {
        match file {
            File::Sgpr => &self.sgprs,
            File::Vgpr => &self.vgprs,
        }
    }
}

impl IndexMut<File> for Demand {
    fn index_mut(&mut self, file: File) -> &mut u32 {
        match file {
            File::Sgpr => &mut self.sgprs,
            File::Vgpr => &mut self.vgprs,
        }
    }
}

pub struct Liveness {
    /// For each block, what is live on entry, apart from its own phis.
    live_in: Lists<Temp>,
    defined_in: Vec<BlockId>,
    /// The predecessors in the linear and the logical graph, indexed by [`File`].
    predecessors: [Lists<BlockId>; 2],
    /// The most registers that any instruction needs.
    pub demand: Demand,
    /// These count as live only within the blocks that name them.
    pub exiles: Exiles,
}

impl Liveness {
    /// Analyses `program` and sets [`Marks::LAST`] in it.
    pub fn analyse(program: &mut Program, exiles: Exiles) -> Result<Liveness, Error> {
        let predecessors = File::ALL.map(|file| program.predecessors(file));
        let mut defined_in = vec![BlockId::MAX; program.temp_count];
        let mut distant_uses = Vec::new();
        for block in 0..program.blocks.len() {
            for inst in program.block_insts(block) {
                for temp in program.used(inst) {
                    if defined_in[temp.index()] != block as BlockId && !exiles.contains(temp) {
                        distant_uses.push((temp, block as BlockId));
                    }
                }
                program.defined(inst).for_each(|temp| defined_in[temp.index()] = block as BlockId);
            }
        }
        distant_uses.sort_unstable();

        let mut pairs = Vec::new();
        let mut last_visitor = vec![None; program.blocks.len()];
        let mut pending = Vec::new();
        for (temp, block) in distant_uses {
            pending.push(block);
            while let Some(block) = pending.pop() {
                let visitor = &mut last_visitor[block as usize];
                if block > defined_in[temp.index()] && visitor.replace(temp) != Some(temp) {
                    pairs.push((block, temp));
                    pending.extend(predecessors[temp.file() as usize].get(block as usize));
                }
            }
            if pairs.len() > MAX_LIVE_IN {
                return Err(Error::Limit("live values, summed over its blocks", MAX_LIVE_IN));
            }
        }
        let live_in = Lists::group(program.blocks.len(), &pairs);
        let mut liveness =
            Liveness { live_in, defined_in, predecessors, demand: Demand::default(), exiles };
        liveness.mark_last_uses(program);
        Ok(liveness)
    }

    pub fn live_in(&self, block: usize) -> &[Temp] {
        self.live_in.get(block)
    }

    pub fn predecessors(&self, file: File, block: usize) -> &[BlockId] {
        self.predecessors[file as usize].get(block)
    }

    /// Visits what is live after `block`. A temporary may come once for each successor.
    pub fn for_each_live_out(&self, program: &Program, block: usize, mut visit: impl FnMut(Temp)) {
        for file in File::ALL {
            for successor in program.blocks[block].successors(file) {
                for &temp in self.live_in(successor) {
                    if temp.file() == file && self.defined_in[temp.index()] as usize <= block {
                        visit(temp);
                    }
                }
            }
        }
    }

    /// Sets [`Marks::LAST`] and the demand anew, after instructions have moved within their blocks.
    /// Where an instruction reads a temporary twice, only one of the sources is marked.
    pub fn mark_last_uses(&mut self, program: &mut Program) {
        let mut live_in_block = vec![usize::MAX; program.temp_count];
        let mut peak = Demand::default();
        for block in 0..program.blocks.len() {
            let mut live = Demand::default();
            self.for_each_live_out(program, block, |temp| {
                if std::mem::replace(&mut live_in_block[temp.index()], block) != block {
                    live.insert(temp);
                }
            });
            for index in program.blocks[block].insts.clone().rev() {
                let inst = program.insts[index];
                let mut written = Demand::default();
                let results = if inst.op == Op::Feed { 0..0 } else { inst.results() };
                for result in &mut program.operands[results] {
                    let Some(temp) = result.temp() else { continue };
                    let is_read = live_in_block[temp.index()] == block;
                    result.marks.set(Marks::LAST, !is_read && !self.exiles.contains(temp));
                    if is_read {
                        live.remove(temp);
                    }
                    written.insert(temp);
                }
                peak = peak.max(live + written);
                for source in &mut program.operands[inst.sources()] {
                    let Some(temp) = source.temp() else { continue };
                    let is_last =
                        std::mem::replace(&mut live_in_block[temp.index()], block) != block;
                    source.marks.set(Marks::LAST, is_last);
                    if is_last {
                        live.insert(temp);
                    }
                }
                peak = peak.max(if clobbers_early(program, &inst) { live + written } else { live });
            }
        }
        self.demand = peak;
    }
}

/// Whether the results of `inst` need registers while all its sources still hold theirs. A tied
/// source that lives on is first copied to the result, so that counts too.
pub fn clobbers_early(program: &Program, inst: &Inst) -> bool {
    let tie = Marks::TIED | Marks::LAST;
    inst.has(Flags::EARLY_CLOBBER)
        || program.sources(inst).iter().any(|source| source.marks & tie == Marks::TIED)
}
