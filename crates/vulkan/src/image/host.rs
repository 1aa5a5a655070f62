//! Copies of images by the host.
//!
//! Such an image has no metadata, so all of its layouts are alike. What `MEMCPY` moves is ours to define,
//! and is plain rows with no padding: the bytes of a swizzled level differ with its address and its layer,
//! and a level in the mip tail has none of its own.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, ImageLayout};
use scoria_gpu::{MappedCorner, MappedPlane, Plane};
use scoria_hw::chip::Swizzling;
use scoria_runtime::{Count, Enumeration, In, entry_points, newer};

use super::Image;
use super::view::MAX_PLANES;
use crate::device::Device;
use crate::error::Result;
use crate::memory::DeviceMemory;
use crate::meta::copy::{buffer_image_sides, corner, region_extent};

const LAYOUTS: [ImageLayout; 22] = [
    ImageLayout::GENERAL,
    ImageLayout::UNDEFINED,
    ImageLayout::PREINITIALIZED,
    newer::IMAGE_LAYOUT_ZERO_INITIALIZED_EXT,
    ImageLayout::TRANSFER_SRC_OPTIMAL,
    ImageLayout::TRANSFER_DST_OPTIMAL,
    ImageLayout::SHADER_READ_ONLY_OPTIMAL,
    ImageLayout::READ_ONLY_OPTIMAL,
    ImageLayout::ATTACHMENT_OPTIMAL,
    ImageLayout::COLOR_ATTACHMENT_OPTIMAL,
    ImageLayout::DEPTH_ATTACHMENT_OPTIMAL,
    ImageLayout::DEPTH_READ_ONLY_OPTIMAL,
    ImageLayout::STENCIL_ATTACHMENT_OPTIMAL,
    ImageLayout::STENCIL_READ_ONLY_OPTIMAL,
    ImageLayout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
    ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
    ImageLayout::DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
    ImageLayout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
    ImageLayout::PRESENT_SRC_KHR,
    ImageLayout::RENDERING_LOCAL_READ_KHR,
    ImageLayout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT,
    ImageLayout::FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL_KHR,
];

/// Lists the layouts in which the host can copy an image.
///
/// # Safety
/// `array` is null, or has room for `count` layouts.
pub unsafe fn list_layouts(count: &mut u32, array: *mut ImageLayout) {
    // SAFETY: the caller's promise.
    let _ = unsafe { Enumeration::new(count, array) }.fill(LAYOUTS);
}

/// What an image that the host copies has besides.
#[derive(Clone)]
pub(super) struct HostAccess {
    swizzling: Swizzling,
    /// Each is there once it is bound.
    planes: [Option<Arc<MappedPlane>>; MAX_PLANES],
}

impl HostAccess {
    pub fn new(swizzling: Swizzling) -> HostAccess {
        HostAccess { swizzling, planes: Default::default() }
    }

    /// For a plane that has just been bound, at `offset` in `memory`.
    pub fn map(
        &mut self,
        index: usize,
        plane: &Plane,
        memory: &DeviceMemory,
        offset: u64,
    ) -> Result {
        let start = memory.host_start()?.wrapping_add((offset + plane.offset) as usize);
        let mapping = MappedPlane::new(plane, self.swizzling, start);
        self.planes[index] = Some(Arc::new(mapping.ok_or(vk::Result::ERROR_UNKNOWN)?));
        Ok(())
    }
}

impl Image {
    fn mapped_corners(
        &self,
        layers: vk::ImageSubresourceLayers,
        offset: vk::Offset3D,
    ) -> impl Iterator<Item = MappedCorner<'_>> {
        self.plane_range(layers.aspect_mask).map(move |index| {
            let mapping = self.host.as_ref().and_then(|host| host.planes[index].as_deref());
            let mapping =
                mapping.expect("an image that the host copies has that usage, and is bound");
            MappedCorner { mapping, corner: corner(&self.planes[index], &layers, offset) }
        })
    }

    /// The bytes that a copy with `MEMCPY` takes for one subresource.
    pub(super) fn host_copy_size(&self, subresource: &vk::ImageSubresource) -> u64 {
        let plane = &self.planes_of(subresource.aspect_mask)[0];
        let elements = plane.in_elements(plane.level_extent(subresource.mip_level));
        elements.map(u64::from).iter().product::<u64>() * u64::from(plane.texel.bytes())
    }

    /// # Safety
    /// `memory` has the region's rows.
    unsafe fn copy_rows(
        &self,
        memory: *const c_void,
        region: &vk::BufferImageCopy2,
        writes_image: bool,
    ) {
        for mapped in self.mapped_corners(region.image_subresource, region.image_offset) {
            let address = memory.expose_provenance() as u64;
            let (rows, _, extent) = buffer_image_sides(address, mapped.corner.plane, region);
            // SAFETY: the caller's promise; memory stays mapped while a valid image is bound to it.
            unsafe { mapped.copy_rows(rows, extent, writes_image) };
        }
    }
}

/// For the regions of either direction.
macro_rules! as_buffer_copy {
    ($region:expr) => {
        vk::BufferImageCopy2::default()
            .buffer_row_length($region.memory_row_length)
            .buffer_image_height($region.memory_image_height)
            .image_subresource($region.image_subresource)
            .image_offset($region.image_offset)
            .image_extent($region.image_extent)
    };
}

fn copy_to_image(_: &Device, info: &In<vk::CopyMemoryToImageInfoEXT>) -> vk::Result {
    let image: &Image = info.object(|info| &info.dst_image);
    for region in info.regions() {
        // SAFETY: VUID-VkMemoryToImageCopy-pHostPointer-09061.
        unsafe { image.copy_rows(region.p_host_pointer, &as_buffer_copy!(region), true) };
    }
    vk::Result::SUCCESS
}

fn copy_from_image(_: &Device, info: &In<vk::CopyImageToMemoryInfoEXT>) -> vk::Result {
    let image: &Image = info.object(|info| &info.src_image);
    for region in info.regions() {
        // SAFETY: VUID-VkImageToMemoryCopy-pHostPointer-09066.
        unsafe { image.copy_rows(region.p_host_pointer, &as_buffer_copy!(region), false) };
    }
    vk::Result::SUCCESS
}

fn copy_between(_: &Device, info: &In<vk::CopyImageToImageInfoEXT>) -> vk::Result {
    let source: &Image = info.object(|info| &info.src_image);
    let destination: &Image = info.object(|info| &info.dst_image);
    for region in info.regions() {
        let sources = source.mapped_corners(region.src_subresource, region.src_offset);
        for (to, from) in
            destination.mapped_corners(region.dst_subresource, region.dst_offset).zip(sources)
        {
            let extent = region_extent(from.corner.plane, region.extent, &region.src_subresource);
            // SAFETY: memory stays mapped while a valid image is bound to it.
            unsafe { to.copy_from(from, extent) };
        }
    }
    vk::Result::SUCCESS
}

fn transition(_: &Device, _: Count, _: &[In<vk::HostImageLayoutTransitionInfoEXT>]) -> vk::Result {
    vk::Result::SUCCESS
}

entry_points! {
    promoted(1, 4, "VK_EXT_host_image_copy") {
        PFN_vkCopyImageToImageEXT => copy_between,
        PFN_vkCopyImageToMemoryEXT => copy_from_image,
        PFN_vkCopyMemoryToImageEXT => copy_to_image,
        PFN_vkTransitionImageLayoutEXT => transition,
    }
}
