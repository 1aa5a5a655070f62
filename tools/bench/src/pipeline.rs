//! Makes up a pipeline around some shaders, and creates it.

use std::ffi::CString;

use anyhow::{Result, bail};
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts};
use scoria_ir::{NumberKind, ResourceKind};
use scoria_spirv::reflect::{Location, Reflection, merged_bindings};
use spirv::{BuiltIn, ExecutionModel};

use crate::device::Device;

/// How a pipeline is to be created.
#[derive(Clone, Copy, Default)]
pub struct Creation {
    pub flags: vk::PipelineCreateFlags,
    pub cache: vk::PipelineCache,
    /// For a library.
    pub part: Parts,
}

/// Everything that a pipeline is created from, but for its shader modules.
pub struct Recipe<'a> {
    pub device: &'a Device,
    shaders: Vec<Reflection>,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    /// Null for a compute pipeline.
    pub render_pass: vk::RenderPass,
    pub cache: vk::PipelineCache,
}

/// A pipeline and its modules. The pipeline is never destroyed: an application would keep it, and
/// a driver that lost its last one would pay for new code memory at every compile.
pub struct Built<'a> {
    device: &'a Device,
    modules: Vec<vk::ShaderModule>,
    pub pipeline: vk::Pipeline,
}

impl<'a> Recipe<'a> {
    pub fn new(device: &'a Device, mut shaders: Vec<Reflection>) -> Result<Recipe<'a>> {
        shaders.sort_by_key(|shader| shader.entry.model as u32);
        let (layout, render_pass) = Default::default();
        // SAFETY: an empty cache needs no description.
        let cache = unsafe { device.api.create_pipeline_cache(&Default::default(), None) }?;
        let mut recipe =
            Recipe { device, shaders, set_layouts: Vec::new(), layout, render_pass, cache };
        recipe.create_layout()?;
        if recipe.vertex_inputs().is_some() {
            recipe.create_render_pass()?;
        }
        Ok(recipe)
    }

    pub fn link(&self, libraries: &[vk::Pipeline]) -> Result<Built<'a>> {
        let mut libraries = vk::PipelineLibraryCreateInfoKHR::default().libraries(libraries);
        let info =
            vk::GraphicsPipelineCreateInfo::default().layout(self.layout).push_next(&mut libraries);
        // SAFETY: the libraries are the four parts of one pipeline with this layout.
        let created = unsafe {
            self.device.api.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
        };
        Ok(Built {
            device: self.device,
            modules: Vec::new(),
            pipeline: created.map_err(|(_, error)| error)?[0],
        })
    }

    fn shader(&self, model: ExecutionModel) -> Option<&Reflection> {
        self.shaders.iter().find(|shader| shader.entry.model == model)
    }

    /// What a graphics pipeline reads from vertex buffers.
    fn vertex_inputs(&self) -> Option<&[Location]> {
        let vertex = self.shader(ExecutionModel::Vertex).map(|shader| &shader.inputs[..]);
        vertex.or(self.shader(ExecutionModel::MeshEXT).map(|_| &[][..]))
    }

    /// The fragment shader's output at each location up to its last.
    fn color_outputs(&self) -> Vec<Option<NumberKind>> {
        let outputs =
            self.shader(ExecutionModel::Fragment).map_or(&[][..], |shader| &shader.outputs);
        let at = |location| {
            outputs.iter().find(|output| output.location == location).map(|output| output.number)
        };
        (0..outputs.last().map_or(0, |last| last.location + 1)).map(at).collect()
    }

    fn create_layout(&mut self) -> Result<()> {
        let bindings = merged_bindings(&self.shaders);
        for set in 0..bindings.last().map_or(0, |last| last.set + 1) {
            let in_set: Vec<_> = (bindings.iter().filter(|binding| binding.set == set))
                .map(|binding| {
                    vk::DescriptorSetLayoutBinding::default()
                        .binding(binding.binding)
                        .descriptor_type(descriptor_type(binding.kind))
                        .descriptor_count(binding.count)
                        .stage_flags(vk::ShaderStageFlags::ALL)
                })
                .collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&in_set);
            // SAFETY: each binding number appears once, and the array outlives the call.
            self.set_layouts
                .push(unsafe { self.device.api.create_descriptor_set_layout(&info, None) }?);
        }
        let size = self.device.push_constant_bytes;
        let ranges =
            [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size }];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&self.set_layouts)
            .push_constant_ranges(&ranges);
        // SAFETY: the set layouts are this device's, and the range is within its limit.
        self.layout = unsafe { self.device.api.create_pipeline_layout(&info, None) }?;
        Ok(())
    }

    fn create_render_pass(&mut self) -> Result<()> {
        let mut attachments = Vec::new();
        let mut attach = |format: Option<vk::Format>| {
            let layout = vk::ImageLayout::GENERAL;
            let attachment = format.map_or(vk::ATTACHMENT_UNUSED, |format| {
                let description =
                    vk::AttachmentDescription::default().samples(vk::SampleCountFlags::TYPE_1);
                attachments
                    .push(description.format(format).initial_layout(layout).final_layout(layout));
                attachments.len() as u32 - 1
            });
            vk::AttachmentReference { attachment, layout }
        };
        let colors: Vec<_> = self
            .color_outputs()
            .into_iter()
            .map(|scalar| attach(scalar.map(color_format)))
            .collect();
        let depth = attach(Some(vk::Format::D32_SFLOAT_S8_UINT));
        let subpasses = [vk::SubpassDescription::default()
            .color_attachments(&colors)
            .depth_stencil_attachment(&depth)];
        let mut two_views = vk::RenderPassMultiviewCreateInfo::default().view_masks(&[0b11]);
        let mut info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        if self.shaders.iter().any(|shader| shader.uses(BuiltIn::ViewIndex)) {
            info = info.push_next(&mut two_views);
        }
        // SAFETY: every reference names an attachment or none, and the arrays outlive the call.
        self.render_pass = unsafe { self.device.api.create_render_pass(&info, None) }?;
        Ok(())
    }

    pub fn build(&self, creation: Creation) -> Result<Built<'a>> {
        let api = &self.device.api;
        let mut built =
            Built { device: self.device, modules: Vec::new(), pipeline: vk::Pipeline::null() };
        let names = self
            .shaders
            .iter()
            .map(|shader| CString::new(&*shader.entry.name))
            .collect::<Result<Vec<_>, _>>()?;
        let mut stages = Vec::new();
        for (shader, name) in self.shaders.iter().zip(&names) {
            let home = if shader.entry.model == ExecutionModel::Fragment {
                Parts::FRAGMENT_SHADER
            } else {
                Parts::PRE_RASTERIZATION_SHADERS
            };
            if !creation.part.is_empty() && creation.part != home {
                continue;
            }
            // SAFETY: the corpus holds valid SPIR-V.
            let module = unsafe {
                api.create_shader_module(
                    &vk::ShaderModuleCreateInfo::default().code(&shader.words),
                    None,
                )
            }?;
            built.modules.push(module);
            stages.push(
                vk::PipelineShaderStageCreateInfo::default()
                    .stage(stage_flag(shader.entry.model)?)
                    .module(module)
                    .name(name),
            );
        }
        built.pipeline = match self.vertex_inputs() {
            Some(inputs) => self.build_graphics(creation, &stages, inputs)?,
            None if self.shader(ExecutionModel::RayGenerationKHR).is_some() => {
                self.build_rays(creation, &stages)?
            }
            None => self.build_compute(creation, stages[0])?,
        };
        Ok(built)
    }

    /// Each closest-hit shader has a group, which it shares with the first any-hit and intersection shaders.
    fn build_rays(
        &self,
        Creation { flags, cache, .. }: Creation,
        stages: &[vk::PipelineShaderStageCreateInfo],
    ) -> Result<vk::Pipeline> {
        use vk::{RayTracingShaderGroupTypeKHR as Kind, ShaderStageFlags as Stage};
        let Some(api) = &self.device.rays else { bail!("the driver traces no rays") };
        let none = vk::SHADER_UNUSED_KHR;
        let [any_hit, intersection] = [Stage::ANY_HIT_KHR, Stage::INTERSECTION_KHR].map(|stage| {
            stages.iter().position(|it| it.stage == stage).map_or(none, |at| at as u32)
        });
        let hit_kind = if intersection == none {
            Kind::TRIANGLES_HIT_GROUP
        } else {
            Kind::PROCEDURAL_HIT_GROUP
        };
        let group = |(index, stage): (u32, &vk::PipelineShaderStageCreateInfo)| {
            let (kind, shaders) = match stage.stage {
                Stage::ANY_HIT_KHR | Stage::INTERSECTION_KHR => return None,
                Stage::CLOSEST_HIT_KHR => (hit_kind, [none, index, any_hit, intersection]),
                _ => (Kind::GENERAL, [index, none, none, none]),
            };
            let group = vk::RayTracingShaderGroupCreateInfoKHR::default().ty(kind);
            let group = group.general_shader(shaders[0]).closest_hit_shader(shaders[1]);
            Some(group.any_hit_shader(shaders[2]).intersection_shader(shaders[3]))
        };
        let groups: Vec<_> = (0..).zip(stages).filter_map(group).collect();
        let info = vk::RayTracingPipelineCreateInfoKHR::default()
            .flags(flags)
            .stages(stages)
            .groups(&groups)
            .max_pipeline_ray_recursion_depth(2)
            .layout(self.layout);
        // SAFETY: the layout has every binding of the shaders, and the structures outlive the call.
        let created =
            unsafe { api.create_ray_tracing_pipelines(Default::default(), cache, &[info], None) };
        Ok(created.map_err(|(_, error)| error)?[0])
    }

    fn build_compute(
        &self,
        Creation { flags, cache, .. }: Creation,
        stage: vk::PipelineShaderStageCreateInfo,
    ) -> Result<vk::Pipeline> {
        let width = self.shaders[0].workgroup_width;
        let entry = width.map(|(constant_id, _)| vk::SpecializationMapEntry {
            constant_id,
            offset: 0,
            size: 4,
        });
        let data = width.map_or(0, |(_, width)| width).to_ne_bytes();
        let specialization =
            vk::SpecializationInfo::default().map_entries(entry.as_slice()).data(&data);
        let info = vk::ComputePipelineCreateInfo::default()
            .flags(flags)
            .layout(self.layout)
            .stage(stage.specialization_info(&specialization));
        // SAFETY: the layout has every binding of the shader, and the structures outlive the call.
        let created = unsafe { self.device.api.create_compute_pipelines(cache, &[info], None) };
        Ok(created.map_err(|(_, error)| error)?[0])
    }

    fn build_graphics(
        &self,
        Creation { flags, cache, part }: Creation,
        stages: &[vk::PipelineShaderStageCreateInfo],
        inputs: &[Location],
    ) -> Result<vk::Pipeline> {
        // One buffer holds the attributes, side by side.
        let mut binding = [vk::VertexInputBindingDescription::default()];
        let attributes: Vec<_> = (inputs.iter())
            .map(|input| {
                let offset = binding[0].stride;
                binding[0].stride += 4 * input.components;
                vk::VertexInputAttributeDescription {
                    location: input.location,
                    binding: 0,
                    format: vertex_format(input),
                    offset,
                }
            })
            .collect();
        let vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&binding)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(true);
        let mut target = vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA);
        if self.shaders.iter().any(|shader| shader.dual_source) {
            target = target
                .blend_enable(true)
                .src_color_blend_factor(vk::BlendFactor::ONE)
                .dst_color_blend_factor(vk::BlendFactor::SRC1_COLOR);
        }
        let targets = vec![target; self.color_outputs().len()];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&targets);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
        let mut library = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(part);
        let mut info = vk::GraphicsPipelineCreateInfo::default()
            .flags(flags)
            .stages(stages)
            .vertex_input_state(&vertex_input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(self.layout)
            .render_pass(self.render_pass);
        if !part.is_empty() {
            info = info.push_next(&mut library);
        }
        // SAFETY: the layout, the inputs and the render pass were made to fit the shaders, and the
        // structures outlive the call.
        let created = unsafe { self.device.api.create_graphics_pipelines(cache, &[info], None) };
        Ok(created.map_err(|(_, error)| error)?[0])
    }
}

impl Drop for Recipe<'_> {
    fn drop(&mut self) {
        let api = &self.device.api;
        // SAFETY: each handle is null or ours alone, and nothing was submitted.
        unsafe {
            api.destroy_pipeline_cache(self.cache, None);
            api.destroy_render_pass(self.render_pass, None);
            api.destroy_pipeline_layout(self.layout, None);
            self.set_layouts
                .iter()
                .for_each(|&layout| api.destroy_descriptor_set_layout(layout, None));
        }
    }
}

impl Drop for Built<'_> {
    fn drop(&mut self) {
        let api = &self.device.api;
        // SAFETY: each handle is null or ours alone, and nothing was submitted.
        unsafe {
            self.modules.iter().for_each(|&module| api.destroy_shader_module(module, None));
        }
    }
}

fn stage_flag(model: ExecutionModel) -> Result<vk::ShaderStageFlags> {
    Ok(match model {
        ExecutionModel::Vertex => vk::ShaderStageFlags::VERTEX,
        ExecutionModel::TaskEXT => vk::ShaderStageFlags::TASK_EXT,
        ExecutionModel::MeshEXT => vk::ShaderStageFlags::MESH_EXT,
        ExecutionModel::Fragment => vk::ShaderStageFlags::FRAGMENT,
        ExecutionModel::GLCompute => vk::ShaderStageFlags::COMPUTE,
        ExecutionModel::RayGenerationKHR => vk::ShaderStageFlags::RAYGEN_KHR,
        ExecutionModel::IntersectionKHR => vk::ShaderStageFlags::INTERSECTION_KHR,
        ExecutionModel::AnyHitKHR => vk::ShaderStageFlags::ANY_HIT_KHR,
        ExecutionModel::ClosestHitKHR => vk::ShaderStageFlags::CLOSEST_HIT_KHR,
        ExecutionModel::MissKHR => vk::ShaderStageFlags::MISS_KHR,
        ExecutionModel::CallableKHR => vk::ShaderStageFlags::CALLABLE_KHR,
        other => bail!("the benchmark makes no pipeline around a {other:?} shader"),
    })
}

fn descriptor_type(descriptor: ResourceKind) -> vk::DescriptorType {
    match descriptor {
        ResourceKind::Sampler => vk::DescriptorType::SAMPLER,
        ResourceKind::CombinedImageSampler => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        ResourceKind::SampledImage => vk::DescriptorType::SAMPLED_IMAGE,
        ResourceKind::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
        ResourceKind::UniformTexelBuffer => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
        ResourceKind::StorageTexelBuffer => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
        ResourceKind::UniformBuffer => vk::DescriptorType::UNIFORM_BUFFER,
        ResourceKind::StorageBuffer => vk::DescriptorType::STORAGE_BUFFER,
        ResourceKind::AccelerationStructure => vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
        ResourceKind::InputAttachment => vk::DescriptorType::INPUT_ATTACHMENT,
    }
}

fn vertex_format(input: &Location) -> vk::Format {
    use vk::Format as F;
    let by_width = match input.number {
        NumberKind::Float => {
            [F::R32_SFLOAT, F::R32G32_SFLOAT, F::R32G32B32_SFLOAT, F::R32G32B32A32_SFLOAT]
        }
        NumberKind::Signed => {
            [F::R32_SINT, F::R32G32_SINT, F::R32G32B32_SINT, F::R32G32B32A32_SINT]
        }
        NumberKind::Unsigned => {
            [F::R32_UINT, F::R32G32_UINT, F::R32G32B32_UINT, F::R32G32B32A32_UINT]
        }
    };
    by_width[input.components as usize - 1]
}

fn color_format(scalar: NumberKind) -> vk::Format {
    match scalar {
        NumberKind::Float => vk::Format::R8G8B8A8_UNORM,
        NumberKind::Signed => vk::Format::R32G32B32A32_SINT,
        NumberKind::Unsigned => vk::Format::R32G32B32A32_UINT,
    }
}
