//! The immediates and the operands of the operations that trace rays.

use crate::{Builder, Op, Type, Value, immediate, named_enum};

/// The most dwords that describe a hit to the shaders after the one that found it.
pub const HIT_ATTRIBUTES: usize = 8;

named_enum! {
    /// Something that is known of a ray or of what it hits. Each component is 32 bits wide.
    pub enum RayProperty {
        /// Three components, like the next.
        LaunchId,
        LaunchSize,
        /// The two halves of the address of the data that follows the running shader's handle.
        Record,
        /// [`RayFlags`].
        Flags,
        CullMask,
        TMin,
        /// How far along the ray the hit is, or where the ray ends if there is none.
        T,
        /// Three components, like the next three.
        WorldOrigin,
        WorldDirection,
        ObjectOrigin,
        ObjectDirection,
        /// Four columns of three, like the next.
        ObjectToWorld,
        WorldToObject,
        InstanceIndex,
        CustomIndex,
        /// The instance's offset in the table of hit groups.
        TableOffset,
        GeometryIndex,
        PrimitiveIndex,
        /// [`FRONT_FACE`] or [`BACK_FACE`], unless an intersection shader has chosen it.
        HitKind,
        /// [`HIT_ATTRIBUTES`] components. A triangle has the weights of its vertices 1 and 2.
        Attribute,
        /// The three corners of a triangle, in the object's space.
        Vertices,
        /// Of a query alone: a [`Found`].
        Found,
        /// Of a query's candidate alone: 1 or 0.
        IsOpaque,
    }
}

pub const FRONT_FACE: u32 = 0xfe;
pub const BACK_FACE: u32 = 0xff;

/// What a query has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Nothing,
    Triangle,
    /// A box, in which the shader itself finds the hit.
    Procedural,
}

/// What a shader makes of a possible hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ignore,
    Accept,
    /// It counts, and no other is looked for.
    AcceptAndEnd,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RayFlags: u32 {
        const OPAQUE = 1;
        const NOT_OPAQUE = 1 << 1;
        const END_AT_FIRST_HIT = 1 << 2;
        const SKIP_CLOSEST_HIT = 1 << 3;
        const CULL_BACK = 1 << 4;
        const CULL_FRONT = 1 << 5;
        const CULL_OPAQUE = 1 << 6;
        const CULL_NOT_OPAQUE = 1 << 7;
        const SKIP_TRIANGLES = 1 << 8;
        const SKIP_BOXES = 1 << 9;
    }
}

immediate! {
    /// The immediate of `LoadRay`, and of the operations on queries.
    pub struct RayField {
        /// An index into [`Shader::ray_queries`](crate::Shader::ray_queries).
        pub query: u16,
        pub property: RayProperty,
        pub component: u8,
        /// It is of the hit that a query has accepted, and not of its candidate.
        pub committed: bool,
    }
}

/// The first operands of `TraceRay` and of `StartQuery`.
#[derive(Clone, Copy, Debug)]
pub struct Ray {
    /// The 64-bit address of an acceleration structure, or 0 for one in which nothing is hit.
    pub structure: Value,
    pub flags: Value,
    /// Its low 8 bits count.
    pub cull_mask: Value,
    pub origin: [Value; 3],
    pub t_min: Value,
    pub direction: [Value; 3],
    pub t_max: Value,
}

impl Ray {
    pub const OPERANDS: usize = 11;

    pub fn to_array(self) -> [Value; Ray::OPERANDS] {
        let Ray { origin: [x, y, z], direction: [u, v, w], .. } = self;
        [self.structure, self.flags, self.cull_mask, x, y, z, self.t_min, u, v, w, self.t_max]
    }

    /// Names the first operands, and gives the others.
    pub fn from_args(args: &[Value]) -> (Ray, &[Value]) {
        let (&[structure, flags, cull_mask, x, y, z, t_min, u, v, w, t_max], rest) =
            args.split_first_chunk().expect("the operands start with a ray");
        let (origin, direction) = ([x, y, z], [u, v, w]);
        (Ray { structure, flags, cull_mask, origin, t_min, direction, t_max }, rest)
    }
}

impl Builder {
    /// Reads a property of the ray that the shader runs for.
    pub fn ray_property(&mut self, property: RayProperty, component: u8) -> Value {
        let field = RayField { property, component, ..RayField::default() };
        self.op(Op::LoadRay, Type::B32, &[], field)
    }
}
