//! Command pools, which own their command buffers.

use std::collections::HashMap;
use std::mem::MaybeUninit;

use ash::vk;
use scoria_gpu::Family;
use scoria_runtime::{
    Allocator, Count, Exclusive, In, Object, Out, Owned, Raw, entry_points, write_all_or_none,
};

use super::CommandBuffer;
use crate::device::{Device, destroy};
use crate::error::Result;

pub struct CommandPool {
    family: Family,
    allocator: Allocator,
    buffers: HashMap<vk::CommandBuffer, Owned<CommandBuffer>>,
}

impl Object for CommandPool {
    type Handle = vk::CommandPool;
}

// SAFETY: every command that has such a pool as a parameter has it externally synchronised.
unsafe impl Exclusive for CommandPool {}

fn create(
    device: &Device,
    info: &In<vk::CommandPoolCreateInfo>,
    allocator: Allocator,
    out: Out<vk::CommandPool>,
) -> Result {
    let pool = CommandPool {
        family: device.physical.family(info.queue_family_index),
        allocator: allocator.or(device.allocator),
        buffers: HashMap::new(),
    };
    device.create(pool, allocator, out)
}

fn allocate(
    device: &Device,
    info: &In<vk::CommandBufferAllocateInfo>,
    Raw(out): Raw<*mut vk::CommandBuffer>,
) -> Result {
    // SAFETY: the pool is externally synchronised, and the array has this many elements.
    let (pool, out) = unsafe {
        let out = std::slice::from_raw_parts_mut(
            out.cast::<MaybeUninit<_>>(),
            info.command_buffer_count as usize,
        );
        (info.field(|info| &info.command_pool).to_ref::<CommandPool>().into_mut(), out)
    };
    let is_primary = info.level == vk::CommandBufferLevel::PRIMARY;
    let make =
        |_| Owned::new(CommandBuffer::new(&device.state, pool.family, is_primary), pool.allocator);
    let buffers = write_all_or_none(out, make)?;
    pool.buffers.extend(buffers.into_iter().map(|buffer| (buffer.handle(), buffer)));
    Ok(())
}

fn free(_: &Device, pool: &mut CommandPool, _: Count, buffers: &[In<vk::CommandBuffer>]) {
    for buffer in buffers {
        pool.buffers.remove(&**buffer);
    }
}

fn reset(_: &Device, pool: &mut CommandPool, flags: vk::CommandPoolResetFlags) -> vk::Result {
    let release = flags.contains(vk::CommandPoolResetFlags::RELEASE_RESOURCES);
    pool.buffers.values_mut().for_each(|buffer| buffer.reset(release));
    vk::Result::SUCCESS
}

/// A freed command buffer's chunks go straight back to the device, so a pool has none to spare.
fn trim(_: &Device, pool: &mut CommandPool, _: vk::CommandPoolTrimFlags) {
    pool.buffers.shrink_to_fit();
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateCommandPool => create,
        PFN_vkDestroyCommandPool => destroy::<CommandPool>,
        PFN_vkResetCommandPool => reset,
        PFN_vkAllocateCommandBuffers => allocate,
        PFN_vkFreeCommandBuffers => free,
    }
    promoted(1, 1, "VK_KHR_maintenance1") {
        PFN_vkTrimCommandPool => trim,
    }
}
