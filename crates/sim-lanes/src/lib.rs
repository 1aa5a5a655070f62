//! A wave's lanes, on the host's vector units.
//!
//! The whole simulator works on 64 lanes at a time: of a shader, of texels, of pixels. It does so in
//! plain loops, which the compiler vectorises if they keep to three rules:
//!
//! - The loop is in a [`vectorised!`] function, or in code that is always inlined into one.
//! - It runs over all 64 lanes, as [`each`] does, and a mask then says which results count. Shorter
//!   loops are unrolled before the vectoriser sees them, and often stay scalar.
//! - Its body has no call, no table look-up and no `as` from a float to an integer. This crate has
//!   stand-ins for those that the simulator needs.

/// Compiles functions once more for each kind of wide vector unit, and picks at run time. Closures
/// in them are compiled in the same way.
#[macro_export]
macro_rules! vectorised {
    ($($function:item)*) => {
        $(
            #[::multiversion::multiversion(targets(
                "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
                "x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
            ))]
            $function
        )*
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod half;
mod lanes;
mod mask;
mod number;
mod prefetch;
mod shuffle;

pub use half::{truncate_halves, widen_half, widen_halves};
pub use lanes::{Lanes, each, splat};
pub use mask::{ballot, first_lanes, is_sparse, lanes_of, merge, select, spread};
pub use number::{clamp, linear, linear_each, round_to_int, to_int};
pub use prefetch::prefetch;
pub use shuffle::{look_up, shuffle_rows};

/// Returns the result of a function that needs one x86 feature, if the host has it.
macro_rules! prefer {
    ($feature:tt, $module:ident::$function:ident($($argument:expr),*)) => {
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!($feature) {
            // SAFETY: the host has the one feature that the function needs.
            return unsafe { $crate::$module::$function($($argument),*) };
        }
    };
}
use prefer;
