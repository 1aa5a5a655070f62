//! The limits of acceleration structures.

use ash::vk::{self, DescriptorType as Type};
use scoria_tests::{Gpu, Instance, compute_shader};

use crate::sets::{self, Layout, STORAGE, binding};

/// Traces a ray through the last of `count` descriptors, and through a null one before it.
fn trace_last(gpu: &Gpu, new: fn(&Gpu, &[vk::DescriptorSetLayoutBinding]) -> Layout, count: u32) {
    const KIND: Type = Type::ACCELERATION_STRUCTURE_KHR;
    let bottom = gpu.build(&[gpu.aabbs(&[[[-1.0; 3], [1.0; 3]]])]);
    let top = gpu.build(&[gpu.instances(&[Instance::at(bottom.address, [0.0; 3])])]);
    let (layouts, out) = (
        [binding(0, KIND, count), binding(0, STORAGE, 1)].map(|it| new(gpu, &[it])),
        gpu.buffer(&[7u32; 2]),
    );
    let both = layouts.each_ref().map(|layout| layout.allocate(gpu));
    sets::write(gpu, both[1], (0, 0), STORAGE, &out, 0..8);
    let handles = [vk::AccelerationStructureKHR::null(), top.handle];
    let mut given =
        vk::WriteDescriptorSetAccelerationStructureKHR::default().acceleration_structures(&handles);
    let write = vk::WriteDescriptorSet::default().dst_set(both[0]).dst_array_element(count - 2);
    // SAFETY: the binding has both elements, and the device allows null descriptors.
    unsafe {
        gpu.device.update_descriptor_sets(
            &[write.descriptor_type(KIND).descriptor_count(2).push_next(&mut given)],
            &[],
        )
    };
    let shader = compute_shader(&format!(
        "#extension GL_EXT_ray_query : require
         layout(binding = 0) uniform accelerationStructureEXT many[{count}];
         layout(set = 1, binding = 0) buffer Out {{ uint results[]; }};
         void main() {{
             rayQueryEXT query;
             uint id = gl_WorkGroupID.x;
             rayQueryInitializeEXT(query, many[{count} - 2 + id], 0, 255, vec3(0, 0, -5), 0, vec3(0, 0, 1), 9);
             results[id] = uint(rayQueryProceedEXT(query));
         }}"
    ));
    let pipeline = sets::pipeline(gpu, &shader, &layouts.each_ref());
    gpu.run(|commands| sets::dispatch(gpu, commands, &pipeline, &both, &[], 2));
    assert_eq!(out.read::<u32>(), [0, 1]);
}

limit_tests! {
    fn a_ray_reaches_the_last_descriptor(
        gpu: &Gpu,
        max_per_stage_descriptor_acceleration_structures: u32,
        max_descriptor_set_acceleration_structures: u32,
        max_per_stage_descriptor_update_after_bind_acceleration_structures: u32,
        max_descriptor_set_update_after_bind_acceleration_structures: u32,
    ) {
        trace_last(gpu, Layout::new, max_per_stage_descriptor_acceleration_structures.max(max_descriptor_set_acceleration_structures));
        let most = max_per_stage_descriptor_update_after_bind_acceleration_structures
            .max(max_descriptor_set_update_after_bind_acceleration_structures);
        trace_last(gpu, Layout::after_bind, most);
    }

    /// Building so many would take gigabytes, so it is only the sizes that are checked.
    fn the_most_geometries_and_instances_fit_a_buffer(
        gpu: &Gpu,
        max_geometry_count: u64,
        max_instance_count: u64,
        max_buffer_size: u64,
    ) {
        let (aabbs, instances) = (gpu.aabbs(&[]).info, gpu.instances(&[]).info);
        for (geometry, geometries, each) in [(aabbs, max_geometry_count, 1), (instances, 1, max_instance_count)] {
            let pointers = vec![&geometry; geometries as usize];
            let is_top = geometry.geometry_type == vk::GeometryTypeKHR::INSTANCES;
            let info = vk::AccelerationStructureBuildGeometryInfoKHR::default()
                .ty(vk::AccelerationStructureTypeKHR::from_raw((!is_top).into()))
                .geometries_ptrs(&pointers);
            let (kind, mut sizes) = (vk::AccelerationStructureBuildTypeKHR::DEVICE, Default::default());
            let counts = vec![each as u32; pointers.len()];
            // SAFETY: there is a count for each geometry.
            unsafe { gpu.structures().get_acceleration_structure_build_sizes(kind, &info, &counts, &mut sizes) };
            assert!(sizes.acceleration_structure_size.max(sizes.build_scratch_size) <= max_buffer_size, "{sizes:?}");
        }
    }

    fn scratch_memory_needs_no_more_alignment(gpu: &Gpu, min_acceleration_structure_scratch_offset_alignment: u64) {
        let boxes: Vec<_> = (0..500).map(|at| [[at as f32; 3], [at as f32 + 1.0; 3]]).collect();
        let mut build = gpu.plan_build(&[gpu.aabbs(&boxes)], Default::default());
        let offset = min_acceleration_structure_scratch_offset_alignment;
        build.scratch = gpu.address_of(&gpu.ray_buffer((offset + build.sizes.build_scratch_size) as usize)) + offset;
        gpu.run(|commands| commands.build(&[&build]));
        assert_eq!(crate::structures::Contents::of(&build.structure).leaves.len(), boxes.len());
    }
}
