//! Accesses of any size, as x86-64 moves that the compiler cannot see into.
//!
//! They use general registers only: SSE moves among AVX code stall some processors.

use std::arch::asm;

/// From this many bytes on, a string move beats a loop.
const LONG: usize = 512;

/// Moves the next piece of `$bytes` if it has that many left, and says whether it had.
macro_rules! piece {
    (read $at:ident, $bytes:ident, $type:ty, $instruction:literal) => {
        $bytes.len() >= size_of::<$type>() && {
            let value: u64;
            asm!($instruction, value = lateout(reg) value, at = in(reg) $at, options(readonly, nostack, preserves_flags));
            let (part, rest) = std::mem::take(&mut $bytes).split_at_mut(size_of::<$type>());
            part.copy_from_slice(&(value as $type).to_ne_bytes());
            ($at, $bytes) = ($at.add(size_of::<$type>()), rest);
            true
        }
    };
    (write $at:ident, $bytes:ident, $type:ty, $instruction:literal) => {
        $bytes.split_first_chunk().is_some_and(|(part, rest)| {
            let value = <$type>::from_ne_bytes(*part) as u64;
            asm!($instruction, value = in(reg) value, at = in(reg) $at, options(nostack, preserves_flags));
            ($at, $bytes) = ($at.add(size_of::<$type>()), rest);
            true
        })
    };
}

#[inline(always)]
#[allow(unused_assignments)]
pub(crate) unsafe fn read(mut from: *const u8, mut bytes: &mut [u8]) {
    // SAFETY: each move stays within `bytes` and as many bytes from `from`, which the module's
    // contract covers.
    unsafe {
        if bytes.len() >= LONG {
            let moved = copy_qwords(from, bytes.as_mut_ptr(), bytes.len());
            (from, bytes) = (from.add(moved), &mut bytes[moved..]);
        }
        while piece!(read from, bytes, u64, "mov {value}, qword ptr [{at}]") {}
        _ = piece!(read from, bytes, u32, "mov {value:e}, dword ptr [{at}]");
        _ = piece!(read from, bytes, u16, "movzx {value:e}, word ptr [{at}]");
        _ = piece!(read from, bytes, u8, "movzx {value:e}, byte ptr [{at}]");
    }
}

#[inline(always)]
#[allow(unused_assignments)]
pub(crate) unsafe fn write(mut to: *mut u8, mut bytes: &[u8]) {
    // SAFETY: as in `read`.
    unsafe {
        if bytes.len() >= LONG {
            let moved = copy_qwords(bytes.as_ptr(), to, bytes.len());
            (to, bytes) = (to.add(moved), &bytes[moved..]);
        }
        while piece!(write to, bytes, u64, "mov qword ptr [{at}], {value}") {}
        _ = piece!(write to, bytes, u32, "mov dword ptr [{at}], {value:e}");
        _ = piece!(write to, bytes, u16, "mov word ptr [{at}], {value:x}");
        _ = piece!(write to, bytes, u8, "mov byte ptr [{at}], {value:l}");
    }
}

/// Copies the whole qwords of `length` bytes, and returns how many bytes those are.
#[inline(always)]
unsafe fn copy_qwords(from: *const u8, to: *mut u8, length: usize) -> usize {
    // SAFETY: the caller has both ranges, and Rust keeps the direction flag clear.
    unsafe {
        asm!(
            "rep movsq",
            inout("rsi") from => _, inout("rdi") to => _, inout("rcx") length / 8 => _,
            options(nostack, preserves_flags),
        );
    }
    length / 8 * 8
}

/// Replaces an aligned dword or qword, and returns what it held.
#[inline(always)]
pub(crate) unsafe fn update(at: *mut u8, is_wide: bool, new: impl Fn(u64) -> u64) -> u64 {
    // SAFETY: each instruction touches only that dword or qword.
    unsafe {
        let mut old = if is_wide {
            super::load::<u64>(at.cast())
        } else {
            super::load::<u32>(at.cast()).into()
        };
        loop {
            let (value, mut found) = (new(old), old);
            if is_wide {
                asm!("lock cmpxchg [{}], {}", in(reg) at, in(reg) value, inout("rax") found, options(nostack));
            } else {
                asm!("lock cmpxchg [{}], {:e}", in(reg) at, in(reg) value, inout("rax") found, options(nostack));
            }
            if found == old {
                return old;
            }
            old = found;
        }
    }
}
