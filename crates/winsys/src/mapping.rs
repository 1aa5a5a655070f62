//! The CPU's mappings of buffers.

use std::num::NonZeroUsize;
use std::ptr::NonNull;

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use scoria_uapi::Errno;

use crate::Error;

/// Some of the process's addresses, which are given back when this is dropped.
#[derive(Debug)]
pub struct Mapping {
    address: NonZeroUsize,
    size: NonZeroUsize,
}

impl Mapping {
    /// # Safety
    /// These addresses are mapped, and nothing else unmaps them.
    pub(crate) unsafe fn new(address: usize, size: usize) -> Option<Mapping> {
        Some(Mapping { address: NonZeroUsize::new(address)?, size: NonZeroUsize::new(size)? })
    }

    pub fn start(&self) -> NonNull<u8> {
        NonNull::with_exposed_provenance(self.address)
    }

    /// Takes the buffer away, and leaves the addresses to the caller, taken and inaccessible.
    pub fn leave_reserved(self) -> Result<(), Error> {
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_FIXED | MapFlags::MAP_NORESERVE;
        // SAFETY: the addresses are ours.
        unsafe { mmap_anonymous(Some(self.address), self.size, ProtFlags::PROT_NONE, flags) }
            .map_err(|_: Errno| Error::MapFailed)?;
        std::mem::forget(self);
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the addresses are ours.
        if let Err(errno) = unsafe { munmap(self.start().cast(), self.size.get()) } {
            tracing::error!("cannot unmap a buffer: {errno}");
        }
    }
}
