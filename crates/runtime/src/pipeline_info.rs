//! What the create infos of every kind of pipeline have in common.

use std::time::Duration;

use ash::vk::{self, TaggedStructure};

use crate::In;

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
    pub fn create_flags(&self) -> vk::PipelineCreateFlags {
        match self.find::<vk::PipelineCreateFlags2CreateInfoKHR>() {
            Some(wide) => vk::PipelineCreateFlags::from_raw(wide.flags.as_raw() as u32),
            None => self.own_flags(),
        }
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
