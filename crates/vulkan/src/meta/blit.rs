//! The regions of blits and resolves.

use ash::vk::{self, ImageAspectFlags as Aspect};
use scoria_gpu::{BlitBox, Plane, ResolveMode};
use scoria_runtime::In;
use scoria_runtime::newer::{ResolveImageFlagsKHR, ResolveImageModeInfoKHR};

use super::copy::{Written, corner, layer_count, region_extent};
use crate::command::CommandBuffer;
use crate::image::Image;

fn blit_box<'a>(
    plane: &'a Plane,
    layers: &vk::ImageSubresourceLayers,
    [a, b]: [vk::Offset3D; 2],
) -> BlitBox<'a> {
    let first = layers.base_array_layer as i32;
    let z = if plane.is_volume() {
        [a.z, b.z]
    } else {
        [first, first + layer_count(plane, layers) as i32]
    };
    BlitBox { plane, level: layers.mip_level, spans: [[a.x, b.x], [a.y, b.y], z] }
}

pub(super) fn blit(
    commands: &mut CommandBuffer,
    source: &Image,
    (destination, layout): Written,
    region: &vk::ImageBlit2,
    filter: vk::Filter,
) {
    let aspects = region.src_subresource.aspect_mask;
    for (source, destination) in
        source.planes_of(aspects).iter().zip(destination.written_planes(aspects, layout))
    {
        commands.recorder.blit(
            blit_box(&destination, &region.dst_subresource, region.dst_offsets),
            blit_box(source, &region.src_subresource, region.src_offsets),
            filter == vk::Filter::LINEAR,
        );
    }
}

/// With `is_encoded`, the samples of an sRGB format are averaged as they are stored.
pub(super) fn resolve_mode(mode: vk::ResolveModeFlags, is_encoded: bool) -> ResolveMode {
    match mode {
        vk::ResolveModeFlags::AVERAGE if is_encoded => ResolveMode::EncodedAverage,
        vk::ResolveModeFlags::AVERAGE => ResolveMode::Average,
        vk::ResolveModeFlags::MIN => ResolveMode::Min,
        vk::ResolveModeFlags::MAX => ResolveMode::Max,
        _ => ResolveMode::First,
    }
}

pub(super) fn resolve(
    commands: &mut CommandBuffer,
    source: &Image,
    (destination, layout): Written,
    region: &vk::ImageResolve2,
    modes: Option<&In<ResolveImageModeInfoKHR>>,
) {
    let (from, to) = (&region.src_subresource, &region.dst_subresource);
    let aspects = [Aspect::COLOR, Aspect::DEPTH, Aspect::STENCIL];
    for aspect in aspects.into_iter().filter(|&aspect| from.aspect_mask.contains(aspect)) {
        let mode = modes.map_or(ResolveMode::Average, |it| {
            let mode =
                if aspect == Aspect::STENCIL { it.stencil_resolve_mode } else { it.resolve_mode };
            resolve_mode(mode, it.flags.0 & ResolveImageFlagsKHR::SKIP_TRANSFER_FUNCTION.0 != 0)
        });
        let samples = corner(&source.planes_of(aspect)[0], from, region.src_offset);
        let extent = region_extent(samples.plane, region.extent, from);
        for plane in destination.written_planes(aspect, layout) {
            commands.recorder.resolve_image(
                corner(&plane, to, region.dst_offset),
                samples,
                mode,
                extent,
            );
        }
    }
}
