//! Copies of images by the host, judged by the GPU's, and what rules compression out.

use ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage, TaggedStructure};
use scoria_tests::{Gpu, Image, on_new_radv_and_scoria};

type Api = ash::ext::host_image_copy::Device;

fn open() -> (Gpu, Api) {
    let gpu = Gpu::open_extended(
        &[
            ash::ext::host_image_copy::NAME,
            ash::ext::image_compression_control::NAME,
            ash::khr::copy_commands2::NAME,
            ash::khr::format_feature_flags2::NAME,
        ],
        &[
            vk::PhysicalDeviceHostImageCopyFeaturesEXT::STRUCTURE_TYPE,
            vk::PhysicalDeviceImageCompressionControlFeaturesEXT::STRUCTURE_TYPE,
        ],
    );
    let api = Api::new(&gpu.instance, &gpu.device);
    (gpu, api)
}

/// One level goes from memory to an image, to a second image, back to memory, and as opaque bytes to a third.
fn check_level(gpu: &Gpu, api: &Api, info: &vk::ImageCreateInfo, level: u32) {
    let [first, second, third] = [(); 3].map(|()| gpu.image(info));
    let vk::BufferImageCopy { image_subresource: layers, image_extent: extent, .. } =
        first.level_copy(level);
    let texels = Vec::from_iter(0..extent.width * extent.height * extent.depth * info.array_layers);
    let write = |image: &Image, from: &[u32], flags| {
        let region = vk::MemoryToImageCopyEXT::default().host_pointer(from.as_ptr().cast());
        let regions = [region.image_subresource(layers).image_extent(extent)];
        let info = vk::CopyMemoryToImageInfoEXT::default().flags(flags).regions(&regions);
        // SAFETY: the memory holds the level, and the image is idle.
        unsafe {
            api.copy_memory_to_image(
                &info.dst_image(image.handle).dst_image_layout(Layout::GENERAL),
            )
        }
        .unwrap();
    };
    let read = |image: &Image, count: usize, flags| {
        let mut to = vec![0u32; count];
        let region = vk::ImageToMemoryCopyEXT::default().host_pointer(to.as_mut_ptr().cast());
        let regions = [region.image_subresource(layers).image_extent(extent)];
        let info = vk::CopyImageToMemoryInfoEXT::default().flags(flags).regions(&regions);
        // SAFETY: the memory has room for the level, and the image is idle.
        unsafe {
            api.copy_image_to_memory(
                &info.src_image(image.handle).src_image_layout(Layout::GENERAL),
            )
        }
        .unwrap();
        to
    };
    write(&first, &texels, Default::default());
    assert!(gpu.download::<u32>(&first, level) == texels, "to {info:?}");

    let regions =
        [vk::ImageCopy2::default().src_subresource(layers).dst_subresource(layers).extent(extent)];
    let between = (vk::CopyImageToImageInfoEXT::default().regions(&regions))
        .src_image(first.handle)
        .src_image_layout(Layout::GENERAL)
        .dst_image(second.handle)
        .dst_image_layout(Layout::GENERAL);
    // SAFETY: the images were made alike, and are idle.
    unsafe { api.copy_image_to_image(&between) }.unwrap();
    assert!(read(&second, texels.len(), Default::default()) == texels, "between and from {info:?}");

    // RADV 26.2.6 writes more of a 3D image than the size that it gives.
    if info.mip_levels * info.array_layers * extent.depth == 1 {
        let mut size = vk::SubresourceHostMemcpySizeEXT::default();
        subresource_layout(api, &second, vk::SubresourceLayout2EXT::default().push_next(&mut size));
        let opaque = read(&second, size.size as usize / 4, vk::HostImageCopyFlagsEXT::MEMCPY);
        write(&third, &opaque, vk::HostImageCopyFlagsEXT::MEMCPY);
        assert!(gpu.download::<u32>(&third, level) == texels, "as bytes to {info:?}");
    }
}

fn subresource_layout(api: &Api, image: &Image, mut reply: vk::SubresourceLayout2EXT) {
    let first = vk::ImageSubresource::default().aspect_mask(image.range.aspect_mask);
    let first = vk::ImageSubresource2EXT::default().image_subresource(first);
    // SAFETY: every image has a first level and layer.
    unsafe { api.get_image_subresource_layout2(image.handle, &first, &mut reply) };
}

#[test]
fn the_host_and_the_gpu_agree_on_where_each_texel_is() {
    on_new_radv_and_scoria(|_| {
        let (gpu, api) = open();
        let describe =
            |format, size, usage| Image::describe(format, size, usage | Usage::HOST_TRANSFER_EXT);
        let texture = describe(vk::Format::R32_UINT, [150, 140], Usage::SAMPLED);
        let volume = vk::Extent3D { width: 35, height: 20, depth: 19 };
        for (info, level) in [
            (texture.tiling(vk::ImageTiling::LINEAR), 0),
            (texture.usage(texture.usage | Usage::COLOR_ATTACHMENT), 0),
            (texture.mip_levels(4).array_layers(2), 0),
            (texture.mip_levels(4).array_layers(2), 3),
            (texture.image_type(vk::ImageType::TYPE_3D).extent(volume), 0),
        ] {
            check_level(&gpu, &api, &info, level);
        }
    });
}

#[test]
fn a_large_attachment_is_compressed_unless_that_is_ruled_out() {
    use vk::ImageCompressionFlagsEXT as Kind;
    on_new_radv_and_scoria(|_| {
        let (gpu, api) = open();
        for (asked, usage, expected) in [
            (Kind::DEFAULT, Usage::empty(), Kind::DEFAULT),
            (Kind::DISABLED, Usage::empty(), Kind::DISABLED),
            (Kind::DEFAULT, Usage::HOST_TRANSFER_EXT, Kind::DISABLED),
        ] {
            let mut control = vk::ImageCompressionControlEXT::default().flags(asked);
            let info = Image::describe(
                vk::Format::R8G8B8A8_UNORM,
                [1024, 512],
                usage | Usage::COLOR_ATTACHMENT,
            );
            let (image, mut found) = (
                gpu.image(&info.push_next(&mut control)),
                vk::ImageCompressionPropertiesEXT::default(),
            );
            subresource_layout(
                &api,
                &image,
                vk::SubresourceLayout2EXT::default().push_next(&mut found),
            );
            assert_eq!(found.image_compression_flags, expected, "{asked:?} with {usage:?}");
        }
    });
}
