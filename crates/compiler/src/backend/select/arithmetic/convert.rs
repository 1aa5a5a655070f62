//! Changes of width, and conversions between integers and floats.

use scoria_ir::{Direction, Op as IrOp, Rounding, Value};
use scoria_isa::Opcode::*;
use scoria_isa::{Condition, Type};

use super::Arithmetic;
use crate::backend::emit::Pair;
use crate::backend::emit::double;
use crate::backend::mir::Operand;

impl Arithmetic<'_, '_> {
    pub(super) fn conversion(&mut self, value: Value, args: &[Value]) {
        use IrOp::*;
        let op = self.body[value].op;
        let (from, to) = (self.values.bits(args[0]), self.values.bits(value));
        let result = match op {
            ZeroExtend | SignExtend => {
                let low = self.values.extended(self.e, args[0], op == SignExtend);
                if to == 64 && op == SignExtend {
                    self.values.pair_mut(value)[1] = self.e.sign(low);
                }
                low
            }
            Truncate => self.values.get(args[0]),
            High if from == 64 => self.values.pair(args[0])[1],
            High => self.e.shift_right(self.values.get(args[0]), to.into(), false),
            Pack if to == 64 => {
                *self.values.pair_mut(value) = [self.values.get(args[0]), self.values.get(args[1])];
                return self.values.prepare_tuple(self.e, value);
            }
            Pack => self.e.pack(self.values.get(args[0]), self.values.get(args[1]), from),
            FToF if (from, to) == (32, 16)
                && let Some(half) =
                    self.narrowed_in_place(value, args[0]).or_else(|| self.half_dot(args[0])) =>
            {
                half
            }
            // A conversion's own rounding overrides the shader's, and makes it exact.
            FToF if to < from && self.is_exact(value) => {
                let source = self.values.float_source(self.e, args[0]);
                let nearest = self.e.float_mode().rounding_toward(Option::None);
                self.e.in_mode(nearest, |e| e.resize_float(source, from, to, false))
            }
            FToF => {
                let source = self.values.float_source(self.e, args[0]);
                self.e.resize_float(source, from, to, false)
            }
            FToFDirected | IToFDirected | UToFDirected => self.directed(value, args[0]),
            FToI | FToU | FToISat | FToUSat => {
                let (signed, saturates) =
                    (matches!(op, FToI | FToISat), matches!(op, FToISat | FToUSat));
                if to == 64 {
                    *self.values.pair_mut(value) = self.float_to_wide(args[0], signed, saturates);
                    return;
                }
                // The chip's own conversions saturate at 32 bits.
                let (integer, most) =
                    (self.float_to_integer(args[0], signed), u32::MAX >> (32 - to));
                match saturates && to < 32 {
                    true if signed => {
                        self.e.valu(VMed3I32, &[integer, (!(most / 2)).into(), (most / 2).into()])
                    }
                    true => self.e.valu(VMinU32, &[integer, most.into()]),
                    false => integer,
                }
            }
            _ => self.e.integer_to_float(self.values.pair(args[0]), from, to, op == IToF),
        };
        self.values.set_split(self.e, value, result);
    }

    /// Rounding twice in one direction gives what rounding once would, so these may go in steps.
    fn directed(&mut self, value: Value, source: Value) -> Operand {
        let (inst, from, to) =
            (self.body[value], self.values.bits(source), self.values.bits(value));
        let (toward, signed) = (Rounding::from(inst.imm).toward, inst.op == IrOp::IToFDirected);
        let float =
            (inst.op == IrOp::FToFDirected).then(|| self.values.float_source(self.e, source));
        if let (Some(a), Direction::Zero) = (float, toward) {
            return self.e.resize_float(a, from, to, true);
        }
        let integer = self.values.pair(source);
        let mut mode = self.e.float_mode().rounding_toward(Some(toward));
        if float.is_some() && (from, to) == (64, 16) {
            mode = mode.keeping_single_denormals();
        }
        self.e.in_mode(mode, |e| {
            let (mut a, mut bits) = match float {
                Some(a) => (a, from),
                None => (e.integer_to_float(integer, from, from.max(to), signed), from.max(to)),
            };
            while bits > to {
                a = e.valu(if bits == 64 { VCvtF32F64 } else { VCvtF16F32 }, &[a]);
                bits /= 2;
            }
            a
        })
    }

    fn float_to_integer(&mut self, source: Value, signed: bool) -> Operand {
        let (mut a, bits) = (self.values.float_source(self.e, source), self.values.bits(source));
        if bits == 16 {
            a = self.e.float_op(VCvtF32F16, &[a]);
        }
        let opcodes = if bits == 64 { [VCvtU32F64, VCvtI32F64] } else { [VCvtU32F32, VCvtI32F32] };
        self.e.float_op(opcodes[usize::from(signed)], &[a])
    }

    fn float_to_wide(&mut self, source: Value, signed: bool, saturates: bool) -> Pair {
        let (mut a, bits) = (self.values.float_source(self.e, source), self.values.bits(source));
        if bits < 64 {
            a = self.e.resize_float(a, bits, 64, false);
        }
        let whole = self.e.valu(VTruncF64, &[a]);
        let high = self.e.valu(VMulF64, &[whole, double(2f64.powi(-32))]);
        let high = self.e.valu(VFloorF64, &[high]);
        let low = self.e.valu(VFmaF64, &[high, double(-(2f64.powi(32))), whole]);
        let mut low = self.e.valu(VCvtU32F64, &[low]);
        if saturates {
            let limits =
                if signed { [-(2f64.powi(63)), 2f64.powi(63)] } else { [0.0, 2f64.powi(64)] };
            let is_under = self.e.compare(Type::F64, Condition::Lt, whole, double(limits[0]));
            low = self.e.choose(is_under, Operand::ZERO, low);
            let is_over = self.e.compare(Type::F64, Condition::Ge, whole, double(limits[1]));
            low = self.e.choose(is_over, Operand::ONES, low);
        }
        [low, self.e.valu(if signed { VCvtI32F64 } else { VCvtU32F64 }, &[high])]
    }
}
