//! The drivers under test, and the environment that selects each.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

/// Far beyond what any test needs; it only turns a hang into a failure.
const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// Scoria, through real `ioctl` calls that our shim answers.
    Scoria,
    /// Scoria on the simulator that it carries.
    ScoriaBuiltIn,
    /// Scoria under Mesa's no-op shim, which plays the named card and runs nothing.
    ScoriaOnNoop(&'static str),
    /// The same under the no-op shim of Debian unstable.
    ScoriaOnNewNoop(&'static str),
    /// RADV 25.0.7, unmodified, on our shim.
    Radv,
    /// The RADV of Debian unstable, unmodified, on our shim. The program must be an ELF file.
    NewRadv,
    /// Mesa's software rasteriser, which shares nothing with us.
    Lavapipe,
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is inside the repository")
}

/// A file that `tools/test` provides.
fn provided(path: &str) -> PathBuf {
    let path = repository().join(path);
    assert!(path.exists(), "{} is missing: run the tests with tools/test", path.display());
    path
}

/// The release build, unless the variable names another.
fn ours(variable: &str, path: &str) -> PathBuf {
    std::env::var_os(variable).map_or_else(|| provided(path), PathBuf::from)
}

/// The variables that preload `library`, and find other libraries in `folder`.
///
/// A library that is not found is only warned of, and the program then gets the real GPU.
/// `LD_PRELOAD` splits at spaces, so it gets the name and `LD_LIBRARY_PATH` the folder.
pub fn preloading(library: &Path, folder: &Path) -> [(&'static str, OsString); 2] {
    let [library, folder] = [library, folder].map(|path| std::path::absolute(path).unwrap());
    assert!(library.is_file(), "{} is missing", library.display());
    let folders = std::env::join_paths([library.parent().unwrap(), &folder]);
    let folders = folders.expect("no folder's name has a colon");
    [("LD_PRELOAD", library.file_name().unwrap().into()), ("LD_LIBRARY_PATH", folders)]
}

impl Driver {
    /// A command whose only Vulkan driver is this one. None of them can reach a real GPU.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let libraries = provided("target/oracles/libraries");
        let shim = || ours("SCORIA_TEST_SHIM", "target/release/libscoria_shim.so");
        let mut command = self.launcher(program.as_ref());
        let manifest = match self {
            Driver::Radv => provided("target/oracles/radv.json"),
            Driver::NewRadv => provided("target/oracles/new/radv.json"),
            Driver::Lavapipe => provided("target/oracles/lavapipe.json"),
            _ => ours("SCORIA_TEST_ICD", "icd.json"),
        };
        command
            .env("VK_ICD_FILENAMES", &manifest)
            .env("VK_DRIVER_FILES", &manifest)
            .env("VK_LOADER_LAYERS_DISABLE", "~implicit~")
            .env("LD_LIBRARY_PATH", &libraries)
            .env("MESA_SHADER_CACHE_DISABLE", "true")
            .env("XDG_CACHE_HOME", repository().join("target/test-cache"))
            .env("SCORIA_SIM", "strict")
            .env("SCORIA_DEBUG", "validate")
            .env("SCORIA_DEVICE", "amdgpu")
            .env_remove("WAYLAND_DISPLAY")
            .env_remove("DISPLAY");
        match self {
            Driver::Scoria => command.envs(preloading(&shim(), &libraries)),
            Driver::ScoriaBuiltIn => command.env("SCORIA_DEVICE", "sim"),
            Driver::ScoriaOnNoop(card) => command
                .envs(preloading(&libraries.join("libamdgpu_noop_drm_shim.so"), &libraries))
                .env("AMDGPU_GPU_ID", card),
            Driver::ScoriaOnNewNoop(card) => command.env("AMDGPU_GPU_ID", card),
            Driver::Radv | Driver::NewRadv => command
                .envs(preloading(&shim(), &libraries))
                .env("MESA_VK_WSI_DEBUG", "sw")
                .env("RADV_DEBUG", "nodma"),
            Driver::Lavapipe => &mut command,
        };
        command
    }

    /// Debian unstable's libraries need its glibc.
    fn launcher(self, program: &OsStr) -> Command {
        if !matches!(self, Driver::NewRadv | Driver::ScoriaOnNewNoop(_)) {
            return Command::new(program);
        }
        let mut command = Command::new(provided("target/oracles/new/run"));
        if self != Driver::NewRadv {
            command.args(["--preload", "libamdgpu_noop_drm_shim.so"]);
        }
        command.arg(program);
        command
    }
}

/// Runs a program and returns all that it printed: as `Err` if it failed, hung, or drew a report
/// from the simulator.
pub fn run_to_end(command: &mut Command) -> Result<String, String> {
    let mut log = tempfile::tempfile().unwrap();
    command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
    let mut child = command
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let started = Instant::now();
    let status = loop {
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None if started.elapsed() > TIME_LIMIT => child.kill().unwrap(),
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    let mut bytes = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut bytes)).unwrap();
    let output = String::from_utf8_lossy(&bytes);
    if status.success() && !output.contains("scoria-sim:") {
        Ok(output.into())
    } else {
        let hung = if started.elapsed() > TIME_LIMIT { "it hung; " } else { "" };
        Err(format!("{output}\n({hung}{status})"))
    }
}
