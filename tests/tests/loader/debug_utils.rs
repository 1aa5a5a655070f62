//! Debug messengers. The loader has its own, so only a program that does without it meets ours.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};

use ash::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind,
};
use scoria_tests::repository;

/// Adds the message's number to the sum behind `sum`.
unsafe extern "system" fn add(
    _: Severity,
    _: Kind,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    sum: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: both are the pointers that the test passed in.
    unsafe {
        (*sum.cast::<AtomicU32>()).fetch_add((*data).message_id_number as u32, Ordering::Relaxed)
    };
    vk::FALSE
}

#[test]
fn a_messenger_hears_what_it_asked_for_while_it_lives() {
    let sum = AtomicU32::new(0);
    let extensions = [ash::ext::debug_utils::NAME.as_ptr()];
    let wanted = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::ERROR | Severity::WARNING)
        .message_type(Kind::GENERAL)
        .pfn_user_callback(Some(add))
        .user_data((&raw const sum).cast_mut().cast());
    // SAFETY: the export has the signature of `vkGetInstanceProcAddr`. No device is opened.
    unsafe {
        let path = repository().join("target/release/libvulkan_scoria.so");
        let library = libloading::Library::new(path).unwrap();
        let get_instance_proc_addr = *library.get(b"vk_icdGetInstanceProcAddr\0").unwrap();
        let entry = ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr });
        let info = vk::InstanceCreateInfo::default().enabled_extension_names(&extensions);
        let instance = entry.create_instance(&info, None).unwrap();
        let debug = ash::ext::debug_utils::Instance::new(&entry, &instance);
        let send = |severity, kind, number| {
            let data = vk::DebugUtilsMessengerCallbackDataEXT::default().message(c"");
            debug.submit_debug_utils_message(severity, kind, &data.message_id_number(number));
        };
        let messenger = debug.create_debug_utils_messenger(&wanted, None).unwrap();
        send(Severity::WARNING, Kind::GENERAL | Kind::PERFORMANCE, 1);
        send(Severity::INFO, Kind::GENERAL, 2);
        send(Severity::ERROR, Kind::VALIDATION, 4);
        debug.destroy_debug_utils_messenger(messenger, None);
        send(Severity::ERROR, Kind::GENERAL, 8);
        instance.destroy_instance(None);
    }
    assert_eq!(sum.into_inner(), 1);
}
