//! Surfaces, and what they can do.

use std::ffi::c_void;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, CompositeAlphaFlagsKHR as Alpha, ImageUsageFlags as Usage};
use scoria_runtime::Object;
use scoria_runtime::newer::PresentStageFlagsEXT as Stages;

use crate::format::USUAL;
use crate::presenter::{Config, Headless, Presenter};
use crate::{Display, Images, wayland, x11};

pub(crate) const LATEST_READY: vk::PresentModeKHR =
    scoria_runtime::newer::PRESENT_MODE_FIFO_LATEST_READY_KHR;

pub const PRESENT_MODES: [vk::PresentModeKHR; 4] = [
    vk::PresentModeKHR::IMMEDIATE,
    vk::PresentModeKHR::MAILBOX,
    vk::PresentModeKHR::FIFO,
    LATEST_READY,
];

/// The images that a swapchain needs to run at full speed in these modes: one on the screen, one on
/// its way there, one to draw to and, where frames are dropped, one that waits. Mesa asks for as many on X11.
pub fn min_image_count(modes: &[vk::PresentModeKHR]) -> u32 {
    if modes.iter().any(|mode| [vk::PresentModeKHR::MAILBOX, LATEST_READY].contains(mode)) {
        4
    } else {
        3
    }
}

const fn square(side: u32) -> vk::Extent2D {
    vk::Extent2D { width: side, height: side }
}

pub struct Surface(Kind);

enum Kind {
    X11(Arc<x11::Window>),
    Wayland(wayland::Window),
    Headless,
}

impl Object for Surface {
    type Handle = vk::SurfaceKHR;
}

impl Surface {
    pub fn x11(display: Display, window: u32) -> Surface {
        Surface(Kind::X11(Arc::new(x11::Window::new(display, window))))
    }

    /// # Safety
    ///
    /// These are a `wl_display` and a `wl_surface` on it, and they outlive every use of the result.
    pub unsafe fn wayland(display: *mut c_void, surface: *mut c_void) -> Surface {
        // SAFETY: by our contract.
        Surface(Kind::Wayland(unsafe { wayland::Window::new(display, surface) }))
    }

    pub fn headless() -> Surface {
        Surface(Kind::Headless)
    }

    pub fn is_supported(&self) -> VkResult<bool> {
        match &self.0 {
            Kind::X11(window) => window.is_presentable(),
            _ => Ok(true),
        }
    }

    /// The usual ones come first.
    pub fn formats(&self) -> VkResult<Vec<vk::SurfaceFormatKHR>> {
        Ok(match &self.0 {
            Kind::Wayland(window) => window.abilities()?.formats.clone(),
            _ => USUAL.in_space(vk::ColorSpaceKHR::SRGB_NONLINEAR).collect(),
        })
    }

    /// The stages of presentation whose times are known.
    pub fn timed_stages(&self) -> VkResult<Stages> {
        let tells_times = match &self.0 {
            Kind::X11(window) => window.tells_times(),
            Kind::Wayland(window) => window.abilities()?.tells_times,
            Kind::Headless => false,
        };
        let shown = if tells_times { Stages::IMAGE_FIRST_PIXEL_OUT.0 } else { 0 };
        Ok(Stages(Stages::QUEUE_OPERATIONS_END.0 | shown))
    }

    /// `largest` is the greatest width or height of the driver's images.
    pub fn capabilities(&self, largest: u32) -> VkResult<vk::SurfaceCapabilitiesKHR> {
        let ([current_extent, min_image_extent, max_image_extent], alpha) = match &self.0 {
            // X11 does not scale, so only the window's own size will do.
            Kind::X11(window) => {
                let geometry = window.geometry()?;
                let alpha =
                    if geometry.depth == 32 { Alpha::PRE_MULTIPLIED } else { Alpha::OPAQUE };
                ([geometry.extent; 3], alpha | Alpha::INHERIT)
            }
            // All ones say that the window takes the size of its images.
            _ => ([u32::MAX, 1, largest].map(square), Alpha::OPAQUE | Alpha::PRE_MULTIPLIED),
        };
        Ok(vk::SurfaceCapabilitiesKHR {
            min_image_count: min_image_count(&[]),
            max_image_count: 0,
            current_extent,
            min_image_extent,
            max_image_extent,
            max_image_array_layers: 1,
            supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
            current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
            supported_composite_alpha: alpha,
            supported_usage_flags: Usage::TRANSFER_SRC
                | Usage::TRANSFER_DST
                | Usage::SAMPLED
                | Usage::STORAGE
                | Usage::COLOR_ATTACHMENT
                | Usage::INPUT_ATTACHMENT,
        })
    }

    /// Vulkan has a Wayland surface committed during `vkQueuePresentKHR`, so that the application
    /// can tie other changes to a frame.
    pub(crate) fn allows_thread(&self) -> bool {
        matches!(self.0, Kind::X11(_))
    }

    /// Also adds the images.
    pub(crate) fn presenter(
        &self,
        config: Config,
        images: &mut dyn Images,
    ) -> VkResult<Box<dyn Presenter>> {
        Ok(match &self.0 {
            Kind::X11(window) => Box::new(x11::Presenter::new(window, config, images)?),
            Kind::Wayland(window) => Box::new(wayland::Presenter::new(window, config, images)?),
            Kind::Headless => {
                (0..config.image_count).try_for_each(|_| images.add_unseen())?;
                Box::new(Headless)
            }
        })
    }
}
