//! The end of an NGG program on a chip that has no parameter exports.
//!
//! The group stores its parameters to a ring in memory, where the rasteriser finds them. Each thread
//! has a record of 16 bytes for each parameter, those of its vertex first and then those of its
//! primitive, and the records of 32 threads are interleaved. A wave starts with the ring's address
//! in s0 and s1, and with the place of its group's part in s5.

use scoria_hw::chip::Generation;
use scoria_hw::descriptor::{BoundsCheck, BufferDescriptor, Select};
use scoria_hw::format::Format;
use scoria_ir::{Access, Builder, Type, Value};

use super::memory::release_stores;
use super::outputs::{Outputs, export_positions, writes_memory};
use super::{Context, captures, ngg};
use crate::abi::File;
use crate::amd::{self, Address, Target, Transfer};
use crate::{HwStage, ParameterInfo, ParameterSource, VertexExports};

const PARAMETER_BYTES: u32 = 16;
const INTERLEAVED_RECORDS: u32 = 32;
/// Its low 15 bits count so many bytes.
const OFFSET_SGPR: u32 = 5;
const OFFSET_UNIT: u64 = 512;
/// So many lanes fill a cache line. A store is fastest if it writes all of one, so lanes that have
/// nothing to store join in (Mesa's `ac_nir_store_parameters_to_attr_ring`).
pub(super) const LINE_LANES: u32 = 8;

/// The slot of the first of some parameters, which the others follow. A record in the ring has room
/// for a parameter of the vertex even if there is none.
pub fn first_parameter_slot(parameters: &[ParameterInfo], generation: Generation) -> u8 {
    let starts_with_primitive =
        parameters.first().is_some_and(|first| first.source == ParameterSource::Primitive);
    (generation.features().attribute_ring && starts_with_primitive).into()
}

/// The lanes that have a vertex, or those that have a primitive.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub exact: Value,
    /// With those that make up the last [`LINE_LANES`].
    pub padded: Value,
}

/// Stores the parameters that are in `outputs`, and then exports the primitives and the positions.
/// It comes last, at the top level.
pub(super) fn finish(
    context: &Context<'_>,
    b: &mut Builder,
    (vertices, outputs): (Lanes, &Outputs),
    (primitives, primitive): (Lanes, [Value; 2]),
) -> VertexExports {
    let has_bug = context.options.card.chip.bugs().attribute_stores_need_wait;
    let [by_vertices, by_primitives] = [(vertices, false), (primitives, true)]
        .map(|(lanes, per_primitive)| store(context, b, lanes.padded, outputs, per_primitive));
    let is_captured = context.parts.iter().any(|part| captures(part.shader));
    let must_wait = match by_vertices || by_primitives {
        true => has_bug,
        // With no parameters to wait for, pixel waves start at the last export.
        false => is_captured || writes_memory(context),
    };
    // The wait precedes a wave's last export, which is its primitives' if it has no vertex. Unless
    // such a wave may have stored, the primitives go out while the stores are on their way.
    let works_without_vertex = context.parts.len() > 1 || context.stage == HwStage::Mesh;
    let waits_first = by_primitives || is_captured || works_without_vertex;
    if must_wait && waits_first {
        release_stores(b);
    }
    b.if_then(primitives.exact, |b| ngg::export_primitive(b, primitive));
    let (mut exports, waits_last) = (VertexExports::default(), must_wait && !waits_first);
    b.if_then(vertices.exact, |b| exports = export_positions(context, b, outputs, waits_last));
    exports
}

/// Stores the parameters of vertices or of primitives, and says whether there were any.
fn store(
    context: &Context<'_>,
    b: &mut Builder,
    lanes: Value,
    outputs: &Outputs,
    per_primitive: bool,
) -> bool {
    let parameters = &context.info.parameters;
    let first = u32::from(first_parameter_slot(parameters, context.generation()));
    let mut written = ((first..).zip(parameters))
        .filter(|(_, parameter)| (parameter.source == ParameterSource::Primitive) == per_primitive)
        .filter_map(|(slot, parameter)| Some((slot, outputs.parameter(parameter)?)))
        .peekable();
    if written.peek().is_none() {
        return false;
    }
    b.if_then(lanes, |b| {
        let ring = address(context, b, first + parameters.len() as u32);
        let transfer = Transfer {
            align: PARAMETER_BYTES as u8,
            swizzle: PARAMETER_BYTES as u8,
            ..Transfer::new(Target::Buffer, Access::COHERENT)
        };
        for (slot, values) in written {
            let values = values.map(|value| value.get().unwrap_or_else(|| b.undef(Type::B32)));
            let (offset, data) = (b.u32(slot * PARAMETER_BYTES), b.vector(&values));
            amd::store(b, transfer, Address { offset, ..ring }, data);
        }
    });
    true
}

/// The start of the thread's record.
fn address(context: &Context<'_>, b: &mut Builder, slots: u32) -> Address {
    let (generation, format) = (context.generation(), Format::F32_32_32_32_FLOAT);
    let stride = slots * PARAMETER_BYTES;
    let descriptor =
        BufferDescriptor::typed(generation, 0, stride, u32::MAX, format, Select::IDENTITY)
            .with_swizzle_enable(generation, (PARAMETER_BYTES / 2).ilog2())
            .with_index_stride((INTERLEAVED_RECORDS / 8).ilog2())
            .with_oob_select(BoundsCheck::StructuredWithOffset);
    let mut words = descriptor.0.map(|word| b.u32(word));
    for (sgpr, word) in (0..2).zip(&mut words) {
        let address = amd::register(b, File::Sgpr, sgpr);
        *word = b.or(address, *word);
    }
    let part = amd::register(b, File::Sgpr, OFFSET_SGPR);
    let part = b.ubitfield_imm(part, 0, 15);
    Address {
        base: b.vector(&words),
        index: ngg::thread_index(context, b),
        scalar_offset: b.imul_imm(part, OFFSET_UNIT),
        ..Address::default()
    }
}
