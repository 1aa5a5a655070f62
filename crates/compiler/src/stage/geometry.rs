//! Geometry shaders, merged with the shader before them into one NGG program.
//!
//! The program has three phases with barriers between them, and LDS carries the data:
//!
//! 1. A lane with an input vertex runs the first shader, and stores what the geometry shader reads.
//! 2. A lane with a primitive runs the geometry shader. It owns a run of output slots, as many as
//!    it may emit, and fills one for each `EmitVertex`: the outputs, and the primitive that the
//!    vertex completes.
//! 3. Lane `n` exports slot `n`. A slot that completes nothing exports a null primitive, and a
//!    vertex that no primitive uses is ignored, so nothing is compacted.

use scoria_ir::{
    Barrier, Builder, GeometryModes, Io, Local, Op, Primitive, Slot, Source, Type, Value, Values,
};

use super::memory::{load_lds, store_lds};
use super::ngg::{self, Amplification, GROUP_SIZE, Group};
use super::outputs::{Outputs, export_vertex, narrow};
use super::{Context, Launch, scaled};
use crate::abi::File;
use crate::{Error, Part, Place, amd};

/// The most vertices that a workgroup can export.
const MAX_OUTPUT_VERTICES: u32 = 256;
/// The geometry engine must be allowed to put this many vertices in a group.
const MIN_INPUT_VERTICES: u32 = 29;
const MAX_INVOCATIONS: u32 = 32;
/// The LDS to stay within if possible, so that other workgroups fit beside this one.
const LDS_BUDGET: u32 = 32 * 1024;
const NULL_PRIMITIVE: u32 = 1 << 31;
const INVOCATION_VGPR: u32 = 3;

/// Where things are in LDS: the input vertices, and then the output slots. Each record has an odd
/// number of dwords, so that neighbouring lanes use different banks.
struct Layout {
    inputs: Vec<Place>,
    outputs: Vec<Place>,
    input_stride: u32,
    slot_stride: u32,
    first_slot: u32,
}

impl Layout {
    fn slot(&self, b: &mut Builder, index: Value) -> Value {
        let first = b.u32(self.first_slot);
        scaled(b, index, self.slot_stride, first)
    }

    fn input_vertex(&self, b: &mut Builder, thread: Value) -> Value {
        let first = b.u32(0);
        scaled(b, thread, self.input_stride, first)
    }

    /// The outputs with their offsets in a slot, whose first dword is its primitive.
    fn output_offsets(&self) -> impl Iterator<Item = (u32, Place)> {
        (4..).step_by(4).zip(self.outputs.iter().copied())
    }
}

pub(super) fn build(
    context: &Context<'_>,
    b: &mut Builder,
    first: Part<'_>,
    geometry: Part<'_>,
) -> Result<Launch, Error> {
    let (group, layout) = plan(context, geometry)?;
    let thread = ngg::thread_index(context, b);
    let slots = ngg::group_vertices(b);
    ngg::request_output(b, slots, slots);
    let (has_slot, own_slot) = (b.ult(thread, slots), layout.slot(b, thread));
    b.if_then(has_slot, |b| {
        let null = b.u32(NULL_PRIMITIVE);
        store_lds(b, own_slot, 0, null);
    });

    let has_vertex = ngg::has_vertex(b);
    b.begin_if(has_vertex);
    let outputs = ngg::append_first_shader(context, b, first)?;
    let record = layout.input_vertex(b, thread);
    for (offset, &place) in (0..).step_by(4).zip(&layout.inputs) {
        if let Some(value) = outputs.get(place).get() {
            store_lds(b, record, offset, value);
        }
    }
    b.begin_else();
    b.end_if();
    b.barrier(Barrier::workgroup());

    let has_primitive = ngg::has_primitive(b);
    b.if_then(has_primitive, |b| {
        let mut emitter = Emitter::new(context, b, &layout, geometry.shader.geometry, thread);
        context.append(b, geometry, |b, source| emitter.lower(b, source));
    });
    b.barrier(Barrier::workgroup());

    b.begin_if(has_slot);
    let primitive = load_lds(b, own_slot, 0);
    ngg::export_primitive(b, primitive);
    let mut outputs = Outputs::default();
    for (offset, place) in layout.output_offsets() {
        outputs.set(place, load_lds(b, own_slot, offset));
    }
    let positions = export_vertex(context, b, &outputs);
    b.begin_else();
    b.end_if();
    Ok(Launch::Ngg(ngg::Launch { group, positions, passes_through: false }))
}

fn corners(primitive: Primitive) -> u32 {
    match primitive {
        Primitive::Points => 1,
        Primitive::Lines | Primitive::LineStrip | Primitive::Isolines => 2,
        Primitive::Triangles | Primitive::TriangleStrip => 3,
        Primitive::LinesAdjacency | Primitive::Quads => 4,
        Primitive::TrianglesAdjacency => 6,
    }
}

fn is_per_vertex(io: &Io) -> bool {
    matches!(
        io.slot,
        Slot::Generic | Slot::Position | Slot::PointSize | Slot::ClipDistance | Slot::CullDistance
    )
}

/// Takes as many primitives into a group as its lanes and its LDS allow.
fn plan(context: &Context<'_>, geometry: Part<'_>) -> Result<(Group, Layout), Error> {
    let modes = geometry.shader.geometry;
    let (invocations, vertices) = (modes.invocations.max(1), modes.max_vertices.max(1));
    if invocations > MAX_INVOCATIONS || vertices > MAX_OUTPUT_VERTICES {
        return Err(Error::Invalid("a geometry shader has at most 32 invocations of 256 vertices"));
    }
    let split = invocations * vertices > MAX_OUTPUT_VERTICES;
    if split && context.info.tessellation.is_some() {
        return Err(Error::Unsupported(
            "a geometry shader that emits over 256 vertices for a tessellated primitive",
        ));
    }
    let inputs = super::places(geometry.shader.inputs().into_iter().filter(is_per_vertex));
    let outputs = super::places(geometry.shader.outputs().into_iter().filter(|io| io.stream == 0));
    let (input_stride, slot_stride) =
        (4 * (inputs.len() as u32 | 1), 4 * ((outputs.len() as u32 + 1) | 1));

    let corners = corners(modes.input);
    let slots = if split { vertices } else { invocations * vertices };
    let by_lds = LDS_BUDGET / (corners * input_stride + slots * slot_stride);
    let most = if split { 1 } else { (MAX_OUTPUT_VERTICES / slots).min(GROUP_SIZE / corners) };
    let primitives = by_lds.clamp(1, most);
    let first_slot = primitives * corners * input_stride;
    let group = Group {
        input_vertices: (primitives * corners).max(MIN_INPUT_VERTICES),
        input_primitives: primitives,
        output_vertices: primitives * slots,
        lds_bytes: first_slot + primitives * slots * slot_stride,
        geometry: Some(Amplification { invocations, vertices, split }),
    };
    Ok((group, Layout { inputs, outputs, input_stride, slot_stride, first_slot }))
}

/// The state of one invocation of the geometry shader.
struct Emitter<'a> {
    layout: &'a Layout,
    modes: GeometryModes,
    provoking_vertex_last: bool,
    /// One past the invocation's last slot.
    end: Value,
    /// The slot of the next vertex.
    next: Local,
    /// The vertices emitted since the strip began.
    strip: Local,
    /// What was stored since the last vertex.
    outputs: Outputs,
}

impl<'a> Emitter<'a> {
    fn new(
        context: &Context<'_>,
        b: &mut Builder,
        layout: &'a Layout,
        modes: GeometryModes,
        thread: Value,
    ) -> Emitter<'a> {
        let (next, strip) = (b.local(Type::B32, 1), b.local(Type::B32, 1));
        let zero = b.u32(0);
        let first = scaled(b, thread, modes.max_vertices.max(1), zero);
        b.set(next, first);
        b.set(strip, zero);
        let end = b.iadd_imm(first, modes.max_vertices.into());
        let provoking_vertex_last = context.info.provoking_vertex_last;
        Emitter {
            layout,
            modes,
            provoking_vertex_last,
            end,
            next,
            strip,
            outputs: Outputs::default(),
        }
    }

    fn lower(&mut self, b: &mut Builder, source: Source<'_>) -> Option<Value> {
        // Only the first stream reaches the rasteriser.
        match (source.inst.op, source.inst.imm) {
            (Op::LoadInput, io) => return self.input(b, io.into(), source),
            (Op::EmitVertex, 0) => self.emit(b),
            (Op::EndPrimitive, 0) => {
                let zero = b.u32(0);
                b.set(self.strip, zero);
            }
            (Op::EmitVertex, _) => self.outputs = Outputs::default(),
            (Op::EndPrimitive, _) => {}
            _ => return self.outputs.gather(b, source),
        }
        Some(Value::NONE)
    }

    fn input(&self, b: &mut Builder, io: Io, source: Source<'_>) -> Option<Value> {
        match io.slot {
            Slot::PrimitiveId => return Some(amd::register(b, File::Vgpr, ngg::PRIMITIVE_ID_VGPR)),
            Slot::InvocationId if self.modes.invocations <= 1 => return Some(b.u32(0)),
            Slot::InvocationId => {
                let packed = amd::register(b, File::Vgpr, INVOCATION_VGPR);
                return Some(b.ubitfield_imm(packed, 0, 5));
            }
            _ => {}
        }
        let index = self.layout.inputs.binary_search(&io.place()).ok()?;
        let mut thread = ngg::input_vertex(b, 0);
        for corner in 1..corners(self.modes.input) {
            let (is_meant, candidate) =
                (b.ieq_imm(source.args[0].get()?, corner.into()), ngg::input_vertex(b, corner));
            thread = b.select(is_meant, candidate, thread);
        }
        let record = self.layout.input_vertex(b, thread);
        let value = load_lds(b, record, 4 * index as u32);
        Some(narrow(b, value, source.inst.ty, io.kind))
    }

    fn emit(&mut self, b: &mut Builder) {
        let outputs = std::mem::take(&mut self.outputs);
        let (index, earlier) = (b.get(self.next), b.get(self.strip));
        let has_room = b.ult(index, self.end);
        b.if_then(has_room, |b| {
            let (slot, primitive) = (self.layout.slot(b, index), self.primitive(b, index, earlier));
            store_lds(b, slot, 0, primitive);
            for (offset, place) in self.layout.output_offsets() {
                if let Some(value) = outputs.get(place).get() {
                    store_lds(b, slot, offset, value);
                }
            }
        });
        for (local, old) in [(self.next, index), (self.strip, earlier)] {
            let new = b.iadd_imm(old, 1);
            b.set(local, new);
        }
    }

    /// The export of the primitive that ends at slot `last`, after `earlier` vertices of its strip.
    fn primitive(&self, b: &mut Builder, last: Value, earlier: Value) -> Value {
        let count = corners(self.modes.output).min(3);
        let mut vertices: Values =
            (0..count).rev().map(|back| b.iadd_imm(last, back.wrapping_neg().into())).collect();
        if count == 3 {
            // Every other triangle of a strip swaps two corners, leaving the provoking one in place.
            let odd = b.and_imm(earlier, 1);
            let swapped = if self.provoking_vertex_last { 0 } else { 1 };
            vertices[swapped] = b.iadd(vertices[swapped], odd);
            vertices[swapped + 1] = b.isub(vertices[swapped + 1], odd);
        }
        let (packed, null) = (ngg::pack_primitive(b, &vertices), b.u32(NULL_PRIMITIVE));
        let is_complete = b.uge_imm(earlier, (count - 1).into());
        b.select(is_complete, packed, null)
    }
}
