//! A dispatch: its grid, and what its waves are told.

use std::array::from_fn;

use scoria_hw::chip::Card;
use scoria_hw::regs::*;
use scoria_sim_mem::Fault;

use super::Shader;
use crate::registers::Registers;

const MAX_THREADS: u64 = 1024;

pub struct Dispatch<'a> {
    pub shader: Shader<'a>,
    /// The ids of the first workgroup, and of the one after the last.
    pub start: [u32; 3],
    pub end: [u32; 3],
    pub size: [u32; 3],
    /// The size of the last group along each axis.
    pub last_size: [u32; 3],
    /// Which axes of its group's id a wave gets in SGPRs.
    pub group_id_axes: [bool; 3],
    pub gets_group_info: bool,
    /// How many axes of its local id a thread gets.
    pub local_id_axes: usize,
    /// They share one VGPR.
    pub packs_local_ids: bool,
}

impl<'a> Dispatch<'a> {
    pub fn extent(&self) -> [u64; 3] {
        from_fn(|axis| (self.end[axis] - self.start[axis]).into())
    }

    pub fn groups(&self) -> u64 {
        self.extent().into_iter().fold(1, u64::saturating_mul)
    }

    pub fn of_tasks(
        registers: &'a Registers,
        card: &Card,
        size: [u32; 3],
        initiator: COMPUTE_DISPATCH_INITIATOR,
    ) -> Result<Option<Self>, Fault> {
        let initiator = initiator.with_amp_shader_en(card.generation(), false);
        Dispatch::decode(registers, card, size, initiator)
    }

    /// `end` is the packet's size, which counts from 0 even if the grid starts elsewhere. `None` if
    /// nothing is to run.
    pub fn decode(
        registers: &'a Registers,
        card: &Card,
        mut end: [u32; 3],
        initiator: COMPUTE_DISPATCH_INITIATOR,
    ) -> Result<Option<Self>, Fault> {
        crate::refuse(&[
            (initiator.ordered_append_enbl(), "ordered append"),
            (initiator.amp_shader_en(card.generation()), "task shaders in a plain dispatch"),
        ])?;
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
        if (0..3).any(|axis| end[axis] <= start[axis]) || !initiator.compute_shader_en() {
            return Ok(None);
        }
        let rsrc2 = registers.get::<COMPUTE_PGM_RSRC2>();
        Ok(Some(Dispatch {
            shader: Shader::compute(registers, card, initiator.cs_w32_en())?,
            start,
            end,
            size,
            last_size: from_fn(|axis| if partial[axis] == 0 { size[axis] } else { partial[axis] }),
            group_id_axes: [rsrc2.tgid_x_en(), rsrc2.tgid_y_en(), rsrc2.tgid_z_en()],
            gets_group_info: rsrc2.tg_size_en(),
            local_id_axes: (rsrc2.tidig_comp_cnt() as usize + 1).min(3),
            packs_local_ids: card.generation().features().packed_local_ids,
        }))
    }
}
