//! Stage lowering: from shaders that speak of inputs, outputs and resources to one body that speaks
//! of registers, descriptors and exports.
//!
//! Each shader is swept once. The module of its hardware stage builds a frame (vertex fetch, the
//! NGG protocol, colour export) and copies the shader into it with [`Context::append`], replacing
//! inputs and outputs on the way, while [`memory`] and [`image`] replace what every stage shares.
//! The builder folds as it goes, so only dead code is left to remove.
//!
//! Each shader runs in its own float mode, and the frame's conversions in [`FloatMode::USUAL`].

mod arguments;
mod attribute_ring;
mod barycentrics;
mod color;
mod compute;
mod cube;
mod geometry;
mod image;
mod image_query;
mod interlock;
mod invariants;
mod legacy_geometry;
mod memory;
mod mesh;
mod mesh_outputs;
mod ngg;
mod ngg_culling;
mod ngg_geometry;
mod ngg_streamout;
mod outputs;
mod parts;
mod pixel;
mod rays;
mod streamout;
mod task;
mod tessellation;
mod vertex;
mod vertex_format;
mod workgroup;

use scoria_hw::generation::{Features, Generation};
use scoria_ir::{
    Barrier, Body, Builder, Effect, Io, Op, Scope, Shader, Slot, Source, Stage, Value,
};
use scoria_isa::{Entry, Opcode, WaveSize};

use crate::sites::Descriptions;
use crate::{CompilerOptions, Error, FloatMode, HwStage, Launch, Part, ShaderInfo, UserData, amd};
use arguments::Arguments;
pub use attribute_ring::first_parameter_slot;
pub(crate) use mesh::threads as mesh_threads;
pub(crate) use ngg_geometry::needs_legacy_stage;
pub use parts::{EpilogInputs, PrologOutputs, ShaderPart, compile_epilog, compile_prolog};
pub use rays::{compile_launcher, compile_traversal};
pub(crate) use rays::{compile_shader as compile_ray_shader, expand_queries};
pub(crate) use streamout::captures;
pub use tessellation::TessellationInfo;

/// The most LDS that a workgroup can have.
const MAX_LDS_BYTES: u32 = 64 * 1024;
/// The LDS to stay within if possible, so that other workgroups fit beside this one.
const LDS_BUDGET: u32 = 32 * 1024;
/// The most instructions of a hardware stage, dead ones included.
const MAX_LOWERED: usize = scoria_ir::MAX_INSTRUCTIONS * 3 / 2;

/// What the lowering of one hardware stage reads throughout.
pub(crate) struct Context<'a> {
    pub info: &'a ShaderInfo,
    pub options: &'a CompilerOptions,
    pub wave_size: WaveSize,
    pub arguments: Arguments,
    pub launch_float_mode: FloatMode,
    /// If the shaders have been annotated.
    pub descriptions: Option<&'a Descriptions>,
    stage: HwStage,
    parts: &'a [Part<'a>],
}

/// What the code around a stage's shaders needs.
pub(crate) struct Frame {
    pub launch: Launch,
    /// The most lanes that meet at a barrier.
    pub workgroup_size: u32,
    pub lds_bytes: u32,
}

impl Frame {
    /// For a stage whose waves work alone.
    fn of_one_wave(context: &Context<'_>, launch: Launch) -> Frame {
        Frame { launch, workgroup_size: context.wave_size.lanes(), lds_bytes: 0 }
    }
}

/// Whether a workgroup may spread over two compute units. NGG has been seen to hang if it does
/// (Mesa's `radv_shader.c`).
pub(crate) fn uses_wgp_mode(stage: HwStage) -> bool {
    stage.is_dispatched() || matches!(stage, HwStage::Hull | HwStage::LegacyGeometry)
}

/// How the hardware starts a wave of this stage, whether or not its shader exports anything.
pub(crate) fn entry(stage: HwStage) -> Entry {
    if matches!(stage, HwStage::Ngg | HwStage::Mesh | HwStage::Pixel) {
        Entry::LaunchToExport
    } else {
        Entry::Launch
    }
}

/// Builds the whole of a hardware stage. Its arguments are not yet assigned to registers.
pub(crate) fn lower(context: &Context<'_>, parts: &[Part<'_>]) -> Result<(Shader, Frame), Error> {
    parts.iter().copied().try_for_each(|part| image::check(context, part))?;
    let size: usize = parts.iter().map(|part| part.shader.body.value_count()).sum();
    let mut b = Builder::with_capacity(amd::INTRINSICS, size + size / 2 + 64);
    let frame = match (context.stage, parts) {
        (_, &[part]) if part.shader.stage.is_ray_tracing() => rays::build(context, &mut b, part),
        (HwStage::Compute, _) => compute::build(context, &mut b, parts[0], |_, _| None)?,
        (HwStage::Task, _) => task::build(context, &mut b, parts[0])?,
        (HwStage::Mesh, _) => mesh::build(context, &mut b, parts[0])?,
        (HwStage::Pixel, _) => pixel::build(context, &mut b, parts[0]),
        (HwStage::Hull, _) => tessellation::build_hull(context, &mut b, parts[0], parts[1])?,
        (HwStage::LegacyGeometry, _) => {
            legacy_geometry::build(context, &mut b, parts[0], parts[1])?
        }
        (HwStage::LegacyVertex, _) => streamout::build_vertex(context, &mut b, parts[0])?,
        (HwStage::Copy, _) => legacy_geometry::build_copy(context, &mut b, parts[0].shader),
        (HwStage::Ngg, &[first, geometry]) => {
            ngg_geometry::build(context, &mut b, first, geometry)?
        }
        (HwStage::Ngg, _) => ngg::build(context, &mut b, parts[0])?,
    };
    if b.value_count() > MAX_LOWERED {
        return Err(scoria_ir::TooLarge.into());
    }
    if frame.lds_bytes > MAX_LDS_BYTES {
        return Err(Error::Invalid("a workgroup needs more than 64 KiB of shared memory"));
    }
    let mut lowered = Shader::new(parts[parts.len() - 1].shader.stage, b.finish());
    for part in parts.iter().filter(|_| context.stage != HwStage::Copy) {
        // One shader has ended when the next starts, so they share their scratch.
        lowered.scratch_size = lowered.scratch_size.max(part.shader.scratch_size);
        lowered.constant_data.resize(context.constant_data_offset(part.shader.stage) as usize, 0);
        lowered.constant_data.extend_from_slice(&part.shader.constant_data);
    }
    if lowered.body.locals.is_empty() {
        scoria_ir::remove_dead_code(&mut lowered);
    } else {
        scoria_ir::optimize(&mut lowered)?;
    }
    // A kernel's loops have had their turn.
    if !parts[0].shader.is_inlined {
        invariants::hoist(&mut lowered);
    }
    Ok((lowered, frame))
}

pub(crate) fn validate(lowered: &Shader, options: &CompilerOptions) {
    if (options.validate || cfg!(debug_assertions))
        && let Err(error) = scoria_ir::validate(lowered)
    {
        panic!("stage lowering broke the IR: {error}");
    }
}

impl<'a> Context<'a> {
    pub fn new(
        stage: HwStage,
        parts: &'a [Part<'a>],
        info: &'a ShaderInfo,
        options: &'a CompilerOptions,
        wave_size: WaveSize,
    ) -> Context<'a> {
        let mut arguments = Arguments::plan(stage, parts, options);
        arguments.has_prolog = info.has_prolog && parts[0].shader.stage == Stage::Vertex;
        // A vertex shader comes after the conversion of its attributes, here or in a prolog.
        let launch_float_mode = match parts[0].shader.stage {
            Stage::Vertex => FloatMode::USUAL,
            _ => float_mode(parts[0]),
        };
        Context {
            info,
            options,
            wave_size,
            arguments,
            launch_float_mode,
            descriptions: None,
            stage,
            parts,
        }
    }

    pub fn has_checks(&self) -> bool {
        self.parts.iter().any(|part| part.shader.sources.has_checks())
    }

    fn generation(&self) -> Generation {
        self.options.card.generation()
    }

    fn features(&self) -> &'static Features {
        self.generation().features()
    }

    pub fn isa(&self) -> scoria_isa::Isa {
        self.generation().into()
    }

    /// Copies a shader to where the builder stands. `lower_io` replaces its inputs, its outputs and
    /// whatever else is particular to its stage.
    fn append(
        &self,
        b: &mut Builder,
        part: Part<'_>,
        mut lower_io: impl FnMut(&mut Builder, Source<'_>) -> Option<Value>,
    ) {
        if self.parts.iter().any(|&each| float_mode(each) != self.launch_float_mode) {
            amd::set_float_mode(b, float_mode(part));
        }
        let halves = image::read_as_halves(part.shader);
        b.append(&part.shader.body, |b, source| match source.inst.op {
            op if op.is_alu() => None,
            // `lower` is going to refuse the shader.
            _ if b.value_count() > MAX_LOWERED => Some(b.undef(source.inst.ty)),
            Op::Load | Op::Store | Op::Atomic | Op::BufferSize => {
                Some(memory::lower(self, b, part, source))
            }
            // An image's operation finds the resource in the old body, and needs only the element.
            Op::Handle => Some(source.args[0]),
            op if op.is_image() => {
                let as_halves = halves.get(source.value.index()) == Some(&true);
                Some(image::lower(self, b, part, source, as_halves))
            }
            Op::Barrier
                if part.shader.sources.has_checks() && joins_lanes(source.inst.imm.into()) =>
            {
                lower_io(b, source).unwrap_or_else(|| b.emit(source.inst, &[]));
                amd::lanes_meet(b);
                Some(Value::NONE)
            }
            Op::LoadInput => {
                self.common_built_in(b, source.inst.imm.into()).or_else(|| lower_io(b, source))
            }
            _ => lower_io(b, source),
        });
    }

    /// The built-ins that every stage has.
    fn common_built_in(&self, b: &mut Builder, io: Io) -> Option<Value> {
        Some(match io.slot {
            // Rays run in waves of 32, which are subgroups whose other invocations are never active.
            Slot::SubgroupSize if self.parts[0].shader.stage.is_ray_tracing() => {
                let reported = self.info.wave_size.or(self.info.subgroup_size);
                b.u32(reported.unwrap_or(WaveSize::Wave64).lanes())
            }
            Slot::SubgroupSize => b.u32(self.wave_size.lanes()),
            Slot::SubgroupInvocationId => amd::lane_index(b),
            Slot::ViewIndex if self.info.multiview => self.arguments.user(b, UserData::ViewIndex),
            Slot::ViewIndex => b.u32(0),
            _ => return None,
        })
    }

    /// Where a shader's constant data starts, among that of all the parts.
    fn constant_data_offset(&self, stage: Stage) -> u32 {
        let earlier = self.parts.iter().take_while(|part| part.shader.stage != stage);
        earlier.map(|part| part.shader.constant_data.len().next_multiple_of(16) as u32).sum()
    }
}

/// Whether a shader can tell how its invocations are laid out in waves.
pub(crate) fn sees_subgroups(body: &Body) -> bool {
    body.insts().iter().any(|inst| match inst.op {
        Op::LoadInput => matches!(
            Io::from(inst.imm).slot,
            Slot::SubgroupSize | Slot::SubgroupInvocationId | Slot::SubgroupId | Slot::NumSubgroups
        ),
        Op::Any => inst.imm != rays::PRIVATE_VOTE,
        _ => body.effect(inst) == Effect::Lanes,
    })
}

/// Whether a barrier orders the accesses of a subgroup's invocations among each other.
fn joins_lanes(barrier: Barrier) -> bool {
    barrier.execution != Scope::None || barrier.memory == Scope::Subgroup
}

fn float_mode(part: Part<'_>) -> FloatMode {
    FloatMode::of(part.shader.float_controls)
}

/// `index * scale + addend`, for a value of each lane whose factors fit in 24 bits.
fn scaled(b: &mut Builder, index: Value, scale: u32, addend: Value) -> Value {
    if scale.is_power_of_two() || b.as_const(index).is_some() {
        let product = b.imul_imm(index, scale.into());
        return b.iadd_no_wrap(product, addend);
    }
    let scale = b.u32(scale);
    amd::alu(b, Opcode::VMadU32U24, &[index, scale, addend])
}

/// The places of some inputs or outputs, sorted, each once.
fn places(interface: impl IntoIterator<Item = Io>) -> Vec<crate::Place> {
    let mut places: Vec<_> = interface.into_iter().map(Io::place).collect();
    places.sort_unstable();
    places.dedup();
    places
}
