//! Descriptor update templates: writes whose data lies at given offsets in the application's memory.

use std::ffi::c_void;

use ash::vk;
use scoria_runtime::{Allocator, DescriptorWrites, In, Object, Out, Raw, entry_points};

use super::set::DescriptorSet;
use crate::device::{Device, destroy};
use crate::error::Result;

pub struct UpdateTemplate(Vec<vk::DescriptorUpdateTemplateEntry>);

impl Object for UpdateTemplate {
    type Handle = vk::DescriptorUpdateTemplate;
}

fn create(
    device: &Device,
    info: &In<vk::DescriptorUpdateTemplateCreateInfo>,
    allocator: Allocator,
    out: Out<vk::DescriptorUpdateTemplate>,
) -> Result {
    let entries = info.entries().iter().filter(|entry| entry.descriptor_count > 0);
    device.create(UpdateTemplate(entries.copied().collect()), allocator, out)
}

fn update(
    _: &Device,
    set: &mut DescriptorSet,
    template: &UpdateTemplate,
    Raw(data): Raw<*const c_void>,
) {
    for entry in &template.0 {
        let mut place = set.place(entry.dst_binding, entry.dst_array_element);
        for index in 0..entry.descriptor_count as usize {
            // SAFETY: VUID-vkUpdateDescriptorSetWithTemplate-pData-01685.
            let one = unsafe {
                DescriptorWrites::one(
                    entry.descriptor_type,
                    data.byte_add(entry.offset + index * entry.stride),
                )
            };
            set.write(place, one);
            place = set.advance(place, 1);
        }
    }
}

entry_points! {
    promoted(1, 1, "VK_KHR_descriptor_update_template") {
        PFN_vkCreateDescriptorUpdateTemplate => create,
        PFN_vkDestroyDescriptorUpdateTemplate => destroy::<UpdateTemplate>,
        PFN_vkUpdateDescriptorSetWithTemplate => update,
    }
}
