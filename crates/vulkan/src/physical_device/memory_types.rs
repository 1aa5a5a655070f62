//! The heaps and memory types of a card.

use ash::vk::{self, MemoryPropertyFlags as Properties};
use scoria_winsys::{BufferFlags, Domain, Heap, Heaps};

/// In the order that Vulkan requires: a type comes before those whose properties include its own.
pub fn memory_properties(heaps: &Heaps) -> vk::PhysicalDeviceMemoryProperties {
    let heap = |size, flags| vk::MemoryHeap { size, flags };
    let local = vk::MemoryHeapFlags::DEVICE_LOCAL;
    let hidden_vram = heaps.vram.size.saturating_sub(heaps.visible_vram.size);
    let mut list =
        vec![heap(heaps.visible_vram.size, local), heap(heaps.gtt.size, Default::default())];
    let (visible, system) = (0, 1);
    // With a resizable BAR or on an integrated chip, all VRAM is visible and makes one heap.
    let fastest = if hidden_vram > 0 { 2 } else { visible };
    list.extend((hidden_vram > 0).then_some(heap(hidden_vram, local)));

    let mappable = Properties::HOST_VISIBLE | Properties::HOST_COHERENT;
    let types = [
        (Properties::DEVICE_LOCAL, fastest),
        (mappable, system),
        (mappable | Properties::DEVICE_LOCAL, visible),
        (mappable | Properties::HOST_CACHED, system),
    ];
    let types =
        types.map(|(property_flags, heap_index)| vk::MemoryType { property_flags, heap_index });
    vk::PhysicalDeviceMemoryProperties::default().memory_heaps(&list).memory_types(&types)
}

/// How to ask the kernel for memory with these properties.
pub fn placement(properties: Properties) -> (Domain, BufferFlags) {
    let is_local = properties.contains(Properties::DEVICE_LOCAL);
    let mut flags = BufferFlags::empty();
    flags.set(BufferFlags::CPU_ACCESS, properties.contains(Properties::HOST_VISIBLE));
    flags.set(
        BufferFlags::WRITE_COMBINED,
        !is_local && !properties.contains(Properties::HOST_CACHED),
    );
    (if is_local { Domain::Vram } else { Domain::Gtt }, flags)
}

/// What no process is using, by heap index.
pub fn free_bytes(heaps: &Heaps) -> [u64; 3] {
    let free = |heap: Heap| heap.size.saturating_sub(heap.used);
    [
        free(heaps.visible_vram),
        free(heaps.gtt),
        free(heaps.vram).saturating_sub(free(heaps.visible_vram)),
    ]
}
