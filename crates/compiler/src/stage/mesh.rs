//! Mesh shaders, which run as NGG with no input.
//!
//! A thread exports at most one vertex and one primitive, so a workgroup may have more threads than
//! the shader has invocations. The first threads run the shader, whose outputs wait in their
//! [homes](super::mesh_outputs). Then the group meets, asks for room, and thread `n` exports vertex
//! `n` and primitive `n`.
//!
//! | Register | Without [`mesh_grids`](scoria_hw::generation::Features::mesh_grids) | With it |
//! | --- | --- | --- |
//! | s3 | The wave's index in bits 24 to 27 | The same |
//! | s4, s5 | | The workgroup's x and y in the halves of s4, and z in the upper half of s5 |
//! | v5 | The workgroup's index in its draw, in the first thread only | |

use scoria_ir::{Barrier, Builder, Io, Local, Op, Scope, Shader, Slot, Source, Type, Value};
use scoria_isa::ExportTarget;

use super::attribute_ring::{self, LINE_LANES, Lanes};
use super::geometry::corners;
use super::memory::{load_lds, store_lds};
use super::mesh_outputs::Homes;
use super::outputs::{Outputs, export_of, export_vertex, shading_rate};
use super::{Context, Frame, ngg, workgroup};
use crate::MeshCounts;
use crate::abi::File;
use crate::{Error, Launch, MeshLaunch, ParameterSource, Part, UserData, VertexExports, amd};

const MAX_THREADS: u32 = 256;
const INDEX_VGPR: u32 = 5;

/// The dwords of LDS through which a workgroup's waves talk, after the shader's own.
const COUNTS: u32 = 0;
const WORKGROUP_INDEX: u32 = 8;
const BARRIERS: u32 = 12;
const HEADER_BYTES: u32 = 16;

/// The threads of a workgroup.
pub(crate) fn threads(shader: &Shader) -> u32 {
    let modes = shader.geometry;
    shader.invocations().unwrap_or(1).max(modes.max_vertices).max(modes.max_primitives)
}

struct Group<'a> {
    context: &'a Context<'a>,
    shader: &'a Shader,
    thread: Value,
    invocations: u32,
    /// All of them, and those that run the shader.
    waves: u32,
    busy_waves: u32,
    header: Value,
}

pub(super) fn build(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
) -> Result<Frame, Error> {
    let (shader, lanes) = (part.shader, context.wave_size.lanes());
    let (threads, invocations) = (threads(shader), shader.invocations().unwrap_or(1));
    if threads > MAX_THREADS {
        return Err(Error::Invalid(
            "a mesh workgroup has more than 256 invocations, vertices or primitives",
        ));
    }
    let (header, waves) =
        (shader.shared_size.next_multiple_of(HEADER_BYTES), threads.div_ceil(lanes));
    let group = Group {
        context,
        shader,
        thread: if waves == 1 { amd::lane_index(b) } else { ngg::thread_index(context, b) },
        invocations,
        waves,
        busy_waves: invocations.div_ceil(lanes),
        header: b.u32(header),
    };
    let homes = Homes::plan(b, shader, header + if waves > 1 { HEADER_BYTES } else { 0 })?;
    let counts = group.run_shader(b, part, &homes);
    let [vertices, primitives] = group.meet(b, counts, &homes);
    let request = ngg::request_of(b, vertices, primitives);
    ngg::request_output(context, b, request);
    let (is_first, invocations) = (b.ieq_imm(group.thread, 0), b.u32(invocations));
    let counted =
        [(MeshCounts::MESH_INVOCATIONS, invocations), (MeshCounts::PRIMITIVES, primitives)];
    count(context, b, is_first, &counted);

    let launch = MeshLaunch {
        threads,
        vertices: shader.geometry.max_vertices.max(1),
        primitives: shader.geometry.max_primitives.max(1),
        exports: group.export(b, &homes, vertices, primitives),
        uses_output_ring: homes.uses_ring(),
    };
    Ok(Frame { launch: Launch::Mesh(launch), workgroup_size: threads, lds_bytes: homes.lds_end })
}

/// Adds to some of the [`MeshCounts`], if a query is running.
pub(super) fn count(
    context: &Context<'_>,
    b: &mut Builder,
    is_first: Value,
    amounts: &[(u32, Value)],
) {
    let counters = context.arguments.user(b, UserData::MeshCounters);
    let is_counting = b.ine_imm(counters, 0);
    b.if_then(is_counting, |b| {
        b.if_then(is_first, |b| {
            for &(offset, amount) in amounts {
                ngg::add_to_counter(context, b, counters, offset, amount);
            }
        })
    });
}

impl Group<'_> {
    /// Gives the counts of vertices and primitives, as the first thread has them.
    fn run_shader(&self, b: &mut Builder, part: Part<'_>, homes: &Homes) -> [Value; 2] {
        let insts = self.shader.body.insts();
        let reads_id = insts
            .iter()
            .any(|it| it.op == Op::LoadInput && Io::from(it.imm).slot == Slot::WorkgroupId);
        let has_barrier = insts
            .iter()
            .any(|it| it.op == Op::Barrier && Barrier::from(it.imm).execution == Scope::Workgroup);
        let has_idlers = has_barrier && (2..self.waves).contains(&self.busy_waves);
        let barriers = has_idlers.then(|| self.start_counting_barriers(b));
        let workgroup_id = if reads_id { self.workgroup_id(b) } else { [Value::NONE; 3] };

        let is_busy = match self.invocations == self.waves * self.context.wave_size.lanes() {
            true => b.bool(true),
            false => b.ult_imm(self.thread, self.invocations.into()),
        };
        let shade = |b: &mut Builder| {
            let mut outputs = Outputs::default();
            self.context.append(b, part, |b, source| {
                let io = Io::from(source.inst.imm);
                match source.inst.op {
                    Op::LoadInput => self.built_in(b, io, workgroup_id),
                    Op::StoreOutput if io.slot == Slot::OutputCount => outputs.gather(source),
                    Op::LoadOutput | Op::StoreOutput => Some(homes.access(self.context, b, source)),
                    Op::Barrier => Some(self.barrier(b, source, barriers)),
                    _ => None,
                }
            });
            if let Some(barriers) = barriers {
                self.release_idlers(b, barriers);
            }
            [0, 1]
                .map(|it| outputs.built_in(Slot::OutputCount, it).get().unwrap_or_else(|| b.u32(0)))
        };
        let counts = b.if_else(is_busy, shade, |b| [b.undef(Type::B32); 2]);
        if has_idlers {
            self.idle(b);
        }
        [counts[0], counts[1]]
    }

    fn built_in(&self, b: &mut Builder, io: Io, workgroup_id: [Value; 3]) -> Option<Value> {
        let (arguments, axis) = (&self.context.arguments, io.component.min(2));
        Some(match io.slot {
            Slot::WorkgroupId => workgroup_id[usize::from(axis)],
            Slot::NumWorkgroups => arguments.user(b, UserData::WorkgroupCount(axis)),
            Slot::DrawIndex => arguments.user(b, UserData::DrawId),
            Slot::NumSubgroups => b.u32(self.busy_waves),
            Slot::SubgroupId => ngg::wave_index(b),
            _ => workgroup::invocation(b, self.shader, io, self.thread)?,
        })
    }

    fn workgroup_id(&self, b: &mut Builder) -> [Value; 3] {
        if self.context.features().mesh_grids {
            return [(4, 0), (4, 16), (5, 16)].map(|(sgpr, low)| {
                let pair = amd::register(b, File::Sgpr, sgpr);
                b.ubitfield_imm(pair, low, 16)
            });
        }
        let mut index = amd::register(b, File::Vgpr, INDEX_VGPR);
        if self.busy_waves > 1 {
            self.in_first_thread(b, |b| store_lds(b, self.header, WORKGROUP_INDEX, index));
            b.barrier(Barrier::workgroup());
            index = load_lds(b, self.header, WORKGROUP_INDEX);
        }
        let index = b.alu(Op::ReadFirst, &[index]);
        let [width, height] =
            [0, 1].map(|axis| self.context.arguments.user(b, UserData::WorkgroupCount(axis)));
        // Most draws are one row, and division is slow.
        let (is_in_first_row, zero) = (b.ult(index, width), b.u32(0));
        let divide = |b: &mut Builder| {
            let (row, x) = quotient_and_rest(b, index, width);
            let (z, y) = quotient_and_rest(b, row, height);
            [x, y, z].map(|id| amd::assume_uniform(b, id))
        };
        let ids = b.if_else(is_in_first_row, |_| [index, zero, zero], divide);
        [ids[0], ids[1], ids[2]]
    }

    fn in_first_thread(&self, b: &mut Builder, build: impl FnOnce(&mut Builder)) {
        let is_first = b.ieq_imm(self.thread, 0);
        b.if_then(is_first, build);
    }

    fn barrier(&self, b: &mut Builder, source: Source<'_>, barriers: Option<Local>) -> Value {
        let mut barrier = Barrier::from(source.inst.imm);
        if self.busy_waves == 1 {
            barrier.execution = barrier.execution.min(Scope::Subgroup);
            if barrier.memory == Scope::Workgroup {
                barrier.memory = Scope::Subgroup;
            }
        }
        if let Some(barriers) = barriers.filter(|_| barrier.execution == Scope::Workgroup) {
            let before = b.get(barriers);
            let now = b.iadd_imm(before, 1);
            b.set(barriers, now);
        }
        b.barrier(barrier);
        Value::NONE
    }

    /// A barrier waits for the waves that do not run the shader too. So those loop through barriers,
    /// until they have passed as many as the first thread says at the shader's end.
    fn start_counting_barriers(&self, b: &mut Builder) -> Local {
        let (barriers, zero, one) = (b.local(Type::B32, 1), b.u32(0), b.u32(1));
        b.set(barriers, one);
        self.in_first_thread(b, |b| store_lds(b, self.header, BARRIERS, zero));
        b.barrier(Barrier::workgroup());
        barriers
    }

    fn release_idlers(&self, b: &mut Builder, barriers: Local) {
        let total = b.get(barriers);
        self.in_first_thread(b, |b| store_lds(b, self.header, BARRIERS, total));
        b.barrier(Barrier::workgroup());
    }

    fn idle(&self, b: &mut Builder) {
        let (wave, busy_waves, one) = (ngg::wave_index(b), b.u32(self.busy_waves), b.u32(1));
        let is_idle = b.uge(wave, busy_waves);
        b.if_then(is_idle, |b| {
            b.begin_loop();
            let passed = b.loop_phi(one);
            b.barrier(Barrier::workgroup());
            let total = load_lds(b, self.header, BARRIERS);
            let total = amd::assume_uniform(b, total);
            let is_done = b.ieq(passed, total);
            b.break_if(is_done);
            let next = b.iadd_imm(passed, 1);
            b.set_next(passed, next);
            b.end_loop();
        });
    }

    /// Lets every thread see the outputs, and gives it the counts that the hardware may be told.
    fn meet(&self, b: &mut Builder, mut counts: [Value; 2], homes: &Homes) -> [Value; 2] {
        let passes_counts =
            self.waves > 1 && counts.iter().any(|&count| b.as_const(count).is_none());
        let offsets = [COUNTS, COUNTS + 4];
        if passes_counts {
            self.in_first_thread(b, |b| {
                (0..2).for_each(|it| store_lds(b, self.header, offsets[it], counts[it]));
            });
        }
        if passes_counts || homes.has_shared() {
            b.barrier(Barrier { buffers: homes.uses_ring(), ..Barrier::workgroup() });
        }
        if passes_counts {
            counts = offsets.map(|offset| load_lds(b, self.header, offset));
        }
        let most = [self.shader.geometry.max_vertices, self.shader.geometry.max_primitives];
        let [vertices, primitives] = [0, 1].map(|it| {
            let count = if b.as_const(counts[it]).is_some() {
                counts[it]
            } else {
                b.alu(Op::ReadFirst, &[counts[it]])
            };
            b.umin_imm(count, most[it].into())
        });
        // The hardware takes none of one only with none of the other.
        let (least, zero) = (b.umin(vertices, primitives), b.u32(0));
        let is_empty = b.ieq(least, zero);
        [vertices, primitives].map(|count| b.select(is_empty, zero, count))
    }

    fn export(
        &self,
        b: &mut Builder,
        homes: &Homes,
        vertices: Value,
        primitives: Value,
    ) -> VertexExports {
        let context = self.context;
        let [of_vertices, of_primitives] = [vertices, primitives].map(|count| {
            let line_start = b.and_imm(self.thread, (!(LINE_LANES - 1)).into());
            Lanes { exact: b.ult(self.thread, count), padded: b.ult(line_start, count) }
        });
        let (mut outputs, mut exports) = (Outputs::default(), VertexExports::default());
        let primitive;
        if context.features().attribute_ring {
            for (lanes, per_primitive) in [(of_vertices, false), (of_primitives, true)] {
                b.begin_if(lanes.exact);
                let mut own = homes.collect(context, b, self.thread, per_primitive);
                b.begin_else();
                b.end_if();
                own.leave_if(b);
                outputs.extend(own);
            }
            primitive = self.primitive(b, &outputs, vertices);
            exports = attribute_ring::finish(
                context,
                b,
                (of_vertices, &outputs),
                (of_primitives, primitive),
            );
        } else {
            b.begin_if(of_primitives.exact);
            outputs = homes.collect(context, b, self.thread, true);
            primitive = self.primitive(b, &outputs, vertices);
            ngg::export_primitive(b, primitive);
            let parameters = (0..).zip(&context.info.parameters);
            for (index, parameter) in
                parameters.filter(|it| it.1.source == ParameterSource::Primitive)
            {
                if let Some(values) = outputs.parameter(parameter) {
                    amd::export(b, export_of(ExportTarget::Parameter(index), values), values);
                }
            }
            b.begin_else();
            b.end_if();
            b.if_then(of_vertices.exact, |b| {
                let outputs = homes.collect(context, b, self.thread, false);
                exports = export_vertex(context, b, &outputs);
            });
        }
        VertexExports { primitive_targets: primitive[1].is_some(), ..exports }
    }

    /// The two dwords of a primitive's export: its vertices, and where and how finely it is drawn.
    fn primitive(&self, b: &mut Builder, outputs: &Outputs, vertices: Value) -> [Value; 2] {
        const VIEWPORT_SHIFT: u64 = 20;
        const RATE_SHIFT: u32 = 28;
        let (context, last) = (self.context, b.iadd_imm(vertices, u32::MAX.into()));
        let index = |corner| {
            let index = outputs.built_in(Slot::PrimitiveIndices, corner).get();
            index.map_or(last, |index| b.umin(index, last))
        };
        let indices: scoria_ir::Values =
            (0..corners(self.shader.geometry.output) as u8).map(index).collect();
        let mut connectivity = ngg::pack_primitive(b, &indices);
        if let Some(is_culled) = outputs.built_in(Slot::CullPrimitive, 0).get() {
            let null = b.shl_imm(is_culled, ngg::NULL_PRIMITIVE.ilog2().into());
            connectivity = b.or(connectivity, null);
        }

        let layer = match context.info.multiview {
            true => Some(context.arguments.user(b, UserData::ViewIndex)),
            false => outputs.built_in(Slot::Layer, 0).get(),
        };
        // RDNA 2 has three bits for it (Mesa's `ac_nir_lower_ngg_mesh.c`).
        let layer =
            layer.map(|layer| b.shl_imm(layer, if context.features().mesh_grids { 0 } else { 17 }));
        let viewport =
            outputs.built_in(Slot::ViewportIndex, 0).get().map(|it| b.shl_imm(it, VIEWPORT_SHIFT));
        let rate = outputs
            .built_in(Slot::ShadingRate, 0)
            .get()
            .map(|it| shading_rate(context, b, it, RATE_SHIFT));
        let target =
            [layer, viewport, rate].into_iter().flatten().reduce(|all, part| b.or(all, part));
        [connectivity, target.unwrap_or_default()]
    }
}

fn quotient_and_rest(b: &mut Builder, dividend: Value, divisor: Value) -> (Value, Value) {
    let quotient = b.alu(Op::UDiv, &[dividend, divisor]);
    let whole = b.imul(quotient, divisor);
    (quotient, b.isub(dividend, whole))
}
