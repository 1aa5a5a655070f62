//! Ray-tracing pipelines and their libraries.
//!
//! Each shader is compiled and cached by itself. Linking only gathers shaders, and takes the traversals
//! that they need from the device.

pub mod commands;
pub mod groups;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use ash::vk::{self, PipelineCreateFlags as Flags};
use rustc_hash::FxHashMap;
use scoria_binary::rays::{RayClass, TraversalInfo, compile_launcher, compile_traversal};
use scoria_gpu::{Piece, RayProgram};
use scoria_host::Memo;
use scoria_runtime::{Allocator, Count, In, OutArray, Raw, entry_points};

use self::groups::Group;
use super::cache::PipelineCache;
use super::shaders::Shaders;
use super::{Pipeline, Request, key};
use crate::device::{Device, DeviceState};
use crate::error::Result;

pub const STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::from_raw(
    vk::ShaderStageFlags::RAYGEN_KHR.as_raw()
        | vk::ShaderStageFlags::INTERSECTION_KHR.as_raw()
        | vk::ShaderStageFlags::ANY_HIT_KHR.as_raw()
        | vk::ShaderStageFlags::CLOSEST_HIT_KHR.as_raw()
        | vk::ShaderStageFlags::MISS_KHR.as_raw()
        | vk::ShaderStageFlags::CALLABLE_KHR.as_raw(),
);

/// What a device's ray-tracing pipelines share.
#[derive(Default)]
pub struct Routines {
    launcher: Memo<(), scoria_binary::Pipeline>,
    traversals: Memo<TraversalInfo, Piece>,
    /// The highest number that a handle has been given for capture or replay.
    last_alias: AtomicU32,
}

pub struct RayPipeline {
    /// Its own, and then those of each library.
    groups: Vec<Group>,
    /// In the same order. A group may name a library's stage.
    stages: Vec<Arc<Piece>>,
    /// `None` in a library.
    program: Option<Arc<RayProgram>>,
    /// `None` if it is dynamic.
    stack_bytes: Option<u32>,
}

impl Pipeline {
    fn rays(&self) -> &RayPipeline {
        self.rays.as_deref().expect("it is a ray-tracing pipeline")
    }
}

type CreateInfo<'a> = vk::RayTracingPipelineCreateInfoKHR<'a>;

fn create_one(request: &Request, info: &In<CreateInfo>) -> Result<Pipeline> {
    let (device, flags) = (request.device, request.flags);
    // Programs often name one shader in many stages.
    let mut compiled = FxHashMap::default();
    let mut shaders = Vec::new();
    let mut compile = |stage| {
        let key = key::ray_stage(device, info, stage);
        if !compiled.contains_key(&key) {
            compiled.insert(key.clone(), shaders.push_mut(request.compile(key.clone())?).clone());
        }
        Ok(compiled[&key].clone())
    };
    let mut stages = info.stages().iter().map(&mut compile).collect::<Result<Vec<_>>>()?;
    let libraries = || info.libraries().iter().map(In::get::<Pipeline>);
    stages.extend(libraries().flat_map(|library| &library.rays().stages).cloned());
    let is_replayable = flags.contains(Flags::RAY_TRACING_SHADER_GROUP_HANDLE_CAPTURE_REPLAY_KHR);
    let aliases = is_replayable.then_some(&device.parts.rays.last_alias);
    let own = info.groups().iter().map(|group| Group::new(group, &stages, aliases));
    let mut groups = own.collect::<Result<Vec<_>>>()?;
    for library in libraries() {
        groups.extend_from_slice(&library.rays().groups);
        shaders.extend_from_slice(&library.shaders.pieces);
    }
    let program = match flags.contains(Flags::LIBRARY_KHR) {
        true => None,
        false => Some(Arc::new(device.link_rays(&shaders, &groups, flags)?)),
    };
    let stack_bytes = (!info.has_dynamic_stack_size())
        .then(|| groups::default_stack_bytes(&groups, info.max_pipeline_ray_recursion_depth));
    let rays = Some(Box::new(RayPipeline { groups, stages, program, stack_bytes }));
    Ok(Pipeline { shaders: Shaders::new(shaders), program: None, library: None, state: None, rays })
}

impl DeviceState {
    fn link_rays(
        &self,
        shaders: &[Arc<Piece>],
        groups: &[Group],
        flags: Flags,
    ) -> Result<RayProgram> {
        let options = self.gpu.capture().options(self.gpu.card);
        let refuse = |error: scoria_binary::Error| self.refuse(error);
        let launcher = |_: &()| compile_launcher(&options).map(Arc::new).map_err(refuse);
        let launcher = self.parts.rays.launcher.get((), launcher)?;
        let has_any_hit = groups.iter().any(|group| group.any_hit.is_some());
        let has_intersection = groups.iter().any(|group| group.intersection.is_some())
            && !flags.contains(Flags::RAY_TRACING_SKIP_AABBS_KHR);
        let callees = groups.iter().flat_map(|it| it.any_hit.iter().chain(&it.intersection));
        let vgprs = callees.map(|it| it.pipeline.shaders[0].description.vgprs).max().unwrap_or(0);
        let traversal = |class: RayClass| {
            let has_any_hit = has_any_hit && class.may_need_any_hit();
            let has_calls = has_any_hit || has_intersection;
            let key = TraversalInfo {
                class,
                has_triangles: !flags.contains(Flags::RAY_TRACING_SKIP_TRIANGLES_KHR),
                has_any_hit,
                has_intersection,
                callee_vgprs: TraversalInfo::bound_on_callees(vgprs).filter(|_| has_calls),
            };
            let compile = |&key: &_| self.load(compile_traversal(key, &options).map_err(refuse)?);
            Ok((class, self.parts.rays.traversals.get(key, compile)?))
        };
        let classes = shaders.iter().fold(0, |all, it| all | it.pipeline.shaders[0].ray_classes());
        let traversals = RayClass::all_in(classes).map(traversal).collect::<Result<Vec<_>>>()?;
        let aliases = groups::aliases(groups)?;
        Ok(RayProgram::new(&self.gpu, &launcher, &traversals, shaders, &aliases)?)
    }
}

/// Compiling is quick enough that nothing is left for a deferred operation to do.
fn create(
    device: &Device,
    Raw(deferred): Raw<vk::DeferredOperationKHR>,
    cache: Option<&PipelineCache>,
    _: Count,
    infos: &[In<CreateInfo>],
    allocator: Allocator,
    out: OutArray<vk::Pipeline>,
) -> Result<vk::Result> {
    device.create_pipelines(cache, infos, allocator, out, create_one)?;
    Ok(match deferred == vk::DeferredOperationKHR::null() {
        true => vk::Result::SUCCESS,
        false => vk::Result::OPERATION_NOT_DEFERRED_KHR,
    })
}

entry_points! {
    extension("VK_KHR_ray_tracing_pipeline") {
        PFN_vkCreateRayTracingPipelinesKHR => create,
    }
}
