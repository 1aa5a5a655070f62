//! The IR's control-flow markers and phis. [`Flow`] writes the blocks; here phis get their
//! temporaries, and each edge its feeds.

use scoria_ir::{Body, Op as IrOp, Value};
use scoria_isa::{Condition, Type};
use smallvec::SmallVec;

use super::divergence::{Class, arm_breaks};
use crate::abi::File;
use crate::backend::emit::{Dwords, Emitter, Flow};
use crate::backend::mir::Operand;
use crate::backend::select::values::Values;
use rustc_hash::FxHashMap;

/// Feeds that were computed ahead, by phi, edge and dword.
pub type PreparedFeeds = FxHashMap<(Value, usize, usize), Operand>;

pub struct Markers<'s, 'a> {
    pub body: &'a Body,
    pub values: &'s mut Values<'a>,
    pub e: &'s mut Emitter,
    pub flow: &'s mut Flow,
    pub prepared_feeds: &'s mut PreparedFeeds,
}

impl Markers<'_, '_> {
    pub(super) fn marker(&mut self, marker: Value) {
        let link = self.body[marker].link();
        match self.body[marker].op {
            IrOp::Else => self.values.leave_scope(self.body[link].link()),
            IrOp::EndIf | IrOp::EndLoop => self.values.leave_scope(link),
            _ => {}
        }
        match self.body[marker].op {
            IrOp::If => self.if_marker(marker),
            IrOp::Else => {
                self.feed_if_phis(link, 0);
                self.flow.begin_else(self.e);
            }
            IrOp::EndIf => self.end_if_marker(marker),
            IrOp::Loop => {
                let divergent = self.values.is_divergent(marker);
                let phis = self.create_phis(marker, false);
                self.create_phis(link, divergent);
                if divergent {
                    self.body.phis(link).for_each(|phi| self.prepare_breaks(phi));
                }
                let entered = divergent.then(|| self.flow.saved_lanes(self.e));
                self.feed_phis(marker, 0);
                self.flow.begin_loop(self.e, entered, &phis);
            }
            IrOp::Break => {
                self.feed_phis(self.body[link].link(), self.flow.breaks());
                self.flow.break_loop(self.e);
            }
            _ => {
                if self.flow.is_open {
                    self.feed_phis(link, 1);
                }
                let phis = self.phi_temps(marker);
                self.flow.end_loop(self.e, &phis);
                self.recover_masks(marker);
            }
        }
    }

    fn if_marker(&mut self, marker: Value) {
        let condition = self.body.args(marker)[0];
        let end = self.body[self.body[marker].link()].link();
        let (mask, inverted) = self.values.condition(condition);
        let divergent = self.values.is_divergent(condition);
        for phi in self.body.phis(end) {
            if !self.is_joined_without_phi(end, phi) {
                self.create_phi(phi, false);
                self.prepare_empty_arm(marker, phi);
            }
        }
        if divergent {
            // Nothing follows the first arm, so whatever EXEC then holds will do for what it held before.
            if self.body[marker].link() > self.values.usage.last_work {
                self.e.lanes.get_or_insert(self.e.program.exec());
            }
            self.flow.begin_divergent_if(
                self.e,
                mask,
                inverted,
                arm_breaks(self.body, self.body[marker].link()),
            );
            let arm = self.e.program.blocks.last_mut().expect("the arm is open");
            arm.is_seldom_run = self.body[marker].flags() == scoria_ir::Flags::SELDOM;
        } else {
            self.flow.begin_uniform_if(self.e, mask, inverted)
        }
    }

    /// Puts a scalar that an otherwise empty arm gives to `phi` in its register before the `if`. The
    /// other arm then overwrites it, and the empty one needs no code.
    fn prepare_empty_arm(&mut self, header: Value, phi: Value) {
        let middle = self.body[header].link();
        let is_empty = |start: Value| {
            let next =
                self.body.insts()[start.index() + 1..].iter().find(|inst| !inst.op.is_placeless());
            next.is_some_and(|inst| matches!(inst.op, IrOp::Else | IrOp::EndIf))
        };
        let Some(arm) = [header, middle].into_iter().rposition(is_empty) else { return };
        let source = self.body.args(phi)[arm];
        if self.values.bits(phi) == 1 || self.body[source].op == IrOp::Undef {
            return;
        }
        for half in 0..self.values.component_dwords(phi) {
            let (target, dword) = (self.values.pair(phi)[half], self.values.pair(source)[half]);
            if let Some(file) =
                target.file().filter(|&file| !dword.is_vgpr() && dword.file() != Some(file))
            {
                let copy = self.e.copy(file, 1, dword);
                self.prepared_feeds.insert((phi, arm, half), copy);
            }
        }
    }

    /// Puts the constant that most breaks give to `phi` in its register before the loop, so that those
    /// breaks have nothing to do but drop their lanes.
    fn prepare_breaks(&mut self, phi: Value) {
        let sources = self.body.args(phi);
        let mut constants: SmallVec<[Value; 8]> =
            sources.iter().copied().filter(|&source| self.body[source].op == IrOp::Const).collect();
        constants.sort_unstable();
        let commonest = constants.chunk_by(Value::eq).max_by_key(|run| run.len());
        let Some(&[constant, ..]) =
            commonest.filter(|_| self.values.bits(phi) < 64 && self.values.get(phi).is_vgpr())
        else {
            return;
        };
        let copy = self.e.copy(File::Vgpr, 1, (self.body[constant].imm as u32).into());
        let edges = (0..sources.len()).filter(|&edge| sources[edge] == constant);
        self.prepared_feeds.extend(edges.map(|edge| ((phi, edge, 0), copy)));
    }

    /// After a divergent `if`, masks are merged bit by bit, and a value that only one arm gives is
    /// simply that value.
    fn is_joined_without_phi(&self, end: Value, phi: Value) -> bool {
        let header = self.body[end].link();
        arm_breaks(self.body, end)
            || arm_breaks(self.body, self.body[header].link())
            || (self.values.bits(phi) == 1 && self.values.is_divergent(self.body.args(header)[0]))
    }

    fn feed_if_phis(&mut self, end: Value, arm: usize) {
        if self.flow.is_open {
            let phis = self.body.phis(end).filter(|&phi| !self.is_joined_without_phi(end, phi));
            let phis: SmallVec<[Value; 8]> = phis.collect();
            self.feed_values(&phis, arm);
        }
    }

    fn end_if_marker(&mut self, end: Value) {
        self.feed_if_phis(end, 1);
        let lanes = self.flow.divergent_condition();
        let (direct, real): (SmallVec<[Value; 8]>, SmallVec<[Value; 8]>) =
            self.body.phis(end).partition(|&phi| self.is_joined_without_phi(end, phi));
        let phis: Dwords = real.iter().flat_map(|&phi| self.values.dwords(phi)).copied().collect();
        self.flow.end_if(self.e, &phis);
        for phi in direct {
            let args = self.body.args(phi);
            let is_given = |arm: usize| self.body[args[arm]].op != IrOp::Undef;
            match lanes {
                Some((mask, inverted)) if is_given(0) && is_given(1) && self.flow.is_open => {
                    let (yes, no) = (args[usize::from(inverted)], args[usize::from(!inverted)]);
                    let merged =
                        self.e.choose_mask(mask, self.values.get(yes), self.values.get(no));
                    self.values.set(phi, merged);
                }
                _ => *self.values.pair_mut(phi) = self.values.pair(args[usize::from(is_given(1))]),
            }
        }
    }

    /// Gives a phi its temporaries. With `per_lane`, a boolean is a VGPR, which keeps what each
    /// lane left there.
    fn create_phi(&mut self, phi: Value, per_lane: bool) {
        let is_scalar = self.values.classes[phi.index()] == Class::Scalar;
        if self.values.bits(phi) == 1 && !per_lane {
            let mask = self.e.mask_temp();
            if is_scalar {
                self.e.declare_whole(mask);
            }
            return self.values.set(phi, mask);
        }
        for half in 0..self.values.component_dwords(phi) {
            self.values.pair_mut(phi)[half] =
                self.e.temp(if is_scalar { File::Sgpr } else { File::Vgpr }, 1);
        }
    }

    fn create_phis(&mut self, marker: Value, per_lane: bool) -> Dwords {
        self.body.phis(marker).for_each(|phi| self.create_phi(phi, per_lane));
        self.phi_temps(marker)
    }

    fn phi_temps(&self, marker: Value) -> Dwords {
        self.body.phis(marker).flat_map(|phi| self.values.dwords(phi)).copied().collect()
    }

    /// Turns the booleans that left a loop in VGPRs back into masks.
    fn recover_masks(&mut self, end: Value) {
        for phi in self.body.phis(end) {
            if self.values.bits(phi) == 1 && self.values.get(phi).is_vgpr() {
                let mask =
                    self.e.compare(Type::B32, Condition::Lg, Operand::ZERO, self.values.get(phi));
                self.values.set(phi, mask);
            }
        }
    }

    fn feed_phis(&mut self, marker: Value, edge: usize) {
        let phis: SmallVec<[Value; 8]> = self.body.phis(marker).collect();
        self.feed_values(&phis, edge);
    }

    fn feed_values(&mut self, phis: &[Value], edge: usize) {
        let mut feeds = SmallVec::<[(Operand, Operand); 8]>::new();
        for &phi in phis {
            let source = self.body.args(phi)[edge];
            if self.body[source].op == IrOp::Undef {
                continue;
            }
            let dwords = self.values.pair(source);
            for (half, mut dword) in
                dwords.into_iter().enumerate().take(self.values.component_dwords(phi))
            {
                let target = self.values.pair(phi)[half];
                if self.values.bits(phi) == 1 && target.is_vgpr() {
                    dword = self.e.choose(dword, 1.into(), Operand::ZERO);
                } else if self.e.is_whole_mask(target) && !self.e.is_whole_mask(dword) {
                    self.e.set_scc(dword);
                    dword = self.e.mask_from_scc(false);
                }
                feeds.push((
                    target,
                    self.prepared_feeds.remove(&(phi, edge, half)).unwrap_or(dword),
                ));
            }
        }
        self.e.feed(&mut feeds);
    }
}
