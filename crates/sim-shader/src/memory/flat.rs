//! Global, flat and scratch instructions, which take addresses rather than descriptors.

use scoria_isa::{Flat, Format, Instruction, Operation};
use scoria_sim_mem::Fault;

use super::{Places, deliver, each, extent, stored};
use crate::execute::Execution;
use crate::registers::Registers;
use crate::{Lanes, Wave, lanes_of};

/// A wave's scratch memory, in which the lanes' dwords are interleaved.
struct Scratch {
    base: u64,
    offsets: Lanes,
    wave_lanes: u32,
    lanes: u64,
}

impl Scratch {
    fn places(&self, skip: u32) -> Places {
        let position = |lane: usize| {
            let offset = self.offsets[lane].wrapping_add(skip);
            (offset & !3).wrapping_mul(self.wave_lanes).wrapping_add(4 * lane as u32 + offset % 4)
        };
        let mut places = Places::from_offsets(self.base, &each(position), self.lanes);
        places.dword_step = Some(4 * self.wave_lanes);
        places
    }
}

impl Execution<'_> {
    pub(crate) fn flat(
        &mut self,
        instruction: &Instruction,
        fields: &Flat,
        wave: &mut Wave,
    ) -> Result<(), Fault> {
        self.check_cache_policy(instruction, fields.cache)?;
        if instruction.opcode.format() == Format::Scratch {
            return self.scratch(instruction, fields, wave);
        }
        let registers = &mut wave.registers;
        let [address, _, scalar_address, _] = instruction.src;
        let (low, lanes) = (registers.vgpr(address, 0), registers.active.mask);
        let offset = i64::from(fields.offset) as u64;
        let mut places = if scalar_address.is_none() {
            Places::from_addresses(offset, [low, registers.vgpr(address, 1)], lanes)
        } else {
            let base: u64 = bytemuck::cast(registers.scalars_at::<2>(scalar_address));
            Places::from_offsets(base.wrapping_add(offset), low, lanes)
        };
        places.dword_step = Some(4);
        let is_in_aperture = |lane| matches!(places.address(lane) >> 32, 0x1000_0000 | 0x2000_0000);
        if instruction.opcode.format() == Format::Flat && lanes_of(lanes).any(is_in_aperture) {
            return Err(Fault::unmodelled("a flat access to LDS or scratch"));
        }
        self.transfer(instruction, registers, |_| places.clone())
    }

    fn scratch(
        &mut self,
        instruction: &Instruction,
        fields: &Flat,
        wave: &mut Wave,
    ) -> Result<(), Fault> {
        let registers = &mut wave.registers;
        if self.cores.options.strict && !(self.launch.scratch && wave.flat_scratch != [0; 2]) {
            let message = "scratch is used without SCRATCH_EN, or before FLAT_SCRATCH is set";
            return Err(Fault::strict("scratch-setup", message));
        }
        let [address, _, scalar_address, _] = instruction.src;
        let common = registers.uniform(scalar_address).wrapping_add_signed(fields.offset.into());
        let own = if address.is_none() { &[0; 64] } else { registers.vgpr(address, 0) };
        let scratch = Scratch {
            base: bytemuck::cast(wave.flat_scratch),
            offsets: each(|lane| own[lane].wrapping_add(common)),
            wave_lanes: registers.wave_size.lanes(),
            lanes: registers.active.mask,
        };
        if lanes_of(scratch.lanes).all(|lane| scratch.offsets[lane].is_multiple_of(4)) {
            self.transfer(instruction, registers, |skip| scratch.places(skip))
        } else {
            self.scratch_by_bytes(instruction, &scratch, registers)
        }
    }

    /// An unaligned access has its bytes in two dwords, which do not adjoin.
    fn scratch_by_bytes(
        &mut self,
        instruction: &Instruction,
        scratch: &Scratch,
        registers: &mut Registers,
    ) -> Result<(), Fault> {
        let operation = instruction.opcode.info().operation;
        let (Operation::Load(access) | Operation::Store(access)) = operation else {
            unreachable!("scratch has no atomics");
        };
        let (count, bytes) = extent(access);
        for index in 0..count {
            let places =
                (0..bytes).map(|byte| (8 * byte, scratch.places((4 * index + byte) as u32)));
            if let Operation::Load(_) = operation {
                let (mut values, mut byte) = ([0; 64], [0; 64]);
                for (shift, places) in places {
                    places.load(self.port, 0, 1, &mut byte)?;
                    values = each(|lane| values[lane] | byte[lane] << shift);
                }
                deliver(registers, instruction, access, index, &values);
            } else {
                let values = stored(registers, instruction, index);
                for (shift, places) in places {
                    places.store(self.port, 0, 1, &each(|lane| values[lane] >> shift))?;
                }
            }
        }
        Ok(())
    }
}
