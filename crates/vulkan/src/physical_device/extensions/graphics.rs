//! Drawing: its stages, its state and its attachments.

use ash::vk::{self, FALSE, ResolveModeFlags as Resolve, TRUE};
use scoria_gpu::state::{MAX_DISCARD_RECTS, SAMPLE_GRID};
use scoria_gpu::{MAX_COARSE_SAMPLES, RATE_TILE};
use scoria_runtime::extensions;
use scoria_runtime::newer::RESOLVE_MODE_CUSTOM_BIT_EXT as CUSTOM;

use super::{PhysicalDevice, Rows};
use crate::physical_device::limits::MAX_ALLOCATION_BYTES;
use crate::physical_device::limits::SAMPLE_COUNTS;

const fn square(side: u32) -> vk::Extent2D {
    vk::Extent2D { width: side, height: side }
}

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    amd::draw_indirect_count = khr::draw_indirect_count {}
    amd::mixed_attachment_samples {}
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
            conservative_rasterization_post_depth_coverage:
                (!device.info.card.chip.bugs().coarse_underestimates_miss_tests).into(),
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
    ext::depth_clamp_zero_one = newer::depth_clamp_zero_one {}
    ext::depth_clip_control {
        features PhysicalDeviceDepthClipControlFeaturesEXT { depth_clip_control: true }
    }
    ext::depth_clip_enable {
        features PhysicalDeviceDepthClipEnableFeaturesEXT { depth_clip_enable: true }
    }
    ext::depth_range_unrestricted {}
    ext::discard_rectangles {
        properties PhysicalDeviceDiscardRectanglePropertiesEXT {
            max_discard_rectangles: MAX_DISCARD_RECTS as u32,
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
            extended_dynamic_state3_tessellation_domain_origin: true,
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
            extended_dynamic_state3_provoking_vertex_mode: true,
            extended_dynamic_state3_line_rasterization_mode: true,
            extended_dynamic_state3_line_stipple_enable: true,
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
    ext::fragment_shader_interlock {
        features PhysicalDeviceFragmentShaderInterlockFeaturesEXT {
            fragment_shader_sample_interlock: true,
            fragment_shader_pixel_interlock: true,
            fragment_shader_shading_rate_interlock: false,
        }
    }
    ext::index_type_uint8 = khr::index_type_uint8 {}
    ext::line_rasterization = khr::line_rasterization {}
    ext::load_store_op_none = khr::load_store_op_none {}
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
    ext::post_depth_coverage {}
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
    ext::sample_locations {
        properties PhysicalDeviceSampleLocationsPropertiesEXT {
            sample_location_sample_counts: SAMPLE_COUNTS,
            max_sample_location_grid_size: square(SAMPLE_GRID),
            sample_location_coordinate_range: [0.0, 15.0 / 16.0],
            sample_location_sub_pixel_bits: 4,
            variable_sample_locations: TRUE,
        }
    }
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
    khr::create_renderpass2 {}
    khr::depth_stencil_resolve {
        properties PhysicalDeviceDepthStencilResolveProperties {
            supported_depth_resolve_modes: Resolve::SAMPLE_ZERO | Resolve::MIN | Resolve::MAX | Resolve::AVERAGE | CUSTOM,
            supported_stencil_resolve_modes: Resolve::SAMPLE_ZERO | Resolve::MIN | Resolve::MAX | CUSTOM,
            independent_resolve_none: TRUE,
            independent_resolve: TRUE,
        }
    }
    khr::draw_indirect_count {}
    khr::dynamic_rendering {
        features PhysicalDeviceDynamicRenderingFeatures { dynamic_rendering: true }
    }
    khr::dynamic_rendering_local_read {
        features PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR {
            dynamic_rendering_local_read: true,
        }
    }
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
    khr::imageless_framebuffer {
        features PhysicalDeviceImagelessFramebufferFeatures { imageless_framebuffer: true }
    }
    khr::index_type_uint8 {
        features PhysicalDeviceIndexTypeUint8FeaturesKHR { index_type_uint8: true }
    }
    khr::line_rasterization {
        features PhysicalDeviceLineRasterizationFeaturesKHR {
            rectangular_lines: true,
            bresenham_lines: true,
            smooth_lines: true,
            stippled_rectangular_lines: false,
            stippled_bresenham_lines: true,
            stippled_smooth_lines: false,
        }
        properties PhysicalDeviceLineRasterizationPropertiesKHR { line_sub_pixel_precision_bits: 4 }
    }
    khr::load_store_op_none {}
    khr::maintenance2 {
        properties PhysicalDevicePointClippingProperties {
            point_clipping_behavior: vk::PointClippingBehavior::ALL_CLIP_PLANES,
        }
    }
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
    khr::separate_depth_stencil_layouts {
        features PhysicalDeviceSeparateDepthStencilLayoutsFeatures {
            separate_depth_stencil_layouts: true,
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
    newer::custom_resolve {
        features PhysicalDeviceCustomResolveFeaturesEXT { custom_resolve: true }
    }
    newer::depth_clamp_control {
        features PhysicalDeviceDepthClampControlFeaturesEXT { depth_clamp_control: true }
    }
    newer::depth_clamp_zero_one {
        features PhysicalDeviceDepthClampZeroOneFeaturesEXT { depth_clamp_zero_one: true }
    }
    newer::legacy_vertex_attributes {
        features PhysicalDeviceLegacyVertexAttributesFeaturesEXT { legacy_vertex_attributes: true }
        properties PhysicalDeviceLegacyVertexAttributesPropertiesEXT {
            native_unaligned_performance: FALSE,
        }
    }
    newer::maintenance8 {
        features PhysicalDeviceMaintenance8FeaturesKHR { maintenance8: true }
    }
    newer::maintenance10 {
        features PhysicalDeviceMaintenance10FeaturesKHR { maintenance10: true }
        properties PhysicalDeviceMaintenance10PropertiesKHR {
            rgba4_opaque_black_swizzled: TRUE,
            resolve_srgb_format_applies_transfer_function: TRUE,
            resolve_srgb_format_supports_transfer_function_control: TRUE,
        }
    }
    newer::primitive_restart_index {
        features PhysicalDevicePrimitiveRestartIndexFeaturesEXT { primitive_restart_index: true }
    }
};
