//! Fences, and waiting for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};
use parking_lot::{Condvar, Mutex};

/// The sequence number of the last job that a queue finished.
pub(crate) type Progress = Arc<AtomicU64>;

/// A set of jobs. A queue finishes its jobs in order, so the last job of each queue stands for the
/// rest. The default fence is empty, and so signalled.
#[derive(Clone, Default)]
pub(crate) struct Fence(Vec<(Progress, u64)>);

impl Fence {
    pub fn of_job(queue: &Progress, sequence: u64) -> Fence {
        Fence(vec![(queue.clone(), sequence)])
    }

    pub fn is_signalled(&self) -> bool {
        self.0.iter().all(is_finished)
    }

    /// Also waits for the jobs of `other`.
    pub fn merge(&mut self, other: &Fence) {
        for (queue, sequence) in &other.0 {
            match self.0.iter_mut().find(|(ours, _)| Arc::ptr_eq(ours, queue)) {
                Some((_, ours)) => *ours = (*ours).max(*sequence),
                None => self.0.push((queue.clone(), *sequence)),
            }
        }
        self.0.retain(|job| !is_finished(job));
    }
}

fn is_finished((queue, sequence): &(Progress, u64)) -> bool {
    queue.load(Ordering::Acquire) >= *sequence
}

/// Rung whenever a fence is installed or signalled, so that every waiter looks again.
#[derive(Default)]
pub(crate) struct Doorbell {
    lock: Mutex<()>,
    rung: Condvar,
}

impl Doorbell {
    pub fn ring(&self) {
        // Taking the lock keeps the ring from falling between a waiter's check and its sleep.
        drop(self.lock.lock());
        self.rung.notify_all();
    }

    /// Waits until `check` gives a value, or the deadline passes.
    pub fn wait<T>(
        &self,
        deadline: Option<Instant>,
        mut check: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let mut guard = self.lock.lock();
        loop {
            match (check(), deadline) {
                (Some(value), _) => return Some(value),
                (None, None) => self.rung.wait(&mut guard),
                (None, Some(deadline)) if Instant::now() >= deadline => return None,
                (None, Some(deadline)) => drop(self.rung.wait_until(&mut guard, deadline)),
            }
        }
    }
}

/// Converts an absolute time in nanoseconds on `CLOCK_MONOTONIC`; `None` is never.
pub(crate) fn deadline_at(nanoseconds: u64) -> Option<Instant> {
    let now = Duration::from(
        clock_gettime(ClockId::CLOCK_MONOTONIC).expect("Linux has a monotonic clock"),
    );
    Instant::now().checked_add(Duration::from_nanos(nanoseconds).saturating_sub(now))
}
