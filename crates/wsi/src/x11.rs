//! X11 windows, on the application's own connection.
//!
//! Every request either has its reply read or its error dropped, so nothing of ours reaches the
//! application's event queue.

use std::ffi::c_void;

use ash::vk;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::errors::{ConnectionError, ReplyOrIdError};
use x11rb::protocol::xproto::{
    ConnectionExt, CreateGCAux, Gcontext, ImageFormat, ImageOrder, VisualClass, Visualid,
};
use x11rb::xcb_ffi::XCBConnection;

pub(crate) const BYTES_PER_PIXEL: usize = 4;

/// A connection to an X server, borrowed from the application.
pub struct Display(XCBConnection);

impl Display {
    /// # Safety
    ///
    /// `connection` is an `xcb_connection_t` that outlives the result.
    pub unsafe fn from_xcb(connection: *mut c_void) -> Result<Display, vk::Result> {
        x11rb::xcb_ffi::load_libxcb().map_err(lost)?;
        // SAFETY: by our contract; the connection is not closed when ours is dropped.
        unsafe { XCBConnection::from_raw_xcb_connection(connection, false) }
            .map(Display)
            .map_err(lost)
    }

    /// # Safety
    ///
    /// `display` is an Xlib `Display` that outlives the result.
    pub unsafe fn from_xlib(display: *mut c_void) -> Result<Display, vk::Result> {
        // SAFETY: the library has no initialiser to speak of, and this is the function's signature.
        // The connection belongs to the display, so it outlives the library too.
        unsafe {
            let library = libloading::Library::new("libX11-xcb.so.1").map_err(lost)?;
            let connection_of = library
                .get::<unsafe extern "C" fn(*mut c_void) -> *mut c_void>(b"XGetXCBConnection\0");
            Display::from_xcb(connection_of.map_err(lost)?(display))
        }
    }

    /// Whether a window with this visual takes blue, green, red and alpha bytes as they are.
    pub fn can_present_to(&self, visual: Visualid) -> bool {
        let setup = self.0.setup();
        let has_whole_pixels = |depth| {
            setup
                .pixmap_formats
                .iter()
                .any(|format| (format.depth, format.bits_per_pixel) == (depth, 32))
        };
        let depths = setup.roots.iter().flat_map(|screen| &screen.allowed_depths);
        let mut visuals =
            depths.filter(|depth| has_whole_pixels(depth.depth)).flat_map(|depth| &depth.visuals);
        setup.image_byte_order == ImageOrder::LSB_FIRST
            && visuals.any(|known| {
                known.visual_id == visual
                    && [VisualClass::TRUE_COLOR, VisualClass::DIRECT_COLOR].contains(&known.class)
                    && [known.red_mask, known.green_mask, known.blue_mask]
                        == [0xff_0000, 0xff00, 0xff]
            })
    }
}

/// Whatever goes wrong with a window, Vulkan has one word for it.
fn lost(error: impl std::fmt::Display) -> vk::Result {
    tracing::warn!("the X11 surface is lost: {error}");
    vk::Result::ERROR_SURFACE_LOST_KHR
}

pub(crate) struct Window {
    pub display: Display,
    pub id: u32,
}

pub(crate) struct Geometry {
    pub extent: vk::Extent2D,
    /// 32 if the compositor blends the window by its alpha, and otherwise 24.
    pub depth: u8,
}

impl Window {
    pub fn is_presentable(&self) -> Result<bool, vk::Result> {
        let attributes =
            self.display.0.get_window_attributes(self.id).map_err(lost)?.reply().map_err(lost)?;
        Ok(self.display.can_present_to(attributes.visual))
    }

    pub fn geometry(&self) -> Result<Geometry, vk::Result> {
        let reply = self.display.0.get_geometry(self.id).map_err(lost)?.reply().map_err(lost)?;
        Ok(Geometry {
            extent: vk::Extent2D { width: reply.width.into(), height: reply.height.into() },
            depth: reply.depth,
        })
    }

    pub fn create_context(&self) -> Result<Gcontext, vk::Result> {
        let create = || -> Result<_, ReplyOrIdError> {
            let context = self.display.0.generate_id()?;
            self.display
                .0
                .create_gc(context, self.id, &CreateGCAux::new().graphics_exposures(0))?
                .check()?;
            Ok(context)
        };
        create().map_err(lost)
    }

    pub fn free_context(&self, context: Gcontext) {
        // With the connection broken there is nothing left to free.
        if let Ok(request) = self.display.0.free_gc(context) {
            request.ignore_error();
        }
    }

    /// Draws rows of `width` pixels from the top left, in as many requests as the server needs.
    pub fn put(
        &self,
        context: Gcontext,
        depth: u8,
        width: u16,
        pixels: &[u8],
    ) -> Result<(), vk::Result> {
        const REQUEST_HEADER: usize = 28;
        let connection = &self.display.0;
        let row_bytes = usize::from(width) * BYTES_PER_PIXEL;
        let rows_per_request =
            (connection.maximum_request_bytes().saturating_sub(REQUEST_HEADER) / row_bytes).max(1);
        let send = |(index, rows): (usize, &[u8])| -> Result<(), ConnectionError> {
            let (top, height) =
                ((index * rows_per_request) as i16, (rows.len() / row_bytes) as u16);
            connection
                .put_image(
                    ImageFormat::Z_PIXMAP,
                    self.id,
                    context,
                    width,
                    height,
                    0,
                    top,
                    0,
                    depth,
                    rows,
                )?
                .ignore_error();
            Ok(())
        };
        pixels.chunks(rows_per_request * row_bytes).enumerate().try_for_each(send).map_err(lost)
    }
}
