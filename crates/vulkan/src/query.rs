//! Query pools, and the commands on them.

use std::time::Duration;

use ash::vk::{self, PipelineStageFlags2 as Stages, QueryResultFlags as Flags};
use scoria_gpu::{QueryKind, ResultForm};
use scoria_runtime::upgrade::Upgrade;
use scoria_runtime::{Allocator, Count, In, Object, Out, OutBytes, entry_points, newer};

use crate::buffer::Buffer;
use crate::command::CommandBuffer;
use crate::command::dependency::waits_for;
use crate::device::{Device, destroy};
use crate::error::Result;

const POLL_INTERVAL: Duration = Duration::from_micros(50);

pub struct QueryPool(pub scoria_gpu::QueryPool);

impl Object for QueryPool {
    type Handle = vk::QueryPool;
}

fn create(
    device: &Device,
    info: &In<vk::QueryPoolCreateInfo>,
    allocator: Allocator,
    out: Out<vk::QueryPool>,
) -> Result {
    let kind = match info.query_type {
        vk::QueryType::OCCLUSION => QueryKind::Occlusion,
        // The bits are in the same order.
        vk::QueryType::PIPELINE_STATISTICS => {
            QueryKind::Statistics(info.pipeline_statistics.as_raw())
        }
        vk::QueryType::PRIMITIVES_GENERATED_EXT => QueryKind::Primitives,
        vk::QueryType::MESH_PRIMITIVES_GENERATED_EXT => QueryKind::MeshPrimitives,
        vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT => QueryKind::Streamout,
        vk::QueryType::TIMESTAMP => QueryKind::Timestamp,
        _ => QueryKind::Value,
    };
    let pool = scoria_gpu::QueryPool::new(&device.gpu, kind, info.query_count)?;
    device.create(QueryPool(pool), allocator, out)
}

#[expect(clippy::too_many_arguments, reason = "Vulkan's signature")]
fn get_results(
    device: &Device,
    pool: &QueryPool,
    first: u32,
    count: u32,
    _: Count<usize>,
    mut out: OutBytes,
    stride: u64,
    flags: Flags,
) -> Result<vk::Result> {
    let width = if flags.contains(Flags::TYPE_64) { 8 } else { 4 };
    let mut result = vk::Result::SUCCESS;
    for index in 0..count {
        while flags.contains(Flags::WAIT) && !pool.0.is_available(first + index) {
            device.check_alive()?;
            std::thread::sleep(POLL_INTERVAL);
        }
        let available = pool.0.is_available(first + index);
        let results = pool.0.results(first + index);
        let mut write = |slot: usize, value: u64| {
            let offset = (u64::from(index) * stride) as usize + slot * width;
            out.write(offset, &value.to_le_bytes()[..width]);
        };
        if available || flags.contains(Flags::PARTIAL) {
            // Zero is a valid partial result.
            results
                .iter()
                .enumerate()
                .for_each(|(slot, &value)| write(slot, if available { value } else { 0 }));
        }
        if flags.contains(Flags::WITH_AVAILABILITY) {
            write(results.len(), available.into());
        }
        if !available {
            result = vk::Result::NOT_READY;
        }
    }
    if result == vk::Result::NOT_READY {
        device.check_alive()?;
    }
    Ok(result)
}

fn reset(_: &Device, pool: &QueryPool, first: u32, count: u32) {
    pool.0.reset(first..first + count);
}

fn record_reset(buffer: &mut CommandBuffer, pool: &QueryPool, first: u32, count: u32) {
    buffer.recorder.reset_queries(&pool.0, first..first + count);
}

fn begin(buffer: &mut CommandBuffer, pool: &QueryPool, query: u32, flags: vk::QueryControlFlags) {
    begin_indexed(buffer, pool, query, flags, 0);
}

fn begin_indexed(
    buffer: &mut CommandBuffer,
    pool: &QueryPool,
    query: u32,
    _: vk::QueryControlFlags,
    stream: u32,
) {
    buffer.recorder.begin_query(&pool.0, query, stream);
}

/// With multiview, a query takes one slot for each view. The first gets the total.
fn slots(buffer: &CommandBuffer, query: u32) -> std::ops::Range<u32> {
    query..query + buffer.formats.view_mask.count_ones().max(1)
}

fn end(buffer: &mut CommandBuffer, pool: &QueryPool, query: u32) {
    end_indexed(buffer, pool, query, 0);
}

fn end_indexed(buffer: &mut CommandBuffer, pool: &QueryPool, query: u32, stream: u32) {
    buffer.recorder.end_query(&pool.0, query, stream);
    for empty in slots(buffer, query).skip(1) {
        buffer.recorder.begin_query(&pool.0, empty, 0);
        buffer.recorder.end_query(&pool.0, empty, 0);
    }
}

fn write_timestamp<S: Upgrade<Modern = Stages>>(
    buffer: &mut CommandBuffer,
    stage: S,
    pool: &QueryPool,
    query: u32,
) {
    let waits = waits_for(stage.upgrade());
    for query in slots(buffer, query) {
        buffer.recorder.write_timestamp_query(&pool.0, query, waits);
    }
}

#[expect(clippy::too_many_arguments, reason = "Vulkan's signature")]
fn copy_results(
    buffer: &mut CommandBuffer,
    pool: &QueryPool,
    first: u32,
    count: u32,
    target: &Buffer,
    offset: u64,
    stride: u64,
    flags: Flags,
) {
    record_copy(buffer, pool, first..first + count, (target.va + offset, stride), flags);
}

fn copy_results_to_memory(
    buffer: &mut CommandBuffer,
    pool: &QueryPool,
    first: u32,
    count: u32,
    target: &In<newer::StridedDeviceAddressRangeKHR>,
    _: newer::AddressCommandFlagsKHR,
    flags: Flags,
) {
    record_copy(buffer, pool, first..first + count, (target.address, target.stride), flags);
}

fn record_copy(
    buffer: &mut CommandBuffer,
    pool: &QueryPool,
    queries: std::ops::Range<u32>,
    (address, stride): (u64, u64),
    flags: Flags,
) {
    if flags.contains(Flags::WAIT) {
        buffer.recorder.wait_for_queries(&pool.0, queries.clone());
    }
    let form = ResultForm {
        is_64_bits: flags.contains(Flags::TYPE_64),
        with_partial: flags.contains(Flags::PARTIAL),
        with_availability: flags.contains(Flags::WITH_AVAILABILITY),
    };
    buffer.recorder.copy_query_results(address, stride, &pool.0, queries, form);
}

entry_points! {
    extension("VK_KHR_device_address_commands") {
        PFN_vkCmdCopyQueryPoolResultsToMemoryKHR => copy_results_to_memory,
    }
    extension("VK_EXT_transform_feedback") {
        PFN_vkCmdBeginQueryIndexedEXT => begin_indexed,
        PFN_vkCmdEndQueryIndexedEXT => end_indexed,
    }
    core(1, 0) {
        PFN_vkCmdBeginQuery => begin,
        PFN_vkCmdCopyQueryPoolResults => copy_results,
        PFN_vkCmdEndQuery => end,
        PFN_vkCmdResetQueryPool => record_reset,
        PFN_vkCmdWriteTimestamp => write_timestamp::<vk::PipelineStageFlags>,
        PFN_vkCreateQueryPool => create,
        PFN_vkDestroyQueryPool => destroy::<QueryPool>,
        PFN_vkGetQueryPoolResults => get_results,
    }
    promoted(1, 2, "VK_EXT_host_query_reset") {
        PFN_vkResetQueryPool => reset,
    }
    promoted(1, 3, "VK_KHR_synchronization2") {
        PFN_vkCmdWriteTimestamp2 => write_timestamp::<Stages>,
    }
}
