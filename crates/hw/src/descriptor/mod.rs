//! Buffer, image and sampler descriptors: the words in which a shader names a resource.
//!
//! The driver builds them with the `with_*` methods and the simulator reads them with the getters.
//! Bit positions count through the whole descriptor, as in AMD's manuals, and are GFX10.3's.

/// Declares a descriptor and, for each field, a getter and a `with_*` setter. A field is a `u32`,
/// a `bool`, or an enum, whose getter gives `None` for a reserved value.
macro_rules! descriptor {
    ($(#[$meta:meta])* $name:ident[$words:literal] {
        $($(#[$doc:meta])* $get:ident, $set:ident: $kind:ident = $low:literal..=$high:literal;)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub [u32; $words]);

        impl $name {
            $(
                descriptor!(@get $(#[$doc])* $get $kind $low $high);

                #[must_use]
                #[inline]
                pub const fn $set(mut self, value: $kind) -> Self {
                    super::insert(&mut self.0, $low, $high, value as u32);
                    self
                }
            )*
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))$(.field(stringify!($get), &self.$get()))*.finish()
            }
        }
    };
    (@get $(#[$doc:meta])* $get:ident u32 $low:literal $high:literal) => {
        $(#[$doc])* #[inline]
        pub const fn $get(&self) -> u32 { super::extract(&self.0, $low, $high) }
    };
    (@get $(#[$doc:meta])* $get:ident bool $low:literal $high:literal) => {
        $(#[$doc])* #[inline]
        pub const fn $get(&self) -> bool { super::extract(&self.0, $low, $high) != 0 }
    };
    (@get $(#[$doc:meta])* $get:ident $kind:ident $low:literal $high:literal) => {
        $(#[$doc])* #[inline]
        pub const fn $get(&self) -> Option<$kind> {
            $kind::from_raw(super::extract(&self.0, $low, $high))
        }
    };
}

mod buffer;
mod image;
mod sampler;

pub use buffer::{BoundsCheck, BufferDescriptor};
pub use image::{BorderSwizzle, ImageDescriptor, ImageType, SwizzleMode};
pub use sampler::{
    BorderColor, CompareFunction, Filter, MipFilter, Reduction, SamplerDescriptor, Wrap,
};

use crate::format::field_values;

field_values! {
    /// Where one component of a result comes from: a constant, or a channel of the format.
    Select {
        Zero = 0,
        One = 1,
        X = 4,
        Y = 5,
        Z = 6,
        W = 7,
    }
}

impl Select {
    pub const IDENTITY: [Select; 4] = [Select::X, Select::Y, Select::Z, Select::W];

    /// The index of the channel, unless this is a constant.
    #[inline]
    pub const fn channel(self) -> Option<usize> {
        (self as usize).checked_sub(Select::X as usize)
    }

    /// Reads the four `DST_SEL` fields, unless one holds a reserved value.
    #[inline]
    fn unpack(bits: u32) -> Option<[Select; 4]> {
        let at = |index: u32| Select::from_raw(bits >> (3 * index) & 7);
        Some([at(0)?, at(1)?, at(2)?, at(3)?])
    }

    const fn pack([x, y, z, w]: [Select; 4]) -> u32 {
        x as u32 | (y as u32) << 3 | (z as u32) << 6 | (w as u32) << 9
    }
}

/// Reads a field of at most 32 bits, which may straddle two words.
#[inline]
const fn extract(words: &[u32], low: usize, high: usize) -> u32 {
    let pair = words[low / 32] as u64 | (words[high / 32] as u64) << 32;
    (pair >> (low % 32)) as u32 & u32::MAX >> (31 - (high - low))
}

#[inline]
const fn insert(words: &mut [u32], low: usize, high: usize, value: u32) {
    let limit = u32::MAX >> (31 - (high - low));
    debug_assert!(value <= limit, "a value is too wide for its descriptor field");
    let (mask, bits) = ((limit as u64) << (low % 32), ((value & limit) as u64) << (low % 32));
    words[low / 32] = words[low / 32] & !(mask as u32) | bits as u32;
    words[high / 32] = words[high / 32] & !((mask >> 32) as u32) | (bits >> 32) as u32;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_may_straddle_two_words() {
        let image = ImageDescriptor([u32::MAX; 8]).with_last_x(0x1ffd);
        assert_eq!(image.0[1..3], [0x7fff_ffff, 0xffff_f7ff]);
        assert_eq!(image.last_x(), 0x1ffd);
    }

    #[test]
    fn a_raw_buffer_has_the_words_that_radv_writes() {
        let buffer = BufferDescriptor::raw(0xffff_8001_0000_1000, 64);
        assert_eq!(buffer.0, [0x1000, 0x8001, 64, 0x3101_6fac]);
    }
}
