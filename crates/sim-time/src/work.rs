//! What one operation asks of each unit of the chip, and how long that keeps each busy.

use std::ops::AddAssign;

use crate::constants::{self, Assumed, Assumptions};
use crate::{Bytes, Hardware};

/// A time in cycles, with the parts kept apart that follow from assumed constants.
#[derive(Clone, Copy, Debug, Default)]
pub struct Latency {
    pub total: f64,
    parts: [f64; Latency::CAUSES.len()],
}

impl Latency {
    const CAUSES: [Assumed; 4] = [
        Assumed::MemoryLatency,
        Assumed::HostLatency,
        Assumed::FilterLatency,
        Assumed::BranchLatency,
    ];

    /// Says that some of the total is due to a constant.
    pub fn blame(&mut self, cause: Assumed, cycles: u32) {
        let index = Latency::CAUSES.iter().position(|&it| it == cause).expect("it is a latency");
        self.parts[index] += f64::from(cycles);
    }

    pub fn times(self, factor: f64) -> Latency {
        Latency { total: self.total * factor, parts: self.parts.map(|part| part * factor) }
    }

    pub fn cycles(&self, assumed: &Assumptions) -> f64 {
        let change = |(cause, part): (Assumed, f64)| part * (assumed[cause] / cause.value() - 1.0);
        self.total + Latency::CAUSES.into_iter().zip(self.parts).map(change).sum::<f64>()
    }
}

impl AddAssign for Latency {
    fn add_assign(&mut self, other: Latency) {
        self.total += other.total;
        self.parts.iter_mut().zip(other.parts).for_each(|(part, more)| *part += more);
    }
}

/// Bytes as they would be if they were plain: those that are, those under DCC, and those under HTILE.
#[derive(Clone, Copy, Debug, Default)]
pub struct Volume(pub [u64; 3]);

impl Volume {
    fn bytes(self, assumed: &Assumptions) -> f64 {
        let ratios = [1.0, assumed[Assumed::ColorRatio], assumed[Assumed::DepthRatio]];
        self.0.iter().zip(ratios).map(|(&bytes, ratio)| bytes as f64 * ratio).sum()
    }
}

impl AddAssign for Volume {
    fn add_assign(&mut self, other: Volume) {
        self.0.iter_mut().zip(other.0).for_each(|(bytes, more)| *bytes += more);
    }
}

/// What each level of memory is asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub l0: u64,
    pub l1: Volume,
    pub l2: Volume,
    /// To the card's memory, through the Infinity Cache if there is one.
    pub beyond_l2: Volume,
    pub memory: Volume,
    /// Writes that stay in the Infinity Cache, and reach memory at some later time.
    pub deferred: Volume,
    pub host_reads: Volume,
    pub host_writes: Volume,
}

impl Traffic {
    pub fn bytes(&self, assumed: &Assumptions) -> Bytes {
        let sum = |parts: &[Volume]| parts.iter().map(|it| it.bytes(assumed)).sum::<f64>() as u64;
        let host = sum(&[self.host_reads, self.host_writes]);
        Bytes {
            l0: self.l0,
            l1: sum(&[self.l1]),
            l2: sum(&[self.l2]),
            beyond_l2: sum(&[self.beyond_l2]) + host,
            dram: sum(&[self.memory, self.deferred]) + host,
            host,
        }
    }
}

/// The groups of one stage.
#[derive(Clone, Copy, Debug, Default)]
pub struct Groups {
    pub count: u64,
    pub lifetimes: Latency,
    pub longest: Latency,
}

#[derive(Clone, Debug, Default)]
pub struct Work {
    /// The cycles of SIMDs, in their vector, transcendental and scalar units.
    pub vector_cycles: u64,
    pub transcendental_cycles: u64,
    pub scalar_cycles: u64,
    /// The cycles of compute units' texture units, which all vector memory instructions go through.
    pub texture_cycles: u64,
    pub lds_bytes: u64,
    pub export_bytes: u64,
    pub attribute_bytes: u64,
    pub waves: u64,
    /// For how long waves hold the room of a whole SIMD.
    pub residence: Latency,
    /// By [`Stage`](scoria_sim_events::Stage).
    pub groups: [Groups; 4],
    /// The task workgroups whose meshes the command processor launches, each as a draw.
    pub task_entries: u64,
    /// Vertices, or pairs of primitives, that the geometry engine hands to shaders.
    pub assembled: u64,
    pub primitives: u64,
    pub raster_cycles: u64,
    pub depth_quads: u64,
    pub color_half_cycles: u64,
    /// What DMA reads, and what it writes.
    pub dma_bytes: [u64; 2],
    pub traffic: Traffic,
}

impl Work {
    /// The unit that is busy for longest, and its cycles.
    pub fn bound(&self, hardware: &Hardware, assumed: &Assumptions) -> (&'static str, f64) {
        use Assumed::*;
        let [simds, units, arrays, engines, backends, channels] = [
            hardware.simds(),
            hardware.units(),
            hardware.arrays(),
            hardware.engines(),
            hardware.backends(),
            hardware.card.topology.l2_channels,
        ]
        .map(f64::from);
        let memory_bytes =
            constants::MEMORY_EFFICIENCY * 1000.0 * f64::from(hardware.memory_gigabytes_per_second)
                / f64::from(hardware.clock_mhz);
        let (traffic, bytes) = (&self.traffic, |volume: Volume| volume.bytes(assumed));
        let infinity = if hardware.infinity_bytes == 0 { 0.0 } else { bytes(traffic.beyond_l2) };
        let busy = [
            ("command processor", self.task_entries.max(1) as f64 * assumed[OperationCycles]),
            ("DMA", self.dma_bytes[0].max(self.dma_bytes[1]) as f64 / assumed[DmaBytes]),
            ("geometry engine", self.assembled as f64 * assumed[VertexCycles] / engines),
            ("primitive set-up", self.primitives as f64 * assumed[PrimitiveCycles] / engines),
            ("rasteriser", self.raster_cycles as f64 / engines),
            ("depth block", self.depth_quads as f64 / assumed[DepthQuads] / backends),
            ("colour block", self.color_half_cycles as f64 / 2.0 / backends),
            ("wave launch", self.waves as f64 * assumed[WaveCycles] / engines),
            ("occupancy", self.residence.cycles(assumed) / simds),
            ("vector ALU", self.vector_cycles as f64 / simds),
            ("transcendentals", self.transcendental_cycles as f64 / simds),
            ("scalar ALU", self.scalar_cycles as f64 / simds),
            ("LDS", self.lds_bytes as f64 / constants::LDS_BYTES / units),
            ("texture unit", self.texture_cycles as f64 / units),
            ("exports", self.export_bytes as f64 / assumed[ExportBytes] / arrays),
            ("attributes", self.attribute_bytes as f64 / assumed[ExportBytes] / arrays),
            ("GL1", bytes(traffic.l1) / constants::L1_BYTES / arrays),
            ("GL2", bytes(traffic.l2) / constants::L2_BYTES / channels),
            ("Infinity Cache", infinity / constants::INFINITY_BYTES / channels),
            ("memory", bytes(traffic.memory) / memory_bytes),
            ("host memory", bytes(traffic.host_reads) / assumed[HostBytes]),
        ];
        busy.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are units")
    }
}
