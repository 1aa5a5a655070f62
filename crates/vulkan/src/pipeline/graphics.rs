//! Graphics pipelines, whole or from libraries.
//!
//! A whole pipeline links its shaders, and has vertex fetch and colour export built in unless their
//! state is dynamic. A library compiles its half with neither, so that linking compiles nothing.
//! The first draw joins the halves with their prolog and epilog.

use std::sync::Arc;

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, PipelineCreateFlags as Flags};
use scoria_binary::Digest;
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

/// A create info's own parts, which are yet to be compiled, and its libraries.
struct Described<'a> {
    own: Library,
    key: Option<PipelineKey>,
    libraries: &'a [In<vk::Pipeline>],
    is_whole: bool,
    has_feedback_loop: bool,
}

fn describe<'a>(
    device: &DeviceState,
    info: &'a In<vk::GraphicsPipelineCreateInfo>,
) -> Result<Described<'a>> {
    let flags = info.create_flags();
    let is_library = flags.contains(Flags::LIBRARY_KHR);
    let listed =
        info.find::<vk::PipelineLibraryCreateInfoKHR>().map_or(&[][..], |list| list.libraries());
    let is_whole = !is_library && listed.is_empty();
    let mut parts = match info.find::<vk::GraphicsPipelineLibraryCreateInfoEXT>() {
        _ if is_whole => ALL_PARTS,
        Some(own) => own.flags,
        None => Parts::empty(),
    };
    let libraries = || listed.iter().map(In::get::<Pipeline>);
    if discards_all(info, parts) || libraries().any(|other| other.as_library().discards_all()) {
        parts &= !AFTER_RASTERISER;
    }

    // Whichever part was given the flag, or made it dynamic, the whole pipeline has it.
    let has_feedback_loop = flags.contains(Flags::DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_EXT)
        || libraries().any(|other| other.as_library().state.depth_feedback_loop);
    let mut all = Library { parts, ..Library::default() };
    if parts.intersects(!Parts::VERTEX_INPUT_INTERFACE) {
        all.formats = formats(info, parts);
    }
    let mut key = None;
    if !parts.is_empty() {
        let (state, dynamic) = from_create_info(info, &all.formats, parts);
        all.state.set_items(&state, Items::all());
        all.state.set_depth_feedback_loop(has_feedback_loop);
        all.dynamic = dynamic & (items_of_parts(parts) | Items::DEPTH_FEEDBACK_LOOP);
        if parts.intersects(Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER) {
            key = Some(key::graphics(device, info, parts, &state, dynamic, &all.formats)?);
        }
    }
    Ok(Described { own: all, key, libraries: listed, is_whole, has_feedback_loop })
}

pub(super) fn create(
    request: &Request,
    info: &In<vk::GraphicsPipelineCreateInfo>,
) -> Result<Pipeline> {
    let Described { own: mut all, key, libraries, is_whole, has_feedback_loop } =
        describe(request.device, info)?;
    if let Some(key) = key {
        if is_whole {
            return request.whole(key, &all);
        }
        let half = |part, half| {
            all.parts.contains(part).then(|| request.half(&key, half, false)).transpose()
        };
        (all.geometry, all.fragment) = (
            half(Parts::PRE_RASTERIZATION_SHADERS, Half::Geometry)?,
            half(Parts::FRAGMENT_SHADER, Half::Fragment)?,
        );
    }
    libraries.iter().for_each(|other| all.add(other.get::<Pipeline>().as_library()));
    all.state.set_depth_feedback_loop(has_feedback_loop);
    if request.flags.contains(Flags::LIBRARY_KHR) {
        let pieces = all.halves().map(|(_, compiled)| compiled.clone());
        let shaders = Shaders::new(pieces);
        return Ok(Pipeline { library: Some(Box::new(all)), ..Pipeline::of(shaders) });
    }
    request.link(&all)
}

/// Names all that decides what [`create`] compiles.
pub(super) fn digest(
    device: &DeviceState,
    info: &In<vk::GraphicsPipelineCreateInfo>,
) -> Result<Digest> {
    let Described { own: mut all, key, libraries, is_whole, .. } = describe(device, info)?;
    if let (Some(key), true) = (&key, is_whole) {
        return Ok(Digest::of(device.gpu.card, &all.whole_key(device, key.clone())));
    }
    let own_parts = all.parts;
    libraries.iter().for_each(|other| all.add(other.get::<Pipeline>().as_library()));
    let halves: Vec<_> = all.halves().map(|(key, _)| key).collect();
    let flags = info.create_flags() & (Flags::LIBRARY_KHR | Flags::LINK_TIME_OPTIMIZATION_EXT);
    let ends = (key::vs_prolog(device, &all.state)?, key::ps_epilog(&all.state, &all.formats));
    let modes = (
        all.dynamic.bits(),
        all.discards_all(),
        key::culls_triangles(&all.state, all.dynamic),
        key::smooths_lines(device, &all.state, all.dynamic),
    );
    Ok(Digest::of(device.gpu.card, &(key, own_parts, halves, flags, ends, modes)))
}

/// The attachments that a pipeline draws to. With no render pass, only the output part has formats.
fn formats(info: &In<vk::GraphicsPipelineCreateInfo>, parts: Parts) -> AttachmentFormats {
    if let Some(pass) = info.optional::<RenderPass>(|info| &info.render_pass) {
        return pass.formats(info.subpass);
    }
    let rendering = info.find::<vk::PipelineRenderingCreateInfo>();
    if parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE) {
        return rendering.map(AttachmentFormats::of_pipeline).unwrap_or_default().or_resolved(info);
    }
    AttachmentFormats { view_mask: rendering.map_or(0, |it| it.view_mask), ..Default::default() }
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
        Pipeline { program, state: Some((*self.state, fixed)), ..Pipeline::of(shaders) }
    }

    fn halves(&self) -> impl Iterator<Item = &CompiledHalf> {
        [&self.geometry, &self.fragment].into_iter().flatten()
    }

    fn whole_key(&self, device: &DeviceState, key: PipelineKey) -> PipelineKey {
        let (vs_prolog, ps_epilog) =
            (self.dynamic.intersects(PROLOG_ITEMS), self.dynamic.intersects(EPILOG_ITEMS));
        let (stages, state) = key.into_parts();
        let separate = Separate { vs_prolog, ps_epilog, ..Separate::default() };
        let culls_triangles = key::culls_triangles(&self.state, self.dynamic);
        let smooth_lines = key::smooths_lines(device, &self.state, self.dynamic);
        let state = StateKey { separate, culls_triangles, smooth_lines, ..state };
        PipelineKey::new(stages, state)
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
        let given = self.binaries.next();
        let piece = self.compile_unless_given(&key, given)?;
        Ok((Arc::new(given.into_iter().fold(key, |key, binary| binary.restore(key))), piece))
    }

    fn whole(&self, key: PipelineKey, all: &Library) -> Result<Pipeline> {
        let piece = self.compile(&all.whole_key(self.device, key))?;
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
        state.layout.complete_from(&fragment.state().layout);
    }
    state.separate = Separate::default();
    (state.vs_prolog, state.ps_epilog) =
        (key::vs_prolog(device, &all.state)?, key::ps_epilog(&all.state, &all.formats));
    Ok(PipelineKey::new(stages, state))
}
