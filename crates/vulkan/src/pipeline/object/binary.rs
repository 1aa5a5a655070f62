//! A shader object's binary holds the machine code that creating it compiles. It has the SPIR-V too, since a shader that
//! shares a hardware stage with another has other code for each partner.
//!
//! Vulkan wants the same bytes whatever features a device has enabled. So the code in a binary is fit for all of them, and
//! is compiled when the binary is first asked for. A shader that is created from SPIR-V pays only for its device's features.

use std::borrow::Cow;

use ash::vk;
use scoria_binary::{Digest, Pipeline};
use scoria_pipeline::{Mapping, Module, PipelineKey, Robustness, Stage, StageKey, StateKey};
use serde::{Deserialize, Serialize};

use super::{Code, Compiled};
use crate::device::DeviceState;
use crate::error::Result;
use crate::pipeline::stored;

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    module: Module,
    entry_point: String,
    specialization: Vec<(u32, u64)>,
    subgroup_size: Option<u8>,
    mappings: Vec<Mapping>,
    code: Vec<([u8; 32], Cow<'a, Pipeline>)>,
}

pub(super) fn portable_stage(stage: StageKey) -> StageKey {
    StageKey { robustness: Robustness::all(), ..stage }
}

pub(super) fn portable_state(state: StateKey) -> StateKey {
    StateKey {
        robust_buffers: true,
        sparse_buffers: true,
        coarse_pixels: true,
        smooth_lines: true,
        ..state
    }
}

pub(super) fn write(device: &DeviceState, shader: &Code) -> Result<Vec<u8>> {
    let compile = |key: &PipelineKey| {
        let (stages, state) = key.clone().into_parts();
        let stages = stages.into_iter().map(portable_stage).collect();
        shader.compile(device, &PipelineKey::new(stages, portable_state(state)))
    };
    let compiled = shader.keys.iter().map(compile).collect::<Result<Vec<_>>>()?;
    let StageKey { module, entry_point, specialization, subgroup_size, mappings, .. } =
        shader.stage.clone();
    let code = compiled.iter().map(|(digest, piece)| (digest.0, Cow::Borrowed(&piece.pipeline)));
    let digest = Digest(module.identifier());
    let contents = Contents {
        module,
        entry_point,
        specialization,
        subgroup_size,
        mappings,
        code: code.collect(),
    };
    Ok(stored::write(device, digest, &contents))
}

pub(super) fn read(
    device: &DeviceState,
    stage: Stage,
    bytes: &[u8],
) -> Result<(StageKey, Vec<Compiled>)> {
    let (_, Contents { module, entry_point, specialization, subgroup_size, mappings, code }) =
        stored::read(device, bytes).ok_or(vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT)?;
    let load =
        |(digest, code): (_, Cow<Pipeline>)| Ok((Digest(digest), device.load(code.into_owned())?));
    let key = StageKey {
        specialization,
        subgroup_size,
        mappings,
        ..StageKey::new(stage, module, &entry_point)
    };
    Ok((key, code.into_iter().map(load).collect::<Result<_>>()?))
}
