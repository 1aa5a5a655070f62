//! Dynamic rendering and memory dependencies: the only forms of either that a driver sees.

use ash::vk;

use crate::newer::{self, RenderingAttachmentFlagsKHR as AttachmentFlags};
use crate::{In, Object};

pub const MAX_COLOR_ATTACHMENTS: usize = 8;

/// A global memory barrier, in the terms of synchronization2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dependency {
    pub src_stages: vk::PipelineStageFlags2,
    pub src_access: vk::AccessFlags2,
    pub dst_stages: vk::PipelineStageFlags2,
    pub dst_access: vk::AccessFlags2,
}

impl std::ops::BitOrAssign for Dependency {
    fn bitor_assign(&mut self, other: Self) {
        self.src_stages |= other.src_stages;
        self.src_access |= other.src_access;
        self.dst_stages |= other.dst_stages;
        self.dst_access |= other.dst_access;
    }
}

/// What a pipeline or a secondary command buffer knows about the attachments that it draws to.
/// An unused attachment has the format `UNDEFINED`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttachmentFormats {
    pub colors: [vk::Format; MAX_COLOR_ATTACHMENTS],
    pub depth: vk::Format,
    pub stencil: vk::Format,
    /// The most samples that a pixel of an attachment has, or 0 if there are none.
    pub samples: u32,
    pub view_mask: u32,
}

impl AttachmentFormats {
    fn new(colors: &[vk::Format], depth: vk::Format, stencil: vk::Format, view_mask: u32) -> Self {
        let colors = std::array::from_fn(|slot| colors.get(slot).copied().unwrap_or_default());
        Self { colors, depth, stencil, samples: 0, view_mask }
    }

    /// A pipeline has its own sample count, so that here is 0.
    pub fn of_pipeline(info: &In<vk::PipelineRenderingCreateInfo>) -> Self {
        Self::new(
            info.colors(),
            info.depth_attachment_format,
            info.stencil_attachment_format,
            info.view_mask,
        )
    }

    /// `describe` gives the format and the sample count of a view.
    #[inline]
    pub fn of_attachments<V: Copy>(
        (colors, depth, stencil): (
            &ColorAttachments<V>,
            Option<Attachment<V>>,
            Option<Attachment<V>>,
        ),
        view_mask: u32,
        describe: impl Fn(V) -> (vk::Format, u32),
    ) -> Self {
        let mut samples = 0;
        let mut format = |attachment: Option<Attachment<V>>| {
            let (format, own) = attachment.map(|it| describe(it.view)).unwrap_or_default();
            samples = samples.max(own);
            format
        };
        let (colors, depth, stencil) = (colors.map(&mut format), format(depth), format(stencil));
        Self { colors, depth, stencil, samples, view_mask }
    }

    /// For a secondary command buffer within a dynamic rendering.
    pub fn inherited(all: &In<vk::CommandBufferInheritanceInfo>) -> Self {
        let Some(info) = all.find::<vk::CommandBufferInheritanceRenderingInfo>() else {
            return Self::default();
        };
        let (depth, stencil) = (info.depth_attachment_format, info.stencil_attachment_format);
        let formats = Self::new(info.colors(), depth, stencil, info.view_mask);
        let most_samples = |mixed: &In<vk::AttachmentSampleCountInfoAMD>| {
            let tested = [depth, stencil].map(|it| (it, &mixed.depth_stencil_attachment_samples));
            let counts = formats.colors.into_iter().zip(mixed.colors()).chain(tested);
            let used = counts.filter(|&(format, _)| format != vk::Format::UNDEFINED);
            used.map(|(_, samples)| samples.as_raw()).max()
        };
        let samples =
            all.find().and_then(most_samples).unwrap_or(info.rasterization_samples.as_raw());
        Self { samples, ..formats }.or_resolved(all)
    }

    /// Those of the resolve attachments instead, if `info` is for the draws of a custom resolve.
    pub fn or_resolved(self, info: &In<impl vk::TaggedStructure>) -> Self {
        match info.find::<newer::CustomResolveCreateInfoEXT>() {
            Some(to) if to.custom_resolve != 0 => {
                let (depth, stencil) = (to.depth_attachment_format, to.stencil_attachment_format);
                Self {
                    samples: self.samples.min(1),
                    ..Self::new(to.colors(), depth, stencil, self.view_mask)
                }
            }
            _ => self,
        }
    }
}

/// One attachment, where `V` is the driver's reference to an image view.
#[derive(Clone, Copy)]
pub struct Attachment<V> {
    pub view: V,
    pub layout: vk::ImageLayout,
    pub clear: Option<Clear>,
    /// Where the samples are resolved to when rendering ends.
    pub resolve: Option<V>,
    pub resolve_layout: vk::ImageLayout,
    /// How, for depth and stencil. For colour it follows from the format, unless it is custom.
    pub resolve_mode: vk::ResolveModeFlags,
    /// The samples of an sRGB format are averaged as they are stored.
    pub resolves_encoded: bool,
    /// The application has said that shaders may sample it meanwhile, or has no way to say.
    pub declares_loop: bool,
}

impl<V> Attachment<V> {
    /// One that is only drawn to.
    pub fn new(view: V, layout: vk::ImageLayout) -> Self {
        Attachment {
            view,
            layout,
            clear: None,
            resolve: None,
            resolve_layout: layout,
            resolve_mode: vk::ResolveModeFlags::NONE,
            resolves_encoded: false,
            declares_loop: false,
        }
    }
}

type ColorAttachments<V> = [Option<Attachment<V>>; MAX_COLOR_ATTACHMENTS];

/// A clear of the render area when rendering begins.
#[derive(Clone, Copy)]
pub struct Clear {
    pub value: vk::ClearValue,
    /// The views to clear, or 0 for all layers when multiview is off.
    pub view_mask: u32,
}

/// The attachments and area of a `vkCmdBeginRendering`, or of one subpass.
#[derive(Clone, Copy)]
pub struct Rendering<V> {
    pub area: vk::Rect2D,
    pub layers: u32,
    pub formats: AttachmentFormats,
    pub colors: ColorAttachments<V>,
    pub depth: Option<Attachment<V>>,
    pub stencil: Option<Attachment<V>>,
    /// The attachment of shading rates.
    pub rates: Option<V>,
    /// For depth and for stencil: a resolve attachment whose aspect is cleared, and not resolved to.
    pub unresolved: [Option<(V, Clear)>; 2],
}

impl<V: Copy> Rendering<V> {
    /// `view` gives what the driver draws to for an image view, and `describe` the format and the
    /// sample count of that. Rendering that is suspended simply ends with no resolves, and resumes
    /// with no clears.
    pub fn new<'a, O: Object<Handle = vk::ImageView>>(
        info: &'a In<vk::RenderingInfo>,
        view: impl Fn(&'a O) -> V,
        describe: impl Fn(V) -> (vk::Format, u32),
    ) -> Self {
        let resumes = info.flags.contains(vk::RenderingFlags::RESUMING);
        let suspends = info.flags.contains(vk::RenderingFlags::SUSPENDING);
        let attach = |attachment: Option<&'a In<vk::RenderingAttachmentInfo>>| {
            let attachment = attachment?;
            let drawn = view(attachment.optional(|a| &a.image_view)?);
            let clears = attachment.load_op == vk::AttachmentLoadOp::CLEAR && !resumes;
            let resolves = !attachment.resolve_mode.is_empty() && !suspends;
            Some(Attachment {
                view: drawn,
                layout: attachment.image_layout,
                resolve_layout: attachment.resolve_image_layout,
                clear: clears
                    .then_some(Clear { value: attachment.clear_value, view_mask: info.view_mask }),
                resolve: resolves
                    .then(|| attachment.optional(|a| &a.resolve_image_view).map(&view))
                    .flatten(),
                resolve_mode: attachment.resolve_mode,
                resolves_encoded: resolves
                    && (attachment.find::<newer::RenderingAttachmentFlagsInfoKHR>()).is_some_and(
                        |it| it.flags.0 & AttachmentFlags::RESOLVE_SKIP_TRANSFER_FUNCTION.0 != 0,
                    ),
                declares_loop: (attachment.find::<newer::AttachmentFeedbackLoopInfoEXT>())
                    .is_some_and(|it| it.feedback_loop_enable != 0),
            })
        };
        let colors = std::array::from_fn(|slot| attach(info.colors().get(slot)));
        let (depth, stencil) = (attach(info.depth()), attach(info.stencil()));
        let formats =
            AttachmentFormats::of_attachments((&colors, depth, stencil), info.view_mask, describe);
        let group = info.find::<vk::DeviceGroupRenderPassBeginInfo>();
        Rendering {
            area: *group.and_then(|group| group.areas().first()).unwrap_or(&info.render_area),
            layers: info.layer_count.max(1),
            formats,
            colors,
            depth,
            stencil,
            rates: (info.find::<vk::RenderingFragmentShadingRateAttachmentInfoKHR>())
                .and_then(|rates| rates.optional(|rates| &rates.image_view).map(&view)),
            unresolved: [None; 2],
        }
    }
}

/// The aspects that a format has.
pub fn format_aspects(format: vk::Format) -> vk::ImageAspectFlags {
    use vk::{Format as F, ImageAspectFlags as A};
    match format {
        F::UNDEFINED => A::NONE,
        F::D16_UNORM | F::X8_D24_UNORM_PACK32 | F::D32_SFLOAT => A::DEPTH,
        F::S8_UINT => A::STENCIL,
        F::D16_UNORM_S8_UINT | F::D24_UNORM_S8_UINT | F::D32_SFLOAT_S8_UINT => {
            A::DEPTH | A::STENCIL
        }
        _ => A::COLOR,
    }
}
