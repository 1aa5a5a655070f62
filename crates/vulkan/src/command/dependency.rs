//! What a Vulkan memory dependency asks of the hardware.
//!
//! Transfers may be dispatches or DMA, so a barrier that names them asks for both. The
//! recorder then drops each wait for which nothing is in flight.

use ash::vk::{AccessFlags2 as Access, PipelineStageFlags2 as Stages};
use scoria_gpu::Flush;
use scoria_hw::chip::Topology;
use scoria_runtime::rendering::Dependency;

/// What the prefetch parser reads.
const PREFETCHED: Access = Access::from_raw(
    Access::INDIRECT_COMMAND_READ.as_raw()
        | Access::INDEX_READ.as_raw()
        | Access::CONDITIONAL_RENDERING_READ_EXT.as_raw()
        | Access::TRANSFORM_FEEDBACK_COUNTER_READ_EXT.as_raw(),
);

fn transfers() -> Stages {
    Stages::ALL_TRANSFER
        | Stages::COPY
        | Stages::BLIT
        | Stages::RESOLVE
        | Stages::CLEAR
        | scoria_runtime::newer::PIPELINE_STAGE_2_COPY_INDIRECT_BIT_KHR
}

/// Those that the driver's own dispatches carry out, with the help of DMA.
fn builds() -> Stages {
    Stages::ACCELERATION_STRUCTURE_BUILD_KHR
        | Stages::ACCELERATION_STRUCTURE_COPY_KHR
        | Stages::COMMAND_PREPROCESS_NV
}

/// Those that include the colour or the depth block.
fn attachment_stages() -> Stages {
    Stages::EARLY_FRAGMENT_TESTS
        | Stages::LATE_FRAGMENT_TESTS
        | Stages::COLOR_ATTACHMENT_OUTPUT
        | Stages::ALL_GRAPHICS
        | Stages::ALL_COMMANDS
        | Stages::TOP_OF_PIPE
}

/// What `MEMORY_READ` may stand for in `stages`, as far as the caches can tell it apart.
fn reads_in(stages: Stages) -> Access {
    let stages = stages & !(Stages::BOTTOM_OF_PIPE | Stages::HOST);
    match stages {
        Stages::NONE => Access::NONE,
        _ if transfers().contains(stages) => Access::TRANSFER_READ,
        _ if (transfers() | Stages::COMPUTE_SHADER).contains(stages) => Access::SHADER_READ,
        _ => Access::SHADER_READ | Access::DEPTH_STENCIL_ATTACHMENT_READ | PREFETCHED,
    }
}

/// Waits for work in `stages`, where they are the first scope of a dependency.
pub fn waits_for(stages: Stages) -> Flush {
    let everything = Stages::ALL_COMMANDS | Stages::BOTTOM_OF_PIPE;
    let pixels = Stages::EARLY_FRAGMENT_TESTS
        | Stages::FRAGMENT_SHADER
        | Stages::FRAGMENT_SHADING_RATE_ATTACHMENT_KHR
        | Stages::LATE_FRAGMENT_TESTS
        | Stages::COLOR_ATTACHMENT_OUTPUT
        | Stages::ALL_GRAPHICS;
    let dispatches =
        transfers() | builds() | Stages::COMPUTE_SHADER | Stages::RAY_TRACING_SHADER_KHR;
    let no_draws = dispatches | Stages::TOP_OF_PIPE | Stages::HOST;
    let mut flush = Flush::empty();
    flush.set(Flush::WAIT_DMA, stages.intersects(everything | transfers() | builds()));
    flush.set(Flush::WAIT_COMPUTE, stages.intersects(everything | dispatches));
    flush.set(Flush::WAIT_PIXELS, stages.intersects(everything | pixels));
    flush.set(Flush::WAIT_GEOMETRY, !no_draws.contains(stages));
    flush
}

pub fn flush_for(dependency: &Dependency, topology: &Topology) -> Flush {
    let Dependency { src_stages, src_access, dst_stages, mut dst_access } = *dependency;
    if dst_access.contains(Access::MEMORY_READ) {
        dst_access |= reads_in(dst_stages);
    }
    let writes = |access| src_access.intersects(access | Access::MEMORY_WRITE);
    let reads = |access| dst_access.intersects(access);
    let depth = Access::DEPTH_STENCIL_ATTACHMENT_READ | Access::DEPTH_STENCIL_ATTACHMENT_WRITE;
    let color = Access::COLOR_ATTACHMENT_READ | Access::COLOR_ATTACHMENT_WRITE;
    let buffers = Access::UNIFORM_READ
        | Access::SHADER_READ
        | Access::SHADER_STORAGE_READ
        | Access::DESCRIPTOR_BUFFER_READ_EXT
        | scoria_runtime::newer::ACCESS_2_RESOURCE_HEAP_READ_BIT_EXT
        | scoria_runtime::newer::ACCESS_2_SAMPLER_HEAP_READ_BIT_EXT
        | Access::COMMAND_PREPROCESS_READ_NV
        | Access::ACCELERATION_STRUCTURE_READ_KHR
        | Access::SHADER_BINDING_TABLE_READ_KHR;
    let fetches = Access::VERTEX_ATTRIBUTE_READ
        | Access::SHADER_SAMPLED_READ
        | Access::INPUT_ATTACHMENT_READ
        | Access::FRAGMENT_SHADING_RATE_ATTACHMENT_READ_KHR
        | Access::TRANSFER_READ;

    let mut flush = waits_for(src_stages);
    // Whoever writes a colour target next has needed such a flush, so no stale copy is left in
    // the colour block. The depth block can also have only read.
    flush.set(Flush::COLOR, writes(Access::COLOR_ATTACHMENT_WRITE));
    flush.set(Flush::DEPTH, writes(Access::DEPTH_STENCIL_ATTACHMENT_WRITE) || reads(depth));
    flush.set(Flush::INVALIDATE_SCALAR, reads(buffers));
    flush.set(Flush::INVALIDATE_VECTOR, reads(buffers | fetches));
    flush.set(Flush::SYNC_PREFETCH, reads(PREFETCHED));
    let follows_host = src_stages.contains(Stages::HOST) && writes(Access::HOST_WRITE);
    // An earlier barrier may have named the writes, so only the second scope counts.
    let changes_channel = topology.render_targets_are_incoherent_in_l2()
        && dst_stages.intersects(attachment_stages())
        && reads(depth | color | Access::MEMORY_READ | Access::MEMORY_WRITE);
    flush.set(Flush::INVALIDATE_L2, follows_host || changes_channel);
    flush.set(
        Flush::WRITE_BACK_L2,
        dst_stages.contains(Stages::HOST) && reads(Access::HOST_READ | Access::MEMORY_READ),
    );
    flush
}

#[cfg(test)]
mod tests {
    use scoria_hw::chip::Card;

    use super::*;

    fn flush_on(topology: &Topology, src: (Stages, Access), dst: (Stages, Access)) -> Flush {
        let ((src_stages, src_access), (dst_stages, dst_access)) = (src, dst);
        flush_for(&Dependency { src_stages, src_access, dst_stages, dst_access }, topology)
    }

    fn flush(src: (Stages, Access), dst: (Stages, Access)) -> Flush {
        flush_on(&Card::NAVI21.topology, src, dst)
    }

    const COMPUTE_WRITE: (Stages, Access) = (Stages::COMPUTE_SHADER, Access::SHADER_WRITE);

    #[test]
    fn one_dispatch_feeding_another_leaves_l2_and_graphics_alone() {
        assert_eq!(
            flush(COMPUTE_WRITE, (Stages::COMPUTE_SHADER, Access::SHADER_READ)),
            Flush::WAIT_COMPUTE | Flush::INVALIDATE_SHADER_READS
        );
    }

    #[test]
    fn with_an_odd_number_of_l2_channels_a_shaders_writes_reach_render_targets_through_memory() {
        let flushes_l2 = |l2_channels, render_backend_mask, dst| {
            let topology = Topology { l2_channels, render_backend_mask, ..Card::NAVI21.topology };
            flush_on(&topology, COMPUTE_WRITE, dst).contains(Flush::INVALIDATE_L2)
        };
        let blending = (Stages::COLOR_ATTACHMENT_OUTPUT, Access::COLOR_ATTACHMENT_READ);
        let testing = (Stages::ALL_COMMANDS, Access::MEMORY_READ);
        assert!(flushes_l2(12, 0xff, blending) && flushes_l2(10, 0xff, testing));
        assert!(!flushes_l2(16, 0xff, blending) && !flushes_l2(12, 0xfff, blending));
        assert!(!flushes_l2(12, 0xff, (Stages::COMPUTE_SHADER, Access::MEMORY_READ)));
    }

    #[test]
    fn indirect_arguments_hold_the_prefetch_parser() {
        assert_eq!(
            flush(COMPUTE_WRITE, (Stages::DRAW_INDIRECT, Access::INDIRECT_COMMAND_READ)),
            Flush::WAIT_COMPUTE | Flush::SYNC_PREFETCH
        );
    }

    #[test]
    fn only_the_host_needs_l2_written_back() {
        assert_eq!(
            flush(COMPUTE_WRITE, (Stages::HOST, Access::HOST_READ)),
            Flush::WAIT_COMPUTE | Flush::WRITE_BACK_L2
        );
    }

    #[test]
    fn sampling_a_colour_target_flushes_the_colour_block_only() {
        assert_eq!(
            flush(
                (Stages::COLOR_ATTACHMENT_OUTPUT, Access::COLOR_ATTACHMENT_WRITE),
                (Stages::FRAGMENT_SHADER, Access::SHADER_SAMPLED_READ)
            ),
            Flush::WAIT_DRAWS | Flush::COLOR | Flush::INVALIDATE_VECTOR
        );
    }
}
