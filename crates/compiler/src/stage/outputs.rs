//! A shader's outputs, gathered as it is copied, and the exports that send a vertex to the rasteriser.

use scoria_ir::{Builder, Io, Op, Slot, Source, Value};
use scoria_isa::{Export, ExportTarget};
use smallvec::SmallVec;

use super::Context;
use super::memory::release_stores;
use crate::{HwStage, ParameterInfo, ParameterSource, Place, UserData, VertexExports, amd};

/// The hardware has so many clip and cull distances together.
const MAX_DISTANCES: usize = 8;

/// The latest value of each output.
#[derive(Default)]
pub(super) struct Outputs(Vec<(Place, Value)>);

impl Outputs {
    /// Takes a `StoreOutput`, and leaves anything else alone.
    pub fn gather(&mut self, source: Source<'_>) -> Option<Value> {
        let io = (source.inst.op == Op::StoreOutput).then(|| Io::from(source.inst.imm))?;
        self.set(io.place(), source.args[1]);
        Some(Value::NONE)
    }

    pub fn set(&mut self, place: Place, value: Value) {
        match self.0.iter_mut().find(|(known, _)| *known == place) {
            Some(entry) => entry.1 = value,
            None => self.0.push((place, value)),
        }
    }

    /// Takes in components that it does not have yet.
    pub fn extend(&mut self, other: Outputs) {
        self.0.extend(other.0);
    }

    /// [`Value::NONE`] if it is not written.
    pub fn get(&self, place: Place) -> Value {
        self.0.iter().find(|(known, _)| *known == place).map_or(Value::NONE, |&(_, value)| value)
    }

    /// The components of a parameter, if any is written.
    pub fn parameter(&self, parameter: &ParameterInfo) -> Option<[Value; 4]> {
        let values =
            parameter.components.map(|place| place.map_or(Value::NONE, |place| self.get(place)));
        (values != [Value::NONE; 4]).then_some(values)
    }

    /// Carries the values out of the first arm of the `if` that has just ended.
    pub fn leave_if(&mut self, b: &mut Builder) {
        for (_, value) in &mut self.0 {
            let undefined = b.undef(b.ty(*value));
            *value = b.phi(*value, undefined);
        }
    }

    pub fn built_in(&self, slot: Slot, component: u8) -> Value {
        self.get((slot, 0, component))
    }
}

/// Whether a slot is one that every vertex of a primitive or patch hands to the next shader.
pub(super) fn is_per_vertex(slot: Slot) -> bool {
    matches!(
        slot,
        Slot::Generic | Slot::Position | Slot::PointSize | Slot::ClipDistance | Slot::CullDistance
    )
}

/// An export of the values that are present.
pub(super) fn export_of(target: ExportTarget, values: [Value; 4]) -> Export {
    let enable = values.iter().rev().fold(0, |mask, value| mask << 1 | u8::from(value.is_some()));
    Export { target, enable, compressed: false, done: false, valid_mask: false }
}

/// Exports a vertex: its positions, which let the rasteriser start, and then its parameters.
pub(super) fn export_vertex(
    context: &Context<'_>,
    b: &mut Builder,
    outputs: &Outputs,
) -> VertexExports {
    let parameters = context
        .info
        .parameters
        .iter()
        .filter(|parameter| parameter.source != ParameterSource::Primitive);
    // With no parameters to wait for, pixel waves start at the last position export.
    let releases = parameters.clone().next().is_none() && writes_memory(context);
    let exports = export_positions(context, b, outputs, releases);
    for (index, parameter) in parameters.enumerate() {
        if let Some(values) = outputs.parameter(parameter) {
            amd::export(b, export_of(ExportTarget::Parameter(index as u8), values), values);
        }
    }
    exports
}

/// With `releases`, first waits for the wave's stores.
pub(super) fn export_positions(
    context: &Context<'_>,
    b: &mut Builder,
    outputs: &Outputs,
    releases: bool,
) -> VertexExports {
    let (vectors, exports) = position_vectors(context, b, outputs);
    if releases {
        release_stores(b);
    }
    for (index, &vector) in vectors.iter().enumerate() {
        let done = index + 1 == vectors.len();
        amd::export(
            b,
            Export { done, ..export_of(ExportTarget::Position(index as u8), vector) },
            vector,
        );
    }
    exports
}

pub(super) fn position(b: &mut Builder, outputs: &Outputs) -> [Value; 4] {
    [0, 1, 2, 3].map(|axis| {
        outputs.built_in(Slot::Position, axis).get().unwrap_or_else(|| b.f32((axis / 3).into()))
    })
}

fn position_vectors(
    context: &Context<'_>,
    b: &mut Builder,
    outputs: &Outputs,
) -> (SmallVec<[[Value; 4]; 4]>, VertexExports) {
    let mut vectors = SmallVec::new();
    vectors.push(position(b, outputs));

    let point_size = outputs.built_in(Slot::PointSize, 0);
    // A mesh shader's primitives have these themselves.
    let vertices_aim = context.stage != HwStage::Mesh;
    let aim = |slot| if vertices_aim { outputs.built_in(slot, 0) } else { Value::NONE };
    let viewport = aim(Slot::ViewportIndex);
    let layer = if context.info.multiview && vertices_aim {
        context.arguments.user(b, UserData::ViewIndex)
    } else {
        aim(Slot::Layer)
    };
    let shifted = viewport.get().map(|viewport| b.shl_imm(viewport, 16));
    let target =
        layer.get().into_iter().chain(shifted).reduce(|layer, viewport| b.or(layer, viewport));
    let rate = aim(Slot::ShadingRate).get().map(|it| shading_rate(context, b, it, 2));
    if point_size.is_some() || rate.is_some() || target.is_some() {
        vectors.push([
            point_size,
            rate.unwrap_or_default(),
            target.unwrap_or_default(),
            Value::NONE,
        ]);
    }

    let written = |slot| {
        (0..MAX_DISTANCES as u8).filter_map(move |index| outputs.built_in(slot, index).get())
    };
    let distances: SmallVec<[Value; MAX_DISTANCES]> = written(Slot::ClipDistance)
        .chain(written(Slot::CullDistance))
        .take(MAX_DISTANCES)
        .collect();
    vectors.extend(
        distances
            .chunks(4)
            .map(|chunk| [0, 1, 2, 3].map(|index| chunk.get(index).copied().unwrap_or_default())),
    );

    let parameters = &context.info.parameters;
    let per_primitive =
        parameters.iter().filter(|each| each.source == ParameterSource::Primitive).count();
    let exports = VertexExports {
        point_size: point_size.is_some(),
        layer: layer.is_some(),
        viewport: viewport.is_some(),
        shading_rate: rate.is_some(),
        clip_distances: written(Slot::ClipDistance).count() as u32,
        distances: distances.len() as u32,
        positions: vectors.len() as u32,
        vertex_parameters: (parameters.len() - per_primitive) as u32,
        primitive_parameters: per_primitive as u32,
        primitive_targets: false,
    };
    (vectors, exports)
}

/// A [`Slot::ShadingRate`] as the four bits from `low` on that an export has for it. No fragment is
/// more than two pixels long.
pub(super) fn shading_rate(context: &Context<'_>, b: &mut Builder, rate: Value, low: u32) -> Value {
    // A chip that reads its rates from an image numbers them as the IR does.
    let places = if context.features().rate_image.is_some() { [0, 2] } else { [2, 0] };
    let [height, width] = [0, 1].map(|axis| {
        let size = b.ubitfield_imm(rate, 2 * axis as u32, 2);
        let size = b.umin_imm(size, 1);
        b.shl_imm(size, (low + places[axis]).into())
    });
    b.or(height, width)
}

/// Whether any shader of the stage writes what other invocations can read.
pub(super) fn writes_memory(context: &Context<'_>) -> bool {
    use scoria_ir::{Memory, Space};
    let mut instructions = context.parts.iter().flat_map(|part| part.shader.body.insts());
    instructions.any(|inst| match inst.op {
        Op::Store | Op::Atomic => {
            matches!(Memory::from(inst.imm).space, Space::Buffer | Space::Global)
        }
        op => matches!(op, Op::ImageStore | Op::ImageAtomic),
    })
}
