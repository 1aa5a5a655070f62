//! Descriptor buffers. The application writes the descriptors that a set would have, at the same
//! offsets, so shaders cannot tell the two apart.

use std::ffi::c_void;

use ash::vk::{self, DescriptorType as Kind};
use bytemuck::{bytes_of, cast_slice};
use scoria_gpu::{BindPoint, CustomBorder};
use scoria_hw::descriptor::BufferDescriptor;
use scoria_pipeline::{IMAGE_DESCRIPTOR_BYTES, SAMPLER_DESCRIPTOR_BYTES};
use scoria_runtime::{Count, In, Out, OutBytes, Raw, entry_points};

use super::contents::buffer_address;
use super::layout::{DescriptorSetLayout, descriptor_kind};
use crate::buffer::Buffer;
use crate::buffer_view::BufferView;
use crate::command::CommandBuffer;
use crate::device::Device;
use crate::image::view::MAX_PLANES;
use crate::image::{Image, ImageView};
use crate::pipeline::{bind_point, bind_points};
use crate::sampler::Sampler;

const IMAGE_BYTES: usize = IMAGE_DESCRIPTOR_BYTES as usize;
const SAMPLER_BYTES: usize = SAMPLER_DESCRIPTOR_BYTES as usize;

fn get_layout_size(_: &Device, layout: &DescriptorSetLayout, out: Out<u64>) {
    out.write(layout.layout.size().into());
}

/// A binding with no descriptors has no place.
fn get_binding_offset(_: &Device, layout: &DescriptorSetLayout, binding: u32, out: Out<u64>) {
    out.write(layout.layout.binding(binding).map_or(0, |binding| binding.offset.into()));
}

fn sampler_descriptor(sampler: &In<vk::Sampler>) -> [u32; 4] {
    sampler.try_get::<Sampler>().map_or([0; 4], |sampler| sampler.descriptor)
}

pub(super) fn buffer_descriptor(
    device: &Device,
    kind: Kind,
    address: u64,
    size: u64,
    format: vk::Format,
) -> [u32; 4] {
    let (generation, va) =
        (device.gpu.card.generation(), buffer_address(descriptor_kind(kind), address));
    match kind {
        _ if va == 0 => [0; 4],
        Kind::UNIFORM_TEXEL_BUFFER | Kind::STORAGE_TEXEL_BUFFER => {
            BufferView::new(generation, format, va, size).map_or([0; 4], |view| view.descriptor)
        }
        _ if device.has_exact_ranges() => BufferDescriptor::raw(generation, va, size as u32).0,
        _ => BufferDescriptor::padded(generation, va, size as u32).0,
    }
}

/// A null descriptor is all zeros.
fn get(device: &Device, info: &In<vk::DescriptorGetInfoEXT>, _: Count<usize>, mut out: OutBytes) {
    // SAFETY: the type says which member of the union is meant, and that is null or valid. The members
    // for images have one type, and so have those for buffers.
    let image = || unsafe { info.data.p_sampled_image.as_ref().map(|image| In::new(image)) };
    let view = || image()?.optional::<ImageView>(|image| &image.image_view);
    let planes = || view().map_or(&[[0; 8]; MAX_PLANES], |view| &view.sampled);
    match info.ty {
        Kind::SAMPLER => {
            // SAFETY: as above.
            let sampler = unsafe { info.data.p_sampler.as_ref().map(|sampler| In::new(sampler)) };
            out.write(0, bytes_of(&sampler.map_or([0; 4], sampler_descriptor)));
        }
        Kind::COMBINED_IMAGE_SAMPLER => {
            let count = (out.size() / (IMAGE_BYTES + SAMPLER_BYTES)).min(MAX_PLANES);
            let sampler =
                image().map_or([0; 4], |it| sampler_descriptor(it.field(|it| &it.sampler)));
            out.write(0, cast_slice(&planes()[..count]));
            for plane in 0..count {
                out.write(count * IMAGE_BYTES + plane * SAMPLER_BYTES, bytes_of(&sampler));
            }
        }
        Kind::SAMPLED_IMAGE | Kind::INPUT_ATTACHMENT => out.write(0, bytes_of(&planes()[0])),
        Kind::STORAGE_IMAGE => out.write(0, bytes_of(&view().map_or([0; 8], |view| view.storage))),
        Kind::ACCELERATION_STRUCTURE_KHR => {
            // SAFETY: as above.
            out.write(0, bytes_of(&[unsafe { info.data.acceleration_structure }, 0]));
        }
        kind => {
            // SAFETY: as above.
            let buffer = unsafe { info.data.p_storage_buffer.as_ref() };
            out.write(
                0,
                bytes_of(&buffer.map_or([0; 4], |it| {
                    buffer_descriptor(device, kind, it.address, it.range, it.format)
                })),
            );
        }
    }
}

fn bind(buffer: &mut CommandBuffer, _: Count, infos: &[In<vk::DescriptorBufferBindingInfoEXT>]) {
    buffer.descriptor_buffers.iter_mut().zip(infos).for_each(|(to, info)| *to = info.address);
}

#[inline]
fn bind_sets(
    buffer: &mut CommandBuffer,
    point: BindPoint,
    first: u32,
    indices: &[u32],
    offsets: &[u64],
) {
    for (set, (&index, offset)) in (first as usize..).zip(indices.iter().zip(offsets)) {
        buffer.recorder.bind_set(point, set, buffer.descriptor_buffers[index as usize] + offset);
    }
}

fn set_offsets(
    buffer: &mut CommandBuffer,
    point: vk::PipelineBindPoint,
    _: Raw<vk::PipelineLayout>,
    first: u32,
    _: Count,
    indices: &[u32],
    offsets: &[u64],
) {
    bind_sets(buffer, bind_point(point), first, indices, offsets);
}

fn set_offsets2(buffer: &mut CommandBuffer, info: &In<vk::SetDescriptorBufferOffsetsInfoEXT>) {
    for point in bind_points(info.stage_flags) {
        bind_sets(buffer, point, info.first_set, info.indices(), info.offsets());
    }
}

/// Each binding of such a set is one immutable sampler, which its shaders have in their code.
fn bind_embedded(
    _: &mut CommandBuffer,
    _: vk::PipelineBindPoint,
    _: Raw<vk::PipelineLayout>,
    _: u32,
) {
}

fn bind_embedded2(_: &mut CommandBuffer, _: &In<vk::BindDescriptorBufferEmbeddedSamplersInfoEXT>) {}

/// The structure that names an object to capture.
trait Captured {
    /// What [`replay_of`](crate::addresses::replay_of) is given back.
    fn data(&self) -> impl bytemuck::Pod;
}

impl Captured for In<vk::BufferCaptureDescriptorDataInfoEXT<'_>> {
    fn data(&self) -> impl bytemuck::Pod {
        self.object::<Buffer>(|info| &info.buffer).opaque_address()
    }
}

impl Captured for In<vk::ImageCaptureDescriptorDataInfoEXT<'_>> {
    fn data(&self) -> impl bytemuck::Pod {
        self.object::<Image>(|info| &info.image).opaque_address()
    }
}

impl Captured for In<vk::SamplerCaptureDescriptorDataInfoEXT<'_>> {
    fn data(&self) -> impl bytemuck::Pod {
        self.object::<Sampler>(|info| &info.sampler).border.as_ref().map_or(0, CustomBorder::index)
    }
}

fn capture<Info>(_: &Device, info: &In<Info>, Raw(out): Raw<*mut c_void>) -> vk::Result
where
    In<Info>: Captured,
{
    // SAFETY: there is room for as many bytes as the properties give for this kind of object.
    unsafe { write_unaligned(out, info.data()) };
    vk::Result::SUCCESS
}

/// A view or an acceleration structure is wherever its image or its buffer is.
fn capture_nothing<Info>(_: &Device, _: &In<Info>, Raw(out): Raw<*mut c_void>) -> vk::Result {
    // SAFETY: as above.
    unsafe { write_unaligned(out, 0u8) };
    vk::Result::SUCCESS
}

/// # Safety
/// `to` has room for `value`.
unsafe fn write_unaligned<T>(to: *mut c_void, value: T) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<T>().write_unaligned(value) }
}

entry_points! {
    extension("VK_EXT_descriptor_buffer") {
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplersEXT => bind_embedded,
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplers2EXT => bind_embedded2,
        PFN_vkCmdBindDescriptorBuffersEXT => bind,
        PFN_vkCmdSetDescriptorBufferOffsetsEXT => set_offsets,
        PFN_vkCmdSetDescriptorBufferOffsets2EXT => set_offsets2,
        PFN_vkGetAccelerationStructureOpaqueCaptureDescriptorDataEXT
            => capture_nothing::<vk::AccelerationStructureCaptureDescriptorDataInfoEXT>,
        PFN_vkGetBufferOpaqueCaptureDescriptorDataEXT => capture::<vk::BufferCaptureDescriptorDataInfoEXT>,
        PFN_vkGetDescriptorEXT => get,
        PFN_vkGetDescriptorSetLayoutBindingOffsetEXT => get_binding_offset,
        PFN_vkGetDescriptorSetLayoutSizeEXT => get_layout_size,
        PFN_vkGetImageOpaqueCaptureDescriptorDataEXT => capture::<vk::ImageCaptureDescriptorDataInfoEXT>,
        PFN_vkGetImageViewOpaqueCaptureDescriptorDataEXT
            => capture_nothing::<vk::ImageViewCaptureDescriptorDataInfoEXT>,
        PFN_vkGetSamplerOpaqueCaptureDescriptorDataEXT => capture::<vk::SamplerCaptureDescriptorDataInfoEXT>,
    }
}
