//! Live ranges and register demand.
//!
//! [`sets`] finds what is live between blocks. One backward sweep over each block then marks last
//! uses and measures demand.

mod sets;

use std::ops::{Add, Index, IndexMut, Sub};

pub use sets::{End, LiveSets, Walk};

use super::Error;
use super::mir::{Flags, Inst, Marks, Op, Program, Temp};
use super::spans::Exiles;
use crate::abi::File;

/// The most changes of the live set from one block to the next. Spilling and allocation follow each.
const MAX_CHANGES: usize = 1 << 23;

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
    pub sets: LiveSets,
    /// The most registers that any instruction needs.
    pub demand: Demand,
    /// These count as live only within the blocks that name them.
    pub exiles: Exiles,
}

impl Liveness {
    /// Analyses `program` and sets [`Marks::LAST`] in it.
    pub fn analyse(program: &mut Program, exiles: Exiles) -> Result<Liveness, Error> {
        let sets = LiveSets::find(program, &exiles);
        if sets.change_count() > MAX_CHANGES {
            return Err(Error::Limit("values that come and go between blocks", MAX_CHANGES));
        }
        let mut liveness = Liveness { sets, demand: Demand::default(), exiles };
        liveness.mark_last_uses(program);
        Ok(liveness)
    }

    /// Sets [`Marks::LAST`] and the demand anew, after instructions have moved within their blocks.
    /// Where an instruction reads a temporary twice, only one of the sources is marked.
    pub fn mark_last_uses(&mut self, program: &mut Program) {
        let mut live_in_block = vec![usize::MAX; program.temp_count];
        let mut peak = Demand::default();
        for block in 0..program.blocks.len() {
            let mut live = self.sets.demand(block, End::Exit);
            self.sets
                .named_and_live_out(block)
                .for_each(|temp| live_in_block[temp.index()] = block);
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
