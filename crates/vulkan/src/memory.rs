//! Device memory. Each allocation is one kernel buffer.

use std::ffi::c_void;
use std::os::fd::{BorrowedFd, IntoRawFd, RawFd};
use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;
use scoria_gpu::Allocation;
use scoria_hw::pm4::Contents;
use scoria_runtime::{Allocator, In, Object, Out, Owned, Raw, Reply, entry_points, newer};
use scoria_winsys::{
    Buffer, BufferDesc, BufferFlags, Domain, Mapping, PAGE_SIZE, Placement, Replay, placement_of,
};

use crate::addresses::{OwnAddresses, Pages};
use crate::debug::allocations::{Reported, Subject, private_id};
use crate::debug::{Bindings, id_of};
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
    pub host_address: Option<usize>,
    /// While the application has a mapping of its own.
    pub placed: Mutex<Option<Mapping>>,
    /// The device's.
    pub bindings: Option<Arc<Bindings>>,
    _reported: Option<Reported>,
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
            // A checker must take zeros that were asked for as written.
            _ if sharing.intersects(BufferFlags::SHAREABLE | BufferFlags::ZEROED) => {
                Contents::External
            }
            true => Contents::Mapped,
            false => Contents::Private,
        };
        let buffer = new_buffer(device, size, properties, sharing)?;
        Ok(Self::of(device, buffer, contents))
    }

    fn of(device: &Device, buffer: Buffer, contents: Contents) -> Self {
        let buffer = Allocation::new(&device.gpu, buffer, contents);
        let (placed, bindings) = (Mutex::default(), device.bindings.clone());
        Self {
            buffer,
            _charge: None,
            host_address: None,
            placed,
            bindings,
            _reported: None,
            replayed: None,
        }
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

fn allocate_flags(info: &In<vk::MemoryAllocateInfo>) -> vk::MemoryAllocateFlags {
    info.find::<vk::MemoryAllocateFlagsInfo>().map(|it| it.flags).unwrap_or_default()
}

fn replayed_addresses(
    device: &Device,
    info: &In<vk::MemoryAllocateInfo>,
    memory: &DeviceMemory,
) -> Result<Option<OwnAddresses>> {
    let flags = allocate_flags(info);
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

/// Also says whether it is imported.
fn obtain(
    device: &Device,
    info: &In<vk::MemoryAllocateInfo>,
    fd: Option<BorrowedFd>,
) -> Result<(DeviceMemory, bool)> {
    let (size, kind) = (
        info.allocation_size,
        device.physical.memory.memory_types[info.memory_type_index as usize],
    );
    if let Some(fd) = fd {
        let buffer =
            Buffer::import(&device.gpu.winsys, fd, ALIGNMENT, placement(kind.property_flags).1)?;
        if buffer.size() < size {
            tracing::warn!("a dma-buf of {} bytes is too small to import", buffer.size());
            return Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE.into());
        }
        return Ok((DeviceMemory::of(device, buffer, Contents::External), true));
    }
    if size > MAX_TOLERATED_BYTES {
        return Err(Error::too_large("an allocation"));
    }
    let import = info.find::<vk::ImportMemoryHostPointerInfoEXT>();
    if let Some(import) = import.filter(|import| !import.handle_type.is_empty()) {
        return Ok((DeviceMemory::of_host(device, import.p_host_pointer, size)?, true));
    }
    // `hand_over` reports it, by its handle.
    let mut flags = BufferFlags::UNWATCHED;
    flags.set(
        BufferFlags::ZEROED,
        allocate_flags(info).contains(newer::MEMORY_ALLOCATE_ZERO_INITIALIZE_BIT_EXT),
    );
    if info.find::<vk::ExportMemoryAllocateInfo>().is_some_and(|it| !it.handle_types.is_empty()) {
        // Whatever the memory held before is not for the other process to see.
        flags |= BufferFlags::SHAREABLE | BufferFlags::ZEROED;
    }
    let heap = device.physical.memory.memory_heaps[kind.heap_index as usize];
    let limit = if device.keeps_within_heaps { heap.size } else { u64::MAX };
    let charge =
        device.physical.budget.charge(kind.heap_index, size.next_multiple_of(PAGE_SIZE), limit);
    let _charge = Some(charge.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?);
    let memory = DeviceMemory::new(device, size, kind.property_flags, flags)?;
    let replayed = replayed_addresses(device, info, &memory)?;
    Ok((DeviceMemory { _charge, replayed, ..memory }, false))
}

/// `fd` is the descriptor to import, if there is one.
fn hand_over(
    device: &Device,
    info: &In<vk::MemoryAllocateInfo>,
    fd: Option<BorrowedFd>,
    allocator: Allocator,
    out: Out<vk::DeviceMemory>,
) -> Result {
    let heap = device.physical.memory.memory_types[info.memory_type_index as usize].heap_index;
    let (memory, is_imported) = obtain(device, info, fd).inspect_err(|_| {
        device.memory_listeners.iter().for_each(|it| it.fail(info.allocation_size, heap));
    })?;
    let priority = info.find::<vk::MemoryPriorityAllocateInfoEXT>();
    memory.buffer.set_priority(priority.map_or(0.5, |it| it.priority));
    let mut memory = Owned::new(memory, allocator.or(device.allocator))?;
    let (handle, size) = (memory.handle(), memory.buffer.size());
    if let Some(listeners) = &device.memory_listeners {
        let subject = Subject { id: memory.buffer.inode().unwrap_or_else(private_id), size, heap };
        memory._reported = Some(listeners.begin(is_imported, handle, subject));
    }
    if let Some(bindings) = &device.bindings {
        let va = memory.replayed.as_ref().map_or(memory.buffer.va(), |own| own.range.va());
        bindings.add(id_of(handle), va, size);
    }
    out.write(memory.into_handle());
    Ok(())
}

fn allocate(
    device: &Device,
    info: &In<vk::MemoryAllocateInfo>,
    allocator: Allocator,
    out: Out<vk::DeviceMemory>,
) -> Result {
    match info.find::<vk::ImportMemoryFdInfoKHR>().filter(|it| !it.handle_type.is_empty()) {
        Some(import) => {
            import_fd(import.fd, |fd| hand_over(device, info, Some(fd), allocator, out))
        }
        None => hand_over(device, info, None, allocator, out),
    }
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
        .map(|(domain, flags)| (domain, flags - BufferFlags::GPU_UNCACHED))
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
    let fits =
        types.map(|kind| placement(kind.property_flags) == (Domain::Gtt, BufferFlags::CPU_ACCESS));
    out.memory_type_bits = fits.enumerate().map(|(index, fits)| u32::from(fits) << index).sum();
    Ok(())
}

/// No type is allocated lazily.
fn get_commitment(_: &Device, memory: &DeviceMemory, out: Out<u64>) {
    out.write(memory.buffer.size());
}

entry_points! {
    core(1, 0) {
        PFN_vkAllocateMemory => allocate,
        PFN_vkFreeMemory => destroy::<DeviceMemory>,
        PFN_vkGetDeviceMemoryCommitment => get_commitment,
    }
    extension("VK_KHR_external_memory_fd") {
        PFN_vkGetMemoryFdKHR => export,
        PFN_vkGetMemoryFdPropertiesKHR => get_fd_properties,
    }
    extension("VK_EXT_external_memory_host") {
        PFN_vkGetMemoryHostPointerPropertiesEXT => get_host_properties,
    }
}
