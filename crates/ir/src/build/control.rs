//! Building ifs, loops and their phis.
//!
//! The `begin_*` and `end_*` methods mirror the markers. The methods that take closures are built on them.

use super::numbering::{OUTERMOST, ScopeId};
use super::{Builder, Values};
use crate::{Flags, Inst, Op, Type, Value};

/// An if or a loop that has not ended.
struct Open {
    /// The latest marker; absent if the construct is not being written.
    marker: Value,
    outer_scope: ScopeId,
    /// For an if: whether the else arm can be entered, and then whether the then arm reached its end.
    other_arm: bool,
    /// For an if whose `Else` has been written: its `If`.
    header: Value,
}

pub(super) struct Control {
    open: Vec<Open>,
    /// For each open loop, its marker and where its breaks start in `breaks`.
    loops: Vec<(Value, usize)>,
    /// Whether each break that was asked for was reachable.
    breaks: Vec<bool>,
    /// Which of the paths into the construct that ended last can be taken.
    joined: Vec<bool>,
    /// That construct's first marker; absent if it was not written.
    joined_at: Value,
    scope: ScopeId,
    reachable: bool,
}

impl Default for Control {
    fn default() -> Control {
        Control {
            open: Vec::new(),
            loops: Vec::new(),
            breaks: Vec::new(),
            joined: Vec::new(),
            joined_at: Value::NONE,
            scope: OUTERMOST,
            reachable: true,
        }
    }
}

impl Control {
    #[inline]
    pub fn scope(&self) -> ScopeId {
        self.scope
    }

    pub fn is_top_level(&self) -> bool {
        self.open.is_empty()
    }
}

impl Builder {
    /// Whether what is built now will be kept.
    #[inline]
    pub fn is_reachable(&self) -> bool {
        self.control.reachable
    }

    fn marker(&mut self, op: Op, link: Value) -> Value {
        self.body.push(Inst::new(op, Type::VOID, link.0.into()), &[])
    }

    pub fn begin_if(&mut self, condition: Value) {
        self.begin_if_with(condition, Flags::empty());
    }

    pub fn begin_if_with(&mut self, condition: Value, hints: Flags) {
        let mut open = Open {
            marker: Value::NONE,
            outer_scope: self.control.scope,
            other_arm: false,
            header: Value::NONE,
        };
        if self.is_reachable() && self[condition].op.is_placeless() {
            self.control.reachable = self[condition].imm != 0;
            open.other_arm = !self.control.reachable;
        } else if self.is_reachable() {
            open.marker =
                self.body.push(Inst::new(Op::If, Type::VOID, 0).with_flags(hints), &[condition]);
            open.other_arm = true;
            self.control.scope = self.numbering.open_scope();
        }
        self.control.open.push(open);
    }

    /// Every if needs this, even when its else arm is empty.
    pub fn begin_else(&mut self) {
        let mut open = self.control.open.pop().expect("an if is open");
        std::mem::swap(&mut open.other_arm, &mut self.control.reachable);
        if open.marker.is_some() {
            open.header = open.marker;
            open.marker = self.marker(Op::Else, Value::NONE);
            self.body.set_link(open.header, open.marker);
            self.numbering.close_scope(self.control.scope);
            self.control.scope = self.numbering.open_scope();
        }
        self.control.open.push(open);
    }

    pub fn end_if(&mut self) {
        let open = self.control.open.pop().expect("an if is open");
        if open.marker.is_some() {
            assert!(open.header.is_some(), "an if has an else");
            let end = self.marker(Op::EndIf, open.header);
            self.body.set_link(open.marker, end);
            self.numbering.close_scope(self.control.scope);
        }
        let control = &mut self.control;
        control.joined.clear();
        control.joined.extend([open.other_arm, control.reachable]);
        control.joined_at = open.header;
        control.reachable |= open.other_arm;
        control.scope = open.outer_scope;
    }

    /// Joins scalars from the two arms. Only constants may be built between [`Self::end_if`] and this.
    pub fn phi(&mut self, from_then: Value, from_else: Value) -> Value {
        let mut args = [from_then, from_else];
        if let Some(only) = self.only_incoming(&args) {
            return only;
        }
        for (arm, arg) in args.iter_mut().enumerate() {
            if !self.control.joined[arm] {
                *arg = self.undef(self.ty(from_then));
            }
        }
        let args = self.given(self.args(self.control.joined_at)[0], args);
        if self[args[0]].op == Op::Const && args[0] == args[1] {
            return args[0];
        }
        self.push_phi(Op::Phi, &args)
    }

    /// The components of a vector are often the same, and so are their phis.
    fn push_phi(&mut self, op: Op, args: &[Value]) -> Value {
        let recent = self.values().rev().take(8);
        let mut row =
            recent.take_while(|&value| self[value].op == op || self[value].op.is_placeless());
        let same = row.find(|&phi| self.args(phi) == args);
        same.unwrap_or_else(|| self.body.push(Inst::new(op, self.ty(args[0]), 0), args))
    }

    /// The value that a phi would have, if it needs no phi.
    fn only_incoming(&mut self, incoming: &[Value]) -> Option<Value> {
        assert_eq!(incoming.len(), self.control.joined.len(), "a phi has an operand for each path");
        let taken = incoming.iter().zip(&self.control.joined).filter(|&(_, &taken)| taken);
        let mut defined =
            taken.map(|(&value, _)| value).filter(|&value| self.body[value].op != Op::Undef);
        let Some(first) = defined.next() else {
            return Some(self.undef(self.ty(incoming[0])));
        };
        let start = self.control.joined_at;
        let in_scope = start.is_none() || first < start || self.body[first].op == Op::Const;
        (in_scope && defined.all(|value| value == first)).then_some(first)
    }

    pub fn begin_loop(&mut self) {
        self.begin_loop_with(Flags::empty());
    }

    pub fn begin_loop_with(&mut self, hints: Flags) {
        let mut open = Open {
            marker: Value::NONE,
            outer_scope: self.control.scope,
            other_arm: false,
            header: Value::NONE,
        };
        if self.is_reachable() {
            open.marker = self.body.push(Inst::new(Op::Loop, Type::VOID, 0).with_flags(hints), &[]);
            self.control.scope = self.numbering.open_scope();
        }
        self.control.loops.push((open.marker, self.control.breaks.len()));
        self.control.open.push(open);
    }

    /// A scalar that starts as `first`. Only constants may be built between [`Self::begin_loop`] and this.
    pub fn loop_phi(&mut self, first: Value) -> Value {
        if !self.is_reachable() {
            return self.undef(self.ty(first));
        }
        self.body.push(Inst::new(Op::LoopPhi, self.ty(first), 0), &[first, first])
    }

    /// Gives a loop phi its value for the next iteration. Call it at the end of the loop's body.
    pub fn set_next(&mut self, phi: Value, next: Value) {
        if self.is_reachable() {
            self.body.args_mut(phi)[1] = next;
        }
    }

    /// Leaves the innermost loop.
    pub fn break_loop(&mut self) {
        let (header, _) = *self.control.loops.last().expect("a loop is open");
        self.control.breaks.push(self.is_reachable());
        if self.is_reachable() {
            self.marker(Op::Break, header);
        }
        self.control.reachable = false;
    }

    pub fn break_if(&mut self, condition: Value) {
        self.if_then(condition, Builder::break_loop);
    }

    pub fn end_loop(&mut self) {
        let open = self.control.open.pop().expect("a loop is open");
        let (header, first_break) = self.control.loops.pop().expect("a loop is open");
        if header.is_some() {
            let end = self.marker(Op::EndLoop, header);
            self.body.set_link(header, end);
            self.numbering.close_scope(self.control.scope);
        }
        let control = &mut self.control;
        control.joined.clear();
        control.joined.extend(control.breaks.drain(first_break..));
        control.joined_at = header;
        // What follows a loop with no break is kept, since `Terminate` may be how lanes leave it.
        control.reachable = header.is_some();
        control.scope = open.outer_scope;
    }

    /// Carries a scalar out of the loop that just ended: one operand for each break that was asked for.
    pub fn exit_phi(&mut self, at_breaks: &[Value]) -> Value {
        if let Some(only) = self.only_incoming(at_breaks) {
            return only;
        }
        let taken = at_breaks.iter().zip(&self.control.joined).filter(|&(_, &taken)| taken);
        let args: Values = taken.map(|(&value, _)| value).collect();
        self.push_phi(Op::ExitPhi, &args)
    }

    /// An if with an empty else arm.
    pub fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Builder)) {
        self.begin_if(condition);
        then(self);
        self.begin_else();
        self.end_if();
    }

    /// The same for a condition that seldom holds in any lane.
    pub fn if_seldom(&mut self, condition: Value, then: impl FnOnce(&mut Builder)) {
        self.begin_if_with(condition, Flags::SELDOM);
        then(self);
        self.begin_else();
        self.end_if();
    }

    /// An if whose arms give a list of scalars each (perhaps an empty array), which it joins.
    pub fn if_else<T: AsRef<[Value]>, E: AsRef<[Value]>>(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Builder) -> T,
        otherwise: impl FnOnce(&mut Builder) -> E,
    ) -> Values {
        self.begin_if(condition);
        let from_then = then(self);
        self.begin_else();
        let from_else = otherwise(self);
        self.end_if();
        from_then.as_ref().iter().zip(from_else.as_ref()).map(|(&a, &b)| self.phi(a, b)).collect()
    }

    /// Replaces `state` by what `body` gives for as long as `condition` holds, and gives the last state.
    /// The body must not break.
    pub fn while_loop<N: AsRef<[Value]>>(
        &mut self,
        state: &[Value],
        condition: impl FnOnce(&mut Builder, &[Value]) -> Value,
        body: impl FnOnce(&mut Builder, &[Value]) -> N,
    ) -> Values {
        self.begin_loop();
        let phis: Values = state.iter().map(|&first| self.loop_phi(first)).collect();
        let go_on = condition(self, &phis);
        let done = self.not(go_on);
        self.break_if(done);
        let next = body(self, &phis);
        for (&phi, &next) in phis.iter().zip(next.as_ref()) {
            self.set_next(phi, next);
        }
        self.end_loop();
        phis.iter().map(|&phi| self.exit_phi(&[phi])).collect()
    }

    /// Runs `body` for each unsigned index in `start..end`, threading `state` through it.
    pub fn for_range<N: AsRef<[Value]>>(
        &mut self,
        start: Value,
        end: Value,
        state: &[Value],
        body: impl FnOnce(&mut Builder, Value, &[Value]) -> N,
    ) -> Values {
        let first: Values = [start].iter().chain(state).copied().collect();
        let step = |b: &mut Builder, now: &[Value]| {
            let mut next = Values::from_slice(body(b, now[0], &now[1..]).as_ref());
            next.insert(0, b.iadd_imm(now[0], 1));
            next
        };
        Values::from_slice(&self.while_loop(&first, |b, now| b.ult(now[0], end), step)[1..])
    }
}
