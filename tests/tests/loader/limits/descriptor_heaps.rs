//! Limits of descriptor heaps.

use ash::vk::{self, DescriptorType as Kind};

use crate::descriptor_heaps::*;

limit_tests! {
    fn descriptors_end_the_largest_heaps_and_an_address_ends_the_push_data(
        _gpu: &Gpu,
        max_resource_heap_size: u64,
        max_sampler_heap_size: u64,
        resource_heap_alignment: u64,
        sampler_heap_alignment: u64,
        image_descriptor_alignment: u64,
        buffer_descriptor_alignment: u64,
        sampler_descriptor_alignment: u64,
        max_push_data_size: u32,
    ) {
        assert_eq!([max_sampler_heap_size, sampler_heap_alignment], [max_resource_heap_size, resource_heap_alignment]);
        let (gpu, start, size) = (&open(), resource_heap_alignment, max_resource_heap_size);
        // One range is both heaps.
        let heap = gpu.buffer_with((start + size) as usize, HEAP, Default::default());
        let image = size - image_descriptor_alignment;
        let sampler = image - sampler_descriptor_alignment;
        let buffer = sampler - buffer_descriptor_alignment;
        let (input, out) = (gpu.buffer(&[3u32]), gpu.buffer(&[0u32]));
        heap.write_at((start + image) as usize, &image_descriptor(gpu, 40));
        heap.write_at((start + sampler) as usize, &sampler_descriptor(gpu, &vk::SamplerCreateInfo::default()));
        heap.write_at((start + buffer) as usize, &buffer_descriptor(gpu, Kind::UNIFORM_BUFFER, &input));
        let source = "layout(binding = 0) buffer Out { uint result; }; layout(binding = 1) uniform U { uint value; };
            layout(binding = 2) uniform usampler2D image;
            void main() { result = value + textureLod(image, vec2(0.5), 0).x; }";
        let mappings = [
            at_pushed_address(0, max_push_data_size - 8),
            at_offset(1, buffer as u32, 0),
            at_offset(2, image as u32, sampler as u32),
        ];
        let pipeline = pipeline(gpu, source, &mappings);
        let mut pushed = vec![0; max_push_data_size as usize / 4 - 2];
        pushed.extend(halves(gpu.address_of(&out)));
        gpu.run(|commands| dispatch(gpu, commands, &pipeline, [(gpu.address_of(&heap) + start, size); 2], &pushed));
        assert_eq!(out.read::<u32>(), [43]);
    }
}
