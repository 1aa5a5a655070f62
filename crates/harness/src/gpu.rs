//! An instance and a device, with the features that the driver offers turned on.

use std::cell::RefCell;

use ash::vk;

type CleanUp = Box<dyn FnOnce(&ash::Device)>;

type Extras<'a> = (&'a [&'a std::ffi::CStr], &'a [vk::StructureType]);

pub struct Gpu {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical_device: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub device: ash::Device,
    /// The first queue of family 0, which does graphics. Every family has up to two queues created.
    pub queue: vk::Queue,
    clean_ups: RefCell<Vec<CleanUp>>,
}

impl Gpu {
    /// Opens the first device that the loader lists.
    pub fn open() -> Gpu {
        Gpu::open_with(true)
    }

    /// The benchmark turns `robust` buffer access off, as most applications do.
    pub fn open_with(robust: bool) -> Gpu {
        // SAFETY: the loader is trusted.
        Gpu::open_on(unsafe { ash::Entry::load() }.expect("the Vulkan loader is installed"), robust)
    }

    /// The same on a driver, or a loader, that has been found another way.
    pub fn open_on(entry: ash::Entry, robust: bool) -> Gpu {
        Gpu::open_asking(entry, robust, None)
    }

    /// With more extensions, all that the driver has of more structures of features, and attachments of
    /// shading rates. These change how a driver does other things, so most tests leave them out.
    pub fn open_extended(extensions: &[&std::ffi::CStr], features: &[vk::StructureType]) -> Gpu {
        // SAFETY: the loader is trusted.
        let entry = unsafe { ash::Entry::load() }.expect("the Vulkan loader is installed");
        Gpu::open_extended_on(entry, extensions, features)
    }

    pub fn open_extended_on(
        entry: ash::Entry,
        extensions: &[&std::ffi::CStr],
        features: &[vk::StructureType],
    ) -> Gpu {
        Gpu::open_asking(entry, true, Some((extensions, features)))
    }

    fn open_asking(entry: ash::Entry, robust: bool, extras: Option<Extras>) -> Gpu {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let instance_extensions = [
            ash::ext::debug_utils::NAME,
            ash::khr::get_physical_device_properties2::NAME,
            ash::khr::get_surface_capabilities2::NAME,
            ash::khr::surface::NAME,
            ash::khr::wayland_surface::NAME,
            ash::khr::xcb_surface::NAME,
            ash::ext::headless_surface::NAME,
            ash::ext::surface_maintenance1::NAME,
        ]
        .map(std::ffi::CStr::as_ptr);
        let instance_info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&instance_extensions);
        // SAFETY: the loader is trusted, and each call gets handles that the one before returned.
        unsafe {
            let instance = entry.create_instance(&instance_info, None).unwrap();
            let physical_device = instance.enumerate_physical_devices().unwrap()[0];
            let device = create_device(&entry, &instance, physical_device, robust, extras);
            Gpu::adopt(entry, instance, physical_device, device)
        }
    }

    /// Takes over a device that was made another way, with a queue of family 0.
    pub fn adopt(
        entry: ash::Entry,
        instance: ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: ash::Device,
    ) -> Gpu {
        // SAFETY: the handles belong together.
        let (properties, queue) = unsafe {
            (
                instance.get_physical_device_properties(physical_device),
                device.get_device_queue(0, 0),
            )
        };
        Gpu {
            entry,
            instance,
            physical_device,
            properties,
            device,
            queue,
            clean_ups: RefCell::default(),
        }
    }

    /// Runs `clean_up` before the device is destroyed, and before those deferred earlier.
    pub fn defer(&self, clean_up: impl FnOnce(&ash::Device) + 'static) {
        self.clean_ups.borrow_mut().push(Box::new(clean_up));
    }

    /// Takes the result of a `create_*` call, and destroys the object with the device.
    pub fn own<H: Copy + 'static>(
        &self,
        created: ash::prelude::VkResult<H>,
        destroy: unsafe fn(&ash::Device, H, Option<&vk::AllocationCallbacks<'_>>),
    ) -> H {
        let handle = created.unwrap();
        // SAFETY: clean-ups run once the device is idle, newest first.
        self.defer(move |device| unsafe { destroy(device, handle, None) });
        handle
    }

    pub fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> vk::DeviceMemory {
        // SAFETY: the physical device is our instance's, and the type is one that it listed.
        unsafe {
            let memory = self.instance.get_physical_device_memory_properties(self.physical_device);
            let suits = |&index: &u32| {
                needs.memory_type_bits >> index & 1 != 0
                    && memory.memory_types[index as usize].property_flags.contains(flags)
            };
            let index = (0..memory.memory_type_count)
                .find(suits)
                .expect("Vulkan requires such a memory type");
            let mut addressable = vk::MemoryAllocateFlagsInfo::default()
                .flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let info = vk::MemoryAllocateInfo::default()
                .push_next(&mut addressable)
                .allocation_size(needs.size)
                .memory_type_index(index);
            self.own(self.device.allocate_memory(&info, None), ash::Device::free_memory)
        }
    }
}

/// The extensions that tests use, where the driver has them.
const EXTENSIONS: &[&std::ffi::CStr] = &[
    ash::ext::pipeline_creation_cache_control::NAME,
    ash::ext::private_data::NAME,
    ash::khr::buffer_device_address::NAME,
    ash::khr::create_renderpass2::NAME,
    ash::khr::depth_stencil_resolve::NAME,
    ash::khr::dynamic_rendering::NAME,
    ash::khr::dynamic_rendering_local_read::NAME,
    ash::khr::swapchain::NAME,
    ash::ext::swapchain_maintenance1::NAME,
    ash::khr::incremental_present::NAME,
    ash::khr::present_id::NAME,
    ash::khr::present_wait::NAME,
    ash::khr::external_fence_fd::NAME,
    ash::khr::external_memory_fd::NAME,
    ash::khr::external_semaphore_fd::NAME,
    ash::khr::image_format_list::NAME,
    ash::ext::external_memory_dma_buf::NAME,
    ash::ext::image_drm_format_modifier::NAME,
    ash::ext::conditional_rendering::NAME,
    ash::ext::transform_feedback::NAME,
    ash::ext::attachment_feedback_loop_layout::NAME,
    ash::ext::attachment_feedback_loop_dynamic_state::NAME,
    ash::khr::timeline_semaphore::NAME,
    ash::khr::shader_float16_int8::NAME,
    ash::khr::_8bit_storage::NAME,
    ash::khr::shader_subgroup_extended_types::NAME,
    ash::ext::shader_demote_to_helper_invocation::NAME,
    ash::khr::pipeline_executable_properties::NAME,
    ash::khr::storage_buffer_storage_class::NAME,
    ash::khr::maintenance1::NAME,
    ash::khr::maintenance3::NAME,
    ash::khr::push_descriptor::NAME,
    ash::ext::descriptor_indexing::NAME,
    ash::ext::inline_uniform_block::NAME,
    ash::ext::mutable_descriptor_type::NAME,
    ash::ext::robustness2::NAME,
    ash::ext::custom_border_color::NAME,
    ash::ext::sampler_filter_minmax::NAME,
    ash::khr::shader_draw_parameters::NAME,
    ash::khr::driver_properties::NAME,
    ash::khr::pipeline_library::NAME,
    ash::ext::graphics_pipeline_library::NAME,
    ash::ext::vertex_input_dynamic_state::NAME,
    ash::ext::extended_dynamic_state3::NAME,
    ash::ext::shader_object::NAME,
    ash::ext::vertex_attribute_divisor::NAME,
    ash::khr::line_rasterization::NAME,
    ash::khr::draw_indirect_count::NAME,
    ash::ext::multi_draw::NAME,
    ash::ext::scalar_block_layout::NAME,
    ash::ext::shader_stencil_export::NAME,
    ash::ext::shader_viewport_index_layer::NAME,
    ash::ext::subgroup_size_control::NAME,
    ash::ext::texel_buffer_alignment::NAME,
    ash::khr::acceleration_structure::NAME,
    ash::khr::deferred_host_operations::NAME,
    ash::khr::ray_query::NAME,
    ash::khr::ray_tracing_maintenance1::NAME,
    ash::khr::ray_tracing_pipeline::NAME,
    ash::khr::ray_tracing_position_fetch::NAME,
    ash::ext::extended_dynamic_state2::NAME,
    ash::ext::fragment_shader_interlock::NAME,
    ash::khr::fragment_shader_barycentric::NAME,
    ash::ext::shader_image_atomic_int64::NAME,
    c"VK_KHR_compute_shader_derivatives",
    ash::khr::shader_float_controls::NAME,
    ash::khr::spirv_1_4::NAME,
    ash::ext::mesh_shader::NAME,
    ash::ext::conservative_rasterization::NAME,
    ash::khr::fragment_shading_rate::NAME,
];

fn create_device(
    entry: &ash::Entry,
    instance: &ash::Instance,
    physical_device: vk::PhysicalDevice,
    robust: bool,
    extras: Option<Extras>,
) -> ash::Device {
    let mut robustness = vk::PhysicalDeviceRobustness2FeaturesEXT::default();
    let mut meshes = vk::PhysicalDeviceMeshShaderFeaturesEXT::default();
    let mut rates = vk::PhysicalDeviceFragmentShadingRateFeaturesKHR::default();
    let mut features = vk::PhysicalDeviceFeatures2::default();
    macro_rules! ask_for {
        ($($structure:ident)*) => {$(
            let mut next = vk::$structure::default();
            features = features.push_next(&mut next);
        )*};
    }
    ask_for! {
        PhysicalDevice16BitStorageFeatures
        PhysicalDevice8BitStorageFeatures
        PhysicalDeviceAccelerationStructureFeaturesKHR
        PhysicalDeviceAttachmentFeedbackLoopDynamicStateFeaturesEXT
        PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT
        PhysicalDeviceBufferDeviceAddressFeatures
        PhysicalDeviceComputeShaderDerivativesFeaturesNV
        PhysicalDeviceConditionalRenderingFeaturesEXT
        PhysicalDeviceCustomBorderColorFeaturesEXT
        PhysicalDeviceDescriptorIndexingFeatures
        PhysicalDeviceDynamicRenderingFeatures
        PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR
        PhysicalDeviceExtendedDynamicState2FeaturesEXT
        PhysicalDeviceExtendedDynamicState3FeaturesEXT
        PhysicalDeviceFragmentShaderBarycentricFeaturesKHR
        PhysicalDeviceFragmentShaderInterlockFeaturesEXT
        PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT
        PhysicalDeviceInlineUniformBlockFeatures
        PhysicalDeviceLineRasterizationFeaturesKHR
        PhysicalDeviceMultiDrawFeaturesEXT
        PhysicalDeviceMultiviewFeatures
        PhysicalDeviceMutableDescriptorTypeFeaturesEXT
        PhysicalDevicePipelineCreationCacheControlFeatures
        PhysicalDevicePipelineExecutablePropertiesFeaturesKHR
        PhysicalDevicePresentIdFeaturesKHR
        PhysicalDevicePresentWaitFeaturesKHR
        PhysicalDevicePrivateDataFeatures
        PhysicalDeviceRayQueryFeaturesKHR
        PhysicalDeviceRayTracingMaintenance1FeaturesKHR
        PhysicalDeviceRayTracingPipelineFeaturesKHR
        PhysicalDeviceRayTracingPositionFetchFeaturesKHR
        PhysicalDeviceSamplerYcbcrConversionFeatures
        PhysicalDeviceScalarBlockLayoutFeatures
        PhysicalDeviceShaderDemoteToHelperInvocationFeatures
        PhysicalDeviceShaderDrawParametersFeatures
        PhysicalDeviceShaderFloat16Int8Features
        PhysicalDeviceShaderImageAtomicInt64FeaturesEXT
        PhysicalDeviceShaderObjectFeaturesEXT
        PhysicalDeviceShaderSubgroupExtendedTypesFeatures
        PhysicalDeviceSubgroupSizeControlFeatures
        PhysicalDeviceSwapchainMaintenance1FeaturesEXT
        PhysicalDeviceTexelBufferAlignmentFeaturesEXT
        PhysicalDeviceTimelineSemaphoreFeatures
        PhysicalDeviceTransformFeedbackFeaturesEXT
        PhysicalDeviceVariablePointersFeatures
        PhysicalDeviceVertexAttributeDivisorFeaturesEXT
        PhysicalDeviceVertexInputDynamicStateFeaturesEXT
    }
    if robust {
        features = features.push_next(&mut robustness);
    }
    let (more_extensions, more_features) = extras.unwrap_or_default();
    let mut rooms = vec![[0u64; 32]; more_features.len()];
    for (room, s_type) in rooms.iter_mut().zip(more_features) {
        (room[0], room[1]) = (s_type.as_raw() as u64, features.p_next as u64);
        features.p_next = room.as_mut_ptr().cast();
    }
    // SAFETY: the device is asked only for what it has just reported.
    unsafe {
        ash::khr::get_physical_device_properties2::Instance::new(entry, instance)
            .get_physical_device_features2(physical_device, &mut features);
        features.features.robust_buffer_access &= u32::from(robust);
        let mut partial =
            vk::PhysicalDeviceFeatures2::default().push_next(&mut meshes).push_next(&mut rates);
        instance.get_physical_device_features2(physical_device, &mut partial);
        // Querying has chained the two.
        (meshes.p_next, rates.p_next) = (std::ptr::null_mut(), std::ptr::null_mut());
        // On RDNA 2 this changes the HTILE of every depth image.
        rates.attachment_fragment_shading_rate &= u32::from(extras.is_some());
        let mut features = features.push_next(&mut meshes).push_next(&mut rates);
        let offered = instance.enumerate_device_extension_properties(physical_device).unwrap();
        let is_offered = |name: &&std::ffi::CStr| {
            offered.iter().any(|other| other.extension_name_as_c_str() == Ok(name))
        };
        let extensions: Vec<_> = EXTENSIONS
            .iter()
            .chain(more_extensions)
            .copied()
            .filter(is_offered)
            .map(std::ffi::CStr::as_ptr)
            .collect();
        let families = instance.get_physical_device_queue_family_properties(physical_device);
        let queue = |(index, family): (u32, vk::QueueFamilyProperties)| {
            let priorities = &[1.0; 2][..family.queue_count.min(2) as usize];
            vk::DeviceQueueCreateInfo::default()
                .queue_family_index(index)
                .queue_priorities(priorities)
        };
        let queues: Vec<_> = (0..).zip(families).map(queue).collect();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut features);
        instance.create_device(physical_device, &info, None).unwrap()
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: nothing uses the device or its objects after this.
        unsafe {
            // A test that lost the device has said so already, or meant to.
            let _ = self.device.device_wait_idle();
            self.clean_ups.take().into_iter().rev().for_each(|clean_up| clean_up(&self.device));
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
