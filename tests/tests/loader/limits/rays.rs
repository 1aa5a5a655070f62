//! Limits of ray-tracing pipelines.

use ash::vk::{self, ShaderStageFlags as Stage};
use scoria_tests::{Binding, Gpu, Instance, RayOptions, RayPipeline, Shader, glsl};

const TRACE: &str = "traceRayEXT(scene, 0, 0xff, 0, 0, 0, vec3(0), 0, vec3(0, 0, 1), 9, 0);";

fn shader(stage: Stage, source: &str) -> Shader {
    let head = "#extension GL_EXT_ray_tracing : require
        layout(binding = 1) uniform accelerationStructureEXT scene;";
    glsl(stage, &format!("{head}\n{}\n{source}", super::OUT))
}

/// Launches so many rays at a box, with a pipeline that `adjust` may change. Gives a result for each.
fn trace(
    gpu: &Gpu,
    groups: &[&[&Shader]],
    options: RayOptions<'_>,
    rays: u32,
    adjust: impl FnOnce(&mut RayPipeline),
) -> Vec<u32> {
    let bottom = gpu.build(&[gpu.aabbs(&[[[-1.0, -1.0, 1.0], [1.0, 1.0, 3.0]]])]);
    let scene = gpu.build(&[gpu.instances(&[Instance::at(bottom.address, [0.0; 3])])]);
    let results = gpu.buffer(&vec![0u32; rays as usize]);
    let bindings = [Binding::Storage(&results), Binding::Structure(scene.handle)];
    let mut pipeline = gpu.ray_pipeline(groups, &bindings, options);
    adjust(&mut pipeline);
    gpu.run(|commands| commands.trace(&pipeline, [rays, 1, 1]));
    results.read()
}

fn generation() -> Shader {
    let payload = "layout(location = 0) rayPayloadEXT uint value;";
    shader(
        Stage::RAYGEN_KHR,
        &format!("{payload} void main() {{ value = 0; {TRACE} results[0] = value; }}"),
    )
}

limit_tests! {
    fn rays_recurse(gpu: &Gpu, max_ray_recursion_depth: u32) {
        let miss = shader(Stage::MISS_KHR, &format!(
            "layout(location = 0) rayPayloadInEXT uint value;
            void main() {{ uint depth = ++value; if (depth < {max_ray_recursion_depth}) {TRACE} value += depth; }}"
        ));
        let options = RayOptions { bounces: max_ray_recursion_depth - 1, ..Default::default() };
        let found = trace(gpu, &[&[&generation()], &[&miss], &[]], options, 1, |_| {});
        assert_eq!(found, [max_ray_recursion_depth + (1..=max_ray_recursion_depth).sum::<u32>()]);
    }

    fn a_hit_has_attributes(gpu: &Gpu, max_ray_hit_attribute_size: u32) {
        let count = max_ray_hit_attribute_size / 4;
        let (marks, each) = (format!("hitAttributeEXT uint marks[{count}];"), format!("for (uint i = 0; i < {count}; i++)"));
        let payload = "layout(location = 0) rayPayloadInEXT uint value;";
        let report = format!("{marks} void main() {{ {each} marks[i] = 1 << i; reportIntersectionEXT(2, 0); }}");
        let add = format!("{marks} {payload} void main() {{ {each} value += marks[i]; }}");
        let hit = [shader(Stage::INTERSECTION_KHR, &report), shader(Stage::CLOSEST_HIT_KHR, &add)];
        let found = trace(gpu, &[&[&generation()], &hit.each_ref()], Default::default(), 1, |_| {});
        assert_eq!(found, [(1 << count) - 1]);
    }

    fn records_lie_anywhere(
        gpu: &Gpu,
        shader_group_handle_size: u32,
        shader_group_handle_capture_replay_size: u32,
        shader_group_base_alignment: u32,
        shader_group_handle_alignment: u32,
        max_shader_group_stride: u32,
    ) {
        let first = shader(Stage::RAYGEN_KHR, "layout(location = 0) callableDataEXT uint value;
            void main() { executeCallableEXT(gl_LaunchIDEXT.x, 0); results[gl_LaunchIDEXT.x] = value; }");
        let callable = shader(Stage::CALLABLE_KHR, "layout(location = 0) callableDataInEXT uint value;
            layout(shaderRecordEXT) buffer Record { uint mark; }; void main() { value = mark; }");
        let flags = vk::PipelineCreateFlags::RAY_TRACING_SHADER_GROUP_HANDLE_CAPTURE_REPLAY_KHR;
        let (start, size) = (shader_group_base_alignment as usize, shader_group_handle_size as usize);
        for stride in [size + shader_group_handle_alignment as usize, max_shader_group_stride as usize] {
            let found = trace(gpu, &[&[&first], &[&callable]], RayOptions { flags, ..Default::default() }, 3, |rays| {
                let table = gpu.shader_table(start + 3 * stride);
                for record in 0..3 {
                    table.write_at(start + record * stride, &rays.handles[size..]);
                    table.write_at(start + record * stride + size, &[7 + record as u32]);
                }
                let region = rays.tables[3].device_address(gpu.address_of(&table) + start as u64);
                rays.tables[3] = region.stride(stride as u64).size(3 * stride as u64);
                let (pipeline, bytes) = (rays.pipeline.handle, 2 * shader_group_handle_capture_replay_size as usize);
                // SAFETY: the pipeline has two groups, and may be captured.
                let captured = unsafe { rays.api.get_ray_tracing_capture_replay_shader_group_handles(pipeline, 0, 2, bytes) };
                assert_eq!(captured.unwrap(), rays.handles);
            });
            assert_eq!(found, [7, 8, 9]);
        }
    }
}
