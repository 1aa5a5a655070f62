//! The contents of a descriptor set: writing and copying its descriptors.
//!
//! With update-after-bind, several threads may update one set while others bind it and the GPU reads
//! it. So all of it is atomics. They are relaxed, and cost what plain moves do, since a submission or
//! the application's own synchronisation orders each write before its readers.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use ash::vk;
use bytemuck::cast;
use scoria_hw::chip::Generation;
use scoria_hw::descriptor::{BufferDescriptor, UNBOUND_BIT};
use scoria_pipeline::{Binding, DescriptorKind, SetLayout};
use scoria_runtime::{DescriptorWrites, In};

use super::layout::descriptor_kind;
use crate::buffer::Buffer;
use crate::buffer_view::BufferView;
use crate::image::ImageView;
use crate::image::view::MAX_PLANES;
use crate::rays::structure::AccelerationStructure;
use crate::sampler::Sampler;

const SAMPLER_QWORDS: usize = 2;
const IMAGE_QWORDS: usize = 4;

/// A dynamic buffer's descriptor, without the offset that it gets when its set is bound.
pub type DynamicBuffer = [AtomicU64; 2];

/// One descriptor of a set.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    binding: &'a Binding,
    /// The bindings after it.
    later: &'a [Binding],
    element: u32,
}

impl<'a> Place<'a> {
    /// An element past the end of a binding is one of the bindings that follow.
    #[inline(always)]
    pub fn advance(mut self, elements: u32) -> Place<'a> {
        self.element += elements;
        while self.element >= self.binding.count
            && let [binding, later @ ..] = self.later
        {
            self = Place { binding, later, element: self.element - self.binding.count };
        }
        self
    }
}

#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub generation: Generation,
    pub layout: &'a SetLayout,
    pub memory: &'a [AtomicU64],
    pub dynamic_buffers: &'a [DynamicBuffer],
}

impl<'a> Contents<'a> {
    pub fn write_immutable_samplers(self) {
        for binding in self.layout.bindings() {
            for (element, sampler) in (0..).zip(&binding.immutable_samplers) {
                // A variable count may leave some out.
                if (binding.offset + (element + 1) * binding.stride) as usize
                    <= size_of_val(self.memory)
                {
                    self.element(Place { binding, later: &[], element })
                        .write_sampler(sampler.descriptor);
                }
            }
        }
    }

    #[inline(always)]
    pub fn place(self, binding: u32, element: u32) -> Place<'a> {
        let position = self.layout.position(binding).expect("the layout has the binding");
        let (binding, later) =
            (&self.layout.bindings()[position], &self.layout.bindings()[position + 1..]);
        Place { binding, later, element: 0 }.advance(element)
    }

    /// For any kind but a dynamic buffer.
    #[inline(always)]
    fn element(self, Place { binding, element, .. }: Place<'a>) -> Element<'a> {
        let start = (binding.offset + element * binding.stride) as usize / 8;
        Element { binding, qwords: &self.memory[start..start + binding.stride as usize / 8] }
    }

    #[inline(always)]
    fn any_element(self, place @ Place { binding, element, .. }: Place<'a>) -> Element<'a> {
        match binding.kind.is_dynamic() {
            true => Element {
                binding,
                qwords: &self.dynamic_buffers[(binding.dynamic_index + element) as usize],
            },
            false => self.element(place),
        }
    }

    /// Four bytes of an inline uniform block.
    fn inline_dword(self, place: Place) -> &'a AtomicU32 {
        let offset = (place.binding.offset + place.element) as usize;
        // SAFETY: two atomic dwords lie as one qword does. Accesses of both sizes never meet, since
        // a binding starts on a qword, and only inline blocks are reached through here.
        let halves: &[AtomicU32; 2] = unsafe { &*self.memory[offset / 8].as_ptr().cast() };
        &halves[offset / 4 % 2]
    }

    #[inline(always)]
    pub fn apply(self, write: &In<vk::WriteDescriptorSet>) {
        let place = self.place(write.dst_binding, write.dst_array_element);
        self.write(place, descriptor_kind(write.descriptor_type), write.descriptors());
    }

    /// Writes from `place` on. `kind` differs from the binding's if that is mutable. A call for each of the
    /// common descriptors would double the time of an update.
    #[inline(always)]
    pub fn write(self, place: Place<'a>, kind: DescriptorKind, writes: DescriptorWrites) {
        match writes {
            DescriptorWrites::Images(images) => Self::write_each(
                place,
                1,
                images,
                #[inline(always)]
                |place, info| {
                    self.element(place).write_image(kind, info);
                },
            ),
            DescriptorWrites::Buffers(buffers) => Self::write_each(
                place,
                1,
                buffers,
                #[inline(always)]
                |place, info| {
                    store::<2>(
                        self.any_element(place).qwords,
                        cast(buffer_descriptor(self.generation, kind, info).0),
                    );
                },
            ),
            DescriptorWrites::TexelBuffers(views) => {
                Self::write_each(place, 1, views, |place, view| {
                    let descriptor =
                        view.try_get::<BufferView>().map_or([0; 4], |view| view.descriptor);
                    store::<2>(self.element(place).qwords, cast(descriptor));
                })
            }
            DescriptorWrites::Structures(structures) => {
                Self::write_each(place, 1, structures, |place, structure| {
                    let va = structure.try_get::<AccelerationStructure>().map_or(0, |it| it.va());
                    store(self.element(place).qwords, [va, 0]);
                })
            }
            DescriptorWrites::Bytes(bytes) => {
                Self::write_each(place, 4, bytes.as_chunks().0, |place, &dword| {
                    self.inline_dword(place).store(u32::from_ne_bytes(dword), Relaxed);
                })
            }
        }
    }

    #[inline(always)]
    fn write_each<T>(mut place: Place<'a>, step: u32, items: &[T], write: impl Fn(Place<'a>, &T)) {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                place = place.advance(step);
            }
            write(place, item);
        }
    }

    pub fn copy_from(self, source: Contents, info: &vk::CopyDescriptorSet) {
        let mut from = source.place(info.src_binding, info.src_array_element);
        let mut to = self.place(info.dst_binding, info.dst_array_element);
        let kind = match to.binding.kind {
            kind if kind.is_mutable() => from.binding.kind,
            kind => kind,
        };
        let step = elements_per_item(kind);
        for _ in 0..info.descriptor_count / step {
            match kind {
                DescriptorKind::InlineUniformBlock => {
                    self.inline_dword(to).store(source.inline_dword(from).load(Relaxed), Relaxed);
                }
                _ => self.any_element(to).copy(kind, source.any_element(from).qwords),
            }
            (from, to) = (from.advance(step), to.advance(step));
        }
    }
}

/// Nothing writes through a uniform buffer, so it is always its [twin](UNBOUND_BIT).
#[inline(always)]
pub fn buffer_address(kind: DescriptorKind, va: u64) -> u64 {
    match kind {
        DescriptorKind::UniformBuffer | DescriptorKind::DynamicUniformBuffer => va & !UNBOUND_BIT,
        _ => va,
    }
}

#[inline(always)]
fn buffer_descriptor(
    generation: Generation,
    kind: DescriptorKind,
    info: &In<vk::DescriptorBufferInfo>,
) -> BufferDescriptor {
    let Some(buffer) = info.optional::<Buffer>(|info| &info.buffer) else {
        return BufferDescriptor::padded(generation, 0, 0);
    };
    let (va, size) = (buffer.va + info.offset, buffer.range(info.offset, info.range) as u32);
    let va = buffer_address(kind, va);
    match buffer.has_exact_ranges {
        true => BufferDescriptor::raw(generation, va, size),
        false => BufferDescriptor::padded(generation, va, size),
    }
}

#[inline(always)]
fn store<const N: usize>(to: &[AtomicU64], from: [u64; N]) {
    to[..N].iter().zip(from).for_each(|(to, from)| to.store(from, Relaxed));
}

/// The memory of one descriptor.
struct Element<'a> {
    binding: &'a Binding,
    qwords: &'a [AtomicU64],
}

impl Element<'_> {
    /// The images or the buffer of a descriptor of `kind`, and its sampler.
    #[inline(always)]
    fn split(qwords: &[AtomicU64], kind: DescriptorKind) -> (&[AtomicU64], &[AtomicU64]) {
        match kind {
            DescriptorKind::Sampler => (&[], &qwords[..SAMPLER_QWORDS]),
            DescriptorKind::CombinedImageSampler => qwords.split_at(qwords.len() - SAMPLER_QWORDS),
            _ => (qwords, &[]),
        }
    }

    #[inline(always)]
    fn write_sampler(&self, descriptor: [u32; 4]) {
        let sampler = &self.qwords[self.binding.sampler_offset() as usize / 8..];
        store::<SAMPLER_QWORDS>(sampler, cast(descriptor));
    }

    /// A handle that the descriptor's kind has no use for may be anything, and is not looked at.
    #[inline(always)]
    fn write_image(&self, kind: DescriptorKind, info: &In<vk::DescriptorImageInfo>) {
        if has_sampler(kind) && self.binding.immutable_samplers.is_empty() {
            let sampler = info.optional::<Sampler>(|info| &info.sampler);
            self.write_sampler(sampler.map_or([0; 4], |sampler| sampler.descriptor));
        }
        if kind == DescriptorKind::Sampler {
            return;
        }
        let planes = match info.optional::<ImageView>(|info| &info.image_view) {
            // Through a descriptor of zeros, reads give zero and writes are dropped.
            None => &[[0; 8]; MAX_PLANES],
            Some(view) if kind == DescriptorKind::StorageImage => {
                return store::<IMAGE_QWORDS>(self.qwords, cast(view.storage));
            }
            Some(view) => &view.sampled,
        };
        store::<IMAGE_QWORDS>(self.qwords, cast(planes[0]));
        if self.qwords.len() >= 2 * IMAGE_QWORDS {
            self.write_later_planes(planes);
        }
    }

    #[cold]
    fn write_later_planes(&self, planes: &[[u32; 8]]) {
        let (images, _) = Self::split(self.qwords, DescriptorKind::CombinedImageSampler);
        for (to, &from) in images.chunks_exact(IMAGE_QWORDS).zip(planes).skip(1) {
            store::<IMAGE_QWORDS>(to, cast(from));
        }
    }

    /// The two may differ in size, if one is mutable or has room for more planes.
    fn copy(&self, kind: DescriptorKind, source: &[AtomicU64]) {
        let copy = |to: &[AtomicU64], from: &[AtomicU64]| {
            to.iter().zip(from).for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
        };
        let (to, from) = (Self::split(self.qwords, kind), Self::split(source, kind));
        copy(to.0, from.0);
        if self.binding.immutable_samplers.is_empty() {
            copy(to.1, from.1);
        }
    }
}

/// An inline uniform block's elements are bytes, which are written a dword at a time.
pub fn elements_per_item(kind: DescriptorKind) -> u32 {
    if kind == DescriptorKind::InlineUniformBlock { 4 } else { 1 }
}

fn has_sampler(kind: DescriptorKind) -> bool {
    matches!(kind, DescriptorKind::Sampler | DescriptorKind::CombinedImageSampler)
}
