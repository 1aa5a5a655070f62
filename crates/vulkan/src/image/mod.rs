//! Images: their planes, and the memory that those need.

mod compression;
pub mod host;
mod layout;
pub mod modifier;
pub mod view;

use std::borrow::Cow;
use std::ops::Range;

use ash::vk::{self, ImageAspectFlags as Aspect};
pub use compression::{
    Compression, drawn_form, forbids_compression, may_compress, report_compression,
};
use host::HostAccess;
pub use layout::{ALIGNMENTS, subresource_layout};
use modifier::Modifier;
use scoria_gpu::Plane;
use scoria_hw::chip::Swizzling;
use scoria_runtime::{Allocator, Count, In, Object, Out, Ref, Reply, entry_points};
use scoria_surface::SPARSE_BLOCK_BYTES;
use scoria_winsys::Placement;
pub use view::{AttachmentView, ImageView};

use crate::addresses::{self, OwnAddresses, Pages, replay_of};
use crate::debug::id_of;
use crate::device::{Device, destroy};
use crate::error::Result;
use crate::format::ImageFormat;
use crate::memory::{DeviceMemory, bind_each, report_requirements};

#[derive(Clone)]
pub struct Image {
    pub format: ImageFormat,
    pub flags: vk::ImageCreateFlags,
    pub addresses: Option<OwnAddresses>,
    /// Depth comes before stencil.
    pub planes: Vec<Plane>,
    /// Its DRM format modifier, if it has that tiling or is shared with a window's server.
    pub modifier: Option<Modifier>,
    pub compression: Compression,
    /// Its bytes mean nothing to the host, to another driver or to another image.
    pub is_opaque: bool,
    /// What its metadata needs of its address.
    metadata_alignment: u64,
    /// That of the chip, if the image may have a pipe XOR.
    swizzling: Option<Swizzling>,
    host: Option<HostAccess>,
}

impl Object for Image {
    type Handle = vk::Image;
}

impl Image {
    /// Binds the plane that `aspects` names in a disjoint image, or with `NONE` the whole image.
    pub fn bind(
        &mut self,
        handle: vk::Image,
        aspects: Aspect,
        memory: &DeviceMemory,
        offset: u64,
    ) -> Result {
        let (planes, bytes) = (self.plane_range(aspects), offset..offset + self.size(aspects));
        let resource = (id_of(handle), self.addresses.as_ref());
        let address = addresses::bind(resource, planes.start, memory, bytes)?;
        self.planes[planes.clone()]
            .iter_mut()
            .for_each(|plane| plane.address = address + plane.offset);
        if let (Some(swizzling), [plane]) = (self.swizzling, &mut self.planes[..]) {
            // Aliases must agree on it, though under `checks` their own addresses differ.
            plane.address |= plane.layout.pipe_xor_at(swizzling, memory.buffer.va() + offset);
        }
        if let Some(host) = &mut self.host {
            for index in planes {
                host.map(index, &self.planes[index], memory, offset)?;
            }
        }
        Ok(())
    }

    fn size(&self, aspects: Aspect) -> u64 {
        self.planes_of(aspects).iter().map(Plane::end).fold(0, u64::max)
    }

    /// The indices of the planes that hold some aspects.
    fn plane_range(&self, aspects: Aspect) -> Range<usize> {
        let count = self.planes.len();
        match aspects {
            Aspect::DEPTH | Aspect::PLANE_0 | Aspect::MEMORY_PLANE_0_EXT => 0..1,
            Aspect::PLANE_1 | Aspect::MEMORY_PLANE_1_EXT => 1..2,
            Aspect::STENCIL | Aspect::PLANE_2 | Aspect::MEMORY_PLANE_2_EXT => count - 1..count,
            _ => 0..count,
        }
    }

    pub fn planes_of(&self, aspects: Aspect) -> &[Plane] {
        &self.planes[self.plane_range(aspects)]
    }

    /// The planes as whatever writes to them in `layout` must see them.
    pub fn written_planes(
        &self,
        aspects: Aspect,
        layout: vk::ImageLayout,
    ) -> impl Iterator<Item = Cow<'_, Plane>> {
        let form = self.compression.form(layout);
        self.planes_of(aspects).iter().map(move |plane| plane.written_in(form))
    }

    /// The levels and the layers of a range. The layers of a 3D image are left as given.
    pub fn resolve_range(&self, range: &vk::ImageSubresourceRange) -> (Range<u32>, Range<u32>) {
        let image = self.planes[0].layout.description();
        let within = |first: u32, count: u32, end: u32| first..first.saturating_add(count).min(end);
        let slices = image.layers * self.planes[0].level_extent(range.base_mip_level)[2];
        (
            within(range.base_mip_level, range.level_count, image.levels),
            within(range.base_array_layer, range.layer_count, slices),
        )
    }

    /// Of the plane that `aspects` names in a disjoint image, or with `NONE` of the whole image.
    pub fn requirements(&self, device: &Device, aspects: Aspect) -> vk::MemoryRequirements {
        let alignment = self
            .planes_of(aspects)
            .iter()
            .map(|plane| plane.layout.alignment())
            .fold(self.metadata_alignment, u64::max);
        let is_sparse = self.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING);
        let unit = if is_sparse { SPARSE_BLOCK_BYTES } else { 1 };
        let size = self.size(aspects).next_multiple_of(unit);
        let mut requirements = device.physical.memory_requirements(size, alignment.max(unit));
        if self.host.is_some() {
            for (index, kind) in device.physical.memory.memory_types_as_slice().iter().enumerate() {
                let is_hidden =
                    !kind.property_flags.contains(vk::MemoryPropertyFlags::HOST_VISIBLE);
                requirements.memory_type_bits &= !(u32::from(is_hidden) << index);
            }
        }
        requirements
    }

    fn report_subresource(
        &self,
        subresource: &vk::ImageSubresource,
        reply: &mut Reply<vk::SubresourceLayout2KHR>,
    ) {
        reply.subresource_layout = subresource_layout(self, subresource);
        if let Some(copied) = reply.find::<vk::SubresourceHostMemcpySizeEXT>() {
            copied.size = self.host_copy_size(subresource);
        }
        let metadata = self.planes_of(subresource.aspect_mask)[0].metadata;
        report_compression(reply, metadata.is_some_and(|it| it.covers(subresource.mip_level)));
    }

    /// What a replay needs to give it the same address.
    pub fn opaque_address(&self) -> u64 {
        self.addresses.as_ref().map_or(0, |own| own.range.va())
    }

    fn take_addresses(&mut self, device: &Device, info: &In<vk::ImageCreateInfo>) -> Result {
        use vk::ImageCreateFlags as Flags;
        let vk::MemoryRequirements { size, alignment, .. } =
            self.requirements(device, Aspect::NONE);
        let replay = replay_of::<u64>(
            info,
            info.flags.contains(Flags::DESCRIPTOR_BUFFER_CAPTURE_REPLAY_EXT),
        );
        let parts = if info.flags.contains(Flags::DISJOINT) { self.planes.len() } else { 1 };
        // The planes of a disjoint image may need less alignment than the whole.
        let size = size + (parts as u64 - 1) * scoria_winsys::PAGE_SIZE;
        let is_sparse = info.flags.contains(Flags::SPARSE_BINDING);
        let placement = Placement { alignment, in_window: false, replay };
        self.addresses = OwnAddresses::new(
            device,
            (size, parts),
            placement,
            if is_sparse { Pages::Sparse } else { Pages::Fixed },
        )?;
        if let Some(own) = self.addresses.as_ref().filter(|_| is_sparse) {
            self.planes.iter_mut().for_each(|plane| plane.address = own.range.va() + plane.offset);
        }
        Ok(())
    }
}

fn create(
    device: &Device,
    info: &In<vk::ImageCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Image>,
) -> Result {
    let mut image = Image::new(device, info)?;
    image.take_addresses(device, &info.narrowed())?;
    device.create_resource((image.addresses.clone(), image), allocator, out)
}

fn get_requirements(device: &Device, image: &Image, out: Out<vk::MemoryRequirements>) {
    out.write(image.requirements(device, Aspect::NONE));
}

fn get_requirements2(
    device: &Device,
    info: &In<vk::ImageMemoryRequirementsInfo2>,
    reply: &mut Reply<vk::MemoryRequirements2>,
) {
    let image: &Image = info.object(|info| &info.image);
    let plane = info.find::<vk::ImagePlaneMemoryRequirementsInfo>();
    report_requirements(
        image.requirements(device, plane.map_or(Aspect::NONE, |plane| plane.plane_aspect)),
        reply,
    );
}

/// An image that cannot be made needs more memory than there is.
fn get_planned_requirements(
    device: &Device,
    info: &In<vk::DeviceImageMemoryRequirements>,
    reply: &mut Reply<vk::MemoryRequirements2>,
) {
    let requirements = info.create_info().and_then(|create| {
        let is_disjoint = create.narrowed().flags.contains(vk::ImageCreateFlags::DISJOINT);
        Some(
            Image::new(device, create)
                .ok()?
                .requirements(device, if is_disjoint { info.plane_aspect } else { Aspect::NONE }),
        )
    });
    report_requirements(
        requirements.unwrap_or_else(|| device.physical.memory_requirements(u64::MAX, 1)),
        reply,
    );
}

fn get_subresource_layout(
    _: &Device,
    image: &Image,
    subresource: &In<vk::ImageSubresource>,
    out: Out<vk::SubresourceLayout>,
) {
    out.write(subresource_layout(image, subresource));
}

fn get_subresource_layout2(
    _: &Device,
    image: &Image,
    subresource: &In<vk::ImageSubresource2KHR>,
    reply: &mut Reply<vk::SubresourceLayout2KHR>,
) {
    image.report_subresource(&subresource.image_subresource, reply);
}

fn get_planned_subresource_layout(
    device: &Device,
    info: &In<vk::DeviceImageSubresourceInfoKHR>,
    reply: &mut Reply<vk::SubresourceLayout2KHR>,
) {
    let image = info.create_info().and_then(|info| Image::new(device, info).ok());
    match image.zip(info.subresource()) {
        Some((image, at)) => image.report_subresource(&at.image_subresource, reply),
        None => reply.subresource_layout = Default::default(),
    }
}

fn bind(_: &Device, image: Ref<Image>, memory: &DeviceMemory, offset: u64) -> Result {
    let handle = image.handle();
    // SAFETY: the image of `vkBindImageMemory` is externally synchronised.
    unsafe { image.into_mut() }.bind(handle, Aspect::NONE, memory, offset)
}

fn bind2(_: &Device, _: Count, infos: &[In<vk::BindImageMemoryInfo>]) -> Result {
    bind_each(infos, In::<vk::BindImageMemoryInfo>::find, |info| {
        // SAFETY: the image of a `VkBindImageMemoryInfo` is externally synchronised.
        let image = unsafe { info.field(|info| &info.image).to_ref::<Image>().into_mut() };
        let (memory, offset) = match crate::present::memory_of_bound_image(info) {
            Some(memory) => (memory, 0),
            None => (info.object(|info| &info.memory), info.memory_offset),
        };
        let plane = info.find::<vk::BindImagePlaneMemoryInfo>();
        image.bind(info.image, plane.map_or(Aspect::NONE, |it| it.plane_aspect), memory, offset)
    })
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateImage => create,
        PFN_vkDestroyImage => destroy::<Image>,
        PFN_vkGetImageMemoryRequirements => get_requirements,
        PFN_vkGetImageSubresourceLayout => get_subresource_layout,
        PFN_vkBindImageMemory => bind,
    }
    promoted(1, 1, "VK_KHR_get_memory_requirements2") {
        PFN_vkGetImageMemoryRequirements2 => get_requirements2,
    }
    promoted(1, 1, "VK_KHR_bind_memory2") {
        PFN_vkBindImageMemory2 => bind2,
    }
    promoted(1, 3, "VK_KHR_maintenance4") {
        PFN_vkGetDeviceImageMemoryRequirements => get_planned_requirements,
    }
    promoted(1, 4, "VK_EXT_host_image_copy") {
        PFN_vkGetImageSubresourceLayout2KHR => get_subresource_layout2,
    }
    promoted(1, 4, "VK_EXT_image_compression_control") {
        PFN_vkGetImageSubresourceLayout2KHR => get_subresource_layout2,
    }
    promoted(1, 4, "VK_KHR_maintenance5") {
        PFN_vkGetImageSubresourceLayout2KHR => get_subresource_layout2,
        PFN_vkGetDeviceImageSubresourceLayoutKHR => get_planned_subresource_layout,
    }
}
