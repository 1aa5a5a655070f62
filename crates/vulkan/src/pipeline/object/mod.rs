//! Shader objects: one stage each, combined when a draw needs them.
//!
//! A compute shader, a fragment shader and a shader that feeds the rasteriser by itself are compiled at
//! creation, so combining them only joins code. Tessellation and geometry shaders share hardware
//! stages with the shader before them, so each such combination is compiled at its first draw, unless its
//! shaders were created linked.

mod binary;
mod combination;

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use ash::vk;
use parking_lot::Mutex;
use scoria_binary::Digest;
use scoria_gpu::{BindPoint, Piece};
use scoria_pipeline::{Half, PipelineKey, Stage, StageKey, StateKey};
use scoria_runtime::{
    Allocator, Count, In, Object, OutArray, Owned, Raw, entry_points, newer, write_blob,
};

pub use self::combination::BoundObjects;
use self::combination::{Combination, Combined};
use super::{key, module};
use crate::command::CommandBuffer;
use crate::descriptor::layout::pipeline_layout;
use crate::descriptor::mapping::mappings;
use crate::device::{Device, DeviceState, destroy};
use crate::error::Result;

/// The extensions whose commands shader objects bring with them.
pub const IMPLIED_EXTENSIONS: [&str; 4] = [
    "VK_EXT_extended_dynamic_state",
    "VK_EXT_extended_dynamic_state2",
    "VK_EXT_extended_dynamic_state3",
    "VK_EXT_vertex_input_dynamic_state",
];

/// The positions in [`key::STAGES`] of the graphics stages.
const GRAPHICS_STAGES: usize = 7;
const VERTEX: usize = 0;
const MESH: usize = 5;
const FRAGMENT: usize = 6;

pub struct ShaderObject(Arc<Code>);

impl Object for ShaderObject {
    type Handle = vk::ShaderEXT;
}

impl ShaderObject {
    /// That of the shader by itself.
    pub fn program(&self) -> Option<&scoria_gpu::Program> {
        self.0.alone.as_ref().map(|piece| &*piece.program)
    }
}

struct Code {
    stage: StageKey,
    state: StateKey,
    /// The shader by itself, if it can run so.
    alone: Option<Arc<Piece>>,
    /// Of all that was compiled for it when it was created.
    keys: Vec<PipelineKey>,
    /// The code for those, and whatever else came with its binary.
    compiled: Vec<Compiled>,
    binary: OnceLock<Result<Vec<u8>>>,
    /// In a vertex or mesh shader: the combinations that it has been drawn in.
    combinations: Mutex<HashMap<Combination, Combined>>,
}

type Compiled = (Digest, Arc<Piece>);

impl Code {
    fn new(device: &Device, info: &In<vk::ShaderCreateInfoEXT>) -> Result<Code> {
        let kind = key::kind_of(info.stage);
        let state = key::device_state(
            device,
            pipeline_layout(info.set_layouts(), info.push_constant_ranges()),
        );
        let (stage, state, compiled) = match info.code_type {
            vk::ShaderCodeTypeEXT::BINARY => {
                let (stage, compiled) = binary::read(device, kind, info.code())?;
                (binary::portable_stage(stage), binary::portable_state(state), compiled)
            }
            _ => (stage_of_spirv(device, kind, info)?, state, Vec::new()),
        };
        let feeds_rasteriser =
            info.next_stage.is_empty() || info.next_stage.contains(vk::ShaderStageFlags::FRAGMENT);
        let half = |half| Some(key::half(vec![stage.clone()], state.clone(), half, false));
        let alone = match kind {
            Stage::Compute => Some(PipelineKey::new(vec![stage.clone()], state.clone())),
            Stage::Fragment => half(Half::Fragment),
            Stage::Vertex if feeds_rasteriser => half(Half::Geometry),
            Stage::Mesh if info.flags.contains(vk::ShaderCreateFlagsEXT::NO_TASK_SHADER) => {
                half(Half::Geometry)
            }
            _ => None,
        };
        let mut code = Code {
            alone: None,
            stage,
            state,
            keys: Vec::new(),
            compiled,
            binary: OnceLock::new(),
            combinations: Mutex::default(),
        };
        if info.code_type == vk::ShaderCodeTypeEXT::BINARY {
            code.binary = Ok(info.code().to_vec()).into();
        }
        code.alone = alone.map(|key| code.compile_and_keep(device, key)).transpose()?;
        Ok(code)
    }

    fn compile(&self, device: &DeviceState, key: &PipelineKey) -> Result<Compiled> {
        let digest = Digest::of(device.gpu.card, key);
        match self.compiled.iter().find(|(known, _)| *known == digest) {
            Some(compiled) => Ok(compiled.clone()),
            None => {
                Ok((digest, device.find_or_compile(key, vk::PipelineCreateFlags::empty(), None)?.0))
            }
        }
    }

    fn compile_and_keep(&mut self, device: &DeviceState, key: PipelineKey) -> Result<Arc<Piece>> {
        let (digest, piece) = self.compile(device, &key)?;
        self.keys.push(key);
        self.compiled.push((digest, piece.clone()));
        Ok(piece)
    }
}

fn stage_of_spirv(
    device: &Device,
    kind: Stage,
    info: &In<vk::ShaderCreateInfoEXT>,
) -> Result<StageKey> {
    let module = module::of_code(info.code());
    let mut stage = key::stage(info, kind, module, info.entry_point(), info.specialization());
    stage.robustness = super::robustness::of_stage(device, None);
    if info.flags.contains(newer::SHADER_CREATE_DESCRIPTOR_HEAP_BIT_EXT) {
        stage.mappings = mappings(device, info);
        // Its binary must not depend on a mapping that it does not use.
        stage.trim_mappings().map_err(|error| device.compile_error(error))?;
    }
    Ok(stage)
}

/// Linked shaders are only drawn together, so their geometry half need not wait for a draw.
fn link(device: &Device, mut linked: Vec<&mut Code>) -> Result {
    let fragment = linked.extract_if(.., |code| code.stage.stage == Stage::Fragment).next();
    let primitive_id = fragment.and_then(|code| code.alone.as_ref());
    let primitive_id =
        primitive_id.is_some_and(|piece| piece.pipeline.interface.reads_primitive_id());
    let stages: Vec<_> = linked.iter().map(|code| code.stage.clone()).collect();
    let has = |stage| stages.iter().any(|key| key.stage == stage);
    let is_complete = has(Stage::TessControl) == has(Stage::TessEval);
    let layouts: Vec<_> = linked.iter().map(|code| code.state.layout.clone()).collect();
    let source =
        linked.into_iter().find(|code| matches!(code.stage.stage, Stage::Vertex | Stage::Mesh));
    if let Some(source) = source.filter(|_| is_complete && stages.len() > 1) {
        let mut state = source.state.clone();
        layouts.iter().for_each(|layout| state.layout.complete_from(layout));
        let key = key::half(stages, state, Half::Geometry, primitive_id);
        source.compile_and_keep(device, key)?;
    }
    Ok(())
}

fn position(stage: vk::ShaderStageFlags) -> Option<usize> {
    key::STAGES.iter().position(|&(_, bit)| bit == stage)
}

/// Stops at the first failure, and leaves null handles from there on.
fn create(
    device: &Device,
    _: Count,
    infos: &[In<vk::ShaderCreateInfoEXT>],
    allocator: Allocator,
    out: OutArray<vk::ShaderEXT>,
) -> Result {
    out.fill(std::mem::MaybeUninit::new(vk::ShaderEXT::null()));
    let mut made = Vec::with_capacity(infos.len());
    let result =
        infos.iter().try_for_each(|info| Code::new(device, info).map(|code| made.push(code)));
    if result.is_ok() {
        let is_linked = |info: &In<vk::ShaderCreateInfoEXT>| {
            info.flags.contains(vk::ShaderCreateFlagsEXT::LINK_STAGE)
        };
        link(
            device,
            made.iter_mut()
                .zip(infos)
                .filter(|(_, info)| is_linked(info))
                .map(|(code, _)| code)
                .collect(),
        )?;
    }
    for (code, out) in made.into_iter().zip(out) {
        out.write(
            Owned::new(ShaderObject(Arc::new(code)), allocator.or(device.allocator))?.into_handle(),
        );
    }
    result
}

fn get_binary(
    device: &Device,
    shader: &ShaderObject,
    Raw(size): Raw<*mut usize>,
    Raw(data): Raw<*mut c_void>,
) -> Result<vk::Result> {
    let bytes = shader
        .0
        .binary
        .get_or_init(|| binary::write(device, &shader.0))
        .as_ref()
        .map_err(|&error| error)?;
    // SAFETY: VUID-vkGetShaderBinaryDataEXT-pDataSize-parameter and -pData-parameter.
    Ok(unsafe { write_blob(bytes, &mut *size, data) })
}

fn bind(
    buffer: &mut CommandBuffer,
    _: Count,
    stages: &[In<vk::ShaderStageFlags>],
    shaders: &[In<vk::ShaderEXT>],
) {
    for (index, stage) in stages.iter().enumerate() {
        let code =
            shaders.get(index).and_then(In::try_get::<ShaderObject>).map(|shader| shader.0.clone());
        match position(**stage) {
            Some(slot @ ..GRAPHICS_STAGES) => {
                buffer.objects.bind(slot, code);
                // Only a pipeline can set these two.
                buffer.recorder.state.set_min_sample_shading(0.0);
                buffer.recorder.state.set_discard_rect_count(None);
            }
            _ => {
                if let Some(piece) = code.as_ref().and_then(|code| code.alone.as_ref()) {
                    buffer.recorder.bind_program(BindPoint::Compute, &piece.program);
                }
            }
        }
    }
}

entry_points! {
    extension("VK_EXT_shader_object") {
        PFN_vkCmdBindShadersEXT => bind,
        PFN_vkCreateShadersEXT => create,
        PFN_vkDestroyShaderEXT => destroy::<ShaderObject>,
        PFN_vkGetShaderBinaryDataEXT => get_binary,
    }
}
