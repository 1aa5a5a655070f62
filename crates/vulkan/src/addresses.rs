//! Most buffers and images are wherever their memory is. These have GPU addresses of their own, which
//! are chosen when they are created:
//!
//! - A sparse one, whose pages a queue binds.
//! - A buffer of descriptors or of generated commands, since a shader is given only the lower half of
//!   a table's address.
//! - One that is captured or replayed, since it must get the same address whatever its memory's is.
//!   Memory that is captured has them too, for what is bound to it and has none.

use std::sync::Arc;

use ash::vk;
use scoria_gpu::ObjectId;
use scoria_runtime::{In, TaggedStructure, newer};
use scoria_winsys::{AddressRange, PAGE_SIZE, Placement, Replay};

use crate::device::Device;
use crate::error::Result;
use crate::memory::DeviceMemory;

/// How a resource is given memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pages {
    Fixed,
    /// By a queue.
    Sparse,
    /// The same, and scalar loads may reach pages that have none.
    Optional,
}

#[derive(Clone)]
pub struct OwnAddresses {
    pub range: Arc<AddressRange>,
    /// From one part of the resource to the next, if they are bound apart.
    part_pitch: u64,
    is_sparse: bool,
}

/// What `info` says of the capture of its object, whose opaque data is a `T`.
pub fn replay_of<T: bytemuck::Pod + Into<u64>>(
    info: &In<impl TaggedStructure>,
    is_captured: bool,
) -> Replay {
    let for_heaps = info.find::<newer::OpaqueCaptureDataCreateInfoEXT>().and_then(|it| it.data());
    let for_buffers = info.find::<vk::OpaqueCaptureDescriptorDataCreateInfoEXT>();
    match for_heaps.map(|it| it.address).or(for_buffers.map(|it| it.opaque_capture_descriptor_data))
    {
        _ if !is_captured => Replay::Never,
        Some(given) if !given.is_null() => {
            // SAFETY: the data is what we returned for such an object, which was a `T`.
            let data = unsafe { given.cast::<T>().read_unaligned() };
            Replay::At(data.into())
        }
        _ => Replay::Later,
    }
}

impl OwnAddresses {
    /// For a resource of `parts` with at most `size` bytes each. `None` if it needs none.
    pub fn new(
        device: &Device,
        (size, parts): (u64, usize),
        placement: Placement,
        pages: Pages,
    ) -> Result<Option<OwnAddresses>> {
        if pages == Pages::Fixed && !placement.in_window && placement.replay == Replay::Never {
            return Ok(None);
        }
        let alignment = placement.alignment.max(PAGE_SIZE);
        // It may be bound anywhere in a page.
        let slack = if placement.alignment < PAGE_SIZE { PAGE_SIZE } else { 0 };
        let part_pitch = (size + slack).next_multiple_of(alignment);
        let (size, placement) = (part_pitch * parts as u64, Placement { alignment, ..placement });
        let has_twin = pages == Pages::Optional && !placement.in_window;
        let new = if has_twin { AddressRange::with_twin } else { AddressRange::sparse_at };
        let range = Arc::new(new(&device.gpu.winsys, size, placement)?);
        Ok(Some(OwnAddresses { range, part_pitch, is_sparse: pages != Pages::Fixed }))
    }

    /// Has reports call the addresses by the name of `object`.
    pub fn stand_for(&self, device: &Device, object: ObjectId) {
        if let Some(ledger) = &device.gpu.ledger {
            ledger.place(object, self.range.va(), self.range.size());
        }
        if let Some(bindings) = device.bindings.as_ref().filter(|_| self.is_sparse) {
            bindings.add(object, self.range.va(), self.range.size());
        }
    }
}

/// Gives some bytes of `memory` to a part of a resource, and returns the address at which it has them.
pub fn bind(
    (object, own): (ObjectId, Option<&OwnAddresses>),
    part: usize,
    memory: &DeviceMemory,
    bytes: std::ops::Range<u64>,
) -> Result<u64> {
    let va = locate((object, own), part, memory, bytes.clone())?;
    memory.bindings.iter().for_each(|bindings| bindings.add(object, va, bytes.end - bytes.start));
    Ok(va)
}

fn locate(
    (object, own): (ObjectId, Option<&OwnAddresses>),
    part: usize,
    memory: &DeviceMemory,
    bytes: std::ops::Range<u64>,
) -> Result<u64> {
    let Some(own) = own else {
        return match &memory.replayed {
            Some(replayed) => Ok(replayed.range.va() + bytes.start),
            None => Ok(memory.buffer.bind(object, bytes)?),
        };
    };
    let (start, first_page) = (own.part_pitch * part as u64, bytes.start / PAGE_SIZE * PAGE_SIZE);
    let size = bytes.end.next_multiple_of(PAGE_SIZE) - first_page;
    own.range.bind(start..start + size, &memory.buffer, first_page)?;
    Ok(own.range.va() + start + (bytes.start - first_page))
}
