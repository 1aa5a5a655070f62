//! Removes tests for a count that no GPU lives to reach.
//!
//! WebGPU implementations make every loop finite with a 64-bit counter in two words, and a break for when it
//! runs out. Left in, that doubles the cost of a small loop and keeps it from unrolling. Each step of a
//! counter is followed once, back to the constant that it starts from.

use rustc_hash::FxHashSet;

use crate::{Body, Op, Shader, Type, Value, rewrite};

/// The high word must move this far, which takes 2⁵⁶ steps: a year, at one in every clock.
const UNREACHABLE_DISTANCE: u32 = 1 << 24;

/// Returns whether anything changed.
pub fn drop_unreachable_counts(shader: &mut Shader) -> bool {
    let body = &shader.body;
    let mut budget = 8 * body.value_count();
    let never_holds = |&test: &Value| {
        let (Op::And, &[a, b]) = (body[test].op, body.args(test)) else { return false };
        let Some((a, b)) = equality(body, a).zip(equality(body, b)) else { return false };
        [(a, b.0), (b, a.0)].into_iter().any(|((high, end), low)| {
            is_far_from(body, [high, low], end, &mut budget) == Some(true)
        })
    };
    let tests: Vec<Value> = body.values().filter(never_holds).collect();
    if tests.is_empty() {
        return false;
    }
    rewrite(shader, |b, source| tests.binary_search(&source.value).is_ok().then(|| b.bool(false)));
    true
}

/// The word and the constant that a boolean says are equal.
fn equality(body: &Body, test: Value) -> Option<(Value, u32)> {
    match (body[test].op, body.args(test)) {
        (Op::IEq, &[word, constant]) if body.ty(word) == Type::B32 => {
            Some((word, body.as_const(constant)? as u32))
        }
        _ => None,
    }
}

/// Whether a high and a low word are a counter that only moves one way, by one, and starts far from `end`.
fn is_far_from(body: &Body, counter: [Value; 2], end: u32, budget: &mut usize) -> Option<bool> {
    // Each phi stands in an unbroken row after its marker.
    let are_joined_alike = |a: Value, b: Value| {
        let mut between = body.insts()[a.min(b).index()..=a.max(b).index()].iter();
        between.all(|inst| inst.op == body[a].op || inst.op.is_placeless())
    };
    if !body[counter[0]].op.is_phi() {
        return None;
    }
    let (mut pending, mut seen) = (vec![counter], FxHashSet::default());
    let (mut start, mut direction) = (None, None);
    while let Some(pair @ [high, low]) = pending.pop() {
        *budget = budget.checked_sub(1)?;
        let is_consistent = match (body[high].op, body.as_const(high)) {
            _ if !seen.insert(pair) => true,
            (_, Some(bits)) => *start.get_or_insert(bits as u32) == bits as u32,
            (op, _) if op.is_phi() => {
                let span = high.index().abs_diff(low.index());
                *budget = budget.checked_sub(span + body.args(high).len())?;
                pending.extend(
                    body.args(high).iter().zip(body.args(low)).map(|(&high, &low)| [high, low]),
                );
                are_joined_alike(high, low)
            }
            _ => {
                let (earlier, rises) = step_back(body, pair)?;
                pending.push(earlier);
                *direction.get_or_insert(rises) == rises
            }
        };
        is_consistent.then_some(())?;
    }
    let distance = if direction? { end.wrapping_sub(start?) } else { start?.wrapping_sub(end) };
    Some(distance >= UNREACHABLE_DISTANCE)
}

/// If the two words are a counter after one step, the words before it, and whether it went up.
fn step_back(body: &Body, [high, low]: [Value; 2]) -> Option<([Value; 2], bool)> {
    let (Op::IAdd, &[earlier_low, step]) = (body[low].op, body.args(low)) else { return None };
    let (rises, carries_at) = match (body[high].op, body.as_const(step)?) {
        (Op::IAdd, 1) => (true, u32::MAX),
        (Op::ISub, 0xffff_ffff) => (false, 0),
        _ => return None,
    };
    let is_carry = |carry: Value| match (body[carry].op, body.args(carry)) {
        (Op::Select, &[test, one, zero]) => {
            equality(body, test) == Some((earlier_low, carries_at))
                && [one, zero].map(|arm| body.as_const(arm)) == [Some(1), Some(0)]
        }
        _ => false,
    };
    // The carry is computed later than the word that it goes into, and so is the second operand.
    let &[earlier_high, carry] = body.args(high) else { return None };
    is_carry(carry).then_some(([earlier_high, earlier_low], rises))
}
