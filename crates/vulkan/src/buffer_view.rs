//! Buffer views: a range of a buffer as an array of texels.

use std::sync::OnceLock;

use ash::vk;
use scoria_hw::chip::Generation;
use scoria_hw::descriptor::BufferDescriptor;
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

/// The uncompressed formats of Vulkan 1.0 have the numbers below this.
const COMMON_FORMATS: usize = vk::Format::D16_UNORM.as_raw() as usize;

/// All of a descriptor but its range.
fn blank(generation: Generation, format: vk::Format) -> Option<BufferDescriptor> {
    let texel = texel_of(format).filter(|texel| texel.format.fits_buffers())?;
    Some(texel.buffer_descriptor(generation, 0, 0).with_selects(selects_of(format, texel)))
}

impl BufferView {
    /// `None` for a format that buffers cannot have.
    pub fn new(generation: Generation, format: vk::Format, va: u64, size: u64) -> Option<Self> {
        // vkd3d-proton asks for one with each view of a buffer, of which games make thousands a frame.
        static BLANKS: [[OnceLock<Option<BufferDescriptor>>; COMMON_FORMATS];
            Generation::ALL.len()] = [const { [const { OnceLock::new() }; _] }; _];
        let blank = match BLANKS[generation as usize].get(format.as_raw() as usize) {
            Some(known) => *known.get_or_init(|| blank(generation, format)),
            None => blank(generation, format),
        }?;
        let count = (size / u64::from(blank.stride())).try_into().unwrap_or(u32::MAX);
        Some(BufferView { descriptor: blank.with_address(va).with_num_records(count).0 })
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
