//! The simulator's command processor, geometry engine, rasteriser, and colour and depth blocks, and SDMA.
//!
//! A [`Ring`] runs a job's packets in order, and each draw or dispatch ends before the next packet
//! starts. Memory is coherent, so waits for the pipeline and cache operations change no result:
//! they are told to the job's [`Inspector`], which works out what they would guarantee on silicon.

mod compute;
mod counters;
mod cp;
mod engine;
mod gang;
mod geometry;
mod inert;
mod pixel;
mod raster;
mod registers;
mod rules;
mod sdma;
mod stage;
mod state;
mod usage;
mod wait;

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use scoria_hw::chip::Card;
use scoria_sim_events::{Feed, Inspector};
use scoria_sim_mem::{Fault, Memory};
use scoria_sim_shader::{Cores, Group};

pub use counters::Stats;
pub use gang::Gang;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Report what silicon punishes, even where the simulator could carry on.
    pub strict: bool,
    /// Under `strict`, decides garbage and the order of waves. Unless it is 0, workgroups are
    /// shuffled too.
    pub seed: u64,
    /// Keep totals for [`Gpu::stats`].
    pub stats: bool,
    /// A wave's [budget](scoria_sim_shader::Options::budget), if not the default.
    pub budget: Option<NonZeroU32>,
    /// The version of the prefetch parser's firmware, which decides whether it has some packets.
    pub prefetcher_firmware: u32,
    /// That of the compute rings' firmware, which decides whether it has some bugs.
    pub compute_firmware: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RingKind {
    Graphics,
    Compute,
    /// SDMA, which has packets of its own and no command processor.
    Dma,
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
    /// The kernel has given the job a counter of ordered appends, which is an OA buffer in its list.
    pub has_ordered_append: bool,
    /// Once set, the job ends soon with a `Cancelled` fault.
    pub cancel: &'a AtomicBool,
    pub gang: &'a Gang,
    pub inspector: &'a dyn Inspector,
}

impl Job<'_> {
    fn check_cancel(&self) -> Result<(), Fault> {
        if self.cancel.load(Ordering::Relaxed) { Err(Fault::cancelled()) } else { Ok(()) }
    }
}

/// What the rings of one card share.
struct Shared {
    card: Card,
    options: Options,

    stats: Mutex<Stats>,
    cores: Cores,
    pool: engine::Pool,
}

/// One card. Clones share it.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

impl Gpu {
    pub fn new(card: Card, options: Options) -> Gpu {
        let budget =
            options.budget.map_or(scoria_sim_shader::Options::DEFAULT_BUDGET, NonZeroU32::get);
        Gpu(Arc::new(Shared {
            card,
            options,

            stats: Mutex::default(),
            cores: Cores::new(card, scoria_sim_shader::Options { strict: options.strict, budget }),
            pool: engine::Pool::new(),
        }))
    }

    pub fn ring(&self, kind: RingKind) -> Ring {
        Ring { gpu: self.0.clone(), state: cp::RingState::new(kind, &self.0), groups: Vec::new() }
    }

    /// The clock that timestamps come from, which ticks at 100 MHz.
    pub fn timestamp(&self) -> u64 {
        self.0.cores.timestamp()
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
    /// One for each thread that may work for the ring.
    groups: Vec<Group>,
}

impl Ring {
    /// Shows an observer all that later jobs do. They then run on one thread.
    pub fn observe(&mut self, feed: Feed) {
        self.state.feed = Some(feed);
    }

    /// Starts to note what jobs use of the hardware.
    pub fn record_usage(&mut self) {
        self.state.record_usage();
    }

    /// The opcodes, packets and register fields that have come into use since the last call.
    pub fn take_usage(&mut self) -> BTreeSet<String> {
        let programs = self.gpu.cores.programs();
        self.state.usage.as_mut().map(|usage| usage.take(&programs)).unwrap_or_default()
    }

    /// Runs `job` to its end, on this thread and the card's pool.
    pub fn run(&mut self, job: &Job) -> Result<(), Fault> {
        if self.state.kind == RingKind::Dma {
            return sdma::run(&self.gpu, self.state.feed.clone(), self.state.usage.as_mut(), job);
        }
        let Options { strict, seed, .. } = self.gpu.options;
        let group = || if strict { Group::with_seed(seed) } else { Group::default() };
        let helpers = if self.state.feed.is_some() { 0 } else { self.gpu.pool.size };
        self.groups.resize_with(1 + helpers, group);
        cp::run(&self.gpu, &mut self.state, &mut self.groups, job)
    }
}

/// Reports the first of these features that is in use as not modelled.
fn refuse(features: &[(bool, &str)]) -> Result<(), Fault> {
    features
        .iter()
        .find(|(used, _)| *used)
        .map_or(Ok(()), |(_, name)| Err(Fault::unmodelled(*name)))
}
