//! Fixed-function graphics state, all of it dynamic, with a dirty bit for each item.
//!
//! A pipeline holds a [`GraphicsState`] and the set of items that it leaves dynamic. Binding it
//! copies the others into the recorder's [`TrackedState`], as if each had been set by its own
//! command. An item becomes dirty only when its value changes.

use bytemuck::NoUninit;
pub use scoria_compiler::MAX_COLOR_TARGETS;

pub use super::modes::*;

pub const MAX_VIEWPORTS: usize = 16;
pub const MAX_DISCARD_RECTS: usize = 4;
pub const MAX_VERTEX_BINDINGS: usize = 32;
pub const MAX_VERTEX_ATTRIBUTES: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, NoUninit)]
#[repr(C)]
pub struct Viewport {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
    pub min_depth: f32,
    pub max_depth: f32,
}

/// In pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(C)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DepthBias {
    pub constant: f32,
    pub clamp: f32,
    pub slope: f32,
    /// What the constant counts.
    pub unit: DepthBiasUnit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StencilOps {
    pub fail: StencilOp,
    pub pass: StencilOp,
    pub depth_fail: StencilOp,
    pub compare: Compare,
}

/// `op(source * src, destination * dst)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(C)]
pub struct BlendEquation {
    pub src: BlendFactor,
    pub dst: BlendFactor,
    pub op: BlendOp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(C)]
pub struct Blend {
    pub color: BlendEquation,
    pub alpha: BlendEquation,
}

impl Blend {
    /// Whether a factor reads the fragment shader's second output.
    pub fn is_dual_source(&self) -> bool {
        use BlendFactor::*;
        [self.color.src, self.color.dst, self.alpha.src, self.alpha.dst].iter().any(|factor| {
            matches!(factor, SecondColor | OneMinusSecondColor | SecondAlpha | OneMinusSecondAlpha)
        })
    }

    /// Whether a factor of the colours reads the alpha that the fragment shader gives.
    pub fn reads_source_alpha(&self) -> bool {
        use BlendFactor::*;
        [self.color.src, self.color.dst].iter().any(|factor| {
            matches!(
                factor,
                SourceAlpha
                    | OneMinusSourceAlpha
                    | SourceAlphaSaturate
                    | SecondAlpha
                    | OneMinusSecondAlpha
            )
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(C)]
pub struct VertexAttribute {
    pub offset: u32,
    /// The API's own number, or 0 for no attribute. Only the API's key for a prolog reads it.
    pub format: u16,
    pub binding: u8,
    pub per_instance: bool,
    /// For an attribute that advances with instances, how many share an element; 0 is all of them.
    pub divisor: u32,
}

impl VertexAttribute {
    /// A `divisor` of `None` makes it advance with vertices.
    pub fn new(format: u32, offset: u32, binding: u32, divisor: Option<u32>) -> Self {
        let (per_instance, divisor) = (divisor.is_some(), divisor.unwrap_or(0));
        VertexAttribute {
            format: format.try_into().unwrap_or(u16::MAX),
            offset,
            binding: binding as u8,
            per_instance,
            divisor,
        }
    }
}

/// Which pixels along a line are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stipple {
    /// The lowest bit comes first.
    pub pattern: u16,
    /// From 1 to 256.
    pub pixels_per_bit: u16,
}

/// How many pixels one fragment shader invocation may shade.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShadingRate {
    /// Whether a draw's fragments are two pixels wide, and two high.
    pub is_coarse: [bool; 2],
    /// With the primitive's rate, and then with the attachment's.
    pub combiners: [Combiner; 2],
}

/// The pattern of samples repeats after so many pixels along each axis.
pub const SAMPLE_GRID: u32 = 2;

/// For each pixel of a quad, row by row: the x and y of each sample, in sixteenths of a pixel from
/// its centre, from -8 to 7.
pub type SampleLocations = [[[i8; 2]; 8]; 4];

/// The attributes, by location.
pub type VertexAttributes = [VertexAttribute; MAX_VERTEX_ATTRIBUTES];

/// The output location that each colour attachment takes. `None` is the attachment's own index, and
/// a location past the last means that it takes none.
pub type ColorLocations = [Option<u8>; MAX_COLOR_TARGETS];

/// A value for front faces, then one for back faces.
pub type PerFace<T> = [T; 2];

/// The state's large arrays are much quicker to compare as bytes.
fn bytes<T: NoUninit>(items: &[T]) -> &[u8] {
    bytemuck::cast_slice(items)
}

/// Declares each item once: its field, type, dirty bit and setter.
macro_rules! graphics_state {
    ($($bit:literal $flag:ident, $field:ident, $setter:ident: $type:ty $(as $view:ident)?;)*) => {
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
    1 VERTEX_STRIDES, vertex_strides, set_vertex_strides: [u16; MAX_VERTEX_BINDINGS];
    2 TOPOLOGY, topology, set_topology: Topology;
    3 PRIMITIVE_RESTART, primitive_restart, set_primitive_restart: bool;
    4 PATCH_CONTROL_POINTS, patch_control_points, set_patch_control_points: u32;
    5 LOWER_LEFT_DOMAIN, lower_left_domain, set_lower_left_domain: bool;
    6 VIEWPORT_COUNT, viewport_count, set_viewport_count: u32;
    7 VIEWPORTS, viewports, set_viewports: [Viewport; MAX_VIEWPORTS] as bytes;
    8 SCISSORS, scissors, set_scissors: [Rect; MAX_VIEWPORTS] as bytes;
    9 RASTERIZER_DISCARD, rasterizer_discard, set_rasterizer_discard: bool;
    10 DEPTH_CLAMP, depth_clamp, set_depth_clamp: bool;
    11 POLYGON_MODE, polygon_mode, set_polygon_mode: PolygonMode;
    12 CULLED, culled, set_culled: PerFace<bool>;
    13 FRONT_CLOCKWISE, front_clockwise, set_front_clockwise: bool;
    14 DEPTH_BIAS_ENABLE, depth_bias_enable, set_depth_bias_enable: bool;
    15 DEPTH_BIAS, depth_bias, set_depth_bias: DepthBias;
    16 LINE_WIDTH, line_width, set_line_width: f32;
    17 SAMPLES, samples, set_samples: u32;
    18 MIN_SAMPLE_SHADING, min_sample_shading, set_min_sample_shading: f32;
    19 SAMPLE_MASK, sample_mask, set_sample_mask: u16;
    20 ALPHA_TO_COVERAGE, alpha_to_coverage, set_alpha_to_coverage: bool;
    21 ALPHA_TO_ONE, alpha_to_one, set_alpha_to_one: bool;
    22 DEPTH_TEST, depth_test, set_depth_test: bool;
    23 DEPTH_WRITE, depth_write, set_depth_write: bool;
    24 DEPTH_COMPARE, depth_compare, set_depth_compare: Compare;
    25 DEPTH_BOUNDS_TEST, depth_bounds_test, set_depth_bounds_test: bool;
    26 DEPTH_BOUNDS, depth_bounds, set_depth_bounds: [f32; 2];
    27 STENCIL_TEST, stencil_test, set_stencil_test: bool;
    28 STENCIL_OPS, stencil_ops, set_stencil_ops: PerFace<StencilOps>;
    29 STENCIL_COMPARE_MASK, stencil_compare_mask, set_stencil_compare_mask: PerFace<u8>;
    30 STENCIL_WRITE_MASK, stencil_write_mask, set_stencil_write_mask: PerFace<u8>;
    31 STENCIL_REFERENCE, stencil_reference, set_stencil_reference: PerFace<u8>;
    32 LOGIC_OP, logic_op, set_logic_op: LogicOp;
    33 LOGIC_OP_ENABLE, logic_op_enable, set_logic_op_enable: bool;
    34 COLOR_WRITES_OFF, color_writes_off, set_color_writes_off: u8;
    35 COLOR_LOCATIONS, color_locations, set_color_locations: ColorLocations;
    36 BLEND_ENABLES, blend_enables, set_blend_enables: [bool; MAX_COLOR_TARGETS];
    37 BLEND_EQUATIONS, blend_equations, set_blend_equations: [Blend; MAX_COLOR_TARGETS] as bytes;
    38 COLOR_WRITE_MASKS, color_write_masks, set_color_write_masks: [u8; MAX_COLOR_TARGETS];
    39 BLEND_CONSTANTS, blend_constants, set_blend_constants: [f32; 4];
    40 DEPTH_CLIP, depth_clip, set_depth_clip: Option<bool>;
    41 NEGATIVE_ONE_TO_ONE, negative_one_to_one, set_negative_one_to_one: bool;
    42 PROVOKING_LAST, provoking_last, set_provoking_last: bool;
    43 LINE_MODE, line_mode, set_line_mode: LineMode;
    44 DEPTH_FEEDBACK_LOOP, depth_feedback_loop, set_depth_feedback_loop: bool;
    45 COVERAGE, coverage, set_coverage: Coverage;
    46 SHADING_RATE, shading_rate, set_shading_rate: ShadingRate;
    47 CUSTOM_LOCATIONS, custom_locations, set_custom_locations: bool;
    48 SAMPLE_LOCATIONS, sample_locations, set_sample_locations: SampleLocations as bytes;
    49 STIPPLE_ENABLE, stipple_enable, set_stipple_enable: bool;
    50 STIPPLE, stipple, set_stipple: Stipple;
    51 CLAMP_RANGE, clamp_range, set_clamp_range: Option<[f32; 2]>;
    52 DISCARD_ENABLE, discard_enable, set_discard_enable: bool;
    53 DISCARDS_INSIDE, discards_inside, set_discards_inside: bool;
    54 DISCARD_RECT_COUNT, discard_rect_count, set_discard_rect_count: Option<u8>;
    55 DISCARD_RECTS, discard_rects, set_discard_rects: [Rect; MAX_DISCARD_RECTS] as bytes;
    56 RESTART_INDEX, restart_index, set_restart_index: Option<u32>;
    57 UNALIGNED_BINDINGS, unaligned_bindings, set_unaligned_bindings: u32;
}

impl Items {
    /// These follow the buffers that are bound, so no pipeline has them.
    pub const OF_BUFFERS: Items = Items::RESTART_INDEX.union(Items::UNALIGNED_BINDINGS);
    pub const DISCARD: Items = Items::DISCARD_ENABLE
        .union(Items::DISCARDS_INSIDE)
        .union(Items::DISCARD_RECT_COUNT)
        .union(Items::DISCARD_RECTS);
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

/// The state of a recorder, and which items the hardware has yet to hear of.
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
        state.set_items(&pipeline, !Items::LINE_WIDTH);
        assert_eq!((state.line_width, state.dirty), (0.0, Items::DEPTH_TEST));
    }
}
