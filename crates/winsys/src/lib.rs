//! Buffers, GPU addresses, submission and sync objects, over the amdgpu ioctls.
//!
//! [`render_nodes`] finds candidates, [`DeviceInfo::query`] says what one is, and a [`Winsys`] owns
//! one open node, and so one GPU address space. Everything else is made from an `Arc<Winsys>`.
//!
//! [`Memory`] and an [`AddressRange`] are separate objects. A [`Buffer`] is one of each.
//!
//! A private buffer is created `VM_ALWAYS_VALID`: the kernel keeps it resident for each of our jobs.
//! A shared one cannot be, so every submission lists all of those. Recording tracks neither.

mod buffer;
mod context;
mod device;
mod error;
mod fault;
mod info;
mod mapping;
mod memory;
mod node;
mod queue;
mod range;
mod share;
mod sync;
mod tail;
mod va;

pub use buffer::Buffer;
pub use context::{Alarm, Context, Ib, Priority, Ring, Submission};
pub use device::{MemoryWatcher, Winsys};
pub use error::{Error, OpenError};
pub use fault::{Access, PageFault};
pub use info::{DeviceInfo, Heap, Heaps};
pub use mapping::Mapping;
pub use memory::{BufferDesc, BufferFlags, Domain, Memory};
pub use node::{PciAddress, RenderNode, render_nodes};
pub use queue::Queue;
pub use range::{AddressRange, Rebinding};
pub use share::placement_of;
pub use sync::{Deadline, SyncObject, SyncPoint, WaitFor};
pub use va::{ADDRESS32_HIGH, Placement, Replay};

/// The unit of the GPU's page table.
pub const PAGE_SIZE: u64 = 4096;
