//! Shader objects: one stage each, combined when a draw needs them.
//!
//! A compute shader, a fragment shader and a vertex shader that feeds the rasteriser are compiled at
//! creation, so combining them only joins code. Tessellation and geometry shaders share hardware
//! stages with the shader before them, so each such combination is compiled at its first draw.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, Weak};

use ash::vk;
use parking_lot::Mutex;
use scoria_cmd::{BindPoint, Piece};
use scoria_pipeline::{Half, PipelineKey, Separate, Stage, StageKey, StateKey};
use scoria_runtime::graphics_state::GraphicsState;
use scoria_runtime::{
    Allocator, Count, In, Object, OutArray, Owned, Raw, entry_points, write_blob,
};

use super::shaders::Shaders;
use super::{key, module};
use crate::command::CommandBuffer;
use crate::descriptor::layout::pipeline_layout;
use crate::device::{Device, destroy};
use crate::error::Result;

/// The extensions whose commands shader objects bring with them.
pub const IMPLIED_EXTENSIONS: [&str; 4] = [
    "VK_EXT_extended_dynamic_state",
    "VK_EXT_extended_dynamic_state2",
    "VK_EXT_extended_dynamic_state3",
    "VK_EXT_vertex_input_dynamic_state",
];

/// The positions in [`key::STAGES`] of the graphics stages.
const GRAPHICS_STAGES: usize = 5;
const FRAGMENT: usize = 4;

pub struct ShaderObject(Arc<Code>);

impl Object for ShaderObject {
    type Handle = vk::ShaderEXT;
}

struct Code {
    stage: StageKey,
    state: StateKey,
    /// The shader by itself, if it can run so.
    alone: Option<Arc<Piece>>,
    /// In a vertex shader: the combinations that it has been drawn in.
    combinations: Mutex<HashMap<Combination, Combined>>,
}

/// Shaders by address, and the state that their code depends on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Combination {
    shaders: [usize; GRAPHICS_STAGES],
    patch_control_points: u8,
    lower_left_domain: bool,
    provoking_vertex_last: bool,
}

struct Combined {
    /// Keeps the addresses from being used again.
    members: Vec<Weak<Code>>,
    geometry: Arc<Piece>,
    primitive_id: bool,
    shaders: Arc<Shaders>,
}

/// The graphics shader objects of a command buffer.
#[derive(Default)]
pub struct BoundObjects {
    stages: [Option<Arc<Code>>; GRAPHICS_STAGES],
    /// What the last draw used.
    current: Option<Combination>,
}

fn compile(device: &Device, key: PipelineKey) -> Result<Arc<Piece>> {
    Ok(device.find_or_compile(&key, vk::PipelineCreateFlags::empty(), None)?.0)
}

fn compile_half(
    device: &Device,
    stages: Vec<StageKey>,
    state: StateKey,
    half: Half,
    primitive_id: bool,
) -> Result<Arc<Piece>> {
    let separate = Separate { half, vs_prolog: true, ps_epilog: true, primitive_id };
    compile(device, PipelineKey::new(stages, StateKey { separate, ..state }))
}

impl BoundObjects {
    #[inline]
    pub(super) fn can_draw(&self) -> bool {
        self.stages[0].is_some()
    }

    #[inline]
    pub fn unbind(&mut self) {
        if self.stages.iter().any(Option::is_some) {
            *self = BoundObjects::default();
        }
    }

    fn combination(&self, state: &GraphicsState) -> Combination {
        let [_, tessellates, _, has_geometry, _] = self.stages.each_ref().map(Option::is_some);
        Combination {
            shaders: self
                .stages
                .each_ref()
                .map(|code| code.as_ref().map_or(0, |code| Arc::as_ptr(code).addr())),
            patch_control_points: if tessellates { state.patch_control_points as u8 } else { 0 },
            lower_left_domain: tessellates
                && state.domain_origin == vk::TessellationDomainOrigin::LOWER_LEFT,
            provoking_vertex_last: has_geometry && state.provoking_last,
        }
    }

    fn combine(&self, device: &Device, vertex: &Code, wanted: Combination) -> Result<Arc<Shaders>> {
        let mut known = vertex.combinations.lock();
        if let Some(combined) = known.get(&wanted) {
            return Ok(combined.shaders.clone());
        }
        let fragment = match self.stages[FRAGMENT].as_ref().and_then(|code| code.alone.clone()) {
            Some(compiled) => compiled,
            None => compile_half(device, Vec::new(), vertex.state.clone(), Half::Fragment, false)?,
        };
        let primitive_id = fragment.pipeline.interface.reads_primitive_id();
        let without_fragment = |mut combination: Combination| {
            combination.shaders[FRAGMENT] = 0;
            combination
        };
        let shared = known.iter().find(|&(&other, combined)| {
            without_fragment(other) == without_fragment(wanted)
                && combined.primitive_id == primitive_id
        });
        let stages: Vec<_> =
            self.stages[..FRAGMENT].iter().flatten().map(|code| code.stage.clone()).collect();
        let alone = vertex.alone.as_ref().filter(|_| stages.len() == 1 && !primitive_id);
        let geometry = match alone.or(shared.map(|(_, combined)| &combined.geometry)) {
            Some(compiled) => compiled.clone(),
            None => {
                let Combination {
                    patch_control_points,
                    lower_left_domain,
                    provoking_vertex_last,
                    ..
                } = wanted;
                let state = StateKey {
                    patch_control_points,
                    lower_left_domain,
                    provoking_vertex_last,
                    ..vertex.state.clone()
                };
                compile_half(device, stages, state, Half::Geometry, primitive_id)?
            }
        };
        let shaders = Shaders::new([geometry.clone(), fragment]);
        let members = self.stages.iter().flatten().map(Arc::downgrade).collect();
        known.retain(|_, combined| combined.members.iter().all(|member| member.strong_count() > 0));
        known
            .insert(wanted, Combined { members, geometry, primitive_id, shaders: shaders.clone() });
        Ok(shaders)
    }
}

impl CommandBuffer {
    /// Binds what the shader objects, if there are any, amount to. A draw goes ahead only if this says so.
    pub(super) fn combine_objects(&mut self) -> bool {
        let Some(vertex) = &self.objects.stages[0] else { return true };
        let wanted = self.objects.combination(&self.recorder.state);
        if self.objects.current == Some(wanted) {
            return true;
        }
        match self.objects.combine(&self.device, vertex, wanted) {
            Ok(shaders) => {
                self.objects.current = Some(wanted);
                self.bind_shaders(Some(shaders));
                true
            }
            Err(error) => {
                self.fail(error);
                false
            }
        }
    }
}

/// A shader's binary is its source, as dwords: the driver's identity, the subgroup size, the name,
/// the specialization constants and the SPIR-V. Its code comes from the disk cache.
fn to_binary(device: &Device, stage: &StageKey) -> Vec<u8> {
    let mut words = vec![
        stage.subgroup_size.unwrap_or(0).into(),
        stage.entry_point.len() as u32,
        stage.specialization.len() as u32,
    ];
    words.extend(stage.entry_point.bytes().map(u32::from));
    words.extend(
        stage.specialization.iter().flat_map(|&(id, bits)| [id, bits as u32, (bits >> 32) as u32]),
    );
    words.extend_from_slice(stage.module.words().unwrap_or_default());
    device
        .physical
        .pipeline_cache_uuid()
        .into_iter()
        .chain(words.into_iter().flat_map(u32::to_ne_bytes))
        .collect()
}

fn from_binary(device: &Device, stage: Stage, binary: &[u8]) -> Option<StageKey> {
    let dwords = module::of_code(binary.strip_prefix(&device.physical.pipeline_cache_uuid())?);
    let words = dwords.words()?;
    let (&[subgroup_size, name_length, constants], rest) = words.split_first_chunk()?;
    let (name, rest) = rest.split_at_checked(name_length as usize)?;
    let (constants, code) = rest.split_at_checked(constants as usize * 3)?;
    let name = String::from_utf8(name.iter().map(|&byte| byte as u8).collect()).ok()?;
    let constant = |&[id, low, high]: &[u32; 3]| (id, u64::from(high) << 32 | u64::from(low));
    Some(StageKey {
        specialization: constants.as_chunks().0.iter().map(constant).collect(),
        subgroup_size: (subgroup_size != 0).then_some(subgroup_size as u8),
        ..StageKey::new(stage, code.into(), &name)
    })
}

fn new_object(device: &Device, info: &In<vk::ShaderCreateInfoEXT>) -> Result<ShaderObject> {
    let kind = key::STAGES[position(info.stage).expect("a stage of Vulkan 1.0")].0;
    let is_binary = info.code_type == vk::ShaderCodeTypeEXT::BINARY;
    let stage = if is_binary {
        from_binary(device, kind, info.code()).ok_or(vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT)?
    } else {
        let required = info.find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>();
        StageKey {
            specialization: info.specialization().map(key::specialization).unwrap_or_default(),
            subgroup_size: required.map(|required| required.required_subgroup_size as u8),
            ..StageKey::new(
                kind,
                module::of_code(info.code()),
                &info.entry_point().to_string_lossy(),
            )
        }
    };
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
    unsafe { write_blob(&to_binary(device, &shader.0.stage), &mut *size, data) }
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
                (buffer.objects.stages[slot], buffer.objects.current) = (code, None);
                // Only a pipeline can ask for sample shading that the shader does not.
                buffer.recorder.state.set_min_sample_shading(0.0);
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
