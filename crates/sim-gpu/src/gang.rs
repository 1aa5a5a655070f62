//! The jobs of one submission, which run on several rings at once and wait for each other.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// A job that is submitted alone is a gang of one.
pub struct Gang {
    members: usize,
    /// Those that have not ended, and are not waiting for a value.
    working: AtomicUsize,
    has_failed: AtomicBool,
}

impl Gang {
    pub const fn new(members: usize) -> Gang {
        Gang { members, working: AtomicUsize::new(members), has_failed: AtomicBool::new(false) }
    }

    /// A member has come to its end, or never will.
    pub fn leave(&self, has_failed: bool) {
        self.has_failed.fetch_or(has_failed, Relaxed);
        self.working.fetch_sub(1, Relaxed);
    }

    pub(crate) fn has_several(&self) -> bool {
        self.members > 1
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    pub(crate) fn is_working(&self) -> bool {
        self.working.load(Relaxed) != 0
    }

    /// A member does no work until `wait` returns.
    pub(crate) fn rest<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.working.fetch_sub(1, Relaxed);
        let result = wait();
        self.working.fetch_add(1, Relaxed);
        result
    }
}
