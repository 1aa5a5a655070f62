//! User data: the values that a command stream leaves in scalar registers for a shader.

use scoria_hw::chip::Card;
use scoria_hw::pm4::task;

use crate::STREAMOUT_BUFFERS;

/// One dword that a shader asks of the command stream. Addresses are 32 bits wide unless they come
/// in two halves; [`CompilerOptions::address_high`](crate::CompilerOptions) completes them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum UserData {
    /// The address of the scratch ring.
    ScratchLo,
    ScratchHi,
    /// The address of the dwords that found no register.
    SpillTable,
    /// The address of the code that runs next: for a prolog the vertex shader, and for a fragment
    /// shader the epilog.
    NextPart,
    /// The first vertex, or an indexed draw's vertex offset.
    BaseVertex,
    BaseInstance,
    DrawId,
    ViewIndex,
    /// Workgroups in the dispatch along one axis. All three come together, in consecutive
    /// registers, so that an indirect dispatch can load them with one packet.
    WorkgroupCount(u8),
    /// The extent of a workgroup along one axis, for a shader that leaves it to the launch.
    WorkgroupSize(u8),
    /// The address of the vertex buffers' descriptors.
    VertexBuffers,
    /// The address of the ring that takes tessellation factors.
    TessFactorRing,
    /// The address of the ring between the tessellation stages.
    TessOffchipRing,
    /// The address of the ring from a legacy geometry shader to its copy shader.
    GeometryRing,
    /// The address of a 64-bit count of the primitives that geometry shaders emit, where the
    /// hardware's own statistics miss those of NGG. With zero, nothing is counted.
    GeometryCounter,
    /// The address of a [`StreamoutTable`]. The legacy stages read only its descriptors.
    StreamoutBuffers,
    /// The address of a [`CullingTable`]. With zero, the shader culls nothing.
    CullingTable,
    /// The address of the [`TaskRings`].
    TaskRings,
    /// How many of their entries were given out before, which the firmware writes.
    TaskEntry,
    /// The address of the [`MeshOutputRing`].
    MeshOutputRing,
    /// The address of the [`MeshCounts`]. With zero, nothing is counted.
    MeshCounters,
    /// The address of two dwords for each pixel of a quad, which say where its samples are along x and
    /// along y: a nibble each, in sixteenths from its corner.
    SampleLocations,
    /// The vertices of a primitive that reaches the rasteriser.
    PrimitiveCorners,
    /// While smooth lines are drawn, the share of a pixel that each sample stands for, as a float. Else zero.
    SmoothingWeight,
    /// 1 if the last vertex of a primitive gives its flat attributes, and 0 if the first does.
    ProvokingLast,
    /// The input vertices of a patch, where each draw gives its own.
    PatchVertices,
    /// The address of a launch's [`ShaderTables`](crate::rays::ShaderTables).
    ShaderTablesLo,
    ShaderTablesHi,
    /// The address of a descriptor set.
    Set(u8),
    /// The address of the descriptors of a set's dynamic buffers, with their offsets applied.
    DynamicBuffers(u8),
    /// The address of a copy of the push constants.
    PushConstants,
    /// One dword of the push constants, by its index.
    PushConstant(u8),
}

/// An SGPR that takes user data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct UserSgpr {
    pub sgpr: u8,
    pub value: UserData,
}

/// What a shader needs to know for transform feedback.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct StreamoutTable {
    pub buffers: [[u32; 4]; STREAMOUT_BUFFERS],
    /// A bit for each buffer that is bound, while transform feedback is active.
    pub active_buffers: u32,
    /// Of a primitive of the draw's topology.
    pub corners: u32,
    /// The address of the [`StreamCounts`] of each stream. With zero, nothing is counted.
    pub counters: u32,
}

impl StreamoutTable {
    pub fn dwords(&self) -> [u32; size_of::<Self>() / 4] {
        let mut dwords = [0; _];
        let (buffers, rest) = dwords.split_at_mut(4 * STREAMOUT_BUFFERS);
        buffers.copy_from_slice(self.buffers.as_flattened());
        rest.copy_from_slice(&[self.active_buffers, self.corners, self.counters]);
        dwords
    }
}

/// What a shader needs to know to cull triangles. It describes a grid on which samples have whole
/// coordinates, from 0 at the viewport's first.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CullingTable {
    /// These two take x and y from normalised device coordinates to the grid.
    pub scale: [f32; 2],
    pub offset: [f32; 2],
    /// The viewport's last sample.
    pub last: [f32; 2],
    /// How far from a corner the rasteriser may find it.
    pub margin: f32,
    /// A triangle faces away if this times twice its signed area exceeds its width plus its height.
    /// With zero, none does.
    pub orientation: f32,
}

impl CullingTable {
    pub fn dwords(&self) -> [u32; size_of::<Self>() / 4] {
        let pairs = [self.scale, self.offset, self.last, [self.margin, self.orientation]];
        std::array::from_fn(|index| pairs.as_flattened()[index].to_bits())
    }
}

/// The primitives of one stream, as shaders count them in memory.
#[repr(C)]
pub struct StreamCounts {
    pub generated: u64,
    pub captured: u64,
}

/// The offsets of the 64-bit counts that task and mesh shaders keep in memory.
pub struct MeshCounts;

impl MeshCounts {
    pub const TASK_INVOCATIONS: u32 = 0;
    pub const MESH_INVOCATIONS: u32 = 8;
    pub const PRIMITIVES: u32 = 16;
    pub const BYTES: u32 = 24;
}

/// The memory between task and mesh shaders: the firmware's block, the draw ring, and the payloads.
#[derive(Clone, Copy, Debug)]
pub struct TaskRings {
    pub entries: u32,
}

impl TaskRings {
    pub const DRAW_RING: u32 = task::ALIGNMENT as u32;
    /// The largest payload, and as much again as moves the next to another memory channel.
    pub const PAYLOAD_STRIDE: u32 = (16 << 10) + 256;

    /// A small chip cannot keep as many workgroups in flight (Mesa's `get_task_num_entries`).
    pub fn of(card: &Card) -> TaskRings {
        TaskRings { entries: if card.topology.shader_engines > 1 { 1024 } else { 256 } }
    }

    pub fn payload_ring(self) -> u32 {
        Self::DRAW_RING + self.entries * task::DRAW_ENTRY_BYTES as u32
    }

    pub fn bytes(self) -> u32 {
        self.payload_ring() + self.entries * Self::PAYLOAD_STRIDE
    }
}

/// Memory for the outputs of a mesh shader that LDS has no room for.
pub struct MeshOutputRing;

impl MeshOutputRing {
    /// One for each number that a workgroup may have (Mesa's `AC_MESH_SCRATCH_NUM_ENTRIES`).
    pub const ENTRIES: u32 = 2048;
    /// The 32 KiB of outputs that Vulkan counts, and the indices and flags of 256 primitives.
    pub const ENTRY_BYTES: u32 = 36 << 10;
}
