//! Objects that threads share, and objects that outlive those they were made from.

use ash::{Device, vk};
use scoria_tests::{Driver, Image, Setup, compute_shader, on, on_both_drivers};

use crate::sets::{Layout, STORAGE, binding, buffer_info, dispatch, write};

#[test]
fn threads_update_one_set_while_another_binds_it() {
    const THREADS: u32 = 4;
    const EACH: u32 = 64;
    on_both_drivers(|gpu| {
        let values = gpu.buffer(&Vec::from_iter((0..THREADS * EACH).map(|index| [index; 4])));
        let out = gpu.buffer(&[0u32; (THREADS * EACH) as usize]);
        let layout =
            Layout::after_bind(gpu, &[binding(0, STORAGE, THREADS * EACH), binding(1, STORAGE, 1)]);
        let set = layout.allocate(gpu);
        write(gpu, set, (1, 0), STORAGE, &out, 0..vk::WHOLE_SIZE);
        let entry = vk::DescriptorUpdateTemplateEntry::default()
            .descriptor_type(STORAGE)
            .descriptor_count(1);
        let template = |element| {
            let entries = [entry.dst_array_element(element)];
            let info = vk::DescriptorUpdateTemplateCreateInfo::default()
                .descriptor_update_entries(&entries)
                .descriptor_set_layout(layout.handle);
            // SAFETY: the layout has the element.
            gpu.own(
                unsafe { gpu.device.create_descriptor_update_template(&info, None) },
                Device::destroy_descriptor_update_template,
            )
        };
        let updates: Vec<_> = (0..THREADS * EACH)
            .map(|at| {
                (
                    at,
                    template(at),
                    [buffer_info(&values, 16 * u64::from(at)..16 * u64::from(at + 1))],
                )
            })
            .collect();
        let shader = compute_shader(
            "layout(binding = 0) buffer In { uint value; } inputs[256];
             layout(binding = 1) buffer Out { uint results[]; };
             void main() { results[gl_WorkGroupID.x] = inputs[gl_WorkGroupID.x].value; }",
        );
        let (pipeline, device) = (crate::sets::pipeline(gpu, &shader, &[&layout]), &gpu.device);
        let commands = std::thread::scope(|scope| {
            for thread in 0..THREADS {
                // Neighbours belong to different threads, of which half use templates.
                let own = updates.iter().filter(move |update| update.0 % THREADS == thread);

                scope.spawn(move || {
                    // SAFETY: the binding is update-after-bind, and each element has one thread.
                    own.for_each(|(at, template, info)| unsafe {
                        let write = vk::WriteDescriptorSet::default()
                            .dst_set(set)
                            .dst_array_element(*at)
                            .descriptor_type(STORAGE);
                        match thread % 2 {
                            0 => device.update_descriptor_sets(&[write.buffer_info(info)], &[]),
                            _ => device.update_descriptor_set_with_template(
                                set,
                                *template,
                                info.as_ptr().cast(),
                            ),
                        }
                    })
                });
            }
            gpu.record(0, |it| dispatch(gpu, it, &pipeline, &[set], &[], THREADS * EACH))
        });
        gpu.submit(0, &[commands]);
        assert_eq!(out.read::<u32>(), Vec::from_iter(0..THREADS * EACH));
    });
}

/// Vulkan lets objects be destroyed in any order. Freed memory is overwritten here, so a driver that
/// looked at a destroyed object would crash.
#[test]
fn a_framebuffer_and_a_recording_may_be_destroyed_after_all_that_they_name() {
    // SAFETY: nothing is used after it has been destroyed, and the recording is never submitted.
    on(&[Setup(Driver::Scoria, &[("MALLOC_PERTURB_", "165")])], |gpu| unsafe {
        let (device, usage) = (&gpu.device, vk::ImageUsageFlags::COLOR_ATTACHMENT);
        let info = Image::describe(vk::Format::R8G8B8A8_UNORM, [8, 8], usage);
        let lasting = gpu.image(&info);
        let pass = gpu.pass(&[&lasting], None);
        let image = device.create_image(&info, None).unwrap();
        let memory = gpu.allocate(device.get_image_memory_requirements(image), Default::default());
        device.bind_image_memory(image, memory, 0).unwrap();
        let view = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(info.format)
            .subresource_range(lasting.range);
        let views = [device.create_image_view(&view, None).unwrap()];
        let framebuffer = vk::FramebufferCreateInfo::default()
            .render_pass(pass.handle)
            .attachments(&views)
            .width(8)
            .height(8)
            .layers(1);
        let framebuffer = device.create_framebuffer(&framebuffer, None).unwrap();

        let pool = gpu.own(
            device.create_command_pool(&Default::default(), None),
            Device::destroy_command_pool,
        );
        let request =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&request).unwrap()[0];
        device.begin_command_buffer(commands, &Default::default()).unwrap();
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(pass.handle)
            .framebuffer(framebuffer)
            .render_area(pass.area)
            .clear_values(&pass.clear_values);
        device.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);

        device.destroy_image(image, None);
        device.destroy_image_view(views[0], None);
        device.destroy_framebuffer(framebuffer, None);
        device.reset_command_pool(pool, Default::default()).unwrap();
        device.begin_command_buffer(commands, &Default::default()).unwrap();
        assert_eq!(device.end_command_buffer(commands), Ok(()));
    });
}
