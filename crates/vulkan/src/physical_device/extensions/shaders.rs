//! What a shader may contain.

use ash::vk::TRUE;
use scoria_runtime::extensions;

use super::{PhysicalDevice, Rows};

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    amd::shader_early_and_late_fragment_tests {
        features PhysicalDeviceShaderEarlyAndLateFragmentTestsFeaturesAMD {
            shader_early_and_late_fragment_tests: true,
        }
    }
    ext::scalar_block_layout {
        features PhysicalDeviceScalarBlockLayoutFeatures { scalar_block_layout: true }
    }
    ext::shader_demote_to_helper_invocation {
        features PhysicalDeviceShaderDemoteToHelperInvocationFeatures {
            shader_demote_to_helper_invocation: true,
        }
    }
    ext::shader_image_atomic_int64 {
        features PhysicalDeviceShaderImageAtomicInt64FeaturesEXT {
            shader_image_int64_atomics: true,
            sparse_image_int64_atomics: true,
        }
    }
    ext::shader_stencil_export {}
    ext::shader_subgroup_ballot {}
    ext::shader_subgroup_vote {}
    ext::shader_viewport_index_layer {}
    ext::subgroup_size_control {
        features PhysicalDeviceSubgroupSizeControlFeatures {
            subgroup_size_control: true,
            compute_full_subgroups: true,
        }
    }
    google::decorate_string {}
    google::hlsl_functionality1 {}
    google::user_type {}
    khr::_16bit_storage {
        features PhysicalDevice16BitStorageFeatures {
            storage_buffer16_bit_access: true,
            uniform_and_storage_buffer16_bit_access: true,
            storage_push_constant16: true,
            storage_input_output16: true,
        }
    }
    khr::_8bit_storage {
        features PhysicalDevice8BitStorageFeatures {
            storage_buffer8_bit_access: true,
            uniform_and_storage_buffer8_bit_access: true,
            storage_push_constant8: true,
        }
    }
    khr::relaxed_block_layout {}
    khr::shader_atomic_int64 {
        features PhysicalDeviceShaderAtomicInt64Features {
            shader_buffer_int64_atomics: true,
            shader_shared_int64_atomics: true,
        }
    }
    khr::shader_draw_parameters {
        features PhysicalDeviceShaderDrawParametersFeatures { shader_draw_parameters: true }
    }
    khr::shader_expect_assume {
        features PhysicalDeviceShaderExpectAssumeFeaturesKHR { shader_expect_assume: true }
    }
    khr::shader_float16_int8 {
        features PhysicalDeviceShaderFloat16Int8Features { shader_float16: true, shader_int8: true }
    }
    khr::shader_float_controls {}
    khr::shader_float_controls2 {
        features PhysicalDeviceShaderFloatControls2FeaturesKHR { shader_float_controls2: true }
    }
    khr::shader_integer_dot_product {
        features PhysicalDeviceShaderIntegerDotProductFeatures { shader_integer_dot_product: true }
    }
    khr::shader_maximal_reconvergence {
        features PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR {
            shader_maximal_reconvergence: true,
        }
    }
    khr::shader_non_semantic_info {}
    khr::shader_quad_control {
        features PhysicalDeviceShaderQuadControlFeaturesKHR { shader_quad_control: true }
    }
    khr::shader_subgroup_extended_types {
        features PhysicalDeviceShaderSubgroupExtendedTypesFeatures {
            shader_subgroup_extended_types: true,
        }
    }
    khr::shader_subgroup_rotate {
        features PhysicalDeviceShaderSubgroupRotateFeaturesKHR {
            shader_subgroup_rotate: true,
            shader_subgroup_rotate_clustered: true,
        }
    }
    khr::shader_subgroup_uniform_control_flow {
        features PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR {
            shader_subgroup_uniform_control_flow: true,
        }
    }
    khr::shader_terminate_invocation {
        features PhysicalDeviceShaderTerminateInvocationFeatures {
            shader_terminate_invocation: true,
        }
    }
    khr::spirv_1_4 {}
    khr::storage_buffer_storage_class {}
    khr::uniform_buffer_standard_layout {
        features PhysicalDeviceUniformBufferStandardLayoutFeatures {
            uniform_buffer_standard_layout: true,
        }
    }
    khr::variable_pointers {
        features PhysicalDeviceVariablePointersFeatures {
            variable_pointers_storage_buffer: true,
            variable_pointers: true,
        }
    }
    khr::vulkan_memory_model {
        features PhysicalDeviceVulkanMemoryModelFeatures {
            vulkan_memory_model: true,
            vulkan_memory_model_device_scope: true,
            vulkan_memory_model_availability_visibility_chains: false,
        }
    }
    khr::workgroup_memory_explicit_layout {
        features PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR {
            workgroup_memory_explicit_layout: true,
            workgroup_memory_explicit_layout_scalar_block_layout: true,
            workgroup_memory_explicit_layout8_bit_access: true,
            workgroup_memory_explicit_layout16_bit_access: true,
        }
    }
    khr::zero_initialize_workgroup_memory {
        features PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures {
            shader_zero_initialize_workgroup_memory: true,
        }
    }
    newer::compute_shader_derivatives {
        features PhysicalDeviceComputeShaderDerivativesFeaturesKHR {
            compute_derivative_group_quads: true,
            compute_derivative_group_linear: true,
        }
        properties PhysicalDeviceComputeShaderDerivativesPropertiesKHR {
            mesh_and_task_shader_derivatives: TRUE,
        }
    }
    newer::shader_relaxed_extended_instruction {
        features PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR {
            shader_relaxed_extended_instruction: true,
        }
    }
    newer::shader_replicated_composites {
        features PhysicalDeviceShaderReplicatedCompositesFeaturesEXT {
            shader_replicated_composites: true,
        }
    }
    newer::shader_uniform_buffer_unsized_array {
        features PhysicalDeviceShaderUniformBufferUnsizedArrayFeaturesEXT {
            shader_uniform_buffer_unsized_array: true,
        }
    }
    newer::shader_untyped_pointers {
        features PhysicalDeviceShaderUntypedPointersFeaturesKHR { shader_untyped_pointers: true }
    }
    nv::compute_shader_derivatives = newer::compute_shader_derivatives {}
};
