//! Floats narrower than 32 bits, and the sRGB curve.

use scoria_sim_lanes::{clamp, round_to_int};

const MANTISSA_BITS: u32 = 23;
const INFINITY: u32 = 0x7f80_0000;
/// The difference between the biases of an eight-bit and a five-bit exponent.
const REBIAS: u32 = (127 - 15) << MANTISSA_BITS;
/// The smallest normal value that a five-bit exponent gives.
const SMALLEST_NORMAL: f32 = 1.0 / 16384.0;

/// Widens an unsigned float of five exponent bits and `mantissa` bits.
#[inline(always)]
pub(super) fn widen_small(bits: u32, mantissa: u32) -> u32 {
    let aligned = bits << (MANTISSA_BITS - mantissa);
    match bits >> mantissa {
        0 => (f32::from_bits(aligned | SMALLEST_NORMAL.to_bits()) - SMALLEST_NORMAL).to_bits(),
        31 => aligned | INFINITY,
        _ => aligned + REBIAS,
    }
}

/// Narrows a magnitude to the nearest such float, ties to even. `overflow` stands for finite values
/// that are too large.
#[inline(always)]
fn narrow_magnitude(bits: u32, mantissa: u32, overflow: u32) -> u32 {
    let dropped = MANTISSA_BITS - mantissa;
    if bits >= INFINITY {
        31 << mantissa | u32::from(bits > INFINITY) << (mantissa - 1)
    } else if bits < SMALLEST_NORMAL.to_bits() {
        round_to_int(f32::from_bits(bits) * ((1 << mantissa) as f32 / SMALLEST_NORMAL)) as u32
    } else {
        let half = (1 << (dropped - 1)) - 1 + (bits >> dropped & 1);
        ((bits - REBIAS + half) >> dropped).min(overflow)
    }
}

#[inline(always)]
pub(super) fn narrow_small(bits: u32, mantissa: u32) -> u32 {
    let magnitude = bits & !(1 << 31);
    let is_negative = bits != magnitude && magnitude <= INFINITY;
    if is_negative { 0 } else { narrow_magnitude(magnitude, mantissa, (31 << mantissa) - 1) }
}

#[inline(always)]
pub(super) fn narrow_half(bits: u32) -> u32 {
    bits >> 16 & 0x8000 | narrow_magnitude(bits & !(1 << 31), 10, 31 << 10)
}

/// The value of one step of a nine-bit mantissa under a shared exponent.
#[inline(always)]
fn shared_step(exponent: u32) -> f32 {
    f32::from_bits((exponent + 127 - 15 - 9) << MANTISSA_BITS)
}

#[inline(always)]
pub(super) fn widen_shared(word: u32, shift: u32) -> u32 {
    ((word >> shift & 0x1ff) as f32 * shared_step(word >> 27)).to_bits()
}

/// Packs three floats under one exponent, by the Vulkan specification's rule.
pub(super) fn narrow_shared(rgb: [u32; 3]) -> u32 {
    let rgb = rgb.map(|bits| clamp(f32::from_bits(bits), 0.0, 511.0 * shared_step(31)));
    let largest = rgb.into_iter().fold(0.0, f32::max);
    let steps = |value: f32, exponent| (f64::from(value / shared_step(exponent)) + 0.5) as u32;
    let exponent = (largest.to_bits() >> MANTISSA_BITS).saturating_sub(127 - 16);
    let exponent = exponent + steps(largest, exponent) / 512;
    let [r, g, b] = rgb.map(|value| steps(value, exponent));
    r | g << 9 | b << 18 | exponent << 27
}

/// The linear values of the sRGB codes `first`, `first + 1` and so on.
const fn srgb_curve(first: f64) -> [f32; 256] {
    let mut table = [0.0; 256];
    let mut code = 0;
    while code < 256 {
        let encoded = (first + code as f64) / 255.0;
        // `powf` is not const: x^2.4 is x^2 times its fifth root, which Newton's method finds.
        let base = (encoded + 0.055) / 1.055;
        let (square, mut root, mut step) = (base * base, 1.0, 0);
        while step < 20 {
            root = (4.0 * root + square / (root * root * root * root)) / 5.0;
            step += 1;
        }
        table[code] = if encoded <= 0.04045 { encoded / 12.92 } else { square * root } as f32;
        code += 1;
    }
    table
}

static SRGB_VALUES: [f32; 256] = srgb_curve(0.0);
/// The least value that rounds to each code.
static SRGB_THRESHOLDS: [f32; 256] = srgb_curve(-0.5);

#[inline(always)]
pub(super) fn widen_srgb(code: u32) -> u32 {
    SRGB_VALUES[code as u8 as usize].to_bits()
}

#[inline(always)]
pub(super) fn narrow_srgb(bits: u32) -> u32 {
    let reaches = |code: u32| f32::from_bits(bits) >= SRGB_THRESHOLDS[code as u8 as usize];
    (0..8).rev().fold(0, |code, bit| code | u32::from(reaches(code | 1 << bit)) << bit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use half::f16;

    #[test]
    fn halves_agree_with_the_half_crate() {
        for half in (0..=u16::MAX).map(f16::from_bits).filter(|half| !half.is_nan()) {
            let wide = half.to_f32().to_bits();

            for near in [0, 1, 0xfff, 0x1000, 0x1001].map(|more| f32::from_bits(wide + more)) {
                if !near.is_nan() {
                    assert_eq!(narrow_half(near.to_bits()), f16::from_f32(near).to_bits().into());
                }
            }
        }
    }

    #[test]
    fn unsigned_floats_saturate_but_keep_infinity_and_nan() {
        let narrowed =
            [-1.0, 1.0, 1e9, f32::INFINITY, -f32::NAN].map(|v| narrow_small(v.to_bits(), 6));
        assert_eq!(narrowed, [0, 0x3c0, 0x7bf, 0x7c0, 0x7e0]);
    }

    #[test]
    fn srgb_follows_its_formula() {
        let expected = ((128.0f32 / 255.0 + 0.055) / 1.055).powf(2.4);
        assert!((f32::from_bits(widen_srgb(128)) - expected).abs() < 1e-7);
        assert_eq!([-1.0, 0.5, 2.0f32].map(|value| narrow_srgb(value.to_bits())), [0, 188, 255]);
    }

    #[test]
    fn a_shared_exponent_grows_when_rounding_carries() {
        let word = narrow_shared([0.9999f32, 0.5, 0.0].map(f32::to_bits));
        assert_eq!([0, 9, 18].map(|at| f32::from_bits(widen_shared(word, at))), [1.0, 0.5, 0.0]);
    }
}
