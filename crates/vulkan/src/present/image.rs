//! A swapchain's image: tiled like any other, with the commands that copy it out for the CPU.

use ash::vk::{self, MemoryPropertyFlags as Memory};
use scoria_cmd::{Family, Recorder};
use scoria_runtime::{Allocator, Owned, Ref};
use scoria_winsys::{BufferFlags, Deadline, SyncObject, SyncPoint, WaitFor};
use scoria_wsi::SwapchainImage;

use crate::command::CommandBuffer;
use crate::device::Device;
use crate::error::Result;
use crate::image::Image;
use crate::memory::DeviceMemory;
use crate::meta;

pub struct PresentableImage {
    device: Ref<Device>,
    pub image: Owned<Image>,
    pub memory: DeviceMemory,
    copy: DeviceMemory,
    copy_size: usize,
    /// One for each queue family, recorded once. The kernel flushes the caches when a job ends, so
    /// they need no barrier after them.
    copiers: Vec<CommandBuffer>,
    copied: SyncObject,
}

impl PresentableImage {
    pub fn new(
        device: Ref<Device>,
        info: &vk::ImageCreateInfo,
        copy_size: u64,
        allocator: Allocator,
    ) -> Result<Self> {
        let mut image = Image::with_layout(info, None, &[])?;
        let size = image.requirements(&device, vk::ImageAspectFlags::NONE).size;
        let memory = DeviceMemory::new(&device, size, Memory::DEVICE_LOCAL, BufferFlags::empty())?;
        image.bind(memory.va());
        let copy = DeviceMemory::new(
            &device,
            copy_size,
            Memory::HOST_VISIBLE | Memory::HOST_CACHED,
            BufferFlags::empty(),
        )?;

        let layer = vk::ImageSubresourceLayers::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .layer_count(1);
        let region =
            vk::BufferImageCopy2::default().image_subresource(layer).image_extent(info.extent);
        let record = |&family: &Family| {
            let mut commands = CommandBuffer::new(device, family, true);
            commands.reset(false);
            meta::copy::copy_image_to_buffer(&mut commands, &image, copy.va(), &region);
            commands.end().map(|()| commands)
        };
        Ok(PresentableImage {
            copiers: device.physical.families().iter().map(record).collect::<Result<_>>()?,
            copied: SyncObject::new(&device.gpu.winsys, true)?,
            image: Owned::new(image, allocator)?,
            copy_size: copy_size as usize,
            device,
            memory,
            copy,
        })
    }

    /// The commands that make the copy, and the point to signal after them.
    pub fn copier(&self, family: Family) -> (&Recorder, SyncPoint) {
        let mut recorders = self.copiers.iter().map(|commands| &commands.recorder);
        (
            recorders.find(|recorder| recorder.family() == family).expect("each family has one"),
            self.copied.binary(),
        )
    }
}

impl SwapchainImage for PresentableImage {
    fn finished_pixels(&self) -> std::result::Result<&[u8], vk::Result> {
        self.device.wait(&[self.copied.binary()], WaitFor::All, Deadline::NEVER)?;
        let start = self.copy.buffer.map().map_err(crate::error::Error::from)?;
        // SAFETY: the mapping is this long and lives as long as `self`. The GPU writes to it again
        // only after the next present, which needs the swapchain that the slice borrows from.
        Ok(unsafe { std::slice::from_raw_parts(start.as_ptr(), self.copy_size) })
    }
}
