//! What the application's callbacks are told of its memory and its addresses.

use std::ffi::c_void;
use std::sync::Mutex;

use ash::vk::{
    self, DeviceAddressBindingTypeEXT as Change, DeviceMemoryReportEventTypeEXT as Event, Handle,
};

use super::{is_radv, memory_type, on_both_checked, open_bare, request};

/// The event, the object, the id, the size and the heap.
type MemoryEvent = (Event, u64, u64, u64, u32);

static MEMORY: Mutex<Vec<MemoryEvent>> = Mutex::new(Vec::new());
/// The change, the object and the address.
static BINDINGS: Mutex<Vec<(Change, u64, u64)>> = Mutex::new(Vec::new());

unsafe extern "system" fn note_memory(
    data: *const vk::DeviceMemoryReportCallbackDataEXT<'_>,
    _: *mut c_void,
) {
    // SAFETY: the driver gives a whole structure.
    let it = unsafe { &*data };
    MEMORY.lock().unwrap().push((
        it.ty,
        it.object_handle,
        it.memory_object_id,
        it.size,
        it.heap_index,
    ));
}

unsafe extern "system" fn note_binding(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: a message of this type has one object, and that structure in its chain.
    let (binding, object) = unsafe {
        (&*(*data).p_next.cast::<vk::DeviceAddressBindingCallbackDataEXT>(), &*(*data).p_objects)
    };
    BINDINGS.lock().unwrap().push((
        binding.binding_type,
        object.object_handle,
        binding.base_address,
    ));
    vk::FALSE
}

#[test]
fn every_allocation_is_reported_when_it_is_made_and_when_it_is_freed() {
    // SAFETY: the memory is never used.
    on_both_checked(|_| unsafe {
        let listener = vk::DeviceDeviceMemoryReportCreateInfoEXT::default()
            .pfn_user_callback(Some(note_memory));
        let feature = vk::PhysicalDeviceDeviceMemoryReportFeaturesEXT {
            p_next: (&raw const listener).cast_mut().cast(),
            ..Default::default()
        }
        .device_memory_report(true);
        let gpu = open_bare(
            &[],
            &[ash::ext::device_memory_report::NAME],
            (&raw const feature).cast(),
            &[],
        );
        let kind = vk::MemoryPropertyFlags::HOST_CACHED;
        let memory = gpu.device.allocate_memory(&request(&gpu, 8192, kind), None).unwrap();
        gpu.device.free_memory(memory, None);
        let own = Vec::from_iter(
            MEMORY.lock().unwrap().iter().copied().filter(|it| it.1 == memory.as_raw()),
        );
        let [(Event::ALLOCATE, _, id, 8192, heap), (Event::FREE, _, freed, ..)] = own[..] else {
            panic!("{own:?}")
        };
        assert_eq!((freed, heap), (id, memory_type(&gpu, kind).1.heap_index));

        gpu.run(|_| {});
        let is_radv = is_radv(&gpu);
        drop(gpu);
        let count = |event| MEMORY.lock().unwrap().iter().filter(|it| it.0 == event).count();
        assert!(is_radv || count(Event::ALLOCATE) > 1, "Scoria reports the memory of commands too");
        assert_eq!(count(Event::ALLOCATE), count(Event::FREE));
    });
}

#[test]
fn a_messenger_learns_the_addresses_of_a_buffer_for_as_long_as_it_has_them() {
    // SAFETY: the memory meets the buffer's needs, and neither is used.
    on_both_checked(|_| unsafe {
        let feature = vk::PhysicalDeviceAddressBindingReportFeaturesEXT::default()
            .report_address_binding(true);
        let gpu = &open_bare(
            &[ash::ext::debug_utils::NAME],
            &[ash::ext::device_address_binding_report::NAME],
            (&raw const feature).cast(),
            &[],
        );
        let api = ash::ext::debug_utils::Instance::new(&gpu.entry, &gpu.instance);
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::INFO)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::DEVICE_ADDRESS_BINDING)
            .pfn_user_callback(Some(note_binding));
        let messenger = api.create_debug_utils_messenger(&info, None).unwrap();
        let info = vk::BufferCreateInfo::default()
            .size(256)
            .usage(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS);
        let buffer = gpu.device.create_buffer(&info, None).unwrap();
        let memory = gpu.allocate(
            gpu.device.get_buffer_memory_requirements(buffer).size(8192),
            Default::default(),
        );
        gpu.device.bind_buffer_memory(buffer, memory, 4096).unwrap();
        let address = gpu
            .device
            .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
        gpu.device.destroy_buffer(buffer, None);
        api.destroy_debug_utils_messenger(messenger, None);
        // RADV keeps the upper bits of an address to itself.
        let low = |address: u64| address << 16;
        let own = Vec::from_iter(
            BINDINGS
                .lock()
                .unwrap()
                .iter()
                .filter(|it| it.1 == buffer.as_raw())
                .map(|it| (it.0, low(it.2))),
        );
        assert_eq!(own, [(Change::BIND, low(address)), (Change::UNBIND, low(address))]);
    });
}
