//! What the driver supports: its version, extensions and features.
//!
//! A row is switched on only once its conformance tests pass.

use ash::{khr, vk};
use scoria_runtime::{Extensions, FeatureStruct, feature_structs};

/// The last number is the revision of the headers that we are built from. `icd.json` repeats this.
pub const API_VERSION: u32 = vk::make_api_version(0, 1, 0, vk::HEADER_VERSION);

macro_rules! extensions {
    ($($vendor:ident::$name:ident,)*) => {
        Extensions(&[$(($vendor::$name::NAME, $vendor::$name::SPEC_VERSION)),*])
    };
}

pub const INSTANCE_EXTENSIONS: Extensions = extensions! {
    khr::device_group_creation,
    khr::external_fence_capabilities,
    khr::external_memory_capabilities,
    khr::external_semaphore_capabilities,
    khr::get_physical_device_properties2,
    khr::surface,
    khr::xcb_surface,
    khr::xlib_surface,
};

pub const DEVICE_EXTENSIONS: Extensions = extensions! {
    khr::driver_properties,
    khr::pipeline_executable_properties,
    khr::swapchain,
};

/// The features of Vulkan 1.0.
pub fn core() -> vk::PhysicalDeviceFeatures {
    vk::PhysicalDeviceFeatures::default().robust_buffer_access(true)
}

pub const FEATURE_STRUCTS: &[FeatureStruct] = feature_structs! {
    PhysicalDevice16BitStorageFeatures {
        storage_buffer16_bit_access: false,
        uniform_and_storage_buffer16_bit_access: false,
        storage_push_constant16: false,
        storage_input_output16: false,
    }
    PhysicalDeviceMultiviewFeatures {
        multiview: false,
        multiview_geometry_shader: false,
        multiview_tessellation_shader: false,
    }
    PhysicalDevicePipelineExecutablePropertiesFeaturesKHR { pipeline_executable_info: true }
    PhysicalDeviceProtectedMemoryFeatures { protected_memory: false }
    PhysicalDeviceSamplerYcbcrConversionFeatures { sampler_ycbcr_conversion: false }
    PhysicalDeviceShaderDrawParametersFeatures { shader_draw_parameters: false }
    PhysicalDeviceVariablePointersFeatures {
        variable_pointers_storage_buffer: false,
        variable_pointers: false,
    }
};
