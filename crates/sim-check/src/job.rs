//! What the kernel tells the checker: its queues, their jobs, and the host's waits for those.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::{Mutex, MutexGuard};
use scoria_sim_events::{Inspector, Observer};
use scoria_sim_mem::{Fault, Memory, Pages};

use crate::probe::Probe;
use crate::race::Races;
use crate::state::State;
use crate::{Entry, Policy, Watcher};

/// Watches one device. Unless `strict` is on it is told of no access, and only words the faults.
pub struct Checker(Arc<Mutex<State>>);

impl Checker {
    /// With no `watcher`, it cannot tell when the host reads.
    pub fn new(
        policy: Policy,
        watcher: Option<Box<dyn Watcher>>,
        tell: impl Fn(&Entry) + Send + 'static,
    ) -> Checker {
        Checker(Arc::new(Mutex::new(State::new(policy, watcher, Box::new(tell)))))
    }

    /// `name` is as in "the graphics queue". A report that loses the device sets `is_guilty`.
    pub fn add_queue(&self, name: String, is_guilty: Arc<AtomicBool>) -> Queue {
        let number = self.0.lock().add_queue(name, is_guilty);
        Queue { state: self.0.clone(), number }
    }

    /// The latest report that lost a device, and when it was made.
    pub fn last_loss(&self) -> Option<(std::time::Instant, String)> {
        self.0.lock().last_loss.clone()
    }

    /// The program has got a new mapping, or the watcher has lost sight of one.
    pub fn mappings_changed(&self) {
        self.0.lock().guard_again();
    }

    /// Whether a command processor is waiting for a value in memory or, `counting_shaders`, a running
    /// job has a shader that may be.
    pub fn may_need_host(&self, counting_shaders: bool) -> bool {
        self.0
            .lock()
            .queues
            .iter()
            .any(|it| it.is_polling || counting_shaders && it.reads_coherently)
    }

    /// A wait for a sync object has ended. Says whether the driver had announced it as its own.
    pub fn take_own_wait(&self, handle: u32) -> bool {
        let own_waits = &mut self.0.lock().host.own_waits;
        own_waits.extract_if(.., |own| *own == handle).next().is_some()
    }

    /// Reports what the host has touched, in a program that ends with no further wait.
    pub fn finish(&self) {
        self.0.lock().follow_host();
    }
}

/// Jobs that run in order. Their sequence numbers count from 1.
pub struct Queue {
    state: Arc<Mutex<State>>,
    number: usize,
}

impl Queue {
    /// The next job starts, and has been made to wait for some others.
    pub fn begin<'a>(
        &self,
        memory: Memory,
        awaited: impl Iterator<Item = (&'a Queue, u64)>,
    ) -> Job {
        let own = awaited.filter(|(queue, _)| Arc::ptr_eq(&queue.state, &self.state));
        self.state
            .lock()
            .begin_job(self.number, own.map(|(queue, sequence)| (queue.number, sequence)));
        Job(Arc::new(Running {
            state: self.state.clone(),
            queue: self.number,
            memory,
            races: Races::default(),
        }))
    }

    /// The host has just been told that this job has ended.
    pub fn host_waited(&self, sequence: u64) {
        self.state.lock().host_knows(self.number, sequence, true);
    }

    /// The host, or another device, can learn unseen when this job ends.
    pub fn publish(&self, sequence: u64) {
        self.state.lock().publish(self.number, sequence);
    }
}

/// What the probes of a job share.
pub struct Running {
    state: Arc<Mutex<State>>,
    pub queue: usize,
    pub memory: Memory,
    pub races: Races,
}

impl Running {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

pub struct Job(Arc<Running>);

impl Job {
    /// Reports what has stopped it.
    pub fn fail(&self, fault: &Fault) {
        self.0.state().fail(self.0.queue, fault);
    }

    /// The kernel is about to write to this buffer that the job has ended.
    pub fn signal_in(&self, pages: &Arc<Pages>) {
        let mut state = self.0.state();
        state.pin(self.0.queue, pages);
        state.signal_at(self.0.queue, pages.physical());
    }

    pub fn end(self, sequence: u64) {
        self.0.state().end_job(self.0.queue, sequence);
    }
}

impl Inspector for Job {
    fn observer(&self) -> Box<dyn Observer> {
        Box::new(Probe::new(self.0.clone()))
    }
}
