//! What the create infos of every kind of pipeline have in common.

use std::time::Duration;

use ash::vk::{self, TaggedStructure};

use crate::{In, newer};

pub enum AnyPipelineInfo<'a> {
    Compute(&'a In<vk::ComputePipelineCreateInfo<'a>>),
    Graphics(&'a In<vk::GraphicsPipelineCreateInfo<'a>>),
    Rays(&'a In<vk::RayTracingPipelineCreateInfoKHR<'a>>),
}

impl In<newer::PipelineCreateInfoKHR<'_>> {
    pub fn any(&self) -> AnyPipelineInfo<'_> {
        use AnyPipelineInfo::*;
        let found =
            self.find().map(Compute).or(self.find().map(Graphics)).or(self.find().map(Rays));
        found.expect("a pipeline's create info is chained")
    }
}

pub trait PipelineInfo: TaggedStructure {
    fn own_flags(&self) -> vk::PipelineCreateFlags;
}

impl PipelineInfo for vk::ComputePipelineCreateInfo<'_> {
    fn own_flags(&self) -> vk::PipelineCreateFlags {
        self.flags
    }
}

impl PipelineInfo for vk::GraphicsPipelineCreateInfo<'_> {
    fn own_flags(&self) -> vk::PipelineCreateFlags {
        self.flags
    }
}

impl<T: PipelineInfo> In<T> {
    /// A chained structure replaces the `flags` field. The old flags are the low half of its own.
    pub fn wide_flags(&self) -> vk::PipelineCreateFlags2KHR {
        match self.find::<vk::PipelineCreateFlags2CreateInfoKHR>() {
            Some(wide) => wide.flags,
            None => vk::PipelineCreateFlags2KHR::from_raw(self.own_flags().as_raw().into()),
        }
    }

    pub fn create_flags(&self) -> vk::PipelineCreateFlags {
        vk::PipelineCreateFlags::from_raw(self.wide_flags().as_raw() as u32)
    }

    /// If there are any, the stages' modules and mappings are ignored, and may dangle.
    pub fn binaries(&self) -> &[In<newer::PipelineBinaryKHR>] {
        self.find::<newer::PipelineBinaryInfoKHR>().map_or(&[], |info| info.binaries())
    }

    /// Answers a request for creation feedback. Stages are compiled together, so none has its own.
    pub fn report_feedback(&self, duration: Duration, was_cached: bool) {
        let Some(request) = self.find::<vk::PipelineCreationFeedbackCreateInfo>() else { return };
        let mut flags = vk::PipelineCreationFeedbackFlags::VALID;
        if was_cached {
            flags |= vk::PipelineCreationFeedbackFlags::APPLICATION_PIPELINE_CACHE_HIT;
        }
        let whole = vk::PipelineCreationFeedback { flags, duration: duration.as_nanos() as u64 };
        // SAFETY: valid usage gives room for the whole's feedback and for this many stages'.
        unsafe {
            request.p_pipeline_creation_feedback.write(whole);
            for stage in 0..request.pipeline_stage_creation_feedback_count as usize {
                request.p_pipeline_stage_creation_feedbacks.add(stage).write(Default::default());
            }
        }
    }
}
