//! The `scoria` tool and the installers, as a user runs them.

mod install;
mod run;
mod selftest;

use std::path::Path;
use std::process::Command;

use scoria_tests::repository;

/// A command with nothing of the tests' own set-up. Should it miss the shim, it gets the simulator.
fn clean(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("SCORIA_DEVICE", "sim")
        .env("XDG_CACHE_HOME", repository().join("target/test-cache"));
    command
}

fn tool_path() -> std::path::PathBuf {
    repository().join("target/release/scoria")
}

fn scoria(arguments: &[&str]) -> Command {
    let mut command = clean(tool_path());
    command.args(arguments);
    command
}

/// Checks the exit status and that each of `phrases` is printed, and returns all that was.
#[track_caller]
fn expect(command: &mut Command, status: i32, phrases: &[&str]) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{text}");
    holds(&text, phrases);
    text
}

#[track_caller]
fn holds(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

#[test]
fn info_says_which_device_and_why() {
    let mut chosen = scoria(&["info"]);
    expect(chosen.env("SCORIA_SIM", "VanGogh"), 0, &["VANGOGH", "asks for the simulator"]);
    expect(scoria(&["info"]).env("SCORIA_DEVICE", "gpu"), 1, &["must be auto, amdgpu or sim"]);
    let mut inside = scoria(&["run", "--"]);
    expect(inside.arg(tool_path()).arg("info"), 0, &["renderD128: Navi21", "as a real one"]);
}

#[test]
fn every_command_has_examples() {
    for command in [&[][..], &["run"], &["info"], &["selftest"], &["compile"]] {
        expect(scoria(command).arg("--help"), 0, &["Examples:\n  scoria "]);
    }
}
