//! Commands that an extension brings with it, for state that changes nothing that we do.

use ash::vk;
use scoria_runtime::{In, Raw, entry_points};

use crate::command::CommandBuffer;

/// Dynamic state 3 has a command for every state, also those that belong to features which we lack.
/// Valid usage lets these be set to nothing but their defaults, if it lets them be set at all.
fn keep_default<T: Copy>(_: &mut CommandBuffer, _: Raw<T>) {}

fn keep_default_table(_: &mut CommandBuffer, _: u32, _: Raw<*const f32>) {}

fn keep_default_slots<T: Copy>(_: &mut CommandBuffer, _: u32, _: u32, _: Raw<*const T>) {}

/// Shaders reach input attachments through descriptors, so their indices mean nothing to us.
fn set_input_indices(_: &mut CommandBuffer, _: &In<vk::RenderingInputAttachmentIndexInfoKHR>) {}

entry_points! {
    promoted(1, 4, "VK_KHR_dynamic_rendering_local_read") {
        PFN_vkCmdSetRenderingInputAttachmentIndicesKHR => set_input_indices,
    }
    extension("VK_EXT_extended_dynamic_state3") {
        PFN_vkCmdSetColorBlendAdvancedEXT => keep_default_slots::<vk::ColorBlendAdvancedEXT>,
        PFN_vkCmdSetCoverageModulationModeNV => keep_default::<vk::CoverageModulationModeNV>,
        PFN_vkCmdSetCoverageModulationTableEnableNV => keep_default::<u32>,
        PFN_vkCmdSetCoverageModulationTableNV => keep_default_table,
        PFN_vkCmdSetCoverageReductionModeNV => keep_default::<vk::CoverageReductionModeNV>,
        PFN_vkCmdSetCoverageToColorEnableNV => keep_default::<u32>,
        PFN_vkCmdSetCoverageToColorLocationNV => keep_default::<u32>,
        PFN_vkCmdSetExtraPrimitiveOverestimationSizeEXT => keep_default::<f32>,
        PFN_vkCmdSetRasterizationStreamEXT => keep_default::<u32>,
        PFN_vkCmdSetRepresentativeFragmentTestEnableNV => keep_default::<u32>,
        PFN_vkCmdSetShadingRateImageEnableNV => keep_default::<u32>,
        PFN_vkCmdSetViewportSwizzleNV => keep_default_slots::<vk::ViewportSwizzleNV>,
        PFN_vkCmdSetViewportWScalingEnableNV => keep_default::<u32>,
    }
}
