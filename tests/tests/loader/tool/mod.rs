//! The `scoria` tool and the installers, as a user runs them.

mod install;
mod profile;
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

pub fn scoria(arguments: &[&str]) -> Command {
    let mut command = clean(tool_path());
    command.args(arguments);
    command
}

/// A folder with `a.out`, whose kernel prints a line. Given an argument, it then stores out of bounds.
fn opencl_program() -> tempfile::TempDir {
    const SOURCE: &str = r#"
        #define CL_TARGET_OPENCL_VERSION 300
        #include <CL/cl.h>
        int main(int count, char **arguments) {
            const char *source = "kernel void speak(int wild) {"
                "printf(\"kernel says %d\\n\", 6 * 7); if (wild) *(global int *)0x7000 = 1; }";
            cl_platform_id platform;
            cl_device_id device;
            if (clGetPlatformIDs(1, &platform, 0)) return 3;
            clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, 0);
            cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
            cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, 0, 0);
            cl_program program = clCreateProgramWithSource(context, 1, &source, 0, 0);
            if (clBuildProgram(program, 0, 0, 0, 0, 0)) return 4;
            cl_kernel kernel = clCreateKernel(program, "speak", 0);
            clSetKernelArg(kernel, 0, sizeof(int), &(int){count > 1});
            clEnqueueNDRangeKernel(queue, kernel, 1, 0, &(size_t){1}, 0, 0, 0, 0);
            clFinish(queue);
        }"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.c"), SOURCE).unwrap();
    expect(Command::new("cc").args(["a.c", "-lOpenCL"]).current_dir(&folder), 0, &[]);
    folder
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
    expect(&mut chosen, 0, &["libscoria_opencl.so\n", "llvm-spirv"]);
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
