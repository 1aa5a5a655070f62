//! Surfaces, and what they can do.

use ash::vk;
use scoria_runtime::Object;

use crate::Display;
use crate::x11::Window;

pub const FORMATS: [vk::SurfaceFormatKHR; 2] =
    [srgb(vk::Format::B8G8R8A8_SRGB), srgb(vk::Format::B8G8R8A8_UNORM)];

/// `PutImage` knows nothing of the vertical blank, so in both modes a frame shows once it is drawn,
/// and none is skipped.
pub const PRESENT_MODES: [vk::PresentModeKHR; 2] =
    [vk::PresentModeKHR::IMMEDIATE, vk::PresentModeKHR::FIFO];

const fn srgb(format: vk::Format) -> vk::SurfaceFormatKHR {
    vk::SurfaceFormatKHR { format, color_space: vk::ColorSpaceKHR::SRGB_NONLINEAR }
}

pub struct Surface {
    pub(crate) window: Window,
}

impl Object for Surface {
    type Handle = vk::SurfaceKHR;
}

impl Surface {
    pub fn x11(display: Display, window: u32) -> Surface {
        Surface { window: Window { display, id: window } }
    }

    pub fn is_supported(&self) -> Result<bool, vk::Result> {
        self.window.is_presentable()
    }

    pub fn capabilities(&self) -> Result<vk::SurfaceCapabilitiesKHR, vk::Result> {
        use vk::{CompositeAlphaFlagsKHR as Alpha, ImageUsageFlags as Usage};
        let geometry = self.window.geometry()?;
        let alpha = if geometry.depth == 32 { Alpha::PRE_MULTIPLIED } else { Alpha::OPAQUE };
        Ok(vk::SurfaceCapabilitiesKHR {
            min_image_count: 2,
            max_image_count: 0,
            // X11 does not scale, so only the window's own size will do.
            current_extent: geometry.extent,
            min_image_extent: geometry.extent,
            max_image_extent: geometry.extent,
            max_image_array_layers: 1,
            supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
            current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
            supported_composite_alpha: alpha | Alpha::INHERIT,
            supported_usage_flags: Usage::TRANSFER_SRC
                | Usage::TRANSFER_DST
                | Usage::SAMPLED
                | Usage::STORAGE
                | Usage::COLOR_ATTACHMENT
                | Usage::INPUT_ATTACHMENT,
        })
    }
}
