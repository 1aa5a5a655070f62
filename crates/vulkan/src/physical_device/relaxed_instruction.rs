//! `VK_KHR_shader_relaxed_extended_instruction`, which is newer than the headers that `ash` is made from.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;

use ash::vk;

pub const NAME: &CStr = c"VK_KHR_shader_relaxed_extended_instruction";
pub const SPEC_VERSION: u32 = 1;

#[repr(C)]
pub struct PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR<'a> {
    pub s_type: vk::StructureType,
    pub p_next: *mut c_void,
    pub shader_relaxed_extended_instruction: vk::Bool32,
    pub _marker: PhantomData<&'a ()>,
}

// SAFETY: this is the structure type and the layout that `vk.xml` gives.
unsafe impl vk::TaggedStructure for PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR<'_> {
    const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw(1_000_558_000);
}
