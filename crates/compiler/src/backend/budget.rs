//! Shares out the registers and the scratch between the allocator, spill slots and pseudo-instructions.

use super::liveness::{Demand, Liveness};
use super::lower::{Frame, LINK_VGPRS, ScratchRegisters, Shelf, Stack, passed_vgprs};
use super::mir::{Kind, Program, Reg};
use super::occupancy::Occupancy;
use super::regalloc::ALIGNMENT_ROOM;
use super::spans::Exiles;
use super::spill::spill;
use super::{Error, Options};
use crate::abi::{ArgumentLayout, File};

/// What the registers for a wave's scratch can count in every generation.
const MAX_SCRATCH_PER_WAVE: u64 = 8191 << 10;

pub struct Budget<'a> {
    options: &'a Options<'a>,
    occupancy: &'a Occupancy,
    work_vgprs: u32,
    /// The spill slots of each file, in dwords.
    pub slots: Demand,
}

impl<'a> Budget<'a> {
    pub fn new(options: &'a Options<'a>, occupancy: &'a Occupancy, work_vgprs: u32) -> Self {
        Budget { options, occupancy, work_vgprs, slots: Demand::default() }
    }

    /// The VGPRs whose lanes hold spilled SGPRs.
    fn lane_slot_vgprs(&self) -> u32 {
        self.slots.sgprs.div_ceil(self.options.wave_size.lanes())
    }

    /// How many SGPRs, from s0 on, keep what the wave started with.
    pub fn kept_sgprs(&self) -> u32 {
        let for_calls = self.options.convention.map_or(0, |it| it.kept_sgprs);
        if self.options.keeps_first_sgprs { 4 } else { for_calls }
    }

    /// Those below the allocator's.
    fn link_vgprs(&self) -> u32 {
        if self.options.convention.is_some() { LINK_VGPRS } else { 0 }
    }

    fn reserved_vgprs(&self) -> u32 {
        self.link_vgprs() + self.work_vgprs + self.lane_slot_vgprs()
    }

    /// The most demand that the allocator can meet while a SIMD holds `waves`.
    fn capacity(&self, waves: u32) -> Demand {
        Demand {
            sgprs: Reg::ALLOCATABLE_SGPRS - ALIGNMENT_ROOM - self.kept_sgprs(),
            vgprs: self.occupancy.vgpr_limit(waves).saturating_sub(self.reserved_vgprs()),
        }
    }

    /// The most demand that costs no more occupancy than `demand` does.
    pub fn headroom(&self, demand: Demand) -> Demand {
        self.capacity(self.occupancy.waves(demand.vgprs + self.reserved_vgprs()))
    }

    /// Spills until the program fits. SGPRs go first, since their slots take VGPRs.
    pub fn fit(&mut self, program: &mut Program) -> Result<Liveness, Error> {
        let room = if self.options.debug.spill_all {
            Demand { sgprs: 4, vgprs: 4 }
        } else {
            self.capacity(1)
        };
        let mut liveness = Liveness::analyse(program, Exiles::choose(program, room))?;
        for file in File::ALL {
            let limit = if self.options.debug.spill_all { 0 } else { self.capacity(1)[file] };
            if liveness.demand[file] > limit || liveness.exiles.dwords[file] > 0 {
                self.slots[file] = spill(program, &liveness, file, limit);
                program.check_size()?;
                liveness = Liveness::analyse(program, liveness.exiles)?;
            }
        }
        if liveness.demand.exceeds(self.capacity(1)) {
            return Err(Error::TooLarge("it needs too many registers at once"));
        }
        Ok(liveness)
    }

    /// The registers that the allocator may use.
    pub fn limit(&self, demand: Demand, layout: &ArgumentLayout) -> Demand {
        let demand = Demand { vgprs: demand.vgprs.max(layout.count(File::Vgpr)), ..demand };
        Demand { sgprs: Reg::ALLOCATABLE_SGPRS, vgprs: self.headroom(demand).vgprs }
    }

    /// The VGPRs that the allocator gets in any case, since a wave is given whole granules.
    pub fn granted_vgprs(&self, demand: Demand) -> u32 {
        self.occupancy.allocated_vgprs(demand.vgprs + self.reserved_vgprs()) - self.reserved_vgprs()
    }

    /// The scratch of one lane.
    pub fn scratch_bytes(&self) -> u32 {
        self.options.scratch_bytes.next_multiple_of(4) + self.slots.vgprs * 4
    }

    /// The same with what a function's calls save.
    pub fn frame_bytes(&self, frame: &Frame) -> u32 {
        frame.stack.map_or(self.scratch_bytes(), |stack| stack.bytes)
    }

    fn stack(&self, program: &Program, vgprs: u32) -> Option<Stack> {
        let convention = self.options.convention?;
        let changed = convention.callee_vgprs.map(|count| count.max(passed_vgprs(program)));
        let partial = Stack {
            returns: convention.returns,
            shelf: changed.map(|changed| Shelf { changed, first: changed.max(vgprs) }),
            address_high: self.options.address_high.expect("functions share it"),
            lane_slots: self.lane_slot_vgprs(),
            whole_vgprs: self.lane_slot_vgprs() + self.work_vgprs,
            saves: self.scratch_bytes(),
            bytes: 0,
        };
        Some(partial.with_room_for(program))
    }

    /// Places the reserved VGPRs above those that are `used`, and counts them all.
    pub fn frame(
        &self,
        program: &Program,
        used: Demand,
        layout: &ArgumentLayout,
    ) -> Result<(Frame, u32), Error> {
        let lane_slots = Reg::V0.plus(self.link_vgprs() + used.vgprs.max(layout.count(File::Vgpr)));
        let vgprs = u32::from(lane_slots.0 - Reg::V0.0) + self.lane_slot_vgprs() + self.work_vgprs;
        let stack = self.stack(program, vgprs);
        let bytes = stack.map_or(self.scratch_bytes(), |stack| stack.bytes);
        if u64::from(bytes) * u64::from(self.options.wave_size.lanes()) > MAX_SCRATCH_PER_WAVE {
            return Err(Error::TooLarge("it needs too much scratch memory"));
        }
        let scratch = if bytes > 0 && stack.is_none() && !self.options.processor.sets_up_scratch {
            let arguments = self.options.scratch_arguments.ok_or(Error::NeedsScratch)?;
            let [ring, wave_offset] = [arguments.ring, arguments.wave_offset]
                .map(|argument| Reg::new(File::Sgpr, layout.get(argument).first));
            Some(ScratchRegisters { ring, wave_offset })
        } else {
            None
        };
        let passed_on = program
            .operands
            .iter()
            .filter(|operand| operand.kind == Kind::Fixed && operand.is_vgpr());
        let pinned = passed_on
            .map(|operand| operand.reg.number() + 1)
            .fold(layout.count(File::Vgpr), u32::max);
        let frame = Frame {
            lane_slots,
            work_vgprs: lane_slots.plus(self.lane_slot_vgprs()),
            scratch_slots: self.options.scratch_bytes.next_multiple_of(4),
            scratch,
            stack,
        };
        let vgprs = vgprs.max(stack.map_or(0, |stack| stack.vgprs_of_calls(program)));
        Ok((frame, vgprs.max(pinned).max(1)))
    }
}
