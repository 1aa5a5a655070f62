//! From a description of an image to where its planes, levels and rows lie.

use ash::vk;
use scoria_gpu::{Plane, PlaneSize, Tiling};
use scoria_hw::chip::Generation;
use scoria_runtime::{In, newer};
use scoria_surface::{Description, Dimension, Layout, SwizzleMode, Usage, sparse_mode};

use super::host::HostAccess;
use super::modifier::{self, Modifier};
use super::{Compression, Image, forbids_compression};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::format::ImageFormat;
use crate::format::image_support::max_bytes;

/// The small and the large block of the modes that we choose.
const PACKED_ALIGNMENT: u32 = 4 << 10;
pub const ALIGNMENTS: u32 = PACKED_ALIGNMENT | 64 << 10;

const BAD_PLACE: vk::Result = vk::Result::ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT;

impl Image {
    pub fn new(device: &Device, info: &In<vk::ImageCreateInfo>) -> Result<Image> {
        let info = &info.narrowed();
        let usage = info.usage | info.stencil_usage();
        let mut image = Image::with_tiling(device, info, usage)?;
        if usage.contains(vk::ImageUsageFlags::HOST_TRANSFER_EXT) {
            image.host = Some(HostAccess::new(device.gpu.card.swizzling()));
            image.is_opaque = false;
        }
        Ok(image)
    }

    fn with_tiling(
        device: &Device,
        info: &In<vk::ImageCreateInfo>,
        usage: vk::ImageUsageFlags,
    ) -> Result<Image> {
        let generation = device.gpu.card.generation();
        if let Some(presentable) = crate::present::aliased_image(info) {
            return Ok(presentable.clone());
        }
        if info.tiling != vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT {
            let is_packed = info
                .find::<newer::ImageAlignmentControlCreateInfoMESA>()
                .is_some_and(|control| control.maximum_requested_alignment == PACKED_ALIGNMENT);
            let mut image = Image::with_layout(generation, info, None, &[], is_packed)?;
            let external = info.find::<vk::ExternalMemoryImageCreateInfo>();
            // The pages of a sparse image come and go, and may be another's too.
            if external.is_none_or(|external| external.handle_types.is_empty())
                && !info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING)
            {
                let views = info.find::<vk::ImageFormatListCreateInfo>();
                image.make_private(
                    device,
                    &info.usage(usage),
                    views.map_or(&[], |list| list.formats()),
                    !forbids_compression(info, usage),
                );
            }
            return Ok(image);
        }
        let (modifier, places) =
            modifier::choose(device.physical.info.card, info).ok_or(BAD_PLACE)?;
        Image::with_layout(generation, info, Some(modifier), places, false)
    }

    /// Lets an image that no other driver will see have metadata and a pipe XOR. `views` is as in a `VkImageFormatListCreateInfo`.
    pub fn make_private(
        &mut self,
        device: &Device,
        info: &vk::ImageCreateInfo,
        views: &[vk::Format],
        may_compress: bool,
    ) {
        // Such an image may alias a plane of another, which has no pipe XOR.
        let may_alias = info.flags.contains(vk::ImageCreateFlags::ALIAS);
        self.is_opaque = info.tiling == vk::ImageTiling::OPTIMAL && !may_alias;
        // A pipe XOR comes from the address of the memory, which a replay does not repeat.
        let is_captured =
            info.flags.contains(vk::ImageCreateFlags::DESCRIPTOR_BUFFER_CAPTURE_REPLAY_EXT);
        if matches!(self.format, ImageFormat::Color(_)) && !may_alias && !is_captured {
            self.swizzling = Some(device.gpu.card.swizzling());
        }
        if may_compress
            && let Some(attached) =
                Compression::attach(device, info, self.format, views, &mut self.planes)
        {
            (self.compression, self.metadata_alignment) = attached;
        }
    }

    /// `places` has the offset and row pitch of each plane, or is empty to leave them to us.
    /// `is_packed` asks for `PACKED_ALIGNMENT`. Attachments ignore that, since their metadata needs large blocks.
    pub fn with_layout(
        generation: Generation,
        info: &vk::ImageCreateInfo,
        modifier: Option<Modifier>,
        places: &[vk::SubresourceLayout],
        is_packed: bool,
    ) -> Result<Image> {
        let format = ImageFormat::of(info.format).ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)?;
        let (texels, subsampling) = match format {
            ImageFormat::Color(texel) => (vec![texel], [1, 1]),
            ImageFormat::DepthStencil { depth, stencil } => {
                (depth.into_iter().chain(stencil).collect(), [1, 1])
            }
            ImageFormat::Planar(planar) => (planar.planes.to_vec(), planar.subsampling),
        };
        let usage = match format {
            ImageFormat::DepthStencil { .. } => Usage::DepthStencil,
            _ if info.usage.contains(vk::ImageUsageFlags::COLOR_ATTACHMENT) => Usage::ColorTarget,
            _ if is_packed => Usage::PackedTexture,
            _ => Usage::Texture,
        };
        let dimension = match info.image_type {
            vk::ImageType::TYPE_1D => Dimension::D1,
            vk::ImageType::TYPE_3D => Dimension::D3,
            _ => Dimension::D2,
        };
        let tiling = match modifier {
            Some(modifier) => Tiling::Given(modifier.mode),
            None if info.flags.contains(vk::ImageCreateFlags::SPARSE_RESIDENCY) => {
                Tiling::Given(sparse_mode(dimension))
            }
            None if info.tiling == vk::ImageTiling::OPTIMAL => {
                let has_rates =
                    info.usage.contains(vk::ImageUsageFlags::FRAGMENT_SHADING_RATE_ATTACHMENT_KHR);
                let mode = generation
                    .features()
                    .rate_image
                    .filter(|_| has_rates && dimension == Dimension::D2);
                mode.map_or(Tiling::Best(usage), Tiling::Given)
            }
            None => Tiling::Given(SwizzleMode::Linear),
        };
        let (mut planes, mut end) = (Vec::new(), 0u64);
        for texel in texels {
            let [x, y] = if planes.is_empty() { [1, 1] } else { subsampling };
            let vk::Extent3D { width, height, depth } = info.extent;
            let extent = [width.div_ceil(x), height.div_ceil(y), depth];
            let size = PlaneSize {
                dimension,
                extent,
                layers: info.array_layers,
                levels: info.mip_levels,
                samples: info.samples.as_raw(),
            };
            let mut layout = Plane::new(generation, texel, size, tiling)
                .ok_or_else(|| Error::too_large("an image"))?
                .layout;
            let mut offset = end.next_multiple_of(layout.alignment());
            if let Some(place) = places.get(planes.len()) {
                (layout, offset) = (fit_to(&layout, place).ok_or(BAD_PLACE)?, place.offset);
            }
            if offset.saturating_add(layout.size()) > max_bytes(info.flags) {
                return Err(Error::too_large("an image"));
            }
            if !info.flags.contains(vk::ImageCreateFlags::DISJOINT) {
                end = offset + layout.size();
            }
            planes.push(Plane {
                generation,
                layout,
                texel,
                extent,
                offset,
                address: 0,
                metadata: None,
            });
        }
        Ok(Image {
            format,
            flags: info.flags,
            addresses: None,
            planes,
            modifier,
            compression: Compression::default(),
            is_opaque: false,
            metadata_alignment: 1,
            swizzling: None,
            host: None,
        })
    }
}

/// The layout with the row pitch of `place`, if the hardware can have a plane there.
fn fit_to(layout: &Layout, place: &vk::SubresourceLayout) -> Option<Layout> {
    let description = *layout.description();
    let pitch = u32::try_from(place.row_pitch / u64::from(description.element_bytes)).ok()?;
    let pitch = (place.row_pitch != row_pitch(layout, 0)).then_some(pitch);
    Layout::new(&Description { pitch, ..description }).ok().filter(|layout| {
        row_pitch(layout, 0) == place.row_pitch && place.offset.is_multiple_of(layout.alignment())
    })
}

/// The bytes in a padded row of elements, which is how DRM measures swizzled images too.
fn row_pitch(layout: &Layout, level: u32) -> u64 {
    let [_, rows, slices] = layout.block_extent();
    layout.levels()[level as usize].row_pitch / u64::from(rows * slices)
}

pub fn subresource_layout(
    image: &Image,
    subresource: &vk::ImageSubresource,
) -> vk::SubresourceLayout {
    let plane = &image.planes_of(subresource.aspect_mask)[0];
    let level = plane.layout.levels()[subresource.mip_level as usize];
    let slab_pitch = plane.layout.slab_pitch();
    let later_slices = plane.level_extent(subresource.mip_level)[2] - 1;
    vk::SubresourceLayout {
        offset: plane.offset + level.offset + u64::from(subresource.array_layer) * slab_pitch,
        size: level.size + u64::from(later_slices) * slab_pitch,
        row_pitch: row_pitch(&plane.layout, subresource.mip_level),
        array_pitch: slab_pitch,
        depth_pitch: slab_pitch,
    }
}
