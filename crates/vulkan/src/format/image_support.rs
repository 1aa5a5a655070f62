//! Which images can be made of a format, and how large.

use ash::vk::{
    self, FormatFeatureFlags2 as Features, ImageCreateFlags as Flags, ImageUsageFlags as Usage,
};
use scoria_gpu::Texel;
use scoria_pipeline::Ability;
use scoria_runtime::{In, Out, Reply, entry_points};

use super::ImageFormat;
use super::properties::{color_properties, format_properties, plane_count, when};
use crate::image::modifier::modifiers;
use crate::image::{forbids_compression, may_compress, report_compression};
use crate::physical_device::PhysicalDevice;
use crate::physical_device::limits::{MAX_ALLOCATION_BYTES, MAX_IMAGE_EXTENT, MAX_LAYERS};

fn tiling_features(format: vk::Format, tiling: vk::ImageTiling) -> Features {
    match tiling {
        vk::ImageTiling::LINEAR => format_properties(format).linear_tiling_features,
        vk::ImageTiling::OPTIMAL | vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT => {
            format_properties(format).optimal_tiling_features
        }
        _ => Features::empty(),
    }
}

fn allows(features: Features, usage: Usage) -> bool {
    let attachment = Features::COLOR_ATTACHMENT | Features::DEPTH_STENCIL_ATTACHMENT;
    let needs = [
        (Usage::TRANSFER_SRC, Features::TRANSFER_SRC),
        (Usage::TRANSFER_DST, Features::TRANSFER_DST),
        (Usage::HOST_TRANSFER_EXT, Features::HOST_IMAGE_TRANSFER_EXT),
        (Usage::SAMPLED, Features::SAMPLED_IMAGE),
        (Usage::STORAGE, Features::STORAGE_IMAGE),
        (Usage::COLOR_ATTACHMENT, Features::COLOR_ATTACHMENT),
        (Usage::DEPTH_STENCIL_ATTACHMENT, Features::DEPTH_STENCIL_ATTACHMENT),
        (Usage::INPUT_ATTACHMENT, attachment),
        (
            Usage::FRAGMENT_SHADING_RATE_ATTACHMENT_KHR,
            Features::FRAGMENT_SHADING_RATE_ATTACHMENT_KHR,
        ),
    ];
    needs.iter().all(|&(used, needed)| !usage.contains(used) || features.intersects(needed))
}

/// The features that views of an image may have between them.
fn view_features(format: ImageFormat, info: &vk::PhysicalDeviceImageFormatInfo2) -> Features {
    let of_size = |texel: Texel| {
        let has_views = texel.format.info().block() == [1, 1]
            || info.flags.contains(Flags::BLOCK_TEXEL_VIEW_COMPATIBLE);
        let features = color_properties(Texel::bits(texel.bytes())).linear_tiling_features;
        when(has_views, features)
    };
    match format {
        _ if !info.flags.contains(Flags::EXTENDED_USAGE) => Features::empty(),
        ImageFormat::Color(texel) => of_size(texel),
        ImageFormat::Planar(planar) => of_size(planar.planes[0]),
        ImageFormat::DepthStencil { .. } => Features::empty(),
    }
}

/// Only an image that may be partly resident can be larger than an allocation.
pub fn max_bytes(flags: Flags) -> u64 {
    if flags.contains(Flags::SPARSE_RESIDENCY) { 1 << 40 } else { MAX_ALLOCATION_BYTES }
}

/// The flags that an image of some kind cannot have.
fn refused_flags(format: ImageFormat, info: &vk::PhysicalDeviceImageFormatInfo2) -> Flags {
    let mut refused = Flags::PROTECTED;
    if info.ty == vk::ImageType::TYPE_3D {
        // The blocks of a level can be viewed as texels only a slice at a time.
        refused |= Flags::BLOCK_TEXEL_VIEW_COMPATIBLE;
    }
    // The host finds an image through the one allocation that it is bound to.
    let is_host_copied = info.usage.contains(Usage::HOST_TRANSFER_EXT);
    if matches!(format, ImageFormat::Planar(_))
        || info.tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT
        || is_host_copied
    {
        refused |= Flags::SPARSE_BINDING | Flags::SPARSE_ALIASED;
    }
    // The depth block has no swizzle whose blocks stand alone.
    let has_blocks = matches!(format, ImageFormat::Color(_))
        && info.tiling == vk::ImageTiling::OPTIMAL
        && !is_host_copied
        && info.ty != vk::ImageType::TYPE_1D;
    if has_blocks { refused } else { refused | Flags::SPARSE_RESIDENCY }
}

pub fn image_properties(
    info: &vk::PhysicalDeviceImageFormatInfo2,
) -> Option<vk::ImageFormatProperties> {
    let format = ImageFormat::of(info.format)?;
    let features = tiling_features(info.format, info.tiling);
    if features.is_empty()
        || info.flags.intersects(refused_flags(format, info))
        || !allows(features | view_features(format, info), info.usage)
    {
        return None;
    }
    let ([width, height, depth], layers) = match (info.ty, format) {
        (vk::ImageType::TYPE_2D, _) => ([MAX_IMAGE_EXTENT, MAX_IMAGE_EXTENT, 1], MAX_LAYERS),
        (vk::ImageType::TYPE_3D, ImageFormat::Color(_)) => ([MAX_LAYERS; 3], 1),
        (vk::ImageType::TYPE_1D, ImageFormat::Color(_) | ImageFormat::DepthStencil { .. }) => {
            ([MAX_IMAGE_EXTENT, 1, 1], MAX_LAYERS)
        }
        _ => return None,
    };
    let has_modifier = info.tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT;
    if has_modifier
        && (info.ty != vk::ImageType::TYPE_2D || info.flags.contains(Flags::CUBE_COMPATIBLE))
    {
        return None;
    }
    let is_single = has_modifier || matches!(format, ImageFormat::Planar(_));
    let has_samples = info.ty == vk::ImageType::TYPE_2D
        && info.tiling == vk::ImageTiling::OPTIMAL
        && !info.flags.intersects(Flags::CUBE_COMPATIBLE | Flags::SPARSE_RESIDENCY)
        && !info.usage.contains(Usage::FRAGMENT_SHADING_RATE_ATTACHMENT_KHR)
        && allows(features, Usage::INPUT_ATTACHMENT);
    Some(vk::ImageFormatProperties {
        max_extent: vk::Extent3D { width, height, depth },
        max_mip_levels: if is_single { 1 } else { width.ilog2() + 1 },
        max_array_layers: if has_modifier { 1 } else { layers },
        sample_counts: vk::SampleCountFlags::from_raw(if has_samples { 1 | 2 | 4 | 8 } else { 1 }),
        max_resource_size: max_bytes(info.flags),
    })
}

fn status(properties: Option<vk::ImageFormatProperties>) -> vk::Result {
    properties.map_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED, |_| vk::Result::SUCCESS)
}

fn get_image_format(
    _: &PhysicalDevice,
    format: vk::Format,
    ty: vk::ImageType,
    tiling: vk::ImageTiling,
    usage: Usage,
    flags: Flags,
    out: Out<vk::ImageFormatProperties>,
) -> vk::Result {
    let info = vk::PhysicalDeviceImageFormatInfo2 {
        format,
        ty,
        tiling,
        usage,
        flags,
        ..Default::default()
    };
    let properties = image_properties(&info);
    out.write(properties.unwrap_or_default());
    status(properties)
}

fn get_image_format2(
    device: &PhysicalDevice,
    info: &In<vk::PhysicalDeviceImageFormatInfo2>,
    reply: &mut Reply<vk::ImageFormatProperties2>,
) -> vk::Result {
    let info = &info.narrowed();
    let usage = info.usage | info.stencil_usage();
    let has_modifier = info.tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT;
    let is_known = |asked: &In<vk::PhysicalDeviceImageDrmFormatModifierInfoEXT>| {
        let offered = modifiers(device.info.card, info.format);
        offered.iter().any(|modifier| modifier.code == asked.drm_format_modifier)
    };
    let external = info.find::<vk::PhysicalDeviceExternalImageFormatInfo>();
    let sharing = match external.filter(|external| !external.handle_type.is_empty()) {
        Some(external) => {
            let has_public_layout = info.tiling != vk::ImageTiling::OPTIMAL;
            crate::external::memory_properties(external.handle_type, has_public_layout)
                .filter(|_| !info.flags.contains(Flags::SPARSE_BINDING))
        }
        None => Some(Default::default()),
    };
    let properties = image_properties(&info.usage(usage))
        .filter(|_| sharing.is_some() && (!has_modifier || info.find().is_some_and(is_known)));
    reply.image_format_properties = properties.unwrap_or_default();
    if let Some(external) = reply.find::<vk::ExternalImageFormatProperties>() {
        external.external_memory_properties = sharing.unwrap_or_default();
    }
    if let Some(gather) = reply.find::<vk::TextureLODGatherFormatPropertiesAMD>() {
        gather.supports_texture_gather_lod_bias_amd = device.can(Ability::GatherAtLevel).into();
    }
    let is_compressible =
        ImageFormat::of(info.format).is_some_and(|it| may_compress(it, &info.usage(usage)));
    report_compression(reply, is_compressible && !forbids_compression(info, usage));
    if let Some(host) = reply.find::<vk::HostImageCopyDevicePerformanceQueryEXT>() {
        // Only metadata is lost to copies by the host.
        let is_same = !is_compressible
            || forbids_compression(info, Usage::empty())
            || !usage.contains(Usage::HOST_TRANSFER_EXT);
        (host.optimal_device_access, host.identical_memory_layout) =
            (is_same.into(), is_same.into());
    }
    if let Some(ycbcr) = reply.find::<vk::SamplerYcbcrConversionImageFormatProperties>() {
        ycbcr.combined_image_sampler_descriptor_count = plane_count(info.format);
    }
    status(properties)
}

entry_points! {
    core(1, 0) {
        PFN_vkGetPhysicalDeviceImageFormatProperties => get_image_format,
    }
    promoted(1, 1, "VK_KHR_get_physical_device_properties2") {
        PFN_vkGetPhysicalDeviceImageFormatProperties2 => get_image_format2,
    }
}
