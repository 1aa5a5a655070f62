//! Objects as file descriptors: dma-bufs, sync objects and sync files.
//!
//! Each node is a kernel of its own, inside the process that opened it. So all that a shared object
//! is must travel in its descriptor: a [`board`] for one that can change, and a socket for a
//! [`sync_file`], which cannot. The node that runs a job tells the others of its end through its
//! [`relay`], and they poll. If its process dies, its fences signal, as they do on Linux.

mod board;
mod dma_buf;
mod relay;
mod sync_file;

use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::{fs, io};

pub(crate) use board::{Board, Kind};
pub use dma_buf::dma_buf_size;
pub(crate) use relay::Relay;
use scoria_uapi::Errno;

fn errno(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EINVAL, Errno::from_raw)
}

/// A descriptor that stays its owner's. Closing even a duplicate would drop the owner's locks.
fn borrow(fd: RawFd) -> Result<ManuallyDrop<fs::File>, Errno> {
    if fd < 0 {
        return Err(Errno::EBADF);
    }
    // SAFETY: it is never closed, and is only passed to calls that refuse one that is not open.
    Ok(ManuallyDrop::new(unsafe { fs::File::from_raw_fd(fd) }))
}
