//! Presenting: the commands of the surface and swapchain extensions, over [`scoria_wsi`].

mod blit;
mod image;
pub mod surface;
pub mod swapchain;
pub mod timing;

pub use swapchain::{aliased_image, memory_of_bound_image};
