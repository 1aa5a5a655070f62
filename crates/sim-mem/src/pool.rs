//! Physical memory: one sparse file in RAM, from which every buffer takes a range.
//!
//! A buffer's offset in the file doubles as its `mmap` offset, so a program maps a buffer with an
//! ordinary `mmap` of the file, and thousands of buffers cost one file descriptor.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::PAGE_SIZE;

/// Offsets are never reused, so a stale CPU mapping cannot reach another buffer. The file is long
/// enough for that and costs only the pages in use.
const FILE_SIZE: u64 = 1 << 60;

#[derive(Debug)]
pub struct Pool {
    file: File,
    next_offset: AtomicU64,
}

impl Pool {
    pub fn new() -> io::Result<Arc<Pool>> {
        let file = File::from(memfd_create("scoria-sim", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(FILE_SIZE)?;
        Ok(Arc::new(Pool { file, next_offset: AtomicU64::new(PAGE_SIZE) }))
    }

    /// Takes `size` bytes of zeros, rounded up to whole pages. A job may use an `always_resident`
    /// buffer without listing it.
    pub fn allocate(self: &Arc<Pool>, size: u64, always_resident: bool) -> io::Result<Arc<Pages>> {
        let size = size.next_multiple_of(PAGE_SIZE);
        let offset = self.next_offset.fetch_add(size, Ordering::Relaxed);
        let map = MmapOptions::new().offset(offset).len(size as usize).map_raw(&self.file)?;
        Ok(Arc::new(Pages { pool: self.clone(), offset, map, always_resident }))
    }
}

impl AsFd for Pool {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// The storage of one buffer. It goes back to the system with its last mapping and job.
#[derive(Debug)]
pub struct Pages {
    pool: Arc<Pool>,
    offset: u64,
    map: MmapRaw,
    pub(crate) always_resident: bool,
}

impl Pages {
    /// Where the buffer starts in its pool's file. No other buffer of that pool ever has this offset.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn size(&self) -> u64 {
        self.map.len() as u64
    }

    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.map.as_mut_ptr()
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let punch = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        // Should this fail, the pages are still freed when the pool is.
        let _ = fallocate(&self.pool.file, punch, self.offset as i64, self.size() as i64);
    }
}
