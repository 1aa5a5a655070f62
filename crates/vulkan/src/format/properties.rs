//! What can be done with each format, and with images of it.

use ash::vk::{
    self, FormatFeatureFlags2 as Features, ImageCreateFlags as Flags, ImageUsageFlags as Usage,
};
use scoria_hw::chip::Card;
use scoria_hw::format::{Format, NumberType};
use scoria_runtime::{Capacity, Enumeration, In, Out, Reply, entry_points};

use super::{ImageFormat, Texel, vertex};
use crate::image::modifier::modifiers;
use crate::physical_device::PhysicalDevice;
use crate::physical_device::properties::{MAX_ALLOCATION_BYTES, MAX_IMAGE_EXTENT, MAX_LAYERS};

type Properties = vk::FormatProperties3<'static>;

fn when(condition: bool, features: Features) -> Features {
    if condition { features } else { Features::empty() }
}

fn readable(is_filterable: bool) -> Features {
    Features::TRANSFER_SRC
        | Features::TRANSFER_DST
        | Features::SAMPLED_IMAGE
        | when(is_filterable, Features::SAMPLED_IMAGE_FILTER_LINEAR)
}

fn storable(kind: Features) -> Features {
    kind | Features::STORAGE_READ_WITHOUT_FORMAT | Features::STORAGE_WRITE_WITHOUT_FORMAT
}

fn color_properties(texel: Texel) -> Properties {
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
    let has_atomics = matches!(texel.format, Format::F32_UINT | Format::F32_SINT);
    let image = readable(!is_integer)
        | when(is_swizzled, Features::BLIT_SRC | Features::SAMPLED_IMAGE_FILTER_MINMAX)
        | when(is_writable, Features::COLOR_ATTACHMENT | Features::BLIT_DST)
        | when(
            is_writable && !is_integer && texel.format != Format::F5_9_9_9_FLOAT,
            Features::COLOR_ATTACHMENT_BLEND,
        )
        | when(is_writable && info.number != NumberType::Srgb, storable(Features::STORAGE_IMAGE))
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

fn format_properties(format: vk::Format) -> Properties {
    let none = Properties::default();
    let mut properties = match ImageFormat::of(format) {
        None => none,
        Some(ImageFormat::Color(texel)) => color_properties(texel),
        Some(ImageFormat::DepthStencil { depth, .. }) => none.optimal_tiling_features(
            readable(depth.is_some())
                | when(
                    depth.is_some(),
                    Features::SAMPLED_IMAGE_DEPTH_COMPARISON
                        | Features::SAMPLED_IMAGE_FILTER_MINMAX,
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
    properties.buffer_features |= when(vertex(format).is_some(), Features::VERTEX_BUFFER);
    properties
}

fn tiling_features(format: vk::Format, tiling: vk::ImageTiling) -> Features {
    match tiling {
        vk::ImageTiling::LINEAR => format_properties(format).linear_tiling_features,
        vk::ImageTiling::OPTIMAL => format_properties(format).optimal_tiling_features,
        vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT => {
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
        (Usage::SAMPLED, Features::SAMPLED_IMAGE),
        (Usage::STORAGE, Features::STORAGE_IMAGE),
        (Usage::COLOR_ATTACHMENT, Features::COLOR_ATTACHMENT),
        (Usage::DEPTH_STENCIL_ATTACHMENT, Features::DEPTH_STENCIL_ATTACHMENT),
        (Usage::INPUT_ATTACHMENT, attachment),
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

fn image_properties(
    info: &vk::PhysicalDeviceImageFormatInfo2,
) -> Option<vk::ImageFormatProperties> {
    let format = ImageFormat::of(info.format)?;
    let features = tiling_features(info.format, info.tiling);
    let sparse = Flags::SPARSE_BINDING | Flags::SPARSE_RESIDENCY | Flags::SPARSE_ALIASED;
    let mut refused = sparse | Flags::PROTECTED;
    if info.ty == vk::ImageType::TYPE_3D {
        // The blocks of a level can be viewed as texels only a slice at a time.
        refused |= Flags::BLOCK_TEXEL_VIEW_COMPATIBLE;
    }
    if features.is_empty()
        || info.flags.intersects(refused)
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
        && !info.flags.contains(Flags::CUBE_COMPATIBLE)
        && allows(features, Usage::INPUT_ATTACHMENT);
    Some(vk::ImageFormatProperties {
        max_extent: vk::Extent3D { width, height, depth },
        max_mip_levels: if is_single { 1 } else { width.ilog2() + 1 },
        max_array_layers: if is_single { 1 } else { layers },
        sample_counts: vk::SampleCountFlags::from_raw(if has_samples { 1 | 2 | 4 | 8 } else { 1 }),
        max_resource_size: MAX_ALLOCATION_BYTES,
    })
}

/// The device's properties that concern sampling and resolving.
pub fn report_limits(out: &mut Reply<vk::PhysicalDeviceProperties2>) {
    if let Some(minmax) = out.find::<vk::PhysicalDeviceSamplerFilterMinmaxProperties>() {
        minmax.filter_minmax_single_component_formats = vk::TRUE;
        minmax.filter_minmax_image_component_mapping = vk::TRUE;
    }
    if let Some(border) = out.find::<vk::PhysicalDeviceCustomBorderColorPropertiesEXT>() {
        border.max_custom_border_color_samplers = scoria_cmd::MAX_BORDER_COLORS;
    }
    if let Some(resolve) = out.find::<vk::PhysicalDeviceDepthStencilResolveProperties>() {
        use vk::ResolveModeFlags as Mode;
        resolve.supported_stencil_resolve_modes = Mode::SAMPLE_ZERO | Mode::MIN | Mode::MAX;
        resolve.supported_depth_resolve_modes =
            resolve.supported_stencil_resolve_modes | Mode::AVERAGE;
        (resolve.independent_resolve_none, resolve.independent_resolve) = (vk::TRUE, vk::TRUE);
    }
    if let Some(texels) = out.find::<vk::PhysicalDeviceTexelBufferAlignmentProperties>() {
        texels.storage_texel_buffer_offset_alignment_bytes = 4;
        texels.uniform_texel_buffer_offset_alignment_bytes = 4;
        texels.storage_texel_buffer_offset_single_texel_alignment = vk::TRUE;
        texels.uniform_texel_buffer_offset_single_texel_alignment = vk::TRUE;
    }
}

fn status(properties: Option<vk::ImageFormatProperties>) -> vk::Result {
    properties.map_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED, |_| vk::Result::SUCCESS)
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

fn plane_count(format: vk::Format) -> u32 {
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
    let stencil = info.find::<vk::ImageStencilUsageCreateInfo>();
    let usage = info.usage | stencil.map_or(Usage::empty(), |stencil| stencil.stencil_usage);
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
        }
        None => Some(Default::default()),
    };
    let properties = image_properties(&info.usage(usage))
        .filter(|_| sharing.is_some() && (!has_modifier || info.find().is_some_and(is_known)));
    reply.image_format_properties = properties.unwrap_or_default();
    if let Some(external) = reply.find::<vk::ExternalImageFormatProperties>() {
        external.external_memory_properties = sharing.unwrap_or_default();
    }
    if let Some(ycbcr) = reply.find::<vk::SamplerYcbcrConversionImageFormatProperties>() {
        ycbcr.combined_image_sampler_descriptor_count = plane_count(info.format);
    }
    status(properties)
}

/// No image can be sparse.
#[expect(clippy::too_many_arguments, reason = "the command's own parameters")]
fn get_sparse_format(
    _: &PhysicalDevice,
    _: vk::Format,
    _: vk::ImageType,
    _: vk::SampleCountFlags,
    _: Usage,
    _: vk::ImageTiling,
    _: Capacity,
    out: Enumeration<vk::SparseImageFormatProperties>,
) {
    let _ = out.fill([]);
}

fn get_sparse_format2(
    _: &PhysicalDevice,
    _: &In<vk::PhysicalDeviceSparseImageFormatInfo2>,
    _: Capacity,
    out: Enumeration<vk::SparseImageFormatProperties2>,
) {
    let _ = out.fill([]);
}

entry_points! {
    core(1, 0) {
        PFN_vkGetPhysicalDeviceFormatProperties => get_format,
        PFN_vkGetPhysicalDeviceImageFormatProperties => get_image_format,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties => get_sparse_format,
    }
    promoted(1, 1, "VK_KHR_get_physical_device_properties2") {
        PFN_vkGetPhysicalDeviceFormatProperties2 => get_format2,
        PFN_vkGetPhysicalDeviceImageFormatProperties2 => get_image_format2,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties2 => get_sparse_format2,
    }
}
