//! Unrolls loops whose number of iterations is known, when the result is small enough.
//!
//! The count comes from running the few instructions that the loop's exit tests depend on, so any
//! arithmetic on the counter works, and so do bounds that unrolling an outer loop has just made constant.
//! The body is then copied with its phis replaced, and the builder folds the tests away. If the loop can
//! also be left earlier, the copies stay inside a loop that runs once, which those breaks leave.

use smallvec::SmallVec;

use super::MAX_INSTRUCTIONS;
use super::indexing::loops_that_free_arrays;
use super::trips::{Plan, count_trips};
use crate::rewrite::Copier;
use crate::{Body, Builder, Flags, Op, Shader, Value, Values};

/// The most iterations, and the most instructions after unrolling.
type Limits = (u32, u32);
const ORDINARY: Limits = (32, 800);
/// For a loop that may leave early, whose copies keep their tests and save little.
const LEAVING: Limits = (16, 400);
/// For one whose copies save next to nothing.
const BRIEF: Limits = (2, 800);
/// For a loop whose unrolling moves a local array into registers.
const INDEXING: Limits = (128, 6000);
/// The same for a copy, which then costs nothing.
const COPYING: Limits = (256, 6000);
const HINTED: Limits = (1024, 30_000);
/// Copies save next to nothing if they load nothing, and fold away less than one instruction in so many.
const LEAST_SAVING: u32 = 16;
/// What each iteration costs besides its counters, in instructions.
const BRANCHES: u32 = 2;
/// What a search for a hit or a call counts as, since a back end expands them.
const TRACING: u32 = 400;
/// Unrolling stops once it has added this much, or eight times the size of the body if that is more.
const MAX_GROWTH: usize = 60_000;
/// The most instructions that are run to count iterations, in the survey and again in the copy.
const MAX_STEPS: usize = 1 << 20;

/// What the decision needs to know of a loop.
#[derive(Default)]
struct Loop {
    breaks: Vec<Value>,
    /// The breaks that stand in an arm of an `if` at the top of the body, with its condition and the
    /// value that leads there. A break at the very top has no condition.
    tests: SmallVec<[(Value, u64); 2]>,
    /// With inner loops unrolled.
    size: u32,
    /// How much of that is arithmetic on counters alone, which folds away in the copies.
    counting: u32,
    /// It reads memory, so its copies can wait for that together.
    loads: bool,
    /// It indexes a local array; once the survey is over, one that gains from that.
    indexes_locals: bool,
    /// It can be unrolled without knowing anything of the loops around it.
    is_countable: bool,
}

/// A loop that the copy is inside.
struct Active {
    plan: Option<Plan>,
    /// The operands of the exit phis at each break that has been copied.
    at_breaks: Vec<Values>,
}

/// Returns whether anything changed.
pub fn unroll_loops(shader: &mut Shader) -> bool {
    let old = &shader.body;
    let Some(loops) = survey(old) else { return false };
    let (mut b, mut copier) = Copier::start(old);
    let budget = old.value_count() + MAX_GROWTH.max(8 * old.value_count());
    let mut active: Vec<Active> = Vec::new();
    let mut next = Value::new(1);
    let (mut copied, mut steps) = (0, MAX_STEPS);
    // What the copies that are planned leave of the limit on size, were nothing in them to fold.
    let mut room = (MAX_INSTRUCTIONS / 3).saturating_sub(old.value_count());
    while next.index() < old.value_count() {
        let (value, inst) = (next, old[next]);
        next = Value::new(value.index() + 1);
        copied += 1;
        match (inst.op, active.last_mut()) {
            (Op::Loop, _) => {
                let is_affordable = b.is_reachable() && copied < budget;
                let outer = |outer| b.as_const(copier.get(outer));
                let growth = |plan: &Plan| {
                    (inst.link().index() - value.index()) * plan.trips.max(1) as usize
                };
                let plan = is_affordable
                    .then(|| plan(old, value, &loops[&value], outer, &mut steps))
                    .flatten()
                    .filter(|plan| growth(plan) <= room);
                room -= plan.as_ref().map_or(0, growth);
                match plan {
                    Some(Plan { may_leave_early: false, .. }) => {}
                    _ => copier.copy(&mut b, value),
                }
                active.push(Active { plan, at_breaks: Vec::new() });
                if plan.is_some() {
                    next = start_iteration(old, &mut b, &mut copier, value, 0);
                }
            }
            (Op::Break, Some(Active { plan: Some(plan), at_breaks })) if b.is_reachable() => {
                let (header, end) = (inst.link(), old[inst.link()].link());
                let column = loops[&header].breaks.partition_point(|&earlier| earlier < value);
                let operands = |phi| copied_operand(old, &mut b, &copier, old.args(phi)[column]);
                at_breaks.push(old.phis(end).map(operands).collect());
                if plan.may_leave_early {
                    b.break_loop();
                } else {
                    leave_folded_if(old, &mut b, value);
                    next = finish(old, &mut b, &mut copier, end, active.pop());
                }
            }
            (Op::Break, Some(Active { plan: Some(_), .. })) => {}
            (Op::EndLoop, Some(Active { plan: Some(plan), .. }))
                if plan.trips > 0 && b.is_reachable() =>
            {
                plan.trips -= 1;
                next = start_iteration(old, &mut b, &mut copier, inst.link(), 1);
            }
            (Op::EndLoop, Some(Active { plan: Some(_), .. })) => {
                next = finish(old, &mut b, &mut copier, value, active.pop())
            }
            _ => {
                copier.copy(&mut b, value);
                active.pop_if(|_| inst.op == Op::EndLoop);
            }
        }
    }
    shader.body = b.finish();
    true
}

/// An operand in the new body. A constant may stand after the point that the copy has reached.
fn copied_operand(old: &Body, b: &mut Builder, copier: &Copier<'_>, operand: Value) -> Value {
    if old[operand].op.is_placeless() { b.emit(old[operand], &[]) } else { copier.get(operand) }
}

/// Replaces the loop's phis by one of their operands, and gives the first instruction after them.
fn start_iteration(
    old: &Body,
    b: &mut Builder,
    copier: &mut Copier<'_>,
    header: Value,
    operand: usize,
) -> Value {
    let values: Values = old
        .phis(header)
        .map(|phi| copied_operand(old, b, copier, old.args(phi)[operand]))
        .collect();
    replace_phis(old, b, copier, header, &values)
}

fn replace_phis(
    old: &Body,
    b: &mut Builder,
    copier: &mut Copier<'_>,
    marker: Value,
    values: &[Value],
) -> Value {
    let mut next = marker.index() + 1;
    for (phi, &value) in old.phis(marker).zip(values) {
        (next..phi.index()).for_each(|constant| copier.copy(b, Value::new(constant)));
        copier.set(phi, value);
        next = phi.index() + 1;
    }
    Value::new(next)
}

/// Closes the `if` around a break, whose condition has folded, so that the builder wrote no markers.
fn leave_folded_if(old: &Body, b: &mut Builder, break_: Value) {
    let mut following = (break_.index()..).map(|index| old[Value::new(index)].op);
    let ends_scope = following.find(|op| matches!(op, Op::Else | Op::EndIf | Op::EndLoop));
    if ends_scope == Some(Op::Else) {
        b.begin_else();
    }
    if ends_scope != Some(Op::EndLoop) {
        b.end_if();
    }
}

/// Gives the exit phis their values, and the first instruction after them.
fn finish(
    old: &Body,
    b: &mut Builder,
    copier: &mut Copier<'_>,
    end: Value,
    done: Option<Active>,
) -> Value {
    let Some(Active { plan: Some(plan), at_breaks }) = done else {
        unreachable!("an unrolled loop is active")
    };
    if plan.may_leave_early {
        b.end_loop();
    }
    // The last iteration may have skipped constants that later code uses.
    let inside = (old[end].link().index()..end.index()).map(Value::new);
    inside
        .filter(|&value| old[value].op.is_placeless())
        .for_each(|constant| copier.copy(b, constant));
    let join = |(column, phi)| {
        let operands: Values = at_breaks.iter().map(|row| row[column]).collect();
        match operands[..] {
            [] => b.undef(old.ty(phi)),
            _ if plan.may_leave_early => b.exit_phi(&operands),
            _ => operands[0],
        }
    };
    let values: Values = old.phis(end).enumerate().map(join).collect();
    replace_phis(old, b, copier, end, &values)
}

/// Describes every loop, or gives none if no loop can be unrolled.
fn survey(body: &Body) -> Option<rustc_hash::FxHashMap<Value, Loop>> {
    let mut loops = rustc_hash::FxHashMap::<Value, Loop>::default();
    let mut steps = MAX_STEPS;
    // The open loops, and the open constructs with the arm of each.
    let (mut open, mut constructs) = (Vec::<Loop>::new(), Vec::<(Value, u64)>::new());
    // That of the `if` that ended last.
    let mut condition = Value::NONE;
    let mut is_counted = vec![false; body.value_count()];
    for value in body.values() {
        let inst = &body[value];
        match inst.op {
            Op::Loop => {
                open.push(Loop::default());
                constructs.push((value, 1));
            }
            Op::If => constructs.push((value, 1)),
            Op::Else => constructs.last_mut().into_iter().for_each(|(_, arm)| *arm = 0),
            Op::EndIf => condition = constructs.pop().map_or(condition, |(at, _)| body.args(at)[0]),
            Op::EndLoop => _ = constructs.pop(),
            _ => {}
        }
        let Some(innermost) = open.last_mut() else { continue };
        let is_known = |&arg: &Value| body[arg].op == Op::Const || is_counted[arg.index()];
        is_counted[value.index()] = match inst.op {
            Op::LoopPhi => is_known(&body.args(value)[0]),
            Op::Phi => is_known(&condition) && body.args(value).iter().all(is_known),
            Op::ExitPhi => matches!(body.args(value), [only] if is_known(only)),
            op => op.is_alu() && body.args(value).iter().all(is_known),
        };
        match inst.op {
            Op::Break => {
                innermost.breaks.push(value);
                match constructs[..] {
                    [.., (header, _)] if header == inst.link() => {
                        innermost.tests.push((Value::NONE, 0))
                    }
                    [.., (header, _), (test, arm)] if header == inst.link() => {
                        innermost.tests.push((body.args(test)[0], arm))
                    }
                    _ => {}
                }
            }
            Op::LoadLocal | Op::StoreLocal => {
                innermost.indexes_locals |= body.as_const(body.args(value)[0]).is_none();
                innermost.size = innermost.size.saturating_add(1);
            }
            Op::EndLoop => {
                let mut ended = open.pop().expect("markers nest");
                let plan =
                    plan(body, inst.link(), &ended, |outer| body.as_const(outer), &mut steps);
                ended.is_countable = plan.is_some();
                if let Some(outer) = open.last_mut() {
                    let unrolled = |plan: Plan| {
                        (ended.size - ended.counting).saturating_mul(plan.trips.max(1))
                    };
                    outer.size = outer.size.saturating_add(plan.map_or(ended.size, unrolled));
                    outer.indexes_locals |= ended.indexes_locals;
                    outer.loads |= ended.loads;
                }
                loops.insert(inst.link(), ended);
            }
            Op::Const | Op::Undef | Op::Extract | Op::Vector | Op::FNeg | Op::FAbs => {}
            Op::Handle => {}
            Op::Proceed | Op::TraceRay | Op::CallShader => {
                innermost.size = innermost.size.saturating_add(TRACING)
            }
            op if !op.is_control() => {
                innermost.size = innermost.size.saturating_add(1);
                innermost.loads |= op == Op::Load || op.info().reads_texels;
                innermost.counting += u32::from(is_counted[value.index()]);
            }
            _ => {}
        }
    }
    if loops.values().any(|facts| facts.indexes_locals) {
        let paying =
            loops_that_free_arrays(body, |header| loops[&header].is_countable, &is_counted);
        let mut doubtful: Vec<_> =
            loops.iter_mut().filter(|(at, _)| !paying.contains(at)).collect();
        doubtful.sort_unstable_by_key(|&(&header, _)| header);
        for (&header, facts) in doubtful {
            if std::mem::take(&mut facts.indexes_locals) && facts.is_countable {
                let outer = |outer| body.as_const(outer);
                facts.is_countable = plan(body, header, facts, outer, &mut steps).is_some();
            }
        }
    }
    loops.values().any(|facts| facts.is_countable).then_some(loops)
}

fn plan(
    body: &Body,
    header: Value,
    facts: &Loop,
    outer: impl Fn(Value) -> Option<u64>,
    steps: &mut usize,
) -> Option<Plan> {
    let limits = match body[header].flags() {
        Flags::FLATTEN => HINTED,
        Flags::COPY if facts.indexes_locals => COPYING,
        Flags::DONT_FLATTEN | Flags::COPY => (0, 0),
        _ if facts.indexes_locals => INDEXING,
        _ if facts.breaks.len() > 2 => (0, 0),
        _ if !facts.loads && (facts.counting + BRANCHES) * LEAST_SAVING < facts.size => BRIEF,
        _ => ORDINARY,
    };
    let affordable = |(trips, size): Limits| trips.min((size / facts.size.max(1)).max(1));
    let max_trips = affordable(limits);
    let plans = facts
        .tests
        .iter()
        .take(4)
        .filter_map(|&test| count_trips(body, header, test, max_trips, &outer, steps));
    let plan = plans.min_by_key(|plan| plan.trips)?;
    let may_leave_early = plan.may_leave_early || facts.breaks.len() > 1;
    let max_trips = match limits {
        ORDINARY => affordable(LEAVING),
        INDEXING => max_trips.min(ORDINARY.0),
        _ => max_trips,
    };
    let pays = !may_leave_early || (1..=max_trips).contains(&plan.trips);
    pays.then_some(Plan { may_leave_early, ..plan })
}
