//! How an acceleration structure lies in memory. `bvh` builds it, and shaders traverse it.
//!
//! ```text
//! 0         128     256
//! | Header  | root  | leaves ... | other boxes ... | unused until compacted | parents ... |
//! ```
//!
//! A structure is known by its address, a multiple of 256. The layout is the same on every
//! generation. Take the offsets of fields with `offset_of!`.
//!
//! # Traversal
//!
//! A node's **id** has 32 bits: its offset in the structure divided by 8, plus its [`kind`]. The
//! hardware takes a [`pointer`], which is the structure's [`pointer::base`] plus an id. Traversal
//! starts at [`ROOT`], in a top level and in a bottom level alike, and never needs the header.
//!
//! | Kind | `image_bvh64_intersect_ray` returns | Then |
//! | --- | --- | --- |
//! | [`Box16`], [`Box32`] | The ids of the children that are hit, nearest first, then [`NO_NODE`] | Visit the first and push the others |
//! | [`Triangles`] | `t`, 1, and the weights of vertices 1 and 2, all times one factor. That is positive for a front face. A miss has `t` = infinity | After [`kind::SECOND_TRIANGLE`] visit `id - 1`, the node's first triangle |
//! | [`Aabb`] | Four times [`NO_NODE`] | Report a candidate |
//! | [`Instance`] | The same | Test the mask, transform the ray, and go on at [`ROOT`] of [`Instance::base`] |
//!
//! The hardware tests boxes against the ray from 0 to its extent. It does not test triangles against either end.
//!
//! A **null** structure has the address 0, and must not be read. An **empty** one has a root with no
//! child. Inactive primitives and instances are in no box, so [`Instance::base`] is never null.
//!
//! The tree's depth has no useful bound, so a short stack can overflow. To find what it lost, go to
//! the **parent** of the last node, intersect that again, and go on with the children that come after
//! the one that was left. The parent's id is the dword at [`Header::parents`] + [`parent_offset`], and
//! the root's is [`NO_NODE`]. A box names a pair by its *second* triangle, so compare ids without their kinds.

#![forbid(unsafe_code)]

/// Nodes start at multiples of this many bytes.
pub const NODE_ALIGNMENT: u32 = 64;
/// The child of a box that has fewer than four. Its bounds are NaN.
pub const NO_NODE: u32 = u32::MAX;
pub const ROOT_OFFSET: u32 = size_of::<Header>() as u32;
pub const ROOT: u32 = id(ROOT_OFFSET, kind::BOX32);
pub const LEAVES_OFFSET: u32 = ROOT_OFFSET + size_of::<Box32>() as u32;

/// The low bits of an id. The hardware fixes 0 to 5, and leaves 6 and 7 to software.
pub mod kind {
    pub const MASK: u32 = 7;
    pub const FIRST_TRIANGLE: u32 = 0;
    pub const SECOND_TRIANGLE: u32 = 1;
    pub const BOX16: u32 = 4;
    pub const BOX32: u32 = 5;
    /// It is even, so that the lowest bit picks a primitive index for triangles and boxes alike.
    pub const AABB: u32 = 6;
    pub const INSTANCE: u32 = 7;
}

pub const fn id(offset: u32, kind: u32) -> u32 {
    offset / 8 + kind
}

pub const fn offset(id: u32) -> u64 {
    (id & !kind::MASK) as u64 * 8
}

/// Where a node's entry is in the table of parents, which has a dword for each 64 bytes.
pub const fn parent_offset(id: u32) -> u32 {
    id / 8 * 4
}

/// The 64 bits by which the hardware finds a node (GPURT's `NodePointers.hlsli`).
///
/// With [`descriptor::POINTER_FLAGS`], RDNA 3 obeys the flags: a triangle that they cull is a miss,
/// and [`FLIP_FACING`](pointer::FLIP_FACING) negates the factor. Otherwise they must be clear.
/// Apart from the two that only instances have, they are SPIR-V's ray flags.
pub mod pointer {
    pub const BASE_MASK: u64 = (1 << 45) - 1;
    pub const FLAGS_SHIFT: u32 = 54;
    pub const FORCE_OPAQUE: u64 = 1 << 54;
    pub const FORCE_NOT_OPAQUE: u64 = 1 << 55;
    pub const NO_FACE_CULLING: u64 = 1 << 56;
    pub const FLIP_FACING: u64 = 1 << 57;
    pub const CULL_BACK: u64 = 1 << 58;
    pub const CULL_FRONT: u64 = 1 << 59;
    pub const CULL_OPAQUE: u64 = 1 << 60;
    pub const CULL_NOT_OPAQUE: u64 = 1 << 61;
    pub const SKIP_TRIANGLES: u64 = 1 << 62;
    pub const SKIP_AABBS: u64 = 1 << 63;

    pub const fn base(address: u64) -> u64 {
        address >> 3 & BASE_MASK
    }
}

/// The four dwords that the instruction takes, as one number (the RDNA 2 and 3 manuals, "Ray Tracing").
pub mod descriptor {
    /// Covers all memory, sorts boxes by where the ray enters them, and returns weights. Boxes grow by
    /// six units in the last place, as in GPURT, so that rounding hides no triangle.
    pub const ALL_MEMORY: u128 = 6 << 55 | 1 << 63 | ((1 << 42) - 1) << 64 | 1 << 120 | 8 << 124;
    /// From RDNA 3 on.
    pub const POINTER_FLAGS: u128 = 1 << 119;
    /// From RDNA 3 on: the box with the longest stretch of the ray comes first. The order then
    /// depends on the ray's extent, so it is only for rays that end at their first hit.
    pub const LARGEST_FIRST: u128 = 1 << 53;
}

/// The least corner, then the greatest.
pub type Bounds = [[f32; 3]; 2];
/// Three rows, with the translation in the last column.
pub type Transform = [[f32; 4]; 3];

#[repr(C)]
pub struct Header {
    /// The offset of the table of parents.
    pub parents: u32,
    /// Where the last node ends.
    pub nodes_end: u32,
    pub leaves: u64,
    /// As many as `leaves` in a top level, inactive ones included. Otherwise 0.
    pub instances: u64,
    /// The size of the structure once it is compacted.
    pub copied_size: u64,
    pub serialized_size: u64,
    /// The flag of an instance that forces the opacity which all the geometries have, where
    /// [`Instance::table_offset_and_flags`] has it. It is 0 if they differ.
    pub opacity: u32,
    pub unused: [u32; 21],
}

/// Half-precision bounds, rounded outwards. They cost half as much to read, and are used where they are tight.
#[repr(C)]
pub struct Box16 {
    pub children: [u32; 4],
    pub bounds: [[[u16; 3]; 2]; 4],
}

#[repr(C)]
pub struct Box32 {
    pub children: [u32; 4],
    pub bounds: [Bounds; 4],
    /// RDNA 3 can cull whole children by these. They are 0, which culls none.
    pub child_flags: u32,
    /// How many children an update has finished with. It is 0 between updates.
    pub arrivals: u32,
    pub unused: [u32; 2],
}

/// In a leaf's `geometry`, above the geometry's index.
pub const OPAQUE: u32 = 1 << 31;
pub const GEOMETRY_INDEX_MASK: u32 = (1 << 24) - 1;

/// One triangle, or two of one geometry that share an edge. No primitive is in two leaves.
#[repr(C)]
pub struct Triangles {
    pub vertices: [[f32; 3]; 4],
    /// The geometry's index, and [`OPAQUE`].
    pub geometry: u32,
    /// By the lowest bit of the id. The second is [`NO_NODE`] if there is one triangle.
    pub primitives: [u32; 2],
    /// A byte of [`control`] for each triangle.
    pub control: u32,
}

impl Triangles {
    /// The vertices that the hardware takes as the three corners of each triangle.
    pub const CORNERS: [[usize; 3]; 2] = [[0, 1, 2], [1, 3, 2]];
}

/// A triangle is rotated to share its edge. These fields say which of [`Triangles::CORNERS`] are the
/// application's vertices 1 and 2, and vertex 0 is the third: 3 minus both. The hardware undoes the
/// rotation in the weights that it returns. Position fetch must undo it itself.
pub mod control {
    pub const BITS: u32 = 8;
    pub const CORNER_MASK: u32 = 3;
    pub const VERTEX_1_SHIFT: u32 = 0;
    pub const VERTEX_2_SHIFT: u32 = 2;
    /// For the pointer's flags.
    pub const OPAQUE: u32 = 1 << 7;
}

/// Its geometry and its primitive are where those of [`Triangles`] are.
#[repr(C)]
pub struct Aabb {
    pub bounds: Bounds,
    pub unused: [u32; 6],
    pub geometry: u32,
    pub primitive: u32,
    pub more_unused: [u32; 2],
}

/// The flags of [`Instance::table_offset_and_flags`] that make all geometries opaque, and none.
pub const FORCED_OPACITY: [u32; 2] = [1 << 26, 1 << 27];

/// Traversal reads only the first half. Instance *i* is leaf *i*.
#[repr(C)]
pub struct Instance {
    pub world_to_object: Transform,
    /// The bottom level's [`pointer::base`], with the instance's flags as the pointer's first four.
    pub base: u64,
    /// The custom index in 24 bits, then the mask.
    pub custom_index_and_mask: u32,
    /// The offset in the shader binding table in 24 bits, then `VkGeometryInstanceFlagsKHR`. If those force no
    /// opacity, they have the bottom level's [`Header::opacity`], so that a ray need not read it from each leaf.
    pub table_offset_and_flags: u32,
    pub object_to_world: Transform,
    pub index: u32,
    pub unused: u32,
    /// Of the bottom level, as the application gave it.
    pub address: u64,
}

const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<Header>() == 128 && size_of::<Instance>() == 128);
    assert!(size_of::<Box16>() == 64 && size_of::<Box32>() == 128);
    assert!(size_of::<Triangles>() == 64 && size_of::<Aabb>() == 64);
    assert!(offset_of!(Triangles, geometry) == offset_of!(Aabb, geometry));
    assert!(offset_of!(Triangles, primitives) == offset_of!(Aabb, primitive));
};
