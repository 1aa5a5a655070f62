//! Loads by the scalar unit.

use scoria_hw::descriptor::UNBOUND_BIT;
use scoria_ir::{Access, Body, Value};
use scoria_isa::Opcode;

use super::Accesses;
use crate::abi::File;
use crate::amd::{Target, Transfer};
use crate::backend::emit::{Dwords, Emitter};
use crate::backend::memory_opcodes as opcodes;
use crate::backend::mir::{Flags, Operand};

/// Whether the scalar unit can do this load of constant memory, given a uniform address.
pub fn suits_scalar_unit(body: &Body, load: Value) -> bool {
    let (transfer, args) = (Transfer::from(body[load].imm), body.args(load));
    matches!(transfer.target, Target::Buffer | Target::Global)
        && transfer.align >= 4
        // The unit reads whole dwords.
        && (body.ty(load).bytes().is_multiple_of(4) || !transfer.access.contains(Access::CHECKED))
        && args[1].is_none()
        && args[3].is_none()
        && !transfer.access.intersects(Access::COHERENT | Access::VOLATILE)
}

/// A scalar load adds an unsigned register to its base, so one base serves every pointer of which only
/// the lower half is passed. If no load wants it, it is dead code.
#[derive(Clone, Copy)]
pub struct Window {
    high: Operand,
    /// The address at which the 4 GiB with that upper half start.
    start: Operand,
}

impl Window {
    pub fn open(e: &mut Emitter, high: u32) -> Window {
        let ones = high.leading_ones();
        let start = if ones == high.count_ones() {
            e.salu(Opcode::SBfmB64, &[ones.into(), (64 - ones).into()])
        } else {
            e.tuple(File::Sgpr, &[Operand::ZERO, high.into()])
        };
        Window { high: high.into(), start }
    }
}

impl Accesses<'_, '_> {
    /// An address, or a buffer's descriptor, without [`UNBOUND_BIT`].
    fn twin_of(&mut self, base: Value) -> Operand {
        let dwords = self.values.dwords(base).iter().map(|&dword| self.e.in_sgpr(dword));
        let mut dwords: Dwords = dwords.collect();
        dwords[1] =
            self.e.salu(Opcode::SAndB32, &[dwords[1], (!(UNBOUND_BIT >> 32) as u32).into()]);
        self.e.tuple(File::Sgpr, &dwords)
    }

    pub(super) fn scalar_load(&mut self, value: Value, transfer: Transfer, args: &[Value]) {
        let (mut base, mut offset, mut constant) = (args[0], args[2], u32::from(transfer.offset));
        if transfer.target == Target::Global {
            let sum;
            (base, offset, sum) = self.split_address(base, offset, constant.into(), 0..1 << 19);
            constant = sum as u32;
        }
        // The unit drops the low two bits of each part of the address before it adds them.
        let (mut variable, mut constant) = self.split_offset(offset, constant, 1 << 20, false);
        if !constant.is_multiple_of(4) {
            (variable, constant) = (self.e.add(variable, constant.into()), 0);
        }
        let base = match (self.window, self.values.pair(base)) {
            (Some(Window { high, start }), [low, base_high])
                if transfer.target == Target::Global
                    && base_high == high
                    && variable == Operand::ZERO =>
            {
                variable = low;
                start
            }
            _ if transfer.may_be_unbound => self.twin_of(base),
            _ => self.values.scalar_tuple(self.e, base),
        };
        let variable = match self.e.in_sgpr(variable) {
            Operand::ZERO => Operand::UNDEFINED,
            scalar => self.e.tuple(File::Sgpr, &[scalar]),
        };
        let bytes = self.used_bytes(value, true);
        let mut components = Dwords::from_elem(Operand::ZERO, bytes.start as usize / 4);
        let mut at = bytes.start;
        while at < bytes.end {
            // Reading past the end is harmless only where a range check stops it, and no checker watches.
            let left = (bytes.end - at).div_ceil(4).min(16);
            let dwords = if transfer.target == Target::Buffer
                && !transfer.access.contains(Access::CHECKED)
            {
                left.next_power_of_two()
            } else {
                1 << left.ilog2()
            };
            let loaded = self.e.temp(File::Sgpr, dwords);
            let opcode = opcodes::scalar_load(transfer.target, dwords);
            self.emit_access(transfer.access, opcode, &[loaded], &[base, variable])
                .set(Flags::REORDER, constant + at);
            self.e.unpack(
                loaded,
                (bytes.end - at).min(dwords * 4),
                self.values.bits(value) / 8,
                &mut components,
            );
            at += dwords * 4;
        }
        self.pad_components(value, &mut components);
        self.values.set_dwords(value, &components);
    }
}
