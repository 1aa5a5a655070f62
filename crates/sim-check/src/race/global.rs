//! Races on buffers and images, which any group of the operation can reach.
//!
//! Most reads are of memory that the operation never writes. So a thread keeps a backlog of its
//! group's accesses, and takes to the table only those that lie near a write.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use scoria_sim_events::{Spread, Stored, Verb};
use scoria_sim_lanes::{Lanes, ballot};

use super::group::Turn;
use super::{Access, Group, Table};
use crate::actor::Actor;
use crate::finding::{Finding, Kind, Party};
use crate::memory::Region;

/// A read is near a write if it is in the same chunk of memory, or in the next on either side.
const CHUNK_BYTES: u64 = 16 << 10;
const CHUNK_WORDS: usize = 256;
/// A thread's first groups keep all their reads, since they do not know yet what will be written.
const WARY_GROUPS: u32 = 8;
const CAPACITY: usize = 1024;

/// What the threads of a job share.
pub struct Races {
    /// A bit for each chunk that is near a write. Chunks that are 256 MiB apart share it.
    written: [AtomicU64; CHUNK_WORDS],
    table: Mutex<Table>,
}

impl Default for Races {
    fn default() -> Races {
        Races { written: [const { AtomicU64::new(0) }; _], table: Mutex::default() }
    }
}

impl Races {
    fn bit(&self, physical: u64) -> (&AtomicU64, u64) {
        let chunk = physical / CHUNK_BYTES;
        (&self.written[chunk as usize / 64 % CHUNK_WORDS], 1 << (chunk % 64))
    }

    fn is_near_write(&self, physical: u64) -> bool {
        let (word, bit) = self.bit(physical);
        word.load(Relaxed) & bit != 0
    }

    fn note_write(&self, physical: u64) {
        for near in [physical.wrapping_sub(CHUNK_BYTES), physical, physical + CHUNK_BYTES] {
            if !self.is_near_write(near) {
                let (word, bit) = self.bit(near);
                word.fetch_or(bit, Relaxed);
            }
        }
    }

    pub fn end_operation(&self) {
        let mut table = self.table.lock();
        if table.is_in_use() {
            table.forget_actors();
            self.written.iter().for_each(|word| word.store(0, Relaxed));
        }
    }
}

struct Entry {
    actor: usize,
    turn: Turn,
    /// The physical addresses of the base, and of the first and the last lane.
    base: u64,
    ends: [u64; 2],
    /// What makes a GPU address of a physical one.
    shift: u64,
    lanes: u64,
    bytes: usize,
    /// Its place in `rows`, where the offsets come before any values.
    row: usize,
    changed: Option<[u64; 4]>,
}

#[derive(Default)]
pub struct Backlog {
    entries: Vec<Entry>,
    rows: Vec<Lanes>,
    groups: u32,
    /// The table's era, and the group's number in it.
    number: Option<(u32, u32)>,
}

impl Backlog {
    /// Keeps the `lanes` of an access that lie in `region`. Says whether the backlog is full.
    pub fn add(
        &mut self,
        races: &Races,
        (actor, verb, turn): (usize, Verb, Turn),
        region: &Region,
        (spread, lanes): (&Spread, u64),
    ) -> bool {
        let Some(start) = region.physical(region.start) else { return false };
        let shift = region.start.wrapping_sub(start);
        let base = scoria_sim_mem::translated_bits(spread.base).wrapping_sub(shift);
        let ends = [lanes.trailing_zeros(), 63 - lanes.leading_zeros()]
            .map(|lane| base.wrapping_add(spread.offsets[lane as usize].into()));
        if verb != Verb::Read {
            ends.into_iter().for_each(|end| races.note_write(end));
        } else if self.groups >= WARY_GROUPS && !ends.iter().any(|&end| races.is_near_write(end)) {
            return false;
        }
        let first = base.wrapping_sub(start);
        let lanes =
            lanes & ballot(|lane| first.wrapping_add(spread.offsets[lane].into()) < region.size);
        let (row, changed) = (self.rows.len(), spread.stored.map(|stored| stored.changed));
        self.entries.push(Entry {
            actor,
            turn,
            base,
            ends,
            shift,
            lanes,
            bytes: spread.bytes,
            row,
            changed,
        });
        self.rows.push(*spread.offsets);
        self.rows.extend(spread.stored.iter().flat_map(|stored| stored.dwords));
        self.entries.len() == CAPACITY
    }

    /// Checks what it has kept. `actor` gives the one that has a number.
    pub fn settle<'a>(
        &mut self,
        races: &Races,
        group: &Group,
        actor: impl Fn(usize) -> &'a Arc<Actor>,
        mut found: impl FnMut(usize, Finding),
    ) {
        self.entries.retain(|entry| entry.ends.iter().any(|&end| races.is_near_write(end)));
        let mut table = (!self.entries.is_empty()).then(|| races.table.lock());
        for entry in self.entries.drain(..) {
            let table = table.as_mut().expect("there are entries");
            table.make_room();
            let number = self.number.filter(|(era, _)| *era == table.era);
            let (_, number) = *self
                .number
                .insert(number.unwrap_or_else(|| (table.era, table.add_group(&group.roster))));
            let Entry { turn, base, lanes, bytes, row, .. } = entry;
            let stored =
                entry.changed.map(|changed| Stored { dwords: &self.rows[row + 1..], changed });
            let (actor, offsets) = (actor(entry.actor), &self.rows[row]);
            let access = Access {
                actor,
                turn,
                base,
                address_mask: u64::MAX,
                offsets,
                lanes,
                bytes,
                stored,
                is_exempt: false,
                needs_value: false,
            };
            // Each primitive passes through the stages in order.
            if let Some(conflict) = table.access(number, &access)
                && let Some(earlier) =
                    conflict.earlier.filter(|it| it.actor.source.unit == actor.source.unit)
            {
                let party = Party {
                    actor: actor.clone(),
                    invocation: group.roster.invocation(turn.wave, conflict.lane),
                };
                let pair = party.invocation.zip(earlier.invocation);
                if actor.source.is_interlocked_after(&earlier.actor.source)
                    && pair.is_some_and(|(later, earlier)| later.may_share_pixel(earlier))
                {
                    continue;
                }
                let address = Some(conflict.address.wrapping_add(entry.shift));
                found(entry.actor, Finding { kind: Kind::Race { earlier }, party, address });
            }
        }
        self.rows.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn end_group(&mut self) {
        (self.number, self.groups) = (None, self.groups + 1);
    }

    pub fn end_operation(&mut self) {
        self.groups = 0;
    }
}
