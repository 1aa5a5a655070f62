//! The simulator's texture units and texel codecs.
//!
//! A [`TextureUnit`] runs one image instruction for a whole wave. Its work is laid out as arrays
//! of lanes, so that all but the memory accesses run on the host's vector units.
//!
//! [`Rays`] is the same for the ray accelerator, which is part of the unit.
//!
//! AMD does not publish the arithmetic of filtering. It follows the Vulkan specification's chapter
//! on image operations, with the eight fraction bits of coordinates and levels that RADV reports.

#![forbid(unsafe_code)]

mod access;
mod codec;
pub mod compression;
mod dcc;
mod fetch;
mod grid;
mod image;
mod instruction;
mod ledger;
mod ray;
mod sample;
mod unit;

pub use codec::Codec;
pub use grid::{Grid, Index};
pub use instruction::{Decoded, Dim, Instruction, Lod, Operation, Request, Sampling};
pub use ledger::{Known, Ledger, SurfaceId};
pub use ray::Rays;
pub use unit::TextureUnit;

/// Four channels or components for each lane, as the bits of floats or as integers; or the four
/// dwords of each lane's element.
pub type Texels = [scoria_sim_lanes::Lanes; 4];
