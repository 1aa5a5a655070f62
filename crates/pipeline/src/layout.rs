//! Descriptor set and pipeline layouts: where in a set's memory each descriptor lies.
//!
//! The driver writes descriptors by these offsets, and shaders load them by the same.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A set's memory starts on a multiple of this, and its size is one.
pub const SET_ALIGNMENT: u32 = 32;

/// The most that one set may take.
pub const MAX_SET_BYTES: u32 = 1 << 31;

pub const BUFFER_DESCRIPTOR_BYTES: u32 = 16;
pub const IMAGE_DESCRIPTOR_BYTES: u32 = 32;
pub const SAMPLER_DESCRIPTOR_BYTES: u32 = 16;

/// What a binding holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DescriptorKind {
    Sampler,
    /// An image descriptor for each plane, then a sampler descriptor.
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    /// Takes no memory in the set: its descriptor is completed and uploaded when the set is bound.
    DynamicUniformBuffer,
    DynamicStorageBuffer,
    InputAttachment,
    /// The structure's address, in the room of a buffer's descriptor.
    AccelerationStructure,
    /// The data itself lies in the set, and the binding's count is in bytes.
    InlineUniformBlock,
    /// Any one image, buffer or sampler descriptor, as it was last written.
    Mutable,
    /// The same but for images, which halves its size.
    SmallMutable,
}

impl DescriptorKind {
    pub const fn is_mutable(self) -> bool {
        matches!(self, Self::Mutable | Self::SmallMutable)
    }

    pub const fn is_dynamic(self) -> bool {
        matches!(self, Self::DynamicUniformBuffer | Self::DynamicStorageBuffer)
    }
}

/// The colour model of a sampler's Y'CbCr conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum YcbcrModel {
    /// No conversion, and no range expansion.
    Rgb,
    /// Range expansion alone.
    Identity,
    Bt709,
    Bt601,
    Bt2020,
}

/// Where one channel of a Y'CbCr sample comes from, before the model is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum YcbcrSource {
    Zero,
    One,
    Plane { plane: u8, channel: u8 },
}

/// An immutable sampler's Y'CbCr conversion, which shaders carry out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct YcbcrConversion {
    pub planes: u8,
    /// Cr, Y', Cb and alpha, with the conversion's component mapping applied.
    pub sources: [YcbcrSource; 4],
    /// Bits in a channel.
    pub bits: u8,
    pub model: YcbcrModel,
    pub narrow_range: bool,
    /// For x and y: whether the later planes have half the resolution, with their samples on the
    /// even luma samples rather than between two.
    pub cosited: [bool; 2],
}

/// A sampler that is part of a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImmutableSampler {
    pub descriptor: [u32; 4],
    pub ycbcr: Option<YcbcrConversion>,
}

/// A binding, as an application declares it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BindingDesc {
    pub binding: u32,
    pub kind: DescriptorKind,
    pub count: u32,
    /// Empty, or one for each element. They are written into the set as well, since a shader folds
    /// them in only when it can tell which one it uses.
    pub immutable_samplers: Vec<ImmutableSampler>,
}

impl BindingDesc {
    /// A binding with no immutable samplers.
    pub const fn new(binding: u32, kind: DescriptorKind, count: u32) -> BindingDesc {
        BindingDesc { binding, kind, count, immutable_samplers: Vec::new() }
    }
}

/// A binding and its place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    pub binding: u32,
    pub kind: DescriptorKind,
    pub count: u32,
    pub immutable_samplers: Vec<ImmutableSampler>,
    /// Bytes from the start of the set to the first element.
    pub offset: u32,
    /// Bytes from one element to the next.
    pub stride: u32,
    /// How many dynamic buffers come before this binding in its set.
    pub dynamic_index: u32,
}

impl Binding {
    /// Bytes from the start of an element to its sampler, if it has one.
    #[inline]
    pub fn sampler_offset(&self) -> u32 {
        match self.kind {
            DescriptorKind::CombinedImageSampler => self.stride - SAMPLER_DESCRIPTOR_BYTES,
            _ => 0,
        }
    }
}

/// The bindings of a set need more memory than 32-bit offsets reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the descriptor set is larger than 2 GiB")]
pub struct SetTooLarge;

/// The layout of one descriptor set. Bindings lie in the order of their numbers, so that one of
/// variable count, which must have the highest, comes last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SetLayout {
    bindings: Vec<Binding>,
    size: u32,
    dynamic_buffers: u32,
    has_variable_count: bool,
}

impl SetLayout {
    pub fn new(mut descs: Vec<BindingDesc>) -> Result<SetLayout, SetTooLarge> {
        descs.sort_unstable_by_key(|desc| desc.binding);
        let mut bindings = Vec::with_capacity(descs.len());
        let (mut end, mut dynamic_buffers) = (0, 0u32);
        for desc in descs {
            let stride = element_bytes(&desc);
            let BindingDesc { binding, kind, count, immutable_samplers } = desc;
            let offset = u32::next_multiple_of(end, BUFFER_DESCRIPTOR_BYTES);
            end = (count.checked_mul(stride).and_then(|bytes| bytes.checked_add(offset)))
                .filter(|&end| end <= MAX_SET_BYTES)
                .ok_or(SetTooLarge)?;
            let dynamic_index = dynamic_buffers;
            if kind.is_dynamic() {
                dynamic_buffers = dynamic_buffers.checked_add(count).ok_or(SetTooLarge)?;
            }
            bindings.push(Binding {
                binding,
                kind,
                count,
                immutable_samplers,
                offset,
                stride,
                dynamic_index,
            });
        }
        let size = end.next_multiple_of(SET_ALIGNMENT);
        Ok(SetLayout { bindings, size, dynamic_buffers, has_variable_count: false })
    }

    /// Lets each set choose how many elements its last binding has.
    #[must_use]
    pub fn with_variable_count(self) -> SetLayout {
        SetLayout { has_variable_count: true, ..self }
    }

    /// Every binding, in the order of their numbers.
    #[inline]
    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    /// Where in [`bindings`](Self::bindings) the binding with this number is.
    #[inline]
    pub fn position(&self, binding: u32) -> Option<usize> {
        // Most layouts number their bindings from zero with no gaps.
        if self.bindings.get(binding as usize).is_some_and(|guess| guess.binding == binding) {
            return Some(binding as usize);
        }
        self.bindings.binary_search_by_key(&binding, |candidate| candidate.binding).ok()
    }

    pub fn binding(&self, binding: u32) -> Option<&Binding> {
        self.position(binding).map(|position| &self.bindings[position])
    }

    /// The bytes of memory that a set takes.
    pub const fn size(&self) -> u32 {
        self.size
    }

    /// The bytes that a set takes when a binding of variable count has only `count` elements.
    pub fn size_with_variable_count(&self, count: u32) -> u32 {
        if !self.has_variable_count {
            return self.size;
        }
        let end = |last: &Binding| last.offset + last.stride * count.min(last.count);
        self.bindings.last().map_or(0, end).next_multiple_of(SET_ALIGNMENT)
    }

    /// How many dynamic buffers the set has, in the order that their offsets are given.
    pub const fn dynamic_buffers(&self) -> u32 {
        self.dynamic_buffers
    }
}

fn element_bytes(desc: &BindingDesc) -> u32 {
    use DescriptorKind::*;
    match desc.kind {
        Sampler | SmallMutable => SAMPLER_DESCRIPTOR_BYTES,
        CombinedImageSampler => {
            let conversions = desc.immutable_samplers.iter().filter_map(|sampler| sampler.ycbcr);
            let planes = conversions.map(|conversion| conversion.planes).max().unwrap_or(1);
            // An application that fills a descriptor buffer counts each plane as a whole descriptor.
            u32::from(planes) * (IMAGE_DESCRIPTOR_BYTES + SAMPLER_DESCRIPTOR_BYTES)
        }
        SampledImage | StorageImage | InputAttachment | Mutable => IMAGE_DESCRIPTOR_BYTES,
        UniformTexelBuffer
        | StorageTexelBuffer
        | UniformBuffer
        | StorageBuffer
        | AccelerationStructure => BUFFER_DESCRIPTOR_BYTES,
        DynamicUniformBuffer | DynamicStorageBuffer => 0,
        InlineUniformBlock => 1,
    }
}

/// The sets that a pipeline's shaders can reach. No set's place depends on another's, so pipeline
/// libraries may leave holes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PipelineLayout {
    pub sets: Vec<Option<Arc<SetLayout>>>,
    /// How many bytes of push constants a shader may read.
    pub push_constant_bytes: u32,
}

impl PipelineLayout {
    pub fn binding(&self, set: u32, binding: u32) -> Option<&Binding> {
        self.sets.get(set as usize)?.as_ref()?.binding(binding)
    }

    /// Takes the sets that it lacks from the layout of other shaders, each of which may know only those that it uses.
    pub fn complete_from(&mut self, other: &PipelineLayout) {
        self.sets.resize(self.sets.len().max(other.sets.len()), None);
        for (set, other) in self.sets.iter_mut().zip(&other.sets) {
            if other.is_some() && set.as_ref().is_none_or(|set| set.bindings().is_empty()) {
                set.clone_from(other);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::DescriptorKind::*;
    use super::*;

    #[test]
    fn bindings_lie_in_the_order_of_their_numbers() {
        let layout = SetLayout::new(vec![
            BindingDesc::new(7, CombinedImageSampler, 2),
            BindingDesc::new(0, InlineUniformBlock, 20),
            BindingDesc::new(3, DynamicStorageBuffer, 2),
            BindingDesc::new(4, DynamicUniformBuffer, 1),
            BindingDesc::new(1, UniformBuffer, 1),
        ])
        .unwrap();
        let offset = |binding| layout.binding(binding).map(|binding| binding.offset);
        assert_eq!([0, 1, 2, 7].map(offset), [Some(0), Some(32), None, Some(48)]);
        assert_eq!(layout.binding(7).unwrap().stride, 48);
        assert_eq!(layout.binding(4).unwrap().dynamic_index, 2);
        assert_eq!((layout.size(), layout.dynamic_buffers()), (160, 3));
        assert_eq!(layout.size_with_variable_count(1), 160);
        assert_eq!(layout.with_variable_count().size_with_variable_count(1), 96);
    }

    #[test]
    fn a_million_descriptors_fit_and_four_billion_do_not() {
        let layout = |count| SetLayout::new(vec![BindingDesc::new(0, SampledImage, count)]);
        assert_eq!(layout(1 << 20).unwrap().size(), 32 << 20);
        assert_eq!(layout(u32::MAX), Err(SetTooLarge));
    }
}
