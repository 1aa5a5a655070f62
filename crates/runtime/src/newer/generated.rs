// Generated from Vulkan's registry, as `mod.rs` describes. Do not edit it.

#[expect(non_camel_case_types)]
pub type PFN_vkCmdBeginConditionalRendering2EXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const ConditionalRenderingBeginInfo2EXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdBeginCustomResolveEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const BeginCustomResolveInfoEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdBeginTransformFeedback2EXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    u32,
    u32,
    *const BindTransformFeedbackBuffer2InfoEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdBindIndexBuffer3KHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const BindIndexBuffer3InfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdBindResourceHeapEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const BindHeapInfoEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdBindSamplerHeapEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const BindHeapInfoEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdBindTransformFeedbackBuffers2EXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    u32,
    u32,
    *const BindTransformFeedbackBuffer2InfoEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdBindVertexBuffers3KHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    u32,
    u32,
    *const BindVertexBuffer3InfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdCopyImageToMemoryKHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const CopyDeviceMemoryImageInfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdCopyMemoryIndirectKHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const CopyMemoryIndirectInfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdCopyMemoryKHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const CopyDeviceMemoryInfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdCopyMemoryToImageIndirectKHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const CopyMemoryToImageIndirectInfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdCopyMemoryToImageKHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const CopyDeviceMemoryImageInfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdCopyQueryPoolResultsToMemoryKHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    vk::QueryPool,
    u32,
    u32,
    *const StridedDeviceAddressRangeKHR,
    AddressCommandFlagsKHR,
    vk::QueryResultFlags,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdDispatchIndirect2KHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const DispatchIndirect2InfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdDrawIndexedIndirect2KHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const DrawIndirect2InfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdDrawIndexedIndirectCount2KHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const DrawIndirectCount2InfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdDrawIndirect2KHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const DrawIndirect2InfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdDrawIndirectByteCount2EXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    u32,
    u32,
    *const BindTransformFeedbackBuffer2InfoEXT<'_>,
    u32,
    u32,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdDrawIndirectCount2KHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const DrawIndirectCount2InfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdDrawMeshTasksIndirect2EXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const DrawIndirect2InfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdDrawMeshTasksIndirectCount2EXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const DrawIndirectCount2InfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdEndRendering2KHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const RenderingEndInfoKHR<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdEndTransformFeedback2EXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    u32,
    u32,
    *const BindTransformFeedbackBuffer2InfoEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdExecuteGeneratedCommandsEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    vk::Bool32,
    *const GeneratedCommandsInfoEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdFillMemoryKHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const DeviceAddressRangeKHR,
    AddressCommandFlagsKHR,
    u32,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdPreprocessGeneratedCommandsEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const GeneratedCommandsInfoEXT<'_>,
    vk::CommandBuffer,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdPushDataEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const PushDataInfoEXT<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdSetDepthClampRangeEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    DepthClampModeEXT,
    *const DepthClampRangeEXT,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdSetPrimitiveRestartIndexEXT = unsafe extern "system" fn(
    vk::CommandBuffer,
    u32,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdUpdateMemoryKHR = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const DeviceAddressRangeKHR,
    AddressCommandFlagsKHR,
    vk::DeviceSize,
    *const c_void,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCmdWriteMarkerToMemoryAMD = unsafe extern "system" fn(
    vk::CommandBuffer,
    *const MemoryMarkerInfoAMD<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkCreateAccelerationStructure2KHR = unsafe extern "system" fn(
    vk::Device,
    *const AccelerationStructureCreateInfo2KHR<'_>,
    *const vk::AllocationCallbacks<'_>,
    *mut vk::AccelerationStructureKHR,
) -> vk::Result;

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
pub type PFN_vkCreatePipelineBinariesKHR = unsafe extern "system" fn(
    vk::Device,
    *const PipelineBinaryCreateInfoKHR<'_>,
    *const vk::AllocationCallbacks<'_>,
    *mut PipelineBinaryHandlesInfoKHR<'_>,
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
pub type PFN_vkDestroyPipelineBinaryKHR = unsafe extern "system" fn(
    vk::Device,
    PipelineBinaryKHR,
    *const vk::AllocationCallbacks<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkGetDeviceFaultDebugInfoKHR = unsafe extern "system" fn(
    vk::Device,
    *mut DeviceFaultDebugInfoKHR<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkGetDeviceFaultReportsKHR = unsafe extern "system" fn(
    vk::Device,
    u64,
    *mut u32,
    *mut DeviceFaultInfoKHR<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkGetGeneratedCommandsMemoryRequirementsEXT = unsafe extern "system" fn(
    vk::Device,
    *const GeneratedCommandsMemoryRequirementsInfoEXT<'_>,
    *mut vk::MemoryRequirements2<'_>,
);

#[expect(non_camel_case_types)]
pub type PFN_vkGetImageOpaqueCaptureDataEXT = unsafe extern "system" fn(
    vk::Device,
    u32,
    *const vk::Image,
    *mut HostAddressRangeEXT<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkGetPastPresentationTimingEXT = unsafe extern "system" fn(
    vk::Device,
    *const PastPresentationTimingInfoEXT<'_>,
    *mut PastPresentationTimingPropertiesEXT<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkGetPhysicalDeviceDescriptorSizeEXT = unsafe extern "system" fn(
    vk::PhysicalDevice,
    vk::DescriptorType,
) -> vk::DeviceSize;

#[expect(non_camel_case_types)]
pub type PFN_vkGetPipelineBinaryDataKHR = unsafe extern "system" fn(
    vk::Device,
    *const PipelineBinaryDataInfoKHR<'_>,
    *mut PipelineBinaryKeyKHR<'_>,
    *mut usize,
    *mut c_void,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkGetPipelineKeyKHR = unsafe extern "system" fn(
    vk::Device,
    *const PipelineCreateInfoKHR<'_>,
    *mut PipelineBinaryKeyKHR<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkGetSwapchainTimeDomainPropertiesEXT = unsafe extern "system" fn(
    vk::Device,
    vk::SwapchainKHR,
    *mut SwapchainTimeDomainPropertiesEXT<'_>,
    *mut u64,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkGetSwapchainTimingPropertiesEXT = unsafe extern "system" fn(
    vk::Device,
    vk::SwapchainKHR,
    *mut SwapchainTimingPropertiesEXT<'_>,
    *mut u64,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkGetTensorOpaqueCaptureDataARM = unsafe extern "system" fn(
    vk::Device,
    u32,
    *const TensorARM,
    *mut HostAddressRangeEXT<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkRegisterCustomBorderColorEXT = unsafe extern "system" fn(
    vk::Device,
    *const vk::SamplerCustomBorderColorCreateInfoEXT<'_>,
    vk::Bool32,
    *mut u32,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkReleaseCapturedPipelineDataKHR = unsafe extern "system" fn(
    vk::Device,
    *const ReleaseCapturedPipelineDataInfoKHR<'_>,
    *const vk::AllocationCallbacks<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkReleaseSwapchainImagesKHR = unsafe extern "system" fn(
    vk::Device,
    *const vk::ReleaseSwapchainImagesInfoEXT<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkSetSwapchainPresentTimingQueueSizeEXT = unsafe extern "system" fn(
    vk::Device,
    vk::SwapchainKHR,
    u32,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkUnregisterCustomBorderColorEXT = unsafe extern "system" fn(
    vk::Device,
    u32,
);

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

#[expect(non_camel_case_types)]
pub type PFN_vkWaitForPresent2KHR = unsafe extern "system" fn(
    vk::Device,
    vk::SwapchainKHR,
    *const PresentWait2InfoKHR<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkWriteResourceDescriptorsEXT = unsafe extern "system" fn(
    vk::Device,
    u32,
    *const ResourceDescriptorInfoEXT<'_>,
    *const HostAddressRangeEXT<'_>,
) -> vk::Result;

#[expect(non_camel_case_types)]
pub type PFN_vkWriteSamplerDescriptorsEXT = unsafe extern "system" fn(
    vk::Device,
    u32,
    *const vk::SamplerCreateInfo<'_>,
    *const HostAddressRangeEXT<'_>,
) -> vk::Result;

pub const ACCESS_2_RESOURCE_HEAP_READ_BIT_EXT: vk::AccessFlags2 =
    vk::AccessFlags2::from_raw(288230376151711744);

pub const ACCESS_2_SAMPLER_HEAP_READ_BIT_EXT: vk::AccessFlags2 =
    vk::AccessFlags2::from_raw(144115188075855872);

pub const ACCESS_COMMAND_PREPROCESS_READ_BIT_EXT: vk::AccessFlags =
    vk::AccessFlags::from_raw(131072);

pub const ACCESS_COMMAND_PREPROCESS_WRITE_BIT_EXT: vk::AccessFlags =
    vk::AccessFlags::from_raw(262144);

pub const ADDRESS_COMMAND_TRANSFORM_FEEDBACK_BUFFER_USAGE_BIT_KHR: AddressCommandFlagsKHR =
    AddressCommandFlagsKHR::from_raw(16);

pub const ADDRESS_COMMAND_UNKNOWN_TRANSFORM_FEEDBACK_BUFFER_USAGE_BIT_KHR: AddressCommandFlagsKHR =
    AddressCommandFlagsKHR::from_raw(32);

pub const ATTACHMENT_DESCRIPTION_RESOLVE_ENABLE_TRANSFER_FUNCTION_BIT_KHR: vk::AttachmentDescriptionFlags =
    vk::AttachmentDescriptionFlags::from_raw(4);

pub const ATTACHMENT_DESCRIPTION_RESOLVE_SKIP_TRANSFER_FUNCTION_BIT_KHR: vk::AttachmentDescriptionFlags =
    vk::AttachmentDescriptionFlags::from_raw(2);

pub const BUFFER_USAGE_2_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(524288);

pub const BUFFER_USAGE_2_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(1048576);

pub const BUFFER_USAGE_2_CONDITIONAL_RENDERING_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(512);

pub const BUFFER_USAGE_2_DESCRIPTOR_HEAP_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(268435456);

pub const BUFFER_USAGE_2_MICROMAP_BUILD_INPUT_READ_ONLY_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(8388608);

pub const BUFFER_USAGE_2_MICROMAP_STORAGE_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(16777216);

pub const BUFFER_USAGE_2_PREPROCESS_BUFFER_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(2147483648);

pub const BUFFER_USAGE_2_PUSH_DESCRIPTORS_DESCRIPTOR_BUFFER_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(67108864);

pub const BUFFER_USAGE_2_RESOURCE_DESCRIPTOR_BUFFER_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(4194304);

pub const BUFFER_USAGE_2_SAMPLER_DESCRIPTOR_BUFFER_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(2097152);

pub const BUFFER_USAGE_2_SHADER_BINDING_TABLE_BIT_KHR: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(1024);

pub const BUFFER_USAGE_2_TRANSFORM_FEEDBACK_BUFFER_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(2048);

pub const BUFFER_USAGE_2_TRANSFORM_FEEDBACK_COUNTER_BUFFER_BIT_EXT: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(4096);

pub const BUFFER_USAGE_2_VIDEO_DECODE_DST_BIT_KHR: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(16384);

pub const BUFFER_USAGE_2_VIDEO_DECODE_SRC_BIT_KHR: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(8192);

pub const BUFFER_USAGE_2_VIDEO_ENCODE_DST_BIT_KHR: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(32768);

pub const BUFFER_USAGE_2_VIDEO_ENCODE_SRC_BIT_KHR: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(65536);

pub const BUFFER_USAGE_DESCRIPTOR_HEAP_BIT_EXT: vk::BufferUsageFlags =
    vk::BufferUsageFlags::from_raw(268435456);

pub const DEPENDENCY_ASYMMETRIC_EVENT_BIT_KHR: vk::DependencyFlags =
    vk::DependencyFlags::from_raw(64);

pub const DEPENDENCY_QUEUE_FAMILY_OWNERSHIP_TRANSFER_USE_ALL_STAGES_BIT_KHR: vk::DependencyFlags =
    vk::DependencyFlags::from_raw(32);

pub const DESCRIPTOR_MAPPING_SOURCE_HEAP_WITH_SHADER_RECORD_INDEX_EXT: DescriptorMappingSourceEXT =
    DescriptorMappingSourceEXT::from_raw(8);

pub const DESCRIPTOR_MAPPING_SOURCE_SHADER_RECORD_ADDRESS_EXT: DescriptorMappingSourceEXT =
    DescriptorMappingSourceEXT::from_raw(10);

pub const DESCRIPTOR_MAPPING_SOURCE_SHADER_RECORD_DATA_EXT: DescriptorMappingSourceEXT =
    DescriptorMappingSourceEXT::from_raw(9);

pub const DEVICE_QUEUE_CREATE_INTERNALLY_SYNCHRONIZED_BIT_KHR: vk::DeviceQueueCreateFlags =
    vk::DeviceQueueCreateFlags::from_raw(4);

pub const DYNAMIC_STATE_DEPTH_CLAMP_RANGE_EXT: vk::DynamicState =
    vk::DynamicState::from_raw(1000582000);

pub const ERROR_NOT_ENOUGH_SPACE_KHR: vk::Result =
    vk::Result::from_raw(-1000483000);

pub const ERROR_PRESENT_TIMING_QUEUE_FULL_EXT: vk::Result =
    vk::Result::from_raw(-1000208000);

pub const FORMAT_FEATURE_2_COPY_IMAGE_INDIRECT_DST_BIT_KHR: vk::FormatFeatureFlags2 =
    vk::FormatFeatureFlags2::from_raw(576460752303423488);

pub const FORMAT_FEATURE_2_DEPTH_COPY_ON_COMPUTE_QUEUE_BIT_KHR: vk::FormatFeatureFlags2 =
    vk::FormatFeatureFlags2::from_raw(4503599627370496);

pub const FORMAT_FEATURE_2_DEPTH_COPY_ON_TRANSFER_QUEUE_BIT_KHR: vk::FormatFeatureFlags2 =
    vk::FormatFeatureFlags2::from_raw(9007199254740992);

pub const FORMAT_FEATURE_2_STENCIL_COPY_ON_COMPUTE_QUEUE_BIT_KHR: vk::FormatFeatureFlags2 =
    vk::FormatFeatureFlags2::from_raw(18014398509481984);

pub const FORMAT_FEATURE_2_STENCIL_COPY_ON_TRANSFER_QUEUE_BIT_KHR: vk::FormatFeatureFlags2 =
    vk::FormatFeatureFlags2::from_raw(36028797018963968);

pub const IMAGE_CREATE_2_2D_ARRAY_COMPATIBLE_BIT_KHR: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(32);

pub const IMAGE_CREATE_2_2D_VIEW_COMPATIBLE_BIT_EXT: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(131072);

pub const IMAGE_CREATE_2_ALIAS_BIT_KHR: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(1024);

pub const IMAGE_CREATE_2_ALIAS_SINGLE_LAYER_DESCRIPTOR_BIT_KHR: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(4194304);

pub const IMAGE_CREATE_2_BLOCK_TEXEL_VIEW_COMPATIBLE_BIT_KHR: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(128);

pub const IMAGE_CREATE_2_CORNER_SAMPLED_BIT_NV: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(8192);

pub const IMAGE_CREATE_2_DESCRIPTOR_BUFFER_CAPTURE_REPLAY_BIT_EXT: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(65536);

pub const IMAGE_CREATE_2_DISJOINT_BIT_KHR: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(512);

pub const IMAGE_CREATE_2_EXTENDED_USAGE_BIT_KHR: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(256);

pub const IMAGE_CREATE_2_FRAGMENT_DENSITY_MAP_OFFSET_BIT_EXT: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(32768);

pub const IMAGE_CREATE_2_MULTISAMPLED_RENDER_TO_SINGLE_SAMPLED_BIT_EXT: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(262144);

pub const IMAGE_CREATE_2_PROTECTED_BIT_KHR: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(2048);

pub const IMAGE_CREATE_2_SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_BIT_EXT: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(4096);

pub const IMAGE_CREATE_2_SPLIT_INSTANCE_BIND_REGIONS_BIT_KHR: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(64);

pub const IMAGE_CREATE_2_SUBSAMPLED_BIT_EXT: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(16384);

pub const IMAGE_CREATE_2_VIDEO_PROFILE_INDEPENDENT_BIT_KHR: ImageCreateFlags2KHR =
    ImageCreateFlags2KHR::from_raw(1048576);

pub const IMAGE_CREATE_ALIAS_SINGLE_LAYER_DESCRIPTOR_BIT_KHR: vk::ImageCreateFlags =
    vk::ImageCreateFlags::from_raw(4194304);

pub const IMAGE_CREATE_DESCRIPTOR_HEAP_CAPTURE_REPLAY_BIT_EXT: vk::ImageCreateFlags =
    vk::ImageCreateFlags::from_raw(65536);

pub const IMAGE_LAYOUT_ZERO_INITIALIZED_EXT: vk::ImageLayout =
    vk::ImageLayout::from_raw(1000620000);

pub const IMAGE_USAGE_2_ATTACHMENT_FEEDBACK_LOOP_BIT_EXT: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(524288);

pub const IMAGE_USAGE_2_FRAGMENT_DENSITY_MAP_BIT_EXT: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(512);

pub const IMAGE_USAGE_2_FRAGMENT_SHADING_RATE_ATTACHMENT_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(256);

pub const IMAGE_USAGE_2_HOST_TRANSFER_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(4194304);

pub const IMAGE_USAGE_2_INVOCATION_MASK_BIT_HUAWEI: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(262144);

pub const IMAGE_USAGE_2_SAMPLE_BLOCK_MATCH_BIT_QCOM: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(2097152);

pub const IMAGE_USAGE_2_SAMPLE_WEIGHT_BIT_QCOM: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(1048576);

pub const IMAGE_USAGE_2_TENSOR_ALIASING_BIT_ARM: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(8388608);

pub const IMAGE_USAGE_2_TILE_MEMORY_BIT_QCOM: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(134217728);

pub const IMAGE_USAGE_2_VIDEO_DECODE_DPB_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(4096);

pub const IMAGE_USAGE_2_VIDEO_DECODE_DST_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(1024);

pub const IMAGE_USAGE_2_VIDEO_DECODE_SRC_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(2048);

pub const IMAGE_USAGE_2_VIDEO_ENCODE_DPB_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(32768);

pub const IMAGE_USAGE_2_VIDEO_ENCODE_DST_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(8192);

pub const IMAGE_USAGE_2_VIDEO_ENCODE_EMPHASIS_MAP_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(67108864);

pub const IMAGE_USAGE_2_VIDEO_ENCODE_QUANTIZATION_DELTA_MAP_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(33554432);

pub const IMAGE_USAGE_2_VIDEO_ENCODE_SRC_BIT_KHR: ImageUsageFlags2KHR =
    ImageUsageFlags2KHR::from_raw(16384);

pub const INDIRECT_COMMANDS_TOKEN_TYPE_PUSH_DATA_EXT: IndirectCommandsTokenTypeEXT =
    IndirectCommandsTokenTypeEXT::from_raw(1000135000);

pub const INDIRECT_COMMANDS_TOKEN_TYPE_PUSH_DATA_NV: vk::IndirectCommandsTokenTypeNV =
    vk::IndirectCommandsTokenTypeNV::from_raw(1000135000);

pub const INDIRECT_COMMANDS_TOKEN_TYPE_PUSH_DATA_SEQUENCE_INDEX_EXT: IndirectCommandsTokenTypeEXT =
    IndirectCommandsTokenTypeEXT::from_raw(1000135001);

pub const MEMORY_ALLOCATE_ZERO_INITIALIZE_BIT_EXT: vk::MemoryAllocateFlags =
    vk::MemoryAllocateFlags::from_raw(8);

pub const PIPELINE_BINARY_MISSING_KHR: vk::Result =
    vk::Result::from_raw(1000483000);

pub const PIPELINE_CACHE_CREATE_INTERNALLY_SYNCHRONIZED_MERGE_BIT_KHR: vk::PipelineCacheCreateFlags =
    vk::PipelineCacheCreateFlags::from_raw(8);

pub const PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(2147483648);

pub const PIPELINE_CREATE_2_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(128);

pub const PIPELINE_CREATE_2_CAPTURE_STATISTICS_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(64);

pub const PIPELINE_CREATE_2_COLOR_ATTACHMENT_FEEDBACK_LOOP_BIT_EXT: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(33554432);

pub const PIPELINE_CREATE_2_DEFER_COMPILE_BIT_NV: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(32);

pub const PIPELINE_CREATE_2_DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_BIT_EXT: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(67108864);

pub const PIPELINE_CREATE_2_DESCRIPTOR_BUFFER_BIT_EXT: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(536870912);

pub const PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(68719476736);

pub const PIPELINE_CREATE_2_DISALLOW_OPACITY_MICROMAP_BIT_ARM: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(137438953472);

pub const PIPELINE_CREATE_2_INDIRECT_BINDABLE_BIT_EXT: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(274877906944);

pub const PIPELINE_CREATE_2_INDIRECT_BINDABLE_BIT_NV: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(262144);

pub const PIPELINE_CREATE_2_LIBRARY_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(2048);

pub const PIPELINE_CREATE_2_LINK_TIME_OPTIMIZATION_BIT_EXT: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(1024);

pub const PIPELINE_CREATE_2_RAY_TRACING_ALLOW_MOTION_BIT_NV: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(1048576);

pub const PIPELINE_CREATE_2_RAY_TRACING_DISPLACEMENT_MICROMAP_BIT_NV: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(268435456);

pub const PIPELINE_CREATE_2_RAY_TRACING_NO_NULL_ANY_HIT_SHADERS_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(16384);

pub const PIPELINE_CREATE_2_RAY_TRACING_NO_NULL_CLOSEST_HIT_SHADERS_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(32768);

pub const PIPELINE_CREATE_2_RAY_TRACING_NO_NULL_INTERSECTION_SHADERS_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(131072);

pub const PIPELINE_CREATE_2_RAY_TRACING_NO_NULL_MISS_SHADERS_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(65536);

pub const PIPELINE_CREATE_2_RAY_TRACING_SHADER_GROUP_HANDLE_CAPTURE_REPLAY_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(524288);

pub const PIPELINE_CREATE_2_RAY_TRACING_SKIP_AABBS_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(8192);

pub const PIPELINE_CREATE_2_RAY_TRACING_SKIP_TRIANGLES_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(4096);

pub const PIPELINE_CREATE_2_RENDERING_FRAGMENT_DENSITY_MAP_ATTACHMENT_BIT_EXT: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(4194304);

pub const PIPELINE_CREATE_2_RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT_BIT_KHR: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(2097152);

pub const PIPELINE_CREATE_2_RETAIN_LINK_TIME_OPTIMIZATION_INFO_BIT_EXT: vk::PipelineCreateFlags2KHR =
    vk::PipelineCreateFlags2KHR::from_raw(8388608);

pub const PIPELINE_LAYOUT_CREATE_INDEPENDENT_SETS_BIT_EXT: vk::PipelineLayoutCreateFlags =
    vk::PipelineLayoutCreateFlags::from_raw(2);

pub const PIPELINE_LAYOUT_CREATE_NO_TASK_SHADER_BIT_KHR: vk::PipelineLayoutCreateFlags =
    vk::PipelineLayoutCreateFlags::from_raw(4);

pub const PIPELINE_STAGE_2_COPY_INDIRECT_BIT_KHR: vk::PipelineStageFlags2 =
    vk::PipelineStageFlags2::from_raw(70368744177664);

pub const PIPELINE_STAGE_COMMAND_PREPROCESS_BIT_EXT: vk::PipelineStageFlags =
    vk::PipelineStageFlags::from_raw(131072);

pub const PRESENT_MODE_FIFO_LATEST_READY_KHR: vk::PresentModeKHR =
    vk::PresentModeKHR::from_raw(1000361000);

pub const QUERY_POOL_CREATE_RESET_BIT_KHR: vk::QueryPoolCreateFlags =
    vk::QueryPoolCreateFlags::from_raw(1);

pub const RENDERING_ATTACHMENT_INPUT_ATTACHMENT_FEEDBACK_BIT_KHR: RenderingAttachmentFlagsKHR =
    RenderingAttachmentFlagsKHR::from_raw(1);

pub const RENDERING_ATTACHMENT_RESOLVE_ENABLE_TRANSFER_FUNCTION_BIT_KHR: RenderingAttachmentFlagsKHR =
    RenderingAttachmentFlagsKHR::from_raw(4);

pub const RENDERING_ATTACHMENT_RESOLVE_SKIP_TRANSFER_FUNCTION_BIT_KHR: RenderingAttachmentFlagsKHR =
    RenderingAttachmentFlagsKHR::from_raw(2);

pub const RENDERING_CONTENTS_INLINE_BIT_KHR: vk::RenderingFlags =
    vk::RenderingFlags::from_raw(16);

pub const RENDERING_CUSTOM_RESOLVE_BIT_EXT: vk::RenderingFlags =
    vk::RenderingFlags::from_raw(128);

pub const RENDERING_FRAGMENT_REGION_BIT_EXT: vk::RenderingFlags =
    vk::RenderingFlags::from_raw(64);

pub const RENDERING_LOCAL_READ_CONCURRENT_ACCESS_CONTROL_BIT_KHR: vk::RenderingFlags =
    vk::RenderingFlags::from_raw(256);

pub const RESOLVE_IMAGE_ENABLE_TRANSFER_FUNCTION_BIT_KHR: ResolveImageFlagsKHR =
    ResolveImageFlagsKHR::from_raw(2);

pub const RESOLVE_IMAGE_SKIP_TRANSFER_FUNCTION_BIT_KHR: ResolveImageFlagsKHR =
    ResolveImageFlagsKHR::from_raw(1);

pub const RESOLVE_MODE_CUSTOM_BIT_EXT: vk::ResolveModeFlags =
    vk::ResolveModeFlags::from_raw(32);

pub const SHADER_CREATE_DESCRIPTOR_HEAP_BIT_EXT: vk::ShaderCreateFlagsEXT =
    vk::ShaderCreateFlagsEXT::from_raw(1024);

pub const SHADER_CREATE_INDEPENDENT_SETS_BIT_KHR: vk::ShaderCreateFlagsEXT =
    vk::ShaderCreateFlagsEXT::from_raw(262144);

pub const SHADER_CREATE_INDIRECT_BINDABLE_BIT_EXT: vk::ShaderCreateFlagsEXT =
    vk::ShaderCreateFlagsEXT::from_raw(128);

pub const SPIRV_RESOURCE_TYPE_ACCELERATION_STRUCTURE_BIT_EXT: SpirvResourceTypeFlagsEXT =
    SpirvResourceTypeFlagsEXT::from_raw(256);

pub const SPIRV_RESOURCE_TYPE_TENSOR_BIT_ARM: SpirvResourceTypeFlagsEXT =
    SpirvResourceTypeFlagsEXT::from_raw(512);

pub const SUBPASS_CONTENTS_INLINE_AND_SECONDARY_COMMAND_BUFFERS_KHR: vk::SubpassContents =
    vk::SubpassContents::from_raw(1000451000);

pub const SUBPASS_DESCRIPTION_CUSTOM_RESOLVE_BIT_EXT: vk::SubpassDescriptionFlags =
    vk::SubpassDescriptionFlags::from_raw(8);

pub const SUBPASS_DESCRIPTION_FRAGMENT_REGION_BIT_EXT: vk::SubpassDescriptionFlags =
    vk::SubpassDescriptionFlags::from_raw(4);

pub const SWAPCHAIN_CREATE_DEFERRED_MEMORY_ALLOCATION_BIT_KHR: vk::SwapchainCreateFlagsKHR =
    vk::SwapchainCreateFlagsKHR::from_raw(8);

pub const SWAPCHAIN_CREATE_PRESENT_ID_2_BIT_KHR: vk::SwapchainCreateFlagsKHR =
    vk::SwapchainCreateFlagsKHR::from_raw(64);

pub const SWAPCHAIN_CREATE_PRESENT_TIMING_BIT_EXT: vk::SwapchainCreateFlagsKHR =
    vk::SwapchainCreateFlagsKHR::from_raw(512);

pub const SWAPCHAIN_CREATE_PRESENT_WAIT_2_BIT_KHR: vk::SwapchainCreateFlagsKHR =
    vk::SwapchainCreateFlagsKHR::from_raw(128);

pub const TENSOR_CREATE_DESCRIPTOR_HEAP_CAPTURE_REPLAY_BIT_ARM: TensorCreateFlagsARM =
    TensorCreateFlagsARM::from_raw(8);

pub const TIME_DOMAIN_PRESENT_STAGE_LOCAL_EXT: vk::TimeDomainEXT =
    vk::TimeDomainEXT::from_raw(1000208000);

pub const TIME_DOMAIN_SWAPCHAIN_LOCAL_EXT: vk::TimeDomainEXT =
    vk::TimeDomainEXT::from_raw(1000208001);

pub type CopyMemoryIndirectCommandKHR = vk::CopyMemoryIndirectCommandNV;

pub type CopyMemoryToImageIndirectCommandKHR = vk::CopyMemoryToImageIndirectCommandNV;

pub type DeviceAddressRangeEXT = DeviceAddressRangeKHR;

pub type DeviceFaultAddressInfoKHR = vk::DeviceFaultAddressInfoEXT;

pub type DeviceFaultAddressTypeKHR = vk::DeviceFaultAddressTypeEXT;

pub type DeviceFaultVendorBinaryHeaderVersionKHR = vk::DeviceFaultVendorBinaryHeaderVersionEXT;

pub type DeviceFaultVendorBinaryHeaderVersionOneKHR = vk::DeviceFaultVendorBinaryHeaderVersionOneEXT;

pub type DeviceFaultVendorInfoKHR = vk::DeviceFaultVendorInfoEXT;

pub type PhysicalDeviceComputeShaderDerivativesFeaturesKHR<'a> = vk::PhysicalDeviceComputeShaderDerivativesFeaturesNV<'a>;

pub type PhysicalDeviceCopyMemoryIndirectPropertiesKHR<'a> = vk::PhysicalDeviceCopyMemoryIndirectPropertiesNV<'a>;

pub type PhysicalDeviceDepthClampZeroOneFeaturesKHR<'a> = vk::PhysicalDeviceDepthClampZeroOneFeaturesEXT<'a>;

pub type PhysicalDevicePresentModeFifoLatestReadyFeaturesEXT<'a> = PhysicalDevicePresentModeFifoLatestReadyFeaturesKHR<'a>;

pub type PhysicalDeviceRobustness2FeaturesKHR<'a> = vk::PhysicalDeviceRobustness2FeaturesEXT<'a>;

pub type PhysicalDeviceRobustness2PropertiesKHR<'a> = vk::PhysicalDeviceRobustness2PropertiesEXT<'a>;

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
    copy_memory_indirect = c"VK_KHR_copy_memory_indirect", 1;
    custom_resolve = c"VK_EXT_custom_resolve", 1;
    depth_clamp_control = c"VK_EXT_depth_clamp_control", 1;
    depth_clamp_zero_one = c"VK_KHR_depth_clamp_zero_one", 1;
    descriptor_heap = c"VK_EXT_descriptor_heap", 1;
    device_address_commands = c"VK_KHR_device_address_commands", 1;
    device_fault = c"VK_KHR_device_fault", 1;
    device_generated_commands = c"VK_EXT_device_generated_commands", 1;
    ext_present_mode_fifo_latest_ready = c"VK_EXT_present_mode_fifo_latest_ready", 1;
    extended_flags = c"VK_KHR_extended_flags", 1;
    image_alignment_control = c"VK_MESA_image_alignment_control", 1;
    internally_synchronized_queues = c"VK_KHR_internally_synchronized_queues", 1;
    legacy_vertex_attributes = c"VK_EXT_legacy_vertex_attributes", 1;
    maintenance10 = c"VK_KHR_maintenance10", 1;
    maintenance11 = c"VK_KHR_maintenance11", 1;
    maintenance7 = c"VK_KHR_maintenance7", 1;
    maintenance8 = c"VK_KHR_maintenance8", 1;
    maintenance9 = c"VK_KHR_maintenance9", 1;
    pipeline_binary = c"VK_KHR_pipeline_binary", 1;
    present_id2 = c"VK_KHR_present_id2", 1;
    present_mode_fifo_latest_ready = c"VK_KHR_present_mode_fifo_latest_ready", 1;
    present_timing = c"VK_EXT_present_timing", 3;
    present_wait2 = c"VK_KHR_present_wait2", 1;
    primitive_restart_index = c"VK_EXT_primitive_restart_index", 1;
    robustness2 = c"VK_KHR_robustness2", 1;
    shader_abort = c"VK_KHR_shader_abort", 1;
    shader_constant_data = c"VK_KHR_shader_constant_data", 1;
    shader_fma = c"VK_KHR_shader_fma", 1;
    shader_mixed_float_dot_product = c"VK_VALVE_shader_mixed_float_dot_product", 1;
    shader_relaxed_extended_instruction = c"VK_KHR_shader_relaxed_extended_instruction", 1;
    shader_replicated_composites = c"VK_EXT_shader_replicated_composites", 1;
    shader_uniform_buffer_unsized_array = c"VK_EXT_shader_uniform_buffer_unsized_array", 1;
    shader_untyped_pointers = c"VK_KHR_shader_untyped_pointers", 1;
    surface_maintenance1 = c"VK_KHR_surface_maintenance1", 1;
    swapchain_maintenance1 = c"VK_KHR_swapchain_maintenance1", 1;
    unified_image_layouts = c"VK_KHR_unified_image_layouts", 1;
    zero_initialize_device_memory = c"VK_EXT_zero_initialize_device_memory", 1;
}

handles! {
    IndirectCommandsLayoutEXT = 1000572000;
    IndirectExecutionSetEXT = 1000572001;
    PipelineBinaryKHR = 1000483000;
    TensorARM = 1000460000;
}

numbers! {
    AccessFlags3KHR: u64 {
        VK_ACCESS_3_NONE = 0,
    }
    AddressCommandFlagsKHR: u32 {
        PROTECTED = 1,
        FULLY_BOUND = 2,
        STORAGE_BUFFER_USAGE = 4,
        UNKNOWN_STORAGE_BUFFER_USAGE = 8,
        TRANSFORM_FEEDBACK_BUFFER_USAGE = 16,
        UNKNOWN_TRANSFORM_FEEDBACK_BUFFER_USAGE = 32,
    }
    AddressCopyFlagsKHR: u32 {
        DEVICE_LOCAL = 1,
        SPARSE = 2,
        PROTECTED = 4,
    }
    DefaultVertexAttributeValueKHR: i32 {
        ZERO_ZERO_ZERO_ZERO = 0,
        ZERO_ZERO_ZERO_ONE = 1,
    }
    DepthClampModeEXT: i32 {
        VIEWPORT_RANGE = 0,
        USER_DEFINED_RANGE = 1,
    }
    DescriptorMappingSourceEXT: i32 {
        HEAP_WITH_CONSTANT_OFFSET = 0,
        HEAP_WITH_PUSH_INDEX = 1,
        HEAP_WITH_INDIRECT_INDEX = 2,
        HEAP_WITH_INDIRECT_INDEX_ARRAY = 3,
        RESOURCE_HEAP_DATA = 4,
        PUSH_DATA = 5,
        PUSH_ADDRESS = 6,
        INDIRECT_ADDRESS = 7,
        HEAP_WITH_SHADER_RECORD_INDEX = 8,
        SHADER_RECORD_DATA = 9,
        SHADER_RECORD_ADDRESS = 10,
    }
    DeviceFaultFlagsKHR: u32 {
        FLAG_DEVICE_LOST = 1,
        FLAG_MEMORY_ADDRESS = 2,
        FLAG_INSTRUCTION_ADDRESS = 4,
        FLAG_VENDOR = 8,
        FLAG_WATCHDOG_TIMEOUT = 16,
        FLAG_OVERFLOW = 32,
    }
    FormatFeatureFlags4KHR: u64 {
    }
    ImageCreateFlags2KHR: u64 {
        VK_IMAGE_CREATE_2_SPARSE_BINDING = 1,
        VK_IMAGE_CREATE_2_SPARSE_RESIDENCY = 2,
        VK_IMAGE_CREATE_2_SPARSE_ALIASED = 4,
        VK_IMAGE_CREATE_2_MUTABLE_FORMAT = 8,
        VK_IMAGE_CREATE_2_CUBE_COMPATIBLE = 16,
        VK_IMAGE_CREATE_2_ALIAS_SINGLE_LAYER_DESCRIPTOR = 4194304,
        VK_IMAGE_CREATE_2_2D_ARRAY_COMPATIBLE = 32,
        VK_IMAGE_CREATE_2_SPLIT_INSTANCE_BIND_REGIONS = 64,
        VK_IMAGE_CREATE_2_BLOCK_TEXEL_VIEW_COMPATIBLE = 128,
        VK_IMAGE_CREATE_2_EXTENDED_USAGE = 256,
        VK_IMAGE_CREATE_2_DISJOINT = 512,
        VK_IMAGE_CREATE_2_ALIAS = 1024,
        VK_IMAGE_CREATE_2_PROTECTED = 2048,
        VK_IMAGE_CREATE_2_SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_BIT_EXT = 4096,
        VK_IMAGE_CREATE_2_CORNER_SAMPLED_BIT_NV = 8192,
        VK_IMAGE_CREATE_2_SUBSAMPLED_BIT_EXT = 16384,
        VK_IMAGE_CREATE_2_FRAGMENT_DENSITY_MAP_OFFSET_BIT_EXT = 32768,
        VK_IMAGE_CREATE_2_DESCRIPTOR_BUFFER_CAPTURE_REPLAY_BIT_EXT = 65536,
        VK_IMAGE_CREATE_2_2D_VIEW_COMPATIBLE_BIT_EXT = 131072,
        VK_IMAGE_CREATE_2_MULTISAMPLED_RENDER_TO_SINGLE_SAMPLED_BIT_EXT = 262144,
        VK_IMAGE_CREATE_2_VIDEO_PROFILE_INDEPENDENT = 1048576,
    }
    ImageUsageFlags2KHR: u64 {
        VK_IMAGE_USAGE_2_TRANSFER_SRC = 1,
        VK_IMAGE_USAGE_2_TRANSFER_DST = 2,
        VK_IMAGE_USAGE_2_SAMPLED = 4,
        VK_IMAGE_USAGE_2_STORAGE = 8,
        VK_IMAGE_USAGE_2_COLOR_ATTACHMENT = 16,
        VK_IMAGE_USAGE_2_DEPTH_STENCIL_ATTACHMENT = 32,
        VK_IMAGE_USAGE_2_TRANSIENT_ATTACHMENT = 64,
        VK_IMAGE_USAGE_2_INPUT_ATTACHMENT = 128,
        VK_IMAGE_USAGE_2_FRAGMENT_SHADING_RATE_ATTACHMENT = 256,
        VK_IMAGE_USAGE_2_FRAGMENT_DENSITY_MAP_BIT_EXT = 512,
        VK_IMAGE_USAGE_2_VIDEO_DECODE_DST = 1024,
        VK_IMAGE_USAGE_2_VIDEO_DECODE_SRC = 2048,
        VK_IMAGE_USAGE_2_VIDEO_DECODE_DPB = 4096,
        VK_IMAGE_USAGE_2_VIDEO_ENCODE_DST = 8192,
        VK_IMAGE_USAGE_2_VIDEO_ENCODE_SRC = 16384,
        VK_IMAGE_USAGE_2_VIDEO_ENCODE_DPB = 32768,
        VK_IMAGE_USAGE_2_INVOCATION_MASK_BIT_HUAWEI = 262144,
        VK_IMAGE_USAGE_2_ATTACHMENT_FEEDBACK_LOOP_BIT_EXT = 524288,
        VK_IMAGE_USAGE_2_SAMPLE_WEIGHT_BIT_QCOM = 1048576,
        VK_IMAGE_USAGE_2_SAMPLE_BLOCK_MATCH_BIT_QCOM = 2097152,
        VK_IMAGE_USAGE_2_HOST_TRANSFER = 4194304,
        VK_IMAGE_USAGE_2_TENSOR_ALIASING_BIT_ARM = 8388608,
        VK_IMAGE_USAGE_2_VIDEO_ENCODE_QUANTIZATION_DELTA_MAP = 33554432,
        VK_IMAGE_USAGE_2_VIDEO_ENCODE_EMPHASIS_MAP = 67108864,
        VK_IMAGE_USAGE_2_TILE_MEMORY_BIT_QCOM = 134217728,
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
        PUSH_DATA = 1000135000,
        PUSH_DATA_SEQUENCE_INDEX = 1000135001,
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
    PastPresentationTimingFlagsEXT: u32 {
        ALLOW_PARTIAL_RESULTS = 1,
        ALLOW_OUT_OF_ORDER_RESULTS = 2,
    }
    PhysicalDeviceLayeredApiKHR: i32 {
        VULKAN = 0,
        D3D12 = 1,
        METAL = 2,
        OPENGL = 3,
        OPENGLES = 4,
    }
    PresentStageFlagsEXT: u32 {
        QUEUE_OPERATIONS_END = 1,
        REQUEST_DEQUEUED = 2,
        IMAGE_FIRST_PIXEL_OUT = 4,
        IMAGE_FIRST_PIXEL_VISIBLE = 8,
    }
    PresentTimingInfoFlagsEXT: u32 {
        PRESENT_AT_RELATIVE_TIME = 1,
        PRESENT_AT_NEAREST_REFRESH_CYCLE = 2,
    }
    RenderingAttachmentFlagsKHR: u32 {
        INPUT_ATTACHMENT_FEEDBACK = 1,
        RESOLVE_SKIP_TRANSFER_FUNCTION = 2,
        RESOLVE_ENABLE_TRANSFER_FUNCTION = 4,
    }
    ResolveImageFlagsKHR: u32 {
        SKIP_TRANSFER_FUNCTION = 1,
        ENABLE_TRANSFER_FUNCTION = 2,
    }
    SpirvResourceTypeFlagsEXT: u32 {
        ALL = 2147483647,
        SAMPLER = 1,
        SAMPLED_IMAGE = 2,
        READ_ONLY_IMAGE = 4,
        READ_WRITE_IMAGE = 8,
        COMBINED_SAMPLED_IMAGE = 16,
        UNIFORM_BUFFER = 32,
        READ_ONLY_STORAGE_BUFFER = 64,
        READ_WRITE_STORAGE_BUFFER = 128,
        ACCELERATION_STRUCTURE = 256,
        TENSOR_BIT_ARM = 512,
    }
    TensorCreateFlagsARM: u64 {
        MUTABLE_FORMAT = 1,
        PROTECTED = 2,
        DESCRIPTOR_HEAP_CAPTURE_REPLAY = 8,
    }
    TensorViewCreateFlagsARM: u64 {
    }
}

records! {
    struct AccelerationStructureCreateInfo2KHR<'a> = 1000318015 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        create_flags: vk::AccelerationStructureCreateFlagsKHR,
        address_range: DeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
        ty: vk::AccelerationStructureTypeKHR,
    }
    struct AttachmentFeedbackLoopInfoEXT<'a> = 1000527001 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        feedback_loop_enable: vk::Bool32,
    }
    struct BeginCustomResolveInfoEXT<'a> = 1000628001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
    }
    struct BindHeapInfoEXT<'a> = 1000135003 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        heap_range: DeviceAddressRangeKHR,
        reserved_range_offset: vk::DeviceSize,
        reserved_range_size: vk::DeviceSize,
    }
    struct BindIndexBuffer3InfoKHR<'a> = 1000318007 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        address_range: DeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
        index_type: vk::IndexType,
    }
    struct BindIndexBufferIndirectCommandEXT {
        buffer_address: vk::DeviceAddress,
        size: u32,
        index_type: vk::IndexType,
    }
    struct BindTransformFeedbackBuffer2InfoEXT<'a> = 1000318013 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        address_range: DeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
    }
    struct BindVertexBuffer3InfoKHR<'a> = 1000318008 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        set_stride: vk::Bool32,
        address_range: StridedDeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
    }
    struct BindVertexBufferIndirectCommandEXT {
        buffer_address: vk::DeviceAddress,
        size: u32,
        stride: u32,
    }
    struct CommandBufferInheritanceDescriptorHeapInfoEXT<'a> = 1000135010 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        p_sampler_heap_bind_info: *const BindHeapInfoEXT<'a>,
        p_resource_heap_bind_info: *const BindHeapInfoEXT<'a>,
    }
    struct ConditionalRenderingBeginInfo2EXT<'a> = 1000318012 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        address_range: DeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
        flags: vk::ConditionalRenderingFlagsEXT,
    }
    struct CopyDeviceMemoryImageInfoKHR<'a> = 1000318003 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        image: vk::Image,
        region_count: u32,
        p_regions: *const DeviceMemoryImageCopyKHR<'a>,
    }
    struct CopyDeviceMemoryInfoKHR<'a> = 1000318001 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        region_count: u32,
        p_regions: *const DeviceMemoryCopyKHR<'a>,
    }
    struct CopyMemoryIndirectInfoKHR<'a> = 1000549002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        src_copy_flags: AddressCopyFlagsKHR,
        dst_copy_flags: AddressCopyFlagsKHR,
        copy_count: u32,
        copy_address_range: StridedDeviceAddressRangeKHR,
    }
    struct CopyMemoryToImageIndirectInfoKHR<'a> = 1000549003 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        src_copy_flags: AddressCopyFlagsKHR,
        copy_count: u32,
        copy_address_range: StridedDeviceAddressRangeKHR,
        dst_image: vk::Image,
        dst_image_layout: vk::ImageLayout,
        p_image_subresources: *const vk::ImageSubresourceLayers,
    }
    struct CustomResolveCreateInfoEXT<'a> = 1000628002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        custom_resolve: vk::Bool32,
        color_attachment_count: u32,
        p_color_attachment_formats: *const vk::Format,
        depth_attachment_format: vk::Format,
        stencil_attachment_format: vk::Format,
    }
    struct DepthClampRangeEXT {
        min_depth_clamp: f32,
        max_depth_clamp: f32,
    }
    struct DescriptorMappingSourceConstantOffsetEXT<'a> {
        heap_offset: u32,
        heap_array_stride: u32,
        p_embedded_sampler: *const vk::SamplerCreateInfo<'a>,
        sampler_heap_offset: u32,
        sampler_heap_array_stride: u32,
    }
    struct DescriptorMappingSourceHeapDataEXT {
        heap_offset: u32,
        push_offset: u32,
    }
    struct DescriptorMappingSourceIndirectAddressEXT {
        push_offset: u32,
        address_offset: u32,
    }
    struct DescriptorMappingSourceIndirectIndexArrayEXT<'a> {
        heap_offset: u32,
        push_offset: u32,
        address_offset: u32,
        heap_index_stride: u32,
        p_embedded_sampler: *const vk::SamplerCreateInfo<'a>,
        use_combined_image_sampler_index: vk::Bool32,
        sampler_heap_offset: u32,
        sampler_push_offset: u32,
        sampler_address_offset: u32,
        sampler_heap_index_stride: u32,
    }
    struct DescriptorMappingSourceIndirectIndexEXT<'a> {
        heap_offset: u32,
        push_offset: u32,
        address_offset: u32,
        heap_index_stride: u32,
        heap_array_stride: u32,
        p_embedded_sampler: *const vk::SamplerCreateInfo<'a>,
        use_combined_image_sampler_index: vk::Bool32,
        sampler_heap_offset: u32,
        sampler_push_offset: u32,
        sampler_address_offset: u32,
        sampler_heap_index_stride: u32,
        sampler_heap_array_stride: u32,
    }
    struct DescriptorMappingSourcePushIndexEXT<'a> {
        heap_offset: u32,
        push_offset: u32,
        heap_index_stride: u32,
        heap_array_stride: u32,
        p_embedded_sampler: *const vk::SamplerCreateInfo<'a>,
        use_combined_image_sampler_index: vk::Bool32,
        sampler_heap_offset: u32,
        sampler_push_offset: u32,
        sampler_heap_index_stride: u32,
        sampler_heap_array_stride: u32,
    }
    struct DescriptorMappingSourceShaderRecordIndexEXT<'a> {
        heap_offset: u32,
        shader_record_offset: u32,
        heap_index_stride: u32,
        heap_array_stride: u32,
        p_embedded_sampler: *const vk::SamplerCreateInfo<'a>,
        use_combined_image_sampler_index: vk::Bool32,
        sampler_heap_offset: u32,
        sampler_shader_record_offset: u32,
        sampler_heap_index_stride: u32,
        sampler_heap_array_stride: u32,
    }
    struct DescriptorSetAndBindingMappingEXT<'a> = 1000135005 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        descriptor_set: u32,
        first_binding: u32,
        binding_count: u32,
        resource_mask: SpirvResourceTypeFlagsEXT,
        source: DescriptorMappingSourceEXT,
        source_data: DescriptorMappingSourceDataEXT<'a>,
    }
    struct DeviceAddressRangeKHR {
        address: vk::DeviceAddress,
        size: vk::DeviceSize,
    }
    struct DeviceFaultDebugInfoKHR<'a> = 1000573003 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        vendor_binary_size: u32,
        p_vendor_binary_data: *mut c_void,
    }
    struct DeviceFaultInfoKHR<'a> = 1000573002 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        flags: DeviceFaultFlagsKHR,
        group_id: u64,
        description: [std::ffi::c_char; 256],
        fault_address_info: vk::DeviceFaultAddressInfoEXT,
        instruction_address_info: vk::DeviceFaultAddressInfoEXT,
        vendor_info: vk::DeviceFaultVendorInfoEXT,
    }
    struct DeviceFaultShaderAbortMessageInfoKHR<'a> = 1000233001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        message_data_size: u64,
        p_message_data: *mut c_void,
    }
    struct DeviceMemoryCopyKHR<'a> = 1000318000 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        src_range: DeviceAddressRangeKHR,
        src_flags: AddressCommandFlagsKHR,
        dst_range: DeviceAddressRangeKHR,
        dst_flags: AddressCommandFlagsKHR,
    }
    struct DeviceMemoryImageCopyKHR<'a> = 1000318002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        address_range: DeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
        address_row_length: u32,
        address_image_height: u32,
        image_subresource: vk::ImageSubresourceLayers,
        image_layout: vk::ImageLayout,
        image_offset: vk::Offset3D,
        image_extent: vk::Extent3D,
    }
    struct DevicePipelineBinaryInternalCacheControlKHR<'a> = 1000483008 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        disable_internal_cache: vk::Bool32,
    }
    struct DispatchIndirect2InfoKHR<'a> = 1000318011 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        address_range: DeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
    }
    struct DrawIndirect2InfoKHR<'a> = 1000318009 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        address_range: StridedDeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
        draw_count: u32,
    }
    struct DrawIndirectCount2InfoKHR<'a> = 1000318010 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        address_range: StridedDeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
        count_address_range: DeviceAddressRangeKHR,
        count_address_flags: AddressCommandFlagsKHR,
        max_draw_count: u32,
    }
    struct DrawIndirectCountIndirectCommandEXT {
        buffer_address: vk::DeviceAddress,
        stride: u32,
        command_count: u32,
    }
    struct FormatProperties4KHR<'a> = 1000668000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        linear_tiling_features: FormatFeatureFlags4KHR,
        optimal_tiling_features: FormatFeatureFlags4KHR,
        buffer_features: FormatFeatureFlags4KHR,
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
    struct HostAddressRangeConstEXT<'a> {
        address: *const c_void,
        size: usize,
    }
    struct HostAddressRangeEXT<'a> {
        address: *mut c_void,
        size: usize,
    }
    struct ImageAlignmentControlCreateInfoMESA<'a> = 1000575002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        maximum_requested_alignment: u32,
    }
    struct ImageCreateFlags2CreateInfoKHR<'a> = 1000668001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        flags: ImageCreateFlags2KHR,
    }
    struct ImageDescriptorInfoEXT<'a> = 1000135001 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        p_view: *const vk::ImageViewCreateInfo<'a>,
        layout: vk::ImageLayout,
    }
    struct ImageStencilUsage2CreateInfoKHR<'a> = 1000668005 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        stencil_usage: ImageUsageFlags2KHR,
    }
    struct ImageUsageFlags2CreateInfoKHR<'a> = 1000668002 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        usage: ImageUsageFlags2KHR,
    }
    struct ImageViewUsage2CreateInfoKHR<'a> = 1000668003 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        usage: ImageUsageFlags2KHR,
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
    struct IndirectCommandsLayoutPushDataTokenNV<'a> = 1000135012 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        push_data_offset: u32,
        push_data_size: u32,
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
    struct MemoryMarkerInfoAMD<'a> = 1000318014 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        stage: vk::PipelineStageFlags2,
        dst_range: DeviceAddressRangeKHR,
        dst_flags: AddressCommandFlagsKHR,
        marker: u32,
    }
    struct MemoryRangeBarrierKHR<'a> = 1000318005 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        src_stage_mask: vk::PipelineStageFlags2,
        src_access_mask: vk::AccessFlags2,
        dst_stage_mask: vk::PipelineStageFlags2,
        dst_access_mask: vk::AccessFlags2,
        src_queue_family_index: u32,
        dst_queue_family_index: u32,
        address_range: DeviceAddressRangeKHR,
        address_flags: AddressCommandFlagsKHR,
    }
    struct MemoryRangeBarriersInfoKHR<'a> = 1000318004 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        memory_range_barrier_count: u32,
        p_memory_range_barriers: *const MemoryRangeBarrierKHR<'a>,
    }
    struct OpaqueCaptureDataCreateInfoEXT<'a> = 1000135007 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        p_data: *const HostAddressRangeConstEXT<'a>,
    }
    struct PastPresentationTimingEXT<'a> = 1000208007 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        present_id: u64,
        target_time: u64,
        present_stage_count: u32,
        p_present_stages: *mut PresentStageTimeEXT,
        time_domain: vk::TimeDomainEXT,
        time_domain_id: u64,
        report_complete: vk::Bool32,
    }
    struct PastPresentationTimingInfoEXT<'a> = 1000208005 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        flags: PastPresentationTimingFlagsEXT,
        swapchain: vk::SwapchainKHR,
    }
    struct PastPresentationTimingPropertiesEXT<'a> = 1000208006 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        timing_properties_counter: u64,
        time_domains_counter: u64,
        presentation_timing_count: u32,
        p_presentation_timings: *mut PastPresentationTimingEXT<'a>,
    }
    struct PhysicalDeviceComputeShaderDerivativesPropertiesKHR<'a> = 1000511000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        mesh_and_task_shader_derivatives: vk::Bool32,
    }
    struct PhysicalDeviceCopyMemoryIndirectFeaturesKHR<'a> = 1000549000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        indirect_memory_copy: vk::Bool32,
        indirect_memory_to_image_copy: vk::Bool32,
    }
    struct PhysicalDeviceCustomResolveFeaturesEXT<'a> = 1000628000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        custom_resolve: vk::Bool32,
    }
    struct PhysicalDeviceDepthClampControlFeaturesEXT<'a> = 1000582000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        depth_clamp_control: vk::Bool32,
    }
    struct PhysicalDeviceDescriptorHeapFeaturesEXT<'a> = 1000135009 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        descriptor_heap: vk::Bool32,
        descriptor_heap_capture_replay: vk::Bool32,
    }
    struct PhysicalDeviceDescriptorHeapPropertiesEXT<'a> = 1000135008 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        sampler_heap_alignment: vk::DeviceSize,
        resource_heap_alignment: vk::DeviceSize,
        max_sampler_heap_size: vk::DeviceSize,
        max_resource_heap_size: vk::DeviceSize,
        min_sampler_heap_reserved_range: vk::DeviceSize,
        min_sampler_heap_reserved_range_with_embedded: vk::DeviceSize,
        min_resource_heap_reserved_range: vk::DeviceSize,
        sampler_descriptor_size: vk::DeviceSize,
        image_descriptor_size: vk::DeviceSize,
        buffer_descriptor_size: vk::DeviceSize,
        sampler_descriptor_alignment: vk::DeviceSize,
        image_descriptor_alignment: vk::DeviceSize,
        buffer_descriptor_alignment: vk::DeviceSize,
        max_push_data_size: vk::DeviceSize,
        image_capture_replay_opaque_data_size: usize,
        max_descriptor_heap_embedded_samplers: u32,
        sampler_ycbcr_conversion_count: u32,
        sparse_descriptor_heaps: vk::Bool32,
        protected_descriptor_heaps: vk::Bool32,
    }
    struct PhysicalDeviceDescriptorHeapTensorPropertiesARM<'a> = 1000135014 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        tensor_descriptor_size: vk::DeviceSize,
        tensor_descriptor_alignment: vk::DeviceSize,
        tensor_capture_replay_opaque_data_size: usize,
    }
    struct PhysicalDeviceDeviceAddressCommandsFeaturesKHR<'a> = 1000318006 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        device_address_commands: vk::Bool32,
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
    struct PhysicalDeviceExtendedFlagsFeaturesKHR<'a> = 1000668004 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        extended_flags: vk::Bool32,
    }
    struct PhysicalDeviceFaultFeaturesKHR<'a> = 1000573000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        device_fault: vk::Bool32,
        device_fault_vendor_binary: vk::Bool32,
        device_fault_report_masked: vk::Bool32,
        device_fault_device_lost_on_masked: vk::Bool32,
    }
    struct PhysicalDeviceFaultPropertiesKHR<'a> = 1000573001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        max_device_fault_count: u32,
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
    struct PhysicalDeviceInternallySynchronizedQueuesFeaturesKHR<'a> = 1000504000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        internally_synchronized_queues: vk::Bool32,
    }
    struct PhysicalDeviceLayeredApiPropertiesKHR<'a> = 1000562003 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        vendor_id: u32,
        device_id: u32,
        layered_api: PhysicalDeviceLayeredApiKHR,
        device_name: [std::ffi::c_char; 256],
    }
    struct PhysicalDeviceLayeredApiPropertiesListKHR<'a> = 1000562002 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        layered_api_count: u32,
        p_layered_apis: *mut PhysicalDeviceLayeredApiPropertiesKHR<'a>,
    }
    struct PhysicalDeviceLayeredApiVulkanPropertiesKHR<'a> = 1000562004 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        properties: vk::PhysicalDeviceProperties2<'a>,
    }
    struct PhysicalDeviceLegacyVertexAttributesFeaturesEXT<'a> = 1000495000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        legacy_vertex_attributes: vk::Bool32,
    }
    struct PhysicalDeviceLegacyVertexAttributesPropertiesEXT<'a> = 1000495001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        native_unaligned_performance: vk::Bool32,
    }
    struct PhysicalDeviceMaintenance10FeaturesKHR<'a> = 1000630000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        maintenance10: vk::Bool32,
    }
    struct PhysicalDeviceMaintenance10PropertiesKHR<'a> = 1000630001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        rgba4_opaque_black_swizzled: vk::Bool32,
        resolve_srgb_format_applies_transfer_function: vk::Bool32,
        resolve_srgb_format_supports_transfer_function_control: vk::Bool32,
    }
    struct PhysicalDeviceMaintenance11FeaturesKHR<'a> = 1000657000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        maintenance11: vk::Bool32,
    }
    struct PhysicalDeviceMaintenance7FeaturesKHR<'a> = 1000562000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        maintenance7: vk::Bool32,
    }
    struct PhysicalDeviceMaintenance7PropertiesKHR<'a> = 1000562001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        robust_fragment_shading_rate_attachment_access: vk::Bool32,
        separate_depth_stencil_attachment_access: vk::Bool32,
        max_descriptor_set_total_uniform_buffers_dynamic: u32,
        max_descriptor_set_total_storage_buffers_dynamic: u32,
        max_descriptor_set_total_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_total_storage_buffers_dynamic: u32,
        max_descriptor_set_update_after_bind_total_buffers_dynamic: u32,
    }
    struct PhysicalDeviceMaintenance8FeaturesKHR<'a> = 1000574000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        maintenance8: vk::Bool32,
    }
    struct PhysicalDeviceMaintenance9FeaturesKHR<'a> = 1000584000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        maintenance9: vk::Bool32,
    }
    struct PhysicalDeviceMaintenance9PropertiesKHR<'a> = 1000584001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        image2_d_view_of3_d_sparse: vk::Bool32,
        default_vertex_attribute_value: DefaultVertexAttributeValueKHR,
    }
    struct PhysicalDevicePipelineBinaryFeaturesKHR<'a> = 1000483000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        pipeline_binaries: vk::Bool32,
    }
    struct PhysicalDevicePipelineBinaryPropertiesKHR<'a> = 1000483004 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        pipeline_binary_internal_cache: vk::Bool32,
        pipeline_binary_internal_cache_control: vk::Bool32,
        pipeline_binary_prefers_internal_cache: vk::Bool32,
        pipeline_binary_precompiled_internal_cache: vk::Bool32,
        pipeline_binary_compressed_data: vk::Bool32,
    }
    struct PhysicalDevicePresentId2FeaturesKHR<'a> = 1000479002 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        present_id2: vk::Bool32,
    }
    struct PhysicalDevicePresentModeFifoLatestReadyFeaturesKHR<'a> = 1000361000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        present_mode_fifo_latest_ready: vk::Bool32,
    }
    struct PhysicalDevicePresentTimingFeaturesEXT<'a> = 1000208000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        present_timing: vk::Bool32,
        present_at_absolute_time: vk::Bool32,
        present_at_relative_time: vk::Bool32,
    }
    struct PhysicalDevicePresentWait2FeaturesKHR<'a> = 1000480001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        present_wait2: vk::Bool32,
    }
    struct PhysicalDevicePrimitiveRestartIndexFeaturesEXT<'a> = 1000678000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        primitive_restart_index: vk::Bool32,
    }
    struct PhysicalDeviceShaderAbortFeaturesKHR<'a> = 1000233000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_abort: vk::Bool32,
    }
    struct PhysicalDeviceShaderAbortPropertiesKHR<'a> = 1000233002 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        max_shader_abort_message_size: u64,
    }
    struct PhysicalDeviceShaderConstantDataFeaturesKHR<'a> = 1000231000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_constant_data: vk::Bool32,
    }
    struct PhysicalDeviceShaderFmaFeaturesKHR<'a> = 1000579000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_fma_float16: vk::Bool32,
        shader_fma_float32: vk::Bool32,
        shader_fma_float64: vk::Bool32,
    }
    struct PhysicalDeviceShaderMixedFloatDotProductFeaturesVALVE<'a> = 1000673000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_mixed_float_dot_product_float16_acc_float32: vk::Bool32,
        shader_mixed_float_dot_product_float16_acc_float16: vk::Bool32,
        shader_mixed_float_dot_product_b_float16_acc: vk::Bool32,
        shader_mixed_float_dot_product_float8_acc_float32: vk::Bool32,
    }
    struct PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR<'a> = 1000558000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_relaxed_extended_instruction: vk::Bool32,
    }
    struct PhysicalDeviceShaderReplicatedCompositesFeaturesEXT<'a> = 1000564000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_replicated_composites: vk::Bool32,
    }
    struct PhysicalDeviceShaderUniformBufferUnsizedArrayFeaturesEXT<'a> = 1000642000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_uniform_buffer_unsized_array: vk::Bool32,
    }
    struct PhysicalDeviceShaderUntypedPointersFeaturesKHR<'a> = 1000387000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shader_untyped_pointers: vk::Bool32,
    }
    struct PhysicalDeviceUnifiedImageLayoutsFeaturesKHR<'a> = 1000527000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        unified_image_layouts: vk::Bool32,
        unified_image_layouts_video: vk::Bool32,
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
        optimal_tiling_layout_uuid: [u8; 16],
        identical_memory_type_requirements: vk::Bool32,
    }
    struct PhysicalDeviceZeroInitializeDeviceMemoryFeaturesEXT<'a> = 1000620000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        zero_initialize_device_memory: vk::Bool32,
    }
    struct PipelineBinaryCreateInfoKHR<'a> = 1000483001 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        p_keys_and_data_info: *const PipelineBinaryKeysAndDataKHR<'a>,
        pipeline: vk::Pipeline,
        p_pipeline_create_info: *const PipelineCreateInfoKHR<'a>,
    }
    struct PipelineBinaryDataInfoKHR<'a> = 1000483006 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        pipeline_binary: PipelineBinaryKHR,
    }
    struct PipelineBinaryDataKHR<'a> {
        data_size: usize,
        p_data: *mut c_void,
    }
    struct PipelineBinaryHandlesInfoKHR<'a> = 1000483009 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        pipeline_binary_count: u32,
        p_pipeline_binaries: *mut PipelineBinaryKHR,
    }
    struct PipelineBinaryInfoKHR<'a> = 1000483002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        binary_count: u32,
        p_pipeline_binaries: *const PipelineBinaryKHR,
    }
    struct PipelineBinaryKeyKHR<'a> = 1000483003 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        key_size: u32,
        key: [u8; 32],
    }
    struct PipelineBinaryKeysAndDataKHR<'a> {
        binary_count: u32,
        p_pipeline_binary_keys: *const PipelineBinaryKeyKHR<'a>,
        p_pipeline_binary_data: *const PipelineBinaryDataKHR<'a>,
    }
    struct PipelineCreateInfoKHR<'a> = 1000483007 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
    }
    struct PipelineViewportDepthClampControlCreateInfoEXT<'a> = 1000582001 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        depth_clamp_mode: DepthClampModeEXT,
        p_depth_clamp_range: *const DepthClampRangeEXT,
    }
    struct PresentId2KHR<'a> = 1000479001 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        swapchain_count: u32,
        p_present_ids: *const u64,
    }
    struct PresentStageTimeEXT {
        stage: PresentStageFlagsEXT,
        time: u64,
    }
    struct PresentTimingInfoEXT<'a> = 1000208004 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        flags: PresentTimingInfoFlagsEXT,
        target_time: u64,
        time_domain_id: u64,
        present_stage_queries: PresentStageFlagsEXT,
        target_time_domain_present_stage: PresentStageFlagsEXT,
    }
    struct PresentTimingSurfaceCapabilitiesEXT<'a> = 1000208008 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        present_timing_supported: vk::Bool32,
        present_at_absolute_time_supported: vk::Bool32,
        present_at_relative_time_supported: vk::Bool32,
        present_stage_queries: PresentStageFlagsEXT,
    }
    struct PresentTimingsInfoEXT<'a> = 1000208003 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        swapchain_count: u32,
        p_timing_infos: *const PresentTimingInfoEXT<'a>,
    }
    struct PresentWait2InfoKHR<'a> = 1000480002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        present_id: u64,
        timeout: u64,
    }
    struct PushDataInfoEXT<'a> = 1000135004 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        offset: u32,
        data: HostAddressRangeConstEXT<'a>,
    }
    struct QueueFamilyOptimalImageTransferGranularityPropertiesKHR<'a> = 1000657001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        optimal_image_transfer_granularity: vk::Extent3D,
    }
    struct QueueFamilyOwnershipTransferPropertiesKHR<'a> = 1000584002 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        optimal_image_transfer_to_queue_families: u32,
    }
    struct ReleaseCapturedPipelineDataInfoKHR<'a> = 1000483005 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        pipeline: vk::Pipeline,
    }
    struct RenderingAttachmentFlagsInfoKHR<'a> = 1000630002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        flags: RenderingAttachmentFlagsKHR,
    }
    struct RenderingEndInfoKHR<'a> = 1000619003 {
        s_type: vk::StructureType,
        p_next: *const c_void,
    }
    struct ResolveImageModeInfoKHR<'a> = 1000630004 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        flags: ResolveImageFlagsKHR,
        resolve_mode: vk::ResolveModeFlags,
        stencil_resolve_mode: vk::ResolveModeFlags,
    }
    struct ResourceDescriptorInfoEXT<'a> = 1000135002 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        ty: vk::DescriptorType,
        data: ResourceDescriptorDataEXT<'a>,
    }
    struct SamplerCustomBorderColorIndexCreateInfoEXT<'a> = 1000135011 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        index: u32,
    }
    struct ShaderDescriptorSetAndBindingMappingInfoEXT<'a> = 1000135006 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        mapping_count: u32,
        p_mappings: *const DescriptorSetAndBindingMappingEXT<'a>,
    }
    struct SharedPresentSurfaceCapabilities2KHR<'a> = 1000668006 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        shared_present_supported_usage_flags: ImageUsageFlags2KHR,
    }
    struct StridedDeviceAddressRangeKHR {
        address: vk::DeviceAddress,
        size: vk::DeviceSize,
        stride: vk::DeviceSize,
    }
    struct SubsampledImageFormatPropertiesEXT<'a> = 1000135013 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        subsampled_image_descriptor_count: u32,
    }
    struct SurfaceCapabilitiesPresentId2KHR<'a> = 1000479000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        present_id2_supported: vk::Bool32,
    }
    struct SurfaceCapabilitiesPresentWait2KHR<'a> = 1000480000 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        present_wait2_supported: vk::Bool32,
    }
    struct SwapchainCalibratedTimestampInfoEXT<'a> = 1000208009 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        swapchain: vk::SwapchainKHR,
        present_stage: PresentStageFlagsEXT,
        time_domain_id: u64,
    }
    struct SwapchainTimeDomainPropertiesEXT<'a> = 1000208002 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        time_domain_count: u32,
        p_time_domains: *mut vk::TimeDomainEXT,
        p_time_domain_ids: *mut u64,
    }
    struct SwapchainTimingPropertiesEXT<'a> = 1000208001 {
        s_type: vk::StructureType,
        p_next: *mut c_void,
        refresh_duration: u64,
        refresh_interval: u64,
    }
    struct TensorViewCreateInfoARM<'a> = 1000460001 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        flags: TensorViewCreateFlagsARM,
        tensor: TensorARM,
        format: vk::Format,
    }
    struct TexelBufferDescriptorInfoEXT<'a> = 1000135000 {
        s_type: vk::StructureType,
        p_next: *const c_void,
        format: vk::Format,
        address_range: DeviceAddressRangeKHR,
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
    union DescriptorMappingSourceDataEXT<'a> {
        constant_offset: DescriptorMappingSourceConstantOffsetEXT<'a>,
        push_index: DescriptorMappingSourcePushIndexEXT<'a>,
        indirect_index: DescriptorMappingSourceIndirectIndexEXT<'a>,
        indirect_index_array: DescriptorMappingSourceIndirectIndexArrayEXT<'a>,
        heap_data: DescriptorMappingSourceHeapDataEXT,
        push_data_offset: u32,
        push_address_offset: u32,
        indirect_address: DescriptorMappingSourceIndirectAddressEXT,
        shader_record_index: DescriptorMappingSourceShaderRecordIndexEXT<'a>,
        shader_record_data_offset: u32,
        shader_record_address_offset: u32,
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
    union ResourceDescriptorDataEXT<'a> {
        p_image: *const ImageDescriptorInfoEXT<'a>,
        p_texel_buffer: *const TexelBufferDescriptorInfoEXT<'a>,
        p_address_range: *const DeviceAddressRangeKHR,
        p_tensor_arm: *const TensorViewCreateInfoARM<'a>,
    }
}
