//! What the form of a loop marked [`Flags::COPY`] tells about its indices.

use crate::{Body, Flags, Op, Value};

#[derive(Clone, Copy)]
pub struct CopyLoop {
    pub header: Value,
    pub counter: Value,
    /// Where the counter stops, and the last value that it has before that.
    pub count: u64,
    last: u64,
}

impl CopyLoop {
    pub fn at(body: &Body, header: Value) -> Option<CopyLoop> {
        body[header].flags().contains(Flags::COPY).then_some(())?;
        let counter = body.phis(header).next()?;
        let mut inside = (header.index()..body[header].link().index()).map(Value::new);
        let done = body.args(inside.find(|&value| body[value].op == Op::If)?)[0];
        let (Op::UGe, &[tested, count]) = (body[done].op, body.args(done)) else { return None };
        let (count, (stepped, step)) =
            (body.as_const(count)?, split_sum(body, body.args(counter)[1]));
        let last = count.checked_sub(step).filter(|_| tested == counter && stepped == counter)?;
        Some(CopyLoop { header, counter, count, last })
    }

    /// Whether an index is below `len` in every turn.
    pub fn stays_below(&self, body: &Body, index: Value, len: u32) -> bool {
        let (base, constant) = split_sum(body, index);
        base == self.counter && self.last + constant < len.into()
    }
}

/// A number as a value, which may be absent, and a constant.
pub fn split_sum(body: &Body, sum: Value) -> (Value, u64) {
    match (body[sum].op, body.args(sum)) {
        (Op::Const, _) => (Value::NONE, body[sum].imm),
        (Op::IAdd, &[base, term]) if body[term].op == Op::Const => (base, body[term].imm),
        _ => (sum, 0),
    }
}
