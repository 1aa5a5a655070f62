//! `scoria selftest`, on cards that work and on some that do not.

use std::path::Path;
use std::process::Command;

use scoria_tests::Driver;

use super::{expect, holds, scoria, tool_path};

/// Runs the self-test through `command`, and returns the report.
#[track_caller]
fn report(command: &mut Command, options: &[&str], status: i32, phrase: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    expect(command.current_dir(&folder).arg("selftest").args(options), status, &[phrase]);
    std::fs::read_to_string(folder.path().join("scoria-selftest.txt")).unwrap()
}

#[test]
fn both_drivers_climb_the_whole_ladder() {
    for options in [["--chip", "navi21"], ["--chip", "vangogh"], ["--driver", "radv"]] {
        let mut command = scoria(&["run", "--strict"]);
        let text = report(command.args(options).arg(tool_path()), &[], 0, "Every rung passed");
        holds(&text, &["Kernel", "renderD128", "a textured draw: passed"]);
        assert!(text.lines().count() < 40, "{text}");
    }
}

#[test]
fn a_card_that_does_nothing_fails_the_first_rung() {
    // Each indirect buffer, which is a chunk of kind 1, becomes the job's first: the preamble.
    let only_preambles = "
        struct { int context, list, count, flags; struct { int kind, size; void *data; } **chunks; }
            *job = argument;
        void *preamble = 0;
        for (int i = 0; i < job->count; i++)
            if (job->chunks[i]->kind == 1)
                job->chunks[i]->data = preamble = preamble ? preamble : job->chunks[i]->data";
    let folder = tempfile::tempdir().unwrap();
    let mut command = with_broken_kernel(folder.path(), only_preambles);
    let text = report(&mut command, &[], 1, "FAILED: a wrong result");
    holds(&text, &["IB at 0x", "dword 0: expected 0x9e3779b1, actual 0x00000000", "64 of 64"]);
    assert!(!text.contains("Rung 2"), "{text}");
}

#[test]
fn with_no_card_it_does_not_fall_back_to_the_simulator() {
    let mut command = Driver::ScoriaOnNoop("renoir").command(tool_path());
    let text = report(command.env_remove("SCORIA_DEVICE"), &[], 1, "found no Radeon");
    holds(&text, &["only RDNA 2"]);
}

/// The tool on the simulated card, with a kernel that does `action` when it is given a job.
fn with_broken_kernel(folder: &Path, action: &str) -> Command {
    let source = format!(
        "#include <dlfcn.h>
        #include <signal.h>
        #include <unistd.h>
        int ioctl(int fd, unsigned long request, void *argument) {{
            if ((request & 0xffff) == 0x6444) {{ {action}; }}
            return ((int (*)(int, unsigned long, void *))dlsym(RTLD_NEXT, \"ioctl\"))(fd, request, argument);
        }}"
    );
    std::fs::write(folder.join("broken.c"), source).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-D_GNU_SOURCE", "-shared", "-fPIC", "-o", "broken.so", "broken.c"]);
    expect(compiler.current_dir(folder), 0, &[]);
    let mut command = scoria(&["run"]);
    command.arg(tool_path()).env("LD_PRELOAD", folder.join("broken.so"));
    command
}

#[test]
fn a_crash_and_a_hang_are_reported() {
    let folder = tempfile::tempdir().unwrap();
    let mut crashing = with_broken_kernel(folder.path(), "raise(SIGKILL)");
    holds(&report(&mut crashing, &[], 1, "it crashed"), &["IB at 0x", "Rung 1 of", "SIGKILL"]);
    let mut hanging = with_broken_kernel(folder.path(), "pause()");
    holds(
        &report(&mut hanging, &["--time-limit", "5"], 1, "it hung"),
        &["IB at 0x", "hung for 5 s"],
    );
}
