//! Acceleration structures.

use ash::vk::{
    self, AccelerationStructureBuildRangeInfoKHR as Range, AccelerationStructureTypeKHR as Level,
    BuildAccelerationStructureFlagsKHR as Flags,
};
use bytemuck::{Pod, Zeroable};

use crate::{Buffer, Commands, Gpu};

pub struct Structure<'gpu> {
    pub handle: vk::AccelerationStructureKHR,
    pub address: u64,
    /// It has all of the buffer.
    pub buffer: Buffer<'gpu>,
}

/// `VkAccelerationStructureInstanceKHR`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Instance {
    pub transform: [[f32; 4]; 3],
    pub custom_index_and_mask: u32,
    pub table_offset_and_flags: u32,
    pub structure: u64,
}

impl Instance {
    /// Only moved, and seen by every ray.
    pub fn at(structure: u64, [x, y, z]: [f32; 3]) -> Instance {
        let transform = [[1.0, 0.0, 0.0, x], [0.0, 1.0, 0.0, y], [0.0, 0.0, 1.0, z]];
        Instance {
            transform,
            custom_index_and_mask: 0xff << 24,
            table_offset_and_flags: 0,
            structure,
        }
    }
}

/// Opaque, unless its flags are changed.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub info: vk::AccelerationStructureGeometryKHR<'static>,
    pub range: Range,
}

impl Geometry {
    fn new(
        kind: vk::GeometryTypeKHR,
        data: vk::AccelerationStructureGeometryDataKHR<'static>,
        primitives: usize,
    ) -> Geometry {
        let info =
            vk::AccelerationStructureGeometryKHR::default().geometry_type(kind).geometry(data);
        let range = Range::default().primitive_count(primitives as u32);
        Geometry { info: info.flags(vk::GeometryFlagsKHR::OPAQUE), range }
    }
}

/// A structure with all that [`Commands::build`] needs for it.
pub struct Build<'gpu> {
    pub structure: Structure<'gpu>,
    pub geometries: Vec<Geometry>,
    pub flags: Flags,
    /// With this, the build is an update.
    pub source: Option<vk::AccelerationStructureKHR>,
    pub sizes: vk::AccelerationStructureBuildSizesInfoKHR<'static>,
    pub scratch: u64,
    api: ash::khr::acceleration_structure::Device,
}

fn describe<'a>(
    geometries: &'a [vk::AccelerationStructureGeometryKHR<'a>],
    flags: Flags,
) -> vk::AccelerationStructureBuildGeometryInfoKHR<'a> {
    let is_top = geometries.iter().any(|it| it.geometry_type == vk::GeometryTypeKHR::INSTANCES);
    vk::AccelerationStructureBuildGeometryInfoKHR::default()
        .ty(if is_top { Level::TOP_LEVEL } else { Level::BOTTOM_LEVEL })
        .flags(flags)
        .geometries(geometries)
}

impl Gpu {
    pub fn structures(&self) -> ash::khr::acceleration_structure::Device {
        ash::khr::acceleration_structure::Device::new(&self.instance, &self.device)
    }

    /// A mapped buffer in the card's own memory, which structures may lie in and be built from.
    pub fn ray_buffer(&self, size: usize) -> Buffer<'_> {
        let usage = vk::BufferUsageFlags::ACCELERATION_STRUCTURE_STORAGE_KHR
            | vk::BufferUsageFlags::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR;
        self.buffer_with(size.max(4), usage, vk::MemoryPropertyFlags::DEVICE_LOCAL)
    }

    /// Copies `contents` to such a buffer, and gives its address.
    pub fn ray_input<T: Pod>(&self, contents: &[T]) -> vk::DeviceOrHostAddressConstKHR {
        let buffer = self.ray_buffer(size_of_val(contents));
        buffer.write(contents);
        vk::DeviceOrHostAddressConstKHR { device_address: self.address_of(&buffer) }
    }

    /// With no indices, each three vertices are a triangle.
    pub fn triangles(&self, vertices: &[[f32; 3]], indices: Option<&[[u32; 3]]>) -> Geometry {
        let triangles = vk::AccelerationStructureGeometryTrianglesDataKHR::default()
            .vertex_format(vk::Format::R32G32B32_SFLOAT)
            .vertex_data(self.ray_input(vertices))
            .vertex_stride(12)
            .max_vertex(vertices.len().saturating_sub(1) as u32)
            .index_type(indices.map_or(vk::IndexType::NONE_KHR, |_| vk::IndexType::UINT32))
            .index_data(indices.map(|indices| self.ray_input(indices)).unwrap_or_default());
        let data = vk::AccelerationStructureGeometryDataKHR { triangles };
        Geometry::new(
            vk::GeometryTypeKHR::TRIANGLES,
            data,
            indices.map_or(vertices.len() / 3, <[_]>::len),
        )
    }

    pub fn aabbs(&self, boxes: &[[[f32; 3]; 2]]) -> Geometry {
        let aabbs =
            vk::AccelerationStructureGeometryAabbsDataKHR::default().data(self.ray_input(boxes));
        let data = vk::AccelerationStructureGeometryDataKHR { aabbs: aabbs.stride(24) };
        Geometry::new(vk::GeometryTypeKHR::AABBS, data, boxes.len())
    }

    pub fn instances(&self, all: &[Instance]) -> Geometry {
        let instances =
            vk::AccelerationStructureGeometryInstancesDataKHR::default().data(self.ray_input(all));
        let data = vk::AccelerationStructureGeometryDataKHR { instances };
        Geometry::new(vk::GeometryTypeKHR::INSTANCES, data, all.len())
    }

    /// One that is yet to be built or copied to.
    pub fn structure(&self, level: Level, size: u64) -> Structure<'_> {
        let (api, buffer) = (self.structures(), self.ray_buffer(size as usize));
        let info =
            vk::AccelerationStructureCreateInfoKHR::default().buffer(buffer.handle).size(size);
        // SAFETY: the buffer has the size and the usage, and outlives the structure.
        unsafe {
            let handle = api.create_acceleration_structure(&info.ty(level), None).unwrap();
            let info = vk::AccelerationStructureDeviceAddressInfoKHR::default();
            let address =
                api.get_acceleration_structure_device_address(&info.acceleration_structure(handle));
            self.defer(move |_| api.destroy_acceleration_structure(handle, None));
            Structure { handle, address, buffer }
        }
    }

    pub fn plan_build(&self, geometries: &[Geometry], flags: Flags) -> Build<'_> {
        let (infos, counts): (Vec<_>, Vec<_>) =
            geometries.iter().map(|it| (it.info, it.range.primitive_count)).unzip();
        let (api, info, mut sizes) =
            (self.structures(), describe(&infos, flags), Default::default());
        let kind = vk::AccelerationStructureBuildTypeKHR::DEVICE;
        // SAFETY: there is a count for each geometry.
        unsafe { api.get_acceleration_structure_build_sizes(kind, &info, &counts, &mut sizes) };
        let scratch =
            self.ray_buffer(sizes.build_scratch_size.max(sizes.update_scratch_size) as usize);
        Build {
            structure: self.structure(info.ty, sizes.acceleration_structure_size),
            geometries: geometries.to_vec(),
            flags,
            source: None,
            sizes,
            scratch: self.address_of(&scratch),
            api,
        }
    }

    /// Asks for a size or a count, and waits for it.
    pub fn property(&self, structure: &Structure<'_>, kind: vk::QueryType) -> u64 {
        let info = vk::QueryPoolCreateInfo::default().query_type(kind).query_count(1);
        let (flags, mut value) = (vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT, [0]);
        // SAFETY: the structure has been built, and the query is reset before it is written.
        unsafe {
            let pool = self
                .own(self.device.create_query_pool(&info, None), ash::Device::destroy_query_pool);
            self.run(|commands| {
                self.device.cmd_reset_query_pool(commands.handle, pool, 0, 1);
                self.structures().cmd_write_acceleration_structures_properties(
                    commands.handle,
                    &[structure.handle],
                    kind,
                    pool,
                    0,
                );
            });
            self.device.get_query_pool_results(pool, 0, &mut value, flags).unwrap();
        }
        value[0]
    }

    /// Builds one structure, and waits for it.
    pub fn build(&self, geometries: &[Geometry]) -> Structure<'_> {
        let build = self.plan_build(geometries, Flags::PREFER_FAST_TRACE);
        self.run(|commands| commands.build(&[&build]));
        build.structure
    }
}

impl Commands<'_> {
    /// One command for all of them.
    pub fn build(&self, builds: &[&Build<'_>]) {
        let (geometries, ranges): (Vec<Vec<_>>, Vec<Vec<_>>) = builds
            .iter()
            .map(|build| build.geometries.iter().map(|it| (it.info, it.range)).unzip())
            .unzip();
        let complete = |(build, geometries): (&&Build<'_>, _)| {
            describe(Vec::as_slice(geometries), build.flags)
                .mode(vk::BuildAccelerationStructureModeKHR::from_raw(
                    build.source.is_some().into(),
                ))
                .src_acceleration_structure(build.source.unwrap_or_default())
                .dst_acceleration_structure(build.structure.handle)
                .scratch_data(vk::DeviceOrHostAddressKHR { device_address: build.scratch })
        };
        let infos: Vec<_> = builds.iter().zip(&geometries).map(complete).collect();
        let ranges: Vec<_> = ranges.iter().map(Vec::as_slice).collect();
        // SAFETY: each structure and its scratch memory have the sizes that the driver asked for.
        unsafe { builds[0].api.cmd_build_acceleration_structures(self.handle, &infos, &ranges) };
    }
}
