//! Swapchains.

use ash::vk;
use scoria_runtime::{Allocator, Capacity, Enumeration, In, Out, Ref, Reply, entry_points};
use scoria_wsi::Surface;

use super::image::PresentableImage;
use crate::device::{Device, destroy};
use crate::error::Result;
use crate::queue::{Queue, with_values};
use crate::semaphore::Semaphore;
use crate::sync::Fence;

type Swapchain = scoria_wsi::Swapchain<PresentableImage>;

/// Where an image lies that is bound to a swapchain's memory, if `info` asks for that.
pub fn address_of_bound_image(info: &In<vk::BindImageMemoryInfo>) -> Option<u64> {
    let binding = info.find::<vk::BindImageMemorySwapchainInfoKHR>()?;
    let swapchain = binding.optional::<Swapchain>(|binding| &binding.swapchain)?;
    Some(swapchain.images()[binding.image_index as usize].memory.va())
}

fn create(
    device: Ref<Device>,
    info: &In<vk::SwapchainCreateInfoKHR>,
    allocator: Allocator,
    out: Out<vk::SwapchainKHR>,
) -> Result {
    let swapchain = Swapchain::new(info.object(|info| &info.surface), info, |image, copy_size| {
        PresentableImage::new(device, image, copy_size, allocator.or(device.allocator))
    })?;
    device.create(swapchain, allocator, out)
}

fn get_images(
    _: &Device,
    swapchain: &Swapchain,
    _: Capacity,
    out: Enumeration<vk::Image>,
) -> vk::Result {
    out.fill(swapchain.images().iter().map(|image| image.image.handle()))
}

fn acquire(
    device: &Device,
    swapchain: &mut Swapchain,
    timeout: u64,
    semaphore: Option<&Semaphore>,
    fence: Option<&Fence>,
    out: Out<u32>,
) -> Result<vk::Result> {
    device.check_alive()?;
    let Some((index, status)) = swapchain.acquire() else {
        return Ok(if timeout == 0 { vk::Result::NOT_READY } else { vk::Result::TIMEOUT });
    };
    let idle = swapchain.images()[index as usize].copier(scoria_cmd::Family::Graphics).1;
    for point in semaphore.map(|it| it.signal_point(0)).into_iter().chain(fence.map(Fence::point)) {
        device.gpu.winsys.transfer(idle, point)?;
    }
    out.write(index);
    Ok(status)
}

fn acquire2(
    device: &Device,
    info: &In<vk::AcquireNextImageInfoKHR>,
    out: Out<u32>,
) -> Result<vk::Result> {
    // SAFETY: the swapchain of a `VkAcquireNextImageInfoKHR` is externally synchronised.
    let swapchain = unsafe { info.object::<Swapchain>(|info| &info.swapchain).as_mut() };
    let (semaphore, fence) =
        (info.optional(|info| &info.semaphore), info.optional(|info| &info.fence));
    acquire(device, swapchain, info.timeout, semaphore.as_deref(), fence.as_deref(), out)
}

fn present(queue: &Queue, info: &In<vk::PresentInfoKHR>) -> Result<vk::Result> {
    let swapchains: Vec<Ref<Swapchain>> = info.swapchains().iter().map(In::get).collect();
    let presents = || swapchains.iter().zip(info.image_indices());
    let (copiers, copied): (Vec<_>, Vec<_>) = presents()
        .map(|(swapchain, &index)| swapchain.images()[index as usize].copier(queue.family))
        .unzip();
    let waits = queue.wait_points(with_values(info.wait_semaphores(), &[]))?;
    queue.submit(&waits, copiers.into_iter(), copied)?;

    let show = |(swapchain, &index): (&Ref<Swapchain>, _)| {
        // SAFETY: the swapchains of a `VkPresentInfoKHR` are externally synchronised.
        unsafe { swapchain.as_mut() }.present(index).unwrap_or_else(|error| error)
    };
    let results: Vec<vk::Result> = presents().map(show).collect();
    if !info.p_results.is_null() {
        // SAFETY: valid usage gives it room for a result for each swapchain.
        unsafe { info.p_results.copy_from_nonoverlapping(results.as_ptr(), results.len()) };
    }
    // A lost device comes before any other error, and an error before a suboptimal swapchain.
    let gravity = |result: &vk::Result| {
        (
            *result == vk::Result::ERROR_DEVICE_LOST,
            result.as_raw() < 0,
            *result != vk::Result::SUCCESS,
        )
    };
    Ok(results.into_iter().max_by_key(gravity).unwrap_or_default())
}

/// A group has one device, which presents its own images.
fn get_group_capabilities(
    _: &Device,
    out: &mut Reply<vk::DeviceGroupPresentCapabilitiesKHR>,
) -> vk::Result {
    out.present_mask = std::array::from_fn(|device| u32::from(device == 0));
    out.modes = vk::DeviceGroupPresentModeFlagsKHR::LOCAL;
    vk::Result::SUCCESS
}

fn get_group_modes(
    _: &Device,
    _: &Surface,
    out: Out<vk::DeviceGroupPresentModeFlagsKHR>,
) -> vk::Result {
    out.write(vk::DeviceGroupPresentModeFlagsKHR::LOCAL);
    vk::Result::SUCCESS
}

entry_points! {
    extension("VK_KHR_swapchain") {
        PFN_vkCreateSwapchainKHR => create,
        PFN_vkDestroySwapchainKHR => destroy::<Swapchain>,
        PFN_vkGetSwapchainImagesKHR => get_images,
        PFN_vkAcquireNextImageKHR => acquire,
        PFN_vkAcquireNextImage2KHR => acquire2,
        PFN_vkQueuePresentKHR => present,
        PFN_vkGetDeviceGroupPresentCapabilitiesKHR => get_group_capabilities,
        PFN_vkGetDeviceGroupSurfacePresentModesKHR => get_group_modes,
    }
}
