//! The state that extensions add to a draw: restart indices, depth ranges, unaligned attributes, and
//! what was once compiled into shaders.

use ash::vk::{self, DynamicState, PrimitiveTopology as Topology, TaggedStructure};
use scoria_runtime::newer;
use scoria_tests::{
    Commands, Gpu, GraphicsState, Image, Shader, fragment_shader, glsl, on_new_radv_and_scoria,
    vertex_shader,
};

use crate::generated::command;
use crate::rasterizer::{SIZE, adding, at_pixels, picture, shading};

/// What `record` draws with the pipeline bound.
fn paint(
    gpu: &Gpu,
    shaders: &[&Shader],
    state: &GraphicsState,
    record: impl FnOnce(&Commands),
) -> Vec<f32> {
    let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
    let target = gpu.image(&Image::describe(vk::Format::R32_SFLOAT, [SIZE, SIZE], usage));
    let pass = gpu.pass(&[&target], None);
    let pipeline = gpu.graphics_pipeline(&pass, shaders, &[], state);
    gpu.run(|commands| {
        commands.bind(&pipeline);
        commands.in_pass(&pass, || record(commands));
    });
    gpu.download(&target, 0)
}

#[test]
fn a_restart_index_holds_until_an_index_buffer_is_bound() {
    on_new_radv_and_scoria(|_| {
        let gpu = &Gpu::open_extended(
            &[newer::primitive_restart_index::NAME],
            &[newer::PhysicalDevicePrimitiveRestartIndexFeaturesEXT::STRUCTURE_TYPE],
        );
        let mut state = adding(Topology::LINE_STRIP);
        state.input_assembly.primitive_restart_enable = vk::TRUE;
        let vertex = at_pixels(&[0., 2., 3., 5., 7.].map(|x| [x, 0.5]), "");
        let indices = gpu.buffer(&[0u16, 1, 2, 3, 4]);
        // SAFETY: the device has the extension, and the buffer has five indices.
        let pixels = paint(gpu, &[&vertex, &shading("1")], &state, |commands| unsafe {
            let set_index: newer::PFN_vkCmdSetPrimitiveRestartIndexEXT =
                command(gpu, c"vkCmdSetPrimitiveRestartIndexEXT");
            for is_custom in [true, false] {
                gpu.device.cmd_bind_index_buffer(
                    commands.handle,
                    indices.handle,
                    0,
                    vk::IndexType::UINT16,
                );
                if is_custom {
                    set_index(commands.handle, 2);
                }
                gpu.device.cmd_draw_indexed(commands.handle, 5, 1, 0, 0, 0);
            }
        });
        assert_eq!(pixels[..8], [2.0, 2.0, 1.0, 1.0, 1.0, 2.0, 2.0, 0.0]);
    });
}

#[test]
fn depth_leaves_the_unit_range_only_on_a_device_that_asks_and_is_clamped_to_a_given_range() {
    on_new_radv_and_scoria(|_| {
        for is_unrestricted in [false, true] {
            let extensions = [
                newer::depth_clamp_control::NAME,
                newer::depth_clamp_zero_one::NAME,
                ash::ext::depth_range_unrestricted::NAME,
            ];
            let features = [
                newer::PhysicalDeviceDepthClampControlFeaturesEXT::STRUCTURE_TYPE,
                vk::PhysicalDeviceDepthClampZeroOneFeaturesEXT::STRUCTURE_TYPE,
            ];
            let gpu =
                &Gpu::open_extended(&extensions[..2 + usize::from(is_unrestricted)], &features);
            let usage = vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
            let depth = gpu.image(&Image::describe(vk::Format::D32_SFLOAT, [SIZE, SIZE], usage));
            let (mut pass, cleared) =
                (gpu.pass(&[], Some(&depth)), if is_unrestricted { -3.0 } else { 0.0 });
            pass.clear_values[0].depth_stencil =
                vk::ClearDepthStencilValue { depth: cleared, stencil: 0 };
            let dynamic =
                &[DynamicState::DEPTH_CLAMP_ENABLE_EXT, newer::DYNAMIC_STATE_DEPTH_CLAMP_RANGE_EXT];
            let mut state = GraphicsState { dynamic, ..adding(Topology::POINT_LIST) };
            state.depth_stencil =
                (state.depth_stencil.depth_test_enable(true).depth_write_enable(true))
                    .depth_compare_op(vk::CompareOp::ALWAYS);
            let vertex = at_pixels(&[[0.5, 0.5], [1.5, 0.5]], "gl_PointSize = 1;");
            let fragment = fragment_shader("void main() { gl_FragDepth = 5; }");
            let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
            let dynamic =
                ash::ext::extended_dynamic_state3::Device::new(&gpu.instance, &gpu.device);
            let range = newer::DepthClampRangeEXT { min_depth_clamp: 0.25, max_depth_clamp: 0.5 };
            gpu.run(|commands| {
                commands.bind(&pipeline);
                // SAFETY: the device has the extensions, and the pipeline leaves both states dynamic.
                commands.in_pass(&pass, || unsafe {
                    let set_range: newer::PFN_vkCmdSetDepthClampRangeEXT =
                        command(gpu, c"vkCmdSetDepthClampRangeEXT");
                    set_range(
                        commands.handle,
                        newer::DepthClampModeEXT::USER_DEFINED_RANGE,
                        &range,
                    );
                    for vertex in 0..2 {
                        dynamic.cmd_set_depth_clamp_enable(commands.handle, vertex == 1);
                        gpu.device.cmd_draw(commands.handle, 1, 1, vertex, 0);
                    }
                });
            });
            let unclamped = if is_unrestricted { 5.0 } else { 1.0 };
            assert_eq!(gpu.download::<f32>(&depth, 0)[..3], [unclamped, 0.5, cleared]);
        }
    });
}

#[test]
fn an_attribute_is_fetched_from_any_byte_once_its_buffer_moves() {
    on_new_radv_and_scoria(|_| {
        let gpu = &Gpu::open_extended(
            &[newer::legacy_vertex_attributes::NAME],
            &[newer::PhysicalDeviceLegacyVertexAttributesFeaturesEXT::STRUCTURE_TYPE],
        );
        let bytes = gpu.buffer(&[1u8, 0, 2, 0, 9, 3, 0, 4, 0, 9, 9, 9]);
        let vertex = vertex_shader(
            "layout(location = 0) in vec2 pair; layout(location = 0) flat out int vertex;
             void main() {
                 vertex = int(10 * pair.x + pair.y);
                 gl_Position = vec4((vec2(gl_InstanceIndex, 0) + 0.5) / 4 - 1, 0, 1);
                 gl_PointSize = 1;
             }",
        );
        let state = GraphicsState {
            dynamic: &[DynamicState::VERTEX_INPUT_EXT],
            ..adding(Topology::POINT_LIST)
        };
        let binding = vk::VertexInputBindingDescription2EXT::default().stride(4).divisor(1);
        let attribute =
            vk::VertexInputAttributeDescription2EXT::default().format(vk::Format::R16G16_USCALED);
        let api = ash::ext::vertex_input_dynamic_state::Device::new(&gpu.instance, &gpu.device);
        // SAFETY: the device lets the attribute be unaligned, and the buffer holds it at both offsets.
        let pixels = paint(gpu, &[&vertex, &shading("vertex")], &state, |commands| unsafe {
            api.cmd_set_vertex_input(commands.handle, &[binding], &[attribute]);
            for (instance, offset) in (0..).zip([0, 5, 0]) {
                gpu.device.cmd_bind_vertex_buffers(commands.handle, 0, &[bytes.handle], &[offset]);
                gpu.device.cmd_draw(commands.handle, 1, 1, 0, instance);
            }
        });
        assert_eq!(pixels[..3], [12.0, 34.0, 12.0]);
    });
}

#[test]
fn the_provoking_vertex_of_a_geometry_shaders_strip_changes_between_draws() {
    on_new_radv_and_scoria(|_| {
        let geometry = glsl(
            vk::ShaderStageFlags::GEOMETRY,
            "layout(triangles) in; layout(triangle_strip, max_vertices = 4) out;
             layout(location = 0) flat in int source[]; layout(location = 0) flat out int vertex;
             void main() {
                 for (int i = 0; i < 4; i++) {
                     vertex = i * (1 + 3 * source[0]);
                     gl_Position = vec4(vec2(i >> 1, i & 1) * 2 - 1, 0, 1);
                     EmitVertex();
                 }
             }",
        );
        let dynamic = &[DynamicState::PROVOKING_VERTEX_MODE_EXT];
        let mut state = GraphicsState { dynamic, ..adding(Topology::TRIANGLE_LIST) };
        state.rasterization.cull_mode = vk::CullModeFlags::BACK;
        let gpu = &Gpu::open_extended(
            &[ash::ext::provoking_vertex::NAME],
            &[vk::PhysicalDeviceProvokingVertexFeaturesEXT::STRUCTURE_TYPE],
        );
        let api = ash::ext::extended_dynamic_state3::Device::new(&gpu.instance, &gpu.device);
        let shaders = [&at_pixels(&[[0.; 2]; 6], ""), &geometry, &shading("vertex")];
        // SAFETY: the pipeline leaves the mode dynamic.
        let pixels = paint(gpu, &shaders, &state, |commands| unsafe {
            for last in 0..2 {
                api.cmd_set_provoking_vertex_mode(
                    commands.handle,
                    vk::ProvokingVertexModeEXT::from_raw(last),
                );
                gpu.device.cmd_draw(commands.handle, 3, 1, 3 * last as u32, 0);
            }
        });
        assert_eq!(pixels, picture(|x, y| if x + y < 7 { 20.0 } else { 31.0 }));
    });
}

#[test]
fn the_origin_of_the_domain_turns_a_patch_over_between_draws() {
    on_new_radv_and_scoria(|gpu| {
        let control = glsl(
            vk::ShaderStageFlags::TESSELLATION_CONTROL,
            "layout(vertices = 1) out;
             void main() { gl_TessLevelOuter = float[](1, 1, 1, 1); gl_TessLevelInner = float[](1, 1); }",
        );
        let evaluation = glsl(
            vk::ShaderStageFlags::TESSELLATION_EVALUATION,
            "layout(quads, ccw) in; layout(location = 0) flat out int vertex;
             void main() { vertex = 0; gl_Position = vec4(gl_TessCoord.xy * 2 - 1, 0, 1); }",
        );
        let dynamic = &[DynamicState::TESSELLATION_DOMAIN_ORIGIN_EXT];
        let mut state = GraphicsState { dynamic, ..adding(Topology::PATCH_LIST) };
        state.tessellation.patch_control_points = 1;
        let api = ash::ext::extended_dynamic_state3::Device::new(&gpu.instance, &gpu.device);
        let shaders = [
            &at_pixels(&[[0.; 2]], ""),
            &control,
            &evaluation,
            &shading("gl_FrontFacing ? 1 : 10"),
        ];
        // SAFETY: the pipeline leaves the origin dynamic.
        let pixels = paint(gpu, &shaders, &state, |commands| unsafe {
            for lower_left in [0, 1, 0] {
                let origin = vk::TessellationDomainOrigin::from_raw(lower_left);
                api.cmd_set_tessellation_domain_origin(commands.handle, origin);
                gpu.device.cmd_draw(commands.handle, 1, 1, 0, 0);
            }
        });
        assert_eq!(pixels, picture(|_, _| 12.0));
    });
}
