//! What can be done with each format.

use ash::vk::{self, FormatFeatureFlags2 as Features};
use scoria_gpu::Texel;
use scoria_hw::chip::Card;
use scoria_hw::format::{Format, NumberType};
use scoria_runtime::{Enumeration, Out, Reply, entry_points, newer};

use super::{ImageFormat, is_wide, vertex};
use crate::image::modifier::modifiers;
use crate::physical_device::PhysicalDevice;
use crate::rays::build::vertex_format;

type Properties = vk::FormatProperties3<'static>;

const COPIED_TO: Features = Features::from_raw(
    Features::TRANSFER_DST.as_raw()
        | Features::HOST_IMAGE_TRANSFER_EXT.as_raw()
        | newer::FORMAT_FEATURE_2_COPY_IMAGE_INDIRECT_DST_BIT_KHR.as_raw(),
);

pub(super) fn when(condition: bool, features: Features) -> Features {
    if condition { features } else { Features::empty() }
}

fn readable(is_filterable: bool) -> Features {
    Features::TRANSFER_SRC
        | COPIED_TO
        | Features::SAMPLED_IMAGE
        | when(is_filterable, Features::SAMPLED_IMAGE_FILTER_LINEAR)
}

fn storable(kind: Features) -> Features {
    kind | Features::STORAGE_READ_WITHOUT_FORMAT | Features::STORAGE_WRITE_WITHOUT_FORMAT
}

pub(super) fn color_properties(texel: Texel) -> Properties {
    let info = texel.format.info();
    // Only vertex fetch converts scaled formats, and no driver samples two signed bits of alpha.
    let is_signed = matches!(info.number, NumberType::Snorm | NumberType::Sint);
    if matches!(info.number, NumberType::Uscaled | NumberType::Sscaled)
        || is_signed && info.bits[3] == 2
    {
        return Properties::default();
    }
    let is_integer = info.number.is_integer();
    let (is_compressed, is_swizzled) = (info.block() != [1, 1], info.bytes.is_power_of_two());
    let is_writable = texel.swap().is_some();
    let has_atomics =
        matches!(texel.format, Format::F32_UINT | Format::F32_SINT | Format::F32_FLOAT);
    let image = readable(!is_integer)
        | when(is_swizzled, Features::BLIT_SRC | Features::SAMPLED_IMAGE_FILTER_MINMAX)
        | when(is_writable, Features::COLOR_ATTACHMENT | Features::BLIT_DST)
        | when(
            is_writable && !is_integer && texel.format != Format::F5_9_9_9_FLOAT,
            Features::COLOR_ATTACHMENT_BLEND,
        )
        | when(is_writable && info.number != NumberType::Srgb, storable(Features::STORAGE_IMAGE))
        | when(texel.format == Format::F8_UINT, Features::FRAGMENT_SHADING_RATE_ATTACHMENT_KHR)
        | when(has_atomics, Features::STORAGE_IMAGE_ATOMIC);
    let buffer = Features::UNIFORM_TEXEL_BUFFER
        | storable(Features::STORAGE_TEXEL_BUFFER)
        | when(has_atomics, Features::STORAGE_TEXEL_BUFFER_ATOMIC);
    Properties {
        linear_tiling_features: when(!is_compressed, image),
        optimal_tiling_features: when(is_swizzled, image),
        buffer_features: when(texel.format.fits_buffers(), buffer),
        ..Properties::default()
    }
}

pub(super) fn format_properties(format: vk::Format) -> Properties {
    let none = Properties::default();
    let mut properties = match ImageFormat::of(format) {
        None => none,
        Some(_) if is_wide(format) => {
            let image = storable(Features::STORAGE_IMAGE | Features::STORAGE_IMAGE_ATOMIC)
                | Features::TRANSFER_SRC
                | COPIED_TO;
            let buffer = Features::STORAGE_TEXEL_BUFFER | Features::STORAGE_TEXEL_BUFFER_ATOMIC;
            none.linear_tiling_features(image)
                .optimal_tiling_features(image)
                .buffer_features(storable(buffer))
        }
        Some(ImageFormat::Color(texel)) => color_properties(texel),
        Some(ImageFormat::DepthStencil { depth, stencil }) => none.optimal_tiling_features(
            readable(depth.is_some())
                | when(
                    depth.is_some(),
                    Features::SAMPLED_IMAGE_DEPTH_COMPARISON
                        | Features::SAMPLED_IMAGE_FILTER_MINMAX
                        | newer::FORMAT_FEATURE_2_DEPTH_COPY_ON_COMPUTE_QUEUE_BIT_KHR
                        | newer::FORMAT_FEATURE_2_DEPTH_COPY_ON_TRANSFER_QUEUE_BIT_KHR,
                )
                | when(
                    stencil.is_some(),
                    newer::FORMAT_FEATURE_2_STENCIL_COPY_ON_COMPUTE_QUEUE_BIT_KHR
                        | newer::FORMAT_FEATURE_2_STENCIL_COPY_ON_TRANSFER_QUEUE_BIT_KHR,
                )
                | Features::DEPTH_STENCIL_ATTACHMENT
                | Features::BLIT_SRC
                | Features::BLIT_DST,
        ),
        Some(ImageFormat::Planar(_)) => {
            let features = readable(true)
                | Features::DISJOINT
                | Features::MIDPOINT_CHROMA_SAMPLES
                | Features::COSITED_CHROMA_SAMPLES
                | Features::SAMPLED_IMAGE_YCBCR_CONVERSION_LINEAR_FILTER;
            none.linear_tiling_features(features).optimal_tiling_features(features)
        }
    };
    properties.buffer_features |= when(vertex(format).is_some(), Features::VERTEX_BUFFER)
        | when(vertex_format(format).is_some(), Features::ACCELERATION_STRUCTURE_VERTEX_BUFFER_KHR);
    properties
}

/// The old flags are the low 31 bits of the new.
fn narrow(properties: Properties) -> vk::FormatProperties {
    let low = |wide: Features| vk::FormatFeatureFlags::from_raw(wide.as_raw() as u32 & !(1 << 31));
    vk::FormatProperties {
        linear_tiling_features: low(properties.linear_tiling_features),
        optimal_tiling_features: low(properties.optimal_tiling_features),
        buffer_features: low(properties.buffer_features),
    }
}

fn get_format(_: &PhysicalDevice, format: vk::Format, out: Out<vk::FormatProperties>) {
    out.write(narrow(format_properties(format)));
}

pub(super) fn plane_count(format: vk::Format) -> u32 {
    match ImageFormat::of(format) {
        Some(ImageFormat::Planar(planar)) => planar.planes.len() as u32,
        _ => 1,
    }
}

fn report_modifiers(card: Card, format: vk::Format, reply: &mut Reply<vk::FormatProperties2>) {
    let (properties, planes) = (format_properties(format), plane_count(format));
    let features = properties.optimal_tiling_features;
    let offered = || modifiers(card, format).into_iter().filter(|_| !features.is_empty());
    if let Some(list) = reply.find::<vk::DrmFormatModifierPropertiesListEXT>() {
        let count = &mut list.drm_format_modifier_count;
        // SAFETY: valid usage makes the array null, or as long as the count.
        let out = unsafe { Enumeration::new(count, list.p_drm_format_modifier_properties) };
        let _ = out.fill(offered().map(|modifier| vk::DrmFormatModifierPropertiesEXT {
            drm_format_modifier: modifier.code,
            drm_format_modifier_plane_count: planes,
            drm_format_modifier_tiling_features: narrow(properties).optimal_tiling_features,
        }));
    }
    if let Some(list) = reply.find::<vk::DrmFormatModifierPropertiesList2EXT>() {
        let count = &mut list.drm_format_modifier_count;
        // SAFETY: as above.
        let out = unsafe { Enumeration::new(count, list.p_drm_format_modifier_properties) };
        let _ = out.fill(offered().map(|modifier| vk::DrmFormatModifierProperties2EXT {
            drm_format_modifier: modifier.code,
            drm_format_modifier_plane_count: planes,
            drm_format_modifier_tiling_features: features,
        }));
    }
}

fn get_format2(
    device: &PhysicalDevice,
    format: vk::Format,
    reply: &mut Reply<vk::FormatProperties2>,
) {
    report_modifiers(device.info.card, format, reply);
    let properties = format_properties(format);
    reply.format_properties = narrow(properties);
    if let Some(wide) = reply.find::<vk::FormatProperties3>() {
        *wide = vk::FormatProperties3 { p_next: wide.p_next, ..properties };
    }
    // None of these flags is defined yet.
    if let Some(more) = reply.find::<newer::FormatProperties4KHR>() {
        (more.linear_tiling_features, more.optimal_tiling_features, more.buffer_features) =
            Default::default();
    }
}

entry_points! {
    core(1, 0) {
        PFN_vkGetPhysicalDeviceFormatProperties => get_format,
    }
    promoted(1, 1, "VK_KHR_get_physical_device_properties2") {
        PFN_vkGetPhysicalDeviceFormatProperties2 => get_format2,
    }
}
