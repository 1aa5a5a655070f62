//! Limits of sparse resources, descriptor buffers and the program's own memory.

use ash::vk::{self, DescriptorType as Kind};
use scoria_tests::Image;

use super::repeat;
use crate::addresses::*;
use crate::sparse::{BLOCK, bind_buffer, block_at, blocks, sparse_buffer, sparse_image};

limit_tests! {
    fn sparse_images_fill_their_address_space(gpu: &Gpu, sparse_address_space_size: u64) {
        let info = Image::describe(vk::Format::R32G32B32A32_UINT, [16384; 2], vk::ImageUsageFlags::SAMPLED);
        let mut taken = 0;
        while taken < sparse_address_space_size {
            let image = sparse_image(gpu, info.array_layers(256));
            // SAFETY: the image is ours.
            taken += unsafe { gpu.device.get_image_memory_requirements(image.handle) }.size;
        }
        assert_eq!(taken, sparse_address_space_size);
    }

    fn each_set_lies_in_a_buffer_of_its_own_at_the_least_alignment(
        _gpu: &Gpu,
        descriptor_buffer_offset_alignment: u64,
        max_descriptor_buffer_bindings: u32,
        max_resource_descriptor_buffer_bindings: u32,
        max_sampler_descriptor_buffer_bindings: u32,
    ) {
        let (gpu, count, offset) = (&open(), max_descriptor_buffer_bindings, descriptor_buffer_offset_alignment);
        assert_eq!([max_resource_descriptor_buffer_bindings, max_sampler_descriptor_buffer_bindings], [count; 2]);
        let bindings = [binding(Kind::STORAGE_BUFFER, 1)];
        let layout = set_layout(gpu, vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
        let source = repeat(count, "layout(set = @, binding = 0) buffer B@ { uint value@; };")
            + &format!("void main() {{ {} }}", repeat(count, "value@ = @ + 1;"));
        let pipeline = pipeline(gpu, &vec![layout; count as usize], &source);
        let out = gpu.buffer(&vec![0u32; count as usize]);
        let sets = Vec::from_iter((0..u64::from(count)).map(|set| {
            let table = descriptor_buffer(gpu, 64);
            table.write_at(offset as usize, &storage_descriptor(gpu, gpu.address_of(&out) + 4 * set, 4));
            (gpu.address_of(&table), offset)
        }));
        gpu.run(|commands| dispatch(gpu, commands, &pipeline, &sets));
        assert_eq!(out.read::<u32>(), Vec::from_iter(1..=count));
    }

    fn a_set_lies_at_the_end_of_the_largest_descriptor_buffer(
        _gpu: &Gpu,
        descriptor_buffer_address_space_size: u64,
        resource_descriptor_buffer_address_space_size: u64,
        sampler_descriptor_buffer_address_space_size: u64,
        max_resource_descriptor_buffer_range: u64,
        max_sampler_descriptor_buffer_range: u64,
    ) {
        let (gpu, size) = (&open(), descriptor_buffer_address_space_size);
        let spaces = [resource_descriptor_buffer_address_space_size, sampler_descriptor_buffer_address_space_size];
        assert_eq!([spaces, [max_resource_descriptor_buffer_range, max_sampler_descriptor_buffer_range]], [[size; 2]; 2]);
        let table = sparse_buffer(gpu, size, DESCRIPTORS | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS);
        bind_buffer(gpu, table, &[block_at(size / BLOCK - 1, blocks(gpu, 1))]);
        let bindings = [binding(Kind::STORAGE_BUFFER, 1)];
        let layout = set_layout(gpu, vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
        let pipeline = pipeline(gpu, &[layout], "layout(binding = 0) buffer B { uint value; }; void main() { value = 7; }");
        let (out, offset) = (gpu.buffer(&[0u32]), size - 32);
        let addresses = ash::khr::buffer_device_address::Device::new(&gpu.instance, &gpu.device);
        // SAFETY: the buffer has those bytes, and an address.
        gpu.run(|commands| unsafe {
            gpu.device.cmd_update_buffer(commands.handle, table, offset, &storage_descriptor(gpu, gpu.address_of(&out), 4));
            commands.barrier();
            let address = addresses.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(table));
            dispatch(gpu, commands, &pipeline, &[(address, offset)]);
        });
        assert_eq!(out.read::<u32>(), [7]);
    }

    fn the_gpu_writes_to_the_least_aligned_pages_of_the_program(_gpu: &Gpu, min_imported_host_pointer_alignment: u64) {
        let (size, handle_type) = (min_imported_host_pointer_alignment, vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT);
        let mut own = vec![0u8; 4 * size as usize];
        let start = own.as_ptr().align_offset(2 * size as usize) + size as usize;
        let (gpu, pointer) = (open(), own[start..].as_mut_ptr().cast());
        let host = ash::ext::external_memory_host::Device::new(&gpu.instance, &gpu.device);
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handle_type);
        let buffer = vk::BufferCreateInfo::default().size(size).usage(vk::BufferUsageFlags::TRANSFER_DST).push_next(&mut external);
        let mut import = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(handle_type).host_pointer(pointer);
        let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
        // SAFETY: the vector outlives the device, and is left alone until then.
        unsafe {
            (host.fp().get_memory_host_pointer_properties_ext)(gpu.device.handle(), handle_type, pointer, &mut properties).result().unwrap();
            let info = vk::MemoryAllocateInfo::default().allocation_size(size).push_next(&mut import);
            let info = info.memory_type_index(properties.memory_type_bits.trailing_zeros());
            let memory = gpu.own(gpu.device.allocate_memory(&info, None), ash::Device::free_memory);
            assert_eq!(gpu.device.map_memory(memory, 0, size, Default::default()), Ok(pointer));
            let buffer = gpu.own(gpu.device.create_buffer(&buffer, None), ash::Device::destroy_buffer);
            gpu.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            gpu.run(|commands| gpu.device.cmd_fill_buffer(commands.handle, buffer, 0, size, u32::MAX));
        }
        drop(gpu);
        let filled = start..start + size as usize;
        assert!(own.iter().enumerate().all(|(index, &byte)| (byte == 255) == filled.contains(&index)));
    }
}
