//! Copies to, from and between images. They move whole elements, and convert nothing.

use ash::vk;

use super::transfer::{Destination, Linear, Place, Source, region_extent, transfer};
use crate::command::CommandBuffer;
use crate::image::{Image, Plane};

/// One side of a copy.
#[derive(Clone, Copy)]
enum Side<'a> {
    Buffer(Linear),
    Image(Place<'a>),
}

impl Side<'_> {
    /// Whether one descriptor reaches the elements of all slices.
    fn spans_slices(&self) -> bool {
        let Side::Image(Place { plane, level, .. }) = self else { return true };
        plane.as_elements(*level, 0).layout.slab_pitch() == plane.layout.slab_pitch()
    }

    /// The side from its `slice`th slice on, as a source or a destination.
    fn at<T>(self, slice: u32, memory: fn(Linear) -> T, image: fn(Place) -> T) -> T {
        match self {
            Side::Buffer(linear) => memory(Linear {
                address: linear.address + u64::from(slice) * linear.slice_pitch,
                ..linear
            }),
            Side::Image(Place { plane, level, origin: [x, y, z] }) => {
                let origin = in_elements(plane, [x, y, z + slice]);
                image(Place { plane: &plane.as_elements(level, z + slice), level, origin })
            }
        }
    }
}

fn in_elements(plane: &Plane, [x, y, z]: [u32; 3]) -> [u32; 3] {
    let [width, height] = plane.block();
    [x.div_ceil(width), y.div_ceil(height), z]
}

/// The extent is in elements.
fn copy(commands: &mut CommandBuffer, from: Side, to: Side, [width, height, slices]: [u32; 3]) {
    let step = if from.spans_slices() && to.spans_slices() { slices.max(1) } else { 1 };
    for slice in (0..slices).step_by(step as usize) {
        let source = from.at(slice, Source::memory, Source::bits);
        let destination = to.at(slice, Destination::memory, Destination::bits);
        transfer(commands, source, destination, [width, height, step]);
    }
}

/// The buffer's side of a region, the image's, and the extent.
fn buffer_image_sides<'a>(
    address: u64,
    image: &'a Image,
    region: &vk::BufferImageCopy2,
) -> (Side<'a>, Side<'a>, [u32; 3]) {
    let plane = &image.planes_of(region.image_subresource.aspect_mask)[0];
    let extent @ [width, height, _] =
        region_extent(plane, region.image_extent, &region.image_subresource);
    let padded = [region.buffer_row_length.max(width), region.buffer_image_height.max(height), 1];
    let [columns, rows, _] = in_elements(plane, padded).map(u64::from);
    let bytes = plane.texel.bytes();
    let row_pitch = columns * u64::from(bytes);
    let linear = Linear {
        address: address + region.buffer_offset,
        bytes,
        row_pitch,
        slice_pitch: rows * row_pitch,
    };
    let place = Place::new(plane, &region.image_subresource, region.image_offset);
    (Side::Buffer(linear), Side::Image(place), in_elements(plane, extent))
}

/// `address` is that of the buffer.
pub fn copy_image_to_buffer(
    commands: &mut CommandBuffer,
    image: &Image,
    address: u64,
    region: &vk::BufferImageCopy2,
) {
    let (buffer, image, extent) = buffer_image_sides(address, image, region);
    copy(commands, image, buffer, extent);
}

pub(super) fn copy_buffer_to_image(
    commands: &mut CommandBuffer,
    address: u64,
    image: &Image,
    region: &vk::BufferImageCopy2,
) {
    let (buffer, image, extent) = buffer_image_sides(address, image, region);
    copy(commands, buffer, image, extent);
}

pub(super) fn copy_image(
    commands: &mut CommandBuffer,
    source: &Image,
    destination: &Image,
    region: &vk::ImageCopy2,
) {
    let (from, to) = (&region.src_subresource, &region.dst_subresource);
    for (source, destination) in
        source.planes_of(from.aspect_mask).iter().zip(destination.planes_of(to.aspect_mask))
    {
        let extent = in_elements(source, region_extent(source, region.extent, from));
        let source = Side::Image(Place::new(source, from, region.src_offset));
        let destination = Side::Image(Place::new(destination, to, region.dst_offset));
        copy(commands, source, destination, extent);
    }
}
