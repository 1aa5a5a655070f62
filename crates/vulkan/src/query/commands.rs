//! The commands that reset, begin and end queries.

use ash::vk::{self, PipelineStageFlags2 as Stages};
use scoria_cmd::{Counters, Flush, STATISTICS_BYTES};
use scoria_runtime::entry_points;
use scoria_runtime::upgrade::Upgrade;

use super::{DATA, Kind, QueryPool, copy, occlusion_span};
use crate::command::CommandBuffer;

fn reset(buffer: &mut CommandBuffer, pool: &QueryPool, first: u32, count: u32) {
    // Commands on one query are ordered with no barrier, and those before may still be writing.
    buffer.recorder.wait_for_end_of_pipe();
    buffer.recorder.dma_fill(pool.va(first), pool.va(first + count) - pool.va(first), 0);
    buffer.recorder.flush(Flush::WAIT_DMA);
}

fn begin(buffer: &mut CommandBuffer, pool: &QueryPool, query: u32, _: vk::QueryControlFlags) {
    let recorder = &mut buffer.recorder;
    if let Kind::Statistics { selected } = pool.kind {
        recorder.run_counters(Counters::STATISTICS, true);
        recorder.sample_statistics(selected, pool.va(query) + DATA);
    } else {
        recorder.run_counters(Counters::OCCLUSION, true);
        recorder.sample_occlusion(pool.va(query) + occlusion_span(0)[0]);
    }
}

fn end_one(buffer: &mut CommandBuffer, pool: &QueryPool, query: u32) {
    let recorder = &mut buffer.recorder;
    if let Kind::Statistics { selected } = pool.kind {
        recorder.sample_statistics(selected, pool.va(query) + DATA + STATISTICS_BYTES);
        recorder.run_counters(Counters::STATISTICS, false);
    } else {
        recorder.sample_occlusion(pool.va(query) + occlusion_span(0)[1]);
        recorder.run_counters(Counters::OCCLUSION, false);
    }
    recorder.write_after(Stages::BOTTOM_OF_PIPE, pool.va(query), 1);
}

/// With multiview, a query takes one slot for each view. The first gets the total.
fn slots(buffer: &CommandBuffer, query: u32) -> std::ops::Range<u32> {
    query..query + buffer.formats.view_mask.count_ones().max(1)
}

fn end(buffer: &mut CommandBuffer, pool: &QueryPool, query: u32) {
    end_one(buffer, pool, query);
    for empty in slots(buffer, query).skip(1) {
        begin(buffer, pool, empty, vk::QueryControlFlags::empty());
        end_one(buffer, pool, empty);
    }
}

fn write_timestamp<S: Upgrade<Modern = Stages>>(
    buffer: &mut CommandBuffer,
    stage: S,
    pool: &QueryPool,
    query: u32,
) {
    for query in slots(buffer, query) {
        buffer.recorder.write_timestamp(stage.upgrade(), pool.va(query) + DATA);
        buffer.recorder.write_after(stage.upgrade(), pool.va(query), 1);
    }
}

entry_points! {
    core(1, 0) {
        PFN_vkCmdBeginQuery => begin,
        PFN_vkCmdCopyQueryPoolResults => copy::copy_results,
        PFN_vkCmdEndQuery => end,
        PFN_vkCmdResetQueryPool => reset,
        PFN_vkCmdWriteTimestamp => write_timestamp::<vk::PipelineStageFlags>,
    }
    promoted(1, 3, "VK_KHR_synchronization2") {
        PFN_vkCmdWriteTimestamp2 => write_timestamp::<Stages>,
    }
}
