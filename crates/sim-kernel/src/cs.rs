//! The submission ioctl: its chunks become a job, or a gang of jobs on several rings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use scoria_sim_gpu::{Gang, Ib};
use scoria_sim_mem::{Memory, PAGE_SIZE, Pages};
use scoria_uapi::sync_file::{DMA_BUF_SYNC_READ, DMA_BUF_SYNC_WRITE};
use scoria_uapi::{Errno, Union, amdgpu};

use crate::context::RingId;
use crate::fence::{Fence, POLL_INTERVAL};
use crate::info::max_ibs;
use crate::queue::Job;
use crate::syncobj::SyncObject;
use crate::user::User;
use crate::userptr::Area;
use crate::{File, require, unmodelled, version};

/// `AMDGPU_CS_GANG_SIZE`.
const GANG_SIZE: usize = 4;
/// After this long, a shader that reads coherent memory is taken to be waiting for the host.
const SPIN_LIMIT: Duration = Duration::from_secs(1);

/// What the chunks of one submission add up to.
#[derive(Default)]
struct Submission {
    gang: BTreeMap<RingId, Vec<Ib>>,
    /// The ring of the last IB. Its job stands for the submission.
    leader: Option<RingId>,
    preemptible: bool,
    buffers: Option<Vec<u32>>,
    dependencies: Fence,
    signals: Option<Vec<(Arc<SyncObject>, u64)>>,
    user_fence: Option<(Arc<Pages>, u64)>,
}

impl Submission {
    fn add_ib(&mut self, ib: amdgpu::CsChunkIb) -> Result<(), Errno> {
        let ring = RingId::new(ib.ip_type, ib.ip_instance, ib.ring)?;
        let is_graphics = ring.ip_type == amdgpu::HW_IP_GFX;
        let ibs = self.gang.entry(*self.leader.insert(ring)).or_default();
        require(ibs.len() < max_ibs(ring.ip_type) as usize)?;
        if ib.flags & amdgpu::IB_FLAG_CE != 0 {
            return Err(unmodelled("the constant engine"));
        }
        if is_graphics && ib.flags & amdgpu::IB_FLAG_PREEMPT != 0 {
            require(!std::mem::replace(&mut self.preemptible, true))?;
        }
        // `amdgpu_ib_schedule` looks for the flag only on the first.
        let sync_memory = ibs.is_empty() && ib.flags & amdgpu::IB_FLAG_EMIT_MEM_SYNC != 0;
        ibs.push(Ib { va: ib.va_start, dwords: ib.ib_bytes / 4, sync_memory });
        Ok(())
    }
}

impl File {
    pub(crate) fn submit(&self, request: &mut amdgpu::Cs, user: User) -> Result<(), Errno> {
        let context = self.context(request.ctx_id)?;
        if context.is_guilty() {
            return Err(Errno::ECANCELED);
        }
        if request.bo_list_handle != 0 {
            // The BO_LIST ioctl is not modelled, so no such list exists.
            return Err(Errno::ENOENT);
        }
        let mut submission = Submission::default();
        for address in user.read::<u64>(request.chunks, request.num_chunks)? {
            let chunk = user.read::<amdgpu::CsChunk>(address, 1)?[0];
            let data = user.read::<u32>(chunk.chunk_data, chunk.length_dw)?;
            self.add_chunk(&mut submission, chunk.chunk_id, bytemuck::cast_slice(&data), user)?;
        }

        let Submission { gang, leader, buffers, mut dependencies, signals, mut user_fence, .. } =
            submission;
        let (leader, handles) = (leader.ok_or(Errno::EINVAL)?, buffers.unwrap_or_default());
        require(gang.len() <= if self.has(version::GANG_SUBMIT) { GANG_SIZE } else { 1 })?;
        let number = self.submissions.fetch_add(1, Ordering::Relaxed) + 1;
        if self.options.starve.is_some_and(|from| number >= from.get()) {
            return Err(Errno::ENOMEM);
        }
        context.wait_for_room(&self.device, leader);

        let mut buffers = self.buffers.lock();
        let listed = handles.iter().map(|&handle| buffers.get(handle));
        let listed = listed.collect::<Result<Vec<_>, Errno>>()?;
        let mut user_memory = listed.iter().filter_map(|buffer| buffer.user_memory()).peekable();
        if user_memory.peek().is_some() {
            let areas = Area::all()?;
            user_memory.try_for_each(|memory| memory.check(&areas))?;
        }
        for buffer in listed.iter().filter(|it| !it.has(amdgpu::GEM_CREATE_EXPLICIT_SYNC)) {
            if let Some(board) = &buffer.board {
                dependencies.merge(&board.work_of_others()?);
            }
        }
        let memory = match self.options.strict {
            true => Memory::checking_residency(
                self.space.clone(),
                listed.iter().map(|buffer| buffer.pages.clone()),
            ),
            false => Memory::new(self.space.clone()),
        };
        let has_ordered_append =
            listed.iter().any(|buffer| buffer.created.domains & amdgpu::GEM_DOMAIN_OA != 0);
        let leader_index = gang.range(..leader).count();
        let members = Arc::new(Gang::new(gang.len()));
        let job = |(ring, ibs)| {
            let (memory, dependencies) = (memory.clone(), dependencies.clone());
            (
                ring,
                Job {
                    memory,
                    ibs,
                    has_ordered_append,
                    gang: members.clone(),
                    dependencies,
                    earlier: Fence::default(),
                    user_fence: user_fence.take_if(|_| ring == leader),
                },
            )
        };
        let mut jobs = context.push(&self.device, gang.into_iter().map(job).collect())?;
        let (sequence, fence) = jobs.remove(leader_index);
        // Linux counts the leader as a writer of all that is listed, and the others as readers.
        let others = jobs.iter().map(|(_, fence)| (DMA_BUF_SYNC_READ, fence));
        for (usage, fence) in others.chain([(DMA_BUF_SYNC_WRITE, &fence)]) {
            for &handle in &handles {
                let buffer = buffers.get_mut(handle)?;
                buffer.last_use.merge(fence);
                if let Some(board) = &buffer.board {
                    board.add_work(usage, fence.clone(), &self.device.relay)?;
                }
            }
        }
        drop(buffers);
        for (object, point) in signals.into_iter().flatten() {
            self.install(&object, point, fence.clone())?;
        }
        self.has_run_jobs.store(true, Ordering::Relaxed);
        request.set_reply(sequence);
        if self.options.strict {
            self.let_run(&fence);
        }
        Ok(())
    }

    /// Holds the program back until a job has ended, so that what it does too early always comes after
    /// the job's own accesses. That stops once any job of the device may need the program to go on.
    fn let_run(&self, job: &Fence) {
        let start = Instant::now();
        while !self.device.doorbell.wait_for(job, Some(Instant::now() + POLL_INTERVAL)) {
            let is_held = self.device.jobs_held_outside.load(Ordering::Relaxed) != 0;
            if is_held || self.device.checker.may_need_host(start.elapsed() > SPIN_LIMIT) {
                return;
            }
        }
    }

    fn add_chunk(
        &self,
        submission: &mut Submission,
        id: u32,
        data: &[u8],
        user: User,
    ) -> Result<(), Errno> {
        let points = || -> Vec<amdgpu::CsChunkSyncobj> {
            match id {
                amdgpu::CHUNK_ID_SYNCOBJ_IN | amdgpu::CHUNK_ID_SYNCOBJ_OUT => elements(data)
                    .map(|handle| amdgpu::CsChunkSyncobj { handle, flags: 0, point: 0 })
                    .collect(),
                _ => elements(data).collect(),
            }
        };
        match id {
            amdgpu::CHUNK_ID_IB => submission.add_ib(first(data)?)?,
            amdgpu::CHUNK_ID_FENCE => submission.user_fence = Some(self.user_fence(first(data)?)?),
            amdgpu::CHUNK_ID_BO_HANDLES => {
                require(submission.buffers.replace(listed_handles(first(data)?, user)?).is_none())?;
            }
            // Waiting for a job to end also waits for it to be scheduled.
            amdgpu::CHUNK_ID_DEPENDENCIES | amdgpu::CHUNK_ID_SCHEDULED_DEPENDENCIES => {
                for job in elements::<amdgpu::CsChunkDep>(data) {
                    let ring = RingId::new(job.ip_type, job.ip_instance, job.ring)?;
                    submission
                        .dependencies
                        .merge(&self.context(job.ctx_id)?.fence(ring, job.handle)?);
                }
            }
            amdgpu::CHUNK_ID_SYNCOBJ_IN | amdgpu::CHUNK_ID_SYNCOBJ_TIMELINE_WAIT => {
                for wait in points() {
                    submission.dependencies.merge(&self.find_fence(
                        wait.handle,
                        wait.point,
                        wait.flags,
                    )?);
                }
            }
            amdgpu::CHUNK_ID_SYNCOBJ_OUT | amdgpu::CHUNK_ID_SYNCOBJ_TIMELINE_SIGNAL => {
                let signals = points()
                    .into_iter()
                    .map(|signal| Ok((self.sync_object(signal.handle)?, signal.point)));
                let signals = signals.collect::<Result<_, Errno>>().map_err(|_| Errno::EINVAL)?;
                require(submission.signals.replace(signals).is_none())?;
            }
            _ => return Err(Errno::EINVAL),
        }
        Ok(())
    }

    fn user_fence(&self, fence: amdgpu::CsChunkFence) -> Result<(Arc<Pages>, u64), Errno> {
        let buffers = self.buffers.lock();
        let buffer = buffers.get(fence.handle).map_err(|_| Errno::EINVAL)?;
        let (pages, offset) = (buffer.pages.clone(), u64::from(fence.offset));
        require(
            buffer.user_memory().is_none() && pages.size() == PAGE_SIZE && offset <= PAGE_SIZE - 8,
        )?;
        Ok((pages, offset))
    }
}

fn listed_handles(list: amdgpu::BoList, user: User) -> Result<Vec<u32>, Errno> {
    // An entry starts with its handle, whatever size the caller's header gives it.
    require(list.bo_info_size >= 4 || list.bo_number == 0)?;
    let size = list.bo_number.checked_mul(list.bo_info_size).ok_or(Errno::ENOMEM)?;
    let entries = user.read::<u8>(list.bo_info_ptr, size)?;
    entries.chunks(list.bo_info_size.max(4) as usize).map(first).collect()
}

fn elements<T: Pod>(data: &[u8]) -> impl Iterator<Item = T> {
    data.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

fn first<T: Pod>(data: &[u8]) -> Result<T, Errno> {
    elements(data).next().ok_or(Errno::EINVAL)
}
