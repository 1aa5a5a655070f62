//! Render passes, lowered to dynamic rendering.
//!
//! Each subpass becomes a barrier, some transitions and one [`Rendering`]. An attachment's load operation goes to the
//! first subpass that uses it, view by view; later subpasses load what is there.

use ash::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stages};

use crate::In;
use crate::discards::{self, Discard};
use crate::layouts::{Layouts, Tracker, Transition};
use crate::newer::ATTACHMENT_DESCRIPTION_RESOLVE_SKIP_TRANSFER_FUNCTION_BIT_KHR as SKIPS_TRANSFER_FUNCTION;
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
    resolve_mode: vk::ResolveModeFlags,
    resolves_encoded: bool,
    /// Of the attachment, and of the one that it is resolved to.
    layouts: [vk::ImageLayout; 2],
}

#[derive(Default)]
pub struct Subpass {
    /// What must be done before the subpass starts.
    pub barrier: Dependency,
    pub transitions: Vec<Transition>,
    pub formats: AttachmentFormats,
    colors: [Option<Use>; MAX_COLOR_ATTACHMENTS],
    depth: Option<Use>,
    stencil: Option<Use>,
    rates: Option<usize>,
    /// For depth and for stencil: an attachment and views, as in [`Rendering::unresolved`].
    unresolved: [Option<(usize, u32)>; 2],
}

pub struct RenderPass {
    pub subpasses: Vec<Subpass>,
    /// What must be done after the last subpass.
    pub end_barrier: Dependency,
    pub end_transitions: Vec<Transition>,
    /// The views that any subpass uses, which are the layers that transitions apply to.
    pub view_mask: u32,
    /// Empty unless they were asked for.
    pub discards: Vec<Discard>,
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

/// What lowering needs of either version of an attachment description.
#[derive(Clone, Copy)]
pub(crate) struct AttachmentInfo {
    pub format: vk::Format,
    samples: vk::SampleCountFlags,
    pub may_alias: bool,
    resolves_encoded: bool,
    pub load_op: vk::AttachmentLoadOp,
    pub stencil_load_op: vk::AttachmentLoadOp,
    /// Of colour or depth, and of stencil.
    pub store_ops: [vk::AttachmentStoreOp; 2],
    pub initial: Layouts,
    last: Layouts,
}

/// Either version of a structure, of which the second may give stencil layouts of its own.
trait WithStencil {
    /// The initial and the final one, or for a reference its one twice.
    fn stencil_layouts(&self) -> Option<[vk::ImageLayout; 2]> {
        None
    }
}

impl WithStencil for vk::AttachmentDescription {}
impl WithStencil for vk::AttachmentReference {}

impl WithStencil for In<vk::AttachmentDescription2<'_>> {
    fn stencil_layouts(&self) -> Option<[vk::ImageLayout; 2]> {
        let own = self.find::<vk::AttachmentDescriptionStencilLayout>()?;
        Some([own.stencil_initial_layout, own.stencil_final_layout])
    }
}

impl WithStencil for In<vk::AttachmentReference2<'_>> {
    fn stencil_layouts(&self) -> Option<[vk::ImageLayout; 2]> {
        Some([self.find::<vk::AttachmentReferenceStencilLayout>()?.stencil_layout; 2])
    }
}

/// The attachments of either version of a subpass description. Unused ones are `None`.
#[derive(Default)]
pub(crate) struct References {
    pub view_mask: u32,
    inputs: Vec<Option<usize>>,
    pub colors: Vec<Option<usize>>,
    pub resolves: Vec<Option<usize>>,
    pub depth_stencil: Option<usize>,
    depth_stencil_resolve: Option<usize>,
    rates: Option<usize>,
    /// Of depth, then of stencil.
    resolve_modes: [vk::ResolveModeFlags; 2],
    /// Of each attachment that is used.
    pub layouts: Vec<(usize, Layouts)>,
}

fn index(attachment: u32) -> Option<usize> {
    (attachment != vk::ATTACHMENT_UNUSED).then_some(attachment as usize)
}

// The two versions of each structure have these fields under the same names.
macro_rules! attachments_of {
    ($info:expr) => {
        Vec::from_iter($info.attachments().iter().map(|attachment| AttachmentInfo {
            format: attachment.format,
            samples: attachment.samples,
            may_alias: attachment.flags.contains(vk::AttachmentDescriptionFlags::MAY_ALIAS),
            resolves_encoded: attachment.flags.contains(SKIPS_TRANSFER_FUNCTION),
            store_ops: [attachment.store_op, attachment.stencil_store_op],
            load_op: attachment.load_op,
            stencil_load_op: attachment.stencil_load_op,
            initial: [
                attachment.initial_layout,
                attachment.stencil_layouts().map_or(attachment.initial_layout, |it| it[0]),
            ],
            last: [
                attachment.final_layout,
                attachment.stencil_layouts().map_or(attachment.final_layout, |it| it[1]),
            ],
        }))
    };
}

macro_rules! layouts_of {
    ($reference:expr) => {
        index($reference.attachment).map(|attachment| {
            let stencil = $reference.stencil_layouts().map_or($reference.layout, |it| it[0]);
            (attachment, [$reference.layout, stencil])
        })
    };
}

macro_rules! references_of {
    ($subpass:expr) => {
        References {
            inputs: $subpass.input_attachments().iter().map(|r| index(r.attachment)).collect(),
            colors: $subpass.color_attachments().iter().map(|r| index(r.attachment)).collect(),
            resolves: $subpass.resolve_attachments().iter().map(|r| index(r.attachment)).collect(),
            depth_stencil: $subpass.depth_stencil_attachment().and_then(|r| index(r.attachment)),
            layouts: ($subpass.input_attachments().iter().filter_map(|r| layouts_of!(r)))
                .chain($subpass.color_attachments().iter().filter_map(|r| layouts_of!(r)))
                .chain($subpass.resolve_attachments().iter().filter_map(|r| layouts_of!(r)))
                .chain($subpass.depth_stencil_attachment().and_then(|r| layouts_of!(r)))
                .collect(),
            ..References::default()
        }
    };
}

impl RenderPass {
    pub fn new(info: &In<vk::RenderPassCreateInfo>, lists_discards: bool) -> Self {
        let multiview = info.find::<vk::RenderPassMultiviewCreateInfo>();
        let view_masks = multiview.map_or(&[][..], |multiview| multiview.view_masks());
        let subpasses = info.subpasses().iter().enumerate().map(|(i, subpass)| References {
            view_mask: view_masks.get(i).copied().unwrap_or(0),
            ..references_of!(subpass)
        });
        let dependencies =
            info.dependencies().iter().map(|d| ([d.src_subpass, d.dst_subpass], d.upgrade()));
        Self::lower(&attachments_of!(info), subpasses, dependencies, lists_discards)
    }

    pub fn new2(info: &In<vk::RenderPassCreateInfo2>, lists_discards: bool) -> Self {
        let subpasses = info.subpasses().iter().map(|subpass| {
            let resolve = subpass.find::<vk::SubpassDescriptionDepthStencilResolve>();
            let mut references = references_of!(subpass);
            let resolved = resolve.and_then(|resolve| resolve.attachment());
            references.layouts.extend(resolved.and_then(|r| layouts_of!(r)));
            let rates = subpass.find::<vk::FragmentShadingRateAttachmentInfoKHR>();
            let rates = rates.and_then(|rates| rates.attachment());
            references.layouts.extend(rates.and_then(|r| layouts_of!(r)));
            References {
                view_mask: subpass.view_mask,
                rates: rates.and_then(|r| index(r.attachment)),
                depth_stencil_resolve: resolve
                    .and_then(|resolve| index(resolve.attachment()?.attachment)),
                resolve_modes: resolve
                    .map(|r| [r.depth_resolve_mode, r.stencil_resolve_mode])
                    .unwrap_or_default(),
                ..references
            }
        });
        let dependencies = info.dependencies().iter().map(|d| {
            let chained = d.find::<vk::MemoryBarrier2>().map(|barrier| barrier.upgrade());
            ([d.src_subpass, d.dst_subpass], chained.unwrap_or_else(|| d.upgrade()))
        });
        Self::lower(&attachments_of!(info), subpasses, dependencies, lists_discards)
    }

    fn lower(
        attachments: &[AttachmentInfo],
        subpasses: impl Iterator<Item = References>,
        dependencies: impl Iterator<Item = ([u32; 2], Dependency)>,
        lists_discards: bool,
    ) -> Self {
        let mut kept = Vec::new();
        let mut used_views = vec![0; attachments.len()];
        let first = attachments.iter().map(|it| (format_aspects(it.format), it.initial));
        let mut layouts = Tracker(first.collect());
        let subpasses = Vec::from_iter(subpasses.map(|uses| {
            let transitions = layouts.change_to(uses.layouts.iter().copied());
            let subpass = Subpass::new(&uses, attachments, &mut used_views);
            kept.extend(lists_discards.then_some(uses));
            Subpass { transitions, ..subpass }
        }));
        let mut pass = Self {
            view_mask: subpasses.iter().fold(0, |all, subpass| all | subpass.formats.view_mask),
            subpasses,
            discards: if lists_discards {
                discards::of_pass(attachments, &kept)
            } else {
                Vec::new()
            },
            end_barrier: IMPLICIT_END,
            end_transitions: layouts.change_to(attachments.iter().map(|it| it.last).enumerate()),
        };
        // A subpass's dependency on itself only permits pipeline barriers inside it.
        for ([_, target], dependency) in dependencies.filter(|([from, to], _)| from != to) {
            match pass.subpasses.get_mut(target as usize) {
                Some(subpass) => subpass.barrier |= dependency,
                None => pass.end_barrier |= dependency,
            }
        }
        pass
    }
}

impl Subpass {
    /// `used_views` has, for each attachment, the views that earlier subpasses used.
    fn new(uses: &References, attachments: &[AttachmentInfo], used_views: &mut [u32]) -> Self {
        let mut subpass = Self { rates: uses.rates, ..Self::default() };
        subpass.formats.view_mask = uses.view_mask;
        let views = uses.view_mask.max(1);
        let layout = |attachment: Option<usize>, is_stencil: bool| {
            let found = uses.layouts.iter().rfind(|(used, _)| Some(*used) == attachment);
            found.map(|(_, layouts)| layouts[usize::from(is_stencil)]).unwrap_or_default()
        };
        let mut use_of = |attachment: usize,
                          is_stencil: bool,
                          load_op,
                          resolve: Option<usize>,
                          resolve_mode: vk::ResolveModeFlags| {
            let samples = attachments[attachment].samples.as_raw();
            subpass.formats.samples = subpass.formats.samples.max(samples);
            let fresh = views & !used_views[attachment];
            let clear = (load_op == vk::AttachmentLoadOp::CLEAR && fresh != 0)
                .then_some(fresh & uses.view_mask);
            Some(Use {
                attachment,
                clear,
                resolve: resolve.filter(|_| !resolve_mode.is_empty()),
                resolve_mode,
                resolves_encoded: resolve.is_some_and(|it| attachments[it].resolves_encoded),
                layouts: [Some(attachment), resolve].map(|it| layout(it, is_stencil)),
            })
        };
        for (slot, &color) in uses.colors.iter().enumerate() {
            let Some(i) = color else { continue };
            let resolve = uses.resolves.get(slot).copied().flatten();
            subpass.colors[slot] =
                use_of(i, false, attachments[i].load_op, resolve, vk::ResolveModeFlags::AVERAGE);
            subpass.formats.colors[slot] = attachments[i].format;
        }
        if let Some(i) = uses.depth_stencil {
            let AttachmentInfo { format, load_op, stencil_load_op, .. } = attachments[i];
            let has = |i: usize, aspect| format_aspects(attachments[i].format).contains(aspect);
            let resolve = |aspect| uses.depth_stencil_resolve.filter(|&target| has(target, aspect));
            let (depth, stencil) = (vk::ImageAspectFlags::DEPTH, vk::ImageAspectFlags::STENCIL);
            if has(i, depth) {
                subpass.depth = use_of(i, false, load_op, resolve(depth), uses.resolve_modes[0]);
                subpass.formats.depth = format;
            }
            if has(i, stencil) {
                subpass.stencil =
                    use_of(i, true, stencil_load_op, resolve(stencil), uses.resolve_modes[1]);
                subpass.formats.stencil = format;
            }
        }
        if let Some(i) = uses.depth_stencil_resolve {
            let AttachmentInfo { format, load_op, stencil_load_op, .. } = attachments[i];
            let fresh = views & !used_views[i];
            subpass.unresolved = [
                (vk::ImageAspectFlags::DEPTH, load_op, subpass.depth),
                (vk::ImageAspectFlags::STENCIL, stencil_load_op, subpass.stencil),
            ]
            .map(|(aspect, load_op, source)| {
                let clears = load_op == vk::AttachmentLoadOp::CLEAR
                    && format_aspects(format).contains(aspect);
                let is_resolved = source.is_some_and(|source| source.resolve.is_some());
                (clears && fresh != 0 && !is_resolved).then_some((i, fresh & uses.view_mask))
            });
        }
        let all = [&uses.colors, &uses.resolves, &uses.inputs].into_iter().flatten();
        for &i in all.chain([&uses.depth_stencil, &uses.depth_stencil_resolve]).flatten() {
            used_views[i] |= views;
        }
        subpass
    }

    /// The subpass on the image views of a framebuffer.
    pub fn rendering<V: Copy>(
        &self,
        view: impl Fn(usize) -> V,
        clear_values: &[vk::ClearValue],
        area: vk::Rect2D,
        layers: u32,
    ) -> Rendering<V> {
        let attach = |usage: Option<Use>| {
            usage.map(
                |Use { attachment, clear, resolve, resolve_mode, resolves_encoded, layouts }| {
                    Attachment {
                        resolves_encoded,
                        declares_loop: true,
                        layout: layouts[0],
                        resolve_layout: layouts[1],
                        resolve_mode,
                        view: view(attachment),
                        clear: clear
                            .map(|view_mask| Clear { value: clear_values[attachment], view_mask }),
                        resolve: resolve.map(&view),
                    }
                },
            )
        };
        Rendering {
            area,
            layers,
            formats: self.formats,
            colors: self.colors.map(attach),
            depth: attach(self.depth),
            stencil: attach(self.stencil),
            rates: self.rates.map(&view),
            unresolved: self.unresolved.map(|clear| {
                clear.map(|(i, view_mask)| (view(i), Clear { value: clear_values[i], view_mask }))
            }),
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
        let pass = RenderPass::new(unsafe { In::new(&info) }, false);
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

    #[test]
    fn an_attachment_changes_layout_before_its_use_and_at_the_end() {
        use vk::ImageLayout as Layout;
        let attachments = [vk::AttachmentDescription::default()
            .format(vk::Format::R8_UNORM)
            .final_layout(Layout::GENERAL)];
        let colors = [vk::AttachmentReference::default().layout(Layout::ATTACHMENT_OPTIMAL)];
        let drawing = vk::SubpassDescription::default().color_attachments(&colors);
        let subpasses = [Default::default(), drawing, drawing];
        let info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        // SAFETY: the builders tie each pointer to a live array.
        let pass = RenderPass::new(unsafe { In::new(&info) }, false);
        let lists = pass.subpasses.iter().map(|it| &it.transitions).chain([&pass.end_transitions]);
        let changes = Vec::from_iter(lists.map(|list| list.first().map(|it| (it.old, it.new))));
        let used = Layout::ATTACHMENT_OPTIMAL;
        assert_eq!(
            changes,
            [None, Some((Layout::UNDEFINED, used)), None, Some((used, Layout::GENERAL))]
        );
    }

    #[test]
    fn the_aspect_that_is_not_resolved_is_still_cleared() {
        let clear = vk::AttachmentLoadOp::CLEAR;
        let attachment = || AttachmentInfo {
            format: vk::Format::D32_SFLOAT_S8_UINT,
            samples: vk::SampleCountFlags::TYPE_1,
            may_alias: false,
            resolves_encoded: false,
            store_ops: Default::default(),
            load_op: clear,
            stencil_load_op: clear,
            initial: Layouts::default(),
            last: Layouts::default(),
        };
        let uses = References {
            depth_stencil: Some(0),
            depth_stencil_resolve: Some(1),
            resolve_modes: [vk::ResolveModeFlags::MAX, vk::ResolveModeFlags::NONE],
            ..Default::default()
        };
        let subpass = Subpass::new(&uses, &[attachment(), attachment()], &mut [0; 2]);
        assert_eq!(subpass.unresolved, [None, Some((1, 0))]);
    }
}
