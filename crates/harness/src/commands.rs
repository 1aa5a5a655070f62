//! Recording commands, and running them to their end.

use ash::prelude::VkResult;
use ash::vk;
use bytemuck::Pod;

use crate::{Gpu, Image, Pass, Pipeline};

/// A command buffer that is being recorded.
pub struct Commands<'gpu> {
    pub handle: vk::CommandBuffer,
    instance: &'gpu ash::Instance,
    device: &'gpu ash::Device,
}

impl Gpu {
    /// Records a primary command buffer for a queue family. What it writes is then visible to the
    /// host and to later commands.
    pub fn record(&self, family: u32, record: impl FnOnce(&Commands<'_>)) -> vk::CommandBuffer {
        self.record_at(vk::CommandBufferLevel::PRIMARY, family, &Default::default(), |commands| {
            record(commands);
            commands
                .barrier_to(vk::PipelineStageFlags::ALL_COMMANDS | vk::PipelineStageFlags::HOST);
        })
    }

    /// Records a secondary command buffer, for use outside render passes and any number of times.
    pub fn record_secondary(
        &self,
        family: u32,
        inheritance: &vk::CommandBufferInheritanceInfo<'_>,
        record: impl FnOnce(&Commands<'_>),
    ) -> vk::CommandBuffer {
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
            .inheritance_info(inheritance);
        self.record_at(vk::CommandBufferLevel::SECONDARY, family, &begin, record)
    }

    /// Records only what `record` does, with no barrier at the end.
    pub fn record_at(
        &self,
        level: vk::CommandBufferLevel,
        family: u32,
        begin: &vk::CommandBufferBeginInfo<'_>,
        record: impl FnOnce(&Commands<'_>),
    ) -> vk::CommandBuffer {
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        // SAFETY: the pool is new, so only this thread uses it.
        unsafe {
            let pool = self.own(
                self.device.create_command_pool(&pool, None),
                ash::Device::destroy_command_pool,
            );
            let request = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .level(level)
                .command_buffer_count(1);
            let commands = Commands {
                handle: self.device.allocate_command_buffers(&request).unwrap()[0],
                instance: &self.instance,
                device: &self.device,
            };
            self.device.begin_command_buffer(commands.handle, begin).unwrap();
            record(&commands);
            self.device.end_command_buffer(commands.handle).unwrap();
            commands.handle
        }
    }

    /// Submits to the first queue of a family, and waits.
    pub fn submit(&self, family: u32, buffers: &[vk::CommandBuffer]) {
        // SAFETY: the buffers were recorded for this family, and are not pending.
        unsafe {
            let queue = self.device.get_device_queue(family, 0);
            let batch = vk::SubmitInfo::default().command_buffers(buffers);
            self.device.queue_submit(queue, &[batch], vk::Fence::null()).unwrap();
            self.device.queue_wait_idle(queue).unwrap();
        }
    }

    pub fn fence(&self) -> vk::Fence {
        // SAFETY: the default description is valid.
        self.own(
            unsafe { self.device.create_fence(&Default::default(), None) },
            ash::Device::destroy_fence,
        )
    }

    /// Records, submits to the graphics queue, and waits.
    pub fn run(&self, record: impl FnOnce(&Commands<'_>)) {
        self.try_run(record).unwrap();
    }

    pub fn try_run(&self, record: impl FnOnce(&Commands<'_>)) -> VkResult<()> {
        let (buffers, fence) = ([self.record(0, record)], self.fence());
        // SAFETY: the command buffer is complete, and the fence is new.
        unsafe {
            self.device.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&buffers)],
                fence,
            )?;
            self.device.wait_for_fences(&[fence], true, u64::MAX)
        }
    }
}

impl Commands<'_> {
    /// Orders everything before against everything after.
    pub fn barrier(&self) {
        self.barrier_to(vk::PipelineStageFlags::ALL_COMMANDS);
    }

    fn barrier_to(&self, stages: vk::PipelineStageFlags) {
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(any_access());
        let before = vk::PipelineStageFlags::ALL_COMMANDS;
        // SAFETY: the command buffer is recording, outside a render pass.
        unsafe {
            self.device.cmd_pipeline_barrier(
                self.handle,
                before,
                stages,
                Default::default(),
                &[barrier],
                &[],
                &[],
            )
        };
    }

    pub fn transition(&self, image: &Image, from: vk::ImageLayout, to: vk::ImageLayout) {
        let barrier = vk::ImageMemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(any_access())
            .old_layout(from)
            .new_layout(to)
            .image(image.handle)
            .subresource_range(image.range);
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        // SAFETY: the command buffer is recording, outside a render pass.
        unsafe {
            self.device.cmd_pipeline_barrier(
                self.handle,
                all,
                all,
                Default::default(),
                &[],
                &[],
                &[barrier],
            )
        };
    }

    /// Binds a pipeline and its descriptor set.
    pub fn bind(&self, pipeline: &Pipeline) {
        // SAFETY: the set was made for the pipeline's layout.
        unsafe {
            self.device.cmd_bind_pipeline(self.handle, pipeline.bind_point, pipeline.handle);
            self.device.cmd_bind_descriptor_sets(
                self.handle,
                pipeline.bind_point,
                pipeline.layout,
                0,
                &[pipeline.set],
                &[],
            );
        }
    }

    pub fn push<T: Pod>(&self, pipeline: &Pipeline, constants: &[T]) {
        let bytes = bytemuck::cast_slice(constants);
        assert!(bytes.len() <= 128);
        // SAFETY: the layout has 128 bytes for every stage.
        unsafe {
            self.device.cmd_push_constants(
                self.handle,
                pipeline.layout,
                vk::ShaderStageFlags::ALL,
                0,
                bytes,
            )
        };
    }

    pub fn dispatch(&self, pipeline: &Pipeline, [x, y, z]: [u32; 3]) {
        self.bind(pipeline);
        // SAFETY: the pipeline and its set are bound.
        unsafe { self.device.cmd_dispatch(self.handle, x, y, z) };
    }

    pub fn in_pass(&self, pass: &Pass, draw: impl FnOnce()) {
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(pass.handle)
            .framebuffer(pass.framebuffer)
            .render_area(pass.area)
            .clear_values(&pass.clear_values);
        // SAFETY: the pass has a clear value for each attachment, and is ended once.
        unsafe {
            self.device.cmd_begin_render_pass(self.handle, &begin, vk::SubpassContents::INLINE);
            draw();
            self.device.cmd_end_render_pass(self.handle);
        }
    }

    pub fn draw(&self, pipeline: &Pipeline, vertices: u32) {
        self.bind(pipeline);
        // SAFETY: the pipeline and its set are bound, and the test has begun the pass.
        unsafe { self.device.cmd_draw(self.handle, vertices, 1, 0, 0) };
    }

    pub fn draw_meshes(&self, pipeline: &Pipeline, [x, y, z]: [u32; 3]) {
        self.bind(pipeline);
        let meshes = ash::ext::mesh_shader::Device::new(self.instance, self.device);
        // SAFETY: the pipeline and its set are bound, and the test has begun the pass.
        unsafe { meshes.cmd_draw_mesh_tasks(self.handle, x, y, z) };
    }
}

fn any_access() -> vk::AccessFlags {
    vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE
}
