//! The operations that take a sampler.
//!
//! A filtered sample is a weighted sum over probes, levels, slices and the corners of a footprint.
//! Each loop runs for the whole wave, as far as any lane needs; a lane sits out the turns in which
//! its weight is zero.

mod cube;
mod footprint;
mod lod;
mod sampler;
mod wrap;

use footprint::Footprint;
use lod::{Choice, Detail, Probes};
use sampler::Sampler;
use scoria_hw::descriptor::Reduction;
use scoria_sim_mem::Fault;

use crate::fetch::Fetcher;
use crate::image::Image;
use crate::instruction::{Operands, Request};
use crate::lanes::{Lanes, MAX_LANES, Texels, clamp, each, floats, floats_mut, lanes_in, mask_of};

/// Where each lane samples.
struct Position {
    /// On a cube's face, from 0 to 1.
    coordinates: [Lanes<f32>; 3],
    /// The layer within the view; in a cube, the face plus six times the cube.
    layers: Lanes,
    /// In texels.
    offsets: [Lanes<f32>; 3],
    reference: Option<Lanes<f32>>,
}

impl Position {
    fn new(image: &Image, sampler: &Sampler, request: &Request, operands: &Operands) -> Position {
        let mut position = Position {
            coordinates: operands.coordinates.map(|slot| request.floats(slot)),
            layers: [0; MAX_LANES],
            offsets: [[0.0; MAX_LANES]; 3],
            reference: operands.reference.map(|slot| request.floats(Some(slot))),
        };
        let [s, t, third] = &mut position.coordinates;
        let layers = image.levels[0].extent[2];
        if image.is_cube {
            s.iter_mut().chain(t).for_each(|coordinate| *coordinate -= 1.0);
            let last_cube = (layers / 6).max(1) as i32 - 1;
            position.layers = each(|lane| {
                let id = third[lane] as i32;
                ((id >> 3).clamp(0, last_cube) * 6 + (id & 7).min(5)) as u32
            });
        } else if image.axes() < 3 && layers > 1 {
            let round = if sampler.truncates { f32::floor } else { f32::round_ties_even };
            position.layers =
                each(|lane| clamp(round(third[lane]), 0.0, (layers - 1) as f32) as u32);
        }
        if operands.offset.is_some() {
            // Six signed bits in each byte.
            let packed = request.integers(operands.offset);
            position.offsets =
                [26, 18, 10].map(|up| each(|lane| ((packed[lane] << up) as i32 >> 26) as f32));
        }
        position
    }
}

/// All that is known before a texel is read.
struct Setup {
    sampler: Sampler,
    position: Position,
    choice: Choice,
    probes: Option<Box<Probes>>,
}

impl Setup {
    #[inline(always)]
    fn new(image: &Image, request: &Request) -> Result<Setup, Fault> {
        let (sampler, operands) =
            (Sampler::decode(image, request)?, request.instruction.operands());
        let position = Position::new(image, &sampler, request, &operands);
        if let Some(choice) = Choice::fixed(image, &sampler) {
            return Ok(Setup { sampler, position, choice, probes: None });
        }
        let detail = Detail::new(image, &sampler, request, &operands, &position);
        let choice = lod::choose(image, &sampler, &detail.lod, &request.floats(operands.clamp));
        Ok(Setup { sampler, position, choice, probes: detail.probes })
    }

    /// Calls `visit` for each level that has weight in some lane of `mask`, with those lanes.
    fn for_each_level(
        &self,
        image: &Image,
        coordinates: &[Lanes<f32>; 3],
        mask: u64,
        mut visit: impl FnMut(&Footprint, &Lanes<f32>, u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut waiting = mask;
        for (index, level) in image.levels.iter().enumerate() {
            let (weights, weighted, coarser) = level_weights(&self.choice.level, index as f32);
            if mask & weighted != 0 {
                let linear = self.choice.linear;
                let footprint = Footprint::new(
                    image,
                    &self.sampler,
                    level,
                    &self.position,
                    coordinates,
                    linear,
                );
                visit(&footprint, &weights, mask & weighted)?;
            }
            waiting &= coarser;
            if waiting == 0 {
                break;
            }
        }
        Ok(())
    }
}

pub(crate) fn sample(
    fetcher: &mut Fetcher,
    request: &Request,
    corners: &mut [Texels; 4],
    result: &mut Texels,
) -> Result<(), Fault> {
    let image = fetcher.image;
    let setup = Setup::new(image, request)?;
    let reduction = setup.sampler.reduction;
    let start = match reduction {
        // The one value that leaves every sum as it is, even a negative zero.
        Reduction::Blend => -0.0,
        Reduction::Min => f32::INFINITY,
        Reduction::Max => f32::NEG_INFINITY,
    };
    *result = [[f32::to_bits(start); MAX_LANES]; 4];
    let mut probe = |coordinates: &[Lanes<f32>; 3], share: Option<&Lanes>, mask| {
        setup.for_each_level(image, coordinates, mask, |footprint, weights, mask| {
            let weights =
                share.map_or(*weights, |probes| {
                    each(|lane| {
                        if mask >> lane & 1 != 0 {
                            weights[lane] / probes[lane] as f32
                        } else {
                            0.0
                        }
                    })
                });
            for slice in 0..footprint.extent[2] {
                footprint.read(fetcher, slice, mask, corners)?;
                if image.info.number.is_integer() {
                    copy_lanes(result.each_mut(), corners[0].each_ref(), mask);
                } else {
                    accumulate(footprint, slice, &weights, reduction, corners, result);
                }
            }
            Ok(())
        })
    };
    let centre = &setup.position.coordinates;
    let Some(Probes { count, axis }) = setup.probes.as_deref() else {
        return probe(centre, None, request.exec);
    };
    for index in 0..count.iter().copied().max().unwrap_or(0) {
        let along = each(|lane| (index as f32 + 0.5) / count[lane] as f32 - 0.5);
        let coordinates =
            [0, 1, 2].map(|i| each(|lane| centre[i][lane] + along[lane] * axis[i][lane]));
        probe(&coordinates, Some(count), request.exec & mask_of(|lane| index < count[lane]))?;
    }
    Ok(())
}

/// One channel of each of the four texels that a linear filter would blend. A level finer than the
/// descriptor's `MIN_LOD` reads as zero, as `dEQP-VK.texture.mipmap.min_lod_gather` expects of RADV.
pub(crate) fn gather(
    fetcher: &mut Fetcher,
    request: &Request,
    channel: usize,
    corners: &mut [Texels; 4],
    result: &mut Texels,
) -> Result<(), Fault> {
    /// Counter-clockwise from the lower left, where y grows downwards.
    const ORDER: [usize; 4] = [2, 3, 1, 0];
    let setup = Setup::new(fetcher.image, request)?;
    if fetcher.image.axes() != 2 {
        return Err(Fault::illegal("a gather from an image that is not 2D"));
    }
    let allowed = mask_of(|lane| setup.choice.level[lane] >= fetcher.image.min_lod.floor());
    *result = [[0; MAX_LANES]; 4];
    setup.for_each_level(
        fetcher.image,
        &setup.position.coordinates,
        request.exec & allowed,
        |footprint, _, mask| {
            footprint.read(fetcher, 0, mask, corners)?;
            copy_lanes(result.each_mut(), ORDER.map(|corner| &corners[corner][channel]), mask);
            Ok(())
        },
    )
}

/// The level that a sample would read, and the level of detail before any clamp.
pub(crate) fn query_lod(
    image: &Image,
    request: &Request,
    result: &mut Texels,
) -> Result<(), Fault> {
    let (sampler, operands) = (Sampler::decode(image, request)?, request.instruction.operands());
    let position = Position::new(image, &sampler, request, &operands);
    let Detail { lod, .. } = Detail::new(image, &sampler, request, &operands, &position);
    let zeros = [0.0; MAX_LANES];
    *result = bytemuck::cast([lod::choose(image, &sampler, &lod, &zeros).level, lod, zeros, zeros]);
    Ok(())
}

fn copy_lanes(to: [&mut Lanes; 4], from: [&Lanes; 4], mask: u64) {
    for (to, from) in to.into_iter().zip(from) {
        lanes_in(mask).for_each(|lane| to[lane] = from[lane]);
    }
}

vectorised! {
    /// Each lane's weight for a level, the lanes that have some, and those that need a coarser one.
    fn level_weights(chosen: &Lanes<f32>, level: f32) -> (Lanes<f32>, u64, u64) {
        let weights = each(|lane| clamp(1.0 - (chosen[lane] - level).abs(), 0.0, 1.0));
        (weights, mask_of(|lane| weights[lane] > 0.0), mask_of(|lane| chosen[lane] > level))
    }

    /// Adds one slice of a footprint. A texel of no weight is left out, since it may be infinite.
    fn accumulate(
        footprint: &Footprint,
        slice: usize,
        weights: &Lanes<f32>,
        reduction: Reduction,
        corners: &[Texels; 4],
        result: &mut Texels,
    ) {
        let [x, y, z] = [0, 1, 2].map(|axis| &footprint.spans[axis].fraction);
        let side = |fraction: f32, upper: usize| if upper == 0 { 1.0 - fraction } else { fraction };
        let weights = each(|lane| weights[lane] * side(z[lane], slice));
        for corner in footprint.corners() {
            let weights = each(|lane| weights[lane] * side(x[lane], corner % 2) * side(y[lane], corner / 2));
            for (sums, texels) in result.iter_mut().zip(&corners[corner]) {
                let (sums, texels) = (floats_mut(sums), floats(texels));
                match reduction {
                    Reduction::Blend => combine(sums, &weights, |lane, sum| sum + weights[lane] * texels[lane]),
                    Reduction::Min => combine(sums, &weights, |lane, least| least.min(texels[lane])),
                    Reduction::Max => combine(sums, &weights, |lane, most| most.max(texels[lane])),
                }
            }
        }
    }
}

#[inline(always)]
fn combine(sums: &mut Lanes<f32>, weights: &Lanes<f32>, next: impl Fn(usize, f32) -> f32) {
    for (lane, sum) in sums.iter_mut().enumerate() {
        let next = next(lane, *sum);
        *sum = if weights[lane] > 0.0 { next } else { *sum };
    }
}
