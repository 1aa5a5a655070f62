//! Memory instructions. Each kind finds its lanes' addresses, and this module moves the data.

mod atomic;
mod buffer;
mod flat;
mod image;
mod scalar;
mod shared;

use bytemuck::Pod;
use scoria_isa::{Access, Cache, Flags, Instruction, Operation};
use scoria_sim_mem::{self as mem, Fault, Port};

pub(crate) use image::{ImageUnit, texture_instruction};

use crate::execute::Execution;
use crate::registers::Registers;
use crate::{Lanes, each, lanes_of};

/// Where one dword, or less, of each lane's access lies.
struct Places {
    addresses: Lanes<u64>,
    /// The active lanes that are in range. The others read zero and write nothing.
    lanes: u64,
}

impl Places {
    fn load<T: Pod + Into<u32>>(&self, port: &mut Port) -> Result<Lanes, Fault> {
        let (mut values, mut left) = ([0; 64], self.lanes);
        // Lanes mostly share a mapping, so it is looked up again only for one that falls outside.
        while let Some(first) = lanes_of(left).next() {
            values[first] = port.load::<T>(self.addresses[first])?.into();
            left &= left - 1;
            let window = port.window(self.addresses[first], mem::Access::Read)?;
            for lane in lanes_of(left) {
                let Some(value) = window.load::<T>(self.addresses[lane]) else { break };
                values[lane] = value.into();
                left &= left - 1;
            }
        }
        Ok(values)
    }

    fn store<T: Pod>(&self, port: &mut Port, value: impl Fn(usize) -> T) -> Result<(), Fault> {
        let mut left = self.lanes;
        while let Some(first) = lanes_of(left).next() {
            port.store(self.addresses[first], value(first))?;
            left &= left - 1;
            let window = port.window(self.addresses[first], mem::Access::Write)?;
            for lane in lanes_of(left) {
                let Some(()) = window.store(self.addresses[lane], value(lane)) else { break };
                left &= left - 1;
            }
        }
        Ok(())
    }

    /// Loads 1, 2 or 4 bytes for each lane, extended by zeros.
    fn load_bytes(&self, port: &mut Port, bytes: usize) -> Result<Lanes, Fault> {
        match bytes {
            1 => self.load::<u8>(port),
            2 => self.load::<u16>(port),
            _ => self.load::<u32>(port),
        }
    }

    fn store_bytes(&self, port: &mut Port, bytes: usize, values: &Lanes) -> Result<(), Fault> {
        match bytes {
            1 => self.store(port, |lane| values[lane] as u8),
            2 => self.store(port, |lane| values[lane] as u16),
            _ => self.store(port, |lane| values[lane]),
        }
    }
}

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
fn stored(registers: &Registers, store: &Instruction, index: usize) -> Lanes {
    let values = registers.vgpr(store.src[1], index);
    if store.opcode.has(Flags::D16_HI) { each(|lane| values[lane] >> 16) } else { *values }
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
                let (count, bytes) = extent(access);
                for index in 0..count {
                    let values = places(4 * index as u32).load_bytes(self.port, bytes)?;
                    deliver(registers, instruction, access, index, &values);
                }
                Ok(())
            }
            Operation::Store(access) => {
                let (count, bytes) = extent(access);
                (0..count).try_for_each(|index| {
                    let values = stored(registers, instruction, index);
                    places(4 * index as u32).store_bytes(self.port, bytes, &values)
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
