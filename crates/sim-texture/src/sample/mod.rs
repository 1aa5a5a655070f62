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
use scoria_hw::descriptor::{MipFilter, Reduction};
use scoria_hw::format::NumberType;
use scoria_sim_mem::Fault;

use crate::fetch::Fetcher;
use crate::image::Image;
use crate::instruction::{Operands, Request};
use crate::lanes::{Lanes, MAX_LANES, Texels, clamp, each, floats, floats_mut, mask_of};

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
    #[inline(always)]
    fn new(image: &Image, sampler: &Sampler, request: &Request, operands: &Operands) -> Position {
        let [s, t, third] = operands.coordinates;
        let mut position = Position {
            coordinates: [request.floats(s), request.floats(t), request.floats(third)],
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
struct Setup<'a> {
    sampler: &'a Sampler,
    position: &'a Position,
    choice: Choice,
    probes: Option<Box<Probes>>,
}

/// Lends `run` the setup, which is too large to move about.
#[inline(always)]
fn with_setup(
    fetcher: &mut Fetcher,
    request: &Request,
    run: impl FnOnce(&mut Fetcher, &Setup) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let image = fetcher.image;
    let (sampler, operands) =
        (&Sampler::decode(image, fetcher.port, request)?, request.instruction.operands());
    let position = &Position::new(image, sampler, request, &operands);
    let (choice, probes) = match Choice::fixed(image, sampler) {
        Some(choice) => (choice, None),
        None => {
            let detail = Detail::new(image, sampler, request, &operands, position);
            (
                lod::choose(image, sampler, &detail.lod, &request.floats(operands.clamp)),
                detail.probes,
            )
        }
    };
    run(fetcher, &Setup { sampler, position, choice, probes })
}

impl Setup<'_> {
    /// Whether each lane reads one texel, which then needs no arithmetic.
    fn picks_one_texel(&self, image: &Image) -> bool {
        let blends_levels = self.sampler.mip_filter == MipFilter::Linear && image.levels.len() > 1;
        let blends_slices = self.sampler.z_filter == MipFilter::Linear;
        self.choice.linear == 0 && self.probes.is_none() && !blends_levels && !blends_slices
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
                let footprint =
                    Footprint::new(image, self.sampler, level, self.position, coordinates, linear);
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
    with_setup(fetcher, request, |fetcher, setup| {
        if !setup.picks_one_texel(image) {
            return filter(fetcher, setup, request.exec, corners, result);
        }
        setup.for_each_level(
            image,
            &setup.position.coordinates,
            request.exec,
            |footprint, _, mask| {
                footprint.read(fetcher, 0, mask, corners)?;
                copy_lanes(result.each_mut(), corners[0].each_ref(), mask);
                Ok(())
            },
        )
    })
}

fn filter(
    fetcher: &mut Fetcher,
    setup: &Setup,
    exec: u64,
    corners: &mut [Texels; 4],
    result: &mut Texels,
) -> Result<(), Fault> {
    let image = fetcher.image;
    let (reduction, number) = (setup.sampler.reduction, image.info.number);
    let start = match reduction {
        // The one value that leaves every sum as it is, even a negative zero.
        Reduction::Blend => -0.0,
        Reduction::Min if number.is_integer() => f32::from_bits(u32::MAX ^ order_flip(number)),
        Reduction::Max if number.is_integer() => f32::from_bits(order_flip(number)),
        Reduction::Min => f32::INFINITY,
        Reduction::Max => f32::NEG_INFINITY,
    };
    result.as_flattened_mut().fill(f32::to_bits(start));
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
                accumulate(footprint, slice, &weights, reduction, number, corners, result);
            }
            Ok(())
        })
    };
    let centre = &setup.position.coordinates;
    let Some(Probes { count, axis }) = setup.probes.as_deref() else {
        return probe(centre, None, exec);
    };
    for index in 0..count.iter().copied().max().unwrap_or(0) {
        let along = each(|lane| (index as f32 + 0.5) / count[lane] as f32 - 0.5);
        let coordinates =
            [0, 1, 2].map(|i| each(|lane| centre[i][lane] + along[lane] * axis[i][lane]));
        probe(&coordinates, Some(count), exec & mask_of(|lane| index < count[lane]))?;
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
    if fetcher.image.axes() != 2 {
        return Err(Fault::illegal("a gather from an image that is not 2D"));
    }
    with_setup(fetcher, request, |fetcher, setup| {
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
    })
}

/// The level that a sample would read, and the level of detail before any clamp.
pub(crate) fn query_lod(
    fetcher: &mut Fetcher,
    request: &Request,
    result: &mut Texels,
) -> Result<(), Fault> {
    let image = fetcher.image;
    let (sampler, operands) =
        (Sampler::decode(image, fetcher.port, request)?, request.instruction.operands());
    let position = Position::new(image, &sampler, request, &operands);
    let Detail { lod, .. } = Detail::new(image, &sampler, request, &operands, &position);
    let zeros = [0.0; MAX_LANES];
    *result = bytemuck::cast([lod::choose(image, &sampler, &lod, &zeros).level, lod, zeros, zeros]);
    Ok(())
}

vectorised! {
    fn copy_lanes(to: [&mut Lanes; 4], from: [&Lanes; 4], mask: u64) {
        let chosen = each(|lane| 0u32.wrapping_sub((mask >> lane) as u32 & 1));
        for (to, from) in to.into_iter().zip(from) {
            *to = each(|lane| from[lane] & chosen[lane] | to[lane] & !chosen[lane]);
        }
    }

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
        number: NumberType,
        corners: &[Texels; 4],
        result: &mut Texels,
    ) {
        let [x, y, z] = [0, 1, 2].map(|axis| &footprint.spans[axis].fraction);
        let side = |fraction: f32, upper: usize| if upper == 0 { 1.0 - fraction } else { fraction };
        let weights = each(|lane| weights[lane] * side(z[lane], slice));
        let weights = &[
            each(|lane| weights[lane] * (1.0 - x[lane]) * (1.0 - y[lane])),
            each(|lane| weights[lane] * x[lane] * (1.0 - y[lane])),
            each(|lane| weights[lane] * (1.0 - x[lane]) * y[lane]),
            each(|lane| weights[lane] * x[lane] * y[lane]),
        ];
        for (channel, sums) in result.iter_mut().enumerate() {
            let (sums, texels) =
                (floats_mut(sums), [0, 1, 2, 3].map(|corner| floats(&corners[corner][channel])));
            match reduction {
                Reduction::Blend => {
                    combine(sums, weights, texels, |sum, weight, texel| sum + weight * texel)
                }
                _ if number.is_integer() => combine(sums, weights, texels, |kept, _, texel| {
                    let [old, new] = [kept, texel].map(|value| value.to_bits() ^ order_flip(number));
                    if (new < old) == (reduction == Reduction::Min) { texel } else { kept }
                }),
                Reduction::Min => {
                    combine(sums, weights, texels, |least, _, texel| least.min(texel))
                }
                Reduction::Max => combine(sums, weights, texels, |most, _, texel| most.max(texel)),
            }
        }
    }
}

/// What to flip in integers, so that they compare as unsigned ones.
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
