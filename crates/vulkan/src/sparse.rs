//! Sparse resources: what they ask of memory, and the binding of their pages.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use scoria_gpu::{Plane, PlaneSize, Tiling};
use scoria_runtime::{Capacity, Count, Enumeration, In, entry_points};
use scoria_surface::{Dimension, SPARSE_BLOCK_BYTES, sparse_mode};
use scoria_winsys::{AddressRange, Rebinding};

use crate::addresses::OwnAddresses;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::error::Result;
use crate::format::image_support::image_properties;
use crate::format::texel_of;
use crate::image::Image;
use crate::memory::DeviceMemory;
use crate::physical_device::PhysicalDevice;
use crate::queue::{Queue, with_values};
use crate::sync::Fence;

fn format_properties(plane: &Plane) -> vk::SparseImageFormatProperties {
    let ([x, y, depth], [width, height]) = (plane.layout.block_extent(), plane.block());
    vk::SparseImageFormatProperties {
        aspect_mask: vk::ImageAspectFlags::COLOR,
        image_granularity: vk::Extent3D { width: x * width, height: y * height, depth },
        flags: vk::SparseImageFormatFlags::empty(),
    }
}

fn properties_of(
    device: &PhysicalDevice,
    info: &vk::PhysicalDeviceSparseImageFormatInfo2,
) -> Option<vk::SparseImageFormatProperties> {
    let vk::PhysicalDeviceSparseImageFormatInfo2 { format, ty, usage, tiling, .. } = *info;
    let flags = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY;
    let image = vk::PhysicalDeviceImageFormatInfo2 {
        format,
        ty,
        tiling,
        usage,
        flags,
        ..Default::default()
    };
    if !image_properties(&image)?.sample_counts.contains(info.samples) {
        return None;
    }
    let dimension = if ty == vk::ImageType::TYPE_3D { Dimension::D3 } else { Dimension::D2 };
    let size = PlaneSize { dimension, extent: [1; 3], layers: 1, levels: 1, samples: 1 };
    let (generation, tiling) =
        (device.info.card.generation(), Tiling::Given(sparse_mode(dimension)));
    Plane::new(generation, texel_of(format)?, size, tiling).as_ref().map(format_properties)
}

#[expect(clippy::too_many_arguments, reason = "Vulkan's signature")]
fn get_format(
    device: &PhysicalDevice,
    format: vk::Format,
    ty: vk::ImageType,
    samples: vk::SampleCountFlags,
    usage: vk::ImageUsageFlags,
    tiling: vk::ImageTiling,
    _: Capacity,
    out: Enumeration<vk::SparseImageFormatProperties>,
) {
    let info = vk::PhysicalDeviceSparseImageFormatInfo2 {
        format,
        ty,
        samples,
        usage,
        tiling,
        ..Default::default()
    };
    let _ = out.fill(properties_of(device, &info));
}

fn get_format2(
    device: &PhysicalDevice,
    info: &In<vk::PhysicalDeviceSparseImageFormatInfo2>,
    _: Capacity,
    out: Enumeration<vk::SparseImageFormatProperties2>,
) {
    let info = info.usage(info.image_usage_or(info.usage));
    let _ =
        out.fill_with(properties_of(device, &info), |out, properties| out.properties = properties);
}

fn requirements(image: &Image) -> Option<vk::SparseImageMemoryRequirements> {
    let plane =
        image.flags.contains(vk::ImageCreateFlags::SPARSE_RESIDENCY).then(|| &image.planes[0])?;
    let tail = plane.layout.mip_tail();
    Some(vk::SparseImageMemoryRequirements {
        format_properties: format_properties(plane),
        image_mip_tail_first_lod: tail
            .map_or(plane.layout.description().levels, |it| it.first_level),
        image_mip_tail_size: tail.map_or(0, |tail| tail.blocks * SPARSE_BLOCK_BYTES),
        image_mip_tail_offset: 0,
        image_mip_tail_stride: tail.map_or(0, |_| plane.layout.slab_pitch()),
    })
}

fn get_requirements(
    _: &Device,
    image: &Image,
    _: Capacity,
    out: Enumeration<vk::SparseImageMemoryRequirements>,
) {
    let _ = out.fill(requirements(image));
}

fn report(image: Option<&Image>, out: Enumeration<vk::SparseImageMemoryRequirements2>) {
    let _ = out.fill_with(image.and_then(requirements), |out, it| out.memory_requirements = it);
}

fn get_requirements2(
    _: &Device,
    info: &In<vk::ImageSparseMemoryRequirementsInfo2>,
    _: Capacity,
    out: Enumeration<vk::SparseImageMemoryRequirements2>,
) {
    report(info.optional(|info| &info.image), out);
}

fn get_planned_requirements(
    device: &Device,
    info: &In<vk::DeviceImageMemoryRequirements>,
    _: Capacity,
    out: Enumeration<vk::SparseImageMemoryRequirements2>,
) {
    report(info.create_info().and_then(|info| Image::new(device, info).ok()).as_ref(), out);
}

/// The changes that one batch makes, in order.
#[derive(Default)]
struct Rebindings(Vec<Rebinding>);

fn range_of(addresses: &Option<OwnAddresses>) -> &Arc<AddressRange> {
    &addresses.as_ref().expect("the resource is sparse").range
}

impl Rebindings {
    /// Gives consecutive bytes of the memory, if there is any, to each run in turn.
    fn add(
        &mut self,
        range: &Arc<AddressRange>,
        runs: impl IntoIterator<Item = Range<u64>>,
        memory: Option<&DeviceMemory>,
        mut offset: u64,
    ) {
        for run in runs.into_iter().filter(|run| !run.is_empty()) {
            let to = memory.map(|memory| (&**memory.buffer, offset));
            offset += run.end - run.start;
            let next = Rebinding::new(range, run, to);
            if !self.0.last_mut().is_some_and(|last| last.absorb(&next)) {
                self.0.push(next);
            }
        }
    }

    /// `volume` is the plane of an image whose blocks are not numbered as they lie.
    fn add_opaque(
        &mut self,
        range: &Arc<AddressRange>,
        volume: Option<&Plane>,
        bind: &In<vk::SparseMemoryBind>,
    ) {
        let (memory, start) = (bind.optional(|bind| &bind.memory), bind.resource_offset);
        // A bind may end where a buffer does, within a page.
        let end = (start + bind.size).next_multiple_of(scoria_winsys::PAGE_SIZE);
        let Some(volume) = volume else {
            return self.add(range, std::iter::once(start..end), memory, bind.memory_offset);
        };
        let numbers = start / SPARSE_BLOCK_BYTES..end.div_ceil(SPARSE_BLOCK_BYTES);
        let blocks = numbers.map(|number| volume.layout.numbered_block(number));
        self.add(range, blocks.map(|at| at..at + SPARSE_BLOCK_BYTES), memory, bind.memory_offset);
    }

    fn add_box(&mut self, image: &Image, bind: &In<vk::SparseImageMemoryBind>) {
        let (plane, vk::SparseImageMemoryBind { subresource, offset, extent, .. }) =
            (&image.planes[0], **bind);
        let [x, y, z] = [offset.x, offset.y, offset.z].map(i32::cast_unsigned);
        let start = plane.in_elements([x, y, z + subresource.array_layer]);
        let extent = plane.in_elements([extent.width, extent.height, extent.depth]);
        let rows = plane.layout.rows_of_box(subresource.mip_level, start, extent);
        self.add(
            range_of(&image.addresses),
            rows,
            bind.optional(|bind| &bind.memory),
            bind.memory_offset,
        );
    }

    fn of(info: &In<vk::BindSparseInfo>) -> Rebindings {
        let mut all = Rebindings::default();
        for buffer in info.buffers() {
            let range = range_of(&buffer.object::<Buffer>(|it| &it.buffer).addresses);
            buffer.binds().iter().for_each(|bind| all.add_opaque(range, None, bind));
        }
        for opaque in info.opaque_images() {
            let image: &Image = opaque.object(|it| &it.image);
            let is_resident = image.flags.contains(vk::ImageCreateFlags::SPARSE_RESIDENCY);
            let volume = Some(&image.planes[0]).filter(|plane| is_resident && plane.is_volume());
            let range = range_of(&image.addresses);
            opaque.binds().iter().for_each(|bind| all.add_opaque(range, volume, bind));
        }
        for boxes in info.images() {
            boxes.binds().iter().for_each(|bind| all.add_box(boxes.object(|it| &it.image), bind));
        }
        all
    }
}

fn bind(
    queue: &Queue,
    _: Count,
    batches: &[In<vk::BindSparseInfo>],
    fence: Option<&Fence>,
) -> Result {
    queue.submit_batches(batches, fence, |batch, fence| {
        let values = batch.find::<vk::TimelineSemaphoreSubmitInfo>();
        let (waits, signals) = values.map(|it| (it.waits(), it.signals())).unwrap_or_default();
        let waits = queue.wait_points(with_values(batch.wait_semaphores(), waits))?;
        let signals = queue.signal_points(with_values(batch.signal_semaphores(), signals));
        let Rebindings(rebindings) = Rebindings::of(batch);
        queue.signal_after(signals.chain(fence), |ring, signals| {
            ring.rebind(&waits, rebindings, signals)
        })
    })
}

entry_points! {
    core(1, 0) {
        PFN_vkGetImageSparseMemoryRequirements => get_requirements,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties => get_format,
        PFN_vkQueueBindSparse => bind,
    }
    promoted(1, 1, "VK_KHR_get_memory_requirements2") {
        PFN_vkGetImageSparseMemoryRequirements2 => get_requirements2,
    }
    promoted(1, 1, "VK_KHR_get_physical_device_properties2") {
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties2 => get_format2,
    }
    promoted(1, 3, "VK_KHR_maintenance4") {
        PFN_vkGetDeviceImageSparseMemoryRequirements => get_planned_requirements,
    }
}
