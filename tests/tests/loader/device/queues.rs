//! All the compute queues at once, queues that threads share, and command buffers within command buffers.

use std::time::{Duration, Instant};

use ash::vk::{self, TaggedStructure};
use scoria_runtime::newer;
use scoria_tests::{Binding, Gpu, compute_shader, on_new_radv_and_scoria};

use super::{open_bare, with_extension};
use crate::generated::new;
use crate::present::wait_for_host;

fn counter<'a>(gpu: &'a Gpu) -> (scoria_tests::Buffer<'a>, scoria_tests::Pipeline) {
    let count = gpu.buffer(&[0u32]);
    let shader = compute_shader(
        "layout(binding = 0) buffer B { uint count; }; void main() { atomicAdd(count, 1); }",
    );
    let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&count)]);
    (count, pipeline)
}

/// Each runs a dispatch and then stops until the host lets it go, which that does only once all four are there.
#[test]
fn four_compute_queues_run_at_once() {
    // SAFETY: each command buffer is submitted once, and the gate is opened in the end.
    on_new_radv_and_scoria(|_| unsafe {
        let four =
            vk::DeviceQueueCreateInfo::default().queue_family_index(1).queue_priorities(&[1.0; 4]);
        let gpu = &open_bare(&[], &[], std::ptr::null(), &[four]);
        let event = || {
            gpu.own(gpu.device.create_event(&Default::default(), None), ash::Device::destroy_event)
        };
        let (gate, arrivals, counters) =
            (event(), [(); 4].map(|()| event()), [(); 4].map(|()| counter(gpu)));
        for (index, (&arrival, (_, pipeline))) in (0..).zip(arrivals.iter().zip(&counters)) {
            let work = [gpu.record(1, |it| {
                it.dispatch(pipeline, [index + 1, 1, 1]);
                gpu.device.cmd_set_event(
                    it.handle,
                    arrival,
                    vk::PipelineStageFlags::COMPUTE_SHADER,
                );
                wait_for_host(gpu, it.handle, gate);
            })];
            let batch = vk::SubmitInfo::default().command_buffers(&work);
            gpu.device
                .queue_submit(gpu.device.get_device_queue(1, index), &[batch], vk::Fence::null())
                .unwrap();
        }
        let (start, arrived) =
            (Instant::now(), || arrivals.map(|it| gpu.device.get_event_status(it).unwrap()));
        while arrived() != [true; 4] && start.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let in_time = arrived();
        gpu.device.set_event(gate).unwrap();
        gpu.device.device_wait_idle().unwrap();
        assert_eq!(in_time, [true; 4]);
        assert_eq!(counters.map(|(count, _)| count.read_at::<u32>(0)), [1, 2, 3, 4]);
    });
}

#[test]
fn threads_share_a_queue_that_is_synchronised_internally() {
    // SAFETY: only that queue is used by several threads, and each has its own semaphore and fence.
    on_new_radv_and_scoria(|_| unsafe {
        let flags = newer::DEVICE_QUEUE_CREATE_INTERNALLY_SYNCHRONIZED_BIT_KHR;
        let plain =
            vk::DeviceQueueCreateInfo::default().queue_family_index(1).queue_priorities(&[1.0]);
        let feature = new!(PhysicalDeviceInternallySynchronizedQueuesFeaturesKHR {
            internally_synchronized_queues: vk::TRUE
        });
        let gpu = &open_bare(
            &[],
            &[newer::internally_synchronized_queues::NAME],
            (&raw const feature).cast(),
            &[plain.flags(flags)],
        );
        let queue = gpu
            .device
            .get_device_queue2(&vk::DeviceQueueInfo2::default().flags(flags).queue_family_index(1));
        let ((count, pipeline), device) = (counter(gpu), &gpu.device);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                let (work, fence) =
                    ([gpu.record(1, |it| it.dispatch(&pipeline, [1; 3]))], [gpu.fence()]);
                let link = [gpu.own(
                    device.create_semaphore(&Default::default(), None),
                    ash::Device::destroy_semaphore,
                )];
                scope.spawn(move || {
                    let first =
                        vk::SubmitInfo::default().command_buffers(&work).signal_semaphores(&link);
                    let second = vk::SubmitInfo::default()
                        .wait_semaphores(&link)
                        .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS]);
                    for _ in 0..25 {
                        device.queue_submit(queue, &[first, second], fence[0]).unwrap();
                        device.wait_for_fences(&fence, true, u64::MAX).unwrap();
                        device.reset_fences(&fence).unwrap();
                    }
                });
            }
        });
        assert_eq!(count.read::<u32>(), [100]);
    });
}

#[test]
fn secondary_command_buffers_run_within_each_other() {
    let features = vk::PhysicalDeviceNestedCommandBufferFeaturesEXT::STRUCTURE_TYPE;
    // SAFETY: each is complete before another runs it.
    with_extension(ash::ext::nested_command_buffer::NAME, features, |gpu| unsafe {
        for family in [0, 1] {
            let (count, pipeline) = counter(gpu);
            let level = |inner: Option<vk::CommandBuffer>, _| {
                Some(gpu.record_secondary(family, &Default::default(), |it| {
                    inner.inspect(|&inner| {
                        gpu.device.cmd_execute_commands(it.handle, &[inner, inner])
                    });
                    it.dispatch(&pipeline, [1; 3]);
                }))
            };
            let outer = (0..5).fold(None, level).unwrap();
            gpu.submit(
                family,
                &[gpu.record(family, |it| gpu.device.cmd_execute_commands(it.handle, &[outer]))],
            );
            assert_eq!(count.read::<u32>(), [31]);
        }
    });
}
