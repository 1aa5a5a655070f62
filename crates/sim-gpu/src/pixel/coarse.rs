//! Pixel waves in which a lane stands for two or four pixels.
//!
//! A block's coarse pixels take the lanes of its first columns and rows, and are gathered like any
//! others. When the shader has run, its exports go to the depth and colour blocks four times: once
//! for each *corner*, which is a place in a quad of single pixels.

use scoria_sim_lanes::{Lanes, each, lanes_of, splat, vectorised};
use scoria_sim_mem::Fault;

use super::inputs::Offsets;
use super::quads::{Block, Coverages, Quads, occupied_quads};
use super::wave::{self, Carried};
use super::{Backend, color};
use crate::engine::Worker;
use crate::raster::{BLOCK, Coverage, IN_BLOCK, Rate, Scanner};
use crate::stage::Stage;

/// For each rate, and each pixel of a block, the lane of its coarse pixel.
static COARSE_LANES: [[u8; 64]; 4] = {
    let (mut lanes, mut index) = ([[0; 64]; 4], 0);
    while index < 4 * 64 {
        let (rate, lane) = (index / 64, index % 64);
        let (x, y) = (lane & 0x15, lane & 0x2a);
        lanes[rate][lane] = (x >> (2 * (rate & 1)) | y >> (rate & 2)) as u8;
        index += 1;
    }
    lanes
};

/// The samples of coarse pixels, by corner.
type Corners = [Coverage; 4];

fn split(rate: Rate, coverage: &Coverage) -> Corners {
    let mut corners = Corners::default();
    for (sample, &lanes) in coverage.0.iter().enumerate() {
        for lane in lanes_of(lanes) {
            corners[lane % 4].0[sample] |= 1 << COARSE_LANES[rate.index()][lane];
        }
    }
    corners
}

fn union([a, b, c, d]: &Corners) -> Coverage {
    Coverage(std::array::from_fn(|at| a.0[at] | b.0[at] | c.0[at] | d.0[at]))
}

/// How many coarse pixels hold some of these pixels of a block.
#[inline(always)]
pub fn count(Rate([is_wide, is_tall]): Rate, mut lanes: u64) -> u32 {
    if is_wide {
        lanes = (lanes | lanes >> 1) & 0x5555_5555_5555_5555;
    }
    if is_tall {
        lanes = (lanes | lanes >> 2) & 0x3333_3333_3333_3333;
    }
    lanes.count_ones()
}

/// Those of a block's pixels whose coarse pixels lie wholly among them.
pub fn whole(Rate([is_wide, is_tall]): Rate, mut lanes: u64) -> u64 {
    if is_wide {
        lanes = (lanes & lanes >> 1 & 0x5555_5555_5555_5555) * 0b11;
    }
    if is_tall {
        lanes = (lanes & lanes >> 2 & 0x3333_3333_3333_3333) * 0b101;
    }
    lanes
}

/// The coarse quads that wait for more.
pub struct CoarseQuads<'a> {
    pub quads: Quads<'a>,
    alive: Corners,
    /// What the shader is told of.
    input: Corners,
}

impl<'a> CoarseQuads<'a> {
    pub fn new() -> CoarseQuads<'a> {
        CoarseQuads { quads: Quads::new(), alive: Corners::default(), input: Corners::default() }
    }

    /// Adds a block, and calls `shade` for each wave that it fills.
    pub fn add(
        &mut self,
        (backend, capacity): (&Backend, usize),
        mut block: Block<'a>,
        (coverage, input): Coverages,
        mut shade: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (alive, samples) = (split(block.rate, coverage), backend.scanner.samples);
        let input = input.map_or(alive, |input| split(block.rate, input));
        let unions = [union(&alive), union(&input)];
        block.lanes = unions[0].lanes();
        if backend.interlock.is_some() && self.quads.overlaps(0, &block) {
            shade(self)?;
        }
        while block.lanes != 0 {
            let (first, offered) = (self.quads.count(), occupied_quads(block.lanes));
            self.quads.take(
                &mut block,
                (&unions[0], Some(&unions[1])),
                samples,
                capacity,
                backend.breaks,
            );
            for (quad, lane) in (first..self.quads.count()).zip(lanes_of(offered)) {
                let all =
                    self.alive.iter_mut().zip(&alive).chain(self.input.iter_mut().zip(&input));
                for (to, from) in
                    all.flat_map(|(to, from)| to.0.iter_mut().zip(from.0).take(samples))
                {
                    *to |= (from >> lane & 0xf) << (4 * quad);
                }
                // A coarse pixel's position is that of the pixel which holds its centre.
                for (axis, positions) in self.quads.pixels.positions.iter_mut().enumerate() {
                    let long = u32::from(block.rate.0[axis]);
                    let in_block = IN_BLOCK[axis].quads()[lane / 4].map(|at| at << long | long);
                    positions.quads_mut()[quad] =
                        in_block.map(|at| block.corner[axis] + at % BLOCK);
                }
            }
            if self.quads.count() == capacity {
                shade(self)?;
            }
        }
        Ok(())
    }

    /// A centroid is the centre of a coarse pixel that is wholly covered, and otherwise one of its covered samples.
    #[inline(always)]
    fn offsets(&self, scanner: &Scanner, wants_centroids: bool) -> Offsets {
        let centres = [0, 1].map(|axis| {
            self.quads.by_piece(|block| [if block.rate.0[axis] { 0.0 } else { 0.5 }; 4])
        });
        let mut centroids = centres;
        for lane in lanes_of(if wants_centroids { self.quads.coverage.lanes() } else { 0 }) {
            let samples = self.input.map(|corner| corner.pixel(lane));
            let is_long = centres.each_ref().map(|offsets| offsets[lane] == 0.0);
            let whole = (scanner.samples as u32) << (u32::from(is_long[0]) + u32::from(is_long[1]));
            let is_partial = samples.iter().map(|it| it.count_ones()).sum::<u32>() < whole;
            let Some(corner) = samples.iter().position(|&it| it != 0 && is_partial) else {
                continue;
            };
            let offsets = scanner.offsets(samples[corner].trailing_zeros() as usize);
            for axis in 0..2 {
                let is_before = is_long[axis] && corner >> axis & 1 == 0;
                centroids[axis][lane] = offsets[axis][corner] - f32::from(u8::from(is_before));
            }
        }
        Offsets { centres, centroids }
    }
}

vectorised!(
    /// Leaves `coarse` empty.
    pub fn shade(
        backend: &Backend,
        stage: &Stage,
        worker: &mut Worker,
        coarse: &mut CoarseQuads,
        carried: &mut Carried,
    ) -> Result<(), Fault> {
        let wants_centroids = backend.inputs.as_ref().is_some_and(|inputs| inputs.use_centroids());
        let offsets = coarse.offsets(&backend.scanner, wants_centroids);
        let quads = &mut coarse.quads;
        let exec = quads.coverage.lanes();
        worker.stats.pixel_invocations += u64::from(exec.count_ones());
        wave::launch(backend, stage, worker, (quads, Some(&offsets)), exec, carried)?;
        let mut is_repeat = false;
        for (corner, alive) in coarse.alive.iter().enumerate().filter(|(_, it)| it.lanes() != 0) {
            for (axis, positions) in quads.pixels.positions.iter_mut().enumerate() {
                let side: Lanes = splat(corner as u32 >> axis & 1);
                *positions = each(|lane| positions[lane] & !1 | side[lane]);
            }
            (quads.coverage, quads.corner) = (*alive, Some(corner));
            wave::retire(backend, worker, quads)?;
            let exports = (&backend.exports, worker.group.wave(0).exports(), is_repeat);
            color::write(&backend.color, &mut worker.port, quads, exports, &mut carried.scratch)?;
            is_repeat = true;
        }
        quads.clear();
        (coarse.alive, coarse.input) = Default::default();
        Ok(())
    }
);
