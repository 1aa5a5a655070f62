//! What the command processor tells the inspector of its accesses, and of each packet's end.

use scoria_hw::pm4::Engine;
use scoria_sim_events::{Client, Event, Source, Transfer, Unit, Verb};
use scoria_sim_mem::Fault;
use smallvec::SmallVec;

use super::Processor;
use crate::RingKind;
use crate::state::{Metadata, units_that_heed_waits};

impl Processor<'_> {
    /// A compute ring has one engine only.
    pub(super) fn unit_of(&self, engine: Engine) -> Unit {
        match (engine, self.ring.kind) {
            (Engine::PFP, RingKind::Graphics) => Unit::Prefetcher,
            _ => Unit::MicroEngine,
        }
    }

    pub(super) fn note_read(&mut self, unit: Unit, va: u64, length: usize) {
        self.begin_access(unit, Verb::Read, va, length);
        self.port.note(va, length);
    }

    /// Comes before the write itself.
    pub(super) fn note_write(&mut self, unit: Unit, va: u64, bytes: &[u8]) {
        self.begin_access(unit, Verb::Write, va, bytes.len());
        self.port.note_changes(va, bytes);
        // Another ring may answer at once, and the inspector must hear of this first.
        if self.job.gang.has_several() {
            self.hand_in_accesses();
        }
    }

    /// The fetch of an indirect buffer, which is an operation of its own.
    pub(super) fn note_packets(&mut self, va: u64, length: usize) {
        self.port.watch(Some(Source::new(self.unit_of(Engine::PFP), Verb::Read)));
        self.port.note_fetch(va, length);
        self.end_operation();
    }

    fn begin_access(&mut self, unit: Unit, verb: Verb, va: u64, length: usize) {
        let client = if unit == Unit::Dma { Client::Stream } else { Client::Processor };
        let transfer = if verb == Verb::Read { Transfer::Read } else { Transfer::PLAIN_WRITE };
        self.port.show(client, transfer, &[va], length);
        self.port.watch(Some(Source::new(unit, verb)));
        if let Some(rules) = self.rules.as_mut().filter(|_| unit == Unit::Dma) {
            rules.begin_transfer(self.packet);
        }
    }

    /// Comes before each draw and dispatch.
    pub(super) fn begin_work(&mut self, is_draw: bool) -> Result<(), Fault> {
        let Some(rules) = &mut self.rules else { return Ok(()) };
        rules.begin_work()?;
        let (registers, mut metadata) = (&self.ring.registers, [false; 2]);
        if is_draw {
            let used = Metadata::decode(registers);
            rules.draw(registers, &used)?;
            metadata = used.blocks();
        }
        let heeding: SmallVec<[Unit; 3]> = units_that_heed_waits(registers, is_draw).collect();
        self.port.tell(|| Event::Work { metadata, heeding: &heeding });
        Ok(())
    }

    /// Gives the inspector the accesses that the present operation has made so far.
    #[inline]
    pub(super) fn hand_in_accesses(&mut self) {
        if self.rules.is_some() {
            let ports = self.engine.workers.iter_mut().map(|worker| &mut worker.port);
            self.has_touched |= ports.fold(self.port.drain(), |any, port| any | port.drain());
        }
    }

    /// What has been touched since the last call is one operation.
    #[inline]
    pub(super) fn end_operation(&mut self) {
        self.hand_in_accesses();
        if std::mem::take(&mut self.has_touched) {
            self.port.tell(|| Event::Retire(self.packet));
        }
    }
}
