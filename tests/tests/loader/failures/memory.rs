//! A heap is full, or the addresses of the GPU or of the process have run out.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ash::prelude::VkResult;
use ash::vk;
use nix::libc::{self, RLIMIT_AS};
use scoria_tests::{Binding, Driver, Setup, capture_errors, compute_shader, on};

use super::{allocate, log_lines, logs_once, with_limit};
use crate::process::{Usage, check_that_it_works};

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
    on(
        &[Setup(Driver::Scoria, &[("SCORIA_SIM", "navi21"), ("SCORIA_LOG", "warn")])],
        |gpu| unsafe {
            let device = &gpu.device;
            let fill_heaps = || {
                logs_once("cannot create a buffer", || {
                    exhaust(|| allocate(gpu, GIB, 0), |it| device.free_memory(it, None))
                })
            };
            // VRAM spills into system memory.
            assert_eq!([fill_heaps(), fill_heaps()], [30; 2]);

            // Descriptors live in a window of 4 GiB among the GPU's addresses.
            let sizes = [vk::DescriptorPoolSize {
                ty: vk::DescriptorType::STORAGE_IMAGE,
                descriptor_count: 1 << 22,
            }];
            let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let create = || device.create_descriptor_pool(&pool, None);
            let fill_window = || exhaust(create, |it| device.destroy_descriptor_pool(it, None));
            let pools = [(); 2].map(|()| logs_once("addresses have no range", fill_window));
            assert!((1..64).contains(&pools[0]) && pools[1] == pools[0]);

            let too_large = logs_once("larger than", || allocate(gpu, 65 * GIB, 0));
            assert_eq!(too_large, Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));

            let memory = gpu.own(allocate(gpu, GIB, 1), ash::Device::free_memory);
            let map = || device.map_memory(memory, 0, GIB, Default::default()).map(drop);
            let room = Usage::now().address_space + GIB / 2;
            let mapped = logs_once("cannot map a buffer", || with_limit(RLIMIT_AS, room, map));
            assert_eq!(mapped, Err(vk::Result::ERROR_MEMORY_MAP_FAILED));
            assert_eq!(map(), Ok(()));
            check_that_it_works(gpu);
        },
    );
}

/// Runs `body` when neither `mmap` nor `malloc` has a byte to give. It must not allocate.
fn with_no_memory_left<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: each block holds the address of the one before, and is freed once.
    with_limit(RLIMIT_AS, 0, || unsafe {
        let mut last: *mut c_void = null_mut();
        // `malloc` keeps a list of its own for each small size.
        for size in [1 << 20, 1 << 15].into_iter().chain((8..2048).rev().step_by(8)) {
            while let Some(block) = libc::malloc(size).cast::<*mut c_void>().as_mut() {
                *block = last;
                last = std::ptr::from_mut(block).cast();
            }
        }
        let result = body();
        while !last.is_null() {
            let block = last;
            last = *block.cast();
            libc::free(block);
        }
        result
    })
}

#[test]
fn a_process_with_no_address_space_left_gets_errors_until_it_has_some_again() {
    const ROUNDS: usize = 100;
    let variables = [("SCORIA_LOG", "warn"), ("SCORIA_DEBUG", "nocache")];
    on(&[Setup(Driver::Scoria, &variables)], |gpu| {
        let (out, api) = (gpu.buffer(&[0u32]), gpu.device.fp_v1_0());
        let shader =
            compute_shader("layout(binding = 0) buffer B { uint x; }; void main() { x += 7; }");
        let bindings = [Binding::Storage(&out)];
        let layout = gpu.compute_pipeline(&shader, &bindings).layout;
        let code = vk::ShaderModuleCreateInfo::default().code(&shader.words);
        let huge = vec![0; 20 << 20];
        let huge_code = vk::ShaderModuleCreateInfo::default().code(&huge);
        let huge_cache =
            vk::PipelineCacheCreateInfo::default().initial_data(bytemuck::cast_slice(&huge));
        // SAFETY: the descriptions are valid but for the huge module, which is never read.
        let errors = capture_errors(|| unsafe {
            let module = gpu.device.create_shader_module(&code, None);
            let module = gpu.own(module, ash::Device::destroy_shader_module);
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(shader.stage);
            let stage = stage.module(module).name(c"main");
            let pipeline = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let (device, no_cache) = (gpu.device.handle(), vk::PipelineCache::null());
            // `ash`'s wrapper for pipelines allocates.
            let round = |()| {
                let made = &mut vk::Pipeline::null();
                [
                    (api.create_compute_pipelines)(device, no_cache, 1, &pipeline, null(), made),
                    gpu.device.create_shader_module(&code, None).err().unwrap_or_default(),
                    gpu.device.create_shader_module(&huge_code, None).err().unwrap_or_default(),
                    gpu.device.create_pipeline_cache(&huge_cache, None).err().unwrap_or_default(),
                    gpu.device.create_sampler(&Default::default(), None).err().unwrap_or_default(),
                ]
            };
            let results = with_no_memory_left(|| [(); ROUNDS].map(round));
            assert_eq!(results, [[vk::Result::ERROR_OUT_OF_HOST_MEMORY; 5]; ROUNDS]);
        });
        let lines = log_lines(&errors);
        assert_eq!(lines.len(), 5 * ROUNDS);
        assert!(lines.iter().all(|line| line.contains("out of memory")), "{errors}");

        let pipeline = gpu.compute_pipeline(&shader, &bindings);
        gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
        assert_eq!(out.read::<u32>(), [7]);
    });
}

#[test]
fn a_compile_that_might_outgrow_the_address_space_is_refused_before_it_starts() {
    const OP_NOP: u32 = 1 << 16;
    let variables = [("SCORIA_LOG", "warn"), ("SCORIA_DEBUG", "nocache")];
    on(&[Setup(Driver::Scoria, &variables)], |gpu| {
        let mut shader = compute_shader("void main() {}");
        // Before `OpReturn` and `OpFunctionEnd`.
        let end = shader.words.len() - 2;
        shader.words.splice(end..end, vec![OP_NOP; 1 << 19]);
        gpu.pipeline(vk::PipelineBindPoint::COMPUTE, &[&shader], &[], |stages, layout| {
            let info = vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(layout);
            // SAFETY: the shader has no bindings.
            let create = || unsafe {
                gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
            };
            let refused = logs_once("out of memory", || with_limit(RLIMIT_AS, 16 << 20, create));
            assert_eq!(refused.unwrap_err().1, vk::Result::ERROR_OUT_OF_HOST_MEMORY);
            create()
        });
    });
}
