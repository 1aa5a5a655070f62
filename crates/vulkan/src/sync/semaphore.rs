//! Semaphores.
//!
//! A binary semaphore is a binary sync object, not a point of a timeline. Linux lets a job start
//! right behind one of the same ring that it waits for, but only if it is given that job's own fence
//! (`drm_sched_entity_add_dependency_cb`). A timeline wraps the fence, and the ring would drain first.
//!
//! A private one keeps its last fence, and the next signal replaces it. While that signal may be held
//! back in a queue, the old fence would satisfy a wait too early, so the wait is for the signal's job
//! instead. Another process cannot know of that, so each wait takes the fence out of a shared one.

use std::os::fd::{IntoRawFd, RawFd};

use ash::vk::{self, ExternalSemaphoreHandleTypeFlags as HandleType};
use parking_lot::Mutex;
use scoria_runtime::{Allocator, In, Object, Out, entry_points};
use scoria_winsys::{Deadline, SyncObject, SyncPoint, WaitFor};

use super::payload::Payload;
use crate::device::{Device, DeviceState, destroy};
use crate::error::Result;

pub struct Semaphore(Mutex<State>);

struct State {
    payload: Payload,
    /// Of the permanent payload. A temporary one is always shared.
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The application chooses the points.
    Timeline,
    Private {
        /// What signals when the job of the last signal has ended. `None` if that was the host's.
        job: Option<SyncPoint>,
    },
    Shared,
}

impl Object for Semaphore {
    type Handle = vk::Semaphore;
}

impl State {
    fn current_kind(&self) -> Kind {
        if self.payload.temporary.is_some() { Kind::Shared } else { self.kind }
    }

    /// Every timeline has reached 0 from the start, and to the kernel that point means another thing.
    fn reached(&self, value: u64) -> Option<SyncPoint> {
        (value != 0).then(|| self.payload.permanent.point(value))
    }
}

impl Semaphore {
    /// Call it once for each wait, which `None` says is met already. A binary semaphore ignores
    /// `value`. A shared one hands its fence to `keep`, which returns where it has put it.
    pub fn wait_point(
        &self,
        device: &DeviceState,
        value: u64,
        keep: impl FnOnce(&SyncObject) -> Result<SyncPoint>,
    ) -> Result<Option<SyncPoint>> {
        let mut state = self.0.lock();
        match state.current_kind() {
            Kind::Timeline => Ok(state.reached(value)),
            Kind::Private { job } => {
                let held = job.filter(|_| device.context.holds_jobs());
                Ok(Some(held.unwrap_or(state.payload.permanent.binary())))
            }
            Kind::Shared => state.payload.consume(device, keep).map(Some),
        }
    }

    /// Call it once for each signal. A binary semaphore ignores `value`. Unless the host gives the
    /// signal, `job` is a point of a timeline that is reached along with it.
    pub fn signal_point(&self, value: u64, job: Option<SyncPoint>) -> SyncPoint {
        let mut state = self.0.lock();
        let point = match state.current_kind() {
            Kind::Timeline => value,
            Kind::Private { .. } => {
                state.kind = Kind::Private { job };
                0
            }
            Kind::Shared => 0,
        };
        state.payload.current().point(point)
    }
}

fn create(
    device: &Device,
    info: &In<vk::SemaphoreCreateInfo>,
    allocator: Allocator,
    out: Out<vk::Semaphore>,
) -> Result {
    let timeline = info
        .find::<vk::SemaphoreTypeCreateInfo>()
        .filter(|kind| kind.semaphore_type == vk::SemaphoreType::TIMELINE);
    let export = info.find::<vk::ExportSemaphoreCreateInfo>();
    let kind = match timeline {
        Some(_) => Kind::Timeline,
        None if export.is_some_and(|export| !export.handle_types.is_empty()) => Kind::Shared,
        None => Kind::Private { job: None },
    };
    // A wait that the program forgot to signal for would otherwise be held for ever.
    let payload = Payload::new(device, matches!(kind, Kind::Private { .. }))?;
    if let Some(timeline) = timeline.filter(|timeline| timeline.initial_value != 0) {
        payload.permanent.signal(timeline.initial_value)?;
    }
    device.create(Semaphore(State { payload, kind }.into()), allocator, out)
}

fn import(device: &Device, info: &In<vk::ImportSemaphoreFdInfoKHR>) -> Result {
    let is_temporary = info.flags.contains(vk::SemaphoreImportFlags::TEMPORARY);
    let semaphore = info.object::<Semaphore>(|info| &info.semaphore);
    let mut state = semaphore.0.lock();
    state.payload.import(device, info.fd, info.handle_type == HandleType::SYNC_FD, is_temporary)?;
    if !is_temporary && state.kind != Kind::Timeline {
        state.kind = Kind::Shared;
    }
    Ok(())
}

fn export(device: &Device, info: &In<vk::SemaphoreGetFdInfoKHR>, out: Out<RawFd>) -> Result {
    let semaphore = info.object::<Semaphore>(|info| &info.semaphore);
    let fd = semaphore.0.lock().payload.export(device, info.handle_type == HandleType::SYNC_FD)?;
    out.write(fd.into_raw_fd());
    Ok(())
}

fn get_value(device: &Device, semaphore: &Semaphore, out: Out<u64>) -> Result {
    out.write(semaphore.0.lock().payload.permanent.value()?);
    device.check_alive()
}

fn signal(_: &Device, info: &In<vk::SemaphoreSignalInfo>) -> Result {
    let semaphore = info.object::<Semaphore>(|info| &info.semaphore);
    Ok(semaphore.0.lock().payload.permanent.signal(info.value)?)
}

fn wait(device: &Device, info: &In<vk::SemaphoreWaitInfo>, timeout: u64) -> Result<vk::Result> {
    let until =
        if info.flags.contains(vk::SemaphoreWaitFlags::ANY) { WaitFor::Any } else { WaitFor::All };
    let is_met_from_the_start = until == WaitFor::Any && info.values().contains(&0);
    let points = if is_met_from_the_start {
        Vec::new()
    } else {
        let awaited = info.semaphores().iter().map(In::get::<Semaphore>).zip(info.values());
        awaited.filter_map(|(semaphore, &value)| semaphore.0.lock().reached(value)).collect()
    };
    let signalled = device.wait(&points, until, Deadline::after_nanos(timeout))?;
    Ok(if signalled { vk::Result::SUCCESS } else { vk::Result::TIMEOUT })
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateSemaphore => create,
        PFN_vkDestroySemaphore => destroy::<Semaphore>,
    }
    extension("VK_KHR_external_semaphore_fd") {
        PFN_vkImportSemaphoreFdKHR => import,
        PFN_vkGetSemaphoreFdKHR => export,
    }
    promoted(1, 2, "VK_KHR_timeline_semaphore") {
        PFN_vkGetSemaphoreCounterValue => get_value,
        PFN_vkSignalSemaphore => signal,
        PFN_vkWaitSemaphores => wait,
    }
}
