//! Compute dispatch: a grid of workgroups, each a few waves.

use std::array::from_fn;
use std::ops::Range;

use scoria_sim_events::{Event, Invocations};
use scoria_sim_lanes::{Lanes, each, first_lanes, merge};
use scoria_sim_mem::Fault;

use crate::Options;
use crate::engine::{Engine, Worker};
use crate::stage::Stage;
use crate::state::Dispatch;

/// Small groups are handed to workers in runs of about this many threads.
const THREADS_PER_TASK: u64 = 512;
/// The bits of each local id, where they share a VGPR.
pub const PACKED_ID_BITS: usize = 10;

struct Launcher<'a> {
    state: &'a Dispatch<'a>,
    stage: Stage,
    full: Layout,
}

/// The VGPRs with the local ids of a group's threads, wave by wave.
struct Layout {
    size: [u32; 3],
    threads: usize,
    vgprs: usize,
    ids: Vec<[Lanes; 3]>,
}

impl Layout {
    fn new(state: &Dispatch, size: [u32; 3], lanes: usize) -> Layout {
        let (threads, strides) =
            (size.iter().product::<u32>() as usize, [1, size[0], size[0] * size[1]]);
        let of_wave = |first: usize| {
            let mut ids: [Lanes; 3] =
                from_fn(|axis| each(|lane| (first + lane) as u32 / strides[axis] % size[axis]));
            for axis in (1..state.local_id_axes).filter(|_| state.packs_local_ids) {
                ids[0] = each(|lane| ids[0][lane] | ids[axis][lane] << (PACKED_ID_BITS * axis));
            }
            ids
        };
        let vgprs = if state.packs_local_ids { 1 } else { state.local_id_axes };
        Layout { size, threads, vgprs, ids: (0..threads).step_by(lanes).map(of_wave).collect() }
    }
}

/// The id of the workgroup that is at `index` in a grid, row by row.
#[inline]
pub fn id_in_grid(index: u64, extent: [u64; 3]) -> [u32; 3] {
    let row = index / extent[0];
    [index % extent[0], row % extent[1], row / extent[1]].map(|at| at as u32)
}

/// Runs the workgroups that have these indices in the grid.
pub fn dispatch(engine: &mut Engine, state: &Dispatch, part: Range<u64>) -> Result<(), Fault> {
    let (extent, groups) = (state.extent(), part.end - part.start);
    let threads: u32 = state.size.iter().product();
    let stage = Stage::new(engine.first(), &state.shader, threads as usize)?;
    let launcher = Launcher { state, full: Layout::new(state, state.size, stage.lanes), stage };
    let per_task = (THREADS_PER_TASK / u64::from(threads)).min(groups / 64).max(1);
    let Options { strict, seed, .. } = engine.first().gpu.options;
    let shuffled = shuffle(if strict { seed } else { 0 }, groups);
    engine.spread(&[groups.div_ceil(per_task)], launcher.stage.sharing(), &|worker, tasks| {
        let mut partial = Layout::new(state, [0; 3], launcher.stage.lanes);
        for index in tasks.flat_map(|task| task * per_task..groups.min((task + 1) * per_task)) {
            let offset = id_in_grid(part.start + shuffled(index), extent);
            let id = from_fn(|axis| state.start[axis] + offset[axis]);
            launcher
                .run_group(worker, id, &mut partial)
                .map_err(|fault| fault.within(format_args!("workgroup {id:?}")))?;
        }
        Ok(())
    })
}

/// A permutation of `0..count`. Seed 0 keeps the order in which silicon starts workgroups, on which
/// real programs rely for progress.
fn shuffle(seed: u64, count: u64) -> impl Fn(u64) -> u64 {
    let mut random = fastrand::Rng::with_seed(seed);
    let (first, mut step) = (random.u64(..count), random.u64(..count));
    while seed != 0 && common_divisor(step, count) != 1 {
        step += 1;
    }
    move |index| match seed {
        0 => index,
        _ => (u128::from(index) * u128::from(step) + u128::from(first)).rem_euclid(count.into())
            as u64,
    }
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

impl Launcher<'_> {
    /// `partial` keeps the layout of the last group that was cut short.
    fn run_group(
        &self,
        worker: &mut Worker,
        id: [u32; 3],
        partial: &mut Layout,
    ) -> Result<(), Fault> {
        let Launcher { state, stage, .. } = self;
        let size = from_fn(|axis| {
            if id[axis] + 1 == state.end[axis] { state.last_size[axis] } else { state.size[axis] }
        });
        if size != self.full.size && size != partial.size {
            *partial = Layout::new(state, size, stage.lanes);
        }
        let layout = if size == self.full.size { &self.full } else { &*partial };
        let (threads, waves) = (layout.threads, layout.ids.len());
        let first_system = stage.begin(worker, waves, 0);
        for index in 0..waves {
            let system = [
                state.group_id_axes[0].then_some(id[0]),
                state.group_id_axes[1].then_some(id[1]),
                state.group_id_axes[2].then_some(id[2]),
                state.gets_group_info.then_some(group_info(index as u32, waves as u32)),
                Some(stage.scratch_offset(worker.index, index)),
            ];
            let wave = worker.group.wave_mut(index);
            let sgprs = wave.sgprs_mut()[first_system..].iter_mut();
            sgprs.zip(system.into_iter().flatten()).for_each(|(sgpr, value)| *sgpr = value);
            let active = first_lanes(stage.threads_in_wave(threads, index));
            wave.set_exec(active);
            for (vgpr, ids) in layout.ids[index][..layout.vgprs].iter().enumerate() {
                merge(wave.vgpr_mut(vgpr), ids, active);
            }
        }
        worker.stats.compute_invocations += threads as u64;
        worker.port.tell(|| Event::Invocations(Invocations::Workgroup { id, size }));
        worker.run()
    }
}

/// The `TG_SIZE` SGPR: the wave count, the wave's ordered id and its index, and a first-wave flag.
fn group_info(wave: u32, waves: u32) -> u32 {
    waves | wave << 6 | wave << 20 | u32::from(wave == 0) << 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_shuffles_workgroups_and_loses_none() {
        for count in [1, 2, 60, 97] {
            let mut order: Vec<_> = (0..count).map(shuffle(7, count)).collect();
            assert!(count <= 2 || !order.is_sorted());
            order.sort_unstable();
            assert!(order.into_iter().eq((0..count).map(shuffle(0, count))));
        }
    }
}
