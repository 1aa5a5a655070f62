//! What is newer than the headers that `ash` is made from, as `vk.xml` gives it. Of Vulkan 1.4 that
//! is two structures: the rest is there under the names of its extensions.

use std::ffi::c_void;
use std::marker::PhantomData;

use ash::vk::{self, Bool32};

macro_rules! structures {
    ($($name:ident = $s_type:literal { $($($field:ident),+: $type:ty;)* })*) => {$(
        #[repr(C)]
        pub struct $name<'a> {
            pub s_type: vk::StructureType,
            pub p_next: *mut c_void,
            $($(pub $field: $type,)+)*
            pub _marker: PhantomData<&'a ()>,
        }

        // SAFETY: it is `repr(C)` and starts with `sType` and `pNext`.
        unsafe impl vk::TaggedStructure for $name<'_> {
            const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw($s_type);
        }
    )*};
}

macro_rules! extensions {
    ($($module:ident = $name:literal,)*) => {$(
        pub mod $module {
            pub const NAME: &std::ffi::CStr = $name;
            pub const SPEC_VERSION: u32 = 1;
        }
    )*};
}

extensions! {
    compute_shader_derivatives = c"VK_KHR_compute_shader_derivatives",
    shader_relaxed_extended_instruction = c"VK_KHR_shader_relaxed_extended_instruction",
    surface_maintenance1 = c"VK_KHR_surface_maintenance1",
    swapchain_maintenance1 = c"VK_KHR_swapchain_maintenance1",
}

#[expect(non_camel_case_types, reason = "Vulkan's name")]
pub type PFN_vkReleaseSwapchainImagesKHR = vk::PFN_vkReleaseSwapchainImagesEXT;

structures! {
    PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR = 1_000_558_000 {
        shader_relaxed_extended_instruction: Bool32;
    }
    PhysicalDeviceComputeShaderDerivativesFeaturesKHR = 1_000_201_000 {
        compute_derivative_group_quads, compute_derivative_group_linear: Bool32;
    }
    PhysicalDeviceComputeShaderDerivativesPropertiesKHR = 1_000_511_000 {
        mesh_and_task_shader_derivatives: Bool32;
    }
    PhysicalDeviceVulkan14Features = 55 {
        global_priority_query, shader_subgroup_rotate, shader_subgroup_rotate_clustered,
        shader_float_controls2, shader_expect_assume, rectangular_lines, bresenham_lines,
        smooth_lines, stippled_rectangular_lines, stippled_bresenham_lines, stippled_smooth_lines,
        vertex_attribute_instance_rate_divisor, vertex_attribute_instance_rate_zero_divisor,
        index_type_uint8, dynamic_rendering_local_read, maintenance5, maintenance6,
        pipeline_protected_access, pipeline_robustness, host_image_copy, push_descriptor: Bool32;
    }
    PhysicalDeviceVulkan14Properties = 56 {
        line_sub_pixel_precision_bits, max_vertex_attrib_divisor: u32;
        supports_non_zero_first_instance: Bool32;
        max_push_descriptors: u32;
        dynamic_rendering_local_read_depth_stencil_attachments,
        dynamic_rendering_local_read_multisampled_attachments,
        early_fragment_multisample_coverage_after_sample_counting,
        early_fragment_sample_mask_test_before_sample_counting, depth_stencil_swizzle_one_support,
        polygon_mode_point_size, non_strict_single_pixel_wide_lines_use_parallelogram,
        non_strict_wide_lines_use_parallelogram, block_texel_view_compatible_multiple_layers: Bool32;
        max_combined_image_sampler_descriptor_count: u32;
        fragment_shading_rate_clamp_combiner_inputs: Bool32;
        default_robustness_storage_buffers, default_robustness_uniform_buffers,
        default_robustness_vertex_inputs: vk::PipelineRobustnessBufferBehaviorEXT;
        default_robustness_images: vk::PipelineRobustnessImageBehaviorEXT;
        copy_src_layout_count: u32;
        p_copy_src_layouts: *mut vk::ImageLayout;
        copy_dst_layout_count: u32;
        p_copy_dst_layouts: *mut vk::ImageLayout;
        optimal_tiling_layout_uuid: [u8; vk::UUID_SIZE];
        identical_memory_type_requirements: Bool32;
    }
}
