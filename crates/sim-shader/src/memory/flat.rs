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
    wave_lanes: u64,
    lanes: u64,
}

impl Scratch {
    fn places(&self, skip: u32) -> Places {
        let address = |lane: usize| {
            let offset = u64::from(self.offsets[lane].wrapping_add(skip));
            self.base.wrapping_add((offset & !3) * self.wave_lanes + 4 * lane as u64 + offset % 4)
        };
        Places { addresses: each(address), lanes: self.lanes }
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
        let (base, high) = match scalar_address.is_none() {
            true => (0u64, registers.vgpr(address, 1)),
            false => (bytemuck::cast(registers.scalars_at::<2>(scalar_address)), &[0; 64]),
        };
        let (base, low) =
            (base.wrapping_add_signed(fields.offset.into()), registers.vgpr(address, 0));
        let addresses =
            each(|lane| base.wrapping_add(u64::from(low[lane]) | u64::from(high[lane]) << 32));
        let lanes = registers.active.mask;
        let is_in_aperture =
            |lane: usize| matches!(addresses[lane] >> 32, 0x1000_0000 | 0x2000_0000);
        if instruction.opcode.format() == Format::Flat && lanes_of(lanes).any(is_in_aperture) {
            return Err(Fault::unmodelled("a flat access to LDS or scratch"));
        }
        self.transfer(instruction, registers, |skip| Places {
            addresses: each(|lane| addresses[lane].wrapping_add(skip.into())),
            lanes,
        })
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
            wave_lanes: registers.wave_size.lanes().into(),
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
                let mut values = [0; 64];
                for (shift, places) in places {
                    let byte = places.load::<u8>(self.port)?;
                    values = each(|lane| values[lane] | byte[lane] << shift);
                }
                deliver(registers, instruction, access, index, &values);
            } else {
                let values = stored(registers, instruction, index);
                for (shift, places) in places {
                    places.store(self.port, |lane| (values[lane] >> shift) as u8)?;
                }
            }
        }
        Ok(())
    }
}
