//! The simulator's texture units and texel codecs.
//!
//! A [`TextureUnit`] runs one image instruction for a whole wave. Its work is laid out as arrays
//! of lanes, so that all but the memory accesses run on the host's vector units.
//!
//! AMD does not publish the arithmetic of filtering. It follows the Vulkan specification's chapter
//! on image operations, with the eight fraction bits of coordinates and levels that RADV reports.

#![forbid(unsafe_code)]

/// Compiles a function once more for the host's wide vector units, and picks at run time. Only what
/// is inlined into it gains.
macro_rules! vectorised {
    ($($function:item)*) => {
        $(#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi2"))] $function)*
    };
}

mod access;
mod codec;
pub mod compression;
mod fetch;
mod image;
mod instruction;
mod lanes;
mod sample;
mod unit;

pub use codec::Codec;
pub use instruction::{Dim, Instruction, Lod, Operation, Request, Sampling};
pub use lanes::{Lanes, MAX_LANES};
pub use unit::TextureUnit;
