//! Subgroups: as many primitives as one workgroup can take, and the vertices that they share.

use scoria_hw::regs::*;
use scoria_sim_lanes::first_lanes;

use super::topology::MAX_VERTICES;
use crate::engine::Worker;
use crate::registers::Registers;
use crate::stage::{MERGED_USER_DATA, Stage};

/// The most threads in a group of a merged stage.
pub const MAX_THREADS: usize = 256;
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
    pub fn new(max_vertices: usize, max_primitives: usize, reuses_vertices: bool) -> Builder {
        Builder {
            max_vertices: max_vertices.min(MAX_THREADS),
            max_primitives: max_primitives.min(MAX_THREADS),
            reuses_vertices,
            open: Subgroup::default(),
            recent: [0; _],
            offchip_offset: 0,
            closed: Vec::new(),
            spare: Vec::new(),
        }
    }

    pub fn for_merged_stage(registers: &Registers) -> Builder {
        let limits = registers.get::<VGT_GS_ONCHIP_CNTL>();
        let is_reuse_off = registers.get::<VGT_REUSE_OFF>().reuse_off()
            || registers.get::<VGT_PRIMITIVEID_EN>().ngg_disable_provok_reuse();
        Builder::new(
            limits.es_verts_per_subgrp() as usize,
            limits.gs_prims_per_subgrp() as usize,
            !is_reuse_off,
        )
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
pub struct MergedStage {
    pub stage: Stage,
    /// What s0 and s1 hold.
    user_address: [u32; 2],
    /// How many VGPRs the primitive's half and the vertex's half ask for.
    primitive_vgprs: usize,
    vertex_vgprs: usize,
    /// Vertex indices are multiplied by this.
    item_size: u32,
    /// v0 holds the primitive as it is to be exported.
    is_passthrough: bool,
}

impl MergedStage {
    pub fn new(stage: Stage, registers: &Registers) -> MergedStage {
        let stages = registers.get::<VGT_SHADER_STAGES_EN>();
        let asked = registers.get::<SPI_SHADER_PGM_RSRC1_GS>().gs_vgpr_comp_cnt();
        // The fifth and sixth vertices are in v4, and bring all the VGPRs before it.
        let has_six_vertices = stages.gs_en()
            && matches!(
                registers.get::<VGT_PRIMITIVE_TYPE>().prim_type(),
                PrimitiveType::TRILIST_ADJ | PrimitiveType::TRISTRIP_ADJ
            );
        MergedStage {
            stage,
            user_address: [
                registers.get::<SPI_SHADER_USER_DATA_ADDR_LO_GS>().0,
                registers.get::<SPI_SHADER_USER_DATA_ADDR_HI_GS>().0,
            ],
            primitive_vgprs: if has_six_vertices { 5 } else { asked as usize + 1 },
            vertex_vgprs: registers.get::<SPI_SHADER_PGM_RSRC2_GS>().es_vgpr_comp_cnt() as usize
                + 1,
            item_size: registers.get::<VGT_ESGS_RING_ITEMSIZE>().itemsize(),
            is_passthrough: stages.primgen_en() && stages.primgen_passthru_en(),
        }
    }

    pub fn max_waves(&self) -> usize {
        MAX_THREADS / self.stage.lanes
    }

    /// Sets up `waves`, with a primitive thread for each of `instances` of each primitive. `s2`
    /// gives that register for each wave.
    pub fn begin(
        &self,
        worker: &mut Worker,
        subgroup: &Subgroup,
        instances: std::ops::Range<usize>,
        waves: usize,
        s2: impl Fn(usize) -> u32,
    ) {
        const FIRST_VERTEX_VGPR: usize = 5;
        let stage = &self.stage;
        let threads = [subgroup.vertices.len(), subgroup.primitives.len() * instances.len()];
        stage.begin(worker, waves, MERGED_USER_DATA);
        for index in 0..waves {
            let system = [
                self.user_address[0],
                self.user_address[1],
                s2(index),
                stage.merged_wave_info(threads, index, waves),
                subgroup.offchip_offset,
                stage.scratch_offset(worker.index, self.max_waves(), index),
            ];
            let wave = worker.group.wave_mut(index);
            wave.sgprs_mut()[..system.len()].copy_from_slice(&system);
            wave.set_exec(first_lanes(stage.threads_in_wave(threads[0], index)));
        }
        for vgpr in 0..self.primitive_vgprs {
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
        for index in 0..self.vertex_vgprs {
            let values = subgroup.vertices.iter().map(|vertex| vertex[index]);
            stage.load_vgpr(worker, FIRST_VERTEX_VGPR + index, values);
        }
    }

    fn primitive_vgpr(&self, vgpr: usize, primitive: &InputPrimitive, instance: usize) -> u32 {
        let vertices = primitive.vertices.map(u32::from);
        let pair = |first: usize| {
            (vertices[first] * self.item_size) | (vertices[first + 1] * self.item_size) << 16
        };
        match vgpr {
            0 if self.is_passthrough => vertices[0] | vertices[1] << 10 | vertices[2] << 20,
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
        let mut builder = Builder::new(6, 10, true);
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
