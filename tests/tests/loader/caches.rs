//! Pipeline caches, the application's and the one on disk. A hit is known by a pipeline that is
//! made although compiling is forbidden.

use std::path::{Path, PathBuf};

use ash::prelude::VkResult;
use ash::vk;
use scoria_tests::{Binding, Driver, Gpu, Setup, Shader, compute_shader, on};

const MISS: VkResult<u32> = Err(vk::Result::PIPELINE_COMPILE_REQUIRED);
const NO_COMPILING: vk::PipelineCreateFlags =
    vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
const MAY_COMPILE: vk::PipelineCreateFlags = vk::PipelineCreateFlags::empty();

/// Makes and runs a pipeline that writes `value`, and returns what it wrote.
fn run(
    gpu: &Gpu,
    cache: vk::PipelineCache,
    flags: vk::PipelineCreateFlags,
    value: u32,
) -> VkResult<u32> {
    let source = "layout(constant_id = 0) const uint value = 0; layout(binding = 0) buffer Out { uint x; }; void main() { x = value; }";
    let (shader, out) =
        (Shader { constants: vec![value], ..compute_shader(source) }, gpu.buffer(&[0u32]));
    let mut result = Ok(());
    let pipeline = gpu.pipeline(
        vk::PipelineBindPoint::COMPUTE,
        &[&shader],
        &[Binding::Storage(&out)],
        |stages, layout| {
            let info = vk::ComputePipelineCreateInfo::default()
                .flags(flags)
                .stage(stages[0])
                .layout(layout);
            // SAFETY: the shader matches its binding.
            unsafe { gpu.device.create_compute_pipelines(cache, &[info], None) }.or_else(
                |(nulls, error)| {
                    result = Err(error);
                    Ok(nulls)
                },
            )
        },
    );
    result?;
    gpu.run(|commands| commands.dispatch(&pipeline, [1, 1, 1]));
    Ok(out.read()[0])
}

fn cache_from(gpu: &Gpu, data: &[u8]) -> vk::PipelineCache {
    let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
    // SAFETY: a driver must cope with any data.
    gpu.own(
        unsafe { gpu.device.create_pipeline_cache(&info, None) },
        ash::Device::destroy_pipeline_cache,
    )
}

#[test]
fn saved_data_gives_hits_unless_it_is_damaged_or_foreign() {
    // Nothing can be written there, so the disk cache never hits, and must not get in the way.
    on(&[Setup(Driver::Scoria, &[("XDG_CACHE_HOME", "/dev/null")])], |gpu| {
        let cache = cache_from(gpu, &[]);
        assert_eq!(run(gpu, cache, NO_COMPILING, 7), MISS);
        assert_eq!(run(gpu, cache, MAY_COMPILE, 7), Ok(7));
        // SAFETY: the cache is this device's.
        let data = unsafe { gpu.device.get_pipeline_cache_data(cache) }.unwrap();

        assert_eq!(run(gpu, cache_from(gpu, &data), NO_COMPILING, 7), Ok(7));
        assert_eq!(run(gpu, cache_from(gpu, &data), NO_COMPILING, 8), MISS);
        assert_eq!(run(gpu, cache_from(gpu, &data[..data.len() - 1]), NO_COMPILING, 7), MISS);
        let (in_the_uuid, in_the_code) = (20, data.len() / 2);
        for at in [in_the_uuid, in_the_code] {
            let mut changed = data.clone();
            changed[at] ^= 1;
            assert_eq!(run(gpu, cache_from(gpu, &changed), NO_COMPILING, 7), MISS);
        }
    });
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn the_disk_cache_serves_a_later_process_on_the_same_chip_and_heals_when_damaged() {
    let home = tempfile::tempdir().unwrap();
    let home = ("XDG_CACHE_HOME", home.path().to_str().unwrap());
    let steps: [&[_]; 6] = [
        &[home, ("STEP", "miss")],
        &[home, ("STEP", "miss"), ("SCORIA_SIM", "vangogh,strict")],
        &[home, ("STEP", "miss"), ("SCORIA_DEBUG", "nocache")],
        &[home, ("STEP", "hit, then damage")],
        &[home, ("STEP", "miss")],
        &[home, ("STEP", "hit")],
    ];
    on(&steps.map(|variables| Setup(Driver::Scoria, variables)), |gpu| {
        let (step, none) = (std::env::var("STEP").unwrap(), vk::PipelineCache::null());
        assert_eq!(run(gpu, none, NO_COMPILING, 5), if step == "miss" { MISS } else { Ok(5) });
        assert_eq!(run(gpu, none, MAY_COMPILE, 5), Ok(5));
        let files = files_in(&Path::new(&std::env::var("XDG_CACHE_HOME").unwrap()).join("scoria"));
        assert!(!files.is_empty());
        for file in files.iter().filter(|_| step.ends_with("damage")) {
            let bytes = std::fs::read(file).unwrap();
            std::fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
        }
    });
}
