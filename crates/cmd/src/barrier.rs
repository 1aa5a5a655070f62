//! What a Vulkan memory dependency asks of the hardware.
//!
//! Transfers may be dispatches, draws or DMA, so a barrier that names them asks for all three. The
//! recorder then drops each wait for which nothing is in flight.

use ash::vk::{AccessFlags2 as Access, PipelineStageFlags2 as Stages};
use scoria_runtime::rendering::Dependency;

use crate::Flush;

impl Flush {
    /// Waits for work in `stages`, where they are the first scope of a dependency.
    pub(crate) fn for_source_stages(stages: Stages) -> Flush {
        let transfers =
            Stages::ALL_TRANSFER | Stages::COPY | Stages::BLIT | Stages::RESOLVE | Stages::CLEAR;
        let everything = transfers | Stages::ALL_COMMANDS | Stages::BOTTOM_OF_PIPE;
        let pixels = Stages::EARLY_FRAGMENT_TESTS
            | Stages::FRAGMENT_SHADER
            | Stages::LATE_FRAGMENT_TESTS
            | Stages::COLOR_ATTACHMENT_OUTPUT
            | Stages::ALL_GRAPHICS;
        let no_draws = Stages::TOP_OF_PIPE | Stages::HOST | Stages::COMPUTE_SHADER;
        let mut flush = Flush::empty();
        flush.set(Flush::WAIT_DMA, stages.intersects(everything));
        flush.set(Flush::WAIT_COMPUTE, stages.intersects(everything | Stages::COMPUTE_SHADER));
        flush.set(Flush::WAIT_PIXELS, stages.intersects(everything | pixels));
        flush.set(Flush::WAIT_GEOMETRY, !no_draws.contains(stages));
        flush
    }

    pub(crate) fn for_dependency(dependency: &Dependency) -> Flush {
        let writes = |access| dependency.src_access.intersects(access | Access::MEMORY_WRITE);
        let reads = |access| dependency.dst_access.intersects(access | Access::MEMORY_READ);
        let overwrites = |access| dependency.dst_access.intersects(access | Access::MEMORY_WRITE);
        // A block's cache holds what it wrote, and copies of what others may have written since.
        let touches = |read, write: Access| {
            let write = write | Access::TRANSFER_WRITE;
            writes(write) || overwrites(write) || reads(read)
        };
        let buffers = Access::UNIFORM_READ
            | Access::SHADER_READ
            | Access::SHADER_STORAGE_READ
            | Access::TRANSFER_READ;
        let fetches = Access::VERTEX_ATTRIBUTE_READ
            | Access::SHADER_SAMPLED_READ
            | Access::INPUT_ATTACHMENT_READ;

        let mut flush = Flush::for_source_stages(dependency.src_stages);
        flush.set(
            Flush::COLOR,
            touches(Access::COLOR_ATTACHMENT_READ, Access::COLOR_ATTACHMENT_WRITE),
        );
        flush.set(
            Flush::DEPTH,
            touches(Access::DEPTH_STENCIL_ATTACHMENT_READ, Access::DEPTH_STENCIL_ATTACHMENT_WRITE),
        );
        flush.set(Flush::INVALIDATE_SCALAR, reads(buffers));
        flush.set(Flush::INVALIDATE_VECTOR, reads(buffers | fetches));
        flush.set(
            Flush::SYNC_PREFETCH,
            reads(
                Access::INDIRECT_COMMAND_READ
                    | Access::INDEX_READ
                    | Access::CONDITIONAL_RENDERING_READ_EXT
                    | Access::TRANSFORM_FEEDBACK_COUNTER_READ_EXT,
            ),
        );
        flush.set(
            Flush::INVALIDATE_L2,
            dependency.src_stages.contains(Stages::HOST) && writes(Access::HOST_WRITE),
        );
        flush.set(
            Flush::WRITE_BACK_L2,
            dependency.dst_stages.contains(Stages::HOST) && reads(Access::HOST_READ),
        );
        flush
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flush(src: (Stages, Access), dst: (Stages, Access)) -> Flush {
        Flush::for_dependency(&Dependency {
            src_stages: src.0,
            src_access: src.1,
            dst_stages: dst.0,
            dst_access: dst.1,
        })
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
