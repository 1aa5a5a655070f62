//! A field of rings made of meshlets, drawn in three of the ways that engines use mesh shaders.

use std::f32::consts::TAU;

use ash::vk::{self, ImageUsageFlags as Usage, ShaderStageFlags as Stage};
use scoria_tests::{Binding, GraphicsState, Image, fragment_shader, glsl};

use crate::cost::{NEW_RADV, beside};

const SCREEN: [u32; 2] = [960, 540];
/// A meshlet is a square of this many vertices each way: 64 vertices, and 98 triangles.
const SIDE: u32 = 8;
/// The meshlets of a ring, along it and around its tube.
const MESHLETS: [u32; 2] = [8, 4];
/// 200,704 triangles in all.
const RINGS: u32 = 64;

const COMMON: &str = "
    #extension GL_EXT_mesh_shader : require
    struct Vertex { vec4 position, normal; };
    struct Meshlet { vec4 sphere; uvec4 range; };
    layout(binding = 0) readonly buffer V { Vertex vertices[]; };
    layout(binding = 1) readonly buffer T { uint triangles[]; };
    layout(binding = 2) readonly buffer M { Meshlet meshlets[]; };
    layout(binding = 3) readonly buffer P { vec4 places[]; };
    struct Payload { uint ring, meshlets[32]; };
    vec3 seen(vec3 point, uint ring) { return point * places[ring].w + places[ring].xyz; }";

const MESH: &str = "
    layout(triangles, max_vertices = 64, max_primitives = 98) out;
    layout(location = 0) out vec3 normal[];
    vec4 emit_vertex(uint index, Meshlet meshlet, uint ring) {
        Vertex vertex = vertices[meshlet.range.x + index];
        vec3 point = seen(vertex.position.xyz, ring);
        vec4 clip = vec4(point.x, point.y * 16 / 9, point.z - 0.5, point.z);
        gl_MeshVerticesEXT[index].gl_Position = clip;
        normal[index] = vertex.normal.xyz;
        return clip;
    }
    uvec3 emit_triangle(uint index, Meshlet meshlet) {
        uvec3 corners = uvec3(triangles[meshlet.range.z + index]) >> uvec3(0, 8, 16) & 255;
        gl_PrimitiveTriangleIndicesEXT[index] = corners;
        return corners;
    }";

/// An invocation for each vertex and each triangle, as AMD advises.
const WIDE: &str = "
    layout(local_size_x = 128) in;
    void main() {
        Meshlet meshlet = meshlets[gl_WorkGroupID.x];
        SetMeshOutputsEXT(meshlet.range.y, meshlet.range.w);
        uint index = gl_LocalInvocationIndex;
        if (index < meshlet.range.y) emit_vertex(index, meshlet, gl_WorkGroupID.y);
        if (index < meshlet.range.w) emit_triangle(index, meshlet);
    }";

/// A few invocations that loop, as other makers advise.
const NARROW: &str = "
    layout(local_size_x = 32) in;
    void main() {
        Meshlet meshlet = meshlets[gl_WorkGroupID.x];
        SetMeshOutputsEXT(meshlet.range.y, meshlet.range.w);
        for (uint index = gl_LocalInvocationIndex; index < meshlet.range.y; index += 32)
            emit_vertex(index, meshlet, gl_WorkGroupID.y);
        for (uint index = gl_LocalInvocationIndex; index < meshlet.range.w; index += 32)
            emit_triangle(index, meshlet);
    }";

/// It leaves out the meshlets that are off the screen.
const TASK: &str = "
    layout(local_size_x = 32) in;
    taskPayloadSharedEXT Payload payload;
    shared uint count;
    void main() {
        uint ring = gl_WorkGroupID.x, index = gl_LocalInvocationIndex;
        if (index == 0) { count = 0; payload.ring = ring; }
        barrier();
        vec4 sphere = meshlets[index].sphere;
        vec3 centre = seen(sphere.xyz, ring);
        vec2 outside = (abs(centre.xy) - centre.z * vec2(1, 0.5625)) * vec2(0.707, 0.871);
        if (max(outside.x, outside.y) < sphere.w * places[ring].w)
            payload.meshlets[atomicAdd(count, 1)] = index;
        barrier();
        EmitMeshTasksEXT(count, 1, 1);
    }";

/// It follows the task shader, and leaves out the triangles that face away.
const CULLING: &str = "
    layout(local_size_x = 64) in;
    taskPayloadSharedEXT Payload payload;
    shared vec3 on_screen[64];
    void main() {
        Meshlet meshlet = meshlets[payload.meshlets[gl_WorkGroupID.x]];
        SetMeshOutputsEXT(meshlet.range.y, meshlet.range.w);
        uint own = gl_LocalInvocationIndex;
        if (own < meshlet.range.y) {
            vec4 clip = emit_vertex(own, meshlet, payload.ring);
            on_screen[own] = vec3(clip.xy / clip.w, clip.w);
        }
        barrier();
        for (uint index = own; index < meshlet.range.w; index += 64) {
            uvec3 corners = emit_triangle(index, meshlet);
            vec3 a = on_screen[corners.x], b = on_screen[corners.y], c = on_screen[corners.z];
            bool faces_away = (b.x - a.x) * (c.y - a.y) > (b.y - a.y) * (c.x - a.x);
            gl_MeshPrimitivesEXT[index].gl_CullPrimitiveEXT = faces_away && min(a.z, min(b.z, c.z)) > 0;
        }
    }";

const FRAGMENT: &str = "
    layout(location = 0) in vec3 normal;
    layout(location = 0) out vec4 color;
    void main() { color = vec4(normalize(normal) * 0.5 + 0.5, 1); }";

/// The position and the normal of a ring, at so many meshlets along it and around it.
fn surface(along: f32, around: f32) -> [[f32; 4]; 2] {
    let (y, x) = (along / MESHLETS[0] as f32 * TAU).sin_cos();
    let (z, out) = (around / MESHLETS[1] as f32 * TAU).sin_cos();
    let radius = 1.0 + 0.4 * out;
    [[x * radius, y * radius, 0.4 * z, 1.0], [x * out, y * out, z, 0.0]]
}

#[test]
fn meshlets_cost_no_more_than_on_radv() {
    beside(NEW_RADV, |gpu, meter| {
        let (mut vertices, mut triangles, mut meshlets) = (Vec::new(), Vec::new(), Vec::new());
        for meshlet in 0..MESHLETS[0] * MESHLETS[1] {
            let [along, around] =
                [meshlet % MESHLETS[0], meshlet / MESHLETS[0]].map(|it| it as f32);
            let [first_vertex, first_triangle] =
                [vertices.len(), triangles.len()].map(|it| it as u32);
            for index in 0..SIDE * SIDE {
                let [x, y] = [index % SIDE, index / SIDE];
                let step = |at| at as f32 / (SIDE - 1) as f32;
                vertices.push(surface(along + step(x), around + step(y)));
                if x.max(y) < SIDE - 1 {
                    let halves =
                        [[0, 1, SIDE], [1, SIDE + 1, SIDE]].map(|it| it.map(|it| it + index));
                    triangles.extend(halves.map(|[a, b, c]| a | b << 8 | c << 16));
                }
            }
            let [x, y, z, _] = surface(along + 0.5, around + 0.5)[0];
            let range = [first_vertex, SIDE * SIDE, first_triangle, 2 * (SIDE - 1).pow(2)];
            meshlets.push([[x, y, z, 0.7].map(f32::to_bits), range]);
        }
        let place = |ring: u32| {
            let [x, y, z] = [ring % 8, ring / 8 % 4, ring / 32].map(|it| it as f32);
            [3.0 * x - 10.5 + z, 3.0 * y - 4.5 + z, 7.0 + 3.0 * z, 1.0]
        };
        let places: Vec<_> = (0..RINGS).map(place).collect();
        let buffers = [
            gpu.local_buffer(&vertices),
            gpu.local_buffer(&triangles),
            gpu.local_buffer(&meshlets),
            gpu.local_buffer(&places),
        ];
        let bindings = buffers.each_ref().map(Binding::Storage);

        let image = |format, usage| gpu.image(&Image::describe(format, SCREEN, usage));
        let color = image(vk::Format::R8G8B8A8_UNORM, Usage::COLOR_ATTACHMENT);
        let depth = image(vk::Format::D32_SFLOAT, Usage::DEPTH_STENCIL_ATTACHMENT);
        let pass = gpu.pass(&[&color], Some(&depth));
        let mut state = GraphicsState::default();
        let tests = state.depth_stencil.depth_test_enable(true).depth_write_enable(true);
        state.depth_stencil = tests.depth_compare_op(vk::CompareOp::LESS);
        state.rasterization.cull_mode = vk::CullModeFlags::BACK;

        let (task, fragment) =
            (glsl(Stage::TASK_EXT, &[COMMON, TASK].concat()), fragment_shader(FRAGMENT));
        meter.measure("clearing alone", || gpu.run(|commands| commands.in_pass(&pass, || {})));
        let all = [meshlets.len() as u32, RINGS, 1];
        for (name, task, mesh, workgroups) in [
            ("wide workgroups", None, WIDE, all),
            ("narrow workgroups", None, NARROW, all),
            ("tasks and culling", Some(&task), CULLING, [RINGS, 1, 1]),
        ] {
            let mesh = glsl(Stage::MESH_EXT, &[COMMON, MESH, mesh].concat());
            let shaders: Vec<_> = task.into_iter().chain([&mesh, &fragment]).collect();
            let pipeline = gpu.graphics_pipeline(&pass, &shaders, &bindings, &state);
            meter.measure(name, || {
                gpu.run(|commands| {
                    commands.in_pass(&pass, || commands.draw_meshes(&pipeline, workgroups))
                })
            });
            let picture = gpu.download::<[u8; 4]>(&color, 0);
            assert!(picture.iter().filter(|pixel| pixel[3] != 0).count() > picture.len() / 2);
            meter.show(&picture);
        }
    });
}
