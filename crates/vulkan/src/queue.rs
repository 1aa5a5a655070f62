//! Queues.

use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;
use scoria_cmd::{Family, Recorder};
use scoria_runtime::{Count, In, Object, Ref, entry_points};
use scoria_winsys::{Context, Deadline, SyncObject, SyncPoint, WaitFor};

use crate::command::CommandBuffer;
use crate::device::Device;
use crate::error::Result;
use crate::settings::DebugFlags;
use crate::sync::{Fence, Semaphore};

pub struct Queue {
    pub device: Ref<Device>,
    pub family: Family,
    ring: Mutex<scoria_cmd::Queue>,
    /// Signalled by the last submission.
    idle: SyncObject,
}

impl Object for Queue {
    type Handle = vk::Queue;
}

impl Queue {
    pub fn new(device: Ref<Device>, context: &Arc<Context>, family: Family) -> Result<Queue> {
        let dump = device.physical.debug.contains(DebugFlags::PM4);
        Ok(Queue {
            ring: Mutex::new(scoria_cmd::Queue::new(&device.gpu, context, family, dump)),
            idle: SyncObject::new(&device.gpu.winsys, true)?,
            device,
            family,
        })
    }

    /// Runs `recorders` after `waits`, then signals `signals`. Any of them may be empty.
    pub fn submit<'a>(
        &self,
        waits: &[SyncPoint],
        recorders: impl Iterator<Item = &'a Recorder>,
        signals: impl IntoIterator<Item = SyncPoint>,
    ) -> Result {
        let signals: Vec<_> = signals.into_iter().chain([self.idle.binary()]).collect();
        let submitted = self.ring.lock().submit(waits, recorders, &signals);
        submitted.or_else(|error| self.device.check_alive().and(Err(error.into())))
    }

    pub fn wait_idle(&self) -> Result {
        self.device.wait(&[self.idle.binary()], WaitFor::All, Deadline::NEVER).map(drop)
    }
}

pub fn semaphore_points(semaphores: &[In<vk::Semaphore>]) -> impl Iterator<Item = SyncPoint> {
    semaphores.iter().map(|semaphore| semaphore.get::<Semaphore>().sync.binary())
}

fn submit(
    queue: &Queue,
    _: Count,
    batches: &[In<vk::SubmitInfo>],
    fence: Option<&Fence>,
) -> Result {
    let fence = fence.map(|fence| fence.sync.binary());
    if batches.is_empty() && fence.is_some() {
        return queue.submit(&[], std::iter::empty(), fence);
    }
    for (index, batch) in batches.iter().enumerate() {
        let waits: Vec<_> = semaphore_points(batch.wait_semaphores()).collect();
        let buffers: Vec<Ref<CommandBuffer>> =
            batch.command_buffers().iter().map(In::get).collect();
        let fence = fence.filter(|_| index == batches.len() - 1);
        let signals = semaphore_points(batch.signal_semaphores()).chain(fence);
        queue.submit(&waits, buffers.iter().map(|buffer| &buffer.recorder), signals)?;
    }
    Ok(())
}

/// No queue family has the sparse-binding bit, so no valid call reaches this.
fn bind_sparse(_: &Queue, _: Count, _: &[In<vk::BindSparseInfo>], _: Option<&Fence>) -> vk::Result {
    vk::Result::ERROR_FEATURE_NOT_PRESENT
}

entry_points! {
    core(1, 0) {
        PFN_vkQueueBindSparse => bind_sparse,
        PFN_vkQueueSubmit => submit,
        PFN_vkQueueWaitIdle => Queue::wait_idle,
    }
}
