//! Surfaces. Every device and queue family can present, since a frame can go through host memory.

use ash::vk;
use scoria_runtime::{
    Allocator, Capacity, Enumeration, In, Out, Owned, Raw, Reply, entry_points, newer,
};
use scoria_wsi::{Display, PRESENT_MODES, Surface, min_image_count};

use crate::error::Result;
use crate::image::report_compression;
use crate::instance::Instance;
use crate::physical_device::PhysicalDevice;
use crate::physical_device::limits::MAX_IMAGE_EXTENT;

fn create(
    instance: &Instance,
    surface: Surface,
    allocator: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result {
    out.write(Owned::new(surface, allocator.or(instance.allocator))?.into_handle());
    Ok(())
}

fn create_headless(
    instance: &Instance,
    _: &In<vk::HeadlessSurfaceCreateInfoEXT>,
    allocator: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result {
    create(instance, Surface::headless(), allocator, out)
}

fn create_wayland(
    instance: &Instance,
    info: &In<vk::WaylandSurfaceCreateInfoKHR>,
    allocator: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result {
    // SAFETY: VUID-VkWaylandSurfaceCreateInfoKHR-display-01304 and -surface-01305, for as long as
    // the surface is used.
    create(instance, unsafe { Surface::wayland(info.display, info.surface) }, allocator, out)
}

fn create_xcb(
    instance: &Instance,
    info: &In<vk::XcbSurfaceCreateInfoKHR>,
    allocator: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result {
    // SAFETY: VUID-VkXcbSurfaceCreateInfoKHR-connection-01310, for as long as the surface is used.
    let display = unsafe { Display::from_xcb(info.connection) }?;
    create(instance, Surface::x11(display, info.window), allocator, out)
}

fn create_xlib(
    instance: &Instance,
    info: &In<vk::XlibSurfaceCreateInfoKHR>,
    allocator: Allocator,
    out: Out<vk::SurfaceKHR>,
) -> Result {
    // SAFETY: VUID-VkXlibSurfaceCreateInfoKHR-dpy-01313, for as long as the surface is used.
    let display = unsafe { Display::from_xlib(info.dpy) }?;
    create(instance, Surface::x11(display, info.window as u32), allocator, out)
}

fn destroy(_: &Instance, _: Option<Owned<Surface>>, _: Allocator) {}

fn supports_xcb(
    device: &PhysicalDevice,
    family: u32,
    connection: Raw<*mut vk::xcb_connection_t>,
    visual: u32,
) -> bool {
    // SAFETY: valid usage makes it a connection for the length of the call.
    unsafe { Display::from_xcb(connection.0) }.is_ok_and(|display| display.can_present_to(visual))
        && can_present(device, family)
}

fn supports_xlib(
    device: &PhysicalDevice,
    family: u32,
    display: Raw<*mut vk::Display>,
    visual: u32,
) -> bool {
    // SAFETY: valid usage makes it a display for the length of the call.
    unsafe { Display::from_xlib(display.0) }.is_ok_and(|display| display.can_present_to(visual))
        && can_present(device, family)
}

/// Every compositor takes shared memory.
fn supports_wayland(device: &PhysicalDevice, family: u32, _: Raw<*mut vk::wl_display>) -> bool {
    can_present(device, family)
}

/// The family that only binds sparse resources runs no copy.
fn can_present(device: &PhysicalDevice, family: u32) -> bool {
    (family as usize) < device.families().len()
}

fn get_support(
    device: &PhysicalDevice,
    family: u32,
    surface: &Surface,
    out: Out<vk::Bool32>,
) -> Result {
    out.write((surface.is_supported()? && can_present(device, family)).into());
    Ok(())
}

fn get_capabilities(
    _: &PhysicalDevice,
    surface: &Surface,
    out: Out<vk::SurfaceCapabilitiesKHR>,
) -> Result {
    out.write(surface.capabilities(MAX_IMAGE_EXTENT)?);
    Ok(())
}

fn formats(device: &PhysicalDevice, surface: &Surface) -> Result<Vec<vk::SurfaceFormatKHR>> {
    let mut formats = surface.formats()?;
    if !device.instance_extensions.contains("VK_EXT_swapchain_colorspace") {
        formats.retain(|it| it.color_space == vk::ColorSpaceKHR::SRGB_NONLINEAR);
    }
    Ok(formats)
}

fn get_formats(
    device: &PhysicalDevice,
    surface: &Surface,
    _: Capacity,
    out: Enumeration<vk::SurfaceFormatKHR>,
) -> Result<vk::Result> {
    Ok(out.fill(formats(device, surface)?))
}

fn get_capabilities2(
    _: &PhysicalDevice,
    info: &In<vk::PhysicalDeviceSurfaceInfo2KHR>,
    out: &mut Reply<vk::SurfaceCapabilities2KHR>,
) -> Result {
    let surface = info.object::<Surface>(|info| &info.surface);
    out.surface_capabilities = surface.capabilities(MAX_IMAGE_EXTENT)?;
    let asked = info.find::<vk::SurfacePresentModeEXT>().map(|asked| asked.present_mode);
    out.surface_capabilities.min_image_count = min_image_count(asked.as_slice());
    if let Some(ids) = out.find::<newer::SurfaceCapabilitiesPresentId2KHR>() {
        ids.present_id2_supported = vk::TRUE;
    }
    if let Some(waits) = out.find::<newer::SurfaceCapabilitiesPresentWait2KHR>() {
        waits.present_wait2_supported = vk::TRUE;
    }
    if let Some(timing) = out.find::<newer::PresentTimingSurfaceCapabilitiesEXT>() {
        timing.present_timing_supported = vk::TRUE;
        timing.present_at_absolute_time_supported = vk::TRUE;
        timing.present_at_relative_time_supported = vk::TRUE;
        timing.present_stage_queries = surface.timed_stages()?;
    }
    if let Some(protection) = out.find::<vk::SurfaceProtectedCapabilitiesKHR>() {
        protection.supports_protected = vk::FALSE;
    }
    let capabilities = out.surface_capabilities;
    if let Some(wide) = out.find::<newer::ImageUsageFlags2CreateInfoKHR>() {
        wide.usage.0 = capabilities.supported_usage_flags.as_raw().into();
    }
    if let Some(scaling) = out.find::<vk::SurfacePresentScalingCapabilitiesEXT>() {
        // Nothing is scaled or moved, so there is no choice of how.
        *scaling = vk::SurfacePresentScalingCapabilitiesEXT {
            p_next: scaling.p_next,
            min_scaled_image_extent: capabilities.min_image_extent,
            max_scaled_image_extent: capabilities.max_image_extent,
            ..Default::default()
        };
    }
    if let Some(compatible) = out.find::<vk::SurfacePresentModeCompatibilityEXT>() {
        // A swapchain can go from any mode to any other. A list that is cut short must still have
        // the mode that was asked about.

        let mut modes = PRESENT_MODES;
        modes.sort_by_key(|&mode| Some(mode) != asked);
        let (count, array) = (&mut compatible.present_mode_count, compatible.p_present_modes);
        // SAFETY: valid usage makes the array null, or as long as the count.
        let _ = unsafe { Enumeration::new(count, array) }.fill(modes);
    }
    Ok(())
}

fn get_formats2(
    device: &PhysicalDevice,
    info: &In<vk::PhysicalDeviceSurfaceInfo2KHR>,
    _: Capacity,
    out: Enumeration<vk::SurfaceFormat2KHR>,
) -> Result<vk::Result> {
    let formats = formats(device, info.object(|info| &info.surface))?;
    Ok(out.fill_with(formats, |out, format| {
        out.surface_format = format;
        report_compression(out, true);
    }))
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
    out.fill(surface.capabilities(MAX_IMAGE_EXTENT).map(|it| it.current_extent.into()))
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
    extension("VK_KHR_get_surface_capabilities2") {
        PFN_vkGetPhysicalDeviceSurfaceCapabilities2KHR => get_capabilities2,
        PFN_vkGetPhysicalDeviceSurfaceFormats2KHR => get_formats2,
    }
    extension("VK_EXT_headless_surface") {
        PFN_vkCreateHeadlessSurfaceEXT => create_headless,
    }
    extension("VK_KHR_wayland_surface") {
        PFN_vkCreateWaylandSurfaceKHR => create_wayland,
        PFN_vkGetPhysicalDeviceWaylandPresentationSupportKHR => supports_wayland,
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
