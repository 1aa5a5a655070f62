//! Clears of attachments, by a command or as a rendering begins.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};
use scoria_gpu::{Form, Subresources, TargetClear};
use scoria_runtime::rendering::{Attachment, Clear, MAX_COLOR_ATTACHMENTS, Rendering};
use scoria_runtime::{Count, entry_points};

use super::clear::{color_words, depth_stencil_words};
use crate::command::CommandBuffer;
use crate::graphics_state::Translate;
use crate::image::{AttachmentView, drawn_form};

/// The layers of each view in the mask, or without multiview the given ones.
pub fn layer_runs(view_mask: u32, layers: Range<u32>) -> impl Iterator<Item = Range<u32>> {
    let views = (0..u32::BITS).filter(move |view| view_mask >> view & 1 != 0);
    views.map(|view| view..view + 1).chain((view_mask == 0).then_some(layers))
}

fn clear(
    commands: &mut CommandBuffer,
    attachment: &vk::ClearAttachment,
    rects: &[vk::ClearRect],
    view_mask: u32,
) {
    let has = |aspect| attachment.aspect_mask.contains(aspect);
    let clear = if has(Aspect::COLOR) {
        // SAFETY: a colour attachment's clear value is a colour.
        let value = color_words(unsafe { &attachment.clear_value.color });
        TargetClear::Color { slot: attachment.color_attachment as usize, value }
    } else {
        // SAFETY: any other attachment's is a depth and a stencil.
        let value = unsafe { attachment.clear_value.depth_stencil };
        TargetClear::DepthStencil {
            depth: has(Aspect::DEPTH).then_some(value.depth),
            stencil: has(Aspect::STENCIL).then_some(value.stencil as u8),
        }
    };
    let areas = rects.iter().flat_map(|&vk::ClearRect { rect, base_array_layer, layer_count }| {
        layer_runs(view_mask, base_array_layer..base_array_layer + layer_count)
            .map(move |layers| (rect.translate(), layers))
    });
    commands.recorder.clear_target(clear, commands.formats.samples.max(1), areas);
}

fn clear_attachments(
    commands: &mut CommandBuffer,
    _: Count,
    attachments: &[vk::ClearAttachment],
    _: Count,
    rects: &[vk::ClearRect],
) {
    commands.recorder.make_driver_work_conditional(true);
    for attachment in attachments {
        clear(commands, attachment, rects, commands.formats.view_mask);
    }
    commands.recorder.make_driver_work_conditional(false);
}

/// One bit for each colour attachment, and then for depth and for stencil.
#[derive(Clone, Copy)]
pub struct AttachmentSet(u16);

pub(super) const DEPTH: usize = MAX_COLOR_ATTACHMENTS;
pub(super) const STENCIL: usize = DEPTH + 1;

type View<'a> = &'a Arc<AttachmentView>;

/// The attachments that are cleared on loading, with their places in an [`AttachmentSet`].
fn load_clears<'a, 'v>(
    rendering: &'a Rendering<View<'v>>,
) -> impl Iterator<Item = (usize, &'a Attachment<View<'v>>, Clear)> {
    let all = rendering.colors.iter().chain([&rendering.depth, &rendering.stencil]).enumerate();
    all.filter_map(|(index, attachment)| {
        Some((index, attachment.as_ref()?, attachment.as_ref()?.clear?))
    })
}

pub(super) fn aspect_of(index: usize) -> Aspect {
    match index {
        DEPTH => Aspect::DEPTH,
        STENCIL => Aspect::STENCIL,
        _ => Aspect::COLOR,
    }
}

/// Carries out the load operations that can be fast clears, and returns the attachments that are
/// still to be cleared. The targets of `rendering` are not yet set.
pub fn clear_by_keys(
    commands: &mut CommandBuffer,
    rendering: &Rendering<View>,
    depth_form: Form,
) -> AttachmentSet {
    let mut undone = 0;
    for (index, attachment @ &Attachment { view, .. }, clear) in load_clears(rendering) {
        let form = if index < DEPTH { drawn_form(attachment) } else { depth_form };
        let mut is_done = view.is_compressible()
            && form == Form::Compressed
            && view.is_covered_by(rendering.area);
        for layers in layer_runs(clear.view_mask, 0..rendering.layers) {
            if !is_done {
                break;
            }
            let Subresources { plane, layers, .. } = view.subresources(aspect_of(index), layers);
            // SAFETY: the member of the union that is read is the one for the attachment's aspect.
            let value = unsafe {
                match index < DEPTH {
                    true => color_words(&clear.value.color),
                    false => depth_stencil_words(&clear.value.depth_stencil, plane),
                }
            };
            is_done = commands.recorder.fast_clear(plane, view.level, layers, value);
        }
        undone |= u16::from(!is_done) << index;
    }
    AttachmentSet(undone)
}

/// Draws the clears of some attachments. The targets of `rendering` are already set.
pub fn clear_on_load(
    commands: &mut CommandBuffer,
    rendering: &Rendering<View>,
    mut undone: AttachmentSet,
) {
    if undone.0 == 0 {
        return;
    }
    let rects = [vk::ClearRect {
        rect: rendering.area,
        base_array_layer: 0,
        layer_count: rendering.layers,
    }];
    for (index, _, Clear { value: mut clear_value, view_mask }) in load_clears(rendering) {
        if undone.0 >> index & 1 == 0 {
            continue;
        }
        let mut aspect_mask = aspect_of(index);
        let stencil = rendering.stencil.and_then(|stencil| stencil.clear);
        // One draw clears both.
        if let Some(stencil) = stencil.filter(|it| index == DEPTH && it.view_mask == view_mask)
            && undone.0 >> STENCIL != 0
        {
            // SAFETY: a stencil attachment's clear value is a depth and a stencil.
            clear_value.depth_stencil.stencil = unsafe { stencil.value.depth_stencil.stencil };
            aspect_mask |= Aspect::STENCIL;
            undone.0 &= !(1 << STENCIL);
        }
        let attachment =
            vk::ClearAttachment { aspect_mask, color_attachment: index as u32, clear_value };
        clear(commands, &attachment, &rects, view_mask);
    }
}

entry_points! {
    core(1, 0) {
        PFN_vkCmdClearAttachments => clear_attachments,
    }
}
