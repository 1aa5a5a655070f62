//! The GPU, the kernel or the memory lets the driver down. The program gets an error code, and
//! the log one line.

mod callbacks;
mod device_loss;
mod kernel;
mod memory;

use ash::prelude::VkResult;
use ash::vk;
use nix::libc;
use scoria_tests::{Driver, Gpu, Setup, capture_errors};

const LOGGED: &[Setup] = &[Setup(Driver::Scoria, &[("SCORIA_LOG", "warn")])];
const LOST: VkResult<()> = Err(vk::Result::ERROR_DEVICE_LOST);

/// The lines that came from the driver's log.
pub fn log_lines(errors: &str) -> Vec<&str> {
    errors.lines().filter(|line| line.starts_with(" WARN ") || line.starts_with("ERROR ")).collect()
}

/// Checks that `body` logs one line, which has these words.
#[track_caller]
pub fn logs_once<T>(words: &str, body: impl FnOnce() -> T) -> T {
    let mut result = None;
    let errors = capture_errors(|| result = Some(body()));
    assert!(matches!(log_lines(&errors)[..], [line] if line.contains(words)), "{errors}");
    result.unwrap()
}

/// Runs `body` under a lower limit on one of the process's resources.
pub fn with_limit<T>(
    resource: libc::__rlimit_resource_t,
    most: u64,
    body: impl FnOnce() -> T,
) -> T {
    let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call gets a whole structure.
    unsafe {
        assert_eq!(libc::getrlimit(resource, &mut old), 0);
        assert_eq!(libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, ..old }), 0);
        let result = body();
        assert_eq!(libc::setrlimit(resource, &old), 0);
        result
    }
}

fn allocate(gpu: &Gpu, size: u64, memory_type: u32) -> VkResult<vk::DeviceMemory> {
    let info =
        vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(memory_type);
    // SAFETY: each test gives a type that Scoria has.
    unsafe { gpu.device.allocate_memory(&info, None) }
}
