//! Images, with a view of the whole. The harness keeps each in the `GENERAL` layout between uses.

use ash::vk;
use bytemuck::Pod;

use crate::Gpu;

#[derive(Clone, Copy, Default)]
pub struct Image {
    pub handle: vk::Image,
    pub view: vk::ImageView,
    pub format: vk::Format,
    pub extent: vk::Extent3D,
    pub samples: vk::SampleCountFlags,
    pub range: vk::ImageSubresourceRange,
}

fn aspects_of(format: vk::Format) -> vk::ImageAspectFlags {
    use vk::{Format, ImageAspectFlags as Aspect};
    match format {
        Format::D16_UNORM | Format::D32_SFLOAT => Aspect::DEPTH,
        Format::D16_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => Aspect::DEPTH | Aspect::STENCIL,
        Format::S8_UINT => Aspect::STENCIL,
        _ => Aspect::COLOR,
    }
}

impl Image {
    /// A 2D image with optimal tiling, one level and one layer, that can also be copied.
    pub fn describe(
        format: vk::Format,
        [width, height]: [u32; 2],
        usage: vk::ImageUsageFlags,
    ) -> vk::ImageCreateInfo<'static> {
        vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(vk::Extent3D { width, height, depth: 1 })
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST)
    }

    /// Every layer of one level, packed tightly. Of depth and stencil, it is the depth.
    pub fn level_copy(&self, level: u32) -> vk::BufferImageCopy {
        let shrink = |size: u32| (size >> level).max(1);
        let vk::Extent3D { width, height, depth } = self.extent;
        let aspect_mask =
            vk::ImageAspectFlags::from_raw(1 << self.range.aspect_mask.as_raw().trailing_zeros());
        vk::BufferImageCopy::default()
            .image_subresource(vk::ImageSubresourceLayers {
                aspect_mask,
                mip_level: level,
                base_array_layer: 0,
                layer_count: self.range.layer_count,
            })
            .image_extent(vk::Extent3D {
                width: shrink(width),
                height: shrink(height),
                depth: shrink(depth),
            })
    }
}

impl Gpu {
    /// `info` must have a usage that allows a view.
    pub fn image(&self, info: &vk::ImageCreateInfo<'_>) -> Image {
        let range = vk::ImageSubresourceRange::default()
            .aspect_mask(aspects_of(info.format))
            .level_count(info.mip_levels)
            .layer_count(info.array_layers);
        let view_type = match (info.image_type, info.array_layers) {
            _ if info.flags.contains(vk::ImageCreateFlags::CUBE_COMPATIBLE) => {
                vk::ImageViewType::CUBE
            }
            (vk::ImageType::TYPE_1D, 1) => vk::ImageViewType::TYPE_1D,
            (vk::ImageType::TYPE_1D, _) => vk::ImageViewType::TYPE_1D_ARRAY,
            (vk::ImageType::TYPE_2D, 1) => vk::ImageViewType::TYPE_2D,
            (vk::ImageType::TYPE_2D, _) => vk::ImageViewType::TYPE_2D_ARRAY,
            _ => vk::ImageViewType::TYPE_3D,
        };
        // SAFETY: the memory meets the new image's requirements, and is bound before the view is made.
        let image = unsafe {
            let handle = self.own(self.device.create_image(info, None), ash::Device::destroy_image);
            let needs = self.device.get_image_memory_requirements(handle);
            self.device
                .bind_image_memory(
                    handle,
                    self.allocate(needs, vk::MemoryPropertyFlags::DEVICE_LOCAL),
                    0,
                )
                .unwrap();
            let view = vk::ImageViewCreateInfo::default()
                .image(handle)
                .view_type(view_type)
                .format(info.format)
                .subresource_range(range);
            let view = self
                .own(self.device.create_image_view(&view, None), ash::Device::destroy_image_view);
            Image {
                handle,
                view,
                format: info.format,
                extent: info.extent,
                samples: info.samples,
                range,
            }
        };
        self.run(|commands| {
            commands.transition(&image, vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL)
        });
        image
    }

    /// Fills one level, from texels or blocks packed tightly.
    pub fn upload<T: Pod>(&self, image: &Image, level: u32, texels: &[T]) {
        let staging = self.buffer(texels);
        let (layout, region) = (vk::ImageLayout::GENERAL, image.level_copy(level));
        // SAFETY: the test gives as many texels as the level has.
        self.run(|commands| unsafe {
            self.device.cmd_copy_buffer_to_image(
                commands.handle,
                staging.handle,
                image.handle,
                layout,
                &[region],
            );
        });
    }

    /// Reads one level, where a `T` is one texel.
    pub fn download<T: Pod>(&self, image: &Image, level: u32) -> Vec<T> {
        let (layout, region) = (vk::ImageLayout::GENERAL, image.level_copy(level));
        let vk::Extent3D { width, height, depth } = region.image_extent;
        let staging = self.buffer(&vec![
            T::zeroed();
            (width * height * depth * image.range.layer_count) as usize
        ]);
        // SAFETY: the buffer has a `T` for each texel.
        self.run(|commands| unsafe {
            self.device.cmd_copy_image_to_buffer(
                commands.handle,
                image.handle,
                layout,
                staging.handle,
                &[region],
            );
        });
        staging.read()
    }

    pub fn sampler(&self, info: &vk::SamplerCreateInfo<'_>) -> vk::Sampler {
        // SAFETY: the test gives a valid description.
        self.own(unsafe { self.device.create_sampler(info, None) }, ash::Device::destroy_sampler)
    }
}
