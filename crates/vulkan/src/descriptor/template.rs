//! Descriptor update templates: writes whose data lies at given offsets in the application's memory.

use std::ffi::c_void;

use ash::vk;
use scoria_pipeline::DescriptorKind;
use scoria_runtime::{Allocator, DescriptorWrites, In, Object, Out, Raw, entry_points};

use super::contents::{Contents, elements_per_item};
use super::layout::descriptor_kind;
use super::set::DescriptorSet;
use crate::device::{Device, destroy};
use crate::error::Result;

pub struct UpdateTemplate {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// Means something only in a template of push descriptors.
    pub bind_point: vk::PipelineBindPoint,
}

impl UpdateTemplate {
    /// # Safety
    /// `data` has valid elements at the places that the entries name.
    pub(super) unsafe fn apply(&self, set: Contents, data: *const c_void) {
        for entry in &self.entries {
            let kind = descriptor_kind(entry.descriptor_type);
            let step = elements_per_item(kind);
            let stride = if kind == DescriptorKind::InlineUniformBlock { 4 } else { entry.stride };
            let mut place = set.place(entry.dst_binding, entry.dst_array_element);
            for index in 0..(entry.descriptor_count / step) as usize {
                // SAFETY: the caller's promise.
                let one = unsafe {
                    let item = data.byte_add(entry.offset + index * stride);
                    DescriptorWrites::one(entry.descriptor_type, item)
                };
                set.write(place, kind, one);
                place = place.advance(step);
            }
        }
    }
}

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
    let template = UpdateTemplate {
        entries: entries.copied().collect(),
        bind_point: info.pipeline_bind_point,
    };
    device.create(template, allocator, out)
}

fn update(
    _: &Device,
    set: &DescriptorSet,
    template: &UpdateTemplate,
    Raw(data): Raw<*const c_void>,
) {
    // SAFETY: VUID-vkUpdateDescriptorSetWithTemplate-pData-01685.
    unsafe { template.apply(set.contents(), data) }
}

entry_points! {
    promoted(1, 1, "VK_KHR_descriptor_update_template") {
        PFN_vkCreateDescriptorUpdateTemplate => create,
        PFN_vkDestroyDescriptorUpdateTemplate => destroy::<UpdateTemplate>,
        PFN_vkUpdateDescriptorSetWithTemplate => update,
    }
}
