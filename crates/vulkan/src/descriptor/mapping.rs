//! What a shader's sets and bindings stand for, when its descriptors are in heaps.

use ash::vk::{self, TaggedStructure};
use scoria_pipeline::{Argument, Backing, HeapDescriptors, HeapRange, Mapping};
use scoria_runtime::In;
use scoria_runtime::newer::{self, DescriptorMappingSourceEXT as Source};

use crate::device::DeviceState;
use crate::sampler;

/// Those that are chained to a pipeline's stage or to a shader object.
pub fn mappings(device: &DeviceState, info: &In<impl TaggedStructure>) -> Vec<Mapping> {
    let list = info.find::<newer::ShaderDescriptorSetAndBindingMappingInfoEXT>();
    let translate = |mapping: &In<newer::DescriptorSetAndBindingMappingEXT>| Mapping {
        set: mapping.descriptor_set,
        first_binding: mapping.first_binding,
        binding_count: mapping.binding_count,
        declarations: mapping.resource_mask.0,
        backing: backing(device, mapping),
    };
    list.map_or(Vec::new(), |list| list.mappings().iter().map(translate).collect())
}

fn indexed(offset: u32, index: Argument, index_stride: u32, array_stride: u32) -> HeapRange {
    HeapRange { offset, index: Some(index), index_stride, array_stride, has_index_array: false }
}

fn indirect(push_offset: u32, offset: u32) -> Argument {
    Argument::Indirect { push_offset, offset }
}

fn backing(
    device: &DeviceState,
    mapping: &In<newer::DescriptorSetAndBindingMappingEXT>,
) -> Backing {
    let descriptors = |own, sampler, embedded: *const vk::SamplerCreateInfo, shares_index| {
        // SAFETY: valid usage makes `pEmbeddedSampler` null or valid.
        let embedded = unsafe { embedded.as_ref().map(|info| In::new(info)) };
        Backing::Descriptors(HeapDescriptors {
            own,
            sampler,
            embedded_sampler: embedded.map(|info| sampler::describe(device, info, None)),
            shares_index: shares_index != vk::FALSE,
        })
    };
    // SAFETY: `source` says which member of the union is meant.
    unsafe {
        let data = &mapping.source_data;
        match mapping.source {
            Source::HEAP_WITH_CONSTANT_OFFSET => {
                let it = data.constant_offset;
                let range = |offset, array_stride| HeapRange {
                    offset,
                    array_stride,
                    ..HeapRange::default()
                };
                let sampler = range(it.sampler_heap_offset, it.sampler_heap_array_stride);
                descriptors(
                    range(it.heap_offset, it.heap_array_stride),
                    sampler,
                    it.p_embedded_sampler,
                    vk::FALSE,
                )
            }
            Source::HEAP_WITH_PUSH_INDEX => {
                let it = data.push_index;
                let [own, sampler] = [it.push_offset, it.sampler_push_offset].map(Argument::Push);
                descriptors(
                    indexed(it.heap_offset, own, it.heap_index_stride, it.heap_array_stride),
                    indexed(
                        it.sampler_heap_offset,
                        sampler,
                        it.sampler_heap_index_stride,
                        it.sampler_heap_array_stride,
                    ),
                    it.p_embedded_sampler,
                    it.use_combined_image_sampler_index,
                )
            }
            Source::HEAP_WITH_SHADER_RECORD_INDEX => {
                let it = data.shader_record_index;
                let [own, sampler] = [it.shader_record_offset, it.sampler_shader_record_offset]
                    .map(Argument::ShaderRecord);
                descriptors(
                    indexed(it.heap_offset, own, it.heap_index_stride, it.heap_array_stride),
                    indexed(
                        it.sampler_heap_offset,
                        sampler,
                        it.sampler_heap_index_stride,
                        it.sampler_heap_array_stride,
                    ),
                    it.p_embedded_sampler,
                    it.use_combined_image_sampler_index,
                )
            }
            Source::HEAP_WITH_INDIRECT_INDEX => {
                let it = data.indirect_index;
                let own = indirect(it.push_offset, it.address_offset);
                let sampler = indirect(it.sampler_push_offset, it.sampler_address_offset);
                descriptors(
                    indexed(it.heap_offset, own, it.heap_index_stride, it.heap_array_stride),
                    indexed(
                        it.sampler_heap_offset,
                        sampler,
                        it.sampler_heap_index_stride,
                        it.sampler_heap_array_stride,
                    ),
                    it.p_embedded_sampler,
                    it.use_combined_image_sampler_index,
                )
            }
            Source::HEAP_WITH_INDIRECT_INDEX_ARRAY => {
                let it = data.indirect_index_array;
                let range = |offset, index, stride| HeapRange {
                    has_index_array: true,
                    ..indexed(offset, index, stride, 0)
                };
                let sampler = indirect(it.sampler_push_offset, it.sampler_address_offset);
                descriptors(
                    range(
                        it.heap_offset,
                        indirect(it.push_offset, it.address_offset),
                        it.heap_index_stride,
                    ),
                    range(it.sampler_heap_offset, sampler, it.sampler_heap_index_stride),
                    it.p_embedded_sampler,
                    it.use_combined_image_sampler_index,
                )
            }
            Source::RESOURCE_HEAP_DATA => Backing::HeapData {
                offset: data.heap_data.heap_offset,
                push_offset: data.heap_data.push_offset,
            },
            Source::PUSH_DATA => Backing::Data(Argument::Push(data.push_data_offset)),
            Source::SHADER_RECORD_DATA => {
                Backing::Data(Argument::ShaderRecord(data.shader_record_data_offset))
            }
            Source::PUSH_ADDRESS => Backing::Address(Argument::Push(data.push_address_offset)),
            Source::SHADER_RECORD_ADDRESS => {
                Backing::Address(Argument::ShaderRecord(data.shader_record_address_offset))
            }
            Source::INDIRECT_ADDRESS => {
                let it = data.indirect_address;
                Backing::Address(indirect(it.push_offset, it.address_offset))
            }
            other => panic!("{other:?} belongs to an extension that is not offered"),
        }
    }
}
