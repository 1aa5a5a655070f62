//! The sizes and alignments of buffers, and the counts of objects.

use ash::{Device, khr, vk};
use scoria_tests::{Binding, Buffer, Gpu, Image, compute_shader};

use super::compute;
use crate::sets::{self, Layout, STORAGE, binding};

const UNIFORM: vk::DescriptorType = vk::DescriptorType::UNIFORM_BUFFER;

fn texel_view(gpu: &Gpu, buffer: &Buffer, offset: u64, range: u64) -> vk::BufferView {
    let info =
        vk::BufferViewCreateInfo::default().buffer(buffer.handle).format(vk::Format::R8_UINT);
    // SAFETY: each test gives a range of the buffer.
    let created = unsafe { gpu.device.create_buffer_view(&info.offset(offset).range(range), None) };
    gpu.own(created, Device::destroy_buffer_view)
}

/// The dword at `index` in a range of a uniform or a storage buffer.
fn read_dword(
    gpu: &Gpu,
    kind: vk::DescriptorType,
    buffer: &Buffer,
    range: std::ops::Range<u64>,
    index: u64,
) -> u32 {
    let out = gpu.buffer(&[index as u32]);
    let layout = Layout::new(gpu, &[binding(0, STORAGE, 1), binding(1, kind, 1)]);
    let set = layout.allocate(gpu);
    sets::write(gpu, set, (0, 0), STORAGE, &out, 0..4);
    sets::write(gpu, set, (1, 0), kind, buffer, range);
    let shader = compute_shader(&format!(
        "#extension GL_EXT_scalar_block_layout : require
         layout(binding = 0) buffer Out {{ uint result; }};
         layout(binding = 1, std430) {} In {{ uint dwords[{}]; }};
         void main() {{ uint fixed_place = dwords[{index}]; result = dwords[result] == fixed_place ? fixed_place : 1; }}",
        if kind == UNIFORM { "uniform" } else { "buffer" },
        index + 1,
    ));
    let pipeline = sets::pipeline(gpu, &shader, &[&layout]);
    gpu.run(|commands| sets::dispatch(gpu, commands, &pipeline, &[set], &[], 1));
    out.read()[0]
}

/// vkd3d-proton makes such buffers for Direct3D's heaps, whatever `maxBufferSize` says.
#[test]
fn a_buffer_of_more_than_4_gib_works_too() {
    scoria_tests::on_both_drivers(|gpu| {
        let size = 5 << 30;
        let (buffer, out) = (gpu.blank_buffer(size as usize), gpu.buffer(&[0u32]));
        // SAFETY: each command stays within its buffers.
        gpu.run(|commands| unsafe {
            gpu.device.cmd_fill_buffer(commands.handle, buffer.handle, size - 4, 4, 7);
            gpu.device.cmd_fill_buffer(commands.handle, buffer.handle, (1 << 30) - 4, 4, 8);
            commands.barrier();
            let last = vk::BufferCopy { src_offset: size - 4, dst_offset: 0, size: 4 };
            gpu.device.cmd_copy_buffer(commands.handle, buffer.handle, out.handle, &[last]);
        });
        assert_eq!(out.read::<u32>(), [7]);
    });
}

limit_tests!(
    fn the_largest_buffer_fits_an_allocation_and_can_be_copied_to_its_end(
        gpu: &Gpu,
        max_buffer_size: u64,
        max_memory_allocation_size: u64,
    ) {
        // An integrated chip has room for only one at a time.
        let largest = vk::MemoryRequirements::default().size(max_memory_allocation_size);
        Gpu::open()
            .allocate(largest.memory_type_bits(u32::MAX), vk::MemoryPropertyFlags::DEVICE_LOCAL);
        let (buffer, out) = (gpu.blank_buffer(max_buffer_size as usize), gpu.buffer(&[0u32]));
        // SAFETY: both commands stay within their buffers.
        gpu.run(|commands| unsafe {
            let needs = gpu.device.get_buffer_memory_requirements(buffer.handle);
            assert!(needs.size <= max_memory_allocation_size);

            gpu.device.cmd_fill_buffer(
                commands.handle,
                buffer.handle,
                max_buffer_size - 8192,
                vk::WHOLE_SIZE,
                7,
            );
            commands.barrier();
            let last = vk::BufferCopy { src_offset: max_buffer_size - 4, dst_offset: 0, size: 4 };
            gpu.device.cmd_copy_buffer(commands.handle, buffer.handle, out.handle, &[last]);
        });
        assert_eq!(out.read::<u32>(), [7]);
    }

    fn a_shader_reads_the_end_of_the_largest_ranges(
        gpu: &Gpu,
        max_uniform_buffer_range: u64,
        max_storage_buffer_range: u64,
    ) {
        let buffer =
            gpu.blank_buffer(max_storage_buffer_range.max(max_uniform_buffer_range) as usize);
        for (kind, size) in
            [(STORAGE, max_storage_buffer_range), (UNIFORM, max_uniform_buffer_range)]
        {
            buffer.write_at(size as usize - 4, &[77u32]);
            assert_eq!(read_dword(gpu, kind, &buffer, 0..size, size / 4 - 1), 77);
        }
    }

    fn ranges_start_and_end_on_their_least_alignments(
        gpu: &Gpu,
        min_uniform_buffer_offset_alignment: u64,
        min_storage_buffer_offset_alignment: u64,
        robust_uniform_buffer_access_size_alignment: u64,
        robust_storage_buffer_access_size_alignment: u64,
    ) {
        let buffer = gpu.buffer(&Vec::from_iter(100..356u32));
        for (kind, start, size) in [
            (
                UNIFORM,
                min_uniform_buffer_offset_alignment,
                robust_uniform_buffer_access_size_alignment,
            ),
            (
                STORAGE,
                min_storage_buffer_offset_alignment,
                robust_storage_buffer_access_size_alignment,
            ),
        ] {
            let read = |index| read_dword(gpu, kind, &buffer, start..start + size, index);
            assert_eq!([read(0), read(size / 4)], [100 + start as u32 / 4, 0]);
        }
    }

    fn a_texel_buffer_has_its_last_element(gpu: &Gpu, max_texel_buffer_elements: u32) {
        let buffer = gpu.blank_buffer(max_texel_buffer_elements as usize);
        buffer.write_at(buffer.size - 1, &[77u8]);
        let source = "layout(binding = 1) uniform usamplerBuffer texels;
            void main() { results[0] = textureSize(texels); results[1] = texelFetch(texels, textureSize(texels) - 1).x; }";
        let view = Binding::UniformTexels(texel_view(gpu, &buffer, 0, vk::WHOLE_SIZE));
        assert_eq!(compute(gpu, source, &[view], [1; 3], 2), [max_texel_buffer_elements, 77]);
    }

    fn a_texel_buffer_starts_on_its_least_alignment(
        gpu: &Gpu,
        min_texel_buffer_offset_alignment: u64,
        uniform_texel_buffer_offset_alignment_bytes: u64,
        storage_texel_buffer_offset_alignment_bytes: u64,
    ) {
        let buffer = gpu.buffer(&Vec::from_iter(0..=255u8));
        // The last is the alignment of a single texel, which we report too.
        let offsets = [
            min_texel_buffer_offset_alignment,
            uniform_texel_buffer_offset_alignment_bytes,
            storage_texel_buffer_offset_alignment_bytes,
            1,
        ];
        let source = "layout(binding = 1) uniform usamplerBuffer texels;
            layout(binding = 2, r8ui) uniform uimageBuffer stored;
            void main() { results[0] = texelFetch(texels, 0).x; results[1] = imageLoad(stored, 0).x; }";
        for offset in offsets {
            let view = texel_view(gpu, &buffer, offset, 1);
            let views = [Binding::UniformTexels(view), Binding::StorageTexels(view)];
            assert_eq!(compute(gpu, source, &views, [1; 3], 2), [offset as u32; 2]);
        }
    }

    fn a_buffer_lies_right_behind_an_image_and_is_copied_to_it_unaligned(
        gpu: &Gpu,
        buffer_image_granularity: u64,
        min_memory_map_alignment: u64,
        optimal_buffer_copy_offset_alignment: u64,
        optimal_buffer_copy_row_pitch_alignment: u32,
    ) {
        let (device, layout) = (&gpu.device, vk::ImageLayout::GENERAL);
        let info = Image::describe(vk::Format::R8_UINT, [1, 2], vk::ImageUsageFlags::SAMPLED);
        let model = gpu.image(&info);
        // SAFETY: the memory has room for both, and the host writes it before the GPU reads.
        unsafe {
            let image = Image {
                handle: gpu.own(device.create_image(&info, None), Device::destroy_image),
                ..model
            };
            let buffer = vk::BufferCreateInfo::default()
                .size(1024)
                .usage(vk::BufferUsageFlags::TRANSFER_SRC);
            let buffer = gpu.own(device.create_buffer(&buffer, None), Device::destroy_buffer);
            let (needs, own) = (
                device.get_image_memory_requirements(image.handle),
                device.get_buffer_memory_requirements(buffer),
            );
            let start = needs.size.next_multiple_of(buffer_image_granularity.max(own.alignment));
            let memory =
                gpu.allocate(needs.size(start + own.size), vk::MemoryPropertyFlags::HOST_COHERENT);
            device.bind_image_memory(image.handle, memory, 0).unwrap();
            device.bind_buffer_memory(buffer, memory, start).unwrap();
            let mapping = device
                .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())
                .unwrap()
                .cast::<u8>();
            assert!((mapping as u64).is_multiple_of(min_memory_map_alignment));
            (0..1024).for_each(|at| mapping.add(start as usize + at).write(at as u8));
            let (offset, pitch) =
                (optimal_buffer_copy_offset_alignment, optimal_buffer_copy_row_pitch_alignment);
            gpu.run(|commands| {
                commands.transition(&image, vk::ImageLayout::UNDEFINED, layout);
                let region = image.level_copy(0).buffer_offset(offset).buffer_row_length(pitch);
                device.cmd_copy_buffer_to_image(
                    commands.handle,
                    buffer,
                    image.handle,
                    layout,
                    &[region],
                );
            });
            assert_eq!(gpu.download::<u8>(&image, 0), [offset as u8, offset as u8 + pitch as u8]);
        }
    }

    fn a_timeline_makes_its_longest_step(gpu: &Gpu, max_timeline_semaphore_value_difference: u64) {
        let api = khr::timeline_semaphore::Device::new(&gpu.instance, &gpu.device);
        let values = [max_timeline_semaphore_value_difference];
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: the semaphore is a new timeline.
        unsafe {
            let created = gpu
                .device
                .create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None);
            let semaphores = [gpu.own(created, Device::destroy_semaphore)];
            let wait = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
            assert_eq!(api.wait_semaphores(&wait, 0), Err(vk::Result::TIMEOUT));
            let mut signals =
                vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
            let batch =
                vk::SubmitInfo::default().signal_semaphores(&semaphores).push_next(&mut signals);
            gpu.device.queue_submit(gpu.queue, &[batch], vk::Fence::null()).unwrap();
            api.wait_semaphores(&wait, u64::MAX).unwrap();
            assert_eq!(api.get_semaphore_counter_value(semaphores[0]), Ok(values[0]));
        }
    }
);
