//! The IR's control-flow markers and phis. `control` writes the blocks; here phis get their
//! temporaries, and each edge its feeds.

use scoria_ir::{Op as IrOp, Value};
use scoria_isa::{Condition, Type};
use smallvec::SmallVec;

use super::super::mir::{Op, Operand};
use super::divergence::{Class, arm_breaks};
use super::{Dwords, Selector};
use crate::abi::File;

impl Selector<'_> {
    pub(super) fn marker(&mut self, marker: Value) {
        let link = self.body[marker].link();
        if matches!(self.body[marker].op, IrOp::Else | IrOp::EndIf | IrOp::EndLoop) {
            self.forget_divisions();
        }
        match self.body[marker].op {
            IrOp::If => self.if_marker(marker),
            IrOp::Else => {
                self.feed_if_phis(link, 0);
                self.begin_else();
            }
            IrOp::EndIf => self.end_if_marker(marker),
            IrOp::Loop => {
                let divergent = self.is_divergent(marker);
                let phis = self.create_phis(marker, false);
                self.create_phis(link, divergent);
                if divergent {
                    self.body.phis(link).for_each(|phi| self.prepare_breaks(phi));
                }
                let entered = divergent.then(|| self.saved_lanes());
                self.feed_phis(marker, 0);
                self.begin_loop(entered, &phis);
            }
            IrOp::Break => {
                self.feed_phis(self.body[link].link(), self.flow.breaks());
                self.break_loop();
            }
            _ => {
                if self.flow.is_open {
                    self.feed_phis(link, 1);
                }
                let phis = self.phi_temps(marker);
                self.end_loop(&phis);
                self.recover_masks(marker);
            }
        }
    }

    fn if_marker(&mut self, marker: Value) {
        let condition = self.body.args(marker)[0];
        let end = self.body[self.body[marker].link()].link();
        let (mask, inverted) = self.condition(condition);
        let divergent = self.is_divergent(condition);
        for phi in self.body.phis(end) {
            if !self.is_joined_without_phi(end, phi) {
                self.create_phi(phi, false);
                self.prepare_empty_arm(marker, phi);
            }
        }
        if divergent {
            self.begin_divergent_if(mask, inverted, arm_breaks(self.body, self.body[marker].link()))
        } else {
            self.begin_uniform_if(mask, inverted)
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
        if self.bits(phi) == 1 || self.body[source].op == IrOp::Undef {
            return;
        }
        for half in 0..self.component_dwords(phi) {
            let (target, dword) = (self.pair(phi)[half], self.pair(source)[half]);
            if let Some(file) =
                target.file().filter(|&file| !dword.is_vgpr() && dword.file() != Some(file))
            {
                let copy = self.copy(file, 1, dword);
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
            commonest.filter(|_| self.bits(phi) < 64 && self.get(phi).is_vgpr())
        else {
            return;
        };
        let copy = self.copy(File::Vgpr, 1, (self.body[constant].imm as u32).into());
        let edges = (0..sources.len()).filter(|&edge| sources[edge] == constant);
        self.prepared_feeds.extend(edges.map(|edge| ((phi, edge, 0), copy)));
    }

    /// After a divergent `if`, masks are merged bit by bit, and a value that only one arm gives is
    /// simply that value.
    fn is_joined_without_phi(&self, end: Value, phi: Value) -> bool {
        let header = self.body[end].link();
        arm_breaks(self.body, end)
            || arm_breaks(self.body, self.body[header].link())
            || (self.bits(phi) == 1 && self.is_divergent(self.body.args(header)[0]))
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
        let phis: Dwords = real.iter().flat_map(|&phi| self.dwords(phi)).copied().collect();
        self.end_if(&phis);
        for phi in direct {
            let args = self.body.args(phi);
            let is_given = |arm: usize| self.body[args[arm]].op != IrOp::Undef;
            match lanes {
                Some((mask, inverted)) if is_given(0) && is_given(1) && self.flow.is_open => {
                    let (yes, no) = (args[usize::from(inverted)], args[usize::from(!inverted)]);
                    let merged = self.choose_mask(mask, self.get(yes), self.get(no));
                    self.set(phi, merged);
                }
                _ => self.values[phi.index()] = self.pair(args[usize::from(is_given(1))]),
            }
        }
    }

    /// Gives a phi its temporaries. With `per_lane`, a boolean is a VGPR, which keeps what each
    /// lane left there.
    fn create_phi(&mut self, phi: Value, per_lane: bool) {
        let is_scalar = self.classes[phi.index()] == Class::Scalar;
        if self.bits(phi) == 1 && !per_lane {
            let mask = self.mask_temp();
            if is_scalar {
                self.declare_whole(mask);
            }
            return self.set(phi, mask);
        }
        for half in 0..self.component_dwords(phi) {
            self.values[phi.index()][half] =
                self.temp(if is_scalar { File::Sgpr } else { File::Vgpr }, 1);
        }
    }

    fn create_phis(&mut self, marker: Value, per_lane: bool) -> Dwords {
        self.body.phis(marker).for_each(|phi| self.create_phi(phi, per_lane));
        self.phi_temps(marker)
    }

    fn phi_temps(&self, marker: Value) -> Dwords {
        self.body.phis(marker).flat_map(|phi| self.dwords(phi)).copied().collect()
    }

    /// Turns the booleans that left a loop in VGPRs back into masks.
    fn recover_masks(&mut self, end: Value) {
        for phi in self.body.phis(end) {
            if self.bits(phi) == 1 && self.get(phi).is_vgpr() {
                let mask = self.compare(Type::B32, Condition::Lg, Operand::ZERO, self.get(phi));
                self.set(phi, mask);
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
            let dwords = self.pair(source);
            for (half, mut dword) in dwords.into_iter().enumerate().take(self.component_dwords(phi))
            {
                let target = self.pair(phi)[half];
                if self.bits(phi) == 1 && target.is_vgpr() {
                    dword = self.choose(dword, 1.into(), Operand::ZERO);
                } else if self.is_whole_mask(target) && !self.is_whole_mask(dword) {
                    self.set_scc(dword);
                    dword = self.mask_from_scc(false);
                }
                feeds.push((
                    target,
                    self.prepared_feeds.remove(&(phi, edge, half)).unwrap_or(dword),
                ));
            }
        }
        self.feed(&mut feeds);
    }

    /// Writes the feeds that end a block, each from a constant or from its phi's own file.
    pub(super) fn feed(&mut self, feeds: &mut [(Operand, Operand)]) {
        for (phi, source) in feeds.iter_mut() {
            *source = match phi.file() {
                Some(File::Vgpr) if source.is_sgpr() => self.copy(File::Vgpr, 1, *source),
                Some(File::Sgpr) => self.in_sgpr(*source),
                _ => *source,
            };
        }
        for &mut (phi, source) in feeds {
            self.push(Op::Feed, &[phi], &[source]);
        }
    }
}
