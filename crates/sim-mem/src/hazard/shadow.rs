//! The last reader and writer of each dword that a job has touched.
//!
//! A dword's word holds a stamp, which numbers a [`Record`], above one bit for each of its bytes
//! that the record touched. Stamps grow with time, so one comparison tells the present operation's
//! own accesses from earlier ones.

use rustc_hash::FxHashMap;

use super::{Caches, Hazard, Progress, Record, Source, Unit, Verb};

pub(super) const LINE_BYTES: u64 = 64;
const PAGE_LINES: usize = 64;
const BYTE_BITS: u32 = 4;
/// Past either limit the shadow starts afresh, which bounds it to some hundreds of megabytes.
const MAX_PAGES: usize = 1 << 16;
const MAX_RECORDS: usize = 1 << 22;

/// The index of a record, plus one. Zero stands for none.
pub(super) type Stamp = u32;
type Line = [u32; LINE_BYTES as usize / 4];

#[derive(Debug, Default)]
struct Page {
    writes: Option<Box<[Line; PAGE_LINES]>>,
    reads: Option<Box<[Line; PAGE_LINES]>>,
    /// For each line and each innermost cache, the oldest read whose data it may still hold.
    loads: Option<Box<[[Stamp; Caches::COUNT]; PAGE_LINES]>>,
}

#[derive(Debug, Default)]
pub(super) struct Shadow {
    pub progress: Progress,
    pages: FxHashMap<u64, Page>,
    records: Vec<Record>,
    /// How many of the records belong to operations that have ended.
    earlier_records: u32,
    hazard: Option<Hazard>,
}

/// The four bits of each dword in a line's mask of bytes.
#[inline(always)]
fn bytes_by_dword(bytes: u64) -> Line {
    let mut dwords = [0; _];
    for (dword, bits) in dwords.iter_mut().enumerate() {
        *bits = (bytes >> (4 * dword)) as u32 & 0xf;
    }
    dwords
}

/// For each dword, the stamp of the access that some of `bytes` meet, if it is among the first
/// `earlier`. `None` if there is none.
#[inline(always)]
fn earlier_stamps(words: &Line, bytes: &Line, earlier: u32) -> Option<Line> {
    let mut met = [0; _];
    for (met, (word, bytes)) in met.iter_mut().zip(words.iter().zip(bytes)) {
        let stamp = word >> BYTE_BITS;
        *met = if (word & bytes != 0) & (stamp <= earlier) { stamp } else { 0 };
    }
    (met.iter().fold(0, |any, stamp| any | stamp) != 0).then_some(met)
}

impl Shadow {
    pub fn new_stamp(&mut self, source: Source) -> Stamp {
        self.records.push(Record { operation: self.progress.issued + 1, source });
        self.records.len() as Stamp
    }

    pub fn end_operation(&mut self) -> Option<Hazard> {
        self.progress.issued += 1;
        self.progress.wait(&[Unit::MicroEngine, Unit::Prefetcher]);
        if self.records.len() > MAX_RECORDS {
            self.records.clear();
            self.pages.clear();
        }
        self.earlier_records = self.records.len() as u32;
        self.hazard.take()
    }

    /// Checks an access to some `bytes` of a line against the earlier ones, and remembers it.
    #[inline(always)]
    pub fn access(&mut self, line: u64, bytes: u64, stamp: Stamp) {
        if self.pages.len() > MAX_PAGES {
            self.pages.clear();
        }
        let Shadow { progress, pages, records, earlier_records, hazard } = self;
        let record = |stamp: Stamp| records.get((stamp as usize).wrapping_sub(1));
        let later = &records[stamp as usize - 1].source;
        let page = pages.entry(line / PAGE_LINES as u64).or_default();
        let (index, bytes) = (line as usize % PAGE_LINES, bytes_by_dword(bytes));

        let mut load = None;
        if let Some(cache) = later.caches.iter().next() {
            let loads = page.loads.get_or_insert_with(bytemuck::zeroed_box);
            let slot = &mut loads[index][cache.index()];
            load = record(*slot);
            if load.is_none_or(|load| later.caches.iter().all(|c| progress.is_purged(load, c))) {
                (*slot, load) = (stamp, None);
            }
        }

        let earlier_records = *earlier_records;
        let mut check = |words: &Line, met: Line| {
            // Nearly always one access wrote the whole line.
            let (dwords, mut checked) = (if met == [met[0]; _] { 1 } else { met.len() }, 0);
            for (dword, stamp) in met.into_iter().enumerate().take(dwords) {
                if stamp != std::mem::replace(&mut checked, stamp)
                    && let Some(&earlier) = record(stamp)
                    && let Some(missing) = progress.missing(&earlier, later, load)
                {
                    let byte = 4 * dword as u32 + (words[dword] & bytes[dword]).trailing_zeros();
                    let va = line * LINE_BYTES + u64::from(byte);
                    hazard.get_or_insert(Hazard { va, earlier, later: *later, missing });
                }
            }
        };
        if let Some(writes) = &page.writes
            && let Some(met) = earlier_stamps(&writes[index], &bytes, earlier_records)
        {
            check(&writes[index], met);
        }
        let own = if later.verb == Verb::Read {
            &mut page.reads
        } else {
            if let Some(reads) = &page.reads {
                if let Some(met) = earlier_stamps(&reads[index], &bytes, earlier_records) {
                    check(&reads[index], met);
                }
                // A shader that changes a line in place leaves no old copy: RADV clears HTILE so,
                // again and again, with no invalidation between.
                let is_shader = later.instruction.is_some();
                let is_own = |word: &u32| is_shader && word >> BYTE_BITS > earlier_records;
                if let Some(loads) = page.loads.as_mut().filter(|_| reads[index].iter().any(is_own))
                {
                    loads[index][Caches::GLV.index()] = 0;
                }
            }
            &mut page.writes
        };
        let words = &mut own.get_or_insert_with(bytemuck::zeroed_box)[index];
        for (word, bytes) in words.iter_mut().zip(bytes) {
            let is_kept = (bytes == 0) | (*word >> BYTE_BITS == stamp);
            *word = bytes | if is_kept { *word } else { stamp << BYTE_BITS };
        }
    }
}
