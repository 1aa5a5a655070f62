//! Small table look-ups.

use crate::{Lanes, each, prefer};

/// For each lane, the entry of the first table for its low five bits, XOR that of the second for
/// its next five.
#[inline(always)]
pub fn look_up(tables: &[[u32; 32]; 2], keys: &Lanes) -> Lanes {
    prefer!("avx512f", avx512::look_up(tables, keys));
    look_up_narrow(tables, keys)
}

#[inline(never)]
fn look_up_narrow(tables: &[[u32; 32]; 2], keys: &Lanes) -> Lanes {
    prefer!("avx2", avx2::look_up(tables, keys));
    look_up_each(tables, keys)
}

fn look_up_each([low, high]: &[[u32; 32]; 2], keys: &Lanes) -> Lanes {
    each(|lane| low[keys[lane] as usize % 32] ^ high[keys[lane] as usize / 32 % 32])
}

/// In each row of 16 lanes, lane `i` takes the value of lane `columns[i]`.
#[inline(always)]
pub fn shuffle_rows(values: &Lanes, columns: &[u32; 16]) -> Lanes {
    prefer!("avx512f", avx512::shuffle_rows(values, columns));
    shuffle_narrow(values, columns)
}

#[inline(never)]
fn shuffle_narrow(values: &Lanes, columns: &[u32; 16]) -> Lanes {
    prefer!("avx2", avx2::shuffle_rows(values, columns));
    shuffle_each(values, columns)
}

fn shuffle_each(values: &Lanes, columns: &[u32; 16]) -> Lanes {
    each(|lane| values[lane / 16 * 16 + columns[lane % 16] as usize % 16])
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    #[test]
    fn every_host_looks_up_the_same() {
        let tables = [1, 32].map(|step| from_fn(|index| step * index as u32));
        let keys = each(|lane| (lane as u32).wrapping_mul(0x9e37_79b9));
        let expected = each(|lane| keys[lane] % 1024);
        assert_eq!(
            [look_up, look_up_narrow, look_up_each].map(|f| f(&tables, &keys)),
            [expected; 3]
        );

        let (backwards, expected) = (from_fn(|i| 15 - i as u32), each(|lane| keys[lane ^ 15]));
        assert_eq!(
            [shuffle_rows, shuffle_narrow, shuffle_each].map(|f| f(&keys, &backwards)),
            [expected; 3]
        );
    }
}
