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
//! [`Gpu`] and its helpers come from `crates/harness`.

mod driver;
mod errors;
mod isolate;

pub use driver::{Driver, repository};
pub use errors::capture_errors;
pub use isolate::{
    Setup, is_child, on, on_both_drivers, on_each_generation, on_new_radv_and_scoria,
};
pub use scoria_harness::*;
pub use scoria_outside::*;
