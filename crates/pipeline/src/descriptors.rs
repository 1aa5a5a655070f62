//! Lowers Vulkan's binding model: each set and binding becomes a table, an offset and a stride,
//! which is all that the compiler knows of descriptors.

use std::cell::LazyCell;

use scoria_binary::MAX_SETS;
use scoria_compiler::{ResourceInfo, UserData};
use scoria_ir::{Inst, Shader};
use scoria_spirv::BindingPoint;

use crate::layout::BUFFER_DESCRIPTOR_BYTES;
use crate::{Binding, DescriptorKind, Error, PipelineLayout};

/// Stands for a resource that is declared but never used, and so need not be in the layout.
const UNUSED: ResourceInfo = ResourceInfo {
    table: UserData::Set(0),
    offset: 0,
    stride: 0,
    sampler_offset: 0,
    sampler: None,
    inline: false,
};

/// Where each of a shader's resources is.
pub(crate) fn locate(
    shader: &Shader,
    bindings: &[BindingPoint],
    layout: &PipelineLayout,
) -> Result<Vec<ResourceInfo>, Error> {
    let used = LazyCell::new(|| used_resources(shader));
    let locate_one = |(index, &BindingPoint { set, binding })| match layout
        .binding(set, binding)
        .filter(|_| (set as usize) < MAX_SETS)
    {
        Some(binding) => Ok(resource_info(set as u8, binding)),
        None if used[index] => Err(Error::MissingBinding { set, binding }),
        None => Ok(UNUSED),
    };
    bindings.iter().enumerate().map(locate_one).collect()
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
