//! Semaphores. Both kinds are timeline sync objects.
//!
//! A binary semaphore numbers its signals, and a wait is for the last one submitted. So a wait can
//! never be satisfied by an earlier signal, even while the right one is still held back in a queue.

use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use scoria_runtime::{Allocator, In, Object, Out, entry_points};
use scoria_winsys::{Deadline, SyncObject, SyncPoint, WaitFor};

use crate::device::{Device, destroy};
use crate::error::Result;
use crate::queue::wait_points;

/// A timeline whose points are handed out in order.
pub struct Counter {
    sync: SyncObject,
    last: AtomicU64,
}

impl Counter {
    pub fn new(device: &Device) -> Result<Counter> {
        Ok(Counter { sync: SyncObject::new(&device.gpu.winsys, false)?, last: AtomicU64::new(0) })
    }

    pub fn next(&self) -> SyncPoint {
        self.sync.point(self.last.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Undoes [`next`](Self::next), for a point that nothing will signal.
    pub fn take_back(&self) {
        self.last.fetch_sub(1, Ordering::Relaxed);
    }

    pub fn last(&self) -> Option<SyncPoint> {
        self.reached(self.last.load(Ordering::Relaxed))
    }

    /// Every timeline has reached 0 from the start, and to the kernel that point means another thing.
    fn reached(&self, value: u64) -> Option<SyncPoint> {
        (value != 0).then(|| self.sync.point(value))
    }
}

pub struct Semaphore {
    counter: Counter,
    /// The application chooses the points.
    is_timeline: bool,
}

impl Object for Semaphore {
    type Handle = vk::Semaphore;
}

impl Semaphore {
    /// `None` if there is nothing to wait for. A binary semaphore ignores `value`.
    pub fn wait_point(&self, value: u64) -> Option<SyncPoint> {
        if self.is_timeline { self.counter.reached(value) } else { self.counter.last() }
    }

    /// Call it once for each signal. A binary semaphore ignores `value`.
    pub fn signal_point(&self, value: u64) -> SyncPoint {
        if self.is_timeline { self.counter.sync.point(value) } else { self.counter.next() }
    }

    /// Signals from the host.
    pub fn signal(&self, value: u64) -> Result {
        Ok(self.counter.sync.signal(self.signal_point(value).value)?)
    }
}

fn create(
    device: &Device,
    info: &In<vk::SemaphoreCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Semaphore>,
) -> Result {
    let timeline = info
        .find::<vk::SemaphoreTypeCreateInfo>()
        .filter(|kind| kind.semaphore_type == vk::SemaphoreType::TIMELINE);
    let semaphore = Semaphore { counter: Counter::new(device)?, is_timeline: timeline.is_some() };
    if let Some(timeline) = timeline.filter(|timeline| timeline.initial_value != 0) {
        semaphore.signal(timeline.initial_value)?;
    }
    device.create(semaphore, allocator, out)
}

fn get_value(device: &Device, semaphore: &Semaphore, out: Out<u64>) -> Result {
    out.write(semaphore.counter.sync.value()?);
    device.check_alive()
}

fn signal(_: &Device, info: &In<vk::SemaphoreSignalInfo>) -> Result {
    info.object::<Semaphore>(|info| &info.semaphore).signal(info.value)
}

fn wait(device: &Device, info: &In<vk::SemaphoreWaitInfo>, timeout: u64) -> Result<vk::Result> {
    let until =
        if info.flags.contains(vk::SemaphoreWaitFlags::ANY) { WaitFor::Any } else { WaitFor::All };
    let is_met_from_the_start = until == WaitFor::Any && info.values().contains(&0);
    let points = if is_met_from_the_start {
        Vec::new()
    } else {
        wait_points(info.semaphores(), info.values())
    };
    let signalled = device.wait(&points, until, Deadline::after_nanos(timeout))?;
    Ok(if signalled { vk::Result::SUCCESS } else { vk::Result::TIMEOUT })
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateSemaphore => create,
        PFN_vkDestroySemaphore => destroy::<Semaphore>,
    }
    promoted(1, 2, "VK_KHR_timeline_semaphore") {
        PFN_vkGetSemaphoreCounterValue => get_value,
        PFN_vkSignalSemaphore => signal,
        PFN_vkWaitSemaphores => wait,
    }
}
