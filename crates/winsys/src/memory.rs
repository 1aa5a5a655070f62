//! The kernel's buffer objects and their CPU mappings. The GPU reaches one through an
//! [`AddressRange`](crate::AddressRange).

use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use scoria_uapi::{Errno, Union, amdgpu};

use crate::{Error, Mapping, PAGE_SIZE, Winsys, share};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// The card's memory, or system memory when that is full.
    Vram,
    /// System memory.
    Gtt,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct BufferFlags: u32 {
        /// The buffer can be mapped.
        const CPU_ACCESS = 1;
        /// For [`Domain::Gtt`]: the CPU does not cache it, so reading it is slow, and the GPU need
        /// not snoop.
        const WRITE_COMBINED = 1 << 1;
        /// The address lies in the window of [`crate::ADDRESS32_HIGH`].
        const ADDRESS32 = 1 << 2;
        /// A write by the GPU faults.
        const GPU_READ_ONLY = 1 << 3;
        /// For [`Domain::Vram`]: it starts as zeros, which system memory always does.
        const ZEROED = 1 << 4;
        /// The GPU does not cache it, so that it and the CPU can poll each other's writes.
        const GPU_UNCACHED = 1 << 5;
        /// It can be exported.
        const SHAREABLE = 1 << 6;
        /// With `SHAREABLE`: a job that lists it first waits for what other processes have queued
        /// on it. This is how window systems fence their buffers.
        const IMPLICIT_SYNC = 1 << 7;
        /// The [watcher](Winsys::watch_memory) is not shown it.
        const UNWATCHED = 1 << 8;
    }
}

impl BufferFlags {
    fn page_flags(self) -> u32 {
        let mut flags = amdgpu::VM_PAGE_READABLE | amdgpu::VM_PAGE_EXECUTABLE;
        if !self.contains(BufferFlags::GPU_READ_ONLY) {
            flags |= amdgpu::VM_PAGE_WRITEABLE;
        }
        if self.contains(BufferFlags::GPU_UNCACHED) {
            flags |= amdgpu::VM_MTYPE_UC;
        }
        flags
    }
}

#[derive(Clone, Copy, Debug)]
pub struct BufferDesc {
    /// In bytes; rounded up to whole pages.
    pub size: u64,
    /// Of the GPU address, a power of two; at least a page is given.
    pub alignment: u64,
    pub domain: Domain,
    pub flags: BufferFlags,
}

impl BufferDesc {
    fn gem_request(&self) -> amdgpu::GemCreate {
        let when = |flag, bits| if self.flags.contains(flag) { bits } else { 0 };
        let unless = |flag, bits| if self.flags.contains(flag) { 0 } else { bits };
        let cpu_access = match self.flags.contains(BufferFlags::CPU_ACCESS) {
            true => amdgpu::GEM_CREATE_CPU_ACCESS_REQUIRED,
            false => amdgpu::GEM_CREATE_NO_CPU_ACCESS,
        };
        // An integrated chip's display engine reads a buffer that has spilled out of the carve-out only
        // if it is write-combined (`amdgpu_display_supported_domains`).
        let may_be_displayed =
            self.domain == Domain::Vram && self.flags.contains(BufferFlags::SHAREABLE);
        let spill = if may_be_displayed { amdgpu::GEM_CREATE_CPU_GTT_USWC } else { 0 };
        amdgpu::GemCreate {
            bo_size: self.size,
            alignment: self.alignment,
            domains: match self.domain {
                // With both domains allowed, a full card slows a program down instead of failing it.
                Domain::Vram => amdgpu::GEM_DOMAIN_VRAM | amdgpu::GEM_DOMAIN_GTT,
                Domain::Gtt => amdgpu::GEM_DOMAIN_GTT,
            },
            domain_flags: unless(BufferFlags::SHAREABLE, amdgpu::GEM_CREATE_VM_ALWAYS_VALID)
                | unless(BufferFlags::IMPLICIT_SYNC, amdgpu::GEM_CREATE_EXPLICIT_SYNC)
                | cpu_access
                | spill
                | when(BufferFlags::WRITE_COMBINED, amdgpu::GEM_CREATE_CPU_GTT_USWC)
                | when(BufferFlags::ZEROED, amdgpu::GEM_CREATE_VRAM_CLEARED),
        }
    }
}

/// Memory with no GPU address of its own. Dropping it while a job uses it is the caller's fault, but
/// the kernel keeps the pages until that job ends.
#[derive(Debug)]
pub struct Memory {
    winsys: Arc<Winsys>,
    /// Zero once it is closed.
    pub(crate) handle: u32,
    pub(crate) is_shared: bool,
    /// What the page table lets the GPU do with it.
    pub(crate) page_flags: u32,
    size: u64,
    mapping: OnceLock<Mapping>,
    _watched: Option<Box<dyn std::fmt::Debug + Send + Sync>>,
}

impl Memory {
    fn shared(winsys: &Arc<Winsys>, handle: u32, size: u64) -> Memory {
        let (winsys, page_flags) = (winsys.clone(), BufferFlags::empty().page_flags());
        Memory {
            winsys,
            handle,
            is_shared: true,
            page_flags,
            size,
            mapping: OnceLock::new(),
            _watched: None,
        }
    }

    pub fn new(winsys: &Arc<Winsys>, desc: &BufferDesc) -> Result<Memory, Error> {
        let size =
            desc.size.max(1).checked_next_multiple_of(PAGE_SIZE).ok_or(Error::OutOfDeviceMemory)?;
        let alignment = desc.alignment.max(PAGE_SIZE);
        let request = BufferDesc { size, alignment, ..*desc }.gem_request();
        // SAFETY: the argument holds no address.
        let created = unsafe { winsys.kernel.call(amdgpu::GEM_CREATE, request) };
        let handle = created.map_err(|errno| {
            tracing::warn!("cannot create a buffer of {size} bytes in {:?}: {errno}", desc.domain);
            Error::OutOfDeviceMemory
        })?;
        let (handle, is_shared) = (handle.reply(), desc.flags.contains(BufferFlags::SHAREABLE));
        if is_shared {
            winsys.shared.write().add_user(handle);
        }
        let watcher = winsys.watcher.get().filter(|_| !desc.flags.contains(BufferFlags::UNWATCHED));
        let _watched = watcher.map(|watcher| watcher(&BufferDesc { size, ..*desc }));
        let (winsys, page_flags) = (winsys.clone(), desc.flags.page_flags());
        Ok(Memory {
            winsys,
            handle,
            is_shared,
            page_flags,
            size,
            mapping: OnceLock::new(),
            _watched,
        })
    }

    /// One of the counters by which waves take turns, which AMD calls OA. It needs no address, and
    /// every job lists it from now on.
    pub fn ordered_counter(winsys: &Arc<Winsys>) -> Result<Memory, Error> {
        let request = amdgpu::GemCreate {
            bo_size: 1,
            alignment: 1,
            domains: amdgpu::GEM_DOMAIN_OA,
            // Else the jobs of our queues would wait for one another, since they all list it.
            domain_flags: amdgpu::GEM_CREATE_NO_CPU_ACCESS | amdgpu::GEM_CREATE_EXPLICIT_SYNC,
        };
        // SAFETY: the argument holds no address.
        let created = unsafe { winsys.kernel.call(amdgpu::GEM_CREATE, request) };
        let created = created.map_err(|errno| {
            tracing::warn!("cannot create an ordered counter: {errno}");
            Error::OutOfDeviceMemory
        })?;
        winsys.shared.write().add_user(created.reply());
        Ok(Memory::shared(winsys, created.reply(), 0))
    }

    pub(crate) fn import(
        winsys: &Arc<Winsys>,
        fd: BorrowedFd,
        flags: BufferFlags,
    ) -> Result<Memory, Error> {
        let (handle, created) = share::import(winsys, fd)?;
        let mut memory = Memory::shared(winsys, handle, created.bo_size);
        memory.page_flags = flags.page_flags();
        Ok(memory)
    }

    /// # Safety
    /// As for [`Buffer::from_host`](crate::Buffer::from_host). These are whole pages.
    pub(crate) unsafe fn from_host(
        winsys: &Arc<Winsys>,
        addr: u64,
        size: u64,
    ) -> Result<Memory, Error> {
        let flags = amdgpu::GEM_USERPTR_ANONONLY
            | amdgpu::GEM_USERPTR_REGISTER
            | amdgpu::GEM_USERPTR_VALIDATE;
        let request = amdgpu::GemUserptr { addr, size, flags, handle: 0 };
        // SAFETY: the caller's promise.
        let reply = unsafe { winsys.kernel.call(amdgpu::GEM_USERPTR, request) };
        let handle = reply
            .map_err(|errno| {
                tracing::info!("the GPU cannot use the {size} bytes at {addr:#x}: {errno}");
                Error::InvalidHandle
            })?
            .handle;
        let mut shared = winsys.shared.write();
        shared.add_user(handle);
        shared.set_listed(handle, false);
        Ok(Memory::shared(winsys, handle, size))
    }

    pub fn winsys(&self) -> &Arc<Winsys> {
        &self.winsys
    }

    /// A new dma-buf descriptor. Needs [`BufferFlags::SHAREABLE`], or an imported buffer.
    pub fn export(&self) -> Result<OwnedFd, Error> {
        share::export(&self.winsys, self.handle)
    }

    /// That of its dma-buf, which is the same in every process. `None` unless it can be exported.
    pub fn inode(&self) -> Option<u64> {
        let fd = self.is_shared.then(|| self.export().ok())??;
        nix::sys::stat::fstat(fd).ok().map(|status| status.st_ino)
    }

    /// Leaves the swizzle mode of the image that starts the buffer with the kernel. Mesa and the display
    /// engine look there when they are given no modifier, and take an image with no more to it as
    /// uncompressed (`ac_surface_apply_umd_metadata`, `convert_tiling_flags_to_modifier`).
    pub fn describe_for_display(&self, swizzle_mode: u32) -> Result<(), Error> {
        share::describe_for_display(&self.winsys, self.handle, swizzle_mode)
    }

    /// Whether the jobs that reach the kernel from now on may use this shared buffer. While they
    /// may, whoever else uses it with implicit synchronisation waits for each of them.
    pub fn set_listed(&self, is_listed: bool) {
        self.winsys.shared.write().set_listed(self.handle, is_listed);
    }

    /// From 0 to 1. The kernel takes one only in a job's list, and finds room for the higher ones first
    /// (`amdgpu_bo_list_create`). So it does nothing for a buffer that is not shared.
    pub fn set_priority(&self, priority: f32) {
        /// `AMDGPU_BO_LIST_MAX_PRIORITY`.
        const HIGHEST: f32 = 32.0;
        if self.is_shared {
            self.winsys
                .shared
                .write()
                .set_priority(self.handle, (priority.min(1.0) * HIGHEST) as u32);
        }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The CPU address of the buffer's [`size`](Self::size) bytes. The first call maps them, and
    /// they stay mapped until the buffer is dropped. Needs [`BufferFlags::CPU_ACCESS`].
    pub fn map(&self) -> Result<NonNull<u8>, Error> {
        match self.mapping.get() {
            Some(mapping) => Ok(mapping.start()),
            None => self.map_anew().map(|mapping| self.mapping.get_or_init(|| mapping).start()),
        }
    }

    /// Another mapping of all of it, which is the caller's.
    pub fn map_anew(&self) -> Result<Mapping, Error> {
        self.map_by(|offset, size| {
            let mapped = std::mem::ManuallyDrop::new(self.winsys.kernel.map(offset, size)?);
            Ok(mapped.as_mut_ptr().expose_provenance())
        })
    }

    /// The same at an address of the caller's.
    ///
    /// # Safety
    /// Whatever is at those addresses may be replaced.
    pub unsafe fn map_at(&self, address: usize) -> Result<Mapping, Error> {
        self.map_by(|offset, size| {
            // SAFETY: the caller's promise.
            Ok(unsafe { self.winsys.kernel.map_at(offset, size, address) }.map(|()| address)?)
        })
    }

    /// `map` is given the offset in the node and the size, and gives the address of a new mapping.
    fn map_by(
        &self,
        map: impl FnOnce(u64, usize) -> std::io::Result<usize>,
    ) -> Result<Mapping, Error> {
        let (request, size) =
            (amdgpu::GemMmap { handle: self.handle, _pad: 0 }, self.size as usize);
        // SAFETY: the argument holds no address.
        let offset = unsafe { self.winsys.kernel.call(amdgpu::GEM_MMAP, request) };
        let address = offset
            .map_err(Into::into)
            .and_then(|offset| map(offset.reply(), size))
            .map_err(|error| {
                tracing::warn!("cannot map a buffer of {size} bytes: {error}");
                Error::MapFailed
            })?;
        // SAFETY: both callers have just mapped it, and keep no other hold on it.
        unsafe { Mapping::new(address, size) }.ok_or(Error::MapFailed)
    }

    /// Returns whether it worked. That takes memory which is not shared out of the page table too.
    pub(crate) fn close(&mut self) -> bool {
        self.mapping.take();
        let closed: Result<(), Errno> = match std::mem::take(&mut self.handle) {
            0 => Ok(()),
            handle if self.is_shared => share::release(&self.winsys, handle),
            handle => share::close(&self.winsys, handle),
        };
        closed.inspect_err(|errno| tracing::error!("cannot free a buffer: {errno}")).is_ok()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.close();
    }
}
