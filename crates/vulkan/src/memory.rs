//! Device memory. Each allocation is one kernel buffer.

use std::ffi::c_void;

use ash::vk;
use scoria_runtime::{Allocator, Count, In, Object, Out, Reply, entry_points};
use scoria_winsys::BufferDesc;

use crate::device::{Device, destroy};
use crate::error::Result;
use crate::physical_device::budget::Charge;
use crate::physical_device::memory_types::placement;
use crate::physical_device::properties::MAX_ALLOCATION_BYTES;

/// The largest block of a swizzled image, which may be bound at any allocation's start.
const ALIGNMENT: u64 = 64 << 10;

pub struct DeviceMemory {
    pub buffer: scoria_winsys::Buffer,
    /// For the application's own allocations.
    _charge: Option<Charge>,
}

impl Object for DeviceMemory {
    type Handle = vk::DeviceMemory;
}

impl DeviceMemory {
    pub fn new(device: &Device, size: u64, properties: vk::MemoryPropertyFlags) -> Result<Self> {
        let (domain, flags) = placement(properties);
        let desc = BufferDesc { size, alignment: ALIGNMENT, domain, flags };
        Ok(Self { buffer: scoria_winsys::Buffer::new(&device.gpu.winsys, &desc)?, _charge: None })
    }

    pub fn va(&self) -> u64 {
        self.buffer.va()
    }
}

/// Answers `vkGet*MemoryRequirements2`. No resource gains from an allocation of its own.
pub fn report_requirements(
    requirements: vk::MemoryRequirements,
    out: &mut Reply<vk::MemoryRequirements2>,
) {
    out.memory_requirements = requirements;
    if let Some(dedicated) = out.find::<vk::MemoryDedicatedRequirements>() {
        dedicated.prefers_dedicated_allocation = vk::FALSE;
        dedicated.requires_dedicated_allocation = vk::FALSE;
    }
}

fn allocate(
    device: &Device,
    info: &In<vk::MemoryAllocateInfo>,
    allocator: Allocator,
    out: Out<vk::DeviceMemory>,
) -> Result {
    if info.allocation_size > MAX_ALLOCATION_BYTES {
        return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into());
    }
    let memory_type = device.physical.memory.memory_types[info.memory_type_index as usize];
    let memory = DeviceMemory::new(device, info.allocation_size, memory_type.property_flags)?;
    let charge = device.physical.budget.charge(memory_type.heap_index, memory.buffer.size());
    device.create(DeviceMemory { _charge: Some(charge), ..memory }, allocator, out)
}

fn map(
    _: &Device,
    memory: &DeviceMemory,
    offset: u64,
    _size: u64,
    _: vk::MemoryMapFlags,
    out: Out<*mut c_void>,
) -> Result {
    let start = memory.buffer.map().map_err(|_| vk::Result::ERROR_MEMORY_MAP_FAILED)?;
    out.write(start.as_ptr().wrapping_add(offset as usize).cast());
    Ok(())
}

/// The mapping is kept until the memory is freed, so that mapping again costs no system call.
fn unmap(_: &Device, _: &DeviceMemory) {}

fn map2(device: &Device, info: &In<vk::MemoryMapInfoKHR>, out: Out<*mut c_void>) -> Result {
    map(device, &info.object(|info| &info.memory), info.offset, info.size, info.flags, out)
}

fn unmap2(_: &Device, _: &In<vk::MemoryUnmapInfoKHR>) -> vk::Result {
    vk::Result::SUCCESS
}

/// Every mappable type is coherent.
fn synchronise_ranges(_: &Device, _: Count, _: &[In<vk::MappedMemoryRange>]) -> vk::Result {
    vk::Result::SUCCESS
}

/// No type is allocated lazily.
fn get_commitment(_: &Device, memory: &DeviceMemory, out: Out<u64>) {
    out.write(memory.buffer.size());
}

entry_points! {
    core(1, 0) {
        PFN_vkAllocateMemory => allocate,
        PFN_vkFreeMemory => destroy::<DeviceMemory>,
        PFN_vkMapMemory => map,
        PFN_vkUnmapMemory => unmap,
        PFN_vkFlushMappedMemoryRanges => synchronise_ranges,
        PFN_vkInvalidateMappedMemoryRanges => synchronise_ranges,
        PFN_vkGetDeviceMemoryCommitment => get_commitment,
    }
    extension("VK_KHR_map_memory2") {
        PFN_vkMapMemory2KHR => map2,
        PFN_vkUnmapMemory2KHR => unmap2,
    }
}
