//! Mesh and task shaders give the right results, and their rules have mutants.

use ash::vk::{self, ShaderStageFlags as Stage};
use scoria_hw::chip::Chip;
use scoria_hw::regs::*;
use scoria_tests::{Binding, Gpu, GraphicsState, Image, Shader, fragment_shader, glsl, on};

use crate::BOTH_GENERATIONS;
use crate::rules::{ALL, Change, ONLY_NAVI21, ONLY_NAVI31, trip_each_in};

const MUTANTS: &[(&str, &[Chip], Change)] = &[
    (
        "mesh-launch",
        ALL,
        Change::Register(VGT_SHADER_STAGES_EN::ADDRESS, |old| {
            VGT_SHADER_STAGES_EN(old).with_gs_en(false).0
        }),
    ),
    ("mesh-launch", ONLY_NAVI21, Change::Register(VGT_GS_MAX_VERT_OUT::ADDRESS, |_| 0)),
    (
        "ngg-allocation",
        ONLY_NAVI21,
        Change::Register(GE_NGG_SUBGRP_CNTL::ADDRESS, |old| {
            GE_NGG_SUBGRP_CNTL(old).with_prim_amp_factor(1).0
        }),
    ),
    (
        "ngg-allocation",
        ONLY_NAVI31,
        Change::Register(SPI_SHADER_GS_MESHLET_EXP_ALLOC::ADDRESS, |old| {
            SPI_SHADER_GS_MESHLET_EXP_ALLOC(old).with_max_exp_prims(1).0
        }),
    ),
];

fn shader(stage: Stage, source: &str) -> Shader {
    glsl(stage, &format!("#extension GL_EXT_mesh_shader : require\n{source}"))
}

/// The commands, and their target of 4 × 4 integers.
fn record(
    gpu: &Gpu,
    shaders: &[&Shader],
    bindings: &[Binding<'_>],
    [x, y]: [u32; 2],
) -> (vk::CommandBuffer, Image) {
    let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::TRANSFER_SRC;
    let target = gpu.image(&Image::describe(vk::Format::R32_UINT, [4; 2], usage));
    let pass = gpu.pass(&[&target], None);
    let pipeline = gpu.graphics_pipeline(&pass, shaders, bindings, &GraphicsState::default());
    let device = ash::ext::mesh_shader::Device::new(&gpu.instance, &gpu.device);
    let commands = gpu.record(0, |commands| {
        commands.in_pass(&pass, || {
            commands.bind(&pipeline);
            // SAFETY: a pipeline with a mesh shader is bound, in a pass.
            unsafe { device.cmd_draw_mesh_tasks(commands.handle, x, y, 1) };
        })
    });
    (commands, target)
}

#[test]
fn each_workgroup_draws_its_own_primitives_within_the_room_that_it_has() {
    on(BOTH_GENERATIONS, |gpu| {
        // Each thread covers a pixel, and each workgroup a quarter of the target.
        let mesh = shader(
            Stage::MESH_EXT,
            "layout(local_size_x = 4) in;
             layout(triangles, max_vertices = 12, max_primitives = 4) out;
             void main() {
                 uint i = gl_LocalInvocationIndex;
                 uvec2 pixel = gl_WorkGroupID.xy * 2 + uvec2(i & 1, i >> 1);
                 SetMeshOutputsEXT(12, 4);
                 for (uint corner = 0; corner < 3; corner++) {
                     vec2 place = pixel + 1.25 * vec2(corner & 1, corner >> 1);
                     gl_MeshVerticesEXT[3 * i + corner].gl_Position = vec4(place / 2 - 1, 0, 1);
                 }
                 gl_PrimitiveTriangleIndicesEXT[i] = 3 * i + uvec3(0, 1, 2);
                 gl_MeshPrimitivesEXT[i].gl_PrimitiveID = int(pixel.y * 4 + pixel.x + 1);
             }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) out uint color; void main() { color = gl_PrimitiveID; }",
        );
        let (commands, target) = record(gpu, &[&mesh, &fragment], &[], [2, 2]);
        trip_each_in(gpu, &[commands], &[MUTANTS]);
        assert_eq!(gpu.download::<u32>(&target, 0), Vec::from_iter(1..=16));
    });
}

#[test]
fn payloads_arrive_while_the_task_rings_wrap_around() {
    const GROUPS: u32 = 5000;
    const PAYLOAD: &str = "taskPayloadSharedEXT uint sender; layout(local_size_x = 1) in;";
    on(BOTH_GENERATIONS, |gpu| {
        let task = "void main() { sender = gl_WorkGroupID.x; EmitMeshTasksEXT(sender % 3, 1, 1); }";
        let mesh = "layout(points, max_vertices = 1, max_primitives = 1) out;
            layout(binding = 0) buffer Sums { uint sums[]; };
            void main() { atomicAdd(sums[sender], gl_WorkGroupID.x + 1); SetMeshOutputsEXT(0, 0); }";
        let [task, mesh] = [(Stage::TASK_EXT, task), (Stage::MESH_EXT, mesh)]
            .map(|(stage, source)| shader(stage, &format!("{PAYLOAD} {source}")));
        let fragment =
            fragment_shader("layout(location = 0) out uint color; void main() { color = 1; }");
        let sums = gpu.buffer(&[0u32; GROUPS as usize]);
        let (commands, _) =
            record(gpu, &[&task, &mesh, &fragment], &[Binding::Storage(&sums)], [GROUPS, 1]);
        for times in 1..=2 {
            gpu.submit(0, &[commands]);
            let expected = (0..GROUPS).map(|group| times * [0, 1, 3][group as usize % 3]);
            assert!(sums.read::<u32>().into_iter().eq(expected));
        }
    });
}
