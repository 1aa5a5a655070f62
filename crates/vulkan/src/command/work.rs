//! Draws and dispatches.

use ash::vk;
use scoria_gpu::{Draw, IndirectDraw, MeshDraw};
use scoria_runtime::{In, Raw, entry_points, newer};

use super::CommandBuffer;
use crate::buffer::Buffer;

fn draw(
    buffer: &mut CommandBuffer,
    count: u32,
    instances: u32,
    base_vertex: u32,
    base_instance: u32,
) {
    if buffer.complete_shaders() {
        buffer.recorder.draw(&Draw {
            count,
            instances,
            base_vertex,
            base_instance,
            first_index: None,
        });
    }
}

fn draw_indexed(
    buffer: &mut CommandBuffer,
    count: u32,
    instances: u32,
    first_index: u32,
    vertex_offset: i32,
    base_instance: u32,
) {
    let (base_vertex, first_index) = (vertex_offset.cast_unsigned(), Some(first_index));
    if buffer.complete_shaders() {
        buffer.recorder.draw(&Draw { count, instances, base_vertex, base_instance, first_index });
    }
}

/// The kinds of indirect draw.
const PLAIN: u8 = 0;
const INDEXED: u8 = 1;
const MESHES: u8 = 2;

/// Every form of indirect draw comes here.
#[inline]
fn draw_from<const KIND: u8>(
    buffer: &mut CommandBuffer,
    address: u64,
    stride: u32,
    count: u32,
    count_address: Option<u64>,
) {
    let draw = IndirectDraw { address, count, count_address, stride, indexed: KIND == INDEXED };
    if KIND == MESHES {
        draw_meshes(buffer, MeshDraw::Indirect(draw));
    } else if buffer.complete_shaders() {
        buffer.recorder.draw_indirect(&draw);
    }
}

fn draw_indirect<const KIND: u8>(
    buffer: &mut CommandBuffer,
    arguments: &Buffer,
    offset: u64,
    count: u32,
    stride: u32,
) {
    draw_from::<KIND>(buffer, arguments.va + offset, stride, count, None);
}

fn draw_indirect2<const KIND: u8>(
    buffer: &mut CommandBuffer,
    info: &In<newer::DrawIndirect2InfoKHR>,
) {
    let list = info.address_range;
    draw_from::<KIND>(buffer, list.address, list.stride as u32, info.draw_count, None);
}

fn draw_indirect_count<const KIND: u8>(
    buffer: &mut CommandBuffer,
    arguments: &Buffer,
    offset: u64,
    counter: &Buffer,
    counter_offset: u64,
    count: u32,
    stride: u32,
) {
    draw_from::<KIND>(
        buffer,
        arguments.va + offset,
        stride,
        count,
        Some(counter.va + counter_offset),
    );
}

fn draw_indirect_count2<const KIND: u8>(
    buffer: &mut CommandBuffer,
    info: &In<newer::DrawIndirectCount2InfoKHR>,
) {
    let (list, counter) = (info.address_range, info.count_address_range.address);
    draw_from::<KIND>(buffer, list.address, list.stride as u32, info.max_draw_count, Some(counter));
}

fn draw_multi(
    buffer: &mut CommandBuffer,
    draws: u32,
    Raw(first): Raw<*const vk::MultiDrawInfoEXT>,
    instances: u32,
    base_instance: u32,
    stride: u32,
) {
    if !buffer.complete_shaders() {
        return;
    }
    for id in 0..draws {
        // SAFETY: VUID-vkCmdDrawMultiEXT-drawCount-04935.
        let info = unsafe { first.byte_add(id as usize * stride as usize).read() };
        let (count, base_vertex) = (info.vertex_count, info.first_vertex);
        buffer.recorder.draw_numbered(
            &Draw { count, instances, base_vertex, base_instance, first_index: None },
            id,
        );
    }
}

fn draw_multi_indexed(
    buffer: &mut CommandBuffer,
    draws: u32,
    Raw(first): Raw<*const vk::MultiDrawIndexedInfoEXT>,
    instances: u32,
    base_instance: u32,
    stride: u32,
    Raw(shared_offset): Raw<*const i32>,
) {
    if !buffer.complete_shaders() {
        return;
    }
    for id in 0..draws {
        // SAFETY: VUID-vkCmdDrawMultiIndexedEXT-drawCount-04940 and -pVertexOffset-parameter. An
        // element's own offset is not read when there is a shared one.
        let (count, first_index, offset) = unsafe {
            let info = first.byte_add(id as usize * stride as usize);
            (
                (*info).index_count,
                (*info).first_index,
                shared_offset.as_ref().copied().unwrap_or_else(|| (*info).vertex_offset),
            )
        };
        let (base_vertex, first_index) = (offset.cast_unsigned(), Some(first_index));
        buffer
            .recorder
            .draw_numbered(&Draw { count, instances, base_vertex, base_instance, first_index }, id);
    }
}

fn draw_meshes(buffer: &mut CommandBuffer, draw: MeshDraw) {
    if buffer.complete_shaders() {
        buffer.recorder.draw_meshes(&draw);
    }
}

fn draw_mesh_tasks(buffer: &mut CommandBuffer, x: u32, y: u32, z: u32) {
    draw_meshes(buffer, MeshDraw::Direct([x, y, z]));
}

fn dispatch(buffer: &mut CommandBuffer, x: u32, y: u32, z: u32) {
    buffer.recorder.dispatch([0; 3], [x, y, z]);
}

fn dispatch_base(
    buffer: &mut CommandBuffer,
    base_x: u32,
    base_y: u32,
    base_z: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    buffer.recorder.dispatch([base_x, base_y, base_z], [x, y, z]);
}

fn dispatch_indirect(buffer: &mut CommandBuffer, arguments: &Buffer, offset: u64) {
    buffer.recorder.dispatch_indirect(arguments.va + offset);
}

fn dispatch_indirect2(buffer: &mut CommandBuffer, info: &In<newer::DispatchIndirect2InfoKHR>) {
    buffer.recorder.dispatch_indirect(info.address_range.address);
}

entry_points! {
    extension("VK_KHR_device_address_commands") {
        PFN_vkCmdDispatchIndirect2KHR => dispatch_indirect2,
        PFN_vkCmdDrawIndexedIndirect2KHR => draw_indirect2::<INDEXED>,
        PFN_vkCmdDrawIndexedIndirectCount2KHR => draw_indirect_count2::<INDEXED>,
        PFN_vkCmdDrawIndirect2KHR => draw_indirect2::<PLAIN>,
        PFN_vkCmdDrawIndirectCount2KHR => draw_indirect_count2::<PLAIN>,
        PFN_vkCmdDrawMeshTasksIndirect2EXT => draw_indirect2::<MESHES>,
        PFN_vkCmdDrawMeshTasksIndirectCount2EXT => draw_indirect_count2::<MESHES>,
    }
    promoted(1, 2, "VK_KHR_draw_indirect_count") {
        PFN_vkCmdDrawIndexedIndirectCount => draw_indirect_count::<INDEXED>,
        PFN_vkCmdDrawIndirectCount => draw_indirect_count::<PLAIN>,
    }
    extension("VK_EXT_multi_draw") {
        PFN_vkCmdDrawMultiEXT => draw_multi,
        PFN_vkCmdDrawMultiIndexedEXT => draw_multi_indexed,
    }
    extension("VK_EXT_mesh_shader") {
        PFN_vkCmdDrawMeshTasksEXT => draw_mesh_tasks,
        PFN_vkCmdDrawMeshTasksIndirectCountEXT => draw_indirect_count::<MESHES>,
        PFN_vkCmdDrawMeshTasksIndirectEXT => draw_indirect::<MESHES>,
    }
    core(1, 0) {
        PFN_vkCmdDispatch => dispatch,
        PFN_vkCmdDispatchIndirect => dispatch_indirect,
        PFN_vkCmdDraw => draw,
        PFN_vkCmdDrawIndexed => draw_indexed,
        PFN_vkCmdDrawIndexedIndirect => draw_indirect::<INDEXED>,
        PFN_vkCmdDrawIndirect => draw_indirect::<PLAIN>,
    }
    promoted(1, 1, "VK_KHR_device_group") {
        PFN_vkCmdDispatchBase => dispatch_base,
    }
}
