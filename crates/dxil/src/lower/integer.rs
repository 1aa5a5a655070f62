//! The integer operations that DXIL lacks, or has only for 32 bits.

use scoria_ir::{Builder, Op, PackedDot, Type, Value};

use super::with_constant;

pub fn lower(b: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
    let (x, ty) = (args[0], b.ty(args[0]));
    let y = args.get(1).copied().unwrap_or_default();
    let is_zero = |value: Value| b.as_const(value) == Some(0) || b[value].op == Op::Undef;
    Some(match op {
        // Any result will do, and the validator refuses the division.
        Op::UDiv | Op::IDiv | Op::UMod | Op::IRem | Op::IMod if is_zero(y) => b.constant(ty, 0),
        Op::IMod => {
            let (rest, zero) = (b.alu(Op::IRem, args), b.constant(ty, 0));
            let signs = b.xor(rest, y);
            let (signs_differ, is_inexact) = (b.ilt(signs, zero), b.ine(rest, zero));
            let (must_move, moved) = (b.and(signs_differ, is_inexact), b.iadd(rest, y));
            b.select(must_move, moved, rest)
        }
        Op::UMulHigh | Op::IMulHigh => high_product(b, x, y, op == Op::IMulHigh),
        Op::UAddSat => {
            let room = b.not(x);
            let addend = b.umin(y, room);
            b.iadd(x, addend)
        }
        Op::USubSat => {
            let larger = b.umax(x, y);
            b.isub(larger, y)
        }
        Op::IAddSat => {
            let sum = b.iadd(x, y);
            let [from_x, from_y] = [x, y].map(|term| b.xor(sum, term));
            let from_both = b.and(from_x, from_y);
            let overflows = with_constant(b, Op::ILt, from_both, 0);
            let sign = sign_of(b, x);
            let limit = b.xor_imm(sign, ty.mask() >> 1);
            b.select(overflows, limit, sum)
        }
        _ if let Some(dot) = PackedDot::of(op) => {
            let mut sum = b.u32(0);
            for offset in (0..32).step_by(dot.bits as usize) {
                let (offset, count) = (b.u32(offset), b.u32(dot.bits));
                let [x, y] = [0, 1].map(|side| {
                    let field = if dot.signed[side] { Op::IBitfield } else { Op::UBitfield };
                    b.alu(field, &[args[side], offset, count])
                });
                let product = b.imul(x, y);
                sum = b.iadd(sum, product);
            }
            let terms = [sum, args[2]];
            lower(b, dot.addition(), &terms).unwrap_or_else(|| b.iadd(sum, args[2]))
        }
        Op::IFindMsb => {
            let sign = sign_of(b, x);
            let differing = b.xor(x, sign);
            on_dwords(b, Op::UFindMsb, differing)
        }
        Op::BitCount | Op::FindLsb | Op::UFindMsb | Op::BitReverse if ty != Type::B32 => {
            on_dwords(b, op, x)
        }
        _ => return None,
    })
}

/// All ones if `x` is negative, and otherwise zero.
fn sign_of(b: &mut Builder, x: Value) -> Value {
    with_constant(b, Op::IShr, x, (b.ty(x).bits() - 1).into())
}

fn high_product(b: &mut Builder, x: Value, y: Value, is_signed: bool) -> Value {
    let ty = b.ty(x);
    if ty != Type::B64 {
        let extend = if is_signed { Op::SignExtend } else { Op::ZeroExtend };
        let [x, y] = [x, y].map(|it| b.convert(extend, Type::scalar(2 * ty.bits()), it));
        let product = b.imul(x, y);
        return b.high(product);
    }
    let mut halves = |it| [b.and_imm(it, u32::MAX.into()), b.ushr_imm(it, 32)];
    let ([x_low, x_high], [y_low, y_high]) = (halves(x), halves(y));
    // Long multiplication, in which no sum can overflow.
    let lowest = b.imul(x_low, y_low);
    let mut product_with_carry = |x, y, below| {
        let (product, carry) = (b.imul(x, y), b.ushr_imm(below, 32));
        b.iadd(product, carry)
    };
    let first = product_with_carry(x_high, y_low, lowest);
    let highest = product_with_carry(x_high, y_high, first);
    let (second, kept) = (b.imul(x_low, y_high), b.and_imm(first, u32::MAX.into()));
    let middle = b.iadd(second, kept);
    let carry = b.ushr_imm(middle, 32);
    let unsigned = b.iadd(highest, carry);
    // A negative factor stands for itself plus 2⁶⁴, which added the other factor once too often.
    [[x, y], [y, x]].into_iter().filter(|_| is_signed).fold(unsigned, |high, [factor, other]| {
        let sign = sign_of(b, factor);
        let excess = b.and(sign, other);
        b.isub(high, excess)
    })
}

/// Counts, finds or reverses the bits of a value of any width.
pub fn on_dwords(b: &mut Builder, op: Op, x: Value) -> Value {
    let ty = b.ty(x);
    if ty != Type::B64 {
        let wide = b.resize_unsigned(Type::B32, x);
        let result = b.alu(op, &[wide]);
        if op != Op::BitReverse {
            return result;
        }
        let lowered = b.ushr_imm(result, (32 - ty.bits()).into());
        return b.resize_unsigned(ty, lowered);
    }
    let [low, high] = [b.low(x), b.high(x)].map(|half| b.alu(op, &[half]));
    // An index of -1 stays so, and is the largest without a sign and the least with one.
    let high_index = with_constant(b, Op::Or, high, 32);
    match op {
        Op::BitCount => b.iadd(low, high),
        Op::BitReverse => b.pack(high, low),
        Op::FindLsb => b.umin(low, high_index),
        _ => b.imax(low, high_index),
    }
}
