//! What can be shared with other processes, and the rule for taking a descriptor over.

use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};

use ash::vk::{
    self, ExternalFenceHandleTypeFlags as FenceType, ExternalMemoryHandleTypeFlags as MemoryType,
    ExternalSemaphoreHandleTypeFlags as SemaphoreType,
};
use scoria_runtime::{In, Reply, entry_points};

use crate::error::Result;
use crate::physical_device::PhysicalDevice;

/// Runs `read` on a descriptor that stays the application's.
pub fn borrow_fd<T>(fd: RawFd, read: impl FnOnce(BorrowedFd) -> Result<T>) -> Result<T> {
    if fd < 0 {
        return Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE.into());
    }
    // SAFETY: valid usage makes it a descriptor that is open throughout the call.
    read(unsafe { BorrowedFd::borrow_raw(fd) })
}

/// An import that succeeds closes the application's descriptor, and one that fails leaves it.
pub fn import_fd<T>(fd: RawFd, import: impl FnOnce(BorrowedFd) -> Result<T>) -> Result<T> {
    // SAFETY: Vulkan passes the descriptor's ownership to us with a successful import.
    borrow_fd(fd, import).inspect(|_| drop(unsafe { OwnedFd::from_raw_fd(fd) }))
}

/// `None` if memory cannot be shared as `asked`. Both kinds of descriptor are dma-bufs, but only an opaque
/// one may hold an image whose layout the other side cannot be told.
pub fn memory_properties(
    asked: MemoryType,
    has_public_layout: bool,
) -> Option<vk::ExternalMemoryProperties> {
    use vk::ExternalMemoryFeatureFlags as Features;
    if asked == MemoryType::HOST_ALLOCATION_EXT {
        let properties = vk::ExternalMemoryProperties::default().compatible_handle_types(asked);
        return Some(properties.external_memory_features(Features::IMPORTABLE));
    }
    let public = if has_public_layout { MemoryType::DMA_BUF_EXT } else { MemoryType::empty() };
    let types = MemoryType::OPAQUE_FD | public;
    types.intersects(asked).then_some(vk::ExternalMemoryProperties {
        external_memory_features: Features::EXPORTABLE | Features::IMPORTABLE,
        export_from_imported_handle_types: types,
        compatible_handle_types: types,
    })
}

fn get_buffer_properties(
    _: &PhysicalDevice,
    info: &In<vk::PhysicalDeviceExternalBufferInfo>,
    out: &mut Reply<vk::ExternalBufferProperties>,
) {
    let refused = vk::BufferCreateFlags::SPARSE_BINDING | vk::BufferCreateFlags::PROTECTED;
    let properties =
        memory_properties(info.handle_type, true).filter(|_| !info.flags.intersects(refused));
    out.external_memory_properties = properties.unwrap_or_else(|| {
        vk::ExternalMemoryProperties::default().compatible_handle_types(info.handle_type)
    });
}

fn get_fence_properties(
    _: &PhysicalDevice,
    info: &In<vk::PhysicalDeviceExternalFenceInfo>,
    out: &mut Reply<vk::ExternalFenceProperties>,
) {
    use vk::ExternalFenceFeatureFlags as Features;
    let types = FenceType::OPAQUE_FD | FenceType::SYNC_FD;
    let (types, features) = match types.intersects(info.handle_type) {
        true => (types, Features::EXPORTABLE | Features::IMPORTABLE),
        false => Default::default(),
    };
    (out.export_from_imported_handle_types, out.compatible_handle_types) = (types, types);
    out.external_fence_features = features;
}

fn get_semaphore_properties(
    _: &PhysicalDevice,
    info: &In<vk::PhysicalDeviceExternalSemaphoreInfo>,
    out: &mut Reply<vk::ExternalSemaphoreProperties>,
) {
    use vk::ExternalSemaphoreFeatureFlags as Features;
    let types = match info.find::<vk::SemaphoreTypeCreateInfo>().map(|kind| kind.semaphore_type) {
        Some(vk::SemaphoreType::TIMELINE) => SemaphoreType::OPAQUE_FD,
        _ => SemaphoreType::OPAQUE_FD | SemaphoreType::SYNC_FD,
    };
    let (types, features) = match types.intersects(info.handle_type) {
        true => (types, Features::EXPORTABLE | Features::IMPORTABLE),
        false => Default::default(),
    };
    (out.export_from_imported_handle_types, out.compatible_handle_types) = (types, types);
    out.external_semaphore_features = features;
}

entry_points! {
    promoted(1, 1, "VK_KHR_external_memory_capabilities") {
        PFN_vkGetPhysicalDeviceExternalBufferProperties => get_buffer_properties,
    }
    promoted(1, 1, "VK_KHR_external_fence_capabilities") {
        PFN_vkGetPhysicalDeviceExternalFenceProperties => get_fence_properties,
    }
    promoted(1, 1, "VK_KHR_external_semaphore_capabilities") {
        PFN_vkGetPhysicalDeviceExternalSemaphoreProperties => get_semaphore_properties,
    }
}
