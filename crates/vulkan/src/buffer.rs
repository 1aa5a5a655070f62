//! Buffers: a size and, once bound, a GPU address.

use ash::vk::{self, BufferCreateFlags as Flags, BufferUsageFlags2KHR as Usage};
use scoria_bvh::STRUCTURE_ALIGNMENT;
use scoria_runtime::{Allocator, Count, In, Object, Out, Ref, Reply, entry_points, newer};
use scoria_surface::SPARSE_BLOCK_BYTES;
use scoria_winsys::{PAGE_SIZE, Placement, Replay};

use crate::addresses::{self, OwnAddresses, Pages, replay_of};
use crate::debug::id_of;
use crate::device::{Device, destroy};
use crate::error::{Error, Result};
use crate::memory::{DeviceMemory, bind_each, report_requirements};
use crate::physical_device::limits::{MAX_ALLOCATION_BYTES, MAX_TOLERATED_BYTES};

/// The widest element that a shader fetches at once. Sizes are padded to it as well, so that a
/// descriptor's range may be rounded up to whole dwords.
const ALIGNMENT: u64 = 16;

const PREPROCESS: Usage = newer::BUFFER_USAGE_2_PREPROCESS_BUFFER_BIT_EXT;

pub struct Buffer {
    pub size: u64,
    /// Zero until the buffer is bound, unless it has addresses of its own.
    pub va: u64,
    /// Its descriptors are not rounded up, so that a checker sees an access just past their range.
    pub has_exact_ranges: bool,
    pub addresses: Option<OwnAddresses>,
    alignment: u64,
}

impl Object for Buffer {
    type Handle = vk::Buffer;
}

impl Buffer {
    /// The size of the range from `offset`, with `VK_WHOLE_SIZE` worked out.
    pub fn range(&self, offset: u64, size: u64) -> u64 {
        if size == vk::WHOLE_SIZE { self.size.saturating_sub(offset) } else { size }
    }

    fn requirements(&self, device: &Device) -> vk::MemoryRequirements {
        requirements(device, self.size, self.alignment)
    }

    /// What a replay needs to give it the same address.
    pub fn opaque_address(&self) -> u64 {
        self.addresses.as_ref().map_or(0, |own| own.range.va())
    }
}

fn alignment(info: &In<vk::BufferCreateInfo>) -> u64 {
    match info.flags {
        flags if flags.contains(Flags::SPARSE_BINDING) => SPARSE_BLOCK_BYTES,
        // Its address may be asked for before it is bound.
        flags if flags.contains(Flags::DEVICE_ADDRESS_CAPTURE_REPLAY) => PAGE_SIZE,
        _ if usage(info).contains(PREPROCESS) => {
            scoria_gpu::GENERATED_ALIGNMENT.max(STRUCTURE_ALIGNMENT)
        }
        _ if usage(info).contains(Usage::ACCELERATION_STRUCTURE_STORAGE) => STRUCTURE_ALIGNMENT,
        _ => ALIGNMENT,
    }
}

fn requirements(device: &Device, size: u64, alignment: u64) -> vk::MemoryRequirements {
    let padded = match alignment {
        SPARSE_BLOCK_BYTES => size.next_multiple_of(alignment),
        // The largest buffer must fit the largest allocation, and is whole dwords already.
        _ => size.next_multiple_of(ALIGNMENT).min(MAX_ALLOCATION_BYTES),
    };
    device.physical.memory_requirements(padded.max(size), alignment)
}

fn usage(info: &In<vk::BufferCreateInfo>) -> Usage {
    let wide = info.find::<vk::BufferUsageFlags2CreateInfoKHR>();
    wide.map_or(Usage::from_raw(info.usage.as_raw().into()), |it| it.usage)
}

fn own_addresses(device: &Device, info: &In<vk::BufferCreateInfo>) -> Result<Option<OwnAddresses>> {
    let captured =
        Flags::DEVICE_ADDRESS_CAPTURE_REPLAY | Flags::DESCRIPTOR_BUFFER_CAPTURE_REPLAY_EXT;
    let replay = match info.find::<vk::BufferOpaqueCaptureAddressCreateInfo>() {
        Some(given) if given.opaque_capture_address != 0 => {
            Replay::At(given.opaque_capture_address)
        }
        _ => replay_of::<u64>(info, info.flags.intersects(captured)),
    };
    let tables = Usage::SAMPLER_DESCRIPTOR_BUFFER_EXT
        | Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT
        | newer::BUFFER_USAGE_2_DESCRIPTOR_HEAP_BIT_EXT;
    let in_window = usage(info).intersects(tables | PREPROCESS);
    let is_sparse = info.flags.contains(Flags::SPARSE_BINDING);
    let size = requirements(device, info.size, alignment(info)).size;
    let pages = match is_sparse {
        true if info.flags.contains(Flags::SPARSE_RESIDENCY) => Pages::Optional,
        true => Pages::Sparse,
        false => Pages::Fixed,
    };
    let alignment = if is_sparse { SPARSE_BLOCK_BYTES } else { ALIGNMENT };
    OwnAddresses::new(device, (size, 1), Placement { alignment, in_window, replay }, pages)
}

fn create(
    device: &Device,
    info: &In<vk::BufferCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Buffer>,
) -> Result {
    if info.size > MAX_TOLERATED_BYTES {
        return Err(Error::too_large("a buffer"));
    }
    let has_exact_ranges = device.has_exact_ranges();
    let addresses = own_addresses(device, info)?;
    let va = addresses.as_ref().map_or(0, |own| own.range.va());
    let buffer =
        Buffer { size: info.size, va, has_exact_ranges, addresses, alignment: alignment(info) };
    device.create_resource((buffer.addresses.clone(), buffer), allocator, out)
}

fn get_requirements(device: &Device, buffer: &Buffer, out: Out<vk::MemoryRequirements>) {
    out.write(buffer.requirements(device));
}

fn get_requirements2(
    device: &Device,
    info: &In<vk::BufferMemoryRequirementsInfo2>,
    out: &mut Reply<vk::MemoryRequirements2>,
) {
    report_requirements(info.object::<Buffer>(|info| &info.buffer).requirements(device), out);
}

fn bind(_: &Device, buffer: Ref<Buffer>, memory: &DeviceMemory, offset: u64) -> Result {
    let Buffer { size, addresses: own, .. } = buffer.get();
    let va =
        addresses::bind((id_of(buffer.handle()), own.as_ref()), 0, memory, offset..offset + size)?;
    // SAFETY: both commands that bind a buffer have it externally synchronised.
    unsafe { buffer.into_mut() }.va = va;
    Ok(())
}

fn bind2(device: &Device, _: Count, infos: &[In<vk::BindBufferMemoryInfo>]) -> Result {
    bind_each(infos, In::<vk::BindBufferMemoryInfo>::find, |info| {
        let (buffer, memory) = (info.field(|info| &info.buffer), info.object(|info| &info.memory));
        bind(device, buffer.to_ref(), memory, info.memory_offset)
    })
}

fn get_requirements_of_info(
    device: &Device,
    info: &In<vk::DeviceBufferMemoryRequirements>,
    out: &mut Reply<vk::MemoryRequirements2>,
) {
    let info = info.create_info().expect("a create info is required");
    report_requirements(requirements(device, info.size, alignment(info)), out);
}

fn get_address(_: &Device, info: &In<vk::BufferDeviceAddressInfo>) -> u64 {
    info.object::<Buffer>(|info| &info.buffer).va
}

fn get_capture_address(_: &Device, info: &In<vk::BufferDeviceAddressInfo>) -> u64 {
    info.object::<Buffer>(|info| &info.buffer).opaque_address()
}

fn get_memory_capture_address(
    _: &Device,
    info: &In<vk::DeviceMemoryOpaqueCaptureAddressInfo>,
) -> u64 {
    info.object::<DeviceMemory>(|info| &info.memory)
        .replayed
        .as_ref()
        .map_or(0, |own| own.range.va())
}

entry_points! {
    promoted(1, 2, "VK_EXT_buffer_device_address") {
        PFN_vkGetBufferDeviceAddress => get_address,
    }
    promoted(1, 3, "VK_KHR_maintenance4") {
        PFN_vkGetDeviceBufferMemoryRequirements => get_requirements_of_info,
    }
    core(1, 0) {
        PFN_vkCreateBuffer => create,
        PFN_vkDestroyBuffer => destroy::<Buffer>,
        PFN_vkBindBufferMemory => bind,
        PFN_vkGetBufferMemoryRequirements => get_requirements,
    }
    promoted(1, 2, "VK_KHR_buffer_device_address") {
        PFN_vkGetBufferDeviceAddress => get_address,
        PFN_vkGetBufferOpaqueCaptureAddress => get_capture_address,
        PFN_vkGetDeviceMemoryOpaqueCaptureAddress => get_memory_capture_address,
    }
    promoted(1, 1, "VK_KHR_bind_memory2") {
        PFN_vkBindBufferMemory2 => bind2,
    }
    promoted(1, 1, "VK_KHR_get_memory_requirements2") {
        PFN_vkGetBufferMemoryRequirements2 => get_requirements2,
    }
}
