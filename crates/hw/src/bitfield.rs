//! The macros that turn a row of field positions into a typed dword.
//!
//! A row `Z_ENABLE: 1` gives the getter `z_enable() -> bool` and the setter `with_z_enable(bool)`.
//! `NAME: 4..=6` is a `u32`, and `NAME: 4..=6 as Type` has named values. A setter keeps only the
//! bits that fit, so a negative number can be passed with `as u32`.

use std::fmt;

/// One field of a dword, for dumps.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    pub low: u8,
    pub high: u8,
    /// The field's named values, if it has any.
    pub values: &'static [(u32, &'static str)],
}

/// Bits `low..=high` of `word`.
#[inline(always)]
pub const fn extract(word: u32, low: u32, high: u32) -> u32 {
    (word >> low) & (u32::MAX >> (31 - (high - low)))
}

/// `word` with bits `low..=high` replaced.
#[inline(always)]
pub const fn insert(word: u32, low: u32, high: u32, value: u32) -> u32 {
    let mask = (u32::MAX >> (31 - (high - low))) << low;
    (word & !mask) | ((value << low) & mask)
}

pub(crate) fn write_value(
    f: &mut fmt::Formatter,
    value: u32,
    names: &[(u32, &str)],
) -> fmt::Result {
    match names.iter().find(|(named, _)| *named == value) {
        Some((_, name)) => f.write_str(name),
        None if value < 256 => write!(f, "{value}"),
        None => write!(f, "{value:#x}"),
    }
}

/// Writes `word` in hexadecimal, then those of its fields that are not zero.
pub(crate) fn write_fields(f: &mut fmt::Formatter, word: u32, fields: &[Field]) -> fmt::Result {
    write!(f, "{word:#010x}")?;
    for field in fields {
        let value = extract(word, field.low.into(), field.high.into());
        if value != 0 {
            write!(f, " {}", field.name)?;
            if field.low != field.high {
                f.write_str("=")?;
                write_value(f, value, field.values)?;
            }
        }
    }
    Ok(())
}

/// Declares sets of named values. They are open newtypes, not enums, because a command stream can
/// hold any bit pattern.
macro_rules! values {
    ($($(#[$doc:meta])* $name:ident { $($value:ident = $bits:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        impl $name {
            $(pub const $value: Self = Self($bits);)*
            pub const NAMES: &[(u32, &str)] = &[$(($bits, stringify!($value))),*];
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                $crate::bitfield::write_value(f, self.0, Self::NAMES)
            }
        }
    )*};
}

macro_rules! accessors {
    ($get:ident $with:ident $bit:literal) => {
        #[inline]
        pub const fn $get(self) -> bool {
            self.0 >> $bit & 1 != 0
        }
        #[inline]
        #[must_use]
        pub const fn $with(self, value: bool) -> Self {
            Self($crate::bitfield::insert(self.0, $bit, $bit, value as u32))
        }
    };
    ($get:ident $with:ident $low:literal $high:literal) => {
        #[inline]
        pub const fn $get(self) -> u32 {
            $crate::bitfield::extract(self.0, $low, $high)
        }
        #[inline]
        #[must_use]
        pub const fn $with(self, value: u32) -> Self {
            Self($crate::bitfield::insert(self.0, $low, $high, value))
        }
    };
    ($get:ident $with:ident $low:literal $high:literal $values:ident) => {
        #[inline]
        pub const fn $get(self) -> $values {
            $values($crate::bitfield::extract(self.0, $low, $high))
        }
        #[inline]
        #[must_use]
        pub const fn $with(self, value: $values) -> Self {
            Self($crate::bitfield::insert(self.0, $low, $high, value.0))
        }
    };
}

/// Declares dwords with fields.
macro_rules! bitfields {
    ($($(#[$doc:meta])* $name:ident {
        $($field:ident: $low:literal $(..= $high:literal $(as $values:ident)?)?),* $(,)?
    })*) => {$(
        $(#[$doc])*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub const ZERO: Self = Self(0);
            pub const FIELDS: &[$crate::bitfield::Field] = &[$($crate::bitfield::Field {
                name: stringify!($field),
                low: $low,
                high: *[$low $(, $high)?].last().unwrap(),
                values: [&[] as &[_] $($(, $values::NAMES)?)?].last().unwrap(),
            }),*];

            pastey::paste! {$(
                $crate::bitfield::accessors!(
                    [<$field:lower>] [<with_ $field:lower>] $low $($high $($values)?)?
                );
            )*}
        }

        impl From<$name> for u32 {
            #[inline]
            fn from(word: $name) -> u32 {
                word.0
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                $crate::bitfield::write_fields(f, self.0, Self::FIELDS)
            }
        }
    )*};
}

pub(crate) use {accessors, bitfields, values};
