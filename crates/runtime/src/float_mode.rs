//! The application may have changed how this thread rounds, flushes or traps on floats. The
//! compiler folds constants with them, so it runs in the default mode.

/// Puts the application's mode back when it is dropped.
pub struct DefaultFloatMode(Option<u64>);

impl DefaultFloatMode {
    #[inline]
    pub fn enter() -> DefaultFloatMode {
        let theirs = register::read();
        let is_changed = theirs & register::CONTROLS != register::DEFAULT;
        DefaultFloatMode(is_changed.then(|| register::write(register::DEFAULT)).map(|()| theirs))
    }

    /// The optimiser does not know of modes, and may move plain arithmetic to before this one was
    /// entered. It cannot if the arithmetic's inputs come through here.
    #[inline]
    pub fn admit<'a, T>(&'a self, inputs: &'a T) -> &'a T {
        std::hint::black_box(inputs)
    }
}

impl Drop for DefaultFloatMode {
    #[inline]
    fn drop(&mut self) {
        self.0.into_iter().for_each(register::write);
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    /// The bits below only record exceptions.
    pub const CONTROLS: u64 = 0xffc0;
    pub const DEFAULT: u64 = 0x1f80;

    #[inline]
    pub fn read() -> u64 {
        let mut value = 0u32;
        // SAFETY: it writes that one word.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut value, options(nostack, preserves_flags)) };
        value.into()
    }

    pub fn write(value: u64) {
        // SAFETY: Rust code assumes the default, and the other is only what the thread had before.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &(value as u32), options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub const CONTROLS: u64 = u64::MAX;
    pub const DEFAULT: u64 = 0;

    #[inline]
    pub fn read() -> u64 {
        let value;
        // SAFETY: it only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) value, options(nostack, preserves_flags)) };
        value
    }

    pub fn write(value: u64) {
        // SAFETY: Rust code assumes the default, and the other is only what the thread had before.
        unsafe { asm!("msr fpcr, {}", in(reg) value, options(nostack)) };
    }
}
