//! Draws and dispatches.

use scoria_cmd::{Draw, IndirectDraw};
use scoria_runtime::entry_points;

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

fn draw_indirect<const INDEXED: bool>(
    buffer: &mut CommandBuffer,
    arguments: &Buffer,
    offset: u64,
    count: u32,
    stride: u32,
) {
    let address = arguments.va + offset;
    if buffer.complete_shaders() {
        buffer.recorder.draw_indirect(&IndirectDraw { address, count, stride, indexed: INDEXED });
    }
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

entry_points! {
    core(1, 0) {
        PFN_vkCmdDispatch => dispatch,
        PFN_vkCmdDispatchIndirect => dispatch_indirect,
        PFN_vkCmdDraw => draw,
        PFN_vkCmdDrawIndexed => draw_indexed,
        PFN_vkCmdDrawIndexedIndirect => draw_indirect::<true>,
        PFN_vkCmdDrawIndirect => draw_indirect::<false>,
    }
    promoted(1, 1, "VK_KHR_device_group") {
        PFN_vkCmdDispatchBase => dispatch_base,
    }
}
