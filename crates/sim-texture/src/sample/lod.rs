//! The level of detail, and the probes of an anisotropic filter.

use scoria_hw::descriptor::MipFilter;

use super::sampler::Sampler;
use super::{Position, cube};
use crate::image::Image;
use crate::instruction::{Lod, Operands, Request};
use crate::lanes::{Lanes, MAX_LANES, clamp, each, lanes_in, mask_of};

/// Levels of detail have eight fraction bits.
const STEPS: f32 = 256.0;
/// Further from zero than any bias can bring back into a mip chain.
const LIMIT: f32 = 128.0;

/// How the coordinates change along screen x and along screen y.
type Gradients = [[f32; 3]; 2];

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

impl Detail {
    pub fn new(
        image: &Image,
        sampler: &Sampler,
        request: &Request,
        operands: &Operands,
        position: &Position,
    ) -> Detail {
        let mut detail = Detail { lod: request.floats(operands.level), probes: None };
        let extent = image.levels[0].extent;
        let scale = std::array::from_fn(|axis| match axis < image.axes() {
            true if sampler.is_normalized => extent[axis] as f32,
            is_filtered => f32::from(is_filtered),
        });
        match request.instruction.sampling().lod {
            Lod::Explicit | Lod::Zero => {}
            Lod::Gradients => {
                let given = operands.gradients.map(|slots| slots.map(|slot| request.floats(slot)));
                for lane in lanes_in(request.exec) {
                    let gradients =
                        given.each_ref().map(|axes| axes.each_ref().map(|axis| axis[lane]));
                    detail.set(lane..lane + 1, gradients, scale, sampler.max_probes);
                }
            }
            Lod::Implicit | Lod::Bias => {
                for quad in (0..MAX_LANES).step_by(4).filter(|quad| request.exec >> quad & 0xf != 0)
                {
                    let layers = &position.layers[quad..quad + 4];
                    let spans_faces =
                        image.is_cube && layers.iter().any(|&layer| layer != layers[0]);
                    let width = if spans_faces { 1 } else { 4 };
                    for lane in (quad..quad + 4).step_by(width) {
                        let gradients = quad_gradients(position, lane, spans_faces);
                        detail.set(lane..lane + width, gradients, scale, sampler.max_probes);
                    }
                }
            }
        }
        let bias = request.floats(operands.bias);
        detail.lod = each(|lane| detail.lod[lane] + bias[lane] + sampler.bias);
        detail
    }

    fn set(
        &mut self,
        lanes: std::ops::Range<usize>,
        gradients: Gradients,
        scale: [f32; 3],
        max_probes: u32,
    ) {
        let in_texels = |gradient: [f32; 3], axis: usize| match scale[axis] {
            0.0 => 0.0,
            scale => gradient[axis] * scale,
        };
        let [along_x, along_y] = gradients.map(|gradient| {
            (0..3).map(|axis| in_texels(gradient, axis).powi(2)).sum::<f32>().sqrt()
        });
        let (major, minor) = (along_x.max(along_y), along_x.min(along_y));
        // Probes less than a texel apart would add nothing.
        let ratio = clamp(major / minor.max(1.0), 1.0, max_probes as f32);
        self.lod[lanes.clone()].fill(clamp((major / ratio).log2(), -LIMIT, LIMIT));
        if ratio > 1.0 + 1.0 / STEPS {
            let single = || Box::new(Probes { count: [1; MAX_LANES], axis: [[0.0; MAX_LANES]; 3] });
            let probes = self.probes.get_or_insert_with(single);
            probes.count[lanes.clone()].fill(ratio.ceil() as u32);
            for (axis, step) in
                probes.axis.iter_mut().zip(gradients[usize::from(along_y > along_x)])
            {
                axis[lanes.clone()].fill(step);
            }
        }
    }
}

/// The differences across a lane's quad. Where the quad spans faces of a cube, they are measured
/// in the plane of the lane's own face.
fn quad_gradients(position: &Position, lane: usize, spans_faces: bool) -> Gradients {
    let [origin, right, below] = [0, 1, 2].map(|index| {
        let other = lane / 4 * 4 + index;
        let [s, t, r] = position.coordinates.each_ref().map(|axis| axis[other]);
        if !spans_faces {
            return [s, t, r];
        }
        let [s, t] = cube::reproject(position.layers[other] % 6, [s, t], position.layers[lane] % 6);
        [s, t, 0.0]
    });
    [right, below].map(|next| [0, 1, 2].map(|axis| next[axis] - origin[axis]))
}

impl Choice {
    /// The choice of a sampler that does the same at every level of detail, if it is one.
    pub fn fixed(image: &Image, sampler: &Sampler) -> Option<Choice> {
        let has_one_level = image.levels.len() == 1 || sampler.mip_filter == MipFilter::None;
        (has_one_level && sampler.linear[0] == sampler.linear[1] && sampler.max_probes == 1).then(
            || Choice { level: [0.0; MAX_LANES], linear: if sampler.linear[0] { !0 } else { 0 } },
        )
    }
}

vectorised! {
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
        let minified = mask_of(|lane| lod[lane] > 0.0);
        let [magnifies_linearly, minifies_linearly] =
            sampler.linear.map(|linear| u64::from(linear).wrapping_neg());
        let last = (image.levels.len() - 1) as f32;
        let level = match sampler.mip_filter {
            MipFilter::None => [0.0; MAX_LANES],
            MipFilter::Point => {
                each(|lane| clamp((lod[lane] + 0.5).floor(), sampler.least_level.floor(), last))
            }
            MipFilter::Linear => each(|lane| clamp(lod[lane], sampler.least_level, last)),
        };
        Choice { level, linear: minified & minifies_linearly | !minified & magnifies_linearly }
    }
}
