//! Live ranges as plain intervals of instruction positions, which take one sweep to find.
//!
//! Exact liveness needs a bit for each live value in each block, which in deep nesting is
//! quadratic. Far more values than registers are spilled anyway, so the intervals choose those
//! first (Poletto and Sarkar, "Linear Scan Register Allocation"), and liveness never follows them.

use std::collections::BTreeSet;

use super::liveness::Demand;
use super::mir::{Op, Program, Temp};
use crate::abi::File;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// Where the value is first written, which for a phi is at a feed.
    pub start: u32,
    pub defined: u32,
    pub end: u32,
    pub temp: Temp,
    leaves_block: bool,
}

/// For each block, the position at which its innermost loop, or else the program, ends.
pub fn loop_ends(program: &Program) -> Vec<u32> {
    let mut open = Vec::new();
    let mut ends = vec![0; program.blocks.len()];
    for (index, block) in program.blocks.iter().enumerate().rev() {
        open.resize(block.loop_depth as usize + 1, block.insts.end as u32);
        ends[index] = open[block.loop_depth as usize];
    }
    ends
}

/// A span for each temporary, outside which no path needs it.
pub fn find_spans(program: &Program) -> impl Iterator<Item = Span> + use<> {
    let mut spans: Vec<Option<Span>> = vec![None; program.temp_count];
    // The start and the end of each open loop.
    let mut loops: Vec<(u32, u32)> = Vec::new();
    for (block, loop_end) in program.blocks.iter().zip(loop_ends(program)) {
        let (first, last) = (block.insts.start as u32, block.insts.end as u32);
        loops.resize(block.loop_depth as usize, (first, loop_end));
        let mut feeds = None;
        for (inst, position) in program.insts[block.insts.clone()].iter().zip(first..) {
            // Feeds happen all at once, and so do phis.
            let (start, end) = match inst.op {
                Op::Feed => (*feeds.get_or_insert(position), last),
                Op::Phi => (first, position),
                _ => (position, position),
            };
            for temp in program.results(inst).iter().filter_map(|result| result.temp()) {
                let new = Span { start, defined: position, end, temp, leaves_block: false };
                let span = spans[temp.index()].get_or_insert(new);
                span.end = span.end.max(end);
                span.defined = if inst.op == Op::Phi { position } else { span.defined };
            }
            for temp in program.used(inst) {
                let span = spans[temp.index()].as_mut().expect("a definition comes first");
                // A read in a loop that began after the definition happens in every iteration.
                let outermost = loops.get(loops.partition_point(|open| open.0 <= span.defined));
                span.end = span.end.max(outermost.map_or(end, |open| open.1));
                span.leaves_block |= span.defined < first;
            }
        }
    }
    spans.into_iter().flatten()
}

/// The temporaries that are kept in memory between blocks, whatever exact liveness would say.
#[derive(Clone, Default)]
pub struct Exiles {
    members: Vec<bool>,
    pub dwords: Demand,
}

impl Exiles {
    /// Spans overestimate, so a file has exiles only if they come to twice its `capacity`. Then those
    /// that end last go, until the rest leave a quarter of it for the values within blocks.
    pub fn choose(program: &Program, capacity: Demand) -> Exiles {
        let mut exiles = Exiles::default();
        if program.blocks.len() == 1 {
            return exiles;
        }
        let mut spans: Vec<Span> = find_spans(program).filter(|span| span.leaves_block).collect();
        spans.sort_unstable_by_key(|span| (span.defined, span.temp));
        for file in File::ALL {
            let spans = || spans.iter().filter(|span| span.temp.file() == file);
            let total: u32 = spans().map(|span| span.temp.dwords()).sum();
            if total > 2 * capacity[file] && !overflow(spans(), 2 * capacity[file]).is_empty() {
                exiles.members.resize(program.temp_count, false);
                for temp in overflow(spans(), capacity[file] * 3 / 4) {
                    exiles.members[temp.index()] = true;
                    exiles.dwords.insert(temp);
                }
            }
        }
        exiles
    }

    pub fn contains(&self, temp: Temp) -> bool {
        self.members.get(temp.index()) == Some(&true)
    }
}

/// Which of some spans, in order of definition, must go so that at most `limit` dwords overlap.
fn overflow<'a>(spans: impl Iterator<Item = &'a Span>, limit: u32) -> Vec<Temp> {
    let mut open = BTreeSet::<(u32, Temp)>::new();
    let (mut dwords, mut dropped) = (0, Vec::new());
    for span in spans {
        while let Some(&(_, temp)) = open.first().filter(|first| first.0 <= span.defined) {
            open.pop_first();
            dwords -= temp.dwords();
        }
        open.insert((span.end, span.temp));
        dwords += span.temp.dwords();
        while dwords > limit
            && let Some((_, temp)) = open.pop_last()
        {
            dwords -= temp.dwords();
            dropped.push(temp);
        }
    }
    dropped
}
