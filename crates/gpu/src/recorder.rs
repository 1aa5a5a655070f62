//! The state of one command stream while it is recorded, and its life cycle.

use std::sync::Arc;

use scoria_hw::chip::Generation;
use scoria_hw::pm4::{IbControl, IndirectBuffer, Purpose};
use scoria_winsys::{Buffer, Error};

use crate::bindings::{Bindings, Inputs};
use crate::condition::Condition;
use crate::graphics::{Emitted, Follower, Output, Streamout};
use crate::meta::KeyFill;
use crate::query::Traffic;
use crate::state::{Items, MAX_VERTEX_BINDINGS, TrackedState};
use crate::stream::{Emit, Stream};
use crate::user_data::Table;
use crate::{Counters, Family, Flush, Gpu, IndexBuffer, VertexBuffer};

pub struct Recorder {
    pub(crate) gpu: Arc<Gpu>,
    /// Whose ring the next command is for. It is `Compute` once a transfer recording has left SDMA.
    pub(crate) family: Family,
    pub(crate) stream: Stream,
    /// For the transfer family: the part of the recording that runs before `stream`.
    pub(crate) sdma: Option<Box<Stream>>,
    pub(crate) follower: Follower,
    pub state: TrackedState,
    pub(crate) bindings: [Bindings; 3],
    pub(crate) user_data: Table,
    /// Where the push constants were uploaded, if they have not changed since.
    pub(crate) push_constants_va: Option<u32>,
    /// The shared memory that the last launch asked for.
    pub(crate) lds_blocks: u32,
    pub(crate) vertex_buffers: [VertexBuffer; MAX_VERTEX_BINDINGS],
    pub(crate) index_buffer: IndexBuffer,
    pub(crate) output: Output,
    pub(crate) counters: Counters,
    pub(crate) queries: Traffic,
    pub(crate) streamout: Streamout,
    pub(crate) condition: Condition,
    pub(crate) emitted: Emitted,
    pub(crate) key_fills: Vec<KeyFill>,
    /// Where attachments of rates are put in the hardware's form. The last is the largest.
    pub(crate) rate_buffers: Vec<Buffer>,
    /// It is a secondary stream that must be told whether there is such an attachment.
    pub(crate) asks_for_rates: bool,
    /// Whether `SCORIA_DEBUG` has `checks`.
    pub(crate) is_checked: bool,
    /// Of the packets that come next.
    pub(crate) purpose: Purpose,
    /// What barriers have asked for since the last piece of work.
    pending: Flush,
    /// Those of [`Flush::SETTLING`] that have something to wait for.
    pub(crate) unsettled: Flush,
    /// A transfer's write is on its way to the end of the pipe.
    pub(crate) has_late_transfer: bool,
}

/// The application's state, put aside while the driver draws or dispatches for itself.
#[must_use]
pub(crate) struct Saved {
    state: TrackedState,
    bindings: [Bindings; 3],
    user_data: Table,
    output: Output,
    counters: Counters,
    condition: Condition,
}

/// Whoever runs a secondary stream may have left SDMA by then, and cannot go back.
fn first_ring(family: Family, is_primary: bool) -> Family {
    if family == Family::Transfer && !is_primary { Family::Compute } else { family }
}

impl Recorder {
    /// A secondary recorder is run by [`execute`](Self::execute), a primary one by a queue.
    pub fn new(gpu: &Arc<Gpu>, family: Family, is_primary: bool) -> Recorder {
        let mut recorder = Recorder {
            gpu: gpu.clone(),
            family: first_ring(family, is_primary),
            stream: match is_primary || family == Family::Graphics {
                true => Stream::new(gpu, is_primary),
                false => Stream::for_copying(gpu),
            },
            sdma: (family == Family::Transfer).then(|| Box::new(Stream::for_sdma(gpu))),
            follower: Follower::default(),
            state: TrackedState::default(),
            bindings: Default::default(),
            user_data: [0; _],
            push_constants_va: None,
            lds_blocks: 0,
            vertex_buffers: Default::default(),
            index_buffer: IndexBuffer::default(),
            output: Output::default(),
            counters: Counters::empty(),
            queries: Traffic::default(),
            streamout: Streamout::default(),
            condition: Condition::default(),
            emitted: Emitted::default(),
            key_fills: Vec::new(),
            rate_buffers: Vec::new(),
            asks_for_rates: false,
            is_checked: gpu.is_checked(),
            purpose: Purpose::Work,
            pending: Flush::empty(),
            unsettled: Flush::empty(),
            has_late_transfer: false,
        };
        recorder.forget_hardware_state();
        recorder
    }

    #[inline]
    pub fn generation(&self) -> Generation {
        self.stream.generation()
    }

    pub fn family(&self) -> Family {
        if self.sdma.is_some() { Family::Transfer } else { self.family }
    }

    /// Starts again. Memory is kept for the next recording unless `release`.
    pub fn reset(&mut self, release: bool) {
        self.stream.reset(release);
        self.follower.reset(release);
        if let Some(sdma) = &mut self.sdma {
            sdma.reset(release);
            self.family = first_ring(Family::Transfer, self.stream.is_chained());
        }
        self.state = TrackedState::default();
        self.bindings = Default::default();
        self.push_constants_va = None;
        self.vertex_buffers = Default::default();
        self.output = Output::default();
        self.counters = Counters::empty();
        (self.queries, self.streamout, self.condition) = Default::default();
        self.key_fills.clear();
        (self.has_late_transfer, self.asks_for_rates) = (false, false);
        if let Some(largest) = self.rate_buffers.pop() {
            self.rate_buffers.clear();
            self.rate_buffers.extend((!release).then_some(largest));
        }
        (self.purpose, self.pending) = (Purpose::Work, Flush::empty());
        self.forget_hardware_state();
    }

    /// Another stream has run, so registers may hold anything and any work may be in flight.
    fn forget_hardware_state(&mut self) {
        self.state.dirty = Items::all() - self.gpu.unused_items;
        self.bindings.iter_mut().for_each(|bindings| bindings.dirty = Inputs::all());
        self.emitted = Emitted::default();
        self.follower.is_in_step = false;
        // No stream ends with DMA in flight.
        self.unsettled = Flush::SETTLING - Flush::WAIT_DMA;
    }

    /// Ends the recording, and returns its first failure.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.settle_keys();
        // The kernel's fence waits for everything but DMA.
        self.flush(Flush::WAIT_DMA);
        self.emit_pending_flush();
        self.sdma.as_mut().map_or(Ok(()), |sdma| sdma.finish())?;
        self.follower.stream.as_mut().map_or(Ok(()), |follower| follower.finish())?;
        self.stream.finish()
    }

    /// Copies at most 32 KiB to memory in the 32-bit window that lasts as long as the recording,
    /// and returns its address. It is aligned for a descriptor set.
    pub fn upload(&mut self, data: &[u32]) -> u64 {
        let (va, copy) = self.stream.upload(data.len());
        copy.copy_from_slice(data);
        va
    }

    /// Asks for `flush` before the next piece of work.
    pub fn flush(&mut self, flush: Flush) {
        self.pending |= flush;
    }

    #[inline]
    pub(crate) fn emit_pending_flush(&mut self) {
        if !self.pending.is_empty() {
            self.emit_flush();
        }
    }

    fn emit_flush(&mut self) {
        let mut flush = std::mem::take(&mut self.pending);
        self.follower.is_in_step = false;
        // A pass has ended, and has likely pushed the code of earlier ones out of GL2.
        self.emitted.prefetched = Default::default();
        if self.is_on_sdma() {
            return self.emit_sdma_flush(flush);
        }
        if flush.contains(Flush::WAIT_DMA) && std::mem::take(&mut self.has_late_transfer) {
            flush |= Flush::WAIT_EVENTS;
        }
        // This is the way out of the colour and depth blocks; a barrier sees to the way in.
        if self.gpu.card.topology.render_targets_are_incoherent_in_l2()
            && flush.intersects(Flush::RENDER_TARGETS)
        {
            flush |= Flush::INVALIDATE_L2;
        }
        flush -= Flush::SETTLING - self.unsettled;
        if self.family == Family::Compute {
            flush -= Flush::GRAPHICS_ONLY;
        } else if self.is_checked && !flush.intersects(Flush::SYNC_PREFETCH | Flush::INVALIDATE_L2)
        {
            // Else any barrier would cover indices and indirect arguments, and hide a wrong one.
            flush |= Flush::SPARE_PREFETCH;
        }
        flush.emit(&mut self.stream, self.gpu.card.chip, self.family);
        self.unsettled -= flush.with_implied();
    }

    /// Runs a finished secondary stream. It inherits the render targets and the running counters.
    pub fn execute(&mut self, secondary: &Recorder) {
        self.leave_sdma();
        self.settle_keys();
        self.follow_queries(&secondary.queries);
        self.stream.uses_scratch |= secondary.stream.uses_scratch;
        self.flush(Flush::WAIT_DMA);
        self.emit_pending_flush();
        self.emit_targets();
        if secondary.asks_for_rates {
            self.answer_for_rates();
        }
        // The ring calls only one level deep, and a secondary stream is itself called.
        if self.family == Family::Graphics
            && self.stream.is_chained()
            && !secondary.stream.has_calls()
        {
            for (ib, _) in secondary.stream.segments() {
                let control = IbControl::ZERO.with_ib_size(ib.dwords);
                self.stream.emit(&IndirectBuffer { address: ib.va, control }.encode());
            }
        } else {
            self.stream.copy_from(&secondary.stream, self.family);
        }
        if let Some(tasks) = secondary.follower.stream.as_deref().filter(|it| !it.is_empty()) {
            self.follower
                .stream(&self.gpu, self.stream.is_chained())
                .copy_from(tasks, Family::Compute);
        }
        self.forget_hardware_state();
    }

    /// Puts the application's programs, sets, push constants, graphics state and render targets
    /// aside, and stops its queries from counting. The targets stay bound, with multiview off.
    pub(crate) fn save(&mut self) -> Saved {
        let saved = Saved {
            state: self.state.clone(),
            bindings: self.bindings.clone(),
            user_data: self.user_data,
            output: self.output,
            counters: self.counters,
            condition: self.condition,
        };
        self.condition.address.take_if(|_| !self.condition.covers_driver);
        self.output.formats.view_mask = 0;
        self.run_counters(saved.counters, false);
        saved
    }

    pub(crate) fn restore(&mut self, saved: Saved) {
        self.state.set_items(&saved.state, Items::all());
        // The application's next draw chooses its prolog and epilog by what has changed since its last.
        self.state.dirty |= saved.state.dirty;
        self.bindings = saved.bindings;
        self.bindings.iter_mut().for_each(|bindings| bindings.dirty = Inputs::all());
        (self.user_data, self.push_constants_va) = (saved.user_data, None);
        self.condition = saved.condition;
        self.restore_output(saved.output);
        self.run_counters(saved.counters, true);
    }
}
