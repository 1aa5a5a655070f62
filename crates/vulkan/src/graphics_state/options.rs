//! What a device's features let its draws do. A device pays nothing for what it has not enabled.

use scoria_gpu::Gpu;
use scoria_gpu::state::Items;

#[derive(Clone, Copy, Debug)]
pub struct DrawingOptions {
    pub smooth_lines: bool,
    /// Vertex attributes may start at any byte.
    pub unaligned_attributes: bool,
    /// A rendering says which attachments in the `GENERAL` layout its shaders sample.
    pub declares_loops: bool,
}

impl DrawingOptions {
    /// Also tells `gpu` its part.
    pub fn new(
        gpu: &mut Gpu,
        has_extension: impl Fn(&str) -> bool,
        has_feature: impl Fn(&str) -> bool,
    ) -> DrawingOptions {
        gpu.has_shading_rates = has_extension("VK_KHR_fragment_shading_rate");
        gpu.has_rate_attachments = has_feature("attachment_fragment_shading_rate");
        gpu.has_unrestricted_depth = has_extension("VK_EXT_depth_range_unrestricted");
        for (items, are_used) in [
            (Items::STIPPLE_ENABLE | Items::STIPPLE, has_feature("stippled_bresenham_lines")),
            (Items::SAMPLE_LOCATIONS, has_extension("VK_EXT_sample_locations")),
            (Items::CLAMP_RANGE, has_extension("VK_EXT_depth_clamp_control")),
            (Items::DISCARD, has_extension("VK_EXT_discard_rectangles")),
            (Items::RESTART_INDEX, has_extension("VK_EXT_primitive_restart_index")),
        ] {
            gpu.unused_items.set(items, !are_used);
        }
        DrawingOptions {
            smooth_lines: has_feature("smooth_lines"),
            unaligned_attributes: has_feature("legacy_vertex_attributes"),
            declares_loops: has_feature("unified_image_layouts"),
        }
    }
}
