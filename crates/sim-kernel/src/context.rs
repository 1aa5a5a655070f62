//! Contexts: a queue for each ring, and one fate for all of them.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use scoria_uapi::{Errno, Union, amdgpu};

use crate::fence::{Fence, deadline_at};
use crate::file::Device;
use crate::info::rings_of;
use crate::queue::{Job, Queue};
use crate::user::User;
use crate::{File, require};

/// A ring as user space names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RingId {
    pub ip_type: u32,
    pub index: u32,
}

impl RingId {
    pub fn new(ip_type: u32, ip_instance: u32, index: u32) -> Result<RingId, Errno> {
        require(ip_instance == 0 && index < rings_of(ip_type))?;
        Ok(RingId { ip_type, index })
    }
}

#[derive(Default)]
pub(crate) struct Context {
    queues: Mutex<BTreeMap<RingId, Queue>>,
    /// Set once one of its jobs has faulted. The rest are then skipped, and new ones refused.
    guilty: Arc<AtomicBool>,
}

impl Context {
    pub fn is_guilty(&self) -> bool {
        self.guilty.load(Ordering::Acquire)
    }

    /// Blocks while the ring's queue is full.
    pub fn wait_for_room(&self, device: &Device, ring: RingId) {
        let oldest = self.queues.lock().get(&ring).map(Queue::oldest_allowed);
        device.doorbell.wait_for(&oldest.unwrap_or_default(), None);
    }

    /// Returns the job's sequence number and fence.
    pub fn push(
        &self,
        device: &Arc<Device>,
        ring: RingId,
        job: Job,
    ) -> Result<(u64, Fence), Errno> {
        let mut queues = self.queues.lock();
        let queue = match queues.entry(ring) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Queue::start(device, ring, &self.guilty).map_err(|_| Errno::ENOMEM)?)
            }
        };
        let sequence = queue.push(job);
        Ok((sequence, queue.fence(sequence)?))
    }

    /// The fence of a job by its sequence number, where all ones means the latest.
    pub fn fence(&self, ring: RingId, sequence: u64) -> Result<Fence, Errno> {
        match self.queues.lock().get(&ring) {
            Some(queue) => queue.fence(sequence),
            None => require(matches!(sequence, 0 | u64::MAX)).map(|()| Fence::default()),
        }
    }
}

impl File {
    pub(crate) fn context(&self, id: u32) -> Result<Arc<Context>, Errno> {
        self.contexts.lock().get(id).cloned().ok_or(Errno::EINVAL)
    }

    pub(crate) fn operate_on_context(
        &self,
        request: &mut amdgpu::Ctx,
        _: User,
    ) -> Result<(), Errno> {
        require(request.flags == 0)?;
        let reply = match request.op {
            // As for a process without CAP_SYS_NICE.
            amdgpu::CTX_OP_ALLOC_CTX
                if matches!(
                    request.priority,
                    amdgpu::CTX_PRIORITY_HIGH | amdgpu::CTX_PRIORITY_VERY_HIGH
                ) =>
            {
                return Err(Errno::EACCES);
            }
            amdgpu::CTX_OP_ALLOC_CTX => self.contexts.lock().insert(Arc::default()).into(),
            amdgpu::CTX_OP_FREE_CTX => {
                let context = self.contexts.lock().remove(request.ctx_id).ok_or(Errno::EINVAL)?;
                // This waits for its jobs, so the table is unlocked first.
                drop(context);
                0
            }
            amdgpu::CTX_OP_QUERY_STATE2 if self.context(request.ctx_id)?.is_guilty() => {
                amdgpu::CTX_QUERY2_FLAGS_RESET | amdgpu::CTX_QUERY2_FLAGS_GUILTY
            }
            amdgpu::CTX_OP_QUERY_STATE2 => 0,
            // The first form of the query, and the power states.
            operation @ (3 | 5 | 6) => {
                return Err(crate::unmodelled(format_args!("context operation {operation}")));
            }
            _ => return Err(Errno::EINVAL),
        };
        *request = amdgpu::Ctx::default();
        request.set_reply(reply);
        Ok(())
    }

    pub(crate) fn wait_for_job(&self, request: &mut amdgpu::WaitCs, _: User) -> Result<(), Errno> {
        let ring = RingId::new(request.ip_type, request.ip_instance, request.ring)?;
        let context = self.context(request.ctx_id)?;
        let fence = context.fence(ring, request.handle)?;
        let finished = self.device.doorbell.wait_for(&fence, deadline_at(request.timeout));
        // Linux answers with the error of the job, or of the last one that it started.
        if context.is_guilty() {
            return Err(Errno::ECANCELED);
        }
        *request = amdgpu::WaitCs::default();
        request.set_reply((!finished).into());
        Ok(())
    }
}
