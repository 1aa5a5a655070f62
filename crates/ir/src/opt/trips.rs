//! Counts the iterations of a loop, by running the few instructions that an exit test depends on.

use smallvec::SmallVec;

use crate::eval::fold;
use crate::{Body, Op, Value};

/// The most instructions that an exit test may depend on.
const MAX_SLICE: usize = 32;

#[derive(Clone, Copy)]
pub struct Plan {
    /// The iterations before the one that leaves.
    pub trips: u32,
    pub may_leave_early: bool,
}

#[derive(Clone, Copy)]
enum Operand {
    /// An instruction of the slice, by its position.
    Computed(usize),
    /// The same in every iteration, or never known.
    Fixed(Option<u64>),
}

impl Operand {
    #[inline]
    fn read(self, known: &[Option<u64>]) -> Option<u64> {
        match self {
            Operand::Computed(index) => known[index],
            Operand::Fixed(bits) => bits,
        }
    }
}

/// The arithmetic in the loop that a condition depends on, in order.
fn slice(body: &Body, header: Value, condition: Value) -> SmallVec<[Value; MAX_SLICE]> {
    let is_followed = |&value: &Value| {
        value > header && (body[value].op.is_alu() || body[value].op == Op::LoopPhi)
    };
    let mut slice: SmallVec<_> = [condition].into_iter().filter(is_followed).collect();
    let mut explored = 0;
    while let Some(&value) = slice.get(explored) {
        explored += 1;
        for arg in body.args(value) {
            if slice.len() < MAX_SLICE && is_followed(arg) && !slice.contains(arg) {
                slice.push(*arg);
            }
        }
    }
    slice.sort_unstable();
    slice
}

/// Runs the test until it is known to hold. `outer` gives what is known of values from before the loop,
/// and `steps` is what is left of the budget for this.
pub fn count_trips(
    body: &Body,
    header: Value,
    (condition, leaves_on): (Value, u64),
    max_trips: u32,
    outer: &impl Fn(Value) -> Option<u64>,
    steps: &mut usize,
) -> Option<Plan> {
    if condition.is_none() {
        return Some(Plan { trips: 0, may_leave_early: false });
    }
    let slice = slice(body, header, condition);
    let operand = |value: Value| match slice.binary_search(&value) {
        Ok(index) => Operand::Computed(index),
        Err(_) if value < header => Operand::Fixed(body.as_const(value).or_else(|| outer(value))),
        Err(_) => Operand::Fixed(body.as_const(value)),
    };
    let decode = |&value: &Value| {
        let args = body.args(value);
        let nth =
            |index: usize| args.get(index).map_or(Operand::Fixed(Some(0)), |&arg| operand(arg));
        (&body[value], body.ty(args[0]), [nth(0), nth(1), nth(2)])
    };
    let program: SmallVec<[_; 8]> = slice.iter().map(decode).collect();
    let (condition, mut may_leave_early) = (operand(condition), false);
    let (mut known, mut before) = (&mut [None; MAX_SLICE], &mut [None; MAX_SLICE]);
    for trips in 0..=max_trips {
        *steps = steps.checked_sub(program.len())?;
        std::mem::swap(&mut known, &mut before);
        let mut has_changed = trips == 0;
        for (index, &(inst, ty, [a, b, c])) in program.iter().enumerate() {
            known[index] = match inst.op {
                Op::LoopPhi if trips == 0 => a.read(known),
                Op::LoopPhi => b.read(before),
                op => match (op, a.read(known), b.read(known), c.read(known)) {
                    (_, Some(a), Some(b), Some(c)) => fold(inst, ty, [a, b, c]),
                    (Op::And, Some(0), ..) | (Op::And, _, Some(0), _) => Some(0),
                    (Op::Or, a, b, _) if a.or(b) == Some(inst.ty.mask()) => a.or(b),
                    _ => None,
                },
            };
            has_changed |= known[index] != before[index];
        }
        match condition.read(known) {
            Some(outcome) if outcome == leaves_on => return Some(Plan { trips, may_leave_early }),
            _ if !has_changed => return None,
            outcome => may_leave_early |= outcome.is_none(),
        }
    }
    None
}
