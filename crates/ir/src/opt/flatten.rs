//! If-conversion: a short `if` runs both arms and selects, which is cheaper than switching lanes off.
//!
//! An arm qualifies when it holds only arithmetic, discards and ifs that are flattened themselves. A
//! load that the shader skips may be of a garbage descriptor, or of bytes that another is writing.
//! A phi of two boolean constants becomes its condition even when the `if` stays.

use crate::rewrite::Copier;
use crate::{Body, Effect, Flags, Memory, Op, Shader, Space, Type, Value};

/// The cost of both arms together, in simple instructions, up to which an `if` is flattened.
const MAX_COST: u32 = 10;
const MAX_HINTED_COST: u32 = 200;

/// Returns whether anything changed.
pub fn flatten_ifs(shader: &mut Shader) -> bool {
    let old = &shader.body;
    let Some(flattened) = choose(old) else { return false };
    let (mut b, mut copier) = Copier::start(old);
    // The conditions of the flattened ifs that the sweep is inside, and whether it is in the else arm.
    let mut path: Vec<(Value, bool)> = Vec::new();
    let mut header = Value::NONE;
    let mut deferred = Vec::new();
    for value in old.values() {
        let (inst, args) = (old[value], old.args(value));
        if inst.op != Op::Phi && !inst.op.is_placeless() {
            for phi in deferred.drain(..) {
                let [condition, from_then, from_else] =
                    [old.args(header)[0], old.args(phi)[0], old.args(phi)[1]]
                        .map(|arg| copier.get(arg));
                b.follow(old, header);
                copier.set(phi, b.select(condition, from_then, from_else));
            }
        }
        match inst.op {
            Op::If if flattened[value.index()] => path.push((copier.get(args[0]), false)),
            Op::Else if !path.is_empty() => {
                path.last_mut().into_iter().for_each(|(_, in_else)| *in_else = true)
            }
            Op::EndIf => {
                header = inst.link();
                if path.pop().is_none() {
                    copier.copy(&mut b, value);
                }
            }
            Op::Phi if flattened[header.index()] || is_flag(old, value) => deferred.push(value),
            Op::Demote | Op::Terminate => {
                b.follow(old, value);
                let condition =
                    path.iter().fold(copier.get(args[0]), |all, &(condition, in_else)| {
                        let taken = if in_else { b.not(condition) } else { condition };
                        b.and(all, taken)
                    });
                b.emit(inst, &[condition]);
            }
            _ => copier.copy(&mut b, value),
        }
    }
    shader.body = b.finish();
    true
}

fn is_flag(body: &Body, phi: Value) -> bool {
    body.ty(phi) == Type::BOOL && body.args(phi).iter().all(|&arg| body[arg].op == Op::Const)
}

/// Marks the `If` of each construct to flatten, or gives none if there is nothing to do.
fn choose(body: &Body) -> Option<Vec<bool>> {
    let mut flattened = vec![false; body.value_count()];
    let mut any = false;
    // The cost so far of the construct that the sweep is in, and of each around it.
    let (mut total, mut outer) = (0u32, Vec::new());
    for value in body.values() {
        let added = match body[value].op {
            Op::If => {
                outer.push(std::mem::take(&mut total));
                0
            }
            Op::EndIf => {
                let header = body[value].link();
                let limit = match body[header].flags() {
                    Flags::FLATTEN => MAX_HINTED_COST,
                    Flags::DONT_FLATTEN | Flags::SELDOM => 0,
                    _ => MAX_COST,
                };
                let arms = std::mem::replace(&mut total, outer.pop().unwrap_or_default());
                flattened[header.index()] = arms <= limit;
                any |= arms <= limit || body.phis(value).any(|phi| is_flag(body, phi));
                // Counting the construct itself bounds how deeply flattened ifs can nest.
                if arms <= limit { arms + 1 } else { u32::MAX }
            }
            _ => cost(body, value),
        };
        total = total.saturating_add(added);
    }
    any.then_some(flattened)
}

fn cost(body: &Body, value: Value) -> u32 {
    let inst = &body[value];
    let is_constant = |operand: usize| body[body.args(value)[operand]].op == Op::Const;
    match inst.op {
        Op::Const
        | Op::Undef
        | Op::Else
        | Op::Extract
        | Op::Vector
        | Op::FNeg
        | Op::FAbs
        | Op::FSat => 0,
        Op::Phi | Op::Demote | Op::Terminate => 1,
        Op::UDiv | Op::IDiv | Op::UMod | Op::IRem | Op::IMod => {
            [20, 3][usize::from(is_constant(1))]
        }
        Op::FDiv | Op::FSqrtExact => 15,
        Op::Load if Memory::from(inst.imm).space == Space::PushConstant && is_constant(1) => 0,
        _ if body.effect(inst) == Effect::Pure => 1,
        _ => u32::MAX,
    }
}
