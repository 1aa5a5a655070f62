//! Copies whose regions are in memory.

use scoria_runtime::{In, entry_points, newer};

use super::copy::layer_count;
use crate::command::CommandBuffer;
use crate::image::Image;

fn copy_memory(commands: &mut CommandBuffer, info: &In<newer::CopyMemoryIndirectInfoKHR>) {
    let list = info.copy_address_range;
    commands.recorder.show_commands_to_shaders();
    commands.recorder.copy_buffers_indirect(list.address, list.stride, info.copy_count);
}

fn copy_to_image(commands: &mut CommandBuffer, info: &In<newer::CopyMemoryToImageIndirectInfoKHR>) {
    let (list, image) = (info.copy_address_range, info.object::<Image>(|info| &info.dst_image));
    commands.recorder.show_commands_to_shaders();
    for (index, layers) in (0..).zip(info.subresources()) {
        let (first, level) = (layers.base_array_layer, layers.mip_level);
        for plane in image.written_planes(layers.aspect_mask, info.dst_image_layout) {
            // Here the layers of a 3D image are its slices.
            let count = match plane.is_volume() {
                true => layers.layer_count.min(plane.level_extent(level)[2] - first),
                false => layer_count(&plane, layers),
            };
            let command = list.address + index * list.stride;
            commands.recorder.copy_to_image_indirect(&plane, level, first..first + count, command);
        }
    }
}

entry_points! {
    extension("VK_KHR_copy_memory_indirect") {
        PFN_vkCmdCopyMemoryIndirectKHR => copy_memory,
        PFN_vkCmdCopyMemoryToImageIndirectKHR => copy_to_image,
    }
}
