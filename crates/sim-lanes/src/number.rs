//! Float operations in the form that vector units have.

use crate::{Lanes, each, prefer};

/// Unlike `f32::clamp`, this turns NaN into `low`.
#[inline(always)]
pub fn clamp(value: f32, low: f32, high: f32) -> f32 {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}

/// Rounds a value of magnitude below 2^22 to the nearest integer, ties to even, in one addition.
#[inline(always)]
pub fn round_to_int(value: f32) -> i32 {
    const ONLY_INTEGERS: f32 = (3 << 22) as f32;
    (value + ONLY_INTEGERS).to_bits().wrapping_sub(ONLY_INTEGERS.to_bits()) as i32
}

/// Drops the fraction of a value that an `i32` can hold. Any other gives some end of the range.
#[inline(always)]
pub fn to_int(value: f32) -> i32 {
    const LIMIT: f32 = (1u32 << 31) as f32;
    // SAFETY: the clamp leaves a number in the range of `i32`.
    unsafe { clamp(value, -LIMIT, const { LIMIT.next_down() }).to_int_unchecked() }
}

/// `slopes[0] * x + slopes[1] * y + constant`, worked out in 64 bits.
#[inline(always)]
pub fn linear(slopes: [f64; 2], constant: f64, [x, y]: [f32; 2]) -> f32 {
    slopes[0].mul_add(x.into(), slopes[1].mul_add(y.into(), constant)) as f32
}

/// [`linear`] for each lane.
#[inline(always)]
pub fn linear_each(slopes: [f64; 2], constant: f64, points: &[Lanes<f32>; 2]) -> Lanes<f32> {
    prefer!("avx512f", avx512::linear_each(slopes, constant, points));
    linear_lanes(slopes, constant, points)
}

vectorised!(
    fn linear_lanes(slopes: [f64; 2], constant: f64, points: &[Lanes<f32>; 2]) -> Lanes<f32> {
        each(|lane| linear(slopes, constant, [points[0][lane], points[1][lane]]))
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_host_evaluates_a_plane_as_one_lane_does() {
        let points = [each(|lane| 0.1 * lane as f32), each(|lane| 9000.5 - lane as f32)];
        let (slopes, constant) = ([1.0 / 3.0, -1e-3], 9.0);
        let expected = each(|lane| linear(slopes, constant, [points[0][lane], points[1][lane]]));
        assert_eq!(
            [linear_each(slopes, constant, &points), linear_lanes(slopes, constant, &points)],
            [expected; 2]
        );
    }
}
