//! The scheduler: a thread that feeds one context's jobs to one ring, in order.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use scoria_sim_gpu::{Gang, Ib, Ring, RingKind};
use scoria_sim_mem::{Access, FaultKind, Memory, PAGE_SIZE, Pages, Window};
use scoria_uapi::{Errno, amdgpu};

use crate::context::RingId;
use crate::fence::{Fence, Progress};
use crate::file::Device;
use crate::profile::Profile;
use crate::usage::UsageFile;
use crate::{report, require};

/// `amdgpu_sched_jobs`: with this many unfinished on a ring, a submission blocks.
const JOBS_IN_FLIGHT: u64 = 32;

pub(crate) struct Job {
    pub memory: Memory,
    pub ibs: Vec<Ib>,
    pub has_ordered_append: bool,
    pub gang: Arc<Gang>,
    /// What the program has asked it to wait for.
    pub dependencies: Fence,
    /// The jobs before it on the rings of its gang. They order nothing, since on silicon it may
    /// start before they have ended.
    pub earlier: Fence,
    /// A buffer, and an offset in it, that receives the job's sequence number when it ends.
    pub user_fence: Option<(Arc<Pages>, u64)>,
}

impl Job {
    pub fn can_start(&self) -> bool {
        self.dependencies.is_signalled() && self.earlier.is_signalled()
    }
}

pub(crate) struct Queue {
    /// `None` only while the queue is dropped.
    worker: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    submitted: u64,
    progress: Arc<Progress>,
}

impl Queue {
    pub fn start(
        device: &Arc<Device>,
        ring: RingId,
        guilty: &Arc<AtomicBool>,
    ) -> io::Result<Queue> {
        let (kind, name) = match ring.ip_type {
            amdgpu::HW_IP_GFX => (RingKind::Graphics, "scoria-gfx".to_owned()),
            amdgpu::HW_IP_DMA => (RingKind::Dma, format!("scoria-sdma{}", ring.index)),
            _ => (RingKind::Compute, format!("scoria-compute{}", ring.index)),
        };
        let description = match kind {
            RingKind::Graphics => "the graphics queue".to_owned(),
            RingKind::Compute => format!("compute queue {}", ring.index),
            RingKind::Dma => format!("transfer queue {}", ring.index),
        };
        let checked = device.checker.add_queue(description, guilty.clone());
        let progress = Arc::new(Progress { finished: 0.into(), checked });
        let (sender, jobs) = mpsc::channel();
        let (mut ring, usage) = (device.gpu.ring(kind), UsageFile::from_env()?);
        if usage.is_some() {
            ring.record_usage();
        }
        let profile = Profile::from_env(device.record)?;
        profile.iter().for_each(|profile| ring.observe(profile.feed()));
        let mut worker = Worker {
            ring,
            usage,
            profile,
            device: device.clone(),
            guilty: guilty.clone(),
            progress: progress.clone(),
        };
        let thread = crate::thread::spawn(name, move || {
            use_default_float_mode();
            (1..).zip(jobs).for_each(|(sequence, job)| worker.serve(sequence, job));
        })?;
        Ok(Queue { worker: Some((sender, thread)), submitted: 0, progress })
    }

    pub fn push(&mut self, job: Job) -> u64 {
        let (sender, _) = self.worker.as_ref().expect("the queue is not being dropped");
        sender.send(job).expect("the worker outlives its sender");
        self.submitted += 1;
        self.submitted
    }

    /// The job that must end before another is taken.
    pub fn oldest_allowed(&self) -> Fence {
        Fence::of_job(&self.progress, (self.submitted + 1).saturating_sub(JOBS_IN_FLIGHT))
    }

    pub fn fence(&self, sequence: u64) -> Result<Fence, Errno> {
        require(sequence <= self.submitted || sequence == u64::MAX)?;
        Ok(Fence::of_job(&self.progress, sequence.min(self.submitted)))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.worker.take() {
            drop(sender);
            // The worker catches panics, so there is none to pass on.
            let _ = thread.join();
            self.progress.checked.publish(self.submitted);
        }
    }
}

/// A thread inherits the rounding mode of the one that starts it, which here is the program's. The
/// shader cores' threads start from this one.
fn use_default_float_mode() {
    #[link(name = "m")]
    unsafe extern "C" {
        fn fesetenv(environment: isize) -> std::ffi::c_int;
    }
    // SAFETY: the pointer -1 is `FE_DFL_ENV`, which is the mode that Rust code assumes.
    unsafe { fesetenv(-1) };
}

/// The status is `GCVM_L2_PROTECTION_FAULT_STATUS`. We fill in its kind of access, and no client.
fn page_fault(va: u64, access: Access) -> amdgpu::InfoGpuvmFault {
    const PERMISSION_FAULTS_SHIFT: u32 = 4;
    const RW: u32 = 1 << 18;
    let status = match access {
        Access::Read => 2 << PERMISSION_FAULTS_SHIFT,
        Access::Write => 4 << PERMISSION_FAULTS_SHIFT | RW,
        Access::Execute => 8 << PERMISSION_FAULTS_SHIFT,
    };
    amdgpu::InfoGpuvmFault { addr: va & !(PAGE_SIZE - 1), status, vmhub: 0 }
}

struct Worker {
    ring: Ring,
    usage: Option<UsageFile>,
    profile: Option<Profile>,
    device: Arc<Device>,
    guilty: Arc<AtomicBool>,
    progress: Arc<Progress>,
}

impl Worker {
    /// Whatever becomes of a job, its fence signals, so that every wait ends.
    fn serve(&mut self, sequence: u64, job: Job) {
        // A dependency is a job that has been submitted, and each of those ends.
        let is_closing = || self.device.closing.load(Ordering::Relaxed);
        let is_ready = || (job.can_start() || is_closing()).then_some(());
        let is_held = u32::from(job.dependencies.is_foreign());
        self.device.jobs_held_outside.fetch_add(is_held, Ordering::Relaxed);
        self.device.doorbell.wait(None, is_ready);
        self.device.jobs_held_outside.fetch_sub(is_held, Ordering::Relaxed);
        let skipped = self.guilty.load(Ordering::Acquire) || is_closing();
        let checked = self.progress.checked.begin(job.memory.clone(), job.dependencies.jobs());
        let has_faulted = !skipped && !self.run(&job, &checked);
        self.guilty.fetch_or(has_faulted, Ordering::Release);
        job.gang.leave(skipped || has_faulted);
        job.user_fence.iter().for_each(|(pages, _)| checked.signal_in(pages));
        checked.end(sequence);
        if let Some((pages, offset)) = job.user_fence {
            fence(Ordering::Release);
            Window::over(pages).store(offset, sequence).expect("the submission checked the offset");
        }
        self.device.doorbell.ring_after(|| {
            self.progress.finished.store(sequence, Ordering::Release);
            self.device.relay.refresh();
        });
    }

    /// Says whether the job ran to its end.
    fn run(&mut self, job: &Job, checked: &scoria_sim_check::Job) -> bool {
        let work = scoria_sim_gpu::Job {
            memory: job.memory.clone(),
            ibs: &job.ibs,
            has_ordered_append: job.has_ordered_append,
            cancel: &self.device.closing,
            gang: &job.gang,
            inspector: checked,
        };
        // After a panic the context is guilty, so the ring's state is never used again.
        match catch_unwind(AssertUnwindSafe(|| self.ring.run(&work))) {
            Ok(Ok(())) => {
                self.usage.iter_mut().for_each(|file| file.append(self.ring.take_usage()));
                self.profile.iter_mut().for_each(Profile::end_job);
                return true;
            }
            Ok(Err(fault)) if fault.kind() == FaultKind::Cancelled => {}
            Ok(Err(fault)) => {
                if let FaultKind::Page { va, access } = fault.kind() {
                    *self.device.page_fault.lock() = page_fault(va, access);
                }
                checked.fail(&fault);
            }
            Err(_) => report("the simulator itself failed; the device is lost"),
        }
        false
    }
}
