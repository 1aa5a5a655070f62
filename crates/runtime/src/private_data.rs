//! Private data: the numbers and the name that the application hangs on any object of a device.

use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use parking_lot::Mutex;

use crate::Object;

/// It ends with its object but lies beside it, so any thread may use it while a command changes the
/// object.
#[derive(Default)]
pub struct PrivateData(Mutex<Option<Box<Notes>>>);

#[derive(Default)]
struct Notes {
    /// With the number of each one's slot.
    values: Vec<(u64, u64)>,
    name: Option<String>,
}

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
    /// # Safety
    /// `handle` is that of an object of any kind, which is alive throughout `'a`.
    pub unsafe fn of<'a>(handle: u64) -> &'a PrivateData {
        // SAFETY: our contract is the same.
        unsafe { crate::object::private_data(handle) }
    }

    pub fn get(&self, slot: &PrivateDataSlot) -> u64 {
        let notes = self.0.lock();
        let mut values = notes.iter().flat_map(|notes| &notes.values);
        values.find(|entry| entry.0 == slot.0).map_or(0, |entry| entry.1)
    }

    pub fn set(&self, slot: &PrivateDataSlot, value: u64) {
        let mut notes = self.0.lock();
        let values = &mut notes.get_or_insert_default().values;
        values.retain(|entry| entry.0 != slot.0);
        values.push((slot.0, value));
    }

    pub fn name(&self) -> Option<String> {
        self.0.lock().as_ref()?.name.clone()
    }

    pub fn set_name(&self, name: Option<String>) {
        self.0.lock().get_or_insert_default().name = name;
    }
}
