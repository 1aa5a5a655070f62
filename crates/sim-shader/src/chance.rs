//! What silicon leaves to chance, and `strict` makes as awkward as it may be: the contents of
//! registers and LDS when a workgroup starts, and the order in which its waves run.

use fastrand::Rng;
use scoria_sim_lanes::each;

use crate::registers::scalar;
use crate::{Launch, Wave};

/// A workgroup finds what the last one left, which hides a missing initialisation only when both
/// run one program. So a new program gets garbage, and after that one workgroup in this many.
const GARBAGE_PERIOD: u32 = 16;

pub(crate) struct Chance {
    random: Rng,
    groups: u32,
}

impl Chance {
    pub fn new(seed: u64) -> Chance {
        Chance { random: Rng::with_seed(seed), groups: 0 }
    }

    pub fn begin(&mut self, launch: &Launch, is_new: bool, waves: &mut [Wave], lds: &mut [u8]) {
        self.groups = if is_new { 0 } else { self.groups + 1 } % GARBAGE_PERIOD;
        waves.iter_mut().for_each(|wave| wave.registers.is_rough = true);
        if self.groups != 0 {
            return;
        }
        for Wave { registers, .. } in waves {
            // Up to and including VCC and M0.
            let scalars = &mut registers.scalars[..=usize::from(scalar::M0)];
            self.random.fill(bytemuck::cast_slice_mut(scalars));
            for row in registers.rows[..256].iter_mut().take(launch.vgprs as usize) {
                let (first, step) = (self.random.u32(..), self.random.u32(..));
                *row = each(|lane| first.wrapping_add(step.wrapping_mul(lane as u32)));
            }
        }
        let declared = lds.len().min(launch.lds_bytes as usize);
        self.random.fill(&mut lds[..declared]);
    }

    pub fn shuffle(&mut self, order: &mut [usize]) {
        self.random.shuffle(order);
    }
}
