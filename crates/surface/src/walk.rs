//! The order in which a CPU copies a box of elements between an image and rows in memory.
//!
//! A *piece* is as many neighbours in a row as are neighbours in the image too, and moves at once. What is
//! written should be written in order, so a copy from an image goes along its rows. Video memory is
//! mapped write-combined, where anything but whole cache lines is many times slower, so a copy to an image
//! cuts the box into *tiles* and walks each in the order of its addresses. An equation is linear over XOR,
//! so one list of pieces serves every tile.

use std::ops::Range;

use crate::block::{MICRO_LOG2, Order, X, Y, Z};
use crate::equation::COORDINATE_BITS;
use crate::{Addresser, Error, Layout, Swizzling};

/// The most that a piece has, and what each step in a tile has.
pub const VECTOR_BYTES: usize = 16;
/// So that the rows in memory are read in whole cache lines too.
const MIN_TILE_ROW_BYTES: u32 = 128;

/// A box of elements in one level and sample.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub level: u32,
    pub sample: u32,
    pub origin: [u32; 3],
    pub extent: [u32; 3],
    /// In the memory that is not the image: the bytes from row to row, and from slice to slice.
    pub pitches: [usize; 2],
}

/// Some pieces that lie one after another in the image.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// The offset of the first.
    pub in_image: usize,
    /// Each lies at one of the distances from this offset.
    pub in_memory: usize,
    pub distances: &'a [usize],
    pub piece_bytes: usize,
    /// It is an aligned vector of the image, and fills a cache line with the steps around it.
    pub is_in_tile: bool,
}

impl Step<'_> {
    #[inline(always)]
    fn of_one(in_image: usize, in_memory: usize, piece_bytes: usize) -> Step<'static> {
        Step { in_image, in_memory, distances: &[0], piece_bytes, is_in_tile: false }
    }

    /// Each piece's distance from the first in the image, and its offset in memory.
    #[inline(always)]
    pub fn pieces(self) -> impl Iterator<Item = (usize, usize)> {
        let distances = self.distances.iter().enumerate();
        distances
            .map(move |(index, distance)| (index * self.piece_bytes, self.in_memory + distance))
    }
}

/// Walks the boxes of one image.
#[derive(Debug)]
pub struct Walker {
    levels: Vec<Addresser>,
    element_bytes: u32,
    is_linear: bool,
    /// In elements.
    piece_width: u32,
    tile: [u32; 3],
    /// The address bits that each piece flips, and its place in the tile. Empty if there are no tiles.
    pieces: Vec<(u32, [u32; 3])>,
}

type Ranges = [Range<u32>; 3];

/// Calls a method whose constant is `bytes`, so that its copies are single moves.
macro_rules! with_constant {
    ($bytes:expr, $walk:ident.$method:ident($argument:expr)) => {
        match $bytes {
            1 => $walk.$method::<1>($argument),
            2 => $walk.$method::<2>($argument),
            4 => $walk.$method::<4>($argument),
            8 => $walk.$method::<8>($argument),
            _ => $walk.$method::<16>($argument),
        }
    };
}

impl Layout {
    pub fn walker(&self, swizzling: Swizzling, pipe_xor: u32) -> Result<Walker, Error> {
        let levels = self.addressers(swizzling, pipe_xor)?;
        let element_bytes = self.description().element_bytes;
        let is_linear = self.block.order == Order::Linear;
        let mut walker = Walker {
            levels,
            element_bytes,
            is_linear,
            piece_width: 1,
            tile: [1; 3],
            pieces: Vec::new(),
        };
        // One sample of several does not fill cache lines.
        if !is_linear && self.description().samples == 1 {
            walker.list_pieces();
        }
        Ok(walker)
    }
}

/// Cuts a box into the whole units in it, which it gives, and the six slabs around them.
fn trim(all: &Ranges, unit: [u32; 3], mut edge: impl FnMut(&Ranges)) -> Ranges {
    let mut rest = all.clone();
    for axis in [Z, Y, X] {
        let Range { start, end } = rest[axis];
        let first = start.next_multiple_of(unit[axis]).min(end);
        let whole = first..(end - end % unit[axis]).max(first);
        for slab in [start..whole.start, whole.end..end] {
            rest[axis] = slab;
            if !rest.iter().any(Range::is_empty) {
                edge(&rest);
            }
        }
        rest[axis] = whole;
    }
    rest
}

impl Walker {
    fn list_pieces(&mut self) {
        let (first, bytes) = (&self.levels[0], self.element_bytes);
        let flips = |[x, y, z]: [u32; 3]| {
            first.column(x) ^ first.row(y, z, 0).flip ^ first.row(0, 0, 0).flip
        };
        let bits = || (0..COORDINATE_BITS).map(|bit| 1 << bit);
        let is_piece = |&width: &u32| {
            let others = bits()
                .flat_map(|bit| [[bit & !(width - 1), 0, 0], [0, bit, 0], [0, 0, bit]])
                .map(flips);
            (0..width).all(|x| flips([x, 0, 0]) == x * bytes)
                && others.fold(0, |all, flips| all | flips).is_multiple_of(width * bytes)
        };
        let widths = bits().take_while(|width| width * bytes <= VECTOR_BYTES as u32);
        self.piece_width = widths.take_while(is_piece).last().unwrap_or(1);

        // A tile has every coordinate bit that chooses a byte within a micro block.
        self.tile = [X, Y, Z].map(|axis| {
            let along = |bit| [X, Y, Z].map(|other| if other == axis { bit } else { 0 });
            let last = bits().rfind(|&bit| !flips(along(bit)).is_multiple_of(1 << MICRO_LOG2));
            last.map_or(1, |bit| 2 * bit)
        });
        self.tile[X] = self.tile[X].max(MIN_TILE_ROW_BYTES / bytes);
        for z in 0..self.tile[Z] {
            for y in 0..self.tile[Y] {
                let row = (0..self.tile[X]).step_by(self.piece_width as usize).map(|x| [x, y, z]);
                self.pieces.extend(row.map(|at| (flips(at), at)));
            }
        }
        self.pieces.sort_unstable();
    }

    /// Calls `take` until its steps have had each byte of the region once.
    #[inline]
    pub fn walk(&self, region: &Region, writes_image: bool, take: impl FnMut(Step)) {
        let (level, Region { origin, extent, .. }) = (&self.levels[region.level as usize], *region);
        let mut walk = Walk { walker: self, level, region, take };
        let all = [X, Y, Z].map(|axis| origin[axis]..origin[axis] + extent[axis]);
        if self.is_linear {
            walk.linear_rows(&all);
        } else if writes_image && !self.pieces.is_empty() {
            let whole = trim(&all, self.tile, |edge| walk.rows(edge));
            with_constant!(self.piece_width * self.element_bytes, walk.tiles(&whole));
        } else {
            walk.rows(&all);
        }
    }
}

struct Walk<'a, F> {
    walker: &'a Walker,
    level: &'a Addresser,
    region: &'a Region,
    take: F,
}

impl<F: FnMut(Step)> Walk<'_, F> {
    /// The bytes in memory that some elements, rows and slices take.
    #[inline(always)]
    fn distance(&self, [x, y, z]: [u32; 3]) -> usize {
        let [row, slice] = self.region.pitches;
        (x * self.walker.element_bytes) as usize + y as usize * row + z as usize * slice
    }

    #[inline(always)]
    fn in_memory(&self, at: [u32; 3]) -> usize {
        self.distance([X, Y, Z].map(|axis| at[axis] - self.region.origin[axis]))
    }

    fn linear_rows(&mut self, [columns, rows, slices]: &Ranges) {
        let bytes = columns.len() * self.walker.element_bytes as usize;
        for z in slices.clone() {
            for y in rows.clone() {
                let in_image = self.level.offset(columns.start, y, z, 0) as usize;
                let in_memory = self.in_memory([columns.start, y, z]);
                (self.take)(Step::of_one(in_image, in_memory, bytes));
            }
        }
    }

    fn rows(&mut self, ranges: &Ranges) {
        let Walker { element_bytes, piece_width, .. } = *self.walker;
        let whole = trim(ranges, [piece_width, 1, 1], |edge| {
            with_constant!(element_bytes, self.rows_by(edge))
        });
        with_constant!(piece_width * element_bytes, self.rows_by(&whole));
    }

    #[inline(never)]
    fn rows_by<const BYTES: usize>(&mut self, [columns, rows, slices]: &Ranges) {
        let starts = columns.clone().step_by(BYTES / self.walker.element_bytes as usize);
        let offsets: Vec<_> = starts.map(|x| self.level.column(x)).collect();
        for z in slices.clone() {
            for y in rows.clone() {
                let row = self.level.row(y, z, self.region.sample);
                let first = self.in_memory([columns.start, y, z]);
                for (index, &column) in offsets.iter().enumerate() {
                    let (in_image, in_memory) =
                        (row.offset(column) as usize, first + index * BYTES);
                    (self.take)(Step::of_one(in_image, in_memory, BYTES));
                }
            }
        }
    }

    #[inline(never)]
    fn tiles<const BYTES: usize>(&mut self, ranges: &Ranges) {
        let Walker { tile, pieces, .. } = self.walker;
        let distances: Vec<_> = pieces.iter().map(|&(_, at)| self.distance(at)).collect();
        let flips: Vec<_> =
            pieces.iter().step_by(VECTOR_BYTES / BYTES).map(|it| it.0 as usize).collect();
        let starts = |axis: usize| ranges[axis].clone().step_by(tile[axis] as usize);
        for z in starts(Z) {
            for y in starts(Y) {
                let row = self.level.row(y, z, self.region.sample);
                for x in starts(X) {
                    let (start, within) =
                        (row.start as usize, (self.level.column(x) ^ row.flip) as usize);
                    let in_memory = self.in_memory([x, y, z]);
                    for (flip, distances) in
                        flips.iter().zip(distances.chunks_exact(VECTOR_BYTES / BYTES))
                    {
                        let in_image = start + (within ^ flip);
                        (self.take)(Step {
                            in_image,
                            in_memory,
                            distances,
                            piece_bytes: BYTES,
                            is_in_tile: true,
                        });
                    }
                }
            }
        }
    }
}
