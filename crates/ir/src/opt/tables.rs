//! Tables in constant data: finding the local arrays that are one, and reading one at a known place.

use rustc_hash::FxHashMap;

use crate::{Body, Builder, Inst, Memory, Op, Shader, Space, Type, Value, Values};

/// The elements of a table, where they are given.
pub type Elements = Vec<Option<u64>>;

/// An array with fewer stores than one for so many elements is too empty to be worth a table.
const MAX_SPARSENESS: usize = 64;

/// The candidates whose every element only ever gets one constant. Reading one before it is written is
/// undefined, so it may give that constant too.
pub fn find_tables(
    body: &Body,
    candidates: impl Iterator<Item = usize>,
) -> FxHashMap<usize, Elements> {
    let mut stores: FxHashMap<usize, Vec<(usize, u64)>> =
        candidates.map(|local| (local, Vec::new())).collect();
    for store in body.values().filter(|&value| body[value].op == Op::StoreLocal) {
        let (local, args) = (body[store].imm as usize, body.args(store));
        match (stores.get_mut(&local), body.as_const(args[0]), body.as_const(args[1])) {
            (Some(stores), Some(index), Some(bits)) => stores.push((index as usize, bits)),
            _ => _ = stores.remove(&local),
        }
    }
    let table = |(local, stores): (usize, Vec<(usize, u64)>)| {
        let len = body.locals[local].len as usize;
        let mut elements =
            (len <= MAX_SPARSENESS * stores.len().max(1)).then(|| vec![None; len])?;
        for (index, bits) in stores {
            (*elements.get_mut(index)?.get_or_insert(bits) == bits).then_some(())?;
        }
        Some((local, elements))
    };
    stores.into_iter().filter_map(table).collect()
}

/// Appends a table to the constant data, and gives its offset.
pub fn add_table(shader: &mut Shader, ty: Type, elements: &Elements) -> u32 {
    let bytes = |element: &Option<u64>| {
        element.unwrap_or(0).to_le_bytes().into_iter().take(ty.bytes() as usize)
    };
    shader.add_constant_data(elements.iter().flat_map(bytes))
}

#[inline]
pub fn reads_table(inst: &Inst) -> bool {
    inst.op == Op::Load && Memory::from(inst.imm).space == Space::Constant
}

/// What an instruction gives, if it loads constant data at a known offset.
pub fn fold_table_load(b: &mut Builder, data: &[u8], inst: &Inst, args: &[Value]) -> Option<Value> {
    let offset = reads_table(inst).then(|| b.as_const(args[1]))??;
    let bytes = data.get(offset as usize..)?.get(..inst.ty.bytes() as usize)?;
    let element = inst.ty.element();
    let constant = |bytes: &[u8]| {
        b.constant(element, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    };
    let parts: Values = bytes.chunks(element.bytes() as usize).map(constant).collect();
    Some(b.vector(&parts))
}
