//! Memory instructions. Each kind finds its lanes' addresses, and `Places` moves the data.

mod atomic;
mod buffer;
mod flat;
mod global_share;
mod image;
mod scalar;
mod shared;
mod source;
mod stack;

use std::borrow::Cow;
use std::ops::Range;

use scoria_isa::{Access, Cache, Flags, Instruction, Operation};
use scoria_sim_events::{Client, Transfer};
use scoria_sim_lanes::{Lanes, each, merge, splat};
use scoria_sim_mem::{Fault, Places};

pub use global_share::Gds;
pub(crate) use global_share::Ordered;
pub(crate) use image::{ImageUnit, texture_instruction};

use crate::execute::Execution;
use crate::registers::Registers;

/// What a wave's accesses are to an observer.
const READ: (Client, Transfer) = (Client::Wave, Transfer::Read);
const WRITE: (Client, Transfer) = (Client::Wave, Transfer::PLAIN_WRITE);

/// How many registers an unformatted access moves, and the bytes of each.
fn extent(access: Access) -> (usize, usize) {
    match access {
        Access::U8 | Access::I8 => (1, 1),
        Access::U16 | Access::I16 => (1, 2),
        Access::Dwords(count) | Access::Pair(count) | Access::Pair64(count) => (count.into(), 4),
        Access::Formatted(_) | Access::Texel => unreachable!("the format gives the size"),
    }
}

/// The dwords of an unformatted access. An atomic counts as one, since it is never split.
#[inline]
fn dwords(instruction: &Instruction) -> usize {
    match instruction.opcode.info().operation {
        Operation::Load(access) | Operation::Store(access) => extent(access).0,
        _ => 1,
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

/// With `tfe`, the last register of a load's result becomes 1 in the lanes that read where no memory is
/// bound. The manuals promise no write in the others, so ACO and LLVM clear it first.
fn report_unbacked(load: &Instruction, registers: &mut Registers, unbacked: u64) {
    if let Some(last) = load.dst_dwords(0, registers.wave_size).checked_sub(1) {
        let lanes = unbacked & registers.active;
        merge(&mut registers.vgprs_mut(load.dst[0], last as usize)[0], &splat(1), lanes);
    }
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
    /// Runs some adjoining `dwords` of an unformatted load, store or atomic. The active lanes that
    /// are not among `lanes` read zero and write nothing.
    #[inline]
    fn transfer(
        &mut self,
        instruction: &Instruction,
        registers: &mut Registers,
        (places, lanes): (&Places, u64),
        dwords: Range<usize>,
    ) -> Result<(), Fault> {
        match instruction.opcode.info().operation {
            Operation::Load(Access::Dwords(_)) => {
                let missed = registers.active & !lanes;
                let rows =
                    &mut registers.vgprs_mut(instruction.dst[0], dwords.start)[..dwords.len()];
                if missed != 0 {
                    rows.iter_mut().for_each(|row| merge(row, &Lanes::ZERO, missed));
                }
                places.show(self.port, READ, lanes, 4 * rows.len());
                places.note(self.port, lanes, 4 * rows.len());
                places.load(self.port, lanes, 4 * rows.len(), rows)
            }
            Operation::Load(access) => {
                let ((_, bytes), mut values) = (extent(access), [Lanes::ZERO]);
                places.show(self.port, READ, lanes, bytes);
                places.note(self.port, lanes, bytes);
                places.load(self.port, lanes, bytes, &mut values)?;
                deliver(registers, instruction, access, 0, &values[0]);
                Ok(())
            }
            Operation::Store(access) => {
                let rows = match access {
                    Access::Dwords(_) => registers.vgprs(instruction.src[1], dwords.start),
                    _ => &[*stored(registers, instruction, 0)],
                };
                let bytes = extent(access).1 * dwords.len();
                places.show(self.port, WRITE, lanes, bytes);
                places.note_changes(self.port, lanes, bytes, rows);
                places.store(self.port, lanes, bytes, rows)
            }
            Operation::Atomic(op) => {
                let is_wide = instruction.opcode.info().dst[0].is_64_bit();
                atomic::in_memory(self.port, instruction, op, is_wide, (places, lanes), registers)
            }
            operation => unreachable!("{operation:?} moves no data"),
        }
    }

    /// Stores and atomics pass the L1 cache by, and asking for it can corrupt memory or hang.
    fn check_cache_policy(&self, instruction: &Instruction, cache: Cache) -> Result<(), Fault> {
        let is_about_l1 = || !self.cores.isa.features().glc_is_device_scope;
        if cache.dlc && self.cores.options.strict && !instruction.src[1].is_none() && is_about_l1()
        {
            return Err(Fault::strict("dlc-on-store", "a store or atomic has the DLC bit"));
        }
        Ok(())
    }
}
