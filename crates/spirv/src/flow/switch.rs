//! A switch becomes a row of ifs, each before the one that it falls through to.

use scoria_ir::Local;
use smallvec::SmallVec;

use super::{Construct, Guard, Role, Step};
use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::reader::Reader;
use crate::words::{Id, Instruction};

#[derive(Clone)]
pub(super) struct Case {
    label: Id,
    /// Its own values of the selector; for the default, those of all the other cases.
    literals: SmallVec<[u64; 2]>,
    is_default: bool,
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
        let frame = self.flow.frames.len();
        self.push_frame(Construct::Continue, merge)?;
        let mut cases = Vec::new();
        for same_block in targets.chunk_by(|a, b| a.1 == b.1) {
            let (label, is_default) = (same_block[0].1, same_block[0].1 == default);
            self.store_phi_operands(label)?;
            let literals = if is_default {
                std::mem::take(&mut others)
            } else {
                same_block.iter().map(|target| target.2).collect()
            };
            if self.block(label)?.role == Role::Plain {
                self.block(label)?.role = Role::Case(frame, cases.len());
            }
            cases.push(Case {
                label,
                literals,
                is_default,
                entered: self.cleared_flag(),
                is_fallen_into: false,
            });
        }
        let cases = self.in_falling_order(cases, frame)?;
        self.flow.top().construct = Construct::Switch { selector, cases, next: 0 };
        self.next_case()
    }

    /// The case that another falls through to, found by stepping over the constructs inside it.
    fn falls_to(&mut self, mut label: Id, frame: usize) -> Result<Option<usize>> {
        loop {
            self.spend(1)?;
            let mut plain = None;
            for successor in self.block(label)?.onward.into_iter().flatten() {
                match self.block(successor)?.role {
                    Role::Case(switch, case) if switch == frame => return Ok(Some(case)),
                    Role::Plain => plain = Some(successor),
                    _ => {}
                }
            }
            let Some(next) = plain else { return Ok(None) };
            label = next;
        }
    }

    /// The order of the blocks does not tell: the default often comes first, whatever falls into it.
    fn in_falling_order(&mut self, cases: Vec<Case>, frame: usize) -> Result<Vec<Case>> {
        let mut falls = vec![None; cases.len()];
        for (index, case) in cases.iter().enumerate() {
            if self.block(case.label)?.role == Role::Case(frame, index) {
                falls[index] = self.falls_to(case.label, frame)?;
            }
        }
        let mut waiting = vec![0; cases.len()];
        falls.iter().flatten().for_each(|&target| waiting[target] += 1);
        let mut ready: Vec<usize> =
            (0..cases.len()).rev().filter(|&case| waiting[case] == 0).collect();
        let mut ordered = Vec::with_capacity(cases.len());
        while let Some(index) = ready.pop() {
            let role = &mut self.block(cases[index].label)?.role;
            if *role == Role::Case(frame, index) {
                *role = Role::Case(frame, ordered.len());
            }
            ordered.push(cases[index].clone());
            if let Some(target) = falls[index] {
                waiting[target] -= 1;
                ready.extend((waiting[target] == 0).then_some(target));
            }
        }
        ensure(ordered.len() == cases.len(), Problem::Invalid("cases fall through in a cycle"))?;
        Ok(ordered)
    }

    pub(super) fn next_case(&mut self) -> Result<Step> {
        let frame = self.flow.frames.len() - 1;
        let Construct::Switch { selector, cases, next } = &mut self.flow.top().construct else {
            return Err(MISMATCH);
        };
        let (selector, index) = (*selector, *next);
        *next += 1;
        let Some(Case { label, literals, is_default, entered, is_fallen_into }) =
            cases.get(index).cloned()
        else {
            let switch = self.pop_frame()?;
            return self.resume(switch.arrives, &switch.leaves_by, Step::Goto(switch.stop));
        };
        if self.block(label)?.role == Role::Case(frame, index) {
            self.block(label)?.role = Role::Plain;
        }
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
