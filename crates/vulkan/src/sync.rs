//! Fences. Each is a binary DRM sync object.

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

entry_points! {
    core(1, 0) {
        PFN_vkCreateFence => create_fence,
        PFN_vkDestroyFence => destroy::<Fence>,
        PFN_vkGetFenceStatus => get_fence_status,
        PFN_vkResetFences => reset_fences,
        PFN_vkWaitForFences => wait_for_fences,
    }
}
