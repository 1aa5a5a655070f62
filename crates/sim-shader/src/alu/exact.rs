//! Float arithmetic in any rounding mode, done with integers, since the host only rounds to nearest.

use super::float::{Rounding, power_of_two};

/// A binary float format. Its values are carried in an `f64`, which holds them all.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    /// Without the hidden bit.
    pub fraction_bits: i32,
    /// That of the largest finite value.
    pub max_exponent: i32,
}

impl Precision {
    pub const HALF: Precision = Precision { fraction_bits: 10, max_exponent: 15 };
    pub const SINGLE: Precision = Precision { fraction_bits: 23, max_exponent: 127 };
    pub const DOUBLE: Precision = Precision { fraction_bits: 52, max_exponent: 1023 };

    pub fn least_normal(self) -> f64 {
        power_of_two(1 - self.max_exponent)
    }
}

/// `±magnitude × 2^exponent`.
#[derive(Clone, Copy)]
struct Exact {
    is_negative: bool,
    magnitude: u128,
    exponent: i32,
}

impl Exact {
    fn of(value: f64) -> Exact {
        let (biased, fraction) = (value.to_bits() >> 52 & 0x7ff, value.to_bits() % (1 << 52));
        Exact {
            is_negative: value.is_sign_negative(),
            magnitude: (fraction | u64::from(biased != 0) << 52).into(),
            exponent: biased.max(1) as i32 - 1075,
        }
    }

    /// The exponent of the highest bit.
    fn top(self) -> i32 {
        self.exponent + 127 - self.magnitude.leading_zeros() as i32
    }

    /// The magnitude in units of `2^exponent`, made odd if bits were lost.
    fn in_units(self, exponent: i32) -> u128 {
        match exponent - self.exponent {
            _ if self.magnitude == 0 => 0,
            shift @ ..=0 => self.magnitude << -shift,
            shift @ 1..128 => {
                self.magnitude >> shift | u128::from(self.magnitude << (128 - shift) != 0)
            }
            _ => 1,
        }
    }

    /// The sum, exact in far more bits than any format has.
    fn plus(self, other: Exact, rounding: Rounding) -> Exact {
        let tops = [self, other].map(|term| (term.magnitude != 0).then(|| term.top()));
        let exponent = tops[0].max(tops[1]).unwrap_or(0) - 125;
        let (a, b) = (self.in_units(exponent), other.in_units(exponent));
        let (is_negative, magnitude) = match () {
            _ if self.is_negative == other.is_negative => (self.is_negative, a + b),
            _ if a == b => (rounding == Rounding::Down, 0),
            _ => (self.is_negative == (a > b), a.abs_diff(b)),
        };
        Exact { is_negative, magnitude, exponent }
    }

    fn round(self, precision: Precision, rounding: Rounding) -> f64 {
        let Precision { fraction_bits, max_exponent } = precision;
        let unit = self.top().max(1 - max_exponent) - fraction_bits;
        let quarters = self.in_units(unit - 2);
        let is_away = rounding == if self.is_negative { Rounding::Down } else { Rounding::Up };
        let units = match rounding {
            Rounding::Nearest => (quarters + 1 + (quarters >> 2 & 1)) >> 2,
            _ if is_away => (quarters + 3) >> 2,
            _ => quarters >> 2,
        };
        let rounded = Exact { magnitude: units, exponent: unit, ..self };
        let magnitude = if units == 0 {
            0.0
        } else if rounded.top() <= max_exponent {
            units as f64 * power_of_two(-fraction_bits) * power_of_two(unit + fraction_bits)
        } else if rounding == Rounding::Nearest || is_away {
            f64::INFINITY
        } else {
            (2.0 - power_of_two(-fraction_bits)) * power_of_two(max_exponent)
        };
        if self.is_negative { -magnitude } else { magnitude }
    }
}

/// `(a * b + c) * 2^scale`, rounded once.
pub(super) fn fused([a, b, c]: [f64; 3], scale: i32, to: Precision, rounding: Rounding) -> f64 {
    if !(a.is_finite() && b.is_finite() && c.is_finite()) {
        return a.mul_add(b, c);
    }
    let (a, b) = (Exact::of(a), Exact::of(b));
    let product = Exact {
        is_negative: a.is_negative != b.is_negative,
        magnitude: a.magnitude * b.magnitude,
        exponent: a.exponent + b.exponent,
    };
    let sum = product.plus(Exact::of(c), rounding);
    Exact { exponent: sum.exponent + scale.clamp(-5000, 5000), ..sum }.round(to, rounding)
}

/// The zero that leaves this product as it is, sign included, in every rounding mode.
pub(super) fn neutral_addend(a: f64, b: f64) -> f64 {
    if a.is_sign_negative() == b.is_sign_negative() { 0.0 } else { -0.0 }
}

/// Splits a finite value other than zero into a fraction of at least a half and a power of two.
pub(super) fn frexp(value: f64) -> (f64, i32) {
    if !value.is_finite() || value == 0.0 {
        return (value, 0);
    }
    let exact = Exact::of(value);
    let exponent = exact.top() + 1;
    let fraction = Exact { exponent: exact.exponent - exponent, ..exact };
    (fraction.round(Precision::DOUBLE, Rounding::Nearest), exponent)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Random finite doubles, often close enough in size to cancel.
    fn triples() -> impl Iterator<Item = [f64; 3]> {
        let mut random = fastrand::Rng::with_seed(1);
        let triple = move || {
            let [a, b, c] =
                [(); 3].map(|()| f64::from_bits(random.u64(..) & !random.u64(..1 << 52)));
            let near = f64::from_bits((-a * b).to_bits() ^ random.u64(..) >> random.u32(8..64));
            [a, b, if random.bool() { c } else { near }]
        };
        std::iter::repeat_with(triple).filter(|all| all.iter().all(|x| x.is_finite())).take(100_000)
    }

    #[test]
    fn nearest_is_the_hosts_fma() {
        for [a, b, c] in triples() {
            let ours = fused([a, b, c], 0, Precision::DOUBLE, Rounding::Nearest);
            assert_eq!(ours.to_bits(), a.mul_add(b, c).to_bits(), "{a:e} {b:e} {c:e}");

            let [a, b, c] =
                [a, b, c].map(|x| f32::from_bits((x.to_bits() >> 32) as u32 & !(1 << 23)));
            let ours = fused([a, b, c].map(f64::from), 0, Precision::SINGLE, Rounding::Nearest);
            assert_eq!((ours as f32).to_bits(), a.mul_add(b, c).to_bits(), "{a:e} {b:e} {c:e}");
        }
    }

    #[test]
    fn directed_modes_give_the_neighbours_of_the_exact_result() {
        use Rounding::*;
        for terms in triples() {
            let [nearest, down, up, zero] =
                [Nearest, Down, Up, Zero].map(|mode| fused(terms, 0, Precision::DOUBLE, mode));
            assert!(up == down || up == down.next_up(), "{terms:?}");
            assert!(nearest == down || nearest == up);
            assert_eq!(zero.abs(), down.abs().min(up.abs()));
        }
        assert_eq!(fused([1.0, 1.0, 1e-300], 0, Precision::DOUBLE, Up), 1f64.next_up());
        assert_eq!(fused([1.0, 1.0, -1e-300], 0, Precision::DOUBLE, Zero), 1f64.next_down());
    }
}
