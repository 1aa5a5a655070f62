//! Submission: fences, semaphores and events, between queues and with the host.

use ash::vk;
use scoria_tests::{Binding, Gpu, compute_shader, on_both_drivers};

fn semaphore(gpu: &Gpu) -> vk::Semaphore {
    // SAFETY: the default description is valid.
    gpu.own(
        unsafe { gpu.device.create_semaphore(&Default::default(), None) },
        ash::Device::destroy_semaphore,
    )
}

#[test]
fn a_semaphore_orders_work_across_queues_even_through_an_empty_submission() {
    on_both_drivers(|gpu| {
        let value = gpu.buffer(&[1u32]);
        let shader = compute_shader(
            "layout(binding = 0) buffer Value { uint value; };
             layout(push_constant) uniform Push { uint rounds, digit; };
             void main() {
                 uint x = value;
                 for (uint i = 0; i < rounds; i++) x = x * 5 + digit;
                 value = x;
             }",
        );
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&value)]);
        let steps = [[200_000u32, 2], [1, 3]];
        let [slow, quick] = [0, 1].map(|family| {
            [gpu.record(family, |commands| {
                commands.push(&pipeline, &steps[family as usize]);
                commands.dispatch(&pipeline, [1, 1, 1]);
            })]
        });
        let (first, second, fence) = ([semaphore(gpu)], [semaphore(gpu)], gpu.fence());
        let stage = [vk::PipelineStageFlags::ALL_COMMANDS];
        let after = |semaphores| {
            vk::SubmitInfo::default().wait_semaphores(semaphores).wait_dst_stage_mask(&stage)
        };
        // SAFETY: each wait follows the submission of its signal, and family 1 does compute.
        unsafe {
            let start = vk::SubmitInfo::default().command_buffers(&slow).signal_semaphores(&first);
            gpu.device.queue_submit(gpu.queue, &[start], vk::Fence::null()).unwrap();
            let rest =
                [after(&first).signal_semaphores(&second), after(&second).command_buffers(&quick)];
            gpu.device.queue_submit(gpu.device.get_device_queue(1, 0), &rest, fence).unwrap();
            gpu.device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
        }
        let apply = |x: u32, [rounds, digit]: [u32; 2]| {
            (0..rounds).fold(x, |x, _| x.wrapping_mul(5).wrapping_add(digit))
        };
        assert_eq!(value.read::<u32>(), [steps.into_iter().fold(1, apply)]);
    });
}

#[test]
fn a_fence_signals_only_after_the_host_sets_the_event_that_its_work_waits_for() {
    on_both_drivers(|gpu| {
        let (out, fence) = (gpu.buffer(&[0u32; 4]), gpu.fence());
        // SAFETY: the event is set, and the fence waited for, before either is destroyed.
        unsafe {
            let event = gpu.own(
                gpu.device.create_event(&Default::default(), None),
                ash::Device::destroy_event,
            );
            let work = [gpu.record(0, |commands| {
                let (host, transfer) =
                    (vk::PipelineStageFlags::HOST, vk::PipelineStageFlags::TRANSFER);
                gpu.device.cmd_wait_events(
                    commands.handle,
                    &[event],
                    host,
                    transfer,
                    &[],
                    &[],
                    &[],
                );
                gpu.device.cmd_fill_buffer(commands.handle, out.handle, 4, 8, 7);
            })];
            gpu.device
                .queue_submit(gpu.queue, &[vk::SubmitInfo::default().command_buffers(&work)], fence)
                .unwrap();
            assert_eq!(
                gpu.device.wait_for_fences(&[fence], true, 20_000_000),
                Err(vk::Result::TIMEOUT)
            );
            assert_eq!(out.read::<u32>(), [0; 4]);

            gpu.device.set_event(event).unwrap();
            gpu.device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
            assert_eq!(out.read::<u32>(), [0, 7, 7, 0]);
            gpu.device.reset_fences(&[fence]).unwrap();
            assert_eq!(gpu.device.get_fence_status(fence), Ok(false));
        }
    });
}
