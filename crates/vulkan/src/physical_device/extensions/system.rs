//! Memory, queues, synchronisation, and the device as a whole.

use ash::vk::{FALSE, QueueFlags, TRUE};
use scoria_runtime::{extensions, newer};
use scoria_winsys::PAGE_SIZE;

use super::{PhysicalDevice, Rows};
use crate::descriptor::limits::{MAX_DESCRIPTORS, MAX_DYNAMIC_BUFFERS};
use crate::physical_device::limits::MAX_ALLOCATION_BYTES;

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    amd::buffer_marker {}
    amd::device_coherent_memory {
        features PhysicalDeviceCoherentMemoryFeaturesAMD { device_coherent_memory: true }
    }
    amd::memory_overallocation_behavior {}
    ext::buffer_device_address {
        features PhysicalDeviceBufferDeviceAddressFeaturesEXT {
            buffer_device_address: true,
            buffer_device_address_capture_replay: false,
            buffer_device_address_multi_device: false,
        }
    }
    ext::calibrated_timestamps = khr::calibrated_timestamps {}
    ext::device_address_binding_report {
        features PhysicalDeviceAddressBindingReportFeaturesEXT { report_address_binding: true }
    }
    ext::device_fault {
        features PhysicalDeviceFaultFeaturesEXT { device_fault: true, device_fault_vendor_binary: true }
    }
    ext::device_memory_report {
        features PhysicalDeviceDeviceMemoryReportFeaturesEXT { device_memory_report: true }
    }
    // Acquiring an image costs nothing as it is, since shared ones have no metadata.
    ext::external_memory_acquire_unmodified {}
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
    ext::map_memory_placed {
        features PhysicalDeviceMapMemoryPlacedFeaturesEXT {
            memory_map_placed: true,
            // DRM maps a buffer only from its start (`drm_gem_mmap`).
            memory_map_range_placed: false,
            memory_unmap_reserve: true,
        }
        properties PhysicalDeviceMapMemoryPlacedPropertiesEXT { min_placed_memory_map_alignment: PAGE_SIZE }
    }
    ext::memory_budget {}
    ext::memory_priority {
        features PhysicalDeviceMemoryPriorityFeaturesEXT { memory_priority: true }
    }
    ext::nested_command_buffer {
        features PhysicalDeviceNestedCommandBufferFeaturesEXT {
            nested_command_buffer: true,
            nested_command_buffer_rendering: true,
            nested_command_buffer_simultaneous_use: true,
        }
        properties PhysicalDeviceNestedCommandBufferPropertiesEXT {
            max_command_buffer_nesting_level: u32::MAX,
        }
    }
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
    newer::copy_memory_indirect {
        features PhysicalDeviceCopyMemoryIndirectFeaturesKHR {
            indirect_memory_copy: true,
            indirect_memory_to_image_copy: true,
        }
        properties PhysicalDeviceCopyMemoryIndirectPropertiesNV {
            supported_queues: QueueFlags::GRAPHICS | QueueFlags::COMPUTE,
        }
    }
    newer::device_address_commands {
        features PhysicalDeviceDeviceAddressCommandsFeaturesKHR { device_address_commands: true }
    }
    newer::device_fault {
        features PhysicalDeviceFaultFeaturesKHR {
            device_fault: true,
            device_fault_vendor_binary: true,
            device_fault_report_masked: true,
            device_fault_device_lost_on_masked: false,
        }
        properties PhysicalDeviceFaultPropertiesKHR { max_device_fault_count: crate::fault::MAX_REPORTS }
    }
    newer::extended_flags {
        features PhysicalDeviceExtendedFlagsFeaturesKHR { extended_flags: true }
    }
    newer::internally_synchronized_queues {
        features PhysicalDeviceInternallySynchronizedQueuesFeaturesKHR { internally_synchronized_queues: true }
    }
    newer::maintenance7 {
        features PhysicalDeviceMaintenance7FeaturesKHR { maintenance7: true }
        properties PhysicalDeviceMaintenance7PropertiesKHR {
            robust_fragment_shading_rate_attachment_access: TRUE,
            separate_depth_stencil_attachment_access: TRUE,
            max_descriptor_set_total_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
            max_descriptor_set_total_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
            max_descriptor_set_total_buffers_dynamic: 2 * MAX_DYNAMIC_BUFFERS,
            max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
            max_descriptor_set_update_after_bind_total_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS,
            max_descriptor_set_update_after_bind_total_buffers_dynamic: 2 * MAX_DYNAMIC_BUFFERS,
        }
    }
    newer::maintenance9 {
        features PhysicalDeviceMaintenance9FeaturesKHR { maintenance9: true }
        properties PhysicalDeviceMaintenance9PropertiesKHR {
            image2_d_view_of3_d_sparse: TRUE,
            default_vertex_attribute_value: newer::DefaultVertexAttributeValueKHR::ZERO_ZERO_ZERO_ZERO,
        }
    }
    newer::maintenance11 {
        features PhysicalDeviceMaintenance11FeaturesKHR { maintenance11: true }
    }
    newer::zero_initialize_device_memory {
        features PhysicalDeviceZeroInitializeDeviceMemoryFeaturesEXT { zero_initialize_device_memory: true }
    }
};
