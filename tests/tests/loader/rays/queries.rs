//! Ray queries.

use ash::vk::{self, ShaderStageFlags as Stage};
use scoria_tests::{Binding, Gpu, GraphicsState, Image, Structure, vertex_shader};

use super::{on_both_chips, scene, shader, sheets, translucent};

/// Runs one workgroup of 40, whose invocations each have so many results.
fn run(gpu: &Gpu, scene: &Structure<'_>, each: usize, source: &str) -> Vec<u32> {
    let results = gpu.buffer(&vec![0u32; 40 * each]);
    let head = "layout(local_size_x = 40) in;\n#define ID gl_LocalInvocationIndex";
    let shader = shader(Stage::COMPUTE, &format!("{head}\n{source}"));
    let bindings = [Binding::Structure(scene.handle), Binding::Storage(&results)];
    let pipeline = gpu.compute_pipeline(&shader, &bindings);
    gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
    results.read()
}

#[test]
fn a_query_finds_the_nearest_hit_after_its_start() {
    on_both_chips(|gpu| {
        let scene = scene(gpu, &[(sheets(gpu, 20), [0.0; 3]), (sheets(gpu, 10), [0.0, 0.0, 20.0])]);
        let found = run(
            gpu,
            &scene,
            3,
            "void main() {
                rayQueryEXT query;
                rayQueryInitializeEXT(query, scene, 0, 0xff, vec3(ID, 1, 0), ID + 0.5, AHEAD, 100);
                while (rayQueryProceedEXT(query)) {}
                if (rayQueryGetIntersectionTypeEXT(query, true) == 0) return;
                results[3 * ID] = uint(round(rayQueryGetIntersectionTEXT(query, true)));
                results[3 * ID + 1] = rayQueryGetIntersectionInstanceIdEXT(query, true);
                results[3 * ID + 2] = rayQueryGetIntersectionPrimitiveIndexEXT(query, true);
            }",
        );
        let expected =
            (0..40).flat_map(|id| if id < 30 { [id + 1, id / 20, id % 20] } else { [0; 3] });
        assert_eq!(found, Vec::from_iter(expected));
    });
}

/// The ray meets every box of a tree that is too deep for the stack, in both levels.
#[test]
fn a_ray_whose_stack_overflows_still_meets_each_triangle_once() {
    const SHEETS: u32 = 3000;
    on_both_chips(|gpu| {
        let few = gpu.build(&[translucent(sheets(gpu, 1))]).address;
        let many = gpu.build(&[translucent(sheets(gpu, SHEETS))]).address;
        let place = |index: u32| {
            let structure = if index == 3 { many } else { few };
            scoria_tests::Instance::at(structure, [0.0, 0.0, index as f32])
        };
        let scene = gpu.build(&[gpu.instances(&Vec::from_iter((0..300).map(place)))]);
        let found = run(
            gpu,
            &scene,
            2,
            "void main() {
                rayQueryEXT query;
                rayQueryInitializeEXT(query, scene, 0, 0xff, vec3(ID, 1, 0), 0, AHEAD, 1e6);
                uint count = 0, sum = 0;
                while (rayQueryProceedEXT(query)) {
                    count++;
                    sum += uint(round(rayQueryGetIntersectionTEXT(query, false)));
                }
                results[2 * ID] = count;
                results[2 * ID + 1] = sum;
            }",
        );
        let depths = (1..=300).filter(|&z| z != 4).chain(4..SHEETS + 4);
        assert_eq!(found, [SHEETS + 299, depths.sum()].repeat(40));
    });
}

/// They share one stack.
#[test]
fn queries_in_an_array_take_turns_in_a_function() {
    on_both_chips(|gpu| {
        let scene = scene(gpu, &[(translucent(sheets(gpu, 50)), [0.0; 3])]);
        let found = run(
            gpu,
            &scene,
            3,
            "rayQueryEXT queries[3];
            bool advance(rayQueryEXT query, uint which) {
                if (!rayQueryProceedEXT(query)) return false;
                results[3 * ID + which] += 1 + rayQueryGetIntersectionPrimitiveIndexEXT(query, false);
                return true;
            }
            void main() {
                for (uint i = 0; i < 3; i++)
                    rayQueryInitializeEXT(queries[i], scene, 0, 0xff, vec3(1, 1, 0), 0, AHEAD, ID + 5 * i + 0.5);
                for (uint turn = ID, idle = 0; idle < 3; turn++)
                    idle = advance(queries[turn % 3], turn % 3) ? 0 : idle + 1;
            }",
        );
        let expected = (0..40).flat_map(|id| [0, 5, 10].map(|more| (1..=id + more).sum::<u32>()));
        assert_eq!(found, Vec::from_iter(expected));
    });
}

/// Its stack is in scratch memory.
#[test]
fn a_fragment_shader_generates_hits_in_boxes() {
    on_both_chips(|gpu| {
        let boxes = (1..=64).map(|z| [[0.0, 0.0, z as f32], [9.0, 9.0, z as f32 + 0.5]]);
        let scene = scene(gpu, &[(gpu.aabbs(&Vec::from_iter(boxes)), [0.0; 3])]);
        let fragment = shader(
            Stage::FRAGMENT,
            "void main() {
                int pixel = int(gl_FragCoord.y) * 8 + int(gl_FragCoord.x);
                rayQueryEXT query;
                rayQueryInitializeEXT(query, scene, 0, 0xff, vec3(gl_FragCoord.xy, 0), 0, AHEAD, 100);
                while (rayQueryProceedEXT(query))
                    if (rayQueryGetIntersectionPrimitiveIndexEXT(query, false) == pixel)
                        rayQueryGenerateIntersectionEXT(query, pixel + 1.25);
                results[pixel] = uint(4 * rayQueryGetIntersectionTEXT(query, true));
            }",
        );
        let vertex = vertex_shader(
            "void main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0, 1); }",
        );
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = gpu.image(&Image::describe(vk::Format::R8G8B8A8_UNORM, [8, 8], usage));
        let (pass, results) = (gpu.pass(&[&target], None), gpu.buffer(&[0u32; 64]));
        let bindings = [Binding::Structure(scene.handle), Binding::Storage(&results)];
        let pipeline = gpu.graphics_pipeline(
            &pass,
            &[&vertex, &fragment],
            &bindings,
            &GraphicsState::default(),
        );
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));
        assert_eq!(results.read::<u32>(), Vec::from_iter((0..64).map(|pixel| 4 * pixel + 5)));
    });
}

/// A lane goes on past a candidate while others search, and may then accept an opaque triangle before or behind it.
/// The first bottom level mixes opacities, and the others have one each.
#[test]
fn candidates_and_opaque_triangles_compete_in_any_order() {
    on_both_chips(|gpu| {
        // From left to right, this one comes from behind all the others to before them.
        let slope = [[0.0, -1.0, 20.25], [42.0, -1.0, -0.75], [0.0, 300.0, 20.25]];
        let mixed = gpu.build(&[translucent(sheets(gpu, 10)), gpu.triangles(&slope, None)]);
        let behind = gpu.build(&[translucent(sheets(gpu, 5))]);
        let last = gpu.build(&[sheets(gpu, 1)]);
        let places = [(&mixed, 0.0), (&behind, 10.0), (&last, 17.0)];
        let instances = places.map(|(it, z)| scoria_tests::Instance::at(it.address, [0.0, 0.0, z]));
        let found = run(
            gpu,
            &gpu.build(&[gpu.instances(&instances)]),
            1,
            "void main() {
                rayQueryEXT query;
                rayQueryInitializeEXT(query, scene, 0, 0xff, vec3(ID + 1, 0, 0), 0, AHEAD, 100);
                while (rayQueryProceedEXT(query))
                    if (rayQueryGetIntersectionTEXT(query, false) > ID * 7 % 20 + 0.5)
                        rayQueryConfirmIntersectionEXT(query);
                results[ID] = uint(round(4 * rayQueryGetIntersectionTEXT(query, true)));
            }",
        );
        let confirmed = |id: u32| Some(id * 7 % 20 + 1).filter(|&z| z <= 15).unwrap_or(18);
        assert_eq!(found, Vec::from_iter((0..40).map(|id| (4 * confirmed(id)).min(79 - 2 * id))));
    });
}
