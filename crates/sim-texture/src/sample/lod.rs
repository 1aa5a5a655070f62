//! The level of detail, and the probes of an anisotropic filter.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

use scoria_hw::descriptor::MipFilter;
use scoria_sim_lanes::{
    Lanes, ballot, clamp, each, lanes_of, select, shuffle_rows, splat, to_int, vectorised,
};

use super::sampler::Sampler;
use super::{Position, cube};
use crate::image::Image;
use crate::instruction::{Lod, Request};

/// Levels of detail have eight fraction bits.
const STEPS: f32 = 256.0;
/// Further from zero than any bias can bring back into a mip chain.
const LIMIT: f32 = 128.0;

/// How the coordinates change along screen x and along screen y.
type Gradients = [[Lanes<f32>; 3]; 2];

/// Evenly spaced probes along the long axis of each lane's footprint.
pub(super) struct Probes {
    pub count: Lanes,
    pub axis: [Lanes<f32>; 3],
}

/// The level of detail before any clamp.
pub(super) struct Detail {
    pub lod: Lanes<f32>,
    /// `None` when one probe serves every lane.
    pub probes: Option<Box<Probes>>,
}

/// What the clamps and the mip filter make of a [`Detail`].
pub(super) struct Choice {
    /// Counted from the view's base level. A fraction blends two levels.
    pub level: Lanes<f32>,
    /// The lanes that are filtered linearly within a level.
    pub linear: u64,
}

vectorised!(
    pub(super) fn detail(
        image: &Image,
        sampler: &Sampler,
        request: &Request,
        position: &Position,
    ) -> Detail {
        let operands = &request.decoded.operands;
        let mut detail = Detail { lod: request.floats(operands.level), probes: None };
        let source = request.decoded.instruction.sampling().lod;
        if !matches!(source, Lod::Explicit | Lod::Zero) {
            let mut gradients = [[splat(0.0); 3]; 2];
            for axis in 0..image.axes() {
                [gradients[0][axis], gradients[1][axis]] = match source {
                    Lod::Gradients => {
                        let [along_x, along_y] = operands.gradients;
                        [request.floats(along_x[axis]), request.floats(along_y[axis])]
                    }
                    _ => differences(&position.coordinates[axis]),
                };
            }
            if image.is_cube && source != Lod::Gradients {
                cross_faces(position, request.exec, &mut gradients);
            }
            detail.measure(image, sampler, &gradients, request.exec);
        }
        let bias = request.floats(operands.bias);
        detail.lod = each(|lane| detail.lod[lane] + bias[lane] + sampler.bias);
        detail
    }
);

impl Detail {
    #[inline(always)]
    fn measure(&mut self, image: &Image, sampler: &Sampler, gradients: &Gradients, exec: u64) {
        let mut squares = [splat(0f32); 2];
        for (sum, gradient) in squares.iter_mut().zip(gradients) {
            for (steps, size) in gradient[..image.axes()].iter().zip(image.levels[0].extent) {
                let scale = if sampler.is_normalized { size as f32 } else { 1.0 };
                *sum = each(|lane| sum[lane] + (steps[lane] * scale) * (steps[lane] * scale));
            }
        }
        let [along_x, along_y] = &squares;
        let major = each(|lane| along_x[lane].max(along_y[lane]).sqrt());
        if sampler.max_probes == 1 {
            self.lod = each(|lane| log2(major[lane]));
            return;
        }
        // Probes less than a texel apart would add nothing.
        let minor = each(|lane| along_x[lane].min(along_y[lane]).sqrt().max(1.0));
        let ratio = each(|lane| clamp(major[lane] / minor[lane], 1.0, sampler.max_probes as f32));
        self.lod = each(|lane| log2(major[lane] / ratio[lane]));
        let stretched = exec & ballot(|lane| ratio[lane] > 1.0 + 1.0 / STEPS);
        if stretched != 0 {
            let count =
                select(stretched, &each(|lane| to_int(ratio[lane].ceil()) as u32), &splat(1));
            let is_tall = ballot(|lane| along_y[lane] > along_x[lane]);
            let mut axis = [splat(0.0); 3];
            for (index, steps) in axis.iter_mut().enumerate() {
                let longer = select(is_tall, &gradients[1][index], &gradients[0][index]);
                *steps = select(stretched, &longer, steps);
            }
            self.probes = Some(Box::new(Probes { count, axis }));
        }
    }
}

/// Exact for a power of two, good to seven digits elsewhere, and within [`LIMIT`].
#[inline(always)]
fn log2(value: f32) -> f32 {
    let exponent = value.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let near_one = f32::from_bits(value.to_bits().wrapping_sub((exponent << 23) as u32));
    let s = (near_one - 1.0) / (near_one + 1.0);
    let series = 1.0 + s * s * (1.0 / 3.0 + s * s * (1.0 / 5.0 + s * s * (1.0 / 7.0)));
    if value >= f32::MIN_POSITIVE { exponent as f32 + s * series * (2.0 / LN_2) } else { -LIMIT }
}

/// From each quad's first lane to its second, and to its third.
#[inline(always)]
fn differences(values: &Lanes<f32>) -> [Lanes<f32>; 2] {
    const FIRST: [u32; 16] = [0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12];
    let bits = bytemuck::cast_ref(values);
    let origin = shuffle_rows(bits, &FIRST);
    let right = shuffle_rows(bits, &FIRST.map(|lane| lane + 1));
    let below = shuffle_rows(bits, &FIRST.map(|lane| lane + 2));
    let [origin, right, below] = [origin.floats(), right.floats(), below.floats()];
    [each(|lane| right[lane] - origin[lane]), each(|lane| below[lane] - origin[lane])]
}

/// Where a quad spans faces of a cube, each lane measures the differences in the plane of its own.
#[inline(never)]
fn cross_faces(position: &Position, exec: u64, gradients: &mut Gradients) {
    let ([s, t, _], Some(layers)) = (&position.coordinates, &position.layers) else { return };
    for lane in lanes_of(exec).filter(|&lane| layers.quads()[lane / 4] != [layers[lane]; 4]) {
        let [origin, right, below] = [0, 1, 2].map(|index| {
            let other = lane / 4 * 4 + index;
            cube::reproject(layers[other] % 6, [s[other], t[other]], layers[lane] % 6)
        });
        for (gradient, next) in gradients.iter_mut().zip([right, below]) {
            (0..2).for_each(|axis| gradient[axis][lane] = next[axis] - origin[axis]);
        }
    }
}

impl Choice {
    /// The choice of a sampler that does the same at every level of detail, if it is one.
    #[inline(always)]
    pub fn fixed(image: &Image, sampler: &Sampler) -> Option<Choice> {
        let has_one_level = image.levels.len() == 1 || sampler.mip_filter == MipFilter::None;
        (has_one_level && sampler.linear[0] == sampler.linear[1] && sampler.max_probes == 1)
            .then(|| Choice { level: splat(0.0), linear: if sampler.linear[0] { !0 } else { 0 } })
    }
}

vectorised!(
    /// `least` is the instruction's own lower clamp.
    pub(super) fn choose(
        image: &Image,
        sampler: &Sampler,
        lod: &Lanes<f32>,
        least: &Lanes<f32>,
    ) -> Choice {
        let [min, max] = sampler.lod_range;
        let lod = each(|lane| clamp(lod[lane], clamp(least[lane], min, max), max));
        let lod = each(|lane| (lod[lane] * STEPS).round_ties_even() / STEPS);
        let minified = ballot(|lane| lod[lane] > 0.0);
        let [magnifies_linearly, minifies_linearly] =
            sampler.linear.map(|linear| u64::from(linear).wrapping_neg());
        let last = (image.levels.len() - 1) as f32;
        let level = match sampler.mip_filter {
            MipFilter::None => splat(0.0),
            MipFilter::Point => {
                each(|lane| clamp((lod[lane] + 0.5).floor(), sampler.least_level.floor(), last))
            }
            MipFilter::Linear => each(|lane| clamp(lod[lane], sampler.least_level, last)),
        };
        Choice { level, linear: minified & minifies_linearly | !minified & magnifies_linearly }
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_is_close_and_bounded() {
        for value in
            (f32::MIN_POSITIVE.to_bits()..f32::MAX.to_bits()).step_by(9973).map(f32::from_bits)
        {
            assert!(
                (log2(value) - value.log2()).abs() <= 2e-7 * value.log2().abs().max(1.0),
                "{value:e}"
            );
        }
        assert_eq!(
            [0.0, f32::NAN, 0.25, 1.0, f32::INFINITY].map(log2),
            [-LIMIT, -LIMIT, -2.0, 0.0, LIMIT]
        );
    }
}
