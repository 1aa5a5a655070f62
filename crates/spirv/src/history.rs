//! What the body that has been built so far may have written, and when. It is only brought up to date when
//! someone asks, so a shader with no large aggregate pays nothing.

use std::ops::Range;

use scoria_ir::{Body, Memory, Op, Space, Value};

/// A point in the body.
#[derive(Clone, Copy)]
pub struct Moment {
    /// The first instruction after it.
    next: Value,
    /// How many arms and loops were open.
    depth: usize,
}

#[derive(Default)]
pub struct History {
    seen: usize,
    /// The markers of the open arms and loops, and those of the loops alone.
    scopes: Vec<Value>,
    loops: Vec<Value>,
    /// The latest write to buffers, images or global memory; to shared memory; and to each local.
    device: Value,
    shared: Value,
    locals: Vec<Value>,
}

impl History {
    pub fn now(&mut self, body: &Body) -> Moment {
        self.locals.resize(body.locals.len(), Value::NONE);
        for value in (self.seen..body.value_count()).map(Value::new) {
            let inst = &body[value];
            self.scopes.pop_if(|_| matches!(inst.op, Op::Else | Op::EndIf | Op::EndLoop));
            self.scopes.extend(matches!(inst.op, Op::If | Op::Else | Op::Loop).then_some(value));
            match inst.op {
                Op::Loop => self.loops.push(value),
                Op::EndLoop => _ = self.loops.pop(),
                Op::StoreLocal => self.locals[inst.imm as usize] = value,
                Op::Store | Op::Atomic if Memory::from(inst.imm).space == Space::Shared => {
                    self.shared = value
                }
                Op::Store | Op::Atomic | Op::ImageStore | Op::ImageAtomic => self.device = value,
                Op::TraceRay | Op::CallShader | Op::TestHit => self.device = value,
                Op::Barrier => (self.device, self.shared) = (value, value),
                _ => {}
            }
        }
        self.seen = body.value_count();
        Moment { next: Value::new(self.seen), depth: self.scopes.len() }
    }

    /// Whether every lane that is here has passed that point.
    pub fn has_passed(&mut self, body: &Body, then: Moment) -> bool {
        self.now(body).depth >= then.depth
            && self.scopes[..then.depth].last().is_none_or(|&marker| marker < then.next)
    }

    pub fn memory_is_unchanged(&mut self, body: &Body, space: Space, since: Moment) -> bool {
        self.is_all_known(body, since)
            && (if space == Space::Shared { self.shared } else { self.device }) < since.next
    }

    pub fn locals_are_unchanged(
        &mut self,
        body: &Body,
        locals: Range<usize>,
        since: Moment,
    ) -> bool {
        self.is_all_known(body, since)
            && self.locals[locals].iter().all(|&write| write < since.next)
    }

    /// What the rest of a loop will write is not known while it is open.
    fn is_all_known(&mut self, body: &Body, since: Moment) -> bool {
        self.now(body);
        self.loops.last().is_none_or(|&header| header < since.next)
    }
}
