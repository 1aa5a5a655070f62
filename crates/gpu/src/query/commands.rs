//! The commands that reset, begin, end and wait for queries.

use std::ops::Range;

use super::*;
use crate::{Flush, Recorder};

impl QueryPool {
    fn counters(&self, stream: u32) -> Counters {
        match self.record {
            _ if self.counts_primitives => Counters::primitives_of(stream),
            Record::Statistics { selected: MESH_PRIMITIVES, .. } => Counters::MESH_PRIMITIVES,
            Record::Statistics { .. } => Counters::STATISTICS,
            Record::Occlusion { .. } => Counters::OCCLUSION,
            Record::Streamout { by_shaders: true } => Counters::captured_of(stream),
            Record::Streamout { .. } | Record::Timestamp => Counters::empty(),
        }
    }
}

impl Recorder {
    pub fn reset_queries(&mut self, pool: &QueryPool, queries: Range<u32>) {
        let records = pool.records(queries);
        self.follow_queries(&Traffic::resetting(records.clone()));
        self.as_upkeep(|recorder| recorder.dma_fill(records.start, records.end - records.start, 0));
        self.flush(Flush::WAIT_DMA);
    }

    /// Comes before the commands that `later` describes.
    pub(crate) fn follow_queries(&mut self, later: &Traffic) {
        if self.queries.append(later) {
            self.flush(Traffic::WAIT);
        }
    }

    pub fn begin_query(&mut self, pool: &QueryPool, query: u32, stream: u32) {
        self.run_counters(pool.counters(stream), true);
        self.sample_query(pool, query, stream, 0);
    }

    pub fn end_query(&mut self, pool: &QueryPool, query: u32, stream: u32) {
        self.sample_query(pool, query, stream, 1);
        self.run_counters(pool.counters(stream), false);
        self.write_after(Flush::WAIT_ALL, pool.va(query), 1);
        self.queries.note_use(pool.records(query..query + 1));
    }

    pub fn write_timestamp_query(&mut self, pool: &QueryPool, query: u32, waits: Flush) {
        self.write_timestamp(waits, pool.va(query) + DATA);
        self.write_after(waits, pool.va(query), 1);
        self.queries.note_use(pool.records(query..query + 1));
    }

    /// Gives the queries from `first` on the 64 bits at each of `addresses`.
    pub fn write_value_queries(
        &mut self,
        pool: &QueryPool,
        first: u32,
        addresses: impl ExactSizeIterator<Item = u64>,
    ) {
        let queries = first..first + addresses.len() as u32;
        for (query, address) in queries.clone().zip(addresses) {
            self.dma_copy(pool.va(query) + DATA, address, 8);
        }
        queries.clone().for_each(|query| self.write_after(Flush::WAIT_DMA, pool.va(query), 1));
        self.queries.note_use(pool.records(queries));
    }

    /// Holds all later work until the queries are available.
    pub fn wait_for_queries(&mut self, pool: &QueryPool, queries: Range<u32>) {
        for record in queries.map(|query| pool.va(query)) {
            self.wait_for(record, 1);
            for late in pool.record.late_offsets() {
                self.wait_for(record + late + 4, (WRITTEN >> 32) as u32);
            }
        }
    }

    /// `end` is 0 at the beginning of the query and 1 at its end.
    fn sample_query(&mut self, pool: &QueryPool, query: u32, stream: u32, end: usize) {
        let record = pool.va(query);
        match pool.record {
            // The clipper never sees a later stream, whose own count takes the statistic's place.
            Record::Statistics { selected, .. } if stream != 0 => {
                self.sample_streamout(
                    stream,
                    record + statistic_span(selected.ilog2().into(), false)[end],
                );
            }
            Record::Statistics { selected, by_shaders } => {
                let address = record + DATA + end as u64 * STATISTICS_BYTES;
                self.sample_statistics([by_shaders, selected & MESH_STATISTICS != 0], address);
            }
            Record::Streamout { .. } => {
                self.sample_streamout(stream, record + STREAMOUT_SPANS[1][end])
            }
            _ => self.sample_occlusion(record + occlusion_span(0)[end]),
        }
    }
}
