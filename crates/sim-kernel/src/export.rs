//! Sync files and sync objects as file descriptors. RADV joins fences this way for a submission
//! that has no commands.
//!
//! Each descriptor is one end of a socket pair, known again by its inode. We keep the other end:
//! shutting it down makes the descriptor readable, as a sync file is once it signals, and reading
//! it tells us that the program has closed its end. Only the node that made one can import it.

use std::io::Read;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use parking_lot::Mutex;
use scoria_uapi::Errno;
use scoria_uapi::drm::{self, SyncobjHandle};

use crate::fence::Fence;
use crate::syncobj::SyncObject;
use crate::user::User;
use crate::{File, require};

#[derive(Clone)]
enum Payload {
    SyncFile(Fence),
    Object(Arc<SyncObject>),
}

struct Export {
    identity: (u64, u64),
    our_end: UnixStream,
    payload: Payload,
}

impl Export {
    /// Passes on a signal, and says whether the program still holds the descriptor.
    fn refresh(&self) -> bool {
        if matches!(&self.payload, Payload::SyncFile(fence) if fence.is_signalled()) {
            // This fails only if the other end is closed, which the read finds too.
            let _ = self.our_end.shutdown(Shutdown::Write);
        }
        !matches!((&self.our_end).read(&mut [0]), Ok(0))
    }
}

#[derive(Default)]
pub(crate) struct Exports(Mutex<Vec<Export>>);

impl Exports {
    /// Call after a job ends.
    pub fn refresh(&self) {
        self.0.lock().retain(Export::refresh);
    }

    fn add(&self, payload: Payload) -> Result<RawFd, Errno> {
        let (our_end, theirs) = UnixStream::pair().map_err(|_| Errno::EMFILE)?;
        our_end.set_nonblocking(true).map_err(|_| Errno::EMFILE)?;
        let export = Export { identity: identity(theirs.as_fd())?, our_end, payload };
        self.0.lock().push(export);
        self.refresh();
        Ok(theirs.into_raw_fd())
    }

    fn find(&self, fd: RawFd) -> Option<Payload> {
        // SAFETY: it is not -1, and is only passed to `fstat`, which refuses a closed descriptor.
        let identity = identity((fd >= 0).then(|| unsafe { BorrowedFd::borrow_raw(fd) })?).ok()?;
        self.0
            .lock()
            .iter()
            .find(|export| export.identity == identity)
            .map(|export| export.payload.clone())
    }
}

fn identity(fd: BorrowedFd<'_>) -> Result<(u64, u64), Errno> {
    nix::sys::stat::fstat(fd).map(|status| (status.st_dev, status.st_ino))
}

impl File {
    pub(crate) fn export_sync_object(
        &self,
        request: &mut SyncobjHandle,
        _: User,
    ) -> Result<(), Errno> {
        require(request.pad == 0)?;
        request.fd = self.device.exports.add(match request.flags {
            0 => Payload::Object(self.sync_object(request.handle).map_err(|_| Errno::EINVAL)?),
            drm::SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE => {
                Payload::SyncFile(self.find_fence(request.handle, 0, 0)?)
            }
            _ => return Err(Errno::EINVAL),
        })?;
        Ok(())
    }

    pub(crate) fn import_sync_object(
        &self,
        request: &mut SyncobjHandle,
        _: User,
    ) -> Result<(), Errno> {
        require(request.pad == 0)?;
        match (request.flags, self.device.exports.find(request.fd)) {
            (0, Some(Payload::Object(object))) => {
                request.handle = self.sync_objects.lock().insert(object)
            }
            (drm::SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE, Some(Payload::SyncFile(fence))) => {
                self.sync_object(request.handle)?.install(0, fence);
                self.device.doorbell.ring();
            }
            _ => return Err(Errno::EINVAL),
        }
        Ok(())
    }

    /// `SYNC_IOC_MERGE`: a new sync file that waits for both. `None` if `first` is not ours.
    pub fn merge_sync_files(&self, first: RawFd, second: RawFd) -> Option<Result<RawFd, Errno>> {
        let exports = &self.device.exports;
        let Payload::SyncFile(mut fence) = exports.find(first)? else { return None };
        let Some(Payload::SyncFile(other)) = exports.find(second) else {
            return Some(Err(Errno::ENOENT));
        };
        fence.merge(&other);
        Some(exports.add(Payload::SyncFile(fence)))
    }
}
