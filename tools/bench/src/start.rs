//! What a program does before it can record anything.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ash::vk;

use crate::measure::cpu_time;

/// In order. The first includes loading the driver, which the loader unloads with each instance.
pub const STEPS: [&str; 3] = [
    "an instance and its physical devices",
    "extensions, features and properties",
    "a device and its commands",
];

/// The driver's name, and the time of each of [`STEPS`].
pub fn time(loader: &ash::Entry) -> Result<(String, [Duration; 3])> {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let (mut vulkan12, mut vulkan13) = (
        vk::PhysicalDeviceVulkan12Features::default(),
        vk::PhysicalDeviceVulkan13Features::default(),
    );
    let mut features =
        vk::PhysicalDeviceFeatures2::default().push_next(&mut vulkan12).push_next(&mut vulkan13);
    let mut limits = vk::PhysicalDeviceVulkan12Properties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut limits);
    // SAFETY: each structure outlives its call, the device is asked for the features that it has, and each object is
    // destroyed after its last use.
    unsafe {
        let start = cpu_time()?;
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance =
            loader.create_instance(&info, None).context("the loader cannot use the driver")?;
        let devices = instance.enumerate_physical_devices()?;
        ensure!(!devices.is_empty(), "the driver finds no device");
        let found = cpu_time()?;
        instance.enumerate_device_extension_properties(devices[0])?;
        instance.get_physical_device_features2(devices[0], &mut features);
        instance.get_physical_device_properties2(devices[0], &mut properties);
        let queried = cpu_time()?;
        let info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        let device = instance.create_device(devices[0], &info, None)?;
        let end = cpu_time()?;
        device.destroy_device(None);
        instance.destroy_instance(None);
        let name = properties.properties.device_name_as_c_str()?.to_string_lossy().into_owned();
        Ok((name, [found - start, queried - found, end - queried]))
    }
}
