//! The create info of a ray-tracing pipeline.

use ash::vk;

use crate::input::slice;
use crate::{In, PipelineInfo};

impl PipelineInfo for vk::RayTracingPipelineCreateInfoKHR<'_> {
    fn own_flags(&self) -> vk::PipelineCreateFlags {
        self.flags
    }
}

impl<'a> In<vk::RayTracingPipelineCreateInfoKHR<'a>> {
    pub fn stages(&self) -> &[In<vk::PipelineShaderStageCreateInfo<'a>>] {
        // SAFETY: valid usage ties this pointer to this count, and `In` is transparent.
        unsafe { slice(self.p_stages.cast(), self.stage_count as usize) }
    }

    pub fn groups(&self) -> &[In<vk::RayTracingShaderGroupCreateInfoKHR<'a>>] {
        // SAFETY: as above.
        unsafe { slice(self.p_groups.cast(), self.group_count as usize) }
    }

    pub fn libraries(&self) -> &[In<vk::Pipeline>] {
        // SAFETY: VUID-VkRayTracingPipelineCreateInfoKHR-pLibraryInfo-parameter.
        unsafe { self.p_library_info.as_ref().map_or(&[], |info| In::new(info).libraries()) }
    }

    pub fn has_dynamic_stack_size(&self) -> bool {
        // SAFETY: VUID-VkRayTracingPipelineCreateInfoKHR-pDynamicState-parameter.
        let states = unsafe {
            let info = self.p_dynamic_state.as_ref();
            info.map_or(&[][..], |it| slice(it.p_dynamic_states, it.dynamic_state_count as usize))
        };
        states.contains(&vk::DynamicState::RAY_TRACING_PIPELINE_STACK_SIZE_KHR)
    }
}
