//! What each arithmetic operation computes. Constant folding and the interpreter both use this.
//!
//! Floats are computed in double precision and rounded once more, which for the basic operations on
//! narrower floats gives the correctly rounded result. Denormals are kept.

use std::cmp::Ordering;

use crate::{Direction, Flags, Inst, Op, PackedDot, Rounding, Type};

/// The result of an instruction for which [`Op::is_alu`] holds. `source` is the type of the first operand,
/// and operands are zero-extended.
pub fn evaluate(inst: &Inst, source: Type, args: [u64; 3]) -> u64 {
    let bits = match inst.op {
        Op::FToFDirected | Op::IToFDirected | Op::UToFDirected => directed(inst, source, args[0]),
        op if op.reads_floats() => float_operation(op, inst.ty, source, args),
        op => integer_operation(op, inst.ty, source, args),
    };
    bits & inst.ty.mask()
}

/// The same for an operation on two values of one type.
pub fn combine(op: Op, ty: Type, a: u64, b: u64) -> u64 {
    evaluate(&Inst::new(op, ty, 0), ty, [a, b, 0])
}

/// As [`evaluate`], but only if the result may stand in for what the chip would compute.
///
/// Whether an operand is known at compile time depends on the rest of the shader, such as on what is
/// unrolled. So an invariant result may be folded only where every chip gives the same bits: chips
/// approximate reciprocals, roots and transcendentals, may flush denormals, and have NaNs of their own.
#[inline]
pub fn fold(inst: &Inst, source: Type, args: [u64; 3]) -> Option<u64> {
    let bits = evaluate(inst, source, args);
    let flags = inst.flags();
    let needs_chip = flags.contains(Flags::UNFOLDED) && !matches!(inst.op, Op::FNeg | Op::FAbs)
        || flags.contains(Flags::INVARIANT) && inst.op.info().is_approximate
        || flags.intersects(Flags::INVARIANT | Flags::FLUSHES)
            && meets_unusual(inst, source, args, bits);
    (!needs_chip).then_some(bits)
}

/// Whether an operand or the result is a denormal or a NaN.
fn meets_unusual(inst: &Inst, source: Type, args: [u64; 3], result: u64) -> bool {
    let is_unusual = |ty: Type, bits: u64| {
        let size = ty.float(bits).abs();
        size.is_nan() || size != 0.0 && bits & ty.float_bits(f64::INFINITY) == 0
    };
    let (floats, gives_float) = match inst.op {
        Op::FNeg | Op::FAbs => return false,
        Op::IToF | Op::UToF | Op::IToFDirected | Op::UToFDirected => (0, true),
        Op::FLdexp => (1, true),
        Op::FEq | Op::FNe | Op::FLt | Op::FGe | Op::FToI | Op::FToU | Op::FrexpExponent => {
            (2, false)
        }
        Op::FToISat | Op::FToUSat => (1, false),
        _ => (3, true),
    };
    args[..floats].iter().any(|&bits| is_unusual(source, bits))
        || gives_float && is_unusual(inst.ty, result)
}

fn integer_operation(op: Op, ty: Type, source: Type, [a, b, c]: [u64; 3]) -> u64 {
    let (signed_a, signed_b) = (source.signed(a), source.signed(b));
    let width = source.bits();
    let shift = b as u32 & (width - 1);
    let highest = |bits: u64| bits.checked_ilog2().map_or(u64::MAX, u64::from);
    match op {
        Op::AtMost => a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul | Op::UMul24 | Op::IMul24 => a.wrapping_mul(b),
        Op::UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Op::IMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
        Op::UDiv | Op::IDiv | Op::UMod | Op::IRem | Op::IMod if b == 0 => 0,
        Op::UDiv => a / b,
        Op::IDiv => signed_a.wrapping_div(signed_b) as u64,
        Op::UMod => a % b,
        Op::IRem => signed_a.wrapping_rem(signed_b) as u64,
        Op::IMod => match signed_a.wrapping_rem(signed_b) {
            rest if rest != 0 && (rest < 0) != (signed_b < 0) => (rest + signed_b) as u64,
            rest => rest as u64,
        },
        Op::IAbs => signed_a.unsigned_abs(),
        Op::IMin => signed_a.min(signed_b) as u64,
        Op::IMax => signed_a.max(signed_b) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::UAddSat => a.saturating_add(b).min(ty.mask()),
        Op::IAddSat => signed_a
            .saturating_add(signed_b)
            .clamp(ty.signed(ty.sign_bit()), (ty.mask() >> 1) as i64) as u64,
        Op::USubSat => a.saturating_sub(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl => a << shift,
        Op::UShr => a >> shift,
        Op::IShr => (signed_a >> shift) as u64,
        Op::UBitfield => (a >> shift) & ((1 << (c & 31)) - 1),
        Op::IBitfield if c & 31 == 0 => 0,
        Op::IBitfield => ((signed_a >> shift << (64 - (c & 31))) >> (64 - (c & 31))) as u64,
        Op::FunnelShift => (a << 32 | b) >> (c & 31),
        Op::BitSelect => a & b | !a & c,
        Op::BitReverse => a.reverse_bits() >> (64 - width),
        Op::BitCount => a.count_ones().into(),
        Op::FindLsb => highest(a & a.wrapping_neg()),
        Op::UFindMsb => highest(a),
        Op::IFindMsb => highest((signed_a ^ (signed_a >> 63)) as u64),
        _ if let Some(dot) = PackedDot::of(op) => {
            combine(dot.addition(), ty, products(dot, [a, b]), c)
        }
        Op::IEq => (a == b).into(),
        Op::INe => (a != b).into(),
        Op::ILt => (signed_a < signed_b).into(),
        Op::IGe => (signed_a >= signed_b).into(),
        Op::ULt => (a < b).into(),
        Op::UGe => (a >= b).into(),
        Op::ZeroExtend | Op::Truncate => a,
        Op::SignExtend => signed_a as u64,
        Op::High => a >> ty.bits(),
        Op::Pack => a | b << width,
        // Going through double precision would round a 64-bit integer twice.
        Op::IToF if ty == Type::B32 => (signed_a as f32).to_bits().into(),
        Op::UToF if ty == Type::B32 => (a as f32).to_bits().into(),
        Op::IToF => ty.float_bits(signed_a as f64),
        Op::UToF => ty.float_bits(a as f64),
        Op::Select => [c, b][a as usize & 1],
        _ => panic!("{op:?} is not arithmetic"),
    }
}

/// Their sum, as a dword.
fn products(dot: PackedDot, operands: [u64; 2]) -> u64 {
    let ty = Type::scalar(dot.bits);
    let product = |offset| {
        let factor = |side: usize| match operands[side] >> offset & ty.mask() {
            bits if dot.signed[side] => ty.signed(bits),
            bits => bits as i64,
        };
        factor(0) * factor(1)
    };
    (0..32).step_by(dot.bits as usize).map(product).sum::<i64>() as u64 & Type::B32.mask()
}

fn float_operation(op: Op, ty: Type, source: Type, args: [u64; 3]) -> u64 {
    let [a, b, c] = args.map(|bits| source.float(bits));
    let result = match op {
        Op::FAdd => a + b,
        Op::FMul => a * b,
        Op::FFma if ty == Type::B32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::FFma => a.mul_add(b, c),
        Op::FDot2x16 => {
            let half = |side: usize, offset: u32| Type::B16.float(args[side] >> offset & 0xffff);
            half(0, 0) * half(1, 0) + half(0, 16) * half(1, 16) + c
        }
        Op::FNeg => return args[0] ^ ty.sign_bit(),
        Op::FAbs => return args[0] & !ty.sign_bit(),
        Op::FSat if a > 0.0 => a.min(1.0),
        Op::FSat => 0.0,
        // Negative zero counts as the smaller.
        Op::FMin if a == b => return args[0] | args[1],
        Op::FMax if a == b => return args[0] & args[1],
        Op::FMin => a.min(b),
        Op::FMax => a.max(b),
        Op::FDiv => a / b,
        Op::FRcp => a.recip(),
        Op::FRsq => a.sqrt().recip(),
        Op::FSqrt | Op::FSqrtExact => a.sqrt(),
        Op::FExp2 => a.exp2(),
        Op::FLog2 => a.log2(),
        Op::FSin => a.sin(),
        Op::FCos => a.cos(),
        Op::FFloor => a.floor(),
        Op::FCeil => a.ceil(),
        Op::FTrunc => a.trunc(),
        Op::FRoundEven => a.round_ties_even(),
        Op::FFract if a.is_finite() => {
            return ty.float_bits(a - a.floor()).min(ty.float_bits(1.0) - 1);
        }
        Op::FFract => f64::NAN,
        Op::FLdexp => scale(a, args[1] as i32),
        Op::FrexpMantissa => mantissa(a),
        Op::FrexpExponent => return exponent(a) as u64,
        Op::FEq => return (a == b).into(),
        Op::FNe => return (a != b).into(),
        Op::FLt => return (a < b).into(),
        Op::FGe => return (a >= b).into(),
        Op::FToF => a,
        Op::FToI | Op::FToISat => {
            return (a as i64).clamp(ty.signed(ty.sign_bit()), (ty.mask() >> 1) as i64) as u64;
        }
        Op::FToU | Op::FToUSat => return (a as u64).min(ty.mask()),
        _ => panic!("{op:?} does not read floats"),
    };
    ty.float_bits(result)
}

/// Rounds to nearest, and steps back if that went the wrong way.
fn directed(inst: &Inst, source: Type, bits: u64) -> u64 {
    let nearest = |op| evaluate(&Inst::new(op, inst.ty, 0), source, [bits, 0, 0]);
    let (rounded, integer) = match inst.op {
        Op::IToFDirected => (nearest(Op::IToF), Some(source.signed(bits).unsigned_abs())),
        Op::UToFDirected => (nearest(Op::UToF), Some(bits)),
        _ => (nearest(Op::FToF), None),
    };
    let size = inst.ty.float(rounded).abs();
    let error = match integer {
        Some(exact) => Some((size as u128).cmp(&exact.into())),
        None => size.partial_cmp(&source.float(bits).abs()),
    };
    let outward = if rounded & inst.ty.sign_bit() == 0 { Direction::Up } else { Direction::Down };
    match (error, Rounding::from(inst.imm).toward == outward) {
        (Some(Ordering::Less), true) => rounded + 1,
        (Some(Ordering::Greater), false) => rounded - 1,
        _ => rounded,
    }
}

/// The power of two that brings a number into [0.5, 1); 0 for zeros, infinities and NaNs.
fn exponent(number: f64) -> i32 {
    let bits = number.abs().to_bits();
    match bits >> 52 {
        _ if bits == 0 || !number.is_finite() => 0,
        0 => bits.ilog2() as i32 - 1073,
        biased => biased as i32 - 1022,
    }
}

fn mantissa(number: f64) -> f64 {
    times_power(number, -exponent(number))
}

/// Starts from the mantissa, so that only the last step can round.
fn scale(number: f64, by: i32) -> f64 {
    times_power(mantissa(number), exponent(number).saturating_add(by).clamp(-1100, 1100))
}

/// Multiplies by a power of two in two steps, each of which is a finite number.
fn times_power(number: f64, exponent: i32) -> f64 {
    number * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
}
