//! What fences and semaphores have in common: a DRM sync object, which an import can replace for
//! good or until it is next reset.

use std::os::fd::{OwnedFd, RawFd};

use scoria_winsys::SyncObject;

use crate::device::DeviceState;
use crate::error::Result;
use crate::external::import_fd;

pub struct Payload {
    pub permanent: SyncObject,
    pub temporary: Option<SyncObject>,
}

impl Payload {
    pub fn new(device: &DeviceState, signalled: bool) -> Result<Payload> {
        Ok(Payload { permanent: SyncObject::new(&device.gpu.winsys, signalled)?, temporary: None })
    }

    pub fn current(&self) -> &SyncObject {
        self.temporary.as_ref().unwrap_or(&self.permanent)
    }

    pub fn import(
        &mut self,
        device: &DeviceState,
        fd: RawFd,
        is_sync_file: bool,
        is_temporary: bool,
    ) -> Result {
        let winsys = &device.gpu.winsys;
        let object = match (is_sync_file, fd) {
            // This stands for a sync file that has signalled.
            (true, -1) => SyncObject::new(winsys, true)?,
            (true, _) => import_fd(fd, |fd| Ok(SyncObject::from_sync_file(winsys, fd)?))?,
            (false, _) => import_fd(fd, |fd| Ok(SyncObject::import(winsys, fd)?))?,
        };
        match is_temporary {
            true => self.temporary = Some(object),
            false => (self.permanent, self.temporary) = (object, None),
        }
        Ok(())
    }

    /// Exporting a sync file takes the signal along with it.
    pub fn export(&mut self, device: &DeviceState, is_sync_file: bool) -> Result<OwnedFd> {
        match is_sync_file {
            true => self.consume(device, |object| Ok(object.export_sync_file()?)),
            false => Ok(self.current().export()?),
        }
    }

    /// Has `take` copy the pending signal of a binary payload, and then takes that out.
    pub fn consume<T>(
        &mut self,
        device: &DeviceState,
        take: impl FnOnce(&SyncObject) -> Result<T>,
    ) -> Result<T> {
        device.wait_for_submission(self.current().binary())?;
        let taken = take(self.current())?;
        self.current().reset()?;
        self.temporary = None;
        Ok(taken)
    }
}
