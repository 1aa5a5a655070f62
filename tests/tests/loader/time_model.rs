//! The time model, through `SCORIA_SIM_PROFILE`: it tells when RADV is denied an optimisation, and it gives back the
//! measurements that it was calibrated on.

use ash::vk::{self, ImageUsageFlags as Usage};
use scoria_tests::{
    Binding, Driver, Gpu, GraphicsState, Image, Setup, compute_shader, fragment_shader, is_child,
    on, vertex_shader,
};
use serde_json::Value;

const SCREEN: [u32; 2] = [1280, 720];

/// The estimate for the last job of `body`, in each of some set-ups. `None` in the process that runs it.
fn last_jobs<const N: usize>(
    setups: [(Driver, &[(&str, &str)]); N],
    body: impl FnOnce(&Gpu),
) -> Option<[Value; N]> {
    if is_child() {
        on(&[], body);
        return None;
    }
    Some(setups.map(|(driver, variables)| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let profile = [("SCORIA_SIM_PROFILE", file.path().to_str().unwrap())];
        on(&[Setup(driver, &[variables, &profile].concat())], |_| {});
        let text = std::fs::read_to_string(&file).unwrap();
        serde_json::from_str(text.lines().last().unwrap()).unwrap()
    }))
}

fn cycles(job: &Value) -> f64 {
    job["cycles"].as_f64().unwrap()
}

fn assert_radv_is_slower_with(option: &str, scene: impl FnOnce(&Gpu)) {
    let denied = [("RADV_DEBUG", option)];
    let Some([usual, denied]) = last_jobs([(Driver::Radv, &[]), (Driver::Radv, &denied)], scene)
    else {
        return;
    };
    let ratio = cycles(&denied) / cycles(&usual);
    println!("{option}: {ratio:.2}");
    assert!(ratio > 1.15, "{ratio}");
}

/// Triangles that each cover the screen, the nearest first.
const LAYERS: &str = "void main() {
    int corner = gl_VertexIndex % 3;
    gl_Position = vec4(vec2(corner & 1, corner >> 1) * 4 - 1, 0.1 + gl_VertexIndex / 3 * 0.01, 1);
}";
const GREY: &str = "layout(location = 0) out vec4 color; void main() { color = vec4(0.25); }";

fn draw(gpu: &Gpu, format: vk::Format, shaders: [&str; 2], state: &GraphicsState, vertices: u32) {
    let color = gpu.image(&Image::describe(format, SCREEN, Usage::COLOR_ATTACHMENT));
    let depth = (state.depth_stencil.depth_test_enable != 0).then(|| {
        gpu.image(&Image::describe(vk::Format::D32_SFLOAT, SCREEN, Usage::DEPTH_STENCIL_ATTACHMENT))
    });
    let pass = gpu.pass(&[&color], depth.as_ref());
    let shaders = [&vertex_shader(shaders[0]), &fragment_shader(shaders[1])];
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], state);
    // The second time, the caches are warm.
    for _ in 0..2 {
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, vertices)));
    }
}

fn blend_layers(gpu: &Gpu) {
    draw(
        gpu,
        vk::Format::R16G16B16A16_SFLOAT,
        [LAYERS, GREY],
        &GraphicsState::default().adding(),
        3,
    );
}

#[test]
fn blending_is_slower_without_dcc() {
    assert_radv_is_slower_with("nodcc", blend_layers);
}

#[test]
fn a_clear_is_slower_without_fast_clears() {
    assert_radv_is_slower_with("nofastclears", blend_layers);
}

#[test]
fn hidden_layers_are_slower_without_hierarchical_depth() {
    assert_radv_is_slower_with("nohiz", |gpu| {
        let mut state = GraphicsState::default();
        let tests = state.depth_stencil.depth_test_enable(true).depth_write_enable(true);
        state.depth_stencil = tests.depth_compare_op(vk::CompareOp::LESS);
        draw(gpu, vk::Format::R8G8B8A8_UNORM, [LAYERS, GREY], &state, 3 * 8);
    });
}

#[test]
fn coarse_pixels_take_a_quarter_of_a_costly_shaders_time() {
    let sides = ["1", "2"].map(|side| [("SIDE", side)]);
    let jobs = last_jobs(sides.each_ref().map(|side| (Driver::NewRadv, &side[..])), |gpu| {
        let side = std::env::var("SIDE").unwrap().parse().unwrap();
        let fragment = "layout(location = 0) out vec4 color; void main() {
            color = gl_FragCoord;
            for (int i = 0; i < 40; i++) color = sin(color.yzwx + i);
        }";
        let target = Image::describe(vk::Format::R8G8B8A8_UNORM, [640; 2], Usage::COLOR_ATTACHMENT);
        let pass = gpu.pass(&[&gpu.image(&target)], None);
        let dynamic = &[vk::DynamicState::FRAGMENT_SHADING_RATE_KHR];
        let state = GraphicsState { dynamic, ..Default::default() };
        let shaders = [&vertex_shader(LAYERS), &fragment_shader(fragment)];
        let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &state);
        let functions = ash::khr::fragment_shading_rate::Device::new(&gpu.instance, &gpu.device);
        gpu.run(|commands| {
            let (rate, set) = (
                vk::Extent2D { width: side, height: side },
                functions.fp().cmd_set_fragment_shading_rate_khr,
            );
            // SAFETY: the command buffer is recording, and every Radeon has both rates.
            unsafe { set(commands.handle, &rate, &Default::default()) };
            commands.in_pass(&pass, || commands.draw(&pipeline, 3));
        });
    });
    let Some([fine, coarse]) = jobs else { return };
    let longest =
        |job: &Value| job["entries"].as_array().unwrap().iter().map(cycles).fold(0., f64::max);
    let ratio = longest(&fine) / longest(&coarse);
    assert!((3.5..4.1).contains(&ratio), "{ratio}");
}

#[test]
fn triangles_off_the_screen_are_slower_without_culling_in_shaders() {
    assert_radv_is_slower_with("nonggc", |gpu| {
        // Each vertex has work of its own that only a visible triangle needs.
        let vertex = "layout(location = 0) out vec4 shade; void main() {
            gl_Position = vec4(2 + gl_VertexIndex * 1e-6, gl_VertexIndex & 1, 0, 1);
            shade = vec4(gl_VertexIndex);
            for (int i = 0; i < 200; i++) shade = sin(shade.yzwx + i);
        }";
        let mut state = GraphicsState::default();
        state.input_assembly.topology = vk::PrimitiveTopology::TRIANGLE_STRIP;
        let fragment = "layout(location = 0) in vec4 shade; layout(location = 0) out vec4 color; void main() { color = shade; }";
        draw(gpu, vk::Format::R8G8B8A8_UNORM, [vertex, fragment], &state, 200_000);
    });
}

#[test]
fn every_run_gives_the_same_estimate() {
    if let Some([first, second]) = last_jobs([(Driver::Scoria, &[]); 2], blend_layers) {
        assert_eq!(first, second);
        let entries = first["entries"].as_array().unwrap();
        assert_eq!(entries.iter().map(cycles).sum::<f64>(), cycles(&first));
        assert_eq!(first["estimate"], true);
    }
}

/// As `gpu-l2-cache` does, this reads a buffer again and again. Its card had 765 bytes in a cycle from the Infinity Cache.
#[test]
fn a_buffer_that_fits_only_the_infinity_cache_is_read_at_its_measured_rate() {
    const BYTES: u32 = 16 << 20;
    let jobs = last_jobs([(Driver::Radv, &[])], |gpu| {
        let texels = Image::describe(vk::Format::R32G32B32A32_SFLOAT, [1024; 2], Usage::STORAGE);
        let (data, sum) = (gpu.image(&texels), gpu.blank_buffer(4));
        let shader = compute_shader(
            "layout(local_size_x = 8, local_size_y = 8) in;
             layout(binding = 0, rgba32f) readonly uniform image2D data;
             layout(binding = 1) buffer Sum { float sum; };
             void main() { if (imageLoad(data, ivec2(gl_GlobalInvocationID)).x == 7) sum = 1; }",
        );
        let pipeline =
            gpu.compute_pipeline(&shader, &[Binding::StorageImage(&data), Binding::Storage(&sum)]);
        for _ in 0..2 {
            gpu.run(|commands| commands.dispatch(&pipeline, [128, 128, 1]));
        }
    });
    let Some([job]) = jobs else { return };
    let mut entries = job["entries"].as_array().unwrap().iter();
    let dispatch = entries.find(|entry| entry["kind"] == "dispatch").unwrap();
    assert_eq!(dispatch["bound"], "Infinity Cache");
    assert!((650.0..770.0).contains(&(f64::from(BYTES) / cycles(dispatch))), "{dispatch}");
    assert!(job["dram_bytes"].as_u64().unwrap() < u64::from(BYTES) / 100);
}

#[test]
fn scoria_culls_in_its_shaders_what_is_off_the_screen() {
    let jobs = last_jobs([(Driver::Scoria, &[])], |gpu| {
        let color = gpu.image(&Image::describe(
            vk::Format::R8G8B8A8_UNORM,
            SCREEN,
            Usage::COLOR_ATTACHMENT,
        ));
        let (pass, left) = (gpu.pass(&[&color], None), gpu.buffer(&[2f32]));
        let vertex = vertex_shader(
            "layout(location = 0) out vec4 shade; layout(binding = 0) readonly buffer B { float left; };
             void main() {
                 gl_Position = vec4(left + gl_VertexIndex * 1e-6, gl_VertexIndex & 1, 0, 1);
                 shade = vec4(gl_VertexIndex);
                 for (int i = 0; i < 200; i++) shade = sin(shade.yzwx + i);
             }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) in vec4 shade; layout(location = 0) out vec4 color; void main() { color = shade; }",
        );
        // A pipeline that culls no face and tests no depth leaves culling to the rasteriser.
        let pipelines = [vk::CullModeFlags::NONE, vk::CullModeFlags::BACK].map(|faces| {
            let mut state = GraphicsState::default();
            state.input_assembly.topology = vk::PrimitiveTopology::TRIANGLE_STRIP;
            state.rasterization.cull_mode = faces;
            gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[Binding::Storage(&left)], &state)
        });
        gpu.run(|commands| {
            commands.in_pass(&pass, || pipelines.iter().for_each(|it| commands.draw(it, 50_000)))
        });
    });
    if let Some([job]) = jobs {
        let entries =
            job["entries"].as_array().unwrap().iter().filter(|entry| entry["kind"] == "draw");
        let bounds: Vec<_> =
            entries.rev().take(2).map(|entry| entry["bound"].as_str().unwrap()).collect();
        assert_eq!(bounds, ["geometry engine", "transcendentals"]);
    }
}
