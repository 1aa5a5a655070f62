//! Buffers: memory, its GPU address and its CPU mapping.

use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use memmap2::{MmapOptions, MmapRaw};
use scoria_uapi::{Errno, Union, amdgpu, drm};

use crate::{Error, Winsys};

const PAGE_SIZE: u64 = 4096;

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
        let cpu_access = match self.flags.contains(BufferFlags::CPU_ACCESS) {
            true => amdgpu::GEM_CREATE_CPU_ACCESS_REQUIRED,
            false => amdgpu::GEM_CREATE_NO_CPU_ACCESS,
        };
        amdgpu::GemCreate {
            bo_size: self.size,
            alignment: self.alignment,
            domains: match self.domain {
                // With both domains allowed, a full card slows a program down instead of failing it.
                Domain::Vram => amdgpu::GEM_DOMAIN_VRAM | amdgpu::GEM_DOMAIN_GTT,
                Domain::Gtt => amdgpu::GEM_DOMAIN_GTT,
            },
            domain_flags: amdgpu::GEM_CREATE_VM_ALWAYS_VALID
                | amdgpu::GEM_CREATE_EXPLICIT_SYNC
                | cpu_access
                | when(BufferFlags::WRITE_COMBINED, amdgpu::GEM_CREATE_CPU_GTT_USWC)
                | when(BufferFlags::ZEROED, amdgpu::GEM_CREATE_VRAM_CLEARED),
        }
    }
}

/// Memory that every job of its device can reach. Dropping it while a job uses it is the caller's
/// fault, but the kernel keeps the pages until that job ends.
#[derive(Debug)]
pub struct Buffer {
    winsys: Arc<Winsys>,
    /// Zero until the kernel has created the buffer.
    handle: u32,
    va: u64,
    size: u64,
    mapping: OnceLock<MmapRaw>,
}

impl Buffer {
    pub fn new(winsys: &Arc<Winsys>, desc: &BufferDesc) -> Result<Buffer, Error> {
        let size =
            desc.size.max(1).checked_next_multiple_of(PAGE_SIZE).ok_or(Error::OutOfDeviceMemory)?;
        let alignment = desc.alignment.max(PAGE_SIZE);
        // The page table can describe an aligned run of pages in one entry.
        let fragment = (1 << size.ilog2()).min(winsys.info().fragment_size);
        let in_window = desc.flags.contains(BufferFlags::ADDRESS32);
        let va = winsys.addresses.lock().take(size, alignment.max(fragment), in_window);
        let va = va.ok_or(Error::OutOfDeviceMemory)?;

        let mut buffer =
            Buffer { winsys: winsys.clone(), handle: 0, va, size, mapping: OnceLock::new() };
        buffer.create(&BufferDesc { size, alignment, ..*desc }).map_err(|errno| {
            tracing::warn!("cannot create a buffer of {size} bytes in {:?}: {errno}", desc.domain);
            Error::OutOfDeviceMemory
        })?;
        Ok(buffer)
    }

    fn create(&mut self, desc: &BufferDesc) -> Result<(), Errno> {
        let kernel = &self.winsys.kernel;
        // SAFETY: the argument holds no address.
        self.handle = unsafe { kernel.call(amdgpu::GEM_CREATE, desc.gem_request()) }?.reply();
        let writable = if desc.flags.contains(BufferFlags::GPU_READ_ONLY) {
            0
        } else {
            amdgpu::VM_PAGE_WRITEABLE
        };
        let caching =
            if desc.flags.contains(BufferFlags::GPU_UNCACHED) { amdgpu::VM_MTYPE_UC } else { 0 };
        let request = amdgpu::GemVa {
            handle: self.handle,
            operation: amdgpu::VA_OP_MAP,
            flags: amdgpu::VM_PAGE_READABLE | amdgpu::VM_PAGE_EXECUTABLE | writable | caching,
            va_address: self.va,
            map_size: self.size,
            ..Default::default()
        };
        // SAFETY: the argument holds no CPU address.
        unsafe { kernel.call(amdgpu::GEM_VA, request) }.map(drop)
    }

    pub fn va(&self) -> u64 {
        self.va
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The CPU address of the buffer's [`size`](Self::size) bytes. The first call maps them, and
    /// they stay mapped until the buffer is dropped. Needs [`BufferFlags::CPU_ACCESS`].
    pub fn map(&self) -> Result<NonNull<u8>, Error> {
        let mapping = match self.mapping.get() {
            Some(mapping) => mapping,
            None => {
                let mapping = self.mmap().map_err(|error| {
                    tracing::warn!("cannot map a buffer of {} bytes: {error}", self.size);
                    Error::MapFailed
                })?;
                self.mapping.get_or_init(|| mapping)
            }
        };
        NonNull::new(mapping.as_mut_ptr()).ok_or(Error::MapFailed)
    }

    fn mmap(&self) -> std::io::Result<MmapRaw> {
        let kernel = &self.winsys.kernel;
        // SAFETY: the argument holds no address.
        let offset = unsafe {
            kernel.call(amdgpu::GEM_MMAP, amdgpu::GemMmap { handle: self.handle, _pad: 0 })
        }?
        .reply();
        MmapOptions::new()
            .offset(offset)
            .len(self.size as usize)
            .map_raw(kernel.as_fd().as_raw_fd())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.mapping.take();
        if self.handle != 0 {
            // Closing the last handle also removes the buffer from the page table.
            let request = drm::GemClose { handle: self.handle, pad: 0 };
            // SAFETY: the argument holds no address.
            if let Err(errno) = unsafe { self.winsys.kernel.call(drm::GEM_CLOSE, request) } {
                // The addresses are still mapped, so they must not be handed out again.
                return tracing::error!("GEM_CLOSE failed: {errno}");
            }
        }
        self.winsys.addresses.lock().give_back(self.va, self.size);
    }
}
