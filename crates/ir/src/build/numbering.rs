//! Value numbering: one open-addressed table for the whole body.
//!
//! Each entry records its scope. Ending a scope only clears a flag, and a later match that finds
//! its scope ended takes the entry over.

use crate::{Body, Inst, Value};

/// An arm or a loop body, numbered in the order of opening.
pub(super) type ScopeId = u32;
pub(super) const OUTERMOST: ScopeId = 0;

#[derive(Clone, Copy, Default)]
struct Entry {
    value: Value,
    hash: u32,
    scope: ScopeId,
}

pub(super) struct Numbering {
    entries: Vec<Entry>,
    used: usize,
    is_open: Vec<bool>,
}

impl Numbering {
    pub fn new(capacity: usize) -> Numbering {
        let entries = vec![Entry::default(); (capacity.max(32) * 3 / 2).next_power_of_two()];
        Numbering { entries, used: 0, is_open: vec![true] }
    }

    pub fn open_scope(&mut self) -> ScopeId {
        self.is_open.push(true);
        self.is_open.len() as ScopeId - 1
    }

    pub fn close_scope(&mut self, scope: ScopeId) {
        self.is_open[scope as usize] = false;
    }

    /// An equal instruction that is still in scope, or else a new one.
    #[inline]
    pub fn find_or_push(
        &mut self,
        body: &mut Body,
        inst: Inst,
        args: &[Value],
        scope: ScopeId,
    ) -> Value {
        let hash = hash(&inst, args);
        let mask = self.entries.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let entry = self.entries[index];
            if entry.value.is_none() {
                self.used += 1;
                break;
            }
            if entry.hash == hash {
                let found = &body[entry.value];
                if header(found) == header(&inst)
                    && found.imm == inst.imm
                    && body.args(entry.value) == args
                {
                    if self.is_open[entry.scope as usize] {
                        return entry.value;
                    }
                    break;
                }
            }
            index = (index + 1) & mask;
        }
        let value = body.push(inst, args);
        self.entries[index] = Entry { value, hash, scope };
        if self.used * 3 > self.entries.len() * 2 {
            self.grow();
        }
        value
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Entry::default(); self.entries.len() * 4];
        let old = std::mem::replace(&mut self.entries, larger);
        let mask = self.entries.len() - 1;
        self.used = 0;
        for entry in old
            .into_iter()
            .filter(|entry| entry.value.is_some() && self.is_open[entry.scope as usize])
        {
            let mut index = entry.hash as usize & mask;
            while self.entries[index].value.is_some() {
                index = (index + 1) & mask;
            }
            self.entries[index] = entry;
            self.used += 1;
        }
    }
}

#[inline]
fn header(inst: &Inst) -> u32 {
    u32::from_le_bytes([inst.op as u8, inst.ty.raw(), inst.detail, 0])
}

#[inline]
fn hash(inst: &Inst, args: &[Value]) -> u32 {
    let mix =
        |state: u64, word: u64| (state.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let start = mix(u64::from(header(inst)) << 8, inst.imm ^ inst.imm >> 32);
    (args.iter().fold(start, |state, arg| mix(state, arg.0.into())) >> 32) as u32
}
