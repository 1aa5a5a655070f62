//! Memory, semaphores and fences that cross to another process as file descriptors.

use std::os::fd::{BorrowedFd, RawFd};
use std::process::Command;
use std::time::Duration;

use ash::{ext, khr, vk};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use scoria_tests::{Driver, Gpu, Image, Setup, on, on_both_drivers, run_to_end};

/// Set for the second process: the numbers that the first one hands over.
const HANDED: &str = "SCORIA_TEST_HANDED";
const DMA_BUF: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT;

fn handed<const N: usize>() -> Option<[u64; N]> {
    let list = std::env::var(HANDED).ok()?;
    list.split(' ').map(|word| word.parse().unwrap()).collect::<Vec<_>>().try_into().ok()
}

/// Has `command` run the current test as the second process.
fn second_process(mut command: Command, numbers: &[u64]) -> Command {
    let list: Vec<String> = numbers.iter().map(u64::to_string).collect();
    command.args(std::env::args().skip(1)).env(HANDED, list.join(" "));
    command
}

/// This program, started as it was: for the new RADV that is through the dynamic loader.
fn same_program() -> Command {
    let words = std::fs::read_to_string("/proc/self/cmdline").unwrap();
    let words = Vec::from_iter(words.split_terminator('\0'));
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(&words[1..=words.len() - std::env::args().count()]);
    command
}

fn inherited(fd: RawFd) -> u64 {
    // SAFETY: the driver has just opened it for us.
    fcntl(unsafe { BorrowedFd::borrow_raw(fd) }, FcntlArg::F_SETFD(FdFlag::empty())).unwrap();
    fd as u64
}

/// New memory that can be exported, or the memory behind `fd`.
fn shared_memory(gpu: &Gpu, size: u64, mappable: bool, fd: Option<u64>) -> vk::DeviceMemory {
    let api = khr::external_memory_fd::Device::new(&gpu.instance, &gpu.device);
    let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(DMA_BUF);
    let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(DMA_BUF);
    let mut allowed = vk::MemoryFdPropertiesKHR::default().memory_type_bits(!0);
    // SAFETY: `fd` is a dma-buf of ours, and the type is one that it allows.
    unsafe {
        let info = match fd {
            Some(fd) => {
                import.fd = fd as RawFd;
                api.get_memory_fd_properties(DMA_BUF, import.fd, &mut allowed).unwrap();
                vk::MemoryAllocateInfo::default().push_next(&mut import)
            }
            None => vk::MemoryAllocateInfo::default().push_next(&mut export),
        };
        let types = gpu.instance.get_physical_device_memory_properties(gpu.physical_device);
        let suits = |&index: &u32| {
            let flags = types.memory_types[index as usize].property_flags;
            allowed.memory_type_bits >> index & 1 != 0
                && (!mappable || flags.contains(vk::MemoryPropertyFlags::HOST_CACHED))
        };
        let info = info.allocation_size(size).memory_type_index((0..32).find(suits).unwrap());
        gpu.own(gpu.device.allocate_memory(&info, None), ash::Device::free_memory)
    }
}

fn export_memory(gpu: &Gpu, memory: vk::DeviceMemory) -> u64 {
    let api = khr::external_memory_fd::Device::new(&gpu.instance, &gpu.device);
    let info = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(DMA_BUF);
    // SAFETY: the memory was made to be exported.
    inherited(unsafe { api.get_memory_fd(&info) }.unwrap())
}

/// A shared page as a buffer, with its first four words.
struct Page(vk::DeviceMemory, vk::Buffer, *mut [u32; 4]);

impl Page {
    fn new(gpu: &Gpu, fd: Option<u64>) -> Page {
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(DMA_BUF);
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(16).usage(usage).push_next(&mut external);
        let memory = shared_memory(gpu, 4096, true, fd);
        // SAFETY: the memory is mappable, and large enough.
        unsafe {
            let buffer =
                gpu.own(gpu.device.create_buffer(&info, None), ash::Device::destroy_buffer);
            gpu.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            let words = gpu.device.map_memory(memory, 0, 16, Default::default()).unwrap();
            Page(memory, buffer, words.cast())
        }
    }

    fn words(&self) -> [u32; 4] {
        // SAFETY: the memory stays mapped.
        unsafe { self.2.read_volatile() }
    }

    fn set(&self, index: usize, word: u32) {
        // SAFETY: as above.
        unsafe { (&raw mut (*self.2)[index]).write_volatile(word) }
    }
}

fn semaphore(gpu: &Gpu, kind: vk::SemaphoreType) -> vk::Semaphore {
    let mut export = vk::ExportSemaphoreCreateInfo::default()
        .handle_types(vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD);
    let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
    let info = vk::SemaphoreCreateInfo::default().push_next(&mut export).push_next(&mut kind);
    // SAFETY: both kinds can be exported so.
    gpu.own(unsafe { gpu.device.create_semaphore(&info, None) }, ash::Device::destroy_semaphore)
}

/// The first process writes a word, held back by an event. The second copies it after a shared
/// binary semaphore, and then signals a shared timeline.
#[test]
fn work_in_two_processes_is_ordered_by_shared_semaphores_and_a_sync_file() {
    use vk::{ExternalFenceHandleTypeFlags as FenceType, PipelineStageFlags as Stage};
    // SAFETY: every wait follows its signal's submission, and all work ends before the test does.
    on_both_drivers(|gpu| unsafe {
        let (instance, device) = (&gpu.instance, &gpu.device);
        let semaphores = khr::external_semaphore_fd::Device::new(instance, device);
        let fences = khr::external_fence_fd::Device::new(instance, device);
        let written = [semaphore(gpu, vk::SemaphoreType::BINARY)];
        let copied = [semaphore(gpu, vk::SemaphoreType::TIMELINE)];
        let opaque = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

        if let Some([memory, written_fd, copied_fd, sync_file]) = handed() {
            let (page, fence) = (Page::new(gpu, Some(memory)), gpu.fence());
            for (semaphore, fd) in [(written[0], written_fd), (copied[0], copied_fd)] {
                let info = vk::ImportSemaphoreFdInfoKHR::default().semaphore(semaphore);
                semaphores.import_semaphore_fd(&info.handle_type(opaque).fd(fd as RawFd)).unwrap();
            }
            let info = vk::ImportFenceFdInfoKHR::default().fence(fence).fd(sync_file as RawFd);
            let info = info.handle_type(FenceType::SYNC_FD).flags(vk::FenceImportFlags::TEMPORARY);
            fences.import_fence_fd(&info).unwrap();
            let region = vk::BufferCopy { src_offset: 0, dst_offset: 4, size: 4 };
            let work =
                [gpu.record(0, |it| device.cmd_copy_buffer(it.handle, page.1, page.1, &[region]))];
            let mut values =
                vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&[5]);
            let batch = vk::SubmitInfo::default()
                .wait_semaphores(&written)
                .wait_dst_stage_mask(&[Stage::ALL_COMMANDS])
                .command_buffers(&work)
                .signal_semaphores(&copied)
                .push_next(&mut values);
            device.queue_submit(gpu.queue, &[batch], vk::Fence::null()).unwrap();
            assert_eq!(
                device.wait_for_fences(&[fence], true, 20_000_000),
                Err(vk::Result::TIMEOUT)
            );
            assert_eq!(page.words(), [1, 0, 0, 0]);
            page.set(2, 1);
            device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
            return assert_eq!(page.words()[0], 7);
        }

        let page = Page::new(gpu, None);
        page.set(0, 1);
        let memory = export_memory(gpu, page.0);
        let event =
            gpu.own(device.create_event(&Default::default(), None), ash::Device::destroy_event);
        let work = [gpu.record(0, |it| {
            device.cmd_wait_events(
                it.handle,
                &[event],
                Stage::HOST,
                Stage::TRANSFER,
                &[],
                &[],
                &[],
            );
            device.cmd_fill_buffer(it.handle, page.1, 0, 4, 7);
        })];
        let mut export = vk::ExportFenceCreateInfo::default().handle_types(FenceType::SYNC_FD);
        let fence =
            device.create_fence(&vk::FenceCreateInfo::default().push_next(&mut export), None);
        let fence = gpu.own(fence, ash::Device::destroy_fence);
        let batch = vk::SubmitInfo::default().command_buffers(&work).signal_semaphores(&written);
        device.queue_submit(gpu.queue, &[batch], fence).unwrap();

        let [written_fd, copied_fd] = [written[0], copied[0]].map(|semaphore| {
            let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(semaphore);
            inherited(semaphores.get_semaphore_fd(&info.handle_type(opaque)).unwrap())
        });
        let info = vk::FenceGetFdInfoKHR::default().fence(fence).handle_type(FenceType::SYNC_FD);
        let numbers =
            [memory, written_fd, copied_fd, inherited(fences.get_fence_fd(&info).unwrap())];
        let mut second = second_process(same_program(), &numbers);
        let second = std::thread::spawn(move || run_to_end(&mut second));
        while page.words()[2] == 0 && !second.is_finished() {
            std::thread::sleep(Duration::from_millis(1));
        }
        device.set_event(event).unwrap();
        if page.words()[2] != 0 {
            let end = vk::SemaphoreWaitInfo::default().semaphores(&copied).values(&[5]);
            let timelines = khr::timeline_semaphore::Device::new(instance, device);
            timelines.wait_semaphores(&end, u64::MAX).unwrap();
        }
        let words = page.words();
        second.join().unwrap().unwrap();
        assert_eq!(words, [7, 7, 1, 0]);
    });
}

const SIZE: [u32; 2] = [150, 140];

/// An image with a modifier on new memory, or on `fd`. Without a pitch, the driver chooses one.
fn image_with(gpu: &Gpu, modifier: u64, row_pitch: u64, fd: Option<u64>) -> (Image, [u64; 3]) {
    let (modifiers, planes) = ([modifier], [vk::SubresourceLayout::default().row_pitch(row_pitch)]);
    let mut list =
        vk::ImageDrmFormatModifierListCreateInfoEXT::default().drm_format_modifiers(&modifiers);
    let mut explicit = vk::ImageDrmFormatModifierExplicitCreateInfoEXT::default()
        .drm_format_modifier(modifier)
        .plane_layouts(&planes);
    let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(DMA_BUF);
    let info = Image::describe(vk::Format::R8G8B8A8_UNORM, SIZE, vk::ImageUsageFlags::SAMPLED)
        .tiling(vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT)
        .push_next(&mut external);
    let info =
        if row_pitch == 0 { info.push_next(&mut list) } else { info.push_next(&mut explicit) };
    let api = ext::image_drm_format_modifier::Device::new(&gpu.instance, &gpu.device);
    // SAFETY: the memory meets the image's requirements.
    unsafe {
        let handle = gpu.own(gpu.device.create_image(&info, None), ash::Device::destroy_image);
        let size = gpu.device.get_image_memory_requirements(handle).size;
        let memory = shared_memory(gpu, size, false, fd);
        gpu.device.bind_image_memory(handle, memory, 0).unwrap();
        let mut chosen = vk::ImageDrmFormatModifierPropertiesEXT::default();
        api.get_image_drm_format_modifier_properties(handle, &mut chosen).unwrap();
        let plane =
            vk::ImageSubresource::default().aspect_mask(vk::ImageAspectFlags::MEMORY_PLANE_0_EXT);
        let row_pitch = gpu.device.get_image_subresource_layout(handle, plane).row_pitch;
        let range = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(1);
        let fd = fd.unwrap_or_else(|| export_memory(gpu, memory));
        let image = Image { handle, extent: info.extent, range, ..Default::default() };
        (image, [chosen.drm_format_modifier, row_pitch, fd])
    }
}

#[test]
fn each_driver_reads_the_other_ones_images_by_their_modifiers() {
    let setups = [Setup(Driver::Radv, &[("READER", "scoria")]), Setup(Driver::Scoria, &[])];
    on(&setups, |gpu| {
        let texels: Vec<u32> = (0..SIZE[0] * SIZE[1]).collect();
        if let Some(numbers) = handed::<12>() {
            for &[modifier, row_pitch, fd] in numbers.as_chunks().0 {
                let (image, _) = image_with(gpu, modifier, row_pitch, Some(fd));
                assert!(gpu.download::<u32>(&image, 0) == texels, "with modifier {modifier:#x}");
            }
            return;
        }
        let (linear, standard, render) = (0, 0x0200_0000_0000_0901, 0x0200_0000_2080_1b03);
        let written =
            [(linear, 0), (linear, 2048), (standard, 0), (render, 0)].map(|(code, pitch)| {
                let (image, numbers) = image_with(gpu, code, pitch, None);
                gpu.run(|it| {
                    it.transition(&image, vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL)
                });
                gpu.upload(&image, 0, &texels);
                numbers
            });
        let reader = std::env::var("READER").map_or(Driver::Radv, |_| Driver::Scoria);
        let reader = reader.command(std::env::current_exe().unwrap());
        run_to_end(&mut second_process(reader, written.as_flattened())).unwrap();
    });
}

#[test]
fn a_descriptor_of_another_kind_is_refused_and_left_open() {
    on(&[Setup(Driver::Scoria, &[])], |gpu| {
        let file = tempfile::tempfile().unwrap();
        let fd = std::os::fd::AsRawFd::as_raw_fd(&file);
        let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(DMA_BUF).fd(fd);
        let memory = vk::MemoryAllocateInfo::default().allocation_size(1).push_next(&mut import);
        let fence = vk::ImportFenceFdInfoKHR::default().fence(gpu.fence()).fd(fd);
        let fences = khr::external_fence_fd::Device::new(&gpu.instance, &gpu.device);
        let refused = Some(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE);
        // SAFETY: the descriptor is open.
        unsafe {
            assert_eq!(gpu.device.allocate_memory(&memory, None).err(), refused);
            use vk::ExternalFenceHandleTypeFlags as Type;
            for kind in [Type::OPAQUE_FD, Type::SYNC_FD] {
                assert_eq!(fences.import_fence_fd(&fence.handle_type(kind)).err(), refused);
            }
        }
        assert!(file.metadata().is_ok());
    });
}
