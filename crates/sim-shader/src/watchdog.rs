//! Ends workgroups that never would, at the cost of running one of them to its limit.
//!
//! A wave's budget is spent by all that its workgroup does, since waves that meet at barriers can
//! only run out together. If one workgroup is endless then most are, and each host thread would
//! spend a budget of its own. So a workgroup that has run for long waits while an earlier one, which
//! it might itself be waiting for, goes on. Once one has ended, the others may run about as long
//! without waiting. That decides only when workgroups run, never whether one is reported.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex};
use scoria_sim_mem::Fault;

/// A workgroup is long once it has spent one part in so many of its budget.
const LONG: u64 = 64;

/// Watches the workgroups of one job.
pub struct Watchdog<'a> {
    cancel: &'a AtomicBool,
    started: AtomicU64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The numbers of the long workgroups that have not ended.
    long: BTreeSet<u64>,
    /// The most work after which a long workgroup has ended.
    proven: u64,
    /// Why one of them failed, which ends the others too.
    fault: Option<Fault>,
}

impl<'a> Watchdog<'a> {
    /// Once `cancel` is set, workgroups soon end with a `Cancelled` fault.
    pub fn new(cancel: &'a AtomicBool) -> Watchdog<'a> {
        let (started, state, changed) = Default::default();
        Watchdog { cancel, started, state, changed }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    /// Starts to watch a workgroup. Only one that `may_be_long` needs its place in the order now.
    #[inline]
    pub(crate) fn watch(&self, budget: u64, may_be_long: bool) -> Watch<'_> {
        let number = may_be_long.then(|| self.next_number());
        Watch { watchdog: self, number, long_after: budget / LONG, is_long: false }
    }

    fn next_number(&self) -> u64 {
        self.started.fetch_add(1, Ordering::Relaxed)
    }
}

/// One workgroup, while it runs.
pub(crate) struct Watch<'a> {
    watchdog: &'a Watchdog<'a>,
    number: Option<u64>,
    long_after: u64,
    is_long: bool,
}

impl Watch<'_> {
    /// Returns when the workgroup, which has done so much `work`, may go on.
    #[inline]
    pub fn check(&mut self, work: u64) -> Result<(), Fault> {
        if self.watchdog.is_cancelled() {
            return Err(Fault::cancelled());
        }
        if work > self.long_after { self.await_turn(work) } else { Ok(()) }
    }

    #[cold]
    fn await_turn(&mut self, work: u64) -> Result<(), Fault> {
        let number = *self.number.get_or_insert_with(|| self.watchdog.next_number());
        let mut state = self.watchdog.state.lock();
        if !std::mem::replace(&mut self.is_long, true) {
            state.long.insert(number);
        }
        self.watchdog.changed.wait_while(&mut state, |state| {
            let is_unproven = work > state.proven + state.proven / 2;
            state.fault.is_none() && is_unproven && state.long.first() != Some(&number)
        });
        state.fault.clone().map_or(Ok(()), Err)
    }

    /// Tells the others how the workgroup ended: after so much work, or with a fault.
    #[inline]
    pub fn end(self, outcome: Result<u64, &Fault>) {
        if self.is_long {
            let mut state = self.watchdog.state.lock();
            match outcome {
                Ok(work) => state.proven = state.proven.max(work),
                Err(fault) => _ = state.fault.get_or_insert_with(|| fault.clone()),
            }
        }
    }
}

/// This also frees the others if the workgroup's thread panics.
impl Drop for Watch<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(number) = self.number.filter(|_| self.is_long) {
            self.watchdog.state.lock().long.remove(&number);
            self.watchdog.changed.notify_all();
        }
    }
}
