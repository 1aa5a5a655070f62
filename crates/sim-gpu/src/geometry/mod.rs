//! The geometry engine: turns a draw into subgroups of vertices and primitives, has the shader
//! stages run on them, and passes what they export to the rasteriser.
//!
//! Tessellation, when it is on, comes first. Then there are three paths: NGG, a legacy vertex
//! shader, or a legacy geometry shader followed by its copy shader.

mod hull;
mod indices;
mod legacy;
mod ngg;
mod output;
mod streamout;
mod subgroup;
mod tessellator;
mod topology;

use parking_lot::Mutex;
use scoria_hw::regs::*;
use scoria_sim_mem::{Fault, Port};

use crate::engine::{Engine, Worker};
use crate::pixel::{Backend, Scene, SurfaceCache};
use crate::raster::{Kind, StippleCounter};
use crate::registers::Registers;
use crate::stage::Stage;
use indices::Indices;
pub use indices::index_size;
use output::Output;
pub use streamout::Streamout;
use subgroup::{Builder, InputVertex, Subgroup};
use topology::{MAX_VERTICES, Topology};

/// How many subgroups for each thread are shaded, and then rasterised, together. Many more, and
/// their shapes would no longer fit in the host's cache.
const BATCH_PER_WORKER: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct IndexBuffer {
    pub address: u64,
    /// In indices.
    pub length: u32,
}

pub struct Draw {
    pub count: u32,
    pub instances: u32,
    pub index_buffer: Option<IndexBuffer>,
}

/// What the context registers say of everything after the geometry shaders.
pub struct Pipeline {
    /// `None` when nothing is rasterised.
    raster: Option<(Output, Backend)>,
}

impl Pipeline {
    pub fn new(
        registers: &Registers,
        surfaces: &mut SurfaceCache,
        port: &mut Port,
    ) -> Result<Pipeline, Fault> {
        if registers.get::<PA_CL_CLIP_CNTL>().dx_rasterization_kill() {
            return Ok(Pipeline { raster: None });
        }
        let backend = Backend::new(registers, surfaces, port)?;
        Ok(Pipeline { raster: Some((Output::new(registers, backend.runs_shader())?, backend)) })
    }
}

enum Path<'a> {
    Ngg(Box<ngg::Ngg>),
    Legacy(Box<legacy::Legacy<'a>>),
}

/// One draw, from its primitives on.
struct Flow<'a, 'job> {
    engine: &'a mut Engine<'job>,
    pipeline: &'a Pipeline,
    path: Path<'a>,
    pixel_stage: Option<Stage>,
    builder: Builder,
    /// `None` unless lines are stippled.
    stipple: Option<StippleCounter>,
    has_geometry_shader: bool,
    is_tessellated: bool,
}

pub fn draw(
    engine: &mut Engine,
    registers: &Registers,
    pipeline: &Pipeline,
    streamout: &Mutex<Streamout>,
    draw: &Draw,
) -> Result<(), Fault> {
    let stages = registers.get::<VGT_SHADER_STAGES_EN>();
    let primitive = registers.get::<VGT_PRIMITIVE_TYPE>().prim_type();
    // radeonsi never sets the rate, and RADV does not when nothing is rasterised.
    let takes_rate =
        pipeline.raster.is_some() && registers.get::<VGT_DRAW_PAYLOAD_CNTL>().en_vrs_rate();
    crate::refuse(&[
        (stages.gs_fast_launch() != 0, "fast launch, for mesh shaders"),
        (stages.ngg_wave_id_en(), "ordered wave ids"),
        (registers.get::<GE_STEREO_CNTL>().en_stereo(), "stereo rendering"),
        (takes_rate && registers.get::<GE_VRS_RATE>().0 != 0, "a coarse shading rate"),
        (registers.get::<VGT_PRIMITIVEID_RESET>().0 != 0, "primitive ids that do not start at 0"),
        (registers.get::<VGT_VTX_CNT_EN>().vtx_cnt_en(), "vertex counting"),
        (registers.get::<GE_USER_VGPR_EN>().0 != 0, "user VGPRs"),
        (registers.get::<VGT_DRAW_PAYLOAD_CNTL>().with_en_vrs_rate(false).0 != 0, "draw payloads"),
    ])?;
    if stages.hs_en() != (primitive == PrimitiveType::PATCH) {
        return Err(Fault::hang("patches and the hull stage only work together"));
    }
    let indices = Indices::fetch(registers, &mut engine.first().port, draw)?;
    engine.first().stats.input_vertices += indices.vertices() * u64::from(draw.instances);
    let first_instance = registers.get::<VGT_INSTANCE_BASE_ID>().0;
    let instances = (0..draw.instances).map(|instance| instance.wrapping_add(first_instance));
    if stages.hs_en() {
        let hull = hull::Hull::new(engine.first(), registers)?;
        let mut flow = Flow::new(engine, registers, pipeline, streamout, hull.kind())?;
        return hull.draw(&mut flow, &indices, instances);
    }
    let topology =
        Topology::new(primitive, registers.get::<PA_SU_SC_MODE_CNTL>().provoking_vtx_last())?;
    let mut flow = Flow::new(engine, registers, pipeline, streamout, topology.kind)?;
    if indices.runs.iter().all(|run| topology.count(run.len() as u32) == 0) {
        return Ok(());
    }
    for instance in instances {
        flow.assemble(&topology, &indices, instance)?;
    }
    flow.finish()
}

/// The kind of primitive that a geometry shader, or any NGG shader, makes.
fn output_kind(registers: &Registers) -> Result<Kind, Fault> {
    match registers.get::<VGT_GS_OUT_PRIM_TYPE>().outprim_type() {
        OutPrimType::POINTLIST => Ok(Kind::Point),
        OutPrimType::LINESTRIP => Ok(Kind::Line),
        OutPrimType::TRISTRIP => Ok(Kind::Triangle),
        OutPrimType::RECTLIST => Ok(Kind::Rectangle),
        other => Err(Fault::illegal(format!("output primitive type {other:?}"))),
    }
}

/// How many times a geometry shader runs for each primitive.
fn geometry_instances(registers: &Registers) -> usize {
    let instances = registers.get::<VGT_GS_INSTANCE_CNT>();
    let is_on = instances.enable() && registers.get::<VGT_SHADER_STAGES_EN>().gs_en();
    if is_on { instances.cnt().max(1) as usize } else { 1 }
}

impl<'a, 'job> Flow<'a, 'job> {
    fn new(
        engine: &'a mut Engine<'job>,
        registers: &Registers,
        pipeline: &'a Pipeline,
        streamout: &'a Mutex<Streamout>,
        input: Kind,
    ) -> Result<Self, Fault> {
        let worker = engine.first();
        let stages = registers.get::<VGT_SHADER_STAGES_EN>();
        let (builder, path) = if stages.primgen_en() {
            (
                Builder::for_merged_stage(registers),
                Path::Ngg(Box::new(ngg::Ngg::new(worker, registers)?)),
            )
        } else {
            let legacy = legacy::Legacy::new(worker, registers, streamout, input)?;
            (legacy.builder(registers), Path::Legacy(Box::new(legacy)))
        };
        let runs_shader =
            pipeline.raster.as_ref().is_some_and(|(_, backend)| backend.runs_shader());
        let is_stippled = registers.get::<PA_SC_MODE_CNTL_0>().line_stipple_enable();
        Ok(Flow {
            pixel_stage: runs_shader.then(|| Stage::pixel(worker, registers)).transpose()?,
            engine,
            pipeline,
            path,
            builder,
            stipple: is_stippled.then(StippleCounter::default),
            has_geometry_shader: stages.gs_en(),
            is_tessellated: stages.hs_en(),
        })
    }

    fn assemble(
        &mut self,
        topology: &Topology,
        indices: &Indices,
        instance: u32,
    ) -> Result<(), Fault> {
        let mut id = 0;
        for run in &indices.runs {
            let count = topology.count(run.len() as u32);
            self.engine.first().stats.input_primitives += u64::from(count);
            for index in 0..count {
                let (mut positions, mut length) =
                    (topology.primitive(index, count), topology.vertices);
                if !self.has_geometry_shader {
                    (positions, length) =
                        (topology.without_adjacency(positions), topology.kind.vertices());
                }
                let mut vertices = [[0; 4]; MAX_VERTICES];
                for (vertex, position) in vertices.iter_mut().zip(&positions[..length]) {
                    *vertex = [indices.at(run.start + position), 0, 0, instance];
                }
                self.push(&vertices[..length], id)?;
                id += u32::from(topology.is_last_with_its_id(index, count));
            }
        }
        Ok(())
    }

    fn push(&mut self, vertices: &[InputVertex], id: u32) -> Result<(), Fault> {
        self.builder.push(vertices, id);
        let batch = BATCH_PER_WORKER * self.engine.workers.len();
        if self.builder.closed.len() >= batch { self.run_closed() } else { Ok(()) }
    }

    /// Draws all that has been pushed.
    fn finish(&mut self) -> Result<(), Fault> {
        self.builder.close();
        self.run_closed()
    }

    fn run_closed(&mut self) -> Result<(), Fault> {
        let subgroups = std::mem::take(&mut self.builder.closed);
        let scenes: Vec<Mutex<Scene>> = subgroups.iter().map(|_| Mutex::default()).collect();
        let (path, is_tessellated) = (&self.path, self.is_tessellated);
        let output = self.pipeline.raster.as_ref().map(|(output, _)| output);
        self.engine.spread(subgroups.len() as u64, path.max_workers(), &|worker, mut tasks| {
            tasks.try_for_each(|task| {
                let subgroup = &subgroups[task as usize];
                let stats = &mut worker.stats;
                let invocations = if is_tessellated {
                    &mut stats.domain_invocations
                } else {
                    &mut stats.vertex_invocations
                };
                *invocations += subgroup.vertices.len() as u64;
                path.run(worker, subgroup, output, &mut scenes[task as usize].lock())
            })
        })?;
        let Some((_, backend)) = &self.pipeline.raster else { return Ok(()) };
        let mut scenes: Vec<Scene> = scenes.into_iter().map(Mutex::into_inner).collect();
        if let Some(counter) = &mut self.stipple {
            scenes.iter_mut().for_each(|scene| counter.count(&mut scene.shapes));
        }
        backend.draw(self.engine, self.pixel_stage.as_ref(), &scenes)
    }
}

impl Path<'_> {
    fn max_workers(&self) -> usize {
        match self {
            Path::Ngg(ngg) => ngg.max_workers(),
            // Its ring and stream output are used in order.
            Path::Legacy(_) => 1,
        }
    }

    fn run(
        &self,
        worker: &mut Worker,
        subgroup: &Subgroup,
        output: Option<&Output>,
        scene: &mut Scene,
    ) -> Result<(), Fault> {
        match self {
            Path::Ngg(ngg) => ngg.run(worker, subgroup, output, scene),
            Path::Legacy(legacy) => legacy.run(worker, subgroup, output, scene),
        }
    }
}
