//! NGG, the geometry stage in which a workgroup exports both vertices and primitives.
//!
//! Each lane may be given a vertex, a primitive or both. The first wave asks for room for the
//! group's output, and then every lane exports what it has. With no geometry shader the primitives
//! pass through as they came, unless the group [culls](super::ngg_culling) them.
//!
//! | Register | Holds |
//! | --- | --- |
//! | s2 | The group's turn in bits 0 to 11, its vertex count in bits 12 to 20, and its primitive count in 22 to 30 |
//! | s3 | The wave's vertex count in bits 0 to 7, its primitive count in 8 to 15, its index in 24 to 27 |
//! | v0, v1, v4 | The primitive's vertices, two to a register; passing through, v0 is the whole export |
//! | v2, v3 | The primitive's id, and the geometry shader's invocation |
//! | v5 to v8 | The inputs of the vertex or tessellation evaluation shader |

use scoria_ir::{Access, Builder, Slot, Stage, Type, Value};
use scoria_isa::{Export, ExportTarget, Message};

use super::attribute_ring::{self, LINE_LANES, Lanes};
use super::memory::store_lds;
use super::ngg_culling::Culling;
use super::ngg_streamout::{self, GRANT_BYTES, Records, Stream};
use super::outputs::{Outputs, export_of, export_vertex};
use super::vertex::VertexInputs;
use super::{Context, Frame, LDS_BUDGET, captures, places, scaled, tessellation, vertex};
use crate::abi::File;
use crate::amd::{self, Address, Target, Transfer};
use crate::{Error, Group, Launch, NggLaunch, ParameterSource, Part, VertexExports};

/// The vertices and primitives that a group is given, when nothing else limits them.
pub(super) const GROUP_SIZE: u32 = 128;
/// A primitive export has a vertex index every so many bits.
pub(super) const INDEX_STRIDE: u32 = 10;
pub(super) const INDEX_BITS: u32 = 9;
pub(super) const PRIMITIVE_ID_VGPR: u32 = 2;
pub(super) const INVOCATION_VGPR: u32 = 3;
pub(super) const NULL_PRIMITIVE: u32 = 1 << 31;

/// What a group is to shade and export.
pub(super) struct Share {
    /// The wave's vertices and primitives, counted as in s3.
    pub wave_counts: Value,
    /// The group's, as it asks for room for them.
    pub request: Value,
    /// The lane's primitive, as it is exported.
    pub primitive: Value,
    pub inputs: VertexInputs,
}

impl Share {
    /// All that the hardware has given it.
    pub fn given(b: &mut Builder, passes_through: bool) -> Share {
        let (vertices, primitives) = (group_vertices(b), group_primitives(b));
        Share {
            wave_counts: amd::register(b, File::Sgpr, 3),
            request: request_of(b, vertices, primitives),
            primitive: input_primitive(b, passes_through),
            inputs: VertexInputs::default(),
        }
    }

    fn has_vertex(&self, b: &mut Builder) -> Value {
        amd::is_among_first_lanes(b, self.wave_counts, 0)
    }

    fn has_primitive(&self, b: &mut Builder) -> Value {
        amd::is_among_first_lanes(b, self.wave_counts, 8)
    }

    /// The first lanes, as many as the count at `low` rounded up to [`LINE_LANES`].
    fn whole_lines(&self, b: &mut Builder, low: u32) -> Value {
        let rest = (LINE_LANES - 1) << low;
        let raised = b.iadd_imm(self.wave_counts, rest.into());
        let rounded = b.and_imm(raised, (!rest).into());
        amd::is_among_first_lanes(b, rounded, low)
    }
}

/// Builds the stage around a vertex or tessellation evaluation shader.
pub(super) fn build(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
) -> Result<Frame, Error> {
    // A vertex shader has no primitive id to hand on, so the lane with the primitive does. The
    // hardware supplies the id only to primitives that do not pass through.
    let mut parameters = context.info.parameters.iter();
    let id_parameter = parameters.position(|each| each.source == ParameterSource::Primitive);
    let culling = Culling::plan(context, part);
    let passes_through = id_parameter.is_none() && culling.is_none();
    let share = &match &culling {
        Some(culling) => culling.apply(context, b, part)?,
        None => Share::given(b, passes_through),
    };
    let requests_output = !(passes_through && context.features().passthrough_needs_no_request);
    if requests_output {
        request_output(context, b, share.request);
    }
    let (exports, record_bytes) = match context.features().attribute_ring {
        true => export_last(context, b, part, share, id_parameter.is_some())?,
        false => (export_at_once(context, b, part, share, id_parameter)?, 0),
    };

    let takes_turns = captures(part.shader);
    let size = (LDS_BUDGET / record_bytes.max(1)).clamp(3, GROUP_SIZE);
    let group = Group {
        input_vertices: size,
        input_primitives: size,
        output_vertices: size,
        geometry: None,
    };
    let culls = culling.is_some();
    let launch = NggLaunch { group, exports, passes_through, requests_output, takes_turns, culls };
    let lds_bytes = match culling {
        Some(culling) => culling.lds_bytes(),
        None if takes_turns => GRANT_BYTES + size * record_bytes,
        None => 0,
    };
    Ok(Frame { launch: Launch::Ngg(launch), workgroup_size: size, lds_bytes })
}

/// Exports the primitives before the shader runs, and each vertex as soon as it is shaded.
fn export_at_once(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
    share: &Share,
    id_parameter: Option<usize>,
) -> Result<VertexExports, Error> {
    let has_primitive = share.has_primitive(b);
    b.if_then(has_primitive, |b| {
        export_primitive(b, [share.primitive, Value::NONE]);
        if let Some(index) = id_parameter {
            let id = amd::register(b, File::Vgpr, PRIMITIVE_ID_VGPR);
            let id = [id, Value::NONE, Value::NONE, Value::NONE];
            amd::export(b, export_of(ExportTarget::Parameter(index as u8), id), id);
        }
    });

    let has_vertex = share.has_vertex(b);
    b.begin_if(has_vertex);
    let outputs = shade_last_vertex(context, b, part, &share.inputs)?;
    let exports = export_vertex(context, b, &outputs);
    b.begin_else();
    b.end_if();
    Ok(exports)
}

/// Runs the shader, does transform feedback, and ends with the attribute ring. Also gives the LDS
/// that each vertex takes.
fn export_last(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
    share: &Share,
    exports_id: bool,
) -> Result<(VertexExports, u32), Error> {
    let has_vertex = share.has_vertex(b);
    b.begin_if(has_vertex);
    let mut outputs = shade_last_vertex(context, b, part, &share.inputs)?;
    let captured = part.shader.xfb_outputs.iter().map(|output| output.io);
    let captured = places(captured.filter(|io| outputs.get(io.place()).is_some()));
    // An odd number of dwords, so that neighbouring lanes use different banks.
    let stride = if captures(part.shader) { 4 * (captured.len() as u32 | 1) } else { 0 };
    for (offset, &place) in (0..).step_by(4).zip(&captured) {
        let (thread, start) = (thread_index(context, b), b.u32(GRANT_BYTES));
        let record = scaled(b, thread, stride, start);
        store_lds(b, record, offset, outputs.get(place));
    }
    b.begin_else();
    b.end_if();
    outputs.leave_if(b);

    let primitive = share.primitive;
    if captures(part.shader) {
        let corners = match &context.info.tessellation {
            Some(tessellation) => b.u32(tessellation.corners()),
            None => ngg_streamout::drawn_corners(context, b),
        };
        let stream = Stream {
            number: 0,
            outputs: &captured,
            first_output: 0,
            count: group_primitives(b),
            rank: thread_index(context, b),
            primitive,
        };
        let records = Records { start: GRANT_BYTES, stride, corners, grant: 0 };
        ngg_streamout::capture(context, b, part.shader, &records, &[stream]);
    }
    if exports_id {
        outputs.set((Slot::PrimitiveId, 0, 0), amd::register(b, File::Vgpr, PRIMITIVE_ID_VGPR));
    }
    let vertices = Lanes { exact: has_vertex, padded: share.whole_lines(b, 0) };
    let primitives = Lanes { exact: share.has_primitive(b), padded: share.whole_lines(b, 8) };
    Ok((
        attribute_ring::finish(
            context,
            b,
            (vertices, &outputs),
            (primitives, [primitive, Value::NONE]),
        ),
        stride,
    ))
}

/// The lane's primitive, as it is exported.
fn input_primitive(b: &mut Builder, passes_through: bool) -> Value {
    if passes_through {
        return amd::register(b, File::Vgpr, 0);
    }
    let vertices = [0, 1, 2].map(|corner| input_vertex(b, corner));
    pack_primitive(b, &vertices)
}

/// Copies a shader whose vertices go to the rasteriser.
fn shade_last_vertex(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
    inputs: &VertexInputs,
) -> Result<Outputs, Error> {
    let mut outputs = append_first_shader(context, b, part, inputs)?;
    if part.shader.stage == Stage::TessEval {
        outputs.set((Slot::PrimitiveId, 0, 0), tessellation::evaluated_patch_id(b, inputs));
    }
    Ok(outputs)
}

/// Copies the shader that runs for each input vertex.
pub(super) fn append_first_shader(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
    inputs: &VertexInputs,
) -> Result<Outputs, Error> {
    match part.shader.stage {
        Stage::Vertex => Ok(vertex::append(context, b, part, inputs)),
        _ => tessellation::append_evaluation(context, b, part, inputs),
    }
}

fn group_field(b: &mut Builder, low: u32) -> Value {
    let counts = amd::register(b, File::Sgpr, 2);
    b.ubitfield_imm(counts, low, 9)
}

/// The vertices that the group was given or, with a geometry shader, the most that it may emit.
pub(super) fn group_vertices(b: &mut Builder) -> Value {
    group_field(b, 12)
}

pub(super) fn group_primitives(b: &mut Builder) -> Value {
    group_field(b, 22)
}

/// The group's place among those that take turns.
pub(super) fn ordered_id(b: &mut Builder) -> Value {
    let counts = amd::register(b, File::Sgpr, 2);
    b.ubitfield_imm(counts, 0, 12)
}

pub(super) fn wave_index(b: &mut Builder) -> Value {
    wave_field(b, 24, 4)
}

pub(super) fn wave_field(b: &mut Builder, low: u32, bits: u32) -> Value {
    let counts = amd::register(b, File::Sgpr, 3);
    b.ubitfield_imm(counts, low, bits)
}

/// Whether the lane runs the first shader of a merged stage. The hull stage is told the same way.
pub(super) fn has_vertex(b: &mut Builder) -> Value {
    let counts = amd::register(b, File::Sgpr, 3);
    amd::is_among_first_lanes(b, counts, 0)
}

/// Whether the lane runs the second shader of a merged stage.
pub(super) fn has_primitive(b: &mut Builder) -> Value {
    let counts = amd::register(b, File::Sgpr, 3);
    amd::is_among_first_lanes(b, counts, 8)
}

/// The lane's index in its workgroup.
pub(super) fn thread_index(context: &Context<'_>, b: &mut Builder) -> Value {
    let wave = wave_index(b);
    thread_in_wave(context, b, wave)
}

/// The same, in the wave of a given index.
pub(super) fn thread_in_wave(context: &Context<'_>, b: &mut Builder, wave: Value) -> Value {
    let lane = amd::lane_index(b);
    let first = b.imul_imm(wave, context.wave_size.lanes().into());
    b.iadd_no_wrap(first, lane)
}

/// The thread that has one corner of this lane's primitive.
pub(super) fn input_vertex(b: &mut Builder, corner: u32) -> Value {
    let pair = amd::register(b, File::Vgpr, [0, 1, 4][corner as usize / 2]);
    b.ubitfield_imm(pair, 16 * (corner % 2), INDEX_BITS)
}

pub(super) fn request_of(b: &mut Builder, vertices: Value, primitives: Value) -> Value {
    let primitives = b.shl_imm(primitives, 12);
    b.or(primitives, vertices)
}

pub(super) fn request_output(context: &Context<'_>, b: &mut Builder, request: Value) {
    let wave = wave_index(b);
    let is_first = b.ieq_imm(wave, 0);
    b.if_then(is_first, |b| amd::send_message(b, context.isa(), Message::GsAllocReq, request));
}

pub(super) fn pack_primitive(b: &mut Builder, vertices: &[Value]) -> Value {
    let mut packed = vertices[0];
    for (corner, &vertex) in (1..).zip(&vertices[1..]) {
        let shifted = b.shl_imm(vertex, (corner * INDEX_STRIDE).into());
        packed = b.or(shifted, packed);
    }
    packed
}

/// Only a mesh shader's primitive may have the second dword.
pub(super) fn export_primitive(b: &mut Builder, [primitive, target]: [Value; 2]) {
    let values = [primitive, target, Value::NONE, Value::NONE];
    amd::export(b, Export { done: true, ..export_of(ExportTarget::Primitive, values) }, values);
}

/// Adds a dword to the 64-bit counter at `offset` from a 32-bit address.
pub(super) fn add_to_counter(
    context: &Context<'_>,
    b: &mut Builder,
    address: Value,
    offset: u32,
    amount: Value,
) {
    let at = Address::new(context.arguments.widen(b, address), Value::NONE);
    let amount = b.resize_unsigned(Type::B64, amount);
    let transfer = Transfer {
        align: 8,
        offset: offset as u16,
        ..Transfer::new(Target::Global, Access::COHERENT)
    };
    amd::atomic(b, transfer, at, amount, Value::NONE);
}
