//! Arithmetic, logic, comparisons, conversions and derivatives, one component at a time.

use scoria_ir::{Builder, Direction, Flags, Op as Ir, Type, Value, Values};
use spirv::{FPRoundingMode, Op};

use crate::error::{MISMATCH, Result, ensure};
use crate::integer_functions;
use crate::modes::width_index;
use crate::reader::{Reader, Shape};
use crate::words::Instruction;

/// What an instruction's first operand must hold.
#[derive(Clone, Copy)]
pub enum Class {
    Bool,
    Integer,
    Float,
}

/// Computes one component from the operands' components.
pub type Component = fn(&mut Builder, &[Value]) -> Value;

fn is_derivative(op: Op) -> bool {
    use Op::*;
    matches!(op, DPdx | DPdy | Fwidth | DPdxFine | DPdyFine | FwidthFine)
        || matches!(op, DPdxCoarse | DPdyCoarse | FwidthCoarse)
}

/// The instructions whose operands all have one type, with their class and number of operands.
fn component_rule(op: Op) -> Option<(Class, usize, Component)> {
    use Class::*;
    Some(match op {
        Op::SNegate => (Integer, 1, |b, x| b.ineg(x[0])),
        Op::Not => (Integer, 1, |b, x| b.not(x[0])),
        Op::BitReverse => (Integer, 1, |b, x| b.bit_reverse(x[0])),
        Op::IAdd => (Integer, 2, |b, x| b.iadd(x[0], x[1])),
        Op::ISub => (Integer, 2, |b, x| b.isub(x[0], x[1])),
        Op::IMul => (Integer, 2, |b, x| b.imul(x[0], x[1])),
        Op::UDiv => (Integer, 2, |b, x| b.udiv(x[0], x[1])),
        Op::SDiv => (Integer, 2, |b, x| b.alu(Ir::IDiv, x)),
        Op::UMod => (Integer, 2, |b, x| b.umod(x[0], x[1])),
        Op::SRem => (Integer, 2, |b, x| b.alu(Ir::IRem, x)),
        Op::SMod => (Integer, 2, |b, x| b.alu(Ir::IMod, x)),
        Op::BitwiseAnd => (Integer, 2, |b, x| b.and(x[0], x[1])),
        Op::BitwiseOr => (Integer, 2, |b, x| b.or(x[0], x[1])),
        Op::BitwiseXor => (Integer, 2, |b, x| b.xor(x[0], x[1])),
        Op::IEqual => (Integer, 2, |b, x| b.ieq(x[0], x[1])),
        Op::INotEqual => (Integer, 2, |b, x| b.ine(x[0], x[1])),
        Op::ULessThan => (Integer, 2, |b, x| b.ult(x[0], x[1])),
        Op::UGreaterThan => (Integer, 2, |b, x| b.ult(x[1], x[0])),
        Op::UGreaterThanEqual => (Integer, 2, |b, x| b.uge(x[0], x[1])),
        Op::ULessThanEqual => (Integer, 2, |b, x| b.uge(x[1], x[0])),
        Op::SLessThan => (Integer, 2, |b, x| b.ilt(x[0], x[1])),
        Op::SGreaterThan => (Integer, 2, |b, x| b.ilt(x[1], x[0])),
        Op::SGreaterThanEqual => (Integer, 2, |b, x| b.ige(x[0], x[1])),
        Op::SLessThanEqual => (Integer, 2, |b, x| b.ige(x[1], x[0])),
        Op::IMul32x16INTEL => (Integer, 2, |b, x| times_low_half(b, Builder::resize_signed, x)),
        Op::UMul32x16INTEL => (Integer, 2, |b, x| times_low_half(b, Builder::resize_unsigned, x)),
        Op::LogicalNot => (Bool, 1, |b, x| b.not(x[0])),
        Op::LogicalAnd => (Bool, 2, |b, x| b.and(x[0], x[1])),
        Op::LogicalOr => (Bool, 2, |b, x| b.or(x[0], x[1])),
        Op::LogicalNotEqual => (Bool, 2, |b, x| b.xor(x[0], x[1])),
        Op::LogicalEqual => (Bool, 2, |b, x| negated(b, Ir::Xor, x[0], x[1])),
        Op::FNegate => (Float, 1, |b, x| change_sign(b, Ir::FNeg, x[0])),
        Op::FAdd => (Float, 2, |b, x| b.fadd(x[0], x[1])),
        Op::FSub => (Float, 2, |b, x| b.fsub(x[0], x[1])),
        Op::FMul => (Float, 2, |b, x| b.fmul(x[0], x[1])),
        Op::FmaKHR => (Float, 3, |b, x| strictly(b, |b| b.ffma(x[0], x[1], x[2]))),
        Op::FDiv => (Float, 2, |b, x| b.fdiv(x[0], x[1])),
        Op::FRem => (Float, 2, |b, x| remainder(b, Ir::FTrunc, x[0], x[1])),
        Op::FMod => (Float, 2, |b, x| remainder(b, Ir::FFloor, x[0], x[1])),
        Op::QuantizeToF16 => (Float, 1, |b, x| quantize(b, x[0])),
        Op::IsNan => (Float, 1, |b, x| strictly(b, |b| b.fne(x[0], x[0]))),
        Op::IsInf => (Float, 1, |b, x| {
            let (size, infinity) = (b.fabs(x[0]), b.float(b.ty(x[0]), f64::INFINITY));
            strictly(b, |b| b.feq(size, infinity))
        }),
        Op::FOrdEqual => (Float, 2, |b, x| b.feq(x[0], x[1])),
        Op::FUnordNotEqual => (Float, 2, |b, x| b.fne(x[0], x[1])),
        Op::FOrdLessThan => (Float, 2, |b, x| b.flt(x[0], x[1])),
        Op::FOrdGreaterThan => (Float, 2, |b, x| b.flt(x[1], x[0])),
        Op::FOrdGreaterThanEqual => (Float, 2, |b, x| b.fge(x[0], x[1])),
        Op::FOrdLessThanEqual => (Float, 2, |b, x| b.fge(x[1], x[0])),
        Op::FUnordGreaterThanEqual => (Float, 2, |b, x| negated(b, Ir::FLt, x[0], x[1])),
        Op::FUnordLessThanEqual => (Float, 2, |b, x| negated(b, Ir::FLt, x[1], x[0])),
        Op::FUnordLessThan => (Float, 2, |b, x| negated(b, Ir::FGe, x[0], x[1])),
        Op::FUnordGreaterThan => (Float, 2, |b, x| negated(b, Ir::FGe, x[1], x[0])),
        Op::FOrdNotEqual => (Float, 2, less_or_greater),
        Op::FUnordEqual => (Float, 2, |b, x| {
            let differ = less_or_greater(b, x);
            b.not(differ)
        }),
        Op::DPdx | Op::DPdxCoarse => (Float, 1, |b, x| derivative(b, Ir::DdxCoarse, x[0])),
        Op::DPdy | Op::DPdyCoarse => (Float, 1, |b, x| derivative(b, Ir::DdyCoarse, x[0])),
        Op::DPdxFine => (Float, 1, |b, x| derivative(b, Ir::DdxFine, x[0])),
        Op::DPdyFine => (Float, 1, |b, x| derivative(b, Ir::DdyFine, x[0])),
        Op::Fwidth | Op::FwidthCoarse => {
            (Float, 1, |b, x| width(b, [Ir::DdxCoarse, Ir::DdyCoarse], x[0]))
        }
        Op::FwidthFine => (Float, 1, |b, x| width(b, [Ir::DdxFine, Ir::DdyFine], x[0])),
        _ => {
            let (arity, compute) = integer_functions::rule(integer_functions::of_intel(op)?)?;
            (Integer, arity, compute)
        }
    })
}

fn times_low_half(
    b: &mut Builder,
    extend: fn(&mut Builder, Type, Value) -> Value,
    x: &[Value],
) -> Value {
    let half = b.resize_unsigned(Type::B16, x[1]);
    let factor = extend(b, b.ty(x[0]), half);
    b.imul(x[0], factor)
}

/// Builds arithmetic that must stay exactly as written.
pub fn strictly<T>(b: &mut Builder, build: impl FnOnce(&mut Builder) -> T) -> T {
    let outer = b.float_flags;
    b.float_flags |= Flags::EXACT | Flags::SPECIAL_VALUES;
    let result = build(b);
    b.float_flags = outer;
    result
}

/// The IR's sign changes touch one bit, whereas SPIR-V's are arithmetic, and flush denormals when asked to.
pub fn change_sign(b: &mut Builder, op: Ir, x: Value) -> Value {
    let changed = b.alu(op, &[x]);
    if b.float_flags.contains(Flags::FLUSHES) { b.fmul_imm(changed, 1.0) } else { changed }
}

/// Rounds to the nearest half-precision number in a shader whose own mode rounds toward zero.
fn nearest_half(b: &mut Builder, x: Value) -> Value {
    let ty = b.ty(x);
    let below = b.convert_toward(Some(Direction::Zero), Ir::FToF, Type::B16, x);
    let above = b.iadd_imm(below, 1);
    let [low, high] = [below, above].map(|half| {
        let wide = b.convert(Ir::FToF, ty, half);
        b.fabs(wide)
    });
    // Infinity stands for the power of two that would come next.
    let next_power = b.float(ty, 65536.0);
    let high = b.fmin(high, next_power);
    let sum = b.fadd(low, high);
    let (size, middle, last_bit) = (b.fabs(x), b.fmul_imm(sum, 0.5), b.and_imm(below, 1));
    let (is_past, has_reached, is_odd) =
        (b.flt(middle, size), b.fge(size, middle), b.ine_imm(last_bit, 0));
    let rounds_up = b.select(is_odd, has_reached, is_past);
    b.select(rounds_up, above, below)
}

fn negated(b: &mut Builder, op: Ir, x: Value, y: Value) -> Value {
    let opposite = b.alu(op, &[x, y]);
    b.not(opposite)
}

pub fn less_or_greater(b: &mut Builder, x: &[Value]) -> Value {
    let (less, greater) = (b.flt(x[0], x[1]), b.flt(x[1], x[0]));
    b.or(less, greater)
}

fn remainder(b: &mut Builder, rounding: Ir, x: Value, y: Value) -> Value {
    let quotient = b.fdiv(x, y);
    let whole = b.alu(rounding, &[quotient]);
    let multiple = b.fmul(y, whole);
    b.fsub(x, multiple)
}

/// Rounds to half precision, with results too small to be normal going to a signed zero.
fn quantize(b: &mut Builder, x: Value) -> Value {
    let ty = b.ty(x);
    strictly(b, |b| {
        let half = b.convert(Ir::FToF, Type::B16, x);
        let rounded = b.convert(Ir::FToF, ty, half);
        let (size, least_normal) = (b.fabs(x), b.float(ty, 2f64.powi(-14)));
        let (is_tiny, zero) = (b.flt(size, least_normal), b.and_imm(x, ty.sign_bit()));
        b.select(is_tiny, zero, rounded)
    })
}

fn derivative(b: &mut Builder, op: Ir, x: Value) -> Value {
    let single = b.convert(Ir::FToF, Type::B32, x);
    let slope = b.alu(op, &[single]);
    b.convert(Ir::FToF, b.ty(x), slope)
}

fn width(b: &mut Builder, axes: [Ir; 2], x: Value) -> Value {
    let [across, down] = axes.map(|op| {
        let slope = derivative(b, op, x);
        b.fabs(slope)
    });
    b.fadd(across, down)
}

/// The low `count` bits set, where the count may be the whole width.
fn low_mask(b: &mut Builder, ty: Type, count: Value) -> Value {
    let (one, ones) = (b.constant(ty, 1), b.constant(ty, u64::MAX));
    let bit = b.shl(one, count);
    let (partial, is_partial) = (b.iadd(bit, ones), b.ult_imm(count, ty.bits().into()));
    b.select(is_partial, partial, ones)
}

fn extract_field(b: &mut Builder, signed: bool, base: Value, offset: Value, count: Value) -> Value {
    let ty = b.ty(base);
    if ty == Type::B32 {
        let field =
            b.alu(if signed { Ir::IBitfield } else { Ir::UBitfield }, &[base, offset, count]);
        let is_partial = b.ult_imm(count, 32);
        return b.select(is_partial, field, base);
    }
    let bits = b.u32(ty.bits());
    let unused = b.isub(bits, count);
    let above = b.isub(unused, offset);
    let at_top = b.shl(base, above);
    let field = b.alu(if signed { Ir::IShr } else { Ir::UShr }, &[at_top, unused]);
    let (is_empty, zero) = (b.ieq_imm(count, 0), b.constant(ty, 0));
    b.select(is_empty, zero, field)
}

impl Reader<'_> {
    pub fn classed(&self, id: u32, class: Class) -> Result<(Shape, Values)> {
        match class {
            Class::Float => self.floats(id),
            Class::Integer => self.integers(id),
            Class::Bool => self
                .numbers(id)
                .and_then(|found| ensure(found.0.scalar == Type::BOOL, MISMATCH).map(|()| found)),
        }
    }

    /// Applies `rule` to each component of the `arity` operands that start at word `first`.
    pub fn componentwise(
        &mut self,
        inst: Instruction<'_>,
        first: usize,
        rule: (Class, usize, Component),
    ) -> Result<()> {
        let (class, arity, compute) = rule;
        let (shape, mut results) = self.classed(inst.word(first)?, class)?;
        let mut others = [Values::new(), Values::new()];
        for operand in 1..arity {
            others[operand - 1] = self.shaped(inst.word(first + operand)?, shape)?;
        }
        self.set_float_flags(inst.word(1)?, shape.scalar);
        for (component, result) in results.iter_mut().enumerate() {
            let other =
                |operand: usize| others[operand].get(component).copied().unwrap_or_default();
            *result = compute(&mut self.b, &[*result, other(0), other(1)][..arity]);
        }
        self.set_result(inst, &results)
    }

    pub fn alu_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        if inst.op == Op::IAdd && self.decorations.of(inst.word(1)?).no_unsigned_wrap {
            return self.componentwise(
                inst,
                2,
                (Class::Integer, 2, |b, x| b.iadd_no_wrap(x[0], x[1])),
            );
        }
        if let Some(rule) = component_rule(inst.op) {
            if is_derivative(inst.op) {
                self.require_quads()?;
            }
            return self.componentwise(inst, 2, rule);
        }
        let results = match inst.op {
            Op::ShiftLeftLogical => self.shift(inst, Ir::Shl)?,
            Op::ShiftRightLogical => self.shift(inst, Ir::UShr)?,
            Op::ShiftRightArithmetic => self.shift(inst, Ir::IShr)?,
            Op::Any | Op::All => {
                let op = if inst.op == Op::Any { Ir::Or } else { Ir::And };
                let parts = self.classed(inst.word(2)?, Class::Bool)?.1;
                parts.into_iter().reduce(|x, y| self.b.alu(op, &[x, y])).into_iter().collect()
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.extended(inst)?
            }
            Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => {
                self.bit_field(inst)?
            }
            Op::BitCount => self.count_bits(inst, 2, Ir::BitCount)?,
            Op::Bitcast | Op::ConvertPtrToU | Op::ConvertUToPtr => self.bitcast(inst)?,
            _ => self.conversion(inst)?,
        };
        self.set_result(inst, &results)
    }

    fn shift(&mut self, inst: Instruction<'_>, op: Ir) -> Result<Values> {
        let (values, counts) = (self.integers(inst.word(2)?)?.1, self.integers(inst.word(3)?)?.1);
        let shift = |(value, count)| {
            let count = self.b.resize_unsigned(Type::B32, count);
            self.b.alu(op, &[value, count])
        };
        Ok(values.into_iter().zip(counts).map(shift).collect())
    }

    /// An operation that gives a 32-bit count, at the width of the instruction's result.
    pub fn count_bits(&mut self, inst: Instruction<'_>, operand: usize, op: Ir) -> Result<Values> {
        let (values, ty) = (self.integers(inst.word(operand)?)?.1, self.result_shape(inst)?.scalar);
        ensure(ty != Type::BOOL, MISMATCH)?;
        let count = |value| {
            let count = self.b.alu(op, &[value]);
            self.b.resize_signed(ty, count)
        };
        Ok(values.into_iter().map(count).collect())
    }

    /// The instructions that give a struct of a low and a high part.
    fn extended(&mut self, inst: Instruction<'_>) -> Result<Values> {
        let (shape, xs) = self.integers(inst.word(2)?)?;
        let ys = self.shaped(inst.word(3)?, shape)?;
        let b = &mut self.b;
        let both = |(x, y)| match inst.op {
            Op::IAddCarry => {
                let sum = b.iadd(x, y);
                let carry = b.ult(sum, x);
                (sum, b.bool_to_int(shape.scalar, carry))
            }
            Op::ISubBorrow => {
                let borrow = b.ult(x, y);
                (b.isub(x, y), b.bool_to_int(shape.scalar, borrow))
            }
            Op::UMulExtended => (b.imul(x, y), b.umul_high(x, y)),
            _ => (b.imul(x, y), b.imul_high(x, y)),
        };
        let (mut low, high): (Values, Values) = xs.into_iter().zip(ys).map(both).unzip();
        low.extend(high);
        Ok(low)
    }

    fn bit_field(&mut self, inst: Instruction<'_>) -> Result<Values> {
        let (shape, bases) = self.integers(inst.word(2)?)?;
        let first = if inst.op == Op::BitFieldInsert { 4 } else { 3 };
        let (offset, count) = (self.index(inst.word(first)?)?, self.index(inst.word(first + 1)?)?);
        if inst.op != Op::BitFieldInsert {
            let signed = inst.op == Op::BitFieldSExtract;
            return Ok(bases
                .into_iter()
                .map(|base| extract_field(&mut self.b, signed, base, offset, count))
                .collect());
        }
        let fields = self.shaped(inst.word(3)?, shape)?;
        let b = &mut self.b;
        let ones = low_mask(b, shape.scalar, count);
        let inside = b.shl(ones, offset);
        let outside = b.not(inside);
        let insert = |(base, field)| {
            let shifted = b.shl(field, offset);
            let (new, old) = (b.and(shifted, inside), b.and(base, outside));
            b.or(new, old)
        };
        Ok(bases.into_iter().zip(fields).map(insert).collect())
    }

    fn bitcast(&mut self, inst: Instruction<'_>) -> Result<Values> {
        let result = self.ty(inst.word(0)?)?;
        let parts = self.flat(inst.word(2)?)?;
        ensure(
            matches!(self.types[result].scalars, 1..=16) && matches!(parts.len(), 1..=16),
            MISMATCH,
        )?;
        let (from, to) = (self.b.ty(parts[0]), self.scalar_types(result)?[0]);
        ensure(
            from != Type::BOOL
                && to != Type::BOOL
                && parts.iter().all(|&part| self.b.ty(part) == from),
            MISMATCH,
        )?;
        if inst.op == Op::Bitcast {
            return Ok(self.b.regroup(&parts, to));
        }
        Ok(Values::from_elem(self.b.resize_unsigned(to, parts[0]), 1))
    }

    fn conversion(&mut self, inst: Instruction<'_>) -> Result<Values> {
        let (class, op, least_bits) = match inst.op {
            Op::ConvertFToU => (Class::Float, Ir::FToU, 8),
            Op::ConvertFToS => (Class::Float, Ir::FToI, 8),
            Op::ConvertUToF => (Class::Integer, Ir::UToF, 16),
            Op::ConvertSToF => (Class::Integer, Ir::IToF, 16),
            Op::UConvert => (Class::Integer, Ir::ZeroExtend, 8),
            Op::SConvert => (Class::Integer, Ir::SignExtend, 8),
            Op::FConvert => (Class::Float, Ir::FToF, 16),
            _ => return Err(inst.unsupported()),
        };
        let ((from, values), to) =
            (self.classed(inst.word(2)?, class)?, self.result_shape(inst)?.scalar);
        ensure(to.bits() >= least_bits, MISMATCH)?;
        let mode_truncates =
            self.shader.float_controls[width_index(to.bits())].round_toward_zero == Some(true);
        let rounding = self.decorations.of(inst.word(1)?).rounding;
        let toward_zero = rounding.map_or(mode_truncates, |mode| mode == FPRoundingMode::RTZ);
        let op = match op {
            Ir::ZeroExtend | Ir::SignExtend if to.bits() < from.scalar.bits() => Ir::Truncate,
            _ => op,
        };
        self.set_float_flags(
            inst.word(1)?,
            if matches!(class, Class::Float) { from.scalar } else { to },
        );
        if rounding.is_some() {
            self.b.float_flags |= Flags::EXACT;
        }
        if inst.op == Op::FConvert {
            self.b.float_flags |= self.entry.float_flags(to);
        }
        let toward = (op == Ir::FToF && toward_zero).then_some(Direction::Zero);
        if op == Ir::FToF && !toward_zero && to == Type::B16 && from.scalar != to && mode_truncates
        {
            return Ok(values
                .into_iter()
                .map(|value| strictly(&mut self.b, |b| nearest_half(b, value)))
                .collect());
        }
        Ok(values.into_iter().map(|value| self.b.convert_toward(toward, op, to, value)).collect())
    }
}
