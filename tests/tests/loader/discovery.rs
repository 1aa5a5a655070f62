//! Which devices Scoria offers, on our shim and on Mesa's replays of real cards.

use ash::vk;
use scoria_screenshot::{Screen, VKCUBE_WINDOW};
use scoria_tests::{
    Driver, GraphicsState, Image, Setup, compute_shader, fragment_shader, on, run_to_end,
    vertex_shader,
};

/// What `vulkaninfo` prints, in lower case.
fn vulkaninfo(driver: Driver, variables: &[(&str, &str)]) -> Result<String, String> {
    let screen = Screen::start(VKCUBE_WINDOW).unwrap();
    let mut command = driver.command("vulkaninfo");
    command.arg("--show-formats").env("DISPLAY", screen.display()).envs(variables.iter().copied());
    run_to_end(&mut command).map(|output| output.to_lowercase())
}

fn value_of<'a>(output: &'a str, key: &str) -> &'a str {
    let line = output.lines().find(|line| line.trim_start().starts_with(key));
    line.and_then(|line| line.split_once('='))
        .unwrap_or_else(|| panic!("no {key} in:\n{output}"))
        .1
        .trim()
}

#[test]
fn the_built_in_simulator_says_what_it_is() {
    let output = vulkaninfo(Driver::ScoriaBuiltIn, &[]).unwrap();
    assert_eq!(value_of(&output, "devicetype"), "physical_device_type_cpu");
    assert!(value_of(&output, "devicename").contains("simulated"));
    assert!(output.contains("present_mode_fifo_khr"));
}

#[test]
fn through_the_shim_both_drivers_see_a_real_card() {
    for driver in [Driver::Scoria, Driver::Radv] {
        let output =
            vulkaninfo(driver, &[("SCORIA_DEVICE", "auto"), ("SCORIA_SIM", "VanGogh, strict")])
                .unwrap();
        assert_eq!(value_of(&output, "devicetype"), "physical_device_type_integrated_gpu");
        assert_eq!(value_of(&output, "deviceid"), "0x163f");
        assert!(!output.contains("simulated"));
    }
}

#[test]
fn real_cards_are_recognised_from_their_kernel_records() {
    for (card, device_type) in [("navi21", "discrete_gpu"), ("vangogh", "integrated_gpu")] {
        let output = vulkaninfo(Driver::ScoriaOnNoop(card), &[]).unwrap();
        assert!(value_of(&output, "devicename").contains(card));
        assert!(value_of(&output, "devicetype").ends_with(device_type));
    }
}

#[test]
fn an_older_radeon_is_passed_over_with_a_reason() {
    let output = vulkaninfo(Driver::ScoriaOnNoop("renoir"), &[("SCORIA_DEVICE", "auto")]).unwrap();
    assert!(
        output.contains("renderd128") && output.contains("not supported: only rdna 2"),
        "{output}"
    );
    assert!(value_of(&output, "devicename").contains("simulated"));

    let output = vulkaninfo(Driver::ScoriaOnNoop("renoir"), &[]).unwrap_err();
    assert!(
        output.ends_with("(exit status: 1)"),
        "with no device, vulkaninfo fails but does not crash:\n{output}"
    );
}

#[test]
fn pipelines_are_built_for_real_cards() {
    on(
        &[Setup(Driver::ScoriaOnNoop("navi21"), &[]), Setup(Driver::ScoriaOnNoop("vangogh"), &[])],
        |gpu| {
            let flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
            let target = gpu.image(&Image::describe(
                vk::Format::R8G8B8A8_UNORM,
                [8, 8],
                vk::ImageUsageFlags::COLOR_ATTACHMENT,
            ));
            let vertex = vertex_shader("void main() { gl_Position = vec4(gl_VertexIndex); }");
            let fragment = fragment_shader(
                "layout(location = 0) out vec4 color; void main() { color = gl_FragCoord; }",
            );
            let state = GraphicsState { flags, ..Default::default() };
            let graphics = gpu.graphics_pipeline(
                &gpu.pass(&[&target], None),
                &[&vertex, &fragment],
                &[],
                &state,
            );
            let compute = gpu.compute_pipeline_with(&compute_shader("void main() {}"), &[], flags);

            let executables =
                ash::khr::pipeline_executable_properties::Device::new(&gpu.instance, &gpu.device);
            for (pipeline, count) in [(graphics, 2), (compute, 1)] {
                let info = vk::PipelineInfoKHR::default().pipeline(pipeline.handle);
                // SAFETY: the extension is enabled, and the pipeline is this device's.
                let found = unsafe { executables.get_pipeline_executable_properties(&info) };
                assert_eq!(found.unwrap().len(), count);
            }
        },
    );
}
