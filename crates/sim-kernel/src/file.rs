//! An open render node, and the dispatch of its ioctls.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

use memmap2::{MmapOptions, MmapRaw};
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use parking_lot::Mutex;
use scoria_sim_check::{Checker, Watcher};
use scoria_sim_gpu::Gpu;
use scoria_sim_mem::AddressSpace;
use scoria_uapi::{Errno, Ioctl, Kernel, amdgpu, drm};

use crate::context::Context;
use crate::fence::Doorbell;
use crate::gem::Buffers;
use crate::handles::Handles;
use crate::reports::inform;
use crate::share::{Lingering, Relay};
use crate::storage::{Keeper, Placement};
use crate::syncobj::SyncObject;
use crate::user::User;
use crate::{Options, Record, unmodelled};

/// What ioctls share with the threads that run jobs.
pub(crate) struct Device {
    pub gpu: Gpu,
    pub record: &'static Record,
    pub checker: Checker,
    pub doorbell: Doorbell,
    pub relay: Relay,
    /// The latest, as `INFO_GPUVM_FAULT` reports it.
    pub page_fault: Mutex<amdgpu::InfoGpuvmFault>,
    /// How many are waiting for the work of another node.
    pub jobs_held_outside: AtomicU32,
    /// Set when the node is closed, to stop jobs that are still running.
    pub closing: AtomicBool,
}

/// One open render node: a simulated card with its own address space and handles.
pub struct File {
    pub(crate) options: Options,
    pub(crate) device: Arc<Device>,
    /// An empty file that stands for the node.
    descriptor: OwnedFd,
    pub(crate) keeper: Keeper,
    pub(crate) lingering: Lingering,
    pub(crate) space: Arc<AddressSpace>,
    pub(crate) contexts: Mutex<Handles<Arc<Context>>>,
    /// The context that holds the clocks steady, and at which level.
    pub(crate) stable_pstate: Mutex<Option<(u32, u32)>>,
    pub(crate) buffers: Mutex<Buffers>,
    pub(crate) sync_objects: Mutex<Handles<Arc<SyncObject>>>,
    pub(crate) has_run_jobs: AtomicBool,
    ioctls: AtomicU64,
    pub(crate) submissions: AtomicU64,
}

impl File {
    /// Starts no thread: those come with the first job, or with many buffers.
    pub fn open(options: Options) -> io::Result<File> {
        File::open_watched(options, None)
    }

    /// The same for one who sees the program touch the buffers that it has mapped.
    pub fn open_watched(options: Options, watcher: Option<Box<dyn Watcher>>) -> io::Result<File> {
        let gpu_options = scoria_sim_gpu::Options {
            strict: options.strict,
            seed: options.seed,
            stats: options.stats,
            budget: options.budget,
            prefetcher_firmware: options.record.firmware.pfp,
            compute_firmware: options.record.firmware.mec,
        };
        let device = Device {
            gpu: Gpu::new(options.record.card, gpu_options),
            record: options.record,
            checker: Checker::new(options.policy, watcher, crate::reports::tell),
            doorbell: Doorbell::default(),
            relay: Relay::default(),
            page_fault: Mutex::default(),
            jobs_held_outside: AtomicU32::new(0),
            closing: AtomicBool::new(false),
        };
        Ok(File {
            options,
            device: Arc::new(device),
            descriptor: memfd_create("scoria-sim-node", MFdFlags::MFD_CLOEXEC)?,
            keeper: Keeper::new()?,
            lingering: Lingering::default(),
            space: Arc::default(),
            contexts: Mutex::default(),
            stable_pstate: Mutex::default(),
            buffers: Mutex::default(),
            sync_objects: Mutex::default(),
            has_run_jobs: AtomicBool::new(false),
            ioctls: AtomicU64::new(0),
            submissions: AtomicU64::new(0),
        })
    }

    /// The watcher has got a new mapping, or has lost sight of one.
    pub fn mappings_changed(&self) {
        self.device.checker.mappings_changed();
    }

    /// Makes any last reports, and prints the work done, once, if `SCORIA_SIM` asks for it.
    pub fn finish(&self) {
        self.device.checker.finish();
        if self.options.stats && self.has_run_jobs.swap(false, Ordering::Relaxed) {
            inform(format_args!("work done:\n{}", self.device.gpu.stats()));
        }
    }

    /// When a context was last lost, and the report of why, under the first line of Linux's dump.
    pub fn timed_core_dump(&self) -> Option<(Instant, String)> {
        let (time, report) = self.device.checker.last_loss()?;
        Some((time, format!("**** AMDGPU Device Coredump ****\n{report}\n")))
    }

    /// Whether this kernel has what came with a [`version`](crate::version).
    pub(crate) fn has(&self, version: u32) -> bool {
        self.options.version >= version
    }

    /// Counts an ioctl, and fails it if the options say so.
    fn inject_failure(&self) -> Result<(), Errno> {
        let number = self.ioctls.fetch_add(1, Ordering::Relaxed) + 1;
        match self.options {
            Options { unplug: Some(from), .. } if number >= from.get() => Err(Errno::ENODEV),
            Options { fail: Some(at), .. } if number == at.get() => Err(Errno::ENOMEM),
            Options { interrupt: true, .. } if number % 2 == 1 => Err(Errno::EINTR),
            _ => Ok(()),
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        self.device.closing.store(true, Ordering::Relaxed);
        self.device.doorbell.ring();
        // This waits for the rings' threads.
        *self.contexts.get_mut() = Handles::default();
        self.finish();
    }
}

impl AsFd for File {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// One ioctl on its way to a handler.
struct Call<'a> {
    file: &'a File,
    request: u32,
    argument: u64,
    user: User,
}

impl Call<'_> {
    /// Runs `handler` if this is `ioctl`. As in DRM, only the number selects it: an argument from
    /// an older or newer header is extended with zeros or cut to fit, and is copied only in the
    /// directions that the request names.
    fn handle<T: Copy + Default>(
        &self,
        ioctl: Ioctl<T>,
        handler: fn(&File, &mut T, User) -> Result<(), Errno>,
    ) -> Option<Result<(), Errno>> {
        (self.request as u8 == ioctl.number).then(|| {
            let size = self.request as usize >> 16 & 0x3fff;
            let (is_sent, is_received) = (self.request >> 30 & 1 != 0, self.request >> 31 != 0);
            let sent = if is_sent { size } else { 0 };
            let mut argument = self.user.read_argument(ioctl, self.argument, sent)?;
            handler(self.file, &mut argument, self.user)?;
            let room = if ioctl.replies && is_received { size } else { 0 };
            self.user.write(self.argument, room as u64, &argument)
        })
    }
}

impl Kernel for File {
    fn map(&self, offset: u64, size: usize) -> io::Result<MmapRaw> {
        let room = MmapRaw::from(MmapOptions::new().len(size).no_reserve_swap().map_anon()?);
        // SAFETY: the range is that of `room`, which nothing has used yet.
        unsafe { self.map_at(offset, size, room.as_ptr() as usize) }?;
        Ok(room)
    }

    unsafe fn map_at(&self, offset: u64, size: usize, address: usize) -> Result<(), Errno> {
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: by our contract.
        unsafe { self.map_buffer(offset, Placement { address, size, protection, flags }) }.map(drop)
    }

    fn core_dump(&self) -> Option<String> {
        self.timed_core_dump().map(|(_, text)| text)
    }

    unsafe fn ioctl(&self, request: u32, argument: *mut u8) -> Result<(), Errno> {
        if (request >> 8) as u8 != b'd' {
            return Err(Errno::ENOTTY);
        }
        self.inject_failure()?;
        // SAFETY: our caller vouches for the argument and the addresses inside it.
        let user = unsafe { User::new() };
        let call = Call { file: self, request, argument: argument as u64, user };
        None.or_else(|| call.handle(amdgpu::CS, File::submit))
            .or_else(|| call.handle(amdgpu::WAIT_CS, File::wait_for_job))
            .or_else(|| call.handle(amdgpu::CTX, File::operate_on_context))
            .or_else(|| call.handle(amdgpu::INFO, File::info))
            .or_else(|| call.handle(amdgpu::GEM_CREATE, File::create_buffer))
            .or_else(|| call.handle(amdgpu::GEM_USERPTR, File::wrap_user_memory))
            .or_else(|| call.handle(amdgpu::GEM_MMAP, File::buffer_mmap_offset))
            .or_else(|| call.handle(amdgpu::GEM_VA, File::change_mapping))
            .or_else(|| call.handle(amdgpu::GEM_METADATA, File::buffer_metadata))
            .or_else(|| call.handle(amdgpu::GEM_OP, File::operate_on_buffer))
            .or_else(|| call.handle(amdgpu::GEM_WAIT_IDLE, File::wait_for_buffer))
            .or_else(|| call.handle(drm::PRIME_HANDLE_TO_FD, File::export_buffer))
            .or_else(|| call.handle(drm::PRIME_FD_TO_HANDLE, File::import_buffer))
            .or_else(|| call.handle(drm::GEM_CLOSE, File::close_buffer))
            .or_else(|| call.handle(drm::VERSION, File::version))
            .or_else(|| call.handle(drm::GET_CAP, File::capability))
            .or_else(|| call.handle(drm::SYNCOBJ_CREATE, File::create_sync_object))
            .or_else(|| call.handle(drm::SYNCOBJ_DESTROY, File::destroy_sync_object))
            .or_else(|| call.handle(drm::SYNCOBJ_RESET, File::reset_sync_objects))
            .or_else(|| call.handle(drm::SYNCOBJ_SIGNAL, File::signal_sync_objects))
            .or_else(|| call.handle(drm::SYNCOBJ_TIMELINE_SIGNAL, File::signal_points))
            .or_else(|| call.handle(drm::SYNCOBJ_WAIT, File::wait_for_sync_objects))
            .or_else(|| call.handle(drm::SYNCOBJ_TIMELINE_WAIT, File::wait_for_points))
            .or_else(|| call.handle(drm::SYNCOBJ_QUERY, File::query_points))
            .or_else(|| call.handle(drm::SYNCOBJ_TRANSFER, File::transfer_fence))
            .or_else(|| call.handle(drm::SYNCOBJ_HANDLE_TO_FD, File::export_sync_object))
            .or_else(|| call.handle(drm::SYNCOBJ_FD_TO_HANDLE, File::import_sync_object))
            .unwrap_or_else(|| Err(unmodelled(format_args!("DRM ioctl {:#04x}", request as u8))))
    }
}
