//! Private data: numbers that the application hangs on any object of a device.

use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use parking_lot::Mutex;

use crate::Object;

/// The values on one object, by slot. They end with the object.
#[derive(Default)]
pub struct PrivateData(Mutex<Vec<(u64, u64)>>);

/// A slot's number is never used again, so a new slot sees nothing of a destroyed one.
pub struct PrivateDataSlot(u64);

impl Object for PrivateDataSlot {
    type Handle = vk::PrivateDataSlot;
}

impl PrivateDataSlot {
    /// `created` counts the slots of the device.
    pub fn new(created: &AtomicU64) -> Self {
        Self(created.fetch_add(1, Ordering::Relaxed))
    }
}

impl PrivateData {
    pub fn get(&self, slot: &PrivateDataSlot) -> u64 {
        self.0.lock().iter().find(|entry| entry.0 == slot.0).map_or(0, |entry| entry.1)
    }

    pub fn set(&self, slot: &PrivateDataSlot, value: u64) {
        let mut values = self.0.lock();
        values.retain(|entry| entry.0 != slot.0);
        values.push((slot.0, value));
    }
}
