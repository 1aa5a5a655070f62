//! How the driver arranges memory under `SCORIA_DEBUG=checks`.

use ash::vk::{self, MemoryPropertyFlags as Memory};
use scoria_hw::pm4::UNWRITTEN;
use scoria_tests::{Binding, Driver, Gpu, Setup, compute_shader, on};

/// Without `strict`, since some of these programs are wrong.
const CHECKED: &[Setup] =
    &[Setup(Driver::Scoria, &[("SCORIA_DEBUG", "checks,validate"), ("SCORIA_SIM", "")])];
const BYTES: u64 = 256;

/// Mapped memory for two buffers, which holds the index of each dword.
fn counting_memory(gpu: &Gpu) -> vk::DeviceMemory {
    let needs = vk::MemoryRequirements { size: 2 * BYTES, alignment: 1, memory_type_bits: !0 };
    let memory = gpu.allocate(needs, Memory::HOST_VISIBLE | Memory::HOST_COHERENT);
    // SAFETY: the memory can be mapped, and is that long.
    unsafe {
        let start = gpu.device.map_memory(memory, 0, needs.size, Default::default()).unwrap();
        (0..needs.size as u32 / 4).for_each(|at| start.cast::<u32>().add(at as usize).write(at));
    }
    memory
}

/// With its address. It is the caller's to destroy.
fn buffer_in(gpu: &Gpu, memory: vk::DeviceMemory, offset: u64) -> (vk::Buffer, u64) {
    let usage = vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
    let addresses = ash::khr::buffer_device_address::Device::new(&gpu.instance, &gpu.device);
    // SAFETY: the buffer fits, and has the usage and the memory for an address.
    unsafe {
        let info = vk::BufferCreateInfo::default().size(BYTES).usage(usage);
        let buffer = gpu.device.create_buffer(&info, None).unwrap();
        gpu.device.bind_buffer_memory(buffer, memory, offset).unwrap();
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer);
        (buffer, addresses.get_buffer_device_address(&info))
    }
}

fn load(gpu: &Gpu, address: u64) -> u32 {
    let shader = compute_shader(
        "#extension GL_EXT_buffer_reference : require
         layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
         layout(binding = 0) buffer Io { Word pointer; uint result; };
         void main() { result = pointer.value; }",
    );
    let io = gpu.buffer(&[address, u64::MAX]);
    let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&io)]);
    gpu.run(|commands| commands.dispatch(&pipeline, [1; 3]));
    io.read_at(8)
}

#[test]
fn mapped_memory_starts_as_unwritten() {
    on(CHECKED, |gpu| assert_eq!(gpu.blank_buffer(16).read::<u32>(), [UNWRITTEN; 4]));
}

#[test]
fn neighbours_lie_apart_and_a_stray_access_does_what_it_would_have() {
    on(CHECKED, |gpu| {
        let memory = counting_memory(gpu);
        let [first, second] = [0, BYTES].map(|offset| buffer_in(gpu, memory, offset));
        assert!(first.1.abs_diff(second.1) > 1 << 20);
        let addresses = [first.1 + 4, second.1 + 4, first.1 + BYTES + 4, second.1 - 4];
        assert_eq!(addresses.map(|address| load(gpu, address)), [1, 65, 65, 63]);
        assert_eq!(load(gpu, second.1 + (1 << 20)), 0);
        for (buffer, _) in [first, second] {
            // SAFETY: every job has ended.
            unsafe { gpu.device.destroy_buffer(buffer, None) };
        }
    });
}

#[test]
fn a_destroyed_buffer_keeps_its_addresses_from_the_next() {
    on(CHECKED, |gpu| {
        let memory = counting_memory(gpu);
        let [old, new] = [0, BYTES].map(|offset| {
            let (buffer, address) = buffer_in(gpu, memory, offset);
            // SAFETY: nothing uses it.
            unsafe { gpu.device.destroy_buffer(buffer, None) };
            address
        });
        assert!(old.abs_diff(new) > 1 << 20);
        assert_eq!(load(gpu, old + 8), 2);
    });
}

#[test]
fn a_range_that_ends_within_a_dword_keeps_its_last_values() {
    on(CHECKED, |gpu| {
        let shader = compute_shader(
            "#extension GL_EXT_shader_explicit_arithmetic_types : require
             layout(binding = 0) readonly buffer In { uint8_t bytes[]; };
             layout(binding = 1) buffer Out { uint16_t sums[]; };
             void main() {
                 uint at = gl_WorkGroupID.x, last = bytes.length() - 1;
                 sums[at] = uint16_t(uint(bytes[4]) + uint(bytes[5]) + uint(bytes[last - at]));
             }",
        );
        let (bytes, sums) = (gpu.buffer(&[1u8, 2, 3, 4, 10, 20, 100]), gpu.buffer(&[0u16; 3]));
        let bindings = [Binding::Storage(&bytes), Binding::Storage(&sums)];
        let pipeline = gpu.compute_pipeline(&shader, &bindings);
        gpu.run(|commands| commands.dispatch(&pipeline, [3, 1, 1]));
        assert_eq!(sums.read::<u16>(), [130, 50, 40]);
    });
}

#[test]
fn a_null_descriptor_is_not_out_of_bounds_where_robustness_is_off() {
    on(&[Setup(Driver::Scoria, &[("SCORIA_DEBUG", "checks")])], |first| {
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions = [ash::ext::robustness2::NAME, ash::khr::buffer_device_address::NAME];
        let extensions = extensions.map(|name| name.as_ptr());
        let mut nulls = vk::PhysicalDeviceRobustness2FeaturesEXT::default().null_descriptor(true);
        let mut addresses =
            vk::PhysicalDeviceBufferDeviceAddressFeatures::default().buffer_device_address(true);
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        // SAFETY: the device has those extensions, and each handle comes from the one before.
        let gpu = &unsafe {
            let described = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = first.entry.create_instance(&described, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let info = info.push_next(&mut nulls).push_next(&mut addresses);
            let device = instance.create_device(physical, &info, None).unwrap();
            Gpu::adopt(first.entry.clone(), instance, physical, device)
        };
        let shader = compute_shader(
            "layout(binding = 0) buffer Out { uint result; };
             layout(binding = 1) uniform Null { uint nothing; };
             void main() { result = nothing + 7; }",
        );
        let out = gpu.buffer(&[1u32]);
        let pipeline =
            gpu.compute_pipeline(&shader, &[Binding::Storage(&out), Binding::Uniform(&out)]);
        let null = [vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)];
        let write = vk::WriteDescriptorSet::default().dst_set(pipeline.set).dst_binding(1);
        let write = write.descriptor_type(vk::DescriptorType::UNIFORM_BUFFER).buffer_info(&null);
        // SAFETY: the write matches the layout, and null descriptors are enabled.
        unsafe { gpu.device.update_descriptor_sets(&[write], &[]) };
        gpu.run(|commands| commands.dispatch(&pipeline, [1; 3]));
        assert_eq!(out.read::<u32>(), [7]);
    });
}
