//! Under `SCORIA_DEBUG=checks`: telling the checker which texels the application gives up.
//!
//! Nothing is said of a render area that is not the whole level.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};
use scoria_gpu::Subresources;
use scoria_runtime::In;
use scoria_runtime::discards::{Cause, Discard, is_writable};

use crate::command::CommandBuffer;
use crate::image::{AttachmentView, Image, ImageView};
use crate::meta::layer_runs;

/// Some layers of an attachment that are given up when its render pass or rendering ends.
pub struct Unstored {
    view: Arc<AttachmentView>,
    aspect: Aspect,
    layers: Range<u32>,
    reason: &'static str,
}

impl CommandBuffer {
    /// For a barrier whose old layout is `UNDEFINED`.
    #[cold]
    pub fn discard_image(&mut self, image: &Image, range: &vk::ImageSubresourceRange) {
        let (levels, layers) = image.resolve_range(range);
        let names_slices = image.flags.contains(vk::ImageCreateFlags::TYPE_2D_ARRAY_COMPATIBLE)
            && self.device.enabled_features.contains("maintenance9");
        for plane in image.planes_of(range.aspect_mask).iter().filter(|_| image.is_opaque) {
            let layers = if plane.is_volume() && !names_slices {
                0..plane.extent[2]
            } else {
                layers.clone()
            };
            let range = Subresources { plane, levels: levels.clone(), layers };
            self.recorder.mark_discarded(&range, "`oldLayout` was `UNDEFINED`");
        }
    }

    /// Comes before a render pass begins.
    #[cold]
    pub fn discard_for_pass<'a>(
        &mut self,
        discards: &[Discard],
        view: impl Fn(usize) -> &'a Arc<AttachmentView>,
        (area, layers): (vk::Rect2D, u32),
    ) {
        for &Discard { attachment, aspect, cause, view_mask } in discards {
            let reason = match (cause, aspect == Aspect::STENCIL) {
                (Cause::Layout, _) => "`initialLayout` was `UNDEFINED`",
                (Cause::Load, false) => "`loadOp` was `DONT_CARE`",
                (Cause::Load, true) => "`stencilLoadOp` was `DONT_CARE`",
                (Cause::Store, false) => "`storeOp` was `DONT_CARE`",
                (Cause::Store, true) => "`stencilStoreOp` was `DONT_CARE`",
            };
            let layers = layer_runs(view_mask, 0..layers);
            self.discard_attachment(view(attachment), aspect, (area, layers), (cause, reason));
        }
    }

    /// Comes before a dynamic rendering begins.
    #[cold]
    pub fn discard_for_rendering(&mut self, info: &In<vk::RenderingInfo>, area: vk::Rect2D) {
        let colors = info.colors().iter().map(|color| (Aspect::COLOR, Some(color)));
        let others = [(Aspect::DEPTH, info.depth()), (Aspect::STENCIL, info.stencil())];
        for (aspect, attachment) in colors.chain(others) {
            let Some(attachment) = attachment else { continue };
            let Some(view) = attachment.optional::<ImageView>(|it| &it.image_view) else {
                continue;
            };
            let is_unloaded = attachment.load_op == vk::AttachmentLoadOp::DONT_CARE
                && !info.flags.contains(vk::RenderingFlags::RESUMING);
            let is_unstored = attachment.store_op == vk::AttachmentStoreOp::DONT_CARE
                && !info.flags.contains(vk::RenderingFlags::SUSPENDING);
            let load = is_unloaded.then_some((Cause::Load, "`loadOp` was `DONT_CARE`"));
            let store = is_unstored.then_some((Cause::Store, "`storeOp` was `DONT_CARE`"));
            let is_written = is_writable(attachment.image_layout, aspect);
            for cause in load.into_iter().chain(store).filter(|_| is_written) {
                let layers = layer_runs(info.view_mask, 0..info.layer_count);
                self.discard_attachment(&view.attachment, aspect, (area, layers), cause);
            }
        }
    }

    fn discard_attachment(
        &mut self,
        view: &Arc<AttachmentView>,
        aspect: Aspect,
        (area, layers): (vk::Rect2D, impl Iterator<Item = Range<u32>>),
        (cause, reason): (Cause, &'static str),
    ) {
        if !view.is_opaque || cause != Cause::Layout && !view.is_covered_by(area) {
            return;
        }
        for layers in layers {
            match cause {
                Cause::Store => {
                    self.unstored.push(Unstored { view: view.clone(), aspect, layers, reason })
                }
                _ => self.recorder.mark_discarded(&view.subresources(aspect, layers), reason),
            }
        }
    }

    /// Follows the resolves of a render pass or a dynamic rendering.
    #[inline]
    pub fn discard_unstored(&mut self) {
        while let Some(Unstored { view, aspect, layers, reason }) = self.unstored.pop() {
            self.recorder.mark_discarded(&view.subresources(aspect, layers), reason);
        }
    }
}
