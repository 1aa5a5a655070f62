//! Dynamic rendering and memory dependencies: the only forms of either that a driver sees.

use ash::vk;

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
    /// Samples in each pixel of the attachments, or 0 if there are none.
    pub samples: u32,
    pub view_mask: u32,
}

/// One attachment, where `V` is the driver's reference to an image view.
#[derive(Clone, Copy)]
pub struct Attachment<V> {
    pub view: V,
    pub clear: Option<Clear>,
    /// Where the samples are averaged to when rendering ends.
    pub resolve: Option<V>,
}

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
    pub colors: [Option<Attachment<V>>; MAX_COLOR_ATTACHMENTS],
    pub depth: Option<Attachment<V>>,
    pub stencil: Option<Attachment<V>>,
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
