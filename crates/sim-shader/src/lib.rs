//! The simulator's shader cores.
//!
//! A shader is decoded once into a [`Program`]: straight runs of steps, each a function pointer with
//! its operands resolved, that work on a whole wave with the host's vector units. Each host thread
//! keeps a [`Group`], presets the registers of its [`Wave`]s as the hardware's launcher would, runs
//! them, and reads what they exported. The cores know no context register.
//!
//! Every memory access completes at once. What `s_waitcnt` would have had to cover is tracked on
//! the side, and `strict` reports a register that is used too early.

/// Compiles functions once more for the host's wide vector units, and picks at run time. Only what
/// is inlined into them gains.
macro_rules! for_each_host {
    ($($function:item)*) => {
        $(
            #[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"))]
            $function
        )*
    };
}

mod alu;
mod chance;
mod cores;
mod execute;
mod export;
mod footprint;
mod group;
mod liveness;
mod memory;
mod program;
mod registers;
mod unwaited;
mod waits;
mod wave;

pub use cores::{Cores, Gds, Options};
pub use export::{Exported, Exports};
pub use group::{Group, Kind, Launch};
pub use program::Program;
pub use scoria_isa::{ExportTarget, Message, WaveSize};
pub use wave::{Interpolants, Sent, Wave};

/// One value for each lane. A wave of 32 uses the first half.
pub type Lanes<T = u32> = [T; 64];

/// Like `array::from_fn`, as the plain loop of fixed length that the compiler always vectorises.
#[inline(always)]
fn each<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Lanes<T> {
    let mut lanes = [T::default(); 64];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

/// Whether a mask has so few lanes that visiting each beats working on all. A loop over
/// descriptors that differ between lanes runs this way.
#[inline(always)]
fn is_sparse(mask: u64) -> bool {
    (0..4).fold(mask, |rest, _| rest & rest.wrapping_sub(1)) == 0
}

/// The numbers of the lanes in a mask, lowest first.
#[inline(always)]
fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
