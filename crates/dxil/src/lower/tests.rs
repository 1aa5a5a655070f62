//! With constant operands a formula folds as it is built, so it can be held to the IR's own evaluation.

use fastrand::Rng;
use scoria_ir::eval::evaluate;
use scoria_ir::{Builder, Direction, Flags, Inst, Op, Rounding, Signature, Source, Type, Value};

use super::arithmetic;

const TRIES: usize = 4000;

/// Bits that are often near an edge: few or many of them set, or a float of few digits and any size.
fn operand(random: &mut Rng, ty: Type) -> u64 {
    let bits = random.u64(..);
    let bits = match random.u8(..8) {
        0 => bits >> random.u32(..64),
        1 => bits << random.u32(..64) >> (64 - ty.bits()),
        2 => (1u64 << random.u32(..64)).wrapping_add_signed(random.i64(-1..=1)),
        3 => random.i64(-300..300) as u64,
        4 | 5 if ty.bits() >= 16 => {
            let number = f64::from(random.i32(-4100..4100)) * 2f64.powi(random.i32(-40..60));
            ty.float_bits(number).wrapping_add_signed(random.i64(-1..=1))
        }
        6 if ty.bits() >= 16 => ty.float_bits(
            [0.0, -0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN][random.usize(..6)],
        ),
        _ => bits,
    };
    bits & ty.mask()
}

fn lowered(inst: Inst, types: [Type; 3], operands: [u64; 3]) -> u64 {
    let count = match inst.op.info().signature {
        Signature::Same(count) => count.into(),
        Signature::Shift => 2,
        _ => 1,
    };
    let mut b = Builder::new();
    let args = [0, 1, 2].map(|index| b.constant(types[index], operands[index]));
    let source =
        Source { value: Value::NONE, inst: inst.with_flags(Flags::EXACT), args: &args[..count] };
    let result = arithmetic(&mut b, source).unwrap().expect("DXIL lacks the operation");
    b.as_const(result).expect("the formula folds")
}

/// Results may be `ulps` apart. With `None` they are integers.
fn check(inst: Inst, from: Type, ulps: Option<u64>) {
    let mut random = Rng::with_seed(inst.op as u64);
    let types = [from, if inst.op == Op::FLdexp { Type::B32 } else { from }, from];
    for _ in 0..TRIES {
        let mut operands = types.map(|ty| operand(&mut random, ty));
        if inst.op == Op::FLdexp && random.bool() {
            operands[1] = u64::from(random.i32(-2200..2200) as u32);
        }
        let (expected, got) = (evaluate(&inst, from, operands), lowered(inst, types, operands));
        let is_nan = |bits| ulps.is_some() && inst.ty.float(bits).is_nan();
        assert!(
            got.abs_diff(expected) <= ulps.unwrap_or(0) || is_nan(got) && is_nan(expected),
            "{inst:?} of {from} {operands:#x?} gives {got:#x}, not {expected:#x}"
        );
    }
}

const INTEGERS: [Type; 4] = [Type::B8, Type::B16, Type::B32, Type::B64];
const FLOATS: [Type; 2] = [Type::B32, Type::B64];

#[test]
fn integer_formulas_give_what_the_ir_does() {
    use Op::{
        BitCount, BitReverse, FindLsb, IAddSat, IFindMsb, IMod, IMulHigh, UAddSat, UFindMsb,
        UMulHigh, USubSat,
    };
    for ty in INTEGERS {
        for op in [IMod, UMulHigh, IMulHigh, UAddSat, USubSat, IAddSat] {
            check(Inst::new(op, ty, 0), ty, None);
        }
        check(Inst::new(IFindMsb, Type::B32, 0), ty, None);
        if ty != Type::B32 {
            check(Inst::new(BitReverse, ty, 0), ty, None);
            [BitCount, FindLsb, UFindMsb]
                .into_iter()
                .for_each(|op| check(Inst::new(op, Type::B32, 0), ty, None));
        }
    }
    let dots = Op::ALL.iter().filter(|op| op.info().is_packed_dot);
    dots.for_each(|&op| check(Inst::new(op, Type::B32, 0), Type::B32, None));
}

#[test]
fn float_formulas_are_as_exact_as_the_ir_promises() {
    use Op::*;
    for ty in FLOATS {
        [FLdexp, FrexpMantissa, FSqrtExact]
            .into_iter()
            .for_each(|op| check(Inst::new(op, ty, 0), ty, Some(0)));
        check(Inst::new(FrexpExponent, Type::B32, 0), ty, Option::None);
    }
    for (op, ulps) in [(FFma, 0), (FDiv, 0), (FExp2, 1), (FLog2, 1)] {
        check(Inst::new(op, Type::B32, 0), Type::B32, Some(ulps));
    }
    for op in [FTrunc, FFloor, FCeil, FRoundEven, FRsq] {
        check(Inst::new(op, Type::B64, 0), Type::B64, Some((op == FRsq).into()));
    }
}

#[test]
fn a_fused_sum_is_not_rounded_twice() {
    // The product is a tie between two singles, which the addend breaks by less than a double holds.
    let (factor, addend) = (1.0 + 2f32.powi(-12), 2f32.powi(-80));
    let operands = [factor, factor, addend].map(|it| it.to_bits().into());
    let got = lowered(Inst::new(Op::FFma, Type::B32, 0), [Type::B32; 3], operands) as u32;
    assert_eq!(f32::from_bits(got), factor.mul_add(factor, addend));
    assert_ne!(f32::from_bits(got), factor * factor);
}

#[test]
fn conversions_round_and_saturate_as_the_ir_does() {
    use Op::*;
    for float in FLOATS {
        check(Inst::new(FToF, float, 0), Type::B16, Some(0));
        check(Inst::new(FToF, Type::B16, 0), float, Some(0));
        for integer in INTEGERS {
            [FToISat, FToUSat]
                .into_iter()
                .for_each(|op| check(Inst::new(op, integer, 0), float, Option::None));
        }
        for toward in [Direction::Zero, Direction::Up, Direction::Down] {
            let directed = |op, ty| Inst::new(op, ty, Rounding { toward }.into());
            check(directed(FToFDirected, Type::B16), float, Some(0));
            check(directed(FToFDirected, Type::B32), Type::B64, Some(0));
            for integer in [Type::B32, Type::B64] {
                [IToFDirected, UToFDirected]
                    .into_iter()
                    .for_each(|op| check(directed(op, float), integer, Some(0)));
            }
        }
    }
}
