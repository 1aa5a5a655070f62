//! The commands that set the state which Vulkan 1.0 left to pipelines.

use ash::vk;
use scoria_runtime::graphics_state::StencilOps;
use scoria_runtime::{Count, In, Raw, entry_points};

use super::CommandBuffer;
use super::state::{set_scissors, set_viewports, with_faces};

/// Commands that pass their one argument to the setter of the same name.
macro_rules! setters {
    ($($name:ident($value:pat_param => $argument:ident: $type:ty),)*) => {$(
        fn $name(buffer: &mut CommandBuffer, $value: $type) {
            buffer.recorder.state.$name($argument);
        }
    )*};
}

pub(super) use setters;

setters! {
    set_cull_mode(Raw(mode) => mode: Raw<vk::CullModeFlags>),
    set_depth_bias_enable(on => on: bool),
    set_depth_bounds_test(on => on: bool),
    set_depth_compare(Raw(op) => op: Raw<vk::CompareOp>),
    set_depth_test(on => on: bool),
    set_depth_write(on => on: bool),
    set_front_face(Raw(face) => face: Raw<vk::FrontFace>),
    set_logic_op(Raw(op) => op: Raw<vk::LogicOp>),
    set_patch_control_points(count => count: u32),
    set_primitive_restart(on => on: bool),
    set_rasterizer_discard(on => on: bool),
    set_stencil_test(on => on: bool),
    set_topology(Raw(topology) => topology: Raw<vk::PrimitiveTopology>),
}

fn set_all_viewports(buffer: &mut CommandBuffer, count: Count, viewports: &[vk::Viewport]) {
    buffer.recorder.state.set_viewport_count(viewports.len() as u32);
    set_viewports(buffer, 0, count, viewports);
}

/// A draw needs as many scissors as viewports, so their number is not kept.
fn set_all_scissors(buffer: &mut CommandBuffer, count: Count, scissors: &[vk::Rect2D]) {
    set_scissors(buffer, 0, count, scissors);
}

fn set_stencil_ops(
    buffer: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    Raw(fail): Raw<vk::StencilOp>,
    Raw(pass): Raw<vk::StencilOp>,
    Raw(depth_fail): Raw<vk::StencilOp>,
    Raw(compare): Raw<vk::CompareOp>,
) {
    let state = &mut buffer.recorder.state;
    state.set_stencil_ops(with_faces(
        state.stencil_ops,
        faces,
        StencilOps { fail, pass, depth_fail, compare },
    ));
}

fn set_color_write_enables(buffer: &mut CommandBuffer, _: Count, enables: &[u32]) {
    buffer.recorder.state.set_color_writes_off(scoria_runtime::graphics_state::writes_off(enables));
}

fn set_color_locations(
    buffer: &mut CommandBuffer,
    info: &In<vk::RenderingAttachmentLocationInfoKHR>,
) {
    buffer.recorder.state.set_color_locations(info.color_locations());
}

/// Shaders reach input attachments through descriptors, so their indices mean nothing to us.
fn set_input_indices(_: &mut CommandBuffer, _: &In<vk::RenderingInputAttachmentIndexInfoKHR>) {}

entry_points! {
    promoted(1, 3, "VK_EXT_extended_dynamic_state") {
        PFN_vkCmdSetCullMode => set_cull_mode,
        PFN_vkCmdSetDepthBoundsTestEnable => set_depth_bounds_test,
        PFN_vkCmdSetDepthCompareOp => set_depth_compare,
        PFN_vkCmdSetDepthTestEnable => set_depth_test,
        PFN_vkCmdSetDepthWriteEnable => set_depth_write,
        PFN_vkCmdSetFrontFace => set_front_face,
        PFN_vkCmdSetPrimitiveTopology => set_topology,
        PFN_vkCmdSetScissorWithCount => set_all_scissors,
        PFN_vkCmdSetStencilOp => set_stencil_ops,
        PFN_vkCmdSetStencilTestEnable => set_stencil_test,
        PFN_vkCmdSetViewportWithCount => set_all_viewports,
    }
    promoted(1, 3, "VK_EXT_extended_dynamic_state2") {
        PFN_vkCmdSetDepthBiasEnable => set_depth_bias_enable,
        PFN_vkCmdSetPrimitiveRestartEnable => set_primitive_restart,
        PFN_vkCmdSetRasterizerDiscardEnable => set_rasterizer_discard,
    }
    extension("VK_EXT_extended_dynamic_state2") {
        PFN_vkCmdSetLogicOpEXT => set_logic_op,
        PFN_vkCmdSetPatchControlPointsEXT => set_patch_control_points,
    }
    extension("VK_EXT_color_write_enable") {
        PFN_vkCmdSetColorWriteEnableEXT => set_color_write_enables,
    }
    promoted(1, 4, "VK_KHR_dynamic_rendering_local_read") {
        PFN_vkCmdSetRenderingAttachmentLocationsKHR => set_color_locations,
        PFN_vkCmdSetRenderingInputAttachmentIndicesKHR => set_input_indices,
    }
}
