//! A private queue for the events of the Present extension. libxcb has these, but `x11rb` does not.

use std::cell::UnsafeCell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use libloading::Library;
use x11rb::connection::Connection;
use x11rb::protocol::present::{
    self, CompleteKind, CompleteMode, CompleteNotifyEvent, EventMask, IdleNotifyEvent,
};
use x11rb::x11_utils::TryParse;

use super::{Window, check};

/// libxcb's name for an extension, in which it keeps a number of its own under its own lock.
#[repr(C)]
struct Extension(*const c_char, UnsafeCell<c_int>);

// SAFETY: we never read or write it.
unsafe impl Sync for Extension {}

static PRESENT: Extension = Extension(c"Present".as_ptr(), UnsafeCell::new(0));

type Register = unsafe extern "C" fn(*mut c_void, &Extension, u32, *mut u32) -> *mut c_void;
type Poll = unsafe extern "C" fn(*mut c_void, NonNull<c_void>) -> *mut u8;
type Unregister = unsafe extern "C" fn(*mut c_void, NonNull<c_void>);

unsafe extern "C" {
    fn free(pointer: *mut u8);
}

pub(super) enum Notice {
    /// Unless the frame was skipped, it has the time in nanoseconds, and the count of refreshes.
    Complete {
        serial: u32,
        when: Option<(u64, u64)>,
    },
    Idle {
        pixmap: u32,
    },
    Other,
}

pub(super) struct PresentEvents {
    window: Arc<Window>,
    id: present::Event,
    queue: NonNull<c_void>,
    poll: Poll,
    unregister: Unregister,
    _library: Library,
}

// SAFETY: libxcb locks the connection in each function that takes the queue.
unsafe impl Send for PresentEvents {}

impl PresentEvents {
    /// `None` if the server lacks the extension.
    pub fn select(window: &Arc<Window>) -> Option<PresentEvents> {
        let connection =
            window.display.has(present::X11_EXTENSION_NAME).then(|| window.connection())?;
        present::query_version(connection, 1, 0).ok()?.reply().ok()?;
        let id = connection.generate_id().ok()?;
        // SAFETY: the library is loaded already, and these are the signatures in its header.
        let events = unsafe {
            let library = Library::new("libxcb.so.1").ok()?;
            let register: Register = *library.get(b"xcb_register_for_special_xge\0").ok()?;
            let poll = *library.get(b"xcb_poll_for_special_event\0").ok()?;
            let unregister = *library.get(b"xcb_unregister_for_special_event\0").ok()?;
            let raw = connection.get_raw_xcb_connection();
            let queue = NonNull::new(register(raw, &PRESENT, id, std::ptr::null_mut()))?;
            PresentEvents { window: window.clone(), id, queue, poll, unregister, _library: library }
        };
        let wanted = EventMask::COMPLETE_NOTIFY | EventMask::IDLE_NOTIFY;
        check(present::select_input(connection, id, window.id, wanted)).ok().map(|()| events)
    }

    /// Reads what the socket has, and never blocks: a window that goes away sends nothing more.
    pub fn next(&self) -> Option<Notice> {
        let mut bytes = [0; 40];
        // SAFETY: the queue is this connection's. An event is ours to free, and has 32 bytes, then
        // a sequence number that libxcb adds, then as many words as its length says.
        unsafe {
            let event = (self.poll)(self.window.connection().get_raw_xcb_connection(), self.queue);
            NonNull::new(event)?;
            event.copy_to(bytes.as_mut_ptr(), 32);
            let more = event.add(4).cast::<u32>().read().min(2) as usize * 4;
            event.add(36).copy_to(bytes[32..].as_mut_ptr(), more);
            free(event);
        }
        Some(match u16::from_ne_bytes([bytes[8], bytes[9]]) {
            present::COMPLETE_NOTIFY_EVENT => {
                match CompleteNotifyEvent::try_parse(&bytes).ok()?.0 {
                    it if it.kind == CompleteKind::PIXMAP => Notice::Complete {
                        serial: it.serial,
                        when: (it.mode != CompleteMode::SKIP)
                            .then_some((it.ust.saturating_mul(1000), it.msc)),
                    },
                    _ => Notice::Other,
                }
            }
            present::IDLE_NOTIFY_EVENT => {
                Notice::Idle { pixmap: IdleNotifyEvent::try_parse(&bytes).ok()?.0.pixmap }
            }
            _ => Notice::Other,
        })
    }
}

impl Drop for PresentEvents {
    fn drop(&mut self) {
        let connection = self.window.connection();
        // The round trip brings in the last events while they still have a queue to go to. It
        // fails if the window is gone.
        let request =
            present::select_input(connection, self.id, self.window.id, EventMask::NO_EVENT);
        let _ = request.map(|request| request.check());
        // SAFETY: the queue is this connection's, and is not used again.
        unsafe { (self.unregister)(connection.get_raw_xcb_connection(), self.queue) };
    }
}
