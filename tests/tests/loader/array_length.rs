//! The length of an array whose range ends inside a dword. RADV rounds it up, so it is no witness.

use ash::{Device, khr, vk};
use scoria_tests::{Binding, Driver, Gpu, Setup, compute_shader, on};

use crate::sets::{Layout, STORAGE, binding, buffer_info, dispatch, pipeline, write};

/// The lengths of one range as three kinds of array, its last byte, and the next dword's first.
const MEASURE: &str = "
    #extension GL_EXT_shader_8bit_storage : require
    #extension GL_EXT_shader_16bit_storage : require
    layout(set = 0, binding = 0) buffer Out { uint results[5]; };
    layout(set = 1, binding = 0) buffer Bytes { uint8_t bytes[]; };
    layout(set = 1, binding = 0) buffer Halves { uint16_t first; uint16_t halves[]; };
    layout(set = 1, binding = 0) buffer Dwords { uint dwords[]; };
    void main() {
        int count = bytes.length();
        results = uint[](count, halves.length(), dwords.length(), uint(bytes[count - 1]), uint(bytes[count + 3 & ~3]));
    }";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Write,
    WholeSize,
    Copy,
    Template,
    Dynamic,
    Push,
}

/// Measures `size` bytes that start 16 bytes into a buffer in which each byte is its offset.
fn measure(gpu: &Gpu, shader: &scoria_tests::Shader, way: Way, size: u64) -> Vec<u32> {
    let (device, out) = (&gpu.device, gpu.buffer(&[0u32; 5]));
    let data =
        gpu.buffer(&Vec::from_iter(0..if way == Way::WholeSize { 16 + size as u8 } else { 64 }));
    let range = match way {
        Way::WholeSize => 16..vk::WHOLE_SIZE,
        Way::Dynamic => 4..4 + size,
        _ => 16..16 + size,
    };
    let kind =
        if way == Way::Dynamic { vk::DescriptorType::STORAGE_BUFFER_DYNAMIC } else { STORAGE };
    let make = if way == Way::Push { Layout::pushed } else { Layout::new };
    let layouts = [Layout::new(gpu, &[binding(0, STORAGE, 1)]), make(gpu, &[binding(0, kind, 1)])];
    let pipeline = pipeline(gpu, shader, &layouts.each_ref());
    let mut sets = vec![layouts[0].allocate(gpu)];
    write(gpu, sets[0], (0, 0), STORAGE, &out, 0..vk::WHOLE_SIZE);
    sets.extend((way != Way::Push).then(|| layouts[1].allocate(gpu)));
    let infos = [buffer_info(&data, range.clone())];
    // SAFETY: each way fills the second set's one descriptor.
    unsafe {
        match way {
            Way::Push => {}
            Way::Copy => {
                let source = layouts[1].allocate(gpu);
                write(gpu, source, (0, 0), kind, &data, range);
                let copy = vk::CopyDescriptorSet::default().src_set(source).dst_set(sets[1]);
                device.update_descriptor_sets(&[], &[copy.descriptor_count(1)]);
            }
            Way::Template => {
                let entries = [vk::DescriptorUpdateTemplateEntry::default()
                    .descriptor_type(kind)
                    .descriptor_count(1)];
                let info = vk::DescriptorUpdateTemplateCreateInfo::default()
                    .descriptor_update_entries(&entries)
                    .descriptor_set_layout(layouts[1].handle);
                let template = gpu.own(
                    device.create_descriptor_update_template(&info, None),
                    Device::destroy_descriptor_update_template,
                );
                device.update_descriptor_set_with_template(
                    sets[1],
                    template,
                    infos.as_ptr().cast(),
                );
            }
            _ => write(gpu, sets[1], (0, 0), kind, &data, range),
        }
        gpu.run(|commands| {
            if way == Way::Push {
                let writes =
                    [vk::WriteDescriptorSet::default().descriptor_type(kind).buffer_info(&infos)];
                khr::push_descriptor::Device::new(&gpu.instance, device).cmd_push_descriptor_set(
                    commands.handle,
                    pipeline.bind_point,
                    pipeline.layout,
                    1,
                    &writes,
                );
            }
            dispatch(
                gpu,
                commands,
                &pipeline,
                &sets,
                if way == Way::Dynamic { &[12] } else { &[] },
                1,
            );
        });
    }
    out.read()
}

#[test]
fn a_length_counts_only_whole_elements_however_the_descriptor_was_written() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        let shader = compute_shader(MEASURE);
        for way in [Way::Write, Way::WholeSize, Way::Copy, Way::Template, Way::Dynamic, Way::Push] {
            for size in 5..=8 {
                let expected = [size, size / 2 - 1, size / 4, 15 + size, 0];
                assert_eq!(measure(gpu, &shader, way, size.into()), expected, "{way:?}");
            }
        }
    });
}

#[test]
fn a_texel_buffer_has_only_whole_texels() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        let (data, out) = (gpu.buffer(&[7u8; 11]), gpu.buffer(&[0u32; 3]));
        let shader = compute_shader(
            "layout(binding = 0) uniform usamplerBuffer texels;
             layout(binding = 1) buffer Out { uint results[3]; };
             void main() { results = uint[](textureSize(texels), texelFetch(texels, 2).x, texelFetch(texels, 3).x); }",
        );
        for range in [6, vk::WHOLE_SIZE] {
            let info = vk::BufferViewCreateInfo::default()
                .buffer(data.handle)
                .format(vk::Format::R16_UINT)
                .offset(4)
                .range(range);
            // SAFETY: the range lies in the buffer.
            let view = gpu.own(
                unsafe { gpu.device.create_buffer_view(&info, None) },
                Device::destroy_buffer_view,
            );
            let pipeline = gpu
                .compute_pipeline(&shader, &[Binding::UniformTexels(view), Binding::Storage(&out)]);
            gpu.run(|commands| commands.dispatch(&pipeline, [1; 3]));
            assert_eq!(out.read::<u32>(), [3, 0x707, 0]);
        }
    });
}
