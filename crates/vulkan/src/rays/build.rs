//! Building and updating acceleration structures.

use ash::vk::{
    self, AccelerationStructureBuildGeometryInfoKHR as BuildInfo,
    AccelerationStructureBuildRangeInfoKHR as Range, BuildAccelerationStructureFlagsKHR as Flags,
};
use scoria_bvh::{Build, Channels, Geometry, Shape, Sizes, VertexFormat};
use scoria_runtime::{Count, In, Raw, Reply, entry_points, slice};

use super::structure::AccelerationStructure;
use crate::command::CommandBuffer;
use crate::device::Device;

/// `None` for a format that triangles cannot have.
pub fn vertex_format(format: vk::Format) -> Option<VertexFormat> {
    use Channels::*;
    use vk::Format as F;
    let (channels, bits, has_z) = match format {
        F::R32G32_SFLOAT => (Float, 32, false),
        F::R32G32B32_SFLOAT | F::R32G32B32A32_SFLOAT => (Float, 32, true),
        F::R16G16_SFLOAT => (Float, 16, false),
        F::R16G16B16_SFLOAT | F::R16G16B16A16_SFLOAT => (Float, 16, true),
        F::R16G16_SNORM => (Snorm, 16, false),
        F::R16G16B16_SNORM | F::R16G16B16A16_SNORM => (Snorm, 16, true),
        F::R16G16_UNORM => (Unorm, 16, false),
        F::R16G16B16_UNORM | F::R16G16B16A16_UNORM => (Unorm, 16, true),
        F::R8G8_SNORM => (Snorm, 8, false),
        F::R8G8B8_SNORM | F::R8G8B8A8_SNORM => (Snorm, 8, true),
        F::R8G8_UNORM => (Unorm, 8, false),
        F::R8G8B8_UNORM | F::R8G8B8A8_UNORM => (Unorm, 8, true),
        F::A2B10G10R10_UNORM_PACK32 => (Unorm, 10, true),
        _ => return None,
    };
    Some(VertexFormat::new(channels, bits, has_z))
}

fn geometries<'a>(
    info: &'a In<BuildInfo>,
) -> impl Iterator<Item = &'a vk::AccelerationStructureGeometryKHR<'a>> {
    // SAFETY: VUID-VkAccelerationStructureBuildGeometryInfoKHR-pGeometries-03788: one of the two
    // arrays is given, with so many elements.
    (0..info.geometry_count as usize).map(|index| unsafe {
        match info.p_geometries.is_null() {
            true => &**info.pp_geometries.add(index),
            false => &*info.p_geometries.add(index),
        }
    })
}

/// All the geometries of a structure have one type. With none, any shape gives an empty structure.
fn shape(info: &In<BuildInfo>) -> Shape {
    match geometries(info).next().map(|geometry| geometry.geometry_type) {
        Some(vk::GeometryTypeKHR::INSTANCES) => Shape::Instances,
        Some(vk::GeometryTypeKHR::AABBS) => Shape::Aabbs,
        _ => Shape::Triangles,
    }
}

fn index_bytes(kind: vk::IndexType) -> u32 {
    match kind {
        vk::IndexType::UINT32 => 4,
        vk::IndexType::UINT16 => 2,
        vk::IndexType::UINT8_KHR => 1,
        _ => 0,
    }
}

fn translate(given: &vk::AccelerationStructureGeometryKHR, range: &Range) -> Geometry {
    // SAFETY: a command of the device takes the device's addresses.
    let va = |address: vk::DeviceOrHostAddressConstKHR| unsafe { address.device_address };
    let offset = u64::from(range.primitive_offset);
    let common = Geometry {
        is_opaque: given.flags.contains(vk::GeometryFlagsKHR::OPAQUE).into(),
        primitives: range.primitive_count,
        ..Geometry::default()
    };
    match given.geometry_type {
        vk::GeometryTypeKHR::INSTANCES => {
            // SAFETY: the type says which member of the union is meant, here and below.
            let instances = unsafe { given.geometry.instances };
            let (stride, index_bytes) = match instances.array_of_pointers {
                0 => (size_of::<vk::AccelerationStructureInstanceKHR>() as u32, 0),
                _ => (8, 8),
            };
            Geometry { data: va(instances.data) + offset, stride, index_bytes, ..common }
        }
        vk::GeometryTypeKHR::AABBS => {
            // SAFETY: as above.
            let aabbs = unsafe { given.geometry.aabbs };
            Geometry { data: va(aabbs.data) + offset, stride: aabbs.stride as u32, ..common }
        }
        _ => {
            // SAFETY: as above.
            let triangles = unsafe { given.geometry.triangles };
            let (stride, index_bytes) =
                (triangles.vertex_stride, index_bytes(triangles.index_type));
            let first = va(triangles.vertex_data) + u64::from(range.first_vertex) * stride;
            Geometry {
                data: if index_bytes == 0 { first + offset } else { first },
                // It may be anything if there are no indices.
                indices: va(triangles.index_data).wrapping_add(offset),
                transform: match va(triangles.transform_data) {
                    0 => 0,
                    transforms => transforms + u64::from(range.transform_offset),
                },
                stride: stride as u32,
                index_bytes,
                format: vertex_format(triangles.vertex_format).unwrap_or_default(),
                ..common
            }
        }
    }
}

fn build(
    buffer: &mut CommandBuffer,
    _: Count,
    infos: &[In<BuildInfo>],
    ranges: &[In<*const Range>],
) {
    let describe = |(info, ranges): (&In<BuildInfo>, &In<*const Range>)| {
        // SAFETY: VUID-vkCmdBuildAccelerationStructuresKHR-ppBuildRangeInfos-03676.
        let ranges = unsafe { slice(**ranges, info.geometry_count as usize) };
        let source =
            || info.object::<AccelerationStructure>(|it| &it.src_acceleration_structure).va();
        Build {
            shape: shape(info),
            geometries: geometries(info)
                .zip(ranges)
                .map(|(it, range)| translate(it, range))
                .collect(),
            structure: info
                .object::<AccelerationStructure>(|it| &it.dst_acceleration_structure)
                .va(),
            // SAFETY: a command of the device takes the device's address.
            scratch: unsafe { info.scratch_data.device_address },
            allows_updates: info.flags.contains(Flags::ALLOW_UPDATE),
            // What is updated is also rebuilt often.
            is_hurried: !info.flags.contains(Flags::PREFER_FAST_TRACE)
                && info.flags.intersects(Flags::PREFER_FAST_BUILD | Flags::ALLOW_UPDATE),
            source: (info.mode == vk::BuildAccelerationStructureModeKHR::UPDATE).then(source),
        }
    };
    let mut builds: Vec<_> = infos.iter().zip(ranges).map(describe).collect();
    buffer.device.structures.build(&mut buffer.recorder, &mut builds);
}

fn get_sizes(
    _: &Device,
    _: Raw<vk::AccelerationStructureBuildTypeKHR>,
    info: &In<BuildInfo>,
    Raw(counts): Raw<*const u32>,
    out: &mut Reply<vk::AccelerationStructureBuildSizesInfoKHR>,
) {
    // SAFETY: VUID-vkGetAccelerationStructureBuildSizesKHR-pBuildInfo-03619.
    let counts = unsafe { slice(counts, info.geometry_count as usize) };
    let sizes = Sizes::of(shape(info), counts.iter().copied().map(u64::from).sum(), counts.len());
    out.acceleration_structure_size = sizes.structure;
    out.build_scratch_size = sizes.build_scratch;
    out.update_scratch_size = sizes.update_scratch;
}

/// The extension has this command and the next, which need features that are not offered.
fn build_indirectly(
    buffer: &mut CommandBuffer,
    _: Count,
    _: &[In<BuildInfo>],
    _: &[u64],
    _: &[u32],
    _: Raw<*const *const u32>,
) {
    buffer.fail(vk::Result::ERROR_UNKNOWN);
}

fn build_on_host(
    _: &Device,
    _: Raw<vk::DeferredOperationKHR>,
    _: Count,
    _: &[In<BuildInfo>],
    _: Raw<*const *const Range>,
) -> vk::Result {
    vk::Result::ERROR_FEATURE_NOT_PRESENT
}

entry_points! {
    extension("VK_KHR_acceleration_structure") {
        PFN_vkBuildAccelerationStructuresKHR => build_on_host,
        PFN_vkCmdBuildAccelerationStructuresIndirectKHR => build_indirectly,
        PFN_vkCmdBuildAccelerationStructuresKHR => build,
        PFN_vkGetAccelerationStructureBuildSizesKHR => get_sizes,
    }
}
