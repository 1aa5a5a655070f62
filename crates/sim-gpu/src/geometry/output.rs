//! What geometry shaders export: positions, for set-up, and parameters, which are routed to the
//! pixel shader's inputs.

use scoria_hw::bitfield::Bits;
use scoria_sim_lanes::{first_lanes, vectorised};
use scoria_sim_mem::Fault;
use scoria_sim_shader::{Attribute, ExportTarget, Exported, Group};

use super::attributes::Stored;
use crate::Stats;
use crate::pixel::Scene;
use crate::raster::{Kind, Setup, Shape, Vertex};
use crate::state::{Input, Outputs, Payload};

/// The exports of a group that has ended, by thread.
pub struct Threads<'a> {
    pub group: &'a Group,
    pub lanes: usize,
    /// The parameters, if they went to the attribute ring instead.
    pub stored: Option<Stored<'a>>,
}

impl Threads<'_> {
    /// A thread's wave, and its lane there.
    #[inline(always)]
    fn locate(&self, thread: usize) -> (usize, usize) {
        (thread >> self.lanes.trailing_zeros(), thread & (self.lanes - 1))
    }

    /// What was never exported is undefined; here it is zero.
    #[inline(always)]
    pub fn export(&self, target: ExportTarget, thread: usize) -> [u32; 4] {
        let (wave, lane) = self.locate(thread);
        match self.group.wave(wave).exports().get(target) {
            Some(Exported { channels: [x, y, z, w], .. }) => {
                [x[lane % 64], y[lane % 64], z[lane % 64], w[lane % 64]]
            }
            None => [0; 4],
        }
    }

    #[inline(always)]
    fn parameter(&self, parameter: u8, thread: usize) -> [f32; 4] {
        bytemuck::cast(match self.stored {
            Some(stored) => stored.get(parameter, thread),
            None => self.export(ExportTarget::Parameter(parameter), thread),
        })
    }

    #[inline(always)]
    fn export_if(&self, target: Option<ExportTarget>, thread: usize) -> [u32; 4] {
        if let Some(target) = target { self.export(target, thread) } else { [0; 4] }
    }

    /// The chip waits for ever unless each of the first `count` threads exports to `target`.
    pub fn require(&self, target: ExportTarget, count: usize) -> Result<(), Fault> {
        let is_complete = (0..count.div_ceil(self.lanes)).all(|wave| {
            let needed = first_lanes((count - wave * self.lanes).min(self.lanes));
            let exported = self.group.wave(wave).exports().get(target);
            exported.is_some_and(|exported| exported.lanes & needed == needed)
        });
        if is_complete {
            Ok(())
        } else {
            Err(Fault::hang(format!("not all of {count} threads exported {target:?}")))
        }
    }
}

pub struct Output {
    setup: Setup,
    state: Outputs,
    is_amended: bool,
}

impl Output {
    pub fn new(setup: Setup, state: Outputs) -> Output {
        let is_amended = state.has_vertex_rates || state.payload.is_some() || state.shows_order;
        Output { setup, state, is_amended }
    }

    pub fn reads_parameters(&self) -> bool {
        !self.state.inputs.is_empty()
    }

    /// Adds the primitives of a group that has exported `vertices`: for each, the threads of its
    /// corners, and its own thread.
    pub fn assemble(
        &self,
        threads: &Threads,
        vertices: usize,
        (kind, primitives): (Kind, &[([u16; 3], u16)]),
        scene: &mut Scene,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        for target in self.state.positions.into_iter().flatten() {
            threads.require(target, vertices)?;
        }
        let waves = if kind == Kind::Triangle { vertices.div_ceil(threads.lanes) } else { 0 };
        scene.projected.clear();
        scene.projected.extend((0..waves).map_while(|wave| {
            let positions = threads.group.wave(wave).exports().get(ExportTarget::Position(0))?;
            self.setup.project(&positions.channels)
        }));
        stats.clipper_invocations += primitives.len() as u64;
        stats.clipper_primitives += add_primitives(self, threads, kind, primitives, scene);
        Ok(())
    }

    /// Decodes the position exports of a thread.
    #[inline(always)]
    fn vertex(&self, threads: &Threads, thread: usize) -> Vertex {
        let (position, misc) = (
            threads.export_if(self.state.positions[0], thread),
            threads.export_if(self.state.positions[1], thread),
        );
        let (low, high) = (
            threads.export_if(self.state.positions[2], thread),
            threads.export_if(self.state.positions[3], thread),
        );
        let [point_size, _, indices, _] = misc;
        Vertex {
            position: bytemuck::cast(position),
            distances: bytemuck::cast([low, high]),
            point_size: f32::from_bits(point_size),
            layer: Bits::new(0, 12).extract(indices) as u16,
            viewport: Bits::new(16, 19).extract(indices) as u8,
        }
    }

    /// Returns how many primitives left the clipper.
    #[inline(never)]
    fn set_up(
        &self,
        threads: &Threads,
        kind: Kind,
        (corners, thread): ([usize; 3], usize),
        scene: &mut Scene,
    ) -> usize {
        let mut vertices = [self.vertex(threads, corners[0]); 3];
        for index in 1..kind.vertices() {
            vertices[index] = self.vertex(threads, corners[index]);
        }
        if let Some(Payload { layer, viewport }) = self.state.payload {
            let word = threads.export(ExportTarget::Primitive, thread)[1];
            let vertex = &mut vertices[self.setup.provoking_vertex(kind)];
            vertex.layer = layer.map_or(vertex.layer, |bits| bits.extract(word) as u16);
            vertex.viewport = viewport.map_or(vertex.viewport, |bits| bits.extract(word) as u8);
        }
        self.setup.add(kind, vertices.each_ref(), scene.attributes.len() as u32, &mut scene.shapes)
    }

    /// Gives a primitive's shapes the shading rates that it has exported, and turns them. Returns its
    /// corners as they then are.
    ///
    /// The chip starts a triangle at a vertex of its own choice, which AMD does not publish. Here each
    /// takes its turn, so that a shader which ignores that goes wrong.
    #[inline(never)]
    fn amend(
        &self,
        threads: &Threads,
        kind: Kind,
        (mut corners, thread): ([usize; 3], usize),
        shapes: &mut [Shape],
    ) -> [usize; 3] {
        let Outputs { positions, payload, has_vertex_rates, rate_coding, shows_order, .. } =
            self.state;
        let provoking = corners[self.setup.provoking_vertex(kind)];
        let of_vertex = threads.export_if(positions[1].filter(|_| has_vertex_rates), provoking)[1];
        let of_primitive = threads.export_if(payload.map(|_| ExportTarget::Primitive), thread)[1];
        let rates = [of_vertex >> 2, of_primitive >> 28].map(|bits| rate_coding.decode(bits));
        let first =
            if shows_order && kind == Kind::Triangle { (thread + corners[1]) % 3 } else { 0 };
        for shape in shapes {
            shape.face.rates = rates;
            shape.turn(first);
        }
        corners.rotate_right(first);
        corners
    }

    /// Appends what the pixel shader interpolates across a primitive, whose shapes start at `first_shape`.
    #[inline(always)]
    fn add_attributes(
        &self,
        threads: &Threads,
        kind: Kind,
        (drawn, thread): ([usize; 3], usize),
        first_shape: usize,
        scene: &mut Scene,
    ) {
        let provoking = drawn[self.setup.provoking_vertex(kind)];
        let corners = match self.is_amended {
            true => self.amend(threads, kind, (drawn, thread), &mut scene.shapes[first_shape..]),
            false => drawn,
        };
        for &(input, is_sprite) in &self.state.inputs {
            let of_corners = |parameter| {
                let [a, b, c] = corners;
                [
                    threads.parameter(parameter, a),
                    threads.parameter(parameter, b),
                    threads.parameter(parameter, c),
                ]
            };
            scene.attributes.push(match input {
                _ if is_sprite && kind == Kind::Point => self.state.sprite,
                Input::Constant(value) => constant(value),
                Input::Primitive(parameter) => constant(threads.parameter(parameter, thread)),
                Input::Flat(parameter) => constant(threads.parameter(parameter, provoking)),
                Input::Vertices(parameter) => of_corners(parameter),
                Input::VerticesAsDrawn(parameter) => {
                    drawn.map(|at| threads.parameter(parameter, at))
                }
                Input::Smooth(parameter) => differences(of_corners(parameter)),
                Input::SmoothHalves(parameter) => differences_of_halves(of_corners(parameter)),
            });
        }
    }
}

vectorised!(
    /// Returns how many primitives left the clipper.
    fn add_primitives(
        output: &Output,
        threads: &Threads,
        kind: Kind,
        primitives: &[([u16; 3], u16)],
        scene: &mut Scene,
    ) -> u64 {
        let mut count = 0;
        for &([a, b, c], thread) in primitives {
            let (corners, shapes) = ([a.into(), b.into(), c.into()], scene.shapes.len());
            let projected = |corner: usize| {
                let (wave, lane) = threads.locate(corners[corner]);
                Some((scene.projected.get(wave)?, lane))
            };
            let added = match (projected(0), projected(1), projected(2)) {
                (Some(a), Some(b), Some(c)) => output.setup.add_unclipped(
                    [a, b, c],
                    scene.attributes.len() as u32,
                    &mut scene.shapes,
                ),
                _ => None,
            };
            let primitive = (corners, thread.into());
            count += added.unwrap_or_else(|| output.set_up(threads, kind, primitive, scene)) as u64;
            if scene.shapes.len() != shapes {
                output.add_attributes(threads, kind, primitive, shapes, scene);
            }
        }
        count
    }
);

/// The corners of a point or a line are filled up with its last, as RADV's per-vertex inputs need.
#[inline]
pub fn corners(kind: Kind, [a, b, c]: [u16; 3]) -> [u16; 3] {
    match kind {
        Kind::Point => [a; 3],
        Kind::Line => [a, b, b],
        Kind::Triangle | Kind::Rectangle => [a, b, c],
    }
}

fn constant(value: [f32; 4]) -> Attribute {
    [value, [0.0; 4], [0.0; 4]]
}

pub fn pack_halves(values: [f32; 2]) -> f32 {
    bytemuck::cast(values.map(|value| half::f16::from_f32(value).to_bits()))
}

#[inline(always)]
fn differences([first, second, third]: [[f32; 4]; 3]) -> Attribute {
    let minus_first = |other: [f32; 4]| [0, 1, 2, 3].map(|channel| other[channel] - first[channel]);
    [first, minus_first(second), minus_first(third)]
}

#[inline(never)]
fn differences_of_halves([first, second, third]: [[f32; 4]; 3]) -> Attribute {
    let halves =
        |word: f32| bytemuck::cast::<_, [u16; 2]>(word).map(|h| half::f16::from_bits(h).to_f32());
    let minus_first = |other: [f32; 4]| {
        [0, 1, 2, 3].map(|c| pack_halves([0, 1].map(|i| halves(other[c])[i] - halves(first[c])[i])))
    };
    [first, minus_first(second), minus_first(third)]
}
