//! Ray-tracing pipelines.

use ash::vk::{self, PipelineCreateFlags as Flags, ShaderStageFlags as Stage};
use scoria_tests::{Binding, Gpu, RayOptions, Shader, Structure, on};

use super::{SCORIA, on_both_chips, scene, shader, sheets, translucent};

/// More than a wave, and not a whole number of them.
const RAYS: u32 = 45;

fn main_of(stage: Stage, body: &str) -> Shader {
    let declarations = match stage {
        Stage::RAYGEN_KHR => "layout(location = 0) rayPayloadEXT uint value;",
        Stage::INTERSECTION_KHR => "",
        Stage::CALLABLE_KHR => "layout(location = 0) callableDataInEXT uint value;",
        _ => "layout(location = 0) rayPayloadInEXT uint value;",
    };
    let record = "layout(shaderRecordEXT) buffer Record { uint group; };";
    let (before, body) = body.rsplit_once("---").unwrap_or(("", body));
    let id = "#define ID gl_LaunchIDEXT.x";
    shader(stage, &format!("{id}\n{declarations}\n{record}\n{before}\nvoid main() {{ {body} }}"))
}

/// Each ray starts at x = its number + 0.5.
fn generation() -> Shader {
    main_of(
        Stage::RAYGEN_KHR,
        "value = 0;
        traceRayEXT(scene, 0, 0xff, 0, 0, 0, vec3(ID + 0.5, 1, 0), 0, AHEAD, 1000, 0);
        results[ID] = value;",
    )
}

fn trace(gpu: &Gpu, scene: &Structure<'_>, groups: &[&[&Shader]], bounces: u32) -> Vec<u32> {
    let results = gpu.buffer(&[0u32; RAYS as usize]);
    let bindings = [Binding::Structure(scene.handle), Binding::Storage(&results)];
    let pipeline =
        gpu.ray_pipeline(groups, &bindings, RayOptions { bounces, ..Default::default() });
    gpu.run(|commands| commands.trace(&pipeline, [RAYS, 1, 1]));
    results.read()
}

fn for_each_ray(expected: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..RAYS).map(expected).collect()
}

#[test]
fn the_rays_of_a_wave_run_different_shaders() {
    on_both_chips(|gpu| {
        let scene =
            scene(gpu, &[(sheets(gpu, 1), [11.0, 0.0, 5.0]), (sheets(gpu, 1), [21.0, 0.0, 0.0])]);
        let miss = main_of(Stage::MISS_KHR, "value = 100 + group;");
        let far = main_of(Stage::CLOSEST_HIT_KHR, "value = 10 * uint(round(gl_HitTEXT)) + group;");
        let near =
            main_of(Stage::CLOSEST_HIT_KHR, "value = 1000 * gl_InstanceID + 100 * group + ID;");
        let found = trace(gpu, &scene, &[&[&generation()], &[&miss], &[&far], &[&near]], 0);
        assert_eq!(found, for_each_ray(|id| [101, 62, 1300 + id][id.min(20) as usize / 10]));
    });
}

/// RADV loses the second store to `marks`, so it cannot vouch for this.
#[test]
fn any_hit_and_intersection_shaders_choose_among_candidates() {
    on(&SCORIA, |gpu| {
        let boxes = (1..=30).map(|z| [[0.0, 0.0, z as f32], [99.0, 9.0, z as f32 + 0.75]]);
        let boxes = translucent(gpu.aabbs(&Vec::from_iter(boxes)));
        let scene = scene(gpu, &[(translucent(sheets(gpu, 30)), [0.0; 3]), (boxes, [0.0; 3])]);
        let miss = main_of(Stage::MISS_KHR, "value = 7;");
        let of_triangle = main_of(
            Stage::ANY_HIT_KHR,
            "uint id = uint(gl_WorldRayOriginEXT.x);
            if (id % 2 == 1 || gl_PrimitiveID < id) ignoreIntersectionEXT;",
        );
        let on_triangle = main_of(Stage::CLOSEST_HIT_KHR, "value = 100 + gl_PrimitiveID;");
        let attributes = "hitAttributeEXT uint marks[3]; ---";
        let intersection = main_of(
            Stage::INTERSECTION_KHR,
            &format!(
                "{attributes} for (uint kind = 1; kind < 4; kind++) {{
                    marks[2] = 10 * gl_PrimitiveID;
                    reportIntersectionEXT(gl_PrimitiveID + 1 + 0.125 * kind, kind);
                }}"
            ),
        );
        let of_box = main_of(
            Stage::ANY_HIT_KHR,
            &format!(
                "{attributes} if (marks[2] < 10 * uint(gl_WorldRayOriginEXT.x) || gl_HitKindEXT == 1) ignoreIntersectionEXT;"
            ),
        );
        let on_box = main_of(
            Stage::CLOSEST_HIT_KHR,
            &format!("{attributes} value = 1000 + marks[2] + gl_HitKindEXT;"),
        );
        let groups: [&[&Shader]; 4] = [
            &[&generation()],
            &[&miss],
            &[&of_triangle, &on_triangle],
            &[&intersection, &of_box, &on_box],
        ];
        let expected = |id| match id {
            30.. => 7,
            _ if id % 2 == 0 => 100 + id,
            _ => 1002 + 10 * id,
        };
        assert_eq!(trace(gpu, &scene, &groups, 0), for_each_ray(expected));
    });
}

/// Vectors, scalars, a condition and an array in memory all live across each call.
#[test]
fn values_outlive_recursion_to_a_different_depth_in_each_lane() {
    on_both_chips(|gpu| {
        let scene = scene(gpu, &[(sheets(gpu, 6), [0.0; 3])]);
        let miss = main_of(Stage::MISS_KHR, "value = 1;");
        let hit = main_of(
            Stage::CLOSEST_HIT_KHR,
            "layout(location = 1) rayPayloadEXT uint inner; ---
            uint sheet = gl_PrimitiveID, width = gl_LaunchSizeEXT.x, kept[70];
            for (uint i = 0; i < width + 25; i++) kept[i] = i * sheet + ID;
            bool is_odd = (ID + sheet) % 2 == 1;
            uint sum = 0;
            for (uint turn = 0; turn < width / 45 + uint(sheet == 0); turn++) {
                inner = 0;
                if (sheet < ID % 8)
                    traceRayEXT(scene, 0, 0xff, 0, 0, 0, gl_WorldRayOriginEXT, gl_HitTEXT + 0.5, AHEAD, 99, 1);
                sum += 3 * inner + (is_odd ? width : turn);
            }
            value = sum + kept[ID + sheet];",
        );
        fn expected(id: u32, sheet: u32) -> u32 {
            if sheet == 6 {
                return 1;
            }
            let inner = if sheet < id % 8 { expected(id, sheet + 1) } else { 0 };
            let term = |turn| 3 * inner + if (id + sheet) % 2 == 1 { RAYS } else { turn };
            (0..=u32::from(sheet == 0)).map(term).sum::<u32>() + (id + sheet) * sheet + id
        }
        let found = trace(gpu, &scene, &[&[&generation()], &[&miss], &[&hit]], 6);
        assert_eq!(found, for_each_ray(|id| expected(id, 0)));
    });
}

#[test]
fn a_callable_shader_calls_another_and_queries() {
    on_both_chips(|gpu| {
        let scene = scene(gpu, &[(sheets(gpu, 50), [0.0; 3])]);
        let first = main_of(
            Stage::RAYGEN_KHR,
            "layout(location = 1) callableDataEXT uint data; ---
            data = ID; executeCallableEXT(ID % 2, 1); results[ID] = data;",
        );
        let outer = main_of(
            Stage::CALLABLE_KHR,
            "layout(location = 1) callableDataEXT uint data; ---
            data = value + 2; executeCallableEXT(1, 1); value += 100 * data;",
        );
        let inner = main_of(
            Stage::CALLABLE_KHR,
            "rayQueryEXT query;
            rayQueryInitializeEXT(query, scene, 0, 0xff, vec3(1, 1, 0), value + 0.5, AHEAD, 100);
            rayQueryProceedEXT(query);
            value = rayQueryGetIntersectionPrimitiveIndexEXT(query, true) + group;",
        );
        let found = trace(gpu, &scene, &[&[&first], &[&outer], &[&inner]], 0);
        assert_eq!(
            found,
            for_each_ray(|id| if id % 2 == 0 { id + 100 * (id + 4) } else { id + 2 })
        );
    });
}

#[test]
fn a_launch_reads_its_size_and_its_tables_from_memory() {
    const SIZE: [u32; 3] = [11, 5, 2];
    on_both_chips(|gpu| {
        let scene = scene(gpu, &[(sheets(gpu, 1), [0.0; 3])]);
        let first = main_of(
            Stage::RAYGEN_KHR,
            "uvec3 id = gl_LaunchIDEXT, size = gl_LaunchSizeEXT;
            traceRayEXT(scene, 0, 0xff, 0, 0, 0, vec3(id.xy, 2 * id.z), 0, AHEAD, 9, 0);
            atomicAdd(results[(id.z * size.y + id.y) * size.x + id.x], value + size.z);",
        );
        let [miss, hit] =
            [Stage::MISS_KHR, Stage::CLOSEST_HIT_KHR].map(|it| main_of(it, "value = group;"));
        let results = gpu.buffer(&[0u32; 200]);
        let bindings = [Binding::Structure(scene.handle), Binding::Storage(&results)];
        let rays = gpu.ray_pipeline(&[&[&first], &[&miss], &[&hit]], &bindings, Default::default());
        let mut tables = rays.tables.map(|it| [it.device_address, it.size, it.stride]).concat();
        tables.remove(2);
        let command = gpu.buffer(&[bytemuck::cast_slice(&tables), &SIZE[..]].concat());
        let api = ash::khr::ray_tracing_maintenance1::Device::new(&gpu.instance, &gpu.device);
        gpu.run(|commands| {
            commands.bind(&rays.pipeline);
            // SAFETY: the buffer holds a whole command, with the tables of this pipeline.
            unsafe { api.cmd_trace_rays_indirect2(commands.handle, gpu.address_of(&command)) };
            commands.barrier();
            commands.trace(&rays, SIZE);
        });
        assert_eq!(results.read::<u32>(), [vec![8; 55], vec![6; 55], vec![0; 90]].concat());
    });
}

/// The flag makes creation fail if a shader is in no cache.
#[test]
fn a_pipeline_of_known_shaders_and_libraries_compiles_none() {
    const SETUPS: [scoria_tests::Setup; 1] =
        [scoria_tests::Setup(scoria_tests::Driver::Scoria, &[])];
    on(&SETUPS, |gpu| {
        let scene =
            scene(gpu, &[(sheets(gpu, 1), [11.0, 0.0, 5.0]), (sheets(gpu, 1), [21.0, 0.0, 0.0])]);
        let results = gpu.buffer(&[0u32; RAYS as usize]);
        let bindings = [Binding::Structure(scene.handle), Binding::Storage(&results)];
        // SAFETY: an empty cache needs no description.
        let cache = unsafe { gpu.device.create_pipeline_cache(&Default::default(), None) };
        let options = RayOptions {
            cache: gpu.own(cache, ash::Device::destroy_pipeline_cache),
            ..Default::default()
        };
        let (first, miss) = (generation(), main_of(Stage::MISS_KHR, "value = group;"));
        let hit = main_of(Stage::CLOSEST_HIT_KHR, "value = 10 * group;");
        gpu.ray_pipeline(&[&[&first], &[&miss], &[&hit]], &bindings, options);
        let added = main_of(Stage::CLOSEST_HIT_KHR, "value = 100 * group;");
        let library = gpu.ray_pipeline(
            &[&[&added]],
            &bindings,
            RayOptions { flags: Flags::LIBRARY_KHR, ..options },
        );
        let flags = Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
        let linking = RayOptions { flags, libraries: &[&library], ..options };
        let linked = gpu.ray_pipeline(&[&[&miss], &[&hit], &[&first]], &bindings, linking);
        gpu.run(|commands| commands.trace(&linked, [RAYS, 1, 1]));
        assert_eq!(
            results.read::<u32>(),
            for_each_ray(|id| [0, 10, 300][id.min(20) as usize / 10])
        );
    });
}

#[test]
fn a_group_can_name_a_shader_of_a_library() {
    on_both_chips(|gpu| {
        let scene = scene(gpu, &[(sheets(gpu, 1), [11.0, 0.0, 5.0])]);
        let results = gpu.buffer(&[0u32; RAYS as usize]);
        let bindings = [Binding::Structure(scene.handle), Binding::Storage(&results)];
        let miss = main_of(Stage::MISS_KHR, "value = 7;");
        let hit = main_of(Stage::CLOSEST_HIT_KHR, "value = 100 + group;");
        let as_library = RayOptions { flags: Flags::LIBRARY_KHR, ..Default::default() };
        let library = gpu.ray_pipeline(&[&[&miss], &[&hit]], &bindings, as_library);
        let linking =
            RayOptions { libraries: &[&library], library_hits: &[1], ..Default::default() };
        let linked = gpu.ray_pipeline(&[&[&generation()]], &bindings, linking);
        gpu.run(|commands| commands.trace(&linked, [RAYS, 1, 1]));
        assert_eq!(results.read::<u32>(), for_each_ray(|id| if id < 10 { 7 } else { 101 }));
    });
}

/// Such handles hold numbers, since addresses would differ in a replay.
#[test]
fn handles_that_can_be_replayed_find_their_shaders() {
    on(&SCORIA, |gpu| {
        let scene = scene(gpu, &[(translucent(sheets(gpu, 9)), [11.0, 0.0, 0.0])]);
        let results = gpu.buffer(&[0u32; RAYS as usize]);
        let bindings = [Binding::Structure(scene.handle), Binding::Storage(&results)];
        let miss = main_of(Stage::MISS_KHR, "value = 99;");
        let any_hit =
            main_of(Stage::ANY_HIT_KHR, "if (gl_PrimitiveID != ID % 9) ignoreIntersectionEXT;");
        let hit = main_of(Stage::CLOSEST_HIT_KHR, "value = gl_PrimitiveID;");
        let flags = vk::PipelineCreateFlags::RAY_TRACING_SHADER_GROUP_HANDLE_CAPTURE_REPLAY_KHR;
        let groups: [&[&Shader]; 3] = [&[&generation()], &[&miss], &[&any_hit, &hit]];
        let rays = gpu.ray_pipeline(&groups, &bindings, RayOptions { flags, ..Default::default() });
        gpu.run(|commands| commands.trace(&rays, [RAYS, 1, 1]));
        assert_eq!(results.read::<u32>(), for_each_ray(|id| if id < 10 { 99 } else { id % 9 }));
    });
}
