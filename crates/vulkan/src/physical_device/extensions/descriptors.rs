//! How shaders find their resources.

use ash::vk::{FALSE, TRUE};
use scoria_binary::MAX_SETS;
use scoria_pipeline::{
    BUFFER_DESCRIPTOR_BYTES, IMAGE_DESCRIPTOR_BYTES, MAX_SET_BYTES, SAMPLER_DESCRIPTOR_BYTES,
};
use scoria_runtime::extensions;

use super::{PhysicalDevice, Rows};
use crate::descriptor::limits::MAX_DESCRIPTORS;
use crate::descriptor::limits::{MAX_INLINE_BLOCK_BYTES, MAX_INLINE_BLOCKS};

pub const ROWS: Rows = extensions! { |device: &PhysicalDevice|
    ext::descriptor_buffer {
        features PhysicalDeviceDescriptorBufferFeaturesEXT {
            descriptor_buffer: true,
            descriptor_buffer_capture_replay: true,
            descriptor_buffer_image_layout_ignored: true,
            descriptor_buffer_push_descriptors: true,
        }
        properties PhysicalDeviceDescriptorBufferPropertiesEXT {
            combined_image_sampler_descriptor_single_array: TRUE,
            bufferless_push_descriptors: TRUE,
            allow_sampler_image_view_post_submit_creation: FALSE,
            descriptor_buffer_offset_alignment: 4,
            max_descriptor_buffer_bindings: MAX_SETS as u32,
            max_resource_descriptor_buffer_bindings: MAX_SETS as u32,
            max_sampler_descriptor_buffer_bindings: MAX_SETS as u32,
            max_embedded_immutable_sampler_bindings: MAX_SETS as u32,
            max_embedded_immutable_samplers: MAX_DESCRIPTORS,
            buffer_capture_replay_descriptor_data_size: size_of::<u64>(),
            image_capture_replay_descriptor_data_size: size_of::<u64>(),
            image_view_capture_replay_descriptor_data_size: 1,
            sampler_capture_replay_descriptor_data_size: size_of::<u32>(),
            acceleration_structure_capture_replay_descriptor_data_size: 1,
            sampler_descriptor_size: SAMPLER_DESCRIPTOR_BYTES as usize,
            combined_image_sampler_descriptor_size: (IMAGE_DESCRIPTOR_BYTES + SAMPLER_DESCRIPTOR_BYTES) as usize,
            sampled_image_descriptor_size: IMAGE_DESCRIPTOR_BYTES as usize,
            storage_image_descriptor_size: IMAGE_DESCRIPTOR_BYTES as usize,
            uniform_texel_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            robust_uniform_texel_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            storage_texel_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            robust_storage_texel_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            uniform_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            robust_uniform_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            storage_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            robust_storage_buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            input_attachment_descriptor_size: IMAGE_DESCRIPTOR_BYTES as usize,
            acceleration_structure_descriptor_size: BUFFER_DESCRIPTOR_BYTES as usize,
            max_sampler_descriptor_buffer_range: MAX_SET_BYTES.into(),
            max_resource_descriptor_buffer_range: MAX_SET_BYTES.into(),
            sampler_descriptor_buffer_address_space_size: MAX_SET_BYTES.into(),
            resource_descriptor_buffer_address_space_size: MAX_SET_BYTES.into(),
            descriptor_buffer_address_space_size: MAX_SET_BYTES.into(),
        }
    }
    ext::descriptor_indexing {
        features PhysicalDeviceDescriptorIndexingFeatures {
            shader_input_attachment_array_dynamic_indexing: true,
            shader_uniform_texel_buffer_array_dynamic_indexing: true,
            shader_storage_texel_buffer_array_dynamic_indexing: true,
            shader_uniform_buffer_array_non_uniform_indexing: true,
            shader_sampled_image_array_non_uniform_indexing: true,
            shader_storage_buffer_array_non_uniform_indexing: true,
            shader_storage_image_array_non_uniform_indexing: true,
            shader_input_attachment_array_non_uniform_indexing: true,
            shader_uniform_texel_buffer_array_non_uniform_indexing: true,
            shader_storage_texel_buffer_array_non_uniform_indexing: true,
            descriptor_binding_uniform_buffer_update_after_bind: true,
            descriptor_binding_sampled_image_update_after_bind: true,
            descriptor_binding_storage_image_update_after_bind: true,
            descriptor_binding_storage_buffer_update_after_bind: true,
            descriptor_binding_uniform_texel_buffer_update_after_bind: true,
            descriptor_binding_storage_texel_buffer_update_after_bind: true,
            descriptor_binding_update_unused_while_pending: true,
            descriptor_binding_partially_bound: true,
            descriptor_binding_variable_descriptor_count: true,
            runtime_descriptor_array: true,
        }
    }
    ext::inline_uniform_block {
        features PhysicalDeviceInlineUniformBlockFeatures {
            inline_uniform_block: true,
            descriptor_binding_inline_uniform_block_update_after_bind: true,
        }
        properties PhysicalDeviceInlineUniformBlockProperties {
            max_inline_uniform_block_size: MAX_INLINE_BLOCK_BYTES,
            max_per_stage_descriptor_inline_uniform_blocks: MAX_INLINE_BLOCKS,
            max_per_stage_descriptor_update_after_bind_inline_uniform_blocks: MAX_INLINE_BLOCKS,
            max_descriptor_set_inline_uniform_blocks: MAX_INLINE_BLOCKS,
            max_descriptor_set_update_after_bind_inline_uniform_blocks: MAX_INLINE_BLOCKS,
        }
    }
    ext::mutable_descriptor_type {
        features PhysicalDeviceMutableDescriptorTypeFeaturesEXT { mutable_descriptor_type: true }
    }
    ext::robustness2 {
        features PhysicalDeviceRobustness2FeaturesEXT {
            robust_buffer_access2: true,
            robust_image_access2: true,
            null_descriptor: true,
        }
        properties PhysicalDeviceRobustness2PropertiesEXT {
            robust_storage_buffer_access_size_alignment: 4,
            robust_uniform_buffer_access_size_alignment: 4,
        }
    }
    khr::descriptor_update_template {}
    khr::push_descriptor {
        properties PhysicalDevicePushDescriptorPropertiesKHR { max_push_descriptors: 32 }
    }
    newer::descriptor_heap {
        features PhysicalDeviceDescriptorHeapFeaturesEXT {
            descriptor_heap: true,
            descriptor_heap_capture_replay: true,
        }
        properties PhysicalDeviceDescriptorHeapPropertiesEXT {
            sampler_heap_alignment: 4,
            resource_heap_alignment: 4,
            max_sampler_heap_size: MAX_SET_BYTES.into(),
            max_resource_heap_size: MAX_SET_BYTES.into(),
            min_sampler_heap_reserved_range: 0,
            min_sampler_heap_reserved_range_with_embedded: 0,
            min_resource_heap_reserved_range: 0,
            sampler_descriptor_size: SAMPLER_DESCRIPTOR_BYTES.into(),
            image_descriptor_size: IMAGE_DESCRIPTOR_BYTES.into(),
            buffer_descriptor_size: BUFFER_DESCRIPTOR_BYTES.into(),
            sampler_descriptor_alignment: SAMPLER_DESCRIPTOR_BYTES.into(),
            image_descriptor_alignment: IMAGE_DESCRIPTOR_BYTES.into(),
            buffer_descriptor_alignment: BUFFER_DESCRIPTOR_BYTES.into(),
            max_push_data_size: scoria_binary::MAX_PUSH_CONSTANT_BYTES.into(),
            image_capture_replay_opaque_data_size: size_of::<u64>(),
            max_descriptor_heap_embedded_samplers: MAX_DESCRIPTORS,
            sampler_ycbcr_conversion_count: 1,
            sparse_descriptor_heaps: FALSE,
            protected_descriptor_heaps: FALSE,
        }
    }
    newer::robustness2 = ext::robustness2 {}
    valve::mutable_descriptor_type = ext::mutable_descriptor_type {}
};
