//! Device-generated commands: their layouts, execution sets and commands.

use ash::vk;
use scoria_gpu::{
    Action, BindPoint, ExecutionSet, GENERATED_ALIGNMENT, Program, Pushed, SequenceLayout,
    Sequences,
};
use scoria_runtime::newer::{
    self, IndirectCommandsTokenTypeEXT as Token, IndirectExecutionSetInfoTypeEXT as SetType,
};
use scoria_runtime::{Allocator, Count, In, Object, Out, Ref, Reply, entry_points};

use crate::command::CommandBuffer;
use crate::descriptor::layout::{PipelineLayout, pipeline_layout};
use crate::device::{Device, destroy};
use crate::error::Result;
use crate::memory::report_requirements;
use crate::pipeline::Pipeline;
use crate::pipeline::object::ShaderObject;

pub struct CommandsLayout(SequenceLayout);

impl Object for CommandsLayout {
    type Handle = newer::IndirectCommandsLayoutEXT;
}

pub struct IndirectSet(ExecutionSet);

impl Object for IndirectSet {
    type Handle = newer::IndirectExecutionSetEXT;
}

fn push_constant_bytes(info: &In<newer::IndirectCommandsLayoutCreateInfoEXT>) -> u32 {
    match (
        info.optional::<PipelineLayout>(|it| &it.pipeline_layout),
        info.find::<vk::PipelineLayoutCreateInfo>(),
    ) {
        (Some(layout), _) => layout.0.push_constant_bytes,
        (_, Some(given)) => pipeline_layout(&[], given.push_constant_ranges()).push_constant_bytes,
        // The tokens can then only push data, for descriptor heaps.
        _ => scoria_binary::MAX_PUSH_CONSTANT_BYTES,
    }
}

fn add_token(layout: &mut SequenceLayout, token: &In<newer::IndirectCommandsLayoutTokenEXT>) {
    let offset = token.offset;
    let draw = |indexed, is_list| (Action::Draw { indexed, is_list }, offset);
    match token.ty {
        Token::EXECUTION_SET => layout.program = Some(offset),
        Token::PUSH_CONSTANT
        | Token::SEQUENCE_INDEX
        | Token::PUSH_DATA
        | Token::PUSH_DATA_SEQUENCE_INDEX => {
            // SAFETY: the type says which member of the union is meant, and that is valid.
            let range = unsafe { (*token.data.p_push_constant).update_range };
            layout.push_constants.extend((0..range.size).step_by(4).map(|within| {
                let is_index =
                    matches!(token.ty, Token::SEQUENCE_INDEX | Token::PUSH_DATA_SEQUENCE_INDEX);
                let source =
                    if is_index { Pushed::SequenceIndex } else { Pushed::At(offset + within) };
                ((range.offset + within) / 4, source)
            }));
        }
        Token::INDEX_BUFFER => layout.index_buffer = Some(offset),
        Token::VERTEX_BUFFER => {
            // SAFETY: as above.
            let binding = unsafe { (*token.data.p_vertex_buffer).vertex_binding_unit };
            layout.vertex_buffers.push((binding, offset));
        }
        Token::DRAW => layout.action = draw(false, false),
        Token::DRAW_INDEXED => layout.action = draw(true, false),
        Token::DRAW_COUNT => layout.action = draw(false, true),
        Token::DRAW_INDEXED_COUNT => layout.action = draw(true, true),
        Token::DRAW_MESH_TASKS => layout.action = (Action::Meshes { is_list: false }, offset),
        Token::DRAW_MESH_TASKS_COUNT => layout.action = (Action::Meshes { is_list: true }, offset),
        Token::TRACE_RAYS2 => layout.action = (Action::Rays, offset),
        Token::DISPATCH => layout.action = (Action::Dispatch, offset),
        other => panic!("{other:?} belongs to an extension that is not offered"),
    }
}

fn create_layout(
    device: &Device,
    info: &In<newer::IndirectCommandsLayoutCreateInfoEXT>,
    allocator: Allocator,
    out: Out<newer::IndirectCommandsLayoutEXT>,
) -> Result {
    let mut layout = SequenceLayout {
        stride: info.indirect_stride,
        program: None,
        push_constants: Vec::new(),
        push_dwords: push_constant_bytes(info) / 4,
        vertex_buffers: Vec::new(),
        index_buffer: None,
        action: (Action::Dispatch, 0),
    };
    info.tokens().iter().for_each(|token| add_token(&mut layout, token));
    device.create(CommandsLayout(layout), allocator, out)
}

/// Only compute shaders can be in a set, and each of those has a program of its own.
fn compute_program(program: Option<&Program>) -> &Program {
    program.expect("an execution set holds compute shaders")
}

fn create_set(
    device: &Device,
    info: &In<newer::IndirectExecutionSetCreateInfoEXT>,
    allocator: Allocator,
    out: Out<newer::IndirectExecutionSetEXT>,
) -> Result {
    let (count, first) = if info.ty == SetType::PIPELINES {
        // SAFETY: the type says which member of the union is meant, and that is valid.
        let given = unsafe { In::new(&*info.info.p_pipeline_info) };
        (given.max_pipeline_count, given.object::<Pipeline>(|it| &it.initial_pipeline).program())
    } else {
        // SAFETY: as above.
        let given = unsafe { In::new(&*info.info.p_shader_info) };
        (given.max_shader_count, given.initial_shaders()[0].get::<ShaderObject>().program())
    };
    let set = ExecutionSet::new(&device.gpu, count)?;
    set.set(&device.gpu, 0, compute_program(first))?;
    device.create(IndirectSet(set), allocator, out)
}

/// The command can report no failure, and a job must not run what the entry held before.
fn update(device: &Device, set: &IndirectSet, index: u32, program: Option<&Program>) {
    if set.0.set(&device.gpu, index, compute_program(program)).is_err() {
        device.lose("a shader of an execution set got no scratch memory");
    }
}

fn update_pipelines(
    device: &Device,
    set: &IndirectSet,
    _: Count,
    writes: &[In<newer::WriteIndirectExecutionSetPipelineEXT>],
) {
    for write in writes {
        update(device, set, write.index, write.object::<Pipeline>(|it| &it.pipeline).program());
    }
}

fn update_shaders(
    device: &Device,
    set: &IndirectSet,
    _: Count,
    writes: &[In<newer::WriteIndirectExecutionSetShaderEXT>],
) {
    for write in writes {
        update(device, set, write.index, write.object::<ShaderObject>(|it| &it.shader).program());
    }
}

fn get_requirements(
    device: &Device,
    info: &In<newer::GeneratedCommandsMemoryRequirementsInfoEXT>,
    out: &mut Reply<vk::MemoryRequirements2>,
) {
    let CommandsLayout(layout) = info.object(|info| &info.indirect_commands_layout);
    let size = layout.bytes_for(info.max_sequence_count);
    report_requirements(device.physical.memory_requirements(size, GENERATED_ALIGNMENT), out);
}

fn sequences<'a>(info: &'a In<newer::GeneratedCommandsInfoEXT>) -> Sequences<'a> {
    Sequences {
        layout: &info.object::<CommandsLayout>(|info| &info.indirect_commands_layout).0,
        set: info.optional::<IndirectSet>(|info| &info.indirect_execution_set).map(|set| &set.0),
        address: info.indirect_address,
        count: info.max_sequence_count,
        count_address: Some(info.sequence_count_address).filter(|&address| address != 0),
        max_draws: info.max_draw_count,
        memory: info.preprocess_address,
    }
}

/// False if the command buffer has failed, since its shaders cannot run.
fn is_ready(buffer: &mut CommandBuffer, sequences: &Sequences) -> bool {
    match sequences.layout.point() {
        BindPoint::Graphics => buffer.complete_shaders(),
        BindPoint::Compute => true,
        BindPoint::Rays => buffer.has_room_for_rays(),
    }
}

fn preprocess(
    buffer: Ref<CommandBuffer>,
    info: &In<newer::GeneratedCommandsInfoEXT>,
    state: Ref<CommandBuffer>,
) {
    let sequences = sequences(info);
    // SAFETY: the command has both externally synchronised. They may be one, so each is borrowed in turn.
    let state = unsafe { state.into_mut() };
    if !sequences.can_be_made_early() || !is_ready(state, &sequences) {
        return;
    }
    let templates = state.recorder.templates(&sequences);
    // SAFETY: as above.
    unsafe { buffer.into_mut() }.recorder.generate(&sequences, &templates);
}

fn execute(
    buffer: &mut CommandBuffer,
    is_preprocessed: bool,
    info: &In<newer::GeneratedCommandsInfoEXT>,
) {
    let sequences = sequences(info);
    if !is_ready(buffer, &sequences) {
        return;
    }
    let is_made = is_preprocessed && sequences.can_be_made_early();
    let templates = (!is_made).then(|| buffer.recorder.templates(&sequences));
    buffer.recorder.run_generated(&sequences, templates.as_ref(), buffer.rays.launch());
}

entry_points! {
    extension("VK_EXT_device_generated_commands") {
        PFN_vkCmdExecuteGeneratedCommandsEXT => execute,
        PFN_vkCmdPreprocessGeneratedCommandsEXT => preprocess,
        PFN_vkCreateIndirectCommandsLayoutEXT => create_layout,
        PFN_vkCreateIndirectExecutionSetEXT => create_set,
        PFN_vkDestroyIndirectCommandsLayoutEXT => destroy::<CommandsLayout>,
        PFN_vkDestroyIndirectExecutionSetEXT => destroy::<IndirectSet>,
        PFN_vkGetGeneratedCommandsMemoryRequirementsEXT => get_requirements,
        PFN_vkUpdateIndirectExecutionSetPipelineEXT => update_pipelines,
        PFN_vkUpdateIndirectExecutionSetShaderEXT => update_shaders,
    }
}
