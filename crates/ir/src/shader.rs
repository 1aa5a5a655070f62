//! A shader: its body, and what its stage declares besides.

use crate::opt::{MAX_INLINED, MAX_INSTRUCTIONS};
use crate::{Access, Body, Io, Op, Sources, named_enum};

named_enum! {
    pub enum Stage { Compute, Vertex, TessControl, TessEval, Geometry, Task, Mesh, Fragment, RayGeneration, Intersection, AnyHit, ClosestHit, Miss, Callable }
}

impl Stage {
    /// Whether it runs in workgroups of a declared size, which have shared memory.
    pub fn has_workgroups(self) -> bool {
        matches!(self, Stage::Compute | Stage::Task | Stage::Mesh)
    }

    pub fn is_ray_tracing(self) -> bool {
        self >= Stage::RayGeneration
    }
}

#[derive(Clone, Debug, Default)]
pub struct Shader {
    pub stage: Stage,
    pub body: Body,
    /// The buffers, images and samplers that the body names by index. Some may be unused.
    pub resources: Vec<Resource>,
    /// With none, each launch gives its own, which [`Slot::WorkgroupSize`](crate::Slot::WorkgroupSize) reads.
    pub workgroup_size: Option<[u32; 3]>,
    /// It was inlined from a [`Module`](crate::Module), and so may start far larger than it ends.
    pub is_inlined: bool,
    /// No dispatch cuts a workgroup short.
    pub whole_workgroups: bool,
    /// A buffer access may be out of bounds, and those beside it must work all the same.
    pub robust_buffers: bool,
    /// A storage buffer, or what a pointer reaches, may have pages with no memory. They read as zero.
    pub sparse_buffers: bool,
    /// Bytes of [`Space::Shared`](crate::Space::Shared).
    pub shared_size: u32,
    /// Bytes of [`Space::Payload`](crate::Space::Payload).
    pub payload_size: u32,
    /// Which invocations of a workgroup make up a quad, if the shader takes derivatives.
    pub quad_shape: Option<QuadShape>,
    /// Bytes of [`Space::Scratch`](crate::Space::Scratch) for each lane.
    pub scratch_size: u32,
    /// The contents of [`Space::Constant`](crate::Space::Constant).
    pub constant_data: Vec<u8>,
    /// The declared lengths of the clip and cull distance arrays: the inputs of a fragment shader,
    /// the outputs of any other.
    pub clip_distances: u8,
    pub cull_distances: u8,
    pub fragment: FragmentModes,
    pub tessellation: TessellationModes,
    pub geometry: GeometryModes,
    /// For 16, 32 and 64 bits.
    pub float_controls: [FloatControls; 3],
    /// The length of each array of ray queries: 1 for one that is no array.
    pub ray_queries: Vec<u32>,
    pub xfb_outputs: Vec<XfbOutput>,
    pub xfb_strides: [u32; 4],
    pub sources: Sources,
}

impl Shader {
    pub fn new(stage: Stage, body: Body) -> Shader {
        Shader { stage, body, workgroup_size: Some([1; 3]), ..Shader::default() }
    }

    /// The most instructions that it may have on its way through [`optimize`](crate::optimize).
    pub(crate) fn size_limit(&self) -> usize {
        if self.is_inlined { MAX_INLINED } else { MAX_INSTRUCTIONS }
    }

    /// The invocations in a workgroup, unless the launch decides.
    pub fn invocations(&self) -> Option<u32> {
        self.workgroup_size.map(|size| size.into_iter().fold(1, u32::saturating_mul))
    }

    /// Appends a table to the constant data, aligned for any scalar, and gives its offset.
    pub fn add_constant_data(&mut self, table: impl IntoIterator<Item = u8>) -> u32 {
        let start = self.constant_data.len();
        self.constant_data.extend(table);
        self.constant_data.resize(self.constant_data.len().next_multiple_of(8), 0);
        start as u32
    }

    /// The inputs that the body reads, sorted, each once.
    pub fn inputs(&self) -> Vec<Io> {
        self.interface(&[Op::LoadInput, Op::InterpolateAtOffset, Op::InterpolateAtSample])
    }

    /// The outputs that the body writes, sorted, each once.
    pub fn outputs(&self) -> Vec<Io> {
        self.interface(&[Op::StoreOutput])
    }

    fn interface(&self, ops: &[Op]) -> Vec<Io> {
        let accesses = self.body.insts().iter().filter(|inst| ops.contains(&inst.op));
        let mut found: Vec<Io> = accesses.map(|inst| inst.imm.into()).collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}

named_enum! {
    pub enum ResourceKind {
        StorageBuffer,
        UniformBuffer,
        SampledImage,
        StorageImage,
        Sampler,
        CombinedImageSampler,
        UniformTexelBuffer,
        StorageTexelBuffer,
        InputAttachment,
        AccelerationStructure,
    }
}

/// Something that the API binds. Where it does so is for the front end to say, beside the shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resource {
    pub kind: ResourceKind,
    /// The length of the array: 1 if there is none, 0 if it is unsized.
    pub count: u32,
    /// What an access through a handle must have besides its own, such as [`Access::COHERENT`].
    pub access: Access,
}

impl Resource {
    pub fn new(kind: ResourceKind) -> Resource {
        Resource { kind, count: 1, access: Access::empty() }
    }
}

named_enum! {
    /// What a shader promises about the depth that it writes.
    pub enum DepthLayout { Any, Greater, Less, Unchanged }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FragmentModes {
    pub early_tests: bool,
    pub post_depth_coverage: bool,
    /// Helper lanes take part in every subgroup operation, even if nothing needs derivatives.
    pub whole_quads: bool,
    /// The shader declares an input that makes it run for each sample, even if optimisation removed the read.
    pub sample_shading: bool,
    pub depth_layout: DepthLayout,
    /// What two fragments must share for their critical sections to run in turn.
    pub interlock: Option<Interlock>,
}

named_enum! {
    pub enum Interlock { Pixel, Sample }
}

named_enum! {
    /// Four invocations with consecutive indices, or two by two.
    pub enum QuadShape { Row, Square }
}

named_enum! {
    pub enum Primitive { Points, Lines, LinesAdjacency, LineStrip, Triangles, TrianglesAdjacency, TriangleStrip, Quads, Isolines }
}

named_enum! {
    pub enum Spacing { Equal, FractionalEven, FractionalOdd }
}

/// Either tessellation stage may declare each of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TessellationModes {
    pub domain: Option<Primitive>,
    pub spacing: Option<Spacing>,
    pub clockwise: Option<bool>,
    pub point_mode: bool,
    pub output_vertices: Option<u32>,
}

/// Of a geometry shader or a mesh shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GeometryModes {
    pub input: Primitive,
    pub output: Primitive,
    pub max_vertices: u32,
    /// Only a mesh shader declares this.
    pub max_primitives: u32,
    pub invocations: u32,
}

/// What a shader asks of floats of one width. `None` leaves the choice to the back end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatControls {
    pub preserve_denormals: Option<bool>,
    pub round_toward_zero: Option<bool>,
}

/// One component that transform feedback captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct XfbOutput {
    pub io: Io,
    pub buffer: u8,
    pub offset: u32,
}
