//! Old structures in their `2` forms, so that a driver implements only those.

use ash::vk;

use crate::newer;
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

/// As the region of a buffer that starts at address zero.
impl Upgrade for newer::DeviceMemoryImageCopyKHR<'_> {
    type Modern = vk::BufferImageCopy2<'static>;

    fn upgrade(&self) -> Self::Modern {
        vk::BufferImageCopy2::default()
            .buffer_offset(self.address_range.address)
            .buffer_row_length(self.address_row_length)
            .buffer_image_height(self.address_image_height)
            .image_subresource(self.image_subresource)
            .image_offset(self.image_offset)
            .image_extent(self.image_extent)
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

/// Already new.
impl Upgrade for vk::PipelineStageFlags2 {
    type Modern = Self;

    fn upgrade(&self) -> Self {
        *self
    }
}

impl Upgrade for vk::AccessFlags2 {
    type Modern = Self;

    fn upgrade(&self) -> Self {
        *self
    }
}

macro_rules! dependencies {
    ($($type:ty),*) => {$(
        impl Upgrade for $type {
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
    )*};
}

dependencies! {
    vk::SubpassDependency, vk::SubpassDependency2<'_>, vk::MemoryBarrier2<'_>,
    vk::BufferMemoryBarrier2<'_>, vk::ImageMemoryBarrier2<'_>, newer::MemoryRangeBarrierKHR<'_>
}

/// One dependency that includes all the barriers.
impl Upgrade for crate::In<vk::DependencyInfo<'_>> {
    type Modern = Dependency;

    fn upgrade(&self) -> Dependency {
        let mut all = Dependency::default();
        self.memory().iter().for_each(|barrier| all |= barrier.upgrade());
        self.buffers().iter().for_each(|barrier| all |= barrier.upgrade());
        self.images().iter().for_each(|barrier| all |= barrier.upgrade());
        if let Some(more) = self.find::<newer::MemoryRangeBarriersInfoKHR>() {
            more.ranges().iter().for_each(|barrier| all |= barrier.upgrade());
        }
        all
    }
}
