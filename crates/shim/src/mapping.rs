//! Mapping and measuring shared buffers, which live in files of their own.

use std::ffi::{c_int, c_long};
use std::os::fd::{AsFd, AsRawFd};

use scoria_uapi::Errno;

use crate::node;

interpose! {
    // Allocators call this while `dlsym` is calling them, so it never asks for libc's own.
    [mmap, mmap64] (address: usize, size: usize, protection: c_int, flags: c_int, fd: c_int, offset: i64) -> isize {
        let map = |fd: c_int, offset: i64| {
            let [protection, flags, fd] = [protection, flags, fd].map(c_long::from);
            Errno::result(libc::syscall(libc::SYS_mmap, address, size, protection, flags, fd, offset))
        };
        let node = (fd >= 0 && flags & libc::MAP_SHARED != 0).then(|| node::find(fd)).flatten();
        // The kernel maps its own pool with its tables locked.
        let node = node.filter(|node| node.kernel.as_fd().as_raw_fd() != fd);
        let mapped = match node.and_then(|node| node.kernel.redirect_mapping(offset as u64)) {
            Some(place) => place.and_then(|(file, offset)| map(file.as_raw_fd(), offset as i64)),
            None => map(fd, offset),
        };
        Some(mapped.map(|address| address as isize))
    }

    // This is how a program learns the size of a dma-buf.
    [lseek, lseek64] (fd: c_int, offset: i64, whence: c_int) -> isize {
        ((offset, whence) == (0, libc::SEEK_END)).then(node::any)??;
        scoria_sim_kernel::dma_buf_size(fd).map(|size| Ok(size as isize))
    }
}
