//! Mapping and measuring buffers.

use std::ffi::{c_int, c_long};

use scoria_sim_kernel::{Placement, map_dma_buf};
use scoria_uapi::Errno;

use crate::node;

interpose! {
    // Allocators call this while `dlsym` is calling them, so it never asks for libc's own.
    [mmap, mmap64] (address: usize, size: usize, protection: c_int, flags: c_int, fd: c_int, offset: i64) -> isize {
        let placement = Placement { address, size, protection, flags };
        let ours = (fd >= 0 && flags & libc::MAP_SHARED != 0).then(|| match node::find(fd) {
            Some(node) => Some(node.kernel.map_buffer(offset as u64, placement)),
            None => map_dma_buf(fd, offset as usize, placement),
        });
        let mapped = ours.flatten().unwrap_or_else(|| {
            let [protection, flags, fd] = [protection, flags, fd].map(c_long::from);
            let mapped = libc::syscall(libc::SYS_mmap, address, size, protection, flags, fd, offset);
            Errno::result(mapped).map(|address| address as usize)
        });
        Some(mapped.map(|address| address as isize))
    }

    // This is how a program learns the size of a dma-buf.
    [lseek, lseek64] (fd: c_int, offset: i64, whence: c_int) -> isize {
        ((offset, whence) == (0, libc::SEEK_END)).then(node::any)??;
        scoria_sim_kernel::dma_buf_size(fd).map(|size| Ok(size as isize))
    }
}
