//! Swapchains.

use std::sync::Arc;

use ash::vk;
use scoria_runtime::{
    Allocator, Capacity, Count, Enumeration, In, Object, Out, Reply, entry_points, newer,
};
use scoria_winsys::{Deadline, WaitFor};
use scoria_wsi::{Request, Surface, Timing};

use super::blit::Blit;
use super::image::{PresentableImage, SwapchainImages};
use super::timing::EndOfJob;
use crate::device::{Device, destroy};
use crate::error::Result;
use crate::image::Image;
use crate::memory::DeviceMemory;
use crate::queue::{Queue, with_values};
use crate::sync::{Fence, Semaphore};

pub(super) struct Swapchain {
    /// Dropped first, since it sends its last frames then.
    pub chain: scoria_wsi::Swapchain,
    images: Vec<PresentableImage>,
}

impl Object for Swapchain {
    type Handle = vk::SwapchainKHR;
}

impl Swapchain {
    /// Takes back an image that was acquired, and does not show it.
    fn release(&self, index: u32) {
        self.images[index as usize].set_acquired(false);
        self.chain.release(index);
    }
}

/// What an image is to be like that is bound to a swapchain's memory, if `info` asks for that.
pub fn aliased_image<'a>(info: &'a In<vk::ImageCreateInfo>) -> Option<&'a Image> {
    let alias = info.find::<vk::ImageSwapchainCreateInfoKHR>()?;
    Some(&alias.optional::<Swapchain>(|alias| &alias.swapchain)?.images[0].image)
}

/// The memory of a swapchain that an image is bound to, if `info` asks for that.
pub fn memory_of_bound_image<'a>(
    info: &'a In<vk::BindImageMemoryInfo>,
) -> Option<&'a DeviceMemory> {
    let binding = info.find::<vk::BindImageMemorySwapchainInfoKHR>()?;
    let swapchain = binding.optional::<Swapchain>(|binding| &binding.swapchain)?;
    Some(&swapchain.images[binding.image_index as usize].memory)
}

fn create(
    device: &Device,
    info: &In<vk::SwapchainCreateInfoKHR>,
    allocator: Allocator,
    out: Out<vk::SwapchainKHR>,
) -> Result {
    info.optional::<Swapchain>(|info| &info.old_swapchain).inspect(|old| old.chain.retire());
    let mut images = SwapchainImages::new(device, info, allocator.or(device.allocator));
    let chain = scoria_wsi::Swapchain::new(info.object(|info| &info.surface), info, &mut images)?;
    device.create(Swapchain { chain, images: images.list }, allocator, out)
}

fn get_images(
    _: &Device,
    swapchain: &Swapchain,
    _: Capacity,
    out: Enumeration<vk::Image>,
) -> vk::Result {
    out.fill(swapchain.images.iter().map(|image| image.image.handle()))
}

fn acquire(
    device: &Device,
    swapchain: &Swapchain,
    timeout: u64,
    semaphore: Option<&Semaphore>,
    fence: Option<&Fence>,
    out: Out<u32>,
) -> Result<vk::Result> {
    let acquired = device.wait_while_alive(timeout, |slice| swapchain.chain.acquire(slice))?;
    let Some((index, status)) = acquired else {
        return Ok(if timeout == 0 { vk::Result::NOT_READY } else { vk::Result::TIMEOUT });
    };
    let image = &swapchain.images[index as usize];
    image.set_acquired(true);
    // A frame that was never shown may not even be finished.
    let points =
        semaphore.map(|it| it.signal_point(0, None)).into_iter().chain(fence.map(Fence::point));
    for (signalled, point) in points.enumerate() {
        if let Err(error) = device.gpu.winsys.transfer(image.presented.binary(), point) {
            swapchain.release(index);
            return Err(match signalled {
                0 => error.into(),
                _ => device.lose("an acquisition failed half way"),
            });
        }
    }
    out.write(index);
    Ok(status)
}

fn acquire2(
    device: &Device,
    info: &In<vk::AcquireNextImageInfoKHR>,
    out: Out<u32>,
) -> Result<vk::Result> {
    let swapchain = info.object::<Swapchain>(|info| &info.swapchain);
    let (semaphore, fence) =
        (info.optional(|info| &info.semaphore), info.optional(|info| &info.fence));
    acquire(device, swapchain, info.timeout, semaphore, fence, out)
}

/// Makes one submission that follows the waits, and copies the images that go through the CPU. A shared
/// one has the fences of the jobs that drew to it already. After it the semaphores are free, which is what a
/// present fence says. Copies for another GPU follow it, on a queue of their own.
fn finish_images(
    queue: &Queue,
    info: &In<vk::PresentInfoKHR>,
    images: &[&PresentableImage],
    ends: &[Option<EndOfJob>],
) -> Result {
    let waits = queue.wait_points(with_values(info.wait_semaphores(), &[]))?;
    let fences = info.find::<vk::SwapchainPresentFenceInfoEXT>().map_or(&[][..], |it| it.fences());
    let fences = fences.iter().filter_map(In::try_get::<Fence>).map(|fence| fence.point());
    let copiers = images.iter().filter_map(|image| image.copier(queue.family));
    queue.submit(
        &waits,
        copiers.chain(ends.iter().flatten().map(|end| &end.recorder)),
        images
            .iter()
            .map(|image| image.presented.binary())
            .chain(fences)
            .chain(ends.iter().flatten().map(|end| end.done.binary())),
    )?;
    queue.wait_until_submitted()?;
    images.iter().for_each(|image| image.set_acquired(false));
    images.iter().filter_map(|image| image.blit.as_ref()).try_for_each(Blit::submit)
}

fn present(queue: &Queue, info: &In<vk::PresentInfoKHR>) -> Result<vk::Result> {
    let swapchains: Vec<&Swapchain> = info.swapchains().iter().map(In::get).collect();
    let presents = || swapchains.iter().zip(info.image_indices());
    let images: Vec<_> = presents().map(|(it, &index)| &it.images[index as usize]).collect();
    let timings = info.find::<newer::PresentTimingsInfoEXT>().map_or(&[][..], |it| it.timings());
    let ends = timings
        .iter()
        .map(|it| Timing::needs_stopwatch(it).then(|| EndOfJob::new(queue)).transpose());
    let mut ends = ends.collect::<Result<Vec<_>>>()?;
    queue.all_or_nothing(|| finish_images(queue, info, &images, &ends))?;

    let ids = info.find::<newer::PresentId2KHR>().map(|it| it.ids());
    let ids = ids.or(info.find::<vk::PresentIdKHR>().map(|it| it.ids())).unwrap_or_default();
    let regions = info.find::<vk::PresentRegionsKHR>().map_or(&[][..], |it| it.regions());
    let modes = info.find::<vk::SwapchainPresentModeInfoEXT>().map_or(&[][..], |it| it.modes());
    let show = |(at, (swapchain, &index)): (usize, (&&Swapchain, _))| {
        let damage = regions.get(at).map_or(&[][..], |region| region.rectangles());
        let id = ids.get(at).copied().unwrap_or(0);
        let timing = timings
            .get(at)
            .map(|it| Timing::new(it, ends[at].take().map(|end| Box::new(end) as _)));
        let drawing = &|| Arc::new(images[at].last_job()) as _;
        let request =
            Request { image: index, drawing, id, mode: modes.get(at).copied(), damage, timing };
        let result = swapchain.chain.present(request).unwrap_or_else(|error| error);
        if result == newer::ERROR_PRESENT_TIMING_QUEUE_FULL_EXT {
            images[at].set_acquired(true);
        }
        result
    };
    let results: Vec<vk::Result> = presents().enumerate().map(show).collect();
    if !info.p_results.is_null() {
        // SAFETY: valid usage gives it room for a result for each swapchain.
        unsafe { info.p_results.copy_from_nonoverlapping(results.as_ptr(), results.len()) };
    }
    // A lost device comes before any other error, and an error before a suboptimal swapchain.
    let gravity = |result: &vk::Result| {
        (
            *result == vk::Result::ERROR_DEVICE_LOST,
            result.as_raw() < 0,
            result.as_raw() < 0 && *result != newer::ERROR_PRESENT_TIMING_QUEUE_FULL_EXT,
            *result != vk::Result::SUCCESS,
        )
    };
    Ok(results.into_iter().max_by_key(gravity).unwrap_or_default())
}

fn wait_for_present(
    device: &Device,
    swapchain: &Swapchain,
    id: u64,
    timeout: u64,
) -> Result<vk::Result> {
    let status =
        device.wait_while_alive(timeout, |slice| swapchain.chain.wait_for_id(id, slice))?;
    // That tells the application that a frame's jobs have ended, so a checker must hear of it too.
    for image in swapchain.images.iter().filter(|_| status.is_some() && device.gpu.is_checked()) {
        device.wait(&[image.presented.binary()], WaitFor::All, Deadline::NOW)?;
    }
    // Programs that were written before this command could say "suboptimal" take that as a failure.
    Ok(status.map_or(vk::Result::TIMEOUT, |_| vk::Result::SUCCESS))
}

fn wait_for_present2(
    device: &Device,
    swapchain: &Swapchain,
    info: &In<newer::PresentWait2InfoKHR>,
) -> Result<vk::Result> {
    wait_for_present(device, swapchain, info.present_id, info.timeout)
}

fn set_hdr_metadata(
    _: &Device,
    _: Count,
    swapchains: &[In<vk::SwapchainKHR>],
    metadata: &[In<vk::HdrMetadataEXT>],
) {
    for (swapchain, metadata) in swapchains.iter().zip(metadata) {
        swapchain.get::<Swapchain>().chain.set_hdr_metadata(metadata);
    }
}

fn release_images(_: &Device, info: &In<vk::ReleaseSwapchainImagesInfoEXT>) -> vk::Result {
    let swapchain = info.object::<Swapchain>(|info| &info.swapchain);
    info.image_indices().iter().for_each(|&index| swapchain.release(index));
    vk::Result::SUCCESS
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
    extension("VK_EXT_swapchain_maintenance1") {
        PFN_vkReleaseSwapchainImagesEXT => release_images,
    }
    extension("VK_EXT_hdr_metadata") {
        PFN_vkSetHdrMetadataEXT => set_hdr_metadata,
    }
    extension("VK_KHR_present_wait2") {
        PFN_vkWaitForPresent2KHR => wait_for_present2,
    }
    extension("VK_KHR_present_wait") {
        PFN_vkWaitForPresentKHR => wait_for_present,
    }
}
