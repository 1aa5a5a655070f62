//! Images whose blocks are given memory one by one.
//!
//! A block of 64 KiB has the shape that Vulkan and Direct3D call standard, and holds its elements in
//! an order that does not depend on where it is. So two images may share one.

use std::ops::Range;

use crate::{Dimension, Layout, SwizzleMode};

pub const SPARSE_BLOCK_BYTES: u64 = 64 << 10;

pub fn sparse_mode(dimension: Dimension) -> SwizzleMode {
    if dimension == Dimension::D3 { SwizzleMode::S64KT } else { SwizzleMode::D64KT }
}

/// The levels of one layer that are given memory together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MipTail {
    pub first_level: u32,
    /// One for each slab that they reach.
    pub blocks: u64,
}

impl Layout {
    pub fn mip_tail(&self) -> Option<MipTail> {
        let first_level = self.levels().iter().position(|it| it.tail_origin.is_some())? as u32;
        let slices = (self.description().extent[2] >> first_level).max(1);
        Some(MipTail { first_level, blocks: slices.div_ceil(self.block_extent()[2]).into() })
    }

    /// The bytes of each row of blocks in a box of elements, which starts on a block. The third axis
    /// counts slices or layers.
    pub fn rows_of_box(
        &self,
        level: u32,
        start: [u32; 3],
        extent: [u32; 3],
    ) -> impl Iterator<Item = Range<u64>> {
        let (level, block) = (self.levels()[level as usize], self.block_extent());
        let [columns, rows, slabs] = [0, 1, 2].map(|axis| {
            let end = (start[axis] + extent[axis]).div_ceil(block[axis]);
            u64::from(start[axis] / block[axis])..u64::from(end)
        });
        let starts = slabs.flat_map(move |slab| {
            let first = slab * self.slab_pitch() + level.offset;
            rows.clone().map(move |row| first + row * level.row_pitch)
        });
        starts.map(move |row| {
            row + columns.start * SPARSE_BLOCK_BYTES..row + columns.end * SPARSE_BLOCK_BYTES
        })
    }

    /// Where the block with some number starts. Blocks are numbered as they lie, except that those of
    /// the first layer's mip tail come first, although in a deep volume they are a slab apart.
    pub fn numbered_block(&self, number: u64) -> u64 {
        let tail = self.mip_tail().map_or(0, |tail| tail.blocks);
        let slab = self.slab_pitch() / SPARSE_BLOCK_BYTES;
        let block = match number.checked_sub(tail) {
            None => number * slab,
            Some(other) if number < tail * slab => {
                other / (slab - 1) * slab + 1 + other % (slab - 1)
            }
            Some(_) => number,
        };
        block * SPARSE_BLOCK_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Description;

    fn layout(dimension: Dimension, element_bytes: u32, extent: [u32; 3], levels: u32) -> Layout {
        let (mode, layers, samples, pitch) = (sparse_mode(dimension), 1, 1, None);
        let image =
            Description { mode, dimension, element_bytes, extent, layers, levels, samples, pitch };
        Layout::new(&image).unwrap()
    }

    #[test]
    fn blocks_have_the_standard_shapes() {
        let shapes =
            |kind| [1, 2, 4, 8, 16].map(|bytes| layout(kind, bytes, [1; 3], 1).block_extent());
        let flat = [[256, 256, 1], [256, 128, 1], [128, 128, 1], [128, 64, 1], [64, 64, 1]];
        let deep = [[64, 32, 32], [32, 32, 32], [32, 32, 16], [32, 16, 16], [16, 16, 16]];
        assert_eq!([Dimension::D2, Dimension::D3].map(shapes), [flat, deep]);
    }

    #[test]
    fn the_tail_of_a_deep_volume_is_its_first_blocks_and_every_block_has_one_number() {
        let volume = layout(Dimension::D3, 4, [64, 64, 512], 10);
        let MipTail { first_level, blocks } = volume.mip_tail().unwrap();
        assert_eq!((first_level, blocks), (2, 8));
        let count = volume.size() / SPARSE_BLOCK_BYTES;
        let mut starts: Vec<_> = (0..count).map(|number| volume.numbered_block(number)).collect();
        assert!(starts[..8].iter().copied().eq((0..8).map(|slab| slab * volume.slab_pitch())));
        starts.sort_unstable();
        assert!(starts.into_iter().eq((0..count).map(|block| block * SPARSE_BLOCK_BYTES)));
    }
}
