//! Ray queries, and the programs of ray-tracing pipelines. [`crate::rays`] says how those are launched.

mod hits;
mod invocation;
mod nodes;
mod queries;
mod routines;
mod shaders;
mod stack;
mod traversal;

use scoria_ir::{Builder, Shader, Stage, Value};
use scoria_isa::Entry;

use super::arguments::Arguments;
use super::{Context, Frame};
use crate::abi::{ArgumentLayout, File};
use crate::backend::{self, Convention, ScratchArguments};
use crate::rays::{Directory, TraversalInfo, USER_DATA, WAVE_SIZE, spilled_user_data};
use crate::{
    CompilerOptions, Error, FloatMode, HwStage, Launch, Part, Program, ShaderInfo, SiteTable,
    StageDescription, SystemValues, UserSgpr, amd,
};
use invocation::{Invocation, LAUNCH_SGPRS};
pub(crate) use queries::expand_queries;
pub(super) use traversal::PRIVATE_VOTE;

pub(super) fn arguments(options: &CompilerOptions) -> Arguments {
    Arguments::fixed(&USER_DATA, spilled_user_data().collect(), options)
}

/// Where a shader's own scratch memory starts. Only those that are called have others' below it.
pub(super) fn frame(b: &mut Builder, stage: Stage) -> Value {
    if is_called(stage) { amd::stack_pointer(b) } else { b.u32(0) }
}

/// Where the scratch memory starts that the shader's caller has passed to it.
pub(super) fn payload(b: &mut Builder) -> Value {
    amd::register(b, File::Vgpr, Invocation::PAYLOAD_VGPR)
}

fn is_called(stage: Stage) -> bool {
    stage.is_ray_tracing() && stage != Stage::RayGeneration
}

pub(super) fn build(context: &Context<'_>, b: &mut Builder, part: Part<'_>) -> Frame {
    let classes = shaders::build(context, b, part);
    Frame::of_one_wave(context, Launch::Function { classes })
}

/// Compiles a shader of a ray-tracing pipeline.
pub(crate) fn compile_shader(
    part: Part<'_>,
    info: &ShaderInfo,
    options: &CompilerOptions,
) -> Result<Program, Error> {
    let parts = [part];
    let mut context = Context::new(HwStage::Compute, &parts, info, options, WAVE_SIZE);
    (context.arguments, context.launch_float_mode) = (arguments(options), FloatMode::USUAL);
    let (lowered, frame) = super::lower(&context, &parts)?;
    compile_function(&lowered, frame.launch, context.has_checks(), None, options)
}

pub fn compile_traversal(info: TraversalInfo, options: &CompilerOptions) -> Result<Program, Error> {
    let mut b = Builder::with_capacity(amd::INTRINSICS, 1024);
    routines::build_traversal(&mut b, &arguments(options), info, options.card.generation().into());
    let mut shader = Shader::new(Stage::Callable, b.finish());
    scoria_ir::optimize(&mut shader)?;
    compile_function(&shader, Launch::Function { classes: 0 }, false, info.callee_vgprs, options)
}

/// Its code ends with room for a [`Directory`], and it describes only its own need of registers and scratch memory.
pub fn compile_launcher(options: &CompilerOptions) -> Result<Program, Error> {
    let features = options.card.generation().features();
    let mut b = Builder::with_intrinsics(amd::INTRINSICS);
    routines::build_launcher(&mut b, &arguments(options), features.packed_local_ids);
    let mut shader = Shader::new(Stage::RayGeneration, b.finish());
    scoria_ir::remove_dead_code(&mut shader);
    let mut layout = ArgumentLayout::new();
    layout.skip(File::Vgpr, 2);
    let ring = layout.place(File::Sgpr, 0, 2);
    let wave_offset = layout.place(File::Sgpr, LAUNCH_SGPRS - 1, 1);
    let launched = backend::Options {
        // Any amount makes it set scratch up.
        scratch_bytes: 4,
        scratch_arguments: Some(ScratchArguments { ring, wave_offset }),
        constant_data: &[0; size_of::<Directory>()],
        ..backend_options(options)
    };
    let mut program = finish(&shader, &layout, &launched, Launch::Compute, options)?;
    program.user_data =
        (0..).zip(USER_DATA).map(|(sgpr, value)| UserSgpr { sgpr, value }).collect();
    program.description.user_sgprs = USER_DATA.len() as u32;
    program.description.system_values = SystemValues::WORKGROUP_X
        | SystemValues::WORKGROUP_Y
        | SystemValues::WORKGROUP_Z
        | SystemValues::LOCAL_Y;
    Ok(program)
}

fn compile_function(
    lowered: &Shader,
    launch: Launch,
    keeps_accesses: bool,
    callee_vgprs: Option<u32>,
    options: &CompilerOptions,
) -> Result<Program, Error> {
    let mut layout = ArgumentLayout::new();
    layout.skip(File::Sgpr, LAUNCH_SGPRS);
    layout.skip(File::Vgpr, Invocation::DWORDS);
    let called = backend::Options {
        convention: Some(Convention {
            kept_sgprs: LAUNCH_SGPRS,
            returns: is_called(lowered.stage),
            callee_vgprs,
        }),
        entry: Entry::Jump,
        keeps_accesses,
        scratch_bytes: lowered.scratch_size,
        constant_data: &lowered.constant_data,
        ..backend_options(options)
    };
    finish(lowered, &layout, &called, launch, options)
}

fn backend_options(options: &CompilerOptions) -> backend::Options<'static> {
    backend::Options {
        wgp_mode: super::uses_wgp_mode(HwStage::Compute),
        lds_bytes: stack::STACK_BYTES * WAVE_SIZE.lanes(),
        may_run_alone: false,
        ..super::parts::backend_options(options, WAVE_SIZE)
    }
}

fn finish(
    lowered: &Shader,
    layout: &ArgumentLayout,
    backend_options: &backend::Options<'_>,
    launch: Launch,
    options: &CompilerOptions,
) -> Result<Program, Error> {
    super::validate(lowered, options);
    let binary = backend::compile(&lowered.body, layout, backend_options)?;
    Ok(Program {
        stage: HwStage::Compute,
        description: StageDescription {
            vgprs: binary.vgprs,
            user_sgprs: 0,
            float_mode: FloatMode::USUAL,
            wgp_mode: backend_options.wgp_mode,
            system_values: SystemValues::empty(),
            launch,
        },
        binary,
        wave_size: WAVE_SIZE,
        lds_bytes: backend_options.lds_bytes,
        max_workgroup_size: WAVE_SIZE.lanes(),
        user_data: Vec::new(),
        spilled_user_data: Vec::new(),
        sites: SiteTable::default(),
        ir: options.keep_ir.then(|| lowered.to_string()),
    })
}
