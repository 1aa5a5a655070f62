//! The order in which the parts of a selection or a switch must be read.
//!
//! The order of the blocks in the module does not tell: a default often comes first, whatever falls into
//! it. So a depth-first search steps over the constructs inside, and sees only the construct's own blocks.
//! Each block is a construct's own just once, which keeps the whole linear.

use smallvec::SmallVec;

use super::Role;
use crate::error::Result;
use crate::reader::Reader;
use crate::words::Id;

/// A block at which a part of a construct starts.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub label: Id,
    /// Its index among the header's targets, if it is one.
    pub target: Option<usize>,
    /// Several of the construct's blocks, the header among them, branch to it.
    pub is_join: bool,
}

/// What the latest search to meet a block knows of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    search: u32,
    target: Option<u32>,
    is_join: bool,
    is_explored: bool,
}

impl Reader<'_> {
    /// The distinct `targets` of the top frame's header and the joins behind them, each before those that
    /// it leads to, and otherwise in the order given.
    pub(super) fn starts(
        &mut self,
        targets: impl Iterator<Item = Id>,
    ) -> Result<SmallVec<[Start; 4]>> {
        self.flow.searches += 1;
        let search = self.flow.searches;
        // With each block goes whether all that it leads to has been finished.
        let mut work = SmallVec::<[(Id, bool); 16]>::new();
        for (index, label) in (0..).zip(targets) {
            self.block(label)?.visit = Visit { search, target: Some(index), ..Visit::default() };
            work.push((label, false));
        }
        let mut finished = SmallVec::<[Id; 16]>::new();
        while let Some((label, is_finished)) = work.pop() {
            if is_finished {
                finished.push(label);
                continue;
            }
            self.spend(1)?;
            let block = self.block(label)?;
            if std::mem::replace(&mut block.visit.is_explored, true) {
                continue;
            }
            work.push((label, true));
            let Some(onward) = block.onward.filter(|_| block.role == Role::Plain) else { continue };
            for &label in &onward[usize::from(onward[0] == onward[1])..] {
                let successor = self.block(label)?;
                if successor.role != Role::Plain {
                    continue;
                }
                if successor.visit.search == search {
                    successor.visit.is_join = true;
                } else {
                    successor.visit = Visit { search, ..Visit::default() };
                }
                work.push((label, false));
            }
        }
        let mut starts = SmallVec::new();
        for label in finished.into_iter().rev() {
            let Visit { target, is_join, .. } = self.block(label)?.visit;
            if target.is_some() || is_join {
                starts.push(Start { label, target: target.map(|index| index as usize), is_join });
            }
        }
        Ok(starts)
    }
}
