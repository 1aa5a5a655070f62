//! A geometry shader, merged with the shader before it into one NGG program.
//!
//! The program has three phases with barriers between them, and LDS carries the data:
//!
//! 1. A lane with an input vertex runs the first shader, and stores what the geometry shader reads.
//! 2. A lane with a primitive runs the geometry shader. It owns a run of output slots, as many as
//!    it may emit, and fills one for each `EmitVertex`: the outputs, and the primitive that the
//!    vertex completes. Each stream has its own part of every slot.
//! 3. Lane `n` captures and exports slot `n`. A slot that completes nothing exports a null
//!    primitive, and a vertex that no primitive uses is ignored, so nothing is compacted.

use scoria_ir::{Access, Barrier, Builder, GeometryModes, Op, Shader, Type, Value, Values};
use smallvec::SmallVec;

use super::attribute_ring::{self, LINE_LANES, Lanes};
use super::geometry::{self, Emitted, InputVertices, MAX_OUTPUT_VERTICES, Sink, corners};
use super::memory::{load_lds, store_lds};
use super::ngg::{self, GROUP_SIZE, NULL_PRIMITIVE};
use super::ngg_streamout::{self, GRANT_BYTES, Records, Stream};
use super::outputs::{Outputs, export_vertex};
use super::streamout::{emitted_streams, has_streams};
use super::{Context, Frame, LDS_BUDGET, MAX_LDS_BYTES, captures, scaled};
use crate::amd::{self, Address, Target, Transfer};
use crate::{
    Amplification, Error, Group, Launch, NggLaunch, Part, Place, STREAMS, ShaderInfo, UserData,
};

/// The most waves in a group.
const MAX_WAVES: u32 = MAX_OUTPUT_VERTICES / 32;
/// For each stream and wave, the primitives of that wave and of those before it.
const SUM_BYTES: u32 = 4 * MAX_WAVES * STREAMS as u32;

/// Whether a geometry shader takes the legacy stage, where there is one. NGG runs a shader that
/// emits too much for a workgroup by giving each invocation its own, but those chips cannot do so
/// behind the tessellator (radeonsi's `tess_turns_off_ngg`). They also have a block for streams.
pub(crate) fn needs_legacy_stage(shader: &Shader, info: &ShaderInfo) -> bool {
    has_streams(shader) || info.tessellation.is_some() && !Layout::of(shader).fits_one_group()
}

/// What LDS holds: the input vertices, the output slots, and what streams need to be counted.
struct Layout {
    modes: GeometryModes,
    inputs: InputVertices,
    /// The first is that of the rasteriser.
    streams: SmallVec<[SlotPart; 1]>,
    /// An odd number of dwords, so that neighbouring lanes use different banks.
    slot_stride: u32,
    counting_bytes: u32,
}

/// One stream's part of a slot: a primitive, and then the outputs.
struct SlotPart {
    stream: u8,
    offset: u32,
    outputs: Vec<Place>,
}

impl SlotPart {
    fn output_offsets(&self) -> impl Iterator<Item = (u32, Place)> {
        (self.offset + 4..).step_by(4).zip(self.outputs.iter().copied())
    }
}

impl Layout {
    fn of(shader: &Shader) -> Layout {
        let (emitted, mut end) = (emitted_streams(shader) | 1, 0);
        let part = |stream| {
            let (offset, outputs) = (end, geometry::stream_outputs(shader, stream));
            end += 4 * (1 + outputs.len() as u32);
            SlotPart { stream, offset, outputs }
        };
        let streams = (0..STREAMS as u8).filter(|stream| emitted >> stream & 1 != 0);
        let streams = streams.map(part).collect();
        let is_counted = emitted != 1 || captures(shader);
        Layout {
            modes: shader.geometry,
            inputs: InputVertices::of(shader),
            streams,
            slot_stride: end | 4,
            counting_bytes: if is_counted { SUM_BYTES + GRANT_BYTES } else { 0 },
        }
    }

    fn primitive_bytes(&self, slots: u32) -> u32 {
        corners(self.modes.input) * self.inputs.stride() + slots * self.slot_stride
    }

    /// Whether one workgroup has the lanes and the LDS for all invocations of a primitive.
    fn fits_one_group(&self) -> bool {
        let GeometryModes { invocations, max_vertices, .. } = self.modes;
        let slots = invocations.max(1).saturating_mul(max_vertices);
        slots <= MAX_OUTPUT_VERTICES
            && (invocations <= 1
                || self.primitive_bytes(slots) + self.counting_bytes <= MAX_LDS_BYTES)
    }

    /// Takes as many primitives into a group as its lanes and its LDS allow. Gives the end of the
    /// slots too.
    fn plan(&self, context: &Context<'_>) -> Result<(Group, u32), Error> {
        let split = !self.fits_one_group();
        let amplification = Amplification { split, ..geometry::amplification(self.modes)? };
        let Amplification { invocations, vertices, .. } = amplification;
        let (slots, corners) =
            (if split { vertices } else { invocations * vertices }, corners(self.modes.input));
        let most = if split { 1 } else { (MAX_OUTPUT_VERTICES / slots).min(GROUP_SIZE / corners) };
        let primitives = (LDS_BUDGET / self.primitive_bytes(slots)).clamp(1, most);
        let group = Group {
            input_vertices: (primitives * corners).max(context.features().min_subgroup_vertices),
            input_primitives: primitives,
            output_vertices: primitives * slots,
            geometry: Some(amplification),
        };
        Ok((group, primitives * self.primitive_bytes(slots)))
    }
}

/// The output slots.
struct Slots<'a> {
    layout: &'a Layout,
    start: u32,
    end: u32,
    provoking_last: Value,
    thread: Value,
}

pub(super) fn build(
    context: &Context<'_>,
    b: &mut Builder,
    first: Part<'_>,
    part: Part<'_>,
) -> Result<Frame, Error> {
    let layout = &Layout::of(part.shader);
    let (group, end) = layout.plan(context)?;
    let slots = Slots {
        layout,
        start: end - group.output_vertices * layout.slot_stride,
        end,
        provoking_last: context.arguments.user(b, UserData::ProvokingLast),
        thread: ngg::thread_index(context, b),
    };
    let is_counted = layout.counting_bytes > 0;
    let waves = group.threads().div_ceil(context.wave_size.lanes());

    let count = ngg::group_vertices(b);
    let request = ngg::request_of(b, count, count);
    ngg::request_output(context, b, request);
    let (has_slot, own_slot) = (b.ult(slots.thread, count), slots.address(b, slots.thread));
    b.if_then(has_slot, |b| {
        let null = b.u32(NULL_PRIMITIVE);
        layout.streams.iter().for_each(|part| store_lds(b, own_slot, part.offset, null));
    });
    if is_counted && waves > 1 {
        slots.clear_sums(b);
    }
    layout.inputs.produce(context, b, first)?;
    geometry::run(context, b, part, &layout.inputs, &slots);
    b.barrier(Barrier::workgroup());
    if is_counted {
        slots.capture(context, b, part.shader, has_slot, waves);
    }

    b.begin_if(has_slot);
    let primitive = load_lds(b, own_slot, 0);
    let has_ring = context.features().attribute_ring;
    if !has_ring {
        ngg::export_primitive(b, [primitive, Value::NONE]);
    }
    let mut outputs = Outputs::default();
    for (offset, place) in layout.streams[0].output_offsets() {
        outputs.set(place, load_lds(b, own_slot, offset));
    }
    let exports = (!has_ring).then(|| export_vertex(context, b, &outputs));
    b.begin_else();
    b.end_if();
    let exports = exports.unwrap_or_else(|| {
        let undefined = b.undef(Type::B32);
        let primitive = b.phi(primitive, undefined);
        outputs.leave_if(b);
        let line_start = b.and_imm(slots.thread, (!(LINE_LANES - 1)).into());
        let lanes = Lanes { exact: has_slot, padded: b.ult(line_start, count) };
        attribute_ring::finish(context, b, (lanes, &outputs), (lanes, [primitive, Value::NONE]))
    });
    let launch = NggLaunch {
        group,
        exports,
        passes_through: false,
        requests_output: true,
        takes_turns: captures(part.shader),
        culls: false,
    };
    let lds_bytes = end + layout.counting_bytes;
    Ok(Frame { launch: Launch::Ngg(launch), workgroup_size: group.threads(), lds_bytes })
}

impl Slots<'_> {
    fn address(&self, b: &mut Builder, slot: Value) -> Value {
        let start = b.u32(self.start);
        scaled(b, slot, self.layout.slot_stride, start)
    }

    /// Vertices in an output primitive.
    fn corners(&self) -> u32 {
        corners(self.layout.modes.output).min(3)
    }

    /// The export of the primitive that ends at slot `last`, after `earlier` vertices of its strip.
    fn primitive(&self, b: &mut Builder, last: Value, earlier: Value) -> Value {
        let back = (0..self.corners()).rev();
        let mut vertices: Values =
            back.map(|back| b.iadd_imm(last, back.wrapping_neg().into())).collect();
        if self.corners() == 3 {
            // Every other triangle of a strip swaps two corners, leaving the provoking one in place.
            let odd = b.and_imm(earlier, 1);
            let first_two = b.and(odd, self.provoking_last);
            let last_two = b.xor(odd, first_two);
            let middle = b.isub(last_two, first_two);
            vertices[0] = b.iadd(vertices[0], first_two);
            vertices[1] = b.iadd(vertices[1], middle);
            vertices[2] = b.isub(vertices[2], last_two);
        }
        ngg::pack_primitive(b, &vertices)
    }

    /// Where a stream's sums are.
    fn sums(&self, stream: u8) -> u32 {
        self.end + 4 * MAX_WAVES * u32::from(stream)
    }

    fn clear_sums(&self, b: &mut Builder) {
        let has_sum = b.ult_imm(self.thread, (SUM_BYTES / 4).into());
        b.if_then(has_sum, |b| {
            let (own, zero) = (b.shl_imm(self.thread, 2), b.u32(0));
            store_lds(b, own, self.sums(0), zero);
        });
    }

    /// Numbers each stream's primitives in the order of their slots, and captures them.
    fn capture(
        &self,
        context: &Context<'_>,
        b: &mut Builder,
        shader: &Shader,
        has_slot: Value,
        waves: u32,
    ) {
        let (own_slot, null) = (self.address(b, self.thread), b.u32(NULL_PRIMITIVE));
        let mut streams = SmallVec::<[Stream<'_>; STREAMS]>::new();
        for part in &self.layout.streams {
            let primitive =
                b.if_else(has_slot, |b| [load_lds(b, own_slot, part.offset)], |_| [null])[0];
            let is_live = b.ine(primitive, null);
            let live = b.ballot(is_live);
            let rank = b.op(Op::CountBelow, Type::B32, &[live], 0u64);
            streams.push(Stream {
                number: part.stream,
                outputs: &part.outputs,
                first_output: part.offset + 4,
                count: b.bit_count(live),
                rank: b.select(is_live, rank, null),
                primitive,
            });
        }
        if waves > 1 {
            self.rank_across_waves(b, &mut streams);
        }
        let records = Records {
            start: self.start,
            stride: self.layout.slot_stride,
            corners: b.u32(self.corners()),
            grant: self.end + SUM_BYTES,
        };
        ngg_streamout::capture(context, b, shader, &records, &streams);
    }

    /// Turns the counts and ranks within each wave into those within the group. A wave adds its
    /// count to its own sum and to every later one, so the last has the total.
    fn rank_across_waves(&self, b: &mut Builder, streams: &mut [Stream<'_>]) {
        let (wave, lane) = (ngg::wave_index(b), amd::lane_index(b));
        let target = b.iadd(wave, lane);
        let has_target = b.ult_imm(target, MAX_WAVES.into());
        b.if_then(has_target, |b| {
            let offset = b.shl_imm(target, 2);
            for stream in &*streams {
                let at =
                    Address::new(Value::NONE, b.iadd_imm(offset, self.sums(stream.number).into()));
                let transfer = Transfer::new(Target::Shared, Access::empty());
                amd::atomic(b, transfer, at, stream.count, Value::NONE);
            }
        });
        b.barrier(Barrier::workgroup());
        let (own, last) = (b.shl_imm(wave, 2), b.u32(4 * (MAX_WAVES - 1)));
        for stream in streams {
            let through_own = load_lds(b, own, self.sums(stream.number));
            let before = b.isub(through_own, stream.count);
            stream.rank = b.iadd(stream.rank, before);
            stream.count = load_lds(b, last, self.sums(stream.number));
        }
    }
}

impl Sink for Slots<'_> {
    fn vertex(&self, b: &mut Builder, vertex: Emitted<'_>) {
        let part = self.layout.streams.iter().find(|part| part.stream == vertex.stream);
        let part = part.expect("each stream that is emitted to has its part");
        let slot = scaled(b, self.thread, self.layout.modes.max_vertices.max(1), vertex.index);
        let (primitive, null) = (self.primitive(b, slot, vertex.in_strip), b.u32(NULL_PRIMITIVE));
        let primitive = b.select(vertex.completes_primitive, primitive, null);
        let address = self.address(b, slot);
        store_lds(b, address, part.offset, primitive);
        for (offset, place) in part.output_offsets() {
            if let Some(value) = vertex.outputs.get(place).get() {
                store_lds(b, address, offset, value);
            }
        }
    }
}
