//! Binding a ray-tracing pipeline, and tracing rays.

use std::mem::offset_of;
use std::sync::Arc;

use ash::vk;
use scoria_binary::rays::{ShaderTable, ShaderTables};
use scoria_gpu::{MAX_STACK_BYTES, RayCount, RayProgram, RayTables};
use scoria_runtime::{In, entry_points};

use super::RayPipeline;
use crate::command::CommandBuffer;

type Region = In<vk::StridedDeviceAddressRegionKHR>;

#[derive(Default)]
pub struct BoundRays {
    program: Option<Arc<RayProgram>>,
    stack_bytes: u32,
}

impl BoundRays {
    /// The program, and the scratch memory of each lane.
    pub fn launch(&self) -> Option<(&RayProgram, u32)> {
        self.program.as_deref().map(|program| (program, program.stack_bytes(self.stack_bytes)))
    }

    pub fn bind(&mut self, pipeline: &RayPipeline) {
        self.program.clone_from(&pipeline.program);
        self.stack_bytes = pipeline.stack_bytes.unwrap_or(self.stack_bytes);
    }
}

impl CommandBuffer {
    /// Fails the command buffer unless the stack fits.
    pub fn has_room_for_rays(&self) -> bool {
        let (_, stack_bytes) = self.rays.launch().expect("tracing rays needs a pipeline");
        if stack_bytes > MAX_STACK_BYTES {
            self.fail(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        stack_bytes <= MAX_STACK_BYTES
    }

    fn launch_rays(&mut self, tables: RayTables, count: RayCount) {
        if let Some((program, bytes)) = self.rays.launch().filter(|_| self.has_room_for_rays()) {
            self.recorder.trace_rays(program, bytes, tables, count);
        }
    }
}

fn tables(generation: &Region, others: [&Region; 3]) -> RayTables {
    let [miss, hit, callable] = others.map(|it| ShaderTable {
        address: it.device_address,
        size: it.size,
        stride: it.stride,
    });
    let (generation_record, generation_size) = (generation.device_address, generation.size);
    RayTables::Direct(ShaderTables { generation_record, generation_size, miss, hit, callable })
}

#[expect(clippy::too_many_arguments, reason = "Vulkan's signature")]
fn trace(
    buffer: &mut CommandBuffer,
    generation: &Region,
    miss: &Region,
    hit: &Region,
    callable: &Region,
    width: u32,
    height: u32,
    depth: u32,
) {
    let count = RayCount::Direct([width, height, depth]);
    buffer.launch_rays(tables(generation, [miss, hit, callable]), count);
}

fn trace_indirect(
    buffer: &mut CommandBuffer,
    generation: &Region,
    miss: &Region,
    hit: &Region,
    callable: &Region,
    address: u64,
) {
    buffer.launch_rays(tables(generation, [miss, hit, callable]), RayCount::Indirect(address));
}

fn trace_indirect_with_tables(buffer: &mut CommandBuffer, address: u64) {
    const COUNT: usize = offset_of!(vk::TraceRaysIndirectCommand2KHR, width);
    const { assert!(COUNT == size_of::<ShaderTables>()) };
    buffer.launch_rays(RayTables::Indirect(address), RayCount::Indirect(address + COUNT as u64));
}

fn set_stack_size(buffer: &mut CommandBuffer, bytes: u32) {
    buffer.rays.stack_bytes = bytes;
}

entry_points! {
    extension("VK_KHR_ray_tracing_pipeline") {
        PFN_vkCmdSetRayTracingPipelineStackSizeKHR => set_stack_size,
        PFN_vkCmdTraceRaysIndirectKHR => trace_indirect,
        PFN_vkCmdTraceRaysKHR => trace,
    }
    extension("VK_KHR_ray_tracing_maintenance1") {
        PFN_vkCmdTraceRaysIndirect2KHR => trace_indirect_with_tables,
    }
}
