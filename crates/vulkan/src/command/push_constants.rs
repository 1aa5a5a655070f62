//! Push constants. Every stage and layout shares one block of them.

use ash::vk;
use scoria_runtime::{Count, In, Raw, entry_points};

use super::CommandBuffer;

fn push_constants(
    buffer: &mut CommandBuffer,
    _: Raw<vk::PipelineLayout>,
    _: vk::ShaderStageFlags,
    offset: u32,
    _: Count,
    bytes: &[u8],
) {
    buffer.recorder.push_constants(offset as usize, bytes);
}

fn push_constants2(buffer: &mut CommandBuffer, info: &In<vk::PushConstantsInfoKHR>) {
    buffer.recorder.push_constants(info.offset as usize, info.values());
}

entry_points! {
    core(1, 0) {
        PFN_vkCmdPushConstants => push_constants,
    }
    promoted(1, 4, "VK_KHR_maintenance6") {
        PFN_vkCmdPushConstants2KHR => push_constants2,
    }
}
