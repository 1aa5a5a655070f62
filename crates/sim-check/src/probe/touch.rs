//! Accesses to memory, line by line: their bounds, what they define or use, and their way to the shadow.

use std::sync::atomic::Ordering::Relaxed;

use scoria_hw::pm4::Contents;
use scoria_sim_events::{Overrun, Source, Span, Spread, Unit, Verb};
use scoria_sim_lanes::lanes_of;
use scoria_sim_mem::translated_bits;

use super::{Probe, Scrutiny, Visited};
use crate::Rule;
use crate::finding::{Finding, Kind};
use crate::memory::lines_of;
use crate::runs::runs;

bitflags::bitflags! {
    /// What an access means for its bytes.
    #[derive(Clone, Copy)]
    struct Effects: u8 {
        /// It must be ordered with the others. A write that changes nothing need not be.
        const MEETS = 1;
        const DEFINES = 1 << 1;
        /// What they held affects a result.
        const USES = 1 << 2;
    }
}

impl Probe {
    /// The place of the region that holds `address`.
    #[inline(always)]
    pub(super) fn region(&mut self, maker: usize, address: u64) -> usize {
        let last = self.makers[maker].region;
        match self.regions.get(last) {
            Some(visited) if visited.region.holds(address) => last,
            _ => self.change_region(maker, address),
        }
    }

    #[inline(never)]
    fn change_region(&mut self, maker: usize, address: u64) -> usize {
        let nearest = self.region_numbers.range(..=address).next_back().map(|(_, &place)| place);
        let place = nearest.filter(|&place| self.regions[place].region.holds(address));
        let place = place.unwrap_or_else(|| {
            let region = self.job.state().visit(self.job.queue, &self.job.memory, address);
            self.region_numbers.insert(region.start, self.regions.len());
            self.regions.push(Visited { region, marked: [0; 2] });
            self.regions.len() - 1
        });
        self.makers[maker].region = place;
        place
    }

    /// An access to some `bytes` of the line at `address`, the first of them by `lane`.
    #[inline(always)]
    fn touch(
        &mut self,
        maker: usize,
        address: u64,
        bytes: u64,
        effects: Effects,
        lane: impl Fn() -> Option<usize>,
    ) {
        let address = translated_bits(address);
        let place = self.region(maker, address);
        let (who, region) = (&self.makers[maker], &self.regions[place].region);
        let mut met = if effects.contains(Effects::MEETS) { bytes } else { 0 };
        if let Some(resource) = &region.resource {
            if resource.is_destroyed.load(Relaxed) {
                let at = address + u64::from(bytes.trailing_zeros());
                return self.find(maker, lane(), Kind::UsedAfterFree, Some(at));
            }
            if who.is_bounded
                && !resource.is_image
                && let outside @ 1.. = resource.outside(address, bytes)
            {
                if effects.intersects(Effects::DEFINES | Effects::USES) {
                    let at = address + u64::from(outside.trailing_zeros());
                    self.find(maker, lane(), Kind::PastResource, Some(at));
                }
                return;
            }
        }
        let (physical, mut undefined) = (region.physical(address).unwrap_or(0), 0);
        if let Some((allocation, backing, offset)) = region.contents(address) {
            if effects.contains(Effects::USES) && who.scrutiny != Scrutiny::None {
                undefined = allocation.undefined(backing, offset, bytes, region.is_image());
                if who.scrutiny == Scrutiny::Copy && who.actor.exact_site().is_none() {
                    if undefined != bytes {
                        (self.copies.has_defined, undefined) = (true, 0);
                    }
                } else if who.scrutiny == Scrutiny::Copy && undefined != 0 {
                    // A shader copies what its author has picked, and padding is less than a line.
                    let line = allocation.undefined(backing, offset, u64::MAX, region.is_image());
                    undefined = if line == u64::MAX { undefined } else { 0 };
                }
            }
            if effects.contains(Effects::DEFINES) {
                let new = allocation.define(offset, bytes);
                // Undefined bytes may have held anything else.
                met |= if allocation.contents == Contents::Private { new } else { 0 };
                self.copies.reaches_host |= allocation.contents != Contents::Private;
            }
        }
        if undefined != 0 {
            self.read_undefined(maker, lane(), address + u64::from(undefined.trailing_zeros()));
        }
        let kept = if effects.contains(Effects::DEFINES) { bytes & !met } else { 0 };
        let first = || lane().and_then(|lane| self.group.invocation(lane));
        if self.log.add((maker, place), [address, physical], [met, kept], first) {
            self.drain_log();
        }
    }

    #[cold]
    fn read_undefined(&mut self, maker: usize, lane: Option<usize>, address: u64) {
        let who = &self.makers[maker];
        let is_copy = who.scrutiny == Scrutiny::Copy;
        let is_reported = [Rule::Unwritten, Rule::Discarded].map(|it| who.reported.contains(it));
        if is_reported.contains(&true) || is_copy && self.copies.undefined.is_some() {
            return;
        }
        let region = &self.regions[who.region].region;
        // The driver keeps an image's clear value in its memory, and loads it whether or not it is in use.
        if who.actor.source.unit == Unit::Prefetcher && region.is_image() {
            return;
        }
        let contents = region.contents(address);
        let discard = contents.and_then(|(allocation, _, offset)| allocation.discard_at(offset));
        let kind = discard.map_or(Kind::Unwritten, Kind::Discarded);
        let finding = Finding { kind, party: self.party(maker, lane), address: Some(address) };
        if is_copy { self.copies.undefined = Some(finding) } else { self.keep(maker, finding) }
    }

    pub(super) fn span(&mut self, source: Source, span: Span) {
        let (maker, address) = (self.maker(source), translated_bits(span.address));
        let mut effects = Effects::MEETS;
        effects.set(Effects::USES, span.matters);
        effects.set(Effects::DEFINES, source.verb != Verb::Read);
        if source.verb != Verb::Read
            && matches!(source.unit, Unit::Release | Unit::MicroEngine | Unit::Counter)
        {
            let place = self.region(maker, address);
            let region = &self.regions[place].region;
            if let Some(physical) = region.physical(address)
                && (region.kind().is_none() || source.unit == Unit::Release)
            {
                self.job.state().signal_at(self.job.queue, physical);
            }
        }
        for (line, bytes) in lines_of(address, span.length as u64) {
            let start = (line + u64::from(bytes.trailing_zeros()) - address) as usize;
            let changed =
                span.new.map_or(bytes, |new| self.changed_bytes(maker, line, bytes, &new[start..]));
            for (bytes, effects) in
                [(changed, effects), (bytes & !changed, effects - Effects::MEETS)]
            {
                if bytes != 0 {
                    self.touch(maker, line, bytes, effects, || None);
                }
            }
        }
    }

    /// Those of some adjoining `bytes` of a line that hold something else than `new` starts with.
    fn changed_bytes(&mut self, maker: usize, line: u64, bytes: u64, new: &[u8]) -> u64 {
        let place = self.region(maker, line);
        let region = &self.regions[place].region;
        let old = region
            .backing
            .as_ref()
            .and_then(|it| it.window.load::<[u8; 64]>(it.offset + (line - region.start)));
        let (Some(old), first) = (old, bytes.trailing_zeros()) else { return bytes };
        let pairs = old[first as usize..].iter().zip(new).take(bytes.count_ones() as usize);
        pairs
            .enumerate()
            .fold(0, |changed, (byte, (old, new))| changed | u64::from(old != new) << byte)
            << first
    }

    pub(super) fn spread(&mut self, source: Source, spread: &Spread) {
        let maker = self.maker(source);
        let helpers = if source.instruction.is_some() { self.group.helpers } else { 0 };
        let (matters, whole) = (spread.matters & !helpers, 0..spread.bytes as u64);
        let mut effects = Effects::MEETS;
        effects.set(Effects::DEFINES, source.verb != Verb::Read);
        match spread.stored {
            None => {
                self.touch_lanes(maker, spread, matters, whole.clone(), effects | Effects::USES);
                self.touch_lanes(maker, spread, spread.lanes & !matters, whole, effects);
            }
            Some(stored) => {
                let changed = &stored.changed[..stored.dwords.len()];
                let wholly = changed.iter().fold(spread.lanes, |all, lanes| all & lanes);
                self.touch_lanes(maker, spread, wholly, whole.clone(), effects);
                self.touch_lanes(
                    maker,
                    spread,
                    spread.lanes & !wholly,
                    whole.clone(),
                    Effects::DEFINES,
                );
                for (start, lanes) in whole.clone().step_by(4).zip(changed) {
                    let dword = start..whole.end.min(start + 4);
                    self.touch_lanes(maker, spread, lanes & !wholly, dword, Effects::MEETS);
                }
            }
        }
        if self.makers[maker].is_racing {
            self.keep_for_races(
                maker,
                spread,
                if source.verb == Verb::Read { matters } else { spread.lanes },
            );
        }
    }

    /// Touches a `part` of the element of each of `lanes`. Neighbours mostly share a line.
    #[inline(always)]
    fn touch_lanes(
        &mut self,
        maker: usize,
        spread: &Spread,
        lanes: u64,
        part: std::ops::Range<u64>,
        effects: Effects,
    ) {
        if lanes != 0 {
            self.touch_some_lanes(maker, spread, lanes, part, effects);
        }
    }

    #[inline(never)]
    fn touch_some_lanes(
        &mut self,
        maker: usize,
        spread: &Spread,
        lanes: u64,
        part: std::ops::Range<u64>,
        effects: Effects,
    ) {
        let (base, length) = (spread.base.wrapping_add(part.start), part.end - part.start);
        let address_of = |lane: usize| {
            let high = spread.high.map_or(0, |high| u64::from(high[lane]) << 32);
            base.wrapping_add(high | u64::from(spread.offsets[lane]))
        };
        let findings = self.findings.len();
        // Lanes that lie far apart make no runs.
        let (near, far) = if spread.high.is_none() { (lanes, 0) } else { (0, lanes) };
        let mut runs =
            runs(spread.offsets, near, length as usize).chain(lanes_of(far).map(|lane| (lane, 1)));
        let (mut rest, mut run) = (lines_of(0, 0), 0);
        let (mut line, mut bytes, mut first) = (0, 0, 0);
        loop {
            let next = rest.next().or_else(|| {
                let (lane, count) = runs.next()?;
                (rest, run) = (lines_of(address_of(lane), count as u64 * length), lane);
                rest.next()
            });
            if let Some((_, more)) = next.filter(|&(address, _)| address == line && bytes != 0) {
                bytes |= more;
                continue;
            }
            if bytes != 0 {
                // The lane of the run whose element reaches the line.
                let lane = || {
                    first + (line.saturating_sub(address_of(first)) as u32 / length as u32) as usize
                };
                self.touch(maker, line, bytes, effects, || Some(lane()));
            }
            let Some(next) = next else { break };
            ((line, bytes), first) = (next, run);
        }
        // So far each new finding has the first lane of its line.
        for finding in &mut self.findings[findings..] {
            let reaches = |&lane: &usize| {
                finding
                    .address
                    .is_some_and(|at| at.wrapping_sub(translated_bits(address_of(lane))) < length)
            };
            if finding.party.actor.source.instruction.is_some() {
                finding.party.invocation =
                    lanes_of(lanes).find(reaches).and_then(|lane| self.group.invocation(lane));
            }
        }
    }

    pub(super) fn overrun(&mut self, source: Source, overrun: Overrun) {
        let maker = self.maker(source);
        let lanes = overrun.lanes.map(|lanes| lanes & !self.group.helpers);
        // Vulkan defines what a null descriptor does, with or without robustness.
        let is_null = (overrun.address, overrun.size) == (0, 0);
        if self.makers[maker].is_bounded && lanes != Some(0) && !is_null {
            let lane = lanes.map(|lanes| lanes.trailing_zeros() as usize);
            let offset = u64::from(overrun.offsets[lane.unwrap_or(0)]).max(overrun.size);
            let kind = Kind::PastDescriptor { offset, size: overrun.size };
            self.find(maker, lane, kind, Some(translated_bits(overrun.address)));
        }
    }
}
