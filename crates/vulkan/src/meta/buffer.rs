//! Copies, fills and updates of buffers.

use ash::vk;
use scoria_runtime::newer::{
    AddressCommandFlagsKHR as Hints, DeviceAddressRangeKHR, MemoryMarkerInfoAMD,
};
use scoria_runtime::upgrade::Upgrade;
use scoria_runtime::{Count, In, entry_points};

use crate::buffer::Buffer;
use crate::command::CommandBuffer;
use crate::command::dependency::waits_for;

/// `source` and `destination` are the addresses of the buffers.
pub(super) fn copy(
    commands: &mut CommandBuffer,
    source: u64,
    destination: u64,
    region: &vk::BufferCopy2,
) {
    commands.recorder.copy_buffer(
        destination + region.dst_offset,
        source + region.src_offset,
        region.size,
    );
}

fn fill(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64, size: u64, value: u32) {
    let size = buffer.range(offset, size) & !3;
    commands.recorder.fill_buffer(buffer.va + offset, size, &value.to_ne_bytes());
}

fn fill_memory(commands: &mut CommandBuffer, to: &In<DeviceAddressRangeKHR>, _: Hints, value: u32) {
    commands.recorder.fill_buffer(to.address, to.size & !3, &value.to_ne_bytes());
}

fn update_memory(
    commands: &mut CommandBuffer,
    to: &In<DeviceAddressRangeKHR>,
    _: Hints,
    _: Count<u64>,
    data: &[u8],
) {
    commands.recorder.update_buffer(to.address, data);
}

fn update(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64, _: Count<u64>, data: &[u8]) {
    commands.recorder.update_buffer(buffer.va + offset, data);
}

fn write_marker<S: Upgrade<Modern = vk::PipelineStageFlags2>>(
    commands: &mut CommandBuffer,
    stage: S,
    buffer: &Buffer,
    offset: u64,
    marker: u32,
) {
    commands.recorder.write_as_transfer(waits_for(stage.upgrade()), buffer.va + offset, marker);
}

fn write_marker_to_memory(commands: &mut CommandBuffer, info: &In<MemoryMarkerInfoAMD>) {
    commands.recorder.write_as_transfer(waits_for(info.stage), info.dst_range.address, info.marker);
}

entry_points! {
    extension("VK_KHR_device_address_commands") {
        PFN_vkCmdFillMemoryKHR => fill_memory,
        PFN_vkCmdUpdateMemoryKHR => update_memory,
        PFN_vkCmdWriteMarkerToMemoryAMD => write_marker_to_memory,
    }
    extension("VK_AMD_buffer_marker") {
        PFN_vkCmdWriteBufferMarkerAMD => write_marker::<vk::PipelineStageFlags>,
        PFN_vkCmdWriteBufferMarker2AMD => write_marker::<vk::PipelineStageFlags2>,
    }
    core(1, 0) {
        PFN_vkCmdFillBuffer => fill,
        PFN_vkCmdUpdateBuffer => update,
    }
}
