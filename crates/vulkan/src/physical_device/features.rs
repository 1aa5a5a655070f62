//! The version of Vulkan that the driver supports, and the features that belong to no extension.

use ash::vk;
use scoria_runtime::{FeatureStruct, feature_structs};

use super::PhysicalDevice;

/// The last number is the revision of the registry that our newest extensions follow. `icd.json` repeats this.
pub const API_VERSION: u32 = vk::make_api_version(0, 1, 4, 363);

/// The features of Vulkan 1.0.
pub fn core() -> vk::PhysicalDeviceFeatures {
    vk::PhysicalDeviceFeatures::default()
        // Draws and queries
        .full_draw_index_uint32(true)
        .multi_draw_indirect(true)
        .draw_indirect_first_instance(true)
        .occlusion_query_precise(true)
        .pipeline_statistics_query(true)
        .inherited_queries(true)
        // Fixed-function state
        .independent_blend(true)
        .dual_src_blend(true)
        .logic_op(true)
        .depth_clamp(true)
        .depth_bias_clamp(true)
        .fill_mode_non_solid(true)
        .depth_bounds(true)
        .wide_lines(true)
        .large_points(true)
        .alpha_to_one(true)
        .multi_viewport(true)
        .variable_multisample_rate(true)
        // Stages
        .geometry_shader(true)
        .tessellation_shader(true)
        .sample_rate_shading(true)
        .shader_tessellation_and_geometry_point_size(true)
        .shader_clip_distance(true)
        .shader_cull_distance(true)
        // Images
        .image_cube_array(true)
        .sampler_anisotropy(true)
        .texture_compression_bc(true)
        .shader_image_gather_extended(true)
        .shader_storage_image_extended_formats(true)
        .shader_storage_image_multisample(true)
        .shader_storage_image_read_without_format(true)
        .shader_storage_image_write_without_format(true)
        .shader_resource_min_lod(true)
        // Resources in shaders
        .robust_buffer_access(true)
        .vertex_pipeline_stores_and_atomics(true)
        .fragment_stores_and_atomics(true)
        .shader_uniform_buffer_array_dynamic_indexing(true)
        .shader_sampled_image_array_dynamic_indexing(true)
        .shader_storage_buffer_array_dynamic_indexing(true)
        .shader_storage_image_array_dynamic_indexing(true)
        // Sparse resources
        .sparse_binding(true)
        .sparse_residency_buffer(true)
        .sparse_residency_image2_d(true)
        .sparse_residency_image3_d(true)
        .sparse_residency_aliased(true)
        .shader_resource_residency(true)
        // Types
        .shader_float64(true)
        .shader_int64(true)
        .shader_int16(true)
}

/// Those that a version of Vulkan has, though the driver offers no extension with them.
pub const UNSUPPORTED: &[FeatureStruct<PhysicalDevice>] = feature_structs! { |device: &PhysicalDevice|
    PhysicalDevicePipelineProtectedAccessFeaturesEXT { pipeline_protected_access: false }
    PhysicalDeviceTextureCompressionASTCHDRFeatures { texture_compression_astc_hdr: false }
    PhysicalDeviceProtectedMemoryFeatures { protected_memory: false }
};
