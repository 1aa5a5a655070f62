//! Moves one dword, or less, between memory and each lane.
//!
//! The lanes of an access nearly always fall in one mapping. Then its bounds are checked once, for
//! the lowest and the highest address, and the lanes are moved with no check of their own.

use bytemuck::Pod;
use scoria_sim_mem::{Access, Fault, Port};

use crate::registers::{ballot, spread};
use crate::{Lanes, each, is_sparse, lanes_of};

/// Where each lane's access starts.
#[derive(Clone)]
pub(super) struct Places {
    /// The active lanes that are in range. The others read zero and write nothing.
    pub lanes: u64,
    /// If the same lanes reach the following dwords too, how far apart those lie.
    pub dword_step: Option<u32>,
    /// The lowest address.
    base: u64,
    /// From `base`; zero in the lanes that take no part.
    offsets: Lanes,
    /// The greatest of `offsets`.
    reach: u32,
    /// The lanes' addresses, if they lie too far apart for the fields above.
    scattered: Option<Box<Lanes<u64>>>,
}

for_each_host! {
    fn rebased(base: u64, offsets: &Lanes, lanes: u64) -> Places {
        let least = (0..64).fold(u32::MAX, |least, lane| least.min(offsets[lane] | !spread(lanes, lane)));
        let offsets = each(|lane| offsets[lane].wrapping_sub(least) & spread(lanes, lane));
        let reach = offsets.iter().fold(0, |reach, &offset| reach.max(offset));
        let base = base.wrapping_add(least.into());
        Places { lanes, dword_step: None, base, offsets, reach, scattered: None }
    }

    /// The lanes whose low `bytes` differ.
    fn differing(old: &Lanes, new: &Lanes, bytes: usize) -> u64 {
        let compared = u32::MAX >> (32 - 8 * bytes.min(4));
        ballot(|lane| (old[lane] ^ new[lane]) & compared != 0)
    }

    fn keep_lanes(values: &mut Lanes, lanes: u64) {
        *values = each(|lane| values[lane] & spread(lanes, lane));
    }
}

impl Places {
    #[inline]
    pub fn from_offsets(base: u64, offsets: &Lanes, lanes: u64) -> Places {
        if !is_sparse(lanes) {
            return rebased(base, offsets, lanes);
        }
        let least = lanes_of(lanes).map(|lane| offsets[lane]).min().unwrap_or(0);
        let base = base.wrapping_add(least.into());
        let mut places =
            Places { lanes, dword_step: None, base, offsets: [0; 64], reach: 0, scattered: None };
        for lane in lanes_of(lanes) {
            places.offsets[lane] = offsets[lane] - least;
            places.reach = places.reach.max(offsets[lane] - least);
        }
        places
    }

    /// Addresses are `base` plus a 64-bit number, which is given as its two dwords.
    pub fn from_addresses(base: u64, [low, high]: [&Lanes; 2], lanes: u64) -> Places {
        let common = high[lanes.trailing_zeros() as usize % 64];
        let mut places = rebased(base.wrapping_add(u64::from(common) << 32), low, lanes);
        if lanes_of(lanes).any(|lane| high[lane] != common) {
            let address =
                |lane| base.wrapping_add(u64::from(low[lane]) | u64::from(high[lane]) << 32);
            places.scattered = Some(Box::new(each(address)));
        }
        places
    }

    #[inline]
    pub fn address(&self, lane: usize) -> u64 {
        match &self.scattered {
            Some(addresses) => addresses[lane],
            None => self.base.wrapping_add(self.offsets[lane].into()),
        }
    }

    /// The host's address of `base + skip`, if one mapping holds a `T` at each offset from there.
    #[inline]
    fn pointer<T>(&self, port: &mut Port, skip: u32, access: Access) -> Option<*mut u8> {
        if self.scattered.is_some() || self.lanes == 0 {
            return None;
        }
        let first = self.base.wrapping_add(skip.into());
        port.window(first, access).ok()?.pointer(
            first,
            self.reach as usize + size_of::<T>(),
            access,
        )
    }

    fn load_as<T: Pod + Into<u32>>(
        &self,
        port: &mut Port,
        skip: u32,
        values: &mut Lanes,
    ) -> Result<(), Fault> {
        let Some(pointer) = self.pointer::<T>(port, skip, Access::Read) else {
            *values = [0; 64];
            for lane in lanes_of(self.lanes) {
                values[lane] = port.load::<T>(self.address(lane).wrapping_add(skip.into()))?.into();
            }
            return Ok(());
        };
        // SAFETY: no offset is past `reach`, which `pointer` checked, and the port keeps the mapping
        // alive. Any bytes make a valid `Pod`.
        let read =
            |offset: u32| unsafe { pointer.add(offset as usize).cast::<T>().read_unaligned() };
        if is_sparse(self.lanes) {
            *values = [0; 64];
            lanes_of(self.lanes).for_each(|lane| values[lane] = read(self.offsets[lane]).into());
            return Ok(());
        }
        if self.reach == 0 {
            *values = [read(0).into(); 64];
        } else {
            let used = 64 - self.lanes.leading_zeros() as usize;
            for (value, &offset) in values[..used].iter_mut().zip(&self.offsets) {
                *value = read(offset).into();
            }
        }
        if self.lanes != u64::MAX {
            keep_lanes(values, self.lanes);
        }
        Ok(())
    }

    fn store_as<T: Pod>(
        &self,
        port: &mut Port,
        skip: u32,
        value: impl Fn(usize) -> T,
    ) -> Result<(), Fault> {
        let Some(pointer) = self.pointer::<T>(port, skip, Access::Write) else {
            return lanes_of(self.lanes).try_for_each(|lane| {
                port.store(self.address(lane).wrapping_add(skip.into()), value(lane))
            });
        };
        // SAFETY: no offset is past `reach`, which `pointer` checked, and the port keeps the mapping
        // alive. Nothing holds a reference into GPU memory.
        let write = |lane: usize| unsafe {
            pointer.add(self.offsets[lane] as usize).cast::<T>().write_unaligned(value(lane));
        };
        match self.lanes {
            u64::MAX => (0..64).for_each(write),
            lanes => lanes_of(lanes).for_each(write),
        }
        Ok(())
    }

    /// Tells the hazard tracker of an access to `length` bytes at each place.
    #[inline]
    pub fn note(&self, port: &mut Port, length: usize) {
        match self.reach {
            _ if !port.is_watching() || self.lanes == 0 => {}
            0 if self.scattered.is_none() => port.note(self.base, length),
            _ => port.note_each(lanes_of(self.lanes).map(|lane| self.address(lane)), length),
        }
    }

    /// The same for one step of [`for_each_dword`] in a load of `length` bytes.
    #[inline]
    pub fn note_dword(&self, port: &mut Port, index: usize, skip: u32, length: usize) {
        match (index, self.dword_step) {
            (0, Some(4)) => self.note(port, length),
            _ if skip == 0 => self.note(port, length.min(4)),
            _ => {}
        }
    }

    /// A store that leaves memory as it is cannot be missed, so only the other lanes count.
    fn note_changes(&self, port: &mut Port, skip: u32, bytes: usize, values: &Lanes) {
        let mut old = [0; 64];
        if self.load(port, skip, bytes, &mut old).is_ok() {
            let changed = lanes_of(self.lanes & differing(&old, values, bytes));
            let addresses = changed.map(|lane| self.address(lane).wrapping_add(skip.into()));
            port.note_each(addresses, bytes.min(4));
        }
    }

    /// Loads 1, 2 or 4 bytes from `skip` bytes after each place, and extends them by zeros.
    pub fn load(
        &self,
        port: &mut Port,
        skip: u32,
        bytes: usize,
        values: &mut Lanes,
    ) -> Result<(), Fault> {
        match bytes {
            1 => self.load_as::<u8>(port, skip, values),
            2 => self.load_as::<u16>(port, skip, values),
            _ => self.load_as::<u32>(port, skip, values),
        }
    }

    pub fn store(
        &self,
        port: &mut Port,
        skip: u32,
        bytes: usize,
        values: &Lanes,
    ) -> Result<(), Fault> {
        if port.is_watching() {
            self.note_changes(port, skip, bytes, values);
        }
        match bytes {
            1 => self.store_as(port, skip, |lane| values[lane] as u8),
            2 => self.store_as(port, skip, |lane| values[lane] as u16),
            _ => self.store_as(port, skip, |lane| values[lane]),
        }
    }
}

/// Calls `f` for each of `count` dwords with its number, its places, and the bytes to skip from
/// them. `find` gives the places that lie some bytes into the access.
#[inline]
pub(super) fn for_each_dword(
    count: usize,
    find: impl Fn(u32) -> Places,
    mut f: impl FnMut(usize, &Places, u32) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let first = find(0);
    (0..count).try_for_each(|index| match first.dword_step {
        _ if index == 0 => f(0, &first, 0),
        Some(step) => f(index, &first, step * index as u32),
        None => f(index, &find(4 * index as u32), 0),
    })
}
