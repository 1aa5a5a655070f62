//! All that the checker knows of one device, and what changes it.

mod markers;
mod reports;
mod waits;

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};
use scoria_hw::pm4::Purpose;
use scoria_sim_events::{Code, Event, Packet, Source, Verb};
use scoria_sim_mem::{Memory, Pages};

use crate::actor::{Actor, Operation, Sites};
use crate::finding::{Finding, Kind};
use crate::host::{Host, Results};
use crate::memory::{Layout, Region};
use crate::order::{Clock, Ring, Shadow, Stamp};
use crate::{Entry, Policy, Watcher};

/// If the host waits for none of so many jobs, it is taken to know of the oldest.
const MAX_PENDING_JOBS: usize = 1024;

/// What a command has read only to put it elsewhere.
#[derive(Default)]
pub struct Copies {
    pub undefined: Option<Finding>,
    pub has_defined: bool,
    /// It has written to memory that others read unseen.
    pub reaches_host: bool,
}

impl Copies {
    pub fn merge(&mut self, other: Copies) {
        self.undefined = self.undefined.take().or(other.undefined);
        self.has_defined |= other.has_defined;
        self.reaches_host |= other.reaches_host;
    }
}

/// A job that has ended, though the host may not know.
struct Ended {
    sequence: u64,
    clock: Clock,
    /// Keeps other buffers from getting their physical addresses.
    _pages: FxHashMap<u64, Arc<Pages>>,
}

pub struct QueueState {
    name: String,
    is_guilty: Arc<AtomicBool>,
    pub ring: Ring,
    ended: VecDeque<Ended>,
    /// The host knows of every job up to this one, and may learn unseen of those up to the second.
    settled: u64,
    published: u64,

    pub is_polling: bool,
    pub reads_coherently: bool,
    command: Option<Arc<str>>,
    purpose: Purpose,
    pub copies: Copies,
    /// The present one, once it has touched memory, and what has been found in it.
    operation: Option<Arc<Operation>>,
    findings: Vec<Finding>,
    pages: FxHashMap<u64, Arc<Pages>>,
    /// Those that are still to be guarded.
    pub results: Results,
}

impl QueueState {
    /// What is over once a job that has ended is. `None` if the host knows of it.
    fn clock_after(&self, sequence: u64) -> Option<&Clock> {
        let index = self.ended.partition_point(|job| job.sequence < sequence);
        self.ended.get(index).filter(|_| sequence > self.settled).map(|job| &job.clock)
    }
}

pub struct State {
    policy: Policy,
    tell: Box<dyn Fn(&Entry) + Send>,
    pub queues: Vec<QueueState>,
    pub shadow: Shadow,
    pub host: Host,
    /// What has been signalled in memory that nothing watches.
    unseen: Clock,
    pub sites: Sites,
    layout: Layout,
    reported: FxHashSet<u64>,
    has_worked: bool,
    pub last_loss: Option<(std::time::Instant, String)>,
}

impl State {
    pub fn new(
        policy: Policy,
        watcher: Option<Box<dyn Watcher>>,
        tell: Box<dyn Fn(&Entry) + Send>,
    ) -> State {
        let (queues, shadow, sites, layout, reported) = Default::default();
        State {
            policy,
            tell,
            queues,
            shadow,
            host: Host::new(watcher),
            unseen: Clock::default(),
            sites,
            layout,
            reported,
            has_worked: false,
            last_loss: None,
        }
    }

    pub fn add_queue(&mut self, name: String, is_guilty: Arc<AtomicBool>) -> usize {
        self.queues.push(QueueState {
            name,
            is_guilty,
            ring: Ring::new(self.queues.len()),
            ended: VecDeque::new(),
            settled: 0,
            published: 0,
            is_polling: false,
            reads_coherently: false,
            command: None,
            purpose: Purpose::Work,
            copies: Copies::default(),
            operation: None,
            findings: Vec::new(),
            pages: FxHashMap::default(),
            results: Results::default(),
        });
        self.queues.len() - 1
    }

    /// `awaited` has the queue and the sequence number of some jobs.
    pub fn begin_job(&mut self, queue: usize, awaited: impl Iterator<Item = (usize, u64)>) {
        self.follow_host();
        for (other, sequence) in awaited {
            if let Some(clock) = self.queues[other].clock_after(sequence).cloned() {
                self.queues[queue].ring.awaited.join(&clock);
            }
        }
        self.queues[queue].ring.begin_job();
    }

    pub fn end_job(&mut self, queue: usize, sequence: u64) {
        if self.queues[queue].operation.is_some() {
            // A fault has cut it short.
            self.close_operation(queue);
        }
        self.begin_command(queue, None);
        self.guard_results(queue);
        let state = &mut self.queues[queue];
        state.ring.end_job();
        state.reads_coherently = false;
        let (clock, _pages) =
            (state.ring.clock_at(state.ring.last()), std::mem::take(&mut state.pages));
        state.ended.push_back(Ended { sequence, clock, _pages });
        let overdue = sequence.saturating_sub(MAX_PENDING_JOBS as u64);
        let unseen = state.published.max(overdue).min(sequence);
        self.host_knows(queue, unseen, false);
    }

    pub fn pin(&mut self, queue: usize, pages: &Arc<Pages>) {
        self.queues[queue].pages.insert(pages.physical(), pages.clone());
    }

    pub fn visit(&mut self, queue: usize, memory: &Memory, address: u64) -> Region {
        let region = self.layout.region(memory, address);
        region.backing.iter().for_each(|backing| self.pin(queue, &backing.pages));
        region
    }

    pub fn add_actor(
        &mut self,
        queue: usize,
        source: Source,
        code: Option<Arc<Code>>,
    ) -> (Arc<Actor>, Stamp) {
        let state = &mut self.queues[queue];
        let operation = state.operation.get_or_insert_with(|| {
            Arc::new(Operation {
                command: state.command.clone(),
                purpose: state.purpose,
                before_job: state.ring.before_job,
                packet: OnceLock::new(),
            })
        });
        state.reads_coherently |= source.is_coherent && source.verb != Verb::Write;
        let site = source.instruction.and_then(|address| self.sites.at(address));
        let actor = Arc::new(Actor {
            moment: state.ring.present(),
            source,
            operation: operation.clone(),
            code,
            site,
        });
        (actor.clone(), self.shadow.stamp(actor))
    }

    pub fn end_operation(&mut self, queue: usize, packet: Packet) {
        self.queues[queue].operation.iter().for_each(|operation| _ = operation.packet.set(packet));
        self.close_operation(queue);
        if self.host.inputs.has_suspects() {
            self.follow_host();
            self.judge_inputs();
        }
    }

    fn close_operation(&mut self, queue: usize) {
        let state = &mut self.queues[queue];
        state.operation = None;
        state.ring.end_operation();
        std::mem::take(&mut state.findings).into_iter().for_each(|finding| self.report(finding));
    }

    fn begin_command(&mut self, queue: usize, text: Option<&str>) {
        let state = &mut self.queues[queue];
        (state.command, state.purpose) = (text.map(Arc::from), Purpose::Work);
        // Padding is copied with the data around it, and what is never used may be copied too.
        let Copies { undefined, has_defined, reaches_host } = std::mem::take(&mut state.copies);
        let is_wrong =
            |it: &Finding| !has_defined && (reaches_host || matches!(it.kind, Kind::Discarded(_)));
        undefined.filter(is_wrong).into_iter().for_each(|finding| self.report_if_new(finding));
    }

    /// Follows an event of the command processor.
    pub fn follow(&mut self, queue: usize, memory: &Memory, event: Event) {
        match event {
            Event::Marker(marker) => self.follow_marker(queue, memory, marker),
            Event::Begin(_) if !self.has_worked => {
                self.has_worked = true;
                (self.tell)(&Entry::Work);
            }
            _ if self.queues[queue].ring.follow(&event) => {
                // Whoever wrote the value may have known of anything that has run.
                let mut clock = Clock::default();
                for (_, other) in
                    self.queues.iter().enumerate().filter(|(other, _)| *other != queue)
                {
                    clock.advance(if other.operation.is_some() {
                        other.ring.present()
                    } else {
                        other.ring.last()
                    });
                    clock.join(&other.ring.awaited);
                }
                self.queues[queue].ring.awaited.join(&clock);
                self.follow_host();
            }
            _ => {}
        }
    }
}
