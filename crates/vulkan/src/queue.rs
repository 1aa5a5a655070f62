//! Queues.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use parking_lot::Mutex;
use scoria_gpu::{Family, Recorder};
use scoria_runtime::{Count, In, Object, entry_points};
use scoria_winsys::{Context, Deadline, SyncObject, SyncPoint, WaitFor};

use crate::command::CommandBuffer;
use crate::device::DeviceState;
use crate::error::Result;
use crate::sync::{Fence, Semaphore};

/// A timeline whose points are handed out in order.
struct Counter {
    sync: SyncObject,
    last: AtomicU64,
}

impl Counter {
    fn new(device: &DeviceState) -> Result<Counter> {
        Ok(Counter { sync: SyncObject::new(&device.gpu.winsys, false)?, last: AtomicU64::new(0) })
    }

    /// The next point, which is used up only if `signal` succeeds. One caller at a time.
    fn advance(&self, signal: impl FnOnce(SyncPoint) -> Result) -> Result<SyncPoint> {
        let point = self.next();
        signal(point)?;
        self.last.store(point.value, Ordering::Relaxed);
        Ok(point)
    }

    fn next(&self) -> SyncPoint {
        self.sync.point(self.last.load(Ordering::Relaxed) + 1)
    }

    fn last(&self) -> Option<SyncPoint> {
        Some(self.sync.point(self.last.load(Ordering::Relaxed))).filter(|point| point.value != 0)
    }
}

pub struct Queue {
    pub device: Arc<DeviceState>,
    pub family: Family,
    pub flags: vk::DeviceQueueCreateFlags,
    /// Held throughout a command, so that any queue may be used by several threads at once.
    turn: Mutex<()>,
    ring: Mutex<scoria_gpu::Queue>,
    /// Counts the submissions.
    idle: Counter,
    taken: Mutex<Taken>,
}

/// Where waits put the fences that they take out of shared semaphores, until the kernel has their job.
struct Taken {
    /// One for each wait of a job. They are free again whenever no job is held back.
    slots: Vec<SyncObject>,
    /// For the other times, a point for each wait.
    timeline: SyncObject,
    count: u64,
}

impl Taken {
    fn keep(
        &mut self,
        device: &DeviceState,
        from: &SyncObject,
        slot: Option<usize>,
    ) -> Result<SyncPoint> {
        let winsys = &device.gpu.winsys;
        if slot == Some(self.slots.len()) {
            self.slots.push(SyncObject::new(winsys, false)?);
        }
        let to = slot.map_or(self.timeline.point(self.count + 1), |slot| self.slots[slot].binary());
        winsys.transfer(from.binary(), to)?;
        self.count += 1;
        Ok(to)
    }
}

impl Object for Queue {
    type Handle = vk::Queue;
}

impl Queue {
    pub fn new(
        device: &Arc<DeviceState>,
        context: &Arc<Context>,
        family: Family,
        index: u32,
        flags: vk::DeviceQueueCreateFlags,
    ) -> Result<Queue> {
        Ok(Queue {
            ring: Mutex::new(scoria_gpu::Queue::new(&device.gpu, context, family, index)),
            idle: Counter::new(device)?,
            taken: Mutex::new(Taken {
                slots: Vec::new(),
                timeline: SyncObject::new(&device.gpu.winsys, false)?,
                count: 0,
            }),
            device: device.clone(),
            family,
            flags,
            turn: Mutex::default(),
        })
    }

    /// Runs `recorders` after `waits`, then signals `signals`. Any of them may be empty.
    pub fn submit<'a>(
        &self,
        waits: &[SyncPoint],
        recorders: impl Iterator<Item = &'a Recorder>,
        signals: impl IntoIterator<Item = SyncPoint>,
    ) -> Result {
        self.signal_after(signals, |ring, signals| ring.submit(waits, recorders, signals))
    }

    /// Has `submit` give the ring some work, with all that must be signalled after it.
    pub fn signal_after(
        &self,
        signals: impl IntoIterator<Item = SyncPoint>,
        submit: impl FnOnce(&mut scoria_gpu::Queue, &[SyncPoint]) -> Result<(), scoria_winsys::Error>,
    ) -> Result {
        let mut ring = self.ring.lock();
        let submitted = self.idle.advance(|idle| {
            let signals: Vec<_> = signals.into_iter().chain([idle]).collect();
            Ok(submit(&mut ring, &signals)?)
        });
        submitted.map(drop).or_else(|error| self.device.check_alive().and(Err(error)))
    }

    /// Runs a command's submissions. One that fails must leave no trace, so that it can be tried
    /// again. If it has already submitted a job or taken a semaphore's signal, the device is lost.
    pub fn all_or_nothing(&self, submit: impl FnOnce() -> Result) -> Result {
        let _turn = self.turn.lock();
        let progress = || (self.idle.last(), self.taken.lock().count);
        let before = progress();
        submit().map_err(|error| match progress() == before {
            true => error,
            false => self.device.lose("a submission failed half way"),
        })
    }

    /// Submits each batch of a command, and gives the last one the fence's point to signal.
    pub fn submit_batches<B>(
        &self,
        batches: &[B],
        fence: Option<&Fence>,
        submit: impl Fn(&B, Option<SyncPoint>) -> Result,
    ) -> Result {
        let fence = fence.map(Fence::point);
        if batches.is_empty() && fence.is_some() {
            return self.all_or_nothing(|| self.submit(&[], std::iter::empty(), fence));
        }
        let submit = |(index, batch)| submit(batch, fence.filter(|_| index == batches.len() - 1));
        self.all_or_nothing(|| batches.iter().enumerate().try_for_each(submit))
    }

    /// They must be gathered under the queue's lock, so that the next point is their job's.
    pub fn signal_points<'a>(
        &self,
        semaphores: impl Iterator<Item = (&'a Semaphore, u64)>,
    ) -> impl Iterator<Item = SyncPoint> {
        semaphores.map(|(it, value)| it.signal_point(value, Some(self.idle.next())))
    }

    /// Begins a wait on each semaphore, and returns the points that a job must wait for.
    pub fn wait_points<'a>(
        &self,
        semaphores: impl Iterator<Item = (&'a Semaphore, u64)>,
    ) -> Result<Vec<SyncPoint>> {
        let mut free_slots =
            (!self.device.context.holds_jobs()).then_some(0..).into_iter().flatten();
        let points = semaphores.map(|(it, value)| {
            it.wait_point(&self.device, value, |from| {
                self.taken.lock().keep(&self.device, from, free_slots.next())
            })
        });
        points.filter_map(Result::transpose).collect()
    }

    /// Waits until the queue holds no job back from the kernel.
    pub fn wait_until_submitted(&self) -> Result {
        self.idle.last().map_or(Ok(()), |last| self.device.wait_for_submission(last))
    }

    pub fn wait_idle(&self) -> Result {
        self.device.wait(self.idle.last().as_slice(), WaitFor::All, Deadline::NEVER).map(drop)
    }
}

/// `values` has one for each semaphore if any of them is a timeline.
pub fn with_values<'a>(
    semaphores: &'a [In<vk::Semaphore>],
    values: &[u64],
) -> impl Iterator<Item = (&'a Semaphore, u64)> {
    semaphores.iter().map(In::get).zip(values.iter().copied().chain(std::iter::repeat(0)))
}

/// What the two versions of `vkQueueSubmit` say of one batch. Each semaphore comes with its value.
trait Batch {
    fn awaited(&self) -> impl Iterator<Item = (&Semaphore, u64)>;
    fn buffers(&self) -> impl Iterator<Item = &CommandBuffer>;
    fn signalled(&self) -> impl Iterator<Item = (&Semaphore, u64)>;
}

impl Batch for In<vk::SubmitInfo<'_>> {
    fn awaited(&self) -> impl Iterator<Item = (&Semaphore, u64)> {
        let values = self.find::<vk::TimelineSemaphoreSubmitInfo>();
        with_values(self.wait_semaphores(), values.map_or(&[], |values| values.waits()))
    }

    fn buffers(&self) -> impl Iterator<Item = &CommandBuffer> {
        self.command_buffers().iter().map(In::get)
    }

    fn signalled(&self) -> impl Iterator<Item = (&Semaphore, u64)> {
        let values = self.find::<vk::TimelineSemaphoreSubmitInfo>();
        with_values(self.signal_semaphores(), values.map_or(&[], |values| values.signals()))
    }
}

impl Batch for In<vk::SubmitInfo2<'_>> {
    fn awaited(&self) -> impl Iterator<Item = (&Semaphore, u64)> {
        self.waits().iter().map(|wait| (wait.object(|info| &info.semaphore), wait.value))
    }

    fn buffers(&self) -> impl Iterator<Item = &CommandBuffer> {
        self.command_buffers().iter().map(|buffer| buffer.object(|info| &info.command_buffer))
    }

    fn signalled(&self) -> impl Iterator<Item = (&Semaphore, u64)> {
        self.signals().iter().map(|signal| (signal.object(|info| &info.semaphore), signal.value))
    }
}

fn submit<B: Batch>(queue: &Queue, _: Count, batches: &[B], fence: Option<&Fence>) -> Result {
    queue.submit_batches(batches, fence, |batch, fence| {
        let waits = queue.wait_points(batch.awaited())?;
        let signals = queue.signal_points(batch.signalled());
        queue.submit(&waits, batch.buffers().map(|buffer| &buffer.recorder), signals.chain(fence))
    })
}

entry_points! {
    core(1, 0) {
        PFN_vkQueueSubmit => submit::<In<vk::SubmitInfo>>,
        PFN_vkQueueWaitIdle => Queue::wait_idle,
    }
    promoted(1, 3, "VK_KHR_synchronization2") {
        PFN_vkQueueSubmit2 => submit::<In<vk::SubmitInfo2>>,
    }
}
