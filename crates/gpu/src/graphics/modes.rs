//! The choices that items of the graphics state hold. They name no API and no generation.

/// Each is a byte, and its first choice is the default.
macro_rules! modes {
    ($($(#[$doc:meta])* $name:ident { $first:ident, $($(#[$note:meta])* $other:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::NoUninit)]
        #[repr(u8)]
        pub enum $name {
            #[default]
            $first,
            $($(#[$note])* $other,)*
        }
    )*};
}

modes! {
    /// How vertices make primitives.
    Topology {
        Points, Lines, LineStrip, Triangles, TriangleStrip, TriangleFan, LinesWithAdjacency,
        LineStripWithAdjacency, TrianglesWithAdjacency, TriangleStripWithAdjacency, Patches,
        /// For meta operations: three corners make one axis-aligned rectangle, unclipped.
        Rectangles,
    }
    /// What is drawn of a triangle.
    PolygonMode {
        Fill, Line, Point,
    }
    /// Which pixels a line covers.
    LineMode {
        Parallelogram, Rectangular, Bresenham,
        /// Every pixel that it touches, and the fragment shader scales its alpha by the coverage.
        Smooth,
    }
    /// Whether a triangle covers the samples in it, the pixels that it touches, or those wholly in it.
    Coverage {
        Samples, Overestimate, Underestimate,
    }
    /// How a shading rate combines with the one before it. They are in the hardware's order.
    Combiner {
        Keep, Replace, Min, Max, Multiply,
    }
    /// What the constant of a depth bias counts.
    DepthBiasUnit {
        FormatStep, UnormStep, One,
    }
    /// When a test passes: how the new value compares with the stored one.
    Compare {
        Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always,
    }
    /// What becomes of the stored stencil value.
    StencilOp {
        Keep, Zero, Replace, IncrementAndClamp, DecrementAndClamp, Invert, IncrementAndWrap,
        DecrementAndWrap,
    }
    /// The source is the fragment's colour, and the second source is its other output.
    BlendFactor {
        Zero, One, SourceColor, OneMinusSourceColor, DestinationColor, OneMinusDestinationColor,
        SourceAlpha, OneMinusSourceAlpha, DestinationAlpha, OneMinusDestinationAlpha,
        ConstantColor, OneMinusConstantColor, ConstantAlpha, OneMinusConstantAlpha,
        SourceAlphaSaturate, SecondColor, OneMinusSecondColor, SecondAlpha, OneMinusSecondAlpha,
    }
    /// How the weighted source and destination combine. The last two ignore the weights.
    BlendOp {
        Add, Subtract, ReverseSubtract, Min, Max,
    }
    /// How the bits of the source and the destination combine.
    LogicOp {
        Clear, And, AndReverse, Copy, AndInverted, NoOp, Xor, Or, Nor, Equivalent, Invert,
        OrReverse, CopyInverted, OrInverted, Nand, Set,
    }
    /// The width of an index.
    IndexKind {
        U16, U32, U8,
    }
}
