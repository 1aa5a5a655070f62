//! Keeps an invariant output the same in every shader that computes it the same way.
//!
//! The front end marks the store of such an output as exact, and builds all the shader's float arithmetic
//! as [`Flags::INVARIANT`], so that nothing has changed a result yet. With locals promoted, it can be seen
//! what really feeds the output. That becomes exact, and the rest gets the rules that it was denied.

use crate::{Body, Effect, Flags, Inst, Op, Shader, Stage, Value, rewrite};

pub fn spread_invariance(shader: &mut Shader) -> bool {
    let body = &mut shader.body;
    let concerns =
        |inst: &Inst| inst.flags().contains(Flags::INVARIANT) || is_invariant_store(inst);
    if !body.insts().iter().any(concerns) {
        return false;
    }
    let feeds = feeders(body, shader.stage);
    let mut is_any_freed = false;
    for (inst, feeds) in body.insts.iter_mut().zip(feeds) {
        let flags = inst.flags();
        if feeds && (inst.op.reads_floats() || flags.contains(Flags::INVARIANT)) {
            *inst = inst.with_flags(flags | Flags::EXACT | Flags::INVARIANT);
        } else if flags.contains(Flags::INVARIANT) {
            *inst = inst.with_flags(flags - Flags::INVARIANT);
            is_any_freed = true;
        }
    }
    if is_any_freed {
        rewrite(shader, |_, _| None);
    }
    is_any_freed
}

fn is_invariant_store(inst: &Inst) -> bool {
    inst.op == Op::StoreOutput && inst.flags().contains(Flags::EXACT)
}

/// For each value, whether it may have a say in an invariant output.
fn feeders(body: &Body, stage: Stage) -> Vec<bool> {
    // Which path was taken decides what a phi gives, and what was written decides what a load gives.
    let is_root = |&value: &Value| match body[value].op {
        Op::StoreOutput => {
            matches!(stage, Stage::TessControl | Stage::Mesh) || is_invariant_store(&body[value])
        }
        op => op == Op::If || body.effect(&body[value]) == Effect::Write,
    };
    let mut work: Vec<Value> = body.values().filter(is_root).collect();
    let mut feeds = vec![false; body.value_count()];
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut feeds[value.index()], true) {
            work.extend_from_slice(body.args(value));
        }
    }
    feeds
}
