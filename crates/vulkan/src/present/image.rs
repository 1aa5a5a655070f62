//! A swapchain's images: shared with the server as they are, or copied out for another GPU or the CPU.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, MemoryPropertyFlags as Memory};
use scoria_gpu::{Family, Gpu, Recorder};
use scoria_hw::pm4::Purpose;
use scoria_runtime::{Allocator, In, Owned};
use scoria_winsys::{Buffer, BufferFlags, Deadline, SyncObject, WaitFor};
use scoria_wsi::{DmaBuf, Drawing, HostCopy, Images, Sharing};

use super::blit::Blit;
use crate::command::CommandBuffer;
use crate::debug::id_of;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::image::modifier::{Modifier, modifiers};
use crate::image::{Image, forbids_compression, subresource_layout};
use crate::memory::{DeviceMemory, new_buffer};
use crate::meta;

pub(super) const SHARED: BufferFlags =
    BufferFlags::SHAREABLE.union(BufferFlags::IMPLICIT_SYNC).union(BufferFlags::ZEROED);

pub struct PresentableImage {
    /// Dropped first, since it waits for its last copy then.
    pub blit: Option<Blit>,
    pub image: Owned<Image>,
    pub memory: DeviceMemory,
    gpu: Arc<Gpu>,
    /// Has the fence of the job that last presented the image.
    pub presented: Arc<SyncObject>,
    /// For a copied image, one for each queue family, recorded once. The kernel flushes the caches
    /// when a job ends, so they need no barrier after them.
    copiers: Vec<CommandBuffer>,
}

impl Drop for PresentableImage {
    fn drop(&mut self) {
        self.memory
            .bindings
            .iter()
            .for_each(|bindings| bindings.remove(id_of(self.image.handle()).handle));
        let Some(ledger) = &self.gpu.ledger else { return };
        // The application cannot wait for the job that presented it, so a checker must see us do so.
        if self.gpu.is_checked() {
            let _ = self.gpu.winsys.wait(&[self.presented.binary()], WaitFor::All, Deadline::NEVER);
        }
        ledger.destroy(id_of(self.image.handle()));
    }
}

impl PresentableImage {
    pub fn copier(&self, family: Family) -> Option<&Recorder> {
        self.copiers.iter().map(|commands| &commands.recorder).find(|it| it.family() == family)
    }

    /// Commands that copy the image to rows that are `row_length` pixels apart.
    pub(super) fn record_copy(
        &self,
        device: &Device,
        family: Family,
        address: u64,
        row_length: u32,
    ) -> Result<CommandBuffer> {
        let layer = vk::ImageSubresourceLayers::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .layer_count(1);
        let [width, height, depth] = self.image.planes[0].extent;
        let region = vk::BufferImageCopy2::default()
            .buffer_row_length(row_length)
            .image_subresource(layer)
            .image_extent(vk::Extent3D { width, height, depth });
        let mut commands = CommandBuffer::new(&device.state, family, true);
        commands.reset(false);
        if device.gpu.ledger.is_some() {
            commands.recorder.mark_command("vkQueuePresentKHR", Purpose::Transfer);
        }
        meta::copy::copy_image_to_buffer(&mut commands, &self.image, address, &region);
        commands.end().map(|()| commands)
    }

    pub(super) fn last_job(&self) -> LastJob {
        LastJob { gpu: self.gpu.clone(), presented: self.presented.clone() }
    }

    /// Jobs list a shared image only while the application holds it. Else each would wait for the
    /// server to finish with the image on the screen, and the server for each of them.
    pub fn set_acquired(&self, is_acquired: bool) {
        if self.image.modifier.is_some() {
            self.memory.buffer.set_listed(is_acquired);
        }
    }
}

pub struct SwapchainImages<'a> {
    device: &'a Device,
    allocator: Allocator,
    description: vk::ImageCreateInfo<'static>,
    views: Vec<vk::Format>,
    may_compress: bool,
    pub list: Vec<PresentableImage>,
}

impl<'a> SwapchainImages<'a> {
    pub fn new(
        device: &'a Device,
        info: &In<vk::SwapchainCreateInfoKHR>,
        allocator: Allocator,
    ) -> Self {
        let description = vk::ImageCreateInfo::default()
            .flags(vk::ImageCreateFlags::MUTABLE_FORMAT)
            .image_type(vk::ImageType::TYPE_2D)
            .format(info.image_format)
            .extent(info.image_extent.into())
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(info.image_usage_or(info.image_usage));
        let is_mutable = info.flags.contains(vk::SwapchainCreateFlagsKHR::MUTABLE_FORMAT);
        let list = info.find::<vk::ImageFormatListCreateInfo>().filter(|_| is_mutable);
        let views = list.map_or_else(|| vec![info.image_format], |list| list.formats().to_vec());
        let may_compress = !forbids_compression(info, description.usage);
        SwapchainImages { device, allocator, description, views, may_compress, list: Vec::new() }
    }

    fn offered_modifiers(&self) -> Vec<Modifier> {
        modifiers(self.device.physical.info.card, self.description.format)
    }

    fn add(&mut self, modifier: Option<Modifier>) -> Result<&mut PresentableImage> {
        let mut image = Image::with_layout(
            self.device.gpu.card.generation(),
            &self.description,
            modifier,
            &[],
            false,
        )?;
        if modifier.is_none() {
            image.make_private(self.device, &self.description, &self.views, self.may_compress);
        }
        let size = image.requirements(self.device, vk::ImageAspectFlags::NONE).size;
        let sharing = modifier.map_or(BufferFlags::empty(), |_| SHARED);
        let memory = DeviceMemory::new(self.device, size, Memory::DEVICE_LOCAL, sharing)?;
        let mut image = PresentableImage {
            blit: None,
            image: Owned::new(image, self.allocator)?,
            memory,
            gpu: self.device.gpu.clone(),
            presented: Arc::new(SyncObject::new(&self.device.gpu.winsys, true)?),
            copiers: Vec::new(),
        };
        let handle = image.image.handle();
        image.image.bind(handle, vk::ImageAspectFlags::NONE, &image.memory, 0)?;
        image.set_acquired(false);
        Ok(self.list.push_mut(image))
    }

    fn add_direct(&mut self, code: u64) -> Result<DmaBuf> {
        let modifier = self.offered_modifiers().into_iter().find(|modifier| modifier.code == code);
        let modifier = modifier.expect("it is one of ours");
        let added = self.add(Some(modifier))?;
        added.memory.buffer.describe_for_display(modifier.mode as u32)?;
        let color = vk::ImageSubresource::default().aspect_mask(vk::ImageAspectFlags::COLOR);
        let layout = subresource_layout(&added.image, &color);
        Ok(DmaBuf {
            fd: added.memory.buffer.export()?,
            size: layout.size as u32,
            row_pitch: layout.row_pitch as u32,
            drawing: Box::new(added.last_job()),
        })
    }

    fn add_blitted(&mut self) -> Result<DmaBuf> {
        self.add(None)?;
        let (added, earlier) = self.list.split_last_mut().expect("one was added");
        let sibling = earlier.first().and_then(|image| image.blit.as_ref());
        let (blit, dma_buf) = Blit::new(self.device, added, sibling)?;
        added.blit = Some(blit);
        Ok(dma_buf)
    }
}

impl Images for SwapchainImages<'_> {
    fn modifiers(&self) -> Vec<u64> {
        self.offered_modifiers().iter().map(|modifier| modifier.code).collect()
    }

    fn is_own_node(&self, device: u64) -> bool {
        self.device.physical.source.node().is_some_and(|node| node.is_same_card(device))
    }

    fn add_unseen(&mut self) -> VkResult<()> {
        Ok(self.add(None).map(drop)?)
    }

    fn add_copied(&mut self) -> VkResult<Box<dyn HostCopy>> {
        let (device, extent) = (self.device, self.description.extent);
        let added = self.add(None)?;
        let row_bytes = extent.width * added.image.planes[0].texel.bytes();
        let size = u64::from(row_bytes) * u64::from(extent.height);
        let readable = Memory::HOST_VISIBLE | Memory::HOST_CACHED;
        let memory = new_buffer(device, size, readable, BufferFlags::empty())?;
        for &family in device.physical.families() {
            let commands = added.record_copy(device, family, memory.va(), extent.width)?;
            added.copiers.push(commands);
        }
        Ok(Box::new(CopiedPixels { made: added.last_job(), memory, size: size as usize }))
    }

    fn add_shared(&mut self, sharing: Sharing) -> VkResult<DmaBuf> {
        Ok(match sharing {
            Sharing::Direct(modifier) => self.add_direct(modifier)?,
            Sharing::Blitted => self.add_blitted()?,
        })
    }

    fn clear(&mut self) {
        self.list.clear();
    }
}

/// The job that last presented an image.
pub(super) struct LastJob {
    gpu: Arc<Gpu>,
    pub presented: Arc<SyncObject>,
}

impl Drawing for LastJob {
    fn wait(&self) -> VkResult<()> {
        // The job is with the kernel, which signals it whatever becomes of it.
        Ok(self.gpu.wait_on_own_account(&self.presented).map_err(Error::from)?)
    }

    fn is_finished(&self) -> bool {
        self.gpu.has_ended_by(&self.presented, Deadline::NOW) == Ok(true)
    }
}

struct CopiedPixels {
    made: LastJob,
    memory: Buffer,
    size: usize,
}

impl HostCopy for CopiedPixels {
    fn finished_pixels(&self) -> VkResult<&[u8]> {
        self.made.wait()?;
        let start = self.memory.map().map_err(Error::from)?;
        // SAFETY: the mapping is this long and lives as long as `self`. The GPU writes to it again
        // only when the image is next presented, and it is not released until this has been read.
        Ok(unsafe { std::slice::from_raw_parts(start.as_ptr(), self.size) })
    }
}
