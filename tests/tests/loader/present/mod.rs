//! Swapchains: on real servers, which get a copy of each frame, and on peers that take dma-bufs.

mod colors;
mod dri3;
mod peer;
mod timing;
pub mod wayland;
pub mod xvfb;

use std::ffi::c_void;

use ash::prelude::VkResult;
use ash::{ext, khr, vk};
use scoria_tests::{Driver, Gpu, Image, Setup, on};

/// Linux lets no GPU use a Wayland buffer's pages, so RADV must copy to them.
const RADV: Setup = Setup(Driver::NewRadv, &[("MESA_VK_WSI_DEBUG", "sw,noshm")]);

/// RADV presents in ways of its own, so what it reports, and when, is another matter.
fn on_scoria(body: impl FnOnce(&Gpu)) {
    on(&[Setup(Driver::Scoria, &[])], body);
}

fn xcb_surface(gpu: &Gpu, connection: *mut c_void, window: u32) -> vk::SurfaceKHR {
    let info = vk::XcbSurfaceCreateInfoKHR::default().connection(connection).window(window);
    let api = khr::xcb_surface::Instance::new(&gpu.entry, &gpu.instance);
    // SAFETY: no test closes its connection.
    own_surface(gpu, unsafe { api.create_xcb_surface(&info, None) })
}

fn own_surface(gpu: &Gpu, created: VkResult<vk::SurfaceKHR>) -> vk::SurfaceKHR {
    let (surface, api) = (created.unwrap(), khr::surface::Instance::new(&gpu.entry, &gpu.instance));
    // SAFETY: its swapchains have been dropped by then.
    gpu.defer(move |_| unsafe { api.destroy_surface(surface, None) });
    surface
}

pub fn headless_surface(gpu: &Gpu) -> vk::SurfaceKHR {
    let api = ext::headless_surface::Instance::new(&gpu.entry, &gpu.instance);
    // SAFETY: the description has nothing to get wrong.
    own_surface(gpu, unsafe { api.create_headless_surface(&Default::default(), None) })
}

pub fn describe_swapchain(surface: vk::SurfaceKHR) -> vk::SwapchainCreateInfoKHR<'static> {
    vk::SwapchainCreateInfoKHR::default()
        .surface(surface)
        .min_image_count(3)
        .image_format(vk::Format::B8G8R8A8_UNORM)
        .image_extent(vk::Extent2D { width: xvfb::SIZE[0].into(), height: xvfb::SIZE[1].into() })
        .image_array_layers(1)
        .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
        .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
        .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
        .present_mode(vk::PresentModeKHR::FIFO)
}

struct Swapchain<'a> {
    gpu: &'a Gpu,
    api: khr::swapchain::Device,
    handle: vk::SwapchainKHR,
    extent: vk::Extent2D,
    /// The id of the last frame.
    frames: u64,
    /// What the next frame asks for, and what it signals.
    mode: vk::PresentModeKHR,
    fence: vk::Fence,
}

impl<'a> Swapchain<'a> {
    fn new(
        gpu: &'a Gpu,
        surface: vk::SurfaceKHR,
        size: [u16; 2],
        mode: vk::PresentModeKHR,
        old: Option<&Swapchain>,
    ) -> Swapchain<'a> {
        Swapchain::with_modes(gpu, surface, size, &[mode], old)
    }

    /// It starts in the first mode.
    fn with_modes(
        gpu: &'a Gpu,
        surface: vk::SurfaceKHR,
        [width, height]: [u16; 2],
        modes: &[vk::PresentModeKHR],
        old: Option<&Swapchain>,
    ) -> Swapchain<'a> {
        let extent = vk::Extent2D { width: width.into(), height: height.into() };
        let mut listed = vk::SwapchainPresentModesCreateInfoEXT::default().present_modes(modes);
        let info = describe_swapchain(surface)
            .image_extent(extent)
            .push_next(&mut listed)
            .present_mode(modes[0])
            .old_swapchain(old.map(|old| old.handle).unwrap_or_default());
        Swapchain::of(gpu, &info)
    }

    fn of(gpu: &'a Gpu, info: &vk::SwapchainCreateInfoKHR) -> Swapchain<'a> {
        let api = khr::swapchain::Device::new(&gpu.instance, &gpu.device);
        // SAFETY: each test describes what its surface supports.
        let handle = unsafe { api.create_swapchain(info, None) }.unwrap();
        Swapchain {
            gpu,
            api,
            handle,
            extent: info.image_extent,
            frames: 0,
            mode: info.present_mode,
            fence: vk::Fence::null(),
        }
    }

    fn acquire(&self, timeout: u64) -> VkResult<(u32, vk::Semaphore)> {
        let device = &self.gpu.device;
        // SAFETY: the semaphore is new.
        unsafe {
            let ready = device.create_semaphore(&Default::default(), None);
            let ready = self.gpu.own(ready, ash::Device::destroy_semaphore);
            let acquired =
                self.api.acquire_next_image(self.handle, timeout, ready, vk::Fence::null());
            Ok((acquired?.0, ready))
        }
    }

    /// Acquires an image, and submits the work that gives it `pixels` once `gate` is set. The
    /// semaphore and the fence signal after that.
    fn draw(
        &self,
        pixels: &[u32],
        gate: Option<vk::Event>,
    ) -> VkResult<(u32, vk::Semaphore, vk::Fence)> {
        self.draw_from(self.gpu.buffer(pixels).handle, gate)
    }

    fn draw_from(
        &self,
        source: vk::Buffer,
        gate: Option<vk::Event>,
    ) -> VkResult<(u32, vk::Semaphore, vk::Fence)> {
        use vk::ImageLayout as Layout;
        let (gpu, (index, semaphore)) = (self.gpu, self.acquire(u64::MAX)?);
        let range = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(1);
        let fence = gpu.fence();
        // SAFETY: the image is used only between its acquisition and its presentation.
        unsafe {
            let handle = self.api.get_swapchain_images(self.handle)?[index as usize];
            let image = Image { handle, range, extent: self.extent.into(), ..Default::default() };
            let work = [gpu.record(0, |it| {
                gate.into_iter().for_each(|gate| wait_for_host(gpu, it.handle, gate));
                it.transition(&image, Layout::UNDEFINED, Layout::GENERAL);
                let whole = [image.level_copy(0)];
                gpu.device.cmd_copy_buffer_to_image(
                    it.handle,
                    source,
                    handle,
                    Layout::GENERAL,
                    &whole,
                );
                it.transition(&image, Layout::GENERAL, Layout::PRESENT_SRC_KHR);
            })];
            let semaphores = [semaphore];
            let batch = vk::SubmitInfo::default()
                .wait_semaphores(&semaphores)
                .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
                .command_buffers(&work)
                .signal_semaphores(&semaphores);
            gpu.device.queue_submit(gpu.queue, &[batch], fence)?;
        }
        Ok((index, semaphore, fence))
    }

    /// Presents from a queue family, with the top left pixel as the damage.
    fn present(&mut self, family: u32, index: u32, drawn: vk::Semaphore) -> VkResult<bool> {
        self.frames += 1;
        let (swapchains, indices, waits, ids) = ([self.handle], [index], [drawn], [self.frames]);
        let corner = [vk::RectLayerKHR::default().extent(vk::Extent2D { width: 1, height: 1 })];
        let regions = [vk::PresentRegionKHR::default().rectangles(&corner)];
        let mut regions = vk::PresentRegionsKHR::default().regions(&regions);
        let mut ids = vk::PresentIdKHR::default().present_ids(&ids);
        let (modes, fences) = ([self.mode], [std::mem::take(&mut self.fence)]);
        let mut modes = vk::SwapchainPresentModeInfoEXT::default().present_modes(&modes);
        let mut fences = vk::SwapchainPresentFenceInfoEXT::default().fences(&fences);
        let info = vk::PresentInfoKHR::default()
            .push_next(&mut modes)
            .push_next(&mut fences)
            .swapchains(&swapchains)
            .image_indices(&indices)
            .wait_semaphores(&waits)
            .push_next(&mut ids)
            .push_next(&mut regions);
        // SAFETY: the image has been acquired, and the semaphore's signal submitted.
        unsafe { self.api.queue_present(self.gpu.device.get_device_queue(family, 0), &info) }
    }

    /// Presents one colour, and says whether the swapchain is suboptimal.
    fn show(&mut self, family: u32, [red, green, blue]: [u8; 3]) -> VkResult<bool> {
        let pixel = u32::from_le_bytes([blue, green, red, 255]);
        let pixels = vec![pixel; (self.extent.width * self.extent.height) as usize];
        let (index, drawn, _) = self.draw(&pixels, None)?;
        self.present(family, index, drawn)
    }

    fn wait_until_shown(&self, id: u64, timeout: u64) -> VkResult<()> {
        let api = khr::present_wait::Device::new(&self.gpu.instance, &self.gpu.device);
        // SAFETY: the feature is enabled.
        unsafe { api.wait_for_present(self.handle, id, timeout) }
    }

    fn finish(&self) -> VkResult<()> {
        self.wait_until_shown(self.frames, u64::MAX)
    }
}

impl Drop for Swapchain<'_> {
    fn drop(&mut self) {
        // SAFETY: its images are idle.
        unsafe {
            self.gpu.device.device_wait_idle().unwrap();
            self.api.destroy_swapchain(self.handle, None);
        }
    }
}

pub fn wait_for_host(gpu: &Gpu, commands: vk::CommandBuffer, event: vk::Event) {
    let (host, all) = (vk::PipelineStageFlags::HOST, vk::PipelineStageFlags::ALL_COMMANDS);
    // SAFETY: the buffer is recording, and each test sets the event in the end.
    unsafe { gpu.device.cmd_wait_events(commands, &[event], host, all, &[], &[], &[]) };
}

#[test]
fn a_headless_swapchain_gives_each_image_once_and_takes_it_back() {
    on_scoria(|gpu| {
        let surface = headless_surface(gpu);
        let mut swapchain = Swapchain::new(gpu, surface, [8, 8], vk::PresentModeKHR::FIFO, None);
        (0..5).for_each(|_| assert_eq!(swapchain.show(0, [0; 3]), Ok(false)));
        assert_eq!(swapchain.wait_until_shown(5, 0), Ok(()));
        assert_eq!(swapchain.wait_until_shown(6, 1000), Err(vk::Result::TIMEOUT));

        assert_eq!([0; 3].map(|_| swapchain.acquire(0).unwrap().0), [2, 0, 1]);
        assert_eq!(swapchain.acquire(0), Err(vk::Result::NOT_READY));
        assert_eq!(swapchain.acquire(1000), Err(vk::Result::TIMEOUT));

        let api = ext::swapchain_maintenance1::Device::new(&gpu.instance, &gpu.device);
        let info = vk::ReleaseSwapchainImagesInfoEXT::default().swapchain(swapchain.handle);
        // SAFETY: the images are acquired, and idle.
        unsafe { api.release_swapchain_images(&info.image_indices(&[1, 2])) }.unwrap();
        let again = [0; 3].map(|_| swapchain.acquire(0).map(|acquired| acquired.0));
        assert_eq!(again, [Ok(1), Ok(2), Err(vk::Result::NOT_READY)]);
    });
}

#[test]
fn a_present_fence_signals_only_once_the_frames_semaphore_is_free() {
    // SAFETY: the event and the fence are this device's.
    on_scoria(|gpu| unsafe {
        let (device, fifo) = (&gpu.device, vk::PresentModeKHR::FIFO);
        let mut swapchain = Swapchain::new(gpu, headless_surface(gpu), [8, 8], fifo, None);
        let gate =
            gpu.own(device.create_event(&Default::default(), None), ash::Device::destroy_event);
        let (index, drawn, _) = swapchain.draw(&[0; 64], Some(gate)).unwrap();
        let fences = [gpu.fence()];
        swapchain.fence = fences[0];
        swapchain.present(1, index, drawn).unwrap();
        let early = device.wait_for_fences(&fences, true, 20_000_000);
        device.set_event(gate).unwrap();
        assert_eq!(early, Err(vk::Result::TIMEOUT));
        assert_eq!(device.wait_for_fences(&fences, true, 60_000_000_000), Ok(()));
    });
}

#[test]
fn a_swapchain_has_as_many_images_as_its_surface_asks_for() {
    use vk::PresentModeKHR as Mode;
    // SAFETY: every surface has these modes, and each swapchain is destroyed before the next.
    on_scoria(|gpu| unsafe {
        let surface = headless_surface(gpu);
        let queries = khr::get_surface_capabilities2::Instance::new(&gpu.entry, &gpu.instance);
        let api = khr::swapchain::Device::new(&gpu.instance, &gpu.device);
        for (mode, count) in
            [(None, 3), (Some(Mode::FIFO), 3), (Some(Mode::IMMEDIATE), 3), (Some(Mode::MAILBOX), 4)]
        {
            let mut asked =
                vk::SurfacePresentModeEXT::default().present_mode(mode.unwrap_or(Mode::FIFO));
            let info = describe_swapchain(surface).present_mode(asked.present_mode);
            let mut query = vk::PhysicalDeviceSurfaceInfo2KHR::default().surface(surface);
            if mode.is_some() {
                query = query.push_next(&mut asked);
            }
            let mut reply = vk::SurfaceCapabilities2KHR::default();
            queries
                .get_physical_device_surface_capabilities2(gpu.physical_device, &query, &mut reply)
                .unwrap();
            assert_eq!(reply.surface_capabilities.min_image_count, count);
            let swapchain = api.create_swapchain(&info.min_image_count(count), None).unwrap();
            assert_eq!(api.get_swapchain_images(swapchain).unwrap().len() as u32, count);
            api.destroy_swapchain(swapchain, None);
        }
    });
}
