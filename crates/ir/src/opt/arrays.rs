//! Where each local goes when it is promoted: into slots, a constant table or scratch memory.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::promote::DynamicArrays;
use crate::{Body, Builder, Local, LocalArray, Memory, Op, Shader, Space, Type, Value};

/// The longest array that is indexed by a row of selects. Past this, scratch memory is cheaper.
const MAX_SELECTED_LEN: u32 = 16;
/// The same for an array of constants, against one load from a table.
const MAX_SELECTED_TABLE_LEN: u32 = 4;

#[derive(Clone, Copy)]
pub enum Home {
    /// Never read.
    Nowhere,
    /// Its elements are the slots from this one on.
    Slots(u32),
    Kept(Local),
    /// At this offset of the constant data.
    Table(u32),
    /// At this offset of scratch memory.
    Scratch(u32),
}

pub struct Arrays {
    pub homes: Vec<Home>,
    /// The type of each slot. Slot 0 is never used.
    pub slot_types: Vec<Type>,
    /// The elements of each local that is a table.
    tables: FxHashMap<usize, Vec<Option<u64>>>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    is_read: bool,
    is_dynamic: bool,
}

/// Booleans take a dword in memory.
fn stored_type(ty: Type) -> Type {
    if ty == Type::BOOL { Type::B32 } else { ty }
}

impl Arrays {
    pub fn place(
        body: &Body,
        dynamic: DynamicArrays,
        shader: &mut Shader,
        b: &mut Builder,
    ) -> Arrays {
        let mut usage = vec![Usage::default(); body.locals.len()];
        for value in
            body.values().filter(|&value| matches!(body[value].op, Op::LoadLocal | Op::StoreLocal))
        {
            let local = body[value].imm as usize;
            usage[local].is_read |= body[value].op == Op::LoadLocal;
            usage[local].is_dynamic |=
                body.locals[local].len > 1 && body.as_const(body.args(value)[0]).is_none();
        }
        let tables = if dynamic == DynamicArrays::Lower {
            find_tables(body, &usage)
        } else {
            FxHashMap::default()
        };
        let mut slot_types = vec![Type::VOID];
        let mut table_offsets = FxHashMap::default();
        let home = |(local, &LocalArray { ty, len }): (usize, &LocalArray)| match (
            usage[local],
            tables.get(&local),
        ) {
            (Usage { is_read: false, .. }, _) => Home::Nowhere,
            (Usage { is_dynamic: true, .. }, _) if dynamic == DynamicArrays::Keep => {
                Home::Kept(b.local(ty, len))
            }
            (_, Some(elements)) => Home::Table(
                *table_offsets
                    .entry((ty, elements))
                    .or_insert_with(|| add_table(shader, stored_type(ty), elements)),
            ),
            (Usage { is_dynamic: true, .. }, _) if len > MAX_SELECTED_LEN => {
                let offset = shader.scratch_size.next_multiple_of(stored_type(ty).bytes());
                shader.scratch_size = (offset + len * stored_type(ty).bytes()).next_multiple_of(4);
                Home::Scratch(offset)
            }
            _ => {
                slot_types.extend(std::iter::repeat_n(ty, len as usize));
                Home::Slots(slot_types.len() as u32 - len)
            }
        };
        let homes = body.locals.iter().enumerate().map(home).collect();
        Arrays { homes, slot_types, tables }
    }

    /// The slots that a `LoadLocal` or `StoreLocal` may touch, and whether it surely touches them.
    pub fn slots(&self, body: &Body, access: Value) -> (Range<usize>, bool) {
        let local = body[access].imm as usize;
        let Home::Slots(first) = self.homes[local] else { return (0..0, false) };
        let (first, len) = (first as usize, body.locals[local].len as usize);
        match if len == 1 {
            Some(0)
        } else {
            body.as_const(body.args(access)[0]).map(|index| index as usize)
        } {
            Some(index) if index < len => (first + index..first + index + 1, true),
            Some(_) => (0..0, false),
            None => (first..first + len, false),
        }
    }

    /// Builds an access to a local that does not live in slots.
    pub fn access(
        &self,
        b: &mut Builder,
        old: &Body,
        local: usize,
        index: Value,
        stored: Option<Value>,
    ) -> Value {
        let LocalArray { ty, len } = old.locals[local];
        let (space, start) = match (self.homes[local], stored) {
            (Home::Kept(local), None) => return b.load_local(local, index),
            (Home::Kept(local), Some(value)) => {
                b.store_local(local, index, value);
                return Value::NONE;
            }
            (Home::Table(start), None) => (Space::Constant, start),
            (Home::Scratch(start), _) => (Space::Scratch, start),
            _ => return Value::NONE,
        };
        if let (Space::Constant, Some(index)) = (space, b.as_const(index)) {
            return b.constant(
                ty,
                self.tables[&local].get(index as usize).copied().flatten().unwrap_or(0),
            );
        }
        let in_memory = stored_type(ty);
        let inside = b.umin_imm(index, u64::from(len - 1));
        let (within, start) = (b.imul_imm(inside, in_memory.bytes().into()), b.u32(start));
        let offset = b.iadd_no_wrap(within, start);
        let memory = Memory { align: in_memory.bytes() as u8, ..Memory::new(space) };
        let Some(value) = stored else {
            let loaded = b.load(in_memory, memory, Value::NONE, offset);
            return if ty == Type::BOOL { b.ine_imm(loaded, 0) } else { loaded };
        };
        let value = if ty == Type::BOOL { b.bool_to_int(in_memory, value) } else { value };
        b.store(memory, Value::NONE, offset, value);
        Value::NONE
    }
}

/// The dynamically indexed arrays whose every element only ever gets one constant. Reading one before it
/// is written is undefined, so it may give that constant too.
fn find_tables(body: &Body, usage: &[Usage]) -> FxHashMap<usize, Vec<Option<u64>>> {
    let is_candidate =
        |&local: &usize| usage[local].is_dynamic && body.locals[local].len > MAX_SELECTED_TABLE_LEN;
    let empty = |local: usize| (local, vec![None; body.locals[local].len as usize]);
    let mut tables: FxHashMap<_, _> = (0..usage.len()).filter(is_candidate).map(empty).collect();
    for store in body.values().filter(|&value| body[value].op == Op::StoreLocal) {
        let (local, args) = (body[store].imm as usize, body.args(store));
        let Some(elements) = tables.get_mut(&local) else { continue };
        let element = body.as_const(args[0]).and_then(|index| elements.get_mut(index as usize));
        match (element, body.as_const(args[1])) {
            (Some(element), Some(bits)) if element.is_none_or(|earlier| earlier == bits) => {
                *element = Some(bits)
            }
            _ => _ = tables.remove(&local),
        }
    }
    tables
}

fn add_table(shader: &mut Shader, ty: Type, elements: &[Option<u64>]) -> u32 {
    let data = &mut shader.constant_data;
    let start = data.len();
    for element in elements {
        data.extend_from_slice(&element.unwrap_or(0).to_le_bytes()[..ty.bytes() as usize]);
    }
    data.resize(data.len().next_multiple_of(8), 0);
    start as u32
}
