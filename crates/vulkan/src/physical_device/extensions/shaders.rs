//! What a shader may contain.

use ash::vk::{self, TRUE};
use scoria_pipeline::{Ability, AbortRecord, Processor};
use scoria_runtime::extensions;

use super::{PhysicalDevice, Rows};

/// What every wave has, VCC included, however few it uses (Mesa's `ac_gpu_info.c`).
const SGPRS_PER_WAVE: u32 = 108;
const MAX_VGPRS: u32 = 256;

fn core(device: &PhysicalDevice) -> Processor {
    device.info.card.chip.into()
}

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    amd::gcn_shader {}
    amd::gpu_shader_half_float {}
    amd::gpu_shader_int16 {}
    amd::shader_ballot {}
    // Registers are counted for waves of 64.
    amd::shader_core_properties {
        properties PhysicalDeviceShaderCorePropertiesAMD {
            shader_engine_count: device.info.card.topology.shader_engines,
            shader_arrays_per_engine_count: device.info.card.topology.shader_arrays_per_engine,
            compute_units_per_shader_array: device.info.card.topology.min_compute_units_per_array,
            simd_per_compute_unit: core(device).simds_per_compute_unit,
            wavefronts_per_simd: core(device).waves_per_simd,
            wavefront_size: 64,
            sgprs_per_simd: SGPRS_PER_WAVE * core(device).waves_per_simd,
            min_sgpr_allocation: SGPRS_PER_WAVE,
            max_sgpr_allocation: SGPRS_PER_WAVE,
            sgpr_allocation_granularity: SGPRS_PER_WAVE,
            vgprs_per_simd: core(device).vgprs_per_simd / 2,
            min_vgpr_allocation: core(device).vgpr_granule / 2,
            max_vgpr_allocation: MAX_VGPRS,
            vgpr_allocation_granularity: core(device).vgpr_granule / 2,
        }
    }
    amd::shader_core_properties2 {
        properties PhysicalDeviceShaderCoreProperties2AMD {
            shader_core_features: vk::ShaderCorePropertiesFlagsAMD::empty(),
            active_compute_unit_count: device.info.card.topology.compute_units,
        }
    }
    amd::shader_early_and_late_fragment_tests {
        features PhysicalDeviceShaderEarlyAndLateFragmentTestsFeaturesAMD {
            shader_early_and_late_fragment_tests: true,
        }
    }
    amd::shader_explicit_vertex_parameter {}
    amd::shader_fragment_mask {}
    amd::shader_image_load_store_lod {}
    amd::shader_trinary_minmax {}
    amd::texture_gather_bias_lod if (device.can(Ability::GatherAtLevel)) {}
    ext::scalar_block_layout {
        features PhysicalDeviceScalarBlockLayoutFeatures { scalar_block_layout: true }
    }
    ext::shader_atomic_float {
        features PhysicalDeviceShaderAtomicFloatFeaturesEXT {
            shader_buffer_float32_atomics: true,
            shader_buffer_float32_atomic_add: (device.can(Ability::BufferFloatAdd)),
            shader_buffer_float64_atomics: true,
            shader_buffer_float64_atomic_add: false,
            shader_shared_float32_atomics: true,
            shader_shared_float32_atomic_add: true,
            shader_shared_float64_atomics: true,
            shader_shared_float64_atomic_add: false,
            shader_image_float32_atomics: true,
            shader_image_float32_atomic_add: false,
            sparse_image_float32_atomics: true,
            sparse_image_float32_atomic_add: false,
        }
    }
    ext::shader_atomic_float2 {
        features PhysicalDeviceShaderAtomicFloat2FeaturesEXT {
            shader_buffer_float16_atomics: false,
            shader_buffer_float16_atomic_add: false,
            shader_buffer_float16_atomic_min_max: false,
            shader_buffer_float32_atomic_min_max: true,
            shader_buffer_float64_atomic_min_max: (device.can(Ability::BufferDoubleExtremes)),
            shader_shared_float16_atomics: false,
            shader_shared_float16_atomic_add: false,
            shader_shared_float16_atomic_min_max: false,
            shader_shared_float32_atomic_min_max: true,
            shader_shared_float64_atomic_min_max: true,
            shader_image_float32_atomic_min_max: (device.can(Ability::ImageFloatExtremes)),
            sparse_image_float32_atomic_min_max: (device.can(Ability::ImageFloatExtremes)),
        }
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
    intel::shader_integer_functions2 {
        features PhysicalDeviceShaderIntegerFunctions2FeaturesINTEL {
            shader_integer_functions2: true,
        }
    }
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
    khr::shader_clock {
        features PhysicalDeviceShaderClockFeaturesKHR {
            shader_subgroup_clock: true,
            shader_device_clock: true,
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
    newer::shader_abort {
        features PhysicalDeviceShaderAbortFeaturesKHR { shader_abort: true }
        properties PhysicalDeviceShaderAbortPropertiesKHR {
            max_shader_abort_message_size: AbortRecord::MAX_MESSAGE_BYTES as u64,
        }
    }
    newer::shader_constant_data {
        features PhysicalDeviceShaderConstantDataFeaturesKHR { shader_constant_data: true }
    }
    newer::shader_fma {
        features PhysicalDeviceShaderFmaFeaturesKHR {
            shader_fma_float16: true,
            shader_fma_float32: true,
            shader_fma_float64: true,
        }
    }
    newer::shader_mixed_float_dot_product {
        features PhysicalDeviceShaderMixedFloatDotProductFeaturesVALVE {
            shader_mixed_float_dot_product_float16_acc_float32: true,
            shader_mixed_float_dot_product_float16_acc_float16: (device.can(Ability::HalfSumDot)),
            shader_mixed_float_dot_product_b_float16_acc: false,
            shader_mixed_float_dot_product_float8_acc_float32: false,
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
