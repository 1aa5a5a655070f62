// Generated from Vulkan's registry, as `mod.rs` describes. Do not edit it.

#[expect(non_camel_case_types)]
pub type PFN_vkCmdExecuteGeneratedCommandsEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    vk::Bool32,
    *const GeneratedCommandsInfoEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdPreprocessGeneratedCommandsEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const GeneratedCommandsInfoEXT<'_>,
    vk::CommandBuffer,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCreateIndirectCommandsLayoutEXT = unsafe extern "system" fn(
    vk::Device,
    *const IndirectCommandsLayoutCreateInfoEXT<'_>,
    *const vk::AllocationCallbacks<'_>,
    *mut IndirectCommandsLayoutEXT,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkCreateIndirectExecutionSetEXT = unsafe extern "system" fn(
    vk::Device,
    *const IndirectExecutionSetCreateInfoEXT<'_>,
    *const vk::AllocationCallbacks<'_>,
    *mut IndirectExecutionSetEXT,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkDestroyIndirectCommandsLayoutEXT = unsafe extern "system" fn(
    vk::Device,
    IndirectCommandsLayoutEXT,
    *const vk::AllocationCallbacks<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkDestroyIndirectExecutionSetEXT = unsafe extern "system" fn(
    vk::Device,
    IndirectExecutionSetEXT,
    *const vk::AllocationCallbacks<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkGetGeneratedCommandsMemoryRequirementsEXT = unsafe extern "system" fn(
    vk::Device,
    *const GeneratedCommandsMemoryRequirementsInfoEXT<'_>,
    *mut vk::MemoryRequirements2<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkReleaseSwapchainImagesKHR = unsafe extern "system" fn(
    vk::Device,
    *const vk::ReleaseSwapchainImagesInfoEXT<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkUpdateIndirectExecutionSetPipelineEXT = unsafe extern "system" fn(
    vk::Device,
    IndirectExecutionSetEXT,
    u32,
    *const WriteIndirectExecutionSetPipelineEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkUpdateIndirectExecutionSetShaderEXT = unsafe extern "system" fn(
    vk::Device,
    IndirectExecutionSetEXT,
    u32,
    *const WriteIndirectExecutionSetShaderEXT<'_>,
);

pub const ACCESS_COMMAND_PREPROCESS_READ_BIT_EXT: vk::AccessFlags =
    vk::AccessFlags::from_raw(131072);

pub const ACCESS_COMMAND_PREPROCESS_WRITE_BIT_EXT: vk::AccessFlags =
    vk::AccessFlags::from_raw(262144);

pub const BUFFER_USAGE_2_PREPROCESS_BUFFER_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(2147483648);

pub const DEPENDENCY_QUEUE_FAMILY_OWNERSHIP_TRANSFER_USE_ALL_STAGES_BIT_KHR: vk::DependencyFlags =
    vk::DependencyFlags::from_raw(32);

pub const PIPELINE_CACHE_CREATE_INTERNALLY_SYNCHRONIZED_MERGE_BIT_KHR: vk::PipelineCacheCreateFlags =
    vk::PipelineCacheCreateFlags::from_raw(8);

pub const PIPELINE_CREATE_2_INDIRECT_BINDABLE_BIT_EXT: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(274877906944);

pub const PIPELINE_STAGE_COMMAND_PREPROCESS_BIT_EXT: vk::PipelineStageFlags =
    vk::PipelineStageFlags::from_raw(131072);

pub const SHADER_CREATE_INDIRECT_BINDABLE_BIT_EXT: vk::ShaderCreateFlagsEXT =
    vk::ShaderCreateFlagsEXT::from_raw(128);

pub const SWAPCHAIN_CREATE_DEFERRED_MEMORY_ALLOCATION_BIT_KHR: vk::SwapchainCreateFlagsKHR =
    vk::SwapchainCreateFlagsKHR::from_raw(8);

pub type PhysicalDeviceComputeShaderDerivativesFeaturesKHR<'a> = vk::PhysicalDeviceComputeShaderDerivativesFeaturesNV<'a>;

pub type PhysicalDeviceSwapchainMaintenance1FeaturesKHR<'a> = vk::PhysicalDeviceSwapchainMaintenance1FeaturesEXT<'a>;

pub type PresentGravityFlagsKHR = vk::PresentGravityFlagsEXT;

pub type PresentScalingFlagsKHR = vk::PresentScalingFlagsEXT;

pub type ReleaseSwapchainImagesInfoKHR<'a> = vk::ReleaseSwapchainImagesInfoEXT<'a>;

pub type SurfacePresentModeCompatibilityKHR<'a> = vk::SurfacePresentModeCompatibilityEXT<'a>;

pub type SurfacePresentModeKHR<'a> = vk::SurfacePresentModeEXT<'a>;

pub type SurfacePresentScalingCapabilitiesKHR<'a> = vk::SurfacePresentScalingCapabilitiesEXT<'a>;

pub type SwapchainPresentFenceInfoKHR<'a> = vk::SwapchainPresentFenceInfoEXT<'a>;

pub type SwapchainPresentModeInfoKHR<'a> = vk::SwapchainPresentModeInfoEXT<'a>;

pub type SwapchainPresentModesCreateInfoKHR<'a> = vk::SwapchainPresentModesCreateInfoEXT<'a>;

pub type SwapchainPresentScalingCreateInfoKHR<'a> = vk::SwapchainPresentScalingCreateInfoEXT<'a>;

extensions! {
    compute_shader_derivatives = c"VK_KHR_compute_shader_derivatives", 1;
    device_generated_commands = c"VK_EXT_device_generated_commands", 1;
    image_alignment_control = c"VK_MESA_image_alignment_control", 1;
    maintenance8 = c"VK_KHR_maintenance8", 1;
    shader_relaxed_extended_instruction = c"VK_KHR_shader_relaxed_extended_instruction", 1;
    surface_maintenance1 = c"VK_KHR_surface_maintenance1", 1;
    swapchain_maintenance1 = c"VK_KHR_swapchain_maintenance1", 1;
}

handles! {
    IndirectCommandsLayoutEXT = 1000572000;
    IndirectExecutionSetEXT = 1000572001;
}

numbers! {
    AccessFlags3KHR: u64 {
        VK_ACCESS_3_NONE = 0,
    }
    IndirectCommandsInputModeFlagsEXT: u32 {
        VULKAN_INDEX_BUFFER = 1,
        DXGI_INDEX_BUFFER = 2,
    }
    IndirectCommandsLayoutUsageFlagsEXT: u32 {
        EXPLICIT_PREPROCESS = 1,
        UNORDERED_SEQUENCES = 2,
    }
    IndirectCommandsTokenTypeEXT: i32 {
        EXECUTION_SET = 0,
        PUSH_CONSTANT = 1,
        SEQUENCE_INDEX = 2,
        INDEX_BUFFER = 3,
        VERTEX_BUFFER = 4,
        DRAW_INDEXED = 5,
        DRAW = 6,
        DRAW_INDEXED_COUNT = 7,
        DRAW_COUNT = 8,
        DISPATCH = 9,
        DRAW_MESH_TASKS_NV = 1000202002,
        DRAW_MESH_TASKS_COUNT_NV = 1000202003,
        DRAW_MESH_TASKS = 1000328000,
        DRAW_MESH_TASKS_COUNT = 1000328001,
        TRACE_RAYS2 = 1000386004,
    }
    IndirectExecutionSetInfoTypeEXT: i32 {
        PIPELINES = 0,
        SHADER_OBJECTS = 1,
    }
}

records! {
    struct BindIndexBufferIndirectCommandEXT {
        buffer_address: vk::DeviceAddress,
        size: u32,
        index_type: vk::IndexType,
    }
    struct BindVertexBufferIndirectCommandEXT {
        buffer_address: vk::DeviceAddress,
        size: u32,
        stride: u32,
    }
    struct DrawIndirectCountIndirectCommandEXT {
        buffer_address: vk::DeviceAddress,
        stride: u32,
        command_count: u32,
    }
    struct GeneratedCommandsInfoEXT<'a> = 1000572004 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        shader_stages: vk::ShaderStageFlags,
        indirect_execution_set: IndirectExecutionSetEXT,
        indirect_commands_layout: IndirectCommandsLayoutEXT,
        indirect_address: vk::DeviceAddress,
        indirect_address_size: vk::DeviceSize,
        preprocess_address: vk::DeviceAddress,
        preprocess_size: vk::DeviceSize,
        max_sequence_count: u32,
        sequence_count_address: vk::DeviceAddress,
        max_draw_count: u32,
    }
    struct GeneratedCommandsMemoryRequirementsInfoEXT<'a> = 1000572002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        indirect_execution_set: IndirectExecutionSetEXT,
        indirect_commands_layout: IndirectCommandsLayoutEXT,
        max_sequence_count: u32,
        max_draw_count: u32,
    }
    struct GeneratedCommandsPipelineInfoEXT<'a> = 1000572013 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        pipeline: vk::Pipeline,
    }
    struct GeneratedCommandsShaderInfoEXT<'a> = 1000572014 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_count: u32,
        p_shaders: *const vk::ShaderEXT,
    }
    struct ImageAlignmentControlCreateInfoMESA<'a> = 1000575002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        maximum_requested_alignment: u32,
    }
    struct IndirectCommandsExecutionSetTokenEXT {
        ty: IndirectExecutionSetInfoTypeEXT,
        shader_stages: vk::ShaderStageFlags,
    }
    struct IndirectCommandsIndexBufferTokenEXT {
        mode: IndirectCommandsInputModeFlagsEXT,
    }
    struct IndirectCommandsLayoutCreateInfoEXT<'a> = 1000572006 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        flags: IndirectCommandsLayoutUsageFlagsEXT,
        shader_stages: vk::ShaderStageFlags,
        indirect_stride: u32,
        pipeline_layout: vk::PipelineLayout,
        token_count: u32,
        p_tokens: *const IndirectCommandsLayoutTokenEXT<'a>,
    }
    struct IndirectCommandsLayoutTokenEXT<'a> = 1000572007 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        ty: IndirectCommandsTokenTypeEXT,
        data: IndirectCommandsTokenDataEXT<'a>,
        offset: u32,
    }
    struct IndirectCommandsPushConstantTokenEXT {
        update_range: vk::PushConstantRange,
    }
    struct IndirectCommandsVertexBufferTokenEXT {
        vertex_binding_unit: u32,
    }
    struct IndirectExecutionSetCreateInfoEXT<'a> = 1000572003 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        ty: IndirectExecutionSetInfoTypeEXT,
        info: IndirectExecutionSetInfoEXT<'a>,
    }
    struct IndirectExecutionSetPipelineInfoEXT<'a> = 1000572010 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        initial_pipeline: vk::Pipeline,
        max_pipeline_count: u32,
    }
    struct IndirectExecutionSetShaderInfoEXT<'a> = 1000572011 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        shader_count: u32,
        p_initial_shaders: *const vk::ShaderEXT,
        p_set_layout_infos: *const IndirectExecutionSetShaderLayoutInfoEXT<'a>,
        max_shader_count: u32,
        push_constant_range_count: u32,
        p_push_constant_ranges: *const vk::PushConstantRange,
    }
    struct IndirectExecutionSetShaderLayoutInfoEXT<'a> = 1000572012 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        set_layout_count: u32,
        p_set_layouts: *const vk::DescriptorSetLayout,
    }
    struct MemoryBarrierAccessFlags3KHR<'a> = 1000574002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        src_access_mask3: AccessFlags3KHR,
        dst_access_mask3: AccessFlags3KHR,
    }
    struct PhysicalDeviceComputeShaderDerivativesPropertiesKHR<'a> = 1000511000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        mesh_and_task_shader_derivatives: vk::Bool32,
    }
    struct PhysicalDeviceDeviceGeneratedCommandsFeaturesEXT<'a> = 1000572000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        device_generated_commands: vk::Bool32,
        dynamic_generated_pipeline_layout: vk::Bool32,
    }
    struct PhysicalDeviceDeviceGeneratedCommandsPropertiesEXT<'a> = 1000572001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        max_indirect_pipeline_count: u32,
        max_indirect_shader_object_count: u32,
        max_indirect_sequence_count: u32,
        max_indirect_commands_token_count: u32,
        max_indirect_commands_token_offset: u32,
        max_indirect_commands_indirect_stride: u32,
        supported_indirect_commands_input_modes: IndirectCommandsInputModeFlagsEXT,
        supported_indirect_commands_shader_stages: vk::ShaderStageFlags,
        supported_indirect_commands_shader_stages_pipeline_binding: vk::ShaderStageFlags,
        supported_indirect_commands_shader_stages_shader_binding: vk::ShaderStageFlags,
        device_generated_commands_transform_feedback: vk::Bool32,
        device_generated_commands_multi_draw_indirect_count: vk::Bool32,
    }
    struct PhysicalDeviceImageAlignmentControlFeaturesMESA<'a> = 1000575000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        image_alignment_control: vk::Bool32,
    }
    struct PhysicalDeviceImageAlignmentControlPropertiesMESA<'a> = 1000575001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        supported_image_alignment_mask: u32,
    }
    struct PhysicalDeviceMaintenance8FeaturesKHR<'a> = 1000574000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        maintenance8: vk::Bool32,
    }
    struct PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR<'a> = 1000558000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_relaxed_extended_instruction: vk::Bool32,
    }
    struct PhysicalDeviceVulkan14Features<'a> = 55 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        global_priority_query: vk::Bool32,
        shader_subgroup_rotate: vk::Bool32,
        shader_subgroup_rotate_clustered: vk::Bool32,
        shader_float_controls2: vk::Bool32,
        shader_expect_assume: vk::Bool32,
        rectangular_lines: vk::Bool32,
        bresenham_lines: vk::Bool32,
        smooth_lines: vk::Bool32,
        stippled_rectangular_lines: vk::Bool32,
        stippled_bresenham_lines: vk::Bool32,
        stippled_smooth_lines: vk::Bool32,
        vertex_attribute_instance_rate_divisor: vk::Bool32,
        vertex_attribute_instance_rate_zero_divisor: vk::Bool32,
        index_type_uint8: vk::Bool32,
        dynamic_rendering_local_read: vk::Bool32,
        maintenance5: vk::Bool32,
        maintenance6: vk::Bool32,
        pipeline_protected_access: vk::Bool32,
        pipeline_robustness: vk::Bool32,
        host_image_copy: vk::Bool32,
        push_descriptor: vk::Bool32,
    }
    struct PhysicalDeviceVulkan14Properties<'a> = 56 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        line_sub_pixel_precision_bits: u32,
        max_vertex_attrib_divisor: u32,
        supports_non_zero_first_instance: vk::Bool32,
        max_push_descriptors: u32,
        dynamic_rendering_local_read_depth_stencil_attachments: vk::Bool32,
        dynamic_rendering_local_read_multisampled_attachments: vk::Bool32,
        early_fragment_multisample_coverage_after_sample_counting: vk::Bool32,
        early_fragment_sample_mask_test_before_sample_counting: vk::Bool32,
        depth_stencil_swizzle_one_support: vk::Bool32,
        polygon_mode_point_size: vk::Bool32,
        non_strict_single_pixel_wide_lines_use_parallelogram: vk::Bool32,
        non_strict_wide_lines_use_parallelogram: vk::Bool32,
        block_texel_view_compatible_multiple_layers: vk::Bool32,
        max_combined_image_sampler_descriptor_count: u32,
        fragment_shading_rate_clamp_combiner_inputs: vk::Bool32,
        default_robustness_storage_buffers: vk::PipelineRobustnessBufferBehaviorEXT,
        default_robustness_uniform_buffers: vk::PipelineRobustnessBufferBehaviorEXT,
        default_robustness_vertex_inputs: vk::PipelineRobustnessBufferBehaviorEXT,
        default_robustness_images: vk::PipelineRobustnessImageBehaviorEXT,
        copy_src_layout_count: u32,
        p_copy_src_layouts: *mut vk::ImageLayout,
        copy_dst_layout_count: u32,
        p_copy_dst_layouts: *mut vk::ImageLayout,
        optimal_tiling_layout_uuid: [u8; vk::UUID_SIZE],
        identical_memory_type_requirements: vk::Bool32,
    }
    struct WriteIndirectExecutionSetPipelineEXT<'a> = 1000572008 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        index: u32,
        pipeline: vk::Pipeline,
    }
    struct WriteIndirectExecutionSetShaderEXT<'a> = 1000572009 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        index: u32,
        shader: vk::ShaderEXT,
    }
    union IndirectCommandsTokenDataEXT<'a> {
        p_push_constant: *const IndirectCommandsPushConstantTokenEXT,
        p_vertex_buffer: *const IndirectCommandsVertexBufferTokenEXT,
        p_index_buffer: *const IndirectCommandsIndexBufferTokenEXT,
        p_execution_set: *const IndirectCommandsExecutionSetTokenEXT,
    }
    union IndirectExecutionSetInfoEXT<'a> {
        p_pipeline_info: *const IndirectExecutionSetPipelineInfoEXT<'a>,
        p_shader_info: *const IndirectExecutionSetShaderInfoEXT<'a>,
    }
}
