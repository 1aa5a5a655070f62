//! Render passes, lowered to dynamic rendering.
//!
//! Each subpass becomes a barrier and one [`Rendering`]. An attachment's load operation goes to the
//! first subpass that uses it, view by view; later subpasses load what is there.

use ash::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stages};

use crate::In;
use crate::rendering::{
    Attachment, AttachmentFormats, Clear, Dependency, MAX_COLOR_ATTACHMENTS, Rendering,
    format_aspects,
};
use crate::upgrade::Upgrade;

/// One use of an attachment by a subpass.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Use {
    attachment: usize,
    /// The views to clear first, as in [`Clear::view_mask`].
    clear: Option<u32>,
    resolve: Option<usize>,
}

#[derive(Default)]
pub struct Subpass {
    /// What must be done before the subpass starts.
    pub barrier: Dependency,
    pub formats: AttachmentFormats,
    colors: [Option<Use>; MAX_COLOR_ATTACHMENTS],
    depth: Option<Use>,
    stencil: Option<Use>,
}

pub struct RenderPass {
    pub subpasses: Vec<Subpass>,
    /// What must be done after the last subpass.
    pub end_barrier: Dependency,
}

/// The specification's implicit dependency on `VK_SUBPASS_EXTERNAL`. It makes attachment writes
/// available, so a later barrier may name no source access.
const IMPLICIT_END: Dependency = Dependency {
    src_stages: Stages::ALL_GRAPHICS,
    src_access: Access::from_raw(
        Access::COLOR_ATTACHMENT_WRITE.as_raw() | Access::DEPTH_STENCIL_ATTACHMENT_WRITE.as_raw(),
    ),
    dst_stages: Stages::NONE,
    dst_access: Access::NONE,
};

fn index(reference: &vk::AttachmentReference) -> Option<usize> {
    (reference.attachment != vk::ATTACHMENT_UNUSED).then_some(reference.attachment as usize)
}

impl RenderPass {
    pub fn new(info: &In<vk::RenderPassCreateInfo>) -> Self {
        let multiview = info.find::<vk::RenderPassMultiviewCreateInfo>();
        let view_masks = multiview.map_or(&[][..], |multiview| multiview.view_masks());
        let mut used_views = vec![0; info.attachments().len()];
        let subpasses = info.subpasses().iter().enumerate().map(|(i, description)| {
            let view_mask = view_masks.get(i).copied().unwrap_or(0);
            Subpass::new(description, view_mask, info.attachments(), &mut used_views)
        });
        let mut pass = Self { subpasses: subpasses.collect(), end_barrier: IMPLICIT_END };
        // A subpass's dependency on itself only permits pipeline barriers inside it.
        for dependency in info.dependencies().iter().filter(|d| d.src_subpass != d.dst_subpass) {
            match pass.subpasses.get_mut(dependency.dst_subpass as usize) {
                Some(subpass) => subpass.barrier |= dependency.upgrade(),
                None => pass.end_barrier |= dependency.upgrade(),
            }
        }
        pass
    }
}

impl Subpass {
    /// `used_views` has, for each attachment, the views that earlier subpasses used.
    fn new(
        description: &In<vk::SubpassDescription>,
        view_mask: u32,
        attachments: &[vk::AttachmentDescription],
        used_views: &mut [u32],
    ) -> Self {
        let mut subpass = Self::default();
        subpass.formats.view_mask = view_mask;
        let views = view_mask.max(1);
        let mut use_of = |attachment: usize, load_op, resolve| {
            subpass.formats.samples = attachments[attachment].samples.as_raw();
            let fresh = views & !used_views[attachment];
            let clears = load_op == vk::AttachmentLoadOp::CLEAR && fresh != 0;
            Some(Use { attachment, clear: clears.then_some(fresh & view_mask), resolve })
        };
        let resolves = description.resolve_attachments();
        for (slot, reference) in description.color_attachments().iter().enumerate() {
            let Some(i) = index(reference) else { continue };
            subpass.colors[slot] =
                use_of(i, attachments[i].load_op, resolves.get(slot).and_then(index));
            subpass.formats.colors[slot] = attachments[i].format;
        }
        if let Some(i) = description.depth_stencil_attachment().and_then(index) {
            let vk::AttachmentDescription { format, load_op, stencil_load_op, .. } = attachments[i];
            if format_aspects(format).contains(vk::ImageAspectFlags::DEPTH) {
                (subpass.depth, subpass.formats.depth) = (use_of(i, load_op, None), format);
            }
            if format_aspects(format).contains(vk::ImageAspectFlags::STENCIL) {
                (subpass.stencil, subpass.formats.stencil) =
                    (use_of(i, stencil_load_op, None), format);
            }
        }
        let references = (description.color_attachments().iter())
            .chain(resolves)
            .chain(description.input_attachments())
            .chain(description.depth_stencil_attachment());
        for i in references.filter_map(index) {
            used_views[i] |= views;
        }
        subpass
    }

    /// The subpass on the image views of a framebuffer.
    pub fn rendering<V: Copy>(
        &self,
        views: &[V],
        clear_values: &[vk::ClearValue],
        area: vk::Rect2D,
        layers: u32,
    ) -> Rendering<V> {
        let attach = |usage: Option<Use>| {
            usage.map(|Use { attachment, clear, resolve }| Attachment {
                view: views[attachment],
                clear: clear.map(|view_mask| Clear { value: clear_values[attachment], view_mask }),
                resolve: resolve.map(|target| views[target]),
            })
        };
        Rendering {
            area,
            layers,
            formats: self.formats,
            colors: self.colors.map(attach),
            depth: attach(self.depth),
            stencil: attach(self.stencil),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The clears of one attachment that three subpasses draw to.
    fn clears(view_masks: &[u32]) -> Vec<Option<u32>> {
        let attachments = [vk::AttachmentDescription::default()
            .format(vk::Format::R8_UNORM)
            .load_op(vk::AttachmentLoadOp::CLEAR)];
        let colors = [vk::AttachmentReference::default()];
        let subpasses = [vk::SubpassDescription::default().color_attachments(&colors); 3];
        let mut multiview = vk::RenderPassMultiviewCreateInfo::default().view_masks(view_masks);
        let info = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
            .push_next(&mut multiview);
        // SAFETY: the builders tie each pointer to a live array.
        let pass = RenderPass::new(unsafe { In::new(&info) });
        pass.subpasses.iter().map(|subpass| subpass.colors[0].unwrap().clear).collect()
    }

    #[test]
    fn an_attachment_is_cleared_on_its_first_use_only() {
        assert_eq!(clears(&[]), [Some(0), None, None]);
    }

    #[test]
    fn each_view_is_cleared_on_its_own_first_use() {
        assert_eq!(clears(&[0b011, 0b110, 0b101]), [Some(0b011), Some(0b100), None]);
    }
}
