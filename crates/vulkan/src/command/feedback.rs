//! Transform feedback and conditional rendering: commands that let one draw's results steer another.

use ash::vk;
use scoria_gpu::{Draw, Recorder, StreamoutCounters, VertexBuffer};
use scoria_runtime::{Count, In, entry_points, newer};

use super::CommandBuffer;
use crate::buffer::Buffer;

type Target<'a> = In<newer::BindTransformFeedbackBuffer2InfoEXT<'a>>;

fn bind_buffers(
    buffer: &mut CommandBuffer,
    first: u32,
    _: Count,
    targets: &[In<vk::Buffer>],
    offsets: &[u64],
    sizes: &[u64],
) {
    for (index, (target, &offset)) in targets.iter().zip(offsets).enumerate() {
        let target = target.get::<Buffer>();
        let size = target.range(offset, sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE));
        let range = VertexBuffer { va: target.va + offset, size };
        buffer.recorder.bind_streamout_buffer(first as usize + index, range);
    }
}

fn bind_buffers2(buffer: &mut CommandBuffer, first: u32, _: Count, targets: &[Target]) {
    for (binding, target) in (first as usize..).zip(targets) {
        let (va, size) = (target.address_range.address, target.address_range.size);
        buffer.recorder.bind_streamout_buffer(binding, VertexBuffer { va, size });
    }
}

/// The array may be null, and any range empty.
fn counters2(first: u32, kept: &[Target]) -> StreamoutCounters {
    std::array::from_fn(|binding| {
        let range = kept.get(binding.checked_sub(first as usize)?)?.address_range;
        (range.size != 0).then_some(range.address)
    })
}

/// Either array may be null, and so may any handle.
fn counters(first: u32, buffers: &[In<vk::Buffer>], offsets: &[u64]) -> StreamoutCounters {
    std::array::from_fn(|binding| {
        let index = binding.checked_sub(first as usize)?;
        Some(buffers.get(index)?.try_get::<Buffer>()?.va + offsets.get(index).unwrap_or(&0))
    })
}

fn begin(buffer: &mut CommandBuffer, first: u32, _: Count, kept: &[In<vk::Buffer>], at: &[u64]) {
    buffer.recorder.begin_streamout(counters(first, kept, at));
}

fn end(buffer: &mut CommandBuffer, first: u32, _: Count, kept: &[In<vk::Buffer>], at: &[u64]) {
    buffer.recorder.end_streamout(counters(first, kept, at));
}

fn begin2(buffer: &mut CommandBuffer, first: u32, _: Count, kept: &[Target]) {
    buffer.recorder.begin_streamout(counters2(first, kept));
}

fn end2(buffer: &mut CommandBuffer, first: u32, _: Count, kept: &[Target]) {
    buffer.recorder.end_streamout(counters2(first, kept));
}

fn draw_captured2(
    buffer: &mut CommandBuffer,
    instances: u32,
    base_instance: u32,
    counter: &Target,
    skipped_bytes: u32,
    stride: u32,
) {
    let draw = Draw { instances, base_instance, ..Draw::default() };
    draw_by_counter(buffer, draw, counter.address_range.address, skipped_bytes, stride);
}

fn draw_captured(
    buffer: &mut CommandBuffer,
    instances: u32,
    base_instance: u32,
    counter: &Buffer,
    offset: u64,
    skipped_bytes: u32,
    stride: u32,
) {
    let draw = Draw { instances, base_instance, ..Draw::default() };
    draw_by_counter(buffer, draw, counter.va + offset, skipped_bytes, stride);
}

fn draw_by_counter(
    buffer: &mut CommandBuffer,
    draw: Draw,
    counter: u64,
    skipped_bytes: u32,
    stride: u32,
) {
    let indirect = (stride > Recorder::MAX_CAPTURED_STRIDE)
        .then(|| buffer.recorder.count_vertices(&draw, counter, skipped_bytes, stride));
    if !buffer.complete_shaders() {
        return;
    }
    match indirect {
        Some(indirect) => buffer.recorder.draw_indirect(&indirect),
        None => buffer.recorder.draw_captured(&draw, counter, skipped_bytes, stride),
    }
}

fn begin_condition(buffer: &mut CommandBuffer, info: &In<vk::ConditionalRenderingBeginInfoEXT>) {
    let address = info.object::<Buffer>(|info| &info.buffer).va + info.offset;
    let inverted = info.flags.contains(vk::ConditionalRenderingFlagsEXT::INVERTED);
    buffer.recorder.begin_condition(address, inverted);
}

fn begin_condition2(
    buffer: &mut CommandBuffer,
    info: &In<newer::ConditionalRenderingBeginInfo2EXT>,
) {
    let inverted = info.flags.contains(vk::ConditionalRenderingFlagsEXT::INVERTED);
    buffer.recorder.begin_condition(info.address_range.address, inverted);
}

fn end_condition(buffer: &mut CommandBuffer) {
    buffer.recorder.end_condition();
}

entry_points! {
    extension("VK_KHR_device_address_commands") {
        PFN_vkCmdBeginConditionalRendering2EXT => begin_condition2,
        PFN_vkCmdBeginTransformFeedback2EXT => begin2,
        PFN_vkCmdBindTransformFeedbackBuffers2EXT => bind_buffers2,
        PFN_vkCmdDrawIndirectByteCount2EXT => draw_captured2,
        PFN_vkCmdEndTransformFeedback2EXT => end2,
    }
    extension("VK_EXT_transform_feedback") {
        PFN_vkCmdBeginTransformFeedbackEXT => begin,
        PFN_vkCmdBindTransformFeedbackBuffersEXT => bind_buffers,
        PFN_vkCmdDrawIndirectByteCountEXT => draw_captured,
        PFN_vkCmdEndTransformFeedbackEXT => end,
    }
    extension("VK_EXT_conditional_rendering") {
        PFN_vkCmdBeginConditionalRenderingEXT => begin_condition,
        PFN_vkCmdEndConditionalRenderingEXT => end_condition,
    }
}
