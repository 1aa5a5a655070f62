//! The optimisations that the builder cannot do as it goes, and their fixed order.

mod arrays;
mod dead_code;
mod promote;

pub use dead_code::remove_dead_code;

use crate::Shader;
use promote::{DynamicArrays, promote};

/// Brings a shader from a front end or a builder into the shape that the crate's documentation describes.
pub fn optimize(shader: &mut Shader) {
    promote(shader, DynamicArrays::Keep);
    remove_dead_code(shader);
    promote(shader, DynamicArrays::Lower);
    remove_dead_code(shader);
}
