//! Writing to files without being killed by the process's file size limit.
//!
//! Past `ulimit -f`, Linux fails a write or a resize with `EFBIG`, and also sends the thread a
//! `SIGXFSZ`, which ends the process by default. That holds for files in RAM and for a standard error
//! that is a file. We live in someone else's process, so its handlers are not ours to change.

use std::io::{self, Write};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

/// Runs `write`, which gets only the error if it passes the limit.
pub fn guard<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let signal = SigSet::from(Signal::SIGXFSZ);
    let mask = signal.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let result = write();
    if result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::FileTooLarge) {
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the time are live, and the signal's details may be null.
        unsafe { libc::sigtimedwait(signal.as_ref(), std::ptr::null_mut(), &at_once) };
    }
    mask.thread_set_mask()?;
    result
}

/// Writes to standard error in one piece. If that is closed or full, there is nobody to tell.
pub fn print_error(text: &str) {
    let _ = guard(|| io::stderr().write_all(text.as_bytes()));
}
