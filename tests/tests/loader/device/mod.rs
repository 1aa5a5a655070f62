//! What a device offers about its memory, its queues and its faults, and the commands on addresses.

mod address_commands;
mod faults;
mod images;
mod memory;
mod queues;
mod reports;
mod shader_sets;

use std::ffi::{CStr, c_void};

use ash::vk;
use scoria_tests::{Driver, Gpu, Setup, on, on_new_radv_and_scoria};

/// Runs `body` on both drivers, with one more extension and its features.
fn with_extension(name: &CStr, features: vk::StructureType, body: impl FnOnce(&Gpu)) {
    on_new_radv_and_scoria(|_| body(&Gpu::open_extended(&[name], &[features])));
}

/// Runs `body` on the new RADV, and on Scoria with the checker told everything.
fn on_both_checked(body: impl FnOnce(&Gpu)) {
    on(&[Setup(Driver::NewRadv, &[]), Setup(Driver::Scoria, &[("SCORIA_DEBUG", "checks")])], body);
}

pub fn is_radv(gpu: &Gpu) -> bool {
    gpu.properties.device_name_as_c_str().unwrap().to_string_lossy().contains("RADV")
}

/// A device of Vulkan 1.3 with only what is asked for. `chain` is that of its description, and it has a
/// queue of family 0 beside `more_queues`.
pub fn open_bare(
    instance_extensions: &[&CStr],
    extensions: &[&CStr],
    chain: *const c_void,
    more_queues: &[vk::DeviceQueueCreateInfo<'_>],
) -> Gpu {
    let pointers = |names: &[&CStr]| Vec::from_iter(names.iter().map(|name| name.as_ptr()));
    let instance_extensions = pointers(instance_extensions);
    let extensions = pointers(&[extensions, &[ash::khr::buffer_device_address::NAME]].concat());
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
    let info = vk::InstanceCreateInfo::default()
        .application_info(&application)
        .enabled_extension_names(&instance_extensions);
    let queues =
        [&[vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])], more_queues].concat();
    let mut addresses = vk::PhysicalDeviceBufferDeviceAddressFeatures {
        p_next: chain.cast_mut(),
        ..Default::default()
    }
    .buffer_device_address(true);
    let device = vk::DeviceCreateInfo { p_next: (&raw mut addresses).cast(), ..Default::default() };
    let device = device.queue_create_infos(&queues).enabled_extension_names(&extensions);
    // SAFETY: the loader is trusted, and each test gives a valid chain.
    unsafe {
        let entry = ash::Entry::load().unwrap();
        let instance = entry.create_instance(&info, None).unwrap();
        let physical = instance.enumerate_physical_devices().unwrap()[0];
        let device = instance.create_device(physical, &device, None).unwrap();
        Gpu::adopt(entry, instance, physical, device)
    }
}

/// The index of the first memory type with these properties, and the type.
fn memory_type(gpu: &Gpu, properties: vk::MemoryPropertyFlags) -> (u32, vk::MemoryType) {
    // SAFETY: the device is this instance's.
    let all = unsafe { gpu.instance.get_physical_device_memory_properties(gpu.physical_device) };
    let mut types = (0..).zip(all.memory_types_as_slice().iter().copied());
    types.find(|(_, kind)| kind.property_flags.contains(properties)).unwrap()
}

fn request(
    gpu: &Gpu,
    size: u64,
    properties: vk::MemoryPropertyFlags,
) -> vk::MemoryAllocateInfo<'static> {
    vk::MemoryAllocateInfo::default()
        .allocation_size(size)
        .memory_type_index(memory_type(gpu, properties).0)
}
