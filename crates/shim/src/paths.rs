//! Opening and resolving the files of the [`tree`](crate::tree).

use std::ffi::{c_char, c_int};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{IntoRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;

use libc::{FILE, mode_t};
use nix::sys::memfd::{MFdFlags, memfd_create};
use scoria_uapi::Errno;

use crate::interpose::Answer;
use crate::node;
use crate::tree::{Entry, look_up};

interpose! {
    [open, open64] (path: *const c_char, flags: c_int, mode: mode_t) -> c_int { open_path(path, flags) }
    [__open_2, __open64_2] (path: *const c_char, flags: c_int) -> c_int { open_path(path, flags) }
    [openat, openat64] (directory: c_int, path: *const c_char, flags: c_int, mode: mode_t) -> c_int { open_path(path, flags) }

    [fopen, fopen64] (path: *const c_char, mode: *const c_char) -> *mut FILE {
        let stream = open_path(path, libc::O_CLOEXEC)?.map(|fd| libc::fdopen(fd, mode));
        Some(stream.map(|stream| seekable(stream)))
    }

    [access, eaccess, euidaccess] (path: *const c_char, mode: c_int) -> c_int { Some(look_up(path)?.map(|_| 0)) }
    [faccessat] (directory: c_int, path: *const c_char, mode: c_int, flags: c_int) -> c_int { Some(look_up(path)?.map(|_| 0)) }

    [readlink] (path: *const c_char, buffer: *mut c_char, room: usize) -> isize { read_link(path, buffer, room) }
    [__readlink_chk] (path: *const c_char, buffer: *mut c_char, room: usize, size: usize) -> isize {
        read_link(path, buffer, room.min(size))
    }

    [realpath] (path: *const c_char, resolved: *mut c_char) -> *mut c_char { resolve(path, resolved) }
    [__realpath_chk] (path: *const c_char, resolved: *mut c_char, size: usize) -> *mut c_char { resolve(path, resolved) }
}

/// # Safety
///
/// `path` is null or a C string.
unsafe fn open_path(path: *const c_char, flags: c_int) -> Answer<RawFd> {
    // SAFETY: by our contract.
    Some(unsafe { look_up(path) }?.and_then(|entry| match entry {
        Entry::RenderNode => node::open(flags),
        Entry::Text(text) => readable(&text).map(IntoRawFd::into_raw_fd).map_err(|_| Errno::ENOMEM),
        Entry::Directory(_) | Entry::Link(_) => Err(Errno::EACCES),
    }))
}

/// The Vulkan loader seeks in a manifest, so a pipe from [`readable`] becomes a stream in memory.
///
/// # Safety
///
/// `stream` is null, or an open stream that nothing else has seen.
unsafe fn seekable(stream: *mut FILE) -> *mut FILE {
    let mut text = [0u8; libc::PIPE_BUF];
    // SAFETY: by our contract, and each length is within `text`.
    unsafe {
        if stream.is_null() || libc::ftell(stream) >= 0 {
            return stream;
        }
        let length = libc::fread(text.as_mut_ptr().cast(), 1, text.len(), stream);
        libc::fclose(stream);
        let copy = libc::fmemopen(std::ptr::null_mut(), length + 1, c"w+".as_ptr());
        if !copy.is_null() {
            libc::fwrite(text.as_ptr().cast(), 1, length, copy);
            libc::rewind(copy);
        }
        copy
    }
}

/// A file in RAM that holds `text`, or a pipe if `ulimit -f` allows no such file.
fn readable(text: &str) -> io::Result<OwnedFd> {
    let file = File::from(memfd_create("scoria-sysfs", MFdFlags::MFD_CLOEXEC)?);
    if scoria_file_limit::guard(|| file.write_all_at(text.as_bytes(), 0)).is_ok() {
        return Ok(file.into());
    }
    let (reader, mut writer) = io::pipe()?;
    // Any pipe takes this much without blocking.
    writer.write_all(&text.as_bytes()[..text.len().min(libc::PIPE_BUF)])?;
    Ok(reader.into())
}

/// # Safety
///
/// As for `readlink`.
unsafe fn read_link(path: *const c_char, buffer: *mut c_char, room: usize) -> Answer<isize> {
    // SAFETY: `path` is a C string.
    Some(unsafe { look_up(path) }?.and_then(|entry| {
        let Entry::Link(target) = entry else { return Err(Errno::EINVAL) };
        let len = target.len().min(room);
        // SAFETY: `buffer` has `room` bytes.
        unsafe { buffer.copy_from_nonoverlapping(target.as_ptr().cast(), len) };
        Ok(len as isize)
    }))
}

/// Each of our paths is its own canonical form.
///
/// # Safety
///
/// As for `realpath`.
unsafe fn resolve(path: *const c_char, resolved: *mut c_char) -> Answer<*mut c_char> {
    // SAFETY: `path` is a C string, and `resolved` is null or has room for `PATH_MAX` bytes.
    unsafe {
        Some(look_up(path)?.and_then(|_| match libc::strlen(path) {
            len if len >= libc::PATH_MAX as usize => Err(Errno::ENAMETOOLONG),
            _ if resolved.is_null() => Ok(libc::strdup(path)),
            _ => Ok(libc::strcpy(resolved, path)),
        }))
    }
}
