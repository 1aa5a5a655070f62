//! Opens the loader's first device, with every feature it has but for robustness.

use std::ffi::CStr;

use anyhow::{Context, Result, ensure};
use ash::{khr, vk};

/// Extensions that some shader of the corpus needs, where the device has them.
const WANTED: [&CStr; 17] = [
    khr::acceleration_structure::NAME,
    khr::deferred_host_operations::NAME,
    khr::ray_query::NAME,
    khr::ray_tracing_pipeline::NAME,
    khr::ray_tracing_position_fetch::NAME,
    khr::pipeline_library::NAME,
    ash::ext::graphics_pipeline_library::NAME,
    khr::pipeline_executable_properties::NAME,
    khr::driver_properties::NAME,
    khr::_8bit_storage::NAME,
    khr::shader_float16_int8::NAME,
    khr::shader_integer_dot_product::NAME,
    khr::shader_non_semantic_info::NAME,
    ash::ext::mesh_shader::NAME,
    ash::ext::shader_stencil_export::NAME,
    ash::ext::shader_viewport_index_layer::NAME,
    ash::amd::shader_fragment_mask::NAME,
];

/// A device that lives as long as the process.
pub struct Device {
    pub name: String,
    pub api: ash::Device,
    /// Present when the driver gives statistics.
    pub executables: Option<khr::pipeline_executable_properties::Device>,
    pub rays: Option<khr::ray_tracing_pipeline::Device>,
    pub push_constant_bytes: u32,
    pub has_libraries: bool,
    commands: vk::CommandBuffer,
    _loader: ash::Entry,
}

impl Device {
    pub fn open() -> Result<Device> {
        // SAFETY: the Vulkan loader's initialisers have no preconditions.
        let loader = unsafe { ash::Entry::load() }.context("cannot load the Vulkan loader")?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        // SAFETY: every structure is initialised and outlives its call, and every handle comes from
        // this instance, which is never destroyed.
        unsafe {
            let instance = (loader.create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            ))
            .context("the loader cannot use the driver")?;
            let devices = instance.enumerate_physical_devices().unwrap_or_default();
            ensure!(!devices.is_empty(), "the driver finds no device");
            let physical = devices[0];
            let properties = instance.get_physical_device_properties(physical);
            let offered = instance.enumerate_device_extension_properties(physical)?;
            let has = |name: &CStr| {
                offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
            };
            let extensions: Vec<_> =
                WANTED.into_iter().filter(|name| has(name)).map(CStr::as_ptr).collect();
            let has_statistics = has(khr::pipeline_executable_properties::NAME);

            let mut multiview = vk::PhysicalDeviceMultiviewFeatures::default();
            let mut vulkan11 = vk::PhysicalDeviceVulkan11Features::default();
            let mut vulkan12 = vk::PhysicalDeviceVulkan12Features::default();
            let mut vulkan13 = vk::PhysicalDeviceVulkan13Features::default();
            let mut statistics =
                vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default();
            let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default();
            let has_libraries = has(ash::ext::graphics_pipeline_library::NAME);
            let mut mesh = vk::PhysicalDeviceMeshShaderFeaturesEXT::default();
            let mut structures = vk::PhysicalDeviceAccelerationStructureFeaturesKHR::default();
            let mut queries = vk::PhysicalDeviceRayQueryFeaturesKHR::default();
            let mut rays = vk::PhysicalDeviceRayTracingPipelineFeaturesKHR::default();
            let mut positions = vk::PhysicalDeviceRayTracingPositionFetchFeaturesKHR::default();
            let has_rays = has(khr::ray_tracing_position_fetch::NAME);
            let mut features = vk::PhysicalDeviceFeatures2::default();
            features = if properties.api_version >= vk::API_VERSION_1_3 {
                features.push_next(&mut vulkan11).push_next(&mut vulkan12).push_next(&mut vulkan13)
            } else {
                features.push_next(&mut multiview)
            };
            if has_libraries {
                features = features.push_next(&mut libraries);
            }
            if has(ash::ext::mesh_shader::NAME) {
                features = features.push_next(&mut mesh);
            }
            if has_rays {
                features = features.push_next(&mut structures).push_next(&mut queries);
                features = features.push_next(&mut rays).push_next(&mut positions);
            }
            if has_statistics {
                features = features.push_next(&mut statistics);
            }
            instance.get_physical_device_features2(physical, &mut features);
            disable_robustness(&mut features);

            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions);
            let api = instance.create_device(physical, &info.push_next(&mut features), None)?;
            let resettable = vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER;
            let pool = api.create_command_pool(
                &vk::CommandPoolCreateInfo::default().flags(resettable),
                None,
            )?;
            let secondary = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .level(vk::CommandBufferLevel::SECONDARY)
                .command_buffer_count(1);
            Ok(Device {
                commands: api.allocate_command_buffers(&secondary)?[0],
                name: properties.device_name_as_c_str()?.to_string_lossy().into_owned(),
                executables: has_statistics
                    .then(|| khr::pipeline_executable_properties::Device::new(&instance, &api)),
                rays: has_rays.then(|| khr::ray_tracing_pipeline::Device::new(&instance, &api)),
                api,
                push_constant_bytes: properties.limits.max_push_constants_size,
                has_libraries,
                _loader: loader,
            })
        }
    }

    /// Starts the device's one command buffer afresh, with a viewport, inside a render pass unless that
    /// is null.
    pub fn begin_in(&self, render_pass: vk::RenderPass) -> Result<vk::CommandBuffer> {
        let inherited = vk::CommandBufferInheritanceInfo::default().render_pass(render_pass);
        let mut begin = vk::CommandBufferBeginInfo::default().inheritance_info(&inherited);
        if render_pass != vk::RenderPass::null() {
            begin.flags = vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
        }
        // SAFETY: the command buffer is never submitted, so it can be reset, and begun, at any time.
        unsafe {
            self.api.reset_command_buffer(self.commands, Default::default())?;
            self.api.begin_command_buffer(self.commands, &begin)?;
            self.api.cmd_set_viewport(
                self.commands,
                0,
                &[vk::Viewport::default().width(1.0).height(1.0)],
            );
            self.api.cmd_set_scissor(self.commands, 0, &[vk::Rect2D::default()]);
        }
        Ok(self.commands)
    }
}

fn disable_robustness(features: &mut vk::PhysicalDeviceFeatures2) {
    features.features.robust_buffer_access = vk::FALSE;
    let mut next = features.p_next.cast::<vk::BaseOutStructure>();
    while !next.is_null() {
        // SAFETY: the chain was built by `push_next`, which keeps its links alive and borrowed
        // mutably, and each link's type is the one that its `s_type` names.
        unsafe {
            if (*next).s_type == vk::StructureType::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES {
                (*next.cast::<vk::PhysicalDeviceVulkan13Features>()).robust_image_access =
                    vk::FALSE;
            }
            next = (*next).p_next;
        }
    }
}
