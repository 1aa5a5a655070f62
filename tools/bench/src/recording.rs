//! The CPU cost of recording commands, in a scene like a game's: a textured mesh with three
//! attributes, uniforms, and a matrix in push constants.

use std::time::Duration;

use anyhow::{Context, Result};
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts};
use scoria_harness::{Binding, Buffer, Gpu, GraphicsState, Image, Pass, Pipeline};
use scoria_outside::{compute_shader, fragment_shader, vertex_shader};

use crate::measure::cpu_time;

/// How many times a command is recorded between two readings of the clock.
const REPEATS: u32 = 5000;
/// How many such batches there are; the quickest counts.
const BATCHES: usize = 10;

/// Records the nth of a batch.
type Record = unsafe fn(&Scene, vk::CommandBuffer, u32);

/// Each command, and whether it goes in a render pass.
pub const COMMANDS: [(&str, bool, Record); 9] = [
    ("draw", true, Scene::draw),
    ("indexed draw", true, Scene::draw_indexed),
    ("push constants, draw", true, Scene::push_and_draw),
    ("descriptor set, draw", true, Scene::bind_set_and_draw),
    ("pipeline, draw", true, Scene::switch_and_draw::<0>),
    ("linked pipeline, draw", true, Scene::switch_and_draw::<2>),
    ("vertex buffer, draw", true, Scene::bind_vertices_and_draw),
    ("dispatch", false, Scene::dispatch),
    ("descriptor update", false, Scene::update_set),
];

const VERTEX: &str = "
    layout(location = 0) in vec3 position; layout(location = 1) in vec3 normal; layout(location = 2) in vec2 uv;
    layout(location = 0) out vec3 out_normal; layout(location = 1) out vec2 out_uv;
    layout(binding = 0) uniform Frame { mat4 camera; vec4 light; };
    layout(push_constant) uniform Object { mat4 model; };
    void main() {
        gl_Position = camera * model * vec4(position * SCALE, 1);
        out_normal = mat3(model) * normal;
        out_uv = uv;
    }";
const FRAGMENT: &str = "
    layout(location = 0) in vec3 normal; layout(location = 1) in vec2 uv; layout(location = 0) out vec4 color;
    layout(binding = 0) uniform Frame { mat4 camera; vec4 light; };
    layout(binding = 1) uniform sampler2D albedo;
    void main() { color = texture(albedo, uv * SCALE) * dot(normal, light.xyz); }";
const COMPUTE: &str = "
    layout(local_size_x = 64) in; layout(binding = 0) buffer Data { uint data[]; };
    void main() { data[gl_GlobalInvocationID.x] += 1; }";

pub struct Scene<'a> {
    gpu: &'a Gpu,
    pass: Pass,
    /// Two whole pipelines, then the same two linked from libraries. Each pair differs in its
    /// shaders, and in its culling, depth and blend state.
    pipelines: [Pipeline; 4],
    compute: Pipeline,
    buffers: [Buffer<'a>; 2],
    texture: vk::DescriptorImageInfo,
    /// A set that no command buffer uses.
    spare_set: vk::DescriptorSet,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
}

fn graphics_pipeline(
    gpu: &Gpu,
    pass: &Pass,
    bindings: &[Binding],
    is_second: bool,
    is_linked: bool,
) -> Pipeline {
    let scale = if is_second { "2.0" } else { "1.0" };
    let vertex = vertex_shader(&VERTEX.replace("SCALE", scale));
    let fragment = fragment_shader(&FRAGMENT.replace("SCALE", scale));
    let attribute = |location, format| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format,
        offset: 12 * location,
    };
    let mut state = GraphicsState {
        vertex_bindings: &[vk::VertexInputBindingDescription::default().stride(32)],
        vertex_attributes: &[
            attribute(0, vk::Format::R32G32B32_SFLOAT),
            attribute(1, vk::Format::R32G32B32_SFLOAT),
            attribute(2, vk::Format::R32G32_SFLOAT),
        ],
        ..Default::default()
    };
    state.depth_stencil =
        state.depth_stencil.depth_test_enable(true).depth_write_enable(!is_second);
    state.rasterization.cull_mode =
        if is_second { vk::CullModeFlags::NONE } else { vk::CullModeFlags::BACK };
    state.blend = (state.blend.blend_enable(is_second))
        .src_color_blend_factor(vk::BlendFactor::SRC_ALPHA)
        .dst_color_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA);
    if !is_linked {
        return gpu.graphics_pipeline(pass, &[&vertex, &fragment], bindings, &state);
    }
    let library = |parts, shaders: &[_]| {
        gpu.graphics_pipeline(pass, shaders, bindings, &GraphicsState { parts, ..state.clone() })
            .handle
    };
    let libraries = [
        library(Parts::VERTEX_INPUT_INTERFACE | Parts::FRAGMENT_OUTPUT_INTERFACE, &[]),
        library(Parts::PRE_RASTERIZATION_SHADERS, &[&vertex]),
        library(Parts::FRAGMENT_SHADER, &[&fragment]),
    ];
    gpu.graphics_pipeline(pass, &[], bindings, &GraphicsState { libraries: &libraries, ..state })
}

impl<'a> Scene<'a> {
    pub fn new(gpu: &'a Gpu) -> Result<Scene<'a>> {
        use vk::ImageUsageFlags as Usage;
        let image = |format, usage| gpu.image(&Image::describe(format, [256, 256], usage));
        let color = image(vk::Format::R8G8B8A8_UNORM, Usage::COLOR_ATTACHMENT);
        let depth = image(vk::Format::D32_SFLOAT, Usage::DEPTH_STENCIL_ATTACHMENT);
        let albedo = image(vk::Format::R8G8B8A8_UNORM, Usage::SAMPLED);
        let (pass, sampler) = (gpu.pass(&[&color], Some(&depth)), gpu.sampler(&Default::default()));
        let buffers = [(); 2].map(|()| gpu.buffer(&[0u32; 1 << 14]));
        let bindings = [Binding::Uniform(&buffers[0]), Binding::Texture(&albedo, sampler)];
        // SAFETY: the pool is new, and is for the graphics family.
        let (pool, commands) = unsafe {
            let pool = gpu.device.create_command_pool(&Default::default(), None);
            let pool = gpu.own(pool, ash::Device::destroy_command_pool);
            let request = vk::CommandBufferAllocateInfo::default().command_pool(pool);
            (pool, gpu.device.allocate_command_buffers(&request.command_buffer_count(1))?[0])
        };
        Ok(Scene {
            gpu,
            pipelines: std::array::from_fn(|index| {
                graphics_pipeline(gpu, &pass, &bindings, index % 2 == 1, index >= 2)
            }),
            compute: gpu
                .compute_pipeline(&compute_shader(COMPUTE), &[Binding::Storage(&buffers[1])]),
            spare_set: gpu.descriptor_set(&bindings).1,
            texture: vk::DescriptorImageInfo {
                sampler,
                image_view: albedo.view,
                image_layout: vk::ImageLayout::GENERAL,
            },
            pass,
            buffers,
            pool,
            commands,
        })
    }

    /// The process's CPU time for one of the named command, in seconds.
    pub fn time(&self, name: &str) -> Result<f64> {
        let &(_, in_pass, record) =
            COMMANDS.iter().find(|command| command.0 == name).context("no such command")?;
        let batches = (0..BATCHES).map(|_| self.time_batch(in_pass, record));
        let quickest = batches.collect::<Result<Vec<_>>>()?.into_iter().min().unwrap_or_default();
        Ok(quickest.as_secs_f64() / f64::from(REPEATS))
    }

    fn time_batch(&self, in_pass: bool, record: Record) -> Result<Duration> {
        let (api, commands, buffer) = (&self.gpu.device, self.commands, self.buffers[0].handle);
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(self.pass.handle)
            .framebuffer(self.pass.framebuffer)
            .render_area(self.pass.area)
            .clear_values(&self.pass.clear_values);
        // SAFETY: the command buffer is never submitted. All that a draw or a dispatch needs is bound
        // before `record` runs, and the render pass is open for the commands that need it.
        unsafe {
            api.reset_command_pool(self.pool, Default::default())?;
            api.begin_command_buffer(commands, &Default::default())?;
            for pipeline in [&self.pipelines[0], &self.compute] {
                let Pipeline { handle, bind_point, layout, set } = *pipeline;
                api.cmd_bind_pipeline(commands, bind_point, handle);
                api.cmd_bind_descriptor_sets(commands, bind_point, layout, 0, &[set], &[]);
            }
            api.cmd_bind_vertex_buffers(commands, 0, &[buffer], &[0]);
            api.cmd_bind_index_buffer(commands, buffer, 0, vk::IndexType::UINT16);
            if in_pass {
                api.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
                Self::push_and_draw(self, commands, 0);
            }
            let start = cpu_time()?;
            (0..REPEATS).for_each(|index| record(self, commands, index));
            let time = cpu_time()? - start;
            if in_pass {
                api.cmd_end_render_pass(commands);
            }
            api.end_command_buffer(commands)?;
            Ok(time)
        }
    }
}

/// Each needs `commands` to be in the state that `time_batch` leaves it in.
#[expect(
    unsafe_op_in_unsafe_fn,
    reason = "each body is only Vulkan calls, under that one condition"
)]
impl Scene<'_> {
    unsafe fn draw(scene: &Scene, commands: vk::CommandBuffer, index: u32) {
        scene.gpu.device.cmd_draw(commands, 36, 1, index % 32 * 36, 0);
    }

    unsafe fn draw_indexed(scene: &Scene, commands: vk::CommandBuffer, index: u32) {
        let mesh = index % 32;
        scene.gpu.device.cmd_draw_indexed(commands, 36, 1, mesh * 36, mesh as i32 * 8, 0);
    }

    unsafe fn push_and_draw(scene: &Scene, commands: vk::CommandBuffer, index: u32) {
        let (layout, matrix) = (scene.pipelines[0].layout, [index as u8; 64]);
        scene.gpu.device.cmd_push_constants(
            commands,
            layout,
            vk::ShaderStageFlags::ALL,
            0,
            &matrix,
        );
        Self::draw(scene, commands, index);
    }

    unsafe fn bind_set_and_draw(scene: &Scene, commands: vk::CommandBuffer, index: u32) {
        let Pipeline { bind_point, layout, set, .. } = scene.pipelines[index as usize % 2];
        scene.gpu.device.cmd_bind_descriptor_sets(commands, bind_point, layout, 0, &[set], &[]);
        Self::draw(scene, commands, index);
    }

    unsafe fn switch_and_draw<const FIRST: usize>(
        scene: &Scene,
        commands: vk::CommandBuffer,
        index: u32,
    ) {
        let Pipeline { bind_point, handle, .. } = scene.pipelines[FIRST + index as usize % 2];
        scene.gpu.device.cmd_bind_pipeline(commands, bind_point, handle);
        Self::draw(scene, commands, index);
    }

    unsafe fn bind_vertices_and_draw(scene: &Scene, commands: vk::CommandBuffer, index: u32) {
        let buffer = scene.buffers[index as usize % 2].handle;
        scene.gpu.device.cmd_bind_vertex_buffers(commands, 0, &[buffer], &[0]);
        Self::draw(scene, commands, index);
    }

    unsafe fn dispatch(scene: &Scene, commands: vk::CommandBuffer, index: u32) {
        scene.gpu.device.cmd_dispatch(commands, 1 + index % 32, 1, 1);
    }

    /// Writes a uniform buffer and a combined image sampler, in one call.
    unsafe fn update_set(scene: &Scene, _: vk::CommandBuffer, index: u32) {
        let buffer = scene.buffers[index as usize % 2].handle;
        let uniforms = [vk::DescriptorBufferInfo { buffer, offset: 0, range: 256 }];
        let write = |binding, kind| {
            let write = vk::WriteDescriptorSet::default().dst_set(scene.spare_set);
            write.dst_binding(binding).descriptor_type(kind)
        };
        let writes = [
            write(0, vk::DescriptorType::UNIFORM_BUFFER).buffer_info(&uniforms),
            write(1, vk::DescriptorType::COMBINED_IMAGE_SAMPLER)
                .image_info(std::slice::from_ref(&scene.texture)),
        ];
        scene.gpu.device.update_descriptor_sets(&writes, &[]);
    }
}
