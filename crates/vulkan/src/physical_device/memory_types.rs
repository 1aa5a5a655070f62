//! The heaps and memory types of a card.

use ash::vk::{self, MemoryPropertyFlags as Properties};
use scoria_hw::chip::Chip;
use scoria_winsys::{BufferFlags, Domain, Heap, Heaps};

const PAGE_BYTES: u64 = 4096;

/// By heap index: device-local memory that the CPU can map, system memory and, if there is enough
/// of it to matter, the rest of VRAM. The proportions are RADV's
/// (`radv_physical_device_init_mem_types`), since programs are tuned to those.
pub fn heaps(chip: Chip, &Heaps { vram, visible_vram, gtt }: &Heaps) -> Vec<Heap> {
    if chip.is_integrated() {
        // The firmware's carve-out is too small for most games, and no faster than the system
        // memory that a buffer spills to. So the two are one pool, of which two thirds count as local.
        let two_thirds = |bytes: u64| (bytes * 2 / 3).next_multiple_of(PAGE_BYTES).min(bytes);
        let (size, used) = (visible_vram.size + gtt.size, visible_vram.used + gtt.used);
        let local = Heap { size: two_thirds(size), used: two_thirds(used) };
        return vec![local, Heap { size: size - local.size, used: used - local.used }];
    }
    let hidden = Heap {
        size: vram.size.saturating_sub(visible_vram.size),
        used: vram.used.saturating_sub(visible_vram.used),
    };
    // A resizable BAR may leave a few megabytes over, which must not become the main heap.
    let matters = hidden.size > 0 && 9 * hidden.size >= visible_vram.size;
    [visible_vram, gtt].into_iter().chain(matters.then_some(hidden)).collect()
}

/// In the order that Vulkan requires: a type comes before those whose properties include its own.
pub fn memory_properties(heaps: &[Heap]) -> vk::PhysicalDeviceMemoryProperties {
    let (visible, system) = (0, 1);
    let fastest = if heaps.len() > 2 { 2 } else { visible };
    let describe = |(index, heap): (u32, &Heap)| vk::MemoryHeap {
        size: heap.size,
        flags: if index == system { Default::default() } else { vk::MemoryHeapFlags::DEVICE_LOCAL },
    };
    let list: Vec<_> = (0..).zip(heaps).map(describe).collect();
    let mappable = Properties::HOST_VISIBLE | Properties::HOST_COHERENT;
    let types = [
        (Properties::DEVICE_LOCAL, fastest),
        (mappable, system),
        (mappable | Properties::DEVICE_LOCAL, visible),
        (mappable | Properties::HOST_CACHED, system),
    ];
    let with = |more: Properties| {
        types.map(|(flags, heap_index)| vk::MemoryType { property_flags: flags | more, heap_index })
    };
    let uncached = Properties::DEVICE_COHERENT_AMD | Properties::DEVICE_UNCACHED_AMD;
    let types = [with(Properties::empty()), with(uncached)].concat();
    vk::PhysicalDeviceMemoryProperties::default().memory_heaps(&list).memory_types(&types)
}

/// How to ask the kernel for memory with these properties.
pub fn placement(properties: Properties) -> (Domain, BufferFlags) {
    let is_local = properties.contains(Properties::DEVICE_LOCAL);
    let mut flags = BufferFlags::empty();
    flags.set(BufferFlags::CPU_ACCESS, properties.contains(Properties::HOST_VISIBLE));
    flags.set(BufferFlags::GPU_UNCACHED, properties.contains(Properties::DEVICE_COHERENT_AMD));
    flags.set(
        BufferFlags::WRITE_COMBINED,
        !is_local && !properties.contains(Properties::HOST_CACHED),
    );
    (if is_local { Domain::Vram } else { Domain::Gtt }, flags)
}

#[cfg(test)]
mod tests {
    use scoria_hw::chip::Card;

    use super::*;

    /// The megabytes in the heap of the first type, which is where programs put their images.
    fn main_heap(vram: u64, visible: u64) -> u64 {
        let [vram, visible_vram, gtt] =
            [vram, visible, 8192].map(|size| Heap { size: size << 20, used: 0 });
        let memory =
            memory_properties(&heaps(Card::NAVI21.chip, &Heaps { vram, visible_vram, gtt }));
        memory.memory_heaps[memory.memory_types[0].heap_index as usize].size >> 20
    }

    #[test]
    fn the_main_heap_is_most_of_vram_whatever_the_cpu_can_map() {
        assert_eq!(main_heap(16384, 256), 16128);
        assert_eq!(main_heap(16384, 16384), 16384);
        assert_eq!(main_heap(16384, 16368), 16368);
    }
}
