//! Descriptor set layouts and pipeline layouts.

use std::sync::Arc;

use ash::vk;
use scoria_pipeline::{BindingDesc, DescriptorKind, MAX_SET_BYTES, SetLayout, SetTooLarge};
use scoria_runtime::{Allocator, In, Object, Out, Reply, entry_points};

use super::limits::{MAX_DESCRIPTORS, MAX_INLINE_BLOCK_BYTES};
use crate::device::{Device, destroy};
use crate::error::{Error, Result};
use crate::sampler::Sampler;

pub struct DescriptorSetLayout {
    /// Shared, since sets and pipeline layouts may outlive the object.
    pub layout: Arc<SetLayout>,
    /// Whether any binding is for multi-planar images.
    pub has_planes: bool,
}

impl Object for DescriptorSetLayout {
    type Handle = vk::DescriptorSetLayout;
}

pub struct PipelineLayout(pub scoria_pipeline::PipelineLayout);

impl Object for PipelineLayout {
    type Handle = vk::PipelineLayout;
}

#[inline]
pub fn descriptor_kind(kind: vk::DescriptorType) -> DescriptorKind {
    match kind {
        vk::DescriptorType::SAMPLER => DescriptorKind::Sampler,
        vk::DescriptorType::COMBINED_IMAGE_SAMPLER => DescriptorKind::CombinedImageSampler,
        vk::DescriptorType::SAMPLED_IMAGE => DescriptorKind::SampledImage,
        vk::DescriptorType::STORAGE_IMAGE => DescriptorKind::StorageImage,
        vk::DescriptorType::UNIFORM_TEXEL_BUFFER => DescriptorKind::UniformTexelBuffer,
        vk::DescriptorType::STORAGE_TEXEL_BUFFER => DescriptorKind::StorageTexelBuffer,
        vk::DescriptorType::UNIFORM_BUFFER => DescriptorKind::UniformBuffer,
        vk::DescriptorType::STORAGE_BUFFER => DescriptorKind::StorageBuffer,
        vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC => DescriptorKind::DynamicUniformBuffer,
        vk::DescriptorType::STORAGE_BUFFER_DYNAMIC => DescriptorKind::DynamicStorageBuffer,
        vk::DescriptorType::INPUT_ATTACHMENT => DescriptorKind::InputAttachment,
        vk::DescriptorType::INLINE_UNIFORM_BLOCK => DescriptorKind::InlineUniformBlock,
        vk::DescriptorType::ACCELERATION_STRUCTURE_KHR => DescriptorKind::AccelerationStructure,
        vk::DescriptorType::MUTABLE_EXT => DescriptorKind::Mutable,
        _ => panic!("{kind:?} belongs to an extension that is not offered"),
    }
}

fn describe(binding: &In<vk::DescriptorSetLayoutBinding>) -> BindingDesc {
    BindingDesc {
        binding: binding.binding,
        kind: descriptor_kind(binding.descriptor_type),
        count: binding.descriptor_count,
        immutable_samplers: (binding.immutable_samplers().iter())
            .map(|sampler| sampler.get::<Sampler>().immutable())
            .collect(),
    }
}

/// An application that fills a descriptor buffer works out the stride of a mutable binding from its types.
fn describe_all(info: &In<vk::DescriptorSetLayoutCreateInfo>) -> impl Iterator<Item = BindingDesc> {
    use DescriptorKind::*;
    let lists =
        info.find::<vk::MutableDescriptorTypeCreateInfoEXT>().map_or(&[][..], |it| it.lists());
    let is_image =
        |&kind| matches!(descriptor_kind(kind), SampledImage | StorageImage | InputAttachment);
    info.bindings().iter().map(describe).enumerate().map(move |(index, binding)| {
        let is_small = binding.kind == Mutable
            && lists.get(index).is_some_and(|list| !list.types().iter().any(is_image));
        if is_small { BindingDesc { kind: SmallMutable, ..binding } } else { binding }
    })
}

/// The binding whose count each set chooses.
fn variable_binding<'a>(
    info: &'a In<vk::DescriptorSetLayoutCreateInfo<'a>>,
) -> Option<&'a In<vk::DescriptorSetLayoutBinding<'a>>> {
    let flags = info.find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>()?.flags();
    let variable = vk::DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT;
    flags.iter().position(|flags| flags.contains(variable)).map(|index| &info.bindings()[index])
}

fn set_layout(
    info: &In<vk::DescriptorSetLayoutCreateInfo>,
) -> std::result::Result<SetLayout, SetTooLarge> {
    let layout = SetLayout::new(describe_all(info).filter(|binding| binding.count > 0).collect())?;
    let is_variable = variable_binding(info).is_some_and(|binding| binding.descriptor_count > 0);
    Ok(if is_variable { layout.with_variable_count() } else { layout })
}

/// The most elements that the binding of variable count could have, after all the others.
fn most_variable_elements(info: &In<vk::DescriptorSetLayoutCreateInfo>) -> Option<u32> {
    let number = variable_binding(info)?.binding;
    let last = describe_all(info).find(|binding| binding.binding == number)?;
    let limit = match last.kind {
        DescriptorKind::InlineUniformBlock => MAX_INLINE_BLOCK_BYTES,
        _ => MAX_DESCRIPTORS,
    };
    let others = describe_all(info).filter(|other| other.binding != number);
    let last = BindingDesc { count: 0, ..last.clone() };
    let layout = SetLayout::new(others.chain([last]).collect()).ok()?;
    let last = layout.bindings().last()?;
    Some((MAX_SET_BYTES - last.offset).checked_div(last.stride)?.min(limit))
}

/// Whether every type that a mutable binding may take fits one of its elements.
fn mutable_types_fit(info: &In<vk::DescriptorSetLayoutCreateInfo>) -> bool {
    use DescriptorKind::*;
    let lists =
        info.find::<vk::MutableDescriptorTypeCreateInfoEXT>().map_or(&[][..], |it| it.lists());
    let is_mutable = |binding: &In<vk::DescriptorSetLayoutBinding>| {
        binding.descriptor_type == vk::DescriptorType::MUTABLE_EXT
    };
    std::iter::zip(info.bindings(), lists)
        .filter(|(binding, _)| is_mutable(binding))
        .flat_map(|(_, list)| list.types().iter().copied().map(descriptor_kind))
        .all(|kind| {
            !kind.is_dynamic() && !matches!(kind, CombinedImageSampler | InlineUniformBlock)
        })
}

fn create_set_layout(
    device: &Device,
    info: &In<vk::DescriptorSetLayoutCreateInfo>,
    allocator: Allocator,
    out: Out<vk::DescriptorSetLayout>,
) -> Result {
    let layout = set_layout(info).map_err(|SetTooLarge| Error::too_large("a descriptor set"))?;
    let mut samplers = layout.bindings().iter().flat_map(|binding| &binding.immutable_samplers);
    let has_planes = samplers.any(|sampler| sampler.ycbcr.is_some_and(|ycbcr| ycbcr.planes > 1));
    device.create(DescriptorSetLayout { layout: Arc::new(layout), has_planes }, allocator, out)
}

fn get_support(
    _: &Device,
    info: &In<vk::DescriptorSetLayoutCreateInfo>,
    out: &mut Reply<vk::DescriptorSetLayoutSupport>,
) {
    out.supported = (set_layout(info).is_ok() && mutable_types_fit(info)).into();
    if let Some(variable) = out.find::<vk::DescriptorSetVariableDescriptorCountLayoutSupport>() {
        variable.max_variable_descriptor_count = most_variable_elements(info).unwrap_or(0);
    }
}

pub fn pipeline_layout(
    sets: &[In<vk::DescriptorSetLayout>],
    ranges: &[vk::PushConstantRange],
) -> scoria_pipeline::PipelineLayout {
    let sets = sets.iter().map(|set| Some(set.try_get::<DescriptorSetLayout>()?.layout.clone()));
    let ends = ranges.iter().map(|range| range.offset + range.size);
    scoria_pipeline::PipelineLayout {
        sets: sets.collect(),
        push_constant_bytes: ends.max().unwrap_or(0),
    }
}

fn create_pipeline_layout(
    device: &Device,
    info: &In<vk::PipelineLayoutCreateInfo>,
    allocator: Allocator,
    out: Out<vk::PipelineLayout>,
) -> Result {
    let layout = pipeline_layout(info.set_layouts(), info.push_constant_ranges());
    device.create(PipelineLayout(layout), allocator, out)
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateDescriptorSetLayout => create_set_layout,
        PFN_vkDestroyDescriptorSetLayout => destroy::<DescriptorSetLayout>,
        PFN_vkCreatePipelineLayout => create_pipeline_layout,
        PFN_vkDestroyPipelineLayout => destroy::<PipelineLayout>,
    }
    promoted(1, 1, "VK_KHR_maintenance3") {
        PFN_vkGetDescriptorSetLayoutSupport => get_support,
    }
}
