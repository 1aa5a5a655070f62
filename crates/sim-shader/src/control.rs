//! The scalar instructions that are more than arithmetic: waits, messages, jumps and the end.

use std::sync::atomic::{Ordering, fence};

use scoria_hw::pm4::Trace;
use scoria_isa::{
    Dependencies, HardwareRegister, Instruction, Message, Opcode, Operand, WaitCounts,
};
use scoria_sim_events::Event;
use scoria_sim_mem::Fault;

use crate::alu::Mode;
use crate::execute::{Execution, Flow};
use crate::interlock::Interlock;
use crate::program::{Line, branch_target};
use crate::registers::{Registers, scalar};
use crate::wave::State;
use crate::{Sent, Wave};

impl Execution<'_> {
    pub(crate) fn control(&mut self, line: &Line, wave: &mut Wave) -> Result<Flow, Fault> {
        use Opcode::*;
        let instruction = &line.instruction;
        if let Some(counts) = WaitCounts::of(self.cores.isa, instruction) {
            wave.outstanding.wait(counts);
            return Ok(Flow::Next);
        }
        match instruction.opcode {
            SWaitcntDepctr => {
                wave.outstanding
                    .wait_for_operands(Dependencies::from_immediate(instruction.immediate()));
            }
            SWaitcntVscnt => {
                wave.stores.wait(instruction.immediate());
                fence(Ordering::Release);
            }
            SEndpgm | SEndpgmOrderedPsDone => {
                if instruction.opcode == SEndpgmOrderedPsDone {
                    wave.leave_section()?;
                }
                wave.state = State::Ended;
                if self.cores.options.strict {
                    self.check_end(wave)?;
                }
                return Ok(Flow::Pause);
            }
            SBarrier => {
                wave.stores.pass_barrier();
                wave.state = State::AtBarrier;
                return Ok(Flow::Pause);
            }
            STtracedataImm => {
                let lanes = wave.registers.active;
                if let Some(trace) = Trace::from_number(instruction.immediate().into()) {
                    self.port.note_with(|source| Event::Trace(source, trace, lanes));
                }
            }
            SSleep => return Ok(Flow::Pause),
            SWaitEvent => {
                const DONT_WAIT_EXPORT_READY: u16 = 1;
                let waits = instruction.immediate() & DONT_WAIT_EXPORT_READY == 0;
                wave.interlock.iter_mut().filter(|_| waits).for_each(Interlock::enter);
            }
            SSendmsg => self.send(instruction.immediate(), wave)?,
            SSendmsgRtnB32 | SSendmsgRtnB64 => self.ask(instruction, &mut wave.registers)?,
            SGetregB32 | SSetregB32 | SSetregImm32B32 => hardware_register(instruction, wave)?,
            SSetpcB64 | SSwappcB64 | SCallB64 => return Ok(jump(line, &mut wave.registers)),
            SCodeEnd => return Err(Fault::illegal("a wave ran past the end of its code")),
            STrap => return Err(Fault::unmodelled("a trap handler")),
            _ => return Err(Fault::unmodelled("this instruction")),
        }
        Ok(Flow::Next)
    }

    fn check_end(&self, wave: &Wave) -> Result<(), Fault> {
        wave.exports.check_complete(self.launch.kind)?;
        wave.interlock.as_ref().map_or(Ok(()), Interlock::check_end)?;
        // RADV's mesh shaders wait only for the attributes that they also export, and pass on real cards.
        if self.cores.card.chip.bugs().attribute_stores_need_wait && self.rows.is_empty() {
            wave.stores.check_attributes()?;
        }
        wave.stores.check_before_pixels(wave.exports.has_parameters())
    }

    /// `s_sendmsg_rtn`, whose message stands where a source would.
    fn ask(&self, instruction: &Instruction, registers: &mut Registers) -> Result<(), Fault> {
        let number = instruction.src[0].code();
        if Message::from_immediate(self.cores.isa, number as u16) != Some(Message::RealTime) {
            return Err(Fault::unmodelled(format!("an answer to message {number:#x}")));
        }
        if let Some(first) =
            instruction.dst[0].sgpr_index().filter(|_| instruction.dst[0] != Operand::NULL)
        {
            let high = if instruction.opcode == Opcode::SSendmsgRtnB64 {
                first as u8 + 1
            } else {
                scalar::SINK
            };
            registers.set_pair([first as u8, high], self.cores.timestamp());
        }
        Ok(())
    }

    fn send(&self, immediate: u16, wave: &mut Wave) -> Result<(), Fault> {
        let strict = self.cores.options.strict;
        let message = match Message::from_immediate(self.cores.isa, immediate) {
            None | Some(Message::RealTime) => {
                return Err(Fault::unmodelled(format!("message {immediate:#x}")));
            }
            Some(Message::FreeVgprs) if strict => {
                wave.has_freed_vgprs = true;
                return wave.stores.check_dealloc();
            }
            Some(Message::FreeVgprs) => return Ok(()),
            Some(Message::OrderedPsDone) => return wave.leave_section(),
            Some(Message::GsAllocReq)
                if strict && !self.rows.get(wave.index).unwrap_or(&wave.exports).is_empty() =>
            {
                return Err(Fault::strict("alloc-request", "GS_ALLOC_REQ comes after an export"));
            }
            Some(message) => message,
        };
        let registers = &wave.registers;
        let (m0, exec) = (registers.scalar(scalar::M0), registers.active);
        wave.messages.push(Sent { message, m0, exec });
        Ok(())
    }
}

fn jump(line: &Line, registers: &mut Registers) -> Flow {
    let instruction = &line.instruction;
    let target = match instruction.opcode {
        Opcode::SCallB64 => branch_target(line.va, instruction),
        _ => bytemuck::cast(registers.scalars_at::<2>(instruction.src[0])),
    };
    if let Some(link) = instruction.dst[0].sgpr_index() {
        registers.set_pair([link as u8, link as u8 + 1], line.va + 4);
    }
    Flow::Jump(target & !3)
}

fn hardware_register(instruction: &Instruction, wave: &mut Wave) -> Result<(), Fault> {
    let field = HardwareRegister::from_immediate(instruction.immediate());
    let reads = instruction.opcode == Opcode::SGetregB32;
    let mut mode = wave.registers.mode.bits();
    // A wave takes one cycle for each instruction.
    let mut cycles = wave.executed as u32 % (1 << 20);
    let register = match (field.id, &mut wave.interlock) {
        (HardwareRegister::MODE, _) => &mut mode,
        (HardwareRegister::FLAT_SCRATCH_LO, _) => &mut wave.flat_scratch[0],
        (HardwareRegister::FLAT_SCRATCH_HI, _) => &mut wave.flat_scratch[1],
        (HardwareRegister::SHADER_CYCLES, _) if reads => &mut cycles,
        (HardwareRegister::POPS_PACKER, Some(interlock)) => &mut interlock.packer,
        (id, _) => return Err(Fault::unmodelled(format!("hardware register {id}"))),
    };
    let mask = u32::MAX >> (32 - field.bits) << field.first_bit;
    if reads {
        let index = instruction.dst[0].code() as usize;
        wave.registers.scalars[index] = (*register & mask) >> field.first_bit;
    } else {
        let value = match instruction.src[0] {
            Operand::LITERAL => instruction.literal,
            source => wave.registers.uniform(source),
        };
        *register = *register & !mask | value << field.first_bit & mask;
        wave.registers.mode = Mode::new(mode);
    }
    Ok(())
}
