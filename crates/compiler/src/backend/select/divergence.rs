//! Divergence analysis: which values differ between lanes, and which could live in SGPRs.
//!
//! A value is divergent if an operand is, if it is a phi after a divergent `if`, or if it leaves a
//! loop that lanes leave at different times. One forward sweep settles everything but what flows
//! round a loop; only then are use lists built, and a worklist raises each value at most twice.

use scoria_ir::{Body, Divergence, Op, Reduction, Value};

use super::super::lists::Lists;
use super::memory::suits_scalar_unit;
use crate::amd::{Intrinsic, Target, Transfer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// The scalar unit can compute it.
    Scalar,
    /// The same in all lanes, but it comes from the vector unit, as all float arithmetic does.
    Uniform,
    Divergent,
}

/// The class of each value. That of a `Loop` says whether its lanes can leave at different times.
pub fn classify(body: &Body, lanes: u32) -> Vec<Class> {
    let mut analysis = Analysis {
        body,
        lanes,
        classes: vec![Class::Scalar; body.value_count()],
        controls: vec![Value::NONE; body.value_count()],
    };
    let loop_phis = analysis.sweep();
    analysis.propagate(loop_phis);
    analysis.classes
}

/// Whether the arm that `marker` closes ends with a break.
pub fn arm_breaks(body: &Body, marker: Value) -> bool {
    let before = body.insts()[..marker.index()].iter().rev();
    before.map(|inst| inst.op).find(|op| !op.is_placeless()) == Some(Op::Break)
}

struct Analysis<'a> {
    body: &'a Body,
    lanes: u32,
    classes: Vec<Class>,
    /// What makes a value divergent besides its operands: for a phi the condition, for an exit phi
    /// the loop, and for an `If` or a `Break` the `If` around it in the same loop.
    controls: Vec<Value>,
}

impl Analysis<'_> {
    fn sweep(&mut self) -> Vec<Value> {
        let body = self.body;
        let mut loop_phis = Vec::new();
        let mut enclosing = vec![Value::NONE];
        let mut joined_by = Value::NONE;
        for value in body.values() {
            let inst = &body[value];
            match inst.op {
                Op::If | Op::Break => {
                    self.controls[value.index()] = enclosing[enclosing.len() - 1];
                    enclosing.extend((inst.op == Op::If).then_some(value));
                }
                Op::Loop => enclosing.push(Value::NONE),
                Op::EndIf => {
                    enclosing.pop();
                    let one_way =
                        arm_breaks(body, value) || arm_breaks(body, body[inst.link()].link());
                    joined_by = if one_way { Value::NONE } else { body.args(inst.link())[0] };
                }
                Op::EndLoop => {
                    enclosing.pop();
                    joined_by = inst.link();
                }
                Op::Phi | Op::ExitPhi => self.controls[value.index()] = joined_by,
                Op::LoopPhi => loop_phis.push(value),
                _ => {}
            }
            self.raise(value);
        }
        loop_phis
    }

    fn propagate(&mut self, mut pending: Vec<Value>) {
        pending.retain(|&phi| self.evaluate(phi) > self.classes[phi.index()]);
        let Some(&first) = pending.first() else { return };
        let body = self.body;
        let outermost = body.values().find(|&value| body[value].op == Op::Loop).unwrap_or(first);
        let mut edges = Vec::new();
        for user in body.values().skip(outermost.index()) {
            let inputs = body.args(user).iter().chain([&self.controls[user.index()]]);
            edges.extend(
                inputs
                    .filter(|&&input| input >= outermost)
                    .map(|input| (input.index() as u32, user)),
            );
        }
        let users = Lists::group(body.value_count(), &edges);
        while let Some(value) = pending.pop() {
            if let Some(raised) = self.raise(value) {
                pending.extend(users.get(raised.index()));
            }
        }
    }

    /// Brings a value's class up to date, and gives what has changed. A break passes it to its loop.
    fn raise(&mut self, value: Value) -> Option<Value> {
        let class = self.evaluate(value);
        let inst = &self.body[value];
        let target = if inst.op == Op::Break { inst.link() } else { value };
        (class > self.classes[target.index()]).then(|| {
            self.classes[target.index()] = class;
            target
        })
    }

    fn evaluate(&self, value: Value) -> Class {
        let inst = &self.body[value];
        let args = self.body.args(value);
        if inst.op == Op::Reduce {
            let cluster = u32::from(Reduction::from(inst.imm).cluster);
            return if cluster == 0 || cluster >= self.lanes {
                Class::Scalar
            } else {
                Class::Divergent
            };
        }
        // Each lane has its own scratch, so one address names a different word in each.
        if Intrinsic::of(inst) == Some(Intrinsic::Load)
            && Transfer::from(inst.imm).target == Target::Scratch
        {
            return Class::Divergent;
        }
        match self.body.info(inst).divergence {
            Divergence::Uniform => return Class::Scalar,
            Divergence::Divergent => return Class::Divergent,
            Divergence::Operands => {}
        }
        let operands =
            args.iter().map(|arg| self.classes[arg.index()]).max().unwrap_or(Class::Scalar);
        if operands == Class::Divergent
            || self.classes[self.controls[value.index()].index()] == Class::Divergent
        {
            return Class::Divergent;
        }
        match (inst.op, Intrinsic::of(inst)) {
            (_, Some(Intrinsic::Fetch)) if suits_scalar_unit(self.body, value) => Class::Scalar,
            (_, Some(Intrinsic::ScalarArgument | Intrinsic::ConstantData)) => Class::Scalar,
            (Op::FNeg | Op::FAbs, _) => operands,
            (Op::Intrinsic | Op::IToF | Op::UToF, _) => Class::Uniform,
            (op, _) if op.reads_floats() || op.info().is_packed_dot => Class::Uniform,
            _ => operands,
        }
    }
}
