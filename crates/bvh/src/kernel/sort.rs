//! Orders the leaves along a Morton curve, by a radix sort from the lowest digit.
//!
//! Each wave owns a chunk of the keys. One dispatch counts the digits of each chunk, and of each band of
//! chunks. In the next, a wave adds up what comes before its own, so there is no scan between the two.

use std::array::from_fn;
use std::mem::offset_of;

use scoria_bvh_layout::NO_NODE;
use scoria_ir::AtomicOp;

use super::bounds::{Bounds, Point};
use super::language::{Float, Place, Uint};
use super::{Build, WAVE};
use crate::scratch::{Arguments, State};

pub const DIGIT_BITS: u32 = 8;
pub const PASSES: u32 = u32::BITS / DIGIT_BITS;
/// A count for each digit.
pub const ROW_BYTES: u32 = 4 << DIGIT_BITS;
/// The chunks in a band, which has a row for each pass.
pub const BAND: u32 = 16;
pub const BAND_BYTES: u32 = PASSES * ROW_BYTES;
const MOST_CHUNKS: u32 = BAND * BAND;
const SHORTEST_CHUNK: u32 = 256;
/// The digits that one lane looks after.
const OWN_DIGITS: usize = (1 << DIGIT_BITS) / WAVE as usize;

type Counts<'k> = [Uint<'k>; OWN_DIGITS];

pub fn most_chunks(keys: u64) -> u64 {
    keys.div_ceil(SHORTEST_CHUNK.into()).min(MOST_CHUNKS.into())
}

/// An unsigned number with the float's order.
pub fn ordered(value: Float) -> Uint {
    value.bits() ^ (value.bits().signed_shr(31) | 1 << 31)
}

fn unordered(value: Uint) -> Float {
    (value ^ (!value.signed_shr(31) | 1 << 31)).as_float()
}

/// Each bit halves the cell's longest side, so that a flat scene wastes none on its height.
fn morton_key<'k>(point: Point<'k>, scene: Bounds<'k>) -> Uint<'k> {
    // Halves, so that no difference overflows.
    let sides: Point = from_fn(|axis| scene.high[axis] * 0.5 - scene.low[axis] * 0.5);
    let mut fractions: [_; 3] = from_fn(|axis| {
        let offset = point[axis] * 0.5 - scene.low[axis] * 0.5;
        (offset * sides[axis].reciprocal() * 2f32.powi(32)).to_uint()
    });
    let k = point[0].kernel();
    let mut key = k.constant(0);
    // Positive floats compare as their bits do, and halve when 1 is taken from the exponent. That is scalar work.
    let mut lengths = sides.map(|side| (side.bits().uniform() >> 2) + (1 << 30));
    for _ in 0..u32::BITS {
        let is_x = lengths[0].ge(lengths[1].max(lengths[2]));
        let is_y = !is_x & lengths[1].ge(lengths[2]);
        let is_cut = [is_x, is_y, !is_x & !is_y];
        key = key << 1 | is_x.select(fractions[0], is_y.select(fractions[1], fractions[2])) >> 31;
        fractions = from_fn(|axis| fractions[axis] << is_cut[axis].uint());
        lengths = from_fn(|axis| lengths[axis] - (is_cut[axis].uint() << 21));
    }
    key
}

struct Chunk<'a, 'k> {
    it: &'a Build<'k>,
    start: Uint<'k>,
    end: Uint<'k>,
    /// How many chunks have keys.
    chunks: Uint<'k>,
}

impl<'k> Chunk<'_, 'k> {
    /// Runs `work` if this wave has any keys.
    fn with(it: &Build<'k>, work: impl FnOnce(&Chunk<'_, 'k>)) {
        let keys = it.leaf_count();
        let length = (keys.round_up(MOST_CHUNKS) / MOST_CHUNKS).max(SHORTEST_CHUNK).round_up(WAVE);
        let start = it.k.wave() * length;
        let chunk = Chunk {
            it,
            start,
            end: keys.min(start + length),
            chunks: (keys + length - 1) / length,
        };
        it.k.when(start.lt(keys), || work(&chunk));
    }

    fn shift(&self) -> Uint<'k> {
        self.it.k.argument(offset_of!(Arguments, shift))
    }

    fn digit(&self, key: Uint<'k>) -> Uint<'k> {
        (key >> self.shift()) & ((1 << DIGIT_BITS) - 1)
    }

    /// `side` is 0 for the keys that are read, and 1 for those that are written.
    fn pair(&self, side: usize, index: Uint<'k>) -> Place<'k> {
        self.it.array(offset_of!(Arguments, keys) + 8 * side).element::<[u32; 2]>(index)
    }

    /// The lane's own digits in a row.
    fn own(&self, row: Place<'k>) -> Place<'k> {
        row.element::<[u32; OWN_DIGITS]>(self.it.k.lane())
    }

    fn chunk_row(&self, chunk: Uint<'k>) -> Place<'k> {
        self.own(self.it.array(offset_of!(Arguments, chunk_counts)).plus(chunk * ROW_BYTES))
    }

    fn band_row(&self, band: Uint<'k>) -> Place<'k> {
        let offset = band * BAND_BYTES + self.shift() / DIGIT_BITS * ROW_BYTES;
        self.own(self.it.array(offset_of!(Arguments, band_counts)).plus(offset))
    }
}

/// Counts the digits. In the first pass it makes the keys, and readies the meetings for `merge`.
pub(super) fn count(it: &Build, is_first: bool) {
    let (k, counts) = (it.k, it.k.shared(0));
    Chunk::with(it, |chunk| {
        chunk.own(counts).store(&[k.constant(0); OWN_DIGITS]);
        k.share();
        let corners = it.state(offset_of!(State, centres)).read_only().load::<6>();
        let scene = Bounds {
            low: from_fn(|axis| unordered(!corners[axis])),
            high: from_fn(|axis| unordered(corners[3 + axis])),
        };
        k.count((chunk.start + k.lane(), chunk.end), WAVE, |index| {
            let key = if is_first {
                let key =
                    morton_key(Bounds::from_dwords(&it.node(index).load::<6>()).centre(), scene);
                chunk.pair(0, index).store(&[key, index]);
                it.array(offset_of!(Arguments, meetings)).element::<u32>(index).set(NO_NODE);
                key
            } else {
                chunk.pair(0, index).get()
            };
            counts.element::<u32>(chunk.digit(key)).atomic(AtomicOp::Add, 1);
        });
        k.share();
        let own: Counts = chunk.own(counts).load();
        chunk.chunk_row(k.wave()).store(&own);
        for (digit, count) in own.into_iter().enumerate() {
            chunk.band_row(k.wave() / BAND).field(4 * digit).atomic(AtomicOp::Add, count);
        }
    });
}

/// Moves each key to its place for one digit, and keeps the order of those whose digits are equal.
pub(super) fn scatter(it: &Build) {
    let (k, next) = (it.k, it.k.shared(0));
    Chunk::with(it, |chunk| {
        let (band, last_band) = (k.wave() / BAND, (chunk.chunks - 1) / BAND);
        let [mut totals, mut before]: [Counts; 2] = [[k.constant(0); _]; 2];
        // Rows that do not count are clamped to one that exists, so that all the loads are in flight together.
        for row in (0..BAND).map(|row| k.constant(row)) {
            let of_band: Counts = chunk.band_row(row.min(last_band)).read_only().load();
            let earlier = band * BAND + row;
            let of_chunk: Counts = chunk.chunk_row(earlier.min(k.wave())).read_only().load();
            for digit in 0..OWN_DIGITS {
                totals[digit] = totals[digit] + last_band.ge(row).select(of_band[digit], 0);
                before[digit] = before[digit]
                    + row.lt(band).select(of_band[digit], 0)
                    + earlier.lt(k.wave()).select(of_chunk[digit], 0);
            }
        }
        let mut lesser =
            totals.into_iter().reduce(|a, b| a + b).expect("a lane has digits").sum_below();
        for (place, total) in before.iter_mut().zip(totals) {
            (*place, lesser) = (*place + lesser, lesser + total);
        }
        chunk.own(next).store(&before);
        k.count((chunk.start, chunk.end), WAVE, |first| {
            let index = first + k.lane();
            let (pair, is_present) =
                (chunk.pair(0, index.min(chunk.end - 1)).load::<2>(), index.lt(chunk.end));
            let digit = chunk.digit(pair[0]);
            let equals = (0..DIGIT_BITS).fold(is_present.ballot(), |equals, bit| {
                let is_set = (digit & 1 << bit).ne(0);
                equals & is_set.select(is_set.ballot(), !is_set.ballot())
            });
            k.share();
            let (cursor, rank) = (next.element::<u32>(digit), equals.count_below());
            let place = cursor.get() + rank;
            k.share();
            k.when(is_present, || {
                chunk.pair(1, place).store(&pair);
                k.when((rank + 1).eq(equals.count_ones()), || cursor.set(place + 1));
            });
        });
    });
}
