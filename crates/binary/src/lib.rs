//! Compiled shaders as data, and the cache that keeps them. Nothing here needs a device or an API.
//!
//! A [`Pipeline`] is the machine code and the descriptions of the shaders that run together: one
//! for a dispatch, or one for each hardware stage of a draw. [`compile_compute`] makes the first kind.
//! An [`Entry`] is the stored form of one, or of anything that holds some, and a [`DiskCache`] files
//! entries under their [`Digest`]s.

#![forbid(unsafe_code)]

mod cache;
mod color;
mod compile;
mod join;
mod pipeline;
pub mod rays;
mod statistics;

pub use cache::{Digest, DiskCache, Entry, build_id};
pub use color::ColorOutput;
pub use compile::{Capture, Descriptor, compile_compute, compile_compute_as};
pub use join::{Interface, Joint, Parameter, Part};
pub use pipeline::{Binary, OutputPrimitive, Pipeline, VertexBufferSlot};
pub use scoria_compiler::backend::{Limit, Limiter, Residency};
pub use scoria_compiler::{Error, HwStage, SiteTable, UserData, UserSgpr, WaveSize};
pub use scoria_ir::{SiteLevel, Stage};
pub use statistics::{Statistic, Statistics};

/// The upper half of the addresses of code, descriptors and uploads.
pub const ADDRESS_HIGH: u32 = 0xffff_8000;
/// The most tables of descriptors that a shader can be given.
pub const MAX_SETS: usize = 32;
/// The push constants that can reach a shader in registers. It reads any others from memory.
pub const MAX_PUSH_CONSTANT_BYTES: u32 = 256;
