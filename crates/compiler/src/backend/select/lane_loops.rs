//! Control flow that the IR does not have: one operation, run for some of the lanes at a time.

use scoria_isa::{Condition, Type};
use smallvec::SmallVec;

use super::super::mir::Operand;
use super::boolean::{AND, AND_NOT};
use super::{Dwords, Selector};
use crate::abi::File;

impl Selector<'_> {
    /// Runs `body` in the lanes of `mask`. Its results, which are VGPR dwords, are undefined in the others.
    pub(super) fn only_in(
        &mut self,
        mask: Operand,
        body: impl FnOnce(&mut Self) -> Dwords,
    ) -> Dwords {
        self.begin_divergent_if(mask, false, false);
        let results = body(self);
        let phis = self.feed_new_phis(&results);
        self.begin_else();
        self.end_if(&phis);
        phis
    }

    fn feed_new_phis(&mut self, values: &[Operand]) -> Dwords {
        let phis: Dwords = values.iter().map(|_| self.temp(File::Vgpr, 1)).collect();
        let mut feeds: SmallVec<[_; 8]> =
            phis.iter().copied().zip(values.iter().copied()).collect();
        self.feed(&mut feeds);
        phis
    }

    /// Runs `body` once for each different value of `dwords`, in the lanes that have it, and hands
    /// it that value in SGPRs.
    pub(super) fn waterfall(
        &mut self,
        dwords: &[Operand],
        body: impl FnOnce(&mut Self, &[Operand]) -> Dwords,
    ) -> Dwords {
        let entered = self.saved_lanes();
        self.begin_loop(Some(entered), &[]);
        let first: Dwords = dwords.iter().map(|&dword| self.in_sgpr(dword)).collect();
        let mut matching = Operand::ONES;
        for (&own, &first) in dwords.iter().zip(&first).filter(|(own, _)| own.is_vgpr()) {
            let equal = self.compare(Type::B32, Condition::Eq, first, own);
            matching =
                if matching.is_register() { self.mask_op(AND, &[matching, equal]) } else { equal };
        }
        self.begin_divergent_if(matching, false, true);
        let results = body(self, &first);
        let phis = self.feed_new_phis(&results);
        self.break_loop();
        self.begin_else();
        self.end_if(&[]);
        self.end_loop(&phis);
        phis
    }

    /// A uniform loop. `step` gets the state and the lanes that it has still to deal with, and gives
    /// the next state and the lanes that it has dealt with. The state is VGPR dwords.
    pub(super) fn until_lanes_done(
        &mut self,
        lanes: Operand,
        state: &[Operand],
        step: impl FnOnce(&mut Self, &[Operand], Operand) -> (Dwords, Operand),
    ) -> Dwords {
        let mut phis: Dwords = state.iter().map(|_| self.temp(File::Vgpr, 1)).collect();
        let pending = self.mask_temp();
        phis.push(pending);
        let feed = |this: &mut Self, state: &[Operand], lanes: Operand| {
            let values = state.iter().copied().chain([lanes]);
            this.feed(&mut phis.iter().copied().zip(values).collect::<SmallVec<[_; 4]>>());
        };
        feed(self, state, lanes);
        self.begin_loop(None, &phis);
        let (next, done) = step(self, &phis[..state.len()], pending);
        let left = self.mask_op(AND_NOT, &[pending, done]);
        self.begin_if_scc(true);
        self.break_loop();
        self.begin_else();
        self.end_if(&[]);
        feed(self, &next, left);
        self.end_loop(&[]);
        next
    }
}
