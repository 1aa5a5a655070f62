//! Combines the texels of a footprint: their weighted sum, their least or their greatest.

use scoria_hw::descriptor::Reduction;
use scoria_hw::format::NumberType;
use scoria_sim_lanes::{Lanes, each, lanes_of, vectorised};

use super::footprint::Footprint;
use crate::Texels;
use crate::fetch::Fetcher;

/// The result of combining no texel.
pub(super) fn start(reduction: Reduction, number: NumberType) -> u32 {
    match reduction {
        // The one value that leaves every sum as it is, even a negative zero.
        Reduction::Blend => (-0f32).to_bits(),
        Reduction::Min if number.is_integer() => u32::MAX ^ order_flip(number),
        Reduction::Max if number.is_integer() => order_flip(number),
        Reduction::Min => f32::INFINITY.to_bits(),
        Reduction::Max => f32::NEG_INFINITY.to_bits(),
    }
}

vectorised!(
    /// Adds one slice of a footprint. A texel of no weight is left out, since it may be infinite.
    pub(super) fn accumulate(
        fetcher: &Fetcher,
        reduction: Reduction,
        footprint: &Footprint,
        slice: usize,
        weights: &Lanes<f32>,
        corners: &[Texels; 4],
        result: &mut Texels,
    ) {
        let [x, y, z] = footprint.spans.map(|span| &span.fraction);
        let weights = each(|lane| weights[lane] * if slice == 0 { 1.0 - z[lane] } else { z[lane] });
        let weights = &[
            each(|lane| weights[lane] * (1.0 - x[lane]) * (1.0 - y[lane])),
            each(|lane| weights[lane] * x[lane] * (1.0 - y[lane])),
            each(|lane| weights[lane] * (1.0 - x[lane]) * y[lane]),
            each(|lane| weights[lane] * x[lane] * y[lane]),
        ];
        let number = fetcher.image.info.number;
        for channel in lanes_of(fetcher.channels.into()) {
            let texels = corners.each_ref().map(|corner| corner[channel].floats());
            let sums = result[channel].floats_mut();
            match reduction {
                Reduction::Blend => {
                    combine(sums, weights, texels, |sum, weight, texel| weight.mul_add(texel, sum))
                }
                _ if number.is_integer() => combine(sums, weights, texels, |kept, _, texel| {
                    let [old, new] =
                        [kept, texel].map(|value| value.to_bits() ^ order_flip(number));
                    if (new < old) == (reduction == Reduction::Min) { texel } else { kept }
                }),
                Reduction::Min => {
                    combine(sums, weights, texels, |least, _, texel| least.min(texel))
                }
                Reduction::Max => combine(sums, weights, texels, |most, _, texel| most.max(texel)),
            }
        }
    }
);

/// What to flip in integers, so that they compare as unsigned ones.
#[inline(always)]
fn order_flip(number: NumberType) -> u32 {
    u32::from(number == NumberType::Sint) << 31
}

#[inline(always)]
fn combine(
    sums: &mut Lanes<f32>,
    weights: &[Lanes<f32>; 4],
    texels: [&Lanes<f32>; 4],
    next: impl Fn(f32, f32, f32) -> f32,
) {
    *sums = each(|lane| {
        (0..4).fold(sums[lane], |sum, corner| {
            let weight = weights[corner][lane];
            let next = next(sum, weight, texels[corner][lane]);
            if weight > 0.0 { next } else { sum }
        })
    });
}
