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

fn open() -> Gpu {
    let features = [vk::PhysicalDeviceHostImageCopyFeaturesEXT::STRUCTURE_TYPE];
    let extensions = [
        ash::ext::host_image_copy::NAME,
        ash::khr::copy_commands2::NAME,
        ash::khr::format_feature_flags2::NAME,
    ];
    Gpu::open_extended(&extensions, &features)
}

/// The seconds that the quickest of a few copies takes. The first one only touches the pages.
pub fn time(name: &str) -> Result<f64> {
    let (way, name) = name.split_once(' ').context("a copy is named by its way and its image")?;
    let (_, format, [width, height, depth], usage) =
        IMAGES.into_iter().find(|image| image.0 == name).context("there is no such image")?;
    let info = Image::describe(format, [width, height], usage | Usage::HOST_TRANSFER_EXT)
        .extent(vk::Extent3D { width, height, depth })
        .image_type(if depth > 1 { vk::ImageType::TYPE_3D } else { vk::ImageType::TYPE_2D })
        .tiling(if name.starts_with("linear") {
            vk::ImageTiling::LINEAR
        } else {
            vk::ImageTiling::OPTIMAL
        });
    // A device of its own frees the image.
    let gpu = open();
    let (image, mut memory) = (gpu.image(&info), vec![1u8; BYTES]);
    let (layers, rows) = (image.level_copy(0).image_subresource, memory.as_mut_ptr());
    let to = [vk::MemoryToImageCopyEXT::default()
        .host_pointer(rows.cast())
        .image_subresource(layers)
        .image_extent(info.extent)];
    let from = [vk::ImageToMemoryCopyEXT::default()
        .host_pointer(rows.cast())
        .image_subresource(layers)
        .image_extent(info.extent)];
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
