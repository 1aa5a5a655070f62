//! Getting frames onto an X11 window.
//!
//! | The server has | An image | It is shown by |
//! | --- | --- | --- |
//! | DRI3 and Present | is a pixmap, or the GPU copies it to one | Present |
//! | Present | is painted to a pixmap, or if all are immediate to the window | Present |
//! | neither | is painted to the window | itself, paced by the clock |

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use rustix::fs::fstat;
use x11rb::NONE;
use x11rb::connection::Connection;
use x11rb::protocol::{dri3, present, xproto};

use super::events::{Notice, PresentEvents};
use super::painter::Painter;
use super::{Window, check, ignore};
use crate::format::USUAL;
use crate::images::Offer;
use crate::presenter::{self, Config, Event, Frame, lost, wait_until_readable};
use crate::{DmaBuf, Drawing, HostCopy, Images};

/// For a server that cannot say when its screen is refreshed.
const ASSUMED_REFRESH: Duration = Duration::from_nanos(1_000_000_000 / 60);
/// How often a wait asks whether the window is still there.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);
const BITS_PER_PIXEL: u8 = USUAL.bytes as u8 * 8;

struct Pixmap {
    window: Arc<Window>,
    id: xproto::Pixmap,
    /// If the GPU draws to the pixmap itself.
    drawing: Option<Box<dyn Drawing>>,
}

impl Drop for Pixmap {
    fn drop(&mut self) {
        ignore(xproto::free_pixmap(self.window.connection(), self.id));
    }
}

/// Measures the screen's period, which Present does not tell.
#[derive(Default)]
struct Refreshes {
    /// The time and the count of the refresh that the next is measured from.
    base: Option<(u64, u64)>,
    has_measured: bool,
}

impl Refreshes {
    /// So many make up for the waver of a server's timer.
    const SPAN: u64 = 256;

    /// The first measure is given early, and grows better until the span is full.
    fn period(&mut self, time: u64, count: u64) -> Option<u64> {
        // A window that moves to another screen may find smaller numbers there.
        self.base.take_if(|base| time < base.0 || count < base.1);
        let (start, first) = *self.base.get_or_insert((time, count));
        let period = (time - start).checked_div(count - first)?;
        if count - first >= Self::SPAN {
            (self.base, self.has_measured) = (Some((time, count)), true);
            return Some(period);
        }
        (!self.has_measured).then_some(period)
    }
}

pub(crate) struct Presenter {
    /// By image; empty if frames are painted straight to the window. What follows flushes the
    /// requests that free these.
    pixmaps: Vec<Pixmap>,
    /// With the copy of each image; `None` if the pixmaps are the images.
    painter: Option<(Painter, Vec<Box<dyn HostCopy>>)>,
    notices: Option<PresentEvents>,
    window: Arc<Window>,
    config: Config,
    /// The serial and the number of each frame that has yet to be shown.
    pending: VecDeque<(u32, u64)>,
    /// `None` unless times are wanted and the server tells them.
    refreshes: Option<Refreshes>,
    next_assumed_refresh: Instant,
    last_check: Instant,
}

impl Presenter {
    pub fn new(window: &Arc<Window>, config: Config, images: &mut dyn Images) -> VkResult<Self> {
        let depth = window.geometry()?.depth;
        let mut notices = PresentEvents::select(window);
        let shared = notices.as_ref().and_then(|_| share_images(window, config, depth, images));
        let (pixmaps, painter) = match shared {
            Some(pixmaps) => (pixmaps, None),
            None => {
                notices.take_if(|_| config.is_always_immediate && !config.is_timed);
                let each_image = 0..config.image_count;
                let copies =
                    each_image.clone().map(|_| images.add_copied()).collect::<VkResult<_>>()?;
                let pixmaps = each_image.filter(|_| notices.is_some());
                let pixmaps = pixmaps.map(|_| create_pixmap(window, config.extent, depth));
                let painter = Painter::new(window, config.extent, depth)?;
                (pixmaps.collect::<VkResult<_>>()?, Some((painter, copies)))
            }
        };
        let (window, pending, now) = (window.clone(), VecDeque::new(), Instant::now());
        let (next_assumed_refresh, last_check) = (now, now);
        Ok(Presenter {
            refreshes: (config.is_timed && window.tells_times()).then(Refreshes::default),
            pixmaps,
            painter,
            notices,
            window,
            config,
            pending,
            next_assumed_refresh,
            last_check,
        })
    }

    /// A round trip, which also keeps us from running ahead of the server.
    fn check_window(&mut self, events: &mut Vec<Event>) -> VkResult<()> {
        self.last_check = Instant::now();
        events.push(Event::Fits(self.window.geometry()?.extent == self.config.extent));
        Ok(())
    }

    fn read_notices(&mut self, events: &mut Vec<Event>) {
        while let Some(notice) = self.notices.as_ref().and_then(PresentEvents::next) {
            match notice {
                Notice::Complete { serial, when } => {
                    if let Some(at) = self.pending.iter().position(|frame| frame.0 == serial) {
                        if let (Some(refreshes), Some((time, count))) = (&mut self.refreshes, when)
                        {
                            events.extend(refreshes.period(time, count).map(Event::Refresh));
                            events.push(Event::ShownAt { number: self.pending[at].1, time });
                        }
                        events.extend(self.pending.drain(..=at).map(|it| Event::Shown(it.1)));
                    }
                }
                Notice::Idle { pixmap } => {
                    let image = self.pixmaps.iter().position(|ours| ours.id == pixmap);
                    events.extend(image.map(|image| Event::Released(image as u32)));
                }
                Notice::Other => {}
            }
        }
    }
}

impl presenter::Presenter for Presenter {
    fn show(&mut self, frame: &Frame, events: &mut Vec<Event>) -> VkResult<()> {
        let (window, image) = (self.window.clone(), frame.image as usize);
        let pixmap = self.pixmaps.get(image).map(|pixmap| pixmap.id);
        // The server would commit the next refresh to a frame whose fence is still pending, and miss it
        // though a finished one could have been shown. Mesa waits too (`x11_needs_wait_for_fences`).
        if frame.mode == vk::PresentModeKHR::MAILBOX
            && let Some(Pixmap { drawing: Some(drawing), .. }) = self.pixmaps.get(image)
        {
            drawing.wait()?;
        }
        if let Some((painter, copies)) = &mut self.painter {
            painter.paint(pixmap.unwrap_or(window.id), copies[image].finished_pixels()?);
        }
        let (is_immediate, serial) =
            (frame.mode == vk::PresentModeKHR::IMMEDIATE, window.next_serial());
        self.pending.push_back((serial, frame.number));
        match pixmap {
            Some(pixmap) => {
                let options =
                    if is_immediate { present::Option::ASYNC } else { present::Option::NONE };
                // A target of 0 has passed, which means the next refresh.
                #[rustfmt::skip]
                let request = present::pixmap(
                    window.connection(), window.id, pixmap, serial, NONE, NONE, 0, 0, NONE, NONE,
                    NONE, options.into(), 0, 0, 0, &[],
                );
                check(request)?;
            }
            None if is_immediate => {
                self.pending.clear();
                events.extend([Event::Released(frame.image), Event::Shown(frame.number)]);
            }
            None => {
                let next = self.next_assumed_refresh + ASSUMED_REFRESH;
                self.next_assumed_refresh = next.max(Instant::now());
                events.push(Event::Released(frame.image));
            }
        }
        self.check_window(events)?;
        self.read_notices(events);
        Ok(())
    }

    fn poll(&mut self, timeout: Duration, events: &mut Vec<Event>) -> VkResult<()> {
        if self.notices.is_some() {
            self.read_notices(events);
            if events.is_empty() && wait_until_readable(self.window.connection(), timeout) {
                self.read_notices(events);
            }
        } else if !self.pending.is_empty() && self.next_assumed_refresh <= Instant::now() {
            events.extend(self.pending.drain(..).map(|frame| Event::Shown(frame.1)));
        } else {
            std::thread::sleep(timeout);
        }
        if self.last_check.elapsed() > CHECK_INTERVAL { self.check_window(events) } else { Ok(()) }
    }
}

fn create_pixmap(window: &Arc<Window>, extent: vk::Extent2D, depth: u8) -> VkResult<Pixmap> {
    let (connection, width, height) =
        (window.connection(), extent.width as u16, extent.height as u16);
    let id = connection.generate_id().map_err(lost)?;
    check(xproto::create_pixmap(connection, depth, id, window.id, width, height))?;
    Ok(Pixmap { window: window.clone(), id, drawing: None })
}

/// Makes images that are pixmaps too, if DRI3 lets us.
fn share_images(
    window: &Arc<Window>,
    config: Config,
    depth: u8,
    images: &mut dyn Images,
) -> Option<Vec<Pixmap>> {
    let display = &window.display;
    if !display.carries_descriptors() || !display.has(dri3::X11_EXTENSION_NAME) {
        return None;
    }
    let connection = window.connection();
    let version = dri3::query_version(connection, 1, 2).ok()?.reply().ok()?;
    let mut modifiers = Vec::new();
    if (version.major_version, version.minor_version) >= (1, 2) {
        let theirs = dri3::get_supported_modifiers(connection, window.id, depth, BITS_PER_PIXEL);
        let theirs = theirs.ok()?.reply().ok()?;
        // The window's are those with which it could be scanned out.
        modifiers = vec![theirs.window_modifiers, theirs.screen_modifiers];
    }
    let opened = dri3::open(connection, window.id, NONE).ok()?.reply().ok();
    let device = opened.and_then(|it| fstat(it.device_fd).ok()).map(|node| node.st_rdev);
    let (width, height) = (config.extent.width as u16, config.extent.height as u16);
    let offer = Offer { device, modifiers: &modifiers, takes_unnamed: true };
    offer.share(images, config.image_count, |image, named| {
        let (id, DmaBuf { fd, size, row_pitch, drawing }) = (connection.generate_id().ok()?, image);
        #[rustfmt::skip]
        let request = match named {
            Some(modifier) => dri3::pixmap_from_buffers(
                connection, id, window.id, width, height, row_pitch, 0, 0, 0, 0, 0, 0, 0, depth,
                BITS_PER_PIXEL, modifier, vec![fd],
            ),
            None => dri3::pixmap_from_buffer(
                connection, id, window.id, size, width, height, row_pitch.try_into().ok()?, depth,
                BITS_PER_PIXEL, fd,
            ),
        };
        request.ok()?.check().ok().map(|()| Pixmap {
            window: window.clone(),
            id,
            drawing: Some(drawing),
        })
    })
}
