//! The matrix products of RDNA 3 (its manual's "Wave Matrix Multiply Accumulate").
//!
//! Of each 16 lanes, lane *i* has row *i* of the first factor and column *i* of the second. Each 16 lanes compute rows
//! of the result from their own copies: the groups take the rows in turn, with a register for each round. A row times
//! a column is a chain of [dot products](super::dot) of two pairs, and every link rounds or saturates.

use std::array::from_fn;

use scoria_isa::{Opcode, Vop3p};
use scoria_sim_lanes::{Lanes, each, splat, vectorised, widen_half, widen_halves};

use super::dot::{self, LEAST_NORMAL_HALF, NAN_FROM_FACTOR, greater, leading};
use crate::alu::float::{self, INFINITY, Rounding, SIGN, flush};
use crate::alu::{Source, Step};
use crate::registers::Registers;

const SIDE: usize = 16;
/// What the NaN of a factor is as a half, once that is widened.
const HALF_NAN_FROM_FACTOR: u32 = 0xffc7_a000;
const GREATEST_HALF: f32 = 65504.0;

/// Four rows of the result, each in 16 of the host's lanes, whatever the size of the wave.
#[derive(Clone, Copy)]
struct Band {
    first_row: usize,
    groups: usize,
}

impl Band {
    fn all(registers: &Registers) -> [Band; 4] {
        let groups = registers.wave_size.lanes() as usize / SIDE;
        from_fn(|index| Band { first_row: 4 * index, groups })
    }

    /// The register and the first lane of a row.
    #[inline(always)]
    fn place(self, row: usize) -> (usize, usize) {
        let row = self.first_row + row;
        (row / self.groups, row % self.groups * SIDE)
    }

    #[inline(always)]
    fn gather(self, row: impl Fn(usize, usize, usize) -> [u32; SIDE]) -> Lanes {
        bytemuck::cast::<[_; 4], _>(from_fn(|index| {
            let (register, lane) = self.place(index);
            row(self.first_row + index, register, lane)
        }))
    }

    /// One dword of each element's row and of its column.
    #[inline(always)]
    fn factors(self, registers: &Registers, step: &Step, dword: usize) -> [Lanes; 2] {
        let [a, b] = [0, 1].map(|slot| &registers.rows[usize::from(step.src[slot].row) + dword]);
        [
            self.gather(|row, _, lane| [a[lane + row]; SIDE]),
            self.gather(|_, _, lane| sixteen(b, lane)),
        ]
    }

    #[inline(always)]
    fn addends(self, registers: &Registers, source: Source) -> Lanes {
        let rows = &registers.rows[usize::from(source.row)..];
        match source.is_vector() {
            true => self.gather(|_, register, lane| sixteen(&rows[register], lane)),
            false => splat(source.constant as u32),
        }
    }

    /// Changes only the bits of `mask`.
    #[inline(always)]
    fn write(self, registers: &mut Registers, step: &Step, values: &Lanes, mask: u32) {
        for (row, values) in values.0.as_chunks::<SIDE>().0.iter().enumerate() {
            let (register, lane) = self.place(row);
            let old = &mut registers.rows[usize::from(step.rows[0]) + register].0[lane..];
            old.iter_mut().zip(values).for_each(|(old, new)| *old = *old & !mask | new & mask);
        }
    }
}

#[inline(always)]
fn sixteen(row: &Lanes, first: usize) -> [u32; SIDE] {
    *row.0[first..].first_chunk().expect("a group is within the wave")
}

/// Rounds a sum to the nearest half, which it leaves as a single.
#[inline(always)]
fn to_half(units: i32, unit: f32) -> f32 {
    // A single cannot hold more bits, so the lowest ones are only noted.
    let noted = (units | ((units & 15) + 15)) & !15;
    let sum = (if units.unsigned_abs() >> 24 == 0 { units } else { noted }) as f32 * unit;
    let carrier = greater(leading(sum), LEAST_NORMAL_HALF) * (1 << 13) as f32;
    let rounded = (sum.abs() + carrier) - carrier;
    (if rounded > GREATEST_HALF { f32::INFINITY } else { rounded }).copysign(sum) + 0.0
}

/// One link of the chain, in each lane. Sums are the bits of singles.
#[inline(always)]
fn add_products<const HALF: bool>([a, b]: [Lanes; 2], sums: &Lanes) -> Lanes {
    let ([a0, a1], [b0, b1]) = (widen_halves(&a), widen_halves(&b));
    let pairs = |lane: usize| {
        [[a0.floats()[lane], b0.floats()[lane]], [a1.floats()[lane], b1.floats()[lane]]]
    };
    let mut results = each(|lane| {
        let floor = if HALF { LEAST_NORMAL_HALF } else { 0.0 };
        let (units, unit) = dot::finite_sum(pairs(lane), sums.floats()[lane], floor);
        (if HALF { to_half(units, unit) } else { units as f32 * unit }).to_bits()
    });
    let exponents = each(|lane| {
        let of = |row: &Lanes| row[lane] & INFINITY;
        of(&a0).max(of(&a1)).max(of(&b0).max(of(&b1))).max(of(sums))
    });
    if exponents.iter().fold(0, |most, &it| most.max(it)) == INFINITY {
        for lane in (0..64).filter(|&lane| exponents[lane] == INFINITY) {
            results[lane] = match dot::special(pairs(lane), sums.floats()[lane]) {
                Some(NAN_FROM_FACTOR) if HALF => HALF_NAN_FROM_FACTOR,
                bits => bits.expect("a term is not finite"),
            };
        }
    }
    results
}

/// Its parameters are `neg_lo`, `neg_hi` and `opsel`. On the addend, `neg_hi` takes the magnitude.
#[inline(always)]
fn multiply_floats<const HALF: bool>(registers: &mut Registers, step: &Step) {
    let [negates_low, negates_high, halves, _] = step.parameters;
    let signs =
        [0, 1].map(|slot| (negates_low >> slot & 1) << 15 | (negates_high >> slot & 1) << 31);
    let [cleared, flipped] = [negates_high, negates_low].map(|bits| bits >> 2 << 31);
    let shift = if HALF { 16 * (halves >> 2) } else { 0 };
    let addend_shift = if step.src[2].is_vector() { shift } else { 0 };
    let bands = Band::all(registers);
    let mut results = [Lanes::ZERO; 4];
    for (band, sums) in bands.into_iter().zip(&mut results) {
        let given = band.addends(registers, step.src[2]);
        *sums = each(|lane| {
            let single = if HALF {
                widen_half(given[lane] >> addend_shift).to_bits()
            } else {
                flush(given[lane], SIGN)
            };
            single & !cleared ^ flipped
        });
        for dword in 0..SIDE / 2 {
            let [a, b] = band.factors(registers, step, dword);
            let signed = [each(|lane| a[lane] ^ signs[0]), each(|lane| b[lane] ^ signs[1])];
            *sums = add_products::<HALF>(signed, sums);
        }
        if HALF {
            *sums = each(|lane| float::narrow(sums.floats()[lane], Rounding::Nearest) << shift);
        }
    }
    let mask = if HALF { 0xffff << shift } else { u32::MAX };
    bands.iter().zip(&results).for_each(|(band, sums)| band.write(registers, step, sums, mask));
}

vectorised!(
    fn into_singles(registers: &mut Registers, step: &Step) {
        multiply_floats::<false>(registers, step);
    }

    fn into_halves(registers: &mut Registers, step: &Step) {
        multiply_floats::<true>(registers, step);
    }

    /// `neg_lo` says which factors are signed, and the last parameter whether to saturate.
    fn into_integers(registers: &mut Registers, step: &Step) {
        let [is_signed, _, _, saturates] = step.parameters;
        let [a_bias, b_bias] = [0, 1].map(|slot| (is_signed >> slot & 1) << 7);
        let bands = Band::all(registers);
        let mut results = [Lanes::ZERO; 4];
        for (band, sums) in bands.into_iter().zip(&mut results) {
            *sums = band.addends(registers, step.src[2]);
            for first in (0..SIDE).step_by(2) {
                let [a, b] = band.factors(registers, step, first / 4);
                let byte = |dword: u32, index: usize, bias: u32| {
                    (dword >> (index % 4 * 8) & 0xff ^ bias) as i32 - bias as i32
                };
                *sums = each(|lane| {
                    let product =
                        |index| byte(a[lane], index, a_bias) * byte(b[lane], index, b_bias);
                    let (sum, more) = (sums[lane] as i32, product(first) + product(first + 1));
                    (if saturates != 0 { sum.saturating_add(more) } else { sum.wrapping_add(more) })
                        as u32
                });
            }
        }
        bands
            .iter()
            .zip(&results)
            .for_each(|(band, sums)| band.write(registers, step, sums, u32::MAX));
    }
);

/// The step writes all lanes, and its result may overlap any source.
pub(in crate::alu) fn step(opcode: Opcode, sources: &[Source], fields: Vop3p) -> Step {
    let kernel = match opcode {
        Opcode::VWmmaF3216x16x16F16 => into_singles,
        Opcode::VWmmaF1616x16x16F16 => into_halves,
        _ => into_integers,
    };
    let Vop3p { neg_lo, neg_hi, opsel, clamp, .. } = fields;
    Step::new(kernel, sources).with(&[neg_lo, neg_hi, opsel, clamp.into()].map(u32::from))
}
