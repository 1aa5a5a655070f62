//! Turns feeds, and values that two blocks hold in different registers, into copies on the edges.
//!
//! VGPRs are copied at the end of a logical predecessor and SGPRs at the end of a linear one. A
//! linear edge that is one of two gets a block of its own, out of line.

use super::super::Error;
use super::super::liveness::{End, LiveSets, Walk};
use super::super::mir::{Block, BlockId, Exit, Inst, Op, Operand, Program, Reg, Temp};
use super::history::History;
use crate::abi::File;

/// The most copies on all edges together. A value that has moved may need one at every `break`.
const MAX_COPIES: usize = 1 << 20;

/// Results with their sources.
#[derive(Default)]
struct Copies(Vec<(Operand, Operand)>);

impl Copies {
    fn flush(&mut self, program: &mut Program) {
        if !self.0.is_empty() {
            self.0.sort_unstable_by_key(|(result, _)| (result.is_sgpr(), result.reg));
            self.0.dedup();
            let (results, sources): (Vec<_>, Vec<_>) = self.0.drain(..).unzip();
            program.push(Op::Copy, &results, &sources);
        }
    }
}

struct Edges<'a> {
    sets: &'a LiveSets,
    walk: Walk<'a>,
    history: &'a History,
    places: &'a [Reg],
    copy_count: usize,
}

impl Edges<'_> {
    /// Adds what the edge from `block` to `next` must copy in one file.
    fn gather(
        &mut self,
        program: &Program,
        feeds: &[Inst],
        file: File,
        [block, next]: [usize; 2],
        copies: &mut Copies,
    ) {
        let Edges { sets, history, places, .. } = *self;
        let (exit, entry) = (history.time(block, End::Exit), history.time(next, End::Entry));
        let at = |temp: Temp, time| Operand::from(temp).at(history.place(temp, time, places));
        let before = copies.0.len();
        let mut copy = |result: Operand, source: Operand| {
            copies
                .0
                .extend((result != source && !source.is_undefined()).then_some((result, source)));
        };
        for feed in feeds {
            let phi = program.results(feed)[0].temp().expect("a phi is a temporary");
            // A phi that nothing reads was given no place.
            if phi.file() == file && places[phi.index()] != Reg::UNASSIGNED {
                copy(at(phi, entry), program.sources(feed)[0].plain());
            }
        }
        let carry = |temp: Temp| {
            if temp.file() == file
                && sets.is_live(temp, next, End::Entry)
                && sets.is_live(temp, block, End::Exit)
            {
                copy(at(temp, entry), at(temp, exit));
            }
        };
        match history.few_moves(exit, entry) {
            Some(moved) => moved.iter().copied().for_each(carry),
            None => self.walk.live(block, End::Exit).for_each(carry),
        }
        self.copy_count += copies.0.len() - before;
    }
}

/// `places` has where each temporary was last.
pub(super) fn resolve_edges(
    program: &mut Program,
    sets: &LiveSets,
    history: &History,
    places: &[Reg],
) -> Result<(), Error> {
    if program.blocks.len() == 1 {
        return Ok(());
    }
    let mut edges = Edges { sets, walk: sets.walk(), history, places, copy_count: 0 };
    let mut copies = Copies::default();
    let mut split_edges = Vec::new();
    program.rebuild(|program, block, insts| {
        let (body, feeds) = insts.split_at(insts.partition_point(|inst| inst.op != Op::Feed));
        program.insts.extend_from_slice(body);
        if edges.copy_count > MAX_COPIES {
            return;
        }
        let is_jump = matches!(program.blocks[block].exit, Exit::Jump(_));
        for file in File::ALL {
            for next in program.blocks[block].successors(file) {
                let mut own = Copies::default();
                let list = if is_jump || file == File::Vgpr { &mut copies } else { &mut own };
                edges.gather(program, feeds, file, [block, next], list);
                if !own.0.is_empty() {
                    split_edges.push((block, next as BlockId, own));
                }
            }
        }
        copies.flush(program);
    });
    if edges.copy_count > MAX_COPIES {
        return Err(Error::Limit("copies between blocks", MAX_COPIES));
    }
    for (from, to, mut copies) in split_edges {
        let start = program.insts.len();
        copies.flush(program);
        let detour = program.blocks.len() as BlockId;
        if let Exit::Branch { taken, otherwise, .. } = &mut program.blocks[from].exit {
            *(if *taken == to { taken } else { otherwise }) = detour;
        }
        program.blocks.push(Block {
            insts: start..program.insts.len(),
            exit: Exit::Jump(to),
            logical: [None; 2],
            loop_depth: 0,
            is_seldom_run: false,
        });
    }
    Ok(())
}
