//! Value types: a width and a count. Whether bits are a float or an integer is up to the operation.

use std::fmt;

/// A scalar or a vector of up to 16 components, each 1, 8, 16, 32 or 64 bits wide.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u8);

impl Type {
    /// The type of instructions with no result.
    pub const VOID: Type = Type(0);
    pub const BOOL: Type = Type::scalar(1);
    pub const B8: Type = Type::scalar(8);
    pub const B16: Type = Type::scalar(16);
    pub const B32: Type = Type::scalar(32);
    pub const B64: Type = Type::scalar(64);
    pub const MAX_COMPONENTS: u32 = 16;

    pub const fn scalar(bits: u32) -> Type {
        Type::vector(bits, 1)
    }

    pub const fn vector(bits: u32, components: u32) -> Type {
        assert!(
            matches!(bits, 1 | 8 | 16 | 32 | 64) && matches!(components, 1..=Type::MAX_COMPONENTS)
        );
        Type((components << 3 | bits.trailing_zeros()) as u8)
    }

    /// The width of one component.
    pub const fn bits(self) -> u32 {
        1 << (self.0 & 7)
    }

    pub const fn components(self) -> u32 {
        (self.0 >> 3) as u32
    }

    /// The size of the whole value in memory.
    pub const fn bytes(self) -> u32 {
        self.bits() / 8 * self.components()
    }

    pub const fn is_scalar(self) -> bool {
        self.components() == 1
    }

    /// The type of one component.
    pub const fn element(self) -> Type {
        Type(self.0 & 7 | 8)
    }

    pub const fn with_components(self, components: u32) -> Type {
        Type::vector(self.bits(), components)
    }

    /// All the bits of one component.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The top bit of one component.
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Reads the bits of one component as a signed number.
    pub const fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }

    /// The bits of the nearest float of this width.
    pub fn float_bits(self, number: f64) -> u64 {
        match self.bits() {
            16 => half::f16::from_f32(round_to_odd(number)).to_bits().into(),
            32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        }
    }

    /// Reads the bits of one component as a float.
    pub fn float(self, bits: u64) -> f64 {
        match self.bits() {
            16 => half::f16::from_bits(bits as u16).to_f64(),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub(crate) const fn raw(self) -> u8 {
        self.0
    }
}

/// Narrows so that a second rounding, to half precision, gives what one rounding would have.
fn round_to_odd(number: f64) -> f32 {
    let nearest = number as f32;
    if !nearest.is_finite() || f64::from(nearest) == number {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > number.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.components() {
            0 => write!(f, "void"),
            1 => write!(f, "b{}", self.bits()),
            count => write!(f, "b{}x{count}", self.bits()),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
