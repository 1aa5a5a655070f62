//! The simulator's command processor, geometry engine, rasteriser, and colour and depth blocks.
//!
//! A [`Ring`] runs a job's packets in order, and each draw or dispatch ends before the next packet
//! starts. Memory is coherent, so waits for the pipeline and cache operations have nothing to do.

mod counters;
mod cp;
mod registers;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use parking_lot::Mutex;
use scoria_hw::chip::Card;
use scoria_sim_mem::{Fault, Memory};

pub use counters::Stats;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Report what silicon punishes, even where the simulator could carry on.
    pub strict: bool,
    /// Keep totals for [`Gpu::stats`].
    pub stats: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RingKind {
    Graphics,
    Compute,
}

/// An indirect buffer: packets in GPU memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ib {
    pub va: u64,
    pub dwords: u32,
    /// The kernel invalidates the caches before this buffer.
    pub sync_memory: bool,
}

/// One submission.
#[derive(Clone)]
pub struct Job<'a> {
    pub memory: Memory,
    pub ibs: &'a [Ib],
    /// Once set, the job ends soon with a `Cancelled` fault.
    pub cancel: &'a AtomicBool,
}

/// What the rings of one card share.
struct Shared {
    card: Card,
    options: Options,
    powered_on: Instant,
    stats: Mutex<Stats>,
}

impl Shared {
    fn timestamp(&self) -> u64 {
        (self.powered_on.elapsed().as_nanos() / 10) as u64
    }
}

/// One card. Clones share it.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

impl Gpu {
    pub fn new(card: Card, options: Options) -> Gpu {
        Gpu(Arc::new(Shared { card, options, powered_on: Instant::now(), stats: Mutex::default() }))
    }

    pub fn ring(&self, kind: RingKind) -> Ring {
        Ring { gpu: self.0.clone(), state: cp::RingState::new(kind) }
    }

    /// The clock that timestamps come from, which ticks at 100 MHz.
    pub fn timestamp(&self) -> u64 {
        self.0.timestamp()
    }

    /// The totals of the jobs that have ended, if [`Options::stats`] is on.
    pub fn stats(&self) -> Stats {
        *self.0.stats.lock()
    }
}

/// A hardware queue, which runs one job at a time.
pub struct Ring {
    gpu: Arc<Shared>,
    state: cp::RingState,
}

impl Ring {
    /// Runs `job` to its end, on this thread and the card's pool.
    pub fn run(&mut self, job: &Job) -> Result<(), Fault> {
        cp::run(&self.gpu, &mut self.state, job)
    }
}
