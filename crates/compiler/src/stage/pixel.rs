//! Fragment shaders: interpolation, and the built-in inputs.

use scoria_ir::{Barrier, Builder, Io, NumberKind, Op, Scope, Shader, Slot, Source, Type, Value};
use scoria_isa::Parameter;

use super::arguments::{Trailing, pixel_input, trailing};
use super::outputs::{Outputs, writes_memory};
use super::{
    Context, EpilogInputs, Frame, barycentrics, color, first_parameter_slot, float_mode, interlock,
};
use crate::{
    FloatMode, Launch, ParameterSource, Part, PixelAttribute, PixelExports, PixelInput,
    PixelLaunch, Place, UserData, amd,
};

/// The lanes that are left reach the depth block only through an export, and on RDNA 3 a wave leaves
/// its critical section with one.
pub(super) fn must_export(shader: &Shader) -> bool {
    shader.fragment.interlock.is_some() || discards(shader)
}

fn discards(shader: &Shader) -> bool {
    shader.body.insts().iter().any(|inst| matches!(inst.op, Op::Demote | Op::Terminate))
}

pub(super) fn build(context: &Context<'_>, b: &mut Builder, part: Part<'_>) -> Frame {
    let (body, modes) = (&part.shader.body, part.shader.fragment);
    let (mut slots, mut reads_depth, mut moves_interpolation) = (0u128, false, false);
    for inst in body.insts() {
        moves_interpolation |= matches!(inst.op, Op::InterpolateAtOffset | Op::InterpolateAtSample);
        if inst.op == Op::LoadInput {
            let io = Io::from(inst.imm);
            slots |= 1 << io.slot as u32;
            reads_depth |= (io.slot, io.component) == (Slot::FragCoord, 2);
        }
    }
    let reads = |slot: Slot| slots >> slot as u32 & 1 != 0;
    if moves_interpolation {
        // Built here, where the whole quad is present. Later requests find these.
        for center in [PixelInput::PerspectiveCenter, PixelInput::LinearCenter] {
            barycentrics::gradients(b, center);
        }
    }
    let parameters = &context.info.parameters;
    let per_vertex = parameters
        .iter()
        .take_while(|parameter| parameter.source != ParameterSource::Primitive)
        .count() as u32;
    let inputs = Inputs {
        context,
        per_sample: context.info.sample_shading || modes.sample_shading,
        point_coord: reads(Slot::PointCoord).then_some(per_vertex),
        depth: if reads_depth { depth(context, b) } else { Value::NONE },
    };
    let mut outputs = Outputs::default();
    let mut exit = modes.interlock.map(|_| interlock::Exit::find(context, body));
    context.append(b, part, |b, source| {
        if let Some(exit) = exit.as_mut() {
            exit.reach(context, b, source.value);
        }
        match source.inst.op {
            Op::LoadInput | Op::InterpolateAtOffset | Op::InterpolateAtSample => {
                inputs.lower(b, source)
            }
            Op::BeginInterlock => {
                interlock::begin(context, b);
                Some(Value::NONE)
            }
            // What a section shares is coherent, so it has no need of the caches' invalidation.
            Op::Barrier if body.insts()[source.value.index() - 1].op == Op::BeginInterlock => {
                b.barrier(Barrier { memory: Scope::Subgroup, ..source.inst.imm.into() });
                Some(Value::NONE)
            }
            Op::EndInterlock => Some(Value::NONE),
            _ => outputs.gather(source),
        }
    });
    if let Some(exit) = &mut exit {
        exit.reach(context, b, Value::new(body.value_count()));
    }
    if float_mode(part) != FloatMode::USUAL {
        amd::set_float_mode(b, FloatMode::USUAL);
    }
    if context.info.smooth_lines {
        smooth_lines(context, b, part.shader, &mut outputs);
    }
    let exports = if context.info.has_epilog {
        EpilogInputs::of(part.shader).hand_over(context, b, &outputs);
        PixelExports::default()
    } else {
        color::export(
            b,
            context.isa(),
            &context.info.ps_epilog,
            &outputs,
            modes.early_tests,
            must_export(part.shader),
        )
    };
    let first_slot = first_parameter_slot(parameters, context.generation());
    let mut attributes: Vec<_> = ((first_slot..).zip(parameters))
        .map(|(slot, parameter)| PixelAttribute::Parameter { slot, source: parameter.source })
        .collect();
    if let Some(index) = inputs.point_coord {
        attributes.insert(index as usize, PixelAttribute::PointCoord);
    }
    let launch = PixelLaunch {
        attributes,
        early_tests: modes.early_tests,
        post_depth_coverage: modes.post_depth_coverage,
        depth_layout: modes.depth_layout,
        discards: discards(part.shader),
        writes_memory: writes_memory(context),
        interlock: modes.interlock,
        reads_fully_covered: reads(Slot::FullyCovered),
        reads_sample_mask: reads(Slot::SampleMask),
        exports,
    };
    Frame::of_one_wave(context, Launch::Pixel(launch))
}

/// Scales the first colour's alpha by the share of the pixel that a smooth line covers.
fn smooth_lines(context: &Context<'_>, b: &mut Builder, shader: &Shader, outputs: &mut Outputs) {
    const ALPHA: Place = (Slot::Generic, 0, 3);
    let Some(alpha) = outputs.get(ALPHA).get() else { return };
    if !shader.outputs().iter().any(|io| io.place() == ALPHA && io.kind == NumberKind::Float) {
        return;
    }
    let weight = context.arguments.user(b, UserData::SmoothingWeight);
    let (is_smooth, coverage) = (b.ine_imm(weight, 0), pixel_input(b, PixelInput::Coverage, 0));
    let scale = |b: &mut Builder| {
        let samples = b.bit_count(coverage);
        let samples = b.convert(Op::UToF, Type::B32, samples);
        let share = b.fmul(samples, weight);
        [b.fmul(alpha, share)]
    };
    outputs.set(ALPHA, b.if_else(is_smooth, scale, |_| [alpha])[0]);
}

struct Inputs<'a> {
    context: &'a Context<'a>,
    per_sample: bool,
    point_coord: Option<u32>,
    depth: Value,
}

impl Inputs<'_> {
    fn lower(&self, b: &mut Builder, source: Source<'_>) -> Option<Value> {
        let io = Io::from(source.inst.imm);
        let position = |b: &mut Builder, axis: u8| {
            pixel_input(
                b,
                [PixelInput::X, PixelInput::Y, PixelInput::Z, PixelInput::W][usize::from(axis % 4)],
                0,
            )
        };
        Some(match io.slot {
            Slot::FragCoord if io.component == 2 => self.depth,
            Slot::FragCoord => {
                let value = position(b, io.component);
                if io.component == 3 { b.frcp(value) } else { value }
            }
            Slot::SamplePosition => {
                let value = position(b, io.component);
                b.ffract(value)
            }
            Slot::FrontFacing => {
                let (zero, area) = (b.f32(0.0), pixel_input(b, PixelInput::FrontFace, 0));
                b.flt(zero, area)
            }
            Slot::SampleId => sample_id(b),
            Slot::SampleMask if self.per_sample => {
                let (coverage, one, sample) =
                    (pixel_input(b, PixelInput::Coverage, 0), b.u32(1), sample_id(b));
                let own = b.shl(one, sample);
                b.and(coverage, own)
            }
            Slot::SampleMask => pixel_input(b, PixelInput::Coverage, 0),
            Slot::Layer => layer(b),
            Slot::Barycentric => barycentrics::of_vertex(self.context, b, io, source),
            Slot::FullyCovered => {
                let coverage = pixel_input(b, PixelInput::Coverage, 0);
                b.ine_imm(coverage, 0)
            }
            Slot::ShadingRate => {
                let [width, height] = [0, 1].map(|axis| is_coarse(b, axis));
                let [width, height] = [width, height].map(|it| b.bool_to_int(Type::B32, it));
                let width = b.shl_imm(width, 2);
                b.or(width, height)
            }
            _ => self.varying(b, io, source).unwrap_or_else(|| b.u32(0)),
        })
    }

    /// `None` if nothing before the rasteriser writes it.
    fn varying(&self, b: &mut Builder, io: Io, source: Source<'_>) -> Option<Value> {
        let (attribute, channel, from) = if io.slot == Slot::PointCoord {
            (self.point_coord?, usize::from(io.component), ParameterSource::Interpolated)
        } else {
            (0..).zip(&self.context.info.parameters).find_map(|(index, parameter)| {
                let channel =
                    parameter.components.iter().position(|&place| place == Some(io.place()))?;
                let is_after_point_coord =
                    self.point_coord.is_some_and(|point_coord| index >= point_coord);
                Some((index + u32::from(is_after_point_coord), channel, parameter.source))
            })?
        };
        let primitive_mask = trailing(b, Trailing::PrimitiveMask);
        let (attribute, channel) = (attribute as u8, channel as u8);
        let load = |b: &mut Builder, parameter| {
            amd::load_attribute(b, parameter, primitive_mask, attribute, channel)
        };
        Some(match from {
            ParameterSource::Interpolated => {
                let weights = barycentrics::weights(self.context, b, io, source);
                amd::interpolate(b, weights, primitive_mask, attribute, channel)
            }
            // The places of the two differences hold the other vertices themselves.
            ParameterSource::Vertices if source.args[0].is_some() => {
                let vertices =
                    [Parameter::P0, Parameter::P10, Parameter::P20].map(|it| load(b, it));
                barycentrics::pick(b, source.args[0], vertices)
            }
            _ => load(b, Parameter::P0),
        })
    }
}

/// Whether the fragment is two pixels long on an axis.
fn is_coarse(b: &mut Builder, axis: u32) -> Value {
    let ancillary = pixel_input(b, PixelInput::Ancillary, 0);
    let rate = b.ubitfield_imm(ancillary, 2 + 2 * axis, 2);
    b.ieq_imm(rate, 1)
}

/// It may need the whole quad, so it comes first.
fn depth(context: &Context<'_>, b: &mut Builder) -> Value {
    let depth = pixel_input(b, PixelInput::Z, 0);
    if !(context.info.coarse_pixels && context.options.card.chip.bugs().coarse_depth_is_misplaced) {
        return depth;
    }
    let (slope, sixteenth) = (b.alu(Op::DdxFine, &[depth]), b.f32(1.0 / 16.0));
    let (moved, is_wide) = (b.ffma(slope, sixteenth, depth), is_coarse(b, 0));
    b.select(is_wide, moved, depth)
}

fn sample_id(b: &mut Builder) -> Value {
    let ancillary = pixel_input(b, PixelInput::Ancillary, 0);
    b.ubitfield_imm(ancillary, 8, 4)
}

/// The layer of the target that the fragment is in.
pub(super) fn layer(b: &mut Builder) -> Value {
    let ancillary = pixel_input(b, PixelInput::Ancillary, 0);
    b.ubitfield_imm(ancillary, 16, 13)
}
