//! Transform feedback and conditional rendering.

use ash::vk;
use scoria_tests::{
    Binding, Buffer, Driver, Gpu, GraphicsState, Image, Setup, Shader, compute_shader, glsl, on,
    on_both_drivers, vertex_shader,
};

/// Draws a strip or list with nothing rasterised, capturing into one buffer for each of `dwords`.
fn capture(
    gpu: &Gpu,
    shaders: &[&Shader],
    topology: vk::PrimitiveTopology,
    vertices: u32,
    dwords: &[usize],
) -> Vec<Vec<i32>> {
    let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
    let pass = gpu.pass(&[&gpu.image(&Image::describe(vk::Format::R8_UNORM, [1, 1], usage))], None);
    let mut state = GraphicsState::default();
    state.input_assembly.topology = topology;
    state.rasterization.rasterizer_discard_enable = vk::TRUE;
    let pipeline = gpu.graphics_pipeline(&pass, shaders, &[], &state);
    let buffers: Vec<Buffer> = dwords.iter().map(|&length| gpu.buffer(&vec![-1; length])).collect();
    let handles: Vec<_> = buffers.iter().map(|buffer| buffer.handle).collect();
    let extension = ash::ext::transform_feedback::Device::new(&gpu.instance, &gpu.device);
    let (functions, null) = (extension.fp(), std::ptr::null());
    gpu.run(|commands| {
        commands.bind(&pipeline);
        // SAFETY: there is an offset for each buffer, and sizes and counters may be null.
        commands.in_pass(&pass, || unsafe {
            let (handle, count) = (commands.handle, handles.len() as u32);
            (functions.cmd_bind_transform_feedback_buffers_ext)(
                handle,
                0,
                count,
                handles.as_ptr(),
                [0; 4].as_ptr(),
                null,
            );
            (functions.cmd_begin_transform_feedback_ext)(handle, 0, 0, std::ptr::null(), null);
            gpu.device.cmd_draw(handle, vertices, 1, 0, 0);
            (functions.cmd_end_transform_feedback_ext)(handle, 0, 0, std::ptr::null(), null);
        });
    });
    buffers.iter().map(Buffer::read).collect()
}

#[test]
fn a_strip_is_captured_as_the_whole_triangles_that_fit() {
    on_both_drivers(|gpu| {
        let vertex = vertex_shader(
            "layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out int id;
             void main() { id = gl_VertexIndex; gl_Position = vec4(0); }",
        );
        let captured = capture(gpu, &[&vertex], vk::PrimitiveTopology::TRIANGLE_STRIP, 5, &[8]);
        assert_eq!(captured, [[0, 1, 2, 1, 3, 2, -1, -1]]);
    });
}

#[test]
fn each_stream_of_a_geometry_shader_fills_its_own_buffer() {
    on_both_drivers(|gpu| {
        let vertex = vertex_shader("void main() { gl_Position = vec4(0); gl_PointSize = 1; }");
        let geometry = glsl(
            vk::ShaderStageFlags::GEOMETRY,
            "layout(points) in;
             layout(points, max_vertices = 2) out;
             layout(location = 0, stream = 0, xfb_buffer = 0, xfb_offset = 0) out int all_ids;
             layout(location = 1, stream = 2, xfb_buffer = 1, xfb_offset = 0) out int odd_ids;
             void main() {
                 all_ids = gl_PrimitiveIDIn;
                 EmitStreamVertex(0);
                 odd_ids = 10 * gl_PrimitiveIDIn;
                 if (gl_PrimitiveIDIn % 2 == 1) EmitStreamVertex(2);
             }",
        );
        let captured =
            capture(gpu, &[&vertex, &geometry], vk::PrimitiveTopology::POINT_LIST, 4, &[4, 4]);
        assert_eq!(captured, [[0, 1, 2, 3], [10, 30, -1, -1]]);
    });
}

#[test]
fn a_condition_skips_dispatches_either_way_round() {
    on_both_drivers(|gpu| {
        let (conditions, ran) = (gpu.buffer(&[0u32, 256]), gpu.buffer(&[0u32; 4]));
        let shader = compute_shader(
            "layout(push_constant) uniform Push { uint index; };
             layout(binding = 0) buffer Ran { uint ran[]; };
             void main() { ran[index] = 1; }",
        );
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&ran)]);
        let extension = ash::ext::conditional_rendering::Device::new(&gpu.instance, &gpu.device);
        gpu.run(|commands| {
            for index in 0..4u32 {
                let info = vk::ConditionalRenderingBeginInfoEXT::default()
                    .buffer(conditions.handle)
                    .offset(u64::from(index % 2) * 4)
                    .flags(vk::ConditionalRenderingFlagsEXT::from_raw(index / 2));
                commands.push(&pipeline, &[index]);
                // SAFETY: the offset is in the buffer, and each condition is ended.
                unsafe {
                    (extension.fp().cmd_begin_conditional_rendering_ext)(commands.handle, &info);
                    commands.dispatch(&pipeline, [1, 1, 1]);
                    (extension.fp().cmd_end_conditional_rendering_ext)(commands.handle);
                }
            }
        });
        assert_eq!(ran.read::<u32>(), [0, 1, 1, 0]);
    });
}

/// Not on RADV, which writes a stride of 512 to a register of nine bits.
#[test]
fn a_draw_by_byte_count_takes_any_stride_up_to_the_limit() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        let mut limits = vk::PhysicalDeviceTransformFeedbackPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut limits);
        // SAFETY: the chain is valid.
        unsafe { gpu.instance.get_physical_device_properties2(gpu.physical_device, &mut all) };
        let most = limits.max_transform_feedback_buffer_data_stride;

        let vertex = vertex_shader(
            "layout(binding = 0) buffer Seen { uint vertices[]; };
             void main() { atomicAdd(vertices[gl_InstanceIndex], 1); gl_PointSize = 1; }",
        );
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = gpu.image(&Image::describe(vk::Format::R8_UNORM, [1, 1], usage));
        let pass = gpu.pass(&[&target], None);
        let mut state = GraphicsState::default();
        state.input_assembly.topology = vk::PrimitiveTopology::POINT_LIST;
        state.rasterization.rasterizer_discard_enable = vk::TRUE;
        let (seen, counter) = (gpu.buffer(&[0u32; 8]), gpu.buffer(&[0u32; 2]));
        let pipeline = gpu.graphics_pipeline(&pass, &[&vertex], &[Binding::Storage(&seen)], &state);
        let extension = ash::ext::transform_feedback::Device::new(&gpu.instance, &gpu.device);
        let draw = extension.fp().cmd_draw_indirect_byte_count_ext;
        let filled = 7 * most + 8;
        // SAFETY: the counter lies in its buffer, and no stride is past the limit.
        gpu.run(|commands| unsafe {
            gpu.device.cmd_fill_buffer(commands.handle, counter.handle, 4, 4, filled);
            commands.barrier();
            commands.bind(&pipeline);
            commands.in_pass(&pass, || {
                let draws = [(8, most), (12, most), (filled + 4, most), (12, most - 4)];
                for (first, (skipped, stride)) in (0..).step_by(2).zip(draws) {
                    draw(commands.handle, 2, first, counter.handle, 4, skipped, stride);
                }
            });
        });
        assert_eq!(seen.read::<u32>(), [7, 7, 6, 6, 0, 0, 7, 7]);
    });
}
