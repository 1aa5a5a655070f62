//! The functions of integers in OpenCL.std, at every width. Intel's extension gives some to shaders.

use scoria_ir::{Builder, Op, Type, Value};
use spirv::OpenclStd100Op as Cl;

use crate::alu::Component;
use crate::formulas::clamp;

pub fn of_intel(op: spirv::Op) -> Option<Cl> {
    use spirv::Op::*;
    Some(match op {
        UCountLeadingZerosINTEL => Cl::clz,
        UCountTrailingZerosINTEL => Cl::ctz,
        AbsISubINTEL => Cl::s_abs_diff,
        AbsUSubINTEL => Cl::u_abs_diff,
        IAddSatINTEL => Cl::s_add_sat,
        UAddSatINTEL => Cl::u_add_sat,
        IAverageINTEL => Cl::s_hadd,
        UAverageINTEL => Cl::u_hadd,
        IAverageRoundedINTEL => Cl::s_rhadd,
        UAverageRoundedINTEL => Cl::u_rhadd,
        ISubSatINTEL => Cl::s_sub_sat,
        USubSatINTEL => Cl::u_sub_sat,
        _ => return None,
    })
}

/// The number of operands, and how to compute a component.
pub fn rule(op: Cl) -> Option<(usize, Component)> {
    Some(match op {
        Cl::s_abs => (1, |b, x| b.iabs(x[0])),
        Cl::u_abs => (1, |_, x| x[0]),
        Cl::s_abs_diff => (2, |b, x| distance(b, [Op::IMax, Op::IMin], x)),
        Cl::u_abs_diff => (2, |b, x| distance(b, [Op::UMax, Op::UMin], x)),
        Cl::s_add_sat => (2, |b, x| b.alu(Op::IAddSat, x)),
        Cl::u_add_sat => (2, |b, x| b.alu(Op::UAddSat, x)),
        Cl::s_sub_sat => (2, |b, x| {
            // Complementing mirrors the range, and `!x + y` is `!(x - y)`.
            let mirrored = b.not(x[0]);
            let sum = b.alu(Op::IAddSat, &[mirrored, x[1]]);
            b.not(sum)
        }),
        Cl::u_sub_sat => (2, |b, x| b.alu(Op::USubSat, x)),
        Cl::s_hadd => (2, |b, x| mean(b, Op::IShr, [Op::And, Op::IAdd], x)),
        Cl::u_hadd => (2, |b, x| mean(b, Op::UShr, [Op::And, Op::IAdd], x)),
        Cl::s_rhadd => (2, |b, x| mean(b, Op::IShr, [Op::Or, Op::ISub], x)),
        Cl::u_rhadd => (2, |b, x| mean(b, Op::UShr, [Op::Or, Op::ISub], x)),
        Cl::s_clamp => (3, |b, x| clamp(b, [Op::IMax, Op::IMin], x)),
        Cl::u_clamp => (3, |b, x| clamp(b, [Op::UMax, Op::UMin], x)),
        Cl::s_max => (2, |b, x| b.imax(x[0], x[1])),
        Cl::u_max => (2, |b, x| b.umax(x[0], x[1])),
        Cl::s_min => (2, |b, x| b.imin(x[0], x[1])),
        Cl::u_min => (2, |b, x| b.umin(x[0], x[1])),
        Cl::clz => (1, |b, x| {
            let (top, highest) = (b.u32(b.ty(x[0]).bits() - 1), b.ufind_msb(x[0]));
            let count = b.isub(top, highest);
            b.resize_unsigned(b.ty(x[0]), count)
        }),
        Cl::ctz => (1, |b, x| {
            let lowest = b.find_lsb(x[0]);
            let count = b.umin_imm(lowest, b.ty(x[0]).bits().into());
            b.resize_unsigned(b.ty(x[0]), count)
        }),
        Cl::popcount => (1, |b, x| {
            let count = b.bit_count(x[0]);
            b.resize_unsigned(b.ty(x[0]), count)
        }),
        Cl::s_mul_hi => (2, |b, x| multiply_add(b, Op::IMulHigh, x)),
        Cl::u_mul_hi => (2, |b, x| multiply_add(b, Op::UMulHigh, x)),
        Cl::s_mad_hi => (3, |b, x| multiply_add(b, Op::IMulHigh, x)),
        Cl::u_mad_hi => (3, |b, x| multiply_add(b, Op::UMulHigh, x)),
        Cl::s_mul24 => (2, |b, x| multiply_24(b, Op::IMul24, x)),
        Cl::u_mul24 => (2, |b, x| multiply_24(b, Op::UMul24, x)),
        Cl::s_mad24 => (3, |b, x| multiply_24(b, Op::IMul24, x)),
        Cl::u_mad24 => (3, |b, x| multiply_24(b, Op::UMul24, x)),
        Cl::s_mad_sat => (3, |b, x| saturated_multiply_add(b, true, x)),
        Cl::u_mad_sat => (3, |b, x| saturated_multiply_add(b, false, x)),
        Cl::rotate => (2, rotate),
        // Nothing is wider than 64 bits, so there the result's type is refused.
        Cl::s_upsample | Cl::u_upsample => {
            (2, |b, x| if b.ty(x[0]) == Type::B64 { b.bool(false) } else { b.pack(x[1], x[0]) })
        }
        _ => return None,
    })
}

fn distance(b: &mut Builder, extremes: [Op; 2], x: &[Value]) -> Value {
    let [most, least] = extremes.map(|op| b.alu(op, x));
    b.isub(most, least)
}

/// A sum is twice the common bits plus the differing ones, and also twice all the bits minus them.
fn mean(b: &mut Builder, shift: Op, [gather, correct]: [Op; 2], x: &[Value]) -> Value {
    let (gathered, differing, one) = (b.alu(gather, x), b.xor(x[0], x[1]), b.u32(1));
    let half = b.alu(shift, &[differing, one]);
    b.alu(correct, &[gathered, half])
}

/// The product of two operands, plus the third if there is one.
fn multiply_add(b: &mut Builder, multiply: Op, x: &[Value]) -> Value {
    let product = b.alu(multiply, &x[..2]);
    x.get(2).map_or(product, |&addend| b.iadd(product, addend))
}

fn multiply_24(b: &mut Builder, multiply: Op, x: &[Value]) -> Value {
    multiply_add(b, if b.ty(x[0]) == Type::B32 { multiply } else { Op::IMul }, x)
}

/// The exact result fits if its upper half only extends its lower one.
fn saturated_multiply_add(b: &mut Builder, signed: bool, x: &[Value]) -> Value {
    let ty = b.ty(x[0]);
    let extension = |b: &mut Builder, x| {
        let top = b.u32(ty.bits() - 1);
        if signed { b.ishr(x, top) } else { b.constant(ty, 0) }
    };
    let low = multiply_add(b, Op::IMul, x);
    let (carries, addend) = (b.ult(low, x[2]), extension(b, x[2]));
    let high =
        multiply_add(b, if signed { Op::IMulHigh } else { Op::UMulHigh }, &[x[0], x[1], addend]);
    let carry = b.bool_to_int(ty, carries);
    let (high, expected) = (b.iadd(high, carry), extension(b, low));
    let (fits, sign) = (b.ieq(high, expected), extension(b, high));
    let limit = b.xor_imm(sign, ty.mask() >> u32::from(signed));
    b.select(fits, low, limit)
}

/// To the left, which is to the right by the negated count.
fn rotate(b: &mut Builder, x: &[Value]) -> Value {
    let left = b.resize_unsigned(Type::B32, x[1]);
    let right = b.ineg(left);
    match b.ty(x[0]) {
        Type::B32 => b.funnel_shift(x[0], x[0], right),
        Type::B64 => {
            let (low, high, whole_half) = (b.low(x[0]), b.high(x[0]), b.and_imm(right, 32));
            let swaps = b.ine_imm(whole_half, 0);
            let (low, high) = (b.select(swaps, high, low), b.select(swaps, low, high));
            let (low, high) = (b.funnel_shift(high, low, right), b.funnel_shift(low, high, right));
            b.pack(low, high)
        }
        _ => {
            let (upper, lower) = (b.shl(x[0], left), b.ushr(x[0], right));
            b.or(upper, lower)
        }
    }
}
