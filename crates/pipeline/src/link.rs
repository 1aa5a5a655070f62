//! Links a pipeline's shaders, so that no more passes between them than must.
//!
//! Going forwards, an input becomes a constant where the output is one, is not interpolated where
//! the output is the same throughout the draw, and outputs that are the same value become one. Going
//! backwards, outputs that nothing reads are dropped with the code that computes them. What is left
//! before the rasteriser is packed into parameters. All of it edits instructions in place; only a
//! shader that gained constants is optimised again.

use scoria_compiler::{ColorExportInfo, ParameterInfo, ParameterSource, Place, PsEpilogInfo};
use scoria_hw::chip::Generation;
use scoria_hw::regs::ExportFormat;
use scoria_ir::{
    Body, Effect, Interpolation, Io, Op, Shader, Slot, Stage, Value, optimize, remove_dead_code,
};

use crate::{Error, Half, Separate};

/// The most inputs of a pixel shader.
const MAX_PARAMETERS: usize = 32;

/// Links graphics shaders, given in the order that they run, and gives the parameters. `epilog` is
/// absent while the colour state is unknown, and `may_draw_points` keeps the point size.
pub(crate) fn link(
    shaders: &mut [Shader],
    epilog: Option<&PsEpilogInfo>,
    may_draw_points: bool,
    separate: Separate,
    generation: Generation,
) -> Result<Vec<ParameterInfo>, Error> {
    for next in 1..shaders.len() {
        let (earlier, later) = shaders.split_at_mut(next);
        forward_values(&earlier[next - 1], &mut later[0])?;
    }
    let (geometry, fragment) =
        shaders.split_at_mut(shaders.len() - usize::from(separate.half != Half::Geometry));
    if let (Some(fragment), Some(epilog)) = (fragment.first_mut(), epilog) {
        retain_outputs(fragment, |io| is_exported(io, epilog));
    }
    let fragment_inputs = match (fragment.first(), geometry.last()) {
        (Some(fragment), _) => fragment.inputs(),
        (None, last) => {
            let id = separate.primitive_id.then(|| Io::built_in(Slot::PrimitiveId, 0));
            let outputs = last.map(Shader::outputs).unwrap_or_default();
            outputs
                .into_iter()
                .filter(|io| io.stream == 0 && is_varying(io.slot))
                .chain(id)
                .collect()
        }
    };

    let mut read: Vec<Place> = fragment_inputs.iter().map(|io| io.place()).collect();
    for (distance, shader) in geometry.iter_mut().rev().enumerate() {
        let read_back = shader.body.insts().iter().filter(|inst| inst.op == Op::LoadOutput);
        read.extend(read_back.map(|inst| Io::from(inst.imm).place()));
        if distance == 0 {
            read.extend(shader.xfb_outputs.iter().map(|captured| captured.io.place()));
        } else {
            shader.xfb_outputs.clear();
        }
        read.sort_unstable();
        retain_outputs(shader, |io| {
            let is_fixed_function = match io.slot {
                Slot::Position
                | Slot::ClipDistance
                | Slot::CullDistance
                | Slot::Layer
                | Slot::ViewportIndex
                | Slot::ShadingRate => distance == 0,
                Slot::PointSize => distance == 0 && may_draw_points,
                Slot::TessLevelOuter | Slot::TessLevelInner | Slot::OutputCount => true,
                slot => matches!(slot, Slot::PrimitiveIndices | Slot::CullPrimitive),
            };
            is_fixed_function || read.binary_search(&io.place()).is_ok()
        });
        read = shader.inputs().into_iter().map(Io::place).collect();
    }
    let source_of = |io: &Io| source_of(io, geometry.last(), generation);
    match (separate.half, geometry.last()) {
        (Half::Both, Some(last)) => pack_parameters(last, &fragment_inputs, source_of),
        _ => Ok(parameters_by_location(&fragment_inputs, source_of)),
    }
}

/// A fragment half, which does not know the `last` shader before it, expects from the primitive all
/// that any shader gives that way. Joining corrects that.
fn source_of(io: &Io, last: Option<&Shader>, generation: Generation) -> ParameterSource {
    match (io.slot, last, io.interpolation) {
        (Slot::PrimitiveId, Some(last), _) => ParameterSource::of_primitive_id(last, generation),
        (Slot::ViewportIndex, Some(last), _) if last.stage != Stage::Mesh => ParameterSource::Flat,
        (Slot::PrimitiveId | Slot::ViewportIndex, ..) => ParameterSource::Primitive,
        _ if io.per_primitive => ParameterSource::Primitive,
        (.., Interpolation::Flat) => ParameterSource::Flat,
        (.., Interpolation::PerVertex) => ParameterSource::Vertices,
        _ => ParameterSource::Interpolated,
    }
}

/// Whether a fragment shader gets an input through a parameter.
fn is_varying(slot: Slot) -> bool {
    matches!(
        slot,
        Slot::Generic
            | Slot::ClipDistance
            | Slot::CullDistance
            | Slot::ViewportIndex
            | Slot::PrimitiveId
    )
}

/// For a half that does not know the other: each location is a parameter, with its components in
/// their places.
fn parameters_by_location(
    interface: &[Io],
    source_of: impl Fn(&Io) -> ParameterSource,
) -> Vec<ParameterInfo> {
    let mut varyings: Vec<Io> =
        interface.iter().copied().filter(|io| is_varying(io.slot)).collect();
    // Whichever shader comes before, those of the vertices then precede those of the primitive.
    let rank = |io: &Io| match io.slot {
        Slot::ViewportIndex => 1,
        Slot::PrimitiveId => 2,
        _ => 3 * u8::from(io.per_primitive),
    };
    varyings.sort_unstable_by_key(|io| (rank(io), io.place()));
    let name = |io: &Io| (io.slot, io.location, io.component / 4);
    let parameter = |group: &[Io]| {
        let component =
            |index| group.iter().find(|io| io.component % 4 == index).map(|io| io.place());
        ParameterInfo { source: source_of(&group[0]), components: [0, 1, 2, 3].map(component) }
    };
    varyings.chunk_by(|a, b| name(a) == name(b)).map(parameter).take(MAX_PARAMETERS).collect()
}

/// Whether the colour block will see an output of the fragment shader.
fn is_exported(io: Io, epilog: &PsEpilogInfo) -> bool {
    let takes_it =
        |target: &ColorExportInfo| match target.format.filter(|_| target.location == io.location) {
            None => false,
            Some(ExportFormat::SPI_SHADER_32_R) => io.component == 0,
            Some(ExportFormat::SPI_SHADER_32_GR) => io.component < 2,
            Some(_) => true,
        };
    match io.slot {
        Slot::Generic if epilog.dual_source => takes_it(&epilog.targets[0]),
        Slot::Generic => epilog.targets.iter().any(takes_it),
        Slot::SecondSource => epilog.dual_source,
        _ => true,
    }
}

fn retain_outputs(shader: &mut Shader, keep: impl Fn(Io) -> bool) {
    let mut changed = false;
    for value in shader.body.values() {
        let inst = shader.body[value];
        if inst.op == Op::StoreOutput && !keep(inst.imm.into()) {
            shader.body.erase(value);
            changed = true;
        }
    }
    if changed {
        remove_dead_code(shader);
    }
}

/// The user varyings that get one value wherever they are written, sorted by place.
fn single_values(producer: &Shader) -> Vec<(Place, Value)> {
    let body = &producer.body;
    let stores = body.values().filter(|&value| body[value].op == Op::StoreOutput);
    let mut written: Vec<_> =
        stores.map(|store| (Io::from(body[store].imm).place(), body.args(store)[1])).collect();
    written.retain(|((slot, ..), _)| matches!(slot, Slot::Generic | Slot::Patch));
    written.sort_unstable();
    written.dedup();
    written
        .chunk_by(|a, b| a.0 == b.0)
        .filter_map(|same_place| (same_place.len() == 1).then_some(same_place[0]))
        .collect()
}

/// Which values are the same throughout a draw: those computed from constants and read-only memory.
fn draw_constants(body: &Body) -> Vec<bool> {
    let mut is_constant = vec![true; body.value_count()];
    for value in body.values() {
        let inst = &body[value];
        let follows_operands = match inst.op {
            Op::Load => body.effect(inst) == Effect::Fetch,
            op => op.is_alu() || matches!(op, Op::Const | Op::Vector | Op::Extract),
        };
        is_constant[value.index()] =
            follows_operands && body.args(value).iter().all(|arg| is_constant[arg.index()]);
    }
    is_constant
}

fn forward_values(producer: &Shader, consumer: &mut Shader) -> Result<(), Error> {
    let values = single_values(producer);
    // In the other stages, one SSA value may be stored for several vertices and differ between them.
    let merges = matches!(producer.stage, Stage::Vertex | Stage::TessEval);
    // Flat components need parameters of their own, for which a full interface has no room.
    let has_room =
        consumer.stage == Stage::Fragment && producer.outputs().len() <= 4 * (MAX_PARAMETERS - 4);
    let needs_no_interpolation = if has_room { draw_constants(&producer.body) } else { Vec::new() };
    let mut first_readers: Vec<((Value, [bool; 2]), Io)> = Vec::new();
    let mut has_new_constants = false;
    for load in consumer.body.values() {
        let inst = consumer.body[load];
        if !matches!(inst.op, Op::LoadInput | Op::InterpolateAtOffset | Op::InterpolateAtSample) {
            continue;
        }
        let mut io = Io::from(inst.imm);
        let found = values.binary_search_by_key(&io.place(), |&(place, _)| place);
        let Some(value) = found
            .ok()
            .map(|index| values[index].1)
            .filter(|&value| producer.body.ty(value) == inst.ty)
        else {
            continue;
        };
        if producer.body[value].op.is_placeless() {
            consumer.body.replace_with_constant(load, producer.body[value].imm);
            has_new_constants = true;
            continue;
        }
        if needs_no_interpolation.get(value.index()) == Some(&true) {
            io.interpolation = Interpolation::Flat;
        }
        if merges && inst.ty.bits() == 32 {
            let key = (
                value,
                [Interpolation::Flat, Interpolation::PerVertex].map(|it| io.interpolation == it),
            );
            match first_readers.iter().find(|(known, _)| *known == key) {
                Some((_, first)) => (io.location, io.component) = (first.location, first.component),
                None => first_readers.push((key, io)),
            }
        }
        consumer.body.set_immediate(load, io);
    }
    if has_new_constants {
        // They may leave other inputs unread, and make outputs constant in turn.
        optimize(consumer)?;
    }
    Ok(())
}

/// Packs what the fragment shader reads and `last` writes, four components to a parameter.
fn pack_parameters(
    last: &Shader,
    inputs: &[Io],
    source_of: impl Fn(&Io) -> ParameterSource,
) -> Result<Vec<ParameterInfo>, Error> {
    let written = last.outputs();
    let is_given = |io: &&Io| match (io.slot, last.stage) {
        (Slot::PrimitiveId, Stage::Vertex | Stage::TessEval) => true,
        (slot, _) => is_varying(slot) && written.iter().any(|output| output.place() == io.place()),
    };
    let mut components: Vec<_> =
        inputs.iter().filter(is_given).map(|io| (source_of(io), io.place())).collect();
    components.sort_unstable();
    components.dedup();
    let parameters: Vec<_> =
        (components.chunk_by(|a, b| a.0 == b.0).flat_map(|alike| alike.chunks(4)))
            .map(|chunk| ParameterInfo {
                source: chunk[0].0,
                components: [0, 1, 2, 3].map(|index| chunk.get(index).map(|&(_, place)| place)),
            })
            .collect();
    if parameters.len() + usize::from(inputs.iter().any(|io| io.slot == Slot::PointCoord))
        > MAX_PARAMETERS
    {
        return Err(
            scoria_compiler::Error::Invalid("the fragment shader has more than 32 inputs").into()
        );
    }
    Ok(parameters)
}

#[cfg(test)]
mod tests {
    use scoria_ir::{Builder, Type};

    use super::*;

    fn sum_of(inputs: &[Io]) -> Shader {
        let mut b = Builder::new();
        let values: Vec<_> = inputs.iter().map(|&io| b.input(Type::B32, io)).collect();
        let sum = values.into_iter().reduce(|sum, value| b.fadd(sum, value)).unwrap();
        b.output(Io::generic(0, 0), sum);
        Shader::new(Stage::Fragment, b.finish())
    }

    /// Links a vertex shader that writes these values, where `None` is a constant and a number an
    /// attribute, to a fragment shader that adds up the given inputs.
    fn linked(outputs: &[Option<u8>], inputs: &[Io]) -> (Vec<Vec<u8>>, Shader) {
        let mut b = Builder::new();
        for (location, output) in (0..).zip(outputs) {
            let value = match *output {
                Some(attribute) => b.input(Type::B32, Io::generic(attribute, 0)),
                None => b.f32(2.0),
            };
            b.output(Io::generic(location, 0), value);
        }
        let vertex = Shader::new(Stage::Vertex, b.finish());
        let mut shaders = [vertex, sum_of(inputs)];

        let mut epilog = PsEpilogInfo::default();
        epilog.targets[0] =
            ColorExportInfo { format: Some(ExportFormat::SPI_SHADER_32_R), ..Default::default() };
        let parameters =
            link(&mut shaders, Some(&epilog), false, Separate::default(), Generation::Gfx10_3)
                .unwrap();
        let locations = |parameter: ParameterInfo| {
            parameter.components.into_iter().flatten().map(|place| place.1).collect()
        };
        let [vertex, _] = shaders;
        (parameters.into_iter().map(locations).collect(), vertex)
    }

    #[test]
    fn unread_constant_and_repeated_varyings_go() {
        let inputs = [0, 2, 3, 4].map(|location| Io::generic(location, 0));
        let (parameters, vertex) = linked(&[Some(0), Some(1), None, Some(0), Some(2)], &inputs);
        assert_eq!(parameters, [[0, 4]]);
        assert_eq!(vertex.inputs(), [Io::generic(0, 0), Io::generic(2, 0)]);
    }

    #[test]
    fn only_a_varying_that_no_vertex_changes_becomes_flat() {
        let mut b = Builder::new();
        let (pushed, attribute) =
            (b.push_constants(0, 1)[0], b.input(Type::B32, Io::generic(0, 0)));
        for (location, factor) in [(0, pushed), (1, attribute)] {
            let product = b.fmul(pushed, factor);
            b.output(Io::generic(location, 0), product);
        }
        let vertex = Shader::new(Stage::Vertex, b.finish());
        let mut fragment = sum_of(&[Io::generic(0, 0), Io::generic(1, 0)]);
        forward_values(&vertex, &mut fragment).unwrap();
        let modes: Vec<_> = fragment.inputs().iter().map(|io| io.interpolation).collect();
        assert_eq!(modes, [Interpolation::Flat, Interpolation::Smooth]);
    }

    #[test]
    fn a_flat_copy_of_a_smooth_varying_stays_apart() {
        let flat = Io { interpolation: Interpolation::Flat, ..Io::generic(1, 0) };
        assert_eq!(linked(&[Some(0), Some(0)], &[Io::generic(0, 0), flat]).0, [[0], [1]]);
    }
}
