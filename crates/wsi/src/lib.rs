//! Surfaces and swapchains.
//!
//! A [`Swapchain`] knows who holds each image and when a frame may go out. A presenter, one for
//! each window system, sends it. If the server takes dma-bufs, it gets the very image that was
//! drawn to, or on another GPU a linear copy. If not, the driver copies the image to host memory, and we copy it on from there.
//! All that this crate asks of the driver is [`Images`].

mod format;
mod images;
mod presenter;
mod surface;
mod swapchain;
mod timing;
mod wayland;
mod x11;

pub use images::{DmaBuf, Drawing, HostCopy, Images, Sharing};
pub use surface::{PRESENT_MODES, Surface, min_image_count};
pub use swapchain::{Request, Swapchain};
pub use timing::{PastFrame, Stopwatch, Timing, now};
pub use x11::Display;
