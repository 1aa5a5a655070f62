//! What one queue knows to be over, from its packets and from the fences of its jobs.

use scoria_hw::pm4::PwsStage;
use scoria_hw::regs;
use scoria_sim_events::{Caches, Event, Scope, Signal, Unit, Wait};

use super::pipe::{DRAWS, Pipe};
use super::progress::Progress;
use super::{Clock, Missing, Moment};
use crate::actor::Actor;

pub struct Ring {
    queue: usize,
    progress: Progress,
    pipe: Pipe,
    /// What its jobs have waited for, up to the present one.
    pub awaited: Clock,
    /// The last operation before the present job.
    pub before_job: u64,
}

impl Ring {
    pub fn new(queue: usize) -> Ring {
        let (progress, pipe, awaited) = Default::default();
        Ring { queue, progress, pipe, awaited, before_job: 0 }
    }

    /// The operation that is running, or else the next.
    pub fn present(&self) -> Moment {
        Moment { queue: self.queue, operation: self.progress.issued() + 1 }
    }

    pub fn last(&self) -> Moment {
        Moment { queue: self.queue, operation: self.progress.issued() }
    }

    /// What is over once `moment`, which is one of its own, is.
    pub fn clock_at(&self, moment: Moment) -> Clock {
        let mut clock = self.awaited.clone();
        clock.advance(moment);
        clock
    }

    pub fn begin_job(&mut self) {
        self.before_job = self.progress.issued();
    }

    pub fn end_operation(&mut self) {
        self.progress.end_operation();
    }

    /// The kernel's fence is such an event (`gfx_v10_0_ring_emit_fence`). The next job does not wait for it.
    pub fn end_job(&mut self) {
        self.pipe.send(&self.progress, Signal::plain(regs::Event::CACHE_FLUSH_AND_INV_TS_EVENT));
    }

    /// The host has waited for some of its jobs.
    pub fn forget(&mut self, known: &Clock) {
        self.pipe.forget(|operation| known.covers(Moment { queue: self.queue, operation }));
    }

    /// Follows an event. Says whether it was a wait for a value that only another queue or the host
    /// can have written.
    pub fn follow(&mut self, event: &Event) -> bool {
        let Ring { progress, pipe, .. } = self;
        match *event {
            Event::Signal(signal) => pipe.send(progress, signal),
            Event::Wait(Wait::Idle(scope)) => progress.wait(match scope {
                Scope::Dispatches => &[Unit::Compute],
                Scope::Geometry => &[Unit::Geometry],
                Scope::Draws => DRAWS,
                Scope::Transfers => &[Unit::Dma],
                Scope::Pipe => &[Unit::Compute, Unit::Geometry, Unit::Pixel],
            }),
            Event::Wait(Wait::Value(address, test)) => {
                return !pipe.await_write(progress, address, test);
            }
            Event::Handover => return true,
            Event::Wait(Wait::Counted { stage, counter, later }) => {
                match (pipe.counted(counter, later), stage) {
                    (Some(passed), PwsStage::PFP | PwsStage::ME) => progress.merge(&passed),
                    (Some(passed), _) => pipe.hold(progress, stage, &passed),
                    (None, _) => {}
                }
            }
            Event::Wait(Wait::Prefetcher) | Event::PrefetcherCaughtUp => progress.sync_prefetcher(),
            Event::Acquire(gcr) => progress.invalidate(Caches::invalidated_by(gcr)),
            Event::TransfersEnded => progress.wait(&[Unit::Dma]),
            Event::Work { metadata, heeding } => {
                pipe.use_metadata(progress, metadata);
                heeding.iter().for_each(|&unit| pipe.launch(progress, unit));
            }
            _ => {}
        }
        false
    }

    /// Whether `caches` may still hold what `load` read. The chip invalidates them before each job
    /// (radeonsi's `si_begin_new_gfx_cs`).
    pub fn may_hold(&self, load: &Actor, caches: Caches) -> bool {
        load.moment.queue == self.queue
            && load.moment.operation > self.before_job
            && !caches.each().all(|cache| self.progress.is_purged(load, cache))
    }

    /// What `later`, which is one of its own, lacks to follow `earlier` at an address that one of them
    /// writes. `load` is the read that brought the line into the caches of `later`, if one did.
    pub fn missing(&self, earlier: &Actor, later: &Actor, load: Option<&Actor>) -> Option<Missing> {
        if earlier.moment == later.moment || self.awaited.covers(earlier.moment) {
            None
        } else if earlier.moment.queue == self.queue {
            self.progress.missing(earlier, &later.source, load)
        } else {
            (!super::progress::expect_each_other(&earlier.source, &later.source))
                .then_some(Missing::Semaphore)
        }
    }
}
