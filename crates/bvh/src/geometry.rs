//! What a structure is built from.

use bytemuck::{Pod, Zeroable};
use scoria_bvh_layout::{self as layout, kind};

/// What all the leaves of one structure are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Triangles,
    /// Six floats each: the least corner, then the greatest.
    Aabbs,
    /// The 64 bytes that Vulkan and Direct3D 12 share.
    Instances,
}

impl Shape {
    pub(crate) fn leaf_bytes(self) -> u32 {
        (match self {
            Shape::Triangles => size_of::<layout::Triangles>(),
            Shape::Aabbs => size_of::<layout::Aabb>(),
            Shape::Instances => size_of::<layout::Instance>(),
        }) as u32
    }

    pub(crate) fn kind(self) -> u32 {
        match self {
            Shape::Triangles => kind::FIRST_TRIANGLE,
            Shape::Aabbs => kind::AABB,
            Shape::Instances => kind::INSTANCE,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    /// Of 16 or 32 bits.
    Float,
    Unorm,
    Snorm,
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct VertexFormat {
    pub(crate) channels: u32,
    pub(crate) bits: u32,
    pub(crate) has_z: u32,
}

impl VertexFormat {
    /// A channel has 8, 16 or 32 `bits`, or 10 if three are packed in a dword. Without z, that is 0.
    pub const fn new(channels: Channels, bits: u32, has_z: bool) -> VertexFormat {
        VertexFormat { channels: channels as u32, bits, has_z: has_z as u32 }
    }
}

/// A run of primitives. The kernels read a table of these.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Geometry {
    /// The address of the first vertex, AABB or instance.
    pub data: u64,
    /// The address of the indices of triangles.
    pub indices: u64,
    /// The address of three rows of four floats for the vertices, or 0.
    pub transform: u64,
    pub stride: u32,
    /// 0 if there are no indices. For instances, 8 if `data` holds their addresses.
    pub index_bytes: u32,
    pub format: VertexFormat,
    pub is_opaque: u32,
    pub primitives: u32,
    /// The primitives of the geometries before it. The builder fills this in.
    pub first: u32,
}
