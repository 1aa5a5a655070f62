//! Swapchains: who holds which image, and getting one onto the window.

use std::collections::VecDeque;

use ash::vk;
use scoria_runtime::{Object, Ref};

use crate::Surface;
use crate::x11::BYTES_PER_PIXEL;

/// A driver's image, with a copy of it that the CPU can read.
pub trait SwapchainImage: 'static {
    /// Waits for the copy that the driver queued when the image was presented, and returns its
    /// pixels, packed tightly.
    fn finished_pixels(&self) -> Result<&[u8], vk::Result>;
}

pub struct Swapchain<I> {
    /// Vulkan has a swapchain destroyed before its surface.
    surface: Ref<Surface>,
    context: u32,
    depth: u8,
    extent: vk::Extent2D,
    images: Vec<I>,
    /// The images that the application does not hold, the longest unused first.
    free: VecDeque<u32>,
    /// As of the last present: `SUCCESS`, or `SUBOPTIMAL_KHR` if the window has another size.
    status: vk::Result,
}

impl<I: SwapchainImage> Object for Swapchain<I> {
    type Handle = vk::SwapchainKHR;
}

impl<I: SwapchainImage> Swapchain<I> {
    /// `make_image` gets the description of an image, and the size in bytes of its copy.
    pub fn new<E: From<vk::Result>>(
        surface: Ref<Surface>,
        info: &vk::SwapchainCreateInfoKHR<'_>,
        mut make_image: impl FnMut(&vk::ImageCreateInfo<'_>, u64) -> Result<I, E>,
    ) -> Result<Self, E> {
        let extent = info.image_extent;
        let description = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(info.image_format)
            .extent(extent.into())
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(info.image_usage);
        let copy_size = u64::from(extent.width) * u64::from(extent.height) * BYTES_PER_PIXEL as u64;
        let images = (0..info.min_image_count)
            .map(|_| make_image(&description, copy_size))
            .collect::<Result<_, E>>()?;
        let depth = surface.window.geometry()?.depth;
        let context = surface.window.create_context()?;
        let free = (0..info.min_image_count).collect();
        Ok(Swapchain { surface, context, depth, extent, images, free, status: vk::Result::SUCCESS })
    }

    pub fn images(&self) -> &[I] {
        &self.images
    }

    /// The next image, with the swapchain's status. It is idle, since presenting waits for it.
    /// `None` if the application holds them all, which no wait would change.
    pub fn acquire(&mut self) -> Option<(u32, vk::Result)> {
        Some((self.free.pop_front()?, self.status))
    }

    /// Shows an image and takes it back. A resized window is only suboptimal, so that an
    /// application can always go on drawing.
    pub fn present(&mut self, index: u32) -> Result<vk::Result, vk::Result> {
        self.free.push_back(index);
        let (window, pixels) =
            (&self.surface.window, self.images[index as usize].finished_pixels()?);
        window.put(self.context, self.depth, self.extent.width as u16, pixels)?;
        // The round trip also keeps us from running ahead of the server.
        let fits = window.geometry()?.extent == self.extent;
        self.status = if fits { vk::Result::SUCCESS } else { vk::Result::SUBOPTIMAL_KHR };
        Ok(self.status)
    }
}

impl<I> Drop for Swapchain<I> {
    fn drop(&mut self) {
        self.surface.window.free_context(self.context);
    }
}
