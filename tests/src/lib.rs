//! The harness for tests that go through the Vulkan loader.
//!
//! A test runs on Scoria and on RADV, both on the simulator under `strict`, so it checks the
//! simulator as well as the driver:
//!
//! ```no_run
//! use scoria_tests::{Binding, compute_shader, on_both_drivers};
//!
//! on_both_drivers(|gpu| {
//!     let out = gpu.buffer(&[0u32]);
//!     let shader = compute_shader("layout(binding = 0) buffer B { uint x; }; void main() { x = 7; }");
//!     let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&out)]);
//!     gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
//!     assert_eq!(out.read::<u32>(), [7]);
//! });
//! ```
//!
//! Every object lives until the [`Gpu`] is dropped. The helpers cover the common case; for the
//! rest, a test calls `gpu.device` itself and hands the clean-up to [`Gpu::defer`]. They are safe
//! functions only in that a test's mistake ends its own process.

mod bindings;
mod buffer;
mod commands;
mod driver;
mod gpu;
mod graphics;
mod image;
mod isolate;
mod pipeline;
mod shader;

pub use bindings::Binding;
pub use buffer::Buffer;
pub use commands::Commands;
pub use driver::{Driver, repository, run_to_end};
pub use gpu::Gpu;
pub use graphics::{GraphicsState, Pass};
pub use image::Image;
pub use isolate::{Setup, on, on_both_drivers};
pub use pipeline::Pipeline;
pub use shader::{Shader, assemble, compute_shader, fragment_shader, glsl, vertex_shader};
