//! What a swapchain needs of the driver, and the choice of a way to the server.

use std::fs::File;
use std::os::fd::OwnedFd;

use ash::prelude::VkResult;
use ash::vk;
use memmap2::MmapMut;
use rustix::fs::{MemfdFlags, memfd_create};

pub(crate) const BYTES_PER_PIXEL: u32 = 4;
pub(crate) const MODIFIER_LINEAR: u64 = 0;

/// The images of one swapchain, which are numbered as they are added.
pub trait Images {
    /// The DRM format modifiers that a shared image can have, the fastest first.
    fn modifiers(&self) -> Vec<u64>;

    /// An image that is never shown.
    fn add_unseen(&mut self) -> VkResult<()>;

    /// An image that is copied to host memory whenever it is presented.
    fn add_copied(&mut self) -> VkResult<Box<dyn HostCopy>>;

    /// An image for the server to read. By the time that it is presented, the kernel has a fence
    /// on the dma-buf, and later drawing waits for the server's own.
    fn add_shared(&mut self, modifier: u64) -> VkResult<DmaBuf>;

    fn clear(&mut self);
}

pub trait HostCopy: Send {
    /// Waits for the copy that was queued when the image was presented, and returns its pixels,
    /// packed tightly.
    fn finished_pixels(&self) -> VkResult<&[u8]>;
}

/// The GPU's work on a shared image.
pub trait Drawing: Send {
    /// Waits for all that was queued when the image was last presented.
    fn wait(&self) -> VkResult<()>;
}

/// The image starts at the buffer's first byte.
pub struct DmaBuf {
    pub fd: OwnedFd,
    pub size: u32,
    pub row_pitch: u32,
    pub drawing: Box<dyn Drawing>,
}

/// Makes `count` shared images, and has `import` hand each to the server. If the server refuses
/// one, as it does the buffers of a card that it cannot reach, no image is left.
pub(crate) fn share<T>(
    images: &mut dyn Images,
    count: u32,
    modifier: u64,
    mut import: impl FnMut(DmaBuf) -> Option<T>,
) -> Option<Vec<T>> {
    let add = |_| import(images.add_shared(modifier).ok()?);
    let imported: Option<Vec<T>> = (0..count).map(add).collect();
    if imported.is_none() {
        tracing::info!("the server does not take our dma-bufs, so frames go through the CPU");
        images.clear();
    }
    imported
}

/// Memory for one frame, and a descriptor with which the server can map it too.
pub(crate) fn shared_memory(extent: vk::Extent2D) -> VkResult<(File, MmapMut)> {
    let create = || -> std::io::Result<_> {
        let file = File::from(memfd_create("scoria-frame", MemfdFlags::CLOEXEC)?);
        let size = u64::from(extent.width * BYTES_PER_PIXEL) * u64::from(extent.height);
        scoria_file_limit::guard(|| file.set_len(size))?;
        // SAFETY: only the server gets the file, and it only reads.
        let mapping = unsafe { MmapMut::map_mut(&file) }?;
        Ok((file, mapping))
    };
    create().map_err(|error| {
        tracing::warn!("cannot make shared memory for a frame: {error}");
        vk::Result::ERROR_OUT_OF_HOST_MEMORY
    })
}
