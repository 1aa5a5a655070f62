//! Images: wide flags, the layout of zeros, and what the eleventh maintenance extension allows.

use ash::vk::{self, Format, ImageLayout, ImageUsageFlags as Usage, TaggedStructure};
use scoria_runtime::newer;
use scoria_tests::{Binding, Driver, Gpu, Image, Setup, compute_shader, on};

use super::{request, with_extension};
use crate::generated::new;

#[test]
fn the_wide_flags_of_an_image_replace_the_narrow_ones() {
    let features = newer::PhysicalDeviceExtendedFlagsFeaturesKHR::STRUCTURE_TYPE;
    // SAFETY: each chain is valid, and each image is only measured.
    with_extension(newer::extended_flags::NAME, features, |gpu| unsafe {
        let (usage, flags) = (
            Usage::DEPTH_STENCIL_ATTACHMENT,
            vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY,
        );
        let mut wide_flags = new!(ImageCreateFlags2CreateInfoKHR {
            flags: newer::ImageCreateFlags2KHR(flags.as_raw().into())
        });
        let wide = new!(ImageUsageFlags2CreateInfoKHR {
            usage: newer::ImageUsageFlags2KHR(usage.as_raw().into()),
            p_next: (&raw mut wide_flags).cast()
        });
        let chain = (&raw const wide).cast();
        let is_offered = |p_next| {
            let info = vk::PhysicalDeviceImageFormatInfo2 { p_next, ..Default::default() };
            let info =
                info.format(Format::R8_UNORM).ty(vk::ImageType::TYPE_2D).usage(Usage::SAMPLED);
            gpu.instance
                .get_physical_device_image_format_properties2(
                    gpu.physical_device,
                    &info,
                    &mut Default::default(),
                )
                .is_ok()
        };
        assert!(is_offered(wide.p_next) && !is_offered(chain));

        let size = |info: vk::ImageCreateInfo| {
            let image = gpu.own(gpu.device.create_image(&info, None), ash::Device::destroy_image);
            gpu.device.get_image_memory_requirements(image).size
        };
        let plain = Image::describe(Format::R8_UNORM, [4, 4], Usage::SAMPLED);
        let only_flags = vk::ImageCreateInfo { p_next: wide.p_next, ..plain };
        assert_eq!(size(only_flags), size(plain.flags(flags)));
        assert_ne!(size(only_flags), size(plain));
    });
}

/// Both are large enough to be compressed.
#[test]
fn an_image_in_zeroed_memory_reads_as_zeros() {
    let features = newer::PhysicalDeviceZeroInitializeDeviceMemoryFeaturesEXT::STRUCTURE_TYPE;
    // SAFETY: each image is bound to memory that meets its needs.
    with_extension(newer::zero_initialize_device_memory::NAME, features, |gpu| unsafe {
        let zeroed = newer::IMAGE_LAYOUT_ZERO_INITIALIZED_EXT;
        for (format, usage, aspect) in [
            (Format::R8G8B8A8_UNORM, Usage::COLOR_ATTACHMENT, vk::ImageAspectFlags::COLOR),
            (Format::D32_SFLOAT, Usage::DEPTH_STENCIL_ATTACHMENT, vk::ImageAspectFlags::DEPTH),
        ] {
            let info = Image::describe(format, [520, 520], usage).initial_layout(zeroed);
            let handle = gpu.own(gpu.device.create_image(&info, None), ash::Device::destroy_image);
            let size = gpu.device.get_image_memory_requirements(handle).size;
            let mut flags = vk::MemoryAllocateFlagsInfo::default()
                .flags(newer::MEMORY_ALLOCATE_ZERO_INITIALIZE_BIT_EXT);
            let request =
                request(gpu, size, vk::MemoryPropertyFlags::DEVICE_LOCAL).push_next(&mut flags);
            let memory =
                gpu.own(gpu.device.allocate_memory(&request, None), ash::Device::free_memory);
            gpu.device.bind_image_memory(handle, memory, 0).unwrap();
            let range = vk::ImageSubresourceRange::default()
                .aspect_mask(aspect)
                .level_count(1)
                .layer_count(1);
            let image = Image { handle, range, extent: info.extent, ..Default::default() };
            gpu.run(|it| it.transition(&image, zeroed, ImageLayout::GENERAL));
            assert!(gpu.download::<u32>(&image, 0).iter().all(|&texel| texel == 0));
        }
    });
}

#[test]
fn a_view_of_one_layer_serves_a_shader_whether_or_not_that_takes_an_array() {
    let features = newer::PhysicalDeviceMaintenance11FeaturesKHR::STRUCTURE_TYPE;
    with_extension(newer::maintenance11::NAME, features, |gpu| {
        let info = Image::describe(Format::R32_SFLOAT, [2, 1], Usage::SAMPLED | Usage::STORAGE);
        let plain =
            gpu.image(&info.flags(newer::IMAGE_CREATE_ALIAS_SINGLE_LAYER_DESCRIPTOR_BIT_KHR));
        gpu.upload(&plain, 0, &[3.0f32, 5.0]);
        let info = vk::ImageViewCreateInfo::default().image(plain.handle).format(plain.format);
        let info = info.view_type(vk::ImageViewType::TYPE_2D_ARRAY).subresource_range(plain.range);
        // SAFETY: the view is of the whole image.
        let view = gpu.own(
            unsafe { gpu.device.create_image_view(&info, None) },
            ash::Device::destroy_image_view,
        );
        let (array, out, sampler) =
            (Image { view, ..plain }, gpu.buffer(&[0.0f32; 5]), gpu.sampler(&Default::default()));
        let shader = compute_shader(
            "layout(binding = 0) buffer Out { float results[5]; };
             layout(binding = 1) uniform sampler2DArray asArray;
             layout(binding = 2) uniform sampler2D asPlain;
             layout(binding = 3, r32f) uniform image2DArray stored;
             void main() {
                 results = float[](textureLod(asArray, vec3(0.75, 0.5, 0), 0).r, texelFetch(asPlain, ivec2(0), 0).r,
                                   imageLoad(stored, ivec3(1, 0, 0)).r, textureSize(asArray, 0).z, imageSize(stored).z);
             }",
        );
        let bindings = [
            Binding::Storage(&out),
            Binding::Texture(&plain, sampler),
            Binding::Texture(&array, sampler),
            Binding::StorageImage(&plain),
        ];
        let pipeline = gpu.compute_pipeline(&shader, &bindings);
        gpu.run(|it| it.dispatch(&pipeline, [1; 3]));
        assert_eq!(out.read::<f32>(), [5.0, 3.0, 5.0, 1.0, 1.0]);
    });
}

/// RADV has no transfer queue unless it is asked for one.
#[test]
fn the_transfer_queue_copies_texels_from_and_to_any_byte_of_a_buffer() {
    let navi31 = [("SCORIA_SIM", "navi31,strict")];
    // SAFETY: the buffers have room for the image after their offsets.
    on(&[Setup(Driver::Scoria, &[]), Setup(Driver::Scoria, &navi31)], |gpu: &Gpu| unsafe {
        let image = gpu.image(&Image::describe(Format::R8_UINT, [8, 5], Usage::SAMPLED));
        let (from, to) = (gpu.buffer(&Vec::from_iter(0..44u8)), gpu.buffer(&[99u8; 44]));
        let (region, layout) = (image.level_copy(0), ImageLayout::GENERAL);
        let work = gpu.record(2, |it| {
            gpu.device.cmd_copy_buffer_to_image(
                it.handle,
                from.handle,
                image.handle,
                layout,
                &[region.buffer_offset(3)],
            );
            it.barrier();
            gpu.device.cmd_copy_image_to_buffer(
                it.handle,
                image.handle,
                layout,
                to.handle,
                &[region.buffer_offset(1)],
            );
        });
        gpu.submit(2, &[work]);
        assert_eq!(to.read::<u8>(), Vec::from_iter([99].into_iter().chain(3..43).chain([99; 3])));
    });
}
