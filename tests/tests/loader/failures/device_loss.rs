//! A job hangs or faults.

use std::time::{Duration, Instant};

use ash::{khr, vk};
use scoria_tests::{Binding, Commands, Gpu, capture_errors, compute_shader, on};

use super::{LOGGED, LOST, allocate, log_lines};
use crate::present::{describe_swapchain, headless_surface};
use crate::process::{Usage, check_that_it_works, timeline};

/// Runs work that loses the device, while other threads wait, each in its own way, for what will
/// now never come. Returns what went to standard error.
fn lose_device(gpu: &Gpu, record: impl FnOnce(&Commands<'_>)) -> String {
    const HOUR: u64 = 3_600_000_000_000;
    let (device, fences, semaphores) = (&gpu.device, [gpu.fence()], [timeline(gpu, 0)]);
    let timelines = khr::timeline_semaphore::Device::new(&gpu.instance, device);
    let swapchains = khr::swapchain::Device::new(&gpu.instance, device);
    let presents = khr::present_wait::Device::new(&gpu.instance, device);
    let queries = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
    let start = Instant::now();
    // SAFETY: a lost device may still be waited on and submitted to.
    let errors = capture_errors(|| unsafe {
        let queries = device.create_query_pool(&queries.query_count(1), None);
        let queries = gpu.own(queries, ash::Device::destroy_query_pool);
        let [unshown, held] = [(); 2].map(|()| {
            swapchains.create_swapchain(&describe_swapchain(headless_surface(gpu)), None).unwrap()
        });
        let acquire = |timeout, fence| {
            swapchains.acquire_next_image(held, timeout, vk::Semaphore::null(), fence).map(drop)
        };
        while acquire(0, gpu.fence()).is_ok() {}
        let acquired = gpu.fence();
        let waits: [&(dyn Fn() -> _ + Sync); 5] = [
            &|| device.wait_for_fences(&fences, true, u64::MAX),
            &|| {
                let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&[1]);
                timelines.wait_semaphores(&info, u64::MAX)
            },
            &|| device.get_query_pool_results(queries, 0, &mut [0u32], vk::QueryResultFlags::WAIT),
            &|| presents.wait_for_present(unshown, 1, u64::MAX),
            &|| acquire(HOUR, acquired),
        ];
        std::thread::scope(|scope| {
            let waiters = waits.map(|wait| scope.spawn(wait));
            // They are asleep by then, or else the test is only weaker.
            std::thread::sleep(Duration::from_millis(100));
            assert_eq!(gpu.try_run(record), LOST);
            assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [LOST; 5]);
        });
        assert_eq!(gpu.try_run(|_| {}), LOST);
        assert_eq!([device.queue_wait_idle(gpu.queue), device.device_wait_idle()], [LOST; 2]);
        swapchains.destroy_swapchain(unshown, None);
        swapchains.destroy_swapchain(held, None);
    });
    println!("every wait had returned after {:.1?}", start.elapsed());
    assert!(start.elapsed() < Duration::from_secs(30));
    let lines = log_lines(&errors);
    assert!(matches!(lines[..], [line] if line.contains("the device is lost: ")), "{errors}");
    errors
}

/// Runs `body` on a device of its own, which must leave nothing behind, and then opens another.
fn on_a_doomed_device(body: impl FnOnce(&Gpu)) {
    on(LOGGED, |_| {
        let before = Usage::now();
        body(&Gpu::open());
        assert_eq!(Usage::now().files_and_threads, before.files_and_threads);
        check_that_it_works(&Gpu::open());
    });
}

#[test]
fn an_endless_shader_loses_only_its_device() {
    on_a_doomed_device(|gpu| {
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
    on_a_doomed_device(|gpu| {
        let info =
            vk::BufferCreateInfo::default().size(64).usage(vk::BufferUsageFlags::TRANSFER_DST);
        // SAFETY: the use after the free is what is being tested, and it is the GPU's.
        let report = unsafe {
            let buffer =
                gpu.own(gpu.device.create_buffer(&info, None), ash::Device::destroy_buffer);
            let memory = allocate(gpu, 4096, 0).unwrap();
            gpu.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            lose_device(gpu, |it| {
                gpu.device.cmd_fill_buffer(it.handle, buffer, 0, 64, 7);
                gpu.device.free_memory(memory, None);
            })
        };
        assert!(report.contains("page fault"), "{report}");
    });
}
