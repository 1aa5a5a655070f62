//! `scoria compile`: shaders or kernels to IR, assembly or statistics, with no GPU and no application.

mod constants;
mod dxil;
mod json;
mod kernels;
mod report;
mod source;
mod surroundings;
mod text;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use scoria_binary::WaveSize;
use scoria_hw::chip::Card;
use scoria_pipeline::{Capture, Compiler, Pipeline, SiteLevel, Stage, StageKey, StateKey};
use scoria_spirv::BoundShader;
use scoria_spirv::reflect::{Reflection, reflect_file};

use self::constants::Setting;
use self::report::Report;
use crate::{card_parser, complain};

/// Compile shaders or OpenCL kernels, and print their assembly, IR or statistics
///
/// A shader is SPIR-V, or else GLSL (.vert, .frag, .comp, .glsl and so on), HLSL (.hlsl) or Slang (.slang)
/// for an installed glslang, dxc or slangc.
///
/// Several shaders are linked into one pipeline. What an application would supply is made up from
/// what they declare: descriptor sets, vertex attributes of full width, 8-bit colour targets (32-bit for
/// integers), and a vertex or fragment shader that keeps every varying in use. The shaders of a
/// ray-tracing pipeline are compiled one by one.
///
/// OpenCL C, in files named .cl, and SPIR-V of kernels are linked into one program.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A compute shader, some of the shaders of a graphics or ray-tracing pipeline, or an OpenCL program's files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What to print
    #[arg(
        short,
        long,
        value_enum,
        value_delimiter = ',',
        ignore_case = true,
        default_value = "asm",
        default_values_if("json", "true", ["live", "stats"])
    )]
    emit: Vec<Emit>,
    /// Print it as one JSON document [default for --emit: live,stats]
    #[arg(long)]
    json: bool,
    /// The entry points to take, from modules that have several [default for OpenCL: every kernel]
    #[arg(long, visible_alias = "kernel", value_name = "NAME", value_delimiter = ',', value_parser = trimmed)]
    entry: Vec<String>,
    /// OpenCL's build options, as clBuildProgram takes them
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    options: Vec<OsString>,
    /// Define a macro for a source
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<OsString>,
    /// Look for a source's headers in a folder
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// Set a specialization constant: 7=64, 7=-1, 7=0x40, 7=0.5 or 7=true
    #[arg(short, long = "spec", value_name = "ID=VALUE")]
    specialization: Vec<Setting>,
    /// The card to compile for
    #[arg(long = "chip", value_name = "CHIP", ignore_case = true, value_parser = card_parser())]
    #[arg(default_value = Card::SIMULATED[0].chip.name())]
    card: Card,
    /// The lanes of a wave [default: as the driver chooses]
    #[arg(long, visible_alias = "subgroup-size", value_name = "LANES", value_parser = wave_size)]
    wave_size: Option<WaveSize>,
    /// Vertices in an input patch, for tessellation
    #[arg(long, value_name = "COUNT", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=32))]
    patch_vertices: u8,
    /// Run the validators after every pass
    #[arg(long)]
    validate: bool,
    #[command(flatten)]
    source: source::Arguments,
    #[command(flatten)]
    dxil: dxil::Arguments,
}

impl Arguments {
    fn wants(&self, emit: Emit) -> bool {
        self.emit.contains(&emit)
    }

    fn wants_machine_code(&self) -> bool {
        self.emit.iter().any(|emit| !matches!(emit, Emit::Ir | Emit::Dxil))
    }

    fn wants_listing(&self) -> bool {
        self.wants(Emit::Asm) || self.wants(Emit::Live)
    }

    fn site_level(&self) -> SiteLevel {
        if self.wants_listing() { SiteLevel::Lines } else { SiteLevel::Off }
    }

    /// Adds to a report the hardware stages that hold one of the `given` shaders.
    fn describe(&self, mut pipeline: Pipeline, given: &[Stage], report: &mut Report) {
        if self.wants(Emit::Registers) {
            let writes = scoria_gpu::launch_registers(&self.card, &pipeline);
            report.registers = writes
                .iter()
                .map(|write| write.display(self.card.generation()).to_string())
                .collect();
        }
        pipeline.shaders.retain(|binary| binary.api_stages.iter().any(|it| given.contains(it)));
        report.binaries.extend(pipeline.shaders);
    }

    fn capture(&self) -> Capture {
        Capture { ir: self.wants(Emit::Lowered), disassembly: false, validate: self.validate }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Emit {
    /// Each shader's optimised IR
    Ir,
    /// Each hardware stage's IR, lowered to AMD's operations
    Lowered,
    /// The machine code, in LLVM's syntax, with the source's lines if they are known
    Asm,
    /// The same, with the registers that are live at each instruction
    Live,
    /// Instructions, registers, and what limits occupancy
    Stats,
    /// The hardware registers that the pipeline sets
    Registers,
    /// Files for Direct3D 12, from OpenCL kernels
    Dxil,
}

const EXAMPLES: &str = "\
Examples:
  scoria compile shader.comp.spv
  scoria compile --emit live,stats --wave-size 32 blur.comp
  scoria compile --json --entry vs,ps --stage vert,frag scene.hlsl
  scoria compile --emit stats a.vert.spv a.frag.spv
  scoria compile --emit ir,asm --spec 0=128 matmul.spv
  scoria compile --entry vertexMain,fragmentMain shaders.spv
  scoria compile --kernel saxpy -D WIDTH=4 --options '-cl-std=CL3.0 -cl-mad-enable' blas.cl
  scoria compile --emit dxil --output out --workgroup-size 64 blas.cl";

fn trimmed(text: &str) -> Result<String> {
    Ok(text.trim().to_owned())
}

fn wave_size(text: &str) -> Result<WaveSize> {
    match text.trim().to_lowercase().trim_start_matches("wave") {
        "32" => Ok(WaveSize::Wave32),
        "64" => Ok(WaveSize::Wave64),
        _ => bail!("a wave has 32 or 64 lanes"),
    }
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    arguments.dxil.check(arguments.wants(Emit::Dxil))?;
    let mut files = Vec::new();
    for path in &arguments.files {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        files.push((path.as_path(), bytes));
    }
    let reports = match files.iter().any(|(path, bytes)| kernels::is_opencl(path, bytes)) {
        true => kernels::compile(arguments, &files)?,
        false => vec![compile_shaders(arguments, &files)?],
    };
    match arguments.json {
        true => writeln!(out, "{:#}", json::document(arguments, &reports))?,
        false => reports.iter().try_for_each(|report| text::print(out, arguments, report))?,
    }
    Ok(())
}

fn compile_shaders(arguments: &Arguments, files: &[(&Path, Vec<u8>)]) -> Result<Report> {
    ensure!(
        arguments.options.is_empty(),
        "--options is for OpenCL, whose source is in files named .cl; -X gives a shader's compiler an argument"
    );
    ensure!(
        !arguments.wants(Emit::Dxil),
        "only OpenCL kernels compile to DXIL, not Vulkan shaders"
    );
    let (mut declared, mut keys, mut shaders) = (Vec::new(), Vec::new(), Vec::new());
    let state = StateKey { sites: arguments.site_level(), ..StateKey::default() };
    for module in source::modules(arguments, files)? {
        let in_file = || module.path.display().to_string();
        for shader in reflect_file(&module.bytes, &module.entries).with_context(in_file)? {
            let key = key_of(&shader, arguments).with_context(in_file)?;
            shaders.push(key.translate(&state).with_context(in_file)?);
            keys.push(key);
            declared.push(shader);
        }
    }
    for name in &arguments.entry {
        let is_found = declared.iter().any(|shader| shader.entry.name == *name);
        ensure!(is_found, "no entry point is named `{name}`");
    }
    constants::check_used(&arguments.specialization, &declared)?;
    shaders.sort_by_key(|bound| bound.shader.stage);
    let given: Vec<Stage> = shaders.iter().map(|bound| bound.shader.stage).collect();
    check_stages(&given)?;

    let mut report = Report::default();
    if arguments.wants(Emit::Ir) {
        report.ir = shaders.iter().map(|bound| (bound.shader.stage, ir_text(bound))).collect();
    }
    if arguments.wants_machine_code() {
        let state = surroundings::state(&declared, arguments.patch_vertices)?;
        let compiler = Compiler::new(arguments.card);
        let units = if given[0].is_ray_tracing() {
            ensure!(
                !arguments.wants(Emit::Registers),
                "ray-tracing shaders are functions, which set no registers"
            );
            keys.sort_by_key(|key| key.stage);
            shaders.into_iter().zip(keys).map(|(shader, key)| (vec![shader], vec![key])).collect()
        } else {
            surroundings::add_neighbours(&mut shaders);
            vec![(shaders, keys)]
        };
        for (shaders, keys) in units {
            let pipeline = compiler.build(shaders, &keys, &state, arguments.capture())?;
            arguments.describe(pipeline, &given, &mut report);
        }
    }
    Ok(report)
}

fn key_of(shader: &Reflection, arguments: &Arguments) -> Result<StageKey> {
    let stage = shader.entry.stage()?;
    let mut key = StageKey::new(stage, shader.words.as_slice().into(), &shader.entry.name);
    let mut constants = constants::specialize(&arguments.specialization, shader)?;
    if let Some((id, width)) = shader.workgroup_width.filter(|(id, _)| !constants.contains_key(id))
    {
        complain(format_args!(
            "note: constant {id} sizes the workgroup, and is taken to be {width}; set it with --spec {id}=N"
        ));
        constants.insert(id, width.into());
    }
    key.specialization = constants.into_iter().collect();
    key.subgroup_size = arguments.wave_size.map(|size| size.lanes() as u8);
    Ok(key)
}

fn ir_text(bound: &BoundShader) -> String {
    let resources = bound.bindings.iter().enumerate().map(|(resource, point)| {
        format!("# resource {resource} is set {}, binding {}\n", point.set, point.binding)
    });
    resources.chain([bound.shader.to_string()]).collect()
}

fn check_stages(stages: &[Stage]) -> Result<()> {
    if stages.iter().any(|stage| stage.is_ray_tracing()) {
        ensure!(
            stages.iter().all(|stage| stage.is_ray_tracing()),
            "ray-tracing shaders make a pipeline only with each other"
        );
        return Ok(());
    }
    if let Some(pair) = stages.windows(2).find(|pair| pair[0] == pair[1]) {
        bail!("two {:?} shaders were given, but the shaders of one run make one pipeline", pair[0]);
    }
    ensure!(
        stages[0] != Stage::Compute || stages.len() == 1,
        "a compute shader is a pipeline by itself"
    );
    let is_before_meshes = |stage: &Stage| (Stage::Vertex..Stage::Task).contains(stage);
    ensure!(
        !(stages.iter().any(is_before_meshes) && stages.iter().any(|it| it.has_workgroups())),
        "a pipeline has either vertex shaders or mesh shaders"
    );
    ensure!(
        stages.contains(&Stage::TessControl) == stages.contains(&Stage::TessEval),
        "give the tessellation control and evaluation shaders together"
    );
    Ok(())
}
