//! Vertex input, the counts of draws, and transform feedback.

use std::ptr::null;

use ash::{ext, khr, vk};
use scoria_tests::{Buffer, Commands, Gpu, GraphicsState, Shader, glsl, vertex_shader};

use super::{OUT, draw, points, repeat};

fn vertex(declarations: &str, body: &str) -> Shader {
    vertex_shader(&format!(
        "#extension GL_ARB_shader_draw_parameters : require
         {OUT} {declarations} void main() {{ gl_Position = vec4(0); gl_PointSize = 1; {body} }}"
    ))
}

/// Captures one point into `buffers`, the first of which goes on from `counter` if there is one.
fn capture(
    gpu: &Gpu,
    shaders: &[&Shader],
    buffers: &[Buffer],
    counter: Option<&Buffer>,
    vertices: u32,
) {
    let api = ext::transform_feedback::Device::new(&gpu.instance, &gpu.device);
    let (api, handles) = (api.fp(), Vec::from_iter(buffers.iter().map(|buffer| buffer.handle)));
    let (offsets, counters) = (vec![0; buffers.len()], Vec::from_iter(counter.map(|it| it.handle)));
    // SAFETY: there is an offset for each buffer, and sizes and the counters' offsets may be null.
    draw(gpu, shaders, &points(), 1, |&Commands { handle, .. }| unsafe {
        (api.cmd_bind_transform_feedback_buffers_ext)(
            handle,
            0,
            handles.len() as u32,
            handles.as_ptr(),
            offsets.as_ptr(),
            null(),
        );
        (api.cmd_begin_transform_feedback_ext)(
            handle,
            0,
            counters.len() as u32,
            counters.as_ptr(),
            null(),
        );
        gpu.device.cmd_draw(handle, vertices, 1, 0, 0);
        (api.cmd_end_transform_feedback_ext)(
            handle,
            0,
            counters.len() as u32,
            counters.as_ptr(),
            null(),
        );
    });
}

limit_tests!(
    /// Once with the input in the pipeline, and once with it set by a command.
    fn every_attribute_has_its_own_binding_at_the_greatest_offset_and_stride(
        gpu: &Gpu,
        max_vertex_input_attributes: u32,
        max_vertex_input_bindings: u32,
        max_vertex_input_attribute_offset: u32,
        max_vertex_input_binding_stride: u32,
    ) {
        let (count, offset, stride) = (
            max_vertex_input_attributes,
            max_vertex_input_attribute_offset,
            max_vertex_input_binding_stride,
        );
        let byte = |at: u32| at % 251;
        let (data, read) =
            (gpu.blank_buffer((offset + stride + count) as usize), offset..offset + stride + count);
        data.write_at(offset as usize, &Vec::from_iter(read.map(|at| byte(at) as u8)));
        let bindings = Vec::from_iter((0..max_vertex_input_bindings).map(|binding| {
            vk::VertexInputBindingDescription::default().binding(binding).stride(stride)
        }));
        let format = vk::Format::R8_UINT;
        let attributes = Vec::from_iter((0..count).map(|at| vk::VertexInputAttributeDescription {
            location: at,
            binding: at % max_vertex_input_bindings,
            format,
            offset,
        }));
        let shader = vertex(
            &repeat(count, "layout(location = @) in uint a@;"),
            &repeat(count, "results[@] = a@;"),
        );
        let expected =
            Vec::from_iter(attributes.iter().map(|it| byte(it.binding + stride + offset)));
        for dynamic in [&[][..], &[vk::DynamicState::VERTEX_INPUT_EXT]] {
            let state = GraphicsState {
                vertex_bindings: &bindings,
                vertex_attributes: &attributes,
                dynamic,
                ..points()
            };
            // SAFETY: each binding starts one byte after the last.
            let found = draw(gpu, &[&shader], &state, count as usize, |it| unsafe {
                if !dynamic.is_empty() {
                    let bindings = Vec::from_iter(bindings.iter().map(|it| {
                        vk::VertexInputBindingDescription2EXT::default()
                            .binding(it.binding)
                            .stride(stride)
                            .divisor(1)
                    }));
                    let attributes = Vec::from_iter(attributes.iter().map(|it| {
                        vk::VertexInputAttributeDescription2EXT::default()
                            .location(it.location)
                            .binding(it.binding)
                            .format(format)
                            .offset(offset)
                    }));
                    ext::vertex_input_dynamic_state::Device::new(&gpu.instance, &gpu.device)
                        .cmd_set_vertex_input(it.handle, &bindings, &attributes);
                }
                gpu.device.cmd_bind_vertex_buffers(
                    it.handle,
                    0,
                    &vec![data.handle; bindings.len()],
                    &Vec::from_iter(0..bindings.len() as u64),
                );
                gpu.device.cmd_draw(it.handle, 1, 1, 1, 0);
            });
            assert_eq!(found, expected);
        }
    }

    fn instances_share_an_element_under_the_greatest_divisor(
        gpu: &Gpu,
        max_vertex_attrib_divisor: u32,
    ) {
        let data = gpu.buffer(&[10u32, 11, 12, 13]);
        let shader =
            vertex("layout(location = 0) in uint a;", "results[gl_InstanceIndex - 1] = a;");
        let state = GraphicsState { dynamic: &[vk::DynamicState::VERTEX_INPUT_EXT], ..points() };
        // SAFETY: the buffer has the first instance's element.
        let found = draw(gpu, &[&shader], &state, 3, |it| unsafe {
            let binding = vk::VertexInputBindingDescription2EXT::default()
                .stride(4)
                .input_rate(vk::VertexInputRate::INSTANCE)
                .divisor(max_vertex_attrib_divisor);
            let attribute =
                vk::VertexInputAttributeDescription2EXT::default().format(vk::Format::R32_UINT);
            ext::vertex_input_dynamic_state::Device::new(&gpu.instance, &gpu.device)
                .cmd_set_vertex_input(it.handle, &[binding], &[attribute]);
            gpu.device.cmd_bind_vertex_buffers(it.handle, 0, &[data.handle], &[0]);
            gpu.device.cmd_draw(it.handle, 1, 3, 0, 1);
        });
        assert_eq!(found, [11; 3]);
    }

    fn the_greatest_index_is_a_vertex(gpu: &Gpu, max_draw_indexed_index_value: u32) {
        let indices = gpu.buffer(&[max_draw_indexed_index_value]);
        // SAFETY: the shader has no attributes, and primitives do not restart.
        let found =
            draw(gpu, &[&vertex("", "results[0] = gl_VertexIndex;")], &points(), 1, |it| unsafe {
                gpu.device.cmd_bind_index_buffer(
                    it.handle,
                    indices.handle,
                    0,
                    vk::IndexType::UINT32,
                );
                gpu.device.cmd_draw_indexed(it.handle, 1, 1, 0, 0, 0);
            });
        assert_eq!(found, [max_draw_indexed_index_value]);
    }

    fn each_of_the_most_draws_knows_its_number(gpu: &Gpu, max_multi_draw_count: u32) {
        let draws = Vec::from_iter(
            (1..=max_multi_draw_count)
                .map(|first_vertex| vk::MultiDrawInfoEXT { first_vertex, vertex_count: 1 }),
        );
        let api = ext::multi_draw::Device::new(&gpu.instance, &gpu.device);
        // SAFETY: the array has that many draws.
        let found = draw(
            gpu,
            &[&vertex("", "results[gl_DrawIDARB] = gl_VertexIndex;")],
            &points(),
            draws.len(),
            |it| unsafe {
                (api.fp().cmd_draw_multi_ext)(
                    it.handle,
                    max_multi_draw_count,
                    draws.as_ptr(),
                    1,
                    0,
                    size_of_val(&draws[0]) as u32,
                );
            },
        );
        assert_eq!(found, Vec::from_iter(1..=max_multi_draw_count));
    }

    /// The simulator would take minutes over that many, so a count in memory ends them early.
    fn a_buffer_holds_the_most_indirect_draws(gpu: &Gpu, max_draw_indirect_count: u32) {
        const RUN: u32 = 70_000;
        let stride = size_of::<vk::DrawIndirectCommand>();
        let (arguments, count) =
            (gpu.blank_buffer(max_draw_indirect_count as usize * stride), gpu.buffer(&[RUN]));
        let mut draws = vec![[0u32; 4]; RUN as usize - 1];
        draws.extend([[1, 1, 0, 0]; 2]);
        arguments.write(&draws);
        // SAFETY: the buffer has room for as many as may be drawn.
        let found =
            draw(gpu, &[&vertex("", "results[0] = gl_DrawIDARB;")], &points(), 1, |it| unsafe {
                let api = khr::draw_indirect_count::Device::new(&gpu.instance, &gpu.device);
                api.cmd_draw_indirect_count(
                    it.handle,
                    arguments.handle,
                    0,
                    count.handle,
                    0,
                    max_draw_indirect_count,
                    stride as u32,
                );
            });
        assert_eq!(found, [RUN - 1]);
    }

    fn the_widest_vertices_are_captured(
        gpu: &Gpu,
        max_transform_feedback_stream_data_size: u32,
        max_transform_feedback_buffer_data_size: u32,
        max_transform_feedback_buffer_data_stride: u32,
    ) {
        let (size, stride) = (
            max_transform_feedback_stream_data_size.max(max_transform_feedback_buffer_data_size),
            max_transform_feedback_buffer_data_stride,
        );
        let shader = vertex(
            &format!(
                "layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out uvec4 o[{}];",
                size / 16
            ),
            &repeat(
                size / 16,
                &format!("o[@] = uvec4(0, 1, 2, 3) + 4 * @ + {} * gl_VertexIndex;", size / 4),
            ),
        );
        let buffers = [gpu.buffer(&vec![0u32; size as usize / 2])];
        capture(gpu, &[&shader], &buffers, None, 2);
        assert_eq!(buffers[0].read::<u32>(), Vec::from_iter(0..size / 2));

        let declaration = format!(
            "layout(location = 0, xfb_buffer = 0, xfb_offset = 0, xfb_stride = {stride}) out uint o;"
        );
        let shader = vertex(&declaration, "o = 1 + gl_VertexIndex;");
        let buffers = [gpu.buffer(&vec![0u32; stride as usize / 2])];
        capture(gpu, &[&shader], &buffers, None, 2);
        assert_eq!(
            Vec::from_iter(buffers[0].read::<u32>().into_iter().step_by(stride as usize / 4)),
            [1, 2]
        );
    }

    fn each_stream_and_each_buffer_is_captured(
        gpu: &Gpu,
        max_transform_feedback_streams: u32,
        max_transform_feedback_buffers: u32,
    ) {
        let (streams, count) = (max_transform_feedback_streams, max_transform_feedback_buffers);
        let geometry = glsl(
            vk::ShaderStageFlags::GEOMETRY,
            &format!(
                "layout(points) in; layout(points, max_vertices = {count}) out; {} void main() {{ {} }}",
                repeat(
                    count,
                    &format!(
                        "layout(location = @, stream = @ % {streams}, xfb_buffer = @, xfb_offset = 0) out uint o@;"
                    )
                ),
                repeat(count, &format!("o@ = 10 + @; EmitStreamVertex(@ % {streams});")),
            ),
        );
        let buffers = Vec::from_iter((0..count).map(|_| gpu.buffer(&[0u32])));
        capture(gpu, &[&vertex("", ""), &geometry], &buffers, None, 1);
        assert_eq!(
            Vec::from_iter(buffers.iter().flat_map(Buffer::read::<u32>)),
            Vec::from_iter(10..10 + count)
        );
    }

    fn capture_goes_on_to_the_end_of_the_largest_buffer_and_stops(
        gpu: &Gpu,
        max_transform_feedback_buffer_size: u64,
    ) {
        let size = max_transform_feedback_buffer_size as usize;
        let (buffers, counter) = ([gpu.blank_buffer(size)], gpu.buffer(&[size as u32 - 8]));
        buffers[0].write(&[0u32]);
        let shader = vertex(
            "layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out uint o;",
            "o = 1 + gl_VertexIndex;",
        );
        capture(gpu, &[&shader], &buffers, Some(&counter), 5);
        assert_eq!([size - 8, size - 4, 0].map(|at| buffers[0].read_at::<u32>(at)), [1, 2, 0]);
        assert_eq!(counter.read::<u32>(), [size as u32]);
    }
);
