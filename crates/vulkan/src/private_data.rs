//! The commands on private data.

use ash::vk;
use scoria_runtime::private_data::{PrivateData, PrivateDataSlot};
use scoria_runtime::{Allocator, In, Out, Raw, entry_points};

use crate::device::{Device, destroy};
use crate::error::Result;

fn create(
    device: &Device,
    _: &In<vk::PrivateDataSlotCreateInfo>,
    allocator: Allocator,
    out: Out<vk::PrivateDataSlot>,
) -> Result {
    device.create(PrivateDataSlot::new(&device.private_data_slots), allocator, out)
}

fn set(
    _: &Device,
    _: Raw<vk::ObjectType>,
    object: &PrivateData,
    slot: &PrivateDataSlot,
    value: u64,
) -> vk::Result {
    object.set(slot, value);
    vk::Result::SUCCESS
}

fn get(
    _: &Device,
    _: Raw<vk::ObjectType>,
    object: &PrivateData,
    slot: &PrivateDataSlot,
    out: Out<u64>,
) {
    out.write(object.get(slot));
}

entry_points! {
    promoted(1, 3, "VK_EXT_private_data") {
        PFN_vkCreatePrivateDataSlot => create,
        PFN_vkDestroyPrivateDataSlot => destroy::<PrivateDataSlot>,
        PFN_vkGetPrivateData => get,
        PFN_vkSetPrivateData => set,
    }
}
