//! Device memory. Each allocation is one kernel buffer.

use std::ffi::c_void;
use std::os::fd::{IntoRawFd, RawFd};

use ash::vk;
use scoria_gpu::Allocation;
use scoria_hw::pm4::Contents;
use scoria_runtime::{Allocator, Count, In, Object, Out, Raw, Reply, entry_points};
use scoria_winsys::{Buffer, BufferDesc, BufferFlags, Placement, Replay, placement_of};

use crate::addresses::{OwnAddresses, Pages};
use crate::device::{Device, destroy};
use crate::error::{Error, Result};
use crate::external::{borrow_fd, import_fd};
use crate::physical_device::budget::Charge;
use crate::physical_device::limits::MAX_TOLERATED_BYTES;
use crate::physical_device::memory_types::placement;

/// The largest block of a swizzled image, which may be bound at any allocation's start.
const ALIGNMENT: u64 = 64 << 10;

pub struct DeviceMemory {
    pub buffer: Allocation,
    /// For the application's own allocations.
    _charge: Option<Charge>,
    /// Where the program has the memory, if it is the program's. The kernel does not map that again.
    host_address: Option<usize>,
    /// They show all of it, if it is captured or replayed.
    pub replayed: Option<OwnAddresses>,
}

impl Object for DeviceMemory {
    type Handle = vk::DeviceMemory;
}

/// `sharing` adds to the flags that follow from `properties`.
pub fn new_buffer(
    device: &Device,
    size: u64,
    properties: vk::MemoryPropertyFlags,
    sharing: BufferFlags,
) -> Result<Buffer> {
    let (domain, flags) = placement(properties);
    let desc = BufferDesc { size, alignment: ALIGNMENT, domain, flags: flags | sharing };
    Ok(Buffer::new(&device.gpu.winsys, &desc)?)
}

impl DeviceMemory {
    /// The parameters are those of [`new_buffer`].
    pub fn new(
        device: &Device,
        size: u64,
        properties: vk::MemoryPropertyFlags,
        sharing: BufferFlags,
    ) -> Result<Self> {
        let contents = match properties.contains(vk::MemoryPropertyFlags::HOST_VISIBLE) {
            _ if sharing.contains(BufferFlags::SHAREABLE) => Contents::External,
            true => Contents::Mapped,
            false => Contents::Private,
        };
        let buffer = new_buffer(device, size, properties, sharing)?;
        Ok(Self::of(device, buffer, contents))
    }

    fn of(device: &Device, buffer: Buffer, contents: Contents) -> Self {
        let buffer = Allocation::new(&device.gpu, buffer, contents);
        Self { buffer, _charge: None, host_address: None, replayed: None }
    }

    /// Where the CPU has the memory, until it is freed.
    pub fn host_start(&self) -> Result<*mut u8> {
        Ok(match self.host_address {
            Some(address) => std::ptr::with_exposed_provenance_mut(address),
            None => self.buffer.map().map_err(|_| vk::Result::ERROR_MEMORY_MAP_FAILED)?.as_ptr(),
        })
    }

    fn of_host(device: &Device, start: *mut c_void, size: u64) -> Result<Self> {
        let start = start.expose_provenance();
        // SAFETY: the application keeps these pages for as long as the memory exists.
        let (buffer, _) = unsafe { Buffer::from_host(&device.gpu.winsys, start, size as usize) }?;
        buffer.set_listed(true);
        Ok(Self { host_address: Some(start), ..Self::of(device, buffer, Contents::External) })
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

/// Answers `vkBind*Memory2`, which goes on after a failure and says how each binding went.
pub fn bind_each<'a, Info>(
    infos: &'a [Info],
    status_of: impl Fn(&'a Info) -> Option<&'a In<vk::BindMemoryStatusKHR<'a>>>,
    bind: impl Fn(&'a Info) -> Result,
) -> Result {
    let mut first_failure = Ok(());
    for info in infos {
        let result = bind(info);
        let code = result.map_or_else(|Error(code)| code, |()| vk::Result::SUCCESS);
        status_of(info).inspect(|status| status.report(code));
        first_failure = first_failure.and(result);
    }
    first_failure
}

fn replayed_addresses(
    device: &Device,
    info: &In<vk::MemoryAllocateInfo>,
    memory: &DeviceMemory,
) -> Result<Option<OwnAddresses>> {
    let flags = info.find::<vk::MemoryAllocateFlagsInfo>().map(|it| it.flags).unwrap_or_default();
    let replay = match info.find::<vk::MemoryOpaqueCaptureAddressAllocateInfo>() {
        _ if !flags.contains(vk::MemoryAllocateFlags::DEVICE_ADDRESS_CAPTURE_REPLAY) => {
            Replay::Never
        }
        Some(given) if given.opaque_capture_address != 0 => {
            Replay::At(given.opaque_capture_address)
        }
        _ => Replay::Later,
    };
    let (size, placement) =
        (memory.buffer.size(), Placement { alignment: ALIGNMENT, in_window: false, replay });
    let own = OwnAddresses::new(device, (size, 1), placement, Pages::Fixed)?;
    own.iter().try_for_each(|own| own.range.bind(0..size, &memory.buffer, 0))?;
    Ok(own)
}

fn allocate(
    device: &Device,
    info: &In<vk::MemoryAllocateInfo>,
    allocator: Allocator,
    out: Out<vk::DeviceMemory>,
) -> Result {
    let import = info.find::<vk::ImportMemoryFdInfoKHR>();
    if let Some(import) = import.filter(|import| !import.handle_type.is_empty()) {
        return import_fd(import.fd, |fd| {
            let buffer = Buffer::import(&device.gpu.winsys, fd, ALIGNMENT)?;
            if buffer.size() < info.allocation_size {
                tracing::warn!("a dma-buf of {} bytes is too small to import", buffer.size());
                return Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE.into());
            }
            device.create(DeviceMemory::of(device, buffer, Contents::External), allocator, out)
        });
    }
    if info.allocation_size > MAX_TOLERATED_BYTES {
        return Err(Error::too_large("an allocation"));
    }
    let import = info.find::<vk::ImportMemoryHostPointerInfoEXT>();
    if let Some(import) = import.filter(|import| !import.handle_type.is_empty()) {
        let memory = DeviceMemory::of_host(device, import.p_host_pointer, info.allocation_size)?;
        return device.create(memory, allocator, out);
    }
    let sharing = match info.find::<vk::ExportMemoryAllocateInfo>() {
        // Whatever the memory held before is not for the other process to see.
        Some(export) if !export.handle_types.is_empty() => {
            BufferFlags::SHAREABLE | BufferFlags::ZEROED
        }
        _ => BufferFlags::empty(),
    };
    let kind = device.physical.memory.memory_types[info.memory_type_index as usize];
    let memory = DeviceMemory::new(device, info.allocation_size, kind.property_flags, sharing)?;
    let charge = device.physical.budget.charge(kind.heap_index, memory.buffer.size());
    let replayed = replayed_addresses(device, info, &memory)?;
    device.create(DeviceMemory { _charge: Some(charge), replayed, ..memory }, allocator, out)
}

fn export(_: &Device, info: &In<vk::MemoryGetFdInfoKHR>, out: Out<RawFd>) -> Result {
    out.write(info.object::<DeviceMemory>(|info| &info.memory).buffer.export()?.into_raw_fd());
    Ok(())
}

/// A dma-buf fits the type that it was made as, and the one that promises the CPU nothing.
fn get_fd_properties(
    device: &Device,
    _: Raw<vk::ExternalMemoryHandleTypeFlags>,
    fd: RawFd,
    out: &mut Reply<vk::MemoryFdPropertiesKHR>,
) -> Result {
    let made_as = borrow_fd(fd, |fd| Ok(placement_of(&device.gpu.winsys, fd)?))?;
    let types = device.physical.memory.memory_types_as_slice().iter();
    let fits = types
        .map(|kind| placement(kind.property_flags))
        .map(|placement| placement == made_as || !placement.1.contains(BufferFlags::CPU_ACCESS));
    out.memory_type_bits = fits.enumerate().map(|(index, fits)| u32::from(fits) << index).sum();
    Ok(())
}

/// The program's own pages are cached system memory.
fn get_host_properties(
    device: &Device,
    Raw(kind): Raw<vk::ExternalMemoryHandleTypeFlags>,
    _: Raw<*const c_void>,
    out: &mut Reply<vk::MemoryHostPointerPropertiesEXT>,
) -> Result {
    if kind != vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT {
        return Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE.into());
    }
    let types = device.physical.memory.memory_types_as_slice().iter();
    let fits = types.map(|kind| kind.property_flags.contains(vk::MemoryPropertyFlags::HOST_CACHED));
    out.memory_type_bits = fits.enumerate().map(|(index, fits)| u32::from(fits) << index).sum();
    Ok(())
}

fn map(
    _: &Device,
    memory: &DeviceMemory,
    offset: u64,
    _size: u64,
    _: vk::MemoryMapFlags,
    out: Out<*mut c_void>,
) -> Result {
    let start = memory.host_start()?;
    out.write(start.wrapping_add(offset as usize).cast());
    Ok(())
}

/// The mapping is kept until the memory is freed, so that mapping again costs no system call.
fn unmap(_: &Device, _: &DeviceMemory) {}

fn map2(device: &Device, info: &In<vk::MemoryMapInfoKHR>, out: Out<*mut c_void>) -> Result {
    map(device, info.object(|info| &info.memory), info.offset, info.size, info.flags, out)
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
    extension("VK_KHR_external_memory_fd") {
        PFN_vkGetMemoryFdKHR => export,
        PFN_vkGetMemoryFdPropertiesKHR => get_fd_properties,
    }
    extension("VK_EXT_external_memory_host") {
        PFN_vkGetMemoryHostPointerPropertiesEXT => get_host_properties,
    }
    extension("VK_KHR_map_memory2") {
        PFN_vkMapMemory2KHR => map2,
        PFN_vkUnmapMemory2KHR => unmap2,
    }
}
