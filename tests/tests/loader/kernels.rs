//! Old and new versions of amdgpu.

use ash::{ext, vk};
use scoria_tests::{Binding, Driver, Setup, compute_shader, on, run_to_end};

#[test]
fn scoria_works_on_the_oldest_kernel_that_it_accepts() {
    let oldest = [("SCORIA_SIM", "amdgpu=3.42,strict")];
    let integrated = [("SCORIA_SIM", "amdgpu=3.42,vangogh,strict")];
    let setups = [
        Setup(Driver::Scoria, &oldest),
        Setup(Driver::Scoria, &integrated),
        Setup(Driver::Radv, &oldest),
    ];
    on(&setups, |gpu| {
        let out = gpu.buffer(&[0u32]);
        let shader = compute_shader(
            "layout(binding = 0) buffer B { uint x; }; void main() { atomicAdd(x, 7); }",
        );
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&out)]);
        gpu.run(|commands| commands.dispatch(&pipeline, [3, 1, 1]));
        assert_eq!(out.read::<u32>(), [21]);
    });
}

#[test]
fn an_older_kernel_is_refused_with_the_version_that_is_needed() {
    let mut command = Driver::Scoria.command("vulkaninfo");
    let output = run_to_end(command.env("SCORIA_SIM", "amdgpu=3.41")).unwrap_err();
    assert!(output.contains("amdgpu 3.41 is too old; version 3.42"), "{output}");
}

#[test]
fn radv_writes_to_the_programs_own_memory() {
    const HOST: vk::ExternalMemoryHandleTypeFlags =
        vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
    #[repr(align(4096))]
    struct Page([u32; 1024]);
    // SAFETY: the page is leaked, and is read only once the job has ended.
    on(&[Setup(Driver::Radv, &[])], |gpu| unsafe {
        let page = Box::into_raw(Box::new(Page([0; 1024])));
        let mut allowed = vk::MemoryHostPointerPropertiesEXT::default();
        let family = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions = [ext::external_memory_host::NAME.as_ptr()];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&family)
            .enabled_extension_names(&extensions);
        let device = gpu.instance.create_device(gpu.physical_device, &info, None).unwrap();
        let api = ext::external_memory_host::Device::new(&gpu.instance, &device);
        (api.fp().get_memory_host_pointer_properties_ext)(
            device.handle(),
            HOST,
            page.cast(),
            &mut allowed,
        )
        .result()
        .unwrap();

        let mut import = vk::ImportMemoryHostPointerInfoEXT::default()
            .handle_type(HOST)
            .host_pointer(page.cast());
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(4096)
            .memory_type_index(allowed.memory_type_bits.trailing_zeros());
        let memory = device.allocate_memory(&info.push_next(&mut import), None).unwrap();
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST);
        let info =
            vk::BufferCreateInfo::default().size(4096).usage(vk::BufferUsageFlags::TRANSFER_DST);
        let buffer = device.create_buffer(&info.push_next(&mut external), None).unwrap();
        device.bind_buffer_memory(buffer, memory, 0).unwrap();

        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        let one =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let work = device.allocate_command_buffers(&one).unwrap();
        device.begin_command_buffer(work[0], &Default::default()).unwrap();
        device.cmd_fill_buffer(work[0], buffer, 4, 8, 7);
        device.end_command_buffer(work[0]).unwrap();
        let batch = vk::SubmitInfo::default().command_buffers(&work);
        device.queue_submit(device.get_device_queue(0, 0), &[batch], vk::Fence::null()).unwrap();
        device.device_wait_idle().unwrap();
        assert_eq!((&(*page).0)[..4], [0, 7, 7, 0]);
    });
}
