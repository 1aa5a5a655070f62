//! Device-generated commands.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::null;

use ash::vk::{self, TaggedStructure};
use scoria_runtime::newer::{self, IndirectCommandsTokenTypeEXT as Kind};
use scoria_tests::{
    Binding, Commands, Driver, Gpu, GraphicsState, Image, Pipeline, Setup, compute_shader,
    fragment_shader, on, vertex_shader,
};

fn on_scoria(body: impl FnOnce(&Gpu)) {
    let setups = [
        Setup(Driver::Scoria, &[("SCORIA_DEBUG", "checks")]),
        Setup(Driver::Scoria, &[("SCORIA_SIM", "navi31,strict")]),
    ];
    on(&setups, |_| body(&open()));
}

pub fn open() -> Gpu {
    let features = [
        newer::PhysicalDeviceDeviceGeneratedCommandsFeaturesEXT::STRUCTURE_TYPE,
        vk::PhysicalDeviceMaintenance5FeaturesKHR::STRUCTURE_TYPE,
    ];
    Gpu::open_extended(
        &[newer::device_generated_commands::NAME, ash::khr::maintenance5::NAME],
        &features,
    )
}

/// A structure that `ash` lacks, with zeros in the fields that are not given.
macro_rules! new {
    ($type:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        // SAFETY: it holds only numbers, handles and pointers.
        #[allow(unused_unsafe)]
        let blank = unsafe { std::mem::zeroed() };
        newer::$type { s_type: newer::$type::STRUCTURE_TYPE, $($field: $value,)* ..blank }
    }};
}
pub(crate) use new;

/// # Safety
/// `F` is the type of the command.
pub unsafe fn command<F>(gpu: &Gpu, name: &CStr) -> F {
    // SAFETY: the caller's promise.
    unsafe {
        std::mem::transmute_copy(
            &gpu.instance.get_device_proc_addr(gpu.device.handle(), name.as_ptr()).unwrap(),
        )
    }
}

/// A kind of token, its offset, and the dword of push constants or the binding that it sets.
pub type Token = (Kind, u32, u32);

pub struct Sequences<'a> {
    pub info: newer::GeneratedCommandsInfoEXT<'a>,
    gpu: &'a Gpu,
}

impl<'a> Sequences<'a> {
    /// Each sequence is `stride` dwords of `input`.
    pub fn new(
        gpu: &'a Gpu,
        pipeline: &Pipeline,
        tokens: &[Token],
        (input, stride): (&[u32], usize),
    ) -> Self {
        let is_compute = pipeline.bind_point == vk::PipelineBindPoint::COMPUTE;
        let stages = if is_compute {
            vk::ShaderStageFlags::COMPUTE
        } else {
            vk::ShaderStageFlags::VERTEX | vk::ShaderStageFlags::FRAGMENT
        };
        // Each kind's own structure is a prefix of these dwords.
        let data = Vec::from_iter(tokens.iter().map(|&(kind, _, number)| match kind {
            Kind::PUSH_CONSTANT | Kind::SEQUENCE_INDEX => [stages.as_raw(), 4 * number, 4],
            Kind::INDEX_BUFFER => {
                [newer::IndirectCommandsInputModeFlagsEXT::DXGI_INDEX_BUFFER.0, 0, 0]
            }
            _ => [number, stages.as_raw(), 0],
        }));
        let tokens = Vec::from_iter(tokens.iter().zip(&data).map(|(&(kind, offset, _), data)| {
            let data =
                newer::IndirectCommandsTokenDataEXT { p_push_constant: data.as_ptr().cast() };
            newer::IndirectCommandsLayoutTokenEXT {
                p_next: null(),
                ty: kind,
                data,
                offset,
                _marker: PhantomData,
                s_type: newer::IndirectCommandsLayoutTokenEXT::STRUCTURE_TYPE,
            }
        }));
        let layout_info = new!(IndirectCommandsLayoutCreateInfoEXT {
            shader_stages: stages,
            indirect_stride: 4 * stride as u32,
            pipeline_layout: pipeline.layout,
            token_count: tokens.len() as u32,
            p_tokens: tokens.as_ptr(),
        });
        let (mut layout, count) = (Default::default(), (input.len() / stride) as u32);
        let (mut needs, device) = (vk::MemoryRequirements2::default(), gpu.device.handle());
        // SAFETY: each command has its own type, and is given what the one before made.
        let memory = unsafe {
            let create: newer::PFN_vkCreateIndirectCommandsLayoutEXT =
                command(gpu, c"vkCreateIndirectCommandsLayoutEXT");
            let destroy: newer::PFN_vkDestroyIndirectCommandsLayoutEXT =
                command(gpu, c"vkDestroyIndirectCommandsLayoutEXT");
            let measure: newer::PFN_vkGetGeneratedCommandsMemoryRequirementsEXT =
                command(gpu, c"vkGetGeneratedCommandsMemoryRequirementsEXT");
            create(device, &layout_info, null(), &mut layout).result().unwrap();
            gpu.defer(move |_| destroy(device, layout, null()));
            let asked = new!(GeneratedCommandsMemoryRequirementsInfoEXT {
                indirect_commands_layout: layout,
                max_sequence_count: count
            });
            measure(device, &asked, &mut needs);
            let usage = newer::BUFFER_USAGE_2_PREPROCESS_BUFFER_BIT_EXT
                | vk::BufferUsageFlags2KHR::SHADER_DEVICE_ADDRESS;
            let mut usage = vk::BufferUsageFlags2CreateInfoKHR::default().usage(usage);
            let info = vk::BufferCreateInfo::default()
                .size(needs.memory_requirements.size)
                .push_next(&mut usage);
            let buffer =
                gpu.own(gpu.device.create_buffer(&info, None), ash::Device::destroy_buffer);
            let memory =
                gpu.allocate(gpu.device.get_buffer_memory_requirements(buffer), Default::default());
            gpu.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            let addresses =
                ash::khr::buffer_device_address::Device::new(&gpu.instance, &gpu.device);
            addresses
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer))
        };
        let info = new!(GeneratedCommandsInfoEXT {
            shader_stages: stages,
            indirect_commands_layout: layout,
            indirect_address: gpu.address_of(&gpu.buffer(input)),
            indirect_address_size: size_of_val(input) as u64,
            preprocess_address: memory,
            preprocess_size: needs.memory_requirements.size,
            max_sequence_count: count,
        });
        Sequences { info, gpu }
    }

    /// Has the sequences choose from a set of `count`, which has these pipelines at these indices.
    pub fn choose_from(&mut self, count: u32, pipelines: &[(u32, &Pipeline)]) {
        let (gpu, device) = (self.gpu, self.gpu.device.handle());
        let first = new!(IndirectExecutionSetPipelineInfoEXT {
            initial_pipeline: pipelines[0].1.handle,
            max_pipeline_count: count
        });
        let info = new!(IndirectExecutionSetCreateInfoEXT {
            info: newer::IndirectExecutionSetInfoEXT { p_pipeline_info: &first }
        });
        let writes = Vec::from_iter(pipelines.iter().map(|&(index, it)| {
            new!(WriteIndirectExecutionSetPipelineEXT { index: index, pipeline: it.handle })
        }));
        // SAFETY: as above.
        unsafe {
            let create: newer::PFN_vkCreateIndirectExecutionSetEXT =
                command(gpu, c"vkCreateIndirectExecutionSetEXT");
            let destroy: newer::PFN_vkDestroyIndirectExecutionSetEXT =
                command(gpu, c"vkDestroyIndirectExecutionSetEXT");
            let update: newer::PFN_vkUpdateIndirectExecutionSetPipelineEXT =
                command(gpu, c"vkUpdateIndirectExecutionSetPipelineEXT");
            create(device, &info, null(), &mut self.info.indirect_execution_set).result().unwrap();
            let set = self.info.indirect_execution_set;
            gpu.defer(move |_| destroy(device, set, null()));
            update(device, set, writes.len() as u32, writes.as_ptr());
        }
    }

    pub fn run(&self, commands: &Commands) {
        // SAFETY: the test has bound what the sequences do not.
        unsafe {
            let execute: newer::PFN_vkCmdExecuteGeneratedCommandsEXT =
                command(self.gpu, c"vkCmdExecuteGeneratedCommandsEXT");
            execute(commands.handle, vk::FALSE, &self.info);
        }
    }
}

/// A pipeline that runs `body` with a buffer of `results`, and 32 dwords that are `pushed`.
pub fn computing(gpu: &Gpu, out: &scoria_tests::Buffer, body: &str) -> Pipeline {
    let source = format!(
        "layout(binding = 0) buffer Out {{ uint results[]; }};
         layout(push_constant) uniform Push {{ uint pushed[32]; }};
         void main() {{ {body} }}"
    );
    gpu.compute_pipeline(&compute_shader(&source), &[Binding::Storage(out)])
}

const PUSH_AND_DISPATCH: [Token; 3] =
    [(Kind::PUSH_CONSTANT, 0, 1), (Kind::SEQUENCE_INDEX, 0, 0), (Kind::DISPATCH, 4, 0)];

#[test]
fn dispatches_run_on_both_rings_from_both_levels_up_to_their_count_and_under_a_condition() {
    on_scoria(|gpu| {
        let conditions = ash::ext::conditional_rendering::Device::new(&gpu.instance, &gpu.device);
        for (family, is_secondary) in [(0, false), (0, true), (1, false), (1, true)] {
            for (count, condition) in [(2u32, None), (0, None), (9, Some(1u32)), (9, Some(0))] {
                let out = gpu.buffer(&[0u32; 4]);
                // The index makes the shader read its push constants from memory.
                let pipeline = computing(
                    gpu,
                    &out,
                    "results[pushed[0]] = pushed[1 + gl_WorkGroupID.z] * gl_NumWorkGroups.y + pushed[2];",
                );
                let input = [[10, 1, 1, 1], [20, 1, 1, 1], [30, 0, 1, 1]];
                let mut sequences =
                    Sequences::new(gpu, &pipeline, &PUSH_AND_DISPATCH, (input.as_flattened(), 4));
                sequences.info.sequence_count_address = gpu.address_of(&gpu.buffer(&[count]));
                let guard = condition.map(|value| gpu.buffer(&[value]));
                // SAFETY: each condition that begins also ends.
                let record = |commands: &Commands| unsafe {
                    commands.bind(&pipeline);
                    commands.push(&pipeline, &[0u32, 0, 5]);
                    if let Some(guard) = &guard {
                        let begin =
                            vk::ConditionalRenderingBeginInfoEXT::default().buffer(guard.handle);
                        (conditions.fp().cmd_begin_conditional_rendering_ext)(
                            commands.handle,
                            &begin,
                        );
                    }
                    sequences.run(commands);
                    guard.iter().for_each(|_| {
                        (conditions.fp().cmd_end_conditional_rendering_ext)(commands.handle)
                    });
                    commands.push(&pipeline, &[3u32, 40, 0]);
                    commands.dispatch(&pipeline, [1; 3]);
                };
                let secondary = gpu.record_secondary(family, &Default::default(), record);
                let primary = gpu.record(family, |commands| match is_secondary {
                    // SAFETY: it is for this family.
                    true => unsafe {
                        gpu.device.cmd_execute_commands(commands.handle, &[secondary])
                    },
                    false => record(commands),
                });
                gpu.submit(family, &[primary]);
                let expected = if count == 0 || condition == Some(0) {
                    [0, 0, 0, 40]
                } else {
                    [15, 25, 0, 40]
                };
                assert_eq!(
                    out.read::<u32>(),
                    expected,
                    "{family} {is_secondary} {count} {condition:?}"
                );
            }
        }
    });
}

#[test]
fn each_draw_has_its_own_indices_and_vertices() {
    const R32_UINT: u32 = 42;
    const R16_UINT: u32 = 57;
    on_scoria(|gpu| {
        let target = gpu.image(&Image::describe(
            vk::Format::R32_UINT,
            [4, 1],
            vk::ImageUsageFlags::COLOR_ATTACHMENT,
        ));
        let pass = gpu.pass(&[&target], None);
        let vertex = vertex_shader(
            "layout(location = 0) in uint given;
             layout(location = 0) flat out uint value;
             layout(push_constant) uniform Push { uint x; };
             void main() { value = given + 100; gl_PointSize = 1; gl_Position = vec4(x * 0.5 - 0.75, 0, 0, 1); }",
        );
        let fragment = fragment_shader(
            "layout(location = 0) flat in uint value; layout(location = 0) out uint color; void main() { color = value; }",
        );
        let state = GraphicsState {
            vertex_bindings: &[Default::default()],
            vertex_attributes: &[
                vk::VertexInputAttributeDescription::default().format(vk::Format::R32_UINT)
            ],
            input_assembly: vk::PipelineInputAssemblyStateCreateInfo::default(),
            dynamic: &[vk::DynamicState::VERTEX_INPUT_BINDING_STRIDE],
            ..Default::default()
        };
        let pipeline = gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &state);
        let address =
            |dwords: &[u32]| bytemuck::cast::<_, [u32; 2]>(gpu.address_of(&gpu.buffer(dwords)));
        let (indices, vertices) = (address(&[1 << 16, 2]), address(&[1, 2, 3, 4, 5]));
        // Each draws the second index. The last one's vertex is past the end of its buffer.
        let draws = [(R16_UINT, 20, 4), (R32_UINT, 20, 8), (R32_UINT, 20, 0), (R32_UINT, 16, 8)];
        let input = draws.map(|(format, size, stride)| {
            [&indices[..], &[8, format], &vertices, &[size, stride], &[1, 1, 1, 0, 0]].concat()
        });
        let tokens = [
            (Kind::INDEX_BUFFER, 0, 0),
            (Kind::VERTEX_BUFFER, 16, 0),
            (Kind::SEQUENCE_INDEX, 32, 0),
            (Kind::DRAW_INDEXED, 32, 0),
        ];
        let sequences = Sequences::new(gpu, &pipeline, &tokens, (&input.concat(), 13));
        gpu.run(|commands| {
            commands.bind(&pipeline);
            commands.in_pass(&pass, || sequences.run(commands));
        });
        assert_eq!(gpu.download::<u32>(&target, 0), [102, 105, 101, 100]);
    });
}

/// Vulkan forbids this, but vkd3d-proton does it.
#[test]
fn draws_reach_every_view() {
    on_scoria(|gpu| {
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let image =
            gpu.image(&Image::describe(vk::Format::R32_UINT, [1, 1], usage).array_layers(3));
        let layout = vk::ImageLayout::GENERAL;
        let attachments = [vk::AttachmentDescription::default()
            .format(image.format)
            .samples(image.samples)
            .initial_layout(layout)
            .final_layout(layout)];
        let colors = [vk::AttachmentReference { attachment: 0, layout }];
        let subpasses = [vk::SubpassDescription::default().color_attachments(&colors)];
        let mut views = vk::RenderPassMultiviewCreateInfo::default().view_masks(&[0b101]);
        let info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        let target = Image { range: image.range.layer_count(1), ..image };
        let pass = gpu.pass_from(&info.push_next(&mut views), &[&target]);
        let vertex = vertex_shader(
            "void main() { gl_Position = vec4(gl_VertexIndex % 2 * 4 - 1, gl_VertexIndex / 2 * 4 - 1, 0, 1); }",
        );
        let fragment = fragment_shader(
            "#extension GL_EXT_multiview : require
             layout(location = 0) out uint color; void main() { color = 10 + gl_ViewIndex; }",
        );
        let pipeline =
            gpu.graphics_pipeline(&pass, &[&vertex, &fragment], &[], &Default::default());
        let sequences = Sequences::new(gpu, &pipeline, &[(Kind::DRAW, 0, 0)], (&[3, 1, 0, 0], 4));
        gpu.upload(&image, 0, &[7u32; 3]);
        gpu.run(|commands| {
            commands.bind(&pipeline);
            commands.in_pass(&pass, || sequences.run(commands));
        });
        assert_eq!(gpu.download::<u32>(&image, 0), [10, 7, 12]);
    });
}
