//! The memory that a build works in, and how much it needs.

use bytemuck::{Pod, Zeroable};
use scoria_bvh_layout::{Bounds, Box32, LEAVES_OFFSET};

use crate::kernel::{WAVE, sort};
use crate::{Geometry, Shape};

/// Of structures, of scratch memory and of serialised data.
pub const STRUCTURE_ALIGNMENT: u64 = 256;
/// A longer table of geometries does not fit a command stream's upload, and goes to scratch memory.
pub(crate) const MOST_UPLOADED_GEOMETRIES: usize = 512;
/// A line of the caches. No node crosses one.
pub(crate) const LINE_BYTES: u32 = 128;

/// What the waves of a build share. It starts as zeros.
#[repr(C)]
pub(crate) struct State {
    /// The bounds of the leaves' centres, encoded so that both corners only grow.
    pub centres: [u32; 6],
    /// How many leaves are in the tree.
    pub leaves: u32,
    /// The bytes that the boxes have taken, besides the root.
    pub box_bytes: u32,
    /// The binary tree's root.
    pub root: u32,
}

/// A node of the binary tree. The leaves come first, and inner node *i* is at the capacity plus *i*.
#[repr(C)]
pub(crate) struct Node {
    pub bounds: Bounds,
    /// Its id in the structure, or none if it is dissolved in its parent.
    pub id: u32,
    /// Its parent, and how many slots it gets of those that the parent has: see `kernel::merge`.
    pub link: u32,
}

/// The dwords of a subtree that is yet to be merged.
pub(crate) const CLUSTER_DWORDS: usize = 12;

/// The push constants of the kernels that build and update.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Arguments {
    pub structure: u64,
    pub geometries: u64,
    pub state: u64,
    pub nodes: u64,
    /// The two children of each inner node.
    pub children: u64,
    pub clusters: u64,
    /// For each gap between sorted leaves, where the range ends that reached it first.
    pub meetings: u64,
    /// Pairs of a key and a leaf: those that a pass of the sort reads, and those that it writes.
    pub keys: [u64; 2],
    /// How often each digit occurs in each chunk of keys, and in each band of chunks.
    pub chunk_counts: u64,
    pub band_counts: u64,
    /// The primitives of all geometries.
    pub capacity: u32,
    pub geometry_count: u32,
    /// [`scoria_bvh_layout::Header::parents`].
    pub parents: u32,
    /// The lowest bit of the sort's digit.
    pub shift: u32,
    /// How far along the curve a cluster looks for its nearest neighbour.
    pub radius: u32,
    /// [`scoria_bvh_layout::Header::opacity`].
    pub opacity: u32,
}

/// Where a build keeps things.
pub(crate) struct Plan {
    pub arguments: Arguments,
    /// So many bytes from `arguments.state` on must be cleared.
    pub cleared_bytes: u64,
    pub sizes: Sizes,
}

/// The most bytes that a structure needs. Each grows with the counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    pub structure: u64,
    pub build_scratch: u64,
    pub update_scratch: u64,
}

impl Sizes {
    pub fn of(shape: Shape, primitives: u64, geometries: usize) -> Sizes {
        Plan::new(shape, primitives, geometries, 0).sizes
    }

    /// Offsets have 32 bits, which no buffer exceeds.
    pub fn can_be_built(&self) -> bool {
        self.structure.max(self.build_scratch) <= u32::MAX.into()
    }
}

impl Plan {
    pub fn new(shape: Shape, primitives: u64, geometries: usize, scratch: u64) -> Plan {
        let line = u64::from(LINE_BYTES);
        // A box has four children, or else only leaves and at least two.
        let boxes = (2 * primitives).saturating_sub(4) / 3;
        let leaves_end = u64::from(LEAVES_OFFSET) + primitives * u64::from(shape.leaf_bytes());
        let parents = leaves_end.next_multiple_of(line) + boxes * size_of::<Box32>() as u64;

        let mut end = scratch;
        let mut take = |count: u64, bytes: usize| {
            let start = end;
            end += (count * bytes as u64).next_multiple_of(line);
            start
        };
        let is_uploaded = geometries <= MOST_UPLOADED_GEOMETRIES;
        let table = take(if is_uploaded { 0 } else { geometries as u64 }, size_of::<Geometry>());
        let sorted = if primitives > WAVE.into() { primitives } else { 0 };
        let chunks = sort::most_chunks(sorted);
        let state = take(1, size_of::<State>());
        let band_counts = take(chunks.div_ceil(sort::BAND.into()), sort::BAND_BYTES as usize);
        let arguments = Arguments {
            geometries: table,
            state,
            band_counts,
            chunk_counts: take(chunks, sort::ROW_BYTES as usize),
            nodes: take(2 * primitives, size_of::<Node>()),
            children: take(primitives, size_of::<[u32; 2]>()),
            clusters: take(sorted, size_of::<[u32; CLUSTER_DWORDS]>()),
            meetings: take(sorted, size_of::<u32>()),
            keys: [(); 2].map(|()| take(sorted, size_of::<[u32; 2]>())),
            capacity: primitives as u32,
            geometry_count: geometries as u32,
            parents: parents as u32,
            ..Arguments::default()
        };
        let sizes = Sizes {
            structure: (parents + parents / 16).next_multiple_of(16),
            build_scratch: end - scratch,
            // Applications make a buffer of this size, which cannot be empty.
            update_scratch: (state - scratch).max(line),
        };
        Plan { arguments, cleared_bytes: arguments.chunk_counts - state, sizes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_grow_linearly() {
        let sizes = |primitives| Sizes::of(Shape::Triangles, primitives, 1);
        for primitives in (0..2000).chain([1 << 16, 1 << 20, 1 << 24]) {
            let [fewer, more] = [primitives, primitives + 1].map(sizes);
            assert!(fewer.structure <= more.structure && fewer.build_scratch <= more.build_scratch);
            assert!(more.structure.max(more.build_scratch) <= 160 * primitives + 8192);
        }
        assert!(sizes(1 << 24).can_be_built() && !sizes(1 << 29).can_be_built());
    }
}
