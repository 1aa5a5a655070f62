//! What the driver supports: its version, extensions and features.
//!
//! A row is switched on only once its conformance tests pass.

use ash::{ext, khr, vk};
use scoria_runtime::{Extensions, FeatureStruct, feature_structs};

use super::relaxed_instruction::PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR;

/// The last number is the revision of the headers that we are built from. `icd.json` repeats this.
pub const API_VERSION: u32 = vk::make_api_version(0, 1, 4, vk::HEADER_VERSION);

macro_rules! extensions {
    ($($vendor:ident::$name:ident,)*) => {
        Extensions(&[$(($vendor::$name::NAME, $vendor::$name::SPEC_VERSION)),*])
    };
}

pub const INSTANCE_EXTENSIONS: Extensions = extensions! {
    ext::debug_utils,
    ext::headless_surface,
    khr::device_group_creation,
    khr::external_fence_capabilities,
    khr::external_memory_capabilities,
    khr::external_semaphore_capabilities,
    khr::get_physical_device_properties2,
    khr::get_surface_capabilities2,
    khr::surface,
    khr::wayland_surface,
    khr::xcb_surface,
    khr::xlib_surface,
};

pub const DEVICE_EXTENSIONS: Extensions = extensions! {
    ext::_4444_formats,
    ext::attachment_feedback_loop_layout,
    ext::border_color_swizzle,
    ext::color_write_enable,
    ext::conditional_rendering,
    ext::custom_border_color,
    ext::depth_bias_control,
    ext::depth_clip_control,
    ext::depth_clip_enable,
    ext::descriptor_indexing,
    ext::dynamic_rendering_unused_attachments,
    ext::extended_dynamic_state,
    ext::extended_dynamic_state2,
    ext::extended_dynamic_state3,
    ext::external_memory_dma_buf,
    ext::graphics_pipeline_library,
    ext::host_query_reset,
    ext::index_type_uint8,
    ext::line_rasterization,
    ext::image_2d_view_of_3d,
    ext::image_drm_format_modifier,
    ext::image_robustness,
    ext::inline_uniform_block,
    ext::load_store_op_none,
    ext::memory_budget,
    ext::multi_draw,
    ext::mutable_descriptor_type,
    ext::non_seamless_cube_map,
    ext::pci_bus_info,
    ext::physical_device_drm,
    ext::pipeline_creation_cache_control,
    ext::pipeline_creation_feedback,
    ext::pipeline_robustness,
    ext::primitive_topology_list_restart,
    ext::primitives_generated_query,
    ext::private_data,
    ext::provoking_vertex,
    ext::queue_family_foreign,
    ext::robustness2,
    ext::sampler_filter_minmax,
    ext::scalar_block_layout,
    ext::separate_stencil_usage,
    ext::shader_demote_to_helper_invocation,
    ext::shader_module_identifier,
    ext::shader_stencil_export,
    ext::shader_object,
    ext::shader_viewport_index_layer,
    ext::subgroup_size_control,
    ext::texel_buffer_alignment,
    ext::tooling_info,
    ext::transform_feedback,
    ext::vertex_attribute_divisor,
    ext::vertex_input_dynamic_state,
    khr::_16bit_storage,
    khr::_8bit_storage,
    khr::bind_memory2,
    khr::buffer_device_address,
    khr::calibrated_timestamps,
    khr::copy_commands2,
    khr::create_renderpass2,
    khr::dedicated_allocation,
    khr::depth_stencil_resolve,
    khr::descriptor_update_template,
    khr::device_group,
    khr::draw_indirect_count,
    khr::driver_properties,
    khr::dynamic_rendering,
    khr::dynamic_rendering_local_read,
    khr::external_fence,
    khr::external_fence_fd,
    khr::external_memory,
    khr::external_memory_fd,
    khr::external_semaphore,
    khr::external_semaphore_fd,
    khr::format_feature_flags2,
    khr::get_memory_requirements2,
    khr::global_priority,
    khr::image_format_list,
    khr::imageless_framebuffer,
    khr::incremental_present,
    khr::index_type_uint8,
    khr::line_rasterization,
    khr::load_store_op_none,
    khr::maintenance1,
    khr::maintenance2,
    khr::maintenance3,
    khr::maintenance4,
    khr::maintenance5,
    khr::maintenance6,
    khr::map_memory2,
    khr::multiview,
    khr::pipeline_executable_properties,
    khr::pipeline_library,
    khr::present_id,
    khr::present_wait,
    khr::push_descriptor,
    khr::relaxed_block_layout,
    khr::sampler_mirror_clamp_to_edge,
    khr::sampler_ycbcr_conversion,
    khr::separate_depth_stencil_layouts,
    khr::shader_atomic_int64,
    khr::shader_draw_parameters,
    khr::shader_expect_assume,
    khr::shader_float16_int8,
    khr::shader_float_controls,
    khr::shader_float_controls2,
    khr::shader_integer_dot_product,
    khr::shader_maximal_reconvergence,
    khr::shader_non_semantic_info,
    khr::shader_quad_control,
    khr::shader_subgroup_extended_types,
    khr::shader_subgroup_rotate,
    khr::shader_subgroup_uniform_control_flow,
    khr::shader_terminate_invocation,
    khr::spirv_1_4,
    khr::storage_buffer_storage_class,
    khr::swapchain,
    khr::swapchain_mutable_format,
    khr::synchronization2,
    khr::timeline_semaphore,
    khr::uniform_buffer_standard_layout,
    khr::variable_pointers,
    khr::vertex_attribute_divisor,
    khr::vulkan_memory_model,
    khr::workgroup_memory_explicit_layout,
    khr::zero_initialize_workgroup_memory,
    super::relaxed_instruction,
};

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
        // Types
        .shader_float64(true)
        .shader_int64(true)
        .shader_int16(true)
}

pub const FEATURE_STRUCTS: &[FeatureStruct] = feature_structs! {
    PhysicalDevice16BitStorageFeatures {
        storage_buffer16_bit_access: true,
        uniform_and_storage_buffer16_bit_access: true,
        storage_push_constant16: true,
        storage_input_output16: true,
    }
    PhysicalDevice4444FormatsFeaturesEXT { format_a4r4g4b4: true, format_a4b4g4r4: true }
    PhysicalDevice8BitStorageFeatures {
        storage_buffer8_bit_access: true,
        uniform_and_storage_buffer8_bit_access: true,
        storage_push_constant8: true,
    }
    PhysicalDeviceGlobalPriorityQueryFeaturesKHR { global_priority_query: true }
    PhysicalDevicePresentIdFeaturesKHR { present_id: true }
    PhysicalDevicePresentWaitFeaturesKHR { present_wait: true }
    PhysicalDeviceColorWriteEnableFeaturesEXT { color_write_enable: true }
    PhysicalDeviceDynamicRenderingFeatures { dynamic_rendering: true }
    PhysicalDeviceDynamicRenderingUnusedAttachmentsFeaturesEXT { dynamic_rendering_unused_attachments: true }
    PhysicalDeviceExtendedDynamicStateFeaturesEXT { extended_dynamic_state: true }
    PhysicalDeviceExtendedDynamicState2FeaturesEXT {
        extended_dynamic_state2: true,
        extended_dynamic_state2_logic_op: true,
        extended_dynamic_state2_patch_control_points: false,
    }
    PhysicalDeviceConditionalRenderingFeaturesEXT {
        conditional_rendering: true,
        inherited_conditional_rendering: false,
    }
    PhysicalDeviceDepthBiasControlFeaturesEXT {
        depth_bias_control: true,
        least_representable_value_force_unorm_representation: true,
        float_representation: true,
        depth_bias_exact: true,
    }
    PhysicalDeviceDepthClipControlFeaturesEXT { depth_clip_control: true }
    PhysicalDeviceDepthClipEnableFeaturesEXT { depth_clip_enable: true }
    PhysicalDeviceIndexTypeUint8FeaturesKHR { index_type_uint8: true }
    PhysicalDeviceLineRasterizationFeaturesKHR {
        rectangular_lines: true,
        bresenham_lines: true,
        smooth_lines: false,
        stippled_rectangular_lines: false,
        stippled_bresenham_lines: false,
        stippled_smooth_lines: false,
    }
    PhysicalDeviceMultiDrawFeaturesEXT { multi_draw: true }
    PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT {
        primitive_topology_list_restart: true,
        primitive_topology_patch_list_restart: false,
    }
    PhysicalDevicePrimitivesGeneratedQueryFeaturesEXT {
        primitives_generated_query: true,
        primitives_generated_query_with_rasterizer_discard: true,
        primitives_generated_query_with_non_zero_streams: true,
    }
    PhysicalDeviceProvokingVertexFeaturesEXT {
        provoking_vertex_last: true,
        transform_feedback_preserves_provoking_vertex: true,
    }
    PhysicalDeviceTransformFeedbackFeaturesEXT { transform_feedback: true, geometry_streams: true }
    PhysicalDeviceHostQueryResetFeatures { host_query_reset: true }
    PhysicalDeviceImagelessFramebufferFeatures { imageless_framebuffer: true }
    PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR { dynamic_rendering_local_read: true }
    PhysicalDeviceHostImageCopyFeaturesEXT { host_image_copy: false }
    PhysicalDevicePipelineProtectedAccessFeaturesEXT { pipeline_protected_access: false }
    PhysicalDeviceTextureCompressionASTCHDRFeatures { texture_compression_astc_hdr: false }
    PhysicalDeviceMaintenance4Features { maintenance4: true }
    PhysicalDeviceMaintenance5FeaturesKHR { maintenance5: true }
    PhysicalDeviceMaintenance6FeaturesKHR { maintenance6: true }
    PhysicalDevicePrivateDataFeatures { private_data: true }
    PhysicalDeviceSeparateDepthStencilLayoutsFeatures { separate_depth_stencil_layouts: true }
    PhysicalDeviceSynchronization2Features { synchronization2: true }
    PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT { graphics_pipeline_library: true }
    PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT { attachment_feedback_loop_layout: true }
    PhysicalDeviceBorderColorSwizzleFeaturesEXT {
        border_color_swizzle: true,
        border_color_swizzle_from_image: true,
    }
    PhysicalDeviceCustomBorderColorFeaturesEXT {
        custom_border_colors: true,
        custom_border_color_without_format: true,
    }
    PhysicalDeviceImage2DViewOf3DFeaturesEXT { image2_d_view_of3_d: true, sampler2_d_view_of3_d: false }
    PhysicalDeviceImageRobustnessFeatures { robust_image_access: true }
    PhysicalDeviceDescriptorIndexingFeatures {
        shader_input_attachment_array_dynamic_indexing: true,
        shader_uniform_texel_buffer_array_dynamic_indexing: true,
        shader_storage_texel_buffer_array_dynamic_indexing: true,
        shader_uniform_buffer_array_non_uniform_indexing: true,
        shader_sampled_image_array_non_uniform_indexing: true,
        shader_storage_buffer_array_non_uniform_indexing: true,
        shader_storage_image_array_non_uniform_indexing: true,
        shader_input_attachment_array_non_uniform_indexing: true,
        shader_uniform_texel_buffer_array_non_uniform_indexing: true,
        shader_storage_texel_buffer_array_non_uniform_indexing: true,
        descriptor_binding_uniform_buffer_update_after_bind: true,
        descriptor_binding_sampled_image_update_after_bind: true,
        descriptor_binding_storage_image_update_after_bind: true,
        descriptor_binding_storage_buffer_update_after_bind: true,
        descriptor_binding_uniform_texel_buffer_update_after_bind: true,
        descriptor_binding_storage_texel_buffer_update_after_bind: true,
        descriptor_binding_update_unused_while_pending: true,
        descriptor_binding_partially_bound: true,
        descriptor_binding_variable_descriptor_count: true,
        runtime_descriptor_array: true,
    }
    PhysicalDeviceInlineUniformBlockFeatures {
        inline_uniform_block: true,
        descriptor_binding_inline_uniform_block_update_after_bind: true,
    }
    PhysicalDeviceMultiviewFeatures {
        multiview: true,
        multiview_geometry_shader: true,
        multiview_tessellation_shader: true,
    }
    PhysicalDeviceNonSeamlessCubeMapFeaturesEXT { non_seamless_cube_map: true }
    PhysicalDeviceMutableDescriptorTypeFeaturesEXT {
        mutable_descriptor_type: true,
    }
    PhysicalDevicePipelineExecutablePropertiesFeaturesKHR { pipeline_executable_info: true }
    PhysicalDevicePipelineRobustnessFeaturesEXT {
        pipeline_robustness: true,
    }
    PhysicalDeviceProtectedMemoryFeatures { protected_memory: false }
    PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR { shader_maximal_reconvergence: true }
    PhysicalDeviceShaderQuadControlFeaturesKHR { shader_quad_control: true }
    PhysicalDeviceShaderSubgroupExtendedTypesFeatures { shader_subgroup_extended_types: true }
    PhysicalDeviceShaderSubgroupRotateFeaturesKHR {
        shader_subgroup_rotate: true,
        shader_subgroup_rotate_clustered: true,
    }
    PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR { shader_subgroup_uniform_control_flow: true }
    PhysicalDeviceSubgroupSizeControlFeatures { subgroup_size_control: true, compute_full_subgroups: true }
    PhysicalDeviceRobustness2FeaturesEXT {
        robust_buffer_access2: true,
        robust_image_access2: true,
        null_descriptor: true,
    }
    PhysicalDeviceSamplerYcbcrConversionFeatures { sampler_ycbcr_conversion: true }
    PhysicalDeviceShaderDrawParametersFeatures { shader_draw_parameters: true }
    PhysicalDeviceShaderFloat16Int8Features { shader_float16: true, shader_int8: true }
    PhysicalDevicePipelineCreationCacheControlFeatures { pipeline_creation_cache_control: true }
    PhysicalDeviceShaderModuleIdentifierFeaturesEXT { shader_module_identifier: true }
    PhysicalDeviceTimelineSemaphoreFeatures { timeline_semaphore: true }
    PhysicalDeviceBufferDeviceAddressFeatures {
        buffer_device_address: true,
        buffer_device_address_capture_replay: false,
        buffer_device_address_multi_device: false,
    }
    PhysicalDeviceScalarBlockLayoutFeatures { scalar_block_layout: true }
    PhysicalDeviceShaderAtomicInt64Features {
        shader_buffer_int64_atomics: true,
        shader_shared_int64_atomics: true,
    }
    PhysicalDeviceShaderDemoteToHelperInvocationFeatures {
        shader_demote_to_helper_invocation: true,
    }
    PhysicalDeviceShaderExpectAssumeFeaturesKHR { shader_expect_assume: true }
    PhysicalDeviceShaderFloatControls2FeaturesKHR { shader_float_controls2: true }
    PhysicalDeviceShaderIntegerDotProductFeatures { shader_integer_dot_product: true }
    PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR {
        shader_relaxed_extended_instruction: true,
    }
    PhysicalDeviceShaderTerminateInvocationFeatures { shader_terminate_invocation: true }
    PhysicalDeviceUniformBufferStandardLayoutFeatures { uniform_buffer_standard_layout: true }
    PhysicalDeviceVulkanMemoryModelFeatures {
        vulkan_memory_model: true,
        vulkan_memory_model_device_scope: true,
        vulkan_memory_model_availability_visibility_chains: false,
    }
    PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR {
        workgroup_memory_explicit_layout: true,
        workgroup_memory_explicit_layout_scalar_block_layout: true,
        workgroup_memory_explicit_layout8_bit_access: true,
        workgroup_memory_explicit_layout16_bit_access: true,
    }
    PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures {
        shader_zero_initialize_workgroup_memory: true,
    }
    PhysicalDeviceTexelBufferAlignmentFeaturesEXT { texel_buffer_alignment: true }
    PhysicalDeviceExtendedDynamicState3FeaturesEXT {
        extended_dynamic_state3_tessellation_domain_origin: false,
        extended_dynamic_state3_depth_clamp_enable: true,
        extended_dynamic_state3_polygon_mode: true,
        extended_dynamic_state3_rasterization_samples: true,
        extended_dynamic_state3_sample_mask: true,
        extended_dynamic_state3_alpha_to_coverage_enable: true,
        extended_dynamic_state3_alpha_to_one_enable: true,
        extended_dynamic_state3_logic_op_enable: true,
        extended_dynamic_state3_color_blend_enable: true,
        extended_dynamic_state3_color_blend_equation: true,
        extended_dynamic_state3_color_write_mask: true,
        extended_dynamic_state3_rasterization_stream: false,
        extended_dynamic_state3_conservative_rasterization_mode: false,
        extended_dynamic_state3_extra_primitive_overestimation_size: false,
        extended_dynamic_state3_depth_clip_enable: true,
        extended_dynamic_state3_sample_locations_enable: false,
        extended_dynamic_state3_color_blend_advanced: false,
        extended_dynamic_state3_provoking_vertex_mode: false,
        extended_dynamic_state3_line_rasterization_mode: true,
        extended_dynamic_state3_line_stipple_enable: false,
        extended_dynamic_state3_depth_clip_negative_one_to_one: true,
        extended_dynamic_state3_viewport_w_scaling_enable: false,
        extended_dynamic_state3_viewport_swizzle: false,
        extended_dynamic_state3_coverage_to_color_enable: false,
        extended_dynamic_state3_coverage_to_color_location: false,
        extended_dynamic_state3_coverage_modulation_mode: false,
        extended_dynamic_state3_coverage_modulation_table_enable: false,
        extended_dynamic_state3_coverage_modulation_table: false,
        extended_dynamic_state3_coverage_reduction_mode: false,
        extended_dynamic_state3_representative_fragment_test_enable: false,
        extended_dynamic_state3_shading_rate_image_enable: false,
    }
    PhysicalDeviceVertexAttributeDivisorFeaturesKHR {
        vertex_attribute_instance_rate_divisor: true,
        vertex_attribute_instance_rate_zero_divisor: true,
    }
    PhysicalDeviceShaderObjectFeaturesEXT { shader_object: true }
    PhysicalDeviceVertexInputDynamicStateFeaturesEXT { vertex_input_dynamic_state: true }
    PhysicalDeviceVariablePointersFeatures {
        variable_pointers_storage_buffer: true,
        variable_pointers: true,
    }
};
