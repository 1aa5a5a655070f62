//! Shader modules and pipelines. A pipeline is a compiled program plus the state that it fixes.

pub mod binary;
pub mod cache;
pub mod executables;
mod graphics;
mod key;
pub mod module;
pub mod object;
pub mod parts;
pub mod rays;
pub mod robustness;
pub mod shaders;
mod stored;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use ash::vk;
use parking_lot::Mutex;
use scoria_binary::Digest;
use scoria_gpu::state::{GraphicsState, Items};
use scoria_gpu::{BindPoint, Piece, Program};
use scoria_pipeline::PipelineKey;
use scoria_runtime::{
    Allocator, Count, In, Object, OutArray, Owned, PipelineInfo, entry_points, newer,
};

use self::binary::{Binaries, PipelineBinary};
use self::cache::{Origin, PipelineCache};
use self::shaders::Shaders;
use crate::command::CommandBuffer;
use crate::device::{Device, DeviceState, destroy};
use crate::error::{Error, Result};

pub struct Pipeline {
    shaders: Arc<Shaders>,
    /// `None` in a library, and where a draw joins the shaders with their parts.
    program: Option<Arc<Program>>,
    library: Option<Box<graphics::Library>>,
    /// For a graphics pipeline: its state, and the items of it that are not dynamic.
    state: Option<(GraphicsState, Items)>,
    rays: Option<Box<rays::RayPipeline>>,
    captured: Mutex<Vec<PipelineBinary>>,
}

impl Object for Pipeline {
    type Handle = vk::Pipeline;
}

impl Pipeline {
    /// One that only has shaders, for each kind of pipeline to add to.
    fn of(shaders: Arc<Shaders>) -> Pipeline {
        Pipeline {
            shaders,
            program: None,
            library: None,
            state: None,
            rays: None,
            captured: Mutex::default(),
        }
    }

    pub fn program(&self) -> Option<&Program> {
        self.program.as_deref()
    }
}

pub fn bind_point(point: vk::PipelineBindPoint) -> BindPoint {
    match point {
        vk::PipelineBindPoint::COMPUTE => BindPoint::Compute,
        vk::PipelineBindPoint::RAY_TRACING_KHR => BindPoint::Rays,
        _ => BindPoint::Graphics,
    }
}

/// The bind points that have any of `stages`.
pub fn bind_points(stages: vk::ShaderStageFlags) -> impl Iterator<Item = BindPoint> {
    [
        (vk::ShaderStageFlags::ALL_GRAPHICS, BindPoint::Graphics),
        (vk::ShaderStageFlags::COMPUTE, BindPoint::Compute),
        (rays::STAGES, BindPoint::Rays),
    ]
    .into_iter()
    .filter_map(move |(own, point)| stages.intersects(own).then_some(point))
}

impl DeviceState {
    /// Says why a pipeline or a shader object cannot be made. The error code alone tells nobody that.
    pub fn refuse(&self, reason: impl std::fmt::Display) -> Error {
        let message = format!("cannot compile a pipeline or shader object: {reason}");
        self.physical.messengers.report_error(c"Scoria-ShaderRefused", &message);
        Error(vk::Result::ERROR_UNKNOWN)
    }

    /// The same for the compiler's errors, but a shader that is only missing from the caches is no fault.
    pub fn compile_error(&self, error: scoria_pipeline::Error) -> Error {
        match error {
            scoria_pipeline::Error::NotCached => Error(vk::Result::PIPELINE_COMPILE_REQUIRED),
            _ => self.refuse(error),
        }
    }
}

impl Device {
    /// One that fails gets the null handle. The first error is returned, or else whether any
    /// pipeline was left out because it needed compiling.
    fn create_pipelines<I: PipelineInfo>(
        &self,
        cache: Option<&PipelineCache>,
        infos: &[In<I>],
        allocator: Allocator,
        out: OutArray<vk::Pipeline>,
        make: impl Fn(&Request, &In<I>) -> Result<Pipeline>,
    ) -> Result {
        out.fill(std::mem::MaybeUninit::new(vk::Pipeline::null()));
        let mut result = Ok(());
        for (info, out) in infos.iter().zip(out) {
            let start = Instant::now();
            let request = Request::new(self, info, cache);
            let made = make(&request, info);
            let captured = Mutex::new(request.binaries.into_captured());
            let allocator = allocator.or(self.allocator);
            match made.and_then(|made| Ok(Owned::new(Pipeline { captured, ..made }, allocator)?)) {
                Ok(pipeline) => {
                    out.write(pipeline.into_handle());
                    info.report_feedback(start.elapsed(), request.all_cached.get() == Some(true));
                }
                Err(error) => {
                    if matches!(result, Ok(()) | Err(Error(vk::Result::PIPELINE_COMPILE_REQUIRED)))
                    {
                        result = Err(error);
                    }
                    if request.flags.contains(vk::PipelineCreateFlags::EARLY_RETURN_ON_FAILURE) {
                        break;
                    }
                }
            }
        }
        result
    }
}

/// How one create info wants its shaders compiled.
struct Request<'a> {
    device: &'a Device,
    flags: vk::PipelineCreateFlags,
    cache: Option<&'a PipelineCache>,
    /// Whether the application's cache has had all that was asked for, once anything has been.
    all_cached: Cell<Option<bool>>,
    binaries: Binaries<'a>,
}

impl<'a> Request<'a> {
    fn new(
        device: &'a Device,
        info: &'a In<impl PipelineInfo>,
        cache: Option<&'a PipelineCache>,
    ) -> Self {
        let captures = info.wide_flags().contains(newer::PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR);
        let binaries = Binaries::new(info.binaries(), captures);
        Request { device, flags: info.create_flags(), cache, all_cached: Cell::new(None), binaries }
    }

    fn compile(&self, key: &PipelineKey) -> Result<Arc<Piece>> {
        self.compile_unless_given(key, self.binaries.next())
    }

    fn compile_unless_given(
        &self,
        key: &PipelineKey,
        given: Option<&PipelineBinary>,
    ) -> Result<Arc<Piece>> {
        let piece = match given {
            Some(binary) => self.device.load(binary.contents.code.clone())?,
            None => {
                let (compiled, origin) =
                    self.device.find_or_compile(key, self.flags, self.cache)?;
                self.all_cached.update(|so_far| {
                    Some(so_far != Some(false) && origin == Origin::ApplicationCache)
                });
                compiled
            }
        };
        self.capture(key, given, &piece);
        Ok(piece)
    }

    fn capture(&self, key: &PipelineKey, given: Option<&PipelineBinary>, piece: &Piece) {
        self.binaries.capture(|| {
            let is_linked_later = self.flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR)
                && key.state().separate.half != scoria_pipeline::Half::Both;
            given.cloned().unwrap_or_else(|| {
                let digest = Digest::of(self.device.gpu.card, key);
                PipelineBinary::new(digest, &piece.pipeline, is_linked_later.then_some(key))
            })
        });
    }
}

fn compute(request: &Request, info: &In<vk::ComputePipelineCreateInfo>) -> Result<Pipeline> {
    let compiled = request.compile(&key::compute(request.device, info))?;
    Ok(Pipeline {
        program: Some(compiled.program.clone()),
        ..Pipeline::of(Shaders::new([compiled]))
    })
}

fn create_compute(
    device: &Device,
    cache: Option<&PipelineCache>,
    _: Count,
    infos: &[In<vk::ComputePipelineCreateInfo>],
    allocator: Allocator,
    out: OutArray<vk::Pipeline>,
) -> Result {
    device.create_pipelines(cache, infos, allocator, out, compute)
}

fn create_graphics(
    device: &Device,
    cache: Option<&PipelineCache>,
    _: Count,
    infos: &[In<vk::GraphicsPipelineCreateInfo>],
    allocator: Allocator,
    out: OutArray<vk::Pipeline>,
) -> Result {
    device.create_pipelines(cache, infos, allocator, out, graphics::create)
}

pub fn bind(buffer: &mut CommandBuffer, point: vk::PipelineBindPoint, pipeline: &Pipeline) {
    if let Some(program) = &pipeline.program {
        buffer.recorder.bind_program(bind_point(point), program);
    }
    if let Some(rays) = &pipeline.rays {
        buffer.rays.bind(rays);
    }
    if let Some((state, items)) = &pipeline.state {
        buffer.recorder.state.set_items(state, *items);
        buffer.objects.unbind();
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
