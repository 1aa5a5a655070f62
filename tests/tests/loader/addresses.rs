//! Descriptor buffers, addresses that are replayed, the program's own memory, buffer markers, and
//! views of some slices.

use ash::vk::{self, BufferUsageFlags as Usage, DescriptorType as Kind};
use ash::{amd, ext};
use scoria_tests::{
    Binding, Buffer, Commands, Driver, Gpu, Image, Pipeline, Setup, compute_shader, on,
};

fn on_all(body: impl FnOnce(&Gpu)) {
    let setups = [
        Setup(Driver::Radv, &[]),
        Setup(Driver::Scoria, &[]),
        Setup(Driver::Scoria, &[("SCORIA_SIM", "navi31,strict"), ("SCORIA_DEBUG", "checks")]),
    ];
    on(&setups, |_| body(&open()));
}

pub fn open() -> Gpu {
    let extensions = [
        ext::descriptor_buffer::NAME,
        ash::khr::synchronization2::NAME,
        ext::external_memory_host::NAME,
        amd::buffer_marker::NAME,
    ];
    Gpu::open_extended(
        &extensions,
        &[vk::StructureType::PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT],
    )
}

pub const DESCRIPTORS: Usage = Usage::from_raw(
    Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT.as_raw() | Usage::SAMPLER_DESCRIPTOR_BUFFER_EXT.as_raw(),
);

pub fn functions(gpu: &Gpu) -> ext::descriptor_buffer::Device {
    ext::descriptor_buffer::Device::new(&gpu.instance, &gpu.device)
}

pub fn binding(kind: Kind, count: u32) -> vk::DescriptorSetLayoutBinding<'static> {
    let binding =
        vk::DescriptorSetLayoutBinding::default().stage_flags(vk::ShaderStageFlags::COMPUTE);
    binding.descriptor_type(kind).descriptor_count(count)
}

pub fn set_layout(gpu: &Gpu, info: vk::DescriptorSetLayoutCreateInfo) -> vk::DescriptorSetLayout {
    let info = info.flags(info.flags | vk::DescriptorSetLayoutCreateFlags::DESCRIPTOR_BUFFER_EXT);
    // SAFETY: the device has the features.
    let created = unsafe { gpu.device.create_descriptor_set_layout(&info, None) };
    gpu.own(created, ash::Device::destroy_descriptor_set_layout)
}

pub fn pipeline(gpu: &Gpu, sets: &[vk::DescriptorSetLayout], source: &str) -> Pipeline {
    let info = vk::PipelineLayoutCreateInfo::default().set_layouts(sets);
    // SAFETY: the shader matches the sets.
    unsafe {
        let layout = gpu.own(
            gpu.device.create_pipeline_layout(&info, None),
            ash::Device::destroy_pipeline_layout,
        );
        let made = gpu.pipeline(
            vk::PipelineBindPoint::COMPUTE,
            &[&compute_shader(source)],
            &[],
            |stages, _| {
                let info = vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(layout);
                let info = info.flags(vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT);
                gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
            },
        );
        Pipeline { layout, ..made }
    }
}

/// Both drivers have these sizes.
pub fn descriptor(gpu: &Gpu, kind: Kind, data: vk::DescriptorDataEXT) -> Vec<u8> {
    let mut bytes = vec![0; if kind == Kind::STORAGE_IMAGE { 32 } else { 16 }];
    // SAFETY: the data is of that kind.
    unsafe {
        functions(gpu)
            .get_descriptor(&vk::DescriptorGetInfoEXT::default().ty(kind).data(data), &mut bytes)
    };
    bytes
}

pub fn storage_descriptor(gpu: &Gpu, address: u64, range: u64) -> Vec<u8> {
    let info = vk::DescriptorAddressInfoEXT::default().address(address).range(range);
    descriptor(gpu, Kind::STORAGE_BUFFER, vk::DescriptorDataEXT { p_storage_buffer: &info })
}

/// Each of the first sets is at an offset in a buffer of its own.
pub fn dispatch(gpu: &Gpu, commands: &Commands, pipeline: &Pipeline, sets: &[(u64, u64)]) {
    let binding = |&(address, _)| {
        vk::DescriptorBufferBindingInfoEXT::default().address(address).usage(DESCRIPTORS)
    };
    let (indices, offsets): (Vec<_>, Vec<_>) = (0..).zip(sets.iter().map(|set| set.1)).unzip();
    let (functions, Pipeline { bind_point, layout, .. }) = (functions(gpu), *pipeline);
    // SAFETY: the buffers hold the descriptors that the shader uses.
    unsafe {
        gpu.device.cmd_bind_pipeline(commands.handle, bind_point, pipeline.handle);
        functions.cmd_bind_descriptor_buffers(
            commands.handle,
            &Vec::from_iter(sets.iter().map(binding)),
        );
        functions.cmd_set_descriptor_buffer_offsets(
            commands.handle,
            bind_point,
            layout,
            0,
            &indices,
            &offsets,
        );
        gpu.device.cmd_dispatch(commands.handle, 1, 1, 1);
    }
}

pub fn descriptor_buffer(gpu: &Gpu, size: usize) -> Buffer<'_> {
    gpu.buffer_with(size, DESCRIPTORS, Default::default())
}

#[test]
fn a_mutable_descriptor_is_as_large_as_its_largest_type_and_starts_its_element() {
    on_all(|gpu| {
        let types = [
            &[Kind::STORAGE_BUFFER, Kind::UNIFORM_BUFFER][..],
            &[Kind::STORAGE_BUFFER, Kind::STORAGE_IMAGE],
        ];
        let lists =
            types.map(|types| vk::MutableDescriptorTypeListEXT::default().descriptor_types(types));
        let mut mutable =
            vk::MutableDescriptorTypeCreateInfoEXT::default().mutable_descriptor_type_lists(&lists);
        let bindings = [0, 1].map(|number| binding(Kind::MUTABLE_EXT, 2).binding(number));
        let layout = set_layout(
            gpu,
            vk::DescriptorSetLayoutCreateInfo::default()
                .bindings(&bindings)
                .push_next(&mut mutable),
        );
        let source = "layout(binding = 0) buffer Out { uint value; } results[2];
            layout(binding = 1, r32ui) uniform uimage2D images[2];
            void main() { results[1].value = imageLoad(images[1], ivec2(0)).x; }";
        let image =
            gpu.image(&Image::describe(vk::Format::R32_UINT, [1, 1], vk::ImageUsageFlags::STORAGE));
        gpu.upload(&image, 0, &[42u32]);
        let (out, table) = (gpu.buffer(&[0u32]), descriptor_buffer(gpu, 256));
        // SAFETY: the layout has the bindings.
        let [first, second] = [0, 1].map(|it| unsafe {
            functions(gpu).get_descriptor_set_layout_binding_offset(layout, it)
        } as usize);
        let view = vk::DescriptorImageInfo::default()
            .image_view(image.view)
            .image_layout(vk::ImageLayout::GENERAL);
        table.write_at(first + 16, &storage_descriptor(gpu, gpu.address_of(&out), 4));
        table.write_at(
            second + 32,
            &descriptor(gpu, Kind::STORAGE_IMAGE, vk::DescriptorDataEXT { p_storage_image: &view }),
        );
        let pipeline = pipeline(gpu, &[layout], source);
        gpu.run(|commands| dispatch(gpu, commands, &pipeline, &[(gpu.address_of(&table), 0)]));
        assert_eq!(out.read::<u32>(), [42]);
    });
}

/// Returns the buffer's opaque address and its device address.
fn captured_buffer(gpu: &Gpu, opaque: u64) -> Result<[u64; 2], vk::Result> {
    let addresses = ash::khr::buffer_device_address::Device::new(&gpu.instance, &gpu.device);
    let mut replay =
        vk::BufferOpaqueCaptureAddressCreateInfo::default().opaque_capture_address(opaque);
    let info = (vk::BufferCreateInfo::default().size(100_000).usage(Usage::SHADER_DEVICE_ADDRESS))
        .flags(vk::BufferCreateFlags::DEVICE_ADDRESS_CAPTURE_REPLAY)
        .push_next(&mut replay);
    // SAFETY: the device has the feature, and the memory meets the buffer's needs.
    unsafe {
        let buffer =
            gpu.own(Ok(gpu.device.create_buffer(&info, None)?), ash::Device::destroy_buffer);
        let memory =
            gpu.allocate(gpu.device.get_buffer_memory_requirements(buffer), Default::default());
        gpu.device.bind_buffer_memory(buffer, memory, 0)?;
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer);
        Ok([
            addresses.get_buffer_opaque_capture_address(&info),
            addresses.get_buffer_device_address(&info),
        ])
    }
}

#[test]
fn a_replay_gives_buffers_their_addresses_in_another_order_and_only_once() {
    on(
        &[Setup(Driver::Scoria, &[]), Setup(Driver::Scoria, &[("SCORIA_DEBUG", "checks")])],
        |gpu| {
            let captured = [0, 0].map(|opaque| captured_buffer(gpu, opaque).unwrap());
            let replay = open();
            replay.blank_buffer(1 << 20);
            for addresses in captured.into_iter().rev() {
                assert_eq!(captured_buffer(&replay, addresses[0]), Ok(addresses));
            }
            assert_eq!(
                captured_buffer(&replay, captured[0][0]),
                Err(vk::Result::ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS)
            );
        },
    );
}

#[test]
fn a_barrier_for_transfers_waits_for_a_marker_at_the_end_of_the_pipe() {
    use vk::PipelineStageFlags as Stage;
    on_all(|gpu| {
        let markers = amd::buffer_marker::Device::new(&gpu.instance, &gpu.device);
        for family in [0, 1] {
            let (marked, copy) = (gpu.buffer(&[0u32; 2]), gpu.buffer(&[0u32; 2]));
            let barrier = (vk::MemoryBarrier::default()
                .src_access_mask(vk::AccessFlags::TRANSFER_WRITE))
            .dst_access_mask(vk::AccessFlags::TRANSFER_READ);
            // SAFETY: both buffers have two dwords.
            let commands = gpu.record(family, |it| unsafe {
                markers.cmd_write_buffer_marker(it.handle, Stage::TOP_OF_PIPE, marked.handle, 0, 3);
                markers.cmd_write_buffer_marker(
                    it.handle,
                    Stage::COMPUTE_SHADER,
                    marked.handle,
                    4,
                    4,
                );
                let (before, flags) = (Stage::COMPUTE_SHADER | Stage::TRANSFER, Default::default());
                gpu.device.cmd_pipeline_barrier(
                    it.handle,
                    before,
                    Stage::TRANSFER,
                    flags,
                    &[barrier],
                    &[],
                    &[],
                );
                gpu.device.cmd_copy_buffer(
                    it.handle,
                    marked.handle,
                    copy.handle,
                    &[vk::BufferCopy::default().size(8)],
                );
            });
            gpu.submit(family, &[commands]);
            assert_eq!(copy.read::<u32>(), [3, 4]);
        }
    });
}

#[test]
fn a_view_of_some_slices_starts_at_the_first_and_has_their_number_as_its_depth() {
    on(&[Setup(Driver::Scoria, &[])], |_| {
        let sliced = vk::StructureType::PHYSICAL_DEVICE_IMAGE_SLICED_VIEW_OF_3D_FEATURES_EXT;
        let gpu = &Gpu::open_extended(&[ext::image_sliced_view_of_3d::NAME], &[sliced]);
        let info = Image::describe(vk::Format::R32_UINT, [1, 1], vk::ImageUsageFlags::STORAGE);
        let info = info.image_type(vk::ImageType::TYPE_3D).extent(info.extent.depth(8));
        let mut image = gpu.image(&info);
        gpu.upload(&image, 0, &Vec::from_iter(10..18u32));
        let mut slices = vk::ImageViewSlicedCreateInfoEXT::default().slice_offset(3).slice_count(2);
        let view = (vk::ImageViewCreateInfo::default().image(image.handle).format(image.format))
            .view_type(vk::ImageViewType::TYPE_3D)
            .subresource_range(image.range)
            .push_next(&mut slices);
        // SAFETY: the image has the slices.
        let view = unsafe { gpu.device.create_image_view(&view, None) };
        image.view = gpu.own(view, ash::Device::destroy_image_view);
        let shader = compute_shader(
            "layout(binding = 0) buffer Out { uvec2 results; };
             layout(binding = 1, r32ui) uniform uimage3D volume;
             void main() { results = uvec2(imageLoad(volume, ivec3(0)).x, imageSize(volume).z); }",
        );
        let out = gpu.buffer(&[0u32; 2]);
        let bindings = [Binding::Storage(&out), Binding::StorageImage(&image)];
        let pipeline = gpu.compute_pipeline(&shader, &bindings);
        gpu.run(|commands| commands.dispatch(&pipeline, [1; 3]));
        assert_eq!(out.read::<u32>(), [13, 2]);
    });
}
