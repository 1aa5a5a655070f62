//! The `stat` family, for the files of the [`tree`](crate::tree) and for open render nodes.

use std::ffi::{c_char, c_int, c_uint};

use libc::mode_t;
use scoria_uapi::Errno;
use scoria_uapi::drm::DEVICE_MAJOR;

use crate::interpose::Answer;
use crate::node;
use crate::tree::{Entry, MINOR, look_up};

const NODE_MODE: mode_t = libc::S_IFCHR | 0o666;

interpose! {
    [stat, stat64, lstat, lstat64] (path: *const c_char, status: *mut libc::stat) -> c_int {
        fill(status, mode_at(libc::AT_FDCWD, path, 0))
    }
    [fstat, fstat64] (fd: c_int, status: *mut libc::stat) -> c_int { fill(status, node::find(fd).map(|_| Ok(NODE_MODE))) }
    [fstatat, fstatat64] (directory: c_int, path: *const c_char, status: *mut libc::stat, flags: c_int) -> c_int {
        fill(status, mode_at(directory, path, flags))
    }
    // What was built for a glibc before 2.33, as conda's libdrm is, calls these instead.
    [__xstat, __xstat64] (version: c_int, path: *const c_char, status: *mut libc::stat) -> c_int {
        Some(Errno::result(libc::stat(path, status)))
    }
    [__lxstat, __lxstat64] (version: c_int, path: *const c_char, status: *mut libc::stat) -> c_int {
        Some(Errno::result(libc::lstat(path, status)))
    }
    [__fxstat, __fxstat64] (version: c_int, fd: c_int, status: *mut libc::stat) -> c_int {
        Some(Errno::result(libc::fstat(fd, status)))
    }
    [__fxstatat, __fxstatat64] (version: c_int, directory: c_int, path: *const c_char, status: *mut libc::stat, flags: c_int) -> c_int {
        Some(Errno::result(libc::fstatat(directory, path, status, flags)))
    }
    [statx] (directory: c_int, path: *const c_char, flags: c_int, mask: c_uint, status: *mut libc::statx) -> c_int {
        Some(mode_at(directory, path, flags)?.map(|mode| {
            status.write_bytes(0, 1);
            let status = &mut *status;
            (status.stx_mask, status.stx_mode, status.stx_nlink) = (libc::STATX_BASIC_STATS, mode as u16, 1);
            if mode == NODE_MODE {
                (status.stx_rdev_major, status.stx_rdev_minor) = (DEVICE_MAJOR, MINOR);
            }
            0
        }))
    }
}

/// # Safety
///
/// `path` is null or a C string.
unsafe fn mode_at(directory: c_int, path: *const c_char, flags: c_int) -> Answer<mode_t> {
    // SAFETY: a C string has at least one byte.
    if flags & libc::AT_EMPTY_PATH != 0 && (path.is_null() || unsafe { *path } == 0) {
        return node::find(directory).map(|_| Ok(NODE_MODE));
    }
    // SAFETY: by our contract.
    Some(unsafe { look_up(path) }?.map(|entry| match entry {
        Entry::RenderNode => NODE_MODE,
        Entry::Directory(_) | Entry::Link(_) => libc::S_IFDIR | 0o755,
        Entry::Text(_) => libc::S_IFREG | 0o444,
    }))
}

/// # Safety
///
/// `status` is valid for writing.
unsafe fn fill(status: *mut libc::stat, mode: Answer<mode_t>) -> Answer<c_int> {
    Some(mode?.map(|mode| {
        // SAFETY: by our contract, and zeros make a valid `stat`.
        let status = unsafe {
            status.write_bytes(0, 1);
            &mut *status
        };
        (status.st_mode, status.st_nlink) = (mode, 1);
        if mode == NODE_MODE {
            status.st_rdev = libc::makedev(DEVICE_MAJOR, MINOR);
        }
        0
    }))
}
