//! Dot products of packed numbers. Each generation lacks some, which are made from the others.

use scoria_ir::{Op as IrOp, PackedDot, Value};
use scoria_isa::Opcode::{self, *};

use super::Arithmetic;
use crate::abi::File;
use crate::backend::mir::{Flags, Operand};

/// Flips the top bit of each byte. As signed bytes, it is four times -128.
const BYTE_SIGNS: u32 = 0x8080_8080;

impl Arithmetic<'_, '_> {
    pub(super) fn packed_dot(&mut self, dot: PackedDot, args: &[Value]) -> Operand {
        let [a, b, addend] = [0, 1, 2].map(|index| self.values.get(args[index]));
        if let Some(opcode) = self.dot_opcode(dot) {
            let [a, b] = if dot.bits == 16 { self.half_pairs(args) } else { [a, b] };
            let result = self.e.valu(opcode, &[a, b, addend]);
            let inst = self.e.last();
            inst.flags.set(Flags::CLAMP, dot.saturates);
            inst.imm = u32::from(dot.signed[0]) | u32::from(dot.signed[1]) << 1;
            return result;
        }
        let start = if dot.saturates { Operand::ZERO } else { addend };
        let sum = if dot.bits == 8 {
            // An unsigned byte is the signed one with its top bit flipped, plus 128.
            let flipped = self.e.xor(b, BYTE_SIGNS.into());
            let too_low = self.e.valu(VDot4I32I8, &[a, flipped, start]);
            let error = self.e.valu(VDot4I32I8, &[a, BYTE_SIGNS.into(), Operand::ZERO]);
            self.e.subtract(too_low, error)
        } else {
            let (signed, mut sum) = (dot.signed[0], start);
            for half in 0..2 {
                let [x, y] = [args[0], args[1]].map(|packed| self.half_of(packed, half, signed));
                sum = self.e.valu(if signed { VMadI32I24 } else { VMadU32U24 }, &[x, y, sum]);
            }
            sum
        };
        if dot.saturates { self.e.saturating(dot.addition(), 32, sum, addend) } else { sum }
    }

    fn dot_opcode(&self, dot: PackedDot) -> Option<Opcode> {
        let choices: &[Opcode] = match (dot.bits, dot.signed) {
            (8, [false, _]) => &[VDot4U32U8],
            (8, [_, true]) => &[VDot4I32I8, VDot4I32Iu8],
            (8, _) => &[VDot4I32Iu8],
            (_, [false, _]) => &[VDot2U32U16],
            _ => &[VDot2I32I16],
        };
        choices.iter().copied().find(|&opcode| self.e.has(opcode))
    }

    fn half_of(&mut self, packed: Value, half: u32, signed: bool) -> Operand {
        if self.body[packed].op == IrOp::Pack {
            return self.values.extended(self.e, self.body.args(packed)[half as usize], signed);
        }
        self.e.bitfield([self.values.get(packed), (16 * half).into(), 16.into()], signed)
    }

    /// Two pairs of 16-bit numbers. A constant pair goes through a register, since an instruction reads an inline
    /// constant as one number.
    fn half_pairs(&mut self, args: &[Value]) -> [Operand; 2] {
        [args[0], args[1]].map(|arg| match self.values.get(arg) {
            pair if pair.is_register() => pair,
            constant => self.e.in_vgpr(constant),
        })
    }

    pub(super) fn float_dot(&mut self, args: &[Value]) -> Operand {
        let ([a, b], sum) = (self.half_pairs(args), self.values.get(args[2]));
        self.e.valu(VDot2F32F16, &[a, b, sum])
    }

    /// A dot product that starts from a half float and is narrowed to one again.
    pub(super) fn half_dot(&mut self, single: Value) -> Option<Operand> {
        let args = self.values.sole_use(single, IrOp::FDot2x16)?;
        let &[sum] = self.body.args(args[2]) else { return None };
        let is_widened = self.body[args[2]].op == IrOp::FToF && self.values.bits(sum) == 16;
        if !is_widened || !self.e.has(VDot2F16F16) {
            return None;
        }
        let [a, b] = self.half_pairs(args);
        let (sum, result) = (self.e.in_vgpr(self.values.get(sum)), self.e.temp(File::Vgpr, 1));
        // Written as it is, since this instruction cannot read an upper half.
        self.e.emit(VDot2F16F16, &[result], &[a, b, sum]);
        Some(result)
    }
}
