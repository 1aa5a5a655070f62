//! DRM sync objects, binary and timeline.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use scoria_uapi::Errno;
use scoria_uapi::drm::{self, SyncobjArray, SyncobjTimelineArray, SyncobjTimelineWait};

use crate::fence::{Fence, deadline_at};
use crate::user::User;
use crate::{File, require};

/// How long Linux lets a submission or a transfer wait for its source to be submitted.
const WAIT_FOR_SUBMIT_LIMIT: Duration = Duration::from_secs(5);

/// The fence of one point, once it has one. A later reset of the object does not take it back.
type Promise = Arc<OnceLock<Fence>>;

#[derive(Default)]
pub(crate) struct SyncObject(Mutex<Timeline>);

#[derive(Default)]
struct Timeline {
    /// In rising order, each fence including those before it. A binary object has only point 0.
    points: VecDeque<(u64, Fence)>,
    promises: Vec<(u64, Weak<OnceLock<Fence>>)>,
}

impl Timeline {
    /// Point 0 means the latest fence.
    fn find(&self, point: u64) -> Option<&Fence> {
        let entry = match point {
            0 => self.points.back(),
            _ => self.points.get(self.points.partition_point(|&(other, _)| other < point)),
        };
        entry.map(|(_, fence)| fence)
    }

    fn push(&mut self, point: u64, mut fence: Fence) {
        let (last, earlier) = self.points.back().cloned().unwrap_or_default();
        fence.merge(&earlier);
        self.points.push_back((point.max(last), fence));
        while self.points.get(1).is_some_and(|(_, fence)| fence.is_signalled()) {
            self.points.pop_front();
        }
        for (point, promise) in std::mem::take(&mut self.promises) {
            if let Some(promise) = promise.upgrade() {
                self.keep(point, &promise);
            }
        }
    }

    /// Keeps a promise now, or remembers it.
    fn keep(&mut self, point: u64, promise: &Promise) {
        match self.find(point) {
            Some(fence) => drop(promise.set(fence.clone())),
            None => self.promises.push((point, Arc::downgrade(promise))),
        }
    }
}

impl SyncObject {
    /// Adds a point, or with point 0 replaces the object's contents. The caller rings the doorbell.
    pub fn install(&self, point: u64, fence: Fence) {
        let mut timeline = self.0.lock();
        if point == 0 {
            timeline.points.clear();
        }
        timeline.push(point, fence);
    }

    fn promise(&self, point: u64) -> Promise {
        let (mut timeline, promise) = (self.0.lock(), Promise::default());
        timeline.promises.retain(|(_, waiter)| waiter.strong_count() > 0);
        timeline.keep(point, &promise);
        promise
    }
}

impl File {
    pub(crate) fn sync_object(&self, handle: u32) -> Result<Arc<SyncObject>, Errno> {
        self.sync_objects.lock().get(handle).cloned().ok_or(Errno::ENOENT)
    }

    fn listed_sync_objects(
        &self,
        handles: u64,
        count: u32,
        user: User,
    ) -> Result<Vec<Arc<SyncObject>>, Errno> {
        require(count != 0)?;
        user.read(handles, count)?.into_iter().map(|handle| self.sync_object(handle)).collect()
    }

    /// The fence at a point, which must have been submitted unless `flags` say to wait for that.
    pub(crate) fn find_fence(&self, handle: u32, point: u64, flags: u32) -> Result<Fence, Errno> {
        require(flags & !drm::SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT == 0)?;
        let promise = self.sync_object(handle)?.promise(point);
        if flags == 0 {
            return promise.get().cloned().ok_or(Errno::EINVAL);
        }
        let deadline = Instant::now() + WAIT_FOR_SUBMIT_LIMIT;
        self.device.doorbell.wait(Some(deadline), || promise.get().cloned()).ok_or(Errno::ETIME)
    }

    pub(crate) fn create_sync_object(
        &self,
        request: &mut drm::SyncobjCreate,
        _: User,
    ) -> Result<(), Errno> {
        require(request.flags & !drm::SYNCOBJ_CREATE_SIGNALED == 0)?;
        let object = SyncObject::default();
        if request.flags != 0 {
            object.install(0, Fence::default());
        }
        request.handle = self.sync_objects.lock().insert(Arc::new(object));
        Ok(())
    }

    pub(crate) fn destroy_sync_object(
        &self,
        request: &mut drm::SyncobjDestroy,
        _: User,
    ) -> Result<(), Errno> {
        require(request.pad == 0 && self.sync_objects.lock().remove(request.handle).is_some())
    }

    pub(crate) fn reset_sync_objects(
        &self,
        request: &mut SyncobjArray,
        user: User,
    ) -> Result<(), Errno> {
        require(request.pad == 0)?;
        for object in self.listed_sync_objects(request.handles, request.count_handles, user)? {
            object.0.lock().points.clear();
        }
        Ok(())
    }

    pub(crate) fn signal_sync_objects(
        &self,
        request: &mut SyncobjArray,
        user: User,
    ) -> Result<(), Errno> {
        require(request.pad == 0)?;
        for object in self.listed_sync_objects(request.handles, request.count_handles, user)? {
            object.install(0, Fence::default());
        }
        self.device.doorbell.ring();
        Ok(())
    }

    /// A point signalled from the host still waits for the points before it.
    pub(crate) fn signal_points(
        &self,
        request: &mut SyncobjTimelineArray,
        user: User,
    ) -> Result<(), Errno> {
        require(request.flags == 0)?;
        let objects = self.listed_sync_objects(request.handles, request.count_handles, user)?;
        for (object, point) in
            objects.iter().zip(read_points(request.points, request.count_handles, user)?)
        {
            object.0.lock().push(point, Fence::default());
        }
        self.device.doorbell.ring();
        Ok(())
    }

    pub(crate) fn query_points(
        &self,
        request: &mut SyncobjTimelineArray,
        user: User,
    ) -> Result<(), Errno> {
        require(request.flags & !drm::SYNCOBJ_QUERY_FLAGS_LAST_SUBMITTED == 0)?;
        let last_point = |object: &Arc<SyncObject>| {
            let timeline = object.0.lock();
            let counted = timeline
                .points
                .iter()
                .take_while(|(_, fence)| request.flags != 0 || fence.is_signalled());
            counted.last().map_or(0, |&(point, _)| point)
        };
        let objects = self.listed_sync_objects(request.handles, request.count_handles, user)?;
        let points: Vec<u64> = objects.iter().map(last_point).collect();
        user.write(request.points, u64::MAX, bytemuck::cast_slice(&points))
    }

    pub(crate) fn transfer_fence(
        &self,
        request: &mut drm::SyncobjTransfer,
        _: User,
    ) -> Result<(), Errno> {
        require(request.pad == 0)?;
        let destination = self.sync_object(request.dst_handle)?;
        destination.install(
            request.dst_point,
            self.find_fence(request.src_handle, request.src_point, request.flags)?,
        );
        self.device.doorbell.ring();
        Ok(())
    }

    pub(crate) fn wait_for_sync_objects(
        &self,
        request: &mut drm::SyncobjWait,
        user: User,
    ) -> Result<(), Errno> {
        require(request.flags & drm::SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE == 0)?;
        let drm::SyncobjWait { handles, timeout_nsec, count_handles, flags, .. } = *request;
        let mut wait = SyncobjTimelineWait {
            handles,
            timeout_nsec,
            count_handles,
            flags,
            ..Default::default()
        };
        self.wait_for_points(&mut wait, user)?;
        request.first_signaled = wait.first_signaled;
        Ok(())
    }

    pub(crate) fn wait_for_points(
        &self,
        request: &mut SyncobjTimelineWait,
        user: User,
    ) -> Result<(), Errno> {
        const ALL: u32 = drm::SYNCOBJ_WAIT_FLAGS_WAIT_ALL;
        const AVAILABLE: u32 = drm::SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE;
        const UNSUBMITTED: u32 = drm::SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT | AVAILABLE;
        let flags = request.flags;
        require(flags & !(ALL | UNSUBMITTED | drm::SYNCOBJ_WAIT_FLAGS_WAIT_DEADLINE) == 0)?;
        if request.count_handles == 0 {
            return Ok(());
        }
        let objects = self.listed_sync_objects(request.handles, request.count_handles, user)?;
        let points = read_points(request.points, request.count_handles, user)?;
        let promises: Vec<Promise> =
            objects.iter().zip(points).map(|(object, point)| object.promise(point)).collect();
        require(
            flags & UNSUBMITTED != 0 || promises.iter().all(|promise| promise.get().is_some()),
        )?;

        let is_done = |promise: &Promise| {
            promise.get().is_some_and(|fence| flags & AVAILABLE != 0 || fence.is_signalled())
        };
        let first_done = || {
            promises
                .iter()
                .position(is_done)
                .filter(|_| flags & ALL == 0 || promises.iter().all(is_done))
        };
        let deadline = deadline_at(request.timeout_nsec.max(0) as u64);
        request.first_signaled =
            self.device.doorbell.wait(deadline, first_done).ok_or(Errno::ETIME)? as u32;
        Ok(())
    }
}

/// No array means point 0 of each object.
fn read_points(address: u64, count: u32, user: User) -> Result<Vec<u64>, Errno> {
    if address == 0 { Ok(vec![0; count as usize]) } else { user.read(address, count) }
}
