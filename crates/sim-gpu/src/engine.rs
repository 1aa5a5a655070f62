//! The host threads that do a job's work.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use scoria_sim_mem::{Fault, Port};
use scoria_sim_shader::Group;

use crate::{Job, Shared, Stats};

/// Work that ends within this time is not worth waking another thread for.
const WORK_ALONE_FOR: Duration = Duration::from_micros(150);

/// A card's threads. They start when first needed, and have ended once it is dropped, since the
/// library may be unloaded next.
pub struct Pool {
    pub size: usize,
    threads: OnceLock<Option<(ThreadPool, Vec<JoinHandle<()>>)>>,
}

impl Pool {
    pub fn new() -> Pool {
        // A ring's own thread works too.
        let size = std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        Pool { size, threads: OnceLock::new() }
    }

    /// `None` if the system has no threads to give.
    fn get(&self) -> Option<&ThreadPool> {
        let start = || {
            let mut handles = Vec::new();
            let builder = ThreadPoolBuilder::new().num_threads(self.size).spawn_handler(|thread| {
                let builder = std::thread::Builder::new().name("scoria-sim-core".into());
                handles.push(builder.spawn(|| thread.run())?);
                Ok(())
            });
            Some((builder.build().ok()?, handles))
        };
        self.threads.get_or_init(start).as_ref().map(|(pool, _)| pool)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some((pool, handles)) = self.threads.take().flatten() {
            drop(pool);
            // A task's panic has already reached the thread that spawned the task.
            handles.into_iter().for_each(|handle| _ = handle.join());
        }
    }
}

/// What one thread needs to run waves.
pub struct Worker<'a> {
    pub index: usize,
    pub gpu: &'a Shared,
    pub group: &'a mut Group,
    pub port: Port,
    pub stats: Stats,
    cancel: &'a AtomicBool,
}

impl Worker<'_> {
    /// Runs the waves that have been set up in the group.
    pub fn run(&mut self) -> Result<(), Fault> {
        self.stats.instructions += self.group.run(&self.gpu.cores, &mut self.port, self.cancel)?;
        Ok(())
    }
}

/// Hands out the numbers of a range of tasks, each once.
pub struct Tasks<'a> {
    next: &'a AtomicU64,
    count: u64,
    deadline: Option<Instant>,
    cancel: &'a AtomicBool,
}

impl Iterator for Tasks<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() > deadline);
        if is_late || self.cancel.load(Ordering::Relaxed) {
            return None;
        }
        Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|&task| task < self.count)
    }
}

/// The workers of one job. The first runs on the ring's thread.
pub struct Engine<'a> {
    pub workers: Vec<Worker<'a>>,
}

impl<'a> Engine<'a> {
    pub fn new(gpu: &'a Shared, groups: &'a mut [Group], job: &Job<'a>) -> Engine<'a> {
        let workers = groups.iter_mut().enumerate().map(|(index, group)| Worker {
            index,
            gpu,
            group,
            port: job.memory.port(),
            stats: Stats::default(),
            cancel: job.cancel,
        });
        Engine { workers: workers.collect() }
    }

    pub fn first(&mut self) -> &mut Worker<'a> {
        &mut self.workers[0]
    }

    /// What the workers have counted since the last call.
    pub fn take_stats(&mut self) -> Stats {
        let mut sum = Stats::default();
        self.workers.iter_mut().for_each(|worker| sum += std::mem::take(&mut worker.stats));
        sum
    }

    /// Has up to `max_workers` share `count` tasks. `work` does all the tasks that it is given.
    pub fn spread(
        &mut self,
        count: u64,
        max_workers: usize,
        work: &(dyn Fn(&mut Worker, Tasks) -> Result<(), Fault> + Sync),
    ) -> Result<(), Fault> {
        let workers = max_workers.clamp(1, self.workers.len());
        let (first, others) = self.workers[..workers].split_first_mut().expect("at least one");
        let (next, cancel) = (&AtomicU64::new(0), first.cancel);
        let tasks = |deadline| Tasks { next, count, deadline, cancel };
        let can_share = count > 1 && !others.is_empty();
        work(first, tasks(can_share.then(|| Instant::now() + WORK_ALONE_FOR)))?;

        let first_fault = Mutex::new(Ok(()));
        let finish = |worker: &mut Worker| {
            if let Err(fault) = work(worker, tasks(None)) {
                next.store(count, Ordering::Relaxed);
                let mut first_fault = first_fault.lock();
                *first_fault = first_fault.clone().and(Err(fault));
            }
        };
        let left = count.saturating_sub(next.load(Ordering::Relaxed));
        if let Some(pool) = (left > 1).then(|| first.gpu.pool.get()).flatten() {
            pool.in_place_scope(|scope| {
                for worker in others.iter_mut().take(left as usize - 1) {
                    scope.spawn(|_| finish(worker));
                }
                finish(first);
            });
        } else if left > 0 {
            finish(first);
        }
        if cancel.load(Ordering::Relaxed) {
            Err(Fault::cancelled())
        } else {
            first_fault.into_inner()
        }
    }
}
