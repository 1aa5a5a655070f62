//! Line modes.

use ash::vk::{self, LineRasterizationModeKHR as Mode, PrimitiveTopology as Topology};
use scoria_tests::{Driver, Gpu, GraphicsState, Image, Setup, on};

use crate::rasterizer::{SIZE, adding, at_pixels, draw, on_every_path, picture, shading};

fn style(mode: Mode) -> vk::PipelineRasterizationLineStateCreateInfoKHR<'static> {
    vk::PipelineRasterizationLineStateCreateInfoKHR::default().line_rasterization_mode(mode)
}

fn draw_lines(
    gpu: &Gpu,
    mut style: vk::PipelineRasterizationLineStateCreateInfoKHR,
    topology: Topology,
    ends: &[[f32; 2]],
) -> Vec<f32> {
    let mut state = adding(topology);
    state.rasterization = state.rasterization.push_next(&mut style);
    // A smooth line's coverage comes as a factor of its alpha.
    state.blend.src_color_blend_factor = vk::BlendFactor::SRC_ALPHA;
    draw(gpu, &[&at_pixels(ends, ""), &shading("1")], &state, ends.len() as u32)
}

#[test]
fn a_bresenham_line_has_one_pixel_in_each_column() {
    on_every_path(|gpu| {
        let ends = [[0.0, 1.0], [8.0, 5.0]];
        let pixels = draw_lines(gpu, style(Mode::BRESENHAM), Topology::LINE_LIST, &ends);
        assert_eq!(pixels, picture(|x, y| f32::from(y == 1 + x / 2)));
    });
}

#[test]
fn a_stipple_runs_on_along_a_strip_and_starts_again_in_a_list() {
    const PATTERN: u16 = 0b1011_0101;
    on_every_path(|gpu| {
        // No driver offers stippled rectangles, but each passes them on to the simulator.
        for (mode, factor) in [(Mode::BRESENHAM, 1), (Mode::RECTANGULAR, 1), (Mode::BRESENHAM, 2)] {
            let stippled = (style(mode).stippled_line_enable(true))
                .line_stipple_factor(factor)
                .line_stipple_pattern(PATTERN);
            let row = |distance: fn(u32) -> u32| {
                picture(|x, y| f32::from(y == 2 && PATTERN >> (distance(x) / factor) & 1 != 0))
            };
            // Bresenham lines run from centre to centre, and leave out their last pixel.
            let start = if mode == Mode::BRESENHAM { 0.5 } else { 0.0 };
            let [a, b, c] = [0.0, 3.0, 8.0].map(|x| [start + x, 2.5]);
            let strip = draw_lines(gpu, stippled, Topology::LINE_STRIP, &[a, b, c]);
            assert_eq!(strip, row(|x| x), "{mode:?} times {factor}");
            let list = draw_lines(gpu, stippled, Topology::LINE_LIST, &[a, b, b, c]);
            assert_eq!(list, row(|x| if x < 3 { x } else { x - 3 }), "{mode:?} times {factor}");
        }
    });
}

/// RADV 26.2.6 is left out: its shader counts one sample for each pixel, and never reads the coverage.
#[test]
fn a_smooth_line_covers_each_pixel_by_its_area() {
    let setups = [
        Setup(Driver::Radv, &[("RADV_DEBUG", "")]),
        Setup(Driver::Radv, &[("RADV_DEBUG", "nongg")]),
        Setup(Driver::Scoria, &[]),
        Setup(Driver::Scoria, &[("SCORIA_SIM", "navi31,strict")]),
    ];
    on(&setups, |gpu| {
        let (smooth, ends) = (style(Mode::RECTANGULAR_SMOOTH), [[0.0, 2.75], [SIZE as f32, 2.75]]);
        let expected = |_, y| [0.0, 0.0, 0.75, 0.25, 0.0, 0.0, 0.0, 0.0][y as usize];
        assert_eq!(draw_lines(gpu, smooth, Topology::LINE_LIST, &ends), picture(expected));
    });
}

#[test]
fn a_fragment_library_smooths_only_the_draws_that_ask() {
    use vk::GraphicsPipelineLibraryFlagsEXT as Parts;
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let target = gpu.image(&Image::describe(vk::Format::R32_SFLOAT, [SIZE, SIZE], usage));
        let pass = gpu.pass(&[&target], None);
        let dynamic = &[vk::DynamicState::LINE_RASTERIZATION_MODE_EXT];
        let mut state = GraphicsState { dynamic, ..adding(Topology::LINE_LIST) };
        state.blend.src_color_blend_factor = vk::BlendFactor::SRC_ALPHA;
        state.multisample = state.multisample.sample_mask(&[1]);
        let libraries = &[
            (
                at_pixels(&[[0.0, 2.75], [SIZE as f32, 2.75]], ""),
                Parts::VERTEX_INPUT_INTERFACE | Parts::PRE_RASTERIZATION_SHADERS,
            ),
            (shading("1"), Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE),
        ]
        .map(|(shader, parts)| {
            gpu.graphics_pipeline(&pass, &[&shader], &[], &GraphicsState { parts, ..state.clone() })
                .handle
        });
        let pipeline = gpu.graphics_pipeline(
            &pass,
            &[],
            &[],
            &GraphicsState { libraries, ..Default::default() },
        );
        let api = ash::ext::extended_dynamic_state3::Device::new(&gpu.instance, &gpu.device);
        gpu.run(|commands| {
            commands.in_pass(&pass, || {
                for mode in [Mode::RECTANGULAR, Mode::RECTANGULAR_SMOOTH, Mode::RECTANGULAR] {
                    // SAFETY: the pipeline leaves the mode dynamic.
                    unsafe { api.cmd_set_line_rasterization_mode(commands.handle, mode) };
                    commands.draw(&pipeline, 2);
                }
            });
        });
        let expected = |_, y| [0.0, 0.0, 2.75, 0.25, 0.0, 0.0, 0.0, 0.0][y as usize];
        assert_eq!(gpu.download::<f32>(&target, 0), picture(expected));
    });
}
