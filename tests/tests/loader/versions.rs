//! What later versions of Vulkan took in from extensions.

use ash::{ext, khr, vk};
use scoria_tests::{Image, on_both_drivers};

#[test]
fn a_version_and_its_extensions_report_the_same_features_even_unsupported_ones() {
    on_both_drivers(|gpu| {
        let mut version = vk::PhysicalDeviceVulkan13Features::default();
        let mut rendering = vk::PhysicalDeviceDynamicRenderingFeatures::default();
        let mut astc = vk::PhysicalDeviceTextureCompressionASTCHDRFeatures::default()
            .texture_compression_astc_hdr(true);
        let mut features = vk::PhysicalDeviceFeatures2::default()
            .push_next(&mut astc)
            .push_next(&mut version)
            .push_next(&mut rendering);
        // SAFETY: the chain is valid.
        unsafe { gpu.instance.get_physical_device_features2(gpu.physical_device, &mut features) };
        assert_eq!([version.dynamic_rendering, rendering.dynamic_rendering], [vk::TRUE; 2]);
        assert_eq!(
            [version.texture_compression_astc_hdr, astc.texture_compression_astc_hdr],
            [vk::FALSE; 2]
        );
    });
}

#[test]
fn rendering_that_resumes_does_not_clear_again() {
    on_both_drivers(|gpu| {
        let rendering = khr::dynamic_rendering::Device::new(&gpu.instance, &gpu.device);
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = gpu.image(&Image::describe(vk::Format::R32_UINT, [2, 1], usage));
        let value = |value| vk::ClearValue { color: vk::ClearColorValue { uint32: [value; 4] } };
        let area = |width| vk::Rect2D::from(vk::Extent2D { width, height: 1 });
        let colors = [vk::RenderingAttachmentInfo::default()
            .image_view(target.view)
            .image_layout(vk::ImageLayout::GENERAL)
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .clear_value(value(5))];
        let info = vk::RenderingInfo::default()
            .render_area(area(2))
            .layer_count(1)
            .color_attachments(&colors);
        let clear = vk::ClearAttachment {
            aspect_mask: vk::ImageAspectFlags::COLOR,
            color_attachment: 0,
            clear_value: value(9),
        };
        let rect = vk::ClearRect { rect: area(1), base_array_layer: 0, layer_count: 1 };
        // SAFETY: the two instances differ only in their flags, and nothing comes between them.
        gpu.run(|commands| unsafe {
            rendering
                .cmd_begin_rendering(commands.handle, &info.flags(vk::RenderingFlags::SUSPENDING));
            gpu.device.cmd_clear_attachments(commands.handle, &[clear], &[rect]);
            rendering.cmd_end_rendering(commands.handle);
            rendering
                .cmd_begin_rendering(commands.handle, &info.flags(vk::RenderingFlags::RESUMING));
            rendering.cmd_end_rendering(commands.handle);
        });
        assert_eq!(gpu.download::<u32>(&target, 0), [9, 5]);
    });
}

#[test]
fn private_data_belongs_to_one_slot_of_one_object() {
    on_both_drivers(|gpu| {
        let private = ext::private_data::Device::new(&gpu.instance, &gpu.device);
        let (fence, other) = (gpu.fence(), gpu.fence());
        // SAFETY: the fences and each slot are alive when they are used.
        unsafe {
            let first = private.create_private_data_slot(&Default::default(), None).unwrap();
            private.set_private_data(fence, first, 7).unwrap();
            assert_eq!(
                [fence, other].map(|object| private.get_private_data(object, first)),
                [7, 0]
            );
            private.destroy_private_data_slot(first, None);
            let second = private.create_private_data_slot(&Default::default(), None).unwrap();
            assert_eq!(private.get_private_data(fence, second), 0);
            private.destroy_private_data_slot(second, None);
        }
    });
}
