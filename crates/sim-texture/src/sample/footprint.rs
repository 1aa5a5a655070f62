//! The texels around a point of one level: up to two by two of one slice.
//!
//! Corner 0 has the lower x and y; bit 0 of a corner's number steps in x, and bit 1 in y.

use scoria_hw::descriptor::{CompareFunction, MipFilter, Wrap};
use scoria_hw::format::{Format, NumberType};
use scoria_sim_mem::Fault;

use super::sampler::Sampler;
use super::wrap::{Axis, Span, span};
use super::{Position, cube};
use crate::fetch::{Fetcher, columns, rows};
use crate::image::{Image, Level};
use crate::lanes::{Lanes, Texels, clamp, each, floats, lanes_in};

pub(super) struct Footprint<'a> {
    sampler: &'a Sampler,
    position: &'a Position,
    level: &'a Level,
    pub spans: [Span; 3],
    /// How many texels some lane needs along each axis.
    pub extent: [usize; 3],
    linear: u64,
}

impl<'a> Footprint<'a> {
    #[inline(always)]
    pub fn new(
        image: &Image,
        sampler: &'a Sampler,
        level: &'a Level,
        position: &'a Position,
        coordinates: &[Lanes<f32>; 3],
        linear: u64,
    ) -> Footprint<'a> {
        let linear_in_z = match sampler.z_filter {
            MipFilter::None => linear,
            MipFilter::Point => 0,
            MipFilter::Linear => !0,
        };
        let mut extent = [1; 3];
        let mut along = |index: usize| {
            if index >= image.axes() {
                return Span::exactly(if index == 2 { position.layers } else { each(|_| 0) });
            }
            let axis = Axis {
                size: level.extent[index],
                scale: if sampler.is_normalized { level.extent[index] as f32 } else { 1.0 },
                // What is off a seamless cube's face shows up as border, and is then moved.
                wrap: if sampler.is_seamless { Wrap::ClampToBorder } else { sampler.wraps[index] },
                truncates: sampler.truncates,
                linear: if index == 2 { linear_in_z } else { linear },
            };
            extent[index] += usize::from(axis.linear != 0);
            span(&axis, &coordinates[index], &position.offsets[index])
        };
        Footprint {
            sampler,
            position,
            level,
            spans: [along(0), along(1), along(2)],
            extent,
            linear,
        }
    }

    /// Reads the corners in the lower or upper slice, and compares them if the instruction does.
    pub fn read(
        &self,
        fetcher: &mut Fetcher,
        slice: usize,
        mask: u64,
        corners: &mut [Texels; 4],
    ) -> Result<(), Fault> {
        let [x, y, z] = &self.spans;
        let off_face = x.outside[0] | x.outside[1] | y.outside[0] | y.outside[1];
        if self.sampler.is_seamless && off_face & mask & self.linear != 0 {
            return self.read_across_edges(fetcher, mask, corners);
        }
        let image = fetcher.image;
        let left = columns(image, self.level, &x.texels[0]);
        let right = (self.extent[0] > 1).then(|| columns(image, self.level, &x.texels[1]));
        for j in 0..self.extent[1] {
            let rows = rows(image, self.level, &y.texels[j], &z.texels[slice], None);
            for (i, columns) in std::iter::once(&left).chain(&right).enumerate() {
                let outside = x.outside[i] | y.outside[j] | z.outside[slice];
                let border = if self.sampler.is_seamless { 0 } else { mask & outside };
                let texels = &mut corners[2 * j + i];
                fetcher.fetch(columns, &rows, mask & !border, texels)?;
                for (channel, value) in texels.iter_mut().zip(self.sampler.border) {
                    lanes_in(border).for_each(|lane| channel[lane] = value);
                }
                self.compare(image, texels);
            }
        }
        Ok(())
    }

    fn read_across_edges(
        &self,
        fetcher: &mut Fetcher,
        mask: u64,
        corners: &mut [Texels; 4],
    ) -> Result<(), Fault> {
        let ([xs, ys, zs], image) = (&self.spans, fetcher.image);
        let size = self.level.extent[0];
        let outside = |corner: usize| {
            [xs.outside[corner % 2], ys.outside[corner / 2]].map(|lanes| lanes & mask & self.linear)
        };
        for (corner, texels) in corners.iter_mut().enumerate() {
            let (mut x, mut y, mut z) =
                (xs.texels[corner % 2], ys.texels[corner / 2], zs.texels[0]);
            let [off_x, off_y] = outside(corner);
            for lane in lanes_in(off_x ^ off_y) {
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
            let rows = rows(image, self.level, &y, &z, None);
            fetcher.fetch(&columns(image, self.level, &x), &rows, mask, texels)?;
            self.compare(image, texels);
        }
        if !image.info.number.is_integer() {
            for corner in 0..4 {
                let [off_x, off_y] = outside(corner);
                lanes_in(off_x & off_y).for_each(|lane| average_others(corners, corner, lane));
            }
        }
        Ok(())
    }

    fn compare(&self, image: &Image, texels: &mut Texels) {
        if let Some(reference) = &self.position.reference {
            let is_clamped =
                image.info.number == NumberType::Unorm || image.format == Format::F32_FLOAT_CLAMP;
            *texels = [compare(self.sampler.compare, reference, is_clamped, floats(&texels[0])); 4];
        }
    }
}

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

fn compare(
    function: CompareFunction,
    reference: &Lanes<f32>,
    is_clamped: bool,
    depth: &Lanes<f32>,
) -> Lanes {
    let [less, equal, greater] = [1, 2, 4].map(|bit| function as u32 & bit != 0);
    each(|lane| {
        let reference = if is_clamped { clamp(reference[lane], 0.0, 1.0) } else { reference[lane] };
        let passes = match reference.partial_cmp(&depth[lane]) {
            Some(std::cmp::Ordering::Less) => less,
            Some(std::cmp::Ordering::Equal) => equal,
            Some(std::cmp::Ordering::Greater) => greater,
            None => less && greater,
        };
        f32::from(passes).to_bits()
    })
}
