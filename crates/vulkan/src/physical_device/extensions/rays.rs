//! Ray tracing.

use scoria_runtime::extensions;

use super::{PhysicalDevice, Rows};
use crate::descriptor::limits::MAX_DESCRIPTORS;

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    ext::pipeline_library_group_handles {
        features PhysicalDevicePipelineLibraryGroupHandlesFeaturesEXT {
            pipeline_library_group_handles: true,
        }
    }
    khr::acceleration_structure {
        features PhysicalDeviceAccelerationStructureFeaturesKHR {
            acceleration_structure: true,
            acceleration_structure_capture_replay: true,
            acceleration_structure_indirect_build: false,
            acceleration_structure_host_commands: false,
            descriptor_binding_acceleration_structure_update_after_bind: true,
        }
        properties PhysicalDeviceAccelerationStructurePropertiesKHR {
            max_geometry_count: (1 << 24) - 1,
            max_instance_count: (1 << 24) - 1,
            max_primitive_count: (1 << 29) - 1,
            max_per_stage_descriptor_acceleration_structures: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
            max_descriptor_set_acceleration_structures: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
            min_acceleration_structure_scratch_offset_alignment: 256,
        }
    }
    khr::deferred_host_operations {}
    khr::ray_query {
        features PhysicalDeviceRayQueryFeaturesKHR { ray_query: true }
    }
    khr::ray_tracing_maintenance1 {
        features PhysicalDeviceRayTracingMaintenance1FeaturesKHR {
            ray_tracing_maintenance1: true,
            ray_tracing_pipeline_trace_rays_indirect2: true,
        }
    }
    khr::ray_tracing_pipeline {
        features PhysicalDeviceRayTracingPipelineFeaturesKHR {
            ray_tracing_pipeline: true,
            ray_tracing_pipeline_shader_group_handle_capture_replay: true,
            ray_tracing_pipeline_shader_group_handle_capture_replay_mixed: false,
            ray_tracing_pipeline_trace_rays_indirect: true,
            ray_traversal_primitive_culling: true,
        }
        properties PhysicalDeviceRayTracingPipelinePropertiesKHR {
            shader_group_handle_size: 32,
            max_ray_recursion_depth: 31,
            max_shader_group_stride: 16384,
            shader_group_base_alignment: 32,
            shader_group_handle_capture_replay_size: 32,
            max_ray_dispatch_invocation_count: 1 << 30,
            shader_group_handle_alignment: 16,
            max_ray_hit_attribute_size: 32,
        }
    }
    khr::ray_tracing_position_fetch {
        features PhysicalDeviceRayTracingPositionFetchFeaturesKHR {
            ray_tracing_position_fetch: true,
        }
    }
};
