//! GPU addresses. The kernel leaves their choice to user space.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use scoria_hw::descriptor::UNBOUND_BIT;

/// The upper half of every address in the 32-bit window. Code, descriptors and uploads live there,
/// so that a pointer to them takes one user register and the shader supplies the rest.
pub const ADDRESS32_HIGH: u32 = 0xffff_8000;

/// Left unmapped at the start of the window, so that a null 32-bit pointer faults.
const NULL_GUARD: u64 = 2 << 20;

/// A buffer of up to this size keeps [`SEGMENT_MARGIN`] from every multiple of 4 GiB, so that a kernel can
/// compute only the lower halves of its addresses. Kernels count on 2 GiB; the rest is for margins.
const MAX_IN_SEGMENT: u64 = (2 << 30) + (64 << 20);
const SEGMENT_MARGIN: u64 = 2 << 20;

fn is_clear_of_boundaries(va: u64, size: u64) -> bool {
    (va - SEGMENT_MARGIN) >> 32 == (va + size).wrapping_add(SEGMENT_MARGIN) >> 32
}

/// Whether a later run of the program can have the same addresses, as a debugger's replay must.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replay {
    #[default]
    Never,
    Later,
    /// This is that run, and an earlier one was given this address.
    At(u64),
}

/// What is asked of a range of addresses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    /// A power of two, and at least a page.
    pub alignment: u64,
    /// It lies in the window of [`ADDRESS32_HIGH`].
    pub in_window: bool,
    pub replay: Replay,
}

#[derive(Debug)]
pub(crate) struct Addresses {
    window: Zone,
    rest: Zone,
}

impl Addresses {
    const WINDOW_START: u64 = (ADDRESS32_HIGH as u64) << 32;
    const WINDOW_END: u64 = Self::WINDOW_START + (1 << 32);

    pub fn new(usable: Range<u64>) -> Addresses {
        Addresses {
            window: Zone::new(usable.start.max(Self::WINDOW_START + NULL_GUARD)..Self::WINDOW_END),
            // Each address here has one with the bit, which is never handed out by itself.
            rest: Zone::new(Self::WINDOW_END + SEGMENT_MARGIN..usable.end & !UNBOUND_BIT),
        }
    }

    pub fn take(&mut self, size: u64, placement: Placement) -> Option<u64> {
        let Placement { alignment, in_window, replay } = placement;
        let zone = if in_window { &mut self.window } else { &mut self.rest };
        match replay {
            Replay::Never if in_window => zone.ordinary.take(size, alignment),
            Replay::Never => zone.ordinary.take_clear_of_boundaries(size, alignment),
            Replay::Later => zone.replayed.take_highest(size, alignment).or_else(|| {
                let va = zone.border.checked_sub(size)? / alignment * alignment;
                zone.take_replayed(va, size)
            }),
            Replay::At(va) if va.is_multiple_of(alignment) => zone.take_replayed(va, size),
            Replay::At(_) => None,
        }
    }

    pub fn give_back(&mut self, va: u64, size: u64) {
        let zone = if va < Self::WINDOW_END { &mut self.window } else { &mut self.rest };
        if va < zone.border { &mut zone.ordinary } else { &mut zone.replayed }.give_back(va, size);
    }
}

/// Ranges that may be replayed grow down from the end, and no other is ever put among them. So what a
/// replay asks for is free, whatever else it has allocated.
#[derive(Debug)]
struct Zone {
    ordinary: FreeRanges,
    border: u64,
    replayed: FreeRanges,
}

impl Zone {
    fn new(range: Range<u64>) -> Zone {
        Zone { border: range.end, ordinary: FreeRanges::new(range), replayed: Default::default() }
    }

    fn take_replayed(&mut self, va: u64, size: u64) -> Option<u64> {
        if va < self.border {
            self.ordinary.take_at(va, self.border - va)?;
            self.replayed.give_back(va, self.border - va);
            self.border = va;
        }
        self.replayed.take_at(va, size)
    }
}

/// Free ranges, indexed by place to merge neighbours and by size to find a fit in logarithmic time.
#[derive(Debug, Default)]
struct FreeRanges {
    size_at: BTreeMap<u64, u64>,
    by_size: BTreeSet<(u64, u64)>,
}

impl FreeRanges {
    fn new(range: Range<u64>) -> FreeRanges {
        let mut free = FreeRanges::default();
        free.insert(range.start, range.end.saturating_sub(range.start));
        free
    }

    /// Takes from the smallest range that is big enough, or, if alignment rules that one out, from
    /// the smallest that fits however it is aligned.
    fn take(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let va = [size, size.checked_add(alignment)?].into_iter().find_map(|least| {
            let &(room, start) = self.by_size.range((least, 0)..).next()?;
            let va = start.checked_next_multiple_of(alignment)?;
            (va - start <= room - size).then_some(va)
        })?;
        self.take_at(va, size)
    }

    /// What is freed and then asked for in the same order gets the same addresses again.
    fn take_highest(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let va = self.size_at.iter().rev().find_map(|(&start, &room)| {
            Some((start + room.checked_sub(size)?) / alignment * alignment)
                .filter(|&va| va >= start)
        })?;
        self.take_at(va, size)
    }

    fn take_at(&mut self, va: u64, size: u64) -> Option<u64> {
        let (&start, &room) = self.size_at.range(..=va).next_back()?;
        let after = room.checked_sub(size)?.checked_sub(va - start)?;
        self.remove(start);
        self.insert(start, va - start);
        self.insert(va + size, after);
        Some(va)
    }

    fn take_clear_of_boundaries(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let va = self.take(size, alignment)?;
        if size > MAX_IN_SEGMENT || is_clear_of_boundaries(va, size) {
            return Some(va);
        }
        // A range that is twice as long, and then some, has room on one side of the boundary.
        self.give_back(va, size);
        let room = alignment.checked_add(2 * (size + SEGMENT_MARGIN))?;
        let first = self.take(room, alignment)?;
        let after_boundary = (first - SEGMENT_MARGIN).next_multiple_of(1 << 32) + SEGMENT_MARGIN;
        let va = match is_clear_of_boundaries(first, size) {
            true => first,
            false => after_boundary.next_multiple_of(alignment),
        };
        self.give_back(first, va - first);
        self.give_back(va + size, first + room - (va + size));
        Some(va)
    }

    fn give_back(&mut self, mut start: u64, mut size: u64) {
        size += self.remove(start + size);
        if let Some((&before, &room)) = self.size_at.range(..start).next_back()
            && before + room == start
        {
            size += self.remove(before);
            start = before;
        }
        self.insert(start, size);
    }

    fn insert(&mut self, start: u64, size: u64) {
        if size > 0 {
            self.size_at.insert(start, size);
            self.by_size.insert((size, start));
        }
    }

    /// Returns the size of the range that began at `start`, or 0.
    fn remove(&mut self, start: u64) -> u64 {
        let size = self.size_at.remove(&start).unwrap_or(0);
        self.by_size.remove(&(size, start));
        size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(alignment: u64, in_window: bool) -> Placement {
        Placement { alignment, in_window, replay: Replay::Never }
    }

    #[test]
    fn freed_neighbours_merge_into_the_whole_range() {
        let mut free = FreeRanges::new(16..80);
        let taken: Vec<u64> = (0..4).map(|_| free.take(16, 16).unwrap()).collect();
        assert_eq!(free.take(1, 1), None);
        for index in [2, 0, 3, 1] {
            assert_eq!(free.take(64, 16), None);
            free.give_back(taken[index], 16);
        }
        assert_eq!(free.take(64, 16), Some(16));
    }

    #[test]
    fn a_misaligned_hole_is_passed_over_and_kept() {
        let mut free = FreeRanges::new(100..1000);
        free.insert(8, 32);
        assert_eq!(free.take(32, 32), Some(128));
        assert_eq!(free.take(32, 8), Some(8));
        assert_eq!(free.take(28, 4), Some(100));
    }

    #[test]
    fn buffers_keep_clear_of_every_multiple_of_4_gib() {
        let mut addresses = Addresses::new(0xffff_8000_0000_0000..0xffff_ffff_ffe0_0000);
        let mut taken: Vec<(u64, u64)> =
            [4096, 2 << 30, 2044 << 20, 2 << 20, 1 << 30, 2 << 30, 4096, 1 << 20]
                .repeat(4)
                .into_iter()
                .map(|size| (addresses.take(size, at(size.min(2 << 20), false)).unwrap(), size))
                .collect();
        assert!(taken.iter().all(|&(va, size)| is_clear_of_boundaries(va, size)));
        taken.sort_unstable();
        assert!(taken.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0));
    }

    #[test]
    fn the_window_holds_only_what_asks_for_it() {
        let mut addresses = Addresses::new(0xffff_8000_0000_0000..0xffff_ffff_ffe0_0000);
        assert_eq!(addresses.take(4096, at(4096, true)).unwrap() >> 32, ADDRESS32_HIGH.into());
        assert_ne!(addresses.take(4096, at(4096, false)).unwrap() >> 32, ADDRESS32_HIGH.into());
        assert_eq!(addresses.take(1 << 32, at(4096, true)), None);
        assert_eq!(addresses.take(u64::MAX, at(4096, false)), None);
    }

    #[test]
    fn a_replay_gets_its_addresses_in_any_order_whatever_else_it_allocates() {
        for in_window in [false, true] {
            let new = || Addresses::new(0xffff_8000_0000_0000..0xffff_ffff_ffe0_0000);
            let with = |replay| Placement { replay, ..at(1 << 16, in_window) };
            let (mut capture, mut replay) = (new(), new());
            let taken =
                [4096, 1 << 20, 8192].map(|size| (capture.take(size, with(Replay::Later)), size));
            for (va, size) in [taken[1], taken[2], taken[0]] {
                replay.take(4096, with(Replay::Never)).unwrap();
                let again = with(Replay::At(va.unwrap()));
                assert_eq!([replay.take(size, again), replay.take(size, again)], [va, None]);
            }
            assert_eq!(replay.take(4096, with(Replay::At(1 << 16))), None);
        }
    }
}
