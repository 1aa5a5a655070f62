//! Loads a loop's few constants, such as its bound, once before it instead of in every iteration.
//!
//! The copy is all that has to be built: value numbering then finds it for the load in the loop.

use super::speculation::{ReadBuffers, loads_a_constant};
use crate::rewrite::Copier;
use crate::{Body, Effect, Op, Shader, Value};

/// The most that is held in registers throughout a nest of loops.
const MAX_BYTES: u32 = 64;

/// Returns whether anything changed.
pub fn hoist_loads(shader: &mut Shader) -> bool {
    let old = &shader.body;
    let mut moves = choose(old);
    if moves.is_empty() {
        return false;
    }
    moves.sort_unstable();
    let mut moves = moves.into_iter().peekable();
    let (mut b, mut copier) = Copier::start(old);
    for value in old.values() {
        while let Some((_, load)) = moves.next_if(|&(header, _)| header == value) {
            let offset = b.emit(old[old.args(load)[1]], &[]);
            b.emit(old[load], &[Value::NONE, offset]);
        }
        copier.copy(&mut b, value);
    }
    shader.body = b.finish();
    true
}

/// Pairs of a loop and a load to put before it.
fn choose(body: &Body) -> Vec<(Value, Value)> {
    let mut buffers = ReadBuffers::new(body);
    let (mut moves, mut loops, mut bytes) = (Vec::new(), Vec::new(), 0);
    // The latest instruction that may keep a lane from what follows.
    let mut gate = Value::NONE;
    for value in body.values() {
        let (inst, earlier_read) = (&body[value], buffers.visit(value));
        match inst.op {
            Op::Loop => {
                bytes = if loops.is_empty() { 0 } else { bytes };
                loops.push(value);
            }
            Op::EndLoop => _ = loops.pop(),
            _ if loads_a_constant(body, value) && bytes + inst.ty.bytes() <= MAX_BYTES => {
                let after_read = earlier_read
                    .and_then(|read| loops.get(loops.partition_point(|&header| header < read)));
                if let Some(&header) = after_read.or(loops.last().filter(|&&header| header == gate))
                {
                    bytes += inst.ty.bytes();
                    moves.push((header, value));
                }
            }
            _ => {}
        }
        if body.effect(inst) >= Effect::Write && !inst.op.is_phi() {
            gate = value;
        }
    }
    moves
}
