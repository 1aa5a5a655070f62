//! The keys that the driver writes itself. Their values are from Mesa's `ac_descriptors.h` and
//! `radv_meta_clear.c`.

use scoria_hw::descriptor::Select;
use scoria_hw::format::NumberType;

use super::metadata::{Form, Keys, Metadata};
use crate::Texel;

/// Some bits of each dword of keys, and what they are set to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyBits {
    pub mask: u32,
    pub value: u32,
}

impl KeyBits {
    pub fn all(value: u32) -> KeyBits {
        KeyBits { mask: u32::MAX, value }
    }

    /// Both, of which `later` prevails.
    pub fn then(self, later: KeyBits) -> KeyBits {
        KeyBits { mask: self.mask | later.mask, value: self.value & !later.mask | later.value }
    }
}

/// How a colour's tiles are marked as cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColorClear {
    /// The key stands for the value.
    Constant(u8),
    /// The key says that the whole tile is like its first texel.
    FirstTexel(u8),
}

const DCC_ZERO: u8 = 0x00;
const DCC_PLAIN: u8 = 0xff;
const STENCIL_BITS: u32 = 0x3f0;

impl Keys {
    fn bits(self, value: u32) -> KeyBits {
        let mask = match self {
            Keys::Depth { has_stencil: true, .. } => !STENCIL_BITS,
            Keys::Stencil => STENCIL_BITS,
            _ => u32::MAX,
        };
        KeyBits { mask, value: value & mask }
    }

    pub(crate) fn color(self, key: u8) -> KeyBits {
        self.bits(u32::from_ne_bytes([key; 4]))
    }

    /// For a plane whose contents do not matter or are plain. A plain tile of depth may hold any value.
    pub(crate) fn first(self, form: Form) -> KeyBits {
        match self {
            // A cleared tile costs nothing to read.
            Keys::Color { .. } if form == Form::Compressed => self.color(DCC_ZERO),
            Keys::Color { .. } => self.color(DCC_PLAIN),
            _ if !self.has_stencil_bits() => self.bits(0xfffc_000f),
            _ => self.bits(0xffff_f3ff),
        }
    }

    /// A texture unit knows no cleared depth but 0 and 1, and no cleared stencil but 0.
    pub(crate) fn cleared_depth_or_stencil(self, value: u32) -> Option<KeyBits> {
        const ONE: u32 = 1f32.to_bits();
        Some(self.bits(match (self, value) {
            (_, 0) if !self.has_stencil_bits() => 0,
            (_, ONE) if !self.has_stencil_bits() => 0xffff_fff0,
            (Keys::Depth { .. }, ONE) => 0xfffc_00f0,
            (_, 0) => 0xf0,
            _ => return None,
        }))
    }
}

impl Metadata {
    /// `None` if the colour has to be drawn. It is red to alpha, as integers or the bits of floats.
    pub(crate) fn cleared_color(&self, texel: Texel, color: [u32; 4]) -> Option<ColorClear> {
        let are_patterns = self.chip.generation().features().dcc_keys_are_patterns;
        if let Some(key) = self.constant_key(texel, color, are_patterns) {
            return Some(ColorClear::Constant(key));
        }
        let is_unsafe = self.chip.bugs().first_pixel_dcc_is_broken || texel.bytes() <= 2;
        (!is_unsafe && texel.has_carrier()).then_some(ColorClear::FirstTexel(if are_patterns {
            0x01
        } else {
            0x10
        }))
    }

    fn constant_key(&self, texel: Texel, color: [u32; 4], are_patterns: bool) -> Option<u8> {
        let (number, info) = (texel.number(), texel.format.info());
        let is_unorm = matches!(number, NumberType::Unorm | NumberType::Srgb);
        // Whether each channel is 1 or 0, if it is either.
        let mut ones = [false; 4];
        for (select, bits) in texel.selects().into_iter().zip(color) {
            let Some(channel) = Select::IDENTITY.iter().position(|&it| it == select) else {
                continue;
            };
            ones[channel] = match bits {
                0 => false,
                _ if bits == 1f32.to_bits() && (is_unorm || number == NumberType::Float) => true,
                _ => return None,
            };
        }
        let ones = &ones[..info.channels()];
        if !ones.contains(&true) {
            return Some(DCC_ZERO);
        }
        let ends_in_alpha = texel.selects()[3] == Select::W;
        let has_even_channels = matches!(info.bits, [8, 8, 8, 8] | [16, 16, 16, 16]);
        let is_white = !ones.contains(&false);
        match (are_patterns, ones) {
            _ if self.keys != (Keys::Color { agrees_on_one: true }) || !texel.has_carrier() => None,
            (false, _) if is_white => Some(0xc0),
            (false, [false, false, false, true]) if ends_in_alpha => Some(0x40),
            (false, [true, true, true, false]) if ends_in_alpha => Some(0x80),
            (true, _) if is_white && is_unorm => Some(0x02),
            (true, _) if is_white && info.bits[0] == 16 => Some(0x04),
            (true, _) if is_white && info.bits[0] == 32 => Some(0x06),
            (true, [false, false, false, true]) if is_unorm && has_even_channels => Some(0x08),
            (true, [true, true, true, false]) if is_unorm && has_even_channels => Some(0x0a),
            _ => None,
        }
    }
}
