//! Buffer, image and sampler descriptors: the words in which a shader names a resource.
//!
//! The driver builds them with the `with_*` methods and the simulator reads them with the getters.
//! Bit positions count through the whole descriptor, as in AMD's manuals. A field may list the
//! generations at which its place changes, in the way that [`bitfield`](crate::bitfield) describes.

/// Declares a descriptor and, for each field, its places, a getter and a `with_*` setter. A field is
/// a `u32`, a `bool`, or an enum, whose getter gives `None` for a reserved value.
macro_rules! descriptor {
    ($(#[$meta:meta])* $name:ident[$words:literal] {
        $($(#[$doc:meta])* $get:ident, $set:ident: $kind:ident = $place:tt $(..= $high:literal)?;)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub [u32; $words]);

        impl $name {
            pastey::paste! {$(
                pub const [<$get:upper>]: $crate::generation::Keyed<$crate::bitfield::Bits> =
                    $crate::bitfield::places!($place $($high)?);
                descriptor!(@field $place $(#[$doc])* [<$get:upper>] $get $set $kind);
            )*}
        }
    };
    (@field { $($place:tt)* } $($rest:tt)*) => { descriptor!(@accessors [generation] $($rest)*); };
    (@field $low:literal $($rest:tt)*) => { descriptor!(@accessors [] $($rest)*); };
    (@accessors [$($generation:ident)?] $(#[$doc:meta])* $bits:ident $get:ident $set:ident $kind:ident) => {
        $(#[$doc])* #[inline]
        pub const fn $get(
            &self $(, $generation: $crate::generation::Generation)?
        ) -> descriptor!(@type $kind) {
            let bits = const { &Self::$bits }[0 $(+ $generation as usize)?];
            descriptor!(@read $kind super::extract(&self.0, bits))
        }

        #[must_use]
        #[inline]
        pub const fn $set(
            mut self, $($generation: $crate::generation::Generation,)? value: $kind
        ) -> Self {
            let bits = const { &Self::$bits }[0 $(+ $generation as usize)?];
            super::insert(&mut self.0, bits, value as u32);
            self
        }
    };
    (@type u32) => { u32 };
    (@type bool) => { bool };
    (@type $kind:ident) => { Option<$kind> };
    (@read u32 $raw:expr) => { $raw };
    (@read bool $raw:expr) => { $raw != 0 };
    (@read $kind:ident $raw:expr) => { $kind::from_raw($raw) };
}

mod buffer;
mod image;
mod sampler;

pub use buffer::{BoundsCheck, BufferDescriptor};
pub use image::{BorderSwizzle, ImageDescriptor, ImageType, SwizzleMode};
pub use sampler::{
    BorderColor, CompareFunction, Filter, MipFilter, Reduction, SamplerDescriptor, Wrap,
};

use crate::bitfield::Bits;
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
#[inline(always)]
const fn extract(words: &[u32], Bits { low, limit }: Bits) -> u32 {
    let first = low as usize / 32;
    let next = if first + 1 < words.len() { words[first + 1] } else { 0 };
    ((words[first] as u64 | (next as u64) << 32) >> (low % 32)) as u32 & limit
}

#[inline(always)]
const fn insert(words: &mut [u32], Bits { low, limit }: Bits, value: u32) {
    debug_assert!(value <= limit || limit == 0, "a value is too wide for its descriptor field");
    let (mask, bits) = ((limit as u64) << (low % 32), ((value & limit) as u64) << (low % 32));
    let first = low as usize / 32;
    words[first] = words[first] & !(mask as u32) | bits as u32;
    if mask >> 32 != 0 {
        words[first + 1] = words[first + 1] & !((mask >> 32) as u32) | (bits >> 32) as u32;
    }
}

/// A scalar load from a page with no memory faults, where any other reads zero (Mesa's
/// `has_smem_with_null_prt_bug`). So the addresses of a buffer that may have such pages, and no others,
/// have this bit. Without it they are those of its *twin*, which shows a page of zeros in their place.
pub const UNBOUND_BIT: u64 = 1 << 46;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generation::Generation;

    #[test]
    fn a_field_may_straddle_two_words() {
        let image = ImageDescriptor([u32::MAX; 8]).with_last_x(0x1ffd);
        assert_eq!(image.0[1..3], [0x7fff_ffff, 0xffff_f7ff]);
        assert_eq!(image.last_x(), 0x1ffd);
    }

    #[test]
    fn a_raw_buffer_has_the_words_that_radv_writes() {
        let raw = |generation| BufferDescriptor::raw(generation, 0xffff_8001_0000_1000, 64).0;
        assert_eq!(raw(Generation::Gfx10_3), [0x1000, 0x8001, 64, 0x3101_6fac]);
        assert_eq!(raw(Generation::Gfx11), [0x1000, 0x8001, 64, 0x3001_6fac]);
    }
}
