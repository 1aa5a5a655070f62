//! What passes between shader stages, and the stages that the hardware merges.

use ash::vk;
use scoria_tests::{
    Gpu, GraphicsState, Image, Shader, fragment_shader, glsl, on_each_generation, vertex_shader,
};

const SIZE: u32 = 8;
/// `corner(i)` gives the corners of a triangle that covers the target.
const CORNER: &str = "vec4 corner(int i) { return vec4(vec2(i & 1, i >> 1) * 4 - 1, 0, 1); }";

fn target(gpu: &Gpu) -> Image {
    let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
    gpu.image(&Image::describe(vk::Format::R32G32B32A32_SINT, [SIZE, SIZE], usage))
}

fn render(
    gpu: &Gpu,
    shaders: &[&Shader],
    state: &GraphicsState<'_>,
    vertices: u32,
) -> Vec<[i32; 4]> {
    let target = target(gpu);
    let pass = gpu.pass(&[&target], None);
    let pipeline = gpu.graphics_pipeline(&pass, shaders, &[], state);
    gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, vertices)));
    gpu.download(&target, 0)
}

fn picture(pixel: impl Fn(i32, i32) -> [i32; 4]) -> Vec<[i32; 4]> {
    (0..(SIZE * SIZE) as i32).map(|index| pixel(index % SIZE as i32, index / SIZE as i32)).collect()
}

fn with_topology(topology: vk::PrimitiveTopology) -> GraphicsState<'static> {
    let mut state = GraphicsState::default();
    state.input_assembly.topology = topology;
    state
}

#[test]
fn packed_varyings_keep_their_own_interpolation() {
    on_each_generation(|gpu| {
        let varyings = |direction| {
            format!(
                "layout(location = 1) {direction} float unread;
                 layout(location = 3) {direction} vec2 x_and_constant;
                 layout(location = 9) flat {direction} float flat_x;
                 layout(location = 12) noperspective {direction} float same_x;"
            )
        };
        let vertex = vertex_shader(&format!(
            "{CORNER} {}
             void main() {{
                 gl_Position = corner(gl_VertexIndex);
                 unread = gl_Position.y;
                 flat_x = same_x = gl_Position.x * 8;
                 x_and_constant = vec2(same_x, 5);
             }}",
            varyings("out")
        ));
        let fragment = fragment_shader(&format!(
            "{} layout(location = 0) out ivec4 color;
             void main() {{ color = ivec4(round(vec4(x_and_constant, flat_x, same_x))); }}",
            varyings("in")
        ));
        assert_eq!(
            render(gpu, &[&vertex, &fragment], &Default::default(), 3),
            picture(|x, _| [2 * x - 7, 5, -8, 2 * x - 7])
        );
    });
}

#[test]
fn clip_distances_clip_and_reach_the_fragment_shader() {
    on_each_generation(|gpu| {
        let vertex = vertex_shader(&format!(
            "{CORNER} out float gl_ClipDistance[5]; out float gl_CullDistance[1];
             void main() {{
                 gl_Position = corner(gl_VertexIndex % 3);
                 for (int i = 0; i < 4; i++) gl_ClipDistance[i] = 1;
                 gl_ClipDistance[4] = gl_Position.x * 8;
                 gl_CullDistance[0] = gl_VertexIndex < 3 ? 3 : -1;
             }}"
        ));
        let fragment = fragment_shader(
            "in float gl_ClipDistance[5]; in float gl_CullDistance[1]; layout(location = 0) out ivec4 color;
             void main() { color = ivec4(round(gl_ClipDistance[4]), round(gl_CullDistance[0]), 0, 0); }",
        );
        let expected = picture(|x, _| if x < 4 { [0; 4] } else { [2 * x - 7, 3, 0, 0] });
        assert_eq!(render(gpu, &[&vertex, &fragment], &Default::default(), 6), expected);
    });
}

#[test]
fn points_have_an_id_and_a_coordinate_with_no_geometry_shader() {
    on_each_generation(|gpu| {
        let vertex = vertex_shader(
            "layout(location = 0) flat out int label;
             void main() {
                 label = 10 * gl_VertexIndex;
                 gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) - 0.5, 0, 1);
                 gl_PointSize = 4;
             }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) flat in int label; layout(location = 0) out ivec4 color;
             void main() { color = ivec4(gl_PrimitiveID, label, gl_PointCoord * 4); }",
        );
        let expected = picture(|x, y| [x / 4 + y / 4 * 2, 10 * (x / 4 + y / 4 * 2), x % 4, y % 4]);
        assert_eq!(
            render(
                gpu,
                &[&vertex, &fragment],
                &with_topology(vk::PrimitiveTopology::POINT_LIST),
                4
            ),
            expected
        );
    });
}

#[test]
fn a_geometry_shader_emits_strips_of_any_length() {
    on_each_generation(|gpu| {
        let vertex = vertex_shader(
            "layout(location = 0) out int length; void main() { length = gl_VertexIndex + 1; }",
        );
        // Each invocation draws a row of cells, with two triangles to a cell, after a strip that
        // is too short to draw anything.
        let geometry = glsl(
            vk::ShaderStageFlags::GEOMETRY,
            "layout(points, invocations = 2) in;
             layout(triangle_strip, max_vertices = 14) out;
             layout(location = 0) in int length[];
             layout(location = 0) flat out ivec2 label;
             void emit(int x, int y) {
                 gl_Position = vec4(vec2(x, 2 * gl_PrimitiveIDIn + gl_InvocationID + y) / 4 - 1, 0, 1);
                 label = ivec2(x + 1, gl_InvocationID);
                 gl_PrimitiveID = 7 + gl_PrimitiveIDIn;
                 EmitVertex();
             }
             void main() {
                 emit(8, 0); emit(8, 1); EndPrimitive();
                 for (int x = 0; x <= length[0]; x++) { emit(x, 0); emit(x, 1); }
             }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) flat in ivec2 label; layout(location = 0) out ivec4 color;
             void main() { color = ivec4(label, gl_PrimitiveID, gl_FrontFacing); }",
        );
        let expected =
            picture(|x, y| if x <= y / 2 { [x + 1, y % 2, 7 + y / 2, 1] } else { [0; 4] });
        assert_eq!(
            render(
                gpu,
                &[&vertex, &geometry, &fragment],
                &with_topology(vk::PrimitiveTopology::POINT_LIST),
                4
            ),
            expected
        );
    });
}

#[test]
fn tessellation_carries_vertex_and_patch_data() {
    on_each_generation(|gpu| {
        let vertex = vertex_shader(
            "layout(location = 0) out int number; void main() { number = gl_VertexIndex; }",
        );
        let control = glsl(
            vk::ShaderStageFlags::TESSELLATION_CONTROL,
            "layout(vertices = 3) out;
             layout(location = 0) in int number[];
             layout(location = 0) out int scaled[];
             layout(location = 1) patch out int sum;
             void main() {
                 scaled[gl_InvocationID] = number[gl_InvocationID % gl_PatchVerticesIn] * 10 + gl_InvocationID;
                 barrier();
                 if (gl_InvocationID == 1) sum = scaled[0] + scaled[1] + scaled[2];
                 gl_TessLevelOuter = float[](2, 3, 4, 5);
                 gl_TessLevelInner = float[](3, 2);
             }",
        );
        // Each patch covers two rows.
        let evaluation = glsl(
            vk::ShaderStageFlags::TESSELLATION_EVALUATION,
            "layout(quads) in;
             layout(location = 0) in int scaled[];
             layout(location = 1) patch in int sum;
             layout(location = 0) flat out ivec3 label;
             void main() {
                 label = ivec3(scaled[2], sum, gl_TessLevelOuter[3]);
                 gl_Position = vec4(gl_TessCoord.x * 2 - 1, (gl_PrimitiveID + gl_TessCoord.y) / 2 - 1, 0, 1);
             }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) flat in ivec3 label; layout(location = 0) out ivec4 color;
             void main() { color = ivec4(label, gl_PrimitiveID); }",
        );
        let mut state = with_topology(vk::PrimitiveTopology::PATCH_LIST);
        state.tessellation.patch_control_points = 2;
        let expected = picture(|_, y| [20 * (y / 2) + 2, 60 * (y / 2) + 13, 5, y / 2]);
        assert_eq!(render(gpu, &[&vertex, &control, &evaluation, &fragment], &state, 8), expected);
    });
}

#[test]
fn one_pipeline_draws_patches_of_any_size() {
    on_each_generation(|gpu| {
        let vertex = vertex_shader(
            "layout(location = 0) out int number; void main() { number = gl_VertexIndex; }",
        );
        let control = glsl(
            vk::ShaderStageFlags::TESSELLATION_CONTROL,
            "layout(vertices = 1) out;
             layout(location = 0) in int number[];
             layout(location = 0) patch out ivec2 sum;
             void main() {
                 sum = ivec2(0, gl_PatchVerticesIn);
                 for (int i = 0; i < gl_PatchVerticesIn; i++) sum.x += number[i];
                 gl_TessLevelOuter = float[](1, 1, 1, 1);
                 gl_TessLevelInner = float[](1, 1);
             }",
        );
        // Each patch covers a pixel.
        let evaluation = glsl(
            vk::ShaderStageFlags::TESSELLATION_EVALUATION,
            "layout(quads) in;
             layout(location = 0) patch in ivec2 sum;
             layout(location = 0) flat out ivec2 label;
             void main() {
                 label = sum;
                 gl_Position = vec4((ivec2(gl_PrimitiveID % 8, gl_PrimitiveID / 8) + gl_TessCoord.xy) / 4 - 1, 0, 1);
             }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) flat in ivec2 label; layout(location = 0) out ivec4 color;
             void main() { color = ivec4(label, 0, 0); }",
        );
        let mut state = with_topology(vk::PrimitiveTopology::PATCH_LIST);
        state.dynamic = &[vk::DynamicState::PATCH_CONTROL_POINTS_EXT];
        let target = target(gpu);
        let pass = gpu.pass(&[&target], None);
        let shaders = [&vertex, &control, &evaluation, &fragment];
        let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &state);
        let api = ash::ext::extended_dynamic_state2::Device::new(&gpu.instance, &gpu.device);
        for size in [1, 5, 32] {
            gpu.run(|commands| {
                // SAFETY: the size is within the limit of 32.
                unsafe { api.cmd_set_patch_control_points(commands.handle, size as u32) };
                commands.in_pass(&pass, || commands.draw(&pipeline, SIZE * SIZE * size as u32));
            });
            let sum = |patch: i32| (patch * size..(patch + 1) * size).sum();
            let expected = picture(|x, y| [sum(8 * y + x), size, 0, 0]);
            assert_eq!(gpu.download::<[i32; 4]>(&target, 0), expected);
        }
    });
}

/// Up to 256 vertices for a primitive fit an NGG workgroup, and more need the legacy stages or a
/// workgroup for each invocation.
#[test]
fn a_geometry_shader_of_any_size_can_follow_the_tessellator() {
    on_each_generation(|gpu| {
        let vertex = vertex_shader("void main() {}");
        let control = glsl(
            vk::ShaderStageFlags::TESSELLATION_CONTROL,
            "layout(vertices = 1) out; void main() { gl_TessLevelOuter = float[](1, 1, 0, 0); }",
        );
        let evaluation = glsl(
            vk::ShaderStageFlags::TESSELLATION_EVALUATION,
            "layout(isolines, point_mode) in; layout(location = 0) out int side; void main() { side = int(gl_TessCoord.x); }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) flat in ivec2 label; layout(location = 0) out ivec4 color; void main() { color = ivec4(label, 0, 0); }",
        );
        let mut state = with_topology(vk::PrimitiveTopology::PATCH_LIST);
        state.tessellation.patch_control_points = 1;
        for max_vertices in [16, 100] {
            // Each invocation draws half a row, one strip to a cell.
            let source = format!(
                "layout(points, invocations = 8) in;
                 layout(triangle_strip, max_vertices = {max_vertices}) out;
                 layout(location = 0) in int side[];
                 layout(location = 0) flat out ivec2 label;
                 void main() {{
                     for (int i = 0; i < 16; i++) {{
                         label = ivec2(4 * side[0] + i / 4, gl_InvocationID);
                         gl_Position = vec4(vec2(label + ivec2(i & 1, i >> 1 & 1)) / 4 - 1, 0, 1);
                         EmitVertex();
                         if (i % 4 == 3) EndPrimitive();
                     }}
                 }}"
            );
            let geometry = glsl(vk::ShaderStageFlags::GEOMETRY, &source);
            let pixels =
                render(gpu, &[&vertex, &control, &evaluation, &geometry, &fragment], &state, 1);
            assert_eq!(
                pixels,
                picture(|x, y| [x, y, 0, 0]),
                "with at most {max_vertices} vertices"
            );
        }
    });
}

#[test]
fn colours_reach_their_targets_past_a_gap_and_are_clamped() {
    on_each_generation(|gpu| {
        let formats = [
            vk::Format::R8G8_SINT,
            vk::Format::R32_UINT,
            vk::Format::R16G16_UNORM,
            vk::Format::A2B10G10R10_UINT_PACK32,
        ];
        let targets = formats.map(|format| {
            gpu.image(&Image::describe(format, [1, 1], vk::ImageUsageFlags::COLOR_ATTACHMENT))
        });
        let pass = gpu.pass(&targets.each_ref(), None);
        let vertex = vertex_shader(&format!(
            "{CORNER} void main() {{ gl_Position = corner(gl_VertexIndex); }}"
        ));
        let fragment = fragment_shader(
            "layout(location = 0) out ivec2 bytes; layout(location = 2) out vec2 shorts; layout(location = 3) out uvec4 tens;
             void main() { int one = int(gl_FragCoord.x * 2); bytes = ivec2(300, -300) * one; shorts = vec2(0.2, 2) * one; tens = uvec4(1, 5000, 0, 9) * one; }",
        );
        let pipeline =
            gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &Default::default());
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));
        assert_eq!(gpu.download::<[i8; 2]>(&targets[0], 0), [[127, -128]]);
        assert_eq!(gpu.download::<[u16; 2]>(&targets[2], 0), [[13107, 65535]]);
        assert_eq!(gpu.download::<u32>(&targets[3], 0), [1 | 1023 << 10 | 3 << 30]);
    });
}

#[test]
fn more_push_constants_than_registers_all_arrive() {
    on_each_generation(|gpu| {
        let out = gpu.buffer(&[0u32; 33]);
        let shader = scoria_tests::compute_shader(
            "layout(push_constant) uniform Push { uint given[32]; };
             layout(binding = 0) buffer Out { uint seen[33]; };
             void main() {
                 for (int i = 0; i < 32; i += 4) { seen[i] = given[i]; seen[i + 1] = given[i + 1]; seen[i + 2] = given[i + 2]; seen[i + 3] = given[i + 3]; }
                 seen[32] = given[0] + given[13] + given[31] + given[gl_NumWorkGroups.y];
             }",
        );
        let pipeline = gpu.compute_pipeline(&shader, &[scoria_tests::Binding::Storage(&out)]);
        let given: Vec<u32> = (100..132).collect();
        gpu.run(|commands| {
            commands.push(&pipeline, &given);
            commands.dispatch(&pipeline, [1, 2, 1]);
        });
        assert_eq!(out.read::<u32>(), [&given[..], &[100 + 113 + 131 + 102]].concat());
    });
}

#[test]
fn local_ids_arrive_whichever_axes_a_workgroup_has() {
    on_each_generation(|gpu| {
        for [x, y, z] in [[70, 1, 1], [5, 3, 1], [1, 9, 2], [3, 1, 33], [2, 512, 1]] {
            let out = gpu.buffer(&vec![0u32; (x * y * z) as usize]);
            let shader = scoria_tests::compute_shader(&format!(
                "layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;
                 layout(binding = 0) buffer Out {{ uint seen[]; }};
                 void main() {{
                     uvec3 id = gl_LocalInvocationID;
                     seen[gl_LocalInvocationIndex] = id.x + 1000 * id.y + 1000000 * id.z;
                 }}"
            ));
            let pipeline = gpu.compute_pipeline(&shader, &[scoria_tests::Binding::Storage(&out)]);
            gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
            let id = |index: u32| index % x + 1000 * (index / x % y) + 1_000_000 * (index / x / y);
            assert_eq!(out.read::<u32>(), (0..x * y * z).map(id).collect::<Vec<_>>());
        }
    });
}
