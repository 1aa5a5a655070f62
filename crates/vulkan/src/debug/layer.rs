//! The commands that stand in front of the driver's own under `SCORIA_DEBUG=markers`.

use std::ffi::CStr;

use ash::vk::{self, Handle};
use scoria_gpu::Ledger;
use scoria_hw::pm4::{Marker, Purpose};
use scoria_runtime::private_data::PrivateData;
use scoria_runtime::{Allocator, In, Object, Owned, Ref, entry_points};

use super::{id_by_type, id_of};
use crate::buffer::Buffer;
use crate::command::CommandBuffer;
use crate::device::{Device, DeviceState};
use crate::image::Image;
use crate::memory::DeviceMemory;
use crate::pipeline::{self, Pipeline};

/// By how the name of a command goes on after `vkCmd`. The first that fits counts.
const PURPOSES: [(Purpose, &[&str]); 2] = [
    (Purpose::Attachment, &["ClearAttachments", "BeginRender", "NextSubpass", "EndRender"]),
    (
        Purpose::Transfer,
        &["Copy", "Blit", "Resolve", "Fill", "Update", "Clear", "WriteBuffer", "WriteMarker"],
    ),
];

fn purpose_of(command: &str) -> Purpose {
    let action = command.trim_start_matches("vkCmd");
    let found = PURPOSES.iter().find(|(_, verbs)| verbs.iter().any(|it| action.starts_with(it)));
    found.map_or(Purpose::Work, |&(purpose, _)| purpose)
}

impl CommandBuffer {
    /// Says whose packets come next.
    pub fn mark(&mut self, own: &PrivateData, command: &str) {
        let trail = self.trail.get_or_insert_default();
        if let Some(text) = trail.step(command, || own.name()) {
            if let Some(label) = trail.new_pass_label(command) {
                self.recorder.mark(Marker::Label(label));
            }
            self.recorder.mark_command(&text, purpose_of(command));
        }
    }
}

fn ledger(device: &DeviceState) -> &Ledger {
    device.gpu.ledger.as_ref().expect("these commands are handed out only under `markers`")
}

/// Control characters are escaped, so that a name cannot disturb a report's lines.
fn quoted(name: Option<&CStr>) -> Option<String> {
    name.filter(|name| !name.is_empty()).map(|name| format!("{:?}", name.to_string_lossy()))
}

fn set_name(device: &Device, info: &In<vk::DebugUtilsObjectNameInfoEXT>) -> vk::Result {
    let (kind, handle) = (info.object_type, info.object_handle);
    // SAFETY: the name is null or a string. The handle is of the type that is given with it.
    unsafe {
        let name = quoted(info.object_name_as_c_str());
        // Another thread may be resetting its pool, so a command buffer itself is left alone.
        if kind == vk::ObjectType::COMMAND_BUFFER {
            PrivateData::of(handle).set_name(name);
        } else if let Some(object) = id_by_type(kind, handle) {
            ledger(device).set_name(object, name);
        }
        if kind == vk::ObjectType::DEVICE_MEMORY {
            let memory = vk::DeviceMemory::from_raw(handle);
            In::new(&memory).get::<DeviceMemory>().buffer.stand_for(id_of(memory));
        }
    }
    vk::Result::SUCCESS
}

fn text_of(label: &In<vk::DebugUtilsLabelEXT>) -> String {
    // SAFETY: VUID-VkDebugUtilsLabelEXT-pLabelName-parameter.
    quoted(unsafe { label.label_name_as_c_str() }).unwrap_or_else(|| "\"\"".into())
}

fn begin_label(buffer: &mut CommandBuffer, label: &In<vk::DebugUtilsLabelEXT>) {
    buffer.trail.get_or_insert_default().regions.push(text_of(label));
}

/// The region may have begun in an earlier command buffer.
fn end_label(buffer: &mut CommandBuffer) {
    buffer.trail.get_or_insert_default().regions.pop();
}

fn insert_label(buffer: &mut CommandBuffer, label: &In<vk::DebugUtilsLabelEXT>) {
    buffer.trail.get_or_insert_default().label = Some(text_of(label));
}

fn bind_pipeline(buffer: &mut CommandBuffer, point: vk::PipelineBindPoint, bound: Ref<Pipeline>) {
    let (name, trail) =
        (ledger(&buffer.device).name(id_of(bound.handle())), buffer.trail.get_or_insert_default());
    match point {
        vk::PipelineBindPoint::COMPUTE => trail.compute_pipeline = name,
        vk::PipelineBindPoint::RAY_TRACING_KHR => trail.ray_pipeline = name,
        _ => trail.graphics_pipeline = name,
    }
    pipeline::bind(buffer, point, bound.get());
}

fn destroy<T: Object>(device: &Device, object: Option<Owned<T>>, allocator: Allocator) {
    if let Some(object) = &object {
        ledger(device).destroy(id_of(object.handle()));
    }
    crate::device::destroy(device, object, allocator);
}

entry_points! {
    extension("VK_EXT_debug_utils") {
        PFN_vkSetDebugUtilsObjectNameEXT => set_name,
        PFN_vkCmdBeginDebugUtilsLabelEXT => begin_label,
        PFN_vkCmdEndDebugUtilsLabelEXT => end_label,
        PFN_vkCmdInsertDebugUtilsLabelEXT => insert_label,
    }
    core(1, 0) {
        PFN_vkCmdBindPipeline => bind_pipeline,
        PFN_vkDestroyBuffer => destroy::<Buffer>,
        PFN_vkDestroyImage => destroy::<Image>,
        PFN_vkDestroyPipeline => destroy::<Pipeline>,
        PFN_vkFreeMemory => destroy::<DeviceMemory>,
    }
}
