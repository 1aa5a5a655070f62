//! The structures in which each version of Vulkan gathers the features and properties of the
//! extensions that it took in. They are derived from those extensions' own, so the two agree.

use ash::vk;
use scoria_runtime::newer::PhysicalDeviceVulkan14Properties;
use scoria_runtime::{FeatureStruct, Reply, feature_structs, support};

use super::PhysicalDevice;
use super::extensions::DEVICE_EXTENSIONS;
use super::features::UNSUPPORTED;
use crate::descriptor::limits::{MAX_INLINE_BLOCK_BYTES, MAX_INLINE_BLOCKS};
use crate::image::host::list_layouts;

/// A feature is what an extension's structure says under the same name, unless it is given here.
macro_rules! gathered {
    ($($type:ident { $($field:ident $(= $supported:tt)?,)* })*) => {
        feature_structs! {|device: &PhysicalDevice| $($type {$(
            $field: {[$(support!(device: &PhysicalDevice, $supported),)? DEVICE_EXTENSIONS.feature(stringify!($field))][0]},
        )*})*}
    };
}

const GATHERED_FEATURES: &[FeatureStruct<PhysicalDevice>] = gathered! {
    PhysicalDeviceVulkan11Features {
        storage_buffer16_bit_access, uniform_and_storage_buffer16_bit_access,
        storage_push_constant16, storage_input_output16, multiview, multiview_geometry_shader,
        multiview_tessellation_shader, variable_pointers_storage_buffer, variable_pointers,
        protected_memory, sampler_ycbcr_conversion, shader_draw_parameters,
    }
    PhysicalDeviceVulkan12Features {
        sampler_mirror_clamp_to_edge = true,
        draw_indirect_count = true,
        storage_buffer8_bit_access, uniform_and_storage_buffer8_bit_access, storage_push_constant8,
        shader_buffer_int64_atomics, shader_shared_int64_atomics, shader_float16, shader_int8,
        descriptor_indexing = true,
        shader_input_attachment_array_dynamic_indexing,
        shader_uniform_texel_buffer_array_dynamic_indexing,
        shader_storage_texel_buffer_array_dynamic_indexing,
        shader_uniform_buffer_array_non_uniform_indexing,
        shader_sampled_image_array_non_uniform_indexing,
        shader_storage_buffer_array_non_uniform_indexing,
        shader_storage_image_array_non_uniform_indexing,
        shader_input_attachment_array_non_uniform_indexing,
        shader_uniform_texel_buffer_array_non_uniform_indexing,
        shader_storage_texel_buffer_array_non_uniform_indexing,
        descriptor_binding_uniform_buffer_update_after_bind,
        descriptor_binding_sampled_image_update_after_bind,
        descriptor_binding_storage_image_update_after_bind,
        descriptor_binding_storage_buffer_update_after_bind,
        descriptor_binding_uniform_texel_buffer_update_after_bind,
        descriptor_binding_storage_texel_buffer_update_after_bind,
        descriptor_binding_update_unused_while_pending, descriptor_binding_partially_bound,
        descriptor_binding_variable_descriptor_count, runtime_descriptor_array,
        sampler_filter_minmax = true,
        scalar_block_layout, imageless_framebuffer, uniform_buffer_standard_layout,
        shader_subgroup_extended_types, separate_depth_stencil_layouts, host_query_reset,
        timeline_semaphore, buffer_device_address, buffer_device_address_capture_replay,
        buffer_device_address_multi_device, vulkan_memory_model, vulkan_memory_model_device_scope,
        vulkan_memory_model_availability_visibility_chains,
        shader_output_viewport_index = true,
        shader_output_layer = true,
        subgroup_broadcast_dynamic_id = true,
    }
    PhysicalDeviceVulkan13Features {
        robust_image_access, inline_uniform_block,
        descriptor_binding_inline_uniform_block_update_after_bind, pipeline_creation_cache_control,
        private_data, shader_demote_to_helper_invocation, shader_terminate_invocation,
        subgroup_size_control, compute_full_subgroups, synchronization2,
        texture_compression_astc_hdr, shader_zero_initialize_workgroup_memory, dynamic_rendering,
        shader_integer_dot_product, maintenance4,
    }
    PhysicalDeviceVulkan14Features {
        global_priority_query, shader_subgroup_rotate, shader_subgroup_rotate_clustered,
        shader_float_controls2, shader_expect_assume, rectangular_lines, bresenham_lines,
        smooth_lines, stippled_rectangular_lines, stippled_bresenham_lines, stippled_smooth_lines,
        vertex_attribute_instance_rate_divisor, vertex_attribute_instance_rate_zero_divisor,
        index_type_uint8, dynamic_rendering_local_read, maintenance5, maintenance6,
        pipeline_protected_access, pipeline_robustness, host_image_copy,
        push_descriptor = true,
    }
};

impl PhysicalDevice {
    /// The extensions' structures and the versions', each with this device unless it lacks the extension.
    pub fn feature_structs(
        &self,
    ) -> impl Iterator<Item = (&'static FeatureStruct<Self>, Option<&Self>)> {
        let versions = UNSUPPORTED.iter().chain(GATHERED_FEATURES).map(move |it| (it, Some(self)));
        DEVICE_EXTENSIONS.feature_structs(self).chain(versions)
    }
}

macro_rules! copy {
    ($device:ident => $out:ident: $($type:ident { $($field:ident,)* })*) => {$(
        let part: vk::$type = $device.part();
        $($out.$field = part.$field;)*
    )*};
}

/// For the extension's structure and the version's. Its arrays are the application's, so it cannot be copied.
macro_rules! report_host_copies {
    ($out:ident) => {
        // SAFETY: valid usage makes each array null, or as long as its count.
        unsafe {
            list_layouts(&mut $out.copy_src_layout_count, $out.p_copy_src_layouts);
            list_layouts(&mut $out.copy_dst_layout_count, $out.p_copy_dst_layouts);
        }
        $out.optimal_tiling_layout_uuid = super::properties::driver_uuid();
        $out.identical_memory_type_requirements = vk::FALSE;
    };
}

impl PhysicalDevice {
    /// One structure of properties. That of an extension which is not offered is all zeros.
    fn part<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(&self) -> T {
        let mut part = T::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut part);
        // SAFETY: the chain is these two structures.
        self.report_properties(unsafe { Reply::new(&mut chain) });
        part
    }

    pub(super) fn report_all_properties(&self, out: &mut Reply<vk::PhysicalDeviceProperties2>) {
        self.report_properties(out);
        out.find().into_iter().for_each(|out| self.report_vulkan11(out));
        out.find().into_iter().for_each(|out| self.report_vulkan12(out));
        out.find().into_iter().for_each(|out| self.report_vulkan13(out));
        out.find().into_iter().for_each(|out| self.report_vulkan14(out));
        if let Some(out) = out.find::<vk::PhysicalDeviceHostImageCopyPropertiesEXT>() {
            report_host_copies!(out);
        }
    }

    fn report_vulkan11(&self, out: &mut vk::PhysicalDeviceVulkan11Properties) {
        copy! { self => out:
            PhysicalDeviceIDProperties {
                device_uuid, driver_uuid, device_luid, device_node_mask, device_luid_valid,
            }
            PhysicalDevicePointClippingProperties {
                point_clipping_behavior,
            }
            PhysicalDeviceMultiviewProperties {
                max_multiview_view_count, max_multiview_instance_index,
            }
            PhysicalDeviceProtectedMemoryProperties {
                protected_no_fault,
            }
            PhysicalDeviceMaintenance3Properties {
                max_per_set_descriptors, max_memory_allocation_size,
            }
        }
        let subgroup: vk::PhysicalDeviceSubgroupProperties = self.part();
        out.subgroup_size = subgroup.subgroup_size;
        out.subgroup_supported_stages = subgroup.supported_stages;
        out.subgroup_supported_operations = subgroup.supported_operations;
        out.subgroup_quad_operations_in_all_stages = subgroup.quad_operations_in_all_stages;
    }

    fn report_vulkan12(&self, out: &mut vk::PhysicalDeviceVulkan12Properties) {
        copy! { self => out:
            PhysicalDeviceDriverProperties {
                driver_id, driver_name, driver_info, conformance_version,
            }
            PhysicalDeviceFloatControlsProperties {
                denorm_behavior_independence, rounding_mode_independence,
                shader_signed_zero_inf_nan_preserve_float16,
                shader_signed_zero_inf_nan_preserve_float32,
                shader_signed_zero_inf_nan_preserve_float64, shader_denorm_preserve_float16,
                shader_denorm_preserve_float32, shader_denorm_preserve_float64,
                shader_denorm_flush_to_zero_float16, shader_denorm_flush_to_zero_float32,
                shader_denorm_flush_to_zero_float64, shader_rounding_mode_rte_float16,
                shader_rounding_mode_rte_float32, shader_rounding_mode_rte_float64,
                shader_rounding_mode_rtz_float16, shader_rounding_mode_rtz_float32,
                shader_rounding_mode_rtz_float64,
            }
            PhysicalDeviceDescriptorIndexingProperties {
                max_update_after_bind_descriptors_in_all_pools,
                shader_uniform_buffer_array_non_uniform_indexing_native,
                shader_sampled_image_array_non_uniform_indexing_native,
                shader_storage_buffer_array_non_uniform_indexing_native,
                shader_storage_image_array_non_uniform_indexing_native,
                shader_input_attachment_array_non_uniform_indexing_native,
                robust_buffer_access_update_after_bind, quad_divergent_implicit_lod,
                max_per_stage_descriptor_update_after_bind_samplers,
                max_per_stage_descriptor_update_after_bind_uniform_buffers,
                max_per_stage_descriptor_update_after_bind_storage_buffers,
                max_per_stage_descriptor_update_after_bind_sampled_images,
                max_per_stage_descriptor_update_after_bind_storage_images,
                max_per_stage_descriptor_update_after_bind_input_attachments,
                max_per_stage_update_after_bind_resources,
                max_descriptor_set_update_after_bind_samplers,
                max_descriptor_set_update_after_bind_uniform_buffers,
                max_descriptor_set_update_after_bind_uniform_buffers_dynamic,
                max_descriptor_set_update_after_bind_storage_buffers,
                max_descriptor_set_update_after_bind_storage_buffers_dynamic,
                max_descriptor_set_update_after_bind_sampled_images,
                max_descriptor_set_update_after_bind_storage_images,
                max_descriptor_set_update_after_bind_input_attachments,
            }
            PhysicalDeviceDepthStencilResolveProperties {
                supported_depth_resolve_modes, supported_stencil_resolve_modes,
                independent_resolve_none, independent_resolve,
            }
            PhysicalDeviceSamplerFilterMinmaxProperties {
                filter_minmax_single_component_formats, filter_minmax_image_component_mapping,
            }
            PhysicalDeviceTimelineSemaphoreProperties {
                max_timeline_semaphore_value_difference,
            }
        }
        out.framebuffer_integer_color_sample_counts =
            self.properties().limits.framebuffer_color_sample_counts;
    }

    fn report_vulkan13(&self, out: &mut vk::PhysicalDeviceVulkan13Properties) {
        copy! { self => out:
            PhysicalDeviceSubgroupSizeControlProperties {
                min_subgroup_size, max_subgroup_size, max_compute_workgroup_subgroups,
                required_subgroup_size_stages,
            }
            PhysicalDeviceInlineUniformBlockProperties {
                max_inline_uniform_block_size, max_per_stage_descriptor_inline_uniform_blocks,
                max_per_stage_descriptor_update_after_bind_inline_uniform_blocks,
                max_descriptor_set_inline_uniform_blocks,
                max_descriptor_set_update_after_bind_inline_uniform_blocks,
            }
            PhysicalDeviceShaderIntegerDotProductProperties {
                integer_dot_product8_bit_unsigned_accelerated,
                integer_dot_product8_bit_signed_accelerated,
                integer_dot_product8_bit_mixed_signedness_accelerated,
                integer_dot_product4x8_bit_packed_unsigned_accelerated,
                integer_dot_product4x8_bit_packed_signed_accelerated,
                integer_dot_product4x8_bit_packed_mixed_signedness_accelerated,
                integer_dot_product16_bit_unsigned_accelerated,
                integer_dot_product16_bit_signed_accelerated,
                integer_dot_product16_bit_mixed_signedness_accelerated,
                integer_dot_product32_bit_unsigned_accelerated,
                integer_dot_product32_bit_signed_accelerated,
                integer_dot_product32_bit_mixed_signedness_accelerated,
                integer_dot_product64_bit_unsigned_accelerated,
                integer_dot_product64_bit_signed_accelerated,
                integer_dot_product64_bit_mixed_signedness_accelerated,
                integer_dot_product_accumulating_saturating8_bit_unsigned_accelerated,
                integer_dot_product_accumulating_saturating8_bit_signed_accelerated,
                integer_dot_product_accumulating_saturating8_bit_mixed_signedness_accelerated,
                integer_dot_product_accumulating_saturating4x8_bit_packed_unsigned_accelerated,
                integer_dot_product_accumulating_saturating4x8_bit_packed_signed_accelerated,
                integer_dot_product_accumulating_saturating4x8_bit_packed_mixed_signedness_accelerated,
                integer_dot_product_accumulating_saturating16_bit_unsigned_accelerated,
                integer_dot_product_accumulating_saturating16_bit_signed_accelerated,
                integer_dot_product_accumulating_saturating16_bit_mixed_signedness_accelerated,
                integer_dot_product_accumulating_saturating32_bit_unsigned_accelerated,
                integer_dot_product_accumulating_saturating32_bit_signed_accelerated,
                integer_dot_product_accumulating_saturating32_bit_mixed_signedness_accelerated,
                integer_dot_product_accumulating_saturating64_bit_unsigned_accelerated,
                integer_dot_product_accumulating_saturating64_bit_signed_accelerated,
                integer_dot_product_accumulating_saturating64_bit_mixed_signedness_accelerated,
            }
            PhysicalDeviceTexelBufferAlignmentProperties {
                storage_texel_buffer_offset_alignment_bytes,
                storage_texel_buffer_offset_single_texel_alignment,
                uniform_texel_buffer_offset_alignment_bytes,
                uniform_texel_buffer_offset_single_texel_alignment,
            }
            PhysicalDeviceMaintenance4Properties {
                max_buffer_size,
            }
        }
        out.max_inline_uniform_total_size = MAX_INLINE_BLOCKS * MAX_INLINE_BLOCK_BYTES;
    }

    fn report_vulkan14(&self, out: &mut PhysicalDeviceVulkan14Properties) {
        copy! { self => out:
            PhysicalDeviceLineRasterizationPropertiesKHR {
                line_sub_pixel_precision_bits,
            }
            PhysicalDeviceVertexAttributeDivisorPropertiesKHR {
                max_vertex_attrib_divisor, supports_non_zero_first_instance,
            }
            PhysicalDevicePushDescriptorPropertiesKHR {
                max_push_descriptors,
            }
            PhysicalDeviceMaintenance5PropertiesKHR {
                early_fragment_multisample_coverage_after_sample_counting,
                early_fragment_sample_mask_test_before_sample_counting,
                depth_stencil_swizzle_one_support, polygon_mode_point_size,
                non_strict_single_pixel_wide_lines_use_parallelogram,
                non_strict_wide_lines_use_parallelogram,
            }
            PhysicalDeviceMaintenance6PropertiesKHR {
                block_texel_view_compatible_multiple_layers,
                max_combined_image_sampler_descriptor_count,
                fragment_shading_rate_clamp_combiner_inputs,
            }
            PhysicalDevicePipelineRobustnessPropertiesEXT {
                default_robustness_storage_buffers, default_robustness_uniform_buffers,
                default_robustness_vertex_inputs, default_robustness_images,
            }
        }
        // Any attachment can be read through a descriptor.
        out.dynamic_rendering_local_read_depth_stencil_attachments = vk::TRUE;
        out.dynamic_rendering_local_read_multisampled_attachments = vk::TRUE;
        report_host_copies!(out);
    }
}
