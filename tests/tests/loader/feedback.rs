//! Transform feedback and conditional rendering.

use ash::vk;
use scoria_tests::{
    Binding, Buffer, Driver, Gpu, GraphicsState, Image, Setup, Shader, compute_shader, glsl, on,
    on_both_drivers, on_each_generation, vertex_shader,
};

const ALL_BUT_RADV_ON_NAVI31: [Setup<'_>; 3] = [
    Setup(Driver::Radv, &[]),
    Setup(Driver::Scoria, &[]),
    Setup(Driver::Scoria, &[("SCORIA_SIM", "navi31,strict")]),
];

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
    state.tessellation.patch_control_points = 1;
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
fn what_the_tessellator_makes_is_captured() {
    on_each_generation(|gpu| {
        let control = glsl(
            vk::ShaderStageFlags::TESSELLATION_CONTROL,
            "layout(vertices = 1) out; void main() { gl_TessLevelOuter = float[](1, 1, 0, 0); }",
        );
        let evaluation = glsl(
            vk::ShaderStageFlags::TESSELLATION_EVALUATION,
            "layout(isolines) in; layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out int id;
             void main() { id = gl_PrimitiveID; }",
        );
        let shaders = [&vertex_shader("void main() {}"), &control, &evaluation];
        let captured = capture(gpu, &shaders, vk::PrimitiveTopology::PATCH_LIST, 2, &[5]);
        assert_eq!(captured, [[0, 0, 1, 1, -1]]);
    });
}

#[test]
fn a_strip_is_captured_as_the_whole_triangles_that_fit() {
    on_each_generation(|gpu| {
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
    on_each_generation(|gpu| {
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

/// Each workgroup has several waves, and the draw several workgroups. Not on RADV 25.0.7 for navi31:
/// with no barrier, its first wave reuses the LDS from which the others read the buffers' offsets.
#[test]
fn strips_of_many_invocations_are_captured_in_order_in_any_stream() {
    on(&ALL_BUT_RADV_ON_NAVI31, |gpu| {
        let vertex = vertex_shader("void main() { gl_Position = vec4(0); gl_PointSize = 1; }");
        let mut expected = Vec::new();
        for invocation in 0..3 * 40 {
            let lines = (1..invocation % 5).flat_map(|end| [end - 1, end]);
            expected.extend(lines.map(|corner| 10 * invocation + corner));
        }
        for stream in [0, 3] {
            let source = format!(
                "layout(points, invocations = 3) in;
                 layout(line_strip, max_vertices = 5) out;
                 layout(location = 0, stream = {stream}, xfb_buffer = 0, xfb_offset = 0) out int id;
                 void main() {{
                     int invocation = 3 * gl_PrimitiveIDIn + gl_InvocationID;
                     id = -2; EmitStreamVertex({stream}); EndStreamPrimitive({stream});
                     for (int i = 0; i < invocation % 5; i++) {{ id = 10 * invocation + i; EmitStreamVertex({stream}); }}
                 }}"
            );
            let shaders = [&vertex, &glsl(vk::ShaderStageFlags::GEOMETRY, &source)];
            let captured =
                capture(gpu, &shaders, vk::PrimitiveTopology::POINT_LIST, 40, &[expected.len()]);
            assert_eq!(captured[0], expected, "in stream {stream}");
        }
    });
}

#[test]
fn the_widest_vertices_are_captured_whole() {
    on_each_generation(|gpu| {
        let vertex = vertex_shader(
            "layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out ivec4 wide[31];
             void main() {
                 for (int i = 0; i < 31; i++) wide[i] = 124 * gl_VertexIndex + 4 * i + ivec4(0, 1, 2, 3);
                 gl_PointSize = 1;
             }",
        );
        let captured = capture(gpu, &[&vertex], vk::PrimitiveTopology::POINT_LIST, 200, &[24800]);
        assert_eq!(captured[0], (0..24800).collect::<Vec<_>>());
    });
}

/// Not on RADV for navi31, whose counters run on past the last primitive that fitted.
#[test]
fn capture_resumes_from_its_counters_and_stops_when_one_buffer_is_full() {
    on(&ALL_BUT_RADV_ON_NAVI31, |gpu| {
        let vertex = vertex_shader(
            "layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out int id;
             layout(location = 1, xfb_buffer = 1, xfb_offset = 0) out int negated;
             void main() { id = gl_VertexIndex; negated = -id; gl_PointSize = 1; }",
        );
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = gpu.image(&Image::describe(vk::Format::R8_UNORM, [1, 1], usage));
        let pass = gpu.pass(&[&target], None);
        let [triangles, lines] =
            [vk::PrimitiveTopology::TRIANGLE_LIST, vk::PrimitiveTopology::LINE_LIST].map(
                |topology| {
                    let mut state = GraphicsState::default();
                    state.input_assembly.topology = topology;
                    state.rasterization.rasterizer_discard_enable = vk::TRUE;
                    gpu.graphics_pipeline(&pass, &[&vertex], &[], &state)
                },
            );
        let buffers = [gpu.buffer(&[7; 1000]), gpu.buffer(&[7; 701])];
        let (counters, counts) = (gpu.buffer(&[0u32; 2]), gpu.buffer(&[0u32; 2]));
        let kind = vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT;
        let info = vk::QueryPoolCreateInfo::default().query_type(kind).query_count(1);
        let extension = ash::ext::transform_feedback::Device::new(&gpu.instance, &gpu.device);
        let (device, api) = (&gpu.device, extension.fp());
        // SAFETY: each array has an element for each buffer, and the query is reset before its use.
        gpu.run(|commands| unsafe {
            let query =
                gpu.own(device.create_query_pool(&info, None), ash::Device::destroy_query_pool);
            let (handle, handles) = (commands.handle, buffers.each_ref().map(|it| it.handle));
            let (kept, offsets) = ([counters.handle; 2], [0, 4]);
            let (first, sizes) = (handles.as_ptr(), std::ptr::null());
            (api.cmd_bind_transform_feedback_buffers_ext)(
                handle,
                0,
                2,
                first,
                [0; 2].as_ptr(),
                sizes,
            );
            device.cmd_reset_query_pool(handle, query, 0, 1);
            device.cmd_begin_query(handle, query, 0, vk::QueryControlFlags::empty());
            for (pipeline, resumed, first) in [(&triangles, 0, 0), (&lines, 2, 450)] {
                commands.bind(pipeline);
                commands.in_pass(&pass, || {
                    let (kept, offsets) = (kept.as_ptr(), offsets.as_ptr());
                    (api.cmd_begin_transform_feedback_ext)(handle, 0, resumed, kept, offsets);
                    device.cmd_draw(handle, 450, 1, first, 0);
                    (api.cmd_end_transform_feedback_ext)(handle, 0, 2, kept, offsets);
                    device.cmd_draw(handle, 6, 1, 5000, 0);
                });
                commands.barrier();
            }
            device.cmd_end_query(handle, query, 0);
            let wait = vk::QueryResultFlags::WAIT;
            device.cmd_copy_query_pool_results(handle, query, 0, 1, counts.handle, 0, 8, wait);
        });
        for (buffer, sign) in buffers.iter().zip([1, -1]) {
            for (index, value) in (0..).zip(buffer.read::<i32>()) {
                assert_eq!(value, if index < 700 { sign * index } else { 7 }, "at {index}");
            }
        }
        assert_eq!(counters.read::<u32>(), [2800; 2]);
        assert_eq!(counts.read::<u32>(), [150 + 125, 150 + 225]);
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
