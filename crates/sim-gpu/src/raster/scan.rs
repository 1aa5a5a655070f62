//! The scan converter: which samples of which 2×2 quads a shape covers.

use std::ops::Range;

use scoria_hw::regs::*;
use scoria_sim_mem::Fault;

use super::setup::rect;
use super::shape::{Point, Rect, SUBPIXELS, Shape};
use crate::registers::Registers;

pub const MAX_SAMPLES: usize = 8;
/// The most quads that the scan converter hands on at a time.
pub const STRIP_QUADS: usize = 32;
/// The side of a quad, in subpixels.
const QUAD: i64 = 2 * SUBPIXELS;

/// The covered samples of a quad: for each sample, four bits, one for each pixel. Pixels are in the
/// order of lanes: top left, top right, bottom left, bottom right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage(pub u32);

impl Coverage {
    /// Every sample of the pixels in `lanes`.
    #[inline]
    pub fn of_lanes(lanes: u32) -> Coverage {
        Coverage(lanes * 0x1111_1111)
    }

    /// The samples in `mask`, of one pixel.
    pub fn of_pixel(lane: usize, mask: u32) -> Coverage {
        Coverage((0..MAX_SAMPLES).fold(0, |bits, s| bits | (mask >> s & 1) << (4 * s + lane)))
    }

    /// The pixels in which `sample` is covered.
    #[inline]
    pub fn sample(self, sample: usize) -> u32 {
        self.0 >> (4 * sample) & 0xf
    }

    /// The pixels in which any sample is covered.
    #[inline]
    pub fn lanes(self) -> u32 {
        let folded = self.0 | self.0 >> 16;
        let folded = folded | folded >> 8;
        (folded | folded >> 4) & 0xf
    }

    /// The covered samples of one pixel.
    pub fn pixel(self, lane: usize) -> u32 {
        (0..MAX_SAMPLES).fold(0, |mask, s| mask | (self.0 >> (4 * s + lane) & 1) << s)
    }
}

impl std::ops::BitAnd for Coverage {
    type Output = Coverage;

    #[inline]
    fn bitand(self, other: Coverage) -> Coverage {
        Coverage(self.0 & other.0)
    }
}

/// One place in each pixel of a quad, in pixels from the quad's corner: four x, then four y.
pub type Offsets = [[f32; 4]; 2];

pub const CENTRES: Offsets = [[0.5, 1.5, 0.5, 1.5], [0.5, 0.5, 1.5, 1.5]];

pub struct Scanner {
    /// Samples in a pixel. With multisampling off, all lie at its centre.
    pub samples: usize,
    pub offsets: [Offsets; MAX_SAMPLES],
    /// The same places in subpixels, in the order of a [`Coverage`]'s bits.
    points: [Point; 4 * MAX_SAMPLES],
    /// Every sample that there is.
    pub full: Coverage,
    /// For smooth lines, whose shader turns coverage into alpha: the samples of the targets, all of
    /// which are drawn in a pixel that is covered at all.
    pub over_rasterised: Option<Coverage>,
    /// The samples that `PA_SC_AA_MASK` lets through.
    enabled: Coverage,
    clip_rule: u32,
    clip_rects: [Rect; 4],
}

impl Scanner {
    /// `target_samples` is the most that a bound surface has.
    pub fn new(registers: &Registers, target_samples: usize) -> Result<Scanner, Fault> {
        let configured = 1 << registers.get::<PA_SC_AA_CONFIG>().msaa_num_samples();
        let is_multisampled = configured > 1 && registers.get::<PA_SC_MODE_CNTL_0>().msaa_enable();
        let samples = if configured > 1 { configured } else { target_samples };
        crate::refuse(&[(samples > MAX_SAMPLES, "16 samples")])?;
        let locations = [
            registers.array::<PA_SC_AA_SAMPLE_LOCS_PIXEL_X0Y0>(),
            registers.array::<PA_SC_AA_SAMPLE_LOCS_PIXEL_X1Y0>(),
            registers.array::<PA_SC_AA_SAMPLE_LOCS_PIXEL_X0Y1>(),
            registers.array::<PA_SC_AA_SAMPLE_LOCS_PIXEL_X1Y1>(),
        ];
        // A location is a byte: x and y from the centre, in signed sixteenths.
        let points: [Point; _] = std::array::from_fn(|bit| {
            let (sample, lane) = (bit / 4, bit % 4);
            let byte = locations[lane][sample / 4].to_le_bytes()[sample % 4] as i8;
            let shift = if is_multisampled { [byte << 4 >> 4, byte >> 4] } else { [0, 0] };
            let pixel = [lane % 2, lane / 2];
            [0, 1]
                .map(|axis| (16 * pixel[axis] as i64 + 8 + i64::from(shift[axis])) * SUBPIXELS / 16)
        });
        let offsets = std::array::from_fn(|sample| {
            let in_pixels = |lane: usize, axis: usize| {
                points[4 * sample + lane][axis] as f32 / SUBPIXELS as f32
            };
            [0, 1].map(|axis| [0, 1, 2, 3].map(|lane| in_pixels(lane, axis)))
        });
        let top = registers.get::<PA_SC_AA_MASK_X0Y0_X1Y0>();
        let bottom = registers.get::<PA_SC_AA_MASK_X0Y1_X1Y1>();
        let masks =
            [top.aa_mask_x0y0(), top.aa_mask_x1y0(), bottom.aa_mask_x0y1(), bottom.aa_mask_x1y1()];
        let enabled = (0..4).fold(0, |bits, lane| bits | Coverage::of_pixel(lane, masks[lane]).0);
        let all_of = |samples: usize| Coverage(u32::MAX >> (32 - 4 * samples));
        let full = all_of(samples);
        let over_rasterises = registers.get::<DB_EQAA>().overrasterization_amount() != 0;
        Ok(Scanner {
            samples,
            offsets: if over_rasterises { [CENTRES; _] } else { offsets },
            over_rasterised: over_rasterises.then(|| all_of(target_samples.min(samples))),
            points,
            full,
            enabled: full & Coverage(enabled),
            clip_rule: registers.get::<PA_SC_CLIPRECT_RULE>().clip_rule(),
            clip_rects: std::array::from_fn(|index| {
                rect::<PA_SC_CLIPRECT_TL, PA_SC_CLIPRECT_BR>(registers, index)
            }),
        })
    }

    /// Calls `emit` with each strip of quads that `shape` may touch in `area`, which lies within the
    /// shape's bounds: the corner of the first, and the coverage of each.
    #[inline(always)]
    pub fn scan(
        &self,
        shape: &Shape,
        area: Rect,
        mut emit: impl FnMut(u32, u32, &mut [Coverage]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        // How far each edge's value can rise and fall from a quad's corner to a point within it.
        let rise = shape.edges.map(|edge| (edge.dx.max(0) + edge.dy.max(0)) * QUAD);
        let fall = shape.edges.map(|edge| (edge.dx.min(0) + edge.dy.min(0)) * QUAD);
        let mut strip = [Coverage(0); STRIP_QUADS];
        for y in (area.top & !1..area.bottom).step_by(2) {
            let values = shape.edges.map(|edge| edge.at([0, i64::from(y) * SUBPIXELS]));
            let mut touched = area.left / 2..area.right.div_ceil(2);
            if touched.len() > 1 {
                touched = quads_inside(shape, values, rise, touched);
            }
            let is_inner_row = y >= area.top && y + 1 < area.bottom && self.clip_rule == 0xffff;
            let whole = if is_inner_row && touched.len() > 2 {
                quads_inside(shape, values, fall, area.left.div_ceil(2)..area.right / 2)
            } else {
                0..0
            };
            for first in touched.clone().step_by(STRIP_QUADS) {
                let end = touched.end.min(first + STRIP_QUADS as u32);
                strip.fill(self.enabled);
                for column in (first..end.min(whole.start)).chain(first.max(whole.end)..end) {
                    let values = std::array::from_fn(|i| {
                        values[i] + shape.edges[i].dx * QUAD * i64::from(column)
                    });
                    strip[(column - first) as usize] = self.enabled
                        & self.covered(shape, values)
                        & self.unclipped(area, 2 * column, y);
                }
                if let Some(stroke) = &shape.stroke {
                    for (column, coverage) in (first..end).zip(&mut strip) {
                        *coverage = *coverage & stroke.kept(2 * column, y, self);
                    }
                }
                emit(2 * first, y, &mut strip[..(end - first) as usize])?;
            }
        }
        Ok(())
    }

    /// Tests each sample of a quad, at whose corner the edges have `values`.
    #[inline(always)]
    fn covered(&self, shape: &Shape, values: [i64; 4]) -> Coverage {
        let bits = self.points[..4 * self.samples].iter().enumerate().map(|(bit, [x, y])| {
            let edges = shape.edges.iter().zip(values);
            let signs = edges.fold(0, |or, (edge, value)| or | (value + edge.dx * x + edge.dy * y));
            u32::from(signs >= 0) << bit
        });
        Coverage(bits.sum())
    }

    /// The pixels of a quad that are in `area` and pass the rule of the clip rectangles.
    #[inline(always)]
    fn unclipped(&self, area: Rect, x: u32, y: u32) -> Coverage {
        let passes_rule = |x, y| {
            let within = (0..4).map(|i| u32::from(self.clip_rects[i].contains(x, y)) << i);
            self.clip_rule >> within.sum::<u32>() & 1 != 0
        };
        let lanes = (0..4).map(|lane| {
            let (x, y) = (x + lane % 2, y + lane / 2);
            u32::from(area.contains(x, y) && (self.clip_rule == 0xffff || passes_rule(x, y)))
                << lane
        });
        Coverage::of_lanes(lanes.sum())
    }
}

/// Those of a row's quads at whose corner no edge's value, plus its `margin`, is negative. The edges
/// have `values` at the corner of quad 0.
#[inline(always)]
fn quads_inside(
    shape: &Shape,
    values: [i64; 4],
    margin: [i64; 4],
    quads: Range<u32>,
) -> Range<u32> {
    let (mut start, mut end) = (i64::from(quads.start), i64::from(quads.end));
    for (index, edge) in shape.edges.iter().enumerate() {
        let (value, step) = (values[index] + margin[index], edge.dx * QUAD);
        // Division is slow, and needed only for an edge that crosses what is left of the row.
        match (value + step * start >= 0, value + step * (end - 1) >= 0) {
            _ if start >= end => return 0..0,
            (true, true) => {}
            (false, false) => return 0..0,
            (false, true) => start = -value.div_euclid(step),
            (true, false) => end = value.div_euclid(-step) + 1,
        }
    }
    if start < end { start as u32..end as u32 } else { 0..0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raster::{Kind, Setup, Vertex};

    const SIZE: usize = 16;

    /// How many times each pixel is covered by triangles given in clip space.
    fn coverage(triangles: &[[[f32; 4]; 3]]) -> [[u8; SIZE]; SIZE] {
        let half = SIZE as f32 / 2.0;
        let mut registers = Registers::new();
        registers.clear_state();
        registers.set(PA_CL_CLIP_CNTL::ZERO.with_dx_clip_space_def(true));
        registers.set(PA_CL_VTE_CNTL(0x3f).with_vtx_w0_fmt(true));
        registers.set(PA_SU_VTX_CNTL(5).with_quant_mode(QuantMode::X_16_8_FIXED_POINT_1_256TH));
        registers.set(PA_CL_VPORT_XSCALE::from_f32(half));
        registers.set(PA_CL_VPORT_XOFFSET::from_f32(half));
        registers.set(PA_CL_VPORT_YSCALE::from_f32(half));
        registers.set(PA_CL_VPORT_YOFFSET::from_f32(half));
        let (setup, mut shapes) = (Setup::new(&registers).unwrap(), Vec::new());
        for triangle in triangles {
            let vertices = triangle.map(|position| Vertex { position, ..Vertex::default() });
            setup.add(Kind::Triangle, vertices.each_ref(), 0, &mut shapes);
        }
        let (scanner, mut counts) = (Scanner::new(&registers, 1).unwrap(), [[0; SIZE]; SIZE]);
        for shape in &shapes {
            let count = |left: u32, y: u32, strip: &mut [Coverage]| {
                for (x, coverage) in (left as usize..).step_by(2).zip(strip) {
                    for lane in crate::set_bits(coverage.lanes().into()) {
                        counts[y as usize + lane / 2][x + lane % 2] += 1;
                    }
                }
                Ok(())
            };
            scanner.scan(shape, shape.bounds, count).unwrap();
        }
        counts
    }

    #[test]
    fn a_clipped_fan_through_pixel_centres_covers_each_pixel_once() {
        let hub = [1.0 / 16.0, 1.0 / 16.0, 0.5, 1.0];
        let spokes = [[4, 0], [4, 4], [0, 4], [-4, 3], [-4, 0], [-4, -4], [0, -4], [3, -4], [4, 0]];
        let rim = spokes.map(|[x, y]| [hub[0] + x as f32, hub[1] + y as f32, 0.5, 1.0]);
        let fan: Vec<_> = rim.windows(2).map(|pair| [hub, pair[0], pair[1]]).collect();
        assert_eq!(coverage(&fan), [[1; SIZE]; SIZE]);
    }

    #[test]
    fn the_near_plane_cuts_a_triangle() {
        let counts = coverage(&[[[-1., -1., -0.5, 1.], [3., -1., 1.5, 1.], [-1., 3., -0.5, 1.]]]);
        let right_half = std::array::from_fn(|x| u8::from(x >= SIZE / 2));
        assert_eq!(counts, [right_half; SIZE]);
    }
}
