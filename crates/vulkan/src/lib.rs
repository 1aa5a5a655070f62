//! The Vulkan driver: entry points, objects and meta operations.
//!
//! A file holds one kind of object with the commands that act on it, and is laid out like
//! `buffer.rs`:
//!
//! - The object is a plain struct that implements [`scoria_runtime::Object`]. It frees what it owns
//!   in `Drop`, so [`device::destroy`] destroys every kind.
//! - A command is a safe function; [`scoria_runtime`] has the table of its parameter types. It
//!   returns [`error::Result`], and gives a new object away with [`device::Device::create`].
//! - The file ends with `entry_points!`, and is listed in `loader::MODULES`.
//!
//! What the device supports is declared in `physical_device`, and nowhere else. Commands that record
//! are in `command`; they keep a failure for `vkEndCommandBuffer` and leave the hardware to
//! [`scoria_gpu::Recorder`].

mod abort;
mod addresses;
mod buffer;
mod buffer_view;
mod clock;
mod command;
mod debug;
mod descriptor;
mod device;
mod error;
mod external;
mod fault;
mod format;
mod generated;
mod graphics_state;
mod image;
mod instance;
mod loader;
mod mapping;
mod memory;
mod meta;
mod physical_device;
mod pipeline;
mod present;
mod private_data;
mod query;
mod queue;
mod rays;
mod render_pass;
mod sampler;
mod sparse;
mod sync;
mod ycbcr;

#[global_allocator]
static HEAP: scoria_host::heap::Heap = scoria_host::heap::Heap;
