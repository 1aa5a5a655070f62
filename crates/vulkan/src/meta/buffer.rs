//! Copies, fills and updates of buffers.

use ash::vk;
use scoria_runtime::{Count, entry_points};

use super::transfer::{Destination, Linear, Source, transfer};
use crate::buffer::Buffer;
use crate::command::CommandBuffer;

/// Below this many bytes, DMA has finished before a dispatch would have started.
const SHADER_THRESHOLD: u64 = 4096;
/// What one invocation writes.
const CHUNK: u32 = 16;
/// Offsets within one dispatch have 32 bits.
const MAX_DISPATCH: u64 = 1 << 31;

/// Writes the bulk of a large range with a shader, and returns how many bytes that was.
fn write_bulk(
    commands: &mut CommandBuffer,
    destination: u64,
    size: u64,
    source: impl Fn(u64) -> Source,
) -> u64 {
    let bulk = if size < SHADER_THRESHOLD { 0 } else { size - size % u64::from(CHUNK) };
    for offset in (0..bulk).step_by(MAX_DISPATCH as usize) {
        let chunks = MAX_DISPATCH.min(bulk - offset) as u32 / CHUNK;
        let destination = Destination::memory(Linear::row(destination + offset, CHUNK));
        transfer(commands, source(offset), destination, [chunks, 1, 1]);
    }
    bulk
}

/// `source` and `destination` are the addresses of the buffers.
pub(super) fn copy(
    commands: &mut CommandBuffer,
    source: u64,
    destination: u64,
    region: &vk::BufferCopy2,
) {
    let (from, to) = (source + region.src_offset, destination + region.dst_offset);
    let done = match (from | to) % 4 {
        0 => write_bulk(commands, to, region.size, |offset| {
            Source::memory(Linear::row(from + offset, CHUNK))
        }),
        _ => 0,
    };
    if done < region.size {
        commands.recorder.dma_copy(to + done, from + done, region.size - done);
    }
}

fn fill(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64, size: u64, value: u32) {
    let (address, size) = (buffer.va + offset, buffer.range(offset, size) & !3);
    let done = write_bulk(commands, address, size, |_| Source::constant([value; 4]));
    if done < size {
        commands.recorder.dma_fill(address + done, size - done, value);
    }
}

fn update(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64, _: Count<u64>, data: &[u8]) {
    commands.recorder.dma_update(buffer.va + offset, data);
}

entry_points! {
    core(1, 0) {
        PFN_vkCmdFillBuffer => fill,
        PFN_vkCmdUpdateBuffer => update,
    }
}
