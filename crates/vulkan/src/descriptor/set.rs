//! Descriptor sets: writing, copying and binding them.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use scoria_cmd::BindPoint;
use scoria_hw::descriptor::BufferDescriptor;
use scoria_pipeline::{Binding, DescriptorKind, SetLayout};
use scoria_runtime::{Count, DescriptorWrites, In, Object, Raw, entry_points};

use super::layout::descriptor_kind;
use crate::buffer::Buffer;
use crate::buffer_view::BufferView;
use crate::command::CommandBuffer;
use crate::device::Device;
use crate::image::ImageView;
use crate::pipeline::{bind_point, bind_points};
use crate::sampler::Sampler;

const SAMPLER_DWORDS: usize = 4;
/// A combined image sampler with three planes.
const LARGEST_DWORDS: usize = 3 * 8 + SAMPLER_DWORDS;

#[derive(Clone, Copy, Default)]
struct BufferRange {
    va: u64,
    size: u32,
}

impl BufferRange {
    fn new(info: &In<vk::DescriptorBufferInfo>) -> Self {
        let Some(buffer) = info.optional::<Buffer>(|info| &info.buffer) else {
            return Self::default();
        };
        // The hardware checks bounds a dword at a time, and a range may end with a 16-bit value.
        let size = buffer.range(info.offset, info.range).next_multiple_of(4);
        Self { va: buffer.va + info.offset, size: size as u32 }
    }

    #[inline(always)]
    fn descriptor(self, offset: u32) -> [u32; 4] {
        BufferDescriptor::raw(self.va + u64::from(offset), self.size).0
    }
}

/// One descriptor of a set.
#[derive(Clone, Copy)]
pub struct Place {
    /// An index into the layout's bindings.
    position: usize,
    element: u32,
}

pub struct DescriptorSet {
    layout: Arc<SetLayout>,
    /// In the pool's block; for push descriptors, in the command buffer.
    memory: NonNull<[u32]>,
    va: u64,
    /// These become descriptors only when the set is bound with their offsets.
    dynamic_buffers: Box<[BufferRange]>,
}

impl Object for DescriptorSet {
    type Handle = vk::DescriptorSet;
}

impl DescriptorSet {
    /// # Safety
    /// `memory`, which the GPU sees at `va`, is for the set alone and outlives it.
    pub unsafe fn new(layout: &Arc<SetLayout>, memory: NonNull<[u32]>, va: u64) -> Self {
        let mut set = Self {
            layout: layout.clone(),
            memory,
            va,
            dynamic_buffers: vec![BufferRange::default(); layout.dynamic_buffers() as usize].into(),
        };
        for (position, binding) in layout.bindings().iter().enumerate() {
            for (element, sampler) in (0..).zip(&binding.immutable_samplers) {
                let place = Place { position, element };
                // A variable count may leave some out.
                if set.dword_range(place).end <= memory.len() {
                    set.element(place).write_sampler(sampler.descriptor);
                }
            }
        }
        set
    }

    fn binding(&self, place: Place) -> &Binding {
        &self.layout.bindings()[place.position]
    }

    /// An element past the end of a binding is one of the bindings that follow.
    #[inline(always)]
    pub fn place(&self, binding: u32, element: u32) -> Place {
        let position = self.layout.position(binding).expect("the layout has the binding");
        self.advance(Place { position, element: 0 }, element)
    }

    pub fn advance(&self, mut place: Place, elements: u32) -> Place {
        place.element += elements;
        while let Some(binding) = self.layout.bindings().get(place.position)
            && place.element >= binding.count
        {
            place = Place { position: place.position + 1, element: place.element - binding.count };
        }
        place
    }

    fn dword_range(&self, place: Place) -> std::ops::Range<usize> {
        let binding = self.binding(place);
        let start = (binding.offset + place.element * binding.stride) as usize / 4;
        start..start + binding.stride.div_ceil(4) as usize
    }

    fn dwords(&self, place: Place) -> &[u32] {
        // SAFETY: see `new`.
        unsafe { &self.memory.as_ref()[self.dword_range(place)] }
    }

    #[inline(always)]
    fn element(&mut self, place: Place) -> Element<'_> {
        let range = self.dword_range(place);
        // SAFETY: see `new`.
        let dwords = unsafe { &mut self.memory.as_mut()[range] };
        Element { binding: self.binding(place), dwords }
    }

    /// Where in `dynamic_buffers` the descriptor is, if it is one of them.
    fn dynamic_index(&self, place: Place) -> Option<usize> {
        let binding = self.binding(place);
        binding.kind.is_dynamic().then_some((binding.dynamic_index + place.element) as usize)
    }

    #[inline(always)]
    pub fn apply(&mut self, writes: &[In<vk::WriteDescriptorSet>]) {
        for write in writes {
            let place = self.place(write.dst_binding, write.dst_array_element);
            self.write(place, descriptor_kind(write.descriptor_type), write.descriptors());
        }
    }

    /// Writes from `place` on. `kind` differs from the binding's if that is mutable.
    #[inline(always)]
    pub fn write(&mut self, place: Place, kind: DescriptorKind, writes: DescriptorWrites) {
        match writes {
            DescriptorWrites::Images(images) => {
                self.write_each(place, kind, images, |set, place, info| {
                    set.element(place).write_image(kind, info);
                });
            }
            DescriptorWrites::Buffers(buffers) => {
                self.write_each(place, kind, buffers, Self::write_buffer);
            }
            DescriptorWrites::TexelBuffers(views) => {
                self.write_each(place, kind, views, |set, place, view| {
                    let view = view.try_get::<BufferView>();
                    set.element(place).write(&view.map_or([0; 4], |view| view.descriptor));
                });
            }
            DescriptorWrites::Bytes(bytes) => {
                self.write_each(place, kind, bytes.as_chunks().0, |set, place, &dword| {
                    set.element(place).write(&[u32::from_ne_bytes(dword)]);
                });
            }
        }
    }

    #[inline(always)]
    fn write_each<T>(
        &mut self,
        mut place: Place,
        kind: DescriptorKind,
        items: &[T],
        write: impl Fn(&mut Self, Place, &T),
    ) {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                place = self.advance(place, elements_per_item(kind));
            }
            write(self, place, item);
        }
    }

    #[inline(always)]
    fn write_buffer(&mut self, place: Place, info: &In<vk::DescriptorBufferInfo>) {
        let range = BufferRange::new(info);
        match self.dynamic_index(place) {
            Some(index) => self.dynamic_buffers[index] = range,
            None => self.element(place).write(&range.descriptor(0)),
        }
    }
}

/// The memory of one descriptor.
struct Element<'a> {
    binding: &'a Binding,
    dwords: &'a mut [u32],
}

impl Element<'_> {
    #[inline(always)]
    fn write(&mut self, dwords: &[u32]) {
        self.dwords[..dwords.len()].copy_from_slice(dwords);
    }

    fn write_sampler(&mut self, descriptor: [u32; SAMPLER_DWORDS]) {
        *self.dwords.last_chunk_mut().expect("a sampler comes last") = descriptor;
    }

    /// A handle that the descriptor's kind has no use for may be anything, and is not looked at.
    #[inline(always)]
    fn write_image(&mut self, kind: DescriptorKind, info: &In<vk::DescriptorImageInfo>) {
        if has_sampler(kind) && self.binding.immutable_samplers.is_empty() {
            let sampler = info.optional::<Sampler>(|info| &info.sampler);
            self.write_sampler(sampler.map_or([0; 4], |sampler| sampler.descriptor));
        }
        if kind == DescriptorKind::Sampler {
            return;
        }
        match info.optional::<ImageView>(|info| &info.image_view) {
            // Through a descriptor of zeros, reads give zero and writes are dropped.
            None => self.write_planes(&[0; LARGEST_DWORDS]),
            Some(view) if kind == DescriptorKind::StorageImage => self.write(&view.storage),
            Some(view) => match view.sampled() {
                [only] => self.write(only),
                planes => self.write_planes(planes.as_flattened()),
            },
        }
    }

    /// Writes as much as fits, before the sampler if there is one.
    fn write_planes(&mut self, planes: &[u32]) {
        let sampler = if has_sampler(self.binding.kind) { SAMPLER_DWORDS } else { 0 };
        self.write(&planes[..planes.len().min(self.dwords.len() - sampler)]);
    }
}

/// An inline uniform block's elements are bytes, which are written a dword at a time.
pub fn elements_per_item(kind: DescriptorKind) -> u32 {
    if kind == DescriptorKind::InlineUniformBlock { 4 } else { 1 }
}

fn has_sampler(kind: DescriptorKind) -> bool {
    matches!(kind, DescriptorKind::Sampler | DescriptorKind::CombinedImageSampler)
}

fn copy(info: &In<vk::CopyDescriptorSet>) {
    let source = info.object::<DescriptorSet>(|info| &info.src_set);
    let target = info.object::<DescriptorSet>(|info| &info.dst_set);
    let mut from = source.place(info.src_binding, info.src_array_element);
    let mut to = target.place(info.dst_binding, info.dst_array_element);
    let kinds = [target.binding(to).kind, source.binding(from).kind];
    let kind = if kinds[0] == DescriptorKind::Mutable { kinds[1] } else { kinds[0] };
    let step = elements_per_item(kind);
    for _ in 0..info.descriptor_count / step {
        // The two may be one set, so each descriptor is read before the target is borrowed.
        let dynamic = source.dynamic_index(from).map(|index| source.dynamic_buffers[index]);
        let dwords = smallvec::SmallVec::<[u32; LARGEST_DWORDS]>::from_slice(source.dwords(from));
        from = source.advance(from, step);
        // SAFETY: the set that is copied to is externally synchronised.
        let target = unsafe { target.as_mut() };
        let binding = target.binding(to);
        if let Some((index, range)) = target.dynamic_index(to).zip(dynamic) {
            target.dynamic_buffers[index] = range;
        } else if let Some((planes, &sampler)) =
            dwords.split_last_chunk().filter(|_| has_sampler(kind))
        {
            if binding.immutable_samplers.is_empty() {
                target.element(to).write_sampler(sampler);
            }
            target.element(to).write_planes(planes);
        } else {
            target.element(to).write_planes(&dwords);
        }
        to = target.advance(to, step);
    }
}

fn update(
    _: &Device,
    _: Count,
    writes: &[In<vk::WriteDescriptorSet>],
    _: Count,
    copies: &[In<vk::CopyDescriptorSet>],
) {
    for write in writes {
        // SAFETY: the set that is written is externally synchronised.
        let set = unsafe { write.object::<DescriptorSet>(|write| &write.dst_set).as_mut() };
        set.apply(std::slice::from_ref(write));
    }
    copies.iter().filter(|info| info.descriptor_count > 0).for_each(copy);
}

#[expect(clippy::too_many_arguments, reason = "Vulkan's signature")]
fn bind(
    buffer: &mut CommandBuffer,
    point: vk::PipelineBindPoint,
    _: Raw<vk::PipelineLayout>,
    first: u32,
    _: Count,
    sets: &[In<vk::DescriptorSet>],
    _: Count,
    offsets: &[u32],
) {
    bind_sets(buffer, bind_point(point), first, sets, offsets);
}

fn bind2(buffer: &mut CommandBuffer, info: &In<vk::BindDescriptorSetsInfoKHR>) {
    for point in bind_points(info.stage_flags) {
        bind_sets(buffer, point, info.first_set, info.sets(), info.dynamic_offsets());
    }
}

#[inline(always)]
fn bind_sets(
    buffer: &mut CommandBuffer,
    point: BindPoint,
    first: u32,
    sets: &[In<vk::DescriptorSet>],
    mut offsets: &[u32],
) {
    for (index, set) in (first as usize..).zip(sets) {
        let Some(set) = set.try_get::<DescriptorSet>() else { continue };
        buffer.recorder.bind_set(point, index, set.va);
        if !set.dynamic_buffers.is_empty() {
            let own = offsets
                .split_off(..set.dynamic_buffers.len())
                .expect("an offset for each dynamic buffer");
            let descriptors = set
                .dynamic_buffers
                .iter()
                .zip(own)
                .map(|(range, &offset)| range.descriptor(offset));
            buffer.recorder.bind_dynamic_buffers(point, index, descriptors);
        }
    }
}

entry_points! {
    core(1, 0) {
        PFN_vkUpdateDescriptorSets => update,
        PFN_vkCmdBindDescriptorSets => bind,
    }
    promoted(1, 4, "VK_KHR_maintenance6") {
        PFN_vkCmdBindDescriptorSets2KHR => bind2,
    }
}
