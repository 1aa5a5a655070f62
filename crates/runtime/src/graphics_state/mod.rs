//! Fixed-function graphics state, all of it dynamic, with a dirty bit for each item.
//!
//! A pipeline holds a [`GraphicsState`] and the set of items that it leaves dynamic. Binding it
//! copies the others into the command buffer's [`TrackedState`], as if each had been set by its own
//! command. An item becomes dirty only when its value changes.

mod create_info;

use ash::vk;

use crate::rendering::MAX_COLOR_ATTACHMENTS;

pub const MAX_VIEWPORTS: usize = 16;
pub const MAX_VERTEX_BINDINGS: usize = 32;
pub const MAX_VERTEX_ATTRIBUTES: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Viewport {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
    pub min_depth: f32,
    pub max_depth: f32,
}

impl From<vk::Viewport> for Viewport {
    fn from(vk::Viewport { x, y, width, height, min_depth, max_depth }: vk::Viewport) -> Self {
        Self { x, y, width, height, min_depth, max_depth }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DepthBias {
    pub constant: f32,
    pub clamp: f32,
    pub slope: f32,
    /// What the constant counts.
    pub unit: vk::DepthBiasRepresentationEXT,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StencilOps {
    pub fail: vk::StencilOp,
    pub pass: vk::StencilOp,
    pub depth_fail: vk::StencilOp,
    pub compare: vk::CompareOp,
}

/// `op(source * src, destination * dst)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlendEquation {
    pub src: vk::BlendFactor,
    pub dst: vk::BlendFactor,
    pub op: vk::BlendOp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Blend {
    pub color: BlendEquation,
    pub alpha: BlendEquation,
}

impl From<vk::ColorBlendEquationEXT> for Blend {
    fn from(given: vk::ColorBlendEquationEXT) -> Blend {
        let equation = |src, dst, op| BlendEquation { src, dst, op };
        Blend {
            color: equation(
                given.src_color_blend_factor,
                given.dst_color_blend_factor,
                given.color_blend_op,
            ),
            alpha: equation(
                given.src_alpha_blend_factor,
                given.dst_alpha_blend_factor,
                given.alpha_blend_op,
            ),
        }
    }
}

impl Blend {
    pub fn factors(&self) -> [vk::BlendFactor; 4] {
        [self.color.src, self.color.dst, self.alpha.src, self.alpha.dst]
    }

    /// Whether a factor reads the fragment shader's second output.
    pub fn is_dual_source(&self) -> bool {
        let second = vk::BlendFactor::SRC1_COLOR..=vk::BlendFactor::ONE_MINUS_SRC1_ALPHA;
        self.factors().iter().any(|factor| second.contains(factor))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VertexAttribute {
    pub format: vk::Format,
    pub offset: u16,
    pub binding: u8,
    pub per_instance: bool,
    /// For an attribute that advances with instances, how many share an element; 0 is all of them.
    pub divisor: u32,
}

impl VertexAttribute {
    /// A `divisor` of `None` makes it advance with vertices.
    pub fn new(format: vk::Format, offset: u32, binding: u32, divisor: Option<u32>) -> Self {
        let (per_instance, divisor) = (divisor.is_some(), divisor.unwrap_or(0));
        VertexAttribute {
            format,
            offset: offset as u16,
            binding: binding as u8,
            per_instance,
            divisor,
        }
    }
}

/// The attributes, by location. An unused location has the format `UNDEFINED`.
pub type VertexAttributes = [VertexAttribute; MAX_VERTEX_ATTRIBUTES];

/// The output location that each colour attachment takes. `None` is the attachment's own index, and
/// a location past the last means that it takes none.
pub type ColorLocations = [Option<u8>; MAX_COLOR_ATTACHMENTS];

impl crate::In<vk::RenderingAttachmentLocationInfoKHR<'_>> {
    pub fn color_locations(&self) -> ColorLocations {
        std::array::from_fn(|slot| {
            let &location = self.locations().get(slot)?;
            (location as usize != slot).then_some(location.min(u8::MAX.into()) as u8)
        })
    }
}

/// One bit for each colour attachment whose writes are not enabled.
pub fn writes_off(enables: &[vk::Bool32]) -> u8 {
    enables.iter().rev().fold(0, |mask, &enable| mask << 1 | u8::from(enable == 0))
}

/// A value for front faces, then one for back faces.
pub type PerFace<T> = [T; 2];

/// An element of the state's large arrays, which are much quicker to compare as bytes.
///
/// # Safety
/// The type has no padding.
unsafe trait Dense {}

macro_rules! dense {
    ($($type:ty = $bytes:expr),*) => {$(
        const _: () = assert!(size_of::<$type>() == $bytes);
        // SAFETY: its size is the sum of its fields' sizes.
        unsafe impl Dense for $type {}
    )*};
}

dense!(VertexAttribute = 4 + 2 + 1 + 1 + 4, Viewport = 6 * 4, vk::Rect2D = 4 * 4, Blend = 6 * 4);

fn bytes<T: Dense>(items: &[T]) -> &[u8] {
    // SAFETY: with no padding, every byte is initialised.
    unsafe { std::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}

/// Declares each item once: its field, type, dirty bit, setter and `VkDynamicState`.
macro_rules! graphics_state {
    ($($bit:literal $flag:ident $(= $($dynamic:ident)|+)?, $field:ident, $setter:ident: $type:ty $(as $view:ident)?;)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct GraphicsState {
            $(pub $field: $type,)*
        }

        bitflags::bitflags! {
            /// A set of the items of a [`GraphicsState`].
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct Items: u64 {
                $(const $flag = 1 << $bit;)*
            }
        }

        impl From<vk::DynamicState> for Items {
            fn from(state: vk::DynamicState) -> Self {
                match state {
                    vk::DynamicState::VERTEX_INPUT_EXT => Self::VERTEX_ATTRIBUTES | Self::VERTEX_STRIDES,
                    vk::DynamicState::VIEWPORT_WITH_COUNT => Self::VIEWPORTS | Self::VIEWPORT_COUNT,
                    $($($(vk::DynamicState::$dynamic)|+ => Self::$flag,)?)*
                    _ => Self::empty(),
                }
            }
        }

        impl TrackedState {
            $(
                #[inline]
                pub fn $setter(&mut self, value: $type) {
                    if $($view)?(&self.state.$field) != $($view)?(&value) {
                        self.state.$field = value;
                        self.dirty |= Items::$flag;
                    }
                }
            )*

            /// Sets the given items to their values in `from`.
            pub fn set_items(&mut self, from: &GraphicsState, items: Items) {
                $(if items.contains(Items::$flag) && $($view)?(&self.state.$field) != $($view)?(&from.$field) {
                    self.state.$field = from.$field;
                    self.dirty |= Items::$flag;
                })*
            }
        }
    };
}

graphics_state! {
    0 VERTEX_ATTRIBUTES, vertex_attributes, set_vertex_attributes: VertexAttributes as bytes;
    1 VERTEX_STRIDES = VERTEX_INPUT_BINDING_STRIDE, vertex_strides, set_vertex_strides: [u16; MAX_VERTEX_BINDINGS];
    2 TOPOLOGY = PRIMITIVE_TOPOLOGY, topology, set_topology: vk::PrimitiveTopology;
    3 PRIMITIVE_RESTART = PRIMITIVE_RESTART_ENABLE, primitive_restart, set_primitive_restart: bool;
    4 PATCH_CONTROL_POINTS, patch_control_points, set_patch_control_points: u32;
    5 DOMAIN_ORIGIN, domain_origin, set_domain_origin: vk::TessellationDomainOrigin;
    6 VIEWPORT_COUNT, viewport_count, set_viewport_count: u32;
    7 VIEWPORTS = VIEWPORT, viewports, set_viewports: [Viewport; MAX_VIEWPORTS] as bytes;
    8 SCISSORS = SCISSOR | SCISSOR_WITH_COUNT, scissors, set_scissors: [vk::Rect2D; MAX_VIEWPORTS] as bytes;
    9 RASTERIZER_DISCARD = RASTERIZER_DISCARD_ENABLE, rasterizer_discard, set_rasterizer_discard: bool;
    10 DEPTH_CLAMP = DEPTH_CLAMP_ENABLE_EXT, depth_clamp, set_depth_clamp: bool;
    11 POLYGON_MODE = POLYGON_MODE_EXT, polygon_mode, set_polygon_mode: vk::PolygonMode;
    12 CULL_MODE = CULL_MODE, cull_mode, set_cull_mode: vk::CullModeFlags;
    13 FRONT_FACE = FRONT_FACE, front_face, set_front_face: vk::FrontFace;
    14 DEPTH_BIAS_ENABLE = DEPTH_BIAS_ENABLE, depth_bias_enable, set_depth_bias_enable: bool;
    15 DEPTH_BIAS = DEPTH_BIAS, depth_bias, set_depth_bias: DepthBias;
    16 LINE_WIDTH = LINE_WIDTH, line_width, set_line_width: f32;
    17 SAMPLES = RASTERIZATION_SAMPLES_EXT, samples, set_samples: u32;
    18 MIN_SAMPLE_SHADING, min_sample_shading, set_min_sample_shading: f32;
    19 SAMPLE_MASK = SAMPLE_MASK_EXT, sample_mask, set_sample_mask: u16;
    20 ALPHA_TO_COVERAGE = ALPHA_TO_COVERAGE_ENABLE_EXT, alpha_to_coverage, set_alpha_to_coverage: bool;
    21 ALPHA_TO_ONE = ALPHA_TO_ONE_ENABLE_EXT, alpha_to_one, set_alpha_to_one: bool;
    22 DEPTH_TEST = DEPTH_TEST_ENABLE, depth_test, set_depth_test: bool;
    23 DEPTH_WRITE = DEPTH_WRITE_ENABLE, depth_write, set_depth_write: bool;
    24 DEPTH_COMPARE = DEPTH_COMPARE_OP, depth_compare, set_depth_compare: vk::CompareOp;
    25 DEPTH_BOUNDS_TEST = DEPTH_BOUNDS_TEST_ENABLE, depth_bounds_test, set_depth_bounds_test: bool;
    26 DEPTH_BOUNDS = DEPTH_BOUNDS, depth_bounds, set_depth_bounds: [f32; 2];
    27 STENCIL_TEST = STENCIL_TEST_ENABLE, stencil_test, set_stencil_test: bool;
    28 STENCIL_OPS = STENCIL_OP, stencil_ops, set_stencil_ops: PerFace<StencilOps>;
    29 STENCIL_COMPARE_MASK = STENCIL_COMPARE_MASK, stencil_compare_mask, set_stencil_compare_mask: PerFace<u8>;
    30 STENCIL_WRITE_MASK = STENCIL_WRITE_MASK, stencil_write_mask, set_stencil_write_mask: PerFace<u8>;
    31 STENCIL_REFERENCE = STENCIL_REFERENCE, stencil_reference, set_stencil_reference: PerFace<u8>;
    32 LOGIC_OP = LOGIC_OP_EXT, logic_op, set_logic_op: vk::LogicOp;
    33 LOGIC_OP_ENABLE = LOGIC_OP_ENABLE_EXT, logic_op_enable, set_logic_op_enable: bool;
    34 COLOR_WRITES_OFF = COLOR_WRITE_ENABLE_EXT, color_writes_off, set_color_writes_off: u8;
    35 COLOR_LOCATIONS, color_locations, set_color_locations: ColorLocations;
    36 BLEND_ENABLES = COLOR_BLEND_ENABLE_EXT, blend_enables, set_blend_enables: [bool; MAX_COLOR_ATTACHMENTS];
    37 BLEND_EQUATIONS = COLOR_BLEND_EQUATION_EXT, blend_equations, set_blend_equations: [Blend; MAX_COLOR_ATTACHMENTS] as bytes;
    38 COLOR_WRITE_MASKS = COLOR_WRITE_MASK_EXT, color_write_masks, set_color_write_masks: [u8; MAX_COLOR_ATTACHMENTS];
    39 BLEND_CONSTANTS = BLEND_CONSTANTS, blend_constants, set_blend_constants: [f32; 4];
    40 DEPTH_CLIP = DEPTH_CLIP_ENABLE_EXT, depth_clip, set_depth_clip: Option<bool>;
    41 NEGATIVE_ONE_TO_ONE = DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT, negative_one_to_one, set_negative_one_to_one: bool;
    42 PROVOKING_LAST = PROVOKING_VERTEX_MODE_EXT, provoking_last, set_provoking_last: bool;
    43 LINE_MODE = LINE_RASTERIZATION_MODE_EXT, line_mode, set_line_mode: vk::LineRasterizationModeKHR;
    44 DEPTH_FEEDBACK_LOOP, depth_feedback_loop, set_depth_feedback_loop: bool;
}

impl Items {
    /// What [`GraphicsState::blend`] reads.
    pub const BLEND: Items = Items::BLEND_ENABLES.union(Items::BLEND_EQUATIONS);
}

impl GraphicsState {
    /// How an attachment is blended, if it is.
    pub fn blend(&self, slot: usize) -> Option<Blend> {
        self.blend_enables[slot].then_some(self.blend_equations[slot])
    }

    /// Whether more than one fragment shader invocation must run in a pixel.
    pub fn shades_samples(&self) -> bool {
        self.min_sample_shading * self.samples as f32 > 1.0
    }
}

/// The state of a command buffer, and which items the hardware has yet to hear of.
#[derive(Clone, Default)]
pub struct TrackedState {
    state: GraphicsState,
    pub dirty: Items,
}

impl std::ops::Deref for TrackedState {
    type Target = GraphicsState;

    #[inline]
    fn deref(&self) -> &GraphicsState {
        &self.state
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_makes_an_item_dirty() {
        let mut state = TrackedState::default();
        state.set_line_width(0.0);
        assert_eq!(state.dirty, Items::empty());
        state.set_line_width(2.0);
        assert_eq!(state.dirty, Items::LINE_WIDTH);
    }

    #[test]
    fn binding_leaves_dynamic_items_alone() {
        let pipeline = GraphicsState { line_width: 3.0, depth_test: true, ..Default::default() };
        let mut state = TrackedState::default();
        state.set_items(&pipeline, !Items::from(vk::DynamicState::LINE_WIDTH));
        assert_eq!((state.line_width, state.dirty), (0.0, Items::DEPTH_TEST));
    }
}
