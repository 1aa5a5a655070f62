//! The simulator's threads, which live in someone else's process.

use std::io;
use std::thread::{Builder, JoinHandle};

use nix::sys::signal::Signal::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
use nix::sys::signal::{SigSet, SigmaskHow};

/// A real card takes none of a program's signals, so neither does this thread, nor any that it starts.
pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let mut blocked = SigSet::all();
    [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP]
        .into_iter()
        .for_each(|fault| blocked.remove(fault));
    // The new thread inherits this one's mask.
    let own = blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let thread = Builder::new().name(name).spawn(body);
    own.thread_set_mask()?;
    thread
}
