//! Telling the application's callbacks of each buffer that the kernel makes for the device.
//!
//! The driver's own buffers are shared among its objects, so they are said to be the device's.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk::{self, DeviceMemoryReportEventTypeEXT as Event, Handle};
use scoria_runtime::In;
use scoria_winsys::{BufferDesc, BufferFlags};

use crate::device::Device;
use crate::physical_device::memory_types::placement;

#[derive(Debug)]
pub struct MemoryListeners(Vec<(vk::PFN_vkDeviceMemoryReportCallbackEXT, *mut c_void)>);

// SAFETY: Vulkan lets the callbacks be called, with their data, on any threads at once.
unsafe impl Send for MemoryListeners {}
// SAFETY: as above.
unsafe impl Sync for MemoryListeners {}

/// What a report says, but for the event.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub id: u64,
    pub size: u64,
    pub heap: u32,
}

/// Reports the end of some memory when it is dropped.
#[derive(Debug)]
pub struct Reported {
    listeners: Arc<MemoryListeners>,
    end: Event,
    object: (vk::ObjectType, u64),
    subject: Subject,
}

/// For memory that no other process can have. Shared memory goes by its inode, which is never this large.
pub fn private_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1 << 63);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl MemoryListeners {
    pub fn of(info: &In<vk::DeviceCreateInfo>) -> Option<Arc<MemoryListeners>> {
        type Request<'a> = vk::DeviceDeviceMemoryReportCreateInfoEXT<'a>;
        let requests = std::iter::successors(info.find::<Request>(), |request| request.find());
        let list: Vec<_> = requests.map(|it| (it.pfn_user_callback, it.p_user_data)).collect();
        (!list.is_empty()).then(|| Arc::new(MemoryListeners(list)))
    }

    /// Reports the driver's own buffers from now on.
    pub fn watch(self: &Arc<Self>, device: &Device, handle: vk::Device) {
        let (listeners, memory) = (self.clone(), device.physical.memory);
        device.gpu.winsys.watch_memory(Box::new(move |desc: &BufferDesc| {
            let is_mappable = |flags: BufferFlags| flags.contains(BufferFlags::CPU_ACCESS);
            let kinds = memory
                .memory_types_as_slice()
                .iter()
                .map(|it| (it.heap_index, placement(it.property_flags)));
            let kinds = kinds.filter(|(_, (domain, _))| *domain == desc.domain);
            let nearest =
                kinds.min_by_key(|(_, (_, flags))| is_mappable(*flags) != is_mappable(desc.flags));
            let subject =
                Subject { id: private_id(), size: desc.size, heap: nearest.map_or(0, |it| it.0) };
            Box::new(listeners.begin(false, handle, subject))
        }));
    }

    pub fn begin<H: Handle>(
        self: &Arc<Self>,
        is_imported: bool,
        object: H,
        subject: Subject,
    ) -> Reported {
        let [start, end] = if is_imported {
            [Event::IMPORT, Event::UNIMPORT]
        } else {
            [Event::ALLOCATE, Event::FREE]
        };
        let object = (H::TYPE, object.as_raw());
        self.send(start, object, subject);
        Reported { listeners: self.clone(), end, object, subject }
    }

    pub fn fail(&self, size: u64, heap: u32) {
        self.send(
            Event::ALLOCATION_FAILED,
            (vk::ObjectType::DEVICE_MEMORY, 0),
            Subject { id: 0, size, heap },
        );
    }

    fn send(
        &self,
        event: Event,
        (object_type, object_handle): (vk::ObjectType, u64),
        subject: Subject,
    ) {
        let data = vk::DeviceMemoryReportCallbackDataEXT {
            object_type,
            object_handle,
            ..Default::default()
        };
        let data =
            data.ty(event).memory_object_id(subject.id).size(subject.size).heap_index(subject.heap);
        for &(callback, user_data) in &self.0 {
            // SAFETY: the application has given us both, for the life of the device.
            callback.inspect(|callback| unsafe { callback(&data, user_data) });
        }
    }
}

impl Drop for Reported {
    fn drop(&mut self) {
        self.listeners.send(self.end, self.object, self.subject);
    }
}
