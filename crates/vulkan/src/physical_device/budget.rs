//! The memory budget: what this process has taken of each heap, and how much more there is.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;

use scoria_winsys::Heaps;

use super::PhysicalDevice;
use super::memory_types;

#[derive(Default)]
pub struct Budget {
    /// Bytes that the application has allocated, by heap index.
    usage: [Arc<AtomicU64>; 3],
}

/// Bytes that count against a heap until this is dropped.
pub struct Charge(Arc<AtomicU64>, u64);

impl Budget {
    /// `None` if the heap's usage would pass `limit`.
    pub fn charge(&self, heap: u32, bytes: u64, limit: u64) -> Option<Charge> {
        let usage = &self.usage[heap as usize];
        let add = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= limit);
        usage.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()?;
        Some(Charge(usage.clone(), bytes))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl PhysicalDevice {
    pub(super) fn report_budget(&self, out: &mut vk::PhysicalDeviceMemoryBudgetPropertiesEXT) {
        // The query cannot fail, so at worst it repeats what was true when the device was found.
        let heaps =
            self.kernel().and_then(|kernel| Heaps::query(kernel).ok()).unwrap_or(self.info.heaps);
        (out.heap_usage, out.heap_budget) = Default::default();
        let heaps = memory_types::heaps(self.info.card.chip, &heaps);
        for (index, (heap, now)) in
            self.memory.memory_heaps_as_slice().iter().zip(heaps).enumerate()
        {
            let usage = self.budget.usage[index].load(Ordering::Relaxed);
            out.heap_usage[index] = usage;
            out.heap_budget[index] =
                (usage + now.size.saturating_sub(now.used)).clamp(1, heap.size);
        }
    }
}
