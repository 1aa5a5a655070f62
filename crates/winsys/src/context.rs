//! Kernel contexts, through which jobs are submitted and resets are learnt of.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;
use scoria_uapi::{Errno, Union, amdgpu, drm};

use crate::{Error, SyncPoint, Winsys};

/// A hardware queue. One context's jobs on one ring start in the order of their submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ring {
    Graphics,
    /// The index is below [`crate::DeviceInfo::compute_rings`].
    Compute(u32),
}

/// How a context's jobs rank against those of other processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Low,
    Normal,
}

/// An indirect buffer: packets for the command processor, padded to 8 dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ib {
    pub va: u64,
    pub dwords: u32,
}

/// One job.
#[derive(Clone, Copy, Debug)]
pub struct Submission<'a> {
    pub ring: Ring,
    /// Between one and [`Submission::MAX_IBS`], run in order.
    pub ibs: &'a [Ib],
    pub waits: &'a [SyncPoint],
    pub signals: &'a [SyncPoint],
}

impl Submission<'_> {
    /// The most that fit the kernel's compute rings (`amdgpu_ring_max_ibs`); graphics takes 192.
    pub const MAX_IBS: usize = 125;
}

#[derive(Debug)]
pub struct Context {
    pub(crate) winsys: Arc<Winsys>,
    id: u32,
    /// A job that was accepted could not be given to the kernel.
    lost: AtomicBool,
}

impl Context {
    pub fn new(winsys: &Arc<Winsys>, priority: Priority) -> Result<Context, Error> {
        let priority = match priority {
            Priority::Low => amdgpu::CTX_PRIORITY_LOW,
            Priority::Normal => amdgpu::CTX_PRIORITY_NORMAL,
        };
        let id = operate(winsys, amdgpu::CTX_OP_ALLOC_CTX, 0, priority)
            .map_err(Error::from_ioctl("CTX_OP_ALLOC_CTX"))?;
        Ok(Context { winsys: winsys.clone(), id: id as u32, lost: AtomicBool::new(false) })
    }

    /// Queues a job whose waits have all been submitted, and returns at once.
    pub(crate) fn submit(&self, submission: &Submission<'_>) -> Result<(), Error> {
        let (ip_type, ring) = match submission.ring {
            Ring::Graphics => (amdgpu::HW_IP_GFX, 0),
            Ring::Compute(index) => (amdgpu::HW_IP_COMPUTE, index),
        };
        let ib_chunk = |ib: &Ib| amdgpu::CsChunkIb {
            va_start: ib.va,
            ib_bytes: ib.dwords * 4,
            ip_type,
            ring,
            ..Default::default()
        };
        let ibs: Vec<_> = submission.ibs.iter().map(ib_chunk).collect();
        let waits = sync_chunk(submission.waits, drm::SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT);
        let signals = sync_chunk(submission.signals, 0);

        let mut chunks: Vec<_> = ibs.chunks(1).map(|ib| chunk(amdgpu::CHUNK_ID_IB, ib)).collect();
        chunks.push(chunk(amdgpu::CHUNK_ID_SYNCOBJ_TIMELINE_WAIT, &waits));
        chunks.push(chunk(amdgpu::CHUNK_ID_SYNCOBJ_TIMELINE_SIGNAL, &signals));
        chunks.retain(|chunk| chunk.length_dw > 0);
        let pointers: Vec<u64> =
            chunks.iter().map(|chunk| std::ptr::from_ref(chunk) as u64).collect();
        let request = amdgpu::Cs {
            ctx_id: self.id,
            num_chunks: pointers.len() as u32,
            chunks: pointers.as_ptr() as u64,
            ..Default::default()
        };
        // SAFETY: each address is that of a vector above, with its length, and they are only read.
        match unsafe { self.winsys.kernel.call(amdgpu::CS, request) } {
            Ok(_) => Ok(()),
            // The buffers that must be resident do not fit.
            Err(Errno::ENOMEM) => Err(Error::OutOfDeviceMemory),
            Err(errno) => Err(Error::from_ioctl("CS")(errno)),
        }
    }

    /// Fails with [`Error::DeviceLost`] if the GPU has been reset since the context was made.
    pub fn check(&self) -> Result<(), Error> {
        let flags = operate(&self.winsys, amdgpu::CTX_OP_QUERY_STATE2, self.id, 0)
            .map_err(Error::from_ioctl("CTX_OP_QUERY_STATE2"))?;
        let is_lost =
            flags & amdgpu::CTX_QUERY2_FLAGS_RESET != 0 || self.lost.load(Ordering::Acquire);
        if is_lost { Err(Error::DeviceLost) } else { Ok(()) }
    }

    pub(crate) fn mark_lost(&self) {
        self.lost.store(true, Ordering::Release);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Err(errno) = operate(&self.winsys, amdgpu::CTX_OP_FREE_CTX, self.id, 0) {
            tracing::error!("CTX_OP_FREE_CTX failed: {errno}");
        }
    }
}

fn operate(winsys: &Winsys, op: u32, ctx_id: u32, priority: i32) -> Result<u64, Errno> {
    let request = amdgpu::Ctx { op, ctx_id, flags: 0, priority };
    // SAFETY: the argument holds no address.
    unsafe { winsys.kernel.call(amdgpu::CTX, request) }.map(|reply| reply.reply())
}

fn sync_chunk(points: &[SyncPoint], flags: u32) -> Vec<amdgpu::CsChunkSyncobj> {
    points
        .iter()
        .map(|point| amdgpu::CsChunkSyncobj { handle: point.handle, flags, point: point.value })
        .collect()
}

fn chunk<T: Pod>(chunk_id: u32, data: &[T]) -> amdgpu::CsChunk {
    amdgpu::CsChunk {
        chunk_id,
        length_dw: (size_of_val(data) / 4) as u32,
        chunk_data: data.as_ptr() as u64,
    }
}
