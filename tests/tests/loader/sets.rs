//! Descriptor sets of any shape, for the tests that the harness's one simple set does not serve.

use std::ops::Range;

use ash::{Device, vk};
use scoria_tests::{Buffer, Commands, Gpu, Pipeline, Shader};

pub const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

pub fn binding(
    number: u32,
    kind: vk::DescriptorType,
    count: u32,
) -> vk::DescriptorSetLayoutBinding<'static> {
    let stages = match kind {
        vk::DescriptorType::INPUT_ATTACHMENT => vk::ShaderStageFlags::FRAGMENT,
        _ => vk::ShaderStageFlags::ALL,
    };
    vk::DescriptorSetLayoutBinding::default()
        .binding(number)
        .descriptor_type(kind)
        .descriptor_count(count)
        .stage_flags(stages)
}

pub struct Layout {
    pub handle: vk::DescriptorSetLayout,
    sizes: Vec<vk::DescriptorPoolSize>,
    pool_flags: vk::DescriptorPoolCreateFlags,
}

impl Layout {
    pub fn new(gpu: &Gpu, bindings: &[vk::DescriptorSetLayoutBinding]) -> Layout {
        Layout::with_flags(gpu, bindings, Default::default())
    }

    pub fn pushed(gpu: &Gpu, bindings: &[vk::DescriptorSetLayoutBinding]) -> Layout {
        Layout::with_flags(gpu, bindings, vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR)
    }

    pub fn after_bind(gpu: &Gpu, bindings: &[vk::DescriptorSetLayoutBinding]) -> Layout {
        let flags = vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL;
        Layout {
            pool_flags: vk::DescriptorPoolCreateFlags::UPDATE_AFTER_BIND,
            ..Layout::with_flags(gpu, bindings, flags)
        }
    }

    /// A binding need have only the descriptors that are used.
    fn with_flags(
        gpu: &Gpu,
        bindings: &[vk::DescriptorSetLayoutBinding],
        flags: vk::DescriptorSetLayoutCreateFlags,
    ) -> Layout {
        use vk::{DescriptorBindingFlags as Flags, DescriptorType as Type};
        let fixed =
            [Type::INPUT_ATTACHMENT, Type::UNIFORM_BUFFER_DYNAMIC, Type::STORAGE_BUFFER_DYNAMIC];
        let after_bind = flags.contains(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL);
        let each = Vec::from_iter(bindings.iter().map(|binding| {
            match after_bind && !fixed.contains(&binding.descriptor_type) {
                true => Flags::PARTIALLY_BOUND | Flags::UPDATE_AFTER_BIND,
                false => Flags::PARTIALLY_BOUND,
            }
        }));
        let mut each =
            vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&each);
        let info = vk::DescriptorSetLayoutCreateInfo::default()
            .flags(flags)
            .bindings(bindings)
            .push_next(&mut each);
        let size = |binding: &vk::DescriptorSetLayoutBinding| vk::DescriptorPoolSize {
            ty: binding.descriptor_type,
            descriptor_count: binding.descriptor_count,
        };
        // SAFETY: the test keeps within the device's limits.
        let created = unsafe { gpu.device.create_descriptor_set_layout(&info, None) };
        Layout {
            handle: gpu.own(created, Device::destroy_descriptor_set_layout),
            sizes: bindings.iter().map(size).collect(),
            pool_flags: Default::default(),
        }
    }

    /// From a pool that has room for nothing more.
    pub fn allocate(&self, gpu: &Gpu) -> vk::DescriptorSet {
        let blocks =
            self.sizes.iter().filter(|size| size.ty == vk::DescriptorType::INLINE_UNIFORM_BLOCK);
        let mut blocks = vk::DescriptorPoolInlineUniformBlockCreateInfo::default()
            .max_inline_uniform_block_bindings(blocks.count() as u32);
        let info = vk::DescriptorPoolCreateInfo::default()
            .flags(self.pool_flags)
            .max_sets(1)
            .pool_sizes(&self.sizes)
            .push_next(&mut blocks);
        // SAFETY: the pool was made for the layout.
        unsafe {
            let pool = gpu.own(
                gpu.device.create_descriptor_pool(&info, None),
                Device::destroy_descriptor_pool,
            );
            let layouts = [self.handle];
            let request = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool)
                .set_layouts(&layouts);
            gpu.device.allocate_descriptor_sets(&request).unwrap()[0]
        }
    }
}

/// A range that ends at `VK_WHOLE_SIZE` is given as that.
pub fn buffer_info(buffer: &Buffer, Range { start, end }: Range<u64>) -> vk::DescriptorBufferInfo {
    let range = if end == vk::WHOLE_SIZE { end } else { end - start };
    vk::DescriptorBufferInfo { buffer: buffer.handle, offset: start, range }
}

pub fn write(
    gpu: &Gpu,
    set: vk::DescriptorSet,
    (binding, element): (u32, u32),
    kind: vk::DescriptorType,
    buffer: &Buffer,
    range: Range<u64>,
) {
    let write = vk::WriteDescriptorSet::default()
        .dst_set(set)
        .dst_binding(binding)
        .dst_array_element(element)
        .descriptor_type(kind);
    // SAFETY: the set has this descriptor, and is not in use.
    unsafe {
        gpu.device.update_descriptor_sets(&[write.buffer_info(&[buffer_info(buffer, range)])], &[])
    };
}

/// With all the push constants that the device has.
pub fn pipeline_layout(gpu: &Gpu, sets: &[&Layout]) -> vk::PipelineLayout {
    let sets = Vec::from_iter(sets.iter().map(|set| set.handle));
    let size = gpu.properties.limits.max_push_constants_size;
    let ranges =
        [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size }];
    let info =
        vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&ranges);
    // SAFETY: the test keeps within the device's limits.
    gpu.own(
        unsafe { gpu.device.create_pipeline_layout(&info, None) },
        Device::destroy_pipeline_layout,
    )
}

/// A compute pipeline, for [`dispatch`].
pub fn pipeline(gpu: &Gpu, shader: &Shader, sets: &[&Layout]) -> Pipeline {
    let layout = pipeline_layout(gpu, sets);
    let pipeline = gpu.pipeline(vk::PipelineBindPoint::COMPUTE, &[shader], &[], |stages, _| {
        let info = vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(layout);
        // SAFETY: the test's shader matches its sets.
        unsafe { gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
    });
    Pipeline { layout, ..pipeline }
}

pub fn dispatch(
    gpu: &Gpu,
    commands: &Commands,
    pipeline: &Pipeline,
    sets: &[vk::DescriptorSet],
    offsets: &[u32],
    groups: u32,
) {
    let (device, point) = (&gpu.device, pipeline.bind_point);
    // SAFETY: the sets were made for the pipeline's layout.
    unsafe {
        device.cmd_bind_pipeline(commands.handle, point, pipeline.handle);
        if !sets.is_empty() {
            device.cmd_bind_descriptor_sets(
                commands.handle,
                point,
                pipeline.layout,
                0,
                sets,
                offsets,
            );
        }
        device.cmd_dispatch(commands.handle, groups, 1, 1);
    }
}
