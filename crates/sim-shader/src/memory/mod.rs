//! Memory instructions. Each kind finds its lanes' addresses, and `places` moves the data.

mod atomic;
mod buffer;
mod flat;
mod image;
mod places;
mod scalar;
mod shared;
mod source;

use std::borrow::Cow;

use scoria_isa::{Access, Cache, Flags, Instruction, Operation};
use scoria_sim_mem::Fault;

pub(crate) use image::{ImageUnit, texture_instruction};

use self::places::{Places, for_each_dword};
use crate::execute::Execution;
use crate::registers::Registers;
use crate::{Lanes, each};

/// How many registers an unformatted access moves, and the bytes of each.
fn extent(access: Access) -> (usize, usize) {
    match access {
        Access::U8 | Access::I8 => (1, 1),
        Access::U16 | Access::I16 => (1, 2),
        Access::Dwords(count) | Access::Pair(count) | Access::Pair64(count) => (count.into(), 4),
        Access::Formatted(_) | Access::Texel => unreachable!("the format gives the size"),
    }
}

/// Writes one register of a load's result: extends its sign, and keeps the other half for `d16`.
fn deliver(
    registers: &mut Registers,
    load: &Instruction,
    access: Access,
    index: usize,
    values: &Lanes,
) {
    let (opcode, first) = (load.opcode, load.dst[0]);
    let unused = match access {
        Access::I8 => 24,
        Access::I16 => 16,
        _ if opcode.has(Flags::D16 | Flags::D16_HI) => 0,
        _ => return registers.set_vgpr(first, index, values),
    };
    let (shift, kept) = match () {
        _ if opcode.has(Flags::D16_HI) => (16, 0xffff),
        _ if opcode.has(Flags::D16) => (0, 0xffff_0000),
        _ => (0, 0),
    };
    let old = registers.vgpr(first, index);
    let extended = |lane: usize| ((values[lane] << unused) as i32 >> unused) as u32;
    registers.set_vgpr(
        first,
        index,
        &each(|lane| extended(lane) << shift & !kept | old[lane] & kept),
    );
}

/// One register of a store's data, with a `d16_hi` half moved down.
fn stored<'a>(registers: &'a Registers, store: &Instruction, index: usize) -> Cow<'a, Lanes> {
    let values = registers.vgpr(store.src[1], index);
    match store.opcode.has(Flags::D16_HI) {
        true => Cow::Owned(each(|lane| values[lane] >> 16)),
        false => Cow::Borrowed(values),
    }
}

impl Execution<'_> {
    /// Runs an unformatted load, store or atomic, given the places of each of its dwords.
    fn transfer(
        &mut self,
        instruction: &Instruction,
        registers: &mut Registers,
        places: impl Fn(u32) -> Places,
    ) -> Result<(), Fault> {
        match instruction.opcode.info().operation {
            Operation::Load(access) => {
                let ((count, bytes), mut values) = (extent(access), [0; 64]);
                for_each_dword(count, places, |index, places, skip| {
                    places.note_dword(self.port, index, skip, count * bytes);
                    places.load(self.port, skip, bytes, &mut values)?;
                    deliver(registers, instruction, access, index, &values);
                    Ok(())
                })
            }
            Operation::Store(access) => {
                let (count, bytes) = extent(access);
                for_each_dword(count, places, |index, places, skip| {
                    places.store(self.port, skip, bytes, &stored(registers, instruction, index))
                })
            }
            Operation::Atomic(op) => {
                let is_wide = instruction.opcode.info().dst[0].is_64_bit();
                atomic::in_memory(self.port, instruction, op, is_wide, &places(0), registers)
            }
            operation => unreachable!("{operation:?} moves no data"),
        }
    }

    /// Stores and atomics pass the L1 cache by, and asking for it can corrupt memory or hang.
    fn check_cache_policy(&self, instruction: &Instruction, cache: Cache) -> Result<(), Fault> {
        if cache.dlc && self.cores.options.strict && !instruction.src[1].is_none() {
            return Err(Fault::strict("dlc-on-store", "a store or atomic has the DLC bit"));
        }
        Ok(())
    }
}
