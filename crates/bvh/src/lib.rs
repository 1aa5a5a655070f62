//! Building acceleration structures on the GPU, in the layout of [`scoria_bvh_layout`].
//!
//! A [`Builder`] records builds, updates and copies. It runs these kernels, each compiled when it is
//! first needed:
//!
//! | Step | Does |
//! | --- | --- |
//! | `kernel::leaves` | Reads the application's primitives, pairs triangles, and writes the leaves |
//! | `kernel::sort` | Orders the leaves along a space-filling curve |
//! | `kernel::merge` | Clusters them into a binary tree, and works out the best way to make that four wide |
//! | `kernel::boxes` | Gives each four-wide node a place, and then writes it |
//! | `kernel::refit` | Updates a structure |
//! | `kernel::copy` | Clones, compacts, serialises or deserialises one |
//!
//! No wave ever waits for another, so no input can make a build hang. The structures of one command go
//! through each step together, and share its barrier. One that fits a wave takes a single dispatch.

#![forbid(unsafe_code)]

mod geometry;
mod kernel;
mod record;
mod scratch;

pub use geometry::{Channels, Geometry, Shape, VertexFormat};
pub use record::{Build, Builder, Compatibility, Property};
pub use scratch::{STRUCTURE_ALIGNMENT, Sizes};
