//! Copies of whole images by the host, to and from memory that is larger than the CPU's nearer caches.

use anyhow::{Context, Result};
use ash::vk::{self, Format, ImageLayout, ImageUsageFlags as Usage, TaggedStructure};
use scoria_harness::{Gpu, Image};

use crate::measure::cpu_time;

/// What each image holds.
const BYTES: usize = 16 << 20;

/// Each image's name, format, extent and usage.
const IMAGES: [(&str, Format, [u32; 3], Usage); 8] = [
    ("linear RGBA8", Format::R8G8B8A8_UNORM, [2048, 2048, 1], Usage::SAMPLED),
    ("RGBA8", Format::R8G8B8A8_UNORM, [2048, 2048, 1], Usage::SAMPLED),
    ("BC1", Format::BC1_RGBA_UNORM_BLOCK, [8192, 4096, 1], Usage::SAMPLED),
    ("BC7", Format::BC7_UNORM_BLOCK, [4096, 4096, 1], Usage::SAMPLED),
    ("R8", Format::R8_UNORM, [4096, 4096, 1], Usage::SAMPLED),
    ("RGBA8 volume", Format::R8G8B8A8_UNORM, [256, 128, 128], Usage::SAMPLED),
    ("RGBA8 attachment", Format::R8G8B8A8_UNORM, [2048, 2048, 1], Usage::COLOR_ATTACHMENT),
    ("D32", Format::D32_SFLOAT, [2048, 2048, 1], Usage::DEPTH_STENCIL_ATTACHMENT),
];

pub fn names() -> impl Iterator<Item = String> {
    ["to", "from"].into_iter().flat_map(|way| IMAGES.map(|(name, ..)| format!("{way} {name}")))
}

/// A device, with each of the images.
pub struct Copies {
    gpu: Gpu,
    images: [Image; IMAGES.len()],
}

impl Copies {
    pub fn open() -> Copies {
        let features = [vk::PhysicalDeviceHostImageCopyFeaturesEXT::STRUCTURE_TYPE];
        let extensions = [
            ash::ext::host_image_copy::NAME,
            ash::khr::copy_commands2::NAME,
            ash::khr::format_feature_flags2::NAME,
        ];
        let gpu = Gpu::open_extended(&extensions, &features);
        let images = IMAGES.map(|(name, format, [width, height, depth], usage)| {
            let info = Image::describe(format, [width, height], usage | Usage::HOST_TRANSFER_EXT)
                .extent(vk::Extent3D { width, height, depth })
                .image_type(if depth > 1 {
                    vk::ImageType::TYPE_3D
                } else {
                    vk::ImageType::TYPE_2D
                });
            gpu.image(&if name.starts_with("linear") {
                info.tiling(vk::ImageTiling::LINEAR)
            } else {
                info
            })
        });
        Copies { gpu, images }
    }

    pub fn name(&self) -> Result<String> {
        Ok(self.gpu.properties.device_name_as_c_str()?.to_string_lossy().into_owned())
    }

    /// The seconds that the quickest of a few copies takes. The first one only touches the pages.
    pub fn time(&self, name: &str) -> Result<f64> {
        let (way, name) =
            name.split_once(' ').context("a copy is named by its way and its image")?;
        let index =
            IMAGES.iter().position(|image| image.0 == name).context("there is no such image")?;
        let (gpu, image, mut memory) = (&self.gpu, self.images[index], vec![1u8; BYTES]);
        let (layers, rows) = (image.level_copy(0).image_subresource, memory.as_mut_ptr());
        let to = [vk::MemoryToImageCopyEXT::default()
            .host_pointer(rows.cast())
            .image_subresource(layers)
            .image_extent(image.extent)];
        let from = [vk::ImageToMemoryCopyEXT::default()
            .host_pointer(rows.cast())
            .image_subresource(layers)
            .image_extent(image.extent)];
        let to = vk::CopyMemoryToImageInfoEXT::default()
            .dst_image(image.handle)
            .dst_image_layout(ImageLayout::GENERAL)
            .regions(&to);
        let from = vk::CopyImageToMemoryInfoEXT::default()
            .src_image(image.handle)
            .src_image_layout(ImageLayout::GENERAL)
            .regions(&from);
        let api = ash::ext::host_image_copy::Device::new(&gpu.instance, &gpu.device);
        let mut best = f64::INFINITY;
        for _ in 0..5 {
            let start = cpu_time()?;
            // SAFETY: the memory is as large as the image's texels, and nothing else uses either.
            unsafe {
                if way == "to" {
                    api.copy_memory_to_image(&to)
                } else {
                    api.copy_image_to_memory(&from)
                }
            }?;
            best = best.min((cpu_time()? - start).as_secs_f64());
        }
        Ok(best)
    }
}
