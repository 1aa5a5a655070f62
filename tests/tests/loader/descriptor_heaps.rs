//! Descriptor heaps, through the mappings of a shader's sets and bindings.

use ash::vk::{self, DescriptorType as Kind, TaggedStructure};
use scoria_runtime::newer::{
    self, DescriptorMappingSourceDataEXT as Data, DescriptorMappingSourceEXT as Source,
    DescriptorSetAndBindingMappingEXT as Mapping, SpirvResourceTypeFlagsEXT as Declarations,
};
use scoria_tests::{
    Buffer, Commands, Gpu, Image, Pipeline, Shader, compute_shader, on_new_radv_and_scoria,
};

use crate::generated::{command, new};

pub const HEAP: vk::BufferUsageFlags = newer::BUFFER_USAGE_DESCRIPTOR_HEAP_BIT_EXT;

pub fn open() -> Gpu {
    let extensions = [newer::descriptor_heap::NAME, ash::khr::maintenance5::NAME];
    Gpu::open_extended(
        &extensions,
        &[newer::PhysicalDeviceDescriptorHeapFeaturesEXT::STRUCTURE_TYPE],
    )
}

fn zeroed<T>() -> T {
    // SAFETY: it is only used for Vulkan's structures, which hold numbers and pointers.
    unsafe { std::mem::zeroed() }
}

pub fn mapping<'a>(binding: u32, source: Source, fill: impl FnOnce(&mut Data<'a>)) -> Mapping<'a> {
    let mut mapping = new!(DescriptorSetAndBindingMappingEXT {
        first_binding: binding,
        binding_count: 1,
        resource_mask: Declarations::ALL,
        source: source,
    });
    fill(&mut mapping.source_data);
    mapping
}

pub fn at_offset<'a>(binding: u32, heap_offset: u32, sampler_heap_offset: u32) -> Mapping<'a> {
    mapping(binding, Source::HEAP_WITH_CONSTANT_OFFSET, |data| {
        data.constant_offset = newer::DescriptorMappingSourceConstantOffsetEXT {
            heap_offset,
            sampler_heap_offset,
            ..zeroed()
        }
    })
}

pub fn at_pushed_address<'a>(binding: u32, offset: u32) -> Mapping<'a> {
    mapping(binding, Source::PUSH_ADDRESS, |data| data.push_address_offset = offset)
}

pub fn pipeline(gpu: &Gpu, source: &str, mappings: &[Mapping]) -> Pipeline {
    pipeline_of(gpu, &compute_shader(source), mappings)
}

pub fn pipeline_of(gpu: &Gpu, shader: &Shader, mappings: &[Mapping]) -> Pipeline {
    let list = new!(ShaderDescriptorSetAndBindingMappingInfoEXT {
        mapping_count: mappings.len() as u32,
        p_mappings: mappings.as_ptr(),
    });
    gpu.pipeline(vk::PipelineBindPoint::COMPUTE, &[shader], &[], |stages, _| {
        let stage =
            vk::PipelineShaderStageCreateInfo { p_next: (&raw const list).cast(), ..stages[0] };
        let mut flags = vk::PipelineCreateFlags2CreateInfoKHR::default()
            .flags(newer::PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).push_next(&mut flags);
        // SAFETY: each of the shader's bindings has a mapping.
        unsafe { gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
    })
}

fn room_of(bytes: &mut [u8]) -> newer::HostAddressRangeEXT<'_> {
    newer::HostAddressRangeEXT { address: bytes.as_mut_ptr().cast(), size: bytes.len(), ..zeroed() }
}

fn descriptor<const N: usize>(
    gpu: &Gpu,
    kind: Kind,
    data: newer::ResourceDescriptorDataEXT,
) -> [u8; N] {
    let (info, mut bytes) = (new!(ResourceDescriptorInfoEXT { ty: kind, data: data }), [0; N]);
    // SAFETY: `data` is of that kind, and there is room for its descriptor.
    unsafe {
        let write: newer::PFN_vkWriteResourceDescriptorsEXT =
            command(gpu, c"vkWriteResourceDescriptorsEXT");
        write(gpu.device.handle(), 1, &info, &room_of(&mut bytes)).result().unwrap();
    }
    bytes
}

pub fn buffer_descriptor(gpu: &Gpu, kind: Kind, buffer: &Buffer) -> [u8; 16] {
    let range =
        newer::DeviceAddressRangeKHR { address: gpu.address_of(buffer), size: buffer.size as u64 };
    let mut data: newer::ResourceDescriptorDataEXT = zeroed();
    data.p_address_range = &range;
    descriptor(gpu, kind, data)
}

/// Of an image of one texel.
pub fn image_descriptor(gpu: &Gpu, texel: u32) -> [u8; 32] {
    let image =
        gpu.image(&Image::describe(vk::Format::R32_UINT, [1, 1], vk::ImageUsageFlags::SAMPLED));
    gpu.upload(&image, 0, &[texel]);
    let view = vk::ImageViewCreateInfo::default()
        .image(image.handle)
        .view_type(vk::ImageViewType::TYPE_2D)
        .format(vk::Format::R32_UINT)
        .subresource_range(image.range);
    let info = new!(ImageDescriptorInfoEXT { p_view: &view, layout: vk::ImageLayout::GENERAL });
    let mut data: newer::ResourceDescriptorDataEXT = zeroed();
    data.p_image = &info;
    descriptor(gpu, Kind::SAMPLED_IMAGE, data)
}

pub fn sampler_descriptor(gpu: &Gpu, info: &vk::SamplerCreateInfo) -> [u8; 16] {
    let mut bytes = [0; _];
    // SAFETY: there is room for a sampler.
    unsafe {
        let write: newer::PFN_vkWriteSamplerDescriptorsEXT =
            command(gpu, c"vkWriteSamplerDescriptorsEXT");
        write(gpu.device.handle(), 1, info, &room_of(&mut bytes)).result().unwrap();
    }
    bytes
}

/// `heaps` are the address and the size of the resource heap, and of the sampler heap.
pub fn dispatch(
    gpu: &Gpu,
    commands: &Commands,
    pipeline: &Pipeline,
    heaps: [(u64, u64); 2],
    pushed: &[u32],
) {
    // SAFETY: the heaps and the data are those that the pipeline's mappings name.
    unsafe {
        for (name, (address, size)) in
            [c"vkCmdBindResourceHeapEXT", c"vkCmdBindSamplerHeapEXT"].into_iter().zip(heaps)
        {
            let info = new!(BindHeapInfoEXT {
                heap_range: newer::DeviceAddressRangeKHR { address, size }
            });
            command::<newer::PFN_vkCmdBindResourceHeapEXT>(gpu, name)(commands.handle, &info);
        }
        let data = newer::HostAddressRangeConstEXT {
            address: pushed.as_ptr().cast(),
            size: size_of_val(pushed),
            ..zeroed()
        };
        let push: newer::PFN_vkCmdPushDataEXT = command(gpu, c"vkCmdPushDataEXT");
        push(commands.handle, &new!(PushDataInfoEXT { data: data }));
        gpu.device.cmd_bind_pipeline(commands.handle, pipeline.bind_point, pipeline.handle);
        gpu.device.cmd_dispatch(commands.handle, 1, 1, 1);
    }
}

pub fn halves(address: u64) -> [u32; 2] {
    bytemuck::cast(address)
}

pub fn heap(gpu: &Gpu) -> Buffer<'_> {
    gpu.buffer_with(1024, HEAP, Default::default())
}

pub fn run(gpu: &Gpu, pipeline: &Pipeline, heaps: [&Buffer; 2], pushed: &[u32]) {
    let heaps = heaps.map(|heap| (gpu.address_of(heap), heap.size as u64));
    gpu.run(|commands| dispatch(gpu, commands, pipeline, heaps, pushed));
}

const OUT: &str = "layout(binding = 0) buffer Out { uint results[]; };";

#[test]
fn a_uniform_buffer_is_found_through_each_kind_of_mapping() {
    on_new_radv_and_scoria(|_| {
        let gpu = &open();
        let (out, resources) = (gpu.buffer(&[0u32; 8]), heap(gpu));
        let inputs = [1u32, 2, 3, 4, 7, 8].map(|value| gpu.buffer(&[0, value]));
        for (input, offset) in inputs.iter().zip([16, 32 + 3 * 16 + 32, 160 + 2 * 16, 256 + 5 * 16])
        {
            resources.write_at(offset, &buffer_descriptor(gpu, Kind::UNIFORM_BUFFER, input));
        }
        resources.write_at(512 + 64, &[0u32, 5]);
        let [low, high] = halves(gpu.address_of(&inputs[5]));
        let table = gpu.buffer(&[low, high, 2, 9, 5]);
        let mappings = [
            at_pushed_address(0, 0),
            at_offset(1, 16, 0),
            mapping(2, Source::HEAP_WITH_PUSH_INDEX, |data| {
                data.push_index = newer::DescriptorMappingSourcePushIndexEXT {
                    heap_offset: 32,
                    push_offset: 24,
                    heap_index_stride: 16,
                    heap_array_stride: 32,
                    ..zeroed()
                }
            }),
            mapping(3, Source::HEAP_WITH_INDIRECT_INDEX, |data| {
                data.indirect_index = newer::DescriptorMappingSourceIndirectIndexEXT {
                    heap_offset: 160,
                    push_offset: 8,
                    address_offset: 8,
                    heap_index_stride: 16,
                    ..zeroed()
                }
            }),
            mapping(4, Source::HEAP_WITH_INDIRECT_INDEX_ARRAY, |data| {
                data.indirect_index_array = newer::DescriptorMappingSourceIndirectIndexArrayEXT {
                    heap_offset: 256,
                    push_offset: 8,
                    address_offset: 12,
                    heap_index_stride: 16,
                    ..zeroed()
                }
            }),
            mapping(5, Source::RESOURCE_HEAP_DATA, |data| {
                data.heap_data =
                    newer::DescriptorMappingSourceHeapDataEXT { heap_offset: 512, push_offset: 28 }
            }),
            mapping(6, Source::PUSH_DATA, |data| data.push_data_offset = 32),
            at_pushed_address(7, 16),
            mapping(8, Source::INDIRECT_ADDRESS, |data| {
                data.indirect_address = newer::DescriptorMappingSourceIndirectAddressEXT {
                    push_offset: 8,
                    address_offset: 0,
                }
            }),
        ];
        let (mut source, mut body) = (OUT.to_owned(), String::new());
        for binding in 1..=8 {
            let (length, element) =
                if binding == 2 || binding == 4 { ("[2]", "[1]") } else { ("", "") };
            source += &format!(
                "layout(binding = {binding}) uniform U{binding} {{ uint skipped, value; }} u{binding}{length};"
            );
            body += &format!("results[{binding} - 1] = u{binding}{element}.value;");
        }
        let pipeline = pipeline(gpu, &format!("{source} void main() {{ {body} }}"), &mappings);
        let addresses = [&out, &table, &inputs[4]].map(|buffer| halves(gpu.address_of(buffer)));
        run(gpu, &pipeline, [&resources; 2], &[addresses.as_flattened(), &[3, 64, 0, 6]].concat());
        assert_eq!(out.read::<u32>(), [1, 2, 3, 4, 5, 6, 7, 8]);
    });
}

#[test]
fn a_mapping_applies_to_its_own_declarations_and_counts_from_its_first_binding() {
    on_new_radv_and_scoria(|_| {
        let gpu = &open();
        let (out, resources) = (gpu.buffer(&[0u32; 2]), heap(gpu));
        let inputs = [3u32, 4].map(|value| gpu.buffer(&[value]));
        let ranged = |heap_offset, resource_mask| {
            let mut mapping =
                Mapping { binding_count: u32::MAX, resource_mask, ..at_offset(1, heap_offset, 0) };
            mapping.source_data.constant_offset.heap_array_stride = 16;
            mapping
        };
        let mappings = [
            ranged(0, Declarations::UNIFORM_BUFFER),
            ranged(128, Declarations::READ_WRITE_STORAGE_BUFFER),
            at_pushed_address(0, 0),
        ];
        resources.write_at(32, &buffer_descriptor(gpu, Kind::UNIFORM_BUFFER, &inputs[0]));
        resources.write_at(128 + 32, &buffer_descriptor(gpu, Kind::STORAGE_BUFFER, &inputs[1]));
        let source = "layout(binding = 3) uniform U { uint first; }; layout(binding = 3) buffer S { uint second; };
            void main() { results[0] = first; results[1] = second; }";
        let pipeline = pipeline(gpu, &format!("{OUT} {source}"), &mappings);
        run(gpu, &pipeline, [&resources; 2], &halves(gpu.address_of(&out)));
        assert_eq!(out.read::<u32>(), [3, 4]);
    });
}

#[test]
fn an_image_meets_an_embedded_sampler_or_one_with_a_registered_border() {
    on_new_radv_and_scoria(|_| {
        let gpu = &open();
        let (out, resources, samplers) = (gpu.buffer(&[0u32; 2]), heap(gpu), heap(gpu));
        let color = vk::ClearColorValue { uint32: [77; 4] };
        let mut color =
            vk::SamplerCustomBorderColorCreateInfoEXT::default().custom_border_color(color);
        let mut registered = new!(SamplerCustomBorderColorIndexCreateInfoEXT { index: 9 });
        // SAFETY: the device has custom border colours.
        unsafe {
            let register: newer::PFN_vkRegisterCustomBorderColorEXT =
                command(gpu, c"vkRegisterCustomBorderColorEXT");
            register(gpu.device.handle(), &color, vk::TRUE, &mut registered.index)
                .result()
                .unwrap();
        }
        color.p_next = (&raw const registered).cast();
        let repeating = vk::SamplerCreateInfo::default();
        let bordered = vk::SamplerCreateInfo { p_next: (&raw const color).cast(), ..repeating }
            .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_BORDER)
            .border_color(vk::BorderColor::INT_CUSTOM_EXT);
        resources.write_at(3 * 32, &image_descriptor(gpu, 55));
        samplers.write_at(5 * 16, &sampler_descriptor(gpu, &bordered));
        let mut embedded = at_offset(1, 3 * 32, 0);
        embedded.source_data.constant_offset.p_embedded_sampler = &repeating;
        let packed = mapping(2, Source::HEAP_WITH_PUSH_INDEX, |data| {
            data.push_index = newer::DescriptorMappingSourcePushIndexEXT {
                push_offset: 8,
                heap_index_stride: 32,
                sampler_heap_index_stride: 16,
                use_combined_image_sampler_index: vk::TRUE,
                ..zeroed()
            }
        });
        let source = "layout(binding = 1) uniform usampler2D a; layout(binding = 2) uniform usampler2D b;
            void main() { results[0] = textureLod(a, vec2(2.5, 0.5), 0).x; results[1] = textureLod(b, vec2(2.5, 0.5), 0).x; }";
        let pipeline =
            pipeline(gpu, &format!("{OUT} {source}"), &[at_pushed_address(0, 0), embedded, packed]);
        let [low, high] = halves(gpu.address_of(&out));
        run(gpu, &pipeline, [&resources, &samplers], &[low, high, 5 << 20 | 3]);
        assert_eq!(out.read::<u32>(), [55, 77]);
    });
}

#[test]
fn a_buffer_with_no_descriptor_is_not_read_in_a_branch_that_is_not_taken() {
    on_new_radv_and_scoria(|_| {
        let gpu = &open();
        let (out, resources) = (gpu.buffer(&[5u32, 0]), heap(gpu));
        let source = "layout(binding = 1) uniform U { uint value; };
            void main() { uint x = results[0]; if (results[1] != 0) x = value; results[1] = x; }";
        let pipeline = pipeline(
            gpu,
            &format!("{OUT} {source}"),
            &[at_pushed_address(0, 0), at_pushed_address(1, 8)],
        );
        let [low, high] = halves(gpu.address_of(&out));
        run(gpu, &pipeline, [&resources; 2], &[low, high, 0, 0]);
        assert_eq!(out.read::<u32>(), [5, 5]);
    });
}
