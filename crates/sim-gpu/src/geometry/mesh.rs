//! Mesh shaders: NGG workgroups that are given no vertices, only their place in the draw.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use scoria_sim_events::{Event, Invocations};
use scoria_sim_lanes::first_lanes;
use scoria_sim_mem::Fault;

use super::ngg::Ngg;
use super::subgroup::FIRST_VERTEX_VGPR;
use super::{BATCH_PER_WORKER, MAX_THREADS, Output, Rasteriser, Request};
use crate::compute::{PACKED_ID_BITS, id_in_grid};
use crate::engine::{Engine, Worker};
use crate::pixel::Scene;
use crate::stage::MERGED_USER_DATA;
use crate::state::{Geometry, Mesh, Path};

/// Numbered workgroups count up to the kernel's `VGT_GS_MAX_WAVE_ID` (Mesa's `ac_gpu_info.h`).
const ORDERED_IDS: u32 = 2048;
/// Each side of a grid is given in 16 bits.
const MAX_SIDE: u32 = 0xffff;

struct Launcher<'a> {
    state: &'a Geometry<'a>,
    mesh: Mesh,
    ngg: Ngg<'a>,
    ordered: AtomicU32,
}

pub fn draw(
    engine: &mut Engine,
    (state, mesh): (&Geometry, Mesh),
    rasteriser: &mut Rasteriser,
    request: &Request,
) -> Result<(), Fault> {
    let extent = match (request, mesh.size) {
        (Request::Vertices(draw), None) if draw.indices.is_none() => {
            [draw.count, draw.instances, 1]
        }
        (Request::Grid(size), Some(_)) if size.iter().all(|&side| side <= MAX_SIDE) => *size,
        (Request::Grid(size), Some(_)) => {
            return Err(Fault::illegal(format!("a grid of {size:?} meshes")));
        }
        _ => return Err(Fault::illegal("this packet does not suit the mode in GS_FAST_LAUNCH")),
    }
    .map(u64::from);
    let Path::Ngg(ngg) = &state.path else { unreachable!("decoding refuses other paths") };
    let ngg = Ngg::new(engine.first(), ngg, true)?;
    let launcher = Launcher { state, mesh, ngg, ordered: AtomicU32::new(0) };
    let (groups, batch) = (extent.iter().product(), BATCH_PER_WORKER * engine.workers.len());
    for first in (0..groups).step_by(batch) {
        let count = (groups - first).min(batch as u64) as usize;
        rasteriser.draw(engine, count, launcher.ngg.sharing(), |worker, task, output, scene| {
            let id = id_in_grid(first + task as u64, extent);
            (launcher.run(worker, id, output, scene))
                .map_err(|fault| fault.within(format_args!("mesh workgroup {id:?}")))
        })?;
    }
    Ok(())
}

impl Launcher<'_> {
    fn run(
        &self,
        worker: &mut Worker,
        id: [u32; 3],
        output: Option<&Output>,
        scene: &mut Scene,
    ) -> Result<(), Fault> {
        let Mesh { threads, size, room } = self.mesh;
        worker.port.emit(|| Event::Geometry { vertices: 1, primitives: 1 });
        self.begin(worker, id);
        worker.run()?;
        // Rows let a thread export for several others.
        let lanes = self.ngg.merged.stage.lanes;
        let most = if size.is_some() { MAX_THREADS } else { threads.next_multiple_of(lanes) };
        let counts = self.ngg.allocation(worker, most)?;
        if worker.gpu.options.strict && (counts.vertices > room[0] || counts.primitives > room[1]) {
            let asked = [counts.vertices, counts.primitives];
            let message =
                format!("a mesh has {asked:?} vertices and primitives, and room for {room:?}");
            return Err(Fault::strict("ngg-allocation", message));
        }
        worker.stats.mesh_invocations += threads as u64;
        worker.stats.mesh_primitives += counts.primitives as u64;
        output.map_or(Ok(()), |output| self.ngg.assemble(worker, counts, output, scene))
    }

    /// The registers are those that RADV's `radv_shader_args.c` declares.
    fn begin(&self, worker: &mut Worker, id: [u32; 3]) {
        let (Mesh { threads, size, .. }, state) = (self.mesh, self.ngg.state);
        let stage = &self.ngg.merged.stage;
        let waves = threads.div_ceil(stage.lanes);
        stage.begin(worker, waves, MERGED_USER_DATA);
        let number =
            if state.is_ordered { self.ordered.fetch_add(1, Relaxed) % ORDERED_IDS } else { 0 };
        let place = state.attribute_ring.map(|ring| ring.place(worker.index));
        for index in 0..waves {
            let (inputs, offset) = ([1, 1], stage.scratch_offset(worker.index, index));
            let [s4, s5] = match size {
                Some(_) => [id[0] | id[1] << 16, place.unwrap_or(0) | id[2] << 16],
                None => [0, place.unwrap_or(offset)],
            };
            let [s0, s1] = state.merged.user_address;
            let system = [s0, s1, number, stage.merged_wave_info(inputs, index, waves), s4, s5];
            let wave = worker.group.wave_mut(index);
            wave.sgprs_mut()[..system.len()].copy_from_slice(&system);
            wave.set_exec(first_lanes(stage.threads_in_wave(inputs[0], index)));
        }
        if let Some(size) = size {
            let ids = (0..threads).map(|thread| {
                let [x, y, z] = id_in_grid(thread as u64, size.map(u64::from));
                x | y << PACKED_ID_BITS | z << (2 * PACKED_ID_BITS)
            });
            stage.load_vgpr(worker, 0, ids);
            worker.group.export_by_rows(MAX_THREADS / stage.lanes);
        } else {
            // Only the first thread has a vertex (Mesa's `ms_emit_legacy_workgroup_index`).
            let [least, most] = self.state.index_bounds;
            let index = id[0].wrapping_add(self.state.index_offset).min(most).max(least);
            let vertex = [index, 0, 0, id[1].wrapping_add(self.state.first_instance)];
            for (vgpr, &value) in (FIRST_VERTEX_VGPR..).zip(&vertex[..state.merged.vertex_vgprs]) {
                worker.group.wave_mut(0).vgpr_mut(vgpr)[0] = value;
            }
        }
        let size = size.unwrap_or([threads as u32, 1, 1]);
        worker.port.tell(|| Event::Invocations(Invocations::Workgroup { id, size }));
    }
}
