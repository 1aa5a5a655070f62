//! The times of frames, on real servers.

use std::ptr::null_mut;
use std::time::{Duration, Instant};

use ash::{ext, khr, vk};
use nix::time::{ClockId, clock_gettime};
use scoria_runtime::TaggedStructure;
use scoria_runtime::newer::{
    self, PresentStageFlagsEXT as Stages, PresentTimingInfoFlagsEXT as Flags,
};
use scoria_tests::{Driver, Gpu, Setup, on};

use super::wayland::{open_toplevel, start_weston};
use super::xvfb::{SIZE, open_window, start_screen};
use super::{Swapchain, describe_swapchain, headless_surface, on_scoria};
use crate::device::open_bare;
use crate::generated::{command, new};

const END: Stages = Stages::QUEUE_OPERATIONS_END;
const BOTH: Stages = Stages(END.0 | Stages::IMAGE_FIRST_PIXEL_OUT.0);

fn open() -> Gpu {
    open_with(&[], null_mut())
}

/// With one more extension and its features, and two queues of family 1.
fn open_with(more: &[&std::ffi::CStr], features: *mut std::ffi::c_void) -> Gpu {
    let on = vk::TRUE;
    let mut ids = new!(PhysicalDevicePresentId2FeaturesKHR { present_id2: on, p_next: features });
    let mut waits = new!(PhysicalDevicePresentWait2FeaturesKHR {
        present_wait2: on,
        p_next: (&raw mut ids).cast()
    });
    let timing = new!(PhysicalDevicePresentTimingFeaturesEXT {
        present_timing: on,
        present_at_absolute_time: on,
        present_at_relative_time: on,
        p_next: (&raw mut waits).cast()
    });
    open_bare(
        &[
            khr::surface::NAME,
            khr::get_surface_capabilities2::NAME,
            khr::wayland_surface::NAME,
            khr::xcb_surface::NAME,
            ext::headless_surface::NAME,
        ],
        &[
            more,
            &[
                khr::swapchain::NAME,
                khr::calibrated_timestamps::NAME,
                newer::present_id2::NAME,
                newer::present_wait2::NAME,
                newer::present_timing::NAME,
            ],
        ]
        .concat(),
        (&raw const timing).cast(),
        &[vk::DeviceQueueCreateInfo::default().queue_family_index(1).queue_priorities(&[1.0; 2])],
    )
}

fn now() -> u64 {
    Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC).unwrap()).as_nanos() as u64
}

fn timed_stages(gpu: &Gpu, surface: vk::SurfaceKHR) -> Stages {
    let mut timing = new!(PresentTimingSurfaceCapabilitiesEXT {});
    let mut reply =
        vk::SurfaceCapabilities2KHR { p_next: (&raw mut timing).cast(), ..Default::default() };
    let (api, info) = (
        khr::get_surface_capabilities2::Instance::new(&gpu.entry, &gpu.instance),
        vk::PhysicalDeviceSurfaceInfo2KHR::default(),
    );
    // SAFETY: the surface is this instance's.
    unsafe {
        api.get_physical_device_surface_capabilities2(
            gpu.physical_device,
            &info.surface(surface),
            &mut reply,
        )
    }
    .unwrap();
    assert_eq!(timing.present_timing_supported, vk::TRUE);
    timing.present_stage_queries
}

struct Timed<'a> {
    chain: Swapchain<'a>,
    /// The id of the domain that every swapchain has.
    domain: u64,
    queue: vk::Queue,
}

impl<'a> Timed<'a> {
    fn new(gpu: &'a Gpu, surface: vk::SurfaceKHR, queue_size: u32) -> Timed<'a> {
        Timed::in_mode(gpu, surface, queue_size, vk::PresentModeKHR::FIFO)
    }

    fn in_mode(
        gpu: &'a Gpu,
        surface: vk::SurfaceKHR,
        queue_size: u32,
        mode: vk::PresentModeKHR,
    ) -> Timed<'a> {
        let flags = newer::SWAPCHAIN_CREATE_PRESENT_ID_2_BIT_KHR
            | newer::SWAPCHAIN_CREATE_PRESENT_WAIT_2_BIT_KHR
            | newer::SWAPCHAIN_CREATE_PRESENT_TIMING_BIT_EXT;
        let chain = Swapchain::of(
            gpu,
            &describe_swapchain(surface).min_image_count(4).flags(flags).present_mode(mode),
        );
        let (mut kinds, mut ids) = ([vk::TimeDomainKHR::DEVICE; 8], [0; 8]);
        let mut domains = new!(SwapchainTimeDomainPropertiesEXT {
            time_domain_count: 8,
            p_time_domains: kinds.as_mut_ptr(),
            p_time_domain_ids: ids.as_mut_ptr()
        });
        // SAFETY: both arrays have that length.
        unsafe {
            let get: newer::PFN_vkGetSwapchainTimeDomainPropertiesEXT =
                command(gpu, c"vkGetSwapchainTimeDomainPropertiesEXT");
            get(gpu.device.handle(), chain.handle, &mut domains, null_mut()).result().unwrap();
        }
        let local =
            kinds.iter().position(|&kind| kind == newer::TIME_DOMAIN_PRESENT_STAGE_LOCAL_EXT);
        let timed = Timed { chain, queue: gpu.queue, domain: ids[local.unwrap()] };
        assert_eq!(timed.resize_queue(queue_size), vk::Result::SUCCESS);
        timed
    }

    fn resize_queue(&self, size: u32) -> vk::Result {
        let gpu = self.chain.gpu;
        // SAFETY: the swapchain has the flag.
        unsafe {
            command::<newer::PFN_vkSetSwapchainPresentTimingQueueSizeEXT>(
                gpu,
                c"vkSetSwapchainPresentTimingQueueSizeEXT",
            )(gpu.device.handle(), self.chain.handle, size)
        }
    }

    fn draw(&self) -> (u32, Option<vk::Semaphore>) {
        let (index, drawn, _) = self
            .chain
            .draw(&vec![0; (self.chain.extent.width * self.chain.extent.height) as usize], None)
            .unwrap();
        (index, Some(drawn))
    }

    fn present(
        &self,
        (index, drawn): (u32, Option<vk::Semaphore>),
        id: u64,
        stages: Stages,
        (flags, target): (Flags, u64),
    ) -> ash::prelude::VkResult<bool> {
        let timing = new!(PresentTimingInfoEXT {
            flags: flags,
            target_time: target,
            time_domain_id: self.domain,
            present_stage_queries: stages,
            target_time_domain_present_stage: Stages::IMAGE_FIRST_PIXEL_OUT
        });
        let timings = new!(PresentTimingsInfoEXT { swapchain_count: 1, p_timing_infos: &timing });
        let ids = new!(PresentId2KHR {
            swapchain_count: 1,
            p_present_ids: &id,
            p_next: (&raw const timings).cast()
        });
        let (swapchains, indices) = ([self.chain.handle], [index]);
        let info = vk::PresentInfoKHR { p_next: (&raw const ids).cast(), ..Default::default() };
        let info =
            info.swapchains(&swapchains).image_indices(&indices).wait_semaphores(drawn.as_slice());
        // SAFETY: the image is acquired, and the semaphore's signal submitted.
        unsafe { self.chain.api.queue_present(self.queue, &info) }
    }

    fn wait_until_shown(&self, id: u64) {
        let (gpu, info) =
            (self.chain.gpu, new!(PresentWait2InfoKHR { present_id: id, timeout: u64::MAX }));
        // SAFETY: a frame with that id has been presented.
        let result = unsafe {
            command::<newer::PFN_vkWaitForPresent2KHR>(gpu, c"vkWaitForPresent2KHR")(
                gpu.device.handle(),
                self.chain.handle,
                &info,
            )
        };
        assert_eq!(result, vk::Result::SUCCESS);
    }

    /// Waits for the oldest result: the frame's id, and the times of its stages in their order.
    fn next_result(&self) -> (u64, Vec<u64>) {
        let (gpu, start) = (self.chain.gpu, Instant::now());
        loop {
            let mut stages = [newer::PresentStageTimeEXT { stage: Stages(0), time: 0 }; 2];
            let mut frame = new!(PastPresentationTimingEXT {
                present_stage_count: 2,
                p_present_stages: stages.as_mut_ptr()
            });
            let mut reply = new!(PastPresentationTimingPropertiesEXT {
                presentation_timing_count: 1,
                p_presentation_timings: &mut frame
            });
            // SAFETY: there is room for one frame with the most stages that any asks for.
            let result = unsafe {
                let get: newer::PFN_vkGetPastPresentationTimingEXT =
                    command(gpu, c"vkGetPastPresentationTimingEXT");
                get(
                    gpu.device.handle(),
                    &new!(PastPresentationTimingInfoEXT { swapchain: self.chain.handle }),
                    &mut reply,
                )
            };
            assert!([vk::Result::SUCCESS, vk::Result::INCOMPLETE].contains(&result), "{result}");
            if reply.presentation_timing_count == 1 {
                assert_eq!(frame.report_complete, vk::TRUE);
                let stages = &mut stages[..frame.present_stage_count as usize];
                stages.sort_by_key(|it| it.stage.0);
                return (frame.present_id, stages.iter().map(|it| it.time).collect());
            }
            assert!(start.elapsed() < Duration::from_secs(60), "no result came");
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn refresh(&self) -> u64 {
        let (gpu, mut reply) = (self.chain.gpu, new!(SwapchainTimingPropertiesEXT {}));
        // SAFETY: the counter is optional.
        let result = unsafe {
            command::<newer::PFN_vkGetSwapchainTimingPropertiesEXT>(
                gpu,
                c"vkGetSwapchainTimingPropertiesEXT",
            )(gpu.device.handle(), self.chain.handle, &mut reply, null_mut())
        };
        assert_eq!(result, vk::Result::SUCCESS);
        reply.refresh_duration
    }
}

#[test]
fn each_frame_gets_its_times_in_order_and_a_full_queue_refuses_one_more() {
    on(&[super::RADV, Setup(Driver::Scoria, &[("SCORIA_DEBUG", "checks")])], |_| {
        let (gpu, (home, _weston)) = (&open(), start_weston());
        let surface = open_toplevel(gpu, &home);
        assert_eq!(timed_stages(gpu, surface).0 & BOTH.0, BOTH.0);
        let (timed, any_time) = (Timed::new(gpu, surface, 3), Default::default());
        for id in 1..=3 {
            assert_eq!(timed.present(timed.draw(), id, BOTH, any_time), Ok(false));
            timed.wait_until_shown(id);
        }
        assert_eq!(timed.resize_queue(2), vk::Result::NOT_READY);
        assert_eq!(
            timed.present(timed.draw(), 4, BOTH, any_time),
            Err(newer::ERROR_PRESENT_TIMING_QUEUE_FULL_EXT)
        );
        let (ids, times): (Vec<_>, Vec<_>) = (0..3).map(|_| timed.next_result()).unzip();
        assert_eq!(ids, [1, 2, 3]);
        assert!(
            times[0][0] != 0 && times.is_sorted_by(|a, b| a[0] < b[0] && a[1] < b[1]),
            "{times:?}"
        );
        assert_eq!(timed.refresh().abs_diff(16_666_666) / 1000, 0);
    });
}

/// However busy the machine is, a frame is late at worst.
#[test]
fn a_frame_is_not_shown_long_before_its_target() {
    const LATER: u64 = 150_000_000;
    on_scoria(|_| {
        let (gpu, (home, _weston), (_screen, connection)) =
            (&open(), start_weston(), start_screen());
        let wayland = open_toplevel(gpu, &home);
        for surface in [wayland, open_window(gpu, connection).1] {
            assert_eq!(timed_stages(gpu, surface), BOTH);
            let timed = Timed::new(gpu, surface, 1);
            let show = |id, target| {
                let start = now();
                timed.present(timed.draw(), id, BOTH, target).unwrap();
                let [drawn, shown] = timed.next_result().1[..] else {
                    panic!("two stages were asked for")
                };
                assert!([start, drawn, now()].is_sorted() && [start, shown, now()].is_sorted());
                shown
            };
            (1..=3).for_each(|id| _ = show(id, Default::default()));
            let (target, slack) = (now() + LATER, timed.refresh());
            let shown = show(4, (Flags::default(), target));
            assert!(shown + slack >= target);
            let slack = timed.refresh();
            assert!(show(5, (Flags::PRESENT_AT_RELATIVE_TIME, LATER)) + slack >= shown + LATER);
        }
    });
}

#[test]
fn an_image_that_a_full_queue_has_refused_is_still_the_applications() {
    on_scoria(|_| {
        let gpu = &open();
        let surface = headless_surface(gpu);
        assert_eq!(timed_stages(gpu, surface), END);
        let (timed, any_time) = (Timed::new(gpu, surface, 0), Default::default());
        let (index, drawn) = timed.draw();
        assert_eq!(
            timed.present((index, drawn), 1, END, any_time),
            Err(newer::ERROR_PRESENT_TIMING_QUEUE_FULL_EXT)
        );
        assert_eq!(timed.resize_queue(1), vk::Result::SUCCESS);
        assert_eq!(timed.present((index, None), 1, END, any_time), Ok(false));
        assert_eq!(timed.next_result().0, 1);
    });
}

#[test]
fn in_latest_ready_a_finished_frame_overtakes_the_one_before_but_an_unfinished_one_does_not() {
    // SAFETY: the device has that queue, and each gate is opened in the end.
    on_scoria(|_| unsafe {
        let mut feature = new!(PhysicalDevicePresentModeFifoLatestReadyFeaturesKHR {
            present_mode_fifo_latest_ready: vk::TRUE
        });
        let gpu =
            &open_with(&[newer::present_mode_fifo_latest_ready::NAME], (&raw mut feature).cast());
        let (_screen, connection) = start_screen();
        let mut timed = Timed::in_mode(
            gpu,
            open_window(gpu, connection).1,
            3,
            newer::PRESENT_MODE_FIFO_LATEST_READY_KHR,
        );
        let gates = [(); 2].map(|()| {
            gpu.own(gpu.device.create_event(&Default::default(), None), ash::Device::destroy_event)
        });
        let (pixels, other_queue) =
            (vec![0; usize::from(SIZE[0] * SIZE[1])], gpu.device.get_device_queue(1, 0));
        let frames = [None, Some(gates[0]), Some(gates[1])]
            .map(|gate| timed.chain.draw(&pixels, gate).unwrap());
        // The second to be presented is finished at once, the first when a gate opens, and the third stays behind another.
        for (id, (at, queue)) in
            (1..).zip([(1, other_queue), (0, gpu.device.get_device_queue(1, 1)), (2, gpu.queue)])
        {
            timed.queue = queue;
            timed
                .present((frames[at].0, Some(frames[at].1)), id, BOTH, Default::default())
                .unwrap();
        }
        gpu.device.queue_wait_idle(gpu.device.get_device_queue(1, 1)).unwrap();
        gpu.device.set_event(gates[0]).unwrap();
        timed.wait_until_shown(2);
        gpu.device.set_event(gates[1]).unwrap();
        assert_eq!([(); 3].map(|()| timed.next_result().1[1] != 0), [false, true, true]);
    });
}
