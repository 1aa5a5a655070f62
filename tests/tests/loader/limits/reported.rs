//! What the device reports, by name, and the check that none of it goes untested.

use std::collections::{BTreeMap, BTreeSet};

use scoria_runtime::vk::{self, TaggedStructure};
use scoria_tests::{Driver, Gpu, Setup, on};

use super::{
    addresses, descriptor_heaps, descriptors, images, indirect, locations, memory, meshes, raster,
    rays, sampling, stages, structures, vertices,
};

/// The limits that have no test, each with the reason.
const UNTESTABLE: &[(&str, &str)] = &[
    (
        "max_memory_allocation_count",
        "It says that nothing counts them. Memory or Linux's mappings run out first, as Vulkan allows",
    ),
    (
        "primitive_overestimation_size",
        "It is zero, as the rasteriser's test in `rates.rs` relies on",
    ),
    ("max_extra_primitive_overestimation_size", "It is zero, so nothing more can be asked for"),
    ("extra_primitive_overestimation_size_granularity", "There are no such sizes"),
    ("min_fragment_shading_rate_attachment_texel_size", "There is one size, which `rates.rs` uses"),
    ("max_fragment_shading_rate_attachment_texel_size", "The same"),
    ("max_fragment_shading_rate_attachment_texel_size_aspect_ratio", "The same"),
    (
        "max_embedded_immutable_sampler_bindings",
        "Such samplers are in a shader's code, and nothing counts them",
    ),
    ("max_embedded_immutable_samplers", "The same"),
    ("max_descriptor_heap_embedded_samplers", "The same"),
    ("min_resource_heap_reserved_range", "It is zero, and no test reserves anything"),
    ("min_sampler_heap_reserved_range", "The same"),
    ("min_sampler_heap_reserved_range_with_embedded", "The same"),
    ("max_indirect_shader_object_count", "A set of shader objects is made as one of pipelines is"),
    ("max_indirect_commands_token_count", "No valid layout has so many, and nothing counts them"),
    (
        "max_primitive_count",
        "It is the least that Vulkan allows, and more than the 4 GiB of a structure hold",
    ),
    ("max_command_buffer_nesting_level", "It says that nothing counts the levels"),
    ("max_device_fault_count", "It bounds what the driver tells, and asks nothing of it"),
    ("min_placed_memory_map_alignment", "It is a page, at which `device/memory.rs` maps"),
    (
        "wavefront_size",
        "It describes the chip, and `shader_extensions/amd.rs` compares that with RADV",
    ),
    ("min_sgpr_allocation", "The same"),
    ("max_sgpr_allocation", "The same"),
    ("sgpr_allocation_granularity", "The same"),
    ("min_vgpr_allocation", "The same"),
    ("max_vgpr_allocation", "The same"),
    ("vgpr_allocation_granularity", "The same"),
    ("non_coherent_atom_size", "Every mappable type is coherent, so it applies to none"),
    ("discrete_queue_priorities", "Vulkan promises no effect of a priority"),
    ("timestamp_period", "It is a unit, which only a clock could check"),
    ("max_ray_dispatch_invocation_count", "A billion rays would take the simulator hours"),
    ("max_combined_image_sampler_descriptor_count", "It is a cost to pools, which ours waive"),
];

macro_rules! structures {
    ($($type:ident,)*) => {
        const STRUCTURES: &[vk::StructureType] = &[$(vk::$type::STRUCTURE_TYPE),*];

        fn print_all(gpu: &Gpu) -> Vec<String> {
            vec![format!("{:?}", gpu.properties.limits), $({
                // SAFETY: it holds only numbers and a pointer.
                let mut part: vk::$type = unsafe { std::mem::zeroed() };
                part.s_type = vk::$type::STRUCTURE_TYPE;
                query(gpu, (&raw mut part).cast());
                format!("{part:?}")
            }),*]
        }
    };
}

structures! {
    PhysicalDeviceVulkan11Properties,
    PhysicalDeviceVulkan12Properties,
    PhysicalDeviceVulkan13Properties,
    PhysicalDeviceAccelerationStructurePropertiesKHR,
    PhysicalDeviceComputeShaderDerivativesPropertiesKHR,
    PhysicalDeviceConservativeRasterizationPropertiesEXT,
    PhysicalDeviceCopyMemoryIndirectPropertiesNV,
    PhysicalDeviceCustomBorderColorPropertiesEXT,
    PhysicalDeviceDescriptorBufferPropertiesEXT,
    PhysicalDeviceDescriptorHeapPropertiesEXT,
    PhysicalDevicePipelineBinaryPropertiesKHR,
    PhysicalDeviceDeviceGeneratedCommandsPropertiesEXT,
    PhysicalDeviceExternalMemoryHostPropertiesEXT,
    PhysicalDeviceFragmentShaderBarycentricPropertiesKHR,
    PhysicalDeviceFragmentShadingRatePropertiesKHR,
    PhysicalDeviceMeshShaderPropertiesEXT,
    PhysicalDeviceCooperativeMatrixPropertiesKHR,
    PhysicalDeviceRayTracingPipelinePropertiesKHR,
    PhysicalDeviceDepthStencilResolveProperties,
    PhysicalDeviceDescriptorIndexingProperties,
    PhysicalDeviceDiscardRectanglePropertiesEXT,
    PhysicalDeviceDriverProperties,
    PhysicalDeviceDrmPropertiesEXT,
    PhysicalDeviceExtendedDynamicState3PropertiesEXT,
    PhysicalDeviceFaultPropertiesKHR,
    PhysicalDeviceFloatControlsProperties,
    PhysicalDeviceGraphicsPipelineLibraryPropertiesEXT,
    PhysicalDeviceHostImageCopyPropertiesEXT,
    PhysicalDeviceIDProperties,
    PhysicalDeviceImageAlignmentControlPropertiesMESA,
    PhysicalDeviceInlineUniformBlockProperties,
    PhysicalDeviceLayeredApiPropertiesListKHR,
    PhysicalDeviceLegacyVertexAttributesPropertiesEXT,
    PhysicalDeviceLineRasterizationPropertiesKHR,
    PhysicalDeviceMaintenance10PropertiesKHR,
    PhysicalDeviceMaintenance3Properties,
    PhysicalDeviceMaintenance4Properties,
    PhysicalDeviceMaintenance5PropertiesKHR,
    PhysicalDeviceMaintenance6PropertiesKHR,
    PhysicalDeviceMaintenance7PropertiesKHR,
    PhysicalDeviceMaintenance9PropertiesKHR,
    PhysicalDeviceMapMemoryPlacedPropertiesEXT,
    PhysicalDeviceMultiDrawPropertiesEXT,
    PhysicalDeviceMultiviewProperties,
    PhysicalDeviceNestedCommandBufferPropertiesEXT,
    PhysicalDevicePCIBusInfoPropertiesEXT,
    PhysicalDevicePipelineRobustnessPropertiesEXT,
    PhysicalDevicePointClippingProperties,
    PhysicalDeviceProtectedMemoryProperties,
    PhysicalDeviceProvokingVertexPropertiesEXT,
    PhysicalDevicePushDescriptorPropertiesKHR,
    PhysicalDeviceRobustness2PropertiesEXT,
    PhysicalDeviceSampleLocationsPropertiesEXT,
    PhysicalDeviceSamplerFilterMinmaxProperties,
    PhysicalDeviceShaderAbortPropertiesKHR,
    PhysicalDeviceShaderCoreProperties2AMD,
    PhysicalDeviceShaderCorePropertiesAMD,
    PhysicalDeviceShaderIntegerDotProductProperties,
    PhysicalDeviceShaderModuleIdentifierPropertiesEXT,
    PhysicalDeviceShaderObjectPropertiesEXT,
    PhysicalDeviceSubgroupProperties,
    PhysicalDeviceSubgroupSizeControlProperties,
    PhysicalDeviceTexelBufferAlignmentProperties,
    PhysicalDeviceTimelineSemaphoreProperties,
    PhysicalDeviceTransformFeedbackPropertiesEXT,
    PhysicalDeviceVertexAttributeDivisorPropertiesEXT,
    PhysicalDeviceVertexAttributeDivisorPropertiesKHR,
}

/// `VkPhysicalDeviceVulkan14Properties`, which `ash` lacks. Its limits are all in those above too.
const VULKAN_1_4: i32 = 56;

fn query(gpu: &Gpu, p_next: *mut std::ffi::c_void) {
    let mut reply = vk::PhysicalDeviceProperties2 { p_next, ..Default::default() };
    // SAFETY: the chain is one structure, with room for whatever its type says that it is.
    unsafe { gpu.instance.get_physical_device_properties2(gpu.physical_device, &mut reply) };
}

/// Each field of each structure, as `Debug` prints it.
pub struct Reported(BTreeMap<String, String>);

impl Reported {
    pub fn by(gpu: &Gpu) -> Reported {
        let mut fields: Vec<(String, String)> = Vec::new();
        for text in print_all(gpu) {
            for piece in text.split_once("{ ").unwrap().1.trim_end_matches(" }").split(", ") {
                match piece.split_once(": ") {
                    Some((name, value)) => fields.push((name.into(), value.into())),
                    None => fields.last_mut().unwrap().1 += &format!(", {piece}"),
                }
            }
        }
        let all: BTreeMap<_, _> = fields.iter().cloned().collect();
        for (name, value) in fields.iter().filter(|(name, _)| is_limit(name)) {
            assert_eq!(*value, all[name], "two structures differ on {name}");
        }
        Reported(all)
    }

    /// A set of sample counts is given as the largest, and an extent as its width.
    pub fn get<T: Value>(&self, name: &str) -> T {
        let text = self.0[name].trim_start_matches("Extent2D { width: ");
        T::parse(text.rsplit_once("TYPE_").map_or(text, |(_, count)| count))
    }
}

pub trait Value {
    fn parse(text: &str) -> Self;
}

macro_rules! values {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn parse(text: &str) -> Self {
                serde_json::from_str(text).unwrap()
            }
        }
    )*};
}

values!(u32, i32, u64, f32, [u32; 2], [u32; 3], [f32; 2]);

/// By the words that Vulkan's names for limits start or end with.
fn is_limit(name: &str) -> bool {
    let ends = [
        "alignment",
        "bits",
        "bytes",
        "granularity",
        "period",
        "priorities",
        "range",
        "sample_counts",
        "size",
    ];
    let is_boolean = name.ends_with("single_texel_alignment") || name == "polygon_mode_point_size";
    let has_word = name.starts_with("max_")
        || name.starts_with("min_")
        || ends.iter().any(|end| name.ends_with(end));
    // These say how large a thing is that the driver makes.
    let is_measure = ["descriptor_size", "descriptor_data_size", "opaque_data_size"]
        .iter()
        .any(|end| name.ends_with(end));
    has_word && !is_boolean && !is_measure
}

/// Offers the driver a structure of each type that a core version or an extension could have.
fn filled_structures(gpu: &Gpu) -> BTreeSet<i32> {
    // These point to arrays that the driver fills, unless the pointers are null.
    let with_arrays =
        [VULKAN_1_4, vk::PhysicalDeviceHostImageCopyPropertiesEXT::STRUCTURE_TYPE.as_raw()];
    let of_extensions = (0..1000)
        .flat_map(|extension| (0..32).map(move |at| 1_000_000_000 + 1000 * extension + at));
    let is_filled = |&s_type: &i32| {
        let untouched = if with_arrays.contains(&s_type) { 0 } else { 0x5555_5555_5555_5555u64 };
        let mut room = [untouched; 256];
        (room[0], room[1]) = (s_type as u64, 0);
        query(gpu, room.as_mut_ptr().cast());
        room[2..] != [untouched; 254]
    };
    (0..100).chain(of_extensions).filter(is_filled).collect()
}

#[test]
fn every_reported_limit_has_a_test_or_a_reason_to_have_none() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        let known = STRUCTURES.iter().map(|s_type| s_type.as_raw()).chain([VULKAN_1_4]);
        assert_eq!(
            filled_structures(gpu),
            known.collect(),
            "list each structure that the driver fills"
        );

        let tested = [
            addresses::LIMITS,
            descriptor_heaps::LIMITS,
            descriptors::LIMITS,
            indirect::LIMITS,
            locations::LIMITS,
            images::LIMITS,
            memory::LIMITS,
            meshes::LIMITS,
            raster::LIMITS,
            rays::LIMITS,
            sampling::LIMITS,
            stages::LIMITS,
            structures::LIMITS,
            vertices::LIMITS,
        ];
        let covered = BTreeSet::from_iter(
            tested.concat().into_iter().chain(UNTESTABLE.iter().map(|it| it.0)),
        );
        let reported = Reported::by(gpu);
        let limits = BTreeSet::from_iter(
            reported.0.keys().map(String::as_str).filter(|name| is_limit(name)),
        );
        let odd = Vec::from_iter(limits.symmetric_difference(&covered));
        assert!(odd.is_empty(), "these are reported and not covered, or the reverse: {odd:#?}");
    });
}
