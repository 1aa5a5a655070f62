//! The operations that take a sampler.
//!
//! A filtered sample is a weighted sum over probes, levels, slices and the corners of a footprint.
//! Each loop runs for the whole wave, as far as any lane needs; a lane sits out the turns in which
//! its weight is zero.

mod cube;
mod filter;
mod footprint;
mod lod;
mod position;
mod sampler;
mod wrap;

use footprint::Footprint;
use lod::{Choice, Probes};
use position::Position;
use sampler::Sampler;
use scoria_hw::descriptor::MipFilter;
use scoria_sim_lanes::{Lanes, ballot, clamp, each, merge, select, splat, vectorised};
use scoria_sim_mem::Fault;

use crate::Texels;
use crate::fetch::Fetcher;
use crate::image::Image;
use crate::instruction::Request;

/// All that is known before a texel is read.
struct Setup<'a> {
    sampler: &'a Sampler,
    position: &'a Position,
    choice: &'a Choice,
    probes: Option<&'a Probes>,
}

/// Lends `run` the setup, which is too large to move about.
#[inline(always)]
fn with_setup(
    fetcher: &mut Fetcher,
    request: &Request,
    run: impl FnOnce(&mut Fetcher, &Setup) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let image = fetcher.image;
    let sampler = &Sampler::decode(image, fetcher.port, request)?;
    let position = &Position::new(image, sampler, request);
    let fixed = Choice::fixed(image, sampler);
    let detail;
    let (choice, probes) = match &fixed {
        Some(choice) => (choice, None),
        None => {
            detail = lod::detail(image, sampler, request, position);
            let least = request.floats(request.decoded.operands.clamp);
            (&lod::choose(image, sampler, &detail.lod, &least), detail.probes.as_deref())
        }
    };
    run(fetcher, &Setup { sampler, position, choice, probes })
}

impl Setup<'_> {
    /// Calls `visit` for each level that has weight in some lane of `mask`, with those weights.
    #[inline(always)]
    fn for_each_level(
        &self,
        image: &Image,
        coordinates: &[Lanes<f32>; 3],
        mask: u64,
        mut visit: impl FnMut(&Footprint, &Lanes<f32>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (chosen, mut waiting) = (&self.choice.level, mask);
        for (index, level) in image.levels.iter().enumerate() {
            let weights = each(|lane| clamp(1.0 - (chosen[lane] - index as f32).abs(), 0.0, 1.0));
            let weighted = mask & ballot(|lane| weights[lane] > 0.0);
            if weighted != 0 {
                Footprint::with(
                    image,
                    self,
                    level,
                    coordinates,
                    weighted,
                    #[inline(always)]
                    |footprint| visit(footprint, &weights),
                )?;
                waiting &= ballot(|lane| chosen[lane] > index as f32);
            }
            if waiting == 0 {
                break;
            }
        }
        Ok(())
    }
}

vectorised!(
    pub(crate) fn sample(
        fetcher: &mut Fetcher,
        request: &Request,
        corners: &mut [Texels; 4],
        result: &mut Texels,
    ) -> Result<(), Fault> {
        with_setup(fetcher, request, |fetcher, setup| {
            *result = [splat(filter::start(setup.sampler.reduction, fetcher.image.info.number)); 4];
            let centre = &setup.position.coordinates;
            let Some(Probes { count, axis }) = setup.probes else {
                return probe(fetcher, setup, centre, request.exec, corners, result);
            };
            let mut coordinates = *centre;
            for index in 0..count.iter().copied().max().unwrap_or(0) {
                let along = each(|lane| (index as f32 + 0.5) / count[lane] as f32 - 0.5);
                for (i, moved) in coordinates.iter_mut().enumerate() {
                    *moved = each(|lane| centre[i][lane] + along[lane] * axis[i][lane]);
                }
                let mask = request.exec & ballot(|lane| index < count[lane]);
                probe(fetcher, setup, &coordinates, mask, corners, result)?;
            }
            Ok(())
        })
    }

    /// Adds one probe of the lanes in `mask` to `result`.
    fn probe(
        fetcher: &mut Fetcher,
        setup: &Setup,
        coordinates: &[Lanes<f32>; 3],
        mask: u64,
        corners: &mut [Texels; 4],
        result: &mut Texels,
    ) -> Result<(), Fault> {
        let image = fetcher.image;
        let blends_levels = setup.sampler.mip_filter == MipFilter::Linear && image.levels.len() > 1;
        setup.for_each_level(image, coordinates, mask, |footprint, weights| {
            // One texel needs no arithmetic, and may be an integer.
            if footprint.extent == [1; 3] && !blends_levels && setup.probes.is_none() {
                footprint.read(fetcher, 0, corners)?;
                for (channel, texels) in result.iter_mut().zip(&corners[0]) {
                    *channel = select(footprint.lanes, texels, channel);
                }
                return Ok(());
            }
            let weights = match setup.probes {
                Some(probes) => &select(
                    mask,
                    &each(|lane| weights[lane] / probes.count[lane] as f32),
                    &splat(0.0),
                ),
                None => weights,
            };
            for slice in 0..footprint.extent[2] {
                footprint.read(fetcher, slice, corners)?;
                filter::accumulate(
                    fetcher,
                    setup.sampler.reduction,
                    footprint,
                    slice,
                    weights,
                    corners,
                    result,
                );
            }
            Ok(())
        })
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
        let image = fetcher.image;
        if image.axes() != 2 {
            return Err(Fault::illegal("a gather from an image that is not 2D"));
        }
        fetcher.channels = 1 | 1 << channel;
        with_setup(fetcher, request, |fetcher, setup| {
            let allowed =
                request.exec & ballot(|lane| setup.choice.level[lane] >= image.min_lod.floor());
            *result = [Lanes::ZERO; 4];
            setup.for_each_level(image, &setup.position.coordinates, allowed, |footprint, _| {
                footprint.read(fetcher, 0, corners)?;
                for (component, corner) in result.iter_mut().zip(ORDER) {
                    merge(component, &corners[corner][channel], footprint.lanes);
                }
                Ok(())
            })
        })
    }
);

/// The level that a sample would read, and the level of detail before any clamp.
pub(crate) fn query_lod(
    fetcher: &mut Fetcher,
    request: &Request,
    result: &mut Texels,
) -> Result<(), Fault> {
    let image = fetcher.image;
    let sampler = Sampler::decode(image, fetcher.port, request)?;
    let lod = lod::detail(image, &sampler, request, &Position::new(image, &sampler, request)).lod;
    let zeros = splat(0.0);
    *result = bytemuck::cast([lod::choose(image, &sampler, &lod, &zeros).level, lod, zeros, zeros]);
    Ok(())
}
