//! What all shader cores of one GPU share: decoded programs, the global data share and the clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use scoria_hw::chip::Card;
use scoria_isa::{Isa, WaveSize};
use scoria_sim_mem::{Fault, Port, translated_bits};
use scoria_sim_texture::Ledger;

use crate::{Gds, Program};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Reports what silicon punishes, though the simulator could carry on.
    pub strict: bool,
    /// A wave hangs once its workgroup has done so many million units of work, each of which takes
    /// up to about a nanosecond.
    pub budget: u32,
}

impl Options {
    pub const DEFAULT_BUDGET: u32 = 6000;

    /// Silicon runs many workgroups at once. Here, if they share a list of tasks, the first does them all.
    const BUDGETS_FOR_TASKS: u64 = 16;

    pub(crate) fn work_limit(self, program: &Program) -> u64 {
        let budgets = if program.may_take_tasks() { Self::BUDGETS_FOR_TASKS } else { 1 };
        u64::from(self.budget) * 1_000_000 * budgets
    }
}

impl Default for Options {
    fn default() -> Self {
        Options { strict: false, budget: Options::DEFAULT_BUDGET }
    }
}

pub struct Cores {
    pub(crate) isa: Isa,
    pub(crate) card: Card,
    pub(crate) options: Options,
    programs: RwLock<FxHashMap<(u64, WaveSize), Arc<Program>>>,
    /// How many there have been.
    decoded: AtomicU64,
    gds: Gds,
    ledger: Option<Arc<Ledger>>,
    epoch: Instant,
}

impl Cores {
    /// Programs whose memory was freed are never looked up again, so the cache restarts when full.
    const CACHED_PROGRAMS: usize = 2048;

    pub fn new(card: Card, options: Options) -> Cores {
        let gds = Gds::default();
        let isa = card.generation().into();
        let ledger = options.strict.then(Arc::default);
        Cores {
            isa,
            card,
            options,
            programs: RwLock::default(),
            decoded: 0.into(),
            gds,
            ledger,
            epoch: Instant::now(),
        }
    }

    /// The program that starts at `va`. It is decoded again only if its code has changed.
    pub fn program(&self, port: &mut Port, va: u64, size: WaveSize) -> Result<Arc<Program>, Fault> {
        let key = (translated_bits(va), size);
        let cached = self.programs.read().get(&key).cloned();
        let program = match cached.filter(|program| program.is_current(port)) {
            Some(program) => program,
            None => {
                let mut program =
                    Program::decode(self.isa, port, key.0, size, self.options.strict)?;
                if self.options.strict {
                    crate::demand::find_used_bytes(&mut program);
                    crate::hazards::mark_segments(&mut program);
                }
                program.id = self.decoded.fetch_add(1, Ordering::Relaxed);
                let program = Arc::new(program);
                let mut programs = self.programs.write();
                if programs.len() >= Self::CACHED_PROGRAMS {
                    programs.clear();
                }
                programs.insert(key, program.clone());
                program
            }
        };
        if self.options.strict {
            program.check_prefetch(port)?;
        }
        Ok(program)
    }

    /// The programs that are decoded at present.
    pub fn programs(&self) -> Vec<Arc<Program>> {
        self.programs.read().values().cloned().collect()
    }

    /// `None` unless `strict` is on.
    pub fn ledger(&self) -> Option<&Arc<Ledger>> {
        self.ledger.as_ref()
    }

    pub fn gds(&self) -> &Gds {
        &self.gds
    }

    /// The 100 MHz clock that `s_memrealtime` and `s_sendmsg_rtn` read.
    pub fn timestamp(&self) -> u64 {
        (self.epoch.elapsed().as_nanos() / 10) as u64
    }
}
