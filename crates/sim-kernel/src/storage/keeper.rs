//! Keeping a file open for each buffer without using up the program's descriptors.
//!
//! A card's buffers cost no descriptors, and a program may have thousands of them under a limit of
//! 1024. That limit applies to each descriptor table, so past the first few files, ours stay open in
//! the tables of threads that exist only for this.

use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use nix::libc;
use nix::sys::resource::{Resource, getrlimit};
use parking_lot::Mutex;

/// The most files that a node keeps in the program's own table.
const OWN_TABLE_ROOM: u64 = 64;

type Task = Box<dyn FnOnce() + Send>;

/// A descriptor table. Each file in it holds a reference, so the count of those says how full it is.
struct Table {
    /// `None` for the program's own table.
    thread: Option<(mpsc::Sender<Task>, JoinHandle<()>)>,
    /// Its folder in `/proc`.
    folder: String,
    room: AtomicUsize,
    /// A forked child has none of the threads.
    process: u32,
}

impl Table {
    fn new(thread: Option<(mpsc::Sender<Task>, JoinHandle<()>)>, room: usize) -> Table {
        let (folder, process) = ("/proc/self".into(), std::process::id());
        Table { thread, folder, room: room.into(), process }
    }

    fn start() -> io::Result<Table> {
        let (sender, tasks) = mpsc::channel::<Task>();
        let thread = crate::thread::spawn("scoria-files".into(), move || {
            // SAFETY: this gives the thread an empty table, and closes nothing in the program's. No
            // code that runs here uses a descriptor from there. Before Linux 5.9 it fails, and the
            // files then stay in the program's table.
            unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
            tasks.into_iter().for_each(|task| task());
        })?;
        let mut table = Table::new(Some((sender, thread)), usize::MAX);
        table.folder = format!("/proc/self/task/{}", table.run(|| Ok(nix::unistd::gettid()))?);
        Ok(table)
    }

    /// Runs `task` where this table's descriptors mean what they should.
    fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let Some((tasks, _)) = &self.thread else { return task() };
        let (reply, answer) = mpsc::sync_channel(1);
        if self.process == std::process::id() {
            let _ = tasks.send(Box::new(move || drop(reply.send(task()))));
        } else {
            drop(reply);
        }
        answer.recv().map_err(io::Error::other)?
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        match self.thread.take() {
            Some((tasks, thread)) if self.process == std::process::id() => {
                drop(tasks);
                // Its tasks only make system calls, so there is no panic to pass on.
                let _ = thread.join();
            }
            absent => std::mem::forget(absent),
        }
    }
}

pub(crate) struct Keeper(Mutex<Vec<Arc<Table>>>);

impl Keeper {
    pub fn new() -> io::Result<Keeper> {
        let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let room = OWN_TABLE_ROOM.min(limit / 16) as usize;
        Ok(Keeper(Mutex::new(vec![Arc::new(Table::new(None, room))])))
    }

    /// Calls `open` in a table that has room. It must use no descriptor from outside.
    pub(super) fn keep(
        &self,
        open: impl Fn() -> io::Result<File> + Clone + Send + 'static,
    ) -> io::Result<KeptFile> {
        let held = |table: &Arc<Table>| Arc::strong_count(table) - 1;
        let mut tables = self.0.lock();
        loop {
            let index = tables.iter().position(|table| held(table) < table.room.load(Relaxed));
            if index.is_none() {
                tables.push(Arc::new(Table::start()?));
            }
            let (table, open) = (&tables[index.unwrap_or(tables.len() - 1)], open.clone());
            match table.run(move || open().map(IntoRawFd::into_raw_fd)) {
                Err(error) if error.raw_os_error() == Some(libc::EMFILE) && index.is_some() => {
                    table.room.store(held(table), Relaxed);
                }
                fd => return Ok(KeptFile { fd: fd?, table: table.clone() }),
            }
        }
    }
}

pub(super) struct KeptFile {
    table: Arc<Table>,
    fd: RawFd,
}

impl KeptFile {
    pub fn with<T: Send + 'static>(
        &self,
        task: impl FnOnce(BorrowedFd<'_>) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let fd = self.fd;
        // SAFETY: the descriptor is open in that table until we are dropped, and `run` waits.
        self.table.run(move || task(unsafe { BorrowedFd::borrow_raw(fd) }))
    }

    /// Where any thread can open the file again.
    pub fn path(&self) -> String {
        format!("{}/fd/{}", self.table.folder, self.fd)
    }
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        let fd = self.fd;
        // In a forked child there is nothing to close.
        let _ = self.table.run(move || {
            // SAFETY: the descriptor is ours, in that table.
            drop(unsafe { File::from_raw_fd(fd) });
            Ok(())
        });
    }
}
