//! Sending pixels to the server: in shared memory if it can map that, and else down the socket.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use memmap2::MmapMut;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::shm;
use x11rb::protocol::xproto::{self, CreateGCAux, Drawable, Gcontext, ImageFormat};

use super::{Window, check, ignore};
use crate::format::USUAL;
use crate::images::shared_memory;
use crate::presenter::lost;

pub(super) struct Painter {
    window: Arc<Window>,
    context: Gcontext,
    size: [u16; 2],
    depth: u8,
    segment: Option<(shm::Seg, MmapMut)>,
}

impl Painter {
    pub fn new(window: &Arc<Window>, extent: vk::Extent2D, depth: u8) -> VkResult<Painter> {
        let (connection, values) = (window.connection(), CreateGCAux::new().graphics_exposures(0));
        let context = connection.generate_id().map_err(lost)?;
        check(xproto::create_gc(connection, context, window.id, &values))?;
        let (size, segment) = ([extent.width as u16, extent.height as u16], attach(window, extent));
        Ok(Painter { window: window.clone(), context, size, depth, segment })
    }

    /// The server reads the pixels later, so a round trip must come before the next call.
    pub fn paint(&mut self, target: Drawable, pixels: &[u8]) {
        const REQUEST_HEADER: usize = 28;
        let Painter { context, size: [width, height], depth, .. } = *self;
        let (connection, format) = (self.window.connection(), ImageFormat::Z_PIXMAP);
        if let Some((segment, mapping)) = &mut self.segment {
            mapping.copy_from_slice(pixels);
            #[rustfmt::skip]
            let request = shm::put_image(
                connection, target, context, width, height, 0, 0, width, height, 0, 0, depth,
                format.into(), false, *segment, 0,
            );
            return ignore(request);
        }
        let row_bytes = usize::from(width) * USUAL.bytes as usize;
        let room = connection.maximum_request_bytes().saturating_sub(REQUEST_HEADER);
        let rows_per_request = (room / row_bytes).max(1);
        for (index, rows) in pixels.chunks(rows_per_request * row_bytes).enumerate() {
            let (top, height) =
                ((index * rows_per_request) as i16, (rows.len() / row_bytes) as u16);
            ignore(xproto::put_image(
                connection, format, target, context, width, height, 0, top, 0, depth, rows,
            ));
        }
    }
}

fn attach(window: &Window, extent: vk::Extent2D) -> Option<(shm::Seg, MmapMut)> {
    let is_offered =
        window.display.carries_descriptors() && window.display.has(shm::X11_EXTENSION_NAME);
    let connection = is_offered.then(|| window.connection())?;
    let version = shm::query_version(connection).ok()?.reply().ok()?;
    if (version.major_version, version.minor_version) < (1, 2) {
        return None;
    }
    let (segment, (file, mapping)) =
        (connection.generate_id().ok()?, shared_memory(extent, USUAL).ok()?);
    shm::attach_fd(connection, segment, file, true).ok()?.check().ok()?;
    Some((segment, mapping))
}

impl Drop for Painter {
    fn drop(&mut self) {
        let connection = self.window.connection();
        self.segment.iter().for_each(|(segment, _)| ignore(shm::detach(connection, *segment)));
        ignore(xproto::free_gc(connection, self.context));
        // A broken connection has freed them too.
        let _ = connection.flush();
    }
}
