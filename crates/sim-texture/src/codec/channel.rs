//! One channel of a format: where its bits lie and what they mean.

use scoria_hw::format::NumberType;

use scoria_sim_lanes::{clamp, round_to_int, to_int, widen_half};

use super::float;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The format lacks the channel, which reads as this.
    Constant(u32),
    /// A whole word, which a shader sees as it is.
    Word,
    Unorm,
    /// Too wide for the quick rounding of `Unorm`.
    Unorm24,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Srgb,
    Half,
    SmallFloat,
    SharedExponent,
}

impl Kind {
    pub fn of(number: NumberType, bits: u32) -> Kind {
        match number {
            _ if bits == 32 => Kind::Word,
            NumberType::Unorm if bits == 24 => Kind::Unorm24,
            NumberType::Unorm => Kind::Unorm,
            NumberType::Snorm => Kind::Snorm,
            NumberType::Uscaled => Kind::Uscaled,
            NumberType::Sscaled => Kind::Sscaled,
            NumberType::Uint => Kind::Uint,
            NumberType::Sint => Kind::Sint,
            NumberType::Srgb => Kind::Srgb,
            NumberType::Float if bits == 16 => Kind::Half,
            NumberType::Float => Kind::SmallFloat,
        }
    }
}

/// No channel straddles two words of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Channel {
    pub kind: Kind,
    pub word: u8,
    pub shift: u8,
    pub bits: u8,
}

/// For each width, 1 over its largest code as the sum of two floats. Multiplying by both gives the
/// same float as a division, and takes less time.
static RECIPROCALS: [[f32; 2]; 17] = {
    let (mut table, mut bits) = ([[0.0; 2]; 17], 1);
    while bits <= 16 {
        let exact = 1.0 / ((1 << bits) - 1) as f64;
        table[bits] = [exact as f32, (exact - exact as f32 as f64) as f32];
        bits += 1;
    }
    table
};

/// One loop for each kind of channel, so that each is vectorised on its own.
#[inline(always)]
fn convert<T, const N: usize>(
    input: &[u32; N],
    output: &mut [u32; N],
    store: impl Fn(&mut u32, T),
    value: impl Fn(u32) -> T,
) {
    for (&from, to) in input.iter().zip(output) {
        store(to, value(from));
    }
}

impl Channel {
    #[inline(always)]
    fn largest(self) -> i32 {
        (u32::MAX >> (32 - self.bits.max(1))) as i32
    }

    /// Turns the words that hold this channel into the values that a shader sees.
    #[inline(always)]
    pub fn decode<const N: usize>(self, words: &[u32; N], values: &mut [u32; N]) {
        let (shift, bits) = (u32::from(self.shift), u32::from(self.bits));
        let (max, signed_max) = (self.largest(), self.largest() >> 1);
        let unsigned = |word: u32| (word >> shift) as i32 & max;
        let signed = |word: u32| (word << (32 - shift - bits)) as i32 >> (32 - bits);
        let set = |to: &mut u32, value| *to = value;
        match self.kind {
            Kind::Constant(constant) => values.fill(constant),
            Kind::Word => convert(words, values, set, |word| word),
            Kind::Unorm => {
                let [high, low] = RECIPROCALS[bits as usize];
                convert(words, values, set, |word| {
                    let code = unsigned(word) as f32;
                    code.mul_add(high, code * low).to_bits()
                })
            }
            Kind::Unorm24 => {
                convert(words, values, set, |word| (unsigned(word) as f32 / max as f32).to_bits())
            }
            Kind::Snorm => convert(words, values, set, |word| {
                (signed(word).max(-signed_max) as f32 / signed_max as f32).to_bits()
            }),
            Kind::Uscaled => convert(words, values, set, |word| (unsigned(word) as f32).to_bits()),
            Kind::Sscaled => convert(words, values, set, |word| (signed(word) as f32).to_bits()),
            Kind::Uint => convert(words, values, set, |word| unsigned(word) as u32),
            Kind::Sint => convert(words, values, set, |word| signed(word) as u32),
            Kind::Srgb => convert(words, values, set, |word| float::widen_srgb(word >> shift)),
            Kind::Half => convert(words, values, set, |word| widen_half(word >> shift).to_bits()),
            Kind::SmallFloat => convert(words, values, set, |word| {
                float::widen_small(unsigned(word) as u32, bits - 5)
            }),
            Kind::SharedExponent => {
                convert(words, values, set, |word| float::widen_shared(word, shift))
            }
        }
    }

    /// Adds this channel's bits to `words`. Values out of range saturate, and NaN becomes zero
    /// in all but float channels.
    #[inline(always)]
    pub fn encode<const N: usize>(self, values: &[u32; N], words: &mut [u32; N]) {
        let (max, signed_max) = (self.largest(), self.largest() >> 1);
        let (high, signed_high) = (max as f32, signed_max as f32);
        let within = |value: u32, low, high| {
            let value = f32::from_bits(value);
            if value.is_nan() { 0.0 } else { clamp(value, low, high) }
        };
        let insert = |word: &mut u32, bits: i32| *word |= ((bits & max) as u32) << self.shift;
        match self.kind {
            Kind::Constant(_) | Kind::SharedExponent => {}
            Kind::Word => convert(values, words, insert, |value| value as i32),
            Kind::Unorm => convert(values, words, insert, |value| {
                round_to_int(clamp(f32::from_bits(value), 0.0, 1.0) * high)
            }),
            Kind::Unorm24 => convert(values, words, insert, |value| {
                (f64::from(within(value, 0.0, 1.0)) * f64::from(max) + 0.5) as i32
            }),
            Kind::Snorm => convert(values, words, insert, |value| {
                round_to_int(within(value, -1.0, 1.0) * signed_high)
            }),
            Kind::Uscaled => {
                convert(values, words, insert, |value| to_int(within(value, 0.0, high)))
            }
            Kind::Sscaled => convert(values, words, insert, |value| {
                to_int(within(value, -signed_high - 1.0, signed_high))
            }),
            Kind::Uint => convert(values, words, insert, |value| value.min(max as u32) as i32),
            Kind::Sint => convert(values, words, insert, |value| {
                (value as i32).max(!signed_max).min(signed_max)
            }),
            Kind::Srgb => convert(values, words, insert, |value| float::narrow_srgb(value) as i32),
            Kind::Half => convert(values, words, insert, |value| float::narrow_half(value) as i32),
            Kind::SmallFloat => convert(values, words, insert, |value| {
                float::narrow_small(value, u32::from(self.bits) - 5) as i32
            }),
        }
    }
}
