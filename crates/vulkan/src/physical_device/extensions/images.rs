//! Images, formats and samplers.

use ash::vk::TRUE;
use scoria_runtime::extensions;

use super::{PhysicalDevice, Rows};

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    ext::_4444_formats {
        features PhysicalDevice4444FormatsFeaturesEXT {
            format_a4r4g4b4: true,
            format_a4b4g4r4: true,
        }
    }
    ext::border_color_swizzle {
        features PhysicalDeviceBorderColorSwizzleFeaturesEXT {
            border_color_swizzle: true,
            border_color_swizzle_from_image: true,
        }
    }
    ext::custom_border_color {
        features PhysicalDeviceCustomBorderColorFeaturesEXT {
            custom_border_colors: true,
            custom_border_color_without_format: true,
        }
        properties PhysicalDeviceCustomBorderColorPropertiesEXT {
            max_custom_border_color_samplers: scoria_gpu::MAX_BORDER_COLORS,
        }
    }
    ext::host_image_copy {
        features PhysicalDeviceHostImageCopyFeaturesEXT { host_image_copy: true }
    }
    ext::image_2d_view_of_3d {
        features PhysicalDeviceImage2DViewOf3DFeaturesEXT {
            image2_d_view_of3_d: true,
            sampler2_d_view_of3_d: false,
        }
    }
    ext::image_compression_control {
        features PhysicalDeviceImageCompressionControlFeaturesEXT { image_compression_control: true }
    }
    ext::image_drm_format_modifier {}
    ext::image_robustness {
        features PhysicalDeviceImageRobustnessFeatures { robust_image_access: true }
    }
    ext::image_sliced_view_of_3d {
        features PhysicalDeviceImageSlicedViewOf3DFeaturesEXT { image_sliced_view_of3_d: true }
    }
    ext::image_view_min_lod {
        features PhysicalDeviceImageViewMinLodFeaturesEXT { min_lod: true }
    }
    ext::non_seamless_cube_map {
        features PhysicalDeviceNonSeamlessCubeMapFeaturesEXT { non_seamless_cube_map: true }
    }
    ext::sampler_filter_minmax {
        properties PhysicalDeviceSamplerFilterMinmaxProperties {
            filter_minmax_single_component_formats: TRUE,
            filter_minmax_image_component_mapping: TRUE,
        }
    }
    ext::separate_stencil_usage {}
    ext::texel_buffer_alignment {
        features PhysicalDeviceTexelBufferAlignmentFeaturesEXT { texel_buffer_alignment: true }
        properties PhysicalDeviceTexelBufferAlignmentProperties {
            storage_texel_buffer_offset_alignment_bytes: 4,
            uniform_texel_buffer_offset_alignment_bytes: 4,
            storage_texel_buffer_offset_single_texel_alignment: TRUE,
            uniform_texel_buffer_offset_single_texel_alignment: TRUE,
        }
    }
    ext::ycbcr_2plane_444_formats {
        features PhysicalDeviceYcbcr2Plane444FormatsFeaturesEXT { ycbcr2plane444_formats: true }
    }
    ext::ycbcr_image_arrays {
        features PhysicalDeviceYcbcrImageArraysFeaturesEXT { ycbcr_image_arrays: true }
    }
    khr::copy_commands2 {}
    khr::format_feature_flags2 {}
    khr::image_format_list {}
    khr::sampler_mirror_clamp_to_edge {}
    khr::sampler_ycbcr_conversion {
        features PhysicalDeviceSamplerYcbcrConversionFeatures { sampler_ycbcr_conversion: true }
    }
    newer::image_alignment_control {
        features PhysicalDeviceImageAlignmentControlFeaturesMESA { image_alignment_control: true }
        properties PhysicalDeviceImageAlignmentControlPropertiesMESA {
            supported_image_alignment_mask: crate::image::ALIGNMENTS,
        }
    }
    // With FMASK, a multisampled image must be plain in the `GENERAL` layout.
    newer::unified_image_layouts if (!device.info.card.generation().features().fmask) {
        features PhysicalDeviceUnifiedImageLayoutsFeaturesKHR {
            unified_image_layouts: true,
            unified_image_layouts_video: false,
        }
    }
};
