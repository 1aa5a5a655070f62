//! The GPU, the kernel or the memory lets the driver down, and the program gets an error code.

use std::cell::Cell;
use std::ffi::c_void;
use std::io::{Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ash::prelude::VkResult;
use ash::{ext, khr, vk};
use nix::libc::{RLIM_INFINITY, RLIMIT_AS, rlimit, setrlimit};
use scoria_tests::{Binding, Commands, Driver, Gpu, Setup, compute_shader, on};

use crate::process::{Usage, check_that_it_works};

const SCORIA: &[Setup] = &[Setup(Driver::Scoria, &[])];
const LOST: VkResult<()> = Err(vk::Result::ERROR_DEVICE_LOST);

/// Returns what `body` wrote to standard error, where a report would fail the test.
fn capture_errors(body: impl FnOnce()) -> String {
    let (mut log, saved) = (tempfile::tempfile().unwrap(), nix::unistd::dup(std::io::stderr()));
    nix::unistd::dup2_stderr(&log).unwrap();
    let outcome = catch_unwind(AssertUnwindSafe(body));
    nix::unistd::dup2_stderr(saved.unwrap()).unwrap();
    let mut text = String::new();
    log.rewind().and_then(|()| log.read_to_string(&mut text)).unwrap();
    assert!(outcome.is_ok(), "{text}");
    text
}

/// Runs work that loses the device, while another thread waits for what will now never come.
fn lose_device(gpu: &Gpu, record: impl FnOnce(&Commands<'_>)) -> String {
    let (device, never) = (&gpu.device, [gpu.fence()]);
    // SAFETY: a lost device may still be waited on and submitted to.
    let report = capture_errors(|| unsafe {
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| device.wait_for_fences(&never, true, u64::MAX));
            assert_eq!(gpu.try_run(record), LOST);
            assert_eq!(waiter.join().unwrap(), LOST);
        });
        assert_eq!(gpu.try_run(|_| {}), LOST);
        assert_eq!(device.device_wait_idle(), LOST);
    });
    check_that_it_works(&Gpu::open());
    report
}

#[test]
fn an_endless_shader_loses_only_its_device() {
    on(SCORIA, |gpu| {
        let flag = gpu.buffer(&[1u32]);
        let shader = compute_shader(
            "layout(binding = 0) buffer B { uint flag; };
             void main() { uint n = flag, x = 1; while (x != 0) x |= n; flag = x; }",
        );
        let pipeline = gpu.compute_pipeline(&shader, &[Binding::Storage(&flag)]);
        let report = lose_device(gpu, |commands| commands.dispatch(&pipeline, [1, 1, 1]));
        assert!(report.contains("hang"), "{report}");
    });
}

#[test]
fn a_write_to_freed_memory_loses_only_its_device() {
    on(SCORIA, |gpu| {
        let info =
            vk::BufferCreateInfo::default().size(64).usage(vk::BufferUsageFlags::TRANSFER_DST);
        // SAFETY: the use after the free is what is being tested, and it is the GPU's.
        let report = unsafe {
            let buffer =
                gpu.own(gpu.device.create_buffer(&info, None), ash::Device::destroy_buffer);
            let memory = allocate(gpu, 4096, 0).unwrap();
            gpu.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            gpu.device.free_memory(memory, None);
            lose_device(gpu, |it| gpu.device.cmd_fill_buffer(it.handle, buffer, 0, 64, 7))
        };
        assert!(report.contains("page fault"), "{report}");
    });
}

/// Opens a device on a card with these options, and makes every kind of ioctl that the driver has.
fn use_card(options: &str) -> Result<(), String> {
    // SAFETY: no other thread of this process reads the environment now.
    unsafe { std::env::set_var("SCORIA_SIM", options) };
    // SAFETY: each object is used as it was made to be.
    let outcome = catch_unwind(|| unsafe {
        let gpu = Gpu::open();
        let (instance, device) = (&gpu.instance, &gpu.device);
        check_that_it_works(&gpu);

        let kind = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(kind);
        let page = vk::MemoryAllocateInfo::default().allocation_size(4096);
        let memory = device.allocate_memory(&page.push_next(&mut export), None);
        let memory = gpu.own(memory, ash::Device::free_memory);
        let info = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(kind);
        let fd =
            khr::external_memory_fd::Device::new(instance, device).get_memory_fd(&info).unwrap();
        let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(kind).fd(fd);
        let memory = device.allocate_memory(&page.push_next(&mut import), None);
        gpu.own(memory.inspect_err(|_| nix::unistd::close(fd).unwrap()), ash::Device::free_memory);

        let kind = vk::ExternalSemaphoreHandleTypeFlags::SYNC_FD;
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(kind);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut export);
        let semaphore =
            [gpu.own(device.create_semaphore(&info, None), ash::Device::destroy_semaphore)];
        let signal = vk::SubmitInfo::default().signal_semaphores(&semaphore);
        device.queue_submit(gpu.queue, &[signal], vk::Fence::null()).unwrap();
        let api = khr::external_semaphore_fd::Device::new(instance, device);
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(semaphore[0]).handle_type(kind);
        let fd = api.get_semaphore_fd(&info).unwrap();
        let info = vk::ImportSemaphoreFdInfoKHR::default().semaphore(semaphore[0]).fd(fd);
        let info = info.handle_type(kind).flags(vk::SemaphoreImportFlags::TEMPORARY);
        api.import_semaphore_fd(&info).inspect_err(|_| nix::unistd::close(fd).unwrap()).unwrap();
        let stages = [vk::PipelineStageFlags::ALL_COMMANDS];
        let wait =
            vk::SubmitInfo::default().wait_semaphores(&semaphore).wait_dst_stage_mask(&stages);
        device.queue_submit(gpu.queue, &[wait], vk::Fence::null()).unwrap();
        device.device_wait_idle().unwrap();
    });
    outcome.map_err(|panic| *panic.downcast::<String>().unwrap())
}

#[test]
fn each_ioctl_may_be_interrupted_or_fail() {
    on(SCORIA, |_| {
        assert_eq!(use_card("strict,interrupt"), Ok(()));
        let before = Usage::now();
        for failure in ["fail", "unplug"] {
            let mut outcomes = Vec::new();
            let log = capture_errors(|| {
                // The last ioctls only free things, so their failure is not the program's.
                while outcomes.len() < 10
                    || outcomes[outcomes.len() - 10..].iter().any(Result::is_err)
                {
                    outcomes.push(use_card(&format!("strict,{failure}={}", outcomes.len() + 1)));
                }
            });
            assert!(
                log.contains("passing over /dev/dri/renderD128") && !log.contains("scoria-sim"),
                "{log}"
            );
            assert!(outcomes.len() > 40);
            for error in outcomes.into_iter().filter_map(Result::err) {
                let codes =
                    ["OUT_OF", "DEVICE_LOST", "INITIALIZATION", "MAP_FAILED", "EXTERNAL_HANDLE"];
                assert!(codes.iter().any(|code| error.contains(code)), "{error}");
            }
        }
        assert_eq!(Usage::now().files_and_threads, before.files_and_threads);
    });
}

fn allocate(gpu: &Gpu, size: u64, memory_type: u32) -> VkResult<vk::DeviceMemory> {
    let info =
        vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(memory_type);
    // SAFETY: Scoria has four types.
    unsafe { gpu.device.allocate_memory(&info, None) }
}

/// Makes objects until the GPU has no room, and destroys them again. Returns how many there were.
fn exhaust<T>(mut create: impl FnMut() -> VkResult<T>, destroy: impl FnMut(T)) -> usize {
    let mut objects = Vec::new();
    let error = loop {
        match create() {
            Ok(object) if objects.len() < 1000 => objects.push(object),
            outcome => break outcome.err(),
        }
    };
    assert_eq!(error, Some(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
    objects.into_iter().map(destroy).count()
}

#[test]
fn full_heaps_and_address_spaces_are_errors_that_pass() {
    const GIB: u64 = 1 << 30;
    // SAFETY: each object is destroyed once, unused.
    on(&[Setup(Driver::Scoria, &[("SCORIA_SIM", "navi21")])], |gpu| unsafe {
        let device = &gpu.device;
        let fill_heaps = || exhaust(|| allocate(gpu, GIB, 0), |it| device.free_memory(it, None));
        // VRAM spills into system memory.
        assert_eq!([fill_heaps(), fill_heaps()], [30; 2]);

        // Descriptors live in a window of 4 GiB among the GPU's addresses.
        let sizes = [vk::DescriptorPoolSize {
            ty: vk::DescriptorType::STORAGE_IMAGE,
            descriptor_count: 1 << 22,
        }];
        let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let create = || device.create_descriptor_pool(&pool, None);
        assert!((1..64).contains(&exhaust(create, |it| device.destroy_descriptor_pool(it, None))));

        let memory = gpu.own(allocate(gpu, GIB, 1), ash::Device::free_memory);
        let limit = |rlim_cur| {
            assert_eq!(setrlimit(RLIMIT_AS, &rlimit { rlim_cur, rlim_max: RLIM_INFINITY }), 0)
        };
        limit(Usage::now().address_space + GIB / 2);
        let map = || device.map_memory(memory, 0, GIB, Default::default()).map(drop);
        assert_eq!(map(), Err(vk::Result::ERROR_MEMORY_MAP_FAILED));
        limit(RLIM_INFINITY);
        assert_eq!(map(), Ok(()));
        check_that_it_works(gpu);
    });
}

/// Allocation callbacks that refuse after a number of allocations.
#[derive(Default)]
struct Rationed {
    left: Cell<u32>,
    live: Cell<u32>,
}

impl Rationed {
    unsafe extern "system" fn allocate(
        this: *mut c_void,
        size: usize,
        alignment: usize,
        _: vk::SystemAllocationScope,
    ) -> *mut c_void {
        // SAFETY: the user data is a `Rationed`, and only the test's thread makes calls.
        let this = unsafe { &*this.cast::<Rationed>() };
        let Some(left) = this.left.get().checked_sub(1) else { return std::ptr::null_mut() };
        this.left.set(left);
        this.live.update(|live| live + 1);
        // SAFETY: Vulkan's alignments are powers of two.
        unsafe { nix::libc::memalign(alignment, size) }
    }

    unsafe extern "system" fn free(this: *mut c_void, memory: *mut c_void) {
        // SAFETY: as above, and the memory is null or came from `allocate`.
        unsafe {
            (*this.cast::<Rationed>()).live.update(|live| live - u32::from(!memory.is_null()));
            nix::libc::free(memory);
        }
    }

    /// Runs `create_and_destroy` with one more allocation each time, until that is enough.
    fn try_each(create_and_destroy: impl Fn(Option<&vk::AllocationCallbacks>) -> VkResult<()>) {
        let (rationed, before) = (Rationed::default(), Usage::now());
        let callbacks = vk::AllocationCallbacks::default()
            .user_data(std::ptr::from_ref(&rationed).cast_mut().cast())
            .pfn_allocation(Some(Rationed::allocate))
            .pfn_free(Some(Rationed::free));
        for allowed in 0.. {
            rationed.left.set(allowed);
            let outcome = create_and_destroy(Some(&callbacks));
            assert_eq!(rationed.live.get(), 0);
            if outcome.is_ok() && allowed > 0 {
                break;
            }
            assert_eq!(outcome, Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY));
        }
        assert_eq!(Usage::now().files_and_threads, before.files_and_threads);
    }
}

/// These two are made of several objects, and the CTS tries all the rest.
#[test]
fn a_device_or_a_swapchain_that_runs_out_of_host_memory_leaves_nothing_behind() {
    // SAFETY: each description is valid, and each object is destroyed once.
    on(SCORIA, |gpu| unsafe {
        let queues = [0, 1].map(|family| {
            vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])
        });
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        Rationed::try_each(|callbacks| {
            let device = gpu.instance.create_device(gpu.physical_device, &info, callbacks);
            device.map(|device| device.destroy_device(callbacks))
        });

        let headless = ext::headless_surface::Instance::new(&gpu.entry, &gpu.instance);
        let surface = headless.create_headless_surface(&Default::default(), None).unwrap();
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(surface)
            .min_image_count(3)
            .image_format(vk::Format::B8G8R8A8_UNORM)
            .image_extent(vk::Extent2D { width: 8, height: 8 })
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST);
        let api = khr::swapchain::Device::new(&gpu.instance, &gpu.device);
        Rationed::try_each(|callbacks| {
            api.create_swapchain(&info, callbacks).map(|it| api.destroy_swapchain(it, callbacks))
        });
        khr::surface::Instance::new(&gpu.entry, &gpu.instance).destroy_surface(surface, None);
    });
}

/// Its first batch may have run, so the program could not safely try it again.
#[test]
fn a_submission_that_fails_half_way_loses_the_device() {
    on(SCORIA, |_| {
        let outcome = |failing: u32| {
            // SAFETY: no other thread reads the environment now, and the batches are empty.
            catch_unwind(|| unsafe {
                std::env::set_var("SCORIA_SIM", format!("fail={failing}"));
                let gpu = Gpu::open();
                gpu.run(|_| {});
                gpu.device.queue_submit(gpu.queue, &[Default::default(); 2], vk::Fence::null())
            })
        };
        let mut errors = Vec::new();
        capture_errors(|| {
            let reached = (10..200).filter_map(|failing| outcome(failing).ok());
            errors.extend(reached.take_while(Result::is_err));
        });
        assert_eq!(errors, [Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY), LOST]);
    });
}
