//! Descriptor heaps: two buffers, in which the application lays out the descriptors as it likes.

use ash::vk::{self, DescriptorType as Kind};
use bytemuck::{bytes_of, cast_slice};
use scoria_gpu::{BindPoint, CustomBorder};
use scoria_pipeline::{BUFFER_DESCRIPTOR_BYTES, Heap, IMAGE_DESCRIPTOR_BYTES};
use scoria_runtime::newer::{self, HostAddressRangeEXT as HostRange};
use scoria_runtime::{Count, In, OutArray, Raw, Reply, entry_points};
use scoria_winsys::Replay;

use super::buffer::buffer_descriptor;
use crate::command::CommandBuffer;
use crate::device::Device;
use crate::error::Result;
use crate::image::Image;
use crate::image::view::Selection;
use crate::meta::clear::color_words;
use crate::physical_device::PhysicalDevice;
use crate::sampler;

fn get_descriptor_size(_: &PhysicalDevice, Raw(kind): Raw<Kind>) -> u64 {
    match kind {
        Kind::SAMPLED_IMAGE | Kind::STORAGE_IMAGE | Kind::INPUT_ATTACHMENT => {
            IMAGE_DESCRIPTOR_BYTES
        }
        _ => BUFFER_DESCRIPTOR_BYTES,
    }
    .into()
}

fn write_samplers(
    device: &Device,
    _: Count,
    infos: &[In<vk::SamplerCreateInfo>],
    places: &[In<HostRange>],
) -> vk::Result {
    for (info, place) in infos.iter().zip(places) {
        let sampler = sampler::describe(device, info, sampler::registered_border(info));
        place.room().write(0, bytes_of(&sampler.descriptor));
    }
    vk::Result::SUCCESS
}

/// A null descriptor is all zeros.
fn write_resource(
    device: &Device,
    info: &In<newer::ResourceDescriptorInfoEXT>,
    place: &In<HostRange>,
) {
    let mut out = place.room();
    match info.ty {
        Kind::SAMPLED_IMAGE | Kind::STORAGE_IMAGE | Kind::INPUT_ATTACHMENT => {
            // SAFETY: the type says which member of the union is meant. That is null, or valid with its view.
            let view = unsafe { info.data.p_image.as_ref().map(|image| In::new(&*image.p_view)) };
            let Some(view) = view else {
                return out.write(0, &[0; IMAGE_DESCRIPTOR_BYTES as usize]);
            };
            let selection = Selection::new(view);
            if info.ty == Kind::STORAGE_IMAGE {
                return out.write(0, bytes_of(&selection.storage()));
            }
            let planes =
                (out.size() / IMAGE_DESCRIPTOR_BYTES as usize).min(selection.plane_count());
            out.write(0, cast_slice(&selection.sampled()[..planes]));
        }
        Kind::UNIFORM_TEXEL_BUFFER | Kind::STORAGE_TEXEL_BUFFER => {
            // SAFETY: as above.
            let texels = unsafe { info.data.p_texel_buffer.as_ref() };
            let descriptor = texels.map_or([0; 4], |it| {
                buffer_descriptor(
                    device,
                    info.ty,
                    it.address_range.address,
                    it.address_range.size,
                    it.format,
                )
            });
            out.write(0, bytes_of(&descriptor));
        }
        kind => {
            // SAFETY: as above.
            let range = unsafe { info.data.p_address_range.as_ref() };
            let (address, size) = range.map_or((0, 0), |range| (range.address, range.size));
            match kind {
                Kind::ACCELERATION_STRUCTURE_KHR => out.write(0, bytes_of(&[address, 0])),
                _ => out.write(
                    0,
                    bytes_of(&buffer_descriptor(
                        device,
                        kind,
                        address,
                        size,
                        vk::Format::UNDEFINED,
                    )),
                ),
            }
        }
    }
}

fn write_resources(
    device: &Device,
    _: Count,
    infos: &[In<newer::ResourceDescriptorInfoEXT>],
    places: &[In<HostRange>],
) -> vk::Result {
    infos.iter().zip(places).for_each(|(info, place)| write_resource(device, info, place));
    vk::Result::SUCCESS
}

impl CommandBuffer {
    fn bind_heap(&mut self, heap: Heap, info: &In<newer::BindHeapInfoEXT>) {
        for point in [BindPoint::Graphics, BindPoint::Compute, BindPoint::Rays] {
            self.recorder.bind_set(point, heap.set().into(), info.heap_range.address);
        }
    }

    pub fn inherit_heaps(&mut self, info: &In<vk::CommandBufferInheritanceInfo>) {
        let Some(heaps) = info.find::<newer::CommandBufferInheritanceDescriptorHeapInfoEXT>()
        else {
            return;
        };
        heaps.resources().inspect(|info| self.bind_heap(Heap::Resources, info));
        heaps.samplers().inspect(|info| self.bind_heap(Heap::Samplers, info));
    }
}

fn bind_resources(buffer: &mut CommandBuffer, info: &In<newer::BindHeapInfoEXT>) {
    buffer.bind_heap(Heap::Resources, info);
}

fn bind_samplers(buffer: &mut CommandBuffer, info: &In<newer::BindHeapInfoEXT>) {
    buffer.bind_heap(Heap::Samplers, info);
}

/// Push data is the push constants under another name.
fn push_data(buffer: &mut CommandBuffer, info: &In<newer::PushDataInfoEXT>) {
    buffer.recorder.push_constants(info.offset as usize, info.field(|info| &info.data).bytes());
}

fn register_border(
    device: &Device,
    info: &In<vk::SamplerCustomBorderColorCreateInfoEXT>,
    is_requested: bool,
    index: &mut Reply<u32>,
) -> Result {
    let replay = if is_requested { Replay::At((**index).into()) } else { Replay::Never };
    let border =
        match CustomBorder::new(&device.gpu, color_words(&info.custom_border_color), replay) {
            Err(scoria_winsys::Error::OutOfDeviceMemory) => {
                Err(vk::Result::ERROR_TOO_MANY_OBJECTS)?
            }
            border => border?,
        };
    **index = border.index();
    device.registered_borders.lock().insert(border.index(), border);
    Ok(())
}

fn unregister_border(device: &Device, index: u32) {
    device.registered_borders.lock().remove(&index);
}

fn capture_images(
    _: &Device,
    _: Count,
    images: &[In<vk::Image>],
    places: OutArray<HostRange>,
) -> vk::Result {
    for (image, place) in images.iter().zip(places) {
        // SAFETY: the application has filled in each range, and we only write to what it points to.
        let place = unsafe { In::new(place.assume_init_ref()) };
        place.room().write(0, bytes_of(&image.get::<Image>().opaque_address()));
    }
    vk::Result::SUCCESS
}

entry_points! {
    extension("VK_EXT_descriptor_heap") {
        PFN_vkCmdBindResourceHeapEXT => bind_resources,
        PFN_vkCmdBindSamplerHeapEXT => bind_samplers,
        PFN_vkCmdPushDataEXT => push_data,
        PFN_vkGetImageOpaqueCaptureDataEXT => capture_images,
        PFN_vkGetPhysicalDeviceDescriptorSizeEXT => get_descriptor_size,
        PFN_vkRegisterCustomBorderColorEXT => register_border,
        PFN_vkUnregisterCustomBorderColorEXT => unregister_border,
        PFN_vkWriteResourceDescriptorsEXT => write_resources,
        PFN_vkWriteSamplerDescriptorsEXT => write_samplers,
    }
}
