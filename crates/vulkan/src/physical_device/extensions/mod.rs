//! The extensions that the driver offers. One is listed only once its conformance tests pass.
//!
//! A device extension is one row, in the file of its subject. The row also has its features and its properties,
//! but for the few in `properties.rs` that take some work. [`scoria_runtime::extensions`] describes a row.

mod descriptors;
mod graphics;
mod images;
mod matrices;
mod pipelines;
mod presentation;
mod rays;
mod shaders;
mod system;

use scoria_runtime::{Extension, Extensions, extensions};

use super::PhysicalDevice;

type Rows = &'static [Extension<PhysicalDevice>];

pub const DEVICE_EXTENSIONS: Extensions<PhysicalDevice> = Extensions(&[
    descriptors::ROWS,
    graphics::ROWS,
    images::ROWS,
    matrices::ROWS,
    pipelines::ROWS,
    presentation::ROWS,
    rays::ROWS,
    shaders::ROWS,
    system::ROWS,
]);

pub const INSTANCE_EXTENSIONS: Extensions<()> = Extensions(&[extensions! { |nothing: &()|
    ext::debug_utils {}
    ext::headless_surface {}
    ext::surface_maintenance1 {}
    ext::swapchain_colorspace {}
    khr::device_group_creation {}
    khr::external_fence_capabilities {}
    khr::external_memory_capabilities {}
    khr::external_semaphore_capabilities {}
    khr::get_physical_device_properties2 {}
    khr::get_surface_capabilities2 {}
    khr::surface {}
    khr::surface_protected_capabilities {}
    khr::wayland_surface {}
    khr::xcb_surface {}
    khr::xlib_surface {}
    newer::surface_maintenance1 = ext::surface_maintenance1 {}
}]);
