//! State that changes with no recompile: pipeline libraries, dynamic state and shader objects, whose
//! vertex fetch and colour export are parts compiled apart.

use ash::ext::shader_object;
use ash::vk::{self, DynamicState, Format, GraphicsPipelineLibraryFlagsEXT as Parts};
use scoria_tests::{
    Buffer, Commands, Driver, Gpu, GraphicsState, Image, Pass, Pipeline, Setup, Shader,
    capture_errors, fragment_shader, on, on_both_drivers, vertex_shader,
};

const LAYOUTS: usize = 100;
const COLOR_STATES: usize = 20;
const VERTEX_FORMATS: [Format; 10] = [
    Format::R8_UNORM,
    Format::R8G8B8_SNORM,
    Format::B8G8R8A8_UNORM,
    Format::R8G8B8A8_SNORM,
    Format::R16G16_UNORM,
    Format::R16G16B16A16_SFLOAT,
    Format::A2B10G10R10_SNORM_PACK32,
    Format::B10G11R11_UFLOAT_PACK32,
    Format::R32_SFLOAT,
    Format::R32G32B32_SFLOAT,
];
/// Each has 32 bits.
const TARGET_FORMATS: [Format; 5] = [
    Format::R8G8B8A8_UNORM,
    Format::R16G16_UNORM,
    Format::R16G16_SNORM,
    Format::R32_SFLOAT,
    Format::A2B10G10R10_UNORM_PACK32,
];

/// One pair of shaders. Each colour state gives a picture, in which each vertex layout draws a pixel.
struct Scene<'a> {
    gpu: &'a Gpu,
    /// It has every command for dynamic state.
    api: shader_object::Device,
    vertex: Shader,
    fragment: Shader,
    vertices: Buffer<'a>,
    targets: [(Image, Pass); TARGET_FORMATS.len()],
}

fn layout(
    index: usize,
) -> (vk::VertexInputBindingDescription, vk::VertexInputAttributeDescription) {
    let input_rate = vk::VertexInputRate::from_raw(index as i32 / 10 % 2);
    let (format, offset) = (VERTEX_FORMATS[index % 10], index as u32 / 20 * 4);
    (
        vk::VertexInputBindingDescription { binding: 0, stride: 32, input_rate },
        vk::VertexInputAttributeDescription { location: 3, binding: 0, format, offset },
    )
}

/// Whether a colour state blends, and whether it sets alpha to one.
fn color_flags(color: usize) -> (bool, bool) {
    (color / 5 % 2 == 1, color / 10 == 1)
}

impl<'a> Scene<'a> {
    fn new(gpu: &'a Gpu) -> Scene<'a> {
        let vertex = vertex_shader(
            "layout(location = 3) in vec4 fetched; layout(push_constant) uniform Push { float x; };
             layout(location = 1) out float unread; layout(location = 5) out vec4 value;
             void main() {
                 value = fetched; unread = fetched.x;
                 gl_Position = vec4((x + gl_InstanceIndex + 0.5) / 50 - 1, 0, 0, 1); gl_PointSize = 1;
             }",
        );
        let fragment = fragment_shader(
            "layout(location = 5) in vec4 value; layout(location = 0) out vec4 color;
             void main() { color = value * 0.5 + 0.25; }",
        );
        let bytes: [u8; 256] = std::array::from_fn(|index| 0x30 + (index * 7 % 15) as u8);
        let targets = TARGET_FORMATS.map(|format| {
            let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
            let image = gpu.image(&Image::describe(format, [LAYOUTS as u32, 1], usage));
            let pass = gpu.pass(&[&image], None);
            (image, pass)
        });
        let api = shader_object::Device::new(&gpu.instance, &gpu.device);
        Scene { gpu, api, vertex, fragment, vertices: gpu.buffer(&bytes), targets }
    }

    fn pipeline(
        &self,
        [index, color]: [usize; 2],
        shaders: &[&Shader],
        base: GraphicsState,
    ) -> Pipeline {
        let ((binding, attribute), (blends, alpha_to_one)) = (layout(index), color_flags(color));
        let mut state =
            GraphicsState { vertex_bindings: &[binding], vertex_attributes: &[attribute], ..base };
        state.input_assembly.topology = vk::PrimitiveTopology::POINT_LIST;
        state.blend =
            state.blend.blend_enable(blends).src_color_blend_factor(vk::BlendFactor::SRC_ALPHA);
        state.multisample.alpha_to_one_enable = alpha_to_one.into();
        self.gpu.graphics_pipeline(&self.targets[color % 5].1, shaders, &[], &state)
    }

    fn whole(&self, states: [usize; 2], dynamic: &[DynamicState]) -> Pipeline {
        self.pipeline(
            states,
            &[&self.vertex, &self.fragment],
            GraphicsState { dynamic, ..Default::default() },
        )
    }

    fn library(&self, states: [usize; 2], parts: Parts, shaders: &[&Shader]) -> vk::Pipeline {
        self.pipeline(states, shaders, GraphicsState { parts, ..Default::default() }).handle
    }

    /// Draws the second vertex of some instances, from pixel `x` on.
    fn draw(&self, commands: &Commands, pipeline: &Pipeline, x: usize, instances: u32) {
        commands.push(pipeline, &[x as f32]);
        // SAFETY: the buffer holds eight elements of every layout, and the caller has bound shaders.
        unsafe {
            self.gpu.device.cmd_bind_vertex_buffers(
                commands.handle,
                0,
                &[self.vertices.handle],
                &[0],
            );
            self.gpu.device.cmd_draw(commands.handle, 1, instances, 1, 0);
        }
    }

    /// The picture of a colour state. `prepare` binds what a vertex layout needs.
    fn picture(&self, color: usize, prepare: impl Fn(&Commands, usize) -> Pipeline) -> Vec<u32> {
        let (image, pass) = &self.targets[color % 5];
        self.gpu.run(|commands| {
            commands.in_pass(pass, || {
                (0..LAYOUTS)
                    .for_each(|index| self.draw(commands, &prepare(commands, index), index, 1))
            })
        });
        self.gpu.download(image, 0)
    }

    fn set_layout(&self, commands: &Commands, index: usize, divisor: u32) {
        let (binding, attribute) = layout(index);
        let binding = vk::VertexInputBindingDescription2EXT::default()
            .stride(binding.stride)
            .input_rate(binding.input_rate)
            .divisor(divisor);
        let attribute = vk::VertexInputAttributeDescription2EXT::default()
            .location(attribute.location)
            .format(attribute.format)
            .offset(attribute.offset);
        // SAFETY: the attribute is in the binding.
        unsafe { self.api.cmd_set_vertex_input(commands.handle, &[binding], &[attribute]) };
    }

    fn set_colors(&self, commands: &Commands, color: usize) {
        let (blends, alpha_to_one) = color_flags(color);
        // SAFETY: there is one attachment, and the features are on.
        unsafe {
            self.api.cmd_set_color_blend_enable(commands.handle, 0, &[blends.into()]);
            self.api.cmd_set_alpha_to_one_enable(commands.handle, alpha_to_one);
        }
    }

    fn objects(&self) -> Vec<vk::ShaderEXT> {
        let ranges =
            [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::ALL).size(128)];
        let sets = [self.gpu.descriptor_set(&[]).0];
        let infos = [&self.vertex, &self.fragment].map(|shader| {
            vk::ShaderCreateInfoEXT::default()
                .stage(shader.stage)
                .next_stage(vk::ShaderStageFlags::FRAGMENT & !shader.stage)
                .code_type(vk::ShaderCodeTypeEXT::SPIRV)
                .code(bytemuck::cast_slice(&shader.words))
                .name(c"main")
                .set_layouts(&sets)
                .push_constant_ranges(&ranges)
        });
        // SAFETY: the layout is that of the harness's pipelines.
        let objects = unsafe { self.api.create_shaders(&infos, None) }.unwrap();
        let (api, owned) = (self.api.clone(), objects.clone());
        self.gpu.defer(move |_| {
            // SAFETY: clean-ups run once the device is idle.
            owned.into_iter().for_each(|object| unsafe { api.destroy_shader(object, None) })
        });
        objects
    }

    /// As [`picture`](Self::picture), with shader objects. `layout` is only for push constants.
    fn picture_of_objects(
        &self,
        color: usize,
        objects: &[vk::ShaderEXT],
        layout: &Pipeline,
    ) -> Vec<u32> {
        let (api, (image, pass)) = (&self.api, &self.targets[color % 5]);
        let rendering =
            ash::khr::dynamic_rendering::Device::new(&self.gpu.instance, &self.gpu.device);
        let colors = [vk::RenderingAttachmentInfo::default()
            .image_view(image.view)
            .image_layout(vk::ImageLayout::GENERAL)
            .load_op(vk::AttachmentLoadOp::CLEAR)];
        let info = vk::RenderingInfo::default()
            .render_area(pass.area)
            .layer_count(1)
            .color_attachments(&colors);
        let viewport = vk::Viewport::default().width(LAYOUTS as f32).height(1.0).max_depth(1.0);
        let equation =
            vk::ColorBlendEquationEXT::default().src_color_blend_factor(vk::BlendFactor::SRC_ALPHA);
        // SAFETY: state that is not set here is for tests and stages that the draws do not use.
        self.gpu.run(|commands| unsafe {
            let handle = commands.handle;
            rendering.cmd_begin_rendering(handle, &info);
            api.cmd_bind_shaders(handle, &[self.vertex.stage, self.fragment.stage], objects);
            api.cmd_set_viewport_with_count(handle, &[viewport]);
            api.cmd_set_scissor_with_count(handle, &[pass.area]);
            api.cmd_set_primitive_topology(handle, vk::PrimitiveTopology::POINT_LIST);
            api.cmd_set_rasterization_samples(handle, vk::SampleCountFlags::TYPE_1);
            api.cmd_set_sample_mask(handle, vk::SampleCountFlags::TYPE_1, &[1]);
            api.cmd_set_color_write_mask(handle, 0, &[vk::ColorComponentFlags::RGBA]);
            api.cmd_set_color_blend_equation(handle, 0, &[equation]);
            self.set_colors(commands, color);
            for index in 0..LAYOUTS {
                self.set_layout(commands, index, 1);
                self.draw(commands, layout, index, 1);
            }
            rendering.cmd_end_rendering(handle);
        });
        self.gpu.download(image, 0)
    }
}

/// How many main shaders, prologs and epilogs `body` compiles.
fn compiled_by(body: impl FnOnce()) -> [usize; 3] {
    let log = capture_errors(body);
    ["compiling [", "a prolog", "an epilog"].map(|what| log.matches(what).count())
}

#[test]
fn a_hundred_vertex_layouts_and_twenty_colour_states_share_one_pair_of_shaders() {
    let variables = [("SCORIA_LOG", "scoria_pipeline=debug"), ("SCORIA_DEBUG", "nocache")];
    on(&[Setup(Driver::Scoria, &variables)], |gpu| {
        let scene = Scene::new(gpu);
        let bound = |commands: &Commands, pipeline| {
            commands.bind(&pipeline);
            pipeline
        };
        let mut expected = Vec::new();
        capture_errors(|| {
            expected.extend((0..COLOR_STATES).map(|color| {
                scene.picture(color, |commands, index| {
                    bound(commands, scene.whole([index, color], &[]))
                })
            }))
        });
        let distinct: std::collections::HashSet<_> = expected.iter().flatten().collect();
        assert!(distinct.len() > 200, "the states give only {} different pixels", distinct.len());
        let check = |picture: &dyn Fn(usize) -> Vec<u32>| {
            compiled_by(|| {
                for (color, expected) in expected.iter().enumerate() {
                    assert_eq!(picture(color), *expected, "colour state {color}");
                }
            })
        };

        let mut halves = [vk::Pipeline::null(); 2];
        let make_halves = || {
            halves = [
                scene.library([0, 0], Parts::PRE_RASTERIZATION_SHADERS, &[&scene.vertex]),
                scene.library([0, 0], Parts::FRAGMENT_SHADER, &[&scene.fragment]),
            ]
        };
        assert_eq!(compiled_by(make_halves), [2, 0, 0]);
        let inputs: Vec<_> = (0..LAYOUTS)
            .map(|index| scene.library([index, 0], Parts::VERTEX_INPUT_INTERFACE, &[]))
            .collect();
        let linked = |color| {
            let output = scene.library([0, color], Parts::FRAGMENT_OUTPUT_INTERFACE, &[]);
            scene.picture(color, |commands, index| {
                let libraries = &[inputs[index], halves[0], halves[1], output];
                let state = GraphicsState { libraries, ..Default::default() };
                bound(commands, scene.pipeline([index, color], &[], state))
            })
        };
        let [shaders, prologs, epilogs] = check(&linked);
        assert_eq!([shaders, prologs], [0, LAYOUTS]);
        assert!((2..COLOR_STATES).contains(&epilogs), "states that export alike share: {epilogs}");
        assert_eq!(check(&linked), [0; 3]);

        // These differ only in the attachment's format, which cannot be dynamic in a pipeline.
        let dynamic = [
            DynamicState::VERTEX_INPUT_EXT,
            DynamicState::COLOR_BLEND_ENABLE_EXT,
            DynamicState::ALPHA_TO_ONE_ENABLE_EXT,
        ];
        let mut pipelines = Vec::new();
        capture_errors(|| pipelines.extend((0..5).map(|color| scene.whole([0, color], &dynamic))));
        let with_dynamic_state = |color: usize| {
            scene.picture(color, |commands, index| {
                if index == 0 {
                    commands.bind(&pipelines[color % 5]);
                    scene.set_colors(commands, color);
                }
                scene.set_layout(commands, index, 1);
                pipelines[color % 5]
            })
        };
        assert_eq!(check(&with_dynamic_state), [0; 3]);

        let mut objects = Vec::new();
        assert_eq!(compiled_by(|| objects = scene.objects()), [2, 0, 0]);
        assert_eq!(
            check(&|color| scene.picture_of_objects(color, &objects, &pipelines[0])),
            [0; 3]
        );
    });
}

#[test]
fn a_prolog_divides_the_instance_by_any_divisor() {
    on_both_drivers(|gpu| {
        /// Per instance, with one 8-bit channel.
        const LAYOUT: usize = 10;
        let scene = Scene::new(gpu);
        let (image, pass) = &scene.targets[0];
        let pipeline = scene.whole([0, 0], &[DynamicState::VERTEX_INPUT_EXT]);
        gpu.run(|commands| {
            commands.in_pass(pass, || {
                commands.bind(&pipeline);
                for (row, divisor) in [1, 0, 3].into_iter().enumerate() {
                    scene.set_layout(commands, LAYOUT, divisor);
                    scene.draw(commands, &pipeline, 8 * row, 8);
                }
            })
        });
        let pixels: Vec<u32> = gpu.download(image, 0);
        let (each, rest) = pixels.split_at(8);
        assert!(each[0] != each[1] && each[1] != each[2], "{each:x?}");
        assert_eq!(rest[..8], [each[0]; 8]);
        assert_eq!(rest[8..16], std::array::from_fn::<_, 8, _>(|instance| each[instance / 3]));
    });
}

#[test]
fn state_set_before_the_drivers_own_draw_still_chooses_the_prolog() {
    on_both_drivers(|gpu| {
        let scene = Scene::new(gpu);
        let pipeline = scene.whole([0, 0], &[DynamicState::VERTEX_INPUT_EXT]);
        let last_pixel = vk::Rect2D {
            offset: vk::Offset2D { x: 99, y: 0 },
            extent: vk::Extent2D { width: 1, height: 1 },
        };
        let picture = |clears: bool| {
            scene.picture(0, |commands, index| {
                if index == 0 {
                    commands.bind(&pipeline);
                }
                scene.set_layout(commands, index, 1);
                if clears {
                    let clear =
                        vk::ClearAttachment::default().aspect_mask(vk::ImageAspectFlags::COLOR);
                    let rect = vk::ClearRect::default().rect(last_pixel).layer_count(1);
                    // SAFETY: the pass is open, and the rectangle is inside it.
                    unsafe { gpu.device.cmd_clear_attachments(commands.handle, &[clear], &[rect]) };
                }
                pipeline
            })
        };
        assert_eq!(picture(true), picture(false));
    });
}
