//! Direct access to one mapping.
//!
//! Waves, rings and the application all reach GPU memory at once, as they do on a real card, so
//! no reference to it is ever made: values are copied through raw pointers. A program that races
//! with itself reads torn values, and every `Pod` bit pattern is valid.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::Pod;

use crate::{Access, Mapping, Pages, Permissions, translated_bits};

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
    _pages: Arc<Pages>,
}

// SAFETY: `host` points into `_pages`, which any thread may use, and is only used to copy bytes.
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
            _pages: mapping.pages,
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

    /// The host address of `len` bytes at `va`, for loops that check a whole range once. It is
    /// valid for that access while this window or a clone of it lives.
    #[inline]
    pub fn pointer(&self, va: u64, len: usize, access: Access) -> Option<*mut u8> {
        let size = if access == Access::Write { self.writable_size } else { self.size };
        let offset = self.offset_of(va);
        (offset < size && len as u64 <= size - offset)
            .then(|| self.host.wrapping_add(offset as usize))
    }

    #[inline]
    pub fn load<T: Pod>(&self, va: u64) -> Option<T> {
        let pointer = self.pointer(va, size_of::<T>(), Access::Read)?;
        // SAFETY: the range was checked, and any bytes make a valid `Pod`.
        Some(unsafe { pointer.cast::<T>().read_unaligned() })
    }

    #[inline]
    #[must_use]
    pub fn store<T: Pod>(&self, va: u64, value: T) -> Option<()> {
        let pointer = self.pointer(va, size_of::<T>(), Access::Write)?;
        // SAFETY: the range was checked, and nothing holds a reference into it.
        unsafe { pointer.cast::<T>().write_unaligned(value) };
        Some(())
    }

    #[inline]
    #[must_use]
    pub fn read(&self, va: u64, bytes: &mut [u8]) -> Option<()> {
        let pointer = self.pointer(va, bytes.len(), Access::Read)?;
        // SAFETY: the range was checked, and `bytes` is a reference, so it is not GPU memory.
        unsafe { pointer.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Some(())
    }

    #[inline]
    #[must_use]
    pub fn write(&self, va: u64, bytes: &[u8]) -> Option<()> {
        let pointer = self.pointer(va, bytes.len(), Access::Write)?;
        // SAFETY: the range was checked, and `bytes` is a reference, so it is not GPU memory.
        unsafe { pointer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Some(())
    }

    #[inline]
    pub(crate) fn prefetch(&self, va: u64, length: usize) {
        scoria_sim_lanes::prefetch(self.host.wrapping_add(self.offset_of(va) as usize), length);
    }

    /// Also `None` when `va` is not aligned.
    #[inline]
    pub fn atomic_u32(&self, va: u64) -> Option<&AtomicU32> {
        let pointer = self.pointer(va, 4, Access::Write)?.cast::<u32>();
        // SAFETY: the word is aligned, and lives as long as `self`.
        pointer.is_aligned().then(|| unsafe { AtomicU32::from_ptr(pointer) })
    }

    /// Also `None` when `va` is not aligned.
    #[inline]
    pub fn atomic_u64(&self, va: u64) -> Option<&AtomicU64> {
        let pointer = self.pointer(va, 8, Access::Write)?.cast::<u64>();
        // SAFETY: the word is aligned, and lives as long as `self`.
        pointer.is_aligned().then(|| unsafe { AtomicU64::from_ptr(pointer) })
    }
}
