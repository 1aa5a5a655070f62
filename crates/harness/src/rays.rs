//! Ray-tracing pipelines, each with shader binding tables of its own.

use ash::vk::{self, ShaderStageFlags as Stage};

use crate::{Binding, Buffer, Commands, Gpu, Pipeline, Shader};

/// A handle, and then the number of the group as the record's data.
const RECORD_BYTES: usize = 64;
const HANDLE_BYTES: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct RayOptions<'a> {
    pub flags: vk::PipelineCreateFlags,
    /// Their groups come after the pipeline's own.
    pub libraries: &'a [&'a RayPipeline],
    /// For each, one more hit group of the pipeline's own: its closest-hit shader is this stage of the libraries.
    pub library_hits: &'a [u32],
    /// How deep rays may go beyond the first.
    pub bounces: u32,
    pub cache: vk::PipelineCache,
}

pub struct RayPipeline {
    pub pipeline: Pipeline,
    /// The first ray generation group, and then the miss, hit and callable groups, each in their order.
    pub tables: [vk::StridedDeviceAddressRegionKHR; 4],
    pub handles: Vec<u8>,
    /// Which table each group is in.
    homes: Vec<usize>,
    pub api: ash::khr::ray_tracing_pipeline::Device,
}

fn home(group: &[&Shader]) -> usize {
    match group.first().map(|shader| shader.stage) {
        Some(Stage::RAYGEN_KHR) => 0,
        Some(Stage::MISS_KHR) => 1,
        Some(Stage::CALLABLE_KHR) => 3,
        _ => 2,
    }
}

fn describe(group: &[&Shader], first: u32) -> vk::RayTracingShaderGroupCreateInfoKHR<'static> {
    use vk::RayTracingShaderGroupTypeKHR as Kind;
    let find = |stages: Stage| {
        let place = group.iter().position(|shader| stages.contains(shader.stage));
        place.map_or(vk::SHADER_UNUSED_KHR, |place| first + place as u32)
    };
    let mut info = vk::RayTracingShaderGroupCreateInfoKHR::default()
        .general_shader(find(Stage::RAYGEN_KHR | Stage::MISS_KHR | Stage::CALLABLE_KHR))
        .closest_hit_shader(find(Stage::CLOSEST_HIT_KHR))
        .any_hit_shader(find(Stage::ANY_HIT_KHR))
        .intersection_shader(find(Stage::INTERSECTION_KHR));
    info.ty = match (info.general_shader, info.intersection_shader) {
        (vk::SHADER_UNUSED_KHR, vk::SHADER_UNUSED_KHR) => Kind::TRIANGLES_HIT_GROUP,
        (vk::SHADER_UNUSED_KHR, _) => Kind::PROCEDURAL_HIT_GROUP,
        _ => Kind::GENERAL,
    };
    info
}

impl Gpu {
    /// A group's kind follows from its shaders.
    pub fn ray_pipeline(
        &self,
        groups: &[&[&Shader]],
        bindings: &[Binding<'_>],
        options: RayOptions<'_>,
    ) -> RayPipeline {
        let api = ash::khr::ray_tracing_pipeline::Device::new(&self.instance, &self.device);
        let (mut shaders, mut infos) = (Vec::new(), Vec::new());
        for &group in groups {
            infos.push(describe(group, shaders.len() as u32));
            shaders.extend(group);
        }
        for stage in options.library_hits {
            infos.push(describe(&[], 0).closest_hit_shader(shaders.len() as u32 + stage));
        }
        let libraries: Vec<_> = options.libraries.iter().map(|it| it.pipeline.handle).collect();
        let libraries = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
        let interface = vk::RayTracingPipelineInterfaceCreateInfoKHR::default()
            .max_pipeline_ray_payload_size(128)
            .max_pipeline_ray_hit_attribute_size(32);
        let bind_point = vk::PipelineBindPoint::RAY_TRACING_KHR;
        let pipeline = self.pipeline(bind_point, &shaders, bindings, |stages, layout| {
            let info = vk::RayTracingPipelineCreateInfoKHR::default()
                .flags(options.flags)
                .stages(stages)
                .groups(&infos)
                .max_pipeline_ray_recursion_depth(1 + options.bounces)
                .library_info(&libraries)
                .library_interface(&interface)
                .layout(layout);
            // SAFETY: the test's shaders match its bindings, and those of its libraries.
            unsafe {
                api.create_ray_tracing_pipelines(Default::default(), options.cache, &[info], None)
            }
        });
        let inherited = options.libraries.iter().flat_map(|library| library.homes.clone());
        let added = options.library_hits.iter().map(|_| home(&[]));
        let homes = groups.iter().map(|group| home(group)).chain(added).chain(inherited).collect();
        let mut made =
            RayPipeline { pipeline, tables: Default::default(), handles: Vec::new(), homes, api };
        if !options.flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR) {
            self.fill_tables(&mut made);
        }
        made
    }

    /// Room for records.
    pub fn shader_table(&self, bytes: usize) -> Buffer<'_> {
        let usage = vk::BufferUsageFlags::SHADER_BINDING_TABLE_KHR;
        self.buffer_with(bytes, usage, vk::MemoryPropertyFlags::DEVICE_LOCAL)
    }

    fn fill_tables(&self, made: &mut RayPipeline) {
        let (handle, count) = (made.pipeline.handle, made.homes.len());
        // SAFETY: the pipeline has so many groups, and a Radeon's handles have this size.
        made.handles = unsafe {
            let bytes = count * HANDLE_BYTES;
            made.api.get_ray_tracing_shader_group_handles(handle, 0, count as u32, bytes).unwrap()
        };
        let buffer = self.shader_table(count * RECORD_BYTES);
        let mut offset = 0;
        for (home, table) in made.tables.iter_mut().enumerate() {
            for group in (0..count).filter(|&group| made.homes[group] == home) {
                if table.size == 0 {
                    table.device_address = self.address_of(&buffer) + offset as u64;
                    table.stride = RECORD_BYTES as u64;
                }
                buffer.write_at(offset, &made.handles[group * HANDLE_BYTES..][..HANDLE_BYTES]);
                buffer.write_at(offset + HANDLE_BYTES, &[group as u32]);
                table.size += RECORD_BYTES as u64;
                offset += RECORD_BYTES;
            }
        }
        made.tables[0].size = RECORD_BYTES as u64;
    }
}

impl Commands<'_> {
    pub fn trace(&self, rays: &RayPipeline, [x, y, z]: [u32; 3]) {
        let [first, miss, hit, callable] = &rays.tables;
        self.bind(&rays.pipeline);
        // SAFETY: the tables hold the handles of the pipeline that is bound.
        unsafe { rays.api.cmd_trace_rays(self.handle, first, miss, hit, callable, x, y, z) };
    }
}
