//! Running outside programs, such as Khronos's shader compilers, for the tests and the benchmark.

#![forbid(unsafe_code)]

mod process;
mod shader;

pub use process::{preloading, run_to_end};
pub use shader::{assemble, compute_shader, fragment_shader, glsl, vertex_shader};
