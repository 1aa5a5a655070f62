//! Primitives that are ready to be drawn, and the tiles of the screen that they reach into.

use scoria_sim_shader::Attribute;

use crate::raster::{ProjectedWave, Shape};

/// What one subgroup has made.
#[derive(Default)]
// Those that two threads fill must not share a cache line.
#[repr(align(128))]
pub struct Scene {
    pub shapes: Vec<Shape>,
    pub attributes: Vec<Attribute>,
    /// Room for the vertices that the shapes are made from.
    pub projected: Vec<ProjectedWave>,
    /// The top and bottom of each shape. One thread reads them all, so they are kept small.
    rows: Vec<[u16; 2]>,
}

impl Scene {
    pub fn clear(&mut self) {
        self.shapes.clear();
        self.attributes.clear();
        self.rows.clear();
    }

    /// Follows the last shape.
    pub fn close(&mut self) {
        self.rows.extend(
            self.shapes.iter().map(|shape| [shape.bounds.top as u16, shape.bounds.bottom as u16]),
        );
    }
}

/// Shapes by tile, in the order of the draw within each. A tile is as wide as the screen.
pub struct Bins {
    /// The numbers of a scene and of one of its shapes.
    shapes: Vec<[u32; 2]>,
    /// Where each tile's shapes start, and where the last one's end.
    starts: Vec<usize>,
}

impl Bins {
    /// Tiles are 2 to the power `height_log2` rows high. This is a counting sort.
    pub fn new(scenes: &[&Scene], height_log2: u32) -> Bins {
        let tiles = |[top, bottom]: [u16; 2]| {
            usize::from(top) >> height_log2..usize::from(bottom).div_ceil(1 << height_log2)
        };
        let mut starts = vec![0];
        for range in scenes.iter().flat_map(|scene| &scene.rows).copied().map(tiles) {
            if starts.len() <= range.end {
                starts.resize(range.end + 1, 0);
            }
            starts[range].iter_mut().for_each(|count| *count += 1);
        }
        (1..starts.len()).for_each(|tile| starts[tile] += starts[tile - 1]);
        let mut shapes = vec![[0; 2]; starts[starts.len() - 1]];
        for (number, scene) in scenes.iter().enumerate().rev() {
            for (shape, &rows) in scene.rows.iter().enumerate().rev() {
                for start in &mut starts[tiles(rows)] {
                    *start -= 1;
                    shapes[*start] = [number as u32, shape as u32];
                }
            }
        }
        Bins { shapes, starts }
    }

    /// The tiles that have a shape.
    pub fn tiles(&self) -> impl Iterator<Item = usize> {
        (0..self.starts.len() - 1).filter(|&tile| !self.shapes(tile).is_empty())
    }

    pub fn shapes(&self, tile: usize) -> &[[u32; 2]] {
        &self.shapes[self.starts[tile]..self.starts[tile + 1]]
    }
}
