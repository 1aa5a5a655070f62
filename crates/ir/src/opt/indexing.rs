//! Which loops are worth unrolling for the sake of the local arrays that they index.
//!
//! An array leaves scratch memory only if *all* its indices become constants, and only if it fits in
//! registers. One index that depends on data pins it there, and then no loop gains from it. A short
//! array is in registers anyway, and each index that becomes a constant saves a row of selects.
//!
//! One sweep finds the loop counters that each index depends on. It is hopeful where it cannot tell,
//! since a wrong guess only unrolls too much.

use rustc_hash::{FxHashMap, FxHashSet};

use super::arrays::{MAX_SELECTED_LEN, stored_type};
use crate::{Body, Op, Value};

/// The most that arrays which are indexed together may take in registers.
const MAX_REGISTER_BYTES: u64 = 1024;

/// A bit for the counter of each loop around a value, from the outermost. None if it depends on data.
type Counters = Option<u64>;

struct Nest {
    header: Value,
    /// The index of the loop around it, and its own bit.
    outer: Option<usize>,
    bit: u64,
    /// The counters of outer loops that must be known before it can be unrolled; none if it never can.
    needs: Counters,
}

struct Indexed {
    local: usize,
    counters: Counters,
    innermost: Option<usize>,
}

/// Gives the loops that pay. `is_countable` tells those whose iterations are known and few enough, and
/// `is_counted` the values that follow from constants and counters, as far as one sweep can see.
pub fn loops_that_free_arrays(
    body: &Body,
    is_countable: impl Fn(Value) -> bool,
    is_counted: &[bool],
) -> FxHashSet<Value> {
    let (nests, accesses, mut is_pinned) = survey(body, is_countable, is_counted);
    let mut needed = FxHashMap::default();
    for access in &accesses {
        let key = (access.counters, access.innermost);
        let loops = needed.entry(key).or_insert_with(|| loops_to_unroll(&nests, access));
        is_pinned[access.local] |= loops.is_none();
    }
    let gains = |access: &&Indexed| {
        !is_pinned[access.local] || body.locals[access.local].len <= MAX_SELECTED_LEN
    };
    let loops = |access: &Indexed| needed.remove(&(access.counters, access.innermost))?;
    accesses.iter().filter(gains).filter_map(loops).flatten().collect()
}

/// The loops that must be unrolled to make an index constant, if that can be done.
fn loops_to_unroll(nests: &[Nest], access: &Indexed) -> Option<Vec<Value>> {
    let (mut counters, mut next, mut loops) = (access.counters?, access.innermost, Vec::new());
    while let Some(nest) = next.filter(|_| counters != 0).map(|index| &nests[index]) {
        if counters & nest.bit != 0 {
            counters = counters & !nest.bit | nest.needs?;
            loops.push(nest.header);
        }
        next = nest.outer;
    }
    Some(loops)
}

/// Gives the loops, the accesses with an unknown index, and which locals are too large for registers.
fn survey(
    body: &Body,
    is_countable: impl Fn(Value) -> bool,
    is_counted: &[bool],
) -> (Vec<Nest>, Vec<Indexed>, Vec<bool>) {
    let mut counters: Vec<Counters> = vec![None; body.value_count()];
    let (mut nests, mut accesses) = (Vec::<Nest>::new(), Vec::<Indexed>::new());
    let mut is_large = vec![false; body.locals.len()];
    // The open loop; and the loop and the `if` that ended last.
    let (mut innermost, mut ended, mut condition) = (None::<usize>, None::<usize>, Value::NONE);
    // The latest accesses that share an index: it, the first of them, and their arrays' bytes.
    let mut row = (Value::NONE, 0, 0);
    for value in body.values() {
        let (inst, args) = (&body[value], body.args(value));
        let of = |value: Value| counters[value.index()];
        let all = || args.iter().try_fold(0, |all, &arg| Some(all | of(arg)?));
        let bit = innermost.map_or(0, |index| nests[index].bit);
        match inst.op {
            Op::Loop => {
                let bit = if innermost.is_some() { bit << 1 } else { 1 };
                let needs = is_countable(value).then_some(0);
                nests.push(Nest { header: value, outer: innermost, bit, needs });
                innermost = Some(nests.len() - 1);
            }
            Op::EndLoop => {
                (ended, innermost) = (innermost, innermost.and_then(|it| nests[it].outer))
            }
            Op::EndIf => condition = body.args(inst.link())[0],
            Op::If => {
                // A test of its counter against an outer one may end the loop once that is known.
                if let (Some(index), Some(tested)) = (innermost, bounding(body, &counters, args[0]))
                    && tested > bit
                    && leads_to_break(body, value)
                {
                    nests[index].needs.get_or_insert(tested & !bit);
                }
            }
            Op::LoadLocal | Op::StoreLocal if body.as_const(args[0]).is_none() => {
                let local = inst.imm as usize;
                if row.0 != args[0] || accesses.last().is_some_and(|last| last.local >= local) {
                    row = (args[0], accesses.len(), 0);
                }
                accesses.push(Indexed { local, counters: of(args[0]), innermost });
                let array = body.locals[local];
                row.2 += u64::from(array.len) * u64::from(stored_type(array.ty).bytes());
                if row.2 > MAX_REGISTER_BYTES {
                    accesses[row.1..].iter().for_each(|access| is_large[access.local] = true);
                    row.1 = accesses.len();
                }
            }
            _ => {}
        }
        counters[value.index()] = match inst.op {
            Op::Const | Op::Undef => Some(0),
            Op::LoopPhi if bit != 0 && is_counted[args[1].index()] => {
                of(args[0]).map(|first| first | bit)
            }
            Op::Phi => all().zip(of(condition)).map(|(arms, test)| arms | test),
            Op::ExitPhi if args.len() == 1 => ended.and_then(|index| {
                let Nest { bit, needs, .. } = nests[index];
                Some(of(args[0])? & !bit | needs?)
            }),
            op if op.is_alu() => all(),
            _ => None,
        };
    }
    (nests, accesses, is_large)
}

/// The counters behind a condition, or behind one side of it if the other depends on data.
fn bounding(body: &Body, counters: &[Counters], mut condition: Value) -> Counters {
    if body[condition].op == Op::Not {
        condition = body.args(condition)[0];
    }
    let sides =
        body.args(condition).iter().filter(|_| matches!(body[condition].op, Op::And | Op::Or));
    [&condition].into_iter().chain(sides).find_map(|value| counters[value.index()])
}

/// Whether an arm of an `if` ends with a break.
fn leads_to_break(body: &Body, header: Value) -> bool {
    let middle = body[header].link();
    [middle, body[middle].link()].into_iter().any(|end| {
        let before = body.insts()[..end.index()].iter().rfind(|inst| !inst.op.is_placeless());
        before.is_some_and(|inst| inst.op == Op::Break)
    })
}
