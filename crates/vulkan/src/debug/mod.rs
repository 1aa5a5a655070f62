//! `VK_EXT_debug_utils`, and the markers that put its names into the command streams.
//!
//! Under `SCORIA_DEBUG=markers`, `NOP` packets say which Vulkan command the packets after them
//! carry out, and what lies at each address. The chip skips them; whatever explains a hang or a
//! fault can read them. They work like a layer: the application is handed the commands of
//! [`layer`], and forms of the others that announce themselves, so they cost nothing when off.

pub mod allocations;
mod bindings;
mod discards;
pub mod layer;
mod messenger;
mod trail;

use ash::vk::{self, Handle};
pub use bindings::Bindings;
pub use discards::Unstored;
pub use messenger::Messengers;
use scoria_gpu::{ObjectId, ObjectKind};
use scoria_runtime::{In, Object, entry_points};
pub use trail::Trail;

use crate::command::CommandBuffer;
use crate::device::Device;
use crate::queue::Queue;

/// `None` for the types whose names no report gives, and for command buffers, which keep their own.
fn id_by_type(object_type: vk::ObjectType, handle: u64) -> Option<ObjectId> {
    let (kind, type_name) = match object_type {
        vk::ObjectType::DEVICE_MEMORY => (ObjectKind::Memory, "VkDeviceMemory"),
        vk::ObjectType::BUFFER => (ObjectKind::Buffer, "VkBuffer"),
        vk::ObjectType::IMAGE => (ObjectKind::Image, "VkImage"),
        vk::ObjectType::PIPELINE => (ObjectKind::Pipeline, "VkPipeline"),
        _ => return None,
    };
    Some(ObjectId { kind, type_name, handle })
}

/// An object as the ledger knows it.
pub fn id_of<H: Handle>(object: H) -> ObjectId {
    id_by_type(H::TYPE, object.as_raw()).expect("the ledger knows the type")
}

/// Names, tags and labels are for tools, and change nothing that the driver does.
fn pass_over<Info>(_: &Device, _: &In<Info>) -> vk::Result {
    vk::Result::SUCCESS
}

fn pass_over_label<T: Object>(_: &T, _: &In<vk::DebugUtilsLabelEXT>) {}

fn pass_over_end<T: Object>(_: &T) {}

entry_points! {
    extension("VK_EXT_debug_utils") {
        PFN_vkCreateDebugUtilsMessengerEXT => messenger::create,
        PFN_vkDestroyDebugUtilsMessengerEXT => messenger::destroy,
        PFN_vkSubmitDebugUtilsMessageEXT => messenger::submit,
        PFN_vkSetDebugUtilsObjectNameEXT => pass_over::<vk::DebugUtilsObjectNameInfoEXT>,
        PFN_vkSetDebugUtilsObjectTagEXT => pass_over::<vk::DebugUtilsObjectTagInfoEXT>,
        PFN_vkCmdBeginDebugUtilsLabelEXT => pass_over_label::<CommandBuffer>,
        PFN_vkCmdInsertDebugUtilsLabelEXT => pass_over_label::<CommandBuffer>,
        PFN_vkCmdEndDebugUtilsLabelEXT => pass_over_end::<CommandBuffer>,
        PFN_vkQueueBeginDebugUtilsLabelEXT => pass_over_label::<Queue>,
        PFN_vkQueueInsertDebugUtilsLabelEXT => pass_over_label::<Queue>,
        PFN_vkQueueEndDebugUtilsLabelEXT => pass_over_end::<Queue>,
    }
}
