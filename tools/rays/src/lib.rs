//! Ray-traced scenes. `tests/tests/scenes` compares what building and tracing them costs with RADV.

mod mesh;
mod render;
mod scene;

pub use render::{Levels, Tracer, draw};
pub use scene::{Name, Scene};
