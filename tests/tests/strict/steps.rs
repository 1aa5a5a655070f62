//! Programs in which one step makes data and another uses it, round after round, with the
//! narrowest barriers that Vulkan allows between them.

use std::cell::RefCell;
use std::collections::HashMap;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages, ShaderStageFlags};
use scoria_tests::{Binding, Buffer, Commands, Gpu, GraphicsState, Image, Pipeline, Shader, glsl};

const ROUNDS: u32 = 4;
const DWORDS: usize = 2048;
const SIDE: u32 = 16;
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// Writes the shared buffer or image, differently in each round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Maker {
    Dispatch,
    DeviceAddress,
    SmallCopy,
    LargeCopy,
    VertexStore,
    FragmentStore,
    ColorTarget,
    DepthTarget,
    ImageStore,
    ImageClear,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    Dispatch,
    DeviceAddress,
    Uniforms,
    Copy,
    Vertices,
    Indices,
    IndirectDraw,
    IndirectDispatch,
    FragmentSample,
    ComputeSample,
    ImageCopy,
}

/// Every pair that can share a resource.
pub fn pairs() -> impl Iterator<Item = (Maker, User)> {
    use {Maker as M, User as U};
    let product = |makers: &'static [M], users: &'static [U]| {
        makers.iter().flat_map(move |&maker| users.iter().map(move |&user| (maker, user)))
    };
    let buffers = product(
        &[
            M::Dispatch,
            M::DeviceAddress,
            M::SmallCopy,
            M::LargeCopy,
            M::VertexStore,
            M::FragmentStore,
        ],
        &[
            U::Dispatch,
            U::DeviceAddress,
            U::Uniforms,
            U::Copy,
            U::Vertices,
            U::Indices,
            U::IndirectDraw,
            U::IndirectDispatch,
        ],
    );
    buffers.chain(product(
        &[M::ColorTarget, M::DepthTarget, M::ImageStore, M::ImageClear],
        &[U::FragmentSample, U::ComputeSample, U::ImageCopy],
    ))
}

type Record<'a> = Box<dyn Fn(&Commands<'_>, u32) + 'a>;

struct Step<'a> {
    stages: Stages,
    access: Access,
    record: Record<'a>,
}

pub struct Bench<'a> {
    gpu: &'a Gpu,
    data: Buffer<'a>,
    /// What the copies take: the data of each round in turn.
    rounds: Buffer<'a>,
    results: Buffer<'a>,
    sampler: vk::Sampler,
}

thread_local! {
    static SHADERS: RefCell<HashMap<String, Shader>> = RefCell::default();
}

fn shader(stage: ShaderStageFlags, body: &str) -> Shader {
    let source = format!(
        "#extension GL_EXT_buffer_reference : require
         layout(buffer_reference) buffer Pointer {{ uint at[]; }};
         layout(push_constant) uniform Push {{ Pointer pointer; uint value; }};
         layout(binding = 0) buffer Results {{ uint results[]; }};
         {body}"
    );
    SHADERS.with_borrow_mut(|known| {
        known.entry(source).or_insert_with_key(|source| glsl(stage, source)).clone()
    })
}

const DATA: &str = "layout(binding = 1) buffer Data { uint data[]; };";
const TEXTURE: &str = "layout(binding = 1) uniform sampler2D image;";
const CORNER: &str = "vec2(gl_VertexIndex % 3 & 1, gl_VertexIndex % 3 >> 1) * 4 - 1";

/// The value of a round. It also makes a sound index, vertex count and number of workgroups.
fn value(round: u32) -> u32 {
    3 + round
}

impl<'a> Bench<'a> {
    pub fn new(gpu: &'a Gpu) -> Bench<'a> {
        let rounds: Vec<_> = (0..ROUNDS).flat_map(|round| [value(round); DWORDS]).collect();
        Bench {
            gpu,
            data: gpu.buffer(&[1u32; DWORDS]),
            rounds: gpu.buffer(&rounds),
            results: gpu.buffer(&[0u32; DWORDS]),
            sampler: gpu.sampler(&Default::default()),
        }
    }

    /// The barrier between the maker and the user is left out unless they are `synchronised`.
    pub fn record(&self, (maker, user): (Maker, User), synchronised: bool) -> vk::CommandBuffer {
        let image = match maker {
            Maker::DepthTarget => self.image(vk::Format::D32_SFLOAT),
            _ => self.image(vk::Format::R8G8B8A8_UNORM),
        };
        let (maker, user) = (self.maker(maker, &image), self.user(user, &image));
        self.gpu.record(0, |commands| {
            for round in 0..ROUNDS {
                (maker.record)(commands, round);
                if synchronised {
                    self.barrier(commands, &maker, &user);
                }
                (user.record)(commands, round);
                self.barrier(commands, &user, &maker);
            }
        })
    }

    fn barrier(&self, commands: &Commands<'_>, first: &Step, second: &Step) {
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(first.access)
            .dst_access_mask(second.access);
        // SAFETY: the command buffer is recording, outside a render pass.
        unsafe {
            let (device, flags) = (&self.gpu.device, Default::default());
            device.cmd_pipeline_barrier(
                commands.handle,
                first.stages,
                second.stages,
                flags,
                &[memory],
                &[],
                &[],
            );
        }
    }

    fn image(&self, format: vk::Format) -> Image {
        use vk::ImageUsageFlags as Usage;
        let usage = match format {
            vk::Format::D32_SFLOAT => Usage::DEPTH_STENCIL_ATTACHMENT,
            _ => Usage::COLOR_ATTACHMENT | Usage::STORAGE,
        };
        self.gpu.image(&Image::describe(format, [SIDE; 2], usage | Usage::SAMPLED))
    }

    fn push(&self, commands: &Commands<'_>, pipeline: &Pipeline, round: u32) {
        let address = self.gpu.address_of(&self.data);
        commands.push(pipeline, &[address as u32, (address >> 32) as u32, value(round)]);
    }

    fn pipeline(&self, binding: Binding<'_>, declarations: &str, body: &str) -> Pipeline {
        let source = format!(
            "layout(local_size_x = 128) in; {declarations}
             void main() {{ uint i = gl_GlobalInvocationID.x; ivec2 xy = ivec2(i % 16, i / 16); {body} }}"
        );
        let shader = shader(ShaderStageFlags::COMPUTE, &source);
        self.gpu.compute_pipeline(&shader, &[Binding::Storage(&self.results), binding])
    }

    fn dispatch(
        &self,
        access: Access,
        binding: Binding<'_>,
        declarations: &str,
        body: &str,
    ) -> Step<'_> {
        let pipeline = self.pipeline(binding, declarations, body);
        let record = Box::new(move |commands: &Commands<'_>, round| {
            self.push(commands, &pipeline, round);
            commands.dispatch(&pipeline, [2, 1, 1]);
        });
        Step { stages: Stages::COMPUTE_SHADER, access, record }
    }

    /// Clears `target` and draws to it by dynamic rendering, which synchronises nothing by itself.
    /// With no target, draws in a render pass to an image of its own.
    fn pass<'s>(
        &'s self,
        target: Option<&Image>,
        binding: Binding<'_>,
        [vertex, fragment]: [&str; 2],
        draw: impl Fn(&ash::Device, vk::CommandBuffer) + 's,
    ) -> Record<'s> {
        let is_dynamic = target.is_some();
        let target = target.copied().unwrap_or_else(|| self.image(vk::Format::R8G8B8A8_UNORM));
        let pass = match target.format {
            vk::Format::D32_SFLOAT => self.gpu.pass(&[], Some(&target)),
            _ => self.gpu.pass(&[&target], None),
        };
        let (is_depth, formats) = (target.format == vk::Format::D32_SFLOAT, [target.format]);
        let rendering = match is_depth {
            true => {
                vk::PipelineRenderingCreateInfo::default().depth_attachment_format(target.format)
            }
            false => vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats),
        };
        let has_input = vertex.contains(") in ");
        let bindings = [vk::VertexInputBindingDescription::default().stride(4)];
        let attributes =
            [vk::VertexInputAttributeDescription::default().format(vk::Format::R32_UINT)];
        let state = GraphicsState {
            vertex_bindings: &bindings[..has_input.into()],
            vertex_attributes: &attributes[..has_input.into()],
            rendering: is_dynamic.then_some(rendering),
            depth_stencil: vk::PipelineDepthStencilStateCreateInfo::default()
                .depth_test_enable(true)
                .depth_write_enable(true)
                .depth_compare_op(vk::CompareOp::LESS),
            ..Default::default()
        };
        let fragment = format!("layout(location = 0) out vec4 color; {fragment}");
        let shaders = [
            &shader(ShaderStageFlags::VERTEX, vertex),
            &shader(ShaderStageFlags::FRAGMENT, &fragment),
        ];
        let set = [Binding::Storage(&self.results), binding];
        let pipeline = self.gpu.graphics_pipeline(&pass, &shaders, &set, &state);
        Box::new(move |commands, round| {
            let draw = || {
                commands.bind(&pipeline);
                self.push(commands, &pipeline, round);
                draw(&self.gpu.device, commands.handle);
            };
            if !is_dynamic {
                return commands.in_pass(&pass, draw);
            }
            let attachment = [vk::RenderingAttachmentInfo::default()
                .image_view(target.view)
                .image_layout(GENERAL)
                .load_op(vk::AttachmentLoadOp::CLEAR)
                .clear_value(pass.clear_values[0])];
            let info = vk::RenderingInfo::default().render_area(pass.area).layer_count(1);
            let info = if is_depth {
                info.depth_attachment(&attachment[0])
            } else {
                info.color_attachments(&attachment)
            };
            let device =
                ash::khr::dynamic_rendering::Device::new(&self.gpu.instance, &self.gpu.device);
            // SAFETY: the attachment has the pipeline's format, and rendering is ended once.
            unsafe {
                device.cmd_begin_rendering(commands.handle, &info);
                draw();
                device.cmd_end_rendering(commands.handle);
            }
        })
    }

    fn transfer<'s>(
        &'s self,
        access: Access,
        record: impl Fn(&ash::Device, vk::CommandBuffer, u32) + 's,
    ) -> Step<'s> {
        let record =
            move |commands: &Commands<'_>, round| record(&self.gpu.device, commands.handle, round);
        Step { stages: Stages::TRANSFER, access, record: Box::new(record) }
    }

    fn maker(&self, maker: Maker, image: &Image) -> Step<'_> {
        let (data, write, image) = (Binding::Storage(&self.data), Access::SHADER_WRITE, *image);
        let (plain, flat) = (plain_vertex_shader(), "void main() { color = vec4(value / 8.0); }");
        let in_pass = |stages, access, target, shaders: [&str; 2]| Step {
            stages,
            access,
            record: self.pass(target, data, shaders, draw_triangle),
        };
        match maker {
            Maker::Dispatch => self.dispatch(write, data, DATA, "data[i] = value;"),
            Maker::DeviceAddress => self.dispatch(write, data, "", "pointer.at[i] = value;"),
            Maker::SmallCopy | Maker::LargeCopy => {
                let whole = 4 * DWORDS as u64;
                let size = if maker == Maker::SmallCopy { 1024 } else { whole };
                self.transfer(Access::TRANSFER_WRITE, move |device, commands, round| {
                    let region = vk::BufferCopy {
                        src_offset: whole * u64::from(round),
                        dst_offset: 0,
                        size,
                    };
                    // SAFETY: the region lies in both buffers.
                    unsafe {
                        device.cmd_copy_buffer(
                            commands,
                            self.rounds.handle,
                            self.data.handle,
                            &[region],
                        )
                    }
                })
            }
            Maker::VertexStore => {
                let vertex = format!(
                    "{DATA} void main() {{
                         for (int i = gl_VertexIndex; i < 256; i += 3) data[i] = value;
                         gl_Position = vec4({CORNER}, 0, 1);
                     }}"
                );
                in_pass(Stages::VERTEX_SHADER, write, None, [&vertex, flat])
            }
            Maker::FragmentStore => {
                let fragment = format!(
                    "{DATA} void main() {{ data[int(gl_FragCoord.y) * 16 + int(gl_FragCoord.x)] = value; }}"
                );
                in_pass(Stages::FRAGMENT_SHADER, write, None, [&plain, &fragment])
            }
            Maker::ColorTarget => {
                let access = Access::COLOR_ATTACHMENT_WRITE;
                in_pass(Stages::COLOR_ATTACHMENT_OUTPUT, access, Some(&image), [&plain, flat])
            }
            Maker::DepthTarget => in_pass(
                Stages::EARLY_FRAGMENT_TESTS | Stages::LATE_FRAGMENT_TESTS,
                Access::DEPTH_STENCIL_ATTACHMENT_READ | Access::DEPTH_STENCIL_ATTACHMENT_WRITE,
                Some(&image),
                [&plain, flat],
            ),
            Maker::ImageStore => self.dispatch(
                write,
                Binding::StorageImage(&image),
                "layout(binding = 1, rgba8) uniform image2D image;",
                "imageStore(image, xy, vec4(value / 8.0));",
            ),
            Maker::ImageClear => {
                self.transfer(Access::TRANSFER_WRITE, move |device, commands, round| {
                    let color = vk::ClearColorValue { float32: [value(round) as f32 / 8.0; 4] };
                    // SAFETY: the image is in this layout, and the range is its own.
                    unsafe {
                        device.cmd_clear_color_image(
                            commands,
                            image.handle,
                            GENERAL,
                            &color,
                            &[image.range],
                        )
                    }
                })
            }
        }
    }

    fn user(&self, user: User, image: &Image) -> Step<'_> {
        let (data, buffer, image) = (Binding::Storage(&self.data), self.data.handle, *image);
        let (texture, both) =
            (Binding::Texture(&image, self.sampler), Access::SHADER_READ | Access::SHADER_WRITE);
        let copies = Access::TRANSFER_READ | Access::TRANSFER_WRITE;
        let (plain, flat) = (plain_vertex_shader(), "void main() { color = vec4(1); }");
        match user {
            User::Dispatch => self.dispatch(
                both,
                data,
                &format!("{DATA} shared uint tile[128];"),
                "tile[i % 128] = data[i]; barrier(); results[i] = tile[127 - i % 128] + data[i ^ 1];",
            ),
            User::DeviceAddress => self.dispatch(both, data, "", "results[i] = pointer.at[pointer.at[i]];"),
            User::Uniforms => self.dispatch(
                Access::UNIFORM_READ | Access::SHADER_WRITE,
                Binding::Uniform(&self.data),
                "layout(binding = 1) uniform Data { uvec4 rows[64]; };",
                "results[i] = rows[rows[0].x].y + i;",
            ),
            User::Copy => self.transfer(copies, move |device, commands, _| {
                let region = vk::BufferCopy::default().size(1024);
                // SAFETY: the region lies in both buffers.
                unsafe { device.cmd_copy_buffer(commands, buffer, self.results.handle, &[region]) }
            }),
            User::Vertices => {
                let vertex = format!(
                    "layout(location = 0) in uint depth;
                     void main() {{ gl_Position = vec4({CORNER}, depth / 8.0, 1); }}"
                );
                let record = self.pass(None, data, [&vertex, flat], move |device, commands| {
                    // SAFETY: the buffer has more than three vertices.
                    unsafe { device.cmd_bind_vertex_buffers(commands, 0, &[buffer], &[0]) };
                    draw_triangle(device, commands);
                });
                Step { stages: Stages::VERTEX_INPUT, access: Access::VERTEX_ATTRIBUTE_READ, record }
            }
            User::Indices => {
                // SAFETY: the buffer has more than three indices.
                let record = self.pass(None, data, [&plain, flat], move |device, commands| unsafe {
                    device.cmd_bind_index_buffer(commands, buffer, 0, vk::IndexType::UINT32);
                    device.cmd_draw_indexed(commands, 3, 1, 0, 0, 0);
                });
                Step { stages: Stages::VERTEX_INPUT, access: Access::INDEX_READ, record }
            }
            User::IndirectDraw => {
                // SAFETY: any round's value makes a valid draw.
                let record = self.pass(None, data, [&plain, flat], move |device, commands| unsafe {
                    device.cmd_draw_indirect(commands, buffer, 0, 1, 0);
                });
                Step { stages: Stages::DRAW_INDIRECT, access: Access::INDIRECT_COMMAND_READ, record }
            }
            User::IndirectDispatch => {
                let pipeline = self.pipeline(data, "", "");
                let record = Box::new(move |commands: &Commands<'_>, _| {
                    commands.bind(&pipeline);
                    // SAFETY: any round's value makes a valid dispatch.
                    unsafe { self.gpu.device.cmd_dispatch_indirect(commands.handle, buffer, 0) }
                });
                Step { stages: Stages::DRAW_INDIRECT, access: Access::INDIRECT_COMMAND_READ, record }
            }
            User::FragmentSample => {
                let fragment = format!(
                    "{TEXTURE} void main() {{
                         vec2 uv = gl_FragCoord.xy / 16;
                         color = texture(image, uv) * texture(image, uv.yx).x;
                     }}"
                );
                let record = self.pass(None, texture, [&plain, &fragment], draw_triangle);
                Step { stages: Stages::FRAGMENT_SHADER, access: Access::SHADER_READ, record }
            }
            User::ComputeSample => {
                self.dispatch(both, texture, TEXTURE, "results[i] = uint(8 * texelFetch(image, xy, 0).x);")
            }
            User::ImageCopy => self.transfer(copies, move |device, commands, _| {
                let (target, regions) = (self.results.handle, [image.level_copy(0)]);
                // SAFETY: the buffer has room for the level.
                unsafe { device.cmd_copy_image_to_buffer(commands, image.handle, GENERAL, target, &regions) }
            }),
        }
    }
}

fn plain_vertex_shader() -> String {
    format!("void main() {{ gl_Position = vec4({CORNER}, value / 8.0, 1); }}")
}

fn draw_triangle(device: &ash::Device, commands: vk::CommandBuffer) {
    // SAFETY: a pass has begun, and its pipeline is bound.
    unsafe { device.cmd_draw(commands, 3, 1, 0, 0) }
}
