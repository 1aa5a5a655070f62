//! Debug messengers. The driver has no messages of its own, but passes on the application's.

use ash::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kinds,
};
use parking_lot::Mutex;
use scoria_runtime::{Allocator, In, Object, Out, Owned, Raw, Ref};

use crate::error::Result;
use crate::instance::Instance;

pub struct Messenger {
    severities: Severity,
    kinds: Kinds,
    callback: vk::PFN_vkDebugUtilsMessengerCallbackEXT,
    user_data: *mut std::ffi::c_void,
}

// SAFETY: Vulkan lets the callback be called, with its data, on any thread.
unsafe impl Sync for Messenger {}

impl Object for Messenger {
    type Handle = vk::DebugUtilsMessengerEXT;
}

/// Those of one instance.
#[derive(Default)]
pub struct Messengers(Mutex<Vec<Ref<Messenger>>>);

pub fn create(
    instance: &Instance,
    info: &In<vk::DebugUtilsMessengerCreateInfoEXT>,
    allocator: Allocator,
    out: Out<vk::DebugUtilsMessengerEXT>,
) -> Result {
    let messenger = Messenger {
        severities: info.message_severity,
        kinds: info.message_type,
        callback: info.pfn_user_callback,
        user_data: info.p_user_data,
    };
    let messenger = Owned::new(messenger, allocator.or(instance.allocator))?;
    instance.messengers.0.lock().push(messenger.to_ref());
    out.write(messenger.into_handle());
    Ok(())
}

pub fn destroy(instance: &Instance, messenger: Option<Owned<Messenger>>, _: Allocator) {
    let gone = messenger.as_ref().map(Owned::to_ref);
    instance.messengers.0.lock().retain(|&other| Some(other) != gone);
}

pub fn submit(
    instance: &Instance,
    Raw(severity): Raw<Severity>,
    Raw(kinds): Raw<Kinds>,
    data: &In<vk::DebugUtilsMessengerCallbackDataEXT>,
) {
    for messenger in instance.messengers.0.lock().iter() {
        let is_wanted =
            messenger.severities.contains(severity) && messenger.kinds.intersects(kinds);
        if let Some(callback) = messenger.callback.filter(|_| is_wanted) {
            // SAFETY: VUID-VkDebugUtilsMessengerCreateInfoEXT-pfnUserCallback-01914. A callback may
            // make no Vulkan call, so it cannot come back for the lock.
            unsafe { callback(severity, kinds, &**data, messenger.user_data) };
        }
    }
}
