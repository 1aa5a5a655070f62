//! Sets of lanes, as the bits of a `u64`.

use bytemuck::Pod;

use crate::{Lanes, each};

/// Each lane's bit in the low dword of a mask, and in the high one. Loops that use these tables
/// keep 32-bit lanes, which a 64-bit shift would widen.
const LANE_BITS: [Lanes; 2] = {
    let (mut bits, mut lane) = ([Lanes::ZERO; 2], 0);
    while lane < 64 {
        bits[lane / 32].0[lane] = 1 << (lane % 32);
        lane += 1;
    }
    bits
};

/// The mask of the first `count` lanes.
#[inline(always)]
pub const fn first_lanes(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// The numbers of the lanes in a mask, lowest first.
#[inline(always)]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Whether a mask has so few lanes that visiting each beats working on all. A loop over
/// descriptors that differ between lanes runs this way.
#[inline(always)]
pub fn is_sparse(mask: u64) -> bool {
    mask.count_ones() <= 2
}

/// A lane's bit of a mask, as all ones or all zeros.
#[inline(always)]
pub fn spread(mask: u64, lane: usize) -> u32 {
    let bit = mask as u32 & LANE_BITS[0][lane] | (mask >> 32) as u32 & LANE_BITS[1][lane];
    if bit != 0 { u32::MAX } else { 0 }
}

/// The mask of the lanes that pass a test.
#[inline(always)]
pub fn ballot(mut test: impl FnMut(usize) -> bool) -> u64 {
    top_bits(each(
        #[inline(always)]
        |lane| u8::from(test(lane)).wrapping_neg(),
    ))
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn top_bits(bytes: Lanes<u8>) -> u64 {
    use std::arch::x86_64::{__m128i, _mm_movemask_epi8};
    let [a, b, c, d]: [__m128i; 4] = bytemuck::cast(bytes);
    // SAFETY: every x86-64 processor has SSE2.
    let bits = |row| unsafe { _mm_movemask_epi8(row) } as u64;
    bits(a) | bits(b) << 16 | bits(c) << 32 | bits(d) << 48
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn top_bits(bytes: Lanes<u8>) -> u64 {
    (0..64).fold(0, |mask, lane| mask | u64::from(bytes[lane] >> 7) << lane)
}

/// The lanes of `mask` from `chosen`, and the rest from `other`. A `T` has 32 bits.
#[inline(always)]
pub fn select<T: Pod + Default>(mask: u64, chosen: &Lanes<T>, other: &Lanes<T>) -> Lanes<T> {
    // With `if`, the compiler would choose between the addresses, and gather.
    let bits = bytemuck::cast::<T, u32>;
    each(|lane| {
        bytemuck::cast(
            (bits(chosen[lane]) ^ bits(other[lane])) & spread(mask, lane) ^ bits(other[lane]),
        )
    })
}

vectorised!(
    /// Copies the lanes of `mask`.
    pub fn merge(into: &mut Lanes, values: &Lanes, mask: u64) {
        *into = if mask == u64::MAX { *values } else { select(mask, values, into) };
    }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::splat;

    #[test]
    fn a_mask_survives_each_of_its_forms() {
        let mut random = fastrand::Rng::with_seed(1);
        for mask in (0..100).map(|_| random.u64(..)).chain([0, 1, 1 << 63, u64::MAX]) {
            let mut merged = Lanes::ZERO;
            merge(&mut merged, &splat(7), mask);
            assert_eq!(ballot(|lane| merged[lane] == 7), mask);
            assert_eq!(lanes_of(mask).map(|lane| 1 << lane).sum::<u64>(), mask);
        }
    }
}
