//! The seam: an open render node, whoever implements it.

use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::libc;
use nix::sys::mman::{MapFlags, ProtFlags, mmap};

use crate::Ioctl;

/// An open amdgpu render node.
pub trait Kernel: AsFd + Send + Sync {
    /// Maps a buffer, at the offset that `GEM_MMAP` returned.
    fn map(&self, offset: u64, size: usize) -> io::Result<MmapRaw> {
        MmapOptions::new().offset(offset).len(size).map_raw(self.as_fd().as_raw_fd())
    }

    /// The same at an address of the caller's, who must unmap it.
    ///
    /// # Safety
    ///
    /// Whatever is at those addresses may be replaced.
    unsafe fn map_at(&self, offset: u64, size: usize, address: usize) -> Result<(), Errno> {
        let (size, flags) = (
            NonZeroUsize::new(size).ok_or(Errno::EINVAL)?,
            MapFlags::MAP_SHARED | MapFlags::MAP_FIXED,
        );
        let protection = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: by our contract.
        unsafe {
            mmap(
                NonZeroUsize::new(address),
                size,
                protection,
                flags,
                self.as_fd(),
                offset.cast_signed(),
            )
        }
        .map(drop)
    }

    /// The text that the kernel wrote when it last reset the card, for any process. Linux keeps it for some
    /// minutes, and lets only root read it (`amdgpu_coredump`, and `drivers/base/devcoredump.c`).
    fn core_dump(&self) -> Option<String> {
        const MOST_BYTES: u64 = 16 << 20;
        let node = nix::sys::stat::fstat(self.as_fd()).ok()?.st_rdev;
        let (major, minor) = (libc::major(node), libc::minor(node));
        let file =
            File::open(format!("/sys/dev/char/{major}:{minor}/device/devcoredump/data")).ok()?;
        let mut bytes = Vec::new();
        file.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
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
