//! The scan converter: which samples of which blocks a shape covers.

use std::ops::Range;

use scoria_sim_lanes::{Lanes, ballot, each, first_lanes, splat};
use scoria_sim_mem::Fault;

use super::coverage::{BLOCK, Coverage, IN_BLOCK, MAX_SAMPLES, QUAD_STARTS, lanes_in};
use super::shape::{Edge, Estimate, Rect, SUBPIXELS, Shape};

/// Samples lie on a grid with this many steps to a pixel.
const GRID: i64 = 16;
/// The side of a block, in subpixels.
const SIDE: i64 = BLOCK as i64 * SUBPIXELS;

/// Where samples lie, and which of them may be covered.
pub struct ScanState {
    /// With only one, a pixel has as many as the targets do.
    pub samples: usize,
    /// For each sample and each pixel of a quad: x and y from the centre, in steps of the grid.
    pub locations: [[[i8; 2]; 4]; MAX_SAMPLES],
    /// For each pixel of a quad, a bit for each sample that may be covered.
    pub masks: [u32; 4],
    pub estimate: Option<Estimate>,
    pub over_rasterises: bool,
    pub clip_rule: u32,
    pub clip_rects: [Rect; 4],
}

/// Where one sample is in each lane's pixel.
struct Sample {
    /// From the corner of the block, in steps of the grid.
    in_block: [Lanes<i32>; 2],
    /// From the corner of the pixel, for interpolation.
    in_pixel: [Lanes<f32>; 2],
    /// The lanes that the masks let it through in.
    enabled: u64,
}

pub struct Scanner {
    /// Samples in a pixel. With multisampling off, all lie at its centre.
    pub samples: usize,
    places: Vec<Sample>,
    /// A pixel has one sample, at its centre.
    pub is_centred: bool,
    /// With one, the edges of shapes have been moved, and each sample is tested at its pixel's centre.
    pub estimate: Option<Estimate>,
    /// For smooth lines, whose shader turns coverage into alpha: one bit for each sample of the
    /// targets, all of which are drawn in a pixel that is covered at all.
    pub over_rasterised: Option<u8>,
    clip_rule: u32,
    clip_rects: [Rect; 4],
}

/// How far an edge's value can fall and rise from a block's corner to a point within it.
#[inline(always)]
fn swing(edge: &Edge) -> [i64; 2] {
    let (dx, dy) = (i64::from(edge.dx), i64::from(edge.dy));
    [(dx.min(0) + dy.min(0)) * SIDE, (dx.max(0) + dy.max(0)) * SIDE]
}

impl Scanner {
    /// `target_samples` is the most that a bound surface has.
    pub fn new(state: &ScanState, target_samples: usize) -> Result<Scanner, Fault> {
        let ScanState {
            locations, masks, estimate, over_rasterises, clip_rule, clip_rects, ..
        } = *state;
        let samples = if state.samples > 1 { state.samples } else { target_samples };
        crate::refuse(&[(samples > MAX_SAMPLES, "16 samples")])?;
        let places = (0..samples).map(|sample| {
            let steps = locations[sample].map(|at| at.map(|at| GRID as i32 / 2 + i32::from(at)));
            let tested = if estimate.is_some() { [[GRID as i32 / 2; 2]; 4] } else { steps };
            let in_quad: u64 =
                (0..4).map(|pixel| u64::from(masks[pixel] >> sample & 1) << pixel).sum();
            Sample {
                in_block: [0, 1].map(|axis| {
                    each(|l| GRID as i32 * IN_BLOCK[axis][l] as i32 + tested[l % 4][axis])
                }),
                in_pixel: [0, 1].map(|axis| match over_rasterises {
                    true => splat(0.5),
                    false => each(|lane| steps[lane % 4][axis] as f32 / GRID as f32),
                }),
                enabled: in_quad * QUAD_STARTS,
            }
        });
        Ok(Scanner {
            samples,
            places: places.collect(),
            is_centred: samples == 1 && locations[0] == [[0; 2]; 4],
            estimate,
            over_rasterised: over_rasterises
                .then(|| first_lanes(target_samples.min(samples)) as u8),
            clip_rule,
            clip_rects,
        })
    }

    /// From the corner of each lane's pixel to one of its samples.
    #[inline(always)]
    pub fn offsets(&self, sample: usize) -> &[Lanes<f32>; 2] {
        &self.places[sample].in_pixel
    }

    /// Where one sample of each lane's pixel is on the screen.
    #[inline(always)]
    pub fn sample_points(&self, pixels: &[Lanes; 2], sample: usize) -> [Lanes<f32>; 2] {
        Scanner::points(pixels, self.offsets(sample))
    }

    #[inline(always)]
    pub fn points([x, y]: &[Lanes; 2], [right, down]: &[Lanes<f32>; 2]) -> [Lanes<f32>; 2] {
        [each(|l| x[l] as i32 as f32 + right[l]), each(|l| y[l] as i32 as f32 + down[l])]
    }

    /// Calls `emit` with the corner and the coverage of each block in which `shape` covers something
    /// of `area`, which lies within the shape's bounds.
    #[inline(always)]
    pub fn scan(
        &self,
        shape: &Shape,
        area: Rect,
        mut emit: impl FnMut([u32; 2], &mut Coverage) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for row in area.top / BLOCK..area.bottom.div_ceil(BLOCK) {
            let mut columns = area.left / BLOCK..area.right.div_ceil(BLOCK);
            if columns.len() > 2 {
                columns = touched_blocks(shape, row, columns);
            }
            for column in columns {
                let corner = [column * BLOCK, row * BLOCK];
                let (inside, mut coverage, mut any) =
                    (self.unclipped(area, corner), Coverage::default(), 0);
                for (lanes, sample) in coverage.0.iter_mut().zip(&self.places) {
                    *lanes = inside & sample.enabled & covered(&shape.edges, [column, row], sample);
                    any |= *lanes;
                }
                if any != 0 {
                    if shape.stroke.is_some() {
                        self.stipple(shape, corner, &mut coverage);
                    }
                    emit(corner, &mut coverage)?;
                }
            }
        }
        Ok(())
    }

    /// The pixels of a block that lie wholly within a conservative shape.
    #[inline(never)]
    pub fn inner_lanes(&self, shape: &Shape, corner: [u32; 2]) -> u64 {
        if self.estimate == Some(Estimate::Under) {
            return covered(&shape.edges, corner.map(|at| at / BLOCK), &self.places[0]);
        }
        // A triangle with no area may have no edges.
        if (shape.edges[0].dx, shape.edges[0].dy) == (0, 0) {
            return 0;
        }
        let edges =
            shape.edges.map(|edge| edge.estimated(Estimate::Under).estimated(Estimate::Under));
        covered(&edges, corner.map(|at| at / BLOCK), &self.places[0])
    }

    #[inline(never)]
    fn stipple(&self, shape: &Shape, corner: [u32; 2], coverage: &mut Coverage) {
        let Some(stroke) = &shape.stroke else { return };
        let pixels = [0, 1].map(|axis| each(|lane| corner[axis] + IN_BLOCK[axis][lane]));
        let centres = Scanner::points(&pixels, &[splat(0.5); 2]);
        for (sample, lanes) in coverage.0.iter_mut().enumerate().take(self.samples) {
            *lanes = stroke.kept(*lanes, &self.sample_points(&pixels, sample), &centres);
        }
    }

    /// The pixels of a block that are in `area` and pass the rule of the clip rectangles.
    #[inline(always)]
    fn unclipped(&self, area: Rect, corner: [u32; 2]) -> u64 {
        lanes_in(area, corner)
            & if self.clip_rule == 0xffff { u64::MAX } else { self.passing_rule(corner) }
    }

    /// The rule has a bit for each set of rectangles that a pixel can be in.
    #[inline(never)]
    fn passing_rule(&self, corner: [u32; 2]) -> u64 {
        let within = self.clip_rects.map(|rect| lanes_in(rect, corner));
        let in_just = |set: u32| {
            (0..4).fold(u64::MAX, |lanes, i| {
                lanes & if set >> i & 1 != 0 { within[i] } else { !within[i] }
            })
        };
        (0..16)
            .filter(|set| self.clip_rule >> set & 1 != 0)
            .fold(0, |lanes, set| lanes | in_just(set))
    }
}

/// The lanes of a block in which one sample is inside every edge.
#[inline(always)]
fn covered(edges: &[Edge; 4], block: [u32; 2], sample: &Sample) -> u64 {
    let ([x, y], mut signs, mut is_crossed) = (&sample.in_block, splat(0i32), false);
    for edge in edges {
        let (value, [fall, rise]) =
            (edge.at(block.map(|index| i64::from(index) * SIDE)), swing(edge));
        if value + rise < 0 {
            return 0;
        }
        if value + fall >= 0 {
            continue;
        }
        // In steps of the grid, the values of all but the longest edges fit 32 bits.
        let start = value.div_euclid(SUBPIXELS / GRID);
        is_crossed = true;
        signs = match (rise - fall) / (SUBPIXELS / GRID) < i32::MAX.into() {
            true => {
                each(|lane| signs[lane] | (start as i32 + edge.dx * x[lane] + edge.dy * y[lane]))
            }
            false => each(|lane| {
                let change = i64::from(edge.dx) * i64::from(x[lane])
                    + i64::from(edge.dy) * i64::from(y[lane]);
                signs[lane] | ((start + change) >> 32) as i32
            }),
        };
    }
    if is_crossed { ballot(|lane| signs[lane] >= 0) } else { u64::MAX }
}

/// Those of a row's blocks that are not wholly outside an edge.
#[inline(always)]
fn touched_blocks(shape: &Shape, row: u32, columns: Range<u32>) -> Range<u32> {
    let (mut start, mut end) = (i64::from(columns.start), i64::from(columns.end));
    for edge in &shape.edges {
        let (value, step) =
            (edge.at([0, i64::from(row) * SIDE]) + swing(edge)[1], i64::from(edge.dx) * SIDE);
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
    use scoria_hw::regs::*;

    use super::*;
    use crate::raster::{Kind, Setup, Vertex};
    use crate::registers::Registers;

    const SIZE: usize = 16;

    /// How many times each pixel is covered by triangles given in clip space.
    fn coverage(triangles: &[[[f32; 4]; 3]], guard_band: f32) -> [[u8; SIZE]; SIZE] {
        let half = SIZE as f32 / 2.0;
        let mut registers = Registers::new(scoria_hw::chip::Generation::Gfx10_3);
        registers.clear_state();
        registers.set(PA_CL_CLIP_CNTL::ZERO.with_dx_clip_space_def(true));
        registers.set(PA_CL_VTE_CNTL(0x3f).with_vtx_w0_fmt(true));
        registers.set(PA_SU_VTX_CNTL(5).with_quant_mode(QuantMode::X_16_8_FIXED_POINT_1_256TH));
        registers.set(PA_CL_GB_HORZ_CLIP_ADJ::from_f32(guard_band));
        registers.set(PA_CL_GB_VERT_CLIP_ADJ::from_f32(guard_band));
        registers.set(PA_SC_SCREEN_SCISSOR_BR(SIZE as u32 * 0x1_0001));
        registers.set(PA_CL_VPORT_XSCALE::from_f32(half));
        registers.set(PA_CL_VPORT_XOFFSET::from_f32(half));
        registers.set(PA_CL_VPORT_YSCALE::from_f32(half));
        registers.set(PA_CL_VPORT_YOFFSET::from_f32(half));
        let (setup, mut shapes) = (Setup::decode(&registers).unwrap(), Vec::new());
        for triangle in triangles {
            let vertices = triangle.map(|position| Vertex { position, ..Vertex::default() });
            setup.add(Kind::Triangle, vertices.each_ref(), 0, &mut shapes);
        }
        let (scanner, mut counts) =
            (Scanner::new(&ScanState::decode(&registers), 1).unwrap(), [[0; SIZE]; SIZE]);
        for shape in &shapes {
            let count = |[left, top]: [u32; 2], coverage: &mut Coverage| {
                for lane in scoria_sim_lanes::lanes_of(coverage.lanes()) {
                    counts[(top + IN_BLOCK[1][lane]) as usize]
                        [(left + IN_BLOCK[0][lane]) as usize] += 1;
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
        assert_eq!(coverage(&fan, 1.0), [[1; SIZE]; SIZE]);
    }

    #[test]
    fn edges_too_long_for_32_bits_still_meet_exactly() {
        let [a, b, c, d] =
            [[-9e4, -9e4], [9e4, -9e4], [9e4, 9e4], [-9e4, 9e4]].map(|[x, y]| [x, y, 0.5, 1.0]);
        let below_diagonal = std::array::from_fn(|y| std::array::from_fn(|x| u8::from(x < y)));
        assert_eq!(coverage(&[[a, c, d]], 1e5), below_diagonal);
        assert_eq!(coverage(&[[a, b, c], [a, c, d]], 1e5), [[1; SIZE]; SIZE]);
    }

    #[test]
    fn the_near_plane_cuts_a_triangle() {
        let counts =
            coverage(&[[[-1., -1., -0.5, 1.], [3., -1., 1.5, 1.], [-1., 3., -0.5, 1.]]], 1.0);
        let right_half = std::array::from_fn(|x| u8::from(x >= SIZE / 2));
        assert_eq!(counts, [right_half; SIZE]);
    }
}
