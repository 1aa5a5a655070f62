//! Multi-planar images, sampled through a Y'CbCr conversion.

use ash::{Device, vk};
use scoria_tests::{
    Binding, Driver, Gpu, Image, Setup, compute_shader, on, on_both_drivers, on_new_radv_and_scoria,
};

const FORMAT: vk::Format = vk::Format::G8_B8R8_2PLANE_420_UNORM;
const COMBINED: vk::DescriptorType = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;

/// Four by two texels in narrow-range BT.601: black and white, then two of red.
fn picture(gpu: &Gpu, mut conversion: vk::SamplerYcbcrConversionInfo<'_>) -> vk::ImageView {
    let info = Image::describe(FORMAT, [4, 2], vk::ImageUsageFlags::SAMPLED);
    let range = vk::ImageSubresourceRange::default()
        .aspect_mask(vk::ImageAspectFlags::COLOR)
        .level_count(1)
        .layer_count(1);
    // SAFETY: the memory meets the image's requirements, and is bound before the view is made.
    let image = unsafe {
        let handle = gpu.own(gpu.device.create_image(&info, None), Device::destroy_image);
        let needs = gpu.device.get_image_memory_requirements(handle);
        gpu.device.bind_image_memory(handle, gpu.allocate(needs, Default::default()), 0).unwrap();
        let view = vk::ImageViewCreateInfo::default()
            .image(handle)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(FORMAT)
            .subresource_range(range)
            .push_next(&mut conversion);
        let view = gpu.own(gpu.device.create_image_view(&view, None), Device::destroy_image_view);
        Image { handle, view, format: FORMAT, extent: info.extent, samples: info.samples, range }
    };
    gpu.run(|commands| {
        commands.transition(&image, vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL)
    });
    let plane = |aspect, extent| Image { range: range.aspect_mask(aspect), extent, ..image };
    gpu.upload(&plane(vk::ImageAspectFlags::PLANE_0, image.extent), 0, &[[16u8, 235, 81, 81]; 2]);
    let half = vk::Extent3D { width: 2, height: 1, depth: 1 };
    gpu.upload(&plane(vk::ImageAspectFlags::PLANE_1, half), 0, &[[128u8, 128], [90, 240]]);
    image.view
}

/// A set that holds the picture, with the immutable sampler that a conversion needs.
fn picture_set(gpu: &Gpu, descriptor_count: u32) -> (vk::DescriptorSetLayout, vk::DescriptorSet) {
    let device = &gpu.device;
    let info = vk::SamplerYcbcrConversionCreateInfo::default()
        .format(FORMAT)
        .ycbcr_model(vk::SamplerYcbcrModelConversion::YCBCR_601)
        .ycbcr_range(vk::SamplerYcbcrRange::ITU_NARROW)
        .x_chroma_offset(vk::ChromaLocation::MIDPOINT)
        .y_chroma_offset(vk::ChromaLocation::MIDPOINT);
    // SAFETY: each call is given what those before it made.
    unsafe {
        let conversion = gpu.own(
            device.create_sampler_ycbcr_conversion(&info, None),
            Device::destroy_sampler_ycbcr_conversion,
        );
        let mut conversion = vk::SamplerYcbcrConversionInfo::default().conversion(conversion);
        let image_view = picture(gpu, conversion);
        let clamp = vk::SamplerAddressMode::CLAMP_TO_EDGE;
        let sampler = vk::SamplerCreateInfo::default()
            .address_mode_u(clamp)
            .address_mode_v(clamp)
            .address_mode_w(clamp);
        let samplers = [gpu.sampler(&sampler.push_next(&mut conversion))];
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(COMBINED)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .immutable_samplers(&samplers)];
        let layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let layouts = [gpu.own(
            device.create_descriptor_set_layout(&layout, None),
            Device::destroy_descriptor_set_layout,
        )];

        let sizes = [vk::DescriptorPoolSize { ty: COMBINED, descriptor_count }];
        let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let pool =
            gpu.own(device.create_descriptor_pool(&pool, None), Device::destroy_descriptor_pool);
        let request =
            vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        let set = device.allocate_descriptor_sets(&request).unwrap()[0];
        let images = [vk::DescriptorImageInfo {
            sampler: samplers[0],
            image_view,
            image_layout: vk::ImageLayout::GENERAL,
        }];
        let write = vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(COMBINED);
        device.update_descriptor_sets(&[write.image_info(&images)], &[]);
        (layouts[0], set)
    }
}

/// `pooled` is how many descriptors the pool has.
fn check_conversion(gpu: &Gpu, pooled: u32) {
    let out = gpu.buffer(&[[-1.0f32; 4]; 4]);
    let sets = [gpu.descriptor_set(&[Binding::Storage(&out)]), picture_set(gpu, pooled)];
    let shader = compute_shader(
        "layout(local_size_x = 4) in;
             layout(set = 0, binding = 0) buffer Out { vec4 colors[]; };
             layout(set = 1, binding = 0) uniform sampler2D video;
             void main() {
                 uint x = gl_LocalInvocationIndex;
                 colors[x] = round(16 * textureLod(video, vec2((x + 0.5) / 4, 0.25), 0)) / 16;
             }",
    );
    let (device, set_layouts) = (&gpu.device, sets.map(|(layout, _)| layout));
    // SAFETY: the layout is made from the two sets that the shader uses.
    unsafe {
        let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
        let layout =
            gpu.own(device.create_pipeline_layout(&layout, None), Device::destroy_pipeline_layout);
        let point = vk::PipelineBindPoint::COMPUTE;
        let pipeline = gpu.pipeline(point, &[&shader], &[], |stages, _| {
            let info = vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(layout);
            device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
        });
        gpu.run(|commands| {
            device.cmd_bind_pipeline(commands.handle, point, pipeline.handle);
            device.cmd_bind_descriptor_sets(
                commands.handle,
                point,
                layout,
                0,
                &sets.map(|(_, set)| set),
                &[],
            );
            device.cmd_dispatch(commands.handle, 1, 1, 1);
        });
    }
    let red = [1.0, 0.0, 0.0, 1.0];
    assert_eq!(out.read::<[f32; 4]>(), [[0.0, 0.0, 0.0, 1.0], [1.0; 4], red, red]);
}

#[test]
fn two_planes_of_narrow_range_video_become_rgb() {
    on_both_drivers(|gpu| check_conversion(gpu, 3));
}

/// As gamescope 3.11's does.
#[test]
fn a_pool_may_count_one_descriptor_for_all_planes() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| check_conversion(gpu, 1));
}

#[test]
fn each_layer_of_full_size_chroma_keeps_its_own_texels() {
    on_new_radv_and_scoria(|gpu| {
        let format = vk::Format::G8_B8R8_2PLANE_444_UNORM;
        let (kind, info) =
            (vk::ImageType::TYPE_2D, Image::describe(format, [2, 1], vk::ImageUsageFlags::SAMPLED));
        let extensions =
            [ash::ext::ycbcr_2plane_444_formats::NAME, ash::ext::ycbcr_image_arrays::NAME];
        let features = [
            vk::StructureType::PHYSICAL_DEVICE_YCBCR_2_PLANE_444_FORMATS_FEATURES_EXT,
            vk::StructureType::PHYSICAL_DEVICE_YCBCR_IMAGE_ARRAYS_FEATURES_EXT,
        ];
        // SAFETY: the physical device is the instance's.
        let offered = unsafe {
            gpu.instance.get_physical_device_image_format_properties(
                gpu.physical_device,
                format,
                kind,
                info.tiling,
                info.usage,
                info.flags,
            )
        };
        assert!(offered.unwrap().max_array_layers >= 2);
        let gpu = &Gpu::open_extended(&extensions, &features);
        // SAFETY: the memory meets the image's requirements.
        let handle = unsafe {
            let handle = gpu
                .own(gpu.device.create_image(&info.array_layers(2), None), Device::destroy_image);
            let needs = gpu.device.get_image_memory_requirements(handle);
            gpu.device
                .bind_image_memory(handle, gpu.allocate(needs, Default::default()), 0)
                .unwrap();
            handle
        };
        let [whole, luma, chroma] = [
            vk::ImageAspectFlags::COLOR,
            vk::ImageAspectFlags::PLANE_0,
            vk::ImageAspectFlags::PLANE_1,
        ]
        .map(|aspect| {
            let range = vk::ImageSubresourceRange::default()
                .aspect_mask(aspect)
                .level_count(1)
                .layer_count(2);
            Image { handle, format, extent: info.extent, range, ..Default::default() }
        });
        gpu.run(|commands| {
            commands.transition(&whole, vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL)
        });
        gpu.upload(&luma, 0, &[1u8, 2, 3, 4]);
        gpu.upload(&chroma, 0, &[500u16, 600, 700, 800]);
        assert_eq!(gpu.download::<u8>(&luma, 0), [1, 2, 3, 4]);
        assert_eq!(gpu.download::<u16>(&chroma, 0), [500, 600, 700, 800]);
    });
}
