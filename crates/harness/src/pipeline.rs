//! Pipelines, each with its own descriptor set and 128 bytes of push constants for every stage.

use ash::vk;

use crate::{Binding, Gpu};

#[derive(Clone)]
pub struct Shader {
    pub stage: vk::ShaderStageFlags,
    pub words: Vec<u32>,
    /// 32-bit values for the specialization constants 0, 1 and so on.
    pub constants: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Pipeline {
    pub handle: vk::Pipeline,
    pub bind_point: vk::PipelineBindPoint,
    pub layout: vk::PipelineLayout,
    pub set: vk::DescriptorSet,
}

impl Gpu {
    pub fn compute_pipeline(&self, shader: &Shader, bindings: &[Binding<'_>]) -> Pipeline {
        self.compute_pipeline_with(shader, bindings, vk::PipelineCreateFlags::empty())
    }

    pub fn compute_pipeline_with(
        &self,
        shader: &Shader,
        bindings: &[Binding<'_>],
        flags: vk::PipelineCreateFlags,
    ) -> Pipeline {
        self.pipeline(vk::PipelineBindPoint::COMPUTE, &[shader], bindings, |stages, layout| {
            let info = vk::ComputePipelineCreateInfo::default()
                .flags(flags)
                .stage(stages[0])
                .layout(layout);
            // SAFETY: the test's shader matches its bindings.
            unsafe {
                self.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
            }
        })
    }

    /// Makes the layout and the stages, and has `create` make the pipeline from them.
    pub fn pipeline(
        &self,
        bind_point: vk::PipelineBindPoint,
        shaders: &[&Shader],
        bindings: &[Binding<'_>],
        create: impl FnOnce(
            &[vk::PipelineShaderStageCreateInfo<'_>],
            vk::PipelineLayout,
        ) -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
    ) -> Pipeline {
        let (set_layout, set) = self.descriptor_set(bindings);
        let (set_layouts, push_constants) = (
            [set_layout],
            [vk::PushConstantRange {
                stage_flags: vk::ShaderStageFlags::ALL,
                offset: 0,
                size: 128,
            }],
        );
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(&push_constants);
        // SAFETY: every device has 128 bytes of push constants.
        let layout = self.own(
            unsafe { self.device.create_pipeline_layout(&info, None) },
            ash::Device::destroy_pipeline_layout,
        );

        let most_constants =
            shaders.iter().map(|shader| shader.constants.len() as u32).max().unwrap_or(0);
        let entries: Vec<_> = (0..most_constants)
            .map(|id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 })
            .collect();
        let specializations: Vec<_> = shaders
            .iter()
            .map(|shader| {
                let entries = &entries[..shader.constants.len()];
                vk::SpecializationInfo::default()
                    .map_entries(entries)
                    .data(bytemuck::cast_slice(&shader.constants))
            })
            .collect();
        let stages: Vec<_> = std::iter::zip(shaders, &specializations)
            .map(|(shader, specialization)| {
                let stage =
                    vk::PipelineShaderStageCreateInfo::default().stage(shader.stage).name(c"main");
                stage.module(self.shader_module(shader)).specialization_info(specialization)
            })
            .collect();
        let created =
            create(&stages, layout).map(|pipelines| pipelines[0]).map_err(|(_, error)| error);
        Pipeline {
            handle: self.own(created, ash::Device::destroy_pipeline),
            bind_point,
            layout,
            set,
        }
    }

    fn shader_module(&self, shader: &Shader) -> vk::ShaderModule {
        let info = vk::ShaderModuleCreateInfo::default().code(&shader.words);
        // SAFETY: the words are the test's own SPIR-V.
        self.own(
            unsafe { self.device.create_shader_module(&info, None) },
            ash::Device::destroy_shader_module,
        )
    }
}
