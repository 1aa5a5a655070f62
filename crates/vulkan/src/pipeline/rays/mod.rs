//! Ray-tracing pipelines and their libraries.
//!
//! Each shader is compiled and cached by itself. Linking only gathers shaders, and takes the traversals
//! that they need from the device.

pub mod commands;
pub mod groups;

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use ash::vk::{self, PipelineCreateFlags as Flags};
use rustc_hash::FxHashMap;
use scoria_binary::Digest;
use scoria_binary::rays::{RayClass, TraversalInfo, compile_launcher, compile_traversal};
use scoria_gpu::{Piece, RayProgram};
use scoria_host::Memo;
use scoria_runtime::{Allocator, Count, In, OutArray, Raw, entry_points};

use self::groups::Group;
use super::binary::PipelineBinary;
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

pub(super) fn create_one(request: &Request, info: &In<CreateInfo>) -> Result<Pipeline> {
    let (device, flags) = (request.device, request.flags);
    // Programs often name one shader in many stages.
    let mut compiled = FxHashMap::<_, Arc<Piece>>::default();
    let mut shaders = Vec::new();
    let mut compile = |stage| {
        let key = key::ray_stage(device, info, stage);
        let given = request.binaries.next();
        match compiled.entry((given.map(|binary| binary.digest), key)) {
            Entry::Occupied(known) => {
                request.capture(&known.key().1, given, known.get());
                Ok(known.get().clone())
            }
            Entry::Vacant(new) => {
                let piece = request.compile_unless_given(&new.key().1, given)?;
                Ok(shaders.push_mut(new.insert(piece).clone()).clone())
            }
        }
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
        false => Some(Arc::new(request.link_rays(&shaders, &groups)?)),
    };
    let stack_bytes = (!info.has_dynamic_stack_size())
        .then(|| groups::default_stack_bytes(&groups, info.max_pipeline_ray_recursion_depth));
    let rays = Some(Box::new(RayPipeline { groups, stages, program, stack_bytes }));
    Ok(Pipeline { rays, ..Pipeline::of(Shaders::new(shaders)) })
}

/// Names all that decides what [`create_one`] compiles.
pub(super) fn digest(device: &DeviceState, info: &In<CreateInfo>) -> Digest {
    let stages: Vec<_> =
        info.stages().iter().map(|stage| key::ray_stage(device, info, stage)).collect();
    let members = |group: &In<vk::RayTracingShaderGroupCreateInfoKHR>| {
        (group.ty, group.any_hit_shader, group.intersection_shader)
    };
    let groups: Vec<_> = info.groups().iter().map(members).collect();
    // Of a library's shaders, a link compiles nothing, but chooses its traversals by these.
    let needs = |piece: &Arc<Piece>| {
        let shader = &piece.pipeline.shaders[0];
        (shader.api_stages.clone(), shader.ray_classes(), shader.description.vgprs)
    };
    let libraries = info.libraries().iter().flat_map(|it| &it.get::<Pipeline>().rays().stages);
    let flags = Flags::LIBRARY_KHR
        | Flags::RAY_TRACING_SKIP_AABBS_KHR
        | Flags::RAY_TRACING_SKIP_TRIANGLES_KHR;
    let key =
        (stages, groups, libraries.map(needs).collect::<Vec<_>>(), info.create_flags() & flags);
    Digest::of(device.gpu.card, &key)
}

impl Request<'_> {
    /// Code that pipelines share through `memo`. It is among the binaries of each, so that none needs another to be made first.
    fn routine<K: Copy + Eq + Hash, T>(
        &self,
        (memo, key): (&Memo<K, T>, K),
        compile: impl FnOnce() -> std::result::Result<scoria_binary::Pipeline, scoria_binary::Error>,
        load: impl FnOnce(scoria_binary::Pipeline) -> Result<Arc<T>>,
        code: impl FnOnce(&T) -> &scoria_binary::Pipeline,
    ) -> Result<Arc<T>> {
        let digest = || Digest::of(self.device.gpu.card, &("ray routine", key));
        let routine = memo.get(key, |_| match self.binaries.find(digest) {
            Some(binary) => load(binary.contents.code.clone()),
            None => load(compile().map_err(|error| self.device.refuse(error))?),
        })?;
        self.binaries.capture(|| PipelineBinary::new(digest(), code(&routine), None));
        Ok(routine)
    }

    fn link_rays(&self, shaders: &[Arc<Piece>], groups: &[Group]) -> Result<RayProgram> {
        let (device, flags) = (self.device, self.flags);
        let (routines, options) =
            (&device.parts.rays, device.gpu.capture().options(device.gpu.card));
        let compile = || compile_launcher(&options);
        let launcher =
            self.routine((&routines.launcher, ()), compile, |code| Ok(code.into()), |code| code)?;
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
            let (compile, load) = (|| compile_traversal(key, &options), |code| device.load(code));
            Ok((
                class,
                self.routine((&routines.traversals, key), compile, load, |it| &it.pipeline)?,
            ))
        };
        let classes = shaders.iter().fold(0, |all, it| all | it.pipeline.shaders[0].ray_classes());
        let traversals = RayClass::all_in(classes).map(traversal).collect::<Result<Vec<_>>>()?;
        let aliases = groups::aliases(groups)?;
        Ok(RayProgram::new(&device.gpu, &launcher, &traversals, shaders, &aliases)?)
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
