//! Shader modules and pipelines. A pipeline is a compiled program plus the state that it fixes.

pub mod cache;
pub mod executables;
mod graphics;
mod key;
pub mod module;
pub mod shaders;

use std::sync::Arc;

use ash::vk;
use scoria_cmd::{BindPoint, Program};
use scoria_pipeline::Capture;
use scoria_runtime::graphics_state::{GraphicsState, Items};

use scoria_runtime::{Allocator, Count, In, Object, OutArray, Owned, entry_points};

use self::cache::PipelineCache;
use self::shaders::Shaders;
use crate::command::CommandBuffer;
use crate::device::{Device, destroy};
use crate::error::Result;

use crate::settings::DebugFlags;

/// What one key compiles to.
pub struct Compiled {
    pipeline: scoria_pipeline::Pipeline,
    /// `None` if it is only a piece of a pipeline.
    program: Option<Arc<Program>>,
}

pub struct Pipeline {
    shaders: Arc<Shaders>,
    /// `None` in a library, and where dynamic state completes the shaders at each draw.
    program: Option<Arc<Program>>,
    library: Option<Box<graphics::Library>>,
    /// For a graphics pipeline: its state, and the items of it that are not dynamic.
    state: Option<(GraphicsState, Items)>,
}

impl Object for Pipeline {
    type Handle = vk::Pipeline;
}

pub fn bind_point(point: vk::PipelineBindPoint) -> BindPoint {
    if point == vk::PipelineBindPoint::COMPUTE { BindPoint::Compute } else { BindPoint::Graphics }
}

impl Device {
    /// What `SCORIA_DEBUG` asks of every compile.
    pub fn capture(&self) -> Capture {
        let debug = self.physical.debug;
        Capture {
            ir: debug.contains(DebugFlags::IR),
            disassembly: debug.contains(DebugFlags::ASM),
            validate: debug.contains(DebugFlags::VALIDATE),
        }
    }

    /// Uploads a compiled pipeline, and prints what `SCORIA_DEBUG` asks for.
    pub fn load_program(&self, pipeline: &scoria_pipeline::Pipeline) -> Result<Arc<Program>> {
        let wanted = self.capture();
        for shader in &pipeline.shaders {
            for (is_wanted, text) in
                [(wanted.ir, &shader.ir), (wanted.disassembly, &shader.disassembly)]
            {
                if let Some(text) = text.as_ref().filter(|_| is_wanted) {
                    eprintln!("; {:?}\n{text}", shader.api_stages);
                }
            }
        }
        Ok(Program::new(&self.gpu, pipeline)?)
    }

    /// Tries them all. One that fails gets the null handle, and the first failure is returned.
    fn create_pipelines<I>(
        &self,
        infos: &[I],
        allocator: Allocator,
        out: OutArray<vk::Pipeline>,
        make: impl Fn(&I) -> Result<Pipeline>,
    ) -> Result {
        out.fill(std::mem::MaybeUninit::new(vk::Pipeline::null()));
        let mut result = Ok(());
        for (info, out) in infos.iter().zip(out) {
            let pipeline = make(info)
                .and_then(|pipeline| Ok(Owned::new(pipeline, allocator.or(self.allocator))?));
            result = result.and(pipeline.map(|pipeline| _ = out.write(pipeline.into_handle())));
        }
        result
    }
}

fn create_compute(
    device: &Device,
    cache: Option<&PipelineCache>,
    _: Count,
    infos: &[In<vk::ComputePipelineCreateInfo>],
    allocator: Allocator,
    out: OutArray<vk::Pipeline>,
) -> Result {
    device.create_pipelines(infos, allocator, out, |info| {
        let compiled = device.compile(key::compute(device, info), info.flags, cache)?;
        let program = compiled.program.clone();
        Ok(Pipeline { shaders: Shaders::new(vec![compiled]), program, library: None, state: None })
    })
}

fn create_graphics(
    device: &Device,
    cache: Option<&PipelineCache>,
    _: Count,
    infos: &[In<vk::GraphicsPipelineCreateInfo>],
    allocator: Allocator,
    out: OutArray<vk::Pipeline>,
) -> Result {
    device.create_pipelines(infos, allocator, out, |info| graphics::create(device, info, cache))
}

fn bind(buffer: &mut CommandBuffer, point: vk::PipelineBindPoint, pipeline: &Pipeline) {
    if let Some(program) = &pipeline.program {
        buffer.recorder.bind_program(bind_point(point), program);
    }
    if let Some((state, items)) = &pipeline.state {
        buffer.recorder.state.set_items(state, *items);
        buffer.bind_shaders(pipeline.program.is_none().then(|| pipeline.shaders.clone()));
    }
}

entry_points! {
    core(1, 0) {
        PFN_vkCreateComputePipelines => create_compute,
        PFN_vkCreateGraphicsPipelines => create_graphics,
        PFN_vkDestroyPipeline => destroy::<Pipeline>,
        PFN_vkCmdBindPipeline => bind,
    }
}
