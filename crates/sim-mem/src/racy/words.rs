//! Accesses of any size, made of aligned 64-bit atomics.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// The word that holds a byte, and the byte's place in it.
unsafe fn word_of<'a>(byte: *const u8) -> (&'a AtomicU64, usize) {
    let skip = byte.addr() % 8;
    // SAFETY: pages hold whole words, and every access to them is one of this size. A relaxed load
    // of a word is allowed on read-only memory too.
    (unsafe { &*byte.sub(skip).cast::<AtomicU64>() }, skip)
}

#[inline]
pub(crate) unsafe fn read(mut from: *const u8, mut bytes: &mut [u8]) {
    while !bytes.is_empty() {
        // SAFETY: by the module's contract.
        let (word, skip) = unsafe { word_of(from) };
        let (part, rest) = bytes.split_at_mut(bytes.len().min(8 - skip));
        part.copy_from_slice(&word.load(Relaxed).to_ne_bytes()[skip..][..part.len()]);
        (from, bytes) = (from.wrapping_add(part.len()), rest);
    }
}

#[inline]
pub(crate) unsafe fn write(mut to: *mut u8, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        // SAFETY: by the module's contract.
        let (word, skip) = unsafe { word_of(to) };
        let (part, rest) = bytes.split_at(bytes.len().min(8 - skip));
        match part.try_into() {
            Ok(whole) => word.store(u64::from_ne_bytes(whole), Relaxed),
            Err(_) => {
                _ = word.update(Relaxed, Relaxed, |old| {
                    let mut merged = old.to_ne_bytes();
                    merged[skip..][..part.len()].copy_from_slice(part);
                    u64::from_ne_bytes(merged)
                })
            }
        }
        (to, bytes) = (to.wrapping_add(part.len()), rest);
    }
}

/// Replaces an aligned dword or qword, and returns what it held.
pub(crate) unsafe fn update(at: *mut u8, is_wide: bool, new: impl Fn(u64) -> u64) -> u64 {
    // SAFETY: by the module's contract.
    let (word, skip) = unsafe { word_of(at) };
    let (shift, mask) = (8 * skip, if is_wide { u64::MAX } else { u32::MAX.into() });
    let replace = |old: u64| old & !(mask << shift) | (new(old >> shift & mask) & mask) << shift;
    word.update(SeqCst, SeqCst, replace) >> shift & mask
}
