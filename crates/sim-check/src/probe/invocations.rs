//! What the invocations of a group do to shared memory, and to each other's bytes elsewhere.

use scoria_hw::pm4::SiteMemory;
use scoria_sim_events::{Source, Spread, Verb};
use scoria_sim_lanes::{Lanes, ballot, vectorised};
use scoria_sim_mem::translated_bits;

use super::{Probe, Scrutiny};
use crate::Rule;
use crate::finding::{Finding, Kind};
use crate::race::{Access, Turn};

/// A write is not checked against the reads that come after so many.
const MAX_QUIET_READS: usize = 2048;

pub struct QuietRead {
    maker: usize,
    turn: Turn,
    base: u64,
    offsets: Lanes,
    lanes: u64,
    bytes: usize,
}

vectorised!(
    fn lanes_outside(spread: &Spread, start: u32, size: u32) -> u64 {
        let (room, base) = (
            size.saturating_sub(spread.bytes as u32 - 1),
            (spread.base as u32).wrapping_sub(start),
        );
        spread.lanes & ballot(|lane| base.wrapping_add(spread.offsets[lane]) >= room)
    }
);

impl Probe {
    fn runs_code_with_sites(&mut self) -> bool {
        self.code.as_ref().is_some_and(|code| {
            *self
                .has_sites
                .entry(code.id)
                .or_insert_with(|| self.job.state().sites.has_any_in(code))
        })
    }

    pub(super) fn shared(&mut self, source: Source, spread: &Spread) {
        if self.shared_number.is_none() && !self.runs_code_with_sites() {
            return;
        }
        let maker = self.maker(source);
        let who = &self.makers[maker];
        let is_applications =
            who.actor.exact_site().is_some_and(|it| it.memory == SiteMemory::Shared);
        // The driver's own accesses matter only where they fill the application's variables with zeros.
        if !is_applications && (source.verb == Verb::Read || !self.group.roster.is_workgroup()) {
            return;
        }
        let variable = who.actor.exact_site().and_then(|it| it.shared_bytes);
        let (start, size) = variable.unwrap_or((0, self.group.shared_bytes as u32));
        let past = lanes_outside(spread, start, size);
        let is_watched = is_applications
            && who.scrutiny == Scrutiny::Use
            && !who.reported.contains(Rule::UnwrittenShared);
        let access = Access {
            actor: &who.actor,
            turn: self.group.turn,
            base: spread.base,
            address_mask: u32::MAX.into(),
            offsets: spread.offsets,
            lanes: spread.lanes & !past,
            bytes: spread.bytes,
            stored: spread.stored,
            is_exempt: !(is_applications && who.is_racing),
            needs_value: is_watched && spread.matters != 0,
        };
        let number =
            *self.shared_number.get_or_insert_with(|| self.shared.add_group(&self.group.roster));
        let is_read = source.verb == Verb::Read;
        if !is_read && !std::mem::replace(&mut self.has_shared_write, true) {
            for QuietRead { maker, turn, base, offsets, lanes, bytes } in &self.quiet_reads {
                let (actor, turn, base, lanes, bytes) =
                    (&self.makers[*maker].actor, *turn, *base, *lanes, *bytes);
                let plain = Access { actor, turn, base, offsets, lanes, bytes, ..access };
                self.shared.access(
                    number,
                    &Access { stored: None, is_exempt: false, needs_value: false, ..plain },
                );
            }
        }
        if !self.has_shared_write && (!access.needs_value || self.shared.is_written(&access)) {
            if !access.is_exempt && self.quiet_reads.len() < MAX_QUIET_READS {
                let Access { turn, base, lanes, bytes, .. } = access;
                self.quiet_reads.push(QuietRead {
                    maker,
                    turn,
                    base,
                    offsets: *spread.offsets,
                    lanes,
                    bytes,
                });
            }
        } else if let Some(conflict) = self.shared.access(number, &access) {
            let (lane, offset) = (Some(conflict.lane), conflict.address);
            if let Some(earlier) = conflict.earlier {
                self.has_shared_race = true;
                self.find(maker, lane, Kind::SharedRace { earlier, offset }, None);
            } else if self.early_reads.iter().all(|(reader, _)| *reader != maker) {
                let (kind, party) = (Kind::UnwrittenShared { offset }, self.party(maker, lane));
                self.early_reads.push((maker, Finding { kind, party, address: None }));
            }
        }
        if is_applications && past != 0 {
            let lane = past.trailing_zeros() as usize;
            let offset =
                (spread.base as u32).wrapping_add(spread.offsets[lane]).wrapping_sub(start) as i32;
            let kind = Kind::PastShared { offset, size, is_variable: variable.is_some() };
            self.find(maker, Some(lane), kind, None);
        }
    }

    pub(super) fn keep_for_races(&mut self, maker: usize, spread: &Spread, lanes: u64) {
        if lanes == 0
            || spread.high.is_some()
            || !self.code.as_ref().is_some_and(|it| it.writes_memory)
        {
            return;
        }
        let first =
            spread.base.wrapping_add(spread.offsets[lanes.trailing_zeros() as usize].into());
        let place = self.region(maker, translated_bits(first));
        let who = (maker, self.makers[maker].actor.source.verb, self.group.turn);
        if self.backlog.add(&self.job.races, who, &self.regions[place].region, (spread, lanes)) {
            self.settle_backlog();
        }
    }

    fn settle_backlog(&mut self) {
        let mut found = Vec::new();
        let actor = |maker: usize| &self.makers[maker].actor;
        self.backlog
            .settle(&self.job.races, &self.group, actor, |maker, it| found.push((maker, it)));
        found.into_iter().for_each(|(maker, finding)| self.keep(maker, finding));
    }

    pub(super) fn pass_barrier(&mut self) {
        self.group.pass_barrier();
        self.has_shared_write = false;
        self.quiet_reads.clear();
        let has_race = std::mem::take(&mut self.has_shared_race);
        while let Some((maker, finding)) = self.early_reads.pop() {
            if !has_race {
                self.keep(maker, finding);
            }
        }
    }

    pub(super) fn end_group(&mut self) {
        if self.shared_number.take().is_some() {
            self.pass_barrier();
            self.shared.forget();
        }
        if !self.backlog.is_empty() {
            self.settle_backlog();
        }
        self.backlog.end_group();
    }
}
