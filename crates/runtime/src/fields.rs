//! The pointer fields of Vulkan's structures, as safe methods of [`In`].
//!
//! A row states what the registry states: which field counts which array. Fields that the
//! specification says to ignore in some cases may dangle then, so they have no row; they get a
//! method that checks the case, or are read with `unsafe` where the case is known.

use std::ffi::CStr;

use ash::vk::{self, *};

use crate::In;
use crate::input::slice;
use crate::newer::*;

macro_rules! arrays {
    ($($parent:ident { $($name:ident: [$element:ty; $count:ident] = $pointer:ident,)* })*) => {$(
        impl<'a> In<$parent<'a>> {$(
            pub fn $name(&self) -> &[$element] {
                // SAFETY: valid usage ties this pointer to this count, and `In` is transparent.
                unsafe { slice(self.$pointer.cast(), self.$count as usize) }
            }
        )*}
    )*};
}

macro_rules! pointers {
    ($($parent:ident { $name:ident: $target:ident = $pointer:ident })*) => {$(
        impl<'a> In<$parent<'a>> {
            pub fn $name(&self) -> Option<&In<$target<'a>>> {
                // SAFETY: valid usage makes this pointer null or valid.
                unsafe { self.$pointer.as_ref().map(|target| In::new(target)) }
            }
        }
    )*};
}

type Name = In<*const std::ffi::c_char>;

arrays! {
    ShaderDescriptorSetAndBindingMappingInfoEXT {
        mappings: [In<DescriptorSetAndBindingMappingEXT<'a>>; mapping_count] = p_mappings,
    }
    HostAddressRangeConstEXT { bytes: [u8; size] = address, }
    PipelineBinaryInfoKHR { binaries: [In<PipelineBinaryKHR>; binary_count] = p_pipeline_binaries, }
    PipelineBinaryKeysAndDataKHR { data: [In<PipelineBinaryDataKHR<'a>>; binary_count] = p_pipeline_binary_data, }
    PipelineBinaryDataKHR { bytes: [u8; data_size] = p_data, }
    CopyBufferInfo2 { regions: [BufferCopy2<'a>; region_count] = p_regions, }
    CopyImageInfo2 { regions: [ImageCopy2<'a>; region_count] = p_regions, }
    CopyBufferToImageInfo2 { regions: [BufferImageCopy2<'a>; region_count] = p_regions, }
    CopyImageToBufferInfo2 { regions: [BufferImageCopy2<'a>; region_count] = p_regions, }
    BlitImageInfo2 { regions: [ImageBlit2<'a>; region_count] = p_regions, }
    CopyMemoryToImageInfoEXT { regions: [MemoryToImageCopyEXT<'a>; region_count] = p_regions, }
    CopyImageToMemoryInfoEXT { regions: [ImageToMemoryCopyEXT<'a>; region_count] = p_regions, }
    CopyImageToImageInfoEXT { regions: [ImageCopy2<'a>; region_count] = p_regions, }
    ResolveImageInfo2 { regions: [ImageResolve2<'a>; region_count] = p_regions, }
    CopyDeviceMemoryInfoKHR { regions: [DeviceMemoryCopyKHR<'a>; region_count] = p_regions, }
    CopyDeviceMemoryImageInfoKHR { regions: [DeviceMemoryImageCopyKHR<'a>; region_count] = p_regions, }
    CopyMemoryToImageIndirectInfoKHR { subresources: [ImageSubresourceLayers; copy_count] = p_image_subresources, }
    MemoryRangeBarriersInfoKHR {
        ranges: [MemoryRangeBarrierKHR<'a>; memory_range_barrier_count] = p_memory_range_barriers,
    }
    InstanceCreateInfo { extensions: [Name; enabled_extension_count] = pp_enabled_extension_names, }
    DeviceCreateInfo {
        queues: [In<DeviceQueueCreateInfo<'a>>; queue_create_info_count] = p_queue_create_infos,
        extensions: [Name; enabled_extension_count] = pp_enabled_extension_names,
    }
    SubmitInfo {
        wait_semaphores: [In<Semaphore>; wait_semaphore_count] = p_wait_semaphores,
        command_buffers: [In<CommandBuffer>; command_buffer_count] = p_command_buffers,
        signal_semaphores: [In<Semaphore>; signal_semaphore_count] = p_signal_semaphores,
    }
    BindSparseInfo {
        wait_semaphores: [In<Semaphore>; wait_semaphore_count] = p_wait_semaphores,
        buffers: [In<SparseBufferMemoryBindInfo<'a>>; buffer_bind_count] = p_buffer_binds,
        opaque_images: [In<SparseImageOpaqueMemoryBindInfo<'a>>; image_opaque_bind_count] = p_image_opaque_binds,
        images: [In<SparseImageMemoryBindInfo<'a>>; image_bind_count] = p_image_binds,
        signal_semaphores: [In<Semaphore>; signal_semaphore_count] = p_signal_semaphores,
    }
    SparseBufferMemoryBindInfo { binds: [In<SparseMemoryBind>; bind_count] = p_binds, }
    SparseImageOpaqueMemoryBindInfo { binds: [In<SparseMemoryBind>; bind_count] = p_binds, }
    SparseImageMemoryBindInfo { binds: [In<SparseImageMemoryBind>; bind_count] = p_binds, }
    SetDescriptorBufferOffsetsInfoEXT {
        indices: [u32; set_count] = p_buffer_indices,
        offsets: [u64; set_count] = p_offsets,
    }
    IndirectCommandsLayoutCreateInfoEXT { tokens: [In<IndirectCommandsLayoutTokenEXT<'a>>; token_count] = p_tokens, }
    IndirectExecutionSetShaderInfoEXT { initial_shaders: [In<ShaderEXT>; shader_count] = p_initial_shaders, }
    SampleLocationsInfoEXT { locations: [SampleLocationEXT; sample_locations_count] = p_sample_locations, }
    TimelineSemaphoreSubmitInfo {
        waits: [u64; wait_semaphore_value_count] = p_wait_semaphore_values,
        signals: [u64; signal_semaphore_value_count] = p_signal_semaphore_values,
    }
    SemaphoreWaitInfo {
        semaphores: [In<Semaphore>; semaphore_count] = p_semaphores,
        values: [u64; semaphore_count] = p_values,
    }
    PipelineShaderStageModuleIdentifierCreateInfoEXT {
        identifier: [u8; identifier_size] = p_identifier,
    }
    PipelineCacheCreateInfo { initial_data: [u8; initial_data_size] = p_initial_data, }
    ShaderModuleCreateInfo { code: [u8; code_size] = p_code, }
    ShaderCreateInfoEXT {
        code: [u8; code_size] = p_code,
        set_layouts: [In<DescriptorSetLayout>; set_layout_count] = p_set_layouts,
        push_constant_ranges: [PushConstantRange; push_constant_range_count] = p_push_constant_ranges,
    }
    SpecializationInfo {
        map_entries: [SpecializationMapEntry; map_entry_count] = p_map_entries,
        data: [u8; data_size] = p_data,
    }
    GraphicsPipelineCreateInfo {
        stages: [In<PipelineShaderStageCreateInfo<'a>>; stage_count] = p_stages,
    }
    PipelineLibraryCreateInfoKHR { libraries: [In<Pipeline>; library_count] = p_libraries, }
    PipelineDynamicStateCreateInfo { states: [DynamicState; dynamic_state_count] = p_dynamic_states, }
    PipelineVertexInputStateCreateInfo {
        bindings: [VertexInputBindingDescription; vertex_binding_description_count]
            = p_vertex_binding_descriptions,
        attributes: [VertexInputAttributeDescription; vertex_attribute_description_count]
            = p_vertex_attribute_descriptions,
    }
    PipelineVertexInputDivisorStateCreateInfoKHR {
        divisors: [VertexInputBindingDivisorDescriptionKHR; vertex_binding_divisor_count]
            = p_vertex_binding_divisors,
    }
    PipelineColorBlendStateCreateInfo {
        attachments: [PipelineColorBlendAttachmentState; attachment_count] = p_attachments,
    }
    PipelineLayoutCreateInfo {
        set_layouts: [In<DescriptorSetLayout>; set_layout_count] = p_set_layouts,
        push_constant_ranges: [PushConstantRange; push_constant_range_count] = p_push_constant_ranges,
    }
    DescriptorSetLayoutCreateInfo {
        bindings: [In<DescriptorSetLayoutBinding<'a>>; binding_count] = p_bindings,
    }
    DescriptorSetLayoutBindingFlagsCreateInfo {
        flags: [DescriptorBindingFlags; binding_count] = p_binding_flags,
    }
    MutableDescriptorTypeCreateInfoEXT {
        lists: [In<MutableDescriptorTypeListEXT<'a>>; mutable_descriptor_type_list_count]
            = p_mutable_descriptor_type_lists,
    }
    MutableDescriptorTypeListEXT { types: [DescriptorType; descriptor_type_count] = p_descriptor_types, }
    DescriptorSetVariableDescriptorCountAllocateInfo {
        counts: [u32; descriptor_set_count] = p_descriptor_counts,
    }
    WriteDescriptorSetInlineUniformBlock { data: [u8; data_size] = p_data, }
    PushDescriptorSetInfoKHR {
        writes: [In<WriteDescriptorSet<'a>>; descriptor_write_count] = p_descriptor_writes,
    }
    DescriptorPoolCreateInfo { pool_sizes: [DescriptorPoolSize; pool_size_count] = p_pool_sizes, }
    DescriptorSetAllocateInfo {
        set_layouts: [In<DescriptorSetLayout>; descriptor_set_count] = p_set_layouts,
    }
    DescriptorUpdateTemplateCreateInfo {
        entries: [DescriptorUpdateTemplateEntry; descriptor_update_entry_count]
            = p_descriptor_update_entries,
    }
    FramebufferCreateInfo { attachments: [In<ImageView>; attachment_count] = p_attachments, }
    RenderPassCreateInfo {
        attachments: [AttachmentDescription; attachment_count] = p_attachments,
        subpasses: [In<SubpassDescription<'a>>; subpass_count] = p_subpasses,
        dependencies: [SubpassDependency; dependency_count] = p_dependencies,
    }
    SubpassDescription {
        input_attachments: [AttachmentReference; input_attachment_count] = p_input_attachments,
        color_attachments: [AttachmentReference; color_attachment_count] = p_color_attachments,
        resolve_attachments: [AttachmentReference; color_attachment_count] = p_resolve_attachments,
    }
    RenderPassCreateInfo2 {
        attachments: [In<AttachmentDescription2<'a>>; attachment_count] = p_attachments,
        subpasses: [In<SubpassDescription2<'a>>; subpass_count] = p_subpasses,
        dependencies: [In<SubpassDependency2<'a>>; dependency_count] = p_dependencies,
    }
    SubpassDescription2 {
        input_attachments: [In<AttachmentReference2<'a>>; input_attachment_count] = p_input_attachments,
        color_attachments: [In<AttachmentReference2<'a>>; color_attachment_count] = p_color_attachments,
        resolve_attachments: [In<AttachmentReference2<'a>>; color_attachment_count] = p_resolve_attachments,
    }
    ImageFormatListCreateInfo { formats: [Format; view_format_count] = p_view_formats, }
    RenderPassAttachmentBeginInfo { attachments: [In<ImageView>; attachment_count] = p_attachments, }
    RenderingInfo {
        colors: [In<RenderingAttachmentInfo<'a>>; color_attachment_count] = p_color_attachments,
    }
    PipelineRenderingCreateInfo { colors: [Format; color_attachment_count] = p_color_attachment_formats, }
    CommandBufferInheritanceRenderingInfo {
        colors: [Format; color_attachment_count] = p_color_attachment_formats,
    }
    CustomResolveCreateInfoEXT { colors: [Format; color_attachment_count] = p_color_attachment_formats, }
    AttachmentSampleCountInfoAMD { colors: [SampleCountFlags; color_attachment_count] = p_color_attachment_samples, }
    RenderingAttachmentLocationInfoKHR {
        locations: [u32; color_attachment_count] = p_color_attachment_locations,
    }
    PipelineColorWriteCreateInfoEXT { enables: [Bool32; attachment_count] = p_color_write_enables, }
    DependencyInfo {
        memory: [MemoryBarrier2<'a>; memory_barrier_count] = p_memory_barriers,
        buffers: [BufferMemoryBarrier2<'a>; buffer_memory_barrier_count] = p_buffer_memory_barriers,
        images: [In<ImageMemoryBarrier2<'a>>; image_memory_barrier_count] = p_image_memory_barriers,
    }
    SubmitInfo2 {
        waits: [In<SemaphoreSubmitInfo<'a>>; wait_semaphore_info_count] = p_wait_semaphore_infos,
        command_buffers: [In<CommandBufferSubmitInfo<'a>>; command_buffer_info_count] = p_command_buffer_infos,
        signals: [In<SemaphoreSubmitInfo<'a>>; signal_semaphore_info_count] = p_signal_semaphore_infos,
    }
    BindDescriptorSetsInfoKHR {
        sets: [In<DescriptorSet>; descriptor_set_count] = p_descriptor_sets,
        dynamic_offsets: [u32; dynamic_offset_count] = p_dynamic_offsets,
    }
    PushConstantsInfoKHR { values: [u8; size] = p_values, }
    RenderPassMultiviewCreateInfo { view_masks: [u32; subpass_count] = p_view_masks, }
    DeviceGroupRenderPassBeginInfo { areas: [Rect2D; device_render_area_count] = p_device_render_areas, }
    RenderPassBeginInfo { clear_values: [ClearValue; clear_value_count] = p_clear_values, }
    ImageDrmFormatModifierListCreateInfoEXT {
        modifiers: [u64; drm_format_modifier_count] = p_drm_format_modifiers,
    }
    ImageDrmFormatModifierExplicitCreateInfoEXT {
        planes: [SubresourceLayout; drm_format_modifier_plane_count] = p_plane_layouts,
    }
    SwapchainPresentModesCreateInfoEXT { modes: [PresentModeKHR; present_mode_count] = p_present_modes, }
    SwapchainPresentModeInfoEXT { modes: [PresentModeKHR; swapchain_count] = p_present_modes, }
    SwapchainPresentFenceInfoEXT { fences: [In<Fence>; swapchain_count] = p_fences, }
    ReleaseSwapchainImagesInfoEXT { image_indices: [u32; image_index_count] = p_image_indices, }
    PresentIdKHR { ids: [u64; swapchain_count] = p_present_ids, }
    PresentId2KHR { ids: [u64; swapchain_count] = p_present_ids, }
    PresentTimingsInfoEXT { timings: [PresentTimingInfoEXT<'a>; swapchain_count] = p_timing_infos, }
    PresentRegionsKHR { regions: [In<PresentRegionKHR<'a>>; swapchain_count] = p_regions, }
    PresentRegionKHR { rectangles: [RectLayerKHR; rectangle_count] = p_rectangles, }
    PresentInfoKHR {
        wait_semaphores: [In<Semaphore>; wait_semaphore_count] = p_wait_semaphores,
        swapchains: [In<SwapchainKHR>; swapchain_count] = p_swapchains,
        image_indices: [u32; swapchain_count] = p_image_indices,
    }
}

pointers! {
    CommandBufferInheritanceDescriptorHeapInfoEXT { resources: BindHeapInfoEXT = p_resource_heap_bind_info }
    CommandBufferInheritanceDescriptorHeapInfoEXT { samplers: BindHeapInfoEXT = p_sampler_heap_bind_info }
    OpaqueCaptureDataCreateInfoEXT { data: HostAddressRangeConstEXT = p_data }
    PipelineBinaryCreateInfoKHR { keys_and_data: PipelineBinaryKeysAndDataKHR = p_keys_and_data_info }
    PipelineBinaryCreateInfoKHR { create_info: PipelineCreateInfoKHR = p_pipeline_create_info }
    SubpassDescription2 { depth_stencil_attachment: AttachmentReference2 = p_depth_stencil_attachment }
    SubpassDescriptionDepthStencilResolve { attachment: AttachmentReference2 = p_depth_stencil_resolve_attachment }
    FragmentShadingRateAttachmentInfoKHR { attachment: AttachmentReference2 = p_fragment_shading_rate_attachment }
    RenderingInfo { depth: RenderingAttachmentInfo = p_depth_attachment }
    RenderingInfo { stencil: RenderingAttachmentInfo = p_stencil_attachment }
    DeviceBufferMemoryRequirements { create_info: BufferCreateInfo = p_create_info }
    DeviceImageMemoryRequirements { create_info: ImageCreateInfo = p_create_info }
    DeviceImageSubresourceInfoKHR { create_info: ImageCreateInfo = p_create_info }
    DeviceImageSubresourceInfoKHR { subresource: ImageSubresource2KHR = p_subresource }
    InstanceCreateInfo { application_info: ApplicationInfo = p_application_info }
    PipelineShaderStageCreateInfo { specialization: SpecializationInfo = p_specialization_info }
    ShaderCreateInfoEXT { specialization: SpecializationInfo = p_specialization_info }
    GraphicsPipelineCreateInfo { dynamic_state: PipelineDynamicStateCreateInfo = p_dynamic_state }
}

impl In<HostAddressRangeEXT<'_>> {
    pub fn room(&self) -> crate::OutBytes<'_> {
        // SAFETY: VUID-VkHostAddressRangeEXT-address-parameter.
        unsafe { crate::OutBytes::new(self.address, self.size) }
    }
}

impl Name {
    pub fn to_c_str(&self) -> &CStr {
        // SAFETY: a valid string parameter ends with a zero.
        unsafe { CStr::from_ptr(**self) }
    }
}

impl In<DeviceCreateInfo<'_>> {
    pub fn enabled_features(&self) -> Option<&PhysicalDeviceFeatures> {
        // SAFETY: valid usage makes this pointer null or valid.
        unsafe { self.p_enabled_features.as_ref() }
    }
}

impl In<SubpassDescription<'_>> {
    pub fn depth_stencil_attachment(&self) -> Option<&AttachmentReference> {
        // SAFETY: valid usage makes this pointer null or valid.
        unsafe { self.p_depth_stencil_attachment.as_ref() }
    }
}

impl In<DescriptorSetLayoutBinding<'_>> {
    /// Empty for the descriptor types that ignore the field.
    pub fn immutable_samplers(&self) -> &[In<Sampler>] {
        match self.descriptor_type {
            // SAFETY: VUID-VkDescriptorSetLayoutBinding-descriptorType-00282.
            DescriptorType::SAMPLER | DescriptorType::COMBINED_IMAGE_SAMPLER => unsafe {
                slice(self.p_immutable_samplers.cast(), self.descriptor_count as usize)
            },
            _ => &[],
        }
    }
}

impl In<PipelineShaderStageCreateInfo<'_>> {
    pub fn entry_point(&self) -> &CStr {
        self.field(|stage| &stage.p_name).to_c_str()
    }
}

impl In<ShaderCreateInfoEXT<'_>> {
    /// Only for SPIR-V: a binary has no name.
    pub fn entry_point(&self) -> &CStr {
        self.field(|info| &info.p_name).to_c_str()
    }
}

impl In<BindMemoryStatusKHR<'_>> {
    pub fn report(&self, result: vk::Result) {
        // SAFETY: VUID-VkBindMemoryStatus-pResult-parameter.
        unsafe { self.p_result.write(result) };
    }
}
