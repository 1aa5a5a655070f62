//! Typed views of an instruction's 64-bit immediate.
//!
//! [`immediate!`](crate::immediate!) declares a plain struct together with its packing and the field
//! table that the text form reads. Users of the crate declare their intrinsics' immediates the same way:
//!
//! ```
//! scoria_ir::named_enum! {
//!     pub enum Cache { Keep, Stream }
//! }
//! scoria_ir::immediate! {
//!     pub struct Fetch { pub offset: u16, pub cache: Cache, pub swizzled: bool }
//! }
//! let fetch = Fetch { offset: 12, swizzled: true, ..Fetch::default() };
//! assert_eq!(Fetch::from(u64::from(fetch)), fetch);
//! ```

/// One field of an immediate. Fields are packed in order, from bit 0.
#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    pub name: &'static str,
    pub bits: u32,
    /// The names of an enumeration's values; empty for numbers and flags.
    pub values: &'static [&'static str],
}

/// A type that can be a field of an immediate.
pub trait Field: Copy {
    const BITS: u32;
    const VALUES: &'static [&'static str] = &[];
    fn pack(self) -> u64;
    /// Reads the low [`Self::BITS`] bits.
    fn unpack(bits: u64) -> Self;
}

impl Field for bool {
    const BITS: u32 = 1;
    fn pack(self) -> u64 {
        self.into()
    }
    fn unpack(bits: u64) -> bool {
        bits & 1 != 0
    }
}

macro_rules! number_fields {
    ($($number:ty),*) => {$(
        impl Field for $number {
            const BITS: u32 = <$number>::BITS;
            fn pack(self) -> u64 {
                self as u64 & (u64::MAX >> (64 - <$number>::BITS))
            }
            fn unpack(bits: u64) -> $number {
                bits as $number
            }
        }
    )*};
}
number_fields!(u8, u16, u32, i8, i16, i32);

/// Declares an enumeration that can be a field of an immediate. Its first value is the default.
#[macro_export]
macro_rules! named_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$value_meta:meta])* $value:ident),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis enum $name { $($(#[$value_meta])* $value),+ }

        impl $name {
            pub const ALL: &'static [$name] = &[$($name::$value),+];
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl $crate::immediate::Field for $name {
            const BITS: u32 = Self::ALL.len().next_power_of_two().trailing_zeros();
            const VALUES: &'static [&'static str] = &[$(stringify!($value)),+];
            #[inline]
            fn pack(self) -> u64 {
                self as u64
            }
            #[inline]
            fn unpack(bits: u64) -> Self {
                let index = bits as usize & (Self::ALL.len().next_power_of_two() - 1);
                Self::ALL.get(index).copied().unwrap_or_default()
            }
        }
    };
}

/// Declares a struct that converts to and from an immediate, with its field table as `FIELDS`.
#[macro_export]
macro_rules! immediate {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $ty:ty),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis struct $name { $($(#[$field_meta])* $field_vis $field: $ty),+ }

        const _: () = assert!(0 $(+ <$ty as $crate::immediate::Field>::BITS)+ <= 64);

        impl $name {
            pub const FIELDS: &'static [$crate::immediate::FieldInfo] = &[$($crate::immediate::FieldInfo {
                name: stringify!($field),
                bits: <$ty as $crate::immediate::Field>::BITS,
                values: <$ty as $crate::immediate::Field>::VALUES,
            }),+];
        }

        impl From<$name> for u64 {
            #[inline]
            fn from(fields: $name) -> u64 {
                let mut packer = $crate::immediate::Cursor::default();
                $(packer.put(fields.$field);)+
                packer.bits
            }
        }

        impl From<u64> for $name {
            #[inline]
            fn from(bits: u64) -> $name {
                let mut unpacker = $crate::immediate::Cursor { bits, position: 0 };
                $name { $($field: unpacker.take()),+ }
            }
        }
    };
}

/// A position in an immediate, for the conversions that [`immediate!`](crate::immediate!) writes.
#[derive(Default)]
pub struct Cursor {
    pub bits: u64,
    pub position: u32,
}

impl Cursor {
    #[inline]
    pub fn put<F: Field>(&mut self, field: F) {
        self.bits |= field.pack() << self.position;
        self.position += F::BITS;
    }

    #[inline]
    pub fn take<F: Field>(&mut self) -> F {
        let field = F::unpack(self.bits >> self.position);
        self.position += F::BITS;
        field
    }
}
