//! Deferred host operations. No command defers its work, so each operation is always complete.

use ash::vk;
use scoria_runtime::{Allocator, Object, Out, entry_points};

use crate::device::{Device, destroy};
use crate::error::Result;

pub struct DeferredOperation;

impl Object for DeferredOperation {
    type Handle = vk::DeferredOperationKHR;
}

fn create(device: &Device, allocator: Allocator, out: Out<vk::DeferredOperationKHR>) -> Result {
    device.create(DeferredOperation, allocator, out)
}

/// Zero is for an operation that has completed, and one that was never used counts as such.
fn get_max_concurrency(_: &Device, _: &DeferredOperation) -> u32 {
    0
}

fn get_result(_: &Device, _: &DeferredOperation) -> vk::Result {
    vk::Result::SUCCESS
}

entry_points! {
    extension("VK_KHR_deferred_host_operations") {
        PFN_vkCreateDeferredOperationKHR => create,
        PFN_vkDeferredOperationJoinKHR => get_result,
        PFN_vkDestroyDeferredOperationKHR => destroy::<DeferredOperation>,
        PFN_vkGetDeferredOperationMaxConcurrencyKHR => get_max_concurrency,
        PFN_vkGetDeferredOperationResultKHR => get_result,
    }
}
