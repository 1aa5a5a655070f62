//! The quads of one pixel wave, gathered from blocks.

use std::ops::Range;

use scoria_sim_lanes::{Lanes, each, first_lanes, lanes_of, splat};
use scoria_sim_shader::Attribute;
use smallvec::SmallVec;

use crate::raster::{Coverage, Face, IN_BLOCK, Plane, QUAD_STARTS, Rate, Scanner, Shape, recorded};

/// One block of one shape, for one invocation of the shader in each pixel.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub shape: &'a Shape,
    pub attributes: &'a [Attribute],
    pub corner: [u32; 2],
    /// With sample shading, which of the pixel's invocations this is.
    pub sample: u8,
    /// The lanes in which some sample is still alive.
    pub lanes: u64,
    pub rate: Rate,
}

impl Block<'_> {
    /// Whether the two may have a pixel in common.
    #[inline(always)]
    pub fn meets(&self, other: &Block) -> bool {
        other.corner == self.corner && (other.lanes & self.lanes != 0 || other.rate != self.rate)
    }
}

/// What is alive of a block, and what its shader is told of, if it asks.
pub type Coverages<'a> = (&'a Coverage, Option<&'a Coverage>);

/// The quads that a block has in a wave.
pub struct Piece<'a> {
    pub block: Block<'a>,
    pub quads: Range<usize>,
}

/// Lanes that the colour and depth blocks can read and write together.
#[derive(Clone, Copy)]
pub struct Run {
    pub lanes: u64,
    /// Its layer holds for them all. So does the rest, if depth is tested after the shader.
    pub face: Face,
}

/// What starts a new [`Run`], besides a new layer.
#[derive(Clone, Copy)]
pub struct Breaks {
    /// A pixel that the run has already.
    pub overlap: bool,
    /// Another viewport, or the other side of a triangle.
    pub face: bool,
}

pub struct Quads<'a> {
    pub pixels: Pixels,
    /// The samples that each invocation stands for and that are still alive.
    pub coverage: Coverage,
    /// The coverage that the shader is told of.
    pub input_coverage: Coverage,
    pub pieces: SmallVec<[Piece<'a>; 16]>,
    pub runs: SmallVec<[Run; 16]>,
    /// For coarse pixels on their way to the blocks: the place that each lane's pixel has in its quad.
    pub corner: Option<usize>,
    /// The first piece of the last run.
    run_start: usize,
    count: usize,
}

/// The first lane of each quad in which any lane is set.
#[inline(always)]
pub fn occupied_quads(lanes: u64) -> u64 {
    (lanes | lanes >> 1 | lanes >> 2 | lanes >> 3) & QUAD_STARTS
}

/// A pixel for each lane.
pub struct Pixels {
    /// x and y.
    pub positions: [Lanes; 2],
    /// The corner of the block that they are, if they are one.
    pub block: Option<[u32; 2]>,
}

impl Pixels {
    #[inline(always)]
    pub fn of_block([left, top]: [u32; 2]) -> Pixels {
        let positions =
            [each(|lane| left + IN_BLOCK[0][lane]), each(|lane| top + IN_BLOCK[1][lane])];
        Pixels { positions, block: Some([left, top]) }
    }
}

impl<'a> Quads<'a> {
    #[inline(always)]
    pub fn new() -> Quads<'a> {
        Quads {
            pixels: Pixels { positions: [Lanes::ZERO; 2], block: None },
            coverage: Coverage::default(),
            input_coverage: Coverage::default(),
            pieces: SmallVec::new(),
            runs: SmallVec::new(),
            corner: None,
            run_start: 0,
            count: 0,
        }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        (self.coverage, self.input_coverage, self.count) = Default::default();
        self.pieces.clear();
        self.runs.clear();
    }

    /// Whether a piece from `first` on has one of a block's pixels.
    #[inline(always)]
    pub fn overlaps(&self, first: usize, block: &Block) -> bool {
        self.pieces[first..].iter().any(|piece| piece.block.meets(block))
    }

    /// Makes these the 16 quads of one block.
    #[inline(always)]
    pub fn fill(&mut self, block: &Block<'a>, (coverage, input): Coverages, samples: usize) {
        self.pieces.push(Piece { block: *block, quads: 0..16 });
        self.runs.push(Run { lanes: u64::MAX, face: block.shape.face });
        self.pixels = Pixels::of_block(block.corner);
        self.count = 16;
        match samples {
            1 => self.coverage.0[0] = block.lanes,
            _ => self.coverage = *coverage,
        }
        if let Some(input) = input {
            self.input_coverage = *input;
        }
    }

    /// Takes a block's quads until there are `capacity`, and leaves the rest in its lanes.
    #[inline(always)]
    pub fn take(
        &mut self,
        block: &mut Block<'a>,
        (coverage, input): Coverages,
        samples: usize,
        capacity: usize,
        breaks: Breaks,
    ) {
        let (first, offered) = (self.count, *block);
        self.pixels.block = None;
        for lane in lanes_of(occupied_quads(block.lanes)).take(capacity - first) {
            let quad = self.count % 16;
            for (axis, pixels) in self.pixels.positions.iter_mut().enumerate() {
                pixels.quads_mut()[quad] =
                    IN_BLOCK[axis].quads()[lane / 4].map(|at| block.corner[axis] + at);
            }
            let copy = |to: &mut Coverage, from: &Coverage| {
                for (to, from) in to.0.iter_mut().zip(&from.0).take(samples) {
                    *to |= (from >> lane & 0xf) << (4 * quad);
                }
            };
            match samples {
                1 => self.coverage.0[0] |= (offered.lanes >> lane & 0xf) << (4 * quad),
                _ => copy(&mut self.coverage, coverage),
            }
            if let Some(input) = input {
                copy(&mut self.input_coverage, input);
            }
            block.lanes &= !(0xf << lane);
            self.count += 1;
        }
        let (face, lanes) =
            (block.shape.face, first_lanes(4 * self.count) ^ first_lanes(4 * first));
        let continues = self.runs.last().is_some_and(|run| {
            let is_turned = (run.face.is_back, run.face.viewport) != (face.is_back, face.viewport);
            run.face.layer == face.layer
                && !(breaks.face && is_turned)
                && !(breaks.overlap && self.overlaps(self.run_start, &offered))
        });
        match self.runs.last_mut() {
            Some(run) if continues => run.lanes |= lanes,
            _ => {
                self.runs.push(Run { lanes, face });
                self.run_start = self.pieces.len();
            }
        }
        self.pieces.push(Piece { block: offered, quads: first..self.count });
    }

    /// Where one sample of each lane's pixel is on the screen.
    #[inline(always)]
    pub fn sample_points(&self, scanner: &Scanner, sample: usize) -> [Lanes<f32>; 2] {
        let Some(corner) = self.corner else {
            return scanner.sample_points(&self.pixels.positions, sample);
        };
        let [x, y] = scanner.offsets(sample);
        Scanner::points(&self.pixels.positions, &[splat(x[corner]), splat(y[corner])])
    }

    /// One of each quad's shape's planes, at a point in each lane.
    #[inline(always)]
    pub fn evaluate(
        &self,
        plane: impl Fn(&Shape) -> &Plane,
        points: &[Lanes<f32>; 2],
    ) -> Lanes<f32> {
        let first = self.pieces[0].block.shape;
        if self.pieces[1..].iter().all(|piece| std::ptr::eq(first, piece.block.shape)) {
            return plane(first).at_each(points);
        }
        let mut values = splat(1.0);
        for piece in &self.pieces {
            let plane = plane(piece.block.shape);
            for quad in piece.quads.clone().map(|quad| quad % 16) {
                let [x, y] = [points[0].quads()[quad], points[1].quads()[quad]];
                values.quads_mut()[quad] = [0, 1, 2, 3].map(|lane| plane.at(x[lane], y[lane]));
            }
        }
        values
    }

    /// [`Quads::evaluate`] at the pixels' centres, as [real cards](recorded) do it.
    #[inline(always)]
    pub fn step_across(
        &self,
        plane: impl Fn(&Shape) -> &Plane,
        [x, y]: &[Lanes<f32>; 2],
    ) -> Lanes<f32> {
        let first = self.pieces[0].block.shape;
        let (mut firsts, mut dx, mut dy) = (splat(1.0), splat(0.0), splat(0.0));
        if self.pieces[1..].iter().all(|piece| std::ptr::eq(first, piece.block.shape)) {
            let (plane, back) = (plane(first), |lane: usize| (lane & 1) as i32 as f32);
            firsts = each(|l| recorded::at_first_pixel(plane, x[l] - back(l), y[l] - back(l >> 1)));
            (dx, dy) = (splat(plane.dx as f32), splat(plane.dy as f32));
        } else {
            for piece in &self.pieces {
                let plane = plane(piece.block.shape);
                for quad in piece.quads.clone().map(|quad| quad % 16) {
                    let value = recorded::at_first_pixel(plane, x[4 * quad], y[4 * quad]);
                    firsts.quads_mut()[quad] = [value; 4];
                    dx.quads_mut()[quad] = [plane.dx as f32; 4];
                    dy.quads_mut()[quad] = [plane.dy as f32; 4];
                }
            }
        }
        each(
            #[inline(always)]
            |lane| recorded::step_across(firsts[lane], [dx[lane], dy[lane]], lane),
        )
    }

    /// A value that the quads of each piece share, by their lane's place in a quad.
    #[inline(always)]
    pub fn by_piece<T: Copy + Default>(&self, value: impl Fn(&Block) -> [T; 4]) -> Lanes<T> {
        let mut values = splat(T::default());
        for piece in &self.pieces {
            values.quads_mut()[piece.quads.clone()].fill(value(&piece.block));
        }
        values
    }
}
