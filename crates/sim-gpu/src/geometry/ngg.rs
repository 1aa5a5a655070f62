//! Next-generation geometry: one workgroup for each subgroup, which exports both its vertices and
//! its primitives.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use scoria_hw::bitfield::Bits;
use scoria_sim_mem::Fault;
use scoria_sim_shader::{ExportTarget, Group, Message};

use super::output::{Output, Threads, corners};
use super::subgroup::{MAX_THREADS, MergedStage, Subgroup};
use crate::engine::{Sharing, Worker};
use crate::pixel::Scene;
use crate::state;

/// Marks an exported primitive that is not to be drawn.
const NULL_PRIMITIVE: u32 = 1 << 31;
/// Groups are numbered in this many bits.
const ORDERED_IDS: u32 = 1 << 12;

pub struct Ngg<'a> {
    pub state: &'a state::Ngg<'a>,
    pub merged: MergedStage<'a>,
    has_geometry_shader: bool,
    /// How many groups of the draw have been numbered.
    ordered: AtomicU32,
}

/// What a group is launched with, or has room to export.
#[derive(Clone, Copy)]
pub struct Counts {
    pub vertices: usize,
    pub primitives: usize,
}

impl<'a> Ngg<'a> {
    pub fn new(
        worker: &mut Worker,
        state: &'a state::Ngg<'a>,
        has_geometry_shader: bool,
    ) -> Result<Self, Fault> {
        let merged = MergedStage::new(worker, &state.merged)?;
        Ok(Ngg { state, merged, has_geometry_shader, ordered: AtomicU32::new(0) })
    }

    /// Groups that are numbered run one after the other, so that none has to wait for its turn.
    pub fn sharing(&self) -> Sharing {
        let mut sharing = self.merged.stage.sharing();
        if let Some(ring) = &self.state.attribute_ring {
            sharing.max_workers = sharing.max_workers.min(ring.slots.count as usize);
        }
        if self.state.is_ordered { Sharing::ALONE } else { sharing }
    }

    pub fn run(
        &self,
        worker: &mut Worker,
        subgroup: &Subgroup,
        output: Option<&Output>,
        scene: &mut Scene,
    ) -> Result<(), Fault> {
        let instances = self.state.merged.instances;
        let together = if self.state.splits_instances { 1 } else { instances };
        let given = Counts {
            vertices: subgroup.vertices.len(),
            primitives: subgroup.primitives.len() * together,
        };
        for first in (0..instances).step_by(together) {
            let threads = self.launch(worker, subgroup, first..first + together, given)?;
            let counts =
                if self.state.asks_for_space { self.allocation(worker, threads)? } else { given };
            if self.state.counts_primitives {
                worker.stats.geometry_primitives +=
                    self.primitives(worker.group, counts).count() as u64;
            }
            if let Some(output) = output {
                self.assemble(worker, counts, output, scene)?;
            }
        }
        Ok(())
    }

    /// Returns how many threads the waves had.
    fn launch(
        &self,
        worker: &mut Worker,
        subgroup: &Subgroup,
        instances: Range<usize>,
        Counts { vertices, primitives }: Counts,
    ) -> Result<usize, Fault> {
        let amplified = primitives * self.state.amplification;
        let threads = vertices.max(amplified);
        if threads > MAX_THREADS {
            return Err(Fault::hang(format!("an NGG subgroup needs {threads} threads")));
        }
        if self.has_geometry_shader {
            worker.stats.geometry_invocations += primitives as u64;
        }
        let waves = threads.div_ceil(self.merged.stage.lanes);
        // A geometry shader is told how many vertices it may emit, not how many it is given.
        let reported = if self.has_geometry_shader { amplified } else { vertices };
        let id = self.state.is_ordered.then(|| self.ordered.fetch_add(1, Relaxed) % ORDERED_IDS);
        let group_info = id.unwrap_or(0) | (reported << 12 | primitives << 22) as u32;
        let place = self.state.attribute_ring.map(|ring| ring.place(worker.index));
        self.merged.begin(worker, subgroup, instances, waves, |_| group_info, place);
        if let Some(id) = id {
            worker.group.set_ordered_id(id);
        }
        if !self.state.asks_for_space {
            worker.group.expect_no_allocation();
        }
        worker.run()?;
        Ok(waves * self.merged.stage.lanes)
    }

    /// What the group asked for space to export.
    pub fn allocation(&self, worker: &Worker, threads: usize) -> Result<Counts, Fault> {
        let messages = worker.group.wave(0).messages();
        let Some(request) = messages.iter().find(|sent| sent.message == Message::GsAllocReq) else {
            return Err(Fault::hang("the first wave of an NGG subgroup sent no GS_ALLOC_REQ"));
        };
        let (vertices, primitives) = (
            Bits::new(0, 10).extract(request.m0) as usize,
            Bits::new(12, 22).extract(request.m0) as usize,
        );
        if vertices.max(primitives) > threads {
            let message = format!(
                "{threads} threads cannot export {vertices} vertices and {primitives} primitives"
            );
            return Err(Fault::hang(message));
        }
        if worker.gpu.options.strict && vertices > self.state.max_vertices {
            let message = format!(
                "{vertices} vertices, where GE_MAX_OUTPUT_PER_SUBGROUP is {}",
                self.state.max_vertices
            );
            return Err(Fault::strict("ngg-allocation", message));
        }
        Ok(Counts { vertices, primitives })
    }

    /// The primitive exports that are not null, each with its thread.
    #[inline(always)]
    pub fn primitives(&self, group: &Group, counts: Counts) -> impl Iterator<Item = (u32, usize)> {
        let threads = Threads { group, lanes: self.merged.stage.lanes, stored: None };
        (0..counts.primitives)
            .map(move |thread| (threads.export(ExportTarget::Primitive, thread)[0], thread))
            .filter(|(packed, _)| packed & NULL_PRIMITIVE == 0)
    }

    pub fn assemble(
        &self,
        worker: &mut Worker,
        counts: Counts,
        output: &Output,
        scene: &mut Scene,
    ) -> Result<(), Fault> {
        let mut threads =
            Threads { group: worker.group, lanes: self.merged.stage.lanes, stored: None };
        threads.require(ExportTarget::Primitive, counts.primitives)?;
        let kind = self.state.merged.kind;
        let (mut primitives, mut count) = ([([0; 3], 0); MAX_THREADS], 0);
        for (packed, thread) in self.primitives(worker.group, counts) {
            let indices = [0, 10, 20].map(|low| Bits::new(low, low + 8).extract(packed) as u16);
            let corners = corners(kind, indices);
            if corners.iter().any(|&corner| usize::from(corner) >= counts.vertices) {
                let message =
                    format!("a primitive has vertices {corners:?}, of {}", counts.vertices);
                return Err(Fault::illegal(message));
            }
            (primitives[count], count) = ((corners, thread as u16), count + 1);
        }
        if let Some(ring) = self.state.attribute_ring.filter(|_| output.reads_parameters()) {
            let most = counts.vertices.max(counts.primitives);
            threads.stored =
                Some(ring.read(&mut worker.port, worker.index, most, &mut worker.parameters)?);
        }
        let primitives = (kind, &primitives[..count]);
        output.assemble(&threads, counts.vertices, primitives, scene, &mut worker.stats)
    }
}
