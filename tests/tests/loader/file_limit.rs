//! `ulimit -f` limits files, not a card's memory, and passing it must not end the process.

use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use scoria_screenshot::{Screen, VKCUBE_WINDOW};
use scoria_tests::{Driver, Gpu, Setup, compute_shader, on, repository};

use crate::process::{check_that_it_works, status_of_fork};

/// Runs vkcube with a file size limit. Its own messages go to a pipe, or they would end it.
fn check(mut command: Command, limit: u64) {
    let (screen, folder) = (Screen::start(VKCUBE_WINDOW).unwrap(), tempfile::tempdir().unwrap());
    let empty = screen.picture().unwrap();
    command
        .args(["--c", "3"])
        .env("DISPLAY", screen.display())
        .env("XDG_CACHE_HOME", folder.path())
        .env("SCORIA_SIM", "strict");
    let limit = libc::rlimit { rlim_cur: limit, rlim_max: limit };
    // SAFETY: `setrlimit` is safe after a fork, and reads only `limit`.
    unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} under {}: {output:?}", limit.rlim_cur);
    assert!(screen.picture().unwrap().share_differing(&empty, 3) > 0.1, "vkcube drew nothing");
}

#[test]
fn vkcube_draws_under_any_file_size_limit() {
    for limit in [0, 512, 1 << 20] {
        check(Driver::ScoriaBuiltIn.command("vkcube"), limit);
        check(Driver::Scoria.command("vkcube"), limit);
    }
    let mut tool = Command::new(repository().join("target/release/scoria"));
    tool.args(["run", "--", "vkcube"]);
    check(tool, 0);
}

#[test]
fn a_log_that_is_full_ends_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Driver::Scoria.command("sh");
    command.args(["-c", "ulimit -f 0; exec vulkaninfo --summary"]);
    command.env("SCORIA_SIM", "no-such-word").env("SCORIA_SIM_LOG", folder.path().join("log"));
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("no-such-word"));
    assert_eq!(output.status.code(), Some(1), "{output:?}");
}

#[test]
fn a_standard_error_that_is_full_ends_nothing() {
    let chatty = [("SCORIA_LOG", "debug"), ("SCORIA_DEBUG", "pm4,asm,nocache")];
    on(&[Setup(Driver::Scoria, &chatty)], |_| {
        let (shader, errors) = (compute_shader("void main() {}"), tempfile::tempfile().unwrap());
        let status = status_of_fork(|| {
            // SAFETY: the child has one thread, and the calls read only their arguments.
            unsafe {
                std::env::set_var("SCORIA_SIM", "stats");
                libc::dup2(errors.as_raw_fd(), libc::STDERR_FILENO);
                libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 10, rlim_max: 10 });
            }
            let gpu = Gpu::open();
            gpu.compute_pipeline(&shader, &[]);
            check_that_it_works(&gpu);
        });
        assert_eq!((status, errors.metadata().unwrap().len()), (0, 10));
    });
}
