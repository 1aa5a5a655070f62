//! The child process that holds one driver, and the parent's handle on it.
//!
//! They speak JSON, a line at a time: the child names its driver, then answers each request.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use scoria_spirv::reflect::reflect_file;
use serde::{Deserialize, Serialize};

use crate::Arguments;
use crate::corpus::Case;
use crate::device::Device;
use crate::host_copy::Copies;
use crate::measure::Measure;
use crate::pipeline::Recipe;
use crate::recording::Scene;
use crate::{same, start};

/// How long a driver may take over one pipeline before it counts as hung.
const PATIENCE: Duration = Duration::from_secs(60);
pub const NOOP_SHIM: &str = "libamdgpu_noop_drm_shim.so";
/// Marks our lines among whatever a driver prints.
const PREFIX: &str = "scoria-bench ";

/// What compiling one pipeline cost and gave.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurement {
    /// Process CPU time of module and pipeline creation.
    pub milliseconds: f64,
    /// The statistics of each executable.
    pub executables: Vec<BTreeMap<String, u64>>,
}

impl Measurement {
    /// A time, with no statistics.
    pub fn of(milliseconds: f64) -> Measurement {
        Measurement { milliseconds, executables: Vec::new() }
    }
}

/// A measurement, or why there is none.
pub type Outcome = Result<Measurement, String>;

#[derive(Serialize, Deserialize)]
struct Request {
    name: String,
    modules: Vec<PathBuf>,
    measure: Measure,
    statistics: bool,
}

/// The child's side.
pub fn serve(measure: Measure) -> Result<()> {
    if measure == Measure::Start {
        // SAFETY: the Vulkan loader's initialisers have no preconditions.
        let loader = unsafe { ash::Entry::load() }.context("cannot load the Vulkan loader")?;
        return answer_each(&start::time(&loader)?.0, |request| {
            let step = start::STEPS
                .iter()
                .position(|&step| step == request.name)
                .context("no such step")?;
            Ok(Measurement::of(start::time(&loader)?.1[step].as_secs_f64() * 1e3))
        });
    }
    if measure == Measure::HostCopy {
        let copies = Copies::open();
        return answer_each(&copies.name()?, |request| {
            Ok(Measurement::of(copies.time(&request.name)? * 1e3))
        });
    }
    if measure != Measure::Record {
        let device = Device::open()?;
        return answer_each(&device.name, |request| answer(&device, request));
    }
    let gpu = scoria_harness::Gpu::open_with(false);
    let scene = Scene::new(&gpu)?;
    answer_each(&gpu.properties.device_name_as_c_str()?.to_string_lossy(), |request| {
        Ok(Measurement::of(scene.time(&request.name)? * 1e3))
    })
}

fn answer_each(name: &str, answer: impl Fn(&Request) -> Result<Measurement>) -> Result<()> {
    println!("{PREFIX}{name}");
    for line in std::io::stdin().lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let outcome: Outcome = answer(&request).map_err(|error| format!("{error:#}"));
        println!("{PREFIX}{}", serde_json::to_string(&outcome)?);
    }
    Ok(())
}

fn answer(device: &Device, request: &Request) -> Result<Measurement> {
    if request.name == same::SCENE {
        return same::hash_scene(&scoria_harness::Gpu::open_with(false));
    }
    let shaders = request.modules.iter().map(|path| {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        reflect_file(&bytes, &[]).with_context(|| path.display().to_string())
    });
    let recipe = Recipe::new(device, shaders.collect::<Result<Vec<_>>>()?.concat())?;
    if request.measure == Measure::Same {
        return same::hash_pipeline(&recipe);
    }
    // Gathering statistics may slow a driver, so they come from a compile that is not timed.
    let executables =
        if request.statistics { recipe.statistics(request.measure)? } else { Vec::new() };
    Ok(Measurement { milliseconds: recipe.time(request.measure)?.as_secs_f64() * 1e3, executables })
}

/// What to measure, and the variables that put a driver on Mesa's no-op DRM shim with no cache but
/// the one that is measured.
#[derive(Clone)]
pub struct Environment {
    measure: Measure,
    variables: Vec<(&'static str, OsString)>,
    /// What starts a worker on the new Mesa's C library, with its no-op shim.
    launcher: Option<PathBuf>,
}

impl Environment {
    pub fn new(arguments: &Arguments) -> Result<Environment> {
        let Arguments { mesa, chip, radv_debug, measure, .. } = arguments;
        let new_mesa = arguments.new_radv.then_some(&arguments.new_mesa);
        let shim = new_mesa.map_or(mesa.clone(), |new| new.join("libraries")).join(NOOP_SHIM);
        ensure!(shim.exists(), "{} is missing; `tools/oracles` unpacks it", shim.display());
        let nocache = if *measure == Measure::Cached { "" } else { "nocache" };
        // The old no-op shim has this chip under its name in LLVM.
        let card = if chip == "strix1" && new_mesa.is_none() { "gfx1150" } else { chip };
        let mut variables = vec![
            ("XDG_CACHE_HOME", "/dev/null".into()),
            ("AMDGPU_GPU_ID", card.into()),
            ("VK_LOADER_LAYERS_DISABLE", "~all~".into()),
            ("MESA_SHADER_CACHE_DISABLE", "true".into()),
            ("RADV_DEBUG", format!("{nocache},{radv_debug}").into()),
            ("SCORIA_DEBUG", nocache.into()),
            ("SCORIA_DEVICE", "amdgpu".into()),
        ];
        let launcher = new_mesa.map(|new| new.join("run"));
        match launcher {
            Some(_) => variables.push(("LD_LIBRARY_PATH", std::path::absolute(mesa)?.into())),
            None => variables.extend(scoria_outside::preloading(&shim, mesa)),
        }
        if matches!(measure, Measure::Record | Measure::Same) {
            // The scene's shaders are compiled by the glslang that lies beside Mesa.
            variables.push(("PATH", std::path::absolute(mesa.join("../../bin"))?.into()));
        }
        Ok(Environment { measure: *measure, variables, launcher })
    }

    /// Makes the driver of `manifest` the only one that `command` sees.
    fn apply<'a>(&self, command: &'a mut Command, manifest: &Path) -> Result<&'a mut Command> {
        let manifest = manifest
            .canonicalize()
            .with_context(|| format!("no driver manifest at {}", manifest.display()))?;
        let driver = [("VK_ICD_FILENAMES", &manifest), ("VK_DRIVER_FILES", &manifest)];
        Ok(command.envs(self.variables.iter().cloned()).envs(driver))
    }
}

/// The parent's side. A child that dies is replaced.
pub struct Worker {
    manifest: PathBuf,
    environment: Environment,
    name: String,
    child: Child,
    lines: Receiver<String>,
}

impl Worker {
    pub fn start(manifest: &Path, environment: &Environment) -> Result<Worker> {
        let measure = environment.measure.to_possible_value().expect("no measure is hidden");
        let program = std::env::current_exe()?;
        let mut command = Command::new(environment.launcher.as_ref().unwrap_or(&program));
        if environment.launcher.is_some() {
            command.args(["--preload", NOOP_SHIM]).arg(&program);
        }
        let mut child = environment
            .apply(&mut command, manifest)?
            .args(["--worker", "--measure", measure.get_name()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().expect("the child's output is piped"));
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            let mut ours = output
                .lines()
                .map_while(Result::ok)
                .filter_map(|line| line.strip_prefix(PREFIX).map(str::to_owned));
            ours.try_for_each(|line| sender.send(line))
        });
        let mut worker = Worker {
            manifest: manifest.to_owned(),
            environment: environment.clone(),
            name: String::new(),
            child,
            lines,
        };
        worker.name = (worker.lines.recv_timeout(PATIENCE))
            .map_err(|_| anyhow!("the driver of {} did not start", worker.manifest.display()))?;
        Ok(worker)
    }

    /// What the driver calls itself.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Times a pipeline once, and gathers its statistics.
    pub fn measure(&mut self, case: &Case) -> Result<Outcome> {
        self.ask(case, true)
    }

    /// Times a pipeline again, and keeps the better time.
    pub fn improve(&mut self, case: &Case, outcome: &mut Outcome) -> Result<()> {
        if let Ok(best) = outcome {
            match self.ask(case, false)? {
                Ok(again) => best.milliseconds = best.milliseconds.min(again.milliseconds),
                failure => *outcome = failure,
            }
        }
        Ok(())
    }

    fn ask(&mut self, case: &Case, statistics: bool) -> Result<Outcome> {
        let request = serde_json::to_string(&Request {
            name: case.name.clone(),
            modules: case.modules.clone(),
            measure: self.environment.measure,
            statistics,
        })?;
        // A child that has died refuses the write, and is found out by the read.
        writeln!(self.child.stdin.as_ref().expect("the child's input is piped"), "{request}").ok();
        let failure = match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => return Ok(serde_json::from_str(&line)?),
            Err(RecvTimeoutError::Timeout) => format!("hung for {} s", PATIENCE.as_secs()),
            Err(RecvTimeoutError::Disconnected) => format!("crashed ({})", self.child.wait()?),
        };
        *self = Worker::start(&self.manifest, &self.environment)?;
        Ok(Err(failure))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Both fail only when the child has already gone.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
