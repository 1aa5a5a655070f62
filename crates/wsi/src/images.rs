//! What a swapchain needs of the driver, and the choice of a way to the server.

use std::fs::File;
use std::os::fd::OwnedFd;

use ash::prelude::VkResult;
use ash::vk;
use memmap2::MmapMut;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::format::PixelFormat;

pub(crate) const MODIFIER_LINEAR: u64 = 0;

/// What a server gets of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// The image itself, with this modifier.
    Direct(u64),
    /// A linear buffer in system memory, which any GPU can read. Each frame is copied to it.
    Blitted,
}

/// The images of one swapchain, which are numbered as they are added.
pub trait Images {
    /// The DRM format modifiers that a shared image can have, the fastest first.
    fn modifiers(&self) -> Vec<u64>;

    /// Whether a device number is that of one of our card's DRM nodes.
    fn is_own_node(&self, device: u64) -> bool;

    /// An image that is never shown.
    fn add_unseen(&mut self) -> VkResult<()>;

    /// An image that is copied to host memory whenever it is presented.
    fn add_copied(&mut self) -> VkResult<Box<dyn HostCopy>>;

    /// An image for the server to read. By the time that it is presented, the kernel has a fence
    /// on the dma-buf, and later drawing waits for the server's own. The buffer's
    /// metadata has the layout too, for a server whose driver is told no modifier.
    fn add_shared(&mut self, sharing: Sharing) -> VkResult<DmaBuf>;

    fn clear(&mut self);
}

pub trait HostCopy: Send {
    /// Waits for the copy that was queued when the image was presented, and returns its pixels,
    /// packed tightly.
    fn finished_pixels(&self) -> VkResult<&[u8]>;
}

/// The GPU's work on an image.
pub trait Drawing: Send + Sync {
    /// Waits for all that was queued when the image was last presented.
    fn wait(&self) -> VkResult<()>;

    /// Whether that has ended.
    fn is_finished(&self) -> bool;
}

/// The image starts at the buffer's first byte.
pub struct DmaBuf {
    pub fd: OwnedFd,
    pub size: u32,
    pub row_pitch: u32,
    pub drawing: Box<dyn Drawing>,
}

/// What a server says of the dma-bufs that it takes.
pub(crate) struct Offer<'a> {
    /// The number of its GPU's DRM node.
    pub device: Option<u64>,
    /// Lists of modifiers, the one that it prefers first.
    pub modifiers: &'a [Vec<u64>],
    /// Whether it also takes a buffer with no modifier named.
    pub takes_unnamed: bool,
}

impl Offer<'_> {
    /// The ways worth trying, the fastest first, each with the modifier to name.
    fn routes(&self, images: &dyn Images) -> impl Iterator<Item = (Sharing, Option<u64>)> + use<> {
        let (ours, is_own) = (images.modifiers(), self.device.map(|it| images.is_own_node(it)));
        let first_known = |theirs: &Vec<u64>| ours.iter().copied().find(|it| theirs.contains(it));
        let direct = match (self.modifiers.iter().find_map(first_known), is_own) {
            // Importing would move the image to system memory, where drawing is slow.
            (_, Some(false)) => None,
            (Some(named), _) => Some((named, Some(named))),
            _ if !self.takes_unnamed => None,
            // Only a driver of this card is sure to read the metadata. Others assume linear.
            (None, Some(true)) => ours.first().map(|&fastest| (fastest, None)),
            (None, None) => Some((MODIFIER_LINEAR, None)),
        };
        let names_linear = self.modifiers.iter().any(|theirs| theirs.contains(&MODIFIER_LINEAR));
        let blitted = (names_linear || self.takes_unnamed)
            .then_some((Sharing::Blitted, names_linear.then_some(MODIFIER_LINEAR)));
        let direct = direct.map(|(modifier, named)| (Sharing::Direct(modifier), named));
        direct.into_iter().chain(blitted)
    }

    /// Makes `count` shared images, and has `import` hand each to the server with the modifier to
    /// name. If the server refuses every way, as it does the simulator's buffers, no image is left.
    pub fn share<T>(
        &self,
        images: &mut dyn Images,
        count: u32,
        mut import: impl FnMut(DmaBuf, Option<u64>) -> Option<T>,
    ) -> Option<Vec<T>> {
        for (sharing, named) in self.routes(images) {
            let add = |_| import(images.add_shared(sharing).ok()?, named);
            if let Some(imported) = (0..count).map(add).collect() {
                tracing::info!("the server gets our images as {sharing:x?}");
                return Some(imported);
            }
            images.clear();
        }
        tracing::info!("the server does not take our dma-bufs, so frames go through the CPU");
        None
    }
}

/// Memory for one frame, and a descriptor with which the server can map it too.
pub(crate) fn shared_memory(
    extent: vk::Extent2D,
    pixel: &PixelFormat,
) -> VkResult<(File, MmapMut)> {
    let create = || -> std::io::Result<_> {
        let file = File::from(memfd_create("scoria-frame", MemfdFlags::CLOEXEC)?);
        let size = u64::from(extent.width * pixel.bytes) * u64::from(extent.height);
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
