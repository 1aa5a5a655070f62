//! Fences: binary sync objects that the host waits for.

use std::os::fd::{IntoRawFd, RawFd};

use ash::vk::{self, ExternalFenceHandleTypeFlags as HandleType};
use parking_lot::Mutex;
use scoria_runtime::{Allocator, Count, In, Object, Out, entry_points};
use scoria_winsys::{Deadline, SyncPoint, WaitFor};

use super::payload::Payload;
use crate::device::{Device, destroy};
use crate::error::Result;

pub struct Fence(Mutex<Payload>);

impl Object for Fence {
    type Handle = vk::Fence;
}

impl Fence {
    pub fn point(&self) -> SyncPoint {
        self.0.lock().current().binary()
    }

    fn reset(&self) -> Result {
        let mut payload = self.0.lock();
        payload.temporary = None;
        Ok(payload.permanent.reset()?)
    }
}

fn create_fence(
    device: &Device,
    info: &In<vk::FenceCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Fence>,
) -> Result {
    let signalled = info.flags.contains(vk::FenceCreateFlags::SIGNALED);
    device.create(Fence(Payload::new(device, signalled)?.into()), allocator, out)
}

fn reset_fences(_: &Device, _: Count, fences: &[In<vk::Fence>]) -> Result {
    fences.iter().try_for_each(|fence| fence.get::<Fence>().reset())
}

fn get_fence_status(device: &Device, fence: &Fence) -> Result<vk::Result> {
    let signalled = device.wait(&[fence.point()], WaitFor::All, Deadline::NOW)?;
    Ok(if signalled { vk::Result::SUCCESS } else { vk::Result::NOT_READY })
}

fn wait_for_fences(
    device: &Device,
    _: Count,
    fences: &[In<vk::Fence>],
    all: bool,
    timeout: u64,
) -> Result<vk::Result> {
    let points: Vec<_> = fences.iter().map(|fence| fence.get::<Fence>().point()).collect();
    let until = if all { WaitFor::All } else { WaitFor::Any };
    let signalled = device.wait(&points, until, Deadline::after_nanos(timeout))?;
    Ok(if signalled { vk::Result::SUCCESS } else { vk::Result::TIMEOUT })
}

fn import(device: &Device, info: &In<vk::ImportFenceFdInfoKHR>) -> Result {
    let is_temporary = info.flags.contains(vk::FenceImportFlags::TEMPORARY);
    let fence = info.object::<Fence>(|info| &info.fence);
    fence.0.lock().import(device, info.fd, info.handle_type == HandleType::SYNC_FD, is_temporary)
}

fn export(device: &Device, info: &In<vk::FenceGetFdInfoKHR>, out: Out<RawFd>) -> Result {
    let fence = info.object::<Fence>(|info| &info.fence);
    let fd = fence.0.lock().export(device, info.handle_type == HandleType::SYNC_FD)?;
    out.write(fd.into_raw_fd());
    Ok(())
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateFence => create_fence,
        PFN_vkDestroyFence => destroy::<Fence>,
        PFN_vkGetFenceStatus => get_fence_status,
        PFN_vkResetFences => reset_fences,
        PFN_vkWaitForFences => wait_for_fences,
    }
    extension("VK_KHR_external_fence_fd") {
        PFN_vkImportFenceFdKHR => import,
        PFN_vkGetFenceFdKHR => export,
    }
}
