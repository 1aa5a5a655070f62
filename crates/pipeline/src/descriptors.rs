//! Lowers Vulkan's binding model: each set and binding becomes a table, an offset and a stride,
//! which is all that the compiler knows of descriptors.

use std::cell::LazyCell;

use scoria_binary::MAX_SETS;
use scoria_compiler::{ResourceInfo, UserData};
use scoria_ir::{Inst, Resource, Shader};
use scoria_spirv::BindingPoint;

use crate::layout::BUFFER_DESCRIPTOR_BYTES;
use crate::ycbcr::Converted;
use crate::{Binding, DescriptorKind, Error, Mapping, PipelineLayout, heaps};

/// Stands for a resource that is declared but never used, and so need not be in the layout.
const UNUSED: ResourceInfo = ResourceInfo {
    table: UserData::Set(0),
    offset: 0,
    stride: 0,
    sampler_offset: 0,
    sampler: None,
    inline: false,
};

/// Where each of a shader's resources is, and those whose samplers convert Y'CbCr.
pub(crate) fn locate(
    shader: &Shader,
    bindings: &[BindingPoint],
    layout: &PipelineLayout,
    mappings: &[Mapping],
) -> Result<(Vec<ResourceInfo>, Vec<Converted>), Error> {
    let used = LazyCell::new(|| used_resources(shader));
    let mut converted = Vec::new();
    let locate_one = |(index, (&point, resource)): (usize, (&BindingPoint, &Resource))| {
        let mapping = Mapping::of(mappings, point, resource);
        if point.is_in_heap || mapping.is_some() {
            let embedded = mapping.as_ref().and_then(Mapping::embedded_sampler);
            converted.extend(Converted::of(index, embedded.as_slice()));
            return Ok(heaps::resource_info(point, resource.kind, mapping.as_ref()));
        }
        let BindingPoint { set, binding, .. } = point;
        match layout.binding(set, binding).filter(|_| (set as usize) < MAX_SETS) {
            Some(binding) => {
                converted.extend(Converted::of(index, &binding.immutable_samplers));
                Ok(resource_info(set as u8, binding))
            }
            None if used[index] => Err(Error::MissingBinding { set, binding }),
            None => Ok(UNUSED),
        }
    };
    let located = bindings.iter().zip(&shader.resources).enumerate().map(locate_one);
    Ok((located.collect::<Result<_, _>>()?, converted))
}

fn resource_info(set: u8, binding: &Binding) -> ResourceInfo {
    if binding.kind.is_dynamic() {
        let stride = BUFFER_DESCRIPTOR_BYTES;
        return ResourceInfo {
            table: UserData::DynamicBuffers(set),
            offset: binding.dynamic_index * stride,
            stride,
            ..UNUSED
        };
    }
    let samplers = &binding.immutable_samplers;
    let only_sampler = samplers
        .first()
        .filter(|first| samplers.iter().all(|other| other.descriptor == first.descriptor));
    ResourceInfo {
        table: UserData::Set(set),
        offset: binding.offset,
        stride: binding.stride,
        sampler_offset: binding.sampler_offset(),
        sampler: only_sampler.map(|sampler| sampler.descriptor),
        inline: binding.kind == DescriptorKind::InlineUniformBlock,
    }
}

fn used_resources(shader: &Shader) -> Vec<bool> {
    let mut used = vec![false; shader.resources.len()];
    for resource in shader.body.insts().iter().filter_map(Inst::resource) {
        used[usize::from(resource)] = true;
    }
    used
}
