//! Query pools.
//!
//! A query is a record in GPU memory, which is all zeros once it is reset. Its first qword becomes
//! 1 at the end of the pipe, after the counters that follow it have been sampled.

mod commands;
mod counters;
mod traffic;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

pub use counters::Counters;
pub(crate) use counters::SHADER_COUNTER_BYTES;
use counters::{OCCLUSION_PAIR_BYTES, SHADERS_COUNTER, STATISTICS_BYTES, STATISTICS_ORDER};
use scoria_winsys::Error;
pub(crate) use traffic::Traffic;

use crate::{Block, Gpu};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryKind {
    /// The samples that pass the depth and stencil tests.
    Occlusion,
    /// A bit for each statistic, from the lowest: input vertices and primitives, vertex shaders,
    /// geometry shaders and their primitives, primitives into and out of the clipper, fragment
    /// shaders, patches, evaluation shaders, compute shaders, task shaders and mesh shaders.
    Statistics(u32),
    /// The primitives of one stream.
    Primitives,
    MeshPrimitives,
    /// Those that transform feedback captured, and then all of them.
    Streamout,
    Timestamp,
    /// A number that is copied from memory.
    Value,
}

const GEOMETRY_PRIMITIVES: u32 = 1 << 4;
const CLIPPER_INPUTS: u32 = 1 << 5;
const MESH_PRIMITIVES: u32 = 1 << 13;
/// That, and the invocations of task and mesh shaders.
const MESH_STATISTICS: u32 = 0b111 << 11;

/// How results are written to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResultForm {
    pub is_64_bits: bool,
    /// A query that is not available gives zeros, where it would otherwise write nothing.
    pub with_partial: bool,
    /// Whether the query is available follows its results.
    pub with_availability: bool,
}

/// The offset of the counters in a record.
pub(crate) const DATA: u64 = 16;
/// A render back end sets this in the counts that it writes, which may land after the first qword.
pub(crate) const WRITTEN: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Record {
    /// The record has a count at the beginning and at the end for each render back end.
    Occlusion {
        backends: u32,
    },
    /// It has a sample of all statistics at the beginning, then one at the end.
    Statistics {
        selected: u32,
        /// The primitives of geometry shaders are selected, and the hardware misses those of NGG.
        by_shaders: bool,
    },
    /// It has the counts of one stream at the beginning, then at the end.
    Streamout {
        /// Shaders keep the counts, which are copied in order and lack [`WRITTEN`].
        by_shaders: bool,
    },
    Timestamp,
}

pub(crate) fn set_bits(mask: u32) -> impl Iterator<Item = u64> + Clone {
    (0..32).filter(move |bit| mask >> bit & 1 != 0)
}

/// The offsets in a record of a counter at the beginning and at the end.
pub(crate) type Span = [u64; 2];

pub(crate) fn occlusion_span(backend: u64) -> Span {
    [0, 8].map(|end| DATA + backend * OCCLUSION_PAIR_BYTES + end)
}

pub(crate) fn statistic_span(bit: u64, by_shaders: bool) -> Span {
    let counter = match 1 << bit {
        GEOMETRY_PRIMITIVES if by_shaders => SHADERS_COUNTER,
        _ => STATISTICS_ORDER[bit as usize],
    };
    [0, STATISTICS_BYTES].map(|end| DATA + end + 8 * u64::from(counter))
}

/// The primitives that were captured, then all of the stream's.
pub(crate) const STREAMOUT_SPANS: [Span; 2] = [[DATA + 8, DATA + 24], [DATA, DATA + 16]];

impl Record {
    pub(crate) fn bytes(self) -> u64 {
        DATA + match self {
            Record::Occlusion { backends } => {
                OCCLUSION_PAIR_BYTES * u64::from(backends.ilog2() + 1)
            }
            Record::Statistics { .. } => 2 * STATISTICS_BYTES,
            Record::Streamout { .. } => 32,
            Record::Timestamp => 8,
        }
    }

    /// The counts that must have [`WRITTEN`] before a query is available.
    pub(crate) fn late_offsets(self) -> impl Iterator<Item = u64> {
        let backends = if let Record::Occlusion { backends } = self { backends } else { 0 };
        set_bits(backends).map(|backend| occlusion_span(backend)[1]).chain(
            STREAMOUT_SPANS
                .map(|span| span[1])
                .into_iter()
                .filter(move |_| self == Record::Streamout { by_shaders: false }),
        )
    }
}

pub struct QueryPool {
    pub(crate) record: Record,
    /// Its one statistic stands for the generated primitives of the stream that a query names.
    counts_primitives: bool,
    memory: Block,
}

impl QueryPool {
    pub fn new(gpu: &Gpu, kind: QueryKind, count: u32) -> Result<QueryPool, Error> {
        let features = gpu.card.generation().features();
        let record = match kind {
            QueryKind::Occlusion => {
                Record::Occlusion { backends: gpu.card.topology.render_backend_mask }
            }
            QueryKind::Statistics(selected) => Record::Statistics {
                selected,
                by_shaders: selected & GEOMETRY_PRIMITIVES != 0 && !features.counts_ngg_primitives,
            },
            // Nothing is culled before the clipper, so it sees every primitive of the first stream.
            QueryKind::Primitives => {
                Record::Statistics { selected: CLIPPER_INPUTS, by_shaders: false }
            }
            QueryKind::MeshPrimitives => {
                Record::Statistics { selected: MESH_PRIMITIVES, by_shaders: false }
            }
            QueryKind::Streamout => Record::Streamout { by_shaders: !features.legacy_geometry },
            QueryKind::Timestamp | QueryKind::Value => Record::Timestamp,
        };
        let memory = gpu.allocate_polled(count as usize * record.bytes() as usize)?;
        memory.qwords().iter().for_each(|qword| qword.store(0, Ordering::Relaxed));
        Ok(QueryPool { record, counts_primitives: kind == QueryKind::Primitives, memory })
    }

    pub fn reset(&self, queries: Range<u32>) {
        for offset in (0..queries.len() as u64 * self.record.bytes()).step_by(size_of::<u64>()) {
            self.qword(queries.start, offset).store(0, Ordering::Release);
        }
    }

    pub(crate) fn va(&self, query: u32) -> u64 {
        self.memory.va() + u64::from(query) * self.record.bytes()
    }

    pub(crate) fn records(&self, queries: Range<u32>) -> Range<u64> {
        self.va(queries.start)..self.va(queries.end)
    }

    fn qword(&self, query: u32, offset: u64) -> &AtomicU64 {
        let offset = self.va(query) - self.memory.va() + offset;
        &self.memory.qwords()[offset as usize / size_of::<u64>()]
    }

    fn read(&self, query: u32, offset: u64) -> u64 {
        self.qword(query, offset).load(Ordering::Acquire)
    }

    pub fn is_available(&self, query: u32) -> bool {
        self.read(query, 0) != 0
            && self.record.late_offsets().all(|offset| self.read(query, offset) & WRITTEN != 0)
    }

    pub fn results(&self, query: u32) -> smallvec::SmallVec<[u64; 16]> {
        let change =
            |[begin, end]: Span| self.read(query, end).wrapping_sub(self.read(query, begin));
        match self.record {
            Record::Occlusion { backends } => {
                smallvec::smallvec![
                    set_bits(backends).map(occlusion_span).map(change).fold(0, u64::wrapping_add)
                ]
            }
            Record::Statistics { selected, by_shaders } => {
                set_bits(selected).map(|bit| statistic_span(bit, by_shaders)).map(change).collect()
            }
            Record::Streamout { .. } => STREAMOUT_SPANS.into_iter().map(change).collect(),
            Record::Timestamp => smallvec::smallvec![self.read(query, DATA)],
        }
    }
}
