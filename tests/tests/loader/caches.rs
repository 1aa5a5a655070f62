//! Pipeline caches, the application's and the one on disk. A hit is known by a pipeline that is
//! made although compiling is forbidden.

use std::path::{Path, PathBuf};

use ash::prelude::VkResult;
use ash::vk;
use nix::libc;
use scoria_tests::{
    Binding, Driver, Gpu, Setup, Shader, capture_errors, compute_shader, on, repository,
};

use crate::failures::{logs_once, with_limit};
use crate::process::{library, open_directly, status_of_fork};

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
    run_with(gpu, flags, value, |info| create(gpu, cache, info))
}

type Created = Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>;

fn create(gpu: &Gpu, cache: vk::PipelineCache, info: vk::ComputePipelineCreateInfo) -> Created {
    // SAFETY: the shader matches its binding.
    unsafe { gpu.device.create_compute_pipelines(cache, &[info], None) }
}

fn run_with(
    gpu: &Gpu,
    flags: vk::PipelineCreateFlags,
    value: u32,
    create: impl FnOnce(vk::ComputePipelineCreateInfo) -> Created,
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
            create(info).or_else(|(nulls, error)| {
                result = Err(error);
                Ok(nulls)
            })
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
    on(
        &[Setup(Driver::Scoria, &[("XDG_CACHE_HOME", "/dev/null"), ("SCORIA_LOG", "warn")])],
        |gpu| {
            let cache = cache_from(gpu, &[]);
            assert_eq!(run(gpu, cache, NO_COMPILING, 7), MISS);
            assert_eq!(run(gpu, cache, MAY_COMPILE, 7), Ok(7));
            // SAFETY: the cache is this device's.
            let data = unsafe { gpu.device.get_pipeline_cache_data(cache) }.unwrap();

            assert_eq!(run(gpu, cache_from(gpu, &data), NO_COMPILING, 7), Ok(7));
            assert_eq!(run(gpu, cache_from(gpu, &data), NO_COMPILING, 8), MISS);
            let flipped = |at: usize| {
                let mut changed = data.clone();
                changed[at] ^= 1;
                changed
            };
            let (in_the_uuid, in_the_code) = (20, data.len() / 2);
            for (changed, cause) in [
                (data[..data.len() - 1].to_vec(), "damaged"),
                (flipped(in_the_uuid), "not from this build"),
                (flipped(in_the_code), "damaged"),
            ] {
                let cache = logs_once(cause, || cache_from(gpu, &changed));
                assert_eq!(run(gpu, cache, NO_COMPILING, 7), MISS);
            }
        },
    );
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

/// Runs `body` with a disk cache of its own, which starts empty.
fn with_new_disk_cache(body: impl FnOnce(&Gpu, &Path)) {
    let home = tempfile::tempdir().unwrap();
    let variables = [("XDG_CACHE_HOME", home.path().to_str().unwrap()), ("SCORIA_LOG", "warn")];
    on(&[Setup(Driver::Scoria, &variables)], |gpu| {
        body(gpu, &Path::new(&std::env::var("XDG_CACHE_HOME").unwrap()).join("scoria"))
    });
}

/// A copy of the driver that differs only in the name of its build.
fn another_build(gpu: &Gpu) -> Gpu {
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
    // SAFETY: the device has the extension.
    unsafe { gpu.instance.get_physical_device_properties2(gpu.physical_device, &mut properties) };
    let info = driver.driver_info_as_c_str().unwrap().to_str().unwrap();
    let build = info.split_once("build ").unwrap().1.as_bytes();
    let mut bytes = std::fs::read(library()).unwrap();
    let at = bytes.windows(build.len()).position(|window| window == build).unwrap();
    bytes[at] = b'x';
    let copy = tempfile::NamedTempFile::new_in(repository().join("target")).unwrap();
    std::fs::write(&copy, bytes).unwrap();
    Gpu::open_on(open_directly(copy.path()), true)
}

#[test]
fn what_another_build_left_is_a_miss_and_stays_good_for_that_build() {
    with_new_disk_cache(|gpu, folder| {
        let (other, none) = (&another_build(gpu), vk::PipelineCache::null());
        let theirs = cache_from(other, &[]);
        assert_eq!(run(other, theirs, MAY_COMPILE, 5), Ok(5));
        // SAFETY: the cache is that device's.
        let data = unsafe { other.device.get_pipeline_cache_data(theirs) }.unwrap();

        let ours = logs_once("not from this build", || cache_from(gpu, &data));
        assert_eq!(run(gpu, ours, NO_COMPILING, 5), MISS);
        assert_eq!(run(gpu, ours, MAY_COMPILE, 5), Ok(5));
        assert_eq!(files_in(folder).len(), 2);
        assert_eq!([gpu, other].map(|gpu| run(gpu, none, NO_COMPILING, 5)), [Ok(5); 2]);
    });
}

/// Has Linux kill this process when it next renames a file.
fn die_at_the_next_rename() {
    let statement = |code: u32, skipped: u8, k: u32| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skipped,
        k,
    };
    let mut filter = vec![statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for call in [
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename,
        libc::SYS_renameat,
        libc::SYS_renameat2,
    ] {
        filter.push(statement(libc::BPF_JMP | libc::BPF_JEQ, 1, call as u32));
        filter.push(statement(libc::BPF_RET, 0, libc::SECCOMP_RET_KILL_PROCESS));
    }
    filter.push(statement(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW));
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the kernel copies the filter, which outlives the call.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program), 0);
    }
}

#[test]
fn an_entry_past_the_file_size_limit_is_left_out() {
    with_new_disk_cache(|gpu, folder| {
        let none = vk::PipelineCache::null();
        let limited = |info: vk::ComputePipelineCreateInfo| {
            with_limit(libc::RLIMIT_FSIZE, 100, || create(gpu, none, info))
        };
        capture_errors(|| assert_eq!(run_with(gpu, MAY_COMPILE, 5, limited), Ok(5)));
        assert_eq!(files_in(folder), [""; 0].map(PathBuf::from));
    });
}

#[test]
fn a_process_that_is_killed_while_it_writes_an_entry_spoils_nothing() {
    with_new_disk_cache(|gpu, folder| {
        let none = vk::PipelineCache::null();
        let status = status_of_fork(|| {
            let gpu = &Gpu::open();
            assert_eq!(run(gpu, none, MAY_COMPILE, 4), Ok(4));
            die_at_the_next_rename();
            let _ = with_limit(libc::RLIMIT_CORE, 0, || run(gpu, none, MAY_COMPILE, 5));
        });
        assert_eq!(libc::WTERMSIG(status), libc::SIGSYS);
        assert_eq!(files_in(folder).len(), 2);

        let errors = capture_errors(|| {
            assert_eq!([4, 5].map(|value| run(gpu, none, NO_COMPILING, value)), [Ok(4), MISS]);
        });
        assert_eq!(errors, "", "what was written is under no entry's name");
        assert_eq!([MAY_COMPILE, NO_COMPILING].map(|flags| run(gpu, none, flags, 5)), [Ok(5); 2]);
    });
}
