//! The range and precision of viewports, points, lines, clipping and interpolation.

use ash::vk::{self, PrimitiveTopology as Topology};
use scoria_tests::{Gpu, GraphicsState, fragment_shader, vertex_shader};

use super::{COVER, OUT, draw, repeat, target};

const WHITE: &str = "layout(location = 0) out uint c; void main() { c = 1; }";

/// One draw to a row of pixels.
struct Row<'a> {
    width: u32,
    /// The body of the vertex shader, in which `i` is the vertex's number, and what comes before it.
    vertex: (&'a str, &'a str),
    vertices: u32,
    fragment: &'a str,
    state: GraphicsState<'a>,
    /// The start and the width of each. With none, one covers the row.
    viewports: &'a [[f32; 2]],
}

impl Row<'_> {
    fn new(width: u32, body: &str) -> Row<'_> {
        Row {
            width,
            vertex: (body, ""),
            vertices: 3,
            fragment: WHITE,
            state: Default::default(),
            viewports: &[],
        }
    }

    fn of(mut self, topology: Topology, vertices: u32) -> Self {
        (self.state.input_assembly.topology, self.vertices) = (topology, vertices);
        self
    }

    fn pixels(self, gpu: &Gpu) -> Vec<u8> {
        let (image, (body, declarations)) =
            (target(gpu, vk::Format::R8_UINT, [self.width, 1]), self.vertex);
        let pass = gpu.pass(&[&image], None);
        let vertex = vertex_shader(&format!(
            "#extension GL_ARB_shader_viewport_layer_array : require
             {COVER} {declarations} void main() {{ int i = gl_VertexIndex; {body} }}"
        ));
        let viewports = Vec::from_iter(self.viewports.iter().map(|&[x, width]| {
            vk::Viewport::default().x(x).width(width).height(1.0).max_depth(1.0)
        }));
        let state = GraphicsState { viewports: &viewports, ..self.state };
        let pipeline =
            gpu.graphics_pipeline(&pass, &[&vertex, &fragment_shader(self.fragment)], &[], &state);
        gpu.run(|commands| commands.in_pass(&pass, || commands.draw(&pipeline, self.vertices)));
        gpu.download(&image, 0)
    }

    fn covered(self, gpu: &Gpu) -> usize {
        self.pixels(gpu).iter().filter(|&&pixel| pixel != 0).count()
    }
}

fn step(bits: u32) -> f32 {
    0.5f32.powi(bits as i32)
}

/// The pixels that a vertical line through `x` covers in a row of 32.
fn line(gpu: &Gpu, x: f32, width: f32) -> Vec<u8> {
    let body = format!("gl_Position = vec4({x:?} / 16 - 1, 2 * i - 1, 0, 1);");
    let mut row = Row::new(32, &body).of(Topology::LINE_LIST, 2);
    row.state.rasterization.line_width = width;
    row.pixels(gpu)
}

fn span(covered: std::ops::Range<u32>) -> Vec<u8> {
    (0..32).map(|x| covered.contains(&x).into()).collect()
}

limit_tests!(
    fn each_discard_rectangle_keeps_or_drops_its_pixels(_gpu: &Gpu, max_discard_rectangles: u32) {
        use vk::{DiscardRectangleModeEXT as Mode, DynamicState as State};
        let gpu = &Gpu::open_extended(&[ash::ext::discard_rectangles::NAME], &[]);
        let api = ash::ext::discard_rectangles::Device::new(&gpu.instance, &gpu.device);
        let odd = |index| {
            vk::Rect2D::from(vk::Extent2D { width: 1, height: 1 })
                .offset(vk::Offset2D { x: 2 * index + 1, y: 0 })
        };
        let rects = Vec::from_iter((0..max_discard_rectangles as i32).map(odd));
        let image = target(gpu, vk::Format::R8_UINT, [2 * max_discard_rectangles, 1]);
        let pass = gpu.pass(&[&image], None);
        let vertex = vertex_shader(&format!(
            "{COVER} void main() {{ gl_Position = cover(gl_VertexIndex); }}"
        ));
        let dynamic = &[
            State::DISCARD_RECTANGLE_EXT,
            State::DISCARD_RECTANGLE_ENABLE_EXT,
            State::DISCARD_RECTANGLE_MODE_EXT,
        ];
        let state = GraphicsState { dynamic, ..Default::default() };
        let pipeline =
            gpu.graphics_pipeline(&pass, &[&vertex, &fragment_shader(WHITE)], &[], &state);
        for (is_on, mode, pair) in [
            (1, Mode::INCLUSIVE, [0, 1]),
            (1, Mode::EXCLUSIVE, [1, 0]),
            (0, Mode::INCLUSIVE, [1, 1]),
        ] {
            // SAFETY: the device has the extension, and so many rectangles.
            gpu.run(|commands| unsafe {
                (api.fp().cmd_set_discard_rectangle_ext)(
                    commands.handle,
                    0,
                    max_discard_rectangles,
                    rects.as_ptr(),
                );
                (api.fp().cmd_set_discard_rectangle_enable_ext)(commands.handle, is_on);
                (api.fp().cmd_set_discard_rectangle_mode_ext)(commands.handle, mode);
                commands.in_pass(&pass, || commands.draw(&pipeline, 3));
            });
            assert_eq!(gpu.download::<u8>(&image, 0), pair.repeat(rects.len()), "{mode:?}");
        }
    }

    fn each_viewport_gets_its_own_triangle(gpu: &Gpu, max_viewports: u32) {
        let viewports = Vec::from_iter((0..max_viewports).map(|x| [x as f32, 1.0]));
        let row = Row {
            vertices: 3 * max_viewports,
            fragment: "layout(location = 0) out uint c; void main() { c = 1 + gl_ViewportIndex; }",
            viewports: &viewports,
            ..Row::new(max_viewports, "gl_Position = cover(i % 3); gl_ViewportIndex = i / 3;")
        };
        assert_eq!(row.pixels(gpu), Vec::from_iter(1..=max_viewports as u8));
    }

    fn a_viewport_lies_at_either_end_of_its_bounds(
        gpu: &Gpu,
        viewport_bounds_range: [f32; 2],
        max_viewport_dimensions: [u32; 2],
    ) {
        let ([low, high], width) = (viewport_bounds_range, max_viewport_dimensions[0] as f32);
        for start in [low, 1.0 - width, high - width] {
            let row = Row {
                viewports: &[[start, width]],
                ..Row::new(width as u32, "gl_Position = cover(i);")
            };
            assert_eq!(
                row.covered(gpu),
                ((start + width).min(width) - start.max(0.0)).max(0.0) as usize,
                "{start}"
            );
        }
    }

    /// A left edge covers the centre that it passes through.
    fn an_edge_moves_by_its_least_step(
        gpu: &Gpu,
        sub_pixel_precision_bits: u32,
        viewport_sub_pixel_bits: u32,
    ) {
        for (moved, covered) in [(0.0, 1), (1.0, 0)] {
            let body = format!(
                "gl_Position = cover(i); gl_Position.x += {:?};",
                1.0 + 2.0 * moved * step(sub_pixel_precision_bits)
            );
            assert_eq!(Row::new(1, &body).covered(gpu), covered);
            let viewports = &[[0.5 + moved * step(viewport_sub_pixel_bits), 1.0]];
            assert_eq!(
                Row { viewports, ..Row::new(1, "gl_Position = cover(i);") }.covered(gpu),
                covered
            );
        }
    }

    fn points_have_every_size(gpu: &Gpu, point_size_range: [f32; 2], point_size_granularity: f32) {
        // A point's centre is the row's, which lies between two pixels.
        let covered = |size: f32| {
            let body = format!("gl_Position = vec4(0, 0, 0, 1); gl_PointSize = {size:?};");
            Row::new(16384, &body).of(Topology::POINT_LIST, 1).covered(gpu)
        };
        let [least, greatest] = point_size_range;
        let sizes = [least, 1.0 - point_size_granularity, 1.0 + point_size_granularity, greatest];
        assert_eq!(sizes.map(covered), sizes.map(|size| 2 * (size / 2.0).round() as usize));
    }

    fn lines_have_every_width_and_place(
        gpu: &Gpu,
        line_width_range: [f32; 2],
        line_width_granularity: f32,
        line_sub_pixel_precision_bits: u32,
    ) {
        let half = (line_width_range[1] / 2.0).round() as u32;
        assert_eq!(line(gpu, 16.0, line_width_range[1]), span(16 - half..16 + half));
        assert_eq!(line(gpu, 16.0, 3.0 - line_width_granularity), span(15..17));
        assert_eq!(line(gpu, 16.0, 3.0 + line_width_granularity), span(14..18));
        assert_eq!(line(gpu, 16.0 - step(line_sub_pixel_precision_bits), 1.0), span(15..16));
        assert_eq!(line(gpu, 16.0 + step(line_sub_pixel_precision_bits), 1.0), span(16..17));
    }

    /// Point `i` is in pixel `i`, and has that one distance below zero. The last has none.
    fn each_clip_or_cull_distance_removes_its_point(
        gpu: &Gpu,
        max_clip_distances: u32,
        max_cull_distances: u32,
        max_combined_clip_and_cull_distances: u32,
    ) {
        let both = max_combined_clip_and_cull_distances;
        for (clips, culls) in
            [(max_clip_distances, 0), (0, max_cull_distances), (both / 2 + 1, both - both / 2 - 1)]
        {
            let count = clips + culls;
            let declarations =
                repeat(clips.min(1), &format!("out float gl_ClipDistance[{clips}];"))
                    + &repeat(culls.min(1), &format!("out float gl_CullDistance[{culls}];"));
            let body = format!(
                "gl_Position = vec4((2 * i + 1) / {}.0 - 1, 0, 0, 1); gl_PointSize = 1; {} {}",
                count + 1,
                repeat(clips, "gl_ClipDistance[@] = i == @ ? -1 : 1;"),
                repeat(culls, &format!("gl_CullDistance[@] = i == {clips} + @ ? -1 : 1;")),
            );
            let row = Row { vertex: (&body, &declarations), ..Row::new(count + 1, "") };
            assert_eq!(
                row.of(Topology::POINT_LIST, count + 1).pixels(gpu),
                Vec::from_iter((0..=count).map(|x| u8::from(x == count)))
            );
        }
    }

    fn interpolation_takes_every_offset(
        gpu: &Gpu,
        min_interpolation_offset: f32,
        max_interpolation_offset: f32,
        sub_pixel_interpolation_offset_bits: u32,
    ) {
        let offsets = [
            min_interpolation_offset,
            step(sub_pixel_interpolation_offset_bits),
            max_interpolation_offset,
        ];
        let vertex = vertex_shader(&format!(
            "{COVER} layout(location = 0) out float x; void main() {{ gl_Position = cover(gl_VertexIndex); x = gl_Position.x / 2; }}"
        ));
        let fragment = fragment_shader(&format!(
            "{OUT} layout(location = 0) in float x; const float OFFSETS[] = {{ {:?}, {:?}, {:?} }}; void main() {{ {} }}",
            offsets[0],
            offsets[1],
            offsets[2],
            repeat(3, "results[@] = floatBitsToUint(interpolateAtOffset(x, vec2(OFFSETS[@], 0)));"),
        ));
        // SAFETY: the pipeline is bound.
        let found = draw(gpu, &[&vertex, &fragment], &Default::default(), 3, |it| unsafe {
            gpu.device.cmd_draw(it.handle, 3, 1, 0, 0)
        });
        assert_eq!(bytemuck::cast_slice::<u32, f32>(&found), offsets);
    }
);
