//! A file in RAM on which nodes post the state of an object that they share.
//!
//! A buffer's contents come first, so that `mmap` works on it as on a dma-buf. Then come a
//! [`Header`] and a list of fences. A pending fence is a *ticket*: a lock on one byte of the file,
//! which the posting node holds until the fence signals. Linux drops the locks of a dead process.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use parking_lot::Mutex;
use scoria_uapi::Errno;
use scoria_uapi::amdgpu::{GemCreate, GemMetadata};

use super::{Relay, borrow, errno};
use crate::fence::{Fence, Foreign};
use crate::require;

/// The room after the contents. Only the pages in use cost memory.
const NOTES_SIZE: u64 = 1 << 20;
/// The byte whose lock guards the notes. As a ticket, it stands for a fence that has signalled.
const NOTES_LOCK: u64 = 0;

/// The value starts the header.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Kind {
    Buffer = u64::from_le_bytes(*b"scoriaB1"),
    SyncObject = u64::from_le_bytes(*b"scoriaS1"),
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    kind: u64,
    last_ticket: u64,
    fences: u64,
    /// For a buffer.
    pub created: GemCreate,
    pub metadata: GemMetadata,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Posted {
    /// A timeline's point, or how a buffer is used.
    pub value: u64,
    ticket: u64,
}

pub(crate) struct Notes {
    pub header: Header,
    pub fences: Vec<Posted>,
}

pub(crate) struct Board {
    /// The description through which this node holds its locks, and so does not see them.
    holder: File,
    /// One that sees every lock.
    observer: File,
    /// Threads share a description, so its lock does not keep them apart.
    editing: Mutex<()>,
    /// Of the contents.
    pub size: u64,
    /// The same for every descriptor of the object.
    pub identity: u64,
}

impl Board {
    pub fn new(kind: Kind, size: u64) -> Result<Arc<Board>, Errno> {
        let file = File::from(memfd_create("scoria-sim-shared", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(size + NOTES_SIZE).map_err(errno)?;
        file.write_all_at(&(kind as u64).to_le_bytes(), size).map_err(errno)?;
        Board::open(file.as_raw_fd(), kind)
    }

    pub fn open(fd: RawFd, kind: Kind) -> Result<Arc<Board>, Errno> {
        let (size, identity) = Board::recognise(fd, kind)?;
        let (holder, observer) = (reopen(fd, true)?, reopen(fd, true)?);
        Ok(Arc::new(Board { holder, observer, editing: Mutex::new(()), size, identity }))
    }

    /// The size and identity of the object behind `fd`, if it is of this kind.
    pub fn recognise(fd: RawFd, kind: Kind) -> Result<(u64, u64), Errno> {
        let file = borrow(fd)?;
        let status = file.metadata().map_err(errno)?;
        let (size, mut start) =
            (status.len().checked_sub(NOTES_SIZE).ok_or(Errno::EINVAL)?, [0; 8]);
        let has_header = file.read_exact_at(&mut start, size).is_ok();
        require(has_header && u64::from_le_bytes(start) == kind as u64)?;
        Ok((size, status.ino()))
    }

    /// A descriptor for the program, with no lock of ours on it.
    pub fn export(&self, writable: bool) -> Result<RawFd, Errno> {
        reopen(self.holder.as_raw_fd(), writable).map(IntoRawFd::into_raw_fd)
    }

    pub fn contents(&self) -> &File {
        &self.observer
    }

    pub fn read(&self) -> Result<Notes, Errno> {
        self.locked(|| self.load())
    }

    pub fn edit(&self, change: impl FnOnce(&mut Notes) -> Result<(), Errno>) -> Result<(), Errno> {
        self.locked(|| {
            let mut notes = self.load()?;
            change(&mut notes)?;
            notes.header.fences = notes.fences.len() as u64;
            let bytes =
                [bytemuck::bytes_of(&notes.header), bytemuck::cast_slice(&notes.fences)].concat();
            if bytes.len() as u64 > NOTES_SIZE {
                return Err(Errno::ENOMEM);
            }
            self.holder.write_all_at(&bytes, self.size).map_err(errno)
        })
    }

    fn locked<T>(&self, body: impl FnOnce() -> Result<T, Errno>) -> Result<T, Errno> {
        let _editing = self.editing.lock();
        set_lock(self.holder.as_fd(), NOTES_LOCK, libc::F_WRLCK)?;
        let result = body();
        set_lock(self.holder.as_fd(), NOTES_LOCK, libc::F_UNLCK).and(result)
    }

    fn load(&self) -> Result<Notes, Errno> {
        let read = |bytes: &mut [u8], at| self.holder.read_exact_at(bytes, at).map_err(errno);
        let mut header = Header::zeroed();
        read(bytemuck::bytes_of_mut(&mut header), self.size)?;
        require(header.fences < NOTES_SIZE)?;
        let mut fences = vec![Posted::zeroed(); header.fences as usize];
        read(bytemuck::cast_slice_mut(&mut fences), self.size + size_of::<Header>() as u64)?;
        Ok(Notes { header, fences })
    }

    /// Adds `fence` to the end of `notes`.
    pub fn post(
        self: &Arc<Board>,
        notes: &mut Notes,
        value: u64,
        fence: Fence,
        relay: &Relay,
    ) -> Result<(), Errno> {
        let mut ticket = NOTES_LOCK;
        if !fence.is_signalled() {
            notes.header.last_ticket += 1;
            ticket = notes.header.last_ticket;
            set_lock(self.holder.as_fd(), ticket, libc::F_WRLCK)?;
            relay.hold(fence, HeldTicket(Ticket(self.clone(), ticket)))?;
        }
        notes.fences.push(Posted { value, ticket });
        Ok(())
    }

    pub fn is_pending(&self, posted: &Posted) -> bool {
        is_locked(self.observer.as_fd(), posted.ticket)
    }

    pub fn is_pending_elsewhere(&self, posted: &Posted) -> bool {
        is_locked(self.holder.as_fd(), posted.ticket)
    }

    pub fn fence<'a>(self: &Arc<Board>, posted: impl IntoIterator<Item = &'a Posted>) -> Fence {
        let pending = posted.into_iter().filter(|posted| self.is_pending(posted));
        Fence::of_foreign(pending.map(|posted| Ticket(self.clone(), posted.ticket)))
    }
}

struct Ticket(Arc<Board>, u64);

impl Foreign for Ticket {
    fn is_finished(&self) -> bool {
        !is_locked(self.0.observer.as_fd(), self.1)
    }
}

struct HeldTicket(Ticket);

impl Drop for HeldTicket {
    fn drop(&mut self) {
        let Ticket(board, ticket) = &self.0;
        // Should this fail, the lock still goes with the board.
        let _ = set_lock(board.holder.as_fd(), *ticket, libc::F_UNLCK);
    }
}

/// Unlike `dup`, this makes a description of its own.
fn reopen(fd: RawFd, writable: bool) -> Result<File, Errno> {
    File::options().read(true).write(writable).open(format!("/proc/self/fd/{fd}")).map_err(errno)
}

fn one_byte(at: u64, kind: i32) -> libc::flock {
    libc::flock { l_type: kind as i16, l_whence: 0, l_start: at as i64, l_len: 1, l_pid: 0 }
}

fn set_lock(file: BorrowedFd<'_>, at: u64, kind: i32) -> Result<(), Errno> {
    loop {
        match fcntl(file, FcntlArg::F_OFD_SETLKW(&one_byte(at, kind))) {
            Err(Errno::EINTR) => {}
            result => return result.map(drop),
        }
    }
}

fn is_locked(file: BorrowedFd<'_>, ticket: u64) -> bool {
    let mut lock = one_byte(ticket, libc::F_WRLCK);
    ticket != NOTES_LOCK
        && fcntl(file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok()
        && i32::from(lock.l_type) != libc::F_UNLCK
}
