//! Fixed-function state: what is dynamic, what a pipeline fixes, and what the driver's own draws
//! must leave as it was.

use ash::vk;
use scoria_tests::{
    Gpu, GraphicsState, Image, Pass, Pipeline, fragment_shader, on_both_drivers, vertex_shader,
};

const WIDTH: u32 = 8;

fn row(gpu: &Gpu) -> Image {
    gpu.image(&Image::describe(
        vk::Format::R8_UNORM,
        [WIDTH, 1],
        vk::ImageUsageFlags::COLOR_ATTACHMENT,
    ))
}

/// Covers the target with the first push constant, as a level out of 255.
fn painter(gpu: &Gpu, pass: &Pass, state: &GraphicsState<'_>) -> Pipeline {
    let vertex = vertex_shader(
        "void main() { gl_Position = vec4(ivec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0, 1); }",
    );
    let fragment = fragment_shader(
        "layout(push_constant) uniform Push { uint level; };
         layout(location = 0) out vec4 color;
         void main() { color = vec4(level / 255.0); }",
    );
    gpu.graphics_pipeline(pass, &[&vertex, &fragment], &[], state)
}

fn columns(x: i32, width: u32) -> vk::Rect2D {
    vk::Rect2D { offset: vk::Offset2D { x, y: 0 }, extent: vk::Extent2D { width, height: 1 } }
}

#[test]
fn a_clear_inside_a_pass_leaves_the_pipeline_scissor_and_push_constants_bound() {
    on_both_drivers(|gpu| {
        let target = row(gpu);
        let pass = gpu.pass(&[&target], None);
        let state =
            GraphicsState { dynamic: &[vk::DynamicState::SCISSOR], ..Default::default() }.adding();
        let pipeline = painter(gpu, &pass, &state);
        let clear = vk::ClearAttachment {
            aspect_mask: vk::ImageAspectFlags::COLOR,
            color_attachment: 0,
            clear_value: vk::ClearValue {
                color: vk::ClearColorValue { float32: [100.0 / 255.0; 4] },
            },
        };
        let rect = vk::ClearRect { rect: columns(4, 3), base_array_layer: 0, layer_count: 1 };
        gpu.run(|commands| {
            // SAFETY: the rectangles lie in the target, and a clear disturbs nothing that is bound.
            commands.in_pass(&pass, || unsafe {
                gpu.device.cmd_set_scissor(commands.handle, 0, &[columns(2, 3)]);
                commands.push(&pipeline, &[7u32]);
                commands.draw(&pipeline, 3);
                gpu.device.cmd_clear_attachments(commands.handle, &[clear], &[rect]);
                gpu.device.cmd_draw(commands.handle, 3, 1, 0, 0);
            });
        });
        assert_eq!(gpu.download::<u8>(&target, 0), [0, 0, 14, 14, 107, 100, 100, 0]);
    });
}

#[test]
fn binding_a_pipeline_replaces_the_state_that_it_fixes() {
    on_both_drivers(|gpu| {
        let target = row(gpu);
        let pass = gpu.pass(&[&target], None);
        let fixed = painter(gpu, &pass, &Default::default());
        let dynamic = painter(
            gpu,
            &pass,
            &GraphicsState { dynamic: &[vk::DynamicState::SCISSOR], ..Default::default() },
        );
        gpu.run(|commands| {
            commands.in_pass(&pass, || {
                for (level, scissor) in
                    [(1u32, Some(columns(0, 1))), (2, None), (3, Some(columns(0, 1)))]
                {
                    let pipeline = if scissor.is_some() { &dynamic } else { &fixed };
                    commands.bind(pipeline);
                    // SAFETY: only the pipeline with a dynamic scissor is given one.
                    scissor.inspect(|&scissor| unsafe {
                        gpu.device.cmd_set_scissor(commands.handle, 0, &[scissor])
                    });
                    commands.push(pipeline, &[level]);
                    commands.draw(pipeline, 3);
                }
            });
        });
        assert_eq!(gpu.download::<u8>(&target, 0), [3, 2, 2, 2, 2, 2, 2, 2]);
    });
}
