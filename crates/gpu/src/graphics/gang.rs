//! The compute ring that runs task shaders beside the graphics ring.
//!
//! A recording with task shaders has a second stream, the follower, and both are submitted as one gang.
//! The graphics ring waits for each task workgroup before it draws its meshes, so the follower is never
//! behind. It may be far ahead, though. So wherever the graphics ring has waited for something, the two
//! meet before the next task shader runs.

use scoria_compiler::TaskRings;
use scoria_hw::pm4::task::Control;
use scoria_hw::pm4::{DispatchTaskStateInit, Header, ReleaseData, WaitFunction};
use scoria_hw::regs::Event;
use scoria_winsys::{Buffer, BufferDesc, BufferFlags, Domain, Error};

use crate::bindings::Inputs;
use crate::flush::{wait_until, write_at_end, write_now};
use crate::stream::{Emit, Stream};
use crate::{BindPoint, Block, Family, Flush, Gpu, Program, Recorder};

/// What the two rings share.
pub(crate) struct TaskMemory {
    rings: Buffer,
    /// A word that the graphics ring sets and the follower clears, and one for the other way.
    signals: Block,
}

impl TaskMemory {
    pub fn new(gpu: &Gpu) -> Result<TaskMemory, Error> {
        let layout = TaskRings::of(&gpu.card);
        let flags = BufferFlags::ADDRESS32 | BufferFlags::CPU_ACCESS | BufferFlags::WRITE_COMBINED;
        let description =
            BufferDesc { size: layout.bytes().into(), alignment: 1, domain: Domain::Vram, flags };
        let rings = Buffer::new(&gpu.winsys, &description)?;
        let mut start = vec![0; layout.payload_ring() as usize / 4];
        let control = Control::new(layout.entries, rings.va() + u64::from(TaskRings::DRAW_RING));
        start[..Control::DWORDS].copy_from_slice(&control.encode());
        // SAFETY: the buffer is longer than that, and nothing else knows of it yet.
        unsafe { rings.map()?.cast::<u32>().as_ptr().copy_from(start.as_ptr(), start.len()) };
        let mut signals = gpu.allocate_polled(8)?;
        signals.dwords_mut()[..2].fill(0);
        Ok(TaskMemory { rings, signals })
    }

    pub fn va(&self) -> u64 {
        self.rings.va()
    }

    /// Lets the follower past its next [`follow`](Self::follow). Nothing is counted, so a stream can run any number of times.
    fn lead(&self, stream: &mut Stream) {
        wait_until(stream, self.signals.va(), WaitFunction::EQUAL, 0);
        write_now(stream, self.signals.va(), &[1]);
    }

    fn follow(&self, stream: &mut Stream) {
        take(stream, self.signals.va());
    }

    /// What one ring of a gang runs after its preamble. The follower waits for its leader, since only one
    /// compute ring of all processes may run task shaders at a time (RADV's `radv_queue.c`).
    pub fn begin_job(&self, stream: &mut Stream, family: Family) {
        let mut packet = DispatchTaskStateInit { address: self.va() }.encode();
        packet[0] = Header(packet[0]).with_compute(family == Family::Compute).0;
        match family {
            Family::Graphics => self.lead(stream),
            _ => self.follow(stream),
        }
        stream.emit(&packet);
    }

    /// Only the leader's end signals the job's fence, so it waits for the follower's.
    pub fn end_job(&self, stream: &mut Stream, family: Family) {
        let ended = self.signals.va() + 4;
        match family {
            Family::Graphics => take(stream, ended),
            _ => write_at_end(stream, Event::BOTTOM_OF_PIPE_TS, ended, ReleaseData::VALUE_32, 1),
        }
    }
}

fn take(stream: &mut Stream, signal: u64) {
    wait_until(stream, signal, WaitFunction::EQUAL, 1);
    write_now(stream, signal, &[0]);
}

/// A recorder's second stream.
#[derive(Default)]
pub(crate) struct Follower {
    /// Kept from one recording to the next, once one has needed it.
    pub stream: Option<Box<Stream>>,
    /// The graphics ring has waited for nothing since the two last met.
    pub is_in_step: bool,
}

impl Follower {
    pub fn reset(&mut self, release: bool) {
        self.stream.iter_mut().for_each(|stream| stream.reset(release));
        self.is_in_step = false;
    }

    pub fn stream(&mut self, gpu: &Gpu, is_primary: bool) -> &mut Stream {
        self.stream.get_or_insert_with(|| {
            Box::new(if is_primary { Stream::new(gpu, true) } else { Stream::for_copying(gpu) })
        })
    }
}

impl Recorder {
    /// Makes the follower ready for a dispatch of `task`, whose `dirty` user data it writes.
    pub(super) fn prepare_follower(&mut self, task: &Program, dirty: Inputs) {
        let is_behind = !std::mem::replace(&mut self.follower.is_in_step, true);
        let follower = self.follower.stream(&self.gpu, self.stream.is_chained());
        if is_behind && let Ok(memory) = self.gpu.task_rings() {
            memory.lead(&mut self.stream);
            memory.follow(follower);
            Flush::INVALIDATE_SHADER_READS.emit(follower, self.gpu.card.chip, Family::Compute);
        }
        self.on_follower(|recorder| {
            recorder.emit_changed_bindings(BindPoint::Graphics, task, dirty)
        });
    }

    /// Records into the follower's stream.
    pub(crate) fn on_follower(&mut self, record: impl FnOnce(&mut Recorder)) {
        let is_primary = self.stream.is_chained();
        std::mem::swap(&mut self.stream, self.follower.stream(&self.gpu, is_primary));
        record(self);
        std::mem::swap(&mut self.stream, self.follower.stream(&self.gpu, is_primary));
    }
}
