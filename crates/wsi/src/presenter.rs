//! What a swapchain needs of a window system.

use std::os::fd::AsFd;
use std::time::Duration;

use ash::prelude::VkResult;
use ash::vk;
use rustix::event::{PollFd, PollFlags, poll};

use crate::format::PixelFormat;
use crate::timing::Target;

/// What a swapchain is to be.
#[derive(Clone, Copy)]
pub(crate) struct Config {
    pub extent: vk::Extent2D,
    pub pixel: &'static PixelFormat,
    pub color_space: vk::ColorSpaceKHR,
    /// The application may ask when frames were shown, or for a time to show them.
    pub is_timed: bool,
    /// No frame will wait for a refresh.
    pub is_always_immediate: bool,
    pub is_opaque: bool,
    pub image_count: u32,
}

pub(crate) struct Frame {
    pub image: u32,
    /// Counts the swapchain's frames.
    pub number: u64,
    /// The application's, or 0.
    pub id: u64,
    pub mode: vk::PresentModeKHR,
    pub target: Target,
    /// Only if the mode goes by which frames are finished.
    pub drawing: Option<std::sync::Arc<dyn crate::Drawing>>,
    /// What has changed since the last frame; empty if anything may have.
    pub damage: Vec<vk::RectLayerKHR>,
}

pub(crate) enum Event {
    /// The image may be drawn to again.
    Released(u32),
    /// The frame of this number has reached the screen, and the server is ready for another.
    Shown(u64),
    /// When a frame did so. It comes before [`Event::Shown`], if at all.
    ShownAt { number: u64, time: u64 },
    /// The nanoseconds from one refresh to the next.
    Refresh(u64),
    /// Whether the window has the size of the images.
    Fits(bool),
}

pub(crate) trait Presenter: Send {
    /// Sends a frame. It is later [`Event::Shown`], and its image [`Event::Released`].
    fn show(&mut self, frame: &Frame, events: &mut Vec<Event>) -> VkResult<()>;

    /// Waits for events, perhaps for less than `timeout`.
    fn poll(&mut self, timeout: Duration, events: &mut Vec<Event>) -> VkResult<()>;

    /// For the frames from now on. Only Wayland has a way to say it.
    fn set_hdr_metadata(&mut self, _: &vk::HdrMetadataEXT<'_>) -> VkResult<()> {
        Ok(())
    }

    /// Another swapchain is about to take the window.
    fn retire(&mut self) {}
}

/// For a surface with no window, and so no refresh to wait for.
pub(crate) struct Headless;

impl Presenter for Headless {
    fn show(&mut self, frame: &Frame, events: &mut Vec<Event>) -> VkResult<()> {
        events.extend([Event::Shown(frame.number), Event::Released(frame.image)]);
        Ok(())
    }

    fn poll(&mut self, timeout: Duration, _: &mut Vec<Event>) -> VkResult<()> {
        std::thread::sleep(timeout);
        Ok(())
    }
}

/// Whatever goes wrong with a window, Vulkan has one word for it.
pub(crate) fn lost(error: impl std::fmt::Display) -> vk::Result {
    tracing::warn!("the surface is lost: {error}");
    vk::Result::ERROR_SURFACE_LOST_KHR
}

/// Says whether the server has sent something. A signal only ends the wait early.
pub(crate) fn wait_until_readable(connection: impl AsFd, timeout: Duration) -> bool {
    let timeout = timeout.try_into().expect("a poll is short");
    poll(&mut [PollFd::new(&connection, PollFlags::IN)], Some(&timeout))
        .is_ok_and(|ready| ready > 0)
}
