//! The memory budget: what this process has taken of each heap, and how much more there is.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ash::vk;
use scoria_uapi::Kernel;
use scoria_winsys::Heaps;

use super::PhysicalDevice;
use super::memory_types::free_bytes;

#[derive(Default)]
pub struct Budget {
    /// Bytes that the application has allocated, by heap index.
    usage: [Arc<AtomicU64>; 3],
    /// Kept open once it has been needed, since some programs ask in every frame.
    kernel: OnceLock<Option<Box<dyn Kernel>>>,
}

/// Bytes that count against a heap until this is dropped.
pub struct Charge(Arc<AtomicU64>, u64);

impl Budget {
    pub fn charge(&self, heap: u32, bytes: u64) -> Charge {
        let usage = &self.usage[heap as usize];
        usage.fetch_add(bytes, Ordering::Relaxed);
        Charge(usage.clone(), bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl PhysicalDevice {
    pub(super) fn report_budget(&self, out: &mut vk::PhysicalDeviceMemoryBudgetPropertiesEXT) {
        let kernel = self.budget.kernel.get_or_init(|| self.source.open().ok());
        // The query cannot fail, so at worst it repeats what was true when the device was found.
        let heaps = kernel
            .as_deref()
            .and_then(|kernel| Heaps::query(kernel).ok())
            .unwrap_or(self.info.heaps);
        (out.heap_usage, out.heap_budget) = Default::default();
        for (index, (heap, free)) in
            self.memory.memory_heaps_as_slice().iter().zip(free_bytes(&heaps)).enumerate()
        {
            out.heap_usage[index] = self.budget.usage[index].load(Ordering::Relaxed);
            out.heap_budget[index] = (out.heap_usage[index] + free).clamp(1, heap.size);
        }
    }
}
