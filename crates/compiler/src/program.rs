//! The compiler's entry point: the shaders of one hardware stage in, one program out.

use scoria_ir::{Shader, SiteLevel, Stage};
use scoria_isa::{Entry, WaveSize};

use crate::backend;
use crate::sites::Descriptions;
use crate::stage::{self, Context};
use crate::wave_size::{best_wave_size, can_tell_wave_size};
use crate::{
    CompilerOptions, HwStage, Launch, ResourceInfo, ShaderInfo, SiteTable, StageDescription,
    UserData, UserSgpr,
};

/// An optimised shader, and where each of its [`Shader::resources`] is bound.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    pub shader: &'a Shader,
    pub resources: &'a [ResourceInfo],
}

/// Machine code for one hardware stage, and how to launch it.
#[derive(Clone, Debug)]
pub struct Program {
    pub stage: HwStage,
    pub binary: backend::Binary,
    pub wave_size: WaveSize,
    /// The shared memory that the program itself takes. What a launch adds starts here.
    pub lds_bytes: u32,
    /// The most invocations in a workgroup: the shader's own number, or else as many as there are
    /// registers for.
    pub max_workgroup_size: u32,
    pub description: StageDescription,
    pub user_data: Vec<UserSgpr>,
    /// The dwords that [`UserData::SpillTable`] points to.
    pub spilled_user_data: Vec<UserData>,
    pub sites: SiteTable,
    /// The IR that entered the back end, if it was asked for.
    pub ir: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    /// The shaders break a rule or a limit of the API.
    #[error("{0}")]
    Invalid(&'static str),
    #[error(transparent)]
    TooLarge(#[from] scoria_ir::TooLarge),
    #[error(transparent)]
    Backend(#[from] backend::Error),
}

/// Compiles the one or two shaders that run in a hardware stage, given in the order that they run.
///
/// If that turns out to be [`HwStage::LegacyGeometry`], its [`HwStage::Copy`] comes from compiling
/// the geometry shader once more, alone.
pub fn compile(
    parts: &[Part<'_>],
    info: &ShaderInfo,
    options: &CompilerOptions,
) -> Result<Program, Error> {
    if let Some(index) = parts.iter().position(|part| !part.shader.ray_queries.is_empty()) {
        let (shader, mut parts) = (
            stage::expand_queries(parts[index].shader, options.card.generation().into())?,
            parts.to_vec(),
        );
        parts[index].shader = &shader;
        return compile(&parts, info, options);
    }
    if parts.iter().all(|part| part.shader.sources.level == SiteLevel::Off) {
        return compile_parts(parts, info, options, None);
    }
    let mut descriptions = Descriptions::default();
    let shaders: Vec<_> = parts.iter().map(|&part| descriptions.annotate(part)).collect();
    let parts: Vec<_> =
        parts.iter().zip(&shaders).map(|(&part, shader)| Part { shader, ..part }).collect();
    let mut program = compile_parts(&parts, info, options, Some(&descriptions))?;
    program.sites = SiteTable::new(descriptions, &std::mem::take(&mut program.binary.sites));
    Ok(program)
}

fn compile_parts(
    parts: &[Part<'_>],
    info: &ShaderInfo,
    options: &CompilerOptions,
    descriptions: Option<&Descriptions>,
) -> Result<Program, Error> {
    if let &[part] = parts
        && part.shader.stage.is_ray_tracing()
    {
        return stage::compile_ray_shader(part, info, options);
    }
    let stage = hardware_stage(parts, info, options.card.generation().features().legacy_geometry)?;
    let wave_size = match stage {
        HwStage::LegacyGeometry | HwStage::LegacyVertex | HwStage::Copy => WaveSize::Wave64,
        _ => (info.wave_size)
            .or(info.subgroup_size.filter(|_| parts.iter().any(can_tell_wave_size)))
            .unwrap_or_else(|| best_wave_size(parts[0].shader, options.card.chip)),
    };
    let mut context = Context::new(stage, parts, info, options, wave_size);
    context.descriptions = descriptions;
    let (mut lowered, frame) = stage::lower(&context, parts)?;
    let arguments = context.arguments.assign(&mut lowered.body);
    stage::validate(&lowered, options);

    let is_sized = parts[0].shader.workgroup_size.is_some() || stage != HwStage::Compute;
    let backend_options = backend::Options {
        workgroup_size: frame.workgroup_size,
        workgroup_may_shrink: !is_sized,
        wgp_mode: stage::uses_wgp_mode(stage),
        lds_bytes: frame.lds_bytes,
        pixel_inputs: match &frame.launch {
            Launch::Pixel(launch) => Some(launch.attributes.len() as u32),
            _ => None,
        },
        whole_quads: parts[0].shader.fragment.whole_quads,
        has_interlock: parts[0].shader.fragment.interlock.is_some(),
        entry: if context.arguments.has_prolog { Entry::Jump } else { stage::entry(stage) },
        may_run_alone: stage == HwStage::Compute,
        enable_all_lanes: stage.is_merged(),
        full_waves: parts[0].shader.whole_workgroups
            && is_sized
            && frame.workgroup_size.is_multiple_of(wave_size.lanes()),
        // A hang is recovered from by the turn in s2 (`preserve_s2` in RADV's `radv_aco_shader_info.h`).
        keeps_first_sgprs: matches!(frame.launch, Launch::Ngg(launch) if launch.takes_turns),
        keeps_accesses: context.has_checks(),
        scratch_bytes: lowered.scratch_size,
        scratch_arguments: arguments.scratch,
        constant_data: &lowered.constant_data,
        address_high: Some(options.address_high),
        float_mode: context.launch_float_mode,
        debug: backend::Debug {
            validate: options.validate,
            disassemble: options.keep_disassembly,
            ..Default::default()
        },
        ..backend::Options::new(options.card.chip, wave_size)
    };
    let binary = backend::compile(&lowered.body, &arguments.layout, &backend_options)?;

    let description = StageDescription {
        vgprs: binary.vgprs,
        user_sgprs: arguments.user_sgprs,
        float_mode: context.launch_float_mode,
        wgp_mode: backend_options.wgp_mode,
        system_values: arguments.system_values,
        launch: frame.launch,
    };
    let mut user_data = arguments.user_data;
    if binary.scratch_bytes_per_wave == 0 {
        user_data.retain(|sgpr| !matches!(sgpr.value, UserData::ScratchLo | UserData::ScratchHi));
    }
    Ok(Program {
        stage,
        max_workgroup_size: binary.max_workgroup_size,
        binary,
        wave_size,
        lds_bytes: frame.lds_bytes,
        description,
        user_data,
        spilled_user_data: arguments.spilled,
        sites: SiteTable::default(),
        ir: options.keep_ir.then(|| lowered.to_string()),
    })
}

fn hardware_stage(
    parts: &[Part<'_>],
    info: &ShaderInfo,
    has_legacy: bool,
) -> Result<HwStage, Error> {
    let stage = |index: usize| parts.get(index).map(|part| part.shader.stage);
    match (stage(0), stage(1), stage(2)) {
        (Some(Stage::Compute), None, None) => Ok(HwStage::Compute),
        (Some(Stage::Task), None, None) => Ok(HwStage::Task),
        (Some(Stage::Mesh), None, None) => Ok(HwStage::Mesh),
        (Some(Stage::Fragment), None, None) => Ok(HwStage::Pixel),
        (Some(Stage::Vertex), Some(Stage::TessControl), None) => Ok(HwStage::Hull),
        (Some(Stage::Vertex | Stage::TessEval), None, None)
            if has_legacy && stage::captures(parts[0].shader) =>
        {
            Ok(HwStage::LegacyVertex)
        }
        (Some(Stage::Vertex | Stage::TessEval), Some(Stage::Geometry), None)
            if has_legacy && stage::needs_legacy_stage(parts[1].shader, info) =>
        {
            Ok(HwStage::LegacyGeometry)
        }
        (Some(Stage::Geometry), None, None) if has_legacy => Ok(HwStage::Copy),
        (Some(Stage::Vertex | Stage::TessEval), None | Some(Stage::Geometry), None) => {
            Ok(HwStage::Ngg)
        }
        _ => Err(Error::Invalid("these shaders do not make up a hardware stage")),
    }
}
