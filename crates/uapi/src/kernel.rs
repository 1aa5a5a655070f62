//! The seam: an open render node, whoever implements it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::libc;

use crate::Ioctl;

/// An open amdgpu render node.
pub trait Kernel: AsFd + Send + Sync {
    /// Maps a buffer, at the offset that `GEM_MMAP` returned.
    fn map(&self, offset: u64, size: usize) -> io::Result<MmapRaw> {
        MmapOptions::new().offset(offset).len(size).map_raw(self.as_fd().as_raw_fd())
    }

    /// # Safety
    ///
    /// `argument` must be valid for the size and direction that `request` encodes, and every
    /// address inside it must be valid for what that ioctl does with it.
    unsafe fn ioctl(&self, request: u32, argument: *mut u8) -> Result<(), Errno>;
}

impl dyn Kernel + '_ {
    /// Makes an ioctl, again if a signal interrupted it, and returns the argument as the kernel
    /// left it. DRM's time-outs are absolute, so starting over does not lengthen them.
    ///
    /// # Safety
    ///
    /// Every address inside `argument` must be valid for what the ioctl does with it.
    pub unsafe fn call<T: Copy>(&self, ioctl: Ioctl<T>, argument: T) -> Result<T, Errno> {
        loop {
            let mut attempt = argument;
            // SAFETY: the request encodes the size of `T`; the caller vouches for the rest.
            match unsafe { self.ioctl(ioctl.request(), (&raw mut attempt).cast()) } {
                Err(Errno::EINTR | Errno::EAGAIN) => {}
                result => return result.map(|()| attempt),
            }
        }
    }
}

/// A render node of the running kernel, reached through libc so that a preloaded shim sees it.
#[derive(Debug)]
pub struct Linux(pub File);

impl AsFd for Linux {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Kernel for Linux {
    unsafe fn ioctl(&self, request: u32, argument: *mut u8) -> Result<(), Errno> {
        // SAFETY: the descriptor is open, and the caller vouches for the argument.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request as libc::Ioctl, argument) })
            .map(drop)
    }
}
