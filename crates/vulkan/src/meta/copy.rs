//! The regions of copies to, from and between images.

use ash::vk;
use scoria_gpu::{Corner, Plane, Rows};

use crate::command::CommandBuffer;
use crate::image::Image;

/// An image that is written to, and its layout.
pub(super) type Written<'a> = (&'a Image, vk::ImageLayout);

pub fn corner<'a>(
    plane: &'a Plane,
    layers: &vk::ImageSubresourceLayers,
    offset: vk::Offset3D,
) -> Corner<'a> {
    // One of the two is zero.
    let slice = offset.z as u32 + layers.base_array_layer;
    Corner { plane, level: layers.mip_level, origin: [offset.x as u32, offset.y as u32, slice] }
}

/// The extent of a region, whose third part is its depth or its layers.
pub fn region_extent(
    plane: &Plane,
    extent: vk::Extent3D,
    layers: &vk::ImageSubresourceLayers,
) -> [u32; 3] {
    [extent.width, extent.height, extent.depth.max(layer_count(plane, layers))]
}

/// With `VK_REMAINING_ARRAY_LAYERS` worked out.
pub(super) fn layer_count(plane: &Plane, layers: &vk::ImageSubresourceLayers) -> u32 {
    layers.layer_count.min(plane.layout.description().layers - layers.base_array_layer)
}

/// The buffer's side of a region, the image's, and the extent.
pub fn buffer_image_sides<'a>(
    address: u64,
    plane: &'a Plane,
    region: &vk::BufferImageCopy2,
) -> (Rows, Corner<'a>, [u32; 3]) {
    let extent @ [width, height, _] =
        region_extent(plane, region.image_extent, &region.image_subresource);
    let padded = [region.buffer_row_length.max(width), region.buffer_image_height.max(height), 1];
    let [columns, rows, _] = plane.in_elements(padded).map(u64::from);
    let row_pitch = columns * u64::from(plane.texel.bytes());
    let rows =
        Rows { address: address + region.buffer_offset, row_pitch, slice_pitch: rows * row_pitch };
    (rows, corner(plane, &region.image_subresource, region.image_offset), extent)
}

/// `address` is that of the buffer.
pub fn copy_image_to_buffer(
    commands: &mut CommandBuffer,
    image: &Image,
    address: u64,
    region: &vk::BufferImageCopy2,
) {
    let plane = &image.planes_of(region.image_subresource.aspect_mask)[0];
    let (rows, corner, extent) = buffer_image_sides(address, plane, region);
    commands.recorder.copy_from_image(rows, corner, extent);
}

pub(super) fn copy_buffer_to_image(
    commands: &mut CommandBuffer,
    address: u64,
    (image, layout): Written,
    region: &vk::BufferImageCopy2,
) {
    for plane in image.written_planes(region.image_subresource.aspect_mask, layout) {
        let (rows, corner, extent) = buffer_image_sides(address, &plane, region);
        commands.recorder.copy_to_image(corner, rows, extent);
    }
}

pub(super) fn copy_image(
    commands: &mut CommandBuffer,
    source: &Image,
    (destination, layout): Written,
    region: &vk::ImageCopy2,
) {
    let (from, to) = (&region.src_subresource, &region.dst_subresource);
    for (source, destination) in source
        .planes_of(from.aspect_mask)
        .iter()
        .zip(destination.written_planes(to.aspect_mask, layout))
    {
        commands.recorder.copy_image(
            corner(&destination, to, region.dst_offset),
            corner(source, from, region.src_offset),
            region_extent(source, region.extent, from),
        );
    }
}
