//! The 64-bit flags of images, lowered onto the 32-bit fields that they replace. No upper bit has a meaning yet.

use ash::vk::{self, TaggedStructure};

use crate::In;
use crate::newer::{
    ImageCreateFlags2CreateInfoKHR, ImageStencilUsage2CreateInfoKHR, ImageUsageFlags2CreateInfoKHR,
    ImageUsageFlags2KHR,
};

fn narrow(usage: ImageUsageFlags2KHR) -> vk::ImageUsageFlags {
    vk::ImageUsageFlags::from_raw(usage.0 as u32)
}

impl<T: TaggedStructure> In<T> {
    /// The usage that the chain gives an image, or else `field`.
    pub fn image_usage_or(&self, field: vk::ImageUsageFlags) -> vk::ImageUsageFlags {
        self.find::<ImageUsageFlags2CreateInfoKHR>().map_or(field, |wide| narrow(wide.usage))
    }

    /// What the chain adds to that for the stencil aspect.
    pub fn stencil_usage(&self) -> vk::ImageUsageFlags {
        let wide =
            self.find::<ImageStencilUsage2CreateInfoKHR>().map(|it| narrow(it.stencil_usage));
        let old = self.find::<vk::ImageStencilUsageCreateInfo>().map(|it| it.stencil_usage);
        wide.or(old).unwrap_or_default()
    }
}

macro_rules! descriptions {
    ($($type:ident),*) => {$(
        impl In<vk::$type<'_>> {
            /// The same description, with the flags and the usage of its chain in its own fields.
            pub fn narrowed(&self) -> Self {
                let wide = self.find::<ImageCreateFlags2CreateInfoKHR>();
                let flags = wide.map_or(self.flags, |it| vk::ImageCreateFlags::from_raw(it.flags.0 as u32));
                In(vk::$type { flags, usage: self.image_usage_or(self.usage), ..**self })
            }
        }
    )*};
}

descriptions!(ImageCreateInfo, PhysicalDeviceImageFormatInfo2);
