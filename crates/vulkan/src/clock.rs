//! Calibrated timestamps: the GPU's clock and the host's, read together.

use std::mem::MaybeUninit;
use std::time::Duration;

use ash::vk::{self, TimeDomainKHR as Domain};
use nix::time::{ClockId, clock_getres, clock_gettime};
use scoria_runtime::{Capacity, Count, Enumeration, In, Out, OutArray, entry_points, newer};

use crate::device::Device;
use crate::error::Result;
use crate::physical_device::PhysicalDevice;

fn get_domains(_: &PhysicalDevice, _: Capacity, out: Enumeration<Domain>) -> vk::Result {
    out.fill([Domain::DEVICE, Domain::CLOCK_MONOTONIC, Domain::CLOCK_MONOTONIC_RAW])
}

fn nanoseconds(time: nix::Result<nix::sys::time::TimeSpec>) -> u64 {
    Duration::from(time.expect("Linux has both monotonic clocks")).as_nanos() as u64
}

fn get_timestamps(
    device: &Device,
    _: Count,
    infos: &[In<vk::CalibratedTimestampInfoKHR>],
    out: OutArray<u64>,
    deviation: Out<u64>,
) -> Result {
    let started = nanoseconds(clock_gettime(ClockId::CLOCK_MONOTONIC_RAW));
    for (info, out) in infos.iter().zip(out) {
        *out = MaybeUninit::new(match info.time_domain {
            Domain::DEVICE => device.gpu.winsys.timestamp()?,
            Domain::CLOCK_MONOTONIC
            | newer::TIME_DOMAIN_PRESENT_STAGE_LOCAL_EXT
            | newer::TIME_DOMAIN_SWAPCHAIN_LOCAL_EXT => {
                nanoseconds(clock_gettime(ClockId::CLOCK_MONOTONIC))
            }
            _ => nanoseconds(clock_gettime(ClockId::CLOCK_MONOTONIC_RAW)),
        });
    }
    // Two readings lie at most the whole span apart, and each may be a tick old.
    let span = nanoseconds(clock_gettime(ClockId::CLOCK_MONOTONIC_RAW)) - started;
    let gpu_tick = 1_000_000u64.div_ceil(device.physical.info.timestamp_khz.into());
    deviation.write(span + gpu_tick + nanoseconds(clock_getres(ClockId::CLOCK_MONOTONIC_RAW)));
    Ok(())
}

entry_points! {
    extension("VK_KHR_calibrated_timestamps") {
        PFN_vkGetCalibratedTimestampsKHR => get_timestamps,
        PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR => get_domains,
    }
}
