//! Push descriptors: a set that the command buffer keeps, and uploads whole after each change.

use std::ffi::c_void;
use std::ptr::NonNull;

use ash::vk;
use scoria_cmd::BindPoint;
use scoria_runtime::{Count, In, Raw, entry_points};

use super::layout::PipelineLayout;
use super::set::DescriptorSet;
use super::template::UpdateTemplate;
use crate::command::CommandBuffer;
use crate::pipeline::{bind_point, bind_points};

/// What has been pushed at each bind point. A later push may change only a part of it.
pub type PushedSets = [Vec<u32>; 2];

fn push_with(
    buffer: &mut CommandBuffer,
    point: BindPoint,
    layout: &PipelineLayout,
    index: u32,
    write: impl FnOnce(&mut DescriptorSet),
) {
    let layout = layout.0.sets[index as usize].as_ref().expect("the layout has the set");
    let dwords = &mut buffer.pushed[point as usize];
    dwords.resize(layout.size() as usize / 4, 0);
    // SAFETY: the set is gone before `dwords` is used again.
    write(&mut unsafe { DescriptorSet::new(layout, NonNull::from(&mut dwords[..]), 0) });
    let va = buffer.recorder.upload(dwords);
    buffer.recorder.bind_set(point, index as usize, va);
}

fn push(
    buffer: &mut CommandBuffer,
    point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    index: u32,
    _: Count,
    writes: &[In<vk::WriteDescriptorSet>],
) {
    push_with(buffer, bind_point(point), layout, index, |set| set.apply(writes));
}

fn push2(buffer: &mut CommandBuffer, info: &In<vk::PushDescriptorSetInfoKHR>) {
    let layout = info.object::<PipelineLayout>(|info| &info.layout);
    for point in bind_points(info.stage_flags) {
        push_with(buffer, point, &layout, info.set, |set| set.apply(info.writes()));
    }
}

fn push_template(
    buffer: &mut CommandBuffer,
    template: &UpdateTemplate,
    layout: &PipelineLayout,
    index: u32,
    Raw(data): Raw<*const c_void>,
) {
    // SAFETY: VUID-vkCmdPushDescriptorSetWithTemplate-pData-01686.
    let write = |set: &mut DescriptorSet| unsafe { template.apply(set, data) };
    push_with(buffer, bind_point(template.bind_point), layout, index, write);
}

fn push_template2(buffer: &mut CommandBuffer, info: &In<vk::PushDescriptorSetWithTemplateInfoKHR>) {
    let template = info.object::<UpdateTemplate>(|info| &info.descriptor_update_template);
    let layout = info.object::<PipelineLayout>(|info| &info.layout);
    push_template(buffer, &template, &layout, info.set, Raw(info.p_data));
}

entry_points! {
    promoted(1, 4, "VK_KHR_push_descriptor") {
        PFN_vkCmdPushDescriptorSetKHR => push,
        PFN_vkCmdPushDescriptorSetWithTemplateKHR => push_template,
    }
    promoted(1, 4, "VK_KHR_maintenance6") {
        PFN_vkCmdPushDescriptorSet2KHR => push2,
        PFN_vkCmdPushDescriptorSetWithTemplate2KHR => push_template2,
    }
}
