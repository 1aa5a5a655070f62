//! Old structures in their `2` forms, so that a driver implements only those.

use ash::vk;

use crate::rendering::Dependency;

/// A structure that a later version of Vulkan replaced.
pub trait Upgrade {
    type Modern;

    fn upgrade(&self) -> Self::Modern;
}

macro_rules! same_fields {
    ($($old:ident => $new:ident { $($field:ident)* })*) => {$(
        impl Upgrade for vk::$old {
            type Modern = vk::$new<'static>;

            fn upgrade(&self) -> Self::Modern {
                vk::$new { $($field: self.$field,)* ..Default::default() }
            }
        }
    )*};
}

same_fields! {
    BufferCopy => BufferCopy2 { src_offset dst_offset size }
    ImageCopy => ImageCopy2 { src_subresource src_offset dst_subresource dst_offset extent }
    ImageBlit => ImageBlit2 { src_subresource src_offsets dst_subresource dst_offsets }
    ImageResolve => ImageResolve2 { src_subresource src_offset dst_subresource dst_offset extent }
    BufferImageCopy => BufferImageCopy2 {
        buffer_offset buffer_row_length buffer_image_height image_subresource image_offset image_extent
    }
}

/// The old flags are the low half of the new.
impl Upgrade for vk::PipelineStageFlags {
    type Modern = vk::PipelineStageFlags2;

    fn upgrade(&self) -> Self::Modern {
        vk::PipelineStageFlags2::from_raw(self.as_raw().into())
    }
}

impl Upgrade for vk::AccessFlags {
    type Modern = vk::AccessFlags2;

    fn upgrade(&self) -> Self::Modern {
        vk::AccessFlags2::from_raw(self.as_raw().into())
    }
}

impl Upgrade for vk::SubpassDependency {
    type Modern = Dependency;

    fn upgrade(&self) -> Dependency {
        Dependency {
            src_stages: self.src_stage_mask.upgrade(),
            src_access: self.src_access_mask.upgrade(),
            dst_stages: self.dst_stage_mask.upgrade(),
            dst_access: self.dst_access_mask.upgrade(),
        }
    }
}
