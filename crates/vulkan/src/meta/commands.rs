//! The entry points of copies, blits and resolves. Old regions are upgraded to their `2` forms.

use ash::vk::{self, ImageLayout};
use scoria_runtime::upgrade::Upgrade;
use scoria_runtime::{Count, In, entry_points, newer};

use super::{blit, buffer, copy};
use crate::buffer::Buffer;
use crate::command::CommandBuffer;
use crate::image::Image;

fn copy_buffer(
    commands: &mut CommandBuffer,
    from: &Buffer,
    to: &Buffer,
    _: Count,
    regions: &[vk::BufferCopy],
) {
    for region in regions {
        buffer::copy(commands, from.va, to.va, &region.upgrade());
    }
}

fn copy_buffer2(commands: &mut CommandBuffer, info: &In<vk::CopyBufferInfo2>) {
    let from: &Buffer = info.object(|info| &info.src_buffer);
    let to: &Buffer = info.object(|info| &info.dst_buffer);
    for region in info.regions() {
        buffer::copy(commands, from.va, to.va, region);
    }
}

fn copy_memory(commands: &mut CommandBuffer, info: &In<newer::CopyDeviceMemoryInfoKHR>) {
    for newer::DeviceMemoryCopyKHR { src_range: from, dst_range: to, .. } in info.regions() {
        commands.recorder.copy_buffer(to.address, from.address, from.size);
    }
}

fn copy_image(
    commands: &mut CommandBuffer,
    from: &Image,
    _: ImageLayout,
    to: &Image,
    layout: ImageLayout,
    _: Count,
    regions: &[vk::ImageCopy],
) {
    for region in regions {
        copy::copy_image(commands, from, (to, layout), &region.upgrade());
    }
}

fn copy_image2(commands: &mut CommandBuffer, info: &In<vk::CopyImageInfo2>) {
    let from: &Image = info.object(|info| &info.src_image);
    let to: &Image = info.object(|info| &info.dst_image);
    for region in info.regions() {
        copy::copy_image(commands, from, (to, info.dst_image_layout), region);
    }
}

fn buffer_to_image(
    commands: &mut CommandBuffer,
    from: &Buffer,
    to: &Image,
    layout: ImageLayout,
    _: Count,
    regions: &[vk::BufferImageCopy],
) {
    for region in regions {
        copy::copy_buffer_to_image(commands, from.va, (to, layout), &region.upgrade());
    }
}

fn buffer_to_image2(commands: &mut CommandBuffer, info: &In<vk::CopyBufferToImageInfo2>) {
    let from: &Buffer = info.object(|info| &info.src_buffer);
    let to: &Image = info.object(|info| &info.dst_image);
    for region in info.regions() {
        copy::copy_buffer_to_image(commands, from.va, (to, info.dst_image_layout), region);
    }
}

fn memory_to_image(commands: &mut CommandBuffer, info: &In<newer::CopyDeviceMemoryImageInfoKHR>) {
    let to: &Image = info.object(|info| &info.image);
    for region in info.regions() {
        copy::copy_buffer_to_image(commands, 0, (to, region.image_layout), &region.upgrade());
    }
}

fn image_to_memory(commands: &mut CommandBuffer, info: &In<newer::CopyDeviceMemoryImageInfoKHR>) {
    let from: &Image = info.object(|info| &info.image);
    for region in info.regions() {
        copy::copy_image_to_buffer(commands, from, 0, &region.upgrade());
    }
}

fn image_to_buffer(
    commands: &mut CommandBuffer,
    from: &Image,
    _: ImageLayout,
    to: &Buffer,
    _: Count,
    regions: &[vk::BufferImageCopy],
) {
    for region in regions {
        copy::copy_image_to_buffer(commands, from, to.va, &region.upgrade());
    }
}

fn image_to_buffer2(commands: &mut CommandBuffer, info: &In<vk::CopyImageToBufferInfo2>) {
    let from: &Image = info.object(|info| &info.src_image);
    let to: &Buffer = info.object(|info| &info.dst_buffer);
    for region in info.regions() {
        copy::copy_image_to_buffer(commands, from, to.va, region);
    }
}

#[expect(clippy::too_many_arguments, reason = "the command's own parameters")]
fn blit_image(
    commands: &mut CommandBuffer,
    from: &Image,
    _: ImageLayout,
    to: &Image,
    layout: ImageLayout,
    _: Count,
    regions: &[vk::ImageBlit],
    filter: vk::Filter,
) {
    for region in regions {
        blit::blit(commands, from, (to, layout), &region.upgrade(), filter);
    }
}

fn blit_image2(commands: &mut CommandBuffer, info: &In<vk::BlitImageInfo2>) {
    let from: &Image = info.object(|info| &info.src_image);
    let to: &Image = info.object(|info| &info.dst_image);
    for region in info.regions() {
        blit::blit(commands, from, (to, info.dst_image_layout), region, info.filter);
    }
}

fn resolve_image(
    commands: &mut CommandBuffer,
    from: &Image,
    _: ImageLayout,
    to: &Image,
    layout: ImageLayout,
    _: Count,
    regions: &[vk::ImageResolve],
) {
    for region in regions {
        blit::resolve(commands, from, (to, layout), &region.upgrade(), None);
    }
}

fn resolve_image2(commands: &mut CommandBuffer, info: &In<vk::ResolveImageInfo2>) {
    let from: &Image = info.object(|info| &info.src_image);
    let to: &Image = info.object(|info| &info.dst_image);
    for region in info.regions() {
        blit::resolve(commands, from, (to, info.dst_image_layout), region, info.find());
    }
}

entry_points! {
    extension("VK_KHR_device_address_commands") {
        PFN_vkCmdCopyMemoryKHR => copy_memory,
        PFN_vkCmdCopyMemoryToImageKHR => memory_to_image,
        PFN_vkCmdCopyImageToMemoryKHR => image_to_memory,
    }
    core(1, 0) {
        PFN_vkCmdCopyBuffer => copy_buffer,
        PFN_vkCmdCopyImage => copy_image,
        PFN_vkCmdCopyBufferToImage => buffer_to_image,
        PFN_vkCmdCopyImageToBuffer => image_to_buffer,
        PFN_vkCmdBlitImage => blit_image,
        PFN_vkCmdResolveImage => resolve_image,
    }
    promoted(1, 3, "VK_KHR_copy_commands2") {
        PFN_vkCmdCopyBuffer2 => copy_buffer2,
        PFN_vkCmdCopyImage2 => copy_image2,
        PFN_vkCmdCopyBufferToImage2 => buffer_to_image2,
        PFN_vkCmdCopyImageToBuffer2 => image_to_buffer2,
        PFN_vkCmdBlitImage2 => blit_image2,
        PFN_vkCmdResolveImage2 => resolve_image2,
    }
}
