//! Vertex prologs and pixel epilogs, compiled apart from the shaders that they serve.
//!
//! They hold the same lowering that a shader has built in when its state is known. A part hands its
//! values on in consecutive VGPRs, with no load in flight, and jumps to the address in
//! [`UserData::NextPart`]. So each part is in GPU memory once, whatever it is joined with.

use scoria_ir::{Body, Builder, Io, Robustness, Shader, SiteLevel, Slot, Stage, Type, Value};
use scoria_isa::{Entry, WaveSize};

use super::outputs::Outputs;
use super::vertex::VertexInputs;
use super::{Context, arguments, color, ngg, pixel, vertex};
use crate::abi::{ArgumentLayout, File};
use crate::sites::Descriptions;
use crate::{
    CompilerOptions, Error, HwStage, Part, PixelExports, Place, PsEpilogInfo, ShaderInfo,
    SiteTable, UserData, VsPrologInfo, amd, backend,
};

/// The SGPRs that a merged stage may start with: eight of the system's, and 32 of user data.
const MERGED_SGPRS: u32 = 40;

/// A compiled prolog or epilog.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShaderPart {
    pub binary: backend::Binary,
    /// Nothing, for a prolog.
    pub exports: PixelExports,
    /// Empty but for a prolog that a checker watches.
    pub sites: SiteTable,
}

/// The attribute components that a vertex shader reads: four bits for each location.
#[derive(Clone, Copy, Debug)]
pub struct PrologOutputs(pub u128);

impl PrologOutputs {
    pub fn of(shader: &Shader) -> PrologOutputs {
        let attributes = shader.inputs().into_iter().filter(|io| io.slot == Slot::Generic);
        let bit = |io: Io| 1u128.checked_shl(4 * u32::from(io.location) + u32::from(io.component));
        PrologOutputs(attributes.filter_map(bit).fold(0, |mask, bit| mask | bit))
    }

    /// Each component with its VGPR. They follow those that the hardware fills.
    pub(super) fn registers(self, stage: HwStage) -> impl Iterator<Item = (u32, Io)> {
        let bits = (0..u128::BITS as u8).filter(move |bit| self.0 >> bit & 1 != 0);
        (vertex::instance_vgpr(stage) + 1..).zip(bits.map(|bit| Io::generic(bit / 4, bit % 4)))
    }

    pub(super) fn receive(self, b: &mut Builder, stage: HwStage, inputs: &VertexInputs) -> Outputs {
        let mut attributes = Outputs::default();
        for (vgpr, io) in self.registers(stage) {
            attributes.set(io.place(), inputs.get(b, vgpr));
        }
        attributes
    }
}

/// What a fragment shader leaves for its epilog.
#[derive(Clone, Copy, Debug)]
pub struct EpilogInputs {
    /// Four bits for each colour and for the second source, then the depth, the stencil reference
    /// and the sample mask.
    pub written: u64,
    /// Even if there is no colour and no depth.
    pub must_export: bool,
}

impl EpilogInputs {
    pub fn of(shader: &Shader) -> EpilogInputs {
        let outputs = shader.outputs();
        let is_written = |place: Place| outputs.iter().any(|io| io.place() == place);
        let is_too_late = |slot| {
            shader.fragment.early_tests && matches!(slot, Slot::FragDepth | Slot::StencilRef)
        };
        let bits = (0..)
            .zip(Self::places())
            .filter(|&(_, place)| is_written(place) && !is_too_late(place.0));
        EpilogInputs {
            written: bits.fold(0, |mask, (bit, _)| mask | 1 << bit),
            must_export: pixel::must_export(shader),
        }
    }

    fn places() -> impl Iterator<Item = Place> {
        let colors =
            (0..4 * crate::MAX_COLOR_TARGETS as u8).map(|bit| (Slot::Generic, bit / 4, bit % 4));
        let second = (0..4).map(|channel| (Slot::SecondSource, 0, channel));
        colors
            .chain(second)
            .chain([Slot::FragDepth, Slot::StencilRef, Slot::SampleMask].map(|slot| (slot, 0, 0)))
    }

    /// Each value with its VGPR.
    fn registers(self) -> impl Iterator<Item = (u32, Place)> {
        let written =
            (0..).zip(Self::places()).filter(move |(bit, _)| self.written >> bit & 1 != 0);
        (0..).zip(written.map(|(_, place)| place))
    }

    /// Ends a fragment shader.
    pub(super) fn hand_over(self, context: &Context<'_>, b: &mut Builder, outputs: &Outputs) {
        for (vgpr, place) in self.registers() {
            if let Some(value) = outputs.get(place).get() {
                amd::pass_on(b, File::Vgpr, vgpr, value);
            }
        }
        jump_to_next(context, b);
    }
}

fn jump_to_next(context: &Context<'_>, b: &mut Builder) {
    let next = context.arguments.pointer(b, UserData::NextPart);
    amd::jump(b, next);
}

/// Compiles the fetch of the attributes that a vertex shader in `stage` reads. If a checker watches,
/// `checks` has the robustness that the application asked for.
pub fn compile_prolog(
    info: &VsPrologInfo,
    outputs: PrologOutputs,
    stage: HwStage,
    wave_size: WaveSize,
    checks: Option<Robustness>,
    options: &CompilerOptions,
) -> Result<ShaderPart, Error> {
    let mut empty = Shader::new(Stage::Vertex, Body::default());
    let mut descriptions = Descriptions::default();
    if let Some(robustness) = checks {
        empty.sources.level = SiteLevel::Checks;
        for (_, io) in outputs.registers(stage) {
            descriptions.describe_attribute(io.location.into(), robustness, None);
        }
    }
    let parts = [Part { shader: &empty, resources: &[] }];
    let info = ShaderInfo { vs_prolog: info.clone(), has_prolog: true, ..ShaderInfo::default() };
    let mut context = Context::new(stage, &parts, &info, options, wave_size);
    context.descriptions = Some(&descriptions);
    let b = &mut Builder::with_intrinsics(amd::INTRINSICS);

    let (vgprs, inputs): (Vec<u32>, Vec<Io>) = outputs.registers(stage).unzip();
    let shift = arguments::vgpr_shift(stage);
    let fetch = |b: &mut Builder| {
        let fetched = vertex::fetch_attributes(&context, b, &inputs, &VertexInputs::default());
        inputs
            .iter()
            .map(|io| fetched.get(io.place()).get().unwrap_or_else(|| b.u32(0)))
            .collect::<Vec<Value>>()
    };
    let values = if stage.is_merged() {
        let has_vertex = ngg::has_vertex(b);
        b.if_else(has_vertex, fetch, |b| vec![b.undef(Type::B32); inputs.len()])
    } else {
        fetch(b).into()
    };
    for (vgpr, value) in vgprs.into_iter().zip(values) {
        amd::pass_on(b, File::Vgpr, vgpr - shift, value);
    }
    let mut layout = ArgumentLayout::new();
    for (file, count, shift) in [
        (File::Sgpr, MERGED_SGPRS, 0),
        (File::Vgpr, vertex::instance_vgpr(stage) + 1 - shift, shift),
    ] {
        layout.skip(file, count);
        for number in 0..count {
            let untouched = amd::register(b, file, number + shift);
            amd::pass_on(b, file, number, untouched);
        }
    }
    jump_to_next(&context, b);

    let mut shader = finish(b, Stage::Vertex);
    context.arguments.assign(&mut shader.body);
    let options = backend::Options {
        enable_all_lanes: stage.is_merged(),
        entry: super::entry(stage),
        ..backend_options(options, wave_size)
    };
    let binary = backend::compile(&shader.body, &layout, &options)?;
    let sites = SiteTable::new(descriptions, &binary.sites);
    Ok(ShaderPart { binary, exports: PixelExports::default(), sites })
}

/// Compiles the exports of what a fragment shader leaves.
pub fn compile_epilog(
    info: &PsEpilogInfo,
    inputs: EpilogInputs,
    wave_size: WaveSize,
    options: &CompilerOptions,
) -> Result<ShaderPart, Error> {
    let b = &mut Builder::with_intrinsics(amd::INTRINSICS);
    let (mut layout, mut outputs) = (ArgumentLayout::new(), Outputs::default());
    for (vgpr, place) in inputs.registers() {
        layout.skip(File::Vgpr, 1);
        outputs.set(place, amd::register(b, File::Vgpr, vgpr));
    }
    let exports = color::export(
        b,
        options.card.generation().into(),
        info,
        &outputs,
        false,
        inputs.must_export,
    );
    let shader = finish(b, Stage::Fragment);
    let options = backend::Options { entry: Entry::Jump, ..backend_options(options, wave_size) };
    let binary = backend::compile(&shader.body, &layout, &options)?;
    Ok(ShaderPart { binary, exports, sites: SiteTable::default() })
}

fn finish(b: &mut Builder, stage: Stage) -> Shader {
    let mut shader = Shader::new(stage, std::mem::take(b).finish());
    scoria_ir::remove_dead_code(&mut shader);
    shader
}

pub(super) fn backend_options(
    options: &CompilerOptions,
    wave_size: WaveSize,
) -> backend::Options<'static> {
    let debug = backend::Debug {
        validate: options.validate,
        disassemble: options.keep_disassembly,
        ..Default::default()
    };
    backend::Options {
        debug,
        address_high: Some(options.address_high),
        ..backend::Options::new(options.card.chip, wave_size)
    }
}
