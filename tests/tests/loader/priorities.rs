//! Queue priorities, which the kernel grants by the process's privileges.

use std::ffi::c_void;

use ash::prelude::VkResult;
use ash::vk::{self, QueueGlobalPriorityKHR as Priority};
use scoria_tests::{Driver, Gpu, Setup, on};

/// Of each queue family.
fn offered(gpu: &Gpu) -> Vec<Vec<Priority>> {
    let mut lists = [vk::QueueFamilyGlobalPriorityPropertiesKHR::default(); 2];
    let mut families =
        lists.each_mut().map(|list| vk::QueueFamilyProperties2::default().push_next(list));
    // SAFETY: there is room for both families.
    unsafe {
        gpu.instance
            .get_physical_device_queue_family_properties2(gpu.physical_device, &mut families)
    };
    lists.iter().map(|list| list.priorities_as_slice().to_vec()).collect()
}

/// Creates a device with a priority for each family, and has a job run on each queue.
fn use_device(gpu: &Gpu, priorities: [Priority; 2], could_ask: bool) -> VkResult<()> {
    /// `VkPhysicalDeviceVulkan14Features`, whose first feature is `globalPriorityQuery`.
    #[repr(C)]
    struct Features(vk::StructureType, *const c_void, [vk::Bool32; 21]);
    let mut features = Features(vk::StructureType::from_raw(55), std::ptr::null(), [0; _]);
    features.2[0] = could_ask.into();
    let mut asked = priorities
        .map(|it| vk::DeviceQueueGlobalPriorityCreateInfoKHR::default().global_priority(it));
    let queue = vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0]);
    let [graphics, compute] = &mut asked;
    let queues = [queue.push_next(graphics), queue.queue_family_index(1).push_next(compute)];
    let mut info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
    info.p_next = (&raw const features).cast();
    // SAFETY: the chain lasts as long as the call, and the device is idle when it is destroyed.
    unsafe {
        let device = gpu.instance.create_device(gpu.physical_device, &info, None)?;
        for queue in [0, 1].map(|family| device.get_device_queue(family, 0)) {
            device.queue_submit(queue, &[vk::SubmitInfo::default()], vk::Fence::null())?;
        }
        device.device_wait_idle()?;
        device.destroy_device(None);
    }
    Ok(())
}

#[test]
fn a_privileged_process_gets_any_priority_for_each_queue() {
    on(&[Setup(Driver::Scoria, &[("SCORIA_SIM", "strict,privileged")])], |gpu| {
        let all = [Priority::LOW, Priority::MEDIUM, Priority::HIGH, Priority::REALTIME];
        assert_eq!(offered(gpu), [all; 2]);
        assert_eq!(use_device(gpu, [Priority::LOW, Priority::REALTIME], true), Ok(()));
        assert_eq!(use_device(gpu, [Priority::HIGH; 2], false), Ok(()));
    });
}

#[test]
fn any_other_process_is_offered_only_what_it_can_have() {
    on(&[Setup(Driver::Scoria, &[("SCORIA_SIM", "strict,unprivileged")])], |gpu| {
        assert_eq!(offered(gpu), [[Priority::LOW, Priority::MEDIUM]; 2]);
        assert_eq!(use_device(gpu, [Priority::MEDIUM, Priority::LOW], true), Ok(()));
        let refused = use_device(gpu, [Priority::LOW, Priority::REALTIME], false);
        assert_eq!(refused, Err(vk::Result::ERROR_NOT_PERMITTED_KHR));
        let could_have_asked = use_device(gpu, [Priority::HIGH, Priority::LOW], true);
        assert_eq!(could_have_asked, Err(vk::Result::ERROR_INITIALIZATION_FAILED));
    });
}
