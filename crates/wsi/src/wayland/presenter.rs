//! Getting frames onto a Wayland surface.

use std::io::ErrorKind;
use std::os::fd::AsFd;
use std::time::Duration;

use ash::prelude::VkResult;
use ash::vk;
use memmap2::MmapMut;
use wayland_backend::client::WaylandError;
use wayland_client::Proxy;
use wayland_client::protocol::{wl_shm, wl_surface};
use wayland_protocols::wp::linux_dmabuf::zv1::client::zwp_linux_buffer_params_v1 as params;

use super::Window;
use super::inbox::{Buffer, Link};
use crate::format::USUAL;
use crate::images::{Offer, shared_memory};
use crate::presenter::{self, Config, Event, Frame, lost, wait_until_readable};
use crate::{HostCopy, Images};

/// "The layout is for the drivers to know."
const MODIFIER_IMPLICIT: u64 = (1 << 56) - 1;

pub(crate) struct Presenter {
    link: Link,
    config: Config,
    /// By image; empty if the compositor has the images themselves.
    copies: Vec<(Box<dyn HostCopy>, MmapMut)>,
}

impl Presenter {
    pub fn new(window: &Window, config: Config, images: &mut dyn Images) -> VkResult<Presenter> {
        let mut presenter = Presenter { link: Link::open(window)?, config, copies: Vec::new() };
        match presenter.share_images(images) {
            Some(buffers) => presenter.link.inbox.buffers = buffers,
            None => (0..config.image_count).try_for_each(|_| presenter.add_copied_image(images))?,
        }
        presenter.link.describe_colors(config.color_space, None)?;
        Ok(presenter)
    }

    fn size(&self) -> (i32, i32) {
        (self.config.extent.width as i32, self.config.extent.height as i32)
    }

    fn share_images(&mut self, images: &mut dyn Images) -> Option<Vec<Buffer>> {
        let (dmabuf, (width, height)) = (self.link.inbox.dmabuf.clone()?, self.size());
        let format = self.config.pixel.code(self.config.is_opaque);
        let of_format = self.link.inbox.modifiers.iter().filter(|(own, _)| *own == format);
        let modifiers = [of_format.map(|&(_, modifier)| modifier).collect::<Vec<_>>()];
        let takes_unnamed = modifiers[0].contains(&MODIFIER_IMPLICIT);
        let offer =
            Offer { device: self.link.inbox.main_device, modifiers: &modifiers, takes_unnamed };
        offer.share(images, self.config.image_count, |image, named| {
            let named = named.unwrap_or(MODIFIER_IMPLICIT);
            let params = dmabuf.create_params(&self.link.queue.handle(), ());
            params.add(image.fd.as_fd(), 0, 0, image.row_pitch, (named >> 32) as u32, named as u32);
            // Unlike with `create_immed`, a refusal does not end the connection.
            params.create(width, height, format, params::Flags::empty());
            let answered = self.link.queue.roundtrip(&mut self.link.inbox);
            params.destroy();
            self.link.inbox.imported.take().map(Buffer).filter(|_| answered.is_ok())
        })
    }

    fn add_copied_image(&mut self, images: &mut dyn Images) -> VkResult<()> {
        let shm =
            self.link.inbox.shm.as_ref().ok_or_else(|| lost("the compositor has no wl_shm"))?;
        let ((file, mapping), handle) =
            (shared_memory(self.config.extent, self.config.pixel)?, self.link.queue.handle());
        let pool = shm.create_pool(file.as_fd(), mapping.len() as i32, &handle, ());
        let format = match self.config.is_opaque {
            is_opaque if self.config.pixel != USUAL => self
                .config
                .pixel
                .code(is_opaque)
                .try_into()
                .map_err(|()| lost("wl_shm has no such format"))?,
            true => wl_shm::Format::Xrgb8888,
            false => wl_shm::Format::Argb8888,
        };
        let (width, height) = self.size();
        let row_pitch = width * self.config.pixel.bytes as i32;
        let buffer = pool.create_buffer(0, width, height, row_pitch, format, &handle, ());
        self.link.inbox.buffers.push(Buffer(buffer));
        pool.destroy();
        self.copies.push((images.add_copied()?, mapping));
        Ok(())
    }
}

/// A full or an empty socket is no failure: what is left goes with a later call.
fn unless_blocked<T>(result: Result<T, WaylandError>) -> VkResult<()> {
    match result {
        Err(WaylandError::Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(()),
        result => result.map(drop).map_err(lost),
    }
}

impl presenter::Presenter for Presenter {
    fn show(&mut self, frame: &Frame, events: &mut Vec<Event>) -> VkResult<()> {
        if let Some((copy, mapping)) = self.copies.get_mut(frame.image as usize) {
            mapping.copy_from_slice(copy.finished_pixels()?);
        }
        let surface = &self.link.surface;
        surface.attach(Some(&self.link.inbox.buffers[frame.image as usize].0), 0, 0);
        if frame.damage.is_empty() || surface.version() < wl_surface::REQ_DAMAGE_BUFFER_SINCE {
            surface.damage(0, 0, i32::MAX, i32::MAX);
        } else {
            for &vk::RectLayerKHR { offset, extent, .. } in &frame.damage {
                surface.damage_buffer(
                    offset.x,
                    offset.y,
                    extent.width as i32,
                    extent.height as i32,
                );
            }
        }
        // A hidden window's callbacks would pile up, so one is asked for only if it is awaited.
        let (Link { inbox, queue, .. }, is_awaited) =
            (&self.link, frame.mode == vk::PresentModeKHR::FIFO || frame.id != 0);
        match inbox.presentation.as_ref().filter(|_| self.config.is_timed && inbox.clock.is_some())
        {
            Some(presentation) => {
                drop(presentation.feedback(surface, &queue.handle(), frame.number))
            }
            None if is_awaited => drop(surface.frame(&queue.handle(), frame.number)),
            None => events.push(Event::Shown(frame.number)),
        }
        surface.commit();
        self.poll(Duration::ZERO, events)
    }

    fn poll(&mut self, timeout: Duration, events: &mut Vec<Event>) -> VkResult<()> {
        unless_blocked(self.link.queue.flush())?;
        if self.link.queue.dispatch_pending(&mut self.link.inbox).map_err(lost)? == 0
            && let Some(reader) = self.link.queue.prepare_read()
            && wait_until_readable(reader.connection_fd(), timeout)
        {
            unless_blocked(reader.read())?;
        }
        self.link.queue.dispatch_pending(&mut self.link.inbox).map_err(lost)?;
        events.append(&mut self.link.inbox.events);
        Ok(())
    }

    fn set_hdr_metadata(&mut self, metadata: &vk::HdrMetadataEXT<'_>) -> VkResult<()> {
        self.link.describe_colors(self.config.color_space, Some(metadata))
    }

    fn retire(&mut self) {
        self.link.inbox.colors.release();
    }
}
