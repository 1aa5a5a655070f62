//! Texel codecs: between the bits of an element and the values that a shader sees.
//!
//! A texel is four words in the order of the format's channels, X first: integers for the integer
//! formats, and the bits of floats for all others.

mod block;
mod channel;
mod float;

pub(crate) use block::BlockCache;

use channel::{Channel, Kind};
use scoria_hw::descriptor::Select;
use scoria_hw::format::{Format, NumberType, Packing};

use scoria_sim_lanes::{Lanes, vectorised, widen_half};

use crate::Texels;

/// Converts the texels of one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codec {
    channels: [Channel; 4],
    count: u8,
    bytes: u8,
    number: NumberType,
}

impl Codec {
    /// `None` for the formats whose elements hold several texels, which only texture units read.
    pub fn new(format: Format) -> Option<Codec> {
        (format.info().block() == [1, 1]).then(|| Codec::of_channels(format))
    }

    /// The codec of a format's channels, once a texel has been taken out of its element.
    pub(crate) fn of_channels(format: Format) -> Codec {
        let info = format.info();
        let mut position = 0;
        let channels = std::array::from_fn(|index| {
            let bits = info.bits[index];
            let kind = match (info.packing, info.number) {
                _ if bits == 0 => Kind::Constant(if index == 3 { one(info.number) } else { 0 }),
                (Packing::SharedExponent, _) => Kind::SharedExponent,
                (Packing::DepthStencil, _) if bits == 8 => Kind::Uint,
                (_, NumberType::Srgb) if index == 3 => Kind::Unorm,
                (_, number) => Kind::of(number, bits.into()),
            };
            let channel = Channel { kind, word: position / 32, shift: position % 32, bits };
            position += bits;
            channel
        });
        Codec {
            channels,
            count: info.channels() as u8,
            bytes: info.bytes as u8,
            number: info.number,
        }
    }

    /// The size of an element.
    pub fn bytes(&self) -> usize {
        self.bytes.into()
    }

    /// How many channels the format has.
    pub fn channels(&self) -> usize {
        self.count.into()
    }

    pub fn number(&self) -> NumberType {
        self.number
    }

    /// The value 1, as an integer or a float.
    pub fn one(&self) -> u32 {
        one(self.number)
    }

    /// Channels that the format lacks read as 0, and W as 1.
    pub fn decode(&self, element: u128) -> [u32; 4] {
        self.channels.map(|channel| {
            let mut value = [0];
            channel.decode(&[(element >> (32 * channel.word)) as u32], &mut value);
            value[0]
        })
    }

    /// Rounds to nearest, and saturates.
    pub fn encode(&self, texel: [u32; 4]) -> u128 {
        if self.channels[0].kind == Kind::SharedExponent {
            return float::narrow_shared([texel[0], texel[1], texel[2]]).into();
        }
        self.channels.iter().zip(texel).fold(0, |element, (channel, value)| {
            let mut word = [0];
            channel.encode(&[value], &mut word);
            element | u128::from(word[0]) << (32 * channel.word)
        })
    }

    /// [`Codec::decode`] for a wave, of the channels whose bits are in `wanted`.
    #[inline(always)]
    pub fn decode_wave(&self, words: &Texels, wanted: u8, channels: [&mut Lanes; 4]) {
        decode_wave(self, words, wanted, channels);
    }

    /// [`Codec::encode`] for a wave. It fills as many of `words` as an element has.
    #[inline(always)]
    pub fn encode_wave(&self, channels: [&Lanes; 4], words: &mut Texels) {
        encode_wave(self, channels, words);
    }

    pub(crate) fn constant(&self, select: Select) -> u32 {
        if select == Select::One { self.one() } else { 0 }
    }

    /// The 16 bits that a `d16` load gives for a value. Integers saturate.
    #[inline]
    pub fn narrow(&self, value: u32) -> u16 {
        match self.number {
            NumberType::Uint => value.min(u16::MAX.into()) as u16,
            NumberType::Sint => (value as i32).clamp(i16::MIN.into(), i16::MAX.into()) as u16,
            _ => float::narrow_half(value) as u16,
        }
    }

    /// The value that 16 bits stand for in a `d16` store.
    #[inline]
    pub fn widen(&self, value: u16) -> u32 {
        match self.number {
            NumberType::Uint => value.into(),
            NumberType::Sint => value as i16 as u32,
            _ => widen_half(value.into()).to_bits(),
        }
    }
}

fn one(number: NumberType) -> u32 {
    if number.is_integer() { 1 } else { 1f32.to_bits() }
}

/// For each channel, the component that a store puts there.
pub(crate) fn stored_components(selects: [Select; 4]) -> [Option<usize>; 4] {
    Select::IDENTITY.map(|channel| selects.iter().position(|&select| select == channel))
}

vectorised!(
    fn decode_wave(codec: &Codec, words: &Texels, wanted: u8, channels: [&mut Lanes; 4]) {
        for (index, values) in channels.into_iter().enumerate() {
            let channel = codec.channels[index];
            if wanted >> index & 1 != 0 {
                channel.decode(&words[usize::from(channel.word)], values);
            }
        }
    }

    fn encode_wave(codec: &Codec, channels: [&Lanes; 4], words: &mut Texels) {
        if codec.channels[0].kind == Kind::SharedExponent {
            for (lane, word) in words[0].iter_mut().enumerate() {
                *word = float::narrow_shared([0, 1, 2].map(|channel| channels[channel][lane]));
            }
            return;
        }
        for (channel, values) in codec.channels[..codec.channels()].iter().zip(channels) {
            let word = &mut words[usize::from(channel.word)];
            if channel.shift == 0 {
                *word = Lanes::ZERO;
            }
            channel.encode(values, word);
        }
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encoding_what_was_decoded_keeps_the_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for (format, codec) in Format::ALL.iter().filter_map(|&f| Some((f, Codec::new(f)?))) {
            for _ in 0..200 {
                let texel = codec.decode(random.u128(..));
                let again = codec.decode(codec.encode(texel));
                for (before, after) in texel.into_iter().zip(again) {
                    let is_nan =
                        |bits| codec.number == NumberType::Float && f32::from_bits(bits).is_nan();
                    assert!(before == after || is_nan(before) && is_nan(after), "{format:?}");
                }
            }
        }
    }

    #[test]
    fn a_normalised_value_is_the_nearest_float_to_its_quotient() {
        for bits in 1..=16 {
            let (channel, max) =
                (Channel { kind: Kind::Unorm, word: 0, shift: 0, bits }, (1 << bits) - 1);
            for code in 0..=max {
                let mut value = [0];
                channel.decode(&[code], &mut value);
                assert_eq!(f32::from_bits(value[0]), code as f32 / max as f32, "{code} of {max}");
            }
        }
    }

    #[test]
    fn channels_count_from_the_low_bits() {
        let codec = Codec::new(Format::F2_10_10_10_SNORM).unwrap();
        let texel = codec.decode(2 << 30 | 0x200 << 10 | 0x1ff).map(f32::from_bits);
        assert_eq!(texel, [1.0, -1.0, 0.0, -1.0]);
    }

    #[test]
    fn values_out_of_range_saturate() {
        let encode = |format, texel| Codec::new(format).unwrap().encode(texel);
        let floats = [2.0, -1.0, f32::NAN, 0.5].map(f32::to_bits);
        assert_eq!(encode(Format::F8_8_8_8_UNORM, floats), 0x8000_00ff);
        assert_eq!(encode(Format::F8_8_8_8_SNORM, floats), 0x4000_817f);
        assert_eq!(encode(Format::F8_8_SINT, [300, -300i32 as u32, 0, 0]), 0x807f);
    }
}
