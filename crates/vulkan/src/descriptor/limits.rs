//! The limits and the robustness of descriptors, beyond those of Vulkan 1.0.

use ash::vk;
use scoria_runtime::Reply;

/// Descriptors are read from memory, so only a set's size limits them. This many of the largest
/// (with three planes) stay under the 2 GiB that a set may take.
pub const MAX_DESCRIPTORS: u32 = 1 << 23;
pub const MAX_DYNAMIC_BUFFERS: u32 = 16;
pub const MAX_INLINE_BLOCK_BYTES: u32 = 1 << 20;
pub const MAX_INLINE_BLOCKS: u32 = 64;

pub fn report(out: &mut Reply<vk::PhysicalDeviceProperties2>) {
    if let Some(indexing) = out.find() {
        report_indexing(indexing);
    }
    if let Some(defaults) = out.find::<vk::PhysicalDevicePipelineRobustnessPropertiesEXT>() {
        // The hardware checks every access against its descriptor. Only vertex attributes may share
        // one, and so have looser bounds.
        use vk::PipelineRobustnessBufferBehaviorEXT as Buffers;
        defaults.default_robustness_storage_buffers = Buffers::ROBUST_BUFFER_ACCESS;
        defaults.default_robustness_uniform_buffers = Buffers::ROBUST_BUFFER_ACCESS;
        defaults.default_robustness_vertex_inputs = Buffers::DISABLED;
        defaults.default_robustness_images =
            vk::PipelineRobustnessImageBehaviorEXT::ROBUST_IMAGE_ACCESS_2;
    }
}

/// Shaders read descriptors only when they run, so updating after binding costs nothing.
fn report_indexing(out: &mut vk::PhysicalDeviceDescriptorIndexingProperties) {
    *out = vk::PhysicalDeviceDescriptorIndexingProperties {
        p_next: out.p_next,
        // Pools share the 4 GiB that 32-bit pointers reach.
        max_update_after_bind_descriptors_in_all_pools: 1 << 25,
        robust_buffer_access_update_after_bind: vk::TRUE,
        max_per_stage_descriptor_update_after_bind_samplers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_sampled_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_storage_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_input_attachments: MAX_DESCRIPTORS,
        max_per_stage_update_after_bind_resources: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_samplers: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_update_after_bind_sampled_images: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_storage_images: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_input_attachments: MAX_DESCRIPTORS,
        // An index that differs between lanes takes a loop, so no such indexing is native.
        ..Default::default()
    };
}
