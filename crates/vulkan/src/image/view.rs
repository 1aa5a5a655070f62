//! Image views: the descriptors and render-target registers for a part of an image.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use scoria_gpu::{ColorTarget, DepthTarget, Plane, Subresources};
use scoria_hw::descriptor::{ImageType, Select};
use scoria_runtime::{Allocator, In, Object, Out, entry_points};
use smallvec::SmallVec;

use super::{Compression, Image};
use crate::device::{Device, destroy};
use crate::error::Result;
use crate::format::{ImageFormat, selects_of, swizzle, texel_of};

/// The most planes that an image has.
pub const MAX_PLANES: usize = 3;

pub struct ImageView {
    /// The descriptor of each plane, as a sampled image or an input attachment, and then zeros.
    pub sampled: [[u32; 8]; MAX_PLANES],
    pub storage: [u32; 8],
    pub attachment: Arc<AttachmentView>,
}

/// What rendering needs of a view. Framebuffers and command buffers share it, and it refers to no
/// object, so the application may destroy those in any order.
pub struct AttachmentView {
    pub format: vk::Format,
    pub color_target: Option<ColorTarget>,
    /// Has both planes of the image, whichever aspects the view names.
    pub depth_target: Option<DepthTarget>,
    /// The depth and the stencil of the image, or else the view's first plane in the view's format.
    planes: SmallVec<[Plane; 1]>,
    pub level: u32,
    /// The slices, in a 2D view of a 3D image.
    pub layers: Range<u32>,
    pub compression: Compression,
    /// The image is [opaque](Image::is_opaque), and `planes` has the layout of its own.
    pub is_opaque: bool,
}

impl Object for ImageView {
    type Handle = vk::ImageView;
}

/// The part of an image that a view has, in the view's format. A descriptor heap needs no more of a view.
pub struct Selection<'a> {
    image: &'a Image,
    info: &'a In<vk::ImageViewCreateInfo<'a>>,
    planes: SmallVec<[Plane; 1]>,
    levels: Range<u32>,
    layers: Range<u32>,
}

impl<'a> Selection<'a> {
    pub fn new(info: &'a In<vk::ImageViewCreateInfo<'a>>) -> Selection<'a> {
        let image: &Image = info.object(|info| &info.image);
        let (levels, layers) = image.resolve_range(&info.subresource_range);
        let mut planes = SmallVec::<[_; 1]>::from_iter(
            image.planes_of(info.subresource_range.aspect_mask).iter().cloned(),
        );
        if let ImageFormat::DepthStencil { .. } = image.format {
            planes.truncate(1);
        } else if let ([plane], Some(texel)) = (&mut planes[..], texel_of(info.format)) {
            if plane.block() != texel.format.info().block() {
                *plane = plane.as_elements(levels.start, layers.start);
            }
            plane.texel = texel;
        }
        Selection { image, info, planes, levels, layers }
    }

    pub fn plane_count(&self) -> usize {
        self.planes.len()
    }

    pub fn sampled(&self) -> [[u32; 8]; MAX_PLANES] {
        let Selection { info, planes, levels, layers, .. } = self;
        let min_lod = info.find::<vk::ImageViewMinLodCreateInfoEXT>().map_or(0.0, |it| it.min_lod);
        let descriptor = |plane: &Plane| {
            let descriptor = plane.descriptor(plane.texel, levels.clone(), layers.clone());
            descriptor.with_min_lod(plane.generation, (min_lod.clamp(0.0, 15.0) * 256.0) as u32)
        };
        std::array::from_fn(|index| {
            let Some(plane) = planes.get(index) else { return [0; 8] };
            let selects =
                swizzle(plane.texel.selects(), info.components, Select::Zero, Select::One);
            let descriptor = descriptor(plane).with_selects(selects);
            match info.view_type {
                vk::ImageViewType::CUBE | vk::ImageViewType::CUBE_ARRAY => {
                    descriptor.with_image_type(ImageType::Cube).0
                }
                _ => descriptor.0,
            }
        })
    }

    pub fn storage(&self) -> [u32; 8] {
        let Selection { image, info, planes, levels, layers } = self;
        let (plane, level) = (&planes[0], levels.start);
        let stored = plane.written_in(image.compression.form(vk::ImageLayout::GENERAL));
        let mut storage = (stored.store_descriptor(plane.texel, levels.clone(), layers.clone()))
            .with_selects(selects_of(info.format, plane.texel));
        let slices = match info.find::<vk::ImageViewSlicedCreateInfoEXT>() {
            Some(sliced) => {
                let end = sliced.slice_offset.saturating_add(sliced.slice_count);
                Some(sliced.slice_offset..end.min(plane.level_extent(level)[2]))
            }
            None => (info.view_type == vk::ImageViewType::TYPE_2D)
                .then(|| layers.start..layers.start + 1),
        };
        if let Some(slices) = slices.filter(|_| plane.is_volume()) {
            storage = storage
                .with_array_pitch(1)
                .with_base_array(slices.start)
                .with_last_slice(slices.end - 1);
        }
        storage.0
    }

    fn into_attachment(self) -> AttachmentView {
        let Selection { image, info, mut planes, levels, layers } = self;
        let (plane, level) = (&planes[0], levels.start);
        let (color_target, depth_target) = match image.format {
            ImageFormat::DepthStencil { depth, stencil } => {
                let depth = depth.and(image.planes.first()).map(Plane::surface);
                let stencil = stencil.and(image.planes.last()).map(Plane::surface);
                (None, DepthTarget::new(depth, stencil, level, layers.clone()))
            }
            _ => {
                let target = |swap| {
                    ColorTarget::new(
                        plane.surface(),
                        plane.texel.format,
                        swap,
                        level,
                        layers.clone(),
                    )
                };
                (plane.texel.swap().and_then(target), None)
            }
        };
        match image.format {
            ImageFormat::DepthStencil { .. } => planes = image.planes.iter().cloned().collect(),
            _ => planes.truncate(1),
        }
        AttachmentView {
            format: info.format,
            color_target,
            depth_target,
            planes,
            level,
            layers,
            compression: image.compression,
            is_opaque: image.is_opaque && image.planes[0].block() == [1, 1],
        }
    }
}

impl AttachmentView {
    /// The plane that holds one aspect, which the view itself need not name.
    pub fn plane(&self, aspect: vk::ImageAspectFlags) -> &Plane {
        let is_stencil = aspect == vk::ImageAspectFlags::STENCIL;
        &self.planes[if is_stencil { self.planes.len() - 1 } else { 0 }]
    }

    /// Some layers of one aspect, counted from the view's first.
    pub fn subresources(
        &self,
        aspect: vk::ImageAspectFlags,
        layers: Range<u32>,
    ) -> Subresources<'_> {
        let [start, end] = [layers.start, layers.end]
            .map(|layer| (self.layers.start + layer).min(self.layers.end));
        Subresources {
            plane: self.plane(aspect),
            levels: self.level..self.level + 1,
            layers: start..end,
        }
    }

    pub fn is_compressible(&self) -> bool {
        self.planes[0].metadata.is_some()
    }

    /// Whether an area has every pixel of the level.
    pub fn is_covered_by(&self, area: vk::Rect2D) -> bool {
        let [width, height, _] = self.planes[0].level_extent(self.level);
        area.offset == vk::Offset2D::default()
            && area.extent.width >= width
            && area.extent.height >= height
    }

    pub fn samples(&self) -> u32 {
        self.planes[0].layout.description().samples
    }
}

fn create(
    device: &Device,
    info: &In<vk::ImageViewCreateInfo>,
    allocator: Allocator,
    out: Out<vk::ImageView>,
) -> Result {
    let selection = Selection::new(info);
    let (sampled, storage) = (selection.sampled(), selection.storage());
    let attachment = Arc::new(selection.into_attachment());
    device.create(ImageView { sampled, storage, attachment }, allocator, out)
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateImageView => create,
        PFN_vkDestroyImageView => destroy::<ImageView>,
    }
}
