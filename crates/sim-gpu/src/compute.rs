//! Compute dispatch: a grid of workgroups, each a few waves.

use std::array::from_fn;

use scoria_hw::regs::*;
use scoria_sim_lanes::{Lanes, each, first_lanes, merge};
use scoria_sim_mem::Fault;

use crate::Options;
use crate::engine::{Engine, Worker};
use crate::registers::Registers;
use crate::stage::Stage;

const MAX_THREADS: u64 = 1024;
/// Small groups are handed to workers in runs of about this many threads.
const THREADS_PER_TASK: u64 = 512;

struct Dispatch {
    stage: Stage,
    resources: COMPUTE_PGM_RSRC2,
    start: [u32; 3],
    end: [u32; 3],
    full: Layout,
    /// The size of the last group along each axis.
    last_size: [u32; 3],
}

/// The local ids of a group's threads: wave by wave, then axis by axis.
struct Layout {
    size: [u32; 3],
    threads: usize,
    ids: Vec<[Lanes; 3]>,
}

impl Layout {
    fn new(size: [u32; 3], lanes: usize) -> Layout {
        let (threads, strides) =
            (size.iter().product::<u32>() as usize, [1, size[0], size[0] * size[1]]);
        let of_wave = |first: usize| {
            from_fn(|axis| each(|lane| (first + lane) as u32 / strides[axis] % size[axis]))
        };
        Layout { size, threads, ids: (0..threads).step_by(lanes).map(of_wave).collect() }
    }
}

/// `end` is the packet's size, which counts from 0 even if the grid starts elsewhere.
pub fn dispatch(
    engine: &mut Engine,
    registers: &Registers,
    mut end: [u32; 3],
    initiator: COMPUTE_DISPATCH_INITIATOR,
) -> Result<(), Fault> {
    crate::refuse(&[(initiator.ordered_append_enbl(), "ordered append")])?;
    let sizes = [
        registers.get::<COMPUTE_NUM_THREAD_X>().0,
        registers.get::<COMPUTE_NUM_THREAD_Y>().0,
        registers.get::<COMPUTE_NUM_THREAD_Z>().0,
    ]
    .map(COMPUTE_NUM_THREAD_X);
    let size = sizes.map(|size| size.num_thread_full());
    let threads: u64 = size.iter().map(|&side| u64::from(side)).product();
    if !(1..=MAX_THREADS).contains(&threads) {
        return Err(Fault::illegal(format!("a workgroup of {size:?} threads")));
    }
    let mut partial = [0; 3];
    if initiator.use_thread_dimensions() {
        partial = from_fn(|axis| end[axis] % size[axis]);
        end = from_fn(|axis| end[axis].div_ceil(size[axis]));
    } else if initiator.partial_tg_en() {
        partial = from_fn(|axis| sizes[axis].num_thread_partial().min(size[axis]));
    }
    let mut start = [0; 3];
    if !initiator.force_start_at_000() {
        start = [
            registers.get::<COMPUTE_START_X>().0,
            registers.get::<COMPUTE_START_Y>().0,
            registers.get::<COMPUTE_START_Z>().0,
        ];
    }
    let extent: [u64; 3] = from_fn(|axis| end[axis].saturating_sub(start[axis]).into());
    let groups = (extent[0] * extent[1]).saturating_mul(extent[2]);
    if groups == 0 || !initiator.compute_shader_en() {
        return Ok(());
    }
    let stage = Stage::compute(engine.first(), registers, initiator.cs_w32_en())?;
    let dispatch = Dispatch {
        full: Layout::new(size, stage.lanes),
        stage,
        resources: registers.get(),
        start,
        end,

        last_size: from_fn(|axis| if partial[axis] == 0 { size[axis] } else { partial[axis] }),
    };
    let per_task = (THREADS_PER_TASK / threads).min(groups / 64).max(1);
    let sharing = dispatch.stage.sharing(dispatch.full_waves());
    let Options { strict, seed, .. } = engine.first().gpu.options;
    let shuffled = shuffle(if strict { seed } else { 0 }, groups);
    engine.spread(&[groups.div_ceil(per_task)], sharing, &|worker, tasks| {
        let mut partial = Layout::new([0; 3], dispatch.stage.lanes);
        for index in tasks.flat_map(|task| task * per_task..groups.min((task + 1) * per_task)) {
            let index = shuffled(index);
            let row = index / extent[0];
            let offset = [index % extent[0], row % extent[1], row / extent[1]];
            let id = from_fn(|axis| dispatch.start[axis] + offset[axis] as u32);
            dispatch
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

impl Dispatch {
    fn full_waves(&self) -> usize {
        self.full.ids.len()
    }

    /// `partial` keeps the layout of the last group that was cut short.
    fn run_group(
        &self,
        worker: &mut Worker,
        id: [u32; 3],
        partial: &mut Layout,
    ) -> Result<(), Fault> {
        let (stage, resources) = (&self.stage, self.resources);
        let size = from_fn(|axis| {
            if id[axis] + 1 == self.end[axis] { self.last_size[axis] } else { self.full.size[axis] }
        });
        if size != self.full.size && size != partial.size {
            *partial = Layout::new(size, stage.lanes);
        }
        let layout = if size == self.full.size { &self.full } else { &*partial };
        let (threads, waves) = (layout.threads, layout.ids.len());
        let first_system = stage.begin(worker, waves, 0);
        for index in 0..waves {
            let system = [
                resources.tgid_x_en().then_some(id[0]),
                resources.tgid_y_en().then_some(id[1]),
                resources.tgid_z_en().then_some(id[2]),
                resources.tg_size_en().then_some(group_info(index as u32, waves as u32)),
                Some(stage.scratch_offset(worker.index, self.full_waves(), index)),
            ];
            let wave = worker.group.wave_mut(index);
            let sgprs = wave.sgprs_mut()[first_system..].iter_mut();
            sgprs.zip(system.into_iter().flatten()).for_each(|(sgpr, value)| *sgpr = value);
            let active = first_lanes(stage.threads_in_wave(threads, index));
            wave.set_exec(active);
            let axes = layout.ids[index].iter().take(resources.tidig_comp_cnt() as usize + 1);
            for (axis, ids) in axes.enumerate() {
                merge(wave.vgpr_mut(axis), ids, active);
            }
        }
        worker.stats.compute_invocations += threads as u64;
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
