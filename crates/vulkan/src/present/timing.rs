//! The times at which frames are shown. Every stage of presentation goes by `CLOCK_MONOTONIC`.

use std::sync::Arc;

use ash::vk;
use scoria_gpu::{Flush, Gpu, QueryKind, QueryPool, Recorder};
use scoria_runtime::{Enumeration, In, Reply, entry_points, newer};
use scoria_winsys::{Deadline, SyncObject, WaitFor};
use scoria_wsi::now;

use super::swapchain::Swapchain;
use crate::device::Device;
use crate::error::Result;
use crate::queue::Queue;

/// The id of each is its index. They are one clock, and never change.
const DOMAINS: [vk::TimeDomainKHR; 3] = [
    newer::TIME_DOMAIN_PRESENT_STAGE_LOCAL_EXT,
    newer::TIME_DOMAIN_SWAPCHAIN_LOCAL_EXT,
    vk::TimeDomainKHR::CLOCK_MONOTONIC,
];
const DOMAIN_CHANGES: u64 = 1;

/// A timestamp at the end of the job that presents a frame.
pub struct EndOfJob {
    gpu: Arc<Gpu>,
    pub recorder: Recorder,
    timestamp: QueryPool,
    /// By the host's clock.
    created_at: u64,
    /// The job signals it. It starts signalled, for the case that there is none.
    pub done: SyncObject,
}

impl EndOfJob {
    pub fn new(queue: &Queue) -> Result<EndOfJob> {
        let gpu = queue.device.gpu.clone();
        let (timestamp, mut recorder) = (
            QueryPool::new(&gpu, QueryKind::Timestamp, 1)?,
            Recorder::new(&gpu, queue.family, true),
        );
        recorder.write_timestamp_query(&timestamp, 0, Flush::WAIT_ALL);
        recorder.finish()?;
        Ok(EndOfJob {
            done: SyncObject::new(&gpu.winsys, true)?,
            gpu,
            recorder,
            timestamp,
            created_at: now(),
        })
    }
}

impl scoria_wsi::Stopwatch for EndOfJob {
    fn time(&self) -> Option<u64> {
        let winsys = &self.gpu.winsys;
        if winsys.wait(&[self.done.binary()], WaitFor::All, Deadline::NOW) == Ok(false) {
            return None;
        }
        // Of a few readings of both clocks, the quickest is the least likely to have been interrupted.
        let read_both = |_| {
            let (before, ticks, after) = (now(), winsys.timestamp().ok()?, now());
            Some((after - before, ticks, before))
        };
        let best = (0..3).filter_map(read_both).min().filter(|_| self.timestamp.is_available(0));
        // A lost device has no time to give.
        Some(best.map_or(0, |(_, ticks, time)| {
            let ticks = u128::from(ticks.saturating_sub(self.timestamp.results(0)[0]));
            let age = ticks * 1_000_000 / u128::from(winsys.info().timestamp_khz);
            time.saturating_sub(age as u64).max(self.created_at)
        }))
    }
}

impl Drop for EndOfJob {
    fn drop(&mut self) {
        // The application need not wait for that job. If we cannot either, the device is lost.
        let _ = self.gpu.wait_on_own_account(&self.done);
    }
}

fn set_queue_size(_: &Device, swapchain: &Swapchain, size: u32) -> vk::Result {
    if swapchain.chain.keep_timings(size) { vk::Result::SUCCESS } else { vk::Result::NOT_READY }
}

fn get_properties(
    _: &Device,
    swapchain: &Swapchain,
    out: &mut Reply<newer::SwapchainTimingPropertiesEXT>,
    counter: Option<&mut Reply<u64>>,
) -> Result<vk::Result> {
    let (period, changes) = swapchain.chain.refresh()?;
    // Neither window system says whether the rate is fixed.
    (out.refresh_duration, out.refresh_interval) = (period, 0);
    counter.into_iter().for_each(|counter| **counter = changes);
    Ok(if period == 0 { vk::Result::NOT_READY } else { vk::Result::SUCCESS })
}

fn get_domains(
    _: &Device,
    _: &Swapchain,
    out: &mut Reply<newer::SwapchainTimeDomainPropertiesEXT>,
    counter: Option<&mut Reply<u64>>,
) -> vk::Result {
    counter.into_iter().for_each(|counter| **counter = DOMAIN_CHANGES);
    let (mut room, domains, ids) =
        (out.time_domain_count, out.p_time_domains, out.p_time_domain_ids);
    // SAFETY: both arrays are null, or both are as long as the count.
    unsafe {
        let _ = Enumeration::new(&mut room, ids).fill(0..DOMAINS.len() as u64);
        Enumeration::new(&mut out.time_domain_count, domains).fill(DOMAINS)
    }
}

/// Results are whole and in order, which is allowed whatever the flags say.
fn get_past(
    _: &Device,
    info: &In<newer::PastPresentationTimingInfoEXT>,
    out: &mut Reply<newer::PastPresentationTimingPropertiesEXT>,
) -> Result<vk::Result> {
    let (chain, mut result) =
        (&info.object::<Swapchain>(|it| &it.swapchain).chain, vk::Result::SUCCESS);
    let array = out.p_presentation_timings;
    // SAFETY: valid usage makes the array null, or as long as the count.
    let room = unsafe { Enumeration::new(&mut out.presentation_timing_count, array) };
    chain.collect_timings(|frames| {
        let mut taken = 0;
        result = room.fill_with(frames, |out, frame| {
            (out.present_id, out.target_time, out.report_complete) =
                (frame.id, frame.target_time, vk::TRUE);
            (out.time_domain, out.time_domain_id) =
                (DOMAINS[frame.domain_id as usize], frame.domain_id);
            let stages = out.p_present_stages;
            // SAFETY: VUID-vkGetPastPresentationTimingEXT-flags-12231.
            let _ = unsafe { Enumeration::new(&mut out.present_stage_count, stages) }
                .fill(frame.stages);
            taken += 1;
        });
        taken
    })?;
    (out.timing_properties_counter, out.time_domains_counter) =
        (chain.refresh()?.1, DOMAIN_CHANGES);
    Ok(result)
}

entry_points! {
    extension("VK_EXT_present_timing") {
        PFN_vkGetPastPresentationTimingEXT => get_past,
        PFN_vkGetSwapchainTimeDomainPropertiesEXT => get_domains,
        PFN_vkGetSwapchainTimingPropertiesEXT => get_properties,
        PFN_vkSetSwapchainPresentTimingQueueSizeEXT => set_queue_size,
    }
}
