//! Fences and semaphores. Both are DRM sync objects.

use ash::vk;
use scoria_runtime::{Allocator, Count, In, Object, Out, entry_points};
use scoria_winsys::{Deadline, SyncObject, WaitFor};

use crate::device::{Device, destroy};
use crate::error::Result;

pub struct Fence {
    pub sync: SyncObject,
}

impl Object for Fence {
    type Handle = vk::Fence;
}

/// A wait leaves the old fence in the sync object. That is harmless, since Vulkan requires the next
/// signal to be submitted before the next wait, and it replaces the fence.
pub struct Semaphore {
    pub sync: SyncObject,
}

impl Object for Semaphore {
    type Handle = vk::Semaphore;
}

fn create_fence(
    device: &Device,
    info: &In<vk::FenceCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Fence>,
) -> Result {
    let signalled = info.flags.contains(vk::FenceCreateFlags::SIGNALED);
    device.create(Fence { sync: SyncObject::new(&device.gpu.winsys, signalled)? }, allocator, out)
}

fn reset_fences(_: &Device, _: Count, fences: &[In<vk::Fence>]) -> Result {
    Ok(fences.iter().try_for_each(|fence| fence.get::<Fence>().sync.reset())?)
}

fn get_fence_status(device: &Device, fence: &Fence) -> Result<vk::Result> {
    let signalled = device.wait(&[fence.sync.binary()], WaitFor::All, Deadline::NOW)?;
    Ok(if signalled { vk::Result::SUCCESS } else { vk::Result::NOT_READY })
}

fn wait_for_fences(
    device: &Device,
    _: Count,
    fences: &[In<vk::Fence>],
    all: bool,
    timeout: u64,
) -> Result<vk::Result> {
    let points: Vec<_> = fences.iter().map(|fence| fence.get::<Fence>().sync.binary()).collect();
    let until = if all { WaitFor::All } else { WaitFor::Any };
    let signalled = device.wait(&points, until, Deadline::after_nanos(timeout))?;
    Ok(if signalled { vk::Result::SUCCESS } else { vk::Result::TIMEOUT })
}

fn create_semaphore(
    device: &Device,
    _: &In<vk::SemaphoreCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Semaphore>,
) -> Result {
    device.create(Semaphore { sync: SyncObject::new(&device.gpu.winsys, false)? }, allocator, out)
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateFence => create_fence,
        PFN_vkDestroyFence => destroy::<Fence>,
        PFN_vkGetFenceStatus => get_fence_status,
        PFN_vkResetFences => reset_fences,
        PFN_vkWaitForFences => wait_for_fences,
        PFN_vkCreateSemaphore => create_semaphore,
        PFN_vkDestroySemaphore => destroy::<Semaphore>,
    }
}
