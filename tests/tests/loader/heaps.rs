//! The heaps of an integrated chip, whose carve-out is far smaller than what it can use.

use ash::vk;
use scoria_tests::{Driver, Gpu, Setup, on};

/// The size, the budget and the usage of the device-local heap, and then of the other.
fn heaps(gpu: &Gpu) -> [[u64; 3]; 2] {
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut reply = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
    // SAFETY: both drivers have the extension.
    unsafe { gpu.instance.get_physical_device_memory_properties2(gpu.physical_device, &mut reply) };
    let heaps = reply.memory_properties.memory_heaps_as_slice().to_vec();
    assert_eq!(heaps.len(), 2);
    [true, false].map(|is_local| {
        let index = heaps.iter().position(|heap| heap.flags.is_empty() != is_local).unwrap();
        [heaps[index].size, budget.heap_budget[index], budget.heap_usage[index]]
    })
}

#[test]
fn two_thirds_of_all_memory_are_device_local_and_can_be_allocated() {
    let chip = &[("SCORIA_SIM", "vangogh")];
    on(&[Setup(Driver::Radv, chip), Setup(Driver::Scoria, chip)], |gpu| {
        let [[local, budget, before], [system, ..]] = heaps(gpu);
        assert_eq!(local, ((local + system) * 2 / 3).next_multiple_of(4096));
        assert!(budget > local / 10 * 9);

        let size = budget / 8 / 4096 * 4096;
        for _ in 0..7 {
            let needs = vk::MemoryRequirements { size, alignment: 1, memory_type_bits: u32::MAX };
            gpu.allocate(needs, vk::MemoryPropertyFlags::DEVICE_LOCAL);
        }
        gpu.run(|_| {});
        let [[_, budget, after], _] = heaps(gpu);
        assert!(after - before >= 7 * size && budget >= after && budget <= local);
    });
}
