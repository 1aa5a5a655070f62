//! Descriptor set 0, whose bindings are numbered by their place in a list.

use ash::vk;

use crate::{Buffer, Gpu, Image};

#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Uniform(&'a Buffer<'a>),
    Storage(&'a Buffer<'a>),
    /// A combined image and sampler.
    Texture(&'a Image, vk::Sampler),
    StorageImage(&'a Image),
    InputAttachment(&'a Image),
    UniformTexels(vk::BufferView),
    StorageTexels(vk::BufferView),
    Structure(vk::AccelerationStructureKHR),
}

impl Binding<'_> {
    fn descriptor_type(self) -> vk::DescriptorType {
        match self {
            Binding::Uniform(_) => vk::DescriptorType::UNIFORM_BUFFER,
            Binding::Storage(_) => vk::DescriptorType::STORAGE_BUFFER,
            Binding::Texture(..) => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
            Binding::StorageImage(_) => vk::DescriptorType::STORAGE_IMAGE,
            Binding::InputAttachment(_) => vk::DescriptorType::INPUT_ATTACHMENT,
            Binding::UniformTexels(_) => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
            Binding::StorageTexels(_) => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
            Binding::Structure(_) => vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
        }
    }

    fn stages(self) -> vk::ShaderStageFlags {
        match self {
            Binding::InputAttachment(_) => vk::ShaderStageFlags::FRAGMENT,
            _ => vk::ShaderStageFlags::ALL,
        }
    }

    fn write(self, device: &ash::Device, set: vk::DescriptorSet, number: u32) {
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .dst_binding(number)
            .descriptor_type(self.descriptor_type());
        let image = |image: &Image, sampler| {
            [vk::DescriptorImageInfo {
                sampler,
                image_view: image.view,
                image_layout: vk::ImageLayout::GENERAL,
            }]
        };
        // SAFETY: the set's layout was made from this binding, and the set is not in use yet.
        let update = |write| unsafe { device.update_descriptor_sets(&[write], &[]) };
        let (buffers, images, views, structures, mut chained);
        update(match self {
            Binding::Uniform(buffer) | Binding::Storage(buffer) => {
                buffers = [vk::DescriptorBufferInfo {
                    buffer: buffer.handle,
                    offset: 0,
                    range: vk::WHOLE_SIZE,
                }];
                write.buffer_info(&buffers)
            }
            Binding::Texture(texture, sampler) => {
                images = image(texture, sampler);
                write.image_info(&images)
            }
            Binding::StorageImage(target) | Binding::InputAttachment(target) => {
                images = image(target, vk::Sampler::null());
                write.image_info(&images)
            }
            Binding::UniformTexels(view) | Binding::StorageTexels(view) => {
                views = [view];
                write.texel_buffer_view(&views)
            }
            Binding::Structure(structure) => {
                structures = [structure];
                chained = vk::WriteDescriptorSetAccelerationStructureKHR::default()
                    .acceleration_structures(&structures);
                write.descriptor_count(1).push_next(&mut chained)
            }
        });
    }
}

impl Gpu {
    pub fn descriptor_set(
        &self,
        bindings: &[Binding<'_>],
    ) -> (vk::DescriptorSetLayout, vk::DescriptorSet) {
        let describe = |(number, binding): (u32, &Binding<'_>)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(number)
                .descriptor_type(binding.descriptor_type())
                .descriptor_count(1)
                .stage_flags(binding.stages())
        };
        let descriptions: Vec<_> = (0..).zip(bindings).map(describe).collect();
        // A pool needs at least one size.
        let types = bindings
            .iter()
            .map(|binding| binding.descriptor_type())
            .chain([vk::DescriptorType::SAMPLER]);
        let sizes: Vec<_> =
            types.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 }).collect();
        let layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&descriptions);
        let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        // SAFETY: the pool has room for exactly this set.
        let (layout, set) = unsafe {
            let layouts = [self.own(
                self.device.create_descriptor_set_layout(&layout, None),
                ash::Device::destroy_descriptor_set_layout,
            )];
            let pool = self.own(
                self.device.create_descriptor_pool(&pool, None),
                ash::Device::destroy_descriptor_pool,
            );
            let request = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool)
                .set_layouts(&layouts);
            (layouts[0], self.device.allocate_descriptor_sets(&request).unwrap()[0])
        };
        (0..).zip(bindings).for_each(|(number, binding)| binding.write(&self.device, set, number));
        (layout, set)
    }
}
