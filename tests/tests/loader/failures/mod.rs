//! The GPU, the kernel or the memory lets the driver down. The program gets an error code, and
//! the log one line.

mod callbacks;
mod device_loss;
mod kernel;
mod memory;

use std::io::{Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ash::prelude::VkResult;
use ash::vk;
use nix::libc;
use scoria_tests::{Driver, Gpu, Setup};

const LOGGED: &[Setup] = &[Setup(Driver::Scoria, &[("SCORIA_LOG", "warn")])];
const LOST: VkResult<()> = Err(vk::Result::ERROR_DEVICE_LOST);

/// Returns what `body` wrote to standard error, where a report would fail the test.
pub fn capture_errors(body: impl FnOnce()) -> String {
    let (mut log, saved) = (tempfile::tempfile().unwrap(), nix::unistd::dup(std::io::stderr()));
    nix::unistd::dup2_stderr(&log).unwrap();
    let outcome = catch_unwind(AssertUnwindSafe(body));
    nix::unistd::dup2_stderr(saved.unwrap()).unwrap();
    let mut text = String::new();
    log.rewind().and_then(|()| log.read_to_string(&mut text)).unwrap();
    assert!(outcome.is_ok(), "{text}");
    text
}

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
    // SAFETY: Scoria has four types.
    unsafe { gpu.device.allocate_memory(&info, None) }
}
