//! The resolves that end a rendering.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use scoria_gpu::{ColorTarget, Corner, Flush, Form, ResolveMode};
use scoria_runtime::newer::RESOLVE_MODE_CUSTOM_BIT_EXT as CUSTOM;
use scoria_runtime::rendering::{Attachment, AttachmentFormats, Clear, Rendering};
use smallvec::SmallVec;

use super::attachments::{DEPTH, STENCIL, aspect_of, layer_runs};
use super::blit::resolve_mode;
use super::clear::depth_stencil_words;
use crate::command::CommandBuffer;
use crate::graphics_state::Translate;
use crate::image::AttachmentView;

/// The corner and extent of the render area in some layers of an attachment.
fn rendered_box(
    vk::Rect2D { offset, extent }: vk::Rect2D,
    view: &AttachmentView,
    aspect: vk::ImageAspectFlags,
    layers: Range<u32>,
) -> (Corner<'_>, [u32; 3]) {
    let origin = [offset.x as u32, offset.y as u32, view.layers.start + layers.start];
    let corner = Corner { plane: view.plane(aspect), level: view.level, origin };
    (corner, [extent.width, extent.height, layers.len() as u32])
}

type View = Arc<AttachmentView>;

struct Resolve {
    aspect: vk::ImageAspectFlags,
    source: View,
    destination: View,
    /// That of the destination.
    form: Form,
    mode: ResolveMode,
}

impl Resolve {
    /// The source and the destination, if the colour block can resolve one into the other.
    fn color_targets(&self) -> Option<(ColorTarget, ColorTarget)> {
        let to = self
            .destination
            .color_target
            .filter(|_| self.mode == ResolveMode::Average)?
            .written_in(self.form);
        self.source.color_target.filter(|from| from.resolves_into(&to)).map(|from| (from, to))
    }
}

/// What a rendering leaves for its end. Most leave nothing, and then no view is kept.
#[derive(Default)]
pub struct Resolves {
    area: vk::Rect2D,
    layers: u32,
    view_mask: u32,
    attachments: Vec<Resolve>,
    /// As in [`Rendering::unresolved`].
    clears: Vec<(vk::ImageAspectFlags, View, Clear)>,
    /// What the application's own draws resolve to: each with the place of its attachment, and its layout.
    custom: Vec<(usize, View, vk::ImageLayout)>,
}

impl Resolves {
    pub fn plan(&mut self, rendering: &Rendering<&View>) {
        use vk::ImageAspectFlags as Aspect;
        (self.area, self.layers, self.view_mask) =
            (rendering.area, rendering.layers, rendering.formats.view_mask);
        self.custom.clear();
        let all = rendering.colors.iter().chain([&rendering.depth, &rendering.stencil]);
        for (index, attachment) in all.enumerate() {
            let Some(attachment @ Attachment { view, resolve: Some(to), resolve_layout, .. }) =
                *attachment
            else {
                continue;
            };
            let aspect = aspect_of(index);
            let mode = match attachment.resolve_mode {
                CUSTOM => {
                    self.custom.push((index, to.clone(), resolve_layout));
                    continue;
                }
                mode => resolve_mode(mode, attachment.resolves_encoded),
            };
            let (source, destination) = (view.clone(), to.clone());
            let form = to.compression.form(resolve_layout);
            self.attachments.push(Resolve { aspect, source, destination, form, mode });
        }
        for (aspect, unresolved) in
            [Aspect::DEPTH, Aspect::STENCIL].into_iter().zip(rendering.unresolved)
        {
            self.clears.extend(unresolved.map(|(view, clear)| (aspect, view.clone(), clear)));
        }
    }

    /// What the draws of a custom resolve go to. `describe` is as for [`Rendering::new`].
    pub fn custom_rendering(&self, describe: fn(&View) -> (vk::Format, u32)) -> Rendering<&View> {
        let attach = |wanted| {
            let (_, view, layout) = self.custom.iter().find(|(index, ..)| *index == wanted)?;
            Some(Attachment::new(view, *layout))
        };
        let (colors, depth, stencil) =
            (std::array::from_fn(attach), attach(DEPTH), attach(STENCIL));
        Rendering {
            area: self.area,
            layers: self.layers,
            formats: AttachmentFormats::of_attachments(
                (&colors, depth, stencil),
                self.view_mask,
                describe,
            ),
            colors,
            depth,
            stencil,
            rates: None,
            unresolved: [None; 2],
        }
    }
}

/// Resolves the attachments that ask for it, as rendering ends.
///
/// The application synchronises with this as with the colour block, so the waits for a dispatch
/// are ours to add.
pub fn resolve_attachments(commands: &mut CommandBuffer) {
    if commands.resolves.attachments.is_empty() && commands.resolves.clears.is_empty() {
        return;
    }
    let mut resolves = std::mem::take(&mut commands.resolves);
    record_resolves(commands, &resolves);
    // The lists keep their room for the next rendering.
    resolves.attachments.clear();
    resolves.clears.clear();
    commands.resolves = resolves;
}

fn record_resolves(commands: &mut CommandBuffer, resolves: &Resolves) {
    let (drawn, dispatched): (SmallVec<[_; 2]>, SmallVec<[&Resolve; 2]>) =
        resolves.attachments.iter().partition(|resolve| resolve.color_targets().is_some());
    if !drawn.is_empty() {
        commands.recorder.flush(Flush::COLOR);
        for (from, to) in drawn.iter().filter_map(|resolve| resolve.color_targets()) {
            commands.recorder.resolve_target(&to, &from, resolves.area.translate());
        }
        commands.recorder.flush(Flush::COLOR);
    }
    if dispatched.is_empty() && resolves.clears.is_empty() {
        return;
    }
    commands
        .recorder
        .flush(Flush::WAIT_PIXELS | Flush::COLOR | Flush::DEPTH | Flush::INVALIDATE_VECTOR);
    for &Resolve { aspect, ref source, ref destination, form, mode } in dispatched {
        let plane = &*destination.plane(aspect).written_in(form);
        for layers in layer_runs(resolves.view_mask, 0..resolves.layers) {
            let (from, extent) = rendered_box(resolves.area, source, aspect, layers.clone());
            let (to, _) = rendered_box(resolves.area, destination, aspect, layers);
            commands.recorder.resolve_image(Corner { plane, ..to }, from, mode, extent);
        }
    }
    for &(aspect, ref view, clear) in &resolves.clears {
        // SAFETY: the clear value of a depth or stencil attachment is a depth and a stencil.
        let value = unsafe { clear.value.depth_stencil };
        for layers in layer_runs(clear.view_mask, 0..resolves.layers) {
            let (to, extent) = rendered_box(resolves.area, view, aspect, layers);
            commands.recorder.clear_image(to, depth_stencil_words(&value, to.plane), extent);
        }
    }
    commands.recorder.flush(Flush::WAIT_COMPUTE);
}
