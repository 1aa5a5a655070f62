//! Buffer views: a range of a buffer as an array of texels.

use ash::vk;
use scoria_hw::chip::Generation;
use scoria_runtime::{Allocator, In, Object, Out, entry_points};

use crate::buffer::Buffer;
use crate::device::{Device, destroy};
use crate::error::Result;
use crate::format::{selects_of, texel_of};

pub struct BufferView {
    pub descriptor: [u32; 4],
}

impl Object for BufferView {
    type Handle = vk::BufferView;
}

impl BufferView {
    /// `None` for a format that buffers cannot have.
    pub fn new(generation: Generation, format: vk::Format, va: u64, size: u64) -> Option<Self> {
        let texel = texel_of(format).filter(|texel| texel.format.fits_buffers())?;
        let count = (size / u64::from(texel.bytes())).try_into().unwrap_or(u32::MAX);
        let descriptor = texel.buffer_descriptor(generation, va, count);
        Some(BufferView { descriptor: descriptor.with_selects(selects_of(format, texel)).0 })
    }
}

fn create(
    device: &Device,
    info: &In<vk::BufferViewCreateInfo>,
    allocator: Allocator,
    out: Out<vk::BufferView>,
) -> Result {
    let buffer: &Buffer = info.object(|info| &info.buffer);
    let (va, size) = (buffer.va + info.offset, buffer.range(info.offset, info.range));
    let view = BufferView::new(device.gpu.card.generation(), info.format, va, size);
    device.create(view.ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)?, allocator, out)
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateBufferView => create,
        PFN_vkDestroyBufferView => destroy::<BufferView>,
    }
}
