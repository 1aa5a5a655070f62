//! The limits of Vulkan 1.0. Those of an extension are in its row.

use ash::vk;
use scoria_binary::{MAX_PUSH_CONSTANT_BYTES, MAX_SETS};
use scoria_gpu::state::{MAX_VERTEX_ATTRIBUTES, MAX_VERTEX_BINDINGS, MAX_VIEWPORTS};
use scoria_runtime::rendering::MAX_COLOR_ATTACHMENTS;

use crate::descriptor::limits::{MAX_DESCRIPTORS, MAX_DYNAMIC_BUFFERS};

/// A buffer descriptor counts bytes in 32 bits.
pub const MAX_ALLOCATION_BYTES: u64 = u32::MAX as u64 - 3;
/// Past this a buffer or an allocation is refused. It lies beyond the limit that we report, because
/// vkd3d-proton passes Direct3D's larger heaps on as they are, and RADV takes them.
pub const MAX_TOLERATED_BYTES: u64 = 1 << 36;
pub const MAX_IMAGE_EXTENT: u32 = 16384;
pub const MAX_LAYERS: u32 = 8192;
pub const SAMPLE_COUNTS: vk::SampleCountFlags = vk::SampleCountFlags::from_raw(1 | 2 | 4 | 8);

/// Leaves most of the GPU's 47 bits of addresses to all else.
pub const SPARSE_ADDRESS_BYTES: u64 = 1 << 44;

/// The limits of Vulkan 1.0.
pub(super) fn core(timestamp_khz: u32) -> vk::PhysicalDeviceLimits {
    let samples = SAMPLE_COUNTS;
    // 32 parameters of four components pass from one stage to the next.
    let varyings = 128;
    vk::PhysicalDeviceLimits {
        max_image_dimension1_d: MAX_IMAGE_EXTENT,
        max_image_dimension2_d: MAX_IMAGE_EXTENT,
        max_image_dimension3_d: MAX_LAYERS,
        max_image_dimension_cube: MAX_IMAGE_EXTENT,
        max_image_array_layers: MAX_LAYERS,
        max_texel_buffer_elements: MAX_ALLOCATION_BYTES as u32,
        max_uniform_buffer_range: MAX_ALLOCATION_BYTES as u32,
        max_storage_buffer_range: MAX_ALLOCATION_BYTES as u32,
        max_push_constants_size: MAX_PUSH_CONSTANT_BYTES,
        max_memory_allocation_count: u32::MAX,
        max_sampler_allocation_count: 1 << 16,
        buffer_image_granularity: 1,
        sparse_address_space_size: SPARSE_ADDRESS_BYTES,
        max_bound_descriptor_sets: MAX_SETS as u32,
        max_per_stage_descriptor_samplers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_uniform_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_sampled_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_input_attachments: MAX_DESCRIPTORS,
        max_per_stage_resources: MAX_DESCRIPTORS,
        max_descriptor_set_samplers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_storage_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
        max_descriptor_set_sampled_images: MAX_DESCRIPTORS,
        max_descriptor_set_storage_images: MAX_DESCRIPTORS,
        max_descriptor_set_input_attachments: MAX_DESCRIPTORS,
        max_vertex_input_attributes: MAX_VERTEX_ATTRIBUTES as u32,
        max_vertex_input_bindings: MAX_VERTEX_BINDINGS as u32,
        max_vertex_input_attribute_offset: i32::MAX as u32,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: varyings,
        max_tessellation_generation_level: 64,
        max_tessellation_patch_size: 32,
        max_tessellation_control_per_vertex_input_components: varyings,
        max_tessellation_control_per_vertex_output_components: varyings,
        max_tessellation_control_per_patch_output_components: 120,
        max_tessellation_control_total_output_components: 4096,
        max_tessellation_evaluation_input_components: varyings,
        max_tessellation_evaluation_output_components: varyings,
        max_geometry_shader_invocations: 32,
        max_geometry_input_components: 64,
        max_geometry_output_components: varyings,
        max_geometry_output_vertices: 256,
        max_geometry_total_output_components: 1024,
        max_fragment_input_components: varyings,
        max_fragment_output_attachments: MAX_COLOR_ATTACHMENTS as u32,
        max_fragment_dual_src_attachments: 1,
        max_fragment_combined_output_resources: MAX_DESCRIPTORS,
        max_compute_shared_memory_size: 64 << 10,
        max_compute_work_group_count: [65535; 3],
        max_compute_work_group_invocations: 1024,
        max_compute_work_group_size: [1024; 3],
        sub_pixel_precision_bits: 8,
        sub_texel_precision_bits: 8,
        mipmap_precision_bits: 8,
        max_draw_indexed_index_value: u32::MAX,
        // As many as the largest buffer holds.
        max_draw_indirect_count: (MAX_ALLOCATION_BYTES
            / size_of::<vk::DrawIndirectCommand>() as u64) as u32,
        max_sampler_lod_bias: 16.0,
        max_sampler_anisotropy: 16.0,
        max_viewports: MAX_VIEWPORTS as u32,
        max_viewport_dimensions: [MAX_IMAGE_EXTENT; 2],
        viewport_bounds_range: [i16::MIN.into(), i16::MAX.into()],
        viewport_sub_pixel_bits: 8,
        min_memory_map_alignment: 4096,
        min_texel_buffer_offset_alignment: 4,
        min_uniform_buffer_offset_alignment: 4,
        min_storage_buffer_offset_alignment: 4,
        min_texel_offset: -32,
        max_texel_offset: 31,
        min_texel_gather_offset: -32,
        max_texel_gather_offset: 31,
        min_interpolation_offset: -2.0,
        max_interpolation_offset: 2.0,
        sub_pixel_interpolation_offset_bits: 8,
        max_framebuffer_width: MAX_IMAGE_EXTENT,
        max_framebuffer_height: MAX_IMAGE_EXTENT,
        max_framebuffer_layers: 1024,
        framebuffer_color_sample_counts: samples,
        framebuffer_depth_sample_counts: samples,
        framebuffer_stencil_sample_counts: samples,
        framebuffer_no_attachments_sample_counts: samples,
        max_color_attachments: MAX_COLOR_ATTACHMENTS as u32,
        sampled_image_color_sample_counts: samples,
        sampled_image_integer_sample_counts: samples,
        sampled_image_depth_sample_counts: samples,
        sampled_image_stencil_sample_counts: samples,
        storage_image_sample_counts: samples,
        max_sample_mask_words: 1,
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: 1e6 / timestamp_khz as f32,
        max_clip_distances: 8,
        max_cull_distances: 8,
        max_combined_clip_and_cull_distances: 8,
        discrete_queue_priorities: 2,
        point_size_range: [0.0, 8191.875],
        line_width_range: [0.0, 8.0],
        point_size_granularity: 0.125,
        line_width_granularity: 0.125,
        strict_lines: vk::FALSE,
        standard_sample_locations: vk::TRUE,
        optimal_buffer_copy_offset_alignment: 1,
        optimal_buffer_copy_row_pitch_alignment: 1,
        non_coherent_atom_size: 64,
    }
}
