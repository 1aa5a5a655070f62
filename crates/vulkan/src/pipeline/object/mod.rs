//! Shader objects: one stage each, combined when a draw needs them.
//!
//! A compute shader, a fragment shader and a shader that feeds the rasteriser by itself are compiled at
//! creation, so combining them only joins code. Tessellation and geometry shaders share hardware
//! stages with the shader before them, so each such combination is compiled at its first draw.

mod binary;
mod combination;

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;
use scoria_gpu::{BindPoint, Piece};
use scoria_pipeline::{Half, PipelineKey, Stage, StageKey, StateKey};
use scoria_runtime::{
    Allocator, Count, In, Object, OutArray, Owned, Raw, entry_points, write_blob,
};

pub use self::combination::BoundObjects;
use self::combination::{Combination, Combined};
use super::{key, module};
use crate::command::CommandBuffer;
use crate::descriptor::layout::pipeline_layout;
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
    /// In a vertex or mesh shader: the combinations that it has been drawn in.
    combinations: Mutex<HashMap<Combination, Combined>>,
}

fn compile(device: &DeviceState, key: PipelineKey) -> Result<Arc<Piece>> {
    Ok(device.find_or_compile(&key, vk::PipelineCreateFlags::empty(), None)?.0)
}

fn compile_half(
    device: &DeviceState,
    stages: Vec<StageKey>,
    state: StateKey,
    half: Half,
    primitive_id: bool,
) -> Result<Arc<Piece>> {
    compile(device, key::half(stages, state, half, primitive_id))
}

fn new_object(device: &Device, info: &In<vk::ShaderCreateInfoEXT>) -> Result<ShaderObject> {
    let kind = key::kind_of(info.stage);
    let is_binary = info.code_type == vk::ShaderCodeTypeEXT::BINARY;
    let stage = if is_binary {
        binary::read(device, kind, info.code()).ok_or(vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT)?
    } else {
        key::stage(
            info,
            kind,
            module::of_code(info.code()),
            info.entry_point(),
            info.specialization(),
        )
    };
    let stage = StageKey { robustness: super::robustness::of_stage(device, None), ..stage };
    let state =
        key::device_state(device, pipeline_layout(info.set_layouts(), info.push_constant_ranges()));
    let feeds_rasteriser =
        info.next_stage.is_empty() || info.next_stage.contains(vk::ShaderStageFlags::FRAGMENT);
    let half = |half| compile_half(device, vec![stage.clone()], state.clone(), half, false);
    let alone = match kind {
        Stage::Compute => {
            Some(compile(device, PipelineKey::new(vec![stage.clone()], state.clone())))
        }
        Stage::Fragment => Some(half(Half::Fragment)),
        Stage::Vertex if feeds_rasteriser => Some(half(Half::Geometry)),
        Stage::Mesh if info.flags.contains(vk::ShaderCreateFlagsEXT::NO_TASK_SHADER) => {
            Some(half(Half::Geometry))
        }
        _ => None,
    };
    Ok(ShaderObject(Arc::new(Code {
        alone: alone.transpose()?,
        stage,
        state,
        combinations: Mutex::default(),
    })))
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
    for (info, out) in infos.iter().zip(out) {
        out.write(
            Owned::new(new_object(device, info)?, allocator.or(device.allocator))?.into_handle(),
        );
    }
    Ok(())
}

fn get_binary(
    device: &Device,
    shader: &ShaderObject,
    Raw(size): Raw<*mut usize>,
    Raw(data): Raw<*mut c_void>,
) -> vk::Result {
    // SAFETY: VUID-vkGetShaderBinaryDataEXT-pDataSize-parameter and -pData-parameter.
    unsafe { write_blob(&binary::write(device, &shader.0.stage), &mut *size, data) }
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
