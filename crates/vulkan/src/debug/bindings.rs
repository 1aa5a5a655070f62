//! Telling the application's messengers which GPU addresses its objects have, by which it can name a fault's.

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kinds,
    DeviceAddressBindingTypeEXT as Change,
};
use parking_lot::Mutex;
use scoria_gpu::{ObjectId, ObjectKind};
use scoria_runtime::In;

use super::Messengers;

type Bound = (ObjectKind, u64, u64);

pub struct Bindings {
    messengers: Arc<Messengers>,
    /// By handle: the kind of object, and the address and the size of each of its parts.
    bound: Mutex<HashMap<u64, Vec<Bound>>>,
}

impl Bindings {
    pub fn new(messengers: &Arc<Messengers>) -> Arc<Bindings> {
        Arc::new(Bindings { messengers: messengers.clone(), bound: Mutex::default() })
    }

    pub fn add(&self, object: ObjectId, va: u64, size: u64) {
        self.bound.lock().entry(object.handle).or_default().push((object.kind, va, size));
        self.send(Change::BIND, object.handle, (object.kind, va, size));
    }

    /// An object of any type is destroyed.
    pub fn remove(&self, handle: u64) {
        let parts = self.bound.lock().remove(&handle);
        parts.into_iter().flatten().for_each(|part| self.send(Change::UNBIND, handle, part));
    }

    fn send(&self, change: Change, object_handle: u64, (kind, va, size): Bound) {
        let object_type = match kind {
            ObjectKind::Memory => vk::ObjectType::DEVICE_MEMORY,
            ObjectKind::Buffer => vk::ObjectType::BUFFER,
            ObjectKind::Image => vk::ObjectType::IMAGE,
            ObjectKind::Pipeline => vk::ObjectType::PIPELINE,
        };
        let objects =
            [vk::DebugUtilsObjectNameInfoEXT { object_type, object_handle, ..Default::default() }];
        let mut binding = vk::DeviceAddressBindingCallbackDataEXT::default()
            .base_address(va)
            .size(size)
            .binding_type(change);
        let data = vk::DebugUtilsMessengerCallbackDataEXT::default()
            .message(if change == Change::BIND {
                c"addresses are bound"
            } else {
                c"addresses are unbound"
            })
            .objects(&objects)
            .push_next(&mut binding);
        // SAFETY: each of its pointers is to something above.
        self.messengers
            .send(Severity::INFO, Kinds::DEVICE_ADDRESS_BINDING, unsafe { In::new(&data) });
    }
}
