//! How much passes between shader stages, and how large a dispatch can be.

use ash::vk::{self, ShaderStageFlags as Stage};
use scoria_tests::{Binding, Gpu, GraphicsState, Shader, compute_shader, glsl};

use super::{OUT, compute, draw, points, repeat};

/// The vector at location `at` of vertex `vertex`, which no compiler can work out.
const VALUE: &str =
    "uvec4 value(uint vertex, uint at) { return uvec4(1, 3, 5, 7) * (1000 * vertex + at + 1); }";
const CENTRE: &str = "gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1;";

/// Result 0 counts the values that arrived wrong, and result 1 the checks.
fn check(count: u32, value: &str, vertex: &str) -> String {
    format!(
        "for (int at = 0; at < {count}; at++) if ({value}[at] != value({vertex}, at)) atomicAdd(results[0], 1); atomicAdd(results[1], 1);"
    )
}

fn fill(count: u32, value: &str, vertex: &str) -> String {
    format!("for (int at = 0; at < {count}; at++) {value}[at] = value({vertex}, at);")
}

fn shader(stage: Stage, source: &str) -> Shader {
    glsl(stage, &format!("{OUT} {VALUE} {source}"))
}

fn vertex(components: u32) -> Shader {
    let count = components / 4;
    shader(
        Stage::VERTEX,
        &format!(
            "layout(location = 0) out uvec4 o[{count}]; void main() {{ {CENTRE} {} }}",
            fill(count, "o", "gl_VertexIndex")
        ),
    )
}

/// It learns its vertex's number from the first value.
fn fragment(components: u32) -> Shader {
    let count = components / 4;
    shader(
        Stage::FRAGMENT,
        &format!(
            "layout(location = 0) flat in uvec4 i[{count}]; void main() {{ {} }}",
            check(count, "i", "i[0].x / 1000")
        ),
    )
}

fn patches(size: u32) -> GraphicsState<'static> {
    let mut state = GraphicsState::default();
    state.input_assembly.topology = vk::PrimitiveTopology::PATCH_LIST;
    state.tessellation.patch_control_points = size;
    state
}

/// Libraries lay out what passes between their shaders in another way, so they are tried too.
fn run(
    gpu: &Gpu,
    shaders: &[&Shader],
    state: &GraphicsState,
    vertices: u32,
    results: usize,
) -> Vec<u32> {
    use vk::GraphicsPipelineLibraryFlagsEXT as Parts;
    let [whole, linked] =
        [Parts::empty(), Parts::VERTEX_INPUT_INTERFACE | Parts::PRE_RASTERIZATION_SHADERS].map(
            |parts| {
                // SAFETY: the pipeline is bound.
                draw(
                    gpu,
                    shaders,
                    &GraphicsState { parts, ..state.clone() },
                    results,
                    |it| unsafe { gpu.device.cmd_draw(it.handle, vertices, 1, 0, 0) },
                )
            },
        );
    assert!(whole == linked);
    whole
}

/// Stages that pass `components` of each of two vertices on to a geometry shader, as a line.
fn tessellate_line(components: u32) -> [Shader; 2] {
    let count = components / 4;
    let control = "layout(vertices = 1) out; void main() { gl_TessLevelOuter[0] = gl_TessLevelOuter[1] = 1; }";
    let evaluation = format!(
        "layout(isolines) in; layout(location = 0) out uvec4 o[{count}]; void main() {{ {} }}",
        fill(count, "o", "uint(gl_TessCoord.x)")
    );
    [
        shader(Stage::TESSELLATION_CONTROL, control),
        shader(Stage::TESSELLATION_EVALUATION, &evaluation),
    ]
}

limit_tests!(
    fn the_longest_message_of_an_abort_arrives_whole(
        _gpu: &Gpu,
        max_shader_abort_message_size: u32,
    ) {
        let size = max_shader_abort_message_size;
        let reported = crate::shader_extensions::abort::abort_with(size / 4, [5; 4]).unwrap();
        let expected = [&[size, 0, 5][..], &vec![7; size as usize / 4 - 1]].concat();
        assert!(reported == bytemuck::cast_slice::<u32, u8>(&expected));
    }

    fn every_component_passes_from_a_vertex_to_its_fragment(
        gpu: &Gpu,
        max_vertex_output_components: u32,
        max_fragment_input_components: u32,
    ) {
        let shaders =
            [&vertex(max_vertex_output_components), &fragment(max_fragment_input_components)];
        assert_eq!(run(gpu, &shaders, &points(), 70, 2), [0, 70]);
    }

    /// The total leaves room for the outputs of a patch only with fewer vertices.
    fn every_component_passes_through_the_largest_patches(
        gpu: &Gpu,
        max_tessellation_patch_size: u32,
        max_tessellation_control_per_vertex_input_components: u32,
        max_tessellation_control_per_vertex_output_components: u32,
        max_tessellation_control_per_patch_output_components: u32,
        max_tessellation_control_total_output_components: u32,
        max_tessellation_evaluation_input_components: u32,
        max_tessellation_evaluation_output_components: u32,
    ) {
        let (size, total) =
            (max_tessellation_patch_size, max_tessellation_control_total_output_components);
        let (inputs, last) = (
            max_tessellation_control_per_vertex_input_components / 4,
            max_tessellation_evaluation_output_components / 4,
        );
        let passed = max_tessellation_control_per_vertex_output_components
            .max(max_tessellation_evaluation_input_components)
            / 4;
        let per_patch = max_tessellation_control_per_patch_output_components / 4;
        for (each, shared) in [(passed, 0), (passed - per_patch, per_patch)] {
            let vertices = size.min((total / 4 - shared) / each);
            let patch = |direction| {
                repeat(
                    shared.min(1),
                    &format!("layout(location = {each}) patch {direction} uvec4 p[{shared}];"),
                )
            };
            let on_patch = |statements: String| repeat(shared.min(1), &statements);
            // Each invocation also reads its neighbour's outputs, which must then be in shared memory.
            let control = format!(
                "layout(vertices = {vertices}) out;
                 layout(location = 0) in uvec4 i[][{inputs}]; layout(location = 0) out uvec4 o[][{each}]; {}
                 void main() {{
                     gl_TessLevelOuter[0] = gl_TessLevelOuter[1] = 1;
                     for (int v = 0; v < {size}; v++) {{ {} }}
                     {} {} barrier();
                     int next = (gl_InvocationID + 1) % {vertices}; {}
                 }}",
                patch("out"),
                check(inputs, "i[v]", &format!("{size} * gl_PrimitiveID + v")),
                fill(each, "o[gl_InvocationID]", "gl_PrimitiveID + gl_InvocationID"),
                on_patch(fill(shared, "p", "gl_PrimitiveID + 99")),
                check(each, "o[next]", "gl_PrimitiveID + next"),
            );
            let evaluation = format!(
                "layout(isolines, point_mode) in;
                 layout(location = 0) in uvec4 i[][{each}]; layout(location = 0) out uvec4 o[{last}]; {}
                 void main() {{ {CENTRE} for (int v = 0; v < {vertices}; v++) {{ {} }} {} {} }}",
                patch("in"),
                check(each, "i[v]", "gl_PrimitiveID + v"),
                on_patch(check(shared, "p", "gl_PrimitiveID + 99")),
                fill(last, "o", "gl_PrimitiveID"),
            );
            let shaders = [
                &vertex(4 * inputs),
                &shader(Stage::TESSELLATION_CONTROL, &control),
                &shader(Stage::TESSELLATION_EVALUATION, &evaluation),
                &fragment(4 * last),
            ];
            let checks = vertices * (size + 1) + 2 * (vertices + shared.min(1) + 1);
            assert_eq!(run(gpu, &shaders, &patches(size), 3 * size, 2), [0, 3 * checks]);
        }
    }

    fn the_highest_level_makes_every_point_of_its_grid(
        gpu: &Gpu,
        max_tessellation_generation_level: u32,
    ) {
        let level = max_tessellation_generation_level;
        let control = format!(
            "layout(vertices = 1) out; void main() {{ {} {} }}",
            repeat(4, &format!("gl_TessLevelOuter[@] = {level};")),
            repeat(2, &format!("gl_TessLevelInner[@] = {level};"))
        );
        let evaluation = format!(
            "layout(quads) in;
             void main() {{ gl_Position = vec4(0); uvec2 at = uvec2(round(gl_TessCoord.xy * {level})); results[at.y * ({level} + 1) + at.x] = 1; }}"
        );
        let shaders = [
            &vertex(4),
            &shader(Stage::TESSELLATION_CONTROL, &control),
            &shader(Stage::TESSELLATION_EVALUATION, &evaluation),
        ];
        assert!(
            run(gpu, &shaders, &patches(1), 1, (level as usize + 1).pow(2))
                .iter()
                .all(|&seen| seen == 1)
        );
    }

    /// With the widest vertices and with the most, behind a vertex shader and behind the tessellator.
    fn every_geometry_invocation_emits_all_that_it_may(
        gpu: &Gpu,
        max_geometry_shader_invocations: u32,
        max_geometry_input_components: u32,
        max_geometry_output_components: u32,
        max_geometry_output_vertices: u32,
        max_geometry_total_output_components: u32,
    ) {
        let (invocations, inputs, total) = (
            max_geometry_shader_invocations,
            max_geometry_input_components,
            max_geometry_total_output_components,
        );
        for vertices in [total / max_geometry_output_components, max_geometry_output_vertices] {
            let outputs = total / vertices / 4;
            let geometry = |primitive: &str| {
                shader(Stage::GEOMETRY, &format!(
                "layout({primitive}, invocations = {invocations}) in; layout(points, max_vertices = {vertices}) out;
                 layout(location = 0) in uvec4 i[][{}]; layout(location = 0) out uvec4 o[{outputs}];
                 void main() {{
                     for (int v = 0; v < i.length(); v++) {{ {} }}
                     for (int v = 0; v < {vertices}; v++) {{ {CENTRE} {} EmitVertex(); }}
                 }}",
                inputs / 4,
                check(inputs / 4, "i[v]", "v"),
                fill(outputs, "o", "gl_InvocationID + v"),
            ))
            };
            let (first, last, mut state) = (vertex(inputs), fragment(4 * outputs), points());
            state.input_assembly.topology = vk::PrimitiveTopology::TRIANGLE_LIST_WITH_ADJACENCY;
            assert_eq!(
                run(gpu, &[&first, &geometry("triangles_adjacency"), &last], &state, 6, 2),
                [0, invocations * (6 + vertices)]
            );
            let [control, evaluation] = tessellate_line(inputs);
            assert_eq!(
                run(
                    gpu,
                    &[&first, &control, &evaluation, &geometry("lines"), &last],
                    &patches(1),
                    1,
                    2
                ),
                [0, invocations * (2 + vertices)]
            );
        }
    }

    fn a_dispatch_has_its_last_group_on_each_axis(
        gpu: &Gpu,
        max_compute_work_group_count: [u32; 3],
    ) {
        for (axis, count) in max_compute_work_group_count.into_iter().enumerate() {
            let source = format!(
                "void main() {{ if (gl_WorkGroupID[{axis}] == {count} - 1) results[0] = gl_NumWorkGroups[{axis}]; }}"
            );
            assert_eq!(
                compute(
                    gpu,
                    &source,
                    &[],
                    std::array::from_fn(|at| if at == axis { count } else { 1 }),
                    1
                ),
                [count]
            );
        }
    }

    fn the_largest_groups_share_all_their_memory(
        gpu: &Gpu,
        max_compute_work_group_size: [u32; 3],
        max_compute_work_group_invocations: u32,
        max_compute_shared_memory_size: u32,
    ) {
        let (all, dwords) =
            (max_compute_work_group_invocations, max_compute_shared_memory_size / 4);
        let [x, y, z] = max_compute_work_group_size;
        for [x, y, z] in [[x, 1, 1], [1, y, 1], [1, 1, z], [all / 32, 8, 4]] {
            let source = format!(
                "layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in; shared uint all[{dwords}];
                 void main() {{
                     uint own = gl_LocalInvocationID.x + {x} * (gl_LocalInvocationID.y + {y} * gl_LocalInvocationID.z);
                     for (uint at = own; at < {dwords}; at += {x} * {y} * {z}) all[at] = at;
                     barrier();
                     for (uint at = own; at < {dwords}; at += {x} * {y} * {z}) results[at] = all[{dwords} - 1 - at];
                 }}"
            );
            assert!(
                compute(gpu, &source, &[], [1; 3], dwords as usize)
                    .into_iter()
                    .eq((0..dwords).rev())
            );
        }
    }

    fn a_group_has_as_many_subgroups_as_it_may_of_each_size(
        gpu: &Gpu,
        subgroup_size: u32,
        min_subgroup_size: u32,
        max_subgroup_size: u32,
        max_compute_workgroup_subgroups: u32,
        max_compute_work_group_invocations: u32,
    ) {
        for required in [None, Some(min_subgroup_size), Some(max_subgroup_size)] {
            let size = required.unwrap_or(subgroup_size);
            let count =
                max_compute_workgroup_subgroups.min(max_compute_work_group_invocations / size);
            let shader = compute_shader(&format!(
                "#extension GL_KHR_shader_subgroup_arithmetic : require
                 {OUT} layout(local_size_x = {}) in; void main() {{ results[gl_SubgroupID] = subgroupAdd(1); }}",
                size * count
            ));
            let out = gpu.buffer(&vec![0u32; count as usize]);
            let pipeline = gpu.pipeline(
                vk::PipelineBindPoint::COMPUTE,
                &[&shader],
                &[Binding::Storage(&out)],
                |stages, layout| {
                    let mut asked =
                        vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
                            .required_subgroup_size(size);
                    let stage = if required.is_some() {
                        stages[0].push_next(&mut asked)
                    } else {
                        stages[0]
                    };
                    // SAFETY: the size is one that the device reports.
                    unsafe {
                        gpu.device.create_compute_pipelines(
                            vk::PipelineCache::null(),
                            &[vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout)],
                            None,
                        )
                    }
                },
            );
            gpu.run(|commands| commands.dispatch(&pipeline, [1; 3]));
            assert_eq!(out.read::<u32>(), vec![size; count as usize]);
        }
    }
);
