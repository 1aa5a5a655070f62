//! The machine IR: hardware instructions on SSA temporaries, in two control-flow graphs.
//!
//! The *logical* graph is the path of one lane, as the shader's author sees it. The *linear* graph
//! is the path of the wave, which runs both sides of a divergent `if`. A VGPR is written only in
//! active lanes, so it lives along logical edges; an SGPR lives along linear ones.
//!
//! Invariants that the passes rely on:
//! - Blocks are in an order in which only a loop's back edges point backwards, and a loop's blocks
//!   are contiguous.
//! - A VGPR's definition dominates its uses in the logical graph. An SGPR's need only come earlier:
//!   a path that skips it is one on which no lane reads it.
//! - A phi has no sources. Each predecessor ends with a `feed` for it, and has no other successor.
//! - No logical edge is critical, and a block that flows into a merge ends with the EXEC that its
//!   own lanes ran under, so copies can go at its end.
//! - SCC, EXEC and the reserved SGPRs are not temporaries. SCC never lives across blocks, and no
//!   copy, spill or reload changes it.

mod controls;
mod effects;
mod operand;
mod origin;
#[cfg(test)]
mod parse;
mod print;

use std::ops::Range;

pub use controls::{
    BufferControl, Dpp, Fence, ImageControl, LanePattern, Packed, Scan, ScanKind, Sdwa, pack,
    unpack,
};
pub use operand::{Kind, Marks, Operand, Reg, Temp};
pub use origin::Origin;
use scoria_isa::{Opcode, WaveSize};

use super::Error;
use super::lists::Lists;
use crate::abi::File;

/// These bound the time of the later passes. Dead instructions and spills count.
const MAX_INSTRUCTIONS: usize = 3 << 18;
const MAX_BLOCKS: usize = 1 << 17;
// An instruction has at most 32 results and 32 reloads.
const _: () = assert!(64 * MAX_INSTRUCTIONS < Temp::LIMIT);

/// What an instruction does. All but [`Op::Machine`] are gone before encoding.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Op {
    Machine(Opcode),
    /// Defines the arguments, each in the register that it arrives in.
    Start,
    Phi,
    /// Gives the phi that is named as its result a value for this edge.
    Feed,
    /// Copies each source to its result, all at once.
    Copy,
    /// Makes a tuple of its sources.
    Collect,
    /// Takes a tuple apart.
    Split,
    /// Stores its source in the spill slot `imm`.
    Spill,
    /// Loads the spill slot `imm`.
    Reload,
    /// Combines its first source over lanes, as the [`Scan`] in `imm` says. The second source is the
    /// operation's identity, and the last result is an SGPR to work in.
    Scan,
    /// `(address, data, near, crosses)`: in the lanes of `crosses`, the data of the lane that the address names in
    /// the other half of the wave, and `near` in the rest.
    PermuteAcross,
    /// `(parameters, i, j, primitive mask)`, with no weights for a flat input. The first is undefined, or what
    /// `lds_param_load` gave for the [`Attribute`](crate::amd::Attribute) in `imm`.
    Interpolate,
    /// Exports two colours of four sources each, as the [`ExportFields`](crate::amd::ExportFields) in `imm`
    /// say. The last two sources are the even and the odd lanes, and the results are two tuples to work in.
    DualExport,
    /// Waits until the memory operations of the [`Fence`] in `imm` are done, and keeps its sources live.
    Fence,
    /// The address of the constant data.
    DataAddress,
    /// Calls a function with its first `imm` sources. The allocator adds the registers that live across it.
    Call,
    /// Ends a function, whose results are in their registers.
    Return,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Flags: u16 {
        const GLC = 1;
        const SLC = 1 << 1;
        const DLC = 1 << 2;
        const CLAMP = 1 << 3;
        /// The first source comes from another lane; `imm` holds a [`Dpp`].
        const DPP = 1 << 4;
        /// A buffer address has an index.
        const IDXEN = 1 << 5;
        /// A buffer address has an offset.
        const OFFEN = 1 << 6;
        /// A DS instruction goes to the global data share.
        const GDS = 1 << 7;
        /// The results may not share a register with any source.
        const EARLY_CLOBBER = 1 << 8;
        /// A load of memory that nothing writes while the shader runs.
        const REORDER = 1 << 9;
        /// Stays, and stays in order, whether or not its results are read.
        const VOLATILE = 1 << 10;
        /// The sources are parts of their registers; `imm` holds an [`Sdwa`].
        const SDWA = 1 << 11;
        /// A float result is scaled by 2, by 4 or by a half, before any clamp.
        const TIMES_2 = 1 << 12;
        const TIMES_4 = 1 << 13;
        const HALVED = 1 << 14;
        /// A load gives one more dword, which is zero if the memory is bound. If not, it writes no other.
        const SPARSE = 1 << 15;
    }
}

/// An instruction. Its results and then its sources are adjacent in [`Program::operands`].
#[derive(Clone, Copy)]
pub struct Inst {
    pub op: Op,
    pub flags: Flags,
    results: u16,
    sources: u16,
    first: u32,
    /// An offset, a slot, or the control fields of the instruction's encoding.
    pub imm: u32,
}

const _: () = assert!(size_of::<Inst>() == 16);

impl Inst {
    pub fn results(&self) -> Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.results)
    }

    pub fn sources(&self) -> Range<usize> {
        self.results().end..self.results().end + usize::from(self.sources)
    }

    pub fn operands(&self) -> Range<usize> {
        self.results().start..self.sources().end
    }

    pub fn opcode(&self) -> Option<Opcode> {
        match self.op {
            Op::Machine(opcode) => Some(opcode),
            _ => None,
        }
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn set(&mut self, flags: Flags, imm: u32) {
        self.flags = flags;
        self.imm = imm;
    }
}

pub type BlockId = u32;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Condition {
    SccClear,
    SccSet,
    NoLanes,
    SomeLanes,
    VccZero,
    VccNonzero,
}

impl Condition {
    pub fn inverse(self) -> Condition {
        match self {
            Condition::SccClear => Condition::SccSet,
            Condition::SccSet => Condition::SccClear,
            Condition::VccZero => Condition::VccNonzero,
            Condition::VccNonzero => Condition::VccZero,
            Condition::NoLanes => Condition::SomeLanes,
            Condition::SomeLanes => Condition::NoLanes,
        }
    }
}

/// Where the wave goes after a block: the linear edges.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Exit {
    /// The block's last instruction has left the program.
    End,
    Jump(BlockId),
    Branch {
        condition: Condition,
        taken: BlockId,
        otherwise: BlockId,
    },
}

impl Exit {
    pub fn targets_mut(&mut self) -> impl Iterator<Item = &mut BlockId> {
        let targets = match self {
            Exit::End => [None, None],
            Exit::Jump(target) => [Some(target), None],
            Exit::Branch { taken, otherwise, .. } => [Some(taken), Some(otherwise)],
        };
        targets.into_iter().flatten()
    }
}

#[derive(Clone)]
pub struct Block {
    pub insts: Range<usize>,
    pub exit: Exit,
    /// Where a lane can go next: the logical edges.
    pub logical: [Option<BlockId>; 2],
    pub loop_depth: u32,
    /// It usually has no lanes, so a branch over it pays.
    pub is_seldom_run: bool,
}

impl Block {
    /// The successors in the graph along which values of `file` live.
    pub fn successors(&self, file: File) -> impl Iterator<Item = usize> + use<> {
        let targets = match (file, self.exit) {
            (File::Vgpr, _) => self.logical,
            (File::Sgpr, Exit::End) => [None, None],
            (File::Sgpr, Exit::Jump(target)) => [Some(target), None],
            (File::Sgpr, Exit::Branch { taken, otherwise, .. }) => [Some(taken), Some(otherwise)],
        };
        targets.into_iter().flatten().map(|block| block as usize)
    }
}

#[derive(Clone, Default)]
pub struct Program {
    pub isa: scoria_isa::Isa,
    pub blocks: Vec<Block>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    /// The first operand of each run of instructions that have one origin. Empty unless the IR has sites.
    pub origins: Vec<(u32, Option<Origin>)>,
    pub temp_count: usize,
    /// The width of a lane mask: 1 in wave32, 2 in wave64.
    pub mask_dwords: u32,
}

impl Program {
    #[inline]
    pub fn check_size(&self) -> Result<(), Error> {
        if self.insts.len() > MAX_INSTRUCTIONS {
            return Err(Error::Limit("machine instructions", MAX_INSTRUCTIONS));
        }
        if self.blocks.len() > MAX_BLOCKS {
            return Err(Error::Limit("basic blocks", MAX_BLOCKS));
        }
        Ok(())
    }

    pub fn temp(&mut self, file: File, dwords: u32) -> Temp {
        self.temp_count += 1;
        Temp::new(self.temp_count - 1, file, dwords)
    }

    /// Appends an instruction. Its block's range is the caller's to set.
    pub fn push(&mut self, op: Op, results: &[Operand], sources: &[Operand]) -> &mut Inst {
        let first = self.operands.len() as u32;
        self.operands.extend_from_slice(results);
        self.operands.extend_from_slice(sources);
        let (results, sources) = (results.len() as u16, sources.len() as u16);
        self.insts.push_mut(Inst { op, flags: Flags::empty(), results, sources, first, imm: 0 })
    }

    pub fn emit(&mut self, opcode: Opcode, results: &[Operand], sources: &[Operand]) -> &mut Inst {
        self.push(Op::Machine(opcode), results, sources)
    }

    pub fn results(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.results()]
    }

    pub fn sources(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.sources()]
    }

    /// The temporaries that `inst` defines. A feed only names its phi.
    pub fn defined(&self, inst: &Inst) -> impl Iterator<Item = Temp> {
        let results = if inst.op == Op::Feed { &[] } else { self.results(inst) };
        results.iter().filter_map(|result| result.temp())
    }

    pub fn used(&self, inst: &Inst) -> impl Iterator<Item = Temp> {
        self.sources(inst).iter().filter_map(|source| source.temp())
    }

    pub fn block_insts(&self, block: usize) -> &[Inst] {
        &self.insts[self.blocks[block].insts.clone()]
    }

    pub fn wave_size(&self) -> WaveSize {
        if self.mask_dwords == 1 { WaveSize::Wave32 } else { WaveSize::Wave64 }
    }

    /// Whether two vector operations can share an instruction.
    pub fn has_dual_issue(&self) -> bool {
        self.isa.features().dual_issue && self.mask_dwords == 1
    }

    pub fn exec(&self) -> Operand {
        self.mask(Reg::EXEC)
    }

    /// A lane mask in a register that the allocator does not manage.
    pub fn mask(&self, reg: Reg) -> Operand {
        Operand::fixed(reg, self.mask_dwords)
    }

    /// Picks the opcode that fits the wave size.
    pub fn by_wave(&self, [wave32, wave64]: [Opcode; 2]) -> Opcode {
        if self.mask_dwords == 1 { wave32 } else { wave64 }
    }

    /// Each block's predecessors, ascending, in the graph along which values of `file` live.
    pub fn predecessors(&self, file: File) -> Lists<BlockId> {
        let mut edges = Vec::with_capacity(self.blocks.len() * 2);
        for (from, block) in self.blocks.iter().enumerate() {
            edges.extend(block.successors(file).map(|to| (to as u32, from as BlockId)));
        }
        Lists::group(self.blocks.len(), &edges)
    }

    /// Rebuilds the instruction list: `rewrite` gets each block's old instructions and pushes its
    /// new ones.
    pub fn rebuild(&mut self, mut rewrite: impl FnMut(&mut Program, usize, &[Inst])) {
        let capacity = self.insts.len() + self.insts.len() / 4 + 8;
        let old = std::mem::replace(&mut self.insts, Vec::with_capacity(capacity));
        for block in 0..self.blocks.len() {
            let start = self.insts.len();
            rewrite(self, block, &old[self.blocks[block].insts.clone()]);
            self.blocks[block].insts = start..self.insts.len();
        }
    }
}
