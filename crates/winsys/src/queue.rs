//! Submission in order, even of a job whose waits have not been submitted yet.
//!
//! The kernel takes a job only once every fence that it waits for exists. Vulkan lets a timeline
//! wait come before its signal, so such a job, and all behind it, are held back and handed to the
//! kernel by a thread. A program that never waits before it signals never starts that thread.
//!
//! The kernel changes a page table when it is asked, and takes no fence for that. So a change to a
//! sparse range is held back too, until its waits have been signalled.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex, MutexGuard};
use scoria_host::guard;

use crate::tail::Tail;
use crate::{
    Context, Deadline, Error, Ib, Rebinding, Ring, Submission, SyncObject, SyncPoint, WaitFor,
};

/// How often a thread that waits for a submission looks whether its queue has been dropped.
const POLL_NANOS: u64 = 100_000_000;

pub struct Queue {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    context: Arc<Context>,
    backlog: Mutex<Backlog>,
    changed: Condvar,
    /// Made at the first submission.
    tail: Mutex<Option<Tail>>,
}

#[derive(Default)]
struct Backlog {
    /// A job stays here until the kernel has it.
    jobs: VecDeque<Arc<HeldJob>>,
    closing: bool,
}

struct HeldJob {
    ring: Ring,
    ibs: Vec<Ib>,
    follower: Vec<Ib>,
    waits: Vec<SyncPoint>,
    signals: Vec<SyncPoint>,
    rebindings: Vec<Rebinding>,
}

fn readiness(rebindings: &[Rebinding]) -> WaitFor {
    if rebindings.is_empty() { WaitFor::AllSubmitted } else { WaitFor::All }
}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Queue {
        let (backlog, changed, tail) = Default::default();
        let shared = Shared { context: context.clone(), backlog, changed, tail };
        Queue { shared: Arc::new(shared), thread: None }
    }

    pub fn context(&self) -> &Context {
        &self.shared.context
    }

    /// Whether a submission with these waits must have an IB, even if it has nothing to run.
    pub fn needs_job(&self, waits: &[SyncPoint]) -> bool {
        !waits.is_empty() && !self.shared.context.winsys.info().merges_fences
    }

    /// Returns at once. The sync objects of `submission` must outlive its job.
    pub fn submit(&mut self, submission: &Submission<'_>) -> Result<(), Error> {
        self.submit_after(Vec::new(), submission)
    }

    /// The same, but `rebindings` are made between the waits and the rest.
    pub fn submit_after(
        &mut self,
        rebindings: Vec<Rebinding>,
        submission: &Submission<'_>,
    ) -> Result<(), Error> {
        let Submission { ring, ibs, follower, waits, signals } = *submission;
        let context = &self.shared.context;
        let is_next = self.shared.backlog.lock().jobs.is_empty();
        if is_next && context.winsys.wait(waits, readiness(&rebindings), Deadline::NOW)? {
            return self.shared.pass_on(&rebindings, submission);
        }
        if self.thread.is_none() {
            let shared = self.shared.clone();
            let thread = guard::spawn("scoria-submit", Box::new(move || shared.drain()));
            self.thread = Some(thread.map_err(|_| Error::OutOfHostMemory)?);
        }
        let (ibs, waits, signals) = (ibs.to_vec(), waits.to_vec(), signals.to_vec());
        let job = HeldJob { ring, ibs, follower: follower.to_vec(), waits, signals, rebindings };
        context.held_jobs.fetch_add(1, Ordering::Release);
        self.shared.backlog.lock().jobs.push_back(Arc::new(job));
        self.shared.changed.notify_one();
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.shared.backlog.lock().closing = true;
        self.shared.changed.notify_one();
        if let Some(thread) = self.thread.take() {
            // If it panicked, there is still nothing left to wait for.
            let _ = thread.join();
        }
    }
}

/// Nothing would submit the jobs that are held, so their waits must end.
struct LoseOnPanic<'a>(&'a Context);

impl Drop for LoseOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.lose("the thread that submits held jobs has ended");
        }
    }
}

impl Shared {
    fn pass_on(&self, rebindings: &[Rebinding], submission: &Submission<'_>) -> Result<(), Error> {
        for (index, rebinding) in rebindings.iter().enumerate() {
            rebinding.apply().map_err(|error| match index {
                0 => error,
                _ => self.context.lose("the kernel made only some changes to a sparse range"),
            })?;
        }
        let waits = if rebindings.is_empty() { submission.waits } else { &[] };
        let submission = &Submission { waits, ..*submission };
        match &mut *self.tail.lock() {
            Some(tail) => tail,
            slot => slot.insert(Tail::new(&self.context)?),
        }
        .submit(&self.context, submission)
    }

    fn drain(&self) {
        let _watch = LoseOnPanic(&self.context);
        let mut backlog = self.backlog.lock();
        while !backlog.closing {
            match backlog.jobs.front().cloned() {
                None => self.changed.wait(&mut backlog),
                Some(job) if MutexGuard::unlocked(&mut backlog, || self.try_submit(&job)) => {
                    backlog.jobs.pop_front();
                    self.context.held_jobs.fetch_sub(1, Ordering::Release);
                }
                Some(_) => {}
            }
        }
    }

    /// Returns false if the job must wait longer.
    fn try_submit(&self, job: &HeldJob) -> bool {
        let HeldJob { ring, ibs, follower, waits, signals, rebindings } = job;
        let winsys = &self.context.winsys;
        let submitted =
            match winsys.wait(waits, readiness(rebindings), Deadline::after_nanos(POLL_NANOS)) {
                Ok(true) => self.pass_on(
                    rebindings,
                    &Submission { ring: *ring, ibs, follower, waits, signals },
                ),
                Ok(false) if self.context.check().is_ok() => return false,
                _ => Err(Error::DeviceLost),
            };
        if submitted.is_err() {
            // The caller was told that it had worked. As after a reset, the job's points signal so
            // that every wait ends, and finds the device lost.
            self.context.lose("the kernel did not take a job that had been held back");
            for &point in signals {
                let _ = SyncObject::signal_point(winsys, point);
            }
        }
        true
    }
}
