//! Push descriptors: a set that the command buffer keeps, and uploads whole after each change.

use std::ffi::c_void;
use std::sync::atomic::AtomicU64;

use ash::vk;
use scoria_gpu::BindPoint;
use scoria_runtime::{Count, In, Raw, entry_points};

use super::contents::Contents;
use super::layout::PipelineLayout;
use super::template::UpdateTemplate;
use crate::command::CommandBuffer;
use crate::pipeline::{bind_point, bind_points};

/// What has been pushed at each bind point. A later push may change only a part of it.
pub type PushedSets = [Vec<u64>; 3];

fn push_with(
    buffer: &mut CommandBuffer,
    point: BindPoint,
    layout: &PipelineLayout,
    index: u32,
    write: impl FnOnce(Contents),
) {
    let layout = layout.0.sets[index as usize].as_ref().expect("the layout has the set");
    let qwords = &mut buffer.pushed[point as usize];
    qwords.resize(layout.size() as usize / size_of::<u64>(), 0);
    const { assert!(align_of::<u64>() == align_of::<AtomicU64>()) };
    // SAFETY: the two types lie alike, and the vector is borrowed exclusively until `write` returns.
    let memory = unsafe { &*(std::ptr::from_mut(&mut qwords[..]) as *const [AtomicU64]) };
    let contents =
        Contents { generation: buffer.recorder.generation(), layout, memory, dynamic_buffers: &[] };
    contents.write_immutable_samplers();
    write(contents);
    let va = buffer.recorder.upload(bytemuck::cast_slice(qwords));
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
    push_with(buffer, bind_point(point), layout, index, |set| {
        writes.iter().for_each(|write| set.apply(write))
    });
}

fn push2(buffer: &mut CommandBuffer, info: &In<vk::PushDescriptorSetInfoKHR>) {
    let layout = info.object::<PipelineLayout>(|info| &info.layout);
    for point in bind_points(info.stage_flags) {
        push_with(buffer, point, layout, info.set, |set| {
            info.writes().iter().for_each(|write| set.apply(write))
        });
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
    let write = |set: Contents| unsafe { template.apply(set, data) };
    push_with(buffer, bind_point(template.bind_point), layout, index, write);
}

fn push_template2(buffer: &mut CommandBuffer, info: &In<vk::PushDescriptorSetWithTemplateInfoKHR>) {
    let template = info.object::<UpdateTemplate>(|info| &info.descriptor_update_template);
    let layout = info.object::<PipelineLayout>(|info| &info.layout);
    push_template(buffer, template, layout, info.set, Raw(info.p_data));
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
