//! Task and mesh shaders: where their outputs wait, how their waves meet, and each way to draw them.

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, ShaderStageFlags as Stage};
use scoria_tests::{
    Binding, Commands, Driver, Gpu, GraphicsState, Image, Pass, Pipeline, Setup, Shader,
    compute_shader, fragment_shader, glsl, on, on_each_generation, on_new_radv_and_scoria,
};

const SIZE: u32 = 16;
const PIXELS: u32 = SIZE * SIZE;

fn shader(stage: Stage, source: &str) -> Shader {
    let prelude = "#extension GL_EXT_mesh_shader : require
        vec4 pixel(uint n) { return vec4((vec2(n % 16, n / 16) + 0.5) / 8 - 1, 0, 1); }\n";
    glsl(stage, &[prelude, source].concat())
}

/// A mesh shader whose `point(index, n)` puts a point on the `n`th pixel.
fn points(invocations: u32, most: u32, source: &str) -> Shader {
    let source = format!(
        "layout(local_size_x = {invocations}) in;
         layout(points, max_vertices = {most}, max_primitives = {most}) out;
         void point(uint index, uint n) {{
             gl_MeshVerticesEXT[index].gl_Position = pixel(n);
             gl_MeshVerticesEXT[index].gl_PointSize = 1;
             gl_PrimitivePointIndicesEXT[index] = index;
         }}
         {source}"
    );
    shader(Stage::MESH_EXT, &source)
}

fn passing_on_a_label() -> Shader {
    fragment_shader(
        "layout(location = 0) flat in uint label; layout(location = 0) out uint color;
         void main() { color = label; }",
    )
}

struct Canvas<'a> {
    gpu: &'a Gpu,
    target: Image,
    pass: Pass,
}

impl<'a> Canvas<'a> {
    fn new(gpu: &'a Gpu) -> Canvas<'a> {
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = gpu.image(&Image::describe(vk::Format::R32_UINT, [SIZE; 2], usage));
        Canvas { gpu, pass: gpu.pass(&[&target], None), target }
    }

    fn pipeline(&self, shaders: &[&Shader]) -> Pipeline {
        self.gpu.graphics_pipeline(&self.pass, shaders, &[], &Default::default())
    }

    fn picture(&self, draw: impl FnOnce(&Commands)) -> Vec<u32> {
        self.gpu.run(|commands| commands.in_pass(&self.pass, || draw(commands)));
        self.gpu.download(&self.target, 0)
    }

    fn draw(&self, shaders: &[&Shader], workgroups: [u32; 3]) -> Vec<u32> {
        let pipeline = self.pipeline(shaders);
        self.picture(|commands| commands.draw_meshes(&pipeline, workgroups))
    }
}

fn picture(pixel: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..PIXELS).map(pixel).collect()
}

/// With 256 vertices, seven vectors and a position are more than LDS holds. RADV 25.0.7 leaves its ring for
/// them out of the submission.
#[test]
fn outputs_wait_in_registers_in_lds_or_in_memory() {
    on_new_radv_and_scoria(|gpu| {
        let canvas = Canvas::new(gpu);
        for (vectors, index) in [(2, "own"), (2, "255 - own"), (7, "255 - own")] {
            let values = "layout(location = 0) flat DIRECTION uvec4 values";
            let mesh = points(
                128,
                256,
                &format!(
                    "{}[][{vectors}];
                     void emit(uint own) {{
                         point({index}, {index});
                         for (int i = 0; i < {vectors}; i++) values[{index}][i] = ({index}) * uvec4(1, 2, 3, 4) + i;
                     }}
                     void main() {{
                         SetMeshOutputsEXT(256, 256);
                         emit(gl_LocalInvocationIndex);
                         emit(gl_LocalInvocationIndex + 128);
                     }}",
                    values.replace("DIRECTION", "out")
                ),
            );
            let fragment = fragment_shader(&format!(
                "{}[{vectors}]; layout(location = 0) out uint color;
                 void main() {{
                     color = 0;
                     for (int i = 0; i < {vectors}; i++) color += values[i].x + values[i].y + values[i].z + values[i].w;
                 }}",
                values.replace("DIRECTION", "in")
            ));
            let expected = picture(|n| (0..vectors).map(|i| 10 * n + 4 * i).sum());
            assert_eq!(canvas.draw(&[&mesh, &fragment], [3, 1, 1]), expected, "{vectors}, {index}");
        }
    });
}

/// 96 invocations are two or three waves of the four or eight that 256 vertices take.
#[test]
fn barriers_in_a_loop_do_not_wait_for_ever_on_waves_that_only_export() {
    on_each_generation(|gpu| {
        let mesh = points(
            96,
            256,
            "layout(location = 0) flat out uint label[];
             shared uint ring[96];
             void main() {
                 uint own = gl_LocalInvocationIndex, value = own;
                 SetMeshOutputsEXT(96, 96);
                 for (uint turn = 0; turn <= 40 * gl_WorkGroupID.x; turn++) {
                     ring[own] = value;
                     barrier();
                     value = ring[(own + 1) % 96];
                     barrier();
                 }
                 point(own, 96 * gl_WorkGroupID.x + own);
                 label[own] = value;
             }",
        );
        let expected = picture(|n| if n < 192 { (n + 1 + 40 * (n / 96)) % 96 } else { 0 });
        assert_eq!(Canvas::new(gpu).draw(&[&mesh, &passing_on_a_label()], [2, 1, 1]), expected);
    });
}

#[test]
fn a_primitive_has_outputs_of_its_own_and_may_be_culled() {
    on_each_generation(|gpu| {
        // Each row is a triangle, and all share the same last vertex, far to the right.
        let mesh = shader(
            Stage::MESH_EXT,
            "layout(local_size_x = 32) in;
             layout(triangles, max_vertices = 18, max_primitives = 16) out;
             layout(location = 0) perprimitiveEXT flat out uint label[];
             layout(location = 1) out float depth[];
             void main() {
                 uint own = gl_LocalInvocationIndex;
                 SetMeshOutputsEXT(18, 16);
                 if (own < 18) {
                     gl_MeshVerticesEXT[own].gl_Position = own < 17 ? vec4(-1, own / 8.0 - 1, 0, 1) : vec4(200, 0, 0, 1);
                     depth[own] = 3;
                 }
                 if (own < 16) {
                     gl_PrimitiveTriangleIndicesEXT[own] = uvec3(own, own + 1, 17);
                     gl_MeshPrimitivesEXT[own].gl_CullPrimitiveEXT = own % 3 == 0;
                     gl_MeshPrimitivesEXT[own].gl_PrimitiveID = int(own) * 100;
                     label[own] = own;
                 }
             }",
        );
        let fragment = shader(
            Stage::FRAGMENT,
            "layout(location = 0) perprimitiveEXT flat in uint label;
             layout(location = 1) in float depth;
             layout(location = 0) out uint color;
             void main() { color = label + gl_PrimitiveID + 10000 * uint(round(depth)); }",
        );
        let expected =
            picture(|n| if (n / SIZE).is_multiple_of(3) { 0 } else { 30000 + n / SIZE * 101 });
        assert_eq!(Canvas::new(gpu).draw(&[&mesh, &fragment], [1, 1, 1]), expected);
    });
}

#[test]
fn a_workgroup_knows_its_place_and_may_draw_nothing() {
    on_each_generation(|gpu| {
        let mesh = points(
            100,
            1,
            "layout(location = 0) flat out uint label[];
             void main() {
                 uvec3 id = gl_WorkGroupID, all = gl_NumWorkGroups;
                 uint count = id.x == 2 ? 0 : 1;
                 SetMeshOutputsEXT(count, count);
                 if (gl_LocalInvocationIndex == 99 && count != 0) {
                     point(0, id.x + all.x * (id.y + all.y * id.z));
                     label[0] = 1000 * all.z + 100 * id.z + 10 * id.y + id.x;
                 }
             }",
        );
        let label = |n| 7000 + 100 * (n / 15) + 10 * (n / 5 % 3) + n % 5;
        let expected = picture(|n| if n < 105 && n % 5 != 2 { label(n) } else { 0 });
        assert_eq!(Canvas::new(gpu).draw(&[&mesh, &passing_on_a_label()], [5, 3, 7]), expected);
    });
}

/// Draw `d` has row `d`. Task workgroup `t` asks for `t + 1` mesh workgroups, which each draw a pixel.
fn rows_through_a_task() -> [Shader; 3] {
    let payload =
        "struct Payload { uint first, labels[4]; }; taskPayloadSharedEXT Payload payload;";
    let task = format!(
        "layout(local_size_x = 4) in; {payload}
         void main() {{
             uint task = gl_WorkGroupID.x, own = gl_LocalInvocationIndex;
             if (own == 0) payload.first = 16 * gl_DrawIDARB + 4 * task;
             payload.labels[own] = 10 * task + own + 1;
             EmitMeshTasksEXT(task + 1, 1, 1);
         }}"
    );
    let mesh = format!(
        "layout(location = 0) flat out uint label[]; {payload}
         void main() {{
             SetMeshOutputsEXT(1, 1);
             point(0, payload.first + gl_WorkGroupID.x);
             label[0] = payload.labels[gl_WorkGroupID.x];
         }}"
    );
    let task = ["#extension GL_ARB_shader_draw_parameters : require\n", &task].concat();
    [shader(Stage::TASK_EXT, &task), points(1, 1, &mesh), passing_on_a_label()]
}

/// What they draw, given each draw's number of task workgroups.
fn rows(tasks: &[u32]) -> Vec<u32> {
    picture(|n| {
        let (task, mesh) = (n % SIZE / 4, n % 4);
        let is_drawn = tasks.get((n / SIZE) as usize).is_some_and(|&it| task < it && mesh <= task);
        if is_drawn { 10 * task + mesh + 1 } else { 0 }
    })
}

#[test]
fn indirect_draws_wait_for_the_shader_that_writes_their_counts() {
    on_each_generation(|gpu| {
        let (canvas, arguments) = (Canvas::new(gpu), gpu.buffer(&[9u32; 13]));
        let pipeline = canvas.pipeline(&rows_through_a_task().each_ref());
        let writer = compute_shader(
            "layout(binding = 0) buffer B { uint words[13]; };
             void main() { words = uint[](3, 4, 1, 1, 0, 1, 1, 2, 1, 1, 4, 1, 1); }",
        );
        let writer = gpu.compute_pipeline(&writer, &[Binding::Storage(&arguments)]);
        let api = ash::ext::mesh_shader::Device::new(&gpu.instance, &gpu.device);
        gpu.run(|commands| {
            commands.dispatch(&writer, [1, 1, 1]);
            commands.barrier();
            commands.bind(&pipeline);
            let (recording, buffer) = (commands.handle, arguments.handle);
            // SAFETY: the buffer holds a count, and four draws after it.
            commands.in_pass(&canvas.pass, || unsafe {
                api.cmd_draw_mesh_tasks_indirect_count(recording, buffer, 4, buffer, 0, 4, 12)
            });
        });
        assert_eq!(gpu.download::<u32>(&canvas.target, 0), rows(&[4, 0, 2]));
    });
}

#[test]
fn a_condition_holds_back_both_rings() {
    on_each_generation(|gpu| {
        let (canvas, conditions) = (Canvas::new(gpu), gpu.buffer(&[0u32, 5]));
        let pipeline = canvas.pipeline(&rows_through_a_task().each_ref());
        let api = ash::ext::conditional_rendering::Device::new(&gpu.instance, &gpu.device);
        let inverted = vk::ConditionalRenderingFlagsEXT::INVERTED;
        for (offset, flags, tasks) in [
            (0, Default::default(), 1),
            (4, Default::default(), 3),
            (0, inverted, 3),
            (4, inverted, 1),
        ] {
            let begin = vk::ConditionalRenderingBeginInfoEXT::default()
                .buffer(conditions.handle)
                .offset(offset)
                .flags(flags);
            // SAFETY: the condition is within its buffer, and ends in the pass where it begins.
            let drawn = canvas.picture(|commands| unsafe {
                (api.fp().cmd_begin_conditional_rendering_ext)(commands.handle, &begin);
                commands.draw_meshes(&pipeline, [3, 1, 1]);
                (api.fp().cmd_end_conditional_rendering_ext)(commands.handle);
                commands.draw_meshes(&pipeline, [1, 1, 1]);
            });
            assert_eq!(drawn, rows(&[tasks]), "{offset}, {flags:?}");
        }
    });
}

#[test]
fn a_secondary_buffer_brings_its_tasks_to_a_primary_that_has_none() {
    on_each_generation(|gpu| {
        let canvas = Canvas::new(gpu);
        let pipeline = canvas.pipeline(&rows_through_a_task().each_ref());
        let inheritance =
            vk::CommandBufferInheritanceInfo::default().render_pass(canvas.pass.handle);
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE)
            .inheritance_info(&inheritance);
        let secondary = gpu.record_at(vk::CommandBufferLevel::SECONDARY, 0, &begin, |commands| {
            commands.draw_meshes(&pipeline, [4, 1, 1])
        });
        let pass = vk::RenderPassBeginInfo::default()
            .render_pass(canvas.pass.handle)
            .framebuffer(canvas.pass.framebuffer)
            .render_area(canvas.pass.area)
            .clear_values(&canvas.pass.clear_values);
        // SAFETY: the secondary buffer was recorded for this pass.
        let primary = gpu.record(0, |commands| unsafe {
            let contents = vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
            gpu.device.cmd_begin_render_pass(commands.handle, &pass, contents);
            gpu.device.cmd_execute_commands(commands.handle, &[secondary]);
            gpu.device.cmd_end_render_pass(commands.handle);
        });
        // The rings' semaphores must be left as they were found.
        for _ in 0..2 {
            gpu.submit(0, &[primary]);
            assert_eq!(gpu.download::<u32>(&canvas.target, 0), rows(&[4]));
        }
    });
}

#[test]
fn libraries_link_a_mesh_shader_to_a_fragment_shader() {
    on_each_generation(|gpu| {
        let (canvas, [task, mesh, fragment]) = (Canvas::new(gpu), rows_through_a_task());
        let build =
            |shaders: &[&Shader], state| gpu.graphics_pipeline(&canvas.pass, shaders, &[], &state);
        let parts: [(Parts, &[&Shader]); 3] = [
            (Parts::PRE_RASTERIZATION_SHADERS, &[&task, &mesh]),
            (Parts::FRAGMENT_SHADER, &[&fragment]),
            (Parts::FRAGMENT_OUTPUT_INTERFACE, &[]),
        ];
        let libraries = &parts.map(|(parts, shaders)| {
            build(shaders, GraphicsState { parts, ..Default::default() }).handle
        });
        let linked = build(&[], GraphicsState { libraries, ..Default::default() });
        assert_eq!(canvas.picture(|commands| commands.draw_meshes(&linked, [4, 1, 1])), rows(&[4]));
    });
}

/// RADV does not offer these.
#[test]
fn queries_count_invocations_and_primitives_only_while_they_run() {
    let navi31 = [("SCORIA_SIM", "navi31,strict")];
    on(&[Setup(Driver::Scoria, &[]), Setup(Driver::Scoria, &navi31)], |gpu| {
        use vk::QueryPipelineStatisticFlags as Counts;
        let canvas = Canvas::new(gpu);
        let pipeline = canvas.pipeline(&rows_through_a_task().each_ref());
        let pools = [
            vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::MESH_PRIMITIVES_GENERATED_EXT),
            (vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::PIPELINE_STATISTICS))
                .pipeline_statistics(
                    Counts::TASK_SHADER_INVOCATIONS_EXT | Counts::MESH_SHADER_INVOCATIONS_EXT,
                ),
        ];
        let (device, mut primitives, mut invocations) = (&gpu.device, [0u64], [[0u64; 2]]);
        // SAFETY: each query is reset, begun and ended in that order, and then read.
        unsafe {
            let pools = pools.map(|info| {
                gpu.own(
                    device.create_query_pool(&info.query_count(1), None),
                    ash::Device::destroy_query_pool,
                )
            });
            gpu.run(|commands| {
                let buffer = commands.handle;
                pools.iter().for_each(|&pool| device.cmd_reset_query_pool(buffer, pool, 0, 1));
                commands.in_pass(&canvas.pass, || {
                    commands.draw_meshes(&pipeline, [2, 1, 1]);
                    pools.iter().for_each(|&pool| {
                        device.cmd_begin_query(buffer, pool, 0, Default::default())
                    });
                    commands.draw_meshes(&pipeline, [3, 1, 1]);
                    pools.iter().for_each(|&pool| device.cmd_end_query(buffer, pool, 0));
                    commands.draw_meshes(&pipeline, [4, 1, 1]);
                });
            });
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
            device.get_query_pool_results(pools[0], 0, &mut primitives, flags).unwrap();
            device.get_query_pool_results(pools[1], 0, &mut invocations, flags).unwrap();
        }
        assert_eq!((primitives, invocations), ([6], [[12, 6]]));
    });
}
