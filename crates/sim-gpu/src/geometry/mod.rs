//! The geometry engine: turns a draw into subgroups of vertices and primitives, has the shader
//! stages run on them, and passes what they export to the rasteriser.
//!
//! Tessellation, when it is on, comes first. Then there are three paths: NGG, a legacy vertex
//! shader, or a legacy geometry shader followed by its copy shader. A mesh shader goes straight to NGG.

mod attributes;
mod hull;
mod indices;
mod legacy;
mod mesh;
mod ngg;
mod output;
mod streamout;
mod subgroup;
mod tessellator;
mod topology;

use parking_lot::Mutex;
use scoria_sim_events::Event;
use scoria_sim_mem::Fault;

use crate::engine::{Engine, Sharing, Worker};
use crate::pixel::Scene;
use crate::raster::{Kind, StippleCounter};
use crate::stage::Stage;
use crate::state::{self, Geometry, IndexFormat, Pipeline};
pub use attributes::AttributeRing;
use indices::Indices;
pub use output::{Output, pack_halves};
pub use streamout::Streamout;
pub use subgroup::MAX_THREADS;
use subgroup::{Builder, InputVertex, Subgroup};
pub use tessellator::Tessellator;
use topology::MAX_VERTICES;
pub use topology::Topology;

/// How many subgroups for each thread are shaded, and then rasterised, together. Many more, and
/// their shapes would no longer fit in the host's cache.
const BATCH_PER_WORKER: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct IndexBuffer {
    pub address: u64,
    /// In indices.
    pub length: u32,
}

pub struct Draw {
    pub count: u32,
    pub instances: u32,
    pub indices: Option<(IndexBuffer, IndexFormat)>,
}

/// What a packet asks for.
pub enum Request {
    Vertices(Draw),
    /// So many workgroups of a mesh shader.
    Grid([u32; 3]),
}

/// One for each subgroup of a batch. They are kept from draw to draw, for their memory.
pub type Scenes = Vec<Mutex<Scene>>;

enum Path<'a> {
    Ngg(Box<ngg::Ngg<'a>>),
    Legacy(Box<legacy::Legacy<'a>>),
}

/// One draw, from its last geometry stage on.
struct Rasteriser<'a> {
    pipeline: &'a Pipeline,
    pixel_stage: Option<Stage>,
    scenes: &'a mut Scenes,
    /// `None` unless lines are stippled.
    stipple: Option<StippleCounter>,
}

/// One draw, from its primitives on.
struct Flow<'a, 'job> {
    engine: &'a mut Engine<'job>,
    path: Path<'a>,
    builder: Builder,
    rasteriser: Rasteriser<'a>,
    has_geometry_shader: bool,
    is_tessellated: bool,
}

pub fn draw(
    engine: &mut Engine,
    state: &Geometry,
    pipeline: &Pipeline,
    streamout: &Mutex<Streamout>,
    scenes: &mut Scenes,
    request: &Request,
) -> Result<(), Fault> {
    let pixel_stage =
        state.pixel.as_ref().map(|pixel| Stage::new(engine.first(), pixel, 1)).transpose()?;
    let stipple = state.is_stippled.then(StippleCounter::default);
    let mut rasteriser = Rasteriser { pipeline, pixel_stage, scenes, stipple };
    if let Some(mesh) = state.mesh {
        return mesh::draw(engine, (state, mesh), &mut rasteriser, request);
    }
    let Request::Vertices(draw) = request else {
        return Err(Fault::illegal("a grid of meshes needs GS_FAST_LAUNCH"));
    };
    let indices = Indices::fetch(state, &mut engine.first().port, draw)?;
    engine.first().stats.input_vertices += indices.vertices() * u64::from(draw.instances);
    let instances = (0..draw.instances).map(|instance| instance.wrapping_add(state.first_instance));
    if let Some(tessellation) = &state.tessellation {
        let hull = hull::Hull::new(engine.first(), tessellation)?;
        let mut flow = Flow::new(engine, state, streamout, rasteriser, hull.kind())?;
        return hull.draw(&mut flow, &indices, instances);
    }
    let topology = Topology::new(state.primitive, state.provoking_last)?;
    let mut flow = Flow::new(engine, state, streamout, rasteriser, topology.kind)?;
    if indices.runs.iter().all(|run| topology.count(run.len() as u32) == 0) {
        return Ok(());
    }
    for instance in instances {
        flow.assemble(&topology, &indices, instance)?;
    }
    flow.finish()
}

impl<'a, 'job> Flow<'a, 'job> {
    fn new(
        engine: &'a mut Engine<'job>,
        state: &'a Geometry<'a>,
        streamout: &'a Mutex<Streamout>,
        rasteriser: Rasteriser<'a>,
        input: Kind,
    ) -> Result<Self, Fault> {
        let worker = engine.first();
        let Geometry { has_geometry_shader, provoking_last, .. } = *state;
        let (limits, path) = match &state.path {
            state::Path::Ngg(state) => {
                let ngg = ngg::Ngg::new(worker, state, has_geometry_shader)?;
                (state.merged.limits, Path::Ngg(Box::new(ngg)))
            }
            state::Path::Legacy(state) => {
                let legacy = legacy::Legacy::new(worker, state, streamout, input, provoking_last)?;
                (legacy.limits(), Path::Legacy(Box::new(legacy)))
            }
        };
        Ok(Flow {
            engine,
            path,
            builder: Builder::new(limits),
            rasteriser,
            has_geometry_shader,
            is_tessellated: state.tessellation.is_some(),
        })
    }

    fn assemble(
        &mut self,
        topology: &Topology,
        indices: &Indices,
        instance: u32,
    ) -> Result<(), Fault> {
        let (mut id, [first, step, length]) = (0, topology.shown(self.has_geometry_shader));
        for run in &indices.runs {
            let count = topology.count(run.len() as u32);
            self.engine.first().stats.input_primitives += u64::from(count);
            for index in 0..count {
                let positions = topology.primitive(index, count);
                let vertex = |corner: usize| {
                    let position = positions[(first + step * corner) % MAX_VERTICES];
                    [indices.at(run.start + position), 0, 0, instance]
                };
                self.push((0..length).map(vertex), id)?;
                id += u32::from(topology.is_last_with_its_id(index, count));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn push(
        &mut self,
        vertices: impl ExactSizeIterator<Item = InputVertex>,
        id: u32,
    ) -> Result<(), Fault> {
        self.builder.push(vertices, id);
        let batch = BATCH_PER_WORKER * self.engine.workers.len();
        if self.builder.closed.len() >= batch { self.run_closed() } else { Ok(()) }
    }

    /// Draws all that has been pushed.
    fn finish(&mut self) -> Result<(), Fault> {
        self.builder.close();
        self.run_closed()
    }

    #[inline(never)]
    fn run_closed(&mut self) -> Result<(), Fault> {
        let (subgroups, path, is_tessellated) =
            (&self.builder.closed, &self.path, self.is_tessellated);
        self.rasteriser.draw(
            self.engine,
            subgroups.len(),
            path.sharing(),
            |worker, task, output, scene| {
                let subgroup = &subgroups[task];
                let (vertices, primitives) = (subgroup.vertices.len(), subgroup.primitives.len());
                let stats = &mut worker.stats;
                let invocations = if is_tessellated {
                    &mut stats.domain_invocations
                } else {
                    &mut stats.vertex_invocations
                };
                *invocations += vertices as u64;
                worker.port.emit(|| Event::Geometry { vertices, primitives });
                path.run(worker, subgroup, output, scene)
            },
        )?;
        self.builder.recycle();
        Ok(())
    }
}

impl Rasteriser<'_> {
    /// Has `shade` fill a scene for each of `count` groups, and then draws those in order.
    fn draw(
        &mut self,
        engine: &mut Engine,
        count: usize,
        sharing: Sharing,
        shade: impl Fn(&mut Worker, usize, Option<&Output>, &mut Scene) -> Result<(), Fault> + Sync,
    ) -> Result<(), Fault> {
        self.scenes.resize_with(self.scenes.len().max(count), Mutex::default);
        let scenes = &mut self.scenes[..count];
        let output = self.pipeline.raster.as_ref().map(|(output, _)| output);
        engine.spread(&[count as u64], sharing, &|worker, mut tasks| {
            tasks.try_for_each(|task| {
                let mut scene = scenes[task as usize].lock();
                scene.clear();
                let before = worker.stats.clipper_invocations;
                shade(worker, task as usize, output, &mut scene)?;
                let count = (worker.stats.clipper_invocations - before) as usize;
                worker.port.emit(|| Event::Primitives(count));
                scene.close();
                Ok(())
            })
        })?;
        let Some((_, backend)) = &self.pipeline.raster else { return Ok(()) };

        if let Some(counter) = &mut self.stipple {
            scenes.iter_mut().for_each(|scene| counter.count(&mut scene.get_mut().shapes));
        }
        let scenes: Vec<&Scene> = scenes.iter_mut().map(|scene| &*scene.get_mut()).collect();
        backend.draw(engine, self.pixel_stage.as_ref(), &scenes)
    }
}

impl Path<'_> {
    fn sharing(&self) -> Sharing {
        match self {
            Path::Ngg(ngg) => ngg.sharing(),
            // Its ring and stream output are used in order.
            Path::Legacy(_) => Sharing::ALONE,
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
