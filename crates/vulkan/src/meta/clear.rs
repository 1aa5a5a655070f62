//! Clears of whole levels of an image, outside a render pass.

use ash::vk;
use scoria_hw::format::Format;
use scoria_runtime::{Count, In, entry_points, in_default_float_mode};

use super::transfer::{Destination, Place, Source, transfer};
use crate::command::CommandBuffer;
use crate::image::{Image, Plane};

pub fn color_words(color: &vk::ClearColorValue) -> [u32; 4] {
    // SAFETY: every member of the union is four words of plain data.
    unsafe { color.uint32 }
}

pub(super) fn depth_stencil_words(value: &vk::ClearDepthStencilValue, plane: &Plane) -> [u32; 4] {
    let is_stencil = plane.texel.number().is_integer();
    [if is_stencil { value.stencil & 0xff } else { value.depth.to_bits() }; 4]
}

fn clear(
    commands: &mut CommandBuffer,
    image: &Image,
    ranges: &[vk::ImageSubresourceRange],
    value: impl Fn(&Plane) -> [u32; 4],
) {
    for range in ranges {
        let (levels, layers) = image.resolve_range(range);
        for plane in image.planes_of(range.aspect_mask) {
            for level in levels.clone() {
                let [width, height, depth] = plane.level_extent(level);
                let slices = if plane.is_volume() { depth } else { layers.len() as u32 };
                let place = Place { plane, level, origin: [0, 0, layers.start] };
                let (value, destination) = match plane.texel.format {
                    Format::F4_4_UNORM => (pack_nibbles(value(plane)), Destination::bits(place)),
                    _ => (value(plane), Destination::converted(place)),
                };
                transfer(commands, Source::constant(value), destination, [width, height, slices]);
            }
        }
    }
}

/// Stores cannot convert to `R4G4_UNORM_PACK8`.
fn pack_nibbles(color: [u32; 4]) -> [u32; 4] {
    let nibble = |bits| (f32::from_bits(bits).clamp(0.0, 1.0) * 15.0).round() as u32;
    let [red, green, ..] = in_default_float_mode(move || color.map(nibble));
    [red << 4 | green, 0, 0, 0]
}

fn clear_color(
    commands: &mut CommandBuffer,
    image: &Image,
    _: vk::ImageLayout,
    color: &In<vk::ClearColorValue>,
    _: Count,
    ranges: &[vk::ImageSubresourceRange],
) {
    clear(commands, image, ranges, |_| color_words(color));
}

fn clear_depth_stencil(
    commands: &mut CommandBuffer,
    image: &Image,
    _: vk::ImageLayout,
    value: &In<vk::ClearDepthStencilValue>,
    _: Count,
    ranges: &[vk::ImageSubresourceRange],
) {
    clear(commands, image, ranges, |plane| depth_stencil_words(value, plane));
}

entry_points! {
    core(1, 0) {
        PFN_vkCmdClearColorImage => clear_color,
        PFN_vkCmdClearDepthStencilImage => clear_depth_stencil,
    }
}
