//! The extensions that the driver offers. One is listed only once its conformance tests pass.
//!
//! A device extension's row also has its features and its properties, but for the few in `properties.rs`
//! that take some work. A structure names every field, or the table does not compile.

use ash::vk::{self, FALSE, ResolveModeFlags as Resolve, TRUE};
use ash::{amd, ext, khr};
use scoria_binary::MAX_SETS;
use scoria_gpu::{MAX_COARSE_SAMPLES, RATE_TILE};
use scoria_pipeline::{
    BUFFER_DESCRIPTOR_BYTES, IMAGE_DESCRIPTOR_BYTES, MAX_SET_BYTES, SAMPLER_DESCRIPTOR_BYTES,
};
use scoria_runtime::newer::IndirectCommandsInputModeFlagsEXT as InputModes;
use scoria_runtime::{Extensions, FeatureStruct, Reply, feature_structs, newer};
use scoria_winsys::PAGE_SIZE;

use super::PhysicalDevice;
use super::limits::MAX_ALLOCATION_BYTES;
use super::properties::ALL_STAGES;
use crate::descriptor::limits::{MAX_DESCRIPTORS, MAX_INLINE_BLOCK_BYTES, MAX_INLINE_BLOCKS};

macro_rules! extensions {
    ($($vendor:ident::$name:ident,)*) => {
        Extensions(&[$(($vendor::$name::NAME, $vendor::$name::SPEC_VERSION)),*])
    };
}

macro_rules! device_extensions {
    (|$device:ident| $($vendor:ident::$name:ident {
        $(features $features:ident $supported:tt)?
        $(properties $properties:ident { $($field:ident: $value:expr),* $(,)? })?
    })*) => {
        pub const DEVICE_EXTENSIONS: Extensions = extensions! { $($vendor::$name,)* };
        pub const FEATURE_STRUCTS: &[FeatureStruct] = feature_structs! { $($($features $supported)?)* };

        pub(super) fn report_properties($device: &PhysicalDevice, chain: &mut Reply<vk::PhysicalDeviceProperties2>) {
            use scoria_runtime::vk as all;
            $($(if let Some(out) = chain.find::<all::$properties>() {
                let all::$properties { s_type: _, p_next: _, $($field,)* _marker } = out;
                $(*$field = $value;)*
            })?)*
        }
    };
}

const fn square(side: u32) -> vk::Extent2D {
    vk::Extent2D { width: side, height: side }
}

pub const INSTANCE_EXTENSIONS: Extensions = extensions! {
    ext::debug_utils,
    ext::headless_surface,
    ext::surface_maintenance1,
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
    newer::surface_maintenance1,
};

device_extensions! { |device|
    amd::buffer_marker {}
    amd::shader_early_and_late_fragment_tests {
        features PhysicalDeviceShaderEarlyAndLateFragmentTestsFeaturesAMD {
            shader_early_and_late_fragment_tests: true,
        }
    }
    ext::_4444_formats {
        features PhysicalDevice4444FormatsFeaturesEXT {
            format_a4r4g4b4: true,
            format_a4b4g4r4: true,
        }
    }
    ext::attachment_feedback_loop_dynamic_state {
        features PhysicalDeviceAttachmentFeedbackLoopDynamicStateFeaturesEXT {
            attachment_feedback_loop_dynamic_state: true,
        }
    }
    ext::attachment_feedback_loop_layout {
        features PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT {
            attachment_feedback_loop_layout: true,
        }
    }
    ext::border_color_swizzle {
        features PhysicalDeviceBorderColorSwizzleFeaturesEXT {
            border_color_swizzle: true,
            border_color_swizzle_from_image: true,
        }
    }
    ext::color_write_enable {
        features PhysicalDeviceColorWriteEnableFeaturesEXT { color_write_enable: true }
    }
    ext::conditional_rendering {
        features PhysicalDeviceConditionalRenderingFeaturesEXT {
            conditional_rendering: true,
            inherited_conditional_rendering: false,
        }
    }
    ext::conservative_rasterization {
        properties PhysicalDeviceConservativeRasterizationPropertiesEXT {
            primitive_overestimation_size: 0.0,
            max_extra_primitive_overestimation_size: 0.0,
            extra_primitive_overestimation_size_granularity: 0.0,
            primitive_underestimation: TRUE,
            conservative_point_and_line_rasterization: FALSE,
            degenerate_triangles_rasterized: TRUE,
            degenerate_lines_rasterized: FALSE,
            fully_covered_fragment_shader_input_variable: TRUE,
            conservative_rasterization_post_depth_coverage: FALSE,
        }
    }
    ext::custom_border_color {
        features PhysicalDeviceCustomBorderColorFeaturesEXT {
            custom_border_colors: true,
            custom_border_color_without_format: true,
        }
        properties PhysicalDeviceCustomBorderColorPropertiesEXT {
            max_custom_border_color_samplers: scoria_gpu::MAX_BORDER_COLORS,
        }
    }
    ext::depth_bias_control {
        features PhysicalDeviceDepthBiasControlFeaturesEXT {
            depth_bias_control: true,
            least_representable_value_force_unorm_representation: true,
            float_representation: true,
            depth_bias_exact: true,
        }
    }
    ext::depth_clip_control {
        features PhysicalDeviceDepthClipControlFeaturesEXT { depth_clip_control: true }
    }
    ext::depth_clip_enable {
        features PhysicalDeviceDepthClipEnableFeaturesEXT { depth_clip_enable: true }
    }
    ext::descriptor_buffer {
        features PhysicalDeviceDescriptorBufferFeaturesEXT {
            descriptor_buffer: true,
            descriptor_buffer_capture_replay: true,
            descriptor_buffer_image_layout_ignored: true,
            descriptor_buffer_push_descriptors: true,
        }
        properties PhysicalDeviceDescriptorBufferPropertiesEXT {
            combined_image_sampler_descriptor_single_array: TRUE,
            bufferless_push_descriptors: TRUE,
            allow_sampler_image_view_post_submit_creation: FALSE,
            descriptor_buffer_offset_alignment: 4,
            max_descriptor_buffer_bindings: MAX_SETS as u32,
            max_resource_descriptor_buffer_bindings: MAX_SETS as u32,
            max_sampler_descriptor_buffer_bindings: MAX_SETS as u32,
            max_embedded_immutable_sampler_bindings: MAX_SETS as u32,
            max_embedded_immutable_samplers: MAX_DESCRIPTORS,
            buffer_capture_replay_descriptor_data_size: size_of::<u64>(),
            image_capture_replay_descriptor_data_size: size_of::<u64>(),
            image_view_capture_replay_descriptor_data_size: 1,
            sampler_capture_replay_descriptor_data_size: size_of::<u32>(),
            acceleration_structure_capture_replay_descriptor_data_size: 1,
            sampler_descriptor_size: SAMPLER_DESCRIPTOR_BYTES as usize,
            combined_image_sampler_descriptor_size: (IMAGE_DESCRIPTOR_BYTES + SAMPLER_DESCRIPTOR_BYTES) as usize,
            sampled_image_descriptor_size: IMAGE_DESCRIPTOR_BYTES as usize,
            storage_image_descriptor_size: IMAGE_DESCRIPTOR_BYTES as usize,
            uniform_texel_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            robust_uniform_texel_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            storage_texel_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            robust_storage_texel_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            uniform_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            robust_uniform_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            storage_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            robust_storage_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            input_attachment_descriptor_size: IMAGE_DESCRIPTOR_BYTES as usize,
            acceleration_structure_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            max_sampler_descriptor_buffer_range: MAX_SET_BYTES.into(),
            max_resource_descriptor_buffer_range: MAX_SET_BYTES.into(),
            sampler_descriptor_buffer_address_space_size: MAX_SET_BYTES.into(),
            resource_descriptor_buffer_address_space_size: MAX_SET_BYTES.into(),
            descriptor_buffer_address_space_size: MAX_SET_BYTES.into(),
        }
    }
    ext::descriptor_indexing {
        features PhysicalDeviceDescriptorIndexingFeatures {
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
    }
    ext::dynamic_rendering_unused_attachments {
        features PhysicalDeviceDynamicRenderingUnusedAttachmentsFeaturesEXT {
            dynamic_rendering_unused_attachments: true,
        }
    }
    ext::extended_dynamic_state {
        features PhysicalDeviceExtendedDynamicStateFeaturesEXT { extended_dynamic_state: true }
    }
    ext::extended_dynamic_state2 {
        features PhysicalDeviceExtendedDynamicState2FeaturesEXT {
            extended_dynamic_state2: true,
            extended_dynamic_state2_logic_op: true,
            extended_dynamic_state2_patch_control_points: true,
        }
    }
    ext::extended_dynamic_state3 {
        features PhysicalDeviceExtendedDynamicState3FeaturesEXT {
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
            extended_dynamic_state3_conservative_rasterization_mode: true,
            extended_dynamic_state3_extra_primitive_overestimation_size: true,
            extended_dynamic_state3_depth_clip_enable: true,
            extended_dynamic_state3_sample_locations_enable: true,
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
        properties PhysicalDeviceExtendedDynamicState3PropertiesEXT {
            dynamic_primitive_topology_unrestricted: FALSE,
        }
    }
    ext::external_memory_dma_buf {}
    ext::external_memory_host {
        properties PhysicalDeviceExternalMemoryHostPropertiesEXT {
            min_imported_host_pointer_alignment: PAGE_SIZE,
        }
    }
    ext::fragment_shader_interlock {
        features PhysicalDeviceFragmentShaderInterlockFeaturesEXT {
            fragment_shader_sample_interlock: true,
            fragment_shader_pixel_interlock: true,
            fragment_shader_shading_rate_interlock: false,
        }
    }
    ext::global_priority {}
    ext::global_priority_query {}
    ext::graphics_pipeline_library {
        features PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT {
            graphics_pipeline_library: true,
        }
        properties PhysicalDeviceGraphicsPipelineLibraryPropertiesEXT {
            graphics_pipeline_library_fast_linking: TRUE,
            graphics_pipeline_library_independent_interpolation_decoration: TRUE,
        }
    }
    ext::host_query_reset {
        features PhysicalDeviceHostQueryResetFeatures { host_query_reset: true }
    }
    ext::image_2d_view_of_3d {
        features PhysicalDeviceImage2DViewOf3DFeaturesEXT {
            image2_d_view_of3_d: true,
            sampler2_d_view_of3_d: false,
        }
    }
    ext::image_drm_format_modifier {}
    ext::image_robustness {
        features PhysicalDeviceImageRobustnessFeatures { robust_image_access: true }
    }
    ext::image_sliced_view_of_3d {
        features PhysicalDeviceImageSlicedViewOf3DFeaturesEXT { image_sliced_view_of3_d: true }
    }
    ext::image_view_min_lod {
        features PhysicalDeviceImageViewMinLodFeaturesEXT { min_lod: true }
    }
    ext::index_type_uint8 {}
    ext::inline_uniform_block {
        features PhysicalDeviceInlineUniformBlockFeatures {
            inline_uniform_block: true,
            descriptor_binding_inline_uniform_block_update_after_bind: true,
        }
        properties PhysicalDeviceInlineUniformBlockProperties {
            max_inline_uniform_block_size: MAX_INLINE_BLOCK_BYTES,
            max_per_stage_descriptor_inline_uniform_blocks: MAX_INLINE_BLOCKS,
            max_per_stage_descriptor_update_after_bind_inline_uniform_blocks: MAX_INLINE_BLOCKS,
            max_descriptor_set_inline_uniform_blocks: MAX_INLINE_BLOCKS,
            max_descriptor_set_update_after_bind_inline_uniform_blocks: MAX_INLINE_BLOCKS,
        }
    }
    ext::line_rasterization {}
    ext::load_store_op_none {}
    ext::memory_budget {}
    ext::mesh_shader {
        features PhysicalDeviceMeshShaderFeaturesEXT {
            task_shader: true,
            mesh_shader: true,
            multiview_mesh_shader: true,
            primitive_fragment_shading_rate_mesh_shader: true,
            mesh_shader_queries: true,
        }
        properties PhysicalDeviceMeshShaderPropertiesEXT {
            max_task_work_group_total_count: 1 << 22,
            max_task_work_group_count: [65535; 3],
            max_task_work_group_invocations: 1024,
            max_task_work_group_size: [1024; 3],
            max_task_payload_size: 16 << 10,
            max_task_shared_memory_size: 64 << 10,
            max_task_payload_and_shared_memory_size: 64 << 10,
            max_mesh_work_group_total_count: 1 << 22,
            max_mesh_work_group_count: [65535; 3],
            max_mesh_work_group_invocations: 256,
            max_mesh_work_group_size: [256; 3],
            max_mesh_shared_memory_size: 28 << 10,
            max_mesh_payload_and_shared_memory_size: (16 + 28) << 10,
            max_mesh_output_memory_size: 32 << 10,
            max_mesh_payload_and_output_memory_size: (16 + 32) << 10,
            max_mesh_output_components: 128,
            max_mesh_output_vertices: 256,
            max_mesh_output_primitives: 256,
            max_mesh_output_layers: 8,
            max_mesh_multiview_view_count: 8,
            mesh_output_per_vertex_granularity: 1,
            mesh_output_per_primitive_granularity: 1,
            max_preferred_task_work_group_invocations: 64,
            max_preferred_mesh_work_group_invocations: 128,
            prefers_local_invocation_vertex_output: TRUE,
            prefers_local_invocation_primitive_output: TRUE,
            prefers_compact_vertex_output: TRUE,
            prefers_compact_primitive_output: FALSE,
        }
    }
    ext::multi_draw {
        features PhysicalDeviceMultiDrawFeaturesEXT { multi_draw: true }
        properties PhysicalDeviceMultiDrawPropertiesEXT { max_multi_draw_count: 2048 }
    }
    ext::mutable_descriptor_type {
        features PhysicalDeviceMutableDescriptorTypeFeaturesEXT { mutable_descriptor_type: true }
    }
    ext::non_seamless_cube_map {
        features PhysicalDeviceNonSeamlessCubeMapFeaturesEXT { non_seamless_cube_map: true }
    }
    ext::pci_bus_info {}
    ext::physical_device_drm {}
    ext::pipeline_creation_cache_control {
        features PhysicalDevicePipelineCreationCacheControlFeatures {
            pipeline_creation_cache_control: true,
        }
    }
    ext::pipeline_creation_feedback {}
    ext::pipeline_library_group_handles {
        features PhysicalDevicePipelineLibraryGroupHandlesFeaturesEXT {
            pipeline_library_group_handles: true,
        }
    }
    ext::pipeline_robustness {
        features PhysicalDevicePipelineRobustnessFeaturesEXT { pipeline_robustness: true }
    }
    ext::primitive_topology_list_restart {
        features PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT {
            primitive_topology_list_restart: true,
            primitive_topology_patch_list_restart: false,
        }
    }
    ext::primitives_generated_query {
        features PhysicalDevicePrimitivesGeneratedQueryFeaturesEXT {
            primitives_generated_query: true,
            primitives_generated_query_with_rasterizer_discard: true,
            primitives_generated_query_with_non_zero_streams: true,
        }
    }
    ext::private_data {
        features PhysicalDevicePrivateDataFeatures { private_data: true }
    }
    ext::provoking_vertex {
        features PhysicalDeviceProvokingVertexFeaturesEXT {
            provoking_vertex_last: true,
            transform_feedback_preserves_provoking_vertex: true,
        }
        properties PhysicalDeviceProvokingVertexPropertiesEXT {
            provoking_vertex_mode_per_pipeline: TRUE,
            transform_feedback_preserves_triangle_fan_provoking_vertex: TRUE,
        }
    }
    ext::queue_family_foreign {}
    ext::robustness2 {
        features PhysicalDeviceRobustness2FeaturesEXT {
            robust_buffer_access2: true,
            robust_image_access2: true,
            null_descriptor: true,
        }
        properties PhysicalDeviceRobustness2PropertiesEXT {
            robust_storage_buffer_access_size_alignment: 4,
            robust_uniform_buffer_access_size_alignment: 4,
        }
    }
    ext::sample_locations {
        properties PhysicalDeviceSampleLocationsPropertiesEXT {
            sample_location_sample_counts: super::limits::SAMPLE_COUNTS,
            max_sample_location_grid_size: square(1),
            sample_location_coordinate_range: [0.0, 15.0 / 16.0],
            sample_location_sub_pixel_bits: 4,
            variable_sample_locations: TRUE,
        }
    }
    ext::sampler_filter_minmax {
        properties PhysicalDeviceSamplerFilterMinmaxProperties {
            filter_minmax_single_component_formats: TRUE,
            filter_minmax_image_component_mapping: TRUE,
        }
    }
    ext::scalar_block_layout {
        features PhysicalDeviceScalarBlockLayoutFeatures { scalar_block_layout: true }
    }
    ext::separate_stencil_usage {}
    ext::shader_demote_to_helper_invocation {
        features PhysicalDeviceShaderDemoteToHelperInvocationFeatures {
            shader_demote_to_helper_invocation: true,
        }
    }
    ext::shader_image_atomic_int64 {
        features PhysicalDeviceShaderImageAtomicInt64FeaturesEXT {
            shader_image_int64_atomics: true,
            sparse_image_int64_atomics: true,
        }
    }
    ext::shader_module_identifier {
        features PhysicalDeviceShaderModuleIdentifierFeaturesEXT { shader_module_identifier: true }
    }
    ext::shader_object {
        features PhysicalDeviceShaderObjectFeaturesEXT { shader_object: true }
    }
    ext::shader_stencil_export {}
    ext::shader_viewport_index_layer {}
    ext::subgroup_size_control {
        features PhysicalDeviceSubgroupSizeControlFeatures {
            subgroup_size_control: true,
            compute_full_subgroups: true,
        }
    }
    ext::swapchain_maintenance1 {
        features PhysicalDeviceSwapchainMaintenance1FeaturesEXT { swapchain_maintenance1: true }
    }
    ext::texel_buffer_alignment {
        features PhysicalDeviceTexelBufferAlignmentFeaturesEXT { texel_buffer_alignment: true }
        properties PhysicalDeviceTexelBufferAlignmentProperties {
            storage_texel_buffer_offset_alignment_bytes: 4,
            uniform_texel_buffer_offset_alignment_bytes: 4,
            storage_texel_buffer_offset_single_texel_alignment: TRUE,
            uniform_texel_buffer_offset_single_texel_alignment: TRUE,
        }
    }
    ext::tooling_info {}
    ext::transform_feedback {
        features PhysicalDeviceTransformFeedbackFeaturesEXT {
            transform_feedback: true,
            geometry_streams: true,
        }
        properties PhysicalDeviceTransformFeedbackPropertiesEXT {
            max_transform_feedback_streams: 4,
            max_transform_feedback_buffers: scoria_gpu::STREAMOUT_BUFFERS as u32,
            max_transform_feedback_buffer_size: MAX_ALLOCATION_BYTES,
            max_transform_feedback_stream_data_size: 512,
            max_transform_feedback_buffer_data_size: 512,
            max_transform_feedback_buffer_data_stride: 512,
            transform_feedback_queries: TRUE,
            transform_feedback_streams_lines_triangles: TRUE,
            transform_feedback_rasterization_stream_select: FALSE,
            transform_feedback_draw: TRUE,
        }
    }
    ext::vertex_attribute_divisor {
        properties PhysicalDeviceVertexAttributeDivisorPropertiesEXT {
            max_vertex_attrib_divisor: u32::MAX,
        }
    }
    ext::vertex_input_dynamic_state {
        features PhysicalDeviceVertexInputDynamicStateFeaturesEXT {
            vertex_input_dynamic_state: true,
        }
    }
    khr::_16bit_storage {
        features PhysicalDevice16BitStorageFeatures {
            storage_buffer16_bit_access: true,
            uniform_and_storage_buffer16_bit_access: true,
            storage_push_constant16: true,
            storage_input_output16: true,
        }
    }
    khr::_8bit_storage {
        features PhysicalDevice8BitStorageFeatures {
            storage_buffer8_bit_access: true,
            uniform_and_storage_buffer8_bit_access: true,
            storage_push_constant8: true,
        }
    }
    khr::acceleration_structure {
        features PhysicalDeviceAccelerationStructureFeaturesKHR {
            acceleration_structure: true,
            acceleration_structure_capture_replay: true,
            acceleration_structure_indirect_build: false,
            acceleration_structure_host_commands: false,
            descriptor_binding_acceleration_structure_update_after_bind: true,
        }
        properties PhysicalDeviceAccelerationStructurePropertiesKHR {
            max_geometry_count: (1 << 24) - 1,
            max_instance_count: (1 << 24) - 1,
            max_primitive_count: (1 << 29) - 1,
            max_per_stage_descriptor_acceleration_structures: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
            max_descriptor_set_acceleration_structures: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
            min_acceleration_structure_scratch_offset_alignment: 256,
        }
    }
    khr::bind_memory2 {}
    khr::buffer_device_address {
        features PhysicalDeviceBufferDeviceAddressFeatures {
            buffer_device_address: true,
            buffer_device_address_capture_replay: true,
            buffer_device_address_multi_device: false,
        }
    }
    khr::calibrated_timestamps {}
    khr::copy_commands2 {}
    khr::create_renderpass2 {}
    khr::dedicated_allocation {}
    khr::deferred_host_operations {}
    khr::depth_stencil_resolve {
        properties PhysicalDeviceDepthStencilResolveProperties {
            supported_depth_resolve_modes: Resolve::SAMPLE_ZERO | Resolve::MIN | Resolve::MAX | Resolve::AVERAGE,
            supported_stencil_resolve_modes: Resolve::SAMPLE_ZERO | Resolve::MIN | Resolve::MAX,
            independent_resolve_none: TRUE,
            independent_resolve: TRUE,
        }
    }
    khr::descriptor_update_template {}
    khr::device_group {}
    khr::draw_indirect_count {}
    khr::driver_properties {}
    khr::dynamic_rendering {
        features PhysicalDeviceDynamicRenderingFeatures { dynamic_rendering: true }
    }
    khr::dynamic_rendering_local_read {
        features PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR {
            dynamic_rendering_local_read: true,
        }
    }
    khr::external_fence {}
    khr::external_fence_fd {}
    khr::external_memory {}
    khr::external_memory_fd {}
    khr::external_semaphore {}
    khr::external_semaphore_fd {}
    khr::format_feature_flags2 {}
    khr::fragment_shader_barycentric {
        features PhysicalDeviceFragmentShaderBarycentricFeaturesKHR {
            fragment_shader_barycentric: true,
        }
        properties PhysicalDeviceFragmentShaderBarycentricPropertiesKHR {
            tri_strip_vertex_order_independent_of_provoking_vertex: FALSE,
        }
    }
    khr::fragment_shading_rate {
        features PhysicalDeviceFragmentShadingRateFeaturesKHR {
            pipeline_fragment_shading_rate: true,
            primitive_fragment_shading_rate: true,
            attachment_fragment_shading_rate: true,
        }
        properties PhysicalDeviceFragmentShadingRatePropertiesKHR {
            min_fragment_shading_rate_attachment_texel_size: square(RATE_TILE),
            max_fragment_shading_rate_attachment_texel_size: square(RATE_TILE),
            max_fragment_shading_rate_attachment_texel_size_aspect_ratio: 1,
            primitive_fragment_shading_rate_with_multiple_viewports: TRUE,
            layered_shading_rate_attachments: FALSE,
            fragment_shading_rate_non_trivial_combiner_ops: TRUE,
            max_fragment_size: square(2),
            max_fragment_size_aspect_ratio: 2,
            max_fragment_shading_rate_coverage_samples: 4 * MAX_COARSE_SAMPLES,
            max_fragment_shading_rate_rasterization_samples: vk::SampleCountFlags::from_raw(MAX_COARSE_SAMPLES),
            fragment_shading_rate_with_shader_depth_stencil_writes:
                (!device.info.card.chip.bugs().coarse_pixels_cannot_export_depth).into(),
            fragment_shading_rate_with_sample_mask: TRUE,
            fragment_shading_rate_with_shader_sample_mask: FALSE,
            fragment_shading_rate_with_conservative_rasterization: TRUE,
            fragment_shading_rate_with_fragment_shader_interlock:
                device.info.card.generation().features().ordered_pixels_wait_for_event.into(),
            fragment_shading_rate_with_custom_sample_locations: TRUE,
            fragment_shading_rate_strict_multiply_combiner: TRUE,
        }
    }
    khr::get_memory_requirements2 {}
    khr::global_priority {
        features PhysicalDeviceGlobalPriorityQueryFeaturesKHR { global_priority_query: true }
    }
    khr::image_format_list {}
    khr::imageless_framebuffer {
        features PhysicalDeviceImagelessFramebufferFeatures { imageless_framebuffer: true }
    }
    khr::incremental_present {}
    khr::index_type_uint8 {
        features PhysicalDeviceIndexTypeUint8FeaturesKHR { index_type_uint8: true }
    }
    khr::line_rasterization {
        features PhysicalDeviceLineRasterizationFeaturesKHR {
            rectangular_lines: true,
            bresenham_lines: true,
            smooth_lines: false,
            stippled_rectangular_lines: false,
            stippled_bresenham_lines: false,
            stippled_smooth_lines: false,
        }
        properties PhysicalDeviceLineRasterizationPropertiesKHR { line_sub_pixel_precision_bits: 4 }
    }
    khr::load_store_op_none {}
    khr::maintenance1 {}
    khr::maintenance2 {
        properties PhysicalDevicePointClippingProperties {
            point_clipping_behavior: vk::PointClippingBehavior::ALL_CLIP_PLANES,
        }
    }
    khr::maintenance3 {
        properties PhysicalDeviceMaintenance3Properties {
            max_per_set_descriptors: MAX_DESCRIPTORS,
            max_memory_allocation_size: MAX_ALLOCATION_BYTES,
        }
    }
    khr::maintenance4 {
        features PhysicalDeviceMaintenance4Features { maintenance4: true }
        properties PhysicalDeviceMaintenance4Properties { max_buffer_size: MAX_ALLOCATION_BYTES }
    }
    khr::maintenance5 {
        features PhysicalDeviceMaintenance5FeaturesKHR { maintenance5: true }
    }
    khr::maintenance6 {
        features PhysicalDeviceMaintenance6FeaturesKHR { maintenance6: true }
        properties PhysicalDeviceMaintenance6PropertiesKHR {
            block_texel_view_compatible_multiple_layers: FALSE,
            max_combined_image_sampler_descriptor_count: 3,
            fragment_shading_rate_clamp_combiner_inputs: FALSE,
        }
    }
    khr::map_memory2 {}
    khr::multiview {
        features PhysicalDeviceMultiviewFeatures {
            multiview: true,
            multiview_geometry_shader: true,
            multiview_tessellation_shader: true,
        }
        properties PhysicalDeviceMultiviewProperties {
            max_multiview_view_count: 8,
            max_multiview_instance_index: i32::MAX as u32,
        }
    }
    khr::pipeline_executable_properties {
        features PhysicalDevicePipelineExecutablePropertiesFeaturesKHR {
            pipeline_executable_info: true,
        }
    }
    khr::pipeline_library {}
    khr::present_id {
        features PhysicalDevicePresentIdFeaturesKHR { present_id: true }
    }
    khr::present_wait {
        features PhysicalDevicePresentWaitFeaturesKHR { present_wait: true }
    }
    khr::push_descriptor {
        properties PhysicalDevicePushDescriptorPropertiesKHR { max_push_descriptors: 32 }
    }
    khr::ray_query {
        features PhysicalDeviceRayQueryFeaturesKHR { ray_query: true }
    }
    khr::ray_tracing_maintenance1 {
        features PhysicalDeviceRayTracingMaintenance1FeaturesKHR {
            ray_tracing_maintenance1: true,
            ray_tracing_pipeline_trace_rays_indirect2: true,
        }
    }
    khr::ray_tracing_pipeline {
        features PhysicalDeviceRayTracingPipelineFeaturesKHR {
            ray_tracing_pipeline: true,
            ray_tracing_pipeline_shader_group_handle_capture_replay: true,
            ray_tracing_pipeline_shader_group_handle_capture_replay_mixed: false,
            ray_tracing_pipeline_trace_rays_indirect: true,
            ray_traversal_primitive_culling: true,
        }
        properties PhysicalDeviceRayTracingPipelinePropertiesKHR {
            shader_group_handle_size: 32,
            max_ray_recursion_depth: 31,
            max_shader_group_stride: 16384,
            shader_group_base_alignment: 32,
            shader_group_handle_capture_replay_size: 32,
            max_ray_dispatch_invocation_count: 1 << 30,
            shader_group_handle_alignment: 16,
            max_ray_hit_attribute_size: 32,
        }
    }
    khr::ray_tracing_position_fetch {
        features PhysicalDeviceRayTracingPositionFetchFeaturesKHR {
            ray_tracing_position_fetch: true,
        }
    }
    khr::relaxed_block_layout {}
    khr::sampler_mirror_clamp_to_edge {}
    khr::sampler_ycbcr_conversion {
        features PhysicalDeviceSamplerYcbcrConversionFeatures { sampler_ycbcr_conversion: true }
    }
    khr::separate_depth_stencil_layouts {
        features PhysicalDeviceSeparateDepthStencilLayoutsFeatures {
            separate_depth_stencil_layouts: true,
        }
    }
    khr::shader_atomic_int64 {
        features PhysicalDeviceShaderAtomicInt64Features {
            shader_buffer_int64_atomics: true,
            shader_shared_int64_atomics: true,
        }
    }
    khr::shader_draw_parameters {
        features PhysicalDeviceShaderDrawParametersFeatures { shader_draw_parameters: true }
    }
    khr::shader_expect_assume {
        features PhysicalDeviceShaderExpectAssumeFeaturesKHR { shader_expect_assume: true }
    }
    khr::shader_float16_int8 {
        features PhysicalDeviceShaderFloat16Int8Features { shader_float16: true, shader_int8: true }
    }
    khr::shader_float_controls {}
    khr::shader_float_controls2 {
        features PhysicalDeviceShaderFloatControls2FeaturesKHR { shader_float_controls2: true }
    }
    khr::shader_integer_dot_product {
        features PhysicalDeviceShaderIntegerDotProductFeatures { shader_integer_dot_product: true }
    }
    khr::shader_maximal_reconvergence {
        features PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR {
            shader_maximal_reconvergence: true,
        }
    }
    khr::shader_non_semantic_info {}
    khr::shader_quad_control {
        features PhysicalDeviceShaderQuadControlFeaturesKHR { shader_quad_control: true }
    }
    khr::shader_subgroup_extended_types {
        features PhysicalDeviceShaderSubgroupExtendedTypesFeatures {
            shader_subgroup_extended_types: true,
        }
    }
    khr::shader_subgroup_rotate {
        features PhysicalDeviceShaderSubgroupRotateFeaturesKHR {
            shader_subgroup_rotate: true,
            shader_subgroup_rotate_clustered: true,
        }
    }
    khr::shader_subgroup_uniform_control_flow {
        features PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR {
            shader_subgroup_uniform_control_flow: true,
        }
    }
    khr::shader_terminate_invocation {
        features PhysicalDeviceShaderTerminateInvocationFeatures {
            shader_terminate_invocation: true,
        }
    }
    khr::spirv_1_4 {}
    khr::storage_buffer_storage_class {}
    khr::swapchain {}
    khr::swapchain_mutable_format {}
    khr::synchronization2 {
        features PhysicalDeviceSynchronization2Features { synchronization2: true }
    }
    khr::timeline_semaphore {
        features PhysicalDeviceTimelineSemaphoreFeatures { timeline_semaphore: true }
        properties PhysicalDeviceTimelineSemaphoreProperties {
            max_timeline_semaphore_value_difference: u64::MAX,
        }
    }
    khr::uniform_buffer_standard_layout {
        features PhysicalDeviceUniformBufferStandardLayoutFeatures {
            uniform_buffer_standard_layout: true,
        }
    }
    khr::variable_pointers {
        features PhysicalDeviceVariablePointersFeatures {
            variable_pointers_storage_buffer: true,
            variable_pointers: true,
        }
    }
    khr::vertex_attribute_divisor {
        features PhysicalDeviceVertexAttributeDivisorFeaturesKHR {
            vertex_attribute_instance_rate_divisor: true,
            vertex_attribute_instance_rate_zero_divisor: true,
        }
        properties PhysicalDeviceVertexAttributeDivisorPropertiesKHR {
            max_vertex_attrib_divisor: u32::MAX,
            supports_non_zero_first_instance: TRUE,
        }
    }
    khr::vulkan_memory_model {
        features PhysicalDeviceVulkanMemoryModelFeatures {
            vulkan_memory_model: true,
            vulkan_memory_model_device_scope: true,
            vulkan_memory_model_availability_visibility_chains: false,
        }
    }
    khr::workgroup_memory_explicit_layout {
        features PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR {
            workgroup_memory_explicit_layout: true,
            workgroup_memory_explicit_layout_scalar_block_layout: true,
            workgroup_memory_explicit_layout8_bit_access: true,
            workgroup_memory_explicit_layout16_bit_access: true,
        }
    }
    khr::zero_initialize_workgroup_memory {
        features PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures {
            shader_zero_initialize_workgroup_memory: true,
        }
    }
    newer::compute_shader_derivatives {
        features PhysicalDeviceComputeShaderDerivativesFeaturesKHR {
            compute_derivative_group_quads: true,
            compute_derivative_group_linear: true,
        }
        properties PhysicalDeviceComputeShaderDerivativesPropertiesKHR {
            mesh_and_task_shader_derivatives: TRUE,
        }
    }
    newer::device_generated_commands {
        features PhysicalDeviceDeviceGeneratedCommandsFeaturesEXT {
            device_generated_commands: true,
            dynamic_generated_pipeline_layout: true,
        }
        properties PhysicalDeviceDeviceGeneratedCommandsPropertiesEXT {
            max_indirect_pipeline_count: 4096,
            max_indirect_shader_object_count: 4096,
            max_indirect_sequence_count: 1 << 20,
            max_indirect_commands_token_count: 128,
            max_indirect_commands_token_offset: 2047,
            max_indirect_commands_indirect_stride: 2048,
            supported_indirect_commands_input_modes:
                InputModes(InputModes::VULKAN_INDEX_BUFFER.0 | InputModes::DXGI_INDEX_BUFFER.0),
            supported_indirect_commands_shader_stages: ALL_STAGES,
            supported_indirect_commands_shader_stages_pipeline_binding: vk::ShaderStageFlags::COMPUTE,
            supported_indirect_commands_shader_stages_shader_binding: vk::ShaderStageFlags::COMPUTE,
            device_generated_commands_transform_feedback: TRUE,
            device_generated_commands_multi_draw_indirect_count: TRUE,
        }
    }
    newer::image_alignment_control {
        features PhysicalDeviceImageAlignmentControlFeaturesMESA { image_alignment_control: true }
        properties PhysicalDeviceImageAlignmentControlPropertiesMESA {
            supported_image_alignment_mask: crate::image::ALIGNMENTS,
        }
    }
    newer::maintenance8 {
        features PhysicalDeviceMaintenance8FeaturesKHR { maintenance8: true }
    }
    newer::shader_relaxed_extended_instruction {
        features PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR {
            shader_relaxed_extended_instruction: true,
        }
    }
    newer::swapchain_maintenance1 {}
}
