//! Tessellation: the hull stage, in which the vertex and control shaders are merged, and the inputs
//! of the evaluation shader.
//!
//! A hull workgroup has several patches. LDS carries the vertex shader's outputs, and those of the
//! control shader that it reads back. What the evaluation shader reads goes to the group's block of
//! the off-chip ring, and the levels go to the tessellator through the factor ring.
//!
//! | Register | In the hull stage | In the evaluation shader |
//! | --- | --- | --- |
//! | s2 | The offset of the off-chip block | |
//! | s4 | The offset into the factor ring | The offset of the off-chip block |
//! | s5 | The wave's index in bits 0 to 2, on a chip that does not fill v3 | |
//! | v0 | The patch's id | |
//! | v1 | The patch in its group in bits 0 to 7, the invocation in 8 to 12 | |
//! | v3 | The input vertex in its group | |
//! | v5 to v8 | | u, v, the patch in its group, the patch's id |

use scoria_ir::{
    Access, Barrier, Builder, Io, Op, Primitive, Scope, Shader, Slot, Source, Spacing, Type, Value,
    Values,
};
use scoria_isa::Opcode;

use super::memory::{load_lds, store_lds};
use super::outputs::{Outputs, is_per_vertex};
use super::vertex::VertexInputs;
use super::{Context, Frame, ngg, places, scaled, vertex};
use crate::abi::File;
use crate::amd::{self, Address, Target, Transfer};
use crate::{Domain, Error, HullLaunch, Launch, Part, Place, UserData};

const MAX_PATCH_VERTICES: u32 = 32;
/// Where the draws decide, a workgroup is full with patches of up to so many vertices.
const USUAL_PATCH_VERTICES: u32 = 4;
const MAX_THREADS: u32 = 256;
/// More patches in a group are allowed, but slower.
const MAX_PATCHES: u32 = 64;
/// The size of a block of the off-chip ring, and the LDS to stay within if possible.
const BLOCK_BYTES: u32 = 32 * 1024;

/// What the two tessellation stages agree on.
#[derive(Clone, Debug)]
pub struct TessellationInfo {
    pub domain: Primitive,
    pub spacing: Spacing,
    /// The winding, in a domain whose origin is at the upper left.
    pub clockwise: bool,
    pub point_mode: bool,
    /// If each draw gives its own, this many for each patch are what a workgroup has room for.
    pub input_vertices: u32,
    pub has_dynamic_input: bool,
    pub output_vertices: u32,
    /// Patches in a hull workgroup.
    pub patches: u32,
    /// The vertex shader's outputs, at the start of LDS.
    inputs: Region,
    /// The control shader's outputs that stay in LDS, after those.
    kept: Region,
    /// The control shader's outputs that go off chip.
    sent: Region,
}

/// Some components of a group's patches. Each component has an array over all the group's vertices
/// or patches, so that neighbouring lanes touch neighbouring dwords.
#[derive(Clone, Debug)]
struct Region {
    places: Vec<Place>,
    /// Vertices in a patch.
    vertices: u32,
}

fn is_per_patch(slot: Slot) -> bool {
    matches!(slot, Slot::Patch | Slot::TessLevelOuter | Slot::TessLevelInner)
}

fn is_varying(io: &Io) -> bool {
    is_per_patch(io.slot) || is_per_vertex(io.slot)
}

impl Region {
    fn patch_bytes(&self, places: &[Place]) -> u32 {
        places.iter().map(|place| if is_per_patch(place.0) { 4 } else { 4 * self.vertices }).sum()
    }

    fn bytes(&self, patches: u32) -> u32 {
        patches * self.patch_bytes(&self.places)
    }

    /// Where the array of a component starts, if the region has it.
    fn array(&self, place: Place, patches: u32) -> Option<u32> {
        let index = self.places.binary_search(&place).ok()?;
        Some(patches * self.patch_bytes(&self.places[..index]))
    }

    /// The offset within an array, for a vertex of a patch or, with none, for the patch itself.
    fn element(&self, b: &mut Builder, patch: Value, vertex: Value) -> Value {
        let index = if vertex.is_some() { scaled(b, patch, self.vertices, vertex) } else { patch };
        b.shl_imm(index, 2)
    }
}

impl TessellationInfo {
    /// With no `input_vertices`, each draw gives its own.
    pub fn new(
        control: &Shader,
        evaluation: &Shader,
        input_vertices: Option<u32>,
    ) -> Result<TessellationInfo, Error> {
        let (first, second) = (control.tessellation, evaluation.tessellation);
        let domain = first
            .domain
            .or(second.domain)
            .ok_or(Error::Invalid("no tessellation shader names a domain"))?;
        let output_vertices = first.output_vertices.or(second.output_vertices).unwrap_or(0);
        let has_dynamic_input = input_vertices.is_none();
        let mut input_vertices =
            input_vertices.unwrap_or(output_vertices.max(USUAL_PATCH_VERTICES));
        if ![input_vertices, output_vertices]
            .iter()
            .all(|count| (1..=MAX_PATCH_VERTICES).contains(count))
        {
            return Err(Error::Invalid("a patch must have 1 to 32 vertices"));
        }
        let read_back = control
            .body
            .insts()
            .iter()
            .filter(|inst| inst.op == Op::LoadOutput)
            .map(|inst| Io::from(inst.imm));
        let mut inputs = Region {
            places: places(control.inputs().into_iter().filter(is_varying)),
            vertices: input_vertices,
        };
        let kept =
            Region { places: places(read_back.chain(levels(domain))), vertices: output_vertices };
        let sent = Region {
            places: places(evaluation.inputs().into_iter().filter(is_varying)),
            vertices: output_vertices,
        };
        if sent.bytes(1) > BLOCK_BYTES {
            return Err(Error::Invalid("a patch has more than 32 KiB of outputs"));
        }
        let by_memory = BLOCK_BYTES / sent.bytes(1).max(inputs.bytes(1) + kept.bytes(1));
        let patches = (MAX_THREADS / input_vertices.max(output_vertices))
            .min(by_memory)
            .clamp(1, MAX_PATCHES);
        if has_dynamic_input {
            // Larger patches come fewer to a workgroup, but the largest must still fit.
            input_vertices = input_vertices.max(MAX_PATCH_VERTICES.div_ceil(patches));
            inputs.vertices = input_vertices;
        }
        Ok(TessellationInfo {
            domain,
            spacing: first.spacing.or(second.spacing).unwrap_or_default(),
            clockwise: first.clockwise.or(second.clockwise).unwrap_or(false),
            point_mode: first.point_mode || second.point_mode,
            input_vertices,
            has_dynamic_input,
            output_vertices,
            patches,
            inputs,
            kept,
            sent,
        })
    }

    fn of<'a>(context: &Context<'a>) -> Result<&'a TessellationInfo, Error> {
        context
            .info
            .tessellation
            .as_ref()
            .ok_or(Error::Invalid("the tessellation shaders come as a pair"))
    }

    /// Of each primitive that the tessellator makes.
    pub fn corners(&self) -> u32 {
        match self.domain {
            _ if self.point_mode => 1,
            Primitive::Isolines => 2,
            _ => 3,
        }
    }

    fn launch(&self) -> HullLaunch {
        let &Self {
            spacing, clockwise, point_mode, input_vertices, output_vertices, patches, ..
        } = self;
        let domain = match self.domain {
            Primitive::Isolines => Domain::Isolines,
            Primitive::Quads => Domain::Quads,
            _ => Domain::Triangles,
        };
        HullLaunch {
            domain,
            spacing,
            clockwise,
            point_mode,
            input_vertices,
            has_dynamic_input: self.has_dynamic_input,
            output_vertices,
            patches,
        }
    }

    /// Where in LDS the array of an output that is read back starts.
    fn kept_array(&self, place: Place) -> Option<u32> {
        Some(self.inputs.bytes(self.patches) + self.kept.array(place, self.patches)?)
    }

    /// The address of a component in the off-chip block whose offset is in the given SGPR.
    fn sent_address(
        &self,
        context: &Context<'_>,
        b: &mut Builder,
        sgpr: u32,
        place: Place,
        [patch, vertex]: [Value; 2],
    ) -> Option<Address> {
        let array = b.u32(self.sent.array(place, self.patches)?);
        let element = self.sent.element(b, patch, vertex);
        Some(Address::new(
            ring(context, b, UserData::TessOffchipRing, sgpr),
            b.iadd_no_wrap(element, array),
        ))
    }
}

/// The levels of a domain, in the order that the tessellator reads them.
fn levels(domain: Primitive) -> impl Iterator<Item = Io> {
    let (outer, inner): (&[u8], &[u8]) = match domain {
        Primitive::Isolines => (&[1, 0], &[]),
        Primitive::Quads => (&[0, 1, 2, 3], &[0, 1]),
        _ => (&[0, 1, 2], &[0]),
    };
    let outer = outer.iter().map(|&component| Io::built_in(Slot::TessLevelOuter, component));
    outer.chain(inner.iter().map(|&component| Io::built_in(Slot::TessLevelInner, component)))
}

/// The group's part of a ring, whose offset is in the given SGPR.
fn ring(context: &Context<'_>, b: &mut Builder, ring: UserData, sgpr: u32) -> Value {
    let (start, offset) = (context.arguments.user(b, ring), amd::register(b, File::Sgpr, sgpr));
    let low = b.iadd(start, offset);
    context.arguments.widen(b, low)
}

/// The rings are written and read by different cores, with no cache flush between.
fn ring_transfer() -> Transfer {
    Transfer::new(Target::Global, Access::COHERENT)
}

pub(super) fn build_hull(
    context: &Context<'_>,
    b: &mut Builder,
    first: Part<'_>,
    control: Part<'_>,
) -> Result<Frame, Error> {
    let info = TessellationInfo::of(context)?;
    let has_vertex = ngg::has_vertex(b);
    b.if_then(has_vertex, |b| {
        let outputs = vertex::append(context, b, first, &VertexInputs::default());
        let thread = input_vertex_index(context, b);
        let element = b.shl_imm(thread, 2);
        for &place in &info.inputs.places {
            if let (Some(value), Some(array)) =
                (outputs.get(place).get(), info.inputs.array(place, info.patches))
            {
                store_lds(b, element, array, value);
            }
        }
    });
    b.barrier(Barrier::workgroup());

    // A wave with no control invocation ends here, and so is not waited for at later barriers.
    let has_invocation = ngg::has_primitive(b);
    b.if_then(has_invocation, |b| {
        let ids = amd::register(b, File::Vgpr, 1);
        let hull = Hull {
            context,
            info,
            patch: b.ubitfield_imm(ids, 0, 8),
            invocation: b.ubitfield_imm(ids, 8, 5),
        };
        context.append(b, control, |b, source| hull.lower(b, source));
        b.barrier(Barrier::workgroup());
        let is_first = b.ieq_imm(hull.invocation, 0);
        b.if_then(is_first, |b| hull.send_levels(b));
    });
    Ok(Frame {
        launch: Launch::Hull(info.launch()),
        workgroup_size: info.patches * info.input_vertices.max(info.output_vertices),
        lds_bytes: info.inputs.bytes(info.patches) + info.kept.bytes(info.patches),
    })
}

/// The place in its group of the vertex that the lane shades.
fn input_vertex_index(context: &Context<'_>, b: &mut Builder) -> Value {
    if !context.features().hull_wave_ids {
        return amd::register(b, File::Vgpr, 3);
    }
    let wave = amd::register(b, File::Sgpr, 5);
    let wave = b.ubitfield_imm(wave, 0, 3);
    ngg::thread_in_wave(context, b, wave)
}

/// One invocation of the control shader.
struct Hull<'a> {
    context: &'a Context<'a>,
    info: &'a TessellationInfo,
    /// The patch in its group.
    patch: Value,
    invocation: Value,
}

impl Hull<'_> {
    fn lower(&self, b: &mut Builder, source: Source<'_>) -> Option<Value> {
        let (info, io) = (self.info, Io::from(source.inst.imm));
        Some(match (source.inst.op, io.slot) {
            (Op::LoadInput, Slot::InvocationId) => self.invocation,
            (Op::LoadInput, Slot::PrimitiveId) => amd::register(b, File::Vgpr, 0),
            (Op::LoadInput, Slot::PatchVertices) => self.input_vertices(b),
            (Op::LoadInput, _) => {
                let element = self.input_element(b, source.args[0]);
                load_lds(b, element, info.inputs.array(io.place(), info.patches)?)
            }
            (Op::LoadOutput, _) => {
                let element = info.kept.element(b, self.patch, source.args[0]);
                load_lds(b, element, info.kept_array(io.place())?)
            }
            (Op::StoreOutput, _) => {
                self.store(b, io.place(), source.args[0], source.args[1]);
                return Some(Value::NONE);
            }
            (Op::Barrier, _) => {
                // Outputs live both in LDS and in memory, and any barrier may be meant to order them.
                let asked = Barrier::from(source.inst.imm);
                let memory = asked.memory.max(Scope::Workgroup);
                b.barrier(Barrier {
                    memory,
                    acquire: true,
                    release: true,
                    shared: true,
                    buffers: true,
                    ..asked
                });
                return Some(Value::NONE);
            }
            _ => return None,
        })
    }

    fn input_vertices(&self, b: &mut Builder) -> Value {
        match self.info.has_dynamic_input {
            true => self.context.arguments.user(b, UserData::PatchVertices),
            false => b.u32(self.info.input_vertices),
        }
    }

    fn input_element(&self, b: &mut Builder, vertex: Value) -> Value {
        if !self.info.has_dynamic_input || vertex.is_none() {
            return self.info.inputs.element(b, self.patch, vertex);
        }
        let count = self.input_vertices(b);
        let index = amd::alu(b, Opcode::VMadU32U24, &[self.patch, count, vertex]);
        b.shl_imm(index, 2)
    }

    fn store(&self, b: &mut Builder, place: Place, vertex: Value, value: Value) {
        if let Some(array) = self.info.kept_array(place) {
            let element = self.info.kept.element(b, self.patch, vertex);
            store_lds(b, element, array, value);
        }
        if let Some(at) = self.info.sent_address(self.context, b, 2, place, [self.patch, vertex]) {
            amd::store(b, ring_transfer(), at, value);
        }
    }

    fn send_levels(&self, b: &mut Builder) {
        let element = self.info.kept.element(b, self.patch, Value::NONE);
        let arrays =
            levels(self.info.domain).filter_map(|level| self.info.kept_array(level.place()));
        let levels: Values = arrays.map(|array| load_lds(b, element, array)).collect();
        let base = ring(self.context, b, UserData::TessFactorRing, 4);
        for (within, chunk) in (0..).step_by(16).zip(levels.chunks(4)) {
            let within = b.u32(within);
            let (offset, data) =
                (scaled(b, self.patch, 4 * levels.len() as u32, within), b.vector(chunk));
            amd::store(b, ring_transfer(), Address::new(base, offset), data);
        }
    }
}

/// The VGPRs that an evaluation shader and its exports read, given its inputs.
pub(super) fn evaluation_vgprs(context: &Context<'_>, inputs: &[Io]) -> Vec<u32> {
    let exported = context.info.parameters.iter().flat_map(|each| each.components).flatten();
    let mut slots = inputs.iter().map(|io| io.slot).chain(exported.map(|place| place.0));
    (5..8).chain(slots.any(|slot| slot == Slot::PrimitiveId).then_some(8)).collect()
}

/// The id of the patch that an evaluation shader's vertex lies on.
pub(super) fn evaluated_patch_id(b: &mut Builder, inputs: &VertexInputs) -> Value {
    inputs.get(b, 8)
}

/// Copies an evaluation shader to where the builder stands.
pub(super) fn append_evaluation(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
    inputs: &VertexInputs,
) -> Result<Outputs, Error> {
    let info = TessellationInfo::of(context)?;
    let mut outputs = Outputs::default();
    context.append(b, part, |b, source| {
        if source.inst.op != Op::LoadInput {
            return outputs.gather(source);
        }
        let io = Io::from(source.inst.imm);
        Some(match (io.slot, io.component) {
            (Slot::TessCoord, axis @ 0..2) => inputs.get(b, 5 + u32::from(axis)),
            (Slot::TessCoord, _) if info.domain == Primitive::Triangles => {
                // The order is fixed, so that a vertex on a shared edge gets the same weights in both patches.
                b.float_flags = scoria_ir::Flags::EXACT;
                let [u, v] = [5, 6].map(|vgpr| inputs.get(b, vgpr));
                let (one, sum) = (b.f32(1.0), b.fadd(u, v));
                b.fsub(one, sum)
            }
            (Slot::TessCoord, _) => b.f32(0.0),
            (Slot::PrimitiveId, _) => evaluated_patch_id(b, inputs),
            (Slot::PatchVertices, _) => b.u32(info.output_vertices),
            _ => {
                let patch = inputs.get(b, 7);
                let at = info.sent_address(context, b, 4, io.place(), [patch, source.args[0]])?;
                amd::load(b, Type::B32, ring_transfer(), at)
            }
        })
    });
    Ok(outputs)
}
