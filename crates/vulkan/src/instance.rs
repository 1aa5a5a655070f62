//! Instances.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use ash::vk;
use scoria_host::settings::{self, DebugFlags};
use scoria_runtime::{
    Allocator, Capacity, EnabledExtensions, Enumeration, In, Object, Out, Owned, entry_points,
};

use crate::error::Result;
use crate::physical_device::PhysicalDevice;
use crate::physical_device::extensions::INSTANCE_EXTENSIONS;
use crate::physical_device::features::API_VERSION;

pub struct Instance {
    pub allocator: Allocator,
    /// The version that the application asked for.
    pub api_version: u32,
    pub extensions: EnabledExtensions,
    pub debug: DebugFlags,
    pub messengers: Arc<crate::debug::Messengers>,
    /// Found on first use, since opening a render node wakes its card.
    physical_devices: OnceLock<Vec<Owned<PhysicalDevice>>>,
}

impl Object for Instance {
    type Handle = vk::Instance;
}

impl Instance {
    fn physical_devices(&self) -> Result<impl Iterator<Item = vk::PhysicalDevice>> {
        if self.physical_devices.get().is_none() {
            let found = scoria_gpu::discover().into_iter().map(|(source, info)| {
                let device = PhysicalDevice::new(source, info, self);
                Owned::new(device, self.allocator)
            });
            let found = found.collect::<std::result::Result<_, _>>()?;
            self.physical_devices.get_or_init(|| found);
        }
        Ok(self.physical_devices.get().into_iter().flatten().map(Owned::handle))
    }
}

fn create(
    info: &In<vk::InstanceCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Instance>,
) -> Result {
    settings::start_log();
    let requested = info.application_info().map_or(0, |application| application.api_version);
    let instance = Instance {
        allocator,
        api_version: requested.max(vk::API_VERSION_1_0),
        extensions: INSTANCE_EXTENSIONS.enable(&(), info.extensions())?,
        debug: DebugFlags::from_env(),
        messengers: Default::default(),
        physical_devices: OnceLock::new(),
    };
    out.write(Owned::new(instance, allocator)?.into_handle());
    Ok(())
}

fn destroy(_: Option<Owned<Instance>>, _: Allocator) {}

fn enumerate_version(out: Out<u32>) -> vk::Result {
    out.write(API_VERSION);
    vk::Result::SUCCESS
}

fn enumerate_extensions(
    layer: Option<&CStr>,
    _: Capacity,
    out: Enumeration<vk::ExtensionProperties>,
) -> vk::Result {
    INSTANCE_EXTENSIONS.enumerate(&(), layer, out)
}

fn enumerate_layers(_: Capacity, out: Enumeration<vk::LayerProperties>) -> vk::Result {
    out.fill([])
}

fn enumerate_physical_devices(
    instance: &Instance,
    _: Capacity,
    out: Enumeration<vk::PhysicalDevice>,
) -> Result<vk::Result> {
    Ok(out.fill(instance.physical_devices()?))
}

/// Each device is a group of one.
fn enumerate_groups(
    instance: &Instance,
    _: Capacity,
    out: Enumeration<vk::PhysicalDeviceGroupProperties>,
) -> Result<vk::Result> {
    Ok(out.fill_with(instance.physical_devices()?, |group, device| {
        group.physical_device_count = 1;
        group.physical_devices = Default::default();
        group.physical_devices[0] = device;
        group.subset_allocation = vk::FALSE;
    }))
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateInstance => create,
        PFN_vkDestroyInstance => destroy,
        PFN_vkEnumerateInstanceExtensionProperties => enumerate_extensions,
        PFN_vkEnumerateInstanceLayerProperties => enumerate_layers,
        PFN_vkEnumeratePhysicalDevices => enumerate_physical_devices,
    }
    core(1, 1) {
        PFN_vkEnumerateInstanceVersion => enumerate_version,
    }
    promoted(1, 1, "VK_KHR_device_group_creation") {
        PFN_vkEnumeratePhysicalDeviceGroups => enumerate_groups,
    }
}
