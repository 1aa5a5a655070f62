//! Kernel contexts, through which jobs are submitted and resets are learnt of.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytemuck::Pod;
use scoria_uapi::{Errno, Kernel, Union, amdgpu, drm};

use crate::{Deadline, Error, SyncPoint, WaitFor, Winsys};

/// A hardware queue. One context's jobs on one ring start in the order of their submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ring {
    Graphics,
    /// The index is below [`crate::DeviceInfo::compute_rings`].
    Compute(u32),
    /// SDMA, if [`crate::DeviceInfo::transfer_rings`] is not zero.
    Transfer,
}

impl Ring {
    /// The second ring of a gang. A context has no more than four, so the last compute queue shares it.
    pub const FOLLOWER: Ring = Ring::Compute(3);

    /// The kernel's block and index.
    fn id(self) -> (u32, u32) {
        match self {
            Ring::Graphics => (amdgpu::HW_IP_GFX, 0),
            Ring::Compute(index) => (amdgpu::HW_IP_COMPUTE, index),
            Ring::Transfer => (amdgpu::HW_IP_DMA, 0),
        }
    }

    /// The most IBs in one job (`amdgpu_ring_max_ibs`).
    pub fn max_ibs(self) -> usize {
        match self {
            Ring::Graphics => 192,
            Ring::Compute(_) => 125,
            Ring::Transfer => 49,
        }
    }

    fn bit(self) -> u32 {
        match self {
            Ring::Graphics => 1,
            Ring::Transfer => 2,
            Ring::Compute(index) => 4 << index,
        }
    }
}

/// `amdgpu_ctx_num_entities`: a context has these, whatever the card has.
const RINGS: [Ring; 6] = [
    Ring::Graphics,
    Ring::Transfer,
    Ring::Compute(0),
    Ring::Compute(1),
    Ring::Compute(2),
    Ring::Compute(3),
];

/// How a context's jobs rank against those of other processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Low,
    Normal,
    High,
    Realtime,
}

impl Priority {
    pub const ALL: [Priority; 4] = [Self::Low, Self::Normal, Self::High, Self::Realtime];

    /// The higher two are for a process with `CAP_SYS_NICE` (`amdgpu_ctx_priority_permit`).
    pub fn is_granted_by(self, kernel: &dyn Kernel) -> bool {
        self <= Priority::Normal
            || self
                .allocate(kernel)
                .is_ok_and(|id| operate(kernel, amdgpu::CTX_OP_FREE_CTX, id, 0).is_ok())
    }

    /// The id of a new kernel context.
    fn allocate(self, kernel: &dyn Kernel) -> Result<u32, Errno> {
        let priority = match self {
            Priority::Low => amdgpu::CTX_PRIORITY_LOW,
            Priority::Normal => amdgpu::CTX_PRIORITY_NORMAL,
            Priority::High => amdgpu::CTX_PRIORITY_HIGH,
            Priority::Realtime => amdgpu::CTX_PRIORITY_VERY_HIGH,
        };
        operate(kernel, amdgpu::CTX_OP_ALLOC_CTX, 0, priority).map(|id| id as u32)
    }
}

/// An indirect buffer: packets for one ring, padded to 8 dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ib {
    pub va: u64,
    pub dwords: u32,
}

/// One job.
#[derive(Clone, Copy, Debug)]
pub struct Submission<'a> {
    pub ring: Ring,
    /// At most [`Ring::max_ibs`], run in order. See also [`crate::Queue::needs_job`].
    pub ibs: &'a [Ib],
    /// What [`Ring::FOLLOWER`] runs at the same time. The kernel then starts both rings or neither.
    pub follower: &'a [Ib],
    pub waits: &'a [SyncPoint],
    pub signals: &'a [SyncPoint],
}

/// A submission can find no memory only because other processes' jobs pin it for now. RADV tries for
/// a second too, and says that this is common (`radv_amdgpu_cs_submit`).
const MEMORY_RETRIES: u32 = 100;
const MEMORY_PAUSE: Duration = Duration::from_millis(10);

/// Sequence numbers start from 1.
const NO_JOB: u64 = 0;
const LATEST_JOB: u64 = u64::MAX;

#[derive(Debug)]
pub struct Context {
    pub(crate) winsys: Arc<Winsys>,
    /// A kernel context for each priority in use.
    ids: Vec<(Priority, u32)>,
    /// By the kernel's number of a ring's block.
    priorities: [Priority; 3],
    /// The rings that have been given a job.
    used_rings: AtomicU32,
    /// Jobs that its queues have yet to hand to the kernel.
    pub(crate) held_jobs: AtomicUsize,
    /// Once there is one, some signals will never come.
    cause_of_loss: OnceLock<String>,
    /// The sequence number of the job that is asked for its error.
    probed_job: u64,
    pub alarm: Option<Arc<dyn Alarm>>,
}

/// Something besides the kernel that can tell that a context is lost.
pub trait Alarm: std::fmt::Debug + Send + Sync {
    /// Once it has gone off, why.
    fn cause(&self) -> Option<&'static str>;
}

impl Context {
    /// Work that a lost device refused will never signal, and it may be lost while a thread sleeps.
    pub const LOSS_CHECK_NANOS: u64 = 1_000_000_000;

    /// The priorities are those of the graphics, the compute and the transfer rings.
    pub fn new(winsys: &Arc<Winsys>, priorities: [Priority; 3]) -> Result<Context, Error> {
        let (ids, used_rings, held_jobs, cause_of_loss) = Default::default();
        let probed_job = LATEST_JOB;
        let mut context = Context {
            winsys: winsys.clone(),
            ids,
            priorities,
            used_rings,
            held_jobs,
            cause_of_loss,
            probed_job,
            alarm: None,
        };
        for priority in Priority::ALL.into_iter().filter(|it| priorities.contains(it)) {
            let id = priority.allocate(&*winsys.kernel).map_err(|errno| match errno {
                Errno::EACCES => {
                    tracing::warn!("the priority {priority:?} needs CAP_SYS_NICE");
                    Error::NotPermitted
                }
                _ => Error::from_ioctl("CTX_OP_ALLOC_CTX")(errno),
            })?;
            context.ids.push((priority, id));
        }
        Ok(context)
    }

    /// Keeps [`check`](Self::check) from learning that a job has ended, which a checker would take for
    /// the application's wait. A ring whose last job failed still says so (`amdgpu_ctx_get_entity`).
    pub fn stop_polling_jobs(&mut self) {
        self.probed_job = NO_JOB;
    }

    fn id(&self, ring: Ring) -> u32 {
        let priority = self.priorities[ring.id().0 as usize];
        self.ids.iter().find(|(own, _)| *own == priority).expect("each priority has a context").1
    }

    /// Queues a job whose waits have all been submitted, and returns at once unless the kernel
    /// already has 32 of ours for that ring.
    pub(crate) fn submit(&self, submission: &Submission<'_>) -> Result<(), Error> {
        let shared = self.winsys.shared.read();
        self.submit_listing(submission, &shared.list())
    }

    /// Runs a job that uses no shared buffer, and so waits for no other job, and returns when it has
    /// ended. `done` is a binary object.
    pub fn run(&self, ring: Ring, ib: Ib, done: SyncPoint) -> Result<(), Error> {
        self.submit_listing(
            &Submission { ring, ibs: &[ib], follower: &[], waits: &[], signals: &[done] },
            &[],
        )?;
        self.winsys.wait(&[done], WaitFor::All, Deadline::NEVER).map(drop)
    }

    fn submit_listing(
        &self,
        submission: &Submission<'_>,
        buffers: &[amdgpu::BoListEntry],
    ) -> Result<(), Error> {
        let ib_chunk = |(ring, ib): (Ring, &Ib)| {
            let ((ip_type, ring), ib_bytes) = (ring.id(), ib.dwords * 4);
            amdgpu::CsChunkIb { va_start: ib.va, ib_bytes, ip_type, ring, ..Default::default() }
        };
        // The last one's ring leads the gang (`amdgpu_cs_p1_ib`).
        let followers = submission.follower.iter().map(|ib| (Ring::FOLLOWER, ib));
        let own = submission.ibs.iter().map(|ib| (submission.ring, ib));
        let ibs: Vec<_> = followers.chain(own).map(ib_chunk).collect();
        let waits = sync_chunk(submission.waits, drm::SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT);
        let signals = sync_chunk(submission.signals, 0);
        let list = (!buffers.is_empty()).then_some(amdgpu::BoList {
            bo_number: buffers.len() as u32,
            bo_info_size: size_of::<amdgpu::BoListEntry>() as u32,
            bo_info_ptr: buffers.as_ptr() as u64,
            ..Default::default()
        });

        let mut chunks: Vec<_> = ibs.chunks(1).map(|ib| chunk(amdgpu::CHUNK_ID_IB, ib)).collect();
        chunks.push(chunk(amdgpu::CHUNK_ID_SYNCOBJ_TIMELINE_WAIT, &waits));
        chunks.push(chunk(amdgpu::CHUNK_ID_SYNCOBJ_TIMELINE_SIGNAL, &signals));
        chunks.push(chunk(amdgpu::CHUNK_ID_BO_HANDLES, list.as_slice()));
        chunks.retain(|chunk| chunk.length_dw > 0);
        let pointers: Vec<u64> =
            chunks.iter().map(|chunk| std::ptr::from_ref(chunk) as u64).collect();
        let request = amdgpu::Cs {
            ctx_id: self.id(submission.ring),
            num_chunks: pointers.len() as u32,
            chunks: pointers.as_ptr() as u64,
            ..Default::default()
        };
        tracing::debug!(
            "submitting a job with {} waits, {} of them on timelines",
            waits.len(),
            waits.iter().filter(|wait| wait.point != 0).count()
        );
        // SAFETY: each address is that of a vector above, with its length, and they are only read.
        let call = || unsafe { self.winsys.kernel.call(amdgpu::CS, request) }.map(drop);
        let (mut outcome, mut retries) = (call(), 0);
        while outcome == Err(Errno::ENOMEM) && retries < MEMORY_RETRIES {
            std::thread::sleep(MEMORY_PAUSE);
            (outcome, retries) = (call(), retries + 1);
        }
        match outcome {
            Ok(()) => {
                if retries > 0 {
                    tracing::warn!("the kernel found memory for a job only at try {}", retries + 1);
                }
                self.used_rings.fetch_or(submission.ring.bit(), Ordering::Relaxed);
                Ok(())
            }
            Err(Errno::ENOMEM) => {
                tracing::warn!("the buffers that a job needs do not fit in memory together");
                Err(Error::OutOfDeviceMemory)
            }
            Err(errno) => Err(self.lose(format_args!("the kernel refused a job ({errno})"))),
        }
    }

    /// Fails with [`Error::DeviceLost`] if a job was cut short, or the GPU has been reset since the
    /// context was made.
    pub fn check(&self) -> Result<(), Error> {
        if self.is_lost() {
            return Err(Error::DeviceLost);
        }
        if let Some(cause) = self.alarm.as_ref().and_then(|alarm| alarm.cause()) {
            return Err(self.lose(cause));
        }
        // A reset is the whole GPU's, so any one kernel context tells of it.
        let flags = operate(&*self.winsys.kernel, amdgpu::CTX_OP_QUERY_STATE2, self.ids[0].1, 0)
            .map_err(|errno| self.lose(format_args!("the kernel does not answer ({errno})")))?;
        // A guilty context is found out by its fences. That flag is no use here, since Mesa's no-op
        // shim leaves the request in place of a reply, and the operation's number is that bit.
        let fatal = amdgpu::CTX_QUERY2_FLAGS_RESET | amdgpu::CTX_QUERY2_FLAGS_VRAMLOST;
        if flags & fatal != 0 {
            return Err(self.lose("the GPU was reset, after a hang or a fault in any process"));
        }
        let used = self.used_rings.load(Ordering::Relaxed);
        let mut rings = RINGS.into_iter().filter(|ring| used & ring.bit() != 0);
        rings.try_for_each(|ring| self.check_last_job(ring))
    }

    /// Returns false if the deadline passed. Fails if a job has hung or faulted: the kernel signals
    /// such a job's fences all the same.
    pub fn wait(
        &self,
        points: &[SyncPoint],
        until: WaitFor,
        deadline: Deadline,
    ) -> Result<bool, Error> {
        loop {
            let patience = if self.is_lost() { 0 } else { Self::LOSS_CHECK_NANOS };
            let next_check = deadline.min(Deadline::after_nanos(patience));
            let signalled = self.winsys.wait(points, until, next_check)?;
            self.check()?;
            if signalled || next_check == deadline {
                return Ok(signalled);
            }
        }
    }

    /// Linux first tries to end a hang by killing the job's waves (`amdgpu_ring_soft_recovery`).
    /// That is no reset, and shows only as the error of the job's fence.
    fn check_last_job(&self, ring: Ring) -> Result<(), Error> {
        let ((ip_type, ring), ctx_id) = (ring.id(), self.id(ring));
        let request = amdgpu::WaitCs {
            handle: self.probed_job,
            timeout: 0,
            ip_type,
            ip_instance: 0,
            ring,
            ctx_id,
        };
        // SAFETY: the argument holds no address.
        unsafe { self.winsys.kernel.call(amdgpu::WAIT_CS, request) }
            .map(drop)
            .map_err(|errno| self.lose(format_args!("a job hung or faulted ({errno})")))
    }

    /// Makes every later [`check`](Self::check) fail. The first cause is logged.
    pub fn lose(&self, cause: impl std::fmt::Display) -> Error {
        if self.cause_of_loss.set(cause.to_string()).is_ok() {
            tracing::error!("the device is lost: {cause}");
        }
        Error::DeviceLost
    }

    /// Whether any queue holds a job back. If none does, the kernel has every signal so far.
    pub fn holds_jobs(&self) -> bool {
        self.held_jobs.load(Ordering::Acquire) != 0
    }

    /// What is known already, without asking the kernel.
    pub fn is_lost(&self) -> bool {
        self.cause_of_loss.get().is_some()
    }

    /// Empty until it is lost.
    pub fn cause_of_loss(&self) -> &str {
        self.cause_of_loss.get().map_or("", String::as_str)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for &(_, id) in &self.ids {
            if let Err(errno) = operate(&*self.winsys.kernel, amdgpu::CTX_OP_FREE_CTX, id, 0) {
                tracing::error!("CTX_OP_FREE_CTX failed: {errno}");
            }
        }
    }
}

fn operate(kernel: &dyn Kernel, op: u32, ctx_id: u32, priority: i32) -> Result<u64, Errno> {
    let request = amdgpu::Ctx { op, ctx_id, flags: 0, priority };
    // SAFETY: the argument holds no address.
    unsafe { kernel.call(amdgpu::CTX, request) }.map(|reply| reply.reply())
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
