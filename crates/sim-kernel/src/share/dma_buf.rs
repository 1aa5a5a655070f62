//! Buffers as dma-bufs, and the implicit synchronisation that comes with them.
//!
//! A buffer starts in its node's pool, where thousands cost one descriptor. The first export moves
//! it to a board, and every mapping of it along.

use std::fs;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use scoria_sim_mem::{Access, Pages, Window};
use scoria_uapi::sync_file::{DMA_BUF_SYNC_READ, DMA_BUF_SYNC_WRITE, DmaBufSync};
use scoria_uapi::{Errno, amdgpu, drm};

use super::{Board, Kind, Relay, borrow, errno};
use crate::fence::Fence;
use crate::gem::{Buffer, Heap};
use crate::user::User;
use crate::{File, require};

/// How long a move waits for the jobs that use the buffer. One may be waiting for the host.
const MOVE_PATIENCE: Duration = Duration::from_secs(2);

/// The size of one of our dma-bufs, whose file is longer. `None` for any other descriptor.
pub fn dma_buf_size(fd: RawFd) -> Option<u64> {
    Board::recognise(fd, Kind::Buffer).ok().map(|(size, _)| size)
}

impl Board {
    /// The work that other nodes have queued on a buffer (`AMDGPU_SYNC_NE_OWNER`).
    pub fn work_of_others(self: &Arc<Board>) -> Result<Fence, Errno> {
        let notes = self.read()?;
        Ok(self.fence(notes.fences.iter().filter(|posted| self.is_pending_elsewhere(posted))))
    }

    /// `usage` has [`DMA_BUF_SYNC_WRITE`] if readers must wait too.
    pub fn add_work(
        self: &Arc<Board>,
        usage: u32,
        work: Fence,
        relay: &Relay,
    ) -> Result<(), Errno> {
        self.edit(|notes| {
            notes.fences.retain(|posted| self.is_pending(posted));
            self.post(notes, usage.into(), work, relay)
        })
    }
}

impl File {
    pub(crate) fn export_buffer(&self, request: &mut drm::Prime, _: User) -> Result<(), Errno> {
        require(request.flags & !(drm::CLOEXEC | drm::RDWR) == 0)?;
        let board = self.board_of(request.handle)?;
        request.fd = board.export(request.flags & drm::RDWR != 0)?;
        if request.flags & drm::CLOEXEC == 0 {
            // SAFETY: the descriptor has just been opened.
            let fd = unsafe { BorrowedFd::borrow_raw(request.fd) };
            fcntl(fd, FcntlArg::F_SETFD(FdFlag::empty()))?;
        }
        Ok(())
    }

    fn board_of(&self, handle: u32) -> Result<Arc<Board>, Errno> {
        let last_use = match self.buffers.lock().get(handle)? {
            Buffer { board: Some(board), .. } => return Ok(board.clone()),
            buffer if buffer.has(amdgpu::GEM_CREATE_VM_ALWAYS_VALID) => return Err(Errno::EPERM),
            buffer => buffer.last_use.clone(),
        };
        self.device.doorbell.wait_for(&last_use, Some(Instant::now() + MOVE_PATIENCE));
        self.device.doorbell.start_polling();

        let mut buffers = self.buffers.lock();
        let buffer = buffers.get(handle)?;
        if let Some(board) = &buffer.board {
            return Ok(board.clone());
        }
        let board = Board::new(Kind::Buffer, buffer.pages.size())?;
        board.edit(|notes| {
            notes.header.created = buffer.created;
            notes.header.metadata = buffer.metadata.as_deref().copied().unwrap_or_default();
            Ok(())
        })?;
        board.add_work(DMA_BUF_SYNC_WRITE, buffer.last_use.clone(), &self.device.relay)?;
        self.move_to(&board, &buffer.pages)?;
        buffers.attach(handle, board.clone());
        Ok(board)
    }

    fn move_to(&self, board: &Board, pages: &Arc<Pages>) -> Result<(), Errno> {
        let pool = borrow(self.pool.as_fd().as_raw_fd())?;
        let (mut chunk, zeros) = (vec![0; 1 << 16], vec![0; 1 << 16]);
        for at in (0..pages.size()).step_by(chunk.len()) {
            let chunk = &mut chunk[..zeros.len().min((pages.size() - at) as usize)];
            pool.read_exact_at(chunk, pages.offset() + at).map_err(errno)?;
            // What was never written goes on costing nothing.
            if *chunk != zeros[..chunk.len()] {
                board.contents().write_all_at(chunk, at).map_err(errno)?;
            }
        }
        let maps = fs::read("/proc/self/maps").map_err(errno)?;
        let maps = String::from_utf8_lossy(&maps);
        let mapped: Vec<_> = maps.lines().filter_map(CpuMapping::parse).collect();
        let ours = mapped.iter().rfind(|mapping| mapping.address <= address_of(pages));
        for mapping in mapped.iter().filter(|it| ours.is_some_and(|ours| ours.file == it.file)) {
            // Linux joins the mappings of neighbouring buffers.
            let start = mapping.offset.max(pages.offset());
            let end = (mapping.offset + mapping.size).min(pages.offset() + pages.size());
            if start < end {
                let address = mapping.address + (start - mapping.offset);
                let offset = start - pages.offset();
                // SAFETY: the range maps the buffer, whose bytes the board now has.
                unsafe { map_over(address, end - start, mapping.protection, board, offset) }?;
            }
        }
        Ok(())
    }

    pub(crate) fn import_buffer(&self, request: &mut drm::Prime, _: User) -> Result<(), Errno> {
        let board = Board::open(request.fd, Kind::Buffer)?;
        self.device.doorbell.start_polling();
        let mut buffers = self.buffers.lock();
        if let Some(handle) = buffers.handle_of(&board) {
            request.handle = handle;
            return Ok(());
        }
        let created = board.read()?.header.created;
        let pages = self.pool.allocate(board.size, false).map_err(|_| Errno::ENOMEM)?;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the range is that of the new pages, which nothing else knows of yet.
        unsafe { map_over(address_of(&pages), board.size, protection, &board, 0) }?;
        request.handle = buffers.insert(Buffer::new(pages, Heap::Imported, created));
        buffers.attach(request.handle, board);
        Ok(())
    }

    /// Where a mapping of the node at `offset` must go instead, if that is in a shared buffer.
    pub fn redirect_mapping(&self, offset: u64) -> Option<Result<(fs::File, u64), Errno>> {
        let (board, within) = self.buffers.lock().board_at(offset)?;
        Some(board.contents().try_clone().map(|file| (file, within)).map_err(errno))
    }

    /// `DMA_BUF_IOCTL_EXPORT_SYNC_FILE`. `None` if `fd` is not one of our dma-bufs.
    pub fn export_implicit(&self, fd: RawFd, sync: &mut DmaBufSync) -> Option<Result<(), Errno>> {
        let board = Board::open(fd, Kind::Buffer).ok()?;
        Some(check_usage(sync).and_then(|()| {
            let conflicts = |usage: u64| (usage as u32 | sync.flags) & DMA_BUF_SYNC_WRITE != 0;
            let notes = board.read()?;
            let work = board.fence(notes.fences.iter().filter(|posted| conflicts(posted.value)));
            self.sync_file_of(work).map(|fd| sync.fd = fd)
        }))
    }

    /// `DMA_BUF_IOCTL_IMPORT_SYNC_FILE`. `None` if `fd` is not one of our dma-bufs.
    pub fn import_implicit(&self, fd: RawFd, sync: &DmaBufSync) -> Option<Result<(), Errno>> {
        let board = Board::open(fd, Kind::Buffer).ok()?;
        let work = check_usage(sync).and_then(|()| self.fence_of(sync.fd));
        Some(work.and_then(|work| board.add_work(sync.flags, work, &self.device.relay)))
    }
}

fn check_usage(sync: &DmaBufSync) -> Result<(), Errno> {
    require(sync.flags != 0 && sync.flags & !(DMA_BUF_SYNC_READ | DMA_BUF_SYNC_WRITE) == 0)
}

/// Where the simulator has the pages mapped.
fn address_of(pages: &Arc<Pages>) -> u64 {
    Window::over(pages.clone()).pointer(0, 1, Access::Read).expect("a buffer is not empty") as u64
}

/// A line of `/proc/self/maps`.
struct CpuMapping<'a> {
    address: u64,
    size: u64,
    protection: i32,
    offset: u64,
    /// Its device and inode.
    file: (&'a str, &'a str),
}

impl CpuMapping<'_> {
    fn parse(line: &str) -> Option<CpuMapping<'_>> {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let mut words = line.split(' ');
        let ((start, end), access) = (words.next()?.split_once('-')?, words.next()?);
        let allows = |letter, flag| if access.contains(letter) { flag } else { 0 };
        Some(CpuMapping {
            address: hex(start)?,
            size: hex(end)? - hex(start)?,
            protection: allows('r', libc::PROT_READ) | allows('w', libc::PROT_WRITE),
            offset: hex(words.next()?)?,
            file: (words.next()?, words.next()?),
        })
    }
}

/// # Safety
///
/// The range is a mapping of the buffer whose contents `board` holds.
unsafe fn map_over(
    address: u64,
    size: u64,
    protection: i32,
    board: &Board,
    offset: u64,
) -> Result<(), Errno> {
    let (flags, fd) = (libc::MAP_SHARED | libc::MAP_FIXED, board.contents().as_raw_fd());
    // SAFETY: by our contract, the range goes on showing the same buffer.
    let mapped = unsafe {
        libc::mmap(address as *mut _, size as usize, protection, flags, fd, offset as i64)
    };
    Errno::result(mapped).map(drop)
}
