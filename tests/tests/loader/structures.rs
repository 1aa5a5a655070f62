//! Acceleration structures, read back and checked on the host.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::mem::offset_of;

use ash::vk::{
    self, AccelerationStructureTypeKHR as Level, BuildAccelerationStructureFlagsKHR as Flags,
};
use fastrand::Rng;
use scoria_bvh_layout::{self as layout, Bounds, Header, NO_NODE, ROOT, kind};
use scoria_tests::{Driver, Geometry, Gpu, Instance, Setup, Structure, on};

type Triangle = [[f32; 3]; 3];

fn on_scoria(body: impl FnOnce(&Gpu)) {
    let [navi21, navi31] = ["navi21,strict", "navi31,strict"]
        .map(|chip| [("SCORIA_SIM", chip), ("SCORIA_DEBUG", "validate,checks")]);
    on(&[Setup(Driver::Scoria, &navi21), Setup(Driver::Scoria, &navi31)], body);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leaf {
    Triangle(Triangle),
    Aabb(Bounds),
    Instance(u64),
}

/// What a walk from the root finds. It checks every bound and every parent on its way.
#[derive(Default)]
pub struct Contents {
    /// By geometry and primitive.
    pub leaves: BTreeMap<(u32, u32), Leaf>,
    pairs: usize,
    boxes: usize,
    children: usize,
    depth: usize,
    /// The sum of the boxes' areas.
    area: f64,
}

fn union(all: impl IntoIterator<Item = Bounds>) -> Bounds {
    all.into_iter().fold([[f32::NAN; 3]; 2], |[low, high], it| {
        [from_fn(|axis| low[axis].min(it[0][axis])), from_fn(|axis| high[axis].max(it[1][axis]))]
    })
}

fn area([low, high]: Bounds) -> f64 {
    let [x, y, z] = from_fn(|axis| f64::from(high[axis]) - f64::from(low[axis]));
    x * y + y * z + z * x
}

impl Contents {
    pub fn of(structure: &Structure) -> Contents {
        let mut contents = Contents::default();
        contents.visit(structure, [ROOT, NO_NODE], 1);
        contents
    }

    fn add(&mut self, key: (u32, u32), leaf: Leaf) {
        let key = (key.0 & layout::GEOMETRY_INDEX_MASK, key.1);
        assert!(self.leaves.insert(key, leaf).is_none(), "{key:?} is there twice");
    }

    /// Gives the bounds of what is under a node.
    fn visit(&mut self, structure: &Structure, [id, parent]: [u32; 2], depth: usize) -> Bounds {
        let (memory, at) = (&structure.buffer, layout::offset(id) as usize);
        let [parents, nodes_end] = memory.read_at::<[u32; 2]>(offset_of!(Header, parents));
        assert!(at < nodes_end as usize && nodes_end <= parents);
        assert_eq!(memory.read_at::<u32>((parents + layout::parent_offset(id)) as usize), parent);
        self.depth = self.depth.max(depth);
        let [geometry, first, second, control] =
            memory.read_at(at + offset_of!(layout::Triangles, geometry));
        let bounds: [Bounds; 4] = match id & kind::MASK {
            kind::BOX32 => memory.read_at(at + 16),
            kind::BOX16 => (memory.read_at::<[[[u16; 3]; 2]; 4]>(at + 16))
                .map(|it| it.map(|corner| corner.map(|bits| half::f16::from_bits(bits).to_f32()))),
            kind::AABB => {
                self.add((geometry, first), Leaf::Aabb(memory.read_at(at)));
                return memory.read_at(at);
            }
            kind::INSTANCE => {
                let address = memory.read_at(at + offset_of!(layout::Instance, address));
                let base: u64 = memory.read_at(at + offset_of!(layout::Instance, base));
                assert_eq!(base & layout::pointer::BASE_MASK, layout::pointer::base(address));
                self.add(
                    (0, memory.read_at(at + offset_of!(layout::Instance, index))),
                    Leaf::Instance(address),
                );
                return [memory.read_at::<layout::Transform>(at + 64).map(|row| row[3]); 2];
            }
            last => {
                let vertices: [[f32; 3]; 4] = memory.read_at(at);
                self.pairs += last as usize;
                for which in 0..=last as usize {
                    let [one, two] =
                        [0, 2].map(|shift| (control >> (8 * which + shift) & 3) as usize);
                    let corners =
                        [3 - one - two, one, two].map(|it| layout::Triangles::CORNERS[which][it]);
                    self.add(
                        (geometry, [first, second][which]),
                        Leaf::Triangle(corners.map(|it| vertices[it])),
                    );
                }
                return union(vertices[..3 + last as usize].iter().map(|&it| [it; 2]));
            }
        };
        let mut all = Vec::new();
        for (child, outer) in memory.read_at::<[u32; 4]>(at).into_iter().zip(bounds) {
            if child == NO_NODE {
                assert!(outer.as_flattened().iter().all(|it| it.is_nan()));
                continue;
            }
            let inner = self.visit(structure, [child, id], depth + 1);
            assert_eq!(union([outer, inner]), outer, "a child of {id:#x} sticks out");
            all.push(inner);
        }
        (self.boxes, self.children) = (self.boxes + 1, self.children + all.len());
        self.area += area(union(all.iter().copied()));
        union(all)
    }

    /// They must be those of one geometry that have no NaN.
    fn has_triangles(&self, triangles: &[Triangle]) {
        let active =
            (0..).zip(triangles).filter(|(_, it)| !it.as_flattened().iter().any(|x| x.is_nan()));
        let expected = active.map(|(index, &it)| ((0, index), Leaf::Triangle(it)));
        assert!(
            self.leaves.iter().map(|(key, leaf)| (*key, *leaf)).eq(expected),
            "{} triangles",
            triangles.len()
        );
    }
}

fn soup(count: usize, random: &mut Rng) -> Vec<Triangle> {
    let mut point = |size: f32| [(); 3].map(|()| (random.f32() - 0.5) * size);
    let triangle = |_| {
        let centre = point(100.0);
        [(); 3].map(|()| point(3.0)).map(|corner| from_fn(|axis| centre[axis] + corner[axis]))
    };
    (0..count).map(triangle).collect()
}

/// Squares of two triangles each, which start at any of their corners.
fn sheet(side: usize) -> Vec<Triangle> {
    let square = |cell: usize| {
        let corner = |dx, dy| [(cell % side + dx) as f32, 0.0, (cell / side + dy) as f32];
        let mut halves = [
            [corner(0, 0), corner(1, 0), corner(0, 1)],
            [corner(1, 0), corner(1, 1), corner(0, 1)],
        ];
        halves[0].rotate_left(cell % 3);
        halves[1].rotate_left(cell / 3 % 3);
        halves
    };
    (0..side * side).flat_map(square).collect()
}

fn geometry(gpu: &Gpu, triangles: &[Triangle]) -> Geometry {
    gpu.triangles(triangles.as_flattened(), None)
}

#[test]
fn structures_of_every_size_are_built_by_one_command() {
    on_scoria(|gpu| {
        let random = &mut Rng::with_seed(1);
        let soups =
            [0, 1, 2, 3, 4, 5, 63, 64, 65, 257, 5000, 70_000].map(|count| soup(count, random));
        let builds =
            soups.each_ref().map(|it| gpu.plan_build(&[geometry(gpu, it)], Flags::empty()));
        // Scratch memory holds the first build's leftovers for the second.
        for _ in 0..2 {
            gpu.run(|commands| commands.build(&builds.each_ref()));
            builds
                .iter()
                .zip(&soups)
                .for_each(|(it, soup)| Contents::of(&it.structure).has_triangles(soup));
        }
        assert!(Contents::of(&gpu.build(&[])).leaves.is_empty());
    });
}

#[test]
fn a_million_triangles_are_paired_under_full_and_tight_boxes() {
    on(&[Setup(Driver::Scoria, &[("SCORIA_SIM", "navi21")])], |gpu| {
        const SIDE: usize = 708;
        let triangles = sheet(SIDE);
        let contents = Contents::of(&gpu.build(&[geometry(gpu, &triangles)]));
        contents.has_triangles(&triangles);
        assert_eq!(contents.pairs, SIDE * SIDE);
        assert!(contents.children as f64 > 3.3 * contents.boxes as f64);
        // A perfect tree covers the sheet once on each of its levels. Greedy merging gives about a third more.
        let levels = contents.area / (SIDE * SIDE) as f64;
        assert!(levels < 1.4 * (SIDE as f64).log2(), "{levels}");
    });
}

#[test]
fn degenerate_and_inactive_triangles_give_a_shallow_tree() {
    on_scoria(|gpu| {
        for count in [50, 3000] {
            let base = soup(count, &mut Rng::with_seed(2));
            let changed = |change: &dyn Fn(usize, Triangle) -> Triangle| {
                base.iter().enumerate().map(|(index, &it)| change(index, it)).collect::<Vec<_>>()
            };
            for triangles in [
                changed(&|_, _| base[0]),
                changed(&|_, _| [[0.0; 3]; 3]),
                changed(&|_, it| it.map(|corner| [corner[0], 0.0, 0.0])),
                changed(&|_, it| it.map(|corner| corner.map(|x| x * 6e36))),
                changed(&|_, [a, b, _]| [a, b, [f32::NAN; 3]]),
                changed(&|index, [a, b, c]| {
                    [a, [if index == 40 { b[0] } else { f32::NAN }, b[1], b[2]], c]
                }),
                changed(&|index, [a, b, c]| {
                    [[if index % 3 == 0 { f32::NAN } else { a[0] }, 0.0, 0.0], b, c]
                }),
            ] {
                let contents = Contents::of(&gpu.build(&[geometry(gpu, &triangles)]));
                contents.has_triangles(&triangles);
                assert!(contents.depth < 20, "{} levels", contents.depth);
            }
        }
    });
}

#[test]
fn vertices_of_every_format_are_indexed_and_transformed() {
    on_scoria(|gpu| {
        use vk::{Format, IndexType};
        // The bytes of a vertex, and what they mean.
        let formats: [(_, &[u8], _); 8] = [
            (Format::R32G32_SFLOAT, bytemuck::cast_slice(&[1.5f32, -2.0]), [1.5, -2.0, 0.0]),
            (Format::R16G16B16A16_SFLOAT, &[0, 0x3e, 0, 0xc0, 0, 0x44, 1, 1], [1.5, -2.0, 4.0]),
            (Format::R16G16_SNORM, &[0xff, 0x7f, 0, 0x80], [1.0, -1.0, 0.0]),
            (Format::R16G16B16_UNORM, &[0xff, 0xff, 0, 0, 0x55, 0x55], [1.0, 0.0, 1.0 / 3.0]),
            (Format::R8G8B8_SNORM, &[0x81, 0x7f, 0xff], [-1.0, 1.0, -1.0 / 127.0]),
            (Format::R8G8_UNORM, &[0x33, 0xff], [0.2, 1.0, 0.0]),
            (Format::A2B10G10R10_UNORM_PACK32, &[0xff, 0x03, 0x50, 0xd5], [1.0, 0.0, 1.0 / 3.0]),
            (Format::R32G32B32_SFLOAT, bytemuck::cast_slice(&[1f32, 2.0, 3.0]), [1.0, 2.0, 3.0]),
        ];
        let swap =
            [[[0f32; 4]; 3], [[0.0, 1.0, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 2.0, 0.0]]];
        // More than an upload holds, and each third one is empty.
        let (count, mut expected) = (600, BTreeMap::new());
        let inputs = formats.map(|(_, bytes, _)| {
            let (mut geometry, mut vertices) =
                (gpu.triangles(&[[0.0; 3]; 3], None), vec![0; 3 * bytes.len()]);
            vertices.extend(bytes);
            // SAFETY: the geometry has triangles.
            let triangles = unsafe { &mut geometry.info.geometry.triangles };
            (triangles.vertex_data, triangles.vertex_stride) =
                (gpu.ray_input(&vertices), bytes.len() as u64);
            triangles.max_vertex = 3;
            geometry
        });
        let indices = [
            (IndexType::NONE_KHR, Default::default(), 0),
            (IndexType::UINT16, gpu.ray_input(&[9u16, 0, 1, 2]), 2),
            (IndexType::UINT32, gpu.ray_input(&[9u32, 0, 1, 2]), 4),
        ];
        let transforms = gpu.ray_input(&swap);
        let describe = |index: usize| {
            let (mut geometry, (format, _, [x, y, z])) = (inputs[index % 8], formats[index % 8]);
            let ((kind, data, offset), is_transformed) =
                (indices[index / 24 % 3], index.is_multiple_of(5));
            // SAFETY: as above.
            let triangles = unsafe { &mut geometry.info.geometry.triangles };
            (triangles.vertex_format, triangles.index_type, triangles.index_data) =
                (format, kind, data);
            triangles.transform_data = if is_transformed { transforms } else { Default::default() };
            geometry.range =
                geometry.range.first_vertex(1).primitive_offset(offset).transform_offset(48);
            geometry.range.primitive_count = (!index.is_multiple_of(3)).into();
            if !index.is_multiple_of(3) {
                let last = if is_transformed { [y, x, 2.0 * z] } else { [x, y, z] };
                expected.insert((index as u32, 0), Leaf::Triangle([[0.0; 3], [0.0; 3], last]));
            }
            geometry
        };
        let geometries: Vec<_> = (0..count).map(describe).collect();
        assert_eq!(Contents::of(&gpu.build(&geometries)).leaves, expected);
    });
}

#[test]
fn an_update_moves_the_leaves_and_fits_the_boxes_to_them() {
    on_scoria(|gpu| {
        let random = &mut Rng::with_seed(3);
        for count in [1, 40, 2000] {
            let [first, second] = [(); 2].map(|()| soup(count, random));
            let mut build = gpu.plan_build(&[geometry(gpu, &first)], Flags::ALLOW_UPDATE);
            gpu.run(|commands| commands.build(&[&build]));
            let area = Contents::of(&build.structure).area;

            let mut other = gpu.plan_build(&[geometry(gpu, &second)], Flags::ALLOW_UPDATE);
            other.source = Some(build.structure.handle);
            gpu.run(|commands| commands.build(&[&other]));
            Contents::of(&other.structure).has_triangles(&second);
            Contents::of(&build.structure).has_triangles(&first);

            for (geometries, soup) in
                [(other.geometries, &second), (build.geometries.clone(), &first)]
            {
                (build.geometries, build.source) = (geometries, other.source);
                gpu.run(|commands| commands.build(&[&build]));
                Contents::of(&build.structure).has_triangles(soup);
            }
            assert_eq!(Contents::of(&build.structure).area, area);
        }
    });
}

#[test]
fn a_compacted_copy_is_smaller_and_has_the_same_leaves() {
    on_scoria(|gpu| {
        let boxes: Vec<_> =
            (0..300).map(|at| [[at as f32, 0.0, 0.0], [at as f32 + 0.5, 1.0, 1.0]]).collect();
        for (geometry, most) in [(geometry(gpu, &sheet(40)), 0.35), (gpu.aabbs(&boxes), 0.8)] {
            let build = gpu.plan_build(&[geometry], Flags::ALLOW_COMPACTION);
            gpu.run(|commands| commands.build(&[&build]));
            let size = gpu.property(
                &build.structure,
                vk::QueryType::ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR,
            );
            assert!(
                (size as f64) < most * build.sizes.acceleration_structure_size as f64,
                "{size}"
            );
            let copy = gpu.structure(Level::BOTTOM_LEVEL, size);
            let info = vk::CopyAccelerationStructureInfoKHR::default()
                .src(build.structure.handle)
                .dst(copy.handle)
                .mode(vk::CopyAccelerationStructureModeKHR::COMPACT);
            // SAFETY: the copy has the size that the query gave.
            gpu.run(|it| unsafe {
                gpu.structures().cmd_copy_acceleration_structure(it.handle, &info)
            });
            let leaves = Contents::of(&copy).leaves;
            assert_eq!(leaves.len() as u32, geometry.range.primitive_count);
            assert_eq!(leaves, Contents::of(&build.structure).leaves);
        }
    });
}

#[test]
fn a_serialised_top_level_takes_new_bottom_levels_and_names_its_build() {
    on_scoria(|gpu| {
        const LIST: usize = 56;
        let unit = [[[-1.0; 3], [1.0; 3]]];
        let [old, new] = [(); 2].map(|()| gpu.build(&[gpu.aabbs(&unit)]).address);
        let addresses = |bottom| (0..101).map(move |index| if index % 4 == 1 { 0 } else { bottom });
        let instances: Vec<_> =
            (0..).zip(addresses(old)).map(|(x, it)| Instance::at(it, [x as f32; 3])).collect();
        let (top, api) = (gpu.build(&[gpu.instances(&instances)]), gpu.structures());
        let size = gpu.property(&top, vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_SIZE_KHR);
        let pointers =
            vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_BOTTOM_LEVEL_POINTERS_KHR;
        assert_eq!(gpu.property(&top, pointers), 101);

        let data = gpu.ray_buffer(size as usize);
        let device_address = gpu.address_of(&data);
        let out = vk::CopyAccelerationStructureToMemoryInfoKHR::default()
            .src(top.handle)
            .dst(vk::DeviceOrHostAddressKHR { device_address })
            .mode(vk::CopyAccelerationStructureModeKHR::SERIALIZE);
        // SAFETY: the buffer has the size that the query gave.
        gpu.run(|it| unsafe { api.cmd_copy_acceleration_structure_to_memory(it.handle, &out) });
        let [serialized, deserialized, count] = data.read_at::<[u64; 3]>(32);
        assert_eq!([serialized, count], [size, 101]);
        assert!(data.read_at::<[u64; 101]>(LIST).into_iter().eq(addresses(old)));

        let is_compatible = |version: [u8; 32]| {
            let info = vk::AccelerationStructureVersionInfoKHR::default().version_data(&version);
            // SAFETY: the data has two UUIDs.
            let answer = unsafe { api.get_device_acceleration_structure_compatibility(&info) };
            answer == vk::AccelerationStructureCompatibilityKHR::COMPATIBLE
        };
        let version: [u8; 32] = data.read_at(0);
        assert!(
            is_compatible(version)
                && !is_compatible(from_fn(|at| version[at] ^ u8::from(at == 20)))
        );

        data.write(&[0u64; 16]);
        let copy = gpu.structure(Level::TOP_LEVEL, deserialized);
        let back = vk::CopyMemoryToAccelerationStructureInfoKHR::default()
            .src(vk::DeviceOrHostAddressConstKHR { device_address })
            .dst(copy.handle)
            .mode(vk::CopyAccelerationStructureModeKHR::DESERIALIZE);
        let stage = vk::PipelineStageFlags::ACCELERATION_STRUCTURE_BUILD_KHR;
        let written = [vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(vk::AccessFlags::TRANSFER_READ | vk::AccessFlags::TRANSFER_WRITE)];
        let list: Vec<_> = addresses(new).collect();
        // SAFETY: the copy has the size that the data asks for.
        gpu.run(|commands| unsafe {
            let (buffer, stages) = (commands.handle, stage | vk::PipelineStageFlags::TRANSFER);
            let barrier = || {
                gpu.device.cmd_pipeline_barrier(
                    buffer,
                    stages,
                    stages,
                    Default::default(),
                    &written,
                    &[],
                    &[],
                )
            };
            api.cmd_copy_acceleration_structure_to_memory(buffer, &out);
            barrier();
            gpu.device.cmd_update_buffer(
                buffer,
                data.handle,
                LIST as u64,
                bytemuck::cast_slice(&list),
            );
            barrier();
            api.cmd_copy_memory_to_acceleration_structure(buffer, &back);
        });
        let active =
            (0..101).filter(|index| index % 4 != 1).map(|index| ((0, index), Leaf::Instance(new)));
        assert_eq!(Contents::of(&copy).leaves, active.collect());
    });
}
