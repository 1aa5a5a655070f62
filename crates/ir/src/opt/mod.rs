//! The optimisations that the builder cannot do as it goes, and their fixed order.

mod dead_code;

pub use dead_code::remove_dead_code;

use crate::Shader;

/// Brings a shader from a front end or a builder into the shape that the crate's documentation describes.
pub fn optimize(shader: &mut Shader) {
    remove_dead_code(shader);
}
