//! Graphics pipelines, whole or from libraries.
//!
//! A whole pipeline links its shaders, and has vertex fetch and colour export built in unless their
//! state is dynamic. A library compiles its half with neither, so that linking compiles nothing.
//! The first draw joins the halves with their prolog and epilog.

use std::sync::Arc;

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, PipelineCreateFlags as Flags};
use scoria_gpu::Piece;
use scoria_gpu::state::{Items, TrackedState};
use scoria_pipeline::{Half, PipelineKey, Separate, Stage, StateKey};
use scoria_runtime::In;
use scoria_runtime::rendering::AttachmentFormats;

use super::shaders::{EPILOG_ITEMS, PROLOG_ITEMS, Shaders};
use super::{Pipeline, Request, key};
use crate::device::DeviceState;
use crate::error::Result;
use crate::graphics_state::{discards_all, from_create_info, items_of_parts};
use crate::render_pass::RenderPass;

const ALL_PARTS: Parts = Parts::from_raw(0b1111);
/// A pipeline that discards all does not have these, whatever it is given. Their pointers may dangle.
const AFTER_RASTERISER: Parts =
    Parts::from_raw(Parts::FRAGMENT_SHADER.as_raw() | Parts::FRAGMENT_OUTPUT_INTERFACE.as_raw());

/// Some of the four parts of a graphics pipeline.
#[derive(Clone, Default)]
pub struct Library {
    parts: Parts,
    state: TrackedState,
    dynamic: Items,
    formats: AttachmentFormats,
    geometry: Option<CompiledHalf>,
    fragment: Option<CompiledHalf>,
}

/// The key is kept so that the half can be compiled again, together with the other.
type CompiledHalf = (Arc<PipelineKey>, Arc<Piece>);

pub(super) fn create(
    request: &Request,
    info: &In<vk::GraphicsPipelineCreateInfo>,
) -> Result<Pipeline> {
    let is_library = request.flags.contains(Flags::LIBRARY_KHR);
    let libraries =
        info.find::<vk::PipelineLibraryCreateInfoKHR>().map_or(&[][..], |list| list.libraries());
    let is_whole = !is_library && libraries.is_empty();
    let mut parts = match info.find::<vk::GraphicsPipelineLibraryCreateInfoEXT>() {
        _ if is_whole => ALL_PARTS,
        Some(own) => own.flags,
        None => Parts::empty(),
    };
    let libraries = || libraries.iter().map(In::get::<Pipeline>);
    if discards_all(info, parts) || libraries().any(|other| other.as_library().discards_all()) {
        parts &= !AFTER_RASTERISER;
    }

    // Whichever part was given the flag, or made it dynamic, the whole pipeline has it.
    let has_feedback_loop =
        request.flags.contains(Flags::DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_EXT)
            || libraries().any(|other| other.as_library().state.depth_feedback_loop);
    let mut all = Library { parts, ..Library::default() };
    if parts.intersects(!Parts::VERTEX_INPUT_INTERFACE) {
        all.formats = formats(info, parts);
    }
    if !parts.is_empty() {
        let (state, dynamic) = from_create_info(info, &all.formats, parts);
        all.state.set_items(&state, Items::all());
        all.state.set_depth_feedback_loop(has_feedback_loop);
        all.dynamic = dynamic & (items_of_parts(parts) | Items::DEPTH_FEEDBACK_LOOP);
        if parts.intersects(Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER) {
            let key = key::graphics(request.device, info, &state, dynamic, &all.formats)?;
            if is_whole {
                return request.whole(key, &all);
            }
            let half = |part, half| {
                parts.contains(part).then(|| request.half(&key, half, false)).transpose()
            };
            all.geometry = half(Parts::PRE_RASTERIZATION_SHADERS, Half::Geometry)?;
            all.fragment = half(Parts::FRAGMENT_SHADER, Half::Fragment)?;
        }
    }
    libraries().for_each(|other| all.add(other.as_library()));
    all.state.set_depth_feedback_loop(has_feedback_loop);
    if is_library {
        let halves = [&all.geometry, &all.fragment].into_iter().flatten();
        let pieces = halves.map(|(_, compiled)| compiled.clone());
        return Ok(Pipeline {
            rays: None,
            shaders: Shaders::new(pieces),
            program: None,
            state: None,
            library: Some(Box::new(all)),
        });
    }
    request.link(&all)
}

/// The attachments that a pipeline draws to. With no render pass, only the output part has formats.
fn formats(info: &In<vk::GraphicsPipelineCreateInfo>, parts: Parts) -> AttachmentFormats {
    if let Some(pass) = info.optional::<RenderPass>(|info| &info.render_pass) {
        return pass.formats(info.subpass);
    }
    match info.find::<vk::PipelineRenderingCreateInfo>() {
        Some(rendering) if parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE) => {
            AttachmentFormats::of_pipeline(rendering)
        }
        rendering => AttachmentFormats {
            view_mask: rendering.map_or(0, |rendering| rendering.view_mask),
            ..Default::default()
        },
    }
}

impl Pipeline {
    fn as_library(&self) -> &Library {
        self.library.as_deref().expect("only libraries are linked")
    }
}

impl Library {
    fn add(&mut self, other: &Library) {
        let items = items_of_parts(other.parts);
        self.state.set_items(&other.state, items);
        self.dynamic |= other.dynamic;
        self.parts |= other.parts;
        if other.parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE) {
            self.formats = other.formats;
        }
        self.geometry = self.geometry.take().or_else(|| other.geometry.clone());
        self.fragment = self.fragment.take().or_else(|| other.fragment.clone());
    }

    fn pipeline(&self, device: &DeviceState, shaders: Arc<Shaders>) -> Pipeline {
        let first = &shaders.pieces[0];
        let program = first.pipeline.interface.is_complete().then(|| first.program.clone());
        // Binding a pipeline leaves alone the state that it does not have.
        let absent = if self.discards_all() { AFTER_RASTERISER } else { Parts::empty() };
        let has_meshes =
            first.pipeline.shaders.iter().any(|shader| shader.api_stages == [Stage::Mesh]);
        let unfed = if has_meshes { Parts::VERTEX_INPUT_INTERFACE } else { Parts::empty() };
        let untouched = Items::OF_BUFFERS | device.gpu.unused_items;
        let fixed = !(self.dynamic | untouched | items_of_parts(absent | unfed));
        Pipeline { shaders, program, state: Some((*self.state, fixed)), library: None, rays: None }
    }

    fn discards_all(&self) -> bool {
        self.state.rasterizer_discard && !self.dynamic.contains(Items::RASTERIZER_DISCARD)
    }
}

impl Request<'_> {
    /// Compiles the shaders of `key` that belong to a half.
    fn half(&self, key: &PipelineKey, half: Half, primitive_id: bool) -> Result<CompiledHalf> {
        let stages = key
            .stages()
            .iter()
            .filter(|key| (key.stage == Stage::Fragment) == (half == Half::Fragment));
        let key = key::half(stages.cloned().collect(), key.state().clone(), half, primitive_id);
        Ok((Arc::new(key.clone()), self.compile(key)?))
    }

    fn whole(&self, key: PipelineKey, all: &Library) -> Result<Pipeline> {
        let (vs_prolog, ps_epilog) =
            (all.dynamic.intersects(PROLOG_ITEMS), all.dynamic.intersects(EPILOG_ITEMS));
        let (stages, state) = key.into_parts();
        let separate = Separate { vs_prolog, ps_epilog, ..Separate::default() };
        let culls_triangles = key::culls_triangles(&all.state, all.dynamic);
        let smooth_lines = key::smooths_lines(self.device, &all.state, all.dynamic);
        let state = StateKey { separate, culls_triangles, smooth_lines, ..state };
        let piece = self.compile(PipelineKey::new(stages, state))?;
        Ok(all.pipeline(self.device, Shaders::new([piece])))
    }

    fn link(&self, all: &Library) -> Result<Pipeline> {
        let (key, geometry) = all.geometry.as_ref().expect("a pipeline has its geometry half");
        let fragment = all.fragment.as_ref().filter(|_| !all.discards_all());
        if self.flags.contains(Flags::LINK_TIME_OPTIMIZATION_EXT) {
            return self
                .whole(rejoined(self.device, key, fragment.map(|(key, _)| &**key), all)?, all);
        }
        let fragment = match fragment {
            Some((_, compiled)) => compiled.clone(),
            None => self.half(key, Half::Fragment, false)?.1,
        };
        let geometry = match fragment.pipeline.interface.reads_primitive_id() {
            true => self.half(key, Half::Geometry, true)?.1,
            false => geometry.clone(),
        };
        Ok(all.pipeline(self.device, Shaders::new([geometry, fragment])))
    }
}

/// The key of the whole pipeline that two halves came from.
fn rejoined(
    device: &DeviceState,
    geometry: &PipelineKey,
    fragment: Option<&PipelineKey>,
    all: &Library,
) -> Result<PipelineKey> {
    let (mut stages, mut state) = geometry.clone().into_parts();
    if let Some(fragment) = fragment {
        stages.extend_from_slice(fragment.stages());
        state.sample_shading = fragment.state().sample_shading;
        // Each half may know only the sets that it uses.
        let sets = &fragment.state().layout.sets;
        state.layout.sets.resize(state.layout.sets.len().max(sets.len()), None);
        for (set, other) in state.layout.sets.iter_mut().zip(sets) {
            if set.as_ref().is_none_or(|set| set.bindings().is_empty()) {
                set.clone_from(other);
            }
        }
    }
    state.separate = Separate::default();
    (state.vs_prolog, state.ps_epilog) =
        (key::vs_prolog(device, &all.state)?, key::ps_epilog(&all.state, &all.formats));
    Ok(PipelineKey::new(stages, state))
}
