//! Passing the end of a job on to other nodes.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use scoria_uapi::Errno;

use crate::fence::{Fence, POLL_INTERVAL};

/// Holds things whose `Drop` is a signal, each until its fence has signalled.
#[derive(Default)]
pub(crate) struct Relay {
    held: Arc<Mutex<Held>>,
    /// Runs while a held fence is foreign, since no job of ours need end when that one does.
    watcher: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Held {
    signals: Vec<(Fence, Box<dyn Send>)>,
    is_watched: bool,
}

impl Held {
    /// Says whether a foreign fence is left.
    fn release_finished(&mut self) -> bool {
        self.signals.retain(|(fence, _)| !fence.is_signalled());
        self.signals.iter().any(|(fence, _)| fence.is_foreign())
    }
}

impl Relay {
    /// Call after a job ends.
    pub fn refresh(&self) {
        self.held.lock().release_finished();
    }

    pub fn hold(&self, fence: Fence, signal: impl Send + 'static) -> Result<(), Errno> {
        let mut held = self.held.lock();
        if fence.is_signalled() {
            return Ok(());
        }
        if fence.is_foreign() && !held.is_watched {
            self.start_watcher()?;
            held.is_watched = true;
        }
        held.signals.push((fence, Box::new(signal)));
        Ok(())
    }

    fn start_watcher(&self) -> Result<(), Errno> {
        let held = self.held.clone();
        let watch = move || {
            let look = |held: &mut Held| {
                held.is_watched = held.release_finished();
                held.is_watched
            };
            while look(&mut held.lock()) {
                thread::sleep(POLL_INTERVAL);
            }
        };
        let thread = crate::thread::spawn("scoria-relay".into(), watch);
        let earlier = self.watcher.lock().replace(thread.map_err(|_| Errno::ENOMEM)?);
        // It has had its last look, and nothing in it panics.
        let _ = earlier.map(JoinHandle::join);
        Ok(())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.held.lock().signals.clear();
        let _ = self.watcher.get_mut().take().map(JoinHandle::join);
    }
}
