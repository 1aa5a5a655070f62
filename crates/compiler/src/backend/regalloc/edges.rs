//! Turns feeds, and values that two blocks hold in different registers, into copies on the edges.
//!
//! VGPRs are copied at the end of a logical predecessor and SGPRs at the end of a linear one. A
//! linear edge that is one of two gets a block of its own, out of line.

use super::super::mir::{Block, BlockId, Exit, Inst, Op, Operand, Program};
use super::Boundaries;
use crate::abi::File;

#[derive(Default)]
struct Copies {
    results: Vec<Operand>,
    sources: Vec<Operand>,
}

impl Copies {
    fn flush(&mut self, program: &mut Program) {
        if !self.results.is_empty() {
            program.push(Op::Copy, &self.results, &self.sources);
            self.results.clear();
            self.sources.clear();
        }
    }
}

pub(super) fn resolve_edges(program: &mut Program, boundaries: &Boundaries) {
    if program.blocks.len() == 1 {
        return;
    }
    // What each temporary of a successor gets at the end of the block in hand.
    let mut values = vec![Operand::UNDEFINED; program.temp_count];
    let mut copies = Copies::default();
    let mut split_edges = Vec::new();
    program.rebuild(|program, block, insts| {
        let (body, feeds) = insts.split_at(insts.partition_point(|inst| inst.op != Op::Feed));
        program.insts.extend_from_slice(body);
        let phi = |feed: &Inst| program.results(feed)[0].temp().expect("a phi is a temporary");
        for &(temp, reg) in boundaries.exit(block) {
            values[temp.index()] = Operand::from(temp).at(reg);
        }
        for feed in feeds {
            values[phi(feed).index()] = program.sources(feed)[0].plain();
        }
        let gather = |file: File, successor: usize, copies: &mut Copies| {
            for &(temp, reg) in boundaries.entry(successor) {
                let (source, result) = (values[temp.index()], Operand::from(temp).at(reg));
                if temp.file() == file && !source.is_undefined() && source != result {
                    copies.results.push(result);
                    copies.sources.push(source);
                }
            }
        };
        for successor in program.blocks[block].successors(File::Vgpr) {
            gather(File::Vgpr, successor, &mut copies);
        }
        for successor in program.blocks[block].successors(File::Sgpr) {
            if let Exit::Jump(_) = program.blocks[block].exit {
                gather(File::Sgpr, successor, &mut copies);
            } else {
                let mut own = Copies::default();
                gather(File::Sgpr, successor, &mut own);
                if !own.results.is_empty() {
                    split_edges.push((block, successor as BlockId, own));
                }
            }
        }
        let touched =
            boundaries.exit(block).iter().map(|place| place.0).chain(feeds.iter().map(phi));
        touched.for_each(|temp| values[temp.index()] = Operand::UNDEFINED);
        copies.flush(program);
    });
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
        });
    }
}
