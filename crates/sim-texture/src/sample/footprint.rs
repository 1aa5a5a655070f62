//! The texels around a point of one level: up to two by two of one slice.
//!
//! Corner 0 has the lower x and y; bit 0 of a corner's number steps in x, and bit 1 in y.

use scoria_hw::descriptor::{MipFilter, Wrap};
use scoria_hw::format::{Format, NumberType};
use scoria_sim_lanes::{Lanes, clamp, each, lanes_of, merge, splat, vectorised};
use scoria_sim_mem::Fault;

use super::sampler::Sampler;
use super::wrap::{Axis, Span, span};
use super::{Position, Setup, cube};
use crate::Texels;
use crate::fetch::{Fetcher, fetch};
use crate::grid::Index;
use crate::image::{Image, Level};

pub(super) struct Footprint<'a> {
    setup: &'a Setup<'a>,
    level: &'a Level,
    pub spans: [&'a Span; 3],
    /// How many texels some lane needs along each axis.
    pub extent: [usize; 3],
    pub lanes: u64,
}

impl Footprint<'_> {
    /// Lends `visit` the footprint of `lanes`, which is too large to move about.
    #[inline(always)]
    pub fn with<T>(
        image: &Image,
        setup: &Setup,
        level: &Level,
        coordinates: &[Lanes<f32>; 3],
        lanes: u64,
        visit: impl FnOnce(&Footprint) -> T,
    ) -> T {
        let (sampler, linear) = (setup.sampler, setup.choice.linear);
        let along = |index: usize| {
            let axis = Axis {
                size: level.extent[index],
                scale: if sampler.is_normalized { level.extent[index] as f32 } else { 1.0 },
                // What is off a seamless cube's face shows up as border, and is then moved.
                wrap: if sampler.is_seamless { Wrap::ClampToBorder } else { sampler.wraps[index] },
                truncation: sampler.truncation,
                linear: match sampler.z_filter {
                    MipFilter::Point if index == 2 => 0,
                    MipFilter::Linear if index == 2 => !0,
                    _ => linear,
                },
            };
            let offsets = setup.position.offsets.as_ref();
            span(&axis, &coordinates[index], offsets.map_or(&const { splat(0.0) }, |o| &o[index]))
        };
        let spans = [
            &along(0),
            if image.axes() > 1 { &along(1) } else { &Span::FIRST },
            if image.axes() > 2 { &along(2) } else { &Span::FIRST },
        ];
        let extent = match sampler.gathers {
            true => [2, 2, 1],
            false => spans.map(|span| 1 + usize::from(span.between & lanes != 0)),
        };
        visit(&Footprint { setup, level, spans, extent, lanes })
    }

    /// Reads the corners in the lower or upper slice, and compares them if the instruction does.
    #[inline(always)]
    pub fn read(
        &self,
        fetcher: &mut Fetcher,
        slice: usize,
        corners: &mut [Texels; 4],
    ) -> Result<(), Fault> {
        fetcher.show_step(self.lanes);
        let [x, y, _] = self.spans;
        let off_face = x.outside[0] | x.outside[1] | y.outside[0] | y.outside[1];
        match self.setup.sampler.is_seamless
            && off_face & self.lanes & self.setup.choice.linear != 0
        {
            true => self.read_across_edges(fetcher, corners),
            false => read_within_face(self, fetcher, slice, corners),
        }
    }

    #[inline(never)]
    fn read_across_edges(
        &self,
        fetcher: &mut Fetcher,
        corners: &mut [Texels; 4],
    ) -> Result<(), Fault> {
        let ([xs, ys, _], image) = (self.spans, fetcher.image);
        let (size, grid) = (self.level.extent[0], &self.level.grid);
        fetcher.weighted = self.lanes;
        let filtered = self.lanes & self.setup.choice.linear;
        let outside = |corner: usize| {
            [xs.outside[corner % 2], ys.outside[corner / 2]].map(|lanes| lanes & filtered)
        };
        for (corner, texels) in corners.iter_mut().enumerate() {
            let (mut x, mut y) = (xs.texels[corner % 2], ys.texels[corner / 2]);
            let mut z = self.setup.position.layers.unwrap_or(Lanes::ZERO);
            let [off_x, off_y] = outside(corner);
            for lane in lanes_of(off_x ^ off_y) {
                let beyond = |off: u64, upper: usize, inside: u32| match (off >> lane & 1, upper) {
                    (0, _) => inside as i32,
                    (_, 0) => -1,
                    _ => size as i32,
                };
                let texel =
                    [beyond(off_x, corner % 2, x[lane]), beyond(off_y, corner / 2, y[lane])];
                let (face, texel) = cube::cross_edge(z[lane] % 6, texel, size);
                [x[lane], y[lane]] = texel;
                z[lane] = z[lane] / 6 * 6 + face;
            }
            let (columns, rows) =
                (grid.columns(&x), grid.rows(&y, Index::Each(&z), Index::Same(0)));
            fetch(fetcher, self.level, (&columns, &rows), self.lanes, texels)?;
            compare(self.setup.sampler, self.setup.position, image, texels);
        }
        if !image.info.number.is_integer() {
            for corner in 0..4 {
                let [off_x, off_y] = outside(corner);
                lanes_of(off_x & off_y).for_each(|lane| average_others(corners, corner, lane));
            }
        }
        Ok(())
    }
}

vectorised!(
    fn read_within_face(
        footprint: &Footprint,
        fetcher: &mut Fetcher,
        slice: usize,
        corners: &mut [Texels; 4],
    ) -> Result<(), Fault> {
        let Footprint { setup, level, spans: [x, y, z], extent, lanes } = *footprint;
        let (sampler, image, grid) = (setup.sampler, fetcher.image, &level.grid);
        let slices = match &setup.position.layers {
            Some(layers) => Index::Each(layers),
            None if image.axes() > 2 => Index::Each(&z.texels[slice]),
            None => Index::Same(0),
        };
        let left = &grid.columns(&x.texels[0]);
        let right = if extent[0] > 1 { &grid.columns(&x.texels[1]) } else { left };
        for j in 0..extent[1] {
            let rows = grid.rows(&y.texels[j], slices, Index::Same(0));
            for i in 0..extent[0] {
                let outside = x.outside[i] | y.outside[j] | z.outside[slice];
                let border = if sampler.is_seamless { 0 } else { lanes & outside };
                let texels = &mut corners[2 * j + i];
                fetcher.is_neighbour = i + j + slice != 0;
                let upper = [(i, x), (j, y), (slice, z)].into_iter().filter(|it| it.0 != 0);
                let weighted = upper.fold(lanes, |lanes, (_, span)| lanes & span.between);
                fetcher.weighted = if sampler.gathers { lanes } else { weighted };
                fetch(fetcher, level, ([left, right][i], &rows), lanes & !border, texels)?;
                if border != 0 {
                    for (channel, value) in texels.iter_mut().zip(sampler.border) {
                        merge(channel, &splat(value), border);
                    }
                }
                compare(sampler, setup.position, image, texels);
            }
        }
        Ok(())
    }
);

/// Only three texels meet at a cube's corner, so their mean stands in for the fourth.
fn average_others(corners: &mut [Texels; 4], missing: usize, lane: usize) {
    let means = [0, 1, 2, 3].map(|channel| {
        let others = (1..4).map(|other| f32::from_bits(corners[missing ^ other][channel][lane]));
        (others.map(f64::from).sum::<f64>() / 3.0) as f32
    });
    corners[missing]
        .iter_mut()
        .zip(means)
        .for_each(|(channel, mean)| channel[lane] = mean.to_bits());
}

/// Puts the outcome of the depth comparison in every channel, if the instruction has one.
#[inline(always)]
fn compare(sampler: &Sampler, position: &Position, image: &Image, texels: &mut Texels) {
    let Some(references) = &position.reference else { return };
    let is_clamped =
        image.info.number == NumberType::Unorm || image.format == Format::F32_FLOAT_CLAMP;
    // A function has one bit each for less, equal and greater.
    let outcome = |bits: u32| f32::from(sampler.compare as u32 & bits == bits).to_bits();
    let [less, equal, greater, unordered] = [outcome(1), outcome(2), outcome(4), outcome(5)];
    let depths = texels[0].floats();
    *texels = [each(|lane| {
        let (given, depth) = (references[lane], depths[lane]);
        let reference = if is_clamped { clamp(given, 0.0, 1.0) } else { given };
        let unless_less = if reference > depth { greater } else { unordered };
        let unless_equal = if reference < depth { less } else { unless_less };
        if reference == depth { equal } else { unless_equal }
    }); 4];
}
