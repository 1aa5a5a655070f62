//! What a command processor knows to be over, and from that which accesses are safe.

use scoria_sim_events::{Caches, Source, Unit, Verb};

use crate::actor::Actor;

/// For each unit, the last operation of some set.
type Marks = [u64; Unit::Prefetcher as usize + 1];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The last operation that has been issued in full.
    issued: u64,
    /// Those that the micro engine knows to have ended, with their writes in GL2.
    ended: Marks,
    /// The same, as far as the prefetch parser knows.
    prefetcher: Marks,
    /// Those that a shader stage or a block has itself been held for, by that unit.
    held: [Marks; Unit::Depth as usize + 1],
    /// Those that had ended when each cache was last invalidated.
    invalidated: [Marks; Caches::COUNT],
}

/// What should have come between two accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// For the colour and depth blocks, that includes flushing their caches.
    Wait(Unit),
    PrefetcherSync,
    Invalidate(Caches),
    /// They are on different queues.
    Semaphore,
}

impl Actor {
    /// What must be waited for. Reads leave nothing to flush, so they end with their pixels.
    fn awaited(&self) -> Unit {
        match self.source {
            Source {
                unit: Unit::Color | Unit::ShadingRate | Unit::Depth,
                verb: Verb::Read,
                ..
            } => Unit::Pixel,
            source => source.unit,
        }
    }

    fn is_among(&self, marks: &Marks) -> bool {
        self.moment.operation <= marks[self.awaited() as usize]
    }
}

/// Whether a race between two accesses is one that their users expect and deal with.
pub fn expect_each_other(earlier: &Source, later: &Source) -> bool {
    use Unit::*;
    match (earlier.unit, later.unit) {
        // Results of queries are read while they arrive. Only a reset must keep its distance.
        (Counter | Release, Compute | Dma) => later.verb == Verb::Read,
        (Counter | Release, _) => true,
        (_, Counter | Release) => earlier.verb == Verb::Read,
        _ => earlier.is_coherent && later.is_coherent,
    }
}

/// The colour and the depth block each have one cache for all their accesses, and keep them in order.
fn share_a_cache(earlier: &Source, later: &Source) -> bool {
    earlier.unit == later.unit && matches!(later.unit, Unit::Color | Unit::Depth)
}

/// Whether the pipeline itself keeps the second access behind the first.
fn is_in_order(earlier: &Source, later: &Source) -> bool {
    use Unit::*;
    match (earlier.unit, later.unit) {
        (Prefetcher, _) => true,
        (MicroEngine, _) => later.unit != Prefetcher,
        (Dma, Dma) => later.verb != Verb::Read,
        (Compute | Geometry | Pixel, Release) => true,
        // Primitives are rasterised in order, and a pixel's exports reach the blocks in order.
        (Geometry | ShadingRate, Pixel | Color | Depth) => true,
        (Pixel, Pixel) => later.is_interlocked_after(earlier),
        (Pixel | Depth, Color) | (Pixel, Depth) => earlier.verb == Verb::Read,
        _ => false,
    }
}

fn merge(ours: &mut [u64], theirs: &[u64]) {
    ours.iter_mut().zip(theirs).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
}

impl Progress {
    pub fn issued(&self) -> u64 {
        self.issued
    }

    pub fn end_operation(&mut self) {
        self.issued += 1;
        self.wait(&[Unit::MicroEngine, Unit::Prefetcher]);
    }

    /// All that was issued to `units` has ended.
    pub fn wait(&mut self, units: &[Unit]) {
        units.iter().for_each(|&unit| self.wait_up_to(unit, self.issued));
    }

    pub fn wait_up_to(&mut self, unit: Unit, operation: u64) {
        self.ended[unit as usize] = self.ended[unit as usize].max(operation);
    }

    #[cfg(test)]
    pub fn has_ended(&self, unit: Unit, operation: u64) -> bool {
        operation <= self.ended[unit as usize]
    }

    pub fn invalidate(&mut self, caches: Caches) {
        caches.each().for_each(|cache| self.invalidated[cache.index()] = self.ended);
    }

    /// The prefetch parser has waited for the micro engine.
    pub fn sync_prefetcher(&mut self) {
        self.prefetcher = self.ended;
    }

    /// Adds what another view of the same queue knows.
    pub fn merge(&mut self, other: &Progress) {
        self.issued = self.issued.max(other.issued);
        merge(&mut self.ended, &other.ended);
        merge(self.invalidated.as_flattened_mut(), other.invalidated.as_flattened());
    }

    /// `units` do nothing more until what `other` knows is so, though the micro engine goes on.
    pub fn hold(&mut self, units: &[Unit], other: &Progress) {
        units.iter().for_each(|&unit| merge(&mut self.held[unit as usize], &other.ended));
        merge(self.invalidated.as_flattened_mut(), other.invalidated.as_flattened());
    }

    /// Whether `cache` has been invalidated since an access ended.
    pub(super) fn is_purged(&self, access: &Actor, cache: Caches) -> bool {
        access.is_among(&self.invalidated[cache.index()])
    }

    /// What `later` lacks to follow `earlier` at one address, where at least one of them writes.
    /// `load` is the read that brought the line into the caches of `later`, if one did.
    pub(super) fn missing(
        &self,
        earlier: &Actor,
        later: &Source,
        load: Option<&Actor>,
    ) -> Option<Missing> {
        if expect_each_other(&earlier.source, later) || share_a_cache(&earlier.source, later) {
            return None;
        }
        if !is_in_order(&earlier.source, later) {
            let was_held =
                || self.held.get(later.unit as usize).is_some_and(|held| earlier.is_among(held));
            if !earlier.is_among(&self.ended) && !was_held() {
                return Some(Missing::Wait(earlier.awaited()));
            }
            if later.unit == Unit::Prefetcher && !earlier.is_among(&self.prefetcher) {
                return Some(Missing::PrefetcherSync);
            }
        }
        // Vector stores pass through GLV and GL1, and leave no old copy of their own loads there.
        let first_harmless =
            earlier.moment.operation + u64::from(!later.caches.contains(Caches::GLV));
        let load = load.filter(|load| load.moment.operation < first_harmless)?;
        let is_stale = |&cache: &Caches| {
            load.source.caches.contains(cache)
                && !self.is_purged(load, cache)
                && !self.is_purged(earlier, cache)
        };
        let stale: Caches = later.caches.each().filter(is_stale).collect();
        (!stale.is_empty()).then_some(Missing::Invalidate(stale))
    }
}
