//! Global, flat and scratch instructions, which take addresses rather than descriptors.

use scoria_isa::{Flat, Format, Instruction, Operation};
use scoria_sim_lanes::{Lanes, ballot, each, lanes_of, vectorised};
use scoria_sim_mem::{Fault, Places};

use super::{deliver, dwords, extent, stored};
use crate::Wave;
use crate::execute::Execution;
use crate::registers::Registers;

/// A wave's scratch memory, in which the lanes' dwords are interleaved.
struct Scratch {
    base: u64,
    offsets: Lanes,
    wave_lanes: u32,
    lanes: u64,
}

vectorised!(
    /// The places that lie `skip` bytes into each lane's access.
    fn scratch_places(scratch: &Scratch, skip: u32) -> Places {
        let position = |lane: usize| {
            let offset = scratch.offsets[lane].wrapping_add(skip);
            (offset & !3)
                .wrapping_mul(scratch.wave_lanes)
                .wrapping_add(4 * lane as u32 + offset % 4)
        };
        Places::near(scratch.base, each(position))
    }

    fn global_places(instruction: &Instruction, fields: &Flat, registers: &Registers) -> Places {
        let [address, _, scalar_address, _] = instruction.src;
        let (low, offset) = (registers.vgpr(address, 0), i64::from(fields.offset));
        if !scalar_address.is_none() {
            let base: u64 = bytemuck::cast(registers.scalars_at::<2>(scalar_address));
            return Places::near(base.wrapping_add_signed(offset), *low);
        }
        let (high, lanes) = (registers.vgpr(address, 1), registers.active);
        let common = high[lanes.trailing_zeros() as usize % 64];
        let joined = |high: u32, low: u32| {
            (u64::from(high) << 32 | u64::from(low)).wrapping_add_signed(offset)
        };
        match lanes & ballot(|lane| high[lane] != common) {
            0 => Places::near(joined(common, 0), *low),
            _ => Places::far(&each(|lane| joined(high[lane], low[lane]))),
        }
    }
);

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
        let (places, lanes) = (global_places(instruction, fields, registers), registers.active);
        let is_in_aperture = |lane| matches!(places.address(lane) >> 32, 0x1000_0000 | 0x2000_0000);
        if instruction.opcode.format() == Format::Flat && lanes_of(lanes).any(is_in_aperture) {
            return Err(Fault::unmodelled("a flat access to LDS or scratch"));
        }
        self.transfer(instruction, registers, (&places, lanes), 0..dwords(instruction))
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
        let own = if address.is_none() { &Lanes::ZERO } else { registers.vgpr(address, 0) };
        let scratch = Scratch {
            base: bytemuck::cast(wave.flat_scratch),
            offsets: each(|lane| own[lane].wrapping_add(common)),
            wave_lanes: registers.wave_size.lanes(),
            lanes: registers.active,
        };
        if lanes_of(scratch.lanes).all(|lane| scratch.offsets[lane].is_multiple_of(4)) {
            (0..dwords(instruction)).try_for_each(|dword| {
                let at = (&scratch_places(&scratch, 4 * dword as u32), scratch.lanes);
                self.transfer(instruction, registers, at, dword..dword + 1)
            })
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
            let places = (0..bytes)
                .map(|byte| (8 * byte, scratch_places(scratch, (4 * index + byte) as u32)));
            if let Operation::Load(_) = operation {
                let (mut values, mut byte) = (Lanes::ZERO, [Lanes::ZERO]);
                for (shift, places) in places {
                    places.load(self.port, scratch.lanes, 1, &mut byte)?;
                    values = each(|lane| values[lane] | byte[0][lane] << shift);
                }
                deliver(registers, instruction, access, index, &values);
            } else {
                let values = stored(registers, instruction, index);
                for (shift, places) in places {
                    places.store(
                        self.port,
                        scratch.lanes,
                        1,
                        &[each(|lane| values[lane] >> shift)],
                    )?;
                }
            }
        }
        Ok(())
    }
}
