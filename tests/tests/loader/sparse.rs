//! Sparse buffers and images, and the queue that binds them.

use ash::vk::{self, BufferUsageFlags as Usage};
use scoria_tests::{Binding, Driver, Gpu, Image, Setup, compute_shader, on};

pub const BLOCK: u64 = 64 << 10;

const SCORIA: [Setup; 3] = [
    Setup(Driver::Scoria, &[]),
    Setup(Driver::Scoria, &[("SCORIA_SIM", "navi31,strict")]),
    Setup(Driver::Scoria, &[("SCORIA_DEBUG", "checks")]),
];

fn on_all(body: impl FnOnce(&Gpu)) {
    on(&[&SCORIA[..], &[Setup(Driver::Radv, &[])]].concat(), body);
}

pub fn sparse_buffer(gpu: &Gpu, size: u64, usage: Usage) -> vk::Buffer {
    let flags = vk::BufferCreateFlags::SPARSE_BINDING
        | vk::BufferCreateFlags::SPARSE_RESIDENCY
        | vk::BufferCreateFlags::SPARSE_ALIASED;
    let usage = usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
    let info = vk::BufferCreateInfo::default().flags(flags).size(size).usage(usage);
    // SAFETY: the device has the features.
    gpu.own(unsafe { gpu.device.create_buffer(&info, None) }, ash::Device::destroy_buffer)
}

pub fn blocks(gpu: &Gpu, count: u64) -> vk::DeviceMemory {
    let needs =
        vk::MemoryRequirements { size: count * BLOCK, alignment: BLOCK, memory_type_bits: 1 };
    gpu.allocate(needs, vk::MemoryPropertyFlags::DEVICE_LOCAL)
}

pub fn block_at(number: u64, memory: vk::DeviceMemory) -> vk::SparseMemoryBind {
    vk::SparseMemoryBind::default().resource_offset(number * BLOCK).size(BLOCK).memory(memory)
}

/// The one that does nothing else.
fn sparse_queue(gpu: &Gpu) -> vk::Queue {
    // SAFETY: a queue of each family was created.
    unsafe {
        let families =
            gpu.instance.get_physical_device_queue_family_properties(gpu.physical_device);
        let family =
            families.iter().position(|it| it.queue_flags == vk::QueueFlags::SPARSE_BINDING);
        gpu.device.get_device_queue(family.unwrap() as u32, 0)
    }
}

fn bind_now(gpu: &Gpu, info: vk::BindSparseInfo) {
    let fence = gpu.fence();
    // SAFETY: the test's binds lie within their resources and their memory.
    unsafe {
        gpu.device.queue_bind_sparse(sparse_queue(gpu), &[info], fence).unwrap();
        gpu.device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
    }
}

pub fn bind_buffer(gpu: &Gpu, buffer: vk::Buffer, binds: &[vk::SparseMemoryBind]) {
    let buffers = [vk::SparseBufferMemoryBindInfo::default().buffer(buffer).binds(binds)];
    bind_now(gpu, vk::BindSparseInfo::default().buffer_binds(&buffers));
}

fn fill(gpu: &Gpu, buffer: vk::Buffer, block: u64, value: u32) {
    // SAFETY: the block lies in the buffer.
    gpu.run(|it| unsafe {
        gpu.device.cmd_fill_buffer(it.handle, buffer, block * BLOCK, BLOCK, value)
    });
}

/// The last dword of each of the first four blocks.
fn sample(gpu: &Gpu, buffer: vk::Buffer) -> Vec<u32> {
    let out = gpu.buffer(&[u32::MAX; 4]);
    let copies = [0, 1, 2, 3].map(|block| vk::BufferCopy {
        src_offset: (block + 1) * BLOCK - 4,
        dst_offset: 4 * block,
        size: 4,
    });
    // SAFETY: both buffers are that long.
    gpu.run(|it| unsafe { gpu.device.cmd_copy_buffer(it.handle, buffer, out.handle, &copies) });
    out.read()
}

#[test]
fn a_buffers_blocks_share_memory_and_read_zero_without_it() {
    on_all(|gpu| {
        let (buffer, memory) = (sparse_buffer(gpu, 4 * BLOCK, Usage::empty()), blocks(gpu, 1));
        bind_buffer(gpu, buffer, &[block_at(1, memory), block_at(3, memory)]);
        fill(gpu, buffer, 0, 5);
        fill(gpu, buffer, 1, 7);
        assert_eq!(sample(gpu, buffer), [0, 7, 0, 7]);
        bind_buffer(gpu, buffer, &[block_at(1, vk::DeviceMemory::null()), block_at(2, memory)]);
        assert_eq!(sample(gpu, buffer), [0, 0, 7, 7]);
    });
}

/// The address is the same in all lanes, so these are scalar loads.
#[test]
fn a_shader_reads_zero_from_a_block_with_no_memory_through_a_descriptor_or_a_pointer() {
    on(&SCORIA, |gpu| {
        let usage = Usage::UNIFORM_BUFFER | Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS;
        let buffer = sparse_buffer(gpu, 4 * BLOCK, usage);
        bind_buffer(gpu, buffer, &[block_at(1, blocks(gpu, 1))]);
        fill(gpu, buffer, 1, 7);
        let shader = compute_shader(
            "#extension GL_EXT_buffer_reference : require
             layout(binding = 0) buffer Out { uvec4 results; };
             layout(binding = 1) uniform Uniform { uvec4 uniforms[8192]; };
             layout(binding = 2) readonly restrict buffer Storage { uint stored[]; };
             layout(buffer_reference) readonly restrict buffer Pointer { uint pointed[]; };
             layout(push_constant) uniform Push { Pointer pointer; uint at; };
             void main() { results = uvec4(uniforms[at / 4].x, stored[at], pointer.pointed[at], 1); }",
        );
        let (out, mut sparse) = (gpu.buffer(&[9u32; 4]), gpu.blank_buffer(2 * BLOCK as usize));
        sparse.handle = buffer;
        let bindings =
            [Binding::Storage(&out), Binding::Uniform(&sparse), Binding::Storage(&sparse)];
        let pipeline = gpu.compute_pipeline(&shader, &bindings);
        for (at, value) in [(0, 0), (BLOCK / 4, 7)] {
            gpu.run(|commands| {
                commands.push(&pipeline, &[gpu.address_of(&sparse), at]);
                commands.dispatch(&pipeline, [1; 3]);
            });
            assert_eq!(out.read::<u32>(), [value, value, value, 1]);
        }
    });
}

/// The old RADV holds every queue back meanwhile.
#[test]
fn a_binding_waits_for_a_signal_that_comes_later() {
    on(&SCORIA, |gpu| {
        let (buffer, memory) = (sparse_buffer(gpu, 4 * BLOCK, Usage::empty()), blocks(gpu, 1));
        bind_buffer(gpu, buffer, &[block_at(0, memory)]);
        fill(gpu, buffer, 0, 9);
        let timelines = ash::khr::timeline_semaphore::Device::new(&gpu.instance, &gpu.device);
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: each point is signalled once.
        unsafe {
            let semaphores =
                [gpu.own(gpu.device.create_semaphore(&info, None), ash::Device::destroy_semaphore)];
            let mut values = vk::TimelineSemaphoreSubmitInfo::default()
                .wait_semaphore_values(&[1])
                .signal_semaphore_values(&[2]);
            let binds = [block_at(2, memory)];
            let buffers = [vk::SparseBufferMemoryBindInfo::default().buffer(buffer).binds(&binds)];
            let batch = (vk::BindSparseInfo::default().buffer_binds(&buffers))
                .wait_semaphores(&semaphores)
                .signal_semaphores(&semaphores)
                .push_next(&mut values);
            gpu.device.queue_bind_sparse(sparse_queue(gpu), &[batch], vk::Fence::null()).unwrap();
            assert_eq!(sample(gpu, buffer), [9, 0, 0, 0]);
            let signal = vk::SemaphoreSignalInfo::default().semaphore(semaphores[0]).value(1);
            timelines.signal_semaphore(&signal).unwrap();
            let wait = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&[2]);
            timelines.wait_semaphores(&wait, u64::MAX).unwrap();
        }
        assert_eq!(sample(gpu, buffer), [9, 0, 9, 0]);
    });
}

/// It has no view.
pub fn sparse_image(gpu: &Gpu, info: vk::ImageCreateInfo) -> Image {
    let info =
        info.flags(vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY);
    let range = vk::ImageSubresourceRange::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .level_count(info.mip_levels)
        .layer_count(info.array_layers);
    // SAFETY: the device has the features.
    let handle =
        gpu.own(unsafe { gpu.device.create_image(&info, None) }, ash::Device::destroy_image);
    let image =
        Image { handle, format: info.format, extent: info.extent, range, ..Default::default() };
    gpu.run(|it| it.transition(&image, vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL));
    image
}

fn dwords(size: [u32; 2]) -> vk::ImageCreateInfo<'static> {
    Image::describe(vk::Format::R32_UINT, size, vk::ImageUsageFlags::SAMPLED)
}

/// Gives a level's texels numbers from 1 on, and reads them back.
fn round_trip(gpu: &Gpu, image: &Image, level: u32, texels: u32) -> Vec<u32> {
    gpu.upload(image, level, &Vec::from_iter(1..=texels));
    gpu.download(image, level)
}

#[test]
fn an_image_keeps_the_texels_of_the_blocks_that_are_bound() {
    on_all(|gpu| {
        let (image, memory) = (sparse_image(gpu, dwords([600, 512]).mip_levels(3)), blocks(gpu, 4));
        // The right edge cuts the second column of these blocks short.
        let binds = [vk::SparseImageMemoryBind::default()
            .subresource(
                vk::ImageSubresource::default().aspect_mask(image.range.aspect_mask).mip_level(1),
            )
            .offset(vk::Offset3D { x: 128, y: 0, z: 0 })
            .extent(vk::Extent3D { width: 172, height: 256, depth: 1 })
            .memory(memory)];
        let images = [vk::SparseImageMemoryBindInfo::default().image(image.handle).binds(&binds)];
        bind_now(gpu, vk::BindSparseInfo::default().image_binds(&images));
        let expected = (0..300 * 256).map(|index| if index % 300 < 128 { 0 } else { index + 1 });
        assert!(round_trip(gpu, &image, 1, 300 * 256).into_iter().eq(expected));
        assert!(round_trip(gpu, &image, 2, 150 * 128).iter().all(|&texel| texel == 0));
    });
}

/// RADV gives every tail one block, which holds only its first slices.
#[test]
fn the_mip_tail_of_a_deep_volume_has_all_its_slices() {
    on(&SCORIA, |gpu| {
        let extent = vk::Extent3D { width: 64, height: 64, depth: 256 };
        let info = dwords([1, 1]).image_type(vk::ImageType::TYPE_3D).extent(extent).mip_levels(4);
        let image = sparse_image(gpu, info);
        // SAFETY: the image is sparse.
        let needs = unsafe { gpu.device.get_image_sparse_memory_requirements(image.handle) }[0];
        assert_eq!(needs.image_mip_tail_first_lod, 2);
        let memory = blocks(gpu, needs.image_mip_tail_size / BLOCK);
        let binds = [block_at(0, memory)
            .resource_offset(needs.image_mip_tail_offset)
            .size(needs.image_mip_tail_size)];
        let images =
            [vk::SparseImageOpaqueMemoryBindInfo::default().image(image.handle).binds(&binds)];
        bind_now(gpu, vk::BindSparseInfo::default().image_opaque_binds(&images));
        assert!(round_trip(gpu, &image, 2, 16 * 16 * 64).into_iter().eq(1..=16 * 16 * 64));
        assert!(round_trip(gpu, &image, 1, 32 * 32 * 128).iter().all(|&texel| texel == 0));
    });
}
