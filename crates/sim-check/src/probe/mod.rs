//! What watches one thread of a job. It judges by itself what it can, and takes the lock on the
//! device's state only for a batch of accesses, for a new instruction or mapping, or for a packet.

mod drain;
mod invocations;
mod log;
mod touch;

use std::collections::BTreeMap;
use std::sync::Arc;

use invocations::QuietRead;
use log::Log;
use rustc_hash::FxHashMap;
use scoria_hw::pm4::{Purpose, Trace};
use scoria_sim_events::{Code, Event, Observer, Source, Unit, Verb};

use crate::actor::Actor;
use crate::finding::{Finding, Kind, Party};
use crate::job::Running;
use crate::memory::Region;
use crate::order::Stamp;
use crate::race::{Backlog, Group, Table};
use crate::state::Copies;
use crate::{Rule, Rules};

/// How much it says if an actor reads undefined bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scrutiny {
    /// Nothing: it is the driver's own, or may read more than it uses.
    None,
    /// It copies them, which is wrong only if it copies nothing else.
    Copy,
    Use,
}

/// An actor, as this thread knows it.
struct Maker {
    actor: Arc<Actor>,
    stamp: Stamp,
    scrutiny: Scrutiny,
    /// It must stay within its resource.
    is_bounded: bool,
    /// Its races with other invocations count.
    is_racing: bool,
    /// The place of the last region that it touched.
    region: usize,
    reported: Rules,
}

struct Visited {
    region: Region,
    /// The operation that last used it, and last wrote to it.
    marked: [u64; 2],
}

pub struct Probe {
    job: Arc<Running>,
    /// Those of the present operation.
    makers: Vec<Maker>,
    maker_numbers: FxHashMap<Source, usize>,
    /// By a hash of a source, the number of the maker that may have it.
    recent_makers: [u16; 256],
    regions: Vec<Visited>,
    region_numbers: BTreeMap<u64, usize>,
    log: Log,
    findings: Vec<Finding>,
    copies: Copies,

    code: Option<Arc<Code>>,
    /// For each program that has run, whether it has sites.
    has_sites: FxHashMap<u64, bool>,
    group: Group,
    backlog: Backlog,
    shared: Table,
    /// The group's number in that, once it has touched shared memory.
    shared_number: Option<u32>,
    /// Reads of unwritten shared memory since the last barrier. A race would explain them better.
    early_reads: Vec<(usize, Finding)>,
    has_shared_race: bool,
    has_shared_write: bool,
    /// The reads before that, which matter only once it comes.
    quiet_reads: Vec<QuietRead>,
}

impl Probe {
    pub fn new(job: Arc<Running>) -> Probe {
        Probe {
            job,
            makers: Vec::new(),
            maker_numbers: FxHashMap::default(),
            recent_makers: [0; _],
            regions: Vec::new(),
            region_numbers: BTreeMap::new(),
            log: Log::default(),
            findings: Vec::new(),
            copies: Copies::default(),
            code: None,
            has_sites: FxHashMap::default(),
            group: Group::default(),
            backlog: Backlog::default(),
            shared: Table::default(),
            shared_number: None,
            early_reads: Vec::new(),
            has_shared_race: false,
            has_shared_write: false,
            quiet_reads: Vec::new(),
        }
    }

    #[inline]
    fn maker(&mut self, source: Source) -> usize {
        let kind = 16 * source.unit as u64 + 4 * source.verb as u64 + source.caches.index() as u64;
        let hash = (source.instruction.unwrap_or(0) / 4 + kind) as usize % self.recent_makers.len();
        let recent = usize::from(self.recent_makers[hash]);
        if self.makers.get(recent).is_some_and(|maker| maker.actor.source == source) {
            return recent;
        }
        let number =
            self.maker_numbers.get(&source).copied().unwrap_or_else(|| self.add_maker(source));
        self.recent_makers[hash] = number as u16;
        number
    }

    #[inline(never)]
    fn add_maker(&mut self, source: Source) -> usize {
        let code = source.instruction.and_then(|_| self.code.clone());
        let (actor, stamp) = self.job.state().add_actor(self.job.queue, source, code);
        let site = actor.exact_site();
        let scrutiny = match (actor.operation.purpose, site) {
            (Purpose::Transition, _) => Scrutiny::None,
            (Purpose::Transfer | Purpose::Attachment, _) => Scrutiny::Copy,
            (Purpose::Work, Some(site)) if site.is_copied => Scrutiny::Copy,
            (Purpose::Work, Some(_)) => Scrutiny::Use,
            (Purpose::Work, None) => match source.unit {
                Unit::Color | Unit::ShadingRate | Unit::Depth | Unit::Prefetcher => Scrutiny::Use,
                Unit::Dma => Scrutiny::Copy,
                _ => Scrutiny::None,
            },
        };
        let (is_bounded, is_racing) =
            (site.is_some_and(|it| !it.is_robust), site.is_some_and(|it| !it.may_race));
        let (region, reported) = Default::default();
        self.makers.push(Maker { actor, stamp, scrutiny, is_bounded, is_racing, region, reported });
        self.maker_numbers.insert(source, self.makers.len() - 1);
        self.makers.len() - 1
    }

    fn party(&self, maker: usize, lane: Option<usize>) -> Party {
        let invocation = lane.and_then(|lane| self.group.invocation(lane));
        Party { actor: self.makers[maker].actor.clone(), invocation }
    }

    #[cold]
    fn find(&mut self, maker: usize, lane: Option<usize>, kind: Kind, address: Option<u64>) {
        if !self.makers[maker].reported.contains(kind.rule()) {
            self.keep(maker, Finding { kind, party: self.party(maker, lane), address });
        }
    }

    /// Keeps only a maker's first finding of each rule.
    fn keep(&mut self, maker: usize, finding: Finding) {
        let (reported, rule) = (&mut self.makers[maker].reported, finding.kind.rule());
        if !reported.contains(rule) {
            reported.insert(rule);
            self.findings.push(finding);
        }
    }

    fn object(
        &mut self,
        source: Option<Source>,
        rule: &'static str,
        message: &str,
        address: Option<u64>,
    ) {
        let maker = self.maker(source.unwrap_or(Source::new(Unit::Dma, Verb::Read)));
        if Rule::named(rule) == Some(Rule::CompressedTile) {
            self.find(maker, None, Kind::CompressedTile(message.into()), address);
        } else if self.makers[maker].actor.exact_site().is_none() {
            // Otherwise the access is the application's, and has been judged as such.
            self.job.state().refuse(self.job.queue, &self.makers[maker].actor, rule, message);
        }
    }

    /// Hands over the rest of its part of an operation.
    fn drain(&mut self) {
        self.drain_log();
        if self.copies.has_defined
            || self.copies.undefined.is_some()
            || !self.findings.is_empty()
            || self.copies.reaches_host
        {
            let state = &mut *self.job.state();
            self.findings.drain(..).for_each(|finding| state.find(self.job.queue, finding));
            state.queues[self.job.queue].copies.merge(std::mem::take(&mut self.copies));
        }
        self.makers.clear();
        self.maker_numbers.clear();
        self.backlog.end_operation();
        self.shared.forget_actors();
    }
}

impl Observer for Probe {
    fn observe(&mut self, event: Event<'_>) {
        match event {
            Event::Span(source, span) => self.span(source, span),
            Event::Spread(source, spread) => self.spread(source, &spread),
            Event::Shared(source, spread) => self.shared(source, &spread),
            Event::Overrun(source, overrun) => self.overrun(source, overrun),
            Event::Objection { source, rule, message, address } => {
                self.object(source, rule, message, address)
            }
            Event::Invocations(invocations) => self.group.announce(invocations),
            Event::Group(group) => self.group.begin(group),
            Event::Turn { wave, code } => {
                self.group.switch_to(wave);
                if self.code.as_ref().is_none_or(|known| !Arc::ptr_eq(known, code)) {
                    self.code = Some(code.clone());
                }
            }
            Event::Trace(_, Trace::LanesMeet, _) => self.group.meet(),
            Event::Trace(source, Trace::DivergentIndex, lanes) => {
                if lanes & !self.group.helpers != 0 {
                    let (maker, lane) =
                        (self.maker(source), (lanes & !self.group.helpers).trailing_zeros());
                    self.find(maker, Some(lane as usize), Kind::DivergentIndex, None);
                }
            }
            Event::Barrier => self.pass_barrier(),
            Event::GroupEnd => self.end_group(),
            Event::Drain => self.drain(),
            Event::Retire(packet) => {
                self.job.races.end_operation();
                self.job.state().end_operation(self.job.queue, packet);
            }
            Event::Polling(is_polling) => {
                let state = &mut *self.job.state();
                state.guard_results(self.job.queue);
                state.queues[self.job.queue].is_polling = is_polling;
            }
            _ => self.job.state().follow(self.job.queue, &self.job.memory, event),
        }
    }
}
