//! An image that is viewed in several formats. Drivers that compress images choose how from the
//! list of those formats, and some have looked only at its first.

use ash::vk::{self, Format, ImageUsageFlags as Usage};
use scoria_tests::{Binding, Image, compute_shader, on_both_drivers};

/// Large enough for RADV to compress it.
const SIZE: [u32; 2] = [528, 512];
const CLEARED: u32 = u32::from_le_bytes([255, 0, 0, 255]);

#[test]
fn the_order_of_the_list_of_view_formats_changes_nothing() {
    on_both_drivers(|gpu| {
        let formats = [Format::R8G8B8A8_UNORM, Format::B8G8R8A8_SRGB, Format::R32_UINT];
        let shader = compute_shader(
            "layout(binding = 0, r32ui) uniform uimage2D image; layout(binding = 1) buffer B { uint seen[]; };
             void main() {
                 ivec2 at = ivec2(gl_WorkGroupID.x * 500);
                 seen[2 * gl_WorkGroupID.x] = imageLoad(image, at).x;
                 imageAtomicAdd(image, at, 0x100);
                 seen[2 * gl_WorkGroupID.x + 1] = imageAtomicAdd(image, at, 0);
             }",
        );
        let usage = Usage::COLOR_ATTACHMENT | Usage::STORAGE;
        let flags = vk::ImageCreateFlags::MUTABLE_FORMAT;
        let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        // SAFETY: the view's format is in the list, and has the size of the image's.
        let answers = orders.map(|order| unsafe {
            let listed = order.map(|index| formats[index]);
            let mut list = vk::ImageFormatListCreateInfo::default().view_formats(&listed);
            let info = Image::describe(formats[0], SIZE, usage).flags(flags);
            let image = gpu.image(&info.push_next(&mut list));
            let view = vk::ImageViewCreateInfo::default()
                .image(image.handle)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(formats[2])
                .subresource_range(image.range);
            let view = gpu.device.create_image_view(&view, None);
            let words = Image { view: gpu.own(view, ash::Device::destroy_image_view), ..image };
            let (mut pass, seen) = (gpu.pass(&[&image], None), gpu.buffer(&[0u32; 4]));
            pass.clear_values[0].color.float32 = [1.0, 0.0, 0.0, 1.0];
            let bindings = [Binding::StorageImage(&words), Binding::Storage(&seen)];
            let pipeline = gpu.compute_pipeline(&shader, &bindings);
            gpu.run(|commands| {
                commands.in_pass(&pass, || {});
                commands.barrier();
                commands.dispatch(&pipeline, [2, 1, 1]);
            });
            assert_eq!(seen.read::<[u32; 2]>(), [[CLEARED, CLEARED + 0x100]; 2], "{listed:?}");

            let mut list = vk::ImageFormatListCreateInfo::default().view_formats(&listed);
            let question = vk::PhysicalDeviceImageFormatInfo2::default()
                .format(info.format)
                .ty(info.image_type)
                .usage(info.usage)
                .flags(flags)
                .push_next(&mut list);
            let mut limits = vk::ImageFormatProperties2::default();
            (gpu.instance)
                .get_physical_device_image_format_properties2(
                    gpu.physical_device,
                    &question,
                    &mut limits,
                )
                .unwrap();
            format!("{limits:?} {:?}", gpu.device.get_image_memory_requirements(image.handle))
        });
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:#?}");
    });
}
