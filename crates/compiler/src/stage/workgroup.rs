//! How the invocations of a workgroup are laid out on its threads.

use scoria_ir::{Builder, Io, QuadShape, Shader, Slot, Value};

use super::scaled;

/// The local id or index of the invocation that runs on a thread. `None` for any other built-in.
pub(super) fn invocation(b: &mut Builder, shader: &Shader, io: Io, thread: Value) -> Option<Value> {
    let size = shader.workgroup_size?;
    let has_squares = shader.quad_shape == Some(QuadShape::Square);
    let ids = |b: &mut Builder| match has_squares {
        true => ids_in_squares(b, size, thread),
        false => split(b, thread, size),
    };
    match io.slot {
        Slot::LocalInvocationId => Some(ids(b)[usize::from(io.component).min(2)]),
        Slot::LocalInvocationIndex if has_squares => {
            let [x, y, z] = ids(b);
            let row = scaled(b, z, size[1], y);
            Some(scaled(b, row, size[0], x))
        }
        Slot::LocalInvocationIndex => Some(thread),
        _ => None,
    }
}

/// Each four threads are a square of invocations, so that derivatives find their neighbours.
fn ids_in_squares(b: &mut Builder, [width, height, depth]: [u32; 3], thread: Value) -> [Value; 3] {
    let quad = b.ushr_imm(thread, 2);
    let mut ids = split(b, quad, [width.div_ceil(2), height.div_ceil(2), depth]);
    for (axis, id) in (0..2).zip(&mut ids) {
        let within = b.ubitfield_imm(thread, axis, 1);
        *id = scaled(b, *id, 2, within);
    }
    ids
}

/// The coordinates of an index into a box of the given size.
fn split(b: &mut Builder, mut index: Value, size: [u32; 3]) -> [Value; 3] {
    std::array::from_fn(|axis| {
        if size[axis + 1..].iter().all(|&extent| extent == 1) {
            return std::mem::replace(&mut index, b.u32(0));
        }
        let rest = b.udiv_imm(index, size[axis].into());
        let whole = b.imul_imm(rest, size[axis].into());
        b.isub(std::mem::replace(&mut index, rest), whole)
    })
}
