//! Debug messengers. They get the application's own messages, and the driver's reasons for refusing
//! a shader.

use std::ffi::CString;

use ash::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kinds,
};
use parking_lot::Mutex;
use scoria_host::settings::notify;
use scoria_runtime::{Allocator, In, Object, Out, Owned, Raw};

use crate::error::Result;
use crate::instance::Instance;

pub struct Messenger;

struct Listener {
    severities: Severity,
    kinds: Kinds,
    callback: vk::PFN_vkDebugUtilsMessengerCallbackEXT,
    user_data: *mut std::ffi::c_void,
}

// SAFETY: Vulkan lets the callback be called, with its data, on any thread.
unsafe impl Send for Listener {}

impl Object for Messenger {
    type Handle = vk::DebugUtilsMessengerEXT;
}

/// Those of one instance.
#[derive(Default)]
pub struct Messengers(Mutex<Vec<(vk::DebugUtilsMessengerEXT, Listener)>>);

impl Messengers {
    pub(super) fn send(
        &self,
        severity: Severity,
        kinds: Kinds,
        data: &In<vk::DebugUtilsMessengerCallbackDataEXT>,
    ) {
        for (_, listener) in self.0.lock().iter() {
            let is_wanted =
                listener.severities.contains(severity) && listener.kinds.intersects(kinds);
            if let Some(callback) = listener.callback.filter(|_| is_wanted) {
                // SAFETY: VUID-VkDebugUtilsMessengerCreateInfoEXT-pfnUserCallback-01914, until `destroy`
                // gets the lock. A callback may make no Vulkan call, so it cannot come back for that.
                unsafe { callback(severity, kinds, &**data, listener.user_data) };
            }
        }
    }

    /// Tells the user, on standard error, and the application.
    pub fn report_error(&self, id: &std::ffi::CStr, message: &str) {
        // A message may quote a module's names.
        let line = message.replace(char::is_control, " ");
        notify(&line);
        let line = CString::new(line).expect("a zero is a control character");
        let data =
            vk::DebugUtilsMessengerCallbackDataEXT::default().message_id_name(id).message(&line);
        // SAFETY: its only pointers are those two strings.
        self.send(Severity::ERROR, Kinds::GENERAL, unsafe { In::new(&data) });
    }
}

pub fn create(
    instance: &Instance,
    info: &In<vk::DebugUtilsMessengerCreateInfoEXT>,
    allocator: Allocator,
    out: Out<vk::DebugUtilsMessengerEXT>,
) -> Result {
    let listener = Listener {
        severities: info.message_severity,
        kinds: info.message_type,
        callback: info.pfn_user_callback,
        user_data: info.p_user_data,
    };
    let messenger = Owned::new(Messenger, allocator.or(instance.allocator))?;
    instance.messengers.0.lock().push((messenger.handle(), listener));
    out.write(messenger.into_handle());
    Ok(())
}

pub fn destroy(instance: &Instance, messenger: Option<Owned<Messenger>>, _: Allocator) {
    let gone = messenger.as_ref().map(Owned::handle);
    instance.messengers.0.lock().retain(|&(other, _)| Some(other) != gone);
}

pub fn submit(
    instance: &Instance,
    Raw(severity): Raw<Severity>,
    Raw(kinds): Raw<Kinds>,
    data: &In<vk::DebugUtilsMessengerCallbackDataEXT>,
) {
    instance.messengers.send(severity, kinds, data);
}
