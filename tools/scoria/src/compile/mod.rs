//! `scoria compile`: SPIR-V to IR, assembly or statistics, with no GPU and no application.

mod surroundings;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use scoria_hw::chip::Card;
use scoria_ir::Shader;
use scoria_pipeline::{Binary, Capture, Compiler, Stage, StageKey};
use spirv::ExecutionModel;

use crate::Chip;

/// Compile SPIR-V shaders, and print their assembly, IR or statistics
///
/// Several shaders are linked into one pipeline. What an application would supply is made up from
/// what they declare: descriptor sets, 32-bit vertex attributes, 8-bit colour targets (32-bit for
/// integers), and a vertex or fragment shader that keeps every varying in use.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A compute shader, or some of the shaders of a graphics pipeline
    #[arg(required = true, value_name = "SHADER.spv")]
    shaders: Vec<PathBuf>,
    /// What to print
    #[arg(
        short,
        long,
        value_enum,
        value_delimiter = ',',
        ignore_case = true,
        default_value = "asm"
    )]
    emit: Vec<Emit>,
    /// The entry point, for modules that have several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Set a specialization constant: 7=64, 7=-1, 7=0x40, 7=0.5 or 7=true
    #[arg(short, long = "spec", value_name = "ID=VALUE", value_parser = parse_constant)]
    specialization: Vec<(u32, u64)>,
    /// The card to compile for
    #[arg(long, value_enum, ignore_case = true, default_value = "navi21")]
    chip: Chip,
    /// Vertices in an input patch, for tessellation
    #[arg(long, value_name = "COUNT", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=32))]
    patch_vertices: u8,
    /// Run the validators after every pass
    #[arg(long)]
    validate: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Emit {
    /// Each shader's optimised IR
    Ir,
    /// Each hardware stage's IR, lowered to AMD's operations
    Lowered,
    /// The machine code, in LLVM's syntax
    Asm,
    /// Instructions, registers and occupancy
    Stats,
    /// The hardware registers that the pipeline sets
    Registers,
}

const EXAMPLES: &str = "\
Examples:
  scoria compile shader.comp.spv
  scoria compile --emit stats a.vert.spv a.frag.spv
  scoria compile --emit ir,asm --spec 0=128 matmul.spv";

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let read = |path: &PathBuf| scoria_reflect::Shader::read(path, arguments.entry.as_deref());
    let declared = arguments.shaders.iter().map(read).collect::<Result<Vec<_>>>()?;
    let translate =
        |(path, shader): (&PathBuf, _)| translate(path, shader, &arguments.specialization);
    let mut shaders =
        arguments.shaders.iter().zip(&declared).map(translate).collect::<Result<Vec<_>>>()?;
    shaders.sort_by_key(|shader| shader.stage);
    let given: Vec<Stage> = shaders.iter().map(|shader| shader.stage).collect();
    check_stages(&given)?;

    let wants = |emit| arguments.emit.contains(&emit);
    if wants(Emit::Ir) {
        shaders.iter().try_for_each(|shader| writeln!(out, "{shader}"))?;
    }
    if arguments.emit.iter().all(|&emit| emit == Emit::Ir) {
        return Ok(());
    }
    let state = surroundings::state(&declared, arguments.patch_vertices)?;
    surroundings::add_neighbours(&mut shaders);
    let card = match arguments.chip {
        Chip::Navi21 => Card::NAVI21,
        Chip::Vangogh => Card::VANGOGH,
    };
    let capture = Capture {
        ir: wants(Emit::Lowered),
        disassembly: wants(Emit::Asm),
        validate: arguments.validate,
    };
    let pipeline = Compiler::new(card).compile_ir(shaders, &state, capture)?;
    for binary in pipeline
        .shaders
        .iter()
        .filter(|binary| binary.api_stages.iter().any(|stage| given.contains(stage)))
    {
        print_binary(out, binary, wants(Emit::Stats))?;
    }
    if wants(Emit::Registers) {
        pipeline.registers.iter().try_for_each(|write| writeln!(out, "; {write}"))?;
    }
    Ok(())
}

fn translate(
    path: &Path,
    shader: &scoria_reflect::Shader,
    constants: &[(u32, u64)],
) -> Result<Shader> {
    let stage = match shader.model {
        ExecutionModel::Vertex => Stage::Vertex,
        ExecutionModel::TessellationControl => Stage::TessControl,
        ExecutionModel::TessellationEvaluation => Stage::TessEval,
        ExecutionModel::Geometry => Stage::Geometry,
        ExecutionModel::Fragment => Stage::Fragment,
        ExecutionModel::GLCompute => Stage::Compute,
        other => bail!("{}: {other:?} shaders are not supported", path.display()),
    };
    let mut key = StageKey::new(stage, shader.words.as_slice().into(), &shader.entry_point);
    key.specialization = constants.to_vec();
    if let Some((id, width)) =
        shader.workgroup_width.filter(|(id, _)| constants.iter().all(|(set, _)| set != id))
    {
        eprintln!(
            "note: constant {id} sizes the workgroup, and is taken to be {width}; set it with --spec {id}=N"
        );
        key.specialization.push((id, width.into()));
    }
    key.translate(false).with_context(|| path.display().to_string())
}

fn check_stages(stages: &[Stage]) -> Result<()> {
    if let Some(pair) = stages.windows(2).find(|pair| pair[0] == pair[1]) {
        bail!("two {:?} shaders were given, but the shaders of one run make one pipeline", pair[0]);
    }
    ensure!(
        stages[0] != Stage::Compute || stages.len() == 1,
        "a compute shader is a pipeline by itself"
    );
    ensure!(
        stages.contains(&Stage::TessControl) == stages.contains(&Stage::TessEval),
        "give the tessellation control and evaluation shaders together"
    );
    Ok(())
}

/// Everything but the IR and the instructions is a comment, so that an assembler can read the rest.
fn print_binary(out: &mut impl Write, binary: &Binary, statistics: bool) -> Result<()> {
    let stages: Vec<_> = binary.api_stages.iter().map(|stage| format!("{stage:?}")).collect();
    writeln!(
        out,
        "; {} in the {:?} stage, wave{}",
        stages.join(" and "),
        binary.stage,
        binary.wave_size
    )?;
    for text in [&binary.ir, &binary.disassembly].into_iter().flatten() {
        writeln!(out, "{}", text.trim_end())?;
    }
    for statistic in binary.statistics.iter().filter(|_| statistics) {
        writeln!(out, "; {}: {}", statistic.name, statistic.value)?;
    }
    Ok(writeln!(out)?)
}

/// A number with a point or an exponent is a 32-bit float.
fn parse_constant(text: &str) -> Result<(u32, u64)> {
    let (id, value) = text.split_once('=').context("expected ID=VALUE, such as 0=64")?;
    let id = id
        .trim()
        .parse()
        .with_context(|| format!("`{id}` is not a constant's id, which is a number"))?;
    let value = value.trim().to_ascii_lowercase();
    let bits = (value.parse::<bool>().map(u64::from).ok())
        .or_else(|| u64::from_str_radix(value.strip_prefix("0x")?, 16).ok())
        .or_else(|| value.parse::<i128>().ok().map(|number| number as u64))
        .or_else(|| value.parse::<f32>().ok().map(|number| number.to_bits().into()));
    Ok((id, bits.with_context(|| format!("`{value}` is not an integer, a float, true or false"))?))
}

#[cfg(test)]
mod tests {
    use super::parse_constant;

    #[test]
    fn constants_are_read_as_they_are_typed() {
        let bits = |text| parse_constant(text).ok().map(|(_, bits)| bits as u32);
        assert_eq!(
            ["1=64", " 1 = 0X40 ", "1=True", "1=-1", "1=0.5"].map(bits),
            [64, 64, 1, u32::MAX, 0x3f00_0000].map(Some)
        );
        assert_eq!(["1", "x=1", "1=many"].map(bits), [None; 3]);
    }
}
