//! Dynamic rendering, which is also what each subpass of a render pass becomes.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};
use scoria_gpu::{Corner, Form, OutputFormats, Targets};
use scoria_hw::regs::ZFormat;
use scoria_runtime::rendering::{Attachment, AttachmentFormats, Rendering};
use scoria_runtime::{In, Out, entry_points, newer};

use super::CommandBuffer;
use crate::device::Device;
use crate::graphics_state::Translate;
use crate::image::{AttachmentView, ImageView, drawn_form};
use crate::{format, meta};

pub const GRANULARITY: vk::Extent2D = vk::Extent2D { width: 1, height: 1 };

impl CommandBuffer {
    /// All that a secondary command buffer knows of the attachments.
    pub fn inherit_rendering(&mut self, formats: AttachmentFormats) {
        self.formats = formats;
        self.recorder.inherit_targets(&OutputFormats {
            colors: formats.colors.map(format::color),
            depth: match formats.depth {
                vk::Format::UNDEFINED => ZFormat::Z_INVALID,
                vk::Format::D16_UNORM | vk::Format::D16_UNORM_S8_UINT => ZFormat::Z_16,
                _ => ZFormat::Z_32_FLOAT,
            },
            stencil: formats.stencil != vk::Format::UNDEFINED,
            view_mask: formats.view_mask,
            resolves: false,
        });
    }

    pub fn begin_rendering(&mut self, rendering: &Rendering<&Arc<AttachmentView>>) {
        for color in rendering.colors.iter().flatten() {
            self.ready_attachment(color, Aspect::COLOR, drawn_form(color));
        }
        // The depth block uses HTILE for both aspects or for neither.
        let aspects = [(Aspect::DEPTH, &rendering.depth), (Aspect::STENCIL, &rendering.stencil)];
        let attached = aspects.into_iter().filter_map(|(aspect, it)| Some((aspect, it.as_ref()?)));
        let is_plain = attached.clone().any(|(_, it)| drawn_form(it) == Form::Plain);
        let depth_form = if is_plain { Form::Plain } else { Form::Compressed };
        attached
            .for_each(|(aspect, attachment)| self.ready_attachment(attachment, aspect, depth_form));
        let undone = meta::clear_by_keys(self, rendering, depth_form);
        let color = |color: Attachment<&Arc<AttachmentView>>| {
            Some(color.view.color_target?.written_in(drawn_form(&color)))
        };
        let depth = rendering.depth.or(rendering.stencil).map(|depth| depth.view);
        let mut targets = Targets {
            colors: rendering.colors.map(|attachment| attachment.and_then(color)),
            depth: depth.and_then(|view| view.depth_target).map(|it| it.written_in(depth_form)),
            rates: None,
            area: rendering.area.translate(),
            view_mask: rendering.formats.view_mask,
            resolves: false,
        };
        if let Some(view) = rendering.rates {
            let plane = view.plane(Aspect::COLOR);
            let from = Corner { plane, level: view.level, origin: [0, 0, view.layers.start] };
            let layers =
                rendering.formats.view_mask.checked_ilog2().map_or(rendering.layers, |it| it + 1);
            let depth = depth.map(|view| view.subresources(Aspect::DEPTH, 0..layers));
            self.recorder.attach_rates(&mut targets, from, depth);
        }
        self.recorder.set_targets(&targets);
        // A depth target has both planes of its image, but only those that are attached are tested.
        self.inherit_rendering(rendering.formats);
        meta::clear_on_load(self, rendering, undone);
        self.resolves.plan(rendering);
    }

    #[inline]
    fn ready_attachment(
        &mut self,
        attachment: &Attachment<&Arc<AttachmentView>>,
        aspect: Aspect,
        needed: Form,
    ) {
        let Attachment { view, layout, .. } = *attachment;
        if needed == Form::Plain {
            let range = view.subresources(aspect, 0..view.layers.len() as u32);
            self.recorder.transition(&range, view.compression.form(layout), needed);
        }
    }

    pub fn end_rendering(&mut self) {
        self.formats = AttachmentFormats::default();
        self.recorder.clear_targets();
        meta::resolve_attachments(self);
    }
}

fn describe(view: &Arc<AttachmentView>) -> (vk::Format, u32) {
    (view.format, view.samples())
}

fn begin_rendering(buffer: &mut CommandBuffer, info: &In<vk::RenderingInfo>) {
    let rendering = Rendering::new(info, |view: &ImageView| &view.attachment, describe);
    buffer.recorder.state.set_color_locations(Default::default());
    if buffer.recorder.is_checked() {
        buffer.discard_for_rendering(info, rendering.area);
    }
    buffer.begin_rendering(&rendering);
}

fn end_rendering(buffer: &mut CommandBuffer) {
    buffer.end_rendering();
    buffer.discard_unstored();
}

fn end_rendering2(buffer: &mut CommandBuffer, _: Option<&In<newer::RenderingEndInfoKHR>>) {
    end_rendering(buffer);
}

/// The rest of the rendering is another one, of the resolve attachments.
fn begin_custom_resolve(
    buffer: &mut CommandBuffer,
    _: Option<&In<newer::BeginCustomResolveInfoEXT>>,
) {
    let resolves = std::mem::take(&mut buffer.resolves);
    buffer.end_rendering();
    buffer.begin_rendering(&resolves.custom_rendering(describe));
}

fn get_rendering_granularity(_: &Device, _: &In<vk::RenderingAreaInfoKHR>, out: Out<vk::Extent2D>) {
    out.write(GRANULARITY);
}

entry_points! {
    promoted(1, 3, "VK_KHR_dynamic_rendering") {
        PFN_vkCmdBeginRendering => begin_rendering,
        PFN_vkCmdEndRendering => end_rendering,
    }
    extension("VK_KHR_maintenance10") {
        PFN_vkCmdEndRendering2KHR => end_rendering2,
    }
    extension("VK_EXT_custom_resolve") {
        PFN_vkCmdBeginCustomResolveEXT => begin_custom_resolve,
    }
    promoted(1, 4, "VK_KHR_maintenance5") {
        PFN_vkGetRenderingAreaGranularityKHR => get_rendering_granularity,
    }
}
