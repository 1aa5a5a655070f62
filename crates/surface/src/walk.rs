//! The order in which a CPU copies a box of elements between an image and rows in memory.
//!
//! Video memory is mapped write-combined, where anything but whole cache lines in order is many times
//! slower. So the box is cut into *tiles*, and each tile is walked in the order of its addresses. An
//! equation is linear over XOR, so one list of *pieces* serves every tile. A piece is as many
//! neighbours in a row as are neighbours in the image too. What is left at the edges goes an element at a time.

use std::ops::Range;

use crate::block::{Block, Order, X, Y, Z};
use crate::equation::COORDINATE_BITS;
use crate::{Addresser, Error, Layout, Swizzling};

const TILE_BYTES_LOG2: u32 = 11;
/// One vector register.
const MAX_PIECE_BYTES: u32 = 16;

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

/// Walks the boxes of one image.
#[derive(Debug)]
pub struct Walker {
    levels: Vec<Addresser>,
    element_bytes: u32,
    piece_bytes: u32,
    tile: [u32; 3],
    /// The address bits that each piece flips, and its place in the tile. Empty for a linear image.
    pieces: Vec<(u32, [u32; 3])>,
}

type Ranges = [Range<u32>; 3];

/// Calls a function whose last constant is `bytes`, so that its copies are single moves.
macro_rules! with_constant {
    ($bytes:expr, $walk:ident.$method:ident($($argument:expr),*)) => {
        match $bytes {
            1 => $walk.$method::<1>($($argument),*),
            2 => $walk.$method::<2>($($argument),*),
            4 => $walk.$method::<4>($($argument),*),
            8 => $walk.$method::<8>($($argument),*),
            _ => $walk.$method::<16>($($argument),*),
        }
    };
}

impl Layout {
    pub fn walker(&self, swizzling: Swizzling, pipe_xor: u32) -> Result<Walker, Error> {
        let levels = self.addressers(swizzling, pipe_xor)?;
        let element_bytes = self.description().element_bytes;
        let mut walker =
            Walker { levels, element_bytes, piece_bytes: 0, tile: [1; 3], pieces: Vec::new() };
        if self.block.order != Order::Linear {
            let size_log2 = self.block.size_log2.min(TILE_BYTES_LOG2);
            walker.list_pieces(Block { size_log2, samples_log2: 0, ..self.block }.extent_log2());
        }
        Ok(walker)
    }
}

impl Walker {
    fn list_pieces(&mut self, tile_log2: [u32; 3]) {
        let first = &self.levels[0];
        let flips = |[x, y, z]: [u32; 3], sample| {
            first.column(x) ^ first.row(y, z, sample).flip ^ first.row(0, 0, 0).flip
        };
        let bits = || (0..COORDINATE_BITS).map(|bit| 1 << bit);
        let is_piece = |&width: &u32| {
            let others = bits()
                .flat_map(|bit| [[bit & !(width - 1), 0, 0], [0, bit, 0], [0, 0, bit]])
                .map(|at| flips(at, 0))
                .chain([1, 2, 4].map(|sample| flips([0; 3], sample)));
            (0..width).all(|x| flips([x, 0, 0], 0) == x * self.element_bytes)
                && others
                    .fold(0, |all, flips| all | flips)
                    .is_multiple_of(width * self.element_bytes)
        };
        let widths = bits().take_while(|width| width * self.element_bytes <= MAX_PIECE_BYTES);
        let width = widths.take_while(is_piece).last().unwrap_or(1);
        (self.piece_bytes, self.tile) = (width * self.element_bytes, tile_log2.map(|it| 1 << it));
        for z in 0..self.tile[Z] {
            for y in 0..self.tile[Y] {
                let row = (0..self.tile[X]).step_by(width as usize).map(|x| [x, y, z]);
                self.pieces.extend(row.map(|at| (flips(at, 0), at)));
            }
        }
        self.pieces.sort_unstable();
    }

    /// Calls `carry` with an offset in the image, one in the memory and a number of bytes, until it has
    /// had each byte of the region once.
    #[inline]
    pub fn walk(&self, region: &Region, carry: impl FnMut(usize, usize, usize)) {
        let (level, element_bytes) = (&self.levels[region.level as usize], self.element_bytes);
        let mut walk = Walk { level, region, element_bytes, carry };
        let all =
            [X, Y, Z].map(|axis| region.origin[axis]..region.origin[axis] + region.extent[axis]);
        if self.pieces.is_empty() {
            return walk.rows(&all);
        }
        let whole = [X, Y, Z].map(|axis| {
            let (Range { start, end }, side) = (all[axis].clone(), self.tile[axis]);
            start.next_multiple_of(side)..end / side * side
        });
        if whole.iter().any(Range::is_empty) {
            return with_constant!(element_bytes, walk.elements(&all));
        }
        with_constant!(self.piece_bytes, walk.tiles(self, &whole));
        let mut rest = all;
        for axis in [Z, Y, X] {
            let Range { start, end } = rest[axis];
            for edge in [start..whole[axis].start, whole[axis].end..end] {
                rest[axis] = edge;
                with_constant!(element_bytes, walk.elements(&rest));
            }
            rest[axis] = whole[axis].clone();
        }
    }
}

struct Walk<'a, F> {
    level: &'a Addresser,
    region: &'a Region,
    element_bytes: u32,
    carry: F,
}

impl<F: FnMut(usize, usize, usize)> Walk<'_, F> {
    /// The bytes in memory that some elements, rows and slices take.
    #[inline(always)]
    fn distance(&self, [x, y, z]: [u32; 3]) -> usize {
        let [row, slice] = self.region.pitches;
        (x * self.element_bytes) as usize + y as usize * row + z as usize * slice
    }

    #[inline(always)]
    fn in_memory(&self, at: [u32; 3]) -> usize {
        self.distance([X, Y, Z].map(|axis| at[axis] - self.region.origin[axis]))
    }

    fn rows(&mut self, [columns, rows, slices]: &Ranges) {
        let bytes = columns.len() * self.element_bytes as usize;
        for z in slices.clone() {
            for y in rows.clone() {
                let in_memory = self.in_memory([columns.start, y, z]);
                (self.carry)(self.level.offset(columns.start, y, z, 0) as usize, in_memory, bytes);
            }
        }
    }

    #[inline(never)]
    fn elements<const BYTES: usize>(&mut self, [columns, rows, slices]: &Ranges) {
        for z in slices.clone().filter(|_| !columns.is_empty()) {
            for y in rows.clone() {
                let row = self.level.row(y, z, self.region.sample);
                let in_memory = (self.in_memory([columns.start, y, z])..).step_by(BYTES);
                for (x, in_memory) in columns.clone().zip(in_memory) {
                    (self.carry)(row.offset(self.level.column(x)) as usize, in_memory, BYTES);
                }
            }
        }
    }

    #[inline(never)]
    fn tiles<const BYTES: usize>(&mut self, walker: &Walker, ranges: &Ranges) {
        let pieces = walker.pieces.iter().map(|&(flip, at)| (flip as usize, self.distance(at)));
        let pieces: Vec<_> = pieces.collect();
        let starts = |axis: usize| ranges[axis].clone().step_by(walker.tile[axis] as usize);
        for z in starts(Z) {
            for y in starts(Y) {
                let row = self.level.row(y, z, self.region.sample);
                for x in starts(X) {
                    let (start, within) = (row.start as usize, self.level.column(x) ^ row.flip);
                    let in_memory = self.in_memory([x, y, z]);
                    for &(flip, distance) in &pieces {
                        (self.carry)(start + (within as usize ^ flip), in_memory + distance, BYTES);
                    }
                }
            }
        }
    }
}
