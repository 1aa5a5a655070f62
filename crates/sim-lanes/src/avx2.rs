//! Table look-ups with AVX2, which the compiler would make one lane at a time.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_mut};

use crate::Lanes;

/// Of two tables of 8 entries, picks by the low four bits of each key.
#[target_feature(enable = "avx2")]
#[inline]
fn of_sixteen([low, high]: [__m256; 2], keys: __m256i) -> __m256 {
    let is_high = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(keys));
    _mm256_blendv_ps(
        _mm256_permutevar8x32_ps(low, keys),
        _mm256_permutevar8x32_ps(high, keys),
        is_high,
    )
}

#[target_feature(enable = "avx2")]
#[inline]
pub fn look_up(tables: &[[u32; 32]; 2], keys: &Lanes) -> Lanes {
    let pick = |table: [u32; 32], keys| {
        let ([low, high], is_high) =
            (cast(table), _mm256_castsi256_ps(_mm256_slli_epi32::<27>(keys)));
        _mm256_castps_si256(_mm256_blendv_ps(
            of_sixteen(low, keys),
            of_sixteen(high, keys),
            is_high,
        ))
    };
    let mut found = *keys;
    for keys in cast_mut::<_, [__m256i; 8]>(&mut found) {
        *keys = _mm256_xor_si256(
            pick(tables[0], *keys),
            pick(tables[1], _mm256_srli_epi32::<5>(*keys)),
        );
    }
    found
}

#[target_feature(enable = "avx2")]
#[inline]
pub fn shuffle_rows(values: &Lanes, columns: &[u32; 16]) -> Lanes {
    let ([low, high], mut shuffled) = (cast(*columns), *values);
    for row in cast_mut::<_, [[__m256; 2]; 4]>(&mut shuffled) {
        *row = [of_sixteen(*row, low), of_sixteen(*row, high)];
    }
    shuffled
}
