//! A shader object's binary is its source: the driver's identity and then, as dwords, the subgroup
//! size, the name, the specialization constants and the SPIR-V. Its code comes from the disk cache.

use scoria_pipeline::{Stage, StageKey};

use crate::device::Device;
use crate::pipeline::module;

pub(super) fn write(device: &Device, stage: &StageKey) -> Vec<u8> {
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

/// `None` if the bytes are not this build's, or are cut short.
pub(super) fn read(device: &Device, stage: Stage, binary: &[u8]) -> Option<StageKey> {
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
