//! Shader groups: their handles, and the stack that their shaders take.
//!
//! A handle holds the addresses of its shaders, so it is the same in a library and in every pipeline that is
//! linked from it. Addresses change from run to run, so one that may be replayed holds numbers instead,
//! which each linked pipeline has a table for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use ash::vk;
use scoria_binary::Stage;
use scoria_binary::rays::{HANDLE_BYTES, Handle};
use scoria_gpu::Piece;
use scoria_runtime::{Count, In, OutBytes, Raw, entry_points};

use crate::device::Device;
use crate::error::{Error, Result};
use crate::pipeline::Pipeline;

/// The most that the numbers in one pipeline's handles may lie apart, which bounds its table at 64 MiB.
const MAX_ALIAS_SPAN: u32 = 1 << 24;
const BAD_CAPTURE: Error = Error(vk::Result::ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS);

#[derive(Clone)]
pub struct Group {
    main: Option<Arc<Piece>>,
    pub any_hit: Option<Arc<Piece>>,
    pub intersection: Option<Arc<Piece>>,
    handle: Handle,
    is_aliased: bool,
}

impl Group {
    /// `last_alias` is given if the handle may be replayed.
    pub fn new(
        info: &In<vk::RayTracingShaderGroupCreateInfoKHR>,
        stages: &[Arc<Piece>],
        last_alias: Option<&AtomicU32>,
    ) -> Result<Group> {
        use vk::RayTracingShaderGroupTypeKHR as Type;
        let indices = match info.ty {
            Type::GENERAL => [info.general_shader, vk::SHADER_UNUSED_KHR, vk::SHADER_UNUSED_KHR],
            Type::TRIANGLES_HIT_GROUP => {
                [info.closest_hit_shader, info.any_hit_shader, vk::SHADER_UNUSED_KHR]
            }
            _ => [info.closest_hit_shader, info.any_hit_shader, info.intersection_shader],
        };
        let shaders = indices.map(|index| stages.get(index as usize).cloned());
        let name = |shader: &Arc<Piece>| match last_alias {
            Some(last) => last.fetch_add(1, Ordering::Relaxed).wrapping_add(1),
            None => shader.function_address(),
        };
        let captured =
            info.p_shader_group_capture_replay_handle.cast::<[u8; HANDLE_BYTES as usize]>();
        // SAFETY: in a pipeline that may be replayed, it is null or what `get_handles` once gave.
        let handle = match last_alias.and_then(|last| Some((last, unsafe { captured.as_ref() }?))) {
            Some((last, bytes)) => {
                let handle = Handle::from_bytes(bytes);
                if numbers(handle).map(|it| it != 0) != shaders.each_ref().map(Option::is_some) {
                    return Err(BAD_CAPTURE);
                }
                last.fetch_max(numbers(handle).into_iter().fold(0, u32::max), Ordering::Relaxed);
                handle
            }
            None => {
                let [main, any_hit, intersection] =
                    shaders.each_ref().map(|shader| shader.as_ref().map_or(0, name));
                Handle { main, any_hit, intersection }
            }
        };
        let [main, any_hit, intersection] = shaders;
        Ok(Group { main, any_hit, intersection, handle, is_aliased: last_alias.is_some() })
    }

    fn shaders(&self) -> [Option<&Piece>; 3] {
        [&self.main, &self.any_hit, &self.intersection].map(Option::as_deref)
    }
}

fn numbers(handle: Handle) -> [u32; 3] {
    [handle.main, handle.any_hit, handle.intersection]
}

/// Each number that the groups' handles hold, with the address that it stands for.
pub fn aliases(groups: &[Group]) -> Result<Vec<(u32, u32)>> {
    let aliased = groups.iter().filter(|group| group.is_aliased);
    let members = aliased.flat_map(|group| numbers(group.handle).into_iter().zip(group.shaders()));
    let mut pairs: Vec<_> =
        members.filter_map(|(number, shader)| Some((number, shader?.function_address()))).collect();
    pairs.sort_unstable();
    match pairs[..] {
        [(first, _), .., (last, _)] if last - first >= MAX_ALIAS_SPAN => Err(BAD_CAPTURE),
        _ => Ok(pairs),
    }
}

/// By the formula of the specification's "Ray Tracing Pipeline Stack".
pub fn default_stack_bytes(groups: &[Group], recursion_depth: u32) -> u32 {
    let shaders = || groups.iter().flat_map(Group::shaders).flatten();
    let most = |stage: Stage| {
        let binaries = shaders().map(|piece| &piece.pipeline.shaders[0]);
        let of_stage = binaries.filter(|binary| binary.api_stages == [stage]);
        of_stage.map(|binary| binary.frame_bytes()).max().unwrap_or(0)
    };
    let at_the_end = most(Stage::ClosestHit).max(most(Stage::Miss));
    let first_ray = at_the_end.max(most(Stage::Intersection) + most(Stage::AnyHit));
    let fixed = most(Stage::RayGeneration) + 2 * most(Stage::Callable);
    let further = at_the_end.saturating_mul(recursion_depth.saturating_sub(1));
    further.saturating_add(fixed + recursion_depth.min(1) * first_ray)
}

/// A handle that may be replayed is all that is needed to replay it.
fn get_handles(
    _: &Device,
    pipeline: &Pipeline,
    first: u32,
    count: u32,
    _: Count<usize>,
    mut out: OutBytes,
) -> vk::Result {
    let groups = &pipeline.rays().groups[first as usize..][..count as usize];
    for (index, group) in groups.iter().enumerate() {
        out.write(index * HANDLE_BYTES as usize, &group.handle.bytes());
    }
    vk::Result::SUCCESS
}

fn get_stack_size(
    _: &Device,
    pipeline: &Pipeline,
    group: u32,
    Raw(member): Raw<vk::ShaderGroupShaderKHR>,
) -> u64 {
    let [main, any_hit, intersection] = pipeline.rays().groups[group as usize].shaders();
    let shader = match member {
        vk::ShaderGroupShaderKHR::ANY_HIT => any_hit,
        vk::ShaderGroupShaderKHR::INTERSECTION => intersection,
        _ => main,
    };
    shader.map_or(0, |piece| piece.pipeline.shaders[0].frame_bytes().into())
}

entry_points! {
    extension("VK_KHR_ray_tracing_pipeline") {
        PFN_vkGetRayTracingCaptureReplayShaderGroupHandlesKHR => get_handles,
        PFN_vkGetRayTracingShaderGroupHandlesKHR => get_handles,
        PFN_vkGetRayTracingShaderGroupStackSizeKHR => get_stack_size,
    }
}
