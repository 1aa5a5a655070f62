//! Keeps an invariant output the same in every shader that computes it the same way.
//!
//! The builder's rules look only at an expression's shape, so they cannot make two such shaders differ.
//! What a back end fuses depends on the other uses of a value, so all that feeds the output becomes exact.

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
    work.extend(body.values().filter(|&value| matches!(body[value].op, Op::If | Op::Store)));
    let mut seen = vec![false; body.value_count()];
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut seen[value.index()], true) {
            work.extend_from_slice(body.args(value));
            if body[value].op.reads_floats() {
                body.insts[value.index()] =
                    body[value].with_flags(body[value].flags() | Flags::EXACT);
            }
        }
    }
    false
}
