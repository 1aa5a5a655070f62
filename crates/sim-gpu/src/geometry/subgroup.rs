//! Subgroups: as many primitives as one workgroup can take, and the vertices that they share.

use scoria_sim_events::{Event, Invocations};
use scoria_sim_lanes::first_lanes;
use scoria_sim_mem::Fault;

use super::topology::MAX_VERTICES;
use crate::engine::Worker;
use crate::stage::{MERGED_USER_DATA, Stage};
use crate::state::{Limits, Merged};

/// The most threads in a group of a merged stage.
pub const MAX_THREADS: usize = 256;
pub const FIRST_VERTEX_VGPR: usize = 5;
const RECENT_SLOTS: usize = 256;

/// The VGPRs that a vertex starts with. For a vertex shader: its index, two unused, its instance.
/// For a domain shader: u, v, its patch within the hull group, and its patch id.
pub type InputVertex = [u32; 4];

#[derive(Clone, Copy, Debug)]
pub struct InputPrimitive {
    /// Indices of the subgroup's vertices.
    pub vertices: [u16; MAX_VERTICES],
    pub id: u32,
}

#[derive(Debug, Default)]
pub struct Subgroup {
    pub vertices: Vec<InputVertex>,
    pub primitives: Vec<InputPrimitive>,
    /// Where in the off-chip ring the patches of a domain shader are.
    pub offchip_offset: u32,
}

pub struct Builder {
    max_vertices: usize,
    max_primitives: usize,
    reuses_vertices: bool,
    open: Subgroup,
    /// By hash, the vertices last added. An entry is only a guess, and is checked.
    recent: [u16; RECENT_SLOTS],
    pub offchip_offset: u32,
    pub closed: Vec<Subgroup>,
    /// Those that have run, for their memory.
    spare: Vec<Subgroup>,
}

impl Builder {
    pub fn new(limits: Limits) -> Builder {
        Builder {
            max_vertices: limits.vertices.min(MAX_THREADS),
            max_primitives: limits.primitives.min(MAX_THREADS),
            reuses_vertices: limits.reuses_vertices,
            open: Subgroup::default(),
            recent: [0; _],
            offchip_offset: 0,
            closed: Vec::new(),
            spare: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, vertices: impl ExactSizeIterator<Item = InputVertex>, id: u32) {
        if self.open.vertices.len() + vertices.len() > self.max_vertices
            || self.open.primitives.len() >= self.max_primitives
        {
            self.close();
        }
        let last = self.open.primitives.len();
        self.open.primitives.push(InputPrimitive { vertices: [0; _], id });
        for (corner, vertex) in vertices.enumerate() {
            self.open.primitives[last].vertices[corner] = self.find_or_add(vertex);
        }
    }

    #[inline(always)]
    fn find_or_add(&mut self, vertex: InputVertex) -> u16 {
        let hash = (vertex[0] ^ vertex[1].rotate_left(13)).wrapping_mul(0x9e37_79b1) >> 24;
        let recent = &mut self.recent[hash as usize % RECENT_SLOTS];
        // Word by word, since a wide read of what was just written is slow.
        let is_same = |other: &InputVertex| (0..4).all(|word| other[word] == vertex[word]);
        if !self.reuses_vertices
            || !self.open.vertices.get(usize::from(*recent)).is_some_and(is_same)
        {
            *recent = self.open.vertices.len() as u16;
            self.open.vertices.push(vertex);
        }
        *recent
    }

    pub fn close(&mut self) {
        if !self.open.primitives.is_empty() {
            self.open.offchip_offset = self.offchip_offset;
            self.closed
                .push(std::mem::replace(&mut self.open, self.spare.pop().unwrap_or_default()));
        }
    }

    /// Forgets the closed subgroups.
    pub fn recycle(&mut self) {
        for mut subgroup in self.closed.drain(..) {
            subgroup.vertices.clear();
            subgroup.primitives.clear();
            self.spare.push(subgroup);
        }
    }
}

/// Launches subgroups on the merged ES-GS stage, for NGG and for legacy geometry shaders.
pub struct MergedStage<'a> {
    pub state: &'a Merged<'a>,
    pub stage: Stage,
}

impl<'a> MergedStage<'a> {
    pub fn new(worker: &mut Worker, state: &'a Merged<'a>) -> Result<Self, Fault> {
        Ok(MergedStage { state, stage: Stage::new(worker, &state.shader, MAX_THREADS)? })
    }

    /// Sets up `waves`, with a primitive thread for each of `instances` of each primitive. `s2`
    /// gives that register for each wave. s5 holds the place in the attribute ring, if there is one.
    pub fn begin(
        &self,
        worker: &mut Worker,
        subgroup: &Subgroup,
        instances: std::ops::Range<usize>,
        waves: usize,
        s2: impl Fn(usize) -> u32,
        attribute_place: Option<u32>,
    ) {
        let stage = &self.stage;
        let threads = [subgroup.vertices.len(), subgroup.primitives.len() * instances.len()];
        stage.begin(worker, waves, MERGED_USER_DATA);
        worker.port.tell(|| Event::Invocations(Invocations::Vertices(&subgroup.vertices)));
        for index in 0..waves {
            let system = [
                self.state.user_address[0],
                self.state.user_address[1],
                s2(index),
                stage.merged_wave_info(threads, index, waves),
                subgroup.offchip_offset,
                attribute_place.unwrap_or_else(|| stage.scratch_offset(worker.index, index)),
            ];
            let wave = worker.group.wave_mut(index);
            wave.sgprs_mut()[..system.len()].copy_from_slice(&system);
            wave.set_exec(first_lanes(stage.threads_in_wave(threads[0], index)));
        }
        for vgpr in 0..self.state.primitive_vgprs {
            if instances.len() == 1 {
                let value = |primitive| self.primitive_vgpr(vgpr, primitive, instances.start);
                stage.load_vgpr(worker, vgpr, subgroup.primitives.iter().map(value));
                continue;
            }
            let values = (0..threads[1]).map(|thread| {
                let primitive = &subgroup.primitives[thread / instances.len()];
                self.primitive_vgpr(vgpr, primitive, instances.start + thread % instances.len())
            });
            stage.load_vgpr(worker, vgpr, values);
        }
        for index in 0..self.state.vertex_vgprs {
            let values = subgroup.vertices.iter().map(|vertex| vertex[index]);
            stage.load_vgpr(worker, FIRST_VERTEX_VGPR + index, values);
        }
    }

    fn primitive_vgpr(&self, vgpr: usize, primitive: &InputPrimitive, instance: usize) -> u32 {
        let vertices = primitive.vertices.map(u32::from);
        let pair = |first: usize| {
            (vertices[first] * self.state.item_size)
                | (vertices[first + 1] * self.state.item_size) << 16
        };
        match vgpr {
            0 if self.state.is_passthrough => vertices[0] | vertices[1] << 10 | vertices[2] << 20,
            0 => pair(0),
            1 => pair(2),
            2 => primitive.id,
            3 => instance as u32,
            _ => pair(4),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subgroup_shares_vertices_and_closes_at_its_limit() {
        let mut builder =
            Builder::new(Limits { vertices: 6, primitives: 10, reuses_vertices: true });
        for first in 0..4 {
            builder.push((0..3).map(|offset| [first + offset, 0, 0, 0]), first);
        }
        builder.close();
        let sizes: Vec<_> = builder
            .closed
            .iter()
            .map(|group| (group.vertices.len(), group.primitives.len()))
            .collect();
        assert_eq!(sizes, [(4, 2), (4, 2)]);
        assert_eq!(builder.closed[1].primitives[1].vertices[..3], [1, 2, 3]);
    }
}
