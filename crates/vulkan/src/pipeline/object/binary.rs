//! A shader object's binary holds the machine code that was compiled when it was created. It has the SPIR-V too, since a
//! shader that shares a hardware stage with another has other code for each partner.

use std::borrow::Cow;

use ash::vk;
use scoria_binary::{Digest, Pipeline};
use scoria_pipeline::{Mapping, Module, Stage, StageKey};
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

pub(super) fn write(device: &DeviceState, shader: &Code) -> Vec<u8> {
    let StageKey { module, entry_point, specialization, subgroup_size, mappings, .. } =
        shader.stage.clone();
    let code =
        shader.compiled.iter().map(|(digest, piece)| (digest.0, Cow::Borrowed(&piece.pipeline)));
    let digest = Digest(module.identifier());
    let contents = Contents {
        module,
        entry_point,
        specialization,
        subgroup_size,
        mappings,
        code: code.collect(),
    };
    stored::write(device, digest, &contents)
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
