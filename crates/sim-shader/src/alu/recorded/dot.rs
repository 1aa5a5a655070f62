//! The dot product of two pairs of halves, plus a single.
//!
//! The three terms are cut to a common unit before they are added. A product whose sign is not the addend's is negated
//! by inverting its bits, which takes away one unit too many, even if it is zero. So small integers do not add up
//! exactly: 8·4 + 3·8 − 1 is 55.000004.

use scoria_sim_lanes::{to_int, widen_half};

use crate::alu::float::{INFINITY, INVALID, QUIET, SIGN, flush};

/// What a factor that is not a number makes of the result.
pub const NAN_FROM_FACTOR: u32 = 0xffc0_0a3d;
pub const LEAST_NORMAL_HALF: f32 = 1.0 / (1 << 14) as f32;

/// The power of two of the highest bit, or zero.
#[inline(always)]
pub fn leading(value: f32) -> f32 {
    f32::from_bits(value.to_bits() & INFINITY)
}

#[inline(always)]
pub fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// The sum of finite terms, as a number of units and the unit. The addend is no denormal, and counts as at least
/// `floor` when the unit is chosen.
#[inline(always)]
pub fn finite_sum(pairs: [[f32; 2]; 2], addend: f32, floor: f32) -> (i32, f32) {
    // A product is placed by its factors' exponents, so one of a denormal sits higher than its value.
    let exponent = |factor: f32| greater(leading(factor), LEAST_NORMAL_HALF);
    let place = |[a, b]: [f32; 2]| if a * b == 0.0 { 0.0 } else { exponent(a) * exponent(b) };
    let highest = greater(place(pairs[0]), place(pairs[1]));
    let unit = greater(highest, greater(leading(addend), floor) * 0.25) * (1.0 / (1 << 24) as f32);
    let scale = f32::from_bits((254u32 << 23).wrapping_sub(unit.to_bits()));
    let in_units =
        |term: f32| to_int(term.abs() * scale) ^ (term.to_bits() ^ addend.to_bits()) as i32 >> 31;
    let [first, second] = [pairs[0][0] * pairs[0][1], pairs[1][0] * pairs[1][1]];
    let units = in_units(first).wrapping_add(in_units(second)).wrapping_add(in_units(addend));
    match (highest == 0.0, units == 0) {
        // What two zeros take away is lost in the rounding.
        (true, _) => (1, addend + 0.0),
        (_, true) => (0, 0.0),
        _ => (units, unit.copysign(addend)),
    }
}

/// The bits of the result, if a term is not finite.
pub fn special(pairs: [[f32; 2]; 2], addend: f32) -> Option<u32> {
    let products = pairs[0][0] * pairs[0][1] + pairs[1][0] * pairs[1][1];
    match () {
        _ if pairs.as_flattened().iter().any(|factor| factor.is_nan()) => Some(NAN_FROM_FACTOR),
        _ if products.is_nan() => Some(INVALID),
        _ if addend.is_nan() => Some(addend.to_bits() | QUIET),
        _ if (products + addend).is_nan() => Some(INVALID),
        _ => (products + addend).is_infinite().then(|| (products + addend).to_bits()),
    }
}

/// The sum before its one rounding, or the bits of a single that is not finite.
pub fn dot(a: u32, b: u32, c: u32) -> Result<f64, u32> {
    let pairs = [0, 16].map(|shift| [a, b].map(|pair| widen_half(pair >> shift)));
    let addend = f32::from_bits(flush(c, SIGN));
    special(pairs, addend).map_or(Ok(()), Err)?;
    let (units, unit) = finite_sum(pairs, addend, 0.0);
    Ok(f64::from(units) * f64::from(unit))
}
