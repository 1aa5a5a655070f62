//! The commands that set dynamic state, push constants and geometry buffers.

use ash::vk;
use scoria_cmd::{IndexBuffer, VertexBuffer};
use scoria_runtime::graphics_state::{DepthBias, PerFace};
use scoria_runtime::{Count, In, Raw, entry_points};

use super::CommandBuffer;
use crate::buffer::Buffer;

pub fn set_viewports(buffer: &mut CommandBuffer, first: u32, _: Count, new: &[vk::Viewport]) {
    let mut viewports = buffer.recorder.state.viewports;
    viewports[first as usize..].iter_mut().zip(new).for_each(|(to, &from)| *to = from.into());
    buffer.recorder.state.set_viewports(viewports);
}

pub fn set_scissors(buffer: &mut CommandBuffer, first: u32, _: Count, new: &[vk::Rect2D]) {
    let mut scissors = buffer.recorder.state.scissors;
    scissors[first as usize..][..new.len()].copy_from_slice(new);
    buffer.recorder.state.set_scissors(scissors);
}

fn set_line_width(buffer: &mut CommandBuffer, width: f32) {
    buffer.recorder.state.set_line_width(width);
}

fn set_depth_bias(buffer: &mut CommandBuffer, constant: f32, clamp: f32, slope: f32) {
    buffer.recorder.state.set_depth_bias(DepthBias {
        constant,
        clamp,
        slope,
        ..Default::default()
    });
}

fn set_depth_bias2(buffer: &mut CommandBuffer, info: &In<vk::DepthBiasInfoEXT>) {
    let unit = info.find::<vk::DepthBiasRepresentationInfoEXT>();
    buffer.recorder.state.set_depth_bias(DepthBias {
        constant: info.depth_bias_constant_factor,
        clamp: info.depth_bias_clamp,
        slope: info.depth_bias_slope_factor,
        unit: unit.map(|unit| unit.depth_bias_representation).unwrap_or_default(),
    });
}

/// No stippled mode is offered, so the pattern is never used.
fn set_line_stipple(_: &mut CommandBuffer, _factor: u32, _pattern: Raw<u16>) {}

fn set_blend_constants(buffer: &mut CommandBuffer, constants: &In<[f32; 4]>) {
    buffer.recorder.state.set_blend_constants(**constants);
}

fn set_depth_bounds(buffer: &mut CommandBuffer, min: f32, max: f32) {
    buffer.recorder.state.set_depth_bounds([min, max]);
}

pub fn with_faces<T: Copy>(
    [front, back]: PerFace<T>,
    faces: vk::StencilFaceFlags,
    value: T,
) -> PerFace<T> {
    let pick = |face, old| if faces.contains(face) { value } else { old };
    [pick(vk::StencilFaceFlags::FRONT, front), pick(vk::StencilFaceFlags::BACK, back)]
}

fn set_stencil_compare_mask(buffer: &mut CommandBuffer, faces: vk::StencilFaceFlags, mask: u32) {
    let state = &mut buffer.recorder.state;
    state.set_stencil_compare_mask(with_faces(state.stencil_compare_mask, faces, mask as u8));
}

fn set_stencil_write_mask(buffer: &mut CommandBuffer, faces: vk::StencilFaceFlags, mask: u32) {
    let state = &mut buffer.recorder.state;
    state.set_stencil_write_mask(with_faces(state.stencil_write_mask, faces, mask as u8));
}

fn set_stencil_reference(buffer: &mut CommandBuffer, faces: vk::StencilFaceFlags, value: u32) {
    let state = &mut buffer.recorder.state;
    state.set_stencil_reference(with_faces(state.stencil_reference, faces, value as u8));
}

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

/// The address and size of a range. That of a null buffer is empty, so it reads as zeros.
fn locate(buffer: Option<&Buffer>, offset: u64, size: u64) -> (u64, u64) {
    buffer.map_or((0, 0), |buffer| (buffer.va + offset, buffer.range(offset, size)))
}

fn bind_index_buffer(
    buffer: &mut CommandBuffer,
    indices: Option<&Buffer>,
    offset: u64,
    kind: vk::IndexType,
) {
    bind_index_buffer2(buffer, indices, offset, vk::WHOLE_SIZE, kind);
}

fn bind_index_buffer2(
    buffer: &mut CommandBuffer,
    indices: Option<&Buffer>,
    offset: u64,
    size: u64,
    kind: vk::IndexType,
) {
    let (va, size) = locate(indices, offset, size);
    buffer.recorder.bind_index_buffer(IndexBuffer { va, size, kind });
}

fn bind_vertex_buffers(
    buffer: &mut CommandBuffer,
    first: u32,
    count: Count,
    sources: &[In<vk::Buffer>],
    offsets: &[u64],
) {
    bind_vertex_buffers2(buffer, first, count, sources, offsets, &[], &[]);
}

fn bind_vertex_buffers2(
    buffer: &mut CommandBuffer,
    first: u32,
    _: Count,
    sources: &[In<vk::Buffer>],
    offsets: &[u64],
    sizes: &[u64],
    strides: &[u64],
) {
    for (index, (source, &offset)) in sources.iter().zip(offsets).enumerate() {
        let size = sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
        let (va, size) = locate(source.try_get::<Buffer>().as_deref(), offset, size);
        buffer.recorder.bind_vertex_buffer(first as usize + index, VertexBuffer { va, size });
    }
    if !strides.is_empty() {
        let mut all = buffer.recorder.state.vertex_strides;
        all[first as usize..].iter_mut().zip(strides).for_each(|(to, &from)| *to = from as u16);
        buffer.recorder.state.set_vertex_strides(all);
    }
}

entry_points! {
    extension("VK_EXT_depth_bias_control") {
        PFN_vkCmdSetDepthBias2EXT => set_depth_bias2,
    }
    promoted(1, 4, "VK_KHR_line_rasterization") {
        PFN_vkCmdSetLineStippleKHR => set_line_stipple,
    }
    promoted(1, 4, "VK_EXT_line_rasterization") {
        PFN_vkCmdSetLineStippleKHR => set_line_stipple,
    }
    core(1, 0) {
        PFN_vkCmdBindIndexBuffer => bind_index_buffer,
        PFN_vkCmdBindVertexBuffers => bind_vertex_buffers,
        PFN_vkCmdPushConstants => push_constants,
        PFN_vkCmdSetBlendConstants => set_blend_constants,
        PFN_vkCmdSetDepthBias => set_depth_bias,
        PFN_vkCmdSetDepthBounds => set_depth_bounds,
        PFN_vkCmdSetLineWidth => set_line_width,
        PFN_vkCmdSetScissor => set_scissors,
        PFN_vkCmdSetStencilCompareMask => set_stencil_compare_mask,
        PFN_vkCmdSetStencilReference => set_stencil_reference,
        PFN_vkCmdSetStencilWriteMask => set_stencil_write_mask,
        PFN_vkCmdSetViewport => set_viewports,
    }
    promoted(1, 3, "VK_EXT_extended_dynamic_state") {
        PFN_vkCmdBindVertexBuffers2 => bind_vertex_buffers2,
    }
    promoted(1, 4, "VK_KHR_maintenance5") {
        PFN_vkCmdBindIndexBuffer2KHR => bind_index_buffer2,
    }
    promoted(1, 4, "VK_KHR_maintenance6") {
        PFN_vkCmdPushConstants2KHR => push_constants2,
    }
}
