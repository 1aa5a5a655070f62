//! Mappings at the application's addresses, uncached memory, and heaps that may not overflow.

use ash::vk::{self, MemoryPropertyFlags as Properties, TaggedStructure};
use nix::libc;
use scoria_tests::{Binding, Gpu, compute_shader};

use super::{memory_type, on_both_checked, open_bare, request};

/// As `/proc` gives them, or `None` where nothing is mapped.
fn permissions_at(address: usize) -> Option<String> {
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().find_map(|line| {
        let mut words = line.split([' ', '-']).map(|word| usize::from_str_radix(word, 16));
        let range = words.next()?.ok()?..words.next()?.ok()?;
        range.contains(&address).then(|| line.split(' ').nth(1).unwrap().to_owned())
    })
}

#[test]
fn memory_is_mapped_where_the_application_says_and_may_leave_that_reserved() {
    const SIZE: usize = 1 << 16;
    // SAFETY: the memory is mapped once at a time, at addresses that are the test's.
    on_both_checked(|_| unsafe {
        let features = [vk::PhysicalDeviceMapMemoryPlacedFeaturesEXT::STRUCTURE_TYPE];
        let gpu = &Gpu::open_extended(
            &[ash::khr::map_memory2::NAME, ash::ext::map_memory_placed::NAME],
            &features,
        );
        let api = ash::khr::map_memory2::Device::new(&gpu.instance, &gpu.device);
        let memory = gpu
            .device
            .allocate_memory(&request(gpu, SIZE as u64, Properties::HOST_VISIBLE), None)
            .unwrap();
        let whole = vk::MemoryMapInfoKHR::default().memory(memory).size(vk::WHOLE_SIZE);
        let unmap = |flags| {
            (api.fp().unmap_memory2_khr)(
                gpu.device.handle(),
                &vk::MemoryUnmapInfoKHR::default().memory(memory).flags(flags),
            )
            .result()
            .unwrap()
        };
        let map = |info: &vk::MemoryMapInfoKHR| {
            let mut start = std::ptr::null_mut();
            (api.fp().map_memory2_khr)(gpu.device.handle(), info, &mut start)
                .result_with_success(start)
        };
        let reserve = vk::MemoryUnmapFlagsKHR::RESERVE_EXT;

        let first = map(&whole).unwrap();
        first.cast::<u32>().write(42);
        unmap(reserve);
        assert_eq!(permissions_at(first.addr()).as_deref(), Some("---p"));

        let room = libc::mmap(
            std::ptr::null_mut(),
            2 * SIZE,
            libc::PROT_NONE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
            0,
        );
        let place = room.byte_add(4096);
        for (flags, left) in [(reserve, Some("---p")), (Default::default(), None)] {
            let mut placed = vk::MemoryMapPlacedInfoEXT::default().placed_address(place);
            assert_eq!(
                map(&whole.flags(vk::MemoryMapFlags::PLACED_EXT).push_next(&mut placed)),
                Ok(place)
            );
            assert_eq!(place.cast::<u32>().read(), 42);
            unmap(flags);
            assert_eq!(permissions_at(place.addr()).as_deref(), left);
        }
        gpu.device.free_memory(memory, None);
        assert_eq!(permissions_at(first.addr()).as_deref(), Some("---p"));
    });
}

#[test]
fn a_shader_works_in_memory_that_the_device_does_not_cache() {
    on_both_checked(|_| {
        let features = [vk::PhysicalDeviceCoherentMemoryFeaturesAMD::STRUCTURE_TYPE];
        let gpu = Gpu::open_extended(&[ash::amd::device_coherent_memory::NAME], &features);
        let buffer = gpu.buffer_with(
            4,
            Default::default(),
            Properties::DEVICE_COHERENT_AMD | Properties::DEVICE_UNCACHED_AMD,
        );
        buffer.write(&[6u32]);
        let shader =
            compute_shader("layout(binding = 0) buffer B { uint x; }; void main() { x *= 7; }");
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&buffer)]);
        gpu.run(|it| it.dispatch(&pipeline, [1; 3]));
        assert_eq!(buffer.read::<u32>(), [42]);
    });
}

#[test]
fn a_heap_spills_unless_the_application_forbids_that() {
    use vk::MemoryOverallocationBehaviorAMD as Behavior;
    // SAFETY: the memory is never used.
    on_both_checked(|_| unsafe {
        for (behavior, second) in [
            (Behavior::ALLOWED, Ok(())),
            (Behavior::DISALLOWED, Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)),
        ] {
            let wish = vk::DeviceMemoryOverallocationCreateInfoAMD::default()
                .overallocation_behavior(behavior);
            let gpu = &open_bare(
                &[],
                &[ash::amd::memory_overallocation_behavior::NAME],
                (&raw const wish).cast(),
                &[],
            );
            let small = Properties::DEVICE_LOCAL | Properties::HOST_VISIBLE;
            let heaps = gpu
                .instance
                .get_physical_device_memory_properties(gpu.physical_device)
                .memory_heaps;
            let most = request(
                gpu,
                heaps[memory_type(gpu, small).1.heap_index as usize].size / 4 * 3,
                small,
            );
            let try_one = || {
                gpu.device.allocate_memory(&most, None).map(|it| gpu.device.free_memory(it, None))
            };
            let first = gpu.device.allocate_memory(&most, None).unwrap();
            assert_eq!(try_one(), second);
            gpu.device.free_memory(first, None);
            assert_eq!(try_one(), Ok(()));
        }
    });
}
