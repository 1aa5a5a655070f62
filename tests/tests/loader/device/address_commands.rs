//! Commands that take device addresses, and copies whose regions are in memory.

use ash::vk::{self, Format, TaggedStructure};
use scoria_runtime::newer::{
    self, DeviceAddressRangeKHR as Range, StridedDeviceAddressRangeKHR as List,
};
use scoria_tests::{Buffer, Gpu, GraphicsState, Image, fragment_shader, vertex_shader};

use super::with_extension;
use crate::generated::{command, new};

fn with_addresses(body: impl FnOnce(&Gpu)) {
    with_extension(
        newer::device_address_commands::NAME,
        newer::PhysicalDeviceDeviceAddressCommandsFeaturesKHR::STRUCTURE_TYPE,
        body,
    );
}

fn with_indirect_copies(body: impl FnOnce(&Gpu)) {
    with_extension(
        newer::copy_memory_indirect::NAME,
        newer::PhysicalDeviceCopyMemoryIndirectFeaturesKHR::STRUCTURE_TYPE,
        body,
    );
}

fn range(gpu: &Gpu, buffer: &Buffer, offset: u64) -> Range {
    Range { address: gpu.address_of(buffer) + offset, size: buffer.size as u64 - offset }
}

fn list(gpu: &Gpu, buffer: &Buffer, stride: u64) -> List {
    List { address: gpu.address_of(buffer), size: buffer.size as u64, stride }
}

#[test]
fn memory_is_filled_updated_and_copied_by_its_addresses() {
    // SAFETY: each range is within its buffer.
    with_addresses(|gpu| unsafe {
        let fill: newer::PFN_vkCmdFillMemoryKHR = command(gpu, c"vkCmdFillMemoryKHR");
        let update: newer::PFN_vkCmdUpdateMemoryKHR = command(gpu, c"vkCmdUpdateMemoryKHR");
        let copy: newer::PFN_vkCmdCopyMemoryKHR = command(gpu, c"vkCmdCopyMemoryKHR");
        let (first, second, hints) = (
            gpu.buffer(&[0u32; 4]),
            gpu.buffer(&[1u32; 5]),
            newer::AddressCommandFlagsKHR::STORAGE_BUFFER_USAGE,
        );
        let region = new!(DeviceMemoryCopyKHR {
            src_range: range(gpu, &first, 0),
            dst_range: range(gpu, &second, 4),
            src_flags: hints,
            dst_flags: hints
        });
        gpu.run(|it| {
            fill(it.handle, &range(gpu, &first, 8), hints, 7);
            update(it.handle, &range(gpu, &first, 4), hints, 4, [5u32].as_ptr().cast());
            it.barrier();
            copy(it.handle, &new!(CopyDeviceMemoryInfoKHR { region_count: 1, p_regions: &region }));
        });
        assert_eq!(second.read::<u32>(), [1, 0, 5, 7, 7]);
    });
}

#[test]
fn a_draw_takes_its_vertices_indices_and_count_by_their_addresses() {
    // SAFETY: each range is within its buffer.
    with_addresses(|gpu| unsafe {
        let bind_indices: newer::PFN_vkCmdBindIndexBuffer3KHR =
            command(gpu, c"vkCmdBindIndexBuffer3KHR");
        let bind_vertices: newer::PFN_vkCmdBindVertexBuffers3KHR =
            command(gpu, c"vkCmdBindVertexBuffers3KHR");
        let draw: newer::PFN_vkCmdDrawIndexedIndirectCount2KHR =
            command(gpu, c"vkCmdDrawIndexedIndirectCount2KHR");
        let target = gpu.image(&Image::describe(
            Format::R32_UINT,
            [4, 1],
            vk::ImageUsageFlags::COLOR_ATTACHMENT,
        ));
        let pass = gpu.pass(&[&target], None);
        let vertex = vertex_shader(
            "layout(location = 0) in uint number; layout(location = 0) flat out uint value;
             void main() { value = number; gl_PointSize = 1; gl_Position = vec4(gl_VertexIndex / 2.0 - 0.75, 0, 0, 1); }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) flat in uint value; layout(location = 0) out uint color; void main() { color = value; }",
        );
        let mut state = GraphicsState {
            vertex_bindings: &[vk::VertexInputBindingDescription::default()],
            vertex_attributes: &[
                vk::VertexInputAttributeDescription::default().format(Format::R32_UINT)
            ],
            dynamic: &[vk::DynamicState::VERTEX_INPUT_BINDING_STRIDE],
            ..Default::default()
        };
        state.input_assembly.topology = vk::PrimitiveTopology::POINT_LIST;
        let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
        let (vertices, indices) =
            (gpu.buffer(&[10u32, 0, 11, 0, 12, 0, 13, 0]), gpu.buffer(&[0u16, 3, 1, 2]));
        let draws = gpu.buffer(&[[1u32, 1, 0, 0, 0], [1, 1, 1, 0, 0], [1, 1, 2, 0, 0]]);
        let address_flags = newer::AddressCommandFlagsKHR(8 | 32);
        gpu.run(|it| {
            it.bind(&pipeline);
            bind_indices(
                it.handle,
                &new!(BindIndexBuffer3InfoKHR {
                    address_range: range(gpu, &indices, 2),
                    address_flags: address_flags,
                    index_type: vk::IndexType::UINT16
                }),
            );
            bind_vertices(
                it.handle,
                0,
                1,
                &new!(BindVertexBuffer3InfoKHR {
                    set_stride: vk::TRUE,
                    address_range: list(gpu, &vertices, 8),
                    address_flags: address_flags
                }),
            );
            let info = new!(DrawIndirectCount2InfoKHR {
                address_range: list(gpu, &draws, 20),
                address_flags: address_flags,
                count_address_range: range(gpu, &gpu.buffer(&[2u32]), 0),
                count_address_flags: address_flags,
                max_draw_count: 3,
            });
            it.in_pass(&pass, || draw(it.handle, &info));
        });
        assert_eq!(gpu.download::<u32>(&target, 0), [0, 11, 0, 13]);
    });
}

/// The last is more than all of its workgroups move at once.
#[test]
fn indirect_copies_move_just_their_bytes_whatever_their_sizes() {
    // SAFETY: each copy is within both buffers.
    with_indirect_copies(|gpu| unsafe {
        let copy: newer::PFN_vkCmdCopyMemoryIndirectKHR =
            command(gpu, c"vkCmdCopyMemoryIndirectKHR");
        let source = Vec::from_iter(1..=90_000u32);
        let (from, to) = (gpu.buffer(&source), gpu.buffer(&vec![0u32; source.len()]));
        let runs = [(0, 3, 1), (9, 5, 0), (2, 7, 11), (1, 20, 89_001)];
        let commands = runs.map(|(first, place, count)| {
            [gpu.address_of(&from) + 4 * first, gpu.address_of(&to) + 4 * place, 4 * count, 0]
        });
        let (staged, commands) = (gpu.buffer(&commands), gpu.buffer(&[[0u64; 4]; 4]));
        let work = gpu.record(1, |it| {
            gpu.device.cmd_copy_buffer(
                it.handle,
                staged.handle,
                commands.handle,
                &[vk::BufferCopy::default().size(128)],
            );
            it.barrier();
            copy(
                it.handle,
                &new!(CopyMemoryIndirectInfoKHR {
                    copy_count: 4,
                    copy_address_range: list(gpu, &commands, 32)
                }),
            );
        });
        gpu.submit(1, &[work]);
        let mut expected = vec![0; source.len()];
        for [first, place, count] in runs.map(|(a, b, c)| [a, b, c].map(|it| it as usize)) {
            expected[place..][..count].copy_from_slice(&source[first..][..count]);
        }
        assert!(to.read::<u32>() == expected);
    });
}

#[test]
fn an_indirect_copy_writes_its_part_of_a_level_and_leaves_the_rest() {
    // SAFETY: the region is within the level, and the source has all its rows.
    with_indirect_copies(|gpu| unsafe {
        let copy: newer::PFN_vkCmdCopyMemoryToImageIndirectKHR =
            command(gpu, c"vkCmdCopyMemoryToImageIndirectKHR");
        let image = gpu.image(
            &Image::describe(Format::R32_UINT, [80, 60], vk::ImageUsageFlags::SAMPLED)
                .mip_levels(2)
                .array_layers(3),
        );
        gpu.upload(&image, 1, &[0u32; 40 * 30 * 3]);
        let source = gpu.buffer(&Vec::from_iter(1..=25 * 20 * 2u32));
        let [low, high]: [u32; 2] = bytemuck::cast(gpu.address_of(&source));
        let commands = gpu.buffer(&[low, high, 25, 20, 1, 1, 1, 2, 5, 3, 0, 21, 17, 1]);
        let layers = image.level_copy(1).image_subresource.base_array_layer(1).layer_count(2);
        let info = new!(CopyMemoryToImageIndirectInfoKHR {
            copy_count: 1,
            copy_address_range: list(gpu, &commands, 56),
            dst_image: image.handle,
            dst_image_layout: vk::ImageLayout::GENERAL,
            p_image_subresources: &layers,
        });
        gpu.run(|it| copy(it.handle, &info));
        let texel = |index: u32| match [index % 40, index / 40 % 30, index / 1200] {
            [x @ 5..26, y @ 3..20, layer @ 1..3] => 1 + (x - 5) + 25 * (y - 3) + 500 * (layer - 1),
            _ => 0,
        };
        assert!(gpu.download::<u32>(&image, 1) == Vec::from_iter((0..3600).map(texel)));
    });
}
