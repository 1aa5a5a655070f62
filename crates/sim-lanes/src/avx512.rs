//! The few operations that AVX-512 has instructions for, and that the compiler does not find.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_mut, cast_ref};

use crate::Lanes;

type Rows = [__m512i; 4];

#[target_feature(enable = "avx512f")]
#[inline]
pub fn look_up(tables: &[[u32; 32]; 2], keys: &Lanes) -> Lanes {
    let ([a, b, c, d], mut found): (Rows, _) = (cast(*tables), *keys);
    for row in cast_mut::<_, Rows>(&mut found) {
        let high = _mm512_permutex2var_epi32(c, _mm512_srli_epi32::<5>(*row), d);
        *row = _mm512_xor_si512(_mm512_permutex2var_epi32(a, *row, b), high);
    }
    found
}

#[target_feature(enable = "avx512f")]
#[inline]
pub fn shuffle_rows(values: &Lanes, columns: &[u32; 16]) -> Lanes {
    let mut shuffled = *values;
    for row in cast_mut::<_, Rows>(&mut shuffled) {
        *row = _mm512_permutexvar_epi32(cast(*columns), *row);
    }
    shuffled
}

#[target_feature(enable = "avx512f")]
#[inline]
pub fn widen_halves(pairs: &Lanes) -> [Lanes; 2] {
    let widen = |row| _mm512_castps_si512(_mm512_cvtph_ps(_mm512_cvtepi32_epi16(row)));
    let mut widened = [*pairs; 2];
    let [low, high] = cast_mut::<_, [Rows; 2]>(&mut widened);
    for (low, high) in low.iter_mut().zip(high) {
        (*low, *high) = (widen(*low), widen(_mm512_srli_epi32::<16>(*high)));
    }
    widened
}

#[target_feature(enable = "avx512f")]
#[inline]
pub fn truncate_halves(low: &Lanes, high: &Lanes) -> Lanes {
    const ROUNDING: i32 = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;
    let narrow = |row| _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<ROUNDING>(_mm512_castsi512_ps(row)));
    let mut pairs = *low;
    for (pair, &high) in cast_mut::<_, Rows>(&mut pairs).iter_mut().zip(cast_ref::<_, Rows>(high)) {
        *pair = _mm512_or_si512(narrow(*pair), _mm512_slli_epi32::<16>(narrow(high)));
    }
    pairs
}

/// The compiler would store half rows, and a whole row that is read from two stores has to wait
/// until both have reached the cache.
#[target_feature(enable = "avx512f")]
#[inline]
pub fn linear_each(slopes: [f64; 2], constant: f64, points: &[Lanes<f32>; 2]) -> Lanes<f32> {
    let [dx, dy, constant] =
        [_mm512_set1_pd(slopes[0]), _mm512_set1_pd(slopes[1]), _mm512_set1_pd(constant)];
    let ([x, y], mut values) = (cast_ref::<_, [[__m256; 8]; 2]>(points), points[0]);
    let half = |index: usize| {
        let along_y = _mm512_fmadd_pd(dy, _mm512_cvtps_pd(y[index]), constant);
        _mm256_castps_si256(_mm512_cvtpd_ps(_mm512_fmadd_pd(
            dx,
            _mm512_cvtps_pd(x[index]),
            along_y,
        )))
    };
    for (index, row) in cast_mut::<_, Rows>(&mut values).iter_mut().enumerate() {
        *row =
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(half(2 * index)), half(2 * index + 1));
    }
    values
}
