//! Barriers and the commands on events.
//!
//! Every barrier is taken as a global one. No image has metadata, so a change of layout or of queue
//! family asks for nothing more.

use ash::vk;
use scoria_runtime::rendering::Dependency;
use scoria_runtime::upgrade::Upgrade;
use scoria_runtime::{Count, In, entry_points};

use super::CommandBuffer;
use crate::event::Event;

type Stages = vk::PipelineStageFlags;

fn dependency(
    [src_stages, dst_stages]: [Stages; 2],
    memory: &[In<vk::MemoryBarrier>],
    buffers: &[In<vk::BufferMemoryBarrier>],
    images: &[In<vk::ImageMemoryBarrier>],
) -> Dependency {
    let (src_access, dst_access) = (memory.iter().map(|b| (b.src_access_mask, b.dst_access_mask)))
        .chain(buffers.iter().map(|b| (b.src_access_mask, b.dst_access_mask)))
        .chain(images.iter().map(|b| (b.src_access_mask, b.dst_access_mask)))
        .reduce(|a, b| (a.0 | b.0, a.1 | b.1))
        .unwrap_or_default();
    Dependency {
        src_stages: src_stages.upgrade(),
        src_access: src_access.upgrade(),
        dst_stages: dst_stages.upgrade(),
        dst_access: dst_access.upgrade(),
    }
}

#[expect(clippy::too_many_arguments, reason = "Vulkan's signature")]
fn pipeline_barrier(
    buffer: &mut CommandBuffer,
    src_stages: Stages,
    dst_stages: Stages,
    _: vk::DependencyFlags,
    _: Count,
    memory: &[In<vk::MemoryBarrier>],
    _: Count,
    buffers: &[In<vk::BufferMemoryBarrier>],
    _: Count,
    images: &[In<vk::ImageMemoryBarrier>],
) {
    buffer.recorder.barrier(&dependency([src_stages, dst_stages], memory, buffers, images));
}

#[expect(clippy::too_many_arguments, reason = "Vulkan's signature")]
fn wait_events(
    buffer: &mut CommandBuffer,
    _: Count,
    events: &[In<vk::Event>],
    src_stages: Stages,
    dst_stages: Stages,
    _: Count,
    memory: &[In<vk::MemoryBarrier>],
    _: Count,
    buffers: &[In<vk::BufferMemoryBarrier>],
    _: Count,
    images: &[In<vk::ImageMemoryBarrier>],
) {
    for event in events {
        buffer.recorder.wait_for(event.get::<Event>().va(), Event::SET);
    }
    // The events have waited for the GPU's stages, which leaves the caches.
    buffer.recorder.barrier(&dependency(
        [src_stages & Stages::HOST, dst_stages],
        memory,
        buffers,
        images,
    ));
}

fn write_event<const STATE: u32>(buffer: &mut CommandBuffer, event: &Event, stages: Stages) {
    buffer.recorder.write_after(stages.upgrade(), event.va(), STATE);
}

entry_points! {
    core(1, 0) {
        PFN_vkCmdPipelineBarrier => pipeline_barrier,
        PFN_vkCmdResetEvent => write_event::<{ Event::RESET }>,
        PFN_vkCmdSetEvent => write_event::<{ Event::SET }>,
        PFN_vkCmdWaitEvents => wait_events,
    }
}
