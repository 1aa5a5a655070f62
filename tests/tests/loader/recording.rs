//! Command buffers: long ones, secondary ones, and the state that must survive between commands.

use ash::vk;
use scoria_tests::{Binding, Buffer, Gpu, Pipeline, compute_shader, on_both_drivers};

/// Each workgroup adds the last push constant, and the number of workgroups, to the two sums.
fn adder(gpu: &Gpu, sums: &Buffer<'_>) -> Pipeline {
    let shader = compute_shader(
        "layout(binding = 0) buffer Sums { uint pushed, groups; };
         layout(push_constant) uniform Push { uint words[32]; };
         void main() {
             atomicAdd(pushed, words[31 - gl_LocalInvocationIndex]);
             atomicAdd(groups, gl_NumWorkGroups.x * gl_NumWorkGroups.y * gl_NumWorkGroups.z);
         }",
    );
    gpu.compute_pipeline(&shader, &[Binding::Storage(sums)])
}

#[test]
fn commands_and_uploads_that_outgrow_a_chunk_all_run_on_either_queue() {
    const COUNT: u32 = 700;
    on_both_drivers(|gpu| {
        for family in [0, 1] {
            let sums = gpu.buffer(&[0u32; 2]);
            let pipeline = adder(gpu, &sums);
            let called = gpu.record_secondary(family, &Default::default(), |commands| {
                for value in 1..=COUNT {
                    commands.push(&pipeline, &[value; 32]);
                    commands.dispatch(&pipeline, [1, 1, 1]);
                }
            });
            let primary = gpu.record(family, |commands| {
                for value in 1..=COUNT {
                    if value % 300 == 0 {
                        // SAFETY: the secondary buffer allows simultaneous use.
                        unsafe { gpu.device.cmd_execute_commands(commands.handle, &[called]) };
                    }
                    commands.push(&pipeline, &[value; 32]);
                    commands.dispatch(&pipeline, [1, 1, 1]);
                }
            });
            gpu.submit(family, &[primary]);
            gpu.submit(family, &[primary]);
            assert_eq!(sums.read::<u32>(), [6 * (1..=COUNT).sum::<u32>(), 6 * COUNT]);
        }
    });
}

#[test]
fn a_batch_may_hold_more_command_buffers_than_a_kernel_job() {
    on_both_drivers(|gpu| {
        let sums = gpu.buffer(&[0u32; 2]);
        let pipeline = adder(gpu, &sums);
        let record = |value: u32| {
            gpu.record(1, |commands| {
                commands.push(&pipeline, &[value; 32]);
                commands.dispatch(&pipeline, [1, 1, 1]);
            })
        };
        gpu.submit(1, &(1..=260).map(record).collect::<Vec<_>>());
        assert_eq!(sums.read::<u32>(), [(1..=260).sum(), 260]);
    });
}

#[test]
fn an_indirect_dispatch_reads_the_size_that_a_transfer_just_wrote() {
    on_both_drivers(|gpu| {
        for family in [0, 1] {
            let (sums, size) = (gpu.buffer(&[0u32; 2]), gpu.buffer(&[0u32; 4]));
            let pipeline = adder(gpu, &sums);
            // SAFETY: the three dwords lie in the buffer.
            let buffer = gpu.record(family, |commands| unsafe {
                commands.push(&pipeline, &[5u32; 32]);
                commands.bind(&pipeline);
                gpu.device.cmd_update_buffer(
                    commands.handle,
                    size.handle,
                    4,
                    bytemuck::bytes_of(&[2u32, 3, 4]),
                );
                commands.barrier();
                gpu.device.cmd_dispatch_indirect(commands.handle, size.handle, 4);
            });
            gpu.submit(family, &[buffer]);
            assert_eq!(sums.read::<u32>(), [5 * 24, 24 * 24]);
        }
    });
}

#[test]
fn a_fill_between_dispatches_leaves_the_bound_state_alone() {
    on_both_drivers(|gpu| {
        let (sums, large) = (gpu.buffer(&[0u32; 2]), gpu.buffer(&[0u32; 1 << 16]));
        let pipeline = adder(gpu, &sums);
        // SAFETY: a transfer disturbs nothing that is bound.
        gpu.run(|commands| unsafe {
            commands.push(&pipeline, &[5u32; 32]);
            commands.dispatch(&pipeline, [1, 1, 1]);
            gpu.device.cmd_fill_buffer(commands.handle, large.handle, 0, vk::WHOLE_SIZE, 9);
            gpu.device.cmd_dispatch(commands.handle, 2, 1, 1);
        });
        assert_eq!(sums.read::<u32>(), [15, 5]);
        assert_eq!(large.read::<u32>(), [9; 1 << 16]);
    });
}
