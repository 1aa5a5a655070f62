//! Where a draw's vertices come from, and how they make primitives.

use ash::vk;
use scoria_gpu::state::{MAX_VERTEX_BINDINGS, VertexAttribute, VertexAttributes};
use scoria_gpu::{IndexBuffer, VertexBuffer};
use scoria_runtime::{Count, In, Raw, entry_points, newer};

use crate::buffer::Buffer;
use crate::command::CommandBuffer;
use crate::graphics_state::Translate;

setters! {
    set_lower_left_domain(Raw(origin) => origin == vk::TessellationDomainOrigin::LOWER_LEFT, Raw<vk::TessellationDomainOrigin>),
    set_patch_control_points(count => count, u32),
    set_primitive_restart(on => on, bool),
    set_restart_index(index => Some(index), u32),
    set_topology(Raw(topology) => topology.translate(), Raw<vk::PrimitiveTopology>),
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
    buffer.recorder.bind_index_buffer(IndexBuffer { va, size, kind: kind.translate() });
}

fn bind_index_buffer3(buffer: &mut CommandBuffer, info: &In<newer::BindIndexBuffer3InfoKHR>) {
    let (va, size) = (info.address_range.address, info.address_range.size);
    buffer.recorder.bind_index_buffer(IndexBuffer { va, size, kind: info.index_type.translate() });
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
        let (va, size) = locate(source.try_get(), offset, size);
        buffer.recorder.bind_vertex_buffer(first as usize + index, VertexBuffer { va, size });
    }
    if !strides.is_empty() {
        let mut all = buffer.recorder.state.vertex_strides;
        all[first as usize..].iter_mut().zip(strides).for_each(|(to, &from)| *to = from as u16);
        buffer.recorder.state.set_vertex_strides(all);
    }
    if buffer.device.drawing.unaligned_attributes {
        (first as usize..).take(sources.len()).for_each(|it| buffer.recorder.note_alignment(it));
    }
}

fn bind_vertex_buffers3(
    buffer: &mut CommandBuffer,
    first: u32,
    _: Count,
    infos: &[In<newer::BindVertexBuffer3InfoKHR>],
) {
    let mut strides = buffer.recorder.state.vertex_strides;
    for (binding, info) in (first as usize..).zip(infos) {
        let newer::StridedDeviceAddressRangeKHR { address: va, size, stride } = info.address_range;
        buffer.recorder.bind_vertex_buffer(binding, VertexBuffer { va, size });
        if info.set_stride != vk::FALSE {
            strides[binding] = stride as u16;
        }
    }
    buffer.recorder.state.set_vertex_strides(strides);
}

fn set_vertex_input(
    buffer: &mut CommandBuffer,
    _: Count,
    bindings: &[In<vk::VertexInputBindingDescription2EXT>],
    _: Count,
    attributes: &[In<vk::VertexInputAttributeDescription2EXT>],
) {
    let state = &mut buffer.recorder.state;
    let (mut strides, mut divisors) = (state.vertex_strides, [None; MAX_VERTEX_BINDINGS]);
    for binding in bindings {
        strides[binding.binding as usize] = binding.stride as u16;
        divisors[binding.binding as usize] =
            (binding.input_rate == vk::VertexInputRate::INSTANCE).then_some(binding.divisor);
    }
    let mut by_location = VertexAttributes::default();
    for attribute in attributes {
        by_location[attribute.location as usize] = VertexAttribute::new(
            attribute.format.as_raw() as u32,
            attribute.offset,
            attribute.binding,
            divisors[attribute.binding as usize],
        );
    }
    state.set_vertex_strides(strides);
    state.set_vertex_attributes(by_location);
    if buffer.device.drawing.unaligned_attributes {
        bindings.iter().for_each(|it| buffer.recorder.note_alignment(it.binding as usize));
    }
}

entry_points! {
    extension("VK_KHR_device_address_commands") {
        PFN_vkCmdBindIndexBuffer3KHR => bind_index_buffer3,
        PFN_vkCmdBindVertexBuffers3KHR => bind_vertex_buffers3,
    }
    core(1, 0) {
        PFN_vkCmdBindIndexBuffer => bind_index_buffer,
        PFN_vkCmdBindVertexBuffers => bind_vertex_buffers,
    }
    promoted(1, 3, "VK_EXT_extended_dynamic_state") {
        PFN_vkCmdBindVertexBuffers2 => bind_vertex_buffers2,
        PFN_vkCmdSetPrimitiveTopology => set_topology,
    }
    promoted(1, 3, "VK_EXT_extended_dynamic_state2") {
        PFN_vkCmdSetPrimitiveRestartEnable => set_primitive_restart,
    }
    promoted(1, 4, "VK_KHR_maintenance5") {
        PFN_vkCmdBindIndexBuffer2KHR => bind_index_buffer2,
    }
    extension("VK_EXT_extended_dynamic_state2") {
        PFN_vkCmdSetPatchControlPointsEXT => set_patch_control_points,
    }
    extension("VK_EXT_extended_dynamic_state3") {
        PFN_vkCmdSetTessellationDomainOriginEXT => set_lower_left_domain,
    }
    extension("VK_EXT_primitive_restart_index") {
        PFN_vkCmdSetPrimitiveRestartIndexEXT => set_restart_index,
    }
    extension("VK_EXT_vertex_input_dynamic_state") {
        PFN_vkCmdSetVertexInputEXT => set_vertex_input,
    }
}
