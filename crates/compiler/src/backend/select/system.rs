//! What a wave asks of the blocks around it: its arguments, the GDS, messages and barriers.

use scoria_ir::{Barrier, Scope, Value};
use scoria_isa::Message;
use scoria_isa::Opcode::{self, *};

use super::values::Values;
use crate::abi::File;
use crate::amd::{Intrinsic, Named, Register};
use crate::backend::Options;
use crate::backend::emit::{Dwords, Emitter};
use crate::backend::mir::{Fence, Flags, Marks, Op, Operand, Reg};

pub fn define_arguments(e: &mut Emitter, values: &mut Values<'_>) {
    let mut results = Dwords::new();
    for value in std::mem::take(&mut values.usage.arguments) {
        let inst = &values.body[value];
        let register = Register::from(inst.imm);
        let is_scalar = Intrinsic::of(inst) == Some(Intrinsic::ScalarArgument);
        let file = if is_scalar { File::Sgpr } else { File::Vgpr };
        let reg = Reg::new(file, register.number.into());
        // Value numbering leaves one read of a register for each scope.
        let result =
            results.iter().copied().find(|result| result.reg == reg).unwrap_or_else(|| {
                results.push(e.temp(file, 1).at(reg));
                results[results.len() - 1]
            });
        if register.bits != 0 {
            e.declare_width(result, register.bits.into());
        }
        values.set(value, result.at(Reg::UNASSIGNED));
    }
    e.push(Op::Start, &results, &[]);
}

/// The block takes each operation in turn, and is done with it when it returns its result.
pub fn global_share(e: &mut Emitter, values: &mut Values<'_>, value: Value, args: &[Value]) {
    let Named { opcode, number: offset } = values.body[value].imm.into();
    let (opcode, operand) = (Opcode::all()[usize::from(opcode)], values.get(args[0]));
    let is_turn = opcode == DsOrderedCount;
    let sources = match is_turn {
        true => [e.in_vgpr(Operand::ZERO), e.in_sgpr(operand).with(Marks::M0)],
        false => [Operand::UNDEFINED, e.in_vgpr(operand)],
    };
    let result = e.temp(File::Vgpr, opcode.info().dst[0].dwords(e.wave_size));
    let others_done = Fence { shared: is_turn, ..Fence::default() };
    e.fence(others_done);
    e.emit(opcode, &[result], &sources).set(Flags::GDS | Flags::VOLATILE, offset.into());
    e.fence(others_done);
    let low = e.split(result)[0];
    values.set(value, low);
}

pub fn send_message(e: &mut Emitter, values: &Values<'_>, message: u32, m0: Value) {
    let m0 = e.in_sgpr(values.get(m0)).with(Marks::M0);
    e.emit(SSendmsg, &[], &[m0]).set(Flags::VOLATILE, message);
}

pub fn control(e: &mut Emitter, values: &Values<'_>, value: Value, operand: Value) {
    let Named { opcode, number } = values.body[value].imm.into();
    let operand = operand.get().map(|operand| e.in_sgpr(values.get(operand)));
    e.emit(Opcode::all()[usize::from(opcode)], &[], operand.as_slice())
        .set(Flags::VOLATILE, number.into());
}

pub fn exiting_wave(e: &mut Emitter, values: &mut Values<'_>, value: Value, addend: Value) {
    let (sum, addend) = (e.temp(File::Sgpr, 1), e.in_sgpr(values.get(addend)));
    e.emit(SAddI32, &[sum], &[Operand::fixed(Reg::EXITING_WAVE, 1), addend]).flags =
        Flags::VOLATILE;
    values.set(value, sum);
}

/// The counter behind timestamps. A SIMD's own count of cycles is nearer, but wraps after 20 bits.
pub fn clock(e: &mut Emitter, values: &mut Values<'_>, value: Value) {
    let time = e.temp(File::Sgpr, 2);
    if e.has(SMemrealtime) {
        e.emit(SMemrealtime, &[time], &[]).flags = Flags::VOLATILE;
    } else {
        let message = Message::RealTime.immediate(e.program.isa);
        e.emit(SSendmsgRtnB64, &[time], &[]).set(Flags::VOLATILE, message.into());
    }
    values.set_split(e, value, time);
}

/// For a wave that loses its last pixel, perhaps inside its critical section.
pub fn leave_interlock(e: &mut Emitter) {
    e.fence(Fence { vector_loads: true, vector_stores: true, ..Fence::default() });
    if !e.has(SWaitEvent) {
        let done = Message::OrderedPsDone.immediate(e.program.isa);
        e.emit(SSendmsg, &[], &[]).set(Flags::VOLATILE, done.into());
    }
}

pub fn barrier(e: &mut Emitter, options: &Options<'_>, barrier: Barrier) {
    let one_wave = options.workgroup_size <= options.wave_size.lanes();
    let reaches_other_waves =
        |scope: Scope| scope == Scope::Device || (scope == Scope::Workgroup && !one_wave);
    let orders_memory = reaches_other_waves(barrier.memory);
    // The outputs of a tessellation control shader are in LDS or in a ring.
    let vector = orders_memory && (barrier.buffers || barrier.images || barrier.outputs);
    e.fence(Fence {
        vector_loads: vector,
        vector_stores: vector,
        shared: orders_memory && !one_wave && (barrier.shared || barrier.outputs),
        registers: false,
    });
    if barrier.execution >= Scope::Workgroup && !one_wave {
        e.emit(SBarrier, &[], &[]).flags = Flags::VOLATILE;
    }
    // A compute unit has its own L0 cache, and a shader array its own L1.
    if vector && barrier.acquire {
        if barrier.memory == Scope::Device {
            e.emit(BufferGl1Inv, &[], &[]).flags = Flags::VOLATILE;
        }
        if barrier.memory == Scope::Device || options.wgp_mode {
            e.emit(BufferGl0Inv, &[], &[]).flags = Flags::VOLATILE;
        }
    }
}

pub fn constant_data(e: &mut Emitter, values: &mut Values<'_>, value: Value) {
    let address = e.temp(File::Sgpr, 2);
    e.push(Op::DataAddress, &[address], &[]);
    values.set_split(e, value, address);
}
