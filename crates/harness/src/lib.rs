//! Just enough of a Vulkan application for the tests and for `scoria selftest`.
//!
//! Every object lives until the [`Gpu`] is dropped. The helpers cover the common case; for the
//! rest, a test calls `gpu.device` itself and hands the clean-up to [`Gpu::defer`]. They panic on
//! any failure, and are safe functions only in that a test's mistake ends its own process.

mod bindings;
mod buffer;
mod commands;
mod gpu;
mod graphics;
mod image;
mod pipeline;
mod rays;
mod structures;

pub use bindings::Binding;
pub use buffer::Buffer;
pub use commands::Commands;
pub use gpu::Gpu;
pub use graphics::{GraphicsState, Pass};
pub use image::Image;
pub use pipeline::{Pipeline, Shader};
pub use rays::{RayOptions, RayPipeline};
pub use structures::{Build, Geometry, Instance, Structure};
