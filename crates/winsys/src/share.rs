//! Buffers that other processes can reach, as dma-bufs.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use scoria_uapi::{Errno, amdgpu, drm};

use crate::{BufferFlags, Domain, Error, Winsys};

/// By handle. The kernel gives a node one handle for a dma-buf however often it is imported, and
/// closes it at the first request, so its users are counted here.
#[derive(Default)]
pub(crate) struct SharedBuffers(BTreeMap<u32, Shared>);

#[derive(Default)]
struct Shared {
    users: u32,
    is_listed: bool,
    priority: u32,
}

impl SharedBuffers {
    pub fn add_user(&mut self, handle: u32) {
        let shared = self.0.entry(handle).or_default();
        (shared.users, shared.is_listed) = (shared.users + 1, true);
    }

    pub fn set_listed(&mut self, handle: u32, is_listed: bool) {
        self.0.entry(handle).and_modify(|shared| shared.is_listed = is_listed);
    }

    pub fn set_priority(&mut self, handle: u32, priority: u32) {
        self.0.entry(handle).and_modify(|shared| shared.priority = priority);
    }

    /// The buffer list of a submission.
    pub fn list(&self) -> Vec<amdgpu::BoListEntry> {
        let listed = self.0.iter().filter(|(_, shared)| shared.is_listed);
        listed
            .map(|(&bo_handle, it)| amdgpu::BoListEntry { bo_handle, bo_priority: it.priority })
            .collect()
    }
}

pub(crate) fn export(winsys: &Winsys, handle: u32) -> Result<OwnedFd, Error> {
    let request = drm::Prime { handle, flags: drm::CLOEXEC | drm::RDWR, fd: -1 };
    // SAFETY: the argument holds no address, and the kernel opens the descriptor for us.
    unsafe {
        let reply = winsys.kernel.call(drm::PRIME_HANDLE_TO_FD, request);
        reply.map(|reply| OwnedFd::from_raw_fd(reply.fd))
    }
    .map_err(Error::from_ioctl("PRIME_HANDLE_TO_FD"))
}

pub(crate) fn describe_for_display(winsys: &Winsys, handle: u32, mode: u32) -> Result<(), Error> {
    /// `AMDGPU_TILING_SCANOUT`. The swizzle mode is in the lowest bits.
    const SCANOUT: u64 = 1 << 63;
    let (op, tiling_info) = (amdgpu::GEM_METADATA_OP_SET_METADATA, u64::from(mode) | SCANOUT);
    let request = amdgpu::GemMetadata { handle, op, tiling_info, ..Default::default() };
    // SAFETY: the argument holds no address.
    let reply = unsafe { winsys.kernel.call(amdgpu::GEM_METADATA, request) };
    reply.map(drop).map_err(Error::from_ioctl("GEM_METADATA"))
}

/// Returns a handle to [`release`], and how the buffer was created.
pub(crate) fn import(winsys: &Winsys, fd: BorrowedFd) -> Result<(u32, amdgpu::GemCreate), Error> {
    // Locked first, or the last user of the same handle could close it under us.
    let mut shared = winsys.shared.write();
    let request = drm::Prime { handle: 0, flags: 0, fd: fd.as_raw_fd() };
    // SAFETY: the argument holds no address.
    let reply = unsafe { winsys.kernel.call(drm::PRIME_FD_TO_HANDLE, request) };
    let handle = reply.map_err(Error::from_import)?.handle;
    shared.add_user(handle);
    drop(shared);

    let mut created = amdgpu::GemCreate::default();
    let (op, value) = (amdgpu::GEM_OP_GET_GEM_CREATE_INFO, (&raw mut created) as u64);
    // SAFETY: the kernel writes one `GemCreate`.
    match unsafe { winsys.kernel.call(amdgpu::GEM_OP, amdgpu::GemOp { handle, op, value }) } {
        Ok(_) => Ok((handle, created)),
        Err(errno) => Err(Error::from_import(release(winsys, handle).err().unwrap_or(errno))),
    }
}

/// Closes a shared buffer's handle if this was its last user.
pub(crate) fn release(winsys: &Winsys, handle: u32) -> Result<(), Errno> {
    let mut shared = winsys.shared.write();
    let users = &mut shared.0.get_mut(&handle).expect("each user was counted").users;
    *users -= 1;
    if *users > 0 {
        return Ok(());
    }
    shared.0.remove(&handle);
    close(winsys, handle)
}

pub(crate) fn close(winsys: &Winsys, handle: u32) -> Result<(), Errno> {
    // SAFETY: the argument holds no address.
    unsafe { winsys.kernel.call(drm::GEM_CLOSE, drm::GemClose { handle, pad: 0 }) }.map(drop)
}

/// Where a dma-buf lives, and whether and how the CPU can map it.
pub fn placement_of(winsys: &Winsys, fd: BorrowedFd) -> Result<(Domain, BufferFlags), Error> {
    let (handle, created) = import(winsys, fd)?;
    release(winsys, handle).map_err(Error::from_import)?;
    let has = |flag| created.domain_flags & flag != 0;
    let is_local = created.domains & amdgpu::GEM_DOMAIN_VRAM != 0;
    let mut flags = BufferFlags::empty();
    flags.set(BufferFlags::CPU_ACCESS, !has(amdgpu::GEM_CREATE_NO_CPU_ACCESS));
    flags.set(BufferFlags::WRITE_COMBINED, !is_local && has(amdgpu::GEM_CREATE_CPU_GTT_USWC));
    Ok((if is_local { Domain::Vram } else { Domain::Gtt }, flags))
}
