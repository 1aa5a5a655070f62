//! A switch becomes a row of ifs, each before the one that it falls through to.
//!
//! So does a selection whose arms meet before its merge: each block where they meet is a case that no
//! value selects. Reading such a block once for each arm would give its values two definitions.

use scoria_ir::{Local, Value};
use smallvec::{SmallVec, smallvec};

use super::order::Start;
use super::{Construct, Guard, Role, Step};
use crate::error::{MISMATCH, Problem, Result};
use crate::reader::Reader;
use crate::words::{Id, Instruction};

/// The values of the selector that lead straight to a case.
#[derive(Clone)]
enum Selected {
    By(SmallVec<[u64; 2]>),
    Unless(SmallVec<[u64; 2]>),
}

impl Default for Selected {
    fn default() -> Selected {
        Selected::By(SmallVec::new())
    }
}

#[derive(Clone)]
pub(super) struct Case {
    label: Id,
    selected: Selected,
    /// Set by a case that falls through into this one.
    entered: Local,
    is_fallen_into: bool,
}

impl Reader<'_> {
    pub(super) fn switch(
        &mut self,
        inst: Instruction<'_>,
        selection: Option<[u32; 2]>,
    ) -> Result<Step> {
        let [merge, _] = selection.ok_or(Problem::Invalid("a switch has no merge"))?;
        let [selector, default] = inst.words()?;
        let selector = self.integer(selector)?;
        let literal_words = self.b.ty(selector).bits().div_ceil(32) as usize;
        self.spend(inst.word_count())?;
        let mut targets = Vec::new();
        for case in inst
            .from(2)
            .chunks_exact(literal_words + 1)
            .filter(|case| case[literal_words] != default)
        {
            let literal = case[..literal_words]
                .iter()
                .rev()
                .fold(0, |bits, &word| bits << 32 | u64::from(word));
            targets.push((self.block(case[literal_words])?.start, case[literal_words], literal));
        }
        let mut others: SmallVec<_> = targets.iter().map(|target| target.2).collect();
        targets.push((self.block(default)?.start, default, 0));
        targets.sort_by_key(|&(start, ..)| start);
        let mut named = Vec::new();
        for same_block in targets.chunk_by(|a, b| a.1 == b.1) {
            let label = same_block[0].1;
            self.store_phi_operands(label)?;
            named.push(if label == default {
                (label, Selected::Unless(std::mem::take(&mut others)))
            } else {
                (label, Selected::By(same_block.iter().map(|target| target.2).collect()))
            });
        }
        self.push_frame(Construct::Continue, merge)?;
        let starts = self.starts(named.iter().map(|(label, _)| *label))?;
        self.begin_cases(selector, named, &starts)
    }

    /// If the arms of the selection in the top frame meet before its merge, reads it as a switch.
    pub(super) fn meeting_arms(&mut self, condition: Value, arms: [Id; 2]) -> Result<Option<Step>> {
        let [then, otherwise] = arms;
        let are_inside =
            self.block(then)?.role == Role::Plain && self.block(otherwise)?.role == Role::Plain;
        if !are_inside || then == otherwise {
            return Ok(None);
        }
        let starts = self.starts(arms.into_iter())?;
        if starts.iter().all(|start| !start.is_join) {
            return Ok(None);
        }
        let (one, zero) = (self.b.u32(1), self.b.u32(0));
        let selector = self.b.select(condition, one, zero);
        let named =
            vec![(then, Selected::By(smallvec![1])), (otherwise, Selected::By(smallvec![0]))];
        self.begin_cases(selector, named, &starts).map(Some)
    }

    /// Makes the top frame a row of cases, one for each start. `named` are those that the header names.
    fn begin_cases(
        &mut self,
        selector: Value,
        mut named: Vec<(Id, Selected)>,
        starts: &[Start],
    ) -> Result<Step> {
        let frame = self.flow.frames.len() - 1;
        let mut cases = Vec::with_capacity(starts.len());
        for &Start { label, target, .. } in starts {
            if self.block(label)?.role == Role::Plain {
                self.block(label)?.role = Role::Case(frame, cases.len());
            }
            let selected =
                target.map(|index| std::mem::take(&mut named[index].1)).unwrap_or_default();
            cases.push(Case {
                label,
                selected,
                entered: self.cleared_flag(),
                is_fallen_into: false,
            });
        }
        self.flow.top().construct = Construct::Switch { selector, cases, next: 0 };
        self.next_case()
    }

    pub(super) fn next_case(&mut self) -> Result<Step> {
        let frame = self.flow.frames.len() - 1;
        let Construct::Switch { selector, cases, next } = &mut self.flow.top().construct else {
            return Err(MISMATCH);
        };
        let (selector, index) = (*selector, *next);
        *next += 1;
        let Some(Case { label, selected, entered, is_fallen_into }) = cases.get(index).cloned()
        else {
            let switch = self.pop_frame()?;
            return self.resume(switch.arrives, &switch.leaves_by, Step::Goto(switch.stop));
        };
        if self.block(label)?.role == Role::Case(frame, index) {
            self.block(label)?.role = Role::Plain;
        }
        let is_default = matches!(selected, Selected::Unless(_));
        let (Selected::By(literals) | Selected::Unless(literals)) = selected;
        let mut selected = self.b.bool(false);
        for literal in literals {
            let matches = self.b.ieq_imm(selector, literal);
            selected = self.b.or(selected, matches);
        }
        if is_default {
            selected = self.b.not(selected);
        }
        if is_fallen_into {
            let fell = self.b.get(entered);
            selected = self.b.or(selected, fell);
        }
        // The flag speaks of this case alone.
        self.flow.top().flag = self.cleared_flag();
        self.b.begin_if(selected);
        self.flow.guards.push(Guard::Then);
        Ok(Step::Goto(label))
    }

    /// Sends the lanes of the current path on to a later case of the switch in `frame`.
    pub(super) fn fall_into(&mut self, frame: usize, case: usize) {
        if let Construct::Switch { cases, .. } = &mut self.flow.frames[frame].construct {
            cases[case].is_fallen_into = true;
            let entered = cases[case].entered;
            self.raise(entered);
        }
    }
}
