//! What the compiler says about the code that it built, so that a driver can launch it.
//!
//! These are facts about a program, in no chip's terms. They are stored with its code, and only the
//! driver turns them into registers.

use scoria_hw::regs::ExportFormat;
use scoria_ir::{DepthLayout, Interlock, Spacing};
use serde::{Deserialize, Serialize};

use crate::{FloatMode, MAX_COLOR_TARGETS, ParameterSource};

/// The streams of a geometry shader, and the buffers of transform feedback.
pub const STREAMS: usize = 4;
pub const STREAMOUT_BUFFERS: usize = 4;

/// What each wave of a hardware stage starts with, and what the hardware around it must be told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageDescription {
    pub vgprs: u32,
    /// How many SGPRs take user data, not counting the first two of a merged stage.
    pub user_sgprs: u32,
    #[serde(with = "stored::FloatMode")]
    pub float_mode: FloatMode,
    /// A workgroup may spread over two compute units.
    pub wgp_mode: bool,
    pub system_values: SystemValues,
    pub launch: Launch,
}

/// The values that a program reads, among those that the hardware supplies only on request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SystemValues(u64);

bitflags::bitflags! {
    impl SystemValues: u64 {
        const WORKGROUP_X = 1 << 16;
        const WORKGROUP_Y = 1 << 17;
        const WORKGROUP_Z = 1 << 18;
        /// The wave's index in its workgroup, and how many waves that has.
        const WORKGROUP_INFO = 1 << 19;
        const LOCAL_Y = 1 << 20;
        const LOCAL_Z = 1 << 21;
        const INSTANCE = 1 << 22;
        const PRIMITIVE_ID = 1 << 23;
        /// The id of the patch that an evaluation shader's vertex lies on.
        const PATCH_ID = 1 << 24;
        /// The invocation of a geometry shader.
        const INVOCATION = 1 << 25;
        /// The stream of a wave in the VS stage, and the room that transform feedback has for it.
        const STREAMOUT = 1 << 26;
        const STREAMOUT_OFFSET_0 = 1 << 27;
        const STREAMOUT_OFFSET_1 = 1 << 28;
        const STREAMOUT_OFFSET_2 = 1 << 29;
        const STREAMOUT_OFFSET_3 = 1 << 30;
        /// The earlier pixel waves that a wave overlaps.
        const COLLISION = 1 << 31;
        const PROVOKING_CORNERS = 1 << 32;
    }
}

/// The VGPRs that a pixel shader can ask for, numbered in the order in which it gets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PixelInput {
    PerspectiveSample = 0,
    PerspectiveCenter = 1,
    PerspectiveCentroid = 2,
    LinearSample = 4,
    LinearCenter = 5,
    LinearCentroid = 6,
    X = 8,
    Y = 9,
    Z = 10,
    W = 11,
    FrontFace = 12,
    Ancillary = 13,
    Coverage = 14,
    /// The pixel's coordinates, as two 16-bit integers.
    FixedPosition = 15,
}

impl SystemValues {
    pub(crate) fn of_pixel_inputs(inputs: u16) -> SystemValues {
        SystemValues(inputs.into())
    }

    /// A bit for each [`PixelInput`].
    pub fn pixel_inputs(self) -> u16 {
        self.0 as u16
    }

    pub fn has_pixel_input(self, input: PixelInput) -> bool {
        self.0 >> input as u32 & 1 != 0
    }
}

/// What is particular to each kind of hardware stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Launch {
    Compute,
    /// Part of a ray-tracing pipeline, which is called and not launched. It has a bit for each
    /// [`RayClass`](crate::rays::RayClass) that it traces.
    Function {
        classes: u32,
    },
    Hull(HullLaunch),
    Ngg(NggLaunch),
    Mesh(MeshLaunch),
    LegacyGeometry(LegacyGeometryLaunch),
    /// A copy shader, or a shader with transform feedback.
    Vertex(VertexLaunch),
    Pixel(PixelLaunch),
}

/// The shape that the tessellator divides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Domain {
    Isolines,
    Triangles,
    Quads,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HullLaunch {
    pub domain: Domain,
    #[serde(with = "stored::Spacing")]
    pub spacing: Spacing,
    /// The winding, in a domain whose origin is at the upper left.
    pub clockwise: bool,
    pub point_mode: bool,
    /// If each draw gives its own, this many for each patch are what a workgroup has room for.
    pub input_vertices: u32,
    pub has_dynamic_input: bool,
    pub output_vertices: u32,
    /// The most patches in a workgroup.
    pub patches: u32,
}

impl HullLaunch {
    /// The patches in a workgroup, when each has so many input vertices.
    pub fn patches_of(&self, input_vertices: u32) -> u32 {
        self.patches.min(self.patches * self.input_vertices / input_vertices.max(1))
    }
}

/// How the geometry engine forms workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub input_vertices: u32,
    pub input_primitives: u32,
    pub output_vertices: u32,
    pub geometry: Option<Amplification>,
}

/// What a geometry shader makes of each input primitive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amplification {
    pub invocations: u32,
    pub vertices: u32,
    /// Each invocation gets a workgroup of its own, since together they emit too much for one.
    pub split: bool,
}

impl Group {
    pub(crate) fn threads(&self) -> u32 {
        let invocations = self
            .geometry
            .filter(|geometry| !geometry.split)
            .map_or(1, |geometry| geometry.invocations);
        self.input_vertices.max(self.input_primitives * invocations).max(self.output_vertices)
    }
}

/// What the last stage before the rasteriser gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VertexExports {
    /// How many exports hold the position, the four values that follow, and the distances.
    pub positions: u32,
    pub point_size: bool,
    pub layer: bool,
    pub viewport: bool,
    pub shading_rate: bool,
    /// The cull distances follow the clip distances.
    pub clip_distances: u32,
    pub distances: u32,
    pub vertex_parameters: u32,
    pub primitive_parameters: u32,
    /// A primitive's export has a second dword, with its layer, its viewport and its shading rate.
    pub primitive_targets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeshLaunch {
    /// At least as many as the shader's invocations, its vertices and its primitives.
    pub threads: u32,
    pub vertices: u32,
    pub primitives: u32,
    pub exports: VertexExports,
    /// Some outputs wait in the [`MeshOutputRing`](crate::MeshOutputRing), so workgroups must be numbered.
    pub uses_output_ring: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NggLaunch {
    pub group: Group,
    pub exports: VertexExports,
    /// Each primitive arrives in the form in which it is exported.
    pub passes_through: bool,
    /// The group asks for room for its exports. If not, it exports just what it was given.
    pub requests_output: bool,
    /// The groups of a draw wait for one another in their order, for transform feedback.
    pub takes_turns: bool,
    /// The group may export far less than it was given.
    pub culls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LegacyGeometryLaunch {
    pub group: Group,
    /// The size of each stream's vertices in the ring.
    pub vertex_dwords: [u32; STREAMS],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct VertexLaunch {
    pub exports: VertexExports,
    /// For each stream, a bit for each transform feedback buffer that it writes.
    pub stream_buffers: [u8; STREAMS],
    /// In bytes.
    pub strides: [u32; STREAMOUT_BUFFERS],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PixelLaunch {
    /// What the shader's attributes hold, in their order.
    pub attributes: Vec<PixelAttribute>,
    pub early_tests: bool,
    pub post_depth_coverage: bool,
    #[serde(with = "stored::DepthLayout")]
    pub depth_layout: DepthLayout,
    pub discards: bool,
    pub writes_memory: bool,
    #[serde(with = "stored::interlock")]
    pub interlock: Option<Interlock>,
    /// Its coverage is to say whether the primitive covers the whole pixel.
    pub reads_fully_covered: bool,
    pub reads_sample_mask: bool,
    /// Nothing, if an epilog follows.
    pub exports: PixelExports,
}

/// Four components that the rasteriser sets up for a pixel shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PixelAttribute {
    /// The parameter that the stage before has put in a slot.
    Parameter {
        slot: u8,
        source: ParameterSource,
    },
    PointCoord,
    /// Zeros, in the place of a parameter of this kind that no stage writes.
    Unwritten(ParameterSource),
}

impl PixelAttribute {
    pub fn is_per_primitive(self) -> bool {
        use ParameterSource::Primitive;
        matches!(self, Self::Parameter { source: Primitive, .. } | Self::Unwritten(Primitive))
    }
}

/// What a pixel shader, or its epilog, gives the colour and depth blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PixelExports {
    /// For each colour target. The exports are numbered without gaps, so the nth goes to the nth
    /// target that has a format.
    #[serde(with = "stored::formats")]
    pub colors: [ExportFormat; MAX_COLOR_TARGETS],
    /// The one export has no channels, and only tells which lanes were not discarded.
    pub only_lanes: bool,
    #[serde(with = "stored::ExportFormat")]
    pub depth_format: ExportFormat,
    pub depth: bool,
    pub stencil: bool,
    pub sample_mask: bool,
    /// The alpha that gives coverage goes with the depth.
    pub coverage_alpha: bool,
}

/// The stored form of the types whose own crates know nothing of storage.
mod stored {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(remote = "crate::FloatMode")]
    pub struct FloatMode {
        rounding: u8,
        denormals: u8,
    }

    #[derive(Serialize, Deserialize)]
    #[serde(remote = "scoria_ir::Spacing")]
    pub enum Spacing {
        Equal,
        FractionalEven,
        FractionalOdd,
    }

    #[derive(Serialize, Deserialize)]
    #[serde(remote = "scoria_ir::DepthLayout")]
    pub enum DepthLayout {
        Any,
        Greater,
        Less,
        Unchanged,
    }

    #[derive(Serialize, Deserialize)]
    #[serde(remote = "super::ExportFormat")]
    pub struct ExportFormat(u32);

    pub mod interlock {
        use scoria_ir::Interlock;

        use super::*;

        pub fn serialize<S: Serializer>(it: &Option<Interlock>, to: S) -> Result<S::Ok, S::Error> {
            it.map(|it| it == Interlock::Sample).serialize(to)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(
            from: D,
        ) -> Result<Option<Interlock>, D::Error> {
            let per_sample = Option::<bool>::deserialize(from)?;
            Ok(per_sample.map(|it| if it { Interlock::Sample } else { Interlock::Pixel }))
        }
    }

    pub mod formats {
        use super::*;

        type Formats = [super::super::ExportFormat; crate::MAX_COLOR_TARGETS];

        pub fn serialize<S: Serializer>(formats: &Formats, to: S) -> Result<S::Ok, S::Error> {
            formats.map(|format| format.0).serialize(to)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Formats, D::Error> {
            Ok(<[u32; _]>::map(Deserialize::deserialize(from)?, super::super::ExportFormat))
        }
    }
}
