//! Surfaces and swapchains.
//!
//! A frame reaches an X11 window through the CPU: the driver copies the image to host memory, and
//! we send that with `PutImage`. It needs no extension of the server, so it works on Xvfb and over
//! a network. All that this crate asks of the driver is [`SwapchainImage`].

mod surface;
mod swapchain;
mod x11;

pub use surface::{FORMATS, PRESENT_MODES, Surface};
pub use swapchain::{Swapchain, SwapchainImage};
pub use x11::Display;
