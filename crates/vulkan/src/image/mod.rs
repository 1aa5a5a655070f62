//! Images: their planes, and the memory that those need.
//!
//! No image has metadata, so its bytes are the same in every `VkImageLayout`.

pub mod modifier;
mod plane;
pub mod view;

use std::ops::Range;

use ash::vk::{self, ImageAspectFlags as Aspect};
use modifier::Modifier;
pub use plane::Plane;
use scoria_runtime::{
    Allocator, Capacity, Count, Enumeration, In, Object, Out, Ref, Reply, entry_points,
};
use scoria_surface::{Description, Dimension, Layout, SwizzleMode, Usage, choose_mode};
pub use view::ImageView;

use crate::device::{Device, destroy};
use crate::error::Result;
use crate::format::{ImageFormat, Texel};
use crate::memory::{DeviceMemory, report_requirements};
use crate::physical_device::properties::MAX_ALLOCATION_BYTES;

const BAD_PLACE: vk::Result = vk::Result::ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT;

pub struct Image {
    pub format: ImageFormat,
    /// Depth comes before stencil.
    pub planes: Vec<Plane>,
    /// Its DRM format modifier, if it has that tiling or is shared with a window's server.
    pub modifier: Option<Modifier>,
}

impl Object for Image {
    type Handle = vk::Image;
}

impl Image {
    pub fn new(device: &Device, info: &In<vk::ImageCreateInfo>) -> Result<Image> {
        if info.tiling != vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT {
            return Image::with_layout(info, crate::present::modifier_of_aliased_image(info), &[]);
        }
        let (modifier, places) =
            modifier::choose(device.physical.info.card, info).ok_or(BAD_PLACE)?;
        Image::with_layout(info, Some(modifier), places)
    }

    /// `places` has the offset and row pitch of each plane, or is empty to leave them to us.
    pub fn with_layout(
        info: &vk::ImageCreateInfo,
        modifier: Option<Modifier>,
        places: &[vk::SubresourceLayout],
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
            _ => Usage::Texture,
        };
        let (mut planes, mut end) = (Vec::new(), 0u64);
        for texel in texels {
            let [x, y] = if planes.is_empty() { [1, 1] } else { subsampling };
            let vk::Extent3D { width, height, depth } = info.extent;
            let extent = [width.div_ceil(x), height.div_ceil(y), depth];
            let mut layout = lay_out(info, texel, extent, usage, modifier)
                .ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
            let mut offset = end.next_multiple_of(layout.alignment());
            if let Some(place) = places.get(planes.len()) {
                (layout, offset) = (fit_to(&layout, place).ok_or(BAD_PLACE)?, place.offset);
            }
            if offset.saturating_add(layout.size()) > MAX_ALLOCATION_BYTES {
                return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into());
            }
            if !info.flags.contains(vk::ImageCreateFlags::DISJOINT) {
                end = offset + layout.size();
            }
            planes.push(Plane { layout, texel, extent, offset, address: 0 });
        }
        Ok(Image { format, planes, modifier })
    }

    pub fn bind(&mut self, address: u64) {
        self.planes.iter_mut().for_each(|plane| plane.address = address + plane.offset);
    }

    /// The indices of the planes that hold some aspects.
    fn plane_range(&self, aspects: Aspect) -> Range<usize> {
        let count = self.planes.len();
        match aspects {
            Aspect::DEPTH | Aspect::PLANE_0 | Aspect::MEMORY_PLANE_0_EXT => 0..1,
            Aspect::PLANE_1 | Aspect::MEMORY_PLANE_1_EXT => 1..2,
            Aspect::STENCIL | Aspect::PLANE_2 | Aspect::MEMORY_PLANE_2_EXT => count - 1..count,
            _ => 0..count,
        }
    }

    pub fn planes_of(&self, aspects: Aspect) -> &[Plane] {
        &self.planes[self.plane_range(aspects)]
    }

    /// The levels and the layers of a range. The layers of a 3D image are left as given.
    pub fn resolve_range(&self, range: &vk::ImageSubresourceRange) -> (Range<u32>, Range<u32>) {
        let image = self.planes[0].layout.description();
        let within = |first: u32, count: u32, end: u32| first..first.saturating_add(count).min(end);
        let slices = image.layers * self.planes[0].level_extent(range.base_mip_level)[2];
        (
            within(range.base_mip_level, range.level_count, image.levels),
            within(range.base_array_layer, range.layer_count, slices),
        )
    }

    /// Of the plane that `aspects` names in a disjoint image, or with `NONE` of the whole image.
    pub fn requirements(&self, device: &Device, aspects: Aspect) -> vk::MemoryRequirements {
        let planes = self.planes_of(aspects);
        let size = planes.iter().map(|plane| plane.offset + plane.layout.size()).fold(0, u64::max);
        let alignment = planes.iter().map(|plane| plane.layout.alignment()).fold(1, u64::max);
        device.physical.memory_requirements(size, alignment)
    }
}

fn lay_out(
    info: &vk::ImageCreateInfo,
    texel: Texel,
    extent: [u32; 3],
    usage: Usage,
    modifier: Option<Modifier>,
) -> Option<Layout> {
    let [block_width, block_height] = texel.format.info().block();
    let mut description = Description {
        mode: modifier.map_or(SwizzleMode::Linear, |modifier| modifier.mode),
        dimension: match info.image_type {
            vk::ImageType::TYPE_1D => Dimension::D1,
            vk::ImageType::TYPE_3D => Dimension::D3,
            _ => Dimension::D2,
        },
        element_bytes: texel.bytes(),
        extent: [extent[0].div_ceil(block_width), extent[1].div_ceil(block_height), extent[2]],
        layers: info.array_layers,
        levels: info.mip_levels,
        samples: info.samples.as_raw(),
        pitch: None,
    };
    if info.tiling == vk::ImageTiling::OPTIMAL && modifier.is_none() {
        description.mode = choose_mode(&description, usage);
    }
    Layout::new(&description).ok()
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

fn create(
    device: &Device,
    info: &In<vk::ImageCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Image>,
) -> Result {
    device.create(Image::new(device, info)?, allocator, out)
}

fn get_requirements(device: &Device, image: &Image, out: Out<vk::MemoryRequirements>) {
    out.write(image.requirements(device, Aspect::NONE));
}

fn get_requirements2(
    device: &Device,
    info: &In<vk::ImageMemoryRequirementsInfo2>,
    reply: &mut Reply<vk::MemoryRequirements2>,
) {
    let image: Ref<Image> = info.object(|info| &info.image);
    let plane = info.find::<vk::ImagePlaneMemoryRequirementsInfo>();
    report_requirements(
        image.requirements(device, plane.map_or(Aspect::NONE, |plane| plane.plane_aspect)),
        reply,
    );
}

/// An image that cannot be made needs more memory than there is.
fn get_planned_requirements(
    device: &Device,
    info: &In<vk::DeviceImageMemoryRequirements>,
    reply: &mut Reply<vk::MemoryRequirements2>,
) {
    let requirements = info.create_info().and_then(|create| {
        let is_disjoint = create.flags.contains(vk::ImageCreateFlags::DISJOINT);
        Some(
            Image::new(device, create)
                .ok()?
                .requirements(device, if is_disjoint { info.plane_aspect } else { Aspect::NONE }),
        )
    });
    report_requirements(
        requirements.unwrap_or_else(|| device.physical.memory_requirements(u64::MAX, 1)),
        reply,
    );
}

/// No image is sparse.
fn get_sparse_requirements(
    _: &Device,
    _: &Image,
    _: Capacity,
    out: Enumeration<vk::SparseImageMemoryRequirements>,
) {
    let _ = out.fill([]);
}

fn get_sparse_requirements2<Info>(
    _: &Device,
    _: &In<Info>,
    _: Capacity,
    out: Enumeration<vk::SparseImageMemoryRequirements2>,
) {
    let _ = out.fill([]);
}

fn get_subresource_layout(
    _: &Device,
    image: &Image,
    subresource: &In<vk::ImageSubresource>,
    out: Out<vk::SubresourceLayout>,
) {
    out.write(subresource_layout(image, subresource));
}

fn get_subresource_layout2(
    _: &Device,
    image: &Image,
    subresource: &In<vk::ImageSubresource2KHR>,
    reply: &mut Reply<vk::SubresourceLayout2KHR>,
) {
    reply.subresource_layout = subresource_layout(image, &subresource.image_subresource);
}

fn get_planned_subresource_layout(
    device: &Device,
    info: &In<vk::DeviceImageSubresourceInfoKHR>,
    reply: &mut Reply<vk::SubresourceLayout2KHR>,
) {
    let image = info.create_info().and_then(|info| Image::new(device, info).ok());
    let layout = image
        .zip(info.subresource())
        .map(|(image, at)| subresource_layout(&image, &at.image_subresource));
    reply.subresource_layout = layout.unwrap_or_default();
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

pub fn bind(_: &Device, image: &mut Image, memory: &DeviceMemory, offset: u64) -> vk::Result {
    image.bind(memory.va() + offset);
    vk::Result::SUCCESS
}

pub fn bind2(_: &Device, _: Count, infos: &[In<vk::BindImageMemoryInfo>]) -> vk::Result {
    for info in infos {
        if let Some(status) = info.find::<vk::BindMemoryStatusKHR>() {
            // SAFETY: valid usage makes this a place for a result. No bind fails.
            unsafe { status.p_result.write(vk::Result::SUCCESS) };
        }
        // SAFETY: the image of a `VkBindImageMemoryInfo` is externally synchronised.
        let image = unsafe { info.object::<Image>(|info| &info.image).as_mut() };
        let address = crate::present::address_of_bound_image(info).unwrap_or_else(|| {
            info.object::<DeviceMemory>(|info| &info.memory).va() + info.memory_offset
        });
        match info.find::<vk::BindImagePlaneMemoryInfo>() {
            Some(plane) => {
                let index = image.plane_range(plane.plane_aspect).start;
                image.planes[index].address = address + image.planes[index].offset;
            }
            None => image.bind(address),
        }
    }
    vk::Result::SUCCESS
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateImage => create,
        PFN_vkDestroyImage => destroy::<Image>,
        PFN_vkGetImageMemoryRequirements => get_requirements,
        PFN_vkGetImageSparseMemoryRequirements => get_sparse_requirements,
        PFN_vkGetImageSubresourceLayout => get_subresource_layout,
        PFN_vkBindImageMemory => bind,
    }
    promoted(1, 1, "VK_KHR_get_memory_requirements2") {
        PFN_vkGetImageMemoryRequirements2 => get_requirements2,
        PFN_vkGetImageSparseMemoryRequirements2 => get_sparse_requirements2::<vk::ImageSparseMemoryRequirementsInfo2>,
    }
    promoted(1, 1, "VK_KHR_bind_memory2") {
        PFN_vkBindImageMemory2 => bind2,
    }
    promoted(1, 3, "VK_KHR_maintenance4") {
        PFN_vkGetDeviceImageMemoryRequirements => get_planned_requirements,
        PFN_vkGetDeviceImageSparseMemoryRequirements => get_sparse_requirements2::<vk::DeviceImageMemoryRequirements>,
    }
    promoted(1, 4, "VK_KHR_maintenance5") {
        PFN_vkGetImageSubresourceLayout2KHR => get_subresource_layout2,
        PFN_vkGetDeviceImageSubresourceLayoutKHR => get_planned_subresource_layout,
    }
}
