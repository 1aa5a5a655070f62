//! GLSL, HLSL and Slang to SPIR-V, through a compiler that the user has installed.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use crate::complain;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// HLSL numbers each class of register from 0, and Vulkan has one range of bindings. Each class has its
/// letter, its first binding, and glslang's words for its members.
const REGISTER_CLASSES: [(char, &str, &[&str]); 4] = [
    ('b', "0", &["ubo"]),
    ('t', "1000", &["texture", "ssbo"]),
    ('s', "2000", &["sampler"]),
    ('u', "3000", &["image", "uav"]),
];

#[derive(clap::Args)]
#[group(id = "source")]
#[command(next_help_heading = "GLSL, HLSL and Slang")]
pub struct Arguments {
    /// The stage of each shader in turn, where neither a file's name nor its text says
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    stage: Vec<Stage>,
    /// The name or path of glslang, dxc or slangc [default: the first installed that reads the language]
    #[arg(long, value_name = "PROGRAM")]
    compiler: Option<PathBuf>,
    /// One more argument for that compiler
    #[arg(short = 'X', long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    compiler_argument: Vec<OsString>,
}

impl Arguments {
    pub fn are_given(&self) -> bool {
        !self.stage.is_empty() || self.compiler.is_some() || !self.compiler_argument.is_empty()
    }
}

/// Under the names that glslang gives files. The others are Direct3D's and Vulkan's.
#[derive(Clone, Copy, ValueEnum)]
enum Stage {
    #[value(aliases = ["vs", "vertex"])]
    Vert,
    #[value(aliases = ["hs", "hull"])]
    Tesc,
    #[value(aliases = ["ds", "domain"])]
    Tese,
    #[value(aliases = ["gs", "geometry"])]
    Geom,
    #[value(aliases = ["as", "amplification"])]
    Task,
    #[value(alias = "ms")]
    Mesh,
    #[value(aliases = ["ps", "fs", "pixel", "fragment"])]
    Frag,
    #[value(aliases = ["cs", "compute"])]
    Comp,
    #[value(aliases = ["raygen", "raygeneration"])]
    Rgen,
    #[value(alias = "intersection")]
    Rint,
    #[value(alias = "anyhit")]
    Rahit,
    #[value(alias = "closesthit")]
    Rchit,
    #[value(alias = "miss")]
    Rmiss,
    #[value(alias = "callable")]
    Rcall,
}

impl Stage {
    fn of_extension(path: &Path) -> Option<Stage> {
        Stage::from_str(path.extension()?.to_str()?, true).ok()
    }

    /// What glslang, DXC and slangc call it.
    fn names(self) -> [&'static str; 3] {
        match self {
            Stage::Vert => ["vert", "vs", "vertex"],
            Stage::Tesc => ["tesc", "hs", "hull"],
            Stage::Tese => ["tese", "ds", "domain"],
            Stage::Geom => ["geom", "gs", "geometry"],
            Stage::Task => ["task", "as", "amplification"],
            Stage::Mesh => ["mesh", "ms", "mesh"],
            Stage::Frag => ["frag", "ps", "fragment"],
            Stage::Comp => ["comp", "cs", "compute"],
            Stage::Rgen => ["rgen", "lib", "raygeneration"],
            Stage::Rint => ["rint", "lib", "intersection"],
            Stage::Rahit => ["rahit", "lib", "anyhit"],
            Stage::Rchit => ["rchit", "lib", "closesthit"],
            Stage::Rmiss => ["rmiss", "lib", "miss"],
            Stage::Rcall => ["rcall", "lib", "callable"],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Glsl,
    Hlsl,
    Slang,
}

impl Language {
    fn of(path: &Path) -> Option<Language> {
        match &*path.extension()?.to_ascii_lowercase().to_string_lossy() {
            "glsl" => Some(Language::Glsl),
            "hlsl" => Some(Language::Hlsl),
            "slang" => Some(Language::Slang),
            _ => Stage::of_extension(path).map(|_| Language::Glsl),
        }
    }

    /// Its name, and the programs that compile it, best first.
    fn compilers(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Language::Glsl => ("GLSL", &["glslang", "glslangValidator"]),
            Language::Hlsl => ("HLSL", &["dxc", "slangc", "glslang", "glslangValidator"]),
            Language::Slang => ("Slang", &["slangc"]),
        }
    }
}

/// SPIR-V, and the entry points to take from it.
pub struct Module<'a> {
    pub path: &'a Path,
    pub bytes: Vec<u8>,
    pub entries: Vec<String>,
}

/// One run of a compiler.
struct Job<'a> {
    path: &'a Path,
    text: &'a [u8],
    language: Language,
    entry: Option<&'a str>,
    stage: Option<Stage>,
}

/// Compiles the files that are sources, and hands the others on.
pub fn modules<'a>(
    arguments: &'a super::Arguments,
    files: &'a [(&'a Path, Vec<u8>)],
) -> Result<Vec<Module<'a>>> {
    let (mut modules, mut jobs) = (Vec::new(), Vec::new());
    for (path, bytes) in files {
        let is_spirv = bytes.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes())
            || bytes.starts_with(&spirv::MAGIC_NUMBER.to_be_bytes());
        let Some(language) = Language::of(path).filter(|_| !is_spirv) else {
            modules.push(Module { path, bytes: bytes.clone(), entries: arguments.entry.clone() });
            continue;
        };
        let stage =
            Stage::of_extension(path).or_else(|| Stage::of_extension(path.file_stem()?.as_ref()));
        jobs.push(Job { path, text: bytes, language, entry: None, stage });
    }
    ensure!(
        !jobs.is_empty()
            || !arguments.source.are_given()
                && arguments.define.is_empty()
                && arguments.include.is_empty(),
        "build options are for sources, and these files are not named as GLSL, HLSL, Slang or OpenCL C"
    );
    let mut jobs = assign_entries(jobs, &arguments.entry)?;
    let stages = &arguments.source.stage;
    ensure!(
        stages.is_empty() || stages.len() == jobs.len(),
        "--stage needs a stage for each shader: there are {}, and it has {}",
        jobs.len(),
        stages.len()
    );
    jobs.iter_mut().zip(stages).for_each(|(job, &stage)| job.stage = Some(stage));
    for job in jobs {
        let bytes = job.run(arguments).with_context(|| job.path.display().to_string())?;
        modules.push(Module {
            path: job.path,
            bytes,
            entries: Vec::from_iter(job.entry.map(String::from)),
        });
    }
    Ok(modules)
}

/// GLSL's entry point is always `main`. Of the other sources, one takes all the names, and several share one
/// name or take one each.
fn assign_entries<'a>(jobs: Vec<Job<'a>>, entries: &'a [String]) -> Result<Vec<Job<'a>>> {
    let count = jobs.iter().filter(|job| job.language != Language::Glsl).count();
    ensure!(
        count <= 1 || entries.len() <= 1 || entries.len() == count,
        "--entry has {} names for {count} sources; give one name, or one for each",
        entries.len()
    );
    let (mut names, mut assigned) = (entries.iter().cycle(), Vec::new());
    for job in jobs {
        if job.language == Language::Glsl || entries.is_empty() {
            assigned.push(job);
            continue;
        }
        let own = names.by_ref().take(entries.len().div_ceil(count));
        assigned.extend(own.map(|name| Job { entry: Some(name), ..job }));
    }
    Ok(assigned)
}

impl Job<'_> {
    fn run(&self, arguments: &super::Arguments) -> Result<Vec<u8>> {
        let (language, known) = self.language.compilers();
        let mut programs: Vec<&Path> = match &arguments.source.compiler {
            Some(program) => vec![program],
            None => known.iter().map(Path::new).collect(),
        };
        let name_of =
            |program: &Path| program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // Only slangc finds the stage in the text.
        let needs_stage = self.stage.is_none() && self.language != Language::Slang;
        programs.retain(|program| !needs_stage || name_of(program).starts_with("slangc"));
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let output = folder.path().join("module.spv");
        for program in &programs {
            let name = name_of(program);
            let Some(&kind) = known.iter().find(|known| name.starts_with(*known)) else {
                bail!("{language} is compiled by {}, and not by {name}", known.join(" or "));
            };
            let mut command = Command::new(program);
            command.stdin(Stdio::null());
            match kind {
                "dxc" => self.for_dxc(&mut command),
                "slangc" => self.for_slangc(&mut command),
                _ => self.for_glslang(&mut command),
            }
            for define in &arguments.define {
                command.arg(OsString::from_iter(["-D".as_ref(), define.as_os_str()]));
            }
            let beside = self.path.parent().filter(|it| !it.as_os_str().is_empty());
            for include in [beside.unwrap_or(".".as_ref())]
                .into_iter()
                .chain(arguments.include.iter().map(AsRef::as_ref))
            {
                command.arg(OsString::from_iter(["-I".as_ref(), include.as_os_str()]));
            }
            command.args(&arguments.source.compiler_argument);
            command.arg(if kind == "dxc" { "-Fo" } else { "-o" }).arg(&output);
            let input = self.input(kind, folder.path())?;
            let finished = match command.arg(&input).output() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                finished => {
                    finished.with_context(|| format!("cannot run {}", program.display()))?
                }
            };
            let log =
                String::from_utf8_lossy(&[finished.stdout, finished.stderr].concat()).into_owned();
            if !log.trim().is_empty() {
                complain(format_args!(
                    "{}",
                    log.trim().replace(&*input.to_string_lossy(), &self.path.to_string_lossy())
                ));
            }
            ensure!(finished.status.success(), "{name} does not compile it ({})", finished.status);
            return std::fs::read(&output).with_context(|| format!("{name} wrote no SPIR-V"));
        }
        ensure!(
            !needs_stage,
            "its stage is not known; say --stage, or name the file as in a.frag.{}",
            language.to_lowercase()
        );
        let names: Vec<_> = programs.iter().map(|it| it.to_string_lossy()).collect();
        bail!(
            "{language} needs {}, which is not installed or not on PATH; --compiler takes a path",
            names.join(" or ")
        )
    }

    /// The file to give a compiler.
    fn input(&self, kind: &str, folder: &Path) -> Result<PathBuf> {
        match self.text.strip_prefix(BYTE_ORDER_MARK) {
            // It takes the mark for a token.
            Some(text) if kind.starts_with("glslang") => {
                let copy = folder.join(self.path.file_name().unwrap_or_default());
                std::fs::write(&copy, text).context("cannot write a temporary file")?;
                Ok(copy)
            }
            _ if self.path.as_os_str().as_encoded_bytes().starts_with(b"-") => {
                Ok(Path::new(".").join(self.path))
            }
            _ => Ok(self.path.to_owned()),
        }
    }

    /// With no stage, the entry points are those that have a `[shader]` attribute.
    fn entry(&self) -> Option<&str> {
        self.entry.or(self.stage.map(|_| "main"))
    }

    fn for_glslang(&self, command: &mut Command) {
        command.args(["--quiet", "-g", "--target-env", "vulkan1.3"]);
        if let Some([stage, ..]) = self.stage.map(Stage::names) {
            command.args(["-S", stage]);
        }
        if self.language == Language::Hlsl {
            command.args([
                "-D",
                "-e",
                self.entry().unwrap_or("main"),
                "--hlsl-iomap",
                "--auto-map-bindings",
            ]);
            for (_, first, members) in REGISTER_CLASSES {
                command.args(
                    members.iter().flat_map(|it| [format!("--shift-{it}-binding"), first.into()]),
                );
            }
        }
    }

    fn for_dxc(&self, command: &mut Command) {
        command.args([
            "-spirv",
            "-fspv-target-env=vulkan1.3",
            "-fspv-debug=line",
            "-fspv-debug=source",
        ]);
        if let (Some([_, profile, _]), Some(entry)) = (self.stage.map(Stage::names), self.entry()) {
            command.args(["-T", &format!("{profile}_6_6"), "-E", entry]);
        }
        shift_registers(command);
    }

    fn for_slangc(&self, command: &mut Command) {
        // Its optimiser is a library that not every package has, and ours does the same work.
        command.args(["-target", "spirv", "-O0", "-g2", "-fvk-use-entrypoint-name"]);
        command.args(["-lang", if self.language == Language::Hlsl { "hlsl" } else { "slang" }]);
        if let Some(entry) = self.entry() {
            command.args(["-entry", entry]);
        }
        if let Some([.., stage]) = self.stage.map(Stage::names) {
            command.args(["-stage", stage]);
        }
        shift_registers(command);
    }
}

fn shift_registers(command: &mut Command) {
    for (letter, first, _) in REGISTER_CLASSES {
        command.args([&format!("-fvk-{letter}-shift"), first, "all"]);
    }
}
