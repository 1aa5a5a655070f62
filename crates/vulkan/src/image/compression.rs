//! Which images have metadata, and in which layouts they are compressed.
//!
//! Queues play no part. Graphics and compute rings both read and write through keys, and the
//! transfer family leaves to a compute ring what SDMA does not do through them.

use std::sync::Arc;

use ash::vk::{self, ImageCreateFlags as Flags, ImageLayout, ImageUsageFlags as Usage};
use scoria_gpu::{Form, Keys, Metadata, Plane, Texel};
use scoria_host::settings::DebugFlags;
use scoria_runtime::rendering::Attachment;
use scoria_runtime::{In, Reply};
use scoria_surface::Dimension;

use super::AttachmentView;
use crate::device::Device;
use crate::format::{ImageFormat, texel_of};

/// An image with no more samples in a layer gains less than it costs to set its keys up.
const SMALL_COLOR: u32 = 512 * 512;
const SMALL_DEPTH: u32 = 256 * 256;

/// What decides the form that an image has in each layout.
#[derive(Clone, Copy, Debug, Default)]
pub struct Compression {
    /// A shader may read what the same rendering draws. Keys and tiles would not change together.
    may_loop: bool,
    /// In the `GENERAL` layout, it does so only in the renderings that declare it.
    loops_are_declared: bool,
    /// Shaders may store to it, and cannot keep it compressed.
    has_plain_stores: bool,
    /// Shaders may read it, and cannot while it is compressed.
    has_plain_reads: bool,
}

/// The form that a rendering needs of an attachment. `GENERAL` is far more often a transfer's
/// layout than a loop's, so the rendering itself makes the image plain.
#[inline]
pub fn drawn_form(attachment: &Attachment<&Arc<AttachmentView>>) -> Form {
    let Attachment { view, layout, declares_loop, .. } = *attachment;
    let Compression { may_loop, loops_are_declared, .. } = view.compression;
    match layout == ImageLayout::GENERAL && may_loop && (declares_loop || !loops_are_declared) {
        true => Form::Plain,
        false => view.compression.form(layout),
    }
}

/// Whether an image of some kind has metadata if it is large enough, and nothing forbids that.
pub fn may_compress(format: ImageFormat, info: &vk::PhysicalDeviceImageFormatInfo2) -> bool {
    let is_drawn_to = match format {
        ImageFormat::Color(texel) => {
            info.usage.contains(Usage::COLOR_ATTACHMENT) && texel.format.info().block() == [1, 1]
        }
        ImageFormat::DepthStencil { depth, .. } => {
            info.usage.contains(Usage::DEPTH_STENCIL_ATTACHMENT) && depth.is_some()
        }
        ImageFormat::Planar(_) => false,
    };
    is_drawn_to && info.tiling == vk::ImageTiling::OPTIMAL && info.ty == vk::ImageType::TYPE_2D
}

/// Whether the application rules metadata out: by asking so, or by copying the image on the host.
pub fn forbids_compression(info: &In<impl vk::TaggedStructure>, usage: Usage) -> bool {
    let control = info.find::<vk::ImageCompressionControlEXT>();
    control.is_some_and(|it| it.flags == vk::ImageCompressionFlagsEXT::DISABLED)
        || usage.contains(Usage::HOST_TRANSFER_EXT)
}

/// The chip compresses without loss, and never at a fixed rate.
pub fn report_compression(reply: &mut Reply<impl vk::TaggedStructure>, is_compressed: bool) {
    use vk::ImageCompressionFlagsEXT as Kind;
    if let Some(out) = reply.find::<vk::ImageCompressionPropertiesEXT>() {
        out.image_compression_flags = if is_compressed { Kind::DEFAULT } else { Kind::DISABLED };
        out.image_compression_fixed_rate_flags = vk::ImageCompressionFixedRateFlagsEXT::NONE;
    }
}

impl Compression {
    pub fn form(self, layout: ImageLayout) -> Form {
        let is_plain = match layout {
            ImageLayout::UNDEFINED | ImageLayout::PREINITIALIZED => return Form::Undefined,
            scoria_runtime::newer::IMAGE_LAYOUT_ZERO_INITIALIZED_EXT => return Form::Zeroed,
            ImageLayout::COLOR_ATTACHMENT_OPTIMAL
            | ImageLayout::ATTACHMENT_OPTIMAL
            | ImageLayout::TRANSFER_SRC_OPTIMAL
            | ImageLayout::TRANSFER_DST_OPTIMAL => false,
            _ if self.has_plain_reads => true,
            ImageLayout::GENERAL => self.has_plain_stores,
            ImageLayout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT
            | ImageLayout::RENDERING_LOCAL_READ_KHR => self.may_loop,
            _ => false,
        };
        if is_plain { Form::Plain } else { Form::Compressed }
    }

    /// Gives the planes metadata if that pays, and returns the alignment that it needs too. `views`
    /// lists the formats that a mutable image's views may have, or is empty.
    pub(super) fn attach(
        device: &Device,
        info: &vk::ImageCreateInfo,
        format: ImageFormat,
        views: &[vk::Format],
        planes: &mut [Plane],
    ) -> Option<(Compression, u64)> {
        let gpu = &device.gpu;
        let (image, usage) = (*planes[0].layout.description(), info.usage);
        let is_stored_to = usage.contains(Usage::STORAGE);
        let (keys, small) = match format {
            ImageFormat::Color(texel) if usage.contains(Usage::COLOR_ATTACHMENT) => {
                let views: Option<Vec<_>> = match info.flags.contains(Flags::MUTABLE_FORMAT) {
                    true if views.is_empty() => None,
                    true => views.iter().map(|&view| texel_of(view)).collect(),
                    false => Some(vec![texel]),
                };
                // An atomic operation cannot work on a compressed tile.
                let is_atomic =
                    |view: &Texel| view.format.info().bits[0] >= 32 && view.bytes() <= 8;
                let may_be_atomic = views.as_ref().is_none_or(|views| views.iter().any(is_atomic));
                // A plane of a Y'CbCr image has no metadata, and must mean the same as its alias.
                let may_be_plane =
                    info.flags.contains(Flags::ALIAS) && texel.format.info().channels() <= 2;
                if is_stored_to && may_be_atomic || may_be_plane {
                    return None;
                }
                (Keys::of_color(gpu.card, texel, views.as_deref())?, SMALL_COLOR)
            }
            ImageFormat::DepthStencil { depth: Some(_), stencil }
                if usage.contains(Usage::DEPTH_STENCIL_ATTACHMENT) =>
            {
                let has_rates = gpu.has_rate_attachments
                    && gpu.card.generation().features().rate_image.is_none();
                (Keys::Depth { has_stencil: stencil.is_some(), has_rates }, SMALL_DEPTH)
            }
            _ => return None,
        };
        let is_small = image.extent[0] * image.extent[1] <= small / image.samples;
        if image.dimension != Dimension::D2
            // A compressed tile is a plane, which a texture unit takes to be sampled at the standard places.
            || info.flags.contains(Flags::SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_EXT)
            || usage.contains(Usage::FRAGMENT_SHADING_RATE_ATTACHMENT_KHR)
            || gpu.debug.contains(DebugFlags::NOCOMPRESS)
            || is_small && !gpu.debug.contains(DebugFlags::COMPRESS)
        {
            return None;
        }
        let alignment = Metadata::attach(gpu.card, planes, keys)?;
        let is_read = usage.intersects(Usage::SAMPLED | Usage::INPUT_ATTACHMENT | Usage::STORAGE);
        let is_depth = matches!(keys, Keys::Depth { .. });
        let compression = Compression {
            has_plain_reads: is_read && planes[0].metadata?.has_fmask(),
            may_loop: usage
                .intersects(Usage::INPUT_ATTACHMENT | Usage::ATTACHMENT_FEEDBACK_LOOP_EXT),
            loops_are_declared: device.drawing.declares_loops
                && !usage.contains(Usage::INPUT_ATTACHMENT),
            has_plain_stores: is_stored_to
                && (is_depth || gpu.card.chip.bugs().loads_need_no_write_compression),
        };
        Some((compression, alignment))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_plain_only_in_the_layouts_where_something_needs_that() {
        let none = Compression::default();
        let layouts = [
            ImageLayout::GENERAL,
            ImageLayout::TRANSFER_DST_OPTIMAL,
            ImageLayout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT,
            ImageLayout::RENDERING_LOCAL_READ_KHR,
            ImageLayout::ATTACHMENT_OPTIMAL,
            ImageLayout::READ_ONLY_OPTIMAL,
        ];
        for (compression, plain) in [
            (none, [0, 0, 0, 0, 0, 0]),
            (Compression { may_loop: true, ..none }, [0, 0, 1, 1, 0, 0]),
            (Compression { has_plain_reads: true, ..none }, [1, 0, 1, 1, 0, 1]),
            (Compression { has_plain_stores: true, ..none }, [1, 0, 0, 0, 0, 0]),
        ] {
            let expected = plain.map(|is_plain| [Form::Compressed, Form::Plain][is_plain]);
            assert_eq!(layouts.map(|layout| compression.form(layout)), expected, "{compression:?}");
            assert_eq!(compression.form(ImageLayout::UNDEFINED), Form::Undefined);
        }
    }
}
