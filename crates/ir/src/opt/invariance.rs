//! Keeps an invariant output the same in every shader that computes it the same way.
//!
//! So far only the builder has simplified, and it looks at nothing but an expression's shape. What the
//! later passes flatten and unroll, and what a back end fuses, depends on the rest of the shader. So all
//! that feeds the output becomes exact before they run.

use crate::{Flags, Op, Shader, Value};

/// Marks in place, and so returns false: no instruction has become unused.
pub fn spread_invariance(shader: &mut Shader) -> bool {
    let body = &mut shader.body;
    let is_invariant = |&value: &Value| {
        body[value].op == Op::StoreOutput && body[value].flags().contains(Flags::EXACT)
    };
    let mut work: Vec<Value> = body.values().filter(is_invariant).collect();
    if work.is_empty() {
        return false;
    }
    // Which path was taken decides what a phi gives, and what was stored decides what a load gives.
    let decides = |&value: &Value| matches!(body[value].op, Op::If | Op::Store | Op::StoreLocal);
    work.extend(body.values().filter(decides));
    let mut seen = vec![false; body.value_count()];
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut seen[value.index()], true) {
            work.extend_from_slice(body.args(value));
            if body[value].op.reads_floats() {
                let mut flags = body[value].flags() | Flags::EXACT;
                // The chip only approximates these, so the result would show whether a loop was unrolled.
                if (Op::FRcp..=Op::FCos).contains(&body[value].op) {
                    flags |= Flags::UNFOLDED;
                }
                body.insts[value.index()] = body[value].with_flags(flags);
            }
        }
    }
    false
}
