//! Corners of the specification.

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts};
use ash::{ext, khr};
use scoria_tests::{
    Driver, Gpu, GraphicsState, Image, Setup, Shader, fragment_shader, on, on_both_drivers,
    vertex_shader,
};

use crate::process::{library, open_directly};

const SCORIA: &[Setup] = &[Setup(Driver::Scoria, &[])];
const FORMAT: vk::Format = vk::Format::R8_UNORM;

fn pixel(gpu: &Gpu) -> Image {
    gpu.image(&Image::describe(FORMAT, [1, 1], vk::ImageUsageFlags::COLOR_ATTACHMENT))
}

/// They cover the target with white, through output 0.
fn shaders() -> [Shader; 2] {
    [
        vertex_shader(
            "void main() { gl_Position = vec4(ivec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0, 1); }",
        ),
        fragment_shader("layout(location = 0) out vec4 color; void main() { color = vec4(1); }"),
    ]
}

fn discarding() -> GraphicsState<'static> {
    let mut state = GraphicsState::default();
    state.rasterization.rasterizer_discard_enable = vk::TRUE;
    state
}

#[test]
fn a_pipeline_that_discards_all_reads_no_pointer_to_later_state() {
    on(SCORIA, |gpu| {
        let (pass, [vertex, _]) = (gpu.pass(&[&pixel(gpu)], None), shaders());
        let rendering = Some(vk::PipelineRenderingCreateInfo {
            color_attachment_count: 1,
            p_color_attachment_formats: std::ptr::dangling(),
            ..Default::default()
        });
        let whole = GraphicsState { rendering, ..discarding() };
        let first = Parts::VERTEX_INPUT_INTERFACE | Parts::PRE_RASTERIZATION_SHADERS;
        let library = GraphicsState { parts: first, ..whole.clone() };
        let libraries = [gpu.graphics_pipeline(&pass, &[&vertex], &[], &library).handle];
        let rest = GraphicsState {
            parts: Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE,
            libraries: &libraries,
            rendering,
            ..Default::default()
        };
        let made = [
            gpu.graphics_pipeline(&pass, &[&vertex], &[], &whole),
            gpu.graphics_pipeline(&pass, &[], &[], &rest),
        ];
        assert!(made.iter().all(|pipeline| pipeline.handle != vk::Pipeline::null()));
    });
}

#[test]
fn a_pipeline_that_discards_all_leaves_the_blend_constants_alone() {
    on_both_drivers(|gpu| {
        let (target, [vertex, fragment]) = (pixel(gpu), shaders());
        let pass = gpu.pass(&[&target], None);
        let mut state =
            GraphicsState { dynamic: &[vk::DynamicState::BLEND_CONSTANTS], ..Default::default() };
        state.blend =
            state.blend.blend_enable(true).src_color_blend_factor(vk::BlendFactor::CONSTANT_COLOR);
        let blending = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
        let discarding = gpu.graphics_pipeline(&pass, &[&vertex], &[], &discarding());
        gpu.run(|commands| {
            commands.in_pass(&pass, || {
                // SAFETY: the buffer is recording.
                unsafe { gpu.device.cmd_set_blend_constants(commands.handle, &[0.2; 4]) };
                commands.draw(&discarding, 3);
                commands.draw(&blending, 3);
            })
        });
        assert_eq!(gpu.download::<u8>(&target, 0), [51]);
    });
}

#[test]
fn shader_objects_in_a_secondary_command_buffer_inherit_the_attachment_locations() {
    // SAFETY: state that is not set here is for tests and stages that the draw does not use.
    on(SCORIA, |gpu| unsafe {
        let (instance, device) = (&gpu.instance, &gpu.device);
        let api = ext::shader_object::Device::new(instance, device);
        let (targets, shaders) = ([pixel(gpu), pixel(gpu)], shaders());
        let infos = shaders.each_ref().map(|shader| {
            vk::ShaderCreateInfoEXT::default()
                .stage(shader.stage)
                .next_stage(vk::ShaderStageFlags::FRAGMENT & !shader.stage)
                .code_type(vk::ShaderCodeTypeEXT::SPIRV)
                .code(bytemuck::cast_slice(&shader.words))
                .name(c"main")
        });
        let objects = api.create_shaders(&infos, None).unwrap();
        let (area, one) =
            (vk::Extent2D { width: 1, height: 1 }.into(), vk::SampleCountFlags::TYPE_1);
        let swapped =
            vk::RenderingAttachmentLocationInfoKHR::default().color_attachment_locations(&[1, 0]);

        let pool = device.create_command_pool(&Default::default(), None);
        let request = vk::CommandBufferAllocateInfo::default()
            .command_pool(gpu.own(pool, ash::Device::destroy_command_pool))
            .level(vk::CommandBufferLevel::SECONDARY)
            .command_buffer_count(1);
        let secondary = device.allocate_command_buffers(&request).unwrap()[0];
        let mut formats = vk::CommandBufferInheritanceRenderingInfo::default()
            .color_attachment_formats(&[FORMAT; 2])
            .rasterization_samples(one);
        let mut locations = swapped;
        let inherited = vk::CommandBufferInheritanceInfo::default();
        let inherited = inherited.push_next(&mut formats).push_next(&mut locations);
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE)
            .inheritance_info(&inherited);
        device.begin_command_buffer(secondary, &begin).unwrap();
        api.cmd_bind_shaders(secondary, &shaders.each_ref().map(|it| it.stage), &objects);
        api.cmd_set_viewport_with_count(
            secondary,
            &[vk::Viewport::default().width(1.0).height(1.0)],
        );
        api.cmd_set_scissor_with_count(secondary, &[area]);
        api.cmd_set_primitive_topology(secondary, vk::PrimitiveTopology::TRIANGLE_LIST);
        api.cmd_set_rasterization_samples(secondary, one);
        api.cmd_set_sample_mask(secondary, one, &[1]);
        api.cmd_set_color_write_mask(
            secondary,
            0,
            &[Default::default(), vk::ColorComponentFlags::R],
        );
        device.cmd_draw(secondary, 3, 1, 0, 0);
        device.end_command_buffer(secondary).unwrap();

        let colors = targets.map(|target| {
            let color = vk::RenderingAttachmentInfo::default().image_view(target.view);
            color.image_layout(vk::ImageLayout::GENERAL).load_op(vk::AttachmentLoadOp::CLEAR)
        });
        let info = vk::RenderingInfo::default()
            .flags(vk::RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS)
            .render_area(area)
            .layer_count(1)
            .color_attachments(&colors);
        let rendering = khr::dynamic_rendering::Device::new(instance, device);
        let local_read = khr::dynamic_rendering_local_read::Device::new(instance, device);
        gpu.run(|commands| {
            rendering.cmd_begin_rendering(commands.handle, &info);
            (local_read.fp().cmd_set_rendering_attachment_locations_khr)(commands.handle, &swapped);
            device.cmd_execute_commands(commands.handle, &[secondary]);
            rendering.cmd_end_rendering(commands.handle);
        });
        objects.into_iter().for_each(|object| api.destroy_shader(object, None));
        assert_eq!(targets.map(|target| gpu.download::<u8>(&target, 0)[0]), [0, 255]);
    });
}

#[test]
fn the_khr_name_of_swapchain_maintenance_is_listed_with_either_name_of_surface_maintenance() {
    // SAFETY: each instance extension comes with those that it needs.
    on(SCORIA, |_| unsafe {
        let entry = open_directly(&library());
        let is_listed =
            [ext::surface_maintenance1::NAME, c"VK_KHR_surface_maintenance1"].map(|name| {
                let names = [khr::surface::NAME, khr::get_surface_capabilities2::NAME, name];
                let names = names.map(|name| name.as_ptr());
                let info = vk::InstanceCreateInfo::default().enabled_extension_names(&names);
                let instance = entry.create_instance(&info, None).unwrap();
                let device = instance.enumerate_physical_devices().unwrap()[0];
                let listed = instance.enumerate_device_extension_properties(device).unwrap();
                instance.destroy_instance(None);
                listed
                    .iter()
                    .any(|it| it.extension_name_as_c_str() == Ok(c"VK_KHR_swapchain_maintenance1"))
            });
        assert_eq!(is_listed, [true, true]);
    });
}
