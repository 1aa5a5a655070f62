//! X11 windows, on the application's own connection.
//!
//! Every request either has its reply read or its error dropped, and Present's events have a queue
//! of their own, so nothing of ours reaches the application's event queue.

mod events;
mod painter;
mod presenter;

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};

use ash::vk;
pub(crate) use presenter::Presenter;
use rustix::net::{AddressFamily, getsockname};
use x11rb::connection::{Connection, RequestConnection};
use x11rb::cookie::VoidCookie;
use x11rb::errors::ConnectionError;
use x11rb::protocol::xproto::{ConnectionExt, ImageOrder, VisualClass, Visualid};
use x11rb::xcb_ffi::XCBConnection;

use crate::presenter::lost;

type Sent<'a> = Result<VoidCookie<'a, XCBConnection>, ConnectionError>;

/// Waits for the server's verdict on a request.
fn check(request: Sent) -> Result<(), vk::Result> {
    request.map_err(lost)?.check().map_err(lost)
}

/// For a request whose failure means that there is nothing left to do.
fn ignore(request: Sent) {
    if let Ok(request) = request {
        request.ignore_error();
    }
}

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

    fn has(&self, extension: &'static str) -> bool {
        self.0.extension_information(extension).is_ok_and(|found| found.is_some())
    }

    /// On any other kind of socket, sending a descriptor would break the connection.
    fn carries_descriptors(&self) -> bool {
        getsockname(&self.0).is_ok_and(|name| name.address_family() == AddressFamily::UNIX)
    }
}

pub(crate) struct Window {
    display: Display,
    id: u32,
    serials: AtomicU32,
}

pub(crate) struct Geometry {
    pub extent: vk::Extent2D,
    /// 32 if the compositor blends the window by its alpha, and otherwise 24.
    pub depth: u8,
}

impl Window {
    pub fn new(display: Display, id: u32) -> Window {
        Window { display, id, serials: AtomicU32::new(1) }
    }

    fn connection(&self) -> &XCBConnection {
        &self.display.0
    }

    /// Each swapchain of a window hears of the others' frames too, so they share one count.
    fn next_serial(&self) -> u32 {
        self.serials.fetch_add(1, Ordering::Relaxed)
    }

    /// Present's times are those of the server's own `CLOCK_MONOTONIC`, so it must be on this machine.
    pub fn tells_times(&self) -> bool {
        self.display.has(x11rb::protocol::present::X11_EXTENSION_NAME)
            && self.display.carries_descriptors()
    }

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
}
