//! What lies at each GPU address, for whatever watches the jobs run: the application's objects and
//! their names, its memory, and where its shaders' code comes from.
//!
//! A device has a ledger only under `SCORIA_DEBUG=markers` or `checks`. What changes in it is sent as
//! [markers](Marker) before the next submission to any queue.

mod allocation;
mod channel;
mod names;
mod resources;

use std::sync::Arc;

pub use allocation::Allocation;
use channel::Channel;
use names::Names;
use parking_lot::Mutex;
use resources::Resources;
use scoria_host::settings::DebugFlags;
use scoria_hw::pm4::Marker;
use scoria_winsys::Winsys;

use crate::Heap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    Memory,
    Buffer,
    Image,
    Pipeline,
}

/// One of the application's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId {
    pub kind: ObjectKind,
    /// In its API, such as `VkBuffer`.
    pub type_name: &'static str,
    pub handle: u64,
}

pub struct Ledger(Mutex<State>);

struct State {
    channel: Channel,
    names: Names,
    /// Only under `checks`.
    resources: Option<Resources>,
    /// How many there have been.
    allocations: u64,
}

impl Ledger {
    pub(crate) fn new(
        winsys: &Arc<Winsys>,
        heap: &Arc<Heap>,
        debug: DebugFlags,
    ) -> Option<Arc<Ledger>> {
        debug.contains(DebugFlags::MARKERS).then(|| {
            Arc::new(Ledger(Mutex::new(State {
                channel: Channel::new(winsys, heap),
                names: Names::default(),
                resources: debug.contains(DebugFlags::CHECKS).then(Resources::default),
                allocations: 0,
            })))
        })
    }

    pub fn name(&self, object: ObjectId) -> Option<String> {
        self.0.lock().names.get(object)
    }

    /// What reports call it.
    pub fn describe(&self, object: ObjectId) -> String {
        self.0.lock().names.describe(object)
    }

    /// Reports give `name` as it is, in place of the handle.
    pub fn set_name(&self, object: ObjectId, name: Option<String>) {
        let State { names, resources, channel, .. } = &mut *self.0.lock();
        names.set(object, name);
        resources.iter().for_each(|resources| resources.rename(object, names, channel));
    }

    /// For an object that has [addresses of its own](scoria_winsys::AddressRange).
    pub fn place(&self, object: ObjectId, address: u64, size: u64) {
        self.0.lock().names.place(object, (address, size));
    }

    /// Comes before the object's handle can be used again.
    pub fn destroy(&self, object: ObjectId) {
        let State { names, resources, channel, .. } = &mut *self.0.lock();
        resources.iter_mut().for_each(|resources| resources.destroy(object, names, channel));
        names.destroy(object);
    }

    pub(crate) fn add<'a>(&self, markers: impl IntoIterator<Item = Marker<'a>>) {
        let channel = &mut self.0.lock().channel;
        markers.into_iter().for_each(|marker| channel.push(marker));
    }

    /// Returns once all that has changed has been seen.
    pub(crate) fn send(&self) {
        let State { names, channel, .. } = &mut *self.0.lock();
        names.tell_changes(channel);
        channel.send();
    }
}
