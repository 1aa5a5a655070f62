//! Shader objects that each know only their own descriptor sets.

use ash::vk::{self, ShaderStageFlags as Stage, TaggedStructure};
use scoria_runtime::newer;
use scoria_tests::{glsl, vertex_shader};

use super::with_extension;
use crate::sets::{self, Layout, STORAGE, binding};

#[test]
fn a_geometry_shader_may_use_a_set_that_its_vertex_shader_leaves_out() {
    let features = newer::PhysicalDeviceMaintenance11FeaturesKHR::STRUCTURE_TYPE;
    // SAFETY: each shader has the layout of the set that it uses, and nothing is rasterised.
    with_extension(newer::maintenance11::NAME, features, |gpu| unsafe {
        let layouts = [0, 3].map(|number| Layout::new(gpu, &[binding(number, STORAGE, 1)]));
        let (input, output) = (gpu.buffer(&[6u32]), gpu.buffer(&[0u32]));
        let bound = [0, 1].map(|set| layouts[set].allocate(gpu));
        sets::write(gpu, bound[0], (0, 0), STORAGE, &input, 0..4);
        sets::write(gpu, bound[1], (3, 0), STORAGE, &output, 0..4);
        let vertex = vertex_shader(
            "layout(set = 0, binding = 0) readonly buffer In { uint given; }; layout(location = 0) out uint value;
             void main() { value = given; }",
        );
        let geometry = glsl(
            Stage::GEOMETRY,
            "layout(points) in; layout(points, max_vertices = 1) out; layout(location = 0) in uint value[];
             layout(set = 1, binding = 3) buffer Out { uint result; };
             void main() { result = 7 * value[0]; }",
        );
        let (api, none) = (
            ash::ext::shader_object::Device::new(&gpu.instance, &gpu.device),
            vk::DescriptorSetLayout::null(),
        );
        let own_sets = [[layouts[0].handle, none], [none, layouts[1].handle]];
        let infos =
            [(&vertex, Stage::GEOMETRY, &own_sets[0]), (&geometry, Stage::empty(), &own_sets[1])]
                .map(|(shader, next, sets)| {
                    vk::ShaderCreateInfoEXT::default()
                        .flags(newer::SHADER_CREATE_INDEPENDENT_SETS_BIT_KHR)
                        .stage(shader.stage)
                        .next_stage(next)
                        .code_type(vk::ShaderCodeTypeEXT::SPIRV)
                        .code(bytemuck::cast_slice(&shader.words))
                        .name(c"main")
                        .set_layouts(sets)
                });
        let (objects, all_sets) =
            (api.create_shaders(&infos, None).unwrap(), layouts.each_ref().map(|it| it.handle));
        let info = vk::PipelineLayoutCreateInfo::default()
            .flags(vk::PipelineLayoutCreateFlags::INDEPENDENT_SETS_EXT);
        let layout = gpu.own(
            gpu.device.create_pipeline_layout(&info.set_layouts(&all_sets), None),
            ash::Device::destroy_pipeline_layout,
        );
        let rendering = ash::khr::dynamic_rendering::Device::new(&gpu.instance, &gpu.device);
        let area = vk::Rect2D::from(vk::Extent2D { width: 1, height: 1 });
        gpu.run(|it| {
            rendering.cmd_begin_rendering(
                it.handle,
                &vk::RenderingInfo::default().render_area(area).layer_count(1),
            );
            api.cmd_bind_shaders(it.handle, &[Stage::VERTEX, Stage::GEOMETRY], &objects);
            gpu.device.cmd_bind_descriptor_sets(
                it.handle,
                vk::PipelineBindPoint::GRAPHICS,
                layout,
                0,
                &bound,
                &[],
            );
            api.cmd_set_vertex_input(it.handle, &[], &[]);
            api.cmd_set_viewport_with_count(
                it.handle,
                &[vk::Viewport::default().width(1.0).height(1.0)],
            );
            api.cmd_set_scissor_with_count(it.handle, &[area]);
            api.cmd_set_primitive_topology(it.handle, vk::PrimitiveTopology::POINT_LIST);
            api.cmd_set_rasterizer_discard_enable(it.handle, true);
            gpu.device.cmd_draw(it.handle, 1, 1, 0, 0);
            rendering.cmd_end_rendering(it.handle);
        });
        objects.into_iter().for_each(|object| api.destroy_shader(object, None));
        assert_eq!(output.read::<u32>(), [42]);
    });
}
