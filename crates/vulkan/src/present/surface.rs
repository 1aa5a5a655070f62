//! Surfaces. Every device and queue family can present, since a frame goes through host memory.

use ash::vk;
use scoria_runtime::{Allocator, Capacity, Enumeration, In, Out, Owned, Raw, entry_points};
use scoria_wsi::{Display, FORMATS, PRESENT_MODES, Surface};

use crate::error::Result;
use crate::instance::Instance;
use crate::physical_device::PhysicalDevice;

fn create(
    instance: &Instance,
    display: Display,
    window: u32,
    allocator: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result {
    out.write(
        Owned::new(Surface::x11(display, window), allocator.or(instance.allocator))?.into_handle(),
    );
    Ok(())
}

fn create_xcb(
    instance: &Instance,
    info: &In<vk::XcbSurfaceCreateInfoKHR>,
    allocator: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result {
    // SAFETY: VUID-VkXcbSurfaceCreateInfoKHR-connection-01310, for as long as the surface is used.
    create(instance, unsafe { Display::from_xcb(info.connection) }?, info.window, allocator, out)
}

fn create_xlib(
    instance: &Instance,
    info: &In<vk::XlibSurfaceCreateInfoKHR>,
    allocator: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result {
    // SAFETY: VUID-VkXlibSurfaceCreateInfoKHR-dpy-01313, for as long as the surface is used.
    create(instance, unsafe { Display::from_xlib(info.dpy) }?, info.window as u32, allocator, out)
}

fn destroy(_: &Instance, _: Option<Owned<Surface>>, _: Allocator) {}

fn supports_xcb(
    _: &PhysicalDevice,
    _family: u32,
    connection: Raw<*mut vk::xcb_connection_t>,
    visual: u32,
) -> bool {
    // SAFETY: valid usage makes it a connection for the length of the call.
    unsafe { Display::from_xcb(connection.0) }.is_ok_and(|display| display.can_present_to(visual))
}

fn supports_xlib(
    _: &PhysicalDevice,
    _family: u32,
    display: Raw<*mut vk::Display>,
    visual: u32,
) -> bool {
    // SAFETY: valid usage makes it a display for the length of the call.
    unsafe { Display::from_xlib(display.0) }.is_ok_and(|display| display.can_present_to(visual))
}

fn get_support(
    _: &PhysicalDevice,
    _family: u32,
    surface: &Surface,
    out: Out<vk::Bool32>,
) -> Result {
    out.write(surface.is_supported()?.into());
    Ok(())
}

fn get_capabilities(
    _: &PhysicalDevice,
    surface: &Surface,
    out: Out<vk::SurfaceCapabilitiesKHR>,
) -> Result {
    out.write(surface.capabilities()?);
    Ok(())
}

fn get_formats(
    _: &PhysicalDevice,
    _: &Surface,
    _: Capacity,
    out: Enumeration<vk::SurfaceFormatKHR>,
) -> vk::Result {
    out.fill(FORMATS)
}

fn get_present_modes(
    _: &PhysicalDevice,
    _: &Surface,
    _: Capacity,
    out: Enumeration<vk::PresentModeKHR>,
) -> vk::Result {
    out.fill(PRESENT_MODES)
}

/// A lost surface has no rectangle.
fn get_rectangles(
    _: &PhysicalDevice,
    surface: &Surface,
    _: Capacity,
    out: Enumeration<vk::Rect2D>,
) -> vk::Result {
    out.fill(surface.capabilities().map(|capabilities| capabilities.current_extent.into()))
}

entry_points! {
    extension("VK_KHR_surface") {
        PFN_vkDestroySurfaceKHR => destroy,
        PFN_vkGetPhysicalDeviceSurfaceSupportKHR => get_support,
        PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR => get_capabilities,
        PFN_vkGetPhysicalDeviceSurfaceFormatsKHR => get_formats,
        PFN_vkGetPhysicalDeviceSurfacePresentModesKHR => get_present_modes,
        PFN_vkGetPhysicalDevicePresentRectanglesKHR => get_rectangles,
    }
    extension("VK_KHR_xcb_surface") {
        PFN_vkCreateXcbSurfaceKHR => create_xcb,
        PFN_vkGetPhysicalDeviceXcbPresentationSupportKHR => supports_xcb,
    }
    extension("VK_KHR_xlib_surface") {
        PFN_vkCreateXlibSurfaceKHR => create_xlib,
        PFN_vkGetPhysicalDeviceXlibPresentationSupportKHR => supports_xlib,
    }
}
