//! Floats of 16 bits. Nearly every pixel is narrowed to these by its shader, and widened again.

use crate::{Lanes, each, prefer};

const SIGN: u32 = 1 << 31;
const INFINITY: i32 = 0x7f80_0000;

/// The half in the low 16 bits.
#[inline(always)]
pub fn widen_half(half: u32) -> f32 {
    let magnitude = half & 0x7fff;
    let bias = if magnitude >= 0x7c00 { 224 << 23 } else { 112 << 23 };
    let denormal = (magnitude as i32 as f32 * (1.0 / (1 << 24) as f32)).to_bits();
    let bits = if magnitude < 0x400 { denormal } else { (magnitude << 13) + bias };
    f32::from_bits(bits | (half & 0x8000) << 16)
}

/// The low halves and the high halves, as the bits of floats. A NaN may come out quiet.
#[inline(always)]
pub fn widen_halves(pairs: &Lanes) -> [Lanes; 2] {
    prefer!("avx512f", avx512::widen_halves(pairs));
    widen_each(pairs)
}

/// Narrows the bits of two floats towards zero, into the halves of one dword.
#[inline(always)]
pub fn truncate_halves(low: &Lanes, high: &Lanes) -> Lanes {
    prefer!("avx512f", avx512::truncate_halves(low, high));
    truncate_each(low, high)
}

vectorised!(
    fn widen_each(pairs: &Lanes) -> [Lanes; 2] {
        let low = each(|lane| widen_half(pairs[lane]).to_bits());
        [low, each(|lane| widen_half(pairs[lane] >> 16).to_bits())]
    }

    fn truncate_each(low: &Lanes, high: &Lanes) -> Lanes {
        each(|lane| truncate(low[lane]) | truncate(high[lane]) << 16)
    }
);

#[inline(always)]
fn truncate(bits: u32) -> u32 {
    let magnitude = (bits & !SIGN) as i32;
    let normal = ((magnitude >> 13) - (112 << 10)).min(0x7bff);
    let denormal = ((bits << 8 | SIGN) >> (133 - (magnitude >> 23)).clamp(0, 31) >> 1) as i32;
    let special = magnitude >> 13 & 0x7fff | if magnitude > INFINITY { 0x200 } else { 0 };
    let finite = if magnitude < 113 << 23 { denormal } else { normal };
    (if magnitude >= INFINITY { special } else { finite }) as u32 | bits >> 16 & 0x8000
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;
    use crate::splat;

    #[test]
    fn every_half_widens_exactly_on_every_host() {
        for half in (0..=u16::MAX).map(f16::from_bits).filter(|half| !half.is_nan()) {
            let pairs = splat(u32::from(half.to_bits()) | u32::from((-half).to_bits()) << 16);
            let expected = [half, -half].map(|half| splat(half.to_f32().to_bits()));
            assert_eq!([widen_halves(&pairs), widen_each(&pairs)], [expected; 2]);
        }
    }

    #[test]
    fn every_host_narrows_to_the_half_next_towards_zero() {
        for first in (0..u32::MAX - (1 << 20)).step_by(999_983) {
            let values = each(|lane| first + 4099 * lane as u32);
            let narrowed = truncate_halves(&values, &values);
            assert_eq!(narrowed, truncate_each(&values, &values));
            for (&value, &pair) in values.floats().iter().zip(narrowed.iter()) {
                let (half, next) = (widen_half(pair >> 16), widen_half(pair + 1));
                let is_between = half.abs() <= value.abs() && value.abs() < next.abs();
                assert!(is_between || !value.is_finite(), "{value:e}");
                assert_eq!(half.is_nan(), value.is_nan());
            }
        }
    }
}
