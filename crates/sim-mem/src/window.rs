//! Direct access to one mapping.

use std::sync::Arc;

use bytemuck::Pod;

use crate::{Access, Mapping, Pages, Permissions, racy, translated_bits};

/// One mapping, kept alive for as long as the window is. Accessors take GPU addresses, and give
/// `None` for bytes outside the mapping, or for a write to a read-only one.
#[derive(Clone, Debug)]
pub struct Window {
    start: u64,
    size: u64,
    /// `size`, or 0 in a read-only mapping, so that one comparison checks a store.
    writable_size: u64,
    host: *mut u8,
    permissions: Permissions,
    pages: Arc<Pages>,
}

// SAFETY: `host` points into `pages`, and is only handed to `racy`, as theirs is.
unsafe impl Send for Window {}
// SAFETY: as for `Send`; a window has no state that changes.
unsafe impl Sync for Window {}

impl Window {
    /// `mapping` comes from an address space, which has checked that it lies within its pages.
    pub(crate) fn new(mapping: Mapping) -> Window {
        Window {
            start: mapping.va,
            size: mapping.size,
            writable_size: if mapping.permissions.write { mapping.size } else { 0 },
            host: mapping.pages.as_ptr().wrapping_add(mapping.offset as usize),
            permissions: mapping.permissions,
            pages: mapping.pages,
        }
    }

    /// A window on a whole buffer, in which addresses are offsets.
    pub fn over(pages: Arc<Pages>) -> Window {
        Window::new(Mapping {
            va: 0,
            size: pages.size(),
            pages,
            offset: 0,
            permissions: Permissions::ALL,
        })
    }

    /// How many bytes of the mapping lie at and after `va`; 0 if it is outside.
    #[inline]
    pub fn remaining(&self, va: u64) -> u64 {
        self.size.saturating_sub(self.offset_of(va))
    }

    pub(crate) fn is_host(&self) -> bool {
        self.pages.residence.is_host
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        self.pages.residence.is_stand_in
    }

    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    #[inline]
    pub(crate) fn serves(&self, va: u64, access: Access) -> bool {
        self.offset_of(va) < self.size && self.permissions.allow(access)
    }

    /// How many bytes of the mapping lie before `va`.
    #[inline]
    pub(crate) fn offset_of(&self, va: u64) -> u64 {
        translated_bits(va).wrapping_sub(self.start)
    }

    /// The host address of `len` bytes at `va`, for loops that check a whole range once. [`racy`]
    /// may make that access there while this window or a clone of it lives.
    #[inline]
    pub(crate) fn pointer(&self, va: u64, len: usize, access: Access) -> Option<*mut u8> {
        let size = if access == Access::Write { self.writable_size } else { self.size };
        let offset = self.offset_of(va);
        (offset < size && len as u64 <= size - offset)
            .then(|| self.host.wrapping_add(offset as usize))
    }

    #[inline]
    pub fn load<T: Pod>(&self, va: u64) -> Option<T> {
        let pointer = self.pointer(va, size_of::<T>(), Access::Read)?;
        // SAFETY: `pointer` checked the range and the access, and we keep the pages alive.
        Some(unsafe { racy::load(pointer.cast()) })
    }

    #[inline]
    #[must_use]
    pub fn store<T: Pod>(&self, va: u64, value: T) -> Option<()> {
        let pointer = self.pointer(va, size_of::<T>(), Access::Write)?;
        // SAFETY: as in `load`.
        unsafe { racy::store(pointer.cast(), value) };
        Some(())
    }

    #[inline]
    #[must_use]
    pub fn read(&self, va: u64, bytes: &mut [u8]) -> Option<()> {
        let pointer = self.pointer(va, bytes.len(), Access::Read)?;
        // SAFETY: as in `load`.
        unsafe { racy::read(pointer, bytes) };
        Some(())
    }

    #[inline]
    #[must_use]
    pub fn write(&self, va: u64, bytes: &[u8]) -> Option<()> {
        let pointer = self.pointer(va, bytes.len(), Access::Write)?;
        // SAFETY: as in `load`.
        unsafe { racy::write(pointer, bytes) };
        Some(())
    }

    #[inline]
    pub(crate) fn prefetch(&self, va: u64, length: usize) {
        scoria_sim_lanes::prefetch(self.host.wrapping_add(self.offset_of(va) as usize), length);
    }

    /// Also `None` when `va` is not aligned.
    #[inline]
    pub(crate) fn update(&self, va: u64, is_wide: bool, new: impl Fn(u64) -> u64) -> Option<u64> {
        let size = if is_wide { 8 } else { 4 };
        let pointer = self.pointer(va, size, Access::Write).filter(|it| it.addr() % size == 0)?;
        if self.pages.residence.is_stand_in {
            return Some(0);
        }
        // SAFETY: as in `load`, and the word is aligned.
        Some(unsafe { racy::update(pointer, is_wide, new) })
    }
}
