//! Pipelines, shader objects and generated commands.

use ash::vk::{self, TRUE};
use scoria_runtime::extensions;
use scoria_runtime::newer::IndirectCommandsInputModeFlagsEXT as InputModes;

use super::{PhysicalDevice, Rows};
use crate::physical_device::properties::ALL_STAGES;

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    ext::graphics_pipeline_library {
        features PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT {
            graphics_pipeline_library: true,
        }
        properties PhysicalDeviceGraphicsPipelineLibraryPropertiesEXT {
            graphics_pipeline_library_fast_linking: TRUE,
            graphics_pipeline_library_independent_interpolation_decoration: TRUE,
        }
    }
    ext::pipeline_creation_cache_control {
        features PhysicalDevicePipelineCreationCacheControlFeatures {
            pipeline_creation_cache_control: true,
        }
    }
    ext::pipeline_creation_feedback {}
    ext::pipeline_robustness {
        features PhysicalDevicePipelineRobustnessFeaturesEXT { pipeline_robustness: true }
    }
    ext::shader_module_identifier {
        features PhysicalDeviceShaderModuleIdentifierFeaturesEXT { shader_module_identifier: true }
    }
    ext::shader_object {
        features PhysicalDeviceShaderObjectFeaturesEXT { shader_object: true }
    }
    khr::pipeline_executable_properties {
        features PhysicalDevicePipelineExecutablePropertiesFeaturesKHR {
            pipeline_executable_info: true,
        }
    }
    khr::pipeline_library {}
    newer::device_generated_commands {
        features PhysicalDeviceDeviceGeneratedCommandsFeaturesEXT {
            device_generated_commands: true,
            dynamic_generated_pipeline_layout: true,
        }
        properties PhysicalDeviceDeviceGeneratedCommandsPropertiesEXT {
            max_indirect_pipeline_count: 4096,
            max_indirect_shader_object_count: 4096,
            max_indirect_sequence_count: 1 << 20,
            max_indirect_commands_token_count: 128,
            max_indirect_commands_token_offset: 2047,
            max_indirect_commands_indirect_stride: 2048,
            supported_indirect_commands_input_modes:
                InputModes(InputModes::VULKAN_INDEX_BUFFER.0 | InputModes::DXGI_INDEX_BUFFER.0),
            supported_indirect_commands_shader_stages: ALL_STAGES,
            supported_indirect_commands_shader_stages_pipeline_binding: vk::ShaderStageFlags::COMPUTE,
            supported_indirect_commands_shader_stages_shader_binding: vk::ShaderStageFlags::COMPUTE,
            device_generated_commands_transform_feedback: TRUE,
            device_generated_commands_multi_draw_indirect_count: TRUE,
        }
    }
    newer::pipeline_binary {
        features PhysicalDevicePipelineBinaryFeaturesKHR { pipeline_binaries: true }
        properties PhysicalDevicePipelineBinaryPropertiesKHR {
            pipeline_binary_internal_cache: TRUE,
            pipeline_binary_internal_cache_control: TRUE,
            pipeline_binary_prefers_internal_cache: vk::FALSE,
            pipeline_binary_precompiled_internal_cache: vk::FALSE,
            pipeline_binary_compressed_data: vk::FALSE,
        }
    }
};
