//! How large the workgroups of task and mesh shaders can be, how many, and how much they hold.

use ash::vk::{self, ShaderStageFlags as Stage};
use scoria_tests::{Gpu, Image, Shader, fragment_shader, glsl};

use super::{OUT, draw};

const ONE_POINT: &str = "layout(points, max_vertices = 1, max_primitives = 1) out;";

fn shader(stage: Stage, source: &str) -> Shader {
    glsl(stage, &format!("#extension GL_EXT_mesh_shader : require\n{OUT} {source}"))
}

/// The results of drawing so many workgroups.
fn run(gpu: &Gpu, shaders: &[&Shader], [x, y, z]: [u32; 3], results: usize) -> Vec<u32> {
    let api = ash::ext::mesh_shader::Device::new(&gpu.instance, &gpu.device);
    // SAFETY: the pipeline is bound.
    draw(gpu, shaders, &Default::default(), results, |commands| unsafe {
        api.cmd_draw_mesh_tasks(commands.handle, x, y, z)
    })
}

/// The same for a task or a mesh shader that draws nothing.
fn run_alone(gpu: &Gpu, stage: Stage, head: &str, body: &str, workgroups: [u32; 3]) -> Vec<u32> {
    let mesh = |head, body| {
        let source =
            format!("{head} {ONE_POINT} void main() {{ {body} SetMeshOutputsEXT(0, 0); }}");
        shader(Stage::MESH_EXT, &source)
    };
    if stage == Stage::MESH_EXT {
        return run(gpu, &[&mesh(head, body)], workgroups, 3);
    }
    let task =
        shader(stage, &format!("{head} void main() {{ {body} EmitMeshTasksEXT(0, 0, 0); }}"));
    run(gpu, &[&task, &mesh("", "")], workgroups, 3)
}

/// The most along each axis, in turn.
fn along_axes(most: [u32; 3]) -> [[u32; 3]; 3] {
    [[most[0], 1, 1], [1, most[1], 1], [1, 1, most[2]]]
}

/// It fills `array` from one end, and checks it from the other. Result 0 counts the right values.
fn fill_and_check(array: &str) -> String {
    format!("{} barrier(); {}", fill(array), check(array))
}

fn fill(array: &str) -> String {
    format!(
        "for (uint i = gl_LocalInvocationIndex; i < {array}.length(); i += gl_WorkGroupSize.x) {array}[i] = 3 * i + 1;"
    )
}

fn check(array: &str) -> String {
    format!(
        "for (int i = {array}.length() - 1 - int(gl_LocalInvocationIndex); i >= 0; i -= int(gl_WorkGroupSize.x))
             if ({array}[i] == 3 * i + 1) atomicAdd(results[0], 1);"
    )
}

limit_tests! {
    fn the_last_workgroup_of_the_largest_draw_runs(
        gpu: &Gpu,
        max_task_work_group_count: [u32; 3],
        max_task_work_group_total_count: u32,
        max_mesh_work_group_count: [u32; 3],
        max_mesh_work_group_total_count: u32,
    ) {
        let last = "if (gl_WorkGroupID + 1 == gl_NumWorkGroups) for (int i = 0; i < 3; i++) results[i] = gl_WorkGroupID[i] + 1;";
        for (stage, most, total) in [
            (Stage::TASK_EXT, max_task_work_group_count, max_task_work_group_total_count),
            (Stage::MESH_EXT, max_mesh_work_group_count, max_mesh_work_group_total_count),
        ] {
            for workgroups in along_axes(most).into_iter().chain([[total >> 12, 64, 64]]) {
                assert_eq!(run_alone(gpu, stage, "", last, workgroups), workgroups, "{stage:?}");
            }
        }
    }

    fn every_invocation_of_the_largest_workgroup_runs(
        gpu: &Gpu,
        max_task_work_group_size: [u32; 3],
        max_task_work_group_invocations: u32,
        max_mesh_work_group_size: [u32; 3],
        max_mesh_work_group_invocations: u32,
    ) {
        let body = "for (int i = 0; i < 3; i++) atomicMax(results[i], gl_LocalInvocationID[i] + 1);";
        for (stage, most, total) in [
            (Stage::TASK_EXT, max_task_work_group_size, max_task_work_group_invocations),
            (Stage::MESH_EXT, max_mesh_work_group_size, max_mesh_work_group_invocations),
        ] {
            for size @ [x, y, z] in along_axes(most).into_iter().chain([[total / 32, 8, 4]]) {
                let head = format!("layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;");
                assert_eq!(run_alone(gpu, stage, &head, body, [1; 3]), size, "{stage:?}");
            }
        }
    }

    fn shared_memory_and_the_payload_hold_what_is_put_there(
        gpu: &Gpu,
        max_task_payload_size: u32,
        max_task_shared_memory_size: u32,
        max_task_payload_and_shared_memory_size: u32,
        max_mesh_shared_memory_size: u32,
        max_mesh_payload_and_shared_memory_size: u32,
        max_preferred_task_work_group_invocations: u32,
        max_preferred_mesh_work_group_invocations: u32,
    ) {
        let head = |invocations: u32, bytes: u32| {
            format!("layout(local_size_x = {invocations}) in; shared uint own[{}];", bytes / 4)
        };
        let task_head = |bytes| head(max_preferred_task_work_group_invocations, bytes);
        let alone = task_head(max_task_shared_memory_size);
        let results = run_alone(gpu, Stage::TASK_EXT, &alone, &fill_and_check("own"), [1; 3]);
        assert_eq!(results[0], max_task_shared_memory_size / 4);

        let payload = format!("taskPayloadSharedEXT uint payload[{}];", max_task_payload_size / 4);
        let in_task = max_task_payload_and_shared_memory_size - max_task_payload_size;
        let in_mesh = max_mesh_shared_memory_size.min(max_mesh_payload_and_shared_memory_size - max_task_payload_size);
        let (task_head, mesh_head) = (task_head(in_task), head(max_preferred_mesh_work_group_invocations, in_mesh));
        let own = fill_and_check("own");
        let task = format!("{task_head} {payload} void main() {{ {own} {} EmitMeshTasksEXT(1, 1, 1); }}", fill("payload"));
        let mesh = format!("{mesh_head} {ONE_POINT} {payload} void main() {{ {own} {} SetMeshOutputsEXT(0, 0); }}", check("payload"));
        let shaders = [&shader(Stage::TASK_EXT, &task), &shader(Stage::MESH_EXT, &mesh)];
        assert_eq!(run(gpu, &shaders, [1; 3], 1), [(in_task + in_mesh + max_task_payload_size) / 4]);
    }

    /// The shader's shared memory leaves its outputs little LDS.
    fn the_most_outputs_reach_the_fragment_shader(
        gpu: &Gpu,
        max_mesh_output_vertices: u32,
        max_mesh_output_primitives: u32,
        max_mesh_output_components: u32,
        max_mesh_output_memory_size: u32,
        max_mesh_payload_and_output_memory_size: u32,
        max_task_payload_size: u32,
        max_mesh_shared_memory_size: u32,
        mesh_output_per_vertex_granularity: u32,
        mesh_output_per_primitive_granularity: u32,
    ) {
        let bytes = max_mesh_output_memory_size.min(max_mesh_payload_and_output_memory_size - max_task_payload_size);
        let most = max_mesh_output_vertices.min(max_mesh_output_primitives);
        let granule = mesh_output_per_vertex_granularity.max(mesh_output_per_primitive_granularity);
        // The position and the size of a point count as a vector each.
        let widest = max_mesh_output_components / 4;
        for (points, vectors) in [(most, bytes / 16 / most - 2), (bytes / 16 / (widest + 2) / granule * granule, widest)] {
            let (half, rest) = (vectors / 2, vectors - vectors / 2);
            let outputs = |direction, each| {
                format!(
                    "layout(location = 0) flat {direction} uvec4 of_vertex{each}[{half}];
                     layout(location = {half}) perprimitiveEXT flat {direction} uvec4 of_point{each}[{rest}];
                     uvec4 value(uint point, int at) {{ return uvec4(1, 3, 5, 7) * (100 * point + at); }}"
                )
            };
            let mesh = format!(
                "layout(local_size_x = 32) in;
                 layout(points, max_vertices = {points}, max_primitives = {points}) out;
                 shared uint own[{}]; {}
                 void main() {{
                     SetMeshOutputsEXT({points}, {points});
                     for (uint point = gl_LocalInvocationIndex; point < {points}; point += 32) {{
                         gl_MeshVerticesEXT[point].gl_Position = vec4(0, 0, 0, 1);
                         gl_MeshVerticesEXT[point].gl_PointSize = 1;
                         gl_PrimitivePointIndicesEXT[point] = point;
                         for (int at = 0; at < {half}; at++) of_vertex[point][at] = value(point, at);
                         for (int at = 0; at < {rest}; at++) of_point[point][at] = value(point, 50 + at);
                     }}
                     {}
                 }}",
                max_mesh_shared_memory_size / 4,
                outputs("out", "[]"),
                fill_and_check("own"),
            );
            let fragment = format!(
                "{} void main() {{
                     uint point = of_vertex[0].x / 100;
                     for (int at = 0; at < {half}; at++) if (of_vertex[at] == value(point, at)) atomicAdd(results[1], 1);
                     for (int at = 0; at < {rest}; at++) if (of_point[at] == value(point, 50 + at)) atomicAdd(results[1], 1);
                 }}",
                outputs("in", ""),
            );
            let shaders = [&shader(Stage::MESH_EXT, &mesh), &shader(Stage::FRAGMENT, &fragment)];
            assert_eq!(run(gpu, &shaders, [1; 3], 2), [max_mesh_shared_memory_size / 4, points * vectors]);
        }
    }

    fn a_primitive_reaches_the_last_layer_and_the_last_view(
        gpu: &Gpu,
        max_mesh_output_layers: u32,
        max_mesh_multiview_view_count: u32,
    ) {
        for (count, has_views) in [(max_mesh_output_layers, false), (max_mesh_multiview_view_count, true)] {
            let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
            let image = gpu.image(&Image::describe(vk::Format::R32_UINT, [1, 1], usage).array_layers(count));
            let layout = vk::ImageLayout::GENERAL;
            let attachment = vk::AttachmentDescription::default().format(image.format).samples(image.samples);
            let attachments = [attachment.load_op(vk::AttachmentLoadOp::CLEAR).final_layout(layout)];
            let colors = [vk::AttachmentReference { attachment: 0, layout }];
            let subpasses = [vk::SubpassDescription::default().color_attachments(&colors)];
            let masks = [if has_views { u32::MAX >> (32 - count) } else { 0 }];
            let mut views = vk::RenderPassMultiviewCreateInfo::default().view_masks(&masks);
            let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
            let range = image.range.layer_count(if has_views { 1 } else { count });
            let pass = gpu.pass_from(&info.push_next(&mut views), &[&Image { range, ..image }]);
            let (workgroups, label) = match has_views {
                true => (1, "label[0] = gl_ViewIndex + 1;"),
                false => (count, "label[0] = 1 + (gl_MeshPrimitivesEXT[0].gl_Layer = int(gl_WorkGroupID.x));"),
            };
            let mesh = format!(
                "#extension GL_EXT_multiview : require
                 #extension GL_EXT_mesh_shader : require
                 {ONE_POINT} layout(location = 0) flat out uint label[];
                 void main() {{
                     SetMeshOutputsEXT(1, 1);
                     gl_MeshVerticesEXT[0].gl_Position = vec4(0, 0, 0, 1);
                     gl_MeshVerticesEXT[0].gl_PointSize = 1;
                     gl_PrimitivePointIndicesEXT[0] = 0;
                     {label}
                 }}"
            );
            let fragment = fragment_shader(
                "layout(location = 0) flat in uint label; layout(location = 0) out uint color; void main() { color = label; }",
            );
            let pipeline = gpu.graphics_pipeline(&pass, &[&glsl(Stage::MESH_EXT, &mesh), &fragment], &[], &Default::default());
            gpu.run(|commands| commands.in_pass(&pass, || commands.draw_meshes(&pipeline, [workgroups, 1, 1])));
            assert_eq!(gpu.download::<u32>(&image, 0), Vec::from_iter(1..=count));
        }
    }
}
