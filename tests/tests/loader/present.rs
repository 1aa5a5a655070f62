//! Swapchains on an X11 window that is resized and destroyed under them.

use ash::prelude::VkResult;
use ash::{khr, vk};
use scoria_screenshot::Screen;
use scoria_tests::{Driver, Gpu, Image, Setup, on};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConfigureWindowAux, ConnectionExt, Rectangle, WindowClass};
use x11rb::xcb_ffi::XCBConnection;

/// Wide enough for a frame to need more than one request, even a big one.
const SIZE: [u16; 2] = [4100, 1030];

struct Swapchain<'a> {
    gpu: &'a Gpu,
    api: khr::swapchain::Device,
    handle: vk::SwapchainKHR,
}

impl Swapchain<'_> {
    fn new<'a>(gpu: &'a Gpu, connection: &XCBConnection, window: u32) -> Swapchain<'a> {
        let (surfaces, api) = (
            khr::surface::Instance::new(&gpu.entry, &gpu.instance),
            khr::swapchain::Device::new(&gpu.instance, &gpu.device),
        );
        let info = vk::XcbSurfaceCreateInfoKHR::default()
            .connection(connection.get_raw_xcb_connection())
            .window(window);
        // SAFETY: the test never closes the connection, and the surface is destroyed last.
        unsafe {
            let surface = khr::xcb_surface::Instance::new(&gpu.entry, &gpu.instance)
                .create_xcb_surface(&info, None)
                .unwrap();
            let capabilities = surfaces
                .get_physical_device_surface_capabilities(gpu.physical_device, surface)
                .unwrap();
            let info = vk::SwapchainCreateInfoKHR::default()
                .surface(surface)
                .min_image_count(capabilities.min_image_count)
                .image_format(vk::Format::B8G8R8A8_UNORM)
                .image_extent(capabilities.current_extent)
                .image_array_layers(1)
                .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
                .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
                .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
                .present_mode(vk::PresentModeKHR::FIFO);
            let (handle, owner) = (api.create_swapchain(&info, None).unwrap(), api.clone());
            gpu.defer(move |_| {
                owner.destroy_swapchain(handle, None);
                surfaces.destroy_surface(surface, None);
            });
            Swapchain { gpu, api, handle }
        }
    }

    /// Presents one colour from a queue family, and says whether the swapchain is suboptimal.
    fn show(&self, family: u32, [red, green, blue]: [u8; 3]) -> VkResult<bool> {
        let (gpu, fence) = (self.gpu, self.gpu.fence());
        let range = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(1);
        let color = vk::ClearColorValue {
            float32: [red, green, blue, 255].map(|level| f32::from(level) / 255.0),
        };
        // SAFETY: the image is used only between its acquisition and its presentation.
        unsafe {
            let (index, _) =
                self.api.acquire_next_image(self.handle, u64::MAX, vk::Semaphore::null(), fence)?;
            gpu.device.wait_for_fences(&[fence], true, u64::MAX)?;
            let handle = self.api.get_swapchain_images(self.handle)?[index as usize];
            let image = Image { handle, range, ..Default::default() };
            gpu.run(|commands| {
                commands.transition(&image, vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL);
                gpu.device.cmd_clear_color_image(
                    commands.handle,
                    handle,
                    vk::ImageLayout::GENERAL,
                    &color,
                    &[range],
                );
                commands.transition(
                    &image,
                    vk::ImageLayout::GENERAL,
                    vk::ImageLayout::PRESENT_SRC_KHR,
                );
            });
            let (swapchains, indices) = ([self.handle], [index]);
            let info =
                vk::PresentInfoKHR::default().swapchains(&swapchains).image_indices(&indices);
            self.api.queue_present(gpu.device.get_device_queue(family, 0), &info)
        }
    }
}

/// RADV presents from a thread of its own, so what it reports, and when, is another matter.
#[test]
fn frames_show_until_the_window_is_gone_and_no_error_reaches_the_application() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        let screen =
            Screen::start(Rectangle { x: 0, y: 0, width: SIZE[0], height: SIZE[1] }).unwrap();
        let display = std::ffi::CString::new(screen.display()).unwrap();
        let connection = &*Box::leak(Box::new(XCBConnection::connect(Some(&display)).unwrap().0));
        let (window, root, [width, height]) =
            (connection.generate_id().unwrap(), connection.setup().roots[0].root, SIZE);
        connection
            .create_window(
                0,
                window,
                root,
                0,
                0,
                width,
                height,
                0,
                WindowClass::INPUT_OUTPUT,
                0,
                &Default::default(),
            )
            .unwrap();
        connection.map_window(window).unwrap();
        let swapchain = Swapchain::new(gpu, connection, window);

        assert_eq!(swapchain.show(1, [10, 20, 30]), Ok(false));
        assert!(screen.picture().unwrap().pixels.iter().all(|pixel| *pixel == [10, 20, 30]));

        connection.configure_window(window, &ConfigureWindowAux::new().width(50)).unwrap();
        assert_eq!(swapchain.show(0, [40, 50, 60]), Ok(true));
        assert_eq!(screen.picture().unwrap().pixels[49..51], [[40, 50, 60], [10, 20, 30]]);

        connection.destroy_window(window).unwrap();
        assert_eq!(swapchain.show(0, [0; 3]), Err(vk::Result::ERROR_SURFACE_LOST_KHR));
        assert!(connection.poll_for_event().unwrap().is_none());
    });
}
