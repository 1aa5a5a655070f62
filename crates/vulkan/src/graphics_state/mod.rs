//! Vulkan's graphics state in the recorder's terms. It is translated when it is set, or when its
//! pipeline is created, so a draw finds it ready.

mod create_info;
mod options;

use ash::vk;
pub use create_info::{discards_all, from_create_info, items_of_parts};
pub use options::DrawingOptions;
use scoria_gpu::state::*;
use scoria_runtime::{In, newer};

/// A value of Vulkan's that the recorder has its own type for.
pub trait Translate {
    type Ours;

    fn translate(self) -> Self::Ours;
}

/// State that a pipeline ignores may hold any number, which becomes the default.
macro_rules! enums {
    ($($theirs:ident => $ours:ident { $($from:ident => $to:ident,)* })*) => {$(
        impl Translate for vk::$theirs {
            type Ours = $ours;

            #[inline]
            fn translate(self) -> $ours {
                match self {
                    $(Self::$from => $ours::$to,)*
                    _ => $ours::default(),
                }
            }
        }
    )*};
}

enums! {
    PrimitiveTopology => Topology {
        POINT_LIST => Points, LINE_LIST => Lines, LINE_STRIP => LineStrip,
        TRIANGLE_LIST => Triangles, TRIANGLE_STRIP => TriangleStrip, TRIANGLE_FAN => TriangleFan,
        LINE_LIST_WITH_ADJACENCY => LinesWithAdjacency,
        LINE_STRIP_WITH_ADJACENCY => LineStripWithAdjacency,
        TRIANGLE_LIST_WITH_ADJACENCY => TrianglesWithAdjacency,
        TRIANGLE_STRIP_WITH_ADJACENCY => TriangleStripWithAdjacency, PATCH_LIST => Patches,
    }
    PolygonMode => PolygonMode {
        FILL => Fill, LINE => Line, POINT => Point,
    }
    LineRasterizationModeKHR => LineMode {
        DEFAULT => Parallelogram, RECTANGULAR => Rectangular, BRESENHAM => Bresenham,
        RECTANGULAR_SMOOTH => Smooth,
    }
    ConservativeRasterizationModeEXT => Coverage {
        DISABLED => Samples, OVERESTIMATE => Overestimate, UNDERESTIMATE => Underestimate,
    }
    FragmentShadingRateCombinerOpKHR => Combiner {
        KEEP => Keep, REPLACE => Replace, MIN => Min, MAX => Max, MUL => Multiply,
    }
    DepthBiasRepresentationEXT => DepthBiasUnit {
        LEAST_REPRESENTABLE_VALUE_FORMAT => FormatStep,
        LEAST_REPRESENTABLE_VALUE_FORCE_UNORM => UnormStep, FLOAT => One,
    }
    CompareOp => Compare {
        NEVER => Never, LESS => Less, EQUAL => Equal, LESS_OR_EQUAL => LessOrEqual,
        GREATER => Greater, NOT_EQUAL => NotEqual, GREATER_OR_EQUAL => GreaterOrEqual,
        ALWAYS => Always,
    }
    StencilOp => StencilOp {
        KEEP => Keep, ZERO => Zero, REPLACE => Replace, INCREMENT_AND_CLAMP => IncrementAndClamp,
        DECREMENT_AND_CLAMP => DecrementAndClamp, INVERT => Invert,
        INCREMENT_AND_WRAP => IncrementAndWrap, DECREMENT_AND_WRAP => DecrementAndWrap,
    }
    BlendFactor => BlendFactor {
        ZERO => Zero, ONE => One, SRC_COLOR => SourceColor,
        ONE_MINUS_SRC_COLOR => OneMinusSourceColor, DST_COLOR => DestinationColor,
        ONE_MINUS_DST_COLOR => OneMinusDestinationColor, SRC_ALPHA => SourceAlpha,
        ONE_MINUS_SRC_ALPHA => OneMinusSourceAlpha, DST_ALPHA => DestinationAlpha,
        ONE_MINUS_DST_ALPHA => OneMinusDestinationAlpha, CONSTANT_COLOR => ConstantColor,
        ONE_MINUS_CONSTANT_COLOR => OneMinusConstantColor, CONSTANT_ALPHA => ConstantAlpha,
        ONE_MINUS_CONSTANT_ALPHA => OneMinusConstantAlpha,
        SRC_ALPHA_SATURATE => SourceAlphaSaturate, SRC1_COLOR => SecondColor,
        ONE_MINUS_SRC1_COLOR => OneMinusSecondColor, SRC1_ALPHA => SecondAlpha,
        ONE_MINUS_SRC1_ALPHA => OneMinusSecondAlpha,
    }
    BlendOp => BlendOp {
        ADD => Add, SUBTRACT => Subtract, REVERSE_SUBTRACT => ReverseSubtract, MIN => Min,
        MAX => Max,
    }
    LogicOp => LogicOp {
        CLEAR => Clear, AND => And, AND_REVERSE => AndReverse, COPY => Copy,
        AND_INVERTED => AndInverted, NO_OP => NoOp, XOR => Xor, OR => Or, NOR => Nor,
        EQUIVALENT => Equivalent, INVERT => Invert, OR_REVERSE => OrReverse,
        COPY_INVERTED => CopyInverted, OR_INVERTED => OrInverted, NAND => Nand, SET => Set,
    }
    IndexType => IndexKind {
        UINT16 => U16, UINT32 => U32, UINT8_KHR => U8,
    }
}

impl Translate for vk::CullModeFlags {
    type Ours = PerFace<bool>;

    fn translate(self) -> PerFace<bool> {
        [self.contains(Self::FRONT), self.contains(Self::BACK)]
    }
}

impl Translate for vk::Viewport {
    type Ours = Viewport;

    fn translate(self) -> Viewport {
        let vk::Viewport { x, y, width, height, min_depth, max_depth } = self;
        Viewport { x, y, width, height, min_depth, max_depth }
    }
}

impl Translate for vk::Rect2D {
    type Ours = Rect;

    fn translate(self) -> Rect {
        let vk::Rect2D { offset, extent } = self;
        Rect { x: offset.x, y: offset.y, width: extent.width, height: extent.height }
    }
}

impl Translate for vk::ColorBlendEquationEXT {
    type Ours = Blend;

    fn translate(self) -> Blend {
        Blend {
            color: equation(
                self.src_color_blend_factor,
                self.dst_color_blend_factor,
                self.color_blend_op,
            ),
            alpha: equation(
                self.src_alpha_blend_factor,
                self.dst_alpha_blend_factor,
                self.alpha_blend_op,
            ),
        }
    }
}

fn equation(src: vk::BlendFactor, dst: vk::BlendFactor, op: vk::BlendOp) -> BlendEquation {
    BlendEquation { src: src.translate(), dst: dst.translate(), op: op.translate() }
}

impl Translate for &In<vk::RenderingAttachmentLocationInfoKHR<'_>> {
    type Ours = ColorLocations;

    fn translate(self) -> ColorLocations {
        std::array::from_fn(|slot| {
            let &location = self.locations().get(slot)?;
            (location as usize != slot).then_some(location.min(u8::MAX.into()) as u8)
        })
    }
}

impl Translate for &In<vk::SampleLocationsInfoEXT<'_>> {
    type Ours = SampleLocations;

    fn translate(self) -> SampleLocations {
        let sixteenths = |from_corner: f32| ((from_corner * 16.0) as i8).clamp(0, 15) - 8;
        let vk::Extent2D { width, height } = self.sample_location_grid_size;
        [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[x, y]| {
            let pixel = x % width.max(1) + y % height.max(1) * width;
            let first = (pixel * self.sample_locations_per_pixel.as_raw()) as usize;
            std::array::from_fn(|sample| {
                self.locations()
                    .get(first + sample)
                    .map_or([0; 2], |it| [it.x, it.y].map(sixteenths))
            })
        })
    }
}

impl Translate for vk::DynamicState {
    type Ours = Items;

    fn translate(self) -> Items {
        match self {
            Self::VERTEX_INPUT_EXT => Items::VERTEX_ATTRIBUTES | Items::VERTEX_STRIDES,
            Self::VIEWPORT_WITH_COUNT => Items::VIEWPORTS | Items::VIEWPORT_COUNT,
            Self::VERTEX_INPUT_BINDING_STRIDE => Items::VERTEX_STRIDES,
            Self::PRIMITIVE_TOPOLOGY => Items::TOPOLOGY,
            Self::PATCH_CONTROL_POINTS_EXT => Items::PATCH_CONTROL_POINTS,
            Self::PRIMITIVE_RESTART_ENABLE => Items::PRIMITIVE_RESTART,
            Self::VIEWPORT => Items::VIEWPORTS,
            Self::SCISSOR | Self::SCISSOR_WITH_COUNT => Items::SCISSORS,
            Self::RASTERIZER_DISCARD_ENABLE => Items::RASTERIZER_DISCARD,
            Self::DEPTH_CLAMP_ENABLE_EXT => Items::DEPTH_CLAMP,
            Self::POLYGON_MODE_EXT => Items::POLYGON_MODE,
            Self::CULL_MODE => Items::CULLED,
            Self::FRONT_FACE => Items::FRONT_CLOCKWISE,
            Self::DEPTH_BIAS_ENABLE => Items::DEPTH_BIAS_ENABLE,
            Self::DEPTH_BIAS => Items::DEPTH_BIAS,
            Self::LINE_WIDTH => Items::LINE_WIDTH,
            Self::RASTERIZATION_SAMPLES_EXT => Items::SAMPLES,
            Self::SAMPLE_MASK_EXT => Items::SAMPLE_MASK,
            Self::ALPHA_TO_COVERAGE_ENABLE_EXT => Items::ALPHA_TO_COVERAGE,
            Self::ALPHA_TO_ONE_ENABLE_EXT => Items::ALPHA_TO_ONE,
            Self::DEPTH_TEST_ENABLE => Items::DEPTH_TEST,
            Self::DEPTH_WRITE_ENABLE => Items::DEPTH_WRITE,
            Self::DEPTH_COMPARE_OP => Items::DEPTH_COMPARE,
            Self::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT => Items::DEPTH_FEEDBACK_LOOP,
            Self::DEPTH_BOUNDS_TEST_ENABLE => Items::DEPTH_BOUNDS_TEST,
            Self::DEPTH_BOUNDS => Items::DEPTH_BOUNDS,
            Self::STENCIL_TEST_ENABLE => Items::STENCIL_TEST,
            Self::STENCIL_OP => Items::STENCIL_OPS,
            Self::STENCIL_COMPARE_MASK => Items::STENCIL_COMPARE_MASK,
            Self::STENCIL_WRITE_MASK => Items::STENCIL_WRITE_MASK,
            Self::STENCIL_REFERENCE => Items::STENCIL_REFERENCE,
            Self::LOGIC_OP_EXT => Items::LOGIC_OP,
            Self::LOGIC_OP_ENABLE_EXT => Items::LOGIC_OP_ENABLE,
            Self::COLOR_WRITE_ENABLE_EXT => Items::COLOR_WRITES_OFF,
            Self::COLOR_BLEND_ENABLE_EXT => Items::BLEND_ENABLES,
            Self::COLOR_BLEND_EQUATION_EXT => Items::BLEND_EQUATIONS,
            Self::COLOR_WRITE_MASK_EXT => Items::COLOR_WRITE_MASKS,
            Self::BLEND_CONSTANTS => Items::BLEND_CONSTANTS,
            Self::DEPTH_CLIP_ENABLE_EXT => Items::DEPTH_CLIP,
            Self::DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT => Items::NEGATIVE_ONE_TO_ONE,
            Self::PROVOKING_VERTEX_MODE_EXT => Items::PROVOKING_LAST,
            Self::LINE_RASTERIZATION_MODE_EXT => Items::LINE_MODE,
            Self::CONSERVATIVE_RASTERIZATION_MODE_EXT => Items::COVERAGE,
            Self::SAMPLE_LOCATIONS_ENABLE_EXT => Items::CUSTOM_LOCATIONS,
            Self::SAMPLE_LOCATIONS_EXT => Items::SAMPLE_LOCATIONS,
            Self::FRAGMENT_SHADING_RATE_KHR => Items::SHADING_RATE,
            Self::TESSELLATION_DOMAIN_ORIGIN_EXT => Items::LOWER_LEFT_DOMAIN,
            Self::LINE_STIPPLE_ENABLE_EXT => Items::STIPPLE_ENABLE,
            Self::LINE_STIPPLE_KHR => Items::STIPPLE,
            Self::DISCARD_RECTANGLE_ENABLE_EXT => Items::DISCARD_ENABLE,
            Self::DISCARD_RECTANGLE_MODE_EXT => Items::DISCARDS_INSIDE,
            Self::DISCARD_RECTANGLE_EXT => Items::DISCARD_RECTS,
            newer::DYNAMIC_STATE_DEPTH_CLAMP_RANGE_EXT => Items::CLAMP_RANGE,
            _ => Items::empty(),
        }
    }
}

pub fn shading_rate(
    size: vk::Extent2D,
    combiners: [vk::FragmentShadingRateCombinerOpKHR; 2],
) -> ShadingRate {
    ShadingRate {
        is_coarse: [size.width > 1, size.height > 1],
        combiners: combiners.map(Translate::translate),
    }
}

/// # Safety
/// `range` is valid if the mode says that there is one.
pub unsafe fn clamp_range(
    mode: newer::DepthClampModeEXT,
    range: *const newer::DepthClampRangeEXT,
) -> Option<[f32; 2]> {
    // SAFETY: the caller's promise.
    let range =
        (mode == newer::DepthClampModeEXT::USER_DEFINED_RANGE).then(|| unsafe { *range })?;
    Some([range.min_depth_clamp, range.max_depth_clamp])
}

/// Overwrites the first of `ours`.
#[inline]
pub fn translate_into<T: Translate + Copy>(ours: &mut [T::Ours], theirs: &[T]) {
    ours.iter_mut().zip(theirs).for_each(|(to, from)| *to = from.translate());
}

/// One bit for each colour attachment whose writes are not enabled.
pub fn writes_off(enables: &[vk::Bool32]) -> u8 {
    enables.iter().rev().fold(0, |mask, &enable| mask << 1 | u8::from(enable == 0))
}
