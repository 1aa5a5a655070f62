//! The names of a shader's inputs and outputs.

use crate::{immediate, named_enum};

named_enum! {
    /// A user varying or a built-in. The operation gives the direction, so a geometry shader's input
    /// `Position` and its output `Position` are different things.
    ///
    /// Built-ins are 32 bits wide unless noted. Front ends compute the global invocation id and the
    /// subgroup masks from the others.
    pub enum Slot {
        /// A vertex attribute, varying or colour output at [`Io::location`].
        Generic,
        /// A per-patch varying at [`Io::location`].
        Patch,
        /// The second colour of dual-source blending.
        SecondSource,
        Position,
        PointSize,
        /// Components 0 to 7.
        ClipDistance,
        /// Components 0 to 7, counted apart from the clip distances.
        CullDistance,
        Layer,
        ViewportIndex,
        PrimitiveId,
        /// Includes the base vertex.
        VertexIndex,
        /// Includes the base instance.
        InstanceIndex,
        BaseVertex,
        BaseInstance,
        DrawIndex,
        ViewIndex,
        InvocationId,
        PatchVertices,
        TessLevelOuter,
        TessLevelInner,
        /// Three components.
        TessCoord,
        /// The fourth component is 1/w.
        FragCoord,
        PointCoord,
        /// A boolean.
        FrontFacing,
        SampleId,
        SamplePosition,
        SampleMask,
        FragDepth,
        StencilRef,
        LocalInvocationId,
        LocalInvocationIndex,
        WorkgroupId,
        /// Only where [`Shader::workgroup_size`](crate::Shader::workgroup_size) does not tell it.
        WorkgroupSize,
        NumWorkgroups,
        SubgroupId,
        NumSubgroups,
        SubgroupSize,
        SubgroupInvocationId,
        /// The weights of a primitive's three vertices, interpolated as the [`Io`] says.
        Barycentric,
        /// A boolean: the primitive covers all of the fragment.
        FullyCovered,
        /// The size of a fragment: the logarithm of its height in bits 0 and 1, and of its width in 2 and 3.
        /// As an output, it is the size that a primitive asks for.
        ShadingRate,
        /// The vertices of a mesh shader's primitive, one to a component.
        PrimitiveIndices,
        /// Not zero if a mesh shader's primitive is dropped.
        CullPrimitive,
        /// What a workgroup makes: for a mesh shader the vertices and the primitives, and for a task shader
        /// the mesh workgroups along each axis. The first invocation's values count.
        OutputCount,
    }
}

impl Slot {
    /// Whether any stage writes it.
    pub fn may_be_output(self) -> bool {
        use Slot::*;
        matches!(self, Generic | Patch | SecondSource | Position | PointSize | ClipDistance)
            || matches!(self, CullDistance | Layer | ViewportIndex | PrimitiveId)
            || matches!(self, TessLevelOuter | TessLevelInner | SampleMask | FragDepth | StencilRef)
            || matches!(self, ShadingRate | PrimitiveIndices | CullPrimitive | OutputCount)
    }
}

named_enum! {
    /// How the bits of an input, output or texel are meant.
    pub enum NumberKind { Float, Unsigned, Signed }
}

named_enum! {
    pub enum Interpolation {
        Smooth,
        Flat,
        NoPerspective,
        /// The shader reads each vertex's value as it is.
        PerVertex,
    }
}

named_enum! {
    /// Where in the pixel an input is interpolated.
    pub enum Sampling { Center, Centroid, Sample }
}

immediate! {
    /// One component of an input or output. A narrow value has been widened to fill it, and a
    /// 64-bit value has been split over two.
    pub struct Io {
        pub slot: Slot,
        pub location: u8,
        pub component: u8,
        pub kind: NumberKind,
        /// For fragment inputs.
        pub interpolation: Interpolation,
        /// For fragment inputs.
        pub sampling: Sampling,
        /// For geometry outputs.
        pub stream: u8,
        /// For mesh outputs and fragment inputs: it belongs to a primitive, and not to a vertex.
        pub per_primitive: bool,
    }
}

impl Io {
    pub fn built_in(slot: Slot, component: u8) -> Io {
        Io { slot, component, ..Io::default() }
    }

    /// A smoothly interpolated float.
    pub fn generic(location: u8, component: u8) -> Io {
        Io { location, component, ..Io::default() }
    }

    /// What an output and the next stage's input have in common when they match.
    pub fn place(self) -> (Slot, u8, u8) {
        (self.slot, self.location, self.component)
    }
}
