//! Damage that suits any format made of words.

use fastrand::Rng;

use crate::{bytes, words};

const EXTREMES: [u32; 8] = [0, 1, 255, 1 << 12, 0xffff, 1 << 20, 1 << 31, u32::MAX];

pub fn word(word: &mut u32, random: &mut Rng) {
    *word = match random.u32(..4) {
        0 => *word ^ 1 << random.u32(..32),
        1 => EXTREMES[random.usize(..EXTREMES.len())],
        2 => word.wrapping_add_signed(random.i32(-3..=3)),
        _ => *word ^ random.u32(..256) << random.u32(..=24),
    };
}

/// Changes one word, or now and then cuts the input short.
pub fn any_word(input: &mut Vec<u8>, random: &mut Rng) {
    let mut words = words(input);
    let at = random.usize(..=words.len());
    match words.get_mut(at) {
        Some(victim) if random.u32(..16) != 0 => {
            word(victim, random);
            input[..4 * words.len()].copy_from_slice(&bytes(&words));
        }
        _ => input.truncate(4 * at),
    }
}
