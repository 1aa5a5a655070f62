//! What the GPU writes for others to wait on or read: events, timestamps and counters.

use scoria_compiler::{MeshCounts, STREAMS, StreamCounts};
use scoria_hw::pm4::{
    CopyControl, CopyData, CopySource, Destination, EventControl, EventWriteTo, ReleaseData,
    WaitFunction,
};
use scoria_hw::regs::{COMPUTE_PIPELINESTAT_ENABLE, Event};
use scoria_hw::sdma;

use crate::bindings::Inputs;
use crate::flush::{wait_until, write_at_end, write_now};
use crate::graphics::Stale;
use crate::stream::Emit;
use crate::{BindPoint, Family, Flush, Recorder};

/// Render back end `n`, if it works, writes its count of passed samples at `n` times this offset,
/// with bit 63 set. That leaves room for a count at each end of a query.
pub const OCCLUSION_PAIR_BYTES: u64 = 16;
/// A sample of the pipeline statistics is the hardware's counters, of which there are at most 14,
/// and then the primitives that geometry shaders have counted themselves, if they must, and the
/// [`MeshCounts`].
pub const SHADERS_COUNTER: u8 = 14;
const COMPUTE_COUNTER: u8 = 10;
const FIRST_MESH_COUNTER: u8 = SHADERS_COUNTER + 1;
pub const STATISTICS_BYTES: u64 = 8 * FIRST_MESH_COUNTER as u64 + MeshCounts::BYTES as u64;
/// For each bit of [`QueryKind::Statistics`](super::QueryKind), which counter of a sample it is.
pub const STATISTICS_ORDER: [u8; 14] = {
    let mesh = FIRST_MESH_COUNTER;
    [7, 6, 3, 4, 5, 2, 1, 0, 8, 9, COMPUTE_COUNTER, mesh, mesh + 1, mesh + 2]
};
/// Shaders count in memory: first the primitives of geometry shaders, then each stream's, and last the
/// [`MeshCounts`].
const FIRST_STREAM_COUNTS: u64 = 8;
const STREAM_COUNTS_BYTES: u64 = size_of::<StreamCounts>() as u64;
const MESH_COUNTS: u64 = FIRST_STREAM_COUNTS + STREAMS as u64 * STREAM_COUNTS_BYTES;
pub const SHADER_COUNTER_BYTES: u64 = MESH_COUNTS + MeshCounts::BYTES as u64;

bitflags::bitflags! {
    /// The counters that are running.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Counters: u16 {
        const OCCLUSION = 1;
        const STATISTICS = 1 << 1;
        /// Generated primitives, which are among the statistics but may be queried beside them.
        const PRIMITIVES = 1 << 2;
        /// The same for each of the other streams, which never reach the clipper.
        const LATER_STREAMS = 0b111 << 3;
        /// For each stream, what transform feedback captures.
        const CAPTURED = 0b1111 << 6;
        const MESH_PRIMITIVES = 1 << 10;
    }
}

impl Counters {
    /// What counts the generated primitives of a stream.
    pub(crate) fn primitives_of(stream: u32) -> Counters {
        Counters::from_bits_truncate(Counters::PRIMITIVES.bits() << stream)
    }

    pub(crate) fn captured_of(stream: u32) -> Counters {
        Counters::from_bits_truncate(1 << (Counters::CAPTURED.bits().trailing_zeros() + stream))
    }
}

impl Recorder {
    /// For a secondary stream: the counters that its caller may have running.
    pub fn inherit_counters(&mut self, counters: Counters) {
        self.counters = counters;
    }

    /// Starts or stops `counters` whatever they are thought to be, since inherited ones only may run.
    pub(crate) fn run_counters(&mut self, counters: Counters, on: bool) {
        self.counters.set(counters, on);
        if counters.contains(Counters::OCCLUSION) {
            self.emitted.stale |= Stale::OCCLUSION;
        }
        if counters.intersects(Counters::PRIMITIVES | Counters::LATER_STREAMS | Counters::CAPTURED)
        {
            self.emitted.stale |= Stale::STREAMOUT;
        }
        if counters.contains(Counters::MESH_PRIMITIVES) {
            self.bindings[BindPoint::Graphics as usize].dirty |= Inputs::GRAPHICS_STATE;
        }
        let statistics = Counters::STATISTICS | Counters::PRIMITIVES;
        if counters.intersects(statistics) {
            let on = self.counters.intersects(statistics);
            self.bindings[BindPoint::Graphics as usize].dirty |= Inputs::GRAPHICS_STATE;
            match self.family {
                Family::Graphics if on => self.stream.event(Event::PIPELINESTAT_START),
                Family::Graphics => self.stream.event(Event::PIPELINESTAT_STOP),
                _ => self.stream.set(COMPUTE_PIPELINESTAT_ENABLE(on.into())),
            }
        }
    }

    pub(super) fn sample_occlusion(&mut self, address: u64) {
        /// From this version on, Mesa and PAL leave the dump to a packet of the firmware's.
        const FIRMWARE_WITH_PACKET: u32 = 1458;
        if self.generation().features().zpass_done_event {
            self.sample(Event::ZPASS_DONE, address);
        } else if self.gpu.winsys.info().parser_firmware < FIRMWARE_WITH_PACKET {
            self.sample(Event::PIXEL_PIPE_STAT_DUMP, address);
        } else {
            self.emit_pending_flush();
            self.stream.emit(&scoria_hw::pm4::EventWriteZpass { address }.encode());
            self.unsettled |= Flush::WAIT_EVENTS;
        }
    }

    /// Writes the stream's [`StreamCounts`]. The geometry engine sets bit 63 of each.
    pub(super) fn sample_streamout(&mut self, stream: u32, address: u64) {
        if !self.generation().features().legacy_geometry {
            let source = self.stream_counts(stream);
            return self.sample_shader_counters(source, address, STREAM_COUNTS_BYTES);
        }
        let events = [
            Event::SAMPLE_STREAMOUTSTATS,
            Event::SAMPLE_STREAMOUTSTATS1,
            Event::SAMPLE_STREAMOUTSTATS2,
            Event::SAMPLE_STREAMOUTSTATS3,
        ];
        self.sample(events[stream as usize], address);
    }

    /// What shaders count themselves costs a wait, so it is sampled only `with_geometry` or `with_meshes`.
    pub(super) fn sample_statistics(
        &mut self,
        [with_geometry, with_meshes]: [bool; 2],
        address: u64,
    ) {
        if self.family == Family::Compute {
            // A compute ring writes its one counter at the address itself.
            return self
                .sample(Event::SAMPLE_PIPELINESTAT, address + 8 * u64::from(COMPUTE_COUNTER));
        }
        self.sample(Event::SAMPLE_PIPELINESTAT, address);
        if with_geometry {
            let source = self.geometry_counter();
            self.sample_shader_counters(source, address + 8 * u64::from(SHADERS_COUNTER), 8);
        }
        if with_meshes {
            let (source, first) =
                (self.mesh_counters(), address + 8 * u64::from(FIRST_MESH_COUNTER));
            self.sample_shader_counters(source, first, MeshCounts::BYTES.into());
        }
    }

    fn sample_shader_counters(&mut self, source: u64, address: u64, bytes: u64) {
        self.flush(Flush::WAIT_GEOMETRY);
        self.emit_pending_flush();
        for offset in (0..bytes).step_by(8) {
            self.copy_qword(CopySource::TC_L2, source + offset, address + offset);
        }
    }

    /// Where geometry shaders add up their primitives.
    pub(crate) fn geometry_counter(&mut self) -> u64 {
        self.gpu.shader_counters().map_err(|error| self.stream.fail(error)).unwrap_or(0)
    }

    pub(crate) fn mesh_counters(&mut self) -> u64 {
        self.geometry_counter() + MESH_COUNTS
    }

    /// Where shaders add up a stream's.
    pub(crate) fn stream_counts(&mut self, stream: u32) -> u64 {
        self.geometry_counter() + FIRST_STREAM_COUNTS + u64::from(stream) * STREAM_COUNTS_BYTES
    }

    fn sample(&mut self, event: Event, address: u64) {
        self.emit_pending_flush();
        self.stream.emit(&EventWriteTo { event: EventControl::new(event), address }.encode());
        self.unsettled |= Flush::WAIT_EVENTS;
    }

    /// Writes the 64-bit clock once the earlier work that `waits` names has ended.
    pub fn write_timestamp(&mut self, waits: Flush, address: u64) {
        if self.is_on_sdma() {
            return self.emit_sdma(sdma::Packet::Timestamp { address });
        }
        if self.prepare_write_after(waits) {
            return write_at_end(
                &mut self.stream,
                Event::BOTTOM_OF_PIPE_TS,
                address,
                ReleaseData::TIMESTAMP,
                0,
            );
        }
        self.copy_qword(CopySource::TIMESTAMP, 0, address);
    }

    fn copy_qword(&mut self, kind: CopySource, source: u64, destination: u64) {
        let control = CopyControl::ZERO
            .with_src_sel(kind)
            .with_dst_sel(Destination::MEM)
            .with_count_sel(true)
            .with_wr_confirm(true);
        self.stream.emit(&CopyData { control, source, destination }.encode());
    }

    /// Writes a dword once the earlier work that `waits` names has ended. Later work does not wait for it.
    pub fn write_after(&mut self, waits: Flush, address: u64, value: u32) {
        if self.is_on_sdma() {
            return self.emit_sdma(sdma::Packet::Fence { address, value });
        }
        match self.prepare_write_after(waits) {
            true => write_at_end(
                &mut self.stream,
                Event::BOTTOM_OF_PIPE_TS,
                address,
                ReleaseData::VALUE_32,
                value.into(),
            ),
            false => write_now(&mut self.stream, address, &[value]),
        }
    }

    /// The same, but it counts as a transfer: whatever waits for DMA waits for it too.
    pub fn write_as_transfer(&mut self, waits: Flush, address: u64, value: u32) {
        if self.is_on_sdma() {
            // A fill is ordered as other transfers are, and the wait keeps two of these in order.
            self.flush(Flush::WAIT_DMA);
            return self.sdma_fill(address, 4, value);
        }
        // Earlier writes of this kind keep their order in the pipe.
        let had_late_transfer = std::mem::take(&mut self.has_late_transfer);
        self.write_after(waits, address, value);
        self.has_late_transfer = had_late_transfer || !waits.is_empty();
    }

    /// Returns whether the write must go to the end of the pipe, which DMA does not pass through.
    fn prepare_write_after(&mut self, waits: Flush) -> bool {
        self.flush(waits & Flush::WAIT_DMA);
        self.emit_pending_flush();
        if !waits.is_empty() {
            self.unsettled |= Flush::WAIT_EVENTS;
        }
        !waits.is_empty()
    }

    /// Holds all later work until the dword at `address` is at least `value`.
    pub fn wait_for(&mut self, address: u64, value: u32) {
        self.emit_pending_flush();
        wait_until(&mut self.stream, address, WaitFunction::GEQUAL, value);
        self.follower.is_in_step = false;
    }
}
