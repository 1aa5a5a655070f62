//! Moves an element of 1 to 16 bytes between memory and each lane of a wave.
//!
//! The lanes of an access nearly always fall in one mapping. Then its bounds are checked once for
//! all of them, and elements that lie side by side are moved together.

use std::ops::Range;

use bytemuck::Pod;
use scoria_sim_events::{Client, Event, Spread, Stored, Transfer, Verb};
use scoria_sim_lanes::{Lanes, ballot, each, first_lanes, is_sparse, lanes_of, spread, vectorised};

use crate::{Access, Fault, Port, racy};

/// An address for each lane.
///
/// Elements are given as their first dwords, their second dwords, and so on. Those of one or two
/// bytes are in the low bits.
#[derive(Clone, Debug)]
pub struct Places {
    pub base: u64,
    pub offsets: Lanes,
    /// The offsets' high dwords, if they have any.
    high: Option<Box<Lanes>>,
    /// The elements are known to lie side by side from `base`, if they have this size.
    row_of: usize,
}

/// An element as it is in memory.
trait Element: Pod {
    type Words: ?Sized;

    fn take(words: &Self::Words, lane: usize) -> Self;
    fn put(self, words: &mut Self::Words, lane: usize);

    #[inline(always)]
    fn put_row(row: &[Self; 64], words: &mut Self::Words, lanes: u64) {
        for (lane, element) in row.iter().enumerate() {
            if spread(lanes, lane) != 0 {
                element.put(words, lane);
            }
        }
    }
}

macro_rules! short_elements {
    ($($type:ty)*) => {$(
        impl Element for $type {
            type Words = [Lanes; 1];

            #[inline(always)]
            fn take(words: &[Lanes; 1], lane: usize) -> Self {
                words[0][lane] as $type
            }

            #[inline(always)]
            fn put(self, words: &mut [Lanes; 1], lane: usize) {
                words[0][lane] = self.into();
            }
        }
    )*};
}
short_elements!(u8 u16 u32);

impl<const DWORDS: usize> Element for [u32; DWORDS] {
    type Words = [Lanes; DWORDS];

    #[inline(always)]
    fn take(words: &[Lanes; DWORDS], lane: usize) -> Self {
        std::array::from_fn(|word| words[word][lane])
    }

    #[inline(always)]
    fn put(self, words: &mut [Lanes; DWORDS], lane: usize) {
        words.iter_mut().zip(self).for_each(|(word, value)| word[lane] = value);
    }
}

/// Calls a method that is generic over [`Element`], for one size of element.
macro_rules! by_size {
    ($bytes:expr, $places:ident.$method:ident($port:expr, $lanes:expr, $words:expr)) => {{
        const ROOM: &str = "there is a row for each dword";
        match $bytes {
            1 => $places.$method::<u8>($port, $lanes, $words.expect(ROOM)),
            2 => $places.$method::<u16>($port, $lanes, $words.expect(ROOM)),
            4 => $places.$method::<u32>($port, $lanes, $words.expect(ROOM)),
            8 => $places.$method::<[u32; 2]>($port, $lanes, $words.expect(ROOM)),
            12 => $places.$method::<[u32; 3]>($port, $lanes, $words.expect(ROOM)),
            _ => $places.$method::<[u32; 4]>($port, $lanes, $words.expect(ROOM)),
        }
    }};
}

vectorised!(
    fn load(
        places: &Places,
        port: &mut Port,
        lanes: u64,
        bytes: usize,
        words: &mut [Lanes],
    ) -> Result<(), Fault> {
        by_size!(bytes, places.load_as(port, lanes, words.first_chunk_mut()))
    }

    fn store(
        places: &Places,
        port: &mut Port,
        lanes: u64,
        bytes: usize,
        words: &[Lanes],
    ) -> Result<(), Fault> {
        by_size!(bytes, places.store_as(port, lanes, words.first_chunk()))
    }

    /// The lanes whose low `bytes` differ.
    fn differing(old: &Lanes, new: &Lanes, bytes: usize) -> u64 {
        let compared = u32::MAX >> (32 - 8 * bytes.min(4));
        ballot(|lane| (old[lane] ^ new[lane]) & compared != 0)
    }
);

impl Places {
    #[inline(always)]
    pub fn near(base: u64, offsets: Lanes) -> Places {
        Places { base, offsets, high: None, row_of: 0 }
    }

    /// Elements of `bytes` that lie side by side.
    #[inline(always)]
    pub fn row(base: u64, bytes: usize) -> Places {
        Places { base, offsets: each(|lane| (lane * bytes) as u32), high: None, row_of: bytes }
    }

    /// Addresses that may lie more than 4 GiB apart, which are reached one at a time.
    #[inline(never)]
    pub fn far(addresses: &Lanes<u64>) -> Places {
        let high = Box::new(each(|lane| (addresses[lane] >> 32) as u32));
        Places {
            base: 0,
            offsets: each(|lane| addresses[lane] as u32),
            high: Some(high),
            row_of: 0,
        }
    }

    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        let high = self.high.as_ref().map_or(0, |high| u64::from(high[lane]) << 32);
        self.base.wrapping_add(high | u64::from(self.offsets[lane]))
    }

    /// Leaves the other lanes of `words` as they are.
    #[inline(always)]
    pub fn load(
        &self,
        port: &mut Port,
        lanes: u64,
        bytes: usize,
        words: &mut [Lanes],
    ) -> Result<(), Fault> {
        load(self, port, lanes, bytes, words)
    }

    /// Where lanes share an address, the last one's element stays.
    #[inline(always)]
    pub fn store(
        &self,
        port: &mut Port,
        lanes: u64,
        bytes: usize,
        words: &[Lanes],
    ) -> Result<(), Fault> {
        store(self, port, lanes, bytes, words)
    }

    /// Those of `lanes` whose place is in a range with no memory behind it.
    pub fn unbacked(&self, port: &mut Port, lanes: u64) -> u64 {
        let is_unbacked = |&lane: &usize| {
            port.window(self.address(lane), Access::Read).is_ok_and(|window| window.is_stand_in())
        };
        lanes_of(lanes).filter(is_unbacked).map(|lane| 1 << lane).sum()
    }

    /// Shows the observer an access to `bytes` at each place.
    #[inline(always)]
    pub fn show(&self, port: &mut Port, by: (Client, Transfer), lanes: u64, bytes: usize) {
        if port.is_observed() {
            self.show_addresses(port, by, lanes, bytes);
        }
    }

    #[cold]
    fn show_addresses(&self, port: &mut Port, by: (Client, Transfer), lanes: u64, bytes: usize) {
        let mut addresses = [0; 64];
        addresses.iter_mut().zip(lanes_of(lanes)).for_each(|(at, lane)| *at = self.address(lane));
        port.show(by.0, by.1, &addresses[..lanes.count_ones() as usize], bytes);
    }

    /// Notes an access to `bytes` at each place.
    #[inline(always)]
    pub fn note(&self, port: &mut Port, lanes: u64, bytes: usize) {
        if lanes != 0 {
            port.note_with(|source| {
                let matters = if source.verb == Verb::Write { 0 } else { lanes };
                Event::Spread(source, Spread { matters, ..self.spread(lanes, bytes) })
            });
        }
    }

    /// The same where what the bytes held `matters` in some lanes only.
    #[inline(always)]
    pub fn note_in_part(&self, port: &mut Port, lanes: u64, bytes: usize, matters: u64) {
        if lanes != 0 {
            let matters = matters & lanes;
            port.note_with(|it| Event::Spread(it, Spread { matters, ..self.spread(lanes, bytes) }));
        }
    }

    /// The same for a store that is about to happen.
    #[inline(always)]
    pub fn note_changes(&self, port: &mut Port, lanes: u64, bytes: usize, words: &[Lanes]) {
        if port.is_watching() && lanes != 0 {
            self.note_differences(port, lanes, bytes, words);
        }
    }

    #[inline(never)]
    fn note_differences(&self, port: &mut Port, lanes: u64, bytes: usize, words: &[Lanes]) {
        let (mut old, dwords) = ([Lanes::ZERO; 4], &words[..bytes.div_ceil(4)]);
        // The store itself reports an address that is not mapped.
        _ = self.load(port, lanes, bytes, &mut old);
        let mut changed = [0; 4];
        for (changed, (old, new)) in changed.iter_mut().zip(old.iter().zip(dwords)) {
            *changed = lanes & differing(old, new, bytes);
        }
        let stored = Some(Stored { dwords, changed });
        port.note_with(|source| {
            Event::Spread(source, Spread { stored, ..self.spread(lanes, bytes) })
        });
    }

    #[inline(always)]
    fn spread(&self, lanes: u64, bytes: usize) -> Spread<'_> {
        let (base, offsets, high) = (self.base, &self.offsets, self.high.as_deref());
        Spread { base, offsets, high, lanes, bytes, matters: 0, stored: None }
    }

    /// Whether each of `lanes` is `step` bytes further than the lane before.
    #[inline(always)]
    fn is_row(&self, lanes: u64, step: usize) -> bool {
        let distance = |lane: usize| self.offsets[lane].wrapping_sub((lane * step) as u32);
        let [first, last] =
            [lanes.trailing_zeros(), 63 - lanes.leading_zeros()].map(|l| l as usize % 64);
        let second = (lanes & (lanes - 1)).trailing_zeros() as usize % 64;
        // Offsets that wrap on the way are no row.
        self.offsets[first] < u32::MAX - 64 * 16
            && distance(last) == distance(first)
            && (first == last || distance(second) == distance(first))
            && lanes & ballot(|lane| distance(lane) != distance(first)) == 0
    }

    /// Whether each odd lane is `step` bytes further than the lane before.
    #[inline(always)]
    fn has_pairs(&self, step: usize) -> bool {
        let pairs: &[u64; 32] = bytemuck::cast_ref(&self.offsets);
        let gap = |pair: u64| (pair >> 32).wrapping_sub(pair & 0xffff_ffff);
        gap(pairs[0]) == step as u64
            && pairs.iter().fold(0, |differs, &pair| differs | (gap(pair) ^ step as u64)) == 0
    }

    /// The host's address of `base`, if the access is worth making in bulk and one mapping holds a
    /// `T` at the offset of each of `lanes`. It is good until the port is next used.
    #[inline(always)]
    fn origin<T>(&self, port: &mut Port, lanes: u64, access: Access) -> Option<*mut u8> {
        if is_sparse(lanes) || self.high.is_some() {
            return None;
        }
        let offset = self.offsets[lanes.trailing_zeros() as usize % 64];
        let va = self.base.wrapping_add(offset.into());
        let window = port.window(va, access).ok()?;
        let pointer = window.pointer(va, size_of::<T>(), access)?;
        let after = window.remaining(va) - size_of::<T>() as u64;
        let least = u64::from(offset).saturating_sub(window.offset_of(va)) as u32;
        let most = (u64::from(offset) + after).min(u32::MAX.into()) as u32;
        if self.row_of == size_of::<T>() && least == 0 && most as usize >= 63 * self.row_of {
            return Some(pointer.wrapping_sub(offset as usize));
        }
        let outside = ballot(|lane| self.offsets[lane].wrapping_sub(least) > most - least);
        (lanes & outside == 0).then(|| pointer.wrapping_sub(offset as usize))
    }

    #[inline(always)]
    fn load_as<T: Element>(
        &self,
        port: &mut Port,
        lanes: u64,
        words: &mut T::Words,
    ) -> Result<(), Fault> {
        let Some(origin) = self.origin::<T>(port, lanes, Access::Read) else {
            for lane in lanes_of(lanes) {
                port.load::<T>(self.address(lane))?.put(words, lane);
            }
            return Ok(());
        };
        let at = |lane: usize| origin.wrapping_add(self.offsets[lane] as usize).cast::<T>();
        match self.shape::<T>(lanes) {
            Shape::Row(span) => {
                let mut row = [T::zeroed(); 64];
                let bytes = bytemuck::cast_slice_mut(&mut row[span.clone()]);
                // SAFETY: `origin` found both ends of the span within one mapping, which the port
                // keeps alive.
                unsafe { racy::read(at(span.start).cast(), bytes) };
                T::put_row(&row, words, lanes);
            }
            Shape::Pairs => {
                let mut row = [T::zeroed(); 64];
                for (index, pair) in row.as_chunks_mut::<2>().0.iter_mut().enumerate() {
                    // SAFETY: as above, for both elements of the pair.
                    *pair = unsafe { racy::load(at(2 * index).cast()) };
                }
                T::put_row(&row, words, lanes);
            }
            // SAFETY: as above, for the element of each of `lanes`.
            Shape::Scattered => visit(
                lanes,
                #[inline(always)]
                |lane| unsafe { racy::load(at(lane)) }.put(words, lane),
            ),
        }
        Ok(())
    }

    #[inline(always)]
    fn store_as<T: Element>(
        &self,
        port: &mut Port,
        lanes: u64,
        words: &T::Words,
    ) -> Result<(), Fault> {
        let Some(origin) = self.origin::<T>(port, lanes, Access::Write) else {
            for lane in lanes_of(lanes) {
                port.store(self.address(lane), T::take(words, lane))?;
            }
            return Ok(());
        };
        let at = |lane: usize| origin.wrapping_add(self.offsets[lane] as usize).cast::<T>();
        let row = || -> [T; 64] { std::array::from_fn(|lane| T::take(words, lane)) };
        match self.shape::<T>(lanes) {
            // A gap may be another wave's to write.
            Shape::Row(span) if span.len() == lanes.count_ones() as usize => {
                // SAFETY: `origin` found both ends of the span within one writable mapping, which the
                // port keeps alive.
                unsafe { racy::write(at(span.start).cast(), bytemuck::cast_slice(&row()[span])) };
            }
            Shape::Pairs => {
                for (index, pair) in row().as_chunks::<2>().0.iter().enumerate() {
                    // SAFETY: as above, for both elements of the pair.
                    unsafe { racy::store(at(2 * index).cast(), *pair) };
                }
            }
            // SAFETY: as above, for the element of each of `lanes`.
            _ => visit(
                lanes,
                #[inline(always)]
                |lane| unsafe { racy::store(at(lane), T::take(words, lane)) },
            ),
        }
        Ok(())
    }

    #[inline(always)]
    fn shape<T>(&self, lanes: u64) -> Shape {
        let size = size_of::<T>();
        if size <= 4 && (self.row_of == size || self.is_row(lanes, size)) {
            Shape::Row(lanes.trailing_zeros() as usize..64 - lanes.leading_zeros() as usize)
        } else if size <= 4 && lanes == u64::MAX && self.has_pairs(size) {
            Shape::Pairs
        } else {
            Shape::Scattered
        }
    }
}

/// How the elements of an access lie, where that allows wider moves.
enum Shape {
    /// Side by side, from the first lane that takes part to the last.
    Row(Range<usize>),
    Pairs,
    Scattered,
}

/// Calls `access` for each of `lanes` in order, in a counted loop where that will do.
#[inline(always)]
fn visit(lanes: u64, access: impl FnMut(usize)) {
    if lanes == first_lanes(lanes.count_ones() as usize) {
        (0..(lanes.count_ones() as usize).min(64)).for_each(access);
    } else {
        lanes_of(lanes).for_each(access);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FaultKind, Memory};

    const START: u64 = 0x10_0000;
    const SIZE: u32 = 0x4000;

    #[test]
    fn every_pattern_moves_what_single_accesses_would() {
        let patterns: [fn(u32, u32) -> u32; 5] = [
            |lane, size| lane * size,
            |lane, size| (lane / 2 * 5 + lane % 2) * size,
            |lane, size| (lane * 37 % 64) * size + 1,
            |lane, size| if lane == 40 { 100 * size } else { lane * size },
            |lane, size| lane / 8 * size,
        ];
        let data = [0, 1, 2, 3]
            .map(|word| each(|lane| (lane as u32 + 64 * word).wrapping_mul(0x9e37_79b9)));
        for (size, pattern) in
            [1, 2, 4, 8, 12, 16].into_iter().flat_map(|size| patterns.map(|p| (size, p)))
        {
            for lanes in [u64::MAX, 0xffff_ffff, 0x8f00_f0f0_3300_0002, 1 << 63, 0] {
                let [mut port, mut model] =
                    [(); 2].map(|()| Memory::with_buffer(START, SIZE.into()).unwrap().port());
                let places = Places::near(START, each(|lane| pattern(lane as u32, size as u32)));
                places.store(&mut port, lanes, size, &data).unwrap();
                for lane in lanes_of(lanes) {
                    let element = data.map(|word| word[lane]);
                    model
                        .write(places.address(lane), &bytemuck::bytes_of(&element)[..size])
                        .unwrap();
                }
                let whole = |port: &mut Port| port.load::<[u8; SIZE as usize]>(START).unwrap();
                assert!(whole(&mut port) == whole(&mut model), "{size} bytes in {lanes:x}");

                let mut loaded = [each(|_| 7); 4];
                places.load(&mut port, lanes, size, &mut loaded).unwrap();
                for lane in 0..64 {
                    let mut element = [7u32; 4];
                    if lanes >> lane & 1 != 0 {
                        element[0] = 0;
                        model
                            .read(
                                places.address(lane),
                                &mut bytemuck::bytes_of_mut(&mut element)[..size],
                            )
                            .unwrap();
                    }
                    assert_eq!(loaded.map(|word| word[lane]), element, "{size} bytes in {lanes:x}");
                }
            }
        }
    }

    #[test]
    fn only_a_lane_that_takes_part_can_fault() {
        let mut port = Memory::with_buffer(START, SIZE.into()).unwrap().port();
        for (base, outside) in [(START - 4, 0), (START + u64::from(SIZE) - 63 * 4, 63)] {
            for places in [Places::row(base, 4), Places::near(base, each(|lane| 4 * lane as u32))] {
                assert_eq!(places.store(&mut port, !(1 << outside), 4, &[Lanes::ZERO]), Ok(()));
                let fault = places.store(&mut port, u64::MAX, 4, &[Lanes::ZERO]).unwrap_err();
                assert_eq!(
                    fault.kind(),
                    FaultKind::Page { va: places.address(outside), access: Access::Write }
                );
            }
        }
    }
}
