//! A device's identity and limits.

use ash::vk;
use scoria_pipeline::{MAX_PUSH_CONSTANT_BYTES, MAX_SETS};
use scoria_runtime::graphics_state::{MAX_VERTEX_ATTRIBUTES, MAX_VERTEX_BINDINGS, MAX_VIEWPORTS};
use scoria_runtime::rendering::MAX_COLOR_ATTACHMENTS;
use scoria_runtime::{Reply, c_string};
use scoria_uapi::drm::DEVICE_MAJOR;
use scoria_winsys::RenderNode;

use super::PhysicalDevice;
use super::features::API_VERSION;
use crate::descriptor::limits::{self as descriptors, MAX_DESCRIPTORS, MAX_DYNAMIC_BUFFERS};

pub const VENDOR_ID: u32 = 0x1002;
/// A buffer descriptor counts bytes in 32 bits.
pub const MAX_ALLOCATION_BYTES: u64 = u32::MAX as u64 - 3;
pub const MAX_IMAGE_EXTENT: u32 = 16384;
pub const MAX_LAYERS: u32 = 8192;

fn driver_version() -> u32 {
    let [major, minor, patch] = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ]
    .map(|number| number.parse().expect("Cargo's version is made of numbers"));
    vk::make_api_version(0, major, minor, patch)
}

fn uuid(name: &str) -> [u8; vk::UUID_SIZE] {
    *blake3::hash(name.as_bytes()).as_bytes().first_chunk().expect("a hash is longer than a UUID")
}

impl PhysicalDevice {
    pub fn properties(&self) -> vk::PhysicalDeviceProperties {
        let chip = self.info.card.chip;
        let name = chip.name().to_uppercase();
        // The simulator is a CPU device, so that no application prefers it to a real GPU.
        let (device_type, name) = match self.source.minor() {
            None => (vk::PhysicalDeviceType::CPU, format!("Scoria (simulated {name})")),
            Some(_) if chip.is_integrated() => {
                (vk::PhysicalDeviceType::INTEGRATED_GPU, format!("AMD Radeon (Scoria {name})"))
            }
            Some(_) => {
                (vk::PhysicalDeviceType::DISCRETE_GPU, format!("AMD Radeon (Scoria {name})"))
            }
        };
        vk::PhysicalDeviceProperties {
            api_version: API_VERSION,
            driver_version: driver_version(),
            vendor_id: VENDOR_ID,
            device_id: self.info.device_id,
            device_type,
            device_name: c_string(name),
            pipeline_cache_uuid: self.pipeline_cache_uuid(),
            limits: limits(self.info.timestamp_khz),
            sparse_properties: Default::default(),
        }
    }

    pub fn pipeline_cache_uuid(&self) -> [u8; vk::UUID_SIZE] {
        *scoria_pipeline::Digest::of(self.info.card, &())
            .0
            .first_chunk()
            .expect("a digest is longer than a UUID")
    }

    /// A device with no node, or whose sysfs is hidden, is at PCI address zero.
    fn report_place(&self, out: &mut Reply<vk::PhysicalDeviceProperties2>) {
        let node = self.source.node();
        if let Some(pci) = out.find::<vk::PhysicalDevicePCIBusInfoPropertiesEXT>() {
            let address = node.and_then(RenderNode::pci_address).unwrap_or_default();
            (pci.pci_domain, pci.pci_bus) = (address.domain, address.bus);
            (pci.pci_device, pci.pci_function) = (address.device, address.function);
        }
        if let Some(drm) = out.find::<vk::PhysicalDeviceDrmPropertiesEXT>() {
            let numbers = |minor: Option<u32>| {
                minor.map_or((vk::FALSE, 0, 0), |it| (vk::TRUE, DEVICE_MAJOR.into(), it.into()))
            };
            (drm.has_render, drm.render_major, drm.render_minor) = numbers(self.source.minor());
            (drm.has_primary, drm.primary_major, drm.primary_minor) =
                numbers(node.and_then(RenderNode::primary_minor));
        }
    }

    pub(super) fn report_properties(&self, out: &mut Reply<vk::PhysicalDeviceProperties2>) {
        out.properties = self.properties();
        report_geometry(out);
        self.report_place(out);
        super::arithmetic::report(out);
        if let Some(id) = out.find::<vk::PhysicalDeviceIDProperties>() {
            id.device_uuid = uuid(&format!("{:#x} {:?}", self.info.device_id, self.source.minor()));
            id.driver_uuid = uuid(concat!("scoria ", env!("CARGO_PKG_VERSION")));
            (id.device_luid, id.device_node_mask, id.device_luid_valid) = Default::default();
        }
        if let Some(driver) = out.find::<vk::PhysicalDeviceDriverProperties>() {
            // Khronos has registered no id for Scoria, and another driver's would be a lie.
            driver.driver_id = vk::DriverId::default();
            driver.driver_name = c_string("Scoria");
            driver.driver_info = c_string(concat!("Scoria ", env!("CARGO_PKG_VERSION")));
            driver.conformance_version = Default::default();
        }
        if let Some(subgroup) = out.find::<vk::PhysicalDeviceSubgroupProperties>() {
            subgroup.subgroup_size = 64;
            subgroup.supported_stages =
                vk::ShaderStageFlags::ALL_GRAPHICS | vk::ShaderStageFlags::COMPUTE;
            subgroup.supported_operations = vk::SubgroupFeatureFlags::BASIC
                | vk::SubgroupFeatureFlags::VOTE
                | vk::SubgroupFeatureFlags::ARITHMETIC
                | vk::SubgroupFeatureFlags::BALLOT
                | vk::SubgroupFeatureFlags::SHUFFLE
                | vk::SubgroupFeatureFlags::SHUFFLE_RELATIVE
                | vk::SubgroupFeatureFlags::CLUSTERED
                | vk::SubgroupFeatureFlags::ROTATE_KHR
                | vk::SubgroupFeatureFlags::ROTATE_CLUSTERED_KHR
                | vk::SubgroupFeatureFlags::QUAD;
            subgroup.quad_operations_in_all_stages = vk::TRUE;
        }
        if let Some(timeline) = out.find::<vk::PhysicalDeviceTimelineSemaphoreProperties>() {
            timeline.max_timeline_semaphore_value_difference = u64::MAX;
        }
        if let Some(libraries) =
            out.find::<vk::PhysicalDeviceGraphicsPipelineLibraryPropertiesEXT>()
        {
            libraries.graphics_pipeline_library_fast_linking = vk::TRUE;
            libraries.graphics_pipeline_library_independent_interpolation_decoration = vk::TRUE;
        }
        if let Some(sizes) = out.find::<vk::PhysicalDeviceSubgroupSizeControlProperties>() {
            (sizes.min_subgroup_size, sizes.max_subgroup_size) = (32, 64);
            sizes.max_compute_workgroup_subgroups = 1024 / 32;
            sizes.required_subgroup_size_stages = vk::ShaderStageFlags::COMPUTE;
        }
        if let Some(identifiers) =
            out.find::<vk::PhysicalDeviceShaderModuleIdentifierPropertiesEXT>()
        {
            identifiers.shader_module_identifier_algorithm_uuid = uuid("BLAKE3 of the SPIR-V");
        }
        crate::format::properties::report_limits(out);
        if let Some(divisors) = out.find::<vk::PhysicalDeviceVertexAttributeDivisorPropertiesKHR>()
        {
            divisors.max_vertex_attrib_divisor = u32::MAX;
            divisors.supports_non_zero_first_instance = vk::TRUE;
        }
        if let Some(divisors) = out.find::<vk::PhysicalDeviceVertexAttributeDivisorPropertiesEXT>()
        {
            divisors.max_vertex_attrib_divisor = u32::MAX;
        }
        if let Some(dynamic) = out.find::<vk::PhysicalDeviceExtendedDynamicState3PropertiesEXT>() {
            dynamic.dynamic_primitive_topology_unrestricted = vk::FALSE;
        }
        if let Some(objects) = out.find::<vk::PhysicalDeviceShaderObjectPropertiesEXT>() {
            (objects.shader_binary_uuid, objects.shader_binary_version) =
                (self.pipeline_cache_uuid(), 1);
        }
        if let Some(clipping) = out.find::<vk::PhysicalDevicePointClippingProperties>() {
            clipping.point_clipping_behavior = vk::PointClippingBehavior::ALL_CLIP_PLANES;
        }
        descriptors::report(out);
        if let Some(multiview) = out.find::<vk::PhysicalDeviceMultiviewProperties>() {
            multiview.max_multiview_view_count = 8;
            multiview.max_multiview_instance_index = i32::MAX as u32;
        }
        if let Some(maintenance) = out.find::<vk::PhysicalDeviceMaintenance4Properties>() {
            maintenance.max_buffer_size = MAX_ALLOCATION_BYTES;
        }
        if let Some(maintenance) = out.find::<vk::PhysicalDeviceMaintenance5PropertiesKHR>() {
            *maintenance = vk::PhysicalDeviceMaintenance5PropertiesKHR {
                p_next: maintenance.p_next,
                ..Default::default()
            }
            .early_fragment_multisample_coverage_after_sample_counting(true)
            .early_fragment_sample_mask_test_before_sample_counting(true)
            .depth_stencil_swizzle_one_support(true)
            .polygon_mode_point_size(true)
            .non_strict_single_pixel_wide_lines_use_parallelogram(true)
            .non_strict_wide_lines_use_parallelogram(true);
        }
        if let Some(maintenance) = out.find::<vk::PhysicalDeviceMaintenance6PropertiesKHR>() {
            maintenance.block_texel_view_compatible_multiple_layers = vk::FALSE;
            maintenance.max_combined_image_sampler_descriptor_count = 3;
            maintenance.fragment_shading_rate_clamp_combiner_inputs = vk::FALSE;
        }
        if let Some(protected) = out.find::<vk::PhysicalDeviceProtectedMemoryProperties>() {
            protected.protected_no_fault = vk::FALSE;
        }
        if let Some(maintenance) = out.find::<vk::PhysicalDeviceMaintenance3Properties>() {
            maintenance.max_per_set_descriptors = MAX_DESCRIPTORS;
            maintenance.max_memory_allocation_size = MAX_ALLOCATION_BYTES;
        }
    }
}

/// The limits of the extensions that change how primitives are made and captured.
fn report_geometry(out: &mut Reply<vk::PhysicalDeviceProperties2>) {
    if let Some(feedback) = out.find::<vk::PhysicalDeviceTransformFeedbackPropertiesEXT>() {
        feedback.max_transform_feedback_streams = 4;
        feedback.max_transform_feedback_buffers = scoria_cmd::STREAMOUT_BUFFERS as u32;
        feedback.max_transform_feedback_buffer_size = MAX_ALLOCATION_BYTES;
        feedback.max_transform_feedback_stream_data_size = 512;
        feedback.max_transform_feedback_buffer_data_size = 512;
        feedback.max_transform_feedback_buffer_data_stride = 512;
        feedback.transform_feedback_queries = vk::TRUE;
        feedback.transform_feedback_streams_lines_triangles = vk::FALSE;
        feedback.transform_feedback_rasterization_stream_select = vk::FALSE;
        feedback.transform_feedback_draw = vk::TRUE;
    }
    if let Some(provoking) = out.find::<vk::PhysicalDeviceProvokingVertexPropertiesEXT>() {
        provoking.provoking_vertex_mode_per_pipeline = vk::TRUE;
        provoking.transform_feedback_preserves_triangle_fan_provoking_vertex = vk::TRUE;
    }
    if let Some(lines) = out.find::<vk::PhysicalDeviceLineRasterizationPropertiesKHR>() {
        lines.line_sub_pixel_precision_bits = 4;
    }
    if let Some(draws) = out.find::<vk::PhysicalDeviceMultiDrawPropertiesEXT>() {
        draws.max_multi_draw_count = 2048;
    }
}

fn limits(timestamp_khz: u32) -> vk::PhysicalDeviceLimits {
    let samples = vk::SampleCountFlags::TYPE_1
        | vk::SampleCountFlags::TYPE_2
        | vk::SampleCountFlags::TYPE_4
        | vk::SampleCountFlags::TYPE_8;
    // 32 parameters of four components pass from one stage to the next.
    let varyings = 128;
    vk::PhysicalDeviceLimits {
        max_image_dimension1_d: MAX_IMAGE_EXTENT,
        max_image_dimension2_d: MAX_IMAGE_EXTENT,
        max_image_dimension3_d: MAX_LAYERS,
        max_image_dimension_cube: MAX_IMAGE_EXTENT,
        max_image_array_layers: MAX_LAYERS,
        max_texel_buffer_elements: u32::MAX,
        max_uniform_buffer_range: MAX_ALLOCATION_BYTES as u32,
        max_storage_buffer_range: MAX_ALLOCATION_BYTES as u32,
        max_push_constants_size: MAX_PUSH_CONSTANT_BYTES,
        max_memory_allocation_count: u32::MAX,
        max_sampler_allocation_count: 1 << 16,
        buffer_image_granularity: 1,
        sparse_address_space_size: 0,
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
        max_vertex_input_attribute_offset: 2047,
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
        max_draw_indirect_count: u32::MAX,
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
