//! The commands that set dynamic state, push constants and geometry buffers.

use ash::vk;
use scoria_cmd::{IndexBuffer, VertexBuffer};
use scoria_runtime::graphics_state::{DepthBias, PerFace};
use scoria_runtime::{Count, In, Raw, entry_points};

use super::CommandBuffer;
use crate::buffer::Buffer;

fn set_viewports(buffer: &mut CommandBuffer, first: u32, _: Count, new: &[vk::Viewport]) {
    let mut viewports = buffer.recorder.state.viewports;
    viewports[first as usize..].iter_mut().zip(new).for_each(|(to, &from)| *to = from.into());
    buffer.recorder.state.set_viewports(viewports);
}

fn set_scissors(buffer: &mut CommandBuffer, first: u32, _: Count, new: &[vk::Rect2D]) {
    let mut scissors = buffer.recorder.state.scissors;
    scissors[first as usize..][..new.len()].copy_from_slice(new);
    buffer.recorder.state.set_scissors(scissors);
}

fn set_line_width(buffer: &mut CommandBuffer, width: f32) {
    buffer.recorder.state.set_line_width(width);
}

fn set_depth_bias(buffer: &mut CommandBuffer, constant: f32, clamp: f32, slope: f32) {
    buffer.recorder.state.set_depth_bias(DepthBias { constant, clamp, slope });
}

fn set_blend_constants(buffer: &mut CommandBuffer, constants: &In<[f32; 4]>) {
    buffer.recorder.state.set_blend_constants(**constants);
}

fn set_depth_bounds(buffer: &mut CommandBuffer, min: f32, max: f32) {
    buffer.recorder.state.set_depth_bounds([min, max]);
}

fn with_faces([front, back]: PerFace<u8>, faces: vk::StencilFaceFlags, value: u32) -> PerFace<u8> {
    let pick = |face, old| if faces.contains(face) { value as u8 } else { old };
    [pick(vk::StencilFaceFlags::FRONT, front), pick(vk::StencilFaceFlags::BACK, back)]
}

fn set_stencil_compare_mask(buffer: &mut CommandBuffer, faces: vk::StencilFaceFlags, mask: u32) {
    let state = &mut buffer.recorder.state;
    state.set_stencil_compare_mask(with_faces(state.stencil_compare_mask, faces, mask));
}

fn set_stencil_write_mask(buffer: &mut CommandBuffer, faces: vk::StencilFaceFlags, mask: u32) {
    let state = &mut buffer.recorder.state;
    state.set_stencil_write_mask(with_faces(state.stencil_write_mask, faces, mask));
}

fn set_stencil_reference(buffer: &mut CommandBuffer, faces: vk::StencilFaceFlags, value: u32) {
    let state = &mut buffer.recorder.state;
    state.set_stencil_reference(with_faces(state.stencil_reference, faces, value));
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

fn bind_index_buffer(
    buffer: &mut CommandBuffer,
    indices: &Buffer,
    offset: u64,
    kind: vk::IndexType,
) {
    let size = indices.range(offset, vk::WHOLE_SIZE);
    buffer.recorder.bind_index_buffer(IndexBuffer { va: indices.va + offset, size, kind });
}

fn bind_vertex_buffers(
    buffer: &mut CommandBuffer,
    first: u32,
    _: Count,
    sources: &[In<vk::Buffer>],
    offsets: &[u64],
) {
    for (binding, (source, &offset)) in (first as usize..).zip(sources.iter().zip(offsets)) {
        let source = source.get::<Buffer>();
        let size = source.range(offset, vk::WHOLE_SIZE);
        buffer.recorder.bind_vertex_buffer(binding, VertexBuffer { va: source.va + offset, size });
    }
}

entry_points! {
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
}
