//! Acceleration structures: the objects, and their copies and queries.
//!
//! One is a range of its buffer, so a replay that gives the buffer its address gives it its own too.

use std::ffi::c_void;

use ash::vk;
use scoria_bvh::{Compatibility, Property};
use scoria_runtime::{Allocator, Count, In, Object, Out, Raw, entry_points, newer};

use crate::buffer::Buffer;
use crate::command::CommandBuffer;
use crate::device::{Device, DeviceState, destroy};
use crate::error::Result;
use crate::query::QueryPool;

pub struct AccelerationStructure {
    /// Null if it was created at an address, which is then the offset.
    buffer: vk::Buffer,
    offset: u64,
    size: u64,
}

impl AccelerationStructure {
    /// The buffer may get its memory after the structure is created, and so is asked each time.
    pub fn va(&self) -> u64 {
        // SAFETY: a command may use a structure only while its buffer lives and is bound, as
        // VUID-vkGetAccelerationStructureDeviceAddressKHR-pInfo-09541 and its like say.
        unsafe { In::new(&self.buffer) }.try_get::<Buffer>().map_or(0, |it| it.va) + self.offset
    }
}

impl Object for AccelerationStructure {
    type Handle = vk::AccelerationStructureKHR;
}

fn create(
    device: &Device,
    info: &In<vk::AccelerationStructureCreateInfoKHR>,
    allocator: Allocator,
    out: Out<vk::AccelerationStructureKHR>,
) -> Result {
    let buffer = info.object::<Buffer>(|info| &info.buffer);
    if info.device_address != 0 && buffer.va != 0 && info.device_address != buffer.va + info.offset
    {
        return Err(vk::Result::ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS.into());
    }
    device.create(
        AccelerationStructure { buffer: info.buffer, offset: info.offset, size: info.size },
        allocator,
        out,
    )
}

fn create2(
    device: &Device,
    info: &In<newer::AccelerationStructureCreateInfo2KHR>,
    allocator: Allocator,
    out: Out<vk::AccelerationStructureKHR>,
) -> Result {
    let (offset, size) = (info.address_range.address, info.address_range.size);
    device.create(
        AccelerationStructure { buffer: vk::Buffer::null(), offset, size },
        allocator,
        out,
    )
}

fn get_address(_: &Device, info: &In<vk::AccelerationStructureDeviceAddressInfoKHR>) -> u64 {
    info.object::<AccelerationStructure>(|info| &info.acceleration_structure).va()
}

/// The second UUID names the build, so no other reads the data.
fn compatibility(device: &DeviceState) -> Compatibility {
    [crate::physical_device::properties::driver_uuid(), device.physical.pipeline_cache_uuid()]
}

fn get_compatibility(
    device: &Device,
    info: &In<vk::AccelerationStructureVersionInfoKHR>,
    out: Out<vk::AccelerationStructureCompatibilityKHR>,
) {
    // SAFETY: VUID-VkAccelerationStructureVersionInfoKHR-pVersionData-parameter.
    let given = unsafe { *info.p_version_data };
    out.write(match given == compatibility(device).as_flattened() {
        true => vk::AccelerationStructureCompatibilityKHR::COMPATIBLE,
        false => vk::AccelerationStructureCompatibilityKHR::INCOMPATIBLE,
    });
}

/// A clone is compacted too.
fn copy(buffer: &mut CommandBuffer, info: &In<vk::CopyAccelerationStructureInfoKHR>) {
    let from = info.object::<AccelerationStructure>(|info| &info.src);
    let to = info.object::<AccelerationStructure>(|info| &info.dst);
    buffer.device.structures.copy(&mut buffer.recorder, to.va(), from.va(), from.size.min(to.size));
}

fn serialize(buffer: &mut CommandBuffer, info: &In<vk::CopyAccelerationStructureToMemoryInfoKHR>) {
    let (from, device) = (info.object::<AccelerationStructure>(|info| &info.src), &buffer.device);
    // SAFETY: a command of the device takes the device's address.
    let to = unsafe { info.dst.device_address };
    device.structures.serialize(
        &mut buffer.recorder,
        [to, from.va()],
        from.size,
        compatibility(device),
    );
}

fn deserialize(
    buffer: &mut CommandBuffer,
    info: &In<vk::CopyMemoryToAccelerationStructureInfoKHR>,
) {
    let to = info.object::<AccelerationStructure>(|info| &info.dst);
    // SAFETY: as above.
    let from = unsafe { info.src.device_address };
    buffer.device.structures.deserialize(&mut buffer.recorder, to.va(), from, to.size);
}

fn write_properties(
    buffer: &mut CommandBuffer,
    _: Count,
    structures: &[In<vk::AccelerationStructureKHR>],
    Raw(kind): Raw<vk::QueryType>,
    pool: &QueryPool,
    first: u32,
) {
    let property = match kind {
        vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_SIZE_KHR => Property::SerializedSize,
        vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_BOTTOM_LEVEL_POINTERS_KHR => {
            Property::Instances
        }
        _ => Property::CopiedSize,
    };
    let values =
        structures.iter().map(|it| property.address_in(it.get::<AccelerationStructure>().va()));
    buffer.recorder.write_value_queries(&pool.0, first, values);
}

/// The extension has commands for the host, which need a feature that is not offered.
fn copy_on_host<Info>(_: &Device, _: Raw<vk::DeferredOperationKHR>, _: &In<Info>) -> vk::Result {
    vk::Result::ERROR_FEATURE_NOT_PRESENT
}

fn write_properties_on_host(
    _: &Device,
    _: u32,
    _: Raw<*const vk::AccelerationStructureKHR>,
    _: Raw<vk::QueryType>,
    _: usize,
    _: Raw<*mut c_void>,
    _: usize,
) -> vk::Result {
    vk::Result::ERROR_FEATURE_NOT_PRESENT
}

entry_points! {
    extension("VK_KHR_device_address_commands") {
        PFN_vkCreateAccelerationStructure2KHR => create2,
    }
    extension("VK_KHR_acceleration_structure") {
        PFN_vkCmdCopyAccelerationStructureKHR => copy,
        PFN_vkCmdCopyAccelerationStructureToMemoryKHR => serialize,
        PFN_vkCmdCopyMemoryToAccelerationStructureKHR => deserialize,
        PFN_vkCmdWriteAccelerationStructuresPropertiesKHR => write_properties,
        PFN_vkCopyAccelerationStructureKHR => copy_on_host::<vk::CopyAccelerationStructureInfoKHR>,
        PFN_vkCopyAccelerationStructureToMemoryKHR
            => copy_on_host::<vk::CopyAccelerationStructureToMemoryInfoKHR>,
        PFN_vkCopyMemoryToAccelerationStructureKHR
            => copy_on_host::<vk::CopyMemoryToAccelerationStructureInfoKHR>,
        PFN_vkCreateAccelerationStructureKHR => create,
        PFN_vkDestroyAccelerationStructureKHR => destroy::<AccelerationStructure>,
        PFN_vkGetAccelerationStructureDeviceAddressKHR => get_address,
        PFN_vkGetDeviceAccelerationStructureCompatibilityKHR => get_compatibility,
        PFN_vkWriteAccelerationStructuresPropertiesKHR => write_properties_on_host,
    }
}
