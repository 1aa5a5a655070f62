//! Scalar memory instructions.

use std::sync::atomic::{Ordering, fence};

use scoria_hw::descriptor::BufferDescriptor;
use scoria_isa::{Access, Instruction, Opcode, Operand, Operation, Smem, Type};
use scoria_sim_events::Source;
use scoria_sim_events::{Client, Transfer};
use scoria_sim_mem::Fault;

use crate::Wave;
use crate::execute::Execution;
use crate::registers::scalar;

impl Execution<'_> {
    pub(crate) fn scalar_memory(
        &mut self,
        instruction: &Instruction,
        fields: &Smem,
        source: Option<Source>,
        wave: &mut Wave,
    ) -> Result<(), Fault> {
        let registers = &mut *wave.registers;
        let info = instruction.opcode.info();
        let first = match instruction.dst[0] {
            Operand::NULL => scalar::SINK,
            register => register.code() as u8,
        };
        let Operation::Load(Access::Dwords(count)) = info.operation else {
            match instruction.opcode {
                Opcode::SMemtime | Opcode::SMemrealtime => {
                    registers.set_pair([first, first + 1], self.cores.timestamp());
                }
                // The rest invalidate caches, of which only the host's exist.
                _ => fence(Ordering::Acquire),
            }
            return Ok(());
        };
        let offset = i64::from(registers.uniform(instruction.src[1])) + i64::from(fields.offset);
        let (base, size) = if info.src[0] == Type::B64 {
            (bytemuck::cast(registers.scalars_at::<2>(instruction.src[0])), None)
        } else {
            let buffer = BufferDescriptor(registers.scalars_at(instruction.src[0]));
            (
                buffer.address(),
                Some(u64::from(buffer.num_records()) * u64::from(buffer.stride().max(1))),
            )
        };
        let room = size.map_or(u64::MAX, |size| size.saturating_sub(offset as u64 & !3));
        let result = &mut registers.scalars[first.into()..][..count.into()];
        let (inside, outside) = result.split_at_mut(room.div_ceil(4).min(count.into()) as usize);
        let va = base.wrapping_add_signed(offset) & !3;
        if let Some((source, first_register)) = source.zip(instruction.dst[0].sgpr_index()) {
            let range = size.filter(|_| room < 4 * u64::from(count)).map(|size| (base, size));
            wave.unread.add(source, va, range, first_register, count.into());
        }
        self.port.show(Client::Wave, Transfer::Read, &[va], 4 * inside.len());
        // The scalar unit knows nothing of sparse pages (Mesa's `has_smem_with_null_prt_bug`).
        // A copy of a known length needs no call.
        match inside.len() {
            4 => inside.copy_from_slice(&self.port.load_backed::<[u32; 4]>(va)?),
            8 => inside.copy_from_slice(&self.port.load_backed::<[u32; 8]>(va)?),
            _ => self.port.read_backed(va, bytemuck::cast_slice_mut(inside))?,
        }
        if !outside.is_empty() {
            outside.fill(0);
        }
        registers.active = registers.lane_mask(scalar::EXEC);
        Ok(())
    }
}
