//! Objects as file descriptors: dma-bufs, sync objects and sync files.
//!
//! Each node is a kernel of its own, inside the process that opened it. So all that a shared object
//! is must travel in its descriptor: a [`board`] for one that can change, and a socket for a
//! [`sync_file`], which cannot. The node that runs a job tells the others of its end through its
//! [`relay`], and they poll. If its process dies, its fences signal, as they do on Linux.

mod board;
mod dma_buf;
mod label;
mod lingering;
mod relay;
mod sync_file;

use std::fs;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};

pub(crate) use board::Board;
pub use dma_buf::{dma_buf_size, map_dma_buf};
pub(crate) use label::Kind;
pub(crate) use lingering::Lingering;
pub(crate) use relay::Relay;
use scoria_uapi::Errno;

/// A descriptor that stays its owner's. Closing even a duplicate would drop the owner's locks.
fn borrow(fd: RawFd) -> Result<ManuallyDrop<fs::File>, Errno> {
    if fd < 0 {
        return Err(Errno::EBADF);
    }
    // SAFETY: it is never closed, and is only passed to calls that refuse one that is not open.
    Ok(ManuallyDrop::new(unsafe { fs::File::from_raw_fd(fd) }))
}
