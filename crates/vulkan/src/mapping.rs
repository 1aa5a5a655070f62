//! The host's view of device memory.

use std::ffi::c_void;

use ash::vk;
use scoria_runtime::{Count, In, Out, entry_points};

use crate::device::Device;
use crate::error::Result;
use crate::memory::DeviceMemory;

const FAILED: vk::Result = vk::Result::ERROR_MEMORY_MAP_FAILED;

fn map(
    device: &Device,
    memory: &DeviceMemory,
    offset: u64,
    _size: u64,
    _: vk::MemoryMapFlags,
    out: Out<*mut c_void>,
) -> Result {
    let start = match device.may_keep_mappings && memory.host_address.is_none() {
        true => memory
            .placed
            .lock()
            .insert(memory.buffer.map_anew().map_err(|_| FAILED)?)
            .start()
            .as_ptr(),
        false => memory.host_start()?,
    };
    out.write(start.wrapping_add(offset as usize).cast());
    Ok(())
}

fn map2(device: &Device, info: &In<vk::MemoryMapInfoKHR>, out: Out<*mut c_void>) -> Result {
    let memory = info.object::<DeviceMemory>(|info| &info.memory);
    let is_placed = info.flags.contains(vk::MemoryMapFlags::PLACED_EXT);
    let Some(place) = info.find::<vk::MemoryMapPlacedInfoEXT>().filter(|_| is_placed) else {
        return map(device, memory, info.offset, info.size, info.flags, out);
    };
    // SAFETY: the application gives up what is at those addresses, for all of the memory.
    let placed = unsafe { memory.buffer.map_at(place.p_placed_address.expose_provenance()) };
    *memory.placed.lock() = Some(placed.map_err(|_| FAILED)?);
    out.write(place.p_placed_address);
    Ok(())
}

/// The usual mapping is kept until the memory is freed, so that mapping again costs no system call.
fn unmap(_: &Device, memory: &DeviceMemory) {
    memory.placed.lock().take();
}

fn unmap2(_: &Device, info: &In<vk::MemoryUnmapInfoKHR>) -> Result {
    let memory = info.object::<DeviceMemory>(|info| &info.memory);
    let placed = memory.placed.lock().take();
    if info.flags.contains(vk::MemoryUnmapFlagsKHR::RESERVE_EXT) {
        placed.map_or(Ok(()), |mapping| mapping.leave_reserved()).map_err(|_| FAILED)?;
    }
    Ok(())
}

/// Every mappable type is coherent.
fn synchronise_ranges(_: &Device, _: Count, _: &[In<vk::MappedMemoryRange>]) -> vk::Result {
    vk::Result::SUCCESS
}

entry_points! {
    core(1, 0) {
        PFN_vkMapMemory => map,
        PFN_vkUnmapMemory => unmap,
        PFN_vkFlushMappedMemoryRanges => synchronise_ranges,
        PFN_vkInvalidateMappedMemoryRanges => synchronise_ranges,
    }
    promoted(1, 4, "VK_KHR_map_memory2") {
        PFN_vkMapMemory2KHR => map2,
        PFN_vkUnmapMemory2KHR => unmap2,
    }
}
