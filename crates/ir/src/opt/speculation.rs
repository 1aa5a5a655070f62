//! Which loads may run where they would not have.
//!
//! A descriptor that no lane uses may be garbage. Once a buffer has been read it is known to be valid, and
//! reading it again at a constant offset is as harmless as arithmetic.

use rustc_hash::FxHashMap;

use crate::{Access, Body, Memory, Op, Space, Value};

pub struct ReadBuffers<'a> {
    body: &'a Body,
    /// Where the scopes that the sweep is in end.
    scope_ends: Vec<Value>,
    /// For each buffer, a load of it, and the end of that load's scope.
    reads: FxHashMap<u16, (Value, Value)>,
}

impl<'a> ReadBuffers<'a> {
    pub fn new(body: &'a Body) -> Self {
        ReadBuffers {
            body,
            scope_ends: vec![Value::new(body.value_count())],
            reads: FxHashMap::default(),
        }
    }

    /// Takes every instruction in turn. For a load that may move up, gives the load that it must stay behind.
    pub fn visit(&mut self, value: Value) -> Option<Value> {
        let inst = &self.body[value];
        self.scope_ends.pop_if(|_| matches!(inst.op, Op::Else | Op::EndIf | Op::EndLoop));
        self.scope_ends
            .extend(matches!(inst.op, Op::If | Op::Else | Op::Loop).then(|| inst.link()));
        if !loads_a_constant(self.body, value) {
            return None;
        }
        let read = self.reads.entry(Memory::from(inst.imm).resource).or_default();
        if read.1 > value {
            return Some(read.0);
        }
        *read = (value, self.scope_ends[self.scope_ends.len() - 1]);
        None
    }
}

/// Whether this loads from a fixed place in a buffer that never changes.
pub fn loads_a_constant(body: &Body, value: Value) -> bool {
    let (memory, args) = (Memory::from(body[value].imm), body.args(value));
    body[value].op == Op::Load
        && memory.space == Space::Buffer
        && memory.access.contains(Access::READ_ONLY)
        && args[0].is_none()
        && body.as_const(args[1]).is_some()
}
