//! The compositor's globals, and all that it tells us.

use ash::prelude::VkResult;
use rustix::time::ClockId;
use wayland_backend::client::{Backend, ObjectId};
use wayland_client::protocol::wl_buffer::{self, WlBuffer};
use wayland_client::protocol::wl_callback::{self, WlCallback};
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_shm::{self, WlShm};
use wayland_client::protocol::wl_shm_pool::WlShmPool;
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{
    Connection, Dispatch, EventQueue, Proxy, QueueHandle, delegate_noop, event_created_child,
};
use wayland_protocols::wp::color_management::v1::client::wp_color_manager_v1::WpColorManagerV1 as ColorManager;
use wayland_protocols::wp::linux_dmabuf::zv1::client::zwp_linux_buffer_params_v1::{
    self as params, ZwpLinuxBufferParamsV1 as Params,
};
use wayland_protocols::wp::linux_dmabuf::zv1::client::zwp_linux_dmabuf_feedback_v1::{
    self as feedback, ZwpLinuxDmabufFeedbackV1 as Feedback,
};
use wayland_protocols::wp::linux_dmabuf::zv1::client::zwp_linux_dmabuf_v1::{
    self as dmabuf, ZwpLinuxDmabufV1 as Dmabuf,
};
use wayland_protocols::wp::presentation_time::client::wp_presentation::{
    self as presentation, WpPresentation as Presentation,
};
use wayland_protocols::wp::presentation_time::client::wp_presentation_feedback::{
    self as outcome, WpPresentationFeedback as Outcome,
};

use super::Window;
use super::color::Colors;
use crate::presenter::{Event, lost};
use crate::timing::{now, read_clock};

/// The version in which the compositor simply lists its modifiers.
const DMABUF_VERSION: u32 = 3;
/// The one in which it names its GPU instead, among much else. We bind both.
const FEEDBACK_VERSION: u32 = 4;

pub(super) struct Buffer(pub WlBuffer);

impl Drop for Buffer {
    fn drop(&mut self) {
        self.0.destroy();
    }
}

#[derive(Default)]
pub(super) struct Inbox {
    pub shm: Option<WlShm>,
    /// But for the two that every compositor has, these are DRM's codes.
    pub shm_formats: Vec<u32>,
    pub dmabuf: Option<Dmabuf>,
    /// With the DRM format of each.
    pub modifiers: Vec<(u32, u64)>,
    pub main_device: Option<u64>,
    pub presentation: Option<Presentation>,
    /// That of its times, if we can read it too.
    pub clock: Option<ClockId>,
    pub colors: Colors,
    pub imported: Option<WlBuffer>,
    /// By image.
    pub buffers: Vec<Buffer>,
    pub events: Vec<Event>,
}

/// A queue of our own on the application's connection.
pub(super) struct Link {
    pub inbox: Inbox,
    pub surface: WlSurface,
    pub queue: EventQueue<Inbox>,
}

impl Link {
    pub fn open(window: &Window) -> VkResult<Link> {
        // SAFETY: by the contract of `Window::new`.
        let (backend, surface) = unsafe {
            let surface = ObjectId::from_ptr(WlSurface::interface(), window.surface.cast());
            (Backend::from_foreign_display(window.display.cast()), surface.map_err(lost)?)
        };
        let connection = Connection::from_backend(backend);
        let surface = WlSurface::from_id(&connection, surface).map_err(lost)?;
        let mut link =
            Link { queue: connection.new_event_queue(), inbox: Inbox::default(), surface };
        connection.display().get_registry(&link.queue.handle(), ());
        // The globals come first, and then what they say of themselves.
        for _ in 0..2 {
            link.queue.roundtrip(&mut link.inbox).map_err(lost)?;
        }
        Ok(link)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.inbox.buffers.clear();
        self.inbox.colors.release();
        self.inbox.dmabuf.iter().for_each(Dmabuf::destroy);
        self.inbox.presentation.iter().for_each(Presentation::destroy);
        // With the connection broken there is nothing left to free.
        let _ = self.queue.flush();
    }
}

delegate_noop!(Inbox: WlShmPool);

pub(super) type Handle = QueueHandle<Inbox>;

impl Dispatch<WlRegistry, ()> for Inbox {
    fn event(
        inbox: &mut Inbox,
        registry: &WlRegistry,
        event: wl_registry::Event,
        _: &(),
        _: &Connection,
        handle: &Handle,
    ) {
        let wl_registry::Event::Global { name, interface, version } = event else { return };
        if interface == WlShm::interface().name {
            inbox.shm.get_or_insert_with(|| registry.bind(name, 1, handle, ()));
        } else if interface == Presentation::interface().name {
            inbox.presentation.get_or_insert_with(|| registry.bind(name, 1, handle, ()));
        } else if interface == ColorManager::interface().name {
            inbox.colors.manager.get_or_insert_with(|| registry.bind(name, 1, handle, ()));
        } else if interface == Dmabuf::interface().name && version >= DMABUF_VERSION {
            inbox.dmabuf.get_or_insert_with(|| registry.bind(name, DMABUF_VERSION, handle, ()));
            if version >= FEEDBACK_VERSION {
                let newer: Dmabuf = registry.bind(name, FEEDBACK_VERSION, handle, ());
                newer.get_default_feedback(handle, ());
                newer.destroy();
            }
        }
    }
}

impl Dispatch<Dmabuf, ()> for Inbox {
    fn event(inbox: &mut Inbox, _: &Dmabuf, it: dmabuf::Event, _: &(), _: &Connection, _: &Handle) {
        if let dmabuf::Event::Modifier { format, modifier_hi, modifier_lo } = it {
            inbox.modifiers.push((format, u64::from(modifier_hi) << 32 | u64::from(modifier_lo)));
        }
    }
}

impl Dispatch<Feedback, ()> for Inbox {
    fn event(
        inbox: &mut Inbox,
        source: &Feedback,
        event: feedback::Event,
        _: &(),
        _: &Connection,
        _: &Handle,
    ) {
        match event {
            feedback::Event::MainDevice { device } => {
                inbox.main_device = device.try_into().ok().map(u64::from_ne_bytes);
            }
            feedback::Event::Done => source.destroy(),
            _ => {}
        }
    }
}

impl Dispatch<Params, ()> for Inbox {
    fn event(inbox: &mut Inbox, _: &Params, it: params::Event, _: &(), _: &Connection, _: &Handle) {
        if let params::Event::Created { buffer } = it {
            inbox.imported = Some(buffer);
        }
    }

    event_created_child!(Inbox, Params, [params::EVT_CREATED_OPCODE => (WlBuffer, ())]);
}

impl Dispatch<WlBuffer, ()> for Inbox {
    fn event(
        inbox: &mut Inbox,
        released: &WlBuffer,
        _: wl_buffer::Event,
        _: &(),
        _: &Connection,
        _: &Handle,
    ) {
        let image = inbox.buffers.iter().position(|buffer| buffer.0 == *released);
        inbox.events.extend(image.map(|image| Event::Released(image as u32)));
    }
}

impl Dispatch<WlCallback, u64> for Inbox {
    fn event(
        inbox: &mut Inbox,
        _: &WlCallback,
        _: wl_callback::Event,
        frame: &u64,
        _: &Connection,
        _: &Handle,
    ) {
        inbox.events.push(Event::Shown(*frame));
    }
}

impl Dispatch<WlShm, ()> for Inbox {
    fn event(inbox: &mut Inbox, _: &WlShm, it: wl_shm::Event, _: &(), _: &Connection, _: &Handle) {
        if let wl_shm::Event::Format { format } = it {
            inbox.shm_formats.push(format.into());
        }
    }
}

impl Dispatch<Presentation, ()> for Inbox {
    fn event(
        inbox: &mut Inbox,
        _: &Presentation,
        it: presentation::Event,
        _: &(),
        _: &Connection,
        _: &Handle,
    ) {
        if let presentation::Event::ClockId { clk_id } = it {
            let known = [
                ClockId::Monotonic,
                ClockId::MonotonicRaw,
                ClockId::MonotonicCoarse,
                ClockId::Boottime,
                ClockId::Realtime,
            ];
            inbox.clock = known.into_iter().find(|&clock| clock as u32 == clk_id);
        }
    }
}

impl Dispatch<Outcome, u64> for Inbox {
    fn event(
        inbox: &mut Inbox,
        _: &Outcome,
        it: outcome::Event,
        &number: &u64,
        _: &Connection,
        _: &Handle,
    ) {
        match (it, inbox.clock) {
            (
                outcome::Event::Presented { tv_sec_hi, tv_sec_lo, tv_nsec, refresh, .. },
                Some(clock),
            ) => {
                let seconds = u64::from(tv_sec_hi) << 32 | u64::from(tv_sec_lo);
                let mut time = seconds.wrapping_mul(1_000_000_000).wrapping_add(tv_nsec.into());
                if clock != ClockId::Monotonic {
                    time = time.wrapping_sub(read_clock(clock)).wrapping_add(now());
                }
                inbox.events.extend([
                    Event::Refresh(refresh.into()),
                    Event::ShownAt { number, time },
                    Event::Shown(number),
                ]);
            }
            (outcome::Event::Discarded, _) => inbox.events.push(Event::Shown(number)),
            _ => {}
        }
    }
}
