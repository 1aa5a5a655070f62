//! Memory, queues, synchronisation, and the device as a whole.

use ash::vk::FALSE;
use scoria_runtime::extensions;
use scoria_winsys::PAGE_SIZE;

use super::{PhysicalDevice, Rows};
use crate::descriptor::limits::MAX_DESCRIPTORS;
use crate::physical_device::limits::MAX_ALLOCATION_BYTES;

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    amd::buffer_marker {}
    ext::calibrated_timestamps = khr::calibrated_timestamps {}
    ext::external_memory_dma_buf {}
    ext::external_memory_host {
        properties PhysicalDeviceExternalMemoryHostPropertiesEXT {
            min_imported_host_pointer_alignment: PAGE_SIZE,
        }
    }
    ext::global_priority = khr::global_priority {}
    ext::global_priority_query {}
    ext::host_query_reset {
        features PhysicalDeviceHostQueryResetFeatures { host_query_reset: true }
    }
    ext::memory_budget {}
    ext::pci_bus_info {}
    ext::physical_device_drm {}
    ext::private_data {
        features PhysicalDevicePrivateDataFeatures { private_data: true }
    }
    ext::queue_family_foreign {}
    ext::tooling_info {}
    khr::bind_memory2 {}
    khr::buffer_device_address {
        features PhysicalDeviceBufferDeviceAddressFeatures {
            buffer_device_address: true,
            buffer_device_address_capture_replay: true,
            buffer_device_address_multi_device: false,
        }
    }
    khr::calibrated_timestamps {}
    khr::dedicated_allocation {}
    khr::device_group {}
    khr::driver_properties {}
    khr::external_fence {}
    khr::external_fence_fd {}
    khr::external_memory {}
    khr::external_memory_fd {}
    khr::external_semaphore {}
    khr::external_semaphore_fd {}
    khr::get_memory_requirements2 {}
    khr::global_priority {
        features PhysicalDeviceGlobalPriorityQueryFeaturesKHR { global_priority_query: true }
    }
    khr::maintenance1 {}
    khr::maintenance3 {
        properties PhysicalDeviceMaintenance3Properties {
            max_per_set_descriptors: MAX_DESCRIPTORS,
            max_memory_allocation_size: MAX_ALLOCATION_BYTES,
        }
    }
    khr::maintenance4 {
        features PhysicalDeviceMaintenance4Features { maintenance4: true }
        properties PhysicalDeviceMaintenance4Properties { max_buffer_size: MAX_ALLOCATION_BYTES }
    }
    khr::maintenance5 {
        features PhysicalDeviceMaintenance5FeaturesKHR { maintenance5: true }
    }
    khr::maintenance6 {
        features PhysicalDeviceMaintenance6FeaturesKHR { maintenance6: true }
        properties PhysicalDeviceMaintenance6PropertiesKHR {
            block_texel_view_compatible_multiple_layers: FALSE,
            max_combined_image_sampler_descriptor_count: 3,
            fragment_shading_rate_clamp_combiner_inputs: FALSE,
        }
    }
    khr::map_memory2 {}
    khr::synchronization2 {
        features PhysicalDeviceSynchronization2Features { synchronization2: true }
    }
    khr::timeline_semaphore {
        features PhysicalDeviceTimelineSemaphoreFeatures { timeline_semaphore: true }
        properties PhysicalDeviceTimelineSemaphoreProperties {
            max_timeline_semaphore_value_difference: u64::MAX,
        }
    }
};
