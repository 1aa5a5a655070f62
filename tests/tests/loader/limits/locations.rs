//! Limits of custom sample locations.

use ash::vk;
use scoria_tests::{Binding, GraphicsState, Image, fragment_shader, vertex_shader};

use super::{COVER, OUT};

limit_tests! {
    fn samples_lie_at_both_ends_of_the_range_and_a_step_apart(
        _gpu: &Gpu,
        sample_location_sample_counts: u32,
        max_sample_location_grid_size: u32,
        sample_location_coordinate_range: [f32; 2],
        sample_location_sub_pixel_bits: u32,
    ) {
        let gpu = &scoria_tests::Gpu::open_extended(&[ash::ext::sample_locations::NAME], &[]);
        let ([least, most], count) = (sample_location_coordinate_range, sample_location_sample_counts);
        let step = 0.5f32.powi(sample_location_sub_pixel_bits as i32);
        let side = max_sample_location_grid_size;
        // Each pixel has its own pattern.
        let place = |it: u32| [least + (it % count) as f32 * step, most - (it % count + it / count) as f32 * step];
        let places = Vec::from_iter((0..count * side * side).map(place));
        let locations = Vec::from_iter(places.iter().map(|&[x, y]| vk::SampleLocationEXT { x, y }));
        let samples = vk::SampleCountFlags::from_raw(count);
        let info = (vk::SampleLocationsInfoEXT::default().sample_locations_per_pixel(samples))
            .sample_location_grid_size(vk::Extent2D { width: side, height: side })
            .sample_locations(&locations);
        let mut custom = vk::PipelineSampleLocationsStateCreateInfoEXT::default().sample_locations_enable(true).sample_locations_info(info);
        let mut state = GraphicsState::default();
        state.multisample = state.multisample.push_next(&mut custom);
        let vertex = vertex_shader(&format!(
            "{COVER} layout(location = 0) out vec2 at;
             void main() {{ gl_Position = cover(gl_VertexIndex); at = (gl_Position.xy / 2 + 0.5) * {side}; }}"
        ));
        let fragment = fragment_shader(&format!(
            "{OUT} layout(location = 0) in vec2 at;
             void main() {{
                 ivec2 pixel = ivec2(gl_FragCoord.xy);
                 uvec4 both = floatBitsToUint(vec4(gl_SamplePosition, interpolateAtSample(at, gl_SampleID) - pixel));
                 int index = (pixel.y * {side} + pixel.x) * {count} + gl_SampleID;
                 for (int i = 0; i < 4; i++) results[4 * index + i] = both[i];
             }}"
        ));
        let target = Image::describe(vk::Format::R8_UINT, [side, side], vk::ImageUsageFlags::COLOR_ATTACHMENT);
        let (pass, out) = (gpu.pass(&[&gpu.image(&target.samples(samples))], None), gpu.buffer(&vec![9f32; 4 * places.len()]));
        let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[Binding::Storage(&out)], &state);
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, 3)));
        assert_eq!(out.read::<[[f32; 2]; 2]>(), Vec::from_iter(places.iter().map(|&it| [it; 2])));
    }
}
