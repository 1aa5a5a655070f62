//! Wayland surfaces, on the application's own connection.
//!
//! Our objects have event queues of their own, which are read only during calls on a surface or a swapchain.

mod color;
mod inbox;
mod presenter;

use std::ffi::c_void;
use std::sync::OnceLock;

use ash::prelude::VkResult;
use ash::vk;
use inbox::Link;
pub(crate) use presenter::Presenter;

use crate::format::{PIXEL_FORMATS, USUAL};

pub(crate) struct Window {
    display: *mut c_void,
    surface: *mut c_void,
    /// Asked for once, since a registry cannot be given back to the compositor.
    abilities: OnceLock<Abilities>,
}

pub(crate) struct Abilities {
    pub formats: Vec<vk::SurfaceFormatKHR>,
    pub tells_times: bool,
}

// SAFETY: libwayland locks the display in each call, and our proxies have a queue of their own.
unsafe impl Send for Window {}
// SAFETY: as above.
unsafe impl Sync for Window {}

impl Window {
    /// # Safety
    ///
    /// These are a `wl_display` and a `wl_surface` on it, and they outlive every use of the result.
    pub unsafe fn new(display: *mut c_void, surface: *mut c_void) -> Window {
        Window { display, surface, abilities: OnceLock::new() }
    }

    pub fn abilities(&self) -> VkResult<&Abilities> {
        if let Some(known) = self.abilities.get() {
            return Ok(known);
        }
        let Link { inbox, .. } = &Link::open(self)?;
        // A compositor may refuse our dma-bufs, so only what it takes in shared memory is sure to work.
        let pixels = PIXEL_FORMATS.iter().filter(|&pixel| {
            pixel == USUAL
                || [true, false].iter().all(|&it| inbox.shm_formats.contains(&pixel.code(it)))
        });
        let spaces = inbox.colors.spaces();
        let formats =
            spaces.flat_map(|space| pixels.clone().flat_map(move |it| it.in_space(space)));
        let found = Abilities { formats: formats.collect(), tells_times: inbox.clock.is_some() };
        Ok(self.abilities.get_or_init(|| found))
    }
}
