//! Dot products of narrow numbers, which the chip takes packed in dwords.

use scoria_ir::{Builder, Op as Ir, PackedDot, Type, Value, Values};
use spirv::Op;

use crate::error::{MISMATCH, Result, ensure};
use crate::reader::{Reader, Shape};
use crate::words::Instruction;

/// Packs components into dwords, with zeros after the last.
fn dwords(b: &mut Builder, mut parts: Values) -> Values {
    let ty = b.ty(parts[0]);
    let zero = b.constant(ty, 0);
    parts.resize(parts.len().next_multiple_of((32 / ty.bits()) as usize), zero);
    b.regroup(&parts, Type::B32)
}

impl Reader<'_> {
    pub fn integer_dot(&mut self, inst: Instruction<'_>) -> Result<()> {
        let ty = self.result_shape(inst)?.scalar;
        let (shape, mut left) = self.integers(inst.word(2)?)?;
        let mut right = self.shaped(inst.word(3)?, shape)?;
        let left_signed = !matches!(inst.op, Op::UDot | Op::UDotAccSat);
        let right_signed = matches!(inst.op, Op::SDot | Op::SDotAccSat);
        let saturates = matches!(inst.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat);
        let accumulator = if saturates { self.scalar(inst.word(4)?, ty)? } else { Value::NONE };
        ensure(ty != Type::BOOL, MISMATCH)?;
        let b = &mut self.b;
        if shape.len == 1 {
            ensure(shape.scalar == Type::B32, MISMATCH)?;
            (left, right) = (b.regroup(&left, Type::B8), b.regroup(&right, Type::B8));
        }
        let resize = |b: &mut Builder, signed, value| {
            if signed { b.resize_signed(ty, value) } else { b.resize_unsigned(ty, value) }
        };
        let bits = b.ty(left[0]).bits();
        let dot = PackedDot { bits, signed: [left_signed, right_signed], saturates: false };
        // Only the products of bytes are sure to add up within a dword.
        let packed = dot.op().filter(|_| bits == 8 || ty != Type::B64);
        let mut sum = b.constant(if packed.is_some() { Type::B32 } else { ty }, 0);
        if let Some(op) = packed {
            let (left, right) = (dwords(b, left), dwords(b, right));
            if let ([x], [y], true) = (&left[..], &right[..], saturates && ty == Type::B32)
                && let Some(op) = (PackedDot { saturates, ..dot }).op()
            {
                let total = b.alu(op, &[*x, *y, accumulator]);
                return self.set_result(inst, &[total]);
            }
            sum = left.into_iter().zip(right).fold(sum, |sum, (x, y)| b.alu(op, &[x, y, sum]));
            sum = resize(b, left_signed, sum);
        } else {
            for (x, y) in left.into_iter().zip(right) {
                let (x, y) = (resize(b, left_signed, x), resize(b, right_signed, y));
                let product = b.imul(x, y);
                sum = b.iadd(sum, product);
            }
        }
        if saturates {
            sum = b.alu(if left_signed { Ir::IAddSat } else { Ir::UAddSat }, &[sum, accumulator]);
        }
        self.set_result(inst, &[sum])
    }

    /// Two pairs of half floats, and a sum of 16 or 32 bits to add their products to.
    pub fn mixed_float_dot(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [_, id, left, right, sum] = inst.words()?;
        let pair = Shape::of(Type::B16, 2);
        let (left, right) = (self.shaped(left, pair)?, self.shaped(right, pair)?);
        let (shape, sum) = self.floats(sum)?;
        ensure(shape.len == 1, MISMATCH)?;
        self.set_float_flags(id, shape.scalar);
        let b = &mut self.b;
        let sum = b.convert(Ir::FToF, Type::B32, sum[0]);
        let args = [dwords(b, left)[0], dwords(b, right)[0], sum];
        let total = b.alu(Ir::FDot2x16, &args);
        let total = b.convert(Ir::FToF, shape.scalar, total);
        self.set_result(inst, &[total])
    }
}
